//! Between the model's orders and isl's schedule maps and trees.
//!
//! The model keeps an order as a tree of loops and sequences. A schedule map says the same with a
//! *time* for each instance, and instances run in the lexicographic order of their times:
//!
//! ```text
//! for i
//!   sequence        A[i] -> [i, 0]
//!     A             B[i] -> [i, 1]
//!     B
//! ```

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Dim, LoopShape, Map, PwAff, Schedule, Set, UnionMap, UnionSet};
use tilewright_model::{
    Error, Mode, Result, Scop, Span, Statement, StatementId, Step, Tree, Witness,
};

use crate::spelling::spelled;

/// Each statement's time, as one function for each coordinate.
type Times = BTreeMap<StatementId, Vec<PwAff>>;

/// The program's instances in the order of `{ instance -> time }`, and as before where times tie.
pub fn ordered_by(scop: &Scop, schedule: &UnionMap, span: Span) -> Result<Tree> {
    let maps = schedule.maps()?;
    let mut times = Times::new();
    for id in scop.statement_ids() {
        times.insert(id, time_of(&scop[id], &maps, span)?.functions()?);
    }
    let length = times.values().map(Vec::len).max().unwrap_or(0);
    for (id, time) in &mut times {
        let zero = PwAff::constant(&scop[*id].domain.space()?, 0)?;
        time.resize(length, zero);
    }
    // isl wants the instances to have each parameter that their times have.
    let order = scop
        .order
        .filter(&mut |leaf| Ok(Some(leaf.instances.align_params(&schedule.space()?)?)))?;
    tie_breaker(&order, &times)?.ordered_by(&times)
}

/// The one of `maps` that times `statement`. It must give each instance exactly one time.
fn time_of(statement: &Statement, maps: &[Map], span: Span) -> Result<Map> {
    let Statement { name, domain, .. } = statement;
    let refusal = |example: &str| {
        let message = format!("this does not give each instance of {name} one time{example}");
        Error::invalid(span, message, "map every statement to a tuple")
    };
    let mut candidates = Vec::new();
    for map in maps {
        let has_name = map.name(Dim::In).ok().flatten().as_ref() == Some(name);
        if has_name && map.dim(Dim::In) == domain.rank() {
            candidates.push(map);
        }
    }
    let timed = match candidates[..] {
        [] => domain.space()?.empty()?,
        [map] => map.domain()?,
        _ => return Err(refusal("")),
    };
    if let Some(mut witness) = Witness::of(&domain.subtract(&timed)?)? {
        let instance = witness.take(domain)?;
        return Err(refusal(&format!(": {instance} has none{witness}")));
    }
    let time = match candidates.first() {
        Some(map) if !domain.is_empty()? => simplified(&map.intersect_domain(domain)?, domain)?,
        _ => domain.to_nothing()?,
    };
    if !time.is_single_valued()? {
        return Err(refusal(""));
    }
    Ok(time)
}

/// What is needed of `order` to break ties among `times`. A loop is dropped if instances of one
/// time always lie in one of its iterations, that is, if `{ time -> iteration }` is a function.
fn tie_breaker(order: &Tree, times: &Times) -> Result<Tree> {
    match order {
        Tree::Loop(around, body) => {
            let mut iterations = Vec::new();
            for leaf in body.leaves() {
                let time = Map::from_functions(&leaf.instances, &times[&leaf.statement])?;
                iterations.push(time.reverse()?.apply_range(&leaf.iterations([around])?)?);
            }
            let breaks_ties = match UnionMap::from_maps(&iterations)?.maps()?.first() {
                Some(iteration_of_time) => !iteration_of_time.is_single_valued()?,
                None => false,
            };
            let body = tie_breaker(body, times)?;
            if breaks_ties {
                Ok(around.clone().around(body))
            } else {
                Ok(body)
            }
        }
        Tree::Sequence(children) => {
            let children = children.iter().map(|child| tie_breaker(child, times));
            Ok(Tree::sequence(children.collect::<Result<Vec<_>>>()?))
        }
        _ => Ok(order.clone()),
    }
}

/// The time without the constraints of `domain`, unless it then stops being a function.
fn simplified(time: &Map, domain: &Set) -> Result<Map> {
    let simple = time.coalesce()?.gist_domain(domain)?.coalesce()?;
    if simple.is_single_valued()? {
        Ok(simple)
    } else {
        Ok(time.clone())
    }
}

/// `{ instance -> time }` for each statement. A time has a coordinate for each loop and sequence
/// above the statement, and is filled up with zeros to one length for all.
pub fn times(scop: &Scop, order: &Tree) -> Result<Vec<Map>> {
    let paths = order.paths();
    let longest_path = paths.iter().map(|path| path.steps.len()).max();
    let length = longest_path.unwrap_or(0).max(1);
    let mut times = Vec::new();
    for id in scop.statement_ids() {
        let domain = &scop[id].domain;
        let space = domain.space()?;
        let zeros = vec![PwAff::constant(&space, 0)?; length];
        let mut time = Map::from_functions(&space.empty()?, &zeros)?;
        for path in paths.iter().filter(|path| path.leaf.statement == id) {
            let mut coordinates = zeros.clone();
            for (coordinate, step) in coordinates.iter_mut().zip(&path.steps) {
                *coordinate = match step {
                    Step::Child(position) => PwAff::constant(&space, *position as i64)?,
                    Step::Loop(around) => around.of(id).clone(),
                };
            }
            time = time.union(&Map::from_functions(&path.leaf.instances, &coordinates)?)?;
        }
        let time = if time.is_empty()? {
            Map::from_functions(&space.universe()?, &zeros)?
        } else {
            simplified(&time, domain)?
        };
        times.push(spelled(scop, id, &time)?);
    }
    Ok(times)
}

/// The order as isl's tree, with a band for each loop.
pub fn schedule_tree(order: &Tree) -> Result<Schedule> {
    match order {
        Tree::Leaf(leaf) => Ok(Schedule::leaf(&leaf.instances.to_union()?)?),
        Tree::Mark(_, body) => schedule_tree(body),
        Tree::Sequence(children) => {
            let joined = children
                .iter()
                .map(schedule_tree)
                .tree_reduce(|first, second| Ok(first?.sequence(&second?)?));
            joined.unwrap_or_else(|| Ok(Schedule::leaf(&UnionSet::from_sets([])?)?))
        }
        Tree::Loop(around, body) => {
            let inner = schedule_tree(body)?;
            if inner.instances()?.is_empty()? {
                return Ok(inner);
            }
            let statements = body.statements().into_iter();
            let iteration = statements.map(|id| around.of(id).clone()).collect_vec();
            let mut schedule = inner.inside_loop(&iteration, LoopShape::Default)?;
            if around.mode != Mode::Sequential && around.reduced.is_empty() {
                schedule = schedule.with_parallel_loop()?;
            }
            Ok(schedule)
        }
    }
}
