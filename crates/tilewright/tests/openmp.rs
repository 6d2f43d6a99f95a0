//! The user's own OpenMP is honoured, or its code stays as it is with a warning at the directive.

mod common;

use common::*;
use tilewright::{Options, Target};
use tilewright_judge::differential::Trial;
use tilewright_judge::programs::{build, execute};

/// `body` is that of a function which the program calls alone, or from each of three threads if it has `// team`.
fn program(body: &str) -> String {
    let team = if body.contains("// team") {
        "#pragma omp parallel num_threads(3)"
    } else {
        ""
    };
    format!(
        "#include <stdio.h>\n#define OMP(...) _Pragma(#__VA_ARGS__)\n#define SHARED_FOR _Pragma(\"omp for\")\n\
         static long a[40][40], b[40][40], total;\nlong own = 3;\n#pragma omp threadprivate(own)\n\
         static long waited(long v) {{\n#pragma omp barrier\nreturn v; }}\n\
         static void work(int n) {{\nint i = -1, j = -2; long t = 5, w[2] = {{6, 7}};\n{body}\n\
         #pragma omp atomic\ntotal += i + 10 * j + 100 * t + 1000 * w[1];\n}}\n\
         int main(int count, char **words) {{\nfor (int k = 0; k < 1600; k++) b[k / 40][k % 40] = k % 13;\n\
         {team}\nwork(39 + count);\nfor (int k = 0; k < 1600; k++) printf(\"%ld\\n\", a[k / 40][k % 40]);\n\
         printf(\"%ld\\n\", total);\nreturn !words || !waited(1);\n}}\n"
    )
}

/// A line that ends in `// !! words` must get a warning with those words, and no other line any.
fn check(body: &str, compiled_regions: usize, target: Target) {
    let text = program(
        &body
            .replace("[[", "\n#pragma scop\n")
            .replace("]]\n", "\n#pragma endscop\n"),
    );
    let file = scratch("main.c", &text);
    let original = build(
        &["gcc", "-fopenmp"],
        &file.path,
        file.folder.path(),
        &[],
        file.folder.path(),
    )
    .unwrap();
    let expected = execute(std::process::Command::new(original).env("OMP_NUM_THREADS", "3"))
        .unwrap()
        .stdout;
    let mut options = Options::default();
    options.target = target;
    let trial = Trial {
        options,
        ranks: vec![2],
        flags: vec!["-DTILEWRIGHT_STRICT", "-Wall", "-Werror"],
    };
    let warnings = trial
        .check(&file.path, &common::text(&expected))
        .unwrap_or_else(|why| panic!("{text}\n{why}"));

    let marked: Vec<_> = (1..)
        .zip(text.lines())
        .filter_map(|(at, line)| Some((at, line.split_once("!! ")?.1)))
        .collect();
    assert_eq!(warnings.len(), marked.len(), "{text}\n{warnings:#?}");
    for (warning, (line, words)) in warnings.iter().zip(marked) {
        let head = warning.lines().next().unwrap();
        assert!(
            head.contains(&format!("main.c:{line}:")) && head.contains(words),
            "{text}\n{warning}"
        );
    }
    assert_eq!(
        json(&format!("explain --target {target:?}"), &file.path)["regions"]
            .as_array()
            .unwrap()
            .len(),
        compiled_regions,
        "{text}"
    );
}

const NEST: &str = "for (i = 0; i < n; i++) for (j = 0; j < n; j++) a[i][j] += b[j][i];";

#[test]
fn loops_that_start_their_own_threads_are_compiled() {
    let bodies = [
        format!("[[#pragma omp parallel for private(j) schedule(dynamic, 2)\n{NEST}]]\n"),
        format!("#pragma omp parallel for collapse(2)[[{NEST}]]\n"),
        format!("#ifdef _OPENMP\n#pragma omp parallel for private(j)\n#endif[[{NEST}]]\n"),
        format!("OMP(omp parallel for collapse(2))[[{NEST}]]\n"),
        format!("#pragma GCC unroll 2[[{NEST}]]\n"),
        format!(
            "[[#pragma omp parallel private(j)\n{{\n#pragma omp for nowait\n{NEST}\n#pragma omp barrier\nSHARED_FOR\n{NEST}\n}}]]\n"
        ),
        format!(
            "[[#pragma omp parallel private(j)\nfor (int s = 0; s < 3; s++) {{\n#pragma omp for\n{NEST}\n}}]]\n"
        ),
        "[[#pragma omp simd\nfor (i = 0; i < n; i++) a[0][i] = b[0][i];]]\n".to_owned(),
    ];
    for body in bodies {
        check(&body, 1, Target::OpenMp);
    }
    let clauses = "[[#pragma omp parallel for private(t, w) lastprivate(i) firstprivate(n) reduction(+ : total)\n\
         for (i = 0; i < n; i++) { t = b[i][0]; w[1] = t * t; a[i][0] = w[1]; total += t; }]]\n";
    check(clauses, 1, Target::Mpi);
}

#[test]
fn a_region_may_stand_inside_the_users_loop() {
    let row = "for (int k = 0; k < n; k++) a[i][k] += b[k][i];";
    for target in [Target::OpenMp, Target::Mpi] {
        check(
            &format!(
                "#pragma omp parallel for num_threads(3)\nfor (i = 0; i < n; i++) {{[[{row}]]\n}}"
            ),
            1,
            target,
        );
    }
    // One thread's `t` must survive the others' regions.
    let body = "const long m = n; long (*rows)[m] = a;\n#pragma omp parallel for default(none) shared(rows, m, n, t)\n\
        for (i = 0; i < n; i++) {[[for (int k = 0; k < n; k++) { rows[i][k]++; if (i == 7 && rows[i][k]) t = 9; }]]\n}";
    check(body, 1, Target::OpenMp);
}

#[test]
fn other_directives_keep_their_code() {
    let plain = "for (int k = 0; k < 2; k++) w[k] += k;";
    let rows = "for (i = 0; i < n; i++) a[i][0] += b[i][1];";
    let cases = [
        (format!("// team[[#pragma omp for // !! started outside\n{rows}]]\n"), 0),
        (format!("// team\n#pragma omp for // !! started outside[[{rows}\n{plain}]]\n"), 1),
        (format!("// team[[SHARED_FOR // !! started outside\n{rows}]]\n"), 0),
        (format!("// team[[{plain}\nOMP(omp single) // !! started outside\n{{ {rows} }}\n{plain}]]\n"), 2),
        (format!("// team[[{plain}\n#pragma omp barrier\n{plain}]]\n"), 2),
        ("// team[[for (i = 0; i < n; i++) {\n#pragma omp atomic // !! no place\na[0][0] += b[i][1];\n}]]\n".to_owned(), 0),
        ("// team[[for (i = 0; i < n; i++) {\n#pragma omp critical // !! no place\na[0][0] += b[i][1];\n}]]\n".to_owned(), 0),
        ("// team[[for (int k = 0; k < 2; k++) w[k] = waited(k); // !! is in `waited`\n]]\n".to_owned(), 0),
        (
            "[[#pragma omp parallel num_threads(3) // !! every thread\nfor (int k = 0; k < n; k++) {\n#pragma omp atomic\na[k][0]++;\n}]]\n".to_owned(),
            0,
        ),
        ("[[#pragma omp parallel for num_threads(3) firstprivate(t) // !! own copy of `t`\nfor (i = 0; i < n; i++) a[i][0] = t++;]]\n".to_owned(), 0),
        ("own = 8;[[#pragma omp parallel for num_threads(3) // !! its own `own`\nfor (i = 0; i < n; i++) a[i][0] = own;]]\n".to_owned(), 0),
        ("[[#pragma omp parallel for linear(t : 2) // !! has `linear`\nfor (i = 0; i < n; i++) { a[i][0] = t; t += 2; }]]\n".to_owned(), 0),
        ("#pragma omp parallel for collapse(2) // !! both sides\nfor (i = 0; i < n; i++) {[[for (j = 0; j < n; j++) a[i][j]++;]]\n}".to_owned(), 0),
        ("#pragma omp simd // !! no call of ours\nfor (i = 0; i < n; i++) {[[for (int k = 0; k < n; k++) a[k][i]++;]]\n}".to_owned(), 0),
    ];
    for (body, compiled_regions) in &cases {
        check(body, *compiled_regions, Target::OpenMp);
    }
    check(&cases[1].0, 1, Target::Mpi);
}
