//! The flags that most commands share, and how they become [`Options`].
//!
//! The doc comment of a field is its line in `--help`.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use tilewright_driver::options::{BLOCK_SIZE_HINT, CACHE_BYTES, LARGEST_TILE_SIZE, VECTOR_BITS};
use tilewright_driver::{Device, Options, Parallelism, Shape, Target, Tiling};
use tilewright_partition::{Distribution, Grid};

use crate::c_flags::CFlags;
use crate::output;

/// The options as the command line spells them.
#[derive(Debug, Clone, Args)]
pub(crate) struct Flags {
    /// What the generated C runs on [default: openmp]
    #[arg(long, value_enum, ignore_case = true)]
    pub target: Option<Target>,
    /// Have each rank compute on a GPU; implies --target mpi
    #[arg(long, value_enum, ignore_case = true)]
    pub device: Option<Device>,
    #[command(flatten)]
    c: CFlags,
    /// Look for loops in this function and in those that it calls; they need no markers
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    /// Look for loops in every function of the file
    #[arg(long)]
    auto: bool,
    /// How loops are tiled
    #[arg(long, value_enum, ignore_case = true, default_value = "auto")]
    tiling: Tiling,
    /// Tile with these sizes, outermost first; the last one repeats
    #[arg(long, value_name = "32,32", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..=i64::from(LARGEST_TILE_SIZE)))]
    tile_size: Vec<u32>,
    /// Take the tile sizes from a file with one on each line, such as Pluto's tile.sizes
    #[arg(long, value_name = "FILE", value_parser = tile_file, conflicts_with_all = ["tile_size", "tile_map"])]
    tile_file: Option<::std::vec::Vec<u32>>,
    /// Add a second level of tiles, which hold so many of the first along each loop
    #[arg(long, value_name = "4,4", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..=i64::from(LARGEST_TILE_SIZE)))]
    outer_tiles: Vec<u32>,
    /// Let the program take other tile sizes from TILEWRIGHT_TILE_SIZES when it runs
    #[arg(long)]
    run_time_sizes: bool,
    /// The threads of a GPU's block along x, y and z
    #[arg(long, value_name = "32,8", value_parser = block_size)]
    // The full path keeps clap from taking each number for a value of its own.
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
    /// The width of register tiles' vectors; 64 is none [default: the widest of the C compiler's
    /// target]
    #[arg(long, value_name = "BITS", value_parser = vector_bits)]
    vector_bits: Option<u32>,
    /// Take the tiling and tile sizes from a file that `tune` wrote
    #[arg(long, value_name = "FILE")]
    tuning: Option<PathBuf>,
    /// Run the statements in the order of your own schedule map or tree, once it is verified
    #[arg(long, value_name = "FILE")]
    schedule: Option<PathBuf>,
    /// Transform the loops by your own steps, such as `interchange i j`; each is verified
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Allow floating-point reductions to be reordered, which changes their rounding
    #[arg(long)]
    reassociate: bool,
    /// Deal an array to the ranks, as in 'A[cyclic(8),*]' or 'A[block,block] onto 4x3 col';
    /// 'A[*,*]' copies it to all, and '{ A[i, j] -> [(i + j) mod 4] }' names each owner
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
    #[arg(long, value_name = "N=8", value_parser = named_size)]
    param: Vec<(String, i64)>,
    /// Leave a region that cannot be compiled as it is, with a warning
    #[arg(long)]
    keep_going: bool,
    #[command(flatten)]
    limit: TimeLimit,
}

#[derive(Debug, Clone, Copy, Args)]
pub(crate) struct TimeLimit {
    /// Use at most so much processor time, and take a simpler plan if need be [default: 17, more
    /// for large inputs]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub time_limit: Option<Duration>,
}

impl Flags {
    pub fn options(self, default_target: Target) -> Options {
        let mut options = self.c.options();
        let implied_target = self.device.map(|_| Target::Mpi);
        options.target = self.target.or(implied_target).unwrap_or(default_target);
        options.device = self.device;
        options.functions = self.function;
        options.auto = self.auto;
        options.tiling = self.tiling;
        options.tile_sizes = self.tile_file.unwrap_or(self.tile_size);
        options.outer_tiles = self.outer_tiles;
        options.run_time_sizes = self.run_time_sizes;
        options.block_size = self.block_size.unwrap_or_default();
        options.shape = self.shape;
        options.tile_map = self.tile_map;
        options.parallelism = self.parallelism;
        options.caches = self.cache;
        options.vector_bits = self.vector_bits;
        options.tuning = self.tuning;
        options.schedule = self.schedule;
        options.script = self.script;
        options.reassociate = self.reassociate;
        options.distributions = self.distribute;
        options.grid = self.grid;
        options.stationary = self.stationary;
        options.calibration = self.calibration;
        options.sizes = self.param;
        options.keep_going = self.keep_going;
        options.time_limit = self.limit.time_limit;
        options
    }

    /// The options of a command whose `--ranks` implies the `mpi` target.
    pub fn options_on_ranks(self, ranks: Option<usize>, default_target: Target) -> Options {
        let mut options = if ranks.is_some() {
            self.options(Target::Mpi)
        } else {
            self.options(default_target)
        };
        options.ranks = ranks;
        if options.target != Target::Mpi {
            if ranks.is_some() {
                output::wrong_call("--ranks needs --target mpi");
            }
            warn_of_flags_for_ranks(&options);
        }
        options
    }
}

fn warn_of_flags_for_ranks(options: &Options) {
    let flags_for_ranks = [
        ("--distribute", !options.distributions.is_empty()),
        ("--grid", options.grid.is_some()),
        ("--stationary", options.stationary.is_some()),
        ("--calibration", options.calibration.is_some()),
    ];
    for (flag, is_given) in flags_for_ranks {
        if is_given {
            output::warn(&[format!(
                "warning: {flag} has no effect without --target mpi"
            )]);
        }
    }
}

/// Reads a number of ranks, threads or seconds.
pub(crate) fn count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=1 << 24)
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    match text.trim().parse::<f64>() {
        Ok(seconds) if (0.01..=1e6).contains(&seconds) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err("write a number of seconds, from 0.01 to 1000000"),
    }
}

/// Keeps the text, once it has been read as a `T`. The options hold it as text.
pub(crate) fn checked<T: FromStr<Err = String>>(text: &str) -> Result<String, String> {
    text.parse::<T>()?;
    Ok(text.to_owned())
}

/// Reads a file of sizes, in which `#` starts a comment.
fn tile_file(name: &str) -> Result<Vec<u32>, String> {
    let text = std::fs::read_to_string(name).map_err(|error| error.to_string())?;
    let mut sizes = Vec::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let before_comment = line.split('#').next().unwrap_or_default();
        for word in before_comment.split_whitespace() {
            match word.parse() {
                Ok(size @ 1..=LARGEST_TILE_SIZE) => sizes.push(size),
                _ => return Err(format!("line {number}: `{word}` is no size from 1 to 2^24")),
            }
        }
    }
    if sizes.is_empty() {
        return Err("it has no sizes".to_owned());
    }
    Ok(sizes)
}

/// Reads `N=8`.
fn named_size(text: &str) -> Result<(String, i64), &'static str> {
    if let Some((name, value)) = text.split_once('=')
        && let Ok(value) = value.trim().parse::<i64>()
        && value.unsigned_abs() < 1 << 48
    {
        return Ok((name.trim().to_owned(), value));
    }
    Err("write NAME=INTEGER, below 2^48")
}

/// Reads `32K,1M`.
fn caches(text: &str) -> Result<[u64; 2], &'static str> {
    if let Some((first, second)) = text.split_once(',')
        && let Some(level_1) = cache_bytes(first)
        && let Some(level_2) = cache_bytes(second)
    {
        return Ok([level_1, level_2]);
    }
    Err("write two sizes from 1K to 1024M, as in 48K,2M")
}

/// Reads `32768`, `32K`, `32kB` or `32 KiB`.
fn cache_bytes(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_uppercase();
    let digits = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let unit = match text[digits.len()..].trim_end_matches(['I', 'B']) {
        "" => 1,
        "K" => 1 << 10,
        "M" => 1 << 20,
        _ => return None,
    };
    let count: u32 = digits.trim().parse().ok()?;
    let bytes = u64::from(count) * unit;
    CACHE_BYTES.contains(&bytes).then_some(bytes)
}

/// Reads `32,8` or `32x8`.
fn block_size(text: &str) -> Result<Vec<u32>, &'static str> {
    let counts: Result<Vec<u32>, _> = text
        .split([',', 'x'])
        .map(|count| count.trim().parse())
        .collect();
    match counts {
        Ok(counts) if tilewright_gpu::is_block(&counts) => Ok(counts),
        _ => Err(BLOCK_SIZE_HINT),
    }
}

fn vector_bits(text: &str) -> Result<u32, &'static str> {
    match text.parse() {
        Ok(bits) if VECTOR_BITS.contains(&bits) => Ok(bits),
        _ => Err("write 64, 128, 256 or 512"),
    }
}
