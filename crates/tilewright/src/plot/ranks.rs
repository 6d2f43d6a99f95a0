//! Who owns each element, who runs each instance, and what passes between the ranks.

use std::collections::HashMap;

use itertools::Itertools;
use tilewright_comm::{
    Collective, Distributed, ExchangePoint, Operation, Receivers, Residence, Traffic,
    iteration_parameter,
};
use tilewright_driver::{Decision, Input, pipeline};
use tilewright_isl::{Dim, Map, Set, fair_share, with_share};
use tilewright_model::{self as model, ArrayId, Scop, StatementId};
use tilewright_partition::{Cut, Grid, Location};
use tilewright_viz::nest::Placement;
use tilewright_viz::owners::{Array, Elements, Share};
use tilewright_viz::{self as viz, Rank};

use super::convert::refused;
use super::defaults::Sizes;
use super::listing::Listing;
use super::within;
use crate::traffic::{DEFAULT_RANKS, DEFAULT_SIZE};
use crate::{Error, Options, Target, Tiling};

/// The most elements of all arrays together.
const MOST_ELEMENTS: u64 = 1_000_000;

/// A default size grows to give each rank two blocks of a cyclic layout, if that takes no more than
/// this.
const LONGEST_FOR_TWO_ROUNDS: i64 = 768;

/// The number of ranks that pictures show.
pub fn count(input: &Input, options: &Options) -> Result<usize, Error> {
    let ranks = input.ranks(options.ranks, DEFAULT_RANKS)?;
    viz::messages::check_rank_count(ranks).map_err(|error| input.error(refused(error), None))?;
    Ok(ranks)
}

/// The sizes of all pictures of ranks. One that is not `given` is as in `comm`, or larger where
/// cyclic blocks would not reach every rank. The plans are made before, and know nothing of these.
pub fn sizes(decisions: &[Decision], ranks: usize, given: &Sizes) -> Sizes {
    let plans = decisions
        .iter()
        .filter_map(|decision| decision.work.distributed());
    let period = plans
        .map(|plan| longest_period(plan, ranks))
        .max()
        .unwrap_or(0);
    let size = if 2 * period <= LONGEST_FOR_TWO_ROUNDS {
        2 * period
    } else {
        period
    };
    let mut sizes = given.clone();
    for name in decisions
        .iter()
        .flat_map(|decision| &decision.work.plan().scop().parameters)
    {
        if sizes.iter().all(|(known, _)| known != name) {
            sizes.push((name.clone(), size.max(DEFAULT_SIZE)));
        }
    }
    sizes
}

/// The most subscripts that a cyclic axis deals out before it comes back to its first rank.
fn longest_period(distributed: &Distributed, ranks: usize) -> i64 {
    let mut longest = 0;
    for template in &distributed.partition().templates {
        for (axis, ranks) in template.axes.iter().zip(template.grid.shape_on(ranks)) {
            if let Cut::Cyclic(block) = axis.cut {
                longest = longest.max(block * ranks as i64);
            }
        }
    }
    longest
}

/// The plan of each region for ranks, as `comm` makes it. The order inside a phase does not change
/// who computes what, so nothing is tiled.
pub fn plan(input: &Input, options: &Options) -> Result<Vec<Decision>, Error> {
    input.require_models(options)?;
    let mut options = options.clone();
    options.target = Target::Mpi;
    options.tiling = Tiling::None;
    options.tile_sizes.clear();
    let mut scops = input.scops();
    scops.retain(|scop| !input.is_left_alone(scop.span));
    let mut decisions = Vec::new();
    for (position, scop) in scops.iter().enumerate() {
        let share = fair_share(scops.len() - position);
        let decided = with_share(share, || pipeline::plan_only(input, scop, &options));
        decisions.push(decided.map_err(|error| input.error(error, Some(scop.span)))?);
    }
    Ok(decisions)
}

/// The plan of a region among `decisions`, unless it runs on rank 0 alone.
pub fn distributed<'a>(decisions: &'a [Decision], region: &Scop) -> Option<&'a Distributed> {
    let decision = decisions
        .iter()
        .find(|decision| decision.original.span == region.span)?;
    decision.work.distributed()
}

/// The rank whose block has each instance of the listing. Without a plan that is rank 0.
pub fn placement(
    plan: Option<Concrete>,
    ranks: usize,
    listing: &Listing,
) -> model::Result<Placement> {
    let instances = &listing.instances.all;
    let mut by_statement = HashMap::new();
    if let Some(plan) = plan {
        for statement in instances.iter().map(|instance| instance.statement).dedup() {
            by_statement.insert(statement, plan.ranks_running(statement)?);
        }
    }
    let mut rank_of = Vec::new();
    for instance in instances {
        let ranks = by_statement.get(&instance.statement);
        let rank = ranks.and_then(|ranks| ranks.get(&instance.coordinates[..]));
        rank_of.push(rank.copied().unwrap_or(Rank::One(0)));
    }
    Ok(Placement { ranks, rank_of })
}

/// Whether rank 0 is sent nothing at this point, since it has the values in the user's arrays.
pub fn skips_rank_zero(distributed: &Distributed, point: ExchangePoint) -> bool {
    let to_others = Operation::Collective(Collective::AllToAll(point, Receivers::AllButRoot));
    distributed.residence() != Residence::Resident
        && distributed.program().before.contains(&to_others)
}

/// A rank, and the part of the program in which its messages are shown.
pub struct Focus<'a> {
    pub rank: usize,
    pub phase: Option<usize>,
    /// Values for the first of the loops around that phase.
    pub iteration: &'a [i64],
}

impl Focus<'_> {
    fn check(&self, plan: &Concrete) -> model::Result<()> {
        let refuse =
            |message: String, hint: String| Err(model::Error::invalid(None, message, hint));
        if self.rank >= plan.ranks {
            let hint = format!("the ranks are 0 to {}; --ranks gives more", plan.ranks - 1);
            return refuse(format!("there is no rank {}", self.rank), hint);
        }
        let Some(number) = self.phase else {
            return Ok(());
        };
        let hint = "`tilewright explain --target mpi` lists the phases and their loops".to_owned();
        match plan.distributed.phases().get(number) {
            None => refuse(format!("there is no phase {number}"), hint),
            Some(phase) if self.iteration.len() > phase.depth => refuse(
                format!(
                    "phase {number} lies in {}",
                    viz::counted(phase.depth, "loop")
                ),
                hint,
            ),
            Some(_) => Ok(()),
        }
    }
}

/// Notes that `rank` has the element, alone or with others.
fn add_holder(elements: &mut Elements, element: &[i64], rank: i64) {
    let rank = Rank::One(rank as usize);
    let holder = elements.entry(element.to_vec()).or_insert(rank);
    *holder = holder.and(rank);
}

/// `{ tuple -> [rank] }`, listed.
fn holders(rank_of: &Map) -> model::Result<Elements> {
    let mut elements = Elements::new();
    rank_of.wrap()?.for_each_point(|point| {
        if let [tuple @ .., rank] = point {
            add_holder(&mut elements, tuple, *rank);
        }
    })?;
    Ok(elements)
}

/// A distributed plan at given sizes, on a given number of ranks.
#[derive(Clone, Copy)]
pub struct Concrete<'a> {
    pub distributed: &'a Distributed,
    pub ranks: usize,
    pub sizes: &'a [(String, i64)],
}

impl Concrete<'_> {
    /// `{ tuple -> [rank] }`.
    fn rank_of(&self, location: &Location) -> model::Result<Map> {
        let owner = self
            .distributed
            .partition()
            .template(location.template)
            .owner(self.ranks, self.sizes)?;
        Ok(location.cell.at(self.sizes)?.apply_range(&owner)?)
    }

    fn ranks_running(&self, statement: StatementId) -> model::Result<Elements> {
        holders(&self.rank_of(self.distributed.partition().placement(statement))?)
    }

    /// The declared elements, or where a size is not declared, those that are touched.
    pub fn elements(&self, array: ArrayId) -> model::Result<Set> {
        let scop = self.distributed.plan().scop();
        let declared = scop[array].elements()?.at(self.sizes)?;
        if declared.is_bounded()? {
            return Ok(declared);
        }
        let mut touched = declared.space()?.empty()?;
        for (_, access) in scop.accesses_to(array) {
            touched = touched
                .union(&access.relation.range()?.at(self.sizes)?)?
                .coalesce()?;
        }
        Ok(touched)
    }

    /// `{ element -> [its owner] }`, for an array that is not replicated.
    pub fn owners(&self, array: ArrayId, elements: &Set) -> model::Result<Map> {
        let home = self
            .distributed
            .partition()
            .owner(self.distributed.plan().scop(), array)?;
        Ok(self.rank_of(&home)?.intersect_domain(elements)?)
    }

    /// How the array is dealt to the ranks, in words.
    pub fn distribution(&self, id: ArrayId) -> String {
        let array = &self.distributed.plan().scop()[id];
        let description = self.distributed.partition().describe(id, array);
        let without_name = description.strip_prefix(&array.name);
        without_name.unwrap_or(&description).trim().to_owned()
    }

    /// The arrays with their owners, and with the share of the rank in focus.
    pub fn arrays(&self, focus: Option<&Focus>) -> model::Result<Vec<Array>> {
        focus.map(|focus| focus.check(self)).transpose()?;
        let rank = focus.map(|focus| focus.rank);
        let scop = self.distributed.plan().scop();
        let partition = self.distributed.partition();
        let ids = scop
            .array_ids()
            .filter(|array| scop[*array].rank() > 0)
            .collect_vec();
        let elements: Vec<_> = ids
            .iter()
            .map(|array| self.elements(*array))
            .try_collect()?;
        let count: Result<f64, _> = elements.iter().map(Set::estimate_count).sum();
        within(count?, MOST_ELEMENTS, "elements")?;
        let mut traffic = Vec::new();
        if rank.is_some() {
            // On a line of ranks, a rank's only coordinate is its number.
            let line = Grid::fixed(vec![self.ranks]);
            traffic = self.distributed.traffic(&line, self.ranks, self.sizes)?;
        }
        let mut arrays = Vec::new();
        for (id, elements) in ids.into_iter().zip(elements) {
            let owner = if partition.home(id).is_replicated {
                // To be drawn as "several", it is enough to name two ranks and the one in question.
                let some_ranks =
                    format!("{{ [0]; [{}]; [{}] }}", rank.unwrap_or(0), self.ranks - 1);
                elements.to(&some_ranks.parse()?)?
            } else {
                self.owners(id, &elements)?
            };
            let share = match focus {
                Some(focus) => self.share(id, &owner, focus, &traffic)?,
                None => Share::default(),
            };
            arrays.push(Array {
                name: scop[id].name.clone(),
                subscripts: subscripts(scop, id),
                distribution: self.distribution(id),
                owners: holders(&owner)?,
                share,
            });
        }
        Ok(arrays)
    }

    /// `{ instance -> each rank that computes it }`, within the phase and iteration in focus.
    fn running(&self, statement: StatementId, focus: &Focus) -> model::Result<Map> {
        let plan = self.distributed.plan();
        let placed = self.rank_of(self.distributed.partition().placement(statement))?;
        if self.distributed.by_hand().is_some() {
            return Ok(placed);
        }
        let mut running = placed.subtract(&placed)?;
        for (number, phase) in self.distributed.phases().iter().enumerate() {
            let local = phase
                .plan
                .scop()
                .statement_named(&plan.scop()[statement].name);
            let Some(local) = local.filter(|_| focus.phase.is_none_or(|wanted| wanted == number))
            else {
                continue;
            };
            let mut cell = phase.executors[local.0].clone();
            for depth in 0..phase.depth {
                let name = iteration_parameter(depth);
                cell = match focus.iteration.get(depth) {
                    Some(&value) => cell.at(&[(name, value)])?,
                    None => cell.project_out_param(&name)?,
                };
            }
            let template = phase.template;
            running = running.union(&self.rank_of(&Location { template, cell })?)?;
        }
        Ok(running)
    }

    fn share(
        &self,
        array: ArrayId,
        owner: &Map,
        focus: &Focus,
        traffic: &[Traffic],
    ) -> model::Result<Share> {
        let rank = focus.rank;
        let scop = self.distributed.plan().scop();
        let here = owner
            .range()?
            .space()?
            .universe()?
            .fix(Dim::Set, 0, rank as i64)?;
        let mut needs = owner.intersect_range(&here.space()?.empty()?)?;
        for (statement, access) in scop.accesses_to(array).filter(|(_, access)| access.reads()) {
            let runs = self.running(statement, focus)?.intersect_range(&here)?;
            needs = needs
                .union(&runs.apply_domain(&access.relation.at(self.sizes)?)?)?
                .coalesce()?;
        }
        let mut sends = Elements::new();
        let mut receives = Elements::new();
        for part in traffic.iter().filter(|part| part.array == array) {
            if focus.phase.is_some() && part.point.phase() != focus.phase {
                continue;
            }
            let skips_rank_zero = skips_rank_zero(self.distributed, part.point);
            for (peers, set, is_send) in [
                (&mut sends, &part.send, true),
                (&mut receives, &part.receive, false),
            ] {
                let set =
                    in_iteration(&set.at(&[("r0".to_owned(), rank as i64)])?, focus.iteration)?;
                let set = set.project_out(Dim::Set, 0, set.rank()? - scop[array].rank() - 1)?;
                // What is left of a point is the peer and then the element.
                set.for_each_point(|point| {
                    let receiver = if is_send { point[0] } else { rank as i64 };
                    if receiver != 0 || !skips_rank_zero {
                        add_holder(peers, &point[1..], point[0]);
                    }
                })?;
            }
        }
        let needs = holders(&needs.intersect_domain(&owner.domain()?)?)?;
        Ok(Share {
            has: holders(&owner.intersect_range(&here)?)?,
            needs,
            sends,
            receives,
        })
    }
}

/// The set with its first coordinates fixed.
fn in_iteration(set: &Set, iteration: &[i64]) -> model::Result<Set> {
    let mut fixed = set.clone();
    for (position, &value) in iteration.iter().enumerate() {
        fixed = fixed.fix(Dim::Set, position, value)?;
    }
    Ok(fixed)
}

/// For each dimension, the outermost iterator in its subscript, in the first access that has a new
/// one.
pub fn subscripts(scop: &Scop, array: ArrayId) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for dimension in 0..scop[array].rank() {
        let mut accesses = scop.accesses_to(array);
        let unused_iterator = accesses.find_map(|(statement, access)| {
            let subscript = access.subscripts[dimension].affine()?;
            let iterators = &scop[statement].iterators;
            let is_used = |&depth: &usize| subscript.involves(Dim::In, depth, 1) == Ok(true);
            let outermost = &iterators[(0..iterators.len()).find(is_used)?];
            if names.contains(outermost) {
                return None;
            }
            Some(outermost.clone())
        });
        names.push(unused_iterator.unwrap_or_else(|| format!("i{}", dimension + 1)));
    }
    names
}
