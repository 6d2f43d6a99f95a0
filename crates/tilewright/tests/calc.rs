mod common;

use std::io::Write;
use std::process::{Command, Stdio};

use common::{refusal, scratch, succeed, text};

fn run(script: &str) -> String {
    succeed("calc", &scratch("script", script).path)
}

#[test]
fn each_operator_gives_its_set() {
    let start = "A := { [i] : 0 <= i < 6 }; B := { [i] : 4 <= i < 9 }; R := { [i] -> [i + 2] : 0 <= i < 6 };";
    let rows = [
        ("A + B", "{ [i] : 0 <= i < 9 }"),
        ("A * B", "{ [4]; [5] }"),
        ("A - B", "{ [i] : 0 <= i < 4 }"),
        ("A + B * { [0]; [8] }", "{ [0]; [8] }"),
        ("R(B)", "{ [6]; [7] }"),
        ("B . R", "{ [6]; [7] }"),
        ("R * B", "{ [4] -> [6]; [5] -> [7] }"),
        ("R - B", "{ [i] -> [i + 2] : 0 <= i < 4 }"),
        ("R - R", "{ }"),
        ("R . { [i] -> [2i] }", "{ [i] -> [2i + 4] : 0 <= i < 6 }"),
        (
            "R after { [i] -> [2i] }",
            "{ [i] -> [2i + 2] : 0 <= i < 3 }",
        ),
        ("R^-1", "{ [i] -> [i - 2] : 2 <= i < 8 }"),
        ("R^3", "{ [0] -> [6]; [1] -> [7] }"),
        ("R^(-2)", "{ [i] -> [i - 4] : 4 <= i < 8 }"),
        ("R^+", "R + R^2 + R^3"),
        ("(R^+)[1]", "True"),
        ("({ [i] -> [2i] : i > 0 }^+)[1]", "False"),
        ("dom R", "A"),
        ("ran R", "{ [i] : 2 <= i < 8 }"),
        ("deltas R", "{ [2] }"),
        ("lexmin B", "{ [4] }"),
        ("lexmax (A -> B)", "A -> { [8] }"),
        ("unwrap wrap R", "R"),
        ("unwrap (A cross B)", "A -> B"),
        (
            "A << B",
            "{ [i] -> [j] : 0 <= i < 6 and 4 <= j < 9 and i < j }",
        ),
        ("A >>= B", "{ [4] -> [4]; [5] -> [4]; [5] -> [5] }"),
        ("B % A", "{ [i] : i >= 4 }"),
        ("aff { [0, 1]; [2, 3] }", "{ [i, i + 1] }"),
        (
            "poly { [0, 0]; [2, 0]; [0, 2] }",
            "{ [i, j] : i, j >= 0 and i + j <= 2 }",
        ),
        ("card sample B", "1"),
        ("sample B < B", "True"),
        ("A <= B", "False"),
        ("A + B >= B", "True"),
        ("params [N] -> { [i] : 0 <= i < N }", "[N] -> { : N > 0 }"),
        (
            "card ([N] -> { S[i, j] : 0 <= j <= i < N; T[] } * [N] -> { : N = 100 })",
            "5051",
        ),
        (
            "card { [i, j] : 0 <= i, j < 1000000000 }",
            "1000000000000000000",
        ),
        ("card { [i] -> [j] : 0 <= j <= i < 3 } @ { [2] }", "3"),
        ("[n] -> { [i] -> n * i^2 } @ [n] -> { [3] : n = 2 }", "18"),
        (
            "subst([m, n] -> { [3m + 2n] : m > 0 and n > 0; [7m + 4n] : m > 0 and n <= 0 }, m = 3nx, n = 2ny + 4)",
            "[nx, ny] -> { [9nx + 4ny + 8] : nx > 0 and ny > -2; [21nx + 8ny + 16] : nx > 0 and ny <= -2 }",
        ),
        (
            "subst([n] -> { n^2 + floor(n/2) : n > 0 }, n = 2k)",
            "[k] -> { 4k^2 + k : k > 0 }",
        ),
    ];
    assert_equal(start, &rows);
}

/// After the statements `start`, each expression has the value beside it.
fn assert_equal(start: &str, rows: &[(&str, &str)]) {
    let script: String = rows
        .iter()
        .map(|(expression, expected)| format!("({expression}) = ({expected});\n"))
        .collect();
    let printed = run(&format!("{start}\n{script} {{ [0] }} = {{ [1] }};"));
    let answers: Vec<_> = printed.lines().collect();
    assert_eq!(
        (answers.len(), answers.last()),
        (rows.len() + 1, Some(&"False"))
    );
    for (row, answer) in rows.iter().zip(answers) {
        assert_eq!(answer, "True", "{row:?}");
    }
}

#[test]
fn counts_sums_and_bounds_are_formulas() {
    let start = "T := [n] -> { [i, j] : 0 <= j <= i < n }; ten := [n] -> { : n = 10 };
                 area := [n] -> { [i, j] -> i * j } * T;";
    let rows = [
        ("card T", "[n] -> { 1/2 * n * (n + 1) : n > 0 }"),
        ("card T @ ten", "55"),
        (
            "card (T * [n] -> { : n = 10000000000 })",
            "{ 50000000005000000000 }",
        ),
        (
            "card { [i] -> [j] : 0 <= 2j <= i }",
            "{ [i] -> floor(i/2) + 1 : i >= 0 }",
        ),
        ("sum area @ ten", "1155"),
        (
            "sum { [[i] -> [j]] -> j : 0 <= j <= i }",
            "{ [i] -> 1/2 * i * (i + 1) : i >= 0 }",
        ),
        (
            "{ [i] -> [j] : 0 <= j <= i } . { [j] -> 2 }",
            "{ [i] -> 2 * i + 2 : i >= 0 }",
        ),
        ("{ [j] -> j }({ [j] : 0 <= j <= 100 })", "5050"),
        ("(ub area)[0] @ ten", "81"),
        ("(ub area)[1]", "True"),
        ("lb (area + [n] -> { [i, j] -> n } * T) @ ten", "10"),
        ("([n] -> { max(n) } . [n] -> { max(30 - n) }) @ ten", "20"),
        (
            "upoly [n] -> { floor(n/4) : n >= 0 }",
            "[n] -> { 1/4 * n : n >= 0 }",
        ),
    ];
    assert_equal(start, &rows);
}

#[test]
fn the_other_operators_of_iscc_give_their_values() {
    let start = "R := { [i] -> [i + 2] : 0 <= i < 4 };";
    let rows = [
        (
            "pow R",
            "{ [k] -> [[i] -> [i + 2k]] : k > 0 and 0 <= i < 6 - 2k }",
        ),
        ("domain_map R", "{ [[i] -> [i + 2]] -> [i] : 0 <= i < 4 }"),
        (
            "range_map R",
            "{ [[i] -> [i + 2]] -> [i + 2] : 0 <= i < 4 }",
        ),
        ("ran deltas_map R", "{ [2] }"),
        (
            "zip { [A[] -> B[]] -> [C[] -> D[]] }",
            "{ [A[] -> C[]] -> [B[] -> D[]] }",
        ),
        ("R ->* { [3] }", "{ [1] -> [3] }"),
        ("R ->- { [i] : i > 2 }", "{ [0] -> [2] }"),
        ("R cross_range { [0] -> [7] }", "{ [0] -> [[2] -> [7]] }"),
        (
            "solutions coefficients { [i] : 0 <= i <= 5 }",
            "{ rat: [i] : 0 <= i <= 5 }",
        ),
        (
            "lattice_width { [i, j] : 0 <= i <= 10 and 0 <= j - 3i <= 2 }",
            "2",
        ),
        ("\"n is \" + 3", "\"n is 3\""),
    ];
    assert_equal(start, &rows);
    let corners = run("vertices [n] -> { [i, j] : 0 <= 2j <= i <= n }");
    for corner in ["[(0), (0)]", "[(n), (0)]", "[(n), (n)/2]"] {
        assert!(corners.contains(corner), "{corners}");
    }
    assert_eq!(run("sum := 3; last := sum + 1; last"), "4\n");
}

#[test]
fn a_program_is_analysed_and_scheduled() {
    let program = scratch(
        "prefix.c",
        "void f(int n, double *A, double *B) {\n#pragma scop\n\
         for (int i = 1; i < n; i++) { A[i] = B[i - 1]; B[i] = A[i]; }\n#pragma endscop\n}\n",
    );
    let start = format!(
        "P := parse_file \"{}\"; D := P[0]; W := P[1]; R := P[3]; S := P[4];
         flow := last W before R under S;
         T := map (schedule D respecting flow[0] minimizing flow[0]);",
        program.path.display()
    );
    let direct = "[n] -> { S0[i] -> S1[i] : 0 < i < n; S1[i] -> S0[i + 1] : 0 < i < n - 1 }";
    let rows = [
        ("flow[0]", direct),
        ("flow[1]", "[n] -> { S0[1] -> B[0] : n > 1 }"),
        ("(last W before R under map S)[0]", direct),
        ("any W before R under S", direct),
        ("any R before W under S", "{ }"),
        ("dom S", "D"),
        ("flow[0] <= T << T", "True"),
    ];
    assert_equal(&start, &rows);
}

#[test]
fn values_go_to_files_and_come_from_them() {
    let library = scratch("library", "next := { [i] -> [i + 1] };\r\nbroken := 1 +;");
    let value = library.path.with_file_name("value");
    let tiles = common::data("tiles/two_cycles.toml");
    let start = format!("write \"{}\" {{ [1]; [4] }};", value.display());
    let read = format!("read \"{}\"", value.display());
    let cycles = format!("R_CYCLE(\"{}\", 2)", tiles.display());
    let rows = [
        (read.as_str(), "{ [1]; [4] }"),
        (&cycles, "{ [t, 0] -> [t, 1] : 0 <= t <= 1 }"),
    ];
    assert_equal(&start, &rows);

    let script = format!("source \"{}\";", library.path.display());
    let printed = refusal("calc", &scratch("script", &script).path);
    assert!(printed.contains("library:2: expected a value"), "{printed}");
    std::fs::write(&library.path, "next := { [i] -> [i + 1] };").unwrap();
    assert_equal(&script, &[("next({ [1] })", "{ [2] }")]);
    std::fs::write(&library.path, &script).unwrap();
    assert!(refusal("calc", &library.path).contains("nested too deeply"));
}

#[test]
fn results_print_as_in_iscc() {
    let script = "\u{feff}# a comment\r\nscan { S[i] : 0 <= i < 3 };\r\nscan { [i] -> [-i] : 0 < i < 3 }; card { [i] : 0 < i < 8 };\r\n\
                  coalesce { [i] : 0 <= i < 2 or 2 <= i <= 5 }; { [0] -> [1] }^+; codegen [N] -> { S[i] : 0 <= i < N }";
    let expected = "{ S[0]; S[1]; S[2] }\n{ [1] -> [-1]; [2] -> [-2] }\n{ 7 }\n{ [i] : 0 <= i <= 5 }\n({ [0] -> [1] }, True)\n\
                    for (int c0 = 0; c0 < N; c0 += 1)\n  S(c0);\n";
    assert_eq!(run(script), expected);
}

#[test]
fn a_fault_has_a_position() {
    let deep = "(".repeat(5000);
    let rows = [
        (
            "A := { [0] };\nA + B;",
            "2:5",
            "`B` is no operator, and has no value",
        ),
        ("dom { [0] }", "1:1", "`dom` is not defined for a set"),
        ("{ [0] } { [1] }", "1:9", "expected `;`"),
        ("1;\n{ [i] : i * i > 0 }", "2:", "in isl notation"),
        ("scan [N] -> { [i] : 0 <= i < N }", "1:1", "one value of N"),
        ("card [N] -> { [i] : i > N }", "1:1", "infinitely many"),
        ("(ub { [i] -> i : 0 <= i < 5 })[2]", "1:32", "has 2 items"),
        ("last { } before { }", "1:20", "expected `under`"),
        (
            "vertices { [i] : 0 <= i < 9 and i % 2 = 0 }",
            "1:1",
            "convex",
        ),
        ("1; source \"no such file\"", "1:4", "cannot read"),
        ("card { [i] : i > 0 }", "1:1", "infinitely many"),
        ("scan { [i] : 0 <= i < 100000 }", "1:1", "at most 10000"),
        (
            "subst([n] -> { [n] }, m = 1)",
            "1:1",
            "no parameter named m",
        ),
        (
            "subst([n] -> { [n] }, n = x * y)",
            "1:",
            "an affine expression",
        ),
        ("assert { [0] } = { [1] }", "1:1", "does not hold"),
        ("dom := 1", "1:1", "cannot name a variable"),
        ("9223372036854775807 + 1", "1:21", "64 bits"),
        (&deep, "1:201", "nested"),
    ];
    for (script, position, message) in rows {
        let printed = refusal("calc", &scratch("script", script).path);
        assert!(
            printed.contains(&format!("script:{position}")) && printed.contains(message),
            "{script}: {printed}"
        );
    }
}

fn piped(mut command: Command, input: &str) -> String {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stdout));
    text(&output.stdout)
}

#[test]
fn a_script_comes_from_an_option_or_a_pipe() {
    assert_eq!(succeed("calc", "-e=-2 * 3".as_ref()), "-6\n");
    let mut command = Command::new(env!("CARGO_BIN_EXE_tilewright"));
    command.arg("calc");
    assert_eq!(piped(command, "x := 4;\nx + 1;\n"), "5\n");
}

/// `script`, of util-linux, gives the program a terminal.
#[test]
fn the_prompt_goes_on_after_a_fault_and_keeps_a_history() {
    let home = tempfile::tempdir().unwrap();
    let mut command = Command::new("script");
    let program = format!(
        "{} calc",
        shlex::try_quote(env!("CARGO_BIN_EXE_tilewright")).unwrap()
    );
    command
        .args(["-qec", &program, "/dev/null"])
        .env("HOME", home.path())
        .env("TERM", "dumb");
    let screen = piped(
        command,
        "S := { [i] :\n0 <= i < 41 }\nnothing\ncard S + 1\nquit\n",
    );
    assert!(
        screen.contains("`nothing` is no operator") && screen.contains("42"),
        "{screen}"
    );
    assert!(
        std::fs::read_to_string(home.path().join(".tilewright_history"))
            .unwrap()
            .contains("card S + 1")
    );
}
