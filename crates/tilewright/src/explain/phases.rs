//! How each phase of a rank's program runs, for the schedule of the MPI target.
//!
//! The tiler's reasons are about the loops of one block. Whether ranks compute an overlap twice, and
//! whether the run-time gives threads whole blocks or strips, is decided around those loops.

use tilewright_comm::{Distributed, PhaseProgram};
use tilewright_model::{Mark, Mode, Tree};

/// A sentence for each phase.
pub fn sentences(distributed: &Distributed, has_devices: bool) -> Vec<String> {
    let mut sentences = Vec::new();
    for (number, phase) in distributed.phases().iter().enumerate() {
        let mut parts = phase.notes.clone();
        if has_devices {
            parts.push("the rank's device runs it".to_owned());
        } else {
            parts.push(threads(phase).to_owned());
        }
        sentences.push(format!(
            "phase {number} ({}): {}",
            phase.statement_names(),
            parts.join("; ")
        ));
    }
    sentences
}

/// What a rank's threads share, as `runtime/interiors.c` and `runtime/work.c` decide it.
fn threads(phase: &PhaseProgram) -> &'static str {
    let has_parallel_loops = has_parallel_loops(phase.plan.tree());
    match &phase.deferral {
        Some(deferral) if deferral.spans_steps => {
            "the run-time tiles time and space: threads share slices of the rim, and later strips \
             of the interiors of several steps"
        }
        Some(_) => "threads share slices of the rim, and later strips of the interior",
        None if phase.is_batched => "threads share the strips of a batch",
        None if phase.has_threads_over_blocks && has_parallel_loops => {
            "threads share a rank's blocks, or if it has fewer blocks than threads, the parallel \
             loops inside each"
        }
        None if phase.has_threads_over_blocks => "threads share a rank's blocks",
        None if has_parallel_loops => "a rank's threads share the parallel loops of its block",
        None => "one thread of each rank runs it",
    }
}

fn has_parallel_loops(tree: &Tree) -> bool {
    match tree {
        Tree::Loop(around, _) if around.mode == Mode::Parallel => true,
        Tree::Mark(Mark::Registers(block), _) if block.is_threaded => true,
        _ => tree.children().iter().any(has_parallel_loops),
    }
}
