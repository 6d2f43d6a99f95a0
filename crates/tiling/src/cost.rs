//! The cycles that a schedule takes, roughly: enough to tell vectors from chains, cache from
//! memory, and threads from none. It depends on nothing but the program and the options.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use tilewright_model::{ArrayId, ExprKind, Loop, Mark, Mode, Path, Result, Role, Tree};

use crate::points::{JUMP, step, stride_cost};
use crate::{Place, Tiler};

/// What a size is taken to be unless `--param` says otherwise.
const NOMINAL_SIZE: i64 = 1000;
const NOMINAL_THREADS: f64 = 4.0;
/// The share of the threads that wavefronts keep busy.
const WAVEFRONT_EFFICIENCY: f64 = 0.8;
const BYTES_A_CYCLE: f64 = 4.0;
/// How often a tile uses an element that it has loaded, if it has a loop to spare.
const REUSE: f64 = 32.0;

impl Tiler<'_> {
    /// The arrays of the highest rank, which are taken not to fit in the cache.
    pub(crate) fn largest_arrays(&self, tree: &Tree) -> BTreeSet<ArrayId> {
        let accesses = tree
            .statements()
            .into_iter()
            .flat_map(|id| self.scop.shared_accesses(id));
        let arrays = accesses
            .map(|access| access.array)
            .filter(|array| self.scop[*array].rank() > 0);
        arrays
            .max_set_by_key(|array| self.scop[*array].rank())
            .into_iter()
            .collect()
    }

    /// A value for every parameter.
    pub(crate) fn likely_sizes(&self) -> Vec<(String, i64)> {
        let value = |name: &String| {
            self.options
                .sizes
                .iter()
                .find(|(given, _)| given == name)
                .map_or(NOMINAL_SIZE, |it| it.1)
        };
        self.scop
            .parameters
            .iter()
            .map(|name| (name.clone(), value(name)))
            .collect()
    }

    pub(crate) fn cost(&self, place: &Place, tree: &Tree) -> Result<f64> {
        let largest = self.largest_arrays(tree);
        let marks = tree.marks();
        let mut cycles = 0.0;
        let mut traffic = BTreeMap::new();
        for path in tree.paths() {
            let leaf = path.leaf;
            let loops = path.loops().collect_vec();
            let depth = self.scop[leaf.statement]
                .iterators
                .len()
                .saturating_sub(place.outer.len());
            let count = leaf.instances.at(&self.likely_sizes())?.estimate_count()?;
            let block = marks.iter().find_map(|(mark, _, body)| match mark {
                Mark::Registers(block)
                    if body
                        .leaves()
                        .into_iter()
                        .any(|inside| std::ptr::eq(inside, leaf)) =>
                {
                    Some(block)
                }
                _ => None,
            });
            let share = count
                / if block.is_some_and(|block| block.is_threaded) {
                    NOMINAL_THREADS
                } else {
                    speed_up(place, &loops, depth)
                };
            if block.is_some() {
                cycles += share * self.operations(&path) / 16.0;
                continue;
            }
            let kept = loops
                .iter()
                .position(|it| matches!(it.role, Role::Tiles(_) | Role::Wavefronts))
                .unwrap_or(loops.len());
            let Some(nest) = loops.get(kept).or(loops.last()) else {
                continue;
            };
            let (compute, jumps) = self.instance_cycles(place, &path)?;
            cycles += share * compute;
            let tiled = loops
                .iter()
                .filter(|it| matches!(it.role, Role::Tiles(_) | Role::Wavefronts))
                .count()
                .min(depth.saturating_sub(kept));
            for array in self
                .scop
                .shared_accesses(leaf.statement)
                .map(|it| it.array)
                .filter(|it| largest.contains(it))
            {
                let reuse = if tiled > self.scop[array].rank() {
                    REUSE
                } else {
                    1.0
                };
                let bytes = if jumps.contains(&array) && tiled < 2 {
                    64.0
                } else {
                    self.scop[array].element.bytes() as f64
                };
                // Statements of one tile or innermost loop share what they load.
                let most: &mut f64 = traffic
                    .entry((array, loops_number(tree, nest)))
                    .or_default();
                *most = most.max(share * bytes / reuse / BYTES_A_CYCLE);
            }
        }
        Ok(cycles + traffic.values().sum::<f64>())
    }

    fn operations(&self, path: &Path) -> f64 {
        let parts = self.scop[path.leaf.statement]
            .body
            .iter()
            .flat_map(|it| it.expressions())
            .flat_map(|it| it.walk());
        parts
            .filter(|part| {
                matches!(
                    part.kind,
                    ExprKind::Binary(..) | ExprKind::Call(..) | ExprKind::Assign(..)
                )
            })
            .count() as f64
    }

    /// The cycles of one instance whose data are in the cache, and the arrays through which its inner loop jumps.
    fn instance_cycles(&self, place: &Place, path: &Path) -> Result<(f64, Vec<ArrayId>)> {
        let points = path
            .loops()
            .filter(|it| it.role == Role::Points)
            .cloned()
            .collect_vec();
        let (Some(inner), mut jumps) = (points.last(), Vec::new()) else {
            return Ok((0.0, Vec::new()));
        };
        let step = step(path.leaf, place, &points, points.len() - 1)?;
        let mut work = self.operations(path);
        for access in self.scop.shared_accesses(path.leaf.statement) {
            jumps.extend((stride_cost(access, &step)? == JUMP).then_some(access.array));
            work += 1.0;
        }
        let cycles = match inner.mode {
            _ if path
                .loops()
                .any(|it| matches!(it.role, Role::Interleaved(_))) =>
            {
                work / 4.0
            }
            Mode::Sequential => work / 3.0 + 3.0,
            _ => work / 12.0 + jumps.len() as f64,
        };
        Ok((cycles, jumps))
    }
}

/// The loop's position among all of the tree's, which unlike its address is the same on every run.
fn loops_number(tree: &Tree, wanted: &Loop) -> Option<usize> {
    tree.paths()
        .iter()
        .flat_map(|path| path.loops().collect_vec())
        .position(|it| std::ptr::eq(it, wanted))
}

fn speed_up(place: &Place, loops: &[&Loop], depth: usize) -> f64 {
    let Some(parallel) = loops.iter().position(|it| it.mode == Mode::Parallel) else {
        return 1.0;
    };
    let kept = loops[..parallel]
        .iter()
        .filter(|it| it.role == Role::Points)
        .count();
    match loops[..parallel].last().map(|it| it.role) {
        // One row is seldom worth starting the threads again.
        _ if kept + place.outer.len() > 0 && depth <= kept + 1 => 1.0,
        Some(Role::Wavefronts) => NOMINAL_THREADS * WAVEFRONT_EFFICIENCY,
        _ => NOMINAL_THREADS,
    }
}
