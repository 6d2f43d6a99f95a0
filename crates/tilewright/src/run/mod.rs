//! `run`: builds the original and the generated program, runs both and compares what they print.
//!
//! The same output proves nothing if the original loops ran in both programs, or if small sizes
//! skipped the threads and the register tiles. So the generated program says which way it took, and
//! it runs again without shortcuts if it took any.

pub mod compare;
mod files;
pub mod process;
pub mod testbed;
mod trace;

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use itertools::Itertools;
use serde::Deserialize;
use tilewright_driver::{
    Compilation, Decision, Error, Input, Target, c_compiler, pipeline, settings, source,
};

use crate::flags::{Flags, count};
use crate::{output, progress, supervisor};
use compare::{Criteria, compare};
use files::{Snapshot, Stamps};
use process::Finished;
use testbed::{Shortcuts, Testbed};
use trace::Trace;

/// What the C compiler is given unless `CFLAGS` is set.
const DEFAULT_C_FLAGS: &str = "-O3 -march=native";

/// With these the C compiler may round otherwise than the source says.
const LOOSE_FLAGS: [&str; 6] = [
    "-Ofast",
    "-ffast-math",
    "-fassociative-math",
    "-funsafe-math-optimizations",
    "-ffp-contract=fast",
    "-ffp-contract=on",
];

#[derive(clap::Args)]
#[command(
    after_help = "Honours CC, MPICC, MPIRUN, NVCC, NVCCFLAGS, CFLAGS and LDLIBS, and for C++ CXX, MPICXX and CXXFLAGS.\n\nExample:\n  tilewright run matmul.c --ranks 2"
)]
pub struct Arguments {
    #[command(flatten)]
    program: Program,
    /// Run on N ranks; implies --target mpi [default: those of the grid, or 2]
    #[arg(long, value_name = "N", value_parser = count())]
    ranks: Option<usize>,
    /// Also compare this file, which the program writes; may be repeated
    #[arg(long, value_name = "FILE")]
    writes: Vec<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

/// What `run`, `tune` and `sweep` are told of the user's program.
#[derive(clap::Args)]
pub struct Program {
    file: PathBuf,
    /// Further C files of the program, which are built as they are
    #[arg(value_name = "MORE.c")]
    others: Vec<PathBuf>,
    /// Run N threads in each process [default: all cores, or 1 per rank]
    #[arg(long, value_name = "N", value_parser = count())]
    threads: Option<usize>,
    /// Lines of output that hold this text are timings, and may differ; may be repeated
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    timing: Vec<String>,
    /// The program's own arguments
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

impl Program {
    pub fn into_job(self, ranks: Option<usize>) -> Job {
        Job {
            file: self.file,
            others: self.others,
            ranks,
            threads: self.threads,
            arguments: self.arguments,
            timings: self.timing,
            ..Job::default()
        }
    }
}

/// The user's program, and how to start it.
#[derive(Default, Clone)]
pub struct Job {
    pub file: PathBuf,
    /// Further C files, which are built as they are.
    pub others: Vec<PathBuf>,
    pub ranks: Option<usize>,
    pub threads: Option<usize>,
    pub arguments: Vec<OsString>,
    /// The lines of output that hold one of these texts are timings.
    pub timings: Vec<String>,
    /// The files that the program writes, and that are to be compared.
    pub written_files: Vec<PathBuf>,
    /// Where the generated program writes its profile.
    pub profile: Option<PathBuf>,
}

/// What the two runs showed.
pub struct Comparison {
    /// What was found to be the same, or else the first difference.
    pub verdict: Result<String, String>,
    /// The files that were read or built.
    pub inputs: Vec<PathBuf>,
    trace: Trace,
    original_time: Duration,
    generated_time: Duration,
    ranks: Option<usize>,
    /// `None` for all cores, or for a target without threads.
    threads: Option<usize>,
    traffic: Option<MeasuredTraffic>,
}

/// What a program on ranks writes to the file that `TILEWRIGHT_TRAFFIC` names.
#[derive(Deserialize)]
struct MeasuredTraffic {
    bytes: u64,
    messages: u64,
}

/// The exit status is 0 if generated code ran and the outputs agree.
pub fn execute(arguments: Arguments) -> Result<ExitCode, Error> {
    let options = arguments
        .flags
        .options_on_ranks(arguments.ranks, Target::OpenMp);
    let job = Job {
        written_files: arguments.writes,
        ..arguments.program.into_job(arguments.ranks)
    };
    let comparison = supervisor::run(options, |compilation| run(&job, compilation, &output::warn))?;
    output::print(comparison.to_string().as_bytes())?;
    if comparison.passes() {
        Ok(ExitCode::SUCCESS)
    } else {
        Ok(ExitCode::FAILURE)
    }
}

pub fn run(
    job: &Job,
    compilation: &Compilation,
    warn: &dyn Fn(&[String]),
) -> Result<Comparison, Error> {
    let compilation = job.as_built(compilation);
    let options = compilation.options();
    let input = Input::read(&job.file, &compilation)?;
    let testbed = Testbed::new(job, &input, &compilation)?;
    let translation = pipeline::translate(&input, &compilation)?;
    let compiled = &translation.compiled;
    warn(&compiled.warnings);

    progress::stage("building the two programs");
    let mut original_program = testbed.build_original()?;
    let mut generated_program = testbed.build_generated(compiled, Shortcuts::Taken)?;
    let traffic_file = testbed.path("traffic.json");
    generated_program.env("TILEWRIGHT_TRAFFIC", &traffic_file);
    if let Some(profile) = &job.profile {
        generated_program.env("TILEWRIGHT_PROFILE", profile);
    }

    progress::stage("running the original");
    let criteria = job.criteria(&input, &compilation, &translation.decisions);
    let original = Original::run(&mut original_program, &job.written_files, criteria)?;
    progress::stage("running the generated program");
    let (generated_time, mut verdict) = original.judge(&mut generated_program)?;
    let mut trace = testbed.read_trace(&translation.decisions);

    if verdict.is_ok() && !trace.shortcuts.is_empty() {
        progress::stage("running it again, without the shortcuts for small sizes");
        let (_, second) =
            original.judge(&mut testbed.build_generated(compiled, Shortcuts::Off)?)?;
        verdict = second.map_err(|why| format!("without the shortcuts for small sizes, {why}"));
        trace.add_second_run(testbed.read_trace(&translation.decisions));
    }

    let traffic = match std::fs::read(traffic_file) {
        Ok(json) => serde_json::from_slice(&json).ok(),
        Err(_) => None,
    };
    let has_threads = settings::has_threads(options.target);
    Ok(Comparison {
        verdict,
        inputs: job.inputs(&input, &compilation),
        trace,
        original_time: original.finished.time,
        generated_time,
        ranks: testbed.ranks,
        threads: if has_threads { testbed.threads } else { None },
        traffic,
    })
}

/// What the original program did, which the generated one has to do too.
struct Original<'a> {
    finished: Finished,
    paths: &'a [PathBuf],
    files_before: Snapshot,
    files_after: Snapshot,
    has_written: Result<(), String>,
    criteria: Criteria,
}

impl<'a> Original<'a> {
    fn run(program: &mut Command, paths: &'a [PathBuf], criteria: Criteria) -> Result<Self, Error> {
        let files_before = Snapshot::of(paths)?;
        let stamps = Stamps::of(paths);
        Ok(Original {
            finished: process::run(program)?,
            paths,
            files_before,
            files_after: Snapshot::of(paths)?,
            has_written: stamps.require_written("the original"),
            criteria,
        })
    }

    /// Runs a generated program. Gives its time, and what is the same or else the first difference.
    fn judge(&self, program: &mut Command) -> Result<(Duration, Result<String, String>), Error> {
        self.files_before.restore()?;
        let stamps = Stamps::of(self.paths);
        let generated = process::run(program);
        let has_written = stamps.require_written("the generated program");
        let files = Snapshot::of(self.paths);
        self.files_after.restore()?;
        let (generated, files) = (generated?, files?);

        let verdict = || {
            let printed = compare(&self.finished.output, &generated.output, &self.criteria)?;
            self.has_written.clone().and(has_written)?;
            let mut same = Vec::from_iter(printed);
            same.extend(self.files_after.compare(&files, &self.criteria)?);
            if same.is_empty() {
                return Err(compare::NOTHING_PRINTED.to_owned());
            }
            Ok(same.join("; "))
        };
        Ok((generated.time, verdict()))
    }
}

impl Job {
    pub fn criteria(
        &self,
        input: &Input,
        compilation: &Compilation,
        decisions: &[Decision],
    ) -> Criteria {
        let flags = c_compiler::c_flags(compilation, input.language())
            .words()
            .unwrap_or_default();
        let is_loose = |flag: &String| LOOSE_FLAGS.contains(&flag.as_str());
        let suspect = if flags.iter().any(is_loose) {
            Some(
                "CFLAGS let the C compiler reorder or fuse operations, which it does differently in other loops",
            )
        } else if source::mentions(&input.source.bytes, "reduction") {
            Some(
                "your own OpenMP has a `reduction`, whose order depends on the threads; --reassociate allows for that",
            )
        } else {
            None
        };
        Criteria {
            suspect,
            timings: self.timings.clone(),
            ..Criteria::promised_by(compilation.options(), decisions)
        }
    }

    /// The compilation that reads the file just as the [`Testbed`] will build it.
    pub fn as_built(&self, compilation: &Compilation) -> Compilation {
        // A file that cannot be read is reported when it is compiled.
        let text = std::fs::read(&self.file).unwrap_or_default();
        let has_threads = settings::has_threads(compilation.options().target);
        // Both programs must see the same `_OPENMP`.
        let needs_openmp =
            source::mentions(&text, "omp.h") || (has_threads && source::mentions(&text, "_OPENMP"));
        compilation
            .varied(|options| options.openmp |= needs_openmp)
            .with_default_c_flags(DEFAULT_C_FLAGS)
    }

    /// The files that are read or built. No output may replace one.
    pub fn inputs(&self, input: &Input, compilation: &Compilation) -> Vec<PathBuf> {
        [input.files(compilation.options()), self.others.clone()].concat()
    }
}

impl Comparison {
    fn passes(&self) -> bool {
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
                "path        small sizes skipped {skipped} in the timed run, \
                 and a second run tested those"
            )?;
        }

        let original = self.original_time.as_secs_f64();
        let generated = self.generated_time.as_secs_f64();
        writeln!(out, "original    {original:.3} s")?;
        write!(out, "tilewright  {generated:.3} s")?;
        for (count, noun) in [(self.ranks, "rank"), (self.threads, "thread")] {
            match count {
                Some(1) => write!(out, ", 1 {noun}")?,
                Some(count) => write!(out, ", {count} {noun}s")?,
                None => {}
            }
        }
        writeln!(out)?;
        let speed_up = original / generated;
        writeln!(
            out,
            "speed-up    {speed_up:.2} (whole programs, start-up included)"
        )?;
        if let Some(MeasuredTraffic { bytes, messages }) = self.traffic {
            writeln!(out, "data moved  {bytes} bytes in {messages} messages")?;
        }
        Ok(())
    }
}
