//! What a user can ask of a compilation. An option means the same on every command.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use tilewright_partition::{Distribution, Grid};

/// What the generated C runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, ValueEnum)]
#[non_exhaustive]
pub enum Target {
    /// One thread, in plain C
    C,
    /// OpenMP threads
    #[default]
    #[value(name = "openmp")]
    OpenMp,
    /// MPI ranks, each with OpenMP threads
    Mpi,
}

/// How loops are tiled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, ValueEnum)]
#[non_exhaustive]
pub enum Tiling {
    /// The method that suits each nest
    #[default]
    Auto,
    /// The original order
    None,
    /// Skew loops until they are permutable, then cut rectangles
    Affine,
}

/// Start from [`Options::default`] and set fields.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    pub target: Target,
    pub tiling: Tiling,
    /// From the outermost tiled loop on; the last repeats. Empty to have them chosen.
    pub tile_sizes: Vec<u32>,
    /// Allows floating-point reductions to be reordered, which changes their rounding.
    pub reassociate: bool,
    /// Each such as `A[block, *]` or `A[block, block] onto 4x3 col`.
    pub distributions: Vec<String>,
    /// Such as `3x2`.
    pub grid: Option<String>,
    /// Values of size parameters: a kernel file's defaults, and where bounds are checked.
    pub sizes: Vec<(String, i64)>,
    pub include_folders: Vec<PathBuf>,
    /// Macros, each `NAME` or `NAME=VALUE`.
    pub definitions: Vec<String>,
    /// Leaves a region that cannot be compiled as it is, with a warning.
    pub keep_going: bool,
}

/// The options as the command line spells them.
#[derive(Debug, Clone, Args)]
pub(crate) struct Flags {
    /// What the generated C runs on [default: openmp]
    #[arg(long, value_enum, ignore_case = true)]
    pub target: Option<Target>,
    /// Look for headers in DIR
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    define: Vec<String>,
    /// How loops are tiled
    #[arg(long, value_enum, ignore_case = true, default_value = "auto")]
    tiling: Tiling,
    /// Tile with these sizes, outermost first; the last one repeats
    #[arg(long, value_name = "32,32", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..=1 << 24))]
    tile_size: Vec<u32>,
    /// Allow floating-point reductions to be reordered, which changes their rounding
    #[arg(long)]
    reassociate: bool,
    /// Cut an array into blocks over the ranks, as in 'A[block,*]' or 'A[block,block] onto 4x3 col'
    #[arg(long, value_name = "A[block,*]", value_parser = checked::<Distribution>)]
    distribute: Vec<String>,
    /// Arrange the ranks in this grid, which also fixes their number
    #[arg(long, value_name = "3x2", value_parser = checked::<Grid>)]
    grid: Option<String>,
    /// Give a size its value: for counting, for the bounds check and as a kernel file's default
    #[arg(long, value_name = "N=8", value_parser = size)]
    param: Vec<(String, i64)>,
    /// Leave a region that cannot be compiled as it is, with a warning
    #[arg(long)]
    keep_going: bool,
}

fn checked<T: std::str::FromStr<Err = String>>(text: &str) -> Result<String, String> {
    text.parse::<T>().map(|_| text.to_owned())
}

fn size(text: &str) -> Result<(String, i64), String> {
    let parts = text
        .split_once('=')
        .and_then(|(name, value)| Some((name.trim().to_owned(), value.trim().parse::<i64>().ok()?)));
    parts.filter(|(_, value)| value.unsigned_abs() < 1 << 48).ok_or_else(|| "write NAME=INTEGER, below 2^48".to_owned())
}

impl Flags {
    pub fn options(self, default_target: Target) -> Options {
        Options {
            target: self.target.unwrap_or(default_target),
            tiling: self.tiling,
            tile_sizes: self.tile_size,
            reassociate: self.reassociate,
            distributions: self.distribute,
            grid: self.grid,
            sizes: self.param,
            include_folders: self.include,
            definitions: self.define,
            keep_going: self.keep_going,
        }
    }
}
