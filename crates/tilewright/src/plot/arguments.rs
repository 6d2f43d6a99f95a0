//! The command line of `plot`. The doc comments here are its help text.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use itertools::Itertools;
use tilewright_driver::Input;
use tilewright_model as model;
use tilewright_viz::tiles::{self as viz, Colouring, Style};

use super::convert::spelling;
use super::defaults::Sizes;
use super::paper::Paper;
use super::planned::Wishes;
use super::timeline;
use crate::flags::{Flags, count};
use crate::tiles::{Repair, Selection};
use crate::{Error, Options, Target, Tiling};

#[derive(Args)]
#[command(after_help = "Example:\n  tilewright plot tiles jacobi_1d.c -o tiles.svg")]
pub struct Arguments {
    #[command(subcommand)]
    pub(super) kind: Kind,
}

#[derive(Subcommand)]
pub(super) enum Kind {
    /// The tiles that `compile` makes, or tiles of the original loops with their repair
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
        subject: Subject,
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
        #[command(flatten)]
        subject: Subject,
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        ranks: Ranks,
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
        /// Show only what it needs, sends and receives in this phase
        #[arg(long, value_name = "P", requires = "rank")]
        phase: Option<usize>,
        /// Show only this iteration of the loops around the phase
        #[arg(
            long,
            value_name = "0,2",
            value_delimiter = ',',
            allow_negative_numbers = true,
            requires = "phase"
        )]
        iteration: Vec<i64>,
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
    /// The .svg, .png, .pdf or .tex to write, or a graph's .dot; for a folder, the folder to write to
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// The kind of file to write [default: what OUT ends in, or svg for a folder]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Your own title
    #[arg(long, value_name = "TEXT")]
    pub title: Option<String>,
    #[command(flatten)]
    pub at: At,
    #[command(flatten)]
    pub paper: Paper,
}

#[derive(Args, Clone)]
pub struct At {
    /// Draw at this size; unlike --param, it has no effect on the plan
    #[arg(long = "at", value_name = "N=8", value_delimiter = ',', value_parser = parse_value)]
    pub sizes: Vec<(String, i64)>,
}

/// Whose tiles are drawn, here and in a report.
#[derive(Args, Clone)]
pub struct Subject {
    /// Draw tiles of the original loops, legal or not, in place of the compiled ones
    #[arg(long)]
    original: bool,
    /// What is done about illegal tiles; implies --original [default: correct, and none for a graph]
    #[arg(long, value_enum, ignore_case = true)]
    pub repair: Option<Repair>,
    /// Draw only these values of an iterator [default: the first few tiles, where there are many]
    #[arg(long, value_name = "i=0..40", value_delimiter = ',', value_parser = parse_window, conflicts_with_all = ["original", "repair"])]
    window: Vec<(String, [i64; 2])>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    Svg,
    Png,
    Pdf,
    /// TikZ, for LaTeX
    #[value(alias = "tikz")]
    Tex,
    /// Graphviz text, for a graph
    #[value(alias = "gv")]
    Dot,
}

#[derive(Args, Clone, Copy)]
pub struct Ranks {
    /// Show N ranks; implies --target mpi [default: those of the grid, or 4]
    #[arg(long, value_name = "N", value_parser = count())]
    pub ranks: Option<usize>,
}

/// How the picture of tiles looks, here and in a report.
#[derive(Args, Clone)]
pub struct View {
    /// Draw along these iterators; the last runs across [default: up to three]
    #[arg(long, value_name = "i,j", value_delimiter = ',')]
    axes: Vec<String>,
    /// Fix an iterator that is no axis [default: where there are most instances]
    #[arg(long, value_name = "k=0", value_delimiter = ',', value_parser = parse_value)]
    slice: Vec<(String, i64)>,
    /// What the colours stand for [default: rank in a plan for ranks, and else tile]
    #[arg(long, alias = "color", value_enum, ignore_case = true)]
    colour: Option<Colour>,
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
    /// The tile's step in the plan, or its wavefront among tiles of the original loops
    #[value(aliases = ["wavefront", "step"])]
    Level,
    /// The rank that computes the instance, in the plan for --target mpi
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

fn parse_integer(text: &str) -> Option<i64> {
    let value: i64 = text.trim().parse().ok()?;
    (value.unsigned_abs() < 1 << 48).then_some(value)
}

fn parse_value(text: &str) -> Result<(String, i64), &'static str> {
    if let Some((name, value)) = text.split_once('=')
        && let Some(value) = parse_integer(value)
    {
        return Ok((name.trim().to_owned(), value));
    }
    Err("write NAME=INTEGER, below 2^48")
}

fn parse_window(text: &str) -> Result<(String, [i64; 2]), &'static str> {
    if let Some((name, range)) = text.split_once('=')
        && let Some((first, last)) = range.split_once("..")
        && let Some((first, last)) = parse_integer(first).zip(parse_integer(last))
        && first <= last
    {
        return Ok((name.trim().to_owned(), [first, last]));
    }
    Err("write ITERATOR=FIRST..LAST, as in i=0..40")
}

/// Whoever asks about ranks and names no target means the plan for ranks.
pub fn default_target(ranks: Ranks, view: Option<&View>) -> Target {
    if ranks.ranks.is_some() || view.is_some_and(|view| view.colour == Some(Colour::Rank)) {
        Target::Mpi
    } else {
        Target::OpenMp
    }
}

impl Subject {
    /// Whether the original loops are meant. They are if a kernel has no bodies to compile, and no
    /// option asks for a plan.
    pub fn is_original(&self, input: &Input, options: &Options) -> bool {
        let has_no_code = input
            .kernel()
            .is_some_and(|kernel| kernel.scop.require_bodies().is_err());
        let asks_for_a_plan =
            options.tiling != Tiling::Auto || options.script.is_some() || !self.window.is_empty();
        self.original || self.repair.is_some() || has_no_code && !asks_for_a_plan
    }

    /// The keys of a report's address that mean the same.
    pub fn address(&self, input: &Input, options: &Options) -> Vec<(String, String)> {
        let mut keys = vec![("shape".to_owned(), spelling(&options.shape))];
        keys.extend(
            self.repair
                .map(|repair| ("repair".to_owned(), spelling(&repair))),
        );
        if self.is_original(input, options) {
            keys.push(("tiles".to_owned(), "original".to_owned()));
        }
        keys
    }

    pub fn wishes(&self, style: &Style) -> Wishes {
        Wishes {
            selection: style.selection.clone(),
            window: self.window.clone(),
        }
    }
}

impl At {
    /// These sizes, and then the input's own.
    pub fn sizes_for(&self, input: &Input) -> Result<Sizes, Error> {
        let known = input
            .scops()
            .into_iter()
            .flat_map(|scop| &scop.parameters)
            .unique()
            .collect_vec();
        if let Some((name, _)) = self.sizes.iter().find(|(name, _)| !known.contains(&name)) {
            let message = format!("there is no size named `{name}`");
            let hint = match known[..] {
                [] => "the program's sizes are constants; --window shows a part of it".to_owned(),
                _ => format!("there are {}", known.iter().join(", ")),
            };
            return Err(input.error(model::Error::invalid(None, message, hint), None));
        }
        let all = self.sizes.iter().rev().chain(&input.sizes);
        Ok(all.unique_by(|(name, _)| name).cloned().collect())
    }
}

impl View {
    /// The keys of a report's address that mean the same.
    pub fn address(&self) -> Vec<(String, String)> {
        let mut keys = vec![("arrows".to_owned(), spelling(&self.arrows))];
        keys.extend(
            self.colour
                .map(|colour| ("colour".to_owned(), spelling(&colour))),
        );
        if let [floors, _, _] = &self.axes[..] {
            keys.push(("floors".to_owned(), floors.trim().to_owned()));
        }
        if self.tiles_only {
            keys.push(("points".to_owned(), "no".to_owned()));
        }
        keys
    }

    pub fn has_colour(&self) -> bool {
        self.colour.is_some()
    }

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
            colouring: match self.colour.unwrap_or(Colour::Tile) {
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
            Format::Pdf => "pdf",
            Format::Tex => "tex",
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
        let (flags, target, ranks) = match self {
            Kind::Tiles {
                flags, ranks, view, ..
            } => (flags, default_target(*ranks, Some(view)), ranks.ranks),
            Kind::Graph { flags, ranks, .. } => (flags, default_target(*ranks, None), ranks.ranks),
            Kind::Owners { flags, ranks, .. } => (flags, Target::Mpi, ranks.ranks),
            Kind::Messages { flags, ranks, .. } => (flags, Target::Mpi, ranks.ranks),
            Kind::Timeline { flags, run, .. } => (flags, Target::Mpi, run.ranks),
        };
        let mut options = flags.clone().options(target);
        options.ranks = ranks;
        if matches!(self, Kind::Tiles { view, .. } if view.colour == Some(Colour::Rank)) {
            options.target = Target::Mpi;
        }
        options
    }
}
