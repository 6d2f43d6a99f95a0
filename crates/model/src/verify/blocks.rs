//! Checks what register tiles rely on: inside one, each cell's updates touch nothing that another's write.

use super::Violation;
use super::order::{Conflict, refute};
use crate::{Leaf, Loop, Mark, Result, Scop, Tree, Witness};

pub(super) fn check<'a>(scop: &Scop, tree: &'a Tree, outer: &mut Vec<&'a Loop>) -> Result<()> {
    if let Tree::Mark(mark @ (Mark::Registers(_) | Mark::Accumulator), body) = tree {
        for path in body.paths() {
            let leaf = path.leaf;
            let statement = &scop[path.leaf.statement];
            let when = leaf.iterations(outer.iter().copied())?;
            let is_step = |depth: &usize| match mark {
                Mark::Registers(block) => block.step_range().contains(&(depth + block.fixed)),
                _ => true,
            };
            if *mark == Mark::Accumulator {
                check_one_cell(scop, leaf, outer)?;
            }
            let cell = leaf.iterations(
                path.loops()
                    .enumerate()
                    .filter(|(depth, _)| !is_step(depth))
                    .map(|(_, it)| it),
            )?;
            for first in statement.accesses.iter().filter(|access| access.writes()) {
                for second in statement
                    .accesses
                    .iter()
                    .filter(|access| access.array == first.array)
                {
                    let conflict = Conflict {
                        first,
                        second,
                        commutes: false,
                    };
                    let mut pairs = conflict.pairs()?.intersect(&when.meets(&when)?)?;
                    if std::ptr::eq(first, second) {
                        pairs = pairs.subtract(&cell.meets(&cell)?)?;
                    }
                    refute(&pairs, Some(&conflict), true)?;
                }
            }
        }
    }
    let depth = outer.len();
    if let Tree::Loop(around, _) = tree {
        outer.push(around);
    }
    tree.children()
        .iter()
        .try_for_each(|child| check(scop, child, outer))?;
    outer.truncate(depth);
    Ok(())
}

/// Within one iteration of `outer`, all instances write the same element.
fn check_one_cell(scop: &Scop, leaf: &Leaf, outer: &[&Loop]) -> Result<()> {
    let when = leaf.iterations(outer.iter().copied())?;
    for write in scop[leaf.statement]
        .accesses
        .iter()
        .filter(|access| access.writes())
    {
        let readers = when
            .meets(&when)?
            .subtract(&write.relation.meets(&write.relation)?)?
            .range()?;
        if !readers.is_empty()?
            && let Some(mut witness) = Witness::of(&readers)?
        {
            let reader = witness.take(&readers)?;
            let array = scop[write.array].name.clone();
            return Err(Violation::WrongValue {
                reader,
                array,
                sizes: witness.to_string(),
            }
            .into());
        }
    }
    Ok(())
}
