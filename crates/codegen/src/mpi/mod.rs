//! A rank's program as C.
//!
//! `tw_divide` sets up the storage, and `tw_compute` runs the operations and the loops around the
//! phases. Each phase is a function with one call of the run-time for each of its operations.
//! Nothing is decided here: all comes from the [`tilewright_comm::RankProgram`].

mod by_hand;
mod devices;
mod divide;
mod messages;
mod operations;
mod phases;
pub mod whole;
mod work;

use itertools::Itertools;
use tilewright_c::passes::declare_if_used;
use tilewright_c::{
    self as c, Declaration, Expr, Function, FunctionKind, Item, Stmt, Type, call, declare, name,
};
use tilewright_comm::{Body, Collective, Distributed, Operation, Residence, iteration_parameter};
use tilewright_isl::Set;
use tilewright_isl::ast::Expr as Index;
use tilewright_model::{Leaf, Result};
use tilewright_partition::Template;

pub use devices::share_of_block;
pub use divide::start;

use crate::gpu::Offload;
use crate::layout::{arrays_parameter, long_constant, longs_parameter, with_sizes};
use crate::loops::Scan;
use crate::runtime::Part;
use crate::{fold, sketch};

/// The variable through which a rank reaches all that it knows of a running region.
pub fn context() -> Expr {
    name("tw_all")
}

fn context_parameter() -> Declaration {
    declare(Type::named("tw_context").pointer(), "tw_all")
}

/// The parts of the run-time that the functions of [`items`] call.
pub fn runtime_parts(distributed: &Distributed) -> Vec<Part> {
    let mut parts = Part::RANKS.to_vec();
    if distributed.by_hand().is_some() {
        parts.push(Part::Mailboxes);
    }
    parts
}

/// The parameter `const tw_range *name`: the first and last cell of a block along each axis.
fn block_parameter(name: &str) -> Declaration {
    declare(Type::named("tw_range").constant().pointer(), name)
}

/// The parameters of a `tw_work`.
fn work_parameters() -> Vec<Declaration> {
    vec![
        longs_parameter("tw_size"),
        arrays_parameter(),
        longs_parameter("tw_iteration"),
        block_parameter("tw_mine"),
    ]
}

/// The isl parameters that bound a block, with their values from the C array `ranges`.
fn block_constants(template: &Template, role: &str, ranges: Expr) -> Vec<Declaration> {
    let mut constants = Vec::new();
    for axis in 0..template.axes.len() {
        let [first, last] = template.bounds(role, axis);
        let range = ranges.clone().at(axis);
        constants.push(long_constant(&first, range.clone().member("first")));
        // Along a cyclic axis a block is one cell.
        if last != first {
            constants.push(long_constant(last, range.member("last")));
        }
    }
    constants
}

fn iteration_constants(depth: usize) -> Vec<Declaration> {
    let load = |position| {
        long_constant(
            iteration_parameter(position),
            name("tw_iteration").at(position),
        )
    };
    (0..depth).map(load).collect()
}

/// `tw_divide<tag>`, which deals the cells to the ranks, `tw_compute<tag>`, and all that they need.
/// On devices there is one of the `offloads` for each phase.
pub fn items(distributed: &Distributed, offloads: &[Offload], tag: &str) -> Result<Vec<Item>> {
    let mut items = divide::items(distributed, tag)?;
    let program = distributed.program();
    let order = match &program.body {
        Body::Phases { order, .. } => order,
        Body::ByHand(schedule) => {
            let body = by_hand::body(distributed, schedule, tag, &mut items)?;
            items.push(compute(body, tag).described("Runs the schedule of the kernel file."));
            return Ok(items);
        }
    };
    for operation in program.operations() {
        if let Operation::Send(point) | Operation::Collective(Collective::AllToAll(point, _)) =
            operation
        {
            items.extend(messages::exchange(distributed, *point, tag)?);
        }
    }
    let outline = fold::fold(order, &iteration_parameter)?;
    for (number, phase) in outline.folded.iter().enumerate() {
        let offload = offloads.get(number);
        items.extend(phases::items(
            distributed,
            number,
            offload,
            &phase.context,
            tag,
        )?);
    }

    let mut run_phase = |leaf: &Leaf, iteration: &[Index]| {
        let function = operations::phase_function(fold::number(leaf).unwrap_or_default(), tag);
        Ok(vec![call!(function, context(), c::longs(iteration)).into()])
    };
    let scop = distributed.plan().scop();
    let mut body = operations::statements(distributed, &program.before, tag);
    body.extend(Scan::of(scop).outline(&outline.tree, &Set::always()?, &mut run_phase)?);
    body.extend(operations::statements(distributed, &program.after, tag));
    if !offloads.is_empty() {
        body.push(leave_device(distributed).into());
    }
    let function = compute(with_sizes(scop, &[], body), tag);
    items.push(function.described("Computes this rank's share of the region."));
    Ok(items)
}

/// The call that brings back from the device all that does not outlive the region there.
fn leave_device(distributed: &Distributed) -> Expr {
    match distributed.residence() {
        Residence::Resident => call!("tw_keep_residents_on_device"),
        Residence::RankZero | Residence::Owners => call!("tw_keep_on_device", 0, 0),
    }
}

/// `tw_compute<tag>` around a body that may use `tw_size` and `tw_arrays`.
fn compute(body: Vec<Stmt>, tag: &str) -> Function {
    let loads = vec![
        longs_parameter("tw_size").with_value(context().arrow("size")),
        arrays_parameter().with_value(context().arrow("arrays")),
    ];
    Function::new(
        FunctionKind::Loops,
        format!("tw_compute{tag}"),
        vec![context_parameter()],
        declare_if_used(loads, body),
    )
}

/// The loops around the phases, and then those of each, for people to read.
pub fn phase_loops(distributed: &Distributed, offloads: &[Offload]) -> Result<String> {
    let outline = fold::fold(distributed.plan().tree(), &iteration_parameter)?;
    let mut call_phase = |leaf: &Leaf, iteration: &[Index]| {
        let number = fold::number(leaf).unwrap_or_default();
        Ok(sketch::call_with(&format!("phase{number}"), iteration))
    };
    let loops = Scan::default().outline(&outline.tree, &Set::always()?, &mut call_phase)?;
    let mut text = sketch::text(loops);
    for (number, phase) in distributed.phases().iter().enumerate() {
        let parameter = |position| sketch::formula(&Index::Name(iteration_parameter(position)));
        let parameters = (0..phase.depth).map(parameter).join(", ");
        text += &format!("\nphase{number}({parameters}), of which a rank runs its own cells:\n");
        let offload = offloads.get(number);
        let plan = offload.map_or(&phase.plan, |offload| offload.mapping().plan());
        for line in sketch::plan_loops(plan.scop(), plan.tree())?.lines() {
            text += &format!("  {line}\n");
        }
    }
    Ok(text)
}
