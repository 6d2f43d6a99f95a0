//! The command line of `plot`. The doc comments here are its help text.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use tilewright_viz::tiles::{self as viz, Colouring, Style};

use super::timeline;
use crate::flags::{Flags, count};
use crate::tiles::{Repair, Selection};
use crate::{Options, Target};

#[derive(Args)]
#[command(after_help = "Example:\n  tilewright plot tiles jacobi_1d.c -o tiles.svg")]
pub struct Arguments {
    #[command(subcommand)]
    pub(super) kind: Kind,
}

#[derive(Subcommand)]
pub(super) enum Kind {
    /// Instances, tiles and the dependences that leave a tile, before and after repair
    #[command(
        after_help = "FILE may also be a set or map in isl notation, or a .isl file that holds one.\n\nExamples:\n  \
                      tilewright plot tiles rna_folding.c --axes i,j --colour level -o tiles.svg\n  \
                      tilewright plot tiles '{ [i, j] : 0 <= j <= i < 8 }' -o triangle.png"
    )]
    Tiles {
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        view: View,
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        ranks: Ranks,
        #[command(flatten)]
        flags: Flags,
    },
    /// R_TILE level by level, with its cycles
    #[command(
        after_help = "Example:\n  tilewright plot graph gauss_seidel.c --repair correct -o graph.dot"
    )]
    Graph {
        #[command(flatten)]
        files: Files,
        /// What is done about illegal tiles
        #[arg(long, value_enum, ignore_case = true, default_value = "none")]
        repair: Repair,
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        flags: Flags,
    },
    /// Each array coloured by the rank that owns it
    #[command(
        after_help = "Example:\n  tilewright plot owners jacobi_2d.c --grid 2x2 --rank 1 -o owners.svg"
    )]
    Owners {
        #[command(flatten)]
        files: Files,
        /// Show what this rank has, needs, sends and receives
        #[arg(long, value_name = "R")]
        rank: Option<usize>,
        /// Take this one of a C file's regions, counted from 1
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = count())]
        region: usize,
        #[command(flatten)]
        ranks: Ranks,
        #[command(flatten)]
        flags: Flags,
    },
    /// How many values each rank needs from each other
    #[command(
        after_help = "Example:\n  tilewright plot messages matmul.c --grid 3x3 -o messages.svg"
    )]
    Messages {
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        ranks: Ranks,
        #[command(flatten)]
        flags: Flags,
    },
    /// When each rank of a real run computed, packed and waited
    #[command(
        after_help = "FILE may also be the .json profile of an earlier run, which TILEWRIGHT_PROFILE named.\n\n\
                      Example:\n  tilewright plot timeline jacobi_2d.c --ranks 2 -o timeline.svg"
    )]
    Timeline {
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        run: timeline::Run,
        #[command(flatten)]
        flags: Flags,
    },
}

#[derive(Args)]
pub(super) struct Files {
    /// A program, a kernel file, or a folder of them
    pub file: PathBuf,
    /// The .svg or .png to write, or a graph's .dot; for a folder, the folder to write to
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// The kind of file to write [default: what OUT ends in, or svg for a folder]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Your own title
    #[arg(long, value_name = "TEXT")]
    pub title: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    Svg,
    Png,
    /// Graphviz text, for a graph
    #[value(alias = "gv")]
    Dot,
}

#[derive(Args, Clone, Copy)]
pub struct Ranks {
    /// Show N ranks [default: those of the grid, or 4]
    #[arg(long, value_name = "N", value_parser = count())]
    pub ranks: Option<usize>,
}

/// How the picture of tiles looks, here and in a report.
#[derive(Args, Clone)]
pub struct View {
    /// What is done about illegal tiles, which are drawn beside the repaired ones
    #[arg(long, value_enum, ignore_case = true, default_value = "correct")]
    pub repair: Repair,
    /// Draw along these iterators; the last runs across [default: up to three]
    #[arg(long, value_name = "i,j", value_delimiter = ',')]
    axes: Vec<String>,
    /// Fix an iterator that is no axis [default: where there are most instances]
    #[arg(long, value_name = "k=0", value_delimiter = ',', value_parser = parse_slice)]
    slice: Vec<(String, i64)>,
    /// What the colours stand for
    #[arg(
        long,
        alias = "color",
        value_enum,
        ignore_case = true,
        default_value = "tile"
    )]
    colour: Colour,
    /// Which of the dependences that leave a tile are drawn
    #[arg(long, value_enum, ignore_case = true, default_value = "auto")]
    arrows: Arrows,
    /// Draw the tiles alone, without points or arrows
    #[arg(long)]
    tiles_only: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Colour {
    Tile,
    Statement,
    /// The tile's wavefront in the free schedule
    #[value(alias = "wavefront")]
    Level,
    /// The rank that computes the instance
    Rank,
}

#[derive(Clone, Copy, ValueEnum)]
enum Arrows {
    /// All, or one for each pair of tiles where all would hide the tiles
    Auto,
    All,
    Illegal,
    None,
}

fn parse_slice(text: &str) -> Result<(String, i64), String> {
    if let Some((name, value)) = text.split_once('=')
        && let Ok(value) = value.trim().parse()
    {
        return Ok((name.trim().to_owned(), value));
    }
    Err("write ITERATOR=INTEGER".to_owned())
}

impl View {
    pub fn style(&self) -> Style {
        Style {
            selection: viz::Selection {
                axes: self
                    .axes
                    .iter()
                    .map(|name| name.trim().to_owned())
                    .collect(),
                slice: self.slice.clone(),
                preferred: Vec::new(),
            },
            colouring: match self.colour {
                Colour::Tile => Colouring::Tile,
                Colour::Statement => Colouring::Statement,
                Colour::Level => Colouring::Level,
                Colour::Rank => Colouring::Rank,
            },
            arrows: match self.arrows {
                Arrows::Auto => viz::Arrows::Auto,
                Arrows::All => viz::Arrows::All,
                Arrows::Illegal => viz::Arrows::Illegal,
                Arrows::None => viz::Arrows::None,
            },
            tiles_only: self.tiles_only,
        }
    }
}

impl Format {
    pub fn ending(self) -> &'static str {
        match self {
            Format::Svg => "svg",
            Format::Png => "png",
            Format::Dot => "dot",
        }
    }
}

impl Files {
    /// The kind of file to write, unless neither `--format` nor the output's name tells it.
    pub fn format(&self) -> Option<Format> {
        if self.format.is_some() {
            return self.format;
        }
        if self.file.is_dir() {
            return Some(Format::Svg);
        }
        Format::from_str(self.output.extension()?.to_str()?, true).ok()
    }
}

impl Kind {
    pub fn files(&self) -> &Files {
        match self {
            Kind::Tiles { files, .. }
            | Kind::Graph { files, .. }
            | Kind::Owners { files, .. }
            | Kind::Messages { files, .. }
            | Kind::Timeline { files, .. } => files,
        }
    }

    pub fn options(&self) -> Options {
        let (flags, default_target, ranks) = match self {
            Kind::Tiles { flags, ranks, .. } => (flags, Target::OpenMp, ranks.ranks),
            Kind::Graph { flags, .. } => (flags, Target::OpenMp, None),
            Kind::Owners { flags, ranks, .. } => (flags, Target::Mpi, ranks.ranks),
            Kind::Messages { flags, ranks, .. } => (flags, Target::Mpi, ranks.ranks),
            Kind::Timeline { flags, run, .. } => (flags, Target::Mpi, run.ranks),
        };
        let mut options = flags.clone().options(default_target);
        options.ranks = ranks;
        options
    }
}
