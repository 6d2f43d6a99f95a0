//! Owners and messages.

use itertools::Itertools;
use roxmltree::Document;

use crate::common::{data, json, scratch};
use crate::reading::{all, blocks, field, svg, words};

#[test]
fn owners_follow_each_arrays_grid() {
    let svg = svg("owners", data("datasets/data_5.toml"));
    let picture = Document::parse(&svg).unwrap();
    let grid = |rows: usize, columns: usize, rank: fn(usize, usize) -> usize| {
        let span = |block: usize, count: usize| {
            format!("{}..{}", block * 12 / count, (block + 1) * 12 / count - 1)
        };
        let cells = (0..rows).cartesian_product(0..columns);
        cells
            .map(|(i, j)| format!("{} {}: {}", span(i, rows), span(j, columns), rank(i, j)))
            .sorted()
            .collect_vec()
    };
    assert_eq!(
        blocks(&picture, "owners", "A"),
        grid(4, 3, |i, j| i + 4 * j)
    );
    assert_eq!(
        blocks(&picture, "owners", "C"),
        grid(3, 4, |i, j| 4 * i + j)
    );
}

#[test]
fn a_rank_sends_its_edges_and_receives_its_halo() {
    // One sweep, since the depth of a halo over several is the cost model's choice.
    let sweep = "void smooth(int n, double U[n], double V[n]) {\n#pragma scop\n  for (int i = 1; i < n - 1; i++)\n    \
                 V[i] = U[i - 1] + U[i] + U[i + 1];\n#pragma endscop\n}\n";
    let svg = svg(
        "owners --rank 1 --distribute 'U[block]' --distribute 'V[block]'",
        &scratch("smooth.c", sweep).path,
    );
    let picture = Document::parse(&svg).unwrap();
    assert_eq!(blocks(&picture, "has", "U"), ["0..0 4..7: 1"]);
    assert_eq!(blocks(&picture, "needs", "U"), ["0..0 3..8: 1"]);
    // Rank 0 has `U[4]` in the user's own array.
    assert_eq!(blocks(&picture, "sends", "U"), ["0..0 7..7: 2"]);
    assert_eq!(
        blocks(&picture, "receives", "U"),
        ["0..0 3..3: 0", "0..0 8..8: 2"]
    );
}

#[test]
fn messages_are_the_matrix_of_comm() {
    let svg = svg("messages", data("datasets/data_5.toml"));
    let traffic = json("comm", &data("datasets/data_5.toml"));
    let picture = Document::parse(&svg).unwrap();
    let mut matrix = vec![vec![0; 12]; 12];
    for cell in all(all(picture.root(), "panel")[0], "volume") {
        let [from, to] = ["from", "to"].map(|name| field(cell, name).parse::<usize>().unwrap());
        matrix[from][to] = words(cell)[0].parse().unwrap();
    }
    assert_eq!(serde_json::json!(matrix), traffic["matrix"]);
}

#[test]
fn a_cyclic_layout_deals_blocks_in_turn() {
    let svg = svg(
        "owners --ranks 2 --param n=10 --distribute 'A[cyclic(3)]'",
        data("kernels/vecadd.c"),
    );
    let expected = [
        "0..0 0..2: 0",
        "0..0 3..5: 1",
        "0..0 6..8: 0",
        "0..0 9..9: 1",
    ];
    assert_eq!(
        blocks(&Document::parse(&svg).unwrap(), "owners", "A"),
        expected
    );

    // By default each of the four ranks gets two blocks.
    let long = self::svg(
        "owners --distribute 'A[cyclic(50)]'",
        data("kernels/vecadd.c"),
    );
    assert_eq!(
        blocks(&Document::parse(&long).unwrap(), "owners", "A").len(),
        8
    );
}

#[test]
fn every_rank_has_a_replicated_array() {
    for (options, class, holder) in [("", "owners", "several"), ("--rank 2", "has", "2")] {
        let svg = svg(
            &format!("owners --distribute 'B[*]' {options}"),
            data("kernels/vecadd.c"),
        );
        assert_eq!(
            blocks(&Document::parse(&svg).unwrap(), class, "B"),
            [format!("0..0 0..15: {holder}")]
        );
    }
}

#[test]
fn a_share_can_be_that_of_one_step() {
    let command =
        "owners --grid 2x2 --distribute 'C[block,block]' --at n=4,m=4,p=600 --rank 0 --phase 0";
    let received = |iteration: &str| {
        let svg = svg(&format!("{command} {iteration}"), data("kernels/matmul.c"));
        blocks(&Document::parse(&svg).unwrap(), "receives", "A")
    };
    assert_eq!(received(""), ["0..1 300..599: 1"]);
    assert_eq!(received("--iteration 1"), ["0..1 300..511: 1"]);
}
