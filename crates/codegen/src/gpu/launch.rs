//! The kernels, and the host's loops that launch them.
//!
//! A launch first finds the range of each loop that the grid must cover. The grid's size follows
//! from those ranges, and their ends are passed to the kernel.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use tilewright_c::passes::use_suggested_names;
use tilewright_c::{self as c, Declaration, Expr, Function, Item, Stmt, Type, call, name};
use tilewright_gpu::{Kernel, Mapping, Shape};
use tilewright_isl::Set;
use tilewright_isl::ast::Expr as Index;
use tilewright_model::{Error, Leaf, Mark, Result};

use super::device::{Arguments, Device};
use super::points::PointKernel;
use super::products::ProductKernel;
use crate::descriptors::Widenings;
use crate::fold::Folded;
use crate::loops::{Emitter, Scan, counter, counter_name, name_counters};

pub struct Launches {
    /// By the numbers in their marks.
    pub kernels: Vec<Function>,
    pub loops: Vec<Stmt>,
}

pub fn kernel_name(number: usize) -> String {
    format!("tw_kernel{number}")
}

pub fn launches(mapping: &Mapping) -> Result<Launches> {
    let device = Device::new(mapping);
    let mut launcher = Launcher {
        device: &device,
        mapping,
        done: BTreeMap::new(),
    };
    let loops =
        Scan::of(device.scop).tree(mapping.plan().tree(), &Set::always()?, &mut launcher)?;
    let mut items = Vec::new();
    for (number, kernel) in mapping.kernels().iter().enumerate() {
        // A kernel that is never launched still has its place in the table.
        items.push(match launcher.done.remove(&number) {
            Some(launched) => launched.kernel,
            None => device
                .function(
                    &kernel_name(number),
                    kernel.threads,
                    &Arguments::default(),
                    vec![],
                )
                .described("It has no instances."),
        });
    }
    use_suggested_names(&mut items);
    let kernels = items.iter().flat_map(Item::functions).cloned().collect();
    Ok(Launches { kernels, loops })
}

struct Launcher<'a> {
    device: &'a Device<'a>,
    mapping: &'a Mapping,
    /// isl may put the launch of one kernel in several places.
    done: BTreeMap<usize, Launched>,
}

struct Launched {
    kernel: Item,
    launch: Vec<Stmt>,
}

impl Emitter for Launcher<'_> {
    fn instance(&mut self, _: &Leaf, _: &[Index]) -> Result<Vec<Stmt>> {
        Err(Error::Internal("a statement lies in no kernel".to_owned()))
    }

    fn folded(&mut self, folded: &Folded, _: &Scan, context: &Set) -> Result<Vec<Stmt>> {
        let Some(Mark::Kernel(number)) = folded.mark else {
            return Err(Error::Internal("a tile lies in no kernel".to_owned()));
        };
        if !self.done.contains_key(&number) {
            let launched = self.kernel(number, folded, context)?;
            self.done.insert(number, launched);
        }
        Ok(self.done[&number].launch.clone())
    }
}

impl Launcher<'_> {
    fn kernel(&self, number: usize, folded: &Folded, context: &Set) -> Result<Launched> {
        let device = self.device;
        let scop = device.scop;
        let kernel = &self.mapping.kernels()[number];
        let statements = folded.body.statements();
        let depth = folded.names.len();
        let threads = kernel.threads;
        let body = match &kernel.shape {
            Shape::Points(points) => {
                let points = PointKernel {
                    device,
                    points,
                    threads,
                    depth,
                    context,
                };
                points.body(&folded.body)?
            }
            Shape::Product(tile) => {
                let product = ProductKernel {
                    device,
                    tile,
                    statement: &scop[statements[0]],
                    threads,
                    depth,
                    context,
                };
                let mut body = product.body()?;
                name_counters(scop, depth, folded.body.paths()[0].loops(), &mut body)?;
                body
            }
        };
        let accesses = statements.iter().flat_map(|id| &scop[*id].accesses);
        let writes = accesses.filter(|access| access.writes());
        let written = writes.map(|access| access.array).collect_vec();
        let arguments = device.arguments(&body, &written, depth, kernel.ranges.len())?;
        let mut function = device.function(&kernel_name(number), threads, &arguments, body);
        for parameter in &mut function.parameters {
            if let Some(position) = (0..depth).find(|depth| counter(*depth) == parameter.name) {
                let suggestion = counter_name(scop, &folded.outer[position])?;
                parameter.suggested_name = suggestion.map(|name| name + "_");
            }
        }

        let names = statements.iter().map(|id| &scop[*id].name).join(", ");
        Ok(Launched {
            kernel: function.described(format!("Runs {names}.")),
            launch: vec![
                c::comment(format!("Launch {names}.")),
                Stmt::Block(launch(kernel, number, arguments, context)?),
            ],
        })
    }
}

fn launch(
    kernel: &Kernel,
    number: usize,
    arguments: Arguments,
    context: &Set,
) -> Result<Vec<Stmt>> {
    let mut body = Vec::new();
    if !kernel.ranges.is_empty() {
        let empty = c::list(vec!["TW_NO_RANGE"; kernel.ranges.len()]);
        body.push(c::variable(
            Type::named("tw_range").array(),
            "tw_loops",
            empty,
        ));
    }
    let mut widenings = Widenings::default();
    for (position, values) in kernel.ranges.iter().enumerate() {
        widenings.add(name("tw_loops").at(position), &values.gist_params(context)?)?;
    }
    body.extend(widenings.into_statements());

    let values = |passed: Vec<Declaration>| passed.into_iter().filter_map(|one| one.value);
    let Arguments { buffers, integers } = arguments;
    body.push(Stmt::from(call!(
        "tw_gpu_launch",
        name("tw_kernels").at(number).address(),
        c::longs(tile_counts(kernel)),
        buffers.len(),
        c::array_literal(Type::Void.pointer().constant(), values(buffers)),
        integers.len(),
        c::longs(values(integers)),
    )));
    Ok(body)
}

/// How many tiles there are along x, y and z.
fn tile_counts(kernel: &Kernel) -> Vec<Expr> {
    let range = |position: usize| name("tw_loops").at(position);
    let iterations = |loops: Range<usize>| {
        let lengths = loops.map(|position| call!("tw_gpu_count", range(position)));
        lengths
            .reduce(|product, length| product * length)
            .unwrap_or(Expr::from(1))
    };
    let mut counts = Vec::new();
    match &kernel.shape {
        Shape::Points(points) => {
            for (position, size) in points.sizes.iter().enumerate().rev() {
                counts.push(call!("tw_gpu_tiles", range(position), *size));
            }
        }
        Shape::Product(tile) => {
            let tiles = |loops, side: i64| (iterations(loops) + (side - 1)) / side;
            counts.push(tiles(tile.block.column_range(), tile.sides.columns));
            counts.push(tiles(tile.block.row_range(), tile.sides.rows));
            counts.push(iterations(0..tile.block.fixed));
        }
    }
    counts.resize(3, Expr::from(1));
    counts
}
