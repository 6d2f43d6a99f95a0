//! Updates `X[f] = e(X[f], ..)` as generalised matrix products.
//!
//! A *frame* gives each instance new coordinates: fixed ones, rows, steps and columns. The update is
//! a *product* in that frame if rows and columns name its cell, and no operand varies with both.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tilewright_isl::{Dim, Linear, Map, PwAff};

use crate::{
    BinaryOp, Expr, ExprKind, Operand, Result, Scop, Statement, Stmt, Storage, Type,
    is_mathematical,
};

type Term = Expr<Operand>;

/// How many loops of each kind a frame has, and how a product in it is cut for the caches.
/// The fixed loops are those just around the mark. The others are inside it, in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Block {
    pub fixed: usize,
    pub rows: usize,
    pub steps: usize,
    pub columns: usize,
    /// The steps and columns whose operands are packed at a time.
    pub packed_steps: i64,
    pub packed_columns: i64,
    /// The vectors in a row of a register tile, on a processor with 32 registers.
    pub vectors: i64,
    /// The width of a vector, or `None` to leave it to the C compiler's target.
    pub vector_bytes: Option<i64>,
    /// Whether threads share the cells.
    pub is_threaded: bool,
}

/// A statement as one assignment of `value` to the access numbered `accumulator`.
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
    Row(usize),
    Column(usize),
}

/// An update in terms of its largest parts that do not vary with the columns, or with the rows.
#[derive(Debug, Clone)]
pub struct Product {
    pub value: Expr<Lane>,
    pub of_rows: Vec<Term>,
    pub of_columns: Vec<Term>,
}

impl Block {
    pub fn row_range(&self) -> Range<usize> {
        self.fixed..self.fixed + self.rows
    }

    pub fn step_range(&self) -> Range<usize> {
        self.row_range().end..self.row_range().end + self.steps
    }

    pub fn column_range(&self) -> Range<usize> {
        self.step_range().end..self.step_range().end + self.columns
    }
}

impl Frame {
    /// `None` unless the functions map the whole lattice onto itself.
    pub fn new<'a>(functions: impl IntoIterator<Item = &'a PwAff>) -> Result<Option<Frame>> {
        let mut total = Vec::new();
        for function in functions {
            let Some(linear) = function.linear()? else {
                return Ok(None);
            };
            total.push(linear.to_function(&function.domain_space()?)?);
        }
        let Some(first) = total.first() else {
            return Ok(None);
        };
        let back = Map::from_functions(&first.domain_space()?.universe()?, &total)?.reverse()?;
        if !back.is_single_valued()? || !back.domain()?.complement()?.is_empty()? {
            return Ok(None);
        }
        let iterators = back
            .functions()?
            .iter()
            .map(PwAff::linear)
            .collect::<tilewright_isl::Result<Option<_>>>()?;
        Ok(iterators.map(|iterators| Frame { iterators }))
    }

    /// Whether the function may change with one of these coordinates.
    pub fn varies(&self, function: &PwAff, coordinates: Range<usize>) -> Result<bool> {
        let linear = function.linear()?;
        for coordinate in coordinates {
            let moves = self
                .iterators
                .iter()
                .map(|iterator| iterator.coefficients[coordinate]);
            let changes = match &linear {
                Some(linear) => {
                    moves
                        .zip(&linear.coefficients)
                        .map(|(a, b)| a * b)
                        .sum::<i64>()
                        != 0
                }
                None => moves
                    .enumerate()
                    .any(|(at, by)| by != 0 && function.involves(Dim::In, at, 1).unwrap_or(true)),
            };
            if changes {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether evaluating this very operation on any operands is harmless.
fn cannot_trap(term: &Term) -> bool {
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

impl Update {
    /// `None` unless the body is one assignment, perhaps under an `if`, that reads what it writes.
    pub fn of(scop: &Scop, statement: &Statement) -> Option<Update> {
        let (condition, assignment) = match &statement.body[..] {
            [Stmt::Expr(expr)] => (None, expr),
            [
                Stmt::If {
                    condition,
                    then,
                    otherwise,
                },
            ] if otherwise.is_empty() => match &then[..] {
                [Stmt::Expr(expr)] => (Some(condition), expr),
                _ => return None,
            },
            _ => return None,
        };
        let (ExprKind::Assign(operator, pair), Some(&Operand::Access(accumulator))) =
            (&assignment.kind, assignment.target())
        else {
            return None;
        };
        let [old, mut value] = (**pair).clone();
        if let Some(operator) = operator {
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
        // Operands are evaluated ahead of time and for every cell, whatever the conditions say.
        let is_plain = |term: &Term| {
            term.target().is_none()
                && cannot_trap(term)
                && term.ty.bytes() <= 8
                && term.ty <= Type::Double
        };
        let accesses_are_plain = statement.accesses.iter().all(|access| {
            access.is_affine()
                && !access.conditional
                && scop[access.array].storage != Storage::Private
        });
        (accesses_are_plain
            && old.ty != Type::Bool
            && statement.accesses[accumulator].reads()
            && value.walk().all(is_plain))
        .then_some(Update { accumulator, value })
    }

    /// `None` if an operand varies with both rows and columns, or the cell with the steps, or not linearly with the columns.
    pub fn product(
        &self,
        statement: &Statement,
        frame: &Frame,
        block: &Block,
    ) -> Result<Option<Product>> {
        let varies = |operand: &Operand, range: Range<usize>| -> Result<bool> {
            let functions: Vec<_> = match operand {
                Operand::Affine(function) => vec![function],
                Operand::Access(at) => statement.accesses[*at]
                    .subscripts
                    .iter()
                    .filter_map(|it| it.affine())
                    .collect(),
            };
            functions.into_iter().try_fold(false, |found, function| {
                Ok(found || frame.varies(function, range.clone())?)
            })
        };
        let cell = Operand::Access(self.accumulator);
        let mut kinds = Vec::new();
        for operand in self.value.leaves().filter(|operand| **operand != cell) {
            kinds.push((
                operand,
                varies(operand, block.row_range())?,
                varies(operand, block.column_range())?,
            ));
        }
        if varies(&cell, block.step_range())?
            || kinds.iter().any(|(_, rows, columns)| *rows && *columns)
        {
            return Ok(None);
        }
        // A cell's place must be its row's plus its column's.
        for subscript in statement.accesses[self.accumulator]
            .subscripts
            .iter()
            .filter_map(|it| it.affine())
        {
            if subscript.linear()?.is_none() && frame.varies(subscript, block.column_range())? {
                return Ok(None);
            }
        }
        let mut splitter = Splitter {
            cell,
            kinds,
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

struct Splitter<'a> {
    cell: Operand,
    /// Whether each operand varies with the rows, and with the columns.
    kinds: Vec<(&'a Operand, bool, bool)>,
    of_rows: Vec<Term>,
    of_columns: Vec<Term>,
}

impl Splitter<'_> {
    fn split(&mut self, term: &Term) -> Expr<Lane> {
        let kinds = || {
            self.kinds
                .iter()
                .filter(|(operand, ..)| term.leaves().any(|leaf| leaf == *operand))
        };
        let rows = kinds().any(|kind| kind.1);
        let columns = kinds().any(|kind| kind.2);
        let leaf = |lane| Expr::new(ExprKind::Leaf(lane), term.ty, term.span);
        let enter = |known: &mut Vec<Term>| {
            known.iter().position(|it| it == term).unwrap_or_else(|| {
                known.push(term.clone());
                known.len() - 1
            })
        };
        if term.leaf() == Some(&self.cell) {
            leaf(Lane::Accumulator)
        } else if rows && columns
            || term.leaves().any(|leaf| *leaf == self.cell)
            || term.leaves().next().is_none()
        {
            let Ok(split) = term
                .with_operands(|operand| Ok::<_, std::convert::Infallible>(self.split(operand)));
            split
        } else if columns {
            leaf(Lane::Column(enter(&mut self.of_columns)))
        } else {
            leaf(Lane::Row(enter(&mut self.of_rows)))
        }
    }
}

impl Product {
    /// The bytes of the widest value that a lane holds. C computes with nothing narrower than an `int`.
    pub fn lane_bytes(&self) -> i64 {
        self.value
            .walk()
            .map(|part| part.ty.bytes() as i64)
            .fold(4, i64::max)
    }
}
