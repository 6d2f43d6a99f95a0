//! Time loops that now and then do something which has no model.
//!
//! ```c
//! for (t = 0; t < steps; t++) {
//!   sweep(u, v); swap(&u, &v);          the region
//!   if (t % 40 == 39) report(u);        a host statement
//! }
//! ```
//!
//! The iterations from one report to the next are a *stretch*. When the loop reaches the region,
//! the site finds how many iterations will pass before a host statement is due or the loop ends.
//! The region runs them all at once, in tiles across them, and the site moves `t` on to the last.
//! The user's text then goes on as if it had run that last iteration.

use clang_sys::*;

use crate::ast::{arithmetic, header_length, names_variable, parts_of};
use crate::clang::Cursor;
use crate::loop_clauses::Clauses;

/// A loop, cut for a region that runs its stretches.
#[derive(Clone)]
pub struct Stretch<'a> {
    pub around: Cursor<'a>,
    pub clauses: Clauses<'a>,
    /// The statements that the region replaces.
    pub replaced: Vec<Cursor<'a>>,
    /// What comes after those, up to the counter's step.
    pub before_step: Piece<'a>,
    /// What comes after the step, and in the next iteration before the replaced statements.
    pub after_step: Piece<'a>,
}

/// Consecutive statements of the loop that stay in the user's text.
#[derive(Clone, Default)]
pub struct Piece<'a> {
    /// Those that the region runs too, between the iterations of a stretch.
    pub modelled: Vec<Cursor<'a>>,
    /// The conditions of the host statements.
    pub conditions: Vec<Cursor<'a>>,
}

impl<'a> Piece<'a> {
    fn of(statements: &[Cursor<'a>], hosts: &[Cursor<'a>]) -> Self {
        let mut piece = Piece::default();
        for statement in statements {
            if hosts.contains(statement) {
                piece.conditions.push(statement.children()[0]);
            } else {
                piece.modelled.push(*statement);
            }
        }
        piece
    }
}

/// The statements of the loop that may be host statements of a stretch: each `if` without `else`.
pub fn possible_hosts<'a>(clauses: &Clauses<'a>) -> Vec<Cursor<'a>> {
    let mut statements = [&clauses.body[..], &clauses.before_step, &clauses.after_step].concat();
    statements.retain(|statement| {
        statement.is(CXCursor_IfStmt)
            && statement.children().len() == 2
            && header_length(*statement) == 1
    });
    statements
}

impl<'a> Stretch<'a> {
    /// `None` if no statements of the loop can be replaced.
    pub fn new(around: Cursor<'a>, clauses: &Clauses<'a>, hosts: &[Cursor<'a>]) -> Option<Self> {
        let (statements, in_header) = if clauses.body.is_empty() {
            (&clauses.before_step[..], &[][..])
        } else {
            (&clauses.body[..], &clauses.before_step[..])
        };
        let later = [statements, in_header, &clauses.after_step].concat();
        // Our braces would hide a declaration from what follows, so a leading one stays outside.
        let stays_in_front = |statement: &&Cursor<'a>| {
            let mut declared = statement.children().into_iter();
            let is_plain = |variable: Cursor| {
                let is_object = variable.is_cpp() && arithmetic(variable.ty()).is_none();
                !variable.is_address() && !variable.ty().is_const() && !is_object
            };
            hosts.contains(statement) || (statement.is(CXCursor_DeclStmt) && declared.all(is_plain))
        };
        let (leading, rest) =
            statements.split_at(statements.iter().take_while(stays_in_front).count());
        let length = rest
            .iter()
            .take_while(|statement| !hosts.contains(statement))
            .count();
        let (replaced, following) = rest.split_at(length);

        let later = &later[leading.len() + replaced.len()..];
        let mut declared = parts_of(replaced);
        declared.retain(|part| part.declares_variable());
        let is_hidden =
            |variable: &Cursor<'a>| later.iter().any(|code| names_variable(*code, *variable));
        if replaced.is_empty() || declared.iter().any(is_hidden) {
            return None;
        }
        Some(Stretch {
            around,
            clauses: clauses.clone(),
            replaced: replaced.to_vec(),
            before_step: Piece::of(&[following, in_header].concat(), hosts),
            after_step: Piece::of(&[&clauses.after_step[..], leading].concat(), hosts),
        })
    }

    /// The statements that stay in the user's text, and that the region runs too.
    pub fn shared_statements(&self) -> Vec<Cursor<'a>> {
        [&self.before_step.modelled[..], &self.after_step.modelled].concat()
    }

    /// The tests and the step, from which the site finds the length of a stretch.
    pub fn control(&self) -> Vec<Cursor<'a>> {
        let mut control = vec![self.clauses.test];
        control.extend(self.clauses.step);
        control.extend(&self.before_step.conditions);
        control.extend(&self.after_step.conditions);
        control
    }
}
