//! Schedule trees: the order in which statement instances run.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tilewright_isl::{LoopShape, Map, PwAff, Schedule, Set, UnionSet};

use crate::{ArrayId, Block, Result, StatementId};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Tree {
    /// Instances of one statement, of which the loops above single out one at a time.
    Leaf(Leaf),
    Sequence(Vec<Tree>),
    Loop(Loop, Box<Tree>),
    /// A subtree that a back end prints as a unit. It adds nothing to the order.
    Mark(Mark, Box<Tree>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mark {
    /// Work between two exchanges of a program that runs in separate memories.
    Phase(usize),
    /// A perfect nest around one update, whose cells stay in vector registers while the steps pass.
    Registers(Block),
    /// One launch on a device. The loops around it run on the host.
    Kernel(usize),
    /// A perfect nest around one update of one cell, which stays in a register meanwhile.
    Accumulator,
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
    /// Arrays of which each thread or lane accumulates the one element in use by itself.
    pub reduced: Vec<ArrayId>,
}

/// What a loop counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Points,
    Tiles(i64),
    /// Groups of tiles that do not depend on each other.
    Wavefronts,
    /// Groups of so many rows, which advance side by side.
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

/// The way from the root to a leaf.
#[derive(Debug, Clone)]
pub struct Path<'a> {
    pub steps: Vec<Step<'a>>,
    pub leaf: &'a Leaf,
}

#[derive(Debug, Clone, Copy)]
pub enum Step<'a> {
    Child(usize),
    Loop(&'a Loop),
}

impl Loop {
    pub fn sequential(iteration: BTreeMap<StatementId, PwAff>) -> Loop {
        Loop {
            iteration,
            role: Role::Points,
            mode: Mode::Sequential,
            reduced: Vec::new(),
        }
    }

    pub fn tiles(&self, size: i64) -> Result<Loop> {
        Ok(Loop {
            role: Role::Tiles(size),
            ..self.map(|_, point| point.floor_div(size))?
        })
    }

    pub fn around(self, body: Tree) -> Tree {
        Tree::Loop(self, Box::new(body))
    }

    pub fn of(&self, statement: StatementId) -> &PwAff {
        &self.iteration[&statement]
    }

    /// The loop whose iteration is `change` of this one's.
    pub fn map(
        &self,
        change: impl Fn(StatementId, &PwAff) -> tilewright_isl::Result<PwAff>,
    ) -> Result<Loop> {
        let iteration = self
            .iteration
            .iter()
            .map(|(id, function)| Ok((*id, change(*id, function)?)));
        Ok(Loop {
            iteration: iteration.collect::<Result<_>>()?,
            ..self.clone()
        })
    }
}

impl Leaf {
    /// `{ instance -> its iterations of `loops` }`.
    pub fn iterations<'a>(&self, loops: impl IntoIterator<Item = &'a Loop>) -> Result<Map> {
        Ok(Map::from_functions(
            &self.instances,
            loops.into_iter().map(|around| around.of(self.statement)),
        )?)
    }
}

impl<'a> Path<'a> {
    pub fn loops(&self) -> impl Iterator<Item = &'a Loop> + '_ {
        self.steps.iter().filter_map(|step| {
            if let Step::Loop(found) = step {
                Some(*found)
            } else {
                None
            }
        })
    }

    /// The instances, with every parameter that the loops have. isl asks that even of unused ones.
    fn aligned(&self) -> Result<Set> {
        let mut instances = self.leaf.instances.clone();
        let known = self.leaf.instances.space()?.parameter_names()?;
        for around in self.loops() {
            let space = around.of(self.leaf.statement).domain_space()?;
            if !space
                .parameter_names()?
                .iter()
                .all(|name| known.contains(name))
            {
                instances = instances.intersect_params(&space.universe()?.params()?)?;
            }
        }
        Ok(instances)
    }

    /// The loops around both leaves, and whether this leaf's branch then comes first.
    pub(crate) fn meet(&self, other: &Path<'a>) -> (Vec<&'a Loop>, bool) {
        let mut loops = Vec::new();
        for pair in self.steps.iter().zip(&other.steps) {
            match pair {
                (Step::Child(own), Step::Child(others)) if own != others => {
                    return (loops, own < others);
                }
                (Step::Loop(common), _) => loops.push(*common),
                _ => {}
            }
        }
        (loops, false)
    }

    /// Those of `pairs`, from this leaf to `other`, that run in this order: one map per level.
    pub fn before(&self, other: &Path<'a>, pairs: &Map) -> Result<Vec<Map>> {
        let (loops, first) = self.meet(other);
        let mut tied = pairs.clone();
        let mut levels = Vec::new();
        for common in loops {
            let own = common.of(self.leaf.statement);
            let others = common.of(other.leaf.statement);
            levels.push(tied.intersect(&own.lt_map(others)?)?);
            tied = tied.intersect(&own.eq_map(others)?)?;
        }
        levels.extend(first.then_some(tied));
        let mut found = Vec::new();
        for level in levels {
            if !level.is_empty()? {
                found.push(level);
            }
        }
        Ok(found)
    }
}

impl Tree {
    /// The children in order, without needless nesting.
    pub fn sequence(children: impl IntoIterator<Item = Tree>) -> Tree {
        let flat = children.into_iter().flat_map(|child| match child {
            Tree::Sequence(inner) => inner,
            other => vec![other],
        });
        flat.collect_vec()
            .into_iter()
            .exactly_one()
            .unwrap_or_else(|many| Tree::Sequence(many.collect()))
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
        let counts = |position| {
            Ok(Loop::sequential(
                [(statement, PwAff::coordinate(&instances.space()?, position)?)].into(),
            ))
        };
        let loops = (0..instances.rank()?)
            .map(counts)
            .collect::<Result<Vec<_>>>()?;
        Ok(Tree::nest(
            loops,
            Tree::Leaf(Leaf {
                statement,
                instances: instances.clone(),
            }),
        ))
    }

    /// The instances in the lexicographic order of their `times`, and as here where those tie.
    /// A time that is shorter than others is padded with 0.
    pub fn ordered_by(&self, times: &BTreeMap<StatementId, Vec<PwAff>>) -> Result<Tree> {
        let leaves = self.leaves();
        if leaves.iter().all(|leaf| times[&leaf.statement].is_empty()) {
            return Ok(self.clone());
        }
        let mut iteration = BTreeMap::new();
        let mut rest = BTreeMap::new();
        let mut constants = Vec::new();
        for Leaf {
            statement,
            instances,
        } in leaves
        {
            let time = &times[statement];
            let first = time
                .first()
                .cloned()
                .map_or_else(|| PwAff::constant(&instances.space()?, 0), Ok)?;
            constants.push(first.as_constant()?.map(|constant| (constant, *statement)));
            iteration.insert(*statement, first);
            rest.insert(*statement, time.iter().skip(1).cloned().collect());
        }
        let Some(constants) = constants.into_iter().collect::<Option<Vec<_>>>() else {
            return Ok(Loop::sequential(iteration).around(self.ordered_by(&rest)?));
        };
        let groups = constants.into_iter().into_group_map().into_iter().sorted();
        Ok(Tree::sequence(
            groups
                .map(|(_, group)| self.only(&group)?.ordered_by(&rest))
                .collect::<Result<Vec<_>>>()?,
        ))
    }

    /// Each outermost marked subtree, with the loops around it.
    pub fn marks(&self) -> Vec<(&Mark, Vec<&Loop>, &Tree)> {
        match self {
            Tree::Mark(mark, body) => vec![(mark, Vec::new(), body)],
            _ => {
                let mut marks = self.children().iter().flat_map(Tree::marks).collect_vec();
                if let Tree::Loop(around, _) = self {
                    marks
                        .iter_mut()
                        .for_each(|(_, loops, _)| loops.insert(0, around));
                }
                marks
            }
        }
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

    pub fn is_empty(&self) -> bool {
        !matches!(self, Tree::Leaf(_)) && self.children().iter().all(Tree::is_empty)
    }

    pub fn paths(&self) -> Vec<Path<'_>> {
        fn descend<'a>(tree: &'a Tree, steps: &mut Vec<Step<'a>>, paths: &mut Vec<Path<'a>>) {
            if let Tree::Leaf(leaf) = tree {
                paths.push(Path {
                    steps: steps.clone(),
                    leaf,
                });
            }
            for (position, child) in tree.children().iter().enumerate() {
                steps.push(if let Tree::Loop(around, _) = tree {
                    Step::Loop(around)
                } else {
                    Step::Child(position)
                });
                descend(child, steps, paths);
                steps.pop();
            }
        }
        let mut paths = Vec::new();
        descend(self, &mut Vec::new(), &mut paths);
        paths
    }

    /// The most loops around any leaf.
    pub fn depth(&self) -> usize {
        usize::from(matches!(self, Tree::Loop(..)))
            + self.children().iter().map(Tree::depth).max().unwrap_or(0)
    }

    /// The most tiled loops around any leaf.
    pub fn tiled_depth(&self) -> usize {
        if let Tree::Mark(Mark::Registers(block), _) = self {
            return block.rows + block.steps + block.columns;
        }
        let own = matches!(
            self,
            Tree::Loop(
                Loop {
                    role: Role::Tiles(_) | Role::Wavefronts,
                    ..
                },
                _
            )
        );
        let all = usize::from(own)
            + self
                .children()
                .iter()
                .map(Tree::tiled_depth)
                .max()
                .unwrap_or(0);
        // A loop that is tiled at several levels counts once.
        all.min(
            self.leaves()
                .iter()
                .filter_map(|leaf| leaf.instances.rank().ok())
                .max()
                .unwrap_or(0),
        )
    }

    /// The tree with each leaf's instances replaced, and without the leaves that get `None`.
    pub fn filter(&self, keep: &mut impl FnMut(&Leaf) -> Result<Option<Set>>) -> Result<Tree> {
        Ok(match self {
            Tree::Leaf(leaf) => Tree::sequence(keep(leaf)?.map(|instances| {
                Tree::Leaf(Leaf {
                    statement: leaf.statement,
                    instances,
                })
            })),
            Tree::Sequence(children) => Tree::sequence(
                children
                    .iter()
                    .map(|child| child.filter(keep))
                    .collect::<Result<Vec<_>>>()?,
            ),
            Tree::Loop(around, body) => match body.filter(keep)? {
                body if body.is_empty() => body,
                body => around.clone().around(body),
            },
            Tree::Mark(mark, body) => match body.filter(keep)? {
                body if body.is_empty() => body,
                body => Tree::Mark(mark.clone(), Box::new(body)),
            },
        })
    }

    /// The tree with only these statements.
    pub fn only(&self, statements: &[StatementId]) -> Result<Tree> {
        self.filter(&mut |leaf| {
            Ok(statements
                .contains(&leaf.statement)
                .then(|| leaf.instances.clone()))
        })
    }

    /// The tree in isl's form. `name` gives each leaf, by its number, a tuple name of its own.
    pub fn to_isl(
        &self,
        name: &dyn Fn(usize, &Leaf) -> Result<String>,
        shape: &dyn Fn(&Loop, &Tree) -> LoopShape,
    ) -> Result<Schedule> {
        let leaves = self.leaves().into_iter().enumerate();
        let names = leaves
            .map(|(number, leaf)| name(number, leaf))
            .collect::<Result<Vec<_>>>()?;
        let instances = self
            .paths()
            .into_iter()
            .zip(&names)
            .map(|(path, name)| Ok(path.aligned()?.with_name(name)?));
        let leaves = instances
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .zip(names)
            .collect_vec();
        self.convert(&leaves, shape)
    }

    fn convert(
        &self,
        named: &[(Set, String)],
        shape: &dyn Fn(&Loop, &Tree) -> LoopShape,
    ) -> Result<Schedule> {
        match self {
            Tree::Leaf(_) => Ok(Schedule::leaf(&named[0].0.to_union()?)?),
            Tree::Sequence(children) => {
                let mut rest = named;
                let mut schedules = Vec::new();
                for child in children.iter().filter(|child| !child.is_empty()) {
                    let own;
                    (own, rest) = rest.split_at(child.leaves().len());
                    schedules.push(child.convert(own, shape));
                }
                let joined = schedules
                    .into_iter()
                    .tree_reduce(|first, second| Ok(first?.sequence(&second?)?));
                joined.unwrap_or_else(|| Ok(Schedule::leaf(&UnionSet::from_sets([])?)?))
            }
            Tree::Loop(around, body) if !body.is_empty() => {
                let leaves = body.leaves().into_iter().zip(named);
                let iteration = leaves
                    .map(|(leaf, (_, name))| around.of(leaf.statement).with_domain_name(name));
                Ok(body.convert(named, shape)?.inside_loop(
                    &iteration.try_collect::<_, Vec<_>, _>()?,
                    shape(around, body),
                )?)
            }
            Tree::Loop(_, body) | Tree::Mark(_, body) => body.convert(named, shape),
        }
    }
}
