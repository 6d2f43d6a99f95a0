//! Measures the network for the cost model.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use tilewright_experiments::{Result, finish};

const LONG_MESSAGE: usize = 8 << 20;

/// Measures latency and bandwidth between the first and the last rank, for
/// `tilewright --calibration`.
///
/// Start it under mpirun, with those two ranks on different nodes.
#[derive(Parser)]
struct Arguments {
    #[arg(short, long, value_name = "OUT", default_value = "network.toml")]
    output: PathBuf,
}

/// The median time of one way of a round trip.
fn one_way(world: &SimpleCommunicator, bytes: usize, trips: usize) -> f64 {
    let peer = world.process_at_rank(world.size() - 1 - world.rank());
    let mut buffer = vec![1u8; bytes];
    let trip = |_| {
        let start = mpi::time();
        if world.rank() == 0 {
            peer.send(&buffer[..]);
            peer.receive_into(&mut buffer[..]);
        } else {
            peer.receive_into(&mut buffer[..]);
            peer.send(&buffer[..]);
        }
        (mpi::time() - start) / 2.0
    };
    let mut times: Vec<_> = (0..trips).map(trip).collect();
    times.sort_by(f64::total_cmp);
    times[trips / 2]
}

fn calibrate(Arguments { output }: &Arguments) -> Result<()> {
    let universe = mpi::initialize().ok_or("MPI has been started already")?;
    let world = universe.world();
    if world.size() < 2 {
        return Err("start this on at least two ranks: mpirun -n 2 calibrate".into());
    } else if ![0, world.size() - 1].contains(&world.rank()) {
        return Ok(());
    }
    let latency = one_way(&world, 8, 501);
    let long = one_way(&world, LONG_MESSAGE, 21);
    let bandwidth = LONG_MESSAGE as f64 / (long - latency).max(long / 2.0);
    if world.rank() == 0 {
        let text = format!(
            "version = 1\nlatency = {latency:.3e}  # seconds\nbandwidth = {bandwidth:.3e}  # bytes a second\n"
        );
        std::fs::write(output, &text)
            .map_err(|error| format!("cannot write {}: {error}", output.display()))?;
        print!("{text}");
    }
    Ok(())
}

fn main() -> ExitCode {
    finish(calibrate(&Arguments::parse()))
}
