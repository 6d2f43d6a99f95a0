//! What the report's script draws from. `script/facts.js` describes the same values to its side.
//!
//! These are sets and not their points. So a plan with billions of instances takes a few kilobytes,
//! and the reader can choose any axes, slice or tile size afterwards.

use std::collections::BTreeMap;

use plotters::style::RGBColor;
use serde::Serialize;

use super::Part;
use crate::nest::{Statement, Timing};
use crate::palette::{AREAS, Scale};
use crate::{Palette, palette};

/// A union of convex pieces. Each row `[c, a0, a1, ..]` of a piece says `c + a0 x0 + a1 x1 + .. >= 0`.
///
/// A piece may have further variables after the set's coordinates, which its rows determine. The
/// even numbers are `x0 - 2 x1 >= 0` and `2 x1 - x0 >= 0`, with one coordinate.
#[derive(Debug, Clone, Serialize)]
pub struct IntegerSet {
    pub coordinates: usize,
    pub pieces: Vec<Vec<Vec<i64>>>,
}

pub type Sizes = Vec<(String, i64)>;
/// The first and the last value of some iterators.
pub type Ranges = BTreeMap<String, [i64; 2]>;

#[derive(Serialize)]
pub struct RegionFacts {
    /// As `--region` counts, which takes in the regions that are not compiled.
    pub number: usize,
    pub line: usize,
    pub compiled: Part<Compiled>,
    pub original: Part<Original>,
    /// `None` unless the region runs on ranks.
    pub ranks: Option<Part<Ranks>>,
}

/// An outermost loop nest, and the view of it that is shown first.
#[derive(Serialize)]
pub struct NestView {
    pub group: usize,
    pub axes: Vec<String>,
    pub ranges: Ranges,
    pub window: Ranges,
    pub slice: BTreeMap<String, i64>,
}

/// A dependence between two statements, which are named by their positions.
#[derive(Serialize)]
pub struct Link {
    pub source: usize,
    pub sink: usize,
    /// Such as `flow on A`.
    pub kind: String,
    /// `{ [source instance, sink instance] }`, after the sizes if those are open.
    pub pairs: IntegerSet,
}

/// The plan that was compiled, at fixed sizes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Compiled {
    pub description: String,
    pub remarks: Vec<String>,
    pub sizes: Sizes,
    pub statements: Vec<Statement>,
    pub nests: Vec<NestView>,
    pub parts: Vec<TiledPart>,
    /// Which coordinate of a tile's id is its rank.
    pub rank_at: Option<usize>,
    pub links: Part<Vec<Link>>,
    pub graph: Part<TileGraph>,
}

#[derive(Serialize)]
pub struct TiledPart {
    pub statement: usize,
    /// `{ [instance, the id of a tile that computes it] }`.
    pub tiles: IntegerSet,
    pub timing: Timing,
}

#[derive(Serialize)]
pub struct TileGraph {
    pub ids: Vec<Vec<i64>>,
    pub edges: Vec<(usize, usize)>,
}

/// The user's loops, which the script cuts into tiles. The sizes are the first coordinates of all
/// its sets, so that the reader can change them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Original {
    pub sizes: Sizes,
    pub statements: Vec<Statement>,
    pub nests: Vec<NestView>,
    /// For each statement, `{ [sizes, instance, its id in tiles of side 1] }`.
    pub places: Vec<IntegerSet>,
    /// For each statement, how many loops are around it.
    pub depths: Vec<usize>,
    /// For each coordinate of an id, whether it counts a loop and not a position in the text.
    pub is_loop: Vec<bool>,
    /// The tile size of each depth that is shown first.
    pub sides: Vec<i64>,
    pub links: Vec<Link>,
}

/// Who owns and who sends what, at the sizes of the compiled tiles.
#[derive(Serialize)]
pub struct Ranks {
    pub count: usize,
    pub sizes: Sizes,
    /// The grid in whose coordinates the Send and Receive sets name ranks.
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
    pub arrays: Vec<Array>,
    pub phases: Vec<Phase>,
    pub exchanges: Part<Vec<Exchange>>,
    /// `sent[s][r]` elements go from rank `s` to rank `r` in one run of the region.
    pub sent: Part<Vec<Vec<u64>>>,
}

#[derive(Serialize)]
pub struct Array {
    pub name: String,
    pub subscripts: Vec<String>,
    pub bounds: Vec<[i64; 2]>,
    /// The dimensions that are drawn as rows and columns, or the only one.
    pub drawn: Vec<usize>,
    pub distribution: String,
    /// `{ [element, its owner] }`, in disjoint pieces. `None` if every rank has a copy.
    pub owners: Option<IntegerSet>,
}

#[derive(Serialize)]
pub struct Phase {
    pub statements: String,
    pub summary: String,
    /// The iterations of the loops around it.
    pub executions: IntegerSet,
}

/// What travels of one array at one point of a rank's program.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Exchange {
    /// `None` before the loops.
    pub phase: Option<usize>,
    pub when: String,
    pub array: String,
    pub skips_rank_zero: bool,
    pub send: Transfer,
    pub receive: Transfer,
}

#[derive(Serialize)]
pub struct Transfer {
    /// `{ [this rank, iteration, peer, element] }`, in disjoint pieces.
    pub set: IntegerSet,
    pub formula: String,
    /// The loops that scan it, if isl has found them in time.
    pub loops: Option<String>,
}

/// The colours of the other pictures, so that the script's look the same.
#[derive(Serialize)]
pub(super) struct Colours {
    areas: Vec<String>,
    ramp: Vec<String>,
    ink: String,
    quiet: String,
    rule: String,
    pale: String,
    arrow: String,
    warning: String,
}

impl Colours {
    pub(super) fn new() -> Colours {
        const RAMP_STEPS: usize = 64;
        let hex = |RGBColor(red, green, blue)| format!("#{red:02X}{green:02X}{blue:02X}");
        let all = |scale: Scale| {
            (0..scale.count)
                .map(|number| hex(scale.colour(number)))
                .collect()
        };
        Colours {
            areas: all(Scale::unordered(AREAS.len(), Palette::Screen)),
            ramp: all(Scale::ordered(RAMP_STEPS)),
            ink: hex(palette::INK),
            quiet: hex(palette::QUIET),
            rule: hex(palette::RULE),
            pale: hex(palette::PALE),
            arrow: hex(palette::ARROW),
            warning: hex(palette::WARNING),
        }
    }
}
