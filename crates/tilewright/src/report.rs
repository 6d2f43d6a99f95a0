//! The `report` command: what `explain`, `plot`, `comm` and `compile` say of a file, on one page.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use itertools::Itertools;
use serde::Deserialize;
use tilewright_driver::{Compilation, Input, internal_error, pipeline};
use tilewright_viz::report::{Explanation, Explorer, Part, RegionReport, Report};
use tilewright_viz::tiles::{Colouring, Scene, Style};
use tilewright_viz::{self as viz, Picture};

use crate::flags::Flags;
use crate::plot::listing::Listing;
use crate::plot::ranks::{self, Spread, Traffic};
use crate::plot::{Ranks, View, file_name, planned, refusal, reread};
use crate::tiles::{Repair, Selection};
use crate::{Error, ErrorKind, Options, Target, Tiling, explain, output, progress, supervisor};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  tilewright report jacobi_1d.c -o jacobi_1d.html")]
pub struct Arguments {
    file: PathBuf,
    /// The HTML file to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    ranks: Ranks,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Deserialize)]
struct Explained {
    regions: Vec<Explanation>,
    warnings: Vec<String>,
}

/// A part that cannot be made gives way to the reason, on the page and as a note.
fn part<T>(name: &str, made: Result<T, Error>) -> Part<T> {
    made.map_err(|error| {
        output::warn(&[format!("note: the report lacks {name}\n{error}")]);
        error.to_string()
    })
}

pub fn execute(arguments: Arguments) -> Result<(), Error> {
    let mut options = arguments.flags.options(Target::OpenMp);
    options.ranks = arguments.ranks.ranks;
    supervisor::run(options, |compilation| {
        write_report(
            &arguments.file,
            &arguments.output,
            &arguments.view,
            compilation,
        )
    })
}

fn write_report(
    file: &Path,
    output: &Path,
    view: &View,
    compilation: &Compilation,
) -> Result<(), Error> {
    let options = compilation.options();
    let input = Input::read(file, compilation)?;
    let pipeline::Analysed {
        decisions,
        compiled,
        ..
    } = pipeline::analyse(&input, compilation)?;
    let warnings = compiled
        .as_ref()
        .map_or(&input.notes, |compiled| &compiled.warnings)
        .clone();
    let Explained {
        regions: explanations,
        warnings,
    } = reread(&explain::of_decisions(&input, &decisions, warnings)?)?;
    progress::stage("drawing");
    output::warn(&warnings);
    let sized_input = ranks::with_sizes(Input::read(file, compilation)?, options);
    input.check_ranks(options.ranks)?;
    let traffic = part("the messages", Traffic::new(&sized_input, options));
    let reporter = Reporter {
        input: &input,
        sized_input: &sized_input,
        options,
        view,
    };
    let regions = explanations
        .into_iter()
        .map(|explanation| reporter.region(explanation, &traffic))
        .try_collect()?;
    let report = Report {
        name: file_name(&input.source),
        source: String::from_utf8_lossy(&input.source.bytes).into_owned(),
        warnings,
        regions,
        messages: traffic.map(|traffic| traffic.picture(&traffic.heading(&sized_input))),
        code: part(
            "the code",
            compiled.map(|compiled| String::from_utf8_lossy(&compiled.code).into_owned()),
        ),
    };
    let html = report
        .html()
        .map_err(|error| refusal(&input.source, error))?;
    output::replace(output, &input.files(options), html.as_bytes())
}

struct Reporter<'a> {
    input: &'a Input,
    /// The same file at the sizes for owners and messages.
    sized_input: &'a Input,
    options: &'a Options,
    view: &'a View,
}

impl Reporter<'_> {
    /// The tiles of the method that the cost model chose, where it is not the one drawn already.
    fn scheduled(&self, method: &str, selection: &Selection) -> Option<Picture> {
        let mut options = self.options.clone();
        options.tiling = Tiling::from_str(method, false).ok()?;
        if planned::is_wanted(self.options) || !planned::is_wanted(&options) {
            return None;
        }
        let style = Style {
            colouring: Colouring::Tile,
            ..self.view.style()
        };
        let listing = Listing::new(self.input, &options, selection, style, &|_| {}).ok()?;
        let nest = listing.nest(Repair::None);
        let scene = Scene::new(&nest, &listing.style).ok()?;
        Some(scene.picture(&listing.heading("Tiles")))
    }

    fn explorer(&self, listing: &Listing, spread: Option<&Spread>) -> Result<Explorer, Error> {
        let mut nest = listing.nest(self.view.repair);
        if let Some(spread) = spread {
            nest.placement = Some(spread.placement(listing)?);
        }
        self.drawn(Explorer::new(
            &nest,
            &listing.style,
            &listing.heading("Tiles"),
        ))
    }

    fn graph(&self, listing: &Listing) -> Result<Picture, Error> {
        let (graph, heading) = listing.graph(self.view.repair);
        self.drawn(graph.picture(&heading))
    }

    fn owners(&self, spread: &Spread) -> Result<Picture, Error> {
        let (arrays, heading) = spread.arrays(None)?;
        self.drawn(viz::owners::picture(&heading, &arrays, spread.ranks, None))
    }

    fn drawn<T>(&self, result: viz::Result<T>) -> Result<T, Error> {
        result.map_err(|error| refusal(&self.input.source, error))
    }

    fn region(
        &self,
        explanation: Explanation,
        traffic: &Part<Traffic>,
    ) -> Result<RegionReport, Error> {
        let Reporter {
            input,
            options,
            view,
            ..
        } = *self;
        let line = |offset| input.source.position(offset).0;
        let found = (0..input.region_count())
            .filter_map(|number| Some((number, input.region(number).ok()?)))
            .find(|(_, scop)| line(scop.span.start) == explanation.line);
        let (number, scop) =
            found.ok_or_else(|| internal_error("a region that was explained is missing"))?;
        let selection = Selection {
            region: std::num::NonZeroUsize::new(number + 1),
            ..Selection::default()
        };
        let listing = Listing::new(input, options, &selection, view.style(), &|_| {});
        // A wrong option stops the report, but an iterator that one region lacks may be another's.
        if let Err(error) = &listing
            && error.kind() == ErrorKind::Invalid
            && input.scops().len() == 1
        {
            return Err(error.clone());
        }
        let spread = Spread::new(self.sized_input, options, number, &|_| {});
        let (explorer, graph) = match &listing {
            Ok(listing) => (
                self.explorer(listing, spread.as_ref().ok()),
                self.graph(listing),
            ),
            Err(error) => (Err(error.clone()), Err(error.clone())),
        };
        let owners = spread.and_then(|spread| self.owners(&spread));
        let exchanges = match traffic {
            Ok(traffic) => Ok(traffic.exchanges_at(explanation.line)),
            Err(reason) => Err(reason.clone()),
        };
        Ok(RegionReport {
            lines: [explanation.line, line(scop.span.end.saturating_sub(1))],
            scheduled: self.scheduled(&explanation.method, &selection),
            explanation,
            tiles: part("the tiles", explorer),
            graph: part("the tile graph", graph),
            owners: part("the owners", owners),
            exchanges,
        })
    }
}
