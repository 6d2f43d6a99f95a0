//! `run`: builds the original and the generated program, runs both and compares what they print.

mod compare;
pub mod workshop;

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::time::Duration;

use itertools::Itertools;
use serde::Deserialize;

use crate::input::Input;
use crate::{Error, Options, Target, pipeline};
use workshop::{Workshop, timed};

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

pub fn run(job: &Job, options: &Options, warn: &dyn Fn(&[String])) -> Result<Comparison, Error> {
    let input = Input::read(&job.file, options)?;
    let workshop = Workshop::new(job, &input, options)?;
    let compiled = pipeline::translate(&input, options)?.compiled;
    warn(&compiled.warnings);
    let (mut reference, mut command) = (workshop.original(&input, options)?, workshop.generated(&compiled, options)?);

    let (expected, original) = timed(&mut reference)?;
    let (report, Workshop { ranks, threads, .. }) = (workshop.path("traffic.json"), &workshop);
    command.env("TILEWRIGHT_TRAFFIC", &report).envs(job.profile.iter().map(|profile| ("TILEWRIGHT_PROFILE", profile)));
    let (got, generated) = timed(&mut command)?;
    let counts = [(*ranks, "rank"), (threads.filter(|_| has_threads(options.target)), "thread")];
    let setting = counts
        .iter()
        .filter_map(|(count, noun)| count.map(|count| format!(", {count} {noun}{}", if count == 1 { "" } else { "s" })))
        .join("");
    let traffic = std::fs::read(report).ok().and_then(|text| serde_json::from_slice(&text).ok());

    Ok(Comparison { verdict: verdict(&expected, &got, options), original, generated, setting, traffic })
}

/// What is the same in the two outputs, or else their first difference.
pub fn verdict(expected: &Output, got: &Output, options: &Options) -> Result<String, String> {
    compare::compare(expected, got, options.reassociate || options.target.api().is_some())
}

fn has_threads(target: Target) -> bool {
    target != Target::C && target.api().is_none()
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
    let advice = format!("Build the two files with: nvcc -O3 {} -lm", quoted.join(" "));
    (kernels, advice)
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.verdict {
            Ok(same) => writeln!(out, "verdict     PASS: {same}")?,
            Err(difference) => writeln!(out, "verdict     FAIL: {difference}")?,
        }
        let (original, generated) = (self.original.as_secs_f64(), self.generated.as_secs_f64());
        writeln!(out, "original    {original:.3} s")?;
        writeln!(out, "tilewright  {generated:.3} s{}", self.setting)?;
        writeln!(out, "speed-up    {:.2} (whole programs, start-up included)", original / generated)?;
        self.traffic
            .iter()
            .try_for_each(|it| writeln!(out, "data moved  {} bytes in {} messages", it.bytes, it.messages))
    }
}
