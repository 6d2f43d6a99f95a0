//! Arithmetic expressions.
//!
//! Parentheses go, and each implicit conversion becomes a node, so that every operation shows the
//! type in which C computes it. Enumerators, `sizeof` and constant integers become their values.

use clang_sys::*;
use tilewright_c::{Guard, Host};
use tilewright_extract::syntax::{Expr, Place, converted, integer, mentions};
use tilewright_model::{BinaryOp, ExprKind, Result, Type, UnaryOp};

use super::cpp::{as_test, is_test, part_type, refuse_call, require_plain_assignment};
use super::open_calls::{Argument, Outcome, only_returned, spelled_out};
use super::{Formulas, Reader, calls, refuse};
use crate::ast::{arithmetic, users_callee};
use crate::clang::{Constant, Cursor, Standard};

const DEEPEST_EXPRESSION: usize = 2000;

type Kind = ExprKind<Place>;

fn operator_spelled(spelling: &str) -> Option<BinaryOp> {
    let (operator, ..) = BinaryOp::ALL
        .into_iter()
        .find(|(_, known, _)| *known == spelling)?;
    Some(operator)
}

impl<'a> Reader<'a> {
    pub(super) fn expression(&mut self, cursor: Cursor<'a>) -> Result<Expr> {
        if self.expression_depth == DEEPEST_EXPRESSION {
            let message = format!("this expression is nested more than {DEEPEST_EXPRESSION} deep");
            return refuse(cursor, message, "split it over several statements");
        }
        if cursor.is(CXCursor_CallExpr) && !cursor.is_cpp() {
            if let Some(value) = self.inlined_value(cursor)? {
                return Ok(value);
            }
            calls::check(cursor)?;
        }
        let Some(mut ty) = arithmetic(cursor.ty()) else {
            if cursor.is_cpp() && cursor.is(CXCursor_CallExpr) {
                return refuse_call(cursor);
            }
            let spelling = cursor.ty().spelling();
            let message = format!("this has the type `{spelling}`, and only numbers are modelled");
            return refuse(
                cursor,
                message,
                "assign and compare pointers outside the region",
            );
        };
        if is_test(cursor) {
            ty = Type::Int;
        }
        self.expression_depth += 1;
        let kind = self.operation(cursor, ty);
        self.expression_depth -= 1;
        let expr = Expr::new(kind?, ty, cursor.span());
        if cursor.is_cpp() {
            require_plain_assignment(&expr)?;
        }
        Ok(expr)
    }

    /// The value of a call, unless the generated code is to make the call itself.
    fn inlined_value(&mut self, call: Cursor<'a>) -> Result<Option<Expr>> {
        let (Some(function), Some(ty)) = (users_callee(call), arithmetic(call.ty())) else {
            return Ok(None);
        };
        let is_formula = only_returned(function).is_some();
        let is_wanted = match self.formulas {
            Formulas::Inlined => is_formula && ty.is_integer(),
            Formulas::Called => false,
            Formulas::AllInlined => true,
        };
        let outcome = if !calls::is_pure(function) || (is_wanted && !is_formula) {
            self.inline(call, function)?
        } else if is_wanted {
            match self.in_place(|reader| reader.inline(call, function)) {
                Ok(outcome) => outcome,
                Err(_) => return Ok(None),
            }
        } else {
            return Ok(None);
        };
        Ok(match outcome {
            Outcome::Value(value) => Some(value),
            Outcome::Variable(result) => Some(result.into_expr(ty, call.span())),
            Outcome::Pointer(_) | Outcome::Nothing => None,
        })
    }

    fn operation(&mut self, cursor: Cursor<'a>, ty: Type) -> Result<Kind> {
        if let Some(inner) = cursor.wrapped() {
            let inner = self.expression(inner)?;
            if inner.ty == ty {
                return Ok(inner.kind);
            }
            return Ok(ExprKind::Cast {
                implicit: true,
                operand: Box::new(inner),
            });
        }
        if let Some(Argument::Number(value)) = self.argument_for(cursor) {
            return Ok(value.kind.clone());
        }
        if let Some(test) = self.null_test(cursor)? {
            return Ok(test.kind);
        }
        if cursor.is_cpp()
            && let Some(value) = self.cpp_value(cursor, ty)?
        {
            return Ok(value.kind);
        }
        if let Some(constant) = self.constant(cursor, ty) {
            return Ok(constant);
        }
        match (cursor.kind(), &cursor.operands()[..]) {
            (CXCursor_UnaryOperator, &[operand])
                if cursor.unary_operator() != CXUnaryOperator_Deref =>
            {
                self.unary(cursor, operand)
            }
            (
                CXCursor_DeclRefExpr
                | CXCursor_MemberRefExpr
                | CXCursor_ArraySubscriptExpr
                | CXCursor_UnaryOperator,
                _,
            ) => Ok(ExprKind::Leaf(self.place(cursor)?)),
            (CXCursor_BinaryOperator | CXCursor_CompoundAssignOperator, &[left, right]) => {
                self.binary(left, &cursor.binary_operator(), right)
            }
            // This is libclang's kind for `sizeof`.
            (CXCursor_UnaryExpr, &[operand]) if operand.ty().is_array() => {
                Ok(self.size_of_array(operand)?.cast(ty).kind)
            }
            (CXCursor_ConditionalOperator, &[condition, then, otherwise]) => {
                if let Some(outcome) = self.known_outcome(condition) {
                    let taken = if outcome { then } else { otherwise };
                    return Ok(self.expression(taken)?.cast(ty).kind);
                }
                let parts = [
                    self.condition(condition)?,
                    self.in_place(|reader| reader.expression(then))?,
                    self.in_place(|reader| reader.expression(otherwise))?,
                ];
                Ok(ExprKind::Conditional(Box::new(parts)))
            }
            (CXCursor_CStyleCastExpr, &[.., operand]) => {
                Ok(self.expression(operand)?.cast(ty).kind)
            }
            (CXCursor_CallExpr, [callee, arguments @ ..]) => self.call(*callee, arguments, ty),
            _ => {
                let hint = "compute it before the region, into a variable";
                refuse(cursor, "this kind of expression is not modelled", hint)
            }
        }
    }

    fn unary(&mut self, cursor: Cursor<'a>, operand: Cursor<'a>) -> Result<Kind> {
        let operand = self.expression(operand)?;
        // `++x` is `x += 1`.
        let by_one = |operator, target| {
            ExprKind::Assign(
                Some(operator),
                Box::new([target, integer(1, cursor.span())]),
            )
        };
        let operator = match cursor.unary_operator() {
            CXUnaryOperator_Plus => return Ok(operand.kind),
            CXUnaryOperator_PreInc => return Ok(by_one(BinaryOp::Add, operand)),
            CXUnaryOperator_PreDec => return Ok(by_one(BinaryOp::Subtract, operand)),
            CXUnaryOperator_PostInc => UnaryOp::PostIncrement,
            CXUnaryOperator_PostDec => UnaryOp::PostDecrement,
            CXUnaryOperator_Minus => UnaryOp::Negate,
            CXUnaryOperator_Not => UnaryOp::Complement,
            CXUnaryOperator_LNot => {
                return Ok(ExprKind::Unary(UnaryOp::Not, Box::new(as_test(operand))));
            }
            _ => {
                let hint = "use `creal` and `cimag` for the parts of a complex number";
                return refuse(cursor, "this operator is not modelled", hint);
            }
        };
        Ok(ExprKind::Unary(operator, Box::new(operand)))
    }

    fn binary(&mut self, left: Cursor<'a>, spelling: &str, right: Cursor<'a>) -> Result<Kind> {
        let are_pointers = left.is_address() && right.is_address();
        let pair = Box::new(match spelling {
            "<" | "<=" | ">" | ">=" | "==" | "!=" | "-" if are_pointers => {
                self.offsets(left, right)?
            }
            "&&" | "||" => [
                self.condition(left)?,
                self.in_place(|reader| reader.condition(right))?,
            ],
            "," => [
                self.expression(left)?,
                self.in_place(|reader| reader.expression(right))?,
            ],
            // The library converts an operand to the type of its `std::complex` first.
            _ if left.ty().is(Standard::Complex) || right.ty().is(Standard::Complex) => {
                let [left, right] =
                    [self.expression(left)?, self.expression(right)?].map(spelled_out);
                let are_complex = [&left, &right]
                    .iter()
                    .all(|side| part_type(side.ty).is_some());
                let right = if are_complex {
                    converted(right, left.ty)
                } else {
                    right
                };
                [left, right]
            }
            _ => [self.expression(left)?, self.expression(right)?],
        });
        if let Some(operator) = operator_spelled(spelling) {
            return Ok(ExprKind::Binary(operator, pair));
        }
        // What is left is `=`, perhaps after an operator.
        let operator = operator_spelled(spelling.trim_end_matches('='));
        let [target, value] = &*pair;
        self.note_assignment(target, operator.is_some() || mentions(value, target));
        Ok(ExprKind::Assign(operator, pair))
    }

    fn call(&mut self, callee: Cursor<'a>, arguments: &[Cursor<'a>], ty: Type) -> Result<Kind> {
        let mut values = Vec::new();
        for argument in arguments {
            values.push(self.expression(*argument)?);
        }
        match calls::function_name(callee) {
            Some(name) => Ok(ExprKind::Call(
                Host::substitute(&name).unwrap_or(name),
                values,
            )),
            None => Ok(values.swap_remove(0).cast(ty).kind),
        }
    }

    /// A literal, a `sizeof`, an enumerator or a constant integer variable.
    fn constant(&mut self, cursor: Cursor<'a>, ty: Type) -> Option<Kind> {
        match cursor.kind() {
            // Evaluation would round these, and their tokens are exact.
            CXCursor_FloatingLiteral if ty == Type::LongDouble => {
                Some(ExprKind::Real(cursor.token()?))
            }
            CXCursor_ImaginaryLiteral => Some(ExprKind::Real(format!(
                "(__extension__ {})",
                cursor.token()?
            ))),
            CXCursor_IntegerLiteral
            | CXCursor_FloatingLiteral
            | CXCursor_CharacterLiteral
            | CXCursor_CXXBoolLiteralExpr
            | CXCursor_UnaryExpr => evaluated(cursor, ty),
            CXCursor_DeclRefExpr if !cursor.is_cpp() => self.named_constant(cursor, ty),
            _ => None,
        }
    }

    fn named_constant(&mut self, mention: Cursor<'a>, ty: Type) -> Option<Kind> {
        let declaration = mention.referenced()?;
        let is_constant_integer = ty.is_integer()
            && ty.bytes() <= 8
            && declaration.ty().is_const()
            && !declaration.ty().is_volatile();
        if !declaration.is(CXCursor_EnumConstantDecl) && !is_constant_integer {
            return None;
        }
        let constant = evaluated(mention, ty)?;
        // A declared size may hold a constant that the region itself does not name.
        if let ExprKind::Integer(value) = constant
            && self.is_fixed_at_region(declaration)
        {
            self.guards.push(Guard::equal(&declaration.name(), value));
        }
        Some(constant)
    }
}

/// The value that libclang finds for a constant, as a literal of the type `ty`.
fn evaluated(cursor: Cursor, ty: Type) -> Option<Kind> {
    Some(match cursor.evaluate()? {
        Constant::Integer(value) => ExprKind::Integer(value),
        Constant::Real(value) if value.is_infinite() => ExprKind::Real(cursor.token()?),
        Constant::Real(value) if ty == Type::Float => {
            ExprKind::Real(format!("{:?}f", value as f32))
        }
        Constant::Real(value) => ExprKind::Real(format!("{value:?}")),
    })
}
