//! A user's own schedule in place of a region's order.

use std::path::Path;

use itertools::Itertools;
use tilewright_formats::{Scan, Text, ordered_by};
use tilewright_isl::{Dim, UnionMap, with_budget};
use tilewright_model::verify::Program;
use tilewright_model::{self as model, Dependence, Loop, Mode, Reordering, Scop, Span, Tree, dependences};

use crate::input::{self, Input};
use crate::{Error, Options, Target};

/// isl operations for reading and verifying one schedule.
const BUDGET: u64 = 100_000_000;

/// Applies the schedule in `file`. Its faults are shown in that file.
pub fn from_file(input: &mut Input, file: &Path, options: &Options) -> Result<(), Error> {
    let source = input::source(file)?;
    let located = |span| {
        let source = &source;
        move |error| Error::located(error, source, span)
    };
    let mut text = Text::read(&source).map_err(located(None))?;
    let scan = with_budget(BUDGET, || Scan::read(&mut text)).map_err(located(None))?;
    input.notes.extend(input::notes(&source, &text));
    let schedule = with_budget(BUDGET, || scan.schedule()).map_err(located(Some(scan.span)))?;
    apply(input.scops_mut(), &schedule, scan.span, options.reordering()).map_err(located(Some(scan.span)))?;
    share_out(input, options)
}

/// Reorders each region that has just the schedule's statements, once the verifier agrees.
pub fn apply(scops: Vec<&mut Scop>, schedule: &UnionMap, span: Span, reordering: Reordering) -> model::Result<()> {
    let mut named = Vec::new();
    for time in schedule.maps()? {
        named.push((time.name(Dim::In)?.unwrap_or_default(), time.dim(Dim::In)?));
    }
    let spelled =
        |scop: &Scop| scop.statements.iter().map(|it| format!("{}[{}]", it.name, it.iterators.join(", "))).join(", ");
    let hint = format!("the program has {}", scops.iter().map(|scop| spelled(scop)).join("; or "));
    let own = |scop: &Scop| scop.statements.iter().map(|it| (it.name.clone(), it.iterators.len())).collect_vec();
    let mut fitting = scops.into_iter().filter(|scop| named.iter().all(|it| own(scop).contains(it))).collect_vec();
    let fewest = fitting.iter().map(|scop| scop.statements.len()).min();
    fitting.retain(|scop| Some(scop.statements.len()) == fewest);
    if fitting.is_empty() {
        return Err(model::Error::invalid(
            span,
            "no region has the statements of this schedule, with as many iterators",
            hint,
        ));
    }
    fitting.into_iter().try_for_each(|scop| with_budget(BUDGET, || reorder(scop, schedule, span, reordering)))
}

fn reorder(scop: &mut Scop, schedule: &UnionMap, span: Span, reordering: Reordering) -> model::Result<()> {
    let used = schedule.maps()?.into_iter().map(|time| time.wrap()?.drop_unused_params()?.unwrap());
    let schedule = UnionMap::from_maps(&used.collect::<Result<Vec<_>, _>>()?)?;
    if let Some(name) = schedule.space()?.parameter_names()?.iter().find(|name| !scop.parameters.contains(name)) {
        let hint = format!("the program's parameters are [{}]", scop.parameters.join(", "));
        return Err(model::Error::invalid(span, format!("`{name}` is not a parameter of the program"), hint));
    }
    let order = ordered_by(scop, &schedule, span)?;
    match Program::original(scop.clone()).schedule(order.clone(), reordering) {
        Err(model::Error::Unverified(violation)) => {
            let hint = "keep the dependent instances in their order; `tilewright explain` lists the dependences";
            Err(model::Error::invalid(span, format!("under this schedule {violation}"), hint))
        }
        verified => verified.map(|_| scop.order = order),
    }
}

/// Under a user's schedule, gives OpenMP's threads to the outermost loops that carry no dependence.
pub fn share_out(input: &mut Input, options: &Options) -> Result<(), Error> {
    if options.target != Target::OpenMp || options.schedule.is_none() {
        return Ok(());
    }
    let shared = input.scops_mut().into_iter().try_for_each(|scop| {
        let order = with_budget(BUDGET, || with_threads(&scop.order, dependences(scop, &scop.order)?, true));
        scop.order = order.map_err(|error| (error, scop.span))?;
        Ok(())
    });
    shared.map_err(|(error, span)| input.error(error, Some(span)))
}

/// `tied` are the dependences that no loop around `tree` carries.
fn with_threads(tree: &Tree, mut tied: Vec<Dependence>, is_outermost: bool) -> model::Result<Tree> {
    let Tree::Loop(around, body) = tree else {
        let children = tree.children().iter().map(|child| with_threads(child, tied.clone(), is_outermost));
        return if tree.children().is_empty() {
            Ok(tree.clone())
        } else {
            Ok(Tree::sequence(children.collect::<model::Result<Vec<_>>>()?))
        };
    };
    let (inside, mut carries) = (tree.statements(), false);
    tied.retain(|it| inside.contains(&it.source) && inside.contains(&it.sink));
    for dependence in &mut tied {
        let same = around.of(dependence.source).eq_map(around.of(dependence.sink))?;
        carries |= !dependence.relation.is_subset(&same)?;
        dependence.relation = dependence.relation.intersect(&same)?;
    }
    // An innermost loop is too short to start threads for, again and again.
    Ok(match !carries && (is_outermost || body.depth() > 0) {
        true => Loop { mode: Mode::Parallel, ..around.clone() }.around((**body).clone()),
        false => around.clone().around(with_threads(body, tied, false)?),
    })
}
