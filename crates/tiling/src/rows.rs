//! What is left of one row of a tile of cells, once the updates from outside it are made.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::PwAff;
use tilewright_model::{Leaf, Loop, Result, StatementId, Tree};

use crate::cells::Cells;
use crate::constraints::Constraints;
use crate::{Place, Tiler};

impl Tiler<'_> {
    pub(crate) fn row(
        &mut self,
        place: &Place,
        cells: &Cells,
        rest: &Tree,
        constraints: &Constraints,
    ) -> Result<Tree> {
        let mut children = Vec::new();
        for component in constraints.components(&rest.statements()) {
            let part = rest.only(&component)?;
            let constraints = constraints.among(&component);
            let tree = match self.columns_inside(place, cells, &part, &constraints)? {
                None => self.pushing(place, cells, &part, &constraints)?,
                tree => tree,
            };
            children.push(tree.unwrap_or(part));
        }
        Ok(Tree::sequence(children))
    }

    /// One statement with its steps outside and its columns inside.
    fn columns_inside(
        &self,
        place: &Place,
        cells: &Cells,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Option<Tree>> {
        let [leaf] = part.leaves()[..] else {
            return Ok(None);
        };
        let mut loops = Vec::new();
        let mut left = constraints.clone();
        let steps = cells
            .updates
            .get(&leaf.statement)
            .map_or(&[][..], |framing| &framing.steps);
        for step in steps {
            loops.push(Loop::sequential([(leaf.statement, step.clone())].into()));
        }
        for around in loops.iter().chain(cells.loops.last()) {
            if !left.allow(around)? {
                return Ok(None);
            }
            left = left.within(around)?;
        }
        let placed = leaf.iterations(place.outer.iter().chain(&cells.loops).chain(&loops))?;
        let (Some((columns, sign)), true) = (
            cells.loops.last().zip(cells.signs.last()),
            placed.is_injective()?,
        ) else {
            return Ok(None);
        };
        let upwards = self.run_apart(
            place,
            columns.map(|_, column| column.scale(*sign))?,
            true,
            &constraints.within_all(&loops)?,
        )?;
        loops.push(if upwards.mode == tilewright_model::Mode::Sequential {
            columns.clone()
        } else {
            upwards
        });
        Ok(Some(Tree::nest(loops, Tree::Leaf(leaf.clone()))))
    }

    /// Column by column. As soon as a cell is final, it updates all the cells to its right.
    fn pushing(
        &mut self,
        place: &Place,
        cells: &Cells,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Option<Tree>> {
        let times = part.leaves().into_iter().map(|leaf| {
            Ok((
                leaf.statement,
                self.source_column(cells, leaf, &part.statements())?,
            ))
        });
        let time = Loop::sequential(times.collect::<Result<BTreeMap<_, _>>>()?);
        if !constraints.allow(&time)? || constraints.0.is_empty() {
            return Ok(None);
        }
        let place = place.inside(&time);
        let constraints = constraints.within(&time)?;
        let mut children = Vec::new();
        for component in constraints.components(&part.statements()) {
            let part = part.only(&component)?;
            children.push(
                self.columns_inside(&place, cells, &part, &constraints.among(&component))?
                    .unwrap_or(part),
            );
        }
        Ok(Some(time.around(Tree::sequence(children))))
    }

    /// The column of the operand that an update reads from its own row, or else the statement's own.
    fn source_column(
        &self,
        cells: &Cells,
        leaf: &Leaf,
        statements: &[StatementId],
    ) -> Result<PwAff> {
        let last = cells.loops.len() - 1;
        let accesses = &self.scop[leaf.statement].accesses;
        let is_written = |array| {
            statements
                .iter()
                .flat_map(|id| &self.scop[*id].accesses)
                .any(|it| it.array == array && it.writes())
        };
        let operands = accesses.iter().filter(|it| {
            !it.writes() && is_written(it.array) && it.subscripts.len() == cells.loops.len()
        });
        for (operand, framing) in operands.cartesian_product(cells.updates.get(&leaf.statement)) {
            let is_in_row = accesses
                .iter()
                .any(|it| it.writes() && it.subscripts[..last] == operand.subscripts[..last]);
            if let Some(column) = operand.subscripts[last].affine().filter(|_| is_in_row)
                && framing.frame.varies(column, framing.block.step_range())?
            {
                return Ok(column.scale(cells.signs[last])?);
            }
        }
        Ok(cells.loops[last].of(leaf.statement).clone())
    }
}
