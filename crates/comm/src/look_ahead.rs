//! Look-ahead: which phases may queue their executions, and run them block by block.
//!
//! In step `k` of LU all ranks wait while a few of them prepare the panel. With look-ahead, the
//! blocks of the panel of step `k + 1` are updated first, and it travels while the ranks update the
//! rest for step `k`. In a matrix product, the next panels likewise arrive during the current ones.
//!
//! ```text
//! fetch the views;  compute;  release        =>        request the views;  queue the blocks
//! ```
//!
//! This is right if an instance reaches, in place, no written element outside its own cell. A block
//! then depends only on its views, which are copies, and on its own earlier executions. The run-time
//! keeps those in order, and finishes a block before it copies from it.

use itertools::Itertools;
use tilewright_model::{Result, Scop};
use tilewright_partition::{Cut, Partition, TemplateId};

use crate::distance::{Distance, distance};
use crate::exchange::{ExchangePoint, Transfers};
use crate::phase::{MOST_LOOPS_AROUND, Phase};
use crate::policy::ViewKind;

/// With fewer subscripts in a cyclic cell, a block is too little work to keep track of.
const FEWEST_SUBSCRIPTS: i64 = 16;

#[derive(Debug, Clone, Default)]
pub struct LookAhead {
    /// The numbers of the phases that queue their executions.
    pub phases: Vec<usize>,
}

impl LookAhead {
    /// It has no phases unless some fetch a matrix, which is what takes time to arrive. The phases
    /// in `batched` are left out.
    pub fn find(
        scop: &Scop,
        partition: &Partition,
        phases: &[Phase],
        transfers: &Transfers,
        batched: &[usize],
    ) -> Result<LookAhead> {
        let mut queued = Vec::new();
        for (number, phase) in phases.iter().enumerate() {
            let is_free = !batched.contains(&number) && !sends_in_place(transfers, number);
            if is_free && keeps_to_its_blocks(scop, partition, phase)? {
                queued.push(number);
            }
        }
        let fetches_matrix = |number: &usize| {
            let mut accesses = phases[*number].views.keys();
            accesses.any(|id| scop[*id].subscripts.len() > 1)
        };
        let Some(main) = queued.iter().copied().find(fetches_matrix) else {
            return Ok(LookAhead::default());
        };
        queued.retain(|number| phases[*number].template == phases[main].template);
        Ok(LookAhead { phases: queued })
    }

    /// The most executions that stay in the queue: those of one step.
    pub fn kept(&self) -> usize {
        self.phases.len()
    }
}

/// Whether the phase of this number sends values to ranks that keep them in place.
pub fn sends_in_place(transfers: &Transfers, number: usize) -> bool {
    let mut points = transfers.keys().map(|channel| channel.point);
    points.contains(&ExchangePoint::After(number))
}

/// Whether the phase is repeated, only reads its views, and otherwise reaches no written element
/// outside an instance's own cell.
pub fn keeps_to_its_blocks(scop: &Scop, partition: &Partition, phase: &Phase) -> Result<bool> {
    let mut axes = partition.template(phase.template).axes.iter();
    let is_fine = axes.any(|axis| matches!(axis.cut, Cut::Cyclic(..FEWEST_SUBSCRIPTS)));
    let only_reads_views = phase.views.values().all(|kind| *kind == ViewKind::ReadOnly);
    let is_repeated = (1..=MOST_LOOPS_AROUND).contains(&phase.loops.len());
    if is_fine || !only_reads_views || !is_repeated {
        return Ok(false);
    }
    if phase.template == TemplateId::ROOT || phase.is_overlapped() {
        return Ok(false);
    }
    for id in phase.accesses_in_place(scop) {
        let access = &scop[id];
        if !scop.is_written(access.array) {
            continue;
        }
        let placement = phase.placement(id.statement);
        if distance(scop, partition, &placement, access)? != Distance::Local {
            return Ok(false);
        }
    }
    Ok(true)
}
