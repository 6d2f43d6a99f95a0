//! Kernel files as MPI programs, and what `comm` says that they send.

mod common;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use common::*;
use tilewright_isl::Set;
use tilewright_judge::programs::{build, execute, mpirun};

fn start(file: &Path, ranks: usize, arguments: &[&str]) -> Result<String, String> {
    let source = scratch("out.c", succeed("compile --target mpi", file));
    let binary = build(
        &["mpicc", "-O1", "-fopenmp", "-Wall", "-Werror"],
        &source.path,
        source.folder.path(),
        &[],
        source.folder.path(),
    )
    .unwrap();
    execute(mpirun(ranks, &binary).args(arguments))
        .map(|output| text(&output.stdout))
        .map_err(|failure| failure.to_string())
}

fn product(n: usize) -> String {
    let element = |i, j| {
        (0..n)
            .map(|k| (3 * i + k) % 11 * ((k + 5 * j) % 13))
            .sum::<usize>()
    };
    (0..n * n)
        .map(|at| format!("{}\n", element(at / n, at % n)))
        .collect()
}

#[test]
fn a_product_at_any_size_on_any_ranks() {
    let file = data("datasets/matmul.toml");
    assert_eq!(start(&file, 6, &["--print", "N=13"]).unwrap(), product(13));
    assert_eq!(start(&file, 4, &["--print", "N=1"]).unwrap(), product(1));
    assert_eq!(start(&file, 1, &[]).unwrap(), start(&file, 5, &[]).unwrap());
    assert_ne!(
        start(&file, 1, &[]).unwrap(),
        start(&file, 1, &["N=23"]).unwrap()
    );
    assert!(start(&file, 2, &["M=3"]).unwrap_err().contains("not M=3"));
}

#[test]
fn data_sets_with_their_own_schedules() {
    for name in ["data_1", "data_3", "data_5", "data_6"] {
        succeed(
            "run --target mpi -- --print",
            &data(&format!("datasets/{name}.toml")),
        );
    }
    assert!(
        start(&data("datasets/data_3.toml"), 2, &[])
            .unwrap_err()
            .contains("compiled for 3 ranks and started on 2")
    );
}

/// S makes B, and T reads its mirror image.
fn mirror(schedule: &str) -> Scratch {
    let array = |name: &str| {
        format!(
            "[arrays.{name}]\nextent = \"[N] -> {{ {name}[i] : 0 <= i < N }}\"\ninit = \"i\"\ndistribute = \"[block]\"\n"
        )
    };
    let statement = |name: &str, body: &str| {
        format!(
            "[[statements]]\ndomain = \"[N] -> {{ {name}[i] : 0 <= i < N }}\"\nbody = \"{body}\"\n"
        )
    };
    let tables = [
        array("B"),
        array("C"),
        statement("S", "B[i] = i * i;"),
        statement("T", "C[i] = B[N - 1 - i];"),
    ];
    scratch(
        "mirror.toml",
        format!(
            "ranks = 3\nparams = {{ N = 11 }}\nschedule = \"[r0] -> {{ {schedule} }}\"\n{}",
            tables.concat()
        ),
    )
}

#[test]
fn a_schedule_may_send_what_the_kernel_produces() {
    let interleaved = "S[i] -> [0, i, 0]; Send_B[p, i] -> [0, i, 1]; Receive_B[p, i] -> [1, r0 - i, 0]; T[i] -> [2, -i, 0]";
    succeed(
        "run --target mpi -- --print N=14",
        &mirror(interleaved).path,
    );
}

#[test]
fn wrong_schedules_are_refused() {
    let cases = [
        (
            "S[i] -> [1]; Send_B[p, i] -> [0]; Receive_B[p, i] -> [2]; T[i] -> [3]",
            "sent before it is written",
        ),
        (
            "S[i] -> [0]; Send_B[p, i] -> [1]; T[i] -> [3]",
            "is never received",
        ),
        (
            "S[i] -> [0]; Send_B[p, i] -> [1] : i > 0; Receive_B[p, i] -> [2]; T[i] -> [3]",
            "is never sent",
        ),
        (
            "S[i] -> [0]; Send_B[p, i] -> [2]; Receive_B[p, i] -> [1]; T[i] -> [3]",
            "deadlock",
        ),
        (
            "S[i] -> [4]; Send_B[p, i] -> [5]; Receive_B[p, i] -> [2]; T[i] -> [3]",
            "no longer runs after",
        ),
        (
            "S[i] -> [0]; Send_B[p, i] -> [1]; Receive_B[p, i] -> [2]",
            "T has no time",
        ),
    ];
    for (schedule, words) in cases {
        let message = refusal("compile --target mpi", &mirror(schedule).path);
        assert!(
            message.contains("mirror.toml:3:") && message.contains(words),
            "{message}"
        );
    }
}

#[test]
fn a_context_narrows_the_sets_to_one_rank() {
    let text = std::fs::read_to_string(data("datasets/data_6.toml")).unwrap();
    let file = scratch(
        "one.toml",
        format!("context = \"[r0, r1] -> {{ : r0 = 0 and r1 = 0 }}\"\n{text}"),
    );
    let exchange = &json("comm", &file.path)["regions"][0]["exchanges"][0];
    let holds = |key: &str, expected: &str| {
        exchange[key]
            .as_str()
            .unwrap()
            .parse::<Set>()
            .unwrap()
            .is_equal(&expected.parse().unwrap())
            .unwrap()
    };
    assert!(
        holds(
            "send",
            "{ Send_A[0, p, p, k] : 1 <= p <= 2 and 0 <= k <= 2 }"
        ),
        "{exchange}"
    );
    assert!(
        holds(
            "receive",
            "{ Receive_A[0, p, 0, k] : 1 <= p <= 2 and 3p <= k <= 3p + 2 }"
        ),
        "{exchange}"
    );
    succeed("run --target mpi", &file.path);
}

#[test]
fn volumes_are_those_of_a_sequential_trace() {
    let steps = 3;
    let n = 11usize;
    let rows = 2;
    let columns = 3;
    let owner = |(i, j): (usize, usize)| i / n.div_ceil(rows) * columns + j / n.div_ceil(columns);
    let mut versions = BTreeMap::new();
    let mut needed = BTreeSet::new();
    for (step, i, j) in itertools::iproduct!(1..=steps, 1..n - 1, 1..n - 1) {
        for read in [(i - 1, j), (i, j - 1), (i, j + 1), (i + 1, j)] {
            needed.insert((
                owner(read),
                owner((i, j)),
                read,
                versions.get(&read).copied(),
            ));
        }
        versions.insert((i, j), step);
    }
    let count = |from, to| {
        needed
            .iter()
            .filter(|value| from != to && (value.0, value.1) == (from, to))
            .count()
    };
    let expected: Vec<Vec<_>> = (0..6)
        .map(|from| (0..6).map(|to| count(from, to)).collect())
        .collect();
    let answer = json(
        "comm --grid 2x3 --distribute U[block,block] --param steps=3 --param n=11",
        &data("kernels/gauss_seidel.c"),
    );
    assert_eq!(answer["matrix"], serde_json::json!(expected));
}

#[test]
fn the_largest_panel_is_found_among_very_many_steps() {
    let arguments = "comm --ranks 100 --param n=20000 --distribute A[block,*]";
    let memory = json(arguments, &data("kernels/cholesky.c"))["memory"].clone();
    let rows = 200 * 20000;
    let longest_row = 20000 - 1;
    assert_eq!(memory[99], 8 * (rows + 2 * longest_row));
}
