//! Pointers as values.
//!
//! A pointer is an array and an offset into it, so that `(A + 1)[i]`, `*(A + 1 + i)` and
//! `(&A[1])[i]` all are the place `A[1 + i]`.

use clang_sys::*;
use tilewright_extract::syntax::{Expr, Place, Step, Variable, VariableId, integer};
use tilewright_model::{BinaryOp, Error, ExprKind, Result, Span, Type};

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
