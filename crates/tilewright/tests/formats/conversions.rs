//! What `convert` keeps and loses.

use crate::*;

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
