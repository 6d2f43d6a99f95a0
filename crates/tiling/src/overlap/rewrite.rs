//! Gives the statements of a pipeline the numbers of a tile as further coordinates.
//!
//! `S[y, x]` becomes `S[y, x, y_tile, x_tile]`, with an instance for each tile that needs it. It
//! does what it did before, since no subscript has the new coordinates in it.

use std::collections::BTreeMap;

use tilewright_isl::{Dim, Map, PwAff, Set};
use tilewright_model::{
    Expr, ExprKind, Leaf, Loop, Operand, Result, Role, Scop, Statement, Stmt, Subscript, Tree,
};

use super::pipeline::Pipeline;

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
    let mut new = old.clone();
    for position in depth..depth + tile_rank {
        let name = old.iterators.get(position).map_or("tile", String::as_str);
        new.iterators.push(name.to_owned());
    }
    for access in &mut new.accesses {
        access.relation = to_old
            .intersect_domain(&domain)?
            .apply_range(&access.relation)?;
        for subscript in &mut access.subscripts {
            *subscript = match subscript {
                Subscript::Affine(function) => Subscript::Affine(function.after(&to_old)?),
                Subscript::Dynamic(term) => Subscript::Dynamic(term_after(term, &to_old)?),
            };
        }
    }
    new.body = body_after(&old.body, &to_old)?;
    new.domain = domain;
    Ok(new)
}

fn body_after(body: &[Stmt<Operand>], to_old: &Map) -> Result<Vec<Stmt<Operand>>> {
    let term = |term| term_after(term, to_old);
    let mut changed = Vec::new();
    for statement in body {
        changed.push(match statement {
            Stmt::Expr(expr) => Stmt::Expr(term(expr)?),
            Stmt::When(chosen, expr) => {
                Stmt::When(to_old.intersect_range(chosen)?.domain()?, term(expr)?)
            }
            Stmt::If {
                condition,
                then,
                otherwise,
            } => Stmt::If {
                condition: term(condition)?,
                then: body_after(then, to_old)?,
                otherwise: body_after(otherwise, to_old)?,
            },
            Stmt::For {
                start,
                condition,
                step,
                body,
            } => Stmt::For {
                start: term(start)?,
                condition: term(condition)?,
                step: term(step)?,
                body: body_after(body, to_old)?,
            },
        });
    }
    Ok(changed)
}

fn term_after(term: &Expr<Operand>, to_old: &Map) -> Result<Expr<Operand>> {
    match term.leaf() {
        Some(Operand::Affine(function)) => {
            let operand = Operand::Affine(function.after(to_old)?);
            Ok(Expr::new(ExprKind::Leaf(operand), term.ty, term.span))
        }
        Some(Operand::Access(_)) => Ok(term.clone()),
        None => term.with_operands(|operand| term_after(operand, to_old)),
    }
}
