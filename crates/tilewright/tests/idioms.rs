//! Habits of real C that the model sees through: pointers that change, the library's functions on
//! memory, tables, blocks, and time loops that print now and then.

mod common;

use common::*;
use serde_json::Value;
use tilewright::Options;
use tilewright_judge::differential::{Trial, original_output};

/// A program that runs `region` for several numbers of steps, and prints all that it can change.
fn program(functions: &str, region: &str) -> Scratch {
    let text = format!(
        r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define SWEEP(from, to) for (int i = 1; i < n - 1; i++) to[i] = 0.25 * from[i - 1] + 0.5 * from[i + 1]
typedef struct {{ double *now, *next; }} Pair;
static double A[20][20];
{functions}
static void f(int steps, int n, int m, double *x, double *y, double *z, Pair *pair) {{
  int t = 0;
#pragma scop
{region}
#pragma endscop
  printf("%d %d %d %a %a %a %a\n", t, steps, n + m, x[2], y[2], z[2], pair->now[2]);
}}
int main(void) {{
  static double all[5][400];
  for (int i = 0; i < 2000; i++) all[i / 400][i % 400] = A[i % 20][i % 19] = i * 7 % 11;
  Pair pair = {{all[3], all[4]}};
  for (int steps = 0; steps < 12; steps += 1 + steps / 4) f(steps, 17, 5, all[0], all[1], all[2], &pair);
  for (int i = 0; i < 2000; i++) printf("%a %a\n", all[i / 400][i % 400], A[i / 100][i % 20]);
}}
"#
    );
    scratch("idiom.c", text)
}

/// Holds the generated program to the original's output, and gives the loops that were left alone.
fn loops_left_alone(functions: &str, region: &str, flags: &[&'static str]) -> Vec<String> {
    let file = program(functions, region);
    let trial = Trial {
        options: Options::default(),
        ranks: Vec::new(),
        flags: [flags, &["-DTILEWRIGHT_NO_SHORTCUTS", "-Wall", "-Werror"]].concat(),
    };
    if let Err(failure) = trial.check(&file.path, &original_output(&file.path).unwrap()) {
        panic!("{region}\n{failure}");
    }
    let explanation = json("explain", &file.path);
    let loops = explanation["source_loops"].as_array().unwrap().iter();
    let reason = |listed: &Value| listed["obstacle"]["reason"].as_str().map(String::from);
    loops.filter_map(reason).collect()
}

/// Each region is compiled whole, and its generated code runs.
fn assert_modelled(cases: &[(&str, &str)]) {
    for (functions, region) in cases {
        let left = loops_left_alone(functions, region, &["-DTILEWRIGHT_STRICT"]);
        assert_eq!(left, [""; 0], "{region}");
    }
}

/// Each region has a loop that stays for this reason, and still gives the right result.
fn assert_left_alone(cases: &[(&str, &str)]) {
    for (region, reason) in cases {
        let left = loops_left_alone("", region, &[]);
        assert!(
            left.iter().any(|said| said.contains(reason)),
            "{region}\n{left:?}"
        );
    }
}

#[test]
fn buffers_swap_and_rotate() {
    let exchange =
        "static void exchange(double **a, double **b) { double *c = *a; *a = *b; *b = c; }";
    assert_modelled(&[
        (
            "",
            "for (t = 0; t < steps; t++) { SWEEP(x, y); double *old = x; x = y; y = old; }",
        ),
        (
            "",
            "while (steps-- > 0) { void *old = x; x = y; y = z; z = old; SWEEP(x, y); }",
        ),
        (
            "",
            "while (t < steps) { t++; SWEEP(x, y); y[3] += t; double *old = x; x = y; y = old; }",
        ),
        (
            exchange,
            "for (t = steps; t > 1; t--, exchange(&x, &y)) SWEEP(x, y);",
        ),
        (
            exchange,
            "for (; t != steps; t++) { SWEEP(pair->now, pair->next); exchange(&pair->now, &pair->next); }",
        ),
        (
            "",
            "double *a = x, *b = y, *c; for (int s = 0; s < steps; s++) { SWEEP(a, b); c = a, a = b, b = c; }",
        ),
    ]);
}

#[test]
fn a_swap_that_is_not_the_same_in_each_step_stays() {
    assert_left_alone(&[
        (
            "for (t = 0; t < steps; t++) { SWEEP(x, y); if (y[2] > 3) { double *old = x; x = y; y = old; } }",
            "not known here",
        ),
        (
            "for (t = 0; t < steps; t++) { SWEEP(x, y); x = y; y = z; }",
            "do not come back",
        ),
        (
            "for (t = 0; t < steps; t += 2) { SWEEP(x, y); double *old = x; x = y; y = old; }",
            "cannot be counted",
        ),
    ]);
}

#[test]
fn a_pointer_with_two_names_is_tested() {
    let functions = "static Pair *twin;\nstatic void use(Pair *pair) { twin = pair; }";
    let region = "use(pair);\nfor (t = 0; t < steps; t++) { for (int i = 0; i < n; i++) x[i] += pair->now[i] - 2 * twin->now[i];\n\
         double *old = pair->now; pair->now = pair->next; pair->next = old; }";
    assert_eq!(loops_left_alone(functions, region, &[]), [""; 0]);
}

#[test]
fn pointers_name_rows_and_walk() {
    assert_modelled(&[
        (
            "",
            "double *row; for (int i = 0; i < n; i++) { row = x + i * n; for (int j = 0; j < n; j++) *row++ += y[j]; }",
        ),
        (
            "",
            "for (int i = 0; i < n; i++) for (double *p = x + i * n; p < x + i * n + m; p++) *p *= 2;",
        ),
        (
            "",
            "for (int i = 0; i < n; i++) { for (int j = 0; j < m; j++) x[j] += i; x += n; }",
        ),
        ("", "while (n--) *x++ = *y++ + 1;"),
        ("", "for (int i = 0, j = n; i < n; i++, j--) x[i] = y[j];"),
        (
            "",
            "for (int i = 0; i < n; i++) { int up = i + 1; if (up == n) up = 0; x[i] = y[up]; }",
        ),
    ]);
}

#[test]
fn a_flat_array_gets_rows_from_a_cast() {
    let add = "static void add(int n, int m, double a[n][m], const double b[n][m]) {\n\
        for (int i = 1; i < n; i++) for (int j = 0; j < m; j++) a[i][j] += b[i - 1][j]; }";
    assert_modelled(&[
        (
            add,
            "for (t = 0; t < steps; t++) { add(n, m, (void *)x, (void *)y); add(n, m, (void *)y, (void *)x); }",
        ),
        (
            "",
            "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) ((double (*)[m])x)[i][j] = i - j;",
        ),
    ]);
}

#[test]
fn rows_of_a_constant_length_are_the_same_in_a_function() {
    let shift = "static void shift(int n, double a[n][n], int i) { for (int j = 0; j < n; j++) a[i][j] += a[i - 1][j]; }";
    let region = "for (int i = 1; i < 20; i++) { shift(20, A, i); for (int j = 0; j < 20; j++) A[i][j] *= 0.5; }";
    assert_modelled(&[(shift, region)]);
}

#[test]
fn memory_is_copied_set_and_allocated() {
    let rows = "for (int i = 1; i < n; i++) for (int j = 0; j < m; j++) y[i * m + j] = x[(i - 1) * m + j] + 1;";
    let copy_back =
        format!("for (t = 0; t < steps; t++) {{ {rows} memcpy(x, y, n * m * sizeof *x); }}");
    assert_modelled(&[
        ("", &copy_back),
        (
            "",
            "for (t = 0; t < steps; t++) { memmove(x + t, x + 3, n * sizeof(double)); x[5] += 1; }",
        ),
        (
            "",
            "for (t = 0; t < steps; t++) { memcpy(&A[0][0], x, sizeof A); x[t] = A[t][1] + 1; memset(A[2], 0, 2 * sizeof A[2]); }",
        ),
        (
            "",
            "double *w = calloc(n, sizeof *w), *v = malloc(n * sizeof *v); if (!w || v == NULL) exit(1);\n\
              SWEEP(x, w); SWEEP(w, v); for (int i = 1; i < n - 1; i++) y[i] = v[i]; free(w); free(v);",
        ),
    ]);
}

#[test]
fn a_table_of_directions_is_folded() {
    let file = program(
        "static const int dx[3] = {-1, 0, 1};",
        "for (int i = 1; i < n; i++) { double near[3]; for (int d = 0; d < 3; d++) near[d] = x[i + dx[d]];\n\
         y[i] = near[0] - near[2] * near[1]; }",
    );
    assert!(succeed("run", &file.path).contains("PASS"));
    let explanation = succeed("explain", &file.path);
    assert!(
        explanation.contains("x[-1 + i]") || explanation.contains("x[i - 1]"),
        "{explanation}"
    );
}

#[test]
fn blocks_of_a_size_known_at_run_time_are_merged() {
    assert_modelled(&[
        (
            "",
            "for (int b = 0; b < n; b += m) for (int c = 0; c < n; c += m) for (int i = b; i < MIN(b + m, n); i++)\n\
              for (int j = c; j < n && j < c + m; j++) x[i * n + j] += y[j * n + i];",
        ),
        (
            "",
            "for (int b = 1; b < 16; b += m) for (int i = 1; i < n; i++) for (int j = b; j < b + m; j++) A[i][j] += A[i - 1][j - 1];",
        ),
    ]);
    assert_left_alone(&[(
        "for (int b = 0; b < n; b += m) for (int i = 1; i < n; i++) for (int j = b; j < MIN(b + m, n); j++) A[i][j] += A[i - 1][j + 1];",
        "depends on the size of their blocks",
    )]);
}

#[test]
fn a_time_loop_runs_in_stretches_between_its_host_statements() {
    let swap = "double *old = x; x = y; y = old;";
    let print = "printf(\"%d %a\\n\", t, x[4]);";
    let regions = [
        format!("for (t = 0; t < steps; t++) {{ SWEEP(x, y); {swap} if (t % m == 2) {print} }}"),
        format!("for (t = 0; t < steps; t++) {{ if (t % 4 == 0) {print} SWEEP(x, y); if (t == 6) {print} {swap} }}"),
        format!("while (t < steps) {{ SWEEP(x, y); {swap} t++; if (t % 3 == 0 && x[4] < 0.5) break; }}"),
        "for (t = 0; t < steps; t++) { double sum = t; for (int i = 0; i < n; i++) x[i] *= sum;\nsum += x[3];\n\
                 if (t % 4 == 3) printf(\"%a\\n\", sum); }".to_owned(),
    ];
    assert_modelled(&regions.each_ref().map(|region| ("", region.as_str())));
}

#[test]
fn planes_that_variables_choose_are_arrays_of_their_own() {
    let region = "for (t = 0; t < steps; t++) { int now = t % 2, next = 1 - now; puts(\"step\");\n\
        for (int j = 1; j < n; j++) A[next][j] = A[now][j - 1] + A[now][j + 1]; }";
    let explanation = succeed("explain", &program("", region).path);
    assert!(explanation.contains("line 13: parallel"), "{explanation}");
    assert_eq!(
        loops_left_alone("", region, &["-DTILEWRIGHT_STRICT"]).len(),
        1
    );
}
