//! Sends a plan's messages alone, to time a distribution before anything is computed.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use mpi::traits::*;
use serde::Deserialize;
use tilewright_experiments::{Result, finish};

/// A longer message goes in parts, which bounds the memory as well as MPI's counts.
const PART: usize = 4 << 20;

/// Sends the messages that `tilewright comm --messages` listed, and prints how long that took.
///
/// Start it under mpirun, on the number of ranks that `comm` counted for.
#[derive(Parser)]
struct Arguments {
    plan: PathBuf,
}

#[derive(Deserialize)]
struct Plan {
    ranks: i32,
    /// The sender, receiver and bytes of each message of each exchange.
    rounds: Vec<Vec<(i32, i32, usize)>>,
}

fn read(path: &PathBuf, ranks: i32) -> Result<Plan> {
    let text = std::fs::read_to_string(path)?;
    let plan: Plan = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    if plan.ranks != ranks {
        return Err(format!("it is for {} ranks, and this job has {ranks}", plan.ranks).into());
    } else if plan
        .rounds
        .iter()
        .flatten()
        .any(|(from, to, _)| !(0..ranks).contains(from) || !(0..ranks).contains(to))
    {
        return Err("a message has a rank that the plan has not".into());
    }
    Ok(plan)
}

fn replay(Arguments { plan: path }: &Arguments) -> Result<()> {
    let universe = mpi::initialize().ok_or("MPI has been started already")?;
    let world = universe.world();
    let source = vec![1u8; PART];
    let plan = match read(path, world.size()) {
        Err(_) if world.rank() != 0 => return Ok(()),
        plan => plan.map_err(|error| format!("{}: {error}", path.display()))?,
    };
    let mut sinks = Vec::new();
    world.barrier();
    let start = mpi::time();
    for round in &plan.rounds {
        for done in (0..round.iter().map(|message| message.2).max().unwrap_or(0)).step_by(PART) {
            let parts = round
                .iter()
                .filter(|it| it.2 > done)
                .map(|(from, to, bytes)| (*from, *to, PART.min(bytes - done)));
            let incoming: Vec<_> = parts
                .clone()
                .filter(|(_, to, _)| *to == world.rank())
                .collect();
            sinks.resize(sinks.len().max(incoming.len()), Vec::new());
            mpi::request::scope(|scope| {
                let sends = parts.filter(|(from, ..)| *from == world.rank());
                let sends: Vec<_> = sends
                    .map(|(_, to, bytes)| {
                        world
                            .process_at_rank(to)
                            .immediate_send(scope, &source[..bytes])
                    })
                    .collect();
                let mut receives = Vec::new();
                for ((from, _, bytes), sink) in incoming.into_iter().zip(&mut sinks) {
                    sink.resize(sink.len().max(bytes), 0u8);
                    receives.push(
                        world
                            .process_at_rank(from)
                            .immediate_receive_into(scope, &mut sink[..bytes]),
                    );
                }
                receives
                    .into_iter()
                    .for_each(|request| request.wait_without_status());
                sends
                    .into_iter()
                    .for_each(|request| request.wait_without_status());
            });
        }
    }
    world.barrier();
    if world.rank() == 0 {
        let messages = plan.rounds.iter().flatten();
        let seconds = mpi::time() - start;
        let count = messages.clone().count();
        let bytes = messages.map(|message| message.2).sum::<usize>();
        println!(
            "{bytes} bytes in {count} messages and {} exchanges took {seconds:.6} s",
            plan.rounds.len()
        );
    }
    Ok(())
}

fn main() -> ExitCode {
    finish(replay(&Arguments::parse()))
}
