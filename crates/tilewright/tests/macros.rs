//! The output gives the original's result under whatever macros it is built, and a strict build says what differs.

mod common;

use std::path::Path;
use std::process::{Command, Output};

use common::*;
use tilewright_judge::programs::execute;

/// A program around a region. `top` is at file scope, and `before` and `after` are in the region's function.
struct Case {
    top: &'static str,
    before: &'static str,
    region: &'static str,
    after: &'static str,
    /// Options that the C compiler alone is given, or `clang`.
    other_build: &'static str,
    /// Whether the region runs as written in that build.
    falls_back: bool,
}

const PLAIN: Case = Case {
    top: "",
    before: "",
    region: "for (int i = 0; i < n; i++) x[i] += i;",
    after: "",
    other_build: "-DOTHER",
    falls_back: true,
};

impl Case {
    fn text(&self) -> String {
        let Case {
            top,
            before,
            region,
            after,
            ..
        } = self;
        format!(
            "#include <stdio.h>\n{top}\nstatic double x[200], y[200];\nint main(int count, char **words) {{\n\
             int n = 29 + count;\nfor (int i = 0; i < 200; i++) y[i] = i * 7 % 11 - 4.25;\n{before}\n\
             #pragma scop\n{region}\n#pragma endscop\n{after}\n\
             for (int i = 0; i < 200; i++) printf(\"%a %a\\n\", x[i], y[i]);\nreturn !n || !words;\n}}\n"
        )
    }
}

fn build_and_run(folder: &Path, compiler: &str, source: &str) -> Output {
    let words = shlex::split(compiler).unwrap();
    let mut command = Command::new(&words[0]);
    command
        .current_dir(folder)
        .args(&words[1..])
        .args(["-ffp-contract=off", source, "-lm"]);
    execute(&mut command).unwrap_or_else(|failure| panic!("{compiler} {source}: {failure}"));
    Command::new(folder.join("a.out")).output().unwrap()
}

/// Compiles `main.c` beside the file into `out.c`.
fn translate(file: &Scratch, options: &str) {
    succeed(
        &format!(
            "compile --target c {options} -o '{}'",
            file.folder.path().join("out.c").display()
        ),
        &file.path,
    );
}

fn check(cases: &[Case]) {
    for case in cases {
        let file = scratch("main.c", case.text());
        let folder = file.folder.path();
        let context = case.text();
        translate(&file, "");
        let strict = "gcc -Wall -Werror -Wno-unused -DTILEWRIGHT_STRICT";
        assert_eq!(
            build_and_run(folder, strict, "out.c"),
            build_and_run(folder, "gcc", "main.c"),
            "{context}"
        );

        let other = if case.other_build == "clang" {
            clang()
        } else {
            format!("gcc {}", case.other_build)
        };
        assert_eq!(
            build_and_run(folder, &other, "out.c"),
            build_and_run(folder, &other, "main.c"),
            "{context}"
        );
        let strict = build_and_run(folder, &format!("{other} -DTILEWRIGHT_STRICT"), "out.c");
        let says_so = text(&strict.stderr).contains("runs as written: ");
        assert_eq!(
            (says_so, !strict.status.success()),
            (case.falls_back, case.falls_back),
            "{context}{strict:?}"
        );
    }
}

fn clang() -> String {
    std::env::var("CLANG").unwrap_or("clang-19".to_owned())
}

#[test]
fn macros_of_any_form_are_tested() {
    check(&[
        Case {
            top: "#ifdef OTHER\n#define R (1 + 0)\n#else\n#define R (1 + 2)\n#endif\n#define WIDTH (2 * R + 1)",
            region: "for (int i = 0; i < n; i++) for (int k = 0; k < WIDTH; k++) x[i] += y[i + k];",
            ..PLAIN
        },
        Case {
            top: "#ifndef SHIFT\n#define SHIFT -1\n#endif",
            region: "for (int i = 3; i < n; i++) x[i] = y[i + SHIFT];",
            other_build: "-DSHIFT=-2",
            ..PLAIN
        },
        Case {
            top: "#ifndef AT\n#define AT(i, j) ((i) * 4 + (j))\n#endif\n#define CELL AT",
            region: "for (int i = 0; i < n; i++) x[CELL(i, 1)] = y[i];",
            other_build: "'-DAT(i,j)=((j) * 40 + (i))'",
            ..PLAIN
        },
        Case {
            top: "#ifndef K1\n#define K1 2\n#endif\n#define JOIN(a, b) a##b",
            region: "for (int i = 0; i < n; i++) x[i] = JOIN(K, 1);",
            other_build: "-DK1=3",
            ..PLAIN
        },
        Case {
            region: "for (int i = 0; i < n; i++) x[i] = (float)y[i] / 3;",
            other_build: "-Dfloat=double",
            ..PLAIN
        },
        Case {
            top: "#include <math.h>\n#ifdef OTHER\n#define fabs(v) ((v) * (v))\n#endif",
            region: "for (int i = 0; i < n; i++) x[i] = fabs(y[i]);",
            ..PLAIN
        },
        Case {
            region: "for (int i = 0; i < n; i++) x[i] = __GNUC__;",
            other_build: "clang",
            ..PLAIN
        },
        Case {
            top: "#if __GNUC__ > 4 && !defined __clang__\n#define STEP 2\n#else\n#define STEP 3\n#endif",
            region: "for (int i = 0; i < n; i += STEP) x[i] = 1;",
            other_build: "clang",
            ..PLAIN
        },
        Case {
            top: "#ifdef _OPENMP\n#define PAD 8\n#else\n#define PAD 0\n#endif",
            region: "for (int i = 0; i < n; i++) x[i + PAD] = 1;",
            other_build: "-fopenmp",
            ..PLAIN
        },
    ]);
}

#[test]
fn branches_and_definitions_in_the_region_are_tested() {
    check(&[
        Case {
            region: "for (int i = 0; i < n; i++)\n#if MODE == 1\nx[i] = 1;\n#elif MODE == 2\nx[i] = 2;\n#else\nx[i] = 3;\n#endif",
            other_build: "-DMODE=2",
            ..PLAIN
        },
        Case {
            region: "#define HALF 0.5\n#ifndef SCALE\n#define SCALE HALF\n#endif\nfor (int i = 0; i < n; i++) x[i] = SCALE;\n#undef HALF",
            other_build: "-DSCALE=4",
            ..PLAIN
        },
        // The variable does not exist in the other build.
        Case {
            before: "#ifndef OTHER\ndouble weight = 3;\n#define WEIGHT weight\n#else\n#define WEIGHT 5\n#endif",
            region: "for (int i = 0; i < n; i++) x[i] = WEIGHT * y[i];",
            ..PLAIN
        },
        Case {
            top: "#ifndef OTHER\nstatic double twice(double v) { return 2 * v; }\n#endif",
            before: "#ifndef OTHER",
            region: "for (int i = 0; i < n; i++) x[i] = twice(y[i]);",
            after: "#endif",
            falls_back: false,
            ..PLAIN
        },
    ]);
}

#[test]
fn declarations_are_tested() {
    check(&[
        Case {
            top: "#ifndef SIDE\n#define SIDE 64\n#endif\nstatic double table[SIDE];",
            region: "for (int i = 0; i < sizeof table / sizeof *table; i++) table[i] = x[i] = 1;",
            other_build: "-DSIDE=8",
            ..PLAIN
        },
        Case {
            top: "#ifndef REAL\n#define REAL double\n#endif\ntypedef REAL real;",
            region: "for (int i = 0; i < n; i++) { real third = y[i] / 3; x[i] = third; }",
            other_build: "-DREAL=float",
            ..PLAIN
        },
        Case {
            top: "#ifndef K\n#define K 2\n#endif\nenum { order = K + 1 };",
            region: "for (int i = 0; i < n; i++) { const int far = 2 * order; x[i + far] = 1; }",
            other_build: "-DK=5",
            ..PLAIN
        },
        Case {
            top: "#ifndef COUNT\n#define COUNT int\n#endif",
            before: "COUNT m = 300;",
            region: "for (int i = 0; i < n; i++) if (m - 301 < i) x[i] = 1;",
            other_build: "-DCOUNT=unsigned",
            ..PLAIN
        },
        Case {
            top: "struct point { double u;\n#ifdef OTHER\ndouble v;\n#endif\n} from[40], to[40];",
            before: "for (int i = 0; i < sizeof from / 8; i++) ((double *)from)[i] = i;",
            region: "for (int i = 0; i < n; i++) to[i] = from[i];",
            after: "for (int i = 0; i < 40; i++) x[i] = ((double *)to)[i];",
            ..PLAIN
        },
        Case {
            top: "#ifndef VIEW\n#define VIEW view[100] = {0}\n#endif",
            before: "double VIEW;",
            region: "for (int i = 0; i < n; i++) x[i + 1] = view[i] + 1;",
            other_build: "'-DVIEW=*view = x'",
            ..PLAIN
        },
        Case {
            top: "static int calls;\nstatic double noisy(double v) {\n#ifdef OTHER\nv += calls++;\n#endif\nreturn v; }",
            region: "for (int j = 0; j < 4; j++) for (int i = 0; i < n; i++) x[4 * i + j] = noisy(y[i]);",
            ..PLAIN
        },
    ]);
}

#[test]
fn a_variable_that_other_builds_read_keeps_its_last_value() {
    let last = Case {
        before: "double last = 0; int i = -1;",
        region: "for (i = 0; i < n; i++) { last = y[i]; x[i] = last * last; }",
        falls_back: false,
        ..PLAIN
    };
    check(&[
        Case {
            after: "#ifdef OTHER\nx[0] = last + i;\n#endif",
            ..last
        },
        Case {
            top: "#ifdef OTHER\n#define LOG(v) x[0] = v\n#else\n#define LOG(v)\n#endif",
            after: "LOG(last);",
            ..last
        },
        Case {
            top: "#ifdef OTHER\n#define LOG() x[0] = last\n#else\n#define LOG()\n#endif",
            after: "LOG();",
            ..last
        },
        Case {
            top: "#ifndef HOOK\n#define HOOK\n#endif",
            after: "HOOK;",
            other_build: "-DHOOK=x[0]=last",
            ..last
        },
        Case {
            before: "double last = 0, *seen = y; int i;\n#ifdef OTHER\nseen = &last;\n#endif",
            after: "x[0] = *seen;",
            ..last
        },
        Case {
            before: "double last = 1; int i;\n#ifdef OTHER\nfor (int again = 0; again < 2; again++)\n#endif\n{",
            region: "for (i = 0; i < n; i++) { x[i] += last; last = y[i]; }",
            after: "}",
            ..last
        },
    ]);
}

#[test]
fn what_the_model_does_not_rest_on_may_differ() {
    let same = Case {
        other_build: "clang",
        falls_back: false,
        ..PLAIN
    };
    check(&[
        Case {
            top: "#include <float.h>\n#include <limits.h>\n#include <math.h>\n#define FAR (INT_MAX / 2)\n\
                  #define MIN(a, b) ((a) < (b) ? (a) : (b))\n#define NOTHING",
            region: "for (int i = 0; i < n; i++) x[i] = MIN( y[i] NOTHING , DBL_MAX ) + FAR * M_PI + isnan(y[i]) + __LINE__;",
            ..same
        },
        Case {
            region: "#ifdef __clang__\n#pragma nounroll\n#else\n#pragma GCC ivdep\n#endif\nfor (int i = 0; i < n; i++) x[i] = 1;",
            ..same
        },
        Case {
            top: "#ifdef __clang__\n#define NAME 1\n#else\n#define NAME 2\n#endif",
            after: "x[0] = NAME;",
            ..same
        },
        Case {
            top: "#include <tgmath.h>\nstatic float halved(float v) { return fabs(v) / 2; }",
            region: "for (int i = 0; i < n; i++) x[i] = sqrt((float)i) + pow(y[i], 2) + halved(y[i]) + creal(y[i]) + fabs(i + I);",
            ..same
        },
    ]);
}

#[test]
fn markers_may_stand_under_conditions_of_their_own() {
    let text = PLAIN
        .text()
        .replace("#pragma scop", "#ifdef TILED\n#pragma scop\n#endif");
    let file = scratch(
        "main.c",
        text.replace("#pragma endscop", "#ifdef TILED\n#pragma endscop\n#endif"),
    );
    translate(&file, "-DTILED");
    let expected = build_and_run(file.folder.path(), "gcc", "main.c");
    for compiler in ["gcc -DTILEWRIGHT_STRICT", "gcc -DTILEWRIGHT_STRICT -DTILED"] {
        assert_eq!(
            build_and_run(file.folder.path(), compiler, "out.c"),
            expected
        );
    }
}

#[test]
fn the_options_of_a_c_compiler_are_taken() {
    let case = Case {
        top: "#include <shape.h>\n#if defined GONE || !defined _OPENMP || __STDC_VERSION__ != 199901L\n#error wrong\n#endif",
        region: "for (int i = 0; i < ROWS; i++) x[i] = FORCED + BACK;",
        ..PLAIN
    };
    let file = scratch("main.c", case.text());
    let folder = file.folder.path().display();
    std::fs::write(file.folder.path().join("shape.h"), "#define ROWS 9\n").unwrap();
    std::fs::write(file.folder.path().join("forced.h"), "#define FORCED 4\n").unwrap();
    let options = format!(
        "-std=c99 -fopenmp -isystem {folder} -include {folder}/forced.h -DGONE -UGONE -UBACK -DBACK=2"
    );
    assert!(succeed(&format!("run --target c {options}"), &file.path).contains("PASS"));
    assert!(succeed(&format!("codegen {options}"), &file.path).contains("<= 8"));
}

#[test]
fn bool_is_a_keyword_in_c23() {
    let region =
        "for (int i = 0; i < n; i++) { bool up = y[i] > 0; x[i] = up == true ? 1 : false; }";
    let file = scratch("main.c", Case { region, ..PLAIN }.text());
    let compiler = format!("{} -std=c2x", clang());
    for options in ["-std=c23", ""] {
        translate(&file, options);
        let strict = build_and_run(
            file.folder.path(),
            &format!("{compiler} -DTILEWRIGHT_STRICT"),
            "out.c",
        );
        assert_eq!(
            strict,
            build_and_run(file.folder.path(), &compiler, "main.c")
        );
    }
}
