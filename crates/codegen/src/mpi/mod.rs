//! One rank's share of a region: its phases, and the exchanges between them.

mod by_hand;
pub mod library;
mod messages;
mod phases;
mod team;
pub mod whole;

use tilewright_comm::{Distributed, Residence, Stage, when_name};
use tilewright_isl::Set;
use tilewright_isl::ast::Expr;
use tilewright_model::{Leaf, Result};
use tilewright_partition::Template;

pub use team::start;

use crate::code::Code;
use crate::layout::with_sizes;
use crate::loops::Scan;
use crate::{fold, index};

/// The parameters of a `tw_work`.
const WORK: &str =
    "const long *tw_size, const tw_array *tw_arrays, const long *tw_when, const tw_range *tw_mine";

/// The parameters that bound a block, and their values in the C array `row`.
fn block_constants(template: &Template, role: &str, row: &str) -> Vec<(String, String)> {
    let ends = |axis| {
        template
            .bounds(role, axis)
            .into_iter()
            .zip(["first", "last"].map(|end| format!("{row}[{axis}].{end}")))
    };
    itertools::Itertools::dedup_by((0..template.axes.len()).flat_map(ends), |a, b| a.0 == b.0)
        .collect()
}

fn when_constants(depth: usize) -> Vec<(String, String)> {
    (0..depth)
        .map(|position| (when_name(position), format!("tw_when[{position}]")))
        .collect()
}

/// Defines `tw_divide<tag>`, which deals the cells to the ranks, and `tw_compute<tag>`.
pub fn functions(distributed: &Distributed, tag: &str, code: &mut Code) -> Result<()> {
    team::define(distributed, tag, code)?;
    let mut exchange = |stage, what: &str| -> Result<Option<String>> {
        let name = format!("tw_{what}{tag}");
        let Some(channels) = messages::exchange(distributed, stage, &name, code)? else {
            return Ok(None);
        };
        code.line(format!("static const tw_exchange {name} = {channels};"));
        code.blank();
        Ok(Some(name))
    };
    let scatter = exchange(Stage::Scatter, "scatter")?;
    let inputs = exchange(Stage::Inputs, "inputs")?;
    let gather = exchange(Stage::Gather, "gather")?;
    if let Some(schedule) = distributed.by_hand() {
        return by_hand::define(distributed, schedule, inputs, tag, code);
    }
    let (order, folded) = fold::fold(distributed.plan().tree(), &when_name)?;
    folded
        .iter()
        .enumerate()
        .try_for_each(|(number, it)| phases::define(distributed, number, &it.context, tag, code))?;

    let mut body = Code::default();
    let now = |name: Option<String>, first_receiver: bool, body: &mut Code| {
        name.into_iter().for_each(|name| {
            body.line(format!(
                "tw_exchange_now(tw_all, &{name}, {});",
                u8::from(first_receiver)
            ))
        });
    };
    now(scatter, false, &mut body);
    now(
        inputs,
        distributed.residence() == Residence::RankZero,
        &mut body,
    );
    let call = &mut |leaf: &Leaf, coordinates: &[Expr], code: &mut Code| {
        let number = fold::number(leaf).unwrap_or_default();
        let when = index::list(coordinates.iter().map(index::to_c));
        code.line(format!(
            "tw_execute(tw_all, &tw_phase{number}{tag}, {when});"
        ));
        Ok(())
    };
    Scan::PLAIN.print_flat(&order, &Set::always()?, call, &mut body)?;
    now(gather, false, &mut body);
    body.line("tw_conclude(tw_all);");
    compute(
        &with_sizes(distributed.plan().scop(), &[], &body),
        tag,
        code,
    );
    Ok(())
}

/// Defines `tw_compute<tag>` around a body that may use `tw_size` and `tw_arrays`.
fn compute(body: &Code, tag: &str, code: &mut Code) {
    let mut whole = Code::default();
    let used = body.identifiers();
    let loads = [
        ("tw_size", "const long *tw_size = tw_all->size;"),
        ("tw_arrays", "const tw_array *tw_arrays = tw_all->arrays;"),
    ];
    loads
        .into_iter()
        .filter(|(name, _)| used.contains(name))
        .for_each(|(_, line)| whole.line(line));
    whole.append(body);
    code.function(
        &format!("TW_LOOPS void tw_compute{tag}(tw_team *tw_all)"),
        &whole,
    );
}

/// The loops around the phases, and then those of each, for people to read.
pub fn phase_loops(distributed: &Distributed) -> Result<String> {
    let (order, _) = fold::fold(distributed.plan().tree(), &when_name)?;
    let call = &mut |leaf: &Leaf, when: &[Expr], code: &mut Code| {
        let when = when.iter().map(index::to_c).collect::<Vec<_>>().join(", ");
        code.line(format!(
            "phase{}({when});",
            fold::number(leaf).unwrap_or_default()
        ));
        Ok(())
    };
    let mut text = Code::build(|code| Scan::PLAIN.print_flat(&order, &Set::always()?, call, code))?
        .to_string();
    for (number, (phase, local)) in distributed.phases().iter().enumerate() {
        let when = (0..phase.loops.len())
            .map(when_name)
            .collect::<Vec<_>>()
            .join(", ");
        let loops = crate::plan_loops(local.plan.scop(), local.plan.tree())?;
        text += &format!("\nphase{number}({when}), of which a rank runs its own cells:\n");
        text.extend(loops.lines().map(|line| format!("  {line}\n")));
    }
    Ok(text.replace("tw_", ""))
}
