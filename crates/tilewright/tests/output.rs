//! The generated C as something to read: its lines, and its run-time as a header of its own.

mod common;

use std::process::Command;

use common::*;
use tilewright_judge::differential::original_output;
use tilewright_judge::programs::{build, execute, mpirun};

#[test]
fn an_output_with_a_separate_runtime_builds_and_runs() {
    let source = data("kernels/jacobi_1d.c");
    let expected = original_output(&source).unwrap();
    for (target, compiler) in [("openmp", "gcc"), ("mpi", "mpicc")] {
        let out = scratch("my out.c", "");
        let path = out.path.display();
        succeed(
            &format!("compile --target {target} --separate-runtime -o '{path}'"),
            &source,
        );
        assert!(out.folder.path().join("my out_runtime.h").exists());
        assert!(std::fs::read_to_string(&out.path).unwrap().lines().count() < 400);

        let compiler = [
            compiler,
            "-fopenmp",
            "-Wall",
            "-Werror",
            "-DTILEWRIGHT_STRICT",
        ];
        let binary = build(
            &compiler,
            &out.path,
            &data("kernels"),
            &[],
            out.folder.path(),
        )
        .unwrap();
        let mut command = match target {
            "mpi" => mpirun(2, &binary),
            _ => Command::new(&binary),
        };
        assert_eq!(text(&execute(&mut command).unwrap().stdout), expected);
    }
}

#[test]
fn a_header_that_the_user_wrote_is_not_replaced() {
    let header = scratch("out_runtime.h", "int mine;\n");
    let out = header.folder.path().join("out.c");
    let command = format!("compile --separate-runtime -o '{}'", out.display());
    let said = refusal(&command, &data("kernels/vecadd.c"));
    assert!(said.contains("no header that Tilewright made"), "{said}");
    assert_eq!(
        std::fs::read_to_string(&header.path).unwrap(),
        "int mine;\n"
    );
    assert!(!out.exists());
}

#[test]
fn no_line_is_long() {
    for target in ["openmp", "mpi", "opencl"] {
        let code = succeed(&format!("compile --target {target}"), &data("kernels/lu.c"));
        let longest = code.lines().max_by_key(|line| line.len()).unwrap();
        assert!(longest.len() <= 130, "{target}: {longest}");
    }
}
