//! Packing: operands are computed once, into buffers that a register tile reads straight through.
//!
//! The column operands lie in *panels*, each as wide as a register tile and one step after another.
//! With `tw_depth` steps, the operand of step `s` and column `first + c` is at
//! `first * tw_depth + s * width + c`.

use tilewright_c::{self as c, Expr, For, Stmt, Type, call, declare, name};
use tilewright_isl::Set;
use tilewright_isl::ast::Expr as Index;
use tilewright_model::{self as model, BinaryOp, Operand, Result};

use super::{Kernel, List, column_operand, row_operand, task};

impl Kernel<'_> {
    /// Packs the column operands of the task, for the chunk of steps from `tw_first_step` on.
    pub(super) fn pack_columns(&self) -> Result<Stmt> {
        let first = task("column") + "tw_first_column";
        let count = call!("tw_min", self.width(), task("columns") - "tw_first_column");
        let panels = |body| For::in_steps("tw_first_column", task("columns"), self.width(), body);

        // The innermost loop follows the operands' rows in memory.
        let mut is_transposed = false;
        for term in &self.product.of_columns {
            is_transposed |= self.has_columns_across_rows(term)?;
        }
        if is_transposed {
            let one_column = self.for_each_step(self.store_columns("tw_next", "tw_column")?);
            let one_column = self.at(List::Columns, first + "tw_column", vec![one_column]);
            let panel = For::below("tw_column", count, one_column);
            return Ok(panels(vec![panel.into()]).into());
        }
        let stores = self.store_columns("tw_step", "tw_next")?;
        let panel_row = self.for_each(List::Columns, first, count, stores);
        let step = name("tw_first_step") + "tw_step";
        let panel_row = self.at(List::Steps, step, vec![panel_row]);
        Ok(For::below("tw_step", "tw_depth", vec![panels(panel_row).into()]).into())
    }

    /// Stores each column operand in its panel, at the step and the column of these counters.
    fn store_columns(&self, step: &str, column: &str) -> Result<Vec<Stmt>> {
        let position = name("tw_first_column") * "tw_depth" + name(step) * self.width();
        let position = position + name(column);
        let mut stores = Vec::new();
        for (number, term) in self.product.of_columns.iter().enumerate() {
            let packed = name(column_operand(number)).at(&position).memory();
            stores.push(packed.assign(self.operand(term)?).into());
        }
        Ok(stores)
    }

    /// Whether neighbouring columns of the operand are not neighbours in memory, as in `B[j][k]`.
    fn has_columns_across_rows(&self, term: &model::Expr<Operand>) -> Result<bool> {
        for leaf in term.leaves() {
            if let Operand::Access(position) = leaf
                && let Some(last) = self.statement.accesses[*position].subscripts.last()
                && let Some(last) = last.affine()
                && !self.frame.varies(last, self.block.column_range())?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Packs the operands of the rows from `tw_first_row` on, and notes where their cells start.
    pub(super) fn pack_rows(&self) -> Result<Vec<Stmt>> {
        let mut packing = Vec::new();
        let mut stores = Vec::new();
        for (number, term) in self.product.of_rows.iter().enumerate() {
            let row = Type::Data(term.ty).array_of(&self.own("pitch"));
            packing.push(declare(row.array_of("TW_TILE_ROWS"), row_operand(number)).into());
            let packed = name(row_operand(number)).at("tw_row").at("tw_next");
            stores.push(packed.assign(self.operand(term)?).into());
        }
        let mut one_row = Vec::new();
        if !stores.is_empty() {
            one_row.push(self.for_each_step(stores));
        }
        let start = name("tw_tile").member("start").at("tw_row");
        let first_cell = self.cell()?.address().cast(Type::CHAR.pointer());
        let note_start = vec![start.assign(first_cell).into()];
        one_row.extend(self.at(List::Columns, task("column"), note_start));

        // A tile that passes the last row has that one again.
        let row = call!("tw_min", name("tw_first_row") + "tw_row", task("rows") - 1);
        let one_row = self.at(List::Rows, task("row") + row, one_row);
        packing.push(For::below("tw_row", "TW_TILE_ROWS", one_row).into());
        Ok(packing)
    }

    fn for_each_step(&self, body: Vec<Stmt>) -> Stmt {
        if self.block.steps == 1 {
            return self.for_each(List::Steps, name("tw_first_step"), name("tw_depth"), body);
        }
        let step = self.at(List::Steps, name("tw_first_step") + "tw_next", body);
        For::below("tw_next", "tw_depth", step).into()
    }

    /// Clears the bit of each cell that is not among `cells` in the register tile's masks.
    pub(super) fn mask(&self, cells: &Set) -> Result<Stmt> {
        let columns = self.coordinates_of(List::Columns);
        let names = [self.coordinates_of(List::Rows), columns].concat();
        let is_cell = cells.bind_leading(&names)?.params()?.compute_divs()?;
        let is_cell = Expr::from(Index::of_condition(&is_cell, self.context)?);
        let column = task("column") + "tw_first_column" + "tw_column";
        let mask = name("tw_tile").member("mask").at("tw_row");

        let mut one_row = Vec::new();
        let is_convex = cells.piece_count()? == 1 && cells.remove_divs()?.is_subset(cells)?;
        if is_convex && columns.len() == 1 {
            let count = vec![name("tw_ends").update(BinaryOp::Add, &is_cell).into()];
            let count = self.at(List::Columns, &column, count);
            let to_last = call!("tw_max", 1, name("tw_count") - 1);
            one_row.extend([
                c::comment("If both ends have instances, so have the cells between."),
                c::variable(Type::INT, "tw_ends", 0),
                For::in_steps("tw_column", "tw_count", to_last, count).into(),
                c::if_then(name("tw_ends").equals(2), vec![Stmt::Continue]),
            ]);
        }
        let is_missing = (!is_cell).cast(Type::UNSIGNED_LONG);
        let bit = is_missing.binary(BinaryOp::ShiftLeft, "tw_column");
        let other_bits = Expr::Prefix(c::Prefix::Complement, Box::new(bit));
        let clear = vec![mask.clone().update(BinaryOp::BitAnd, other_bits).into()];
        let clear = self.at(List::Columns, column, clear);
        one_row.push(For::below("tw_column", "tw_count", clear).into());

        let row = task("row") + "tw_first_row" + "tw_row";
        let has_cells = name("tw_row").less("TW_TILE_ROWS").and(mask);
        Ok(For::new("tw_row", 0, has_cells, 1, self.at(List::Rows, row, one_row)).into())
    }
}
