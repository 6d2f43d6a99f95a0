//! Time tiles on a rank without deep halos: the rims run at once, and the interiors are deferred.
//!
//! Other ranks need only the cells near a block's edge. So each sweep of a stencil computes just a
//! *rim*, sends what it must, and leaves its *interior* for later. Each rim is narrower than the
//! last, since it may use no deferred value. When the rim can shrink no more, all deferred interiors
//! run together, strip by strip, while the last messages travel:
//!
//! ```text
//!  t ^   r i i i i i i i i i i r | r i i i
//!    |   r r i i i i i i i i r r | r r i i
//!    |   r r r i i i i i i r r r | r r r i
//!    +---------- rank 0 ---------+-- rank 1
//! ```
//!
//! This is split tiling (Krishnamoorthy and others, "Effective automatic parallelization of stencil
//! computations", 2007). No instance runs twice, and the messages are just those of the plain plan.
//! What wraps around a ring lies in the rim, so periodic boundaries need nothing more.
//!
//! The run-time gives each execution a *lag*, by which its rim is narrower than the widest. It keeps
//! this rule: if two executions access an array, and one of them writes it, then the later one lags
//! by at least the reader's reach more. This module finds the phases for which that rule keeps every
//! dependence: each element is written by its own cell alone, and is read only within a halo.

use std::collections::BTreeMap;

use tilewright_model::{ArrayId, Result, Scop};
use tilewright_partition::{Partition, TemplateId};

use crate::distance::{Distance, Reach, distance};
use crate::phase::{BlockOrder, MOST_LOOPS_AROUND, Phase};

/// What the run-time must know to defer the interior of a phase.
#[derive(Debug, Clone)]
pub struct Deferral {
    /// Along each axis, the narrowest rim that holds all cells which send or receive.
    pub margins: Vec<Reach>,
    /// What the phase does with each array that ties it to other executions.
    pub uses: BTreeMap<ArrayId, ArrayUse>,
    /// Whether the other phases of its loop defer too, so that interiors of several steps add up.
    pub spans_steps: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct ArrayUse {
    pub writes: bool,
    /// The farthest neighbouring cell that it reads, along any axis.
    pub reach: i64,
}

/// Whether the phase is repeated, needs no view, and may run its cells in any order.
pub fn is_sweep(phase: &Phase, partition: &Partition) -> bool {
    matches!(phase.block_order, BlockOrder::Independent)
        && (1..=MOST_LOOPS_AROUND).contains(&phase.loops.len())
        && phase.views.is_empty()
        && phase.template != TemplateId::ROOT
        && !partition.template(phase.template).is_cyclic()
}

/// For each phase, how it defers its interior, if it does.
pub fn find(scop: &Scop, partition: &Partition, phases: &[Phase]) -> Result<Vec<Option<Deferral>>> {
    let mut deferrals = vec![None; phases.len()];
    if !phases.iter().any(|phase| is_sweep(phase, partition)) {
        return Ok(deferrals);
    }
    let fields = Fields::of(scop, partition, phases)?;
    for (number, phase) in phases.iter().enumerate() {
        if is_sweep(phase, partition) {
            deferrals[number] = fields.deferral(number, phase)?;
        }
    }
    let is_deferred: Vec<bool> = deferrals.iter().map(Option::is_some).collect();
    for (phase, deferral) in phases.iter().zip(&mut deferrals) {
        let Some(deferral) = deferral else { continue };
        let mut siblings = (0..phases.len()).filter(|other| phase.has_in_its_loop(&phases[*other]));
        deferral.spans_steps =
            siblings.all(|other| is_deferred[other] && phases[other].template == phase.template);
    }
    Ok(deferrals)
}

/// One access in place to an array that the region writes.
struct Touch {
    phase: usize,
    array: ArrayId,
    writes: bool,
    distance: Distance,
}

/// The accesses of all phases to the written arrays.
struct Fields<'a> {
    scop: &'a Scop,
    partition: &'a Partition,
    touches: Vec<Touch>,
}

impl<'a> Fields<'a> {
    fn of(scop: &'a Scop, partition: &'a Partition, phases: &[Phase]) -> Result<Self> {
        let mut touches = Vec::new();
        for (number, phase) in phases.iter().enumerate() {
            for id in phase.accesses_in_place(scop) {
                let access = &scop[id];
                if scop.is_written(access.array) {
                    touches.push(Touch {
                        phase: number,
                        array: access.array,
                        writes: access.writes(),
                        distance: distance(
                            scop,
                            partition,
                            &phase.executors(id.statement),
                            access,
                        )?,
                    });
                }
            }
        }
        Ok(Fields {
            scop,
            partition,
            touches,
        })
    }

    /// Whether in all phases only an element's own cell writes it, and only a halo reads it.
    fn is_near(&self, array: ArrayId) -> bool {
        let mut touches = self.touches.iter().filter(|touch| touch.array == array);
        touches.all(|touch| match touch.distance {
            Distance::Local => true,
            Distance::Halo(_) => !touch.writes,
            Distance::Proportional | Distance::Far => false,
        })
    }

    /// `None` if the phase uses an array that the lags would not keep in order.
    fn deferral(&self, number: usize, phase: &Phase) -> Result<Option<Deferral>> {
        let mut uses = BTreeMap::<ArrayId, ArrayUse>::new();
        for touch in self.touches.iter().filter(|touch| touch.phase == number) {
            if !self.is_near(touch.array) {
                if self.scop.is_record_of_results(touch.array)? {
                    continue;
                }
                return Ok(None);
            }
            let used = uses.entry(touch.array).or_default();
            used.writes |= touch.writes;
            if let Distance::Halo(reaches) = &touch.distance {
                used.reach = reaches
                    .iter()
                    .fold(used.reach, |most, reach| most.max(reach.cells));
            }
        }
        Ok(Some(Deferral {
            margins: self.margins(phase.template),
            uses,
            spans_steps: false,
        }))
    }

    /// The widest halo of any array on the template. It is the same for all phases there.
    fn margins(&self, template: TemplateId) -> Vec<Reach> {
        let mut margins = vec![Reach::default(); self.partition.template(template).axes.len()];
        for touch in &self.touches {
            if self.partition.home(touch.array).template == template
                && let Distance::Halo(reaches) = &touch.distance
            {
                for (margin, reach) in margins.iter_mut().zip(reaches) {
                    *margin = margin.join(*reach);
                }
            }
        }
        margins
    }
}
