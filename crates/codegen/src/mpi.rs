//! One rank's share of a region: its phases, and the exchanges between them.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_comm::{Distributed, Driver, HandSchedule, Stage};
use tilewright_isl::ast::Expr;
use tilewright_isl::{PwAff, Set, Space};
use tilewright_model::{Leaf, Result, StatementId, Tree};
use tilewright_partition::{Numbering, Partition, TemplateId};

use crate::code::Code;
use crate::descriptors::Reaches;
use crate::layout::{Layouts, slot, with_sizes};
use crate::loops::Scan;
use crate::messages::{Blocks, Transfer, lister, when_constants, when_name};
use crate::printer::{Dialect, Printer};
use crate::{body, fold, index};

/// The declarations with which a function that takes `tw_all` starts.
fn with_team(body: &Code) -> Code {
    let (mut whole, used) = (Code::default(), body.identifiers());
    for (name, line) in [
        ("tw_size", "const long *tw_size = tw_all->size;"),
        ("tw_arrays", "const tw_array *tw_arrays = tw_all->arrays;"),
    ] {
        if used.contains(name) {
            whole.line(line);
        }
    }
    whole.append(body);
    whole
}

/// A function of the team around `body`, which may use the sizes, the arrays and the rank's blocks.
pub fn team_function(
    layouts: &Layouts,
    partition: &Partition,
    signature: &str,
    constants: &[(String, String)],
    body: &Code,
    code: &mut Code,
) {
    let constants = [constants, &Blocks { partition, role: "my" }.constants("tw_all->mine")].concat();
    let (mut whole, stores) = layouts.declarations(&constants, body);
    whole.append(body);
    whole.append(&stores);
    code.function(signature, &with_team(&whole));
}

/// Defines `tw_divide<tag>`, which finds every rank's blocks, and `tw_compute<tag>`.
pub fn functions(distributed: &Distributed, tag: &str, code: &mut Code) -> Result<()> {
    let (scop, partition) = (distributed.plan().scop(), distributed.partition());
    team(distributed, tag, code)?;
    let (order, phases) = fold::fold(distributed.plan().tree(), &when_name)?;
    let mut listers = BTreeMap::new();
    for (stage, channels) in &distributed.transfers().iter().chunk_by(|(channel, _)| channel.stage) {
        let (what, depth, comment) = match stage {
            Stage::Scatter => ("scatter".to_owned(), 0, "The elements that rank 0 hands to their owners.".to_owned()),
            Stage::Inputs => ("inputs".to_owned(), 0, "The elements that one rank owns and another reads.".to_owned()),
            Stage::After(phase) => (
                format!("after{phase}"),
                phases[phase].names.len(),
                format!("What phase {phase} writes on one rank and another reads."),
            ),
            Stage::Gather => {
                ("gather".to_owned(), 0, "The results that lie on another rank than they belong to.".to_owned())
            }
        };
        let transfers =
            channels.map(|(it, values)| Transfer { array: it.array, from: it.from, to: it.to, values }).collect_vec();
        code.comment(&comment);
        lister(scop, partition, listers.entry(stage).or_insert(format!("tw_{what}{tag}")), depth, &transfers, code)?;
    }
    if let Some(schedule) = distributed.by_hand() {
        return by_hand(distributed, schedule, listers.get(&Stage::Inputs), tag, code);
    }

    for (number, phase) in phases.iter().enumerate() {
        let mut printer = Printer::new(scop, &format!("{tag}_{number}"), Dialect::OpenMp);
        let blocks = Blocks { partition, role: "my" }.constants("");
        printer.constants = blocks.into_iter().map(|(name, _)| name).chain(phase.names.clone()).collect();
        printer.outer_depth = phase.names.len();
        let body = Code::build(|body| printer.tree(&own_share(partition, &phase.body)?, &phase.context, body))?;

        code.append(&printer.helpers.borrow());
        code.comment(&format!("This rank's share of phase {number}."));
        let signature = format!("static void tw_phase{number}{tag}(const tw_team *tw_all, const long *tw_when)");
        team_function(&printer.layouts, partition, &signature, &when_constants(phase.names.len()), &body, code);
    }
    let exchange = |stage: Stage, when: &str, code: &mut Code| {
        let first_receiver = u8::from(stage == Stage::Inputs && distributed.driver() == Driver::DropIn);
        listers
            .get(&stage)
            .into_iter()
            .for_each(|list| code.line(format!("tw_exchange(tw_all, {list}, {when}, {first_receiver});")));
    };
    let mut body = Code::default();
    exchange(Stage::Scatter, "0", &mut body);
    exchange(Stage::Inputs, "0", &mut body);
    let call = &mut |leaf: &Leaf, coordinates: &[Expr], code: &mut Code| {
        let (number, when) = (fold::number(leaf).unwrap_or_default(), index::list(coordinates.iter().map(index::to_c)));
        code.line(format!("tw_phase{number}{tag}(tw_all, {when});"));
        exchange(Stage::After(number), &when, code);
        Ok(())
    };
    Scan::PLAIN.print_flat(&order, &Set::always()?, call, &mut body)?;
    exchange(Stage::Gather, "0", &mut body);
    team_function(
        &Layouts::new(scop),
        partition,
        &format!("static void tw_compute{tag}(const tw_team *tw_all)"),
        &[],
        &body,
        code,
    );
    Ok(())
}

/// The instances whose cell lies in this rank's block.
fn own_share(partition: &Partition, tree: &Tree) -> Result<Tree> {
    tree.filter(&mut |leaf| {
        let placement = partition.placement(leaf.statement);
        let mine = Blocks { partition, role: "my" }.own(placement.template, &placement.cell.space()?.range()?, 0)?;
        Ok(Some(leaf.instances.intersect(&placement.cell.intersect_range(&mine)?.domain()?)?))
    })
}

fn team(distributed: &Distributed, tag: &str, code: &mut Code) -> Result<()> {
    let (scop, partition) = (distributed.plan().scop(), distributed.partition());
    let (mut body, mut rows, mut reaches) = (Code::default(), Code::default(), Reaches::default());
    partition.ranks.iter().for_each(|ranks| body.line(format!("tw_need_ranks({ranks});")));
    for (number, template) in partition.templates.iter().enumerate() {
        let arrays = scop.array_ids().filter(|id| partition.home(*id).template.0 == number);
        rows.comment(&if number == 0 {
            "rank 0 alone".to_owned()
        } else {
            arrays.map(|id| partition.describe(id, &scop[id])).join("; ")
        });
        let grid = &template.grid;
        let shape = grid.shape.iter().map(|shape| format!(", .shape = {{{}}}", shape.iter().join(", "))).join("");
        let order = if grid.numbering == Numbering::Column { ", .column_major = 1" } else { "" };
        rows.line(format!(
            "{{.axes = {}{shape}{order}, .span = {{{1}}}, .reach = {{{1}}}}},",
            grid.axes,
            vec!["TW_NO_RANGE"; grid.axes].join(", ")
        ));
        for (axis, span) in template.spans.iter().enumerate() {
            reaches.add(&format!("tw_templates[{number}].span[{axis}]"), span)?;
            reaches.add(
                &format!("tw_templates[{number}].reach[{axis}]"),
                &partition.reach(scop, TemplateId(number), axis)?,
            )?;
        }
    }
    body.line("tw_template tw_templates[] = {");
    body.indented(&rows);
    body.line("};");
    reaches.print(&mut body);
    body.line(format!("return tw_form_team(tw_size, tw_arrays, tw_templates, {});", partition.templates.len()));
    let whole = with_sizes(scop, &[], &body);
    code.function(&format!("static tw_team tw_divide{tag}(const long *tw_size, tw_array *tw_arrays)"), &whole);
    Ok(())
}

/// Send and Receive run for each peer and each element that could travel, and skip those that do not.
fn by_hand(
    distributed: &Distributed,
    schedule: &HandSchedule,
    list: Option<&String>,
    tag: &str,
    code: &mut Code,
) -> Result<()> {
    let (scop, partition) = (distributed.plan().scop(), distributed.partition());
    let (shape, strides) = (schedule.grid.shape_on(schedule.ranks), schedule.grid.strides_on(schedule.ranks));
    let (mine, mut times, mut leaves) = (Blocks { partition, role: "my" }, schedule.times.clone(), Vec::new());
    for (number, endpoint) in schedule.endpoints.iter().enumerate() {
        let mut elements = Space::anonymous(scop[endpoint.array].rank())?.empty()?;
        for (it, values) in
            distributed.transfers().iter().filter(|(it, _)| it.array == endpoint.array && it.stage == Stage::Inputs)
        {
            let (from, to) = (endpoint.is_send.then_some(&mine), (!endpoint.is_send).then_some(&mine));
            elements = elements.union(
                &Transfer { array: it.array, from: it.from, to: it.to, values }.elements(scop, partition, from, to)?,
            )?;
        }
        let mut peers = Space::anonymous(endpoint.axes)?.universe()?;
        for axis in 0..endpoint.axes {
            let length = PwAff::constant(&Space::unit()?, *shape.get(axis).unwrap_or(&1) as i64)?;
            peers = peers.intersect(&tilewright_model::Range::of_size(&length)?.constrain(&peers.space()?, axis)?)?;
        }
        let (id, name) =
            (StatementId(scop.statements.len() + number), endpoint.time.domain()?.name()?.unwrap_or_default());
        let instances =
            peers.flat_product(&elements.coalesce()?)?.with_name(&name)?.intersect(&endpoint.time.domain()?)?;
        times.insert(id, endpoint.time.functions()?);
        leaves.push(Tree::alone(id, &instances)?);
    }
    leaves.push(own_share(partition, &scop.order)?);

    let mut layouts = Layouts::new(scop);
    layouts.is_exclusive = false;
    let print = &mut |leaf: &Leaf, coordinates: &[Expr], code: &mut Code| {
        let Some(endpoint) =
            leaf.statement.0.checked_sub(scop.statements.len()).map(|number| &schedule.endpoints[number])
        else {
            return body::print(scop, &layouts, leaf, &scop[leaf.statement].body, coordinates, code);
        };
        let (peer, element) = coordinates.split_at(endpoint.axes);
        let peer = index::sum(
            peer.iter()
                .zip(&strides)
                .map(|(position, stride)| index::times(Expr::Integer(*stride as i64), position.clone())),
        );
        let (verb, element) =
            (if endpoint.is_send { "send" } else { "receive" }, index::list(element.iter().map(index::to_c)));
        code.line(format!("tw_{verb}(tw_boxes, {}, {}, {element});", index::to_c(&peer), slot(scop, endpoint.array)));
        Ok(())
    };
    let mut body = Code::default();
    list.iter().for_each(|list| body.line(format!("tw_mailbox *tw_boxes = tw_open_mailboxes(tw_all, {list});")));
    Scan::PLAIN.print(&Tree::sequence(leaves).ordered_by(&times)?, &Set::always()?, print, &mut body)?;
    list.iter().for_each(|_| body.line("tw_close_mailboxes(tw_all, tw_boxes);"));
    let position = |axis: usize| {
        shape.get(axis).map_or("0".to_owned(), |length| format!("tw_all->rank / {} % {length}", strides[axis]))
    };
    let coordinates = (0..schedule.axes).map(|axis| (format!("r{axis}"), position(axis))).collect_vec();
    code.comment("The schedule of the kernel file.");
    team_function(
        &layouts,
        partition,
        &format!("static void tw_compute{tag}(const tw_team *tw_all)"),
        &coordinates,
        &body,
        code,
    );
    Ok(())
}
