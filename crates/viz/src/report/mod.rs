//! One HTML page about a file, with its style, script and pictures inside it.

mod explorer;

use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Deserialize;

use crate::{Picture, Result, counted};
pub use explorer::Explorer;

pub struct Report {
    pub name: String,
    pub source: String,
    pub warnings: Vec<String>,
    pub regions: Vec<RegionReport>,
    /// The volume matrix of all regions.
    pub messages: Part<Picture>,
    pub code: Part<String>,
}

/// A part of the report, or why it is missing.
pub type Part<T> = std::result::Result<T, String>;

pub struct RegionReport {
    /// Its first and last line in the source.
    pub lines: [usize; 2],
    pub explanation: Explanation,
    pub tiles: Part<Explorer>,
    /// The tiles that the compiler's method makes at the pictures' sizes, if they are others.
    pub scheduled: Option<Picture>,
    pub graph: Part<Picture>,
    pub owners: Part<Picture>,
    pub exchanges: Part<Vec<Exchange>>,
}

/// A region as `explain --json` prints it.
#[derive(Debug, Clone, Deserialize)]
pub struct Explanation {
    pub line: usize,
    pub statements: Vec<Statement>,
    /// `None` if they are too many to list.
    pub dependences: Option<Vec<Dependence>>,
    pub assumptions: Vec<String>,
    pub method: String,
    pub tiled_loops: usize,
    pub reasons: Vec<String>,
    pub candidates: Vec<Candidate>,
    pub loops: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Statement {
    pub name: String,
    pub line: usize,
    pub body: String,
    pub domain: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Dependence {
    pub kind: String,
    pub array: Option<String>,
    pub relation: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Candidate {
    pub statements: String,
    pub strategy: String,
    pub cost: Option<f64>,
    pub chosen: bool,
}

/// One array's Send and Receive sets in one exchange, as `comm --json` prints them.
#[derive(Debug, Clone, Deserialize)]
pub struct Exchange {
    pub when: String,
    pub array: String,
    pub send: String,
    pub receive: String,
    pub send_loops: String,
    pub receive_loops: String,
}

/// The page may load nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
const SECTIONS: [(&str, &str); 5] = [
    ("tiles", "Tiles"),
    ("dependences", "Dependences"),
    ("schedule", "Schedule"),
    ("graph", "Tile graph"),
    ("ranks", "Send and Receive"),
];

impl Report {
    pub fn html(&self) -> Result<String> {
        let regions: Vec<_> = (1..)
            .zip(&self.regions)
            .map(|(number, region)| region.html(number, self.regions.len() > 1))
            .try_collect()?;
        let lines = self.source.trim_start_matches('\u{feff}').lines();
        let is_in_region = |line: usize| {
            self.regions
                .iter()
                .any(|region| (region.lines[0]..=region.lines[1]).contains(&line))
        };
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    title { (self.name) " · Tilewright" }
                    style { (PreEscaped(include_str!("report.css"))) }
                }
                body {
                    nav {
                        strong { (self.name) }
                        a href="#source" { "Source" }
                        @if let [_] = self.regions[..] {
                            @for (id, name) in SECTIONS { a href={ "#" (id) "-1" } { (name) } }
                        } @else {
                            @for (number, region) in (1..).zip(&self.regions) {
                                a href={ "#tiles-" (number) } { "Line " (region.lines[0]) }
                            }
                        }
                        a href="#messages" { "Messages" }
                        a href="#code" { "Code" }
                    }
                    main {
                        h1 { (self.name) }
                        @for warning in &self.warnings { pre.warning { (warning) } }
                        section #source {
                            h2 { "Source" }
                            pre.listing tabindex="0" {
                                @for (number, line) in (1..).zip(lines) {
                                    span.region[is_in_region(number)] id={ "line-" (number) } { (line) "\n" }
                                }
                            }
                        }
                        @for region in regions { (region) }
                        section #messages { h2 { "Messages" } (picture(&self.messages)?) }
                        section #code {
                            h2 { "Generated code" }
                            (part(&self.code, |code| Ok(long(code)))?)
                        }
                    }
                    script { (PreEscaped(include_str!("report.js"))) }
                }
            }
        };
        Ok(page.into_string())
    }
}

fn part<T>(part: &Part<T>, show: impl FnOnce(&T) -> Result<Markup>) -> Result<Markup> {
    part.as_ref()
        .map_or_else(|why| Ok(html! { pre.missing { (why) } }), show)
}

fn long(text: &str) -> Markup {
    html! { pre.long tabindex="0" { (text.lines().join("\n")) } }
}

fn picture(picture: &Part<Picture>) -> Result<Markup> {
    part(picture, |picture| {
        Ok(html! { figure { (PreEscaped(picture.svg()?)) } })
    })
}

impl RegionReport {
    fn html(&self, number: usize, is_one_of_several: bool) -> Result<Markup> {
        let ranks =
            html! { (picture(&self.owners)?) (part(&self.exchanges, |all| Ok(exchanges(all)))?) };
        let bodies = [
            part(&self.tiles, Explorer::html)?,
            self.explanation.dependences(),
            self.explanation
                .schedule(self.scheduled.as_ref().map(Picture::svg).transpose()?),
            picture(&self.graph)?,
            ranks,
        ];
        Ok(html! {
            @for ((id, name), body) in SECTIONS.into_iter().zip(bodies) {
                section id={ (id) "-" (number) } {
                    h2 { (name) @if is_one_of_several { ", region at line " (self.lines[0]) } }
                    (body)
                }
            }
        })
    }
}

fn table(headings: &[&str], rows: impl Iterator<Item = Markup>) -> Markup {
    html! {
        table {
            thead { tr { @for heading in headings { th { (heading) } } } }
            tbody { @for row in rows { (row) } }
        }
    }
}

impl Explanation {
    fn dependences(&self) -> Markup {
        let statement_row = |statement: &Statement| {
            html! { tr {
                td { a href={ "#line-" (statement.line) } { (statement.name) } }
                td { code { (statement.body) } }
                td { code { (statement.domain) } }
            } }
        };
        let dependence_row = |dependence: &Dependence| {
            html! { tr {
                td { (dependence.kind) }
                td { (dependence.array.as_deref().unwrap_or_default()) }
                td { code { (dependence.relation) } }
            } }
        };
        html! {
            (table(&["Statement", "Body", "Instances"], self.statements.iter().map(statement_row)))
            @match self.dependences.as_deref() {
                None => p { "The dependences are too many to list." },
                Some([]) => p { "No instance depends on another." },
                Some(all) => (table(&["Dependence", "On", "Relation"], all.iter().map(dependence_row))),
            }
        }
    }

    fn schedule(&self, picture: Option<String>) -> Markup {
        let candidate_row = |candidate: &Candidate| {
            let cost = candidate
                .cost
                .map_or("isl gave up".to_owned(), |cycles| format!("{cycles:.2e}"));
            html! { tr.chosen[candidate.chosen] {
                td { (candidate.statements) }
                td { (candidate.strategy) }
                td { (cost) @if candidate.chosen { ", chosen" } }
            } }
        };
        html! {
            p {
                "The compiler's method is " strong { (self.method) }
                ", with " (counted(self.tiled_loops, "tiled loop")) "."
            }
            ul {
                @for reason in &self.reasons { li { (reason) } }
                @for assumption in &self.assumptions { li { "Tested at run time: " (assumption) } }
            }
            @if !self.candidates.is_empty() {
                (table(&["Statements", "Candidate", "Estimated cycles"], self.candidates.iter().map(candidate_row)))
            }
            @if let Some(svg) = picture {
                p { "With small tiles, that method cuts the loops like this." }
                figure { (PreEscaped(svg)) }
            }
            (long(&self.loops))
        }
    }
}

fn exchanges(all: &[Exchange]) -> Markup {
    html! {
        @if all.is_empty() {
            p { "No value passes between the ranks." }
        } @else {
            p { "Here " code { "r" } " is this rank, " code { "p" } " its peer and " code { "i" } " the element." }
        }
        @for exchange in all {
            h3 { (exchange.array) ", " (exchange.when) }
            @let sides = [("Send", &exchange.send, &exchange.send_loops), ("Receive", &exchange.receive, &exchange.receive_loops)];
            @for (verb, set, loops) in sides {
                pre.set { (set) }
                details { summary { "The loops of " (verb) } pre { (loops) } }
            }
        }
    }
}
