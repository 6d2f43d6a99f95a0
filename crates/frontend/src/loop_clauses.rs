//! The parts of a `for` or `while` loop, around the one step that moves its counter.
//!
//! ```text
//! for (t = 0; t < n; swap(&u, &v), t++, now = t % 3) sweep();
//!      start  test   before_step   step  after_step   body
//!
//! while (t < n) { sweep();      t++;   report(t); }
//!        test     before_step   step   after_step
//! ```

use clang_sys::*;
use tilewright_model::{Error, Result};

use crate::ast::{arithmetic, chained, names_variable, parts_of, without_braces};
use crate::clang::Cursor;
use crate::text::invocation;

pub const PLAIN_FORM: &str = "write it as `for (i = first; i < bound; i += constant)`";

#[derive(Clone)]
pub struct Clauses<'a> {
    pub start: Option<Cursor<'a>>,
    pub test: Cursor<'a>,
    /// The statements that a `continue` may leave.
    pub body: Vec<Cursor<'a>>,
    pub before_step: Vec<Cursor<'a>>,
    /// `None` if the test has the step, as `n-- > 0` does.
    pub step: Option<Cursor<'a>>,
    pub after_step: Vec<Cursor<'a>>,
}

impl<'a> Clauses<'a> {
    pub fn of(statement: Cursor<'a>) -> Result<Self> {
        let (start, test, advance, body) = match (&statement.children()[..], gaps(statement)) {
            (&[start, test, advance, body], _) => (Some(start), test, Some(advance), body),
            (&[start, test, body], [false, true]) => (Some(start), test, None, body),
            (&[test, advance, body], [true, false]) => (None, test, Some(advance), body),
            (&[test, body], [true, true]) => (None, test, None, body),
            _ => return Err(has_no_counter(statement)),
        };
        let mut clauses = Clauses {
            start,
            test,
            body: without_braces(body),
            before_step: Vec::new(),
            step: None,
            after_step: Vec::new(),
        };
        let has_step = |code: &Cursor| code.assigned().is_some();
        let mut candidates = match advance {
            Some(advance) => chained(advance, ","),
            None if parts_of(&[test]).iter().any(has_step) => return Ok(clauses),
            None => std::mem::take(&mut clauses.body),
        };
        let position = match candidates.iter().position(|part| is_step_for(*part, test)) {
            Some(position) => position,
            None if advance.is_some() => 0,
            None => return Err(has_no_counter(statement)),
        };
        clauses.after_step = candidates.split_off(position + 1);
        clauses.step = candidates.pop();
        clauses.before_step = candidates;
        Ok(clauses)
    }

    /// The declaration of the counter.
    pub fn counter(&self) -> Option<Cursor<'a>> {
        let step = parts_of(&[self.step.unwrap_or(self.test)]);
        step.into_iter()
            .find_map(Cursor::assigned)?
            .named_variable()
    }
}

fn has_no_counter(statement: Cursor) -> Error {
    let message = "the trip count of this loop is not known when it starts";
    let hint = "write it as `for` with a counter; a `while` around whole nests may stay";
    Error::unsupported(statement.span(), message, hint)
}

/// Whether the loop lacks its start, and whether it lacks its advance. libclang leaves out missing
/// clauses, and does not say which.
fn gaps(statement: Cursor) -> [bool; 2] {
    if !statement.is(CXCursor_ForStmt) {
        return [statement.is(CXCursor_WhileStmt); 2];
    }
    let mut tokens = statement.tokens();
    tokens.retain(|token| !token.is_comment);
    if tokens.is_empty() {
        return [false; 2];
    }
    match invocation(&tokens) {
        [keyword, _, first, .., last, _] if keyword.text == "for" => {
            [first.text == ";", last.text == ";"]
        }
        _ => [false; 2],
    }
}

/// Whether the code computes a new value from the old one of an integer or pointer in the `test`.
fn is_step_for<'a>(code: Cursor<'a>, test: Cursor<'a>) -> bool {
    let code = code.bare();
    let Some(variable) = code.assigned().and_then(Cursor::named_variable) else {
        return false;
    };
    let is_countable =
        variable.is_address() || arithmetic(variable.ty()).is_some_and(|ty| ty.is_integer());
    let reads_old_value = !code.is(CXCursor_BinaryOperator)
        || code
            .operands()
            .pop()
            .is_some_and(|value| names_variable(value, variable));
    is_countable && reads_old_value && names_variable(test, variable)
}
