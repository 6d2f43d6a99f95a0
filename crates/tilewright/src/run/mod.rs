//! `run`: builds the original and the generated program, runs both and compares what they print.
//!
//! The same output proves nothing if the original loops ran in both, or if small sizes skipped the threads and the
//! register tiles. So the generated program says which way it took, and runs again without shortcuts if it took any.

mod compare;
pub mod trace;
pub mod workshop;

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::time::Duration;

use itertools::Itertools;
use serde::Deserialize;

use crate::input::Input;
use crate::{Error, Options, pipeline, progress};
use trace::Trace;
use workshop::{Shortcuts, Workshop, timed};

const DEFAULT_RANKS: usize = 2;
pub struct Job {
    pub file: PathBuf,
    /// Further C files, which are built as they are.
    pub others: Vec<PathBuf>,
    pub ranks: Option<usize>,
    pub threads: Option<usize>,
    pub arguments: Vec<OsString>,
    /// Where the generated program writes its profile.
    pub profile: Option<PathBuf>,
}

pub struct Comparison {
    /// What was found to be the same, or the first difference.
    pub verdict: Result<String, String>,
    /// The files that were read or built.
    pub inputs: Vec<PathBuf>,
    trace: Trace,
    original: Duration,
    generated: Duration,
    setting: String,
    traffic: Option<Moved>,
}

#[derive(Deserialize)]
struct Moved {
    bytes: u64,
    messages: u64,
}

impl Job {
    /// The options under which the file is read as [`Workshop`] will build it.
    pub fn as_built(&self, options: &Options) -> Options {
        let text = std::fs::read(&self.file).unwrap_or_default();
        let mentions = |word: &str| {
            text.windows(word.len())
                .any(|window| window == word.as_bytes())
        };
        // Both programs must see the same `_OPENMP`.
        let openmp = options.openmp
            || mentions("omp.h")
            || mentions("_OPENMP") && options.target.has_threads();
        Options {
            openmp,
            default_c_flags: "-O3 -march=native",
            ..options.clone()
        }
    }
}

pub fn run(job: &Job, options: &Options, warn: &dyn Fn(&[String])) -> Result<Comparison, Error> {
    let options = &job.as_built(options);
    let input = Input::read(&job.file, options)?;
    let workshop = Workshop::new(job, &input, options)?;
    let translation = pipeline::translate(&input, options)?;
    let compiled = &translation.compiled;
    warn(&compiled.warnings);
    progress::stage("building the two programs");
    let mut reference = workshop.original(&input, options)?;
    let mut command = workshop.generated(compiled, options, Shortcuts::Taken)?;

    progress::stage("running the original");
    let (expected, original) = timed(&mut reference)?;
    progress::stage("running the generated program");
    let report = workshop.path("traffic.json");
    let Workshop { ranks, threads, .. } = &workshop;
    command.env("TILEWRIGHT_TRAFFIC", &report).envs(
        job.profile
            .iter()
            .map(|profile| ("TILEWRIGHT_PROFILE", profile)),
    );
    let (got, generated) = timed(&mut command)?;
    let trace = workshop.trace(&input, &translation);
    let mut outcome = verdict(&expected, &got, options);
    if outcome.is_ok() && !trace.shortcuts.is_empty() {
        progress::stage("running it again, without the shortcuts for small sizes");
        let (got, _) = timed(&mut workshop.generated(compiled, options, Shortcuts::Off)?)?;
        outcome = verdict(&expected, &got, options)
            .map_err(|why| format!("without the shortcuts for small sizes, {why}"));
    }
    let counts = [
        (*ranks, "rank"),
        (threads.filter(|_| options.target.has_threads()), "thread"),
    ];
    let setting = counts
        .iter()
        .filter_map(|(count, noun)| {
            count.map(|count| format!(", {count} {noun}{}", if count == 1 { "" } else { "s" }))
        })
        .join("");
    let traffic = std::fs::read(report)
        .ok()
        .and_then(|text| serde_json::from_slice(&text).ok());

    let inputs = [input.files(options), job.others.clone()].concat();
    Ok(Comparison {
        verdict: outcome,
        inputs,
        trace,
        original,
        generated,
        setting,
        traffic,
    })
}

/// What is the same in the two outputs, or else their first difference.
pub fn verdict(expected: &Output, got: &Output, options: &Options) -> Result<String, String> {
    compare::compare(
        expected,
        got,
        options.reassociate || options.target.api().is_some(),
    )
}

/// The file for the CUDA kernels that belong to `output`, and how to build the two.
pub fn cuda_pair(output: &Path) -> (PathBuf, String) {
    let mut name = output.file_stem().unwrap_or_default().to_owned();
    name.push("_kernels.cu");
    let kernels = output.with_file_name(name);
    let quoted = [output, &kernels].map(|path| {
        let text = path.display().to_string();
        shlex::try_quote(&text).map_or(text.clone(), String::from)
    });
    let advice = format!(
        "Build the two files with: nvcc -O3 {} -lm",
        quoted.join(" ")
    );
    (kernels, advice)
}

impl Comparison {
    pub fn passes(&self) -> bool {
        self.verdict.is_ok() && self.trace.ran_generated_code()
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.verdict {
            Ok(same) if self.passes() => writeln!(out, "verdict     PASS: {same}")?,
            Ok(_) => writeln!(out, "verdict     UNTESTED: no generated code ran")?,
            Err(difference) => writeln!(out, "verdict     FAIL: {difference}")?,
        }
        for sentence in self.trace.sentences() {
            writeln!(out, "path        {sentence}")?;
        }
        if self.passes() && !self.trace.shortcuts.is_empty() {
            let skipped = self.trace.shortcuts.iter().join(" and ");
            writeln!(
                out,
                "path        small sizes skipped {skipped} in the timed run, and a second run tested those"
            )?;
        }
        let original = self.original.as_secs_f64();
        let generated = self.generated.as_secs_f64();
        writeln!(out, "original    {original:.3} s")?;
        writeln!(out, "tilewright  {generated:.3} s{}", self.setting)?;
        writeln!(
            out,
            "speed-up    {:.2} (whole programs, start-up included)",
            original / generated
        )?;
        self.traffic.iter().try_for_each(|it| {
            writeln!(
                out,
                "data moved  {} bytes in {} messages",
                it.bytes, it.messages
            )
        })
    }
}
