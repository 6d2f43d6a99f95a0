//! What the objects of a class do by themselves, and whether their members can be named.
//!
//! A region may make and drop an object only if its class is *plain*: it consists of numbers and
//! pointers, and nothing happens when it dies. A point and a view are plain. A `std::vector` is not,
//! and neither is a class that has one.

use clang_sys::*;

use super::arithmetic;
use crate::clang::{CType, Cursor, Standard};

impl<'a> Cursor<'a> {
    pub fn is_class(self) -> bool {
        matches!(
            self.kind(),
            CXCursor_StructDecl
                | CXCursor_ClassDecl
                | CXCursor_ClassTemplate
                | CXCursor_ClassTemplatePartialSpecialization
        )
    }

    /// Whether it is the class of a lambda.
    pub fn is_closure(self) -> bool {
        self.is(CXCursor_ClassDecl) && self.name().starts_with("(lambda")
    }

    /// The functions, classes and namespaces around a declaration, innermost first.
    pub fn enclosing_scopes(self) -> Vec<Self> {
        let scopes = std::iter::successors(self.parent(), |scope| scope.parent());
        scopes
            .filter(|scope| scope.is_function() || scope.is_class() || scope.is(CXCursor_Namespace))
            .collect()
    }

    /// The class whose members a function names as its own. A lambda shares that of its function.
    pub fn own_class(self) -> Option<Self> {
        let mut scopes = self.enclosing_scopes().into_iter();
        scopes.find(|scope| scope.is_class() && !scope.is_closure())
    }

    /// The bases and members of a class. Those of an instantiation stand in its template.
    fn written_members(self) -> Vec<Self> {
        let members = self.children();
        let is_member = |member: &Self| member.is(CXCursor_FieldDecl) || member.is_function();
        match self.template() {
            Some(template) if !members.iter().any(is_member) => {
                template.definition().unwrap_or(template).children()
            }
            _ => members,
        }
    }

    /// Whether the declaration of a data member ends in a value.
    pub fn has_default_value(self) -> bool {
        let last = self.operands().pop();
        last.is_some_and(|value| value.span().end == self.span().end)
    }
}

/// Why the type is not plain, in words that follow its name.
pub fn why_not_plain(ty: CType) -> Option<&'static str> {
    if arithmetic(ty).is_some() || ty.is_pointer() || ty.is_reference() || ty.is(Standard::Span) {
        return None;
    }
    if ty.is_array() || ty.is(Standard::Array) {
        return why_not_plain(ty.element());
    }
    if ty.standard().is_some() {
        return Some("allocates and frees memory");
    }
    let class = ty.declaration();
    if !class.is_class() || !class.is_users() {
        return Some("may allocate, throw or have a destructor");
    }
    for member in class.written_members() {
        match member.kind() {
            CXCursor_Destructor if !member.is_defaulted() => return Some("has a destructor"),
            CXCursor_CXXBaseSpecifier => return Some("has a base class"),
            CXCursor_FieldDecl if member.is_mutable_member() => {
                return Some("has a `mutable` member");
            }
            _ if member.is_virtual() => return Some("has virtual functions"),
            _ => {}
        }
    }
    let mut fields = ty.fields().into_iter();
    fields.find_map(|field| why_not_plain(field.ty()))
}

/// Whether to copy or move an object is to copy or move each of its members, and nothing more.
pub fn is_copied_by_members(ty: CType) -> bool {
    if ty.is_array() || ty.is(Standard::Array) {
        return is_copied_by_members(ty.element());
    }
    if ty.standard().is_some() || !ty.is_record() {
        return true;
    }
    let is_own_way = |member: &Cursor| {
        let is_special = member.copies_its_class() || member.is(CXCursor_Destructor);
        member.is(CXCursor_CXXBaseSpecifier) || (is_special && !member.is_defaulted())
    };
    let class = ty.declaration();
    let mut fields = ty.fields().into_iter();
    class.is_class()
        && class.is_users()
        && !class.written_members().iter().any(is_own_way)
        && fields.all(|field| is_copied_by_members(field.ty()))
}

/// Whether an object without an initialiser is left as it is, and `{}` sets all of it to zero.
pub fn starts_without_values(ty: CType) -> bool {
    if ty.is_array() || ty.is(Standard::Array) {
        return starts_without_values(ty.element());
    }
    if !ty.is_record() {
        return !ty.is(Standard::Complex);
    }
    let gives_values = |member: &Cursor| match member.kind() {
        CXCursor_Constructor => !member.is_defaulted(),
        CXCursor_FieldDecl => member.has_default_value(),
        _ => false,
    };
    let mut fields = ty.fields().into_iter();
    ty.standard().is_none()
        && !ty.declaration().written_members().iter().any(gives_values)
        && fields.all(|field| starts_without_values(field.ty()))
}

/// Whether `object.name` may be refused or mean another member, for an object of one of the
/// `classes` that derives from the member's own.
pub fn may_be_hidden<'a>(member: Cursor<'a>, classes: &[Cursor<'a>]) -> bool {
    let mut bases = Vec::from_iter(member.parent().map(Cursor::name));
    let mut position = 0;
    while let Some(base) = bases.get(position).cloned() {
        position += 1;
        for class in classes {
            let children = class.children();
            let leads_to_base = |specifier: &&Cursor| {
                let names_base = |part: &Cursor| {
                    let Some(named) = part.referenced() else {
                        return false;
                    };
                    // A parameter or an alias may stand for any class.
                    named.name() == base || !(named.is_class() || named.is(CXCursor_Namespace))
                };
                specifier.is(CXCursor_CXXBaseSpecifier)
                    && specifier.children().iter().any(names_base)
            };
            let Some(specifier) = children.iter().find(leads_to_base) else {
                continue;
            };
            if bases.contains(&class.name()) {
                continue;
            }
            if specifier.is_private() || children.iter().any(|own| own.name() == member.name()) {
                return true;
            }
            bases.push(class.name());
        }
    }
    false
}
