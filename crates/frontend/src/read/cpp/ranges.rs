//! Range-based loops, as loops with a counter.
//!
//! ```text
//! for (auto &x : v) x *= 2;            for (k = 0; k < v.size(); k++) v[k] *= 2;
//! for (int d : {-1, 1}) s += a[i + d];   s += a[i - 1];  s += a[i + 1];
//! ```
//!
//! A class of the user's is a range if its `begin` and `end` give pointers into one array.

use clang_sys::*;
use tilewright_extract::syntax::{Expr, Place, Stmt, long};
use tilewright_model::{BinaryOp, Result};

use super::algorithms::{Sequence, WRITE_LOOP};
use super::containers::Range;
use crate::ast::functions::defined_functions;
use crate::ast::{arithmetic, has_leading_statement, parts_of, users_callee, without_braces};
use crate::clang::Cursor;
use crate::read::open_calls::{Given, Outcome};
use crate::read::pointers::{Pointer, sum_of};
use crate::read::{Reader, refuse};

/// A longer list is not unrolled.
const LONGEST_LIST: usize = 16;

/// The member function `begin` that the loop calls. Its variable is initialised from a hidden iterator.
fn begin_of(variable: Cursor) -> Option<Cursor> {
    let mut names = parts_of(&[variable.initialiser()?]).into_iter();
    let iterator = names.find_map(Cursor::named_variable)?;
    users_callee(iterator.initialiser()?.bare()).filter(|begin| begin.is(CXCursor_CXXMethod))
}

impl<'a> Reader<'a> {
    pub(in crate::read) fn range_loop(
        &mut self,
        cursor: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let [variable, range, body] = cursor.children()[..] else {
            return refuse(cursor, "this kind of loop is not modelled", WRITE_LOOP);
        };
        if has_leading_statement(cursor) || !variable.is(CXCursor_VarDecl) {
            let message = "this loop has a statement or a structured binding in its parentheses";
            return refuse(cursor, message, "declare one variable there");
        }
        if range.bare().is(CXCursor_InitListExpr) {
            return self.unrolled_list(variable, range.bare(), body, out);
        }
        let sequence = self.with_calls_first(out, |reader, _| match begin_of(variable) {
            Some(begin) => reader.users_sequence(range, begin),
            None => reader.whole_sequence(range),
        })?;
        let name = format!("{}_at", variable.name());
        self.loop_over(
            &[&sequence],
            name,
            cursor,
            out,
            |reader, position, statements| {
                reader.declare_as_element(variable, &sequence, position, statements)?;
                statements.extend(reader.loop_body(&without_braces(body))?);
                Ok(())
            },
        )
    }

    fn unrolled_list(
        &mut self,
        variable: Cursor<'a>,
        list: Cursor<'a>,
        body: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let values = list.operands();
        let is_constant = |value: &Cursor| value.evaluate().is_some();
        if arithmetic(variable.ty()).is_none()
            || values.len() > LONGEST_LIST
            || !values.iter().all(is_constant)
        {
            let message = "this is no short list of constants, whose values the loop copies";
            return refuse(list, message, "put the values in a `std::array`");
        }
        self.is_rewritten = true;
        for value in values {
            let holder = Place::variable(self.variable(variable));
            self.with_calls_first(out, |reader, out| {
                reader.assign_whole(holder, variable.ty(), Some(value), variable, out)
            })?;
            out.extend(self.loop_body(&without_braces(body))?);
        }
        Ok(())
    }

    fn users_sequence(&mut self, range: Cursor<'a>, begin: Cursor<'a>) -> Result<Sequence<'a>> {
        // libclang shows neither the loop's call of `end`, nor the members of an instantiation.
        let is_end = |function: &Cursor<'a>| {
            function.name() == "end"
                && function.parent() == begin.parent()
                && function.arguments().is_empty()
                && function.is_const_method() == begin.is_const_method()
        };
        let Some(end) = defined_functions(self.cpp.unit).into_iter().find(is_end) else {
            return refuse(
                range,
                "the `end` of this class template cannot be seen",
                WRITE_LOOP,
            );
        };
        let object = self.bound_place(range)?;
        let first = self.end_of_range(range, begin, &object)?;
        let last = self.end_of_range(range, end, &object)?;
        if first.array != last.array {
            return refuse(
                range,
                "`begin` and `end` are not known to point into one array",
                WRITE_LOOP,
            );
        }
        let [end, start] = last
            .terms_apart_from(&first)
            .map(|terms| sum_of(terms, range.span()));
        Ok(Sequence {
            range: Range {
                start: first,
                count: long(BinaryOp::Subtract, end, start),
            },
            element: begin.result_type().element(),
        })
    }

    fn end_of_range(
        &mut self,
        range: Cursor<'a>,
        function: Cursor<'a>,
        object: &Place,
    ) -> Result<Pointer> {
        if !function.is_virtual()
            && function.result_type().is_pointer()
            && let Outcome::Pointer(pointer) =
                self.inline_with(range, function, Some(object.clone()), Vec::new())?
        {
            return Ok(pointer);
        }
        let message = format!(
            "`{}` is virtual, or gives an iterator of your own",
            function.name()
        );
        refuse(range, message, WRITE_LOOP)
    }

    fn declare_as_element(
        &mut self,
        variable: Cursor<'a>,
        sequence: &Sequence<'a>,
        position: &Expr,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let holder = Place::variable(self.variable(variable));
        let element = sequence.range.element(position)?;
        let ty = variable.ty().referent();
        if variable.ty().is_reference() && ty.is_same(sequence.element) {
            self.refer_to(holder, variable, element, out);
            return Ok(());
        }
        if variable.ty().is_reference() {
            return refuse(
                variable,
                "this reference is bound to a converted copy",
                "declare it with `auto`",
            );
        }
        self.store(
            holder,
            ty,
            Given::Element(element, sequence.element),
            variable,
            out,
        )
    }
}
