//! The directives that keep a statement from being compiled.
//!
//! One may stand around the statement, as `omp simd` does, which allows no call that starts
//! threads. One may stand inside it, as `omp atomic` does. Or it may stand in a function that the
//! statement calls, where it would act on our threads.

use clang_sys::*;
use tilewright_model::{Refusal, Span};

use super::{Constructs, perfect_nest};
use crate::ast::mentions::mentions;
use crate::ast::{bodies, declarations_used_by, parts_of};
use crate::clang::Cursor;
use crate::text::Pragma;

/// The clauses that an order of one iteration after another obeys.
const HONOURED_CLAUSES: &str = "aligned collapse default firstprivate if lastprivate nontemporal \
    nowait num_threads order private proc_bind reduction safelen schedule shared simdlen";

/// Constructs in which we may not call a function that starts threads, or that leave the host.
const ALLOWING_NO_CALL: [&str; 7] = [
    "simd",
    "loop",
    "target",
    "teams",
    "distribute",
    "tile",
    "unroll",
];

const OUTSIDE_THREADS: &str = "acts on threads that were started outside it";

/// `why` goes on from the directive's name, as in "has no place in the model".
fn obstacle(pragma: &Pragma, why: &str) -> Refusal {
    let message = format!(
        "`{} {}` {why}, so this code stays as it is",
        pragma.word(0),
        pragma.word(1)
    );
    let hint = "only `omp parallel for`, `omp simd`, and `omp parallel` around `omp for` loops can \
        be compiled; to compile these loops, remove the directive";
    Refusal::new(pragma.span, message, hint)
}

impl<'a> Constructs<'_, 'a> {
    /// Why the statement has to stay as it is, if it does.
    pub fn obstacle(&self, statement: Cursor<'a>) -> Option<Refusal> {
        self.obstacle_around(statement)
            .or_else(|| self.obstacle_inside(statement))
            .or_else(|| self.obstacle_in_callee(statement))
    }

    /// A directive in the span that belongs to none of the statements, such as a `barrier`.
    pub fn obstacle_between(&self, statements: &[Cursor<'a>], span: Span) -> Option<Refusal> {
        for construct in self.within(span) {
            let pragma = &construct.pragma;
            if !statements
                .iter()
                .any(|statement| self.span_of(*statement).contains(pragma.span))
            {
                return Some(obstacle(pragma, OUTSIDE_THREADS));
            }
        }
        None
    }

    fn obstacle_around(&self, statement: Cursor<'a>) -> Option<Refusal> {
        for (pragma, outer) in self.enclosing(statement) {
            let mut words = pragma.name();
            words.extend(pragma.clauses().iter().map(|clause| clause.name));
            if pragma.word(0) == "acc" || words.iter().any(|word| ALLOWING_NO_CALL.contains(word)) {
                return Some(obstacle(
                    pragma,
                    "is around the region, and allows no call of ours",
                ));
            }
            let mut collapsed = perfect_nest(outer);
            collapsed.truncate(pragma.loop_count().unwrap_or(usize::MAX));
            if let Some(first_loop) = perfect_nest(statement).first()
                && collapsed.contains(first_loop)
            {
                return Some(obstacle(
                    pragma,
                    "collapses loops on both sides of the region's edge",
                ));
            }
        }
        None
    }

    fn obstacle_inside(&self, statement: Cursor<'a>) -> Option<Refusal> {
        // The text of each `omp parallel` so far, whose threads the statement starts itself.
        let mut parallel_blocks: Vec<Span> = Vec::new();
        for construct in self.within(self.span_of(statement)) {
            let pragma = &construct.pragma;
            let name = pragma.name();
            if pragma.word(0) != "omp" || name.is_empty() || pragma.is_among_code {
                return Some(obstacle(pragma, "has no place in the model"));
            }
            let needs_threads = !matches!(name[0], "parallel" | "simd");
            if needs_threads
                && !parallel_blocks
                    .iter()
                    .any(|block| block.contains(pragma.span))
            {
                return Some(obstacle(pragma, OUTSIDE_THREADS));
            }
            for clause in pragma.clauses() {
                if !HONOURED_CLAUSES
                    .split(' ')
                    .any(|honoured| honoured == clause.name)
                {
                    let why = format!("has `{}`, which has no place in the model", clause.name);
                    return Some(obstacle(pragma, &why));
                }
            }
            let Some(governed) = construct.statement else {
                continue;
            };
            if let Some(why) = self.dependence_on_threads(pragma, governed) {
                return Some(obstacle(pragma, &why));
            }
            if name == ["parallel"] {
                parallel_blocks.push(self.span_of(governed));
            }
        }
        None
    }

    /// Why it matters how many threads there are, or which of them runs an iteration.
    fn dependence_on_threads(&self, pragma: &Pragma, statement: Cursor<'a>) -> Option<String> {
        if pragma.name() == ["parallel"] && !self.is_shared_out(statement, pragma, statement.span())
        {
            return Some("has every thread run the same statements".to_owned());
        }
        let is_private_by_default = pragma
            .arguments("default")
            .iter()
            .any(|kind| kind.ends_with("private"));
        if pragma.loop_count().is_none() || is_private_by_default {
            return Some("does not list which variables are private".to_owned());
        }
        for name in [
            pragma.arguments("private"),
            pragma.arguments("firstprivate"),
        ]
        .concat()
        {
            if self.texts.macros.is_users(name) {
                return Some(format!(
                    "names its private variables through the macro `{name}`"
                ));
            }
        }

        let parts = parts_of(&[statement]);
        let assigned = parts
            .iter()
            .filter_map(|part| part.assigned()?.containing_variable());
        for name in assigned.map(Cursor::name) {
            if pragma.lists("firstprivate", &name) {
                return Some(format!("has each thread change its own copy of `{name}`"));
            }
        }
        if statement.is_cpp()
            && let Some(name) = copied_object(pragma, statement)
        {
            return Some(format!("gives each thread its own `{name}`"));
        }
        if !pragma.has("parallel") {
            return None;
        }
        let mentions = parts
            .into_iter()
            .filter(|part| part.is(CXCursor_DeclRefExpr));
        for variable in mentions.filter_map(Cursor::referenced) {
            if variable.is_thread_local() || self.texts.is_threadprivate(&variable.name()) {
                return Some(format!("gives each thread its own `{}`", variable.name()));
            }
        }
        None
    }

    /// Whether all that the statement does is shared out among the threads of `parallel`, whose
    /// text is `block`. Each thread may count through loops by itself, in private variables.
    fn is_shared_out(&self, statement: Cursor<'a>, parallel: &Pragma, block: Span) -> bool {
        let shares_out = |pragma: &Pragma| {
            matches!(
                pragma.name()[..],
                ["for" | "loop" | "single" | "master", ..]
            )
        };
        if self.directives_of(statement).any(shares_out) {
            return true;
        }
        let is_control = matches!(
            statement.kind(),
            CXCursor_CompoundStmt
                | CXCursor_ForStmt
                | CXCursor_IfStmt
                | CXCursor_DeclStmt
                | CXCursor_NullStmt
        );
        if !is_control {
            return false;
        }
        let inner = bodies(statement);
        let mut header = statement.children();
        header.retain(|child| !inner.contains(child));
        let is_private = |variable: Cursor| {
            parallel.lists("private", &variable.name()) || block.contains(variable.span())
        };
        for target in parts_of(&header).into_iter().filter_map(Cursor::assigned) {
            if !target.containing_variable().is_some_and(is_private) {
                return false;
            }
        }
        inner
            .into_iter()
            .all(|body| self.is_shared_out(body, parallel, block))
    }

    fn obstacle_in_callee(&self, statement: Cursor<'a>) -> Option<Refusal> {
        for function in declarations_used_by(&[statement]) {
            if function.is_function()
                && let Some(pragma) = self.directive_for_callers_threads(function)
            {
                let why = format!("is in `{}`, which is called here", function.name());
                return Some(Refusal {
                    span: Some(statement.span()),
                    ..obstacle(&pragma, &why)
                });
            }
        }
        None
    }

    fn directive_for_callers_threads(&self, function: Cursor<'a>) -> Option<Pragma> {
        let text = self.texts.of(function)?;
        self.texts.pragmas_of(text).into_iter().find(|pragma| {
            function.span().contains(pragma.span)
                && !pragma.is_skipped
                && pragma.is_about_threads()
                && !matches!(pragma.word(1), "parallel" | "simd")
        })
    }
}

/// A name in C++ whose private copies are more than the model's fresh variables: an object, which is
/// constructed, a member, or a copy that a reference may change.
fn copied_object(pragma: &Pragma, statement: Cursor) -> Option<String> {
    let is_copied = |name: &str| {
        let mut clauses = ["private", "firstprivate", "lastprivate"].into_iter();
        clauses.any(|clause| pragma.lists(clause, name))
    };
    let mut names = Vec::new();
    for mention in mentions(statement) {
        let name = mention.variable.name();
        let is_changed_copy = mention.may_change() && pragma.lists("firstprivate", &name);
        if is_changed_copy || mention.variable.ty().referent().kind() == CXType_Record {
            names.push(name);
        }
    }
    let parts = statement.descendants().into_iter();
    let own_members =
        parts.filter(|part| part.is(CXCursor_MemberRefExpr) && part.operands().is_empty());
    names.extend(own_members.map(Cursor::name));
    names.into_iter().find(|name| is_copied(name))
}
