//! Homes for the arrays that the user left open.
//!
//! The deepest statement's written array is cut first. An array that some statement uses at a
//! constant offset from where it computes is cut alike, on the same template, so that they line up.

use itertools::Itertools;
use tilewright_isl::{Dim, PwAff, Space};
use tilewright_model::{Access, ArrayId, Result, Scop, StatementId};

use crate::{Grid, Home, Partition, Request, Template, TemplateId};

#[derive(Clone)]
struct Aligner<'a> {
    scop: &'a Scop,
    request: &'a Request,
    templates: Vec<Template>,
    /// How many of the templates the user's distributions have fixed.
    given: usize,
    homes: Vec<Option<Home>>,
}

/// Partitions that honour the request, one for each way to cut the first open array.
pub fn candidates(scop: &Scop, request: &Request) -> Result<Vec<Partition>> {
    request.check(scop)?;
    let mut aligner =
        Aligner { scop, request, templates: vec![Template::root()?], given: 0, homes: vec![None; scop.arrays.len()] };
    for distribution in request.distributions.iter().rev() {
        let Some(array) = scop.array_named(&distribution.array).filter(|array| aligner.homes[array.0].is_none()) else {
            continue;
        };
        let dimensions = distribution.dimensions();
        let grid = distribution.grid.clone().unwrap_or_else(|| request.grid_for(dimensions.len()));
        aligner.cut_as_declared(array, dimensions, grid)?;
    }
    aligner.given = aligner.templates.len();
    aligner.propagate()?;
    let Some((array, choices)) = aligner.next_open()? else { return Ok(vec![aligner.finish()?]) };
    let complete = |dimensions: Vec<usize>| {
        let mut aligner = aligner.clone();
        aligner.cut(array, dimensions)?;
        while let Some((array, mut choices)) = aligner.next_open()? {
            aligner.cut(array, choices.remove(0))?;
        }
        aligner.finish()
    };
    choices.into_iter().map(complete).collect()
}

impl Aligner<'_> {
    fn finish(self) -> Result<Partition> {
        Partition::new(
            self.scop,
            self.templates,
            self.request.fixed_ranks(),
            self.homes.into_iter().map(|home| home.unwrap_or(Home::ROOT)).collect(),
        )
    }

    fn cut_as_declared(&mut self, array: ArrayId, dimensions: Vec<usize>, grid: Grid) -> Result<()> {
        let span = |dimension: &usize| match &self.scop[array].extents[*dimension] {
            Some(extent) => extent.constrain(&Space::anonymous(1)?, 0),
            None => self.scop.used_subscripts(array, *dimension),
        };
        let spans: Vec<_> = dimensions.iter().map(span).try_collect()?;
        let is_same = |known: &Template| {
            known.grid == grid && known.spans.iter().zip(&spans).all(|(a, b)| a.is_equal(b).unwrap_or(false))
        };
        let template =
            self.templates.iter().skip(1).position(is_same).map(|position| position + 1).unwrap_or_else(|| {
                self.templates.push(Template { grid, spans });
                self.templates.len() - 1
            });
        self.homes[array.0] = Some(Home { template: TemplateId(template), dimensions });
        Ok(())
    }

    fn cut(&mut self, array: ArrayId, dimensions: Vec<usize>) -> Result<()> {
        let spans = vec![Space::anonymous(1)?.empty()?; dimensions.len()];
        self.templates.push(Template { grid: self.request.grid_for(dimensions.len()), spans });
        self.join(array, Home { template: TemplateId(self.templates.len() - 1), dimensions })?;
        self.propagate()
    }

    fn join(&mut self, array: ArrayId, home: Home) -> Result<()> {
        for (axis, dimension) in home.dimensions.iter().enumerate().filter(|_| home.template.0 >= self.given) {
            let used = self.scop.used_subscripts(array, *dimension)?;
            let span = &mut self.templates[home.template.0].spans[axis];
            *span = span.union(&used)?.coalesce()?;
        }
        self.homes[array.0] = Some(home);
        Ok(())
    }

    fn deepest_first(&self) -> Vec<StatementId> {
        self.scop.statement_ids().sorted_by_key(|id| std::cmp::Reverse(self.scop[*id].iterators.len())).collect()
    }

    /// An array without a home, written ones first, and the dimensions along which it could be cut.
    fn next_open(&self) -> Result<Option<(ArrayId, Vec<Vec<usize>>)>> {
        let accesses = self.deepest_first().into_iter().flat_map(|id| self.scop.shared_accesses(id));
        for access in
            accesses.filter(|access| self.homes[access.array.0].is_none()).sorted_by_key(|access| !access.writes())
        {
            let mut sweeping = Vec::new();
            for (dimension, subscript) in access.subscripts.iter().enumerate() {
                let linear = subscript.affine().map(PwAff::linear).transpose()?.flatten();
                sweeping.extend(
                    linear.is_some_and(|linear| linear.coefficients.iter().any(|c| *c != 0)).then_some(dimension),
                );
            }
            let axes =
                self.request.grid.as_ref().map(|grid| grid.axes).filter(|axes| *axes <= sweeping.len()).unwrap_or(1);
            if !sweeping.is_empty() {
                return Ok(Some((access.array, sweeping.into_iter().combinations(axes).collect())));
            }
        }
        Ok(None)
    }

    fn propagate(&mut self) -> Result<()> {
        let (scop, mut changed) = (self.scop, true);
        while std::mem::take(&mut changed) {
            for id in self.deepest_first() {
                let anchored = |access: &Access| {
                    self.homes[access.array.0].clone().filter(|home| home.cut_subscripts(access).is_some())
                };
                let by_effect = scop.shared_accesses(id).sorted_by_key(|access| !access.writes());
                let Some((anchor, home)) = by_effect.into_iter().find_map(|access| Some((access, anchored(access)?)))
                else {
                    continue;
                };
                let cell = home.cut_subscripts(anchor).unwrap_or_default();
                // What a statement reads follows what it writes, and the other way only if need be.
                for access in scop.shared_accesses(id).filter(|access| anchor.writes() || access.writes()) {
                    if self.homes[access.array.0].is_none()
                        && let Some(dimensions) = aligned_dimensions(access, &cell)?
                    {
                        self.join(access.array, Home { template: home.template, dimensions })?;
                        changed = true;
                    }
                }
            }
        }
        Ok(())
    }
}

/// For each coordinate of `cell`, a dimension whose subscript differs from it by a constant.
fn aligned_dimensions(access: &Access, cell: &[&PwAff]) -> Result<Option<Vec<usize>>> {
    let mut dimensions = Vec::new();
    for coordinate in cell {
        let varies = coordinate.involves(Dim::In, 0, access.relation.dim(Dim::In)?)?;
        let is_aligned = |subscript: &PwAff| {
            subscript.sub(coordinate).and_then(|gap| gap.as_constant()).is_ok_and(|gap| gap.is_some())
        };
        let found = access.subscripts.iter().positions(|subscript| subscript.affine().is_some_and(is_aligned));
        match found.into_iter().find(|dimension| varies && !dimensions.contains(dimension)) {
            Some(dimension) => dimensions.push(dimension),
            None => return Ok(None),
        }
    }
    Ok(Some(dimensions))
}
