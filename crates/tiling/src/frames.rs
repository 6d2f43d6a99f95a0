//! Coordinates in which an update is a matrix product.
//!
//! An *update* is a statement that reads and writes one element, its *cell*, many times. A
//! *framing* sorts its loops into four kinds: *rows* and *columns* name the cell, *steps* count the
//! updates of one cell, and *fixed* loops stay outside. The update is a *product* if no operand
//! varies with both rows and columns.
//!
//! ```text
//! C[b][i][j] += A[b][i][k] * B[b][k][j]        fixed b, rows i, steps k, columns j
//! ```
//!
//! A product can keep a few rows and columns of cells in vector registers while the steps pass, and
//! read its operands from packed copies that fit the caches. See Goto and van de Geijn, "Anatomy of
//! high-performance matrix multiplication", 2008.

use itertools::Itertools;
use tilewright_isl::{Map, PwAff};
use tilewright_model::{
    Block, Expr, Frame, Loop, Operand, Path, Product, Result, Scop, Statement, Subscript, Update,
};

use crate::options::{Input, Machine, Options};
use crate::place::Place;

/// The most rows of a register tile.
const TILE_ROWS: i64 = 8;
/// The limits on how many steps of the operands are packed at a time.
const MIN_PACKED_STEPS: i64 = 8;
const MAX_PACKED_STEPS: i64 = 512;
/// The operands of one row or column count as at least this large, even if there are none.
const MIN_OPERAND_BYTES: i64 = 4;
/// The most subscripts of a cell, before the last, whose kind is open. Each such subscript triples
/// the number of frames to try.
const MOST_OPEN_SUBSCRIPTS: usize = 5;

/// The loops of one update, as functions of its instances. Together they single out each instance.
#[derive(Clone)]
pub struct Framing {
    pub fixed: Vec<PwAff>,
    pub rows: Vec<PwAff>,
    /// In the order in which the original makes a cell's updates.
    pub steps: Vec<PwAff>,
    pub columns: Vec<PwAff>,
    pub frame: Frame,
    pub block: Block,
    /// The bytes of a vector lane, if the update is a product in this framing.
    pub lane_bytes: Option<i64>,
}

impl Framing {
    pub fn is_product(&self) -> bool {
        self.lane_bytes.is_some()
    }
}

/// What a subscript of the cell counts as.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Row,
    Column,
    Fixed,
}

/// Linearly independent functions of an update's instances, by where they come from.
struct Coordinates {
    /// The loops that are placed already.
    outer: Vec<PwAff>,
    /// The cell's subscripts.
    cell: Vec<PwAff>,
    /// The statement's remaining loops.
    steps: Vec<PwAff>,
}

/// The framing in which the path's statement is a product within one iteration of `outer`, if any.
pub fn product_framing(
    scop: &Scop,
    options: &Options,
    outer: &[Loop],
    path: &Path,
) -> Result<Option<Framing>> {
    let framing = find_framing(Input { scop, options }, &Place::sequential(outer), path)?;
    Ok(framing.filter(Framing::is_product))
}

/// The first framing in which the path's statement is a product, or else the first at all. `None`
/// unless the statement updates several cells, each in several steps.
pub fn find_framing(input: Input, place: &Place, path: &Path) -> Result<Option<Framing>> {
    let statement = &input.scop[path.leaf.statement];
    let Some(update) = Update::of(input.scop, statement) else {
        return Ok(None);
    };
    let coordinates = Coordinates::of(statement, &update, place, path)?;
    if coordinates.cell.is_empty() || coordinates.steps.is_empty() {
        return Ok(None);
    }
    let mut first = None;
    for steps in coordinates.step_choices(statement)? {
        for kinds in kind_choices(coordinates.cell.len()) {
            let Some(mut framing) = coordinates.framing(&kinds, &steps)? else {
                continue;
            };
            if let Some(product) = update.product(statement, &framing.frame, &framing.block)?
                && !framing.rows.is_empty()
                && !product.of_columns.is_empty()
            {
                fit_to_caches(&mut framing.block, &product, &input.options.machine);
                framing.lane_bytes = Some(product.lane_bytes());
                return Ok(Some(framing));
            }
            first = first.or(Some(framing));
        }
    }
    Ok(first)
}

impl Coordinates {
    fn of(statement: &Statement, update: &Update, place: &Place, path: &Path) -> Result<Self> {
        let id = path.leaf.statement;
        let subscripts = &statement.accesses[update.accumulator].subscripts;
        let mut basis = Vec::new();
        let outer = extend_basis(&mut basis, place.point_loops().map(|around| around.of(id)))?;
        let cell = extend_basis(&mut basis, subscripts.iter().filter_map(Subscript::affine))?;
        let steps = extend_basis(&mut basis, path.loops().map(|around| around.of(id)))?;
        Ok(Coordinates { outer, cell, steps })
    }

    /// The ways to count the steps. The first is the statement's own loops. If there is a single
    /// step loop, a subscript may count the steps instead: in
    /// `C[i][j] += A[i][i + k] * B[i + k][j]`, only the step `i + k` makes a product.
    fn step_choices(&self, statement: &Statement) -> Result<Vec<Vec<PwAff>>> {
        let mut choices = vec![self.steps.clone()];
        let [step] = &self.steps[..] else {
            return Ok(choices);
        };
        let others = [&self.outer[..], &self.cell].concat();
        let subscripts = statement
            .accesses
            .iter()
            .flat_map(|access| &access.subscripts);
        for subscript in subscripts.filter_map(Subscript::affine) {
            for choice in [subscript.clone(), subscript.neg()?] {
                // An offset that is the same for all updates of a cell keeps their order.
                if choice.linear()?.is_some()
                    && as_independent(&others, &choice.sub(step)?)?.is_none()
                {
                    choices.push(vec![choice]);
                }
            }
        }
        Ok(choices)
    }

    /// The framing in which the cell's subscripts have these `kinds`. `None` if the iterators
    /// cannot be computed back from it in integers.
    fn framing(&self, kinds: &[Kind], steps: &[PwAff]) -> Result<Option<Framing>> {
        let mut fixed = self.outer.clone();
        let mut rows = Vec::new();
        let mut columns = Vec::new();
        for (subscript, kind) in self.cell.iter().zip(kinds) {
            match kind {
                Kind::Fixed => fixed.push(subscript.clone()),
                Kind::Row => rows.push(subscript.clone()),
                Kind::Column => columns.push(subscript.clone()),
            }
        }
        let Some(frame) = Frame::new(fixed.iter().chain(&rows).chain(steps).chain(&columns))?
        else {
            return Ok(None);
        };
        let block = Block {
            fixed: fixed.len(),
            rows: rows.len(),
            steps: steps.len(),
            columns: columns.len(),
            ..Block::default()
        };
        Ok(Some(Framing {
            fixed,
            rows,
            steps: steps.to_vec(),
            columns,
            frame,
            block,
            lane_bytes: None,
        }))
    }
}

/// Adds to `basis` each linear function that the earlier functions do not determine, and returns
/// the functions that it added.
fn extend_basis<'a>(
    basis: &mut Vec<PwAff>,
    functions: impl Iterator<Item = &'a PwAff>,
) -> Result<Vec<PwAff>> {
    let known = basis.len();
    for function in functions {
        if let Some(independent) = as_independent(basis, function)? {
            basis.push(independent);
        }
    }
    Ok(basis[known..].to_vec())
}

/// The function on its whole space, if it is linear and `basis` does not determine it.
fn as_independent(basis: &[PwAff], function: &PwAff) -> Result<Option<PwAff>> {
    let Some(linear) = function.linear()? else {
        return Ok(None);
    };
    let space = function.domain_space()?;
    let known = Map::from_functions(&space.universe()?, basis)?;
    let function = linear.to_function(&space)?;
    let from_known = known.reverse()?.apply_range(&function.to_map()?)?;
    if from_known.is_single_valued()? {
        return Ok(None);
    }
    Ok(Some(function))
}

/// Every way to give kinds to the subscripts of a cell. The last subscript is always a column.
/// Ways with few fixed subscripts come first, and then ways with about as many rows as columns.
fn kind_choices(subscript_count: usize) -> Vec<Vec<Kind>> {
    let open = (subscript_count - 1).min(MOST_OPEN_SUBSCRIPTS);
    let any_kind = [Kind::Row, Kind::Column, Kind::Fixed];
    let mut choices = Vec::new();
    for open_kinds in itertools::repeat_n(any_kind, open).multi_cartesian_product() {
        let mut kinds = vec![Kind::Fixed; subscript_count - 1 - open];
        kinds.extend(open_kinds);
        kinds.push(Kind::Column);
        choices.push(kinds);
    }
    choices.sort_by_key(|kinds| {
        let count = |wanted| kinds.iter().filter(|kind| **kind == wanted).count();
        let imbalance = count(Kind::Row).abs_diff(count(Kind::Column));
        (count(Kind::Fixed), imbalance)
    });
    choices
}

/// Chooses how much is packed at a time. The operands of a register tile's rows take half the
/// first-level cache, and the operands of a task's columns take most of the second-level cache.
fn fit_to_caches(block: &mut Block, product: &Product, machine: &Machine) {
    let bytes = |terms: &[Expr<Operand>]| {
        let total: i64 = terms.iter().map(|term| term.ty.bytes() as i64).sum();
        total.max(MIN_OPERAND_BYTES)
    };
    let steps = (machine.level_1 / 2 / TILE_ROWS / bytes(&product.of_rows))
        .clamp(MIN_PACKED_STEPS, MAX_PACKED_STEPS);
    block.packed_steps = steps;
    block.packed_columns = (machine.level_2 * 3 / 4 / steps / bytes(&product.of_columns)).max(1);
    block.vectors = if product.of_columns.len() == 1 { 3 } else { 2 };
    block.vector_bytes = machine.vector_bytes;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{self, CUBE, Example, assert_same_map};

    fn framing_of(example: &Example) -> Option<Framing> {
        find_framing(
            example.input(),
            &example.root(),
            &example.order().paths()[0],
        )
        .unwrap()
    }

    #[test]
    fn a_matrix_product_has_rows_steps_and_columns() -> Result<()> {
        let framing = framing_of(&examples::matrix_product()).unwrap();
        assert_eq!(framing.lane_bytes, Some(8));
        assert_same_map(&framing.rows[0].to_map()?, "{ S[i, j, k] -> [i] }");
        assert_same_map(&framing.steps[0].to_map()?, "{ S[i, j, k] -> [k] }");
        assert_same_map(&framing.columns[0].to_map()?, "{ S[i, j, k] -> [j] }");
        Ok(())
    }

    #[test]
    fn steps_may_be_counted_by_a_subscript() -> Result<()> {
        let domain = "S[i, j, k] : 0 <= i and 0 <= j < N and 0 <= k < N - i";
        let example = Example::new(&[(domain, "C[i][j] += A[i][i + k] * B[i + k][j];")]);
        let framing = framing_of(&example).unwrap();
        assert!(framing.is_product());
        assert_same_map(&framing.steps[0].to_map()?, "{ S[i, j, k] -> [i + k] }");
        Ok(())
    }

    #[test]
    fn an_operand_that_varies_with_rows_and_columns_makes_no_product() {
        let example = Example::new(&[(CUBE, "C[i][j] += A[i][j][k];")]);
        assert!(!framing_of(&example).unwrap().is_product());
        assert!(framing_of(&examples::copy()).is_none());
    }
}
