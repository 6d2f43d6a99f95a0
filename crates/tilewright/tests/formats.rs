//! `codegen`, `convert` and `--schedule`, on each format.

mod common;

use std::path::Path;
use std::process::Command;

use common::{data, json, refusal, scratch, succeed, text, tilewright};
use itertools::Itertools;
use serde_json::Value;

fn sample(name: &str) -> String {
    std::fs::read_to_string(data("formats").join(name)).unwrap()
}

fn loops(options: &str, contents: &str) -> String {
    succeed(
        &format!("codegen {options}"),
        &scratch("input", contents).path,
    )
}

fn build_and_run(program: &str, arguments: &[&str]) -> String {
    let source = scratch("program.c", program);
    let binary = source.folder.path().join("program");
    let built = Command::new("gcc")
        .args(["-w", "-fopenmp", "-o"])
        .args([&binary, &source.path])
        .arg("-lm")
        .output()
        .unwrap();
    assert!(built.status.success(), "{program}\n{}", text(&built.stderr));
    let run = Command::new(binary).args(arguments).output().unwrap();
    assert!(run.status.success(), "{}", text(&run.stderr));
    text(&run.stdout)
}

/// The instances that each of the loops runs, in their order, at N = 5.
fn traces(all: &[String], statements: &[&str]) -> Vec<String> {
    let head = "#include <stdio.h>\n#define min(a, b) ((a) < (b) ? (a) : (b))\n#define max(a, b) ((a) > (b) ? (a) : (b))\n\
                #define floord(a, b) ((a) / (b) - ((a) % (b) < 0))\n\
                #define SHOW(name, ...) do { int at[] = {__VA_ARGS__}; printf(name); \
                for (int x = 0; x < sizeof at / sizeof *at; x++) printf(\"%d\", at[x]); printf(\" \"); } while (0)\n\
                int N = 5, n = 5, row[] = {0, 2, 2, 3, 6, 7}, turn[] = {3, 0, 4, 1, 2, 1, 0};\n";
    let macros = statements
        .iter()
        .map(|name| format!("#define {name}(...) SHOW(\"{name}\", __VA_ARGS__)\n"))
        .join("");
    let bodies = all
        .iter()
        .map(|loops| format!("{{ {loops} }} puts(\"\");\n"))
        .join("");
    let printed = build_and_run(&format!("{head}{macros}int main(void) {{ {bodies} }}"), &[]);
    printed
        .lines()
        .map(|line| line.trim_end().to_owned())
        .collect()
}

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

#[test]
fn copied_and_resaved_text_gives_the_same_loops() {
    for name in ["solve.st", "smooth.jscop", "sweep.in", "spmv.toml"] {
        let clean = sample(name);
        let flat = clean.lines().map(str::trim_start).join("\n");
        let gutter = (1..=clean.lines().count()).join("\n");
        let forms = [
            (format!("\u{feff}{}", clean.replace('\n', "\r\n")), false),
            (clean.replace(' ', "\u{a0}"), false),
            (format!("{name}\n1.2 KB\n{gutter}\n|\n{flat}\n|\n"), true),
            (
                clean
                    .lines()
                    .zip(1..)
                    .map(|(line, number)| format!("{number:<3}{line}\n"))
                    .join(""),
                true,
            ),
            (format!("```text\n{clean}```\n"), true),
            (format!("Copied from the wiki\n\n{clean}"), true),
        ];
        for (form, has_note) in forms {
            let output = tilewright("codegen", &scratch("copy.txt", &form).path);
            assert_eq!(
                text(&output.stdout),
                loops("", &clean),
                "{form}\n{}",
                text(&output.stderr)
            );
            assert_eq!(
                text(&output.stderr).contains("copy.txt: note: "),
                has_note,
                "{form}"
            );
        }
    }
}

#[test]
fn a_filter_goes_to_the_sequence_that_has_its_instances() {
    let start = "domain: \"{ A[i] : 0 <= i < 4; B[i] : 0 <= i < 2 }\"\nchild:\nsequence:\n- filter: \"{ A[i] : i < 2; B[i] }\"\nchild:\n\
                 schedule: \"[{ A[i] -> [(-i)]; B[i] -> [(-i)] }]\"\nchild:\nsequence:\n- filter: \"{ B[i] }\"\n- filter: \"{ A[i] : i < 2 }\"\n";
    let restored = loops("", &format!("{start}- filter: \"{{ A[i] : i >= 2 }}\"\n"));
    assert_eq!(traces(&[restored], &["A", "B"]), ["B1 A1 B0 A0 A2 A3"]);
    for (filter, message) in [("B[i]", "ambiguous"), ("C[i]", "no open sequence")] {
        let printed = refusal(
            "codegen",
            &scratch("flat", format!("{start}- filter: \"{{ {filter} }}\"\n")).path,
        );
        assert!(
            printed.contains("flat:11:1") && printed.contains(message),
            "{printed}"
        );
    }
}

#[test]
fn malformed_input_has_a_position() {
    let tree = sample("solve.st");
    let jscop = sample("smooth.jscop");
    let rows = [
        (String::new(), "1:1", "no set, schedule map"),
        ("{ S[i] : 0 <= i < M }".to_owned(), "1:", "in isl notation"),
        (
            "{ S[i] : i >= 0 and f(i > 0 }".to_owned(),
            "1:21",
            "a complete call",
        ),
        (
            "{ S[i] : 0 <= i < 4 and\n f(j) > 0 }".to_owned(),
            "2:",
            "an affine expression",
        ),
        ("{ S[i] : i <= 0 }".to_owned(), "1:1", "there are no loops"),
        (
            "{ S[i] -> [i] }\n{ S[i] }".to_owned(),
            "2:1",
            "only constrain parameters",
        ),
        (
            "{ S[i] -> [i] : 0 < i < 1000000000 } { : } { [i] -> unroll[0] }".to_owned(),
            "1:1",
            "too long to unroll",
        ),
        (
            "{ S[0] } { : } { } { }".to_owned(),
            "1:20",
            "nothing may follow",
        ),
        (
            format!("{{ [i] : i = {} }}", "(".repeat(100_000)),
            "1:",
            "in isl notation",
        ),
        (
            tree.replace("[(j)]", "[(k)]"),
            "13:",
            "the schedule of a band",
        ),
        (
            tree.replace("{ Load[i] }", "{ Load[i] } and"),
            "10:",
            "not a set",
        ),
        (
            tree.replace("  sequence:\n  -", "  sequenze:\n  -"),
            "4:3",
            "`sequenze` is no key",
        ),
        (
            tree.replace("[(-i)] }]\"", "[(-i)] }]"),
            "17:17",
            "never ends",
        ),
        (
            tree.replace("\n          child:", "\n child:"),
            "12:",
            "goes wrong",
        ),
        // isl's own reader crashes on these, or never returns.
        (format!("{tree}  -"), "18:3", "goes wrong"),
        (
            tree.replace("filter: \"{ Store", "filter: 0 \"{ Store"),
            "15:13",
            "goes wrong",
        ),
        (
            tree.replace("child:\n  sequence", "child:1 sequence"),
            "3:7",
            "goes wrong",
        ),
        (
            jscop.replace("[n] -> {  : 0 <= n <= 64 }", "domain: 1"),
            "6:",
            "not a set",
        ),
        (jscop.replace("\"64\"", "\"0\""), "3:", "must be positive"),
        (
            jscop.replace("\"read\"", "\"peek\""),
            "12:",
            "unknown variant `peek`",
        ),
        (
            jscop.replace("-> [1, i0, 0]", "-> [1, i9 + 1, 0]"),
            "27:",
            "not a map",
        ),
        (
            jscop.replace("Stmt_keep[i0] -> [", "Stmt_other[i0] -> ["),
            "27:",
            "does not start at",
        ),
        (
            jscop.replace("Stmt_keep", "Stmt_sum"),
            "25:",
            "an earlier statement",
        ),
        (
            jscop.replace("\"context\"", "\"kontext\""),
            "30:",
            "missing field `context`",
        ),
        (jscop[..jscop.len() / 2].to_owned(), "", "EOF"),
    ];
    for (contents, position, message) in rows {
        let printed = refusal("codegen", &scratch("input", &contents).path);
        assert!(
            printed.contains(&format!("input:{position}")) && printed.contains(message),
            "{message}: {printed:.400}"
        );
    }
    assert!(refusal("compile", &data("formats/solve.st")).contains("not a program"));
    assert!(refusal("compile", &data("formats/smooth.jscop")).contains("no body"));
}

#[test]
fn jscop_is_analysed_and_comes_back_as_it_was() {
    let file = data("formats/smooth.jscop");
    let document = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(
        document(&succeed("convert --to jscop", &file)),
        document(&sample("smooth.jscop"))
    );

    let shifted = sample("smooth.jscop").replace(
        "[n] -> { Stmt_keep[i0] -> [1, i0,",
        "[m] -> { Stmt_keep[i0] -> [1, i0 + m,",
    );
    assert_eq!(
        json("explain", &scratch("shifted", shifted).path)["regions"][0]["parameters"][1],
        "m"
    );

    let region = &json("explain", &file)["regions"][0];
    assert_eq!(
        [0, 1].map(|at| region["statements"][at]["name"].as_str()),
        [Some("Stmt_sum"), Some("Stmt_keep")]
    );
    let partial: tilewright::isl::Map = region["statements"][1]["may_writes"][0]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    assert_eq!(
        partial
            .at(&[("n".to_owned(), 5)])
            .unwrap()
            .domain()
            .unwrap()
            .least(0)
            .unwrap(),
        Some(4)
    );
    // The dependence (1, -1) runs against rectangles.
    let tiles = json("tiles --tile-size 2 --param n=5", &file);
    assert_eq!(
        (&tiles["legal"], tiles["tiles"].as_array().unwrap().len()),
        (&Value::Bool(false), 3 * 2 + 3)
    );
    // Rows 0 to 4 are cut after row 2, of which rank 1 reads the three elements that were written and the last.
    let traffic = json(
        "comm --ranks 2 --param n=5 --distribute MemRef_A[block,*]",
        &file,
    );
    assert_eq!(traffic["matrix"][0][1], 4);
}

#[test]
fn conversions_keep_the_order_and_say_what_is_lost() {
    let mut all = Vec::new();
    for route in [
        &[][..],
        &["toml"],
        &["tree"],
        &["toml", "jscop"],
        &["tree", "jscop", "toml", "tree"],
    ] {
        let convert = |contents, to| {
            succeed(
                &format!("convert --to {to}"),
                &scratch("input", contents).path,
            )
        };
        all.push(loops(
            "",
            &route.iter().fold(sample("smooth.jscop"), convert),
        ));
    }
    let traces = traces(&all, &["Stmt_sum", "Stmt_keep"]);
    assert!(
        traces.iter().all_equal() && traces[0].split(' ').count() == 25,
        "{traces:?}"
    );

    let lost = |command: &str, file: &str| text(&tilewright(command, &data(file)).stderr);
    assert!(
        lost("convert --to tree", "formats/smooth.jscop")
            .contains("lost in the conversion: the arrays and accesses")
    );
    assert!(lost("convert --to jscop", "datasets/matmul.toml").contains("the statements' bodies"));
    assert!(lost("convert --to toml", "formats/sweep.in").contains("the options for the loops"));
    assert!(
        lost("convert --to toml --region 1", "accept/sparse_rows.c")
            .contains("the statements' bodies, since")
    );
    assert_eq!(
        lost("convert --to toml --tile-size 4", "datasets/matmul.toml"),
        ""
    );
    assert!(refusal("convert --to toml", &data("accept/two_regions.c")).contains("--region"));
    assert!(
        refusal(
            "convert --to tree --tiling affine",
            &data("formats/solve.st")
        )
        .contains("no accesses")
    );
}

#[test]
fn c_becomes_a_kernel_that_computes_the_same() {
    let function = "void f(int n, long A[n][n]) {\n#pragma scop\nfor (int and = 0; and < n; and++) for (int j = n - 1; j >= 0; j--)\n\
                    A[and][j] = (and > 0 ? A[and - 1][j] : 1) * 2 + (j < n - 1 ? A[and][j + 1] : 0) + (unsigned char)((j - 3) / 2);\n#pragma endscop\n}\n";
    let main = "int printf(const char *, ...); int main(void) { long A[6][6] = {0}; f(6, A); for (int i = 0; i < 36; i++) printf(\"%ld \", A[i / 6][i % 6]); }";
    let expected = build_and_run(&format!("{function}{main}"), &[]);
    for options in ["", "--tile-size 4"] {
        let kernel = succeed(
            &format!("convert --to toml --param n=6 {options}"),
            &scratch("f.c", function).path,
        );
        let printed = build_and_run(
            &succeed("convert --to c", &scratch("f.toml", kernel).path),
            &["--print"],
        );
        assert_eq!(
            printed.split_whitespace().collect_vec(),
            expected.split_whitespace().collect_vec()
        );
    }
}

#[test]
fn a_write_of_polly_may_not_happen() {
    let statement = |name: &str, time: u8, kind: &str, array: &str| {
        serde_json::json!({
            "name": name, "domain": format!("{{ {name}[i] : 0 <= i < 8 }}"), "schedule": format!("{{ {name}[i] -> [{time}, i] }}"),
            "accesses": [{ "kind": kind, "relation": format!("{{ {name}[i] -> {array} }}") }],
        })
    };
    let statements = [
        statement("Fill", 0, "write", "A[i]"),
        statement("Patch", 1, "write", "A[i]"),
    ];
    let file = serde_json::json!({ "context": "{ : }", "name": "f", "statements": statements });
    let explained = json("explain", &scratch("maybe.jscop", file.to_string()).path);
    // What `Fill` wrote may still be there after `Patch`.
    let dependences = explained["regions"][0]["dependences"].as_array().unwrap();
    assert!(
        dependences
            .iter()
            .any(|it| it["kind"] == "flow" && it["source"] == "Fill" && it["sink"] == "Patch")
    );
}

#[test]
fn tile_sizes_tile_a_users_schedule_as_it_stands() {
    let program = "#include <stdio.h>\nint main(void) { static double a[20][20], b[20][20];\n#pragma scop\n\
        for (int i = 0; i < 20; i++) for (int j = 0; j < 20; j++) { a[i][j] = i - j; b[i][j] = 2 * i; }\n\
        #pragma endscop\nprintf(\"%g %g\\n\", a[3][7], b[9][2]); }\n";
    let program = scratch("main.c", program);
    let by_columns = scratch("mine", "{ S0[i, j] -> [-j, i, 1]; S1[i, j] -> [-j, i, 0] }");
    let tiled = succeed(
        &with_schedule("convert --to tree --tile-size 4", &by_columns.path),
        &program.path,
    );
    assert!(
        tiled.contains("floor((-j)/4)") || tiled.contains("floor((-i1)/4)"),
        "{tiled}"
    );
    let explained = json(
        &with_schedule("explain --tile-size 4", &by_columns.path),
        &program.path,
    );
    let loops = explained["regions"][0]["loops"]
        .as_str()
        .unwrap()
        .split_whitespace()
        .join(" ");
    assert!(
        loops.contains("S1(c3, -c2); S0(c3, -c2);") && explained["regions"][0]["tiled_loops"] == 2,
        "{loops}"
    );
    assert!(
        succeed(
            &with_schedule("run --tile-size 4", &by_columns.path),
            &program.path
        )
        .contains("PASS")
    );
    let again = tilewright(
        &with_schedule("compile --tiling affine", &by_columns.path),
        &program.path,
    );
    assert!(text(&again.stderr).contains("may reorder the schedule again"));
}

fn with_schedule(command: &str, schedule: &Path) -> String {
    format!(
        "{command} --schedule {}",
        shlex::try_quote(schedule.to_str().unwrap()).unwrap()
    )
}

#[test]
fn a_users_schedule_is_verified_and_run() {
    let program = data("kernels/jacobi_1d.c");
    let skewed = scratch(
        "skewed",
        "{ S0[t, i] -> [floor((i + 2t)/5), t, 0, i]; S1[t, i] -> [floor((i + 2t + 1)/5), t, 1, i] }",
    );
    let tiled = scratch(
        "tiled",
        succeed("convert --to tree --tiling affine --tile-size 6", &program),
    );
    for (command, schedule) in [
        ("run", &skewed),
        ("run --threads 2", &tiled),
        ("run --ranks 2", &skewed),
    ] {
        assert!(succeed(&with_schedule(command, &schedule.path), &program).contains("PASS"));
    }
    let loops = |schedule: &Path| {
        json(&with_schedule("explain", schedule), &program)["regions"][0]["loops"].to_string()
    };
    assert!(loops(&skewed.path).contains("5 * c0") && !loops(&skewed.path).contains("parallel"));
    assert!(loops(&tiled.path).contains("parallel"));

    let wrong = [
        (
            "{ S0[t, i] -> [i, t, 0]; S1[t, i] -> [i, t, 1] }",
            "no longer runs after",
        ),
        ("{ S0[t, i] -> [t, 0, i] }", "each instance of S1 one time"),
        (
            "{ S0[t, i] -> [t, 0, i] : t < 9; S1[t, i] -> [t, 1, i] }",
            "has none",
        ),
        (
            "{ S0[t, i] -> [t, 0, j]; S1[t, i] -> [t, 1, i] }",
            "each instance of S0 one time",
        ),
        ("{ S0[t] -> [t] }", "S0[t, i], S1[t, i]"),
        (
            "[M] -> { S0[t, i] -> [t, 0, i + M]; S1[t, i] -> [t, 1, i] }",
            "`M` is not a parameter",
        ),
    ];
    for (schedule, message) in wrong {
        let printed = refusal(
            &with_schedule("compile", &scratch("mine", schedule).path),
            &program,
        );
        assert!(
            printed.contains("mine:1:1") && printed.contains(message),
            "{printed}"
        );
    }
}
