//! Functions that list the values which go from one block to another.

use itertools::Itertools;
use tilewright_comm::{Channel, Distributed, Stage, simplified, when_name};
use tilewright_isl::ast::{Expr, Node};
use tilewright_isl::{Dim, LoopShape, Set, Space};
use tilewright_model::{Result, StatementId, Tree};

use super::{block_constants, when_constants};
use crate::code::Code;
use crate::index;
use crate::layout::{slot, with_sizes};
use crate::loops::counter;

/// The elements of a channel's `values` that go between the blocks of these roles. A block without one may be any.
pub fn elements(
    distributed: &Distributed,
    channel: &Channel,
    values: &Set,
    roles: [Option<&str>; 2],
) -> Result<Set> {
    let rank = distributed.plan().scop()[channel.array].rank();
    let mut ends = Space::anonymous(0)?.universe()?;
    for (template, role) in [channel.from, channel.to]
        .map(|it| distributed.partition().template(it))
        .into_iter()
        .zip(roles)
    {
        let any = Space::anonymous(template.axes.len())?.universe()?;
        ends = ends.flat_product(&role.map_or(Ok(any), |role| template.block(role))?)?;
    }
    let when = (0..values.rank()? - ends.rank()? - rank)
        .map(when_name)
        .collect_vec();
    let between =
        simplified(&values.bind_leading(&when)?)?.intersect(&ends.add_dims(Dim::Set, rank)?)?;
    Ok(between.project_out(Dim::Set, 0, ends.rank()?)?)
}

/// Defines a function for each pair of templates between which values go at this stage, and returns
/// the initialiser of their `tw_exchange`. Pieces may overlap, since the run-time sorts and merges the runs.
pub fn exchange(
    distributed: &Distributed,
    stage: Stage,
    name: &str,
    code: &mut Code,
) -> Result<Option<String>> {
    let scop = distributed.plan().scop();
    let partition = distributed.partition();
    let depth = if let Stage::After(phase) = stage {
        distributed.phases()[phase].0.loops.len()
    } else {
        0
    };
    let transfers = distributed
        .transfers()
        .iter()
        .filter(|(channel, _)| channel.stage == stage);
    let mut channels = Vec::new();
    for ((from, to), transfers) in transfers
        .into_group_map_by(|(it, _)| (it.from, it.to))
        .into_iter()
        .sorted_by_key(|it| it.0)
    {
        let mut body = Code::default();
        for (channel, values) in transfers {
            body.comment(&scop[channel.array].name);
            for piece in
                elements(distributed, channel, values, [Some("from"), Some("to")])?.pieces()?
            {
                runs(&scan(&piece)?, slot(scop, channel.array), &mut body);
            }
        }
        let ends = [(from, "from"), (to, "to")]
            .map(|(it, role)| block_constants(partition.template(it), role, &format!("tw_{role}")));
        let parameters = "const long *tw_size, const long *tw_when, const tw_range *tw_from, const tw_range *tw_to, tw_message *tw_out";
        let function = format!("{name}_{}to{}", from.0, to.0);
        code.comment(&match stage {
            Stage::Scatter => "The elements that rank 0 hands to their owners.".to_owned(),
            Stage::Inputs => {
                "The elements that one rank owns and another reads in place.".to_owned()
            }
            Stage::Before(phase) | Stage::After(phase) => {
                format!("What phase {phase} writes on one rank and another reads in place.")
            }
            Stage::Gather => "The results that lie on another rank than they belong to.".to_owned(),
        });
        code.function(
            &format!("static void {function}({parameters})"),
            &with_sizes(
                scop,
                &[when_constants(depth), ends.concat()].concat(),
                &body,
            ),
        );
        channels.push(format!("{{{}, {}, {function}}}", from.0, to.0));
    }
    Ok((!channels.is_empty()).then(|| {
        format!(
            "{{{}, (const tw_channel[]){{{}}}}}",
            channels.len(),
            channels.join(", ")
        )
    }))
}

fn scan(piece: &Set) -> Result<Node> {
    let counters = (0..piece.rank()?).map(counter).collect_vec();
    if let Some(loops) = Node::scan_polyhedron(piece, &counters)? {
        return Ok(loops);
    }
    let schedule = Tree::alone(StatementId(0), piece)?
        .to_isl(&|_, _| Ok("Element".to_owned()), &|_, _| LoopShape::Default)?;
    Ok(Node::scan(&schedule, &Set::always()?, &counters)?)
}

/// Prints the loops with one call in place of each loop along the last dimension.
fn runs(node: &Node, slot: usize, code: &mut Code) {
    let add = |first: &[Expr], last: &Expr, code: &mut Code| {
        code.line(format!(
            "tw_add(tw_out, {slot}, {}, {});",
            index::list(first.iter().map(index::to_c)),
            index::to_c(last)
        ));
    };
    if let Node::For {
        iterator,
        first,
        condition,
        step: 1,
        body,
    } = node
        && let Node::Instance { coordinates, .. } = &**body
        && let [row @ .., column] = &coordinates[..]
        && *column == index::name(iterator)
        && !row
            .iter()
            .any(|subscript| index::mentions(subscript, iterator))
        && let Some(last) = condition.last_value(iterator)
    {
        return add(&[row, std::slice::from_ref(first)].concat(), &last, code);
    }
    match node {
        Node::Instance { coordinates, .. } => add(
            coordinates,
            coordinates.last().unwrap_or(&Expr::Integer(0)),
            code,
        ),
        _ => {
            let mut bodies = vec![Code::default(); node.children().len()];
            node.children()
                .into_iter()
                .zip(&mut bodies)
                .for_each(|(child, body)| runs(child, slot, body));
            crate::loops::structure(node, &bodies, code);
        }
    }
}
