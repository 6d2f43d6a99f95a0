//! Lvalues and pointers.
//!
//! A pointer is read as an array and an offset into it, so that `(A + 1)[i]`, `*(A + 1 + i)` and
//! `(&A[1])[i]` all are the place `A[1 + i]`.

use clang_sys::*;
use tilewright_extract::syntax::{Expr, Place, Step, Variable, VariableId, integer};
use tilewright_model::{BinaryOp, Error, ExprKind, Result, Span, Type, UnaryOp};

use super::inline::{Argument, Outcome};
use super::{Reader, refuse};
use crate::ast::users_callee;
use crate::clang::{Constant, Cursor};

/// A pointer to an element of an array.
#[derive(Debug, Clone)]
pub(super) struct Pointer {
    array: Place,
    /// `None` if nothing was added to it.
    offset: Option<Expr>,
    /// Whether `array` is itself a pointer, and not an array.
    through_pointer: bool,
    length: Option<i64>,
    /// Whether `array` is no array but the one thing that is pointed at, as in `&x`.
    is_single: bool,
}

/// A pointer variable that the region declares. Each use of it is replaced by its value.
pub(super) struct Alias<'a> {
    pub declaration: Cursor<'a>,
    pub pointer: Pointer,
    /// If the pointer walks, the variable that counts how far it has come from `pointer`.
    pub steps: Option<Expr>,
}

/// Whether the expression is `0` or `NULL`.
pub(super) fn is_null_constant(expression: Cursor) -> bool {
    let expression = expression.bare();
    match expression.kind() {
        CXCursor_CStyleCastExpr if expression.ty().is_pointer() => {
            expression.operands().pop().is_some_and(is_null_constant)
        }
        CXCursor_IntegerLiteral => matches!(expression.evaluate(), Some(Constant::Integer(0))),
        _ => false,
    }
}

impl Pointer {
    /// The variable that holds the pointer, if nothing was added to it.
    pub fn as_variable(&self) -> Option<VariableId> {
        if self.offset.is_some() || !self.through_pointer {
            return None;
        }
        self.array.as_variable()
    }

    /// Whether it points into a variable, and so is not null.
    pub fn is_into_known_object(&self) -> bool {
        !self.through_pointer && self.array.steps.is_empty()
    }

    /// The declared length of the rows that are so many subscripts below the pointer's own.
    pub fn row_length(&self, level: usize, variables: &[Variable]) -> Option<Expr> {
        let subscripts = self.array.indices().count();
        if self.is_single || subscripts < self.array.steps.len() {
            return None;
        }
        variables[self.array.root.0]
            .sizes
            .get(subscripts + level)?
            .clone()
    }

    /// The expressions that decide where the pointer points.
    pub fn indices(&self) -> impl Iterator<Item = &Expr> {
        self.array.indices().chain(&self.offset)
    }

    /// `pointer + distance` or `pointer - distance`.
    fn moved(self, operator: BinaryOp, distance: Expr) -> Pointer {
        let offset = match self.offset {
            None if operator == BinaryOp::Add => distance,
            offset => {
                // Pointer arithmetic does not wrap around where that of the indices' types would.
                let offset = offset.unwrap_or_else(|| integer(0, distance.span));
                Expr::binary(operator, as_long(offset), as_long(distance), Type::Long)
            }
        };
        Pointer {
            offset: Some(offset),
            ..self
        }
    }

    /// The element that the pointer points at.
    fn element(self, span: Span) -> Result<Place> {
        let index = self.offset.unwrap_or_else(|| integer(0, span));
        if !self.is_single {
            return Ok(self.array.then(Step::Index {
                index,
                through_pointer: self.through_pointer,
                length: self.length,
            }));
        }
        if index.without_implicit_casts().kind != ExprKind::Integer(0) {
            let message = "a pointer to one variable or member is used as an array";
            return Err(Error::unsupported(span, message, "make it an array"));
        }
        Ok(self.array)
    }

    /// The struct or array that the pointer points at. `*p` adds no dimension, where `p[0]` would.
    fn aggregate(self, span: Span) -> Result<Place> {
        if self.offset.is_none() && self.through_pointer && !self.array.is_indexed() {
            return Ok(self.array.then(Step::Follow));
        }
        self.element(span)
    }
}

fn as_long(index: Expr) -> Expr {
    if index.ty == Type::Long {
        index
    } else {
        index.cast(Type::Long)
    }
}

/// The operands of `p[i]` or `p + i` with the address first. C allows `i[p]` and `i + p` too.
fn address_first<'a>(left: Cursor<'a>, right: Cursor<'a>) -> [Cursor<'a>; 2] {
    if left.is_address() {
        [left, right]
    } else {
        [right, left]
    }
}

impl<'a> Reader<'a> {
    pub(super) fn place(&mut self, cursor: Cursor<'a>) -> Result<Place> {
        let cursor = cursor.bare();
        if cursor.ty().is_volatile() {
            let hint = "copy it to an ordinary variable before the region, or drop `volatile`";
            return refuse(
                cursor,
                "a volatile access must happen just where it is written",
                hint,
            );
        }
        if let Some(Argument::Struct(place)) = self.argument_for(cursor) {
            return Ok(place.clone());
        }
        let span = cursor.span();
        match (cursor.kind(), &cursor.operands()[..], cursor.referenced()) {
            (CXCursor_CallExpr | CXCursor_CompoundLiteralExpr, ..) if cursor.ty().is_record() => {
                self.computed_struct(cursor)
            }
            (CXCursor_DeclRefExpr, ..) if self.argument_for(cursor).is_some() => refuse(
                cursor,
                "the address of a parameter is not modelled",
                "use a copy",
            ),
            (CXCursor_DeclRefExpr, _, Some(declaration)) => {
                Ok(Place::variable(self.variable(declaration)))
            }
            (CXCursor_ArraySubscriptExpr, &[left, right], _) => self
                .moved_pointer(left, BinaryOp::Add, right)?
                .element(span),
            (CXCursor_UnaryOperator, &[address], _)
                if cursor.unary_operator() == CXUnaryOperator_Deref =>
            {
                let pointer = self.pointer(address)?;
                if cursor.ty().is_array() || cursor.ty().is_record() {
                    pointer.aggregate(span)
                } else {
                    pointer.element(span)
                }
            }
            (CXCursor_MemberRefExpr, &[base], Some(member)) => {
                let whole = if base.is_address() {
                    self.pointer(base)?.aggregate(span)?
                } else {
                    self.place(base)?
                };
                member_of(whole, member, cursor)
            }
            _ => {
                let hint = "give it a variable before the region";
                refuse(cursor, "this way of naming memory is not modelled", hint)
            }
        }
    }

    /// A variable with the struct that a call returns, or that a compound literal spells out.
    fn computed_struct(&mut self, cursor: Cursor<'a>) -> Result<Place> {
        let hint = "give it a variable before the region";
        if let Some(function) = users_callee(cursor)
            && let Outcome::Variable(result) = self.inline(cursor, function)?
        {
            return Ok(result);
        }
        if cursor.is(CXCursor_CallExpr) {
            return refuse(cursor, "the body of this function is not in the file", hint);
        }
        let literal = self.new_temporary("literal".to_owned());
        let mut statements = Vec::new();
        self.assign_whole(
            literal.clone(),
            cursor.ty(),
            cursor.operands().pop(),
            cursor,
            &mut statements,
        )?;
        self.put_before_statement(cursor, self.call_count + 1, statements)?;
        Ok(literal)
    }

    /// For `p++`, `--p` or `p += k` of a pointer that walks: where it started, and the same
    /// operation on the number of its steps.
    pub(super) fn step_of_pointer(&mut self, operation: Cursor<'a>) -> Result<(Pointer, Expr)> {
        let moved = operation
            .assigned()
            .filter(|target| target.is(CXCursor_DeclRefExpr));
        let declaration = moved.and_then(Cursor::referenced);
        let alias = self
            .aliases
            .iter()
            .find(|alias| Some(alias.declaration) == declaration);
        let walking = alias.and_then(|alias| Some((alias.pointer.clone(), alias.steps.clone()?)));
        let is_plain_assignment = operation.is(CXCursor_BinaryOperator);
        let (Some((start, steps)), false) = (walking, is_plain_assignment) else {
            let hint = "only a pointer that the nest declares may move, and only by `++`, `--`, `+=` and `-=`";
            return refuse(operation, "this changes a pointer", hint);
        };
        let span = operation.span();
        let by = |operator, amount| {
            ExprKind::Assign(Some(operator), Box::new([steps.clone(), as_long(amount)]))
        };
        let kind = match operation.operands()[..] {
            [_, amount] if operation.binary_operator() == "+=" => {
                by(BinaryOp::Add, self.expression(amount)?)
            }
            [_, amount] => by(BinaryOp::Subtract, self.expression(amount)?),
            _ => match operation.unary_operator() {
                CXUnaryOperator_PreInc => by(BinaryOp::Add, integer(1, span)),
                CXUnaryOperator_PreDec => by(BinaryOp::Subtract, integer(1, span)),
                CXUnaryOperator_PostInc => ExprKind::Unary(UnaryOp::PostIncrement, Box::new(steps)),
                _ => ExprKind::Unary(UnaryOp::PostDecrement, Box::new(steps)),
            },
        };
        Ok((start, Expr::new(kind, Type::Long, span)))
    }

    /// An expression that is a pointer or an array.
    pub(super) fn pointer(&mut self, cursor: Cursor<'a>) -> Result<Pointer> {
        let cursor = cursor.bare();
        match (cursor.kind(), &cursor.operands()[..]) {
            (CXCursor_BinaryOperator, &[left, right]) if cursor.binary_operator() == "+" => {
                self.moved_pointer(left, BinaryOp::Add, right)
            }
            (CXCursor_BinaryOperator, &[left, right]) if cursor.binary_operator() == "-" => {
                self.moved_pointer(left, BinaryOp::Subtract, right)
            }
            (CXCursor_UnaryOperator, &[element])
                if cursor.unary_operator() == CXUnaryOperator_AddrOf =>
            {
                Ok(address_of(self.place(element)?))
            }
            (CXCursor_UnaryOperator | CXCursor_CompoundAssignOperator, _)
                if cursor.assigned().is_some() =>
            {
                let (start, step) = self.step_of_pointer(cursor)?;
                Ok(start.moved(BinaryOp::Add, step))
            }
            (CXCursor_DeclRefExpr, _) => self.stored_pointer(cursor, cursor.referenced()),
            _ => self.stored_pointer(cursor, None),
        }
    }

    fn moved_pointer(
        &mut self,
        left: Cursor<'a>,
        operator: BinaryOp,
        right: Cursor<'a>,
    ) -> Result<Pointer> {
        let [address, distance] = address_first(left, right);
        let pointer = self.pointer(address)?;
        Ok(pointer.moved(operator, self.expression(distance)?))
    }

    /// A place that is an array or holds a pointer. `variable` declares it, if it is a variable.
    fn stored_pointer(
        &mut self,
        place: Cursor<'a>,
        variable: Option<Cursor<'a>>,
    ) -> Result<Pointer> {
        if let Some(alias) = self
            .aliases
            .iter()
            .find(|alias| Some(alias.declaration) == variable)
        {
            return Ok(match alias.steps.clone() {
                Some(steps) => alias.pointer.clone().moved(BinaryOp::Add, steps),
                None => alias.pointer.clone(),
            });
        }
        match self.argument_for(place) {
            Some(Argument::Pointer(pointer)) => return Ok(pointer.clone()),
            Some(Argument::Null) => {
                return refuse(
                    place,
                    "this may follow a null pointer",
                    "test it with `if` or `?:` alone",
                );
            }
            _ => {}
        }
        // A parameter that is declared as an array is a pointer.
        let is_parameter = variable.is_some_and(|variable| variable.is(CXCursor_ParmDecl));
        Ok(Pointer {
            array: self.place(place)?,
            offset: None,
            through_pointer: place.ty().is_pointer() || is_parameter,
            length: variable.unwrap_or(place).ty().length(),
            is_single: false,
        })
    }
}

/// `&place`.
fn address_of(mut place: Place) -> Pointer {
    let Some(Step::Index {
        index,
        through_pointer,
        length,
    }) = place.steps.last().cloned()
    else {
        return Pointer {
            array: place,
            offset: None,
            through_pointer: false,
            length: None,
            is_single: true,
        };
    };
    place.steps.pop();
    Pointer {
        array: place,
        offset: Some(index),
        through_pointer,
        length,
        is_single: false,
    }
}

/// The place `whole.member`. A refusal points at `at`.
pub(super) fn member_of(whole: Place, member: Cursor, at: Cursor) -> Result<Place> {
    let mut owners = std::iter::successors(member.parent(), |owner| owner.parent());
    if member.is_bit_field() || owners.any(|owner| owner.is(CXCursor_UnionDecl)) {
        let message = "bit-fields and members of unions share their bytes with others";
        return refuse(at, message, "use a plain struct member");
    }
    // An anonymous struct has a description for a name, and its members count as those of `whole`.
    let name = member.name();
    let is_named = name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && !name.contains(' ');
    Ok(if is_named {
        whole.then(Step::Member(name))
    } else {
        whole
    })
}
