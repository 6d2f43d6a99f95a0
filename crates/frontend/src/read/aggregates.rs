//! Structs and small arrays that are assigned as a whole, as one assignment for each number.
//!
//! `double w[3] = {a, b};` becomes `w[0] = a; w[1] = b; w[2] = 0;`.

use clang_sys::*;
use tilewright_extract::syntax::{
    Expr, Place, Step, Stmt, first_assignment, first_change, integer,
};
use tilewright_model::Result;

use super::places::member_of;
use super::{Reader, refuse};
use crate::ast::arithmetic;
use crate::clang::{CType, Cursor};

/// The most elements of an array that is copied or initialised as a whole.
pub(super) const LARGEST_ARRAY: i64 = 256;

impl<'a> Reader<'a> {
    /// Gives each number in `target`, whose type is `ty`, its value from `value`, or 0.
    /// The assignments get the position of `at`.
    pub(super) fn assign_whole(
        &mut self,
        target: Place,
        ty: CType<'a>,
        value: Option<Cursor<'a>>,
        at: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        if let Some(number) = arithmetic(ty) {
            let value = match value {
                Some(value) => self.expression(value)?,
                None => integer(0, at.span()),
            };
            out.push(Stmt::Expr(Expr::assign(
                target.into_expr(number, at.span()),
                value,
            )));
            return Ok(());
        }
        if at.is_cpp() {
            return self.initialise(target, ty, value, at, out);
        }
        let listed = match value {
            None => Vec::new(),
            Some(list) if list.bare().is(CXCursor_InitListExpr) => list.bare().operands(),
            Some(source) => return self.assign_copy(target, ty, source, at, out),
        };
        let mut values = listed.into_iter();
        for part in parts(&target, ty, at)? {
            self.assign_whole(part.place, part.ty, values.next(), at, out)?;
        }
        Ok(())
    }

    fn assign_copy(
        &mut self,
        target: Place,
        ty: CType<'a>,
        source: Cursor<'a>,
        at: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        if source.ty().kind() != ty.kind() {
            return refuse(
                source,
                "this initialiser is not modelled",
                "give each row its own braces",
            );
        }
        let source = self.place(source)?;
        self.copy_whole(target, source, ty, at, out)
    }

    /// Copies each number of `source` to `target`.
    pub(super) fn copy_whole(
        &mut self,
        target: Place,
        source: Place,
        ty: CType<'a>,
        at: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        if at.is_cpp() && arithmetic(ty).is_none() {
            return self.copy_object(target, source, ty, at, out);
        }
        // The subscripts are evaluated once for each number.
        if source
            .indices()
            .chain(target.indices())
            .any(|index| first_assignment(index).is_some())
        {
            let message = "a struct is copied with an assignment in its subscript";
            return refuse(at, message, "make the assignment a statement of its own");
        }
        copy(target, source, ty, at, out)
    }
}

fn copy(target: Place, source: Place, ty: CType, at: Cursor, out: &mut Vec<Stmt>) -> Result<()> {
    let Some(number) = arithmetic(ty) else {
        let targets = parts(&target, ty, at)?;
        let sources = parts(&source, ty, at)?;
        for (target, source) in targets.into_iter().zip(sources) {
            copy(target.place, source.place, target.ty, at, out)?;
        }
        return Ok(());
    };
    let as_number = |place: &Place| place.clone().into_expr(number, at.span());
    let assignment = [Stmt::Expr(Expr::assign(
        as_number(&target),
        as_number(&source),
    ))];
    // After the first number of `p = table[p.next]`, the subscript may be another.
    if target
        .indices()
        .chain(source.indices())
        .any(|index| first_change(index, &assignment).is_some())
    {
        return refuse(
            at,
            "this copy changes its own subscript",
            "hold the subscript in a variable",
        );
    }
    out.extend(assignment);
    Ok(())
}

/// A member of a struct, or an element of an array.
struct Part<'a> {
    place: Place,
    ty: CType<'a>,
}

fn parts<'a>(whole: &Place, ty: CType<'a>, at: Cursor) -> Result<Vec<Part<'a>>> {
    let mut parts = Vec::new();
    if let Some(length) = ty.length()
        && element_count(ty) <= LARGEST_ARRAY
    {
        for index in 0..length {
            let step = Step::Index {
                index: integer(index.into(), at.span()),
                through_pointer: false,
                length: Some(length),
            };
            parts.push(Part {
                place: whole.clone().then(step),
                ty: ty.element(),
            });
        }
        return Ok(parts);
    }
    let members = ty.declaration().children();
    if !ty.is_record() || has_anonymous_member(&members) {
        return refuse(
            at,
            "this is not a small struct or array of numbers",
            "assign its numbers one by one",
        );
    }
    for member in members {
        if member.is(CXCursor_FieldDecl) {
            parts.push(Part {
                place: member_of(whole.clone(), member, at)?,
                ty: member.ty(),
            });
        }
    }
    Ok(parts)
}

/// The product of an array's constant lengths.
pub(super) fn element_count(ty: CType) -> i64 {
    if !ty.is_array() && ty.length().is_none() {
        return 1;
    }
    element_count(ty.element()).saturating_mul(ty.length().unwrap_or(1))
}

/// Whether a struct declares something that is neither a field nor the type of one.
fn has_anonymous_member(members: &[Cursor]) -> bool {
    members.iter().any(|member| {
        let is_type_of = |field: &Cursor| field != member && field.ty().declaration() == *member;
        !member.is(CXCursor_FieldDecl) && !members.iter().any(is_type_of)
    })
}
