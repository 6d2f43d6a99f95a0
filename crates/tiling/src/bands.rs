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

impl Tiler<'_> {
    /// Tiles the bands of `order`, a valid order for the instances that `constraints` relate.
    pub(crate) fn bands(&mut self, place: &Place, order: &Tree, constraints: &Constraints) -> Result<Tree> {
        let (mut members, mut body) = (Vec::new(), order);
        while let Tree::Loop(member, inner) = body
            && (members.is_empty() || constraints.allow(member)?)
        {
            members.push(member.clone());
            body = inner;
        }
        if members.is_empty() {
            let child = |child: &Tree| self.bands(place, child, &constraints.among(&child.statements()));
            let children = order.children().iter().map(child).collect::<Result<Vec<_>>>()?;
            return Ok(if children.is_empty() { order.clone() } else { Tree::sequence(children) });
        }
        if let ([member], true) = (&members[..], self.options.tile_sizes.is_empty()) {
            let member = self.run_apart(place, member.clone(), body.depth() == 0, constraints)?;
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
            format!("a permutable band of {}, in tiles of {}{threads}", members.len(), sizes.iter().join(" x ")),
        );
        let place = tiles.iter().fold(place.clone(), |place, tile| place.inside(tile));
        let constraints = tiles.iter().try_fold(constraints.clone(), |left, tile| left.within(tile))?;
        Ok(Tree::nest(tiles, self.points(&place, members, body, &constraints)?))
    }

    /// The loop on threads or in vector lanes, if its iterations are independent.
    pub(crate) fn run_apart(
        &self,
        place: &Place,
        mut around: Loop,
        is_innermost: bool,
        constraints: &Constraints,
    ) -> Result<Loop> {
        let mode = if !place.is_threaded { Mode::Parallel } else { Mode::Vector };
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
        let tile = |(member, size): (&Loop, &i64)| {
            Ok(Loop { role: Role::Tiles(*size), ..member.map(|_, point| point.floor_div(*size))? })
        };
        let mut tiles = members.iter().zip(sizes).map(tile).collect::<Result<Vec<_>>>()?;
        if place.is_threaded {
            return Ok(tiles);
        }
        for (position, member) in members.iter().enumerate() {
            if let Some(reduced) = constraints.independent(self.scop, member)? {
                let parallel = Loop { mode: Mode::Parallel, reduced, ..tiles.remove(position) };
                tiles.insert(0, parallel);
                return Ok(tiles);
            }
        }
        if let [first, second, ..] = &mut tiles[..] {
            let wavefront = Loop { role: Role::Wavefronts, ..second.map(|id, tile| tile.add(first.of(id)))? };
            if let Some(reduced) = constraints.within(&wavefront)?.independent(self.scop, first)? {
                *second = Loop { mode: Mode::Parallel, reduced, ..std::mem::replace(first, wavefront) };
            }
        }
        Ok(tiles)
    }
}

pub fn describe_threads(tiles: &[Loop]) -> &'static str {
    match tiles.first() {
        Some(Loop { role: Role::Wavefronts, .. }) => {
            "; every loop carries a dependence, so threads share each wavefront of tiles"
        }
        Some(Loop { mode: Mode::Parallel, .. }) => "; no dependence crosses the outer tile loop, so threads share it",
        _ => "",
    }
}
