//! A user's own schedule in place of a region's order.
//!
//! For example, `{ S[i, j] -> [j, i] }` interchanges the two loops around `S`. The schedule finds
//! its region by the names of its statements. It is verified like any plan of ours, and the later
//! stages then take it for the original order.

use itertools::Itertools;
use tilewright_formats::{Scan, Text, ordered_by};
use tilewright_isl::{Dim, UnionMap};
use tilewright_model::verify::Program;
use tilewright_model::{self as model, Reordering, Scop, Source, Span};

use crate::error::{Error, located_error};
use crate::source;

/// A statement as a schedule names it: `S[i, j]` is `S` with two iterators.
struct NamedStatement {
    name: String,
    iterators: usize,
}

/// Applies the schedule in `file`, and returns the notes on that file's text. An error points into
/// that file too.
pub(crate) fn apply_file(
    scops: Vec<&mut Scop>,
    file: &Source,
    reordering: Reordering,
) -> Result<Vec<String>, Error> {
    let in_file = |error| located_error(error, file, None);
    let mut text = Text::read(file).map_err(in_file)?;
    let scan = Scan::read(&mut text).map_err(in_file)?;
    let at_schedule = |error| located_error(error, file, Some(scan.span));
    let schedule = scan.schedule().map_err(at_schedule)?;
    apply(scops, &schedule, scan.span, reordering).map_err(at_schedule)?;
    Ok(source::notes(file, &text))
}

/// Reorders the regions that the schedule is meant for, once the verifier agrees. Those are the
/// smallest regions that have all of its statements.
pub fn apply(
    mut scops: Vec<&mut Scop>,
    schedule: &UnionMap,
    span: Span,
    reordering: Reordering,
) -> model::Result<()> {
    let mut scheduled = Vec::new();
    for time in schedule.maps()? {
        scheduled.push(NamedStatement {
            name: time.name(Dim::In)?.unwrap_or_default(),
            iterators: time.dim(Dim::In)?,
        });
    }
    let all_statements = scops.iter().map(|scop| list_statements(scop)).join("; or ");

    scops.retain(|scop| scheduled.iter().all(|named| has_statement(scop, named)));
    let Some(fewest) = scops.iter().map(|scop| scop.statements.len()).min() else {
        return Err(model::Error::invalid(
            span,
            "no region has the statements of this schedule, with as many iterators",
            format!("the program has {all_statements}"),
        ));
    };
    for scop in scops {
        if scop.statements.len() == fewest {
            reorder(scop, schedule, span, reordering)?;
        }
    }
    Ok(())
}

fn has_statement(scop: &Scop, named: &NamedStatement) -> bool {
    scop.statements.iter().any(|statement| {
        statement.name == named.name && statement.iterators.len() == named.iterators
    })
}

/// As in `S0[i], S1[i, j]`.
fn list_statements(scop: &Scop) -> String {
    scop.statements
        .iter()
        .map(|statement| format!("{}[{}]", statement.name, statement.iterators.join(", ")))
        .join(", ")
}

fn reorder(
    scop: &mut Scop,
    schedule: &UnionMap,
    span: Span,
    reordering: Reordering,
) -> model::Result<()> {
    let schedule = without_unused_parameters(schedule)?;
    for name in schedule.space()?.parameter_names()? {
        if !scop.parameters.contains(&name) {
            return Err(model::Error::invalid(
                span,
                format!("`{name}` is not a parameter of the program"),
                format!(
                    "the program's parameters are [{}]",
                    scop.parameters.join(", ")
                ),
            ));
        }
    }
    let order = ordered_by(scop, &schedule, span)?;
    match Program::original(scop.clone()).schedule(order.clone(), reordering) {
        Ok(_) => {
            scop.order = order;
            Ok(())
        }
        // The schedule is the user's, so the fault is in the input.
        Err(model::Error::Unverified(violation)) => Err(model::Error::invalid(
            span,
            format!("under this schedule {violation}"),
            "keep the dependent instances in their order; `tilewright explain` lists the dependences",
        )),
        Err(error) => Err(error),
    }
}

fn without_unused_parameters(schedule: &UnionMap) -> model::Result<UnionMap> {
    let mut times = Vec::new();
    for time in schedule.maps()? {
        times.push(time.wrap()?.drop_unused_params()?.unwrap()?);
    }
    Ok(UnionMap::from_maps(&times)?)
}
