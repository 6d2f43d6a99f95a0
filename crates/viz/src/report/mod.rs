//! One HTML page about a file, with its style, its script and all its data inside it.
//!
//! The page has five `VIEWS`. The overview, the plan and the listings are written here. The tiles
//! and the ranks are drawn by the modules in `script/`, from the sets in [`facts`]. All that the
//! reader chooses is kept in the page's address, as in `#view=tiles&region=2&step=3`.
//!
//! The markup is written with maud, in which `p.advice { (text) }` is `<p class="advice">` around
//! escaped text.

pub mod facts;
mod listings;
mod overview;
mod parts;
mod plan;

use std::collections::BTreeMap;

use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::json;

use crate::{Picture, Result};
pub use listings::{Code, CodeFunction, CodeStatement, Listings, SourceLine, SourceStatement};
pub use overview::{IN_A_STATEMENT, IN_ORDER, Loop, Obstacle, Overview, RegionSummary};
pub use parts::{Part, Place};
pub use plan::Explanation;

pub struct Report {
    pub name: String,
    pub overview: Overview,
    /// These two have an entry for each region that is compiled.
    pub plans: Vec<Explanation>,
    pub facts: Vec<facts::RegionFacts>,
    /// The volume matrix of all regions, if any runs on ranks.
    pub messages: Option<Part<Picture>>,
    pub listings: Listings,
    /// What holds for the keys that the address leaves out.
    pub start: BTreeMap<String, String>,
}

/// The page may load nothing. Its only images are those that it makes to save a figure.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src blob:";
const VIEWS: [(&str, &str); 5] = [
    ("overview", "Overview"),
    ("tiles", "Tiles"),
    ("ranks", "Ranks"),
    ("plan", "Plan"),
    ("code", "Code"),
];

/// Each comes after those that it imports.
const MODULES: [&str; 20] = [
    include_str!("script/facts.js"),
    include_str!("script/sets.js"),
    include_str!("script/address.js"),
    include_str!("script/page.js"),
    include_str!("script/figure.js"),
    include_str!("script/graph.js"),
    include_str!("script/compiled.js"),
    include_str!("script/original.js"),
    include_str!("script/plane.js"),
    include_str!("script/stage.js"),
    include_str!("script/draw_arrows.js"),
    include_str!("script/draw_tiles.js"),
    include_str!("script/draw_arrays.js"),
    include_str!("script/draw_graph.js"),
    include_str!("script/card.js"),
    include_str!("script/choices.js"),
    include_str!("script/explorer.js"),
    include_str!("script/ranks.js"),
    include_str!("script/listings.js"),
    include_str!("script/main.js"),
];

/// The modules as one. They share a scope then, and need no imports.
fn script() -> String {
    let mut lines = Vec::new();
    let mut is_in_import = false;
    for line in MODULES.iter().flat_map(|module| module.lines()) {
        is_in_import |= line.starts_with("import ");
        if !is_in_import {
            lines.push(line);
        }
        is_in_import &= !line.ends_with(';');
    }
    lines.iter().join("\n")
}

impl Report {
    pub fn html(&self) -> Result<String> {
        let facts = json!({
            "name": self.name,
            "start": self.start,
            "colours": facts::Colours::new(),
            "regions": self.facts,
            "statements": self.listings.statements,
            "code": self.listings.code.as_ref().map_or(&[][..], |code| &code.statements),
        });
        // In JSON a `<` can only stand in a string, where this escape means the same.
        let facts = facts.to_string().replace('<', "\\u003c");
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                (self.head())
                body {
                    (self.navigation())
                    main {
                        section #overview { (self.overview.html(&self.name)) }
                        section #tiles { (explorer()) }
                        section #ranks { (self.ranks()?) }
                        section #plan {
                            @for (region, plan) in (1..).zip(&self.plans) {
                                article data-region=(region) { (plan.html(region, &self.listings)) }
                            }
                        }
                        section #code { (self.listings.html(&self.overview.loops)) }
                    }
                    script #facts type="application/json" { (PreEscaped(facts)) }
                    script type="module" { (PreEscaped(script())) }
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

    fn navigation(&self) -> Markup {
        html! {
            header {
                strong { (self.name) }
                nav aria-label="Views" {
                    @for (view, title) in VIEWS {
                        a href={ "#view=" (view) } data-keeps { (title) }
                    }
                }
                form #regions {}
            }
        }
    }

    fn ranks(&self) -> Result<Markup> {
        let messages = match &self.messages {
            Some(Ok(picture)) => html! { figure #messages { (PreEscaped(picture.svg()?)) } },
            Some(Err(reason)) => parts::missing(reason),
            None => {
                return Ok(html! {
                    h2 { "Ranks" }
                    p {
                        "This program is compiled for " (self.overview.target) ". No region runs on "
                        "ranks, so there are no owners and no messages. A report with "
                        code { "--target mpi" } " or " code { "--ranks 4" } " shows them."
                    }
                });
            }
        };
        Ok(html! {
            h2 { "Follow the data" }
            form #rank-choices .choices {}
            div #exchanges {}
            h2 { "Owners" }
            figure #owners {}
            h2 { "Messages" }
            (messages)
        })
    }
}

/// The places that `script/explorer.js` fills.
fn explorer() -> Markup {
    html! {
        form #tile-choices .choices {}
        p #about .advice {}
        div .stage {
            div {
                form #player .choices {
                    button type="button" name="back" aria-label="One step back" { "◀" }
                    button type="button" name="play" { "Play" }
                    button type="button" name="forward" aria-label="One step on" { "▶" }
                    input type="range" name="step" min="-1" value="-1" aria-label="Step";
                    output name="status" {}
                }
                figure #space {}
            }
            aside #card aria-live="polite" {}
        }
        figure #graph {}
    }
}
