//! What `explain` says of a region: its schedule, its statements and their dependences.

use maud::{Markup, html};
use serde::Deserialize;

use super::listings::Listings;
use super::parts::{sentence, table};
use crate::counted;

/// A region as `explain --json` prints it.
#[derive(Debug, Clone, Deserialize)]
pub struct Explanation {
    line: usize,
    statements: Vec<Statement>,
    /// `None` if they are too many to list.
    dependences: Option<Vec<Dependence>>,
    assumptions: Vec<String>,
    distributions: Vec<String>,
    rank_program: Option<String>,
    method: String,
    tiled_loops: usize,
    #[serde(default)]
    pub phases: Vec<String>,
    pub reasons: Vec<String>,
    candidates: Vec<Candidate>,
    loops: String,
    /// For a GPU, how the loops map to blocks and threads.
    #[serde(skip)]
    pub kernels: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
struct Statement {
    name: String,
    body: String,
    domain: String,
}

#[derive(Debug, Clone, Deserialize)]
struct Dependence {
    kind: String,
    array: Option<String>,
    relation: String,
}

#[derive(Debug, Clone, Deserialize)]
struct Candidate {
    statements: String,
    strategy: String,
    cost: Option<f64>,
    chosen: bool,
}

impl Explanation {
    /// `region` counts from 1.
    pub(super) fn html(&self, region: usize, listings: &Listings) -> Markup {
        let statements = self
            .statements
            .iter()
            .map(|statement| statement.row(region, listings));
        html! {
            h2 { "Schedule of the region at line " (self.line) }
            div.schedule { (self.schedule()) }
            @if !self.distributions.is_empty() {
                h2 { "Distribution" }
                ul { @for line in &self.distributions { li { (line) } } }
            }
            @if let Some(program) = &self.rank_program {
                h2 { "A rank's program" }
                (long_text(program))
            }
            @if let Some(kernels) = &self.kernels {
                h2 { "Mapping to the GPU" }
                (long_text(kernels))
            }
            h2 { "Statements" }
            (table(&["Statement", "Body", "Instances", "Go to"], statements))
            h2 { "Dependences" }
            div.dependences { (self.dependences()) }
            h2 { "Loops" }
            (long_text(&self.loops))
        }
    }

    fn schedule(&self) -> Markup {
        let candidates = self.candidates.iter().map(Candidate::row);
        html! {
            p {
                "The compiler's method is " strong { (self.method) }
                ", with " (counted(self.tiled_loops, "tiled loop")) ". The verifier has passed it."
            }
            ul {
                @for reason in self.phases.iter().chain(&self.reasons) { li { (sentence(reason)) } }
                @for assumption in &self.assumptions { li { "Tested at run time: " (assumption) } }
            }
            @if !self.candidates.is_empty() {
                (table(&["Statements", "Candidate", "Estimated cycles"], candidates))
            }
        }
    }

    fn dependences(&self) -> Markup {
        match self.dependences.as_deref() {
            None => html! { p { "The dependences are too many to list." } },
            Some([]) => html! { p { "No instance depends on another." } },
            Some(all) => table(
                &["Dependence", "On", "Relation"],
                all.iter().map(Dependence::row),
            ),
        }
    }
}

fn long_text(text: &str) -> Markup {
    html! { pre.long tabindex="0" { (text.trim_end()) } }
}

impl Statement {
    fn row(&self, region: usize, listings: &Listings) -> Markup {
        let mut listed = listings.statements.iter();
        let listed = listed.find(|listed| listed.region == region && listed.name == self.name);
        html! {
            tr data-statement=(self.name) {
                td { (self.name) }
                td { code { (self.body) } }
                td { code { (self.domain) } }
                td { @if let Some(listed) = listed { (listed.links()) } }
            }
        }
    }
}

impl Dependence {
    fn row(&self) -> Markup {
        html! {
            tr {
                td { (self.kind) }
                td { (self.array.as_deref().unwrap_or_default()) }
                td { code { (self.relation) } }
            }
        }
    }
}

impl Candidate {
    fn row(&self) -> Markup {
        let cost = match self.cost {
            Some(cycles) => format!("{cycles:.2e}"),
            None => "isl gave up".to_owned(),
        };
        html! {
            tr.chosen[self.chosen] {
                td { (self.statements) }
                td { (self.strategy) }
                td {
                    (cost)
                    @if self.chosen { ", chosen" }
                }
            }
        }
    }
}
