//! Where text can be added to the user's statements, and what another build may make of them.

use clang_sys::*;
use tilewright_model::Span;

use crate::clang::{Cursor, Token};
use crate::text::{Definition, Macros, Texts, invocation, is_identifier};

pub fn is_macro(token: &Token, macros: &Macros) -> bool {
    macros.is_systems(&token.text) || !macros.definitions(&token.text).is_empty()
}

/// Whether another build may make more than a number of the name.
pub fn may_become_code(name: &str, macros: &Macros) -> bool {
    if name == "assert" {
        return true;
    }
    let is_number = |definition: &Definition| {
        !definition.body.is_empty()
            && !definition.has("[")
            && definition.free_names().all(|name| macros.is_users(name))
    };
    macros.may_vary(name)
        && !macros
            .reached_definitions([name])
            .into_iter()
            .all(is_number)
}

/// Whether the function has the same code in every build, and none that starts threads.
pub fn is_fixed<'a>(function: Cursor<'a>, texts: &Texts<'a>) -> bool {
    let Some(text) = texts.of(function) else {
        return false;
    };
    let span = text.whole_statement(function.span());
    let mut words = text.code_in(span).iter().map(|token| token.text.as_str());
    let may_change = |word: &str| may_become_code(word, &texts.macros) || word == "_Pragma";
    text.directives_in(span).next().is_none()
        && texts.conditionals_around(text, span).is_empty()
        && !words.any(may_change)
}

/// The text of an lvalue or of a function's name, if it is all of that and nothing else.
/// `around` is the code that holds the node.
pub fn own_text<'a>(node: Cursor<'a>, around: &[Cursor<'a>], texts: &Texts<'a>) -> Option<Span> {
    let text = texts.main();
    let range = text.code_range(node.span());
    let first = text.code.get(range.start)?;
    let last = &text.code[range.end.checked_sub(1)?];
    if is_macro(first, &texts.macros) {
        let call = invocation(&text.code[range.start..]);
        let span = first.span.to(call.last()?.span);
        return is_whole_expansion(node, span, around).then_some(span);
    }
    let is_own_end =
        last.text == "]" || (is_identifier(&last.text) && !is_macro(last, &texts.macros));
    is_own_end.then(|| first.span.to(last.span))
}

/// Whether the macro call at `span` gives just the node, as `U(i, j)` gives `u[(i) * n + (j)]`.
fn is_whole_expansion<'a>(node: Cursor<'a>, span: Span, around: &[Cursor<'a>]) -> bool {
    let inner = node.descendants();
    let all = around
        .iter()
        .flat_map(|code| [vec![*code], code.descendants()].concat());
    let mut others = all.filter(|other| other.bare() != node && !inner.contains(other));
    // Any other node that ends in the macro must also hold the node, and reach beyond the macro.
    node.is(CXCursor_ArraySubscriptExpr)
        && span.contains(node.span())
        && others.all(|other| {
            let is_outside = !other.span().overlaps(span);
            is_outside || (!span.contains(other.span()) && other.descendants().contains(&node))
        })
}
