//! A kernel for a product: operands in shared memory, and several cells in each thread's registers.
//!
//! ```text
//! for each tile of this block
//!   load the thread's cells
//!   for a few steps at a time
//!     fetch the next steps' operands to registers, which hides the latency of memory
//!     make the staged steps in order; barrier
//!     stage what was fetched; barrier
//!   store the cells
//! ```
//!
//! A thread's rows are adjacent, so it reads their operands at once. Its columns are a block's
//! width apart, so neighbouring threads touch neighbouring cells.

use std::ops::Range;

use itertools::Itertools;
use tilewright_c::ToC;
use tilewright_gpu::RegisterTile;
use tilewright_isl::Set;
use tilewright_isl::ast::Expr as Index;
use tilewright_model::{Expr, ExprKind, Lane, Operand, Result, Statement};

use super::device::{
    Device, all_of, condition, ends, grid_loop, guarded, with_constants, with_thread_number,
};
use super::portable::{self, device_type};
use crate::body::Instance;
use crate::code::Code;
use crate::index;
use crate::loops::counter;

pub struct ProductKernel<'a> {
    pub device: &'a Device<'a>,
    pub tile: &'a RegisterTile,
    pub statement: &'a Statement,
    pub threads: [i64; 3],
    /// How many loops are on the host.
    pub depth: usize,
    pub context: &'a Set,
}

/// The rows or the columns.
struct Side<'a> {
    /// `row` or `column`.
    noun: &'a str,
    loops: Range<usize>,
    operands: &'a [Expr<Operand>],
    /// Which of them have instances.
    exists: &'a Set,
    /// In a block's tile, and in a thread's.
    length: i64,
    outputs: i64,
    /// The counter of the thread's own, and where that one is in the block's tile.
    own: &'a str,
    place: String,
}

fn length(range: usize) -> String {
    format!("tw_length{range}")
}

fn unrolled(name: &str, count: i64, body: &Code) -> Code {
    let mut code = Code::of("#pragma unroll");
    code.governed(
        &format!("for (int {name} = 0; {name} < {count}; {name}++)"),
        body,
    );
    code
}

impl ProductKernel<'_> {
    fn sides(&self) -> [Side<'_>; 2] {
        let RegisterTile {
            block,
            product,
            outputs,
            sides,
            has_row,
            has_column,
            ..
        } = self.tile;
        let rows = Side {
            noun: "row",
            loops: block.row_range(),
            operands: &product.of_rows,
            exists: has_row,
            length: sides.rows,
            outputs: outputs.rows,
            own: "tw_r",
            place: format!("{} * TW_THREAD_Y + tw_r", outputs.rows),
        };
        let columns = Side {
            noun: "column",
            loops: block.column_range(),
            operands: &product.of_columns,
            exists: has_column,
            length: sides.columns,
            outputs: outputs.columns,
            own: "tw_c",
            place: format!("{} * tw_c + TW_THREAD_X", self.threads[0]),
        };
        [rows, columns]
    }

    /// The coordinates of the point of the bounding box of `loops` that has this number.
    fn coordinates(&self, loops: Range<usize>, number: &str) -> Vec<(String, String)> {
        let coordinate = |position: usize| {
            let inner = (position + 1..loops.end)
                .map(|inner| format!(" / {}", length(inner)))
                .join("");
            let own = if position > loops.start {
                format!(" % {}", length(position))
            } else {
                String::new()
            };
            (
                counter(self.depth + position),
                format!("{} + {number}{inner}{own}", ends(position)[0]),
            )
        };
        loops.clone().map(coordinate).collect()
    }

    fn expression(&self, term: &Expr<Operand>) -> Result<String> {
        let names = (0..self.tile.frame.iterators.len())
            .map(|it| index::name(counter(self.depth + it)))
            .collect_vec();
        let coordinates = self
            .tile
            .frame
            .iterators
            .iter()
            .map(|it| index::linear(it, &names))
            .collect_vec();
        let element = |array, subscripts: &[Index]| self.device.element(array, subscripts);
        let Statement {
            domain, accesses, ..
        } = self.statement;
        Instance {
            domain,
            accesses,
            coordinates: &coordinates,
            element: &element,
        }
        .expression(&portable::expression(term)?)
    }

    /// Each of the thread's cells: `line` makes a statement from the element and the test for whether it exists.
    fn each_cell(&self, line: impl Fn(&str, &str) -> Code) -> Result<Code> {
        let value = &self.tile.product.value;
        let sides = self.sides();
        let cell = self.expression(&Expr::new(
            ExprKind::Leaf(Operand::Access(self.tile.accumulator)),
            value.ty,
            value.span,
        ))?;
        let inside = sides
            .iter()
            .map(|side| format!("tw_{0} < tw_{0}s", side.noun));
        let test = all_of(inside.chain(condition(&self.tile.has_cell, self.context)?));
        Ok(sides.iter().rev().fold(line(&cell, &test), |body, side| {
            let name = format!("tw_{}", side.noun);
            let mut constants = vec![(
                name.clone(),
                format!("tw_first_{} + {}", side.noun, side.place),
            )];
            constants.extend(self.coordinates(side.loops.clone(), &name));
            unrolled(
                side.own,
                side.outputs,
                &with_constants("long", &constants, body),
            )
        }))
    }

    /// Whether neighbouring steps, and not neighbouring rows or columns, are neighbours in memory.
    fn runs_along_steps(&self, side: &Side, operand: &Expr<Operand>) -> Result<bool> {
        for leaf in operand.leaves() {
            if let Operand::Access(position) = leaf
                && let Some(last) = self.statement.accesses[*position]
                    .subscripts
                    .last()
                    .and_then(|it| it.affine())
                && self.tile.frame.varies(last, side.loops.clone())?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Code that fetches the thread's share of an operand for the next steps, and code that stages
    /// it. Where there is no instance the operand is 0, and goes into no cell that is stored.
    fn stage(&self, side: &Side, number: usize) -> Result<[Code; 2]> {
        let Side { noun, length, .. } = side;
        let operand = &side.operands[number];
        let steps = self.tile.steps;
        let count = steps * length;
        let threads = self.threads.iter().product::<i64>();
        let share = (count + threads - 1) / threads;
        let [step, place] = match self.runs_along_steps(side, operand)? {
            true => [format!("tw_e % {steps}"), format!("tw_e / {steps}")],
            false => [format!("tw_e / {length}"), format!("tw_e % {length}")],
        };
        let places = [
            ("tw_e", format!("tw_thread + {threads} * tw_i")),
            ("tw_s", step),
            ("tw_p", place),
        ];
        let places = places.map(|(name, value)| (name.to_owned(), value));
        let each = |body| unrolled("tw_i", share, &with_constants("unsigned", &places, body));
        let is_own = (count % threads != 0).then(|| format!("tw_e < {count}"));

        let mut constants = vec![
            (format!("tw_{noun}"), format!("tw_first_{noun} + tw_p")),
            ("tw_step".to_owned(), "tw_next_step + tw_s".to_owned()),
        ];
        constants.extend(self.coordinates(side.loops.clone(), &format!("tw_{noun}")));
        constants.extend(self.coordinates(self.tile.block.step_range(), "tw_step"));
        let inside = is_own.iter().cloned().chain([
            format!("tw_{noun} < tw_{noun}s"),
            "tw_step < tw_steps".to_owned(),
        ]);
        let test = all_of(inside.chain(condition(side.exists, self.context)?));
        let next = format!("tw_next_{noun}{number}");
        let mut fetch = Code::of(format!(
            "{} {next}[{share}];",
            device_type(operand.ty, operand.span)?.spelling()
        ));
        let line = Code::of(format!(
            "{next}[tw_i] = {test} ? ({}) : 0;",
            self.expression(operand)?
        ));
        fetch.append(&each(with_constants("long", &constants, line)));
        let store = Code::of(format!(
            "tw_{noun}_operands{number}[tw_s][tw_p] = {next}[tw_i];"
        ));
        Ok([fetch, each(guarded(is_own, store))])
    }

    /// One step of all the thread's cells.
    fn step(&self) -> Result<Code> {
        let sides = self.sides();
        let mut code = Code::default();
        for Side {
            noun,
            operands,
            outputs,
            own,
            place,
            ..
        } in &sides
        {
            for (number, operand) in operands.iter().enumerate() {
                let ty = device_type(operand.ty, operand.span)?.spelling();
                code.line(format!("{ty} tw_of_{noun}{number}[{outputs}];"));
                let read = format!(
                    "tw_of_{noun}{number}[{own}] = tw_{noun}_operands{number}[tw_s][{place}];"
                );
                code.append(&unrolled(own, *outputs, &Code::of(read)));
            }
        }
        let value = portable::expression(&self.tile.product.value)?.to_c(&|lane, _| {
            Ok(match lane {
                Lane::Accumulator => "tw_cells[tw_r][tw_c]".to_owned(),
                Lane::Row(number) => format!("tw_of_row{number}[tw_r]"),
                Lane::Column(number) => format!("tw_of_column{number}[tw_c]"),
            })
        })?;
        let update = Code::of(format!("tw_cells[tw_r][tw_c] = {value};"));
        code.append(
            &sides
                .iter()
                .rev()
                .fold(update, |body, side| unrolled(side.own, side.outputs, &body)),
        );
        Ok(code)
    }

    /// All steps of one tile.
    fn tile(&self) -> Result<Code> {
        let RegisterTile {
            steps,
            outputs,
            product,
            ..
        } = self.tile;
        let mut run = Code::default();
        let mut code = Code::default();
        let mut stores = Code::default();
        for side in self.sides() {
            for number in 0..side.operands.len() {
                let [fetch, store] = self.stage(&side, number)?;
                run.append(&fetch);
                stores.append(&store);
            }
        }
        run.line(format!(
            "const int tw_staged = tw_next_step ? tw_min({steps}, tw_steps + {steps} - tw_next_step) : 0;"
        ));
        run.block(
            "for (int tw_s = 0; tw_s < tw_staged; tw_s++)",
            &self.step()?,
        );
        run.line("TW_BARRIER();");
        run.append(&stores);
        run.line("TW_BARRIER();");
        let ty = device_type(product.value.ty, product.value.span)?.spelling();
        code.line(format!(
            "{ty} tw_cells[{}][{}];",
            outputs.rows, outputs.columns
        ));
        code.append(&self.each_cell(|cell, test| {
            Code::of(format!("tw_cells[tw_r][tw_c] = {test} ? {cell} : 0;"))
        })?);
        code.block(
            &format!("for (long tw_next_step = 0; tw_next_step < tw_steps + {steps}; tw_next_step += {steps})"),
            &run,
        );
        let store = |cell: &str, test: &str| {
            guarded(
                [test.to_owned()],
                Code::of(format!("{cell} = tw_cells[tw_r][tw_c];")),
            )
        };
        code.append(&self.each_cell(store)?);
        Ok(code)
    }

    pub fn print(&self) -> Result<Code> {
        let block = &self.tile.block;
        let sides = self.sides();
        let mut whole = Code::default();
        let mut code = self.tile()?;
        if let Some(test) = condition(&self.tile.has_tile, self.context)? {
            let corner = sides.iter().flat_map(|it| {
                self.coordinates(it.loops.clone(), &format!("tw_first_{}", it.noun))
            });
            code = with_constants("long", &corner.collect_vec(), guarded([test], code));
        }
        for (axis, Side { noun, length, .. }) in sides.iter().rev().enumerate() {
            let first = (
                format!("tw_first_{noun}"),
                format!("{length} * tw_{noun}_tile"),
            );
            let last = format!("(tw_{noun}s - 1) / {length}");
            code = grid_loop(
                &format!("tw_{noun}_tile"),
                axis,
                None,
                &last,
                &with_constants("long", &[first], code),
            );
        }
        if block.fixed > 0 {
            let body = with_constants("long", &self.coordinates(0..block.fixed, "tw_batch"), code);
            code = grid_loop("tw_batch", 2, None, "tw_batches - 1", &body);
        }
        let measure = |range| {
            (
                length(range),
                format!("{1} - {0} + 1", ends(range)[0], ends(range)[1]),
            )
        };
        let mut constants = (0..block.column_range().end).map(measure).collect_vec();
        let kinds = [
            0..block.fixed,
            block.row_range(),
            block.step_range(),
            block.column_range(),
        ];
        for (name, loops) in ["tw_batches", "tw_rows", "tw_steps", "tw_columns"]
            .into_iter()
            .zip(kinds)
        {
            constants.push((name.to_owned(), loops.map(length).join(" * ")));
        }
        for Side {
            noun,
            operands,
            length,
            ..
        } in &sides
        {
            for (number, operand) in operands.iter().enumerate() {
                let ty = device_type(operand.ty, operand.span)?.spelling();
                let pitch = RegisterTile::pitch(*length);
                whole.line(format!(
                    "TW_SHARED {ty} tw_{noun}_operands{number}[{}][{pitch}];",
                    self.tile.steps
                ));
            }
        }
        whole.append(&with_thread_number(
            self.threads,
            with_constants("long", &constants, code),
        ));
        Ok(whole)
    }
}
