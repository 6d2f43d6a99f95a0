//! The host's part: it allocates, copies in, runs the loops around the launches, and copies out.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use tilewright_gpu::{Kernel, Mapping, Resident, Shape};
use tilewright_isl::{PwAff, Set};
use tilewright_model::{Leaf, Mark, Result, Tree};

use super::device::{Arguments, Device};
use super::points::PointKernel;
use super::products::ProductKernel;
use super::{copies, kernel_name};
use crate::code::Code;
use crate::descriptors::Reaches;
use crate::fold::Folded;
use crate::index;
use crate::layout::{slot, with_sizes};
use crate::loops::{PrintLeaf, Scan};

/// The kernels, and the host's loops that launch them.
pub fn launches(mapping: &Mapping) -> Result<(Code, Code)> {
    // isl may print a launch in several places.
    let (device, mut printed) = (Device::new(mapping), BTreeMap::<usize, (Code, Code)>::new());
    let unit = &mut |folded: &Folded, _: &Scan, context: &Set, _: &mut PrintLeaf| {
        let Some(Mark::Kernel(number)) = folded.mark else {
            return Ok(Code::default());
        };
        if let std::collections::btree_map::Entry::Vacant(entry) = printed.entry(number) {
            entry.insert(kernel(
                &device,
                &mapping.kernels()[number],
                number,
                &folded.body,
                folded.names.len(),
                context,
            )?);
        }
        Ok(printed[&number].1.clone())
    };
    let no_leaf = &mut |_: &Leaf, _: &[_], _: &mut Code| Ok(());
    let loops = Code::build(|code| {
        Scan::PLAIN.print_units(mapping.plan().tree(), &Set::always()?, no_leaf, unit, code)
    })?;
    let mut kernels = Code::default();
    for (number, Kernel { threads, .. }) in mapping.kernels().iter().enumerate() {
        let idle = || {
            device.function(
                &kernel_name(number),
                *threads,
                &Arguments::default(),
                &Code::default(),
            )
        };
        kernels.append(
            &printed
                .remove(&number)
                .map_or_else(idle, |(kernel, _)| kernel),
        );
    }
    Ok((kernels, loops))
}

/// One kernel's function and its launch. `tree` has the `depth` host loops as parameters.
fn kernel(
    device: &Device,
    kernel: &Kernel,
    number: usize,
    tree: &Tree,
    depth: usize,
    context: &Set,
) -> Result<(Code, Code)> {
    let scop = device.scop;
    let statements = tree.statements();
    let threads = kernel.threads;
    let body = match &kernel.shape {
        Shape::Points(points) => PointKernel {
            device,
            points,
            threads,
            depth,
            context,
        }
        .print(tree)?,
        Shape::Product(tile) => ProductKernel {
            device,
            tile,
            statement: &scop[statements[0]],
            threads,
            depth,
            context,
        }
        .print()?,
    };
    let accesses = statements.iter().flat_map(|id| &scop[*id].accesses);
    let written = accesses
        .filter(|access| access.writes())
        .map(|access| access.array)
        .collect_vec();
    let arguments = device.arguments(&body, &written, depth, kernel.ranges.len())?;
    let mut function = Code::default();
    let mut launch = Code::default();
    let mut inner = Code::default();
    for code in [&mut function, &mut launch] {
        code.comment(&statements.iter().map(|id| &scop[*id].name).join(", "));
    }
    function.append(&device.function(&kernel_name(number), threads, &arguments, &body));

    if !kernel.ranges.is_empty() {
        inner.line(format!(
            "tw_range tw_loops[] = {{{}}};",
            kernel.ranges.iter().map(|_| "TW_NO_RANGE").join(", ")
        ));
    }
    let mut reaches = Reaches::default();
    for (position, values) in kernel.ranges.iter().enumerate() {
        reaches.add(
            &format!("tw_loops[{position}]"),
            &values.gist_params(context)?,
        )?;
    }
    reaches.print(&mut inner);
    let values =
        |list: &[(String, String)]| list.iter().map(|(_, value)| value.clone()).collect_vec();
    let buffers = values(&arguments.buffers);
    let integers = values(&arguments.integers);
    let list = if buffers.is_empty() {
        "0".to_owned()
    } else {
        format!("(void *const[]){{{}}}", buffers.join(", "))
    };
    inner.line(format!(
        "tw_gpu_launch(&tw_kernels[{number}], {},",
        index::list(tiles(kernel))
    ));
    inner.line(format!("    {}, {list},", buffers.len()));
    let lines = integers.chunks(4).map(|line| line.join(", ")).collect_vec();
    let list = index::list((!lines.is_empty()).then(|| lines.join(",\n      ")));
    format!("    {}, {list});", integers.len())
        .lines()
        .for_each(|line| inner.line(line));
    launch.block("", &inner);
    Ok((function, launch))
}

/// How many tiles there are along x, y and z.
fn tiles(kernel: &Kernel) -> Vec<String> {
    let count = |loops: Range<usize>| {
        loops
            .map(|it| format!("tw_gpu_count(tw_loops[{it}])"))
            .join(" * ")
    };
    let mut counts = match &kernel.shape {
        Shape::Points(points) => points
            .sizes
            .iter()
            .enumerate()
            .rev()
            .map(|(it, size)| format!("tw_gpu_tiles(tw_loops[{it}], {size})"))
            .collect(),
        Shape::Product(tile) => {
            let sides = [
                (tile.block.column_range(), tile.sides.columns),
                (tile.block.row_range(), tile.sides.rows),
            ];
            let tiles = sides
                .into_iter()
                .map(|(loops, side)| format!("({} + {}) / {side}", count(loops), side - 1));
            tiles
                .chain((tile.block.fixed > 0).then(|| count(0..tile.block.fixed)))
                .collect_vec()
        }
    };
    counts.resize(3, "1".to_owned());
    counts
}

/// Defines `tw_compute<tag>`. `text` names what the driver loads the kernels from.
pub fn functions(
    mapping: &Mapping,
    text: &str,
    needs_double: bool,
    launches: &Code,
    tag: &str,
    code: &mut Code,
) -> Result<()> {
    let scop = mapping.plan().scop();
    let count = mapping.residents().len();
    let mut body = Code::default();
    body.line("static tw_gpu_kernel tw_kernels[] = {");
    for (number, kernel) in mapping.kernels().iter().enumerate() {
        body.line(format!(
            "  {{\"{}\", {{{}}}, 0}},",
            kernel_name(number),
            kernel.threads.iter().join(", ")
        ));
    }
    body.line("};");
    body.line(format!(
        "const tw_gpu_module tw_module = {{{text}, tw_kernels, .count = {}, .needs_double = {}}};",
        mapping.kernels().len(),
        u8::from(needs_double)
    ));
    body.line("tw_gpu_array tw_resident[] = {");
    let mut reaches = Reaches::default();
    let mut copies = [Code::default(), Code::default()];
    for (
        position,
        Resident {
            array,
            elements,
            copied_in,
            copied_out,
        },
    ) in mapping.residents().iter().enumerate()
    {
        body.line(format!(
            "  {{.name = \"{}\", .host = &tw_arrays[{}]}},",
            scop[*array].name,
            slot(scop, *array)
        ));
        for dimension in 0..elements.rank()? {
            let values = elements
                .apply(&PwAff::coordinate(&elements.space()?, dimension)?.to_map()?)?
                .coalesce()?;
            reaches.add(
                &format!("tw_resident[{position}].used[{dimension}]"),
                &values,
            )?;
        }
        for ((way, elements), calls) in [("in", copied_in), ("out", copied_out)]
            .into_iter()
            .zip(&mut copies)
        {
            let Some(elements) = elements else { continue };
            let name = format!("tw_{way}{position}{tag}");
            code.comment(&format!(
                "The elements of {} that are copied {way}.",
                scop[*array].name
            ));
            copies::lister(scop, &name, elements, code)?;
            calls.line(format!(
                "tw_gpu_copy_{way}(&tw_resident[{position}], {name}, tw_size);"
            ));
        }
    }
    body.line("};");
    body.line(format!("tw_gpu_open(&tw_module, tw_resident, {count});"));
    reaches.print(&mut body);
    body.line(format!("tw_gpu_allocate(tw_resident, {count});"));
    [&copies[0], launches, &copies[1]]
        .into_iter()
        .for_each(|part| body.append(part));
    body.line(format!("tw_gpu_close(tw_resident, {count});"));
    let signature =
        format!("static void tw_compute{tag}(const long *tw_size, const tw_array *tw_arrays)");
    code.function(&signature, &with_sizes(scop, &[], &body));
    Ok(())
}
