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
    let script: String = rows
        .iter()
        .map(|(expression, expected)| format!("({expression}) = ({expected});\n"))
        .collect();
    let printed = run(&format!("{start}\n{script} A = B;"));
    let answers: Vec<_> = printed.lines().collect();
    assert_eq!(
        (answers.len(), answers.last()),
        (rows.len() + 1, Some(&"False"))
    );
    rows.iter()
        .zip(answers)
        .for_each(|(row, answer)| assert_eq!(answer, "True", "{row:?}"));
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
        ("card [N] -> { [i] : 0 <= i < N }", "1:1", "one value of N"),
        ("card { [i] : i > 0 }", "1:1", "infinitely many"),
        (
            "card { [i, j, k] : 0 <= k <= j <= i < 100000000 }",
            "1:1",
            "too long",
        ),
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
