//! The header of a `for` loop, as a counter that starts somewhere and moves by a constant while a test holds.
//!
//! An unsigned counter cannot go below 0 to end a loop, so people count down with `for (i = n; i-- > 0;)`, or let it
//! wrap around: `for (i = n - 1; i < n; i--)`. Both are read as `for (i = n - 1; i + 1 > 0; i--)`, where `i + 1` is the
//! value that the counter had before its last step.

use tilewright_model::{BinaryOp, Error, ExprKind, Result, Type, UnaryOp};

use super::statements::inside;
use super::{Reader, refuse};
use crate::clang::{Constant, Cursor};
use crate::text::invocation;
use tilewright_extract::syntax::{Expr, For, Stmt, first_change, integer, subexpressions};

const DEEPEST_NEST: usize = 12;
const FORM: &str = "write it as `for (i = first; i < bound; i += constant)`";

/// Whether the header ends in `;)`. libclang leaves out the parts that are missing, and does not say which.
fn lacks_step(statement: Cursor) -> bool {
    let tokens = statement.tokens();
    let tokens: Vec<_> = tokens
        .into_iter()
        .filter(|token| !token.is_comment)
        .collect();
    !tokens.is_empty() && matches!(invocation(&tokens), [.., last, _] if last.text == ";")
}

/// `value + amount`, computed in `long`.
fn moved(value: Expr, amount: i128) -> Expr {
    let operator = if amount < 0 {
        BinaryOp::Subtract
    } else {
        BinaryOp::Add
    };
    let amount = integer(amount.abs(), value.span);
    Expr::binary(operator, value.cast(Type::Long), amount, Type::Long)
}

/// The expression with `new` in place of `old`.
fn replaced(expr: &Expr, old: &Expr, new: &Expr) -> Result<Expr> {
    match expr.leaf() {
        _ if expr == old => Ok(new.clone()),
        Some(_) => Ok(expr.clone()),
        None => expr.with_operands(|operand| replaced(operand, old, new)),
    }
}

impl<'a> Reader<'a> {
    pub(super) fn for_loop(&mut self, cursor: Cursor<'a>, out: &mut Vec<Stmt>) -> Result<()> {
        let lacks_part = || {
            refuse(
                cursor,
                "this loop lacks its start, its test or its step",
                FORM,
            )
        };
        let (start, test, advance, body) = match cursor.children()[..] {
            [start, test, advance, body] => (start, test, Some(advance), body),
            [start, test, body] if lacks_step(cursor) => (start, test, None, body),
            _ => return lacks_part(),
        };
        if self.loop_depth == DEEPEST_NEST {
            let message = format!("loops are nested more than {DEEPEST_NEST} deep");
            return refuse(cursor, message, "mark only the inner loops");
        }
        let condition = self.expression(test)?;
        let change = match advance {
            Some(advance) => self.expression(advance)?,
            None => match condition.walk().find(|part| part.target().is_some()) {
                Some(change) => change.clone(),
                None => return lacks_part(),
            },
        };
        let Some((counter, step)) = step_of(&change) else {
            return refuse(
                advance.unwrap_or(test),
                "this step does not add a constant to one integer variable",
                FORM,
            );
        };
        self.statement(start, out)?;
        let first = match out.pop() {
            Some(Stmt::Expr(Expr {
                kind: ExprKind::Assign(None, pair),
                span,
                ..
            })) if pair[0] == counter && start.span().start <= span.start => pair[1].clone(),
            _ => {
                return refuse(
                    start,
                    "the loop's start does not end by setting its counter",
                    FORM,
                );
            }
        };
        self.loop_depth += 1;
        let body = self.block(&inside(body), true)?;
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
        for (read, what) in [
            (&header.counter, "the counter"),
            (&header.condition, "a bound"),
        ] {
            if let Some(change) = first_change(read, &header.body) {
                let message = format!("this changes {what} of a loop around it");
                return Err(Error::unsupported(
                    change.span,
                    message,
                    "change a copy, and skip iterations with an `if`",
                ));
            }
        }
        if advance.is_none() {
            move_step_out_of_test(&mut header, &change)?;
        } else if constant_step(&change) == Some(-1) && ends_by_wrapping(&header, test) {
            end_below_zero(&mut header);
        }
        let bounds = [&header.first, &header.condition, &header.step];
        if let Some(change) = bounds
            .into_iter()
            .flat_map(subexpressions)
            .find(|part| part.target().is_some())
        {
            return Err(Error::unsupported(
                change.span,
                "this assignment is inside a loop's bounds",
                FORM,
            ));
        }
        out.push(Stmt::For(Box::new(header)));
        Ok(())
    }
}

/// What `i++`, `--i` or `i -= 2` adds to its counter.
fn constant_step(change: &Expr) -> Option<i128> {
    match &change.kind {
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

/// `for (i = f; test(i--);)` becomes `for (i = f - 1; test(i + 1); i--)`, and with `--i` the test is `test(i)`.
fn move_step_out_of_test(header: &mut For, change: &Expr) -> Result<()> {
    let For {
        counter,
        condition,
        first,
        ..
    } = header;
    let mentions = subexpressions(condition)
        .into_iter()
        .filter(|part| *part == counter)
        .count();
    // Under `&&`, `||` or `?:` the last test may not make its step.
    let always_steps = condition.walk().all(|part| match &part.kind {
        ExprKind::Binary(operator, pair) if operator.short_circuits() => {
            !pair[1].walk().any(|inner| inner == change)
        }
        ExprKind::Conditional(parts) => !parts[1..]
            .iter()
            .flat_map(Expr::walk)
            .any(|inner| inner == change),
        _ => true,
    });
    let Some(amount) = constant_step(change).filter(|_| mentions == 1 && always_steps) else {
        return Err(Error::unsupported(
            change.span,
            "this assignment is inside a loop's bounds",
            FORM,
        ));
    };
    let gives_old_value = matches!(change.kind, ExprKind::Unary(..));
    let tested = if gives_old_value {
        moved(counter.clone(), -amount).cast(counter.ty)
    } else {
        counter.clone()
    };
    *condition = replaced(condition, change, &tested)?;
    *first = moved(first.clone().cast(counter.ty), amount);
    header.may_end_outside_type = gives_old_value;
    Ok(())
}

/// `n` of a loop that starts at `n - 1`.
fn one_past_first(header: &For) -> Option<&Expr> {
    let ExprKind::Binary(BinaryOp::Subtract, pair) = &header.first.without_implicit_casts().kind
    else {
        return None;
    };
    let is_one = pair[1].without_implicit_casts().kind == ExprKind::Integer(1);
    // A narrower unsigned difference would wrap around at another value than the counter.
    let wraps_alike = !pair[0].ty.is_unsigned() || pair[0].ty.bytes() >= header.counter.ty.bytes();
    (is_one && wraps_alike && pair[0].ty.is_integer()).then(|| pair[0].without_implicit_casts())
}

/// Whether an unsigned counter on its way down passes the test until it wraps around: `i != -1`, or `i < n` from `n - 1`.
fn ends_by_wrapping(header: &For, test: Cursor) -> bool {
    let ExprKind::Binary(operator, pair) = &header.condition.kind else {
        return false;
    };
    let ty = header.counter.ty;
    if !ty.is_unsigned() || ty.bytes() > 8 || pair[0] != header.counter {
        return false;
    }
    let largest = (1i128 << (8 * ty.bytes())) - 1;
    let bound = test
        .bare()
        .operands()
        .last()
        .and_then(|bound| bound.evaluate());
    match operator {
        BinaryOp::NotEqual => matches!(bound, Some(Constant::Integer(value)) if value == largest),
        BinaryOp::Less => one_past_first(header) == Some(pair[1].without_implicit_casts()),
        _ => false,
    }
}

/// Makes the test `i + 1 != 0`, which also holds of the mathematical integers.
fn end_below_zero(header: &mut For) {
    let ty = header.counter.ty;
    if let Some(past) = one_past_first(header) {
        header.first = moved(past.clone().cast(ty), -1);
    }
    let before_step = moved(header.counter.clone(), 1).cast(ty);
    header.condition = Expr::binary(
        BinaryOp::NotEqual,
        before_step,
        integer(0, header.span),
        Type::Int,
    );
    header.may_end_outside_type = true;
}

/// The counter of `i++`, `i -= s`, `i = i + s` and the like, and what is added to it.
fn step_of(advance: &Expr) -> Option<(Expr, Expr)> {
    let counter = advance.operands().first()?.clone();
    advance
        .target()?
        .as_variable()
        .filter(|_| counter.ty.is_integer())?;
    let (operator, amount) = match &advance.kind {
        ExprKind::Unary(UnaryOp::PostIncrement, _) => (BinaryOp::Add, integer(1, advance.span)),
        ExprKind::Unary(..) => (BinaryOp::Subtract, integer(1, advance.span)),
        ExprKind::Assign(Some(operator), pair) => (*operator, pair[1].clone()),
        _ => match &advance.operands()[1].without_implicit_casts().kind {
            ExprKind::Binary(operator, pair) if *pair[0].without_implicit_casts() == counter => {
                (*operator, pair[1].clone())
            }
            ExprKind::Binary(BinaryOp::Add, pair)
                if *pair[1].without_implicit_casts() == counter =>
            {
                (BinaryOp::Add, pair[0].clone())
            }
            _ => return None,
        },
    };
    let amount = Some(amount.without_implicit_casts().clone())
        .filter(|amount| amount.ty.is_integer())?
        .cast(Type::Long);
    let step = match operator {
        BinaryOp::Add => amount,
        BinaryOp::Subtract => Expr::new(
            ExprKind::Unary(UnaryOp::Negate, Box::new(amount)),
            Type::Long,
            advance.span,
        ),
        _ => return None,
    };
    Some((counter, step))
}
