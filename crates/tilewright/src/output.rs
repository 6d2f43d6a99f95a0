//! What the commands write: results, warnings and files.

use std::fmt::{self, Display};
use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use tilewright_driver::{Error, internal_error, system_error};

use crate::interrupt::CleanupGuard;
use crate::progress;

/// Ends the program as clap does for arguments that make no sense.
pub fn wrong_call(message: &str) -> ! {
    progress::end();
    let kind = clap::error::ErrorKind::ValueValidation;
    clap::Error::raw(kind, format!("{message}\n")).exit()
}

pub fn warn(warnings: &[String]) {
    progress::aside(|| {
        for warning in warnings {
            eprintln!("{warning}");
        }
    });
}

/// Prints a command's result, as text or as one line of JSON.
pub fn report(result: &(impl Serialize + Display), as_json: bool) -> Result<(), Error> {
    let text = if as_json {
        serde_json::to_string(result).map_err(|error| internal_error(&error.to_string()))? + "\n"
    } else {
        result.to_string()
    };
    print(text.as_bytes())
}

/// Writes to standard output. A reader that leaves early, as `head` does, is no failure.
pub fn print(text: &[u8]) -> Result<(), Error> {
    match progress::aside(|| io::stdout().write_all(text)) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(system_error("cannot write the result", &error))
        }
        _ => Ok(()),
    }
}

/// Writes a heading and its items with an indent, or nothing if the items have no lines.
pub fn section(
    out: &mut fmt::Formatter<'_>,
    heading: &str,
    items: impl IntoIterator<Item = impl AsRef<str>>,
) -> fmt::Result {
    let mut body = String::new();
    for item in items {
        for line in item.as_ref().lines() {
            body += &format!("  {line}\n");
        }
    }
    if body.is_empty() {
        return Ok(());
    }
    write!(out, "\n{heading}\n{body}")
}

/// Writes to the file that `-o` names, or else to standard output.
pub fn write(output: Option<&Path>, inputs: &[PathBuf], contents: &[u8]) -> Result<(), Error> {
    match output {
        Some(output) => replace(output, inputs, contents),
        None => print(contents),
    }
}

/// Writes the file whole or not at all, and never over one of `inputs`.
pub fn replace(output: &Path, inputs: &[PathBuf], contents: &[u8]) -> Result<(), Error> {
    replace_with_companion(output, inputs, contents, || Ok(()))
}

/// Like [`replace`], for a file that is of no use without a second one. `write_companion` runs once
/// the contents are safely in a draft, and the draft becomes the file only if that succeeds.
pub fn replace_with_companion(
    output: &Path,
    inputs: &[PathBuf],
    contents: &[u8],
    write_companion: impl FnOnce() -> Result<(), Error>,
) -> Result<(), Error> {
    let failure = |why: &dyn Display| cannot_write(output, why);
    let real_path = output.canonicalize().unwrap_or_else(|_| output.to_owned());
    let is_output = |input: &PathBuf| input.canonicalize().is_ok_and(|path| path == real_path);
    if inputs.iter().any(is_output) {
        return Err(failure(
            &"it is an input file, or a header that one includes",
        ));
    }
    if output == Path::new("/dev/stdout") {
        // It may lead to a file that the shell appends to, which a draft would replace.
        print(contents)?;
        return write_companion();
    }
    if real_path.exists() && !real_path.is_file() {
        // A pipe or a device cannot be replaced by a draft either.
        std::fs::write(output, contents).map_err(|error| failure(&error))?;
        return write_companion();
    }

    let permissions = match real_path.metadata() {
        Ok(metadata) => metadata.permissions(),
        Err(_) => Permissions::from_mode(0o666),
    };
    let mut draft = tempfile::Builder::new()
        .permissions(permissions)
        .tempfile_in(folder_of(&real_path))
        .map_err(|error| failure(&error.kind()))?;
    let _cleanup = CleanupGuard::for_path(draft.path());
    draft.write_all(contents).map_err(|error| failure(&error))?;
    write_companion()?;
    draft.persist(&real_path).map_err(|error| failure(&error))?;
    Ok(())
}

pub fn cannot_write(file: &Path, why: &dyn Display) -> Error {
    system_error(&format!("cannot write {}", file.display()), why)
}

/// The folder that holds a file, which is `.` for a bare name.
pub fn folder_of(file: &Path) -> &Path {
    match file.parent() {
        Some(folder) if !folder.as_os_str().is_empty() => folder,
        _ => Path::new("."),
    }
}
