//! The functions that a file defines.
//!
//! In C they all stand at its top level. In C++ they also stand in namespaces and classes, and
//! lambdas inside other functions. A template counts once for each of its instantiations that the
//! user's code names, and all of those have the same text.

use clang_sys::*;

use super::parts_of;
use crate::clang::{Cursor, Unit};

impl<'a> Cursor<'a> {
    pub fn is_function(self) -> bool {
        matches!(
            self.kind(),
            CXCursor_FunctionDecl
                | CXCursor_CXXMethod
                | CXCursor_Constructor
                | CXCursor_Destructor
                | CXCursor_ConversionFunction
        )
    }

    /// Whether it is a function with a body that the user wrote.
    pub fn is_users_function(self) -> bool {
        self.is_function()
            && self.is_users()
            && !self.is_defaulted()
            && self.definition() == Some(self)
    }

    /// The closure, if it is the function of a lambda.
    pub fn closure(self) -> Option<Self> {
        self.parent().filter(|class| class.is_closure())
    }

    /// Where a declaration stands in the file that is compiled, or the `#include` that leads to it.
    pub fn start_in_main_file(self) -> Option<usize> {
        if self.is_in_main_file() {
            return Some(self.span().start);
        }
        let header = self.file()?;
        let mut directives = self.root().children().into_iter();
        let first = directives.find(|found| {
            found.is(CXCursor_InclusionDirective) && found.included_file() == Some(header)
        })?;
        first.start_in_main_file()
    }

    /// Whether the user may call the function so: `advance`, or `Plate::advance`.
    pub fn is_called(self, name: &str) -> bool {
        let scopes = self.enclosing_scopes().into_iter().map(Cursor::name);
        let mut names = [self.name()].into_iter().chain(scopes);
        name.rsplit("::")
            .all(|wanted| names.next().is_some_and(|found| found == wanted))
    }
}

/// The user's declarations outside functions, with those in namespaces and classes.
pub fn declarations(unit: &Unit) -> Vec<Cursor<'_>> {
    let mut found = Vec::new();
    collect_declarations(unit.root(), &mut found);
    found
}

fn collect_declarations<'a>(scope: Cursor<'a>, found: &mut Vec<Cursor<'a>>) {
    for declaration in scope.children() {
        if !declaration.is_users() {
            continue;
        }
        found.push(declaration);
        let is_scope = matches!(
            declaration.kind(),
            CXCursor_Namespace | CXCursor_LinkageSpec | CXCursor_FriendDecl
        );
        if declaration.is_cpp() && (is_scope || declaration.is_class()) {
            collect_declarations(declaration, found);
        }
    }
}

/// Those of the file and of the user's headers.
pub fn defined_functions(unit: &Unit) -> Vec<Cursor<'_>> {
    let mut code = declarations(unit);
    code.retain(|declaration| {
        let is_code = declaration.is_users_function() || declaration.is(CXCursor_VarDecl);
        is_code && !is_in_template(*declaration)
    });
    let mut position = 0;
    while let Some(&next) = code.get(position).filter(|next| next.is_cpp()) {
        position += 1;
        for part in parts_of(&[next]) {
            let named = match part.kind() {
                CXCursor_LambdaExpr => function_of_lambda(part),
                CXCursor_CallExpr | CXCursor_DeclRefExpr => part.referenced(),
                _ => None,
            };
            if let Some(function) = named
                && function.is_users_function()
                && !is_in_template(function)
                && !code.contains(&function)
            {
                code.push(function);
            }
        }
    }
    code.retain(|declaration| declaration.is_function());
    code
}

/// The `operator()` of a lambda or of an object, if it has just one and that is no template.
pub fn function_of_lambda(lambda: Cursor) -> Option<Cursor> {
    let mut members = lambda.ty().declaration().children();
    members.retain(|member| member.name() == "operator()");
    match members[..] {
        [only] if only.is(CXCursor_CXXMethod) => only.definition(),
        _ => None,
    }
}

/// Whether the declaration is part of a template itself, and not of an instantiation.
fn is_in_template(declaration: Cursor) -> bool {
    let mut scopes = std::iter::successors(declaration.parent(), |scope| scope.parent());
    scopes.any(|scope| {
        matches!(
            scope.kind(),
            CXCursor_ClassTemplate
                | CXCursor_ClassTemplatePartialSpecialization
                | CXCursor_FunctionTemplate
        )
    })
}
