//! A kernel file's own order of Send, Receive and compute statements.

use itertools::Itertools;
use tilewright_comm::{Distributed, HandSchedule, Stage};
use tilewright_isl::ast::Expr;
use tilewright_isl::{PwAff, Set, Space};
use tilewright_model::{Leaf, Result, StatementId, Tree};

use super::{block_constants, messages};
use crate::code::Code;
use crate::layout::{Layouts, slot};
use crate::loops::Scan;
use crate::{body, index};

/// Send and Receive run for each peer and each element that could travel, and skip those that do not.
pub fn define(
    distributed: &Distributed,
    schedule: &HandSchedule,
    list: Option<String>,
    tag: &str,
    code: &mut Code,
) -> Result<()> {
    let scop = distributed.plan().scop();
    let partition = distributed.partition();
    let shape = schedule.grid.shape_on(schedule.ranks);
    let strides = schedule.grid.strides_on(schedule.ranks);
    let mut times = schedule.times.clone();
    let mut leaves = Vec::new();
    let roles = (0..partition.templates.len())
        .map(|number| format!("my{number}"))
        .collect_vec();
    for (number, endpoint) in schedule.endpoints.iter().enumerate() {
        let mut elements = Space::anonymous(scop[endpoint.array].rank())?.empty()?;
        for (it, values) in distributed
            .transfers()
            .iter()
            .filter(|(it, _)| it.array == endpoint.array && it.stage == Stage::Inputs)
        {
            let mine = [
                endpoint.is_send.then_some(&*roles[it.from.0]),
                (!endpoint.is_send).then_some(&*roles[it.to.0]),
            ];
            elements = elements.union(&messages::elements(distributed, it, values, mine)?)?;
        }
        let mut peers = Space::anonymous(endpoint.axes)?.universe()?;
        for axis in 0..endpoint.axes {
            let length = PwAff::constant(&Space::unit()?, *shape.get(axis).unwrap_or(&1) as i64)?;
            peers = peers.intersect(
                &tilewright_model::Range::of_size(&length)?.constrain(&peers.space()?, axis)?,
            )?;
        }
        let id = StatementId(scop.statements.len() + number);
        let name = endpoint.time.domain()?.name()?.unwrap_or_default();
        let instances = peers
            .flat_product(&elements.coalesce()?)?
            .with_name(&name)?
            .intersect(&endpoint.time.domain()?)?;
        times.insert(id, endpoint.time.functions()?);
        leaves.push(Tree::alone(id, &instances)?);
    }
    leaves.push(scop.order.filter(&mut |leaf| {
        let placement = partition.placement(leaf.statement);
        let mine = partition
            .template(placement.template)
            .block(&roles[placement.template.0])?;
        Ok(Some(leaf.instances.intersect(
            &placement.cell.intersect_range(&mine)?.domain()?,
        )?))
    })?);

    let mut layouts = Layouts::new(scop);
    layouts.is_exclusive = false;
    let print = &mut |leaf: &Leaf, coordinates: &[Expr], code: &mut Code| {
        let Some(endpoint) = leaf
            .statement
            .0
            .checked_sub(scop.statements.len())
            .map(|number| &schedule.endpoints[number])
        else {
            return body::print(
                scop,
                &layouts,
                leaf,
                &scop[leaf.statement].body,
                coordinates,
                code,
            );
        };
        let (peer, element) = coordinates.split_at(endpoint.axes);
        let peer = index::sum(peer.iter().zip(&strides).map(|(position, stride)| {
            index::times(Expr::Integer(*stride as i64), position.clone())
        }));
        let verb = if endpoint.is_send { "send" } else { "receive" };
        let element = index::list(element.iter().map(index::to_c));
        code.line(format!(
            "tw_{verb}(tw_boxes, {}, {}, {element});",
            index::to_c(&peer),
            slot(scop, endpoint.array)
        ));
        Ok(())
    };
    let mut body = Code::default();
    list.iter().for_each(|list| {
        body.line(format!(
            "tw_mailbox *tw_boxes = tw_open_mailboxes(tw_all, &{list});"
        ))
    });
    Scan::PLAIN.print(
        &Tree::sequence(leaves).ordered_by(&times)?,
        &Set::always()?,
        print,
        &mut body,
    )?;
    list.iter()
        .for_each(|_| body.line("tw_close_mailboxes(tw_all, tw_boxes);"));
    let position = |axis: usize| {
        shape.get(axis).map_or("0".to_owned(), |length| {
            format!("tw_all->rank / {} % {length}", strides[axis])
        })
    };
    let mut constants = (0..schedule.axes)
        .map(|axis| (format!("r{axis}"), position(axis)))
        .collect_vec();
    for (number, (template, role)) in partition.templates.iter().zip(&roles).enumerate() {
        constants.extend(block_constants(
            template,
            role,
            &format!("tw_mine[{number}]"),
        ));
    }
    let mut whole = Code::of(format!(
        "tw_range tw_mine[{}][TW_MOST_DIMENSIONS];",
        roles.len()
    ));
    let find = Code::of("tw_block(&tw_all->templates[tw_on], tw_all->rank, 0, 0, tw_mine[tw_on]);");
    whole.governed(
        &format!("for (int tw_on = 0; tw_on < {}; tw_on++)", roles.len()),
        &find,
    );
    whole.append(&layouts.declarations(&constants, &body).0);
    whole.append(&body);
    code.comment("The schedule of the kernel file.");
    super::compute(&whole, tag, code);
    Ok(())
}
