//! C to the model, through libclang.
//!
//! [`read`] takes a file through these steps:
//!
//! 1. `parse` runs libclang, and `text` collects the tokens, macros and pragmas that its syntax
//!    tree does not show. `headers` pastes in those that have regions.
//! 2. `regions` finds the statements between `#pragma scop` and `#pragma endscop`, and cuts them
//!    into *runs*, each of which is compiled as one region. `openmp` says what has to stay. Where a
//!    run has no model, or there are no markers, `search` looks for the nests that have one.
//! 3. `read` turns each run into the small typed syntax of the crate `extract`, with what `usage`
//!    knows about its variables. That crate makes the model of it.
//! 4. `agreement` adds the tests that hold the C compiler to what libclang saw.
//! 5. `residency` finds what the statements around the regions need of arrays that lie on ranks.
//!
//! A file of bare loops is first made a function by `fragment`.
//!
//! libclang's constants keep their own names, such as `CXCursor_ForStmt`.
#![allow(non_upper_case_globals)]

mod agreement;
mod ast;
mod clang;
mod fragment;
mod headers;
mod hidden;
mod host;
mod loop_clauses;
mod modelling;
mod openmp;
mod overwrites;
mod parse;
mod preprocessing;
mod read;
mod regions;
mod residency;
mod search;
mod selection;
pub mod signature;
mod stretch;
#[cfg(test)]
mod tests;
mod text;
mod usage;

use itertools::Itertools;
use tilewright_c::{Choice, Host, Site};
use tilewright_model::{Error, Result, Scop, Source, Span};

pub use preprocessing::Preprocessing;
pub use selection::Selection;

use crate::agreement::Agreement;
use crate::modelling::Modeller;
use crate::parse::Parser;
use crate::read::Formulas;
use crate::text::Texts;

/// The largest C file that is read.
const MOST_BYTES: usize = 16 << 20;

/// A C file that has been read.
pub struct File {
    pub host: Host,
    /// In the order of the text.
    pub regions: Vec<MarkedRegion>,
    /// If the file is a fragment, the declarations that it was given, in words.
    pub inferred: Option<String>,
}

/// A run of marked statements, and its model or why it has none. If the host lists it as left
/// alone, the model is for analysis only.
pub struct MarkedRegion {
    pub span: Span,
    pub model: Result<(Scop, Site)>,
}

/// Models every region between `#pragma scop` and `#pragma endscop`.
pub fn read(source: &Source, preprocessing: &Preprocessing) -> Result<File> {
    read_selected(&mut source.clone(), preprocessing, &Selection::default())
}

/// Like [`read_selected`]. A file that is no valid C may be a fragment, which is completed in
/// `source` first.
pub fn read_or_complete(
    source: &mut Source,
    preprocessing: &Preprocessing,
    selection: &Selection,
) -> Result<File> {
    let error = match read_selected(source, preprocessing, selection) {
        Err(error @ Error::Invalid(_)) if source.origins.is_empty() => error,
        outcome => return outcome,
    };
    let models = |completed: &Source| {
        let regions = read_selected(&mut completed.clone(), preprocessing, selection)?.regions;
        regions
            .into_iter()
            .map(|region| Ok(region.model?.0))
            .collect()
    };
    let completed = fragment::complete(source, preprocessing, &models)?.ok_or(error)?;
    *source = completed.source;
    let mut file = read_selected(source, preprocessing, selection)?;
    file.inferred = Some(completed.note);
    Ok(file)
}

/// Also models the nests that a search finds in the selected functions.
///
/// If a region stands in a header, that header is pasted into `source` first.
pub fn read_selected(
    source: &mut Source,
    preprocessing: &Preprocessing,
    selection: &Selection,
) -> Result<File> {
    if source.bytes.len() > MOST_BYTES {
        let message = format!("the file is larger than {} MiB", MOST_BYTES >> 20);
        let hint = "move the marked functions to a file of their own";
        return Err(Error::unsupported(Span::default(), message, hint));
    }
    let (parser, unit) = Parser::for_file(source, preprocessing)?;
    let texts = Texts::new(&unit, &preprocessing.definitions);
    let mut host = host::describe(&unit, &texts);
    if source.origins.is_empty()
        && let Some(pasted) = headers::paste(&unit, &texts, source, selection)
    {
        *source = pasted;
        let mut file = read_selected(source, preprocessing, selection)?;
        file.host.headers.append(&mut host.headers);
        return Ok(file);
    }
    let modeller = Modeller {
        unit: &unit,
        texts: &texts,
        preprocessing,
        formulas: if selection.inlines_all {
            Formulas::AllInlined
        } else {
            Formulas::Inlined
        },
    };
    let mut selected = selection::select(&modeller, selection, &mut host)?;
    selected.runs.sort_by_key(|region| region.run.span.start);

    let runs = selected.runs.iter().map(|region| &region.run).collect_vec();
    let agreements = agreement::find(&runs, &texts, source, &parser);
    let movable = runs.iter().copied().filter(|run| run.obstacle.is_none());
    host.residency = residency::find(&unit, &texts, &movable.collect_vec());
    let mut regions = Vec::new();
    for (region, agreement) in selected.runs.into_iter().zip(agreements) {
        let span = region.run.span;
        if let Some(obstacle) = region.run.obstacle {
            host.left_alone.push((span, obstacle));
        }
        let choice = region
            .model
            .as_ref()
            .map_or(Choice::Marked, |(_, site)| site.choice);
        let model = region
            .model
            .and_then(|model| Ok(with_tests(model, agreement?)));
        match model {
            // The user did not ask for this region, so its failure is no error.
            Err(error) if choice != Choice::Marked => {
                host.left_alone.push((span, error.into_refusal(Some(span))));
            }
            model => regions.push(MarkedRegion { span, model }),
        }
    }
    for (span, error) in selected.misplaced {
        regions.push(MarkedRegion {
            span,
            model: Err(error),
        });
    }
    regions.sort_by_key(|region| region.span.start);
    Ok(File {
        host,
        regions,
        inferred: None,
    })
}

fn with_tests((scop, mut site): (Scop, Site), agreement: Agreement) -> (Scop, Site) {
    // The tests of types come first, since the other guards rely on them.
    site.guards = agreement
        .guards
        .into_iter()
        .chain(site.guards)
        .unique()
        .collect();
    site.text_checks = agreement.text_checks;
    (scop, site)
}
