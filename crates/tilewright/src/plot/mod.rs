//! The `plot` command: each kind of picture as a plain value, which `tilewright_viz` draws.
//!
//! The compiler's sets hold for all sizes, and a picture shows single points. So each kind of
//! picture first fixes the sizes (`defaults`), checks that the points are not too many, and then
//! lists them: `compiled` and `planned` for the tiles of a plan and their graph, `listing` for those
//! of the original loops, `notation` for a bare set, and `ranks` and `messages` for what ranks share.

mod arguments;
mod compiled;
pub mod convert;
pub mod defaults;
mod folder;
pub mod listing;
pub mod messages;
mod notation;
mod paper;
pub mod planned;
pub mod ranks;
mod timeline;

use std::cell::RefCell;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use tilewright_driver::options::named_files;
use tilewright_driver::{Compilation, Decision, Input, located_error};
use tilewright_model::{self as model, Scop, Source};
use tilewright_viz::tiles::{Colouring, Style};
use tilewright_viz::{self as viz, Canvas, Heading, Picture, counted};

use crate::output::wrong_call;
use crate::tiles::{Repair, Selection};
use crate::{Error, Options, output, progress, supervisor};
pub use arguments::{Arguments, At, Ranks, Subject, View, default_target};
use arguments::{Files, Format, Kind};
use convert::refused;
use defaults::Sizes;
use listing::Listing;
use messages::Volumes;
use ranks::{Concrete, Focus};

/// What one file's picture is asked to be.
struct Request<'a> {
    file: &'a Path,
    format: Format,
    files: &'a Files,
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
        None => wrong_call(
            "OUT must end in .svg, .png, .pdf or .tex, or .dot for a graph; or give --format",
        ),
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
            files,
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
                view,
                subject,
                selection,
                ..
            } => self.tiles(view, subject, selection),
            Kind::Graph {
                subject, selection, ..
            } => self.graph(subject, selection),
            Kind::Owners {
                rank,
                phase,
                iteration,
                region,
                ..
            } => {
                let focus = rank.map(|rank| Focus {
                    rank,
                    phase: *phase,
                    iteration,
                });
                self.owners(region - 1, focus.as_ref())
            }
            Kind::Messages { .. } => self.messages(),
            Kind::Timeline { run, .. } => self.timeline(run),
        }
    }

    fn notation(&self, view: &View) -> Result<Vec<u8>, Error> {
        let source = notation::source(self.file, self.warn)?;
        let given = [&self.options.sizes[..], &self.files.at.sizes].concat();
        let (nest, heading) = notation::list(&source, &given)?;
        self.encode(&source, heading, |canvas, heading| {
            viz::tiles::picture(canvas, heading, &nest, &view.style())
        })
    }

    fn tiles(
        &self,
        view: &View,
        subject: &Subject,
        selection: &Selection,
    ) -> Result<Vec<u8>, Error> {
        let input = self.input()?;
        let (nest, mut style, heading) =
            if selection.relax || subject.is_original(&input, self.options) {
                self.original_tiles(&input, view, subject, selection)?
            } else {
                self.compiled_tiles(
                    &input,
                    selection,
                    &subject.wishes(&view.style()),
                    view.style(),
                )?
            };
        if let Some(placement) = &nest.placement {
            if !view.has_colour() {
                style.colouring = Colouring::Rank;
            }
            let only_rank = placement.rank_of.iter().all_equal_value();
            if placement.ranks > 1 && matches!(only_rank, Ok(viz::Rank::One(_))) {
                let note = "note: at these sizes one rank runs every instance; --distribute sets \
                            other blocks";
                (self.warn)(&[note.to_owned()]);
            }
        }
        self.encode(&input.source, heading, |canvas, heading| {
            viz::tiles::picture(canvas, heading, &nest, &style)
        })
    }

    fn original_tiles(
        &self,
        input: &Input,
        view: &View,
        subject: &Subject,
        selection: &Selection,
    ) -> Result<(viz::nest::Nest, Style, Heading), Error> {
        let given = self.given_sizes(input)?;
        let listing = Listing::new(input, self.options, selection, view.style(), &given)?;
        let mut nest = listing.nest(subject.repair.unwrap_or(Repair::Correct));
        if listing.style.colouring == Colouring::Rank {
            let (decisions, ranks) = self.plan_for_ranks(input)?;
            let region = input.region(selection.position())?;
            let sizes = &listing.sizes;
            let plan = ranks::distributed(&decisions, region).map(|distributed| Concrete {
                distributed,
                ranks,
                sizes,
            });
            let placement = ranks::placement(plan, ranks, &listing);
            nest.placement =
                Some(placement.map_err(|error| input.error(error, Some(region.span)))?);
        }
        let heading = listing.heading("Tiles");
        Ok((nest, listing.style, heading))
    }

    fn graph(&self, subject: &Subject, selection: &Selection) -> Result<Vec<u8>, Error> {
        let input = self.input()?;
        let style = Style::default();
        let (graph, heading) = if selection.relax || subject.is_original(&input, self.options) {
            let listing = Listing::new(
                &input,
                self.options,
                selection,
                style,
                &self.given_sizes(&input)?,
            )?;
            listing.graph(subject.repair.unwrap_or(Repair::None))
        } else {
            self.compiled_graph(&input, selection, &subject.wishes(&style))?
        };
        if self.format == Format::Dot {
            return Ok(graph.graphviz(&self.titled(heading)).into_bytes());
        }
        self.encode(&input.source, heading, |canvas, heading| {
            graph.picture(canvas, heading)
        })
    }

    fn owners(&self, region: usize, focus: Option<&Focus>) -> Result<Vec<u8>, Error> {
        let input = self.input()?;
        let region = input.region(region)?;
        let located = |error| input.error(error, Some(region.span));
        let (decisions, ranks) = self.plan_for_ranks(&input)?;
        let Some(distributed) = ranks::distributed(&decisions, region) else {
            let message = "this region runs on rank 0 alone, which holds all of its arrays";
            let hint = "`tilewright explain --target mpi` says why";
            return Err(located(model::Error::unsupported(None, message, hint)));
        };
        let sizes = &ranks::sizes(&decisions, ranks, &self.given_sizes(&input)?);
        let plan = Concrete {
            distributed,
            ranks,
            sizes,
        };
        let arrays = plan.arrays(focus).map_err(located)?;

        let rank = focus.map(|focus| focus.rank);
        let what = rank.map_or("Owners".to_owned(), |rank| format!("Rank {rank}'s share"));
        let mut heading = region_heading(&what, &input, region, sizes);
        heading.notes.push(counted(ranks, "rank"));
        if let Some(Focus {
            phase: Some(phase),
            iteration,
            ..
        }) = focus
        {
            heading.notes.push(match iteration {
                [] => format!("phase {phase}"),
                _ => format!("phase {phase} in iteration {}", iteration.iter().join(", ")),
            });
        }
        self.encode(&input.source, heading, |canvas, heading| {
            viz::owners::picture(canvas, heading, &arrays, ranks, rank)
        })
    }

    fn messages(&self) -> Result<Vec<u8>, Error> {
        let input = self.input()?;
        let (decisions, ranks) = self.plan_for_ranks(&input)?;
        let sizes = ranks::sizes(&decisions, ranks, &self.given_sizes(&input)?);
        let of_region = |decision: &Decision| {
            Volumes::of(decision, ranks, &sizes)
                .map_err(|error| input.error(error, Some(decision.original.span)))
        };
        let volumes = Volumes::sum(decisions.iter().map(of_region).try_collect()?, ranks);
        let heading = volumes.heading(&input.source, &sizes);
        self.encode(&input.source, heading, |canvas, heading| {
            Ok(volumes.picture(canvas, heading))
        })
    }

    fn timeline(&self, run: &timeline::Run) -> Result<Vec<u8>, Error> {
        let (source, profile) = run.profile(self)?;
        let heading = heading("Timeline", &source, &[]);
        self.encode(&source, heading, |canvas, heading| {
            profile.picture(canvas, heading)
        })
    }

    /// The plan of each region for ranks, and the number of ranks to show.
    fn plan_for_ranks(&self, input: &Input) -> Result<(Vec<Decision>, usize), Error> {
        let ranks = ranks::count(input, self.options)?;
        Compilation::new(self.options.clone())
            .budget()
            .grow_for_ranks(ranks);
        for reason in input.reasons_to_leave_alone() {
            (self.warn)(&[reason.render(&input.source, "warning")]);
        }
        let decisions = ranks::plan(input, self.options)?;
        for decision in &decisions {
            self.warn_of(input, decision);
        }
        Ok((decisions, ranks))
    }

    fn warn_of(&self, input: &Input, decision: &Decision) {
        let warnings = decision.warnings.iter();
        (self.warn)(
            &warnings
                .map(|warning| warning.render(&input.source, "warning"))
                .collect_vec(),
        );
    }

    fn given_sizes(&self, input: &Input) -> Result<Sizes, Error> {
        self.files.at.sizes_for(input)
    }

    /// Reads the file, and passes on the notes about it.
    fn input(&self) -> Result<Input, Error> {
        let input = Input::read(self.file, &Compilation::new(self.options.clone()))?;
        self.inputs.borrow_mut().extend(input.files(self.options));
        (self.warn)(&input.notes);
        progress::stage("drawing");
        Ok(input)
    }

    /// The heading with the user's `--title`, if there is one.
    fn titled(&self, heading: Heading) -> Heading {
        Heading {
            title: self.files.title.clone().unwrap_or(heading.title),
            ..heading
        }
    }

    /// The file of the picture that `draw` makes, fitted to the user's page.
    fn encode(
        &self,
        source: &Source,
        heading: Heading,
        draw: impl Fn(&Canvas, &Heading) -> viz::Result<Picture>,
    ) -> Result<Vec<u8>, Error> {
        let heading = self.titled(heading);
        let picture = Picture::fitted(self.files.paper.page(), |canvas| draw(canvas, &heading));
        let bytes = picture.and_then(|picture| match self.format {
            Format::Png => picture.png(),
            Format::Pdf => picture.pdf(),
            Format::Tex => picture.tikz().map(String::into_bytes),
            Format::Svg | Format::Dot => picture.svg().map(String::into_bytes),
        });
        bytes.map_err(|error| located_error(refused(error), source, None))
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

/// A heading with the sizes that the region has, and with its line if the file has others.
fn region_heading(what: &str, input: &Input, region: &Scop, sizes: &[(String, i64)]) -> Heading {
    let own = region
        .parameters
        .iter()
        .filter_map(|name| sizes.iter().find(|(known, _)| known == name));
    let mut heading = heading(what, &input.source, &own.cloned().collect_vec());
    if input.scops().len() > 1 {
        heading
            .notes
            .push(format!("region at line {}", input.line_of(region.span)));
    }
    heading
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
        "give smaller sizes with --at, --param or -D",
    ))
}
