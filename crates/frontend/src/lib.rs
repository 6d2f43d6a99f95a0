//! C to the model, through libclang.
//!
//! `regions` finds the marked statements, `read` turns them into a small typed syntax, and
//! `extract` turns that into domains and accesses.

mod clang;
mod closed;
mod extract;
mod parse;
mod read;
mod regions;
mod syntax;
mod text;
mod usage;

use std::path::PathBuf;

use tilewright_model::{Error, Host, Result, Scop, Site, Source, Span};

/// The largest C file that is read.
const MOST_BYTES: usize = 16 << 20;

/// The preprocessor's options.
#[derive(Debug, Clone, Default)]
pub struct Preprocessing {
    pub include_folders: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub definitions: Vec<String>,
}

pub struct File {
    pub host: Host,
    pub regions: Vec<Region>,
}

/// A run of marked statements, and its model or why it has none.
pub struct Region {
    pub span: Span,
    pub model: Result<(Scop, Site)>,
}

/// Models every region between `#pragma scop` and `#pragma endscop`.
pub fn read(source: &Source, preprocessing: &Preprocessing) -> Result<File> {
    if source.bytes.len() > MOST_BYTES {
        let message = format!("the file is larger than {} MiB", MOST_BYTES >> 20);
        return Err(Error::unsupported(Span::default(), message, "move the marked functions to a file of their own"));
    }
    let unit = parse::parse(source, preprocessing)?;
    let text = text::Text::new(&unit, source);
    let markers = text.markers()?;
    let (mut regions, mut closed_loops) = (Vec::new(), Vec::new());
    for &(opening, closing) in &markers {
        match regions::find(&unit, &text, opening, closing) {
            Ok(runs) => {
                regions.extend(runs.iter().map(|run| Region { span: run.span, model: model(run, &text) }));
                closed_loops.extend(closed::find(&runs, opening.to(closing), &text));
            }
            Err(error) => regions.push(Region { span: opening.to(closing), model: Err(error) }),
        }
    }
    let markers = markers.into_iter().flat_map(|(opening, closing)| [opening, closing]).collect();
    Ok(File { host: Host { closed_loops, ..parse::host(&unit, preprocessing, markers) }, regions })
}

fn model(run: &regions::Run, text: &text::Text) -> Result<(Scop, Site)> {
    let mut region = read::region(run)?;
    region.guards.extend(text.configuration(run.span));
    extract::extract(region)
}
