//! Windows that expire: remote elements that a rank reads for a step or two, and then never again.
//!
//! In RNA folding a cell reads its whole column. A rank with some rows thus receives all rows below
//! them, but the pipeline goes through the columns in tiles, and only the current tile's are of use:
//!
//! ```text
//! o o o o o o o o      o  its own elements
//!   . . . x x - -      .  read in earlier steps, and given back
//!       . x x - -      x  read in this step
//!           x - -      -  not received yet
//! ```

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Map, PwAff, Space};
use tilewright_model::{ArrayId, Mark, Result, Scop, Tree};

use crate::distance::{Distance, distance};
use crate::phase::{Phase, PhaseAccess};
use crate::relations::{coordinate, iteration_parameter};
use crate::scheme::Scheme;
use crate::windows::Window;

/// The most steps from the writing of an element to its last use, for its window to expire.
const LONGEST_LIFE: i64 = 2;

/// Both maps are `{ cell -> element }`. A step is an iteration of the outermost loop around the
/// phase, and the current one is a parameter.
#[derive(Debug, Clone)]
pub struct Expiry {
    pub array: ArrayId,
    /// What the cell reads remotely in this step or a later one.
    pub needed: Map,
    /// What it reads remotely in this step.
    pub in_use: Map,
}

impl Scheme {
    /// The expiring windows, under the number of the first phase that reads each.
    pub(crate) fn expiries(
        &self,
        scop: &Scop,
        windows: &[Window],
    ) -> Result<BTreeMap<usize, Vec<Expiry>>> {
        let partition = &self.analysis.partition;
        let written_remotely = self.written_remotely(scop)?;
        let mut expiries = BTreeMap::<_, Vec<_>>::new();
        for array in windows.iter().map(|window| window.array).unique() {
            let template = partition.home(array).template;
            let mut of_array = windows.iter().filter(|window| window.array == array);
            let may_expire = scop[array].rank() == 2
                && scop.is_written(array)
                && !written_remotely.contains(&array)
                && !partition.template(template).is_cyclic()
                && of_array.all(|window| window.template == template);
            if may_expire && let Some((phase, expiry)) = self.expiry(scop, array)? {
                expiries.entry(phase).or_default().push(expiry);
            }
        }
        Ok(expiries)
    }

    fn expiry(&self, scop: &Scop, array: ArrayId) -> Result<Option<(usize, Expiry)>> {
        let mut remote = Vec::new();
        let mut writes = Vec::new();
        let mut reaches_far = false;
        for (number, phase) in self.phases.iter().enumerate() {
            for used in phase.accesses(scop) {
                if used.access.array != array || used.view.is_some() {
                    continue;
                }
                let placement = phase.placement(used.id.statement);
                match distance(scop, &self.analysis.partition, &placement, used.access)? {
                    _ if phase.is_overlapped() => return Ok(None),
                    Distance::Local if used.access.writes() => writes.push((number, used)),
                    Distance::Local => {}
                    reach => {
                        reaches_far |= reach == Distance::Far;
                        remote.push((number, used));
                    }
                }
            }
        }
        if !reaches_far {
            return Ok(None);
        }
        let first_reader = remote[0].0;
        let in_loop = phases_in_loop_around(&self.tree, first_reader);
        if remote.iter().any(|(number, _)| !in_loop.contains(number)) {
            return Ok(None);
        }
        writes.retain(|(number, _)| in_loop.contains(number));

        let uses = remote.iter().chain(&writes);
        if !are_short_lived(uses.map(|(number, used)| (&self.phases[*number], used)))? {
            return Ok(None);
        }

        let steps = Space::anonymous(1)?;
        let now = PwAff::parameter(&steps, &iteration_parameter(0))?;
        let ahead = PwAff::coordinate(&steps, 0)?.sub(&now)?;
        let read_in = |wanted| -> Result<Map> {
            let mut elements = Vec::new();
            for (number, used) in &remote {
                let phase = &self.phases[*number];
                let instances = step_of(phase, used)?.intersect_range(wanted)?.domain()?;
                let reads = used.access.relation.intersect_domain(&instances)?;
                elements.push(reads.apply_domain(&phase.cells[&used.id.statement])?);
            }
            Ok(united(elements)?.remove_divs()?.coalesce()?)
        };
        let (from_now_on, just_now) = (ahead.non_negative_set()?, ahead.zero_set()?);
        let expiry = Expiry {
            array,
            needed: read_in(&from_now_on)?,
            in_use: read_in(&just_now)?,
        };
        Ok(Some((first_reader, expiry)))
    }
}

/// Whether all uses of one element lie within a few steps. Each phase must be in a loop.
pub fn are_short_lived<'a>(
    uses: impl IntoIterator<Item = (&'a Phase, &'a PhaseAccess<'a>)>,
) -> Result<bool> {
    let mut of_uses = Vec::new();
    for (phase, used) in uses {
        of_uses.push(step_of(phase, used)?.apply_domain(&used.access.relation)?);
    }
    // `{ element -> [a step that uses it] }`
    let steps = united(of_uses)?;
    let lives = steps.reverse()?.apply_range(&steps)?.deltas()?;
    Ok(lives.greatest(0)?.is_some_and(|life| life <= LONGEST_LIFE))
}

/// The union of one or more maps.
fn united(mut maps: Vec<Map>) -> Result<Map> {
    let mut all = maps.swap_remove(0);
    for more in maps {
        all = all.union(&more)?.coalesce()?;
    }
    Ok(all)
}

/// `{ instance -> [step] }`.
fn step_of(phase: &Phase, used: &PhaseAccess) -> Result<Map> {
    coordinate(&phase.iteration(used.leaf)?, 0)
}

/// The phases inside the outermost loop around this one. There are none if it has no loop.
fn phases_in_loop_around(tree: &Tree, phase: usize) -> Vec<usize> {
    if let Tree::Sequence(children) = tree {
        let of_children = children.iter();
        return of_children
            .flat_map(|child| phases_in_loop_around(child, phase))
            .collect();
    }
    let mut numbers = Vec::new();
    for (mark, ..) in tree.marks() {
        if let Mark::Phase(number) = mark {
            numbers.push(*number);
        }
    }
    if matches!(tree, Tree::Loop(..)) && numbers.contains(&phase) {
        return numbers;
    }
    Vec::new()
}
