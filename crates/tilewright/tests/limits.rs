//! Every command ends: within its budget, at `--time-limit`, or on Ctrl-C, and says what it is doing meanwhile.

mod common;

use std::process::{Command, Stdio};
use std::time::Duration;

use common::*;
use itertools::Itertools;

/// A polytope of 9 dimensions and 30 faces, for which isl finds no loops in any reasonable time.
fn polytope() -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let mut face = || {
        format!(
            "0 {} <= 70",
            (0..9)
                .map(|axis| format!("{:+}x{axis}", random.i32(-9..=9)))
                .join(" ")
        )
    };
    format!(
        "{{ S[{}] : {} }}",
        (0..9).map(|axis| format!("x{axis}")).join(", "),
        (0..30).map(|_| face()).join(" and ")
    )
}

#[test]
fn a_search_that_runs_out_leaves_the_original_order_on_threads() {
    // The count of operations ends this search, and the cheap plan takes a small part of the time.
    let source = data("hard/nine_directions.c");
    let region = &json("explain --time-limit 3", &source)["regions"][0];
    assert_eq!(region["budget_exceeded"], true);
    assert!(
        region["loops"].as_str().unwrap().contains("parallel"),
        "{region}"
    );
    assert!(succeed("run --time-limit 3", &source).contains("PASS"));
}

#[test]
fn a_region_for_which_there_is_no_time_at_all_stays_as_it_is() {
    let output = tilewright("compile --time-limit 0.01", &data("hard/banded.c"));
    assert!(
        output.status.success() && text(&output.stderr).contains("banded.c:6:1: warning"),
        "{output:?}"
    );
    assert!(
        text(&output.stderr).contains("--time-limit")
            && !text(&output.stdout).contains("tilewright_region")
    );
}

#[test]
fn analyses_stop_at_the_time_limit() {
    assert!(
        refusal(
            "codegen --time-limit 0.5",
            &scratch("polytope.in", polytope()).path
        )
        .contains("budget")
    );
    let listing = refusal(
        "tiles --tile-size 8 --param n=220 --time-limit 0.2",
        &data("kernels/lu.c"),
    );
    assert!(listing.contains("--time-limit"), "{listing}");
    assert_eq!(
        tilewright("compile --time-limit 0", &data("kernels/lu.c"))
            .status
            .code(),
        Some(2)
    );
}

#[test]
fn the_tile_graph_stands_when_no_closed_form_is_found() {
    let counting = "void f(int n, int l, double q[n + 2][n + 2], double p[n + 2][n + 2]) {\n#pragma scop\n\
        for (int i = n - 1; i >= 0; i--) for (int j = i + 1; j < n; j++) {\nq[i][j] = q[i][j - 1];\n\
        for (int k = 0; k < j - i - l; k++) {\np[k + i][j] = q[k + i + 1][j - 1];\nq[i][j] += q[i][k + i] * p[k + i][j]; } }\n\
        #pragma endscop\n}\n";
    let answer = json(
        "tiles --tile-size 4 --time-limit 6",
        &scratch("counting.c", counting).path,
    );
    assert!(
        !answer["tiles"].as_array().unwrap().is_empty()
            && answer["relations"][1]["relation"].is_null(),
        "{answer}"
    );
}

#[test]
fn fine_cyclic_layouts_are_counted_exactly() {
    let answer = json(
        "comm --param n=14 --distribute A[cyclic(3),cyclic(2)] --grid 3x4",
        &data("kernels/lu.c"),
    );
    let owner = |i: usize, j: usize| i / 3 % 3 * 4 + j / 2 % 4;
    // In step k each element of row k and of column k has its final value, so the element names the value.
    let mut needed = std::collections::BTreeSet::new();
    for (k, i) in (0..14).tuple_combinations() {
        needed.insert(((k, k), owner(i, k)));
        needed.extend((k + 1..14).flat_map(|j| [((i, k), owner(i, j)), ((k, j), owner(i, j))]));
    }
    let mut matrix = vec![vec![0; 12]; 12];
    for ((i, j), reader) in needed
        .into_iter()
        .filter(|((i, j), reader)| owner(*i, *j) != *reader)
    {
        matrix[owner(i, j)][reader] += 1;
    }
    assert_eq!(answer["matrix"], serde_json::json!(matrix));
}

#[test]
fn a_terminal_shows_progress_and_a_pipe_does_not() {
    let file = scratch("polytope.in", polytope());
    let command = format!(
        "'{}' codegen '{}' --time-limit 3",
        env!("CARGO_BIN_EXE_tilewright"),
        file.path.display()
    );
    let on_terminal = Command::new("script")
        .args(["-qec", &command, "/dev/null"])
        .env("TERM", "xterm")
        .output()
        .unwrap();
    assert!(
        text(&on_terminal.stdout).contains("generating loops"),
        "{on_terminal:?}"
    );
    assert!(!refusal("codegen --time-limit 3", &file.path).contains("generating loops"));
}

#[test]
fn an_interruption_leaves_no_folder_and_no_child() {
    let program = "#include <stdio.h>\n#include <unistd.h>\nint main(int count, char **words) { static double x[4];\n\
        #pragma scop\nfor (int i = 0; i < 4; i++) x[i] = i;\n#pragma endscop\n\
        FILE *note = fopen(words[1], \"w\"); fprintf(note, \"%d\\n\", getpid()); fclose(note); sleep(100); return x[0]; }\n";
    for signal in ["-INT", "-TERM"] {
        let file = scratch("main.c", program);
        let temporary = tempfile::tempdir().unwrap();
        let note = file.folder.path().join("started");
        let mut command = Command::new(env!("CARGO_BIN_EXE_tilewright"));
        command
            .arg("run")
            .arg(&file.path)
            .arg("--")
            .arg(&note)
            .env("TMPDIR", temporary.path())
            .stdout(Stdio::null());
        let mut run = command.spawn().unwrap();
        let child = eventually(|| {
            std::fs::read_to_string(&note)
                .ok()
                .filter(|text| text.ends_with('\n'))
        });
        assert_eq!(temporary.path().read_dir().unwrap().count(), 1);
        Command::new("sh")
            .args(["-c", &format!("kill {signal} {}", run.id())])
            .status()
            .unwrap();
        assert_eq!(run.wait().unwrap().code(), None);
        assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
        let state = || {
            std::fs::read_to_string(format!("/proc/{}/stat", child.trim()))
                .unwrap_or(") Z".to_owned())
        };
        eventually(|| state().contains(") Z").then_some(()));
    }
}

fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let wait_and_look = |_| {
        std::thread::sleep(Duration::from_millis(50));
        look()
    };
    (0..1200)
        .find_map(wait_and_look)
        .expect("it did not happen within a minute")
}
