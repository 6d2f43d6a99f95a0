//! Where threads start and end.
//!
//! Each shared loop comes with a parallel region of its own. Starting threads for each sweep of a
//! time loop would cost more than to let them wait for each other, so one *team* runs the whole loop:
//!
//! ```c
//! if (TW_WORTH_THREADS(1.0 * n)) {
//!   #pragma omp parallel
//!   for (long t = ..) {
//!     #pragma omp for ..
//!     TW_WAIT_FOR_TEAM;
//!     if (tw_is_first_thread()) A[0] = 0;
//!     TW_WAIT_FOR_TEAM;
//!   }
//! } else {
//!   for (long t = ..) ..
//! }
//! ```
//!
//! The second copy is there because even a team of one thread costs too much at small sizes.
//! Wavefronts of tiles need no barriers at all, since each tile can wait for just those before it.

use std::collections::BTreeSet;

use itertools::Itertools;
use tilewright_c::{self as c, Execution, Expr, Sharing, Stmt, Type, call, declare, name};
use tilewright_isl::ast::{Expr as Index, Node};
use tilewright_model::BinaryOp;

use crate::loops::LoopSite;

/// A parallel region around `body`. Its threads round as their caller does.
pub fn on_threads(mut body: Vec<Stmt>, condition: Option<Expr>) -> Vec<Stmt> {
    let take_rounding = call!("tw_round_as", "tw_callers_rounding");
    body.insert(0, c::constant("tw_own_rounding", take_rounding));
    body.push(call!("tw_round_as", "tw_own_rounding").into());
    vec![
        c::constant("tw_callers_rounding", call!("tw_rounding")),
        Stmt::Parallel { condition, body },
    ]
}

/// Gives each parallel region of a function's body its final form. The functions `with_threads`
/// start their own.
pub fn form(body: &mut [Stmt], with_threads: &BTreeSet<String>) {
    for statement in body {
        form_in(statement, with_threads, false);
    }
}

fn form_in(statement: &mut Stmt, with_threads: &BTreeSet<String>, is_repeated: bool) {
    let conditions = conditions_in(statement);
    let Some(is_large) = conditions.into_iter().reduce(Expr::or) else {
        return;
    };
    let is_loop = matches!(statement, Stmt::For(_));
    if is_loop && let Some(for_team) = for_one_team(std::slice::from_ref(statement), with_threads) {
        *statement = c::if_else(
            is_large,
            on_threads(for_team, None),
            vec![on_one_thread(statement)],
        );
        return;
    }
    let Stmt::Parallel { body, .. } = statement else {
        for child in statement.children_mut() {
            form_in(child, with_threads, is_repeated || is_loop);
        }
        return;
    };
    let body = body.clone();
    let is_brief =
        |sharing| is_repeated || matches!(sharing, Sharing::Static | Sharing::StaticInLanes);
    if sharing_of(&body).is_some_and(is_brief) {
        *statement = c::if_else(
            is_large,
            on_threads(body, None),
            vec![on_one_thread(statement)],
        );
        return;
    }
    let mut block = vec![c::variable(Type::INT.constant(), "tw_is_large", is_large)];
    block.extend(on_threads(body, Some(name("tw_is_large"))));
    *statement = Stmt::Block(block);
}

/// The condition of each parallel region in the statement.
fn conditions_in(statement: &Stmt) -> Vec<Expr> {
    let mut conditions = Vec::new();
    c::visit_statements([statement], &mut |inner| {
        if let Stmt::Parallel {
            condition: Some(condition),
            ..
        } = inner
            && !conditions.contains(condition)
        {
            conditions.push(condition.clone());
        }
    });
    conditions
}

/// How the threads share `body`, if it is one shared loop.
fn sharing_of(body: &[Stmt]) -> Option<Sharing> {
    let [Stmt::For(only)] = body else {
        return None;
    };
    match only.execution {
        Execution::Threads { sharing, .. } => Some(sharing),
        _ => None,
    }
}

fn on_one_thread(statement: &Stmt) -> Stmt {
    let mut serial = statement.clone();
    c::rewrite_statements([&mut serial], &mut |inner| match inner {
        Stmt::Parallel { body, .. } => *inner = body.remove(0),
        Stmt::For(shared) => {
            shared.execution = match &shared.execution {
                Execution::Threads {
                    sharing: Sharing::StaticInLanes,
                    reductions,
                } if reductions.is_empty() => Execution::Independent,
                Execution::Threads {
                    sharing: Sharing::StaticInLanes,
                    reductions,
                } => Execution::Lanes(reductions.clone()),
                Execution::Threads { .. } => Execution::InOrder,
                other => other.clone(),
            }
        }
        _ => {}
    });
    serial
}

/// The statements as each thread of a team runs them. `None` if one of them starts threads in
/// another way, or declares a variable that the threads would have to share.
fn for_one_team(body: &[Stmt], with_threads: &BTreeSet<String>) -> Option<Vec<Stmt>> {
    if c::names_in(body)
        .iter()
        .any(|called| with_threads.contains(*called))
    {
        return None;
    }
    let is_serial_work = |statement: &Stmt| {
        conditions_in(statement).is_empty() && !matches!(statement, Stmt::Declare(_))
    };
    let wait = || Stmt::from(name("TW_WAIT_FOR_TEAM"));
    let mut for_team = Vec::new();
    for run in body.chunk_by(|first, second| is_serial_work(first) && is_serial_work(second)) {
        if is_serial_work(&run[0]) {
            for_team.extend([
                c::if_then(call!("tw_is_first_thread"), run.to_vec()),
                wait(),
            ]);
            continue;
        }
        let mut statement = run[0].clone();
        match &mut statement {
            Stmt::Parallel { body, .. } => {
                sharing_of(body)?;
                for_team.extend([body.remove(0), wait()]);
                continue;
            }
            Stmt::Declare(counter) if counter.ty == Type::LONG.constant() => {}
            Stmt::Block(inner) => *inner = for_one_team(inner, with_threads)?,
            Stmt::For(inner) => inner.body = for_one_team(&inner.body, with_threads)?,
            Stmt::If {
                then, otherwise, ..
            } => {
                *then = for_one_team(then, with_threads)?;
                *otherwise = for_one_team(otherwise, with_threads)?;
            }
            _ => return None,
        }
        for_team.push(statement);
    }
    Some(for_team)
}

/// The loop over wavefronts as one parallel region, in which threads claim the tiles in order. It
/// stays as it is unless each of its tiles lies in a shared loop.
///
/// ```c
/// for (long wavefront = ..) for (long i_tile = ..)
///   if (tw_claim(&tw_tiles, tw_me, tw_ticket += 1, i_tile, wavefront - i_tile)) { ..; tw_finish_tile(tw_me); }
/// ```
pub fn without_barriers(site: &LoopSite, wavefronts: c::For) -> Stmt {
    let mut whole = Stmt::from(wavefronts);
    let is_large = conditions_in(&whole).into_iter().next();
    let Some([wavefront, tile]) = counters_of_tiles(site) else {
        return whole;
    };
    if is_large.is_none() {
        return whole;
    }
    c::rewrite_statements([&mut whole], &mut |statement| {
        if let Stmt::Parallel { body, .. } = statement
            && let Some(Stmt::For(mut shared)) = body.pop()
        {
            let ticket = name("tw_ticket").update(BinaryOp::Add, 1);
            let tiles = name("tw_tiles").address();
            let is_mine = call!(
                "tw_claim",
                tiles,
                "tw_me",
                ticket,
                &tile,
                name(&wavefront) - &tile
            );
            shared.body.push(call!("tw_finish_tile", "tw_me").into());
            shared.body = vec![c::if_then(is_mine, shared.body)];
            *statement = shared.run(Execution::Claimed).into();
        }
    });
    let worker = Type::named("tw_worker").pointer().constant();
    let body = vec![
        c::variable(
            worker,
            "tw_me",
            call!("tw_join", name("tw_tiles").address()),
        ),
        c::variable(Type::LONG, "tw_ticket", 0),
        whole,
    ];
    let tiles = declare(Type::named("tw_wavefronts"), "tw_tiles").with_value(c::list([0]));
    Stmt::Block(vec![
        c::comment("Each tile waits only for those that it may depend on."),
        tiles.into(),
        Stmt::Parallel {
            condition: is_large,
            body,
        },
    ])
}

/// The counters of the wavefronts and of the tiles in them, if every tile is inside both loops and
/// has their values as its numbers. isl may drop or scale a loop.
fn counters_of_tiles(site: &LoopSite) -> Option<[String; 2]> {
    let mut counters = Vec::new();
    let mut pending = vec![(site.node, Vec::new())];
    while let Some((node, mut around)) = pending.pop() {
        match node {
            Node::For { iterator, .. } => around.push(iterator.clone()),
            Node::Instance { coordinates, .. } => {
                let own = around.get(..2)?;
                let names = own.iter().cloned().map(Index::Name).collect_vec();
                if coordinates.get(site.depth..site.depth + 2)? != names {
                    return None;
                }
                counters.push(own.to_vec());
            }
            _ => {}
        }
        pending.extend(
            node.children()
                .into_iter()
                .map(|child| (child, around.clone())),
        );
    }
    counters.into_iter().all_equal_value().ok()?.try_into().ok()
}
