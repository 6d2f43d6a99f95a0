use tilewright_isl::Map;
use tilewright_model::{Error, Scop, Source, StatementId};

use crate::*;

const PRODUCT: &str = r#"
params = { N = 10 }
arrays.A.extent = "[N] -> { A[i, j] : 0 <= i, j < N }"
arrays.B.extent = "[N] -> { B[i, j] : 0 <= i, j < N }"
arrays.C.extent = "[N] -> { C[i, j] : 0 <= i, j < N }"
[[statements]]
domain = "[N] -> { S[i, j, k] : 0 <= i, j, k < N }"
body = "C[i][j] += A[k][i] * B[k][j];"
"#;

fn product() -> Scop {
    let source = Source::new("product.toml".to_owned(), PRODUCT.into());
    tilewright_formats::read_kernel(&source, &[]).unwrap().scop
}

fn request(distributions: &[&str]) -> Request {
    Request {
        distributions: distributions
            .iter()
            .map(|text| text.parse().unwrap())
            .collect(),
        ..Request::default()
    }
}

fn in_rows(scop: &Scop, request: &Request) -> Partition {
    let rows = Cutting {
        dimensions: vec![0],
        cut: Cut::Block,
        grid: Grid::open(1),
    };
    align(scop, request, &rows).unwrap()
}

#[track_caller]
fn assert_same(found: &Map, expected: &str) {
    assert!(
        found.is_equal(&expected.parse().unwrap()).unwrap(),
        "{found}"
    );
}

#[test]
fn an_open_grid_is_as_even_as_it_can_be() {
    assert_eq!(Grid::open(2).shape_on(12), [4, 3]);
    assert_eq!(Grid::open(2).shape_on(7), [7, 1]);
    assert_eq!(Grid::open(3).shape_on(24), [4, 3, 2]);
}

#[test]
fn ranks_are_numbered_by_rows_or_by_columns() {
    let numbers = |text: &str| text.parse::<Grid>().unwrap().numbers(6).unwrap();
    assert_same(
        &numbers("2x3"),
        "{ [r, c] -> [3r + c] : 0 <= r < 2 and 0 <= c < 3 }",
    );
    assert_same(
        &numbers("2x3 col"),
        "{ [r, c] -> [r + 2c] : 0 <= r < 2 and 0 <= c < 3 }",
    );
}

#[test]
fn malformed_grids_and_distributions_are_refused() {
    for grid in ["", "0", "3x", "3x0", "3x2 diagonal", "65536x65536"] {
        assert!(grid.parse::<Grid>().is_err(), "{grid}");
    }
    for distribution in ["A", "A[blocks]", "A[cyclic(0)]", "A[block] on 4"] {
        assert!(
            distribution.parse::<Distribution>().is_err(),
            "{distribution}"
        );
    }
}

#[test]
fn a_request_must_fit_its_arrays_and_ranks() {
    let scop = product();
    for wrong in [
        &["A[block]"][..],
        &["A[block, *] onto 2x2"],
        &["A[block, *] onto 4", "B[block, *] onto 3"],
    ] {
        assert!(
            matches!(request(wrong).check(&scop), Err(Error::Invalid(_))),
            "{wrong:?}"
        );
    }
    request(&["A[block, *] onto 4", "B[block, cyclic] onto 2x2"])
        .check(&scop)
        .unwrap();
}

#[test]
fn open_arrays_line_up_with_the_written_one() {
    let scop = product();
    let partition = in_rows(&scop, &Request::default());
    let home = |name| partition.home(scop.array_named(name).unwrap());
    assert_eq!(home("C").dimensions, [0]);
    assert_eq!(home("A").dimensions, [1]);
    assert_eq!(home("A").template, home("C").template);
    assert_ne!(home("B").template, home("C").template);
}

#[test]
fn the_owner_of_the_written_or_stationary_element_computes() {
    let scop = product();
    let mut request = request(&["C[block, *]", "B[block, *]"]);
    let cells = |request: &Request| {
        in_rows(&scop, request)
            .placement(StatementId(0))
            .cell
            .clone()
    };
    assert_same(
        &cells(&request),
        "[N] -> { S[i, j, k] -> [i] : 0 <= i, j, k < N }",
    );
    request.stationary = Some("B".to_owned());
    assert_same(
        &cells(&request),
        "[N] -> { S[i, j, k] -> [k] : 0 <= i, j, k < N }",
    );
}

#[test]
fn elements_are_dealt_as_in_a_darray() {
    let scop = product();
    let array = scop.array_named("C").unwrap();
    let ranks = |distribution, sizes: &[(String, i64)]| {
        let partition = in_rows(&scop, &request(&[distribution]));
        let owner = partition.owner(&scop, array).unwrap();
        let ranks = partition.template(owner.template).owner(3, sizes).unwrap();
        owner.cell.apply_range(&ranks).unwrap()
    };
    let ten = [("N".to_owned(), 10)];
    let blocks = "{ C[i, j] -> [0] : i < 4; C[i, j] -> [1] : 4 <= i < 8; C[i, j] -> [2] : i >= 8 }";
    assert_same(&ranks("C[block, *]", &ten), blocks);
    assert_same(&ranks("C[block, *]", &[]).at(&ten).unwrap(), blocks);
    assert_same(
        &ranks("C[*, cyclic(2)]", &ten),
        "{ C[i, j] -> [floor(j / 2) mod 3] }",
    );
}

#[test]
fn a_distribution_is_described_as_it_was_given() {
    let scop = product();
    let array = scop.array_named("A").unwrap();
    let given = "A[cyclic, cyclic(8)] onto 4x3 col";
    let partition = in_rows(&scop, &request(&["A[*, *]", given]));
    assert_eq!(partition.describe(array, &scop[array]), given);
}
