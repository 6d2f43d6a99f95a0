//! The header of a `for` loop, as a counter that starts somewhere and moves by a constant while a
//! test holds.
//!
//! An unsigned counter cannot go below 0 to end a loop. So people count down with
//! `for (i = n; i-- > 0;)`, or let it wrap around in `for (i = n - 1; i < n; i--)`. Both are read
//! as `for (i = n - 1; i + 1 > 0; i--)`, where `i + 1` is the value that the counter had before its
//! last step.

use tilewright_extract::syntax::{
    Expr, For, Stmt, first_assignment, first_change, integer, replaced, subexpressions, unary,
};
use tilewright_model::{BinaryOp, Error, ExprKind, Result, Type, UnaryOp};

use super::{Reader, refuse};
use crate::clang::{Constant, Cursor};
use crate::text::invocation;

pub const DEEPEST_NEST: usize = 12;
const PLAIN_FORM: &str = "write it as `for (i = first; i < bound; i += constant)`";
const LACKS_A_PART: &str = "this loop lacks its start, its test or its step";

/// `for (start; test; advance) body`.
struct Clauses<'a> {
    start: Cursor<'a>,
    test: Cursor<'a>,
    advance: Option<Cursor<'a>>,
    body: Cursor<'a>,
}

impl<'a> Clauses<'a> {
    fn of(statement: Cursor<'a>) -> Result<Self> {
        match statement.children()[..] {
            [start, test, advance, body] => Ok(Clauses {
                start,
                test,
                advance: Some(advance),
                body,
            }),
            [start, test, body] if lacks_advance(statement) => Ok(Clauses {
                start,
                test,
                advance: None,
                body,
            }),
            _ => refuse(statement, LACKS_A_PART, PLAIN_FORM),
        }
    }
}

/// Whether the header ends in `;)`. libclang leaves out missing clauses, and does not say which.
fn lacks_advance(statement: Cursor) -> bool {
    let mut tokens = statement.tokens();
    tokens.retain(|token| !token.is_comment);
    !tokens.is_empty() && matches!(invocation(&tokens), [.., last, _] if last.text == ";")
}

impl<'a> Reader<'a> {
    /// Appends the loop to `out`, after whatever its start does besides setting the counter.
    pub(super) fn for_loop(&mut self, cursor: Cursor<'a>, out: &mut Vec<Stmt>) -> Result<()> {
        let clauses = Clauses::of(cursor)?;
        if self.loop_depth == DEEPEST_NEST {
            let message = format!("loops are nested more than {DEEPEST_NEST} deep");
            return refuse(cursor, message, "mark only the inner loops");
        }
        let condition = self.in_place(|reader| reader.expression(clauses.test))?;
        let advance = match clauses.advance {
            Some(advance) => self.in_place(|reader| reader.expression(advance))?,
            None => match condition.walk().find(|part| part.target().is_some()) {
                Some(inside_test) => inside_test.clone(),
                None => return refuse(cursor, LACKS_A_PART, PLAIN_FORM),
            },
        };
        let Some((counter, step)) = counter_and_step(&advance) else {
            let message = "this step does not add a constant to one integer variable";
            return refuse(clauses.advance.unwrap_or(clauses.test), message, PLAIN_FORM);
        };
        let first = self.first_value(clauses.start, &counter, out)?;
        self.loop_depth += 1;
        let body = self.loop_body(clauses.body)?;
        self.loop_depth -= 1;

        let mut header = For {
            counter,
            first,
            condition,
            step,
            may_end_outside_type: false,
            body,
            span: cursor.span(),
        };
        require_unchanged(&header.counter, "the counter", &header.body)?;
        require_unchanged(&header.condition, "a bound", &header.body)?;
        if clauses.advance.is_none() {
            move_step_out_of_test(&mut header, &advance)?;
        } else if literal_step(&advance) == Some(-1) && ends_by_wrapping(&header, clauses.test) {
            end_below_zero(&mut header);
        }
        for bound in [&header.first, &header.condition, &header.step] {
            if let Some(assignment) = first_assignment(bound) {
                return Err(assignment_in_bounds(assignment));
            }
        }
        out.push(Stmt::For(Box::new(header)));
        Ok(())
    }

    /// What a loop's start gives its counter at its end. All that it does before goes to `out`.
    fn first_value(
        &mut self,
        start: Cursor<'a>,
        counter: &Expr,
        out: &mut Vec<Stmt>,
    ) -> Result<Expr> {
        let mut statements = Vec::new();
        self.statement(start, &mut statements)?;
        let last = statements.pop();
        out.extend(statements);
        if let Some(Stmt::Expr(last)) = last
            && let ExprKind::Assign(None, pair) = last.kind
            && let [target, value] = *pair
            && target == *counter
        {
            return Ok(value);
        }
        refuse(
            start,
            "the loop's start does not end by setting its counter",
            PLAIN_FORM,
        )
    }
}

fn assignment_in_bounds(assignment: &Expr) -> Error {
    Error::unsupported(
        assignment.span,
        "this assignment is inside a loop's bounds",
        PLAIN_FORM,
    )
}

/// Refuses a body that assigns something which `expr` reads. `role` says what that is to the loop.
fn require_unchanged(expr: &Expr, role: &str, body: &[Stmt]) -> Result<()> {
    let Some(change) = first_change(expr, body) else {
        return Ok(());
    };
    let message = format!("this changes {role} of a loop around it");
    let hint = "change a copy, and skip iterations with an `if`";
    Err(Error::unsupported(change.span, message, hint))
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
    header.condition = replaced(&header.condition, advance, &tested);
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
