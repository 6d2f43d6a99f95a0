//! From a schedule tree to a script that makes it.
//!
//! The tree is followed from its root down. For each of its loops, one of the program's loops is
//! skewed and shifted until it is equal, moved out to its place, and fused with its neighbours:
//!
//! ```text
//! t { i { S0 } i { S1 } }       skew i by 2*t, shift S1.i by 1, fuse i       t { i { S0 S1 } }
//! ```
//!
//! Such steps keep the lattice of the iterations, so they cannot give the faces `t + i` and `t - i`
//! of a diamond. One `order` step then states the whole schedule.

use itertools::Itertools;
use tilewright_formats::iterators;
use tilewright_isl::plain::expression;
use tilewright_isl::{Dim, Linear, Map, PwAff};
use tilewright_model::{
    self as model, Error, Loop, Mode, Result, Role, Scop, Span, StatementId, Threads, Tree,
};

use super::apply::apply;
use super::nest::{Address, Naming, Nest, Node};
use super::step::Step;
use crate::tile_band::{TileBand, uncut};

pub fn by_named_steps(scop: &Scop, tree: &Tree) -> Result<String> {
    let mut writer = Writer::new(scop)?;
    if tree.statements() != scop.order.statements() {
        return Err(no_steps());
    }
    writer.reach(tree, 0)?;
    writer.finish(tree)
}

pub fn by_one_order(scop: &Scop, tree: &Tree) -> Result<String> {
    let mut lines = Vec::new();
    let mut jams = Vec::new();
    for mut path in tree.paths() {
        let statement = path.leaf.statement;
        // Only after `jam` may a loop around other rows run in vectors.
        if let Some(count) = undo_jam(&mut path.steps) {
            jams.push((statement, count));
        }
        let names = iterators(scop, statement);
        let mut time = Vec::new();
        for step in &path.steps {
            time.push(match step {
                model::Step::Child(position) => position.to_string(),
                model::Step::Loop(around) => {
                    expression(around.of(statement), &names)?.ok_or_else(no_steps)?
                }
            });
        }
        let name = &scop[statement].name;
        lines.push(format!(
            "  {name}[{}] -> [{}]",
            names.join(", "),
            time.join(", ")
        ));
    }
    let mut writer = Writer::new(scop)?;
    writer.write(format!("order {{\n{}\n}}", lines.join(";\n")))?;
    for (statement, count) in jams {
        let leaf = writer.nest.address_of(statement)?;
        let rows = writer.name_of(&leaf[..leaf.len() - 2]);
        writer.write(format!("jam {rows} {count}"))?;
    }
    writer.finish(tree)
}

/// Turns `i / count, j vectorised, i` at the end of a path into `i, j`, and returns `count`.
fn undo_jam(steps: &mut Vec<model::Step>) -> Option<i64> {
    use model::Step::Loop;
    let [.., Loop(groups), Loop(columns), Loop(rows)] = steps[..] else {
        return None;
    };
    let Role::Interleaved(count) = groups.role else {
        return None;
    };
    if columns.mode != Mode::Vector {
        return None;
    }
    steps.truncate(steps.len() - 3);
    steps.extend([Loop(rows), Loop(columns)]);
    Some(count)
}

fn no_steps() -> Error {
    Error::no_method("no steps lead to this order")
}

/// The steps so far, and the loops that they give.
struct Writer<'a> {
    nest: Nest<'a>,
    lines: Vec<String>,
}

/// How one of the loops can be made equal to a wanted one.
struct Adjustment {
    address: Address,
    is_reversed: bool,
    /// What is to be added for each statement, in the names of the other loops.
    amounts: Vec<(StatementId, Linear)>,
    /// Whether an amount has a loop further inside, which may be illegal.
    uses_inner_loops: bool,
}

impl<'a> Writer<'a> {
    fn new(scop: &'a Scop) -> Result<Self> {
        Ok(Writer {
            nest: Nest::of(scop, &scop.order, Naming::Iterators)?,
            lines: Vec::new(),
        })
    }

    fn write(&mut self, line: String) -> Result<()> {
        apply(&mut self.nest, &Step::parse(&line, Span::default())?)?;
        self.lines.push(line);
        Ok(())
    }

    /// The script, after the steps that give each loop its mode in `tree`.
    fn finish(mut self, tree: &Tree) -> Result<String> {
        for path in tree.paths() {
            let statement = path.leaf.statement;
            for wanted in path
                .loops()
                .filter(|around| around.mode != Mode::Sequential)
            {
                let verb = if wanted.mode == Mode::Parallel {
                    "parallel"
                } else {
                    "vectorise"
                };
                let leaf = self.nest.address_of(statement)?;
                let on_instances = |around: &Loop| path.leaf.iterations([around]);
                for length in 1..leaf.len() {
                    let around = &self.nest.header(&leaf[..length]).around;
                    if on_instances(around)?.is_equal(&on_instances(wanted)?)? {
                        if around.mode != wanted.mode {
                            self.write(format!("{verb} {}", self.name_of(&leaf[..length])))?;
                        }
                        break;
                    }
                }
            }
        }
        Ok(self.lines.iter().map(|line| format!("{line}\n")).join(""))
    }

    /// `i`, or `S1.i` if another loop has that name too.
    fn name_of(&self, address: &[usize]) -> String {
        let statements = self.nest.node(address).statements();
        self.name_for(
            &self.nest.header(address).name,
            &statements[..1],
            &statements,
        )
    }

    /// The name alone if `meant` are all statements in loops of that name, and else with `listed`.
    fn name_for(&self, name: &str, listed: &[StatementId], meant: &[StatementId]) -> String {
        let mut loops = self.nest.all_loops();
        loops.retain(|address| self.nest.header(address).name == name);
        let mut inside = loops
            .iter()
            .flat_map(|address| self.nest.node(address).statements());
        if inside.all(|statement| meant.contains(&statement)) {
            return name.to_owned();
        }
        let names = listed.iter().map(|id| &self.nest.scop[*id].name);
        format!("{}.{name}", names.format(","))
    }

    /// The node at `depth` that holds the statement.
    fn node_at(&self, statement: StatementId, depth: usize) -> Result<Address> {
        let leaf = self.nest.address_of(statement)?;
        Ok(leaf.get(..=depth).ok_or_else(no_steps)?.to_vec())
    }

    fn loop_at(&self, statement: StatementId, depth: usize) -> Result<String> {
        Ok(self.name_of(&self.node_at(statement, depth)?))
    }

    /// Gives the statements of `target` its order, inside `depth` loops that are right already.
    fn reach(&mut self, target: &Tree, depth: usize) -> Result<()> {
        let statements = target.statements();
        if let Some(band) = TileBand::of(target)? {
            self.tile(&band, depth)?;
            return self.reach(band.body, depth + band.members.len());
        }
        let Tree::Loop(around, body) = target else {
            for child in target.children().iter().filter(|child| !child.is_empty()) {
                let first = child.statements()[0];
                let node = self.node_at(first, depth)?;
                if self.nest.node(&node).statements()[0] != first {
                    let name = &self.nest.scop[first].name;
                    self.write(format!("distribute {} before {name}", self.name_of(&node)))?;
                }
            }
            return target
                .children()
                .iter()
                .try_for_each(|child| self.reach(child, depth));
        };
        if let (Role::Interleaved(count), Tree::Loop(columns, group)) = (around.role, &**body) {
            let (rows, _) = uncut(around, body)?.ok_or_else(no_steps)?;
            self.establish(&rows, &statements, depth)?;
            self.establish(columns, &statements, depth + 1)?;
            self.write(format!(
                "jam {} {count}",
                self.loop_at(statements[0], depth)?
            ))?;
            return self.reach(group, depth + 2);
        }
        self.establish(around, &statements, depth)?;
        self.reach(body, depth + 1)
    }

    fn tile(&mut self, band: &TileBand, depth: usize) -> Result<()> {
        let statements = band.body.statements();
        // In the order of the program's own loops, each can be fused before the next one is needed.
        let mut members = Vec::new();
        for (position, member) in band.members.iter().enumerate() {
            members.push((self.innermost_iterator(member, &statements)?, position));
        }
        members.sort();
        let mut order = members
            .into_iter()
            .map(|(_, position)| position)
            .collect_vec();
        let mut sides = Vec::new();
        for (level, &position) in order.iter().enumerate() {
            self.establish(&band.members[position], &statements, depth + level)?;
        }
        for (level, &position) in order.iter().enumerate() {
            let name = self.loop_at(statements[0], depth + level)?;
            sides.push(format!("{name} {}", band.sides[position]));
        }
        self.write(format!("tile {}", sides.join(" ")))?;
        for level in 0..order.len() {
            let found = order
                .iter()
                .position(|position| *position == level)
                .unwrap_or(level);
            self.interchange(statements[0], depth + level, depth + found)?;
            order.swap(level, found);
        }
        if band.threads == Threads::Wavefronts {
            let first = self
                .nest
                .header(&self.node_at(statements[0], depth)?)
                .name
                .clone();
            self.write(format!(
                "skew {} by {first}",
                self.loop_at(statements[0], depth + 1)?
            ))?;
            self.interchange(statements[0], depth, depth + 1)?;
        }
        Ok(())
    }

    fn innermost_iterator(&self, around: &Loop, statements: &[StatementId]) -> Result<usize> {
        let mut innermost = 0;
        for &statement in statements {
            for position in 0..self.nest.scop[statement].iterators.len() {
                if around.of(statement).involves(Dim::In, position, 1)? {
                    innermost = innermost.max(position);
                }
            }
        }
        Ok(innermost)
    }

    fn interchange(&mut self, statement: StatementId, outer: usize, inner: usize) -> Result<()> {
        if outer == inner {
            return Ok(());
        }
        let (outer, inner) = (
            self.loop_at(statement, outer)?,
            self.loop_at(statement, inner)?,
        );
        self.write(format!("interchange {outer} {inner}"))
    }

    /// Makes `wanted` the one loop at `depth` around the statements.
    fn establish(&mut self, wanted: &Loop, statements: &[StatementId], depth: usize) -> Result<()> {
        let mut in_loops = Vec::new();
        let mut outside = Vec::new();
        for &statement in statements {
            let address = self.node_at(statement, depth)?;
            match self.nest.node(&address) {
                Node::Leaf(_) => outside.push(statement),
                node if node.statements()[0] == statement => in_loops.push(statement),
                Node::Loop(..) => {}
            }
        }
        for &first in &in_loops {
            let adjustment = self.best_adjustment(&self.node_at(first, depth)?, wanted)?;
            self.adjust(&adjustment)?;
            self.interchange(first, depth, adjustment.address.len() - 1)?;
        }
        let first = *in_loops.first().ok_or_else(no_steps)?;
        // A statement can only sink into a loop that it stands next to.
        let (mut before, after): (Vec<_>, Vec<_>) = outside.into_iter().partition(|id| {
            let position = |id: &StatementId| statements.iter().position(|other| other == id);
            position(id) < position(&first)
        });
        before.reverse();
        for statement in before.into_iter().chain(after) {
            self.sink(statement, wanted, depth)?;
        }
        if in_loops.len() > 1 {
            let names: Vec<_> = in_loops
                .iter()
                .map(|id| self.loop_at(*id, depth))
                .try_collect()?;
            self.write(format!("fuse {}", names.join(" ")))?;
        }
        Ok(())
    }

    fn sink(&mut self, statement: StatementId, wanted: &Loop, depth: usize) -> Result<()> {
        let leaf = self.node_at(statement, depth)?;
        let siblings = self.nest.body(&leaf[..depth]);
        let neighbours = [leaf[depth].wrapping_sub(1), leaf[depth] + 1];
        let into = neighbours
            .iter()
            .find_map(|position| match siblings.get(*position)? {
                Node::Loop(header, _) => Some(header.name.clone()),
                Node::Leaf(_) => None,
            });
        let iteration = self.in_loops(wanted.of(statement), statement, &[])?;
        let (into, iteration) = into.zip(iteration).ok_or_else(no_steps)?;
        let name = &self.nest.scop[statement].name;
        self.write(format!(
            "sink {name} into {into} at {}",
            written(&iteration)
        ))
    }

    /// The least change to one loop of the perfect nest at `top` that gives `wanted`.
    fn best_adjustment(&self, top: &[usize], wanted: &Loop) -> Result<Adjustment> {
        let mut possible = Vec::new();
        for address in self.nest.perfect_nest(top) {
            for is_reversed in [false, true] {
                possible.extend(self.adjustment(&address, is_reversed, wanted)?);
            }
        }
        let effort = |adjustment: &Adjustment| {
            let terms = adjustment
                .amounts
                .iter()
                .map(|(_, amount)| amount.parameters.len());
            (
                adjustment.uses_inner_loops,
                adjustment.is_reversed,
                terms.sum::<usize>(),
            )
        };
        possible.into_iter().min_by_key(effort).ok_or_else(no_steps)
    }

    fn adjustment(
        &self,
        address: &[usize],
        is_reversed: bool,
        wanted: &Loop,
    ) -> Result<Option<Adjustment>> {
        let headers = self.nest.headers(address);
        let own = self.nest.header(address);
        let mut amounts = Vec::new();
        let mut uses_inner_loops = false;
        for statement in self.nest.node(address).statements() {
            let iteration = wanted.iteration.get(&statement).ok_or_else(no_steps)?;
            let present = own
                .around
                .of(statement)
                .scale(if is_reversed { -1 } else { 1 })?;
            let Some(amount) = self.in_loops(&iteration.sub(&present)?, statement, &[&own.name])?
            else {
                return Ok(None);
            };
            uses_inner_loops |= amount.parameters.iter().any(|(name, _)| {
                !self.nest.scop.parameters.contains(name)
                    && headers.iter().all(|outer| outer.name != *name)
            });
            amounts.push((statement, amount));
        }
        Ok(Some(Adjustment {
            address: address.to_vec(),
            is_reversed,
            amounts,
            uses_inner_loops,
        }))
    }

    fn adjust(&mut self, adjustment: &Adjustment) -> Result<()> {
        let name = self.nest.header(&adjustment.address).name.clone();
        if adjustment.is_reversed {
            let all = self.nest.node(&adjustment.address).statements();
            self.write(format!("reverse {}", self.name_for(&name, &all, &all)))?;
        }
        let texts = adjustment.amounts.iter().map(|(_, amount)| written(amount));
        for text in texts.unique().filter(|text| text != "0").collect_vec() {
            let mut alike = adjustment.amounts.clone();
            alike.retain(|(_, amount)| written(amount) == text);
            let is_size = |(name, _): &(String, i64)| self.nest.scop.parameters.contains(name);
            let verb = if alike[0].1.parameters.iter().all(is_size) {
                "shift"
            } else {
                "skew"
            };
            let statements = alike.iter().map(|(statement, _)| *statement).collect_vec();
            let target = self.name_for(&name, &statements, &statements);
            self.write(format!("{verb} {target} by {text}"))?;
        }
        Ok(())
    }

    /// A function of a statement's iterators as a sum of its affine loops, other than those in
    /// `except`. The loops' names stand among the parameters of the result.
    fn in_loops(
        &self,
        function: &PwAff,
        statement: StatementId,
        except: &[&str],
    ) -> Result<Option<Linear>> {
        let all = self.nest.scop[statement].domain.space()?.universe()?;
        let mut loops = Vec::new();
        for header in self.nest.headers(&self.nest.address_of(statement)?) {
            let iteration = header.around.of(statement);
            if !except.contains(&header.name.as_str()) && iteration.linear()?.is_some() {
                loops.push((&header.name, iteration));
            }
        }
        let to_loops = Map::from_functions(&all, loops.iter().map(|(_, iteration)| *iteration))?;
        let relation = to_loops.reverse()?.apply_range(&function.to_map()?)?;
        if !relation.is_single_valued()? {
            return Ok(None);
        }
        let Some(mut linear) = relation.functions()?[0].linear()? else {
            return Ok(None);
        };
        let factors = std::mem::take(&mut linear.coefficients);
        let terms = loops
            .iter()
            .zip(factors)
            .map(|((name, _), factor)| ((*name).clone(), factor));
        linear
            .parameters
            .splice(0..0, terms.filter(|(_, factor)| *factor != 0));
        Ok(Some(linear))
    }
}

/// Such as `2*t - i + 1`.
fn written(sum: &Linear) -> String {
    let mut terms = Vec::new();
    for (name, factor) in &sum.parameters {
        terms.push(match factor {
            1 => name.clone(),
            -1 => format!("-{name}"),
            _ => format!("{factor}*{name}"),
        });
    }
    if sum.constant != 0 || terms.is_empty() {
        terms.push(sum.constant.to_string());
    }
    terms.join(" + ").replace("+ -", "- ")
}
