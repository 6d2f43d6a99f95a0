//! Grids, distributions, who owns each element and who computes each instance.
//!
//! Rank numbers and block sizes are not affine, so they stay out of the sets. An element or an
//! instance maps to a *cell* of a *template*, and each rank owns blocks of every template's cells.

mod align;
mod distribution;
mod grid;
mod template;

use itertools::Itertools;
use tilewright_isl::{Map, PwAff, Set};
use tilewright_model::{Access, Array, ArrayId, Result, Scop, StatementId};

pub use align::{Cutting, align, open_dimensions};
pub use distribution::{Distribution, Request};
pub use grid::{Grid, Numbering};
pub use template::{Axis, Cut, Template, TemplateId};

#[derive(Debug, Clone)]
pub struct Partition {
    /// The first is [`TemplateId::ROOT`].
    pub templates: Vec<Template>,
    /// The number of ranks, unless the run chooses it.
    pub ranks: Option<usize>,
    pub stationary: Option<ArrayId>,
    homes: Vec<Home>,
    placements: Vec<Location>,
}

/// Where an array's elements start out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Home {
    pub template: TemplateId,
    /// The dimension that each axis cuts. Empty for an array that rank 0 owns.
    pub dimensions: Vec<usize>,
    /// Whether the other ranks start with a copy of rank 0's elements.
    pub is_replicated: bool,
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
        let cell = Map::from_functions(set, [&PwAff::constant(&set.space()?, 0)?])?;
        Ok(Location {
            template: TemplateId::ROOT,
            cell,
        })
    }
}

impl Home {
    const ROOT: Home = Home {
        template: TemplateId::ROOT,
        dimensions: Vec::new(),
        is_replicated: false,
    };

    /// The subscripts of `access` along the cut dimensions, if all are affine.
    pub fn cut_subscripts<'a>(&self, access: &'a Access) -> Option<Vec<&'a PwAff>> {
        let subscripts = self
            .dimensions
            .iter()
            .map(|dimension| access.subscripts[*dimension].affine());
        subscripts
            .collect::<Option<Vec<_>>>()
            .filter(|subscripts| !subscripts.is_empty())
    }
}

impl Partition {
    /// The owner of the `stationary` array's element computes, or else that of the written element.
    /// A statement that has neither at an affine position of a cut array runs on rank 0.
    pub fn place(&mut self, scop: &Scop, stationary: Option<ArrayId>) -> Result<()> {
        let place = |id: StatementId| {
            let locate = |wanted: &dyn Fn(&Access) -> bool| -> Result<Vec<Location>> {
                let domain = &scop[id].domain;
                let mut found = Vec::new();
                for access in scop
                    .shared_accesses(id)
                    .filter(|it| wanted(it))
                    .sorted_by_key(|it| !it.writes())
                {
                    let home = self.home(access.array);
                    let Some(subscripts) = home.cut_subscripts(access) else {
                        continue;
                    };
                    let cell = self.template(home.template).cells(domain, subscripts)?;
                    found.extend(domain.is_subset(&cell.domain()?)?.then_some(Location {
                        template: home.template,
                        cell,
                    }));
                }
                Ok(found)
            };
            let anchors = locate(&|it| Some(it.array) == stationary)?;
            let written = locate(&Access::writes)?;
            // Of several accesses to the stationary array, one that lines up with the written element moves least.
            let is_written = |it: &&Location| {
                written.iter().any(|own| {
                    own.template == it.template && own.cell.is_equal(&it.cell) == Ok(true)
                })
            };
            let anchor = anchors.iter().find(is_written).or(anchors.first());
            anchor
                .or(written.first())
                .cloned()
                .map_or_else(|| Location::root(&scop[id].domain), Ok)
        };
        self.placements = scop.statement_ids().map(place).collect::<Result<_>>()?;
        self.stationary = stationary;
        Ok(())
    }

    pub fn home(&self, array: ArrayId) -> &Home {
        &self.homes[array.0]
    }

    /// The cell of each element of the array.
    pub fn owner(&self, scop: &Scop, array: ArrayId) -> Result<Location> {
        let home = self.home(array);
        let space = scop[array].space()?;
        if home.dimensions.is_empty() {
            return Location::root(&space.universe()?);
        }
        let subscripts: Vec<_> = home
            .dimensions
            .iter()
            .map(|it| PwAff::coordinate(&space, *it))
            .try_collect()?;
        let cell = self
            .template(home.template)
            .cells(&space.universe()?, &subscripts)?;
        Ok(Location {
            template: home.template,
            cell,
        })
    }

    /// The cell of each instance of the statement.
    pub fn placement(&self, statement: StatementId) -> &Location {
        &self.placements[statement.0]
    }

    pub fn template(&self, id: TemplateId) -> &Template {
        &self.templates[id.0]
    }

    /// The array's distribution, as `--distribute` would give it.
    pub fn describe(&self, id: ArrayId, array: &Array) -> String {
        let home = self.home(id);
        let name = &array.name;
        let template = self.template(home.template);
        let format = |dimension| match home.dimensions.iter().position(|it| *it == dimension) {
            None => "*".to_owned(),
            Some(axis) => match template.axes[axis].cut {
                Cut::Block => "block".to_owned(),
                Cut::Cyclic(1) => "cyclic".to_owned(),
                Cut::Cyclic(size) => format!("cyclic({size})"),
            },
        };
        let formats = (0..array.rank()).map(format).join(", ");
        match home.dimensions.len() {
            0 if home.is_replicated => format!("{name}[{formats}] on every rank"),
            0 => format!("{name} on rank 0"),
            _ if self.stationary == Some(id) => {
                format!("{name}[{formats}] onto {}, stationary", template.grid)
            }
            _ => format!("{name}[{formats}] onto {}", template.grid),
        }
    }
}
