//! Tests of whether an optional pointer is there.
//!
//! A pointer means its value at the start of the region, so `bias != NULL` is a parameter of the model. In
//!
//! ```c
//! sum = bias != NULL ? bias[o] : 0;
//! ```
//!
//! the read then has the domain `{ S[o] : has_bias != 0 }`. Where an inlined call passes `NULL`
//! itself, the outcome is known, and the branch that would follow the pointer is not read at all.

use clang_sys::*;
use tilewright_extract::syntax::{Expr, Place, Variable, integer, unary};
use tilewright_model::{Result, Type, UnaryOp};

use super::cpp::as_test;
use super::open_calls::Argument;
use super::pointers::is_null_constant;
use super::{Reader, refuse};
use crate::ast::chained;
use crate::clang::Cursor;

/// A condition that asks whether one pointer is null.
struct NullTest<'a> {
    pointer: Cursor<'a>,
    holds_if_null: bool,
}

/// Reads `p`, `!p`, `p == NULL` and `p != NULL`.
fn as_null_test(condition: Cursor) -> Option<NullTest> {
    let condition = condition.bare();
    let test = |pointer, holds_if_null| {
        Some(NullTest {
            pointer,
            holds_if_null,
        })
    };
    match (condition.kind(), &condition.operands()[..]) {
        _ if condition.is_address() => test(condition, false),
        (CXCursor_UnaryOperator, &[operand])
            if condition.unary_operator() == CXUnaryOperator_LNot =>
        {
            let inner = as_null_test(operand)?;
            test(inner.pointer, !inner.holds_if_null)
        }
        (CXCursor_BinaryOperator, &[left, right]) if left.is_address() => {
            let operator = condition.binary_operator();
            if operator != "==" && operator != "!=" {
                return None;
            }
            match (is_null_constant(left), is_null_constant(right)) {
                (false, true) => test(left, operator == "=="),
                (true, false) => test(right, operator == "=="),
                _ => None,
            }
        }
        _ => None,
    }
}

impl<'a> Reader<'a> {
    /// The outcome of a condition that tests a parameter for which the call passes `NULL`, or a
    /// block that the region has allocated.
    pub(super) fn known_outcome(&mut self, condition: Cursor<'a>) -> Option<bool> {
        for (operator, decisive) in [("||", true), ("&&", false)] {
            let operands = chained(condition, operator);
            if operands.len() == 1 {
                continue;
            }
            for operand in operands {
                if self.known_outcome(operand)? == decisive {
                    return Some(decisive);
                }
            }
            return Some(!decisive);
        }
        let test = as_null_test(condition)?;
        match self.argument_for(test.pointer) {
            Some(Argument::Null) => Some(test.holds_if_null),
            _ => {
                test.pointer.named_variable()?;
                let pointer = self.pointer(test.pointer).ok()?;
                pointer
                    .is_into_known_object()
                    .then_some(!test.holds_if_null)
            }
        }
    }

    /// An expression of which it matters only whether it is zero. It may be a pointer.
    pub(super) fn condition(&mut self, condition: Cursor<'a>) -> Result<Expr> {
        match self.null_test(condition)? {
            Some(test) => Ok(test),
            None => self.expression(condition).map(as_test),
        }
    }

    /// The condition as an `int`, if it tests a pointer.
    pub(super) fn null_test(&mut self, condition: Cursor<'a>) -> Result<Option<Expr>> {
        let span = condition.span();
        if let Some(outcome) = self.known_outcome(condition) {
            return Ok(Some(integer(outcome.into(), span)));
        }
        let Some(test) = as_null_test(condition) else {
            return Ok(None);
        };
        let pointer = self.pointer(test.pointer)?;
        if pointer.is_into_known_object() {
            return Ok(Some(integer((!test.holds_if_null).into(), span)));
        }
        let pointer = pointer.as_variable();
        let Some(pointer) = pointer.filter(|pointer| !self.variables[pointer.0].is_inside) else {
            let hint = "test it before the region, into a variable";
            return refuse(
                condition,
                "only a pointer variable can be tested for null",
                hint,
            );
        };
        let flag = match self.variables[pointer.0].is_not_null {
            Some(flag) => flag,
            None => {
                let test = format!("({} != 0)", self.variables[pointer.0].to_c());
                self.add_variable(None, Variable::computed(test))
            }
        };
        self.variables[pointer.0].is_not_null = Some(flag);
        let is_there = Place::variable(flag).into_expr(Type::Int, span);
        if test.holds_if_null {
            return Ok(Some(unary(UnaryOp::Not, is_there, Type::Int, span)));
        }
        Ok(Some(is_there))
    }
}
