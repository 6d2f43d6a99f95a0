//! Who owns each element, who runs each instance, and what passes between the ranks.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Deserialize;
use tilewright_codegen::Work;
use tilewright_comm::Distributed;
use tilewright_driver::{Compilation, Input, pipeline};
use tilewright_isl::{Dim, Map, Set};
use tilewright_model::{self as model, ArrayId, Scop};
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

/// A default size grows to give each rank two blocks of a cyclic layout, if that takes no more than this.
const LONGEST_FOR_TWO_TURNS: i64 = 768;

/// The input, with larger default sizes than `comm`'s where cyclic blocks would not reach every rank.
pub fn with_sizes(mut input: Input, options: &Options) -> Input {
    let spreads = (0..input.region_count())
        .filter_map(|region| Spread::new(&input, options, region, &|_| {}).ok());
    let turn = spreads
        .map(|spread| spread.longest_turn())
        .max()
        .unwrap_or(0);
    let size = if 2 * turn <= LONGEST_FOR_TWO_TURNS {
        2 * turn
    } else {
        turn
    };
    // Sizes with a value steer the choice of a layout, so the usual default stays out of the input.
    if size > DEFAULT_SIZE {
        input.sizes = filled(&input, size);
    }
    input
}

/// The input's sizes, with `size` for each that has no value.
fn filled(input: &Input, size: i64) -> Vec<(String, i64)> {
    let names = input
        .scops()
        .into_iter()
        .flat_map(|scop| &scop.parameters)
        .unique();
    let open = names.filter(|name| input.sizes.iter().all(|(given, _)| given != *name));
    input
        .sizes
        .iter()
        .cloned()
        .chain(open.map(|name| (name.clone(), size)))
        .collect()
}

fn rank_count(input: &Input, options: &Options) -> Result<usize, Error> {
    let ranks = input.ranks(options.ranks, DEFAULT_RANKS)?;
    viz::messages::check(ranks)
        .map(|()| ranks)
        .map_err(|error| refusal(&input.source, error))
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
    fn longest_turn(&self) -> i64 {
        let templates = self
            .distributed
            .iter()
            .flat_map(|distributed| &distributed.partition().templates);
        let axes = templates
            .flat_map(|template| template.axes.iter().zip(template.grid.shape_on(self.ranks)));
        axes.map(|(axis, ranks)| {
            if let Cut::Cyclic(block) = axis.cut {
                block * ranks as i64
            } else {
                0
            }
        })
        .max()
        .unwrap_or(0)
    }

    fn step<T>(&self, work: impl FnOnce() -> model::Result<T>) -> Result<T, Error> {
        work().map_err(|error| self.input.error(error, Some(self.original.span)))
    }

    pub fn placement(&self, listing: &Listing) -> Result<Placement, Error> {
        let all = &listing.instances.all;
        let mut ranks = HashMap::new();
        if let Some(distributed) = &self.distributed {
            let at = Concrete {
                distributed,
                ranks: self.ranks,
                sizes: &listing.sizes,
            };
            for statement in all.iter().map(|instance| instance.statement).dedup() {
                let location = distributed.partition().placement(statement);
                ranks.insert(statement, self.step(|| holders(&at.rank_of(location)?))?);
            }
        }
        let rank_of = all.iter().map(|it| {
            ranks
                .get(&it.statement)
                .and_then(|ranks| ranks.get(&it.coordinates[..]))
        });
        Ok(Placement {
            ranks: self.ranks,
            rank_of: rank_of
                .map(|it| it.copied().unwrap_or(Rank::One(0)))
                .collect(),
        })
    }

    /// The arrays with their owners and the share of `rank`, at the input's sizes.
    pub fn arrays(&self, rank: Option<usize>) -> Result<(Vec<Array>, Heading), Error> {
        let own = |(name, _): &(String, i64)| self.original.parameters.contains(name);
        let sizes = filled(self.input, DEFAULT_SIZE)
            .into_iter()
            .filter(own)
            .collect_vec();
        let what = rank.map_or("Owners".to_owned(), |rank| format!("Rank {rank}'s share"));
        let mut heading = heading(&what, &self.input.source, &sizes);
        heading.notes.push(counted(self.ranks, "rank"));
        let arrays = self.step(|| {
            if let Some(rank) = rank.filter(|rank| *rank >= self.ranks) {
                let hint = format!("the ranks are 0 to {}; --ranks gives more", self.ranks - 1);
                return Err(model::Error::invalid(
                    None,
                    format!("there is no rank {rank}"),
                    hint,
                ));
            }
            let alone = "this region runs on rank 0 alone, which holds all of its arrays";
            let alone = || {
                model::Error::unsupported(None, alone, "`tilewright explain --target mpi` says why")
            };
            Concrete {
                distributed: self.distributed.as_ref().ok_or_else(alone)?,
                ranks: self.ranks,
                sizes: &sizes,
            }
            .arrays(rank)
        })?;
        Ok((arrays, heading))
    }
}

/// `{ tuple -> [rank] }`, listed.
fn holders(rank_of: &Map) -> model::Result<Elements> {
    let mut elements = Elements::new();
    rank_of.wrap()?.for_each_point(|point| {
        if let [tuple @ .., rank] = point {
            let rank = Rank::One(*rank as usize);
            elements
                .entry(tuple.to_vec())
                .and_modify(|known| *known = known.and(rank))
                .or_insert(rank);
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

    /// The declared elements, or where a size is not declared, those that are touched.
    fn elements(&self, array: ArrayId) -> model::Result<Set> {
        let scop = self.distributed.plan().scop();
        let declared = scop[array].elements()?.at(self.sizes)?;
        if declared.is_bounded()? {
            return Ok(declared);
        }
        let mut touched = scop
            .accesses_to(array)
            .map(|(_, access)| access.relation.range()?.at(self.sizes));
        Ok(touched.try_fold(declared.space()?.empty()?, |all, part| {
            all.union(&part?)?.coalesce()
        })?)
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
        within(
            elements
                .iter()
                .map(Set::estimate_count)
                .sum::<Result<f64, _>>()?,
            MOST_ELEMENTS,
            "elements",
        )?;
        // On a line of ranks, a rank's only coordinate is its number.
        let line = Grid::fixed(vec![self.ranks]);
        let traffic = rank
            .map(|_| self.distributed.traffic(&line, self.ranks, self.sizes))
            .transpose()?;
        let mut arrays = Vec::new();
        for (id, elements) in ids.into_iter().zip(elements) {
            let owner = match partition.home(id).is_replicated {
                // Two ranks make it several, and one of them is the rank in question.
                true => elements.to(&format!(
                    "{{ [0]; [{}]; [{}] }}",
                    rank.unwrap_or(0),
                    self.ranks - 1
                )
                .parse()?)?,
                false => self
                    .rank_of(&partition.owner(scop, id)?)?
                    .intersect_domain(&elements)?,
            };
            let share = rank
                .zip(traffic.as_ref())
                .map(|(rank, traffic)| self.share(id, &owner, rank, traffic));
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
                share: share.transpose()?.unwrap_or_default(),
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
                set.for_each_point(|point| {
                    let peer = Rank::One(point[0] as usize);
                    peers
                        .entry(point[1..].to_vec())
                        .and_modify(|known| *known = known.and(peer))
                        .or_insert(peer);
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

/// For each dimension, the outermost iterator in its subscript, in the first access that has a new one.
fn subscripts(scop: &Scop, array: ArrayId) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for dimension in 0..scop[array].rank() {
        let mut found = Vec::new();
        for (statement, access) in scop.accesses_to(array) {
            let Some(subscript) = access.subscripts[dimension].affine() else {
                continue;
            };
            let used = scop[statement].iterators.iter().enumerate();
            let used =
                used.filter(|(position, _)| subscript.involves(Dim::In, *position, 1) == Ok(true));
            found.extend(used.take(1).map(|(_, name)| name.clone()));
        }
        names.push(
            found
                .into_iter()
                .find(|name| !names.contains(name))
                .unwrap_or_else(|| format!("i{}", dimension + 1)),
        );
    }
    names
}

/// What `comm` finds.
#[derive(Deserialize)]
pub struct Traffic {
    matrix: Vec<Vec<u64>>,
    sent: Vec<Vec<u64>>,
    pub regions: Vec<Region>,
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
pub struct Region {
    pub line: usize,
    pub exchanges: Vec<Exchange>,
}

impl Traffic {
    pub fn new(input: &Input, options: &Options) -> Result<Traffic, Error> {
        rank_count(input, options)?;
        reread(&traffic::traffic(
            input,
            &Compilation::new(options.clone()),
            false,
        )?)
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
        let all = [
            ("Needed", "value", &self.matrix),
            ("Sent", "element", &self.sent),
        ];
        let matrices = all
            .into_iter()
            .dedup_by(|first, second| first.2 == second.2);
        let matrices = matrices.map(|(name, unit, counts)| Matrix {
            name: name.to_owned(),
            unit,
            counts: counts.clone(),
        });
        viz::messages::picture(heading, &matrices.collect_vec())
    }
}
