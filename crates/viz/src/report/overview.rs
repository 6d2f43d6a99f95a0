//! The report's first screen: which loops were compiled, what that gained, and what was in the way.

use itertools::Itertools;
use maud::{Markup, html};

use super::parts::{Place, sentence, table};
use crate::counted;

/// The two treatments of a compiled loop that gain nothing.
pub const IN_ORDER: &str = "in order";
pub const IN_A_STATEMENT: &str = "inside one statement";

pub struct Overview {
    /// Such as `OpenMP threads`.
    pub target: String,
    pub regions: Vec<RegionSummary>,
    /// The user's loops in the order of the text. A kernel file has none.
    pub loops: Vec<Loop>,
    pub warnings: Vec<String>,
}

pub struct RegionSummary {
    pub place: Place,
    pub statements: usize,
    pub method: String,
    /// The user's loops that it has, and how it is ordered, in sentences.
    pub loops: Vec<Loop>,
    pub reasons: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Loop {
    pub place: Place,
    /// The start of its text.
    pub head: String,
    /// What the plan does with it, such as `tiled`, or else `in order`.
    pub treatments: Vec<&'static str>,
    /// Why it is left alone, if it is.
    pub obstacle: Option<Obstacle>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Obstacle {
    pub place: Place,
    pub reason: String,
    pub hint: String,
}

impl Overview {
    pub(super) fn html(&self, name: &str) -> Markup {
        let (left_alone, compiled): (Vec<_>, Vec<_>) = self
            .loops
            .iter()
            .partition(|found| found.obstacle.is_some());
        let has_loops_in_order = compiled
            .iter()
            .any(|found| found.treatments.contains(&IN_ORDER));
        html! {
            h1 { (name) }
            p.lead { "Compiled for " strong #target { (self.target) } ". " (self.tally(&compiled)) }
            div.columns {
                div #gains {
                    h2 { "What was gained" }
                    @if self.regions.is_empty() { p { "Nothing: no region was compiled." } }
                    @for (number, region) in (1..).zip(&self.regions) { (region.html(number, self.regions.len() == 1)) }
                }
                div #obstacles {
                    h2 { "What was in the way" }
                    @if left_alone.is_empty() && self.warnings.is_empty() {
                        p { "Nothing was left alone, and there is no warning." }
                    }
                    (obstacles(&left_alone))
                    @if has_loops_in_order {
                        p.card {
                            "These loops are compiled, and still run in order: " (places(&self.loops, IN_ORDER))
                            ". " a href="#view=plan" { "The plan" } " lists the dependences."
                        }
                    }
                    @for warning in &self.warnings { pre.warning { (warning) } }
                }
            }
            @if !self.loops.is_empty() {
                h2 { "Your loops" }
                div #loops { (table(&["Where", "Loop", "What became of it"], self.loops.iter().map(Loop::row))) }
            }
            p.advice { "This page shows the plan. " code { "tilewright run" } " measures it against the original." }
        }
    }

    /// Such as `5 of 7 loops are compiled, in 2 regions: 4 tiled, 2 parallel.`
    fn tally(&self, compiled: &[&Loop]) -> String {
        let regions = counted(self.regions.len(), "region");
        if self.loops.is_empty() {
            return format!("The file has {regions}.");
        }
        // The loop of a function that is called twice is listed twice, and counts once.
        let rows = |loops: &[&Loop]| loops.iter().map(|found| found.place.row).unique().count();
        let all = counted(rows(&self.loops.iter().collect_vec()), "loop");
        let mut tally = format!("{} of {all} compiled, in {regions}", rows(compiled));
        let treatments = compiled.iter().flat_map(|found| &found.treatments).unique();
        for (position, treatment) in treatments.enumerate() {
            let treated = compiled
                .iter()
                .copied()
                .filter(|found| found.treatments.contains(treatment));
            let separator = if position == 0 { ':' } else { ',' };
            tally += &format!("{separator} {} {treatment}", rows(&treated.collect_vec()));
        }
        tally + "."
    }
}

/// Links to those of the loops that get this treatment.
fn places(loops: &[Loop], treatment: &str) -> Markup {
    let treated = loops
        .iter()
        .filter(|found| found.treatments.contains(&treatment));
    html! {
        @for (position, place) in treated.map(|found| &found.place).unique().enumerate() {
            @if position > 0 { ", " }
            (place.html())
        }
    }
}

/// Each obstacle once, with the loops that it keeps from being compiled.
fn obstacles(left_alone: &[&Loop]) -> Markup {
    let distinct = left_alone.iter().flat_map(|found| &found.obstacle).unique();
    html! {
        @for obstacle in distinct {
            @let blocked = left_alone.iter().filter(|found| found.obstacle.as_ref() == Some(obstacle));
            div.card.obstacle {
                p { (obstacle.place.html()) ": " (sentence(&obstacle.reason)) }
                p.advice {
                    @for found in blocked { "So the loop at " (found.place.html()) " is left alone. " }
                    "Hint: " (sentence(&obstacle.hint))
                }
            }
        }
    }
}

impl RegionSummary {
    fn html(&self, number: usize, is_the_only_one: bool) -> Markup {
        let treatments = self
            .loops
            .iter()
            .flat_map(|found| &found.treatments)
            .unique();
        let gains = treatments.filter(|treatment| ![IN_ORDER, IN_A_STATEMENT].contains(treatment));
        html! {
            div.card.gain {
                p {
                    "The region at " (self.place.html()) ", " (counted(self.statements, "statement"))
                    ": method " strong { (self.method) } " · "
                    a href={ "#view=tiles&region=" (number) } { "tiles" } " · "
                    a href={ "#view=plan&region=" (number) } { "plan" }
                }
                ul {
                    @for gain in gains { li { (gain) ": " (places(&self.loops, gain)) } }
                }
                @if !self.reasons.is_empty() {
                    details open[is_the_only_one] {
                        summary { "How" }
                        ul { @for reason in &self.reasons { li { (sentence(reason)) } } }
                    }
                }
            }
        }
    }
}

impl Loop {
    pub(super) fn fate(&self) -> String {
        match &self.obstacle {
            Some(obstacle) => format!(
                "left alone, because of {}: {}",
                obstacle.place.name, obstacle.reason
            ),
            None => self.treatments.join(", "),
        }
    }

    fn row(&self) -> Markup {
        html! {
            tr.left[self.obstacle.is_some()] {
                td { (self.place.html()) }
                td { code { (self.head) } }
                td { (sentence(&self.fate())) }
            }
        }
    }
}
