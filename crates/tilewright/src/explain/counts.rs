//! The work of each statement and the footprint of a tile, as formulas.
//!
//! A tile of the band `g0, g1, ..` is `{ x : origin[k] <= g[k](x) < origin[k] + B[k] }`. Its
//! *footprint* is the number of elements that those instances touch. For `A[i - 1] + A[i + 1]` in
//! a loop `i` that is `B0 + 2`.
//!
//! The tile is taken to be full, and far from the others' special places. So the loops' own bounds
//! are dropped, and references that move apart, as `A[i][k]` and `A[k][j]` do, count separately.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};
use serde::Serialize;
use tilewright_count::{self as count, Piecewise};
use tilewright_isl::plain::expression;
use tilewright_isl::{Budget, Dim, Map, PwAff, Set, Space};
use tilewright_model::verify::Plan;
use tilewright_model::{
    self as model, Access, ArrayId, Loop, Mark, Names, Scop, StatementId, Tree,
};
use tilewright_tiling::TileBand;

use crate::formulas::{self, Formula};

/// isl operations for the footprint at all sides: a fraction of a second.
const OPERATIONS_FOR_ALL_CASES: u64 = 400_000;

#[derive(Serialize)]
pub struct Counts {
    /// The instances of each statement.
    pub work: Vec<Formula>,
    pub tiles: Vec<Footprint>,
}

#[derive(Serialize)]
pub struct Footprint {
    pub statements: String,
    sides: Vec<Side>,
    /// The elements of each array.
    pub footprint: Vec<Formula>,
}

#[derive(Serialize)]
struct Side {
    /// Its name in the formulas.
    name: String,
    /// How many iterations one of its units has.
    unit: i64,
    /// The loop that it cuts, in the iterators of the deepest statement.
    along: String,
    /// Its length in the plan.
    size: i64,
    /// The name of its first iteration, if the formulas depend on the tile's place.
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<String>,
}

impl Footprint {
    /// Such as "S0, S1, with B0 = 32 along t, B1 = 64 along 2t + i".
    pub fn describe(&self) -> String {
        let side = |side: &Side| {
            let start = side
                .origin
                .iter()
                .map(|origin| format!(" from {origin}"))
                .join("");
            let factor = if side.unit > 1 {
                format!("{} * ", side.unit)
            } else {
                String::new()
            };
            format!(
                "{factor}{} = {} along {}{start}",
                side.name, side.size, side.along
            )
        };
        format!(
            "{}, with {}",
            self.statements,
            self.sides.iter().map(side).join(", ")
        )
    }
}

pub fn count(original: &Scop, plan: &Plan) -> model::Result<Counts> {
    let statements = original.statements.iter();
    let domains = statements.map(|statement| (statement.name.clone(), &statement.domain));
    let work = formulas::for_each(&domains.collect_vec(), |domain| count::count(domain))?;
    let mut tiles = Vec::new();
    find_tiles(plan.scop(), plan.tree(), &mut Vec::new(), &mut tiles)?;
    Ok(Counts { work, tiles })
}

/// Adds the footprint of each outermost band of tiles.
fn find_tiles(
    scop: &Scop,
    tree: &Tree,
    outer: &mut Vec<Loop>,
    found: &mut Vec<Footprint>,
) -> model::Result<()> {
    if let Some(band) = TileBand::of(tree)? {
        found.push(footprint(
            scop,
            outer,
            &band.members,
            &band.sides,
            band.body,
        )?);
        return Ok(());
    }
    if let Tree::Mark(Mark::OpenTiles(tiles), body) = tree {
        found.push(footprint(
            scop,
            outer,
            &tiles.members,
            &tiles.default_sides,
            body,
        )?);
        return Ok(());
    }
    let depth = outer.len();
    if let Tree::Loop(around, _) = tree {
        outer.push(around.clone());
    }
    for child in tree.children() {
        find_tiles(scop, child, outer, found)?;
    }
    outer.truncate(depth);
    Ok(())
}

fn footprint(
    scop: &Scop,
    outer: &[Loop],
    members: &[Loop],
    sizes: &[i64],
    body: &Tree,
) -> model::Result<Footprint> {
    // Of tiles in two levels, the outer ones are described.
    let distinct = (0..members.len()).filter(|&k| !members[..k].contains(&members[k]));
    let (members, sizes): (Vec<_>, Vec<_>) =
        distinct.map(|k| (members[k].clone(), sizes[k])).unzip();
    let mut statements = body.statements();
    let depth = statements.iter().map(|id| scop[*id].iterators.len()).max();
    statements.retain(|id| Some(scop[*id].iterators.len()) == depth);
    let units = units(scop, statements[0], &members, &sizes)?;
    let mut tile = Tile::new(&scop.names, outer, &members, &units)?;
    let mut is_anywhere_alike = true;
    for &statement in &statements {
        is_anywhere_alike &= tile
            .inner_bounds(scop, statement)?
            .is_obviously_universe()?;
    }
    if is_anywhere_alike {
        tile.move_to_zero()?;
    }
    let mut groups = BTreeMap::<ArrayId, Vec<(&Access, Set)>>::new();
    for &statement in &statements {
        let in_tile = tile
            .iterations_of(scop, statement)?
            .intersect_range(&tile.iterations)?;
        let instances = in_tile
            .domain()?
            .intersect(&tile.inner_bounds(scop, statement)?)?;
        let accesses = scop.shared_accesses(statement);
        for access in accesses.filter(|access| access.is_affine() && !access.subscripts.is_empty())
        {
            let subscripts = Map::from_functions(&instances, access.affine_subscripts())?;
            add_to_group(
                groups.entry(access.array).or_default(),
                access,
                subscripts.range()?,
            )?;
        }
    }
    let mut sides = Vec::new();
    for (member, size, name, unit) in izip!(&members, sizes, &tile.sides, units) {
        let along = expression(member.of(statements[0]), &scop[statements[0]].iterators)?;
        let (name, along) = (name.clone(), along.unwrap_or_default());
        let origin = tile.origins.get(outer.len() + sides.len()).cloned();
        sides.push(Side {
            name,
            unit,
            along,
            size,
            origin,
        });
    }
    let planned_sides = sides
        .iter()
        .map(|side| (side.name.clone(), side.size / side.unit))
        .collect_vec();
    let arrays = groups
        .into_iter()
        .map(|(array, groups)| (scop[array].name.clone(), groups));
    let footprint = formulas::for_each(&arrays.collect_vec(), |groups| {
        let mut sum = Piecewise::default();
        for (_, elements) in groups {
            let elements = elements.intersect_params(&tile.context)?;
            sum = sum.add(&count_elements(&elements, &planned_sides)?)?;
        }
        sum.gist(&tile.context)?.around(&planned_sides)
    })?;
    Ok(Footprint {
        statements: statements.iter().map(|id| &scop[*id].name).join(", "),
        sides,
        footprint,
    })
}

/// All cases give the widest conditions. If there are too many, those at the plan's sides will do.
fn count_elements(elements: &Set, planned_sides: &[(String, i64)]) -> count::Result<Piecewise> {
    match Budget::of_operations(OPERATIONS_FOR_ALL_CASES).limit(|| count::count(elements)) {
        Err(count::Error::Isl(_)) => count::count_around(elements, planned_sides),
        all_cases => all_cases,
    }
}

/// For each loop of the band, after how many iterations the pattern of the instances repeats.
///
/// The faces `2t + i` and `2t - i` of a diamond meet in an instance only if their sum is a multiple
/// of 4. A side in such units keeps floors out of the formulas.
fn units(
    scop: &Scop,
    statement: StatementId,
    members: &[Loop],
    sizes: &[i64],
) -> model::Result<Vec<i64>> {
    let all = scop[statement].domain.space()?.universe()?;
    let functions = members.iter().map(|member| member.of(statement));
    let lattice = Map::from_functions(&all, functions)?.range()?;
    let periods = lattice.to(&lattice)?.deltas()?.without_params()?;
    let mut units = Vec::new();
    for (axis, size) in sizes.iter().enumerate() {
        let mut along = periods.clone();
        for other in (0..sizes.len()).filter(|other| *other != axis) {
            along = along.fix(Dim::Set, other, 0)?;
        }
        let positive = PwAff::coordinate(&along.space()?, axis)?
            .plus(-1)?
            .non_negative_set()?;
        let period = along.intersect(&positive)?.least(axis)?;
        units.push(period.filter(|period| size % period == 0).unwrap_or(1));
    }
    Ok(units)
}

/// A tile whose sides and place are parameters.
struct Tile {
    /// The loops around the band, and then its own.
    loops: Vec<Loop>,
    sides: Vec<String>,
    /// The first iteration of each of the loops.
    origins: Vec<String>,
    /// The iterations of those loops that belong to the tile.
    iterations: Set,
    context: Set,
}

impl Tile {
    fn new(taken: &Names, outer: &[Loop], members: &[Loop], units: &[i64]) -> model::Result<Tile> {
        let mut names = taken.clone();
        let loops = [outer, members].concat();
        let space = Space::anonymous(loops.len())?;
        let mut iterations = space.universe()?;
        let mut sides = Vec::new();
        let mut origins = Vec::new();
        for position in 0..loops.len() {
            origins.push(names.fresh(&format!("origin{position}")));
            let origin = PwAff::parameter(&space, &origins[position])?;
            let offset = PwAff::coordinate(&space, position)?.sub(&origin)?;
            let mut side = PwAff::constant(&space, 1)?;
            if position >= outer.len() {
                sides.push(names.fresh(&format!("B{}", sides.len())));
                let last = sides.len() - 1;
                side = PwAff::parameter(&space, &sides[last])?.scale(units[last])?;
            }
            iterations = iterations.intersect(&offset.non_negative_set()?)?;
            iterations = iterations.intersect(&offset.lt_set(&side)?)?;
        }
        Ok(Tile {
            context: iterations.params()?,
            loops,
            sides,
            origins,
            iterations,
        })
    }

    /// A tile at 0 has simpler formulas, which hold for all if no bound depends on its place.
    fn move_to_zero(&mut self) -> model::Result<()> {
        let zeros = self.origins.drain(..).map(|name| (name, 0)).collect_vec();
        self.iterations = self.iterations.at(&zeros)?;
        self.context = self.context.at(&zeros)?;
        Ok(())
    }

    /// `{ instance -> its iterations of the loops }`, without the statement's bounds.
    fn iterations_of(&self, scop: &Scop, statement: StatementId) -> model::Result<Map> {
        let all = scop[statement].domain.space()?.universe()?;
        let functions = self.loops.iter().map(|around| around.of(statement));
        Ok(Map::from_functions(&all, functions)?)
    }

    /// What the statement's domain says about the loops inside the band.
    fn inner_bounds(&self, scop: &Scop, statement: StatementId) -> model::Result<Set> {
        let domain = &scop[statement].domain;
        let iterations = self.iterations_of(scop, statement)?;
        if iterations.is_injective()? {
            return Ok(domain.space()?.universe()?);
        }
        let in_bounds = iterations.intersect_range(&domain.apply(&iterations)?)?;
        Ok(domain.gist(&in_bounds.domain()?)?)
    }
}

/// Unites the elements with those of an access that has the same slopes, or starts a new group.
fn add_to_group<'a>(
    groups: &mut Vec<(&'a Access, Set)>,
    access: &'a Access,
    elements: Set,
) -> model::Result<()> {
    for (first, united) in groups.iter_mut() {
        if slopes(first)? == slopes(access)? {
            *united = united.union(&elements)?.coalesce()?;
            return Ok(());
        }
    }
    groups.push((access, elements));
    Ok(())
}

/// The factors of the iterators in each subscript. One such as `t % 2` has none.
fn slopes(access: &Access) -> model::Result<Vec<Option<Vec<i64>>>> {
    let mut slopes = Vec::new();
    for subscript in access.affine_subscripts() {
        let moves = subscript.involves(Dim::In, 0, access.relation.dim(Dim::In)?)?;
        let linear = subscript.linear()?.filter(|_| moves);
        slopes.push(linear.map(|linear| linear.coefficients));
    }
    Ok(slopes)
}
