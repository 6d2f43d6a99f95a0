//! Checks tiles whose sides are not known yet.
//!
//! Two conflicting instances may fall into one tile or into two. In one, the subtree orders them,
//! which `order` checks as if there were no tiles. In two, the later one's tile has no lesser number
//! along any loop, provided that the pair runs backwards along none. It then comes later, by
//! wavefronts too.

use itertools::Itertools;

use super::examples::{Fault, require_none};
use crate::conflict::conflicts;
use crate::dependences;
use crate::error::Result;
use crate::reduction::Reordering;
use crate::scop::Scop;
use crate::tree::{Mark, Threads, Tree};

pub(super) fn check(scop: &Scop, tree: &Tree) -> Result<()> {
    for (mark, outer, body) in tree.marks() {
        let Mark::OpenTiles(tiles) = mark else {
            continue;
        };
        let mut paths = scop.order.paths();
        paths.retain(|path| body.statements().contains(&path.leaf.statement));
        let given = dependences::given(scop, &scop.order)?;
        for (from, to) in paths.iter().cartesian_product(&paths) {
            let (source, sink) = (from.leaf.statement, to.leaf.statement);
            let conflicts = conflicts(scop, source, sink, Reordering::Exact);
            let mut all_pairs = Vec::new();
            for conflict in &conflicts {
                for pairs in from.before(to, &conflict.pairs(scop)?)? {
                    all_pairs.push((pairs, Some(conflict)));
                }
            }
            for dependence in &given {
                if (dependence.source, dependence.sink) == (source, sink) {
                    all_pairs.push((dependence.relation.clone(), None));
                }
            }
            for (mut pairs, conflict) in all_pairs {
                for around in &outer {
                    pairs = pairs.intersect(&around.of(source).eq_map(around.of(sink))?)?;
                }
                for (position, member) in tiles.members.iter().enumerate() {
                    let backward = member.of(source).gt_map(member.of(sink))?;
                    require_none(
                        scop,
                        &pairs.intersect(&backward)?,
                        conflict,
                        Fault::Reversed,
                    )?;
                    if position == 0 && tiles.threads == Threads::OnFirstLoop {
                        let forward = member.of(source).lt_map(member.of(sink))?;
                        require_none(scop, &pairs.intersect(&forward)?, conflict, Fault::Raced)?;
                    }
                }
            }
        }
    }
    Ok(())
}
