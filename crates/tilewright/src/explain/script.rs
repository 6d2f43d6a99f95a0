//! `explain --as-script`: the plan of each region as steps for `--script`.
//!
//! A script orders the region's own statements. If the plan splits them or adds copies, the script
//! is that of affine tiles, and a comment says so.

use tilewright_driver::{Decision, Error, Input, Options, Tiling, pipeline, settings};
use tilewright_model::verify::Plan;
use tilewright_model::{self as model, Mark, Scop, Tree};
use tilewright_tiling::script::steps_for;

pub fn of_decisions(
    input: &Input,
    decisions: &[Decision],
    options: &Options,
) -> Result<String, Error> {
    let mut text = String::new();
    for position in 0..input.region_count() {
        let Ok(scop) = input.region(position) else {
            continue;
        };
        let Some(decision) = decisions
            .iter()
            .find(|made| made.original.span == scop.span)
        else {
            continue;
        };
        let steps = of_region(input, decision, options);
        let steps = steps.map_err(|error| input.error(error, Some(scop.span)))?;
        let line = input.line_of(scop.span);
        text += &format!("region {}  # at line {line}\n{steps}", position + 1);
    }
    Ok(text)
}

fn of_region(input: &Input, decision: &Decision, options: &Options) -> model::Result<String> {
    let scop = &decision.original;
    let method = decision.method_name();
    if let Some(steps) = of_plan(input, scop, decision.work.plan(), options)? {
        return Ok(format!("# The order of the method `{method}`.\n{steps}"));
    }
    let mut affine = options.clone();
    affine.tiling = Tiling::Affine;
    let simpler = pipeline::plan_only(input, scop, &affine)?;
    let excuse =
        format!("# The method `{method}` does what a script cannot, such as splitting statements.");
    Ok(match of_plan(input, scop, simpler.work.plan(), options)? {
        Some(steps) => format!("{excuse}\n# These are the steps of `--tiling affine`.\n{steps}"),
        None => format!("{excuse}\n# Without steps, the loops run as they stand.\n"),
    })
}

fn of_plan(
    input: &Input,
    scop: &Scop,
    plan: &Plan,
    options: &Options,
) -> model::Result<Option<String>> {
    let program = input.privatised(scop, options)?;
    let statements = [program.scop(), plan.scop()].map(|scop| &scop.statements);
    if statements[0].len() != statements[1].len() {
        return Ok(None);
    }
    for (own, planned) in statements[0].iter().zip(statements[1]) {
        if own.iterators.len() != planned.iterators.len()
            || !own.domain.is_equal(&planned.domain)?
        {
            return Ok(None);
        }
    }
    let steps = steps_for(&program, plan.tree(), settings::reordering(options))?;
    if has_register_tiles(plan.tree()) {
        let remark = "# It also has register tiles, which a script lacks.\n";
        return Ok(steps.map(|steps| format!("{remark}{steps}")));
    }
    Ok(steps)
}

fn has_register_tiles(tree: &Tree) -> bool {
    matches!(tree, Tree::Mark(Mark::Registers(_), _))
        || tree.children().iter().any(has_register_tiles)
}
