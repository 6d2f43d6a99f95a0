//! Two corrections that need only a bound on the closure, and give simple loops.
//!
//! Where distances are bounded, a tile's side is slanted as far as the longest path reaches.
//! Otherwise all that depends on another cell of the enclosing tile moves to that tile's end.
//!
//! ```text
//!  t 0    a a a a b b b b        a a a a b b b b
//!    1    a a a a b b b b        a a a b b b b c
//!    2    a a a a b b b b        a a b b b b c c
//!         as cut                 slanted
//! ```

use std::collections::BTreeMap;

use tilewright_isl::{PwAff, Set, UnionMap, UnionSet, with_budget};
use tilewright_model::{Leaf, Loop, Result, Tree};

use super::reach::united;
use crate::budget::BUDGET;
use crate::constraints::Constraints;
use crate::options::Input;
use crate::place::Place;
use crate::skew::least_slope;

/// Legal tiles of the innermost of the loops whose tiles have these `sides`, if slanting gives any.
///
/// They are `floor((x + a (t - t0) + shift) / B)`, where `t0` starts the tile of an outer loop `t`,
/// and no path of dependences leads further back along `x` than `a` for each step of `t`.
pub fn slanted_tiles(
    part: &Tree,
    sides: &[i64],
    constraints: &Constraints,
) -> Result<Option<Loop>> {
    let Some((side, outer_sides)) = sides.split_last() else {
        return Ok(None);
    };
    let Some(space) = loop_at(part, outer_sides.len()) else {
        return Ok(None);
    };
    for (depth, time_side) in outer_sides.iter().enumerate() {
        let Some(time) = loop_at(part, depth) else {
            continue;
        };
        let Some((slope, skewed)) = least_slope(&time, &space, constraints)? else {
            continue;
        };
        let slanted = skewed.map(|id, point| {
            let skew_at_start = time
                .of(id)
                .floor_div(*time_side)?
                .scale(time_side * slope)?;
            point.sub(&skew_at_start)?.floor_div(*side)
        })?;
        if constraints.allow(&slanted)? {
            return Ok(Some(slanted));
        }
    }
    Ok(None)
}

/// The loops at this depth of all statements as one loop. `None` if a statement has none.
fn loop_at(part: &Tree, depth: usize) -> Option<Loop> {
    let mut iteration = BTreeMap::new();
    for path in part.paths() {
        let statement = path.leaf.statement;
        iteration.insert(statement, path.loops().nth(depth)?.of(statement).clone());
    }
    Some(Loop::sequential(iteration))
}

/// The instances of an enclosing tile, in two parts that run one after the other.
pub struct Division {
    /// The instances that keep their inner tile.
    pub staying: Tree,
    /// The instances that move to the end of the enclosing tile.
    pub late: Tree,
}

impl Division {
    pub fn all_late(part: &Tree) -> Division {
        Division {
            staying: Tree::sequence([]),
            late: part.clone(),
        }
    }
}

/// Divides `part` within the tile at `place`. With `S` the dependences within a written cell and
/// `X` the others, the late instances are `S*(range X)`. A statement of which less than half would
/// stay is late as a whole.
pub fn divide_by_cells(
    input: Input,
    place: &Place,
    part: &Tree,
    constraints: &Constraints,
) -> Result<Division> {
    let Some(late) = late_instances(input, part, constraints)? else {
        return Ok(Division::all_late(part));
    };
    let mut halves = BTreeMap::new();
    for leaf in part.leaves() {
        halves.insert(leaf.statement, divide_leaf(place, leaf, &late)?);
    }
    Ok(Division {
        staying: keep_nonempty(part, |leaf| Ok(halves[&leaf.statement].staying.clone()))?,
        late: keep_nonempty(part, |leaf| Ok(halves[&leaf.statement].late.clone()))?,
    })
}

/// `None` if isl finds no closure of the dependences within a cell.
fn late_instances(
    input: Input,
    part: &Tree,
    constraints: &Constraints,
) -> Result<Option<UnionSet>> {
    let statements = part.statements().into_iter();
    let writes = statements
        .flat_map(|id| input.scop.shared_accesses(id))
        .filter(|access| access.writes() && access.is_affine());
    let cell_of = UnionMap::from_maps(writes.map(|write| &write.relation))?;
    let dependences = united(constraints.ordering())?;
    let same_cell = cell_of.apply_range(&cell_of.reverse()?)?;
    let close_within_cells = || dependences.intersect(&same_cell)?.coalesce()?.closure();
    let Ok(within_cell) = with_budget(BUDGET / 6, close_within_cells) else {
        return Ok(None);
    };
    let with_followers = |late: &UnionSet| late.union(&late.apply(&within_cell.relation)?);

    let sizes = input.likely_sizes();
    let mut late = dependences.subtract(&same_cell)?.range()?;
    for leaf in part.leaves() {
        late = with_followers(&late)?.coalesce()?;
        let staying = leaf
            .instances
            .subtract(&late.extract(&leaf.instances.space()?)?)?;
        let staying_count = staying.at(&sizes)?.estimate_count()?;
        if 2.0 * staying_count < leaf.instances.at(&sizes)?.estimate_count()? {
            late = late.union(&leaf.instances.to_union()?)?;
        }
    }
    Ok(Some(with_followers(&late)?))
}

/// One statement's part of a [`Division`].
struct Halves {
    staying: Set,
    late: Set,
}

fn divide_leaf(place: &Place, leaf: &Leaf, late: &UnionSet) -> Result<Halves> {
    let space = leaf.instances.space()?;
    let late = late.extract(&space)?;
    if leaf.instances.is_subset(&late)? {
        return Ok(Halves {
            staying: space.empty()?,
            late: leaf.instances.clone(),
        });
    }
    // With the enclosing tile's coordinates as parameters, the two sets come out in terms of those.
    let mut names = Vec::new();
    let mut tile = leaf.instances.clone();
    for (depth, around) in place.outer.iter().enumerate() {
        let name = format!("tw_tile{depth}");
        let parameter = PwAff::parameter(&space, &name)?;
        tile = tile.intersect(&around.of(leaf.statement).eq_set(&parameter)?)?;
        names.push(name);
    }
    let late = late
        .intersect(&tile)?
        .detect_equalities()?
        .remove_divs()?
        .gist(&tile)?
        .coalesce()?;
    let in_any_tile = |in_this_tile: Set| -> Result<Set> {
        let mut instances = in_this_tile.coalesce()?;
        for name in &names {
            instances = instances.project_out_param(name)?;
        }
        Ok(instances.compute_divs()?)
    };
    Ok(Halves {
        staying: in_any_tile(tile.subtract(&late)?)?,
        late: in_any_tile(tile.intersect(&late)?)?,
    })
}

/// The tree with each leaf's instances replaced, and without the leaves that have none left.
pub fn keep_nonempty(tree: &Tree, change: impl Fn(&Leaf) -> Result<Set>) -> Result<Tree> {
    tree.filter(&mut |leaf| {
        let instances = change(leaf)?.coalesce()?;
        if instances.is_empty()? {
            return Ok(None);
        }
        Ok(Some(instances))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{self, assert_same_map};

    #[test]
    fn a_stencil_slants_by_its_steps_within_the_tile() -> Result<()> {
        let example = examples::stencil();
        let time_tiles = example.loops()[0].tiles(4)?;
        let constraints = example.constraints().within(&time_tiles)?;
        let slanted = slanted_tiles(example.order(), &[4, 8], &constraints)?.unwrap();
        assert_same_map(
            &example.order().leaves()[0].iterations([&slanted])?,
            "[N] -> { S[t, i] -> [floor((i + t mod 4)/8)] : 1 <= t < N and 1 <= i < N }",
        );
        Ok(())
    }
}
