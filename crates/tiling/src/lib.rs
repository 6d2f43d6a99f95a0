//! Schedules and tiles. It knows neither MPI nor C text, and nothing here is trusted: whatever it
//! returns goes through the verifier.

mod affine;
mod bands;
mod constraints;
mod points;
mod privatise;
mod sizes;

use itertools::Itertools;
use tilewright_isl::with_budget;
use tilewright_model::{ArrayId, Error, Loop, Mode, Reordering, Result, Scop, Tree};

pub use privatise::privatise;
pub use sizes::Machine;

use constraints::Constraints;

/// The most statements that isl's scheduler is given at once.
const MOST_AT_ONCE: usize = 24;
/// isl operations for scheduling one group of statements: a second or two.
const BUDGET: u64 = 6_000_000;

#[derive(Debug, Clone)]
pub struct Options {
    /// Sizes for the tiled loops from the outermost on; the last one repeats. Empty to choose them.
    pub tile_sizes: Vec<i64>,
    pub reordering: Reordering,
    pub threads: bool,
    /// Whether loops may be skewed, fused and shifted, or only tiled as they stand.
    pub reschedule: bool,
    pub machine: Machine,
}

/// Finds schedules for parts of one program, and keeps the reasons for them.
pub struct Tiler<'a> {
    scop: &'a Scop,
    options: &'a Options,
    pub reasons: Vec<String>,
    pub budget_exceeded: bool,
}

/// Where in the new schedule a subtree stands.
#[derive(Clone, Default)]
struct Place {
    /// The loops around it.
    outer: Vec<Loop>,
    is_threaded: bool,
}

impl Place {
    fn inside(&self, around: &Loop) -> Place {
        let is_threaded = self.is_threaded || around.mode == Mode::Parallel;
        Place { outer: [&self.outer[..], std::slice::from_ref(around)].concat(), is_threaded }
    }
}

impl<'a> Tiler<'a> {
    pub fn new(scop: &'a Scop, options: &'a Options) -> Self {
        Tiler { scop, options, reasons: Vec::new(), budget_exceeded: false }
    }

    /// A tiled order for `part` of the original order, within one iteration of the `outer` loops.
    pub fn tile(&mut self, outer: &[Loop], part: &Tree) -> Result<Tree> {
        self.part(&Place { outer: outer.to_vec(), is_threaded: !self.options.threads }, part)
    }

    /// Schedules the part as a whole if it can, and otherwise what is inside it.
    fn part(&mut self, place: &Place, part: &Tree) -> Result<Tree> {
        if part.depth() == 0 {
            return Ok(part.clone());
        }
        if part.statements().len() > MOST_AT_ONCE {
            if matches!(part, Tree::Loop(..)) {
                self.note(part, "too many statements to schedule at once, so their outer loop stays".to_owned());
            }
        } else {
            let reasons = self.reasons.len();
            match with_budget(BUDGET, || self.whole(place, part)) {
                Err(Error::Isl(failure)) => {
                    self.reasons.truncate(reasons);
                    self.budget_exceeded = true;
                    self.note(part, format!("{failure}, so the outer structure stays"));
                }
                result => return result,
            }
        }
        Ok(match part {
            Tree::Loop(around, body) => around.clone().around(self.part(&place.inside(around), body)?),
            _ => {
                Tree::sequence(part.children().iter().map(|child| self.part(place, child)).collect::<Result<Vec<_>>>()?)
            }
        })
    }

    fn whole(&mut self, place: &Place, part: &Tree) -> Result<Tree> {
        let is_scalar = |array: ArrayId| self.scop[array].rank() == 0;
        let constraints = Constraints::of(self.scop, &place.outer, part, self.options.reordering, &is_scalar)?;
        let mut children = Vec::new();
        for component in constraints.components(&part.statements()) {
            let (part, constraints) = (part.only(&component)?, constraints.among(&component));
            let order =
                if self.options.reschedule { affine::schedule(&place.outer, &part, &constraints)? } else { part };
            children.push(self.bands(place, &order, &constraints)?);
        }
        Ok(Tree::sequence(children))
    }

    fn note(&mut self, part: &Tree, reason: String) {
        let names = part.statements().into_iter().sorted().map(|id| self.scop[id].name.as_str()).collect_vec();
        let names =
            if let [first, _, _, _, _, .., last] = names[..] { format!("{first} to {last}") } else { names.join(", ") };
        self.reasons.push(format!("{names}: {reason}"));
    }
}
