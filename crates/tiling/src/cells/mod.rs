//! Tiles of the written cells, for nests that update each cell many times.
//!
//! LU factorisation updates `A[i][j]` with `A[i][k] * A[k][j]` for each earlier `k`. Take a tile of
//! the cells `(i, j)`. Most of its updates have operands in other tiles, which are finished. Those
//! updates are *early*: they form a matrix product, which runs in register tiles. What is left is
//! tiled again with smaller tiles, and at last runs one row at a time.
//!
//! ```text
//! i/192, j/192      early updates
//!   i/24, j/24      early updates of what is left
//!     i             early updates of what is left, in vectors along j
//!       j           the cell's other statements; then it updates the cells to its right
//! ```
//!
//! `levels` makes the levels of tiles, `early` finds the early updates, `registers` makes their
//! loops, and `rows` orders what is left of a row.

mod early;
mod levels;
mod registers;
mod rows;

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::PwAff;
use tilewright_model::{
    Access, Loop, Mark, Result, Scop, Statement, StatementId, Subscript, Tree, Update,
};

use crate::constraints::Constraints;
use crate::frames::{Framing, find_framing};
use crate::options::Input;
use crate::parallel::on_threads;
use crate::place::Place;
use crate::rationale::Rationale;

use levels::tile_levels;
use registers::{has_independent_cells, in_registers, is_one_product};

/// The cells of some statements, in an order that every dependence follows along each dimension.
struct Cells {
    /// One for each subscript of the written element. The last two are the rows and the columns.
    axes: Vec<Axis>,
    /// The statements that update their cell in several steps.
    updates: BTreeMap<StatementId, Framing>,
}

struct Axis {
    /// The subscript, negated if the dependences run downwards.
    along: Loop,
    runs_downwards: bool,
}

/// The sides of a tile, in cells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct TileSize {
    rows: i64,
    columns: i64,
}

impl TileSize {
    fn row_of(columns: i64) -> TileSize {
        TileSize { rows: 1, columns }
    }
}

/// The order in which `part` runs as tiles of cells. `None` if it has no updates in several steps,
/// or if the dependences do not follow the subscripts.
pub fn tile_cells(
    input: Input,
    place: &Place,
    part: &Tree,
    rationale: &mut Rationale,
) -> Result<Option<Tree>> {
    let scop = input.scop;
    if !has_steps(scop, part) {
        return Ok(None);
    }
    // A plain product needs no tiles of cells, since its register tiles come with their own.
    if let [path] = &part.paths()[..]
        && let Some(framing) = find_framing(input, place, path)?
        && is_one_product(scop, place, &framing, path.leaf)?
    {
        return Ok(Some(in_registers(
            scop, place, &framing, path.leaf, rationale,
        )));
    }
    let mut constraints = Constraints::relaxed(input, place, part)?;
    let Some(cells) = Cells::find(input, place, part, &constraints)? else {
        return Ok(None);
    };
    let mut place = place.clone();
    let mut leading = Vec::new();
    for axis in cells.leading_axes() {
        let around = on_threads(scop, &place, &axis.along, &constraints)?;
        place = place.inside(&around);
        constraints = constraints.within(&around)?;
        leading.push(around);
    }

    let mut reasons = Rationale::default();
    let sizes = levels::sizes_for_registers(input.options, &cells);
    let mut tree = tile_levels(
        scop,
        &place,
        &cells,
        &sizes,
        part,
        &constraints,
        &mut reasons,
    )?;
    if !has_register_tiles(&tree) {
        reasons = Rationale::default();
        let sizes = levels::sizes_for_vectors(input.options);
        tree = tile_levels(
            scop,
            &place,
            &cells,
            &sizes,
            part,
            &constraints,
            &mut reasons,
        )?;
    }
    rationale.absorb(reasons);
    Ok(Some(Tree::nest(leading, tree)))
}

/// The instances of one tile, `part`, a row of cells at a time. The tile is at `place`, and is
/// `columns` wide. The nest that was tiled starts at `start`. `None` unless there are updates of
/// two-dimensional cells.
pub fn order_tile_by_rows(
    input: Input,
    start: &Place,
    place: &Place,
    columns: i64,
    part: &Tree,
    constraints: &Constraints,
    rationale: &mut Rationale,
) -> Result<Option<Tree>> {
    let scop = input.scop;
    if !has_steps(scop, part) {
        return Ok(None);
    }
    let Some(cells) = Cells::find(input, start, part, constraints)? else {
        return Ok(None);
    };
    if !cells.leading_axes().is_empty() {
        return Ok(None);
    }
    if let [leaf] = part.leaves()[..]
        && has_independent_cells(scop, place, leaf)?
    {
        let framing = &cells.updates[&leaf.statement];
        return Ok(Some(in_registers(scop, place, framing, leaf, rationale)));
    }
    let one_row = [TileSize::row_of(columns)];
    tile_levels(scop, place, &cells, &one_row, part, constraints, rationale).map(Some)
}

/// Whether a statement updates cells of two or more dimensions, in a nest of three or more loops.
pub fn has_steps(scop: &Scop, part: &Tree) -> bool {
    let is_deep_update = |statement: &Statement| {
        let Some(update) = Update::of(scop, statement) else {
            return false;
        };
        let cell = &statement.accesses[update.accumulator];
        cell.subscripts.len() > 1 && statement.iterators.len() > 2
    };
    part.statements()
        .into_iter()
        .any(|id| is_deep_update(&scop[id]))
}

pub fn has_register_tiles(tree: &Tree) -> bool {
    let marks = tree.marks();
    marks
        .iter()
        .any(|(mark, ..)| matches!(mark, Mark::Registers(_)))
}

impl Cells {
    /// `None` unless all statements write cells of one rank, which is 2 or more, some of them in
    /// several steps, and the dependences run one way along each subscript.
    fn find(
        input: Input,
        place: &Place,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Option<Cells>> {
        let mut subscripts = BTreeMap::new();
        let mut updates = BTreeMap::new();
        for path in part.paths() {
            let id = path.leaf.statement;
            let is_cell =
                |access: &&Access| access.writes() && access.is_affine() && !access.conditional;
            let Some(cell) = input.scop.shared_accesses(id).find(is_cell) else {
                return Ok(None);
            };
            let affine = cell.subscripts.iter().filter_map(Subscript::affine);
            subscripts.insert(id, affine.collect_vec());
            if let Some(framing) = find_framing(input, place, &path)? {
                updates.insert(id, framing);
            }
        }
        let Ok(rank @ 2..) = subscripts.values().map(Vec::len).all_equal_value() else {
            return Ok(None);
        };
        if updates.is_empty() {
            return Ok(None);
        }
        let mut axes = Vec::new();
        for dimension in 0..rank {
            let iteration = subscripts
                .iter()
                .map(|(id, cell)| (*id, cell[dimension].clone()));
            let upwards = Loop::sequential(iteration.collect());
            let Some(axis) = Axis::following(upwards, constraints)? else {
                return Ok(None);
            };
            axes.push(axis);
        }
        Ok(Some(Cells { axes, updates }))
    }

    /// The axes before the rows and columns. They are not tiled.
    fn leading_axes(&self) -> &[Axis] {
        &self.axes[..self.axes.len() - 2]
    }

    fn rows(&self) -> &Axis {
        &self.axes[self.axes.len() - 2]
    }

    fn columns(&self) -> &Axis {
        &self.axes[self.axes.len() - 1]
    }

    /// The reads by `statement` that may be of cells which one of `writers` writes.
    fn operands<'a>(
        &self,
        scop: &'a Scop,
        statement: StatementId,
        writers: &[StatementId],
    ) -> Vec<&'a Access> {
        let is_written = |array| {
            let mut accesses = writers.iter().flat_map(|id| &scop[*id].accesses);
            accesses.any(|access| access.array == array && access.writes())
        };
        let reads = scop[statement]
            .accesses
            .iter()
            .filter(|access| !access.writes());
        reads
            .filter(|read| is_written(read.array) && read.subscripts.len() == self.axes.len())
            .collect()
    }
}

impl Axis {
    /// The direction of the subscript `upwards` that no dependence runs against, if there is one.
    fn following(upwards: Loop, constraints: &Constraints) -> Result<Option<Axis>> {
        if constraints.allow(&upwards)? {
            return Ok(Some(Axis {
                along: upwards,
                runs_downwards: false,
            }));
        }
        let downwards = upwards.map(|_, subscript| subscript.neg())?;
        if !constraints.allow(&downwards)? {
            return Ok(None);
        }
        Ok(Some(Axis {
            along: downwards,
            runs_downwards: true,
        }))
    }

    /// The iteration of this axis at a subscript, and likewise the subscript at an iteration.
    fn orient(&self, function: &PwAff) -> tilewright_isl::Result<PwAff> {
        if self.runs_downwards {
            function.neg()
        } else {
            Ok(function.clone())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{self, Example};

    /// The update of an LU factorisation.
    pub fn elimination() -> Example {
        let domain = "S[k, i, j] : 0 <= k < i < N and k < j < N";
        Example::new(&[(domain, "A[i][j] -= A[i][k] * A[k][j];")])
    }

    pub fn cells_of(example: &Example) -> Option<Cells> {
        Cells::find(
            example.input(),
            &example.root(),
            example.order(),
            &example.constraints(),
        )
        .unwrap()
    }

    fn tiled(example: &Example) -> Option<String> {
        let rationale = &mut Rationale::default();
        let tree = tile_cells(example.input(), &example.root(), example.order(), rationale);
        Some(example.verified(&tree.unwrap()?))
    }

    #[test]
    fn a_plain_product_is_one_block_of_register_tiles() {
        let outline = tiled(&examples::matrix_product());
        assert_eq!(outline.unwrap(), "registers loop loop vector loop S");
    }

    #[test]
    fn a_tile_starts_with_its_early_updates() {
        let outline = tiled(&elimination().with_tile_sizes(&[8])).unwrap();
        assert!(
            outline.starts_with("wavefronts parallel tiles(8) { registers"),
            "{outline}"
        );
    }

    #[test]
    fn an_axis_runs_the_way_that_the_dependences_do() {
        let domain = "S[r, k, j] : 0 <= k < r < N and 0 <= j < N";
        let example = Example::new(&[(domain, "X[N - r][j] -= U[r][k] * X[N - k][j];")]);
        let cells = cells_of(&example).unwrap();
        assert!(cells.rows().runs_downwards);
        assert!(!cells.columns().runs_downwards);
    }

    #[test]
    fn cells_that_depend_on_each_other_both_ways_get_no_tiles() {
        assert!(cells_of(&examples::floyd_warshall()).is_none());
        assert_eq!(tiled(&examples::recurrence()), None);
    }
}
