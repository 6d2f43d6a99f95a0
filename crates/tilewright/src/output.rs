//! What the commands write: results, warnings and files.

use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::interrupt::Listed;
use crate::{Error, progress};

/// Ends the program as clap does for arguments that make no sense.
pub fn wrong_call(message: &str) -> ! {
    progress::end();
    clap::Error::raw(
        clap::error::ErrorKind::ValueValidation,
        format!("{message}\n"),
    )
    .exit()
}

pub fn warn(warnings: &[String]) {
    progress::aside(|| warnings.iter().for_each(|warning| eprintln!("{warning}")));
}

pub fn report(result: &(impl Serialize + Display), json: bool) -> Result<(), Error> {
    let text = if json {
        serde_json::to_string(result).map_err(|error| Error::internal(&error.to_string()))? + "\n"
    } else {
        result.to_string()
    };
    print(text.as_bytes())
}

pub fn print(text: &[u8]) -> Result<(), Error> {
    match progress::aside(|| std::io::stdout().write_all(text)) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::system("cannot write the result", &error))
        }
        _ => Ok(()),
    }
}

/// Writes the file whole or not at all, and never over an input.
pub fn replace(output: &Path, inputs: &[PathBuf], contents: &[u8]) -> Result<(), Error> {
    replace_then(output, inputs, contents, || Ok(()))
}

/// The same, only if `other` succeeds too. That runs once the contents are safely in a draft.
pub fn replace_then(
    output: &Path,
    inputs: &[PathBuf],
    contents: &[u8],
    other: impl FnOnce() -> Result<(), Error>,
) -> Result<(), Error> {
    let fail =
        |why: &dyn Display| Error::system(&format!("cannot write {}", output.display()), why);
    let target = output.canonicalize().unwrap_or_else(|_| output.to_owned());
    if inputs
        .iter()
        .any(|input| input.canonicalize().is_ok_and(|input| input == target))
    {
        return Err(fail(&"it is an input file, or a header that one includes"));
    } else if output == Path::new("/dev/stdout") {
        // It may lead to a file that the shell appends to.
        return print(contents).and_then(|()| other());
    } else if target.exists() && !target.is_file() {
        return std::fs::write(output, contents)
            .map_err(|error| fail(&error))
            .and_then(|()| other());
    }
    let folder = target
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    let permissions = target.metadata().map_or_else(
        |_| std::os::unix::fs::PermissionsExt::from_mode(0o666),
        |it| it.permissions(),
    );
    let mut draft = tempfile::Builder::new()
        .permissions(permissions)
        .tempfile_in(folder)
        .map_err(|error| fail(&error.kind()))?;
    let _listed = Listed::path(draft.path());
    draft.write_all(contents).map_err(|error| fail(&error))?;
    other()?;
    draft
        .persist(&target)
        .map(drop)
        .map_err(|error| fail(&error))
}
