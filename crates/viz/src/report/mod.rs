//! One HTML page about a file, with its style, script and pictures inside it.
//!
//! The page shows the source, then the `SECTIONS` of each region, then the messages and the
//! generated code. Where a part could not be made, the reason stands in its place. The markup is
//! written with maud, in which `p.advice { (text) }` is `<p class="advice">` around escaped text.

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
        let content = self.content()?;
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                (self.head())
                body {
                    (self.navigation())
                    (content)
                    script { (PreEscaped(include_str!("report.js"))) }
                }
            }
        };
        Ok(page.into_string())
    }

    fn head(&self) -> Markup {
        html! {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (self.name) " · Tilewright" }
                style { (PreEscaped(include_str!("report.css"))) }
            }
        }
    }

    /// Links to the sections of the only region, or else to each region.
    fn navigation(&self) -> Markup {
        html! {
            nav {
                strong { (self.name) }
                a href="#source" { "Source" }
                @if self.regions.len() == 1 {
                    @for (id, title) in SECTIONS {
                        a href={ "#" (id) "-1" } { (title) }
                    }
                } @else {
                    @for (number, region) in (1..).zip(&self.regions) {
                        a href={ "#tiles-" (number) } { "Line " (region.first_line()) }
                    }
                }
                a href="#messages" { "Messages" }
                a href="#code" { "Code" }
            }
        }
    }

    fn content(&self) -> Result<Markup> {
        let has_several_regions = self.regions.len() > 1;
        Ok(html! {
            main {
                h1 { (self.name) }
                @for warning in &self.warnings {
                    pre.warning { (warning) }
                }
                section #source {
                    h2 { "Source" }
                    (self.listing())
                }
                @for (number, region) in (1..).zip(&self.regions) {
                    (region.html(number, has_several_regions)?)
                }
                section #messages {
                    h2 { "Messages" }
                    (picture(&self.messages)?)
                }
                section #code {
                    h2 { "Generated code" }
                    (part(&self.code, |code| Ok(long_text(code)))?)
                }
            }
        })
    }

    /// The source, with the lines of the regions marked.
    fn listing(&self) -> Markup {
        const BYTE_ORDER_MARK: char = '\u{feff}';
        let lines = self.source.trim_start_matches(BYTE_ORDER_MARK).lines();
        html! {
            pre.listing tabindex="0" {
                @for (number, line) in (1..).zip(lines) {
                    @let is_in_region = self.regions.iter().any(|region| region.has_line(number));
                    span.region[is_in_region] id={ "line-" (number) } { (line) "\n" }
                }
            }
        }
    }
}

/// What `show` makes of the part, or why it is missing.
fn part<T>(part: &Part<T>, show: impl FnOnce(&T) -> Result<Markup>) -> Result<Markup> {
    match part {
        Ok(present) => show(present),
        Err(reason) => Ok(html! { pre.missing { (reason) } }),
    }
}

fn long_text(text: &str) -> Markup {
    html! { pre.long tabindex="0" { (text.lines().join("\n")) } }
}

fn figure(picture: &Picture) -> Result<Markup> {
    Ok(html! { figure { (PreEscaped(picture.svg()?)) } })
}

fn picture(picture: &Part<Picture>) -> Result<Markup> {
    part(picture, figure)
}

fn table(headings: &[&str], rows: impl Iterator<Item = Markup>) -> Markup {
    html! {
        table {
            thead {
                tr {
                    @for heading in headings { th { (heading) } }
                }
            }
            tbody {
                @for row in rows { (row) }
            }
        }
    }
}

impl RegionReport {
    fn first_line(&self) -> usize {
        self.lines[0]
    }

    fn has_line(&self, line: usize) -> bool {
        let [first, last] = self.lines;
        (first..=last).contains(&line)
    }

    fn html(&self, number: usize, is_one_of_several: bool) -> Result<Markup> {
        let ranks = html! {
            (picture(&self.owners)?)
            (part(&self.exchanges, |all| Ok(exchanges(all)))?)
        };
        // These are in the order of `SECTIONS`.
        let bodies = [
            part(&self.tiles, Explorer::html)?,
            self.explanation.dependences(),
            self.explanation.schedule(self.scheduled.as_ref())?,
            picture(&self.graph)?,
            ranks,
        ];
        Ok(html! {
            @for ((id, title), body) in SECTIONS.into_iter().zip(bodies) {
                section id={ (id) "-" (number) } {
                    h2 {
                        (title)
                        @if is_one_of_several { ", region at line " (self.first_line()) }
                    }
                    (body)
                }
            }
        })
    }
}

impl Explanation {
    fn dependences(&self) -> Markup {
        let statements = self.statements.iter().map(Statement::row);
        let dependences = match self.dependences.as_deref() {
            None => html! { p { "The dependences are too many to list." } },
            Some([]) => html! { p { "No instance depends on another." } },
            Some(all) => table(
                &["Dependence", "On", "Relation"],
                all.iter().map(Dependence::row),
            ),
        };
        html! {
            (table(&["Statement", "Body", "Instances"], statements))
            (dependences)
        }
    }

    fn schedule(&self, small_tiles: Option<&Picture>) -> Result<Markup> {
        let candidates = self.candidates.iter().map(Candidate::row);
        Ok(html! {
            p {
                "The compiler's method is " strong { (self.method) }
                ", with " (counted(self.tiled_loops, "tiled loop")) "."
            }
            ul {
                @for reason in &self.reasons {
                    li { (reason) }
                }
                @for assumption in &self.assumptions {
                    li { "Tested at run time: " (assumption) }
                }
            }
            @if !self.candidates.is_empty() {
                (table(&["Statements", "Candidate", "Estimated cycles"], candidates))
            }
            @if let Some(picture) = small_tiles {
                p { "With small tiles, that method cuts the loops like this." }
                (figure(picture)?)
            }
            (long_text(&self.loops))
        })
    }
}

impl Statement {
    fn row(&self) -> Markup {
        html! {
            tr {
                td { a href={ "#line-" (self.line) } { (self.name) } }
                td { code { (self.body) } }
                td { code { (self.domain) } }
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

fn exchanges(exchanges: &[Exchange]) -> Markup {
    if exchanges.is_empty() {
        return html! { p { "No value passes between the ranks." } };
    }
    html! {
        p {
            "Here " code { "r" } " is this rank, "
            code { "p" } " its peer and "
            code { "i" } " the element."
        }
        @for exchange in exchanges {
            h3 { (exchange.array) ", " (exchange.when) }
            (set_with_loops("Send", &exchange.send, &exchange.send_loops))
            (set_with_loops("Receive", &exchange.receive, &exchange.receive_loops))
        }
    }
}

/// A set, and folded away below it the loops that scan it.
fn set_with_loops(name: &str, set: &str, loops: &str) -> Markup {
    html! {
        pre.set { (set) }
        details {
            summary { "The loops of " (name) }
            pre { (loops) }
        }
    }
}
