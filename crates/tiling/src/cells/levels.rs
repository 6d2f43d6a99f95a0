//! Tiles of cells within tiles of cells, down to single rows.
//!
//! At each level a tile runs groups of instances one after the other. A group of early updates
//! becomes a product, and the other groups go on to the next level.

use tilewright_model::{Loop, Result, Role, Scop, Tree};

use super::early::{Group, groups_in_order};
use super::registers::{in_registers, in_vectors};
use super::rows::order_row;
use super::{Cells, TileSize};
use crate::constraints::Constraints;
use crate::options::Options;
use crate::place::Place;
use crate::rationale::Rationale;
use crate::tile_loops::{describe_threads, tile_loops};

/// The bytes of the widest vector of any processor.
const WIDEST_VECTOR_BYTES: i64 = 64;
/// The bytes of second-level cache for each cell of a tile: a double in the tile and in the tiles
/// of two operands, and some room to spare.
const CACHE_BYTES_PER_CELL: f64 = 28.0;

/// The levels for updates that reach register tiles: a square for the second-level cache, a square
/// as wide as a register tile, and a row.
pub fn sizes_for_registers(options: &Options, cells: &Cells) -> Vec<TileSize> {
    let widths = cells.updates.values().filter_map(|framing| {
        let lanes_in_row = framing.block.vectors * WIDEST_VECTOR_BYTES / framing.lane_bytes?;
        Some(lanes_in_row)
    });
    let width = widths.max().unwrap_or(32);
    let side_in_cache = (options.machine.level_2 as f64 / CACHE_BYTES_PER_CELL).sqrt() as i64;
    let side = (side_in_cache / width).max(1) * width;
    let top = TileSize {
        rows: options.given_size(0).unwrap_or(side),
        columns: options.given_size(1).unwrap_or(side),
    };
    if top.rows > width && top.rows % width == 0 && top.columns % width == 0 {
        let middle = TileSize {
            rows: width,
            columns: width,
        };
        vec![top, middle, TileSize::row_of(width)]
    } else {
        vec![top, TileSize::row_of(top.columns)]
    }
}

/// The levels for other updates, whose vectors need long rows.
pub fn sizes_for_vectors(options: &Options) -> Vec<TileSize> {
    let top = TileSize {
        rows: options.given_size(0).unwrap_or(32),
        columns: options.given_size(1).unwrap_or(128),
    };
    vec![top, TileSize::row_of(top.columns)]
}

/// Tiles `part` with the first of `sizes`, and what is not early in those tiles with the others.
pub fn tile_levels(
    scop: &Scop,
    place: &Place,
    cells: &Cells,
    sizes: &[TileSize],
    part: &Tree,
    constraints: &Constraints,
    rationale: &mut Rationale,
) -> Result<Tree> {
    let Some((&size, finer)) = sizes.split_first() else {
        return order_row(scop, place, cells, part, constraints);
    };
    let members = [cells.rows().along.clone(), cells.columns().along.clone()];
    let mut tiles = tile_loops(
        scop,
        place,
        &members,
        &[size.rows, size.columns],
        constraints,
    )?;
    if size.rows == 1 {
        tiles = as_row_loops(place, tiles);
    } else {
        let threads = describe_threads(&tiles);
        let reason = format!("tiles of {} x {} cells{threads}", size.rows, size.columns);
        rationale.note(scop, part, &reason);
    }
    let place = place.inside_all(&tiles).without_threads();
    let constraints = constraints.within_all(&tiles)?;

    let groups = groups_in_order(scop, cells, size, part, &constraints)?;
    let mut children = Vec::new();
    for run in groups.chunk_by(|first, second| !first.is_early && !second.is_early) {
        if run[0].is_early {
            let leaf = &run[0].leaf;
            let framing = &cells.updates[&leaf.statement];
            children.push(if size.rows > 1 {
                in_registers(scop, &place, framing, leaf, rationale)
            } else {
                in_vectors(framing, leaf)
            });
            continue;
        }
        let rest = only_groups(part, run)?;
        let constraints = constraints.restricted_to(&rest)?;
        // Smaller tiles are for finding more early updates. Other statements go straight to rows.
        let has_updates = run
            .iter()
            .any(|group| cells.updates.contains_key(&group.leaf.statement));
        let finer = if has_updates || finer.is_empty() {
            finer
        } else {
            &[TileSize::row_of(size.columns)]
        };
        children.push(tile_levels(
            scop,
            &place,
            cells,
            finer,
            &rest,
            &constraints,
            rationale,
        )?);
    }
    Ok(Tree::nest(tiles, Tree::sequence(children)))
}

/// The loops over tiles of one row: a plain loop over rows, and one over tiles of columns. The
/// latter is left out if the enclosing tile of cells is just as wide.
fn as_row_loops(place: &Place, tiles: Vec<Loop>) -> Vec<Loop> {
    let mut loops = Vec::new();
    for mut tile in tiles {
        if tile.role == Role::Tiles(1) {
            tile.role = Role::Points;
        }
        let mut enclosing = place.outer.iter().rev().take(2);
        let is_repeated =
            tile.role != Role::Points && enclosing.any(|outer| outer.role == tile.role);
        // The tiles of another strategy need not be tiles of cells, whatever their sizes.
        if !is_repeated || place.is_in_tile {
            loops.push(tile);
        }
    }
    loops
}

/// The tree with only the instances of `groups`, which have different statements.
fn only_groups(tree: &Tree, groups: &[Group]) -> Result<Tree> {
    tree.filter(&mut |leaf| {
        let group = groups
            .iter()
            .find(|group| group.leaf.statement == leaf.statement);
        Ok(group.map(|group| group.leaf.instances.clone()))
    })
}

#[cfg(test)]
mod tests {
    use super::super::tests::{cells_of, elimination};
    use super::*;

    #[test]
    fn the_sides_are_multiples_of_a_register_tile() {
        let example = elimination();
        let sizes = sizes_for_registers(&example.options, &cells_of(&example).unwrap());
        let sides: Vec<_> = sizes.iter().map(|size| [size.rows, size.columns]).collect();
        assert_eq!(sides, [[192, 192], [24, 24], [1, 24]]);
    }
}
