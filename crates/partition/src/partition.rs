//! The owner of each element, and the cell that computes each instance.
//!
//! The rule is "owner computes": `C[i][j] += A[i][k] * B[k][j]` runs where `C[i][j]` lies. If `A`
//! is *stationary*, it runs where `A[i][k]` lies instead. So do `sum += A[i][k]`, and the receiver
//! `trace[t] = A[n / 2][m / 2]`.

use itertools::Itertools;
use tilewright_isl::plain::expression;
use tilewright_isl::{Dim, Map, PwAff, Set};
use tilewright_model::{Access, Array, ArrayId, Result, Scop, StatementId};

use crate::{Axis, Cut, Grid, Template, TemplateId};

#[derive(Debug, Clone)]
pub struct Partition {
    /// The first is [`TemplateId::ROOT`].
    pub templates: Vec<Template>,
    /// The number of ranks, unless the run chooses it.
    pub ranks: Option<usize>,
    pub stationary: Option<ArrayId>,
    /// The home of each array, indexed by `ArrayId`.
    pub(crate) homes: Vec<Home>,
    /// Where each statement's instances run, indexed by `StatementId`.
    pub(crate) placements: Vec<Location>,
}

/// Where an array's elements start out.
///
/// `A[*, block]` has a template with one axis, and `dimensions: [1]`.
#[derive(Debug, Clone)]
pub struct Home {
    pub template: TemplateId,
    /// The dimension that each axis cuts. Empty for an array that rank 0 owns, or that has a map.
    pub dimensions: Vec<usize>,
    /// For a user's owner map, an element's cell along each axis. Each rank has one cell.
    pub owner_map: Vec<PwAff>,
    /// Whether the other ranks start with a copy of rank 0's elements.
    pub is_replicated: bool,
}

/// Where the elements of an array lie, or where the instances of a statement run.
///
/// For a matrix that is cut into blocks of rows, `cell` is `{ A[i, j] -> [i] }`.
#[derive(Debug, Clone)]
pub struct Location {
    pub template: TemplateId,
    /// `{ tuple -> cell }`.
    pub cell: Map,
}

impl Location {
    /// All of `set` on rank 0.
    pub fn root(set: &Set) -> Result<Location> {
        let zero = PwAff::constant(&set.space()?, 0)?;
        Ok(Location {
            template: TemplateId::ROOT,
            cell: Map::from_functions(set, [&zero])?,
        })
    }
}

impl Home {
    pub(crate) const ROOT: Home = Home {
        template: TemplateId::ROOT,
        dimensions: Vec::new(),
        owner_map: Vec::new(),
        is_replicated: false,
    };

    /// Whether the elements of a rank are no box, so that it stores all of them.
    pub fn is_mapped(&self) -> bool {
        !self.owner_map.is_empty()
    }

    /// The axis that cuts a dimension, if any does.
    pub fn axis_of(&self, dimension: usize) -> Option<usize> {
        self.dimensions.iter().position(|cut| *cut == dimension)
    }

    /// The subscripts of `access` along the cut dimensions, if there are some and all are affine.
    pub fn cut_subscripts<'a>(&self, access: &'a Access) -> Option<Vec<&'a PwAff>> {
        if self.dimensions.is_empty() {
            return None;
        }
        self.dimensions
            .iter()
            .map(|dimension| access.subscripts[*dimension].affine())
            .collect()
    }
}

/// The statement's accesses to shared arrays, with the writes first.
pub(crate) fn writes_first(scop: &Scop, statement: StatementId) -> Vec<&Access> {
    scop.shared_accesses(statement)
        .sorted_by_key(|access| !access.writes())
        .collect()
}

/// Whether the statement is a reduction in loops, and all that it writes are scalars.
pub(crate) fn sums_into_scalar(scop: &Scop, statement: StatementId) -> bool {
    let mut writes = scop
        .shared_accesses(statement)
        .filter(|access| access.writes());
    scop[statement].reduction.is_some()
        && !scop[statement].iterators.is_empty()
        && writes.all(|write| write.subscripts.is_empty())
}

impl Partition {
    /// Decides which cell computes each instance.
    pub fn place(&mut self, scop: &Scop, stationary: Option<ArrayId>) -> Result<()> {
        self.stationary = stationary;
        self.placements = scop
            .statement_ids()
            .map(|statement| self.place_statement(scop, statement))
            .try_collect()?;
        Ok(())
    }

    /// Spreads a sum over a grid with one more axis than its result has, along which it is cut into
    /// partial sums. `C[i][j] += A[i][k] * B[k][j]` then runs in the cell `[i, j, k]`. Returns
    /// false, and changes nothing, unless it adds along just one loop.
    pub fn spread_sum(&mut self, scop: &Scop, sum: StatementId, grid: &Grid) -> Result<bool> {
        let domain = &scop[sum].domain;
        let Some(result) = scop.shared_accesses(sum).find(|access| access.writes()) else {
            return Ok(false);
        };
        let Some(subscripts) = self.home(result.array).cut_subscripts(result) else {
            return Ok(false);
        };
        let mut steps = Vec::new();
        for position in 0..domain.rank()? {
            let mut is_in_subscript = false;
            for subscript in result.affine_subscripts() {
                is_in_subscript |= subscript.involves(Dim::In, position, 1)?;
            }
            if !is_in_subscript {
                steps.push(PwAff::coordinate(&domain.space()?, position)?);
            }
        }
        if steps.len() != 1 || subscripts.len() + 1 != grid.axes {
            return Ok(false);
        }
        let coordinates = subscripts.into_iter().chain(&steps).collect_vec();
        let mut axes = Vec::new();
        for coordinate in &coordinates {
            axes.push(Axis {
                cut: Cut::Block,
                span: Map::from_functions(domain, [*coordinate])?.range()?,
                origin: 0,
            });
        }
        self.placements[sum.0] = Location {
            template: TemplateId(self.templates.len()),
            cell: Map::from_functions(domain, coordinates)?,
        };
        let grid = grid.clone();
        self.templates.push(Template { grid, axes });
        Ok(true)
    }

    /// Whether the statement runs on a template of its own, on which no array lies.
    pub fn is_spread_sum(&self, statement: StatementId) -> bool {
        let template = self.placement(statement).template;
        template != TemplateId::ROOT && self.homes.iter().all(|home| home.template != template)
    }

    /// An instance runs on the owner of its element of the stationary array, or else on the owner
    /// of the element that it writes. Either element must have affine subscripts in a cut array. A
    /// statement with no such element runs on rank 0.
    fn place_statement(&self, scop: &Scop, statement: StatementId) -> Result<Location> {
        let is_stationary = |access: &Access| Some(access.array) == self.stationary;
        let stationary = self.owners_of_accesses(scop, statement, is_stationary)?;
        let written = self.owners_of_accesses(scop, statement, Access::writes)?;
        // Of several stationary elements, one that lines up with the written element moves least.
        for (operand, result) in stationary.iter().cartesian_product(&written) {
            if operand.template == result.template && operand.cell.is_equal(&result.cell)? {
                return Ok(operand.clone());
            }
        }
        if stationary.is_empty()
            && let Some(location) = self.owner_of_main_operand(scop, statement, written.first())?
        {
            return Ok(location);
        }
        match stationary.first().or(written.first()) {
            Some(location) => Ok(location.clone()),
            None => Location::root(&scop[statement].domain),
        }
    }

    /// The owner of the operand with the most dimensions, if it is cheaper to move the results than
    /// the operands: for a sum over an array, and for a receiver that records a field's values.
    fn owner_of_main_operand(
        &self,
        scop: &Scop,
        statement: StatementId,
        result: Option<&Location>,
    ) -> Result<Option<Location>> {
        let accesses = writes_first(scop, statement);
        let Some(write) = accesses.first().filter(|access| access.writes()) else {
            return Ok(None);
        };
        let operands = accesses.iter().rev().filter(|access| !access.writes());
        let Some(operand) = operands.max_by_key(|access| access.subscripts.len()) else {
            return Ok(None);
        };
        let is_receiver = || -> Result<bool> {
            let operands_template = self.home(operand.array).template;
            let is_elsewhere = result.is_none_or(|result| result.template != operands_template);
            let is_field = scop.is_written(operand.array)
                && scop[statement].iterators.len() <= operand.subscripts.len();
            Ok(is_elsewhere && is_field && scop.is_record_of_results(write.array)?)
        };
        if !sums_into_scalar(scop, statement) && !is_receiver()? {
            return Ok(None);
        }
        let is_operand = |access: &Access| std::ptr::eq(access, *operand);
        Ok(self.owners_of_accesses(scop, statement, is_operand)?.pop())
    }

    /// `{ instance -> the cell of its element }` for each wanted access that gives every instance
    /// of the statement a cell.
    fn owners_of_accesses(
        &self,
        scop: &Scop,
        statement: StatementId,
        is_wanted: impl Fn(&Access) -> bool,
    ) -> Result<Vec<Location>> {
        let domain = &scop[statement].domain;
        let mut owners = Vec::new();
        for access in writes_first(scop, statement) {
            let home = self.home(access.array);
            let template = home.template;
            let cell = if !is_wanted(access) {
                continue;
            } else if let Some(subscripts) = home.cut_subscripts(access) {
                self.template(template).cells(domain, subscripts)?
            } else if home.is_mapped() && access.is_affine() {
                let elements = Map::from_functions(domain, access.affine_subscripts())?;
                let owner = self.owner(scop, access.array)?.cell;
                elements.apply_range(&owner.without_name(Dim::In)?)?
            } else {
                continue;
            };
            if domain.is_subset(&cell.domain()?)? {
                owners.push(Location { template, cell });
            }
        }
        Ok(owners)
    }

    pub fn home(&self, array: ArrayId) -> &Home {
        &self.homes[array.0]
    }

    /// The cell of each element of the array.
    pub fn owner(&self, scop: &Scop, array: ArrayId) -> Result<Location> {
        let home = self.home(array);
        let space = scop[array].space()?;
        if home.is_mapped() {
            return Ok(Location {
                template: home.template,
                cell: Map::from_functions(&space.universe()?, &home.owner_map)?,
            });
        }
        if home.dimensions.is_empty() {
            return Location::root(&space.universe()?);
        }
        let subscripts: Vec<PwAff> = home
            .dimensions
            .iter()
            .map(|dimension| PwAff::coordinate(&space, *dimension))
            .try_collect()?;
        let template = home.template;
        let cell = self
            .template(template)
            .cells(&space.universe()?, &subscripts)?;
        Ok(Location { template, cell })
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
        let format = |dimension| match home.axis_of(dimension) {
            Some(axis) => template.axes[axis].cut.to_string(),
            None => "*".to_owned(),
        };
        let formats = (0..array.rank()).map(format).join(", ");
        if home.is_replicated {
            format!("{name}[{formats}] on every rank")
        } else if home.is_mapped() {
            let names = (0..array.rank())
                .map(|dimension| format!("i{dimension}"))
                .collect_vec();
            let written = |cell: &PwAff| match expression(cell, &names) {
                Ok(Some(text)) => text,
                _ => cell.to_string(),
            };
            let cells = home.owner_map.iter().map(written).join(", ");
            format!(
                "{{ {name}[{}] -> [{cells}] }} onto {}",
                names.join(", "),
                template.grid
            )
        } else if home.dimensions.is_empty() {
            format!("{name} on rank 0")
        } else if self.stationary == Some(id) {
            format!("{name}[{formats}] onto {}, stationary", template.grid)
        } else {
            format!("{name}[{formats}] onto {}", template.grid)
        }
    }
}
