//! A kernel file's own order of Send, Receive and compute statements.
//!
//! Send and Receive run for each peer and each element that could travel, and the run-time's
//! mailboxes skip those that do not.

use tilewright_c::lower::index;
use tilewright_c::{self as c, Declaration, Expr, For, Item, Stmt, Type, call, declare, name};
use tilewright_comm::{Distributed, Endpoint, ExchangePoint, HandSchedule};
use tilewright_isl::ast::Expr as Index;
use tilewright_isl::{PwAff, Set, Space};
use tilewright_model::{Leaf, Range, Result, StatementId, Tree};
use tilewright_partition::TemplateId;

use super::{block_constants, context, messages};
use crate::body;
use crate::layout::{Layouts, long_constant, slot};
use crate::loops::Scan;

/// The role of this rank's block on a template.
fn role(template: TemplateId) -> String {
    format!("my{}", template.0)
}

/// The statements of `tw_compute`. The exchange that lists what may travel is added to `items`.
pub fn body(
    distributed: &Distributed,
    schedule: &HandSchedule,
    tag: &str,
    items: &mut Vec<Item>,
) -> Result<Vec<Stmt>> {
    let scop = distributed.plan().scop();
    let mut layouts = Layouts::new(scop);
    layouts.is_exclusive = false;
    let mut emit = |leaf: &Leaf, coordinates: &[Index]| {
        let Some(number) = leaf.statement.0.checked_sub(scop.statements.len()) else {
            return body::instance(
                scop,
                &layouts,
                leaf,
                &scop[leaf.statement].body,
                coordinates,
            );
        };
        let endpoint = &schedule.endpoints[number];
        let (peer, element) = coordinates.split_at(endpoint.axes);
        let strides = schedule.grid.strides_on(schedule.ranks);
        let terms = peer.iter().zip(strides);
        let peer =
            index::sum(terms.map(|(along, stride)| index::times(stride as i64, along.clone())));
        let verb = if endpoint.is_send {
            "tw_send"
        } else {
            "tw_receive"
        };
        let slot = slot(scop, endpoint.array);
        Ok(vec![
            call!(verb, "tw_mailboxes", peer, slot, c::longs(element)).into(),
        ])
    };
    let order = order_on_rank(distributed, schedule)?;
    let mut loops = Scan::of(scop).tree(&order, &Set::always()?, &mut emit)?;
    let point = ExchangePoint::Inputs;
    if distributed.program().transfers_at(point).next().is_some() {
        items.extend(messages::exchange(distributed, point, tag)?);
        let inputs = messages::exchange_name(point, tag);
        let open = call!("tw_open_mailboxes", context(), name(inputs).address());
        loops.insert(
            0,
            c::variable(Type::named("tw_mailbox").pointer(), "tw_mailboxes", open),
        );
        loops.push(call!("tw_close_mailboxes", context(), "tw_mailboxes").into());
    }

    let templates = distributed.partition().templates.len();
    let block = Type::named("tw_range").array_of("TW_MOST_DIMENSIONS");
    let template = context().arrow("templates").at("tw_id").address();
    let find = call!(
        "tw_block",
        template,
        context().arrow("rank"),
        0,
        0,
        name("tw_mine").at("tw_id")
    );
    let mut body = vec![
        declare(block.array_of(templates), "tw_mine").into(),
        For::below("tw_id", templates, vec![find.into()])
            .counted_in_int()
            .into(),
    ];
    body.extend(layouts.with_loads(&constants(distributed, schedule), loops));
    Ok(body)
}

/// The rank's coordinates `r0`, `r1`, .., and the bounds of its block on each template.
fn constants(distributed: &Distributed, schedule: &HandSchedule) -> Vec<Declaration> {
    let shape = schedule.grid.shape_on(schedule.ranks);
    let strides = schedule.grid.strides_on(schedule.ranks);
    let mut constants = Vec::new();
    for axis in 0..schedule.axes {
        let position = match shape.get(axis).zip(strides.get(axis)) {
            Some((length, stride)) => context().arrow("rank") / *stride % *length,
            None => Expr::from(0),
        };
        constants.push(long_constant(format!("r{axis}"), position));
    }
    for (number, template) in distributed.partition().templates.iter().enumerate() {
        let block = name("tw_mine").at(number);
        constants.extend(block_constants(template, &role(TemplateId(number)), block));
    }
    constants
}

/// This rank's instances of all statements in the schedule's order. The endpoints are numbered
/// after the program's own statements.
fn order_on_rank(distributed: &Distributed, schedule: &HandSchedule) -> Result<Tree> {
    let scop = distributed.plan().scop();
    let partition = distributed.partition();
    let mut times = schedule.times.clone();
    let mut parts = Vec::new();
    for (number, endpoint) in schedule.endpoints.iter().enumerate() {
        let id = StatementId(scop.statements.len() + number);
        times.insert(id, endpoint.time.functions()?);
        parts.push(Tree::alone(
            id,
            &endpoint_instances(distributed, schedule, endpoint)?,
        )?);
    }
    parts.push(scop.order.filter(&mut |leaf| {
        let placement = partition.placement(leaf.statement);
        let template = partition.template(placement.template);
        let block = template.block(&role(placement.template))?;
        let mine = placement.cell.intersect_range(&block)?.domain()?;
        Ok(Some(leaf.instances.intersect(&mine)?))
    })?);
    Tree::sequence(parts).ordered_by(&times)
}

/// `{ [peer, element] : the element may leave, or reach, this rank's block }`.
fn endpoint_instances(
    distributed: &Distributed,
    schedule: &HandSchedule,
    endpoint: &Endpoint,
) -> Result<Set> {
    let rank = distributed.plan().scop()[endpoint.array].rank();
    let mut elements = Space::anonymous(rank)?.empty()?;
    for (channel, values) in distributed.program().transfers_at(ExchangePoint::Inputs) {
        if channel.array != endpoint.array {
            continue;
        }
        let [sender, receiver] = [channel.from, channel.to].map(role);
        let roles = if endpoint.is_send {
            [Some(&*sender), None]
        } else {
            [None, Some(&*receiver)]
        };
        elements = elements.union(&messages::elements(distributed, channel, values, roles)?)?;
    }
    let shape = schedule.grid.shape_on(schedule.ranks);
    let mut peers = Space::anonymous(endpoint.axes)?.universe()?;
    for axis in 0..endpoint.axes {
        let length = PwAff::constant(&Space::unit()?, *shape.get(axis).unwrap_or(&1) as i64)?;
        peers = peers.intersect(&Range::of_size(&length)?.constrain(&peers.space()?, axis)?)?;
    }
    let scheduled = endpoint.time.domain()?;
    let instances = peers.flat_product(&elements.coalesce()?)?;
    let instances = instances.with_name(&scheduled.name()?.unwrap_or_default())?;
    Ok(instances.intersect(&scheduled)?)
}
