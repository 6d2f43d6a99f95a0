//! Arrays whose rows are allocated one by one, and whose generated code must not look past them.

mod common;

use common::*;
use tilewright::{Options, Target};
use tilewright_judge::differential::{Trial, original_output};

/// Runs the region on `n` rows that each have their own `malloc`, and prints a hash.
fn program(region: &str) -> Scratch {
    let text = format!(
        r#"#include <stdio.h>
#include <stdlib.h>
static void kernel(int n, int m, double **A, double *x, double *y) {{
#pragma scop
{region}
#pragma endscop
}}
static double *filled(int count) {{
  double *values = malloc(count * sizeof *values);
  for (int k = 0; k < count; k++)
    values[k] = rand() % 9 / 8.0;
  return values;
}}
int main(void) {{
  static const int sizes[][2] = {{{{1, 9}}, {{3, 700}}, {{8, 10}}, {{37, 41}}, {{70, 901}}}};
  for (int run = 0; run < 5; run++) {{
    const int n = sizes[run][0], m = sizes[run][1];
    double **A = malloc(n * sizeof *A), *x = filled(n + 1), *y = filled(m), hash = 0;
    for (int i = 0; i < n; i++)
      A[i] = filled(m);
    kernel(n, m, A, x, y);
    for (int i = 0; i < n; i++) {{
      for (int j = 0; j < m; j++)
        hash += (A[i][j] + y[j]) * (1 + (i + j) % 101);
      free(A[i]);
    }}
    printf("%a\n", hash);
    free(A), free(x), free(y);
  }}
  return 0;
}}
"#
    );
    scratch("program.c", text)
}

/// Checks that the region is compiled without a warning, and gives the original's output.
fn check(region: &str, target: Target, flags: &[&'static str]) {
    let file = program(region);
    let mut trial = Trial {
        options: Options::default(),
        ranks: vec![3],
        flags: [&["-DTILEWRIGHT_STRICT", "-Wall", "-Werror"], flags].concat(),
    };
    trial.options.target = target;
    trial.options.verify = true;
    match trial.check(&file.path, &original_output(&file.path).unwrap()) {
        Ok(warnings) => assert_eq!(warnings, [""; 0], "{region}"),
        Err(failure) => panic!("{region}\n{failure}"),
    }
}

#[test]
fn jammed_rows_follow_only_the_pointers_that_exist() {
    for (first_column, update) in [
        ("0", "A[i - 1][j] -= x[i] * y[j];"),
        ("i", "A[i - 1][j] -= x[i] * y[j];"),
        ("0", "y[j] += A[i - 1][j] * x[i];"),
    ] {
        let region = format!(
            "for (int i = 1; i <= n; i++) for (int j = {first_column}; j < m; j++) {update}"
        );
        check(&region, Target::OpenMp, &["-O0", "-fsanitize=address"]);
        check(&region, Target::Mpi, &["-O2"]);
        let explanation = succeed("explain", &program(&region).path);
        assert!(explanation.contains("4 rows share"), "{explanation}");
    }
}

#[test]
fn a_read_that_data_decide_may_lie_before_the_sure_ones_in_its_row() {
    let region = "for (int i = 0; i < n; i++) for (int j = 5; j < m; j++)
        A[i][j] += x[i] > 0.5 ? A[i][2] : 1;";
    check(region, Target::OpenCl, &["-O2"]);
}

#[test]
fn one_that_lies_behind_them_keeps_the_region_on_the_cpu() {
    let region = "for (int i = 0; i < n; i++) for (int j = 0; j < m - 3; j++)
        A[i][j] += x[i] > 0.5 ? A[i][m - 1] : 1;";
    let output = tilewright("compile --target opencl", &program(region).path);
    assert!(text(&output.stderr).contains("its size is not declared"));
}
