//! Programs with calls, swaps and host statements, and programs without markers.

mod common;

use common::*;
use serde_json::Value;
use tilewright::{Options, Target};
use tilewright_judge::differential::{Trial, original_output};
use tilewright_judge::random::{self, Variety};

/// A program with `functions` at file scope and `region` in a function of `n`, `x` and `y`.
fn program(functions: &str, region: &str) -> Scratch {
    let text = format!(
        "#include <stdio.h>\n{functions}\n\
         static void f(int n, double *x, double *y) {{\n#pragma scop\n{region}\n#pragma endscop\n}}\n\
         int main(void) {{\n static double x[400], y[400];\n\
         for (int i = 0; i < 400; i++) x[i] = i * 7 % 11, y[i] = i % 5;\n f(17, x, y);\n\
         for (int i = 0; i < 400; i++) printf(\"%a %a\\n\", x[i], y[i]);\n}}\n"
    );
    scratch("whole.c", text)
}

/// What `explain` says of each loop, once the program has given its original's output.
fn fates(options: &str, file: &Scratch) -> Vec<String> {
    let verdict = succeed(&format!("run {options}"), &file.path);
    assert!(verdict.contains("PASS"), "{verdict}");
    let explanation = json(&format!("explain {options}"), &file.path);
    let describe = |listed: &Value| {
        let reason = listed["obstacle"]["reason"].as_str().unwrap_or_default();
        format!("{} {} {reason}", listed["line"], listed["fate"])
    };
    explanation["source_loops"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

fn is_parallel(fate: &str) -> bool {
    fate.contains("\"parallel\"")
}

#[test]
fn small_applications_give_their_originals_output() {
    for source in a_third(programs("programs"), 0) {
        let expected = original_output(&source).unwrap();
        let trial = Trial {
            options: Options::default(),
            ranks: Vec::new(),
            flags: vec!["-DTILEWRIGHT_STRICT", "-Wall", "-Werror"],
        };
        let outcome = trial.check(&source, &expected);
        // Without --reassociate, a lone sum has nothing to gain.
        let mut warnings = outcome.unwrap();
        warnings.retain(|warning| !warning.contains("reduction(+ : sum)"));
        assert_eq!(warnings, [""; 0], "{}", source.display());
        let explanation = json("explain", &source);
        assert!(explanation["regions"][0]["statements"][0].is_object());
    }
}

#[test]
fn random_applications_give_their_originals_output() {
    for seed in (0..3).chain(a_third(3..10, 1)) {
        let targets = [if seed % 3 == 0 {
            Target::Mpi
        } else {
            Target::OpenMp
        }];
        if let Err(failure) = random::check(seed, Variety::Application, &targets) {
            panic!("seed {seed}: {failure}");
        }
    }
}

#[test]
fn a_call_with_pointers_into_arrays_is_inlined() {
    let file = program(
        "static void add(int m, double a, const double *from, double *to) {\n\
         for (int k = 0; k < m; k++) *to++ += a * from[k]; }",
        "for (int i = 0; i < n; i++) add(n, x[i], &x[i * n], y + i * n);",
    );
    let fates = fates("", &file);
    assert!(
        fates[0].starts_with("3 ") && fates[0].contains("vectorised"),
        "{fates:?}"
    );
    assert!(is_parallel(&fates[1]), "{fates:?}");
}

#[test]
fn an_argument_that_the_function_changes_is_not_read_again() {
    let file = program(
        "static void bump(double by, double *a, double *b) { *a += by; *b += by; }",
        "for (int i = 0; i < n; i++) bump(x[i], &x[i], &y[i]);",
    );
    assert!(is_parallel(&fates("", &file)[0]));
}

#[test]
fn a_name_that_the_caller_hides_keeps_a_function_from_being_inlined() {
    let file = program(
        "static double y = 3;\nstatic void scale(int m, double *a) {\nfor (int k = 0; k < m; k++) a[k] *= y; }",
        "for (int t = 0; t < 3; t++) scale(n, x);",
    );
    let fates = fates("", &file);
    assert!(is_parallel(&fates[0]), "{fates:?}");
    assert!(
        fates[1].contains("it uses `y`, and `f` has its own"),
        "{fates:?}"
    );
}

#[test]
fn rows_of_another_length_keep_a_function_from_being_inlined() {
    let file = program(
        "static double G[20][20];\nstatic void clear(int m, double A[m][m]) {\n\
         for (int i = 0; i < m; i++) for (int j = 0; j < m; j++) A[i][j] = i; }",
        "for (int t = 0; t < 3; t++) { clear(n, G); y[t] = G[1][t + 15]; }",
    );
    let fates = fates("", &file);
    assert!(
        fates.last().unwrap().contains("rows of different lengths"),
        "{fates:?}"
    );
}

#[test]
fn a_macro_of_an_inlined_function_is_tested_in_the_build() {
    let file = program(
        "#ifndef STEP\n#define STEP 1\n#endif\nstatic void shift(double *to, double *from) { *to = from[STEP]; }",
        "for (int i = 0; i < n; i++) shift(&y[i], &x[i]);",
    );
    let trial = |flags| Trial {
        options: Options::default(),
        ranks: Vec::new(),
        flags,
    };
    let expected =
        tilewright_judge::differential::original_output_with(&file.path, &["-DSTEP=2"]).unwrap();
    trial(vec!["-DSTEP=2"])
        .check(&file.path, &expected)
        .unwrap();
    let strict = trial(vec!["-DSTEP=2", "-DTILEWRIGHT_STRICT"]).check(&file.path, &expected);
    assert!(
        strict
            .unwrap_err()
            .to_string()
            .contains("`STEP` expands to `2`")
    );
}

#[test]
fn a_function_of_a_header_is_inlined() {
    let file = program(
        "#include \"add.h\"",
        "for (int i = 0; i < n; i++) add(n, x + i * n, y);",
    );
    let padding = "/* A header that is longer than the file. */\n".repeat(100);
    let header = "static void add(int m, double *to, const double *from) { for (int k = 0; k < m; k++) to[k] += from[k]; }";
    std::fs::write(file.folder.path().join("add.h"), padding + header).unwrap();
    let fates = fates("", &file);
    assert!(fates.iter().all(|fate| fate.starts_with("5 ")), "{fates:?}");
    assert!(fates.iter().any(|fate| is_parallel(fate)), "{fates:?}");
}

#[test]
fn a_running_counter_goes_on_from_one_run_of_a_region_to_the_next() {
    let file = program(
        "",
        "int next = 0;\nfor (int i = 0; i < n; i++)\n for (int j = 0; j < i; j++) y[next++] = x[j] + i;",
    );
    assert!(is_parallel(&fates("", &file)[1]));
}

#[test]
fn a_formula_is_called_if_its_macros_differ_at_the_region() {
    let file = program(
        "#define K 2\nstatic int twice(int i) { return K * i; }\n#undef K\n#define K 3",
        "for (int i = 0; i < n; i++) y[i] = K * twice(i);",
    );
    assert!(is_parallel(&fates("", &file)[0]));
}

#[test]
fn a_host_statement_costs_only_itself() {
    let file = program(
        "",
        "for (int t = 0; t < 3; t++) {\n for (int i = 0; i < n; i++) y[i] += x[i];\n printf(\"%a\\n\", y[t]);\n}",
    );
    let explanation = succeed("explain", &file.path);
    assert!(
        explanation.contains("line 5: left alone, because of line 7: "),
        "{explanation}"
    );
    assert!(is_parallel(&fates("", &file)[1]));
}

#[test]
fn the_deepest_nest_is_not_left_alone_in_silence() {
    let file = program(
        "",
        "for (int i = 0; i < n; i++) y[i] = x[i];\n\
         for (int i = 0; i < n; i++) for (int j = 1; j < n; j *= 2) x[i] += y[j];",
    );
    let said = text(&tilewright("compile", &file.path).stderr);
    assert!(
        said.contains("whole.c:6:") && said.contains("warning: the deepest nest is left alone"),
        "{said}"
    );
}

#[test]
fn a_loop_keeps_the_users_threads_if_the_plan_has_none() {
    let file = program(
        "",
        "#pragma omp parallel for\nfor (int i = 0; i < n; i++) y[(int)x[i] + 11 * i] += x[i];",
    );
    let said = text(&tilewright("compile --keep-going", &file.path).stderr);
    assert!(said.contains("stays as it is"), "{said}");
}

#[test]
fn a_reduction_clause_allows_another_order() {
    let nest = "for (int i = 0; i < n; i++) sum += 0.1 * x[i];\ny[0] = sum;";
    let vouched = program(
        "double sum;",
        &format!("#pragma omp parallel for reduction(+ : sum)\n{nest}"),
    );
    assert!(is_parallel(&fates("", &vouched)[0]));
    assert!(!is_parallel(&fates("", &program("double sum;", nest))[0]));
}

#[test]
fn a_function_may_follow_its_caller_and_have_private_variables() {
    let file = program(
        "static void scale(int n, double *x);",
        "for (int t = 0; t < 3; t++) scale(n, x);",
    );
    let definition = "static void scale(int n, double *x) { int i; double a;\n\
        #pragma omp parallel for private(a)\nfor (i = 0; i < n; i++) { a = x[i]; x[i] = a * a; } }\n";
    std::fs::write(
        &file.path,
        std::fs::read_to_string(&file.path).unwrap() + definition,
    )
    .unwrap();
    let fates = fates("", &file);
    assert!(
        !fates[0].contains("left alone") && is_parallel(&fates[1]),
        "{fates:?}"
    );
}

#[test]
fn a_region_may_stand_in_a_header() {
    let main = "#include <stdio.h>\n#include \"lib/all.h\"\n#include \"lib/twice.h\"\n\
        int main(void) { static real x[50]; x[7] = 3; twice(50, x); printf(\"%a %d\\n\", x[7], __LINE__); }\n";
    let file = scratch("main.c", main);
    let folder = file.folder.path().join("lib");
    std::fs::create_dir(&folder).unwrap();
    let twice = |bound: &str| {
        format!(
            "\u{feff}#pragma once\r\n#include \"real.h\"\r\nstatic void twice(int n, real *x) {{\r\n#pragma scop\r\n\
                 for (int i = 0; {bound}; i++) x[i] *= 2;\r\n#pragma endscop\r\n}}"
        )
    };
    std::fs::write(
        folder.join("all.h"),
        "#ifndef ALL\n#define ALL\n#include \"twice.h\"\n#endif\n",
    )
    .unwrap();
    std::fs::write(folder.join("real.h"), "typedef double real;").unwrap();
    std::fs::write(folder.join("twice.h"), twice("i < n")).unwrap();
    assert!(is_parallel(&fates("", &file)[0]));
    assert!(succeed("explain", &file.path).contains("lib/twice.h: parallel"));
    std::fs::write(folder.join("twice.h"), twice("i * i < n")).unwrap();
    assert!(refusal("compile", &file.path).contains("lib/twice.h:5:"));
}

#[test]
fn run_skips_timings_and_compares_written_files() {
    let file = program(
        "#include <time.h>\n#include <unistd.h>\n\
         static void save(double *y) { FILE *out = fopen(OUT, \"a\"); fprintf(out, \"%a %d\\n\", y[3], MARK);\n\
         fclose(out); printf(\"took %d\\n\", (int)getpid()); }",
        "for (int i = 0; i < n; i++) y[i] += x[i];\nsave(y);",
    );
    let out = file.folder.path().join("out.txt");
    std::fs::write(&out, "earlier\n").unwrap();
    let said = |options: &str| {
        let command = format!("run -DOUT='\"{0}\"' --writes {0} {options}", out.display());
        text(&tilewright(&command, &file.path).stdout)
    };
    assert!(said("-DMARK=1").contains("FAIL: line 1 is `took"));
    let verdict = said("-DMARK=1 --timing took");
    assert!(
        verdict.contains("PASS") && verdict.contains("out.txt as the original"),
        "{verdict}"
    );
    assert_eq!(std::fs::read_to_string(&out).unwrap().lines().count(), 3);
    assert!(said("-DMARK=getpid() --timing took").contains("out.txt, line 4 is"));
}

const UNMARKED: &str = "#include <stdio.h>
#define TWO_THINGS(n) puts(\"in a macro\"); for (int i = 0; i < n; i++) y[i] += 1
static double x[90][90], y[90];
static void scale(int n) { for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) x[i][j] += i * y[j]; }
static void step(int n) { TWO_THINGS(n); scale(n); }
static void fill(int n) { for (int i = 0; i < n; i++) y[i] = i; }
int main(void) { fill(90); step(90); printf(\"%a\\n\", x[80][70]); }
";

#[test]
fn functions_need_no_markers() {
    let file = scratch("unmarked.c", UNMARKED);
    let lines = |options: &str| -> Vec<String> {
        let parallel = fates(options, &file)
            .into_iter()
            .filter(|fate| is_parallel(fate));
        parallel.map(|fate| fate[..1].to_owned()).collect()
    };
    assert_eq!(lines("--function step"), ["4"]);
    assert_eq!(lines("--auto"), ["4", "6"]);
    assert!(refusal("compile --function stop", &file.path).contains("no function `stop`"));
    assert!(refusal("compile", &file.path).contains("--auto"));
}
