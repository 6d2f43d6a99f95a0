//! Several loops of a product as one, whose iterations are the points of their bounding box.
//!
//! If the rows are the loops `a` and `b`, row `r` has `a = r / length_b` and `b = r % length_b`. A
//! GPU has no instruction for that. So the host passes each length's inverse, and the kernel
//! multiplies by it (Granlund and Montgomery, "Division by invariant integers using
//! multiplication", 1994).

use std::ops::Range;

use tilewright_c::{Expr, Type, call, declare, name};
use tilewright_model::Block;

use super::device::{Arguments, first_of, range};

fn length(position: usize) -> String {
    format!("tw_length{position}")
}

fn inverse(position: usize) -> String {
    format!("tw_inverse{position}")
}

/// On the host, the number of points in the bounding box of these loops.
pub fn count(loops: Range<usize>) -> Expr {
    let lengths = loops.map(|position| call!("tw_gpu_count", range(position)));
    let product = lengths.reduce(|product, length| product * length);
    product.unwrap_or(Expr::from(1))
}

/// Offers a kernel the numbers of batches, rows, steps and columns, and each loop's length.
pub fn add_arguments(block: &Block, arguments: &mut Arguments) {
    arguments.add_index("tw_batches", count(0..block.fixed));
    arguments.add_index("tw_rows", count(block.row_range()));
    arguments.add_index("tw_steps", count(block.step_range()));
    arguments.add_index("tw_columns", count(block.column_range()));
    for position in 0..block.column_range().end {
        let iterations = count(position..position + 1);
        let parameter = declare(Type::UNSIGNED_LONG.constant(), inverse(position));
        let passed = call!("TW_INVERSE", &iterations);
        arguments.values.push(parameter.with_value(passed));
        arguments.add_index(&length(position), iterations);
    }
}

/// In a kernel, the iteration of one of the `loops` at the point with this number.
pub fn coordinate(loops: &Range<usize>, position: usize, number: &str) -> Expr {
    let mut offset = name(number);
    for inner in (position + 1..loops.end).rev() {
        offset = call!("tw_quotient", offset, &length(inner), &inverse(inner));
    }
    if position > loops.start {
        offset = call!(
            "tw_remainder",
            offset,
            &length(position),
            &inverse(position)
        );
    }
    name(first_of(position)) + offset
}
