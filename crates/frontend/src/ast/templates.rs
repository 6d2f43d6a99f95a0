//! How the text of a template tells one of its instantiations from the others.
//!
//! A region in a template has a model for each instantiation, and one place in the text. There,
//! each model's call stands under a condition that the compiler decides:
//!
//! ```cpp
//! template <class T, int N> void smooth(..) {
//!   if constexpr (tilewright_same<T, float>::value && N == 3) ..
//! ```

use clang_sys::*;
use tilewright_model::Span;

use super::functions::declarations;
use crate::clang::{CType, Cursor, TemplateArgument, Unit};

/// The conditions that hold in just this instantiation, at the `site`. There are none if the
/// function is in no template. The error says what the text cannot name.
pub fn conditions<'a>(
    unit: &'a Unit,
    function: Cursor<'a>,
    site: Span,
) -> Result<Vec<String>, String> {
    let mut found = Vec::new();
    for scope in [vec![function], function.enclosing_scopes()].concat() {
        let Some(template) = scope.template() else {
            continue;
        };
        if scope.is_class() && !template.is(CXCursor_StructDecl) && !scope.is_closure() {
            // Inside a class, its plain name means the instantiation at hand.
            found.push(is_same(&scope.name(), scope.ty(), site)?);
        } else if template.is(CXCursor_FunctionTemplate) {
            found.extend(of_function(unit, scope, site)?);
        }
    }
    Ok(found)
}

fn of_function<'a>(unit: &'a Unit, function: Cursor<'a>, site: Span) -> Result<Vec<String>, String> {
    let is_template = |found: &Cursor| {
        found.is(CXCursor_FunctionTemplate)
            && found.is_in_main_file()
            && found.span().contains(function.span())
    };
    // A declaration may give the parameters other names than the definition does.
    let definition = declarations(unit).into_iter().find(is_template);
    if definition.is_none() && function.closure().is_none() {
        // This is an explicit specialisation, which has a text of its own.
        return Ok(Vec::new());
    }
    let mut parameters = definition.map(Cursor::children).unwrap_or_default();
    parameters.retain(|child| {
        matches!(
            child.kind(),
            CXCursor_TemplateTypeParameter
                | CXCursor_NonTypeTemplateParameter
                | CXCursor_TemplateTemplateParameter
        )
    });
    let mut found = Vec::new();
    let mut has_unnamed = false;
    for (position, argument) in function.template_arguments().into_iter().enumerate() {
        let name = parameters.get(position).map(|parameter| parameter.name());
        // A parameter that `auto` stands for has a description for a name.
        let Some(name) = name.filter(|name| !name.is_empty() && !name.contains(':')) else {
            has_unnamed = true;
            continue;
        };
        found.push(match argument {
            TemplateArgument::Type(ty) => is_same(&name, ty, site)?,
            TemplateArgument::Integer(value) => format!("static_cast<long>({name}) == {value}"),
            TemplateArgument::Other => return Err(name),
        });
    }
    for parameter in function.arguments() {
        if has_unnamed && !parameter.name().is_empty() {
            let declared = format!("decltype({})", parameter.name());
            found.push(is_same(&declared, parameter.ty(), site)?);
        }
    }
    Ok(found)
}

fn is_same(written: &str, ty: CType, site: Span) -> Result<String, String> {
    let spelling = spelling_at(ty, site).ok_or_else(|| ty.full_spelling())?;
    Ok(format!("tilewright_same<{written}, {spelling}>::value"))
}

/// Text for the type that is valid at the site.
pub fn spelling_at(ty: CType, site: Span) -> Option<String> {
    let spelling = ty.full_spelling().replace("(anonymous namespace)::", "");
    (is_known_at(ty, site) && !spelling.contains('(')).then_some(spelling)
}

/// Whether each of the user's types in it is public, and declared before the site.
fn is_known_at(ty: CType, site: Span) -> bool {
    let ty = ty.referent();
    if ty.kind() == CXType_Pointer || ty.is_array() {
        return is_known_at(ty.element(), site);
    }
    let declaration = ty.declaration();
    let written = declaration.template().unwrap_or(declaration);
    let is_known = !declaration.is_users()
        || (!written.is_private()
            && !(written.is_in_main_file() && written.span().start > site.start)
            && !declaration.enclosing_scopes().iter().any(|scope| scope.is_function()));
    let mut arguments = ty.type_arguments().into_iter();
    is_known && arguments.all(|argument| is_known_at(argument, site))
}
