//! A sweep's CSV file, which has a row for each run and is also what a later call resumes from.
//!
//! ```text
//! program,tile-size,seconds,outcome,setup
//! original,,1.412000,ok,9f3c..
//! generated,32,0.305000,ok,9f3c..
//! ```
//!
//! `setup` is a checksum of what all rows have in common, so that the runs of two programs are never
//! mixed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use tilewright_driver::{Error, system_error};

use crate::output;

/// The time of a run, or why there is none.
pub type Outcome = Result<Duration, String>;

pub struct Table {
    file: PathBuf,
    /// The files that it must not replace.
    inputs: Vec<PathBuf>,
    header: Vec<String>,
    setup: String,
    rows: Vec<Row>,
}

struct Row {
    /// Empty for the original program.
    values: Vec<String>,
    outcome: Outcome,
}

impl Table {
    /// The table in `file`, or an empty one if there is no such file.
    pub fn open(
        file: &Path,
        axes: &[&str],
        setup: &[u8],
        inputs: Vec<PathBuf>,
    ) -> Result<Table, Error> {
        let header = [&["program"], axes, &["seconds", "outcome", "setup"]].concat();
        let mut table = Table {
            file: file.to_owned(),
            inputs,
            header: header.into_iter().map(String::from).collect(),
            setup: checksum(setup),
            rows: Vec::new(),
        };
        if file.exists() {
            let what = format!("cannot resume from {}", file.display());
            let advice = |why| format!("{why}; give -o another name, or delete the file");
            table
                .read()
                .map_err(|why| system_error(&what, &advice(why)))?;
        }
        Ok(table)
    }

    fn read(&mut self) -> Result<(), String> {
        let reader = csv::ReaderBuilder::new()
            .trim(csv::Trim::All)
            .from_path(&self.file);
        let mut reader = reader.map_err(|error| error.to_string())?;
        if reader.headers().map_err(|error| error.to_string())? != self.header {
            return Err(format!("its columns are not {}", self.header.join(",")));
        }
        for (line, record) in (2..).zip(reader.records()) {
            let record = record.map_err(|error| error.to_string())?;
            let [program, values @ .., seconds, outcome, setup] = &record.iter().collect_vec()[..]
            else {
                return Err(format!("line {line} has too few fields"));
            };
            if *setup != self.setup {
                return Err(format!(
                    "line {line} is of another program, or of other options"
                ));
            }
            let time = seconds
                .parse()
                .ok()
                .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            let values = values.iter().filter(|_| *program != "original");
            self.rows.push(Row {
                values: values.map(|value| (*value).to_owned()).collect(),
                outcome: match *outcome {
                    "ok" => Ok(time.ok_or(format!("line {line} has no time"))?),
                    why => Err(why.to_owned()),
                },
            });
        }
        Ok(())
    }

    /// The times of a variant so far, or why it has failed.
    pub fn times(&self, values: &[String]) -> Result<Vec<Duration>, String> {
        let rows = self.rows.iter().filter(|row| row.values == values);
        rows.map(|row| row.outcome.clone()).collect()
    }

    /// Adds a row, and saves the file in one step, so that a stop at any moment leaves it whole.
    pub fn add(&mut self, values: &[String], outcome: Outcome) -> Result<(), Error> {
        let values = values.to_vec();
        self.rows.push(Row { values, outcome });
        let bytes = self
            .to_csv()
            .map_err(|error| output::cannot_write(&self.file, &error))?;
        output::replace(&self.file, &self.inputs, &bytes)
    }

    fn to_csv(&self) -> csv::Result<Vec<u8>> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(&self.header)?;
        for Row { values, outcome } in &self.rows {
            let program = if values.is_empty() {
                "original"
            } else {
                "generated"
            };
            let mut fields = [&[program.to_owned()], &values[..]].concat();
            fields.resize(self.header.len() - 3, String::new());
            fields.extend(match outcome {
                Ok(time) => [format!("{:.6}", time.as_secs_f64()), "ok".to_owned()],
                Err(why) => [String::new(), why.clone()],
            });
            fields.push(self.setup.clone());
            writer.write_record(fields)?;
        }
        Ok(writer.into_inner().map_err(|error| error.into_error())?)
    }
}

/// FNV-1a, which unlike the standard library's hash stays the same in later releases. The letter in
/// front keeps a spreadsheet from taking it for a number.
fn checksum(bytes: &[u8]) -> String {
    let mut hash: u32 = 0x811c_9dc5;
    for byte in bytes {
        hash = (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
    }
    format!("x{hash:08x}")
}
