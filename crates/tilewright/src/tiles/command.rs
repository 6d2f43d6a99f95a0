//! The `tiles` command.

use std::fmt;
use std::path::PathBuf;

use itertools::Itertools;
use serde::Serialize;
use tilewright_isl::Budget;

use super::{Answer, Graph, Nest, Relation, Repair, Selection};
use crate::explain::section;
use crate::options::Flags;
use crate::{Error, Target, Tiling, output, progress};

/// The most lines of a list that are shown. `--json` has them all.
const MOST_LINES: usize = 40;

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
    pub flags: Flags,
}

#[derive(Default, Serialize)]
struct Findings {
    /// Of the tiles as they were cut.
    legal_at_all_sizes: Option<bool>,
    relations: Vec<Printed>,
    #[serde(flatten)]
    graph: Option<Graph>,
    /// For correction at sizes too large to list.
    estimated_staying: Option<f64>,
}

#[derive(Serialize)]
struct Printed {
    name: String,
    /// `None` if isl ran out of its budget.
    relation: Option<String>,
    exact: bool,
}

pub fn execute(arguments: Arguments) -> Result<(), Error> {
    let options = arguments.flags.options(Target::OpenMp);
    if !matches!(options.tiling, Tiling::Auto | Tiling::Closure) {
        output::wrong_call(
            "`tiles` cuts the original loops; `explain` and `plot tiles` show the other kinds of --tiling",
        );
    }
    let input = crate::input::Input::read(&arguments.file, &options)?;
    output::warn(&input.notes);
    progress::stage("finding the tile graph");
    let nest = Nest::of(&input, &options, &arguments.selection)?;
    let printed = |name: String, answer: Option<Answer>| Printed {
        name,
        exact: answer.as_ref().is_some_and(|answer| answer.is_exact),
        relation: answer.map(|answer| answer.relation.to_string()),
    };
    let mut findings = Findings::default();
    for relation in arguments.print {
        findings
            .relations
            .push(printed(relation.name(), Some(nest.relation(relation)?)));
    }
    if let Some(k) = arguments.power {
        findings
            .relations
            .push(printed(format!("R^{k}"), Some(nest.power(k)?)));
    }
    if !findings.relations.is_empty() {
        return output::report(&findings, arguments.json);
    }

    let is_listed = nest.step(|| nest.listed_sizes())?.is_some();
    if is_listed || arguments.repair == Repair::Merge {
        findings.graph = Some(nest.graph(arguments.repair)?);
    } else {
        let note =
            "note: there are too many instances to list the tile graph; --param sets smaller sizes";
        output::warn(&[note.to_owned()]);
        let is_wanted = arguments.repair == Repair::Correct && nest.open_sizes().is_empty();
        findings.estimated_staying = is_wanted.then(|| nest.estimate_share()).transpose()?;
    }
    if !is_listed || !nest.open_sizes().is_empty() {
        progress::stage("looking for closed forms that hold at all sizes");
        findings.legal_at_all_sizes = briefly(|| nest.is_always_legal()).ok();
        for relation in [Relation::RTile, Relation::RCycle] {
            findings.relations.push(printed(
                relation.name(),
                briefly(|| nest.relation(relation)).ok(),
            ));
        }
    }
    output::report(&findings, arguments.json)
}

/// Runs work that nobody asked for by name. A closure can take very long for each operation, so time is cut as well.
fn briefly<T>(work: impl FnOnce() -> T) -> T {
    match Budget::left() {
        Some(left) => left.times(0.25).limit(work),
        None => work(),
    }
}

fn shortened(lines: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let rest = (lines.len() > MOST_LINES).then(|| format!("and {} more", lines.len() - MOST_LINES));
    lines.take(MOST_LINES).chain(rest).collect()
}

impl fmt::Display for Findings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(legal) = self.legal_at_all_sizes {
            writeln!(
                out,
                "As they are cut, the tiles are {}.",
                if legal {
                    "legal at all sizes"
                } else {
                    "illegal at some sizes"
                }
            )?;
        }
        for Printed {
            name,
            relation,
            exact,
        } in &self.relations
        {
            match relation {
                Some(relation) if *exact => writeln!(out, "{name} := {relation};  # exact")?,
                Some(relation) => writeln!(
                    out,
                    "{name} := {relation};  # not exact: it rests on a superset of a closure"
                )?,
                None => writeln!(out, "# {name} has no closed form within isl's budget")?,
            }
        }
        if let Some(share) = self.estimated_staying {
            writeln!(
                out,
                "After correction about {:.0} % of the instances stay in their tile.",
                100.0 * share
            )?;
        }
        self.graph.iter().try_for_each(|graph| {
            write!(
                out,
                "{}{graph}",
                if self.relations.is_empty() { "" } else { "\n" }
            )
        })
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let instances: usize = self.tiles.iter().map(|tile| tile.points).sum();
        let sizes = self
            .sizes
            .iter()
            .map(|(name, value)| format!(", {name} = {value}"))
            .join("");
        writeln!(
            out,
            "{instances} instances in {} tiles{sizes}",
            self.tiles.len()
        )?;
        let verdict = match (self.legal, self.on_cycle.is_empty()) {
            (true, _) => "legal: the tiles may run in lexicographic order",
            (false, true) => {
                "illegal in lexicographic order, and legal in that of the free schedule"
            }
            (false, false) => "illegal in any order: the tile graph has a cycle",
        };
        let mut facts = vec![
            verdict.to_owned(),
            format!(
                "{:.1} % of the instances stay in their tile",
                100.0 * self.staying
            ),
        ];
        if let Some((path, average)) = self.critical_path.zip(self.average_parallelism) {
            facts.push(format!(
                "critical path of {path} tiles, average parallelism {average:.2}"
            ));
        }
        facts.push(format!(
            "slices that need no synchronisation: {}",
            self.slices
        ));
        section(out, "Verdict", facts)?;
        section(
            out,
            if self.on_cycle.is_empty() {
                "A backward edge"
            } else {
                "A cycle"
            },
            &self.fault,
        )?;
        let tiles = self.tiles.iter().map(|tile| {
            format!(
                "{:?}  {} points{}",
                tile.id,
                tile.points,
                tile.level.iter().map(|it| format!(", level {it}")).join("")
            )
        });
        section(out, "Tiles", shortened(tiles))?;
        for (heading, pairs) in [("R_TILE", &self.r_tile), ("R_CYCLE", &self.r_cycle)] {
            section(
                out,
                heading,
                shortened(pairs.iter().map(|(from, to)| format!("{from:?} -> {to:?}"))),
            )?;
        }
        section(
            out,
            "Tiles on a cycle",
            shortened(self.on_cycle.iter().map(|id| format!("{id:?}"))),
        )
    }
}
