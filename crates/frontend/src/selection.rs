//! Which statements of a file become regions: the marked ones, and those that are searched for.

use itertools::Itertools;
use tilewright_c::{Choice, Host, LeftLoop};
use tilewright_model::{Error, Result, Span};

use crate::ast::functions::defined_functions;
use crate::ast::{is_loop, parts_of};
use crate::clang::Cursor;
use crate::modelling::{Modelled, Modeller};
use crate::openmp::Constructs;
use crate::read::{DEEPEST_NEST, is_pure};
use crate::regions::{self, Marked};
use crate::search::{Position, Search, depth_of_loops};

/// Marked code with more loops than this is refused as a whole, and not searched.
const MOST_SEARCHED_LOOPS: usize = 1000;

/// Where to look for loops, besides between markers.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// In these functions, and in those that they call.
    pub functions: Vec<String>,
    /// In every function of the file.
    pub is_automatic: bool,
    /// Whether the file is one of many, and so need have no markers and none of the `functions`.
    pub may_find_nothing: bool,
    /// Whether the nests in a marked driver loop stay regions, even if the whole loop has a model.
    pub keeps_nests: bool,
    /// Whether the generated code will lie in a file of its own, and so cannot call the user's.
    pub inlines_all: bool,
}

/// The regions of a file, in no order.
pub struct Selected<'a> {
    pub runs: Vec<Modelled<'a>>,
    /// The markers that are misplaced, each pair with its error.
    pub misplaced: Vec<(Span, Error)>,
}

/// Also tells `host` of the markers and the loops that are left alone.
pub fn select<'a>(
    modeller: &Modeller<'a>,
    selection: &Selection,
    host: &mut Host,
) -> Result<Selected<'a>> {
    let all_markers = modeller.texts.main().markers()?;
    let searches = !selection.functions.is_empty() || selection.is_automatic;
    if all_markers.is_empty() && !searches && !selection.may_find_nothing {
        let hint = "put `#pragma scop` before a loop nest and `#pragma endscop` after it, \
            or give --function NAME or --auto";
        return Err(Error::invalid(
            Span::default(),
            "the file has no marked region",
            hint,
        ));
    }
    let mut functions = defined_functions(modeller.unit);
    functions.retain(|function| function.is_in_main_file());
    let mut search = Search::new(modeller);
    search.keeps_settled = selection.keeps_nests;
    search.closed_functions.clone_from(&functions);
    let is_marked = |function: &Cursor| {
        all_markers
            .iter()
            .any(|markers| function.span().overlaps(markers.span()))
    };
    search.closed_functions.retain(is_marked);

    let mut selected = Selected {
        runs: Vec::new(),
        misplaced: Vec::new(),
    };
    for markers in all_markers {
        host.markers.extend([markers.opening, markers.closing]);
        match regions::find(modeller.unit, &functions, modeller.texts, markers) {
            Ok(instantiations) => {
                let mut runs = Vec::new();
                for marked in instantiations {
                    runs.push(between(marked, modeller, &mut search, host));
                }
                let runs = without_failed_instantiations(runs, &mut search.left_loops);
                selected.runs.extend(runs);
            }
            Err(error) => selected.misplaced.push((markers.span(), error)),
        }
    }
    for name in &selection.functions {
        let named = functions.iter().filter(|function| function.is_called(name));
        let named = named.collect_vec();
        if named.is_empty() && !selection.may_find_nothing {
            let message = format!("the file defines no function `{name}`");
            return Err(Error::invalid(
                None,
                message,
                "--function names one whose body is in the file itself",
            ));
        }
        for function in named {
            search.function(*function, Choice::Searched);
        }
    }
    if selection.is_automatic {
        for function in functions.into_iter().filter(|function| !is_pure(*function)) {
            search.function(function, Choice::Automatic);
        }
    }
    selected.runs.append(&mut search.found);
    selected.runs = nested_only(selected.runs);
    host.left_loops = search.left_loops;
    Ok(selected)
}

/// The regions of all instantiations of a template. If one has a model, the others run as written.
fn without_failed_instantiations<'a>(
    instantiations: Vec<Vec<Modelled<'a>>>,
    left_loops: &mut Vec<LeftLoop>,
) -> Vec<Modelled<'a>> {
    let has_failed = |runs: &Vec<Modelled>| runs.iter().any(|region| region.model.is_err());
    let (failed, modelled): (Vec<_>, Vec<_>) = instantiations.into_iter().partition(has_failed);
    if modelled.is_empty() {
        return failed.into_iter().next().unwrap_or_default();
    }
    for region in failed
        .into_iter()
        .flatten()
        .filter(|run| run.model.is_err())
    {
        let depths = region.run.statements.iter().copied().map(depth_of_loops);
        left_loops.push(LeftLoop {
            span: region.run.span,
            depth: depths.max().unwrap_or(0),
            holds_a_region: false,
            choice: Choice::Marked,
            reason: region.refusal(),
        });
    }
    modelled.into_iter().flatten().collect()
}

/// The instantiations of a template may cut its text differently, and braces cannot cross.
fn nested_only(regions: Vec<Modelled>) -> Vec<Modelled> {
    let mut kept: Vec<Modelled> = Vec::new();
    for region in regions {
        let span = region.run.span;
        let crosses = |other: &Modelled| {
            let other = other.run.span;
            other.overlaps(span) && !other.contains(span) && !span.contains(other)
        };
        if !kept.iter().any(crosses) {
            kept.push(region);
        }
    }
    kept
}

/// The regions for one pair of markers. If a part of the code has no model, what has one is
/// searched for. Only if there is none at all does the refusal stand.
fn between<'a>(
    marked: Marked<'a>,
    modeller: &Modeller<'a>,
    search: &mut Search<'_, 'a>,
    host: &mut Host,
) -> Vec<Modelled<'a>> {
    let Marked {
        function,
        parent,
        statements,
        runs,
    } = marked;
    let is_one_run = matches!(&runs[..], [only] if only.statements == statements);
    let modelled = runs
        .into_iter()
        .map(|run| modeller.model(run, Choice::Marked));
    let (doubtful, mut kept): (Vec<_>, Vec<_>) = modelled.partition(is_worth_a_search);

    if (!is_one_run || !doubtful.is_empty()) && is_within_limits(&statements) {
        let left_before = search.left_loops.len();
        search.settled = kept
            .iter()
            .flat_map(|region| region.run.statements.clone())
            .collect();
        let position = Position {
            function,
            constructs: &Constructs::of(function, modeller.texts),
            choice: Choice::Searched,
            joins_nests: true,
        };
        search.statements(&statements, parent, position);
        let is_taken_in = |region: &Modelled| {
            let mut larger = search.found.iter().flat_map(|found| &found.run.statements);
            let first = region.run.statements[0];
            larger.any(|statement| parts_of(&[*statement]).contains(&first))
        };
        kept.retain(|region| !is_taken_in(region));
        kept.append(&mut search.found);
        if !kept
            .iter()
            .any(|region| region.model.is_ok() && region.run.obstacle.is_none())
        {
            search.left_loops.truncate(left_before);
            kept.extend(doubtful);
        } else if let Some(refused) = doubtful.into_iter().find(|region| region.model.is_err()) {
            host.refusal_of_whole.get_or_insert(refused.refusal());
        }
    } else {
        kept.extend(doubtful);
    }
    kept
}

fn is_worth_a_search(region: &Modelled) -> bool {
    let has_no_model = matches!(region.model, Err(Error::Unsupported(_)));
    region.run.obstacle.is_none()
        && (has_no_model || (region.is_rewritten() && region.is_inexact()))
}

fn is_within_limits(statements: &[Cursor]) -> bool {
    let loops = parts_of(statements)
        .into_iter()
        .filter(|part| is_loop(*part));
    loops.count() <= MOST_SEARCHED_LOOPS
        && statements
            .iter()
            .all(|statement| depth_of_loops(*statement) <= DEEPEST_NEST)
}
