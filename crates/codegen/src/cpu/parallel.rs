//! What makes a loop run on threads or in vector lanes.
//!
//! The plan says that a loop may. Whether threads pay depends on the sizes, so a shared loop gets a
//! parallel region with a condition, which the code tests at run time:
//!
//! ```c
//! #pragma omp parallel if (TW_WORTH_THREADS(1.0 * n * m))
//! { #pragma omp for .. for (long i = ..) .. }
//! ```
//!
//! `teams` later gives those regions their final form.

use itertools::Itertools;
use tilewright_c::lower::{Instance, Place, index};
use tilewright_c::passes::keep_in_scalar;
use tilewright_c::{self as c, Execution, Expr, ReductionClause, Sharing, Stmt, Type, call, name};
use tilewright_comm::is_box;
use tilewright_isl::ast::{Expr as Index, Node};
use tilewright_isl::{Dim, Set};
use tilewright_model::{self as model, ArrayId, Mode, Range, ReductionOp, Result, Role, Scop};

use super::{Processor, Threading, rows, teams};
use crate::loops::{LoopSite, counter};

/// How much more work an instance is taken to be if its statement has a loop inside.
const WEIGHT_OF_INNER_LOOP: &str = "16.0";
/// An estimate of the work looks at no more formulas than this for the length of a loop.
const MOST_CASES_OF_A_LENGTH: usize = 4;

/// The loop as its mode in the plan asks, as far as the target can do that.
pub fn as_planned(processor: &Processor, site: &LoopSite, in_order: c::For) -> Result<Vec<Stmt>> {
    let scop = processor.scop;
    let reduced = &site.around.reduced;
    if reduced.iter().any(|array| scop[*array].rank() > 0) {
        return in_lanes_through_scalar(processor, site, in_order);
    }
    let mut reductions = Vec::new();
    for scalar in reduced {
        let Some(operator) = only_operator(scop, site, *scalar) else {
            return Ok(vec![in_order.into()]);
        };
        let variable = processor.layouts.variable(*scalar).to_owned();
        reductions.push(ReductionClause { operator, variable });
    }

    let has_openmp = processor.threading == Threading::OpenMp;
    let on_one_thread = if site.around.mode == Mode::Sequential || !site.is_innermost() {
        Execution::InOrder
    } else if reductions.is_empty() {
        Execution::Independent
    } else if has_openmp {
        Execution::Lanes(reductions.clone())
    } else {
        Execution::InOrder
    };
    let serial = in_order.run(on_one_thread);
    if site.around.overlaps {
        return Ok(vec![teams::without_barriers(site, serial)]);
    }
    let is_threaded = has_openmp && site.around.mode == Mode::Parallel;
    if !is_threaded && serial.execution == Execution::Independent {
        return Ok(vec![rows::aligned(processor, site, serial)?]);
    }
    if !has_openmp {
        return Ok(vec![serial.into()]);
    }
    let mut whole = if is_threaded {
        threaded_if_large(scop, site, serial, reductions.clone())?
    } else {
        serial.into()
    };
    for (scalar, reduction) in reduced.iter().zip(&reductions) {
        let element = scop[*scalar].element;
        let partial = reduction.operator.partial_type(element);
        if partial != element {
            whole = with_unsigned_copy(&reduction.variable, partial, whole);
        }
    }
    Ok(vec![whole])
}

/// The one operator with which the loop's statements reduce into the array, if they do nothing
/// else with it. Statements that never run together have no dependence, yet share the clause.
fn only_operator(scop: &Scop, site: &LoopSite, array: ArrayId) -> Option<ReductionOp> {
    let mut operators = Vec::new();
    for (id, _) in scop.accesses_to(array) {
        if !site.around.iteration.contains_key(&id) {
            continue;
        }
        let reduction = scop[id].reduction?;
        if scop[id].accesses[reduction.accumulator].array != array {
            return None;
        }
        operators.push(reduction.operator);
    }
    operators.into_iter().all_equal_value().ok()
}

/// The loop on threads where that pays.
fn threaded_if_large(
    scop: &Scop,
    site: &LoopSite,
    serial: c::For,
    reductions: Vec<ReductionClause>,
) -> Result<Stmt> {
    let is_large = call!("TW_WORTH_THREADS", work(scop, site)?);
    let sharing = match site.around.role {
        Role::Points if site.is_innermost() => Sharing::StaticInLanes,
        // A thread gets the same rows each time round the outer loop, and finds them in its cache.
        Role::Points if site.point_loops > 0 => Sharing::Static,
        Role::Tiles(_) if site.point_loops > 0 && sweeps_boxes(scop, site)? => Sharing::Static,
        // Threads that take neighbouring tiles in turns break each other's streams from memory.
        Role::Tiles(_) if is_lone_pass(scop, site)? && sweeps_boxes(scop, site)? => Sharing::Static,
        Role::Points => Sharing::Guided,
        _ => Sharing::Dynamic,
    };
    let execution = Execution::Threads {
        sharing,
        reductions,
    };
    Ok(Stmt::Parallel {
        condition: Some(is_large),
        body: vec![serial.run(execution).into()],
    })
}

/// Whether the loop is the outermost of a nest that passes once over its arrays, with the same work
/// for each element, and cuts that nest along one of the user's loops.
fn is_lone_pass(scop: &Scop, site: &LoopSite) -> Result<bool> {
    if site.depth > 0 {
        return Ok(false);
    }
    for (id, tile) in &site.around.iteration {
        // A folded tile stands here beside its statements.
        let Some(statement) = scop.statements.get(id.0) else {
            continue;
        };
        let loops = statement.iterators.len();
        let mut accesses = statement.accesses.iter();
        let passes_once = accesses.any(|access| access.subscripts.len() >= loops);
        let mut steps = statement.body.iter();
        let is_straight = steps.all(|step| matches!(step, model::Stmt::Expr(_)));
        let mut cut_loops = 0;
        for position in 0..loops {
            cut_loops += usize::from(tile.involves(Dim::In, position, 1)?);
        }
        if !passes_once || !is_straight || cut_loops > 1 {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether each run of the loop takes a box of each statement's instances, so that equal numbers of
/// its tiles are equal work.
fn sweeps_boxes(scop: &Scop, site: &LoopSite) -> Result<bool> {
    let inside = site.around.iteration.keys();
    for statement in inside.filter_map(|id| scop.statements.get(id.0)) {
        let outer_loops = site.point_loops.min(statement.iterators.len());
        let counters = (0..outer_loops).map(counter).collect_vec();
        let in_one_run = statement.domain.remove_divs()?.bind_leading(&counters)?;
        if !is_box(&in_one_run)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A loop over independent tiles, on threads if there are any and the `work` is worth them.
pub fn tiles_on_threads(processor: &Processor, tiles: c::For, work: Expr) -> Stmt {
    if processor.threading == Threading::None {
        return tiles.into();
    }
    let execution = Execution::Threads {
        sharing: Sharing::Dynamic,
        reductions: Vec::new(),
    };
    Stmt::Parallel {
        condition: Some(call!("TW_WORTH_THREADS", work)),
        body: vec![tiles.run(execution).into()],
    }
}

/// The loop with an unsigned variable of the scalar's name, in which OpenMP can join the partial
/// results without overflow.
fn with_unsigned_copy(scalar: &str, unsigned: model::Type, whole_loop: Stmt) -> Stmt {
    let inner = vec![
        c::variable(Type::Data(unsigned), scalar, "tw_total"),
        whole_loop,
        name("tw_total").assign(scalar).into(),
    ];
    Stmt::Block(vec![
        c::comment("Partial results may overflow where the original's did not, so they wrap."),
        c::variable(Type::Data(unsigned), "tw_total", name(scalar).memory()),
        Stmt::Block(inner),
        name(scalar).memory().assign("tw_total").into(),
    ])
}

/// A reduction into one element of an array, which OpenMP can vectorise only as a scalar.
/// Any other loop stays in order.
fn in_lanes_through_scalar(
    processor: &Processor,
    site: &LoopSite,
    in_order: c::For,
) -> Result<Vec<Stmt>> {
    const PARTIAL: &str = "tw_partial";
    let Processor { scop, layouts, .. } = processor;
    let statement = &scop[site.leaf.statement];
    if processor.threading == Threading::OpenMp
        && let Node::For {
            iterator,
            first,
            condition,
            body,
            ..
        } = site.node
        && let Node::Instance { coordinates, .. } = &**body
        && let Some(reduction) = statement.reduction
    {
        let array = statement.accesses[reduction.accumulator].array;
        let instance = Instance {
            domain: &site.leaf.instances,
            accesses: &statement.accesses,
            coordinates,
            locate: &|place: &Place| layouts.element(place.array, &place.subscripts),
        };
        let cell = instance.element(reduction.accumulator)?;
        if !cell.mentions(iterator)
            && let Some(operator) = only_operator(scop, site, array)
        {
            let variable = PARTIAL.to_owned();
            let in_lanes = Execution::Lanes(vec![ReductionClause { operator, variable }]);
            let nest = vec![in_order.run(in_lanes).into()];
            let ty = Type::Data(operator.partial_type(scop[array].element));
            let body = keep_in_scalar(nest, reduction.accumulator, cell, ty, PARTIAL);
            // The cell exists only if the loop has an iteration.
            let names = std::slice::from_ref(iterator);
            let runs = index::substitute(condition, names, std::slice::from_ref(first));
            return Ok(vec![c::if_then(runs.into(), body)]);
        }
    }
    Ok(vec![in_order.into()])
}

/// About how many instances one run of the loop has.
fn work(scop: &Scop, site: &LoopSite) -> Result<Expr> {
    let inside = site.around.iteration.keys();
    instances(
        inside.filter_map(|id| scop.statements.get(id.0)),
        site.point_loops,
    )
}

/// The volume of the box around the deepest of the statements, less so many outer loops.
pub fn instances<'a>(
    statements: impl Iterator<Item = &'a model::Statement>,
    outer_loops: usize,
) -> Result<Expr> {
    let Some(deepest) = statements.max_by_key(|statement| statement.iterators.len()) else {
        return Ok(Expr::Real("1e9".to_owned()));
    };
    let has_loop = deepest.body.iter().any(model::Stmt::has_loop);
    let weight = if has_loop {
        WEIGHT_OF_INNER_LOOP
    } else {
        "1.0"
    };
    let mut volume = Expr::Real(weight.to_owned());

    let hull = deepest.domain.remove_divs()?.hull()?;
    let bounded = if hull.is_bounded()? {
        &hull
    } else {
        &deepest.domain
    };
    let depth = deepest.iterators.len();
    for position in outer_loops.min(depth.saturating_sub(1))..depth {
        let Range { first, last } = Range::of_coordinate(bounded, position)?;
        let length = last.sub(&first)?.plus(1)?;
        // The length of a convex set is the least of its cases, as in a block that may be cut short.
        let mut cases = Vec::new();
        for (_, formula) in length.pieces()?.iter().take(MOST_CASES_OF_A_LENGTH) {
            cases.push(Expr::from(Index::of_function(formula, &Set::always()?)?));
        }
        let least = cases
            .into_iter()
            .reduce(|one, other| call!("tw_min", one, other));
        if let Some(least) = least {
            volume = volume * least;
        }
    }
    Ok(volume)
}
