//! Building and starting programs in a temporary folder.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use wait_timeout::ChildExt;

use super::trace::Trace;
use super::{DEFAULT_RANKS, Job};
use crate::c_flags::words_of_variable;
use crate::input::Input;
use crate::interrupt::{self, Listed};
use crate::pipeline::Translation;
use crate::{Compiled, Error, Options, Target, Tiling, pipeline};

pub struct Workshop<'a> {
    job: &'a Job,
    folder: Folder,
    /// For the `mpi` target.
    pub ranks: Option<usize>,
    pub threads: Option<usize>,
}

/// Whether small sizes may do without threads and register tiles, as they do in the user's own build.
#[derive(Clone, Copy, PartialEq)]
pub enum Shortcuts {
    Taken,
    Off,
}

/// A temporary folder, which Ctrl-C removes too.
pub struct Folder {
    folder: TempDir,
    _listed: Listed,
}

impl Folder {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

pub fn temporary_folder() -> Result<Folder, Error> {
    let folder = tempfile::tempdir()
        .map_err(|error| Error::system("cannot make a temporary folder", &error))?;
    Ok(Folder {
        _listed: Listed::path(folder.path()),
        folder,
    })
}

pub fn store(path: PathBuf, text: &[u8]) -> Result<PathBuf, Error> {
    std::fs::write(&path, text)
        .map(|()| path)
        .map_err(|error| Error::system("cannot write a temporary file", &error))
}

impl<'a> Workshop<'a> {
    pub fn new(job: &'a Job, input: &Input, options: &Options) -> Result<Self, Error> {
        let ranks = (options.target == Target::Mpi)
            .then(|| input.ranks(job.ranks, DEFAULT_RANKS))
            .transpose()?;
        Ok(Workshop {
            job,
            folder: temporary_folder()?,
            ranks,
            threads: job.threads.or(ranks.map(|_| 1)),
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Builds the untouched program. A kernel file's is its statements in their stated order, on one thread.
    pub fn original(&self, input: &Input, options: &Options) -> Result<Command, Error> {
        let plain = Options {
            target: Target::C,
            tiling: Tiling::None,
            sizes: options.sizes.clone(),
            ..Options::default()
        };
        let mut source = self.job.file.clone();
        if input.kernel().is_some() {
            let compiled = pipeline::translate(&Input::read(&source, &plain)?, &plain)?.compiled;
            source = store(self.path("original.c"), &compiled.code)?;
        }
        let as_written = Options {
            target: Target::C,
            ..options.clone()
        };
        build(self.job, &as_written, &source, None, &self.path("original"))?;
        let mut command = Command::new(self.path("original"));
        command.args(&self.job.arguments);
        Ok(command)
    }

    /// Builds a generated program in place of the last one.
    pub fn generated(
        &self,
        compiled: &Compiled,
        options: &Options,
        shortcuts: Shortcuts,
    ) -> Result<Command, Error> {
        let mut options = options.clone();
        options.definitions.push(
            if shortcuts == Shortcuts::Off {
                "TILEWRIGHT_NO_SHORTCUTS"
            } else {
                "TILEWRIGHT_TRACE"
            }
            .to_owned(),
        );
        // The generated code is C99.
        if options
            .standard
            .as_ref()
            .is_some_and(|it| it.ends_with("89") || it.ends_with("90"))
        {
            options.standard = Some("gnu99".to_owned());
        }
        let kernels = compiled
            .kernels
            .as_ref()
            .map(|text| store(self.path("generated_kernels.cu"), text.as_bytes()));
        let source = store(self.path("generated.c"), &compiled.code)?;
        let binary = self.path("generated");
        build(
            self.job,
            &options,
            &source,
            kernels.transpose()?.as_deref(),
            &binary,
        )?;
        let mut command = self.ranks.map_or_else(
            || Ok(Command::new(&binary)),
            |ranks| launcher(ranks, &binary),
        )?;
        command
            .envs(
                self.threads
                    .map(|threads| ("OMP_NUM_THREADS", threads.to_string())),
            )
            .args(&self.job.arguments);
        command.env("TILEWRIGHT_TRACE", store(self.path("trace"), b"")?);
        Ok(command)
    }

    /// The way that the last generated program took.
    pub fn trace(&self, input: &Input, translation: &Translation) -> Trace {
        let starts = translation
            .regions
            .iter()
            .map(|decision| decision.original.span.start);
        let lines: Vec<_> = starts.map(|start| input.source.position(start).0).collect();
        let text = std::fs::read(self.path("trace")).unwrap_or_default();
        Trace::parse(
            &String::from_utf8_lossy(&text),
            input.kernel().is_none().then_some(&lines),
        )
    }

    /// Like [`timed`], and `None` for a program that had to be stopped at the limit.
    pub fn timed_within(
        &self,
        command: &mut Command,
        limit: Duration,
    ) -> Result<Option<(Output, Duration)>, Error> {
        let paths = [self.path("stdout"), self.path("stderr")];
        let name = command.get_program().display().to_string();
        let mut attempt = || -> std::io::Result<_> {
            command
                .stdin(Stdio::null())
                .stdout(File::create(&paths[0])?)
                .stderr(File::create(&paths[1])?);
            let start = Instant::now();
            let mut child = command.spawn()?;
            let _listed = Listed::child(&child);
            let Some(status) = child.wait_timeout(limit)? else {
                interrupt::terminate(rustix::process::Pid::from_child(&child));
                if child.wait_timeout(Duration::from_secs(5))?.is_none() {
                    child.kill().and_then(|()| child.wait())?;
                }
                return Ok(None);
            };
            let elapsed = start.elapsed();
            Ok(Some((
                Output {
                    status,
                    stdout: std::fs::read(&paths[0])?,
                    stderr: std::fs::read(&paths[1])?,
                },
                elapsed,
            )))
        };
        attempt().map_err(|error| Error::system(&format!("cannot run {name}"), &error))
    }
}

fn words(variable: &str, default: &str) -> Result<Vec<String>, Error> {
    words_of_variable(variable, default)
        .ok_or_else(|| Error::system(&format!("cannot read {variable}"), &"a quote is not closed"))
}

pub fn program(variable: &str, default: &str) -> Result<Command, Error> {
    let mut words = words(variable, default)?.into_iter();
    let mut command = Command::new(words.next().unwrap_or_else(|| default.to_owned()));
    command.args(words);
    Ok(command)
}

/// With CUDA `kernels`, the C compiler makes one object of the C files, and `nvcc` links that.
fn build(
    job: &Job,
    options: &Options,
    source: &Path,
    kernels: Option<&Path>,
    binary: &Path,
) -> Result<(), Error> {
    let [variable, default] = options.compiler();
    let preprocessing = options.preprocessing();
    let mut command = program(variable, default)?;
    // A fused multiply-add rounds once, and the compiler would fuse differently in the two programs.
    command
        .arg("-ffp-contract=off")
        .args(words("CFLAGS", options.default_c_flags)?);
    command
        .args(preprocessing.has_openmp.then_some("-fopenmp"))
        .args(preprocessing.standard_option());
    let home = job
        .file
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    command.arg("-iquote").arg(home);
    command.args(preprocessing.arguments());
    // A relative path must not be taken for an option.
    command.args(
        [source]
            .into_iter()
            .chain(job.others.iter().map(PathBuf::as_path))
            .map(|file| Path::new(".").join(file)),
    );
    if let Some(kernels) = kernels {
        let object = binary.with_extension("o");
        succeed(command.args(["-r", "-nostdlib", "-o"]).arg(&object), source)?;
        command = program("NVCC", "nvcc")?;
        command
            .arg("--fmad=false")
            .args(words("NVCCFLAGS", "-O3")?)
            .arg(object)
            .arg(kernels);
        command.args(options.openmp.then_some("-Xcompiler=-fopenmp"));
    }
    command.arg("-o").arg(binary).args(words("LDLIBS", "")?);
    succeed(
        command
            .args((options.target == Target::OpenCl).then_some("-lOpenCL"))
            .arg("-lm"),
        kernels.unwrap_or(source),
    )
}

fn succeed(command: &mut Command, source: &Path) -> Result<(), Error> {
    let (output, _) = timed(command)?;
    let failure = || {
        Error::system(
            &format!(
                "{} failed on {}",
                command.get_program().display(),
                source.display()
            ),
            &format!("\n{}", String::from_utf8_lossy(&output.stderr).trim_end()),
        )
    };
    output.status.success().then_some(()).ok_or_else(failure)
}

pub fn launcher(ranks: usize, binary: &Path) -> Result<Command, Error> {
    let mut command = program("MPIRUN", "mpirun")?;
    command.args(["-n", &ranks.to_string()]).arg(binary);
    // A trial run should start in a container, as root, and with more ranks than cores.
    let settings = [
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ];
    command.envs(
        settings
            .into_iter()
            .filter(|(name, _)| std::env::var_os(name).is_none()),
    );
    Ok(command)
}

pub fn timed(command: &mut Command) -> Result<(Output, Duration), Error> {
    let start = Instant::now();
    let child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let output = child.and_then(|child| {
        let _listed = Listed::child(&child);
        child.wait_with_output()
    });
    let output = output.map_err(|error| {
        Error::system(
            &format!("cannot start {}", command.get_program().display()),
            &error,
        )
    })?;
    Ok((output, start.elapsed()))
}
