//! A product in register tiles, with packed operands (Goto and van de Geijn, "Anatomy of
//! high-performance matrix multiplication", 2008).
//!
//! In `C[i][j] += A[i][k] * B[k][j]`, `i` counts the *rows*, `j` the *columns* and `k` the *steps*.
//! `C[i][j]` is a *cell*, `A[i][k]` a row operand and `B[k][j]` a column operand. The rows, steps
//! and columns are first listed, so that any number of loops of any shape becomes three. The cells
//! are cut into *tasks* for the threads. Then, for each task and each chunk of steps:
//!
//! ```text
//! pack the column operands              they stay in the second-level cache
//! for a few rows: pack their operands   they stay in the first-level cache
//!   for a few vectors of columns: load the cells, make the steps in order, store the cells
//! ```

mod packing;
mod tasks;
mod tile;

use std::ops::Range;

use itertools::Itertools;
use tilewright_c::lower::{Instance, Place, index};
use tilewright_c::passes::declare_if_used;
use tilewright_c::{self as c, Execution, Expr, For, Stmt, Type, call, name};
use tilewright_isl::{Dim, Set};
use tilewright_model::{
    self as model, Block, Frame, Loop, Operand, Product, Result, Statement, Update,
};

use super::Processor;
use crate::fold::Folded;
use crate::layout::long_constant;
use crate::loops::{Scan, counter};

/// A marked subtree that can run as a product.
pub struct Kernel<'a> {
    processor: &'a Processor<'a>,
    block: &'a Block,
    statement: &'a Statement,
    /// The position of the access that is the cell.
    accumulator: usize,
    product: Product,
    frame: Frame,
    /// The loops over the rows, steps and columns, and the number of the first one's counter.
    loops: Vec<&'a Loop>,
    first_counter: usize,
    /// The variable of each of the frame's coordinates.
    coordinates: Vec<String>,
    rows: Set,
    steps: Set,
    columns: Set,
    /// `{ [row, column] : that cell has instances }`, unless every row has every column.
    ragged: Option<Set>,
    context: &'a Set,
    /// The end of the names that it defines.
    number: &'a str,
}

/// One of the three lists of points.
#[derive(Clone, Copy)]
enum List {
    Rows,
    Steps,
    Columns,
}

impl List {
    fn variable(self) -> &'static str {
        match self {
            List::Rows => "tw_rows",
            List::Steps => "tw_steps",
            List::Columns => "tw_columns",
        }
    }

    fn count(self) -> Expr {
        name(self.variable()).member("count")
    }

    /// The coordinates of the point at this position.
    fn point(self, position: impl Into<Expr>) -> Expr {
        call!("tw_point", name(self.variable()).address(), position.into())
    }
}

impl<'a> Kernel<'a> {
    /// `None` if the subtree is no product, or if its cells differ in their steps.
    pub fn find(
        processor: &'a Processor<'a>,
        block: &'a Block,
        folded: &'a Folded,
        scan: &Scan,
        context: &'a Set,
        number: &'a str,
    ) -> Result<Option<Kernel<'a>>> {
        let scop = processor.scop;
        let [path] = &folded.body.paths()[..] else {
            return Ok(None);
        };
        let Some(first_fixed) = folded.outer.len().checked_sub(block.fixed) else {
            return Ok(None);
        };
        let id = path.leaf.statement;
        let statement = &scop[id];
        let all_loops = folded.outer[first_fixed..].iter().chain(path.loops());
        let frame = Frame::new(all_loops.map(|around| around.of(id)))?;
        let (Some(frame), Some(update)) = (frame, Update::of(scop, statement)) else {
            return Ok(None);
        };
        let Some(product) = update.product(statement, &frame, block)? else {
            return Ok(None);
        };

        let points = path.leaf.iterations(path.loops())?.range()?;
        let points = points.intersect_params(context)?;
        let rank = points.rank()?;
        let first_column = block.rows + block.steps;
        let rows = projection(&points, 0..block.rows)?;
        let steps = projection(&points, block.rows..first_column)?;
        let columns = projection(&points, first_column..rank)?;
        let without_steps = |set: &Set| set.project_out(Dim::Set, block.rows, block.steps);
        let cells = without_steps(&points)?.coalesce()?;
        let whole_box = rows.flat_product(&steps)?.flat_product(&columns)?;
        let lacking_a_step = without_steps(&whole_box.subtract(&points)?)?;
        if !lacking_a_step.is_disjoint(&cells)? {
            return Ok(None);
        }
        // A cell's address must be its row's plus its column's offset.
        let cell = &statement.accesses[update.accumulator];
        let binding = scop[cell.array].binding.as_ref();
        let pointers = binding.map_or(0, |binding| binding.pointers);
        for table_subscript in cell.subscripts[..pointers].iter() {
            if let Some(function) = table_subscript.affine()
                && frame.varies(function, block.column_range())?
            {
                return Ok(None);
            }
        }
        let ragged = if lacking_a_step.is_empty()? {
            None
        } else {
            Some(cells.gist(&rows.flat_product(&columns)?)?)
        };
        let first_counter = scan.first_counter;
        let depths = first_counter - block.fixed..first_counter + rank;
        Ok(Some(Kernel {
            processor,
            block,
            statement,
            accumulator: update.accumulator,
            product,
            frame,
            loops: path.loops().collect(),
            first_counter,
            coordinates: depths.map(counter).collect(),
            rows,
            steps,
            columns,
            ragged,
            context,
            number,
        }))
    }

    /// What `lower` makes of the statement's instance at the frame's coordinates.
    fn with_instance(&self, lower: impl FnOnce(&Instance) -> Result<Expr>) -> Result<Expr> {
        let variables = self.coordinates.iter().map(index::name).collect_vec();
        let iterators = self.frame.iterators.iter();
        let iterators = iterators.map(|iterator| index::linear(iterator, &variables));
        let layouts = &self.processor.layouts;
        lower(&Instance {
            domain: &self.statement.domain,
            accesses: &self.statement.accesses,
            coordinates: &iterators.collect_vec(),
            locate: &|place: &Place| layouts.element(place.array, &place.subscripts),
        })
    }

    fn operand(&self, term: &model::Expr<Operand>) -> Result<Expr> {
        self.with_instance(|instance| instance.expression(term))
    }

    fn cell(&self) -> Result<Expr> {
        self.with_instance(|instance| instance.element(self.accumulator))
    }

    fn cell_type(&self) -> model::Type {
        self.product.value.ty
    }

    /// A name that this kernel defines at file scope, such as `tw_width0`.
    fn own(&self, noun: &str) -> String {
        format!("tw_{noun}{}", self.number)
    }

    /// The columns of a register tile.
    fn width(&self) -> Expr {
        name(self.own("width"))
    }

    /// The variables for the coordinates of a list's points.
    fn coordinates_of(&self, list: List) -> &[String] {
        &self.coordinates[match list {
            List::Rows => self.block.row_range(),
            List::Steps => self.block.step_range(),
            List::Columns => self.block.column_range(),
        }]
    }

    /// `body` with the list's coordinates set to those of its point at `position`.
    fn at(&self, list: List, position: impl Into<Expr>, body: Vec<Stmt>) -> Vec<Stmt> {
        let point = list.point(position);
        let coordinates = self.coordinates_of(list).iter().enumerate();
        let load = |(axis, variable)| long_constant(variable, point.clone().at(axis));
        declare_if_used(coordinates.map(load).collect(), body)
    }

    /// Loops that run `body` for `count` points of a list from `first` on, with `tw_next` counting
    /// them. Points that differ only in their last coordinate are one loop, which vectorises.
    fn for_each(&self, list: List, first: Expr, count: Expr, body: Vec<Stmt>) -> Stmt {
        let coordinates = self.coordinates_of(list);
        let start = || name("tw_start");
        let mut loads = Vec::new();
        for (axis, variable) in coordinates.iter().enumerate() {
            let mut value = start().at(axis);
            if axis + 1 == coordinates.len() {
                value = value - "tw_done" + "tw_next";
            }
            loads.push(long_constant(variable, value));
        }
        let in_run = name("tw_next").less("tw_end");
        let neighbours = For::new(
            "tw_next",
            "tw_done",
            in_run,
            1,
            declare_if_used(loads, body),
        );
        // After its coordinates, a point has the length of the run that it starts.
        let end_of_run = name("tw_done") + start().at(coordinates.len());
        let point = Type::LONG.constant().pointer().constant();
        let one_run = vec![
            c::variable(point, "tw_start", list.point(first + "tw_done")),
            name("tw_end")
                .assign(call!("tw_min", &count, end_of_run))
                .into(),
            neighbours.run(Execution::Independent).into(),
        ];
        let runs = For {
            step: name("tw_done").assign("tw_end"),
            ..For::below("tw_done", count, one_run)
        };
        Stmt::Block(vec![c::declare(Type::LONG, "tw_end").into(), runs.into()])
    }
}

/// The set's coordinates in `kept`.
fn projection(set: &Set, kept: Range<usize>) -> Result<Set> {
    let leading = set.project_out(Dim::Set, kept.end, set.rank()? - kept.end)?;
    Ok(leading.project_out(Dim::Set, 0, kept.start)?.coalesce()?)
}

/// The packed values of the row operand of this number.
fn row_operand(number: usize) -> String {
    format!("tw_row_operand{number}")
}

fn column_operand(number: usize) -> String {
    format!("tw_column_operand{number}")
}

/// A member of the task's `tw_cells`: its first `row` or `column`, or its `rows` or `columns`.
fn task(member: &str) -> Expr {
    name("tw_part").member(member)
}
