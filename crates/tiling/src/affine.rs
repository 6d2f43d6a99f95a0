//! A new order from isl's scheduler, which skews and shifts loops until they are permutable.

use std::collections::BTreeMap;

use tilewright_isl::{Dim, Fusion, PwAff, ScheduleConstraints, ScheduleNode, ScheduleTree, Set, UnionMap, UnionSet};
use tilewright_model::{Leaf, Loop, Result, Tree};

use crate::constraints::Constraints;

/// A statement's instances within one iteration of the outer loops, which parameters name.
struct Slice<'a> {
    leaf: &'a Leaf,
    instances: Set,
}

fn outer_name(depth: usize) -> String {
    format!("tw_outer{depth}")
}

pub fn schedule(outer: &[Loop], part: &Tree, constraints: &Constraints) -> Result<Tree> {
    if is_one_band(part, constraints)? {
        return Ok(part.clone());
    }
    let mut slices = BTreeMap::new();
    for leaf in part.leaves() {
        let (mut instances, space) = (leaf.instances.clone(), leaf.instances.space()?);
        for (depth, around) in outer.iter().enumerate() {
            instances = instances
                .intersect(&around.of(leaf.statement).eq_set(&PwAff::parameter(&space, &outer_name(depth))?)?)?;
        }
        slices.insert(instances.name()?, Slice { leaf, instances });
    }
    let instances = UnionSet::from_sets(slices.values().map(|slice| &slice.instances))?;
    let pairs = UnionMap::from_maps(constraints.ordering().map(|dependence| &dependence.relation))?;
    let pairs = pairs.intersect_domain(&instances)?.coalesce()?;
    let problem = ScheduleConstraints { instances, validity: pairs.clone(), proximity: pairs, fusion: Fusion::Greedy };
    convert(&problem.solve()?.tree()?, &slices, outer.len(), part)
}

/// Whether the part is a perfect nest of permutable loops already, which no schedule improves on.
fn is_one_band(part: &Tree, constraints: &Constraints) -> Result<bool> {
    match part {
        Tree::Loop(around, body) => Ok(constraints.allow(around)? && is_one_band(body, constraints)?),
        _ => Ok(part.depth() == 0),
    }
}

fn convert(
    tree: &ScheduleTree,
    slices: &BTreeMap<Option<String>, Slice>,
    outer: usize,
    original: &Tree,
) -> Result<Tree> {
    let names = tree.instances.sets()?.iter().map(Set::name).collect::<tilewright_isl::Result<Vec<_>>>()?;
    Ok(match &tree.node {
        ScheduleNode::Leaf => {
            let inside = |leaf: &&Leaf| names.contains(&leaf.instances.name().unwrap_or_default());
            Tree::sequence(original.leaves().into_iter().filter(inside).cloned().map(Tree::Leaf))
        }
        ScheduleNode::Sequence(children) => Tree::sequence(
            children.iter().map(|child| convert(child, slices, outer, original)).collect::<Result<Vec<_>>>()?,
        ),
        ScheduleNode::Band(members, body) => {
            let member = |functions: &Vec<PwAff>| {
                let mut iteration = BTreeMap::new();
                for function in functions {
                    let slice = &slices[&function.domain()?.name()?];
                    iteration.insert(slice.leaf.statement, without_outer(function, slice, outer)?);
                }
                Ok(Loop::sequential(iteration))
            };
            Tree::nest(members.iter().map(member).collect::<Result<Vec<_>>>()?, convert(body, slices, outer, original)?)
        }
    })
}

/// The function with the outer loops' iterations in place of the parameters that named them.
fn without_outer(function: &PwAff, slice: &Slice, outer: usize) -> Result<PwAff> {
    let is_outer = |name: &String| (0..outer).any(|depth| *name == outer_name(depth));
    if let Some(linear) = function.linear()?.filter(|linear| !linear.parameters.iter().any(|(name, _)| is_outer(name)))
    {
        return Ok(linear.to_function(&slice.leaf.instances.space()?)?);
    }
    let mut graph = function.to_map()?.intersect_domain(&slice.instances)?;
    for depth in 0..outer {
        graph = graph.project_out_param(&outer_name(depth))?;
    }
    debug_assert_eq!(graph.dim(Dim::Out)?, 1);
    Ok(graph.functions()?.remove(0).gist(&slice.leaf.instances)?)
}
