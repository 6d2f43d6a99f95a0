//! Schedules and tiles. It knows neither MPI nor C text, and nothing here is trusted: whatever it
//! returns goes through the verifier.

mod affine;
mod bands;
mod cells;
pub mod closure;
mod constraints;
mod cost;
mod diamond;
mod frames;
mod in_order;
mod points;
mod privatise;
mod queries;
mod rows;
mod search;
mod sizes;
mod splitting;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tilewright_isl::{fair_share, with_share};
use tilewright_model::{Error, Loop, Mode, Reordering, Result, Scop, Tree};

pub use constraints::Constraints;
pub use diamond::least_slope;
pub use frames::Framing;
pub use privatise::privatise;
pub use sizes::Machine;

/// The most statements that isl's scheduler is given at once.
const MOST_AT_ONCE: usize = 24;
/// isl operations for one way to schedule one group of statements: a second or two.
const BUDGET: u64 = 6_000_000;

/// A way to order a group of statements. One that does not apply gives way to `Affine`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    /// Tiles of the loops as they stand, where those are permutable.
    InPlace,
    /// Loops are skewed and shifted until they are permutable.
    Affine,
    /// The outer loop stays, and the nests inside it are ordered apart.
    Split,
    /// Tiles of a stencil that can all start at once.
    Diamond,
    /// Tiles of the written cells, with register tiles inside.
    Cells,
    /// Tiles of the original loops, corrected by the closure of the dependences.
    Closure,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Options {
    /// `None` leaves the choice to the cost model.
    pub strategy: Option<Strategy>,
    /// Sizes for the tiled loops from the outermost on; the last one repeats. Empty to choose them.
    pub tile_sizes: Vec<i64>,
    pub closure: closure::Options,
    pub reordering: Reordering,
    pub threads: bool,
    pub machine: Machine,
    /// The parameters whose likely value is known.
    pub sizes: Vec<(String, i64)>,
}

/// Why the schedules are as they are.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Rationale {
    pub reasons: Vec<String>,
    pub candidates: Vec<Candidate>,
    /// The strategies that were taken.
    pub strategies: Vec<Strategy>,
    pub budget_exceeded: bool,
}

/// A schedule that the cost model looked at.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub statements: String,
    pub strategy: Strategy,
    /// Estimated cycles, or `None` if isl gave up.
    pub cost: Option<f64>,
    pub chosen: bool,
}

/// A tiled order for `part` of the original order, within one iteration of the `outer` loops.
/// On success, the reasons for it are added to `rationale`.
pub fn tile(
    scop: &Scop,
    options: &Options,
    outer: &[Loop],
    part: &Tree,
    rationale: &mut Rationale,
) -> Result<Tree> {
    let mut tiler = Tiler::new(scop, options);
    let tree = tiler.tile(outer, part)?;
    rationale.absorb(tiler.rationale);
    Ok(tree)
}

/// `part` in its own order, on threads and in vector lanes where no dependence forbids it.
/// On success, the reasons for it are added to `rationale`.
pub fn in_order(
    scop: &Scop,
    options: &Options,
    outer: &[Loop],
    part: &Tree,
    rationale: &mut Rationale,
) -> Result<Tree> {
    let mut tiler = Tiler::new(scop, options);
    let tree = tiler.in_order(outer, part)?;
    rationale.absorb(tiler.rationale);
    Ok(tree)
}

/// Finds schedules for parts of one program, and keeps the reasons for them.
pub struct Tiler<'a> {
    scop: &'a Scop,
    options: &'a Options,
    pub rationale: Rationale,
}

/// Where in the new schedule a subtree stands.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Place {
    /// The loops around it.
    outer: Vec<Loop>,
    is_threaded: bool,
    /// Whether all of its loops are bounded by a tile already.
    is_in_tile: bool,
}

impl Place {
    fn inside(&self, around: &Loop) -> Place {
        let is_threaded = self.is_threaded || around.mode == Mode::Parallel;
        Place {
            outer: [&self.outer[..], std::slice::from_ref(around)].concat(),
            is_threaded,
            ..*self
        }
    }

    fn inside_all(&self, loops: &[Loop]) -> Place {
        loops
            .iter()
            .fold(self.clone(), |place, around| place.inside(around))
    }
}

impl Strategy {
    pub fn name(self) -> &'static str {
        ["in-place", "affine", "split", "diamond", "cells", "closure"][self as usize]
    }
}

impl Rationale {
    pub fn absorb(&mut self, other: Rationale) {
        self.reasons.extend(other.reasons);
        self.candidates.extend(other.candidates);
        self.strategies.extend(other.strategies);
        self.budget_exceeded |= other.budget_exceeded;
    }
}

impl<'a> Tiler<'a> {
    pub fn new(scop: &'a Scop, options: &'a Options) -> Self {
        Tiler {
            scop,
            options,
            rationale: Rationale::default(),
        }
    }

    /// A tiled order for `part` of the original order, within one iteration of the `outer` loops.
    pub fn tile(&mut self, outer: &[Loop], part: &Tree) -> Result<Tree> {
        let tree = self.part(&self.place(outer), part)?;
        self.split_pieces(&tree)
    }

    fn place(&self, outer: &[Loop]) -> Place {
        Place {
            outer: outer.to_vec(),
            is_threaded: !self.options.threads,
            is_in_tile: false,
        }
    }

    /// Schedules the part as a whole if it can, and otherwise what is inside it.
    fn part(&mut self, place: &Place, part: &Tree) -> Result<Tree> {
        if part.depth() == 0 {
            return Ok(part.clone());
        }
        if part.statements().len() <= MOST_AT_ONCE {
            let mut trial = Tiler::new(self.scop, self.options);
            match with_share(0.8, || trial.whole(place, part)) {
                Err(Error::GaveUp(failure)) => {
                    self.rationale.budget_exceeded = true;
                    self.note(part, format!("{failure}, so the outer structure stays"));
                }
                result => {
                    self.rationale.absorb(trial.rationale);
                    return result;
                }
            }
        } else if matches!(part, Tree::Loop(..)) {
            self.note(
                part,
                "too many statements to schedule at once, so their outer loop stays".to_owned(),
            );
        }
        let Tree::Loop(around, body) = part else {
            return self.each_child(part, |tiler, child| tiler.part(place, child));
        };
        // The loop that stays still goes to the threads if it can.
        let shared_out = with_share(0.5, || {
            self.run_apart(
                place,
                around.clone(),
                body.depth() == 0,
                &self.conflicts(place, part)?,
            )
        });
        let around = match shared_out {
            Err(Error::GaveUp(_)) => around.clone(),
            shared_out => shared_out?,
        };
        let body = self.part(&place.inside(&around), body)?;
        Ok(around.around(body))
    }

    /// The sequence of what `arrange` makes of each child. One child cannot spend what the later ones need.
    fn each_child(
        &mut self,
        part: &Tree,
        mut arrange: impl FnMut(&mut Self, &Tree) -> Result<Tree>,
    ) -> Result<Tree> {
        let mut children = Vec::new();
        let mut nests_left = part
            .children()
            .iter()
            .filter(|child| child.depth() > 0)
            .count();
        for child in part.children() {
            children.push(with_share(fair_share(nests_left), || arrange(self, child))?);
            nests_left -= usize::from(child.depth() > 0);
        }
        Ok(if children.is_empty() {
            part.clone()
        } else {
            Tree::sequence(children)
        })
    }

    fn names(&self, part: &Tree) -> String {
        let names = part
            .statements()
            .into_iter()
            .sorted()
            .map(|id| self.scop[id].name.as_str())
            .collect_vec();
        if let [first, _, _, _, _, .., last] = names[..] {
            format!("{first} to {last}")
        } else {
            names.join(", ")
        }
    }

    fn note(&mut self, part: &Tree, reason: String) {
        let reason = format!("{}: {reason}", self.names(part));
        if !self.rationale.reasons.contains(&reason) {
            self.rationale.reasons.push(reason);
        }
    }
}
