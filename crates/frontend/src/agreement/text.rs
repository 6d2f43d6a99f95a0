//! What the preprocessor decided on the way to a region's model.
//!
//! That is each macro and each `#if` in the region, the `#if`s around the declarations that it uses, the macros in
//! declared sizes, and what could give a called function a side effect.
#![allow(non_upper_case_globals)]

use std::collections::BTreeSet;

use clang_sys::*;
use itertools::Itertools;
use tilewright_c::Host;
use tilewright_model::{Error, Result, Span};

use super::declarations::{has_sizes_beyond_its_type, whole_structs};
use crate::clang::{Cursor, Token};
use crate::regions::Run;
use crate::text::{Conditional, Directive, Text, Texts, invocation, is_identifier, spelled};

/// Words that no program redefines, or that are macros to one compiler and keywords to another.
const NOT_TESTED: &str = "auto bool break case const continue default defined do else enum extern false for goto if \
    inline register restrict return sizeof static struct switch true typedef typeof union void while";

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
    /// What do the user's macros make of this text? The system's stay as they are, since compilers spell them differently.
    Expansion {
        written: String,
        system_macros: Vec<String>,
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
    /// Its numbers.
    Declaration,
    /// That it has no side effects. The generated code calls the function itself.
    Function,
}

struct Scanner<'t, 'a> {
    texts: &'t Texts<'a>,
    reliance: Reliance,
    /// The identifiers that are no macros.
    plain_names: BTreeSet<&'t str>,
    system_macros: BTreeSet<&'t str>,
    /// All names on which the answers depend.
    reached: BTreeSet<&'t str>,
}

pub fn questions<'a>(run: &Run<'a>, texts: &Texts<'a>) -> Result<Vec<Question>> {
    let mut scanner = Scanner::new(texts, Reliance::Region);
    let in_region = scanner.scan(texts.main(), run.span);
    if scanner.reached.contains("__COUNTER__") {
        let hint = "write the numbers out";
        return Err(Error::unsupported(
            run.span,
            "a test of `__COUNTER__` would change its value",
            hint,
        ));
    }
    let mut questions = Vec::from_iter(scanner.are_names_unchanged());
    if !run.privates.is_empty() {
        questions.push(choice_among(vec![Branch::empty(
            "#ifdef _OPENMP".to_owned(),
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
    let span = declaration.span();
    let mut questions = Vec::new();
    for (owner, conditional) in texts.conditionals_around(text, span) {
        let is_around_region =
            owner.file == texts.main().file && conditional.span.contains(run.span);
        if !is_around_region {
            questions.push(choice_among(
                conditional
                    .branches
                    .iter()
                    .map(Directive::spelled)
                    .map(Branch::empty)
                    .collect(),
            ));
        }
    }
    match declaration.kind() {
        CXCursor_FunctionDecl => {
            let mut scanner = Scanner::new(texts, Reliance::Function);
            questions.extend(scanner.scan(text, span));
            if declaration.is_in_main_file() {
                scanner.require_same_macros(declaration, run.span)?;
            }
        }
        CXCursor_StructDecl | CXCursor_UnionDecl => {
            questions.extend(Scanner::new(texts, Reliance::Declaration).scan(text, span));
        }
        _ if has_sizes_beyond_its_type(declaration) => {
            let end = declaration
                .initialiser()
                .map_or(span.end, |value| value.span().start);
            questions.extend(
                Scanner::new(texts, Reliance::Declaration).scan(text, Span { end, ..span }),
            );
        }
        _ => {}
    }
    Ok(questions)
}

impl<'t, 'a> Scanner<'t, 'a> {
    fn new(texts: &'t Texts<'a>, reliance: Reliance) -> Self {
        let none = BTreeSet::new();
        Scanner {
            texts,
            reliance,
            plain_names: none.clone(),
            system_macros: none.clone(),
            reached: none,
        }
    }

    fn scan(&mut self, text: &'t Text<'a>, span: Span) -> Vec<Question> {
        let mut questions = Vec::new();
        let mut done = span.start;
        for directive in text.directives_in(span) {
            if directive.span.start < done {
                continue;
            }
            self.scan_code(text, Span::from(done..directive.span.start), &mut questions);
            done = directive.span.end;
            let starts_here =
                |it: &&Conditional| it.span.start == directive.span.start && span.contains(it.span);
            if let Some(conditional) = text.conditionals.iter().find(starts_here) {
                done = conditional.span.end;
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
        self.scan_code(text, Span::from(done..span.end), &mut questions);
        questions
    }

    /// `None` if the branches differ in nothing but hints to the optimiser.
    fn choice(&mut self, text: &'t Text<'a>, conditional: &'t Conditional) -> Option<Question> {
        let matters = |directive: &Directive| match directive.keyword() {
            "pragma" => ["omp", "acc", "STDC"].contains(&directive.word(1).unwrap_or_default()),
            keyword => ["define", "undef", "include"].contains(&keyword),
        };
        let span = conditional.span;
        let has_code =
            !text.code_in(span).is_empty() || text.skipped_code_in(span).next().is_some();
        if !has_code && !text.directives_in(span).any(matters) {
            return None;
        }
        let mut branches = Vec::new();
        for (position, branch) in conditional.branches.iter().enumerate() {
            self.reached.extend(
                self.texts
                    .macros
                    .reach(branch.tokens[1..].iter().map(|token| token.text.as_str())),
            );
            let end = conditional
                .branches
                .get(position + 1)
                .map_or(span.end, |next| next.span.start);
            let questions = self.scan(text, Span::from(branch.span.end..end));
            branches.push(Branch {
                directive: branch.spelled(),
                questions,
            });
        }
        Some(choice_among(branches))
    }

    fn scan_code(&mut self, text: &'t Text<'a>, span: Span, questions: &mut Vec<Question>) {
        let macros = &self.texts.macros;
        let positions = text.code_range(span);
        let mut found = Vec::new();
        let mut position = positions.start;
        while position < positions.end {
            let name = text.code[position].text.as_str();
            let is_relied_on = self.reliance != Reliance::Function || macros.may_vary(name);
            if macros.is_users(name) && is_relied_on {
                let tokens = invocation(&text.code[position..]);
                found.extend(self.expansion(text, tokens));
                position += tokens.len();
                continue;
            }
            if macros.is_systems(name) && is_relied_on {
                self.system_macros.insert(name);
                found.push(Question::Constant(name.to_owned()));
            } else if is_identifier(name) {
                self.plain_names.insert(name);
            }
            position += 1;
        }
        questions.extend(found.into_iter().unique());
    }

    fn expansion(&mut self, text: &Text, tokens: &'t [Token]) -> Vec<Question> {
        let macros = &self.texts.macros;
        let reached = macros.reach(tokens.iter().map(|token| token.text.as_str()));
        let system_macros = reached
            .iter()
            .filter(|name| macros.is_systems(name))
            .map(|name| name.to_string());
        let system_macros = system_macros.collect_vec();
        let line = reached
            .contains("__LINE__")
            .then(|| text.line(tokens[0].span.start));
        let mut questions = system_macros
            .iter()
            .cloned()
            .map(Question::Constant)
            .collect_vec();
        questions.push(Question::Expansion {
            written: spelled(tokens),
            system_macros,
            line,
        });
        self.reached.extend(reached);
        questions
    }

    /// Whether a name has become a macro, as under `-Dfloat=double`, or is one no longer, as without `<tgmath.h>`.
    fn are_names_unchanged(&self) -> Option<Question> {
        let is_tested = |name: &&&str| {
            !name.starts_with('_')
                && Host::substitute(name).is_none()
                && !NOT_TESTED.split(' ').contains(*name)
        };
        let plain = self
            .plain_names
            .iter()
            .filter(is_tested)
            .map(|name| format!("defined {name}"));
        let system = self
            .system_macros
            .iter()
            .filter(is_tested)
            .map(|name| format!("!defined {name}"));
        let tests = plain.chain(system).collect_vec();
        let lines = tests
            .chunks(6)
            .map(|line| line.join(" || "))
            .join(" || \\\n    ");
        let reason = "another of its names is a macro in this build".to_owned();
        (!tests.is_empty()).then(|| Question::Choice {
            branches: vec![Branch::empty(format!("#if {lines}"))],
            reason,
        })
    }

    /// The questions about a function are put at the region, so the macros must be the same in both places.
    fn require_same_macros(&self, function: Cursor, region: Span) -> Result<()> {
        let between = function.span().hull(region);
        let main = self.texts.main();
        let changes = |it: &&Directive| {
            it.changed_macro()
                .is_some_and(|name| self.reached.contains(name))
        };
        let Some(change) = main.directives_in(between).find(changes) else {
            return Ok(());
        };
        let message = format!(
            "this macro decides what `{}` does, and differs where it is called",
            function.name()
        );
        Err(Error::unsupported(
            change.span,
            message,
            "define the macro once, before both functions",
        ))
    }
}
