//! How much travels and how much each rank holds, at given sizes and on a given number of ranks.
//!
//! With those fixed, the map from cells to ranks is affine. Each operation of the rank's program
//! that moves elements then gives a set `{ [sender, receiver, iteration, element] }`, whose points
//! are counted without listing them. A Jacobi step on a 10 by 10 grid, on two ranks, has 8 points
//! from rank 0 to rank 1 and 8 back.

mod bound;
mod memory;
mod pairs;
mod residents;
mod sent;
mod shipments;
mod traffic;
mod volume;

use std::collections::BTreeMap;

use tilewright_isl::{Dim, Map, PwAff, Space};
use tilewright_model::{ArrayId, Result, Scop};
use tilewright_partition::{Cut, Grid, TemplateId};

use crate::boxes::bounding_boxes;
use crate::distributed::Distributed;
use crate::program::{PhaseProgram, View};
use crate::relations::{iteration_parameters, split};

pub use bound::lower_bound;
pub use residents::ResidentArray;
pub use sent::{BlockSize, Sent};
pub use traffic::Traffic;
pub use volume::{Round, Volume};

/// One run of a distributed program.
struct Job<'a> {
    distributed: &'a Distributed,
    ranks: usize,
    /// A value for every parameter, unless formulas are wanted.
    sizes: &'a [(String, i64)],
    /// For formulas, the size of a block along each axis of each template.
    block_sizes: BTreeMap<TemplateId, Vec<PwAff>>,
}

impl<'a> Job<'a> {
    fn new(distributed: &'a Distributed, ranks: usize, sizes: &'a [(String, i64)]) -> Self {
        Job {
            distributed,
            ranks,
            sizes,
            block_sizes: BTreeMap::new(),
        }
    }

    fn scop(&self) -> &'a Scop {
        self.distributed.plan().scop()
    }

    fn element_bytes(&self, array: ArrayId) -> i64 {
        self.scop()[array].element.bytes() as i64
    }

    fn grid(&self, template: TemplateId) -> &'a Grid {
        &self.distributed.partition().template(template).grid
    }

    /// `{ cell -> its rank's coordinates }`.
    fn positions(&self, template: TemplateId) -> Result<Map> {
        let block_sizes = self
            .block_sizes
            .get(&template)
            .map_or(&[][..], Vec::as_slice);
        let template = self.distributed.partition().template(template);
        template.positions_in_blocks(self.ranks, self.sizes, block_sizes)
    }

    /// `{ [rank's coordinates, iteration, block] -> element }`: the boxes of a view. It has one for
    /// each of a rank's blocks along the cyclic axes that it does not share.
    fn boxes(&self, phase: &PhaseProgram, view: &View) -> Result<Map> {
        let axes = &self.distributed.partition().template(phase.template).axes;
        let names = iteration_parameters(phase.depth);
        let now = Space::anonymous(phase.depth)?
            .universe()?
            .equate_leading(&names)?;
        let elements = view.elements.at(self.sizes)?.wrap()?.flatten()?;
        let mut all = now.flat_product(&elements)?;
        for name in all.space()?.parameter_names()? {
            if !self.scop().parameters.contains(&name) {
                all = all.project_out_param(&name)?;
            }
        }
        let ([iteration, cell], element) = split(&all, [phase.depth, axes.len()])?;
        let mut block = cell.clone();
        for axis in (0..axes.len()).rev() {
            if axes[axis].cut == Cut::Block || view.shared[axis] {
                block = block.project_out(Dim::Out, axis, 1)?;
            }
        }
        let key = cell
            .apply_range(&self.positions(phase.template)?)?
            .flat_range_product(&iteration)?
            .flat_range_product(&block)?;
        let by_key = element.intersect_domain(&all)?.apply_domain(&key)?;
        bounding_boxes(&by_key.detect_equalities()?.coalesce()?)
    }
}
