//! Grids, distributions, who owns each element and who computes each instance.
//!
//! Rank numbers and block sizes are not affine, so they stay out of the sets. An element or an
//! instance maps to a *cell* of a *template*, and each rank owns a box of every template's cells.

mod align;
mod distribution;
mod grid;
mod template;

use tilewright_isl::{Map, PwAff, Set, Space};
use tilewright_model::{Access, Array, ArrayId, Result, Scop, StatementId};

pub use align::candidates;
pub use distribution::{Distribution, Request};
pub use grid::{Grid, Numbering};
pub use template::{Template, TemplateId};

#[derive(Debug, Clone)]
pub struct Partition {
    /// The first is [`TemplateId::ROOT`].
    pub templates: Vec<Template>,
    /// The number of ranks, unless the run chooses it.
    pub ranks: Option<usize>,
    homes: Vec<Home>,
    placements: Vec<Location>,
}

/// Where an array's elements start out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Home {
    pub template: TemplateId,
    /// The dimension that each axis cuts. Empty for an array that rank 0 holds.
    pub dimensions: Vec<usize>,
}

/// The cell of each tuple of a set.
#[derive(Debug, Clone)]
pub struct Location {
    pub template: TemplateId,
    /// `{ tuple -> cell }`.
    pub cell: Map,
}

impl Location {
    /// All of `set` on rank 0.
    pub fn root(set: &Set) -> Result<Location> {
        Ok(Location {
            template: TemplateId::ROOT,
            cell: Map::from_functions(set, [&PwAff::constant(&set.space()?, 0)?])?,
        })
    }
}

impl Home {
    const ROOT: Home = Home { template: TemplateId::ROOT, dimensions: Vec::new() };

    /// The subscripts of `access` along the cut dimensions, if all are affine.
    fn cut_subscripts<'a>(&self, access: &'a Access) -> Option<Vec<&'a PwAff>> {
        let subscripts = self.dimensions.iter().map(|dimension| access.subscripts[*dimension].affine());
        subscripts.collect::<Option<Vec<_>>>().filter(|subscripts| !subscripts.is_empty())
    }
}

impl Partition {
    /// The owner of the written element computes. A statement that writes no element of a cut
    /// array at an affine position runs on rank 0.
    fn new(scop: &Scop, templates: Vec<Template>, ranks: Option<usize>, homes: Vec<Home>) -> Result<Partition> {
        let place = |id: StatementId| {
            let domain = &scop[id].domain;
            for access in scop.shared_accesses(id).filter(|access| access.writes()) {
                let home = &homes[access.array.0];
                let Some(subscripts) = home.cut_subscripts(access) else { continue };
                let cell = Map::from_functions(domain, subscripts)?;
                if domain.is_subset(&cell.domain()?)? {
                    return Ok(Location { template: home.template, cell });
                }
            }
            Location::root(domain)
        };
        let placements = scop.statement_ids().map(place).collect::<Result<_>>()?;
        Ok(Partition { templates, ranks, homes, placements })
    }

    pub fn home(&self, array: ArrayId) -> &Home {
        &self.homes[array.0]
    }

    /// The cell of each element of the array.
    pub fn owner(&self, scop: &Scop, array: ArrayId) -> Result<Location> {
        let (home, space): (_, Space) = (self.home(array), scop[array].space()?);
        if home.dimensions.is_empty() {
            return Location::root(&space.universe()?);
        }
        let coordinates = home.dimensions.iter().map(|dimension| PwAff::coordinate(&space, *dimension));
        let cell = Map::from_functions(&space.universe()?, &coordinates.collect::<tilewright_isl::Result<Vec<_>>>()?)?;
        Ok(Location { template: home.template, cell })
    }

    /// The cell of each instance of the statement.
    pub fn placement(&self, statement: StatementId) -> &Location {
        &self.placements[statement.0]
    }

    pub fn template(&self, id: TemplateId) -> &Template {
        &self.templates[id.0]
    }

    /// The cells along one axis of a template that hold an element.
    pub fn reach(&self, scop: &Scop, template: TemplateId, axis: usize) -> Result<Set> {
        let line = Space::anonymous(1)?;
        let mut cells = line.empty()?;
        for array in scop.array_ids().filter(|array| self.home(*array).template == template) {
            let Some(dimension) = self.home(array).dimensions.get(axis) else { continue };
            cells = cells.union(&scop.used_subscripts(array, *dimension)?)?;
            if let Some(extent) = &scop[array].extents[*dimension] {
                cells = cells.union(&extent.constrain(&line, 0)?)?;
            }
        }
        Ok(cells.coalesce()?)
    }

    /// The array's distribution, as `--distribute` would give it.
    pub fn describe(&self, id: ArrayId, array: &Array) -> String {
        let home = self.home(id);
        if home.dimensions.is_empty() {
            return format!("{} on rank 0", array.name);
        }
        let format = |dimension| if home.dimensions.contains(&dimension) { "block" } else { "*" };
        let formats: Vec<_> = (0..array.rank()).map(format).collect();
        format!("{}[{}] onto {}", array.name, formats.join(", "), self.template(home.template).grid)
    }
}
