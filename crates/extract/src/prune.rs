//! Removing statements whose results nothing reads.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_model::{ArrayId, Dataflow, Result, Scop, StatementId, Storage, Tree};

/// A region that runs again reads what its last run left.
pub fn keep_values_for_next_run(scop: &mut Scop, repeats: bool) -> Result<()> {
    for array in scop.array_ids().filter(|_| repeats) {
        if !scop[array].live_out
            && scop[array].storage == Storage::External
            && is_read(scop, array)
            && scop.is_written(array)
        {
            scop[array].live_out = !Dataflow::of(scop, array)?.live_in.is_empty();
        }
    }
    Ok(())
}

fn is_read(scop: &Scop, array: ArrayId) -> bool {
    scop.accesses_to(array).any(|(_, access)| access.exposed)
}

/// Drops the statements that assign only unread variables. Of `exits`, keeps the instances whose
/// value is read, and moves to the end those that matter only after the region.
pub fn remove_dead(scop: &mut Scop, exits: &[StatementId]) -> Result<()> {
    let counter_of = |scop: &Scop, id: StatementId| {
        scop[id]
            .accesses
            .iter()
            .find(|access| access.writes())
            .map(|access| access.array)
    };
    let mut dead = Vec::new();
    let mut last = Vec::new();
    for counter in exits
        .iter()
        .filter_map(|id| counter_of(scop, *id))
        .unique()
        .collect_vec()
    {
        let dataflow = Dataflow::of(scop, counter)?;
        for &id in exits
            .iter()
            .filter(|id| counter_of(scop, **id) == Some(counter))
            .collect_vec()
        {
            let mut needed = scop[id].domain.space()?.empty()?;
            for flow in dataflow.flows.iter().filter(|flow| flow.source == id) {
                needed = needed.union(&flow.relation.domain()?)?;
            }
            let is_final =
                needed.is_empty()? && scop[id].accesses.iter().all(|access| !access.reads());
            for touch in dataflow
                .live_out
                .iter()
                .filter(|touch| touch.statement == id)
            {
                needed = needed.union(&touch.relation.domain()?)?;
            }
            scop[id].restrict(&needed)?;
            if needed.is_empty()? {
                dead.push(id)
            } else {
                last.extend(is_final.then_some(id))
            }
        }
    }
    let kept = scop.order.filter(&mut |leaf| {
        Ok((!last.contains(&leaf.statement)).then(|| scop[leaf.statement].domain.clone()))
    })?;
    let tails: Vec<_> = last
        .iter()
        .map(|id| Tree::alone(*id, &scop[*id].domain))
        .try_collect()?;
    scop.order = Tree::sequence([kept].into_iter().chain(tails));

    loop {
        let read = scop
            .statement_ids()
            .filter(|id| !dead.contains(id))
            .flat_map(|id| &scop[id].accesses);
        let read = read
            .filter(|access| access.exposed)
            .map(|access| access.array)
            .collect_vec();
        let matters = |id: &StatementId| {
            scop[*id].accesses.iter().any(|access| {
                access.writes() && (scop[access.array].live_out || read.contains(&access.array))
            })
        };
        let newly = scop
            .statement_ids()
            .filter(|id| !dead.contains(id) && !matters(id))
            .collect_vec();
        if newly.is_empty() {
            return renumber(scop, &dead);
        }
        dead.extend(newly);
    }
}

fn renumber(scop: &mut Scop, dead: &[StatementId]) -> Result<()> {
    fn rewrite(tree: &mut Tree, numbers: &BTreeMap<StatementId, StatementId>) {
        match tree {
            Tree::Leaf(leaf) => leaf.statement = numbers[&leaf.statement],
            Tree::Sequence(children) => children
                .iter_mut()
                .for_each(|child| rewrite(child, numbers)),
            Tree::Mark(_, body) => rewrite(body, numbers),
            Tree::Loop(around, body) => {
                let old = std::mem::take(&mut around.iteration);
                around.iteration = old
                    .into_iter()
                    .filter_map(|(id, function)| Some((*numbers.get(&id)?, function)))
                    .collect();
                rewrite(body, numbers);
            }
        }
    }
    let alive = scop
        .statement_ids()
        .filter(|id| !dead.contains(id))
        .collect_vec();
    scop.order = scop.order.only(&alive)?;
    let numbers = alive.iter().copied().zip(scop.statement_ids()).collect();
    rewrite(&mut scop.order, &numbers);
    scop.statements = alive.into_iter().map(|id| scop[id].clone()).collect();
    Ok(())
}
