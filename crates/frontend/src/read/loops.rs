//! The header of a `for` or `while` loop, as a counter that starts somewhere and moves by a constant while a
//! test holds.
//!
//! An unsigned counter cannot go below 0 to end a loop. So people count down with
//! `for (i = n; i-- > 0;)`, or let it wrap around in `for (i = n - 1; i < n; i--)`. Both are read
//! as `for (i = n - 1; i + 1 > 0; i--)`, where `i + 1` is the value that the counter had before its
//! last step.

use tilewright_extract::syntax::{
    Expr, For, Place, Stmt, Variable, converted, first_assignment, first_change, integer, long,
    replaced, subexpressions, unary,
};
use tilewright_model::{BinaryOp, Error, ExprKind, Result, Span, Type, UnaryOp};

use super::cpp::as_test;
use super::{Reader, refuse};
use crate::ast::parts_of;
use crate::clang::{Constant, Cursor};
use crate::loop_clauses::{Clauses, PLAIN_FORM};

pub const DEEPEST_NEST: usize = 12;

impl<'a> Reader<'a> {
    /// Appends the loop to `out`, after whatever its start does besides setting the counter.
    pub(super) fn counted_loop(&mut self, cursor: Cursor<'a>, out: &mut Vec<Stmt>) -> Result<()> {
        let clauses = Clauses::of(cursor)?;
        if self.loop_depth == DEEPEST_NEST {
            let message = format!("loops are nested more than {DEEPEST_NEST} deep");
            return refuse(cursor, message, "mark only the inner loops");
        }
        let mut start = Vec::new();
        if let Some(clause) = clauses.start {
            self.statement(clause, &mut start)?;
        }
        let before_loop = self.pointers.now();
        let header = self.header(cursor, &clauses, |reader, counter| {
            let first = take_first_value(&mut start, counter);
            first.unwrap_or_else(|| reader.value_so_far(counter, &clauses, &mut start))
        })?;
        out.extend(start);
        let in_header: Vec<Place> = self.pointers.used_since(before_loop).cloned().collect();

        self.loop_depth += 1;
        let turns = self.read_turns(cursor, |reader| {
            let mut body = reader.loop_body(&clauses.body)?;
            body.extend(reader.block(&clauses.before_step)?);
            body.extend(reader.after_step(&header, &clauses.after_step)?);
            Ok((body, reader.pointers.held.clone()))
        })?;
        self.loop_depth -= 1;
        for holder in &in_header {
            if let Some(held) = self.pointers.find(holder)
                && held.assignment > before_loop.assignments
            {
                return Err(changes_header(held.span, "a bound"));
            }
        }
        for body in &turns.bodies {
            require_unchanged(&header.counter, "the counter", body)?;
            require_unchanged(&header.condition, "a bound", body)?;
        }
        let statements = self.loop_in_turns(header, turns, false)?;
        self.pointers.forget_moved(before_loop, &statements)?;
        out.extend(statements);
        Ok(())
    }

    /// The loop without its body. `first` gives the value with which a counter starts.
    pub(super) fn header(
        &mut self,
        cursor: Cursor<'a>,
        clauses: &Clauses<'a>,
        first: impl FnOnce(&mut Self, &Expr) -> Expr,
    ) -> Result<For> {
        let condition = self.in_place(|reader| reader.expression(clauses.test))?;
        let condition = as_test(condition);
        let advance = match clauses.step.map(Cursor::bare) {
            Some(step) if step.is_address() => {
                Some(self.in_place(|reader| reader.step_of_pointer(step))?.1)
            }
            Some(step) => Some(self.in_place(|reader| reader.expression(step))?),
            None => condition
                .walk()
                .find(|part| part.target().is_some())
                .cloned(),
        };
        let Some((advance, (counter, step))) = advance
            .clone()
            .zip(advance.as_ref().and_then(counter_and_step))
        else {
            let message = "this step does not add a constant to one integer variable";
            return refuse(clauses.step.unwrap_or(clauses.test), message, PLAIN_FORM);
        };
        let mut header = For {
            first: first(self, &counter),
            condition,
            step,
            ..For::counting(counter.clone(), counter, Vec::new(), cursor.span())
        };
        if clauses.step.is_none() {
            move_step_out_of_test(&mut header, &advance)?;
        } else if literal_step(&advance) == Some(-1) && ends_by_wrapping(&header, clauses.test) {
            end_below_zero(&mut header);
        }
        for bound in [&header.first, &header.condition, &header.step] {
            if let Some(assignment) = first_assignment(bound) {
                return Err(assignment_in_bounds(assignment));
            }
        }
        Ok(header)
    }

    /// The statements that follow the step of the loop's counter, in terms of its value before.
    pub(super) fn after_step(&mut self, header: &For, code: &[Cursor<'a>]) -> Result<Vec<Stmt>> {
        if code.is_empty() {
            return Ok(Vec::new());
        }
        let stepped = next_value(&header.counter, &header.step);
        let step = Stmt::Expr(Expr::assign(header.counter.clone(), stepped.clone()));
        self.pointers.forget_moved(self.pointers.now(), &[step])?;
        let mut statements = self.block(code)?;
        require_unchanged(&header.counter, "the counter", &statements)?;
        for statement in &mut statements {
            statement.replace(&header.counter, &stepped);
        }
        Ok(statements)
    }

    /// What the counter holds when a loop starts that does not set it. `out` runs before the loop.
    fn value_so_far(&mut self, counter: &Expr, clauses: &Clauses<'a>, out: &mut Vec<Stmt>) -> Expr {
        self.is_rewritten = true;
        let Some(root) = counter.leaf().map(|place| place.root) else {
            return counter.clone();
        };
        let name = self.variables[root.0].name.clone();
        let assigns_counter = |part: &Cursor<'a>| {
            let variable = part.assigned().and_then(Cursor::named_variable);
            variable.is_some() && variable == clauses.counter()
        };
        let mut earlier = parts_of(&self.run_statements);
        earlier.retain(|part| part.span().end <= clauses.test.span().start);
        earlier.extend(parts_of(&self.inlined));
        let is_unchanged = self.loop_depth == 0
            && self.open_calls.is_empty()
            && !self.variables[root.0].is_inside
            && !earlier.iter().any(assigns_counter);
        if is_unchanged {
            // The region changes the counter, so a second name has to be the parameter.
            self.variables[root.0].is_read_later |= self.usage.may_run_again;
            let first = self.add_variable(None, Variable::computed(name));
            return Place::variable(first).into_expr(counter.ty, counter.span);
        }
        let first = self.new_temporary(format!("{name}_first"));
        let first = first.into_expr(counter.ty, counter.span);
        out.push(Stmt::Expr(Expr::assign(first.clone(), counter.clone())));
        first
    }
}

/// `counter + step`, in the counter's type.
pub(super) fn next_value(counter: &Expr, step: &Expr) -> Expr {
    converted(
        long(BinaryOp::Add, counter.clone(), step.clone()),
        counter.ty,
    )
}

/// Takes the assignment of the counter out of a loop's `start`, if it may as well come last.
fn take_first_value(start: &mut Vec<Stmt>, counter: &Expr) -> Option<Expr> {
    let names_counter = |statement: &Stmt| statement.subexpressions().contains(&counter);
    let position = start.iter().rposition(names_counter)?;
    let Stmt::Expr(assignment) = &start[position] else {
        return None;
    };
    let ExprKind::Assign(None, pair) = &assignment.kind else {
        return None;
    };
    let [target, value] = (**pair).clone();
    if target != *counter || first_change(&value, &start[position + 1..]).is_some() {
        return None;
    }
    start.remove(position);
    Some(value)
}

fn assignment_in_bounds(assignment: &Expr) -> Error {
    Error::unsupported(
        assignment.span,
        "this assignment is inside a loop's bounds",
        PLAIN_FORM,
    )
}

/// `role` says what the changed thing is to the loop.
fn changes_header(change: Span, role: &str) -> Error {
    let message = format!("this changes {role} of a loop around it");
    Error::unsupported(
        change,
        message,
        "change a copy, and skip iterations with an `if`",
    )
}

/// Refuses a body that assigns something which `expr` reads.
pub(super) fn require_unchanged(expr: &Expr, role: &str, body: &[Stmt]) -> Result<()> {
    match first_change(expr, body) {
        Some(change) => Err(changes_header(change.span, role)),
        None => Ok(()),
    }
}

/// The counter of `i++`, `i -= s`, `i = i + s` and the like, and what is added to it.
fn counter_and_step(advance: &Expr) -> Option<(Expr, Expr)> {
    let counter = advance.operands().first()?;
    if advance.target()?.as_variable().is_none() || !counter.ty.is_integer() {
        return None;
    }
    let is_counter = |operand: &Expr| operand.without_implicit_casts() == counter;
    let one = integer(1, advance.span);
    let (operator, amount) = match &advance.kind {
        ExprKind::Unary(UnaryOp::PostIncrement, _) => (BinaryOp::Add, &one),
        ExprKind::Unary(UnaryOp::PostDecrement, _) => (BinaryOp::Subtract, &one),
        ExprKind::Assign(Some(operator), pair) => (*operator, &pair[1]),
        ExprKind::Assign(None, pair) => match &pair[1].without_implicit_casts().kind {
            ExprKind::Binary(operator, terms) if is_counter(&terms[0]) => (*operator, &terms[1]),
            ExprKind::Binary(BinaryOp::Add, terms) if is_counter(&terms[1]) => {
                (BinaryOp::Add, &terms[0])
            }
            _ => return None,
        },
        _ => return None,
    };
    let amount = amount.without_implicit_casts();
    if !amount.ty.is_integer() {
        return None;
    }
    let amount = amount.clone().cast(Type::Long);
    let step = match operator {
        BinaryOp::Add => amount,
        BinaryOp::Subtract => unary(UnaryOp::Negate, amount, Type::Long, advance.span),
        _ => return None,
    };
    Some((counter.clone(), step))
}

/// What `i++`, `--i` or `i -= 2` adds to its counter.
fn literal_step(advance: &Expr) -> Option<i128> {
    match &advance.kind {
        ExprKind::Unary(UnaryOp::PostIncrement, _) => Some(1),
        ExprKind::Unary(UnaryOp::PostDecrement, _) => Some(-1),
        ExprKind::Assign(Some(operator), pair) => {
            match (operator, &pair[1].without_implicit_casts().kind) {
                (BinaryOp::Add, ExprKind::Integer(amount)) => Some(*amount),
                (BinaryOp::Subtract, ExprKind::Integer(amount)) => Some(-amount),
                _ => None,
            }
        }
        _ => None,
    }
}

/// `value + amount`, computed in `long`.
fn plus(value: Expr, amount: i128) -> Expr {
    let operator = if amount < 0 {
        BinaryOp::Subtract
    } else {
        BinaryOp::Add
    };
    let amount = integer(amount.abs(), value.span);
    Expr::binary(operator, value.cast(Type::Long), amount, Type::Long)
}

/// `for (i = f; test(i--);)` becomes `for (i = f - 1; test(i + 1); i--)`. With `--i`, the new test
/// is `test(i)`.
fn move_step_out_of_test(header: &mut For, advance: &Expr) -> Result<()> {
    let counter = &header.counter;
    let mentions = subexpressions(&header.condition)
        .into_iter()
        .filter(|part| *part == counter);
    if mentions.count() != 1 || may_skip(&header.condition, advance) {
        return Err(assignment_in_bounds(advance));
    }
    let step = literal_step(advance).ok_or_else(|| assignment_in_bounds(advance))?;
    let is_postfix = matches!(advance.kind, ExprKind::Unary(..));
    let tested = if is_postfix {
        plus(counter.clone(), -step).cast(counter.ty)
    } else {
        counter.clone()
    };
    header.condition = if header.condition == *advance {
        Expr::binary(
            BinaryOp::NotEqual,
            tested,
            integer(0, header.span),
            Type::Int,
        )
    } else {
        replaced(&header.condition, advance, &tested)
    };
    header.first = plus(header.first.clone().cast(counter.ty), step);
    header.may_end_outside_type = is_postfix;
    Ok(())
}

/// Whether `&&`, `||` or `?:` may keep `expr` from evaluating its `part`.
fn may_skip(expr: &Expr, part: &Expr) -> bool {
    expr.walk().any(|operation| {
        let is_lazy = match operation.kind {
            ExprKind::Binary(operator, _) => operator.short_circuits(),
            ExprKind::Conditional(_) => true,
            _ => false,
        };
        is_lazy
            && operation.operands()[1..]
                .iter()
                .flat_map(Expr::walk)
                .any(|inner| inner == part)
    })
}

/// `n` of a loop that starts at `n - 1`.
fn one_past_first(header: &For) -> Option<&Expr> {
    let ExprKind::Binary(BinaryOp::Subtract, pair) = &header.first.without_implicit_casts().kind
    else {
        return None;
    };
    let [size, subtracted] = &**pair;
    if !size.ty.is_integer() || subtracted.without_implicit_casts().kind != ExprKind::Integer(1) {
        return None;
    }
    // A narrower unsigned difference would wrap around at another value than the counter.
    if size.ty.is_unsigned() && size.ty.bytes() < header.counter.ty.bytes() {
        return None;
    }
    Some(size.without_implicit_casts())
}

/// Whether an unsigned counter on its way down passes the test until it wraps around. That is so
/// for `i != -1`, and for `i < n` from `n - 1`.
fn ends_by_wrapping(header: &For, test: Cursor) -> bool {
    let ExprKind::Binary(operator, pair) = &header.condition.kind else {
        return false;
    };
    let [tested, bound] = &**pair;
    let ty = header.counter.ty;
    if !ty.is_unsigned() || ty.bytes() > 8 || *tested != header.counter {
        return false;
    }
    match operator {
        BinaryOp::NotEqual => {
            let largest = (1i128 << (8 * ty.bytes())) - 1;
            let bound = test.bare().operands().pop().and_then(Cursor::evaluate);
            matches!(bound, Some(Constant::Integer(value)) if value == largest)
        }
        BinaryOp::Less => one_past_first(header) == Some(bound.without_implicit_casts()),
        _ => false,
    }
}

/// Makes the test `i + 1 != 0`, which also holds of the mathematical integers.
fn end_below_zero(header: &mut For) {
    let ty = header.counter.ty;
    if let Some(size) = one_past_first(header) {
        header.first = plus(size.clone().cast(ty), -1);
    }
    let before_step = plus(header.counter.clone(), 1).cast(ty);
    let zero = integer(0, header.span);
    header.condition = Expr::binary(BinaryOp::NotEqual, before_step, zero, Type::Int);
    header.may_end_outside_type = true;
}
