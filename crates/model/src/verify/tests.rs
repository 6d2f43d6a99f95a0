use super::*;
use crate::testing::{access, assign, function, map, matrix_product, recurrence, scop, sum};
use crate::{Access, ArrayId, Block, Error, Loop, Mark, Mode, StatementId};

/// The verifier's complaint about running `scop` in the order of `tree`.
fn verdict(scop: &Scop, tree: Tree, reordering: Reordering) -> Option<Violation> {
    violation(Program::original(scop.clone()).schedule(tree, reordering))
}

fn violation<T>(result: Result<T>) -> Option<Violation> {
    match result {
        Ok(_) => None,
        Err(Error::Unverified(violation)) => Some(violation),
        Err(other) => panic!("{other}"),
    }
}

/// The loop that runs the first statement's instances at these times.
fn loop_over(time: &str, mode: Mode) -> Loop {
    let iteration = [(StatementId(0), function(time))];
    Loop {
        mode,
        ..Loop::sequential(iteration.into())
    }
}

fn first_leaf(scop: &Scop) -> Tree {
    Tree::Leaf(scop.order.leaves()[0].clone())
}

fn verdict_on_loop(scop: &Scop, around: Loop, reordering: Reordering) -> Option<Violation> {
    verdict(scop, around.around(first_leaf(scop)), reordering)
}

#[test]
fn tiles_of_a_recurrence_pass() {
    let scop = recurrence();
    let tiles = loop_over("S[i] -> [floor(i / 4)]", Mode::Sequential);
    assert_eq!(
        verdict(&scop, tiles.around(scop.order.clone()), Reordering::Exact),
        None
    );
}

#[test]
fn every_instance_runs_once() {
    let scop = recurrence();
    let with_gap = loop_over("S[i] -> [i] : i != 2", Mode::Sequential);
    let dropped = verdict_on_loop(&scop, with_gap, Reordering::Exact);
    assert!(matches!(dropped, Some(Violation::Dropped { instance, .. }) if instance == "S[2]"));

    let twice = Tree::sequence([scop.order.clone(), scop.order.clone()]);
    let repeated = verdict(&scop, twice, Reordering::Exact);
    assert!(matches!(repeated, Some(Violation::Repeated { .. })));
}

#[test]
fn a_recurrence_runs_neither_backwards_nor_in_parallel() {
    let accesses = ["S[i] -> A[i]", "S[i] -> A[i - 1]"];
    let scop = scop(&[("S[i] : 1 <= i <= 2", &accesses, assign(0, &[1]))]);
    let complaint = |time, mode| {
        verdict_on_loop(&scop, loop_over(time, mode), Reordering::Exact)
            .unwrap()
            .to_string()
    };
    assert_eq!(
        complaint("S[i] -> [-i]", Mode::Sequential),
        "S[2] no longer runs after S[1], though both use A[1]"
    );
    assert_eq!(
        complaint("S[i] -> [i]", Mode::Parallel),
        "S[1] and S[2] run in parallel, though both use A[1]"
    );
}

#[test]
fn a_given_dependence_binds_instances_that_share_no_element() {
    let mut scop = scop(&[("S[i] : 0 <= i < n", &["S[i] -> A[i]"], assign(0, &[]))]);
    let parallel = loop_over("S[i] -> [i]", Mode::Parallel);
    assert_eq!(
        verdict_on_loop(&scop, parallel.clone(), Reordering::Exact),
        None
    );
    scop.given_dependences = Some(map("S[i] -> S[i + 1]").to_union().unwrap());
    let raced = verdict_on_loop(&scop, parallel, Reordering::Exact);
    assert!(matches!(raced, Some(Violation::Raced { link, .. }) if link.contains("given")));
}

#[test]
fn a_parallel_sum_needs_leave_to_reorder_and_partial_results() {
    let scop = sum();
    let shared = loop_over("S[i] -> [i]", Mode::Parallel);
    let reduced = Loop {
        reduced: vec![ArrayId(0)],
        ..shared.clone()
    };
    assert_eq!(
        verdict_on_loop(&scop, reduced.clone(), Reordering::All),
        None
    );
    for (around, reordering) in [(shared, Reordering::All), (reduced, Reordering::Exact)] {
        assert!(matches!(
            verdict_on_loop(&scop, around, reordering),
            Some(Violation::Raced { .. })
        ));
    }
}

#[test]
fn one_register_holds_one_element() {
    let in_register = |scop: Scop| {
        let tree = Tree::Mark(Mark::Accumulator, Box::new(scop.order.clone()));
        verdict(&scop, tree, Reordering::Exact)
    };
    assert_eq!(in_register(sum()), None);
    assert!(matches!(
        in_register(matrix_product()),
        Some(Violation::WrongValue { .. })
    ));
}

#[test]
fn a_register_tile_reads_none_of_its_cells_from_memory() {
    let mut scop = matrix_product();
    let block = Block {
        rows: 1,
        steps: 1,
        columns: 1,
        ..Block::default()
    };
    let tree = Tree::Mark(Mark::Registers(block), Box::new(scop.order.clone()));
    assert_eq!(verdict(&scop, tree.clone(), Reordering::Exact), None);

    redirect(&mut scop, 0, 1, "S[i, k, j] -> C[i, k]");
    assert!(matches!(
        verdict(&scop, tree, Reordering::Exact),
        Some(Violation::Raced { .. })
    ));
}

/// Sends one access to other elements.
fn redirect(scop: &mut Scop, statement: usize, position: usize, relation: &str) {
    let domain = scop.statements[statement].domain.clone();
    let new = access(scop, &domain, relation);
    let old = &mut scop.statements[statement].accesses[position];
    *old = Access {
        exposed: old.exposed,
        write: old.write,
        ..new
    };
}

#[test]
fn expanded_storage_carries_the_same_values() {
    let nests = [
        ("S[i] : 0 <= i < n", &["S[i] -> t[]"][..], assign(0, &[])),
        (
            "T[] : n > 0",
            &["T[] -> x[]", "T[] -> t[]"],
            assign(0, &[1]),
        ),
        (
            "Copy[] : n > 0",
            &["Copy[] -> t[]", "Copy[] -> u[n - 1]"],
            assign(0, &[1]),
        ),
    ];
    let original = scop(&nests[..2]);
    let check = |rewritten: &Scop| violation(Program::rewritten(&original, rewritten.clone()));
    let expanded = |nests, read| {
        let mut rewritten = scop(nests);
        redirect(&mut rewritten, 0, 0, "S[i] -> u[i]");
        redirect(&mut rewritten, 1, 1, read);
        rewritten
    };
    assert_eq!(check(&expanded(&nests, "T[] -> u[n - 1]")), None);

    let stale = check(&expanded(&nests, "T[] -> u[0]"));
    assert!(matches!(stale, Some(Violation::WrongValue { reader, .. }) if reader == "T[]"));

    let lost = check(&expanded(&nests[..2], "T[] -> u[n - 1]"));
    assert!(matches!(lost, Some(Violation::WrongResult { element, .. }) if element == "t[]"));
}
