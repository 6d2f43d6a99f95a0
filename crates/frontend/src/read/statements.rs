//! Statements and declarations.
//!
//! Blocks are flattened, since each variable is known by its declaration and not by its name. A
//! declaration with a value becomes an assignment. One of a pointer becomes an alias, and leaves no
//! statement behind.

use clang_sys::*;
use tilewright_extract::syntax::{Place, Stmt, first_assignment, first_change};
use tilewright_model::{Error, Result};

use super::places::Alias;
use super::{Reader, refuse};
use crate::ast::{is_do_while_zero, without_braces};
use crate::clang::Cursor;

/// Where a `continue` in a block would go.
#[derive(Clone, Copy, PartialEq)]
enum Continue {
    ToEndOfBlock,
    Elsewhere,
}

impl<'a> Reader<'a> {
    pub(super) fn block(&mut self, cursors: &[Cursor<'a>]) -> Result<Vec<Stmt>> {
        self.scope(cursors, Continue::Elsewhere)
    }

    pub(super) fn loop_body(&mut self, body: Cursor<'a>) -> Result<Vec<Stmt>> {
        self.scope(&without_braces(body), Continue::ToEndOfBlock)
    }

    fn scope(&mut self, cursors: &[Cursor<'a>], continues: Continue) -> Result<Vec<Stmt>> {
        let mut statements = Vec::new();
        let outer_aliases = self.aliases.len();
        // For each alias of this block, how many statements come before its declaration.
        let mut declared_after = Vec::new();
        for (position, &cursor) in cursors.iter().enumerate() {
            // `if (c) { a; continue; } b;` is `if (c) a; else b;`.
            if continues == Continue::ToEndOfBlock
                && let Some((condition, then)) = as_conditional_continue(cursor)
            {
                statements.push(Stmt::If {
                    condition: self.expression(condition)?,
                    then: self.block(&then)?,
                    otherwise: self.scope(&cursors[position + 1..], continues)?,
                    span: cursor.span(),
                });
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

    /// Appends what the statement does to `out`.
    pub(super) fn statement(&mut self, cursor: Cursor<'a>, out: &mut Vec<Stmt>) -> Result<()> {
        let outer_privates = self.open_privates.len();
        for private in self.privates {
            if private.statement == cursor {
                self.open_privates.push(private);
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
                    self.declaration(declaration, out)?;
                }
            }
            CXCursor_IfStmt => out.push(Stmt::If {
                condition: self.expression(children[0])?,
                then: self.block(&children[1..2])?,
                otherwise: self.block(&children[2..])?,
                span: cursor.span(),
            }),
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
            return self.declare_alias(declaration, value);
        }
        let variable = Place::variable(self.variable(declaration));
        self.assign_whole(variable, declaration.ty(), Some(value), declaration, out)
    }

    fn declare_alias(&mut self, declaration: Cursor<'a>, value: Cursor<'a>) -> Result<()> {
        if value.bare().ty().element().kind() != declaration.ty().element().kind() {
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
        self.aliases.push(Alias {
            declaration,
            pointer,
        });
        Ok(())
    }
}

/// The condition `c` and the statements `a` of `if (c) { a; continue; }`.
fn as_conditional_continue(statement: Cursor) -> Option<(Cursor, Vec<Cursor>)> {
    let (CXCursor_IfStmt, &[condition, then]) = (statement.kind(), &statement.children()[..])
    else {
        return None;
    };
    let mut then = without_braces(then);
    let last = then.pop()?;
    last.is(CXCursor_ContinueStmt).then_some((condition, then))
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
