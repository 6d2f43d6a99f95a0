//! What travels between which ranks, for given sizes and a given number of ranks.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Dim, Map, PwAff, Set, Space};
use tilewright_model::{ArrayId, Result};
use tilewright_partition::{Cut, Grid, TemplateId};

use crate::boxes::bounding_boxes;
use crate::local::View;
use crate::phase::{Phase, when_name};
use crate::policy::ViewKind;
use crate::{Distributed, Residence, Stage};

/// One array's part in one exchange, seen from the rank whose coordinates are `r0`, `r1`, ..
#[derive(Debug, Clone)]
pub struct Traffic {
    pub stage: Stage,
    pub array: ArrayId,
    /// `{ Send_A[iterations of the loops around the phase, peer's coordinates, element] }`.
    pub send: Set,
    pub receive: Set,
}

/// `{ [sender's coordinates, receiver's coordinates, rest] }`. The two may be one rank.
#[derive(Clone)]
pub(crate) struct Pairs {
    pub grids: [Grid; 2],
    pub set: Set,
}

/// The rest of each tuple is `[when, blocks, element]`: a view has a box for each block along its cyclic axes.
pub(crate) struct Shipment {
    pub stage: Stage,
    pub array: ArrayId,
    pub depth: usize,
    pub pairs: Pairs,
}

/// A sender, a receiver, some further coordinates, and how many tuples have them.
pub(crate) type Count = (usize, usize, Vec<i64>, i64);

pub(crate) struct Job<'a> {
    pub distributed: &'a Distributed,
    pub ranks: usize,
    pub sizes: &'a [(String, i64)],
}

/// `{ [rank] -> [its first `count` coordinates] }`. An axis that the grid lacks is 0.
pub(crate) fn coordinates(grid: &Grid, ranks: usize, count: usize) -> Result<Map> {
    let all = grid.numbers(ranks)?.reverse()?;
    let zeros = vec![PwAff::constant(&Space::anonymous(1)?, 0)?; count.saturating_sub(grid.axes)];
    Ok(all.flat_range_product(&Map::from_functions(&all.domain()?, &zeros)?)?)
}

pub(crate) fn rank_names(count: usize) -> Vec<String> {
    (0..count).map(|axis| format!("r{axis}")).collect()
}

/// The values of `r0`, `r1`, .. that are a rank of the grid.
pub fn all_ranks(grid: &Grid, ranks: usize) -> Result<Set> {
    Ok(grid
        .numbers(ranks)?
        .domain()?
        .bind_leading(&rank_names(grid.axes))?
        .params()?)
}

/// `{ [a(v), b(v), ..] }` for maps `a`, `b`, .. from the same values.
pub(crate) fn tuples(parts: &[&Map]) -> Result<Set> {
    tuples_of(&parts[0].domain()?, parts)
}

/// `{ [a(v), b(v), ..] : v in values }`, for the maps of [`split`].
fn tuples_of(values: &Set, parts: &[&Map]) -> Result<Set> {
    let joined = parts.iter().try_fold(values.to_nothing()?, |all, part| {
        all.flat_range_product(part)
    })?;
    Ok(joined.range()?.without_name()?)
}

/// The maps from tuples like the set's to their consecutive parts of these lengths, and to the rest.
/// They hold for all tuples: a product of `k` maps that each had the set's `p` pieces would have `p^k`.
fn split<const N: usize>(set: &Set, lengths: [usize; N]) -> Result<([Map; N], Map)> {
    let mut rest = set
        .space()?
        .universe()?
        .identity()?
        .without_name(Dim::Out)?;
    let mut parts = Vec::new();
    for length in lengths {
        parts.push(rest.project_out(Dim::Out, length, rest.dim(Dim::Out)? - length)?);
        rest = rest.project_out(Dim::Out, 0, length)?;
    }
    Ok((
        std::array::from_fn(|position| parts[position].clone()),
        rest,
    ))
}

impl Pairs {
    /// The same with both ranks on `grid`.
    pub fn on(&self, grid: &Grid, ranks: usize) -> Result<Pairs> {
        let (ends, rest) = split(&self.set, self.grids.each_ref().map(|it| it.axes))?;
        let convert = |side: usize| match &self.grids[side] {
            own if (own.shape_on(ranks), own.numbering)
                == (grid.shape_on(ranks), grid.numbering) =>
            {
                Ok(ends[side].clone())
            }
            own => ends[side]
                .apply_range(&own.numbers(ranks)?)?
                .apply_range(&grid.numbers(ranks)?.reverse()?),
        };
        Ok(Pairs {
            grids: [grid.clone(), grid.clone()],
            set: tuples_of(&self.set, &[&convert(0)?, &convert(1)?, &rest])?,
        })
    }

    pub fn union(&self, other: &Pairs, ranks: usize) -> Result<Pairs> {
        let (own, other) = match self.grids == other.grids {
            true => (self.clone(), other.clone()),
            false => (
                self.on(&self.grids[0], ranks)?,
                other.on(&self.grids[0], ranks)?,
            ),
        };
        Ok(Pairs {
            set: own.set.union(&other.set)?.coalesce()?,
            ..own
        })
    }

    /// The number of tuples for each sender, other receiver, and value of the next `depth` coordinates.
    pub fn count(&self, ranks: usize, depth: usize) -> Result<Vec<Count>> {
        let [from, to] = self.grids.each_ref().map(|grid| grid.strides_on(ranks));
        let mut set = self.set.clone();
        // Without a rank's own share, bounds that involve the receiver often fall away.
        if self.grids[0] == self.grids[1] {
            let ([sender, receiver], _) = split(&set, [from.len(), to.len()])?;
            set = set.subtract(&sender.intersect(&receiver)?.domain()?)?;
        }
        let counts = set
            .count_by_leading(from.len() + to.len() + depth)?
            .into_iter()
            .map(|(key, count)| {
                let (sender, rest) = key.split_at(from.len());
                (
                    number(sender, &from),
                    number(rest, &to),
                    rest[to.len()..].to_vec(),
                    count,
                )
            });
        Ok(counts
            .filter(|(sender, receiver, ..)| sender != receiver)
            .collect())
    }
}

/// The rank whose coordinates lead the tuple.
pub(crate) fn number(coordinates: &[i64], strides: &[usize]) -> usize {
    coordinates
        .iter()
        .zip(strides)
        .map(|(coordinate, stride)| *coordinate as usize * stride)
        .sum()
}

pub(crate) fn unite<K: Ord>(
    all: &mut BTreeMap<K, Pairs>,
    key: K,
    pairs: Pairs,
    ranks: usize,
) -> Result<()> {
    let united = all
        .remove(&key)
        .map_or(Ok(pairs.clone()), |known| known.union(&pairs, ranks))?;
    all.insert(key, united);
    Ok(())
}

impl Job<'_> {
    pub fn grid(&self, template: TemplateId) -> Grid {
        self.distributed.partition().template(template).grid.clone()
    }

    /// `{ cell -> its rank's coordinates }`.
    pub fn positions(&self, template: TemplateId) -> Result<Map> {
        self.distributed
            .partition()
            .template(template)
            .positions(self.ranks, self.sizes)
    }

    /// `{ [coordinates, when, blocks] -> element }`: the boxes of a view.
    pub fn boxes(&self, phase: &Phase, view: &View) -> Result<Map> {
        let axes = &self.distributed.partition().template(phase.template).axes;
        let depth = phase.loops.len();
        let elements = view.elements.at(self.sizes)?;
        let when = Space::anonymous(depth)?;
        let now = when
            .universe()?
            .equate_leading(&(0..depth).map(when_name).collect::<Vec<_>>())?;
        let all = now
            .flat_product(&elements.wrap()?.flatten()?)?
            .without_params()?;
        let ([when, cell], element) = split(&all, [depth, axes.len()])?;
        let has_blocks = |axis: &usize| axes[*axis].cut != Cut::Block && !view.shared[*axis];
        let others = (0..axes.len()).rev().filter(|axis| !has_blocks(axis));
        let blocks = others.into_iter().try_fold(cell.clone(), |cell, axis| {
            cell.project_out(Dim::Out, axis, 1)
        })?;
        let key = cell
            .apply_range(&self.positions(phase.template)?)?
            .flat_range_product(&when)?
            .flat_range_product(&blocks)?;
        bounding_boxes(
            &element
                .intersect_domain(&all)?
                .apply_domain(&key)?
                .detect_equalities()?
                .coalesce()?,
        )
    }

    pub fn shipments(&self) -> Result<Vec<Shipment>> {
        let scop = self.distributed.plan.scop();
        let partition = self.distributed.partition();
        let mut pushed = BTreeMap::new();
        let mut shipments = Vec::new();
        for (channel, values) in &self.distributed.transfers {
            let grids = [channel.from, channel.to].map(|it| self.grid(it));
            let values = values.at(self.sizes)?;
            let depth = values.rank()? - grids[0].axes - grids[1].axes - scop[channel.array].rank();
            let ([when, from, to], element) =
                split(&values, [depth, grids[0].axes, grids[1].axes])?;
            let [from, to] = [
                from.apply_range(&self.positions(channel.from)?)?,
                to.apply_range(&self.positions(channel.to)?)?,
            ];
            let pairs = Pairs {
                grids,
                set: tuples_of(&values, &[&from, &to, &when, &element])?.coalesce()?,
            };
            unite(
                &mut pushed,
                (channel.stage, channel.array, depth),
                pairs,
                self.ranks,
            )?;
        }
        shipments.extend(
            pushed
                .into_iter()
                .map(|((stage, array, depth), pairs)| Shipment {
                    stage,
                    array,
                    depth,
                    pairs,
                }),
        );
        for (number, (phase, local)) in self.distributed.phases.iter().enumerate() {
            for view in &local.views {
                let owner = partition.owner(scop, view.array)?;
                let user = self.grid(phase.template);
                let boxes = self.boxes(phase, view)?;
                let all = boxes.wrap()?.flatten()?;
                let ([holder, key], element) =
                    split(&all, [user.axes, boxes.dim(Dim::In)? - user.axes])?;
                let cell = owner
                    .cell
                    .without_name(Dim::In)?
                    .apply_range(&self.positions(owner.template)?)?;
                let source = element.apply_range(&cell)?;
                let home = self.grid(owner.template);
                let mut add = |stage, grids, [from, to]: [&Map; 2]| -> Result<()> {
                    let pairs = Pairs {
                        grids,
                        set: tuples_of(&all, &[from, to, &key, &element])?.coalesce()?,
                    };
                    shipments.push(Shipment {
                        stage,
                        array: view.array,
                        depth: phase.loops.len(),
                        pairs,
                    });
                    Ok(())
                };
                if !matches!(view.kind, ViewKind::Reduced(_)) {
                    add(
                        Stage::Before(number),
                        [home.clone(), user.clone()],
                        [&source, &holder],
                    )?;
                }
                if matches!(view.kind, ViewKind::Moved | ViewKind::Reduced(_)) {
                    add(Stage::After(number), [user, home], [&holder, &source])?;
                }
            }
        }
        let position = |stage: Stage| match stage {
            Stage::Before(phase) | Stage::After(phase) => (Stage::Before(phase), stage),
            _ => (stage, stage),
        };
        Ok(shipments
            .into_iter()
            .sorted_by_key(|it| position(it.stage))
            .collect())
    }

    /// Whether a message stays unsent because rank 0 of a drop-in program has the inputs already.
    pub fn is_spared(&self, stage: Stage, receiver: usize) -> bool {
        stage == Stage::Inputs
            && receiver == 0
            && self.distributed.residence() == Residence::RankZero
    }

    /// The Send and Receive sets of a shipment, unless it stays within ranks. Coordinates are those on `grid`.
    pub fn traffic(&self, shipment: &Shipment, grid: &Grid) -> Result<Option<Traffic>> {
        let Shipment {
            stage,
            array,
            depth,
            pairs,
        } = shipment;
        let scop = self.distributed.plan.scop();
        let set = pairs.on(grid, self.ranks)?.set;
        let rank = scop[*array].rank();
        let ([from, to, when, _], element) = split(
            &set,
            [
                grid.axes,
                grid.axes,
                *depth,
                set.rank()? - 2 * grid.axes - depth - rank,
            ],
        )?;
        let travelling = set.subtract(&from.intersect(&to)?.domain()?)?.coalesce()?;
        let named = |me: &Map, peer: &Map, verb: &str| {
            let label = |prefix: &'static str, range: std::ops::Range<usize>| {
                range.map(move |it| format!("{prefix}{it}"))
            };
            let labels = label("t", 0..*depth)
                .chain(label("p", 0..grid.axes))
                .chain(label("i", 1..rank + 1));
            let set = tuples_of(&travelling, &[me, &when, peer, &element])?
                .bind_leading(&rank_names(grid.axes))?;
            let set = set
                .with_name(&format!("{verb}_{}", scop[*array].name))?
                .detect_equalities()?
                .coalesce()?;
            Ok::<_, tilewright_model::Error>(
                set.to_nothing()?
                    .with_dim_names(&labels.collect_vec())?
                    .domain()?,
            )
        };
        if travelling.is_empty()? {
            return Ok(None);
        }
        Ok(Some(Traffic {
            stage: *stage,
            array: *array,
            send: named(&from, &to, "Send")?,
            receive: named(&to, &from, "Receive")?,
        }))
    }
}
