//! What a user can ask of a compilation. An option means the same on every command.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use tilewright_codegen::Api;
use tilewright_model::Reordering;
use tilewright_partition::{Distribution, Grid};
use tilewright_tiling::{self as tiling, Machine, Strategy, closure};

use crate::c_flags::CFlags;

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
    /// A GPU or another device, through OpenCL
    #[value(name = "opencl")]
    OpenCl,
    /// An NVIDIA GPU; the kernels are a second file
    Cuda,
}

impl Target {
    pub(crate) fn has_threads(self) -> bool {
        matches!(self, Target::OpenMp | Target::Mpi)
    }

    pub(crate) fn api(self) -> Option<Api> {
        [(Target::OpenCl, Api::OpenCl), (Target::Cuda, Api::Cuda)]
            .into_iter()
            .find(|it| it.0 == self)
            .map(|it| it.1)
    }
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
    /// Time tiles of a stencil that can all start at once
    Diamond,
    /// Cut the original loops, then correct the tiles with the closure of the dependences
    Closure,
    /// Tile the written cells, with register tiles inside
    Cells,
    /// Keep the outer loop, and tile the nests inside it
    Split,
}

/// How the original loops are cut, for tiling by closure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, ValueEnum)]
#[non_exhaustive]
pub enum Shape {
    #[default]
    Rectangle,
    /// With sides along (1, 1)
    Parallelogram,
}

/// How threads share corrected tiles.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, ValueEnum)]
#[non_exhaustive]
pub enum Parallelism {
    /// Independent tile loops, or else wavefronts where they are legal
    #[default]
    Wavefronts,
    /// Each tile as early as the tile graph allows
    Free,
    /// Parts that need no synchronisation
    Slices,
}

/// What the `mpi` target writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, ValueEnum)]
#[non_exhaustive]
pub enum Emit {
    /// The C file with its regions replaced, or a kernel file as a whole program
    #[default]
    Program,
    /// A header and a function over a communicator and blocks that are distributed already
    Library,
}

/// Start from [`Options::default`] and set fields.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    pub target: Target,
    pub tiling: Tiling,
    /// From the outermost tiled loop on; the last repeats. Empty to have them chosen.
    pub tile_sizes: Vec<u32>,
    /// The threads of a GPU's block along x, y and z. Empty to have them chosen.
    pub block_size: Vec<u32>,
    pub shape: Shape,
    /// `{ instance -> tile }` in isl notation, in place of a shape.
    pub tile_map: Option<String>,
    pub parallelism: Parallelism,
    /// Bytes of one core's first-level and second-level data cache. By default 32 KiB and 1 MiB.
    pub caches: Option<[u64; 2]>,
    /// 64, 128, 256 or 512. By default the widest that the C compiler's target has.
    pub vector_bits: Option<u32>,
    /// A file that `tilewright tune` wrote. It gives the tiling and tile sizes that are left open here.
    pub tuning: Option<PathBuf>,
    /// A schedule map or tree that replaces the original order, once verified. `tile_sizes` tile it as it stands.
    pub schedule: Option<PathBuf>,
    /// Allows floating-point reductions to be reordered, which changes their rounding.
    pub reassociate: bool,
    /// Each such as `A[block, *]` or `A[block, block] onto 4x3 col`.
    pub distributions: Vec<String>,
    /// Such as `3x2`.
    pub grid: Option<String>,
    /// Fixes the number of ranks, so that their grid can be chosen too.
    pub ranks: Option<usize>,
    /// The array whose elements' owners compute the statements that use it.
    pub stationary: Option<String>,
    /// A file that `calibrate` wrote, with the network's latency and bandwidth.
    pub calibration: Option<PathBuf>,
    /// A library is for the `mpi` target, and is named after the input file.
    pub emit: Emit,
    /// Values of size parameters: a kernel file's defaults, and where bounds are checked.
    pub sizes: Vec<(String, i64)>,
    pub include_folders: Vec<PathBuf>,
    /// As `-isystem` gives them.
    pub system_folders: Vec<PathBuf>,
    /// Headers that are read before the file, as `-include` gives them.
    pub forced_includes: Vec<PathBuf>,
    /// Macros, each `NAME` or `NAME=VALUE`.
    pub definitions: Vec<String>,
    /// Macros of the compiler's own that are undefined. `definitions` may define them again.
    pub undefinitions: Vec<String>,
    /// The standard of C, such as `c11`.
    pub standard: Option<String>,
    /// Whether the output will be built with `-fopenmp` even if its target has no threads.
    pub openmp: bool,
    /// The processor time for one call, after which a simpler plan is taken. By default it grows with the input.
    pub time_limit: Option<Duration>,
    /// Leaves a region that cannot be compiled as it is, with a warning.
    pub keep_going: bool,
    /// Whether the region is in a loop through which its arrays stay on their ranks.
    pub(crate) is_resident: bool,
    /// What the C compiler will be given unless `CFLAGS` is set.
    pub(crate) default_c_flags: &'static str,
}

/// The options as the command line spells them.
#[derive(Debug, Clone, Args)]
pub(crate) struct Flags {
    /// What the generated C runs on [default: openmp]
    #[arg(long, value_enum, ignore_case = true)]
    pub target: Option<Target>,
    #[command(flatten)]
    c: CFlags,
    /// How loops are tiled
    #[arg(long, value_enum, ignore_case = true, default_value = "auto")]
    tiling: Tiling,
    /// Tile with these sizes, outermost first; the last one repeats
    #[arg(long, value_name = "32,32", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..=1 << 24))]
    tile_size: Vec<u32>,
    /// The threads of a GPU's block along x, y and z
    #[arg(long, value_name = "32,8", value_parser = block_size)]
    block_size: Option<::std::vec::Vec<u32>>,
    /// The shape of tiles of the original loops
    #[arg(long, value_enum, ignore_case = true, default_value = "rectangle")]
    shape: Shape,
    /// Your own tiles of the original loops, as in '{ S[i, j] -> [floor(i/4), floor((i + j)/4)] }'
    #[arg(long, value_name = "ISL", conflicts_with_all = ["shape", "tile_size"])]
    tile_map: Option<String>,
    /// How threads share the tiles of --tiling closure
    #[arg(long, value_enum, ignore_case = true, default_value = "wavefronts")]
    parallelism: Parallelism,
    /// Size tiles for these first-level and second-level caches of one core [default: 32K,1M]
    #[arg(long, value_name = "32K,1M", value_parser = caches)]
    cache: Option<[u64; 2]>,
    /// The width of register tiles' vectors; 64 is none [default: the widest of the C compiler's target]
    #[arg(long, value_name = "BITS", value_parser = vector_bits)]
    vector_bits: Option<u32>,
    /// Take the tiling and tile sizes from a file that `tune` wrote
    #[arg(long, value_name = "FILE")]
    tuning: Option<PathBuf>,
    /// Run the statements in the order of your own schedule map or tree, once it is verified
    #[arg(long, value_name = "FILE")]
    schedule: Option<PathBuf>,
    /// Allow floating-point reductions to be reordered, which changes their rounding
    #[arg(long)]
    reassociate: bool,
    /// Deal an array to the ranks, as in 'A[cyclic(8),*]' or 'A[block,block] onto 4x3 col'; 'A[*,*]' copies it to all
    #[arg(long, value_name = "A[block,*]", value_parser = checked::<Distribution>)]
    distribute: Vec<String>,
    /// Arrange the ranks in this grid, which also fixes their number
    #[arg(long, value_name = "3x2", value_parser = checked::<Grid>)]
    grid: Option<String>,
    /// Have the owner of this array's element compute, and not that of the written one
    #[arg(long, value_name = "ARRAY")]
    stationary: Option<String>,
    /// Choose distributions for the network that `calibrate` measured
    #[arg(long, value_name = "FILE")]
    calibration: Option<PathBuf>,
    /// Give a size its value: for counting, for the bounds check and as a kernel file's default
    #[arg(long, value_name = "N=8", value_parser = size)]
    param: Vec<(String, i64)>,
    /// Leave a region that cannot be compiled as it is, with a warning
    #[arg(long)]
    keep_going: bool,
    #[command(flatten)]
    pub limit: TimeLimit,
}

#[derive(Debug, Clone, Copy, Args)]
pub(crate) struct TimeLimit {
    /// Use at most so much processor time, and take a simpler plan if need be [default: 17, more for large inputs]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub time_limit: Option<Duration>,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let number = text
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|number| (0.01..=1e6).contains(number));
    number
        .map(Duration::from_secs_f64)
        .ok_or_else(|| "write a number of seconds, from 0.01 to 1000000".to_owned())
}

fn checked<T: std::str::FromStr<Err = String>>(text: &str) -> Result<String, String> {
    text.parse::<T>().map(|_| text.to_owned())
}

fn size(text: &str) -> Result<(String, i64), String> {
    let parts = text.split_once('=').and_then(|(name, value)| {
        Some((name.trim().to_owned(), value.trim().parse::<i64>().ok()?))
    });
    parts
        .filter(|(_, value)| value.unsigned_abs() < 1 << 48)
        .ok_or_else(|| "write NAME=INTEGER, below 2^48".to_owned())
}

fn caches(text: &str) -> Result<[u64; 2], String> {
    let bytes = |word: &str| {
        let word = word.trim().to_ascii_uppercase();
        let digits = word.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
        let shift = [("", 0), ("K", 10), ("M", 20)]
            .into_iter()
            .find(|(unit, _)| *unit == word[digits.len()..].trim_end_matches(['I', 'B']))?
            .1;
        digits
            .trim()
            .parse::<u32>()
            .ok()
            .map(|count| u64::from(count) << shift)
            .filter(|bytes| CACHE_BYTES.contains(bytes))
    };
    let levels = text
        .split_once(',')
        .and_then(|(first, second)| Some([bytes(first)?, bytes(second)?]));
    levels.ok_or_else(|| "write two sizes from 1K to 1024M, as in 48K,2M".to_owned())
}

fn block_size(text: &str) -> Result<Vec<u32>, String> {
    let counts = text
        .split([',', 'x'])
        .map(|word| word.trim().parse().ok())
        .collect::<Option<Vec<_>>>();
    counts
        .filter(|counts| tilewright_gpu::is_block(counts))
        .ok_or_else(|| BLOCK_HINT.to_owned())
}

const BLOCK_HINT: &str =
    "give up to three counts of threads, with at most 1024 in all and 64 along z";

fn vector_bits(text: &str) -> Result<u32, String> {
    text.parse()
        .ok()
        .filter(|bits| VECTOR_BITS.contains(bits))
        .ok_or_else(|| "write 64, 128, 256 or 512".to_owned())
}

const CACHE_BYTES: std::ops::RangeInclusive<u64> = 1 << 10..=1 << 30;
const VECTOR_BITS: [u32; 4] = [64, 128, 256, 512];

impl Options {
    /// The files that these options have a command read.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let named = [&self.schedule, &self.tuning, &self.calibration]
            .into_iter()
            .flatten();
        named.chain(&self.forced_includes).cloned().collect()
    }

    /// Whether the user's own schedule is to be kept. A method of tiling may take it as no more than its start.
    pub(crate) fn keeps_schedule(&self) -> bool {
        self.schedule.is_some()
            && matches!(self.for_tiler(&[]).strategy, None | Some(Strategy::InPlace))
    }

    /// What is wrong with options that did not come through the command line.
    pub(crate) fn fault(&self) -> Option<(&'static str, &'static str)> {
        let faults = [
            (
                self.ranks == Some(0),
                "there are no ranks",
                "ask for 1 or more",
            ),
            (
                self.emit == Emit::Library && self.target != Target::Mpi,
                "only the mpi target writes a library",
                "add --target mpi",
            ),
            (
                !matches!(self.tiling, Tiling::Auto | Tiling::Closure)
                    && (self.tile_map.is_some() || self.shape != Shape::Rectangle),
                "only tiling by closure takes a shape or a map of tiles",
                "leave --tiling out",
            ),
            (
                self.time_limit
                    .is_some_and(|limit| limit.as_secs() > 1_000_000),
                "the time limit is over a million seconds",
                "give a shorter one",
            ),
            (
                self.tile_sizes.contains(&0),
                "a tile size is 0",
                "give sizes of 1 or more",
            ),
            (
                !tilewright_gpu::is_block(&self.block_size),
                "no GPU has blocks of this size",
                BLOCK_HINT,
            ),
            (
                self.caches
                    .iter()
                    .flatten()
                    .any(|bytes| !CACHE_BYTES.contains(bytes)),
                "a cache size is out of range",
                "give 1 KiB to 1 GiB",
            ),
            (
                self.vector_bits
                    .is_some_and(|bits| !VECTOR_BITS.contains(&bits)),
                "no vector has this many bits",
                "give 64, 128, 256 or 512",
            ),
        ];
        faults
            .into_iter()
            .find(|fault| fault.0)
            .map(|(_, message, hint)| (message, hint))
    }

    pub(crate) fn reordering(&self) -> Reordering {
        if self.reassociate {
            Reordering::All
        } else {
            Reordering::Exact
        }
    }

    /// The options as the tiler takes them. A shape of tiles asks for tiling by closure.
    pub(crate) fn for_tiler(&self, sizes: &[(String, i64)]) -> tiling::Options {
        let shape = match (&self.tile_map, self.shape) {
            (Some(text), _) => closure::Shape::Map(text.clone()),
            (None, Shape::Rectangle) => closure::Shape::Rectangle,
            (None, Shape::Parallelogram) => closure::Shape::Parallelogram,
        };
        let parallelism = [
            closure::Parallelism::Wavefronts,
            closure::Parallelism::Free,
            closure::Parallelism::Slices,
        ][self.parallelism as usize];
        let strategy = match self.tiling {
            Tiling::Auto
                if matches!(shape, closure::Shape::Rectangle)
                    && self.parallelism == Parallelism::Wavefronts =>
            {
                None
            }
            Tiling::Auto | Tiling::Closure => Some(Strategy::Closure),
            Tiling::None => Some(Strategy::InPlace),
            Tiling::Affine => Some(Strategy::Affine),
            Tiling::Diamond => Some(Strategy::Diamond),
            Tiling::Cells => Some(Strategy::Cells),
            Tiling::Split => Some(Strategy::Split),
        };
        let mut machine = Machine {
            vector_bytes: self.vector_bits.map(|bits| i64::from(bits / 8)),
            ..Machine::default()
        };
        self.caches.into_iter().for_each(|[first, second]| {
            (machine.level_1, machine.level_2) = (first as i64, second as i64)
        });
        tiling::Options {
            strategy,
            tile_sizes: self
                .tile_sizes
                .iter()
                .map(|size| i64::from(*size))
                .collect(),
            closure: closure::Options { shape, parallelism },
            reordering: self.reordering(),
            threads: self.target != Target::C,
            machine,
            sizes: sizes.to_vec(),
        }
    }
}

impl Flags {
    pub fn options(self, default_target: Target) -> Options {
        Options {
            target: self.target.unwrap_or(default_target),
            tiling: self.tiling,
            tile_sizes: self.tile_size,
            block_size: self.block_size.unwrap_or_default(),
            shape: self.shape,
            tile_map: self.tile_map,
            parallelism: self.parallelism,
            caches: self.cache,
            vector_bits: self.vector_bits,
            tuning: self.tuning,
            schedule: self.schedule,
            reassociate: self.reassociate,
            distributions: self.distribute,
            grid: self.grid,
            stationary: self.stationary,
            calibration: self.calibration,
            sizes: self.param,
            keep_going: self.keep_going,
            time_limit: self.limit.time_limit,
            ..self.c.options()
        }
    }
}
