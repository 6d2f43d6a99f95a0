//! The library's algorithms, as loops with a counter.
//!
//! ```text
//! std::copy(a.begin() + 1, a.end(), b);         for (k = 0; k < a.size() - 1; k++) b[k] = a[1 + k];
//! s = std::accumulate(p, p + n, 0.0);           t = 0.0;  for (k = 0; k < n; k++) t = t + p[k];  s = t;
//! ```

use tilewright_extract::syntax::{Expr, For, Place, Stmt, converted};
use tilewright_model::{BinaryOp, Result, Type};

use super::containers::{Range, require_no_assignment};
use super::numerics::arithmetic_operation;
use crate::ast::functions::function_of_lambda;
use crate::ast::{Call, arithmetic};
use crate::clang::{CType, Cursor};
use crate::read::loops::{DEEPEST_NEST, require_unchanged};
use crate::read::open_calls::{Given, Outcome};
use crate::read::{Reader, refuse};

pub(super) const WRITE_LOOP: &str = "write it as a loop over the elements";

/// The elements that an algorithm goes through.
pub(super) struct Sequence<'a> {
    pub range: Range,
    pub element: CType<'a>,
}

impl<'a> Sequence<'a> {
    fn at(&self, position: &Expr) -> Result<Given<'a>> {
        Ok(Given::Element(self.range.element(position)?, self.element))
    }
}

impl<'a> Reader<'a> {
    /// Appends a loop over the first of the `sequences`, whose body `read_body` appends.
    pub(super) fn loop_over(
        &mut self,
        sequences: &[&Sequence<'a>],
        counter: String,
        at: Cursor<'a>,
        out: &mut Vec<Stmt>,
        mut read_body: impl FnMut(&mut Self, &Expr, &mut Vec<Stmt>) -> Result<()>,
    ) -> Result<()> {
        if self.loop_depth == DEEPEST_NEST {
            let message = format!("loops are nested more than {DEEPEST_NEST} deep");
            return refuse(at, message, "mark only the inner loops");
        }
        let counter = self.new_temporary(counter).into_expr(Type::Long, at.span());
        let before_loop = self.pointers.now();
        self.loop_depth += 1;
        let turns = self.read_turns(at, |reader| {
            let mut body = Vec::new();
            read_body(reader, &counter, &mut body)?;
            Ok((body, reader.pointers.held.clone()))
        })?;
        self.loop_depth -= 1;
        for Sequence { range, .. } in sequences {
            require_no_assignment(range, at)?;
            for bound in range.start.indices().chain([&range.count]) {
                for body in &turns.bodies {
                    require_unchanged(bound, "a bound", body)?;
                }
            }
        }
        let count = converted(sequences[0].range.count.clone(), Type::Long);
        let header = For::counting(counter, count, Vec::new(), at.span());
        let statements = self.loop_in_turns(header, turns, false)?;
        self.pointers.forget_moved(before_loop, &statements)?;
        out.extend(statements);
        Ok(())
    }

    pub(super) fn whole_sequence(&mut self, container: Cursor<'a>) -> Result<Sequence<'a>> {
        let container = self.container(container)?;
        Ok(Sequence {
            range: self.whole_range(&container)?,
            element: container.ty.element(),
        })
    }

    /// The elements from `first` up to `end`, which is an iterator or their number.
    fn sequence(&mut self, first: Cursor<'a>, end: Cursor<'a>) -> Result<Sequence<'a>> {
        if !end.is_address() {
            let count = self.expression(end)?;
            return self.sequence_of(first, count);
        }
        Ok(Sequence {
            range: self.range_between(first, end)?,
            element: first.ty().element(),
        })
    }

    fn sequence_of(&mut self, first: Cursor<'a>, count: Expr) -> Result<Sequence<'a>> {
        if !first.is_address() {
            return refuse(
                first,
                "this is no pointer, and no iterator of a vector or a span",
                WRITE_LOOP,
            );
        }
        let start = self.pointer(first)?;
        Ok(Sequence {
            range: Range { start, count },
            element: first.ty().element(),
        })
    }

    /// Appends what the call does to `out`, if it is to an algorithm that writes. Returns whether it is.
    pub(in crate::read) fn algorithm(
        &mut self,
        cursor: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<bool> {
        let Some(call) = Call::to_library(cursor) else {
            return Ok(false);
        };
        let operands = call.operands();
        let starts_at_element = operands.first().is_some_and(|first| first.is_address());
        match (call.function.name().as_str(), &operands[..]) {
            ("fill", &[array, value]) => {
                let target = self.whole_sequence(array)?;
                self.fill_with(&target, value, cursor, out)?;
            }
            _ if !starts_at_element => return Ok(false),
            ("fill" | "fill_n", &[first, end, value]) => {
                let target = self.sequence(first, end)?;
                self.fill_with(&target, value, cursor, out)?;
            }
            ("copy" | "copy_n", &[first, end, target]) => {
                self.transform([first, end], None, target, None, cursor, out)?
            }
            ("transform", &[first, last, target, lambda]) => {
                self.transform([first, last], None, target, Some(lambda), cursor, out)?;
            }
            ("transform", &[first, last, second, target, lambda]) => {
                self.transform(
                    [first, last],
                    Some(second),
                    target,
                    Some(lambda),
                    cursor,
                    out,
                )?;
            }
            ("for_each", &[first, last, lambda]) => {
                let source = self.sequence(first, last)?;
                self.loop_over(
                    &[&source],
                    "element".to_owned(),
                    cursor,
                    out,
                    |reader, position, body| {
                        reader
                            .apply(lambda, vec![source.at(position)?], body)
                            .map(drop)
                    },
                )?;
            }
            _ => return Ok(false),
        }
        self.is_rewritten = true;
        Ok(true)
    }

    fn fill_with(
        &mut self,
        target: &Sequence<'a>,
        value: Cursor<'a>,
        call: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let filling = self.new_temporary("filling".to_owned());
        let given = if value.evaluate().is_some() && value.bare().children().is_empty() {
            Given::Number(self.expression(value)?)
        } else {
            // The value may be one of the elements.
            self.assign_whole(filling.clone(), value.ty(), Some(value), call, out)?;
            Given::Element(filling, value.ty())
        };
        self.loop_over(
            &[target],
            "element".to_owned(),
            call,
            out,
            |reader, position, body| {
                reader.store(
                    target.range.element(position)?,
                    target.element,
                    given.clone(),
                    call,
                    body,
                )
            },
        )
    }

    /// `target[k] = lambda(first[k], second[k])`. Without a lambda it is a copy.
    fn transform(
        &mut self,
        [first, end]: [Cursor<'a>; 2],
        second: Option<Cursor<'a>>,
        target: Cursor<'a>,
        lambda: Option<Cursor<'a>>,
        call: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let mut sources = vec![self.sequence(first, end)?];
        let count = sources[0].range.count.clone();
        if let Some(second) = second {
            sources.push(self.sequence_of(second, count.clone())?);
        }
        let target = self.sequence_of(target, count)?;
        let all: Vec<_> = sources.iter().chain([&target]).collect();
        self.loop_over(
            &all,
            "element".to_owned(),
            call,
            out,
            |reader, position, body| {
                let elements = sources.iter().map(|source| source.at(position));
                let mut elements = elements.collect::<Result<Vec<_>>>()?;
                let value = match lambda {
                    Some(lambda) => reader.value_of(lambda, elements, body)?,
                    None => elements.remove(0),
                };
                reader.store(
                    target.range.element(position)?,
                    target.element,
                    value,
                    call,
                    body,
                )
            },
        )
    }

    /// The value of `std::accumulate` or `std::inner_product`, whose loop goes before the statement.
    pub(super) fn accumulated(
        &mut self,
        cursor: Cursor<'a>,
        call: &Call<'a>,
        ty: Type,
    ) -> Result<Option<Expr>> {
        let (first, last, second, start, lambda) =
            match (call.function.name().as_str(), &call.arguments[..]) {
                ("accumulate", &[first, last, start]) => (first, last, None, start, None),
                ("accumulate", &[first, last, start, lambda]) => {
                    (first, last, None, start, Some(lambda))
                }
                ("inner_product", &[first, last, second, start]) => {
                    (first, last, Some(second), start, None)
                }
                _ => return Ok(None),
            };
        let span = cursor.span();
        let first_call = self.call_count + 1;
        let mut sources = vec![self.sequence(first, last)?];
        if let Some(second) = second {
            sources.push(self.sequence_of(second, sources[0].range.count.clone())?);
        }
        let total = self.new_temporary("total".to_owned());
        let so_far = total.clone().into_expr(ty, span);
        let mut statements = vec![Stmt::Expr(Expr::assign(
            so_far.clone(),
            self.expression(start)?,
        ))];
        let all: Vec<_> = sources.iter().collect();
        self.loop_over(
            &all,
            "element".to_owned(),
            cursor,
            &mut statements,
            |reader, position, body| {
                let mut term = sources[0].at(position)?;
                let next = if let Some(lambda) = lambda {
                    reader.value_of(lambda, vec![Given::Number(so_far.clone()), term], body)?
                } else {
                    if let Some(factors) = sources.get(1) {
                        let [left, right] =
                            [term, factors.at(position)?].map(|factor| number(factor, cursor));
                        term =
                            Given::Number(arithmetic_operation(BinaryOp::Multiply, left?, right?));
                    }
                    Given::Number(arithmetic_operation(
                        BinaryOp::Add,
                        so_far.clone(),
                        number(term, cursor)?,
                    ))
                };
                reader.store(total.clone(), cursor.ty(), next, cursor, body)
            },
        )?;
        self.is_rewritten = true;
        self.put_before_statement(cursor, first_call, statements)?;
        Ok(Some(so_far))
    }

    /// Inlines a call of the lambda into `out`.
    fn apply(
        &mut self,
        lambda: Cursor<'a>,
        values: Vec<Given<'a>>,
        out: &mut Vec<Stmt>,
    ) -> Result<(Outcome, CType<'a>)> {
        let function = function_of_lambda(lambda).filter(|function| function.closure().is_some());
        let Some(function) = function else {
            return refuse(
                lambda,
                "this is no lambda whose parameters have their types",
                WRITE_LOOP,
            );
        };
        self.require_closure(lambda)?;
        let outcome = self.with_calls_first(out, |reader, _| {
            reader.whole_call = Some(lambda);
            reader.inline_with(lambda, function, None, values)
        })?;
        Ok((outcome, function.result_type().referent()))
    }

    fn value_of(
        &mut self,
        lambda: Cursor<'a>,
        values: Vec<Given<'a>>,
        out: &mut Vec<Stmt>,
    ) -> Result<Given<'a>> {
        match self.apply(lambda, values, out)? {
            (Outcome::Value(value), _) => Ok(Given::Number(value)),
            (Outcome::Variable(place), ty) => Ok(Given::Element(place, ty)),
            _ => refuse(lambda, "this lambda returns no value", WRITE_LOOP),
        }
    }

    /// `target = value`, for a target of the type `ty`.
    pub(in crate::read) fn store(
        &mut self,
        target: Place,
        ty: CType<'a>,
        value: Given<'a>,
        at: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        if let Some(number_type) = arithmetic(ty) {
            let target = target.into_expr(number_type, at.span());
            out.push(Stmt::Expr(Expr::assign(target, number(value, at)?)));
            return Ok(());
        }
        match value {
            Given::Element(source, given) if given.is_same(ty) => {
                self.copy_object(target, source, ty, at, out)
            }
            _ => refuse(at, "this converts one class to another", WRITE_LOOP),
        }
    }
}

pub(in crate::read) fn number(given: Given, at: Cursor) -> Result<Expr> {
    match given {
        Given::Number(value) => return Ok(value),
        Given::Element(place, ty) => {
            if let Some(ty) = arithmetic(ty) {
                return Ok(place.into_expr(ty, at.span()));
            }
        }
        Given::Written(_) => {}
    }
    refuse(at, "these elements are no numbers", WRITE_LOOP)
}
