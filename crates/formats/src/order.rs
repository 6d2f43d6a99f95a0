//! Between the model's orders and isl's schedule maps and trees.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Dim, LoopShape, Map, PwAff, Schedule, Set, Space, UnionMap, UnionSet};
use tilewright_model::{Error, Mode, Names, Result, Scop, Span, StatementId, Step, Tree, Witness};

/// The program's instances in the order of `{ instance -> time }`, and as before where times tie.
pub fn ordered_by(scop: &Scop, schedule: &UnionMap, span: Span) -> Result<Tree> {
    let maps = schedule.maps()?;
    let mut times = BTreeMap::new();
    for id in scop.statement_ids() {
        let name = &scop[id].name;
        let domain = &scop[id].domain;
        let wrong = |why: String| {
            let message = format!("this does not give each instance of {name} one time{why}");
            Error::invalid(span, message, "map every statement to a tuple")
        };
        let own = maps.iter().filter(|map| {
            map.name(Dim::In)
                .is_ok_and(|own| own.as_ref() == Some(name))
        });
        let own = own
            .filter(|map| map.dim(Dim::In) == domain.rank())
            .at_most_one()
            .map_err(|_| wrong(String::new()))?;
        let timed = own.map_or_else(|| domain.space()?.empty(), Map::domain)?;
        if let Some(mut witness) = Witness::of(&domain.subtract(&timed)?)? {
            return Err(wrong(format!(
                ": {} has none{witness}",
                witness.take(domain)?
            )));
        }
        let time = match own {
            Some(map) if !domain.is_empty()? => plain(&map.intersect_domain(domain)?, domain)?,
            _ => domain.to_nothing()?,
        };
        if !time.is_single_valued()? {
            return Err(wrong(String::new()));
        }
        times.insert(id, time.functions()?);
    }
    let length = times.values().map(Vec::len).max().unwrap_or(0);
    for (id, time) in &mut times {
        time.resize(length, PwAff::constant(&scop[*id].domain.space()?, 0)?);
    }
    // isl wants the instances to have each parameter that their times have.
    let order = scop
        .order
        .filter(&mut |leaf| Ok(Some(leaf.instances.align_params(&schedule.space()?)?)))?;
    for_ties(&order, &times)?.ordered_by(&times)
}

/// The order without the loops in which instances of one time never differ.
fn for_ties(order: &Tree, times: &BTreeMap<StatementId, Vec<PwAff>>) -> Result<Tree> {
    Ok(match order {
        Tree::Loop(around, body) => {
            let mut iterations = Vec::new();
            for leaf in body.leaves() {
                let time = Map::from_functions(&leaf.instances, &times[&leaf.statement])?;
                iterations.push(time.reverse()?.apply_range(&leaf.iterations([around])?)?);
            }
            let all = UnionMap::from_maps(&iterations)?.maps()?;
            let is_idle = all.first().map_or(Ok(true), Map::is_single_valued)?;
            if is_idle {
                for_ties(body, times)?
            } else {
                around.clone().around(for_ties(body, times)?)
            }
        }
        Tree::Sequence(children) => Tree::sequence(
            children
                .iter()
                .map(|child| for_ties(child, times))
                .collect::<Result<Vec<_>>>()?,
        ),
        _ => order.clone(),
    })
}

/// The time without the constraints of `domain`, unless it then stops being a function.
fn plain(time: &Map, domain: &Set) -> Result<Map> {
    let plain = time.coalesce()?.gist_domain(domain)?.coalesce()?;
    Ok(if plain.is_single_valued()? {
        plain
    } else {
        time.clone()
    })
}

/// `{ instance -> time }` for each statement, with times of one length.
pub fn times(scop: &Scop, order: &Tree) -> Result<Vec<Map>> {
    let paths = order.paths();
    let length = paths
        .iter()
        .map(|path| path.steps.len())
        .max()
        .unwrap_or(0)
        .max(1);
    let time = |id: StatementId| {
        let domain = &scop[id].domain;
        let space = scop[id].domain.space()?;
        let zeros = vec![PwAff::constant(&space, 0)?; length];
        let mut time = Map::from_functions(&space.empty()?, &zeros)?;
        for path in paths.iter().filter(|path| path.leaf.statement == id) {
            let mut functions = zeros.clone();
            for (function, step) in functions.iter_mut().zip(&path.steps) {
                *function = match step {
                    Step::Child(position) => PwAff::constant(&space, *position as i64)?,
                    Step::Loop(around) => around.of(id).clone(),
                };
            }
            time = time.union(&Map::from_functions(&path.leaf.instances, &functions)?)?;
        }
        let time = if time.is_empty()? {
            Map::from_functions(&space.universe()?, &zeros)?
        } else {
            plain(&time, domain)?
        };
        spelled(scop, id, &time)
    };
    scop.statement_ids().map(time).collect()
}

/// The set with exactly the program's parameters in their order, by which Polly matches them.
pub(crate) fn aligned(scop: &Scop, set: &Set) -> Result<Set> {
    let mut space = Space::unit()?;
    for name in scop.parameters.iter().rev() {
        space = space
            .universe()?
            .align_params(&PwAff::parameter(&Space::unit()?, name)?.domain_space()?)?
            .space()?;
    }
    Ok(set.drop_unused_params()?.align_params(&space)?)
}

/// The names of a statement's iterators, changed where isl or a kernel file would misread them.
pub fn iterators(scop: &Scop, id: StatementId) -> Vec<String> {
    let mut names = Names::default();
    let own = &scop[id].iterators;
    scop.parameters
        .iter()
        .chain(scop.arrays.iter().map(|array| &array.name))
        .for_each(|name| names.reserve(name));
    own.iter().map(|name| names.fresh(name)).collect()
}

/// A map from a statement's instances, with its iterators' names and the program's parameters.
pub(crate) fn spelled(scop: &Scop, id: StatementId, map: &Map) -> Result<Map> {
    Ok(aligned(scop, &map.wrap()?)?
        .unwrap()?
        .with_dim_names(&iterators(scop, id))?)
}

pub(crate) fn spelled_domain(scop: &Scop, id: StatementId) -> Result<Set> {
    Ok(spelled(scop, id, &scop[id].domain.to_nothing()?)?.domain()?)
}

/// The order as isl's tree, with a band for each loop.
pub fn schedule_tree(order: &Tree) -> Result<Schedule> {
    Ok(match order {
        Tree::Leaf(leaf) => Schedule::leaf(&leaf.instances.to_union()?)?,
        Tree::Mark(_, body) => schedule_tree(body)?,
        Tree::Sequence(children) => {
            let joined = children
                .iter()
                .map(schedule_tree)
                .tree_reduce(|first, second| Ok(first?.sequence(&second?)?));
            joined.unwrap_or_else(|| Ok(Schedule::leaf(&UnionSet::from_sets([])?)?))?
        }
        Tree::Loop(around, body) => {
            let inner = schedule_tree(body)?;
            if inner.instances()?.is_empty()? {
                return Ok(inner);
            }
            let iteration = body
                .statements()
                .into_iter()
                .map(|id| around.of(id).clone())
                .collect_vec();
            let schedule = inner.inside_loop(&iteration, LoopShape::Default)?;
            let is_parallel = around.mode != Mode::Sequential && around.reduced.is_empty();
            if is_parallel {
                schedule.with_parallel_loop()?
            } else {
                schedule
            }
        }
    })
}
