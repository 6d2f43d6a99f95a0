//! A kernel for a product: operands in shared memory, and several cells in each thread's registers
//! (Volkov and Demmel, "Benchmarking GPUs to tune dense linear algebra", 2008).
//!
//! ```text
//! for each tile of this block
//!   load the thread's cells
//!   for a few steps at a time
//!     fetch the next steps' operands to registers, which hides the latency of memory
//!     make the steps that are staged in one buffer, in order
//!     stage what was fetched in the other buffer; barrier
//!   store the cells
//! ```
//!
//! A thread's rows are adjacent, so it reads their operands at once. Its columns are a block's
//! width apart, so neighbouring threads touch neighbouring cells.

use std::ops::Range;

use itertools::Itertools;
use tilewright_c::lower::{Instance, Place, computation, index};
use tilewright_c::passes::declare_if_used;
use tilewright_c::{
    self as c, Declaration, Execution, Expr, For, Meaning, Stmt, Storage, Type, call, declare, name,
};
use tilewright_gpu::RegisterTile;
use tilewright_isl::Set;
use tilewright_model::{self as model, Lane, Operand, Result, Statement};

use super::device::{Device, condition, grid_loop, thread_along, with_thread_number};
use super::numbering;
use super::portable::{self, device_type};
use crate::layout::long_constant;
use crate::loops::counter;

type Term = model::Expr<Operand>;

pub struct ProductKernel<'a> {
    pub device: &'a Device<'a>,
    pub tile: &'a RegisterTile,
    pub statement: &'a Statement,
    pub threads: [i64; 3],
    /// How many loops are on the host.
    pub depth: usize,
    pub context: &'a Set,
}

/// The rows or the columns. They are numbered through the bounding box of their loops.
struct Side<'a> {
    /// `row` or `column`, as it stands in the names of variables.
    noun: &'static str,
    loops: Range<usize>,
    operands: &'a [Term],
    /// Which of them have instances.
    exists: &'a Set,
    /// How many a block's tile has, and how many a thread has.
    in_block: i64,
    in_thread: i64,
    /// Where in the block's tile the thread's current one is.
    place: Expr,
}

impl Side<'_> {
    /// The number of the current one among all: `tw_row`.
    fn number(&self) -> String {
        format!("tw_{}", self.noun)
    }

    /// How many there are: `tw_rows`.
    fn count(&self) -> String {
        format!("tw_{}s", self.noun)
    }

    /// The number of the first one of the block's tile.
    fn first(&self) -> String {
        format!("tw_first_{}", self.noun)
    }

    /// The same number, in a variable that the compiler cannot see through. It would otherwise
    /// keep the address of each cell in registers, from the loads to the stores.
    fn first_anew(&self) -> String {
        format!("tw_first_{}_anew", self.noun)
    }

    /// The counter over those of one thread.
    fn own(&self) -> String {
        format!("tw_my_{}", self.noun)
    }

    /// An operand's values in shared memory, by buffer, step and place.
    fn staged(&self, operand: usize) -> String {
        format!("tw_{}_operands{operand}", self.noun)
    }

    /// An operand's values for the thread's own ones, in the current step.
    fn current(&self, operand: usize) -> String {
        format!("tw_of_{}{operand}", self.noun)
    }

    fn for_each_own(&self, body: Vec<Stmt>) -> Stmt {
        unrolled(&self.own(), self.in_thread, body)
    }
}

/// Statements that move one operand from the device's memory to shared memory, in two halves.
struct Staging {
    /// Computes the thread's share into registers.
    fetch: Vec<Stmt>,
    store: Stmt,
}

fn unrolled(counter: &str, count: i64, body: Vec<Stmt>) -> Stmt {
    let whole_loop = For::below(counter, count, body).counted_in_int();
    whole_loop.run(Execution::Unrolled(None)).into()
}

fn value_type<Leaf>(term: &model::Expr<Leaf>) -> Result<Type> {
    Ok(Type::Data(device_type(term.ty, term.span)?))
}

fn cell_in_register() -> Expr {
    name("tw_cells").at("tw_my_row").at("tw_my_column")
}

impl ProductKernel<'_> {
    pub fn body(&self) -> Result<Vec<Stmt>> {
        let block = &self.tile.block;
        let sides = self.sides();
        let mut body = self.one_tile()?;
        if let Some(has_instances) = condition(&self.tile.has_tile, self.context)? {
            let corner = sides
                .iter()
                .flat_map(|side| self.coordinates(&side.loops, &side.first()));
            body = declare_if_used(corner.collect(), vec![c::if_then(has_instances, body)]);
        }
        for (axis, side) in sides.iter().rev().enumerate() {
            let tile = format!("tw_{}_tile", side.noun);
            let first = long_constant(side.first(), Expr::from(side.in_block) * &tile);
            let last_tile = (name(side.count()) - 1) / side.in_block;
            body = vec![grid_loop(
                &tile,
                axis,
                None,
                last_tile,
                declare_if_used(vec![first], body),
            )];
        }
        if block.fixed > 0 {
            let one_batch = declare_if_used(self.coordinates(&(0..block.fixed), "tw_batch"), body);
            body = vec![grid_loop(
                "tw_batch",
                2,
                None,
                name("tw_batches") - 1,
                one_batch,
            )];
        }
        let mut whole = self.shared_operands()?;
        whole.extend(with_thread_number(self.threads, body));
        Ok(whole)
    }

    fn sides(&self) -> [Side<'_>; 2] {
        let tile = self.tile;
        let rows = Side {
            noun: "row",
            loops: tile.block.row_range(),
            operands: &tile.product.of_rows,
            exists: &tile.has_row,
            in_block: tile.sides.rows,
            in_thread: tile.outputs.rows,
            place: Expr::from(tile.outputs.rows) * thread_along(1) + "tw_my_row",
        };
        let columns = Side {
            noun: "column",
            loops: tile.block.column_range(),
            operands: &tile.product.of_columns,
            exists: &tile.has_column,
            in_block: tile.sides.columns,
            in_thread: tile.outputs.columns,
            place: Expr::from(self.threads[0]) * "tw_my_column" + thread_along(0),
        };
        [rows, columns]
    }

    fn shared_operands(&self) -> Result<Vec<Stmt>> {
        let mut declarations = Vec::new();
        for side in self.sides() {
            for (number, operand) in side.operands.iter().enumerate() {
                let one_step = value_type(operand)?.array_of(RegisterTile::pitch(side.in_block));
                let buffers = one_step
                    .array_of(self.tile.steps)
                    .array_of(RegisterTile::BUFFERS);
                let staged = declare(buffers, side.staged(number));
                declarations.push(staged.stored(Storage::Shared).into());
            }
        }
        Ok(declarations)
    }

    /// The coordinates of the point of the bounding box of `loops` that has this number.
    fn coordinates(&self, loops: &Range<usize>, number: &str) -> Vec<Declaration> {
        let mut coordinates = Vec::new();
        for range in loops.clone() {
            let coordinate = numbering::coordinate(loops, range, number);
            coordinates.push(long_constant(counter(self.depth + range), coordinate));
        }
        coordinates
    }

    /// What `lower` makes of the statement's instance at the frame's coordinates.
    fn with_instance(&self, lower: impl FnOnce(&Instance) -> Result<Expr>) -> Result<Expr> {
        let iterators = &self.tile.frame.iterators;
        let depths = self.depth..self.depth + iterators.len();
        let variables = depths
            .map(|depth| index::name(counter(depth)))
            .collect_vec();
        let coordinates = iterators
            .iter()
            .map(|iterator| index::linear(iterator, &variables));
        lower(&Instance {
            domain: &self.statement.domain,
            accesses: &self.statement.accesses,
            coordinates: &coordinates.collect_vec(),
            locate: &|place: &Place| self.device.element(place.array, &place.subscripts),
        })
    }

    /// All steps of one tile.
    fn one_tile(&self) -> Result<Vec<Stmt>> {
        let steps = self.tile.steps;
        let mut round = vec![c::comment("Fetch the operands of the next steps.")];
        let mut stores = Vec::new();
        for side in self.sides() {
            for number in 0..side.operands.len() {
                let staging = self.stage(&side, number)?;
                round.extend(staging.fetch);
                stores.push(staging.store);
            }
        }
        let make_step = self.step()?;
        let steps_left = name("tw_steps") + steps - "tw_next_step";
        let last_steps = For::below("tw_staged_step", steps_left, make_step.clone());
        let make_steps = c::if_else(
            name("tw_next_step").at_most("tw_steps"),
            vec![unrolled("tw_staged_step", steps, make_step)],
            vec![last_steps.counted_in_int().into()],
        );
        let buffer = name("tw_next_step") / steps % RegisterTile::BUFFERS;
        round.extend([
            c::comment("Make the steps that the last round staged. At the end there may be fewer."),
            c::variable(Type::INT.constant(), "tw_buffer", buffer),
            c::if_then(name("tw_next_step").greater(0), vec![make_steps]),
            c::comment("Stage what was fetched."),
        ]);
        round.extend(stores);
        round.push(Stmt::Barrier);

        let outputs = self.tile.outputs;
        let row_of_cells = value_type(&self.tile.product.value)?.array_of(outputs.columns);
        let load =
            |cell: Expr, exists: Expr| cell_in_register().assign(exists.select(cell, 0)).into();
        let store =
            |cell: Expr, exists| c::if_then(exists, vec![cell.assign(cell_in_register()).into()]);
        let [first_row, first_column] = self
            .sides()
            .map(|side| c::constant(side.first_anew(), call!("tw_anew", &side.first())));
        Ok(vec![
            c::comment("Load this thread's cells."),
            declare(row_of_cells.array_of(outputs.rows), "tw_cells").into(),
            self.for_each_cell(|side| side.first(), load)?,
            For::in_steps("tw_next_step", name("tw_steps") + steps, steps, round).into(),
            c::comment("Store them."),
            first_row,
            first_column,
            self.for_each_cell(|side| side.first_anew(), store)?,
        ])
    }

    /// `action` makes a statement from a cell's element and the test for whether it exists.
    /// `first` names the start of the tile.
    fn for_each_cell(
        &self,
        first: fn(&Side) -> String,
        action: impl Fn(Expr, Expr) -> Stmt,
    ) -> Result<Stmt> {
        let [rows, columns] = self.sides();
        let cell = self.with_instance(|instance| instance.element(self.tile.accumulator))?;
        let is_in_box = |side: &Side| name(side.number()).less(&side.count());
        let mut exists = is_in_box(&rows).and(is_in_box(&columns));
        if let Some(has_instances) = condition(&self.tile.has_cell, self.context)? {
            exists = exists.and(has_instances);
        }
        let mut nest = action(cell, exists);
        for side in [columns, rows] {
            let mut constants = vec![long_constant(
                side.number(),
                name(first(&side)) + &side.place,
            )];
            constants.extend(self.coordinates(&side.loops, &side.number()));
            nest = side.for_each_own(declare_if_used(constants, vec![nest]));
        }
        Ok(nest)
    }

    /// Whether neighbouring steps, and not neighbouring rows or columns, are neighbours in memory.
    fn runs_along_steps(&self, side: &Side, operand: &Term) -> Result<bool> {
        for leaf in operand.leaves() {
            if let Operand::Access(position) = leaf
                && let Some(last) = self.statement.accesses[*position].subscripts.last()
                && let Some(last) = last.affine()
                && self.tile.frame.varies(last, side.loops.clone())?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The threads share an operand's values for the next steps, neighbours in memory among
    /// neighbouring threads. Where there is no instance it is 0, and goes into no stored cell.
    fn stage(&self, side: &Side, number: usize) -> Result<Staging> {
        let operand = &side.operands[number];
        let steps = self.tile.steps;
        let values = steps * side.in_block;
        let threads: i64 = self.threads.iter().product();
        let share = (values + threads - 1) / threads;
        let value = || name("tw_value");
        let (step, place) = if self.runs_along_steps(side, operand)? {
            (value() % steps, value() / steps)
        } else {
            (value() / side.in_block, value() % side.in_block)
        };
        let unsigned =
            |variable: &str, value| declare(Type::UNSIGNED.constant(), variable).with_value(value);
        let position = vec![
            unsigned("tw_value", name("tw_thread") + Expr::from(threads) * "tw_i"),
            unsigned("tw_staged_step", step),
            unsigned("tw_place", place),
        ];
        let for_each_value =
            |body| unrolled("tw_i", share, declare_if_used(position.clone(), body));
        let is_a_value = (values % threads != 0).then(|| value().less(values));

        let mut constants = vec![
            long_constant(side.number(), name(side.first()) + "tw_place"),
            long_constant("tw_step", name("tw_next_step") + "tw_staged_step"),
        ];
        constants.extend(self.coordinates(&side.loops, &side.number()));
        constants.extend(self.coordinates(&self.tile.block.step_range(), "tw_step"));
        let mut exists = name(side.number())
            .less(&side.count())
            .and(name("tw_step").less("tw_steps"));
        if let Some(is_a_value) = &is_a_value {
            exists = is_a_value.clone().and(exists);
        }
        if let Some(has_instances) = condition(side.exists, self.context)? {
            exists = exists.and(has_instances);
        }
        let portable_operand = portable::expression(operand)?;
        let computed = self.with_instance(|instance| instance.expression(&portable_operand))?;
        let registers = format!("tw_next_{}{number}", side.noun);
        let fetched = name(&registers).at("tw_i");
        let fetch = vec![fetched.clone().assign(exists.select(computed, 0)).into()];

        let staged = name(side.staged(number))
            .at("tw_buffer")
            .at("tw_staged_step")
            .at("tw_place");
        let store = vec![staged.memory().assign(fetched).into()];
        Ok(Staging {
            fetch: vec![
                declare(value_type(operand)?.array_of(share), registers).into(),
                for_each_value(declare_if_used(constants, fetch)),
            ],
            store: for_each_value(c::if_all(is_a_value, store)),
        })
    }

    /// One step of all the thread's cells.
    fn step(&self) -> Result<Vec<Stmt>> {
        let [rows, columns] = self.sides();
        let mut body = Vec::new();
        for side in [&rows, &columns] {
            for (number, operand) in side.operands.iter().enumerate() {
                let registers = value_type(operand)?.array_of(side.in_thread);
                body.push(declare(registers, side.current(number)).into());
                let staged = name(side.staged(number))
                    .at(Expr::from(1) - "tw_buffer")
                    .at("tw_staged_step")
                    .at(&side.place);
                let read = name(side.current(number))
                    .at(&side.own())
                    .assign(staged.memory());
                body.push(side.for_each_own(vec![read.into()]));
            }
        }
        let operand = |side: &Side, number: usize| {
            name(side.current(number))
                .at(&side.own())
                .marked(Meaning::Prepared)
        };
        let value = portable::expression(&self.tile.product.value)?;
        let value = computation(&value, &|lane, _| {
            Ok(match lane {
                Lane::Accumulator => {
                    cell_in_register().marked(Meaning::Accumulator(self.statement.name.clone()))
                }
                Lane::Row(number) => operand(&rows, *number),
                Lane::Column(number) => operand(&columns, *number),
            })
        })?;
        let update = vec![cell_in_register().assign(value).into()];
        body.push(rows.for_each_own(vec![columns.for_each_own(update)]));
        Ok(body)
    }
}
