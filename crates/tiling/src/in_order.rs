//! The loops in the order in which they stand, on threads and in vector lanes where no dependence forbids it.
//!
//! ```text
//! t, i, j    =>    t, i parallel, j vectorised         for a Jacobi sweep
//! ```
//!
//! This needs neither dataflow nor isl's scheduler, so it is the plan that a search starts from and falls back to.
//! It is also what a user's own schedule gets, with tiles of its permutable bands if sizes are given.

use itertools::Itertools;
use tilewright_isl::with_share;
use tilewright_model::{Error, Loop, Mode, Result, Tree, conflict_dependences};

use crate::bands::{describe_threads, permutable};
use crate::constraints::Constraints;
use crate::{Place, Tiler};

/// Whether one of the loops divides, as those over a user's own tiles do.
fn has_tile_loop(loops: &[Loop]) -> Result<bool> {
    for function in loops.iter().flat_map(|around| around.iteration.values()) {
        if function.linear()?.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Tiler<'_> {
    /// `part` in its own order, within one iteration of the `outer` loops.
    pub fn in_order(&mut self, outer: &[Loop], part: &Tree) -> Result<Tree> {
        self.nests_in_order(&self.place(outer), part)
    }

    /// A nest for which the budget does not suffice stays sequential.
    pub(crate) fn nests_in_order(&mut self, place: &Place, part: &Tree) -> Result<Tree> {
        if !matches!(part, Tree::Loop(..)) {
            return self.each_child(part, |tiler, child| tiler.nests_in_order(place, child));
        }
        let marked = with_share(0.8, || {
            self.loops_in_order(place, part, &self.conflicts(place, part)?)
        });
        match marked {
            Err(Error::GaveUp(failure)) => {
                self.rationale.budget_exceeded = true;
                self.note(part, format!("{failure}, so the loops run as they stand"));
                Ok(part.clone())
            }
            marked => marked,
        }
    }

    pub(crate) fn conflicts(&self, place: &Place, part: &Tree) -> Result<Constraints> {
        let order = Tree::nest(place.outer.clone(), part.clone());
        Constraints(conflict_dependences(
            self.scop,
            &order,
            self.options.reordering,
        )?)
        .within_all(&place.outer)
    }

    fn loops_in_order(
        &mut self,
        place: &Place,
        order: &Tree,
        constraints: &Constraints,
    ) -> Result<Tree> {
        let Tree::Loop(around, body) = order else {
            let inner = |child: &Tree| {
                self.loops_in_order(place, child, &constraints.among(&child.statements()))
            };
            let children: Vec<_> = order.children().iter().map(inner).try_collect()?;
            return Ok(if children.is_empty() {
                order.clone()
            } else {
                Tree::sequence(children)
            });
        };
        if !self.options.tile_sizes.is_empty() && !place.is_in_tile {
            return self.tiles_in_order(place, order, constraints);
        }
        let is_innermost = body.depth() == 0;
        // An innermost loop inside a tile is too short to start threads for, again and again.
        let is_threaded = place.is_threaded || is_innermost && has_tile_loop(&place.outer)?;
        let around = self.run_apart(
            &Place {
                is_threaded,
                ..place.clone()
            },
            around.clone(),
            is_innermost,
            constraints,
        )?;
        if around.mode == Mode::Parallel {
            self.note(
                order,
                format!(
                    "no dependence crosses loop {} of the nest, so threads share it",
                    place.outer.len() + 1
                ),
            );
        }
        let body =
            self.loops_in_order(&place.inside(&around), body, &constraints.within(&around)?)?;
        Ok(around.around(body))
    }

    /// Tiles the outermost permutable band, and keeps the order inside a tile. A band of one loop gains nothing by that.
    fn tiles_in_order(
        &mut self,
        place: &Place,
        order: &Tree,
        constraints: &Constraints,
    ) -> Result<Tree> {
        let (members, body) = permutable(order, constraints)?;
        if let [only] = &members[..]
            && body.depth() > 0
        {
            let around = self.run_apart(place, only.clone(), false, constraints)?;
            let body =
                self.loops_in_order(&place.inside(&around), body, &constraints.within(&around)?)?;
            return Ok(around.around(body));
        }
        let sizes = self.tile_sizes(place, &members, body, constraints)?;
        let tiles = self.tile_loops(place, &members, &sizes, constraints)?;
        let count = members.len();
        let sides = sizes.iter().join(" x ");
        let threads = describe_threads(&tiles);
        self.note(
            order,
            format!(
                "a permutable band of {count} in the given order, in tiles of {sides}{threads}"
            ),
        );
        let in_tile = Place {
            is_in_tile: true,
            is_threaded: true,
            ..place.inside_all(&tiles)
        };
        let points = self.loops_in_order(&in_tile, order, &constraints.within_all(&tiles)?)?;
        Ok(Tree::nest(tiles, points))
    }
}
