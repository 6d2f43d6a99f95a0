//! What each step does to the named loops. Nothing here looks at dependences.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_formats::ordered_by;
use tilewright_isl::{PwAff, UnionMap};
use tilewright_model::{Loop, Mode, Result, Role, Span, StatementId};

use super::nest::{Address, Header, Naming, Nest, Node, refuse, split};
use super::step::{Selector, Step};
use crate::tile_band::with_roles;
use crate::tile_loops::groups_of;

const MAKE_PERFECT: &str =
    "`distribute` the loops, `fuse` them, or `sink` the statements between them";

pub fn apply(nest: &mut Nest, step: &Step) -> Result<()> {
    match step {
        Step::Interchange(first, second) => interchange(nest, first, second)?,
        Step::Add(target, amount) => add(nest, target, amount)?,
        Step::Reverse(target) => change(nest, target, |_, _, iteration| Ok(iteration.neg()?))?,
        Step::Fuse(targets) => fuse(nest, targets)?,
        Step::Distribute(target, before) => distribute(nest, target, before.as_deref())?,
        Step::Sink {
            statement,
            into,
            iteration,
        } => sink(nest, nest.statement(statement)?, into, iteration)?,
        Step::Tile(sides) => tile(nest, sides)?,
        Step::Unroll(target, copies) => {
            for address in nest.select(target)? {
                nest.header_mut(&address).copies = *copies;
            }
        }
        Step::Jam(target, rows) => jam(nest, target, *rows)?,
        Step::Run(target, mode) => {
            for address in nest.select(target)? {
                nest.header_mut(&address).around.mode = *mode;
            }
        }
        Step::Order(times) => order(nest, times)?,
    }
    nest.rename_hidden_loops();
    Ok(())
}

fn interchange(nest: &mut Nest, first: &Selector, second: &Selector) -> Result<()> {
    let mut pairs = Vec::new();
    for (one, other) in nest
        .select(first)?
        .into_iter()
        .cartesian_product(nest.select(second)?)
    {
        let (outer, inner) = if one.len() < other.len() {
            (one, other)
        } else {
            (other, one)
        };
        if inner.starts_with(&outer) {
            pairs.push((outer, inner));
        }
    }
    let names = format!("{} and {}", first.name, second.name);
    if pairs.is_empty() {
        return refuse(
            format!("neither of {names} lies inside the other"),
            "name loops of one nest",
        );
    }
    for (outer, inner) in pairs {
        if !nest.perfect_nest(&outer).contains(&inner) {
            return refuse(format!("{names} are not perfectly nested"), MAKE_PERFECT);
        }
        let was_outer = nest.header(&outer).clone();
        *nest.header_mut(&outer) = std::mem::replace(nest.header_mut(&inner), was_outer);
    }
    Ok(())
}

/// Gives the chosen statements a new iteration of the chosen loops.
fn change(
    nest: &mut Nest,
    target: &Selector,
    new_iteration: impl Fn(&Nest, StatementId, &PwAff) -> Result<PwAff>,
) -> Result<()> {
    for address in nest.select(target)? {
        for statement in nest.chosen(target, &address)? {
            let new = new_iteration(nest, statement, nest.header(&address).around.of(statement))?;
            nest.header_mut(&address)
                .around
                .iteration
                .insert(statement, new);
        }
    }
    Ok(())
}

fn add(nest: &mut Nest, target: &Selector, amount: &str) -> Result<()> {
    change(nest, target, |nest, statement, iteration| {
        Ok(iteration.add(&nest.evaluate(amount, statement)?)?)
    })?;
    // The sum of two loops over tiles counts their wavefronts.
    for address in nest.select(target)? {
        let statement = nest.chosen(target, &address)?[0];
        let adds_tiles = nest.evaluate(amount, statement)?.linear()?.is_none();
        let around = &mut nest.header_mut(&address).around;
        if adds_tiles && matches!(around.role, Role::Tiles(_)) {
            around.role = Role::Wavefronts;
        }
    }
    Ok(())
}

/// Joins each run of chosen loops that follow each other. The result has the first one's name.
fn fuse(nest: &mut Nest, targets: &[Selector]) -> Result<()> {
    let mut chosen: Vec<Address> = Vec::new();
    for target in targets {
        chosen.extend(nest.select(target)?);
    }
    chosen.sort();
    chosen.dedup();
    let mut has_fused = false;
    // From the end, so that the addresses before stay right.
    for second in chosen.iter().rev() {
        let (parent, position) = split(second);
        if position == 0 || !chosen.contains(&[parent, &[position - 1]].concat()) {
            continue;
        }
        let siblings = nest.body_mut(parent);
        let later = siblings.remove(position);
        if let (Node::Loop(header, body), Node::Loop(other, more)) =
            (&mut siblings[position - 1], later)
        {
            for statement in more.iter().flat_map(Node::statements) {
                let iteration = other.around.of(statement).clone();
                header.around.iteration.insert(statement, iteration);
            }
            body.extend(more);
            has_fused = true;
        }
    }
    if !has_fused {
        let message = "no two of these loops follow each other directly".to_owned();
        return refuse(message, "fuse the loops around them first");
    }
    Ok(())
}

fn distribute(nest: &mut Nest, target: &Selector, before: Option<&str>) -> Result<()> {
    let before = before.map(|name| nest.statement(name)).transpose()?;
    let mut has_cut = false;
    for address in nest.select(target)?.iter().rev() {
        let whole = nest.node(address).clone();
        let parts = match (before, &whole) {
            (Some(statement), _) => cut_before(&whole, statement),
            (None, Node::Loop(header, body)) => {
                let alone = |part: &Node| Node::Loop(header.clone(), vec![part.clone()]);
                body.iter().map(alone).collect()
            }
            (None, Node::Leaf(_)) => vec![whole],
        };
        has_cut |= parts.len() > 1;
        let (parent, position) = split(address);
        nest.body_mut(parent).splice(position..=position, parts);
    }
    if !has_cut {
        let message = format!("this leaves the loop {} in one piece", target.name);
        return refuse(
            message,
            "name a later statement inside it, as in `distribute i before S1`",
        );
    }
    Ok(())
}

/// The node as two if the statement is in it and not its first, and else as it is.
fn cut_before(node: &Node, statement: StatementId) -> Vec<Node> {
    let Node::Loop(header, body) = node else {
        return vec![node.clone()];
    };
    let mut earlier = body
        .iter()
        .flat_map(|part| cut_before(part, statement))
        .collect_vec();
    match earlier
        .iter()
        .position(|part| part.statements()[0] == statement)
    {
        None | Some(0) => vec![node.clone()],
        Some(position) => {
            let later = earlier.split_off(position);
            vec![
                Node::Loop(header.clone(), earlier),
                Node::Loop(header.clone(), later),
            ]
        }
    }
}

/// Moves a statement into the loop beside it.
fn sink(nest: &mut Nest, statement: StatementId, into: &str, iteration: &str) -> Result<()> {
    let iteration = nest.evaluate(iteration, statement)?;
    let address = nest.address_of(statement)?;
    let (parent, position) = split(&address);
    let siblings = nest.body_mut(parent);
    let leaf = siblings[position].clone();
    for neighbour in [position + 1, position.wrapping_sub(1)] {
        if let Some(Node::Loop(header, body)) = siblings.get_mut(neighbour)
            && header.name == into
        {
            header.around.iteration.insert(statement, iteration);
            body.insert(if neighbour > position { 0 } else { body.len() }, leaf);
            siblings.remove(position);
            return Ok(());
        }
    }
    let name = &nest.scop[statement].name;
    refuse(
        format!("no loop `{into}` stands beside {name}"),
        "sink the statement next to it first",
    )
}

/// Puts a loop `i_tile` over the tiles of each loop `i` around the first of them.
fn tile(nest: &mut Nest, sides: &[(Selector, i64)]) -> Result<()> {
    let mut chosen = Vec::new();
    for (target, _) in sides {
        chosen.push(nest.select(target)?);
    }
    let mut outermost = chosen[0].clone();
    outermost.retain(|first| {
        let has_one_inside = |loops: &Vec<Address>| loops.iter().any(|one| one.starts_with(first));
        chosen.iter().all(has_one_inside)
    });
    if outermost.is_empty() {
        let message = format!("the other loops do not lie inside {}", sides[0].0.name);
        return refuse(message, "name the outermost loop first");
    }
    for address in outermost {
        let mut node = nest.node(&address).clone();
        for (target, side) in sides.iter().rev() {
            let mut iteration = BTreeMap::new();
            for statement in node.statements() {
                let Some(points) = nest.iteration(statement, &target.name)? else {
                    let name = &nest.scop[statement].name;
                    return refuse(
                        format!("{name} lies in no loop {}", target.name),
                        MAKE_PERFECT,
                    );
                };
                iteration.insert(statement, points);
            }
            let tiles = Loop::sequential(iteration).tiles(*side)?;
            node = Node::Loop(
                Header::new(format!("{}_tile", target.name), tiles),
                vec![node],
            );
        }
        let (parent, position) = split(&address);
        nest.body_mut(parent)[position] = node;
    }
    Ok(())
}

/// Unroll and jam: `i, j` becomes `i_group, j, i`, and the back end unrolls each full group.
fn jam(nest: &mut Nest, target: &Selector, count: i64) -> Result<()> {
    for address in nest.select(target)? {
        let mut rows = nest.header(&address).clone();
        let [Node::Loop(columns, body)] = nest.body(&address) else {
            let message = format!("the body of {} is not one loop", target.name);
            return refuse(message, MAKE_PERFECT);
        };
        let groups = groups_of(count, &rows.around)?;
        let groups = Header::new(format!("{}_group", rows.name), groups);
        rows.around.mode = Mode::Sequential;
        let group = Node::Loop(columns.clone(), vec![Node::Loop(rows, body.clone())]);
        let (parent, position) = split(&address);
        nest.body_mut(parent)[position] = Node::Loop(groups, vec![group]);
    }
    Ok(())
}

/// Starts afresh from a schedule map. Its loops are named `c0`, `c1` and so on by their depth.
fn order(nest: &mut Nest, text: &str) -> Result<()> {
    let scop = nest.scop;
    let with_sizes = format!("[{}] -> {text}", scop.parameters.join(", "));
    let times: UnionMap = match with_sizes.parse() {
        Ok(times) => times,
        Err(error) => return refuse(format!("{error}"), "write `order { S0[i, j] -> [j, i] }`"),
    };
    let tree = with_roles(&ordered_by(scop, &times, Span::default())?)?;
    *nest = Nest::of(scop, &tree, Naming::Depths)?;
    Ok(())
}
