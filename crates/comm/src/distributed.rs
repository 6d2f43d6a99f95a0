//! A verified plan for separate memories, which is what a back end gets.

use tilewright_isl::{Map, Set, Space};
use tilewright_model::verify::Plan;
use tilewright_model::{ArrayId, Result};
use tilewright_partition::{Partition, TemplateId};

use crate::analysis::{Analysis, Residence};
use crate::boxes::{bounding_box, used_elements};
use crate::hand_schedule::HandSchedule;
use crate::program::{Body, PhaseProgram, RankProgram};
use crate::relations::coordinate;

/// Only this crate's verifier makes one.
#[derive(Debug, Clone)]
pub struct Distributed {
    pub(crate) plan: Plan,
    pub(crate) analysis: Analysis,
    pub(crate) program: RankProgram,
}

impl Distributed {
    /// The order of the phases. Inside each, its own plan's order counts.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn program(&self) -> &RankProgram {
        &self.program
    }

    /// The rank's program, for people to read.
    pub fn listing(&self) -> Result<String> {
        let listing = self.program.listing(self.plan.scop(), self.partition())?;
        if self.residence() != Residence::Resident {
            return Ok(listing);
        }
        Ok(listing + "leave the arrays on their ranks, until a host statement needs them\n")
    }

    pub fn phases(&self) -> &[PhaseProgram] {
        self.program.phases()
    }

    /// The user's own order of Send, Receive and compute statements, which replaces the phases.
    pub fn by_hand(&self) -> Option<&HandSchedule> {
        match &self.program.body {
            Body::ByHand(schedule) => Some(schedule),
            Body::Phases { .. } => None,
        }
    }

    pub fn partition(&self) -> &Partition {
        &self.analysis.partition
    }

    pub fn residence(&self) -> Residence {
        self.analysis.residence
    }

    /// How many loops the run-time tiles where it defers interiors: time, and one for each axis.
    pub fn loops_in_strips(&self) -> usize {
        let deferrals = self.phases().iter().flat_map(|phase| &phase.deferral);
        let in_time = deferrals.filter(|deferral| deferral.spans_steps);
        in_time
            .map(|deferral| 1 + deferral.margins.len())
            .max()
            .unwrap_or(0)
    }

    /// Whether the region writes all of the box that it uses of the array, and reads none of the
    /// values that were there before.
    pub fn overwrites(&self, array: ArrayId) -> Result<bool> {
        let scop = self.plan.scop();
        let mut dataflows = self.analysis.dataflows.iter();
        let Some((_, dataflow)) = dataflows.find(|(analysed, _)| *analysed == array) else {
            return Ok(false);
        };
        if !dataflow.live_in.is_empty() || scop[array].rank() == 0 {
            return Ok(false);
        }
        let mut unwritten = bounding_box(&used_elements(scop, array)?)?;
        for (_, access) in scop.accesses_to(array) {
            if access.writes() && access.is_affine() && !access.conditional {
                unwritten = unwritten.subtract(&access.relation.range()?)?;
            }
        }
        Ok(unwritten.is_empty()?)
    }

    /// A superset of the cells along one axis of a template that run an instance.
    pub fn busy_cells(&self, template: TemplateId, axis: usize) -> Result<Set> {
        let mut cells = Space::anonymous(1)?.empty()?;
        for executors in self.executors_on(template) {
            let along = coordinate(executors, axis)?.range()?.remove_divs()?;
            if !along.is_subset(&cells)? {
                cells = cells.union(&along)?.coalesce()?;
            }
        }
        Ok(cells)
    }

    /// `{ instance -> each cell that runs it }` for all that runs on the template.
    fn executors_on(&self, template: TemplateId) -> Vec<&Map> {
        match &self.program.body {
            Body::Phases { phases, .. } => phases
                .iter()
                .filter(|phase| phase.template == template)
                .flat_map(|phase| &phase.all_executors)
                .collect(),
            Body::ByHand(_) => self
                .plan
                .scop()
                .statement_ids()
                .map(|statement| self.partition().placement(statement))
                .filter(|placement| placement.template == template)
                .map(|placement| &placement.cell)
                .collect(),
        }
    }
}
