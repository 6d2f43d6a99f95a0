//! What `explain` says of a region, which is also what was done to it.

mod common;

use common::*;
use serde_json::Value;
use tilewright_isl::Map;

fn region(command: &str, file: &str) -> Value {
    json(command, &data(file))["regions"][0].clone()
}

fn says(region: &Value, key: &str, words: &str) -> bool {
    region[key].to_string().contains(words)
}

#[test]
fn a_product_has_one_chain_of_dependences_and_three_tiled_loops() {
    let product = region("explain --tile-size 16", "kernels/matmul.c");
    let flow: Map = product["dependences"][0]["relation"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    assert!(
        flow.is_equal(&"{ S0[i, j, k] -> S0[i, j, k + 1] }".parse().unwrap())
            .unwrap()
    );
    assert_eq!(
        (
            &product["tiled_loops"],
            &product["method"],
            &product["budget_exceeded"]
        ),
        (&3.into(), &"affine".into(), &false.into())
    );
    assert!(says(&product, "loops", "parallel") && says(&product, "loops", "vectorised"));
    assert_eq!(
        region("explain --tiling none", "kernels/matmul.c")["tiled_loops"],
        0
    );
}

#[test]
fn stencils_are_tiled_in_time_and_run_in_wavefronts() {
    for (file, loops) in [
        ("kernels/jacobi_2d.c", 3),
        ("kernels/gauss_seidel.c", 3),
        ("accept/time_mod2.c", 3),
    ] {
        let stencil = region("explain --tile-size 8", file);
        assert!(
            stencil["tiled_loops"] == loops && says(&stencil, "loops", "wavefronts"),
            "{file}"
        );
    }
}

#[test]
fn scalars_and_flat_subscripts_do_not_block_tiling() {
    for file in [
        "kernels/matmul_chain.c",
        "accept/scalar_temps_inside.c",
        "accept/linearised.c",
    ] {
        assert_eq!(
            region("explain --tile-size 8", file)["tiled_loops"],
            3,
            "{file}"
        );
    }
}

#[test]
fn reductions_and_may_writes_are_recognised() {
    let statements = region("explain", "accept/reductions.c")["statements"].clone();
    let found: Vec<_> = statements
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|it| it["reduction"].as_str())
        .collect();
    assert_eq!(
        found,
        [
            "sum into sum",
            "sum into row",
            "sum into col",
            "sum into total",
            "product into prod",
            "sum into running"
        ]
    );
    assert!(says(
        &region("explain", "accept/data_dependent_if.c")["statements"][1],
        "may_writes",
        "count"
    ));
}

#[test]
fn sparse_rows_run_in_parallel() {
    for region in json("explain", &data("accept/sparse_rows.c"))["regions"]
        .as_array()
        .unwrap()
    {
        assert!(
            says(region, "loops", "parallel") && !says(region, "reasons", "stays in order"),
            "{region}"
        );
    }
}

#[test]
fn floating_point_sums_are_reordered_only_on_request() {
    let sum = |ty: &str| {
        let region = format!(
            "#pragma scop\nfor (int i = 0; i < 900; i++) s += ({ty})(i * 1.5);\n#pragma endscop"
        );
        scratch(
            "sum.c",
            format!(
                "#include <stdio.h>\nint main(void) {{ {ty} s = 1;\n{region}\nprintf(\"%.17g\\n\", (double)s); }}"
            ),
        )
    };
    for (ty, option, is_parallel) in [
        ("long", "", true),
        ("double", "", false),
        ("double", "--reassociate", true),
    ] {
        let file = sum(ty);
        assert_eq!(
            succeed(&format!("compile {option}"), &file.path).contains("reduction(+ : s)"),
            is_parallel,
            "{ty} {option}"
        );
        succeed(&format!("run --threads 3 {option}"), &file.path);
    }
}

#[test]
fn nests_in_a_convergence_loop_are_regions_of_their_own() {
    let regions = json("explain", &data("accept/convergence.c"))["regions"].clone();
    assert_eq!(
        regions
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["statements"].as_array().unwrap().len())
            .collect::<Vec<_>>(),
        [2, 1]
    );
}

#[test]
fn scalars_get_no_more_storage_than_the_users_arrays() {
    let explained = succeed("explain", &data("accept/windows.c"));
    for words in [
        "sum is private",
        "alive is private",
        "best becomes best_2[p] ",
        "distance becomes distance_2[p] ",
    ] {
        assert!(explained.contains(words), "{words}: {explained}");
    }
}

#[test]
fn a_statement_on_the_diagonal_does_not_keep_interleaved_rows_from_being_unrolled() {
    let code = succeed("compile", &data("accept/substitution.c"));
    assert!(
        code.contains("The columns that have all rows") && code.contains(" + 7] -="),
        "{code}"
    );
}
