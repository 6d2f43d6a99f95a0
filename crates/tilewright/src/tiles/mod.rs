//! Tiles of the original loops, step by step: what is illegal about them, and the repairs.
//!
//! A [`Nest`] is a region whose loops have been cut into tiles as they stand, without skewing. Such
//! tiles may depend on each other in a cycle. [`Nest::graph`] lists the tiles at fixed sizes, and
//! [`Nest::relation`] gives the relations behind them with symbolic sizes.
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
use tilewright_driver::barrier::catch_panics;
use tilewright_driver::{Compilation, Error, Input, Options, located_error, settings};
use tilewright_isl::with_budget;
use tilewright_model::{
    self as model, Dependence, DependenceKind, Reordering, Scop, Source, Tree, dependences,
    relaxed_dependences,
};
use tilewright_tiling::closure::Tiles;

pub use graph::{Graph, Tile};
pub use relations::{Answer, Relation};

/// The isl operations that one step may take. They last a few seconds.
const STEP_BUDGET: u64 = 10_000_000;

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
    /// The reductions whose order is not among the dependences.
    reordering: Reordering,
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
        Compilation::new(options.clone()).run(|compilation| {
            let input = Input::read(file.as_ref(), &compilation.about_nests())?;
            Nest::of(&input, options, selection)
        })
    }

    pub(crate) fn of(
        input: &Input,
        options: &Options,
        selection: &Selection,
    ) -> Result<Nest, Error> {
        input.require_models(options)?;
        let scop = input.region(selection.position())?;
        Nest::cut(input, scop, options, selection)
            .map_err(|error| input.error(error, Some(scop.span)))
    }

    fn cut(
        input: &Input,
        scop: &Scop,
        options: &Options,
        selection: &Selection,
    ) -> model::Result<Nest> {
        let order = selection.order(scop)?;
        let tiling = settings::for_tiler(options, &input.sizes);
        let mut dependences = if selection.relax {
            relaxed_dependences(scop, &order, tiling.reordering, &|_| true)?
        } else {
            dependences(scop, &order)?
        };
        // These only say that two updates must not run at once. They ask for no order.
        dependences.retain(|dependence| dependence.kind != DependenceKind::Reduction);
        let tiles = Tiles::cut(&order, &tiling.closure.shape, &tiling.tile_sizes)?;
        let mut sizes = input.sizes.clone();
        sizes.retain(|(name, _)| scop.parameters.contains(name));
        Ok(Nest {
            source: input.source.clone(),
            scop: scop.clone(),
            order,
            dependences,
            tiles,
            reordering: if selection.relax {
                tiling.reordering
            } else {
                Reordering::Exact
            },
            sizes,
        })
    }

    /// Runs one step under its budget and behind the panic barrier.
    fn step<T>(&self, work: impl FnOnce() -> model::Result<T>) -> Result<T, Error> {
        catch_panics(|| with_budget(STEP_BUDGET, work).map_err(|error| self.locate(error)))
    }

    /// A step's error as the user sees it. Running out of the budget has a way out of its own here.
    fn locate(&self, mut error: model::Error) -> Error {
        if error.is_out_of_budget() {
            error = model::Error::unsupported(
                None,
                "isl found no closed form for this within its budget",
                "fix every size with --param, so that the tile graph is listed exactly, \
                 or allow more with --time-limit",
            );
        }
        located_error(error, &self.source, Some(self.scop.span))
    }
}

impl Selection {
    /// How many regions come before the chosen one.
    pub(crate) fn position(&self) -> usize {
        self.region.map_or(0, |number| number.get() - 1)
    }

    /// The region's order, with only the chosen statements.
    fn order(&self, scop: &Scop) -> model::Result<Tree> {
        if self.statements.is_empty() {
            return Ok(scop.order.clone());
        }
        let mut chosen = Vec::new();
        for name in &self.statements {
            let Some(statement) = scop.statement_named(name) else {
                let names = scop
                    .statements
                    .iter()
                    .map(|statement| &statement.name)
                    .join(", ");
                let message = format!("the region has no statement named `{name}`");
                return Err(model::Error::invalid(
                    None,
                    message,
                    format!("it has {names}"),
                ));
            };
            chosen.push(statement);
        }
        scop.order.only(&chosen)
    }
}
