//! Sends a plan's messages alone, to time a distribution before anything is computed.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use mpi::topology::SimpleCommunicator;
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
    /// The messages of each exchange.
    rounds: Vec<Vec<Message>>,
}

/// The file has each as a list of these three numbers.
#[derive(Deserialize, Clone, Copy)]
struct Message {
    from: i32,
    to: i32,
    bytes: usize,
}

fn read(path: &PathBuf, ranks: i32) -> Result<Plan> {
    let text = std::fs::read_to_string(path)?;
    let plan: Plan = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    if plan.ranks != ranks {
        return Err(format!("it is for {} ranks, and this job has {ranks}", plan.ranks).into());
    }
    for message in plan.rounds.iter().flatten() {
        if !(0..ranks).contains(&message.from) || !(0..ranks).contains(&message.to) {
            return Err("a message has a rank that the plan has not".into());
        }
    }
    Ok(plan)
}

/// The part of each message that starts at the byte `start`, for those that are so long.
fn parts_from(messages: &[Message], start: usize) -> Vec<Message> {
    let mut parts = Vec::new();
    for message in messages.iter().filter(|message| message.bytes > start) {
        let bytes = PART.min(message.bytes - start);
        parts.push(Message { bytes, ..*message });
    }
    parts
}

/// Sends and receives this rank's share of `messages`, all at once. `sinks` grow as needed.
fn exchange(
    world: &SimpleCommunicator,
    messages: &[Message],
    source: &[u8],
    sinks: &mut Vec<Vec<u8>>,
) {
    let outgoing = messages
        .iter()
        .filter(|message| message.from == world.rank());
    let incoming: Vec<_> = messages
        .iter()
        .filter(|message| message.to == world.rank())
        .collect();
    sinks.resize(sinks.len().max(incoming.len()), Vec::new());
    mpi::request::scope(|scope| {
        let mut sends = Vec::new();
        for message in outgoing {
            let receiver = world.process_at_rank(message.to);
            sends.push(receiver.immediate_send(scope, &source[..message.bytes]));
        }
        let mut receives = Vec::new();
        for (message, sink) in incoming.into_iter().zip(sinks) {
            sink.resize(sink.len().max(message.bytes), 0);
            let sender = world.process_at_rank(message.from);
            receives.push(sender.immediate_receive_into(scope, &mut sink[..message.bytes]));
        }
        for request in receives {
            request.wait_without_status();
        }
        for request in sends {
            request.wait_without_status();
        }
    });
}

fn replay(Arguments { plan: path }: &Arguments) -> Result<()> {
    let universe = mpi::initialize().ok_or("MPI has been started already")?;
    let world = universe.world();
    let plan = match read(path, world.size()) {
        // One rank's complaint is enough.
        Err(_) if world.rank() != 0 => return Ok(()),
        plan => plan.map_err(|error| format!("{}: {error}", path.display()))?,
    };
    let source = vec![1u8; PART];
    let mut sinks = Vec::new();
    world.barrier();
    let start = mpi::time();
    for round in &plan.rounds {
        let longest = round.iter().map(|message| message.bytes).max().unwrap_or(0);
        for offset in (0..longest).step_by(PART) {
            exchange(&world, &parts_from(round, offset), &source, &mut sinks);
        }
    }
    world.barrier();
    let seconds = mpi::time() - start;
    if world.rank() == 0 {
        let messages = plan.rounds.concat();
        let bytes: usize = messages.iter().map(|message| message.bytes).sum();
        println!(
            "{bytes} bytes in {} messages and {} exchanges took {seconds:.6} s",
            messages.len(),
            plan.rounds.len()
        );
    }
    Ok(())
}

fn main() -> ExitCode {
    finish(replay(&Arguments::parse()))
}
