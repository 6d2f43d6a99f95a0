//! The statements between two markers, cut into runs that are compiled as one.
//!
//! A loop that ends on data (`while`, or `for` with a `break`) or that swaps pointers stays in the
//! user's text, and each run of nests inside it becomes a region of its own. So do the nests beside a
//! statement that has to stay for the sake of its OpenMP.
#![allow(non_upper_case_globals)]

use clang_sys::*;
use tilewright_model::{Error, Refusal, Result, Span};

use crate::clang::{Cursor, Unit};
use crate::openmp::{Constructs, Private};
use crate::text::{Pragma, Texts};

pub struct Run<'a> {
    pub function: Cursor<'a>,
    pub statements: Vec<Cursor<'a>>,
    /// The text that is replaced. It holds the pragmas of the first statement, and whole `#if`s.
    pub span: Span,
    /// What the statements use, themselves or in the functions that they call, and do not declare.
    pub declarations: Vec<Cursor<'a>>,
    pub privates: Vec<Private<'a>>,
    /// The directives of OpenMP around it.
    pub enclosing: Vec<Pragma>,
    /// Why it has to stay as it is, if it does.
    pub obstacle: Option<Refusal>,
}

impl<'a> Run<'a> {
    /// The statements and all below them.
    pub fn parts(&self) -> Vec<Cursor<'a>> {
        parts_of(&self.statements)
    }
}

pub fn parts_of<'a>(statements: &[Cursor<'a>]) -> Vec<Cursor<'a>> {
    statements
        .iter()
        .flat_map(|statement| [vec![*statement], statement.descendants()].concat())
        .collect()
}

/// The declarations outside the statements that they name, or that the user's functions which they call name.
pub fn declarations_used_by<'a>(statements: &[Cursor<'a>]) -> Vec<Cursor<'a>> {
    let mut found = Vec::new();
    let mut pending = vec![statements.to_vec()];
    while let Some(code) = pending.pop() {
        let parts = parts_of(&code);
        let is_own = |declaration: &Cursor| {
            let is_in = |statement: &Cursor| {
                statement.file() == declaration.file()
                    && statement.span().overlaps(declaration.span())
            };
            code.iter().any(is_in)
        };
        let is_name = |part: &&Cursor| {
            [
                CXCursor_DeclRefExpr,
                CXCursor_MemberRefExpr,
                CXCursor_TypeRef,
            ]
            .contains(&part.kind())
        };
        for declaration in parts
            .iter()
            .filter(is_name)
            .filter_map(|name| name.referenced())
        {
            if found.contains(&declaration) || is_own(&declaration) {
                continue;
            }
            found.push(declaration);
            if declaration.kind() == CXCursor_FunctionDecl && declaration.is_users() {
                pending.push(vec![declaration]);
            }
        }
    }
    found
}

fn misplaced(span: Span, message: &str) -> Error {
    Error::invalid(
        span,
        message,
        "put both markers in one block of a function, around whole statements",
    )
}

pub fn find<'a>(
    unit: &'a Unit,
    texts: &Texts<'a>,
    opening: Span,
    closing: Span,
) -> Result<Vec<Run<'a>>> {
    let whole = opening.to(closing);
    let encloses = |cursor: &Cursor| {
        cursor.is_in_main_file() && texts.main().statement(cursor.span()).contains(whole)
    };
    let is_function = |cursor: &Cursor| cursor.kind() == CXCursor_FunctionDecl && encloses(cursor);
    let function = unit.root().children().into_iter().find(is_function);
    let function =
        function.ok_or_else(|| misplaced(opening, "this region is not inside one function"))?;
    let mut parent = function;
    while let Some(inner) = parent.children().into_iter().find(encloses) {
        parent = inner;
    }
    let mut statements = parent.children();
    if statements.iter().any(|child| !child.is_in_main_file())
        && texts
            .main()
            .directives_in(whole)
            .any(|it| it.keyword() == "include")
    {
        let hint = "paste the statements in, or put the `#include` inside a block";
        return Err(Error::unsupported(
            opening,
            "statements of this region come from another file",
            hint,
        ));
    }
    statements.retain(|child| child.is_in_main_file() && child.span().overlaps(whole));
    let is_body = statements.len() == 1 && bodies(parent).contains(&statements[0]);
    if let Some(cut) = statements
        .iter()
        .find(|child| !whole.contains(child.span()))
    {
        return Err(misplaced(cut.span(), "a marker cuts this statement in two"));
    } else if statements.is_empty() {
        return Err(misplaced(opening, "this region is empty"));
    } else if parent.kind() != CXCursor_CompoundStmt && !is_body {
        return Err(misplaced(
            opening,
            "this region is only part of a statement",
        ));
    }

    let mut cutter = Cutter {
        function,
        texts,
        constructs: Constructs::of(function, texts),
        runs: Vec::new(),
    };
    let needs_cut = |statement: &Cursor<'a>| {
        stays(*statement)
            || is_used_after(*statement, function, whole)
            || cutter.constructs.obstacle(*statement).is_some()
    };
    let obstacle = cutter.constructs.obstacle_between(&statements, whole);
    if statements.iter().any(needs_cut) || obstacle.is_some() {
        cutter.split(&statements)?;
    }
    if cutter.runs.is_empty() {
        cutter.add(&statements, whole, obstacle)?;
    }
    Ok(cutter.runs)
}

struct Cutter<'t, 'a> {
    function: Cursor<'a>,
    texts: &'t Texts<'a>,
    constructs: Constructs<'t, 'a>,
    runs: Vec<Run<'a>>,
}

impl<'a> Cutter<'_, 'a> {
    fn span_of(&self, statements: &[Cursor<'a>]) -> Span {
        self.constructs
            .span_of(statements[0])
            .to(self.constructs.span_of(statements[statements.len() - 1]))
    }

    /// Makes a run of the statements, whose text takes in at least `least`.
    fn add(
        &mut self,
        statements: &[Cursor<'a>],
        least: Span,
        obstacle: Option<Refusal>,
    ) -> Result<()> {
        let mut span = self.span_of(statements).hull(least);
        if obstacle.is_none() {
            let is_apart = |span: &Span| {
                self.runs
                    .last()
                    .is_none_or(|earlier| earlier.span.end <= span.start)
            };
            let balanced = self.texts.main().balanced(span).filter(is_apart);
            span = balanced
                .ok_or_else(|| misplaced(span, "an `#if` lies partly inside this region"))?;
        }
        self.runs.push(Run {
            function: self.function,
            statements: statements.to_vec(),
            span,
            declarations: declarations_used_by(statements),
            privates: self.constructs.privates(span),
            enclosing: self
                .constructs
                .enclosing(statements[0])
                .into_iter()
                .map(|(pragma, _)| pragma.clone())
                .collect(),
            obstacle,
        });
        Ok(())
    }

    fn is_nest(&self, statement: Cursor<'a>) -> bool {
        let is_team = statement.kind() == CXCursor_CompoundStmt
            && self.constructs.directive_of(statement).is_some();
        (statement.kind() == CXCursor_ForStmt || is_team)
            && !stays(statement)
            && self.constructs.obstacle(statement).is_none()
    }

    /// Collects the runs of consecutive nests, and leaves all else alone.
    fn split(&mut self, statements: &[Cursor<'a>]) -> Result<()> {
        let are_one_run = |first: &Cursor<'a>, second: &Cursor<'a>| {
            let pair = [*first, *second];
            self.is_nest(*first)
                && self.is_nest(*second)
                && self
                    .constructs
                    .obstacle_between(&pair, self.span_of(&pair))
                    .is_none()
        };
        let groups: Vec<_> = statements.chunk_by(are_one_run).collect();
        for group in groups {
            if self.is_nest(group[0]) {
                self.add(group, self.span_of(group), None)?;
            } else {
                self.look_inside(group[0])?;
            }
        }
        Ok(())
    }

    /// Finds the nests inside a statement that is none itself.
    fn look_inside(&mut self, statement: Cursor<'a>) -> Result<()> {
        // The inner loops of a nest that stays are too short to be worth a call each.
        let is_nest = statement.kind() == CXCursor_ForStmt && !stays(statement);
        let is_one_piece = is_nest
            || bodies(statement).is_empty()
            || self.constructs.directive_of(statement).is_some();
        if is_one_piece && let Some(obstacle) = self.constructs.obstacle(statement) {
            return self.add(&[statement], self.span_of(&[statement]), Some(obstacle));
        }
        // What a macro writes in one piece has no text of its own to replace.
        let mut inner = bodies(statement);
        inner.retain(|body| body.is_in_main_file() && body.span().start > statement.span().start);
        if statement.kind() == CXCursor_CompoundStmt {
            self.split(&inner)
        } else {
            inner.into_iter().try_for_each(|body| self.split(&[body]))
        }
    }
}

/// The statements directly inside a statement.
pub fn bodies(statement: Cursor) -> Vec<Cursor> {
    let children = statement.children();
    match statement.kind() {
        CXCursor_CompoundStmt => children,
        CXCursor_IfStmt => children.into_iter().skip(1).collect(),
        CXCursor_DoStmt => children.into_iter().take(1).collect(),
        CXCursor_ForStmt | CXCursor_WhileStmt | CXCursor_LabelStmt | CXCursor_CaseStmt
        | CXCursor_DefaultStmt => children.last().copied().into_iter().collect(),
        _ => Vec::new(),
    }
}

pub fn is_loop(statement: Cursor) -> bool {
    matches!(
        statement.kind(),
        CXCursor_ForStmt | CXCursor_WhileStmt | CXCursor_DoStmt
    )
}

/// Whether the statement is, or holds, a loop that drives nests and cannot be modelled itself.
fn stays(statement: Cursor) -> bool {
    let drives = match statement.kind() {
        CXCursor_WhileStmt => true,
        CXCursor_DoStmt => !crate::read::runs_once(statement),
        CXCursor_ForStmt => bodies(statement).into_iter().any(steers),
        _ => false,
    };
    let has_nest = || {
        statement
            .descendants()
            .iter()
            .any(|inner| inner.kind() == CXCursor_ForStmt)
    };
    drives && has_nest() || bodies(statement).into_iter().any(stays)
}

/// Whether a loop's body, outside inner loops, breaks out of it or assigns a pointer.
fn steers(statement: Cursor) -> bool {
    let swaps = statement
        .assigned()
        .is_some_and(|target| target.ty().is_pointer() || target.ty().is_array());
    statement.kind() == CXCursor_BreakStmt
        || swaps
        || !is_loop(statement) && bodies(statement).into_iter().any(steers)
}

/// Whether the statement declares something that the function uses after the region.
fn is_used_after(statement: Cursor, function: Cursor, region: Span) -> bool {
    let is_declared =
        |used: Cursor| used.is_in_main_file() && statement.span().contains(used.span());
    statement.kind() == CXCursor_DeclStmt
        && function.descendants().into_iter().any(|cursor| {
            cursor.span().start > region.end && cursor.referenced().is_some_and(is_declared)
        })
}
