//! The `plot` command: each kind of picture as a plain value, which `tilewright_viz` draws.

mod defaults;
mod folder;
pub mod listing;
mod notation;
pub mod planned;
pub mod ranks;
mod timeline;

use std::cell::RefCell;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tilewright_driver::options::named_files;
use tilewright_driver::{Compilation, Input, internal_error, located_error};
use tilewright_model::{self as model, Source};
use tilewright_viz::tiles::{Scene, Style};
use tilewright_viz::{self as viz, Heading, Picture};

use crate::flags::Flags;
use crate::output::wrong_call;
use crate::tiles::{Repair, Selection};
use crate::{Error, Options, Target, flags, output, progress, supervisor};
use listing::Listing;

#[derive(Args)]
#[command(after_help = "Example:\n  tilewright plot tiles jacobi_1d.c -o tiles.svg")]
pub struct Arguments {
    #[command(subcommand)]
    kind: Kind,
}

#[derive(Subcommand)]
enum Kind {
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
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = flags::count())]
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
struct Files {
    /// A program, a kernel file, or a folder of them
    file: PathBuf,
    /// The .svg or .png to write, or a graph's .dot; for a folder, the folder to write to
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The kind of file to write [default: what OUT ends in, or svg for a folder]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Your own title
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Svg,
    Png,
    /// Graphviz text, for a graph
    #[value(alias = "gv")]
    Dot,
}

#[derive(Args, Clone, Copy)]
pub struct Ranks {
    /// Show N ranks [default: those of the grid, or 4]
    #[arg(long, value_name = "N", value_parser = flags::count())]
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
    #[arg(long, value_name = "k=0", value_delimiter = ',', value_parser = fixed)]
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

fn fixed(text: &str) -> Result<(String, i64), String> {
    let parts = text
        .split_once('=')
        .and_then(|(name, value)| Some((name.trim().to_owned(), value.trim().parse().ok()?)));
    parts.ok_or_else(|| "write ITERATOR=INTEGER".to_owned())
}

impl View {
    pub fn style(&self) -> Style {
        use viz::tiles::{Arrows, Colouring, Selection};
        let axes = self
            .axes
            .iter()
            .map(|name| name.trim().to_owned())
            .collect();
        Style {
            selection: Selection {
                axes,
                slice: self.slice.clone(),
                preferred: Vec::new(),
            },
            colouring: [
                Colouring::Tile,
                Colouring::Statement,
                Colouring::Level,
                Colouring::Rank,
            ][self.colour as usize],
            arrows: [Arrows::Auto, Arrows::All, Arrows::Illegal, Arrows::None]
                [self.arrows as usize],
            tiles_only: self.tiles_only,
        }
    }
}

/// What one file's picture is asked to be.
struct Request<'a> {
    file: &'a Path,
    format: Format,
    title: Option<&'a str>,
    options: &'a Options,
    warn: &'a dyn Fn(&[String]),
    /// The files that have been read for it.
    inputs: RefCell<Vec<PathBuf>>,
}

impl Arguments {
    /// The files, the options, the ranks and the default target.
    fn common(&self) -> (&Files, &Flags, Option<usize>, Target) {
        match &self.kind {
            Kind::Tiles {
                files,
                flags,
                ranks,
                ..
            } => (files, flags, ranks.ranks, Target::OpenMp),
            Kind::Graph { files, flags, .. } => (files, flags, None, Target::OpenMp),
            Kind::Owners {
                files,
                flags,
                ranks,
                ..
            }
            | Kind::Messages {
                files,
                flags,
                ranks,
            } => (files, flags, ranks.ranks, Target::Mpi),
            Kind::Timeline { files, flags, run } => (files, flags, run.ranks, Target::Mpi),
        }
    }

    fn is_for_folder(&self) -> bool {
        self.common().0.file.is_dir()
    }
}

pub fn execute(arguments: Arguments) -> Result<(), Error> {
    let (files, flags, ranks, target) = arguments.common();
    let kind = &arguments.kind;
    let is_folder = arguments.is_for_folder();
    let mut options = flags.clone().options(target);
    options.ranks = ranks;
    let ending = files
        .output
        .extension()
        .and_then(|ending| Format::from_str(ending.to_str()?, true).ok());
    let format = match files
        .format
        .or(if is_folder { Some(Format::Svg) } else { ending })
    {
        None => wrong_call("OUT must end in .svg or .png, or .dot for a graph; or give --format"),
        Some(Format::Dot) if !matches!(kind, Kind::Graph { .. }) => {
            wrong_call("only `plot graph` writes Graphviz text")
        }
        Some(format) => format,
    };
    let draw = |file: &Path, output: &Path, warn: &dyn Fn(&[String])| {
        let inputs = RefCell::new([named_files(&options), vec![file.to_owned()]].concat());
        let request = Request {
            file,
            format,
            title: files.title.as_deref(),
            options: &options,
            warn,
            inputs,
        };
        let picture = Compilation::new(options.clone()).run(|_| kind.draw(&request))?;
        output::replace(output, &request.inputs.into_inner(), &picture)
    };
    if !is_folder {
        return supervisor::watch(options.time_limit, || {
            draw(&files.file, &files.output, &output::warn)
        });
    }
    // Runs that share the cores would time each other.
    let threads = matches!(kind, Kind::Timeline { .. }).then_some(1);
    folder::draw_all(
        &files.file,
        &files.output,
        ["svg", "png", "dot"][format as usize],
        threads,
        &draw,
    )
}

impl Kind {
    fn draw(&self, request: &Request) -> Result<Vec<u8>, Error> {
        let Request {
            file,
            options,
            warn,
            ..
        } = *request;
        match self {
            Kind::Tiles { view, .. } if notation::is_notation(file) => {
                let source = notation::source(file, warn)?;
                let style = view.style();
                let (nest, heading) = notation::list(&source, &options.sizes)?;
                let scene = Scene::new(&nest, &style).map_err(|error| refusal(&source, error))?;
                request.encode(&source, heading, |heading| Ok(scene.picture(heading)))
            }
            Kind::Tiles {
                view, selection, ..
            } => {
                let input = request.input()?;
                let listing = Listing::new(&input, options, selection, view.style(), warn)?;
                let mut nest = listing.nest(view.repair);
                if view.colour == Colour::Rank {
                    let spread = ranks::Spread::new(&input, options, selection.position(), warn)?;
                    let placement = spread.placement(&listing)?;
                    if placement.ranks > 1 && placement.rank_of.iter().all_equal() {
                        warn(&["note: at these sizes one rank runs every instance; --distribute sets other blocks"
                            .to_owned()]);
                    }
                    nest.placement = Some(placement);
                }
                let scene = Scene::new(&nest, &listing.style)
                    .map_err(|error| refusal(&input.source, error))?;
                request.encode(&input.source, listing.heading("Tiles"), |heading| {
                    Ok(scene.picture(heading))
                })
            }
            Kind::Graph {
                repair, selection, ..
            } => {
                let input = request.input()?;
                let listing = Listing::new(&input, options, selection, Style::default(), warn)?;
                let (graph, heading) = listing.graph(*repair);
                if request.format == Format::Dot {
                    return Ok(graph.graphviz(&request.titled(heading)).into_bytes());
                }
                request.encode(&input.source, heading, |heading| graph.picture(heading))
            }
            Kind::Owners { rank, region, .. } => {
                let input = ranks::with_sizes(request.input()?, options);
                let spread = ranks::Spread::new(&input, options, region - 1, warn)?;
                let (arrays, heading) = spread.arrays(*rank)?;
                request.encode(&input.source, heading, |heading| {
                    viz::owners::picture(heading, &arrays, spread.ranks, *rank)
                })
            }
            Kind::Messages { .. } => {
                let input = ranks::with_sizes(request.read()?, options);
                let traffic = ranks::Traffic::new(&input, options)?;
                warn(&traffic.warnings);
                request.encode(&input.source, traffic.heading(&input), |heading| {
                    Ok(traffic.picture(heading))
                })
            }
            Kind::Timeline { run, .. } => {
                let (source, profile) = run.profile(request)?;
                request.encode(&source, heading("Timeline", &source, &[]), |heading| {
                    profile.picture(heading)
                })
            }
        }
    }
}

impl Request<'_> {
    fn input(&self) -> Result<Input, Error> {
        self.read().inspect(|input| (self.warn)(&input.notes))
    }

    fn read(&self) -> Result<Input, Error> {
        let input = Input::read(self.file, &Compilation::new(self.options.clone()))?;
        self.inputs.borrow_mut().extend(input.files(self.options));
        progress::stage("drawing");
        Ok(input)
    }

    fn titled(&self, heading: Heading) -> Heading {
        Heading {
            title: self.title.map_or(heading.title, String::from),
            ..heading
        }
    }

    fn encode(
        &self,
        source: &Source,
        heading: Heading,
        draw: impl FnOnce(&Heading) -> viz::Result<Picture>,
    ) -> Result<Vec<u8>, Error> {
        let encode = |picture: Picture| match self.format {
            Format::Png => picture.png(),
            Format::Svg | Format::Dot => picture.svg().map(String::into_bytes),
        };
        draw(&self.titled(heading))
            .and_then(encode)
            .map_err(|error| refusal(source, error))
    }
}

/// The file's name without its folder, so that a picture tells nothing of where it was made.
pub fn file_name(source: &Source) -> String {
    Path::new(&source.name)
        .file_name()
        .map_or(source.name.clone(), |name| name.display().to_string())
}

fn heading(what: &str, source: &Source, sizes: &[(String, i64)]) -> Heading {
    let sizes = sizes
        .iter()
        .map(|(name, value)| format!("{name} = {value}"))
        .join(", ");
    let notes = [sizes]
        .into_iter()
        .filter(|sizes| !sizes.is_empty())
        .collect();
    Heading {
        title: format!("{what} of {}", file_name(source)),
        notes,
    }
}

pub fn refusal(source: &Source, error: viz::Error) -> Error {
    match error {
        viz::Error::Refused { message, hint } => {
            located_error(model::Error::invalid(None, message, hint), source, None)
        }
        viz::Error::Rendering(_) => internal_error(&error.to_string()),
    }
}

/// Refuses to list more than `most` things.
fn within(count: f64, most: u64, things: impl Display) -> model::Result<()> {
    if count <= most as f64 {
        return Ok(());
    }
    let about = if count < 1e15 {
        viz::grouped(count as u64)
    } else {
        format!("{count:.1e}")
    };
    let message = format!(
        "there are about {about} {things}, and a picture takes at most {}",
        viz::grouped(most)
    );
    Err(model::Error::unsupported(
        None,
        message,
        "give smaller sizes with --param or -D",
    ))
}

/// Another command's result, through the JSON that it prints.
pub fn reread<T: DeserializeOwned>(result: &impl Serialize) -> Result<T, Error> {
    serde_json::to_value(result)
        .and_then(serde_json::from_value)
        .map_err(|error| internal_error(&error.to_string()))
}
