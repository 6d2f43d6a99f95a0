//! `convert`: a program in another format, in its own order or in ours.
//!
//! The formats hold different things. For example, JSCoP has no place for the statements' bodies.
//! Whatever is lost is listed in a note, so that nobody takes the new file for the whole program.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::ValueEnum;
use clap::builder::ArgPredicate;
use tilewright_codegen::statement_text;
use tilewright_driver::{
    Compilation, Error, Input, Options, Target, Tiling, pipeline, settings, source,
};
use tilewright_formats::{self as formats, Draft, Format, Jscop, KernelFile, Order, Scan, Text};
use tilewright_isl::Set;
use tilewright_model::verify::Program;
use tilewright_model::{self as model, Scop, Storage, Tree};
use tilewright_tiling::{self as tiling, Rationale, Strategy};

use crate::flags::Flags;
use crate::{output, supervisor};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum To {
    /// A kernel file
    Toml,
    /// Polly's JSON
    Jscop,
    /// The format of Clan, CLooG and Pluto
    #[value(name = "openscop")]
    OpenScop,
    /// An isl schedule tree in YAML
    Tree,
    /// A C program, as `compile --target c --tiling none` writes it
    C,
}

/// `--tiling` for this command: the order stays as it is, unless another flag asks for tiles.
fn untiled_by_default(tiling: clap::Arg) -> clap::Arg {
    let mut tiling = tiling.default_value("none");
    for flag in [
        "tile_size",
        "tile_file",
        "tile_map",
        "tuning",
        "script",
        "outer_tiles",
    ] {
        tiling = tiling.default_value_if(flag, ArgPredicate::IsPresent, "auto");
    }
    // The first rule that applies counts, and only rectangles are no request for tiles.
    tiling
        .default_value_if("shape", "rectangle", "none")
        .default_value_if("shape", ArgPredicate::IsPresent, "auto")
}

#[derive(clap::Args)]
#[command(
    after_help = "What the new format cannot hold is listed on standard error.\n\n\
                  Example:\n  tilewright convert gemm.jscop --to jscop --tiling affine -o gemm.jscop.tiled",
    mut_arg("tiling", untiled_by_default)
)]
pub(crate) struct Arguments {
    /// C, a kernel file, JSCoP, OpenScop, a schedule tree or a schedule map
    file: PathBuf,
    /// The format to write
    #[arg(long, value_enum, ignore_case = true)]
    to: To,
    /// Write to OUT, not to standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Convert the Nth region of a C file that has several
    #[arg(long, value_name = "N")]
    region: Option<NonZeroUsize>,
    #[command(flatten)]
    flags: Flags,
}

/// The new file, and what the user should know about it.
struct Converted {
    bytes: Vec<u8>,
    notes: Vec<String>,
}

pub(crate) fn execute(arguments: Arguments) -> Result<(), Error> {
    let Arguments { to, region, .. } = arguments;
    let default_target = if to == To::C {
        Target::C
    } else {
        Target::OpenMp
    };
    let options = arguments.flags.options(default_target);
    if to == To::C && (region.is_some() || options.target == Target::Cuda) {
        output::wrong_call(
            "--to c writes the whole program as one file, \
             so it takes neither --region nor --target cuda",
        );
    }
    supervisor::run(options, |compilation| {
        let input =
            Input::parse_any_format(source::read(&arguments.file)?, &compilation.about_nests())?;
        let compilation = compilation.varied(|options| *options = input.tuned(options));
        let converted = if to == To::C {
            let compiled = pipeline::translate(&input, &compilation)?.compiled;
            Converted {
                bytes: compiled.code,
                notes: compiled.warnings,
            }
        } else {
            let scop = chosen_region(&input, region, compilation.options())?;
            convert(&input, scop, to, &compilation)
                .map_err(|error| input.error(error, Some(scop.span)))?
        };
        output::warn(&converted.notes);
        let inputs = input.files(compilation.options());
        output::write(arguments.output.as_deref(), &inputs, &converted.bytes)
    })
}

fn chosen_region<'a>(
    input: &'a Input,
    number: Option<NonZeroUsize>,
    options: &Options,
) -> Result<&'a Scop, Error> {
    input.require_models(options)?;
    let count = input.region_count();
    match number {
        Some(number) => input.region(number.get() - 1),
        None if count <= 1 => input.region(0),
        None => {
            let message = format!("the file has {count} regions, and one can be converted");
            let error = model::Error::invalid(None, message, "choose with --region, from 1");
            Err(input.error(error, None))
        }
    }
}

/// One region in a format other than C.
fn convert(
    input: &Input,
    scop: &Scop,
    to: To,
    compilation: &Compilation,
) -> model::Result<Converted> {
    let options = compilation.options();
    let budget = compilation.budget();
    let tiled = budget.for_planning(&[scop], || tiled_order(input, scop, options))?;
    let mut writer = Writer {
        input,
        scop,
        order: tiled.as_ref().unwrap_or(&scop.order),
        is_reordered: tiled.is_some() || options.schedule.is_some(),
        context: context_of_sizes(input, scop)?,
        losses: losses(input, scop, to),
    };
    let text = match to {
        To::Toml => writer.kernel_file()?,
        To::Jscop => writer.jscop()?,
        To::OpenScop => {
            formats::write_openscop(scop, writer.order, &writer.context, &bodies(scop)?)?
        }
        To::Tree | To::C => writer.schedule_tree()?,
    };
    let is_copy = input.format == Format::Tree && to == To::Tree && !writer.is_reordered;
    if is_schedule_alone(input) && !is_copy {
        writer.losses.extend(reread_scan(input)?.extras()?);
    }

    let mut notes = input.notes.clone();
    for loss in writer.losses {
        notes.push(format!(
            "{}: note: lost in the conversion: {loss}",
            input.source.name
        ));
    }
    Ok(Converted {
        bytes: text.into_bytes(),
        notes,
    })
}

/// Whether the file is a set or a schedule, which has statements but no accesses.
fn is_schedule_alone(input: &Input) -> bool {
    matches!(input.format, Format::Tree | Format::Notation)
}

fn reread_scan(input: &Input) -> model::Result<Scan> {
    Scan::read(&mut Text::read(&input.source)?)
}

/// Our verified order for the region, if the options ask for one. Nothing is privatised, since the
/// new file keeps the old one's arrays.
fn tiled_order(input: &Input, scop: &Scop, options: &Options) -> model::Result<Option<Tree>> {
    if let Some(plan) = input.scripted_plan(scop) {
        // The new file keeps the old one's arrays, so the order has to be legal on those.
        let original = Program::original(scop.clone());
        let order = plan.tree().only(&scop.order.statements())?;
        return match original.schedule(order, settings::reordering(options)) {
            Err(model::Error::Unverified(violation)) => Err(model::Error::invalid(
                scop.span,
                format!("without private copies of its temporaries, under this script {violation}"),
                "leave the script's `parallel` steps out, or compile the file itself",
            )),
            verified => Ok(Some(verified?.tree().clone())),
        };
    }
    let has_tile_sizes = !options.tile_sizes.is_empty();
    if options.tiling == Tiling::None && !has_tile_sizes {
        return Ok(None);
    }
    if is_schedule_alone(input) {
        return Err(model::Error::invalid(
            scop.span,
            "this file has no accesses, so its dependences are unknown and it cannot be tiled",
            "convert it to a kernel file, and add `reads` and `writes`",
        ));
    }
    let mut tiling = settings::for_tiler(options, &input.sizes);
    // No file can hold sizes that are not known yet.
    tiling.has_open_sides = false;
    if tiling.strategy.is_none() && has_tile_sizes {
        tiling.strategy = Some(Strategy::Affine);
    }
    let mut rationale = Rationale::default();
    let tree = if settings::keeps_schedule(options) {
        tiling::in_order(scop, &tiling, &[], &scop.order, &mut rationale)?
    } else {
        tiling::tile(scop, &tiling, &[], &scop.order, &mut rationale)?
    };
    let tree = tiling::with_wanted_levels(scop, &tiling, &tree, &mut rationale)?;
    let plan = Program::original(scop.clone()).schedule(tree, tiling.reordering)?;
    Ok(Some(plan.tree().clone()))
}

/// What the file assumes of the sizes. A kernel file's context may also speak of the rank's
/// coordinates, which are projected out.
fn context_of_sizes(input: &Input, scop: &Scop) -> model::Result<Set> {
    let mut context = match input.kernel() {
        Some(kernel) => kernel.context.clone(),
        None => Set::always()?,
    };
    for name in context.space()?.parameter_names()? {
        if !scop.parameters.contains(&name) {
            context = context.project_out_param(&name)?;
        }
    }
    Ok(context)
}

/// Writes a region in each format. A file that stays in its format keeps all but its order.
struct Writer<'a> {
    input: &'a Input,
    scop: &'a Scop,
    order: &'a Tree,
    /// Whether `order` is another than the file's.
    is_reordered: bool,
    context: Set,
    losses: Vec<String>,
}

impl Writer<'_> {
    fn jscop(&self) -> model::Result<String> {
        if self.input.format != Format::Jscop {
            let name = source::stem(&self.input.source);
            return formats::write_jscop(&name, self.scop, self.order, &self.context);
        }
        let new_times = if self.is_reordered {
            formats::times(self.scop, self.order)?
        } else {
            Vec::new()
        };
        Ok(Jscop::read(&Text::read(&self.input.source)?)?.to_json(&new_times))
    }

    fn kernel_file(&mut self) -> model::Result<String> {
        if self.input.format == Format::Kernel {
            let text = Text::read(&self.input.source)?;
            if self.is_reordered {
                return formats::with_order(&text, self.scop, self.order);
            }
            return Ok(text.to_string());
        }
        let mut sizes = self.input.sizes.clone();
        sizes.retain(|(name, _)| self.scop.parameters.contains(name));
        let draft = Draft {
            scop: self.scop,
            order: self.order,
            context: &self.context,
            sizes: &sizes,
            bodies: bodies(self.scop)?,
        };
        let (text, losses) = draft.write()?;
        self.losses.extend(losses);
        Ok(text)
    }

    fn schedule_tree(&self) -> model::Result<String> {
        if self.input.format == Format::Tree && !self.is_reordered {
            return match reread_scan(self.input)?.order {
                Order::Tree(tree) => Ok(tree.to_yaml()?),
                _ => Ok(formats::schedule_tree(self.order)?.to_yaml()?),
            };
        }
        let mut tree = formats::schedule_tree(self.order)?;
        if !self.context.is_obviously_universe()? {
            tree = tree.with_context(&self.context.with_empty_tuple()?)?;
        }
        Ok(tree.to_yaml()?)
    }
}

/// Each statement's C in a kernel file's spelling, or nothing if a statement has no body.
fn bodies(scop: &Scop) -> model::Result<Vec<String>> {
    if scop
        .statements
        .iter()
        .any(|statement| statement.body.is_empty())
    {
        return Ok(Vec::new());
    }
    let mut bodies = Vec::new();
    for id in scop.statement_ids() {
        let statement = model::Statement {
            iterators: formats::iterators(scop, id),
            ..scop[id].clone()
        };
        let body = statement_text(scop, &statement)?
            .replace("tw_min(", "min(")
            .replace("tw_max(", "max(")
            .replace("tw_floor_div(", "floord(");
        bodies.push(body);
    }
    Ok(bodies)
}

/// What the file has and the new format lacks.
fn losses(input: &Input, scop: &Scop, to: To) -> Vec<String> {
    let statements = &scop.statements;
    let mut losses = Vec::new();
    if input.kernel().is_none() {
        losses.push("the C around the region, which gives the arrays their values");
        if !scop.assumptions.is_empty() {
            losses.push("the tests of the sizes at run time");
        }
    }
    if to == To::OpenScop && !scop.arrays.is_empty() && input.format != Format::OpenScop {
        losses.push("the arrays' types and extents, and the statements' names");
    }
    if !matches!(to, To::Toml | To::OpenScop)
        && statements
            .iter()
            .any(|statement| !statement.body.is_empty())
    {
        losses.push("the statements' bodies");
    }
    if to == To::Tree
        && statements
            .iter()
            .any(|statement| !statement.accesses.is_empty())
    {
        losses.push("the arrays and accesses");
    }
    if let Some(kernel) = input.kernel()
        && to != To::Toml
        && input.format != Format::OpenScop
    {
        losses.extend(only_in_kernel_files(kernel));
    }
    if input.format == Format::Jscop && to != To::Jscop {
        losses.push("the region's name and the accesses' order, which Polly's import needs");
    }
    losses.into_iter().map(String::from).collect()
}

/// What this kernel file has that no other format holds.
fn only_in_kernel_files(kernel: &KernelFile) -> Vec<&'static str> {
    let mut parts = Vec::new();
    if !kernel.program.contents.is_empty() {
        parts.push("the arrays' initial values");
    }
    if !kernel.program.sizes.is_empty() {
        parts.push("the default sizes");
    }
    if kernel.grid.is_some() || !kernel.distributions.is_empty() {
        parts.push("the grid and the distributions");
    }
    if kernel.schedule.is_some() {
        parts.push("the order of Sends and Receives");
    }
    if kernel.scop.given_dependences.is_some() {
        parts.push("the given dependences");
    }
    if kernel
        .scop
        .arrays
        .iter()
        .any(|array| array.storage == Storage::Private)
    {
        parts.push("the loops that functions bound");
    }
    parts
}
