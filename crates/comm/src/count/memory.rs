//! The peak memory of each rank: its storage, and the views of its largest execution of a phase.
//!
//! In a product of 1024 by 1024 matrices on a 2 by 2 grid, a rank owns three blocks of 512 by 512
//! elements, and has two panels of 512 by 256 for this step and two for the next.

use std::collections::BTreeMap;

use tilewright_isl::{Dim, PwAff, Set, Space};
use tilewright_model::{ArrayId, Result, Storage};

use super::Job;
use super::pairs::{rank_number, regridded};
use crate::analysis::Residence;
use crate::batches::bytes_in_batch;
use crate::boxes::{bounding_box, bounding_boxes};
use crate::distributed::Distributed;
use crate::policy::ViewKind;
use crate::program::{ArrayStorage, PhaseProgram, View};

/// With more pairs of rank and execution than this, only some executions are looked at.
const MOST_PAIRS: f64 = 5e5;

impl Distributed {
    /// For each rank, the bytes of its arrays and of the views of its largest phase.
    pub fn memory(&self, ranks: usize, sizes: &[(String, i64)]) -> Result<Vec<i64>> {
        let job = Job::new(self, ranks, sizes);
        let mut bytes = job.peak_bytes_of_views()?;
        for stored in &self.program().storage {
            for (total, elements) in bytes.iter_mut().zip(job.stored_elements(stored)?) {
                *total += elements * job.element_bytes(stored.array);
            }
        }
        Ok(bytes)
    }
}

impl Job<'_> {
    fn peak_bytes_of_views(&self) -> Result<Vec<i64>> {
        let mut peak = vec![0; self.ranks];
        let mut in_queue = vec![0; self.ranks];
        let mut in_batch = vec![0; self.ranks];
        for phase in self.distributed.phases() {
            let mut buffers = phase.views.clone();
            buffers.retain(|view| view.kind != ViewKind::Halo);
            let of_phase = self.peak_bytes_of(phase, &buffers)?;
            for (rank, bytes) in of_phase.into_iter().enumerate() {
                if phase.is_queued {
                    in_queue[rank] += 2 * bytes;
                }
                if phase.is_batched {
                    in_batch[rank] += bytes_in_batch(bytes);
                }
                let postponed = in_queue[rank].max(in_batch[rank]);
                peak[rank] = peak[rank].max(bytes).max(postponed);
            }
        }
        Ok(peak)
    }

    /// For each rank, the most bytes that these views have in one execution of the phase.
    fn peak_bytes_of(&self, phase: &PhaseProgram, views: &[View]) -> Result<Vec<i64>> {
        let strides = self.grid(phase.template).strides_on(self.ranks);
        let mut peak = vec![0; self.ranks];
        for (coordinates, bytes) in self.bytes_of_views(phase, views)? {
            let rank = rank_number(&coordinates, &strides);
            peak[rank] = bytes.max(peak[rank]);
        }
        Ok(peak)
    }

    /// For each rank, the elements of the largest box that one step reads of an expiring window.
    /// `None` if the array has no such window.
    fn elements_in_use(&self, array: ArrayId) -> Result<Option<Vec<i64>>> {
        for phase in self.distributed.phases() {
            let Some(expiry) = phase.expiries.iter().find(|expiry| expiry.array == array) else {
                continue;
            };
            let as_view = View {
                array,
                stand_in: array,
                kind: ViewKind::Halo,
                elements: expiry.in_use.clone(),
                shared: vec![false; self.grid(phase.template).axes],
                is_within_group: false,
            };
            let by_steps = PhaseProgram {
                depth: 1,
                ..phase.clone()
            };
            let bytes = self.peak_bytes_of(&by_steps, &[as_view])?.into_iter();
            return Ok(Some(
                bytes
                    .map(|bytes| bytes / self.element_bytes(array))
                    .collect(),
            ));
        }
        Ok(None)
    }

    /// For each `[rank's coordinates, iteration]`.
    fn bytes_of_views(
        &self,
        phase: &PhaseProgram,
        views: &[View],
    ) -> Result<BTreeMap<Vec<i64>, i64>> {
        let axes = self.grid(phase.template).axes;
        let mut arrays = Vec::new();
        let mut boxes = Vec::new();
        for view in views {
            arrays.push(view.array);
            boxes.push(self.boxes(phase, view)?.wrap()?.flatten()?);
        }
        if phase.depth > 0 {
            thin_out(&mut boxes, axes, phase.depth)?;
        }
        let mut bytes = BTreeMap::new();
        for (array, boxes) in arrays.into_iter().zip(boxes) {
            for (key, elements) in boxes.count_by_leading(axes + phase.depth)? {
                *bytes.entry(key).or_default() += elements * self.element_bytes(array);
            }
        }
        Ok(bytes)
    }

    /// The number of the array's elements that each rank stores.
    fn stored_elements(&self, stored: &ArrayStorage) -> Result<Vec<i64>> {
        let array = &self.scop()[stored.array];
        let partition = self.distributed.partition();
        let all = self.all_elements(stored.array)?;
        let whole = all.count()?;
        let starts_on_root = self.distributed.residence() != Residence::Owners;
        let is_replicated = partition.home(stored.array).is_replicated;
        if array.rank() == 0 || is_replicated && !starts_on_root {
            return Ok(vec![whole; self.ranks]);
        }

        let owner = partition.owner(self.scop(), stored.array)?;
        let grid = self.grid(owner.template);
        let owned = owner.cell.intersect_domain(&all)?;
        let mut held = owned
            .apply_range(&self.positions(owner.template)?)?
            .reverse()?;
        let in_use = self.elements_in_use(stored.array)?;
        let windows = if in_use.is_some() {
            &[][..]
        } else {
            &stored.windows
        };
        for window in windows {
            let positions = self.positions(window.template)?;
            let positions = regridded(positions, self.grid(window.template), grid, self.ranks)?;
            held = held.union(&window.elements.at(self.sizes)?.apply_domain(&positions)?)?;
        }
        // Only without windows and tables of pointers does the run-time move cyclic blocks
        // together.
        let has_pointers = array
            .binding
            .as_ref()
            .is_some_and(|binding| binding.pointers > 0);
        let is_box = !windows.is_empty() && windows.iter().all(|window| !window.wraps);
        if has_pointers || is_box {
            held = bounding_boxes(&held.coalesce()?)?.intersect_range(&all)?;
        }
        let strides = grid.strides_on(self.ranks);
        let mut counts = vec![0; self.ranks];
        for (coordinates, count) in held.wrap()?.flatten()?.count_by_leading(grid.axes)? {
            counts[rank_number(&coordinates, &strides)] = count;
        }
        for (count, more) in counts.iter_mut().zip(in_use.unwrap_or_default()) {
            *count = whole.min(*count + more);
        }
        if starts_on_root && array.storage == Storage::External {
            counts[0] = whole;
        }
        Ok(counts)
    }

    /// The box of the array that the ranks share: as declared if they hold it for good, and
    /// otherwise what the region uses.
    pub(super) fn all_elements(&self, array: ArrayId) -> Result<Set> {
        let scop = self.scop();
        let holds_declared = self.distributed.residence() == Residence::Owners;
        let mut all = Space::anonymous(0)?.universe()?;
        for (dimension, extent) in scop[array].extents.iter().enumerate() {
            let subscripts = match extent {
                Some(extent) if holds_declared => extent.constrain(&Space::anonymous(1)?, 0)?,
                _ => scop.used_subscripts(array, dimension)?,
            };
            all = all.flat_product(&subscripts.at(self.sizes)?)?;
        }
        bounding_box(&all.with_name(&scop[array].name)?)
    }
}

/// If the sets `{ [rank's coordinates, iteration, ..] }` have too many pairs of rank and iteration,
/// keeps the first, the last and evenly spaced values of the outermost loop.
fn thin_out(sets: &mut [Set], axes: usize, depth: usize) -> Result<()> {
    let leading = axes + depth;
    let mut pairs = Space::anonymous(leading)?.empty()?;
    for set in sets.iter() {
        pairs = pairs.union(&set.project_out(Dim::Set, leading, set.rank()? - leading)?)?;
    }
    let pairs = pairs.remove_divs()?.coalesce()?;
    let stride = (pairs.estimate_count()? / MOST_PAIRS).ceil() as i64;
    if stride <= 1 {
        return Ok(());
    }
    let ends = [pairs.least(axes)?, pairs.greatest(axes)?];
    for set in sets {
        let space = set.space()?;
        let mut kept = PwAff::coordinate(&space, axes)?
            .modulo(stride)?
            .zero_set()?;
        for end in ends.into_iter().flatten() {
            kept = kept.union(&space.universe()?.fix(Dim::Set, axes, end)?)?;
        }
        *set = set.intersect(&kept)?;
    }
    Ok(())
}
