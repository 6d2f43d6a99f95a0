//! The overview, the plan and the listings.

use serde_json::Value;

use crate::SWEEP;
use crate::browser::{Page, WIDTHS};
use crate::common::{self, data, scratch, succeed};

const APPLICATION: &str = r#"#include <stdio.h>

static void scale(int n, double A[n][n])
{
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      A[i][j] *= 0.5;
}

static void shift(int n, double A[n][n], double B[n][n])
{
  for (int i = 1; i < n; i++)
    for (int j = 0; j < n; j++)
      B[i][j] = A[i - 1][j] + 3;
}

void solve(int n, double A[n][n], double B[n][n])
{
#pragma scop
  while (A[0][0] > 1) {
    scale(n, A);
    puts("again");
    shift(n, A, B);
  }
#pragma endscop
}
"#;

#[test]
fn a_line_leads_to_its_statement_its_tiles_and_its_code_and_back() {
    let file = scratch("solver.c", APPLICATION);
    let mut page = Page::report(&file.path, "");
    for width in WIDTHS {
        page.open(width, "");
        let lead = &page.texts(".lead")[0];
        assert!(
            lead.contains("--target openmp")
                && lead.contains("4 of 5 loops compiled, in 2 regions"),
            "{lead}"
        );
        assert_eq!(page.texts(".gain").len(), 2);
        assert!(page.texts(".obstacle")[0].contains("the loop at line 20"));
        page.click("#loops a[href$='line=20']");
        assert!(page.texts("#selection")[0].contains("left alone"));

        page.click("#source [data-number='14']");
        let generated = page.texts("#generated .selected");
        assert!(
            !generated.is_empty() && generated.iter().all(|line| line.contains("+ 3")),
            "{generated:?}"
        );
        let loops = page.texts("#generated .around");
        assert!(
            !loops.is_empty()
                && loops
                    .iter()
                    .all(|line| line.contains("for") || line.contains("TW_")),
            "{loops:?}"
        );
        assert_eq!(
            page.each("#source .around", "it.dataset.number"),
            ["12", "13"]
        );
        page.click("#selection a[href*='view=plan']");
        assert!(page.texts("tr.selected")[0].contains("B[i][j] = A[i - 1][j] + 3"));
        page.click("article:not([hidden]) tr.selected a[href*='view=tiles']");
        assert_eq!(page.each("[name=region]", "it.value"), ["2"]);
        page.click("#space .body");
        page.click("#card .actions a");
        assert_eq!(page.each("#source .selected", "it.dataset.number"), ["14"]);

        page.tab_to("[data-listing=generated] [name=find]");
        page.type_text("*= 0.5");
        assert!(page.texts("#generated .match").len() > 1);
        // The first match is the user's own text, and the second is generated from it.
        page.press("Enter");
        page.press("Enter");
        assert_eq!(page.each("#source .selected", "it.dataset.number"), ["7"]);
        page.assert_restored_by_its_address("#selection, .current, .match");

        let function = page
            .each(
                "[data-listing=generated] option",
                "it.textContent.includes('tw_compute_2') ? it.value : ''",
            )
            .concat();
        page.set("[data-listing=generated] [name=outline]", &function);
        assert_eq!(
            page.texts("#generated .current"),
            ["/* Computes the region. */\n"]
        );
        page.tab_to("#generated .linked[tabindex]");
        page.press("Enter");
        assert_eq!(page.texts("#source .selected").len(), 1);
        page.click("nav a[href='#view=ranks']");
        assert!(page.texts("#ranks p")[0].contains("No region runs on ranks"));
        page.click("nav a[href='#view=plan']");
        page.select("region", "1");
        assert!(page.texts("#plan td")[1].contains("*= 0.5"));
    }
    page.assert_quiet();
}

#[test]
fn the_page_says_what_the_other_commands_say() {
    let file = data("kernels/jacobi_1d.c");
    let mut page = Page::report(&file, "--target mpi");
    let explained = common::json("explain --target mpi", &file);
    let strings = |list: &Value, key: &str| -> Vec<String> {
        let items = list.as_array().unwrap().iter();
        items
            .map(|it| it.get(key).unwrap_or(it).as_str().unwrap().to_owned())
            .collect()
    };
    let region = &explained["regions"][0];
    page.open(WIDTHS[0], "view=plan");
    assert_eq!(
        page.texts(".dependences code"),
        strings(&region["dependences"], "relation")
    );
    assert_eq!(
        page.texts(".schedule strong"),
        [region["method"].as_str().unwrap()]
    );
    let phases = strings(&region["phases"], "");
    assert!(page.texts(".schedule li").starts_with(&phases));

    page.click("nav a[href='#view=code']");
    assert_eq!(
        page.texts("#source"),
        [std::fs::read_to_string(&file).unwrap()]
    );
    let code = succeed("compile --target mpi", &file);
    assert!(
        code.contains("tw_compute_rim(&tw_now);")
            && phases[0].contains("threads share slices of the rim")
    );
    assert_eq!(page.texts("#generated"), [code]);
    page.assert_quiet();
}

#[test]
fn markup_in_the_file_and_its_name_stays_text() {
    let comment = "/* </pre></script><b id=\"made\">&amp; <!-- */\n";
    let file = scratch(
        "<i id=made><!--<script>\"'.c",
        format!("\u{feff}{comment}{SWEEP}").replace('\n', "\r\n"),
    );
    let mut page = Page::report(&file.path, "--tile-size 4");
    page.open(WIDTHS[1], "");
    assert_eq!(page.texts("h1"), ["<i id=made><!--<script>\"'.c"]);
    page.open(WIDTHS[1], "view=code&line=6&find.source=<b id=made>");
    assert_eq!(page.texts("#source"), [format!("{comment}{SWEEP}")]);
    assert!(page.texts("#generated")[0].contains(comment));
    assert!(page.texts("#generated .selected")[0].contains("A["));
    page.open(WIDTHS[0], "view=tiles&pin=tile <b id=made>");
    assert!(page.texts("#space .heading")[0].starts_with("Tiles of <i id=made>"));
    let saved = String::from_utf8(page.download("#space [name=svg]")).unwrap();
    assert!(roxmltree::Document::parse(&saved).is_ok());
    assert_eq!(
        page.evaluate("document.getElementById('made')"),
        Value::Null
    );
    page.assert_quiet();
}

#[test]
fn what_cannot_be_made_gives_way_to_the_reason() {
    let output = scratch("out.html", "as it was");
    let command = format!("report -o {}", output.path.display());
    assert!(
        common::refusal(&command, &data("datasets/out_of_bounds.toml"))
            .contains("outside the array")
    );
    let file = data("tiles/backward.toml");
    assert!(common::refusal(&format!("{command} --axes z"), &file).contains("no iterator named"));
    assert!(common::refusal(&format!("{command} --at z=1"), &file).contains("no size named"));
    assert_eq!(std::fs::read_to_string(&output.path).unwrap(), "as it was");

    succeed(&command, &file);
    let html = std::fs::read_to_string(&output.path).unwrap();
    assert!(html.contains(r#"<h2>Generated code</h2><pre class="missing">backward.toml:"#));
    assert!(!html.contains(env!("CARGO_MANIFEST_DIR")));
}
