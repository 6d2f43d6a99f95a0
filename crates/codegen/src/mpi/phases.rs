//! A phase: its table, the boxes of its views, and the function that runs its operations.

use itertools::Itertools;
use tilewright_c::{
    self as c, Declaration, Expr, For, Function, FunctionKind, Initializer, Item, Type, call,
    declare, field, name,
};
use tilewright_comm::{Deferral, Distributed, PhaseProgram, View, ViewKind, coordinate};
use tilewright_isl::{Map, Set, Space};
use tilewright_model::{self as model, ReductionOp, Result};

use super::{
    block_constants, block_parameter, context_parameter, devices, divide, iteration_constants,
    operations, work,
};
use crate::descriptors::Widenings;
use crate::gpu::Offload;
use crate::layout::{described, longs_parameter, slot, with_sizes};
use crate::reductions;

/// The phase's function and all that it needs. `context` is what is known of the loops around it.
pub fn items(
    distributed: &Distributed,
    number: usize,
    offload: Option<&Offload>,
    context: &Set,
    tag: &str,
) -> Result<Vec<Item>> {
    let phase = &distributed.phases()[number];
    let mut items = match offload {
        Some(offload) => devices::work_of_block(distributed, number, offload, tag)?,
        None => work::of_block(distributed, number, context, tag)?,
    };
    let mut views = Vec::new();
    for (position, view) in phase.views.iter().enumerate() {
        let suffix = format!("{number}_{position}{tag}");
        views.push(define_view(distributed, number, view, &suffix, &mut items)?);
    }
    let operands = operands(distributed, phase);
    let mut fields = vec![
        field("template_id", phase.template.0),
        field("work", name(work::name_of_block(number, tag))),
        field("operand_count", operands.len()),
        field(
            "operands",
            c::array_literal(Type::named("tw_operand").constant(), operands),
        ),
    ];
    if !views.is_empty() {
        fields.push(field(
            "views",
            c::array_literal(Type::named("tw_view").constant(), views),
        ));
    }
    if let Some(deferral) = &phase.deferral {
        fields.push(field(
            "deferral",
            deferral_record(distributed, phase, deferral),
        ));
    }
    if let Some(core) = &phase.core {
        items.extend(work::around_core(
            distributed,
            number,
            &core.around,
            context,
            tag,
        )?);
        fields.push(field(
            "work_around_core",
            name(work::name_around_core(number, tag)),
        ));
    }
    if phase.has_threads_over_blocks {
        fields.push(field("has_threads_over_blocks", 1));
    }
    let template = distributed.partition().template(phase.template);
    if template.is_cyclic() || phase.is_batched {
        let function = format!("tw_busy{number}{tag}");
        items.push(busy_cells(distributed, phase, &function)?);
        fields.push(field("find_busy", &function));
    }
    for (position, expiry) in phase.expiries.iter().enumerate() {
        let function = operations::needed_name(number, position, tag);
        let array = &distributed.plan().scop()[expiry.array].name;
        let purpose = format!("The elements of {array} that a block reads from this step on.");
        items.push(widener(distributed, number, &expiry.needed, &function)?.described(purpose));
    }
    let table_name = format!("tw_phase{number}{tag}");
    let table = declare(Type::named("tw_phase").constant(), &table_name);
    items.push(Item::Variable(
        table
            .stored(c::Storage::Static)
            .with_value(c::record(fields)),
    ));
    items.push(run_operations(distributed, number, &table_name, tag));
    Ok(items)
}

/// The address of a `tw_deferral`.
fn deferral_record(distributed: &Distributed, phase: &PhaseProgram, deferral: &Deferral) -> Expr {
    let scop = distributed.plan().scop();
    let mut margins = Vec::new();
    for reach in &deferral.margins {
        margins.push(c::record([
            field("cells", reach.cells.max(reach.wrapping_cells)),
            field("is_ring", reach.wrapping_cells > 0),
        ]));
    }
    let mut uses = Vec::new();
    for (array, used) in &deferral.uses {
        let record = c::record([
            field("array", slot(scop, *array)),
            field("writes", used.writes),
            field("reach", used.reach),
        ]);
        uses.push(Initializer::from(record).with_comment(&scop[*array].name));
    }
    let mut fields = vec![
        field("depth", phase.depth),
        field("spans_steps", deferral.spans_steps),
        field("margins", c::list(margins)),
        field("use_count", uses.len()),
    ];
    if !uses.is_empty() {
        let ty = Type::named("tw_use").constant().array();
        fields.push(field("uses", Expr::Compound(ty, uses)));
    }
    Expr::Compound(Type::named("tw_deferral").constant(), fields).address()
}

/// For each array that the phase's statements use, the `tw_operand` that says where it is stored.
fn operands(distributed: &Distributed, phase: &PhaseProgram) -> Vec<Expr> {
    let mut operands = Vec::new();
    for array in described(phase.plan.scop()) {
        let is_buffer = |view: &View| view.stand_in == array && view.kind != ViewKind::Halo;
        let (kind, number) = match phase.views.iter().position(is_buffer) {
            Some(position) => ("TW_IN_VIEW", position),
            None => ("TW_IN_PLACE", slot(distributed.plan().scop(), array)),
        };
        operands.push(c::list([name(kind), number.into()]));
    }
    operands
}

/// The function for one execution of the phase.
fn run_operations(distributed: &Distributed, number: usize, table: &str, tag: &str) -> Item {
    let phase = &distributed.phases()[number];
    let mut body = Vec::new();
    let mut views = Expr::from(0);
    if !phase.views.is_empty() {
        let ty = Type::named("tw_boxes")
            .pointer()
            .array_of(phase.views.len());
        body.push(declare(ty, "tw_views").into());
        views = name("tw_views");
    }
    let start = call!(
        "tw_start_phase",
        super::context(),
        name(table).address(),
        "tw_iteration",
        views
    );
    body.push(c::variable(
        Type::named("tw_execution"),
        operations::EXECUTION,
        start,
    ));
    body.extend(operations::statements(distributed, &phase.operations, tag));
    let parameters = vec![context_parameter(), longs_parameter("tw_iteration")];
    Function::new(
        FunctionKind::Static,
        operations::phase_function(number, tag),
        parameters,
        body,
    )
    .described(format!(
        "Runs phase {number} in one iteration of the loops around it."
    ))
}

/// The iteration of the loops around the phase, and the bounds of the rank's block.
fn constants(distributed: &Distributed, number: usize) -> Vec<Declaration> {
    let phase = &distributed.phases()[number];
    let template = distributed.partition().template(phase.template);
    let mut constants = iteration_constants(phase.depth);
    constants.extend(block_constants(template, "my", name("tw_mine")));
    constants
}

/// A `tw_widener`, for the elements of a block's cells under `{ cell -> element }`.
fn widener(
    distributed: &Distributed,
    number: usize,
    elements: &Map,
    function: &str,
) -> Result<Function> {
    let phase = &distributed.phases()[number];
    let template = distributed.partition().template(phase.template);
    let mut widenings = Widenings::default();
    divide::widen(template, elements, name("tw_box"), &mut widenings)?;
    let parameters = vec![
        longs_parameter("tw_size"),
        longs_parameter("tw_iteration"),
        block_parameter("tw_mine"),
        declare(Type::named("tw_range").pointer(), "tw_box"),
    ];
    let body = with_sizes(
        distributed.plan().scop(),
        &constants(distributed, number),
        widenings.into_statements(),
    );
    Ok(Function::new(
        FunctionKind::Static,
        function,
        parameters,
        body,
    ))
}

/// The function that finds, along each axis, the cells that have an instance in one execution.
fn busy_cells(distributed: &Distributed, phase: &PhaseProgram, function: &str) -> Result<Item> {
    let template = distributed.partition().template(phase.template);
    let mut widenings = Widenings::default();
    for axis in 0..template.axes.len() {
        let mut cells = Space::anonymous(1)?.empty()?;
        for executors in &phase.executors {
            let along = coordinate(executors, axis)?.range()?.remove_divs()?;
            cells = cells.union(&along)?.coalesce()?;
        }
        widenings.add(name("tw_cells").at(axis), &cells)?;
    }
    let parameters = vec![
        longs_parameter("tw_size"),
        longs_parameter("tw_iteration"),
        declare(Type::named("tw_range").pointer(), "tw_cells"),
    ];
    let body = with_sizes(
        distributed.plan().scop(),
        &iteration_constants(phase.depth),
        widenings.into_statements(),
    );
    let function = Function::new(FunctionKind::Static, function, parameters, body);
    Ok(function.described("The cells that have work in one execution."))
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
    let phase = &distributed.phases()[number];
    let widen = format!("tw_box{suffix}");
    let array = &whole[view.array];
    let stand_in = &phase.plan.scop()[view.stand_in].name;
    let purpose = format!(
        "The elements of {} that a block has as {stand_in}.",
        array.name
    );
    items.push(widener(distributed, number, &view.elements, &widen)?.described(purpose));

    let shared_axes = view.shared.iter().positions(|is_shared| *is_shared);
    let mut fields = vec![
        field("array", slot(whole, view.array)),
        field("shared", shared_axes.map(|axis| 1 << axis).sum::<usize>()),
    ];
    if view.is_within_group {
        fields.push(field("is_within_group", 1));
    }
    fields.push(field("widen", &widen));
    if let ViewKind::Reduced(operator) = view.kind {
        let combine = format!("tw_combine{suffix}");
        items.push(combination(&combine, operator, array.element));
        let identity = reductions::identity(operator, array.element);
        let identity = Expr::Compound(Type::Data(array.element).constant(), vec![identity.into()]);
        fields.push(field("identity", identity.address()));
        fields.push(field("combine", &combine));
    }
    Ok(c::record(fields))
}

/// The function that joins partial results, with the arguments of an `MPI_Op`.
fn combination(function: &str, operator: ReductionOp, ty: model::Type) -> Item {
    let part = name("tw_part").at("tw_i").memory();
    let total = name("tw_total").at("tw_i").memory();
    let join = vec![reductions::join(operator, ty, total, part).into()];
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
