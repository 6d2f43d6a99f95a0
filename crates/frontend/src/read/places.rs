//! Lvalues and pointers.

use clang_sys::*;
use tilewright_model::{BinaryOp, ExprKind, Result, Type};

use super::{Reader, refuse};
use crate::clang::Cursor;
use tilewright_extract::syntax::{Expr, Place, Step, integer};

/// A pointer to an element of an array.
#[derive(Debug, Clone)]
pub struct Pointer {
    pub array: Place,
    pub offset: Option<Expr>,
    through_pointer: bool,
    length: Option<i64>,
}

impl Pointer {
    fn moved(mut self, operator: BinaryOp, distance: Expr) -> Pointer {
        let wide = |index: Expr| {
            if index.ty == Type::Long {
                index
            } else {
                index.cast(Type::Long)
            }
        };
        self.offset = Some(match self.offset.take() {
            None if operator == BinaryOp::Add => distance,
            offset => {
                let offset = offset.unwrap_or_else(|| integer(0, distance.span));
                Expr::binary(operator, wide(offset), wide(distance), Type::Long)
            }
        });
        self
    }

    /// What the pointer points at. A whole struct or array behind a pointer is no dimension.
    fn target(self, cursor: Cursor, is_aggregate: bool) -> Place {
        let Pointer {
            array,
            offset,
            through_pointer,
            length,
        } = self;
        if offset.is_none() && through_pointer && is_aggregate && array.indices().next().is_none() {
            return array.then(Step::Follow);
        }
        array.then(Step::Index {
            index: offset.unwrap_or_else(|| integer(0, cursor.span())),
            through_pointer,
            length,
        })
    }
}

impl<'a> Reader<'a> {
    pub fn place(&mut self, cursor: Cursor<'a>) -> Result<Place> {
        let cursor = cursor.bare();
        if cursor.ty().is_volatile() {
            let hint = "copy it to an ordinary variable before the region, or drop `volatile`";
            return refuse(
                cursor,
                "a volatile access must happen just where it is written",
                hint,
            );
        }
        Ok(
            match (cursor.kind(), &cursor.operands()[..], cursor.referenced()) {
                (CXCursor_DeclRefExpr, _, Some(declaration)) => {
                    Place::variable(self.variable(declaration))
                }
                (CXCursor_ArraySubscriptExpr, &[left, right], _) => {
                    let (base, index) = if left.is_address() {
                        (left, right)
                    } else {
                        (right, left)
                    };
                    self.pointer(base)?
                        .moved(BinaryOp::Add, self.expression(index)?)
                        .target(cursor, false)
                }
                (CXCursor_UnaryOperator, &[base], _)
                    if cursor.unary_operator() == CXUnaryOperator_Deref =>
                {
                    self.pointer(base)?.target(
                        cursor,
                        cursor.ty().is_array() || cursor.ty().kind() == CXType_Record,
                    )
                }
                (CXCursor_MemberRefExpr, &[base], Some(member)) => {
                    let whole = if base.is_address() {
                        self.pointer(base)?.target(cursor, true)
                    } else {
                        self.place(base)?
                    };
                    member_of(whole, member, cursor)?
                }
                _ => {
                    return refuse(
                        cursor,
                        "this way of naming memory is not modelled",
                        "give it a variable before the region",
                    );
                }
            },
        )
    }

    pub fn pointer(&mut self, cursor: Cursor<'a>) -> Result<Pointer> {
        let cursor = cursor.bare();
        let declaration = cursor
            .referenced()
            .filter(|_| cursor.kind() == CXCursor_DeclRefExpr);
        if let Some((_, pointer)) = self
            .aliases
            .iter()
            .find(|(alias, _)| Some(*alias) == declaration)
        {
            return Ok(pointer.clone());
        }
        match (cursor.kind(), &cursor.operands()[..]) {
            (CXCursor_BinaryOperator, &[left, right])
                if ["+", "-"].contains(&cursor.binary_operator().as_str()) =>
            {
                let (base, distance) = if left.is_address() {
                    (left, right)
                } else {
                    (right, left)
                };
                let operator = if cursor.binary_operator() == "+" {
                    BinaryOp::Add
                } else {
                    BinaryOp::Subtract
                };
                Ok(self
                    .pointer(base)?
                    .moved(operator, self.expression(distance)?))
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
                    return refuse(
                        cursor,
                        "only the address of an array's element is modelled",
                        "use the variable itself",
                    );
                };
                Ok(Pointer {
                    array,
                    offset: Some(index),
                    through_pointer,
                    length,
                })
            }
            _ => {
                // A parameter declared as an array is a pointer.
                let through_pointer = cursor.ty().is_pointer()
                    || declaration.is_some_and(|it| it.kind() == CXCursor_ParmDecl);
                let length = declaration.map_or(cursor.ty(), Cursor::ty).length();
                Ok(Pointer {
                    array: self.place(cursor)?,
                    offset: None,
                    through_pointer,
                    length,
                })
            }
        }
    }
}

pub fn member_of(whole: Place, member: Cursor, at: Cursor) -> Result<Place> {
    let mut owners = std::iter::successors(member.parent(), |owner| owner.parent());
    if member.is_bit_field() || owners.any(|owner| owner.kind() == CXCursor_UnionDecl) {
        return refuse(
            at,
            "bit-fields and members of unions share their bytes with others",
            "use a plain struct member",
        );
    }
    let is_named = member
        .name()
        .starts_with(|first: char| first.is_alphabetic() || first == '_')
        && !member.name().contains(' ');
    Ok(if is_named {
        whole.then(Step::Member(member.name()))
    } else {
        whole
    })
}

/// The expressions that decide where the pointer points.
pub fn indices(pointer: &Pointer) -> impl Iterator<Item = &Expr> {
    pointer
        .array
        .indices()
        .chain(&pointer.offset)
        .filter(|index| !matches!(index.kind, ExprKind::Integer(_)))
}
