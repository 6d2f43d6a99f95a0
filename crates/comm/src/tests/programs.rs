//! Each kind of dependence gets the rank's program that suits it.

use tilewright_isl::with_budget;
use tilewright_model::Reordering;

use super::{Case, JACOBI, PRODUCT};
use crate::{Awaited, Direction, Operation, Residence, Senders};

/// The listing has these lines in this order, and maybe others between them.
#[track_caller]
fn assert_lists(case: &Case, expected: &[&str]) {
    let listing = case.distributed().listing().unwrap();
    let mut lines = listing.lines().map(str::trim);
    for wanted in expected {
        assert!(
            lines.any(|line| line == *wanted),
            "no `{wanted}` in\n{listing}"
        );
    }
}

#[test]
fn a_stencil_computes_its_interior_while_the_halo_travels() {
    let mut case = Case::new(JACOBI, &["x[block]"]).with_plain_phases();
    case.residence = Residence::RankZero;
    let expected = "\
storage x: own blocks, and a window of remote elements
storage y: own blocks, and a window of remote elements
scatter x, y from rank 0
exchange initial values of x, y
for each step along t
  phase 0
    compute the deferred interiors, if they are due
    wait for all receives
    compute the rim of S0, and defer its interior
    receive new values of y from their writers
    send new values of y to their readers
    wait until few sends are pending
  phase 1
    compute the deferred interiors, if they are due
    wait for all receives
    compute the rim of S1, and defer its interior
    receive new values of x from their writers
    send new values of x to their readers
    wait until few sends are pending
compute the deferred interiors
wait for all receives
gather the results in x, y
wait for all sends
";
    assert_eq!(case.distributed().listing().unwrap(), expected);
}

#[test]
fn a_stencil_gets_deep_halos_where_latency_matters() {
    let mut case = Case::new(JACOBI, &["x[block]"]);
    case.setting.network.latency = 1e-2;
    let expected = [
        "for each tile of 256 along t",
        "request the halo of x",
        "compute S0, S1 where no halo is needed",
        "wait for the halo of x",
        "compute the rest of S0, S1",
    ];
    assert_lists(&case, &expected);
}

#[test]
fn a_product_fetches_panels() {
    let case = Case::new(
        PRODUCT,
        &["C[block, block]", "A[block, block]", "B[block, block]"],
    );
    assert_lists(
        &case,
        &[
            "for each tile of 256 along k",
            "request A_view from the owners of A",
            "request B_view from the owners of B",
            "queue S0, and compute all but the last 1 in the queue",
            "compute all that is queued",
        ],
    );
    let distributed = case.distributed();
    let views = &distributed.phases()[0].views;
    assert_eq!(views[0].shared, [false, true]);
    assert_eq!(views[1].shared, [true, false]);
}

#[test]
fn a_stationary_matrix_has_partial_sums_reduced() {
    let transposed_product = r#"
        [[statements]]
        domain = "[N] -> { S0[i, j] : 0 <= i, j < N }"
        body = "y[j] += A[i][j] * x[i];"
    "#;
    let mut case = Case::new(transposed_product, &["A[block, *]", "x[block]", "y[block]"]);
    case.request.stationary = Some("A".to_owned());
    case.setting.reordering = Reordering::All;
    assert_lists(
        &case,
        &[
            "clear y_view",
            "compute S0",
            "reduce y_view to the owners of y",
        ],
    );
}

#[test]
fn a_sweep_across_the_ranks_is_a_pipeline_in_its_direction() {
    let upwards = r#"
        order = "{ S0[i, j] -> [-i, j] }"
        [[statements]]
        domain = "[N] -> { S0[i, j] : 0 <= i < N - 1 and 1 <= j < N }"
        body = "A[i][j] = A[i + 1][j] + A[i][j - 1];"
    "#;
    let distributed = Case::new(upwards, &["A[block, *]"]).distributed();
    let [
        Operation::Receive(_, senders),
        Operation::Wait(Awaited::Receives),
        Operation::Compute { .. },
        ..,
    ] = &distributed.phases()[0].operations[..]
    else {
        panic!("{}", distributed.listing().unwrap());
    };
    assert_eq!(*senders, Senders::Upstream(vec![Direction::Down]));
}

#[test]
fn a_sweep_across_cyclic_rows_is_redistributed() {
    let downwards = r#"
        [[statements]]
        domain = "[N] -> { S0[i, j] : 1 <= i < N and 0 <= j < N }"
        body = "A[i][j] += A[i - 1][j];"
    "#;
    let expected = [
        "fetch A_view from the owners of A",
        "compute S0",
        "write A_view back to the owners of A",
    ];
    assert_lists(&Case::new(downwards, &["A[cyclic, *]"]), &expected);
}

#[test]
fn many_simple_statements_are_searched_like_few() {
    let statement = |number| {
        format!(
            "[[statements]]\ndomain = '[N] -> {{ S{number}[j] : 0 <= j < N }}'\nbody = 'A[{number} % 16][j] = 1;'\n"
        )
    };
    let mut text: String = (0..26).map(statement).collect();
    text +=
        "[[statements]]\ndomain = '[N] -> { R[i, j] : 0 <= i, j < N }'\nbody = 'B[i][j] = 2;'\n";
    let case = Case::new(&text, &["A[*, block]"]);
    let chosen = with_budget(20_000_000, || {
        case.analysis()
            .choose(case.program.scop(), &case.request, &case.setting)
    });
    assert!(chosen.unwrap().1.len() > 1);
}

#[test]
fn a_search_that_runs_out_of_budget_follows_the_loops() {
    let case = Case::new(JACOBI, &["x[block]"]);
    let analysis = case.analysis();
    let chosen = with_budget(150_000, || {
        analysis.choose(case.program.scop(), &case.request, &case.setting)
    });
    let distributed = case.verify(chosen.unwrap().0).unwrap();
    assert_eq!(distributed.phases().len(), 2);
}
