//! The outer loops of a product: the lists of points, the tasks, and the chunks of steps.

use tilewright_c::{
    self as c, Execution, Expr, For, Sharing, Stmt, Type, call, declare, field, name,
};
use tilewright_model::Result;

use super::{Kernel, List, column_operand, row_operand, task};
use crate::cpu::Threading;
use crate::cpu::teams::on_threads;
use crate::loops::{Scan, name_counters};

impl Kernel<'_> {
    /// The body of a function that does what the `plain` loops do. Small sizes take those.
    pub fn body(&self, mut plain: Vec<Stmt>) -> Result<Vec<Stmt>> {
        let [rows, steps, columns] = [List::Rows, List::Steps, List::Columns].map(List::count);
        let mut body = self.lists()?;
        plain.push(Stmt::Return(None));
        let is_large = call!("TW_WORTH_PACKING", &rows, &steps, &columns);
        body.push(c::comment("Packing does not pay for a small product."));
        body.push(c::if_then(!is_large, plain));

        let is_threaded = self.block.is_threaded && self.processor.threading == Threading::OpenMp;
        let mut threads = Expr::from(1);
        if is_threaded {
            // An update in a register tile takes about a tenth of the time of a plain one.
            let work = Expr::Real("0.1".to_owned()) * &rows * &steps * &columns;
            threads = call!("TW_WORTH_THREADS", work).select(call!("tw_threads"), 1);
        }
        let fitting = self.block.packed_columns;
        let cut = call!(
            "tw_cut_cells",
            rows,
            columns,
            self.width(),
            fitting,
            "tw_thread_count"
        );
        let chunk = call!("tw_even_share", steps, self.block.packed_steps, 1);
        body.extend([
            c::comment("Cut the cells into tasks, and the steps into chunks that fit the cache."),
            c::variable(Type::INT.constant(), "tw_thread_count", threads),
            c::variable(Type::named("tw_tasks").constant(), "tw_cut", cut),
            c::constant("tw_chunk", chunk),
        ]);

        let tasks = For::below("tw_task", name("tw_cut").member("count"), self.task()?);
        if is_threaded {
            let shared = tasks.run(Execution::Threads {
                sharing: Sharing::Dynamic,
                reductions: Vec::new(),
            });
            body.extend(on_threads(
                vec![shared.into()],
                Some(name("tw_thread_count").greater(1)),
            ));
        } else {
            body.push(tasks.into());
        }
        let loops = self.loops.iter().copied();
        name_counters(self.processor.scop, self.first_counter, loops, &mut body)?;
        Ok(body)
    }

    fn lists(&self) -> Result<Vec<Stmt>> {
        let mut body = vec![c::comment("List the rows, the steps and the columns.")];
        let mut first_counter = self.first_counter;
        for (list, buffer, points) in [
            (List::Rows, "TW_ROWS", &self.rows),
            (List::Steps, "TW_STEPS", &self.steps),
            (List::Columns, "TW_COLUMNS", &self.columns),
        ] {
            let empty = c::record([field("rank", points.rank()?), field("slot", buffer)]);
            body.push(c::variable(Type::named("tw_list"), list.variable(), empty));
            let address = name(list.variable()).address();
            let scan = Scan {
                first_counter,
                ..Scan::default()
            };
            body.extend(scan.points(points, self.context, |point| {
                Ok(vec![call!("tw_append", &address, c::longs(point)).into()])
            })?);
            body.push(call!("tw_find_runs", address).into());
            first_counter += points.rank()?;
        }
        Ok(body)
    }

    /// All steps of the cells of the task `tw_task`.
    fn task(&self) -> Result<Vec<Stmt>> {
        let cells = call!("tw_cells_of", name("tw_cut").address(), "tw_task");
        let whole_panels = call!("tw_round_up", task("columns"), self.width());
        let room = call!("tw_round_up", whole_panels * "tw_chunk", 64);
        let packed_bytes = self.bytes_before(self.product.of_columns.len());
        let packed = call!("tw_scratch", "TW_PACKED", packed_bytes);
        let offsets = call!(
            "tw_scratch",
            "TW_OFFSETS",
            task("columns") * Type::LONG.size()
        );

        let address = self.cell()?.address().cast(Type::LONG);
        let note_address = vec![name("tw_offsets").at("tw_column").assign(address).into()];
        let in_first_row = self.at(List::Rows, 0, note_address);
        let one_column = self.at(List::Columns, task("column") + "tw_column", in_first_row);
        let steps = List::Steps.count();
        Ok(vec![
            c::variable(Type::named("tw_cells").constant(), "tw_part", cells),
            c::constant("tw_room", room),
            c::variable(Type::CHAR.pointer().constant(), "tw_packed", packed),
            c::comment("How many bytes each column's cell lies after the first one of its row."),
            c::variable(Type::LONG.pointer().constant(), "tw_offsets", offsets),
            For::below("tw_column", task("columns"), one_column).into(),
            call!("tw_from_first", "tw_offsets", task("columns")).into(),
            declare(Type::named("tw_register_tile"), "tw_tile").into(),
            For::in_steps("tw_first_step", steps, "tw_chunk", self.chunk()?).into(),
        ])
    }

    /// The bytes of `tw_packed` that so many column operands take. Each has room for `tw_room`.
    fn bytes_before(&self, operands: usize) -> Expr {
        let terms = self.product.of_columns[..operands].iter();
        let sizes = terms.map(|term| Type::Data(term.ty).size());
        match sizes.reduce(|sum, size| sum + size) {
            Some(bytes) => name("tw_room") * bytes,
            None => Expr::from(0),
        }
    }

    /// The `tw_depth` steps from `tw_first_step` on, for all cells of the task.
    fn chunk(&self) -> Result<Vec<Stmt>> {
        let steps_left = List::Steps.count() - "tw_first_step";
        let mut body = vec![
            c::constant("tw_depth", call!("tw_min", "tw_chunk", steps_left)),
            c::comment("Pack the column operands."),
        ];
        for (number, term) in self.product.of_columns.iter().enumerate() {
            let mut start = name("tw_packed");
            if number > 0 {
                start = start + self.bytes_before(number);
            }
            let element = Type::Data(term.ty);
            let column_bytes = name("tw_depth") * element.clone().size();
            let panels = call!(
                "tw_panels",
                start,
                task("columns"),
                self.width(),
                column_bytes
            );
            let pointer = element.pointer().constant();
            body.push(c::variable(pointer, column_operand(number), panels));
        }
        body.push(self.pack_columns()?);

        let mut some_rows = vec![c::comment("Pack the operands of a register tile's rows.")];
        some_rows.extend(self.pack_rows()?);
        some_rows.push(c::comment(
            "Make the steps on each register tile of these rows.",
        ));
        let tiles = For::in_steps(
            "tw_first_column",
            task("columns"),
            self.width(),
            self.tile()?,
        );
        some_rows.push(tiles.into());
        body.push(For::in_steps("tw_first_row", task("rows"), "TW_TILE_ROWS", some_rows).into());
        Ok(body)
    }

    /// The chunk's steps on the register tile at `tw_first_row` and `tw_first_column`.
    fn tile(&self) -> Result<Vec<Stmt>> {
        let tile = name("tw_tile").address();
        let rows_left = task("rows") - "tw_first_row";
        let columns_left = task("columns") - "tw_first_column";
        let mut body = vec![
            c::constant("tw_count", call!("tw_min", self.width(), columns_left)),
            call!("tw_cover", &tile, rows_left, "tw_count").into(),
        ];
        if let Some(cells) = &self.ragged {
            body.push(self.mask(cells)?);
        }
        let mut arguments = vec![name("tw_depth"), name("tw_tile").member("cells")];
        for number in 0..self.product.of_rows.len() {
            arguments.push(name(row_operand(number)));
        }
        for number in 0..self.product.of_columns.len() {
            arguments.push(name(column_operand(number)) + name("tw_first_column") * "tw_depth");
        }
        let offsets = name("tw_offsets") + "tw_first_column";
        let bytes = Type::Data(self.cell_type()).size();
        let has_cells = call!("tw_open", &tile, &offsets, self.width(), &bytes);
        body.extend([
            c::if_then(!has_cells, vec![Stmt::Continue]),
            Expr::Call(self.own("registers"), arguments).into(),
            call!("tw_close", tile, offsets, bytes).into(),
        ]);
        Ok(body)
    }
}
