//! The user's own OpenMP in and around a region.
//!
//! A directive that only shares out the iterations of a loop among threads of its own is honoured by the model:
//! running the loop in order is one way to obey it, once its private variables are copies. So
//!
//! ```c
//! #pragma omp parallel for private(t)
//! for (i = 0; i < n; i++) { t = a[i]; b[i] = t * t; }
//! ```
//!
//! is the plain loop over a fresh `i` and `t`. Any other directive, such as an `omp for` that belongs to the
//! caller's threads, or an `atomic`, is an *obstacle*: the statement that holds it stays as it is.
#![allow(non_upper_case_globals)]

use clang_sys::*;
use tilewright_model::{Refusal, Span};

use crate::clang::Cursor;
use crate::regions::{bodies, declarations_used_by, parts_of};
use crate::text::{Pragma, Texts, is_identifier};

/// The words that may name a construct which the model honours.
const NAMES: [&str; 7] = [
    "parallel", "for", "simd", "loop", "single", "master", "barrier",
];
/// The clauses that an order of one iteration after another obeys.
const CLAUSES: &str = "aligned collapse default firstprivate if lastprivate nontemporal nowait num_threads order private \
    proc_bind reduction safelen schedule shared simdlen";
/// Constructs inside which we may not call a function that starts threads, or that do not run on the host.
const CONFINING: [&str; 7] = [
    "simd",
    "loop",
    "target",
    "teams",
    "distribute",
    "tile",
    "unroll",
];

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

/// Variables of which a statement works on copies that start without a value.
pub struct Private<'a> {
    pub statement: Cursor<'a>,
    pub names: Vec<String>,
}

impl Pragma {
    pub fn is_about_threads(&self) -> bool {
        ["omp", "acc"].contains(&self.word(0))
    }

    /// The words after `omp` that name the construct, such as `parallel for`.
    fn name(&self) -> Vec<&str> {
        self.words
            .iter()
            .skip(1)
            .map(String::as_str)
            .take_while(|word| NAMES.contains(word))
            .collect()
    }

    /// The words after the construct's name that stand outside parentheses, each with the words inside its own.
    fn clauses(&self) -> Vec<(&str, Vec<&str>)> {
        let mut clauses: Vec<(&str, Vec<&str>)> = Vec::new();
        let mut depth = 0;
        for word in self.words.iter().skip(1 + self.name().len()) {
            match (word.as_str(), clauses.last_mut()) {
                ("(", _) => depth += 1,
                (")", _) => depth -= 1,
                (word, Some((_, arguments))) if depth > 0 => arguments.push(word),
                (",", _) => {}
                (word, _) => clauses.push((word, Vec::new())),
            }
        }
        clauses
    }

    fn arguments(&self, clause: &str) -> Vec<&str> {
        self.clauses()
            .into_iter()
            .filter(|(name, _)| *name == clause)
            .flat_map(|(_, arguments)| arguments)
            .collect()
    }

    /// How many nested loops it governs, or `None` if a macro says so.
    fn loop_count(&self) -> Option<usize> {
        let counts = ["collapse", "ordered"].map(|clause| self.arguments(clause).concat());
        counts
            .iter()
            .filter(|count| !count.is_empty())
            .try_fold(1, |most, count| {
                Some(count.parse::<usize>().ok()?.max(most))
            })
    }

    /// Whether inside the construct the variable may be forbidden, or a copy without its value.
    pub fn may_hide(&self, variable: &str) -> bool {
        let is_listed = |clause: &&str| self.arguments(clause).contains(&variable);
        let default_hides = self
            .arguments("default")
            .iter()
            .any(|kind| ["none", "private"].contains(kind));
        ["private", "lastprivate"].iter().any(is_listed)
            || default_hides && !["shared", "firstprivate"].iter().any(is_listed)
    }

    fn shares_a_loop(&self) -> bool {
        self.name()
            .iter()
            .any(|word| ["for", "loop", "simd"].contains(word))
    }

    fn obstructs(&self, why: &str) -> Refusal {
        let message = format!(
            "`{} {}` {why}, so this code stays as it is",
            self.word(0),
            self.word(1)
        );
        let hint = "only `omp parallel for`, `omp simd`, and `omp parallel` around `omp for` loops can be compiled; \
            to compile these loops, remove the directive";
        Refusal::new(self.span, message, hint)
    }
}

/// The variable that a `for` loop starts by assigning, unless it declares its own.
fn outer_counter(statement: Cursor) -> Option<String> {
    Some(statement.children().first()?.bare().assigned()?.name())
}

/// The loop, and the loops that are all of its body, outermost first.
fn perfect_nest(statement: Cursor) -> Vec<Cursor> {
    let inner = match bodies(statement)[..] {
        [only] => perfect_nest(only),
        _ => Vec::new(),
    };
    match statement.kind() {
        CXCursor_ForStmt => [vec![statement], inner].concat(),
        CXCursor_CompoundStmt => inner,
        _ => Vec::new(),
    }
}

impl<'t, 'a> Constructs<'t, 'a> {
    pub fn of(function: Cursor<'a>, texts: &'t Texts<'a>) -> Self {
        let text = texts.main();
        let parts = function.descendants();
        let governed = |pragma: &Pragma| {
            let after = if pragma.is_among_code {
                pragma.span.start
            } else {
                pragma.span.end
            };
            let statement = *parts.iter().find(|part| part.span().start >= after)?;
            let between = Span::from(after..statement.span().start);
            let is_pragma = |span| texts.pragmas.iter().any(|other| other.span.contains(span));
            let is_next = text
                .code_in(between)
                .iter()
                .all(|token| is_pragma(token.span))
                && text
                    .skipped_code_in(between)
                    .all(|token| is_pragma(token.span));
            (is_next && pragma.governs_a_statement()).then_some(statement)
        };
        let inside = texts
            .pragmas
            .iter()
            .filter(|pragma| function.span().contains(pragma.span));
        let all = inside
            .map(|pragma| Construct {
                pragma: pragma.clone(),
                statement: governed(pragma),
            })
            .collect();
        Constructs { texts, all }
    }

    /// A statement's whole text, with the pragmas that govern it.
    pub fn span_of(&self, statement: Cursor<'a>) -> Span {
        let governing = self
            .all
            .iter()
            .filter(|construct| construct.statement == Some(statement));
        governing.fold(self.texts.main().statement(statement.span()), |span, it| {
            span.hull(it.pragma.span)
        })
    }

    /// The directives of OpenMP or OpenACC in the span that this build sees.
    fn within(&self, span: Span) -> impl Iterator<Item = &Construct<'a>> {
        let is_active = |it: &&Construct| it.pragma.is_about_threads() && !it.pragma.is_skipped;
        self.all
            .iter()
            .filter(is_active)
            .filter(move |construct| span.contains(construct.pragma.span))
    }

    /// A directive in the span that belongs to none of the statements, such as a `barrier`.
    pub fn obstacle_between(&self, statements: &[Cursor<'a>], span: Span) -> Option<Refusal> {
        let is_inside = |it: &&Construct| {
            statements
                .iter()
                .any(|own| self.span_of(*own).contains(it.pragma.span))
        };
        let between = self.within(span).find(|construct| !is_inside(construct))?;
        Some(
            between
                .pragma
                .obstructs("acts on threads that were started outside it"),
        )
    }

    pub fn directive_of(&self, statement: Cursor<'a>) -> Option<&Pragma> {
        self.within(self.span_of(statement))
            .find(|it| it.statement == Some(statement))
            .map(|it| &it.pragma)
    }

    /// Why the statement has to stay as it is, if it does.
    pub fn obstacle(&self, statement: Cursor<'a>) -> Option<Refusal> {
        self.obstacle_around(statement)
            .or_else(|| self.obstacle_inside(statement))
            .or_else(|| self.obstacle_in_callee(statement))
    }

    /// The directives around the statement, each with what it governs.
    /// Skipped ones count too: our call in their way would keep the file from being built.
    pub fn enclosing(&self, statement: Cursor<'a>) -> Vec<(&Pragma, Cursor<'a>)> {
        let directives = self
            .all
            .iter()
            .filter(|construct| construct.pragma.is_about_threads());
        let governing =
            directives.filter_map(|construct| Some((&construct.pragma, construct.statement?)));
        let is_around = |outer: &Cursor| {
            outer.span().contains(statement.span()) && outer.descendants().contains(&statement)
        };
        governing.filter(|(_, outer)| is_around(outer)).collect()
    }

    fn obstacle_around(&self, statement: Cursor<'a>) -> Option<Refusal> {
        for (pragma, outer) in self.enclosing(statement) {
            let clauses = pragma.clauses();
            let mut words = pragma
                .name()
                .into_iter()
                .chain(clauses.iter().map(|(name, _)| *name));
            if pragma.word(0) == "acc" || words.any(|word| CONFINING.contains(&word)) {
                return Some(pragma.obstructs("is around the region, and allows no call of ours"));
            }
            let mut governed = perfect_nest(outer)
                .into_iter()
                .take(pragma.loop_count().unwrap_or(usize::MAX));
            if governed.any(|inner| perfect_nest(statement).first() == Some(&inner)) {
                return Some(
                    pragma.obstructs("collapses loops on both sides of the region's edge"),
                );
            }
        }
        None
    }

    fn obstacle_inside(&self, statement: Cursor<'a>) -> Option<Refusal> {
        let mut own_teams: Vec<Span> = Vec::new();
        for Construct {
            pragma,
            statement: governed,
        } in self.within(self.span_of(statement))
        {
            let name = pragma.name();
            let is_in_own_team = own_teams.iter().any(|team| team.contains(pragma.span));
            if pragma.word(0) != "omp" || name.is_empty() || pragma.is_among_code {
                return Some(pragma.obstructs("has no place in the model"));
            }
            if !["parallel", "simd"].contains(&name[0]) && !is_in_own_team {
                return Some(pragma.obstructs("acts on threads that were started outside it"));
            }
            if let Some((clause, _)) = pragma
                .clauses()
                .iter()
                .find(|(it, _)| !CLAUSES.split(' ').any(|known| known == *it))
            {
                return Some(
                    pragma.obstructs(&format!("has `{clause}`, which has no place in the model")),
                );
            }
            let Some(governed) = *governed else { continue };
            if let Some(why) = self.depends_on_the_threads(pragma, governed) {
                return Some(pragma.obstructs(&why));
            }
            if name == ["parallel"] {
                own_teams.push(self.span_of(governed));
            }
        }
        None
    }

    /// Why it matters how many threads there are, or which of them runs an iteration.
    fn depends_on_the_threads(&self, pragma: &Pragma, statement: Cursor<'a>) -> Option<String> {
        let parts = parts_of(&[statement]);
        if pragma.name() == ["parallel"]
            && !self.runs_once(statement, &pragma.arguments("private"), statement.span())
        {
            return Some("has every thread run the same statements".to_owned());
        }
        if pragma.loop_count().is_none()
            || pragma
                .arguments("default")
                .iter()
                .any(|kind| kind.ends_with("private"))
        {
            return Some("does not list which variables are private".to_owned());
        }
        let is_macro = |name: &&str| self.texts.macros.is_users(name);
        if let Some(name) = ["private", "firstprivate"]
            .iter()
            .flat_map(|it| pragma.arguments(it))
            .find(is_macro)
        {
            return Some(format!(
                "names its private variables through the macro `{name}`"
            ));
        }
        let copied = pragma.arguments("firstprivate");
        let mut assigned = parts
            .iter()
            .filter_map(|part| part.assigned()?.own_variable());
        if let Some(variable) = assigned.find(|variable| copied.contains(&variable.name().as_str()))
        {
            return Some(format!(
                "has each thread change its own copy of `{}`",
                variable.name()
            ));
        }
        let mut used = parts
            .iter()
            .filter(|part| part.kind() == CXCursor_DeclRefExpr)
            .filter_map(|it| it.referenced());
        let own = used.find(|variable| {
            variable.is_thread_local() || self.texts.is_threadprivate(&variable.name())
        });
        let own = own.filter(|_| pragma.has("parallel"))?;
        Some(format!("gives each thread its own `{}`", own.name()))
    }

    /// Whether all that the threads of `team` do in the statement is shared out among them, but for counting loops.
    fn runs_once(&self, statement: Cursor<'a>, private: &[&str], team: Span) -> bool {
        let is_shared_out = |it: &Construct| {
            let first = it.pragma.name().first().copied().unwrap_or_default();
            it.statement == Some(statement) && ["for", "loop", "single", "master"].contains(&first)
        };
        if self.within(self.span_of(statement)).any(is_shared_out) {
            return true;
        }
        let is_private = |variable: Cursor| {
            private.contains(&variable.name().as_str()) || team.contains(variable.span())
        };
        let inner = bodies(statement);
        let header: Vec<_> = statement
            .children()
            .into_iter()
            .filter(|child| !inner.contains(child))
            .collect();
        let mut assigned = parts_of(&header).into_iter().filter_map(Cursor::assigned);
        let is_control = [
            CXCursor_CompoundStmt,
            CXCursor_ForStmt,
            CXCursor_IfStmt,
            CXCursor_DeclStmt,
            CXCursor_NullStmt,
        ];
        is_control.contains(&statement.kind())
            && assigned.all(|target| target.own_variable().is_some_and(is_private))
            && inner
                .into_iter()
                .all(|body| self.runs_once(body, private, team))
    }

    /// A directive in a called function would act on our threads.
    fn obstacle_in_callee(&self, statement: Cursor<'a>) -> Option<Refusal> {
        let used = declarations_used_by(&[statement]);
        for function in used
            .into_iter()
            .filter(|declaration| declaration.kind() == CXCursor_FunctionDecl)
        {
            let Some(text) = self.texts.of(function) else {
                continue;
            };
            let is_harmless = |pragma: &Pragma| {
                !pragma.is_about_threads() || ["parallel", "simd"].contains(&pragma.word(1))
            };
            let pragmas = self.texts.pragmas_of(text);
            let mut inside = pragmas
                .iter()
                .filter(|pragma| function.span().contains(pragma.span) && !pragma.is_skipped);
            if let Some(pragma) = inside.find(|pragma| !is_harmless(pragma)) {
                let refusal = pragma.obstructs(&format!(
                    "is in `{}`, which is called here",
                    function.name()
                ));
                return Some(Refusal {
                    span: Some(statement.span()),
                    ..refusal
                });
            }
        }
        None
    }

    /// What the directives in the span make private. The counters of a loop that threads share are, by themselves.
    pub fn privates(&self, span: Span) -> Vec<Private<'a>> {
        let mut found = Vec::new();
        for Construct { pragma, statement } in self.within(span) {
            let Some(statement) = *statement else {
                continue;
            };
            let listed = pragma
                .arguments("private")
                .into_iter()
                .filter(|word| is_identifier(word));
            let mut names: Vec<_> = listed.map(String::from).collect();
            // A `simd` loop leaves its counter's last value behind, as the plain loop does.
            if pragma.shares_a_loop() && !pragma.has("simd") {
                let loops = perfect_nest(statement)
                    .into_iter()
                    .take(pragma.loop_count().unwrap_or(1));
                let is_kept =
                    |name: &String| pragma.arguments("lastprivate").contains(&name.as_str());
                names.extend(
                    loops
                        .filter_map(outer_counter)
                        .filter(|name| !is_kept(name)),
                );
            }
            if !names.is_empty() {
                found.push(Private { statement, names });
            }
        }
        found
    }
}
