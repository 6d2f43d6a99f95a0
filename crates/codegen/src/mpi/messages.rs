//! Functions that list the values which go from one block to another.
//!
//! Sender and receiver both call the same function, so they agree on a message without a header.
//! For the row that a Jacobi sweep hands to the next block it is about:
//!
//! ```c
//! if (tw_to_first0 == tw_from_last0 + 1)
//!   tw_add_run(tw_out, 0, (const long[]){tw_from_last0, 1}, m - 2);
//! ```

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_c::{self as c, Expr, Function, FunctionKind, Item, Stmt, Type, call, declare};
use tilewright_comm::{Channel, Distributed, ExchangePoint, iteration_parameter, simplified};
use tilewright_isl::ast::Node;
use tilewright_isl::{Dim, Set, Space};
use tilewright_model::Result;

use super::{block_constants, block_parameter, iteration_constants};
use crate::layout::{longs_parameter, slot, with_sizes};
use crate::loops::{Run, counter, element_loops, in_runs};

/// The elements of a channel's `values` that go from the block of the first role to that of the
/// second. An end without a role may be any cell.
pub fn elements(
    distributed: &Distributed,
    channel: &Channel,
    values: &Set,
    roles: [Option<&str>; 2],
) -> Result<Set> {
    let rank = distributed.plan().scop()[channel.array].rank();
    let mut ends = Space::anonymous(0)?.universe()?;
    for (template, role) in [channel.from, channel.to].into_iter().zip(roles) {
        let template = distributed.partition().template(template);
        let cells = match role {
            Some(role) => template.block(role)?,
            None => Space::anonymous(template.axes.len())?.universe()?,
        };
        ends = ends.flat_product(&cells)?;
    }
    let depth = values.rank()? - ends.rank()? - rank;
    let iteration = (0..depth).map(iteration_parameter).collect_vec();
    let values = simplified(&values.bind_leading(&iteration)?)?;
    let between = values.intersect(&ends.add_dims(Dim::Set, rank)?)?;
    Ok(between.project_out(Dim::Set, 0, ends.rank()?)?)
}

pub fn exchange_name(point: ExchangePoint, tag: &str) -> String {
    match point {
        ExchangePoint::Scatter => format!("tw_scatter{tag}"),
        ExchangePoint::Inputs => format!("tw_inputs{tag}"),
        ExchangePoint::Before(phase) => format!("tw_before{phase}{tag}"),
        ExchangePoint::After(phase) => format!("tw_after{phase}{tag}"),
        ExchangePoint::Gather => format!("tw_gather{tag}"),
    }
}

/// The `tw_exchange` for the transfers at a point, after a function for each pair of templates
/// between which they go.
pub fn exchange(distributed: &Distributed, point: ExchangePoint, tag: &str) -> Result<Vec<Item>> {
    let scop = distributed.plan().scop();
    let partition = distributed.partition();
    let name = exchange_name(point, tag);
    let depth = distributed.program().depth_at(point);
    let mut bodies = BTreeMap::<_, Vec<Stmt>>::new();
    for (channel, values) in distributed.program().transfers_at(point) {
        let body = bodies.entry((channel.from, channel.to)).or_default();
        body.extend(list_elements(distributed, channel, values)?);
    }
    let mut items = Vec::new();
    let mut channels = Vec::new();
    for ((from, to), body) in bodies {
        let mut constants = iteration_constants(depth);
        constants.extend(block_constants(
            partition.template(from),
            "from",
            c::name("tw_from"),
        ));
        constants.extend(block_constants(
            partition.template(to),
            "to",
            c::name("tw_to"),
        ));
        let parameters = vec![
            longs_parameter("tw_size"),
            longs_parameter("tw_iteration"),
            block_parameter("tw_from"),
            block_parameter("tw_to"),
            declare(Type::named("tw_message").pointer(), "tw_out"),
        ];
        let lister = format!("{name}_{}to{}", from.0, to.0);
        channels.push(c::list([from.0.into(), to.0.into(), c::name(&lister)]));
        let body = with_sizes(scop, &constants, body);
        let function = Function::new(FunctionKind::Static, lister, parameters, body);
        items.push(function.described(purpose(point)));
    }
    let count = Expr::from(channels.len());
    let channels = c::array_literal(Type::named("tw_channel").constant(), channels);
    let table = declare(Type::named("tw_exchange").constant(), name).stored(c::Storage::Static);
    items.push(Item::Variable(table.with_value(c::list([count, channels]))));
    Ok(items)
}

fn purpose(point: ExchangePoint) -> String {
    match point {
        ExchangePoint::Scatter => {
            "Lists the elements that rank 0 hands to their owners.".to_owned()
        }
        ExchangePoint::Inputs => {
            "Lists the elements that one rank owns and another reads.".to_owned()
        }
        ExchangePoint::Before(phase) | ExchangePoint::After(phase) => {
            format!("Lists what phase {phase} writes on one rank and another reads in place.")
        }
        ExchangePoint::Gather => {
            "Lists the results that are not on the rank they belong to.".to_owned()
        }
    }
}

/// The pieces may overlap, since the run-time sorts and merges the runs.
fn list_elements(distributed: &Distributed, channel: &Channel, values: &Set) -> Result<Vec<Stmt>> {
    let scop = distributed.plan().scop();
    let slot = slot(scop, channel.array);
    let add = |run: Run| {
        Stmt::from(call!(
            "tw_add_run",
            "tw_out",
            slot,
            c::longs(run.start),
            run.last
        ))
    };
    let mut body = vec![c::comment(&scop[channel.array].name)];
    for piece in elements(distributed, channel, values, [Some("from"), Some("to")])?.pieces()? {
        let counters = (0..piece.rank()?).map(counter).collect_vec();
        let loops = match Node::scan_polyhedron(&piece, &counters)? {
            Some(loops) => loops,
            None => element_loops(&piece)?,
        };
        body.extend(in_runs(&loops, &add));
    }
    Ok(body)
}
