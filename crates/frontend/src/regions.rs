//! The statements between two markers, cut into runs that are each compiled as one region.
//!
//! Mostly all the marked statements are one run. But a *driver loop*, which may end on data or swap
//! pointers, need have no model. So the nests inside it become the runs, and `search` then tries
//! whether the whole loop can take their place:
//!
//! ```text
//! while (error > tolerance) {     stays
//!   for (..) v[i] = ..u[i]..;     ┐ one run
//!   for (..) error += ..;         ┘
//!   swap = u; u = v; v = swap;    stays
//! }
//! ```
//!
//! So do the nests beside a statement that has to stay for the sake of its OpenMP, and those beside
//! a declaration that is used after the markers.

use clang_sys::*;
use itertools::Itertools;
use tilewright_model::{Error, Refusal, Result, Span};

use crate::ast::functions::declarations;
use crate::ast::{bodies, declarations_used_by, is_do_while_zero, is_for, is_loop, parts_of};
use crate::clang::{Cursor, Unit};
use crate::openmp::{Constructs, DataClauses};
use crate::stretch::Stretch;
use crate::text::{Markers, Pragma, Texts};

/// Consecutive statements that are compiled as one region.
pub struct Run<'a> {
    pub function: Cursor<'a>,
    pub statements: Vec<Cursor<'a>>,
    /// The text that is replaced. It holds the pragmas of the first statement, and whole `#if`s.
    pub span: Span,
    /// What the statements use, themselves or in the functions that they call, and do not declare.
    pub declarations: Vec<Cursor<'a>>,
    pub directives: Vec<DataClauses<'a>>,
    /// The loop around it, if it runs several of that loop's iterations at once.
    pub stretch: Option<Stretch<'a>>,
    /// The directives of OpenMP around it.
    pub enclosing: Vec<Pragma>,
    /// Why it has to stay as it is, if it does.
    pub obstacle: Option<Refusal>,
    /// The functions whose bodies are part of its model. They are known once it has been read.
    pub inlined: Vec<Cursor<'a>>,
    /// Whether its model depends on whether the build has OpenMP. That too is known only then.
    pub depends_on_openmp: bool,
}

/// The code between a pair of markers.
pub struct Marked<'a> {
    pub function: Cursor<'a>,
    /// The block or statement whose children `statements` are.
    pub parent: Cursor<'a>,
    pub statements: Vec<Cursor<'a>>,
    /// In the order of the text. There is at least one.
    pub runs: Vec<Run<'a>>,
}

impl<'a> Run<'a> {
    pub fn new(
        function: Cursor<'a>,
        statements: &[Cursor<'a>],
        span: Span,
        constructs: &Constructs<'_, 'a>,
    ) -> Self {
        let enclosing = constructs.enclosing(statements[0]).into_iter();
        Run {
            function,
            statements: statements.to_vec(),
            span,
            declarations: declarations_used_by(statements),
            directives: constructs.data_clauses(span),
            stretch: None,
            depends_on_openmp: false,
            enclosing: enclosing.map(|(pragma, _)| pragma.clone()).collect(),
            obstacle: None,
            inlined: Vec::new(),
        }
    }

    /// The same statements, for all iterations of a stretch of the loop around them.
    pub fn for_stretch(mut self, stretch: Stretch<'a>, constructs: &Constructs<'_, 'a>) -> Self {
        self.directives = constructs.data_clauses(stretch.around.span());
        self.stretch = Some(stretch);
        self.declarations = declarations_used_by(&self.code());
        self
    }

    /// All of the function's own code on which the model rests.
    pub fn code(&self) -> Vec<Cursor<'a>> {
        let mut code = self.statements.clone();
        if let Some(stretch) = &self.stretch {
            code.extend(stretch.shared_statements());
            code.extend(stretch.control());
        }
        code
    }

    /// That code and the inlined functions, and all below them.
    pub fn parts(&self) -> Vec<Cursor<'a>> {
        parts_of(&[&self.code()[..], &self.inlined].concat())
    }
}

/// The marked code in the innermost of the `functions` around it: once, or in a template once for
/// each instantiation that has it.
pub fn find<'a>(
    unit: &'a Unit,
    functions: &[Cursor<'a>],
    texts: &Texts<'a>,
    markers: Markers,
) -> Result<Vec<Marked<'a>>> {
    let is_around = |cursor: &Cursor| encloses(*cursor, markers.span(), texts);
    let around = functions.iter().copied().filter(is_around);
    let innermost = around.max_set_by_key(|function| function.span().start);
    let outcomes = innermost
        .into_iter()
        .map(|function| in_function(function, texts, markers));
    // `if constexpr` may take the marked code out of some instantiations.
    let (found, errors): (Vec<_>, Vec<_>) = outcomes.partition_result();
    if !found.is_empty() {
        return Ok(found);
    }
    if let Some(error) = errors.into_iter().next() {
        return Err(error);
    }
    let is_template = |found: &Cursor| found.is_class() || found.is(CXCursor_FunctionTemplate);
    if unit.is_cpp
        && declarations(unit)
            .into_iter()
            .filter(is_template)
            .any(|found| is_around(&found))
    {
        let message = "this region is in a template that the file does not use";
        let hint = "compile a file that calls it, with the types that you need";
        return Err(Error::unsupported(markers.opening, message, hint));
    }
    Err(misplaced(
        markers.opening,
        "this region is not inside one function",
    ))
}

fn in_function<'a>(
    function: Cursor<'a>,
    texts: &Texts<'a>,
    markers: Markers,
) -> Result<Marked<'a>> {
    let marked = markers.span();
    let (parent, statements) = marked_statements(function, markers, texts)?;

    let mut cutter = Cutter {
        function,
        texts,
        constructs: Constructs::of(function, texts),
        runs: Vec::new(),
    };
    let obstacle = cutter.constructs.obstacle_between(&statements, marked);
    let has_to_stay = |statement: &Cursor<'a>| {
        holds_driver_loop(*statement)
            || is_used_after(*statement, function, marked)
            || cutter.constructs.obstacle(*statement).is_some()
    };
    if obstacle.is_some() || statements.iter().any(has_to_stay) {
        cutter.collect_runs(&statements)?;
    }
    if cutter.runs.is_empty() {
        cutter.add_run(&statements, marked, obstacle)?;
    }
    Ok(Marked {
        function,
        parent,
        statements,
        runs: cutter.runs,
    })
}

fn misplaced(span: Span, message: &str) -> Error {
    let hint = "put both markers in one block of a function, around whole statements";
    Error::invalid(span, message, hint)
}

fn encloses(cursor: Cursor, span: Span, texts: &Texts) -> bool {
    cursor.is_in_main_file() && texts.main().whole_statement(cursor.span()).contains(span)
}

/// The outermost statements between the markers, after their parent. They have to be whole and in
/// one block.
fn marked_statements<'a>(
    function: Cursor<'a>,
    markers: Markers,
    texts: &Texts,
) -> Result<(Cursor<'a>, Vec<Cursor<'a>>)> {
    let marked = markers.span();
    let mut parent = function;
    while let Some(inner) = parent
        .children()
        .into_iter()
        .find(|child| encloses(*child, marked, texts))
    {
        parent = inner;
    }
    let mut statements = parent.children();
    let has_include = texts
        .main()
        .directives_in(marked)
        .any(|directive| directive.keyword() == "include");
    if has_include
        && statements
            .iter()
            .any(|statement| !statement.is_in_main_file())
    {
        let message = "statements of this region come from another file";
        let hint = "paste the statements in, or put the `#include` inside a block";
        return Err(Error::unsupported(markers.opening, message, hint));
    }
    statements.retain(|statement| statement.is_in_main_file() && statement.span().overlaps(marked));

    if let Some(cut) = statements
        .iter()
        .find(|statement| !marked.contains(statement.span()))
    {
        return Err(misplaced(cut.span(), "a marker cuts this statement in two"));
    }
    if statements.is_empty() {
        return Err(misplaced(markers.opening, "this region is empty"));
    }
    let is_whole_body = statements.len() == 1 && bodies(parent).contains(&statements[0]);
    if !parent.is(CXCursor_CompoundStmt) && !is_whole_body {
        return Err(misplaced(
            markers.opening,
            "this region is only part of a statement",
        ));
    }
    Ok((parent, statements))
}

/// Cuts the marked statements of one function into runs.
struct Cutter<'t, 'a> {
    function: Cursor<'a>,
    texts: &'t Texts<'a>,
    constructs: Constructs<'t, 'a>,
    runs: Vec<Run<'a>>,
}

impl<'a> Cutter<'_, 'a> {
    /// Makes a run of the statements, whose text takes in at least `least`.
    fn add_run(
        &mut self,
        statements: &[Cursor<'a>],
        least: Span,
        obstacle: Option<Refusal>,
    ) -> Result<()> {
        let mut span = self.constructs.span_of_all(statements).hull(least);
        if obstacle.is_none() {
            span = self.with_whole_conditionals(span)?;
        }
        let run = Run::new(self.function, statements, span, &self.constructs);
        self.runs.push(Run { obstacle, ..run });
        Ok(())
    }

    /// Widens a new run's text to whole `#if`s, which must not reach into the run before.
    fn with_whole_conditionals(&self, span: Span) -> Result<Span> {
        let previous_end = self.runs.last().map_or(0, |previous| previous.span.end);
        match self.texts.main().balanced(span) {
            Some(widened) if previous_end <= widened.start => Ok(widened),
            _ => Err(misplaced(span, "an `#if` lies partly inside this region")),
        }
    }

    /// Whether the statement is a `for` loop, or a block under a directive, that need not stay.
    fn is_movable_nest(&self, statement: Cursor<'a>) -> bool {
        let is_parallel_block = statement.is(CXCursor_CompoundStmt)
            && self.constructs.directive_of(statement).is_some();
        (is_for(statement) || is_parallel_block)
            && !holds_driver_loop(statement)
            && self.constructs.obstacle(statement).is_none()
    }

    /// Collects the runs of consecutive nests, and looks for more inside the other statements.
    fn collect_runs(&mut self, statements: &[Cursor<'a>]) -> Result<()> {
        let share_a_run = |first: &Cursor<'a>, second: &Cursor<'a>| {
            let pair = [*first, *second];
            self.is_movable_nest(*first)
                && self.is_movable_nest(*second)
                && self
                    .constructs
                    .obstacle_between(&pair, self.constructs.span_of_all(&pair))
                    .is_none()
        };
        let groups: Vec<_> = statements.chunk_by(share_a_run).collect();
        for group in groups {
            if self.is_movable_nest(group[0]) {
                self.add_run(group, self.constructs.span_of_all(group), None)?;
            } else {
                self.look_inside(group[0])?;
            }
        }
        Ok(())
    }

    /// Finds the nests inside a statement that stays.
    fn look_inside(&mut self, statement: Cursor<'a>) -> Result<()> {
        // The inner loops of a nest that stays are too short to be worth a call each.
        let is_nest = is_for(statement) && !holds_driver_loop(statement);
        let mut inner = bodies(statement);
        let is_one_piece =
            is_nest || inner.is_empty() || self.constructs.directive_of(statement).is_some();
        if is_one_piece && let Some(obstacle) = self.constructs.obstacle(statement) {
            return self.add_run(
                &[statement],
                self.constructs.span_of_all(&[statement]),
                Some(obstacle),
            );
        }
        // What a macro writes in one piece has no text of its own to replace.
        inner.retain(|body| body.is_in_main_file() && body.span().start > statement.span().start);
        if statement.is(CXCursor_CompoundStmt) {
            return self.collect_runs(&inner);
        }
        // The two branches of an `if` do not follow each other.
        for body in inner {
            self.collect_runs(&[body])?;
        }
        Ok(())
    }
}

/// Whether the statement is, or holds, a loop around nests that cannot be modelled itself.
fn holds_driver_loop(statement: Cursor) -> bool {
    let has_no_model = match statement.kind() {
        CXCursor_WhileStmt => true,
        CXCursor_DoStmt => !is_do_while_zero(statement),
        CXCursor_ForStmt => bodies(statement).into_iter().any(breaks_or_moves_pointer),
        _ => false,
    };
    if has_no_model && statement.descendants().iter().any(|inner| is_for(*inner)) {
        return true;
    }
    bodies(statement).into_iter().any(holds_driver_loop)
}

/// Whether a loop's body, outside inner loops, breaks out of it or assigns a pointer.
fn breaks_or_moves_pointer(statement: Cursor) -> bool {
    if statement.is(CXCursor_BreakStmt) || statement.assigned().is_some_and(Cursor::is_address) {
        return true;
    }
    !is_loop(statement) && bodies(statement).into_iter().any(breaks_or_moves_pointer)
}

/// Whether the statement declares something that the function uses after the `marked` text.
fn is_used_after(statement: Cursor, function: Cursor, marked: Span) -> bool {
    if !statement.is(CXCursor_DeclStmt) {
        return false;
    }
    function
        .descendants()
        .into_iter()
        .filter(|part| part.span().start > marked.end)
        .filter_map(Cursor::referenced)
        .any(|declaration| declaration.lies_in(statement.span()))
}
