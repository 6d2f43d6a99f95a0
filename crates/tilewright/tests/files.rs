//! C files as users really save and build them.

mod common;

use std::process::Command;

use common::*;
use tilewright_judge::programs::{execute, mpirun};

#[test]
fn text_outside_regions_is_kept_byte_for_byte() {
    let clean = std::fs::read_to_string(data("accept/comments_continuations.c")).unwrap();
    let saved = [
        b"\xEF\xBB\xBF/* caf\xE9 */\r\n",
        clean
            .replace("#pragma scop\n  //", "  #  pragma  SCOP\n  //")
            .replace('\n', "\r\n")
            .as_bytes(),
    ]
    .concat();
    let file = scratch("my kernel (2).c", &saved);
    assert!(succeed("run", &file.path).contains("PASS"));

    let output = tilewright("compile", &file.path).stdout;
    let find = |all: &[u8], part: &[u8]| all.windows(part.len()).position(|window| window == part);
    let start = find(&saved, b"#  pragma  SCOP").unwrap();
    let end = find(&saved, b"#pragma endscop\r\n}").unwrap() + 15;
    assert!(
        output.starts_with(&saved[..3])
            && find(&output, &saved[3..start]).is_some()
            && find(&output, &saved[end..]).is_some()
    );
}

const CONFIGURABLE: &str = "#include <stdio.h>\n#include \"shape.h\"\nint main(void) {\n  static REAL x[64];\n#pragma scop\n\
    for (int i = 0; i < N; i++) {\n#ifdef TWICE\n x[i] += i;\n#endif\n x[i] += i / 3.0;\n}\n#pragma endscop\n\
    for (int i = 0; i < 64; i++) printf(\"%a\\n\", x[i]);\n}\n";

#[test]
fn a_build_with_other_macros_still_gives_its_own_result() {
    let file = scratch("main.c", CONFIGURABLE);
    let header = scratch("shape.h", "#ifndef REAL\n#define REAL double\n#endif\n");
    let folder = file.folder.path();
    let headers = header.folder.path().display().to_string();
    succeed(
        &format!("compile -I {headers} -D N=10 -o {}/out.c", folder.display()),
        &file.path,
    );
    for macros in [
        &["-DN=10"][..],
        &["-DN=20"],
        &["-DN=10", "-DTWICE"],
        &["-DN=10", "-DREAL=float"],
    ] {
        let [original, generated] = ["main.c", "out.c"].map(|source| {
            execute(
                Command::new("gcc")
                    .current_dir(folder)
                    .args(["-fopenmp", "-I", &headers, source])
                    .args(macros),
            )
            .unwrap();
            execute(&mut Command::new(folder.join("a.out")))
                .unwrap()
                .stdout
        });
        assert_eq!(original, generated, "{macros:?}");
    }
}

#[test]
fn translated_files_share_one_job_and_keep_the_exit_status() {
    let part = |name: &str, value: &str| {
        format!(
            "void {name}(int n, double *x) {{\n#pragma scop\nfor (int i = 0; i < n; i++) x[i] += {value};\n#pragma endscop\n}}\n"
        )
    };
    let main = "#include <stdio.h>\n#include <stdlib.h>\nvoid one(int, double *), two(int, double *);\n\
        int main(void) { static double x[4][9];\n one(9, x[0]); two(9, x[0]);\n\
        #pragma omp parallel for num_threads(3)\n for (int r = 1; r < 4; r++) one(9, x[r]);\n\
        printf(\"%g %g %g\\n\", x[0][8], x[1][8], x[3][8]); exit(7); }\n";
    let main = scratch("main.c", main);
    let folder = main.folder.path();
    for (name, value) in [("one", "i"), ("two", "100")] {
        succeed(
            &format!("compile --target mpi -o {}/{name}.c", folder.display()),
            &scratch("part.c", part(name, value)).path,
        );
    }
    execute(Command::new("mpicc").current_dir(folder).args([
        "-fopenmp",
        "-DTILEWRIGHT_STRICT",
        "main.c",
        "one.c",
        "two.c",
    ]))
    .unwrap();
    let output = mpirun(3, &folder.join("a.out")).output().unwrap();
    assert_eq!(
        (text(&output.stdout).as_str(), output.status.code()),
        ("108 8 8\n", Some(7))
    );
}

#[test]
fn run_says_which_path_it_tested() {
    let program = |calls: &str| {
        let text = format!(
            "#include <stdio.h>\nstatic double x[40], y[40];\nvoid shift(int n, double *to, double *from) {{\n#pragma scop\n\
             for (int i = 0; i < n; i++) to[i] = from[i] + 1;\n#pragma endscop\n}}\n\
             int main(void) {{ {calls} printf(\"%g\\n\", x[9]); }}\n"
        );
        let file = scratch("main.c", text);
        let output = Command::new(env!("CARGO_BIN_EXE_tilewright"))
            .arg("run")
            .arg(&file.path)
            .env("CFLAGS", "-O1")
            .output();
        output
            .map(|output| (output.status.code(), common::text(&output.stdout)))
            .unwrap()
    };
    let cases = [
        (
            "shift(9, x + 1, x);",
            1,
            [
                "UNTESTED",
                "line 4 ran the original loops: its arrays overlap",
            ],
        ),
        ("", 1, ["UNTESTED", "line 4 was never reached"]),
        (
            "shift(9, x + 1, x); shift(9, y, x);",
            0,
            ["PASS", "and at some calls the original loops"],
        ),
        (
            "shift(20, x, y);",
            0,
            [
                "line 4 ran the generated code\n",
                "skipped threads in the timed run, and a second run",
            ],
        ),
    ];
    for (calls, status, phrases) in cases {
        let (code, report) = program(calls);
        assert!(
            code == Some(status) && phrases.iter().all(|phrase| report.contains(phrase)),
            "{calls}\n{report}"
        );
    }
}

#[test]
fn no_output_replaces_a_header() {
    let text = "#include \"first.h\"\n#ifdef OTHER\n#include \"skipped.h\"\n#endif\n\
        void f(int n, double x[n]) {\n#pragma scop\nfor (int i = 0; i < n; i++) x[i] = ONE;\n#pragma endscop\n}\n";
    let file = scratch("main.c", text);
    let path = |name: &str| file.folder.path().join(name);
    let headers = [
        ("first.h", "#include \"inner.h\"\n"),
        ("inner.h", "#define ONE 1\n"),
        ("skipped.h", "\n"),
        ("mine.h", "int m;\n"),
    ];
    headers
        .iter()
        .for_each(|(name, text)| std::fs::write(path(name), text).unwrap());
    let library = |stem: &str| {
        format!(
            "compile --emit library -o '{}'",
            path(&format!("{stem}.c")).display()
        )
    };
    for stem in ["first", "inner", "skipped", "mine"] {
        assert!(refusal(&library(stem), &file.path).contains(&format!("{stem}.h")));
        assert!(!path(&format!("{stem}.c")).exists());
    }
    for command in ["compile", "codegen", "report", "convert --to toml"] {
        assert!(
            refusal(
                &format!("{command} -o '{}'", path("inner.h").display()),
                &file.path
            )
            .contains("header")
        );
    }
    headers
        .iter()
        .for_each(|(name, text)| assert_eq!(std::fs::read_to_string(path(name)).unwrap(), *text));
    for _again in 0..2 {
        succeed(&library("fresh"), &file.path);
    }
}

#[test]
fn run_fails_when_the_results_differ() {
    let text = "#include <stdio.h>\n#include <string.h>\nint main(int count, char **words) { static double x[4];\n#pragma scop\nfor (int i = 0; i < 4; i++) x[i] = i;\n\
        #pragma endscop\nif (strstr(words[0], \"generated\")) x[1] = 9;\nprintf(\"%g\\n\", x[1]); }\n";
    let output = tilewright("run", &scratch("differs.c", text).path);
    assert_eq!(output.status.code(), Some(1));
    assert!(
        common::text(&output.stdout).contains("FAIL: line 1 is `9`, and the original's is `1`")
    );
}
