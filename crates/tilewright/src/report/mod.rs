//! The `report` command: one compilation of a file, and all that can be shown of it, on one page.
//!
//! The file is planned once, just as `compile` plans it. Every sentence, set and listing of the page
//! is then read from those plans, so no two views can disagree.

mod listings;
mod overview;
mod ranks;
mod sets;
mod tiles;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Deserialize;
use tilewright_c::Item;
use tilewright_driver::pipeline::{self, Analysed};
use tilewright_driver::{Compilation, Decision, Input, internal_error};
use tilewright_isl::{Budget, fair_share, with_share};
use tilewright_model::{self as model, Span};
use tilewright_viz::report::facts::RegionFacts;
use tilewright_viz::report::{Explanation, Part, Place, Report};
use tilewright_viz::{Canvas, Picture};

use crate::flags::Flags;
use crate::plot::convert::{self, refused};
use crate::plot::defaults::Sizes;
use crate::plot::messages::Volumes;
use crate::plot::planned::Wishes;
use crate::plot::{self, At, Ranks, Subject, View, default_target, file_name};
use crate::traffic::DEFAULT_RANKS;
use crate::{Error, Options, explain, output, progress, supervisor};

/// The isl operations that all sets of the page may take together. They last about three seconds.
const OPERATIONS_FOR_SETS: u64 = 6_000_000;
/// The part of those that the matrix of messages may take.
const MESSAGES_SHARE: f64 = 0.3;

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
    subject: Subject,
    #[command(flatten)]
    at: At,
    #[command(flatten)]
    ranks: Ranks,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Deserialize)]
struct Explained {
    regions: Vec<Explanation>,
}

/// A file and what the compiler made of it.
struct Reporter<'a> {
    input: &'a Input,
    options: &'a Options,
    analysed: &'a Analysed,
    /// The sizes that the user gave.
    given: Sizes,
    /// The number of ranks that is shown, and the sizes of all that runs on them.
    ranks: usize,
    sizes_on_ranks: Sizes,
    wishes: Wishes,
}

pub fn execute(arguments: Arguments) -> Result<(), Error> {
    let target = default_target(arguments.ranks, Some(&arguments.view));
    let mut options = arguments.flags.clone().options_on_ranks(None, target);
    options.ranks = arguments.ranks.ranks;
    supervisor::run(options, |compilation| {
        let input = Input::read(&arguments.file, compilation)?;
        let report = report(&input, &arguments, compilation)?;
        let html = report
            .html()
            .map_err(|error| input.error(refused(error), None))?;
        output::replace(
            &arguments.output,
            &input.files(compilation.options()),
            html.as_bytes(),
        )
    })
}

/// The plans and the program, and for each plan the functions that compute its region.
fn compile(input: &Input, compilation: &Compilation) -> Result<(Analysed, Vec<Vec<Item>>), Error> {
    if input
        .kernel()
        .is_some_and(|kernel| kernel.scop.require_bodies().is_err())
    {
        return Ok((pipeline::analyse(input, compilation)?, Vec::new()));
    }
    let (decisions, code) = pipeline::generate(input, compilation)?;
    let analysed = Analysed {
        compiled: Ok(pipeline::assemble(input, compilation, &decisions, &code)),
        declined: code.declined().to_vec(),
        decisions,
    };
    Ok((
        analysed,
        code.trees().into_iter().map(<[Item]>::to_vec).collect(),
    ))
}

fn report(
    input: &Input,
    arguments: &Arguments,
    compilation: &Compilation,
) -> Result<Report, Error> {
    let options = compilation.options();
    let given = arguments.at.sizes_for(input)?;
    let ranks = input.ranks(options.ranks, DEFAULT_RANKS)?;
    let (analysed, trees) = compile(input, compilation)?;
    let warnings = analysed
        .compiled
        .as_ref()
        .map_or(&input.notes, |compiled| &compiled.warnings);
    output::warn(warnings);
    let reporter = Reporter {
        input,
        options,
        analysed: &analysed,
        sizes_on_ranks: plot::ranks::sizes(&analysed.decisions, ranks, &given),
        given,
        ranks,
        wishes: arguments.subject.wishes(&arguments.view.style()),
    };
    reporter.check_iterators()?;
    let plans = reporter.explanations()?;

    progress::stage("drawing");
    let budget = Budget::of_operations(OPERATIONS_FOR_SETS);
    if options.time_limit.is_none() {
        budget.grant();
    }
    let (messages, facts) = budget.limit(|| reporter.pictures());
    let mut start = BTreeMap::from_iter(arguments.view.address());
    start.extend(arguments.subject.address(input, options));
    Ok(Report {
        name: file_name(&input.source),
        overview: reporter.overview(&plans, warnings)?,
        listings: reporter.listings(&trees),
        plans,
        facts,
        messages,
        start,
    })
}

impl Reporter<'_> {
    /// Refuses an option that names an iterator which no region has.
    fn check_iterators(&self) -> Result<(), Error> {
        let scops = self.input.scops();
        let statements = scops
            .iter()
            .flat_map(|scop| convert::statements(scop, &scop.order));
        let statements = statements.map(|(_, statement)| statement).collect_vec();
        let mut windows = self.wishes.selection.clone();
        windows.axes.clear();
        windows.slice = self
            .wishes
            .window
            .iter()
            .map(|(name, [first, _])| (name.clone(), *first))
            .collect();
        for selection in [&self.wishes.selection, &windows] {
            selection
                .axes_of(&statements)
                .map_err(|error| self.input.error(refused(error), None))?;
        }
        Ok(())
    }

    /// What `explain` says of each plan, through the JSON that it prints.
    fn explanations(&self) -> Result<Vec<Explanation>, Error> {
        let decisions = &self.analysed.decisions;
        let explained = explain::of_decisions(self.input, decisions, Vec::new())?;
        let reread = serde_json::to_value(explained).and_then(serde_json::from_value);
        let Explained { mut regions } =
            reread.map_err(|error| internal_error(&error.to_string()))?;
        for (region, decision) in regions.iter_mut().zip(decisions) {
            let mut kernels = Vec::new();
            for offload in decision.work.offloads() {
                let summary = offload.mapping().summary();
                let span = Some(decision.original.span);
                kernels.push(
                    summary
                        .map_err(|error| self.input.error(error, span))?
                        .to_string(),
                );
            }
            region.kernels = (!kernels.is_empty()).then(|| kernels.join("\n"));
        }
        Ok(regions)
    }

    /// The matrix of all messages, and the sets of each region. The regions share the budget.
    fn pictures(&self) -> (Option<Part<Picture>>, Vec<RegionFacts>) {
        let decisions = &self.analysed.decisions;
        let mut volumes = Vec::new();
        with_share(MESSAGES_SHARE, || {
            for decision in decisions {
                let of_region = Volumes::of(decision, self.ranks, &self.sizes_on_ranks);
                volumes.push(self.part("the messages", decision, of_region));
            }
        });
        let mut facts = Vec::new();
        for (position, (decision, volumes)) in decisions.iter().zip(&volumes).enumerate() {
            let share = fair_share(decisions.len() - position);
            facts.push(with_share(share, || self.facts(decision, volumes)));
        }
        let has_ranks = decisions
            .iter()
            .any(|decision| decision.work.distributed().is_some());
        let all: Part<Vec<Volumes>> = volumes.into_iter().collect();
        let messages = has_ranks.then(|| {
            let sum = Volumes::sum(all?, self.ranks);
            let heading = sum.heading(&self.input.source, &self.sizes_on_ranks);
            Ok(sum.picture(&Canvas::default(), &heading))
        });
        (messages, facts)
    }

    fn facts(&self, decision: &Decision, volumes: &Part<Volumes>) -> RegionFacts {
        let span = decision.original.span;
        let is_this = |&position: &usize| {
            self.input
                .region(position)
                .is_ok_and(|region| region.span == span)
        };
        // The most useful parts come first, and the graph comes last.
        let original = with_share(0.4, || self.original(decision));
        let ranks = decision.work.distributed().map(|distributed| {
            let ranks = with_share(0.6, || self.on_ranks(decision, distributed, volumes));
            self.part("the owners", decision, ranks)
        });
        RegionFacts {
            number: 1
                + (0..self.input.region_count())
                    .find(is_this)
                    .unwrap_or_default(),
            line: self.input.line_of(span),
            compiled: self.part("the tiles", decision, self.compiled(decision)),
            original: self.part("tiles of the original loops", decision, original),
            ranks,
        }
    }

    /// A part that cannot be made gives way to the reason, on the page and as a note.
    fn part<T>(&self, name: &str, decision: &Decision, made: model::Result<T>) -> Part<T> {
        made.map_err(|error| {
            let line = self.input.line_of(decision.original.span);
            let reason = if error.is_out_of_budget() {
                format!("isl did not finish {name} within the report's budget; `tilewright plot` has a larger one")
            } else {
                let refusal = error.into_refusal(None);
                format!("{}; {}", refusal.message, refusal.hint)
            };
            output::warn(&[format!("note: the report lacks {name} of the region at line {line}: {reason}")]);
            self.without_folders(&reason)
        })
    }

    /// The message with each file under its bare name, so that the page tells nothing of where it
    /// was made.
    fn without_folders(&self, message: &str) -> String {
        let source = &self.input.source;
        let mut files = self.input.files(self.options);
        files.extend(
            source
                .origins
                .iter()
                .map(|origin| PathBuf::from(&origin.name)),
        );
        files.sort_by_key(|file| std::cmp::Reverse(file.as_os_str().len()));
        files.iter().fold(message.to_owned(), |text, file| {
            text.replace(&file.display().to_string(), &bare_name(file))
        })
    }

    fn row_of(&self, offset: usize) -> usize {
        self.input.source.position(offset).0
    }

    fn place(&self, span: Span) -> Place {
        let source = &self.input.source;
        let (file, line) = source.location(span.start);
        let mut name = format!("line {line}");
        if file != source.name {
            name += &format!(" of {}", bare_name(file.as_ref()));
        }
        Place {
            row: self.row_of(span.start),
            name,
        }
    }
}

fn bare_name(file: &Path) -> String {
    file.file_name().unwrap_or_default().display().to_string()
}
