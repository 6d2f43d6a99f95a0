//! `tiles`: prints the tile graph of a [`Nest`], or the relations that are asked for by name.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;
use tilewright_driver::{Error, Input, Target, Tiling};
use tilewright_isl::Budget;
use tilewright_tiling::closure::advice_on_sums;

use super::{Answer, Graph, Nest, Relation, Repair, Selection, Tile};
use crate::flags::Flags;
use crate::output::{self, section};
use crate::{progress, supervisor};

/// The most lines of a list that are shown. `--json` has them all.
const MOST_LINES: usize = 40;
/// The part of the remaining budget for each closed form that nobody asked for by name.
const UNASKED_SHARE: f64 = 0.25;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tilewright tiles rna_folding.c --tile-size 4 --param n=16 --repair correct"
)]
pub struct Arguments {
    file: PathBuf,
    /// What is done about illegal tiles
    #[arg(long, value_enum, ignore_case = true, default_value = "none")]
    repair: Repair,
    /// Print these relations in isl notation, and not the tile graph
    #[arg(
        long,
        value_enum,
        ignore_case = true,
        value_name = "RELATION",
        value_delimiter = ','
    )]
    print: Vec<Relation>,
    /// Print R^K, and not the tile graph
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(0..=10_000))]
    power: Option<u32>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    flags: Flags,
}

/// The result. Its fields are the keys of `--json`.
#[derive(Default, Serialize)]
struct Findings {
    /// This is about the tiles as they were cut, before any repair.
    legal_at_all_sizes: Option<bool>,
    relations: Vec<NamedRelation>,
    #[serde(flatten)]
    graph: Option<Graph>,
    /// Stands in for the graph's `staying` after correction, at sizes that are too large to list.
    estimated_staying: Option<f64>,
    /// The same in per cent, which says whether it is counted.
    #[serde(skip)]
    percent_staying: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    advice: Option<String>,
}

#[derive(Serialize)]
struct NamedRelation {
    name: String,
    /// `None` if isl ran out of its budget.
    relation: Option<String>,
    exact: bool,
    /// How the closure behind it was found. Empty if it needs none.
    closure: String,
}

impl NamedRelation {
    fn new(name: String, answer: Option<Answer>) -> Self {
        NamedRelation {
            name,
            exact: answer.as_ref().is_some_and(|answer| answer.is_exact),
            relation: answer.as_ref().map(|answer| answer.relation.to_string()),
            closure: answer.map(|answer| answer.closure).unwrap_or_default(),
        }
    }
}

pub fn execute(arguments: Arguments) -> Result<(), Error> {
    let options = arguments.flags.options(Target::OpenMp);
    if !matches!(options.tiling, Tiling::Auto | Tiling::Closure) {
        output::wrong_call(
            "`tiles` cuts the original loops; \
             `explain` and `plot tiles` show the other kinds of --tiling",
        );
    }
    supervisor::run(options, |compilation| {
        let input = Input::read(&arguments.file, &compilation.about_nests())?;
        output::warn(&input.notes);
        progress::stage("finding the tile graph");
        let nest = Nest::of(&input, compilation.options(), &arguments.selection)?;
        let findings = if arguments.print.is_empty() && arguments.power.is_none() {
            find_graph(&nest, arguments.repair)?
        } else {
            find_relations(&nest, &arguments.print, arguments.power)?
        };
        output::report(&findings, arguments.json)
    })
}

fn find_relations(nest: &Nest, wanted: &[Relation], power: Option<u32>) -> Result<Findings, Error> {
    let mut relations = Vec::new();
    for &relation in wanted {
        relations.push(NamedRelation::new(
            relation.name(),
            Some(nest.relation(relation)?),
        ));
    }
    if let Some(k) = power {
        relations.push(NamedRelation::new(format!("R^{k}"), Some(nest.power(k)?)));
    }
    Ok(Findings {
        relations,
        ..Findings::default()
    })
}

/// The graph if it can be listed, and closed forms unless that listing says all there is to say.
fn find_graph(nest: &Nest, repair: Repair) -> Result<Findings, Error> {
    let can_be_listed = nest.step(|| nest.sizes_to_list())?.is_some();
    let has_open_sizes = !nest.open_sizes().is_empty();
    let mut findings = Findings::default();
    // Merging has no closed form, so there it is an error if the graph cannot be listed.
    if can_be_listed || repair == Repair::Merge {
        findings.graph = Some(nest.graph(repair)?);
    } else {
        let note =
            "note: there are too many instances to list the tile graph; --param sets smaller sizes";
        output::warn(&[note.to_owned()]);
        if repair == Repair::Correct && !has_open_sizes {
            let staying = nest.count_staying()?;
            findings.estimated_staying = Some(staying.value);
            findings.percent_staying = Some(staying.percent());
        }
    }
    let listed_staying = findings.graph.as_ref().map(|graph| graph.staying);
    if let Some(staying) = listed_staying.or(findings.estimated_staying) {
        let advice = advice_on_sums(&nest.scop, &nest.order, nest.reordering, staying);
        findings.advice = advice.map(|advice| format!("{advice}, together with --relax"));
    }
    if !can_be_listed || has_open_sizes {
        progress::stage("looking for closed forms that hold at all sizes");
        findings.legal_at_all_sizes = briefly(|| nest.is_always_legal()).ok();
        for relation in [Relation::RTile, Relation::RCycle] {
            let answer = briefly(|| nest.relation(relation)).ok();
            findings
                .relations
                .push(NamedRelation::new(relation.name(), answer));
        }
    }
    Ok(findings)
}

/// Runs work that nobody asked for by name. Each operation of a closure can take very long, so the
/// time is cut as much as the operations.
fn briefly<T>(work: impl FnOnce() -> T) -> T {
    match Budget::left() {
        Some(left) => left.times(UNASKED_SHARE).limit(work),
        None => work(),
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(is_legal) = self.legal_at_all_sizes {
            let verdict = if is_legal {
                "legal at all sizes"
            } else {
                "illegal at some sizes"
            };
            writeln!(out, "As they are cut, the tiles are {verdict}.")?;
        }
        for relation in &self.relations {
            writeln!(out, "{relation}")?;
        }
        if let Some(percent) = &self.percent_staying {
            writeln!(
                out,
                "After correction {percent} % of the instances stay in their tile."
            )?;
        }
        if let Some(graph) = &self.graph {
            if !self.relations.is_empty() {
                writeln!(out)?;
            }
            write!(out, "{graph}")?;
        }
        section(out, "Few instances stay", &self.advice)
    }
}

/// A statement that `calc` can read.
impl fmt::Display for NamedRelation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        let Some(relation) = &self.relation else {
            return write!(out, "# {name} has no closed form within isl's budget");
        };
        let remark = if self.exact {
            "exact"
        } else {
            "not exact: it rests on a superset of a closure"
        };
        write!(out, "{name} := {relation};  # {remark}")?;
        if !self.closure.is_empty() {
            write!(out, " (the closure {})", self.closure)?;
        }
        Ok(())
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let instances: usize = self.tiles.iter().map(|tile| tile.points).sum();
        write!(out, "{instances} instances in {} tiles", self.tiles.len())?;
        for (name, value) in &self.sizes {
            write!(out, ", {name} = {value}")?;
        }
        writeln!(out)?;

        let fault = if self.on_cycle.is_empty() {
            "A backward edge"
        } else {
            "A cycle"
        };
        let edge_line = |(from, to): &(Vec<i64>, Vec<i64>)| format!("{from:?} -> {to:?}");
        let on_cycle = shortened(&self.on_cycle, |id| format!("{id:?}"));
        section(out, "Verdict", verdict_lines(self))?;
        section(out, fault, &self.fault)?;
        section(out, "Tiles", shortened(&self.tiles, tile_line))?;
        section(out, "R_TILE", shortened(&self.r_tile, edge_line))?;
        section(out, "R_CYCLE", shortened(&self.r_cycle, edge_line))?;
        section(out, "Tiles on a cycle", on_cycle)
    }
}

fn verdict_lines(graph: &Graph) -> Vec<String> {
    let legality = if graph.legal {
        "legal: the tiles may run in lexicographic order"
    } else if graph.on_cycle.is_empty() {
        "illegal in lexicographic order, and legal in that of the free schedule"
    } else {
        "illegal in any order: the tile graph has a cycle"
    };
    let mut lines = vec![legality.to_owned()];
    let percent = 100.0 * graph.staying;
    lines.push(format!(
        "{percent:.1} % of the instances stay in their tile"
    ));
    if let (Some(length), Some(parallelism)) = (graph.critical_path, graph.average_parallelism) {
        lines.push(format!(
            "critical path of {length} tiles, average parallelism {parallelism:.2}"
        ));
    }
    lines.push(format!(
        "slices that need no synchronisation: {}",
        graph.slices
    ));
    lines
}

fn tile_line(tile: &Tile) -> String {
    let mut line = format!("{:?}  {} points", tile.id, tile.points);
    if let Some(level) = tile.level {
        line += &format!(", level {level}");
    }
    line
}

/// A line for each of the first items, and then one that counts the rest.
fn shortened<T>(items: &[T], line_of: impl Fn(&T) -> String) -> Vec<String> {
    let mut lines: Vec<String> = items.iter().take(MOST_LINES).map(line_of).collect();
    if items.len() > MOST_LINES {
        lines.push(format!("and {} more", items.len() - MOST_LINES));
    }
    lines
}
