//! Time loops that copy back, and dynamic programs whose diagonals run in vectors.

mod common;

use common::*;
use tilewright::{Options, Target};
use tilewright_judge::differential::{Trial, original_output};

/// Runs the region at sizes on both sides of each threshold, and prints a hash of all arrays.
fn program(element: &str, region: &str) -> Scratch {
    let text = format!(
        r#"#include <stdio.h>
#include <stdlib.h>
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define INSIDE for (int i = 1; i < n - 1; i++) for (int j = 1; j < m - 1; j++)
typedef {element} T;
static T kernel(int steps, int n, int m, T A[n][m], T B[n][m], T C[n][m], T D[n][m], const char *x, const char *y) {{
  T best = 0;
#pragma scop
{region}
#pragma endscop
  return best + steps + *x + *y;
}}
int main(void) {{
  static const int sizes[][3] = {{{{0, 5, 5}}, {{3, 40, 150}}, {{63, 9, 8}}, {{64, 70, 33}}, {{65, 101, 230}}, {{70, 2, 9}}}};
  for (int run = 0; run < 6; run++) {{
    const int n = sizes[run][1], m = sizes[run][2];
    T (*all)[n][m] = malloc(4 * sizeof *all);
    char x[256], y[256];
    for (int k = 0; k < 4 * n * m; k++)
      ((T *)all)[k] = rand() % 9;
    for (int k = 0; k < 256; k++)
      x[k] = rand() % 4, y[k] = rand() % 4;
    double hash = kernel(sizes[run][0], n, m, all[0], all[1], all[2], all[3], x, y);
    for (int k = 0; k < 4 * n * m; k++)
      hash += ((T *)all)[k] * (1 + k % 101);
    printf("%a\n", hash);
    free(all);
  }}
  return 0;
}}
"#
    );
    scratch("program.c", text)
}

/// The region's explanation, once it has given the original's output and passed the checker.
fn checked(element: &str, region: &str, target: Target) -> String {
    let file = program(element, region);
    let mut trial = Trial {
        options: Options::default(),
        ranks: vec![3],
        flags: vec!["-O3", "-DTILEWRIGHT_STRICT", "-Wall", "-Werror"],
    };
    trial.options.target = target;
    trial.options.verify = true;
    match trial.check(&file.path, &original_output(&file.path).unwrap()) {
        Ok(warnings) => assert_eq!(warnings, [""; 0], "{region}"),
        Err(failure) => panic!("{region}\n{failure}"),
    }
    succeed("explain", &file.path)
}

const SWEEP: &str =
    "INSIDE B[i][j] = 0.2 * (A[i - 1][j] + A[i + 1][j] + A[i][j - 1] + A[i][j + 1] + A[i][j]);";
const COPY: &str = "INSIDE A[i][j] = B[i][j];";
const WALL: &str = "for (int i = 1; i < n - 1; i++) A[i][0] = A[i][1] + t;";

fn is_copied_back(body: &str) -> bool {
    let region = format!("for (int t = 0; t < steps; t++) {{ {body} }}");
    !checked("double", &region, Target::OpenMp).contains("nothing is copied back")
}

#[test]
fn a_copy_back_disappears() {
    assert!(!is_copied_back(&format!("{SWEEP} {COPY}")));
}

#[test]
fn so_it_does_beside_a_boundary_condition() {
    assert!(!is_copied_back(&format!("{WALL} {SWEEP} {COPY}")));
    assert!(!is_copied_back(&format!("{SWEEP} {COPY} {WALL}")));
}

#[test]
fn a_copy_that_is_no_swap_stays() {
    let half = "for (int i = 1; i < n - 1; i++) for (int j = 1; j < m / 2; j++) A[i][j] = B[i][j];";
    let adds_up = "INSIDE B[i][j] = 0.5 * B[i][j] + 0.1 * A[i - 1][j];";
    let drifts = "for (int i = 1; i < n - 1; i++) A[i][0] += 1;";
    assert!(is_copied_back(&format!("{SWEEP} {half}")));
    assert!(is_copied_back(&format!("{adds_up} {COPY}")));
    assert!(is_copied_back(&format!("{drifts} {SWEEP} {COPY}")));
}

const ALIGNMENT: &str = "INSIDE A[i][j] =
    MAX(A[i - 1][j - 1] + (x[i] == y[j] ? 2 : -1), MAX(A[i - 1][j], A[i][j - 1]) - 2);";

#[test]
fn the_diagonals_of_a_table_run_in_vectors() {
    let with_gaps = "INSIDE { B[i][j] = MAX(B[i][j - 1] - 1, A[i][j - 1] - 4);
        C[i][j] = MAX(C[i - 1][j] - 1, A[i - 1][j] - 4);
        A[i][j] = MAX(A[i - 1][j - 1] + D[i][j] - 4, MAX(B[i][j], C[i][j])); }";
    let shifted = "for (int i = 0; i < n - 2; i++) for (int j = 0; j < m - 1; j++)
        A[i + 2][j + 1] = (A[i][j + 1] + A[i + 1][j] + A[i + 2][j]) / 3 + x[i];";
    for (element, region) in [
        ("int", ALIGNMENT),
        ("short", with_gaps),
        ("double", shifted),
    ] {
        let explanation = checked(element, region, Target::OpenMp);
        assert!(explanation.contains("along the diagonals"), "{explanation}");
        let code = succeed("compile", &program(element, region).path);
        assert!(code.contains("tw_gather_row(&A["), "{region}");
    }
}

#[test]
fn so_they_do_on_ranks_and_beside_a_maximum() {
    checked("int", ALIGNMENT, Target::Mpi);
    let local = "INSIDE { A[i][j] = MAX(0, MAX(A[i - 1][j - 1] + (x[i] == y[j]), A[i][j - 1] + A[i - 1][j] / 2 - 9));
        best = MAX(best, A[i][j]); }";
    checked("int", local, Target::OpenMp);
}

#[test]
fn a_cell_that_reads_old_values_gets_no_buffer() {
    for region in [
        "INSIDE A[i][j] = (A[i][j] + A[i - 1][j] + A[i][j - 1]) / 3;",
        "INSIDE A[i][j] = (A[i + 1][j] + A[i - 1][j] + A[i][j - 1]) / 3;",
    ] {
        assert!(!checked("int", region, Target::OpenMp).contains("along the diagonals"));
    }
}
