//! Updates `X[f] = e(X[f], ..)` as generalised matrix products.
//!
//! A *frame* gives each instance new coordinates: fixed ones, rows, steps and columns. The element
//! that an instance updates is its *cell*. The update is a *product* in that frame if the cell does
//! not vary with the steps, and no other operand varies with both rows and columns. In
//!
//! ```text
//! C[i][j] += alpha * A[i][k] * B[k][j]
//! ```
//!
//! `i` counts rows, `k` steps and `j` columns. `alpha * A[i][k]` is the same along a row and
//! `B[k][j]` along a column, so each is computed once for many cells. `min` in place of `+`, or
//! any other operation, does just as well.

use std::convert::Infallible;
use std::ops::Range;

use tilewright_isl::{Dim, Linear, Map, PwAff};

use crate::access::{Access, Operand, Term};
use crate::block::Block;
use crate::error::Result;
use crate::expr::{BinaryOp, Expr, ExprKind, Stmt};
use crate::functions::is_mathematical;
use crate::scop::{Scop, Statement};
use crate::types::Type;

/// A statement as one assignment of `value` to the access at the position `accumulator`.
#[derive(Debug, Clone)]
pub struct Update {
    pub accumulator: usize,
    pub value: Term,
}

/// A change of coordinates with an integer inverse.
#[derive(Debug, Clone)]
pub struct Frame {
    /// Each iterator, in terms of the new coordinates.
    pub iterators: Vec<Linear>,
}

/// A leaf of what is computed for each cell and step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Accumulator,
    /// The term at this position of `of_rows`.
    Row(usize),
    /// The term at this position of `of_columns`.
    Column(usize),
}

/// An update in terms of its largest parts that do not vary with the columns, or with the rows.
#[derive(Debug, Clone)]
pub struct Product {
    pub value: Expr<Lane>,
    pub of_rows: Vec<Term>,
    pub of_columns: Vec<Term>,
}

impl Frame {
    /// `None` unless the functions map the whole lattice onto itself.
    pub fn new<'a>(functions: impl IntoIterator<Item = &'a PwAff>) -> Result<Option<Frame>> {
        // The functions, extended from their domains to all points.
        let mut coordinates = Vec::new();
        for function in functions {
            let Some(linear) = function.linear()? else {
                return Ok(None);
            };
            coordinates.push(linear.to_function(&function.domain_space()?)?);
        }
        let Some(first) = coordinates.first() else {
            return Ok(None);
        };
        let lattice = first.domain_space()?.universe()?;
        let inverse = Map::from_functions(&lattice, &coordinates)?.reverse()?;
        if !inverse.is_single_valued()? || !inverse.domain()?.complement()?.is_empty()? {
            return Ok(None);
        }
        let mut iterators = Vec::new();
        for iterator in inverse.functions()? {
            let Some(linear) = iterator.linear()? else {
                return Ok(None);
            };
            iterators.push(linear);
        }
        Ok(Some(Frame { iterators }))
    }

    /// Whether the function may change with one of these coordinates.
    pub fn varies(&self, function: &PwAff, coordinates: Range<usize>) -> Result<bool> {
        let linear = function.linear()?;
        for coordinate in coordinates {
            // How far each iterator moves when this coordinate grows by one.
            let moves = self
                .iterators
                .iter()
                .map(|iterator| iterator.coefficients[coordinate]);
            let changes = match &linear {
                Some(linear) => {
                    let terms = moves
                        .zip(&linear.coefficients)
                        .map(|(distance, factor)| distance * factor);
                    terms.sum::<i64>() != 0
                }
                None => moves.enumerate().any(|(iterator, distance)| {
                    distance != 0 && function.involves(Dim::In, iterator, 1).unwrap_or(true)
                }),
            };
            if changes {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the value of a function, or the element of an access, may change with them.
    fn operand_varies(
        &self,
        operand: &Operand,
        accesses: &[Access],
        coordinates: Range<usize>,
    ) -> Result<bool> {
        let functions = match operand {
            Operand::Affine(function) => vec![function],
            Operand::Access(position) => accesses[*position].affine_subscripts().collect(),
        };
        for function in functions {
            if self.varies(function, coordinates.clone())? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Update {
    /// `None` unless the body is one assignment, perhaps under an `if`, that reads what it writes.
    pub fn of(scop: &Scop, statement: &Statement) -> Option<Update> {
        let (condition, assignment) = match &statement.body[..] {
            [Stmt::Expr(assignment)] => (None, assignment),
            [
                Stmt::If {
                    condition,
                    then,
                    otherwise,
                },
            ] => match (&then[..], &otherwise[..]) {
                ([Stmt::Expr(assignment)], []) => (Some(condition), assignment),
                _ => return None,
            },
            _ => return None,
        };
        let &Operand::Access(accumulator) = assignment.target()? else {
            return None;
        };
        let value = new_value(assignment, condition)?;

        if value.ty == Type::Bool || !statement.accesses[accumulator].reads() {
            return None;
        }
        let is_plain = |access: &Access| access.is_exact() && scop.is_shared(access.array);
        if !statement.accesses.iter().all(is_plain) || !value.walk().all(suits_a_lane) {
            return None;
        }
        Some(Update { accumulator, value })
    }

    /// `None` if an operand varies with both rows and columns, or if the cell varies with the
    /// steps, or other than linearly with the columns.
    pub fn product(
        &self,
        statement: &Statement,
        frame: &Frame,
        block: &Block,
    ) -> Result<Option<Product>> {
        let varies =
            |operand, coordinates| frame.operand_varies(operand, &statement.accesses, coordinates);
        let cell = Operand::Access(self.accumulator);
        let mut variations = Vec::new();
        for operand in self.value.leaves().filter(|operand| **operand != cell) {
            variations.push(Variation {
                operand,
                with_rows: varies(operand, block.row_range())?,
                with_columns: varies(operand, block.column_range())?,
            });
        }
        let varies_with_both =
            |variation: &Variation| variation.with_rows && variation.with_columns;
        if varies(&cell, block.step_range())? || variations.iter().any(varies_with_both) {
            return Ok(None);
        }
        // A cell's address must be its row's plus its column's.
        for subscript in statement.accesses[self.accumulator].affine_subscripts() {
            if subscript.linear()?.is_none() && frame.varies(subscript, block.column_range())? {
                return Ok(None);
            }
        }
        let mut splitter = Splitter {
            cell: &cell,
            variations,
            of_rows: Vec::new(),
            of_columns: Vec::new(),
        };
        let value = splitter.split(&self.value);
        Ok(Some(Product {
            value,
            of_rows: splitter.of_rows,
            of_columns: splitter.of_columns,
        }))
    }
}

/// What `if (condition) X op= e` leaves in `X`: `condition ? X op e : X`, in the type of `X`.
fn new_value(assignment: &Term, condition: Option<&Term>) -> Option<Term> {
    let ExprKind::Assign(operator, pair) = &assignment.kind else {
        return None;
    };
    let [old, mut value] = (**pair).clone();
    if let Some(operator) = operator {
        // The type of a shift does not depend on its right operand.
        let is_shift = matches!(operator, BinaryOp::ShiftLeft | BinaryOp::ShiftRight);
        let ty = old.ty.common(if is_shift { old.ty } else { value.ty });
        value = Expr::binary(*operator, old.clone(), value, ty);
    }
    if value.ty != old.ty {
        value = value.cast(old.ty);
    }
    if let Some(condition) = condition {
        let parts = Box::new([condition.clone(), value, old.clone()]);
        value = Expr::new(ExprKind::Conditional(parts), old.ty, old.span);
    }
    Some(value)
}

/// Whether the result of this very operation fits a vector's lane, and it is harmless on any
/// operands. Operands are evaluated ahead of time and for every cell, whatever the conditions say.
fn suits_a_lane(term: &Term) -> bool {
    if term.target().is_some() || term.ty.bytes() > 8 || term.ty > Type::Double {
        return false;
    }
    match &term.kind {
        ExprKind::Binary(BinaryOp::Divide | BinaryOp::Remainder, pair) if term.ty.is_integer() => {
            matches!(
                pair[1].without_implicit_casts().kind,
                ExprKind::Integer(1..)
            )
        }
        ExprKind::Call(name, _) => is_mathematical(name),
        _ => true,
    }
}

/// The coordinates with which an operand changes.
struct Variation<'a> {
    operand: &'a Operand,
    with_rows: bool,
    with_columns: bool,
}

/// Cuts the terms of rows and of columns out of an update.
struct Splitter<'a> {
    cell: &'a Operand,
    variations: Vec<Variation<'a>>,
    of_rows: Vec<Term>,
    of_columns: Vec<Term>,
}

impl Splitter<'_> {
    fn split(&mut self, term: &Term) -> Expr<Lane> {
        let mentions = |operand: &Operand| term.leaves().any(|leaf| leaf == operand);
        let mut with_rows = false;
        let mut with_columns = false;
        for variation in &self.variations {
            if mentions(variation.operand) {
                with_rows |= variation.with_rows;
                with_columns |= variation.with_columns;
            }
        }
        let is_constant = term.leaves().next().is_none();

        let lane = if term.leaf() == Some(self.cell) {
            Lane::Accumulator
        } else if (with_rows && with_columns) || mentions(self.cell) || is_constant {
            let Ok(split) = term.with_operands(|operand| Ok::<_, Infallible>(self.split(operand)));
            return split;
        } else if with_columns {
            Lane::Column(position_or_push(&mut self.of_columns, term))
        } else {
            Lane::Row(position_or_push(&mut self.of_rows, term))
        };
        Expr::new(ExprKind::Leaf(lane), term.ty, term.span)
    }
}

fn position_or_push(terms: &mut Vec<Term>, term: &Term) -> usize {
    if let Some(position) = terms.iter().position(|known| known == term) {
        return position;
    }
    terms.push(term.clone());
    terms.len() - 1
}

impl Product {
    /// The bytes of the widest value that a lane holds. No arithmetic is narrower than an `int`.
    pub fn lane_bytes(&self) -> i64 {
        let widths = self.value.walk().map(|part| part.ty.bytes());
        widths.fold(Type::Int.bytes(), usize::max) as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{element, map, matrix_product};

    fn frame(coordinates: &str) -> Option<Frame> {
        Frame::new(&map(coordinates).functions().unwrap()).unwrap()
    }

    #[test]
    fn a_frame_has_an_integer_inverse() {
        assert!(frame("S[i, j] -> [i + j, j]").is_some());
        assert!(frame("S[i, j] -> [i + j, i - j]").is_none());
        assert!(frame("S[i, j] -> [i]").is_none());
    }

    #[test]
    fn a_matrix_product_is_one_only_with_its_sum_as_the_steps() {
        let scop = matrix_product();
        let statement = &scop.statements[0];
        let update = Update::of(&scop, statement).unwrap();
        let block = Block {
            rows: 1,
            steps: 1,
            columns: 1,
            ..Block::default()
        };
        let product_in = |coordinates| {
            update
                .product(statement, &frame(coordinates).unwrap(), &block)
                .unwrap()
        };

        let product = product_in("S[i, k, j] -> [i, k, j]").unwrap();
        assert_eq!(product.of_rows, [element(1, Type::Double)]);
        assert_eq!(product.of_columns, [element(2, Type::Double)]);
        assert!(product_in("S[i, k, j] -> [i, j, k]").is_none());
    }
}
