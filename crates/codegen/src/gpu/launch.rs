//! The kernels, and the host's loops that launch them.
//!
//! A launch first finds the range of each loop that the grid must cover. The grid's size follows
//! from those ranges, and their ends are passed to the kernel.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_c::passes::use_suggested_names;
use tilewright_c::{self as c, Declaration, Expr, Function, Item, Stmt, Type, call, name};
use tilewright_gpu::{Kernel, Mapping, Shape};
use tilewright_isl::Set;
use tilewright_isl::ast::Expr as Index;
use tilewright_model::{Error, Leaf, Mark, Result};

use super::device::{Arguments, Device, range};
use super::host::running_call;
use super::narrow;
use super::numbering;
use super::partials::{self, JOINING_THREADS, PARTIAL_COUNT, Partial};
use super::points::PointKernel;
use super::products::ProductKernel;
use crate::descriptors::Widenings;
use crate::fold::Folded;
use crate::loops::{Emitter, Scan, counter, counter_name, name_counters};

pub struct Launches {
    /// By the numbers in their marks, and then those that join partial results.
    pub kernels: Vec<Entry>,
    pub loops: Vec<Stmt>,
}

/// A kernel, and what its row of the run-time's table says.
#[derive(Debug, Clone)]
pub struct Entry {
    pub function: Function,
    pub threads: [i64; 3],
    pub narrow_limit: i64,
    pub leaves_partials: bool,
}

pub fn launches(mapping: &Mapping) -> Result<Launches> {
    let device = Device::new(mapping);
    let mut launcher = Launcher {
        device: &device,
        mapping,
        entries: BTreeMap::new(),
        launches: BTreeMap::new(),
    };
    let loops =
        Scan::of(device.scop).tree(mapping.plan().tree(), &Set::always()?, &mut launcher)?;
    for (number, kernel) in mapping.kernels().iter().enumerate() {
        // A kernel that is never launched still has its place in the table.
        if !launcher.entries.contains_key(&number) {
            let purpose = "It has no instances.".to_owned();
            let no_arguments = Arguments::default();
            launcher.add(number, kernel.threads, purpose, &no_arguments, Vec::new());
        }
    }
    let mut kernels = launcher.entries.into_values().collect_vec();
    for kernel in &mut kernels {
        let mut items = [Item::Function(kernel.function.clone())];
        use_suggested_names(&mut items);
        if let [Item::Function(renamed)] = items {
            kernel.function = renamed;
        }
    }
    Ok(Launches { kernels, loops })
}

struct Launcher<'a> {
    device: &'a Device<'a>,
    mapping: &'a Mapping,
    entries: BTreeMap<usize, Entry>,
    /// isl may put the launch of one kernel in several places.
    launches: BTreeMap<usize, Vec<Stmt>>,
}

impl Emitter for Launcher<'_> {
    fn instance(&mut self, _: &Leaf, _: &[Index]) -> Result<Vec<Stmt>> {
        Err(Error::Internal("a statement lies in no kernel".to_owned()))
    }

    fn folded(&mut self, folded: &Folded, _: &Scan, context: &Set) -> Result<Vec<Stmt>> {
        let Some(Mark::Kernel(number)) = folded.mark else {
            return Err(Error::Internal("a tile lies in no kernel".to_owned()));
        };
        if !self.launches.contains_key(&number) {
            let launch = self.kernel(number, folded, context)?;
            self.launches.insert(number, launch);
        }
        Ok(self.launches[&number].clone())
    }
}

impl Launcher<'_> {
    fn add(
        &mut self,
        number: usize,
        threads: [i64; 3],
        purpose: String,
        arguments: &Arguments,
        body: Vec<Stmt>,
    ) -> &mut Function {
        let kernel = self.mapping.kernels().get(number);
        let leaves_partials = kernel.is_some_and(|kernel| !kernel.reduced_scalars().is_empty());
        let narrow_limit = narrow::limit(&body, &arguments.indices, leaves_partials);
        let function_name = format!("tw_kernel{number}");
        let mut function = self
            .device
            .function(&function_name, threads, arguments, body);
        function.purpose = purpose;
        let entry = Entry {
            function,
            threads,
            narrow_limit,
            leaves_partials,
        };
        &mut self.entries.entry(number).or_insert(entry).function
    }

    /// Adds the kernel, and returns its launch.
    fn kernel(&mut self, number: usize, folded: &Folded, context: &Set) -> Result<Vec<Stmt>> {
        let (device, mapping) = (self.device, self.mapping);
        let scop = device.scop;
        let kernel = &mapping.kernels()[number];
        let statements = folded.body.statements();
        let depth = folded.names.len();
        let body = self.body(kernel, folded, context)?;
        let accesses = statements.iter().flat_map(|id| &scop[*id].accesses);
        let writes = accesses.filter(|access| access.writes());
        let written = writes.map(|access| access.array).collect_vec();

        let mut offered = device.arguments(&written)?;
        offered.add_loops(depth, kernel.ranges.len());
        if let Shape::Product(tile) = &kernel.shape {
            numbering::add_arguments(&tile.block, &mut offered);
        }
        let arguments = offered.used_by(&body, scop.span)?;
        let names = statements.iter().map(|id| &scop[*id].name).join(", ");
        let purpose = format!("Runs {names}.");
        let function = self.add(number, kernel.threads, purpose, &arguments, body);
        for parameter in &mut function.parameters {
            if let Some(position) = (0..depth).find(|depth| counter(*depth) == parameter.name) {
                let suggestion = counter_name(scop, &folded.outer[position])?;
                parameter.suggested_name = suggestion.map(|name| name + "_");
            }
        }

        let mut launch = find_ranges(kernel, context)?;
        let blocks = launch_call(number, tile_counts(kernel), arguments);
        if kernel.reduced_scalars().is_empty() {
            launch.push(blocks.into());
        } else {
            launch.push(c::constant(PARTIAL_COUNT, blocks));
            launch.push(self.joining_kernel(kernel, &names)?);
        }
        let heading = c::comment(format!("Launch {names}."));
        Ok(vec![heading, Stmt::Block(launch)])
    }

    fn body(&self, kernel: &Kernel, folded: &Folded, context: &Set) -> Result<Vec<Stmt>> {
        let device = self.device;
        let depth = folded.names.len();
        let threads = kernel.threads;
        match &kernel.shape {
            Shape::Points(points) => {
                let points = PointKernel {
                    device,
                    points,
                    threads,
                    depth,
                    context,
                };
                points.body(&folded.body)
            }
            Shape::Product(tile) => {
                let path = &folded.body.paths()[0];
                let product = ProductKernel {
                    device,
                    tile,
                    statement: &device.scop[path.leaf.statement],
                    threads,
                    depth,
                    context,
                };
                let mut body = product.body()?;
                name_counters(device.scop, depth, path.loops(), &mut body)?;
                Ok(body)
            }
        }
    }

    /// Adds the kernel that joins the partial results of `kernel`'s blocks, and returns its launch.
    fn joining_kernel(&mut self, kernel: &Kernel, names: &str) -> Result<Stmt> {
        let device = self.device;
        let reduced = kernel.reduced_scalars();
        let body = partials::joining_kernel(&Partial::all(device, reduced)?);
        let written = reduced.iter().map(|reduced| reduced.array).collect_vec();
        let mut offered = device.arguments(&written)?;
        offered.add_index(PARTIAL_COUNT, name(PARTIAL_COUNT));
        let arguments = offered.used_by(&body, device.scop.span)?;

        let after_last = self.entries.keys().next_back().map_or(0, |last| last + 1);
        let number = after_last.max(self.mapping.kernels().len());
        let purpose = format!("Joins the blocks' partial results of {names}.");
        self.add(number, JOINING_THREADS, purpose, &arguments, body);
        Ok(launch_call(number, vec![Expr::from(1); 3], arguments).into())
    }
}

/// Declares `tw_loops`, with the range of each loop that the grid must cover.
fn find_ranges(kernel: &Kernel, context: &Set) -> Result<Vec<Stmt>> {
    let mut body = Vec::new();
    if !kernel.ranges.is_empty() {
        let empty = c::list(vec!["TW_NO_RANGE"; kernel.ranges.len()]);
        let table = Type::named("tw_range").array();
        body.push(c::variable(table, "tw_loops", empty));
    }
    let mut widenings = Widenings::default();
    for (position, values) in kernel.ranges.iter().enumerate() {
        widenings.add(range(position), &values.gist_params(context)?)?;
    }
    body.extend(widenings.into_statements());
    Ok(body)
}

fn launch_call(number: usize, tiles: Vec<Expr>, arguments: Arguments) -> Expr {
    let passed = |parameters: Vec<Declaration>| parameters.into_iter().filter_map(|one| one.value);
    let Arguments {
        values,
        layouts,
        indices,
    } = arguments;
    call!(
        "tw_gpu_launch",
        running_call(),
        number,
        c::longs(tiles),
        values.len(),
        c::array_literal(Type::named("tw_gpu_value").constant(), passed(values)),
        layouts.len(),
        c::longs(passed(layouts)),
        indices.len(),
        c::longs(passed(indices)),
    )
}

/// How many tiles there are along x, y and z.
fn tile_counts(kernel: &Kernel) -> Vec<Expr> {
    let mut counts = Vec::new();
    match &kernel.shape {
        Shape::Points(points) => {
            for (position, size) in points.sizes.iter().enumerate().rev() {
                counts.push(call!("tw_gpu_tiles", range(position), *size));
            }
        }
        Shape::Product(tile) => {
            let tiles = |loops, side: i64| (numbering::count(loops) + (side - 1)) / side;
            counts.push(tiles(tile.block.column_range(), tile.sides.columns));
            counts.push(tiles(tile.block.row_range(), tile.sides.rows));
            counts.push(numbering::count(0..tile.block.fixed));
        }
    }
    counts.resize(3, Expr::from(1));
    counts
}
