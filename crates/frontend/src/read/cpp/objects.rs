//! Objects of plain classes, which the region makes, copies and drops.
//!
//! A constructor is inlined like any function, after an assignment for each member's initialiser.
//! In the end each member of a local object becomes a variable, so that a view's stride can be a
//! part of an affine subscript:
//!
//! ```text
//! Row row{data + i * n, n};  row[j] = 0;        row_length = n;  data[i * n + j] = 0;
//! ```

use clang_sys::*;
use tilewright_extract::syntax::{Expr, Place, Step, Stmt, first_assignment, integer};
use tilewright_model::Result;

use super::containers::Container;
use super::references::forwarded;
use super::{KEEP_OUTSIDE, refuse_call};
use crate::ast::classes::{is_copied_by_members, starts_without_values, why_not_plain};
use crate::ast::{Call, Object, arithmetic};
use crate::clang::{CType, Cursor, Standard};
use crate::read::aggregates::{LARGEST_ARRAY, element_count};
use crate::read::calls::is_own_constant;
use crate::read::held::Value;
use crate::read::{Reader, refuse};

/// Refuses to make an object of this type.
pub(in crate::read) fn require_plain(ty: CType, at: Cursor) -> Result<()> {
    match why_not_plain(ty) {
        Some(reason) => {
            let message = format!("this makes a `{}`, which {reason}", ty.spelling());
            refuse(at, message, KEEP_OUTSIDE)
        }
        None => Ok(()),
    }
}

/// The object that is copied, if the expression only copies one member by member.
pub(in crate::read) fn copied_object(expression: Cursor) -> Option<Cursor> {
    let call = Call::of(expression.bare())?;
    let function = call.function;
    let is_plain_copy =
        function.is(CXCursor_Constructor) && function.is_defaulted() && function.copies_its_class();
    call.arguments.first().copied().filter(|_| is_plain_copy)
}

fn elements(whole: &Place, ty: CType, at: Cursor) -> Result<Vec<Place>> {
    if element_count(ty) > LARGEST_ARRAY {
        return refuse(
            at,
            "this is not a small array",
            "assign its numbers one by one",
        );
    }
    let length = ty.length();
    let element = |index: i64| {
        whole.clone().then(Step::Index {
            index: integer(index.into(), at.span()),
            through_pointer: false,
            length,
        })
    };
    Ok((0..length.unwrap_or(0)).map(element).collect())
}

impl<'a> Reader<'a> {
    /// Reads a declaration of anything but a number or a pointer. Returns whether it is one.
    pub(in crate::read) fn declare_object(
        &mut self,
        declaration: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<bool> {
        if declaration.is(CXCursor_UnexposedDecl) {
            let hint = "name the members one by one";
            return refuse(declaration, "a structured binding is not modelled", hint);
        }
        let ty = declaration.ty();
        let is_static = declaration.is_static() && !is_own_constant(declaration);
        if !declaration.is(CXCursor_VarDecl)
            || is_static
            || arithmetic(ty).is_some()
            || ty.is_pointer()
        {
            return Ok(false);
        }
        require_plain(ty, declaration)?;
        let Some(value) = declaration.initialiser() else {
            return Ok(true);
        };
        if ty.referent().declaration().is_closure() {
            self.require_closure(value)?;
            return Ok(true);
        }
        let variable = Place::variable(self.variable(declaration));
        self.whole_call = Some(value.bare());
        if ty.is_reference() {
            self.bind_reference(variable, declaration, value, out)?;
        } else if !(has_no_initialiser(declaration) && starts_without_values(ty)) {
            self.initialise(variable, ty, Some(value), declaration, out)?;
        }
        Ok(true)
    }

    /// A variable with the object that a constructor or a list in braces makes.
    pub(super) fn temporary_object(&mut self, value: Cursor<'a>) -> Result<Place> {
        let first_call = self.call_count + 1;
        let object = self.new_temporary(value.ty().declaration().name());
        let mut statements = Vec::new();
        self.initialise(
            object.clone(),
            value.ty(),
            Some(value),
            value,
            &mut statements,
        )?;
        self.put_before_statement(value, first_call, statements)?;
        Ok(object)
    }

    /// Makes an object or array of the type `ty` in `target`. Without a `value` it is as after `{}`.
    pub(in crate::read) fn initialise(
        &mut self,
        target: Place,
        ty: CType<'a>,
        value: Option<Cursor<'a>>,
        at: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        require_plain(ty, at)?;
        if ty.is_pointer() {
            return refuse(
                at,
                "this fills a table of pointers",
                "fill it before the loops",
            );
        }
        let Some(value) = value.map(Cursor::bare) else {
            let has_constructor =
                ty.is_record() && ty.length().is_none() && !starts_without_values(ty);
            if has_constructor {
                return refuse(
                    at,
                    "the first values of this object are not written out",
                    "list them in braces",
                );
            }
            return self.initialise_from_list(target, ty, &[], at, out);
        };
        let constructor = Call::of(value).filter(|call| call.function.is(CXCursor_Constructor));
        let operands = value.operands();
        match (value.kind(), constructor) {
            (CXCursor_InitListExpr, _) => self.initialise_from_list(target, ty, &operands, at, out),
            (_, Some(call)) if value.ty().is_same(ty) => {
                self.construct(target, ty, value, &call, out)
            }
            (CXCursor_CStyleCastExpr, _) => {
                self.initialise(target, ty, operands.last().copied(), at, out)
            }
            _ if value.ty().is_same(ty) => {
                let source = self.place(value)?;
                self.copy_object(target, source, ty, at, out)
            }
            _ => refuse(
                value,
                "this initialiser is not modelled",
                "give each part its own braces",
            ),
        }
    }

    fn construct(
        &mut self,
        target: Place,
        ty: CType<'a>,
        value: Cursor<'a>,
        call: &Call<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        if ty.is(Standard::Span) {
            let range = self.spanned_range(value)?;
            return self.set_span(target, ty, range, value, out);
        }
        if let Some(source) = copied_object(value) {
            let source = self.place(source)?;
            return self.copy_object(target, source, ty, value, out);
        }
        if call.function.is_defaulted() && ty.is_record() {
            return self.initialise_from_list(target, ty, &[], value, out);
        }
        if !call.function.is_users_function() || ty.is_array() {
            return refuse_call(value);
        }
        self.with_calls_first(out, |reader, _| {
            reader.whole_call = Some(value);
            reader.inline_constructor(value, call.function, target)
        })
    }

    fn initialise_from_list(
        &mut self,
        target: Place,
        ty: CType<'a>,
        list: &[Cursor<'a>],
        at: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        if let [only] = *list {
            // The inner braces of `{{1, 2}}` are those of the array that a `std::array` has.
            if ty.is(Standard::Array) && only.is(CXCursor_InitListExpr) && only.ty().is_array() {
                return self.initialise_from_list(target, ty, &only.operands(), at, out);
            }
            if only.ty().is_same(ty) {
                return self.initialise(target, ty, Some(only), at, out);
            }
        }
        let mut values = list.iter().copied();
        if ty.length().is_some() {
            for element in elements(&target, ty, at)? {
                self.assign_whole(element, ty.element(), values.next(), at, out)?;
            }
        } else if ty.standard().is_none() && ty.is_record() {
            for field in ty.fields() {
                match values.next() {
                    None if field.has_default_value() => {
                        self.give_default_value(&target, field, at, out)?
                    }
                    value => self.initialise_member(&target, field, value, at, out)?,
                }
            }
        } else {
            return refuse(
                at,
                "this initialiser is not modelled",
                "give the object its values",
            );
        }
        match values.next() {
            Some(left_over) => refuse(
                left_over,
                "this initialiser is not modelled",
                "give each part its own braces",
            ),
            None => Ok(()),
        }
    }

    fn give_default_value(
        &mut self,
        whole: &Place,
        field: Cursor<'a>,
        at: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let value = field.operands().pop();
        let names_member =
            |part: &Cursor| matches!(part.kind(), CXCursor_MemberRefExpr | CXCursor_CXXThisExpr);
        if field.descendants().iter().any(names_member) {
            let message = format!(
                "the default value of `{}` depends on other members",
                field.name()
            );
            return refuse(at, message, "give it its value in the constructor");
        }
        let mut statements = Vec::new();
        self.initialise_member(whole, field, value, at, &mut statements)?;
        for statement in &mut statements {
            statement.move_to(at.span());
        }
        out.extend(statements);
        Ok(())
    }

    fn initialise_member(
        &mut self,
        whole: &Place,
        field: Cursor<'a>,
        value: Option<Cursor<'a>>,
        at: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let member = self.member(whole.clone(), field, at)?;
        let ty = field.ty();
        // The members get their values in order, so the calls of one cannot move before another.
        self.with_calls_first(out, |reader, out| match value {
            Some(value) if ty.is_reference() => reader.bind_reference(member, field, value, out),
            Some(value) if ty.is_pointer() => {
                reader.assign_pointer(member, field, without_braces(value), out)
            }
            None if ty.is_pointer() && reader.variables[member.root.0].is_inside => {
                reader.hold(member, field, Value::Unknown, ty.element(), out);
                Ok(())
            }
            _ => reader.assign_whole(member, ty, value, at, out),
        })
    }

    /// What a constructor does before its body.
    pub(in crate::read) fn initialise_members(
        &mut self,
        constructor: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let object = self.this_object(constructor)?;
        // libclang lists each member that is named, and then its value.
        let mut written = Vec::new();
        let children = constructor.children();
        for (position, value) in children
            .iter()
            .enumerate()
            .filter(|(_, child)| child.is_expression())
        {
            match children[..position]
                .last()
                .filter(|name| name.is(CXCursor_MemberRef))
            {
                Some(name) => written.push((name.referenced(), *value)),
                None => {
                    return refuse(
                        *value,
                        "it calls another constructor",
                        "initialise the members in it",
                    );
                }
            }
        }
        let fields = constructor.parent().map(|class| class.ty().fields());
        for field in fields.unwrap_or_default() {
            let ty = field.ty();
            if let Some((_, value)) = written.iter().find(|(named, _)| *named == Some(field)) {
                self.initialise_member(&object, field, Some(*value), *value, out)?;
            } else if field.has_default_value() {
                self.give_default_value(&object, field, constructor, out)?;
            } else if !starts_without_values(ty) {
                self.initialise_member(&object, field, None, constructor, out)?;
            }
        }
        Ok(())
    }

    /// Appends what the call does to `out`, if it is an `=` that the compiler writes. Returns whether it is.
    pub(in crate::read) fn assign_object(
        &mut self,
        assignment: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<bool> {
        let Some(call) = Call::of(assignment) else {
            return Ok(false);
        };
        let (Object::Written(target), &[source]) = (call.object, &call.arguments[..]) else {
            return Ok(false);
        };
        let ty = source.ty();
        if !call.function.is_defaulted()
            || !call.function.copies_its_class()
            || why_not_plain(ty).is_some()
        {
            return Ok(false);
        }
        let source = self.place(forwarded(source.bare()).unwrap_or(source))?;
        let target = self.object_place(target)?;
        self.copy_object(target, source, ty, assignment, out)?;
        Ok(true)
    }

    /// Copies each number and each pointer of a plain object.
    pub(in crate::read) fn copy_object(
        &mut self,
        target: Place,
        source: Place,
        ty: CType<'a>,
        at: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        require_plain(ty, at)?;
        let assigns = |place: &Place| {
            place
                .indices()
                .any(|index| first_assignment(index).is_some())
        };
        if !is_copied_by_members(ty) || assigns(&source) || assigns(&target) {
            let message = "this copy runs code of its class, or has an assignment in its subscript";
            return refuse(at, message, "copy the members one by one");
        }
        if arithmetic(ty).is_some() {
            return self.copy_whole(target, source, ty, at, out);
        }
        if ty.is(Standard::Span) {
            let range = self.whole_range(&Container {
                place: source,
                ty,
                mention: at,
            })?;
            return self.set_span(target, ty, range, at, out);
        }
        if ty.length().is_some() {
            for (to, from) in elements(&target, ty, at)?
                .into_iter()
                .zip(elements(&source, ty, at)?)
            {
                self.copy_object(to, from, ty.element(), at, out)?;
            }
            return Ok(());
        }
        if !ty.is_record() || ty.declaration().is_closure() {
            return refuse(
                at,
                "this copy is not modelled",
                "copy the numbers one by one",
            );
        }
        for field in ty.fields() {
            let to = self.member(target.clone(), field, at)?;
            let from = self.member(source.clone(), field, at)?;
            if !field.ty().is_pointer() && !field.ty().is_reference() {
                self.copy_object(to, from, field.ty(), at, out)?;
            } else if to.is_indexed() {
                return refuse(
                    at,
                    "this changes a pointer that a subscript chooses",
                    "copy only the numbers",
                );
            } else if field.ty().is_reference() {
                let referent = self.referent(from, field)?;
                self.refer_to(to, field, referent, out);
            } else {
                let pointer = self.pointer_in(from, field)?;
                self.hold(to, field, Value::Known(pointer), field.ty().element(), out);
            }
        }
        Ok(())
    }

    /// Makes a variable of each member of the region's own objects.
    pub(super) fn split_local_objects(&mut self, statements: &mut [Stmt]) {
        let mut members: Vec<Expr> = Vec::new();
        for part in statements.iter().flat_map(Stmt::subexpressions) {
            let is_local_member = part.leaf().is_some_and(|place| {
                let is_member = !place.steps.is_empty() && place.steps.iter().all(Step::is_member);
                is_member && self.variables[place.root.0].is_inside
            });
            if is_local_member && !members.contains(part) {
                members.push(part.clone());
            }
        }
        for member in members {
            let name = member.leaf().map(|place| place.label(&self.variables));
            let variable = self.new_temporary(name.unwrap_or_default());
            let variable = variable.into_expr(member.ty, member.span);
            for statement in statements.iter_mut() {
                statement.replace(&member, &variable);
            }
        }
    }
}

/// Whether the declaration ends with its name. libclang shows the default constructor all the same.
fn has_no_initialiser(declaration: Cursor) -> bool {
    let last = declaration.tokens().pop();
    last.is_some_and(|token| token.text == declaration.name() || token.text == "]")
        && declaration.initialiser().is_some_and(|value| {
            value.is(CXCursor_CallExpr)
                && value.arguments().is_empty()
                && value
                    .referenced()
                    .is_some_and(|function| function.is(CXCursor_Constructor))
        })
}

/// `p` for `{p}`.
fn without_braces(value: Cursor) -> Cursor {
    match value.operands()[..] {
        [only] if value.is(CXCursor_InitListExpr) => only,
        _ => value,
    }
}
