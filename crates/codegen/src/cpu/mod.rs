//! A plan on one processor: its statements in their loops, with each tile as a function.
//!
//! A tile is a function because C compilers trust `restrict` on parameters alone, and lose it
//! inside an OpenMP region.
//!
//! ```c
//! static void tw_tile0(long n, long i_tile, double *restrict x) { for (long i = ..) x[i] = 0; }
//!
//! static void tw_compute(const long *tw_size, const tw_array *tw_arrays)
//! {
//!   for (long i_tile = ..) tw_tile0(n, i_tile, x);
//! }
//! ```

mod copies;
mod diagonals;
mod parallel;
mod registers;
mod rows;
mod selects;
mod teams;

pub use parallel::instances;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use tilewright_c::passes::hoist_subscripts;
use tilewright_c::{self as c, Expr, Function, FunctionKind, Item, Stmt, Type, declare};
use tilewright_isl::Set;
use tilewright_isl::ast::Expr as Index;
use tilewright_model::verify::Plan;
use tilewright_model::{ArrayId, Error, Leaf, Mark, Mode, Result, Scop, StatementId, Tree};

use crate::fold::Folded;
use crate::layout::{Layouts, arrays_parameter, longs_parameter};
use crate::loops::{Emitter, LoopSite, Scan, counter};
use crate::{body, open_tiles};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Threading {
    None,
    OpenMp,
}

/// What all code for one program on a processor goes by.
#[derive(Clone)]
pub struct Processor<'a> {
    pub scop: &'a Scop,
    pub layouts: Layouts<'a>,
    pub threading: Threading,
    /// The integers in scope that bound a rank's block. Empty on one process.
    pub block_bounds: Vec<String>,
    /// The end of each function's name.
    pub tag: String,
}

/// Some loops, and the functions that they call.
pub struct Loops {
    pub helpers: Vec<Item>,
    pub body: Vec<Stmt>,
}

/// The function `tw_compute<tag>(tw_size, tw_arrays)`, after those that it calls.
pub fn items(plan: &Plan, threading: Threading, tag: &str) -> Result<Vec<Item>> {
    let processor = Processor::new(plan.scop(), threading, tag);
    let Loops { mut helpers, body } = processor.loops(plan.tree(), &Set::always()?)?;
    let compute = Function::new(
        FunctionKind::Loops,
        format!("tw_compute{tag}"),
        vec![longs_parameter("tw_size"), arrays_parameter()],
        processor.layouts.around(&[], body),
    );
    helpers.push(compute.described("Computes the region."));
    Ok(helpers)
}

impl<'a> Processor<'a> {
    pub fn new(scop: &'a Scop, threading: Threading, tag: &str) -> Self {
        Processor {
            scop,
            layouts: Layouts::new(scop),
            threading,
            block_bounds: Vec::new(),
            tag: tag.to_owned(),
        }
    }

    /// Loops that run the tree, at the parameter values in `context`.
    pub fn loops(&self, tree: &Tree, context: &Set) -> Result<Loops> {
        let mut emitter = TileEmitter {
            processor: self,
            helpers: Vec::new(),
            tiles: 0,
            with_threads: BTreeSet::new(),
            in_lanes: statements_in_lanes(tree),
        };
        let mut body = Scan::of(self.scop).tree(tree, context, &mut emitter)?;
        teams::form(&mut body, &emitter.with_threads);
        Ok(Loops {
            helpers: emitter.helpers,
            body,
        })
    }

    /// `body` as a function of all that it uses, with so many counters in scope.
    fn outlined(&self, name: &str, counters: usize, body: Vec<Stmt>) -> Function {
        let integers = self
            .scop
            .parameters
            .iter()
            .chain(&self.block_bounds)
            .cloned();
        let integers = integers.chain((0..counters).map(counter));
        let mut parameters = integers
            .map(|integer| declare(Type::LONG.constant(), integer))
            .collect_vec();
        parameters.extend(self.layouts.parameters());
        let used = c::names_in(&body);
        parameters.retain(|parameter| used.contains(parameter.name.as_str()));
        Function::new(FunctionKind::Loops, name, parameters, body)
    }
}

struct TileEmitter<'a> {
    processor: &'a Processor<'a>,
    helpers: Vec<Item>,
    /// How many tiles have become functions so far.
    tiles: usize,
    /// The functions so far that start threads, or call one that does.
    with_threads: BTreeSet<String>,
    in_lanes: BTreeMap<StatementId, Vec<ArrayId>>,
}

/// The statements whose innermost loop may run in vectors, each with the arrays that it reduces.
fn statements_in_lanes(tree: &Tree) -> BTreeMap<StatementId, Vec<ArrayId>> {
    let mut statements: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for path in tree.paths() {
        if let Some(innermost) = path.loops().last()
            && innermost.mode != Mode::Sequential
        {
            statements
                .entry(path.leaf.statement)
                .or_default()
                .extend(&innermost.reduced);
        }
    }
    statements
}

impl TileEmitter<'_> {
    /// The loops of a group of rows whose full diagonals run in a buffer, if they can.
    fn along_diagonals(
        &mut self,
        folded: &Folded,
        scan: &Scan,
        context: &Set,
    ) -> Result<Option<Vec<Stmt>>> {
        let Processor { scop, layouts, .. } = self.processor;
        let (Some(parts), Some(group)) = (&folded.diagonals, folded.names.last()) else {
            return Ok(None);
        };
        let Some(strip) = diagonals::Strip::of(scop, layouts, parts, group)? else {
            return Ok(None);
        };
        let on_buffers = Processor {
            layouts: strip.layouts.clone(),
            ..self.processor.clone()
        };
        let mut emitter = TileEmitter {
            processor: &on_buffers,
            helpers: Vec::new(),
            tiles: self.tiles,
            with_threads: BTreeSet::new(),
            in_lanes: self.in_lanes.clone(),
        };
        let in_strip = context.intersect(&strip.context()?)?;
        let compute = scan.tree(&strip.tree, &in_strip, &mut emitter)?;

        let mut body = folded.prelude.clone();
        body.extend(scan.tree(&parts.before, context, self)?);
        body.push(strip.all_strips(compute, layouts, scan, &in_strip)?);
        body.extend(scan.tree(&parts.after, context, self)?);
        Ok(Some(body))
    }
}

impl Emitter for TileEmitter<'_> {
    fn instance(&mut self, leaf: &Leaf, coordinates: &[Index]) -> Result<Vec<Stmt>> {
        let Processor { scop, layouts, .. } = self.processor;
        let Some(reduced) = self.in_lanes.get(&leaf.statement) else {
            return body::instance(scop, layouts, leaf, &scop[leaf.statement].body, coordinates);
        };
        let selects::Converted { body, variables } = selects::convert(scop, leaf, reduced)?;
        body::instance_with_variables(scop, layouts, leaf, &body, &variables, coordinates)
    }

    fn plan_loop(&mut self, site: &LoopSite, mut in_order: c::For) -> Result<Vec<Stmt>> {
        let mut constants = Vec::new();
        if site.is_innermost() {
            constants = hoist_subscripts(&mut in_order);
        }
        let whole_loop = parallel::as_planned(self.processor, site, in_order)?;
        if constants.is_empty() {
            return Ok(whole_loop);
        }
        Ok(vec![Stmt::Block([constants, whole_loop].concat())])
    }

    fn folded(&mut self, folded: &Folded, scan: &Scan, context: &Set) -> Result<Vec<Stmt>> {
        let processor = self.processor;
        if let Some(Mark::OpenTiles(tiles)) = &folded.mark {
            let statements = folded.body.statements();
            let inside = statements.iter().map(|id| &processor.scop[*id]);
            let work = parallel::instances(inside, scan.point_loops)?;
            let share = |tiles| parallel::tiles_on_threads(processor, tiles, work.clone());
            return open_tiles::loops(tiles, folded, scan, context, self, share);
        }
        let loops = match self.along_diagonals(folded, scan, context)? {
            Some(loops) => loops,
            None => scan.inside(folded, context, self)?,
        };
        if loops.is_empty() {
            return Ok(loops);
        }
        if processor.scop.writes_shared_scalar(&folded.body) {
            // A function would get a copy of the scalar.
            return match folded.mark {
                Some(Mark::Private(_)) => {
                    Err(Error::no_method("private arrays beside a written scalar"))
                }
                _ => Ok(loops),
            };
        }
        let number = format!("{}{}", self.tiles, processor.tag);
        self.tiles += 1;
        let statements = folded.body.statements().into_iter();
        let statements = statements.map(|id| &processor.scop[id].name).join(", ");

        let mut name = format!("tw_tile{number}");
        let mut purpose = format!("Runs one tile of {statements}.");
        let mut body = loops;
        teams::form(&mut body, &self.with_threads);
        if let Some(Mark::Registers(block)) = &folded.mark
            && let Some(kernel) =
                registers::Kernel::find(processor, block, folded, scan, context, &number)?
        {
            name = format!("tw_block{number}");
            purpose = format!("Runs {statements} as a matrix product, in register tiles.");
            self.helpers.extend(kernel.register_tile()?);
            body = kernel.body(body)?;
        }
        let starts_threads =
            |used: &&str| *used == "tw_rounding" || self.with_threads.contains(*used);
        if c::names_in(&body).iter().any(starts_threads) {
            self.with_threads.insert(name.clone());
        }
        let function = processor.outlined(&name, scan.first_counter, body);
        let arguments = function
            .parameters
            .iter()
            .map(|passed| c::name(&passed.name));
        let call = Expr::Call(name, arguments.collect());
        self.helpers.push(function.described(purpose));
        if let Some(Mark::Private(arrays)) = &folded.mark {
            return copies::around_call(processor, arrays, &folded.body, context, call);
        }
        Ok(vec![call.into()])
    }

    /// isl would peel off a copy of a nest for each way that a block's faces cut the tile.
    fn prefers_guards(&self) -> bool {
        !self.processor.block_bounds.is_empty()
    }
}
