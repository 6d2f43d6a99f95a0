//! A phase on a rank's device.
//!
//! One block's share of one execution is a region of its own, whose sizes include the block's
//! bounds. It is mapped and verified like any other. The phase's function only passes those sizes:
//!
//! ```c
//! tw_compute_1_0((const long[]){n, tw_iteration0, tw_my_first0, tw_my_last0}, tw_arrays);
//! ```
//!
//! Its arrays stay on the device, and the run-time fetches just the elements that it sends.

use tilewright_c::{self as c, Function, FunctionKind, Item, call, name};
use tilewright_comm::{Distributed, simplified};
use tilewright_model::{Result, Scop};

use super::{block_constants, iteration_constants, work, work_parameters};
use crate::gpu::Offload;
use crate::layout::with_sizes;

/// `{ x : a cell of the block runs x }` in one execution of the phase, as a program.
pub fn share_of_block(distributed: &Distributed, number: usize) -> Result<Scop> {
    let phase = &distributed.phases()[number];
    let template = distributed.partition().template(phase.template);
    let block = template.block("my")?;
    let mut scop = phase.plan.scop().clone();
    let bounds = block_constants(template, "my", name("tw_mine"));
    scop.parameters
        .extend(bounds.into_iter().map(|bound| bound.name));
    for (statement, executors) in scop.statements.iter_mut().zip(&phase.executors) {
        let share = executors.intersect_range(&block)?.domain()?;
        statement.restrict(&simplified(&share)?)?;
    }
    scop.order = scop
        .order
        .filter(&mut |leaf| Ok(Some(scop[leaf.statement].domain.clone())))?;
    Ok(scop)
}

/// The `tw_work` of the phase, after its kernels and their launches.
pub fn work_of_block(
    distributed: &Distributed,
    number: usize,
    offload: &Offload,
    tag: &str,
) -> Result<Vec<Item>> {
    let phase = &distributed.phases()[number];
    let template = distributed.partition().template(phase.template);
    let own_tag = format!("{tag}_phase{number}");
    let mut items = offload.items(&own_tag)?;

    let sizes = c::longs(&offload.mapping().plan().scop().parameters);
    let compute = call!(format!("tw_compute{own_tag}"), sizes, "tw_arrays");
    let mut constants = iteration_constants(phase.depth);
    constants.extend(block_constants(template, "my", name("tw_mine")));
    let body = with_sizes(distributed.plan().scop(), &constants, vec![compute.into()]);
    let function_name = work::name_of_block(number, tag);
    let function = Function::new(FunctionKind::Static, function_name, work_parameters(), body);
    let statements = phase.statement_names();
    items.push(function.described(format!(
        "One block's share of phase {number}, on the device: {statements}."
    )));
    Ok(items)
}
