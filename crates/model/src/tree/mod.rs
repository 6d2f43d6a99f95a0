//! Schedule trees: the order in which statement instances run.
//!
//! A sequence runs its children one after another. A loop gives each instance below it a number,
//! its *iteration*, and runs the instances with smaller numbers first.
//!
//! ```text
//! for (i = 0; i < n; i++) {           loop  S[i] -> i, T[i, j] -> i
//!   S: y[i] = 0;                      └ sequence
//!   for (j = n - 1; j >= 0; j--)        ├ leaf  S[i]
//!     T: y[i] += A[i][j];               └ loop  T[i, j] -> -j
//! }                                       └ leaf  T[i, j]
//! ```
//!
//! These are the schedule trees of Verdoolaege, Guelton, Grosser and Cohen ("Schedule Trees",
//! 2014), with one loop to a node, and with the sets of instances at the leaves.

mod path;
#[cfg(test)]
mod tests;
mod to_isl;

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tilewright_isl::{Map, PwAff, Set};

pub use path::{Path, Step};

use crate::block::Block;
use crate::error::Result;
use crate::ids::{ArrayId, StatementId};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Tree {
    /// Instances of one statement, of which the loops above single out one at a time.
    Leaf(Leaf),
    Sequence(Vec<Tree>),
    Loop(Loop, Box<Tree>),
    /// A subtree that a back end prints as a unit. It adds nothing to the order.
    Mark(Mark, Box<Tree>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Mark {
    /// The part of a distributed program with this number. Values move only between such parts.
    Phase(usize),
    /// A perfect nest around one update, whose cells stay in vector registers during the steps.
    Registers(Block),
    /// One launch on a device. The loops around it run on the host.
    Kernel(usize),
    /// A perfect nest around one update of one cell, which stays in a register meanwhile.
    Accumulator,
    /// Each run of the subtree has its own copies of these arrays. No value enters or leaves them.
    Private(Vec<ArrayId>),
    /// The subtree runs in tiles whose sides the program chooses. Any sides give the same result.
    OpenTiles(OpenTiles),
}

/// Rectangular tiles along loops that no dependence runs against.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenTiles {
    pub members: Vec<Loop>,
    pub default_sides: Vec<i64>,
    pub threads: Threads,
}

/// How threads share the tiles of a band.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Threads {
    None,
    OnFirstLoop,
    /// They share the tiles whose first two numbers have the same sum.
    Wavefronts,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Leaf {
    pub statement: StatementId,
    pub instances: Set,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Loop {
    /// For each statement below, the iteration in which an instance runs.
    pub iteration: BTreeMap<StatementId, PwAff>,
    pub role: Role,
    pub mode: Mode,
    /// Arrays of which the loop updates one element by a reduction. Each thread or lane keeps a
    /// partial result, and these are joined after the loop.
    pub reduced: Vec<ArrayId>,
    /// For a loop over wavefronts `w` around a parallel loop `a`: whether `(w, a)` may start once all
    /// that have no greater `a` and no greater `w - a` are done, and so before the rest of `w - 1`.
    pub overlaps: bool,
}

/// What a loop counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Points,
    /// Tiles of this size.
    Tiles(i64),
    /// Groups of tiles that do not depend on each other.
    Wavefronts,
    /// Groups of rows that advance side by side. The number is the rows in a group.
    Interleaved(i64),
    /// A fixed number of points, which are printed one by one.
    Unrolled,
}

/// How a loop's iterations run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    Sequential,
    /// On several threads.
    Parallel,
    /// In the lanes of a vector.
    Vector,
}

/// Loops are equal if their iterations are written alike, however they run.
impl PartialEq for Loop {
    fn eq(&self, other: &Loop) -> bool {
        let mut functions = self.iteration.values().zip(other.iteration.values());
        self.iteration.keys().eq(other.iteration.keys())
            && functions.all(|(one, other)| one.is_obviously_equal(other).unwrap_or(false))
    }
}

impl Loop {
    pub fn sequential(iteration: BTreeMap<StatementId, PwAff>) -> Loop {
        Loop {
            iteration,
            role: Role::Points,
            mode: Mode::Sequential,
            reduced: Vec::new(),
            overlaps: false,
        }
    }

    /// The loop over tiles of this one: `floor(iteration / size)`.
    pub fn tiles(&self, size: i64) -> Result<Loop> {
        Ok(Loop {
            role: Role::Tiles(size),
            ..self.map(|_, point| point.floor_div(size))?
        })
    }

    pub fn around(self, body: Tree) -> Tree {
        Tree::Loop(self, Box::new(body))
    }

    /// `{ instance -> iteration }` for one of the statements below.
    pub fn of(&self, statement: StatementId) -> &PwAff {
        &self.iteration[&statement]
    }

    /// The loop whose iteration is `change` of this one's.
    pub fn map(
        &self,
        change: impl Fn(StatementId, &PwAff) -> tilewright_isl::Result<PwAff>,
    ) -> Result<Loop> {
        let mut iteration = BTreeMap::new();
        for (&statement, function) in &self.iteration {
            iteration.insert(statement, change(statement, function)?);
        }
        Ok(Loop {
            iteration,
            ..self.clone()
        })
    }
}

impl Leaf {
    /// `{ instance -> its iterations of `loops` }`.
    pub fn iterations<'a>(&self, loops: impl IntoIterator<Item = &'a Loop>) -> Result<Map> {
        let functions = loops.into_iter().map(|around| around.of(self.statement));
        Ok(Map::from_functions(&self.instances, functions)?)
    }
}

impl Tree {
    /// The children in order, without needless nesting.
    pub fn sequence(children: impl IntoIterator<Item = Tree>) -> Tree {
        let mut flat = Vec::new();
        for child in children {
            match child {
                Tree::Sequence(grandchildren) => flat.extend(grandchildren),
                other => flat.push(other),
            }
        }
        if flat.len() == 1 {
            flat.remove(0)
        } else {
            Tree::Sequence(flat)
        }
    }

    /// `body` inside `loops`, the first outermost.
    pub fn nest(
        loops: impl IntoIterator<Item = Loop, IntoIter: DoubleEndedIterator>,
        body: Tree,
    ) -> Tree {
        loops
            .into_iter()
            .rev()
            .fold(body, |inner, outer| outer.around(inner))
    }

    /// The instances in lexicographic order.
    pub fn alone(statement: StatementId, instances: &Set) -> Result<Tree> {
        let mut loops = Vec::new();
        for position in 0..instances.rank()? {
            let coordinate = PwAff::coordinate(&instances.space()?, position)?;
            loops.push(Loop::sequential([(statement, coordinate)].into()));
        }
        let leaf = Leaf {
            statement,
            instances: instances.clone(),
        };
        Ok(Tree::nest(loops, Tree::Leaf(leaf)))
    }

    /// The instances in the lexicographic order of their `times`, and as here where those tie.
    /// A time that is shorter than others is padded with 0.
    ///
    /// A coordinate of time becomes a sequence if it is constant for each statement, and otherwise
    /// a loop. So `S[i] -> [i, 1]` and `T[i] -> [i, 0]` give a loop around `T` and then `S`.
    pub fn ordered_by(&self, times: &BTreeMap<StatementId, Vec<PwAff>>) -> Result<Tree> {
        let leaves = self.leaves();
        if leaves.iter().all(|leaf| times[&leaf.statement].is_empty()) {
            return Ok(self.clone());
        }
        let mut outermost = BTreeMap::new();
        let mut inner_times = BTreeMap::new();
        let mut statements_at: BTreeMap<i64, Vec<StatementId>> = BTreeMap::new();
        let mut needs_loop = false;
        for leaf in leaves {
            let (first, rest) = match times[&leaf.statement].split_first() {
                Some((first, rest)) => (first.clone(), rest.to_vec()),
                None => (PwAff::constant(&leaf.instances.space()?, 0)?, Vec::new()),
            };
            match first.as_constant()? {
                Some(time) => statements_at.entry(time).or_default().push(leaf.statement),
                None => needs_loop = true,
            }
            outermost.insert(leaf.statement, first);
            inner_times.insert(leaf.statement, rest);
        }
        if needs_loop {
            return Ok(Loop::sequential(outermost).around(self.ordered_by(&inner_times)?));
        }
        let mut children = Vec::new();
        for statements in statements_at.values() {
            children.push(self.only(statements)?.ordered_by(&inner_times)?);
        }
        Ok(Tree::sequence(children))
    }

    /// Each outermost mark, with the loops around it and the subtree below it.
    pub fn marks(&self) -> Vec<(&Mark, Vec<&Loop>, &Tree)> {
        if let Tree::Mark(mark, body) = self {
            return vec![(mark, Vec::new(), body)];
        }
        let mut marks = self.children().iter().flat_map(Tree::marks).collect_vec();
        if let Tree::Loop(around, _) = self {
            for (_, loops, _) in &mut marks {
                loops.insert(0, around);
            }
        }
        marks
    }

    /// How many steps of `path` lead to the innermost mark that makes `array` private, if any does.
    pub fn steps_to_copy(&self, path: &Path, array: ArrayId) -> Option<usize> {
        let mut found = None;
        let mut node = self;
        for (count, step) in path.steps.iter().enumerate() {
            if matches!(node, Tree::Mark(Mark::Private(arrays), _) if arrays.contains(&array)) {
                found = Some(count);
            }
            node = &node.children()[step.child()];
        }
        found
    }

    pub fn children(&self) -> &[Tree] {
        match self {
            Tree::Leaf(_) => &[],
            Tree::Sequence(children) => children,
            Tree::Loop(_, body) | Tree::Mark(_, body) => std::slice::from_ref(body),
        }
    }

    pub fn leaves(&self) -> Vec<&Leaf> {
        match self {
            Tree::Leaf(leaf) => vec![leaf],
            _ => self.children().iter().flat_map(Tree::leaves).collect(),
        }
    }

    pub fn statements(&self) -> Vec<StatementId> {
        self.leaves()
            .into_iter()
            .map(|leaf| leaf.statement)
            .unique()
            .collect()
    }

    /// Whether the tree has no leaf.
    pub fn is_empty(&self) -> bool {
        !matches!(self, Tree::Leaf(_)) && self.children().iter().all(Tree::is_empty)
    }

    /// The most loops around any leaf.
    pub fn depth(&self) -> usize {
        let below = self.children().iter().map(Tree::depth).max().unwrap_or(0);
        match self {
            Tree::Loop(..) => below + 1,
            _ => below,
        }
    }

    /// The most tiled loops around any leaf.
    pub fn tiled_depth(&self) -> usize {
        if let Tree::Mark(Mark::Registers(block), _) = self {
            return block.rows + block.steps + block.columns;
        }
        if let Tree::Mark(Mark::OpenTiles(tiles), _) = self {
            return tiles.members.len();
        }
        let mut depth = self
            .children()
            .iter()
            .map(Tree::tiled_depth)
            .max()
            .unwrap_or(0);
        if let Tree::Loop(around, _) = self
            && matches!(around.role, Role::Tiles(_) | Role::Wavefronts)
        {
            depth += 1;
        }
        // A loop that is tiled at several levels counts once.
        let ranks = self
            .leaves()
            .into_iter()
            .filter_map(|leaf| leaf.instances.rank().ok());
        depth.min(ranks.max().unwrap_or(0))
    }

    /// The tree with each leaf's instances replaced, and without the leaves that get `None`.
    /// Loops and marks that are left without a leaf go too.
    pub fn filter(&self, keep: &mut impl FnMut(&Leaf) -> Result<Option<Set>>) -> Result<Tree> {
        let mut children = Vec::new();
        for child in self.children() {
            children.push(child.filter(keep)?);
        }
        let below = Tree::sequence(children);
        Ok(match self {
            Tree::Leaf(leaf) => match keep(leaf)? {
                Some(instances) => Tree::Leaf(Leaf {
                    statement: leaf.statement,
                    instances,
                }),
                None => Tree::sequence([]),
            },
            Tree::Loop(around, _) if !below.is_empty() => around.clone().around(below),
            Tree::Mark(mark, _) if !below.is_empty() => Tree::Mark(mark.clone(), Box::new(below)),
            _ => below,
        })
    }

    /// The tree with only these statements.
    pub fn only(&self, statements: &[StatementId]) -> Result<Tree> {
        self.filter(&mut |leaf| {
            if !statements.contains(&leaf.statement) {
                return Ok(None);
            }
            Ok(Some(leaf.instances.clone()))
        })
    }
}
