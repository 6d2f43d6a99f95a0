//! Gives the statements of a pipeline the numbers of a tile as further coordinates.
//!
//! `S[y, x]` becomes `S[y, x, y_tile, x_tile]`, with an instance for each tile that needs it. It
//! does what it did before, since no subscript has the new coordinates in it.

use std::collections::BTreeMap;

use tilewright_isl::{Dim, Map, PwAff, Set};
use tilewright_model::{Leaf, Loop, Result, Role, Scop, Statement, Tree};

use super::pipeline::Pipeline;
use crate::coordinates::renumbered;

/// Changes the pipeline's statements in `scop`, and returns the loops over its tiles around them.
pub fn into_tiles(scop: &mut Scop, pipeline: &Pipeline) -> Result<Tree> {
    let tile_rank = pipeline.sides.len();
    for (id, needed_by) in &pipeline.needed_by {
        let domain = needed_by.wrap()?.flatten()?.with_name(&scop[*id].name)?;
        scop[*id] = with_domain(&scop[*id], domain, pipeline.depth, tile_rank)?;
    }
    let mut tiles = Vec::new();
    for (number, side) in pipeline.sides.iter().enumerate() {
        let mut iteration = BTreeMap::new();
        for id in pipeline.needed_by.keys() {
            let position = scop[*id].iterators.len() - tile_rank + number;
            iteration.insert(
                *id,
                PwAff::coordinate(&scop[*id].domain.space()?, position)?,
            );
        }
        tiles.push(Loop {
            role: Role::Tiles(*side),
            ..Loop::sequential(iteration)
        });
    }
    let stages = Tree::sequence(pipeline.stages.iter().cloned());
    Ok(Tree::nest(tiles, tree_in(scop, &stages)?))
}

/// The loop of the original order, for the statements as they are in `scop`.
pub fn loop_in(scop: &Scop, around: &Loop) -> Result<Loop> {
    around.map(|id, iteration| {
        let kept = iteration.domain()?.rank()?;
        if kept == scop[id].iterators.len() {
            return Ok(iteration.clone());
        }
        iteration.after(&leading_coordinates(&scop[id].domain, kept)?)
    })
}

fn tree_in(scop: &Scop, tree: &Tree) -> Result<Tree> {
    let children = tree.children().iter().map(|child| tree_in(scop, child));
    let below = Tree::sequence(children.collect::<Result<Vec<_>>>()?);
    Ok(match tree {
        Tree::Leaf(leaf) => Tree::Leaf(Leaf {
            statement: leaf.statement,
            instances: scop[leaf.statement].domain.clone(),
        }),
        Tree::Loop(around, _) => loop_in(scop, around)?.around(below),
        Tree::Sequence(_) | Tree::Mark(..) => below,
    })
}

/// `{ S[x, y] -> S[x] }` on the whole space of `domain`, where `x` has `kept` coordinates.
fn leading_coordinates(domain: &Set, kept: usize) -> tilewright_isl::Result<Map> {
    let identity = domain.space()?.universe()?.identity()?;
    let leading = identity.project_out(Dim::Out, kept, domain.rank()? - kept)?;
    leading.with_name(Dim::Out, &domain.name()?.unwrap_or_default())
}

/// The statement on `domain`. The new iterators have the names of the loops that they cut.
fn with_domain(old: &Statement, domain: Set, depth: usize, tile_rank: usize) -> Result<Statement> {
    let to_old = leading_coordinates(&domain, old.iterators.len())?;
    let mut new = renumbered(old, domain, &to_old)?;
    for position in depth..depth + tile_rank {
        let name = old.iterators.get(position).map_or("tile", String::as_str);
        new.iterators.push(name.to_owned());
    }
    Ok(new)
}
