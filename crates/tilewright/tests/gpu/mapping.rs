//! Which loops go to the device, and how they become blocks and threads.

use serde_json::json;
use tilewright_model::verify::{Program, Violation};
use tilewright_model::{Error, Mark, Reordering, Source, Tree};

use crate::*;

#[test]
fn what_a_gpu_cannot_run_stays_on_the_cpu() {
    let cases = [
        (
            "x[i] = x[i - 1] + 1",
            "no loop of this region can run in parallel",
        ),
        (
            "x[i] = j0(x[i])",
            "this function `j0` does not exist on a GPU",
        ),
        ("x[i] = x[i] / 3.0L", "a GPU has no type `long double`"),
    ];
    for (statement, reason) in cases {
        let program = format!(
            "int printf(const char *, ...);\ndouble j0(double);\nint main(void) {{\n\
             double x[9] = {{6, 2}};\n#pragma scop\nfor (int i = 1; i < 9; i++) {statement};\n#pragma endscop\n\
             printf(\"%a %a\\n\", x[1], x[8]);\n}}\n"
        );
        let file = scratch("serial.c", program);
        let warnings = trial(Target::OpenCl)
            .check(&file.path, &original_output(&file.path).unwrap())
            .unwrap();
        let is_expected = |it: &String| {
            it.contains("serial.c:") && it.contains(reason) && it.contains("stays on the CPU")
        };
        assert!(
            matches!(&warnings[..], [only] if is_expected(only)),
            "{warnings:?}"
        );
    }
}

#[test]
fn the_verifier_refuses_a_wrong_accumulator() {
    let verdict = |statement: &str| {
        let text = format!(
            "void f(int n, double *x) {{\n#pragma scop\nfor (int i = 0; i < n; i++) {statement};\n#pragma endscop\n}}"
        );
        let file = tilewright_frontend::read(
            &Source::new("sum.c".to_owned(), text.into()),
            &Default::default(),
        );
        let scop = file.unwrap().regions.remove(0).model.unwrap().0;
        let marked = Tree::Mark(Mark::Accumulator, Box::new(scop.order.clone()));
        Program::original(scop)
            .schedule(marked, Reordering::Exact)
            .map(drop)
    };
    verdict("x[0] += x[i + 1]").unwrap();
    assert!(matches!(
        verdict("x[i] += 1"),
        Err(Error::Unverified(Violation::WrongValue { .. }))
    ));
    assert!(matches!(
        verdict("x[0] += x[i]"),
        Err(Error::Unverified(Violation::Raced { .. }))
    ));
}

#[test]
fn the_unit_stride_loop_is_along_x() {
    let nest = "void f(int n, float A[n][n], float B[n][n]) {\n#pragma scop\n\
        for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) A[i][j] = 2 * B[i][j];\n#pragma endscop\n}\n";
    let file = scratch("columns.c", nest);
    let opencl = mapping(&file.path, "--block-size 64,2");
    assert_eq!(
        (
            &opencl["kernels"][0]["axes"],
            &opencl["kernels"][0]["threads"]
        ),
        (&json!(["j", "i"]), &json!([64, 2, 1]))
    );
    assert_eq!(
        json("explain --target cuda --block-size 64,2", &file.path)["regions"][0]["mapping"],
        opencl
    );
    for block in ["0", "64,32", "1,1,128", "2,2,2,2", "many"] {
        assert_eq!(
            tilewright(
                &format!("explain --target cuda --block-size {block}"),
                &file.path
            )
            .status
            .code(),
            Some(2)
        );
    }
}

#[test]
fn explain_shows_host_loops_shared_memory_and_registers() {
    let product = mapping(&kernel("gram"), "");
    let stencil = mapping(&kernel("jacobi_2d"), "");
    assert_eq!(
        product["kernels"][1]["registers"],
        json!(["4 x 4 cells of G"])
    );
    assert_eq!(
        (&product["copied_in"], &product["copied_out"]),
        (&json!(["X"]), &json!(["G"]))
    );
    assert_eq!(
        (
            &stencil["kernels"][0]["host_loops"],
            &stencil["kernels"][0]["shared"]
        ),
        (&json!(["t"]), &json!(["U[10][34]"]))
    );
    assert_eq!(
        mapping(&kernel("local_alignment"), "")["kernels"][0]["host_loops"],
        json!(["i + j"])
    );
    assert!(
        succeed("explain --target cuda", &kernel("matmul"))
            .contains("Mapping to the GPU\n  kernel 0: S0")
    );
    assert_eq!(
        mapping(&data("accept/linearised.c"), "")["copied_out"],
        json!(["C", "Z"])
    );
    for name in ["matmul", "jacobi_2d"] {
        let large = mapping(&kernel(name), "--tile-size 512 --block-size 1024");
        assert!(
            large["kernels"][0]["shared_bytes"].as_i64().unwrap() <= 32 << 10,
            "{large}"
        );
    }
}
