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
    let counted = ranks::with_sizes(Input::read(file, compilation)?, options);
    input.check_ranks(options.ranks)?;
    let traffic = part("the messages", Traffic::new(&counted, options));
    let reporter = Reporter {
        input: &input,
        counted: &counted,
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
        messages: traffic.map(|traffic| traffic.picture(&traffic.heading(&counted))),
        code: part(
            "the code",
            compiled.map(|compiled| String::from_utf8_lossy(&compiled.code).into_owned()),
        ),
    };
    output::replace(
        output,
        &input.files(options),
        report
            .html()
            .map_err(|error| refusal(&input.source, error))?
            .as_bytes(),
    )
}

struct Reporter<'a> {
    input: &'a Input,
    /// The same file at the sizes for owners and messages.
    counted: &'a Input,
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
        Some(
            Scene::new(&nest, &listing.style)
                .ok()?
                .picture(&listing.heading("Tiles")),
        )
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
        let listing = match Listing::new(input, options, &selection, view.style(), &|_| {}) {
            // An iterator that one region lacks may be another's.
            Err(error) if error.kind() == ErrorKind::Invalid && input.scops().len() == 1 => {
                return Err(error);
            }
            listing => listing,
        };
        let listing = listing.as_ref().map_err(Clone::clone);
        let drawn = |error| refusal(&input.source, error);
        let spread = Spread::new(self.counted, options, number, &|_| {});
        let explorer = listing.clone().and_then(|listing| {
            let mut nest = listing.nest(view.repair);
            nest.placement = spread
                .as_ref()
                .ok()
                .map(|spread| spread.placement(listing))
                .transpose()?;
            Explorer::new(&nest, &listing.style, &listing.heading("Tiles")).map_err(drawn)
        });
        let graph = listing.and_then(|listing| {
            let (graph, heading) = listing.graph(view.repair);
            graph.picture(&heading).map_err(drawn)
        });
        let owners = spread.and_then(|spread| -> Result<Picture, Error> {
            let (arrays, heading) = spread.arrays(None)?;
            viz::owners::picture(&heading, &arrays, spread.ranks, None).map_err(drawn)
        });
        let exchanges = traffic.as_ref().map_err(Clone::clone).map(|traffic| {
            let own = traffic
                .regions
                .iter()
                .filter(|region| region.line == explanation.line);
            own.flat_map(|region| region.exchanges.clone()).collect()
        });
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
