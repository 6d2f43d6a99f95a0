//! How each access reaches elements that its instance's rank does not own.
//!
//! There are two ways. *In place*, a rank stores the remote elements beside its own, and whoever
//! writes a value sends it to the ranks that read it. That suits the neighbours in a stencil.
//!
//! Through a *view*, a rank holds the remote elements in a buffer for one phase, and exchanges them
//! only with their owners. That suits the operands of a matrix product. It requires that the owners
//! have the array's current values between phases.

use tilewright_model::{
    AccessId, ArrayId, ReductionOp, Reordering, Result, Scop, StatementId, Storage, Type,
};
use tilewright_partition::Partition;

use crate::boxes::has_whole_rows;
use crate::distance::{Distance, distance};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ViewKind {
    /// Fetched before the phase, and only read.
    ReadOnly,
    /// Starts from the operator's identity, and is combined into the owners' elements afterwards.
    Reduced(ReductionOp),
    /// Fetched before the phase, and written back after it.
    Redistributed,
    /// Fetched before the phase into the storage around the rank's own elements.
    Halo,
}

/// The arrays that may have views.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ViewsOf {
    AllArrays,
    /// The values that the region produces travel in place.
    Inputs,
    /// All arrays, and also the matrices to which ranks add in turn: those are relayed.
    OrderedSums,
}

/// How the accesses to one array reach its remote elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum RemoteAccess {
    InPlace,
    /// Far reads go through views, and halos stay in place. No write is remote.
    ViewsForFarReads,
    /// Remote updates are reduced in views, so all remote reads must ask the owners too.
    ViewsForAll,
}

#[derive(Debug, Clone)]
pub struct Policy {
    /// For each access of each statement, under the partition's placement.
    distances: Vec<Vec<Distance>>,
    /// For each array.
    remote_access: Vec<RemoteAccess>,
    pub views_of: ViewsOf,
}

/// Whether the access is an update that may be reordered, and is its statement's only access to
/// the array.
fn is_lone_accumulator(scop: &Scop, access: AccessId, reordering: Reordering) -> bool {
    let accesses = scop[access.statement].accesses.iter();
    let to_same_array = accesses.filter(|other| other.array == scop[access].array);
    scop.reorderable_accumulator(access.statement, reordering) == Some(access)
        && to_same_array.count() == 1
}

/// Whether the run-time can reduce elements of this type.
fn is_reducible(element: Type) -> bool {
    element.bytes() <= 8 && (Type::SignedChar..=Type::Double).contains(&element)
}

impl Policy {
    pub fn new(
        scop: &Scop,
        partition: &Partition,
        reordering: Reordering,
        views_of: ViewsOf,
    ) -> Result<Policy> {
        let mut policy = Policy {
            distances: Vec::new(),
            remote_access: Vec::new(),
            views_of,
        };
        for statement in scop.statement_ids() {
            let mut distances = Vec::new();
            for access in &scop[statement].accesses {
                distances.push(match scop[access.array].storage {
                    Storage::Private => Distance::Local,
                    _ => distance(scop, partition, partition.placement(statement), access)?,
                });
            }
            policy.distances.push(distances);
        }
        for array in scop.array_ids() {
            // A view is fetched box by box, and a map deals no boxes.
            let stays_in_place = partition.home(array).is_replicated
                || partition.home(array).is_mapped()
                || views_of == ViewsOf::Inputs && scop.is_written(array);
            let remote_access = if stays_in_place {
                RemoteAccess::InPlace
            } else {
                policy.best_remote_access(scop, array, reordering)?
            };
            policy.remote_access.push(remote_access);
        }
        Ok(policy)
    }

    /// Chooses views for the array, unless it has a remote write that is not a reduction, or a
    /// view's box might reach outside the user's memory.
    fn best_remote_access(
        &self,
        scop: &Scop,
        array: ArrayId,
        reordering: Reordering,
    ) -> Result<RemoteAccess> {
        let remote = self.remote_accesses(scop, array);
        let mut best = RemoteAccess::ViewsForFarReads;
        for access in remote.iter().filter(|access| scop[**access].writes()) {
            if !is_reducible(scop[array].element) || !is_lone_accumulator(scop, *access, reordering)
            {
                return Ok(RemoteAccess::InPlace);
            }
            best = RemoteAccess::ViewsForAll;
        }
        if !remote.is_empty() && !has_whole_rows(scop, array)? {
            return Ok(RemoteAccess::InPlace);
        }
        Ok(best)
    }

    fn distance(&self, access: AccessId) -> &Distance {
        &self.distances[access.statement.0][access.position]
    }

    /// The accesses to the array that are not local.
    fn remote_accesses(&self, scop: &Scop, array: ArrayId) -> Vec<AccessId> {
        scop.statement_ids()
            .flat_map(|statement| scop.access_ids(statement))
            .filter(|access| scop[*access].array == array)
            .filter(|access| *self.distance(*access) != Distance::Local)
            .collect()
    }

    /// The view through which an access goes wherever it is not local.
    pub fn view(&self, scop: &Scop, access: AccessId) -> Option<ViewKind> {
        match (
            self.distance(access),
            self.remote_access[scop[access].array.0],
        ) {
            (Distance::Local, _) | (_, RemoteAccess::InPlace) => None,
            (Distance::Halo(_) | Distance::Proportional, RemoteAccess::ViewsForFarReads) => None,
            _ if scop[access].writes() => {
                let reduction = scop[access.statement].reduction?;
                Some(ViewKind::Reduced(reduction.operator))
            }
            _ => Some(ViewKind::ReadOnly),
        }
    }

    /// Whether any access to the array goes through a view.
    pub fn has_views(&self, scop: &Scop, array: ArrayId) -> bool {
        let mut remote = self.remote_accesses(scop, array).into_iter();
        remote.any(|access| self.view(scop, access).is_some())
    }

    /// Whether some instance writes, in place, an element of the array that its cell does not own.
    pub fn is_written_remotely(&self, scop: &Scop, array: ArrayId) -> bool {
        let mut remote = self.remote_accesses(scop, array).into_iter();
        remote.any(|access| scop[access].writes() && self.view(scop, access).is_none())
    }

    /// Whether every remote access to the array goes through a view. The statements in `except`
    /// are not looked at.
    pub fn has_only_views(&self, scop: &Scop, array: ArrayId, except: &[StatementId]) -> bool {
        let mut remote = self.remote_accesses(scop, array).into_iter();
        remote.all(|access| except.contains(&access.statement) || self.view(scop, access).is_some())
    }

    /// Whether a statement that runs elsewhere than the partition says may have a view of the
    /// array.
    pub fn allows_views(&self, scop: &Scop, array: ArrayId) -> Result<bool> {
        Ok(self.remote_access[array.0] != RemoteAccess::InPlace && has_whole_rows(scop, array)?)
    }
}
