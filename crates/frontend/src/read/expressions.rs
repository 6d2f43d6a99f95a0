//! Arithmetic expressions.

use clang_sys::*;
use tilewright_c::{Guard, Host};
use tilewright_model::{BinaryOp, ExprKind, Result, Type, UnaryOp};

use super::{Reader, arithmetic, calls, refuse};
use crate::clang::{Constant, Cursor};
use tilewright_extract::syntax::{Expr, Place, integer};

const DEEPEST_EXPRESSION: usize = 2000;

impl<'a> Reader<'a> {
    pub fn expression(&mut self, cursor: Cursor<'a>) -> Result<Expr> {
        if self.expression_depth == DEEPEST_EXPRESSION {
            let message = format!("this expression is nested more than {DEEPEST_EXPRESSION} deep");
            return refuse(cursor, message, "split it over several statements");
        }
        if cursor.kind() == CXCursor_CallExpr {
            calls::check(cursor)?;
        }
        let Some(ty) = arithmetic(cursor.ty()) else {
            let message = format!(
                "this has the type `{}`, and only numbers are modelled",
                cursor.ty().spelling()
            );
            return refuse(
                cursor,
                message,
                "assign and compare pointers outside the region",
            );
        };
        self.expression_depth += 1;
        let kind = self.kind(cursor, ty);
        self.expression_depth -= 1;
        Ok(Expr::new(kind?, ty, cursor.span()))
    }

    fn kind(&mut self, cursor: Cursor<'a>, ty: Type) -> Result<ExprKind<Place>> {
        if let Some(inner) = cursor.wrapped() {
            let inner = self.expression(inner)?;
            return Ok(if inner.ty == ty {
                inner.kind
            } else {
                ExprKind::Cast {
                    implicit: true,
                    operand: Box::new(inner),
                }
            });
        }
        if let Some(constant) = self.constant(cursor, ty) {
            return Ok(constant);
        }
        let operands = cursor.operands();
        Ok(match (cursor.kind(), &operands[..]) {
            (CXCursor_UnaryOperator, &[operand])
                if cursor.unary_operator() != CXUnaryOperator_Deref =>
            {
                self.unary(cursor, operand)?
            }
            (
                CXCursor_DeclRefExpr
                | CXCursor_MemberRefExpr
                | CXCursor_ArraySubscriptExpr
                | CXCursor_UnaryOperator,
                _,
            ) => ExprKind::Leaf(self.place(cursor)?),
            (CXCursor_BinaryOperator | CXCursor_CompoundAssignOperator, &[left, right]) => {
                let spelling = cursor.binary_operator();
                let named = |name: &str| {
                    BinaryOp::ALL
                        .iter()
                        .find(|(_, known, _)| *known == name)
                        .map(|(found, ..)| *found)
                };
                let pair = Box::new([self.expression(left)?, self.expression(right)?]);
                match named(&spelling) {
                    Some(operator) => ExprKind::Binary(operator, pair),
                    None => ExprKind::Assign(named(spelling.trim_end_matches('=')), pair),
                }
            }
            (CXCursor_ConditionalOperator, &[condition, then, otherwise]) => {
                ExprKind::Conditional(Box::new([
                    self.expression(condition)?,
                    self.expression(then)?,
                    self.expression(otherwise)?,
                ]))
            }
            (CXCursor_CStyleCastExpr, &[.., operand]) => self.expression(operand)?.cast(ty).kind,
            (CXCursor_CallExpr, [callee, arguments @ ..]) => {
                let arguments = arguments.iter().map(|argument| self.expression(*argument));
                let mut arguments: Vec<_> = arguments.collect::<Result<_>>()?;
                match calls::function_name(*callee) {
                    Some(name) => {
                        ExprKind::Call(Host::substitute(&name).unwrap_or(name), arguments)
                    }
                    None => arguments.swap_remove(0).cast(ty).kind,
                }
            }
            _ => {
                return refuse(
                    cursor,
                    "this kind of expression is not modelled",
                    "compute it before the region, into a variable",
                );
            }
        })
    }

    fn unary(&mut self, cursor: Cursor<'a>, operand: Cursor<'a>) -> Result<ExprKind<Place>> {
        let operand = self.expression(operand)?;
        let step = |operator, target| {
            ExprKind::Assign(
                Some(operator),
                Box::new([target, integer(1, cursor.span())]),
            )
        };
        let operator = match cursor.unary_operator() {
            CXUnaryOperator_Plus => return Ok(operand.kind),
            CXUnaryOperator_PreInc => return Ok(step(BinaryOp::Add, operand)),
            CXUnaryOperator_PreDec => return Ok(step(BinaryOp::Subtract, operand)),
            CXUnaryOperator_PostInc => UnaryOp::PostIncrement,
            CXUnaryOperator_PostDec => UnaryOp::PostDecrement,
            CXUnaryOperator_Minus => UnaryOp::Negate,
            CXUnaryOperator_Not => UnaryOp::Complement,
            CXUnaryOperator_LNot => UnaryOp::Not,
            _ => {
                return refuse(
                    cursor,
                    "this operator is not modelled",
                    "use `creal` and `cimag` for the parts of a complex number",
                );
            }
        };
        Ok(ExprKind::Unary(operator, Box::new(operand)))
    }

    /// A literal, a `sizeof`, an enumerator or a constant integer variable.
    fn constant(&mut self, cursor: Cursor<'a>, ty: Type) -> Option<ExprKind<Place>> {
        let mut variable = None;
        match cursor.kind() {
            CXCursor_IntegerLiteral
            | CXCursor_CharacterLiteral
            | CXCursor_CXXBoolLiteralExpr
            | CXCursor_UnaryExpr => {}
            // Evaluation would round these, and their tokens are exact.
            CXCursor_FloatingLiteral if ty == Type::LongDouble => {
                return cursor.token().map(ExprKind::Real);
            }
            CXCursor_ImaginaryLiteral => {
                return cursor
                    .token()
                    .map(|token| ExprKind::Real(format!("(__extension__ {token})")));
            }
            CXCursor_FloatingLiteral => {}
            CXCursor_DeclRefExpr => match cursor.referenced()? {
                named if named.kind() == CXCursor_EnumConstantDecl => variable = Some(named),
                named
                    if ty.is_integer()
                        && ty.bytes() <= 8
                        && named.ty().is_const()
                        && !named.ty().is_volatile() =>
                {
                    variable = Some(named)
                }
                _ => return None,
            },
            _ => return None,
        }
        match cursor.evaluate()? {
            Constant::Integer(value) => {
                // A declared size may hold a constant that the region itself does not name.
                if let Some(named) = variable.filter(|named| self.usage.is_fixed(*named)) {
                    self.guards.push(Guard::equal(&named.name(), value));
                }
                Some(ExprKind::Integer(value))
            }
            Constant::Real(value) if value.is_infinite() => cursor.token().map(ExprKind::Real),
            Constant::Real(value) if ty == Type::Float => {
                Some(ExprKind::Real(format!("{:?}f", value as f32)))
            }
            Constant::Real(value) => Some(ExprKind::Real(format!("{value:?}"))),
        }
    }
}
