//! Who owns each element, who runs each instance, and what passes between the ranks.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Deserialize;
use tilewright_codegen::Work;
use tilewright_comm::Distributed;
use tilewright_driver::{Compilation, Input, pipeline};
use tilewright_isl::{Dim, Map, Set};
use tilewright_model::{self as model, ArrayId, Scop, StatementId};
use tilewright_partition::{Cut, Grid, Location};
use tilewright_viz::messages::Matrix;
use tilewright_viz::nest::Placement;
use tilewright_viz::owners::{Array, Elements, Share};
use tilewright_viz::report::Exchange;
use tilewright_viz::{self as viz, Heading, Picture, Rank, counted};

use super::listing::Listing;
use super::{heading, refusal, reread, within};
use crate::traffic::{self, DEFAULT_RANKS, DEFAULT_SIZE};
use crate::{Error, Options, Target, Tiling};

/// The most elements of all arrays together.
const MOST_ELEMENTS: u64 = 1_000_000;

/// A default size grows to give each rank two blocks of a cyclic layout, if that takes no more than
/// this.
const LONGEST_FOR_TWO_ROUNDS: i64 = 768;

/// The input, with larger default sizes than `comm`'s where cyclic blocks would not reach every
/// rank.
pub fn with_sizes(mut input: Input, options: &Options) -> Input {
    let mut period = 0;
    for region in 0..input.region_count() {
        if let Ok(spread) = Spread::new(&input, options, region, &|_| {}) {
            period = period.max(spread.longest_period());
        }
    }
    let size = if 2 * period <= LONGEST_FOR_TWO_ROUNDS {
        2 * period
    } else {
        period
    };
    // Sizes with a value steer the choice of a layout, so the usual default stays out of the input.
    if size > DEFAULT_SIZE {
        input.sizes = filled(&input, size);
    }
    input
}

/// The input's sizes, with `size` for each that has no value.
fn filled(input: &Input, size: i64) -> Vec<(String, i64)> {
    let mut sizes = input.sizes.clone();
    for name in input.scops().into_iter().flat_map(|scop| &scop.parameters) {
        if sizes.iter().all(|(known, _)| known != name) {
            sizes.push((name.clone(), size));
        }
    }
    sizes
}

fn rank_count(input: &Input, options: &Options) -> Result<usize, Error> {
    let ranks = input.ranks(options.ranks, DEFAULT_RANKS)?;
    viz::messages::check_rank_count(ranks).map_err(|error| refusal(&input.source, error))?;
    Ok(ranks)
}

/// One region as the MPI target spreads it.
pub struct Spread<'a> {
    input: &'a Input,
    original: &'a Scop,
    /// `None` if the region runs on rank 0 alone.
    distributed: Option<Box<Distributed>>,
    pub ranks: usize,
}

impl<'a> Spread<'a> {
    pub fn new(
        input: &'a Input,
        options: &Options,
        region: usize,
        warn: &dyn Fn(&[String]),
    ) -> Result<Spread<'a>, Error> {
        input.require_models(options)?;
        let ranks = rank_count(input, options)?;
        let original = input.region(region)?;
        // The order inside a phase does not change who computes what.
        let mut options = options.clone();
        options.target = Target::Mpi;
        options.tiling = Tiling::None;
        options.tile_sizes.clear();
        let decided = pipeline::plan_only(input, original, &options);
        let decision = decided.map_err(|error| input.error(error, Some(original.span)))?;
        warn(
            &decision
                .warnings
                .iter()
                .map(|warning| warning.render(&input.source, "warning"))
                .collect_vec(),
        );
        let distributed = if let Work::Ranks(distributed) = decision.work {
            Some(distributed)
        } else {
            None
        };
        Ok(Spread {
            input,
            original,
            distributed,
            ranks,
        })
    }

    /// The most subscripts that a cyclic axis deals out before it comes back to its first rank.
    fn longest_period(&self) -> i64 {
        let Some(distributed) = &self.distributed else {
            return 0;
        };
        let mut longest = 0;
        for template in &distributed.partition().templates {
            for (axis, ranks) in template.axes.iter().zip(template.grid.shape_on(self.ranks)) {
                if let Cut::Cyclic(block) = axis.cut {
                    longest = longest.max(block * ranks as i64);
                }
            }
        }
        longest
    }

    fn located(&self, error: model::Error) -> Error {
        self.input.error(error, Some(self.original.span))
    }

    /// The plan at these sizes, unless the region runs on rank 0 alone.
    fn at<'b>(&'b self, sizes: &'b [(String, i64)]) -> Option<Concrete<'b>> {
        Some(Concrete {
            distributed: self.distributed.as_ref()?,
            ranks: self.ranks,
            sizes,
        })
    }

    /// The rank that runs each instance of the listing.
    pub fn placement(&self, listing: &Listing) -> Result<Placement, Error> {
        let instances = &listing.instances.all;
        let mut by_statement = HashMap::new();
        if let Some(plan) = self.at(&listing.sizes) {
            for statement in instances.iter().map(|instance| instance.statement).dedup() {
                let ranks = plan.ranks_running(statement);
                by_statement.insert(statement, ranks.map_err(|error| self.located(error))?);
            }
        }
        let mut rank_of = Vec::new();
        for instance in instances {
            let ranks = by_statement.get(&instance.statement);
            let rank = ranks.and_then(|ranks| ranks.get(&instance.coordinates[..]));
            rank_of.push(rank.copied().unwrap_or(Rank::One(0)));
        }
        Ok(Placement {
            ranks: self.ranks,
            rank_of,
        })
    }

    /// The arrays with their owners and the share of `rank`, at the input's sizes.
    pub fn arrays(&self, rank: Option<usize>) -> Result<(Vec<Array>, Heading), Error> {
        if let Some(rank) = rank
            && rank >= self.ranks
        {
            let message = format!("there is no rank {rank}");
            let hint = format!("the ranks are 0 to {}; --ranks gives more", self.ranks - 1);
            return Err(self.located(model::Error::invalid(None, message, hint)));
        }
        let mut sizes = filled(self.input, DEFAULT_SIZE);
        sizes.retain(|(name, _)| self.original.parameters.contains(name));
        let Some(plan) = self.at(&sizes) else {
            let message = "this region runs on rank 0 alone, which holds all of its arrays";
            let hint = "`tilewright explain --target mpi` says why";
            return Err(self.located(model::Error::unsupported(None, message, hint)));
        };
        let arrays = plan.arrays(rank).map_err(|error| self.located(error))?;
        let what = rank.map_or("Owners".to_owned(), |rank| format!("Rank {rank}'s share"));
        let mut heading = heading(&what, &self.input.source, &sizes);
        heading.notes.push(counted(self.ranks, "rank"));
        Ok((arrays, heading))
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
struct Concrete<'a> {
    distributed: &'a Distributed,
    ranks: usize,
    sizes: &'a [(String, i64)],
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
    fn elements(&self, array: ArrayId) -> model::Result<Set> {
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

    fn arrays(&self, rank: Option<usize>) -> model::Result<Vec<Array>> {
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
                self.rank_of(&partition.owner(scop, id)?)?
                    .intersect_domain(&elements)?
            };
            let share = match rank {
                Some(rank) => self.share(id, &owner, rank, &traffic)?,
                None => Share::default(),
            };
            let description = partition.describe(id, &scop[id]);
            arrays.push(Array {
                name: scop[id].name.clone(),
                subscripts: subscripts(scop, id),
                distribution: description
                    .strip_prefix(&scop[id].name)
                    .unwrap_or(&description)
                    .trim()
                    .to_owned(),
                owners: holders(&owner)?,
                share,
            });
        }
        Ok(arrays)
    }

    fn share(
        &self,
        array: ArrayId,
        owner: &Map,
        rank: usize,
        traffic: &[tilewright_comm::Traffic],
    ) -> model::Result<Share> {
        let scop = self.distributed.plan().scop();
        let partition = self.distributed.partition();
        let here = owner
            .range()?
            .space()?
            .universe()?
            .fix(Dim::Set, 0, rank as i64)?;
        let mut needs = owner.intersect_range(&here.space()?.empty()?)?;
        for (statement, access) in scop.accesses_to(array).filter(|(_, access)| access.reads()) {
            let runs = self
                .rank_of(partition.placement(statement))?
                .intersect_range(&here)?;
            needs = needs
                .union(&runs.apply_domain(&access.relation.at(self.sizes)?)?)?
                .coalesce()?;
        }
        let mut sends = Elements::new();
        let mut receives = Elements::new();
        for part in traffic.iter().filter(|part| part.array == array) {
            for (peers, set) in [(&mut sends, &part.send), (&mut receives, &part.receive)] {
                let set = set.at(&[("r0".to_owned(), rank as i64)])?;
                let set = set.project_out(Dim::Set, 0, set.rank()? - scop[array].rank() - 1)?;
                // What is left of a point is the peer and then the element.
                set.for_each_point(|point| add_holder(peers, &point[1..], point[0]))?;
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

/// For each dimension, the outermost iterator in its subscript, in the first access that has a new
/// one.
fn subscripts(scop: &Scop, array: ArrayId) -> Vec<String> {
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

/// What `comm` finds.
#[derive(Deserialize)]
pub struct Traffic {
    matrix: Vec<Vec<u64>>,
    sent: Vec<Vec<u64>>,
    regions: Vec<RegionTraffic>,
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
struct RegionTraffic {
    line: usize,
    exchanges: Vec<Exchange>,
}

impl Traffic {
    pub fn new(input: &Input, options: &Options) -> Result<Traffic, Error> {
        rank_count(input, options)?;
        reread(&traffic::traffic(
            input,
            &Compilation::new(options.clone()),
            &traffic::Extras::default(),
        )?)
    }

    /// The exchanges of the region that starts at this line.
    pub fn exchanges_at(&self, line: usize) -> Vec<Exchange> {
        let regions = self.regions.iter().filter(|region| region.line == line);
        regions
            .flat_map(|region| region.exchanges.clone())
            .collect()
    }

    pub fn heading(&self, input: &Input) -> Heading {
        let mut heading = heading("Messages", &input.source, &filled(input, DEFAULT_SIZE));
        heading.notes.extend([
            counted(self.matrix.len(), "rank"),
            "without the first scatter and the last gather".into(),
        ]);
        heading
    }

    /// What is needed, and beside it what is sent where that differs.
    pub fn picture(&self, heading: &Heading) -> Picture {
        let mut matrices = vec![Matrix {
            name: "Needed".to_owned(),
            unit: "value",
            counts: self.matrix.clone(),
        }];
        if self.sent != self.matrix {
            matrices.push(Matrix {
                name: "Sent".to_owned(),
                unit: "element",
                counts: self.sent.clone(),
            });
        }
        viz::messages::picture(heading, &matrices)
    }
}
