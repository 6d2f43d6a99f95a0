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

pub use chart::{Chart, Series};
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
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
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

/// What the `tilewright` program beside this one prints. `command` and `options` are split as a
/// shell would.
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
pub fn output_option(path: &Path) -> Result<String> {
    Ok(format!("-o {}", shlex::try_quote(&path.to_string_lossy())?))
}

/// The sizes at which a program of `data/kernels` runs, which it reads from `BENCH`.
#[derive(Clone, Copy)]
pub enum Size {
    Small,
    Large,
    Huge,
}

impl Common {
    /// `size`, unless the run is to be quick.
    pub fn size(&self, size: Size) -> Size {
        if self.quick { Size::Small } else { size }
    }

    /// All cases, or the first in a quick run.
    pub fn cases<'a, T>(&self, all: &'a [T]) -> &'a [T] {
        if self.quick { &all[..1] } else { all }
    }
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

    /// Builds what Tilewright makes of `source` under `options`.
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

    pub fn command(&self, threads: usize, size: Size) -> Command {
        let mut command = Command::new(&self.binary);
        command
            .env("OMP_NUM_THREADS", threads.to_string())
            .env("OMP_PROC_BIND", "true");
        at_size(command, size)
    }
}

pub fn at_size(mut command: Command, size: Size) -> Command {
    match size {
        Size::Small => command.env_remove("BENCH"),
        Size::Large => command.env("BENCH", "1"),
        Size::Huge => command.env("BENCH", "2"),
    };
    command
}

pub fn run(command: &mut Command) -> Result<Run> {
    let start = Instant::now();
    let Output { stdout, stderr, .. } = execute(command)?;
    let wall_time = start.elapsed().as_secs_f64();
    let mut printed = String::from_utf8_lossy(&stdout).into_owned();
    let messages = String::from_utf8_lossy(&stderr).into_owned();
    let seconds = if let Ok(seconds) = printed.trim().parse() {
        // That is no result to compare.
        printed.clear();
        seconds
    } else {
        number_after(&messages, "kernel_seconds ").unwrap_or(wall_time)
    };
    Ok(Run {
        seconds,
        printed,
        messages,
    })
}

pub fn number_after(text: &str, words: &str) -> Option<f64> {
    let (_, rest) = text.split_once(words)?;
    rest.split_whitespace().next()?.parse().ok()
}

/// The fastest of up to three runs, within some seconds.
pub fn best(command: &mut Command) -> Result<Run> {
    let start = Instant::now();
    let mut best = run(command)?;
    for _ in 0..2 {
        if start.elapsed().as_secs() >= 6 {
            break;
        }
        best = best.or_faster(run(command)?);
    }
    Ok(best)
}

/// The fastest run of each of two commands. They alternate, so both meet the same noise.
pub fn best_alternating(
    first: &mut Command,
    second: &mut Command,
    rounds: usize,
) -> Result<[Run; 2]> {
    let mut best_of_first = run(first)?;
    let mut best_of_second = run(second)?;
    for _ in 1..rounds {
        best_of_first = best_of_first.or_faster(run(first)?);
        best_of_second = best_of_second.or_faster(run(second)?);
    }
    Ok([best_of_first, best_of_second])
}

impl Run {
    fn or_faster(self, other: Run) -> Run {
        if other.seconds < self.seconds {
            other
        } else {
            self
        }
    }

    /// Fails unless the numbers agree to three digits. Benchmarks are built with fused
    /// multiply-adds.
    pub fn like(self, original: &Run) -> Result<Run> {
        let words: Vec<_> = self.printed.split_whitespace().collect();
        let expected: Vec<_> = original.printed.split_whitespace().collect();
        let all_close = words
            .iter()
            .zip(&expected)
            .all(|(word, expected)| is_close(word, expected));
        if words.len() != expected.len() || !all_close {
            return Err(Failure::Different("wrong result".to_owned()).into());
        }
        Ok(self)
    }
}

fn is_close(word: &str, expected: &str) -> bool {
    if word == expected {
        return true;
    }
    match (word.parse::<f64>(), expected.parse::<f64>()) {
        (Ok(value), Ok(expected)) => (value - expected).abs() <= 1e-3 * value.abs().max(1.0),
        _ => false,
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
