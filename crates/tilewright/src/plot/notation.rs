//! A bare set or map in isl notation, as points and arrows.
//!
//! It is drawn as a nest without tiles. Each space of the set counts as a statement, and each pair
//! of a map as a dependence.

use std::collections::HashMap;
use std::path::Path;

use itertools::Itertools;
use tilewright_driver::{located_error, source};
use tilewright_formats::Text;
use tilewright_isl::{self as isl, Dim, Map, PwAff, Set, UnionMap, UnionSet};
use tilewright_model::{self as model, Source, Span};
use tilewright_viz::nest::{Instance, Nest, Statement};
use tilewright_viz::{Heading, counted};

use super::defaults::{Sizes, Subject};
use super::{file_name, heading, within};
use crate::Error;

const MOST_POINTS: u64 = 1_000_000;
/// How many values of an unbounded coordinate are drawn.
const WINDOW: i64 = 8;
/// What stands for the file's name when the notation is on the command line.
const ARGUMENT: &str = "<argument>";
/// The longest notation that serves as a title.
const LONGEST_TITLE: usize = 64;

fn is_argument(file: &Path) -> bool {
    !file.exists() && file.to_string_lossy().contains('{')
}

pub fn is_notation(file: &Path) -> bool {
    is_argument(file)
        || file
            .extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("isl"))
}

/// The notation, with blanks for whatever a web page or an editor put around it.
pub fn source(file: &Path, warn: &dyn Fn(&[String])) -> Result<Source, Error> {
    if is_argument(file) {
        return Ok(Source::new(
            ARGUMENT.to_owned(),
            file.to_string_lossy().as_bytes().to_vec(),
        ));
    }
    let source = source::read(file)?;
    let text = Text::read(&source).map_err(|error| located_error(error, &source, None))?;
    warn(&source::notes(&source, &text));
    Ok(text.in_place(&source))
}

/// The points of a set. Of a map, the points of its domain and its range, and an arrow for each
/// pair.
pub fn list(source: &Source, given: &[(String, i64)]) -> Result<(Nest, Heading), Error> {
    let blame = |error| match error {
        model::Error::GaveUp(model::StopReason::Isl(
            failure @ (isl::Error::Overflow | isl::Error::Budget),
        )) => model::Error::unsupported(
            None,
            failure.to_string(),
            "give smaller numbers or fewer constraints",
        ),
        other => other,
    };
    points(source, given).map_err(|error| located_error(blame(error), source, None))
}

/// The sets that hold the points, one for each space with the domains first, and the maps between
/// them.
fn parse(text: &str) -> model::Result<(Vec<Set>, Vec<Map>)> {
    let offset = match (text.parse::<UnionMap>(), text.parse::<UnionSet>()) {
        (Ok(pairs), _) => {
            let domain = pairs.domain()?;
            let mut sets = pairs.domain()?.union(&pairs.range()?)?.sets()?;
            sets.sort_by_cached_key(|set| {
                set.space()
                    .and_then(|space| domain.extract(&space)?.is_empty())
                    .ok()
            });
            return Ok((sets, pairs.maps()?));
        }
        (_, Ok(points)) => return Ok((points.sets()?, Vec::new())),
        (Err(isl::Error::Syntax { offset, .. }), Err(isl::Error::Syntax { offset: other, .. })) => {
            offset.max(other)
        }
        (Err(isl::Error::Syntax { .. }), Err(error)) | (Err(error), _) => return Err(error.into()),
    };
    let hint =
        "write one as in `{ [i, j] : 0 <= j <= i < 8 }` or `{ S[i] -> S[i + 1] : 0 <= i < 8 }`";
    Err(model::Error::invalid(
        Span::from(offset..offset + 1),
        "this is not a set or map in isl notation",
        hint,
    ))
}

/// The points of the set's space within `WINDOW` of its bound, or of 0, along each unbounded
/// coordinate.
fn window(set: &Set) -> model::Result<Set> {
    let mut window = set.space()?.universe()?;
    for position in 0..set.rank()? {
        let shown = set.intersect(&window)?;
        let first = match (shown.least(position)?, shown.greatest(position)?) {
            (Some(_), Some(_)) => continue,
            (Some(least), None) => least,
            (None, Some(greatest)) => greatest.saturating_sub(WINDOW - 1),
            (None, None) => 0,
        };
        let offset = PwAff::coordinate(&set.space()?, position)?
            .sub(&PwAff::constant(&set.space()?, first)?)?;
        window = window.intersect(&offset.floor_div(WINDOW)?.zero_set()?)?;
    }
    Ok(window)
}

/// The set's name and its coordinates', which isl keeps only in some of the sets of a map.
fn describe(set: &Set, maps: &[Map], group: usize) -> model::Result<Statement> {
    let flat = set.flatten()?;
    let rank = flat.rank()?;
    let mut spellings = Vec::new();
    for map in maps
        .iter()
        .rev()
        .filter(|map| map.name(Dim::In) == set.name())
    {
        let domain = map.domain()?.flatten()?;
        if domain.rank()? == rank {
            spellings.push(domain);
        }
    }
    spellings.push(flat);
    let mut iterators = Vec::new();
    for position in 0..rank {
        let mut names = spellings
            .iter()
            .filter_map(|spelling| spelling.dim_name(Dim::Set, position).ok().flatten());
        let unused = names.find(|name| !iterators.contains(name));
        iterators.push(unused.unwrap_or_else(|| format!("x{position}")));
    }
    // A condition on the parameters alone has no tuple, which isl calls `#none`.
    let name = set.name()?.filter(|name| !name.starts_with('#'));
    Ok(Statement {
        name: name.unwrap_or_default(),
        iterators,
        group,
    })
}

/// A value for each parameter of the sets.
fn sizes(statements: &[Statement], sets: &[Set], given: &[(String, i64)]) -> model::Result<Sizes> {
    let parameters: Vec<_> = sets
        .iter()
        .map(|set| set.space()?.parameter_names())
        .flatten_ok()
        .try_collect()?;
    let parameters = parameters.into_iter().unique().collect_vec();
    if let Some((name, _)) = given.iter().find(|(name, _)| !parameters.contains(name)) {
        return Err(model::Error::invalid(
            None,
            format!("there is no size named `{name}`"),
            "declare it, as in `[n] -> { .. }`",
        ));
    }
    let mut bounded = Vec::new();
    for (statement, set) in statements.iter().zip(sets) {
        if set.is_bounded()? {
            bounded.push((statement, set));
        }
    }
    let axes = tilewright_viz::tiles::Selection::default()
        .axes_of(statements)
        .unwrap_or_default();
    let subject = Subject {
        statements: bounded,
        axes: &axes,
        sides: &[],
        slice: &[],
    };
    // Of two values for one name, the later counts.
    let given = given.iter().rev().cloned().collect_vec();
    subject.sizes(&parameters, &given)
}

fn points(source: &Source, given: &[(String, i64)]) -> model::Result<(Nest, Heading)> {
    let text = String::from_utf8_lossy(&source.bytes).replace('\r', " ");
    let (sets, maps) = parse(&text)?;
    let statements: Vec<_> = sets
        .iter()
        .enumerate()
        .map(|(group, set)| describe(set, &maps, group))
        .try_collect()?;
    let flat: Vec<_> = sets.iter().map(Set::flatten).try_collect()?;
    let sizes = sizes(&statements, &flat, given)?;
    let mut shown = Vec::new();
    let mut is_clipped = false;
    for set in &sets {
        let set = set.at(&sizes)?;
        is_clipped |= !set.is_bounded()?;
        shown.push(set.intersect(&window(&set)?)?);
    }
    let shown_union = UnionSet::from_sets(&shown)?;
    let maps: Vec<_> = maps.iter().map(|map| map.at(&sizes)).try_collect()?;
    let maps = UnionMap::from_maps(&maps)?
        .intersect_domain(&shown_union)?
        .intersect_range(&shown_union)?
        .maps()?;
    let nest = enumerate(statements, &shown, &maps)?;

    let mut heading = heading("", source, &sizes);
    let notation = text.split_whitespace().join(" ");
    heading.title = match source.name.as_str() {
        ARGUMENT if notation.len() <= LONGEST_TITLE => notation,
        ARGUMENT if maps.is_empty() => "A set".to_owned(),
        ARGUMENT => "A map".to_owned(),
        _ => file_name(source),
    };
    heading.notes.push(counted(nest.instances.len(), "point"));
    if !maps.is_empty() {
        heading.notes.push(counted(nest.dependences.len(), "pair"));
    }
    if is_clipped {
        heading.notes.push("a window on infinitely many".to_owned());
    }
    Ok((nest, heading))
}

/// Lists the points of `sets`, one for each statement, and the pairs of `maps` between them.
fn enumerate(statements: Vec<Statement>, sets: &[Set], maps: &[Map]) -> model::Result<Nest> {
    let points: isl::Result<f64> = sets.iter().map(Set::estimate_count).sum();
    within(points?, MOST_POINTS, "points")?;
    let pairs: isl::Result<f64> = maps.iter().map(|map| map.wrap()?.estimate_count()).sum();
    within(pairs?, MOST_POINTS, "pairs")?;

    let mut nest = Nest {
        statements,
        ..Nest::default()
    };
    let mut instance_at = HashMap::new();
    for (statement, set) in sets.iter().enumerate() {
        for point in set.points()? {
            instance_at.insert((statement, point.clone()), nest.instances.len());
            nest.instances.push(Instance {
                statement,
                coordinates: point.into(),
            });
        }
    }
    let statement_of = |part: Set| {
        let position = sets.iter().position(|set| part.is_subset(set) == Ok(true));
        position.unwrap_or_default()
    };
    for map in maps {
        let from = statement_of(map.domain()?);
        let to = statement_of(map.range()?);
        for pair in map.wrap()?.points()? {
            let (source, sink) = pair.split_at(nest.statements[from].iterators.len());
            let source = instance_at.get(&(from, source.to_vec()));
            let sink = instance_at.get(&(to, sink.to_vec()));
            if let (Some(&source), Some(&sink)) = (source, sink) {
                nest.dependences.push([source, sink]);
            }
        }
    }
    Ok(nest)
}
