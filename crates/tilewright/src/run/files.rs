//! The files that the user's program writes.
//!
//! Each run finds them as they were before the first, since the program may read them too or append
//! to them. They are left as the original program wrote them.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tilewright_driver::{Error, system_error};

use super::compare::{Criteria, compare_files};

/// The contents of some files at one time. One that did not exist has none.
pub struct Snapshot(Vec<(PathBuf, Option<Vec<u8>>)>);

/// When each file was last written, to tell whether a run writes it.
pub struct Stamps(Vec<(PathBuf, Option<SystemTime>)>);

fn last_written(path: &Path) -> Option<SystemTime> {
    path.metadata()
        .and_then(|metadata| metadata.modified())
        .ok()
}

impl Stamps {
    pub fn of(paths: &[PathBuf]) -> Stamps {
        Stamps(
            paths
                .iter()
                .map(|path| (path.clone(), last_written(path)))
                .collect(),
        )
    }

    /// Fails if `program` has not written some file since.
    pub fn require_written(&self, program: &str) -> Result<(), String> {
        match self
            .0
            .iter()
            .find(|(path, stamp)| last_written(path) == *stamp)
        {
            Some((path, _)) => Err(format!("{program} does not write {}", path.display())),
            None => Ok(()),
        }
    }
}

impl Snapshot {
    pub fn of(paths: &[PathBuf]) -> Result<Snapshot, Error> {
        let mut files = Vec::new();
        for path in paths {
            let contents = match std::fs::read(path) {
                Ok(bytes) => Some(bytes),
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                Err(error) => {
                    return Err(system_error(
                        &format!("cannot read {}", path.display()),
                        &error,
                    ));
                }
            };
            files.push((path.clone(), contents));
        }
        Ok(Snapshot(files))
    }

    /// Puts the files back. Each gets an old time, so that the next write shows on a coarse clock too.
    pub fn restore(&self) -> Result<(), Error> {
        for (path, contents) in &self.0 {
            let outcome = match contents {
                Some(bytes) => std::fs::write(path, bytes).and_then(|()| backdate(path)),
                None if path.exists() => std::fs::remove_file(path),
                None => Ok(()),
            };
            outcome.map_err(|error| {
                system_error(&format!("cannot restore {}", path.display()), &error)
            })?;
        }
        Ok(())
    }

    /// What is the same in each of the files that the generated program left, or the first difference.
    pub fn compare(
        &self,
        generated: &Snapshot,
        criteria: &Criteria,
    ) -> Result<Vec<String>, String> {
        let mut same = Vec::new();
        for ((path, expected), (_, found)) in self.0.iter().zip(&generated.0) {
            let [expected, found] =
                [expected, found].map(|bytes| bytes.as_deref().unwrap_or_default());
            same.push(compare_files(
                &path.display().to_string(),
                expected,
                found,
                criteria,
            )?);
        }
        Ok(same)
    }
}

fn backdate(path: &Path) -> std::io::Result<()> {
    let file = std::fs::File::options().write(true).open(path)?;
    file.set_modified(SystemTime::now() - std::time::Duration::from_secs(2))
}
