//! Bare loops, the macros of generated loops, and OpenScop.

mod common;

use std::path::Path;
use std::process::Command;

use common::*;
use tilewright::isl::{Set, UnionMap};

#[test]
fn types_and_sizes_are_inferred_and_said() {
    let rows = [
        (
            "for (i = 1; i <= n; i++)\n  for (j = 0; j < m; j++)\n    a[i][2 * j] = a[i - 1][j] * c;\n",
            "void bare_loops(int n, int m, double c, double a[n + 1][2 * m - 1])",
        ),
        (
            "\u{feff}#pragma scop\r\nfor (i = -n; i < n; i++)\r\n  for (j = i; j < n; j++) y1[i][j] = sqrt(x[p[j]]);\r\n#pragma endscop\r\n",
            "void bare_loops(int n, double **y1, double *x, int *p)",
        ),
        (
            "#define N 8\nfloat a[N];\ns = 0;\nfor (i = 0; i < N; i++) if (k > i) s += a[i];\n",
            "void bare_loops(int k)`, with the local `int i;`, with the global `double s;`",
        ),
        (
            "for (i = 0; i < n; i++)\n  for (j = 0; j < 16; j++) b[i] += a[16 * i + j];\n",
            "void bare_loops(int n, double b[n], double *a)",
        ),
        (
            "int main() {\n#pragma scop\nfor (c = 0; c <= floord(N - 1, 4); c++)\n\
             for (i = max(1, 4 * c); i < min(N, 4 * c + 4); i++) a[i] = b[i];\n#pragma endscop\n}\n",
            "void bare_loops(int N, double a[N], double b[N])`, with the local `int c; int i;`. The code outside",
        ),
    ];
    for (loops, declarations) in rows {
        let file = scratch("bare.c", loops);
        let compiled = tilewright("compile --verify", &file.path);
        let notes = text(&compiled.stderr);
        assert!(
            compiled.status.success() && notes.contains(declarations),
            "{loops}: {notes}"
        );
        let output = scratch("out.c", compiled.stdout);
        let mut gcc = Command::new("gcc");
        gcc.args(["-Wall", "-Werror", "-fopenmp", "-fsyntax-only"])
            .arg(&output.path);
        assert!(gcc.status().unwrap().success(), "{loops}");
    }
}

#[test]
fn a_faulty_program_is_no_fragment_and_a_faulty_fragment_has_its_line() {
    let misspelled = "void f(int n, double *a) {\n#pragma scop\nfor (int i = 0; i < m; i++) a[i] = 0;\n#pragma endscop\n}\n";
    let message = refusal("compile", &scratch("f.c", misspelled).path);
    assert!(
        message.contains("f.c:3:21: error: use of undeclared identifier 'm'"),
        "{message}"
    );
    let old_style = "void f(n, a) int n; double *a; {\n#pragma scop\nfor (int i = 0; i < m; i++) a[i] = 0;\n#pragma endscop\n}\n";
    let message = refusal("compile", &scratch("f.c", old_style).path);
    assert!(message.contains("undeclared identifier 'm'"), "{message}");
    let unfinished = "// sums\nfor (i = 0; i < n; i++) {\n  a[i] = 0\n}\n";
    let message = refusal("compile", &scratch("f.c", unfinished).path);
    assert!(
        message.contains("f.c:3:11: error: expected ';'"),
        "{message}"
    );
    let whole = scratch("f.c", "for (i = 0; i < n; i++) a[i] = 0;");
    assert!(refusal("run", &whole.path).contains("no `main`"));
}

#[test]
fn bounds_that_round_doubles_are_affine() {
    let program = r#"
#include <math.h>
#include <stdio.h>
#define ceild(n, d) ceil(((double)(n)) / ((double)(d)))
#define floord(n, d) floor(((double)(n)) / ((double)(d)))
#define max(x, y) ((x) > (y) ? (x) : (y))
#define min(x, y) ((x) < (y) ? (x) : (y))
int a[99][99];
void fill(int low, long high) {
#pragma scop
  for (int t = ceild(low, 3); t <= min(floord(high, 4), 9); t++)
    for (int i = max(floord(t - 5, 2), -7); i < ceild(t + low, 5) + 8; i++)
      a[t + 40][i + 40] += t - i;
#pragma endscop
}
int main(void) {
  for (int low = -31; low < 20; low += 5)
    fill(low, 3 * low + 47);
  for (int k = 0; k < 99 * 99; k++)
    printf("%d ", a[k / 99][k % 99]);
}
"#;
    let file = scratch("generated.c", program);
    let statements = &json("explain", &file.path)["regions"][0]["statements"];
    assert!(
        statements[0]["domain"]
            .as_str()
            .unwrap()
            .contains("S0[t, i]")
    );
    assert!(succeed("run", &file.path).contains("ran the generated code"));
}

/// Reads a file, checks it and prints it again, all with the `osl` library.
const THROUGH_OSL: &str = r#"
#include <osl/osl.h>
int main(void) {
  osl_scop_p scop = osl_scop_read(stdin);
  if (!scop || !osl_scop_integrity_check(scop))
    return 1;
  osl_scop_print(stdout, scop);
  return 0;
}
"#;

/// The instances, their order, and the reads and writes, at small sizes and with statements `S0`, ..
fn relations(file: &Path, options: &str) -> Vec<UnionMap> {
    let jscop = succeed(&format!("convert --to jscop {options}"), file);
    let jscop: serde_json::Value = serde_json::from_str(&jscop).unwrap();
    let mut all = [(); 3].map(|()| UnionMap::from_maps([]).unwrap());
    for (number, statement) in jscop["statements"].as_array().unwrap().iter().enumerate() {
        let name = format!("{}[", statement["name"].as_str().unwrap());
        let renamed = |text: &serde_json::Value| {
            text.as_str()
                .unwrap()
                .replace(&name, &format!("S{number}["))
        };
        let domain: Set = renamed(&statement["domain"]).parse().unwrap();
        let names = domain.space().unwrap().parameter_names().unwrap();
        let sizes: Vec<_> = names.into_iter().map(|name| (name, 7)).collect();
        let mut add = |position: usize, text: &serde_json::Value| {
            let map: tilewright::isl::Map = renamed(text).parse().unwrap();
            let map = map.intersect_domain(&domain).unwrap().at(&sizes).unwrap();
            all[position] = all[position].union(&map.to_union().unwrap()).unwrap();
        };
        add(0, &statement["schedule"]);
        for access in statement["accesses"].as_array().unwrap() {
            add(
                1 + usize::from(access["kind"] == "write"),
                &access["relation"],
            );
        }
    }
    all[0] = all[0].lex_lt(&all[0]).unwrap();
    all.to_vec()
}

#[test]
fn openscop_is_read_as_it_was_written() {
    survives(|file| std::fs::read_to_string(file).unwrap());
}

#[test]
#[ignore = "needs the OpenScop library, which no distribution packages"]
fn openscop_survives_the_osl_library() {
    let filter = scratch("filter.c", THROUGH_OSL);
    let binary = filter.folder.path().join("filter");
    let mut gcc = Command::new("gcc");
    gcc.arg(&filter.path).arg("-o").arg(&binary).arg("-losl");
    assert!(gcc.status().unwrap().success());
    survives(|file| {
        let input = std::fs::File::open(file).unwrap();
        let output = Command::new(&binary).stdin(input).output().unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));
        text(&output.stdout)
    });
}

/// Programs keep their relations when they are written, go through `filter`, and are read again.
fn survives(filter: impl Fn(&Path) -> String) {
    let strided = scratch(
        "strided.c",
        "for (i = 0; i < n; i += 2) for (j = 0; j < n; j++) if (j < 2 || j > i) a[i / 3][j] += a[i][(j + 1) % 4];",
    );
    for (program, options) in [
        (data("kernels/lu.c"), ""),
        (data("kernels/jacobi_1d.c"), "--tiling affine --tile-size 3"),
        (data("tiles/two_cycles.toml"), ""),
        (strided.path.clone(), ""),
    ] {
        let written = scratch(
            "ours.scop",
            succeed(&format!("convert --to openscop {options}"), &program),
        );
        let printed = scratch("theirs.scop", filter(&written.path).replace('\n', "\r\n"));
        for (ours, theirs) in relations(&program, options)
            .iter()
            .zip(relations(&printed.path, ""))
        {
            assert!(
                ours.is_equal(&theirs).unwrap(),
                "{program:?}: {ours} became {theirs}"
            );
        }
        if program.ends_with("lu.c") {
            assert!(succeed("run --param n=30 --tile-size 4", &printed.path).contains("PASS"));
        }
    }
}

#[test]
fn a_damaged_openscop_file_is_refused_at_its_line() {
    let whole = succeed("convert --to openscop", &data("kernels/lu.c"));
    let line_of = |word: &str| whole.lines().position(|line| line == word).unwrap() + 1;
    let rows = [
        ("\nC\n", "\nFortran\n", line_of("C"), "not C"),
        (
            "\nWRITE\n",
            "\nWROTE\n",
            line_of("WRITE"),
            "no kind of relation",
        ),
        (
            "DOMAIN\n",
            "DOMAIN\n99999999\n",
            line_of("DOMAIN") + 1,
            "counts from 0",
        ),
        ("</OpenScop>", "", line_of("</arrays>"), "ends too early"),
    ];
    for (old, new, line, complaint) in rows {
        let message = refusal(
            "explain",
            &scratch("lu.scop", whole.replacen(old, new, 1)).path,
        );
        assert!(
            message.contains(&format!("lu.scop:{line}:")) && message.contains(complaint),
            "{message}"
        );
    }
}
