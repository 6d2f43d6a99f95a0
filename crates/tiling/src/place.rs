//! Where a subtree stands in the new schedule, which the passes build from the root down.

use serde::{Deserialize, Serialize};
use tilewright_model::{Loop, Mode, Role};

use crate::options::Options;

#[derive(Clone, Serialize, Deserialize)]
pub struct Place {
    /// The loops around the subtree, outermost first.
    pub outer: Vec<Loop>,
    /// Whether a loop here may go to the threads. Only one loop on a path may.
    pub may_start_threads: bool,
    /// Whether all loops here are bounded by a tile already, so that none needs tiling.
    pub is_in_tile: bool,
}

impl Place {
    /// The place from which a search starts.
    pub fn new(options: &Options, outer: &[Loop]) -> Place {
        Place {
            may_start_threads: options.threads,
            is_in_tile: options.is_in_tile,
            ..Place::sequential(outer)
        }
    }

    /// A place inside `outer` at which no threads start.
    pub fn sequential(outer: &[Loop]) -> Place {
        Place {
            outer: outer.to_vec(),
            may_start_threads: false,
            is_in_tile: false,
        }
    }

    pub fn without_threads(&self) -> Place {
        Place {
            may_start_threads: false,
            ..self.clone()
        }
    }

    /// The same place as the inside of a tile, which is the work of one thread.
    pub fn in_tile(&self) -> Place {
        Place {
            is_in_tile: true,
            ..self.without_threads()
        }
    }

    pub fn inside(&self, around: &Loop) -> Place {
        self.inside_all(std::slice::from_ref(around))
    }

    pub fn inside_all(&self, loops: &[Loop]) -> Place {
        let starts_threads = loops.iter().any(|around| around.mode == Mode::Parallel);
        Place {
            outer: [&self.outer[..], loops].concat(),
            may_start_threads: self.may_start_threads && !starts_threads,
            is_in_tile: self.is_in_tile,
        }
    }

    /// The outer loops that count single iterations, as opposed to tiles or wavefronts.
    pub fn point_loops(&self) -> impl Iterator<Item = &Loop> {
        self.outer.iter().filter(|outer| outer.role == Role::Points)
    }
}
