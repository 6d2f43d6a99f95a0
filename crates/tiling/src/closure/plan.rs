//! A schedule tree for corrected tiles.
//!
//! Exact correction cuts tiles into many small pieces, whose loops are slow to generate and to run.
//! Unless the pieces are few, each coordinate of the id is corrected by a bound on the closure instead:
//!
//! - where distances are bounded, the tile's side is slanted as far as the longest path reaches;
//! - otherwise all that a path from another cell of the enclosing tile reaches moves to that tile's end.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Map, PwAff, Set, UnionMap, with_budget};
use tilewright_model::{Dependence, Leaf, Loop, Result, Role, StatementId, Tree};

use super::reach::united;
use super::{DEFAULT_SIZE, Parallelism, Shape, Tiles, Via, reach};
use crate::constraints::Constraints;
use crate::diamond::least_slope;
use crate::{BUDGET, Place, Tiler};

/// The most pieces of one statement's exactly corrected tiles that make good loops.
const MOST_PIECES: usize = 2;
/// The most instances that are counted exactly for the report.
const MOST_COUNTED: f64 = 2e10;

struct Corrector<'a, 'b> {
    tiler: &'a mut Tiler<'b>,
    /// The place of the whole nest.
    start: &'a Place,
    /// The coordinates of each statement's tile id.
    ids: BTreeMap<StatementId, Vec<PwAff>>,
    sides: Vec<Option<i64>>,
    /// The instances that have left their tile.
    moved: Vec<Leaf>,
    bounds: Vec<&'static str>,
}

impl Tiler<'_> {
    pub(crate) fn correct(&mut self, place: &Place, part: &Tree) -> Result<Option<Tree>> {
        if part.depth() == 0 {
            return Ok(None);
        }
        let constraints = self.relaxed(place, part)?;
        let wanted = self.options.closure.parallelism;
        let dependences = constraints.ordering().cloned().collect_vec();
        let original = Tiles::cut(part, &self.options.closure.shape, &self.options.tile_sizes)?;
        let exact = match original.is_legal(&united(&dependences)?)? {
            true => Some((None, original.clone())),
            false => self
                .repair(part, &original, &dependences)
                .map(|(how, tiles)| (Some(how), tiles)),
        };
        let outer = match (wanted, &exact) {
            _ if place.is_threaded => Ok(Vec::new()),
            (Parallelism::Wavefronts, _) => Ok(Vec::new()),
            (Parallelism::Free, Some((_, tiles))) => with_budget(BUDGET / 2, || {
                self.free_schedule(tiles, &dependences, &constraints)
            }),
            (Parallelism::Free, None) => Err(tilewright_isl::Error::Budget.into()),
            (Parallelism::Slices, _) => {
                with_budget(BUDGET / 2, || self.slices(place, part, &constraints))
            }
        };
        let what = if wanted == Parallelism::Free {
            "the levels of the free schedule"
        } else {
            "slices"
        };
        match &outer {
            Ok(none) if none.is_empty() => {}
            Ok(_) => self.note(part, format!("threads share {what}")),
            Err(failure) => self.note(
                part,
                format!("there is no closed form for {what} ({failure}), so wavefronts stand in"),
            ),
        }
        let outer = outer.unwrap_or_default();
        let (how, tiles) = exact.unwrap_or((None, original.clone()));
        let ids = tiles
            .of
            .iter()
            .map(|(id, tile)| Ok((*id, tile.functions()?)))
            .collect::<Result<_>>()?;
        let left = |(id, tile): (&StatementId, &Map)| {
            Ok(Leaf {
                statement: *id,
                instances: tile.subtract(&original.of[id])?.domain()?,
            })
        };
        let moved = tiles.of.iter().map(left).collect::<Result<_>>()?;
        let mut corrector = Corrector {
            tiler: self,
            start: place,
            ids,
            sides: tiles.sides,
            moved,
            bounds: Vec::new(),
        };
        let inner = corrector.order(
            &place.inside_all(&outer),
            0,
            part,
            &constraints.within_all(&outer)?,
        )?;
        let Corrector { moved, bounds, .. } = corrector;
        let sides = original.sides.iter().flatten().join(" x ");
        let shape = if matches!(self.options.closure.shape, Shape::Map(_)) {
            "the given tiles".to_owned()
        } else {
            format!("tiles of {sides} on the original loops")
        };
        let how = how
            .into_iter()
            .chain(bounds.into_iter().unique().map(String::from))
            .join(" and ");
        let story = if how.is_empty() {
            " are legal as they are".to_owned()
        } else {
            format!(
                ", corrected by {how}; {}",
                self.describe_share(part, &moved)?
            )
        };
        self.note(part, shape + &story);
        Ok(Some(Tree::nest(outer, inner)))
    }

    /// The tiles as exactly corrected by some closure, and what that was, if they are simple or must be exact.
    fn repair(
        &self,
        part: &Tree,
        tiles: &Tiles,
        dependences: &[Dependence],
    ) -> Option<(String, Tiles)> {
        let options = &self.options.closure;
        let is_wanted = self.scop.parameters.is_empty()
            || options.parallelism == Parallelism::Free
            || !matches!(options.shape, Shape::Rectangle);
        let attempt = |via: &Via| -> Result<Option<(String, Tiles)>> {
            let closure = reach(self.scop, part, dependences, &[*via])?;
            let corrected = tiles.corrected(&closure.relation)?;
            let pieces = corrected
                .of
                .values()
                .map(Map::piece_count)
                .fold_ok(0, usize::max)?;
            // Few pieces may still hide floors that make every later step too slow, which this finds out in time.
            let mut left = Constraints(dependences.to_vec());
            for position in (0..tiles.sides.len()).filter(|_| pieces <= 4 * MOST_PIECES) {
                let coordinate = |(id, tile): (&StatementId, &Map)| {
                    Ok((*id, tile.functions()?.swap_remove(position)))
                };
                left = left.within(&Loop::sequential(
                    corrected.of.iter().map(coordinate).collect::<Result<_>>()?,
                ))?;
            }
            let how = format!(
                "the closure {} ({})",
                via.describe(),
                if closure.is_exact {
                    "exact"
                } else {
                    "a superset"
                }
            );
            Ok((pieces <= MOST_PIECES * if is_wanted { 4 } else { 1 }
                && corrected.is_legal(&united(dependences)?)?)
            .then_some((how, corrected)))
        };
        let ways = if is_wanted {
            &[Via::Axes, Via::Instances, Via::Cells][..]
        } else {
            &[Via::Axes, Via::Cells]
        };
        ways.iter()
            .find_map(|via| with_budget(BUDGET / 6, || attempt(via)).ok().flatten())
    }

    fn describe_share(&self, part: &Tree, moved: &[Leaf]) -> Result<String> {
        let mut gone = 0.0;
        let mut all = 0.0;
        let mut is_exact = true;
        let sizes = self.likely_sizes();
        for Leaf {
            statement,
            instances,
        } in part.leaves()
        {
            let own = moved.iter().filter(|leaf| leaf.statement == *statement);
            let own = own
                .into_iter()
                .try_fold(instances.space()?.empty()?, |all, leaf| {
                    all.union(&leaf.instances)
                })?;
            let own = own.at(&sizes)?.coalesce()?;
            let instances = instances.at(&sizes)?;
            let is_counted = !self.options.sizes.is_empty()
                && instances.rank()? <= 3
                && instances.estimate_count()? <= MOST_COUNTED;
            let count = |set: &Set| {
                if is_counted {
                    set.count().map(|count| count as f64)
                } else {
                    set.estimate_count()
                }
            };
            (gone, all, is_exact) = (
                gone + count(&own)?,
                all + count(&instances)?,
                is_exact && is_counted,
            );
        }
        let share = 100.0 * (1.0 - gone / all.max(1.0)).max(0.0);
        let at = sizes
            .iter()
            .map(|(name, value)| format!(" {name} = {value}"))
            .join(",");
        let share = if is_exact {
            format!("{share:.1}")
        } else {
            format!("about {share:.0}")
        };
        Ok(format!(
            "{share} % of the instances stay in their tile{}{at}",
            if at.is_empty() { "" } else { " at" }
        ))
    }
}

impl Corrector<'_, '_> {
    fn coordinate(&self, position: usize, part: &Tree) -> Result<Loop> {
        let simple = |leaf: &&Leaf| {
            Ok((
                leaf.statement,
                self.ids[&leaf.statement][position]
                    .gist(&leaf.instances)?
                    .coalesce()?,
            ))
        };
        let role = self.sides[position].map_or(Role::Points, Role::Tiles);
        Ok(Loop {
            role,
            ..Loop::sequential(part.leaves().iter().map(simple).collect::<Result<_>>()?)
        })
    }

    /// Loops and sequences for the coordinates of the ids from `first` on.
    fn order(
        &mut self,
        place: &Place,
        first: usize,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Tree> {
        let mut loops = Vec::new();
        let mut left = constraints.clone();
        let mut next = first;
        while self.sides.get(next).is_some_and(Option::is_some) {
            let mut around = self.coordinate(next, part)?;
            if !left.allow(&around)? {
                let Some(slanted) = self.slant(next, &around, part, &left)? else {
                    break;
                };
                around = slanted;
            }
            let constants: Vec<_> = around
                .iteration
                .values()
                .map(PwAff::as_constant)
                .try_collect()?;
            if constants.contains(&None) || !constants.iter().all_equal() {
                left = left.within(&around)?;
                loops.push(around);
            }
            next += 1;
        }
        let loops = self.tiler.share(part, place, loops, constraints)?;
        let place = place.inside_all(&loops);
        let inner = match self.sides.get(next) {
            None => self.inside_tile(&place, part, &left)?,
            Some(None) if left.allow(&self.coordinate(next, part)?)? => {
                self.by_position(&place, next, part, &left)?
            }
            Some(_) => self.move_late(&place, next, part, &left)?,
        };
        Ok(Tree::nest(loops, inner))
    }

    fn by_position(
        &mut self,
        place: &Place,
        at: usize,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Tree> {
        let position = self.coordinate(at, part)?;
        let mut used = Vec::new();
        let mut children = Vec::new();
        for leaf in part.leaves() {
            used.extend(
                leaf.iterations([&position])?
                    .range()?
                    .without_params()?
                    .points()?
                    .concat(),
            );
        }
        for value in used.into_iter().sorted().dedup() {
            let child = nonempty(part, &mut |leaf| {
                Ok(leaf
                    .instances
                    .intersect(&position.of(leaf.statement).plus(-value)?.zero_set()?)?)
            })?;
            children.push(self.order(
                place,
                at + 1,
                &child,
                &constraints.restricted_to(&child)?,
            )?);
        }
        Ok(Tree::sequence(children))
    }

    /// `floor((x + a (t - t0) + shift) / B)`, where `t0` starts the tile of an outer loop `t`, and no
    /// path of dependences leads further back along `x` than `a` per step of `t`.
    fn slant(
        &mut self,
        at: usize,
        tile: &Loop,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Option<Loop>> {
        let sides = self.sides[..=at].iter().flatten().copied().collect_vec();
        let paths = part.paths();
        let points = |depth: usize| {
            let each = paths.iter().map(|path| {
                Some((
                    path.leaf.statement,
                    path.loops().nth(depth)?.of(path.leaf.statement).clone(),
                ))
            });
            each.collect::<Option<_>>().map(Loop::sequential)
        };
        let (Some(space), Shape::Rectangle) =
            (points(sides.len() - 1), &self.tiler.options.closure.shape)
        else {
            return Ok(None);
        };
        for (time, side) in (0..sides.len() - 1).filter_map(points).zip(&sides) {
            let Some((slope, skewed)) = least_slope(&time, &space, constraints)? else {
                continue;
            };
            let origin = |id| time.of(id).floor_div(*side)?.scale(side * slope);
            let slanted = Loop {
                role: tile.role,
                ..skewed
                    .map(|id, point| point.sub(&origin(id)?)?.floor_div(sides[sides.len() - 1]))?
            };
            if constraints.allow(&slanted)? {
                for Leaf {
                    statement,
                    instances,
                } in part.leaves()
                {
                    let instances = instances
                        .intersect(&slanted.of(*statement).ne_set(tile.of(*statement))?)?;
                    self.moved.push(Leaf {
                        statement: *statement,
                        instances,
                    });
                }
                self.bounds.push("the longest paths along each axis");
                return Ok(Some(slanted));
            }
        }
        Ok(None)
    }

    /// What is outside and what is in `S*(range X)`, with `S` the dependences within a cell and `X` the others. A statement of which
    /// little would be left goes as a whole.
    fn late(&self, place: &Place, part: &Tree, constraints: &Constraints) -> Result<[Tree; 2]> {
        let scop = self.tiler.scop;
        let writes = part
            .statements()
            .into_iter()
            .flat_map(|id| scop.shared_accesses(id))
            .filter(|it| it.writes() && it.is_affine());
        let cell = UnionMap::from_maps(writes.map(|it| &it.relation))?;
        let all = united(&constraints.ordering().cloned().collect_vec())?;
        let same = cell.apply_range(&cell.reverse()?)?;
        let Ok(within) = with_budget(BUDGET / 6, || all.intersect(&same)?.coalesce()?.closure())
        else {
            return Ok([Tree::sequence([]), part.clone()]);
        };
        let mut late = all.subtract(&same)?.range()?;
        let sizes = self.tiler.likely_sizes();
        for leaf in part.leaves() {
            late = late.union(&late.apply(&within.relation)?)?.coalesce()?;
            let staying = leaf
                .instances
                .subtract(&late.extract(&leaf.instances.space()?)?)?;
            if 2.0 * staying.at(&sizes)?.estimate_count()?
                < leaf.instances.at(&sizes)?.estimate_count()?
            {
                late = late.union(&leaf.instances.to_union()?)?;
            }
        }
        late = late.union(&late.apply(&within.relation)?)?;
        // With the enclosing tile's coordinates as parameters, the two sets come out in terms of those.
        let names = (0..place.outer.len())
            .map(|depth| format!("tw_tile{depth}"))
            .collect_vec();
        let side = |is_late: bool| {
            nonempty(part, &mut |leaf| {
                let space = leaf.instances.space()?;
                let mut tile = leaf.instances.clone();
                let own = late.extract(&space)?;
                if leaf.instances.is_subset(&own)? {
                    return Ok(if is_late { tile } else { space.empty()? });
                }
                for (around, name) in place.outer.iter().zip(&names) {
                    tile = tile.intersect(
                        &around
                            .of(leaf.statement)
                            .eq_set(&PwAff::parameter(&space, name)?)?,
                    )?;
                }
                let own = own
                    .intersect(&tile)?
                    .detect_equalities()?
                    .remove_divs()?
                    .gist(&tile)?
                    .coalesce()?;
                let set = if is_late {
                    tile.intersect(&own)?
                } else {
                    tile.subtract(&own)?
                };
                Ok(names
                    .iter()
                    .try_fold(set.coalesce()?, |set, name| set.project_out_param(name))?
                    .compute_divs()?)
            })
        };
        Ok([side(false)?, side(true)?])
    }

    /// The instances that keep their tile, then the others.
    fn move_late(
        &mut self,
        place: &Place,
        at: usize,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Tree> {
        let [mut staying, mut late] = self.late(place, part, constraints)?;
        let mut first = constraints.restricted_to(&staying)?;
        if !staying.is_empty() && !first.allow(&self.coordinate(at, &staying)?)? {
            (staying, late, first) = (Tree::sequence([]), part.clone(), Constraints(Vec::new()));
        }
        let kept = if staying.is_empty() {
            staying
        } else {
            self.order(place, at, &staying, &first)?
        };
        // The last statement is at the tile's end already, unless it has tiles of its own there.
        let is_position = self.sides[at].is_none();
        let depth = self.sides[..at].iter().flatten().count();
        let last = part
            .paths()
            .pop()
            .filter(|path| path.loops().count() <= depth)
            .map(|path| path.leaf.statement);
        self.moved.extend(
            late.leaves()
                .into_iter()
                .filter(|leaf| !is_position || Some(leaf.statement) != last)
                .cloned(),
        );
        self.bounds.push("the closure over cells");
        let constraints = constraints.restricted_to(&late)?;
        let is_even = late
            .paths()
            .iter()
            .map(|path| path.loops().count())
            .all_equal();
        let rest = match () {
            () if late.is_empty() => late,
            () if is_position && is_even && kept.is_empty() => {
                self.order(place, at + 1, &late, &constraints)?
            }
            () => self.inside_tile(place, &late, &constraints)?,
        };
        Ok(Tree::sequence([kept, rest]))
    }

    /// Updates run a row of cells at a time, and other statements in their original order.
    fn inside_tile(
        &mut self,
        place: &Place,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Tree> {
        let place = Place {
            is_threaded: true,
            is_in_tile: true,
            ..place.clone()
        };
        let tiler = &mut *self.tiler;
        if tiler.has_steps(part)?
            && let Some(cells) = tiler
                .find_cells(self.start, part, constraints)?
                .filter(|cells| cells.loops.len() == 2)
        {
            if let [leaf] = part.leaves()[..]
                && tiler.is_self_contained(&place, leaf)?
            {
                return Ok(tiler.in_registers(
                    &place,
                    &cells.updates[&leaf.statement],
                    leaf.clone(),
                    true,
                ));
            }
            let columns = tiler
                .options
                .tile_sizes
                .last()
                .copied()
                .unwrap_or(DEFAULT_SIZE);
            return tiler.level(&place, &cells, &[[1, columns]], part, constraints);
        }
        tiler.bands(&place, part, constraints)
    }
}

/// The tree with each leaf's instances replaced, and without the leaves that have none left.
fn nonempty(tree: &Tree, change: &mut dyn FnMut(&Leaf) -> Result<Set>) -> Result<Tree> {
    tree.filter(&mut |leaf| {
        let instances = change(leaf)?.coalesce()?;
        Ok((!instances.is_empty()?).then_some(instances))
    })
}
