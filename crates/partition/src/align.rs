//! Chooses a home for each *open* array, which is an array that the user gave no distribution.
//!
//! The deepest statement's written array is cut first. An array that some statement uses at a
//! constant offset from where it computes is cut alike, on the same template, so that the two line
//! up. This spreads from statement to statement, and starts anew with any array that is left. In
//!
//! ```text
//! C[i][j] += A[k][i] * B[k][j]
//! ```
//!
//! cutting the rows of `C` cuts the columns of `A`. No subscript of `B` follows `i`, so `B` gets a
//! template of its own.

use std::cmp::Reverse;

use itertools::Itertools;
use tilewright_isl::{Dim, Map, PwAff, Space};
use tilewright_model::{Access, ArrayId, Error, Range, Result, Scop, StatementId, Witness};

use crate::partition::{sums_into_scalar, writes_first};
use crate::{Axis, Cut, Distribution, Grid, Home, Partition, Request, Template, TemplateId};

/// A subscript with no more values than this chooses a time level or a field.
const MOST_PLANES: i64 = 32;

/// How the first open array is cut. The others follow it as far as their dimensions allow.
#[derive(Debug, Clone)]
pub struct Cutting {
    pub dimensions: Vec<usize>,
    pub cut: Cut,
    pub grid: Grid,
}

/// An array without a home.
struct OpenArray {
    array: ArrayId,
    /// The dimensions along which it could be cut.
    dimensions: Vec<usize>,
}

struct Aligner<'a> {
    scop: &'a Scop,
    request: &'a Request,
    templates: Vec<Template>,
    /// How many of the templates the user's distributions have fixed.
    given_templates: usize,
    homes: Vec<Option<Home>>,
}

/// The dimensions along which the first array that the request leaves open could be cut.
pub fn open_dimensions(scop: &Scop, request: &Request) -> Result<Vec<usize>> {
    let first = Aligner::new(scop, request)?.next_open()?;
    Ok(first.map(|open| open.dimensions).unwrap_or_default())
}

/// The partition that honours the request, and cuts what that leaves open as `cutting` says.
pub fn align(scop: &Scop, request: &Request, cutting: &Cutting) -> Result<Partition> {
    let mut aligner = Aligner::new(scop, request)?;
    if let Some(first) = aligner.next_open()? {
        aligner.cut(first.array, cutting.dimensions.clone(), cutting)?;
    }
    while let Some(mut open) = aligner.next_open()? {
        open.dimensions.truncate(cutting.grid.axes);
        aligner.cut(open.array, open.dimensions, cutting)?;
    }
    let homes = aligner.homes.into_iter();
    let mut partition = Partition {
        templates: aligner.templates,
        ranks: request.fixed_ranks().or(cutting.grid.ranks()),
        stationary: None,
        homes: homes.map(|home| home.unwrap_or(Home::ROOT)).collect(),
        placements: Vec::new(),
    };
    let stationary = request.stationary.as_ref();
    partition.place(scop, stationary.and_then(|name| scop.array_named(name)))?;
    Ok(partition)
}

impl<'a> Aligner<'a> {
    /// Starts from the homes that the request gives, and those that follow from them.
    fn new(scop: &'a Scop, request: &'a Request) -> Result<Self> {
        request.check(scop)?;
        let mut aligner = Aligner {
            scop,
            request,
            templates: vec![Template::root()?],
            given_templates: 0,
            homes: vec![None; scop.arrays.len()],
        };
        for distribution in request.distributions.iter().rev() {
            if let Some(array) = scop.array_named(&distribution.array)
                && aligner.is_open(array)
            {
                aligner.homes[array.0] = Some(aligner.given_home(array, distribution)?);
            }
        }
        aligner.given_templates = aligner.templates.len();
        aligner.propagate()?;
        Ok(aligner)
    }

    fn is_open(&self, array: ArrayId) -> bool {
        self.homes[array.0].is_none()
    }

    fn given_home(&mut self, array: ArrayId, distribution: &Distribution) -> Result<Home> {
        if let Some((text, grid)) = distribution
            .owner_map
            .as_ref()
            .zip(distribution.grid.as_ref())
        {
            return self.mapped_home(array, &text.parse()?, grid);
        }
        let dimensions = distribution.dimensions();
        if dimensions.is_empty() {
            return Ok(Home {
                is_replicated: true,
                ..Home::ROOT
            });
        }
        let mut axes = Vec::new();
        for (dimension, cut) in dimensions.iter().zip(distribution.cuts.iter().flatten()) {
            axes.push(self.given_axis(array, *dimension, *cut)?);
        }
        let grid = match &distribution.grid {
            Some(grid) => grid.clone(),
            None => self.request.grid_for(dimensions.len()),
        };
        Ok(Home {
            template: self.find_or_add(Template { grid, axes })?,
            dimensions,
            ..Home::ROOT
        })
    }

    /// The home for a user's owner map. Its cells are the ranks themselves.
    fn mapped_home(&mut self, array: ArrayId, owners: &Map, grid: &Grid) -> Result<Home> {
        let name = &self.scop[array].name;
        let owners = owners
            .with_name(Dim::In, name)?
            .wrap()?
            .drop_unused_params()?
            .unwrap()?;
        let refuse = |message: String| {
            let hint = "give every element a rank, as `{ A[i, j] -> [(i + j) mod 4] }` does";
            Err(Error::invalid(None, message, hint))
        };
        let used = owners.space()?.parameter_names()?;
        if let Some(unknown) = used
            .iter()
            .find(|used| !self.scop.parameters.contains(used))
        {
            return refuse(format!(
                "the owner map of {name} uses `{unknown}`, which is no size"
            ));
        }
        let all = self.scop[array].space()?.universe()?;
        if let Some(mut witness) = Witness::of(&all.subtract(&owners.domain()?)?)? {
            let element = witness.take(&all)?;
            return refuse(format!("the owner map gives {element} no rank{witness}"));
        }
        let mut axes = Vec::new();
        for ranks in grid.shape_on(0) {
            let cells = Range::of_size(&PwAff::constant(&Space::unit()?, ranks as i64)?)?;
            axes.push(Axis {
                cut: Cut::Block,
                span: cells.constrain(&Space::anonymous(1)?, 0)?,
                origin: 0,
            });
        }
        let grid = grid.clone();
        Ok(Home {
            template: self.find_or_add(Template { grid, axes })?,
            owner_map: owners.functions()?,
            ..Home::ROOT
        })
    }

    /// The axis for a dimension that the user cut. It spans the declared extent, or the subscripts
    /// in use if the array declares no extent.
    fn given_axis(&self, array: ArrayId, dimension: usize, cut: Cut) -> Result<Axis> {
        Ok(match &self.scop[array].extents[dimension] {
            Some(extent) => Axis {
                cut,
                span: extent.constrain(&Space::anonymous(1)?, 0)?,
                origin: extent.first.as_constant()?.unwrap_or(0),
            },
            None => Axis {
                cut,
                span: self.scop.used_subscripts(array, dimension)?,
                origin: 0,
            },
        })
    }

    /// Arrays that are dealt alike share a template, so that their cells can be compared.
    fn find_or_add(&mut self, template: Template) -> Result<TemplateId> {
        for (number, known) in self.templates.iter().enumerate().skip(1) {
            let mut is_same = known.grid == template.grid;
            for (known_axis, axis) in known.axes.iter().zip(&template.axes) {
                is_same = is_same && known_axis.deals_like(axis)?;
            }
            if is_same {
                return Ok(TemplateId(number));
            }
        }
        self.templates.push(template);
        Ok(TemplateId(self.templates.len() - 1))
    }

    /// Gives the array a new template, and aligns what can be aligned with it.
    fn cut(&mut self, array: ArrayId, dimensions: Vec<usize>, cutting: &Cutting) -> Result<()> {
        let grid = if cutting.grid.axes == dimensions.len() {
            cutting.grid.clone()
        } else {
            self.request.grid_for(dimensions.len())
        };
        let axis = Axis {
            cut: cutting.cut,
            span: Space::anonymous(1)?.empty()?,
            origin: 0,
        };
        let axes = vec![axis; dimensions.len()];
        self.templates.push(Template { grid, axes });
        self.join(array, TemplateId(self.templates.len() - 1), dimensions)?;
        self.propagate()
    }

    /// Puts the array on a template. Unless the user gave that template, the template grows to span
    /// the array's subscripts.
    fn join(&mut self, array: ArrayId, template: TemplateId, dimensions: Vec<usize>) -> Result<()> {
        if template.0 >= self.given_templates {
            for (axis, dimension) in self.templates[template.0].axes.iter_mut().zip(&dimensions) {
                let used = self.scop.used_subscripts(array, *dimension)?;
                axis.span = axis.span.union(&used)?.coalesce()?;
            }
        }
        self.homes[array.0] = Some(Home {
            template,
            dimensions,
            ..Home::ROOT
        });
        Ok(())
    }

    fn deepest_first(&self) -> Vec<StatementId> {
        self.scop
            .statement_ids()
            .sorted_by_key(|statement| Reverse(self.scop[*statement].iterators.len()))
            .collect()
    }

    /// The next array to cut. Written arrays come first, and then the arrays of deeper statements.
    fn next_open(&self) -> Result<Option<OpenArray>> {
        let accesses = self
            .deepest_first()
            .into_iter()
            .flat_map(|statement| self.scop.shared_accesses(statement))
            .filter(|access| self.is_open(access.array))
            .sorted_by_key(|access| !access.writes());
        for access in accesses {
            let dimensions = swept_dimensions(access)?;
            if !dimensions.is_empty() {
                let array = access.array;
                return Ok(Some(OpenArray { array, dimensions }));
            }
        }
        Ok(None)
    }

    /// Aligns open arrays with cut arrays, statement by statement, until nothing changes.
    fn propagate(&mut self) -> Result<()> {
        loop {
            let mut has_changed = false;
            for statement in self.deepest_first() {
                has_changed |= self.align_within(statement)?;
                has_changed |= self.share_owner_map(statement)?;
            }
            if !has_changed {
                return Ok(());
            }
        }
    }

    /// Gives a user's owner map to the statement's open arrays that have the same subscripts, but
    /// for constants. Returns whether any array got a home.
    fn share_owner_map(&mut self, statement: StatementId) -> Result<bool> {
        let accesses = writes_first(self.scop, statement);
        for (anchor, other) in accesses.iter().cartesian_product(&accesses) {
            let Some(home) = self.homes[anchor.array.0]
                .as_ref()
                .filter(|home| home.is_mapped())
            else {
                continue;
            };
            let subscripts = anchor.affine_subscripts().collect_vec();
            let in_order = (0..other.subscripts.len()).collect_vec();
            if self.is_open(other.array)
                && anchor.subscripts.len() == in_order.len()
                && aligned_dimensions(other, &subscripts)? == Some(in_order)
            {
                let name = &self.scop[other.array].name;
                let renamed = home
                    .owner_map
                    .iter()
                    .map(|cell| cell.with_domain_name(name));
                self.homes[other.array.0] = Some(Home {
                    owner_map: renamed.try_collect()?,
                    ..home.clone()
                });
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Aligns the statement's open arrays with the first of its arrays that is already cut.
    /// Returns whether any array got a home.
    fn align_within(&mut self, statement: StatementId) -> Result<bool> {
        let scop = self.scop;
        let anchored = writes_first(scop, statement)
            .into_iter()
            .find_map(|access| {
                let home = self.homes[access.array.0].as_ref()?;
                Some((access, home.template, home.cut_subscripts(access)?))
            });
        let Some((anchor, template, cell)) = anchored else {
            return Ok(false);
        };
        let mut has_changed = false;
        for access in scop.shared_accesses(statement) {
            // Two arrays that are only read here need not line up, unless it runs where they lie.
            if (anchor.writes() || access.writes() || sums_into_scalar(scop, statement))
                && self.is_open(access.array)
                && let Some(dimensions) = aligned_dimensions(access, &cell)?
            {
                self.join(access.array, template, dimensions)?;
                has_changed = true;
            }
        }
        Ok(has_changed)
    }
}

/// The dimensions whose subscript moves with the loop counters. One that is not linear must take
/// many values, as `i / 2` does and `t % 2` does not.
fn swept_dimensions(access: &Access) -> Result<Vec<usize>> {
    let mut dimensions = Vec::new();
    for (dimension, subscript) in access.subscripts.iter().enumerate() {
        let Some(function) = subscript.affine() else {
            continue;
        };
        let is_swept = match function.linear()? {
            Some(linear) => linear.coefficients.iter().any(|factor| *factor != 0),
            None => {
                let elements = access.relation.range()?;
                let gaps = elements.to(&elements)?.deltas()?;
                let spread = gaps.greatest(dimension)?;
                !gaps.is_empty()? && spread.is_none_or(|spread| spread > MOST_PLANES)
            }
        };
        if is_swept {
            dimensions.push(dimension);
        }
    }
    Ok(dimensions)
}

/// For each coordinate of `cell`, a different dimension of the access whose subscript differs from
/// that coordinate by a constant. For the cell `[i]`, the access `A[k][i + 1]` gives `[1]`.
fn aligned_dimensions(access: &Access, cell: &[&PwAff]) -> Result<Option<Vec<usize>>> {
    let mut dimensions = Vec::new();
    for coordinate in cell {
        if !coordinate.involves(Dim::In, 0, access.relation.dim(Dim::In)?)? {
            return Ok(None);
        }
        let Some(dimension) = aligned_dimension(access, coordinate, &dimensions)? else {
            return Ok(None);
        };
        dimensions.push(dimension);
    }
    Ok(Some(dimensions))
}

fn aligned_dimension(
    access: &Access,
    coordinate: &PwAff,
    taken: &[usize],
) -> Result<Option<usize>> {
    for (dimension, subscript) in access.subscripts.iter().enumerate() {
        if !taken.contains(&dimension)
            && let Some(function) = subscript.affine()
            && function.sub(coordinate)?.as_constant()?.is_some()
        {
            return Ok(Some(dimension));
        }
    }
    Ok(None)
}
