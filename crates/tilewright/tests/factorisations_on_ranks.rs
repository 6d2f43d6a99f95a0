//! Products, factorisations and dynamic programs under MPI: look-ahead, layers, and memory.

mod common;

use std::path::Path;

use common::*;
use tilewright_judge::differential::original_output;
use tilewright_judge::programs::{build, execute, mpirun};

/// The program's `explain`, once it has given the original's output on each number of ranks.
fn checked(source: &Path, options: &str, ranks: &[usize]) -> String {
    let expected = original_output(source).unwrap();
    let flags = [
        "-DTILEWRIGHT_SYNCHRONOUS",
        "-DTILEWRIGHT_MESSAGE_LIMIT=3000",
    ];
    let mut builds = vec![&flags[..]];
    if tests_all() {
        builds.push(&[]);
    }
    for flags in builds {
        let program = built_for_ranks(source, options, flags);
        for count in ranks {
            assert_eq!(program.run(*count, &[]).0, expected, "{options} on {count}");
        }
    }
    succeed(&format!("explain --target mpi {options}"), source)
}

/// A program that runs `region` on a matrix of `n` by `n` elements, whose diagonal dominates.
fn on_matrix(element: &str, n: i32, region: &str) -> Scratch {
    let text = format!(
        r#"#include <stdio.h>
#include <stdlib.h>
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
static void kernel(int n, {element} A[n][n], {element} B[n][n]) {{
#pragma scop
{region}
#pragma endscop
}}
int main(void) {{
  const int n = {n};
  {element} (*A)[n] = malloc(n * sizeof *A), (*B)[n] = calloc(n, sizeof *B), sum = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      A[i][j] = (3 * i + j) % 7 + (i == j) * 8 * n;
  kernel(n, A, B);
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {{
      sum = sum / 2 + A[i][j] + B[i][j] * (j % 3);
      if (i % 9 == 0 && j % 20 == 0)
        printf("%.17g\n", (double)sum);
    }}
  return 0;
}}
"#
    );
    scratch("matrix.c", text)
}

const LEFT_LOOKING_LU: &str = "for (int i = 0; i < n; i++) {
    for (int j = 0; j < i; j++) {
      for (int k = 0; k < j; k++) A[i][j] -= A[i][k] * A[k][j];
      A[i][j] /= A[j][j]; }
    for (int j = i; j < n; j++) for (int k = 0; k < i; k++) A[i][j] -= A[i][k] * A[k][j]; }";

const PRODUCT: &str = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)
    for (int k = 0; k < n; k++) B[i][j] += A[i][k] * A[k][j];";

const BY_DIAGONALS: &str = "for (int span = 1; span < n; span++) for (int i = 0; i < n - span; i++)
    for (int k = i; k < i + span; k++)
      A[i][i + span] = LEAST(A[i][i + span], A[i][k] + A[k + 1][i + span] - 20 * n);";

/// The greatest predicted memory among the ranks after 0, as a share of one matrix.
fn memory_share(source: &Path, options: &str, n: i64, bytes: i64) -> f64 {
    let answer = json(&format!("comm --param n={n} {options}"), source);
    let ranks = answer["memory"].as_array().unwrap()[1..].iter();
    let most = ranks.map(|bytes| bytes.as_i64().unwrap()).max().unwrap();
    most as f64 / (n * n * bytes) as f64
}

#[test]
fn factorisations_look_ahead() {
    for (kernel, layout) in [
        ("lu", "A[cyclic(16),cyclic(16)]"),
        ("lu", "A[cyclic(16),*]"),
        ("cholesky", "A[cyclic(16),cyclic(16)]"),
    ] {
        let source = data(&format!("kernels/{kernel}.c"));
        let explanation = checked(&source, &format!("--distribute {layout}"), &[1, 4, 6]);
        assert!(explanation.contains("request A_view"), "{explanation}");
    }
}

#[test]
fn the_next_panel_of_a_product_travels_during_this_one() {
    let file = on_matrix("double", 600, PRODUCT);
    let explanation = checked(&file.path, "", &[6]);
    assert!(explanation.contains("travel while earlier steps are computed"));
}

/// Unlike Floyd-Warshall's, this update changes the pivot's own row and column.
const AROUND_PIVOTS: &str = "for (int k = 0; k < n; k++) for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) A[i][j] = (A[i][j] + 3 * A[i][k] + A[k][j] + k) % 1009;";

#[test]
fn each_strip_makes_several_steps_around_pivots() {
    let file = on_matrix("long", 70, AROUND_PIVOTS);
    let explanation = checked(&file.path, "", &[1, 3]);
    assert!(explanation.contains("16 steps at a time"), "{explanation}");
    succeed("compile --target mpi --verify", &file.path);

    let explanation = checked(&file.path, "--distribute A[*,block]", &[4]);
    assert!(explanation.contains("16 steps at a time"), "{explanation}");
}

#[test]
fn a_batch_is_computed_before_a_product_and_after_it() {
    let region = [AROUND_PIVOTS, PRODUCT, AROUND_PIVOTS].join("\n");
    let file = on_matrix("long", 41, &region);
    let explanation = checked(&file.path, "--distribute A[block,*]", &[3]);
    assert!(explanation.contains("add S0 to the batch"), "{explanation}");
    assert!(explanation.contains("queue S1"), "{explanation}");
}

/// Two products in a time loop. The second adds its terms in descending order.
const REPEATED_PRODUCTS: &str = "for (int t = 0; t < 2; t++) {
    for (int i = 0; i < n; i++) for (int j = 0; j <= i; j++)
      for (int k = 0; k < n; k++) B[i][j] = B[i][j] / 2 + A[i][k] / (j + t + 3);
    for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)
      for (int k = n - 1; k >= 0; k--) B[i][j] = B[i][j] / 1.01 + A[i][k] / (j + 7); }";

#[test]
fn ordered_sums_around_a_stationary_operand_are_relayed() {
    let in_line = "--stationary A --distribute A[*,block]";
    let matmul = data("kernels/matmul.c");
    let explanation = checked(&matmul, in_line, &[3]);
    assert!(explanation.contains("ranks relay"), "{explanation}");
    let sizes = "--param m=4096 --param p=4096 --ranks 16";
    assert!(memory_share(&matmul, &format!("{in_line} {sizes}"), 4096, 8) < 4.0 / 16.0);

    let file = on_matrix("double", 150, REPEATED_PRODUCTS);
    let in_plane = "--stationary A --distribute A[block,block]";
    let explanation = checked(&file.path, in_plane, &[1, 6]);
    assert_eq!(
        explanation.matches("go back one stage").count(),
        2,
        "{explanation}"
    );
    succeed(
        &format!("compile --target mpi --verify {in_line}"),
        &file.path,
    );
}

#[test]
fn a_left_looking_factorisation_has_one_copy_of_a_panel() {
    let file = on_matrix("double", 90, LEFT_LOOKING_LU);
    checked(&file.path, "--distribute A[cyclic(16),*]", &[2, 3]);
    let options = "--ranks 4 --distribute A[cyclic(192),*]";
    assert!(memory_share(&file.path, options, 7680, 8) < 0.4);
}

#[test]
fn single_elements_may_be_dealt_in_both_dimensions() {
    let options = "--distribute A[cyclic,cyclic(2)]";
    checked(&data("kernels/lu.c"), options, &[1, 6]);
    checked(
        &on_matrix("double", 30, PRODUCT).path,
        "--distribute B[cyclic(3),cyclic]",
        &[4],
    );
}

#[test]
fn sums_that_may_be_reordered_run_in_layers() {
    let file = on_matrix("long", 45, PRODUCT);
    let explanation = checked(&file.path, "--grid 2x1x3", &[6]);
    assert!(
        explanation.contains("cut into layers, on 2x1x3"),
        "{explanation}"
    );
    succeed("compile --target mpi --grid 2x1x3 --verify", &file.path);

    let sent = |grid| {
        let answer = json(&format!("comm --param n=4096 --grid {grid}"), &file.path);
        answer["bytes"].as_i64().unwrap()
    };
    assert!(sent("8x8x4") < sent("16x16"));

    let ordered = on_matrix("double", 45, PRODUCT);
    assert!(!succeed("explain --target mpi --ranks 256", &ordered.path).contains("layers"));
}

/// A strict build overwrites each element as it expires, so one that is read later shows.
#[test]
fn the_windows_of_dynamic_programs_expire() {
    let by_diagonals = on_matrix("long", 300, BY_DIAGONALS);
    let explanation = checked(&by_diagonals.path, "", &[2, 5]);
    assert!(explanation.contains("window of A expires"), "{explanation}");
    assert!(memory_share(&by_diagonals.path, "--ranks 8", 8000, 8) < 0.15);
    for kernel in ["rna_folding", "local_alignment"] {
        let explanation = checked(&data(&format!("kernels/{kernel}.c")), "", &[3]);
        assert!(explanation.contains("expires"), "{explanation}");
    }
}

/// Runs a program, and reports its peak memory in kilobytes.
const METER: &str = r#"#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **arguments) {
  if (count < 2 || fork() == 0)
    return execv(arguments[1], arguments + 1);
  int status;
  struct rusage usage;
  wait3(&status, 0, &usage);
  fprintf(stderr, "peak %ld\n", usage.ru_maxrss);
  return status != 0;
}
"#;

#[test]
fn a_rank_gives_the_pages_of_an_expired_window_back() {
    let region = "for (int i = 1; i < n; i++) for (int j = 1; j < n; j++)
          A[i][j] += A[i - 1][j - 1] % 3 + A[(i - 1) / 2][j] % 5 + A[(i - 1) * 3 / 4][j] % 2;";
    let file = on_matrix("long", 5000, region);
    let options = "--distribute A[block,*]";
    let program = built_for_ranks(&file.path, options, &["-UTILEWRIGHT_STRICT"]);
    let meter = scratch("meter.c", METER);
    let folder = meter.folder.path();
    let meter = build(&["gcc"], &meter.path, folder, &[], folder).unwrap();
    let output = execute(mpirun(4, &meter).arg(&program.binary)).unwrap();
    assert_eq!(text(&output.stdout), original_output(&file.path).unwrap());
    let messages = text(&output.stderr);
    let peaks = messages
        .lines()
        .filter_map(|line| line.strip_prefix("peak "));
    let mut peaks: Vec<i64> = peaks.map(|peak| peak.parse().unwrap()).collect();
    peaks.sort();
    // Kept for good, the last rank's rows and window would be over half of the matrix.
    let kilobytes_of_matrix = 5000 * 5000 * 8 / 1024;
    assert!(peaks[2] < kilobytes_of_matrix * 45 / 100, "{peaks:?}");
}
