//! Lvalues and pointers.
//!
//! A pointer is read as an array and an offset into it, so that `(A + 1)[i]`, `*(A + 1 + i)` and
//! `(&A[1])[i]` all are the place `A[1 + i]`.

use clang_sys::*;
use tilewright_extract::syntax::{Expr, Place, Step, integer};
use tilewright_model::{BinaryOp, Result, Span, Type};

use super::{Reader, refuse};
use crate::clang::Cursor;

/// A pointer to an element of an array.
#[derive(Debug, Clone)]
pub(super) struct Pointer {
    array: Place,
    /// `None` if nothing was added to it.
    offset: Option<Expr>,
    /// Whether `array` is itself a pointer, and not an array.
    through_pointer: bool,
    length: Option<i64>,
}

/// A pointer variable that the region declares. Each use of it is replaced by its value.
pub(super) struct Alias<'a> {
    pub declaration: Cursor<'a>,
    pub pointer: Pointer,
}

impl Pointer {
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
    fn element(self, span: Span) -> Place {
        self.array.then(Step::Index {
            index: self.offset.unwrap_or_else(|| integer(0, span)),
            through_pointer: self.through_pointer,
            length: self.length,
        })
    }

    /// The struct or array that the pointer points at. `*p` adds no dimension, where `p[0]` would.
    fn aggregate(self, span: Span) -> Place {
        if self.offset.is_none() && self.through_pointer && !self.array.is_indexed() {
            return self.array.then(Step::Follow);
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
        let span = cursor.span();
        match (cursor.kind(), &cursor.operands()[..], cursor.referenced()) {
            (CXCursor_DeclRefExpr, _, Some(declaration)) => {
                Ok(Place::variable(self.variable(declaration)))
            }
            (CXCursor_ArraySubscriptExpr, &[left, right], _) => Ok(self
                .moved_pointer(left, BinaryOp::Add, right)?
                .element(span)),
            (CXCursor_UnaryOperator, &[address], _)
                if cursor.unary_operator() == CXUnaryOperator_Deref =>
            {
                let pointer = self.pointer(address)?;
                if cursor.ty().is_array() || cursor.ty().is_record() {
                    Ok(pointer.aggregate(span))
                } else {
                    Ok(pointer.element(span))
                }
            }
            (CXCursor_MemberRefExpr, &[base], Some(member)) => {
                let whole = if base.is_address() {
                    self.pointer(base)?.aggregate(span)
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
                let mut array = self.place(element)?;
                let Some(Step::Index {
                    index,
                    through_pointer,
                    length,
                }) = array.steps.pop()
                else {
                    let message = "only the address of an array's element is modelled";
                    return refuse(cursor, message, "use the variable itself");
                };
                Ok(Pointer {
                    array,
                    offset: Some(index),
                    through_pointer,
                    length,
                })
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
            return Ok(alias.pointer.clone());
        }
        // A parameter that is declared as an array is a pointer.
        let is_parameter = variable.is_some_and(|variable| variable.is(CXCursor_ParmDecl));
        Ok(Pointer {
            array: self.place(place)?,
            offset: None,
            through_pointer: place.ty().is_pointer() || is_parameter,
            length: variable.unwrap_or(place).ty().length(),
        })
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
