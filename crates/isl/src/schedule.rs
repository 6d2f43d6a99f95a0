//! Schedule trees and isl's scheduler.

use crate::binding::Current;
use crate::loops::Shapes;
use crate::{Error, LoopShape, PwAff, Result, Set, UnionMap, UnionSet};

object!(
    /// An isl schedule tree.
    ///
    /// ```
    /// use tilewright_isl::{LoopShape, Schedule};
    ///
    /// let leaf = Schedule::leaf(&"{ S[i] : 0 <= i < 4 }".parse()?)?;
    /// let backwards = leaf.inside_loop(&["{ S[i] -> [(-i)] }".parse()?], LoopShape::Default)?;
    /// let copy: Schedule = backwards.to_yaml()?.parse()?;
    /// assert!(copy.to_map()?.is_equal(&"{ S[i] -> [-i] }".parse()?)?);
    /// # Ok::<(), tilewright_isl::Error>(())
    /// ```
    pub Schedule, isl_schedule_free, isl_schedule_copy, isl_schedule_to_str
);
object!(Node, isl_schedule_node_free, isl_schedule_node_copy);
object!(UnionPwAff, isl_union_pw_aff_free, isl_union_pw_aff_copy);
object!(
    /// The loops of one band of a schedule tree, as in
    /// `[{ S[i, j] -> [(i)] }, { S[i, j] -> [(j)] }]`.
    pub Band, isl_multi_union_pw_aff_free, isl_multi_union_pw_aff_copy, isl_multi_union_pw_aff_to_str
);
object!(
    Constraints,
    isl_schedule_constraints_free,
    isl_schedule_constraints_copy
);

methods!(Schedule {
    /// `self`, then `later`.
    pub fn sequence(take self, take later: &Schedule) -> Schedule = isl_schedule_sequence;
    /// `{ instance -> time }`, where positions in sequences are coordinates of the time.
    pub fn to_map(keep self) -> UnionMap = isl_schedule_get_map;
    /// The instances at the root.
    pub fn instances(keep self) -> UnionSet = isl_schedule_get_domain;
    /// The tree under a context node for these parameter values.
    pub fn with_context(take self, take context: &Set) -> Schedule = isl_schedule_insert_context;
    fn root(keep self) -> Node = isl_schedule_get_root;
    pub(crate) fn insert(take self, take band: &Band) -> Schedule = isl_schedule_insert_partial_schedule;
});

methods!(Node {
    fn kind(keep self) -> usize = isl_schedule_node_get_type;
    fn child(take self, keep position: usize) -> Node = isl_schedule_node_child;
    fn parent(take self) -> Node = isl_schedule_node_parent;
    fn depth(keep self) -> usize = isl_schedule_node_get_schedule_depth;
    fn with_coincident(take self, keep member: usize, keep value: usize) -> Node = isl_schedule_node_band_member_set_coincident;
    fn child_count(keep self) -> usize = isl_schedule_node_n_children;
    fn schedule(keep self) -> Schedule = isl_schedule_node_get_schedule;
    fn domain(keep self) -> UnionSet = isl_schedule_node_get_domain;
    fn members(keep self) -> Band = isl_schedule_node_band_get_partial_schedule;
    fn with_shape(take self, keep member: usize, keep shape: usize) -> Node = isl_schedule_node_band_member_set_ast_loop_type;
});

methods!(Band {
    fn size(keep self) -> usize = isl_multi_union_pw_aff_size;
    fn at(keep self, keep position: usize) -> UnionPwAff = isl_multi_union_pw_aff_get_at;
});

methods!(UnionPwAff {
    fn with(take self, take function: &PwAff) -> UnionPwAff = isl_union_pw_aff_add_pw_aff;
    fn to_band(take self) -> Band = isl_multi_union_pw_aff_from_union_pw_aff;
});

parts!(UnionPwAff {
    fn functions -> PwAff = isl_union_pw_aff_foreach_pw_aff;
});

impl Schedule {
    /// The instances, in no order.
    pub fn leaf(instances: &UnionSet) -> Result<Schedule> {
        call!(isl_schedule_from_domain(take instances: &UnionSet) -> Schedule)
    }

    /// The schedule inside a loop whose iteration is given by one function per statement.
    pub fn inside_loop(&self, iteration: &[PwAff], shape: LoopShape) -> Result<Schedule> {
        let empty = call!(isl_union_pw_aff_empty_ctx(keep Current: Current) -> UnionPwAff)?;
        let member = iteration
            .iter()
            .try_fold(empty, |member, function| member.with(function))?;
        let schedule = self.insert(&member.to_band()?)?;
        if shape == LoopShape::Default {
            return Ok(schedule);
        }
        schedule
            .root()?
            .child(0)?
            .with_shape(0, shape as usize)?
            .schedule()
    }

    /// The tree with its outermost loop marked as one that carries no dependence.
    pub fn with_parallel_loop(&self) -> Result<Schedule> {
        self.root()?.child(0)?.with_coincident(0, 1)?.schedule()
    }

    /// The tree with these shapes in place of its bands' own.
    pub fn with_shapes(&self, shapes: &Shapes) -> Result<Schedule> {
        self.root()?.with_shapes(shapes)?.schedule()
    }

    /// The tree as a plain value.
    pub fn tree(&self) -> Result<ScheduleTree> {
        self.root()?.tree()
    }
}

/// A subtree and the instances that reach it.
#[derive(Debug, Clone)]
pub struct ScheduleTree {
    pub instances: UnionSet,
    pub node: ScheduleNode,
}

#[derive(Debug, Clone)]
pub enum ScheduleNode {
    Leaf,
    /// Nested loops, each with one function per statement.
    Band(Vec<Vec<PwAff>>, Box<ScheduleTree>),
    Sequence(Vec<ScheduleTree>),
}

/// From `enum isl_schedule_node_type`, as are the other kinds below.
const BAND: usize = 0;

impl Node {
    fn with_shapes(&self, shapes: &Shapes) -> Result<Node> {
        let mut node = self.clone();
        if self.kind()? == BAND {
            for member in 0..self.members()?.size()? {
                if let Some(shape) = shapes.of(self.depth()? + member) {
                    node = node.with_shape(member, shape as usize)?;
                }
            }
        }
        for child in 0..self.child_count()? {
            node = node.child(child)?.with_shapes(shapes)?.parent()?;
        }
        Ok(node)
    }

    fn tree(&self) -> Result<ScheduleTree> {
        const DOMAIN: usize = 2;
        const FILTER: usize = 5;
        const LEAF: usize = 6;
        const SEQUENCE: usize = 9;
        const SET: usize = 10;
        let node = match self.kind()? {
            DOMAIN | FILTER => return self.child(0)?.tree(),
            LEAF => ScheduleNode::Leaf,
            BAND => {
                let band = self.members()?;
                let members = (0..band.size()?).map(|member| band.at(member)?.functions());
                ScheduleNode::Band(
                    members.collect::<Result<_>>()?,
                    Box::new(self.child(0)?.tree()?),
                )
            }
            SEQUENCE | SET => {
                let children = (0..self.child_count()?).map(|child| self.child(child)?.tree());
                ScheduleNode::Sequence(children.collect::<Result<_>>()?)
            }
            _ => {
                return Err(Error::Failed(
                    "a schedule has a node of an unexpected kind".to_owned(),
                ));
            }
        };
        Ok(ScheduleTree {
            instances: self.domain()?,
            node,
        })
    }
}

/// Which statements the scheduler may put in one loop nest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fusion {
    /// Only those on a common cycle of dependences.
    Minimal,
    /// Any, where that costs no band depth and no parallelism.
    Greedy,
}

/// A problem for isl's scheduler, which looks for deep permutable bands with short dependences.
///
/// ```
/// use tilewright_isl::{Fusion, ScheduleConstraints, UnionMap};
///
/// let pairs: UnionMap = "{ S[i] -> S[i - 1] : 0 < i < 8 }".parse()?;
/// let instances = "{ S[i] : 0 <= i < 8 }".parse()?;
/// let (validity, proximity) = (pairs.clone(), pairs.clone());
/// let times = ScheduleConstraints { instances, validity, proximity, fusion: Fusion::Minimal }.solve()?.to_map()?;
/// assert!(pairs.is_subset(&times.lex_lt(&times)?)?);
/// # Ok::<(), tilewright_isl::Error>(())
/// ```
pub struct ScheduleConstraints {
    pub instances: UnionSet,
    /// Pairs that must keep their order.
    pub validity: UnionMap,
    /// Pairs that should run close together.
    pub proximity: UnionMap,
    pub fusion: Fusion,
}

methods!(Constraints {
    fn validity(take self, take pairs: &UnionMap) -> Constraints = isl_schedule_constraints_set_validity;
    fn coincidence(take self, take pairs: &UnionMap) -> Constraints = isl_schedule_constraints_set_coincidence;
    fn proximity(take self, take pairs: &UnionMap) -> Constraints = isl_schedule_constraints_set_proximity;
    fn solve(take self) -> Schedule = isl_schedule_constraints_compute_schedule;
});

impl ScheduleConstraints {
    pub fn solve(&self) -> Result<Schedule> {
        set_option!(
            isl_options_set_schedule_serialize_sccs,
            usize::from(self.fusion == Fusion::Minimal)
        );
        set_option!(isl_options_set_schedule_maximize_band_depth, 1);
        set_option!(isl_options_set_schedule_maximize_coincidence, 1);
        set_option!(isl_options_set_schedule_whole_component, 0);
        // Small coefficients keep the integer programs quick and the loop bounds simple.
        set_option!(isl_options_set_schedule_max_coefficient, 8);
        set_option!(isl_options_set_schedule_max_constant_term, 24);
        let instances = &self.instances;
        call!(isl_schedule_constraints_on_domain(take instances: &UnionSet) -> Constraints)?
            .validity(&self.validity)?
            .coincidence(&self.validity)?
            .proximity(&self.proximity)?
            .solve()
    }
}
