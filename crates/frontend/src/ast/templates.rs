//! How the text of a template tells one of its instantiations from the others.
//!
//! A region in a template has a model for each instantiation, and one place in the text. There,
//! each model's call stands under a condition that the compiler decides:
//!
//! ```cpp
//! template <class T, int N> void smooth(..) {
//!   if constexpr (tilewright_same<T, float>::value && static_cast<long>(N) == 3) ..
//! ```
//!
//! A class that the user declares only after the template is declared ahead, at the top of the file.

use clang_sys::*;
use tilewright_c::Instantiation;
use tilewright_model::Span;

use super::arithmetic;
use super::functions::declarations;
use crate::clang::{CType, Cursor, TemplateArgument, Unit};

/// What cannot be named at the site.
type Nameless = String;

/// Finds the conditions of one instantiation.
struct Finder<'a> {
    unit: &'a Unit,
    site: Span,
    found: Instantiation,
}

/// What holds in just this instantiation, at the `site`. Outside templates there is no condition.
pub fn instantiation<'a>(
    unit: &'a Unit,
    function: Cursor<'a>,
    site: Span,
) -> Result<Instantiation, Nameless> {
    let mut finder = Finder {
        unit,
        site,
        found: Instantiation::default(),
    };
    for scope in [vec![function], function.enclosing_scopes()].concat() {
        match scope.template().map(Cursor::kind) {
            // Inside a class, its plain name means the instantiation at hand.
            Some(CXCursor_ClassTemplate | CXCursor_ClassTemplatePartialSpecialization) => {
                finder.require_type(&scope.name(), scope.ty())?;
            }
            Some(CXCursor_FunctionTemplate) => finder.require_arguments(scope)?,
            _ => {}
        }
    }
    Ok(finder.found)
}

/// Text for the type that is valid at the site, if all its classes are defined there.
pub fn spelling_at(ty: CType, site: Span) -> Option<String> {
    spelling(ty).filter(|_| {
        users_types(ty)
            .iter()
            .all(|named| is_public(*named) && !comes_after(*named, site))
    })
}

impl<'a> Finder<'a> {
    fn require_arguments(&mut self, function: Cursor<'a>) -> Result<(), Nameless> {
        let is_its_text = |found: &Cursor| {
            found.is(CXCursor_FunctionTemplate)
                && found.is_in_main_file()
                && found.span().contains(function.span())
        };
        // A mere declaration may give the parameters other names than the definition does.
        let definition = declarations(self.unit).into_iter().find(is_its_text);
        let parameters = definition.map(template_parameters).unwrap_or_default();
        let mut has_unnamed = false;
        for (position, argument) in function.template_arguments().into_iter().enumerate() {
            let name = parameters.get(position).map(|parameter| parameter.name());
            // A parameter that `auto` stands for has a description for a name.
            let Some(name) = name.filter(|name| !name.is_empty() && !name.contains(':')) else {
                has_unnamed = true;
                continue;
            };
            match argument {
                TemplateArgument::Type(ty) => self.require_type(&name, ty)?,
                TemplateArgument::Integer(value) => {
                    self.found
                        .conditions
                        .push(format!("static_cast<long>({name}) == {value}"));
                }
                TemplateArgument::Other => return Err(name),
            }
        }
        for parameter in function.arguments() {
            if has_unnamed && !parameter.name().is_empty() {
                self.require_type(&format!("decltype({})", parameter.name()), parameter.ty())?;
            }
        }
        Ok(())
    }

    fn require_type(&mut self, written: &str, ty: CType<'a>) -> Result<(), Nameless> {
        let spelling = spelling(ty).ok_or_else(|| ty.full_spelling())?;
        for named in users_types(ty) {
            if !is_public(named) {
                return Err(spelling);
            }
            if comes_after(named, self.site) {
                let ahead = declaration_ahead(named).ok_or_else(|| spelling.clone())?;
                self.found.declarations.push(ahead);
            }
        }
        self.found
            .conditions
            .push(format!("tilewright_same<{written}, {spelling}>::value"));
        Ok(())
    }
}

fn template_parameters(template: Cursor) -> Vec<Cursor> {
    let mut parameters = template.children();
    parameters.retain(|child| {
        matches!(
            child.kind(),
            CXCursor_TemplateTypeParameter
                | CXCursor_NonTypeTemplateParameter
                | CXCursor_TemplateTemplateParameter
        )
    });
    parameters
}

/// `None` if it holds a description, as the type of a lambda does.
fn spelling(ty: CType) -> Option<String> {
    let spelling = ty.full_spelling().replace("(anonymous namespace)::", "");
    let is_described = ["(lambda", "(unnamed", "(anonymous"]
        .iter()
        .any(|word| spelling.contains(word));
    (!is_described).then_some(spelling)
}

/// The user's classes, enumerations and class templates that the type names.
fn users_types(ty: CType) -> Vec<Cursor> {
    let ty = ty.referent();
    if ty.kind() == CXType_Pointer || ty.is_array() {
        return users_types(ty.element());
    }
    let mut found: Vec<_> = ty
        .type_arguments()
        .into_iter()
        .flat_map(users_types)
        .collect();
    let mut declaration = ty.declaration();
    if let Some(outer) = declaration.parent().filter(|outer| outer.is_class()) {
        found.extend(users_types(outer.ty()));
    }
    while let Some(template) = declaration.template() {
        declaration = template;
    }
    found.extend(Some(declaration).filter(|declaration| declaration.is_users()));
    found
}

fn is_public(declaration: Cursor) -> bool {
    let mut scopes = declaration.enclosing_scopes().into_iter();
    !declaration.is_private() && !scopes.any(Cursor::is_function)
}

fn comes_after(declaration: Cursor, site: Span) -> bool {
    declaration
        .start_in_main_file()
        .is_some_and(|start| start > site.start)
}

/// Such as `namespace mesh { template <class, int> struct Grid; }`.
fn declaration_ahead(class: Cursor) -> Option<String> {
    let mut header = class
        .tokens()
        .into_iter()
        .take_while(|token| token.text != "{");
    if !class.is_class() || header.any(|token| token.text == "requires" || token.text == "...") {
        return None;
    }
    let mut parameters = Vec::new();
    for parameter in template_parameters(class) {
        parameters.push(match parameter.tokens().first()?.text.as_str() {
            "class" | "typename" if parameter.is(CXCursor_TemplateTypeParameter) => "class",
            _ if parameter.ty().kind() == CXType_Enum => return None,
            _ => arithmetic(parameter.ty())?.spelling(),
        });
    }
    let key = if class.is_struct() { "struct" } else { "class" };
    let mut text = format!("{key} {};", class.name());
    if !parameters.is_empty() {
        text = format!("template <{}> {text}", parameters.join(", "));
    }
    for scope in class.enclosing_scopes() {
        if !scope.is(CXCursor_Namespace) || scope.tokens().first()?.text == "inline" {
            return None;
        }
        text = format!("namespace {} {{ {text} }}", scope.name());
    }
    Some(text)
}
