//! What a target that arranges its own loops may ask. Each answer holds within one iteration of `outer`.

use tilewright_model::{Leaf, Loop, Result, Tree};

use crate::affine::schedule;
use crate::bands::permutable;
use crate::constraints::Constraints;
use crate::points::{step, stride_cost};
use crate::{Place, Tiler};

impl Place {
    pub(crate) fn of(outer: &[Loop]) -> Place {
        Place {
            outer: outer.to_vec(),
            is_threaded: true,
            is_in_tile: false,
        }
    }
}

impl Tiler<'_> {
    /// The outermost permutable loops of a new order. None if the part has too many statements.
    pub fn outer_band(
        &self,
        outer: &[Loop],
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Vec<Loop>> {
        if part.statements().len() > crate::MOST_AT_ONCE {
            return Ok(Vec::new());
        }
        Ok(permutable(&schedule(outer, part, constraints)?, constraints)?.0)
    }

    /// The pieces, in order, of a perfect nest that is split before, at and after its pivots.
    pub fn pivot_pieces(
        &self,
        outer: &[Loop],
        nest: &Tree,
        constraints: &Constraints,
    ) -> Result<Vec<Leaf>> {
        let split = self.around_pivots(&Place::of(outer), nest, constraints)?;
        Ok(split.iter().flat_map(Tree::leaves).cloned().collect())
    }

    /// How far the leaf's accesses move along one of the `loops` that single out its instances.
    /// Writes count twice.
    pub fn stride_along(
        &self,
        outer: &[Loop],
        leaf: &Leaf,
        loops: &[Loop],
        position: usize,
    ) -> Result<usize> {
        let step = step(leaf, &Place::of(outer), loops, position)?;
        let accesses = self.scop.shared_accesses(leaf.statement);
        accesses
            .map(|access| Ok(stride_cost(access, &step)? << usize::from(access.writes())))
            .sum()
    }
}
