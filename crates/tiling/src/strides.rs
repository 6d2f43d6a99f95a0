//! How far accesses move in memory from one iteration of a loop to the next.
//!
//! Arrays lie in row-major order. Along `j`, `x[i]` stays where it is, `A[i][j]` moves to the next
//! element, and `A[j][i]` jumps to another cache line. The innermost loop should be the one with
//! the fewest jumps.

use itertools::Itertools;
use tilewright_isl::{Dim, Map, Set};
use tilewright_model::{
    Access, BinaryOp, ExprKind, Leaf, Loop, Result, Scop, Statement, StatementId, Stmt, Subscript,
    is_variant_of,
};

use crate::constraints::{Band, Constraints};
use crate::place::Place;

/// The cost of a loop that cannot be vectorised. Interleaving rows makes up for much of it.
const CARRIED_COST: usize = 5;
/// The same where the divider sets the pace. It takes a vector about as fast as one number, which
/// saves more than the jumps of any statement cost.
const CARRIED_DIVISION_COST: usize = 1000;
/// The longest step of a loop that is looked for. A skewed loop may skip iterations.
const LONGEST_STEP: i64 = 8;

/// How an access moves along a loop, from the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stride {
    Zero,
    One,
    Two,
    /// To another cache line in each iteration.
    Jump,
}

impl Stride {
    /// The stride of the access from each instance to the next, which `step` relates.
    pub fn of(access: &Access, step: &Map) -> Result<Stride> {
        if step.is_empty()? {
            return Ok(Stride::Jump);
        }
        let mut worst = Stride::Zero;
        for (position, subscript) in access.subscripts.iter().enumerate() {
            let Some(subscript) = subscript.affine() else {
                continue;
            };
            let subscript = subscript.to_map()?;
            let values = step.apply_domain(&subscript)?.apply_range(&subscript)?;
            let distances = values.deltas()?;
            let is_last = position + 1 == access.subscripts.len();
            let stride = if is_last && moves_by(&distances, 1)? {
                Stride::One
            } else if contains(&distances, 0)? && !moves_by(&distances, 1)? {
                Stride::Zero
            } else if is_last && moves_by(&distances, 2)? {
                Stride::Two
            } else {
                Stride::Jump
            };
            worst = worst.max(stride);
        }
        Ok(worst)
    }

    fn cost(self) -> usize {
        match self {
            Stride::Zero => 0,
            Stride::One => 1,
            Stride::Two => 2,
            Stride::Jump => 8,
        }
    }
}

fn contains(distances: &Set, distance: i64) -> Result<bool> {
    Ok(!distances.fix(Dim::Set, 0, distance)?.is_empty()?)
}

/// Whether one of the distances has this length, in either direction.
fn moves_by(distances: &Set, length: i64) -> Result<bool> {
    Ok(contains(distances, length)? || contains(distances, -length)?)
}

/// Whether two statements of one loop body store to different members of the structs in an array,
/// or to elements of an array that each skips, as `A[2 * i]` and `A[2 * i + 1]` do.
pub fn stores_interleave(scop: &Scop, first: StatementId, second: StatementId) -> Result<bool> {
    let store = |id| scop.shared_accesses(id).find(|access| access.writes());
    let (Some(one), Some(other)) = (store(first), store(second)) else {
        return Ok(false);
    };
    let domain = |id: StatementId| scop[id].domain.with_name("S");
    if scop[first].iterators != scop[second].iterators
        || !domain(first)?.is_equal(&domain(second)?)?
    {
        return Ok(false);
    }
    if one.array != other.array {
        let object = |access: &Access| Some(scop[access.array].binding.as_ref()?.object);
        let are_members = object(one).is_some() && object(one) == object(other);
        return Ok(are_members && !one.subscripts.is_empty());
    }
    let Some(column) = one.subscripts.last().and_then(Subscript::affine) else {
        return Ok(false);
    };
    let factors = column.linear()?.map(|linear| linear.coefficients);
    let innermost = factors.and_then(|factors| factors.last().copied());
    Ok(innermost.is_some_and(|factor| factor.abs() > 1))
}

fn all_but(loops: &[Loop], position: usize) -> impl Iterator<Item = &Loop> {
    loops[..position].iter().chain(&loops[position + 1..])
}

/// `{ x -> y : y comes after x along loops[position], and ties with it along all other loops }`.
pub fn successors(place: &Place, leaf: &Leaf, loops: &[Loop], position: usize) -> Result<Map> {
    let others = leaf.iterations(place.point_loops().chain(all_but(loops, position)))?;
    let along = loops[position].of(leaf.statement);
    Ok(others.meets(&others)?.intersect(&along.lt_map(along)?)?)
}

/// `{ x -> the next instance along loops[position] }`.
pub fn step(place: &Place, leaf: &Leaf, loops: &[Loop], position: usize) -> Result<Map> {
    let later = successors(place, leaf, loops, position)?;
    let along = loops[position].of(leaf.statement);
    for distance in 1..=LONGEST_STEP {
        let step = later.intersect(&along.plus(distance)?.eq_map(along)?)?;
        if !step.is_empty()? {
            return Ok(step);
        }
    }
    Ok(later)
}

/// How far the leaf's accesses move along `loops[position]`, within one iteration of `outer`. The
/// `loops` together single out its instances. Writes count twice.
pub fn stride_along(
    scop: &Scop,
    outer: &[Loop],
    leaf: &Leaf,
    loops: &[Loop],
    position: usize,
) -> Result<usize> {
    let step = step(&Place::sequential(outer), leaf, loops, position)?;
    let mut cost = 0;
    for access in scop.shared_accesses(leaf.statement) {
        let weight = if access.writes() { 2 } else { 1 };
        cost += weight * Stride::of(access, &step)?.cost();
    }
    Ok(cost)
}

/// Whether no access of the deepest statements jumps along the band's member at `position`.
pub fn has_small_strides(scop: &Scop, place: &Place, band: &Band, position: usize) -> Result<bool> {
    let paths = band.body.paths();
    for path in paths.iter().max_set_by_key(|path| path.loops().count()) {
        let loops = band
            .members
            .iter()
            .chain(path.loops())
            .cloned()
            .collect_vec();
        let step = step(place, path.leaf, &loops, position)?;
        for access in scop.shared_accesses(path.leaf.statement) {
            if Stride::of(access, &step)? == Stride::Jump {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// The position of the member that is cheapest as the innermost loop. In a tie, the last wins.
/// `None` if the band has no members, or has other loops inside it.
pub fn best_innermost(
    scop: &Scop,
    place: &Place,
    band: &Band,
    constraints: &Constraints,
) -> Result<Option<usize>> {
    if band.body.depth() > 0 {
        return Ok(None);
    }
    let members = &band.members;
    let leaves = band.body.leaves().into_iter();
    let deepest = leaves.max_set_by_key(|leaf| scop[leaf.statement].iterators.len());
    let mut costs = vec![0; members.len()];
    for position in (0..members.len()).rev() {
        for leaf in &deepest {
            let step = step(place, leaf, members, position)?;
            for access in scop.shared_accesses(leaf.statement) {
                costs[position] += Stride::of(access, &step)?.cost();
            }
            let mut innermost = constraints.among(&[leaf.statement]);
            for other in all_but(members, position) {
                innermost = innermost.within(other)?;
            }
            if innermost.are_carried_by(scop, &members[position])? {
                costs[position] += if divides_over_all_pairs(scop, place, leaf, members)? {
                    CARRIED_DIVISION_COST
                } else {
                    CARRIED_COST
                };
            }
        }
    }
    Ok((0..members.len())
        .rev()
        .min_by_key(|position| costs[*position]))
}

/// Whether the divider sets the leaf's pace, and no access moves along both of its two `loops`, as in
/// `F[i][0] += M[j][0] / X[i][0]`. A tile's few elements then stay in the cache, however far apart.
pub fn divides_over_all_pairs(
    scop: &Scop,
    place: &Place,
    leaf: &Leaf,
    loops: &[Loop],
) -> Result<bool> {
    if loops.len() != 2 || !waits_for_divider(&scop[leaf.statement]) {
        return Ok(false);
    }
    let next_row = step(place, leaf, loops, 0)?;
    let next_column = step(place, leaf, loops, 1)?;
    for access in scop.shared_accesses(leaf.statement) {
        let is_of_row = Stride::of(access, &next_column)? == Stride::Zero;
        let is_of_column = Stride::of(access, &next_row)? == Stride::Zero;
        if !access.is_affine() || !(is_of_row || is_of_column) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether the statement has a floating-point division or a square root, and no branch, loop or
/// other call, which would keep it out of vectors.
fn waits_for_divider(statement: &Statement) -> bool {
    let mut uses_divider = false;
    for step in &statement.body {
        let Stmt::Expr(expr) = step else {
            return false;
        };
        for part in expr.walk() {
            match &part.kind {
                ExprKind::Binary(BinaryOp::Divide, _) => uses_divider |= !part.ty.is_integer(),
                ExprKind::Call(name, _) if is_variant_of(name, &["sqrt"]) => uses_divider = true,
                ExprKind::Call(..) | ExprKind::Conditional(_) => return false,
                _ => {}
            }
        }
    }
    uses_divider
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{self, Example, SQUARE};

    #[test]
    fn strides_follow_row_major_order() -> Result<()> {
        let domain = "S[i, j] : 0 <= i < N and 0 <= 2j < N";
        let example = Example::new(&[(domain, "A[i][j] = X[i] + Y[2 * j] + B[j][i];")]);
        let scop = &example.scop;
        let step = step(
            &example.root(),
            example.order().leaves()[0],
            &example.loops(),
            1,
        )?;
        for access in &scop.statements[0].accesses {
            let expected = match scop[access.array].name.as_str() {
                "X" => Stride::Zero,
                "A" => Stride::One,
                "Y" => Stride::Two,
                _ => Stride::Jump,
            };
            assert_eq!(Stride::of(access, &step)?, expected);
        }
        Ok(())
    }

    #[test]
    fn the_innermost_loop_walks_along_rows() -> Result<()> {
        let by_columns = Example::new(&[(SQUARE, "A[j][i] = B[j][i];")]);
        for (example, expected) in [(by_columns, 0), (examples::matrix_product(), 1)] {
            let constraints = example.constraints();
            let band = constraints.outer_band(example.order())?;
            let best = best_innermost(&example.scop, &example.root(), &band, &constraints)?;
            assert_eq!(best, Some(expected));
        }
        Ok(())
    }

    #[test]
    fn all_pairs_with_a_division_get_vectors_in_spite_of_jumps() -> Result<()> {
        for (term, expected) in [
            ("B[j][0] / (C[i][0] - C[i][1])", 0),
            ("sqrt(B[j][0] * C[i][0] * C[i][1])", 0),
            ("B[j][0] * (C[i][0] - C[i][1])", 1),
            ("exp(B[j][0] / (C[i][0] - C[i][1]))", 1),
            ("B[i][j] / (C[i][0] - C[i][1])", 1),
        ] {
            let body = format!("A[i][0] += {term};");
            let example = Example::new(&[(SQUARE, body.as_str())]);
            let constraints = example.constraints();
            let band = constraints.outer_band(example.order())?;
            let best = best_innermost(&example.scop, &example.root(), &band, &constraints)?;
            assert_eq!(best, Some(expected), "{term}");
        }
        Ok(())
    }
}
