//! `codegen`: the loops that scan a set, a schedule or a program's statements.
//!
//! Nothing is tiled here, and a statement is printed as a call. For example, the set
//! `{ S[i] : 0 <= i < 8 }` gives one loop around `S(c0);`.

use std::path::PathBuf;

use itertools::Itertools;
use tilewright_driver::{Compilation, Error, Input, located_error, source};
use tilewright_formats::{Format, Order, Scan, Text, scan_sparse_kernel, schedule_tree};
use tilewright_isl::loops::Shapes;
use tilewright_isl::{LoopShape, Set};
use tilewright_model::{self as model, Scop, Source};

use crate::c_flags::CFlags;
use crate::flags::TimeLimit;
use crate::{output, progress, rank_loops, supervisor};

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
    limit: TimeLimit,
}

fn context(text: &str) -> Result<String, &'static str> {
    match text.parse::<Set>().and_then(|set| set.space()?.is_params()) {
        Ok(true) => Ok(text.to_owned()),
        _ => Err("write a set without a tuple, as in '[N] -> { : N >= 2 }'"),
    }
}

fn identifier(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    let is_word = name
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_word && name.starts_with(|first: char| !first.is_ascii_digit()) {
        Ok(name.to_owned())
    } else {
        Err("write a C identifier")
    }
}

/// What is to be scanned, with one scan for each region.
struct Scans {
    scans: Vec<Scan>,
    /// The files that were read for them.
    inputs: Vec<PathBuf>,
}

pub(crate) fn execute(arguments: Arguments) -> Result<(), Error> {
    if !arguments.iterators.iter().all_unique() {
        output::wrong_call("--iterators names two counters alike");
    }
    let shapes = arguments.shapes();
    let mut options = arguments.c.clone().options();
    options.time_limit = arguments.limit.time_limit;

    supervisor::run(options, |compilation| {
        let source = source::read(&arguments.file)?;
        let Scans { scans, inputs } = match direct_scan(&source) {
            Ok(Some(scan)) => Scans {
                scans: vec![scan],
                inputs: vec![arguments.file.clone()],
            },
            Ok(None) => scans_of_program(source.clone(), compilation)?,
            Err(error) => return Err(located_error(error, &source, None)),
        };
        progress::stage("generating loops");
        let mut nests = Vec::new();
        for scan in scans {
            let span = scan.span;
            let nest = arguments.loops(scan, &shapes);
            nests.push(nest.map_err(|error| located_error(error, &source, Some(span)))?);
        }
        output::write(
            arguments.output.as_deref(),
            &inputs,
            nests.join("\n").as_bytes(),
        )
    })
}

impl Arguments {
    /// The shapes that the flags ask for. Ends the program if two of them apply to the same loop.
    fn shapes(&self) -> Shapes {
        let asked = [
            (&self.atomic, LoopShape::Atomic),
            (&self.separate, LoopShape::Separate),
            (&self.unroll, LoopShape::Unrolled),
        ];
        let mut shapes = Shapes::default();
        for (depths, shape) in asked {
            let Some(depths) = depths else { continue };
            if depths.is_empty() {
                refuse_conflict(shapes.all.replace(shape), shape);
            }
            for &depth in depths {
                refuse_conflict(shapes.at.insert(depth, shape), shape);
            }
        }
        shapes
    }

    fn loops(&self, mut scan: Scan, shapes: &Shapes) -> model::Result<String> {
        if let Some(context) = &self.context {
            scan.context = scan.context.intersect(&context.parse()?)?;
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
}

fn refuse_conflict(earlier: Option<LoopShape>, shape: LoopShape) {
    if earlier.is_some_and(|earlier| earlier != shape) {
        output::wrong_call(
            "only one of --atomic, --separate and --unroll can apply to a loop; \
             give depths, as in --unroll=2",
        );
    }
}

/// The scan of a file that needs no model: a set, a schedule, JSCoP or a sparse kernel.
fn direct_scan(source: &Source) -> model::Result<Option<Scan>> {
    let text = Text::read(source);
    if source::is_c(source, &text) {
        return Ok(None);
    }
    let mut text = text?;
    let scan = match text.format() {
        Format::Kernel => scan_sparse_kernel(&text.in_place(source))?,
        Format::OpenScop => None,
        Format::Other | Format::Notation if source::has_extension(source, "toml") => None,
        _ => Some(Scan::read(&mut text)?),
    };
    if scan.is_some() {
        output::warn(&source::notes(source, &text));
    }
    Ok(scan)
}

/// The scans of a C file or a kernel file.
fn scans_of_program(source: Source, compilation: &Compilation) -> Result<Scans, Error> {
    let input = Input::parse(source, &compilation.about_nests())?;
    output::warn(&input.notes);
    input.require_models(compilation.options())?;
    let mut scans = Vec::new();
    if let Some(scan) = rank_loops::scan(&input)? {
        scans.push(scan);
    } else {
        for scop in input.scops() {
            scans.push(in_original_order(&input, scop).map_err(|error| input.error(error, None))?);
        }
    }
    Ok(Scans {
        scans,
        inputs: input.files(compilation.options()),
    })
}

fn in_original_order(input: &Input, scop: &Scop) -> model::Result<Scan> {
    let context = match input.kernel() {
        Some(kernel) => kernel.context.clone(),
        None => Set::always()?,
    };
    Ok(Scan {
        order: Order::Tree(schedule_tree(&scop.order)?),
        context,
        span: scop.span,
    })
}
