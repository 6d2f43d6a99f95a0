//! `tilewright cc` in front of the compiler, in a project of several files.

mod common;

use std::path::Path;
use std::process::{Command, Output};

use common::text;
use tempfile::TempDir;

const FILES: [(&str, &str); 5] = [
    (
        "src/size.h",
        "#define SIDE (100 + EXTRA)\nvoid scale(int n, double A[n][n]);\n",
    ),
    (
        "src/scale.c",
        "#include \"size.h\"\n#include <stdio.h>\nvoid scale(int n, double A[n][n]) {\n  int unused;\n  \
         for (int i = 0; i < n; i++)\n    for (int j = 0; j < n; j++)\n      A[j][i] += i * SIDE;\n  \
         printf(\"%s:%d\\n\", __FILE__, __LINE__);\n}\n",
    ),
    (
        "src/main.c",
        "#include \"size.h\"\n#include <stdio.h>\nstatic double A[SIDE][SIDE];\n\
         int main(void) { scale(SIDE, A); printf(\"%g\\n\", A[3][5]); }\n",
    ),
    (
        "Makefile",
        "CFLAGS = -O2 -g -Wall -DEXTRA=1 -MMD -std=c11\nprogram: src/scale.o src/main.o\n\t$(CC) -o $@ $^\n",
    ),
    ("src/wrong.c", "int main(void) { return missing; }\n"),
];

const EXPECTED: &str = "src/scale.c:8\n505\n";

fn project() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("src")).unwrap();
    for (name, contents) in FILES {
        std::fs::write(folder.path().join(name), contents).unwrap();
    }
    folder
}

/// Runs a shell's command, in which `$CC` is `tilewright cc --auto`.
fn shell(folder: &Path, command: &str) -> Output {
    let wrapper = format!("{} cc --auto", env!("CARGO_BIN_EXE_tilewright"));
    let mut shell = Command::new("sh");
    shell
        .args(["-c", command])
        .env("CC", wrapper)
        .current_dir(folder);
    shell.output().unwrap()
}

fn is_translated(object: &Path) -> bool {
    text(&std::fs::read(object).unwrap()).contains("tw_compute_1")
}

#[test]
fn make_builds_a_project_with_its_own_flags() {
    for target in ["c", "openmp"] {
        let project = project();
        let folder = project.path();
        let output = shell(
            folder,
            &format!("make -s CC=\"$CC --target {target} gcc\" && ./program"),
        );
        let messages = text(&output.stderr);
        assert_eq!(text(&output.stdout), EXPECTED, "{messages}");
        assert!(
            is_translated(&folder.join("src/scale.o"))
                && !is_translated(&folder.join("src/main.o"))
        );
        assert!(
            messages.contains("src/scale.c:4:7: warning: unused variable"),
            "{messages}"
        );
        assert_eq!(messages.matches("warning").count(), 1, "{messages}");

        let dependencies = std::fs::read_to_string(folder.join("src/scale.d")).unwrap();
        assert_eq!(dependencies, "src/scale.o: src/scale.c src/size.h\n");
        assert!(!text(&shell(folder, "ls -A src").stdout).contains("tilewright"));
    }
}

#[test]
fn several_sources_may_be_in_one_command() {
    let project = project();
    let folder = project.path();
    let linked = shell(
        folder,
        "$CC gcc -g -DEXTRA=1 src/scale.c src/main.c && ./a.out",
    );
    assert_eq!(text(&linked.stdout), EXPECTED);
    assert!(is_translated(&folder.join("a.out")));
    let apart = shell(
        folder,
        "$CC gcc -g -D EXTRA=1 -c src/scale.c src/main.c && gcc scale.o main.o && ./a.out",
    );
    assert_eq!(text(&apart.stdout), EXPECTED);
    assert!(is_translated(&folder.join("scale.o")));
}

#[test]
fn what_cannot_be_improved_is_left_to_the_compiler() {
    let project = project();
    let folder = project.path();
    let wrong = shell(folder, "$CC gcc -c src/wrong.c");
    assert_eq!(wrong.status.code(), Some(1));
    assert_eq!(wrong.stderr, shell(folder, "gcc -c src/wrong.c").stderr);

    let preprocess = "gcc -DEXTRA=1 -E src/scale.c";
    assert_eq!(
        shell(folder, &format!("$CC {preprocess}")).stdout,
        shell(folder, preprocess).stdout
    );
    assert!(
        shell(folder, "$CC gcc -g -DEXTRA=1 -fwrapv -c src/scale.c")
            .status
            .success()
    );
    assert!(!is_translated(&folder.join("scale.o")));
}
