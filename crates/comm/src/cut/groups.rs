//! The order of a part's strongly connected groups, which decides those that can share a phase.
//!
//! A statement that runs on rank 0 alone, such as `beta = sum / norm`, ends a phase. So it comes as
//! early as it may. A nest then moves past it if it finds its arrays there. In conjugate gradients
//! this saves a pass over `p`:
//!
//! ```text
//! x += alpha p;  r -= alpha q;  beta = ..;  p = r + beta p
//!     =>         r -= alpha q;  beta = ..;  x += alpha p;  p = r + beta p
//! ```

use std::collections::BTreeSet;

use tilewright_model::{ArrayId, StatementId};
use tilewright_partition::TemplateId;
use tilewright_tiling::Constraints;

use super::Cutter;

type Group = Vec<StatementId>;

impl Cutter<'_> {
    /// The strongly connected groups, in an order that keeps the dependences.
    pub(super) fn groups(
        &self,
        statements: &[StatementId],
        constraints: &Constraints,
    ) -> Vec<Group> {
        let mut groups: Vec<Group> = Vec::new();
        for group in constraints.components(statements) {
            let mut position = groups.len();
            while position > 0
                && self.is_on_root(&group)
                && !self.is_on_root(&groups[position - 1])
                && !constraints.lead(&groups[position - 1], &group)
            {
                position -= 1;
            }
            groups.insert(position, group);
        }
        for position in (0..groups.len()).rev() {
            if let Some(successor) = self.later_partner(&groups, position, constraints) {
                groups[position..successor].rotate_left(1);
            }
        }
        groups
    }

    /// The position of the first group that depends on this one, if that lies in a later phase and
    /// is the only one so near that shares an array with it.
    fn later_partner(
        &self,
        groups: &[Group],
        position: usize,
        constraints: &Constraints,
    ) -> Option<usize> {
        let group = &groups[position];
        let mut later = position + 1..groups.len();
        let successor = later.find(|other| constraints.lead(group, &groups[*other]))?;
        let arrays = self.arrays_of(group);
        let shares = |other: &Group| !arrays.is_disjoint(&self.arrays_of(other));

        let between = &groups[position + 1..successor];
        let is_in_later_phase = between.iter().any(|other| self.is_on_root(other));
        let before = groups[..position].iter().rev();
        let mut in_same_phase = before.take_while(|other| !self.is_on_root(other));
        let has_nearer_partner = between.iter().any(shares) || in_same_phase.any(shares);
        let is_partner = !self.is_on_root(&groups[successor]) && shares(&groups[successor]);
        (is_in_later_phase && is_partner && !has_nearer_partner).then_some(successor)
    }

    fn is_on_root(&self, group: &[StatementId]) -> bool {
        let mut placements = group.iter().map(|id| self.partition.placement(*id));
        placements.all(|placement| placement.template == TemplateId::ROOT)
    }

    /// The arrays that the group uses, without the scalars.
    fn arrays_of(&self, group: &[StatementId]) -> BTreeSet<ArrayId> {
        let accesses = group.iter().flat_map(|id| self.scop.shared_accesses(*id));
        let arrays = accesses.map(|access| access.array);
        arrays
            .filter(|array| self.scop[*array].rank() > 0)
            .collect()
    }
}
