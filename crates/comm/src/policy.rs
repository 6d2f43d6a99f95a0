//! How each access reaches elements that its instance's rank does not own.
//!
//! *In place*, a rank keeps them beside its own, and their writers push each value that it reads.
//! Through a *view*, it has them in a buffer for one phase, and deals with their owner alone. That
//! takes an array whose owners have its current values between phases.

use tilewright_isl::Dim;
use tilewright_model::{Access, ArrayId, ReductionOp, Reordering, Result, Scop, StatementId, Type};
use tilewright_partition::{Cut, Location, Partition};

use crate::boxes::has_whole_rows;
use crate::is_broadcast;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ViewKind {
    /// Fetched before the phase, and only read.
    Staged,
    /// Starts from the operator's identity, and is combined into the owners' elements after the phase.
    Reduced(ReductionOp),
    /// Fetched before the phase and handed back after it: a redistribution.
    Moved,
    /// Fetched before the phase into the storage around the rank's own elements.
    Halo,
}

/// How far an access reaches from its instance's cell.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Distance {
    Local,
    /// At most so many cells along each axis.
    Halo(Vec<i64>),
    Far,
}

#[derive(Debug, Clone)]
pub struct Policy {
    /// For each access of each statement, under the partition's placement.
    pub distances: Vec<Vec<Distance>>,
    /// For each array, whether views of it may be staged.
    stages: Vec<bool>,
    /// For each array, whether its remote updates are reduced.
    reduces: Vec<bool>,
}

/// The distance from the cells in `executors` to the elements that their instances access.
pub fn distance(
    scop: &Scop,
    partition: &Partition,
    executors: &Location,
    access: &Access,
) -> Result<Distance> {
    let owner = partition.owner(scop, access.array)?;
    if is_broadcast(scop, access.array) {
        return Ok(Distance::Local);
    } else if owner.template != executors.template {
        return Ok(Distance::Far);
    }
    let gaps = access
        .relation
        .apply_range(&owner.cell)?
        .apply_domain(&executors.cell)?
        .deltas()?;
    let mut widths = Vec::new();
    for (position, axis) in partition.template(owner.template).axes.iter().enumerate() {
        if gaps.is_subset(&gaps.fix(Dim::Set, position, 0)?)? {
            widths.push(0);
            continue;
        }
        match gaps.least(position)?.zip(gaps.greatest(position)?) {
            Some((least, most)) if axis.cut == Cut::Block && most.max(-least) <= WIDEST_HALO => {
                widths.push(most.max(-least))
            }
            _ => return Ok(Distance::Far),
        }
    }
    Ok(if widths.iter().all(|width| *width == 0) {
        Distance::Local
    } else {
        Distance::Halo(widths)
    })
}

/// Constant sizes bound every distance, and beyond this one it is not a stencil's.
const WIDEST_HALO: i64 = 8;

impl Policy {
    /// Without `stages_written`, the values that the region produces travel in place.
    pub fn new(
        scop: &Scop,
        partition: &Partition,
        reordering: Reordering,
        stages_written: bool,
    ) -> Result<Policy> {
        let mut policy = Policy {
            distances: Vec::new(),
            stages: Vec::new(),
            reduces: Vec::new(),
        };
        for id in scop.statement_ids() {
            let of = |access: &Access| match scop[access.array].storage {
                tilewright_model::Storage::Private => Ok(Distance::Local),
                _ => distance(scop, partition, partition.placement(id), access),
            };
            policy
                .distances
                .push(scop[id].accesses.iter().map(of).collect::<Result<_>>()?);
        }
        for array in scop.array_ids() {
            let remote: Vec<_> = policy.remote(scop, array).collect();
            let writes: Vec<_> = remote
                .iter()
                .filter(|(_, access)| access.writes())
                .collect();
            let is_accumulator = |(id, access): &&(StatementId, &Access)| {
                let reduction = scop[*id]
                    .reduction
                    .filter(|it| it.is_reorderable(reordering));
                reduction
                    .is_some_and(|it| std::ptr::eq(&scop[*id].accesses[it.accumulator], *access))
                    && scop[*id]
                        .accesses
                        .iter()
                        .filter(|other| other.array == array)
                        .count()
                        == 1
            };
            let is_plain = scop[array].element.bytes() <= 8
                && (Type::SignedChar..=Type::Double).contains(&scop[array].element);
            let has_views = !partition.home(array).is_replicated
                && (stages_written || !scop.is_written(array))
                && (writes.is_empty() || is_plain && writes.iter().all(is_accumulator))
                && (remote.is_empty() || has_whole_rows(scop, array)?);
            policy.reduces.push(has_views && !writes.is_empty());
            policy.stages.push(has_views);
        }
        Ok(policy)
    }

    /// The accesses to the array that are not local.
    pub fn remote<'a>(
        &self,
        scop: &'a Scop,
        array: ArrayId,
    ) -> impl Iterator<Item = (StatementId, &'a Access)> {
        let all = scop.statement_ids().flat_map(move |id| {
            scop[id]
                .accesses
                .iter()
                .zip(&self.distances[id.0])
                .map(move |(access, distance)| (id, access, distance))
        });
        let remote = all.filter(move |(_, access, distance)| {
            access.array == array && **distance != Distance::Local
        });
        remote.map(|(id, access, _)| (id, access))
    }

    /// The view through which an access goes wherever it is not local.
    pub fn view(&self, scop: &Scop, statement: StatementId, position: usize) -> Option<ViewKind> {
        let access = &scop[statement].accesses[position];
        let reduces = self.reduces[access.array.0];
        match self.distances[statement.0][position] {
            Distance::Local => None,
            _ if access.writes() => scop[statement]
                .reduction
                .filter(|_| reduces)
                .map(|it| ViewKind::Reduced(it.operator)),
            Distance::Halo(_) if !reduces => None,
            _ => self.stages[access.array.0].then_some(ViewKind::Staged),
        }
    }

    /// Whether only its owners ever hold the array in place, if the `moved` statements use a view.
    pub fn may_move(&self, scop: &Scop, array: ArrayId, moved: &[StatementId]) -> Result<bool> {
        let mut others = self
            .remote(scop, array)
            .filter(|(id, _)| !moved.contains(id));
        Ok(self.stages[array.0]
            && others.all(|(id, access)| self.has_view(scop, id, access))
            && has_whole_rows(scop, array)?)
    }

    /// Whether any access to the array goes through a view.
    pub fn has_views(&self, scop: &Scop, array: ArrayId) -> bool {
        self.remote(scop, array)
            .any(|(id, access)| self.has_view(scop, id, access))
    }

    /// Whether a statement that runs elsewhere than the partition says may stage the array.
    pub fn may_stage(&self, scop: &Scop, array: ArrayId) -> Result<bool> {
        Ok(self.stages[array.0] && has_whole_rows(scop, array)?)
    }

    pub fn has_view(&self, scop: &Scop, statement: StatementId, access: &Access) -> bool {
        let position = scop[statement]
            .accesses
            .iter()
            .position(|it| std::ptr::eq(it, access));
        position
            .and_then(|position| self.view(scop, statement, position))
            .is_some()
    }
}
