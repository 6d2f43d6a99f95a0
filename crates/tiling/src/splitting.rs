//! Index-set splitting: around the pivot that keeps a loop in order, and at the seams of subscripts.

use itertools::Itertools;
use tilewright_isl::{PwAff, Set};
use tilewright_model::{Leaf, Loop, Mode, Result, Tree};

use crate::constraints::Constraints;
use crate::{Place, Tiler};

/// The most pieces into which the seams of its subscripts cut a loop.
const MOST_PIECES: usize = 9;

impl Tiler<'_> {
    /// Keeps the outer loop, and orders what is inside it.
    pub(crate) fn split(
        &mut self,
        place: &Place,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Option<Tree>> {
        let Tree::Loop(outer, body) = part else {
            return Ok(None);
        };
        let outer = self.run_apart(place, outer.clone(), false, constraints)?;
        let place = place.inside(&outer);
        let constraints = constraints.within(&outer)?;
        self.note(part, "their outer loop stays".to_owned());
        let inner = match self.around_pivots(&place, body, &constraints)? {
            Some(split) if split.leaves().len() > body.leaves().len() => {
                self.note(
                    part,
                    "split before, at and after the pivot, which frees the loops on either side"
                        .to_owned(),
                );
                split
            }
            _ => self.part(&place, body)?,
        };
        Ok(Some(outer.around(inner)))
    }

    /// A perfect nest in which every loop is independent, if need be on either side of one iteration.
    pub(crate) fn around_pivots(
        &self,
        place: &Place,
        nest: &Tree,
        constraints: &Constraints,
    ) -> Result<Option<Tree>> {
        let ([leaf], Tree::Loop(around, body)) = (&nest.leaves()[..], nest) else {
            return Ok(matches!(nest, Tree::Leaf(_)).then(|| nest.clone()));
        };
        let (leaf, mut ways) = (*leaf, vec![vec![leaf.instances.clone()]]);
        for gap in self.gaps(leaf)? {
            let ahead = gap.plus(-1)?.non_negative_set()?;
            let level = gap.zero_set()?;
            let behind = gap.non_negative_set()?.complement()?;
            ways.extend([
                vec![behind.clone(), level.clone(), ahead.clone()],
                vec![ahead, level, behind],
            ]);
        }
        'ways: for pieces in ways {
            let pieces: Vec<_> = pieces
                .iter()
                .map(|piece| piece.intersect(&leaf.instances))
                .try_collect()?;
            for (earlier, later) in pieces.iter().tuple_combinations() {
                if !constraints
                    .refine(|it| {
                        Ok(it
                            .relation
                            .intersect_domain(later)?
                            .intersect_range(earlier)?)
                    })?
                    .0
                    .is_empty()
                {
                    continue 'ways;
                }
            }
            let mut children = Vec::new();
            for piece in &pieces {
                let body = body.filter(&mut |_| Ok(Some(piece.clone())))?;
                let inside = constraints.restricted_to(&body)?;
                if inside.independent(self.scop, around)?.is_none() {
                    continue 'ways;
                }
                let is_pivot = pieces.len() > 1 && std::ptr::eq(piece, &pieces[1]);
                let place = Place {
                    is_threaded: place.is_threaded || is_pivot,
                    ..place.clone()
                };
                let around = self.run_apart(&place, around.clone(), body.depth() == 0, &inside)?;
                let Some(inner) =
                    self.around_pivots(&place.inside(&around), &body, &inside.within(&around)?)?
                else {
                    continue 'ways;
                };
                children.push(around.around(inner));
            }
            return Ok(Some(Tree::sequence(children)));
        }
        Ok(None)
    }

    /// The differences between a written subscript and one with which the statement reads the same array.
    fn gaps(&self, leaf: &Leaf) -> Result<Vec<PwAff>> {
        let accesses = &self.scop[leaf.statement].accesses;
        let mut gaps = Vec::new();
        for (write, read) in accesses
            .iter()
            .filter(|it| it.writes())
            .cartesian_product(accesses)
            .filter(|(a, b)| a.array == b.array)
        {
            for (own, other) in write
                .subscripts
                .iter()
                .zip(&read.subscripts)
                .filter_map(|(a, b)| a.affine().zip(b.affine()))
            {
                let gap = own.sub(other)?;
                gaps.extend(gap.as_constant()?.is_none().then_some(gap));
            }
        }
        Ok(gaps)
    }

    /// Cuts each independent innermost loop where a subscript changes its form, as at a periodic boundary.
    pub(crate) fn split_pieces(&mut self, tree: &Tree) -> Result<Tree> {
        Ok(match tree {
            Tree::Loop(around, body) => match &**body {
                Tree::Leaf(leaf) if around.mode != Mode::Sequential => {
                    self.at_seams(around, leaf)?.unwrap_or_else(|| tree.clone())
                }
                _ => around.clone().around(self.split_pieces(body)?),
            },
            Tree::Sequence(children) => Tree::Sequence(
                children
                    .iter()
                    .map(|child| self.split_pieces(child))
                    .try_collect()?,
            ),
            Tree::Leaf(_) | Tree::Mark(..) => tree.clone(),
        })
    }

    fn at_seams(&mut self, around: &Loop, leaf: &Leaf) -> Result<Option<Tree>> {
        let mut pieces: Vec<Set> = vec![leaf.instances.clone()];
        for last in self.scop[leaf.statement]
            .accesses
            .iter()
            .filter_map(|access| access.subscripts.last()?.affine())
        {
            let forms = last.pieces()?;
            if forms.len() > 1 && leaf.instances.is_subset(&last.domain()?)? {
                pieces = pieces
                    .iter()
                    .cartesian_product(&forms)
                    .map(|(piece, (form, _))| piece.intersect(form))
                    .try_collect()?;
                pieces.retain(|piece| !piece.is_empty().unwrap_or(false));
            }
        }
        if !(2..=MOST_PIECES).contains(&pieces.len()) || !around.reduced.is_empty() {
            return Ok(None);
        }
        self.note(
            &Tree::Leaf(leaf.clone()),
            "the inner loop is split where a subscript changes its form".to_owned(),
        );
        let piece = |instances| {
            around.clone().around(Tree::Leaf(Leaf {
                statement: leaf.statement,
                instances,
            }))
        };
        Ok(Some(Tree::sequence(pieces.into_iter().map(piece))))
    }
}
