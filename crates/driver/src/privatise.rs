//! The first step of planning a region: temporaries get a copy for each iteration.

use tilewright_isl::with_share;
use tilewright_model::verify::Program;
use tilewright_model::{self as model, Scop};
use tilewright_tiling as tiling;

/// The part of the remaining budget that privatisation may spend.
const SHARE: f64 = 0.3;

/// The program with its temporaries privatised, and notes on that. A kernel file states its storage
/// itself, so it stays as it is.
pub fn privatise(
    scop: Scop,
    is_kernel_file: bool,
    options: &tiling::Options,
) -> model::Result<(Program, Vec<String>)> {
    if is_kernel_file {
        return Ok((Program::original(scop), Vec::new()));
    }
    match with_share(SHARE, || tiling::privatise(&scop, options)) {
        Err(model::Error::GaveUp(reason)) => {
            let note = format!("nothing is privatised: {reason}");
            Ok((Program::original(scop), vec![note]))
        }
        privatised => privatised,
    }
}
