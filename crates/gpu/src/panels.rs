//! Factorisations in panels. Most updates of 32 steps are put off, and then made as one product.
//!
//! ```text
//! k { pivot column; A[i][j] -= A[i][k] * A[k][j] }
//!     =>    k/32 { k { pivot column; updates of the panel }; product of all other updates }
//! ```
//!
//! A step then no longer passes over the whole matrix. Each cell still gets its updates in order.

use tilewright_isl::Set;
use tilewright_model::{Leaf, Loop, Result, Scop, Tree, Update};
use tilewright_tiling::Constraints;

use crate::stage::{Stage, Threads};

/// The steps in a panel.
pub const PANEL_STEPS: i64 = 32;

/// The instances of a part, divided within each panel.
pub struct Panels {
    /// The loop over the panels.
    pub around: Loop,
    /// What runs step by step.
    pub early: Tree,
    /// The updates that follow those of a panel's last step.
    pub late: Tree,
}

/// Divides `part`, whose deepest statement updates cells once in each iteration of `steps`.
///
/// An update `x` is late if its cell is still updated in the last step of its panel:
/// `cell(x) = cell(y)` for some `y` with `step(y) = 32 floor(step(x) / 32) + 31`. The result is
/// `None` if anything early depends on a late update of the same panel.
pub fn divide(
    scop: &Scop,
    host: &[Loop],
    steps: &Loop,
    part: &Tree,
    constraints: &Constraints,
) -> Result<Option<Panels>> {
    let paths = part.paths();
    let Some(deepest) = paths.iter().max_by_key(|path| path.loops().count()) else {
        return Ok(None);
    };
    let leaf = deepest.leaf;
    let id = leaf.statement;
    let Some(update) = Update::of(scop, &scop[id]) else {
        return Ok(None);
    };
    let around = steps.map(|_, step| step.floor_div(PANEL_STEPS))?;
    let last_step = around.of(id).scale(PANEL_STEPS)?.plus(PANEL_STEPS - 1)?;
    let cell_of = &scop[id].accesses[update.accumulator].relation;
    let run_of = leaf.iterations(host)?;
    let same_cell = cell_of.meets(cell_of)?.intersect(&run_of.meets(&run_of)?)?;
    let to_last_step = same_cell.intersect(&last_step.eq_map(steps.of(id))?)?;
    let late = to_last_step.domain()?.coalesce()?;
    if late.is_empty()? || holds_up_others(leaf, &late, &constraints.within(&around)?)? {
        return Ok(None);
    }

    let early = part.filter(&mut |other| {
        if other.statement != id {
            return Ok(Some(other.instances.clone()));
        }
        Ok(Some(other.instances.subtract(&late)?.coalesce()?))
    })?;
    let late = part.filter(&mut |other| Ok((other.statement == id).then(|| late.clone())))?;
    Ok(Some(Panels {
        around,
        early,
        late,
    }))
}

/// Whether a dependence leads from one of the leaf's `late` instances to any other instance.
fn holds_up_others(leaf: &Leaf, late: &Set, constraints: &Constraints) -> Result<bool> {
    for dependence in constraints.ordering() {
        if dependence.source != leaf.statement {
            continue;
        }
        let mut sinks = late.apply(&dependence.relation)?;
        if dependence.sink == leaf.statement {
            sinks = sinks.subtract(late)?;
        }
        if !sinks.is_empty()? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The stage with a kernel for each convex piece of a statement. The rows and the columns of a
/// panel form an L, and a grid over its bounding box would be all but empty.
pub fn in_convex_pieces(stage: Stage) -> Result<Vec<Stage>> {
    match stage {
        Stage::Host(around, inner) => {
            let mut pieces = Vec::new();
            for stage in inner {
                pieces.extend(in_convex_pieces(stage)?);
            }
            Ok(vec![Stage::Host(around, pieces)])
        }
        Stage::Threads(Threads {
            loops,
            body: Tree::Leaf(leaf),
        }) => {
            let mut kernels = Vec::new();
            for instances in leaf.instances.make_disjoint()?.pieces()? {
                let statement = leaf.statement;
                let body = Tree::Leaf(Leaf {
                    statement,
                    instances,
                });
                let loops = loops.clone();
                kernels.push(Stage::Threads(Threads { loops, body }));
            }
            Ok(kernels)
        }
        other => Ok(vec![other]),
    }
}

#[cfg(test)]
mod tests {
    use crate::examples::Example;

    fn has_register_tile(domain: &str) -> bool {
        let example = Example::new(&[(domain, "A[i][j] -= A[i][k] * A[k][j];")]);
        let mapping = example.map().unwrap();
        let mut kernels = mapping.kernels().iter();
        kernels.any(|kernel| matches!(kernel.shape, crate::Shape::Product(_)))
    }

    #[test]
    fn the_trailing_updates_of_lu_become_a_product() {
        assert!(has_register_tile(
            "S[k, i, j] : 0 <= k < i < N and k < j < N"
        ));
    }

    #[test]
    fn updates_that_a_later_step_reads_are_not_put_off() {
        assert!(!has_register_tile(
            "S[k, i, j] : 0 <= k < N and 0 <= i < N and 0 <= j < N"
        ));
    }
}
