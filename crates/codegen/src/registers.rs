//! A product in register tiles, with packed operands.
//!
//! The rows, steps and columns are first listed, so any number of loops of any shape becomes three.
//! Then, for each task's cells and each run of steps:
//!
//! ```text
//! pack the column operands              they stay in the second-level cache
//! for a few rows: pack their operands   they stay in the first-level cache
//!   for a few vectors of columns: load the cells, make the steps in order, store the cells
//! ```

use std::ops::Range;

use itertools::Itertools;
use tilewright_c::ToC;
use tilewright_isl::ast::Expr as Index;
use tilewright_isl::{Dim, Set};
use tilewright_model::{
    BinaryOp, Block, Expr, ExprKind, Frame, Lane, Leaf, Operand, Product, Result, StatementId,
    Tree, Type, UnaryOp, Update,
};

use crate::body::Instance;
use crate::code::Code;
use crate::fold::Folded;
use crate::index;
use crate::loops::{Scan, counter};
use crate::pragmas::on_threads;
use crate::printer::{Dialect, Printer};

struct Kernel<'a> {
    printer: &'a Printer<'a>,
    block: &'a Block,
    leaf: &'a Leaf,
    accumulator: usize,
    product: Product,
    frame: Frame,
    /// The variable of each of the frame's coordinates.
    names: Vec<String>,
    /// `{ [rows, columns] }`, unless every row has every column.
    ragged: Option<Set>,
    context: &'a Set,
    number: &'a str,
}

/// The body of a function that does what `plain` does. `None` if cells differ in their steps.
pub fn print(
    printer: &Printer,
    block: &Block,
    folded: &Folded,
    context: &Set,
    counters: usize,
    number: &str,
    plain: &Code,
) -> Result<Option<Code>> {
    let paths = folded.body.paths();
    let ([path], Some(skipped)) = (&paths[..], folded.outer.len().checked_sub(block.fixed)) else {
        return Ok(None);
    };
    let leaf = path.leaf;
    let statement = &printer.scop[path.leaf.statement];
    let frame = Frame::new(
        folded.outer[skipped..]
            .iter()
            .chain(path.loops())
            .map(|around| around.of(leaf.statement)),
    )?;
    let (Some(frame), Some(update)) = (frame, Update::of(printer.scop, statement)) else {
        return Ok(None);
    };
    let Some(product) = update.product(statement, &frame, block)? else {
        return Ok(None);
    };

    let points = leaf
        .iterations(path.loops())?
        .range()?
        .intersect_params(context)?;
    let steps_end = block.rows + block.steps;
    let all = points.rank()?;
    let only = |range: Range<usize>| {
        points
            .project_out(Dim::Set, range.end, all - range.end)?
            .project_out(Dim::Set, 0, range.start)?
            .coalesce()
    };
    let lists = [
        only(0..block.rows)?,
        only(block.rows..steps_end)?,
        only(steps_end..all)?,
    ];
    let cells = points
        .project_out(Dim::Set, block.rows, block.steps)?
        .coalesce()?;
    let everything = lists[0].flat_product(&lists[1])?.flat_product(&lists[2])?;
    let missing = everything
        .subtract(&points)?
        .project_out(Dim::Set, block.rows, block.steps)?;
    // A cell's address must be its row's plus its column's offset.
    let target = &statement.accesses[update.accumulator];
    let pointers = printer.scop[target.array]
        .binding
        .as_ref()
        .map_or(0, |binding| binding.pointers);
    let mut tables = target.subscripts[..pointers]
        .iter()
        .filter_map(|it| it.affine());
    if !missing.is_disjoint(&cells)?
        || tables.any(|it| frame.varies(it, block.column_range()).unwrap_or(true))
    {
        return Ok(None);
    }
    let ragged = if missing.is_empty()? {
        None
    } else {
        Some(cells.gist(&lists[0].flat_product(&lists[2])?)?)
    };
    let names = (counters - block.fixed..counters + all)
        .map(counter)
        .collect();
    let kernel = Kernel {
        printer,
        block,
        leaf,
        accumulator: update.accumulator,
        product,
        frame,
        names,
        ragged,
        context,
        number,
    };
    kernel.define_tile()?;
    kernel.driver(&lists, plain).map(Some)
}

impl Kernel<'_> {
    fn expression(&self, term: &Expr<Operand>) -> Result<String> {
        let variables = self.names.iter().map(index::name).collect_vec();
        let coordinates = self
            .frame
            .iterators
            .iter()
            .map(|linear| index::linear(linear, &variables));
        let statement = &self.printer.scop[self.leaf.statement];
        let element = |array, subscripts: &[Index]| self.printer.layouts.element(array, subscripts);
        Instance {
            domain: &statement.domain,
            accesses: &statement.accesses,
            coordinates: &coordinates.collect_vec(),
            element: &element,
        }
        .expression(term)
    }

    /// `body` with the coordinates in `range` set to those of a list's point, the last moved by `offset`.
    fn at(&self, range: Range<usize>, point: &str, offset: &str, body: &Code) -> Code {
        let used = body.identifiers();
        let last = range.len() - 1;
        let mut code = Code::default();
        for (position, name) in self.names[range]
            .iter()
            .enumerate()
            .filter(|(_, name)| used.contains(name.as_str()))
        {
            code.line(format!(
                "const long {name} = {point}[{position}]{};",
                if position == last { offset } else { "" }
            ));
        }
        code.append(body);
        code
    }

    /// Loops in which `tw_next` counts `count` points of a list from `first` on, neighbours in vectors.
    fn each(&self, range: Range<usize>, list: &str, first: &str, count: &str, body: &Code) -> Code {
        let mut run = Code::default();
        let mut code = Code::default();
        run.line(format!(
            "const long *const tw_start = tw_point(&{list}, {first} + tw_done);"
        ));
        run.line(format!(
            "tw_end = tw_min({count}, tw_done + tw_start[{}]);",
            range.len()
        ));
        run.line("TW_INDEPENDENT");
        run.block(
            "for (long tw_next = tw_done; tw_next < tw_end; tw_next++)",
            &self.at(range, "tw_start", " - tw_done + tw_next", body),
        );
        code.block(
            &format!("for (long tw_done = 0, tw_end; tw_done < {count}; tw_done = tw_end)"),
            &run,
        );
        code
    }

    fn cell_type(&self) -> Type {
        self.product.value.ty
    }

    /// Steps may be reordered, and lanes without a cell compute too, so whole vectors of integers wrap around.
    fn lane_type(&self, ty: Type) -> Type {
        if ty.is_integer() { ty.wrapping() } else { ty }
    }

    /// Whether C's operators on whole vectors compute the update. Otherwise it is written lane by lane.
    fn is_arithmetic(&self) -> bool {
        use BinaryOp::*;
        self.product.value.walk().all(|part| {
            let is_plain = match part.kind {
                ExprKind::Binary(Divide, _) => self.lane_type(part.ty) == part.ty,
                ExprKind::Binary(operator, _) => {
                    matches!(
                        operator,
                        Add | Subtract | Multiply | BitAnd | BitOr | BitXor
                    )
                }
                ExprKind::Unary(operator, _) => operator == UnaryOp::Negate,
                ExprKind::Leaf(_) | ExprKind::Integer(_) | ExprKind::Real(_) => true,
                _ => false,
            };
            is_plain && part.ty == self.cell_type()
        })
    }

    /// Defines the tile's shape, and the function that makes some steps on one tile.
    fn define_tile(&self) -> Result<()> {
        let Kernel {
            number,
            product,
            block,
            ..
        } = self;
        let is_arithmetic = self.is_arithmetic();
        let vectors = format!("tw_vectors{number}");
        let spelled = |ty: Type| {
            if is_arithmetic {
                self.lane_type(ty)
            } else {
                ty
            }
            .spelling()
        };
        let ty = spelled(self.cell_type());
        let lane = if is_arithmetic { "" } else { "[tw_lane]" };
        let is_sum = self.printer.scop[self.leaf.statement]
            .reduction
            .is_some_and(|it| it.operator.may_overflow());
        let value = if is_sum && !is_arithmetic {
            product.value.wrapping_at(&Lane::Accumulator)
        } else {
            product.value.clone()
        };
        let value = value.to_c(&|leaf, own| {
            Ok(match leaf {
                Lane::Accumulator => format!("tw_old{lane}"),
                Lane::Row(operand) if spelled(own) != own.spelling() => {
                    format!("({ty})tw_row{operand}[tw_r][tw_step]")
                }
                Lane::Row(operand) => format!("tw_row{operand}[tw_r][tw_step]"),
                Lane::Column(operand) => format!("tw_columns{operand}{lane}"),
            })
        })?;
        let mut update = Code::default();
        let mut parameters = vec![
            "long tw_steps".to_owned(),
            "void *const *tw_cells".to_owned(),
        ];
        for (operand, term) in product.of_rows.iter().enumerate() {
            parameters.push(format!(
                "{} (*tw_row{operand})[tw_pitch{number}]",
                term.ty.spelling()
            ));
        }
        for (operand, term) in product.of_columns.iter().enumerate() {
            let ty = spelled(term.ty);
            parameters.push(format!("const {} *tw_column{operand}", term.ty.spelling()));
            update.line(format!(
                "typedef {ty} tw_vector{operand} TW_VECTOR({ty}, tw_lanes{number});"
            ));
            update.line(format!(
                "const tw_vector{operand} tw_columns{operand} = ((const tw_vector{operand} *)tw_column{operand})[tw_step * {vectors} + tw_v];"
            ));
        }
        update.line("const tw_vector tw_old = tw_tile[tw_r][tw_v];");
        if is_arithmetic {
            update.line(format!("tw_tile[tw_r][tw_v] = {value};"));
        } else {
            update.line("tw_vector tw_new = tw_old;");
            update.line(format!(
                "TW_EACH_LANE(tw_lane, tw_lanes{number}) tw_new[tw_lane] = {value};"
            ));
            update.line("tw_tile[tw_r][tw_v] = tw_new;");
        }
        let each = format!("TW_UNROLLED(tw_r, TW_TILE_ROWS) TW_UNROLLED(tw_v, {vectors})");
        let mut step = Code::default();
        let mut body = Code::default();
        step.block(&each, &update);
        body.line(format!(
            "typedef {ty} tw_vector TW_VECTOR({ty}, tw_lanes{number});"
        ));
        body.line(format!("tw_vector tw_tile[TW_TILE_ROWS][{vectors}];"));
        body.governed(
            &each,
            &Code::of("tw_tile[tw_r][tw_v] = ((tw_vector *)tw_cells[tw_r])[tw_v];"),
        );
        body.block(
            "for (long tw_step = 0; tw_step < tw_steps; tw_step++)",
            &step,
        );
        body.governed(
            &each,
            &Code::of("((tw_vector *)tw_cells[tw_r])[tw_v] = tw_tile[tw_r][tw_v];"),
        );

        let mut helpers = self.printer.helpers.borrow_mut();
        let bytes = block
            .vector_bytes
            .map_or("TW_VECTOR_BYTES".to_owned(), |bytes| bytes.to_string());
        helpers.comment(&format!(
            "A register tile of {}.",
            self.printer.scop[self.leaf.statement].name
        ));
        helpers.line(format!(
            "enum {{ tw_lanes{number} = {bytes} / {}, {vectors} = TW_TILE_VECTORS({}) }};",
            product.lane_bytes(),
            block.vectors
        ));
        helpers.line(format!(
            "enum {{ tw_width{number} = {vectors} * tw_lanes{number}, tw_pitch{number} = {} }};",
            // Rows a power of two apart would compete for the same cache sets.
            block.packed_steps + 16
        ));
        helpers.function(
            &format!(
                "TW_KERNEL void tw_registers{number}({})",
                parameters.join(", ")
            ),
            &body,
        );
        Ok(())
    }

    fn pack_columns(&self) -> Result<Code> {
        let width = format!("tw_width{}", self.number);
        let mut lines = Code::default();
        let mut is_transposed = false;
        for (operand, term) in self.product.of_columns.iter().enumerate() {
            lines.line(format!(
                "tw_column{operand}[tw_c * tw_depth + tw_step * {width} + tw_next] = {};",
                self.expression(term)?
            ));
            for leaf in term.leaves() {
                let Operand::Access(position) = leaf else {
                    continue;
                };
                let last = self.printer.scop[self.leaf.statement].accesses[*position]
                    .subscripts
                    .last()
                    .and_then(|it| it.affine());
                is_transposed |= last.is_some_and(|last| {
                    !self
                        .frame
                        .varies(last, self.block.column_range())
                        .unwrap_or(true)
                });
            }
        }
        let count = format!("tw_min({width}, tw_part.columns - tw_c)");
        let panel = self.each(
            self.block.column_range(),
            "tw_columns",
            "tw_part.column + tw_c",
            &count,
            &lines,
        );
        let mut code = self.at(
            self.block.step_range(),
            "tw_point(&tw_steps, tw_first + tw_step)",
            "",
            &panel,
        );
        let mut heads = [
            format!("for (long tw_c = 0; tw_c < tw_part.columns; tw_c += {width})"),
            "for (long tw_step = 0; tw_step < tw_depth; tw_step++)".to_owned(),
        ];
        // The inner loop follows the operands' rows in memory.
        heads.rotate_left(usize::from(is_transposed));
        for head in heads {
            let inner = std::mem::take(&mut code);
            code.block(&head, &inner);
        }
        Ok(code)
    }

    /// Packs the operands of a tile's rows, and notes where their cells start.
    fn pack_rows(&self, cell: &str) -> Result<Code> {
        let mut lines = Code::default();
        let mut row = Code::default();
        let mut code = Code::default();
        for (operand, term) in self.product.of_rows.iter().enumerate() {
            code.line(format!(
                "{} tw_row{operand}[TW_TILE_ROWS][tw_pitch{}];",
                term.ty.spelling(),
                self.number
            ));
            lines.line(format!(
                "tw_row{operand}[tw_i][tw_next] = {};",
                self.expression(term)?
            ));
        }
        if self.block.steps == 1 && !lines.is_empty() {
            row = self.each(
                self.block.step_range(),
                "tw_steps",
                "tw_first",
                "tw_depth",
                &lines,
            );
        } else if !lines.is_empty() {
            let step = self.at(
                self.block.step_range(),
                "tw_point(&tw_steps, tw_first + tw_next)",
                "",
                &lines,
            );
            row.block(
                "for (long tw_next = 0; tw_next < tw_depth; tw_next++)",
                &step,
            );
        }
        let start = Code::of(format!("tw_tile.start[tw_i] = (char *)&{cell};"));
        row.append(&self.at(
            self.block.column_range(),
            "tw_point(&tw_columns, tw_part.column)",
            "",
            &start,
        ));
        let point = "tw_point(&tw_rows, tw_part.row + tw_min(tw_r + tw_i, tw_part.rows - 1))";
        code.block(
            "for (long tw_i = 0; tw_i < TW_TILE_ROWS; tw_i++)",
            &self.at(self.block.row_range(), point, "", &row),
        );
        Ok(code)
    }

    /// Leaves out of the tile's masks the cells that have no instances.
    fn mask(&self, cells: &Set) -> Result<Code> {
        let rows = self.block.row_range();
        let columns = self.block.column_range();
        let names = [&self.names[rows.clone()], &self.names[columns.clone()]].concat();
        let test = index::to_c(&Index::of_condition(
            &cells.bind_leading(&names)?.params()?.compute_divs()?,
            self.context,
        )?);
        let is_convex = cells.piece_count()? == 1
            && cells.remove_divs()?.is_subset(cells)?
            && columns.len() == 1;
        let column = "tw_point(&tw_columns, tw_part.column + tw_c + tw_j)";
        let mut row = Code::default();
        let mut code = Code::default();
        if is_convex {
            row.comment("If both ends have instances, so have the cells between.");
            row.line("int tw_ends = 0;");
            let end = self.at(
                columns.clone(),
                column,
                "",
                &Code::of(format!("tw_ends += {test};")),
            );
            row.block(
                "for (long tw_j = 0; tw_j < tw_count; tw_j += tw_max(1, tw_count - 1))",
                &end,
            );
            row.governed("if (tw_ends == 2)", &Code::of("continue;"));
        }
        let one = self.at(
            columns,
            column,
            "",
            &Code::of(format!(
                "tw_tile.mask[tw_i] &= ~((unsigned long)!({test}) << tw_j);"
            )),
        );
        row.block("for (long tw_j = 0; tw_j < tw_count; tw_j++)", &one);
        let row = self.at(
            rows,
            "tw_point(&tw_rows, tw_part.row + tw_r + tw_i)",
            "",
            &row,
        );
        code.block(
            "for (long tw_i = 0; tw_i < TW_TILE_ROWS && tw_tile.mask[tw_i]; tw_i++)",
            &row,
        );
        Ok(code)
    }

    /// All steps of the cells in `tw_part`.
    fn task(&self) -> Result<Code> {
        let Kernel {
            number,
            product,
            block,
            ..
        } = self;
        let ty = self.cell_type();
        let cell = self.expression(&Expr::new(
            ExprKind::Leaf(Operand::Access(self.accumulator)),
            ty,
            product.value.span,
        ))?;
        let width = format!("tw_width{number}");
        let mut panel = Code::default();
        let mut rows = self.pack_rows(&cell)?;
        let mut steps = Code::default();
        let mut task = Code::default();
        panel.line(format!(
            "const long tw_count = tw_min({width}, tw_part.columns - tw_c);"
        ));
        panel.line("tw_cover(&tw_tile, tw_part.rows - tw_r, tw_count);");
        self.ragged
            .iter()
            .try_for_each(|cells| self.mask(cells).map(|mask| panel.append(&mask)))?;
        let operands = (0..product.of_rows.len()).map(|it| format!(", tw_row{it}"));
        let operands = operands
            .chain(
                (0..product.of_columns.len())
                    .map(|it| format!(", tw_column{it} + tw_c * tw_depth")),
            )
            .join("");
        let place = "&tw_tile, tw_offsets + tw_c";
        let bytes = format!("sizeof({})", ty.spelling());
        panel.governed(
            &format!("if (!tw_open({place}, {width}, {bytes}))"),
            &Code::of("continue;"),
        );
        panel.line(format!(
            "tw_registers{number}(tw_depth, tw_tile.cells{operands});"
        ));
        panel.line(format!("tw_close({place}, {bytes});"));
        rows.block(
            &format!("for (long tw_c = 0; tw_c < tw_part.columns; tw_c += {width})"),
            &panel,
        );

        steps.line("const long tw_depth = tw_min(tw_chunk, tw_steps.count - tw_first);");
        let mut bytes = Vec::new();
        for (operand, term) in product.of_columns.iter().enumerate() {
            let ty = term.ty.spelling();
            let start = if operand == 0 {
                "tw_packed".to_owned()
            } else {
                format!("tw_packed + tw_room * ({})", bytes.join(" + "))
            };
            steps.line(format!("{ty} *const tw_column{operand} = tw_panels({start}, tw_part.columns, {width}, tw_depth * sizeof({ty}));"));
            bytes.push(format!("sizeof({ty})"));
        }
        steps.append(&self.pack_columns()?);
        steps.block(
            "for (long tw_r = 0; tw_r < tw_part.rows; tw_r += TW_TILE_ROWS)",
            &rows,
        );

        task.line("const tw_cells tw_part = tw_cells_of(&tw_cut, tw_task);");
        task.line(format!("const long tw_room = tw_round_up(tw_round_up(tw_part.columns, {width}) * tw_chunk, 64);"));
        task.line(format!(
            "char *const tw_packed = tw_scratch(TW_PACKED, tw_room * ({}));",
            bytes.join(" + ")
        ));
        task.line(
            "long *const tw_offsets = tw_scratch(TW_OFFSETS, tw_part.columns * sizeof(long));",
        );
        let address = self.at(
            block.row_range(),
            "tw_point(&tw_rows, 0)",
            "",
            &Code::of(format!("tw_offsets[tw_c] = (long)&{cell};")),
        );
        task.block(
            "for (long tw_c = 0; tw_c < tw_part.columns; tw_c++)",
            &self.at(
                block.column_range(),
                "tw_point(&tw_columns, tw_part.column + tw_c)",
                "",
                &address,
            ),
        );
        task.line("tw_from_first(tw_offsets, tw_part.columns);");
        task.line("tw_register_tile tw_tile;");
        task.block(
            "for (long tw_first = 0; tw_first < tw_steps.count; tw_first += tw_chunk)",
            &steps,
        );
        Ok(task)
    }

    fn driver(&self, lists: &[Set; 3], plain: &Code) -> Result<Code> {
        let block = self.block;
        let mut code = Code::default();
        let scan = Scan {
            first_counter: self.names[block.fixed][1..].parse().unwrap_or_default(),
            ..Scan::PLAIN
        };
        for (name, points) in ["rows", "steps", "columns"].into_iter().zip(lists) {
            code.line(format!(
                "tw_list tw_{name} = {{.rank = {}, .slot = TW_{}}};",
                points.rank()?,
                name.to_uppercase()
            ));
            let append = &mut |_: &Leaf, point: &[Index], code: &mut Code| {
                code.line(format!(
                    "tw_append(&tw_{name}, {});",
                    index::list(point.iter().map(index::to_c))
                ));
                Ok(())
            };
            scan.print(
                &Tree::alone(StatementId(0), points)?,
                self.context,
                append,
                &mut code,
            )?;
            code.line(format!("tw_find_runs(&tw_{name});"));
        }
        let mut small = plain.clone();
        small.line("return;");
        let is_threaded = block.is_threaded && self.printer.dialect == Dialect::OpenMp;
        code.block(
            "if (!TW_WORTH_PACKING(tw_rows.count, tw_steps.count, tw_columns.count))",
            &small,
        );
        let threads = if is_threaded {
            "TW_WORTH_THREADS(0.1 * tw_rows.count * tw_steps.count * tw_columns.count) ? tw_threads() : 1"
        } else {
            "1"
        };
        code.line(format!("const int tw_team_size = {threads};"));
        code.line(format!(
            "const tw_tasks tw_cut = tw_cut_cells(tw_rows.count, tw_columns.count, tw_width{}, {}, tw_team_size);",
            self.number, block.packed_columns
        ));
        code.line(format!(
            "const long tw_chunk = tw_even_share(tw_steps.count, {}, 1);",
            block.packed_steps
        ));
        let mut tasks = Code::default();
        tasks.block(
            "for (long tw_task = 0; tw_task < tw_cut.count; tw_task++)",
            &self.task()?,
        );
        code.append(&if is_threaded {
            on_threads(&tasks, "schedule(dynamic)", Some("tw_team_size > 1"))
        } else {
            tasks
        });
        Ok(code)
    }
}
