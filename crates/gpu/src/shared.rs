//! The boxes of elements that a block copies to shared memory before it runs a tile.
//!
//! Only elements that the launch does not write are staged, so a copy is never stale and never
//! goes back. A box pays if threads share its elements, or if they would read it across rows.

use itertools::Itertools;
use tilewright_isl::{Dim, Map, PwAff, Set};
use tilewright_model::{Access, ArrayId, Leaf, Loop, Range, Result, Role, Scop, StatementId, Tree};

use crate::{SHARED_BYTES, in_iteration};

/// A row that is shorter than this gains nothing from being read by neighbouring threads.
const SHORTEST_ROW: i64 = 8;

/// What a loop inside a thread is taken to multiply the reads by.
const INNER_READS: i64 = 16;

#[derive(Debug, Clone)]
pub struct Staged {
    pub array: ArrayId,
    /// The accesses that read the copy, by statement and position.
    pub accesses: Vec<(StatementId, usize)>,
    /// The box's first element, as a function of the host and tile loops.
    pub origin: Vec<PwAff>,
    pub sizes: Vec<i64>,
    /// The elements that may be loaded in one launch. They include all that the accesses read.
    pub elements: Set,
}

impl Staged {
    /// The sides of the copy. Rows of odd length keep a column out of a single bank.
    pub fn padded(&self) -> Vec<i64> {
        let mut sides = self.sizes.clone();
        if let [_, .., last] = &mut sides[..] {
            *last |= 1;
        }
        sides
    }

    pub fn bytes(&self, scop: &Scop) -> i64 {
        // Each copy is aligned to 16 bytes.
        (volume(self.padded())
            .saturating_mul(scop[self.array].element.bytes() as i64)
            .saturating_add(15))
            & !15
    }
}

fn volume(sides: impl IntoIterator<Item = i64>) -> i64 {
    sides.into_iter().fold(1, i64::saturating_mul)
}

/// The loops of a kernel, from the outermost on.
pub struct Tile<'a> {
    pub host: &'a [Loop],
    pub tiles: &'a [Loop],
    pub points: &'a [Loop],
    pub body: &'a Tree,
}

/// Accesses to one array that stay within a constant distance of one origin.
struct Group {
    accesses: Vec<(StatementId, usize)>,
    origin: Vec<PwAff>,
    /// The least and greatest distance from the origin, in each dimension.
    reach: Vec<(i64, i64)>,
    /// What the launch reads.
    elements: Set,
    /// `{ point -> element }` within one tile.
    readers: Map,
    is_across_rows: bool,
}

/// The bounds of `{ e[dimension] - origin : e in footprint }` over all tiles and sizes.
fn reach(footprint: &Set, dimension: usize, origin: &PwAff) -> Result<Option<(i64, i64)>> {
    let space = footprint.space()?;
    let distances = footprint.apply(
        &PwAff::coordinate(&space, dimension)?
            .sub(&origin.on(&space)?)?
            .to_map()?,
    )?;
    let bounds = distances.least(0)?.zip(distances.greatest(0)?);
    Ok(bounds.filter(|(least, greatest)| {
        greatest
            .checked_sub(*least)
            .is_some_and(|side| side < SHARED_BYTES)
    }))
}

fn sides(reach: &[(i64, i64)]) -> Vec<i64> {
    reach
        .iter()
        .map(|(least, greatest)| greatest - least + 1)
        .collect()
}

impl Group {
    /// Takes one of the expressions for the footprint's least subscript as the origin.
    fn find_box(&mut self, footprint: &Set) -> Result<bool> {
        for dimension in 0..footprint.rank()? {
            let mut bounded = Vec::new();
            for (_, origin) in Range::of_coordinate(footprint, dimension)?.first.pieces()? {
                if origin.linear()?.is_some() {
                    bounded
                        .extend(reach(footprint, dimension, &origin)?.map(|reach| (reach, origin)));
                }
            }
            let Some((reach, origin)) = bounded
                .into_iter()
                .min_by_key(|((least, greatest), _)| greatest - least)
            else {
                return Ok(false);
            };
            self.reach.push(reach);
            self.origin.push(origin);
        }
        Ok(true)
    }

    /// Widens the box for `other` too, if that takes no more room than a box of its own.
    fn absorb(&mut self, other: &Group, footprint: &Set) -> Result<bool> {
        let mut own = Vec::new();
        for (dimension, origin) in self.origin.iter().enumerate() {
            let Some(reach) = reach(footprint, dimension, origin)? else {
                return Ok(false);
            };
            own.push(reach);
        }
        let both = self
            .reach
            .iter()
            .zip(&own)
            .map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)))
            .collect_vec();
        let grown = volume(sides(&both)) - volume(sides(&self.reach));
        if grown > volume(sides(&own)).min(volume(sides(&self.reach))) {
            return Ok(false);
        }
        self.reach = both;
        self.accesses.extend(&other.accesses);
        self.elements = self.elements.union(&other.elements)?.coalesce()?;
        self.readers = self.readers.union(&other.readers)?;
        self.is_across_rows |= other.is_across_rows;
        Ok(true)
    }

    /// The hull is a shorter test. It serves if it is unwritten and has no subscript that the elements lack.
    fn loadable(&self, written: &Set) -> Result<Set> {
        let hull = self
            .elements
            .remove_divs()?
            .hull()?
            .intersect_params(&self.elements.params()?)?;
        for dimension in 0..hull.rank()? {
            let subscript = PwAff::coordinate(&hull.space()?, dimension)?.to_map()?;
            if !hull
                .apply(&subscript)?
                .is_subset(&self.elements.apply(&subscript)?)?
            {
                return Ok(self.elements.clone());
            }
        }
        Ok(if hull.is_disjoint(written)? {
            hull
        } else {
            self.elements.clone()
        })
    }
}

impl Tile<'_> {
    /// The boxes that pay, as far as they fit: first those with the most accesses for their size.
    pub fn stage(&self, scop: &Scop) -> Result<Vec<Staged>> {
        let launches: Vec<_> = self
            .body
            .leaves()
            .into_iter()
            .map(|it| in_iteration(it, self.host, 0))
            .try_collect()?;
        let sizes = self.tiles.iter().map(|it| {
            if let Role::Tiles(size) = it.role {
                size
            } else {
                1
            }
        });
        let has_more_loops = self.points.len() + self.body.depth() > self.tiles.len();
        let reads = volume(sizes.chain(has_more_loops.then_some(INNER_READS)));
        let arrays = launches
            .iter()
            .flat_map(|leaf| scop.shared_accesses(leaf.statement))
            .map(|access| access.array);
        let mut found = Vec::new();
        for array in arrays.unique().filter(|array| scop[*array].rank() > 0) {
            let accesses = launches.iter().flat_map(|leaf| {
                let own = scop[leaf.statement].accesses.iter().enumerate();
                own.filter(|(_, access)| access.array == array)
                    .map(move |(position, access)| (leaf, position, access))
            });
            let mut written = scop[array].space()?.empty()?;
            for (leaf, _, access) in accesses.clone().filter(|(.., access)| access.writes()) {
                written = written.union(&leaf.instances.apply(&access.relation)?)?;
            }
            for group in self.groups(
                accesses.filter(|(.., it)| it.is_affine() && !it.conditional),
                &written,
            )? {
                let sizes = sides(&group.reach);
                let is_dense = (2..=reads.saturating_mul(group.accesses.len() as i64))
                    .contains(&volume(sizes.clone()));
                let is_turned = group.is_across_rows && sizes[sizes.len() - 1] >= SHORTEST_ROW;
                if is_dense && (is_turned || !group.readers.is_injective()?) {
                    let origin = group
                        .origin
                        .iter()
                        .zip(&group.reach)
                        .map(|(origin, reach)| origin.plus(reach.0));
                    let origin = origin.try_collect()?;
                    let elements = group.loadable(&written)?;
                    found.push(Staged {
                        array,
                        accesses: group.accesses,
                        origin,
                        sizes,
                        elements,
                    });
                }
            }
        }
        found.sort_by_key(|staged| staged.bytes(scop) / staged.accesses.len() as i64);
        let mut room = SHARED_BYTES;
        found.retain(|staged| {
            let fits = staged.bytes(scop) <= room;
            room -= if fits { staged.bytes(scop) } else { 0 };
            fits
        });
        Ok(found)
    }

    fn groups<'a>(
        &self,
        accesses: impl Iterator<Item = (&'a Leaf, usize, &'a Access)>,
        written: &Set,
    ) -> Result<Vec<Group>> {
        let mut groups: Vec<Group> = Vec::new();
        'accesses: for (launch, position, access) in accesses {
            let elements = launch.instances.apply(&access.relation)?.coalesce()?;
            if elements.is_empty()? || !elements.is_disjoint(written)? {
                continue;
            }
            let tile = in_iteration(launch, self.tiles, self.host.len())?;
            let footprint = tile.instances.apply(&access.relation)?.remove_divs()?;
            let mut group = Group {
                accesses: vec![(launch.statement, position)],
                origin: Vec::new(),
                reach: Vec::new(),
                elements,
                readers: tile
                    .iterations(self.points)?
                    .reverse()?
                    .apply_range(&access.relation)?,
                is_across_rows: self.is_across_rows(launch.statement, access)?,
            };
            for known in &mut groups {
                if known.absorb(&group, &footprint)? {
                    continue 'accesses;
                }
            }
            if group.find_box(&footprint)? {
                groups.push(group);
            }
        }
        Ok(groups)
    }

    /// Whether neighbours along x read different rows.
    fn is_across_rows(&self, statement: StatementId, access: &Access) -> Result<bool> {
        let Some(fastest) = self.points.last().map(|around| around.of(statement)) else {
            return Ok(false);
        };
        let rows = access
            .subscripts
            .iter()
            .dropping_back(1)
            .filter_map(|subscript| subscript.affine());
        for (row, iterator) in rows.cartesian_product(0..access.relation.dim(Dim::In)?) {
            if fastest.involves(Dim::In, iterator, 1)? && row.involves(Dim::In, iterator, 1)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
