//! The library's functions on memory, as loops and local arrays.
//!
//! ```text
//! memcpy(a, b, n * sizeof *a);        for (k = 0; k < n; k++) a[k] = b[k];
//! memset(A, 0, sizeof A);             for (k ..) for (l ..) A[k][l] = 0;
//! double *t = malloc(bytes);          t is an array that only the region has
//! free(t);                            nothing
//! ```

use clang_sys::*;
use tilewright_extract::syntax::{
    Expr, For, Place, Product, Requirement, Step, Stmt, Variable, compare, converted,
    first_assignment, first_change, integer, literal, long,
};
use tilewright_model::{BinaryOp, Result, Span, Type};

use super::conversions::{array_levels, innermost, is_same_shape};
use super::pointers::{Pointer, without_pointer_casts};
use super::{Reader, refuse};
use crate::ast::{arithmetic, library_function, parts_of};
use crate::clang::{CType, Constant, Cursor};

const WRITE_LOOP: &str = "write it as a loop over the elements";

/// The memory at which an argument points, as rows of numbers or structs.
struct Block<'a> {
    pointer: Pointer,
    /// The lengths of what the pointer points at, if that is an array.
    rows: Vec<Product>,
    element: CType<'a>,
}

/// Loops over some bytes, the outermost first.
struct Nest {
    counters: Vec<Expr>,
    lengths: Vec<Expr>,
    requires: Vec<Requirement>,
    span: Span,
}

impl Block<'_> {
    /// The size of what the pointer points at.
    fn bytes(&self) -> Option<Product> {
        let element = Product::constant(self.element.size()?);
        self.rows.iter().cloned().try_fold(element, Product::times)
    }

    /// The element that the loops are at. Without rows of its own, the block takes theirs.
    fn element_at(&self, counters: &[Expr], nest: &Nest) -> Result<Place> {
        let mut position = counters[0].clone();
        let mut subscripts = &counters[1..];
        if self.rows.is_empty() {
            for (counter, length) in subscripts.iter().zip(&nest.lengths[1..]) {
                let start = long(BinaryOp::Multiply, position, length.clone());
                position = long(BinaryOp::Add, start, counter.clone());
            }
            subscripts = &[];
        }
        let mut pointer = self.pointer.clone();
        if pointer.offset.is_none() || position != integer(0, nest.span) {
            pointer = pointer.moved(BinaryOp::Add, position);
        }
        let mut place = pointer.element(nest.span)?;
        for (index, row) in subscripts.iter().cloned().zip(&self.rows) {
            place = place.then(Step::Index {
                index,
                through_pointer: false,
                length: row.factors.is_empty().then_some(row.scale),
            });
        }
        Ok(place)
    }
}

impl Nest {
    fn around(&self, mut body: Vec<Stmt>) -> Vec<Stmt> {
        for (counter, length) in self.counters.iter().zip(&self.lengths).rev() {
            if counter.leaf().is_some() {
                let mut header = For::counting(counter.clone(), length.clone(), body, self.span);
                if *counter == self.counters[0] {
                    header.requires.clone_from(&self.requires);
                }
                body = vec![header.into()];
            }
        }
        body
    }
}

impl<'a> Reader<'a> {
    /// Appends what the call does to `out`, if it is to one of these functions. Returns whether it is.
    pub(super) fn call_on_memory(&mut self, call: Cursor<'a>, out: &mut Vec<Stmt>) -> Result<bool> {
        let Some(name) = library_function(call) else {
            return Ok(false);
        };
        let statements = match (name.as_str(), &call.operands()[1..]) {
            ("memcpy" | "memmove", &[target, source, bytes]) => {
                self.copy_memory(call, [target, source], bytes)?
            }
            ("memset", &[target, value, bytes]) => {
                let bytes = self.expression(bytes)?;
                let (pointer, ty) = self.typed_pointer(target)?;
                let block = self.block_of(pointer, ty, &bytes, call)?;
                self.fill(&block, Some(value), &bytes, call)?
            }
            ("free", &[block]) => {
                let (pointer, _) = self.typed_pointer(block)?;
                if !self.variables[pointer.array.root.0].is_inside {
                    let message = "this frees memory from before the region";
                    return refuse(call, message, "free it after the loops");
                }
                Vec::new()
            }
            _ => return Ok(false),
        };
        self.is_rewritten = true;
        out.extend(statements);
        Ok(true)
    }

    /// A new local array, if `value` allocates one for the pointer that `holder` names or declares.
    pub(super) fn allocation(
        &mut self,
        holder: Cursor<'a>,
        value: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<Option<Pointer>> {
        let call = without_pointer_casts(value);
        let name = library_function(call).unwrap_or_default();
        if !matches!(name.as_str(), "malloc" | "calloc" | "aligned_alloc") {
            return Ok(None);
        }
        let arguments = &call.operands()[1..];
        let has_effect = |part: &Cursor| part.assigned().is_some() || part.is(CXCursor_CallExpr);
        if parts_of(arguments).iter().any(has_effect) {
            return refuse(
                call,
                "the size of this block has side effects",
                "compute it first",
            );
        }
        let declaration = holder.named_variable().unwrap_or(holder);
        let mut array = Variable::temporary(declaration.name());
        array.sizes = self.sizes(declaration);
        let array = Place::variable(self.add_variable(None, array));
        let pointer = Pointer::to_start_of(array, false, None);
        if let ("calloc", &[count, size]) = (name.as_str(), arguments) {
            let bytes = long(
                BinaryOp::Multiply,
                self.expression(count)?,
                self.expression(size)?,
            );
            let block = self.block_of(pointer.clone(), holder.ty().element(), &bytes, call)?;
            out.extend(self.fill(&block, None, &bytes, call)?);
        }
        self.is_rewritten = true;
        Ok(Some(pointer))
    }

    /// `sizeof operand` for an array whose length is no constant.
    pub(super) fn size_of_array(&mut self, operand: Cursor<'a>) -> Result<Expr> {
        let pointer = self.pointer(operand)?;
        let mut bytes = innermost(operand.ty()).size().map(Product::constant);
        for length in self.lengths_of(&pointer, operand.ty(), 0, operand)? {
            bytes = bytes.and_then(|bytes| bytes.times(length));
        }
        match bytes {
            Some(bytes) => Ok(bytes.to_expr(Type::Long, operand.span())),
            None => refuse(operand, "this size is not known", "write it as a product"),
        }
    }

    /// The lengths of the array type `ty`, which lies so many levels below the pointer's array.
    fn lengths_of(
        &self,
        pointer: &Pointer,
        ty: CType<'a>,
        levels: usize,
        at: Cursor<'a>,
    ) -> Result<Vec<Product>> {
        let mut lengths = Vec::new();
        for (level, row) in (levels..).zip(array_levels(ty)) {
            let declared = pointer.row_length(level, &self.variables);
            match row
                .length()
                .map(Product::constant)
                .or(declared.as_ref().map(Product::of))
            {
                Some(length) => lengths.push(length),
                None => return refuse(at, "the length of these rows is not known", WRITE_LOOP),
            }
        }
        Ok(lengths)
    }

    /// The `bytes` at a pointer to the type `ty`. They may be several rows of which it shows the
    /// first, as `&A[0][0]` does.
    fn block_of(
        &self,
        pointer: Pointer,
        ty: CType<'a>,
        bytes: &Expr,
        call: Cursor<'a>,
    ) -> Result<Block<'a>> {
        let element = innermost(ty);
        if arithmetic(element).is_none() && !element.is_record() {
            return refuse(call, "this memory is not known to hold numbers", WRITE_LOOP);
        }
        if pointer
            .indices()
            .chain([bytes])
            .any(|part| first_assignment(part).is_some())
        {
            let hint = "make the assignment a statement of its own";
            return refuse(call, "an argument of this call has an assignment", hint);
        }
        let mut block = Block {
            rows: self.lengths_of(&pointer, ty, 1, call)?,
            pointer,
            element,
        };
        let rows_in = |block: &Block| Product::of(bytes).over(&block.bytes()?);
        while let Some((pointer, length)) = block.pointer.to_row(&self.variables, call.span()) {
            if rows_in(&block).is_none() {
                let message = "it is not known how many rows these bytes are";
                return refuse(call, message, "write their number as a product of sizes");
            }
            let wider = Block {
                pointer,
                rows: [vec![Product::of(&length)], block.rows.clone()].concat(),
                element,
            };
            if rows_in(&wider).is_none_or(|rows| rows.is_one()) {
                break;
            }
            block = wider;
        }
        Ok(block)
    }

    /// Loops over the `bytes` of the block.
    fn nest(&mut self, block: &Block<'a>, bytes: &Expr, call: Cursor<'a>) -> Result<Nest> {
        let span = call.span();
        let mut requires = Vec::new();
        let row_bytes = block.bytes();
        let count = match row_bytes {
            Some(row) if row.scale > 0 => match Product::of(bytes).over(&row) {
                Some(count) => Some(count.to_expr(Type::Long, span)),
                None if row.factors.is_empty() => {
                    let row = row.to_expr(Type::Long, span);
                    let left_over = long(BinaryOp::Remainder, bytes.clone(), row.clone());
                    requires.push(Requirement {
                        condition: compare(BinaryOp::Equal, left_over, integer(0, span)),
                        claim: "only whole elements are copied or set",
                    });
                    Some(long(BinaryOp::Divide, bytes.clone(), row))
                }
                None => None,
            },
            _ => None,
        };
        let Some(count) = count else {
            let message = "it is not known how many rows these bytes are";
            return refuse(call, message, "write their number as a product of sizes");
        };
        let is_single = Product::of(&count).is_one() && requires.is_empty();
        let mut lengths = vec![count];
        lengths.extend(block.rows.iter().map(|row| row.to_expr(Type::Long, span)));
        let mut counters = Vec::new();
        for _ in &lengths {
            counters.push(
                self.new_temporary("element".to_owned())
                    .into_expr(Type::Long, span),
            );
        }
        if is_single {
            counters[0] = integer(0, span);
        }
        Ok(Nest {
            counters,
            lengths,
            requires,
            span,
        })
    }

    fn copy_memory(
        &mut self,
        call: Cursor<'a>,
        arguments: [Cursor<'a>; 2],
        bytes: Cursor<'a>,
    ) -> Result<Vec<Stmt>> {
        let bytes = self.expression(bytes)?;
        let mut read_block = |argument| {
            let (pointer, ty) = self.typed_pointer(argument)?;
            self.block_of(pointer, ty, &bytes, call)
        };
        let target = read_block(arguments[0])?;
        let source = read_block(arguments[1])?;
        let have_same_rows = target.rows == source.rows;
        let one_is_flat = target.rows.is_empty() || source.rows.is_empty();
        if !is_same_shape(target.element, source.element) || !(have_same_rows || one_is_flat) {
            return refuse(
                call,
                "this copies between arrays of different types",
                WRITE_LOOP,
            );
        }
        let with_rows = if target.rows.is_empty() {
            &source
        } else {
            &target
        };
        let nest = self.nest(with_rows, &bytes, call)?;
        let mut copy = |counters: &[Expr]| -> Result<_> {
            let mut body = Vec::new();
            let to = target.element_at(counters, &nest)?;
            let from = source.element_at(counters, &nest)?;
            let is_within_array = to.origin() == from.origin();
            self.copy_whole(to, from, target.element, call, &mut body)?;
            require_same_arguments(&[&target, &source], &[&bytes], &body, call)?;
            Ok((nest.around(body), is_within_array))
        };
        let (forwards, is_within_array) = copy(&nest.counters)?;
        if !is_within_array || call.name().ends_with("memcpy") {
            return Ok(forwards);
        }
        if !have_same_rows {
            return refuse(call, "this moves a part of a row across others", WRITE_LOOP);
        }
        // Towards higher addresses, the last element has to move first.
        let span = call.span();
        let mut mirrored = nest.counters.clone();
        let last = long(
            BinaryOp::Subtract,
            nest.lengths[0].clone(),
            integer(1, span),
        );
        mirrored[0] = long(BinaryOp::Subtract, last, mirrored[0].clone());
        let offset = |block: &Block| block.pointer.offset.clone().unwrap_or(integer(0, span));
        Ok(vec![Stmt::If {
            condition: compare(BinaryOp::LessOrEqual, offset(&target), offset(&source)),
            then: forwards,
            otherwise: copy(&mirrored)?.0,
            span,
        }])
    }

    /// Sets each of the `bytes` to `value`, or to 0.
    fn fill(
        &mut self,
        block: &Block<'a>,
        value: Option<Cursor<'a>>,
        bytes: &Expr,
        call: Cursor<'a>,
    ) -> Result<Vec<Stmt>> {
        let nest = self.nest(block, bytes, call)?;
        let element = block.element_at(&nest.counters, &nest)?;
        let byte = match value.map(Cursor::evaluate) {
            None => Some(0),
            Some(Some(Constant::Integer(byte))) => Some(byte.rem_euclid(256)),
            Some(_) => None,
        };
        let number = arithmetic(block.element).filter(|ty| ty.is_integer() && *ty != Type::Bool);
        let mut body = Vec::new();
        let mut read = vec![bytes.clone()];
        if byte == Some(0) {
            self.assign_whole(element, block.element, None, call, &mut body)?;
        } else {
            let (ty, value) = match (number, byte, value) {
                (Some(ty), Some(255), _) => (ty, literal(-1, Type::Int, call.span())),
                (Some(ty), _, Some(value)) if ty.bytes() == 1 => (ty, self.expression(value)?),
                _ => return refuse(call, "these bytes are not modelled as numbers", WRITE_LOOP),
            };
            read.push(value.clone());
            let target = element.into_expr(ty, call.span());
            body.push(Stmt::Expr(Expr::assign(target, converted(value, ty))));
        }
        require_same_arguments(&[block], &read.iter().collect::<Vec<_>>(), &body, call)?;
        Ok(nest.around(body))
    }
}

/// The loops evaluate the call's arguments for each element, so those must not change meanwhile.
fn require_same_arguments(
    blocks: &[&Block],
    numbers: &[&Expr],
    body: &[Stmt],
    call: Cursor,
) -> Result<()> {
    let indices = blocks.iter().flat_map(|block| block.pointer.indices());
    for argument in indices.chain(numbers.iter().copied()) {
        if first_assignment(argument).is_some() || first_change(argument, body).is_some() {
            let message = "this call changes what its arguments are computed from";
            return refuse(call, message, "hold them in variables");
        }
    }
    Ok(())
}
