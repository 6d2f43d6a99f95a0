//! The same input and options give the same bytes, however many processors there are and however busy.

mod common;

use std::process::Command;

use common::{data, json, scratch, succeed, text};

#[test]
fn the_same_input_gives_the_same_bytes_on_one_crowded_processor() {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status
        .lines()
        .find_map(|line| line.strip_prefix("Cpus_allowed_list:"))
        .unwrap();
    let processor = allowed.trim().split(['-', ',']).next().unwrap();
    for (kernel, target) in [
        ("cholesky", "openmp"),
        ("cholesky", "mpi"),
        ("jacobi_3d", "openmp"),
        ("jacobi_3d", "mpi"),
    ] {
        let source = data(&format!("kernels/{kernel}.c"));
        let crowded = || {
            let mut command = Command::new("taskset");
            command.args([
                "-c",
                processor,
                env!("CARGO_BIN_EXE_tilewright"),
                "compile",
                "--target",
                target,
            ]);
            command.arg(&source).output().unwrap()
        };
        let wanted = succeed(&format!("compile --target {target}"), &source);
        std::thread::scope(|scope| {
            for run in [(); 2].map(|()| scope.spawn(crowded)) {
                let output = run.join().unwrap();
                assert_eq!(text(&output.stderr), "");
                assert!(text(&output.stdout) == wanted, "{kernel} for {target}");
            }
        });
    }
}

/// Two sweeps between `U` and `V` that read `radius` cells each way along each of `rank` axes.
fn star_stencil(rank: usize, radius: i64) -> String {
    let at = |array: &str, along: usize, by: i64| {
        let subscripts =
            (0..rank).map(|axis| format!("[i{axis} + {}]", if axis == along { by } else { 0 }));
        array.to_owned() + &subscripts.collect::<String>()
    };
    let sweep = |to, from| {
        let loops = (0..rank)
            .map(|it| format!("for (int i{it} = {radius}; i{it} < n - {radius}; i{it}++)\n"));
        let reads = (0..rank).flat_map(|axis| (-radius..=radius).map(move |by| at(from, axis, by)));
        format!(
            "{}{} = {};\n",
            loops.collect::<String>(),
            at(to, 0, 0),
            reads.collect::<Vec<_>>().join(" + ")
        )
    };
    let extents = "[n]".repeat(rank);
    let there = sweep("V", "U");
    let back = sweep("U", "V");
    format!(
        "void relax(int steps, int n, double U{extents}, double V{extents}) {{\n#pragma scop\n\
         for (int t = 0; t < steps; t++) {{\n{there}{back}}}\n#pragma endscop\n}}\nint main(void) {{}}\n"
    )
}

#[test]
fn no_limit_ends_a_candidate_for_a_deep_or_wide_stencil() {
    for (rank, radius, target) in [(4, 1, "openmp"), (2, 4, "mpi")] {
        let file = scratch("star.c", star_stencil(rank, radius));
        let explained = json(&format!("explain --target {target}"), &file.path);
        let region = &explained["regions"][0];
        assert_eq!(explained["warnings"], serde_json::json!([]));
        if target == "mpi" {
            assert!(
                region["rank_program"]
                    .to_string()
                    .contains("defer its interior")
            );
            continue;
        }
        assert_eq!(region["tiled_loops"], rank + 1);
        let candidates = region["candidates"].as_array().unwrap();
        assert!(
            candidates.len() > 1 && candidates.iter().all(|it| it["cost"].is_number()),
            "{candidates:?}"
        );
    }
}
