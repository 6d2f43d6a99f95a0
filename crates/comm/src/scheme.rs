//! An order that is cut into phases, and what follows from that for storage and routes.

use std::collections::BTreeSet;

use tilewright_model::{ArrayId, Result, Scop, Tree};

use crate::analysis::Analysis;
use crate::distance::{Distance, distance};
use crate::phase::Phase;
use crate::routes::{self, Route, RoutedArrays};
use crate::windows::{Window, deep_halos, widen};

/// An order that is cut into phases, and not verified yet.
#[derive(Debug, Clone)]
pub struct Scheme {
    pub(crate) analysis: Analysis,
    /// Its marks number the phases.
    pub(crate) tree: Tree,
    pub(crate) phases: Vec<Phase>,
}

impl Scheme {
    pub(crate) fn windows(&self, scop: &Scop) -> Result<Vec<Window>> {
        let mut windows = Vec::new();
        for phase in &self.phases {
            for id in phase.accesses_in_place(scop) {
                let executors = phase.executors(id.statement);
                widen(
                    &mut windows,
                    scop,
                    &self.analysis.partition,
                    &executors,
                    &scop[id],
                )?;
            }
        }
        Ok(windows)
    }

    /// The arrays of which an instance writes, in place, an element that its cell does not own.
    /// Their owners may lack the current values.
    pub(crate) fn written_remotely(&self, scop: &Scop) -> Result<BTreeSet<ArrayId>> {
        let partition = &self.analysis.partition;
        let mut arrays = BTreeSet::new();
        for phase in &self.phases {
            for id in phase.accesses_in_place(scop) {
                let access = &scop[id];
                let placement = phase.placement(id.statement);
                if access.writes()
                    && distance(scop, partition, &placement, access)? != Distance::Local
                {
                    arrays.insert(access.array);
                }
            }
        }
        Ok(arrays)
    }

    pub(crate) fn routes(&self, scop: &Scop, windows: &[Window]) -> Result<Vec<Route>> {
        let mut with_deep_halos = BTreeSet::new();
        for phase in &self.phases {
            for halo in deep_halos(scop, &self.analysis.partition, phase)? {
                with_deep_halos.insert(halo.array);
            }
        }
        let arrays = RoutedArrays {
            windowed: windows.iter().map(|window| window.array).collect(),
            written_remotely: self.written_remotely(scop)?,
            with_deep_halos,
        };
        routes::of_phases(scop, &self.analysis, &self.phases, arrays)
    }
}
