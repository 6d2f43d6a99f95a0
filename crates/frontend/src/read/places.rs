//! Reading lvalues and pointer expressions.
//!
//! `grid->u[i]` becomes a [`Place`], and `row + 1` or `p++` a [`Pointer`].

use clang_sys::*;
use tilewright_extract::syntax::{Expr, Place, Step, Variable, integer};
use tilewright_model::{BinaryOp, ExprKind, Result, Type, UnaryOp};

use super::conversions::is_same_shape;
use super::open_calls::{Argument, Outcome};
use super::pointers::{Pointer, address_of, as_long, stepped_pointer, sum_of};
use super::{Reader, refuse};
use crate::ast::users_callee;
use crate::clang::Cursor;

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
        if let Some(Argument::Struct(place) | Argument::Reference(place)) =
            self.argument_for(cursor)
        {
            return Ok(place.clone());
        }
        if cursor.is_cpp()
            && let Some(place) = self.cpp_place(cursor)?
        {
            return Ok(place);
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
        let refusal = || {
            let hint = "only a local pointer variable may walk; subscript the array instead";
            refuse(operation, "this moves a pointer", hint)
        };
        let Some(mention) = stepped_pointer(operation).and(operation.assigned()) else {
            return refusal();
        };
        let holder = self.place(mention)?;
        let Some(steps) = self.steps_of(&holder, mention) else {
            return refusal();
        };
        let start = self.start_in(holder, mention)?;
        if mention.ty().element().is_void() {
            return refusal();
        }
        let span = operation.span();
        let by = |operator, amount| {
            ExprKind::Assign(Some(operator), Box::new([steps.clone(), as_long(amount)]))
        };
        // `p = p + k` is read as `p += k`.
        let mut operation = operation;
        if operation.is(CXCursor_BinaryOperator) {
            operation = operation.operands()[1].bare();
        }
        let kind = match operation.operands()[..] {
            [_, amount] if operation.binary_operator().starts_with('+') => {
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
        if cursor.is_cpp()
            && let Some(pointer) = self.cpp_pointer(cursor)?
        {
            return Ok(pointer);
        }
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
            (CXCursor_CStyleCastExpr, &[.., operand]) if operand.is_address() => {
                let (pointer, _) = self.converted_pointer(operand, cursor)?;
                Ok(pointer)
            }
            _ => self.stored_pointer(cursor),
        }
    }

    fn moved_pointer(
        &mut self,
        left: Cursor<'a>,
        operator: BinaryOp,
        right: Cursor<'a>,
    ) -> Result<Pointer> {
        let [address, distance] = address_first(left, right);
        if address.ty().element().is_void() {
            return refuse(
                address,
                "this moves a `void *`",
                "give the pointer its type",
            );
        }
        let pointer = self.pointer(address)?;
        Ok(pointer.moved(operator, self.expression(distance)?))
    }

    /// `left - right` in elements, as two sides that have no term in common.
    pub(super) fn offsets(&mut self, left: Cursor<'a>, right: Cursor<'a>) -> Result<[Expr; 2]> {
        let span = left.span();
        if left.ty().element().is_void()
            || !is_same_shape(left.ty().element(), right.ty().element())
        {
            return refuse(
                left,
                "these pointers have different types",
                "compare subscripts",
            );
        }
        let pointers = [self.pointer(left)?, self.pointer(right)?];
        let [left_terms, mut right_terms] = pointers[0].terms_apart_from(&pointers[1]);
        if pointers[0].array != pointers[1].array {
            for pointer in &pointers {
                self.guards
                    .extend(pointer.array.guards_against_null(&self.variables)?);
            }
            let starts = pointers.map(|pointer| pointer.start().to_c(&self.variables));
            let [Some(left_start), Some(right_start)] = starts else {
                let message = "these pointers are not known to point into one array";
                return refuse(left, message, "compare subscripts");
            };
            let distance = Variable::computed(format!("({right_start} - {left_start})"));
            let distance = Place::variable(self.add_variable(None, distance));
            right_terms.push(distance.into_expr(Type::Long, span));
        }
        Ok([left_terms, right_terms].map(|terms| sum_of(terms, span)))
    }

    /// A place that is an array or holds a pointer.
    fn stored_pointer(&mut self, place: Cursor<'a>) -> Result<Pointer> {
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
        let holder = self.place(place)?;
        if place.holds_pointer() {
            return self.pointer_in(holder, place);
        }
        let declaration = place.named_variable().unwrap_or(place);
        Ok(Pointer::to_start_of(
            holder,
            false,
            declaration.ty().referent().length(),
        ))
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
