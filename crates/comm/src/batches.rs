//! Batches: several steps on each strip of a rank's block, while that strip is in the cache.
//!
//! Step `k` of Floyd-Warshall updates every element once, so it streams the whole block through the
//! cache. But a row needs only itself and the pivot row, and a view is a copy of that. So a rank
//! may collect the views of many steps, and then take each strip of rows through all of them:
//!
//! ```text
//! for k: { fetch D[k];  for i: update D[i] }
//!     =>   for each 16 steps: { for k: request D[k];  for each strip: for k: update the strip }
//! ```
//!
//! The owner of a pivot row first takes that row's strip through the steps so far. This is right
//! under the condition for [look-ahead](crate::look_ahead), if the cells of a phase are independent.

use tilewright_model::{Result, Scop};
use tilewright_partition::Partition;

use crate::exchange::Transfers;
use crate::look_ahead::{keeps_to_its_blocks, sends_in_place};
use crate::phase::{BlockOrder, Phase};

/// The steps in a batch. Their views should fit the second-level cache.
pub const STEPS_IN_BATCH: usize = 16;
/// The run-time's `TW_MOST_BATCH_BYTES`: a batch whose views have so many is full sooner.
const MOST_BYTES_IN_BATCH: i64 = 8 << 20;

#[derive(Debug, Clone, Default)]
pub struct Batches {
    /// The numbers of the phases that add their executions to a batch.
    pub phases: Vec<usize>,
    /// The executions of a full batch: those of [`STEPS_IN_BATCH`] steps of the longest loop body.
    pub executions: usize,
}

impl Batches {
    /// The phases of the loops that have views, and in which every phase may join a batch.
    pub fn find(
        scop: &Scop,
        partition: &Partition,
        phases: &[Phase],
        transfers: &Transfers,
    ) -> Result<Batches> {
        let mut may_join = Vec::new();
        for (number, phase) in phases.iter().enumerate() {
            let sends = sends_in_place(transfers, number);
            may_join.push(!sends && may_be_batched(scop, partition, phase)?);
        }
        let mut batches = Batches::default();
        for (number, phase) in phases.iter().enumerate() {
            if !may_join[number] {
                continue;
            }
            let is_sibling = |other: &usize| phase.has_in_its_loop(&phases[*other]);
            let siblings: Vec<usize> = (0..phases.len()).filter(is_sibling).collect();
            let joins =
                |other: &usize| may_join[*other] && phases[*other].template == phase.template;
            let has_views = |other: &usize| !phases[*other].views.is_empty();
            if siblings.iter().all(joins) && siblings.iter().any(has_views) {
                batches.phases.push(number);
                batches.executions = batches.executions.max(STEPS_IN_BATCH * siblings.len());
            }
        }
        Ok(batches)
    }
}

/// The most bytes that a batch holds of views that have so many in one step.
pub fn bytes_in_batch(in_one_step: i64) -> i64 {
    let of_all_steps = STEPS_IN_BATCH as i64 * in_one_step;
    of_all_steps.min(MOST_BYTES_IN_BATCH + in_one_step)
}

/// Whether the phase passes once over blocks on a line of ranks, and may run strip by strip.
pub fn may_be_batched(scop: &Scop, partition: &Partition, phase: &Phase) -> Result<bool> {
    let template = partition.template(phase.template);
    let is_line_of_blocks = template.axes.len() == 1 && !template.is_cyclic();
    let is_independent = matches!(phase.block_order, BlockOrder::Independent);
    Ok(is_line_of_blocks
        && is_independent
        && keeps_to_its_blocks(scop, partition, phase)?
        && writes_each_element_once(scop, phase)?)
}

/// Whether `{ instance -> [execution, written element] }` is injective for each write. A phase that
/// updates an element many times has its own tiles for the cache.
fn writes_each_element_once(scop: &Scop, phase: &Phase) -> Result<bool> {
    for used in phase.accesses(scop) {
        if !used.access.writes() {
            continue;
        }
        let execution = phase.iteration(used.leaf)?;
        let written = execution.flat_range_product(&used.access.relation)?;
        if !written.reverse()?.is_single_valued()? {
            return Ok(false);
        }
    }
    Ok(true)
}
