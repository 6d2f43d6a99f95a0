//! The seconds that a phase takes, roughly: its busiest rank's work, bytes and messages in a typical execution.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tilewright_isl::{Dim, Map, Set};
use tilewright_model::{ArrayId, ExprKind, Leaf, Range, Result, Scop};
use tilewright_partition::Partition;

use crate::phase::Phase;
use crate::policy::{Distance, ViewKind, distance};
use crate::{Setting, is_broadcast};

/// Seconds for an operation on data in the cache, and for an element that comes from memory.
const OPERATION: f64 = 2e-11;
const ELEMENT: f64 = 1e-9;
/// The most uses of an element that tiles turn into a gain.
const MOST_REUSE: f64 = 64.0;
/// What it counts against a phase that its memory does not shrink as ranks are added.
const HOARDING: f64 = 4.0;
/// Seconds to start an execution of a phase.
const START: f64 = 5e-7;
/// The elements of the largest array when its sizes are not known, and any other size then.
const NOMINAL_ELEMENTS: f64 = 1.6e7;
const NOMINAL_SIZE: i64 = 256;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Network {
    /// Seconds for an empty message.
    pub latency: f64,
    /// Bytes a second between two ranks.
    pub bandwidth: f64,
}

impl Default for Network {
    fn default() -> Self {
        Network {
            latency: 5e-6,
            bandwidth: 5e9,
        }
    }
}

/// For each parameter, the size at which the arrays that it bounds are worth a cluster.
pub fn nominal_sizes(scop: &Scop) -> Result<Vec<(String, i64)>> {
    let mut ranks = vec![0; scop.parameters.len()];
    for array in scop.array_ids() {
        for dimension in 0..scop[array].rank() {
            let used = scop.used_subscripts(array, dimension)?;
            for (_, last) in Range::of_coordinate(&used.remove_divs()?, 0)?
                .last
                .pieces()?
            {
                let names = last
                    .linear()?
                    .map(|linear| linear.parameters)
                    .unwrap_or_default();
                for position in scop
                    .parameters
                    .iter()
                    .positions(|name| names.iter().any(|(it, _)| it == name))
                {
                    ranks[position] = scop[array].rank().max(ranks[position]);
                }
            }
        }
    }
    let size = |rank: usize| {
        if rank == 0 {
            NOMINAL_SIZE
        } else {
            NOMINAL_ELEMENTS.powf(1.0 / rank as f64).round() as i64
        }
    };
    Ok(scop
        .parameters
        .iter()
        .cloned()
        .zip(ranks.into_iter().map(size))
        .collect())
}

pub struct Estimator<'a> {
    pub scop: &'a Scop,
    pub partition: &'a Partition,
    pub setting: &'a Setting,
}

/// What one rank does in one execution.
struct Sample<'a> {
    rank: Option<i64>,
    instances: Vec<(&'a Leaf, Set)>,
}

fn fixed(set: Set, values: impl IntoIterator<Item = (usize, i64)>) -> Result<Set> {
    Ok(values.into_iter().try_fold(set, |set, (position, value)| {
        set.fix(Dim::Set, position, value)
    })?)
}

impl Estimator<'_> {
    fn at(&self, map: &Map) -> Result<Map> {
        Ok(map.at(&self.setting.sizes)?)
    }

    pub fn seconds(&self, phase: &Phase) -> Result<f64> {
        let template = self.partition.template(phase.template);
        let Setting {
            sizes,
            ranks,
            network,
            ..
        } = self.setting;
        let Some(when) = phase.typical(sizes)? else {
            return Ok(0.0);
        };
        let executions = phase.executions()?.at(sizes)?.estimate_count()?.max(1.0);
        let shape = template.grid.shape_on(*ranks);
        let strides = template.grid.strides_on(*ranks);
        let wide = (0..shape.len())
            .filter(|axis| phase.is_narrow(*axis).is_ok_and(|it| !it))
            .collect_vec();
        let positions = template.positions(*ranks, sizes)?;

        let leaves = phase
            .body
            .leaves()
            .into_iter()
            .max_set_by_key(|leaf| self.scop[leaf.statement].iterators.len());
        let mut now = Vec::new();
        let mut total = 0.0;
        let mut typical = 0.0;
        for leaf in leaves {
            let executed = self.at(&phase.when(leaf)?)?;
            let instances = executed
                .intersect_range(&fixed(executed.range()?, when.iter().copied().enumerate())?)?
                .domain()?;
            (total, typical) = (
                total + executed.domain()?.estimate_count()?,
                typical + instances.estimate_count()?,
            );
            now.push((leaf, instances));
        }
        let mut busiest = (0.0, None);
        for place in [0.0, 0.5, 1.0]
            .into_iter()
            .take(if wide.is_empty() { 1 } else { 3 })
        {
            let coordinates = wide
                .iter()
                .map(|axis| (*axis, ((shape[*axis] - 1) as f64 * place) as i64))
                .collect_vec();
            let cells = positions
                .intersect_range(&fixed(positions.range()?, coordinates.clone())?)?
                .domain()?;
            let mut sample = Sample {
                rank: None,
                instances: Vec::new(),
            };
            for (leaf, instances) in &now {
                let own = self
                    .at(&phase.executors(leaf.statement).cell)?
                    .intersect_range(&cells)?
                    .domain()?;
                sample
                    .instances
                    .push((leaf, own.intersect(instances)?.coalesce()?));
            }
            sample.rank = (wide.len() == shape.len()).then(|| {
                coordinates
                    .iter()
                    .map(|(axis, at)| at * strides[*axis] as i64)
                    .sum()
            });
            let seconds = self.work(&sample)?;
            busiest = if seconds > busiest.0 {
                (seconds, Some(sample))
            } else {
                busiest
            };
        }
        let (work, Some(sample)) = busiest else {
            return Ok(executions * (START + network.latency) + total * ELEMENT);
        };

        let (bytes, once, arrays) = self.traffic(phase, &sample)?;
        let messages = if arrays == 0 {
            0.0
        } else {
            (arrays + 2 * wide.len()) as f64
        };
        let repeated = (work + bytes / network.bandwidth) * total / typical.max(1.0);
        let stages = if phase
            .loops
            .last()
            .is_some_and(|it| it.role != tilewright_model::Role::Points)
        {
            executions
        } else {
            1.0
        };
        let filling = if phase.turns.is_empty() {
            0.0
        } else {
            wide.iter().map(|axis| shape[*axis] as f64 - 1.0).sum()
        };
        let overhead = executions * (START + messages * network.latency);
        let seconds = (repeated + overhead) * (1.0 + filling / stages) + once / network.bandwidth;
        Ok(if self.hoards(phase)? {
            HOARDING * seconds
        } else {
            seconds
        })
    }

    /// Whether the phase keeps far elements of one of the largest arrays in place.
    fn hoards(&self, phase: &Phase) -> Result<bool> {
        let largest = self
            .scop
            .arrays
            .iter()
            .map(|array| array.rank())
            .max()
            .unwrap_or(0)
            .max(2);
        for (leaf, access, _) in phase
            .accesses(self.scop)
            .filter(|(_, it, view)| view.is_none() && it.subscripts.len() == largest)
        {
            let placement = self.partition.placement(leaf.statement);
            if !self.partition.home(access.array).is_replicated
                && distance(self.scop, self.partition, placement, access)? == Distance::Far
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn work(&self, sample: &Sample) -> Result<f64> {
        let mut seconds = 0.0;
        for (leaf, instances) in &sample.instances {
            let statement = &self.scop[leaf.statement];
            let count = instances.estimate_count()?;
            let parts = statement
                .body
                .iter()
                .flat_map(|it| it.expressions())
                .flat_map(|it| it.walk());
            let operations = 1 + parts
                .filter(|it| matches!(it.kind, ExprKind::Binary(..) | ExprKind::Call(..)))
                .count();
            let largest = self
                .scop
                .shared_accesses(leaf.statement)
                .max_by_key(|it| (it.subscripts.len(), it.writes()));
            let elements = largest.map(|it| {
                Ok::<_, tilewright_model::Error>(
                    instances.apply(&self.at(&it.relation)?)?.estimate_count()?,
                )
            });
            seconds += count * operations as f64 * OPERATION
                + elements.transpose()?.unwrap_or(0.0).max(count / MOST_REUSE) * ELEMENT;
        }
        Ok(seconds)
    }

    /// The bytes that the rank receives in this execution, those that it receives only once, and from how many arrays.
    fn traffic(&self, phase: &Phase, sample: &Sample) -> Result<(f64, f64, usize)> {
        let mut bytes = 0.0;
        let mut once = 0.0;
        let mut arrays = 0;
        let accesses = phase
            .accesses(self.scop)
            .filter(|(_, it, _)| !is_broadcast(self.scop, it.array));
        let by_array: Vec<(ArrayId, Vec<_>)> = accesses
            .into_group_map_by(|(_, it, _)| it.array)
            .into_iter()
            .sorted_by_key(|it| it.0)
            .collect();
        for (array, accesses) in by_array
            .into_iter()
            .filter(|(array, _)| !self.partition.home(*array).is_replicated)
        {
            let owner = self.partition.owner(self.scop, array)?;
            let rank_of = owner.cell.apply_range(
                &self
                    .partition
                    .template(owner.template)
                    .owner(self.setting.ranks, &self.setting.sizes)?,
            )?;
            let mut remote = self.scop[array].space()?.empty()?;
            for (leaf, access, view) in &accesses {
                let Some((_, instances)) = sample
                    .instances
                    .iter()
                    .find(|(own, _)| own.statement == leaf.statement)
                else {
                    continue;
                };
                let executors = phase.executors(leaf.statement);
                if view.is_some()
                    || distance(self.scop, self.partition, &executors, access)? != Distance::Local
                {
                    remote = remote
                        .union(&instances.apply(&self.at(&access.relation)?)?)?
                        .coalesce()?;
                }
            }
            if remote.is_empty()? {
                continue;
            }
            // A box around the elements is far quicker to count, and is what a view holds anyway.
            let remote = if remote.piece_count()? > 1 {
                remote.hull()?
            } else {
                remote
            };
            let own = sample.rank.map(|rank| {
                rank_of
                    .intersect_range(&rank_of.range()?.fix(Dim::Set, 0, rank)?)?
                    .domain()?
                    .intersect(&remote)?
                    .estimate_count()
            });
            let volume = (remote.estimate_count()? - own.transpose()?.unwrap_or(0.0)).max(0.0)
                * self.scop[array].element.bytes() as f64;
            match accesses.iter().find_map(|(.., view)| *view) {
                None if !self.scop.is_written(array) => once += volume,
                view => {
                    (bytes, arrays) = (
                        bytes
                            + volume
                                * if view == Some(ViewKind::Moved) {
                                    2.0
                                } else {
                                    1.0
                                },
                        arrays + 1,
                    )
                }
            }
        }
        Ok((bytes, once, arrays))
    }
}
