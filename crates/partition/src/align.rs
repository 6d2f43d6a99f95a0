//! Homes for the arrays that the user left open.
//!
//! The deepest statement's written array is cut first. An array that some statement uses at a
//! constant offset from where it computes is cut alike, on the same template, so that they line up.

use itertools::Itertools;
use tilewright_isl::{Dim, PwAff, Space};
use tilewright_model::{Access, ArrayId, Result, Scop, StatementId};

use crate::{Axis, Cut, Distribution, Grid, Home, Partition, Request, Template, TemplateId};

/// How the first open array is cut. The others follow it as far as their dimensions allow.
#[derive(Debug, Clone)]
pub struct Cutting {
    pub dimensions: Vec<usize>,
    pub cut: Cut,
    pub grid: Grid,
}

struct Aligner<'a> {
    scop: &'a Scop,
    request: &'a Request,
    templates: Vec<Template>,
    /// How many of the templates the user's distributions have fixed.
    given: usize,
    homes: Vec<Option<Home>>,
}

/// The dimensions along which the first array that the request leaves open could be cut.
pub fn open_dimensions(scop: &Scop, request: &Request) -> Result<Vec<usize>> {
    Ok(Aligner::new(scop, request)?
        .next_open()?
        .map(|(_, dimensions)| dimensions)
        .unwrap_or_default())
}

/// The partition that honours the request, and cuts what that leaves open as `cutting` says.
pub fn align(scop: &Scop, request: &Request, cutting: &Cutting) -> Result<Partition> {
    let mut aligner = Aligner::new(scop, request)?;
    let mut first = Some(cutting.dimensions.clone());
    while let Some((array, mut dimensions)) = aligner.next_open()? {
        dimensions.truncate(cutting.grid.axes);
        let dimensions = first.take().unwrap_or(dimensions);
        let grid = Some(cutting.grid.clone()).filter(|grid| grid.axes == dimensions.len());
        aligner.cut(
            array,
            cutting.cut,
            grid.unwrap_or_else(|| request.grid_for(dimensions.len())),
            dimensions,
        )?;
    }
    let homes = aligner
        .homes
        .into_iter()
        .map(|home| home.unwrap_or(Home::ROOT))
        .collect();
    let ranks = request.fixed_ranks().or(cutting.grid.ranks());
    let mut partition = Partition {
        templates: aligner.templates,
        ranks,
        stationary: None,
        homes,
        placements: Vec::new(),
    };
    partition.place(
        scop,
        request
            .stationary
            .as_ref()
            .and_then(|name| scop.array_named(name)),
    )?;
    Ok(partition)
}

impl<'a> Aligner<'a> {
    fn new(scop: &'a Scop, request: &'a Request) -> Result<Self> {
        request.check(scop)?;
        let templates = vec![Template::root()?];
        let homes = vec![None; scop.arrays.len()];
        let mut aligner = Aligner {
            scop,
            request,
            templates,
            given: 0,
            homes,
        };
        for distribution in request.distributions.iter().rev() {
            if let Some(array) = scop
                .array_named(&distribution.array)
                .filter(|it| aligner.homes[it.0].is_none())
            {
                aligner.homes[array.0] = Some(aligner.declare(array, distribution)?);
            }
        }
        aligner.given = aligner.templates.len();
        aligner.propagate()?;
        Ok(aligner)
    }

    fn declare(&mut self, array: ArrayId, distribution: &Distribution) -> Result<Home> {
        let dimensions = distribution.dimensions();
        let mut axes = Vec::new();
        if dimensions.is_empty() {
            return Ok(Home {
                is_replicated: true,
                ..Home::ROOT
            });
        }
        for (dimension, cut) in dimensions.iter().zip(distribution.cuts.iter().flatten()) {
            let (span, origin) = match &self.scop[array].extents[*dimension] {
                Some(extent) => (
                    extent.constrain(&Space::anonymous(1)?, 0)?,
                    extent.first.as_constant()?,
                ),
                None => (self.scop.used_subscripts(array, *dimension)?, None),
            };
            axes.push(Axis {
                cut: *cut,
                span,
                origin: origin.unwrap_or(0),
            });
        }
        let grid = distribution
            .grid
            .clone()
            .unwrap_or_else(|| self.request.grid_for(dimensions.len()));
        let is_alike = |(a, b): (&Axis, &Axis)| {
            (a.cut, a.origin) == (b.cut, b.origin)
                && (a.cut != Cut::Block || a.span.is_equal(&b.span).unwrap_or(false))
        };
        let is_same =
            |known: &Template| known.grid == grid && known.axes.iter().zip(&axes).all(is_alike);
        let known = self
            .templates
            .iter()
            .skip(1)
            .position(is_same)
            .map(|position| position + 1);
        let template = TemplateId(known.unwrap_or(self.templates.len()));
        self.templates
            .extend(known.is_none().then_some(Template { grid, axes }));
        Ok(Home {
            template,
            dimensions,
            is_replicated: false,
        })
    }

    fn cut(&mut self, array: ArrayId, cut: Cut, grid: Grid, dimensions: Vec<usize>) -> Result<()> {
        let axes = vec![
            Axis {
                cut,
                span: Space::anonymous(1)?.empty()?,
                origin: 0
            };
            dimensions.len()
        ];
        self.templates.push(Template { grid, axes });
        self.join(array, TemplateId(self.templates.len() - 1), dimensions)?;
        self.propagate()
    }

    fn join(&mut self, array: ArrayId, template: TemplateId, dimensions: Vec<usize>) -> Result<()> {
        for (axis, dimension) in dimensions
            .iter()
            .enumerate()
            .filter(|_| template.0 >= self.given)
        {
            let used = self.scop.used_subscripts(array, *dimension)?;
            let span = &mut self.templates[template.0].axes[axis].span;
            *span = span.union(&used)?.coalesce()?;
        }
        self.homes[array.0] = Some(Home {
            template,
            dimensions,
            is_replicated: false,
        });
        Ok(())
    }

    fn deepest_first(&self) -> Vec<StatementId> {
        self.scop
            .statement_ids()
            .sorted_by_key(|id| std::cmp::Reverse(self.scop[*id].iterators.len()))
            .collect()
    }

    /// An array without a home, written ones first, and the dimensions along which it could be cut.
    fn next_open(&self) -> Result<Option<(ArrayId, Vec<usize>)>> {
        let accesses = self
            .deepest_first()
            .into_iter()
            .flat_map(|id| self.scop.shared_accesses(id));
        for access in accesses
            .filter(|access| self.homes[access.array.0].is_none())
            .sorted_by_key(|access| !access.writes())
        {
            let mut sweeping = Vec::new();
            for (dimension, subscript) in access.subscripts.iter().enumerate() {
                let linear = subscript.affine().map(PwAff::linear).transpose()?.flatten();
                sweeping.extend(
                    linear
                        .is_some_and(|linear| linear.coefficients.iter().any(|c| *c != 0))
                        .then_some(dimension),
                );
            }

            if !sweeping.is_empty() {
                return Ok(Some((access.array, sweeping)));
            }
        }
        Ok(None)
    }

    fn propagate(&mut self) -> Result<()> {
        let scop = self.scop;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for id in self.deepest_first() {
                let anchored = |access: &Access| {
                    self.homes[access.array.0]
                        .clone()
                        .filter(|home| home.cut_subscripts(access).is_some())
                };
                let by_effect = scop
                    .shared_accesses(id)
                    .sorted_by_key(|access| !access.writes());
                let Some((anchor, home)) = by_effect
                    .into_iter()
                    .find_map(|access| Some((access, anchored(access)?)))
                else {
                    continue;
                };
                let cell = home.cut_subscripts(anchor).unwrap_or_default();
                // What a statement reads follows what it writes, and the other way only if need be.
                for access in scop
                    .shared_accesses(id)
                    .filter(|access| anchor.writes() || access.writes())
                {
                    if self.homes[access.array.0].is_none()
                        && let Some(dimensions) = aligned_dimensions(access, &cell)?
                    {
                        self.join(access.array, home.template, dimensions)?;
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
            subscript
                .sub(coordinate)
                .and_then(|gap| gap.as_constant())
                .is_ok_and(|gap| gap.is_some())
        };
        let found = access
            .subscripts
            .iter()
            .positions(|subscript| subscript.affine().is_some_and(is_aligned));
        match found
            .into_iter()
            .find(|dimension| varies && !dimensions.contains(dimension))
        {
            Some(dimension) => dimensions.push(dimension),
            None => return Ok(None),
        }
    }
    Ok(Some(dimensions))
}
