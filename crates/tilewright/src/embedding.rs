//! What the Python package shares with the command line and the library. None of it is public.
//!
//! The package spells its options as flags and has them read here. So an option means the same in
//! both, and is refused for the same reasons.

use clap::{Parser, ValueEnum};
use itertools::Itertools;
use tilewright_driver::{Error, Input, Options, Target};
use tilewright_isl::{UnionMap, UnionSet};
use tilewright_model::{self as model, Access, Scop, Tree};

pub use crate::cli::main_with;
use crate::flags::{Flags, count};
use crate::tiles::{Nest, Selection};
pub use crate::traffic::{Extras, traffic};

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Arguments {
    #[arg(long, value_parser = count())]
    ranks: Option<usize>,
    #[arg(long)]
    verify: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    flags: Flags,
}

/// What flags such as `--tile-size=4` ask for, or else the complaint of the command line.
pub fn read_flags(flags: &[String]) -> Result<(Options, Selection), String> {
    let arguments = Arguments::try_parse_from(flags).map_err(|error| error.to_string())?;
    let default_target = match arguments.ranks {
        Some(_) => Target::Mpi,
        None => Target::OpenMp,
    };
    let mut options = arguments.flags.options(default_target);
    options.ranks = arguments.ranks;
    options.verify = arguments.verify;
    Ok((options, arguments.selection))
}

/// [`Nest::read`] for a file that has been read already.
pub fn nest(input: &Input, options: &Options, selection: &Selection) -> Result<Nest, Error> {
    Nest::of(input, options, selection)
}

/// The value that the command line calls `name`, or else a hint that lists the names.
pub fn named<T: ValueEnum>(name: &str) -> Result<T, String> {
    T::from_str(name, true).map_err(|_| {
        let values = T::value_variants().iter().filter_map(T::to_possible_value);
        let mut names = values.map(|value| value.get_name().replace('-', "_"));
        format!("there are {}", names.join(", "))
    })
}

/// The union of the statements' domains.
pub fn instances(scop: &Scop) -> model::Result<UnionSet> {
    let domains = scop.statements.iter().map(|statement| &statement.domain);
    Ok(UnionSet::from_sets(domains)?)
}

/// `{ instance -> element }` for the wanted accesses to shared memory.
pub fn accesses(scop: &Scop, is_wanted: fn(&Access) -> bool) -> model::Result<UnionMap> {
    let relations = scop
        .statement_ids()
        .flat_map(|statement| scop.shared_accesses(statement))
        .filter(|access| is_wanted(access))
        .map(|access| &access.relation);
    Ok(UnionMap::from_maps(relations)?)
}

/// A schedule tree as `{ instance -> time }`.
pub fn schedule(scop: &Scop, order: &Tree) -> model::Result<UnionMap> {
    let instances = instances(scop)?;
    let times = UnionMap::from_maps(&tilewright_formats::times(scop, order)?)?;
    Ok(times.intersect_domain(&instances)?)
}
