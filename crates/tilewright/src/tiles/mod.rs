//! Tiles of the original loops, step by step: what is illegal about them, and the repairs.
//!
//! ```
//! use tilewright::Options;
//! use tilewright::tiles::{Nest, Relation, Repair, Selection};
//!
//! let mut options = Options::default();
//! options.tile_sizes = vec![2];
//! let nest = Nest::read("../../data/tiles/two_cycles.toml", &options, &Selection::default())?;
//! assert!(!nest.graph(Repair::None)?.r_cycle.is_empty());
//! assert!(nest.graph(Repair::Correct)?.legal);
//! assert!(nest.relation(Relation::RPlus)?.is_exact);
//! # Ok::<(), tilewright::Error>(())
//! ```

pub(crate) mod command;
mod graph;
mod relations;

use std::path::Path;

use clap::ValueEnum;
use itertools::Itertools;
use tilewright_isl::with_budget;
use tilewright_model::{
    self as model, Dependence, DependenceKind, Scop, Source, Tree, dependences, relaxed_dependences,
};
use tilewright_tiling::closure::Tiles;

pub use graph::{Graph, Tile};
pub use relations::{Answer, Relation};

use crate::input::Input;
use crate::{Error, Options, budget};

/// isl operations for one step: a few seconds.
const BUDGET: u64 = 10_000_000;

/// The part of a file that is tiled. By default all of its first region.
#[derive(Debug, Clone, Default, clap::Args)]
#[non_exhaustive]
pub struct Selection {
    /// Take this one of a C file's regions, counted from 1 [default: the first]
    #[arg(long, value_name = "N")]
    pub region: Option<std::num::NonZeroUsize>,
    /// Keep only the statements of these names
    #[arg(long = "statement", value_name = "NAME", value_delimiter = ',')]
    pub statements: Vec<String>,
    /// Drop the order among the updates of a reduction, where it may change
    #[arg(long)]
    pub relax: bool,
}

/// What is done about illegal tiles.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, ValueEnum)]
#[non_exhaustive]
pub enum Repair {
    /// Nothing
    #[default]
    None,
    /// Each instance moves to the last tile from which a path of dependences reaches it
    Correct,
    /// Each strongly connected set of tiles becomes its first tile
    Merge,
}

/// Statements, their dependences `R` and their tiles. It stays on the thread that made it.
#[derive(Debug, Clone)]
pub struct Nest {
    source: Source,
    pub(crate) scop: Scop,
    pub(crate) order: Tree,
    pub(crate) dependences: Vec<Dependence>,
    pub(crate) tiles: Tiles,
    /// The parameters that have a value.
    pub(crate) sizes: Vec<(String, i64)>,
}

impl Nest {
    /// Cuts the loops of a file as the options' `tile_sizes`, `shape` or `tile_map` say.
    pub fn read(
        file: impl AsRef<Path>,
        options: &Options,
        selection: &Selection,
    ) -> Result<Nest, Error> {
        budget::for_command(options.time_limit, || {
            Nest::of(&Input::read(file.as_ref(), options)?, options, selection)
        })
    }

    pub(crate) fn of(
        input: &Input,
        options: &Options,
        selection: &Selection,
    ) -> Result<Nest, Error> {
        crate::pipeline::require_models(input, options)?;
        let scop = input.region(selection.position())?;
        let cut = || -> model::Result<Nest> {
            let order = selection.order(scop)?;
            let tiler = options.for_tiler(&input.sizes);
            let mut found = match selection.relax {
                true => relaxed_dependences(scop, &order, tiler.reordering, &|_| true)?,
                false => dependences(scop, &order)?,
            };
            found.retain(|dependence| dependence.kind != DependenceKind::Reduction);
            let tiles = Tiles::cut(&order, &tiler.closure.shape, &tiler.tile_sizes)?;
            let sizes = input
                .sizes
                .iter()
                .filter(|(name, _)| scop.parameters.contains(name))
                .cloned()
                .collect();
            Ok(Nest {
                source: input.source.clone(),
                scop: scop.clone(),
                order,
                dependences: found,
                tiles,
                sizes,
            })
        };
        cut().map_err(|error| input.error(error, Some(scop.span)))
    }

    /// Runs one step under its budget.
    fn step<T>(&self, work: impl FnOnce() -> model::Result<T>) -> Result<T, Error> {
        with_budget(BUDGET, work).map_err(|error| {
            let error = match error {
                _ if error.is_out_of_budget() => model::Error::unsupported(
                    None,
                    "isl found no closed form for this within its budget",
                    "fix every size with --param, so that the tile graph is listed exactly, or allow more with --time-limit",
                ),
                other => other,
            };
            Error::located(error, &self.source, Some(self.scop.span))
        })
    }
}

impl Selection {
    /// How many regions come before the chosen one.
    pub(crate) fn position(&self) -> usize {
        self.region.map_or(0, |number| number.get() - 1)
    }

    fn order(&self, scop: &Scop) -> model::Result<Tree> {
        let find = |name: &String| {
            scop.statement_named(name).ok_or_else(|| {
                let hint = format!(
                    "it has {}",
                    scop.statements.iter().map(|it| &it.name).join(", ")
                );
                model::Error::invalid(
                    None,
                    format!("the region has no statement named `{name}`"),
                    hint,
                )
            })
        };
        match self.statements.is_empty() {
            true => Ok(scop.order.clone()),
            false => scop.order.only(
                &self
                    .statements
                    .iter()
                    .map(find)
                    .collect::<model::Result<Vec<_>>>()?,
            ),
        }
    }
}
