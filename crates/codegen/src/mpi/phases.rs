//! A phase: its loops for one block, the boxes of its views, and its table for the run-time.

use itertools::Itertools;
use tilewright_comm::{Distributed, Local, Stage, View, ViewKind, simplified};
use tilewright_isl::Set;
use tilewright_model::{ReductionOp, Result, Type};

use super::{WORK, block_constants, messages, team, when_constants};
use crate::code::Code;
use crate::descriptors::Reaches;
use crate::layout::{described, slot, with_sizes};
use crate::pragmas::symbol;
use crate::printer::{Dialect, Printer};

/// The run-time's `TW_MOST_DIMENSIONS`.
const MOST_LAGS: usize = 12;

/// Defines `tw_phase<number><tag>`. `context` is what is known of the loops around it.
pub fn define(
    distributed: &Distributed,
    number: usize,
    context: &Set,
    tag: &str,
    code: &mut Code,
) -> Result<()> {
    let whole = distributed.plan().scop();
    let (phase, local) = &distributed.phases()[number];
    let Local {
        plan,
        views,
        executors,
        margins,
    } = local;
    let template = distributed.partition().template(phase.template);
    let scop = plan.scop();
    let bounds = block_constants(template, "my", "tw_mine");
    let constants = [when_constants(phase.loops.len()), bounds.clone()].concat();

    let mine = template.block("my")?;
    let shares = executors
        .iter()
        .map(|it| simplified(&it.intersect_range(&mine)?.domain()?))
        .collect::<Result<Vec<_>>>()?;
    let share = plan
        .tree()
        .filter(&mut |leaf| Ok(Some(leaf.instances.intersect(&shares[leaf.statement.0])?)))?;
    let mut printer = Printer::new(scop, &format!("{tag}_{number}"), Dialect::OpenMp);
    printer.constants = bounds.into_iter().map(|(name, _)| name).collect();
    printer.layouts.passed_sizes = whole.parameters.len();
    let context = context.intersect(&mine.params()?)?;
    let body = Code::build(|body| printer.tree(&share, &context, body))?;
    code.append(&printer.helpers.borrow());
    let statements = phase
        .body
        .statements()
        .into_iter()
        .map(|id| &whole[id].name)
        .join(", ");
    code.comment(&format!(
        "One block's share of phase {number}: {statements}."
    ));
    printer.layouts.function(
        &format!("TW_LOOPS void tw_work{number}{tag}({WORK})"),
        &constants,
        &body,
        code,
    );

    let mut rows = Vec::new();
    for (position, view) in views.iter().enumerate() {
        let name = format!("tw_box{number}_{position}{tag}");
        let mut reaches = Reaches::default();
        let mut body = Code::default();
        team::widen(template, &view.elements, "tw_box", &mut reaches)?;
        reaches.print(&mut body);
        code.comment(&format!(
            "The elements of {} that a block has as {}.",
            scop[view.array].name, scop[view.stand_in].name
        ));
        let signature = format!(
            "static void {name}(const long *tw_size, const long *tw_when, const tw_range *tw_mine, tw_range *tw_box)"
        );
        code.function(&signature, &with_sizes(whole, &constants, &body));
        let ty = whole[view.array].element;
        let combine = format!("tw_combine{number}_{position}{tag}");
        if let ViewKind::Reduced(operator) = view.kind {
            define_combination(&combine, operator, ty, code);
        }
        rows.push(format!(
            "{{.array = {}, .widen = {name}{}}},",
            slot(whole, view.array),
            view_fields(view, ty, &combine)
        ));
    }
    let after = messages::exchange(
        distributed,
        Stage::After(number),
        &format!("tw_after{number}{tag}"),
        code,
    )?;

    let mut fields = Code::of(format!(
        ".on = {}, .work = tw_work{number}{tag},",
        phase.template.0
    ));
    let source = |array| {
        views
            .iter()
            .position(|it| it.stand_in == array && it.kind != ViewKind::Halo)
            .map_or_else(|| slot(whole, array) as i64, |it| -1 - it as i64)
    };
    fields.line(format!(
        ".slots = {}, .slot = (const int[]){{{}}},",
        described(scop).count(),
        described(scop).map(source).pad_using(1, |_| 0).join(", ")
    ));
    if !rows.is_empty() {
        fields.line(format!(
            ".views = {}, .view = (const tw_view[]){{",
            rows.len()
        ));
        rows.into_iter()
            .for_each(|row| fields.indented(&Code::of(row)));
        fields.line("},");
    }
    after
        .iter()
        .for_each(|after| fields.line(format!(".after = {after},")));
    let lag = &distributed.lag(number)[..distributed.lag(number).len().min(MOST_LAGS)];
    for (head, values) in [
        (".turn".to_owned(), &phase.turns[..]),
        (format!(".lags = {}, .lag", lag.len()), lag),
        (".overlaps = 1, .margin".to_owned(), margins),
    ] {
        if !values.is_empty() {
            fields.line(format!("{head} = {{{}}},", values.iter().join(", ")));
        }
    }
    code.line(format!("static const tw_phase tw_phase{number}{tag} = {{"));
    code.indented(&fields);
    code.line("};");
    code.blank();
    Ok(())
}

/// Defines the function that joins partial results, with the arguments of an `MPI_Op`.
fn define_combination(name: &str, operator: ReductionOp, ty: Type, code: &mut Code) {
    let joined = match operator {
        ReductionOp::Min => {
            "tw_part[tw_i] < tw_all[tw_i] ? tw_part[tw_i] : tw_all[tw_i]".to_owned()
        }
        ReductionOp::Max => {
            "tw_part[tw_i] > tw_all[tw_i] ? tw_part[tw_i] : tw_all[tw_i]".to_owned()
        }
        _ => format!(
            "({})tw_all[tw_i] {} tw_part[tw_i]",
            operator.partial_type(ty).spelling(),
            symbol(operator)
        ),
    };
    let mut body = Code::of(format!("const {} *tw_part = tw_from;", ty.spelling()));
    body.line(format!("{} *tw_all = tw_into;", ty.spelling()));
    body.governed(
        "for (int tw_i = 0; tw_i < *tw_count; tw_i++)",
        &Code::of(format!("tw_all[tw_i] = {joined};")),
    );
    code.comment(&format!(
        "Joins one partial {} to another.",
        operator.noun()
    ));
    code.function(
        &format!("static void {name}(void *tw_from, void *tw_into, int *tw_count, void *tw_type)"),
        &body,
    );
}

fn view_fields(view: &View, ty: Type, combine: &str) -> String {
    let shared: usize = view
        .shared
        .iter()
        .positions(|it| *it)
        .map(|axis| 1 << axis)
        .sum();
    let kind = match view.kind {
        ViewKind::Staged => String::new(),
        ViewKind::Halo => ", .kind = TW_HALO".to_owned(),
        ViewKind::Moved => ", .kind = TW_MOVED".to_owned(),
        ViewKind::Reduced(operator) => {
            let identity = format!("&(const {}){{{}}}", ty.spelling(), identity(operator, ty));
            format!(", .kind = TW_REDUCED, .combine = {combine}, .identity = {identity}")
        }
    };
    format!(", .shared = {shared}{kind}")
}

fn identity(operator: ReductionOp, ty: Type) -> String {
    match (operator, ty.is_integer()) {
        (ReductionOp::Sum, false) => "-0.0".to_owned(),
        (ReductionOp::Product, _) => "1".to_owned(),
        (ReductionOp::Min, false) => "__builtin_inf()".to_owned(),
        (ReductionOp::Max, false) => "-__builtin_inf()".to_owned(),
        (ReductionOp::Min, true) if !ty.is_unsigned() => ty.range().1.to_string(),
        (ReductionOp::Max, true) if !ty.is_unsigned() => format!("-{} - 1", ty.range().1),
        (ReductionOp::Min | ReductionOp::BitAnd, _) => format!("({})-1", ty.spelling()),
        _ => "0".to_owned(),
    }
}
