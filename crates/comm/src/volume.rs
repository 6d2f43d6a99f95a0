//! Send and Receive sets, and their sizes, for given sizes and ranks.

use std::collections::BTreeMap;

use tilewright_isl::{Dim, Map, PwAff, Set, Space};
use tilewright_model::{ArrayId, Result};
use tilewright_partition::Grid;

use crate::routes::{self, Route};
use crate::{Distributed, Driver, Stage};

/// `matrix[s][r]` counts elements that go from rank `s` to rank `r`.
pub type Matrix = Vec<Vec<i64>>;

#[derive(Debug, Clone)]
pub struct Volume {
    /// The distinct values that each rank needs from each other, scatter and gather aside.
    pub needed: Matrix,
    /// What the program sends for that. In a drop-in program rank 0 has the inputs already.
    pub sent: Matrix,
    pub scattered: i64,
    pub gathered: i64,
    /// All that the program sends, scatter and gather included.
    pub bytes: i64,
    pub traffic: Vec<Traffic>,
}

/// One array's part in one exchange, seen from the rank whose coordinates are `r0`, `r1`, ..
#[derive(Debug, Clone)]
pub struct Traffic {
    pub stage: Stage,
    pub array: ArrayId,
    /// `{ Send_A[iterations of the loops around the phase, peer's coordinates, element] }`.
    pub send: Set,
    pub receive: Set,
}

/// `{ [rank] -> [its first `count` coordinates] }`. An axis that the grid lacks is 0.
pub(crate) fn coordinates(grid: &Grid, ranks: usize, count: usize) -> Result<Map> {
    let (space, shape, strides) = (Space::anonymous(1)?, grid.shape_on(ranks), grid.strides_on(ranks));
    let rank = PwAff::coordinate(&space, 0)?;
    let coordinate = |axis: usize| match shape.get(axis) {
        Some(length) => rank.floor_div(strides[axis] as i64)?.modulo(*length as i64),
        None => PwAff::constant(&space, 0),
    };
    let all = rank.non_negative_set()?.intersect(&rank.lt_set(&PwAff::constant(&space, ranks as i64)?)?)?;
    Ok(Map::from_functions(&all, &(0..count).map(coordinate).collect::<tilewright_isl::Result<Vec<_>>>()?)?)
}

pub(crate) fn rank_names(count: usize) -> Vec<String> {
    (0..count).map(|axis| format!("r{axis}")).collect()
}

/// The values of `r0`, `r1`, .. that are a rank of the grid.
pub fn all_ranks(grid: &Grid, ranks: usize) -> Result<Set> {
    Ok(coordinates(grid, ranks, grid.axes)?.range()?.bind_leading(&rank_names(grid.axes))?.params()?)
}

/// The values of a route that change rank, and maps from each to its parts.
pub(crate) struct Concrete {
    pub source: Map,
    pub reader: Map,
    pub element: Map,
    pub when: Map,
    pub sender: Map,
    pub receiver: Map,
}

impl Concrete {
    pub fn of(route: &Route, owners: &[Map], sizes: &[(String, i64)]) -> Result<Concrete> {
        let (from, to) = (&owners[route.channel.from.0], &owners[route.channel.to.0]);
        let values = route.delivery.values.at(sizes)?;
        let (source, reads) = (values.domain_map()?, values.range_map()?);
        let departure = source.apply_range(&route.delivery.departure.at(sizes)?)?;
        let (axes, reader) = (from.dim(Dim::In)?, reads.range_factor_domain()?);
        let depth = departure.dim(Dim::Out)? - axes;
        let sender = departure.project_out(Dim::Out, 0, depth)?.apply_range(from)?;
        let receiver = reader.apply_range(&route.delivery.arrival.at(sizes)?)?.apply_range(to)?;
        let both = sender.flat_range_product(&receiver)?;
        let moving = both.subtract(&both.equate(Dim::Out, 0, Dim::Out, 1)?)?.domain()?.coalesce()?;
        let only = |map: Map| map.intersect_domain(&moving);
        let (element, when) = (reads.range_factor_range()?, departure.project_out(Dim::Out, depth, axes)?);
        Ok(Concrete { source: only(source)?, reader, element, when, sender: only(sender)?, receiver })
    }
}

/// `{ [a(v), b(v), ..] }` for maps `a`, `b`, .. from the same values.
pub(crate) fn tuples(parts: &[&Map]) -> Result<Set> {
    let joined = parts.iter().try_fold(parts[0].domain()?.to_nothing()?, |all, part| all.flat_range_product(part))?;
    Ok(joined.range()?.without_name()?)
}

fn unite<K: Ord>(sets: &mut BTreeMap<K, Set>, key: K, set: Set) -> Result<()> {
    let all = sets.remove(&key).map_or(Ok(set.clone()), |known| known.union(&set))?;
    sets.insert(key, all.coalesce()?);
    Ok(())
}

impl Distributed {
    /// `sizes` must give every parameter a value. Coordinates are those on `grid`.
    pub fn volume(&self, grid: &Grid, ranks: usize, sizes: &[(String, i64)]) -> Result<Volume> {
        let scop = self.plan.scop();
        let owners = self.partition().templates.iter().map(|it| it.owner(ranks, sizes)).collect::<Result<Vec<_>>>()?;
        let (place, names) = (coordinates(grid, ranks, grid.axes)?, rank_names(grid.axes));
        let (mut values, mut sends, mut receives) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for route in routes::all(&self.analysis, &self.plan)? {
            let Concrete { source, element, when, sender, receiver, .. } = Concrete::of(&route, &owners, sizes)?;
            let key = (route.channel.stage, route.channel.array);
            unite(&mut values, (key, route.writer), tuples(&[&sender, &receiver, &source, &element])?)?;
            if !matches!(key.0, Stage::Scatter | Stage::Gather) {
                let (sender, receiver) = (sender.apply_range(&place)?, receiver.apply_range(&place)?);
                unite(&mut sends, key, tuples(&[&sender, &when, &receiver, &element])?.bind_leading(&names)?)?;
                unite(&mut receives, key, tuples(&[&receiver, &when, &sender, &element])?.bind_leading(&names)?)?;
            }
        }

        let zeros = vec![vec![0; ranks]; ranks];
        let mut volume =
            Volume { needed: zeros.clone(), sent: zeros, scattered: 0, gathered: 0, bytes: 0, traffic: Vec::new() };
        for (((stage, array), writer), set) in values {
            for pair in set.project_out(Dim::Set, 2, set.rank()? - 2)?.points()? {
                let [sender, receiver] = pair[..] else { continue };
                let count = set.fix(Dim::Set, 0, sender)?.fix(Dim::Set, 1, receiver)?.count()?;
                let (sender, receiver) = (sender as usize, receiver as usize);
                let sent = if writer.is_none() && receiver == 0 && self.driver() == Driver::DropIn { 0 } else { count };
                volume.bytes += sent * scop[array].element.bytes() as i64;
                match stage {
                    Stage::Scatter => volume.scattered += count,
                    Stage::Gather => volume.gathered += count,
                    Stage::Inputs | Stage::After(_) => {
                        volume.needed[sender][receiver] += count;
                        volume.sent[sender][receiver] += sent;
                    }
                }
            }
        }
        for (((stage, array), send), receive) in sends.into_iter().zip(receives.into_values()) {
            let named = |set: Set, verb: &str| {
                let rank = scop[array].rank();
                let label = |prefix: &'static str, range: std::ops::Range<usize>| {
                    range.map(move |number| format!("{prefix}{number}"))
                };
                let labels = label("t", 0..set.rank()? - grid.axes - rank)
                    .chain(label("p", 0..grid.axes))
                    .chain(label("i", 1..rank + 1));
                let set = set.with_name(&format!("{verb}_{}", scop[array].name))?.detect_equalities()?.coalesce()?;
                set.to_nothing()?.with_dim_names(&labels.collect::<Vec<_>>())?.domain()
            };
            if !send.is_empty()? {
                volume.traffic.push(Traffic {
                    stage,
                    array,
                    send: named(send, "Send")?,
                    receive: named(receive, "Receive")?,
                });
            }
        }
        Ok(volume)
    }
}
