//! What the user's options mean to the stages.
//!
//! A stage has a vocabulary of its own and knows nothing of [`Options`]. For example,
//! `--shape parallelogram` reaches the tiler as the strategy `Closure` with that shape.

pub use tilewright_codegen::Api;
use tilewright_model::Reordering;
use tilewright_tiling::{self as tiling, Machine, Strategy, closure};

use crate::options::{Device, Options, Parallelism, Shape, Target, Tiling};

/// Whether the target's code runs on OpenMP threads.
pub fn has_threads(target: Target) -> bool {
    matches!(target, Target::OpenMp | Target::Mpi)
}

/// The interface through which the output reaches a GPU, if it uses one.
pub fn gpu_api(options: &Options) -> Option<Api> {
    match (options.target, options.device) {
        (Target::OpenCl, _) | (Target::Mpi, Some(Device::OpenCl)) => Some(Api::OpenCl),
        (Target::Cuda, _) | (Target::Mpi, Some(Device::Cuda)) => Some(Api::Cuda),
        _ => None,
    }
}

/// Which reductions may run in another order.
pub fn reordering(options: &Options) -> Reordering {
    if options.reassociate {
        Reordering::All
    } else {
        Reordering::Exact
    }
}

/// Whether the user gave a schedule and it is to be kept. Other methods of tiling take it only as
/// their starting point.
pub fn keeps_schedule(options: &Options) -> bool {
    options.schedule.is_some() && matches!(strategy(options), None | Some(Strategy::InPlace))
}

/// The options as the tiler takes them. `sizes` are the parameters that have a value.
pub fn for_tiler(options: &Options, sizes: &[(String, i64)]) -> tiling::Options {
    tiling::Options {
        strategy: strategy(options),
        tile_sizes: options.tile_sizes.iter().copied().map(i64::from).collect(),
        outer_tiles: options.outer_tiles.iter().copied().map(i64::from).collect(),
        has_open_sides: options.run_time_sizes,
        closure: closure_options(options),
        reordering: reordering(options),
        threads: options.target != Target::C,
        is_in_tile: false,
        is_one_process: matches!(options.target, Target::C | Target::OpenMp),
        machine: machine(options),
        sizes: sizes.to_vec(),
    }
}

/// The strategy that the options ask for, or `None` to let the cost model choose.
fn strategy(options: &Options) -> Option<Strategy> {
    let has_option_of_closure = options.tile_map.is_some()
        || options.shape != Shape::Rectangle
        || options.parallelism != Parallelism::Wavefronts;
    let needs_bands = options.run_time_sizes || !options.outer_tiles.is_empty();
    match options.tiling {
        Tiling::Auto if needs_bands && options.schedule.is_none() => Some(Strategy::Affine),
        Tiling::Auto if has_option_of_closure => Some(Strategy::Closure),
        Tiling::Auto => None,
        Tiling::None => Some(Strategy::InPlace),
        Tiling::Affine => Some(Strategy::Affine),
        Tiling::Diamond => Some(Strategy::Diamond),
        Tiling::Closure => Some(Strategy::Closure),
        Tiling::Cells => Some(Strategy::Cells),
        Tiling::Split => Some(Strategy::Split),
        Tiling::Trapezoid => Some(Strategy::Trapezoid),
    }
}

fn closure_options(options: &Options) -> closure::Options {
    let shape = match (&options.tile_map, options.shape) {
        (Some(text), _) => closure::Shape::Map(text.clone()),
        (None, Shape::Rectangle) => closure::Shape::Rectangle,
        (None, Shape::FromBound) => closure::Shape::FromBound,
        (None, Shape::Parallelogram) => closure::Shape::Parallelogram,
    };
    let parallelism = match options.parallelism {
        Parallelism::Wavefronts => closure::Parallelism::Wavefronts,
        Parallelism::Free => closure::Parallelism::Free,
        Parallelism::Slices => closure::Parallelism::Slices,
    };
    closure::Options { shape, parallelism }
}

fn machine(options: &Options) -> Machine {
    let mut machine = Machine {
        vector_bytes: options.vector_bits.map(|bits| i64::from(bits / 8)),
        ..Machine::default()
    };
    if let Some([level_1, level_2]) = options.caches {
        machine.level_1 = level_1 as i64;
        machine.level_2 = level_2 as i64;
    }
    machine
}
