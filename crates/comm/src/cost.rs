//! The seconds that a phase takes, roughly.
//!
//! The model samples the middle execution of the phase on three ranks: the first, the middle and
//! the last. The busiest of the three gives the time for work and bytes, which is scaled up to all
//! executions. Each execution adds a latency for each message. A pipeline adds the time until its
//! last rank can start:
//!
//! ```text
//! ((work + bytes / bandwidth) * all instances / sampled instances
//!     + executions * messages * latency)
//!     * (1 + ranks to fill / stages)
//! ```

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Dim, Map, Set};
use tilewright_model::{ArrayId, ExprKind, Leaf, Result, Role, Scop, Statement, StatementId};
use tilewright_partition::Partition;

use crate::analysis::is_broadcast;
use crate::batches::may_be_batched;
use crate::deferral::is_sweep;
use crate::distance::{Distance, distance};
use crate::expiry::are_short_lived;
use crate::phase::{BlockOrder, Phase, PhaseAccess};
use crate::policy::ViewKind;
use crate::setting::Setting;

/// The time of one arithmetic operation on data in the cache.
const OPERATION_SECONDS: f64 = 2e-11;
/// The time to load one element from memory.
const LOAD_SECONDS: f64 = 1e-9;
/// Even with tiles, an element is taken to be loaded again after this many uses.
const MAX_USES_PER_LOAD: f64 = 64.0;
/// Divides the time of loads in a batch. Each step still loads every element, from the second-level
/// cache, where a product keeps its cells in registers.
const CACHE_FACTOR: f64 = 4.0;
/// Multiplies the time of a phase that gains no speed or no memory as ranks are added.
const NO_SCALING_FACTOR: f64 = 4.0;
/// The same for a pipeline whose window expires. Every rank still receives all that lies upstream,
/// into fresh pages, and the sampled stage hides how uneven the others are.
const EXPIRING_FACTOR: f64 = 3.0;
/// Multiplies the bytes of a halo that has columns, of which each element needs a cache line.
const COLUMN_FACTOR: f64 = 8.0;
/// Multiplies the bytes of a product in layers, since it has no next panel to look ahead to.
const LAYERS_FACTOR: f64 = 2.0;
/// The time to start one execution of a phase.
const START_SECONDS: f64 = 5e-7;

pub struct Estimator<'a> {
    pub scop: &'a Scop,
    pub partition: &'a Partition,
    pub setting: &'a Setting,
}

/// The sampled execution of a phase. Only the statements in the most loops are counted.
struct Execution {
    instances: Vec<(StatementId, Set)>,
    /// The number of instances in this execution.
    count: f64,
    /// The number of instances of the same statements in all executions together.
    count_of_all: f64,
}

/// What one rank does in the sampled execution.
struct Sample {
    /// `None` if the execution leaves the rank's position along some axis open.
    rank: Option<i64>,
    instances: BTreeMap<StatementId, Set>,
    /// The time to compute these instances.
    seconds: f64,
}

/// What the sampled rank receives.
#[derive(Default)]
struct Received {
    bytes_each_time: f64,
    /// The bytes of read-only arrays without a view. The rank receives these once and keeps them.
    bytes_once: f64,
    /// How many arrays travel in each execution.
    arrays: usize,
}

/// The set with each coordinate at one of these positions fixed to its value.
fn fixed(mut set: Set, values: impl IntoIterator<Item = (usize, i64)>) -> Result<Set> {
    for (position, value) in values {
        set = set.fix(Dim::Set, position, value)?;
    }
    Ok(set)
}

fn operation_count(statement: &Statement) -> usize {
    let operations = statement
        .body
        .iter()
        .flat_map(|part| part.expressions())
        .flat_map(|expression| expression.walk())
        .filter(|node| matches!(node.kind, ExprKind::Binary(..) | ExprKind::Call(..)));
    1 + operations.count()
}

impl Estimator<'_> {
    fn at_sizes(&self, map: &Map) -> Result<Map> {
        Ok(map.at(&self.setting.sizes)?)
    }

    pub fn seconds(&self, phase: &Phase) -> Result<f64> {
        let Setting {
            sizes,
            ranks,
            network,
            ..
        } = self.setting;
        let Some(iteration) = phase.typical_execution(sizes)? else {
            return Ok(0.0);
        };
        let executions = phase.executions()?.at(sizes)?.estimate_count()?.max(1.0);
        let shape = self
            .partition
            .template(phase.template)
            .grid
            .shape_on(*ranks);
        let mut wide_axes = Vec::new();
        for axis in 0..shape.len() {
            if !phase.is_narrow(axis)? {
                wide_axes.push(axis);
            }
        }
        let execution = self.execution(phase, &iteration)?;
        let Some(sample) = self.busiest_rank(phase, &execution, &wide_axes)? else {
            return Ok(executions * (START_SECONDS + network.latency)
                + execution.count_of_all * LOAD_SECONDS);
        };

        let received = self.received(phase, &sample)?;
        let messages = match received.arrays {
            0 => 0.0,
            // The fields of a sweep share their messages.
            _ if is_sweep(phase, self.partition) => (2 * wide_axes.len()) as f64,
            arrays => (arrays + 2 * wide_axes.len()) as f64,
        };
        let mut travelling = received.bytes_each_time / network.bandwidth;
        if self.partition.is_spread_sum(execution.instances[0].0) {
            travelling *= LAYERS_FACTOR;
        }
        let sampled = sample.seconds + travelling;
        let repeated = sampled * execution.count_of_all / execution.count.max(1.0);
        let overhead = executions * (START_SECONDS + messages * network.latency);
        let has_stages = phase
            .loops
            .last()
            .is_some_and(|around| around.role != Role::Points);
        let stages = if has_stages { executions } else { 1.0 };
        let ranks_to_fill = match phase.block_order {
            BlockOrder::Pipelined(_) => {
                wide_axes.iter().map(|axis| shape[*axis] as f64 - 1.0).sum()
            }
            BlockOrder::Relayed { axis, .. } => shape[axis] as f64 - 1.0,
            _ => 0.0,
        };
        let seconds = (repeated + overhead) * (1.0 + ranks_to_fill / stages)
            + received.bytes_once / network.bandwidth;
        let take_turns = ranks_to_fill > 0.0 && !has_stages;
        if take_turns {
            return Ok(NO_SCALING_FACTOR * seconds);
        }
        Ok(self.factor_for_far_elements(phase)? * seconds)
    }

    fn execution(&self, phase: &Phase, iteration: &[i64]) -> Result<Execution> {
        let depth = |leaf: &&Leaf| self.scop[leaf.statement].iterators.len();
        let mut execution = Execution {
            instances: Vec::new(),
            count: 0.0,
            count_of_all: 0.0,
        };
        for leaf in phase.body.leaves().into_iter().max_set_by_key(depth) {
            let iterations = self.at_sizes(&phase.iteration(leaf)?)?;
            let now = fixed(iterations.range()?, iteration.iter().copied().enumerate())?;
            let instances = iterations.intersect_range(&now)?.domain()?;
            execution.count_of_all += iterations.domain()?.estimate_count()?;
            execution.count += instances.estimate_count()?;
            execution.instances.push((leaf.statement, instances));
        }
        Ok(execution)
    }

    /// The busiest of the ranks at the start, middle and end of the grid's diagonal, or `None` if
    /// all three are idle. Along the `wide_axes`, an execution covers more than one cell.
    fn busiest_rank(
        &self,
        phase: &Phase,
        execution: &Execution,
        wide_axes: &[usize],
    ) -> Result<Option<Sample>> {
        let template = self.partition.template(phase.template);
        let shape = template.grid.shape_on(self.setting.ranks);
        let strides = template.grid.strides_on(self.setting.ranks);
        let positions = template.positions(self.setting.ranks, &self.setting.sizes)?;
        let fractions: &[f64] = if wide_axes.is_empty() {
            &[0.0]
        } else {
            &[0.0, 0.5, 1.0]
        };
        let mut busiest: Option<Sample> = None;
        for fraction in fractions {
            let mut coordinates = Vec::new();
            let mut rank = 0;
            for &axis in wide_axes {
                let position = ((shape[axis] - 1) as f64 * fraction) as i64;
                coordinates.push((axis, position));
                rank += position * strides[axis] as i64;
            }
            let here = fixed(positions.range()?, coordinates)?;
            let cells = positions.intersect_range(&here)?.domain()?;
            let mut sample = Sample {
                rank: (wide_axes.len() == shape.len()).then_some(rank),
                instances: BTreeMap::new(),
                seconds: 0.0,
            };
            for (statement, instances) in &execution.instances {
                let executors = self.at_sizes(&phase.executors(*statement).cell)?;
                let on_rank = executors.intersect_range(&cells)?.domain()?;
                let on_rank = on_rank.intersect(instances)?.coalesce()?;
                sample.seconds += self.work(phase, *statement, &on_rank)?;
                sample.instances.insert(*statement, on_rank);
            }
            if sample.seconds > busiest.as_ref().map_or(0.0, |known| known.seconds) {
                busiest = Some(sample);
            }
        }
        Ok(busiest)
    }

    /// The seconds for the instances' operations, and for the elements of their largest array.
    fn work(&self, phase: &Phase, statement: StatementId, instances: &Set) -> Result<f64> {
        let count = instances.estimate_count()?;
        let accesses = self.scop.shared_accesses(statement);
        let largest = accesses.max_by_key(|access| (access.subscripts.len(), access.writes()));
        let mut elements = match largest {
            // The deferred interiors of many steps find their elements in the cache.
            _ if is_sweep(phase, self.partition) => 0.0,
            Some(access) => instances
                .apply(&self.at_sizes(&access.relation)?)?
                .estimate_count()?,
            None => 0.0,
        };
        if !phase.views.is_empty() && may_be_batched(self.scop, self.partition, phase)? {
            elements /= CACHE_FACTOR;
        }
        let operations = count * operation_count(&self.scop[statement]) as f64;
        Ok(operations * OPERATION_SECONDS + elements.max(count / MAX_USES_PER_LOAD) * LOAD_SECONDS)
    }

    /// More than 1 if the phase keeps far elements of one of the largest arrays in place.
    fn factor_for_far_elements(&self, phase: &Phase) -> Result<f64> {
        let dimensions = self.scop.arrays.iter().map(|array| array.rank());
        let most_dimensions = dimensions.fold(2, usize::max);
        let is_pipeline = matches!(phase.block_order, BlockOrder::Pipelined(_));
        let accesses = phase.accesses(self.scop);
        let mut factor = 1.0;
        for used in &accesses {
            let access = used.access;
            let placement = self.partition.placement(used.id.statement);
            let is_far_in_place = used.view.is_none()
                && access.subscripts.len() == most_dimensions
                && !self.partition.home(access.array).is_replicated
                && distance(self.scop, self.partition, placement, access)? == Distance::Far;
            if !is_far_in_place {
                continue;
            }
            let may_expire = is_pipeline
                && !phase.loops.is_empty()
                && most_dimensions == 2
                && self.scop.is_written(access.array)
                && !access.writes();
            let writes = accesses.iter().filter(|other| other.access.writes());
            let writes = writes.filter(|write| write.access.array == access.array);
            let uses = writes.chain([used]).map(|used| (phase, used));
            if !may_expire || !are_short_lived(uses)? {
                return Ok(NO_SCALING_FACTOR);
            }
            factor = EXPIRING_FACTOR;
        }
        Ok(factor)
    }

    fn received(&self, phase: &Phase, sample: &Sample) -> Result<Received> {
        let mut by_array = BTreeMap::<ArrayId, Vec<PhaseAccess>>::new();
        for used in phase.accesses(self.scop) {
            let array = used.access.array;
            if !is_broadcast(self.scop, array) && !self.partition.home(array).is_replicated {
                by_array.entry(array).or_default().push(used);
            }
        }
        let mut received = Received::default();
        for (array, accesses) in by_array {
            let Some(elements) = self.maybe_remote(phase, sample, array, &accesses)? else {
                continue;
            };
            let remote = elements.estimate_count()? - self.count_owned(sample, array, &elements)?;
            let view = accesses.iter().find_map(|used| used.view);
            let mut bytes = remote.max(0.0) * self.scop[array].element.bytes() as f64;
            if view.is_none() && self.cuts_rows(array) {
                bytes *= COLUMN_FACTOR;
            }
            if view.is_none() && !self.scop.is_written(array) {
                received.bytes_once += bytes;
                continue;
            }
            // A redistributed view is fetched, and later written back.
            let trips = if view == Some(ViewKind::Redistributed) {
                2.0
            } else {
                1.0
            };
            received.bytes_each_time += bytes * trips;
            received.arrays += 1;
        }
        Ok(received)
    }

    /// Whether the blocks of a matrix have columns at their edges.
    fn cuts_rows(&self, array: ArrayId) -> bool {
        let rank = self.scop[array].rank();
        rank > 1 && self.partition.home(array).axis_of(rank - 1).is_some()
    }

    /// The elements that the rank reaches by accesses that are not local, if there are any.
    fn maybe_remote(
        &self,
        phase: &Phase,
        sample: &Sample,
        array: ArrayId,
        accesses: &[PhaseAccess],
    ) -> Result<Option<Set>> {
        let mut elements = self.scop[array].space()?.empty()?;
        for used in accesses {
            let Some(instances) = sample.instances.get(&used.id.statement) else {
                continue;
            };
            let executors = phase.executors(used.id.statement);
            if used.view.is_some()
                || distance(self.scop, self.partition, &executors, used.access)? != Distance::Local
            {
                let reached = instances.apply(&self.at_sizes(&used.access.relation)?)?;
                elements = elements.union(&reached)?.coalesce()?;
            }
        }
        if elements.is_empty()? {
            return Ok(None);
        }
        // A hull is far quicker to count, and close to the box that a view holds anyway.
        if elements.piece_count()? > 1 {
            elements = elements.hull()?;
        }
        Ok(Some(elements))
    }

    /// How many of the elements the sampled rank owns.
    fn count_owned(&self, sample: &Sample, array: ArrayId, elements: &Set) -> Result<f64> {
        let Some(rank) = sample.rank else {
            return Ok(0.0);
        };
        let owner = self.partition.owner(self.scop, array)?;
        let template = self.partition.template(owner.template);
        let rank_of = owner
            .cell
            .apply_range(&template.owner(self.setting.ranks, &self.setting.sizes)?)?;
        let sampled_rank = rank_of.range()?.fix(Dim::Set, 0, rank)?;
        let owned = rank_of.intersect_range(&sampled_rank)?.domain()?;
        Ok(owned.intersect(elements)?.estimate_count()?)
    }
}
