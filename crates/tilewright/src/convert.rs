//! `convert`: a program in another format, in its own order or in ours.

use std::path::PathBuf;

use clap::ValueEnum;
use clap::builder::ArgPredicate;
use itertools::Itertools;
use tilewright_codegen::statement_text;
use tilewright_formats::{self as formats, Draft, Format, Jscop, Text};
use tilewright_isl::Set;
use tilewright_model::verify::Program;
use tilewright_model::{self as model, Scop, Tree};
use tilewright_tiling::{self as tiling, Rationale, Strategy};

use crate::input::{self, Input};
use crate::options::Flags;
use crate::{Error, Options, Target, Tiling, budget, output, pipeline};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum To {
    /// A kernel file
    Toml,
    /// Polly's JSON
    Jscop,
    /// An isl schedule tree in YAML
    Tree,
    /// A C program, as `compile --target c --tiling none` writes it
    C,
}

#[derive(clap::Args)]
#[command(
    after_help = "What the new format cannot hold is listed on standard error.\n\n\
                  Example:\n  tilewright convert gemm.jscop --to jscop --tiling affine -o gemm.jscop.tiled",
    mut_arg("tiling", |it| it.default_value("none").default_value_ifs([
        ("tile_size", ArgPredicate::IsPresent, "auto"),
        ("tile_map", ArgPredicate::IsPresent, "auto"),
        ("tuning", ArgPredicate::IsPresent, "auto"),
        ("shape", ArgPredicate::Equals("parallelogram".into()), "auto"),
    ]))
)]
pub(crate) struct Arguments {
    /// C, a kernel file, a JSCoP file, a schedule tree or a schedule map
    file: PathBuf,
    /// The format to write
    #[arg(long, value_enum, ignore_case = true)]
    to: To,
    /// Write to OUT, not to standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Convert the Nth region of a C file that has several
    #[arg(long, value_name = "N")]
    region: Option<std::num::NonZeroUsize>,
    #[command(flatten)]
    pub flags: Flags,
}

pub(crate) fn execute(
    Arguments {
        file,
        to,
        output,
        region,
        flags,
    }: Arguments,
) -> Result<(), Error> {
    let options = flags.options(if to == To::C {
        Target::C
    } else {
        Target::OpenMp
    });
    if to == To::C && (region.is_some() || options.target == Target::Cuda) {
        output::wrong_call(
            "--to c writes the whole program as one file, so it takes neither --region nor --target cuda",
        );
    }
    let input = Input::with_orders(input::source(&file)?, &options)?;
    let options = input.tuned(&options);
    let (bytes, notes) = if to == To::C {
        pipeline::translate(&input, &options).map(|it| (it.compiled.code, it.compiled.warnings))?
    } else {
        pipeline::require_models(&input, &options)?;
        if region.is_none() && input.region_count() > 1 {
            let message = format!(
                "the file has {} regions, and one can be converted",
                input.region_count()
            );
            return Err(input.error(
                model::Error::invalid(None, message, "choose with --region, from 1"),
                None,
            ));
        }
        let scop = input.region(region.map_or(0, |number| number.get() - 1))?;
        let (text, lost) = convert(&input, scop, to, &options)
            .map_err(|error| input.error(error, Some(scop.span)))?;
        let lost = lost.iter().map(|what| {
            format!(
                "{}: note: lost in the conversion: {what}",
                input.source.name
            )
        });
        (
            text.into_bytes(),
            input.notes.iter().cloned().chain(lost).collect(),
        )
    };
    output::warn(&notes);
    output.map_or_else(
        || output::print(&bytes),
        |output| output::replace(&output, &input.files(&options), &bytes),
    )
}

/// Our verified order for the region, if the options ask for one. Storage stays as it is.
fn tiled(input: &Input, scop: &Scop, options: &Options) -> model::Result<Option<Tree>> {
    let mut tiling = options.for_tiler(&input.sizes);
    if options.tiling == Tiling::None && options.tile_sizes.is_empty() {
        return Ok(None);
    } else if matches!(input.format, Format::Tree | Format::Notation) {
        let message =
            "this file has no accesses, so its dependences are unknown and it cannot be tiled";
        return Err(model::Error::invalid(
            scop.span,
            message,
            "convert it to a kernel file, and add `reads` and `writes`",
        ));
    } else if options.tiling == Tiling::Auto && !options.tile_sizes.is_empty() {
        tiling.strategy = tiling.strategy.or(Some(Strategy::Affine));
    }
    let mut rationale = Rationale::default();
    let tree = if options.keeps_schedule() {
        tiling::in_order(scop, &tiling, &[], &scop.order, &mut rationale)
    } else {
        tiling::tile(scop, &tiling, &[], &scop.order, &mut rationale)
    }?;
    Ok(Some(
        Program::original(scop.clone())
            .schedule(tree, tiling.reordering)?
            .tree()
            .clone(),
    ))
}

/// The new file, and what it lacks.
fn convert(
    input: &Input,
    scop: &Scop,
    to: To,
    options: &Options,
) -> model::Result<(String, Vec<String>)> {
    let tiled = budget::for_planning(options.time_limit, &[scop], || tiled(input, scop, options))?;
    let order = tiled.as_ref().unwrap_or(&scop.order);
    let is_reordered = tiled.is_some() || options.schedule.is_some();
    let mut context = input
        .kernel()
        .map_or_else(Set::always, |kernel| Ok(kernel.context.clone()))?;
    for rank in context
        .space()?
        .parameter_names()?
        .iter()
        .filter(|name| !scop.parameters.contains(name))
    {
        context = context.project_out_param(rank)?;
    }
    let mut lost = losses(input, scop, to);
    let text = match (input.format, to) {
        (Format::Jscop, To::Jscop) => {
            let times = if is_reordered {
                formats::times(scop, order)?
            } else {
                Vec::new()
            };
            Jscop::read(&Text::read(&input.source)?)?.to_json(&times)
        }
        (Format::Kernel, To::Toml) => {
            let text = Text::read(&input.source)?;
            if is_reordered {
                formats::with_order(&text, scop, order)?
            } else {
                text.to_string()
            }
        }
        (Format::Tree, To::Tree) if !is_reordered => {
            match formats::Scan::read(&mut Text::read(&input.source)?)?.order {
                formats::Order::Tree(tree) => tree.to_yaml()?,
                _ => formats::schedule_tree(order)?.to_yaml()?,
            }
        }
        (_, To::Jscop) => {
            let name = std::path::Path::new(&input.source.name)
                .file_stem()
                .unwrap_or_default();
            formats::write_jscop(&name.to_string_lossy(), scop, order, &context)?
        }
        (_, To::Toml) => {
            let sizes = input
                .sizes
                .iter()
                .filter(|(name, _)| scop.parameters.contains(name))
                .cloned()
                .collect_vec();
            let (text, more) = Draft {
                scop,
                order,
                context: &context,
                sizes: &sizes,
                bodies: bodies(scop)?,
            }
            .write()?;
            lost.extend(more);
            text
        }
        (_, To::Tree | To::C) => {
            let tree = formats::schedule_tree(order)?;
            if context.is_obviously_universe()? {
                tree
            } else {
                tree.with_context(&context.with_empty_tuple()?)?
            }
            .to_yaml()?
        }
    };
    if matches!(input.format, Format::Tree | Format::Notation)
        && (input.format, to, is_reordered) != (Format::Tree, To::Tree, false)
    {
        lost.extend(formats::Scan::read(&mut Text::read(&input.source)?)?.extras()?);
    }
    Ok((text, lost))
}

/// Each statement's C in a kernel file's spelling, or none if one has no body.
fn bodies(scop: &Scop) -> model::Result<Vec<String>> {
    let helpers = [
        ("tw_min(", "min("),
        ("tw_max(", "max("),
        ("tw_floor_div(", "floord("),
    ];
    let spelled = |text: String| {
        helpers
            .iter()
            .fold(text, |text, (ours, theirs)| text.replace(ours, theirs))
    };
    let body = |id| {
        let statement = model::Statement {
            iterators: formats::iterators(scop, id),
            ..scop[id].clone()
        };
        statement_text(scop, &statement).map(spelled)
    };
    if scop.statements.iter().any(|it| it.body.is_empty()) {
        Ok(Vec::new())
    } else {
        scop.statement_ids().map(body).collect()
    }
}

/// What the file has and the new format lacks.
fn losses(input: &Input, scop: &Scop, to: To) -> Vec<String> {
    let kernel = input.kernel();
    let any = |has: fn(&model::Statement) -> bool| scop.statements.iter().any(has);
    let has = |has: fn(&formats::KernelFile) -> bool| to != To::Toml && kernel.is_some_and(has);
    let losses = [
        (
            kernel.is_none(),
            "the C around the region, which gives the arrays their values",
        ),
        (
            kernel.is_none() && !scop.assumptions.is_empty(),
            "the tests of the sizes at run time",
        ),
        (
            to != To::Toml && any(|it| !it.body.is_empty()),
            "the statements' bodies",
        ),
        (
            to == To::Tree && any(|it| !it.accesses.is_empty()),
            "the arrays and accesses",
        ),
        (
            has(|it| !it.program.contents.is_empty()),
            "the arrays' initial values",
        ),
        (has(|it| !it.program.sizes.is_empty()), "the default sizes"),
        (
            has(|it| it.grid.is_some() || !it.distributions.is_empty()),
            "the grid and the distributions",
        ),
        (
            has(|it| it.schedule.is_some()),
            "the order of Sends and Receives",
        ),
        (
            has(|it| it.scop.given_dependences.is_some()),
            "the given dependences",
        ),
        (
            has(|it| {
                it.scop
                    .arrays
                    .iter()
                    .any(|it| it.storage == model::Storage::Private)
            }),
            "the loops that functions bound",
        ),
        (
            input.format == Format::Jscop && to != To::Jscop,
            "the region's name and the accesses' order, which Polly's import needs",
        ),
    ];
    losses
        .into_iter()
        .filter(|(is_lost, _)| *is_lost)
        .map(|(_, what)| what.to_owned())
        .collect()
}
