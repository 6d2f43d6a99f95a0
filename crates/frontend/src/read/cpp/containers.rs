//! The library's containers, as a pointer and a size.
//!
//! ```text
//! v[i]              v.data()[i]            for a vector, a string or a span
//! v.end()           v.data() + v.size()
//! a[i]              a[i]                   for a std::array, which is laid out as an array
//! p[i]              p.get()[i]             for a smart pointer
//! grid[i][j]        rows[i][j]             for nested vectors
//! ```
//!
//! The site makes the table `rows` of pointers, so nested vectors are the model's `double **`. If
//! the region asks for the size of a row, the site tests that all rows have the same.

use clang_sys::*;
use tilewright_c::Guard;
use tilewright_extract::syntax::{
    Accessor, Expr, Place, Step, Stmt, converted, first_assignment, integer, long,
};
use tilewright_model::{BinaryOp, Result, Type};

use crate::ast::{Call, arithmetic};
use crate::clang::{CType, Cursor, Standard};
use crate::read::conversions::is_same_shape;
use crate::read::held::Value;
use crate::read::pointers::Pointer;
use crate::read::{Reader, refuse};

/// A container or an array.
#[derive(Clone)]
pub(super) struct Container<'a> {
    pub place: Place,
    pub ty: CType<'a>,
    /// Where it is named.
    pub mention: Cursor<'a>,
}

/// Consecutive elements.
pub(super) struct Range {
    pub start: Pointer,
    /// Their number, as a `long`.
    pub count: Expr,
}

impl Range {
    pub fn element(&self, position: &Expr) -> Result<Place> {
        let pointer = self.start.clone().moved(BinaryOp::Add, position.clone());
        pointer.element(position.span)
    }
}

/// Whether the type has its elements elsewhere, and knows their number.
fn has_data(ty: CType) -> bool {
    ty.is(Standard::Vector) || ty.is(Standard::Span)
}

/// How many levels of such containers lie inside this one.
pub(super) fn nesting(ty: CType) -> usize {
    let levels = std::iter::successors(Some(ty.element()), |level| Some(level.element()));
    levels.take_while(|level| has_data(*level)).count()
}

/// The type of the container that an expression is, or points at.
fn container_type(expression: Cursor) -> Option<CType> {
    let mut ty = expression.ty();
    if ty.is_pointer() {
        ty = ty.element();
    }
    let is_container = ty.standard().is_some() && !ty.passes_for_built_in();
    (is_container || ty.kind() == CXType_ConstantArray).then_some(ty)
}

impl Container<'_> {
    /// If it is a row in a table, the outermost container and how many levels lie between them.
    fn as_row(&self) -> Option<(Place, usize)> {
        let steps = &self.place.steps;
        let is_table = |step: &Step| matches!(step, Step::Accessor(Accessor::Rows(_)));
        let table = steps.iter().position(is_table)?;
        let subscripts = &steps[table + 1..];
        let is_row = has_data(self.ty) && !subscripts.iter().any(Step::is_member);
        is_row.then(|| (self.place.prefix(table), subscripts.len()))
    }

    /// Where the pointer to its elements is kept.
    pub fn holder(&self) -> Result<Place> {
        if self.place.is_indexed() {
            let message = "this container is a part of an element of an array";
            return refuse(
                self.mention,
                message,
                "bind a reference to it before the loops",
            );
        }
        let accessor = match nesting(self.ty) {
            _ if self.ty.is(Standard::SmartPointer) => Accessor::Get,
            0 => Accessor::Data,
            levels => Accessor::Rows(levels),
        };
        Ok(self.place.clone().then(Step::Accessor(accessor)))
    }
}

impl<'a> Reader<'a> {
    pub(super) fn container(&mut self, expression: Cursor<'a>) -> Result<Container<'a>> {
        let Some(ty) = container_type(expression) else {
            let message =
                "this is no array, `std::vector`, `std::array`, `std::span` or `std::string`";
            return refuse(expression, message, "loop over its subscripts");
        };
        let place = if expression.ty().is_array() {
            self.place(expression)?
        } else {
            self.object_place(expression)?
        };
        Ok(Container {
            place,
            ty,
            mention: expression,
        })
    }

    /// The pointer to the first element.
    pub(super) fn first_element(&mut self, container: &Container<'a>) -> Result<Pointer> {
        let Container { place, ty, mention } = container;
        let is_table = ty.is(Standard::Array) && nesting(*ty) > 0;
        if ty.length().is_some() && !is_table {
            return Ok(Pointer::to_start_of(place.clone(), false, ty.length()));
        }
        if container.as_row().is_some() {
            return Ok(Pointer::to_start_of(place.clone(), true, None));
        }
        let pointer = self.start_in(container.holder()?, *mention)?;
        if let Some(used) = self.pointers.uses.last_mut() {
            used.ty = *ty;
        }
        Ok(pointer)
    }

    /// Makes the container's elements those at the pointer.
    pub(super) fn point_at(
        &mut self,
        container: &Container<'a>,
        start: Pointer,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let Container { ty, mention, .. } = *container;
        self.hold(
            container.holder()?,
            mention,
            Value::Known(start),
            ty.element(),
            out,
        );
        if let Some(held) = self.pointers.held.last_mut() {
            held.ty = ty;
        }
        Ok(())
    }

    pub(super) fn size(&mut self, container: &Container<'a>) -> Result<Expr> {
        let span = container.mention.span();
        if let Some(length) = container.ty.length() {
            return Ok(integer(length.into(), span).cast(Type::UnsignedLong));
        }
        let (outermost, level) = match container.as_row() {
            Some(row) => row,
            None => {
                container.holder()?;
                (container.place.clone(), 0)
            }
        };
        if level > 0 {
            self.require_even_rows(&outermost, level)?;
        }
        let size = outermost.then(Step::Accessor(Accessor::Size(level)));
        Ok(size.into_expr(Type::UnsignedLong, span))
    }

    /// Has the site test that all containers so many levels inside this one have one size.
    pub(super) fn require_even_rows(&mut self, container: &Place, level: usize) -> Result<()> {
        self.guards
            .extend(container.guards_against_null(&self.variables)?);
        let container = container.to_c(&self.variables)?;
        self.guards.push(Guard::Holds(format!(
            "tilewright_has_even_rows<{level}>({container})"
        )));
        Ok(())
    }

    pub(super) fn whole_range(&mut self, container: &Container<'a>) -> Result<Range> {
        Ok(Range {
            start: self.first_element(container)?,
            count: converted(self.size(container)?, Type::Long),
        })
    }

    /// The elements from one iterator or pointer up to another.
    pub(super) fn range_between(&mut self, first: Cursor<'a>, last: Cursor<'a>) -> Result<Range> {
        let [end, start] = self.offsets(last, first)?;
        Ok(Range {
            start: self.pointer(first)?,
            count: long(BinaryOp::Subtract, end, start),
        })
    }

    /// The name of the library's function, its container, and its further arguments, if the call is
    /// to one of the `names`.
    fn call_on_container(
        &mut self,
        call: Cursor<'a>,
        names: &[&str],
    ) -> Result<Option<(String, Container<'a>, Vec<Cursor<'a>>)>> {
        let Some(call) = Call::to_library(call) else {
            return Ok(None);
        };
        let name = call.function.name();
        let mut operands = call.operands();
        if !names.contains(&name.as_str())
            || operands.first().copied().and_then(container_type).is_none()
        {
            return Ok(None);
        }
        let container = self.container(operands.remove(0))?;
        Ok(Some((name, container, operands)))
    }

    /// `v[i]`, `v.front()`, `v.back()`, `*p` or `s.subspan(..)`.
    pub(super) fn library_place(&mut self, call: Cursor<'a>) -> Result<Option<Place>> {
        let names = [
            "operator[]",
            "operator*",
            "front",
            "back",
            "subspan",
            "first",
            "last",
        ];
        let Some((name, container, arguments)) = self.call_on_container(call, &names)? else {
            return Ok(None);
        };
        let span = call.span();
        let start = self.first_element(&container)?;
        let pointer = match (name.as_str(), &arguments[..]) {
            ("operator[]", &[index]) => start.moved(BinaryOp::Add, self.expression(index)?),
            ("operator*", []) if call.ty().is_record() => return start.aggregate(span).map(Some),
            ("operator*" | "front", []) => start,
            ("back", []) => {
                let last = long(BinaryOp::Subtract, self.size(&container)?, integer(1, span));
                start.moved(BinaryOp::Add, last)
            }
            (_, [_, ..]) => {
                return self
                    .part_of_span(call, &name, &container, &arguments)
                    .map(Some);
            }
            _ => return Ok(None),
        };
        pointer.element(span).map(Some)
    }

    /// `v.data()`, `v.begin()`, `std::end(v)`, `p.get()` and their like.
    pub(super) fn library_pointer(&mut self, call: Cursor<'a>) -> Result<Option<Pointer>> {
        let names = [
            "data",
            "c_str",
            "get",
            "operator->",
            "begin",
            "cbegin",
            "end",
            "cend",
        ];
        // `std::get<0>(a)` is an element, which may be a pointer.
        let is_element =
            Call::of(call).is_some_and(|call| call.function.result_type().is_reference());
        if is_element {
            return Ok(None);
        }
        let Some((name, container, _)) = self.call_on_container(call, &names)? else {
            return Ok(None);
        };
        let start = self.first_element(&container)?;
        if name.ends_with("end") {
            return Ok(Some(start.moved(BinaryOp::Add, self.size(&container)?)));
        }
        Ok(Some(start))
    }

    /// `v.size()`, `std::ssize(v)` or `v.empty()`.
    pub(super) fn library_size(&mut self, call: Cursor<'a>, ty: Type) -> Result<Option<Expr>> {
        let names = ["size", "ssize", "length", "empty"];
        let Some((name, container, _)) = self.call_on_container(call, &names)? else {
            return Ok(None);
        };
        let size = self.size(&container)?;
        if name == "empty" {
            let zero = integer(0, call.span());
            return Ok(Some(Expr::binary(BinaryOp::Equal, size, zero, Type::Int)));
        }
        Ok(Some(converted(size, ty)))
    }

    /// A new span, for `s.subspan(offset, count)`, `s.first(count)` or `s.last(count)`.
    fn part_of_span(
        &mut self,
        call: Cursor<'a>,
        name: &str,
        whole: &Container<'a>,
        arguments: &[Cursor<'a>],
    ) -> Result<Place> {
        let Range { start, count: size } = self.whole_range(whole)?;
        let first = converted(self.expression(arguments[0])?, Type::Long);
        let rest = long(BinaryOp::Subtract, size, first.clone());
        let count = arguments
            .get(1)
            .filter(|count| !is_default_argument(**count));
        let (start, count) = match (name, count) {
            ("first", _) => (start, first),
            ("last", _) => (start.moved(BinaryOp::Add, rest), first),
            (_, Some(count)) => (start.moved(BinaryOp::Add, first), self.expression(*count)?),
            (_, None) => (start.moved(BinaryOp::Add, first), rest),
        };
        let part = self.new_temporary("span".to_owned());
        let mut statements = Vec::new();
        self.set_span(
            part.clone(),
            call.ty(),
            Range { start, count },
            call,
            &mut statements,
        )?;
        self.put_before_statement(call, self.call_count + 1, statements)?;
        Ok(part)
    }

    /// The elements that the constructor of a span is given.
    pub(super) fn spanned_range(&mut self, constructor: Cursor<'a>) -> Result<Range> {
        match constructor.arguments()[..] {
            [whole] if !whole.ty().is_pointer() => {
                let whole = self.container(whole)?;
                self.whole_range(&whole)
            }
            [start, count] if arithmetic(count.ty()).is_some() => Ok(Range {
                start: self.pointer(start)?,
                count: self.expression(count)?,
            }),
            [first, last] if is_same_shape(first.ty(), last.ty()) => {
                self.range_between(first, last)
            }
            _ => refuse(
                constructor,
                "this span is not modelled",
                "give it a pointer and a size",
            ),
        }
    }

    pub(super) fn set_span(
        &mut self,
        place: Place,
        ty: CType<'a>,
        range: Range,
        at: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        if !self.variables[place.root.0].is_inside || nesting(ty) > 0 {
            let message = "this sets a span from before the loops, or a span of containers";
            return refuse(at, message, "declare the span inside the loop");
        }
        require_no_assignment(&range, at)?;
        let span = Container {
            place,
            ty,
            mention: at,
        };
        let size = self.size(&span)?;
        self.point_at(&span, range.start, out)?;
        out.push(Stmt::Expr(Expr::assign(size, range.count)));
        Ok(())
    }
}

/// The start and the count of a range are evaluated at each use.
pub(super) fn require_no_assignment(range: &Range, at: Cursor) -> Result<()> {
    let mut parts = range.start.indices().chain([&range.count]);
    if parts.any(|part| first_assignment(part).is_some()) {
        let hint = "make the assignment a statement of its own";
        return refuse(at, "these elements are chosen with an assignment", hint);
    }
    Ok(())
}

/// Whether the call leaves the argument out. libclang shows one without kind or children.
pub(super) fn is_default_argument(argument: Cursor) -> bool {
    argument.is(CXCursor_UnexposedExpr) && argument.children().is_empty()
}
