//! Each operation of a rank's program as one call of the run-time, under its line of the listing.
//!
//! ```c
//! /* Wait for all receives. */
//! tw_wait_for_receives(tw_all);
//! /* Compute S0. */
//! tw_compute_blocks(&tw_now);
//! ```

use tilewright_c::{self as c, Expr, Stmt, call, name};
use tilewright_comm::{
    Awaited, Cells, Collective, Direction, Distributed, ExchangePoint, Interiors, Operation,
    Receivers, Residence, Senders,
};

use super::{context, messages};
use crate::layout::slot;

/// The variable for the running execution of a phase. Operations outside phases do not use it.
pub const EXECUTION: &str = "tw_now";

pub fn statements(distributed: &Distributed, operations: &[Operation], tag: &str) -> Vec<Stmt> {
    let scop = distributed.plan().scop();
    let mut body = Vec::new();
    for operation in operations {
        let mut line = distributed.program().describe(scop, operation);
        line[..1].make_ascii_uppercase();
        body.push(c::comment(line + "."));
        body.push(run_time_call(distributed, operation, tag).into());
    }
    body
}

/// The name of the function that runs one execution of a phase.
pub fn phase_function(number: usize, tag: &str) -> String {
    format!("tw_run_phase{number}{tag}")
}

/// The name of the function that finds what is still needed of a phase's expiring window.
pub fn needed_name(phase: usize, position: usize, tag: &str) -> String {
    format!("tw_needed{phase}_{position}{tag}")
}

fn run_time_call(distributed: &Distributed, operation: &Operation, tag: &str) -> Expr {
    let now = name(EXECUTION).address();
    let exchange = |point| name(messages::exchange_name(point, tag)).address();
    let halo_depths = |phase: usize| {
        let core = distributed.phases()[phase].core.iter();
        c::longs(core.flat_map(|core| core.depths.clone()))
    };
    match operation {
        Operation::Compute { phase, cells } => match cells {
            Cells::Core => call!("tw_compute_core", now, halo_depths(*phase)),
            Cells::AroundCore => call!("tw_compute_around_core", now, halo_depths(*phase)),
            Cells::All => call!("tw_compute_blocks", now),
            Cells::Rim => call!("tw_compute_rim", now),
        },
        Operation::Queue { phase, kept } => {
            let phase = &distributed.phases()[*phase];
            call!(
                "tw_queue_blocks",
                now,
                phase.depth,
                phase.views.len(),
                *kept
            )
        }
        Operation::EmptyQueue => call!("tw_compute_queued_blocks", context()),
        Operation::AddToBatch { phase, most } => {
            let phase = &distributed.phases()[*phase];
            let views = phase.views.len();
            call!("tw_add_to_batch", now, phase.depth, views, *most)
        }
        Operation::ComputeBatch => call!("tw_compute_batch", context()),
        Operation::StartRound {
            phase,
            axis,
            direction,
        } => {
            let run = phase_function(*phase, tag);
            let depth = distributed.phases()[*phase].depth;
            call!("tw_start_round", now, &run, depth, *axis, direction.sign())
        }
        Operation::FinishRelay { except } => {
            let spared = except.map_or(Expr::from(0), |phase| name(phase_function(phase, tag)));
            call!("tw_finish_relay", context(), spared)
        }
        Operation::Expire { phase, position } => {
            let array = distributed.phases()[*phase].expiries[*position].array;
            let array = slot(distributed.plan().scop(), array);
            let needed = needed_name(*phase, *position, tag);
            call!("tw_expire_window", now, array, &needed)
        }
        Operation::CatchUp(Interiors::IfDue) => call!("tw_compute_due_interiors", now),
        Operation::CatchUp(Interiors::Now) => call!("tw_compute_interiors", context()),
        Operation::Send(point) => call!("tw_send_to_readers", now, exchange(*point)),
        Operation::Receive(point, senders) => receive(now, exchange(*point), senders),
        Operation::Collective(collective) => match *collective {
            Collective::AllToAll(point @ (ExchangePoint::Scatter | ExchangePoint::Gather), _)
                if distributed.residence() == Residence::RankZero =>
            {
                call!("tw_scatter_or_gather", context(), exchange(point))
            }
            Collective::AllToAll(point, receivers) => {
                let root_has_inputs = receivers == Receivers::AllButRoot;
                call!("tw_all_to_all", context(), exchange(point), root_has_inputs)
            }
            Collective::Fetch(view) => call!("tw_fetch_view", now, view.position),
            Collective::Request(view) => call!("tw_request_view", now, view.position),
            Collective::FetchHalo(view) => call!("tw_request_halo", now, view.position),
            Collective::Reduce(view) => call!("tw_reduce_view", now, view.position),
            Collective::WriteBack(view) => call!("tw_write_back_view", now, view.position),
        },
        Operation::Wait(awaited) => match *awaited {
            Awaited::Receives => call!("tw_wait_for_receives", context()),
            Awaited::DueReceives { depth } => call!("tw_wait_for_due_receives", now, depth),
            Awaited::Halo(view) => call!("tw_wait_for_halo", now, view.position),
            Awaited::OldSends => call!("tw_wait_for_old_sends", context()),
            Awaited::Sends => call!("tw_wait_for_sends", context()),
        },
        Operation::ReduceScalars(views) => {
            let positions = views.iter().map(|view| view.position);
            call!("tw_reduce_scalars", now, views.len(), c::longs(positions))
        }
        Operation::Clear(view) => call!("tw_clear_view", now, view.position),
        Operation::Release(view) => call!("tw_release_view", now, view.position),
    }
}

fn receive(now: Expr, exchange: Expr, senders: &Senders) -> Expr {
    let signs = |directions: &[Direction]| c::longs(directions.iter().map(|way| way.sign()));
    match senders {
        Senders::All => call!("tw_receive_from_all", now, exchange),
        Senders::Upstream(directions) => {
            call!("tw_receive_from_upstream", now, exchange, signs(directions))
        }
        Senders::Downstream { directions, lag } => call!(
            "tw_receive_from_downstream",
            now,
            exchange,
            signs(directions),
            lag.len(),
            c::longs(lag.clone())
        ),
    }
}
