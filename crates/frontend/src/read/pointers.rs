//! Pointers as values.
//!
//! A pointer is an array and an offset into it, so that `(A + 1)[i]`, `*(A + 1 + i)` and
//! `(&A[1])[i]` all are the place `A[1 + i]`.

use clang_sys::*;
use tilewright_extract::syntax::{
    Expr, Place, Step, Variable, VariableId, first_assignment, integer, long, moved_to,
    small_constant,
};
use tilewright_model::{BinaryOp, Error, ExprKind, Result, Span, Type};

use crate::clang::{Constant, Cursor};

/// A pointer to an element of an array.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Pointer {
    pub array: Place,
    /// `None` if nothing was added to it.
    pub offset: Option<Expr>,
    /// Whether `array` is itself a pointer, and not an array.
    through_pointer: bool,
    length: Option<i64>,
    /// Whether `array` is no array but the one thing that is pointed at, as in `&x`.
    is_single: bool,
}

/// Whether the expression is `0`, `NULL` or `nullptr`.
pub(super) fn is_null_constant(expression: Cursor) -> bool {
    let expression = expression.bare();
    match expression.kind() {
        CXCursor_CStyleCastExpr if expression.ty().is_pointer() => {
            expression.operands().pop().is_some_and(is_null_constant)
        }
        CXCursor_CXXNullPtrLiteralExpr | CXCursor_GNUNullExpr => true,
        CXCursor_IntegerLiteral => matches!(expression.evaluate(), Some(Constant::Integer(0))),
        _ => false,
    }
}

/// The expression without conversions from one type of pointer to another.
pub(super) fn without_pointer_casts(expression: Cursor) -> Cursor {
    let expression = expression.bare();
    match expression.operands().pop() {
        Some(operand) if expression.is(CXCursor_CStyleCastExpr) && operand.is_address() => {
            without_pointer_casts(operand)
        }
        _ => expression,
    }
}

/// For `p++`, `p -= k`, `p = p + k` and the like on a pointer variable, its declaration.
pub(super) fn stepped_pointer(operation: Cursor) -> Option<Cursor> {
    let target = operation.assigned()?;
    if !target.is_address() || !target.is(CXCursor_DeclRefExpr) {
        return None;
    }
    let declaration = target
        .referenced()
        .filter(|variable| !variable.ty().is_reference())?;
    if !operation.is(CXCursor_BinaryOperator) {
        return Some(declaration);
    }
    let sum = operation.operands().pop()?.bare();
    let start = sum.operands().first()?.bare();
    let is_step = sum.is(CXCursor_BinaryOperator)
        && matches!(sum.binary_operator().as_str(), "+" | "-")
        && start.is(CXCursor_DeclRefExpr)
        && start.referenced() == Some(declaration);
    is_step.then_some(declaration)
}

impl Pointer {
    /// A pointer to the first element of `array`, which is a pointer itself if `through_pointer`.
    pub fn to_start_of(array: Place, through_pointer: bool, length: Option<i64>) -> Pointer {
        Pointer {
            array,
            offset: None,
            through_pointer,
            length,
            is_single: false,
        }
    }

    /// The variable that holds the pointer, if nothing was added to it.
    pub fn as_variable(&self) -> Option<VariableId> {
        if self.offset.is_some() || !self.through_pointer {
            return None;
        }
        self.array.as_variable()
    }

    /// Whether it points at the first element of an array that no subscript chooses.
    pub fn is_to_whole_array(&self) -> bool {
        self.offset.is_none() && !self.is_single && !self.array.is_indexed()
    }

    /// C text for the pointer, if it has one value throughout the region and the site can name it.
    pub fn to_c(&self, variables: &[Variable]) -> Option<String> {
        let is_fixed = self
            .array
            .indices()
            .all(|index| small_constant(index).is_some());
        if !is_fixed || self.offset.is_some() || variables[self.array.root.0].is_inside {
            return None;
        }
        let place = self.array.to_c(variables).ok()?;
        Some(if self.is_single {
            format!("&{place}")
        } else {
            place
        })
    }

    /// For a pointer to the start of a row, the pointer to that row, and the row's length.
    pub fn to_row(&self, variables: &[Variable], span: Span) -> Option<(Pointer, Expr)> {
        let is_at_start = self
            .offset
            .as_ref()
            .is_none_or(|offset| small_constant(offset) == Some(0));
        let is_row = matches!(self.array.steps.last(), Some(Step::Index { .. }));
        if !is_at_start || !is_row || self.through_pointer || self.is_single {
            return None;
        }
        let constant = self.length.map(|length| integer(length.into(), span));
        let length = constant.or_else(|| self.row_length(0, variables))?;
        Some((address_of(self.array.clone()), length))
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

    /// The pointer with its subscripts at this position of the text.
    pub fn with_span(self, span: Span) -> Pointer {
        Pointer {
            array: self.array.moved_to(span),
            offset: self.offset.map(|offset| moved_to(&offset, span)),
            ..self
        }
    }

    /// The pointer to the first element of the same array.
    pub fn start(self) -> Pointer {
        Pointer {
            offset: None,
            ..self
        }
    }

    /// The distances that have been added to the start of the array.
    fn terms(&self) -> Vec<Expr> {
        let mut terms = Vec::new();
        let mut pending = Vec::from_iter(self.offset.clone());
        while let Some(term) = pending.pop() {
            match term.kind {
                ExprKind::Binary(BinaryOp::Add, pair) if term.ty == Type::Long => {
                    pending.extend(pair.into_iter().rev());
                }
                _ => terms.push(as_long(term)),
            }
        }
        terms
    }

    /// The terms of both pointers, without those that they have in common.
    pub fn terms_apart_from(&self, other: &Pointer) -> [Vec<Expr>; 2] {
        let [mut own, mut others] = [self, other].map(Pointer::terms);
        own.retain(|term| match others.iter().position(|twin| twin == term) {
            Some(twin) if first_assignment(term).is_none() => {
                others.remove(twin);
                false
            }
            _ => true,
        });
        [own, others]
    }

    /// `pointer + distance` or `pointer - distance`.
    pub fn moved(self, operator: BinaryOp, distance: Expr) -> Pointer {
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
    pub fn element(self, span: Span) -> Result<Place> {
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
    pub fn aggregate(self, span: Span) -> Result<Place> {
        if self.offset.is_none() && self.through_pointer && !self.array.is_indexed() {
            return Ok(self.array.then(Step::Follow));
        }
        self.element(span)
    }
}

pub(super) fn as_long(index: Expr) -> Expr {
    if index.ty == Type::Long {
        index
    } else {
        index.cast(Type::Long)
    }
}

/// The sum of a pointer's terms, as a `long`.
pub(super) fn sum_of(terms: Vec<Expr>, span: Span) -> Expr {
    let sum = terms
        .into_iter()
        .reduce(|sum, term| long(BinaryOp::Add, sum, term));
    as_long(sum.unwrap_or_else(|| integer(0, span)))
}

/// `&place`.
pub(super) fn address_of(mut place: Place) -> Pointer {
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
