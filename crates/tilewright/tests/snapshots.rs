//! What each stage prints for a few small kernels, compared with the files in `snapshots/`.
//!
//! The other tests show that results are right. These show that they have not changed, and which
//! stage a change starts in. After a change that you meant, run
//!
//! ```sh
//! INSTA_UPDATE=always cargo test -p tilewright --test snapshots
//! ```
//!
//! and read the difference with `git diff` before you commit it.

mod common;

use common::{data, succeed};
use insta::assert_snapshot;
use tilewright::{Options, Target};

/// A stencil, a triangular nest with two statements, and a product.
const KERNELS: [&str; 3] = ["jacobi_1d", "lu", "matmul"];

fn output_for(kernel: &str, command: &str) -> String {
    succeed(command, &data(&format!("kernels/{kernel}.c")))
}

/// The sections of a command's output that have these headings. Each must be there.
fn sections(output: &str, headings: &[&str]) -> String {
    let mut found = Vec::new();
    for heading in headings {
        let section = output
            .split("\n\n")
            .find(|section| section.starts_with(heading));
        found.push(section.unwrap_or_else(|| panic!("no `{heading}` in\n{output}")));
    }
    found.join("\n\n")
}

#[test]
fn model_dependences_and_schedule() {
    for kernel in KERNELS {
        let output = output_for(kernel, "explain");
        let model = sections(&output, &["Statements"]);
        let dependences = sections(&output, &["Dependences"]);
        let schedule = sections(&output, &["Schedule", "Candidates", "Loops"]);
        assert_snapshot!(format!("{kernel}_model"), model);
        assert_snapshot!(format!("{kernel}_dependences"), dependences);
        assert_snapshot!(format!("{kernel}_schedule"), schedule);
    }
}

#[test]
fn tile_graph() {
    let two_cycles = data("tiles/two_cycles.toml");
    for repair in ["none", "correct", "merge"] {
        let graph = succeed(
            &format!("tiles --tile-size 2 --repair {repair}"),
            &two_cycles,
        );
        assert_snapshot!(format!("two_cycles_tiles_{repair}"), graph);
    }
    let graph = output_for("lu", "tiles --tile-size 2 --param n=4");
    assert_snapshot!("lu_tiles", graph);
}

#[test]
fn distribution() {
    for kernel in KERNELS {
        let output = output_for(kernel, "explain --target mpi --tiling none");
        let phases = sections(&output, &["Distribution", "A rank's program", "Loops"]);
        assert_snapshot!(format!("{kernel}_distribution"), phases);
    }
}

#[test]
fn send_and_receive_sets() {
    let stencil = output_for("jacobi_1d", "comm --ranks 3 --param n=30 --param steps=2");
    assert_snapshot!("jacobi_1d_traffic", stencil);
    let product = succeed("comm --grid 2x2 --param N=8", &data("datasets/matmul.toml"));
    assert_snapshot!("matmul_traffic", product);
}

#[test]
fn gpu_mapping() {
    for kernel in KERNELS {
        let output = output_for(kernel, "explain --target opencl");
        let mapping = sections(&output, &["Mapping to the GPU", "Loops"]);
        assert_snapshot!(format!("{kernel}_gpu"), mapping);
    }
}

/// The functions that are generated for a kernel, without the user's text and the run-time.
fn generated_functions(kernel: &str, target: Target) -> String {
    let mut options = Options::default();
    options.target = target;
    options.runtime_header = Some("runtime.h".to_owned());
    let compiled = tilewright::compile(data(&format!("kernels/{kernel}.c")), &options).unwrap();
    let code = String::from_utf8(compiled.code).unwrap();
    let (_, ours) = code
        .split_once("/* All that follows is Tilewright's. */")
        .unwrap();
    ours.trim_start().to_owned()
}

#[test]
fn generated_c() {
    let cases = [
        ("lu", "c", Target::C),
        ("jacobi_1d", "openmp", Target::OpenMp),
        ("matmul", "openmp", Target::OpenMp),
        ("jacobi_1d", "mpi", Target::Mpi),
        ("lu", "opencl", Target::OpenCl),
    ];
    for (kernel, target_name, target) in cases {
        let functions = generated_functions(kernel, target);
        assert_snapshot!(format!("{kernel}_code_{target_name}"), functions);
    }
}
