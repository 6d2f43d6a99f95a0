//! Finds the *early* updates of a tile, whose operands all lie outside the tile, and orders them
//! among the tile's other instances.
//!
//! For `A[i][j] -= A[i][k] * A[k][j]` and the tile whose first cell is `(i0, j0)`, the steps
//! `k < min(i0, j0)` are early. Every cell of the tile makes them, and their operands lie in tiles
//! to the left and above.

use std::collections::BTreeMap;

use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use tilewright_isl::{Map, PwAff, Set, Space};
use tilewright_model::{Leaf, Result, Scop, StatementId, Subscript, Tree};

use super::{Axis, Cells, TileSize};
use crate::constraints::Constraints;
use crate::frames::Framing;

/// Instances of one statement that are ordered as a whole within a tile.
#[derive(Clone)]
pub struct Group {
    pub leaf: Leaf,
    pub is_early: bool,
}

/// The early and the other instances of each statement, in an order that keeps the dependences
/// within a tile. Early instances that lie on a cycle of dependences stay with the other instances.
pub fn groups_in_order(
    scop: &Scop,
    cells: &Cells,
    size: TileSize,
    part: &Tree,
    constraints: &Constraints,
) -> Result<Vec<Group>> {
    let mut early = BTreeMap::new();
    for leaf in part.leaves() {
        if cells.updates.contains_key(&leaf.statement) {
            let instances = early_instances(scop, cells, size, leaf, &part.statements())?;
            early.insert(leaf.statement, instances);
        }
    }
    loop {
        let groups = set_apart(part, &early)?;
        let graph = dependence_graph(scop, &groups, constraints)?;
        let components = tarjan_scc(&graph);
        let mut has_changed = false;
        for component in &components {
            for &number in component {
                let is_on_cycle = component.len() > 1 || graph.contains_edge(number, number);
                if is_on_cycle && groups[number].is_early {
                    early.remove(&groups[number].leaf.statement);
                    has_changed = true;
                }
            }
        }
        if !has_changed {
            let order = components.into_iter().flatten();
            return Ok(order.map(|number| groups[number].clone()).collect());
        }
    }
}

/// Each leaf as its `early` instances and the others. Empty groups are left out.
fn set_apart(part: &Tree, early: &BTreeMap<StatementId, Set>) -> Result<Vec<Group>> {
    let mut groups = Vec::new();
    for leaf in part.leaves() {
        let statement = leaf.statement;
        let early = match early.get(&statement) {
            Some(instances) => instances.clone(),
            None => leaf.instances.space()?.empty()?,
        };
        let others = leaf.instances.subtract(&early)?.coalesce()?;
        for (instances, is_early) in [(early, true), (others, false)] {
            if !instances.is_empty()? {
                let leaf = Leaf {
                    statement,
                    instances,
                };
                groups.push(Group { leaf, is_early });
            }
        }
    }
    Ok(groups)
}

/// The graph with an edge from each group to the groups that it depends on. With edges in this
/// direction, Tarjan's algorithm lists sources first. An early group has an edge to itself if one
/// of its cells depends on another.
fn dependence_graph(
    scop: &Scop,
    groups: &[Group],
    constraints: &Constraints,
) -> Result<DiGraphMap<usize, ()>> {
    let mut graph = DiGraphMap::new();
    // Where the dependences leave a choice, the early groups come first.
    for number in (0..groups.len()).sorted_by_key(|number| !groups[*number].is_early) {
        graph.add_node(number);
    }
    for (from, to) in (0..groups.len()).cartesian_product(0..groups.len()) {
        if from == to && !groups[from].is_early {
            continue;
        }
        let source = &groups[from].leaf;
        let sink = &groups[to].leaf;
        for dependence in constraints.ordering() {
            if dependence.source != source.statement || dependence.sink != sink.statement {
                continue;
            }
            let pairs = dependence
                .relation
                .intersect_domain(&source.instances)?
                .intersect_range(&sink.instances)?;
            let is_harmless = if from == to {
                stay_in_their_cell(scop, source.statement, &pairs)?
            } else {
                pairs.is_empty()?
            };
            if !is_harmless {
                graph.add_edge(to, from, ());
                break;
            }
        }
    }
    Ok(graph)
}

/// Whether both ends of each pair of the statement's instances write the same elements.
fn stay_in_their_cell(scop: &Scop, statement: StatementId, pairs: &Map) -> Result<bool> {
    for write in scop[statement]
        .accesses
        .iter()
        .filter(|access| access.writes())
    {
        if !pairs.is_subset(&write.relation.meets(&write.relation)?)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The rows or the columns of one tile, whose first iteration is a parameter.
struct Side<'a> {
    axis: &'a Axis,
    origin: &'static str,
    length: i64,
}

impl Side<'_> {
    /// `{ x in space : origin <= iteration(x) < origin + length }`.
    fn contains(&self, space: &Space, iteration: &PwAff) -> Result<Set> {
        let offset = iteration.sub(&PwAff::parameter(space, self.origin)?)?;
        let room_left = offset.neg()?.plus(self.length - 1)?;
        Ok(offset
            .non_negative_set()?
            .intersect(&room_left.non_negative_set()?)?)
    }
}

/// `{ x in leaf : every cell of x's tile makes x's step, with operands from outside the tile }`.
/// Only operands that one of `writers` writes count.
fn early_instances(
    scop: &Scop,
    cells: &Cells,
    size: TileSize,
    leaf: &Leaf,
    writers: &[StatementId],
) -> Result<Set> {
    let id = leaf.statement;
    let space = leaf.instances.space()?;
    let sides = [
        Side {
            axis: cells.rows(),
            origin: "tw_origin0",
            length: size.rows,
        },
        Side {
            axis: cells.columns(),
            origin: "tw_origin1",
            length: size.columns,
        },
    ];
    let ready = ready_points(scop, cells, &sides, leaf, writers)?;
    let step_of = step_of(cells, leaf)?;
    let in_rows = sides[0].contains(&space, cells.rows().along.of(id))?;
    let in_columns = sides[1].contains(&space, cells.columns().along.of(id))?;
    let in_tile = in_rows.intersect(&in_columns)?;
    // A step is late if any cell of the tile is not ready for it.
    let late_steps = in_tile.subtract(&ready)?.apply(&step_of)?;
    let early_steps = late_steps.coalesce()?.complement()?;
    let mut early = step_of.intersect_range(&early_steps)?.domain()?;

    // Up to here the tile's origin is a parameter. For each instance, this replaces the parameter
    // by the origin of the tile that holds the instance's cell.
    for side in &sides {
        let iteration = side.axis.along.of(id);
        let origin = iteration.floor_div(side.length)?.scale(side.length)?;
        let parameter = PwAff::parameter(&Space::unit()?, side.origin)?.on(&space)?;
        early = early
            .intersect(&origin.eq_set(&parameter)?)?
            .project_out_param(side.origin)?;
    }
    Ok(early.intersect(&leaf.instances)?.coalesce()?)
}

/// The points of the statement's space that are steps of their cell, and whose operands lie outside
/// the tile. The bounds on the cells are dropped, or a tile at the edge would have no early step.
fn ready_points(
    scop: &Scop,
    cells: &Cells,
    sides: &[Side; 2],
    leaf: &Leaf,
    writers: &[StatementId],
) -> Result<Set> {
    let framing = &cells.updates[&leaf.statement];
    let domain = &scop[leaf.statement].domain;
    let space = leaf.instances.space()?;
    let cell_functions = framing
        .fixed
        .iter()
        .chain(&framing.rows)
        .chain(&framing.columns);
    let cell_of = Map::from_functions(&space.universe()?, cell_functions)?;
    let in_used_cells = cell_of
        .intersect_range(&domain.apply(&cell_of)?)?
        .domain()?;
    let mut ready = domain.gist(&in_used_cells)?;
    for operand in cells.operands(scop, leaf.statement, writers) {
        let row_and_column = &operand.subscripts[cells.leading_axes().len()..];
        for (subscript, side) in row_and_column
            .iter()
            .filter_map(Subscript::affine)
            .zip(sides)
        {
            // It is enough that the first subscript which moves with the steps lies outside.
            if framing
                .frame
                .varies(subscript, framing.block.step_range())?
            {
                ready = ready.subtract(&side.contains(&space, &side.axis.orient(subscript)?)?)?;
                break;
            }
        }
    }
    Ok(ready)
}

/// `{ x -> all of its coordinates but its row and its column }`, on the leaf's whole space.
fn step_of(cells: &Cells, leaf: &Leaf) -> Result<Map> {
    let id = leaf.statement;
    let Framing { fixed, steps, .. } = &cells.updates[&id];
    let mut coordinates = Vec::new();
    for function in fixed {
        let follows = |axis: &Axis| -> Result<bool> {
            Ok(axis.along.of(id).sub(function)?.as_constant()?.is_some())
        };
        if !follows(cells.rows())? && !follows(cells.columns())? {
            coordinates.push(function);
        }
    }
    coordinates.extend(cells.leading_axes().iter().map(|axis| axis.along.of(id)));
    coordinates.extend(steps);
    Ok(Map::from_functions(
        &leaf.instances.space()?.universe()?,
        coordinates,
    )?)
}

#[cfg(test)]
mod tests {
    use super::super::tests::{cells_of, elimination};
    use super::*;
    use crate::examples::assert_same_set;

    #[test]
    fn the_steps_before_a_tile_are_early() -> Result<()> {
        let example = elimination();
        let cells = cells_of(&example).unwrap();
        let leaf = example.order().leaves()[0];
        let size = TileSize {
            rows: 4,
            columns: 8,
        };
        assert_same_set(
            &early_instances(&example.scop, &cells, size, leaf, &[leaf.statement])?,
            "[N] -> { S[k, i, j] : i < N and j < N and 0 <= k < 4*floor(i/4) and k < 8*floor(j/8) }",
        );
        Ok(())
    }
}
