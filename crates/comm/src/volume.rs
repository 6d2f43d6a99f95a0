//! How much travels and how much each rank holds, counted without listing elements.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tilewright_isl::{Dim, Map, PwAff, Set, Space};
use tilewright_model::{ArrayId, Mark, Result, Scop, Step, Storage, Update};
use tilewright_partition::Grid;

use crate::boxes::{bounding_box, bounding_boxes};
use crate::policy::ViewKind;
use crate::routes;
use crate::shipments::{Job, Pairs, Traffic, number, tuples, unite};
use crate::{Distributed, Residence, Stage};

/// `matrix[s][r]` counts elements that go from rank `s` to rank `r`.
pub type Matrix = Vec<Vec<i64>>;

#[derive(Debug, Clone)]
pub struct Volume {
    /// The distinct values that each rank needs from each other under the partition's placement,
    /// scatter and gather aside.
    pub needed: Matrix,
    /// What the program sends for that: more with deep halos or whole boxes, less where rank 0 has the inputs.
    pub sent: Matrix,
    pub scattered: i64,
    pub gathered: i64,
    /// All that the program sends, scatter and gather included.
    pub bytes: i64,
}

/// The messages of one exchange, each as sender, receiver and bytes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Round(pub Vec<(usize, usize, i64)>);

impl Distributed {
    /// `sizes` must give every parameter a value.
    pub fn volume(&self, ranks: usize, sizes: &[(String, i64)]) -> Result<Volume> {
        let job = Job {
            distributed: self,
            ranks,
            sizes,
        };
        let scop = self.plan.scop();
        let sent = vec![vec![0; ranks]; ranks];
        let mut volume = Volume {
            needed: job.needed()?,
            sent,
            scattered: 0,
            gathered: 0,
            bytes: 0,
        };
        for shipment in job.shipments()? {
            let counts = shipment.pairs.count(ranks, 0)?.into_iter();
            for (sender, receiver, _, count) in
                counts.filter(|it| !job.is_spared(shipment.stage, it.1))
            {
                volume.bytes = volume.bytes.saturating_add(
                    count.saturating_mul(scop[shipment.array].element.bytes() as i64),
                );
                *match shipment.stage {
                    Stage::Scatter => &mut volume.scattered,
                    Stage::Gather => &mut volume.gathered,
                    _ => &mut volume.sent[sender][receiver],
                } += count;
            }
        }
        Ok(volume)
    }

    /// The Send and Receive sets of each exchange, scatter and gather aside. Coordinates are those on `grid`.
    pub fn traffic(
        &self,
        grid: &Grid,
        ranks: usize,
        sizes: &[(String, i64)],
    ) -> Result<Vec<Traffic>> {
        let job = Job {
            distributed: self,
            ranks,
            sizes,
        };
        let between_phases = job
            .shipments()?
            .into_iter()
            .filter(|it| !matches!(it.stage, Stage::Scatter | Stage::Gather));
        between_phases
            .map(|shipment| job.traffic(&shipment, grid))
            .flatten_ok()
            .collect()
    }

    /// Every exchange in the program's order. A collective counts as a message to each of its ranks.
    pub fn rounds(&self, ranks: usize, sizes: &[(String, i64)]) -> Result<Vec<Round>> {
        let job = Job {
            distributed: self,
            ranks,
            sizes,
        };
        let paths = self.plan.tree().paths();
        let marks = self.plan.tree().marks();
        let mut rounds: BTreeMap<_, BTreeMap<_, i64>> = BTreeMap::new();
        for shipment in job.shipments()? {
            let (is_inner, phase) = if let Stage::Before(it) | Stage::After(it) = shipment.stage {
                (true, it)
            } else {
                (false, usize::MAX)
            };
            let body = marks
                .iter()
                .find(|(mark, ..)| **mark == Mark::Phase(phase))
                .map(|(.., body)| body.leaves()[0]);
            let steps = paths
                .iter()
                .find(|path| body.is_some_and(|leaf| std::ptr::eq(leaf, path.leaf)))
                .map_or(&[][..], |path| &path.steps);
            for (sender, receiver, when, count) in shipment.pairs.count(ranks, shipment.depth)? {
                let mut when = when.into_iter();
                let time = steps.iter().map_while(|step| {
                    if let Step::Child(at) = step {
                        Some(*at as i64)
                    } else {
                        when.next()
                    }
                });
                let key = (
                    if is_inner {
                        Stage::Before(0)
                    } else {
                        shipment.stage
                    },
                    time.collect_vec(),
                    shipment.stage,
                );
                if !job.is_spared(shipment.stage, receiver) {
                    let bytes = count * self.plan.scop()[shipment.array].element.bytes() as i64;
                    *rounds
                        .entry(key)
                        .or_default()
                        .entry((sender, receiver))
                        .or_default() += bytes;
                }
            }
        }
        let round = |messages: BTreeMap<(usize, usize), i64>| {
            Round(
                messages
                    .into_iter()
                    .map(|((s, r), bytes)| (s, r, bytes))
                    .collect(),
            )
        };
        Ok(rounds.into_values().map(round).collect())
    }

    /// For each rank, the bytes of its arrays and of the views of its largest phase.
    pub fn memory(&self, ranks: usize, sizes: &[(String, i64)]) -> Result<Vec<i64>> {
        let job = Job {
            distributed: self,
            ranks,
            sizes,
        };
        let scop = self.plan.scop();
        let mut held = vec![0; ranks];
        let mut staged = vec![0; ranks];
        for array in scop.array_ids().filter(|it| {
            scop[*it].storage != Storage::Private && scop.accesses_to(*it).next().is_some()
        }) {
            held.iter_mut()
                .zip(job.held(array)?)
                .for_each(|(all, count)| *all += count * scop[array].element.bytes() as i64);
        }
        for (phase, local) in &self.phases {
            let (strides, mut bytes) = (
                job.grid(phase.template).strides_on(ranks),
                BTreeMap::<_, i64>::new(),
            );
            let views = local
                .views
                .iter()
                .filter(|view| view.kind != ViewKind::Halo)
                .collect_vec();
            let boxes = views
                .iter()
                .map(|view| Ok(job.boxes(phase, view)?.wrap()?.flatten()?));
            let boxes = some_steps(
                boxes.collect::<Result<_>>()?,
                strides.len(),
                phase.loops.len(),
            )?;
            for (view, boxes) in views.iter().zip(boxes) {
                for (key, count) in boxes.count_by_leading(strides.len() + phase.loops.len())? {
                    *bytes.entry(key).or_default() +=
                        count * scop[view.array].element.bytes() as i64;
                }
            }
            for (key, bytes) in bytes {
                staged[number(&key, &strides)] = bytes.max(staged[number(&key, &strides)]);
            }
        }
        Ok(held
            .into_iter()
            .zip(staged)
            .map(|(held, staged)| held + staged)
            .collect())
    }
}

/// The sets `{ [rank, step, element] }`, whole if they have few pairs of rank and step, or else at the
/// first, the last and evenly spaced values of the outermost loop.
fn some_steps(sets: Vec<Set>, axes: usize, loops: usize) -> Result<Vec<Set>> {
    const MOST_PAIRS: f64 = 5e5;
    let mut pairs = Space::anonymous(axes + loops)?.empty()?;
    for set in &sets {
        pairs =
            pairs.union(&set.project_out(Dim::Set, axes + loops, set.rank()? - axes - loops)?)?;
    }
    let pairs = pairs.remove_divs()?.coalesce()?;
    let stride = if loops == 0 {
        1
    } else {
        (pairs.estimate_count()? / MOST_PAIRS).ceil() as i64
    };
    if stride <= 1 {
        return Ok(sets);
    }
    let ends = [pairs.least(axes)?, pairs.greatest(axes)?];
    let sample = |set: &Set| {
        let mut kept = PwAff::coordinate(&set.space()?, axes)?
            .modulo(stride)?
            .zero_set()?;
        for end in ends.into_iter().flatten() {
            kept = kept.union(&set.space()?.universe()?.fix(Dim::Set, axes, end)?)?;
        }
        Ok(set.intersect(&kept)?)
    };
    sets.iter().map(sample).collect()
}

impl Job<'_> {
    fn needed(&self) -> Result<Matrix> {
        let mut values = BTreeMap::new();
        let mut matrix = vec![vec![0; self.ranks]; self.ranks];
        let routes = routes::plain(self.distributed.plan.scop(), &self.distributed.analysis)?;
        let mut pieces = Vec::new();
        for route in routes
            .iter()
            .filter(|route| route.channel.stage == Stage::Inputs)
        {
            pieces.extend(
                route
                    .delivery
                    .values
                    .at(self.sizes)?
                    .pieces()?
                    .into_iter()
                    .map(|piece| (route, piece)),
            );
        }
        for (route, piece) in pieces {
            let ends = route.ends_of(&piece, self.sizes)?;
            let [from, to] = [route.channel.from, route.channel.to];
            let sender = ends.sender.apply_range(&self.positions(from)?)?;
            let receiver = ends.receiver.apply_range(&self.positions(to)?)?;
            // An initial value's source is its element.
            let source = if route.writer.is_some() {
                ends.source
            } else {
                ends.source.domain()?.to_nothing()?
            };
            let set = tuples(&[&sender, &receiver, &source, &ends.element])?
                .detect_equalities()?
                .coalesce()?;
            unite(
                &mut values,
                (route.channel.array, route.writer),
                Pairs {
                    grids: [from, to].map(|it| self.grid(it)),
                    set,
                },
                self.ranks,
            )?;
        }
        for pairs in values.into_values() {
            pairs
                .count(self.ranks, 0)?
                .into_iter()
                .for_each(|(sender, receiver, _, count)| matrix[sender][receiver] += count);
        }
        Ok(matrix)
    }

    /// The number of the array's elements that each rank stores.
    fn held(&self, array: ArrayId) -> Result<Vec<i64>> {
        let scop = self.distributed.plan.scop();
        let partition = self.distributed.partition();
        let mut all = Space::anonymous(0)?.universe()?;
        for (dimension, extent) in scop[array].extents.iter().enumerate() {
            let declared = extent
                .as_ref()
                .filter(|_| self.distributed.residence() == Residence::Owners);
            let values = declared.map_or_else(
                || scop.used_subscripts(array, dimension),
                |it| it.constrain(&Space::anonymous(1)?, 0),
            )?;
            all = all.flat_product(&values.at(self.sizes)?)?;
        }
        let all = bounding_box(&all.with_name(&scop[array].name)?)?;
        let owner = partition.owner(scop, array)?;
        let whole = all.count()?;
        if scop[array].rank() == 0
            || partition.home(array).is_replicated
                && self.distributed.residence() != Residence::RankZero
        {
            return Ok(vec![whole; self.ranks]);
        }
        let grid = self.grid(owner.template);
        let mut elements: Map = owner
            .cell
            .intersect_domain(&all)?
            .apply_range(&self.positions(owner.template)?)?
            .reverse()?;
        let windows = self
            .distributed
            .windows
            .iter()
            .filter(|window| window.array == array)
            .collect_vec();
        for window in &windows {
            let mut position = self.positions(window.template)?;
            if self.grid(window.template) != grid {
                position = position
                    .apply_range(&self.grid(window.template).numbers(self.ranks)?)?
                    .apply_range(&grid.numbers(self.ranks)?.reverse()?)?;
            }
            elements = elements.union(&window.elements.at(self.sizes)?.apply_domain(&position)?)?;
        }
        if !windows.is_empty()
            || scop[array]
                .binding
                .as_ref()
                .is_some_and(|binding| binding.pointers > 0)
        {
            elements = bounding_boxes(&elements.coalesce()?)?.intersect_range(&all)?;
        }
        let mut counts = vec![0; self.ranks];
        for (coordinates, count) in elements.wrap()?.flatten()?.count_by_leading(grid.axes)? {
            counts[number(&coordinates, &grid.strides_on(self.ranks))] = count;
        }
        if self.distributed.residence() == Residence::RankZero
            && scop[array].storage == Storage::External
        {
            counts[0] = whole;
        }
        Ok(counts)
    }
}

/// For a matrix product, the elements that some rank must send or receive under any balanced plan
/// that starts and ends with one copy of the data: `3 (W / P)^(2/3) - D / P`, by the Loomis-Whitney inequality.
pub fn lower_bound(scop: &Scop, ranks: usize, sizes: &[(String, i64)]) -> Result<Option<f64>> {
    let Ok(statement) = scop
        .statements
        .iter()
        .filter(|it| it.iterators.len() >= 3)
        .exactly_one()
    else {
        return Ok(None);
    };
    let matrices = statement
        .accesses
        .iter()
        .filter(|access| access.subscripts.len() == 2 && access.is_affine())
        .collect_vec();
    let ignores = |access: &tilewright_model::Access, iterator: usize| {
        access
            .subscripts
            .iter()
            .filter_map(|it| it.affine())
            .all(|it| it.involves(Dim::In, iterator, 1) == Ok(false))
    };
    let ignored = matrices
        .iter()
        .filter_map(|access| (0..3).filter(|it| ignores(access, *it)).exactly_one().ok());
    let is_product = statement.iterators.len() == 3
        && ignored.unique().count() == 3
        && matrices.iter().map(|it| it.array).all_unique();
    if !is_product || Update::of(scop, statement).is_none() {
        return Ok(None);
    }
    let data = matrices
        .iter()
        .map(|access| access.relation.range()?.at(sizes)?.estimate_count())
        .fold_ok(0.0, |a, b| a + b)?;
    let work = statement.domain.at(sizes)?.estimate_count()?;
    let ranks = ranks as f64;
    Ok(Some(
        (3.0 * (work / ranks).powf(2.0 / 3.0) - data / ranks).max(0.0),
    ))
}
