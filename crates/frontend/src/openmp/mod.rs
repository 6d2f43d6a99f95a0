//! The user's own OpenMP in and around a region.
//!
//! A directive that only shares out the iterations of a loop among threads of its own is honoured
//! by the model. Running the loop in order is one way to obey it, once its private variables are
//! copies. So
//!
//! ```c
//! #pragma omp parallel for private(t)
//! for (i = 0; i < n; i++) { t = a[i]; b[i] = t * t; }
//! ```
//!
//! is the plain loop over a fresh `i` and `t`. Any other directive, such as an `omp for` that
//! belongs to the caller's threads, or an `atomic`, is an *obstacle*: the statement that holds it
//! stays as it is.

mod clauses;
mod obstacles;

use clang_sys::*;
use tilewright_model::Span;

use crate::ast::bodies;
use crate::clang::Cursor;
use crate::text::{Pragma, Texts, is_identifier};

/// A pragma, and the statement that it governs.
struct Construct<'a> {
    pragma: Pragma,
    statement: Option<Cursor<'a>>,
}

/// The pragmas of one function.
pub struct Constructs<'t, 'a> {
    texts: &'t Texts<'a>,
    all: Vec<Construct<'a>>,
}

/// What a directive says of the variables in its statement.
#[derive(Clone)]
pub struct DataClauses<'a> {
    pub statement: Cursor<'a>,
    /// The statement works on copies of these, which start without a value.
    pub private: Vec<String>,
    /// It may update these in any order.
    pub reduced: Vec<String>,
}

impl<'t, 'a> Constructs<'t, 'a> {
    pub fn of(function: Cursor<'a>, texts: &'t Texts<'a>) -> Self {
        let parts = function.descendants();
        let mut all = Vec::new();
        for pragma in &texts.pragmas {
            if function.span().contains(pragma.span) {
                let statement = governed_statement(pragma, &parts, texts);
                all.push(Construct {
                    pragma: pragma.clone(),
                    statement,
                });
            }
        }
        Constructs { texts, all }
    }

    /// A statement's whole text, with the pragmas that govern it.
    pub fn span_of(&self, statement: Cursor<'a>) -> Span {
        let mut span = self.texts.main().whole_statement(statement.span());
        for construct in &self.all {
            if construct.statement == Some(statement) {
                span = span.hull(construct.pragma.span);
            }
        }
        span
    }

    /// The same for consecutive statements.
    pub fn span_of_all(&self, statements: &[Cursor<'a>]) -> Span {
        let first = self.span_of(statements[0]);
        first.to(self.span_of(statements[statements.len() - 1]))
    }

    /// The text of each loop whose iterations a directive shares out among threads.
    pub fn threaded_loops(&self) -> Vec<Span> {
        let constructs = self.within(self.texts.main().whole());
        let sharing = constructs.filter(|construct| construct.pragma.name().contains(&"for"));
        sharing
            .filter_map(|construct| construct.statement)
            .map(Cursor::span)
            .collect()
    }

    /// The directives of OpenMP or OpenACC in the span that this build sees.
    fn within(&self, span: Span) -> impl Iterator<Item = &Construct<'a>> {
        self.all.iter().filter(move |construct| {
            let pragma = &construct.pragma;
            pragma.is_about_threads() && !pragma.is_skipped && span.contains(pragma.span)
        })
    }

    /// Those of them that govern the statement itself.
    fn directives_of(&self, statement: Cursor<'a>) -> impl Iterator<Item = &Pragma> {
        self.within(self.span_of(statement))
            .filter(move |construct| construct.statement == Some(statement))
            .map(|construct| &construct.pragma)
    }

    pub fn directive_of(&self, statement: Cursor<'a>) -> Option<&Pragma> {
        self.directives_of(statement).next()
    }

    /// The directives around the statement, each with what it governs.
    /// Skipped ones count too: our call in their way would keep the file from being built.
    pub fn enclosing(&self, statement: Cursor<'a>) -> Vec<(&Pragma, Cursor<'a>)> {
        let mut found = Vec::new();
        for construct in &self.all {
            if construct.pragma.is_about_threads()
                && let Some(outer) = construct.statement
                && outer.span().contains(statement.span())
                && outer.descendants().contains(&statement)
            {
                found.push((&construct.pragma, outer));
            }
        }
        found
    }

    /// What the directives in the span say of variables.
    pub fn data_clauses(&self, span: Span) -> Vec<DataClauses<'a>> {
        let mut found = Vec::new();
        for construct in self.within(span) {
            let Some(statement) = construct.statement else {
                continue;
            };
            let mut reduced = Vec::new();
            for clause in construct.pragma.clauses() {
                if clause.name == "reduction" {
                    let variables = clause.arguments.into_iter().skip_while(|word| *word != ":");
                    reduced.extend(
                        variables
                            .filter(|word| is_identifier(word))
                            .map(String::from),
                    );
                }
            }
            found.push(DataClauses {
                statement,
                private: private_names(&construct.pragma, statement),
                reduced,
            });
        }
        found
    }
}

/// The one of a function's `parts` that follows the pragma, with nothing but pragmas between them.
fn governed_statement<'a>(
    pragma: &Pragma,
    parts: &[Cursor<'a>],
    texts: &Texts,
) -> Option<Cursor<'a>> {
    if !pragma.governs_a_statement() {
        return None;
    }
    // Code that a macro writes together with the pragma has the same place in the text.
    let earliest = if pragma.is_among_code {
        pragma.span.start
    } else {
        pragma.span.end
    };
    let statement = *parts.iter().find(|part| part.span().start >= earliest)?;
    let gap = Span::from(earliest..statement.span().start);
    let text = texts.main();
    let mut between = text.code_in(gap).iter().chain(text.skipped_code_in(gap));
    let is_next = between.all(|token| {
        texts
            .pragmas
            .iter()
            .any(|other| other.span.contains(token.span))
    });
    is_next.then_some(statement)
}

/// The variables that the directive lists as private, and the counters of the loops that it shares
/// out, which are private without being listed.
fn private_names(pragma: &Pragma, statement: Cursor) -> Vec<String> {
    let listed = pragma
        .arguments("private")
        .into_iter()
        .filter(|word| is_identifier(word));
    let mut names: Vec<_> = listed.map(String::from).collect();
    // A `simd` loop leaves its counter's last value behind, as the plain loop does.
    if !pragma.shares_out_a_loop() || pragma.has("simd") {
        return names;
    }
    let shared_loops = perfect_nest(statement)
        .into_iter()
        .take(pragma.loop_count().unwrap_or(1));
    for counter in shared_loops.filter_map(outer_counter) {
        if !pragma.lists("lastprivate", &counter) {
            names.push(counter);
        }
    }
    names
}

/// The variable that a `for` loop starts by assigning, unless it declares its own.
fn outer_counter(statement: Cursor) -> Option<String> {
    let start = statement.children().first()?.bare();
    Some(start.assigned()?.name())
}

/// The loop, and the loops that are all of its body, outermost first.
fn perfect_nest(statement: Cursor) -> Vec<Cursor> {
    let mut loops = Vec::new();
    let mut current = statement;
    while matches!(current.kind(), CXCursor_ForStmt | CXCursor_CompoundStmt) {
        if current.is(CXCursor_ForStmt) {
            loops.push(current);
        }
        let [only] = bodies(current)[..] else {
            break;
        };
        current = only;
    }
    loops
}
