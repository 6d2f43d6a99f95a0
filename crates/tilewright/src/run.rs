//! `run`: builds the original and the generated program, runs both and compares what they print.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use itertools::{EitherOrBoth, Itertools};
use serde::Deserialize;

use crate::input::Input;
use crate::{Error, Options, Target, Tiling, pipeline};

const DEFAULT_RANKS: usize = 2;
/// How far results may differ, relatively, once reductions are reassociated or a GPU's library computes them.
const TOLERANCE: f64 = 1e-4;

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
    let ranks = (options.target == Target::Mpi).then(|| input.ranks(job.ranks, DEFAULT_RANKS)).transpose()?;
    let compiled = pipeline::translate(&input, options)?.compiled;
    warn(&compiled.warnings);
    let folder = tempfile::tempdir().map_err(|error| Error::system("cannot make a temporary folder", &error))?;
    let store = |name: &str, code: &[u8]| {
        let path = folder.path().join(name);
        std::fs::write(&path, code)
            .map(|()| path)
            .map_err(|error| Error::system("cannot write a temporary file", &error))
    };
    // A kernel file's own program is its statements in their stated order, on one thread.
    let plain =
        Options { target: Target::C, tiling: Tiling::None, tile_sizes: Vec::new(), schedule: None, ..options.clone() };
    let reference = match input.kernel() {
        Some(_) => store("original.c", &pipeline::translate(&Input::read(&job.file, &plain)?, &plain)?.compiled.code)?,
        None => job.file.clone(),
    };
    let (original, generated) = (folder.path().join("original"), folder.path().join("generated"));
    build(job, &plain, &reference, None, &original)?;
    let kernels = compiled.kernels.map(|text| store("generated_kernels.cu", text.as_bytes())).transpose()?;
    build(job, options, &store("generated.c", &compiled.code)?, kernels.as_deref(), &generated)?;

    let (expected, original) = timed(Command::new(original).args(&job.arguments))?;
    let report = folder.path().join("traffic.json");
    let mut command = match ranks {
        Some(ranks) => launcher(ranks, &generated)?,
        None => Command::new(generated),
    };
    let threads = job.threads.or(ranks.map(|_| 1));
    command.envs(threads.map(|threads| ("OMP_NUM_THREADS", threads.to_string()))).env("TILEWRIGHT_TRAFFIC", &report);
    command.envs(job.profile.iter().map(|profile| ("TILEWRIGHT_PROFILE", profile)));
    let (got, generated) = timed(command.args(&job.arguments))?;
    let counts = [(ranks, "rank"), (threads.filter(|_| has_threads(options.target)), "thread")];
    let setting = counts
        .iter()
        .filter_map(|(count, noun)| count.map(|count| format!(", {count} {noun}{}", if count == 1 { "" } else { "s" })))
        .join("");
    let traffic = std::fs::read(report).ok().and_then(|text| serde_json::from_slice(&text).ok());
    let may_round = options.reassociate || options.target.api().is_some();
    Ok(Comparison { verdict: compare(&expected, &got, may_round), original, generated, setting, traffic })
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

/// The words of an environment variable, split as a shell would.
fn words(variable: &str, default: &str) -> Result<Vec<String>, Error> {
    let text = std::env::var(variable).ok().filter(|text| !text.trim().is_empty());
    shlex::split(text.as_deref().unwrap_or(default))
        .ok_or_else(|| Error::system(&format!("cannot read {variable}"), &"a quote is not closed"))
}

fn program(variable: &str, default: &str) -> Result<Command, Error> {
    let mut words = words(variable, default)?.into_iter();
    let mut command = Command::new(words.next().unwrap_or_else(|| default.to_owned()));
    command.args(words);
    Ok(command)
}

/// With CUDA `kernels`, the C compiler makes one object of the C files, and `nvcc` links that.
fn build(job: &Job, options: &Options, source: &Path, kernels: Option<&Path>, binary: &Path) -> Result<(), Error> {
    let mut command = if options.target == Target::Mpi { program("MPICC", "mpicc") } else { program("CC", "cc") }?;
    // A fused multiply-add rounds once, and the compiler would fuse differently in the two programs.
    command.arg("-ffp-contract=off").args(words("CFLAGS", "-O3 -march=native")?);
    let has_own_pragmas = std::fs::read(&job.file).is_ok_and(|text| text.windows(5).any(|word| word == b"omp.h"));
    command.args((has_threads(options.target) || has_own_pragmas).then_some("-fopenmp"));
    let home = job.file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    command.arg("-iquote").arg(home);
    options.include_folders.iter().for_each(|folder| _ = command.arg("-I").arg(folder));
    command.args(options.definitions.iter().map(|definition| format!("-D{definition}")));
    // A relative path must not be taken for an option.
    command.args(
        [source].into_iter().chain(job.others.iter().map(PathBuf::as_path)).map(|file| Path::new(".").join(file)),
    );
    if let Some(kernels) = kernels {
        let object = binary.with_extension("o");
        succeed(command.args(["-r", "-nostdlib", "-o"]).arg(&object), source)?;
        command = program("NVCC", "nvcc")?;
        command.arg("--fmad=false").args(words("NVCCFLAGS", "-O3")?).arg(object).arg(kernels);
        command.args(has_own_pragmas.then_some("-Xcompiler=-fopenmp"));
    }
    command.arg("-o").arg(binary).args(words("LDLIBS", "")?);
    succeed(
        command.args((options.target == Target::OpenCl).then_some("-lOpenCL")).arg("-lm"),
        kernels.unwrap_or(source),
    )
}

fn succeed(command: &mut Command, source: &Path) -> Result<(), Error> {
    let (output, _) = timed(command)?;
    let failure = || {
        Error::system(
            &format!("{} failed on {}", command.get_program().display(), source.display()),
            &format!("\n{}", String::from_utf8_lossy(&output.stderr).trim_end()),
        )
    };
    output.status.success().then_some(()).ok_or_else(failure)
}

fn launcher(ranks: usize, binary: &Path) -> Result<Command, Error> {
    let mut command = program("MPIRUN", "mpirun")?;
    command.args(["-n", &ranks.to_string()]).arg(binary);
    // A trial run should start in a container, as root, and with more ranks than cores.
    let settings = [
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ];
    command.envs(settings.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
    Ok(command)
}

fn timed(command: &mut Command) -> Result<(Output, Duration), Error> {
    let start = Instant::now();
    let output = command.stdin(Stdio::null()).output();
    let output =
        output.map_err(|error| Error::system(&format!("cannot start {}", command.get_program().display()), &error))?;
    Ok((output, start.elapsed()))
}

/// Compares the standard output, or the standard error of a program that prints only there.
fn compare(expected: &Output, got: &Output, may_round: bool) -> Result<String, String> {
    if expected.status != got.status {
        return Err(format!(
            "the original ended with {}, and this with {}\n{}",
            expected.status,
            got.status,
            String::from_utf8_lossy(&got.stderr).trim_end()
        ));
    } else if expected.status.code().is_none() || !expected.status.success() && expected.stdout.is_empty() {
        return Err(format!(
            "both programs failed with {}\n{}",
            expected.status,
            String::from_utf8_lossy(&expected.stderr).trim_end()
        ));
    }
    let (wanted, found) = if expected.stdout.is_empty() && got.stdout.is_empty() {
        (&expected.stderr, &got.stderr)
    } else {
        (&expected.stdout, &got.stdout)
    };
    if wanted.is_empty() && found.is_empty() {
        return Err("the program prints nothing, so there is nothing to compare".to_owned());
    } else if wanted == found {
        return Ok(format!("the same output as the original, all {} bytes", wanted.len()));
    }
    let is_close = |pair: EitherOrBoth<&str>| {
        let number = |word: &str| word.trim_end_matches([',', ';']).parse::<f64>().ok();
        let near = |(a, b): (f64, f64)| (a - b).abs() <= TOLERANCE * a.abs().max(b.abs());
        pair.both().is_some_and(|(a, b)| a == b || number(a).zip(number(b)).is_some_and(near))
    };
    let lines = |text| <[u8]>::split(text, |byte| *byte == b'\n');
    for (number, pair) in (1..)
        .zip(lines(wanted).zip_longest(lines(found)))
        .filter(|(_, pair)| pair.clone().both().is_none_or(|(a, b)| a != b))
    {
        let (wanted, found) =
            pair.map_any(String::from_utf8_lossy, String::from_utf8_lossy).or("(nothing)".into(), "(nothing)".into());
        if !may_round || !wanted.split_whitespace().zip_longest(found.split_whitespace()).all(is_close) {
            return Err(format!("line {number} is `{found:.200}`, and the original's is `{wanted:.200}`"));
        }
    }
    Ok(format!("the original's output, to a relative {TOLERANCE:e}"))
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
