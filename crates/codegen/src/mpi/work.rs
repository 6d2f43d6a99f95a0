//! The loops of a phase, for the cells of one block.
//!
//! The block's bounds are parameters, so the same function serves every rank, and every strip:
//!
//! ```c
//! for (long i = tw_max(1, tw_my_first0); i <= tw_min(tw_my_last0, n - 2); i++)
//! ```

use tilewright_c::{Declaration, Function, FunctionKind, Item, name};
use tilewright_comm::{Distributed, simplified};
use tilewright_isl::Set;
use tilewright_model::Result;
use tilewright_model::verify::Plan;

use super::{block_constants, iteration_constants, work_parameters};
use crate::cpu::{Loops, Processor, Threading};

/// A function that runs some instances of a phase.
struct Work<'a> {
    name: String,
    purpose: String,
    /// The end of the names of its tiles' functions.
    tile_tag: String,
    plan: &'a Plan,
    /// The bounds that it has besides those of the block.
    limits: Vec<Declaration>,
    /// It leaves out the instances that one of these cells runs.
    excluded: Set,
}

pub fn name_of_block(number: usize, tag: &str) -> String {
    format!("tw_work{number}{tag}")
}

pub fn name_around_core(number: usize, tag: &str) -> String {
    format!("tw_work_around_core{number}{tag}")
}

/// The function for `{ x : a cell of the block runs x }`, after its tiles' functions. `context` is
/// what is known of the loops around the phase.
pub fn of_block(
    distributed: &Distributed,
    number: usize,
    context: &Set,
    tag: &str,
) -> Result<Vec<Item>> {
    let phase = &distributed.phases()[number];
    let template = distributed.partition().template(phase.template);
    let work = Work {
        name: name_of_block(number, tag),
        purpose: format!(
            "One block's share of phase {number}: {}.",
            phase.statement_names()
        ),
        tile_tag: format!("{tag}_{number}"),
        plan: &phase.plan,
        limits: Vec::new(),
        excluded: template.block("my")?.space()?.empty()?,
    };
    work.items(distributed, number, context)
}

/// The function for `{ x : a cell of the block runs x, and no cell beyond the limits does }`. The
/// limits follow the block in its argument.
pub fn around_core(
    distributed: &Distributed,
    number: usize,
    plan: &Plan,
    context: &Set,
    tag: &str,
) -> Result<Vec<Item>> {
    let phase = &distributed.phases()[number];
    let template = distributed.partition().template(phase.template);
    let work = Work {
        name: name_around_core(number, tag),
        purpose: format!("What only a block's cells within the limits need of phase {number}."),
        tile_tag: format!("{tag}_{number}_around"),
        plan,
        limits: block_constants(template, "limit", name("tw_mine") + template.axes.len()),
        excluded: template.block("limit")?.complement()?,
    };
    work.items(distributed, number, context)
}

impl Work<'_> {
    fn items(self, distributed: &Distributed, number: usize, context: &Set) -> Result<Vec<Item>> {
        let phase = &distributed.phases()[number];
        let template = distributed.partition().template(phase.template);
        let block = template.block("my")?;
        let mut shares = Vec::new();
        for executors in &phase.executors {
            let of_block = executors.intersect_range(&block)?.domain()?;
            let left_out = executors.intersect_range(&self.excluded)?.domain()?;
            shares.push(simplified(&of_block.subtract(&left_out)?)?);
        }
        let share = self
            .plan
            .tree()
            .filter(&mut |leaf| Ok(Some(leaf.instances.intersect(&shares[leaf.statement.0])?)))?;

        let mut bounds = block_constants(template, "my", name("tw_mine"));
        bounds.extend(self.limits);
        let mut processor = Processor::new(self.plan.scop(), Threading::OpenMp, &self.tile_tag);
        processor.block_bounds = bounds.iter().map(|bound| bound.name.clone()).collect();
        processor.layouts.passed_sizes = distributed.plan().scop().parameters.len();
        let context = context.intersect(&block.params()?)?;
        let Loops { mut helpers, body } = processor.loops(&share, &context)?;

        let constants = [iteration_constants(phase.depth), bounds].concat();
        let body = processor.layouts.around(&constants, body);
        let function = Function::new(FunctionKind::Loops, self.name, work_parameters(), body);
        helpers.push(function.described(self.purpose));
        Ok(helpers)
    }
}
