//! A new order from isl's scheduler, which skews and shifts loops until they are permutable.

use std::collections::BTreeMap;

use tilewright_isl::{
    Dim, Fusion, Map, PwAff, ScheduleConstraints, ScheduleNode, ScheduleTree, Set, UnionMap,
    UnionSet,
};
use tilewright_model::{Leaf, Loop, Result, Tree};

use crate::constraints::Constraints;

/// The longest distance along one loop that is taken for a stencil's.
const REACH: i64 = 8;
/// The volume of the largest box of distances that is looked through.
const MOST_DISTANCES: f64 = 20_000.0;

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
        let mut instances = leaf.instances.clone();
        let space = leaf.instances.space()?;
        for (depth, around) in outer.iter().enumerate() {
            instances = instances.intersect(
                &around
                    .of(leaf.statement)
                    .eq_set(&PwAff::parameter(&space, &outer_name(depth))?)?,
            )?;
        }
        slices.insert(instances.name()?, Slice { leaf, instances });
    }
    let instances = UnionSet::from_sets(slices.values().map(|slice| &slice.instances))?;
    let pairs = UnionMap::from_maps(
        constraints
            .ordering()
            .map(|dependence| &dependence.relation),
    )?;
    let pairs = pairs.intersect_domain(&instances)?.coalesce()?;
    let solve = |pairs: UnionMap| {
        let instances = instances.clone();
        let validity = pairs.clone();
        ScheduleConstraints {
            instances,
            validity,
            proximity: pairs,
            fusion: Fusion::Greedy,
        }
        .solve()?
        .tree()
    };
    // The superset leaves fewer schedules to choose from, so its best is taken only if every loop can be tiled.
    let tree = match simplified(&pairs)?.map(solve) {
        Some(Ok(tree)) if nested_bands(&tree) <= 1 => tree,
        _ => solve(pairs)?,
    };
    convert(&tree, &slices, outer.len(), part)
}

fn nested_bands(tree: &ScheduleTree) -> usize {
    match &tree.node {
        ScheduleNode::Leaf => 0,
        ScheduleNode::Band(_, body) => 1 + nested_bands(body),
        ScheduleNode::Sequence(children) => children.iter().map(nested_bands).max().unwrap_or(0),
    }
}

/// The relations with each [`widened`] that can be, or `None` if none can.
fn simplified(pairs: &UnionMap) -> Result<Option<UnionMap>> {
    let mut relations = pairs.maps()?;
    let mut has_changed = false;
    for relation in &mut relations {
        if let Some(superset) = widened(relation)? {
            (*relation, has_changed) = (superset, true);
        }
    }
    Ok(has_changed
        .then(|| UnionMap::from_maps(&relations))
        .transpose()?)
}

/// For a relation `R` with a few short distances `D`, the union over `d in D` of the affine hull of
/// `{ a -> b in R : b - a = d }`.
///
/// A schedule that keeps this superset keeps `R`. isl applies Farkas' lemma to each piece by eliminating a
/// multiplier for each inequality, which takes seconds for a three-dimensional stencil, and these pieces have none.
fn widened(relation: &Map) -> Result<Option<Map>> {
    let rank = relation.dim(Dim::In)?;
    if rank != relation.dim(Dim::Out)? {
        return Ok(None);
    }
    let unnamed = relation.without_name(Dim::In)?.without_name(Dim::Out)?;
    let distances = unnamed.deltas()?.without_params()?;
    let mut volume = 1.0;
    for position in 0..rank {
        let ends = distances
            .least(position)?
            .zip(distances.greatest(position)?);
        let ends = ends.filter(|(least, greatest)| -REACH <= *least && *greatest <= REACH);
        volume *= ends.map_or(f64::INFINITY, |(least, greatest)| {
            greatest as f64 - least as f64 + 1.0
        });
    }
    if !(2.0..=MOST_DISTANCES).contains(&volume) {
        return Ok(None);
    }
    let mut hulls = unnamed.subtract(&unnamed)?;
    for distance in distances.points()? {
        let only = distance
            .iter()
            .enumerate()
            .try_fold(distances.space()?.universe()?, |set, (position, value)| {
                set.fix(Dim::Set, position, *value)
            })?;
        hulls = hulls.union(
            &unnamed
                .intersect(&only.translation()?)?
                .wrap()?
                .affine_hull()?
                .unwrap()?,
        )?;
    }
    let name = |side| relation.name(side).map(Option::unwrap_or_default);
    Ok(Some(
        hulls
            .with_name(Dim::In, &name(Dim::In)?)?
            .with_name(Dim::Out, &name(Dim::Out)?)?,
    ))
}

/// Whether the part is a perfect nest of permutable loops already, which no schedule improves on.
fn is_one_band(part: &Tree, constraints: &Constraints) -> Result<bool> {
    match part {
        Tree::Loop(around, body) => {
            Ok(constraints.allow(around)? && is_one_band(body, constraints)?)
        }
        _ => Ok(part.depth() == 0),
    }
}

fn convert(
    tree: &ScheduleTree,
    slices: &BTreeMap<Option<String>, Slice>,
    outer: usize,
    original: &Tree,
) -> Result<Tree> {
    let names = tree
        .instances
        .sets()?
        .iter()
        .map(Set::name)
        .collect::<tilewright_isl::Result<Vec<_>>>()?;
    Ok(match &tree.node {
        ScheduleNode::Leaf => {
            let inside = |leaf: &&Leaf| names.contains(&leaf.instances.name().unwrap_or_default());
            Tree::sequence(
                original
                    .leaves()
                    .into_iter()
                    .filter(inside)
                    .cloned()
                    .map(Tree::Leaf),
            )
        }
        ScheduleNode::Sequence(children) => Tree::sequence(
            children
                .iter()
                .map(|child| convert(child, slices, outer, original))
                .collect::<Result<Vec<_>>>()?,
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
            Tree::nest(
                members.iter().map(member).collect::<Result<Vec<_>>>()?,
                convert(body, slices, outer, original)?,
            )
        }
    })
}

/// The function with the outer loops' iterations in place of the parameters that named them.
fn without_outer(function: &PwAff, slice: &Slice, outer: usize) -> Result<PwAff> {
    let is_outer = |name: &String| (0..outer).any(|depth| *name == outer_name(depth));
    if let Some(linear) = function
        .linear()?
        .filter(|linear| !linear.parameters.iter().any(|(name, _)| is_outer(name)))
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
