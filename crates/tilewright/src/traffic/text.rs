//! The result of `comm` as text for people.

use std::fmt;

use itertools::Itertools;
use tilewright_comm::Candidate;

use super::{RegionTraffic, Traffic};
use crate::output::section;

/// With more ranks than this, a summary takes the place of a number for each.
const MOST_LISTED_RANKS: usize = 32;

impl fmt::Display for Traffic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ranks", self.ranks)?;
        for (name, value) in &self.sizes {
            write!(out, ", {name} = {value}")?;
        }
        writeln!(out)?;
        for region in &self.regions {
            write!(out, "{region}")?;
        }
        let needed = matrix_lines(&self.matrix);
        section(out, "Values that one rank needs from another", needed)?;
        if self.sent != self.matrix {
            let sent = matrix_lines(&self.sent);
            section(out, "Elements that the program sends for them", sent)?;
        }
        let memory = memory_lines(&self.memory);
        section(out, "Peak bytes of arrays and views", memory)?;
        writeln!(
            out,
            "\nScattered {} elements, gathered {}. In all {} bytes move.",
            self.scattered, self.gathered, self.bytes
        )
    }
}

impl fmt::Display for RegionTraffic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heading = format!(
            "Region at line {}. On the grid {}, r is this rank and p its peer.",
            self.line, self.grid
        );
        section(out, &heading, &self.distributions)?;
        if self.is_resident {
            let each = format!(
                "{} bytes in each of {} calls",
                self.bytes_per_call, self.calls
            );
            section(out, "Its arrays stay on their ranks", [each])?;
        }
        let candidates = self.candidates.iter().map(candidate_line);
        section(out, "Candidates, with their estimated seconds", candidates)?;
        if let Some(elements) = self.lower_bound {
            let bound = format!(
                "some rank must send or receive {elements:.0} elements of a matrix product"
            );
            section(out, "Lower bound", [bound])?;
        }
        if let Some(formulas) = &self.formulas {
            let mut lines = formulas.sent.iter().map(ToString::to_string).collect_vec();
            if lines.is_empty() {
                lines.push("none".to_owned());
            }
            section(out, &formulas.heading(), lines)?;
        }
        for exchange in &self.exchanges {
            let subject = format!("{}, {}", exchange.array, exchange.when);
            let send = [&exchange.send, &exchange.send_loops];
            let receive = [&exchange.receive, &exchange.receive_loops];
            section(out, &format!("Send {subject}"), send)?;
            section(out, &format!("Receive {subject}"), receive)?;
        }
        Ok(())
    }
}

fn candidate_line(candidate: &Candidate) -> String {
    let seconds = match candidate.seconds {
        Some(seconds) => format!("{seconds:.2e}"),
        None => "gave up".to_owned(),
    };
    let mut line = format!("{seconds:<8} {}", candidate.distributions);
    if candidate.chosen {
        line += "  (chosen)";
    }
    line
}

/// A table with a row for each sender and a column for each receiver:
///
/// ```text
///      to   0   1
///  from 0   0  14
///  from 1  14   0
/// ```
fn matrix_lines(matrix: &[Vec<i64>]) -> Vec<String> {
    let ranks = matrix.len();
    if ranks > MOST_LISTED_RANKS {
        return vec![matrix_summary(matrix)];
    }
    let mut digits = ranks.to_string().len();
    for count in matrix.iter().flatten() {
        digits = digits.max(count.to_string().len());
    }
    let width = digits + 2;
    let row = |label: &str, cells: &[i64]| {
        let cells = cells.iter().map(|cell| format!("{cell:>width$}")).join("");
        format!("{label:>7}{cells}")
    };
    let receivers = (0..ranks as i64).collect_vec();
    let mut lines = vec![row("to", &receivers)];
    for (sender, counts) in matrix.iter().enumerate() {
        lines.push(row(&format!("from {sender}"), counts));
    }
    lines
}

fn matrix_summary(matrix: &[Vec<i64>]) -> String {
    let received_by = |receiver: usize| matrix.iter().map(|row| row[receiver]).sum::<i64>();
    let total: i64 = matrix.iter().flatten().sum();
    let most = (0..matrix.len()).map(received_by).max().unwrap_or(0);
    format!("{total} in all, and at most {most} to one rank; --json has the matrix")
}

/// A line for each run of ranks that need the same bytes.
fn memory_lines(memory: &[i64]) -> Vec<String> {
    if memory.len() > MOST_LISTED_RANKS {
        let most = memory[1..].iter().max().unwrap_or(&0);
        return vec![
            format!("{} on rank 0", memory[0]),
            format!("at most {most} on any other; --json has all"),
        ];
    }
    let mut lines = Vec::new();
    let mut first = 0;
    for (length, bytes) in memory.iter().dedup_with_count() {
        let last = first + length - 1;
        if length == 1 {
            lines.push(format!("{bytes} on rank {first}"));
        } else {
            lines.push(format!("{bytes} on each of ranks {first} to {last}"));
        }
        first += length;
    }
    lines
}
