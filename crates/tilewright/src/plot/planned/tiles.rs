//! `{ instance -> each tile that computes it }` for a whole plan, at fixed sizes.
//!
//! On one process a tile's id is its [way](super::ids) down the tree. On ranks it has three parts:
//!
//! ```text
//! [ the way to the phase,  the rank,  the way to the tile within the phase ]
//! ```
//!
//! An instance has several tiles where neighbours both compute it, as they do with deep halos.

use itertools::Itertools;
use tilewright_comm::{Body, Distributed, Operation, PhaseProgram, Senders, iteration_parameter};
use tilewright_isl::{Dim, Map, PwAff};
use tilewright_model::{Leaf, Mark, Result, StatementId, Tree};
use tilewright_partition::Location;
use tilewright_viz::nest::Timing;

use super::Planned;
use super::ids::{self, Turn, Way};

/// Some instances of one statement, with their tiles.
pub struct Part {
    /// A position among the plan's statements.
    pub statement: usize,
    /// `{ instance -> the id of each tile that computes it }`.
    pub tiles: Map,
    /// Where that is not a function, `{ instance -> the tile whose result is kept }`.
    pub home: Option<Map>,
    pub timing: Timing,
}

/// An iterator that is cut, and about how many of its values a tile has.
pub struct Extent {
    pub iterator: String,
    pub length: i64,
}

pub struct PlannedTiles {
    pub parts: Vec<Part>,
    /// Which coordinate of an id is the rank.
    pub rank_at: Option<usize>,
}

/// A leaf of the plan, and all that decides its tiles.
pub struct Route<'a> {
    /// The leaf in the whole plan, with the way to its tile or its phase.
    outer: Way<'a>,
    phase: Option<&'a PhaseProgram>,
    /// The leaf in the phase's own plan.
    inner: Option<Way<'a>>,
}

/// The turns from the root to each phase, with the phase's number and its subtree.
fn ways_to_phases<'a>(tree: &'a Tree, turns: &[Turn]) -> Vec<(usize, &'a Tree, Vec<Turn>)> {
    if let Tree::Mark(Mark::Phase(number), body) = tree {
        return vec![(*number, body, turns.to_vec())];
    }
    let mut found = Vec::new();
    for (position, child) in tree.children().iter().enumerate() {
        let turns = turns.iter().cloned().chain(Turn::at(tree, position));
        found.extend(ways_to_phases(child, &turns.collect_vec()));
    }
    found
}

impl<'a> Planned<'a> {
    fn routes(&self) -> Result<Vec<Route<'a>>> {
        let outside_phases = |outer| Route {
            outer,
            phase: None,
            inner: None,
        };
        let tree = self.decision.work.plan().tree();
        let Some(distributed) = self.distributed() else {
            return Ok(ids::ways(tree)?.into_iter().map(outside_phases).collect());
        };
        let Body::Phases { order, phases } = &distributed.program().body else {
            let ways = tree.leaves().into_iter().map(|leaf| Way {
                leaf,
                turns: Vec::new(),
            });
            return Ok(ways.map(outside_phases).collect());
        };
        let mut routes = Vec::new();
        for (number, body, turns) in ways_to_phases(order, &[]) {
            let phase = &phases[number];
            for inner in ids::ways(phase.plan.tree())? {
                let name = &phase.plan.scop()[inner.leaf.statement].name;
                let mut leaves = body.leaves().into_iter();
                let Some(leaf) = leaves.find(|leaf| self.scop[leaf.statement].name == *name) else {
                    continue;
                };
                let turns = turns.clone();
                routes.push(Route {
                    outer: Way { leaf, turns },
                    phase: Some(phase),
                    inner: Some(inner),
                });
            }
        }
        Ok(routes)
    }

    /// The iterators that the plan cuts, outermost cut first. On ranks those are the cuts into
    /// phases, and then the iterators that the blocks divide, which get no length.
    pub fn cuts(&self) -> Result<(Vec<Extent>, Vec<String>)> {
        let mut extents: Vec<Extent> = Vec::new();
        let mut divided = Vec::new();
        let routes = self.routes()?;
        let depth = |route: &&Route| self.scop[route.outer.leaf.statement].iterators.len();
        for route in routes.iter().sorted_by_key(depth).rev() {
            let Way { leaf, turns } = &route.outer;
            let names = &self.scop[leaf.statement].iterators;
            for (position, length) in ids::extents(turns, leaf)? {
                let iterator = names[position].clone();
                // The first cut gives a tile its outline. Later ones, such as strips, only divide it.
                if extents.iter().all(|known| known.iterator != iterator) {
                    let length = length.max(1);
                    extents.push(Extent { iterator, length });
                }
            }
            if let Some(distributed) = self.distributed() {
                let cell = &distributed.partition().placement(leaf.statement).cell;
                for along_axis in cell.functions()? {
                    let positions = ids::iterators_in(&along_axis)?.into_iter();
                    divided.extend(positions.map(|position| names[position].clone()));
                }
            }
        }
        Ok((extents, divided.into_iter().unique().collect()))
    }

    pub fn tiles(&self, sizes: &[(String, i64)]) -> Result<PlannedTiles> {
        let routes = self.routes()?;
        let outer_places = varying(routes.iter().map(|route| &route.outer));
        let inner_places = varying(routes.iter().flat_map(|route| &route.inner));
        let rank_at = self.distributed().map(|_| outer_places.len());
        let mut parts = Vec::new();
        for route in &routes {
            let Some(statement) = self.position(route.outer.leaf.statement) else {
                continue;
            };
            let mut tiles = id_of(&route.outer, &outer_places)?.at(sizes)?;
            let mut timing = Timing {
                is_parallel: parallel_at(&route.outer, &outer_places),
                ..Timing::default()
            };
            let mut home = None;
            if let Some(distributed) = self.distributed() {
                let placement = distributed
                    .partition()
                    .placement(route.outer.leaf.statement);
                let placed = self.rank_of(distributed, placement, sizes)?;
                let mut ranks = placed.clone();
                let mut within = route.outer.leaf.instances.to_nothing()?.at(sizes)?;
                let mut is_repeated = false;
                timing.is_parallel.push(true);
                if let (Some(phase), Some(inner)) = (route.phase, &route.inner) {
                    let executors = Location {
                        template: phase.template,
                        cell: in_any_execution(&phase.executors[inner.leaf.statement.0], phase)?,
                    };
                    is_repeated = !executors.cell.is_single_valued()?;
                    ranks = self.rank_of(distributed, &executors, sizes)?;
                    within = in_any_execution(&id_of(inner, &inner_places)?, phase)?.at(sizes)?;
                    timing.is_parallel.extend(parallel_at(inner, &inner_places));
                    self.delay_pipeline(distributed, route, &outer_places, &mut timing);
                }
                let on = |ranks: &Map| tiles.flat_range_product(ranks)?.flat_range_product(&within);
                if is_repeated {
                    home = Some(on(&placed)?);
                }
                tiles = on(&ranks)?;
            } else if self.is_recomputed(route.outer.leaf.statement) {
                tiles = self.without_tile_numbers(route.outer.leaf.statement, &tiles)?;
                home = Some(tiles.lexmin()?);
            }
            if !tiles.is_empty()? {
                parts.push(Part {
                    statement,
                    tiles,
                    home,
                    timing,
                });
            }
        }
        Ok(PlannedTiles { parts, rank_at })
    }

    /// `{ instance -> [rank] }`.
    fn rank_of(
        &self,
        distributed: &Distributed,
        location: &Location,
        sizes: &[(String, i64)],
    ) -> Result<Map> {
        let template = distributed.partition().template(location.template);
        let owner = template.owner(self.ranks, sizes)?;
        Ok(location.cell.at(sizes)?.apply_range(&owner)?)
    }

    /// In overlapped tiles, an instance has the numbers of its tile as further coordinates.
    fn without_tile_numbers(&self, statement: StatementId, tiles: &Map) -> Result<Map> {
        let own = self.own_depth(statement);
        let tiles = tiles.project_out(Dim::In, own, tiles.dim(Dim::In)? - own)?;
        Ok(tiles.with_name(Dim::In, &self.scop[statement].name)?)
    }

    /// In a pipeline a rank runs after those upstream. If they do not wait for it in turn, it runs
    /// its stage beside their later stages.
    fn delay_pipeline(
        &self,
        distributed: &Distributed,
        route: &Route,
        places: &[usize],
        timing: &mut Timing,
    ) {
        let Some(phase) = route.phase else { return };
        let downstream = phase
            .operations
            .iter()
            .find_map(|operation| match operation {
                Operation::Receive(_, Senders::Downstream { directions, lag }) => {
                    Some((directions, lag))
                }
                _ => None,
            });
        let Some((directions, lag)) = downstream else {
            return;
        };
        let grid = &distributed.partition().template(phase.template).grid;
        let axes = grid
            .shape_on(self.ranks)
            .into_iter()
            .zip(grid.strides_on(self.ranks));
        timing.delays = vec![0; self.ranks];
        for ((length, stride), direction) in axes.zip(directions) {
            for (rank, delay) in timing.delays.iter_mut().enumerate() {
                *delay += direction.sign() * (rank / stride % length) as i64;
            }
        }
        timing.delayed = places.len();
        let turns = &route.outer.turns;
        let mut outer_lags = lag.iter().take(phase.depth.saturating_sub(1));
        let never_waits_in_turn = lag.is_empty() || outer_lags.any(|&lag| lag > 0);
        if never_waits_in_turn && matches!(turns.last(), Some(Turn::Loop(_))) {
            timing.delayed = places.partition_point(|&place| place < turns.len() - 1);
        }
    }
}

/// The positions at which the ways do not all take the same child. Only those go into an id.
fn varying<'a>(ways: impl Iterator<Item = &'a Way<'a>>) -> Vec<usize> {
    let ways = ways.collect_vec();
    let longest = ways.iter().map(|way| way.turns.len()).max().unwrap_or(0);
    let varies = |&place: &usize| {
        let turns = ways.iter().map(|way| way.turns.get(place));
        let mut values = turns.map(|turn| turn.map_or(Some(0), Turn::constant));
        !matches!(values.all_equal_value(), Ok(Some(_)))
    };
    (0..longest).filter(varies).collect()
}

/// `{ instance -> its turns at these places }`. A way that has ended gives 0.
fn id_of(way: &Way, places: &[usize]) -> Result<Map> {
    let Leaf {
        statement,
        instances,
    } = way.leaf;
    let space = instances.space()?;
    let mut id = Vec::new();
    for &place in places {
        id.push(match way.turns.get(place) {
            Some(Turn::Loop(around)) => around.of(*statement).clone(),
            Some(Turn::Child(position)) => PwAff::constant(&space, *position as i64)?,
            None => PwAff::constant(&space, 0)?,
        });
    }
    Ok(Map::from_functions(instances, &id)?)
}

fn parallel_at(way: &Way, places: &[usize]) -> Vec<bool> {
    let is_parallel = |&place: &usize| way.turns.get(place).is_some_and(Turn::is_parallel);
    places.iter().map(is_parallel).collect()
}

/// A phase's own maps are about one execution, whose iteration is a parameter.
fn in_any_execution(map: &Map, phase: &PhaseProgram) -> Result<Map> {
    let mut all = map.clone();
    for name in (0..phase.depth).map(iteration_parameter) {
        if all.space()?.parameter_names()?.contains(&name) {
            all = all.project_out_param(&name)?;
        }
    }
    Ok(all)
}
