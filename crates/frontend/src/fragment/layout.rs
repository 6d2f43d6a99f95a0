//! Whether a file is a fragment, and which part of it are the loops.
//!
//! A program with a typing error must get its error, and not be taken for a fragment. So there are
//! only two cases. Either the loops stand outside any function, or they have markers and the file
//! mentions none of their arrays anywhere else.

use std::collections::BTreeSet;

use tilewright_model::Span;

use crate::clang::Token;
use crate::text::Text;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
const DECLARATION_WORDS: &str = "typedef static extern register const volatile struct union enum \
    void char short int long float double signed unsigned";

pub struct Layout {
    /// The parts of the file that stay in front of the function, and behind it.
    pub before: Vec<Span>,
    pub after: Vec<Span>,
    pub loops: Span,
    pub has_markers: bool,
    /// Whether only the directives outside the loops are kept.
    pub drops_code: bool,
    /// The words of the code that is kept outside the loops.
    outside: BTreeSet<String>,
}

impl Layout {
    pub fn of(text: &Text) -> Option<Layout> {
        let bytes = text.file.bytes();
        let start = if bytes.starts_with(BYTE_ORDER_MARK) {
            BYTE_ORDER_MARK.len()
        } else {
            0
        };
        let markers = text.markers().ok()?;
        let marked = markers.first().zip(markers.last());
        let marked = marked.map(|(first, last)| first.opening.to(last.closing));
        let bare = first_statement(text).map(|first| Span::from(first..bytes.len()));
        let loops = match (marked, bare) {
            (Some(marked), Some(bare)) => marked.hull(bare),
            _ => marked.or(bare)?,
        };
        // From the start of the line, so that columns stay as they are.
        let indentation = bytes[start..loops.start].iter().rev();
        let indentation = indentation.take_while(|byte| b" \t".contains(byte)).count();
        let loops = Span::from(loops.start - indentation..loops.end);
        let (before, after) = (
            Span::from(start..loops.start),
            Span::from(loops.end..bytes.len()),
        );

        let outside = text.code_in(before).iter().chain(text.code_in(after));
        let mut layout = Layout {
            before: vec![before],
            after: vec![after],
            loops,
            has_markers: !markers.is_empty(),
            drops_code: false,
            outside: outside.map(|token| token.text.clone()).collect(),
        };
        let pairs = text.code_in(loops).windows(2);
        let arrays: Vec<_> = pairs
            .filter(|pair| pair[1].text == "[" && pair[0].text != "]")
            .collect();
        let is_self_contained =
            !arrays.is_empty() && !arrays.iter().any(|pair| layout.mentions(&pair[0].text));
        let is_in_function = text.code_in(before).iter().map(nesting).sum::<i64>() > 0;
        if !is_in_function {
            return Some(layout);
        }
        let has_own_header = text
            .directives
            .iter()
            .any(|directive| directive.keyword() == "include" && directive.word(1) != Some("<"));
        if !is_self_contained || has_own_header {
            return None;
        }
        let directives = |part: Span| text.directives_in(part).map(|found| found.span).collect();
        layout.before = directives(before);
        layout.after = directives(after);
        layout.drops_code = true;
        layout.outside.clear();
        Some(layout)
    }

    /// Whether the code outside the loops has this word.
    pub fn mentions(&self, word: &str) -> bool {
        self.outside.contains(word)
    }
}

fn starts_declaration(token: &Token) -> bool {
    DECLARATION_WORDS
        .split_whitespace()
        .any(|word| word == token.text)
}

fn nesting(token: &Token) -> i64 {
    match token.text.as_str() {
        "{" | "(" => 1,
        "}" | ")" => -1,
        _ => 0,
    }
}

/// Where the first statement starts, with the pragmas in front of it, if there is a loop outside
/// all functions.
fn first_statement(text: &Text) -> Option<usize> {
    let mut depth = 0;
    let mut end_of_declarations = 0;
    let mut is_at_start = true;
    // In `f(n) int n; { .. }` a semicolon does not end the declaration.
    let mut is_in_old_style_head = false;
    for (position, token) in text.code.iter().enumerate() {
        if is_at_start && !starts_declaration(token) {
            let has_loop = text.code[position..]
                .iter()
                .any(|later| later.text == "for");
            let gap = Span::from(end_of_declarations..token.span.start);
            let pragma = text
                .directives_in(gap)
                .find(|directive| directive.keyword() == "pragma");
            let next = text.code.get(position + 1)?;
            let is_statement = ["for", "if", "while", "{"].contains(&token.text.as_str())
                || ["=", "["].contains(&next.text.as_str());
            let start = pragma.map_or(token.span.start, |pragma| pragma.span.start);
            return (has_loop && is_statement).then_some(start);
        }
        depth += nesting(token);
        let next = text.code.get(position + 1)?;
        match token.text.as_str() {
            ")" if depth == 0 => is_in_old_style_head |= starts_declaration(next),
            "{" => is_in_old_style_head = false,
            _ => {}
        }
        let ends_declaration = token.text == ";" || (token.text == "}" && next.text != ";");
        is_at_start = depth == 0 && ends_declaration && !is_in_old_style_head;
        end_of_declarations = token.span.end;
    }
    None
}
