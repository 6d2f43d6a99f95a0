//! `codegen`: the loops that scan a set, a schedule or a program's statements.

use std::path::PathBuf;

use itertools::Itertools;
use tilewright_formats::{Format, Order, Scan, Text, scan_sparse_kernel, schedule_tree};
use tilewright_isl::loops::Shapes;
use tilewright_isl::{LoopShape, Set};
use tilewright_model::{self as model, Source};

use crate::c_flags::CFlags;
use crate::input::{self, Input};
use crate::options::TimeLimit;
use crate::{Error, Options, output, pipeline, progress, rank_loops};

#[derive(clap::Args)]
#[command(
    after_help = "FILE's format is told from its content. A depth counts the schedule's dimensions from 0.\n\n\
                        Example:\n  tilewright codegen qr.st --context '[N] -> { : N >= 2 }' --iterators i,j,k"
)]
pub(crate) struct Arguments {
    /// A set, a schedule map, a schedule tree, a JSCoP file, a kernel file or C
    file: PathBuf,
    /// Write to OUT, not to standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Assume this of the parameters, as in '[N] -> { : N >= 2 }'
    #[arg(long, value_name = "ISL", value_parser = context)]
    context: Option<String>,
    /// Name the loops' counters, outermost first
    #[arg(long, value_name = "i,j,k", value_delimiter = ',', value_parser = identifier)]
    iterators: Vec<String>,
    /// Print each statement once, under guards: in all loops, or at these depths
    #[arg(long, value_name = "DEPTHS", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    atomic: Option<Vec<usize>>,
    /// Split loops where their statements change: all, or those at these depths
    #[arg(long, value_name = "DEPTHS", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    separate: Option<Vec<usize>>,
    /// Unroll loops: all, or those at these depths
    #[arg(long, value_name = "DEPTHS", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    unroll: Option<Vec<usize>>,
    #[command(flatten)]
    c: CFlags,
    #[command(flatten)]
    pub limit: TimeLimit,
}

fn context(text: &str) -> Result<String, String> {
    let is_params = text.parse::<Set>().and_then(|set| set.space()?.is_params()) == Ok(true);
    is_params
        .then(|| text.to_owned())
        .ok_or_else(|| "write a set without a tuple, as in '[N] -> { : N >= 2 }'".to_owned())
}

fn identifier(text: &str) -> Result<String, String> {
    let name = text.trim();
    let is_word = name
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    let is_identifier = is_word && name.starts_with(|first: char| !first.is_ascii_digit());
    is_identifier
        .then(|| name.to_owned())
        .ok_or_else(|| "write a C identifier".to_owned())
}

impl Arguments {
    /// The shapes that the options ask for, or why the options contradict each other.
    fn shapes(&self) -> Result<Shapes, &'static str> {
        if !self.iterators.iter().all_unique() {
            return Err("--iterators names two counters alike\n");
        }
        let mut shapes = Shapes::default();
        let asked = [
            (&self.atomic, LoopShape::Atomic),
            (&self.separate, LoopShape::Separate),
            (&self.unroll, LoopShape::Unrolled),
        ];
        for (depths, shape) in asked {
            let Some(depths) = depths else { continue };
            let mut earlier = depths
                .iter()
                .map(|depth| shapes.at.insert(*depth, shape))
                .collect_vec();
            earlier.extend(depths.is_empty().then(|| shapes.all.replace(shape)));
            if earlier
                .into_iter()
                .flatten()
                .any(|earlier| earlier != shape)
            {
                return Err(
                    "only one of --atomic, --separate and --unroll can apply to a loop; give depths, as in --unroll=2\n",
                );
            }
        }
        Ok(shapes)
    }

    fn loops(&self, mut scan: Scan, shapes: &Shapes) -> model::Result<String> {
        if let Some(text) = &self.context {
            scan.context = scan.context.intersect(&text.parse()?)?;
        }
        let parameters = scan.parameters()?;
        if let Some(name) = self.iterators.iter().find(|name| parameters.contains(name)) {
            return Err(model::Error::invalid(
                None,
                format!("`{name}` names a parameter"),
                "give --iterators other names",
            ));
        }
        scan.to_c(&self.iterators, shapes)
    }

    /// One for each region, and the files that were read for them.
    fn scans(&self, source: &Source) -> Result<(Vec<Scan>, Vec<PathBuf>), Error> {
        let located = |error| Error::located(error, source, None);
        let text = Text::read(source);
        if !input::is_c(source, &text) {
            let mut text = text.map_err(located)?;
            let scan = match text.format() {
                Format::Kernel => scan_sparse_kernel(&text.in_place(source)),
                Format::Other | Format::Notation if input::has_extension(source, "toml") => {
                    Ok(None)
                }
                _ => Scan::read(&mut text).map(Some),
            };
            if let Some(scan) = scan.map_err(located)? {
                output::warn(&input::notes(source, &text));
                return Ok((vec![scan], vec![self.file.clone()]));
            }
        }
        let options = Options {
            time_limit: self.limit.time_limit,
            ..self.c.clone().options()
        };
        let input = Input::of(source.clone(), &options)?;
        output::warn(&input.notes);
        pipeline::require_models(&input, &options)?;
        if let Some(scan) = rank_loops::scan(&input)? {
            return Ok((vec![scan], input.files(&options)));
        }
        let scan = |scop: &model::Scop| {
            let context = input
                .kernel()
                .map_or_else(Set::always, |kernel| Ok(kernel.context.clone()))?;
            Ok(Scan {
                order: Order::Tree(schedule_tree(&scop.order)?),
                context,
                span: scop.span,
            })
        };
        let scans = input
            .scops()
            .into_iter()
            .map(scan)
            .collect::<model::Result<_>>()
            .map_err(located)?;
        Ok((scans, input.files(&options)))
    }
}

pub(crate) fn execute(arguments: Arguments) -> Result<(), Error> {
    let shapes = arguments.shapes().unwrap_or_else(|why| {
        clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, why).exit()
    });
    let source = input::source(&arguments.file)?;
    let (scans, inputs) = arguments.scans(&source)?;
    progress::stage("generating loops");
    let loops = scans.into_iter().map(|scan| {
        let span = scan.span;
        arguments
            .loops(scan, &shapes)
            .map_err(|error| Error::located(error, &source, Some(span)))
    });
    let text = loops.collect::<Result<Vec<_>, _>>()?.join("\n");
    match &arguments.output {
        Some(output) => output::replace(output, &inputs, text.as_bytes()),
        None => output::print(text.as_bytes()),
    }
}
