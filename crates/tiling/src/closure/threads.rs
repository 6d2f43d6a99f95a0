//! Threads for corrected tiles, in one of three ways.
//!
//! - *Wavefronts*: an independent tile loop, or else the tiles with the same `a first + second`.
//! - The *free schedule*: each tile runs as soon as the tile graph allows.
//! - *Slices*: parts that no dependence connects, such as the rows of `A[i][j] = A[i][j - 1]`.

use std::collections::BTreeMap;

use tilewright_isl::{Dim, Map, PwAff, Set, Space, UnionMap};
use tilewright_model::{Dependence, Error, Loop, Mode, Result, Role, Scop, StatementId, Tree};

use super::graph::TileGraph;
use super::instances::Instances;
use super::reach::united;
use super::shapes::{Tiles, common_space};
use crate::constraints::Constraints;
use crate::parallel::on_threads;
use crate::place::Place;
use crate::rationale::Rationale;

/// The most instances whose free schedule is found by listing them.
const MOST_LISTED_INSTANCES: i64 = 200_000;
/// The steepest wavefront `a first + second` that is tried.
const MOST_SLOPE: i64 = 3;

/// The tile `loops` of `part`, with threads on the first that is independent or that makes a legal
/// wavefront with the next. These loops need not be permutable, so each wavefront is tested.
pub fn share_tile_loops(
    scop: &Scop,
    place: &Place,
    part: &Tree,
    mut loops: Vec<Loop>,
    constraints: &Constraints,
    rationale: &mut Rationale,
) -> Result<Vec<Loop>> {
    if !place.may_start_threads {
        return Ok(loops);
    }
    let mut remaining = constraints.clone();
    for position in 0..loops.len() {
        loops[position] = on_threads(scop, place, &loops[position], &remaining)?;
        if loops[position].mode == Mode::Parallel {
            break;
        }
        let inside = remaining.within(&loops[position])?;
        if let Some(next) = loops.get(position + 1)
            && inside.are_carried_by(scop, next)?
            && let Some(pair) = wavefront(scop, &loops[position], next, &remaining)?
        {
            loops.splice(position..position + 2, pair);
            rationale.note(
                scop,
                part,
                "wavefronts of tiles are legal, and threads share each",
            );
            break;
        }
        remaining = inside;
    }
    Ok(loops)
}

/// The loops `a first + second` and `first` in parallel, for the least `a` at which that is legal.
fn wavefront(
    scop: &Scop,
    first: &Loop,
    second: &Loop,
    constraints: &Constraints,
) -> Result<Option<[Loop; 2]>> {
    for slope in 1..=MOST_SLOPE {
        let wavefronts = Loop {
            role: Role::Wavefronts,
            ..second.map(|id, tile| tile.add(&first.of(id).scale(slope)?))?
        };
        if constraints.allow(&wavefronts)?
            && let Some(reduced) = constraints.within(&wavefronts)?.independent(scop, first)?
        {
            let parallel = Loop {
                mode: Mode::Parallel,
                reduced,
                ..first.clone()
            };
            return Ok(Some([wavefronts, parallel]));
        }
    }
    Ok(None)
}

/// The loop over `level(T(x))`, where `level(t) = max { k : s -> t in R_TILE^k }`, or 0.
pub fn free_schedule(scop: &Scop, tiles: &Tiles, constraints: &Constraints) -> Result<Loop> {
    let dependences: Vec<_> = constraints.ordering().cloned().collect();
    let level = if scop.parameters.is_empty() && count_instances(tiles)? <= MOST_LISTED_INSTANCES {
        levels_by_listing(tiles, &dependences)?
    } else {
        levels_by_power(tiles, &dependences)?
    };
    let level = level.coalesce()?;
    let mut iteration = BTreeMap::new();
    for (id, tile_of) in &tiles.of {
        iteration.insert(*id, level.after(tile_of)?.gist(&tile_of.domain()?)?);
    }
    let levels = Loop {
        role: Role::Wavefronts,
        ..Loop::sequential(iteration)
    };
    // isl's power may be a superset, so the levels are tested.
    let tile_of = tiles.relation()?;
    let within_level = united(constraints.within(&levels)?.ordering())?;
    let same_tile = tile_of.apply_range(&tile_of.reverse()?)?;
    if !constraints.allow(&levels)? || !within_level.is_subset(&same_tile)? {
        return Err(Error::no_method("the power of R_TILE is too coarse"));
    }
    Ok(levels)
}

fn count_instances(tiles: &Tiles) -> Result<i64> {
    let mut count: i64 = 0;
    for tile_of in tiles.of.values() {
        count = count.saturating_add(tile_of.domain()?.count()?);
    }
    Ok(count)
}

/// The level of each tile, from the tile graph at fixed sizes.
fn levels_by_listing(tiles: &Tiles, dependences: &[Dependence]) -> Result<PwAff> {
    let length = tiles.sides.len();
    let (instances, assignment) = Instances::list(tiles, dependences, &[])?;
    // Each point of the table is a tile's id followed by its level.
    let space = Space::anonymous(length + 1)?;
    let mut table = space.empty()?;
    for tile in TileGraph::new(&instances, &assignment).tiles {
        let mut point = space.universe()?;
        for (position, value) in tile.id.iter().enumerate() {
            point = point.fix(Dim::Set, position, *value)?;
        }
        table = table.union(&point.fix(Dim::Set, length, tile.level.unwrap_or(0) as i64)?)?;
    }
    let id_to_level = |table: &Set| {
        let rows = table.identity()?;
        let level_of = rows.project_out(Dim::Out, 0, length)?;
        level_of.apply_domain(&rows.project_out(Dim::Out, length, 1)?)
    };
    // The levels often lie in a plane, which makes far simpler loops than a piece for each tile.
    let mut level_of = id_to_level(&table.affine_hull()?)?;
    if !level_of.is_single_valued()? {
        level_of = id_to_level(&table.coalesce()?)?;
    }
    Ok(level_of.functions()?.remove(0))
}

/// The level of each tile, from isl's `{ k -> R_TILE^k }`.
fn levels_by_power(tiles: &Tiles, dependences: &[Dependence]) -> Result<PwAff> {
    let mut level = PwAff::constant(&Space::anonymous(tiles.sides.len())?, 0)?;
    let r_tile = tiles.r_tile(&united(dependences)?)?;
    for power in r_tile.to_union()?.power()?.relation.maps()? {
        let path_lengths = power.range_factor_range()?.reverse()?;
        level = level.union_max(&path_lengths.lexmax()?.functions()?.remove(0))?;
    }
    Ok(level)
}

/// Loops over the slices of `part`, each named by its first instance.
pub fn slices(
    scop: &Scop,
    place: &Place,
    part: &Tree,
    constraints: &Constraints,
) -> Result<Vec<Loop>> {
    let embeddings = common_space(part)?;
    let firsts = first_of_slice(&embeddings, constraints)?;
    let mut loops = Vec::new();
    for position in 0..=part.depth() {
        let mut iteration = BTreeMap::new();
        for (id, first) in &firsts {
            iteration.insert(*id, first[position].gist(&embeddings[id].domain()?)?);
        }
        let around = Loop::sequential(iteration);
        if constraints.are_carried_by(scop, &around)? {
            return Err(Error::no_method("the closure does not join every slice"));
        }
        if depends_on_instance(&around)? {
            loops.push(on_threads(
                scop,
                &place.inside_all(&loops),
                &around,
                constraints,
            )?);
        }
    }
    if loops.is_empty() {
        return Err(Error::no_method("there is only one"));
    }
    Ok(loops)
}

/// For each statement, the coordinates of `lexmin { y : y = x or x -> y in (R or R^-1)+ }` in the
/// common space.
fn first_of_slice(
    embeddings: &BTreeMap<StatementId, Map>,
    constraints: &Constraints,
) -> Result<BTreeMap<StatementId, Vec<PwAff>>> {
    let mut links = Vec::new();
    for dependence in &constraints.0 {
        // Fewer constraints join more instances, which is safe, and are far quicker to close.
        let pairs = dependence
            .relation
            .gist_domain(&embeddings[&dependence.source].domain()?)?
            .gist_range(&embeddings[&dependence.sink].domain()?)?;
        links.push(pairs.reverse()?);
        links.push(pairs);
    }
    let joined = UnionMap::from_maps(&links)?.coalesce()?.closure()?.relation;
    let embed_any = UnionMap::from_maps(embeddings.values())?;
    let mut firsts = BTreeMap::new();
    for (id, embedding) in embeddings {
        let partners = joined.intersect_domain(&embedding.domain()?.to_union()?)?;
        let mut slice = embedding.clone();
        for embedded in partners.apply_range(&embed_any)?.maps()? {
            slice = slice.union(&embedded)?;
        }
        firsts.insert(*id, slice.lexmin()?.coalesce()?.functions()?);
    }
    Ok(firsts)
}

/// Whether the loop's iteration varies with the iterators of some statement.
fn depends_on_instance(around: &Loop) -> Result<bool> {
    for function in around.iteration.values() {
        if function.involves(Dim::In, 0, function.domain()?.rank()?)? {
            return Ok(true);
        }
    }
    Ok(false)
}
