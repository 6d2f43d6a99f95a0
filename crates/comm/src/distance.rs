//! How far an access reaches from the cell that runs its instance.
//!
//! If `S[i, j]` runs on the owner of row `i`, then:
//!
//! ```text
//! A[i][j]              Local
//! A[i - 1][j]          Halo, 1 cell wide
//! A[(i + 1) % n][j]    Halo, 1 cell wide, on a ring
//! B[2 * i][j]          Proportional, if B is an input that is cut by itself
//! A[j][i]              Far
//! ```

use tilewright_isl::{Dim, Map, PwAff, Set, Space};
use tilewright_model::{Access, Range, Result, Scop};
use tilewright_partition::{Axis, Cut, Location, Partition, Template};

use crate::analysis::is_broadcast;
use crate::relations::coordinate;

/// An access that reaches further than this is not taken for a stencil's. A limit is needed because
/// with constant sizes every distance is bounded.
const MAX_HALO_CELLS: i64 = 8;
/// The same for an access that also wraps around, or that goes to a finer or coarser grid.
const MAX_IRREGULAR_CELLS: i64 = 4;
/// Those of a time loop over three dimensions.
const MAX_RING_PARAMETERS: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Distance {
    Local,
    /// Within a halo, which has a reach along each axis.
    Halo(Vec<Reach>),
    /// To an input on another template, of which a block of cells reads about one block.
    Proportional,
    Far,
}

/// How far a halo reaches along one axis.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Reach {
    /// The greatest distance to a neighbouring cell.
    pub cells: i64,
    /// If the axis is a ring, so many cells at each end access those at the other end.
    pub wrapping_cells: i64,
}

impl Reach {
    pub fn join(self, other: Reach) -> Reach {
        Reach {
            cells: self.cells.max(other.cells),
            wrapping_cells: self.wrapping_cells.max(other.wrapping_cells),
        }
    }
}

/// The distance from the cells in `executors` to the elements that their instances access.
pub fn distance(
    scop: &Scop,
    partition: &Partition,
    executors: &Location,
    access: &Access,
) -> Result<Distance> {
    if is_broadcast(scop, access.array) {
        return Ok(Distance::Local);
    }
    let owner = partition.owner(scop, access.array)?;
    let template = partition.template(owner.template);
    // `{ executor's cell -> owner's cell }`
    let owners = || {
        let owner_of_instance = access.relation.apply_range(&owner.cell)?;
        owner_of_instance.apply_domain(&executors.cell)
    };
    if owner.template != executors.template {
        let is_input = !scop.is_written(access.array);
        let is_dealt_alike =
            are_blocks_on_one_grid(template, partition.template(executors.template));
        if is_input && is_dealt_alike && is_proportional(&owners()?)? {
            return Ok(Distance::Proportional);
        }
        return Ok(Distance::Far);
    }
    let owners = owners()?;
    let gaps = owners.deltas()?;
    let mut reaches = Vec::new();
    for (position, axis) in template.axes.iter().enumerate() {
        if gaps.is_subset(&gaps.fix(Dim::Set, position, 0)?)? {
            reaches.push(Reach::default());
        } else if axis.cut != Cut::Block {
            return Ok(Distance::Far);
        } else if let Some(cells) = width(&gaps, position, MAX_HALO_CELLS)? {
            reaches.push(Reach {
                cells,
                wrapping_cells: 0,
            });
        } else if let Some(reach) = reach_on_ring(&along(&owners, position)?, axis)? {
            reaches.push(reach);
        } else {
            return Ok(Distance::Far);
        }
    }
    if reaches.iter().all(|reach| *reach == Reach::default()) {
        return Ok(Distance::Local);
    }
    Ok(Distance::Halo(reaches))
}

/// The greatest magnitude of one coordinate of the gaps, if that is at most `limit`.
pub fn width(gaps: &Set, position: usize, limit: i64) -> Result<Option<i64>> {
    if gaps.is_empty()? {
        return Ok(Some(0));
    }
    let Some((least, most)) = gaps.least(position)?.zip(gaps.greatest(position)?) else {
        return Ok(None);
    };
    let width = most.max(-least);
    Ok((width <= limit).then_some(width))
}

/// The relation between cells, along one axis alone.
fn along(cells: &Map, position: usize) -> Result<Map> {
    let reversed = coordinate(cells, position)?.reverse()?;
    Ok(coordinate(&reversed, position)?.reverse()?.coalesce()?)
}

/// The reach of `pairs`, if each pair of cells is close or joins the two ends of the axis.
fn reach_on_ring(pairs: &Map, axis: &Axis) -> Result<Option<Reach>> {
    // The ends of a span with many parameters have many cases, and take isl long.
    if axis.span.drop_unused_params()?.dim(Dim::Param)? > MAX_RING_PARAMETERS {
        return Ok(None);
    }
    let line = Space::anonymous(1)?;
    let cell = PwAff::coordinate(&line, 0)?;
    let Range { first, last } = Range::of_coordinate(&axis.span, 0)?;
    let after_first = cell.sub(&first.on(&line)?)?;
    let before_last = last.on(&line)?.sub(&cell)?;
    let below = |distance: &PwAff, bound: i64| distance.neg()?.plus(bound - 1)?.non_negative_set();
    let mut narrowest = None;
    // Most accesses are no ring's, which the widest ends show at once.
    for wrapping_cells in [MAX_HALO_CELLS, MAX_IRREGULAR_CELLS, 2, 1] {
        let start = below(&after_first, wrapping_cells)?;
        let end = below(&before_last, wrapping_cells)?;
        let wrapping = start.to(&end)?.union(&end.to(&start)?)?;
        let gaps = pairs.subtract(&wrapping)?.deltas()?;
        let Some(cells) = width(&gaps, 0, MAX_IRREGULAR_CELLS)? else {
            break;
        };
        // On a short axis of a constant size, any access would pass for one that wraps around.
        let near_ends = below(&after_first.min(&before_last)?, 2 * wrapping_cells)?;
        if !axis.span.is_subset(&near_ends)? {
            narrowest = Some(Reach {
                cells,
                wrapping_cells,
            });
        }
    }
    Ok(narrowest)
}

fn are_blocks_on_one_grid(one: &Template, other: &Template) -> bool {
    one.grid == other.grid && !one.is_cyclic() && !other.is_cyclic()
}

/// Whether along each axis a cell is paired with only a few neighbouring ones, in both directions,
/// and the cells on neither side are so few that this goes without saying.
fn is_proportional(pairs: &Map) -> Result<bool> {
    for position in 0..pairs.dim(Dim::In)? {
        let forwards = along(pairs, position)?;
        for relation in [forwards.reverse()?, forwards] {
            let spread = relation.reverse()?.apply_range(&relation)?.deltas()?;
            let cells = relation.range()?;
            let extent = cells.to(&cells)?.deltas()?;
            let is_narrow = width(&spread, 0, MAX_IRREGULAR_CELLS)?.is_some();
            let is_short = width(&extent, 0, MAX_HALO_CELLS)?.is_some();
            if !is_narrow || is_short {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
