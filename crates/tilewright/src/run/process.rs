//! Starting other programs, and a temporary folder for their files. Ctrl-C clears both away.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::Pid;
use tempfile::TempDir;
use tilewright_driver::c_compiler::EnvWords;
use tilewright_driver::{Error, system_error};
use wait_timeout::ChildExt;

use crate::interrupt::{self, CleanupGuard};

pub const NVCC: EnvWords = EnvWords::new("NVCC", "nvcc");
const MPIRUN: EnvWords = EnvWords::new("MPIRUN", "mpirun");

/// With these, Open MPI starts a trial run in a container, as root, and with more ranks than cores.
const OPEN_MPI_SETTINGS: [(&str, &str); 4] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
];

/// How long a program has to end by itself after it is asked to.
const TIME_TO_END: Duration = Duration::from_secs(5);

pub struct TemporaryFolder {
    folder: TempDir,
    _cleanup: CleanupGuard,
}

impl TemporaryFolder {
    pub fn new() -> Result<Self, Error> {
        let folder = tempfile::tempdir()
            .map_err(|error| system_error("cannot make a temporary folder", &error))?;
        Ok(TemporaryFolder {
            _cleanup: CleanupGuard::for_path(folder.path()),
            folder,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file in the folder, and returns its path.
    pub fn store(&self, name: &str, contents: &[u8]) -> Result<PathBuf, Error> {
        let path = self.path().join(name);
        std::fs::write(&path, contents)
            .map_err(|error| system_error("cannot write a temporary file", &error))?;
        Ok(path)
    }
}

pub fn words(setting: EnvWords) -> Result<Vec<String>, Error> {
    setting.words().ok_or_else(|| {
        let what = format!("cannot read {}", setting.variable);
        system_error(&what, &"a quote is not closed")
    })
}

/// The command for a tool. Its variable may hold arguments too, as in `CC='ccache gcc'`.
pub fn tool(setting: EnvWords) -> Result<Command, Error> {
    let mut words = words(setting)?.into_iter();
    let program = words.next().unwrap_or_else(|| setting.default.to_owned());
    let mut command = Command::new(program);
    command.args(words);
    Ok(command)
}

/// The command that starts `binary` on so many ranks.
pub fn on_ranks(ranks: usize, binary: &Path) -> Result<Command, Error> {
    let mut command = tool(MPIRUN)?;
    command.args(["-n", &ranks.to_string()]).arg(binary);
    for (variable, value) in OPEN_MPI_SETTINGS {
        if std::env::var_os(variable).is_none() {
            command.env(variable, value);
        }
    }
    Ok(command)
}

/// A program that has ended.
pub struct Finished {
    pub output: Output,
    /// By the wall clock, from its start to its end.
    pub time: Duration,
}

/// Runs a program to its end.
pub fn run(command: &mut Command) -> Result<Finished, Error> {
    try_run(command).map_err(|error| {
        let what = format!("cannot start {}", command.get_program().display());
        system_error(&what, &error)
    })
}

fn try_run(command: &mut Command) -> io::Result<Finished> {
    let start = Instant::now();
    let child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let _cleanup = CleanupGuard::for_child(&child);
    let output = child.wait_with_output()?;
    Ok(Finished {
        output,
        time: start.elapsed(),
    })
}

/// Like [`run`], and `None` for a program that had to be stopped at the limit.
///
/// Nobody reads a pipe during the wait, so the program prints to files in `folder`.
pub fn run_within(
    command: &mut Command,
    limit: Duration,
    folder: &TemporaryFolder,
) -> Result<Option<Finished>, Error> {
    try_run_within(command, limit, folder.path()).map_err(|error| {
        let what = format!("cannot run {}", command.get_program().display());
        system_error(&what, &error)
    })
}

fn try_run_within(
    command: &mut Command,
    limit: Duration,
    folder: &Path,
) -> io::Result<Option<Finished>> {
    let stdout = folder.join("stdout");
    let stderr = folder.join("stderr");
    command
        .stdin(Stdio::null())
        .stdout(File::create(&stdout)?)
        .stderr(File::create(&stderr)?);
    let start = Instant::now();
    let mut child = command.spawn()?;
    let _cleanup = CleanupGuard::for_child(&child);
    let Some(status) = child.wait_timeout(limit)? else {
        stop(&mut child)?;
        return Ok(None);
    };
    let time = start.elapsed();
    let output = Output {
        status,
        stdout: std::fs::read(stdout)?,
        stderr: std::fs::read(stderr)?,
    };
    Ok(Some(Finished { output, time }))
}

/// Asks the child to end, and kills it if it does not.
fn stop(child: &mut Child) -> io::Result<()> {
    interrupt::terminate(Pid::from_child(child));
    if child.wait_timeout(TIME_TO_END)?.is_none() {
        child.kill()?;
        child.wait()?;
    }
    Ok(())
}
