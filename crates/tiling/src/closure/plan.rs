//! A schedule tree for corrected tiles.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{self as isl, Dim, Map, PwAff, Space, UnionMap, with_budget};
use tilewright_model::{Dependence, Error, Loop, Mode, Result, Role, StatementId, Tree};

use super::reach::united;
use super::{DEFAULT_SIZE, Instances, Parallelism, TileGraph, Tiles, Via, common_space, reach};
use crate::constraints::Constraints;
use crate::{BUDGET, Place, Tiler};

/// The most instances whose free schedule is found by listing them.
const MOST_LISTED: i64 = 200_000;
/// The steepest wavefront `a first + second` that is tried.
const MOST_SLOPE: i64 = 3;

/// The coordinates of each statement's tile id.
type Ids = BTreeMap<StatementId, Vec<PwAff>>;

impl Tiler<'_> {
    pub(crate) fn correct(&mut self, place: &Place, part: &Tree) -> Result<Option<Tree>> {
        if part.depth() == 0 {
            return Ok(None);
        }
        let mut constraints = self.relaxed(place, part)?;
        let dependences = constraints.ordering().cloned().collect_vec();
        let (original, all) =
            (Tiles::cut(part, &self.options.closure.shape, &self.options.tile_sizes)?, united(&dependences)?);
        let mut tiles = original.clone();
        let shape = format!("tiles of {}", original.sides.iter().flatten().join(" x "))
            .replace("tiles of 0", "the given tiles")
            .replace(" x 0", "");
        if original.is_legal(&all)? {
            self.note(part, format!("{shape} on the original loops are legal as they are"));
        } else {
            let (closure, corrected) = self.repair(part, &original, &dependences)?;
            let domain = original.of.values().next().map_or_else(isl::Set::always, Map::domain)?;
            let sizes = self
                .scop
                .parameters
                .iter()
                .try_fold(domain, |set, name| set.intersect(&PwAff::parameter(&set.space()?, name)?.domain()?))?;
            let sizes = self.likely_sizes(&sizes)?;
            let share = 100.0 * original.share_in_common(&corrected, &sizes, true)?;
            let at = sizes.iter().map(|(name, value)| format!(" at {name} = {value}")).join(",");
            self.note(part, format!("{shape} on the original loops, corrected by {closure}; about {share:.0} % of the instances stay in their tile{at}"));
            tiles = corrected;
        }
        let wanted = self.options.closure.parallelism;
        let outer = match wanted {
            _ if place.is_threaded => Ok(Vec::new()),
            Parallelism::Wavefronts => Ok(Vec::new()),
            Parallelism::Free => with_budget(BUDGET / 2, || self.free_schedule(&tiles, &dependences, &constraints)),
            Parallelism::Slices => with_budget(BUDGET / 2, || self.slices(place, part, &constraints)),
        };
        let outer = outer.unwrap_or_else(|failure| {
            self.account.budget_exceeded |= failure.is_out_of_budget();
            let what = if wanted == Parallelism::Free { "the free schedule" } else { "slices" };
            self.note(part, format!("no closed form for {what} ({failure}), so threads share wavefronts"));
            Vec::new()
        });
        if !outer.is_empty() {
            self.note(
                part,
                format!(
                    "threads share {}",
                    if wanted == Parallelism::Free {
                        "each level of the free schedule"
                    } else {
                        "the slices, without synchronisation"
                    }
                ),
            );
        }
        constraints = constraints.within_all(&outer)?;
        let ids = tiles.of.iter().map(|(id, tile)| Ok((*id, tile.functions()?))).collect::<Result<Ids>>()?;
        let inner = self.by_ids(&place.inside_all(&outer), place, (&ids, &tiles.sides), 0, part, &constraints)?;
        Ok(Some(Tree::nest(outer, inner)))
    }

    /// The tiles corrected by the simplest closure that makes them legal, and what that was.
    fn repair(&self, part: &Tree, tiles: &Tiles, dependences: &[Dependence]) -> Result<(String, Tiles)> {
        let mut failure = Error::Isl(isl::Error::Budget);
        for via in [Via::Axes, Via::Cells, Via::Instances] {
            let attempt = with_budget(BUDGET, || {
                let closure = reach(self.scop, part, dependences, &[via])?;
                let corrected = tiles.corrected(&closure.relation)?;
                match corrected.is_legal(&united(dependences)?)? {
                    true => Ok((
                        format!(
                            "the closure {} ({})",
                            via.describe(),
                            if closure.is_exact { "exact" } else { "a superset" }
                        ),
                        corrected,
                    )),
                    false => Err(isl::Error::Failed("the closure is not transitive".to_owned()).into()),
                }
            });
            match attempt {
                Err(error) => failure = error,
                found => return found,
            }
        }
        Err(failure)
    }

    /// Loops and sequences for the coordinates of the ids from `first` on. `start` is the place of the whole nest.
    fn by_ids(
        &mut self,
        place: &Place,
        start: &Place,
        (ids, sides): (&Ids, &[Option<i64>]),
        first: usize,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Tree> {
        if first == sides.len() {
            return self.inside_tile(place, start, part, constraints);
        } else if sides[first].is_none() {
            let mut positions = Vec::new();
            for leaf in part.leaves() {
                let used = ids[&leaf.statement][first].to_map()?.intersect_domain(&leaf.instances)?.range()?;
                positions.extend(used.without_params()?.points()?.concat());
            }
            let mut children = Vec::new();
            for position in positions.into_iter().sorted().dedup() {
                let child = part.filter(&mut |leaf| {
                    let here = leaf
                        .instances
                        .intersect(&ids[&leaf.statement][first].plus(-position)?.zero_set()?)?
                        .coalesce()?;
                    Ok((!here.is_empty()?).then_some(here))
                })?;
                children.push(self.by_ids(
                    place,
                    start,
                    (ids, sides),
                    first + 1,
                    &child,
                    &constraints.restricted_to(&child)?,
                )?);
            }
            return Ok(Tree::sequence(children));
        }
        let (mut loops, run) = (Vec::new(), sides[first..].iter().map_while(|side| *side).collect_vec());
        for (offset, side) in run.iter().enumerate() {
            let simple = |leaf: &&tilewright_model::Leaf| {
                Ok((leaf.statement, ids[&leaf.statement][first + offset].gist(&leaf.instances)?.coalesce()?))
            };
            let around = Loop::sequential(part.leaves().iter().map(simple).collect::<Result<_>>()?);
            let constants: Vec<_> = around.iteration.values().map(PwAff::as_constant).try_collect()?;
            loops.extend(
                (constants.contains(&None) || !constants.iter().all_equal())
                    .then_some(Loop { role: Role::Tiles(*side), ..around }),
            );
        }
        let loops = self.share(part, place, loops, constraints)?;
        let inner = self.by_ids(
            &place.inside_all(&loops),
            start,
            (ids, sides),
            first + run.len(),
            part,
            &constraints.within_all(&loops)?,
        )?;
        Ok(Tree::nest(loops, inner))
    }

    /// Puts threads on the first independent loop, or on a legal wavefront of two neighbours.
    fn share(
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
            for (slope, next) in (1..=MOST_SLOPE).cartesian_product(loops.get(position + 1).cloned()) {
                let wavefront = Loop {
                    role: Role::Wavefronts,
                    ..next.map(|id, tile| tile.add(&loops[position].of(id).scale(slope)?))?
                };
                if left.within(&loops[position])?.independent(self.scop, &next)?.is_none()
                    && left.allow(&wavefront)?
                    && let Some(reduced) = left.within(&wavefront)?.independent(self.scop, &loops[position])?
                {
                    loops[position + 1] =
                        Loop { mode: Mode::Parallel, reduced, ..std::mem::replace(&mut loops[position], wavefront) };
                    self.note(part, "wavefronts of tiles are legal, and threads share each".to_owned());
                    return Ok(loops);
                }
            }
            left = left.within(&loops[position])?;
        }
        Ok(loops)
    }

    /// Updates run a row of cells at a time, and other statements in their original order.
    fn inside_tile(&mut self, place: &Place, start: &Place, part: &Tree, constraints: &Constraints) -> Result<Tree> {
        let place = Place { is_threaded: true, is_in_tile: true, ..place.clone() };
        if self.has_steps(part)?
            && let Some(cells) = self.find_cells(start, part, constraints)?.filter(|cells| cells.loops.len() == 2)
        {
            let columns = self.options.tile_sizes.last().copied().unwrap_or(DEFAULT_SIZE);
            return self.level(&place, &cells, &[[1, columns]], part, constraints);
        }
        self.bands(&place, part, constraints)
    }

    /// The loop over `level(T(x))`, where `level(t) = max { k : s -> t in R_TILE^k }`, or 0.
    fn free_schedule(&self, tiles: &Tiles, dependences: &[Dependence], constraints: &Constraints) -> Result<Vec<Loop>> {
        let space = Space::anonymous(tiles.sides.len())?;
        let mut level = PwAff::constant(&space, 0)?;
        let is_fixed = self.scop.parameters.is_empty();
        if is_fixed
            && tiles.of.values().map(|tile| tile.domain()?.count()).fold_ok(0, i64::saturating_add)? <= MOST_LISTED
        {
            let (instances, assignment) = Instances::list(tiles, dependences, &[])?;
            for tile in TileGraph::new(&instances, &assignment).tiles {
                let here = tile
                    .id
                    .iter()
                    .enumerate()
                    .try_fold(space.universe()?, |set, (at, value)| set.fix(Dim::Set, at, *value))?;
                level = level
                    .union_max(&PwAff::constant(&space, tile.level.unwrap_or(0) as i64)?.intersect_domain(&here)?)?;
            }
        } else {
            for power in tiles.r_tile(&united(dependences)?)?.to_union()?.power()?.relation.maps()? {
                level = level.union_max(&power.range_factor_range()?.reverse()?.lexmax()?.functions()?.remove(0))?;
            }
        }
        let level = level.coalesce()?;
        let iteration = tiles.of.iter().map(|(id, tile)| Ok((*id, level.after(tile)?.gist(&tile.domain()?)?)));
        let levels = Loop { role: Role::Wavefronts, ..Loop::sequential(iteration.collect::<Result<_>>()?) };
        let (tile, level_with) =
            (tiles.relation()?, united(&constraints.within(&levels)?.ordering().cloned().collect_vec())?);
        match constraints.allow(&levels)? && level_with.is_subset(&tile.apply_range(&tile.reverse()?)?)? {
            true => Ok(vec![levels]),
            false => Err(isl::Error::Failed("the power of R_TILE is too coarse".to_owned()).into()),
        }
    }

    /// Loops over the first instance of each slice, `lexmin { y : y = x or x -> y in (R or R^-1)+ }`.
    fn slices(&self, place: &Place, part: &Tree, constraints: &Constraints) -> Result<Vec<Loop>> {
        let (common, mut links) = (common_space(part)?, Vec::new());
        for it in &constraints.0 {
            // Fewer constraints join more instances, which is safe, and are far quicker to close.
            let pairs =
                it.relation.gist_domain(&common[&it.source].domain()?)?.gist_range(&common[&it.sink].domain()?)?;
            links.extend([pairs.reverse()?, pairs]);
        }
        let (joined, places) =
            (UnionMap::from_maps(&links)?.coalesce()?.closure()?.relation, UnionMap::from_maps(common.values())?);
        let mut firsts = BTreeMap::new();
        for (id, own) in &common {
            let others = joined.intersect_domain(&own.domain()?.to_union()?)?.apply_range(&places)?.maps()?;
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
            let first =
                |(id, first): (&StatementId, &Vec<PwAff>)| Ok((*id, first[position].gist(&common[id].domain()?)?));
            let around = Loop::sequential(firsts.iter().map(first).collect::<Result<_>>()?);
            if constraints.independent(self.scop, &around)?.is_none() {
                return Err(isl::Error::Failed("the closure does not join every slice".to_owned()).into());
            } else if around
                .iteration
                .values()
                .any(|it| it.involves(Dim::In, 0, it.domain().and_then(|set| set.rank()).unwrap_or(0)).unwrap_or(true))
            {
                loops.push(self.run_apart(&place.inside_all(&loops), around, false, constraints)?);
            }
        }
        if loops.is_empty() { Err(isl::Error::Failed("there is only one".to_owned()).into()) } else { Ok(loops) }
    }
}
