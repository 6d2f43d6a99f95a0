//! References, and the places that only C++ can name.
//!
//! A reference that the region binds is a pointer in the table of `held`, so it costs nothing:
//!
//! ```text
//! auto &row = grid[i];  row[j] = 0;        grid[i][j] = 0;
//! ```
//!
//! One from before the region is like any pointer from there. Two of them may refer to one object,
//! which is tested at run time.

use clang_sys::*;
use tilewright_extract::syntax::{Place, Step, Stmt, first_assignment};
use tilewright_model::Result;

use super::numerics::is_cast_to_reference;
use super::refuse_call;
use crate::ast::{Call, arithmetic, users_callee};
use crate::clang::{CType, Cursor};
use crate::read::held::Value;
use crate::read::open_calls::{Argument, Outcome};
use crate::read::pointers::{Pointer, address_of};
use crate::read::{Reader, refuse};

/// What a reference to a number is bound to.
#[derive(PartialEq)]
pub(in crate::read) enum Bound {
    /// Memory that has a name.
    Place,
    /// A temporary with the value of the expression.
    Temporary,
    /// One of several places, as with `c ? a : b` and `std::max(a, b)`.
    Choice,
}

/// `x`, for `std::move(x)` and the like.
pub(super) fn forwarded(expression: Cursor) -> Option<Cursor> {
    let call = Call::to_library(expression)?;
    let only_casts = matches!(
        call.function.name().as_str(),
        "move" | "forward" | "as_const"
    );
    match call.arguments[..] {
        [operand] if only_casts => Some(operand),
        _ => None,
    }
}

impl<'a> Reader<'a> {
    /// The place, unless C has the same way to name it. The cursor is bare.
    pub(in crate::read) fn cpp_place(&mut self, cursor: Cursor<'a>) -> Result<Option<Place>> {
        let place = match (cursor.kind(), cursor.referenced()) {
            (CXCursor_DeclRefExpr, _) if self.argument_for(cursor).is_some() => return Ok(None),
            (CXCursor_MemberRefExpr, Some(member)) if member.is(CXCursor_FieldDecl) => {
                self.member_place(cursor, member)?
            }
            (CXCursor_DeclRefExpr | CXCursor_MemberRefExpr, Some(declaration)) => {
                self.named_place(cursor, declaration)?
            }
            (CXCursor_CallExpr, Some(function)) if function.is(CXCursor_Constructor) => {
                self.temporary_object(cursor)?
            }
            (CXCursor_CallExpr, _) => self.returned_place(cursor)?,
            (CXCursor_InitListExpr, _) => self.temporary_object(cursor)?,
            (CXCursor_CStyleCastExpr, _) => match cursor.operands().pop() {
                Some(operand) if cursor.ty().is_record() && cursor.ty().is_same(operand.ty()) => {
                    self.place(operand)?
                }
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        Ok(Some(place))
    }

    fn returned_place(&mut self, call: Cursor<'a>) -> Result<Place> {
        if let Some(operand) = forwarded(call) {
            return self.place(operand);
        }
        if let Some(place) = self.library_place(call)? {
            return Ok(place);
        }
        let Some(function) = users_callee(call) else {
            return refuse_call(call);
        };
        match self.inline(call, function)? {
            Outcome::Variable(place) => Ok(place),
            _ => refuse(
                call,
                "this result has no place in memory",
                "give it to a variable",
            ),
        }
    }

    /// The pointer, unless C has the same way to write it. The cursor is bare.
    pub(in crate::read) fn cpp_pointer(&mut self, cursor: Cursor<'a>) -> Result<Option<Pointer>> {
        if cursor.is(CXCursor_CXXThisExpr) {
            return Ok(Some(address_of(self.this_object(cursor)?)));
        }
        if !cursor.is(CXCursor_CallExpr) {
            return Ok(None);
        }
        if let Some(pointer) = self.library_pointer(cursor)? {
            return Ok(Some(pointer));
        }
        let Some(function) = users_callee(cursor).filter(|found| found.result_type().is_pointer())
        else {
            return Ok(None);
        };
        match self.inline(cursor, function)? {
            Outcome::Pointer(pointer) => Ok(Some(pointer)),
            _ => refuse_call(cursor),
        }
    }

    /// What the reference in `holder` refers to.
    pub(super) fn referent(&mut self, holder: Place, mention: Cursor<'a>) -> Result<Place> {
        if !self.variables[holder.root.0].is_inside {
            return Ok(holder.then(Step::Referent));
        }
        self.start_in(holder, mention)?.element(mention.span())
    }

    /// What a reference to the type `ty` is bound to, if `value` initialises it.
    pub(in crate::read) fn binding(&self, ty: CType<'a>, value: Cursor<'a>) -> Bound {
        let bare = value.bare();
        if arithmetic(ty).is_none() {
            return Bound::Place;
        }
        if arithmetic(ty) != arithmetic(bare.ty()) {
            return Bound::Temporary;
        }
        if let Some(operand) = forwarded(bare) {
            return self.binding(ty, operand);
        }
        let is_variable =
            |named: Cursor| !named.is_known_constant() && !named.is(CXCursor_EnumConstantDecl);
        match bare.kind() {
            _ if matches!(self.argument_for(bare), Some(Argument::Number(_))) => Bound::Temporary,
            CXCursor_DeclRefExpr | CXCursor_MemberRefExpr
                if bare.referenced().is_some_and(is_variable) =>
            {
                Bound::Place
            }
            CXCursor_ArraySubscriptExpr => Bound::Place,
            CXCursor_UnaryOperator if bare.unary_operator() == CXUnaryOperator_Deref => {
                Bound::Place
            }
            // An assignment is a place too, which is refused later.
            _ if bare.assigned().is_some() && !ty.is_const() => Bound::Place,
            _ if bare.assigned().is_some() => Bound::Choice,
            CXCursor_ConditionalOperator => Bound::Choice,
            CXCursor_BinaryOperator if bare.binary_operator() == "," => Bound::Choice,
            CXCursor_CStyleCastExpr if is_cast_to_reference(bare) => Bound::Choice,
            CXCursor_CallExpr => match Call::of(bare).map(|call| call.function) {
                Some(function) if !function.result_type().is_reference() => Bound::Temporary,
                Some(function) if matches!(function.name().as_str(), "min" | "max" | "clamp") => {
                    Bound::Choice
                }
                _ => Bound::Place,
            },
            _ => Bound::Temporary,
        }
    }

    /// The place to which a reference is bound. Its subscripts are evaluated at each use.
    pub(in crate::read) fn bound_place(&mut self, value: Cursor<'a>) -> Result<Place> {
        let walks = value
            .named_variable()
            .is_some_and(|variable| self.pointers.stepped.contains(&variable));
        if walks {
            return refuse(
                value,
                "a reference is bound to a pointer that walks",
                "pass a copy",
            );
        }
        let place = self.place(value)?;
        if place
            .indices()
            .any(|index| first_assignment(index).is_some())
        {
            let hint = "make the assignment a statement of its own";
            return refuse(value, "a reference is bound with an assignment", hint);
        }
        Ok(place)
    }

    /// Binds the reference in `holder`, which `declaration` declares.
    pub(in crate::read) fn bind_reference(
        &mut self,
        holder: Place,
        declaration: Cursor<'a>,
        value: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let ty = declaration.ty().referent();
        let value = match value.bare().operands()[..] {
            [only] if value.bare().is(CXCursor_InitListExpr) && ty.is_same(only.ty()) => only,
            _ => value,
        };
        let place = match self.binding(ty, value) {
            Bound::Place => self.bound_place(value)?,
            Bound::Temporary => {
                let copy = self.new_temporary(declaration.name());
                self.assign_whole(copy.clone(), ty, Some(value), declaration, out)?;
                copy
            }
            Bound::Choice => {
                let message = "what this reference refers to is chosen at run time";
                return refuse(value, message, "drop the `&`, to get a copy");
            }
        };
        self.refer_to(holder, declaration, place, out);
        Ok(())
    }

    pub(super) fn refer_to(
        &mut self,
        holder: Place,
        declaration: Cursor<'a>,
        place: Place,
        out: &mut Vec<Stmt>,
    ) {
        let value = Value::Known(address_of(place));
        self.hold(holder, declaration, value, declaration.ty().referent(), out);
    }
}
