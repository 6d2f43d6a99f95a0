//! From a scheme to a verified plan.
//!
//! The model's verifier checks the order of the phases and the order inside each, as if there were
//! one memory. This module checks what separate memories add: that views hold current values, that
//! every value in place reaches its reader in time, and that a rank may run its cells in the order
//! that its operations do.

mod by_hand;
mod deliveries;
mod views;

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::Map;
use tilewright_model::verify::Program;
use tilewright_model::{Loop, Mode, Reordering, Result, StatementId};
use tilewright_partition::{Cut, Template};

use crate::batches::Batches;
use crate::deferral;
use crate::distributed::Distributed;
use crate::local::{Arrange, Granularity, LocalProgram};
use crate::look_ahead::LookAhead;
use crate::lower::{self, Outline};
use crate::phase::{BlockOrder, Direction, Phase};
use crate::policy::ViewKind;
use crate::program::{Core, PhaseProgram, View};
use crate::relations::coordinate;
use crate::routes;
use crate::scheme::Scheme;
use crate::setting::Setting;
use crate::windows::halo_depths;

pub(crate) use deliveries::check_deliveries;

impl Scheme {
    /// Checks the scheme, has `arrange` order the inside of each phase, and writes a rank's
    /// program.
    pub fn verify(
        self,
        program: &Program,
        setting: &Setting,
        arrange: &mut Arrange,
    ) -> Result<Distributed> {
        let scop = program.scop();
        let partition = &self.analysis.partition;
        let plan = program.schedule(self.tree.clone(), setting.reordering)?;
        self.check_owners_are_current(scop)?;
        self.check_views_are_isolated(scop)?;

        let windows = self.windows(scop)?;
        let routes = self.routes(scop, &windows)?;
        let transfers = routes::transfers(&routes)?;
        check_deliveries(scop, &routes, &transfers)?;

        let lags = lower::least_lags(&routes)?;
        let mut batches = Batches::default();
        let mut look_ahead = LookAhead::default();
        let mut deferrals = vec![None; self.phases.len()];
        let mut expiries = BTreeMap::new();
        if !setting.has_devices {
            batches = Batches::find(scop, partition, &self.phases, &transfers)?;
            look_ahead =
                LookAhead::find(scop, partition, &self.phases, &transfers, &batches.phases)?;
            deferrals = deferral::find(scop, partition, &self.phases)?;
            expiries = self.expiries(scop, &windows)?;
        }
        for number in look_ahead.phases.iter().chain(&batches.phases) {
            deferrals[*number] = None;
        }
        let follows_deferrals = deferrals.iter().any(Option::is_some);
        let is_relay = |phase: &Phase| matches!(phase.block_order, BlockOrder::Relayed { .. });
        let relays: Vec<usize> = self.phases.iter().positions(is_relay).collect();
        let mut phases = Vec::new();
        for (number, (phase, deferral)) in self.phases.iter().zip(deferrals).enumerate() {
            let local = LocalProgram::of(scop, &self.analysis, phase)?;
            let is_batched = batches.phases.contains(&number);
            let runs_in_strips = deferral.is_some() || is_batched;
            let granularity = if runs_in_strips {
                Granularity::Strip
            } else {
                Granularity::Block
            };
            let order = local.arranged(phase, &setting.sizes, granularity, arrange)?;
            let mut around_core = None;
            if !setting.has_devices
                && let Some(depths) = halo_depths(scop, partition, phase)?
            {
                let order = local.arranged(phase, &setting.sizes, Granularity::Slab, arrange)?;
                around_core = Some((depths, order));
            }
            let LocalProgram {
                scop: local_scop,
                views,
                executors,
            } = local;
            let local_program = Program::original(local_scop);

            let template = partition.template(phase.template);
            // A rank then computes its cells in several parts, or waits for those of others.
            let relies_on_block_order = runs_in_strips
                || template.is_cyclic()
                || matches!(
                    phase.block_order,
                    BlockOrder::Pipelined(_) | BlockOrder::Relayed { .. }
                );
            if relies_on_block_order {
                for axis in 0..template.axes.len() {
                    let cells = loop_over_cells(phase, &executors, &views, axis)?;
                    check_outermost(&local_program, cells, setting.reordering)?;
                }
            }

            let expiries = expiries.remove(&number).unwrap_or_default();
            let is_queued = look_ahead.phases.contains(&number);
            let mut core = None;
            if let Some((depths, order)) = around_core {
                let around = local_program.schedule(order, setting.reordering)?;
                core = Some(Core { depths, around });
            }
            let outline = Outline {
                scop,
                number,
                block_order: &phase.block_order,
                views: &views,
                defers: deferral.is_some(),
                follows_deferrals,
                has_core: core.is_some(),
                follows_relay: relays.iter().any(|relay| *relay != number),
                look_ahead: &look_ahead,
                batches: &batches,
                expiries: expiries.len(),
                lag: lags.get(&number).map_or(&[], Vec::as_slice),
                transfers: &transfers,
            };
            let statements = phase.cells.keys();
            phases.push(PhaseProgram {
                operations: outline.operations(),
                views,
                template: phase.template,
                depth: phase.loops.len(),
                plan: local_program.schedule(order, setting.reordering)?,
                executors,
                all_executors: statements.map(|id| phase.executors(*id).cell).collect(),
                deferral,
                core,
                expiries,
                is_queued,
                is_batched,
                has_threads_over_blocks: !setting.has_devices
                    && may_share_out_blocks(phase, template)?,
                notes: phase.notes.clone(),
            });
        }
        let storage = lower::storage(scop, &windows);
        let residence = self.analysis.residence;
        Ok(Distributed {
            plan,
            program: lower::around_phases(storage, transfers, residence, self.tree, phases),
            analysis: self.analysis,
        })
    }
}

/// Whether a rank has several busy blocks in one execution, and no two of them add to one buffer.
fn may_share_out_blocks(phase: &Phase, template: &Template) -> Result<bool> {
    if phase.views.values().any(|kind| *kind != ViewKind::ReadOnly) {
        return Ok(false);
    }
    for (number, axis) in template.axes.iter().enumerate() {
        if axis.cut != Cut::Block && !phase.is_narrow(number)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The loop over a phase's cells along one axis: sequential in the direction of a pipeline or a relay, and
/// otherwise parallel.
fn loop_over_cells(phase: &Phase, executors: &[Map], views: &[View], axis: usize) -> Result<Loop> {
    let (direction, mode) = match &phase.block_order {
        BlockOrder::Pipelined(directions) => (directions[axis], Mode::Sequential),
        BlockOrder::Relayed { direction, .. } if phase.is_relayed_along(axis) => {
            (*direction, Mode::Sequential)
        }
        _ => (Direction::Up, Mode::Parallel),
    };
    let mut cells = Loop::sequential(Default::default());
    cells.mode = mode;
    for (number, cell) in executors.iter().enumerate() {
        let along = coordinate(cell, axis)?.functions()?[0].scale(direction.sign())?;
        cells.iteration.insert(StatementId(number), along);
    }
    for view in views {
        if let ViewKind::Reduced(_) = view.kind {
            cells.reduced.push(view.stand_in);
        }
    }
    Ok(cells)
}

/// Checks that the loop may go around the whole program.
fn check_outermost(program: &Program, around: Loop, reordering: Reordering) -> Result<()> {
    program.schedule(around.around(program.scop().order.clone()), reordering)?;
    Ok(())
}
