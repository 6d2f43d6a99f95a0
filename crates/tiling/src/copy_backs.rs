//! Time loops that copy their result back in each step, with two arrays that take turns instead.
//!
//! ```text
//! for t: { B = f(A);  A = B; }
//!
//! T = A on the border;                        what the loop reads and never writes
//! for round: { T = f(A);  A = f(T); }         all steps but the last
//! A = T, if the steps ended there;
//! B = f(A);  A = B;                           the last step
//! ```
//!
//! The user's `B` cannot take turns with `A`, since it has another border or none. So `T` is a new
//! array. Its fresh pages cost as much as some dozens of copies, so a loop of fewer steps runs as it
//! was written. This module only guesses that the rewrite is right, and the verifier decides.

use itertools::Itertools;
use tilewright_isl::{Dim, Map, PwAff, Set, Space};
use tilewright_model::verify::{Program, StandIn};
use tilewright_model::{
    Access, Array, ArrayId, Expr, ExprKind, Leaf, Loop, Operand, Result, Scop, Statement,
    StatementId, Stmt, Storage, Subscript, Tree,
};

use crate::coordinates::renumbered;
use crate::in_order::in_order;
use crate::options::Options;
use crate::rationale::Rationale;
use crate::search::tile;

/// The fewest steps that pay for the new array.
const FEWEST_STEPS: i64 = 64;
/// Each statement is planned four times, which a larger loop cannot afford.
const MOST_STATEMENTS: usize = 4;

/// A statement `target[x] = source[x]` in the time loop.
struct CopyBack {
    statement: StatementId,
    target: ArrayId,
    source: ArrayId,
}

struct Rewriter<'a> {
    original: &'a Scop,
    /// The time loop.
    part: &'a Tree,
    copies: Vec<CopyBack>,
    /// For each copy, the new array that takes turns with its target.
    partners: Vec<ArrayId>,
    scop: Scop,
    stand_ins: Vec<StandIn>,
}

/// Which steps a new set of statements runs.
#[derive(Clone, Copy, PartialEq)]
enum Steps {
    Even,
    Odd,
    Last,
    /// All of them, if they are few.
    Few,
}

/// A program without copies and its order, if one of the region's outermost loops has some.
pub fn tile_without_copy_backs(
    program: &Program,
    options: &Options,
    rationale: &mut Rationale,
) -> Result<Option<(Program, Tree)>> {
    let original = program.scop();
    if !options.is_free_choice() || original.given_dependences.is_some() {
        return Ok(None);
    }
    let parts = match &original.order {
        Tree::Sequence(children) => children.clone(),
        only => vec![only.clone()],
    };
    for (position, part) in parts.iter().enumerate() {
        let Some(mut rewriter) = Rewriter::of(original, part)? else {
            continue;
        };
        let Some([fill, rounds, back, last, few]) = rewriter.rewrite()? else {
            continue;
        };
        let (before, after) = (&parts[..position], &parts[position + 1..]);
        let new = [fill, rounds, back, last, few];
        let mut scop = rewriter.scop;
        scop.order = Tree::sequence([before, &new, after].concat());
        let copies = rewriter.copies.iter().map(|copy| copy.statement);
        let checked = program.without_copies(scop, &copies.collect_vec(), &rewriter.stand_ins)?;

        let scop = checked.scop();
        let names = rewriter.partners.iter().map(|array| &scop[*array].name);
        let reason = format!(
            "from {FEWEST_STEPS} steps on nothing is copied back, since the steps take turns with {}",
            names.format(", ")
        );
        rationale.note(scop, &new[1], &reason);
        let mut trees = Vec::new();
        for part in [before, &new, after].concat() {
            if part.depth() >= parts[position].depth() || before.len() + after.len() > 0 {
                trees.push(tile(scop, options, &[], &part, rationale)?);
            } else if !part.is_empty() {
                trees.push(in_order(scop, options, &[], &part, rationale)?);
            }
        }
        return Ok(Some((checked, Tree::sequence(trees))));
    }
    Ok(None)
}

/// The copy that the statement is, if it is one between the same subscripts of two arrays.
fn as_copy(scop: &Scop, id: StatementId) -> Option<CopyBack> {
    let (target, source) = scop[id].as_copy()?;
    let is_alike = target.subscripts == source.subscripts
        && !target.subscripts.is_empty()
        && target.array != source.array;
    is_alike.then_some(CopyBack {
        statement: id,
        target: target.array,
        source: source.array,
    })
}

impl<'a> Rewriter<'a> {
    /// `None` unless `part` is a loop in which something computes the source of a copy from its
    /// target.
    fn of(original: &'a Scop, part: &'a Tree) -> Result<Option<Self>> {
        let statements = part.statements();
        if !matches!(part, Tree::Loop(..)) || statements.len() > MOST_STATEMENTS {
            return Ok(None);
        }
        let is_copied_back = |copy: &CopyBack| {
            statements.iter().any(|id| {
                let has = |array, writes| {
                    let mut accesses = original.shared_accesses(*id);
                    accesses.any(|access| access.array == array && access.writes() == writes)
                };
                has(copy.source, true)
                    && has(copy.target, false)
                    && as_copy(original, *id).is_none()
            })
        };
        let copies = statements.iter().filter_map(|id| as_copy(original, *id));
        let copies = copies.filter(is_copied_back).collect_vec();
        let is_in_all_steps = |copy: &CopyBack| {
            let copying = &original[copy.statement];
            copying.iterators.len() == original[copy.target].rank() + 1
        };
        if copies.is_empty() || !copies.iter().all(is_in_all_steps) {
            return Ok(None);
        }
        // Subscripts that wrap around take the verifier several seconds.
        for id in &statements {
            for access in original.shared_accesses(*id) {
                for subscript in access.affine_subscripts() {
                    if subscript.involves(Dim::In, 0, original[*id].iterators.len())?
                        && subscript.linear()?.is_none()
                    {
                        return Ok(None);
                    }
                }
            }
        }
        let mut scop = original.clone();
        let mut partners = Vec::new();
        for copy in &copies {
            let target = &original[copy.target];
            partners.push(ArrayId(scop.arrays.len()));
            scop.arrays.push(Array {
                name: scop.names.fresh(&format!("{}_other", target.name)),
                element: target.element,
                extents: vec![None; target.rank()],
                storage: Storage::Temporary,
                live_out: false,
                is_reduced_by_user: false,
                binding: None,
            });
        }
        Ok(Some(Rewriter {
            original,
            part,
            copies,
            partners,
            scop,
            stand_ins: Vec::new(),
        }))
    }

    /// The five parts that take the loop's place. `None` unless it counts from a constant, and may
    /// have enough steps.
    fn rewrite(&mut self) -> Result<Option<[Tree; 5]>> {
        let Tree::Loop(time, _) = self.part else {
            return Ok(None);
        };
        let copy = &self.original[self.copies[0].statement];
        let step_of = time.of(self.copies[0].statement).to_map()?;
        let all = copy.domain.apply(&step_of)?.coalesce()?;
        let Some(first) = all.least(0)? else {
            return Ok(None);
        };
        let step = PwAff::coordinate(&Space::anonymous(1)?, 0)?;
        let are_many = step.plus(1 - first - FEWEST_STEPS)?.zero_set()?;
        let are_many = all.intersect(&are_many)?.params()?.coalesce()?;
        if are_many.is_empty()? {
            return Ok(None);
        }
        let many = all.intersect_params(&are_many)?;
        let before_last = step.plus(1)?.to_map()?.intersect_range(&many)?.domain()?;
        let before_last = before_last.intersect(&many)?.coalesce()?;
        let last = many.subtract(&before_last)?.coalesce()?;
        let few = step.domain()?.intersect_params(&are_many.complement()?)?;
        // An odd number of steps leaves the newest values in the partners.
        let ends_in_partners = step.plus(-1 - first)?.modulo(2)?.zero_set()?;
        let ends_in_partners = last.intersect(&ends_in_partners)?.params()?;

        let even = self.add_statements(Steps::Even, first, &before_last)?;
        let odd = self.add_statements(Steps::Odd, first, &before_last)?;
        let (Tree::Loop(mut rounds, even), Tree::Loop(of_odd, odd)) = (even, odd) else {
            return Ok(None);
        };
        rounds.iteration.extend(of_odd.iteration);
        let (mut fills, mut backs) = (Vec::new(), Vec::new());
        for number in 0..self.copies.len() {
            let (target, partner) = (self.copies[number].target, self.partners[number]);
            let written = self.elements(target, Access::writes)?;
            let border = self.elements(target, Access::reads)?.subtract(&written)?;
            let border = border.intersect_params(&are_many)?;
            fills.push(self.add_copy("Border", partner, target, &border)?);
            let newest = written.intersect_params(&ends_in_partners)?;
            backs.push(self.add_copy("Back", target, partner, &newest)?);
        }
        Ok(Some([
            Tree::sequence(fills),
            rounds.around(Tree::sequence([*even, *odd])),
            Tree::sequence(backs),
            self.add_statements(Steps::Last, first, &last)?,
            self.add_statements(Steps::Few, first, &few)?,
        ]))
    }

    /// The elements of the array that the loop's accesses of one kind reach.
    fn elements(&self, array: ArrayId, is_wanted: fn(&Access) -> bool) -> Result<Set> {
        let mut elements = self.original[array].space()?.empty()?;
        for id in self.part.statements() {
            for access in self.original.shared_accesses(id) {
                if access.array == array && is_wanted(access) {
                    elements = elements.union(&access.relation.range()?)?.coalesce()?;
                }
            }
        }
        Ok(elements)
    }

    /// The loop for those of `steps` that are of this kind, with statements of its own.
    fn add_statements(&mut self, kind: Steps, first: i64, steps: &Set) -> Result<Tree> {
        let takes_turns = matches!(kind, Steps::Even | Steps::Odd);
        let mut renamed = Vec::new();
        for old in self.part.statements() {
            let is_copy = self.copies.iter().any(|copy| copy.statement == old);
            if is_copy && takes_turns {
                continue;
            }
            // The statements that do most of the work keep their numbers.
            let keeps_number = kind == if is_copy { Steps::Few } else { Steps::Even };
            let statement = &self.original[old];
            let name = match kind {
                _ if keeps_number => statement.name.clone(),
                Steps::Odd => format!("{}_odd", statement.name),
                Steps::Last => format!("{}_last", statement.name),
                _ => format!("{}_few", statement.name),
            };
            let to_old = match kind {
                Steps::Even => with_step(statement, &name, 2, first)?,
                Steps::Odd => with_step(statement, &name, 2, first + 1)?,
                Steps::Last | Steps::Few => with_step(statement, &name, 1, 0)?,
            };
            let step_of = PwAff::coordinate(&statement.domain.space()?, 0)?.to_map()?;
            let chosen = step_of.intersect_range(steps)?.domain()?;
            let to_chosen = to_old.intersect_range(&chosen.intersect(&statement.domain)?)?;
            let mut new = renumbered(statement, to_chosen.domain()?.coalesce()?, &to_old)?;
            if takes_turns {
                self.take_turns(&mut new, old, kind)?;
            }
            let mut id = old;
            if keeps_number {
                self.scop[old] = new;
            } else {
                id = StatementId(self.scop.statements.len());
                self.scop.statements.push(new);
            }
            let stand_in = StandIn {
                new: id,
                old,
                instances: to_chosen,
            };
            self.stand_ins.push(stand_in.clone());
            renamed.push((stand_in, to_old));
        }
        let tree = tree_of(&self.scop, self.part, &renamed)?;
        let Tree::Loop(time, body) = tree else {
            return Ok(tree);
        };
        let space = |id: StatementId| self.scop[id].domain.space();
        let time = time.map(|id, _| PwAff::coordinate(&space(id)?, 0))?;
        Ok(time.around(*body))
    }

    /// Sends the accesses to where the arrays are if each copy is a swap.
    fn take_turns(&self, statement: &mut Statement, old: StatementId, kind: Steps) -> Result<()> {
        let order = self.part.statements();
        let position = |wanted| order.iter().position(|id| *id == wanted);
        for access in &mut statement.accesses {
            for (copy, partner) in self.copies.iter().zip(&self.partners) {
                let is_swapped = (kind == Steps::Odd) != (position(old) > position(copy.statement));
                let array = match access.array {
                    array if array == copy.target && is_swapped => *partner,
                    array if array == copy.source && is_swapped => copy.target,
                    array if array == copy.source => *partner,
                    _ => continue,
                };
                access.array = array;
                let name = &self.scop[array].name;
                access.relation = access.relation.with_name(Dim::Out, name)?;
                break;
            }
        }
        Ok(())
    }

    /// The loops of a new statement `to[x] = from[x]` for these elements.
    fn add_copy(&mut self, word: &str, to: ArrayId, from: ArrayId, elements: &Set) -> Result<Tree> {
        if elements.is_empty()? {
            return Ok(Tree::sequence([]));
        }
        let name = self.scop.names.fresh(word);
        let domain = elements.coalesce()?.with_name(&name)?;
        let model = &self.original[self.copies[0].statement];
        let mut subscripts = Vec::new();
        let mut iterators = Vec::new();
        for position in 0..domain.rank()? {
            subscripts.push(Subscript::Affine(PwAff::coordinate(
                &domain.space()?,
                position,
            )?));
            iterators.push(format!("e{position}"));
        }
        let mut accesses = Vec::new();
        for array in [to, from] {
            let name = &self.scop[array].name;
            accesses.push(Access::new(
                array,
                name,
                &domain,
                subscripts.clone(),
                model.span,
            )?);
        }
        let [target, source] = [0, 1].map(|position| {
            let operand = ExprKind::Leaf(Operand::Access(position));
            Expr::new(operand, self.scop[to].element, model.span)
        });
        let body = vec![Stmt::Expr(Expr::assign(target, source))];
        let nest = Tree::alone(StatementId(self.scop.statements.len()), &domain)?;
        let copy = Statement::new(model.span, iterators, domain, accesses, body)?;
        self.scop.statements.push(copy);
        Ok(nest)
    }
}

/// `{ name[r, x] -> statement[factor r + offset, x] }`.
fn with_step(statement: &Statement, name: &str, factor: i64, offset: i64) -> Result<Map> {
    let all = statement.domain.space()?.universe()?.with_name(name)?;
    let mut coordinates = Vec::new();
    for position in 0..all.rank()? {
        coordinates.push(PwAff::coordinate(&all.space()?, position)?);
    }
    coordinates[0] = coordinates[0].scale(factor)?.plus(offset)?;
    let to_old = Map::from_functions(&all, &coordinates)?;
    Ok(to_old.with_name(Dim::Out, &statement.name)?)
}

/// The tree with each statement replaced by its stand-in, and without those that have none.
fn tree_of(scop: &Scop, tree: &Tree, renamed: &[(StandIn, Map)]) -> Result<Tree> {
    let stand_in_for = |old| renamed.iter().find(|(stand_in, _)| stand_in.old == old);
    let children = tree.children().iter();
    let children = children.map(|child| tree_of(scop, child, renamed));
    let below = Tree::sequence(children.collect::<Result<Vec<_>>>()?);
    match tree {
        Tree::Leaf(leaf) => match stand_in_for(leaf.statement) {
            Some((stand_in, _)) => Ok(Tree::Leaf(Leaf {
                statement: stand_in.new,
                instances: scop[stand_in.new].domain.clone(),
            })),
            None => Ok(below),
        },
        Tree::Loop(around, _) if !below.is_empty() => {
            let mut new = Loop::sequential(Default::default());
            for (old, iteration) in &around.iteration {
                if let Some((stand_in, to_old)) = stand_in_for(*old) {
                    new.iteration.insert(stand_in.new, iteration.after(to_old)?);
                }
            }
            Ok(new.around(below))
        }
        _ => Ok(below),
    }
}
