//! The boxes of elements that a block copies to shared memory before it runs a tile.
//!
//! In `B[i] = A[i - 1] + A[i + 1]`, a tile of 256 points reads a box of 258 elements of `A`, most
//! of them twice. The box's place moves with the tile, and its size is a constant.
//!
//! Only elements that the launch does not write are staged, so a copy is never stale and never goes
//! back. A box is worth copying if several threads read the same element, or if neighbouring
//! threads would read from different rows, which is slow in global memory.

use itertools::Itertools;
use tilewright_isl::{Dim, Map, PwAff, Set};
use tilewright_model::{
    Access, AccessId, ArrayId, Leaf, Loop, Range, Result, Role, Scop, Subscript, Tree,
};

use crate::kernel::{Staged, volume};
use crate::loops::in_iteration;
use crate::options::SHARED_BYTES;

/// A row that is shorter than this gains nothing from being read by neighbouring threads.
const MIN_ROW_ELEMENTS: i64 = 8;
/// The assumed number of iterations of the untiled loops inside a thread.
const ASSUMED_INNER_ITERATIONS: i64 = 16;

/// The loops of a kernel, from the outermost on.
#[derive(Clone, Copy)]
pub struct KernelLoops<'a> {
    pub host: &'a [Loop],
    pub tiles: &'a [Loop],
    pub points: &'a [Loop],
    pub body: &'a Tree,
}

/// The least and the greatest distance of some subscripts from an origin.
#[derive(Clone, Copy)]
struct Offsets {
    least: i64,
    greatest: i64,
}

/// A box whose size is the same for all tiles.
struct Bounds {
    /// For each dimension, a function of the host and tile loops.
    origin: Vec<PwAff>,
    offsets: Vec<Offsets>,
}

/// The elements that some accesses to one array read.
struct Reads {
    accesses: Vec<AccessId>,
    /// The elements that the whole launch reads.
    elements: Set,
    /// `{ point -> element }` within one tile.
    by_point: Map,
    /// Whether neighbouring threads along x read different rows.
    is_across_rows: bool,
}

/// Accesses that one box serves.
struct Group {
    reads: Reads,
    bounds: Bounds,
}

/// The boxes that are worth copying. Where shared memory cannot hold them all, the boxes with the
/// fewest bytes for each access are preferred.
pub fn stage_in_shared_memory(scop: &Scop, loops: KernelLoops) -> Result<Vec<Staged>> {
    let mut launch = Vec::new();
    for leaf in loops.body.leaves() {
        launch.push(in_iteration(leaf, loops.host, 0)?);
    }
    let accesses = launch
        .iter()
        .flat_map(|leaf| scop.shared_accesses(leaf.statement));
    let arrays = accesses.map(|access| access.array).unique();
    let mut boxes = Vec::new();
    for array in arrays.filter(|array| scop[*array].rank() > 0) {
        let written = written_elements(scop, &launch, array)?;
        for group in group_reads(scop, loops, &launch, array, &written)? {
            if group.pays(loops)? {
                boxes.push(group.into_staged(array, &written)?);
            }
        }
    }
    boxes.sort_by_key(|staged| staged.bytes(scop) / staged.accesses.len() as i64);
    let mut room = SHARED_BYTES;
    let mut fitting = Vec::new();
    for staged in boxes {
        if staged.bytes(scop) <= room {
            room -= staged.bytes(scop);
            fitting.push(staged);
        }
    }
    Ok(fitting)
}

fn written_elements(scop: &Scop, launch: &[Leaf], array: ArrayId) -> Result<Set> {
    let mut written = scop[array].space()?.empty()?;
    for leaf in launch {
        for access in &scop[leaf.statement].accesses {
            if access.array == array && access.writes() {
                written = written.union(&leaf.instances.apply(&access.relation)?)?;
            }
        }
    }
    Ok(written)
}

/// The accesses to `array` that can be staged. Each access joins the first box that can grow to
/// hold its elements, or else starts a new box.
fn group_reads(
    scop: &Scop,
    loops: KernelLoops,
    launch: &[Leaf],
    array: ArrayId,
    written: &Set,
) -> Result<Vec<Group>> {
    let mut groups = Vec::new();
    for leaf in launch {
        for id in scop.access_ids(leaf.statement) {
            let access = &scop[id];
            if access.array != array || !access.is_affine() || access.conditional {
                continue;
            }
            let elements = leaf.instances.apply(&access.relation)?.coalesce()?;
            if elements.is_empty()? || !elements.is_disjoint(written)? {
                continue;
            }
            let tile = in_iteration(leaf, loops.tiles, loops.host.len())?;
            let footprint = tile.instances.apply(&access.relation)?.remove_divs()?;
            let instances_at_point = tile.iterations(loops.points)?.reverse()?;
            let reads = Reads {
                accesses: vec![id],
                elements,
                by_point: instances_at_point.apply_range(&access.relation)?,
                is_across_rows: is_across_rows(loops, leaf, access)?,
            };
            join_or_start(&mut groups, reads, &footprint)?;
        }
    }
    Ok(groups)
}

/// Adds `reads` to a group, or starts a group for them. `footprint` is the elements that they read
/// in one tile. If no box of constant size holds the footprint, the reads are not staged.
fn join_or_start(groups: &mut Vec<Group>, reads: Reads, footprint: &Set) -> Result<()> {
    for group in groups.iter_mut() {
        if let Some(offsets) = group.bounds.widened_for(footprint)? {
            group.bounds.offsets = offsets;
            return group.reads.add(reads);
        }
    }
    if let Some(bounds) = Bounds::around(footprint)? {
        groups.push(Group { reads, bounds });
    }
    Ok(())
}

/// Whether a subscript other than the last involves an iterator of the loop along x.
fn is_across_rows(loops: KernelLoops, leaf: &Leaf, access: &Access) -> Result<bool> {
    let Some(along_x) = loops.points.last() else {
        return Ok(false);
    };
    let along_x = along_x.of(leaf.statement);
    let rows = access
        .subscripts
        .iter()
        .dropping_back(1)
        .filter_map(Subscript::affine);
    for (row, iterator) in rows.cartesian_product(0..access.relation.dim(Dim::In)?) {
        if along_x.involves(Dim::In, iterator, 1)? && row.involves(Dim::In, iterator, 1)? {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Offsets {
    /// The bounds of `{ e[dimension] - origin : e in footprint }` over all tiles and sizes. `None`
    /// if they are too far apart for any shared memory.
    fn of(footprint: &Set, dimension: usize, origin: &PwAff) -> Result<Option<Offsets>> {
        let space = footprint.space()?;
        let offset = PwAff::coordinate(&space, dimension)?.sub(&origin.on(&space)?)?;
        let values = footprint.apply(&offset.to_map()?)?;
        let (Some(least), Some(greatest)) = (values.least(0)?, values.greatest(0)?) else {
            return Ok(None);
        };
        if greatest.saturating_sub(least) >= SHARED_BYTES {
            return Ok(None);
        }
        Ok(Some(Offsets { least, greatest }))
    }

    fn length(self) -> i64 {
        self.greatest - self.least + 1
    }
}

fn sides(offsets: &[Offsets]) -> Vec<i64> {
    offsets.iter().map(|offsets| offsets.length()).collect()
}

impl Bounds {
    /// A box around the footprint. In each dimension the origin is one of the linear expressions
    /// for the least subscript: the one that gives the shortest side.
    fn around(footprint: &Set) -> Result<Option<Bounds>> {
        let mut bounds = Bounds {
            origin: Vec::new(),
            offsets: Vec::new(),
        };
        for dimension in 0..footprint.rank()? {
            let mut choices = Vec::new();
            for (_, origin) in Range::of_coordinate(footprint, dimension)?.first.pieces()? {
                if origin.linear()?.is_some()
                    && let Some(offsets) = Offsets::of(footprint, dimension, &origin)?
                {
                    choices.push((origin, offsets));
                }
            }
            let shortest = choices
                .into_iter()
                .min_by_key(|(_, offsets)| offsets.length());
            let Some((origin, offsets)) = shortest else {
                return Ok(None);
            };
            bounds.origin.push(origin);
            bounds.offsets.push(offsets);
        }
        Ok(Some(bounds))
    }

    /// The offsets of a box that holds `footprint` too. `None` if the box would grow by more than a
    /// second box takes, or to more than twice its size.
    fn widened_for(&self, footprint: &Set) -> Result<Option<Vec<Offsets>>> {
        let mut added = Vec::new();
        let mut joint = Vec::new();
        for (dimension, (origin, old)) in self.origin.iter().zip(&self.offsets).enumerate() {
            let Some(new) = Offsets::of(footprint, dimension, origin)? else {
                return Ok(None);
            };
            added.push(new);
            joint.push(Offsets {
                least: old.least.min(new.least),
                greatest: old.greatest.max(new.greatest),
            });
        }
        let old_volume = volume(&sides(&self.offsets));
        let growth = volume(&sides(&joint)) - old_volume;
        if growth > volume(&sides(&added)).min(old_volume) {
            return Ok(None);
        }
        Ok(Some(joint))
    }
}

impl Reads {
    fn add(&mut self, other: Reads) -> Result<()> {
        self.accesses.extend(other.accesses);
        self.elements = self.elements.union(&other.elements)?.coalesce()?;
        self.by_point = self.by_point.union(&other.by_point)?;
        self.is_across_rows |= other.is_across_rows;
        Ok(())
    }

    /// The elements that a block may load.
    ///
    /// The hull of the elements read is simpler to test for than the exact set. It is used if the
    /// launch writes none of it, and if in each dimension it has only subscripts that are really
    /// read, so that no load leaves the array.
    fn loadable(&self, written: &Set) -> Result<Set> {
        let elements = &self.elements;
        let hull = elements
            .remove_divs()?
            .hull()?
            .intersect_params(&elements.params()?)?;
        for dimension in 0..hull.rank()? {
            let subscript = PwAff::coordinate(&hull.space()?, dimension)?.to_map()?;
            let subscripts_in_hull = hull.apply(&subscript)?;
            let subscripts_read = elements.apply(&subscript)?;
            if !subscripts_in_hull.is_subset(&subscripts_read)? {
                return Ok(elements.clone());
            }
        }
        if !hull.is_disjoint(written)? {
            return Ok(elements.clone());
        }
        Ok(hull)
    }
}

impl Group {
    /// Whether the box is worth copying. Copying must take no more loads than the tile makes
    /// anyway, and threads must either share elements or read them across rows.
    fn pays(&self, loops: KernelLoops) -> Result<bool> {
        let sides = sides(&self.bounds.offsets);
        let reads = reads_per_access(loops).saturating_mul(self.reads.accesses.len() as i64);
        if !(2..=reads).contains(&volume(&sides)) {
            return Ok(false);
        }
        if self.reads.is_across_rows && sides[sides.len() - 1] >= MIN_ROW_ELEMENTS {
            return Ok(true);
        }
        Ok(!self.reads.by_point.is_injective()?)
    }

    fn into_staged(self, array: ArrayId, written: &Set) -> Result<Staged> {
        let mut first_element = Vec::new();
        for (origin, offsets) in self.bounds.origin.iter().zip(&self.bounds.offsets) {
            first_element.push(origin.plus(offsets.least)?);
        }
        let accesses = self
            .reads
            .accesses
            .iter()
            .map(|id| (id.statement, id.position));
        Ok(Staged {
            array,
            accesses: accesses.collect(),
            origin: first_element,
            sizes: sides(&self.bounds.offsets),
            elements: self.reads.loadable(written)?,
        })
    }
}

/// About how often a block makes one access in one tile.
fn reads_per_access(loops: KernelLoops) -> i64 {
    let mut factors = Vec::new();
    for tile in loops.tiles {
        if let Role::Tiles(size) = tile.role {
            factors.push(size);
        }
    }
    let has_untiled_loops = loops.points.len() + loops.body.depth() > loops.tiles.len();
    if has_untiled_loops {
        factors.push(ASSUMED_INNER_ITERATIONS);
    }
    volume(&factors)
}

#[cfg(test)]
mod tests {
    use crate::examples::{Example, LINE, SQUARE, assert_same_set};

    #[test]
    fn the_reads_of_a_stencil_share_one_box() {
        let staged = Example::new(&[(LINE, "B[i] = A[i - 1] + A[i] + A[i + 1];")])
            .points()
            .staged;
        assert_eq!(staged.len(), 1);
        assert_eq!(staged[0].sizes, [258]);
        assert_eq!(staged[0].accesses.len(), 3);
        assert_same_set(
            &staged[0].elements,
            "[N] -> { A[i] : 0 <= i <= N and N > 1 }",
        );
    }

    #[test]
    fn elements_that_one_thread_reads_along_a_row_stay_in_place() {
        let staged = Example::new(&[(SQUARE, "B[i][j] = A[i][j];")])
            .points()
            .staged;
        assert!(staged.is_empty());
    }

    #[test]
    fn a_transposed_read_passes_through_a_padded_box() {
        let staged = Example::new(&[(SQUARE, "B[i][j] = A[j][i];")])
            .points()
            .staged;
        assert_eq!(staged[0].sizes, [32, 8]);
        assert_eq!(staged[0].padded(), [32, 9]);
    }
}
