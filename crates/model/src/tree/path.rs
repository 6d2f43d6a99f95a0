//! The way from a tree's root to a leaf, and which of two instances runs first.
//!
//! Two paths share some loops and then part at a sequence. The outermost shared loop in which two
//! instances have different iterations decides their order. If there is none, the sequence does.

use tilewright_isl::Map;

use super::{Leaf, Loop, Tree};
use crate::error::Result;

/// The way from the root to a leaf.
#[derive(Debug, Clone)]
pub struct Path<'a> {
    pub steps: Vec<Step<'a>>,
    pub leaf: &'a Leaf,
}

#[derive(Debug, Clone, Copy)]
pub enum Step<'a> {
    /// Into the child at this position of a sequence, or into the only child of a mark.
    Child(usize),
    Loop(&'a Loop),
}

impl Step<'_> {
    /// The position of the child that it leads to. A loop has only one.
    pub fn child(&self) -> usize {
        match self {
            Step::Child(position) => *position,
            Step::Loop(_) => 0,
        }
    }
}

/// What one path has in common with another.
pub(crate) struct Shared<'a> {
    /// The loops around both leaves, outermost first.
    pub loops: Vec<&'a Loop>,
    /// Whether, inside those loops, the one leaf comes before the other.
    pub comes_first: bool,
}

impl Tree {
    /// The path to each leaf, in the order of the leaves.
    pub fn paths(&self) -> Vec<Path<'_>> {
        let mut paths = Vec::new();
        self.collect_paths(&mut Vec::new(), &mut paths);
        paths
    }

    fn collect_paths<'a>(&'a self, steps: &mut Vec<Step<'a>>, paths: &mut Vec<Path<'a>>) {
        if let Tree::Leaf(leaf) = self {
            paths.push(Path {
                steps: steps.clone(),
                leaf,
            });
        }
        for (position, child) in self.children().iter().enumerate() {
            let step = match self {
                Tree::Loop(around, _) => Step::Loop(around),
                _ => Step::Child(position),
            };
            steps.push(step);
            child.collect_paths(steps, paths);
            steps.pop();
        }
    }
}

impl<'a> Path<'a> {
    /// The loops around the leaf, outermost first.
    pub fn loops(&self) -> impl Iterator<Item = &'a Loop> + '_ {
        self.steps.iter().filter_map(|step| match step {
            Step::Loop(around) => Some(*around),
            Step::Child(_) => None,
        })
    }

    pub(crate) fn shared_with(&self, other: &Path<'a>) -> Shared<'a> {
        let mut loops = Vec::new();
        for steps in self.steps.iter().zip(&other.steps) {
            match steps {
                (Step::Child(child), Step::Child(other_child)) if child != other_child => {
                    return Shared {
                        loops,
                        comes_first: child < other_child,
                    };
                }
                (Step::Loop(common), _) => loops.push(*common),
                _ => {}
            }
        }
        Shared {
            loops,
            comes_first: false,
        }
    }

    /// The `pairs`, from this leaf to `other`, that run in this order. There is one map for
    /// each loop that orders some of them, and one for the pairs that only the sequence orders.
    pub fn before(&self, other: &Path<'a>, pairs: &Map) -> Result<Vec<Map>> {
        let shared = self.shared_with(other);
        let mut tied = pairs.clone();
        let mut levels = Vec::new();
        for common in shared.loops {
            let source_time = common.of(self.leaf.statement);
            let sink_time = common.of(other.leaf.statement);
            levels.push(tied.intersect(&source_time.lt_map(sink_time)?)?);
            tied = tied.intersect(&source_time.eq_map(sink_time)?)?;
        }
        if shared.comes_first {
            levels.push(tied);
        }
        let mut ordered = Vec::new();
        for level in levels {
            if !level.is_empty()? {
                ordered.push(level);
            }
        }
        Ok(ordered)
    }
}
