//! A tree as one of isl's schedules, for isl's dataflow analysis and loop generator.
//!
//! One statement may stand in several of our leaves, so the caller names each leaf's tuple. Marks
//! are left out.

use itertools::Itertools;
use tilewright_isl::{LoopShape, Schedule, Set, UnionSet};

use super::path::Path;
use super::{Leaf, Loop, Tree};
use crate::error::Result;

/// A leaf's instances, under the tuple name that they have in the schedule.
struct NamedLeaf {
    name: String,
    instances: Set,
}

impl Tree {
    /// The tree in isl's form. `name` gives each leaf, by its number, a tuple name of its own.
    /// `shape` says how isl is to generate a loop around a body.
    pub fn to_isl(
        &self,
        name: &dyn Fn(usize, &Leaf) -> Result<String>,
        shape: &dyn Fn(&Loop, &Tree) -> LoopShape,
    ) -> Result<Schedule> {
        let mut leaves = Vec::new();
        for (number, path) in self.paths().iter().enumerate() {
            let name = name(number, path.leaf)?;
            let instances = with_parameters_of_loops(path)?.with_name(&name)?;
            leaves.push(NamedLeaf { name, instances });
        }
        convert(self, &leaves, shape)
    }
}

/// The leaf's instances, with every parameter that its loops have. isl asks even for unused ones.
fn with_parameters_of_loops(path: &Path) -> Result<Set> {
    let mut instances = path.leaf.instances.clone();
    let known = path.leaf.instances.space()?.parameter_names()?;
    for around in path.loops() {
        let space = around.of(path.leaf.statement).domain_space()?;
        let has_more = space
            .parameter_names()?
            .iter()
            .any(|name| !known.contains(name));
        if has_more {
            instances = instances.intersect_params(&space.universe()?.params()?)?;
        }
    }
    Ok(instances)
}

/// `leaves` are those of `tree`, in order.
fn convert(
    tree: &Tree,
    leaves: &[NamedLeaf],
    shape: &dyn Fn(&Loop, &Tree) -> LoopShape,
) -> Result<Schedule> {
    match tree {
        Tree::Leaf(_) => Ok(Schedule::leaf(&leaves[0].instances.to_union()?)?),
        Tree::Sequence(children) => {
            let mut schedules = Vec::new();
            let mut remaining = leaves;
            for child in children.iter().filter(|child| !child.is_empty()) {
                let (of_child, later) = remaining.split_at(child.leaves().len());
                schedules.push(convert(child, of_child, shape));
                remaining = later;
            }
            // Joining in pairs keeps a long sequence from being copied again for each child.
            let joined = schedules
                .into_iter()
                .tree_reduce(|first, second| Ok(first?.sequence(&second?)?));
            match joined {
                Some(schedule) => schedule,
                None => Ok(Schedule::leaf(&UnionSet::from_sets([])?)?),
            }
        }
        Tree::Loop(around, body) if !body.is_empty() => {
            let inner = convert(body, leaves, shape)?;
            let mut iteration = Vec::new();
            for (leaf, named) in body.leaves().into_iter().zip(leaves) {
                iteration.push(around.of(leaf.statement).with_domain_name(&named.name)?);
            }
            Ok(inner.inside_loop(&iteration, shape(around, body))?)
        }
        Tree::Loop(_, body) | Tree::Mark(_, body) => convert(body, leaves, shape),
    }
}
