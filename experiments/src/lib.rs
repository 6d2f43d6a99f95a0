//! What the experiments share: their options, the programs that they start, and their results.

mod chart;
mod results;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output};
use std::time::Instant;

use clap::Args;
use serde_json::Value;
use tempfile::TempDir;
use tilewright_judge::programs::{Failure, build, execute};

pub use chart::Chart;
pub use results::Results;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub const FAST: [&str; 2] = ["-O3", "-march=native"];

#[derive(Args)]
pub struct Common {
    /// Use a few small cases, to see that the experiment works
    #[arg(long)]
    pub quick: bool,
    /// Write the table, the CSV file and the plots to a folder inside DIR
    #[arg(short, long, value_name = "DIR", default_value = "target/experiments")]
    pub output: PathBuf,
}

pub fn finish(outcome: Result<()>) -> ExitCode {
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// A file of the repository.
pub fn file(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("..")
        .join(relative)
}

pub fn stem(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// What the `tilewright` program beside this one prints. `command` and `options` are split as a shell would.
pub fn tilewright(command: &str, file: &Path, options: &str) -> Result<String> {
    let mut program = Command::new(std::env::current_exe()?.with_file_name("tilewright"));
    program
        .args(command.split(' '))
        .arg(file)
        .args(words(options)?);
    Ok(String::from_utf8_lossy(&execute(&mut program)?.stdout).into_owned())
}

pub fn json(command: &str, file: &Path, options: &str) -> Result<Value> {
    Ok(serde_json::from_str(&tilewright(
        command,
        file,
        &format!("{options} --json"),
    )?)?)
}

pub fn words(text: &str) -> Result<Vec<String>> {
    Ok(shlex::split(text).ok_or("a quote is not closed")?)
}

/// The option that sends a command's result to `path`.
pub fn into(path: &Path) -> Result<String> {
    Ok(format!("-o {}", shlex::try_quote(&path.to_string_lossy())?))
}

/// A built program, in a folder of its own.
pub struct Program {
    pub binary: PathBuf,
    pub folder: TempDir,
}

/// One run of a program.
pub struct Run {
    /// What it reports as `kernel_seconds` or as its only output, or else the time that it took.
    pub seconds: f64,
    pub printed: String,
    pub messages: String,
}

impl Program {
    /// `headers` is where the original lies.
    pub fn build(
        compiler: &[&str],
        source: &Path,
        headers: &Path,
        libraries: &[&str],
    ) -> Result<Program> {
        let folder = tempfile::tempdir()?;
        let binary = build(
            &[compiler, &FAST].concat(),
            source,
            headers.parent().unwrap_or(headers),
            libraries,
            folder.path(),
        )?;
        Ok(Program { binary, folder })
    }

    pub fn translate(
        compiler: &[&str],
        source: &Path,
        options: &str,
        libraries: &[&str],
    ) -> Result<Program> {
        let generated = tempfile::Builder::new().suffix(".c").tempfile()?;
        std::fs::write(&generated, tilewright("compile", source, options)?)?;
        Program::build(compiler, generated.path(), source, libraries)
    }

    /// On so many threads. `bench` is 0 for the small sizes, 1 for the large and 2 for the huge ones.
    pub fn command(&self, threads: usize, bench: u8) -> Command {
        let mut command = Command::new(&self.binary);
        command
            .env("OMP_NUM_THREADS", threads.to_string())
            .env("OMP_PROC_BIND", "true");
        at_size(command, bench)
    }
}

pub fn at_size(mut command: Command, bench: u8) -> Command {
    command
        .env_remove("BENCH")
        .envs((bench > 0).then(|| ("BENCH", bench.to_string())));
    command
}

pub fn run(command: &mut Command) -> Result<Run> {
    let start = Instant::now();
    let Output { stdout, stderr, .. } = execute(command)?;
    let wall = start.elapsed().as_secs_f64();
    let [printed, messages] = [stdout, stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    match printed.trim().parse() {
        Ok(seconds) => Ok(Run {
            seconds,
            printed: String::new(),
            messages,
        }),
        Err(_) => Ok(Run {
            seconds: number_after(&messages, "kernel_seconds ").unwrap_or(wall),
            printed,
            messages,
        }),
    }
}

pub fn number_after(text: &str, words: &str) -> Option<f64> {
    text.split_once(words)?
        .1
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

/// The fastest of up to three runs, within some seconds.
pub fn best(command: &mut Command) -> Result<Run> {
    let start = Instant::now();
    let mut best = run(command)?;
    for _ in (0..2).take_while(|_| start.elapsed().as_secs() < 6) {
        best = best.or_faster(run(command)?);
    }
    Ok(best)
}

/// The fastest run of each of two commands. They take turns, so both meet the same noise.
pub fn best_in_turns(first: &mut Command, second: &mut Command, turns: usize) -> Result<[Run; 2]> {
    (1..turns).try_fold([run(first)?, run(second)?], |[one, other], _| {
        Ok([one.or_faster(run(first)?), other.or_faster(run(second)?)])
    })
}

impl Run {
    fn or_faster(self, other: Run) -> Run {
        std::cmp::min_by(self, other, |a, b| a.seconds.total_cmp(&b.seconds))
    }

    /// Fails unless the numbers agree to three digits. Benchmarks are built with fused multiply-adds.
    pub fn like(self, original: &Run) -> Result<Run> {
        let is_close = |(a, b): (&str, &str)| {
            a == b
                || a.parse::<f64>()
                    .ok()
                    .zip(b.parse::<f64>().ok())
                    .is_some_and(|(a, b)| (a - b).abs() <= 1e-3 * a.abs().max(1.0))
        };
        let [own, others] = [&self, original].map(|run| run.printed.split_whitespace());
        if own.clone().count() == others.clone().count() && own.zip(others).all(is_close) {
            return Ok(self);
        }
        Err(Failure::Different("wrong result".to_owned()).into())
    }
}

pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let logarithms: Vec<_> = values.into_iter().map(f64::ln).collect();
    (!logarithms.is_empty())
        .then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
}

/// A figure for a table, or a dash.
pub fn figure(value: impl Into<Option<f64>>, digits: usize) -> String {
    value
        .into()
        .map_or("-".to_owned(), |value| format!("{value:.digits$}"))
}
