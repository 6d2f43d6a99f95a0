//! One rank's share of a region: its phases, and the exchanges between them.

mod by_hand;
mod messages;
mod phases;
mod team;
pub mod whole;

use itertools::Itertools;
use tilewright_c::passes::declare_if_used;
use tilewright_c::{
    self as c, Declaration, Expr, Function, FunctionKind, Item, Stmt, Type, call, declare, name,
};
use tilewright_comm::{Distributed, Residence, Stage, when_name};
use tilewright_isl::Set;
use tilewright_isl::ast::Expr as Index;
use tilewright_model::{Leaf, Result};
use tilewright_partition::Template;

pub use team::start;

use crate::layout::{arrays_parameter, long_constant, longs_parameter, with_sizes};
use crate::loops::Scan;
use crate::runtime::Part;
use crate::{fold, sketch};

/// The variable through which a rank reaches all that it knows of a running region.
pub fn context() -> Expr {
    name("tw_all")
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
        longs_parameter("tw_when"),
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

fn when_constants(depth: usize) -> Vec<Declaration> {
    let load = |position| long_constant(when_name(position), name("tw_when").at(position));
    (0..depth).map(load).collect()
}

/// `tw_divide<tag>`, which deals the cells to the ranks, `tw_compute<tag>`, and all that they need.
pub fn items(distributed: &Distributed, tag: &str) -> Result<Vec<Item>> {
    let mut items = team::items(distributed, tag)?;
    let mut exchange = |stage, what: &str| -> Result<Option<String>> {
        let name = format!("tw_{what}{tag}");
        let Some(channels) = messages::exchange(distributed, stage, &name, &mut items)? else {
            return Ok(None);
        };
        let table = declare(Type::named("tw_exchange").constant(), &name);
        items.push(Item::Variable(
            table.stored(c::Storage::Static).with_value(channels),
        ));
        Ok(Some(name))
    };
    let scatter = exchange(Stage::Scatter, "scatter")?;
    let inputs = exchange(Stage::Inputs, "inputs")?;
    let gather = exchange(Stage::Gather, "gather")?;
    if let Some(schedule) = distributed.by_hand() {
        let body = by_hand::body(distributed, schedule, inputs)?;
        items.push(compute(body, tag).described("Runs the schedule of the kernel file."));
        return Ok(items);
    }
    let outline = fold::fold(distributed.plan().tree(), &when_name)?;
    for (number, phase) in outline.folded.iter().enumerate() {
        items.extend(phases::items(distributed, number, &phase.context, tag)?);
    }

    let now = |exchange: Option<String>, first_receiver: bool| {
        let exchange = name(exchange?).address();
        Some(Stmt::from(call!(
            "tw_exchange_now",
            context(),
            exchange,
            first_receiver
        )))
    };
    let mut execute = |leaf: &Leaf, iteration: &[Index]| {
        let number = fold::number(leaf).unwrap_or_default();
        let phase = name(format!("tw_phase{number}{tag}")).address();
        Ok(vec![
            call!("tw_execute", context(), phase, c::longs(iteration)).into(),
        ])
    };
    let scop = distributed.plan().scop();
    let mut body = Vec::new();
    body.extend(now(scatter, false));
    body.extend(now(inputs, distributed.residence() == Residence::RankZero));
    body.extend(Scan::of(scop).outline(&outline.tree, &Set::always()?, &mut execute)?);
    body.extend(now(gather, false));
    body.push(call!("tw_conclude", context()).into());
    let function = compute(with_sizes(scop, &[], body), tag);
    items.push(function.described("Computes this rank's share of the region."));
    Ok(items)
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
        vec![declare(Type::named("tw_team").pointer(), "tw_all")],
        declare_if_used(loads, body),
    )
}

/// The loops around the phases, and then those of each, for people to read.
pub fn phase_loops(distributed: &Distributed) -> Result<String> {
    let outline = fold::fold(distributed.plan().tree(), &when_name)?;
    let mut call_phase = |leaf: &Leaf, iteration: &[Index]| {
        let number = fold::number(leaf).unwrap_or_default();
        Ok(sketch::call_with(&format!("phase{number}"), iteration))
    };
    let loops = Scan::default().outline(&outline.tree, &Set::always()?, &mut call_phase)?;
    let mut text = sketch::text(loops);
    for (number, (phase, local)) in distributed.phases().iter().enumerate() {
        let parameter = |position| sketch::formula(&Index::Name(when_name(position)));
        let parameters = (0..phase.loops.len()).map(parameter).join(", ");
        text += &format!("\nphase{number}({parameters}), of which a rank runs its own cells:\n");
        for line in sketch::plan_loops(local.plan.scop(), local.plan.tree())?.lines() {
            text += &format!("  {line}\n");
        }
    }
    Ok(text)
}
