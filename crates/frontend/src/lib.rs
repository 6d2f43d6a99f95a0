//! C to the model, through libclang.
//!
//! [`read`] takes a file through these steps:
//!
//! 1. `parse` runs libclang, and `text` collects the tokens, macros and pragmas that its syntax
//!    tree does not show.
//! 2. `regions` finds the statements between `#pragma scop` and `#pragma endscop`, and cuts them
//!    into *runs*, each of which is compiled as one region. `openmp` says what has to stay.
//! 3. `read` turns each run into the small typed syntax of the crate `extract`, with what `usage`
//!    knows about its variables. That crate makes the model of it.
//! 4. `agreement` adds the tests that hold the C compiler to what libclang saw.
//!
//! libclang's constants keep their own names, such as `CXCursor_ForStmt`.
#![allow(non_upper_case_globals)]

mod agreement;
mod ast;
mod clang;
mod closed_loops;
mod hidden;
mod host;
mod openmp;
mod parse;
mod preprocessing;
mod read;
mod regions;
#[cfg(test)]
mod tests;
mod text;
mod usage;

use tilewright_c::{Host, Site};
use tilewright_extract::extract;
use tilewright_extract::syntax::RegionSyntax;
use tilewright_model::{Error, Result, Scop, Source, Span};

pub use preprocessing::Preprocessing;

use crate::agreement::Agreement;
use crate::parse::Parser;
use crate::text::Texts;

/// The largest C file that is read.
const MOST_BYTES: usize = 16 << 20;

/// A C file that has been read.
pub struct File {
    pub host: Host,
    /// In the order of the text.
    pub regions: Vec<MarkedRegion>,
}

/// A run of marked statements, and its model or why it has none. If the host lists it as left
/// alone, the model is for analysis only.
pub struct MarkedRegion {
    pub span: Span,
    pub model: Result<(Scop, Site)>,
}

/// Models every region between `#pragma scop` and `#pragma endscop`.
pub fn read(source: &Source, preprocessing: &Preprocessing) -> Result<File> {
    if source.bytes.len() > MOST_BYTES {
        let message = format!("the file is larger than {} MiB", MOST_BYTES >> 20);
        let hint = "move the marked functions to a file of their own";
        return Err(Error::unsupported(Span::default(), message, hint));
    }
    let (parser, unit) = Parser::for_file(source, preprocessing)?;
    let texts = Texts::new(&unit, &preprocessing.definitions);
    let all_markers = texts.main().markers()?;
    let mut host = host::describe(&unit, &texts);

    let mut regions = Vec::new();
    let mut runs = Vec::new();
    for markers in all_markers {
        host.markers.extend([markers.opening, markers.closing]);
        match regions::find(&unit, &texts, markers) {
            Ok(found) => {
                host.closed_loops
                    .extend(closed_loops::find(&found, markers.span(), &texts));
                runs.extend(found);
            }
            Err(error) => regions.push(MarkedRegion {
                span: markers.span(),
                model: Err(error),
            }),
        }
    }

    let agreements = agreement::find(&runs, &texts, source, &parser);
    for (run, agreement) in runs.iter().zip(agreements) {
        if let Some(obstacle) = &run.obstacle {
            host.left_alone.push((run.span, obstacle.clone()));
        }
        let syntax = read::region(run, &texts, preprocessing);
        let model = syntax.and_then(|syntax| model(syntax, agreement?));
        regions.push(MarkedRegion {
            span: run.span,
            model,
        });
    }
    regions.sort_by_key(|region| region.span.start);
    Ok(File { host, regions })
}

fn model(mut syntax: RegionSyntax, agreement: Agreement) -> Result<(Scop, Site)> {
    // The tests of types come first, since the other guards rely on them.
    syntax.guards = [agreement.guards, syntax.guards].concat();
    let (scop, mut site) = extract(syntax)?;
    site.text_checks = agreement.text_checks;
    Ok((scop, site))
}
