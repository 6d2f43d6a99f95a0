//! Statements and declarations.

use clang_sys::*;
use tilewright_model::{Error, Result};

use super::{Reader, arithmetic, places, refuse};
use crate::clang::{CType, Constant, Cursor};
use tilewright_extract::syntax::{Expr, Place, Step, Stmt, first_change, integer, subexpressions};

/// The most numbers in a struct or array that is copied or initialised as a whole.
const LARGEST_AGGREGATE: i64 = 256;

/// `do { .. } while (0)`, as macros write a block.
pub fn runs_once(statement: Cursor) -> bool {
    let condition = statement
        .children()
        .last()
        .map(|condition| condition.bare());
    condition.is_some_and(|it| {
        it.kind() == CXCursor_IntegerLiteral && matches!(it.evaluate(), Some(Constant::Integer(0)))
    })
}

pub fn inside(statement: Cursor) -> Vec<Cursor> {
    if statement.kind() == CXCursor_CompoundStmt {
        statement.children()
    } else {
        vec![statement]
    }
}

impl<'a> Reader<'a> {
    /// `is_loop_body` tells that `continue` goes to the end of this block.
    pub fn block(&mut self, cursors: &[Cursor<'a>], is_loop_body: bool) -> Result<Vec<Stmt>> {
        let mut statements = Vec::new();
        let outer_aliases = self.aliases.len();
        let mut declared_at = Vec::new();
        for (position, &cursor) in cursors.iter().enumerate() {
            // `if (c) { a; continue; } b;` is `if (c) a; else b;`.
            if let (true, CXCursor_IfStmt, &[condition, then]) =
                (is_loop_body, cursor.kind(), &cursor.children()[..])
                && let [then @ .., last] = &inside(then)[..]
                && last.kind() == CXCursor_ContinueStmt
            {
                let condition = self.expression(condition)?;
                let then = self.block(then, false)?;
                let otherwise = self.block(&cursors[position + 1..], true)?;
                statements.push(Stmt::If {
                    condition,
                    then,
                    otherwise,
                    span: cursor.span(),
                });
                break;
            }
            self.statement(cursor, &mut statements)?;
            declared_at.resize(self.aliases.len() - outer_aliases, statements.len());
        }
        for ((alias, pointer), position) in self
            .aliases
            .split_off(outer_aliases)
            .iter()
            .zip(declared_at)
        {
            if let Some(change) = places::indices(pointer)
                .find_map(|index| first_change(index, &statements[position..]))
            {
                let message = format!(
                    "this changes where the pointer `{}` was made to point",
                    alias.name()
                );
                return Err(Error::unsupported(
                    change.span,
                    message,
                    "subscript the array itself",
                ));
            }
        }
        Ok(statements)
    }

    pub fn statement(&mut self, cursor: Cursor<'a>, out: &mut Vec<Stmt>) -> Result<()> {
        let outer_privates = self.open_privates.len();
        self.open_privates.extend(
            self.privates
                .iter()
                .filter(|private| private.statement == cursor),
        );
        let read = self.statement_by_kind(cursor, out);
        self.open_privates.truncate(outer_privates);
        read
    }

    fn statement_by_kind(&mut self, cursor: Cursor<'a>, out: &mut Vec<Stmt>) -> Result<()> {
        let children = cursor.children();
        match cursor.kind() {
            CXCursor_NullStmt => {}
            CXCursor_CompoundStmt => out.extend(self.block(&children, false)?),
            CXCursor_DoStmt if runs_once(cursor) => out.extend(self.block(&children[..1], false)?),
            CXCursor_DeclStmt => children
                .into_iter()
                .try_for_each(|declaration| self.declaration(declaration, out))?,
            CXCursor_IfStmt => out.push(Stmt::If {
                condition: self.expression(children[0])?,
                then: self.block(&children[1..2], false)?,
                otherwise: self.block(&children[2..], false)?,
                span: cursor.span(),
            }),
            CXCursor_ForStmt => self.for_loop(cursor, out)?,
            CXCursor_WhileStmt | CXCursor_DoStmt => {
                let hint =
                    "write it as `for` with a counter; a `while` around whole nests may stay";
                return refuse(
                    cursor,
                    "the trip count of this loop is not known when it starts",
                    hint,
                );
            }
            CXCursor_BreakStmt
            | CXCursor_ContinueStmt
            | CXCursor_ReturnStmt
            | CXCursor_GotoStmt
            | CXCursor_LabelStmt => {
                return refuse(
                    cursor,
                    "a jump inside a loop nest is not modelled",
                    "put the statements that it skips under an `if`",
                );
            }
            _ if cursor.is_expression() => self.effect(cursor.bare(), out)?,
            _ => {
                return refuse(
                    cursor,
                    "this kind of statement is not modelled",
                    "use assignments, `if` and `for`",
                );
            }
        }
        Ok(())
    }

    /// An expression whose value is dropped.
    fn effect(&mut self, cursor: Cursor<'a>, out: &mut Vec<Stmt>) -> Result<()> {
        match (cursor.kind(), &cursor.operands()[..]) {
            (CXCursor_CStyleCastExpr, &[.., operand]) if cursor.ty().kind() == CXType_Void => {
                if operand.bare().kind() != CXCursor_DeclRefExpr {
                    self.effect(operand.bare(), out)?;
                }
            }
            (CXCursor_BinaryOperator, &[first, second]) if cursor.binary_operator() == "," => {
                self.effect(first.bare(), out)?;
                self.effect(second.bare(), out)?;
            }
            (CXCursor_BinaryOperator, &[target, value]) if cursor.ty().kind() == CXType_Record => {
                let target = self.place(target)?;
                self.initialise(target, cursor.ty(), Some(value), cursor, out)?;
            }
            _ => {
                let expr = self.expression(cursor)?;
                if subexpressions(&expr)
                    .iter()
                    .any(|part| part.target().is_some())
                {
                    out.push(Stmt::Expr(expr));
                }
            }
        }
        Ok(())
    }

    fn declaration(&mut self, declaration: Cursor<'a>, out: &mut Vec<Stmt>) -> Result<()> {
        if declaration.kind() != CXCursor_VarDecl {
            return Ok(());
        } else if declaration.is_static() || declaration.ty().is_volatile() {
            return refuse(
                declaration,
                "a static or volatile variable is declared inside the region",
                "declare it before the region",
            );
        }
        match declaration.initialiser() {
            Some(value) if declaration.ty().is_pointer() => {
                if value.bare().ty().element().kind() != declaration.ty().element().kind() {
                    return refuse(
                        value,
                        "this pointer changes its type",
                        "declare it before the region",
                    );
                }
                let pointer = self.pointer(value)?;
                if places::indices(&pointer)
                    .flat_map(subexpressions)
                    .any(|part| part.target().is_some())
                {
                    return refuse(
                        value,
                        "this pointer is computed with an assignment",
                        "make the assignment a statement of its own",
                    );
                }
                self.aliases.push((declaration, pointer));
            }
            Some(value) => {
                let variable = Place::variable(self.variable(declaration));
                self.initialise(variable, declaration.ty(), Some(value), declaration, out)?;
            }
            None => {}
        }
        Ok(())
    }

    /// Gives each number in `target` its value from `value`, or 0.
    fn initialise(
        &mut self,
        target: Place,
        ty: CType<'a>,
        value: Option<Cursor<'a>>,
        at: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let is_list = |value: &Cursor| value.bare().kind() == CXCursor_InitListExpr;
        if let Some(number) = arithmetic(ty) {
            let value =
                value.map_or_else(|| Ok(integer(0, at.span())), |value| self.expression(value))?;
            out.push(Stmt::Expr(Expr::assign(
                target.into_expr(number, at.span()),
                value,
            )));
        } else if let Some(value) = value.filter(|value| !is_list(value)) {
            if value.ty().kind() != ty.kind() {
                return refuse(
                    value,
                    "this initialiser is not modelled",
                    "give each row its own braces",
                );
            }
            let source = self.place(value)?;
            if source
                .indices()
                .chain(target.indices())
                .flat_map(subexpressions)
                .any(|part| part.target().is_some())
            {
                return refuse(
                    at,
                    "a struct is copied with an assignment in its subscript",
                    "make the assignment a statement of its own",
                );
            }
            copy(target, source, ty, at, out)?;
        } else {
            let mut values = value
                .map(|list| list.bare().operands())
                .unwrap_or_default()
                .into_iter();
            for (part, ty) in parts(&target, ty, at)? {
                self.initialise(part, ty, values.next(), at, out)?;
            }
        }
        Ok(())
    }
}

/// The members of a struct, or the elements of a small array.
fn parts<'a>(whole: &Place, ty: CType<'a>, at: Cursor) -> Result<Vec<(Place, CType<'a>)>> {
    let lengths = std::iter::successors(Some(ty), |ty| ty.is_array().then(|| ty.element()))
        .filter_map(CType::length);
    let is_small = lengths.fold(1, i64::saturating_mul) <= LARGEST_AGGREGATE;
    if let Some(length) = ty.length().filter(|_| is_small) {
        let step = |index: i64| Step::Index {
            index: integer(index.into(), at.span()),
            through_pointer: false,
            length: Some(length),
        };
        return Ok((0..length)
            .map(|index| (whole.clone().then(step(index)), ty.element()))
            .collect());
    }
    let members = ty.declaration().children();
    let is_anonymous = |member: &Cursor| {
        member.kind() != CXCursor_FieldDecl
            && !members
                .iter()
                .any(|field| field.ty().declaration() == *member && field != member)
    };
    if ty.kind() != CXType_Record || members.iter().any(is_anonymous) {
        return refuse(
            at,
            "this is not a small struct or array of numbers",
            "assign its numbers one by one",
        );
    }
    let fields = members
        .into_iter()
        .filter(|member| member.kind() == CXCursor_FieldDecl);
    fields
        .map(|field| Ok((places::member_of(whole.clone(), field, at)?, field.ty())))
        .collect()
}

fn copy(target: Place, source: Place, ty: CType, at: Cursor, out: &mut Vec<Stmt>) -> Result<()> {
    if let Some(number) = arithmetic(ty) {
        let assignment = Stmt::Expr(Expr::assign(
            target.into_expr(number, at.span()),
            source.into_expr(number, at.span()),
        ));
        let places = assignment.parts().0[0].leaves();
        if places
            .flat_map(Place::indices)
            .any(|index| first_change(index, std::slice::from_ref(&assignment)).is_some())
        {
            return refuse(
                at,
                "this copy changes its own subscript",
                "hold the subscript in a variable",
            );
        }
        out.push(assignment);
        return Ok(());
    }
    let pairs = parts(&target, ty, at)?
        .into_iter()
        .zip(parts(&source, ty, at)?);
    pairs
        .into_iter()
        .try_for_each(|((target, ty), (source, _))| copy(target, source, ty, at, out))
}
