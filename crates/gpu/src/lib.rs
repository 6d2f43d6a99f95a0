//! Tiles to blocks, points to threads, and reused data to shared memory. It knows no C text.
//!
//! The result is a verified schedule tree with a mark on each kernel:
//!
//! ```text
//! host loops                         host loops
//!   kernel                             kernel
//!     tile loops       blocks            fixed loops                  blocks along z
//!       [tiles of a sequential loop]       rows, steps, columns       register tiles
//!         point loops  threads
//!           the rest, in the original order
//! ```
//!
//! Inside a kernel, the iteration of each loop around a thread's work is an isl parameter.

mod copies;
mod points;
mod products;
mod shared;
mod stages;
mod summary;

use itertools::Itertools;
use tilewright_isl::{PwAff, Set, with_budget};
use tilewright_model::verify::{Plan, Program};
use tilewright_model::{Error, Leaf, Loop, Mark, Result, Scop, Span, Tree};
use tilewright_tiling::{self as tiling, Constraints, Rationale, Strategy, Tiler};

pub use copies::Resident;
pub use points::Points;
pub use products::RegisterTile;
pub use shared::Staged;
pub use summary::Summary;

use stages::Stage;

/// The shared memory of a block. OpenCL promises this much of every device, and CUDA more.
const SHARED_BYTES: i64 = 32 << 10;

/// isl operations for one search that the mapping can do without.
const BUDGET: u64 = 4_000_000;

#[derive(Debug, Clone)]
pub struct Options<'a> {
    /// Its tile sizes are those of a kernel's parallel loops, and then of its steps.
    pub tiling: &'a tiling::Options,
    /// The threads of a block along x, y and z. Empty to choose them.
    pub block: &'a [u32],
    /// Whether loops may be skewed and index sets split, to find parallelism.
    pub may_reorder: bool,
    /// Whether data may move to shared memory and registers.
    pub may_stage: bool,
}

/// A verified plan, and how each of its kernels runs.
#[derive(Debug, Clone)]
pub struct Mapping {
    plan: Plan,
    kernels: Vec<Kernel>,
    residents: Vec<Resident>,
}

#[derive(Debug, Clone)]
pub struct Kernel {
    /// Of a block, along x, y and z.
    pub threads: [i64; 3],
    /// For each loop that the grid must cover, its iterations in one launch, or a few more.
    pub ranges: Vec<Set>,
    pub shape: Shape,
}

#[derive(Debug, Clone)]
pub enum Shape {
    Points(Points),
    Product(Box<RegisterTile>),
}

impl Mapping {
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// By the numbers in their marks.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The arrays that live on the device while the region runs.
    pub fn residents(&self) -> &[Resident] {
        &self.residents
    }
}

/// Whether CUDA allows a block so many threads along x, y and z.
pub fn is_block(threads: &[u32]) -> bool {
    let is_in_range = threads
        .iter()
        .zip([1024, 1024, 64])
        .all(|(count, most)| (1..=most).contains(count));
    threads.len() <= 3 && is_in_range && threads.iter().product::<u32>() <= 1024
}

/// The parameter that names the iteration of the loop at this depth of the tree.
pub fn iteration_name(depth: usize) -> String {
    format!("c{depth}")
}

/// `{ x in leaf : loops[k](x) = the parameter of depth first + k }`.
pub fn in_iteration(leaf: &Leaf, loops: &[Loop], first: usize) -> Result<Leaf> {
    let space = leaf.instances.space()?;
    let mut instances = leaf.instances.clone();
    for (depth, around) in (first..).zip(loops) {
        let named = PwAff::parameter(&space, &iteration_name(depth))?;
        instances = instances.intersect(&around.of(leaf.statement).eq_set(&named)?)?;
    }
    Ok(Leaf {
        statement: leaf.statement,
        instances,
    })
}

struct Mapper<'a> {
    scop: &'a Scop,
    options: &'a Options<'a>,
    tiler: Tiler<'a>,
    rationale: &'a mut Rationale,
    kernels: Vec<Kernel>,
}

/// Maps a program whose accesses are all confined to known elements. Fails if no loop is parallel.
pub fn map(program: &Program, options: &Options, rationale: &mut Rationale) -> Result<Mapping> {
    let scop = program.scop();
    let reordering = options.tiling.reordering;
    let mut mapper = Mapper {
        scop,
        options,
        tiler: Tiler::new(scop, options.tiling),
        rationale,
        kernels: Vec::new(),
    };
    if let Some(strategy) = options
        .tiling
        .strategy
        .filter(|strategy| *strategy > Strategy::Affine)
    {
        mapper.note(format!(
            "{} tiling is for CPUs, so the tiles are those of the parallel loops",
            strategy.name()
        ));
    }
    let refuse = |message: &str, hint| {
        Error::unsupported(
            Span::from(scop.span.start..scop.span.start + 1),
            message,
            hint,
        )
    };
    // Every mapping needs the dependences, so there is no simpler one to try.
    let budget = BUDGET * (2 + scop.statements.len() as u64 / 4);
    let constraints = match with_budget(budget, || {
        Constraints::of(scop, &[], &scop.order, reordering, &|_| false)
    }) {
        Err(Error::GaveUp(failure)) => {
            let hint = "split it into several regions, or simplify its bounds and conditions";
            return Err(refuse(
                &format!("the dependences of this region are not known ({failure})"),
                hint,
            ));
        }
        found => found?,
    };
    let stages = mapper.stages(&[], &scop.order, &constraints, options.may_reorder)?;
    if !stages.iter().any(Stage::is_parallel) {
        let hint = "`tilewright explain` lists the dependences that order its loops";
        return Err(refuse(
            "no loop of this region can run in parallel on a GPU",
            hint,
        ));
    }
    let plan = program.schedule(mapper.tree(&[], stages)?, reordering)?;
    let is_split = plan.tree().leaves().len() > plan.tree().statements().len();
    mapper.rationale.strategies.push(if is_split {
        Strategy::Split
    } else {
        Strategy::InPlace
    });
    let residents = mapper.residents()?;
    Ok(Mapping {
        plan,
        kernels: mapper.kernels,
        residents,
    })
}

impl Mapper<'_> {
    fn tree(&mut self, host: &[Loop], stages: Vec<Stage>) -> Result<Tree> {
        let mut children = Vec::new();
        for stage in stages {
            let (kernel, body) = match stage {
                Stage::Host(around, inner) => {
                    let body = self.tree(&stages::inside(host, &around), inner)?;
                    self.note_if_new(&around, &body)?;
                    children.push(around.around(body));
                    continue;
                }
                Stage::Threads { loops, body } => {
                    loops
                        .iter()
                        .try_for_each(|around| self.note_if_new(around, &body))?;
                    self.points(host, loops, &body)?
                }
                Stage::Product(product) => *product,
            };
            children.push(Tree::Mark(Mark::Kernel(self.kernels.len()), Box::new(body)));
            self.kernels.push(kernel);
        }
        Ok(Tree::sequence(children))
    }

    /// Records that the loop around `body` is none of the original's.
    fn note_if_new(&mut self, around: &Loop, body: &Tree) -> Result<()> {
        let statements = body.statements();
        let original = self.scop.order.only(&statements)?;
        let is_same = |old: &Loop| {
            statements
                .iter()
                .all(|id| old.of(*id).is_obviously_equal(around.of(*id)) == Ok(true))
        };
        if !stages::common_loops(&original).iter().any(is_same) {
            let names = statements.iter().map(|id| &self.scop[*id].name).join(", ");
            self.note(format!(
                "{names}: the loops are skewed or fused, which gives more parallel ones"
            ));
            self.rationale.strategies.push(Strategy::Affine);
        }
        Ok(())
    }

    fn note(&mut self, reason: String) {
        if !self.rationale.reasons.contains(&reason) {
            self.rationale.reasons.push(reason);
        }
    }

    /// The result of `work`, or `None` if isl gives up on it.
    fn attempt<T>(
        &mut self,
        what: &str,
        work: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<Option<T>> {
        match with_budget(BUDGET, || work(self)) {
            Err(Error::GaveUp(failure)) => {
                self.note(format!("{what} was given up: {failure}"));
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    /// The threads of a block with so many axes. Those given for further axes join the last one.
    fn block(&self, axes: usize, default: &[u32]) -> [i64; 3] {
        let given = if self.options.block.is_empty() {
            default
        } else {
            self.options.block
        };
        let mut threads = [1; 3];
        for (axis, count) in given.iter().enumerate().filter(|_| axes > 0) {
            threads[axis.min(axes - 1)] *= i64::from(*count);
        }
        threads
    }

    /// The tile size that the user gave for the loop at this position.
    fn given_size(&self, position: usize) -> Option<i64> {
        let sizes = &self.options.tiling.tile_sizes;
        sizes.get(position).or(sizes.last()).copied()
    }
}
