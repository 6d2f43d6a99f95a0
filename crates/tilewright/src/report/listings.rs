//! Where each statement stands in the user's file, and where the generated file runs it.
//!
//! The printer of C notes the lines of each function, loop and instance that it prints. The
//! generated file holds a region's text as it was printed, so only the start of that has to be found.

use itertools::Itertools;
use tilewright_c::print::{Landmark, LandmarkKind, items_with_landmarks};
use tilewright_c::{DeviceLanguage, Item};
use tilewright_driver::{Contents, Decision};
use tilewright_viz::report::{
    Code, CodeFunction, CodeStatement, Listings, SourceLine, SourceStatement,
};

use super::Reporter;

const BYTE_ORDER_MARK: char = '\u{feff}';

impl Reporter<'_> {
    /// `trees` has the functions of each region.
    pub(super) fn listings(&self, trees: &[Vec<Item>]) -> Listings {
        let decisions = (1..).zip(&self.analysed.decisions);
        let code = match &self.analysed.compiled {
            Ok(compiled) => {
                // CUDA's kernels are a second file, which follows the first.
                let text = String::from_utf8_lossy(&compiled.code).into_owned()
                    + compiled.kernels.as_deref().unwrap_or_default();
                Ok(code(
                    text.trim_start_matches(BYTE_ORDER_MARK).to_owned(),
                    trees,
                ))
            }
            Err(error) => Err(self.without_folders(&error.to_string())),
        };
        Listings {
            source: self.source_lines(),
            statements: decisions
                .flat_map(|(region, decision)| self.statements(region, decision))
                .collect(),
            code,
        }
    }

    fn source_lines(&self) -> Vec<SourceLine> {
        let source = &self.input.source;
        let mut lines = Vec::new();
        let mut offset = 0;
        let mut number = 0;
        for line in source.bytes.split_inclusive(|byte| *byte == b'\n') {
            let pasted = source
                .origins
                .iter()
                .rfind(|origin| (offset..offset + line.len()).contains(&origin.offset));
            number = pasted.map_or(number + 1, |origin| origin.line);
            offset += line.len();
            let text = String::from_utf8_lossy(line);
            let text = text
                .trim_start_matches(BYTE_ORDER_MARK)
                .trim_end_matches(['\r', '\n']);
            lines.push(SourceLine {
                number,
                text: text.to_owned(),
            });
        }
        lines
    }

    /// The plan's statements. One that it has made from another stands where that one does.
    fn statements(&self, region: usize, decision: &Decision) -> Vec<SourceStatement> {
        let mut users_loops = &[][..];
        if let Contents::C(file) = &self.input.contents
            && let Some(found) = file
                .regions
                .iter()
                .find(|found| found.span == decision.original.span)
            && let Ok((_, site)) = &found.model
        {
            users_loops = &site.loops;
        }
        let planned = decision.work.plan().scop().statements.iter();
        let statements = planned
            .chain(&decision.original.statements)
            .unique_by(|statement| &statement.name);
        let mut listed = Vec::new();
        for statement in statements {
            let span = statement.span;
            let around = users_loops
                .iter()
                .filter(|found| found.statements.contains(&statement.name));
            listed.push(SourceStatement {
                region,
                name: statement.name.clone(),
                rows: [span.start, span.end.saturating_sub(1).max(span.start)]
                    .map(|offset| self.row_of(offset)),
                loops: around.map(|found| self.row_of(found.span.start)).collect(),
            });
        }
        listed
    }
}

fn code(text: String, trees: &[Vec<Item>]) -> Code {
    let mut functions = Vec::new();
    let mut statements = Vec::new();
    for (region, items) in (1..).zip(trees) {
        let landmarks = located(&text, items);
        for Landmark { kind, lines } in &landmarks {
            let rows = [lines.start + 1, lines.end];
            match kind.clone() {
                LandmarkKind::Function { name, purpose } => functions.push(CodeFunction {
                    region,
                    name,
                    purpose,
                    row: rows[0],
                }),
                LandmarkKind::Instance(name) if !lines.is_empty() => {
                    let around = landmarks.iter().filter(|other| {
                        other.kind == LandmarkKind::Loop && other.lines.contains(&lines.start)
                    });
                    let loops = around.map(|other| other.lines.start + 1).collect();
                    statements.push(CodeStatement {
                        region,
                        name,
                        rows,
                        loops,
                    });
                }
                LandmarkKind::Instance(_) | LandmarkKind::Loop => {}
            }
        }
    }
    Code {
        text,
        functions,
        statements,
    }
}

/// The landmarks of the items and of their CUDA kernels, with their lines in `text`.
fn located(text: &str, items: &[Item]) -> Vec<Landmark> {
    let mut found = Vec::new();
    for part in std::iter::once(items.to_vec()).chain(cuda_kernels(items)) {
        let (printed, landmarks) = items_with_landmarks(&part);
        let Some(offset) = text.find(printed.trim_end()) else {
            continue;
        };
        let above = text[..offset].matches('\n').count();
        found.extend(
            landmarks
                .into_iter()
                .map(|Landmark { kind, lines }| Landmark {
                    kind,
                    lines: lines.start + above..lines.end + above,
                }),
        );
    }
    found
}

/// Each kernel that is printed in a file of its own.
fn cuda_kernels(items: &[Item]) -> Vec<Vec<Item>> {
    let mut kernels = Vec::new();
    for item in items {
        match item {
            Item::IfDefined(_, inner) => kernels.extend(cuda_kernels(inner)),
            Item::Device(device) if device.language == DeviceLanguage::Cuda => {
                kernels.extend(
                    device
                        .kernels
                        .iter()
                        .map(|kernel| vec![Item::Function(kernel.clone())]),
                );
            }
            _ => {}
        }
    }
    kernels
}
