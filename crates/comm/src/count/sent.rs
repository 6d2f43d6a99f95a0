//! All that one rank sends, as sets whose sizes are parameters.
//!
//! On a given grid, rank `r` owns the cells from `r * B` on, which is affine in the block size `B`.
//! So the number of these sets' points is a formula in `B` and in the program's sizes. For a Jacobi
//! sweep by rows, a rank in the middle sends `2 * steps * (n - 2)`.

use std::collections::BTreeMap;

use tilewright_isl::{Dim, PwAff, Set, Space};
use tilewright_model::{ArrayId, Range, Result};
use tilewright_partition::{Cut, Grid, TemplateId};

use super::Job;
use super::shipments::Shipment;
use crate::distributed::Distributed;
use crate::exchange::ExchangePoint;
use crate::program::Receivers;
use crate::relations::split;

pub struct Sent {
    /// For each array, a set for each exchange. It has a point for each element that goes to a peer.
    pub elements: BTreeMap<ArrayId, Vec<Set>>,
    pub block_sizes: Vec<BlockSize>,
    /// The values of the parameters at which the blocks cover the cells, and each rank has some.
    pub context: Set,
}

/// A parameter for the cells in a block. The program gives it the value `ceil(cells / ranks)`.
pub struct BlockSize {
    pub name: String,
    pub cells: PwAff,
    pub ranks: usize,
}

impl Distributed {
    /// What `sender` sends while the region runs on so many ranks, scatter and gather aside.
    pub fn sent_by(&self, sender: usize, ranks: usize) -> Result<Sent> {
        let mut job = Job::new(self, ranks, &[]);
        let block_sizes = job.name_block_sizes()?;
        let mut context = Set::always()?;
        for block in &block_sizes {
            let size = PwAff::parameter(&Space::unit()?, &block.name)?;
            let count = block.ranks as i64;
            context = context.intersect(&size.scale(count - 1)?.lt_set(&block.cells)?)?;
            context = context.intersect(&block.cells.le_set(&size.scale(count)?)?)?;
        }
        let mut elements = BTreeMap::<_, Vec<_>>::new();
        for shipment in job.shipments()? {
            if matches!(
                shipment.point,
                ExchangePoint::Scatter | ExchangePoint::Gather
            ) {
                continue;
            }
            let set = from_rank(&shipment, sender, ranks)?.intersect_params(&context)?;
            if !set.is_empty()? {
                elements.entry(shipment.array).or_default().push(set);
            }
        }
        Ok(Sent {
            elements,
            block_sizes,
            context,
        })
    }
}

impl Job<'_> {
    /// Gives each axis that is cut into blocks a parameter. Axes that are cut alike share one.
    fn name_block_sizes(&mut self) -> Result<Vec<BlockSize>> {
        let mut names = self.scop().names.clone();
        let mut all: Vec<BlockSize> = Vec::new();
        let templates = self.distributed.partition().templates.iter();
        for (number, template) in templates.enumerate().skip(1) {
            let mut sizes = Vec::new();
            for (axis, ranks) in template.axes.iter().zip(template.grid.shape_on(self.ranks)) {
                if axis.cut != Cut::Block || ranks == 1 || axis.span.is_empty()? {
                    // Such an axis has no use for a size.
                    sizes.push(PwAff::constant(&Space::unit()?, 1)?);
                    continue;
                }
                let Range { first, last } = Range::of_coordinate(&axis.span, 0)?;
                let cells = last.sub(&first)?.plus(1)?.coalesce()?;
                let is_alike = |known: &BlockSize| {
                    known.ranks == ranks && known.cells.is_equal(&cells) == Ok(true)
                };
                let position = all.iter().position(is_alike).unwrap_or(all.len());
                if position == all.len() {
                    let name = names.fresh(&format!("B{position}"));
                    all.push(BlockSize { name, cells, ranks });
                }
                sizes.push(PwAff::parameter(&Space::unit()?, &all[position].name)?);
            }
            self.block_sizes.insert(TemplateId(number), sizes);
        }
        Ok(all)
    }
}

/// The tuples of a shipment that go from `sender` to another rank.
fn from_rank(shipment: &Shipment, sender: usize, ranks: usize) -> Result<Set> {
    let pairs = &shipment.pairs;
    let ([from, to], _) = split(&pairs.set, [pairs.senders.axes, pairs.receivers.axes])?;
    let place_of = |rank: usize, grid: &Grid| -> Result<Set> {
        let number = Space::anonymous(1)?
            .universe()?
            .fix(Dim::Set, 0, rank as i64)?;
        Ok(grid.numbers(ranks)?.intersect_range(&number)?.domain()?)
    };
    let leaving = from
        .intersect_range(&place_of(sender, &pairs.senders)?)?
        .domain()?;
    let mut skipped = place_of(sender, &pairs.receivers)?;
    if shipment.receivers == Receivers::AllButRoot {
        skipped = skipped.union(&place_of(0, &pairs.receivers)?)?;
    }
    let staying = to.intersect_range(&skipped)?.domain()?;
    Ok(pairs
        .set
        .intersect(&leaving)?
        .subtract(&staying)?
        .coalesce()?)
}
