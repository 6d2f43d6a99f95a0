//! From a scheme to a verified plan.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use tilewright_isl::{Dim, Map, Set};
use tilewright_model::verify::{Program, Violation};
use tilewright_model::{Access, ArrayId, Result, Scop, Witness};
use tilewright_partition::{Location, Partition, TemplateId};

use crate::deliveries::{Delivery, check_deliveries};
use crate::local::Arrange;
use crate::phase::Phase;
use crate::policy::{Distance, ViewKind, distance};
use crate::routes::{self, Arrays, Route};
use crate::{Channel, Distributed, Scheme, Setting, Stage, Transfers, is_copied};

/// Elements that cells of one template access in place, and may not own. A rank stores the least
/// box around these and its own.
#[derive(Debug, Clone)]
pub struct Window {
    pub array: ArrayId,
    pub template: TemplateId,
    /// `{ cell -> element }`.
    pub elements: Map,
}

/// Adds an access to `windows`, unless it is local.
pub(crate) fn widen(
    windows: &mut Vec<Window>,
    scop: &Scop,
    partition: &Partition,
    executors: &Location,
    access: &Access,
) -> Result<()> {
    if distance(scop, partition, executors, access)? == Distance::Local {
        return Ok(());
    }
    // A rational shadow is quick to bound, and holds all that it must.
    let elements = access
        .relation
        .apply_domain(&executors.cell)?
        .remove_divs()?;
    match windows
        .iter_mut()
        .find(|it| (it.array, it.template) == (access.array, executors.template))
    {
        Some(known) => known.elements = known.elements.union(&elements)?.coalesce()?,
        None => windows.push(Window {
            array: access.array,
            template: executors.template,
            elements,
        }),
    }
    Ok(())
}

pub(crate) fn unite(routes: &[Route]) -> Result<Transfers> {
    let mut transfers = Transfers::new();
    for route in routes {
        let values = route.message()?;
        let known = transfers
            .remove(&route.channel)
            .map_or(Ok(values.clone()), |known| known.union(&values))?;
        transfers.insert(route.channel, known.coalesce()?);
    }
    Ok(transfers)
}

impl Phase {
    /// What a phase with recomputed instances reads in place. It fetches boxes around that from the
    /// owners, since the exact values have a shape that takes isl minutes.
    pub(crate) fn halos(&self, scop: &Scop, partition: &Partition) -> Result<Vec<Window>> {
        let mut halos = Vec::new();
        for (leaf, access, view) in self.accesses(scop).filter(|_| !self.recomputed.is_empty()) {
            if view.is_none() && access.reads() && !is_copied(scop, partition, access.array) {
                widen(
                    &mut halos,
                    scop,
                    partition,
                    &self.executors(leaf.statement),
                    access,
                )?;
            }
        }
        Ok(halos)
    }
}

impl Scheme {
    fn windows(&self, scop: &Scop) -> Result<Vec<Window>> {
        let mut windows = Vec::new();
        for phase in &self.phases {
            for (leaf, access, _) in phase.accesses(scop).filter(|(.., view)| view.is_none()) {
                widen(
                    &mut windows,
                    scop,
                    &self.analysis.partition,
                    &phase.executors(leaf.statement),
                    access,
                )?;
            }
        }
        Ok(windows)
    }

    fn routes(&self, scop: &Scop, windows: &[Window]) -> Result<Vec<Route>> {
        let mut halos = BTreeSet::new();
        for phase in &self.phases {
            halos.extend(
                phase
                    .halos(scop, &self.analysis.partition)?
                    .into_iter()
                    .map(|halo| halo.array),
            );
        }
        let pushed = windows.iter().map(|it| it.array).collect();
        let scattered = self.scattered_writes(scop)?;
        routes::of_phases(
            scop,
            &self.analysis,
            &self.phases,
            Arrays {
                pushed,
                scattered,
                halos,
            },
        )
    }

    /// The transfers that the phases call for.
    pub fn transfers(&self, scop: &Scop) -> Result<Transfers> {
        unite(&self.routes(scop, &self.windows(scop)?)?)
    }

    /// The arrays of which an instance writes, in place, an element that it does not own.
    fn scattered_writes(&self, scop: &Scop) -> Result<BTreeSet<ArrayId>> {
        let mut arrays = BTreeSet::new();
        for phase in &self.phases {
            for (leaf, access, _) in phase
                .accesses(scop)
                .filter(|(_, it, view)| it.writes() && view.is_none())
            {
                let answers = Location {
                    template: phase.template,
                    cell: phase.cells[&leaf.statement].clone(),
                };
                if distance(scop, &self.analysis.partition, &answers, access)? != Distance::Local {
                    arrays.insert(access.array);
                }
            }
        }
        Ok(arrays)
    }

    /// Views deal with owners alone. So those must have the current values, and nobody may wait in
    /// place for a value that a view makes.
    pub(crate) fn check_views(&self, scop: &Scop) -> Result<()> {
        let scattered = self.scattered_writes(scop)?;
        let windows = self.windows(scop)?;
        for phase in &self.phases {
            let halos = phase.halos(scop, &self.analysis.partition)?;
            for (leaf, access, view) in phase.accesses(scop) {
                let view = view.or(halos
                    .iter()
                    .any(|it| it.array == access.array)
                    .then_some(ViewKind::Staged));
                let is_pushed = || windows.iter().any(|it| it.array == access.array);
                if view.is_some_and(|view| {
                    scattered.contains(&access.array) || view != ViewKind::Staged && is_pushed()
                }) {
                    refute(&leaf.instances, scop, access.array)?;
                }
            }
        }
        Ok(())
    }

    /// Within one execution no value enters or leaves a view, and no two cells move one element.
    fn check_isolation(&self, scop: &Scop, phase: &Phase) -> Result<()> {
        for ((from, write, written), (to, other, used)) in phase
            .accesses(scop)
            .cartesian_product(phase.accesses(scop).collect_vec())
        {
            if !write.writes() || write.array != other.array {
                continue;
            }
            let mut pairs = write.relation.meets(&other.relation)?;
            match (written, used) {
                (None, None) => continue,
                (Some(ViewKind::Reduced(_)), _) if std::ptr::eq(write, other) => continue,
                (Some(ViewKind::Moved), Some(ViewKind::Moved)) => {
                    pairs = pairs.subtract(
                        &phase.cells[&from.statement].meets(&phase.cells[&to.statement])?,
                    )?;
                }
                (None, Some(ViewKind::Staged)) => {
                    let is_between = |(array, flow): &(ArrayId, &tilewright_model::Flow)| {
                        (*array, flow.source, flow.sink)
                            == (write.array, from.statement, to.statement)
                    };
                    let Some((_, flow)) = self.analysis.flows().find(is_between) else {
                        continue;
                    };
                    pairs = flow
                        .relation
                        .intersect_range(&other.relation.wrap()?)?
                        .range_factor_domain()?;
                }
                _ => {}
            }
            refute(
                &pairs
                    .intersect(&phase.when(from)?.meets(&phase.when(to)?)?)?
                    .range()?,
                scop,
                write.array,
            )?;
        }
        Ok(())
    }

    /// Checks the order of the phases, each phase's own program, its views, and that the transfers
    /// bring every value in place to its reader in time and nothing else. By default they are those that the phases call for.
    pub fn verify(
        self,
        program: &Program,
        transfers: Option<Transfers>,
        setting: &Setting,
        arrange: &mut Arrange,
    ) -> Result<Distributed> {
        let scop = program.scop();
        let plan = program.schedule(self.tree.clone(), setting.reordering)?;
        self.check_views(scop)?;
        self.phases
            .iter()
            .filter(|phase| !phase.views.is_empty())
            .try_for_each(|it| self.check_isolation(scop, it))?;

        let windows = self.windows(scop)?;
        let routes = self.routes(scop, &windows)?;
        let transfers = transfers.map_or_else(|| unite(&routes), Ok)?;
        let lags = least_lags(&routes)?;
        let mut deliveries: BTreeMap<Channel, Vec<Delivery>> =
            transfers.keys().map(|it| (*it, Vec::new())).collect();
        routes.into_iter().for_each(|route| {
            deliveries
                .entry(route.channel)
                .or_default()
                .push(route.delivery)
        });
        for (channel, deliveries) in &deliveries {
            check_deliveries(
                deliveries,
                transfers.get(channel),
                &scop[channel.array].space()?.universe()?,
            )?;
        }

        let scattered = self.scattered_writes(scop)?;
        let mut phases = Vec::new();
        for phase in self.phases {
            let is_held = |array| !scattered.contains(&array);
            let local = phase.localise(
                (scop, &self.analysis),
                &is_held,
                (&setting.sizes, setting.reordering),
                arrange,
            )?;
            phases.push((phase, local));
        }
        Ok(Distributed {
            plan,
            analysis: self.analysis,
            phases,
            transfers,
            windows,
            lags,
            by_hand: None,
        })
    }
}

fn refute(readers: &Set, scop: &Scop, array: ArrayId) -> Result<()> {
    let Some(mut witness) = Witness::of(readers)? else {
        return Ok(());
    };
    let reader = witness.take(readers)?;
    let array = scop[array].name.clone();
    Err(Violation::WrongValue {
        reader,
        array,
        sizes: witness.to_string(),
    }
    .into())
}

/// For each phase, as many leading coordinates of the lexicographically least lag as are constants.
fn least_lags(routes: &[Route]) -> Result<BTreeMap<usize, Vec<i64>>> {
    let mut all: BTreeMap<usize, Set> = BTreeMap::new();
    for route in routes {
        let (Stage::After(phase), Some(lags)) = (route.channel.stage, &route.lags) else {
            continue;
        };
        let known = all
            .remove(&phase)
            .map_or(Ok(lags.clone()), |known| known.union(lags))?;
        all.insert(phase, known);
    }
    let least = |(phase, mut lags): (usize, Set)| {
        let mut least = Vec::new();
        while least.len() < lags.rank()?
            && let Some(next) = lags.least(least.len())?
        {
            lags = lags.fix(Dim::Set, least.len(), next)?;
            least.push(next);
        }
        Ok((phase, least))
    };
    all.into_iter().map(least).collect()
}
