//! What the preprocessor decided on the way to a region's model, as questions to put to it again.
//!
//! They are about each macro and each `#if` in the region, the `#if`s around the declarations that
//! it uses, the macros in declared sizes, and what could give a called function a side effect.
//!
//! ```c
//! #if ORDER > 2        /* Which branch is taken? */
//!   y = WEIGHT * x;    /* In that branch, what does WEIGHT expand to? */
//! #endif
//! ```

use std::collections::BTreeSet;

use clang_sys::*;
use itertools::Itertools;
use tilewright_c::Host;
use tilewright_model::{Error, Result, Span};

use super::declarations::{has_sizes_beyond_its_type, whole_structs};
use crate::clang::{Cursor, Standard, Token};
use crate::regions::Run;
use crate::text::{Conditional, Directive, Text, Texts, invocation, is_identifier, spelled, words};

/// Words that no program redefines, or that are macros to one compiler and keywords to another.
const NOT_TESTED: &str = "auto bool break case const continue default defined do else enum extern \
    false for goto if inline register restrict return sizeof static struct switch true typedef \
    typeof union void while and and_eq bitand bitor compl not not_eq or or_eq xor xor_eq";

/// A question to the preprocessor, which is put at the start of the region.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Question {
    /// Which branch is taken? `reason` is what a build that takes another says.
    Choice {
        branches: Vec<Branch>,
        reason: String,
    },
    /// No question, but a `#define` or `#undef` of the region, on which the later ones depend.
    Definition { name: String, directive: String },
    /// What do the user's macros make of this text?
    Expansion {
        written: String,
        /// These are left unexpanded, since compilers spell them differently.
        system_macros: Vec<String>,
        /// The line to pretend to be on, if the text uses `__LINE__`.
        line: Option<usize>,
    },
    /// What is the value of this macro of the system's?
    Constant(String),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Branch {
    pub directive: String,
    pub questions: Vec<Question>,
}

/// How much of a text the model rests on.
#[derive(Clone, Copy, PartialEq)]
enum Reliance {
    /// Every token.
    Region,
    /// Every token, of a function that stands elsewhere.
    Inlined,
    /// Its numbers.
    Declaration,
    /// That it has no side effects. The generated code calls the function itself.
    Function,
}

/// Goes through some text, and finds the questions about it.
struct Scanner<'t, 'a> {
    texts: &'t Texts<'a>,
    reliance: Reliance,
    /// The identifiers that are no macros.
    plain_names: BTreeSet<&'t str>,
    system_macros: BTreeSet<&'t str>,
    /// All names on which the answers depend.
    reached: BTreeSet<&'t str>,
}

pub fn about_run<'a>(run: &Run<'a>, texts: &Texts<'a>) -> Result<Vec<Question>> {
    let mut scanner = Scanner::new(texts, Reliance::Region);
    let read = run.stretch.as_ref().map(|stretch| stretch.around.span());
    let read = read.map_or(run.span, |around| texts.main().whole_statement(around));
    let in_region = scanner.scan(texts.main(), read);
    if scanner.reached.contains("__COUNTER__") {
        let message = "a test of `__COUNTER__` would change its value";
        return Err(Error::unsupported(
            run.span,
            message,
            "write the numbers out",
        ));
    }
    let mut questions = Vec::new();
    questions.extend(scanner.about_names());
    if run.depends_on_openmp {
        questions.push(choice_among(vec![Branch::empty(
            "#ifdef _OPENMP".to_owned(),
        )]));
    }
    let is_complex = |part: &Cursor| part.ty().is(Standard::Complex);
    if run.function.is_cpp() && run.parts().iter().any(is_complex) {
        // Another library may round a product or a quotient differently.
        questions.push(choice_among(vec![Branch::empty(
            "#ifdef __GLIBCXX__".to_owned(),
        )]));
    }
    for declaration in run.declarations.iter().copied().chain(whole_structs(run)) {
        questions.extend(about_declaration(declaration, run, texts)?);
    }
    // The region's own come last, since they may define macros.
    Ok(questions.into_iter().unique().chain(in_region).collect())
}

impl Branch {
    fn empty(directive: String) -> Branch {
        Branch {
            directive,
            questions: Vec::new(),
        }
    }
}

fn choice_among(branches: Vec<Branch>) -> Question {
    let reason = format!(
        "`{}` takes another branch in this build",
        branches[0].directive
    );
    Question::Choice { branches, reason }
}

fn about_declaration<'a>(
    declaration: Cursor<'a>,
    run: &Run<'a>,
    texts: &Texts<'a>,
) -> Result<Vec<Question>> {
    let Some(text) = texts.of(declaration) else {
        return Ok(Vec::new());
    };
    let mut span = declaration.span();
    let mut questions = Vec::new();
    for (owner, conditional) in texts.conditionals_around(text, span) {
        // A build that gets to the region has taken the same branch of those around it.
        if owner.file == texts.main().file && conditional.span.contains(run.span) {
            continue;
        }
        let branches = conditional
            .branches
            .iter()
            .map(|branch| Branch::empty(branch.spelled()));
        questions.push(choice_among(branches.collect()));
    }

    if run.inlined.contains(&declaration) {
        let mut scanner = Scanner::new(texts, Reliance::Inlined);
        questions.extend(scanner.scan(text, span));
        questions.extend(scanner.about_names());
        scanner.require_lasting_macros(declaration, run.span)?;
        return Ok(questions);
    }
    if declaration.is_function() && !declaration.is_cpp() {
        let mut scanner = Scanner::new(texts, Reliance::Function);
        questions.extend(scanner.scan(text, span));
        if declaration.is_in_main_file() {
            scanner.require_same_macros(declaration, run.span)?;
        }
        return Ok(questions);
    }
    let is_record = matches!(declaration.kind(), CXCursor_StructDecl | CXCursor_UnionDecl);
    // No test at the site can see a private type or constant of C++, so its text is tested.
    let is_relied_on = if declaration.is_cpp() {
        !declaration.is_function() && !declaration.is_class()
    } else {
        is_record || has_sizes_beyond_its_type(declaration)
    };
    if is_relied_on {
        if let Some(value) = declaration.initialiser()
            && !declaration.is_known_constant()
        {
            span.end = value.span().start;
        }
        questions.extend(Scanner::new(texts, Reliance::Declaration).scan(text, span));
    }
    Ok(questions)
}

/// Whether the directive can change what a program does, as a hint to the optimiser cannot.
fn has_meaning(directive: &Directive) -> bool {
    match directive.keyword() {
        "define" | "undef" | "include" => true,
        "pragma" => matches!(directive.word(1), Some("omp" | "acc" | "STDC")),
        _ => false,
    }
}

/// Whether it is worth testing if the name is a macro.
fn is_tested(name: &str) -> bool {
    let is_exempt = NOT_TESTED.split(' ').any(|word| word == name);
    !is_exempt && !name.starts_with('_') && Host::substitute(name).is_none()
}

impl<'t, 'a> Scanner<'t, 'a> {
    fn new(texts: &'t Texts<'a>, reliance: Reliance) -> Self {
        Scanner {
            texts,
            reliance,
            plain_names: BTreeSet::new(),
            system_macros: BTreeSet::new(),
            reached: BTreeSet::new(),
        }
    }

    /// The questions about a span of `text`, in its order.
    fn scan(&mut self, text: &'t Text<'a>, span: Span) -> Vec<Question> {
        let mut questions = Vec::new();
        let mut scanned = span.start;
        for directive in text.directives_in(span) {
            if directive.span.start < scanned {
                continue;
            }
            questions.extend(self.scan_code(text, Span::from(scanned..directive.span.start)));
            scanned = directive.span.end;

            let starting_here = text.conditionals.iter().find(|conditional| {
                conditional.span.start == directive.span.start && span.contains(conditional.span)
            });
            if let Some(conditional) = starting_here {
                scanned = conditional.span.end;
                questions.extend(self.choice(text, conditional));
            } else if let Some(header) = self.texts.included_by(text, directive) {
                questions.extend(self.scan(header, header.whole()));
            } else if let Some(name) = directive.changed_macro()
                && self.reliance == Reliance::Region
            {
                questions.push(Question::Definition {
                    name: name.to_owned(),
                    directive: directive.spelled(),
                });
            }
        }
        questions.extend(self.scan_code(text, Span::from(scanned..span.end)));
        questions
    }

    /// `None` if the branches differ in nothing but hints to the optimiser.
    fn choice(&mut self, text: &'t Text<'a>, conditional: &'t Conditional) -> Option<Question> {
        let span = conditional.span;
        let has_code =
            !text.code_in(span).is_empty() || text.skipped_code_in(span).next().is_some();
        if !has_code && !text.directives_in(span).any(has_meaning) {
            return None;
        }
        let mut branches = Vec::new();
        for (position, branch) in conditional.branches.iter().enumerate() {
            let condition = words(&branch.tokens[1..]);
            self.reached.extend(self.texts.macros.reach(condition));
            let end = match conditional.branches.get(position + 1) {
                Some(next) => next.span.start,
                None => span.end,
            };
            let questions = self.scan(text, Span::from(branch.span.end..end));
            branches.push(Branch {
                directive: branch.spelled(),
                questions,
            });
        }
        Some(choice_among(branches))
    }

    /// The questions about a span that has no directive.
    fn scan_code(&mut self, text: &'t Text<'a>, span: Span) -> Vec<Question> {
        let macros = &self.texts.macros;
        let positions = text.code_range(span);
        let mut questions = Vec::new();
        let mut position = positions.start;
        while position < positions.end {
            let name = text.code[position].text.as_str();
            let is_relied_on = self.reliance != Reliance::Function || macros.may_vary(name);
            if is_relied_on && macros.is_users(name) {
                let tokens = invocation(&text.code[position..]);
                questions.extend(self.expansion(text, tokens));
                position += tokens.len();
                continue;
            }
            if is_relied_on && macros.is_systems(name) {
                self.system_macros.insert(name);
                questions.push(Question::Constant(name.to_owned()));
            } else if is_identifier(name) {
                self.plain_names.insert(name);
            }
            position += 1;
        }
        questions.into_iter().unique().collect()
    }

    /// The questions about one use of a macro of the user's.
    fn expansion(&mut self, text: &Text, tokens: &'t [Token]) -> Vec<Question> {
        let macros = &self.texts.macros;
        let reached = macros.reach(words(tokens));
        let mut questions = Vec::new();
        let mut system_macros = Vec::new();
        for &name in reached.iter().filter(|name| macros.is_systems(name)) {
            questions.push(Question::Constant(name.to_owned()));
            system_macros.push(name.to_owned());
        }
        let line = if reached.contains("__LINE__") {
            Some(text.line(tokens[0].span.start))
        } else {
            None
        };
        questions.push(Question::Expansion {
            written: spelled(tokens),
            system_macros,
            line,
        });
        self.reached.extend(reached);
        questions
    }

    /// Asks whether a name has become a macro, as under `-Dfloat=double`, or has ceased to be one,
    /// as `sqrt` does without `<tgmath.h>`.
    fn about_names(&self) -> Option<Question> {
        let mut tests = Vec::new();
        for name in self.plain_names.iter().filter(|name| is_tested(name)) {
            tests.push(format!("defined {name}"));
        }
        for name in self.system_macros.iter().filter(|name| is_tested(name)) {
            tests.push(format!("!defined {name}"));
        }
        if tests.is_empty() {
            return None;
        }
        let condition = tests
            .chunks(6)
            .map(|line| line.join(" || "))
            .join(" || \\\n    ");
        Some(Question::Choice {
            branches: vec![Branch::empty(format!("#if {condition}"))],
            reason: "another of its names is a macro in this build".to_owned(),
        })
    }

    /// The same as `require_same_macros`, for an inlined function. That may stand in a header.
    fn require_lasting_macros(&self, function: Cursor, region: Span) -> Result<()> {
        if function.is_in_main_file() {
            self.require_same_macros(function, region)?;
        }
        let may_differ = |name: &&&str| {
            **name == "__COUNTER__"
                || (!function.is_in_main_file() && self.texts.is_redefined(name))
        };
        if let Some(name) = self.reached.iter().find(may_differ) {
            let message = format!(
                "`{}` uses `{name}`, which differs from place to place",
                function.name()
            );
            return Err(Error::unsupported(region, message, "define the macro once"));
        }
        Ok(())
    }

    /// The questions about a function are put at the region, so the macros that they depend on must
    /// be the same in both places.
    fn require_same_macros(&self, function: Cursor, region: Span) -> Result<()> {
        for directive in self
            .texts
            .main()
            .directives_in(function.span().hull(region))
        {
            if directive
                .changed_macro()
                .is_some_and(|name| self.reached.contains(name))
            {
                let name = function.name();
                let message = format!(
                    "this macro decides what `{name}` does, and differs where it is called"
                );
                let hint = "define the macro once, before both functions";
                return Err(Error::unsupported(directive.span, message, hint));
            }
        }
        Ok(())
    }
}
