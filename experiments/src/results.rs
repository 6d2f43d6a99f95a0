//! One experiment's folder: its tables as text and as CSV, its plots, and how they were made.

use std::path::PathBuf;
use std::process::Command;

use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;

use crate::{Common, Result};

pub struct Results {
    folder: PathBuf,
    progress: ProgressBar,
}

fn first_line(program: &str, argument: &str) -> Option<String> {
    let output = Command::new(program).arg(argument).output().ok()?;
    Some(format!(
        "{program}: {}",
        String::from_utf8_lossy(&output.stdout).lines().next()?
    ))
}

/// The command, the machine, and the versions of the tools that are installed.
fn provenance(name: &str) -> Result<String> {
    let arguments = std::env::args().skip(1).collect_vec();
    let arguments = shlex::try_join(arguments.iter().map(String::as_str))?;
    let cpu_info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let processor = cpu_info
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(": "))
        .map_or("unknown", |(_, model)| model);
    let cores = std::thread::available_parallelism()?;
    let mut lines = vec![
        format!("command: {name} {arguments}"),
        format!("machine: {processor}, {cores} cores"),
        format!("tilewright: {}", env!("CARGO_PKG_VERSION")),
    ];
    let tools = [
        ("uname", "-srm"),
        ("gcc", "--version"),
        ("clang-19", "--version"),
        ("mpirun", "--version"),
        ("smpirun", "-version"),
    ];
    for (program, argument) in tools {
        lines.extend(first_line(program, argument));
    }
    Ok(lines.join("\n") + "\n")
}

fn markdown(heading: &[&str], rows: &[Vec<String>]) -> String {
    let heading = heading.iter().map(ToString::to_string).collect_vec();
    let mut widths = vec![3; heading.len()];
    for row in rows.iter().chain([&heading]) {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }
    let rule = widths.iter().map(|&width| "-".repeat(width)).collect_vec();
    let mut text = String::new();
    for row in [&heading, &rule].into_iter().chain(rows) {
        let mut cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell:<width$}"));
        text += &format!("| {} |\n", cells.join(" | "));
    }
    text
}

impl Results {
    /// Records the machine, the versions and the command. The experiment has so many steps.
    pub fn new(common: &Common, name: &str, steps: usize) -> Result<Results> {
        let folder = common.output.join(name);
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join("provenance.txt"), provenance(name)?)?;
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

    /// Tells the user something above the progress bar.
    pub fn warn(&self, message: &str) {
        self.progress.suspend(|| eprintln!("{message}"));
    }

    /// Prints a table in Markdown, and saves it so and as CSV.
    pub fn table(&self, name: &str, heading: &[&str], rows: &[Vec<String>]) -> Result<()> {
        let mut csv = csv::Writer::from_path(self.path(&format!("{name}.csv")))?;
        csv.write_record(heading)?;
        for row in rows {
            csv.write_record(row)?;
        }
        csv.flush()?;
        let text = markdown(heading, rows);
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
