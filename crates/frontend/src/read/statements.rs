//! Statements and declarations.
//!
//! Blocks are flattened, since each variable is known by its declaration and not by its name. A
//! declaration with a value becomes an assignment. One of a pointer becomes an alias, and leaves no
//! statement behind.

use clang_sys::*;
use tilewright_extract::syntax::{Place, Stmt, first_assignment, first_change};
use tilewright_model::{Error, Result};

use super::calls::is_pure;
use super::inline::{is_changed, is_same_shape};
use super::pointers::Alias;
use super::{Reader, refuse};
use crate::ast::{bodies, is_do_while_zero, is_loop, users_callee, without_braces};
use crate::clang::Cursor;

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

    pub(super) fn loop_body(&mut self, body: Cursor<'a>) -> Result<Vec<Stmt>> {
        self.scope(&without_braces(body), Exit::Continue)
    }

    pub(super) fn function_body(&mut self, cursors: &[Cursor<'a>]) -> Result<Vec<Stmt>> {
        self.scope(cursors, Exit::Return)
    }

    fn scope(&mut self, cursors: &[Cursor<'a>], exit: Exit) -> Result<Vec<Stmt>> {
        let mut statements = Vec::new();
        let outer_aliases = self.aliases.len();
        // For each alias of this block, how many statements come before its declaration.
        let mut declared_after = Vec::new();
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
            declared_after.resize(self.aliases.len() - outer_aliases, statements.len());
        }
        for (alias, count) in self
            .aliases
            .split_off(outer_aliases)
            .iter()
            .zip(declared_after)
        {
            require_same_target(alias, &statements[count..])?;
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
        let test = statement.children()[0];
        if let Some(outcome) = self.known_outcome(test) {
            out.extend(self.scope(if outcome { then } else { otherwise }, exit)?);
            return Ok(());
        }
        let condition = self.with_calls_first(out, |reader, _| reader.condition(test))?;
        out.push(Stmt::If {
            condition,
            then: self.scope(then, exit)?,
            otherwise: self.scope(otherwise, exit)?,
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
        let outer_privates = self.open_privates.len();
        for private in &self.privates {
            if private.statement == cursor {
                self.open_privates.push(private.clone());
            }
        }
        let outcome = self.statement_by_kind(cursor, out);
        self.open_privates.truncate(outer_privates);
        outcome
    }

    fn statement_by_kind(&mut self, cursor: Cursor<'a>, out: &mut Vec<Stmt>) -> Result<()> {
        let children = cursor.children();
        match cursor.kind() {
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
            CXCursor_ForStmt => self.for_loop(cursor, out)?,
            CXCursor_WhileStmt | CXCursor_DoStmt => {
                let message = "the trip count of this loop is not known when it starts";
                let hint =
                    "write it as `for` with a counter; a `while` around whole nests may stay";
                return refuse(cursor, message, hint);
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
            _ if cursor.ty().is_pointer() && cursor.assigned().is_some() => {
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
        if !declaration.is(CXCursor_VarDecl) {
            return Ok(());
        }
        if declaration.is_static() || declaration.ty().is_volatile() {
            let message = "a static or volatile variable is declared inside the region";
            return refuse(declaration, message, "declare it before the region");
        }
        let Some(value) = declaration.initialiser() else {
            return Ok(());
        };
        if declaration.ty().is_pointer() {
            return self.declare_alias(declaration, value, out);
        }
        self.whole_call = Some(value.bare());
        let variable = Place::variable(self.variable(declaration));
        self.assign_whole(variable, declaration.ty(), Some(value), declaration, out)
    }

    fn declare_alias(
        &mut self,
        declaration: Cursor<'a>,
        value: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let given = value.bare().ty().element();
        let wanted = declaration.ty().element();
        if given.kind() != wanted.kind() || !is_same_shape(given, wanted) {
            return refuse(
                value,
                "this pointer changes its type",
                "declare it before the region",
            );
        }
        let pointer = self.pointer(value)?;
        if pointer
            .indices()
            .any(|index| first_assignment(index).is_some())
        {
            let hint = "make the assignment a statement of its own";
            return refuse(value, "this pointer is computed with an assignment", hint);
        }
        let function = declaration.parent();
        let alias = if function.is_some_and(|function| is_changed(declaration, function)) {
            self.walking_alias(declaration, pointer, out)
        } else {
            Alias {
                declaration,
                pointer,
                steps: None,
            }
        };
        self.aliases.push(alias);
        Ok(())
    }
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

/// Each use of an alias computes its indices anew, so they must not change in its `scope`.
fn require_same_target(alias: &Alias, scope: &[Stmt]) -> Result<()> {
    let Some(change) = alias
        .pointer
        .indices()
        .find_map(|index| first_change(index, scope))
    else {
        return Ok(());
    };
    let name = alias.declaration.name();
    let message = format!("this changes where the pointer `{name}` was made to point");
    Err(Error::unsupported(
        change.span,
        message,
        "subscript the array itself",
    ))
}
