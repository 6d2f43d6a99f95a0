//! A user's own schedule in place of a region's order.

use std::path::Path;

use itertools::Itertools;
use tilewright_formats::{Scan, Text, ordered_by};
use tilewright_isl::{Dim, UnionMap};
use tilewright_model::verify::Program;
use tilewright_model::{self as model, Reordering, Scop, Span};

use crate::input::{self, Input};
use crate::{Error, Options};

/// Applies the schedule in `file`. Its faults are shown in that file.
pub fn from_file(input: &mut Input, file: &Path, options: &Options) -> Result<(), Error> {
    let source = input::source(file)?;
    let located = |span| {
        let source = &source;
        move |error| Error::located(error, source, span)
    };
    let mut text = Text::read(&source).map_err(located(None))?;
    let scan = Scan::read(&mut text).map_err(located(None))?;
    input.notes.extend(input::notes(&source, &text));
    let schedule = scan.schedule().map_err(located(Some(scan.span)))?;
    apply(
        input.scops_mut(),
        &schedule,
        scan.span,
        options.reordering(),
    )
    .map_err(located(Some(scan.span)))?;
    if !input.tuned(options).keeps_schedule() {
        let note = "this method of tiling may reorder the schedule again; leave it out to tile the schedule as it stands";
        input
            .notes
            .push(format!("{}: warning: {note}", source.name));
    }
    Ok(())
}

/// Reorders each region that has just the schedule's statements, once the verifier agrees.
pub fn apply(
    scops: Vec<&mut Scop>,
    schedule: &UnionMap,
    span: Span,
    reordering: Reordering,
) -> model::Result<()> {
    let mut named = Vec::new();
    for time in schedule.maps()? {
        named.push((time.name(Dim::In)?.unwrap_or_default(), time.dim(Dim::In)?));
    }
    let spelled = |scop: &Scop| {
        scop.statements
            .iter()
            .map(|it| format!("{}[{}]", it.name, it.iterators.join(", ")))
            .join(", ")
    };
    let hint = format!(
        "the program has {}",
        scops.iter().map(|scop| spelled(scop)).join("; or ")
    );
    let own = |scop: &Scop| {
        scop.statements
            .iter()
            .map(|it| (it.name.clone(), it.iterators.len()))
            .collect_vec()
    };
    let mut fitting = scops
        .into_iter()
        .filter(|scop| named.iter().all(|it| own(scop).contains(it)))
        .collect_vec();
    let fewest = fitting.iter().map(|scop| scop.statements.len()).min();
    fitting.retain(|scop| Some(scop.statements.len()) == fewest);
    if fitting.is_empty() {
        return Err(model::Error::invalid(
            span,
            "no region has the statements of this schedule, with as many iterators",
            hint,
        ));
    }
    fitting
        .into_iter()
        .try_for_each(|scop| reorder(scop, schedule, span, reordering))
}

fn reorder(
    scop: &mut Scop,
    schedule: &UnionMap,
    span: Span,
    reordering: Reordering,
) -> model::Result<()> {
    let used = schedule
        .maps()?
        .into_iter()
        .map(|time| time.wrap()?.drop_unused_params()?.unwrap());
    let schedule = UnionMap::from_maps(&used.collect::<Result<Vec<_>, _>>()?)?;
    if let Some(name) = schedule
        .space()?
        .parameter_names()?
        .iter()
        .find(|name| !scop.parameters.contains(name))
    {
        let hint = format!(
            "the program's parameters are [{}]",
            scop.parameters.join(", ")
        );
        return Err(model::Error::invalid(
            span,
            format!("`{name}` is not a parameter of the program"),
            hint,
        ));
    }
    let order = ordered_by(scop, &schedule, span)?;
    match Program::original(scop.clone()).schedule(order.clone(), reordering) {
        Err(model::Error::Unverified(violation)) => {
            let hint = "keep the dependent instances in their order; `tilewright explain` lists the dependences";
            Err(model::Error::invalid(
                span,
                format!("under this schedule {violation}"),
                hint,
            ))
        }
        verified => verified.map(|_| scop.order = order),
    }
}
