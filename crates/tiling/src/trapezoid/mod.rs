//! Time tiles for stencils as applications have them: with boundary statements, ghost cells,
//! sources and wrap-around.
//!
//! Time is cut into *blocks* of a few steps. Within a block the rows are cut into trapezoids that
//! need nothing of each other, and then into those that fill the gaps. Each slides a *strip* of a
//! few rows through all its steps, so that only that strip has to stay in the cache.
//!
//! ```text
//!  t ^ \ rim /  1  \   2   /  1  \   2   /  1  \ rim /
//!    |  \   /       \     /       \     /       \   /
//!    +-------------------------------------------------> rows
//! ```
//!
//! A dependence that wraps around ends near a border. The *rim* holds those ends and all that
//! follows from them within the block, and runs last. Inside each part the user's loops keep their
//! order, so isl's scheduler is not needed, and a further small statement costs almost nothing.
//!
//! See Frigo and Strumpen, "Cache oblivious stencil computations", 2005, for the trapezoids, and
//! Wellein and others, "Efficient temporal blocking for stencil computations", 2009, for the strip.

mod grid;

use tilewright_isl::{PwAff, Set};
use tilewright_model::{Leaf, Loop, Mode, Range, Result, Role, Scop, Tree};

use crate::constraints::Constraints;
use crate::in_order::mark_loops;
use crate::options::Input;
use crate::place::Place;
use crate::rationale::Rationale;
use crate::sizes::bytes_per_point;
use crate::skew::least_slope;
use crate::tile_loops::sum;

use grid::{Axis, Sweep};

/// The rows that a strip advances at a time.
const STRIP_ROWS: i64 = 4;
/// The length that a row is taken to have in a grid of two dimensions, and of three.
const ROW_IN_PLANE: i64 = 2048;
const ROW_IN_SPACE: i64 = 256;
/// The limits on a block's *reach*: the rows by which a face moves during its steps.
const LEAST_REACH: i64 = 8;
const MOST_REACH: i64 = 32;
/// The farthest from a border that a long dependence may end.
const THICKEST_BORDER: i64 = 16;

/// A time loop that trapezoids can tile.
pub struct Stencil<'a> {
    time: &'a Loop,
    sweep: Sweep<'a>,
    /// The axes that are cut: the rows, and in three dimensions the next axis too.
    cones: Vec<Cone>,
    /// Whether skewed rectangles would fail, or be slow to find.
    pub is_irregular: bool,
}

/// Two loops along which no short dependence runs backwards: `slope t + x` and `slope t - x`, each
/// with a shift for each statement.
struct Cone {
    upper: Face,
    lower: Face,
}

struct Face {
    slope: i64,
    along: Loop,
    /// The least value along it, at time 0, of an instance at which a long dependence ends near
    /// this face's border.
    border: Option<PwAff>,
}

struct Sizes {
    /// The steps of a block.
    steps: i64,
    /// The distance between two faces along the first axis.
    width: i64,
}

impl<'a> Stencil<'a> {
    /// `None` unless `part` is a loop around sweeps whose long dependences end near the borders.
    pub fn of(scop: &Scop, part: &'a Tree, constraints: &Constraints) -> Result<Option<Self>> {
        let Tree::Loop(time, _) = part else {
            return Ok(None);
        };
        let Some(sweep) = Sweep::of(scop, part)? else {
            return Ok(None);
        };
        let has_reductions = constraints.ordering().count() < constraints.0.len();
        if has_reductions || sweep.iterators.len() > 3 {
            return Ok(None);
        }
        let mut cones = Vec::new();
        let mut is_irregular = sweep.has_smaller_statements(part)?;
        let cut_axes = (sweep.iterators.len() - 1).max(1);
        for number in 0..sweep.iterators.len() {
            let axis = sweep.axis(scop, number, part, constraints)?;
            is_irregular |= axis.as_ref().is_none_or(|axis| !axis.long.is_empty());
            if number == cut_axes {
                break;
            }
            let Some(axis) = axis else {
                return Ok(None);
            };
            let Some(cone) = Cone::of(time, &sweep, number, &axis)? else {
                return Ok(None);
            };
            cones.push(cone);
        }
        // Without a slope the rows are independent. Plain tiles then do better on a regular loop,
        // and on a sweep along the rows, whose chains of operations they interleave.
        if cones[0].upper.slope + cones[0].lower.slope == 0 {
            let of_sweep = constraints.among(&[sweep.leaf.statement]);
            if !is_irregular || !of_sweep.within(time)?.is_empty() {
                return Ok(None);
            }
        }
        Ok(Some(Stencil {
            time,
            sweep,
            cones,
            is_irregular,
        }))
    }

    fn sizes(&self, input: Input, part: &Tree) -> Result<Sizes> {
        let options = input.options;
        if let Some((steps, width)) = options.given_size(0).zip(options.given_size(1)) {
            return Ok(Sizes { steps, width });
        }
        let slope = self.cones[0].upper.slope.max(self.cones[0].lower.slope);
        let fitting_points = options.machine.level_2 / bytes_per_point(input.scop, part)?;
        let (reach, width) = match self.sweep.iterators.len() {
            1 => (2 * MOST_REACH, (fitting_points / 32).max(512)),
            2 => {
                let reach = (fitting_points / ROW_IN_PLANE).clamp(LEAST_REACH, MOST_REACH);
                (reach, 8 * reach)
            }
            _ => {
                let reach = (fitting_points / ROW_IN_SPACE / 32).clamp(LEAST_REACH / 2, MOST_REACH);
                (reach, 2 * reach)
            }
        };
        Ok(Sizes {
            steps: (reach / slope.max(1)).max(2),
            width: width / STRIP_ROWS * STRIP_ROWS,
        })
    }

    /// The loops over the tiles of one block, outermost first.
    fn tiles(&self, place: &Place, width: i64) -> Result<Vec<Loop>> {
        let upper = self.cones[0].upper.along.tiles(width)?;
        let lower = self.cones[0].lower.along.tiles(width)?;
        let wavefronts = Loop {
            role: Role::Wavefronts,
            overlaps: true,
            ..sum(&upper, &lower)?
        };
        let mut tiles = vec![wavefronts, upper];
        if place.may_start_threads {
            tiles[1].mode = Mode::Parallel;
        }
        if self.sweep.iterators.len() > 1 {
            let sliding = &self.cones[self.cones.len() - 1];
            tiles.push(sliding.upper.along.tiles(STRIP_ROWS)?);
        }
        Ok(tiles)
    }

    /// `{ x in leaf : some face at x, less what it had moved before x's block, is past its border }`.
    fn rim(&self, leaf: &Leaf, steps: i64) -> Result<Set> {
        let space = leaf.instances.space()?;
        let block_start = self
            .time
            .of(leaf.statement)
            .floor_div(steps)?
            .scale(steps)?;
        let mut rim = space.empty()?;
        for face in self
            .cones
            .iter()
            .flat_map(|cone| [&cone.upper, &cone.lower])
        {
            if let Some(border) = &face.border {
                let in_block = face
                    .along
                    .of(leaf.statement)
                    .sub(&block_start.scale(face.slope)?)?;
                rim = rim.union(&border.on(&space)?.le_set(&in_block)?)?;
            }
        }
        Ok(rim)
    }
}

impl Cone {
    /// `None` if there is no slope, or a long dependence ends far from both borders.
    fn of(time: &Loop, sweep: &Sweep, number: usize, axis: &Axis) -> Result<Option<Cone>> {
        let mirrored = axis.place.map(|_, place| place.neg())?;
        let Some(upper) = Face::of(time, &axis.place, &axis.short)? else {
            return Ok(None);
        };
        let Some(lower) = Face::of(time, &mirrored, &axis.short)? else {
            return Ok(None);
        };
        let mut cone = Cone { upper, lower };
        if axis.long.is_empty() {
            return Ok(Some(cone));
        }

        let Range { first, last } =
            Range::of_coordinate(&sweep.leaf.instances, sweep.iterators[number])?;
        let (first, last) = (first.pieces()?, last.pieces()?);
        let ([(_, first)], [(_, last)]) = (&first[..], &last[..]) else {
            return Ok(None);
        };
        let mut below_last = Vec::new();
        let mut above_first = Vec::new();
        for dependence in &axis.long {
            let sinks = dependence.relation.range()?;
            let place = axis.place.of(dependence.sink);
            let space = sinks.space()?;
            if let Some(depth) = depth_in_border(&sinks, &last.on(&space)?.sub(place)?)? {
                below_last.push(depth);
            } else if let Some(depth) = depth_in_border(&sinks, &place.sub(&first.on(&space)?)?)? {
                above_first.push(depth);
            } else {
                return Ok(None);
            }
        }
        if let Some(depth) = below_last.into_iter().max() {
            cone.upper.border = Some(last.plus(-depth)?);
        }
        if let Some(depth) = above_first.into_iter().max() {
            cone.lower.border = Some(first.plus(depth)?.neg()?);
        }
        Ok(Some(cone))
    }
}

impl Face {
    fn of(time: &Loop, place: &Loop, short: &Constraints) -> Result<Option<Face>> {
        let found = if short.allow(place)? {
            Some((0, place.clone()))
        } else {
            least_slope(time, place, short)?
        };
        Ok(found.map(|(slope, along)| Face {
            slope,
            along,
            border: None,
        }))
    }
}

/// The greatest `distance` of the instances from a border, if it is small at all sizes.
fn depth_in_border(instances: &Set, distance: &PwAff) -> Result<Option<i64>> {
    let greatest = instances.apply(&distance.to_map()?)?.greatest(0)?;
    Ok(greatest.filter(|depth| *depth <= THICKEST_BORDER))
}

/// Trapezoids for `part`, a time loop in the user's order. `None` unless it is a [`Stencil`].
pub fn tile_trapezoids(
    input: Input,
    place: &Place,
    part: &Tree,
    constraints: &Constraints,
    rationale: &mut Rationale,
) -> Result<Option<Tree>> {
    let Some(stencil) = Stencil::of(input.scop, part, constraints)? else {
        return Ok(None);
    };
    let Sizes { steps, width } = stencil.sizes(input, part)?;
    let marked = mark_loops(input, &place.in_tile(), part, constraints, rationale)?;
    // Where the sweep is empty, the small statements lie anywhere, and no polyhedron holds the tiles.
    let usual_sizes = stencil.sweep.leaf.instances.params()?.coalesce()?;
    let without_sweep = part.filter(&mut |leaf| {
        let usual = leaf.instances.intersect_params(&usual_sizes)?;
        unless_empty(leaf.instances.subtract(&usual)?)
    })?;
    let marked =
        marked.filter(&mut |leaf| unless_empty(leaf.instances.intersect_params(&usual_sizes)?))?;
    let interior = marked.filter(&mut |leaf| {
        let instances = leaf.instances.subtract(&stencil.rim(leaf, steps)?)?;
        unless_empty(instances)
    })?;
    let rim = marked.filter(&mut |leaf| {
        let instances = leaf.instances.intersect(&stencil.rim(leaf, steps)?)?;
        unless_empty(instances)
    })?;
    if interior.is_empty() {
        return Ok(None);
    }

    let mut reason = format!("trapezoids of {steps} steps, between faces that are {width} apart");
    let mut block = vec![Tree::nest(stencil.tiles(place, width)?, interior)];
    if !rim.is_empty() {
        reason += "; dependences wrap around, so the rim of each block of steps runs last";
        block.push(rim);
    }
    rationale.note(input.scop, part, &reason);
    let tiled = stencil.time.tiles(steps)?.around(Tree::sequence(block));
    if without_sweep.is_empty() {
        return Ok(Some(tiled));
    }
    Ok(Some(Tree::sequence([tiled, without_sweep])))
}

fn unless_empty(instances: Set) -> Result<Option<Set>> {
    if instances.is_empty()? {
        return Ok(None);
    }
    Ok(Some(instances.coalesce()?))
}
