//! A new order from isl's scheduler, which skews and shifts loops until they are permutable.
//!
//! ```text
//! A[t][i] = A[t - 1][i - 1] + A[t - 1][i + 1]        t, i    =>    t, t + i
//! ```
//!
//! The scheduler is a variant of Pluto's (Bondhugula, Hartono, Ramanujam and Sadayappan, "A
//! practical automatic polyhedral parallelizer and locality optimizer", 2008). It picks one loop at
//! a time, such that no dependence runs backwards along it and their distances are least.
//!
//! It knows nothing of loops that are placed already. So their iterations become parameters for
//! it, which are taken out of its result again.

use std::collections::BTreeMap;

use tilewright_isl::{
    Dim, Fusion, Map, PwAff, ScheduleConstraints, ScheduleNode, ScheduleTree, Set, UnionMap,
    UnionSet,
};
use tilewright_model::{Leaf, Loop, Result, Tree};

use crate::budget::can_pay;
use crate::constraints::Constraints;

/// The longest distance along one loop that is taken for a stencil's.
const MAX_STENCIL_DISTANCE: i64 = 8;
/// The volume of the largest box of distances that is looked through.
const MOST_DISTANCES: f64 = 20_000.0;
/// On `n` iterators, isl's scheduler takes about as long as `n^3` times this many usual operations.
const OPERATIONS_PER_CUBE: u64 = 25;

/// Whether [`schedule`] is likely to end within the budget, or has nothing to do.
///
/// The scheduler spends its time on a few huge tableaux, which isl counts as few operations. So the
/// budget cannot stop it on the way, and its price is compared with the budget beforehand. The time
/// grows at least with the cube of the unknowns, of which there are two for each iterator of each
/// statement. A time loop around 24 loops of one dimension has 48 iterators, and takes a second.
pub fn is_affordable(part: &Tree, constraints: &Constraints) -> Result<bool> {
    let mut iterators = 0;
    for leaf in part.leaves() {
        iterators += leaf.instances.rank()? as u64;
    }
    let price = OPERATIONS_PER_CUBE.saturating_mul(iterators.saturating_pow(3));
    Ok(can_pay(price) || is_one_band(part, constraints)?)
}

/// An order for `part` within one iteration of `outer`, with permutable bands as deep as possible.
pub fn schedule(outer: &[Loop], part: &Tree, constraints: &Constraints) -> Result<Tree> {
    if is_one_band(part, constraints)? {
        return Ok(part.clone());
    }
    let problem = Problem::new(outer, part)?;
    let instances = UnionSet::from_sets(problem.slices.values().map(|slice| &slice.instances))?;
    let relations = constraints
        .ordering()
        .map(|dependence| &dependence.relation);
    let dependences = UnionMap::from_maps(relations)?
        .intersect_domain(&instances)?
        .coalesce()?;
    // A superset is quicker to solve and leaves fewer schedules to choose from. So its best one is
    // taken only if every loop can be tiled.
    if let Some(superset) = widen_all(&dependences)?
        && let Ok(solution) = solve(&instances, superset)
        && nested_bands(&solution) <= 1
    {
        return problem.to_tree(&solution);
    }
    problem.to_tree(&solve(&instances, dependences)?)
}

/// The outermost permutable loops of a new order for `part`, within one iteration of `outer`.
/// There are none if the budget cannot pay for the scheduler.
pub fn outer_band(outer: &[Loop], part: &Tree, constraints: &Constraints) -> Result<Vec<Loop>> {
    if !is_affordable(part, constraints)? {
        return Ok(Vec::new());
    }
    let order = schedule(outer, part, constraints)?;
    Ok(constraints.outer_band(&order)?.members)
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

fn solve(instances: &UnionSet, dependences: UnionMap) -> Result<ScheduleTree> {
    let constraints = ScheduleConstraints {
        instances: instances.clone(),
        validity: dependences.clone(),
        proximity: dependences,
        fusion: Fusion::Greedy,
    };
    Ok(constraints.solve()?.tree()?)
}

/// The most bands on a path from the root.
fn nested_bands(tree: &ScheduleTree) -> usize {
    match &tree.node {
        ScheduleNode::Leaf => 0,
        ScheduleNode::Band(_, body) => 1 + nested_bands(body),
        ScheduleNode::Sequence(children) => children.iter().map(nested_bands).max().unwrap_or(0),
    }
}

/// Applies [`widen`] to each relation that it suits. `None` if it suits none.
fn widen_all(dependences: &UnionMap) -> Result<Option<UnionMap>> {
    let mut relations = dependences.maps()?;
    let mut has_changed = false;
    for relation in &mut relations {
        if let Some(superset) = widen(relation)? {
            *relation = superset;
            has_changed = true;
        }
    }
    if !has_changed {
        return Ok(None);
    }
    Ok(Some(UnionMap::from_maps(&relations)?))
}

/// For a relation `R` with a few short distances `D`, the union over `d in D` of the affine hull of
/// `{ a -> b in R : b - a = d }`.
///
/// A schedule that keeps this superset keeps `R`. isl applies Farkas' lemma to each piece by
/// eliminating a multiplier for each inequality, which takes seconds for a three-dimensional
/// stencil. These pieces have no inequalities.
fn widen(relation: &Map) -> Result<Option<Map>> {
    let rank = relation.dim(Dim::In)?;
    if rank != relation.dim(Dim::Out)? {
        return Ok(None);
    }
    let unnamed = relation.without_name(Dim::In)?.without_name(Dim::Out)?;
    let distances = unnamed.deltas()?.without_params()?;
    if !are_few_and_short(&distances, rank)? {
        return Ok(None);
    }
    let mut hulls = unnamed.subtract(&unnamed)?;
    for distance in distances.points()? {
        let mut only_this = distances.space()?.universe()?;
        for (position, value) in distance.iter().enumerate() {
            only_this = only_this.fix(Dim::Set, position, *value)?;
        }
        let pairs = unnamed.intersect(&only_this.translation()?)?;
        hulls = hulls.union(&pairs.wrap()?.affine_hull()?.unwrap()?)?;
    }
    for side in [Dim::In, Dim::Out] {
        hulls = hulls.with_name(side, &relation.name(side)?.unwrap_or_default())?;
    }
    Ok(Some(hulls))
}

/// Whether there are several distances, and they lie in a small box around the origin.
fn are_few_and_short(distances: &Set, rank: usize) -> Result<bool> {
    let mut volume = 1.0;
    for position in 0..rank {
        let (Some(least), Some(greatest)) =
            (distances.least(position)?, distances.greatest(position)?)
        else {
            return Ok(false);
        };
        if least < -MAX_STENCIL_DISTANCE || greatest > MAX_STENCIL_DISTANCE {
            return Ok(false);
        }
        volume *= greatest as f64 - least as f64 + 1.0;
    }
    Ok((2.0..=MOST_DISTANCES).contains(&volume))
}

/// A part as the scheduler sees it.
struct Problem<'a> {
    part: &'a Tree,
    /// The parameters that name the iterations of the outer loops.
    outer_names: Vec<String>,
    /// By the names of the statements' tuples.
    slices: BTreeMap<Option<String>, Slice<'a>>,
}

/// A statement's instances within one iteration of the outer loops.
struct Slice<'a> {
    leaf: &'a Leaf,
    instances: Set,
}

impl<'a> Problem<'a> {
    fn new(outer: &[Loop], part: &'a Tree) -> Result<Self> {
        let outer_names: Vec<_> = (0..outer.len())
            .map(|depth| format!("tw_outer{depth}"))
            .collect();
        let mut slices = BTreeMap::new();
        for leaf in part.leaves() {
            let space = leaf.instances.space()?;
            let mut instances = leaf.instances.clone();
            for (around, name) in outer.iter().zip(&outer_names) {
                let parameter = PwAff::parameter(&space, name)?;
                instances = instances.intersect(&around.of(leaf.statement).eq_set(&parameter)?)?;
            }
            slices.insert(instances.name()?, Slice { leaf, instances });
        }
        Ok(Problem {
            part,
            outer_names,
            slices,
        })
    }

    /// The scheduler's result as one of our trees.
    fn to_tree(&self, solution: &ScheduleTree) -> Result<Tree> {
        match &solution.node {
            ScheduleNode::Leaf => self.leaves_of(&solution.instances),
            ScheduleNode::Sequence(children) => {
                let mut trees = Vec::new();
                for child in children {
                    trees.push(self.to_tree(child)?);
                }
                Ok(Tree::sequence(trees))
            }
            ScheduleNode::Band(members, body) => {
                let mut loops = Vec::new();
                for member in members {
                    loops.push(self.to_loop(member)?);
                }
                Ok(Tree::nest(loops, self.to_tree(body)?))
            }
        }
    }

    /// The leaves of the statements that have some of `instances`, in their original order.
    fn leaves_of(&self, instances: &UnionSet) -> Result<Tree> {
        let mut names = Vec::new();
        for set in instances.sets()? {
            names.push(set.name()?);
        }
        let mut leaves = Vec::new();
        for leaf in self.part.leaves() {
            if names.contains(&leaf.instances.name()?) {
                leaves.push(Tree::Leaf(leaf.clone()));
            }
        }
        Ok(Tree::sequence(leaves))
    }

    fn to_loop(&self, functions: &[PwAff]) -> Result<Loop> {
        let mut iteration = BTreeMap::new();
        for function in functions {
            let slice = &self.slices[&function.domain()?.name()?];
            iteration.insert(slice.leaf.statement, self.without_outer(function, slice)?);
        }
        Ok(Loop::sequential(iteration))
    }

    /// The function with the outer loops' iterations in place of the parameters that named them.
    fn without_outer(&self, function: &PwAff, slice: &Slice) -> Result<PwAff> {
        if let Some(linear) = function.linear()?
            && !linear
                .parameters
                .iter()
                .any(|(name, _)| self.outer_names.contains(name))
        {
            return Ok(linear.to_function(&slice.leaf.instances.space()?)?);
        }
        let mut graph = function.to_map()?.intersect_domain(&slice.instances)?;
        for name in &self.outer_names {
            graph = graph.project_out_param(name)?;
        }
        Ok(graph.functions()?.remove(0).gist(&slice.leaf.instances)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::budget::BUDGET;
    use crate::examples::{self, assert_same_map};
    use tilewright_isl::with_budget;

    #[test]
    fn a_stencil_is_skewed_by_its_time() -> Result<()> {
        let example = examples::stencil();
        let band = outer_band(&[], example.order(), &example.constraints())?;
        assert_same_map(
            &example.order().leaves()[0].iterations(&band)?,
            "[N] -> { S[t, i] -> [t, t + i] : 1 <= t < N and 1 <= i < N }",
        );
        Ok(())
    }

    #[test]
    fn the_loops_of_a_time_step_are_fused_and_shifted() -> Result<()> {
        let example = examples::chain_of_stencils(2);
        let order = schedule(&[], example.order(), &example.constraints())?;
        assert_eq!(example.verified(&order), "loop loop { S0; S1 }");
        Ok(())
    }

    #[test]
    fn the_budget_decides_how_much_is_scheduled_at_once() -> Result<()> {
        let example = examples::chain_of_stencils(25);
        let constraints = example.constraints();
        let affordable_with =
            |budget| with_budget(budget, || is_affordable(example.order(), &constraints));
        assert!(affordable_with(BUDGET)?);
        assert!(!affordable_with(BUDGET / 10)?);
        Ok(())
    }

    #[test]
    fn only_short_distances_lose_their_bounds() -> Result<()> {
        let short: Map = "[N] -> { S[i] -> S[j] : 0 <= i < j <= i + 2 and j < N }".parse()?;
        assert_same_map(
            &widen(&short)?.unwrap(),
            "{ S[i] -> S[j] : i < j <= i + 2 }",
        );
        let long: Map = "[N] -> { S[i] -> S[j] : 0 <= i < j < N }".parse()?;
        assert!(widen(&long)?.is_none());
        Ok(())
    }
}
