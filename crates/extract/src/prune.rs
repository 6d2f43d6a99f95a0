//! Removing statements whose results nothing reads.
//!
//! After each loop whose counter may be read, the model has an *exit* statement that assigns the
//! final value. In
//!
//! ```text
//! for (i = 0; i < n; i++) { for (j = 0; j < m; j++) ..;  E: j = max(0, m); }
//! ```
//!
//! all instances of `E` write `j`, which would keep the outer loop from running in parallel. But
//! only the last one matters, and only after the region. So it alone is kept, and moved to the end.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_model::{Access, ArrayId, Dataflow, Result, Scop, StatementId, Storage, Tree};

/// For a region that runs again: what it reads at its start, its last run may have left.
pub fn keep_values_for_next_run(scop: &mut Scop) -> Result<()> {
    for array in scop.array_ids() {
        if scop[array].live_out || scop[array].storage != Storage::External {
            continue;
        }
        let is_read = scop.accesses_to(array).any(|(_, access)| access.exposed);
        if is_read && scop.is_written(array) {
            scop[array].live_out = !Dataflow::of(scop, array)?.live_in.is_empty();
        }
    }
    Ok(())
}

/// Drops the statements that assign only unread variables. Of `exits`, keeps the instances whose
/// value is read, and moves to the end those that matter only after the region.
pub fn remove_dead(scop: &mut Scop, exits: &[StatementId]) -> Result<()> {
    let mut dead = Vec::new();
    let mut postponed = Vec::new();
    let counters = exits
        .iter()
        .filter_map(|exit| counter_of(scop, *exit))
        .unique()
        .collect_vec();
    for counter in counters {
        let dataflow = Dataflow::of(scop, counter)?;
        for &exit in exits {
            if counter_of(scop, exit) != Some(counter) {
                continue;
            }
            match keep_needed_instances(scop, exit, &dataflow)? {
                Needed::Never => dead.push(exit),
                Needed::InPlace => {}
                Needed::AtTheEnd => postponed.push(exit),
            }
        }
    }
    move_to_end(scop, &postponed)?;

    // A statement may be read only by dead ones, so this goes on until nothing more dies.
    loop {
        let newly_dead = unread_statements(scop, &dead);
        if newly_dead.is_empty() {
            return remove(scop, &dead);
        }
        dead.extend(newly_dead);
    }
}

/// Where an exit statement has to run.
enum Needed {
    Never,
    InPlace,
    AtTheEnd,
}

fn counter_of(scop: &Scop, exit: StatementId) -> Option<ArrayId> {
    let write = scop[exit].accesses.iter().find(|access| access.writes())?;
    Some(write.array)
}

/// Restricts `exit` to the instances whose value is read or left behind.
fn keep_needed_instances(
    scop: &mut Scop,
    exit: StatementId,
    dataflow: &Dataflow,
) -> Result<Needed> {
    let mut needed = scop[exit].domain.space()?.empty()?;
    for flow in dataflow.flows.iter().filter(|flow| flow.source == exit) {
        needed = needed.union(&flow.relation.domain()?)?;
    }
    // Under a condition on data an exit reads the flag, which may change later on.
    let can_wait = needed.is_empty()? && !scop[exit].accesses.iter().any(Access::reads);
    for last_write in dataflow
        .live_out
        .iter()
        .filter(|write| write.statement == exit)
    {
        needed = needed.union(&last_write.relation.domain()?)?;
    }
    scop[exit].restrict(&needed)?;
    if needed.is_empty()? {
        Ok(Needed::Never)
    } else if can_wait {
        Ok(Needed::AtTheEnd)
    } else {
        Ok(Needed::InPlace)
    }
}

/// Also brings the instances of all leaves up to date with their statements' domains.
fn move_to_end(scop: &mut Scop, statements: &[StatementId]) -> Result<()> {
    let others = scop.order.filter(&mut |leaf| {
        if statements.contains(&leaf.statement) {
            return Ok(None);
        }
        Ok(Some(scop[leaf.statement].domain.clone()))
    })?;
    let mut children = vec![others];
    for &statement in statements {
        children.push(Tree::alone(statement, &scop[statement].domain)?);
    }
    scop.order = Tree::sequence(children);
    Ok(())
}

/// The statements, other than `dead`, that write nothing which another of them, or the code after
/// the region, reads.
fn unread_statements(scop: &Scop, dead: &[StatementId]) -> Vec<StatementId> {
    let alive = || {
        scop.statement_ids()
            .filter(|statement| !dead.contains(statement))
    };
    let read_arrays = alive()
        .flat_map(|statement| &scop[statement].accesses)
        .filter(|access| access.exposed)
        .map(|access| access.array)
        .collect_vec();
    let matters = |access: &Access| {
        access.writes() && (scop[access.array].live_out || read_arrays.contains(&access.array))
    };
    alive()
        .filter(|statement| !scop[*statement].accesses.iter().any(matters))
        .collect()
}

fn remove(scop: &mut Scop, dead: &[StatementId]) -> Result<()> {
    let alive = scop
        .statement_ids()
        .filter(|statement| !dead.contains(statement))
        .collect_vec();
    let new_ids = alive.iter().copied().zip(scop.statement_ids()).collect();
    scop.order = scop.order.only(&alive)?;
    renumber(&mut scop.order, &new_ids);
    scop.statements = alive
        .into_iter()
        .map(|statement| scop[statement].clone())
        .collect();
    Ok(())
}

fn renumber(tree: &mut Tree, new_ids: &BTreeMap<StatementId, StatementId>) {
    match tree {
        Tree::Leaf(leaf) => leaf.statement = new_ids[&leaf.statement],
        Tree::Sequence(children) => {
            for child in children {
                renumber(child, new_ids);
            }
        }
        Tree::Mark(_, body) => renumber(body, new_ids),
        Tree::Loop(around, body) => {
            for (old_id, function) in std::mem::take(&mut around.iteration) {
                if let Some(new_id) = new_ids.get(&old_id) {
                    around.iteration.insert(*new_id, function);
                }
            }
            renumber(body, new_ids);
        }
    }
}
