//! The view of the ranks.

use itertools::Itertools;

use crate::browser::{Page, WIDTHS};
use crate::common::{data, json};

#[test]
fn a_rank_receives_its_halo_and_sends_its_edges() {
    let options =
        "--target mpi --grid 2x2 --distribute 'U[block,block]' --param n=12 --param steps=3";
    let mut page = Page::report(&data("kernels/jacobi_2d.c"), options);
    for width in WIDTHS {
        page.open(width, "view=tiles");
        // The grid's two axes change places.
        page.select("up", "j");
        assert_eq!(page.each("[name=across]", "it.value"), ["i"]);
        page.click("#space [data-name='S0[1, 2, 9]']");
        assert_eq!(page.texts("#card dd").last().unwrap(), "1");
        page.click("#card dd:last-child a");
        assert_eq!(
            page.each("#card .before a", "it.textContent"),
            ["rank 0", "rank 3"]
        );
        page.click("#card .actions a");

        assert_eq!(
            page.each("#owners [data-array=U] [data-rank='1']", "it.dataset.cells"),
            ["0..5 6..11"]
        );
        assert_eq!(page.each(".exchange", "it.dataset.array"), ["V"]);
        assert_eq!(
            page.texts(".receive td"),
            ["rank 0", "5", "[1..5, 5]", "rank 3", "5", "[6, 6..10]"]
        );
        assert_eq!(
            page.each(
                ".sends .block",
                "it.dataset.cells + ' to ' + it.dataset.rank"
            ),
            ["1..5 6..6 to 0", "5..5 6..10 to 3"]
        );
        assert!(page.texts(".send .set")[0].contains("Send_V["));
        page.click("#owners [data-array=U] [data-rank='2']");
        assert_eq!(
            page.each(".owns .block", "it.dataset.cells"),
            ["6..11 0..5"]
        );
        page.select("phase", "1");
        page.select("execution", "2");
        assert_eq!(page.texts(".send p"), ["Sends nothing."]);
        page.assert_restored_by_its_address("#exchanges");
        assert!(page.download("#exchanges [name=svg]").starts_with(b"<svg"));
    }
    assert!(page.texts("#messages .legend")[0].contains("Rank 0 is sent less"));
    page.run_commands(&data("kernels"), options);
    page.assert_quiet();
}

#[test]
fn the_counts_add_up_to_what_comm_says_is_sent() {
    for (kernel, options) in [
        ("jacobi_1d", "--ranks 3 --param n=30 --param steps=2"),
        ("matmul", "--ranks 4 --param n=9 --param m=7 --param p=600"),
    ] {
        let file = data(&format!("kernels/{kernel}.c"));
        let expected = json(&format!("comm {options}"), &file)["sent"].take();
        let ranks = expected.as_array().unwrap().len();
        let mut page = Page::report(&file, &format!("{options} --tiling none"));
        page.open(WIDTHS[0], "view=ranks");
        let mut sent = vec![vec![0; ranks]; ranks];
        let mut received = sent.clone();
        for (rank, phase) in
            (0..ranks).cartesian_product(page.each("[name=phase] option", "it.value"))
        {
            page.select("rank", &rank.to_string());
            page.select("phase", &phase);
            let last = page.each("[name=execution]", "it.max").pop();
            for execution in 0..=last.as_ref().map_or(0, |last| last.parse().unwrap()) {
                if last.is_some() {
                    page.select("execution", &execution.to_string());
                }
                let mut rows = |way: &str| {
                    let cells = page.each(
                        &format!(".{way} td:not(:last-child)"),
                        "it.textContent.replace(/\\D/g, '')",
                    );
                    cells
                        .iter()
                        .map(|cell| cell.parse::<usize>().unwrap())
                        .tuples::<(_, _)>()
                        .collect_vec()
                };
                for (peer, count) in rows("send") {
                    sent[rank][peer] += count;
                }
                for (peer, count) in rows("receive") {
                    received[peer][rank] += count;
                }
            }
        }
        assert_eq!(serde_json::json!(sent), expected, "{kernel}");
        assert_eq!(sent, received);
        page.assert_quiet();
    }
}
