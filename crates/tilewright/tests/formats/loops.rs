//! The loops that `codegen` prints.

use crate::*;

#[test]
fn a_set_gives_loops_in_isls_layout() {
    let set = "[N] -> { S[i, j] : 0 <= j <= i < N and i < 100 }";
    let expected =
        "for (int i = 0; i < N; i += 1)\n  for (int j = 0; j <= i; j += 1)\n    S(i, j);\n";
    assert_eq!(
        loops("--iterators i,j --context '[N] -> { : N < 50 }'", set),
        expected
    );
    assert!(loops("", set).starts_with("for (int c0 = 0; c0 <= min(99, N - 1); c0 += 1)"));
}

#[test]
fn options_change_the_loops_and_not_what_they_run() {
    let map = "[N] -> { A[i, j] -> [i, j, 0] : 0 <= i < N and 0 <= j < 2; B[i, j] -> [i + 1, j, 1] : 0 <= i < N and 0 <= j < 2 }";
    let tree = |options: &str| {
        format!(
            "domain: \"[N] -> {{ A[i, j] : 0 <= i < N and 0 <= j < 2; B[i, j] : 0 <= i < N and 0 <= j < 2 }}\"\nchild:\n  \
             schedule: \"[{{ A[i, j] -> [(i)]; B[i, j] -> [(i + 1)] }}, {{ A[i, j] -> [(j)]; B[i, j] -> [(j)] }}]\"\n  \
             options: \"{options}\"\n  child:\n    sequence:\n    - filter: \"{{ A[i, j] }}\"\n    - filter: \"{{ B[i, j] }}\"\n"
        )
    };
    let with = |options: &str| format!("{map}\n{{ : }}\n{options}");
    // Each with how often `A` is printed.
    let rows = [
        ("--atomic", map.to_owned(), 1),
        ("--separate", map.to_owned(), 2),
        ("--atomic --unroll=1", map.to_owned(), 2),
        ("--separate --unroll=1", map.to_owned(), 4),
        ("", with("{ [i, j, s] -> separate[0] }"), 2),
        ("--atomic", with("{ [i, j, s] -> separate[0] }"), 1),
        (
            "",
            with("{ [i, j, s] -> separation_class[[0] -> [0]] : i < 2; [i, j, s] -> atomic[x] }"),
            2,
        ),
        ("--atomic", tree("{ separate[x] }"), 1),
        ("--separate", tree("{ }"), 2),
        ("", tree("{ atomic[0]; unroll[1] }"), 2),
        (
            "",
            tree("{ atomic[x]; isolate[[] -> [i, j]] : 1 <= i <= 2 }"),
            3,
        ),
    ];
    let all = rows
        .iter()
        .map(|(options, input, _)| loops(options, input))
        .collect_vec();
    let step = |i: i32, j| {
        [
            (i < 5).then(|| format!("A{i}{j}")),
            (i > 0).then(|| format!("B{}{j}", i - 1)),
        ]
    };
    let expected = (0..6)
        .cartesian_product(0..2)
        .flat_map(|(i, j)| step(i, j))
        .flatten()
        .join(" ");
    for ((row, loops), trace) in rows.iter().zip(&all).zip_eq(traces(&all, &["A", "B"])) {
        assert_eq!(
            (trace.as_str(), loops.matches("A(").count()),
            (expected.as_str(), row.2),
            "{row:?}\n{loops}"
        );
    }
    for wrong in [
        "--atomic --separate",
        "--unroll=1 --atomic=1",
        "--iterators i,i",
        "--iterators 2x",
        "--context '{ [i] }'",
    ] {
        assert_eq!(
            tilewright(&format!("codegen {wrong}"), &data("formats/sweep.in"))
                .status
                .code(),
            Some(2),
            "{wrong}"
        );
    }
}

#[test]
fn functions_bound_the_loops() {
    let rows = [
        (
            "[N] -> { S[i, k] : 0 <= i < N and row(i) <= k < row(i + 1) }",
            "S00 S01 S22 S33 S34 S35 S46",
        ),
        (
            "[N] -> { S[i, k] -> [-i, -k] : 0 <= i < N and row(i) <= k < row(i + 1) }",
            "S46 S35 S34 S33 S22 S01 S00",
        ),
        (
            "[N] -> { S[i, k] : 0 <= i < 3 and row(turn(i)) <= k < row(turn(i) + 1) }",
            "S03 S04 S05 S10 S11 S26",
        ),
        (
            "[N] -> { S[k, j] : row(3) <= k < row(N) and j = turn(k) and 2row(j) > j }",
            "S31 S42 S51",
        ),
        (
            "[N] -> { S[i, k] -> [i, 0, k] : 0 <= i < 3 and row(i) <= k < row(i + 1); T[i] -> [i, 1] : 0 <= i < N and turn(i) > 1 }",
            "S00 S01 T0 S22 T2 T4",
        ),
        (
            "{ S[i, k] -> [i, k, 0] : 0 <= i < 2 and 0 <= k < turn(i); T[i, k] -> [i, k, 1] : 0 <= i < 2 and 0 <= k < row(i + 1) }",
            "S00 T00 S01 T01 S02 T10 T11",
        ),
    ];
    let all = rows.iter().map(|(set, _)| loops("", set)).collect_vec();
    assert!(
        all[0].contains("for (int c1 = row[c0]; c1 < row[c0 + 1]; c1 += 1)"),
        "{}",
        all[0]
    );
    assert_eq!(
        traces(&all, &["S", "T"]),
        rows.map(|(_, trace)| trace),
        "{}",
        all.join("\n")
    );
    assert_eq!(loops("", &sample("spmv.toml")), all[0]);
}

#[test]
fn a_kernel_with_functions_computes_the_sparse_product() {
    let mut entries = 0..;
    let row = |i: usize| {
        entries
            .by_ref()
            .take(i % 4)
            .map(|k: i32| f64::from((k + 1) * (5 * k % 9 - 3)))
            .sum::<f64>()
    };
    let expected = (0..9).map(row).collect_vec();
    for order in ["", "order = '{ S[i, k] -> [-i, -k] }'\n"] {
        let program = succeed(
            "compile",
            &scratch("spmv.toml", format!("{order}{}", sample("spmv.toml"))).path,
        );
        let printed = build_and_run(&program, &["--print"]);
        assert_eq!(
            printed
                .split_whitespace()
                .map(|it| it.parse::<f64>().unwrap())
                .collect_vec(),
            expected
        );
    }
    assert!(succeed("run --ranks 2", &data("formats/spmv.toml")).contains("PASS"));
    let interleaved = scratch(
        "spmv.toml",
        format!("order = '{{ S[i, k] -> [k, i] }}'\n{}", sample("spmv.toml")),
    );
    assert!(refusal("compile", &interleaved.path).contains("other instances inside the loops"));
}

#[test]
fn a_schedule_by_hand_gives_one_ranks_loops() {
    let kernel = "ranks = 2\nschedule = '{ Send_A[p, q, i] -> [0]; Receive_A[p, q, i] -> [0]; S[i] -> [1] }'\n\
                  [arrays.A]\nextent = '{ A[i] : 0 <= i < 4 }'\ndistribute = '[block]'\n\
                  [arrays.B]\nextent = '{ B[i] : 0 <= i < 4 }'\ndistribute = '[block]'\n\
                  [[statements]]\ndomain = '{ S[i] : 0 < i < 4 }'\nbody = 'B[i] = A[i - 1];'";
    let all = [0, 1].map(|rank| format!("int r0 = {rank}; {}", loops("", kernel)));
    assert_eq!(
        traces(&all, &["Send_A", "Receive_A", "S"]),
        ["Send_A101 S1", "Receive_A001 S2 S3"]
    );
}
