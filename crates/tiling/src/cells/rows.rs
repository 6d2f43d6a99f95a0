//! What is left of one row of a tile of cells, once the updates from outside it are made.
//!
//! The aim is an innermost loop along the columns, since that one can be vectorised. If cells of
//! the row depend on each other, as in `A[i][j] -= A[i][k] * A[k][j]`, each cell *pushes* its final
//! value to the cells on its right:
//!
//! ```text
//! j, k < j    =>    k, j > k vectorised
//! ```

use std::collections::BTreeMap;

use tilewright_isl::PwAff;
use tilewright_model::{Access, Leaf, Loop, Mode, Result, Scop, StatementId, Tree};

use super::Cells;
use super::registers::loops_over;
use crate::constraints::Constraints;
use crate::parallel::vectorise;
use crate::place::Place;

/// An order for `row`. A group of statements that suits neither way keeps its original order.
pub fn order_row(
    scop: &Scop,
    place: &Place,
    cells: &Cells,
    row: &Tree,
    constraints: &Constraints,
) -> Result<Tree> {
    let mut children = Vec::new();
    for component in constraints.components(&row.statements()) {
        let part = row.only(&component)?;
        let constraints = constraints.among(&component);
        if let Some(tree) = columns_innermost(scop, place, cells, &part, &constraints)? {
            children.push(tree);
        } else if let Some(tree) = push_along_row(scop, place, cells, &part, &constraints)? {
            children.push(tree);
        } else {
            children.push(part);
        }
    }
    Ok(Tree::sequence(children))
}

/// One statement with its steps outside and its columns inside, if the dependences allow that.
fn columns_innermost(
    scop: &Scop,
    place: &Place,
    cells: &Cells,
    part: &Tree,
    constraints: &Constraints,
) -> Result<Option<Tree>> {
    let [leaf] = part.leaves()[..] else {
        return Ok(None);
    };
    let mut loops = match cells.updates.get(&leaf.statement) {
        Some(framing) => loops_over(leaf, &framing.steps),
        None => Vec::new(),
    };
    let columns = cells.columns();
    let mut in_step = constraints.clone();
    for step in &loops {
        if !in_step.allow(step)? {
            return Ok(None);
        }
        in_step = in_step.within(step)?;
    }
    if !in_step.allow(&columns.along)? {
        return Ok(None);
    }
    let axes = cells.axes.iter().map(|axis| &axis.along);
    let all_loops = place.outer.iter().chain(axes).chain(&loops);
    if !leaf.iterations(all_loops)?.is_injective()? {
        return Ok(None);
    }
    // Vectors run upwards through memory, whichever way the cells are ordered.
    let upwards = columns.along.map(|_, column| columns.orient(column))?;
    let upwards = vectorise(scop, &upwards, &in_step)?;
    if upwards.mode == Mode::Vector {
        loops.push(upwards);
    } else {
        loops.push(columns.along.clone());
    }
    Ok(Some(Tree::nest(loops, Tree::Leaf(leaf.clone()))))
}

/// Column by column. As soon as a cell is final, it updates all the cells to its right.
fn push_along_row(
    scop: &Scop,
    place: &Place,
    cells: &Cells,
    part: &Tree,
    constraints: &Constraints,
) -> Result<Option<Tree>> {
    let statements = part.statements();
    let mut iteration = BTreeMap::new();
    for leaf in part.leaves() {
        iteration.insert(
            leaf.statement,
            source_column(scop, cells, leaf, &statements)?,
        );
    }
    let sources = Loop::sequential(iteration);
    if constraints.is_empty() || !constraints.allow(&sources)? {
        return Ok(None);
    }
    let place = place.inside(&sources);
    let constraints = constraints.within(&sources)?;
    let mut children = Vec::new();
    for component in constraints.components(&statements) {
        let part = part.only(&component)?;
        let vectorised =
            columns_innermost(scop, &place, cells, &part, &constraints.among(&component))?;
        children.push(vectorised.unwrap_or(part));
    }
    Ok(Some(sources.around(Tree::sequence(children))))
}

/// The column of the operand that an update reads from its own row, or else that of its cell.
fn source_column(
    scop: &Scop,
    cells: &Cells,
    leaf: &Leaf,
    writers: &[StatementId],
) -> Result<PwAff> {
    let own_column = cells.columns().along.of(leaf.statement);
    let Some(framing) = cells.updates.get(&leaf.statement) else {
        return Ok(own_column.clone());
    };
    let last = cells.axes.len() - 1;
    for operand in cells.operands(scop, leaf.statement, writers) {
        let writes_its_row = |access: &Access| {
            access.writes() && access.subscripts[..last] == operand.subscripts[..last]
        };
        if scop[leaf.statement].accesses.iter().any(writes_its_row)
            && let Some(column) = operand.subscripts[last].affine()
            && framing.frame.varies(column, framing.block.step_range())?
        {
            return Ok(cells.columns().orient(column)?);
        }
    }
    Ok(own_column.clone())
}
