//! Threads for corrected tiles: wavefronts, the free schedule, or slices.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Dim, PwAff, Set, Space, UnionMap};
use tilewright_model::{Dependence, Error, Loop, Mode, Result, Role, StatementId, Tree};

use super::reach::united;
use super::{Instances, Tile, TileGraph, Tiles, common_space};
use crate::constraints::Constraints;
use crate::{Place, Tiler};

/// The most instances whose free schedule is found by listing them.
const MOST_LISTED: i64 = 200_000;
/// The steepest wavefront `a first + second` that is tried.
const MOST_SLOPE: i64 = 3;

impl Tiler<'_> {
    /// Puts threads on the first independent loop, or on a legal wavefront of two neighbours.
    pub(super) fn share(
        &mut self,
        part: &Tree,
        place: &Place,
        mut loops: Vec<Loop>,
        constraints: &Constraints,
    ) -> Result<Vec<Loop>> {
        let mut left = constraints.clone();
        for position in (0..loops.len()).filter(|_| !place.is_threaded) {
            loops[position] = self.run_apart(place, loops[position].clone(), false, &left)?;
            if loops[position].mode == Mode::Parallel {
                break;
            }
            for (slope, next) in
                (1..=MOST_SLOPE).cartesian_product(loops.get(position + 1).cloned())
            {
                let wavefront = Loop {
                    role: Role::Wavefronts,
                    ..next.map(|id, tile| tile.add(&loops[position].of(id).scale(slope)?))?
                };
                if left
                    .within(&loops[position])?
                    .independent(self.scop, &next)?
                    .is_none()
                    && left.allow(&wavefront)?
                    && let Some(reduced) = left
                        .within(&wavefront)?
                        .independent(self.scop, &loops[position])?
                {
                    loops[position + 1] = Loop {
                        mode: Mode::Parallel,
                        reduced,
                        ..std::mem::replace(&mut loops[position], wavefront)
                    };
                    self.note(
                        part,
                        "wavefronts of tiles are legal, and threads share each".to_owned(),
                    );
                    return Ok(loops);
                }
            }
            left = left.within(&loops[position])?;
        }
        Ok(loops)
    }

    /// The loop over `level(T(x))`, where `level(t) = max { k : s -> t in R_TILE^k }`, or 0.
    pub(super) fn free_schedule(
        &self,
        tiles: &Tiles,
        dependences: &[Dependence],
        constraints: &Constraints,
    ) -> Result<Vec<Loop>> {
        let space = Space::anonymous(tiles.sides.len())?;
        let mut level = PwAff::constant(&space, 0)?;
        let is_fixed = self.scop.parameters.is_empty();
        if is_fixed
            && tiles
                .of
                .values()
                .map(|tile| tile.domain()?.count())
                .fold_ok(0, i64::saturating_add)?
                <= MOST_LISTED
        {
            let (instances, assignment) = Instances::list(tiles, dependences, &[])?;
            let mut graph = Space::anonymous(tiles.sides.len() + 1)?.empty()?;
            for Tile { id, level, .. } in TileGraph::new(&instances, &assignment).tiles {
                let mut values = id
                    .into_iter()
                    .chain([level.unwrap_or(0) as i64])
                    .enumerate();
                graph = graph.union(
                    &values.try_fold(graph.space()?.universe()?, |set, (at, value)| {
                        set.fix(Dim::Set, at, value)
                    })?,
                )?;
            }
            // The levels often lie in a plane, which makes far simpler loops than a piece for each tile.
            let as_map = |graph: &Set| {
                let all = graph.identity()?;
                all.project_out(Dim::Out, 0, tiles.sides.len())?
                    .apply_domain(&all.project_out(Dim::Out, tiles.sides.len(), 1)?)
            };
            let plane = as_map(&graph.affine_hull()?)?;
            level = if plane.is_single_valued()? {
                plane
            } else {
                as_map(&graph.coalesce()?)?
            }
            .functions()?
            .remove(0);
        } else {
            for power in tiles
                .r_tile(&united(dependences)?)?
                .to_union()?
                .power()?
                .relation
                .maps()?
            {
                level = level.union_max(
                    &power
                        .range_factor_range()?
                        .reverse()?
                        .lexmax()?
                        .functions()?
                        .remove(0),
                )?;
            }
        }
        let level = level.coalesce()?;
        let iteration = tiles
            .of
            .iter()
            .map(|(id, tile)| Ok((*id, level.after(tile)?.gist(&tile.domain()?)?)));
        let levels = Loop {
            role: Role::Wavefronts,
            ..Loop::sequential(iteration.collect::<Result<_>>()?)
        };
        let tile = tiles.relation()?;
        let level_with = united(
            &constraints
                .within(&levels)?
                .ordering()
                .cloned()
                .collect_vec(),
        )?;
        match constraints.allow(&levels)?
            && level_with.is_subset(&tile.apply_range(&tile.reverse()?)?)?
        {
            true => Ok(vec![levels]),
            false => Err(Error::no_method("the power of R_TILE is too coarse")),
        }
    }

    /// Loops over the first instance of each slice, `lexmin { y : y = x or x -> y in (R or R^-1)+ }`.
    pub(super) fn slices(
        &self,
        place: &Place,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Vec<Loop>> {
        let common = common_space(part)?;
        let mut links = Vec::new();
        for it in &constraints.0 {
            // Fewer constraints join more instances, which is safe, and are far quicker to close.
            let pairs = it
                .relation
                .gist_domain(&common[&it.source].domain()?)?
                .gist_range(&common[&it.sink].domain()?)?;
            links.extend([pairs.reverse()?, pairs]);
        }
        let joined = UnionMap::from_maps(&links)?.coalesce()?.closure()?.relation;
        let places = UnionMap::from_maps(common.values())?;
        let mut firsts = BTreeMap::new();
        for (id, own) in &common {
            let others = joined
                .intersect_domain(&own.domain()?.to_union()?)?
                .apply_range(&places)?
                .maps()?;
            firsts.insert(
                *id,
                others
                    .iter()
                    .try_fold(own.clone(), |all, other| all.union(other))?
                    .lexmin()?
                    .coalesce()?
                    .functions()?,
            );
        }
        let mut loops = Vec::new();
        for position in 0..=part.depth() {
            let first = |(id, first): (&StatementId, &Vec<PwAff>)| {
                Ok((*id, first[position].gist(&common[id].domain()?)?))
            };
            let around = Loop::sequential(firsts.iter().map(first).collect::<Result<_>>()?);
            if constraints.independent(self.scop, &around)?.is_none() {
                return Err(Error::no_method("the closure does not join every slice"));
            } else if around.iteration.values().any(|it| {
                it.involves(
                    Dim::In,
                    0,
                    it.domain().and_then(|set| set.rank()).unwrap_or(0),
                )
                .unwrap_or(true)
            }) {
                loops.push(self.run_apart(
                    &place.inside_all(&loops),
                    around,
                    false,
                    constraints,
                )?);
            }
        }
        if loops.is_empty() {
            Err(Error::no_method("there is only one"))
        } else {
            Ok(loops)
        }
    }
}
