//! Tiles for each permutable band, and threads over them.
//!
//! ```text
//! i, j  permutable    =>    i/32 parallel, j/32, i, j        where no dependence crosses i
//!                           i/32 + j/32, i/32 parallel, i, j  otherwise: a wavefront
//! ```

use itertools::Itertools;
use tilewright_model::{Loop, Mode, Result, Role, Tree};

use crate::constraints::Constraints;
use crate::{Place, Tiler};

/// The outer loops of `order` that may change places, and what is inside them.
pub fn permutable<'a>(order: &'a Tree, constraints: &Constraints) -> Result<(Vec<Loop>, &'a Tree)> {
    let mut members = Vec::new();
    let mut body = order;
    while let Tree::Loop(member, inner) = body
        && (members.is_empty() || constraints.allow(member)?)
    {
        members.push(member.clone());
        body = inner;
    }
    Ok((members, body))
}

impl Tiler<'_> {
    /// Tiles the bands of `order`, a valid order for the instances that `constraints` relate.
    pub(crate) fn bands(
        &mut self,
        place: &Place,
        order: &Tree,
        constraints: &Constraints,
    ) -> Result<Tree> {
        let (members, body) = permutable(order, constraints)?;
        if members.is_empty() {
            let child =
                |child: &Tree| self.bands(place, child, &constraints.among(&child.statements()));
            let children = order
                .children()
                .iter()
                .map(child)
                .collect::<Result<Vec<_>>>()?;
            return Ok(if children.is_empty() {
                order.clone()
            } else {
                Tree::sequence(children)
            });
        } else if place.is_in_tile {
            return self.points(place, members, body, constraints);
        }
        // A few iterations of an independent loop can go inside the loops below it.
        if let ([member], true) = (&members[..], self.options.tile_sizes.is_empty())
            && (body.depth() == 0 || constraints.independent(self.scop, member)?.is_none())
        {
            let member = self.run_apart(place, member.clone(), body.depth() == 0, constraints)?;
            let member = if body.depth() == 0 {
                self.reduce_in_lanes(member, body, constraints)?
            } else {
                member
            };
            let how = ["stays in order", "runs in parallel", "is vectorised"][member.mode as usize];
            self.note(order, format!("a band of one loop, which {how}"));
            let body = self.bands(&place.inside(&member), body, &constraints.within(&member)?)?;
            return Ok(member.around(body));
        }
        let sizes = self.tile_sizes(place, &members, body, constraints)?;
        let tiles = self.tile_loops(place, &members, &sizes, constraints)?;
        let threads = describe_threads(&tiles);
        self.note(
            order,
            format!(
                "a permutable band of {}, in tiles of {}{threads}",
                members.len(),
                sizes.iter().join(" x ")
            ),
        );
        let inner = self.points(
            &place.inside_all(&tiles),
            members,
            body,
            &constraints.within_all(&tiles)?,
        )?;
        Ok(Tree::nest(tiles, inner))
    }

    /// Vectorises an innermost loop that carries nothing but a reduction into one element, if that may be reordered.
    pub(crate) fn reduce_in_lanes(
        &self,
        mut around: Loop,
        body: &Tree,
        constraints: &Constraints,
    ) -> Result<Loop> {
        let (Tree::Leaf(leaf), Mode::Sequential) = (body, around.mode) else {
            return Ok(around);
        };
        let statement = &self.scop[leaf.statement];
        let Some(reduction) = statement
            .reduction
            .filter(|it| it.is_reorderable(self.options.reordering))
        else {
            return Ok(around);
        };
        let cell = &statement.accesses[reduction.accumulator];
        let same_cell = cell.relation.meets(&cell.relation)?;
        let others = statement
            .accesses
            .iter()
            .filter(|it| it.array == cell.array && !std::ptr::eq(*it, cell));
        let mut aliases = others.map(|other| {
            cell.relation
                .meets(&other.relation)?
                .intersect(&same_cell)?
                .is_empty()
        });
        let is_alone = !constraints.0.is_empty()
            && constraints.0.iter().all(|it| {
                it.array == Some(cell.array) && it.relation.is_subset(&same_cell).unwrap_or(false)
            });
        if is_alone
            && !cell.subscripts.is_empty()
            && aliases.all(|is_apart| is_apart.unwrap_or(false))
        {
            (around.mode, around.reduced) = (Mode::Vector, vec![cell.array]);
        }
        Ok(around)
    }

    /// The loop on threads or in vector lanes, if its iterations are independent.
    pub(crate) fn run_apart(
        &self,
        place: &Place,
        mut around: Loop,
        is_innermost: bool,
        constraints: &Constraints,
    ) -> Result<Loop> {
        let mode = if !place.is_threaded {
            Mode::Parallel
        } else {
            Mode::Vector
        };
        if (is_innermost || mode == Mode::Parallel)
            && let Some(reduced) = constraints.independent(self.scop, &around)?
        {
            (around.mode, around.reduced) = (mode, reduced);
        }
        Ok(around)
    }

    /// The loops over the tiles of a permutable band.
    pub(crate) fn tile_loops(
        &self,
        place: &Place,
        members: &[Loop],
        sizes: &[i64],
        constraints: &Constraints,
    ) -> Result<Vec<Loop>> {
        let mut tiles = members
            .iter()
            .zip(sizes)
            .map(|(member, size)| member.tiles(*size))
            .collect::<Result<Vec<_>>>()?;
        if place.is_threaded {
            return Ok(tiles);
        }
        for (position, member) in members.iter().enumerate() {
            if let Some(reduced) = constraints.independent(self.scop, member)? {
                let parallel = Loop {
                    mode: Mode::Parallel,
                    reduced,
                    ..tiles.remove(position)
                };
                tiles.insert(0, parallel);
                return Ok(tiles);
            }
        }
        if let [first, second, ..] = &mut tiles[..] {
            let wavefront = Loop {
                role: Role::Wavefronts,
                ..second.map(|id, tile| {
                    first
                        .iteration
                        .get(&id)
                        .map_or(Ok(tile.clone()), |other| tile.add(other))
                })?
            };
            if let Some(reduced) = constraints
                .within(&wavefront)?
                .independent(self.scop, first)?
            {
                *second = Loop {
                    mode: Mode::Parallel,
                    reduced,
                    ..std::mem::replace(first, wavefront)
                };
            }
        }
        Ok(tiles)
    }
}

pub fn describe_threads(tiles: &[Loop]) -> &'static str {
    match tiles.first() {
        Some(Loop {
            role: Role::Wavefronts,
            ..
        }) => "; every loop carries a dependence, so threads share each wavefront of tiles",
        Some(Loop {
            mode: Mode::Parallel,
            ..
        }) => "; no dependence crosses the outer tile loop, so threads share it",
        _ => "",
    }
}
