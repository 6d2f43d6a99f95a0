//! Checks that a view has the values that its readers would find in one memory.
//!
//! A view is filled from the owners when an execution starts. So `A[i] = A_view[i - 1]` is wrong if
//! `A[i - 1]` is written earlier in that execution, or if its last writer never told the owner.

use itertools::Itertools;
use tilewright_isl::{Dim, Map, Set};
use tilewright_model::verify::Violation;
use tilewright_model::{ArrayId, Result, Scop, Witness};

use crate::phase::{BlockOrder, Phase, PhaseAccess};
use crate::policy::ViewKind;
use crate::scheme::Scheme;
use crate::windows::deep_halos;

impl Scheme {
    /// Views and deep halos deal with owners alone. So owners must have the current values, and
    /// nobody may wait in place for a value that a view makes.
    pub(crate) fn check_owners_are_current(&self, scop: &Scop) -> Result<()> {
        let written_remotely = self.written_remotely(scop)?;
        let windows = self.windows(scop)?;
        for phase in &self.phases {
            let halos = deep_halos(scop, &self.analysis.partition, phase)?;
            for used in phase.accesses(scop) {
                let array = used.access.array;
                let asks_owners =
                    used.view.is_some() || halos.iter().any(|halo| halo.array == array);
                let writes_in_view = used.view.is_some_and(|kind| kind != ViewKind::ReadOnly);
                let has_window = windows.iter().any(|window| window.array == array);
                if asks_owners && written_remotely.contains(&array) || writes_in_view && has_window
                {
                    refute(&used.leaf.instances, scop, array)?;
                }
            }
        }
        Ok(())
    }

    /// Within one execution no value enters or leaves a view, and no two cells write back one
    /// element.
    pub(super) fn check_views_are_isolated(&self, scop: &Scop) -> Result<()> {
        for phase in self.phases.iter().filter(|phase| !phase.views.is_empty()) {
            let accesses = phase.accesses(scop);
            for (write, other) in accesses.iter().cartesian_product(&accesses) {
                if !write.access.writes() || write.access.array != other.access.array {
                    continue;
                }
                if let BlockOrder::Relayed { axis, .. } = phase.block_order {
                    let conflicts = conflicts_in_relay(phase, axis, write, other)?;
                    refute(&conflicts.range()?, scop, write.access.array)?;
                } else if let Some(conflicts) = self.conflicts(phase, write, other)? {
                    let at_once =
                        conflicts.intersect(&phase.same_execution(write.leaf, other.leaf)?)?;
                    refute(&at_once.range()?, scop, write.access.array)?;
                }
            }
        }
        Ok(())
    }

    /// The pairs of instances of a write and another access that must not share an execution.
    fn conflicts(
        &self,
        phase: &Phase,
        write: &PhaseAccess,
        other: &PhaseAccess,
    ) -> Result<Option<Map>> {
        let same_element = || write.access.relation.meets(&other.access.relation);
        let source = write.id.statement;
        let sink = other.id.statement;
        Ok(match (write.view, other.view) {
            (None, None) => None,
            // The updates of one reduction may come in any order.
            (Some(ViewKind::Reduced(_)), _) if write.id == other.id => None,
            // One cell has both in the same buffer.
            (Some(ViewKind::Redistributed), Some(ViewKind::Redistributed)) => {
                let same_cell = phase.cells[&source].meets(&phase.cells[&sink])?;
                Some(same_element()?.subtract(&same_cell)?)
            }
            // The view keeps the old value, which is right unless the new one flows to the reader.
            (None, Some(ViewKind::ReadOnly)) => {
                let mut flows = self.analysis.flows_of(write.access.array);
                let Some(flow) = flows.find(|flow| flow.source == source && flow.sink == sink)
                else {
                    return Ok(None);
                };
                let read = flow
                    .relation
                    .intersect_range(&other.access.relation.wrap()?)?;
                Some(read.range_factor_domain()?)
            }
            _ => Some(same_element()?),
        })
    }
}

/// The pairs of instances that use one element in one run of a relay, although it does not pass from
/// the one to the other. It passes only through views, within a stage, and along the axis.
fn conflicts_in_relay(
    phase: &Phase,
    axis: usize,
    write: &PhaseAccess,
    other: &PhaseAccess,
) -> Result<Map> {
    let outer = &phase.loops[..phase.loops.len() - 1];
    let in_one_run = write
        .leaf
        .iterations(outer)?
        .meets(&other.leaf.iterations(outer)?)?;
    let pairs = write
        .access
        .relation
        .meets(&other.access.relation)?
        .intersect(&in_one_run)?;
    let is_relayed = |used: &PhaseAccess| used.view == Some(ViewKind::Redistributed);
    if !is_relayed(write) || !is_relayed(other) {
        return Ok(pairs);
    }
    let line_of =
        |used: &PhaseAccess| phase.cells[&used.id.statement].project_out(Dim::Out, axis, 1);
    let in_one_line = line_of(write)?.meets(&line_of(other)?)?;
    let in_one_stage = phase.same_execution(write.leaf, other.leaf)?;
    Ok(pairs.subtract(&in_one_stage.intersect(&in_one_line)?)?)
}

/// Fails with one of these readers of a wrong value, if there is any.
fn refute(readers: &Set, scop: &Scop, array: ArrayId) -> Result<()> {
    let Some(mut witness) = Witness::of(readers)? else {
        return Ok(());
    };
    let reader = witness.take(readers)?;
    let array = scop[array].name.clone();
    let sizes = witness.to_string();
    Err(Violation::WrongValue {
        reader,
        array,
        sizes,
    }
    .into())
}
