//! Loops that are parallel once each iteration has its own copy of some *scratch* arrays.
//!
//! ```text
//! for k { for i: row[i] = A[k][i];  for i: B[k][i] = row[i - 1] + row[i + 1]; }
//! ```
//!
//! Every `k` reuses `row`, but none reads what another wrote. A copy lives for one iteration, so
//! there are only as many as threads. If the program reads the array later, the last iteration is
//! peeled off and works on the array itself.

use itertools::Itertools;
use tilewright_isl::{Dim, Map, Set};
use tilewright_model::{ArrayId, Dataflow, Leaf, Loop, Result, Scop, Tree};

use crate::constraints::Constraints;
use crate::place::Place;

/// A loop with fewer iterations than this keeps too few threads busy.
const FEWEST_ITERATIONS: i64 = 8;

pub struct Scratch {
    pub arrays: Vec<ArrayId>,
    /// The loop's body in the iterations that work on copies.
    pub body: Tree,
    /// The body in the last iteration, if values of that outlive the loop. Otherwise it is empty.
    pub last: Tree,
}

impl Scratch {
    /// `None` unless `part` is a loop that carries dependences, and only on scratch arrays.
    pub fn of(
        scop: &Scop,
        place: &Place,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Option<Scratch>> {
        let Tree::Loop(around, body) = part else {
            return Ok(None);
        };
        if !place.may_start_threads || body.depth() == 0 || scop.writes_shared_scalar(part) {
            return Ok(None);
        }
        let mut arrays = Vec::new();
        for dependence in &constraints.0 {
            if !Constraints(vec![dependence.clone()]).are_carried_by(scop, around)? {
                continue;
            }
            match dependence.array {
                Some(array) if may_be_copied(scop, array, part) => arrays.push(array),
                _ => return Ok(None),
            }
        }
        let arrays = arrays.into_iter().sorted().dedup().collect_vec();
        if arrays.is_empty() {
            return Ok(None);
        }

        let iterations = Iterations::of(place, around, body)?;
        if iterations.are_few()? {
            return Ok(None);
        }
        let mut outliving = iterations.all.space()?.empty()?;
        for array in &arrays {
            let Some(of_array) = iterations.outliving(scop, *array)? else {
                return Ok(None);
            };
            outliving = outliving.union(&of_array)?;
        }
        let last = iterations.last()?;
        if !outliving.is_subset(&last)? {
            return Ok(None);
        }
        let peeled = if outliving.is_empty()? {
            outliving
        } else {
            last
        };
        Ok(Some(Scratch {
            arrays,
            body: iterations.body_in(&iterations.all.subtract(&peeled)?)?,
            last: iterations.body_in(&peeled)?,
        }))
    }
}

/// Whether the array is smaller than the largest of `part`, and has a layout that a copy can have.
fn may_be_copied(scop: &Scop, array: ArrayId, part: &Tree) -> bool {
    let statements = part.statements().into_iter();
    let mut accesses = statements.flat_map(|id| scop.shared_accesses(id));
    let has_larger = accesses.any(|access| access.subscripts.len() > scop[array].rank());
    let binding = scop[array].binding.as_ref();
    let is_affine = scop
        .accesses_to(array)
        .all(|(_, access)| access.is_affine());
    has_larger && is_affine && binding.is_none_or(|binding| binding.pointers == 0)
}

/// The iterations of a loop, each as a tuple with those of the loops around it.
struct Iterations<'a> {
    loops: Vec<&'a Loop>,
    body: &'a Tree,
    all: Set,
}

impl<'a> Iterations<'a> {
    fn of(place: &'a Place, around: &'a Loop, body: &'a Tree) -> Result<Self> {
        let loops = place.outer.iter().chain([around]).collect_vec();
        let mut all = tilewright_isl::Space::anonymous(loops.len())?.empty()?;
        for leaf in body.leaves() {
            all = all
                .union(&leaf.iterations(loops.iter().copied())?.range()?)?
                .coalesce()?;
        }
        Ok(Iterations { loops, body, all })
    }

    /// `{ instance -> iteration }`.
    fn of_leaf(&self, leaf: &Leaf) -> Result<Map> {
        leaf.iterations(self.loops.iter().copied())
    }

    fn are_few(&self) -> Result<bool> {
        let own = self.loops.len() - 1;
        let ends = self.all.least(own)?.zip(self.all.greatest(own)?);
        Ok(ends.is_some_and(|(least, greatest)| greatest - least + 1 < FEWEST_ITERATIONS))
    }

    /// The loop's last iteration, in each iteration of the loops around it.
    fn last(&self) -> Result<Set> {
        let own = self.loops.len() - 1;
        let by_outer = self.all.identity()?.project_out(Dim::In, own, 1)?;
        Ok(by_outer.lexmax()?.range()?.coalesce()?)
    }

    fn body_in(&self, wanted: &Set) -> Result<Tree> {
        self.body.filter(&mut |leaf| {
            let instances = self.of_leaf(leaf)?.intersect_range(wanted)?.domain()?;
            if instances.is_empty()? {
                return Ok(None);
            }
            Ok(Some(instances.coalesce()?))
        })
    }

    /// The iterations that write values of `array` which are read after the loop. `None` if an
    /// iteration reads a value that it has not written, or if none reads any.
    fn outliving(&self, scop: &Scop, array: ArrayId) -> Result<Option<Set>> {
        let leaves = self.body.leaves();
        let leaf_of = |statement| leaves.iter().find(|leaf| leaf.statement == statement);
        let dataflow = Dataflow::of(scop, array)?;
        if dataflow
            .live_in
            .iter()
            .any(|read| leaf_of(read.statement).is_some())
        {
            return Ok(None);
        }
        let mut outliving = self.all.space()?.empty()?;
        for write in &dataflow.live_out {
            if let Some(writer) = leaf_of(write.statement) {
                outliving =
                    outliving.union(&write.relation.domain()?.apply(&self.of_leaf(writer)?)?)?;
            }
        }
        let mut is_read = false;
        for flow in &dataflow.flows {
            let pairs = flow.instances()?;
            match (leaf_of(flow.source), leaf_of(flow.sink)) {
                (Some(writer), Some(reader)) => {
                    if !pairs.is_subset(&self.of_leaf(writer)?.meets(&self.of_leaf(reader)?)?)? {
                        return Ok(None);
                    }
                    is_read = true;
                }
                (Some(writer), None) => {
                    outliving = outliving.union(&pairs.domain()?.apply(&self.of_leaf(writer)?)?)?;
                }
                (None, Some(_)) => return Ok(None),
                (None, None) => {}
            }
        }
        Ok(is_read.then_some(outliving))
    }
}
