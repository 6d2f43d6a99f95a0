//! The `plot` command: each kind of picture as a plain value, which `tilewright_viz` draws.
//!
//! The compiler's sets hold for all sizes, and a picture shows single points. So each kind of
//! picture first fixes the sizes (`defaults`), checks that the points are not too many, and then
//! lists them: `listing` for tiles and their graph, `notation` for a bare set, and `ranks` for
//! owners and messages.

mod arguments;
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

use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tilewright_driver::options::named_files;
use tilewright_driver::{Compilation, Input, internal_error, located_error};
use tilewright_model::{self as model, Source};
use tilewright_viz::tiles::{Colouring, Scene, Style};
use tilewright_viz::{self as viz, Heading, Picture};

use crate::output::wrong_call;
use crate::tiles::{Repair, Selection};
use crate::{Error, Options, output, progress, supervisor};
pub use arguments::{Arguments, Ranks, View};
use arguments::{Format, Kind};
use listing::Listing;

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

pub fn execute(arguments: Arguments) -> Result<(), Error> {
    let kind = &arguments.kind;
    let files = kind.files();
    let options = kind.options();
    let format = match files.format() {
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
        let picture = Compilation::new(options.clone()).run(|_| request.draw(kind))?;
        output::replace(output, &request.inputs.into_inner(), &picture)
    };
    if !files.file.is_dir() {
        return supervisor::watch(options.time_limit, || {
            draw(&files.file, &files.output, &output::warn)
        });
    }
    // Runs that share the cores would time each other.
    let threads = matches!(kind, Kind::Timeline { .. }).then_some(1);
    folder::draw_all(&files.file, &files.output, format.ending(), threads, &draw)
}

impl Request<'_> {
    /// The bytes of the picture's file.
    fn draw(&self, kind: &Kind) -> Result<Vec<u8>, Error> {
        match kind {
            Kind::Tiles { view, .. } if notation::is_notation(self.file) => self.notation(view),
            Kind::Tiles {
                view, selection, ..
            } => self.tiles(view, selection),
            Kind::Graph {
                repair, selection, ..
            } => self.graph(*repair, selection),
            Kind::Owners { rank, region, .. } => self.owners(region - 1, *rank),
            Kind::Messages { .. } => self.messages(),
            Kind::Timeline { run, .. } => self.timeline(run),
        }
    }

    fn notation(&self, view: &View) -> Result<Vec<u8>, Error> {
        let source = notation::source(self.file, self.warn)?;
        let (nest, heading) = notation::list(&source, &self.options.sizes)?;
        let scene = Scene::new(&nest, &view.style());
        self.encode(
            &source,
            scene.map(|scene| scene.picture(&self.titled(heading))),
        )
    }

    fn tiles(&self, view: &View, selection: &Selection) -> Result<Vec<u8>, Error> {
        let input = self.input()?;
        let listing = Listing::new(&input, self.options, selection, view.style(), self.warn)?;
        let mut nest = listing.nest(view.repair);
        if listing.style.colouring == Colouring::Rank {
            let spread = ranks::Spread::new(&input, self.options, selection.position(), self.warn)?;
            let placement = spread.placement(&listing)?;
            if placement.ranks > 1 && placement.rank_of.iter().all_equal() {
                let note = "note: at these sizes one rank runs every instance; --distribute sets \
                            other blocks";
                (self.warn)(&[note.to_owned()]);
            }
            nest.placement = Some(placement);
        }
        let heading = self.titled(listing.heading("Tiles"));
        let scene = Scene::new(&nest, &listing.style);
        self.encode(&input.source, scene.map(|scene| scene.picture(&heading)))
    }

    fn graph(&self, repair: Repair, selection: &Selection) -> Result<Vec<u8>, Error> {
        let input = self.input()?;
        let listing = Listing::new(&input, self.options, selection, Style::default(), self.warn)?;
        let (graph, heading) = listing.graph(repair);
        let heading = self.titled(heading);
        if self.format == Format::Dot {
            return Ok(graph.graphviz(&heading).into_bytes());
        }
        self.encode(&input.source, graph.picture(&heading))
    }

    fn owners(&self, region: usize, rank: Option<usize>) -> Result<Vec<u8>, Error> {
        let input = ranks::with_sizes(self.input()?, self.options);
        let spread = ranks::Spread::new(&input, self.options, region, self.warn)?;
        let (arrays, heading) = spread.arrays(rank)?;
        let picture = viz::owners::picture(&self.titled(heading), &arrays, spread.ranks, rank);
        self.encode(&input.source, picture)
    }

    fn messages(&self) -> Result<Vec<u8>, Error> {
        // The traffic's warnings include the input's notes.
        let input = ranks::with_sizes(self.read()?, self.options);
        let traffic = ranks::Traffic::new(&input, self.options)?;
        (self.warn)(&traffic.warnings);
        let heading = self.titled(traffic.heading(&input));
        self.encode(&input.source, Ok(traffic.picture(&heading)))
    }

    fn timeline(&self, run: &timeline::Run) -> Result<Vec<u8>, Error> {
        let (source, profile) = run.profile(self)?;
        let heading = self.titled(heading("Timeline", &source, &[]));
        self.encode(&source, profile.picture(&heading))
    }

    /// Reads the file, and passes on the notes about it.
    fn input(&self) -> Result<Input, Error> {
        let input = self.read()?;
        (self.warn)(&input.notes);
        Ok(input)
    }

    fn read(&self) -> Result<Input, Error> {
        let input = Input::read(self.file, &Compilation::new(self.options.clone()))?;
        self.inputs.borrow_mut().extend(input.files(self.options));
        progress::stage("drawing");
        Ok(input)
    }

    /// The heading with the user's `--title`, if there is one.
    fn titled(&self, heading: Heading) -> Heading {
        Heading {
            title: self.title.map_or(heading.title, String::from),
            ..heading
        }
    }

    fn encode(&self, source: &Source, picture: viz::Result<Picture>) -> Result<Vec<u8>, Error> {
        let bytes = picture.and_then(|picture| match self.format {
            Format::Png => picture.png(),
            Format::Svg | Format::Dot => picture.svg().map(String::into_bytes),
        });
        bytes.map_err(|error| refusal(source, error))
    }
}

/// The file's name without its folder, so that a picture tells nothing of where it was made.
pub fn file_name(source: &Source) -> String {
    Path::new(&source.name)
        .file_name()
        .map_or(source.name.clone(), |name| name.display().to_string())
}

fn heading(what: &str, source: &Source, sizes: &[(String, i64)]) -> Heading {
    let mut notes = Vec::new();
    if !sizes.is_empty() {
        notes.push(
            sizes
                .iter()
                .map(|(name, value)| format!("{name} = {value}"))
                .join(", "),
        );
    }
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
