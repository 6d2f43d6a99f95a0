//! A phase: its loops for one block, the boxes of its views, and its table for the run-time.

use itertools::Itertools;
use tilewright_c::{
    self as c, Declaration, Expr, For, Function, FunctionKind, Item, Meaning, Type, call, declare,
    field, name,
};
use tilewright_comm::{Distributed, Stage, View, ViewKind, simplified};
use tilewright_isl::Set;
use tilewright_model::{self as model, BinaryOp, ReductionOp, Result};

use super::{block_constants, block_parameter, messages, team, when_constants, work_parameters};
use crate::cpu::{Loops, Processor, Threading};
use crate::descriptors::Widenings;
use crate::layout::{described, longs_parameter, slot, with_sizes};

/// The run-time's `TW_MOST_DIMENSIONS`.
const MOST_LAGS: usize = 12;

/// `tw_phase<number><tag>` and all that it needs. `context` is what is known of the loops around it.
pub fn items(
    distributed: &Distributed,
    number: usize,
    context: &Set,
    tag: &str,
) -> Result<Vec<Item>> {
    let whole = distributed.plan().scop();
    let (phase, local) = &distributed.phases()[number];
    let mut items = work(distributed, number, context, tag)?;
    let mut views = Vec::new();
    for (position, view) in local.views.iter().enumerate() {
        let suffix = format!("{number}_{position}{tag}");
        views.push(define_view(distributed, number, view, &suffix, &mut items)?);
    }
    let after_name = format!("tw_after{number}{tag}");
    let after = messages::exchange(distributed, Stage::After(number), &after_name, &mut items)?;

    let mut slots = Vec::new();
    for array in described(local.plan.scop()) {
        let is_buffer = |view: &View| view.stand_in == array && view.kind != ViewKind::Halo;
        slots.push(match local.views.iter().position(is_buffer) {
            Some(view) => -1 - view as i64,
            None => slot(whole, array) as i64,
        });
    }
    let mut fields = vec![
        field("on", phase.template.0),
        field("work", name(format!("tw_work{number}{tag}"))),
        field("slots", slots.len()),
        field("slot", c::array_literal(Type::INT.constant(), slots)),
    ];
    if !views.is_empty() {
        fields.push(field("views", views.len()));
        fields.push(field(
            "view",
            c::array_literal(Type::named("tw_view").constant(), views),
        ));
    }
    if let Some(after) = after {
        fields.push(field("after", after));
    }
    if !phase.turns.is_empty() {
        fields.push(field("turn", c::list(phase.turns.clone())));
    }
    let lag = distributed
        .lag(number)
        .iter()
        .copied()
        .take(MOST_LAGS)
        .collect_vec();
    if !lag.is_empty() {
        fields.push(field("lags", lag.len()));
        fields.push(field("lag", c::list(lag)));
    }
    if !local.margins.is_empty() {
        fields.push(field("overlaps", 1));
        fields.push(field("margin", c::list(local.margins.clone())));
    }
    let table = declare(
        Type::named("tw_phase").constant(),
        format!("tw_phase{number}{tag}"),
    );
    items.push(Item::Variable(
        table
            .stored(c::Storage::Static)
            .with_value(c::record(fields)),
    ));
    Ok(items)
}

/// The iteration of the loops around the phase, and the bounds of the rank's block.
fn constants(distributed: &Distributed, number: usize) -> Vec<Declaration> {
    let (phase, _) = &distributed.phases()[number];
    let template = distributed.partition().template(phase.template);
    let mut constants = when_constants(phase.loops.len());
    constants.extend(block_constants(template, "my", name("tw_mine")));
    constants
}

/// `tw_work<number><tag>`, which runs the instances of one block, after its tiles' functions.
fn work(distributed: &Distributed, number: usize, context: &Set, tag: &str) -> Result<Vec<Item>> {
    let whole = distributed.plan().scop();
    let (phase, local) = &distributed.phases()[number];
    let template = distributed.partition().template(phase.template);
    let block = template.block("my")?;
    let mut shares = Vec::new();
    for executors in &local.executors {
        shares.push(simplified(&executors.intersect_range(&block)?.domain()?)?);
    }
    let share = local
        .plan
        .tree()
        .filter(&mut |leaf| Ok(Some(leaf.instances.intersect(&shares[leaf.statement.0])?)))?;

    let tile_tag = format!("{tag}_{number}");
    let mut processor = Processor::new(local.plan.scop(), Threading::OpenMp, &tile_tag);
    let bounds = block_constants(template, "my", name("tw_mine")).into_iter();
    processor.block_bounds = bounds.map(|bound| bound.name).collect();
    processor.layouts.passed_sizes = whole.parameters.len();
    let context = context.intersect(&block.params()?)?;
    let Loops { mut helpers, body } = processor.loops(&share, &context)?;

    let body = processor
        .layouts
        .around(&constants(distributed, number), body);
    let function_name = format!("tw_work{number}{tag}");
    let function = Function::new(FunctionKind::Loops, function_name, work_parameters(), body);
    let statements = phase.body.statements().into_iter();
    let statements = statements.map(|id| &whole[id].name).join(", ");
    helpers.push(function.described(format!(
        "One block's share of phase {number}: {statements}."
    )));
    Ok(helpers)
}

/// Adds the view's functions to `items`, and returns the initializer of its `tw_view`.
fn define_view(
    distributed: &Distributed,
    number: usize,
    view: &View,
    suffix: &str,
    items: &mut Vec<Item>,
) -> Result<Expr> {
    let whole = distributed.plan().scop();
    let (phase, local) = &distributed.phases()[number];
    let template = distributed.partition().template(phase.template);
    let mut widenings = Widenings::default();
    team::widen(template, &view.elements, name("tw_box"), &mut widenings)?;
    let parameters = vec![
        longs_parameter("tw_size"),
        longs_parameter("tw_when"),
        block_parameter("tw_mine"),
        declare(Type::named("tw_range").pointer(), "tw_box"),
    ];
    let body = with_sizes(
        whole,
        &constants(distributed, number),
        widenings.into_statements(),
    );
    let widen = format!("tw_box{suffix}");
    let array = &whole[view.array];
    let stand_in = &local.plan.scop()[view.stand_in].name;
    let purpose = format!(
        "The elements of {} that a block has as {stand_in}.",
        array.name
    );
    items.push(Function::new(FunctionKind::Static, &widen, parameters, body).described(purpose));

    let shared_axes = view.shared.iter().positions(|is_shared| *is_shared);
    let mut fields = vec![
        field("array", slot(whole, view.array)),
        field("widen", &widen),
        field("shared", shared_axes.map(|axis| 1 << axis).sum::<usize>()),
    ];
    match view.kind {
        ViewKind::Staged => {}
        ViewKind::Halo => fields.push(field("kind", "TW_HALO")),
        ViewKind::Moved => fields.push(field("kind", "TW_MOVED")),
        ViewKind::Reduced(operator) => {
            let combine = format!("tw_combine{suffix}");
            items.push(combination(&combine, operator, array.element));
            let identity = identity(operator, array.element).marked(Meaning::Identity);
            let identity =
                Expr::Compound(Type::Data(array.element).constant(), vec![identity.into()]);
            fields.push(field("kind", "TW_REDUCED"));
            fields.push(field("combine", &combine));
            fields.push(field("identity", identity.address()));
        }
    }
    Ok(c::record(fields))
}

/// The function that joins partial results, with the arguments of an `MPI_Op`.
fn combination(function: &str, operator: ReductionOp, ty: model::Type) -> Item {
    let part = name("tw_part").at("tw_i").memory();
    let total = name("tw_total").at("tw_i").memory();
    let arithmetic = |binary: BinaryOp| {
        let partial_type = Type::Data(operator.partial_type(ty));
        total.clone().cast(partial_type).binary(binary, &part)
    };
    let joined = match operator {
        ReductionOp::Min => part.clone().less(&total).select(&part, &total),
        ReductionOp::Max => part.clone().greater(&total).select(&part, &total),
        ReductionOp::Sum => arithmetic(BinaryOp::Add),
        ReductionOp::Product => arithmetic(BinaryOp::Multiply),
        ReductionOp::BitAnd => arithmetic(BinaryOp::BitAnd),
        ReductionOp::BitOr => arithmetic(BinaryOp::BitOr),
        ReductionOp::BitXor => arithmetic(BinaryOp::BitXor),
    };
    let join = vec![total.assign(joined.marked(Meaning::Join)).into()];
    let body = vec![
        c::variable(Type::Data(ty).constant().pointer(), "tw_part", "tw_from"),
        c::variable(Type::Data(ty).pointer(), "tw_total", "tw_into"),
        For::below("tw_i", name("tw_count").dereference(), join)
            .counted_in_int()
            .into(),
    ];
    let parameters = vec![
        declare(Type::Void.pointer(), "tw_from"),
        declare(Type::Void.pointer(), "tw_into"),
        declare(Type::INT.pointer(), "tw_count"),
        declare(Type::Void.pointer(), "tw_type"),
    ];
    Function::new(FunctionKind::Static, function, parameters, body)
        .described(format!("Joins one partial {} to another.", operator.noun()))
}

/// The value that leaves every other as it is, when the operator joins the two.
fn identity(operator: ReductionOp, ty: model::Type) -> Expr {
    let is_signed = ty.is_integer() && !ty.is_unsigned();
    let greatest = || Expr::from(ty.range().1);
    match operator {
        ReductionOp::Sum if !ty.is_integer() => Expr::Real("-0.0".to_owned()),
        ReductionOp::Product => Expr::from(1),
        ReductionOp::Min if !ty.is_integer() => call!("__builtin_inf"),
        ReductionOp::Max if !ty.is_integer() => -call!("__builtin_inf"),
        ReductionOp::Min if is_signed => greatest(),
        ReductionOp::Max if is_signed => -greatest() - 1,
        ReductionOp::Min | ReductionOp::BitAnd => Expr::from(-1).cast(Type::Data(ty)),
        _ => Expr::from(0),
    }
}
