//! What a user can ask of a compilation. An option means the same on every command.
//!
//! The doc comments of the enums' variants are also their lines in `--help`.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use tilewright_model as model;

/// The sizes that a cache may have.
pub const CACHE_BYTES: RangeInclusive<u64> = 1 << 10..=1 << 30;
/// The widths that a vector may have.
pub const VECTOR_BITS: [u32; 4] = [64, 128, 256, 512];
/// The largest side of a tile that the command line or a tuning file may give.
pub const LARGEST_TILE_SIZE: u32 = 1 << 24;
pub const BLOCK_SIZE_HINT: &str =
    "give up to three counts of threads, with at most 1024 in all and 64 along z";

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

/// The interface through which each MPI rank computes on a GPU.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum Device {
    /// Any device, through OpenCL
    #[value(name = "opencl")]
    OpenCl,
    /// An NVIDIA GPU; the kernels are a second file
    Cuda,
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
    /// Time tiles of whole rows, which allow boundary statements and wrap-around
    Trapezoid,
}

/// How the original loops are cut, for tiling by closure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, ValueEnum)]
#[non_exhaustive]
pub enum Shape {
    #[default]
    Rectangle,
    /// With sides along (1, 1)
    Parallelogram,
    /// Rectangles that are counted from each loop's first iteration, as in TRACO
    FromBound,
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

/// What is asked of a compilation. Start from [`Options::default`] and set fields.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// What the generated C runs on.
    pub target: Target,
    /// With the `mpi` target, has each rank compute on a device and not on threads.
    pub device: Option<Device>,
    /// How loops are tiled.
    pub tiling: Tiling,
    /// The tiles' sides, from the outermost tiled loop inwards. The last one also serves any
    /// further loops. Leave it empty to have them chosen.
    pub tile_sizes: Vec<u32>,
    /// Asks for a second level of tiles, which hold so many of the first along each loop.
    pub outer_tiles: Vec<u32>,
    /// Lets the program take other tile sizes from `TILEWRIGHT_TILE_SIZES` when it runs.
    pub run_time_sizes: bool,
    /// The threads of a GPU's block along x, y and z. Leave it empty to have them chosen.
    pub block_size: Vec<u32>,
    /// How the original loops are cut, for tiling by closure.
    pub shape: Shape,
    /// `{ instance -> tile }` in isl notation, in place of a shape.
    pub tile_map: Option<String>,
    /// How threads share the tiles, for tiling by closure.
    pub parallelism: Parallelism,
    /// Bytes of one core's first-level and second-level data cache. By default 32 KiB and 1 MiB.
    pub caches: Option<[u64; 2]>,
    /// 64, 128, 256 or 512. By default the widest that the C compiler's target has.
    pub vector_bits: Option<u32>,
    /// A file that `tilewright tune` wrote. It gives the tiling and the tile sizes where these
    /// options leave them open.
    pub tuning: Option<PathBuf>,
    /// A schedule map or tree that replaces the original order, once it is verified.
    /// `tile_sizes` then tile it as it stands.
    pub schedule: Option<PathBuf>,
    /// A file of steps such as `interchange i j`, which replace the search. Each is verified.
    pub script: Option<PathBuf>,
    /// Allows floating-point reductions to be reordered, which changes their rounding.
    pub reassociate: bool,
    /// How arrays are dealt to the ranks, as in `A[block, *]` or `A[block, block] onto 4x3 col`.
    pub distributions: Vec<String>,
    /// The grid of ranks, such as `3x2`.
    pub grid: Option<String>,
    /// Fixes the number of ranks, so that their grid can be chosen too.
    pub ranks: Option<usize>,
    /// The array whose elements' owners compute the statements that use it.
    pub stationary: Option<String>,
    /// A file that `calibrate` wrote, with the network's latency and bandwidth.
    pub calibration: Option<PathBuf>,
    /// Whether to write a program or a library. A library needs the `mpi` target, and is named
    /// after the input file.
    pub emit: Emit,
    /// Values of size parameters. They become a kernel file's defaults, and the bounds of arrays
    /// are checked at them.
    pub sizes: Vec<(String, i64)>,
    /// Folders with headers, as `-I` gives them.
    pub include_folders: Vec<PathBuf>,
    /// Folders with system headers, as `-isystem` gives them.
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
    /// The processor time for one call, after which a simpler plan is taken. By default it grows
    /// with the input.
    pub time_limit: Option<Duration>,
    /// Looks for loops in these functions, and in those that they call. They need no markers.
    pub functions: Vec<String>,
    /// Looks for loops in every function of the file.
    pub auto: bool,
    /// Leaves a region that cannot be compiled as it is, with a warning.
    pub keep_going: bool,
    /// Has the output include a header of this name for its run-time, and not hold that itself.
    pub runtime_header: Option<String>,
    /// Runs the final code at small sizes, and fails unless each read finds the value that it finds
    /// in the original. It needs a C compiler.
    pub verify: bool,
}

/// The files that these options have a command read.
pub fn named_files(options: &Options) -> Vec<PathBuf> {
    let mut files = Vec::new();
    files.extend(options.schedule.clone());
    files.extend(options.script.clone());
    files.extend(options.tuning.clone());
    files.extend(options.calibration.clone());
    files.extend(options.forced_includes.clone());
    files
}

/// Refuses options that are out of range or contradict each other. The command line refuses most of
/// these earlier, but a program that uses the library can set any value.
pub(crate) fn check(options: &Options) -> model::Result<()> {
    let refuse = |message: &str, hint: &str| Err(model::Error::invalid(None, message, hint));
    if options.ranks == Some(0) {
        return refuse("there are no ranks", "ask for 1 or more");
    }
    if options.emit == Emit::Library && options.target != Target::Mpi {
        return Err(library_needs_mpi());
    }
    if options.device.is_some() && options.target != Target::Mpi {
        return refuse(
            "--device says where the ranks of the mpi target compute",
            "add --target mpi, or for one process give --target opencl or cuda",
        );
    }
    if options.device.is_some() && options.emit == Emit::Library {
        return refuse(
            "a library computes on processors",
            "leave out --device or --emit library",
        );
    }
    let has_shape = options.tile_map.is_some() || options.shape != Shape::Rectangle;
    if has_shape && !matches!(options.tiling, Tiling::Auto | Tiling::Closure) {
        return refuse(
            "only tiling by closure takes a shape or a map of tiles",
            "leave --tiling out",
        );
    }
    if let Some(limit) = options.time_limit
        && limit.as_secs() > 1_000_000
    {
        return refuse(
            "the time limit is over a million seconds",
            "give a shorter one",
        );
    }
    if let Some(name) = &options.runtime_header
        && name.contains(['"', '\\', '\n', '\r', '?'])
    {
        return refuse(
            "the run-time's header has a name that `#include` cannot take",
            "leave out quotes, backslashes, question marks and line breaks",
        );
    }
    let is_one_process = matches!(options.target, Target::C | Target::OpenMp);
    let has_levels = options.run_time_sizes || !options.outer_tiles.is_empty();
    let cuts_bands = matches!(
        options.tiling,
        Tiling::Auto | Tiling::None | Tiling::Affine | Tiling::Diamond
    );
    if has_levels && (has_shape || !cuts_bands || !is_one_process) {
        return refuse(
            "only affine tiles and diamonds on one process can have two levels, or sizes that are chosen at run time",
            "use --tiling affine or diamond, and --target c or openmp",
        );
    }
    if options.run_time_sizes && !options.outer_tiles.is_empty() {
        return refuse(
            "tiles of two levels have fixed sizes",
            "leave one of the two out",
        );
    }
    let has_own_order = options.tiling != Tiling::Auto
        || !options.tile_sizes.is_empty()
        || options.tuning.is_some();
    if options.script.is_some() && (has_own_order || has_shape || has_levels) {
        return refuse(
            "a script says all about the tiles",
            "leave the other options on tiles out",
        );
    }
    if options.script.is_some() && !is_one_process {
        return refuse(
            "a script orders the loops of one process",
            "`convert --script FILE --to tree` gives its order, which --schedule takes on any target",
        );
    }
    if options.tile_sizes.contains(&0) || options.outer_tiles.contains(&0) {
        return refuse("a tile size is 0", "give sizes of 1 or more");
    }
    if !tilewright_gpu::is_block(&options.block_size) {
        return refuse("no GPU has blocks of this size", BLOCK_SIZE_HINT);
    }
    if let Some(caches) = options.caches
        && !caches.iter().all(|bytes| CACHE_BYTES.contains(bytes))
    {
        return refuse("a cache size is out of range", "give 1 KiB to 1 GiB");
    }
    if let Some(bits) = options.vector_bits
        && !VECTOR_BITS.contains(&bits)
    {
        return refuse("no vector has this many bits", "give 64, 128, 256 or 512");
    }
    Ok(())
}

pub(crate) fn library_needs_mpi() -> model::Error {
    model::Error::invalid(
        None,
        "only the mpi target writes a library",
        "add --target mpi",
    )
}
