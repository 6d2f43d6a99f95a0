//! The instances of a plan with their tiles, one by one.
//!
//! A frame with few instances is listed whole, with its dependences. A larger one is *sampled*: of
//! 6,000 values along an axis every 47th is taken, and the other iterators are sliced. Each sample
//! has its real tile, so the tiles keep their shapes and only their edges get coarse.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use tilewright_isl::{Dim, Map, PwAff, Set};
use tilewright_model::Result;
use tilewright_viz::Rank;
use tilewright_viz::nest::{Instance, Nest, Order, Placement, Tile, Tiling};
use tilewright_viz::tiles::Selection;

use super::frame::{MOST_INSTANCES, between};
use super::{Frame, Link, Planned, PlannedTiles};
use crate::plot::defaults::Sizes;

/// The most dependences that are listed whole.
const MOST_DEPENDENCES: f64 = 2e6;
/// The most samples along each axis of a plane, and of a solid.
const SAMPLES_IN_A_PLANE: i64 = 200;
const SAMPLES_IN_A_SOLID: i64 = 32;

/// An instance and the ids of its tiles, with the one whose result is kept first.
struct Listed {
    instance: Instance,
    tiles: Vec<Vec<i64>>,
}

/// The instances that have been found, and the step of each tile.
#[derive(Default)]
struct Found {
    listed: Vec<Listed>,
    number_of: HashMap<(usize, Vec<i64>), usize>,
    step_of: BTreeMap<Vec<i64>, Vec<i64>>,
}

impl Found {
    /// Lists those of the plan's instances that are in `wanted`, which has a set for each statement.
    fn of(tiles: &PlannedTiles, wanted: &[Set]) -> Result<Found> {
        let mut found = Found::default();
        for part in &tiles.parts {
            for map in part.home.iter().chain([&part.tiles]) {
                let depth = map.dim(Dim::In)?;
                let pairs = map.intersect_domain(&wanted[part.statement])?.wrap()?;
                for pair in pairs.points()? {
                    let (coordinates, id) = pair.split_at(depth);
                    found.add(part.statement, coordinates, id);
                    if !found.step_of.contains_key(id) {
                        found
                            .step_of
                            .insert(id.to_vec(), part.timing.step(id, tiles.rank_at));
                    }
                }
            }
        }
        Ok(found)
    }

    fn add(&mut self, statement: usize, coordinates: &[i64], id: &[i64]) {
        let next = self.listed.len();
        let number = *self
            .number_of
            .entry((statement, coordinates.to_vec()))
            .or_insert(next);
        if number == next {
            let coordinates = coordinates.into();
            let instance = Instance {
                statement,
                coordinates,
            };
            self.listed.push(Listed {
                instance,
                tiles: Vec::new(),
            });
        }
        let known = &mut self.listed[number].tiles;
        if known.iter().all(|other| other != id) {
            known.push(id.to_vec());
        }
    }

    /// The pairs of the relations whose ends have both been found.
    fn dependences(&self, relations: &[(&Link, Map)]) -> Result<Vec<[usize; 2]>> {
        let mut pairs = Vec::new();
        for (link, relation) in relations {
            let depth = relation.dim(Dim::In)?;
            relation.wrap()?.for_each_point(|pair| {
                let source = self.number_of.get(&(link.source, pair[..depth].to_vec()));
                let sink = self.number_of.get(&(link.sink, pair[depth..].to_vec()));
                pairs.extend(source.zip(sink).map(|(&source, &sink)| [source, sink]));
            })?;
        }
        pairs.sort();
        pairs.dedup();
        Ok(pairs)
    }
}

impl Planned<'_> {
    /// All instances in the frame's window with their dependences, unless they are too many.
    pub fn list(
        &self,
        tiles: &PlannedTiles,
        links: &[Link],
        sizes: &Sizes,
        frame: &Frame,
    ) -> Result<Option<Nest>> {
        let wanted = self.in_window(sizes, frame)?;
        let instances: f64 = wanted
            .iter()
            .map(Set::estimate_count)
            .process_results(|counts| counts.sum())?;
        if instances > MOST_INSTANCES {
            return Ok(None);
        }
        let mut relations = Vec::new();
        let mut pairs = 0.0;
        for link in links {
            let relation = link.dependence.relation.at(sizes)?;
            let relation = relation
                .intersect_domain(&wanted[link.source])?
                .intersect_range(&wanted[link.sink])?;
            pairs += relation.wrap()?.estimate_count()?;
            relations.push((link, relation));
        }
        if pairs > MOST_DEPENDENCES {
            return Ok(None);
        }
        let found = Found::of(tiles, &wanted)?;
        Ok(Some(Nest {
            dependences: found.dependences(&relations)?,
            ..self.nest(found, tiles.rank_at)
        }))
    }

    /// The instances of each statement in the frame's window.
    pub(super) fn in_window(&self, sizes: &Sizes, frame: &Frame) -> Result<Vec<Set>> {
        let statements = self.statements.iter().zip(&self.domains);
        statements
            .map(|(statement, domain)| frame.clipped(statement, &domain.at(sizes)?))
            .collect()
    }

    /// A sample of the frame's slice, and the distance between samples along each axis.
    pub fn sample(
        &self,
        tiles: &PlannedTiles,
        sizes: &Sizes,
        frame: &Frame,
        selection: &Selection,
    ) -> Result<(Nest, Vec<i64>)> {
        let most = if frame.axes.len() < 3 {
            SAMPLES_IN_A_PLANE
        } else {
            SAMPLES_IN_A_SOLID
        };
        let shown = frame
            .axes
            .iter()
            .map(|axis| frame.shown(axis).unwrap_or_default())
            .collect_vec();
        // An odd distance meets both colours of a chessboard.
        let distances = shown
            .iter()
            .map(|[first, last]| ((last - first) / most + 1) | 1)
            .collect_vec();
        let statements = self.statements.iter();
        let on_axes = statements
            .map(|statement| selection.axis_iterators(statement, &frame.axes, &self.statements))
            .collect_vec();
        let spanned = |number: usize| on_axes[number].iter().flatten().count();

        let mut wanted = self.in_window(sizes, frame)?;
        for (number, (statement, instances)) in self.statements.iter().zip(&mut wanted).enumerate()
        {
            let space = instances.space()?;
            // A statement at the edge of its nest is thinner than a sample.
            let mut in_nest = self
                .statements
                .iter()
                .positions(|other| other.group == statement.group);
            if in_nest.any(|other| spanned(other) > spanned(number)) {
                *instances = space.empty()?;
            }
            for (position, name) in statement.iterators.iter().enumerate() {
                if let Some(axis) = on_axes[number].iter().position(|&on| on == Some(position)) {
                    let offset = PwAff::coordinate(&space, position)?.plus(-shown[axis][0])?;
                    let on_grid = offset.modulo(distances[axis])?.zero_set()?;
                    *instances = between(instances, position, shown[axis])?.intersect(&on_grid)?;
                } else if let Some(&value) = frame.slice.get(name) {
                    *instances = instances.fix(Dim::Set, position, value)?;
                }
            }
        }
        let mut found = Found::of(tiles, &wanted)?;
        // Each spot shows one statement: the first of the deepest.
        found.listed.sort_by_key(|listed| {
            let Instance {
                statement,
                coordinates,
            } = &listed.instance;
            (std::cmp::Reverse(coordinates.len()), *statement)
        });
        let mut taken = HashSet::new();
        found.listed.retain(|Listed { instance, .. }| {
            let positions = on_axes[instance.statement].iter().flatten();
            let spot = positions
                .map(|&position| instance.coordinates[position])
                .collect_vec();
            taken.insert((self.statements[instance.statement].group, spot))
        });
        let nest = Nest {
            is_sample: true,
            ..self.nest(found, tiles.rank_at)
        };
        Ok((nest, distances))
    }

    /// The instances with their tiles, whose steps are numbered from 0.
    fn nest(&self, found: Found, rank_at: Option<usize>) -> Nest {
        let ids = found
            .listed
            .iter()
            .flat_map(|listed| &listed.tiles)
            .sorted()
            .dedup()
            .collect_vec();
        let steps = ids
            .iter()
            .map(|&id| &found.step_of[id])
            .sorted()
            .dedup()
            .collect_vec();
        let tile = |&id: &&Vec<i64>| Tile {
            id: id.clone(),
            level: Some(steps.partition_point(|&step| *step < found.step_of[id])),
            rank: rank_at.map(|position| id[position] as usize),
        };
        let mut tiling = Tiling {
            name: "As compiled".to_owned(),
            tiles: ids.iter().map(tile).collect(),
            tile_of: Vec::new(),
            also_in: BTreeMap::new(),
            order: Order::Planned,
        };
        let mut rank_of = Vec::new();
        for (number, listed) in found.listed.iter().enumerate() {
            let positions = listed
                .tiles
                .iter()
                .map(|id| ids.partition_point(|&other| other < id))
                .collect_vec();
            let ranks = positions.iter().filter_map(|&tile| tiling.tiles[tile].rank);
            rank_of.extend(ranks.map(Rank::One).reduce(Rank::and));
            tiling.tile_of.push(positions[0]);
            if positions.len() > 1 {
                tiling.also_in.insert(number, positions[1..].to_vec());
            }
        }
        Nest {
            statements: self.statements.clone(),
            instances: found
                .listed
                .into_iter()
                .map(|listed| listed.instance)
                .collect(),
            dependences: Vec::new(),
            tilings: vec![tiling],
            placement: rank_at.map(|_| Placement {
                ranks: self.ranks,
                rank_of,
            }),
            is_sample: false,
        }
    }
}
