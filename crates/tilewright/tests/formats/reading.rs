//! Text that was copied, saved again or is malformed.

use crate::*;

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
