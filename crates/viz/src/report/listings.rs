//! The user's file beside the generated one. `script/listings.js` links their lines.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use maud::{Markup, html};
use serde::Serialize;

use super::overview::Loop;
use super::parts::{Part, missing};

pub struct Listings {
    pub source: Vec<SourceLine>,
    pub statements: Vec<SourceStatement>,
    pub code: Part<Code>,
}

pub struct SourceLine {
    /// Its number in the file that the user wrote it in.
    pub number: usize,
    pub text: String,
}

/// A statement of a plan. Rows of both listings count from 1, and so do regions.
#[derive(Serialize)]
pub struct SourceStatement {
    pub region: usize,
    pub name: String,
    /// Its first and last row in the source.
    pub rows: [usize; 2],
    /// The rows on which the user's loops around it start.
    pub loops: Vec<usize>,
}

pub struct Code {
    pub text: String,
    pub functions: Vec<CodeFunction>,
    pub statements: Vec<CodeStatement>,
}

pub struct CodeFunction {
    pub region: usize,
    pub name: String,
    pub purpose: String,
    pub row: usize,
}

/// One place at which the generated code runs a statement.
#[derive(Serialize)]
pub struct CodeStatement {
    pub region: usize,
    pub name: String,
    pub rows: [usize; 2],
    /// The rows on which the generated loops around it start.
    pub loops: Vec<usize>,
}

impl SourceStatement {
    pub(super) fn links(&self) -> Markup {
        let statement = format!("region={}&statement={}", self.region, self.name);
        html! {
            a href={ "#view=code&line=" (self.rows[0]) "&" (statement) } { "code" } " · "
            a href={ "#view=tiles&" (statement) } { "tiles" }
        }
    }
}

/// The rows that have a statement or one of its loops.
fn rows_of<'a>(statements: impl Iterator<Item = ([usize; 2], &'a Vec<usize>)>) -> BTreeSet<usize> {
    let rows =
        statements.flat_map(|([first, last], loops)| (first..=last).chain(loops.iter().copied()));
    rows.collect()
}

impl Listings {
    pub(super) fn html(&self, loops: &[Loop]) -> Markup {
        html! {
            div #selection .card aria-live="polite" {}
            div.columns {
                div {
                    h2 { "Your file" }
                    (tools("source", self.source_outline(loops)))
                    (self.source_listing(loops))
                }
                div {
                    h2 { "Generated code" }
                    @match &self.code {
                        Ok(code) => { (tools("generated", code.outline())) (code.listing()) }
                        Err(reason) => (missing(reason)),
                    }
                }
            }
        }
    }

    fn source_outline(&self, loops: &[Loop]) -> Markup {
        let mut entries = BTreeMap::new();
        for statement in self.statements.iter().rev() {
            entries.insert(statement.rows[0], format!("statement {}", statement.name));
        }
        entries.extend(
            loops
                .iter()
                .map(|found| (found.place.row, found.head.clone())),
        );
        html! {
            @for (row, text) in entries {
                @if let Some(line) = self.source.get(row - 1) { option value=(row) { (line.number) ": " (text) } }
            }
        }
    }

    fn source_listing(&self, loops: &[Loop]) -> Markup {
        let linked = rows_of(
            self.statements
                .iter()
                .map(|statement| (statement.rows, &statement.loops)),
        );
        html! {
            pre #source .listing tabindex="0" {
                @for (row, line) in (1..).zip(&self.source) {
                    @let here = loops.iter().filter(|found| found.place.row == row).collect_vec();
                    @let fates = (!here.is_empty()).then(|| here.iter().map(|found| found.fate()).join("; or "));
                    @let is_left = here.iter().any(|found| found.obstacle.is_some());
                    @let is_linked = linked.contains(&row) || fates.is_some();
                    span.linked[is_linked].left[is_left] data-number=(line.number) data-fate=[fates] tabindex=[is_linked.then_some(0)] {
                        (line.text) "\n"
                    }
                }
            }
        }
    }
}

impl Code {
    fn outline(&self) -> Markup {
        html! {
            @for functions in self.functions.chunk_by(|one, other| one.region == other.region) {
                optgroup label={ "Region " (functions[0].region) } {
                    @for function in functions {
                        option value=(function.row) { (function.row) ": " (function.name) " · " (function.purpose) }
                    }
                }
            }
        }
    }

    fn listing(&self) -> Markup {
        let linked = rows_of(
            self.statements
                .iter()
                .map(|statement| (statement.rows, &statement.loops)),
        );
        html! {
            pre #generated .listing tabindex="0" {
                @for (row, line) in (1..).zip(self.text.lines()) {
                    @let is_statement = self.statements.iter().any(|statement| statement.rows[0] == row);
                    span class=[linked.contains(&row).then_some("linked")] data-number=(row) tabindex=[is_statement.then_some(0)] {
                        (line) "\n"
                    }
                }
            }
        }
    }
}

/// The outline and the search of a listing.
fn tools(listing: &str, outline: Markup) -> Markup {
    html! {
        form.choices.tools data-listing=(listing) {
            select name="outline" aria-label="Outline" {
                option value="" { "Outline" }
                (outline)
            }
            input type="search" name="find" placeholder="Search" aria-label="Search";
            button name="next" { "Next" }
            output name="found" {}
        }
    }
}
