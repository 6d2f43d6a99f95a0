//! The profile of a run: read from a file, or taken by running the program.

use std::ffi::OsString;
use std::path::PathBuf;

use tilewright_driver::{Compilation, located_error, source, system_error};
use tilewright_model::{self as model, Source, Span};
use tilewright_viz::timeline::Profile;

use super::Request;
use crate::flags::count;
use crate::output::wrong_call;
use crate::{Error, Target, run};

#[derive(clap::Args)]
pub struct Run {
    /// Further C files of the program, which are built as they are
    #[arg(value_name = "MORE.c")]
    others: Vec<PathBuf>,
    /// Run on N ranks [default: those of the grid, or 2]
    #[arg(long, value_name = "N", value_parser = count())]
    pub ranks: Option<usize>,
    /// Run N threads in each rank [default: 1]
    #[arg(long, value_name = "N", value_parser = count())]
    threads: Option<usize>,
    /// The program's own arguments
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

impl Run {
    /// The profile, under the name of `file`.
    pub(super) fn profile(&self, request: &Request) -> Result<(Source, Profile), Error> {
        let file = request.file;
        let is_profile = file
            .extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        let mut source = if is_profile {
            source::read(file)?
        } else {
            self.run(request)?
        };
        if let Some(without_mark) = source.bytes.strip_prefix("\u{feff}".as_bytes()) {
            source.bytes = without_mark.to_vec();
        }
        let profile =
            serde_json::from_slice(&source.bytes).map_err(|error| malformed(&source, &error))?;
        Ok((source, profile))
    }

    fn run(&self, request: &Request) -> Result<Source, Error> {
        let Request {
            file,
            options,
            warn,
            ..
        } = *request;
        if options.target != Target::Mpi {
            wrong_call("a timeline needs --target mpi");
        }
        let folder = run::process::TemporaryFolder::new()?;
        let profile = folder.path().join("profile.json");
        let name = file.display().to_string();
        let job = run::Job {
            file: file.to_owned(),
            others: self.others.clone(),
            ranks: self.ranks,
            threads: self.threads,
            arguments: self.arguments.clone(),
            profile: Some(profile.clone()),
            ..run::Job::default()
        };
        let no_profile =
            |why: &str| system_error(&format!("the run of {name} gives no profile"), &why);
        let comparison = run::run(&job, &Compilation::new(options.clone()), warn)?;
        request.inputs.borrow_mut().extend(comparison.inputs);
        comparison
            .verdict
            .map_err(|difference| no_profile(&difference))?;
        let bytes = std::fs::read(profile)
            .map_err(|_| no_profile("no region was spread over the ranks"))?;
        Ok(Source::new(name, bytes))
    }
}

/// serde's error, with its line and column turned into a span.
fn malformed(source: &Source, error: &serde_json::Error) -> Error {
    let lines = source.bytes.split_inclusive(|byte| *byte == b'\n');
    let line_start: usize = lines
        .take(error.line().saturating_sub(1))
        .map(<[u8]>::len)
        .sum();
    let offset = line_start + error.column().saturating_sub(1);
    let reason = error.to_string();
    let reason = reason.split(" at line ").next().unwrap_or(&reason);
    let message = format!("this is not a profile: {reason}");
    let hint =
        "start a program of the mpi target with TILEWRIGHT_PROFILE=FILE.json, and give that file";
    let span = Span::from(offset..offset + 1);
    located_error(model::Error::invalid(span, message, hint), source, None)
}
