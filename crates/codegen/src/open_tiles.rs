//! Loops over tiles whose sides are chosen when the program runs.
//!
//! `floor(i / side)` is not affine, so isl cannot generate these loops. They scan the box around
//! the band, and isl gets each tile's first and last iterations as parameters:
//!
//! ```c
//! const long tw_side0 = tw_tile_side(0, 32), tw_tiles0 = (n - 1) / tw_side0 + 1;
//! for (long tw_number0 = 0; tw_number0 < tw_tiles0; tw_number0++) {
//!   const long c0 = tw_number0 * tw_side0, c1 = c0 + tw_side0 - 1;
//!   tw_tile0(n, c0, c1, x);
//! }
//! ```
//!
//! A skewed band leaves corners of that box empty. A call for an empty tile returns at once.

use itertools::Itertools;
use tilewright_c::passes::suggest_name;
use tilewright_c::{self as c, Expr, For, Stmt, call, name};
use tilewright_isl::ast::Expr as Index;
use tilewright_isl::{PwAff, Set, Space};
use tilewright_model::{OpenTiles, Range, Result, Threads};

use crate::fold::Folded;
use crate::loops::{Emitter, Scan, counter, counter_name};

const WAVEFRONT: &str = "tw_wavefront";

/// The C names for one loop of the band.
struct Axis {
    side: String,
    /// The first iteration of the first tile.
    start: String,
    count: String,
    number: String,
    /// The first and the last iteration of the current tile.
    ends: [String; 2],
}

impl Axis {
    fn new(position: usize, first_counter: usize) -> Axis {
        Axis {
            side: format!("tw_side{position}"),
            start: format!("tw_start{position}"),
            count: format!("tw_tiles{position}"),
            number: format!("tw_number{position}"),
            ends: [0, 1].map(|end| counter(first_counter + 2 * position + end)),
        }
    }

    fn define_ends(&self) -> [Stmt; 2] {
        let [first, last] = &self.ends;
        [
            c::constant(
                first,
                name(&self.start) + name(&self.number) * name(&self.side),
            ),
            c::constant(last, name(first) + name(&self.side) - 1),
        ]
    }
}

/// The loops for `folded`, which has the mark `tiles`. `share` gives a loop to the threads.
pub fn loops<E: Emitter + ?Sized>(
    tiles: &OpenTiles,
    folded: &Folded,
    scan: &Scan,
    context: &Set,
    emitter: &mut E,
    share: impl Fn(For) -> Stmt,
) -> Result<Vec<Stmt>> {
    let axes = (0..tiles.members.len())
        .map(|position| Axis::new(position, scan.first_counter))
        .collect_vec();
    let band = iterations(tiles, folded)?;
    let in_use = band.params()?.intersect(context)?;
    let mut block = Vec::new();
    for (position, axis) in axes.iter().enumerate() {
        let Range { first, last } = Range::of_coordinate(&band, position)?;
        let side = call!("tw_tile_side", position, tiles.default_sides[position]);
        let length = Expr::from(Index::of_function(&last.sub(&first)?, &in_use)?);
        block.extend([
            c::constant(&axis.side, side),
            c::constant(&axis.start, Index::of_function(&first, &in_use)?),
            c::constant(&axis.count, length / name(&axis.side) + 1),
        ]);
    }
    let mut body = axes.iter().flat_map(Axis::define_ends).collect_vec();
    body.extend(one_tile(tiles, folded, &axes, scan, context, emitter)?);
    for (member, axis) in tiles.members.iter().zip(&axes) {
        if let Some(scop) = scan.scop
            && let Some(loop_name) = counter_name(scop, member)?
        {
            suggest_name(&mut body, &axis.ends[0], &format!("{loop_name}_first"));
            suggest_name(&mut body, &axis.ends[1], &format!("{loop_name}_last"));
        }
    }
    block.push(over_numbers(&axes, tiles.threads, body, share));
    let has_work = Index::of_condition(&band.params()?, context)?;
    Ok(vec![c::if_then(has_work.into(), block)])
}

/// A convex set that holds the iterations of the band's loops.
fn iterations(tiles: &OpenTiles, folded: &Folded) -> Result<Set> {
    let mut all = Space::anonymous(tiles.members.len())?.empty()?;
    for leaf in folded.body.leaves() {
        all = all.union(&leaf.iterations(&tiles.members)?.range()?.remove_divs()?)?;
    }
    let all = all.coalesce()?;
    let hull = all.hull()?;
    Ok(if hull.is_bounded()? { hull } else { all })
}

fn one_tile<E: Emitter + ?Sized>(
    tiles: &OpenTiles,
    folded: &Folded,
    axes: &[Axis],
    scan: &Scan,
    context: &Set,
    emitter: &mut E,
) -> Result<Vec<Stmt>> {
    let space = Space::anonymous(axes.len())?;
    let mut rectangle = space.universe()?;
    for (position, axis) in axes.iter().enumerate() {
        let range = Range {
            first: PwAff::parameter(&Space::unit()?, &axis.ends[0])?,
            last: PwAff::parameter(&Space::unit()?, &axis.ends[1])?,
        };
        rectangle = rectangle.intersect(&range.constrain(&space, position)?)?;
    }
    let tile = Folded {
        mark: None,
        body: folded.body.filter(&mut |leaf| {
            let iterations = leaf.iterations(&tiles.members)?;
            Ok(Some(iterations.intersect_range(&rectangle)?.domain()?))
        })?,
        names: axes.iter().flat_map(|axis| axis.ends.clone()).collect(),
        context: rectangle.params()?,
        outer: Vec::new(),
        prelude: Vec::new(),
        diagonals: None,
    };
    let inside = Scan {
        first_counter: scan.first_counter + tile.names.len(),
        ..*scan
    };
    emitter.folded(&tile, &inside, &context.intersect(&tile.context)?)
}

/// The loops over the tiles' numbers, around `body`.
fn over_numbers(
    axes: &[Axis],
    threads: Threads,
    mut body: Vec<Stmt>,
    share: impl Fn(For) -> Stmt,
) -> Stmt {
    let shared_axes = if threads == Threads::Wavefronts { 2 } else { 1 };
    for axis in axes[shared_axes..].iter().rev() {
        body = vec![For::below(&axis.number, name(&axis.count), body).into()];
    }
    let first = &axes[0];
    match threads {
        Threads::None => For::below(&first.number, name(&first.count), body).into(),
        Threads::OnFirstLoop => share(For::below(&first.number, name(&first.count), body)),
        Threads::Wavefronts => {
            let second = &axes[1];
            let rest = name(WAVEFRONT) - name(&first.number);
            body.insert(0, c::constant(&second.number, rest));
            let least = call!("tw_max", 0, name(WAVEFRONT) - name(&second.count) + 1);
            let end = call!("tw_min", name(&first.count), name(WAVEFRONT) + 1);
            let wavefront = For::new(&first.number, least, name(&first.number).less(end), 1, body);
            let count = name(&first.count) + name(&second.count) - 1;
            For::below(WAVEFRONT, count, vec![share(wavefront)]).into()
        }
    }
}
