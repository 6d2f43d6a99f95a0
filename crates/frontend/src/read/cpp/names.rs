//! Variables, members and `this`, with text for each that is valid at the region.
//!
//! An inlined function stands in another scope than the region. So its globals get their full names,
//! as `::physics::gravity`, and its private members are named through a friend of their class.

use clang_sys::*;
use tilewright_c::Friend;
use tilewright_extract::syntax::{Accessor, Place, Step, Variable, VariableId};
use tilewright_model::{Result, Span};

use crate::ast::classes::may_be_hidden;
use crate::ast::functions::declarations;
use crate::ast::templates::spelling_at;
use crate::clang::{Cursor, Standard};
use crate::read::calls::is_own_constant;
use crate::read::open_calls::Argument;
use crate::read::places::member_of;
use crate::read::{Reader, refuse};

impl<'a> Reader<'a> {
    /// The number of the open call whose function declares the variable.
    pub(in crate::read) fn call_that_declares(&self, variable: Cursor<'a>) -> Option<usize> {
        let owner = variable.parent()?;
        let call = self.open_calls.iter().find(|call| call.function == owner)?;
        Some(call.number)
    }

    /// What the name of a variable means. That of a reference means what it refers to.
    pub(super) fn named_place(
        &mut self,
        mention: Cursor<'a>,
        declaration: Cursor<'a>,
    ) -> Result<Place> {
        let is_local = declaration.parent().is_some_and(Cursor::is_function);
        // libclang has no kind for the names in `auto &[x, y] = point`.
        let is_binding = declaration.is(CXCursor_UnexposedDecl) && is_local;
        if !declaration.declares_variable() && !is_binding {
            return refuse(
                mention,
                "this name is not modelled",
                "give its value to a variable",
            );
        }
        if let Some(object) = self.aliased_object(declaration) {
            return self.place(object);
        }
        let variable = self.variable(declaration);
        if !self.variables[variable.0].is_inside {
            self.name_at_site(variable, mention, declaration)?;
        }
        let place = Place::variable(variable);
        if declaration.ty().is_reference() || is_binding {
            return self.referent(place, mention);
        }
        Ok(place)
    }

    /// What a reference from before the region is another name for, as after `auto &A = *this;`.
    fn aliased_object(&self, reference: Cursor<'a>) -> Option<Cursor<'a>> {
        let function = self.cpp.function;
        let is_earlier_local = reference.is(CXCursor_VarDecl)
            && reference.parent() == Some(function)
            && reference.span().end <= self.cpp.span.start
            && !reference.is_static();
        if !reference.ty().is_reference() || !is_earlier_local || function.closure().is_some() {
            return None;
        }
        let object = reference.initialiser()?.bare();
        let is_same = object.ty().is_record() && object.ty().is_same(reference.ty().referent());
        (is_same && self.is_always_one_object(object)).then_some(object)
    }

    /// Whether the expression names one object wherever it stands, since it follows no pointer.
    fn is_always_one_object(&self, object: Cursor<'a>) -> bool {
        let operand = object.operands().pop().map(Cursor::bare);
        match (object.kind(), operand) {
            (CXCursor_UnaryOperator | CXCursor_MemberRefExpr, Some(this))
                if this.is(CXCursor_CXXThisExpr) =>
            {
                true
            }
            (CXCursor_MemberRefExpr, None) => true,
            (CXCursor_MemberRefExpr, Some(whole)) => {
                !whole.is_address() && self.is_always_one_object(whole)
            }
            (CXCursor_DeclRefExpr, _) => object.referenced().is_some_and(|variable| {
                let is_own =
                    variable.declares_variable() && variable.parent() == Some(self.cpp.function);
                is_own && !self.is_shadowed(variable)
            }),
            _ => false,
        }
    }

    fn name_at_site(
        &mut self,
        variable: VariableId,
        mention: Cursor<'a>,
        declaration: Cursor<'a>,
    ) -> Result<()> {
        let name = declaration.name();
        require_no_iterator(mention)?;
        if let Some(owner) = declaration.parent().filter(|owner| owner.is_function()) {
            let function = self.cpp.function;
            if owner == function || function.enclosing_scopes().contains(&owner) {
                return Ok(());
            }
            let kind = if is_own_constant(declaration) {
                "a constant"
            } else {
                "a variable"
            };
            let message = format!("`{name}` is {kind} of another function");
            return refuse(mention, message, "pass it as an argument");
        }
        let Some(spelling) = self.full_name(declaration) else {
            let message = format!("`{name}` is private, or is declared after the loops");
            return refuse(mention, message, "pass it as an argument");
        };
        self.variables[variable.0].spelling = Some(spelling);
        Ok(())
    }

    /// The name of a global variable or a static member, if the site can use it.
    fn full_name(&self, declaration: Cursor<'a>) -> Option<String> {
        let is_in_own_class = declaration.parent() == self.cpp.function.own_class();
        let may_come_later = declaration.start_in_main_file() > Some(self.cpp.span.start);
        let is_member = declaration.parent()?.is_class();
        if !is_in_own_class && (declaration.is_private() || (may_come_later && !is_member)) {
            return None;
        }
        let mut name = declaration.name();
        for scope in declaration.enclosing_scopes() {
            if scope.is_class() {
                return Some(format!(
                    "{}::{name}",
                    spelling_at(scope.ty(), self.cpp.span)?
                ));
            }
            if !scope.name().is_empty() {
                name = format!("{}::{name}", scope.name());
            }
        }
        Some(format!("::{name}"))
    }

    /// `*this`, where `mention` stands.
    pub(in crate::read) fn this_object(&mut self, mention: Cursor<'a>) -> Result<Place> {
        let mut function = self.open_calls.last().map(|call| call.function);
        // The `this` of a lambda is that of the function around it.
        while let Some(call) = self
            .open_calls
            .iter()
            .find(|call| Some(call.function) == function)
        {
            if let Some(Argument::Reference(object)) = call.object() {
                return Ok(object.clone());
            }
            let Some(closure) = call.function.closure() else {
                break;
            };
            let class = closure.own_class();
            let is_copy = |field: &Cursor| Some(field.ty().declaration()) == class;
            if closure.ty().fields().iter().any(is_copy) {
                return refuse(
                    mention,
                    "the lambda may have a copy of `*this`",
                    "capture `this`",
                );
            }
            function = closure.parent();
        }
        let known = self
            .variables
            .iter()
            .position(|variable| variable.name == Variable::THIS);
        let this = Variable {
            name: Variable::THIS.to_owned(),
            spelling: Some("(*this)".to_owned()),
            ..Variable::default()
        };
        let this = known.map_or_else(|| self.add_variable(None, this), VariableId);
        Ok(Place::variable(this).then(Step::Referent))
    }

    /// What `object.member`, `pointer->member` or a plain `member` means.
    pub(super) fn member_place(&mut self, access: Cursor<'a>, member: Cursor<'a>) -> Result<Place> {
        let whole = match access.operands().pop() {
            Some(object) => self.object_place(object)?,
            None => self.this_object(access)?,
        };
        if !self.variables[whole.root.0].is_inside {
            require_no_iterator(access)?;
        }
        let place = self.member(whole, member, access)?;
        if member.ty().is_reference() {
            return self.referent(place, access);
        }
        Ok(place)
    }

    /// The member itself, even if it is a reference. A refusal points at `at`.
    pub(super) fn member(
        &mut self,
        whole: Place,
        member: Cursor<'a>,
        at: Cursor<'a>,
    ) -> Result<Place> {
        let plain = member_of(whole.clone(), member, at)?;
        if self.variables[whole.root.0].is_inside {
            return Ok(plain);
        }
        let name = member.name();
        let derived_classes = self.cpp.derived_classes.get_or_init(|| {
            let has_base = |class: &Cursor| {
                class.is_class()
                    && class
                        .children()
                        .iter()
                        .any(|child| child.is(CXCursor_CXXBaseSpecifier))
            };
            declarations(self.cpp.unit)
                .into_iter()
                .filter(has_base)
                .collect()
        });
        if may_be_hidden(member, derived_classes) {
            let message =
                format!("a derived class has its own `{name}`, or inherits this one privately");
            return refuse(at, message, "rename one of the two, and inherit publicly");
        }
        if !member.is_private() || member.parent() == self.cpp.function.own_class() {
            return Ok(plain);
        }
        let Some(class_end) = self.end_of_class(member) else {
            let message = format!("`{name}` is private, and its class cannot be given a friend");
            return refuse(
                at,
                message,
                "define the class in a header of your own, without a macro",
            );
        };
        let friend = Friend {
            member: name.clone(),
            class_end,
        };
        if !self.cpp.friends.contains(&friend) {
            self.cpp.friends.push(friend);
        }
        Ok(whole.then(Step::Accessor(Accessor::Private(name))))
    }

    /// The offset of the brace that closes the member's class.
    fn end_of_class(&self, member: Cursor<'a>) -> Option<usize> {
        let class = member.parent()?;
        let is_written_out = class.span().start < member.span().start || class.template().is_some();
        if !member.is_in_main_file() || class.is_anonymous_member() || !is_written_out {
            return None;
        }
        let text = self.cpp.texts.main();
        let mut depth = 0;
        for token in text.code_in(Span::from(member.span().end..text.whole().end)) {
            match token.text.as_str() {
                "{" => depth += 1,
                "}" if depth == 0 => return Some(token.span.start),
                "}" => depth -= 1,
                _ => {}
            }
        }
        None
    }

    /// The object that an expression is, or points at.
    pub(in crate::read) fn object_place(&mut self, object: Cursor<'a>) -> Result<Place> {
        if object.is_address() {
            return self.pointer(object)?.aggregate(object.span());
        }
        self.place(object)
    }
}

/// An iterator is read as a pointer, and the site cannot treat it as one.
fn require_no_iterator(mention: Cursor) -> Result<()> {
    if mention.ty().is(Standard::Iterator) {
        let hint = "subscript the container, or take the iterator inside the marked code";
        return refuse(mention, "this iterator comes from before the loops", hint);
    }
    Ok(())
}
