//! The checker runs the final code at small sizes, on *tags* in place of numbers.
//!
//! A tag names a value by a hash of how it was computed. Each element starts with a tag of its
//! own, and `y[i] = a * x[i]` stores the hash of "times", the tag of `a` and the tag of `x[i]`.
//! Copies, packing, messages and transfers to a device move tags as they would move numbers. The
//! original order runs first. Then the generated code must do four things:
//!
//! - Each instance reads just the tags that an instance of its statement reads in the original.
//! - Each element ends with the tag that it has at the end of the original.
//! - No two threads, lanes or blocks touch one element, unless both only read it.
//! - No access leaves its allocation, and every message is sent, expected and waited for.
//!
//! The idea is that of Herbrand's interpretation, and of the checker of the register allocator
//! regalloc2. It needs nothing from the schedulers or from the derivation of messages: its inputs
//! are the original model, the tree that is printed, and the hand-written run-time.
//!
//! `tagged` rewrites the tree to work on tags, `original` writes the loops to compare with, and
//! `cases` chooses the sizes. `program` joins those to the C in `harness/`, which simulates the
//! ranks, threads and devices. So it takes a C compiler, and neither MPI nor a GPU.
//! [`mutation`] breaks a tree on purpose, to show that the checker can fail.

mod cases;
pub mod mutation;
mod original;
mod program;
mod subject;
mod tagged;

use std::path::Path;
use std::process::{Command, Output, Stdio};

pub use cases::Case;
pub use subject::{Entry, Failure, Ranks, Subject};

/// The harness's exit status for a program that cannot run on tags.
const IMPOSSIBLE: i32 = 3;

/// Builds the subject with `compiler` in `folder`, and runs it. Returns the cases that it passed.
pub fn check(subject: &Subject, compiler: &[String], folder: &Path) -> Result<Vec<Case>, Failure> {
    let cases = cases::choose(subject)?;
    let binary = folder.join("checked");
    build(&program::text(subject, &cases)?, compiler, &binary)?;
    for (number, case) in cases.iter().enumerate() {
        let mut command = Command::new(&binary);
        // The run-time would write reports where the user's variables say.
        command.env_remove("TILEWRIGHT_PROFILE");
        command.env_remove("TILEWRIGHT_TRAFFIC");
        let output = run(command.env("TILEWRIGHT_CHECK_CASE", number.to_string()))?;
        let said = [output.stderr, output.stdout].concat();
        let said = String::from_utf8_lossy(&said);
        let first_line = said.lines().next().unwrap_or("the code is killed");
        match output.status.code() {
            Some(0) if said.is_empty() => {}
            Some(IMPOSSIBLE) => return Err(Failure::CannotCheck(first_line.to_owned())),
            _ => return Err(Failure::Wrong(format!("{first_line} ({case})"))),
        }
    }
    Ok(cases)
}

fn build(text: &str, compiler: &[String], binary: &Path) -> Result<(), Failure> {
    let source = binary.with_extension("c");
    std::fs::write(&source, text)?;
    // The harness defines all of MPI that the run-time expects from this header.
    std::fs::write(binary.with_file_name("mpi.h"), "")?;
    let Some((program, flags)) = compiler.split_first() else {
        return Err(Failure::CannotCheck("no C compiler is named".to_owned()));
    };
    let mut command = Command::new(program);
    command
        .args(flags)
        .args(["-std=gnu11", "-O0", "-w", "-pthread", "-I"]);
    command
        .arg(binary.with_file_name(""))
        .arg(&source)
        .arg("-o")
        .arg(binary);
    let output = run(&mut command)?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let reason = said.lines().find(|line| line.contains("error"));
    let reason = reason.unwrap_or(said.trim());
    Err(Failure::Wrong(format!("the code does not build: {reason}")))
}

fn run(command: &mut Command) -> std::io::Result<Output> {
    command.stdin(Stdio::null()).output()
}
