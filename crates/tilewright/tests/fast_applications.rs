//! What makes applications fast: trapezoids, overlapped tiles, private copies, selects and teams.
//!
//! Each program gets the plan that it should, gives the original's output at sizes with many tiles,
//! and passes the checker.

mod common;

use common::*;
use tilewright::{Options, Target};
use tilewright_judge::differential::{Trial, original_output};
use tilewright_judge::random::{self, Variety};

/// The generated code of the region, once it has passed. `reason` is a part of its explanation.
fn checked(region: &str, reason: &str) -> String {
    let file = scratch("simulation.c", random::simulation_of(region));
    let explanation = succeed("explain", &file.path);
    assert!(explanation.contains(reason), "{explanation}");
    let mut trial = Trial {
        options: Options::default(),
        ranks: Vec::new(),
        flags: vec!["-O3", "-DTILEWRIGHT_STRICT", "-Wall", "-Werror"],
    };
    trial.options.verify = true;
    match trial.check(&file.path, &original_output(&file.path).unwrap()) {
        Ok(warnings) => assert_eq!(warnings, [""; 0], "{region}"),
        Err(failure) => panic!("{region}\n{failure}"),
    }
    succeed("compile", &file.path)
}

const CELLS: &str = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++)";

fn time_loop(small_statements: &str, below: &str) -> String {
    format!(
        "for (int t = 0; t < steps; t++) {{ {small_statements}
           {CELLS} v[i][j] = 0.25 * (u[i - 1][j] + u[{below}][j] + u[i][j - 1] + u[i][j + 1]);
           {CELLS} u[i][j] = v[i][j]; }}"
    )
}

#[test]
fn sources_and_receivers_lie_in_the_trapezoids() {
    let small = "u[n / 2][m / 2] += signal[t]; row[t] = u[n - 1][0];";
    let code = checked(&time_loop(small, "i + 1"), "trapezoids of");
    assert!(code.contains("if (tw_claim("));
}

#[test]
fn what_wraps_around_lies_in_the_rim() {
    let ghosts = "for (int j = 0; j < m; j++) { u[-1][j] = u[n - 1][j]; u[n][j] = u[0][j]; }";
    checked(&time_loop(ghosts, "i + 1"), "the rim of each block");
    checked(&time_loop("", "(i + 1) % n"), "the rim of each block");
}

#[test]
fn a_time_loop_of_many_fields_still_gets_trapezoids() {
    let explanation = succeed("explain", &data("programs/shallow_water.c"));
    assert!(explanation.contains("trapezoids of"), "{explanation}");
}

#[test]
fn a_loop_without_time_tiles_has_one_team() {
    let region = format!(
        "for (int t = 0; t < steps; t++) {{ u[0][0] += 1;
           {CELLS} v[i][j] = 0.5 * (u[i][j] + u[n - 1 - i][m - 1 - j]);
           {CELLS} u[i][j] = 0.5 * (v[i][j] + v[n - 1 - i][m - 1 - j]); }}"
    );
    let code = checked(&region, "threads share it");
    assert_eq!(code.matches("#pragma omp parallel").count(), 1);
    assert!(code.contains("if (tw_is_first_thread())"));
}

#[test]
fn a_lone_pass_gives_each_thread_one_run_of_tiles_if_those_are_equal_work() {
    let has_runs = |region: &str| {
        let code = checked(region, "threads share it");
        assert_ne!(
            code.contains("schedule(static)"),
            code.contains("schedule(dynamic)")
        );
        code.contains("schedule(static)")
    };
    let average = "v[i][j] = 0.5 * (u[i - 1][j] + u[i + 1][j]);";
    let triangle = "for (int i = 0; i < n; i++) for (int j = i; j < m; j++)";
    let by_data = "if (u[i][j] > 0.5) v[i][j] = 1 / u[i][j];";
    assert!(has_runs(&format!("{CELLS} {average}")));
    assert!(!has_runs(&format!("{triangle} {average}")));
    assert!(!has_runs(&format!("{CELLS} {by_data}")));
}

#[test]
fn sums_over_all_pairs_run_in_vectors_and_keep_their_order() {
    let region = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) {
        double x = u[j][0] - u[i][0], y = u[j][1] - u[i][1];
        double pull = 1 / (1 + x * x + y * y);
        v[i][0] += pull * x;
        v[i][1] += pull * y; }";
    checked(region, "vectorised");
}

#[test]
fn a_pipeline_allocates_no_whole_temporary() {
    let region = format!(
        "double *a = malloc(n * m * sizeof *a);
         {CELLS} a[i * m + j] = u[i][j - 1] - u[i][j + 1];
         for (int i = 1; i < n - 1; i++) for (int j = 1; j < m; j++) v[i][j] = a[(i - 1) * m + j] * a[(i + 1) * m + j - 1];
         free(a);"
    );
    let code = checked(&region, "overlapped tiles");
    assert!(!code.contains("tw_allocate(&tw_arrays"));
}

#[test]
fn a_scratch_row_is_private_and_keeps_its_last_values() {
    let region = "for (int i = 0; i < n; i++) {
        for (int j = 0; j <= m; j++) row[j] = u[i][j] + u[i + 1][j];
        for (int j = 0; j < m; j++) v[i][j] = row[j] - row[j + 1]; }";
    checked(region, "each thread has its own copy of row");
}

#[test]
fn scratch_rows_are_shared_out_by_the_loop_around_them() {
    let region = "double sums[1000];
        if (m < 999) for (int i = 0; i < n; i++) {
          for (int j = 0; j <= m; j++) sums[j] = u[i][j] + u[i + 1][j];
          for (int j = 0; j < m; j++) v[i][j] = sums[j] - sums[j + 1]; }";
    checked(region, "each thread has its own copy of sums");
}

/// A product that is unrolled by 4 and jammed, with `store` for each of the four sums.
fn jammed_product(store: &str) -> String {
    format!(
        "for (int s = 0; s < n - 3; s += 4) for (int j = 0; j < m; j++) {{
           double sum[4];
           for (int r = 0; r < 4; r++) sum[r] = 1;
           for (int k = 0; k < m; k++) {{
             double w = u[0][k] * row[j % 2];
             for (int r = 0; r < 4; r++) {{ int i = s + r; sum[r] += u[i][k] * w; }} }}
           for (int r = 0; r < 4; r++) {store} }}"
    )
}

#[test]
fn a_product_that_is_jammed_by_hand_is_a_product() {
    let product = jammed_product("v[s + r][j] = sum[r];");
    checked(&product, "sum = 1;");
    checked(&product.replace("row[j % 2]", "u[1][j]"), "register tiles");
}

#[test]
fn jammed_copies_that_depend_on_each_other_keep_their_order() {
    for store in [
        "v[s + r][j] = sum[r] + v[s + r + 1][j - 1];",
        "v[s + r][j] = sum[r] + sum[0];",
        "v[s + r][j] = sum[r] + r;",
        "v[s + r][j] = sum[r] + s;",
    ] {
        let file = scratch("jammed.c", random::simulation_of(&jammed_product(store)));
        assert!(!succeed("explain", &file.path).contains("sum = 1;"));
        checked(&jammed_product(store), "Schedule");
    }
}

#[test]
fn stores_between_each_other_share_their_innermost_loop() {
    let region = "for (int i = 0; i < n; i++) for (int j = 0; j < m / 2; j++) {
        v[i][2 * j] = u[i][j]; v[i][2 * j + 1] = u[i][j] + u[i][j + 1]; }";
    let file = scratch("interleaved.c", random::simulation_of(region));
    let explanation = succeed("explain", &file.path);
    assert_eq!(explanation.matches("/* vectorised */").count(), 1);
    checked(region, "vectorised");
}

#[test]
fn conditions_and_flags_leave_no_branch() {
    let region = format!(
        "{CELLS} {{ double a = u[i][j]; if (a > 0.9) is_clipped = 1;
           if (wall[i][j]) v[i][j] = fmax(a, 0.5); else {{ a += 1; v[i][j] = 1 / a; }} }}"
    );
    let code = checked(&region, "vectorised");
    assert!(code.contains("= tw_select_double(tw_taken") && code.contains("reduction(|"));
}

#[test]
fn what_may_not_exist_or_may_trap_stays_under_its_condition() {
    for value in ["first[j + 9000000]", "100 / wall[i][j]"] {
        let region = format!("{CELLS} v[i][j] = wall[i][j] > 1 ? 0.5 * ({value}) : 0;");
        let file = scratch("simulation.c", random::simulation_of(&region));
        assert!(!succeed("compile", &file.path).contains("tw_select"));
    }
}

#[test]
fn pivot_rows_get_snapshots() {
    let region = "for (int k = 0; k < side; k++) for (int i = 0; i < side; i++) for (int j = 0; j < side; j++)
        u[i][j] = 0.5 * u[i][j] + 0.25 * u[i][k] * u[k][j];";
    checked(region, "snapshots of the pivot rows");
}

#[test]
fn a_scalar_minimum_becomes_a_product_of_cells() {
    let region = "for (int span = 1; span < side; span++) for (int i = 0; i + span < side; i++) {
        int j = i + span, best = cost[i][j - 1] + 3;
        for (int k = i; k < j; k++) best = best < cost[i][k] + cost[k + 1][j] ? best : cost[i][k] + cost[k + 1][j];
        cost[i][j] = best; }";
    checked(region, "in register tiles");
}

#[test]
fn random_simulations_give_their_originals_output() {
    for seed in a_third(0..6, 0) {
        if let Err(failure) = random::check(seed, Variety::Simulation, &[Target::OpenMp]) {
            panic!("seed {seed}: {failure}");
        }
    }
}
