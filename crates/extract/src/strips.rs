//! Loops that their author has blocked, with a block size that is known only at run time.
//!
//! ```c
//! for (s = 0; s < n; s += block)
//!   for (k = 0; k < m; k++)                        for (k = 0; k < m; k++)
//!     for (i = s; i < MIN(s + block, n); i++)        for (i = 0; i < n; i++)
//!       S(k, i);                                       S(k, i);
//! ```
//!
//! The first nest is not affine, and the second has the same instances. It also gives the same
//! result if no dependence in it runs from a greater `i` to a smaller one, since a dependence then
//! stays in its strip or leads to a later one. [`merge`] rewrites the syntax, and [`check`] tests
//! that condition on the model.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Dim, PwAff, Set, Space};
use tilewright_model::affine::{Converter, Scope};
use tilewright_model::{
    BinaryOp, DependenceKind, Error, ExprKind, Reordering, Result, Scop, conflict_dependences,
};

use crate::syntax::{
    Expr, For, Place, RegionSyntax, Requirement, Stmt, Strips, VariableId, compare, converted,
    first_assignment, first_change, integer, long, mentions, places, replaced, small_constant,
};

/// A loop of the model into which a loop over strips was merged.
pub struct MergedLoop {
    pub strips: Strips,
    /// Which coordinate of the instances it counts.
    pub coordinate: usize,
    /// The names of the statements in it.
    pub statements: Vec<String>,
}

/// A loop over strips around the statements that are being rewritten.
#[derive(Clone)]
struct OpenStrips {
    /// Without its body.
    header: For,
    number: usize,
    /// How many loops stay around it.
    depth: usize,
}

/// Where the rewriting stands.
#[derive(Clone, Default)]
struct Position {
    /// The loops over strips whose loop through one strip is still to come.
    open: Vec<OpenStrips>,
    /// The variables that hold a bound of a strip, each with its value.
    bounds: Vec<(Expr, Expr)>,
    depth: usize,
}

struct Merger {
    needed_after_loops: Vec<VariableId>,
    /// The counters of the strips and the variables of their bounds, which no statement sets now.
    dropped: Vec<Expr>,
    count: usize,
}

/// Merges each loop over strips into the loops through its strips. Returns whether there are any.
/// If some loop with such a step is not of that form, nothing changes.
pub fn merge(region: &mut RegionSyntax) -> Result<bool> {
    let mut merger = Merger {
        needed_after_loops: region.needed_after_loops(),
        dropped: Vec::new(),
        count: 0,
    };
    let Some(statements) = merger.block(&region.statements, Position::default())? else {
        return Ok(false);
    };
    let parts = statements
        .iter()
        .flat_map(Stmt::subexpressions)
        .collect_vec();
    let is_missed = |dropped: &Expr| {
        let is_read_later = |place: &Place| region.variables[place.root.0].is_read_later;
        parts.contains(&dropped) || places(dropped).any(is_read_later)
    };
    if merger.count == 0 || merger.dropped.iter().any(is_missed) {
        return Ok(false);
    }
    region.statements = statements;
    Ok(true)
}

impl Position {
    /// The expression with each variable that holds a bound replaced by its value.
    fn resolved(&self, expr: &Expr) -> Expr {
        let latest_first = self.bounds.iter().rev();
        latest_first.fold(expr.clone(), |expr, (variable, value)| {
            replaced(&expr, variable, value)
        })
    }
}

impl Merger {
    /// The statements without loops over strips. `None` if they cannot do without.
    fn block(&mut self, statements: &[Stmt], mut position: Position) -> Result<Option<Vec<Stmt>>> {
        let mut block = Vec::new();
        for (number, statement) in statements.iter().enumerate() {
            if let Some([target, value]) = statement.integer_assignment()
                && let value = position.resolved(value)
                && position
                    .open
                    .iter()
                    .any(|open| mentions(&value, &open.header.counter))
            {
                let mut later_loops = statements[number + 1..].to_vec();
                later_loops.retain(Stmt::has_loop);
                let is_changed = |expr| first_change(expr, &later_loops).is_some();
                if first_assignment(&value).is_some() || is_changed(&value) || is_changed(target) {
                    return Ok(None);
                }
                self.dropped.push(target.clone());
                let value = converted(value, target.ty);
                position.bounds.push((target.clone(), value));
                continue;
            }
            let Some(rewritten) = self.statement(statement, &position)? else {
                return Ok(None);
            };
            block.extend(rewritten);
        }
        Ok(Some(block))
    }

    fn statement(&mut self, statement: &Stmt, position: &Position) -> Result<Option<Vec<Stmt>>> {
        if let Stmt::For(header) = statement {
            return self.for_loop(header, position.clone());
        }
        // It would run once for each strip.
        if !position.open.is_empty() {
            return Ok(None);
        }
        let mut statement = statement.clone();
        for inner in statement.blocks_mut() {
            let Some(rewritten) = self.block(inner, position.clone())? else {
                return Ok(None);
            };
            *inner = rewritten;
        }
        Ok(Some(vec![statement]))
    }

    fn for_loop(&mut self, header: &For, mut position: Position) -> Result<Option<Vec<Stmt>>> {
        let mut merged = For {
            body: Vec::new(),
            ..header.clone()
        };
        let is_needed = header
            .variable()
            .is_none_or(|counter| self.needed_after_loops.contains(&counter));
        if places(&header.step).next().is_some() && has_loop_from(&header.counter, &header.body) {
            let is_steady = |expr| first_change(expr, &header.body).is_none();
            if is_needed || !is_steady(&header.first) || !is_steady(&header.step) {
                return Ok(None);
            }
            self.count += 1;
            self.dropped.push(header.counter.clone());
            position.open.push(OpenStrips {
                header: merged,
                number: self.count,
                depth: position.depth,
            });
            return self.block(&header.body, position);
        }
        if is_needed && !position.open.is_empty() {
            return Ok(None);
        }

        let first = position.resolved(&header.first);
        let starts_loop =
            |open: &OpenStrips| open.header.counter == *first.without_implicit_casts();
        if let Some(found) = position.open.iter().position(starts_loop) {
            let open = position.open.remove(found);
            merged.condition = position.resolved(&header.condition);
            let Some(requires) = requirements(&open.header, &merged)? else {
                return Ok(None);
            };
            let strips = &open.header;
            let as_strip = converted(header.counter.clone(), strips.counter.ty);
            merged.first = converted(strips.first.clone(), strips.counter.ty);
            merged.condition = replaced(&strips.condition, &strips.counter, &as_strip);
            merged.requires.extend(requires);
            merged.strips = Some(Strips {
                number: open.number,
                loops_between: position.depth - open.depth,
                span: strips.span,
            });
        }
        position.depth += 1;
        let Some(body) = self.block(&header.body, position)? else {
            return Ok(None);
        };
        merged.body = body;
        Ok(Some(vec![merged.into()]))
    }
}

/// Whether the statements have a loop, and name the counter. A loop over strips is of that kind.
fn has_loop_from(counter: &Expr, statements: &[Stmt]) -> bool {
    let mut parts = statements.iter().flat_map(Stmt::subexpressions);
    statements.iter().any(Stmt::has_loop) && parts.any(|part| part == counter)
}

/// Makes each variable a parameter, so that two conditions can be compared as sets.
#[derive(Default)]
struct Symbols(Vec<Expr>);

impl Scope<Place> for Symbols {
    fn opaque(&mut self, expr: &Expr, domain: &Set) -> Result<Option<PwAff>> {
        if !self.0.contains(expr) {
            self.0.push(expr.clone());
        }
        let position = self.0.iter().take_while(|known| *known != expr).count();
        Ok(Some(PwAff::parameter(
            &domain.space()?,
            &format!("x{position}"),
        )?))
    }
}

/// What must hold for the loop `points` to run through just one of the `strips`. `None` if it does
/// something else.
fn requirements(strips: &For, points: &For) -> Result<Option<Vec<Requirement>>> {
    let ExprKind::Binary(operator @ (BinaryOp::Less | BinaryOp::LessOrEqual), pair) =
        &strips.condition.kind
    else {
        return Ok(None);
    };
    let [tested, bound] = &**pair;
    let (start, point, size) = (&strips.counter, &points.counter, &strips.step);
    let is_plain = tested.without_implicit_casts() == start
        && tested.ty.is_integer()
        && !mentions(bound, start)
        && !mentions(size, start)
        && small_constant(&points.step) == Some(1)
        && !points.may_end_outside_type
        && point.ty.bytes() >= 4;
    if !is_plain {
        return Ok(None);
    }
    let zero = integer(0, strips.span);
    let first = converted(strips.first.clone(), start.ty);
    let is_positive = compare(BinaryOp::Greater, size.clone(), zero.clone());
    let strip_end = long(BinaryOp::Add, start.clone(), size.clone());

    let mut symbols = Symbols::default();
    let mut converter = Converter::new(&mut symbols);
    let mut context = Space::anonymous(0)?.universe()?;
    for fact in [
        is_positive.clone(),
        compare(BinaryOp::LessOrEqual, first.clone(), start.clone()),
        compare(*operator, start.clone(), bound.clone()),
        compare(BinaryOp::LessOrEqual, start.clone(), point.clone()),
    ] {
        context = context.intersect(
            &converter
                .condition(&fact, &context)?
                .unwrap_or(context.clone()),
        )?;
    }
    converter.wrapped.clear();
    let Some(runs) = converter.condition(&points.condition, &context)? else {
        return Ok(None);
    };
    let may_wrap = converter.wrapped.clone();
    let mut where_holds = |test: Expr| -> Result<Set> {
        let holds = converter.condition(&test, &context)?;
        Ok(context.intersect(&holds.unwrap_or(context.clone()))?)
    };
    let in_strip = where_holds(compare(BinaryOp::Less, point.clone(), strip_end))?;
    let in_range = where_holds(compare(*operator, point.clone(), bound.clone()))?;
    for wrapped in may_wrap {
        if !wrapped.is_disjoint(&context)? {
            return Ok(None);
        }
    }

    let runs = runs.intersect(&context)?;
    let mut requirements = vec![Requirement {
        condition: is_positive.clone(),
        claim: "the size of a block is positive",
    }];
    if runs.is_equal(&in_strip.intersect(&in_range)?)? {
        return Ok(Some(requirements));
    }
    if !runs.is_equal(&in_strip)? || *operator != BinaryOp::Less {
        return Ok(None);
    }
    let length = long(BinaryOp::Subtract, bound.clone(), first);
    let safe_size = [
        is_positive,
        size.clone(),
        integer(1, strips.span).cast(size.ty),
    ];
    let safe_size = Expr::new(
        ExprKind::Conditional(Box::new(safe_size)),
        size.ty,
        strips.span,
    );
    let left_over = long(BinaryOp::Remainder, length, safe_size);
    requirements.push(Requirement {
        condition: compare(BinaryOp::Equal, left_over, zero),
        claim: "the blocks are all whole",
    });
    Ok(Some(requirements))
}

/// Refuses the model unless, within one iteration of the loops around each loop over strips,
/// `point(a) <= point(b)` for all instances `a` and later `b` that conflict.
pub fn check(scop: &Scop, loops: &[MergedLoop]) -> Result<()> {
    let by_strips = loops
        .iter()
        .into_group_map_by(|merged| merged.strips.number);
    for (_, loops) in by_strips.into_iter().sorted_by_key(|(number, _)| *number) {
        let strips = loops[0].strips;
        let depth = loops[0].coordinate.saturating_sub(strips.loops_between);
        let mut points = BTreeMap::new();
        for merged in loops {
            let names = merged.statements.iter();
            for statement in names.filter_map(|name| scop.statement_named(name)) {
                let space = scop[statement].domain.space()?;
                points.insert(statement, PwAff::coordinate(&space, merged.coordinate)?);
            }
        }
        let nest = scop.order.only(&points.keys().copied().collect_vec())?;
        for dependence in conflict_dependences(scop, &nest, Reordering::Exact)? {
            // A scalar that no instance passes on has a value of its own in each.
            let is_scratch = dependence.array.is_some_and(|array| {
                let is_passed_on = scop.accesses_to(array).any(|(_, access)| access.exposed);
                !is_passed_on && !scop[array].live_out
            });
            if is_scratch || dependence.kind == DependenceKind::Reduction {
                continue;
            }
            let backwards = points[&dependence.source].gt_map(&points[&dependence.sink])?;
            let mut broken = dependence.relation.intersect(&backwards)?;
            for outer in 0..depth {
                broken = broken.equate(Dim::In, outer, Dim::Out, outer)?;
            }
            if !broken.is_empty()? {
                let message = "the result of these loops depends on the size of their blocks";
                return Err(Error::unsupported(
                    strips.span,
                    message,
                    "make the size a constant",
                ));
            }
        }
    }
    Ok(())
}
