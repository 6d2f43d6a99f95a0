//! The order of the loops inside a tile.
//!
//! Statements are distributed as far as the dependences allow, and each gets the innermost loop
//! along which its accesses are closest together.

use itertools::Itertools;
use tilewright_isl::{Dim, Map};
use tilewright_model::{Access, Leaf, Loop, Result, Role, Tree};

use crate::bands::permutable;
use crate::constraints::Constraints;
use crate::{Place, Tiler};

/// The cost of an access that moves to another cache line in each iteration.
pub const JUMP: usize = 8;
/// The cost of a loop that cannot be vectorised. Interleaving rows makes up for much of it.
const CARRIED: usize = 5;
/// Enough independent chains to hide the latency of a few floating-point operations.
const INTERLEAVED_ROWS: i64 = 8;

impl Tiler<'_> {
    /// Orders the permutable `members` around `body`.
    pub(crate) fn points(
        &mut self,
        place: &Place,
        mut members: Vec<Loop>,
        body: &Tree,
        constraints: &Constraints,
    ) -> Result<Tree> {
        if members.is_empty() {
            return self.bands(place, body, constraints);
        }
        let components = constraints.components(&body.statements());
        if components.len() > 1 {
            let child = |component: &Vec<_>| {
                self.points(
                    place,
                    members.clone(),
                    &body.only(component)?,
                    &constraints.among(component),
                )
            };
            return Ok(Tree::sequence(
                components.iter().map(child).collect::<Result<Vec<_>>>()?,
            ));
        }
        let mut body = body;
        while let Tree::Loop(inner, below) = body
            && constraints.allow(inner)?
            && !self.is_deep_band(body, constraints)?
        {
            members.push(inner.clone());
            body = below;
        }
        // A loop that the others determine would make one iteration.
        if let Tree::Leaf(leaf) = body {
            for position in (0..members.len()).rev() {
                if successors(leaf, place, &members, position)?.is_empty()? {
                    members.remove(position);
                }
            }
        }
        if body.depth() == 0
            && let Some(inner) = self.innermost(place, &members, body, constraints)?
        {
            members[inner..].rotate_left(1);
            if let [rows, columns] = &members[..]
                && !self.is_lane_reduction(columns, body, &constraints.within(rows)?)?
                && let Some(loops) = self.interleave(rows, columns, constraints)?
            {
                self.note(
                    body,
                    format!("the inner loop carries a dependence, so {INTERLEAVED_ROWS} rows are interleaved"),
                );
                return Ok(Tree::nest(loops, body.clone()));
            }
        }
        if members.is_empty() {
            return Ok(body.clone());
        }
        let is_innermost = members.len() == 1 && body.depth() == 0;
        let outer = self.run_apart(
            &Place {
                is_threaded: true,
                ..place.clone()
            },
            members.remove(0),
            is_innermost,
            constraints,
        )?;
        let outer = if is_innermost {
            self.reduce_in_lanes(outer, body, constraints)?
        } else {
            outer
        };
        let inner = self.points(
            &place.inside(&outer),
            members,
            body,
            &constraints.within(&outer)?,
        )?;
        Ok(outer.around(inner))
    }

    /// Whether the loops below deserve tiles of their own.
    fn is_deep_band(&self, body: &Tree, constraints: &Constraints) -> Result<bool> {
        Ok(permutable(body, constraints)?.0.len() > 1)
    }

    /// Whether the deepest statements move through memory in small steps along the member.
    pub(crate) fn is_unit_stride(
        &self,
        place: &Place,
        members: &[Loop],
        position: usize,
        body: &Tree,
    ) -> Result<bool> {
        for path in body
            .paths()
            .into_iter()
            .max_set_by_key(|path| path.loops().count())
        {
            let step = step(
                path.leaf,
                place,
                &members.iter().chain(path.loops()).cloned().collect_vec(),
                position,
            )?;
            for access in self.scop.shared_accesses(path.leaf.statement) {
                if stride_cost(access, &step)? == JUMP {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// The member that is cheapest as the innermost loop.
    pub(crate) fn innermost(
        &self,
        place: &Place,
        members: &[Loop],
        body: &Tree,
        constraints: &Constraints,
    ) -> Result<Option<usize>> {
        let leaves = body
            .leaves()
            .into_iter()
            .max_set_by_key(|leaf| self.scop[leaf.statement].iterators.len());
        let mut costs = Vec::new();
        for position in (0..members.len()).rev() {
            let mut cost = 0;
            for leaf in &leaves {
                let step = step(leaf, place, members, position)?;
                for access in self.scop.shared_accesses(leaf.statement) {
                    cost += stride_cost(access, &step)?;
                }
                let others = members
                    .iter()
                    .enumerate()
                    .filter(|(other, _)| *other != position);
                let own = others
                    .into_iter()
                    .try_fold(constraints.among(&[leaf.statement]), |left, (_, other)| {
                        left.within(other)
                    })?;
                cost += CARRIED
                    * usize::from(own.independent(self.scop, &members[position])?.is_none());
            }
            costs.push((cost, position));
        }
        Ok(costs
            .into_iter()
            .min_by_key(|(cost, _)| *cost)
            .map(|(_, position)| position))
    }

    fn is_lane_reduction(&self, columns: &Loop, body: &Tree, in_row: &Constraints) -> Result<bool> {
        Ok(self.reduce_in_lanes(columns.clone(), body, in_row)?.mode
            == tilewright_model::Mode::Vector)
    }

    /// Where each row is one chain of dependent operations, runs a few rows side by side:
    /// `rows / 8, columns, rows`, with the columns skewed if rows depend on each other too.
    fn interleave(
        &self,
        rows: &Loop,
        columns: &Loop,
        constraints: &Constraints,
    ) -> Result<Option<[Loop; 3]>> {
        let in_row = constraints.within(rows)?;
        let statements = in_row
            .0
            .iter()
            .flat_map(|it| [it.source, it.sink])
            .unique()
            .collect_vec();
        let mut is_chain = false;
        for component in in_row.components(&statements) {
            is_chain |= in_row
                .among(&component)
                .independent(self.scop, columns)?
                .is_none();
        }
        if !is_chain {
            return Ok(None);
        }
        let group = Loop {
            role: Role::Interleaved(INTERLEAVED_ROWS),
            ..rows.map(|_, row| row.floor_div(INTERLEAVED_ROWS))?
        };
        let columns = match constraints.within(columns)?.independent(self.scop, rows)? {
            Some(_) => columns.clone(),
            None => columns.map(|id, column| {
                rows.iteration
                    .get(&id)
                    .map_or(Ok(column.clone()), |row| column.add(row))
            })?,
        };
        Ok(Some([group, columns, rows.clone()]))
    }
}

/// `{ x -> y : y comes after x along the member at `position`, and level with it along all others }`.
fn successors(leaf: &Leaf, place: &Place, members: &[Loop], position: usize) -> Result<Map> {
    let others = members
        .iter()
        .enumerate()
        .filter(|(other, _)| *other != position)
        .map(|(_, other)| other);
    let level = leaf.iterations(
        place
            .outer
            .iter()
            .filter(|outer| outer.role == Role::Points)
            .chain(others),
    )?;
    let along = members[position].of(leaf.statement);
    Ok(level.meets(&level)?.intersect(&along.lt_map(along)?)?)
}

/// `{ x -> the next instance along the member }`.
pub fn step(leaf: &Leaf, place: &Place, members: &[Loop], position: usize) -> Result<Map> {
    let later = successors(leaf, place, members, position)?;
    let along = members[position].of(leaf.statement);
    for distance in 1..=8 {
        let step = later.intersect(&along.plus(distance)?.eq_map(along)?)?;
        if !step.is_empty()? {
            return Ok(step);
        }
    }
    Ok(later)
}

pub fn stride_cost(access: &Access, step: &Map) -> Result<usize> {
    if step.is_empty()? {
        return Ok(JUMP);
    }
    let mut cost = 0;
    for (position, subscript) in access.subscripts.iter().enumerate() {
        let Some(subscript) = subscript.affine() else {
            continue;
        };
        let subscript = subscript.to_map()?;
        let moves = step
            .apply_domain(&subscript)?
            .apply_range(&subscript)?
            .deltas()?;
        let has = |distance: i64| {
            Ok::<_, tilewright_isl::Error>(!moves.fix(Dim::Set, 0, distance)?.is_empty()?)
        };
        let is_last = position + 1 == access.subscripts.len();
        cost = cost.max(match () {
            () if is_last && (has(1)? || has(-1)?) => 1,
            () if has(0)? && !has(1)? && !has(-1)? => 0,
            () if is_last && (has(2)? || has(-2)?) => 2,
            () => JUMP,
        });
    }
    Ok(cost)
}
