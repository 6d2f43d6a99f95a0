//! The order of the loops inside a tile.
//!
//! The loops of a permutable band may run in any order. Statements are distributed as far as the
//! dependences allow, and each gets the innermost loop along which its accesses are closest
//! together. For `C[i][j] += A[i][k] * B[k][j]`:
//!
//! ```text
//! i, j, k    =>    i, k, j vectorised
//! ```

use itertools::Itertools;
use tilewright_model::{Loop, Mode, Result, Scop, StatementId, Table, Tree};

use crate::constraints::{Band, Constraints};
use crate::jam::{JAMMED_ROWS, jam_rows};
use crate::options::Input;
use crate::parallel::{vectorise, vectorise_reduction};
use crate::place::Place;
use crate::rationale::Rationale;
use crate::strides::{best_innermost, stores_interleave, successors};
use crate::tile_loops::{groups_of, sum};

/// Enough independent chains to hide the latency of a few floating-point operations.
const INTERLEAVED_ROWS: i64 = 8;
/// A diagonal of several vectors hides the wait for the one before it.
const ROWS_IN_LANES: i64 = 32;

/// A pass that orders what is inside all loops of a band.
pub type OrderBody = fn(Input, &Place, &Tree, &Constraints, &mut Rationale) -> Result<Tree>;

/// The loops of `band` in their best order, around what `order_body` makes of the rest.
pub fn order_points(
    input: Input,
    place: &Place,
    mut band: Band,
    constraints: &Constraints,
    order_body: OrderBody,
    rationale: &mut Rationale,
) -> Result<Tree> {
    if band.members.is_empty() {
        return order_body(input, place, band.body, constraints, rationale);
    }
    let components = constraints.components(&band.body.statements());
    let components = join_interleaved(input.scop, components, constraints)?;
    if components.len() > 1 {
        let mut nests = Vec::new();
        for component in &components {
            let band = Band {
                members: band.members.clone(),
                body: &band.body.only(component)?,
            };
            let constraints = constraints.among(component);
            nests.push(order_points(
                input,
                place,
                band,
                &constraints,
                order_body,
                rationale,
            )?);
        }
        return Ok(Tree::sequence(nests));
    }

    take_in_lone_loops(&mut band, constraints)?;
    drop_single_iterations(place, &mut band)?;
    if band.members.is_empty() {
        return Ok(band.body.clone());
    }
    if let Some(innermost) = best_innermost(input.scop, place, &band, constraints)? {
        band.members[innermost..].rotate_left(1);
        if let Some(loops) = interleave_rows(input, &band, constraints)? {
            let reason = match loops[2].mode {
                Mode::Vector => format!(
                    "each cell needs its neighbours, so vectors run along the diagonals of {ROWS_IN_LANES} rows"
                ),
                _ => format!(
                    "the inner loop carries a dependence, so {INTERLEAVED_ROWS} rows are interleaved"
                ),
            };
            rationale.note(input.scop, band.body, &reason);
            return Ok(Tree::nest(loops, band.body.clone()));
        }
        if let Some(loops) = jam_rows(input.scop, place, &band, constraints)? {
            let reason = format!("all rows use one vector, so {JAMMED_ROWS} rows share its loop");
            rationale.note(input.scop, band.body, &reason);
            return Ok(Tree::nest(loops, band.body.clone()));
        }
    }

    // One loop is placed at a time, since the statements may fall apart within its iterations.
    let mut outer = band.members.remove(0);
    if band.members.is_empty() && band.body.depth() == 0 {
        outer = vectorise(input.scop, &outer, constraints)?;
        outer = vectorise_reduction(input, outer, band.body, constraints)?;
    }
    let place = place.inside(&outer);
    let constraints = constraints.within(&outer)?;
    let inner = order_points(input, &place, band, &constraints, order_body, rationale)?;
    Ok(outer.around(inner))
}

/// Joins neighbouring groups that are independent, and store between each other's elements, as
/// `z[i].re` and `z[i].im` do. Apart, each would fill only a part of every vector and cache line.
pub fn join_interleaved(
    scop: &Scop,
    groups: Vec<Vec<StatementId>>,
    constraints: &Constraints,
) -> Result<Vec<Vec<StatementId>>> {
    let mut joined: Vec<Vec<StatementId>> = Vec::new();
    for group in groups {
        if let Some(previous) = joined.last_mut()
            && !constraints.lead(previous, &group)
            && stores_interleave(scop, previous[0], group[0])?
        {
            previous.extend(group);
        } else {
            joined.push(group);
        }
    }
    Ok(joined)
}

/// Adds the loops just inside the band that are permutable with it. A band of two or more loops
/// stays where it is, since it deserves tiles of its own.
fn take_in_lone_loops(band: &mut Band, constraints: &Constraints) -> Result<()> {
    while let Tree::Loop(inner, below) = band.body
        && constraints.allow(inner)?
        && constraints.outer_band(band.body)?.members.len() == 1
    {
        band.members.push(inner.clone());
        band.body = below;
    }
    Ok(())
}

/// Removes the members around a lone statement whose iteration the other members determine.
fn drop_single_iterations(place: &Place, band: &mut Band) -> Result<()> {
    let Tree::Leaf(leaf) = band.body else {
        return Ok(());
    };
    for position in (0..band.members.len()).rev() {
        if successors(place, leaf, &band.members, position)?.is_empty()? {
            band.members.remove(position);
        }
    }
    Ok(())
}

/// Runs a few rows side by side, if the band is `rows, columns` and each row is one chain of
/// dependent operations. The processor can then overlap the chains.
///
/// ```text
/// i, j    =>    i/8, j, i        if rows are independent
///               i/8, i + j, i    if they depend on each other too
///               i/32, i + j, i   the same in vectors, if they fill a [table](Table)
/// ```
fn interleave_rows(
    input: Input,
    band: &Band,
    constraints: &Constraints,
) -> Result<Option<[Loop; 3]>> {
    let scop = input.scop;
    let [rows, columns] = &band.members[..] else {
        return Ok(None);
    };
    let in_row = constraints.within(rows)?;
    if vectorise_reduction(input, columns.clone(), band.body, &in_row)?.mode == Mode::Vector {
        return Ok(None);
    }
    let ends = in_row
        .0
        .iter()
        .flat_map(|dependence| [dependence.source, dependence.sink]);
    let mut is_chain = false;
    for component in in_row.components(&ends.unique().collect_vec()) {
        is_chain |= in_row.among(&component).are_carried_by(scop, columns)?;
    }
    if !is_chain {
        return Ok(None);
    }
    if !constraints.within(columns)?.are_carried_by(scop, rows)? {
        let groups = groups_of(INTERLEAVED_ROWS, rows)?;
        return Ok(Some([groups, columns.clone(), rows.clone()]));
    }
    let diagonals = sum(columns, rows)?;
    let in_lanes = vectorise(scop, rows, &constraints.within(&diagonals)?)?;
    if in_lanes.mode == Mode::Vector && Table::all(scop, [rows, columns], band.body)?.is_some() {
        let groups = groups_of(ROWS_IN_LANES, rows)?;
        return Ok(Some([groups, diagonals, in_lanes]));
    }
    Ok(Some([
        groups_of(INTERLEAVED_ROWS, rows)?,
        diagonals,
        rows.clone(),
    ]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{self, Example, assert_same_map};

    fn points_of(example: &Example) -> Tree {
        let constraints = example.constraints();
        let band = constraints.outer_band(example.order()).unwrap();
        let keep: OrderBody = |_, _, body, _, _| Ok(body.clone());
        let rationale = &mut Rationale::default();
        order_points(
            example.input(),
            &example.root(),
            band,
            &constraints,
            keep,
            rationale,
        )
        .unwrap()
    }

    #[test]
    fn a_product_runs_along_the_rows_of_its_result() -> Result<()> {
        let example = examples::matrix_product();
        let tree = points_of(&example);
        assert_eq!(example.verified(&tree), "loop loop vector loop S");
        let path = &tree.paths()[0];
        assert_same_map(
            &path.leaf.iterations(path.loops())?,
            "[N] -> { S[i, j, k] -> [i, k, j] : 0 <= i < N and 0 <= j < N and 0 <= k < N }",
        );
        Ok(())
    }

    #[test]
    fn a_table_is_filled_in_vectors_along_its_diagonals() {
        let example = examples::recurrence();
        assert_eq!(
            example.verified(&points_of(&example)),
            "interleaved(32) loop vector loop S"
        );
    }

    #[test]
    fn rows_that_are_chains_are_interleaved() {
        let example = Example::new(&[(
            "S[i, j] : 1 <= i < N and 1 <= j < N",
            "A[i][j] = A[i][j - 1] * B[i][j];",
        )]);
        assert_eq!(
            example.verified(&points_of(&example)),
            "interleaved(8) loop loop S"
        );
    }

    #[test]
    fn statements_without_a_cycle_get_loops_of_their_own() {
        let statements = [
            ("S[i] : 1 <= i < N", "A[i] = A[i - 1];"),
            ("T[i] : 1 <= i < N", "B[i] = A[i];"),
        ];
        let example = Example::ordered("S[i] -> [i, 0]; T[i] -> [i, 1]", &statements);
        assert_eq!(
            example.verified(&points_of(&example)),
            "{ loop S; vector loop T }"
        );
    }
}
