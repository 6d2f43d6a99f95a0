//! The options that a sweep varies, and their combinations.

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, ValueEnum};
use itertools::Itertools;
use tilewright_driver::options::LARGEST_TILE_SIZE;
use tilewright_driver::{Options, Target};
use tilewright_partition::{Distribution, Grid};

use crate::flags::checked;

const MOST_VARIANTS: usize = 1000;
const MOST_PROCESSES: usize = 4096;
const NAMES: [&str; 9] = [
    "tile-size",
    "outer-tiles",
    "shape",
    "tiling",
    "parallelism",
    "distribute",
    "grid",
    "ranks",
    "threads",
];

/// An option and its values.
pub struct Axis {
    pub name: String,
    values: Vec<String>,
}

/// One value of each axis.
pub struct Variant {
    pub values: Vec<String>,
    pub options: Options,
    pub threads: Option<usize>,
}

/// All uses of `--vary`. clap's derive cannot tell where one use's values end.
pub struct Axes(pub Vec<Axis>);

impl clap::Args for Axes {
    fn augment_args(command: Command) -> Command {
        let help = format!(
            "Try each of these values of {}; may be repeated",
            NAMES.join(", ")
        );
        let vary = Arg::new("vary")
            .long("vary")
            .value_names(["OPTION", "VALUE"])
            .help(help);
        command.arg(vary.required(true).num_args(2..).action(ArgAction::Append))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Axes::augment_args(command)
    }
}

impl clap::FromArgMatches for Axes {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Axes, clap::Error> {
        let mut axes = Vec::new();
        for mut words in matches
            .get_occurrences::<String>("vary")
            .into_iter()
            .flatten()
        {
            let name = words.next().cloned().unwrap_or_default();
            if !NAMES.contains(&name.as_str()) {
                let message = format!(
                    "--vary takes one of {}, and not `{name}`\n",
                    NAMES.join(", ")
                );
                return Err(clap::Error::raw(ErrorKind::InvalidValue, message));
            }
            let values = words
                .map(|value| value.trim().to_owned())
                .unique()
                .collect();
            axes.push(Axis { name, values });
        }
        Ok(Axes(axes))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Axes::from_arg_matches(matches)?;
        Ok(())
    }
}

/// Every combination, with the last axis varying fastest. `base` has all else.
pub fn variants(axes: &[Axis], base: &Variant) -> Result<Vec<Variant>, String> {
    if let Some(name) = axes.iter().map(|axis| &axis.name).duplicates().next() {
        return Err(format!("--vary {name} is given twice"));
    }
    let count = axes
        .iter()
        .map(|axis| axis.values.len())
        .fold(1, usize::saturating_mul);
    if count > MOST_VARIANTS {
        return Err(format!(
            "these are {count} variants, and a sweep has at most {MOST_VARIANTS}"
        ));
    }
    let mut variants = Vec::new();
    for values in axes
        .iter()
        .map(|axis| &axis.values)
        .multi_cartesian_product()
    {
        let mut variant = Variant {
            values: values.into_iter().cloned().collect(),
            options: base.options.clone(),
            threads: base.threads,
        };
        for (axis, value) in axes.iter().zip(variant.values.clone()) {
            let outcome = variant.set(&axis.name, &value);
            outcome.map_err(|why| format!("--vary {} {value}: {why}", axis.name))?;
        }
        variants.push(variant);
    }
    Ok(variants)
}

impl Variant {
    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let options = &mut self.options;
        if matches!(name, "distribute" | "grid" | "ranks") {
            options.target = Target::Mpi;
        }
        match name {
            "tile-size" => options.tile_sizes = sizes(value)?,
            "outer-tiles" => options.outer_tiles = sizes(value)?,
            "shape" => options.shape = ValueEnum::from_str(value, true)?,
            "tiling" => options.tiling = ValueEnum::from_str(value, true)?,
            "parallelism" => options.parallelism = ValueEnum::from_str(value, true)?,
            "distribute" if value == "auto" => {}
            "distribute" => {
                for layout in value.split(';') {
                    options.distributions.push(checked::<Distribution>(layout)?);
                }
            }
            "grid" => options.grid = Some(checked::<Grid>(value)?),
            "ranks" => options.ranks = Some(processes(value)?),
            _ => self.threads = Some(processes(value)?),
        }
        Ok(())
    }
}

/// `auto` leaves the sizes to the compiler.
fn sizes(text: &str) -> Result<Vec<u32>, String> {
    if text == "auto" {
        return Ok(Vec::new());
    }
    let size = |digits: &str| match digits.trim().parse() {
        Ok(size @ 1..=LARGEST_TILE_SIZE) => Ok(size),
        _ => Err("write sizes such as 32 or 32,256, or `auto`".to_owned()),
    };
    text.split(',').map(size).collect()
}

fn processes(text: &str) -> Result<usize, String> {
    match text.parse() {
        Ok(count @ 1..=MOST_PROCESSES) => Ok(count),
        _ => Err(format!("write a number from 1 to {MOST_PROCESSES}")),
    }
}
