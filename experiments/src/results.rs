//! One experiment's folder: its tables as text and as CSV, its plots, and how they were made.

use std::path::PathBuf;
use std::process::Command;

use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;

use crate::{Common, Result};

pub struct Results {
    folder: PathBuf,
    pub progress: ProgressBar,
}

fn first_line(program: &str, argument: &str) -> Option<String> {
    let output = Command::new(program).arg(argument).output().ok()?;
    Some(format!(
        "{program}: {}",
        String::from_utf8_lossy(&output.stdout).lines().next()?
    ))
}

impl Results {
    /// Records the machine, the versions and the command. The experiment has so many steps.
    pub fn new(common: &Common, name: &str, steps: usize) -> Result<Results> {
        let folder = common.output.join(name);
        std::fs::create_dir_all(&folder)?;
        let processors = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let processor = processors
            .lines()
            .find_map(|line| line.strip_prefix("model name")?.split_once(": "))
            .map_or("unknown", |it| it.1);
        let arguments = std::env::args().skip(1).collect_vec();
        let own = [
            format!(
                "command: {name} {}",
                shlex::try_join(arguments.iter().map(String::as_str))?
            ),
            format!(
                "machine: {processor}, {} cores",
                std::thread::available_parallelism()?
            ),
            format!("tilewright: {}", env!("CARGO_PKG_VERSION")),
        ];
        let tools = [
            ("uname", "-srm"),
            ("gcc", "--version"),
            ("clang-19", "--version"),
            ("mpirun", "--version"),
            ("smpirun", "-version"),
        ];
        let record = own.into_iter().chain(
            tools
                .into_iter()
                .filter_map(|(program, argument)| first_line(program, argument)),
        );
        std::fs::write(
            folder.join("provenance.txt"),
            record.map(|line| line + "\n").join(""),
        )?;
        let progress = ProgressBar::new(steps as u64)
            .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len}  {msg}")?);
        Ok(Results { folder, progress })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn step(&self, what: &str) {
        self.progress.set_message(what.to_owned());
        self.progress.inc(1);
    }

    /// Prints a table in Markdown, and saves it so and as CSV.
    pub fn table(&self, name: &str, heading: &[&str], rows: &[Vec<String>]) -> Result<()> {
        let all = [heading.iter().map(ToString::to_string).collect_vec()]
            .into_iter()
            .chain(rows.iter().cloned())
            .collect_vec();
        let mut csv = csv::Writer::from_path(self.path(&format!("{name}.csv")))?;
        all.iter().try_for_each(|row| csv.write_record(row))?;
        csv.flush()?;
        let widths = (0..heading.len())
            .map(|column| {
                all.iter()
                    .map(|row| row[column].chars().count())
                    .fold(3, usize::max)
            })
            .collect_vec();
        let line = |row: &Vec<String>| {
            format!(
                "| {} |\n",
                row.iter()
                    .zip(&widths)
                    .map(|(cell, width)| format!("{cell:<width$}"))
                    .join(" | ")
            )
        };
        let rule = widths.iter().map(|width| "-".repeat(*width)).collect_vec();
        let text = [&all[0], &rule]
            .into_iter()
            .chain(&all[1..])
            .map(line)
            .join("");
        self.progress.suspend(|| println!("{text}"));
        Ok(std::fs::write(self.path(&format!("{name}.md")), text)?)
    }
}

impl Drop for Results {
    fn drop(&mut self) {
        self.progress.finish_and_clear();
        eprintln!("The results are in {}.", self.folder.display());
    }
}
