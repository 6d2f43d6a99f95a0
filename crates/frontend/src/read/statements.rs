//! Statements and declarations.
//!
//! Blocks are flattened, since each variable is known by its declaration and not by its name. A
//! declaration with a value becomes an assignment. One of a pointer only enters the table of
//! `held`, and leaves no statement behind.

use clang_sys::*;
use tilewright_extract::syntax::{Place, Stmt, first_assignment};
use tilewright_model::Result;

use super::calls::{is_own_constant, is_pure};
use super::cpp::require_no_keyword;
use super::pointers::stepped_pointer;
use super::{Reader, refuse};
use crate::ast::{bodies, header_length, is_do_while_zero, is_loop, users_callee, without_braces};
use crate::clang::{Constant, Cursor};

/// The kind of jump that goes to the end of a block, if one does.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Continue,
    Return,
    None,
}

impl Exit {
    fn is(self, statement: Cursor) -> bool {
        match self {
            Exit::Continue => statement.is(CXCursor_ContinueStmt),
            Exit::Return => statement.is(CXCursor_ReturnStmt),
            Exit::None => false,
        }
    }

    /// Whether the statement holds such a jump, outside inner loops.
    fn is_in(self, statement: Cursor) -> bool {
        self.is(statement)
            || (!is_loop(statement) && bodies(statement).into_iter().any(|body| self.is_in(body)))
    }

    /// Whether every way through the statements ends in such a jump.
    fn ends(self, statements: &[Cursor]) -> bool {
        let Some(&last) = statements.last() else {
            return false;
        };
        let branches = bodies(last);
        let has_two_branches = last.is(CXCursor_IfStmt) && branches.len() == 2;
        self.is(last)
            || (has_two_branches
                && branches
                    .into_iter()
                    .all(|branch| self.ends(&without_braces(branch))))
    }
}

impl<'a> Reader<'a> {
    pub(super) fn block(&mut self, cursors: &[Cursor<'a>]) -> Result<Vec<Stmt>> {
        self.scope(cursors, Exit::None)
    }

    pub(super) fn loop_body(&mut self, cursors: &[Cursor<'a>]) -> Result<Vec<Stmt>> {
        self.scope(cursors, Exit::Continue)
    }

    pub(super) fn function_body(&mut self, cursors: &[Cursor<'a>]) -> Result<Vec<Stmt>> {
        self.scope(cursors, Exit::Return)
    }

    fn scope(&mut self, cursors: &[Cursor<'a>], exit: Exit) -> Result<Vec<Stmt>> {
        let mut statements = Vec::new();
        for (position, &cursor) in cursors.iter().enumerate() {
            if exit.is(cursor) {
                self.with_calls_first(&mut statements, |reader, out| {
                    reader.returned_value(cursor, out)
                })?;
                break;
            }
            if cursor.is(CXCursor_IfStmt) && exit.is_in(cursor) {
                self.if_with_exit(cursor, &cursors[position + 1..], exit, &mut statements)?;
                break;
            }
            self.statement(cursor, &mut statements)?;
        }
        Ok(statements)
    }

    /// `if (c) { a; continue; } b;` is `if (c) a; else b;`, where `b` is the `rest` of the block.
    fn if_with_exit(
        &mut self,
        statement: Cursor<'a>,
        rest: &[Cursor<'a>],
        exit: Exit,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let mut branches: Vec<_> = bodies(statement).into_iter().map(without_braces).collect();
        branches.resize(2, Vec::new());
        if !rest.is_empty() && !branches.iter().any(|branch| exit.ends(branch)) {
            let hint = "put the statements that it skips under an `if`";
            return refuse(statement, "a jump inside this `if` is not modelled", hint);
        }
        for branch in branches.iter_mut().filter(|branch| !exit.ends(branch)) {
            branch.extend(rest);
        }
        self.conditional(statement, [&branches[0], &branches[1]], exit, out)
    }

    /// The `if` statement, with these statements as its branches.
    fn conditional(
        &mut self,
        statement: Cursor<'a>,
        [then, otherwise]: [&[Cursor<'a>]; 2],
        exit: Exit,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        if header_length(statement) > 1 {
            let message = "this `if` has a statement or a declaration in its parentheses";
            return refuse(statement, message, "put that before the `if`");
        }
        let test = statement.children()[0];
        if let Some(outcome) = constexpr_outcome(statement).or_else(|| self.known_outcome(test)) {
            out.extend(self.scope(if outcome { then } else { otherwise }, exit)?);
            return Ok(());
        }
        let before = self.pointers.now();
        let condition = self.with_calls_first(out, |reader, _| reader.condition(test))?;
        self.pointers
            .forget_moved(before, &[Stmt::Expr(condition.clone())])?;
        let pointers_before = self.pointers.held.clone();
        let then = self.scope(then, exit)?;
        let pointers_then = std::mem::replace(&mut self.pointers.held, pointers_before);
        let otherwise = self.scope(otherwise, exit)?;
        self.pointers.join(pointers_then);
        out.push(Stmt::If {
            condition,
            then,
            otherwise,
            span: statement.span(),
        });
        Ok(())
    }

    /// Stores what a `return` gives, if `jump` is one with a value.
    fn returned_value(&mut self, jump: Cursor<'a>, out: &mut Vec<Stmt>) -> Result<()> {
        let (Some(value), Some(call)) = (jump.operands().pop(), self.open_calls.last()) else {
            return Ok(());
        };
        let Some(result) = call.result.clone() else {
            return self.effect(value.bare(), out);
        };
        let ty = call.function.result_type();
        self.whole_call = Some(value.bare());
        self.assign_whole(result, ty, Some(value), jump, out)
    }

    /// Appends what the statement does to `out`.
    pub(super) fn statement(&mut self, cursor: Cursor<'a>, out: &mut Vec<Stmt>) -> Result<()> {
        let outer_directives = self.open_directives(cursor);
        let outcome = self.statement_by_kind(cursor, out);
        self.directives.open.truncate(outer_directives);
        outcome
    }

    fn statement_by_kind(&mut self, cursor: Cursor<'a>, out: &mut Vec<Stmt>) -> Result<()> {
        let children = cursor.children();
        if cursor.is_cpp() && (cursor.is_expression() || cursor.is(CXCursor_DeclStmt)) {
            require_no_keyword(cursor)?;
        }
        match cursor.kind() {
            CXCursor_CXXForRangeStmt => self.range_loop(cursor, out)?,
            CXCursor_NullStmt => {}
            CXCursor_CompoundStmt => out.extend(self.block(&children)?),
            CXCursor_DoStmt if is_do_while_zero(cursor) => out.extend(self.block(&children[..1])?),
            CXCursor_DeclStmt => {
                for declaration in children {
                    self.with_calls_first(out, |reader, out| reader.declaration(declaration, out))?;
                }
            }
            CXCursor_IfStmt => {
                self.conditional(cursor, [&children[1..2], &children[2..]], Exit::None, out)?
            }
            CXCursor_ForStmt | CXCursor_WhileStmt | CXCursor_DoStmt => {
                self.counted_loop(cursor, out)?
            }
            CXCursor_BreakStmt
            | CXCursor_ContinueStmt
            | CXCursor_ReturnStmt
            | CXCursor_GotoStmt
            | CXCursor_LabelStmt => {
                let hint = "put the statements that it skips under an `if`";
                return refuse(cursor, "a jump inside a loop nest is not modelled", hint);
            }
            _ if cursor.is_expression() => self.effect(cursor.bare(), out)?,
            _ => {
                let hint = "use assignments, `if` and `for`";
                return refuse(cursor, "this kind of statement is not modelled", hint);
            }
        }
        Ok(())
    }

    /// An expression whose value is dropped.
    fn effect(&mut self, cursor: Cursor<'a>, out: &mut Vec<Stmt>) -> Result<()> {
        self.with_calls_first(out, |reader, out| reader.effect_by_kind(cursor, out))
    }

    fn effect_by_kind(&mut self, cursor: Cursor<'a>, out: &mut Vec<Stmt>) -> Result<()> {
        self.whole_call = Some(whole_value(cursor));
        if let Some(function) = users_callee(cursor).filter(|function| !is_pure(*function)) {
            return self.inline(cursor, function).map(drop);
        }
        if self.call_on_memory(cursor, out)? {
            return Ok(());
        }
        if cursor.is_cpp()
            && (self.swap(cursor, out)?
                || self.algorithm(cursor, out)?
                || self.assign_object(cursor, out)?)
        {
            return Ok(());
        }
        match (cursor.kind(), &cursor.operands()[..]) {
            (CXCursor_CStyleCastExpr, &[.., operand]) if cursor.ty().kind() == CXType_Void => {
                // `(void)x` only silences a warning, whatever type `x` has.
                if !operand.bare().is(CXCursor_DeclRefExpr) {
                    self.effect(operand.bare(), out)?;
                }
            }
            (CXCursor_BinaryOperator, &[first, second]) if cursor.binary_operator() == "," => {
                self.effect(first.bare(), out)?;
                self.effect(second.bare(), out)?;
            }
            (CXCursor_BinaryOperator, &[target, value]) if cursor.ty().is_record() => {
                let target = self.place(target)?;
                self.assign_whole(target, cursor.ty(), Some(value), cursor, out)?;
            }
            (CXCursor_BinaryOperator, &[target, value])
                if target.is_address()
                    && cursor.assigned().is_some()
                    && stepped_pointer(cursor).is_none() =>
            {
                let holder = self.place(target)?;
                self.assign_pointer(holder, target.bare(), value, out)?;
            }
            _ if cursor.is_address() && cursor.assigned().is_some() => {
                let (_, step) = self.step_of_pointer(cursor)?;
                out.push(Stmt::Expr(step));
            }
            _ => {
                let expr = self.expression(cursor)?;
                if first_assignment(&expr).is_some() {
                    out.push(Stmt::Expr(expr));
                }
            }
        }
        Ok(())
    }

    fn declaration(&mut self, declaration: Cursor<'a>, out: &mut Vec<Stmt>) -> Result<()> {
        if declaration.is_cpp() && self.declare_object(declaration, out)? {
            return Ok(());
        }
        if !declaration.is(CXCursor_VarDecl) {
            return Ok(());
        }
        if (declaration.is_static() && !is_own_constant(declaration))
            || declaration.ty().is_volatile()
        {
            let message = "a static or volatile variable is declared inside the region";
            return refuse(declaration, message, "declare it before the region");
        }
        let Some(value) = declaration.initialiser() else {
            return Ok(());
        };
        let variable = Place::variable(self.variable(declaration));
        if declaration.ty().is_pointer() {
            return self.assign_pointer(variable, declaration, value, out);
        }
        self.whole_call = Some(value.bare());
        self.assign_whole(variable, declaration.ty(), Some(value), declaration, out)
    }
}

/// Which branch an `if constexpr` takes.
fn constexpr_outcome(statement: Cursor) -> Option<bool> {
    if !statement.is_cpp() || statement.tokens().get(1)?.text != "constexpr" {
        return None;
    }
    let outcome = statement.children().first()?.evaluate()?;
    Some(!matches!(outcome, Constant::Integer(0)))
}

/// `value` in `variable = value`, and otherwise the expression itself.
fn whole_value(expression: Cursor) -> Cursor {
    match expression.operands()[..] {
        [target, value]
            if expression.is(CXCursor_BinaryOperator)
                && expression.binary_operator() == "="
                && target.bare().is(CXCursor_DeclRefExpr) =>
        {
            value.bare()
        }
        _ => expression,
    }
}
