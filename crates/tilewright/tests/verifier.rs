//! The verifier catches orders and storage that are wrong on purpose.
//!
//! Wrong transfers and views are tested in the crate `comm`, which checks them.

use tilewright_frontend::Preprocessing;
use tilewright_model::verify::{Program, Violation};
use tilewright_model::{
    ArrayId, Block, Error, Loop, Mark, Mode, Reordering, Scop, Source, StatementId, Tree,
};

fn model(region: &str) -> Scop {
    let text = format!(
        "double s;\nvoid f(int n, double A[n][n], double B[n][n]) {{\n#pragma scop\n{region}\n#pragma endscop\n}}"
    );
    let file = tilewright_frontend::read(
        &Source::new("test.c".to_owned(), text.into()),
        &Preprocessing::default(),
    );
    file.unwrap().regions.remove(0).model.unwrap().0
}

/// Row i needs row i - 1, one column further right.
fn recurrence() -> (Program, Loop, Loop, Tree) {
    let scop = model(
        "for (int i = 1; i < n; i++) for (int j = 0; j < n - 1; j++) A[i][j] = A[i - 1][j + 1];",
    );
    let Tree::Loop(rows, inner) = scop.order.clone() else {
        panic!()
    };
    let Tree::Loop(columns, leaf) = *inner else {
        panic!()
    };
    (Program::original(scop), rows, columns, *leaf)
}

fn violation<T>(result: Result<T, Error>) -> Violation {
    match result {
        Err(Error::Unverified(violation)) => violation,
        other => panic!("expected a violation, got {:?}", other.map(drop)),
    }
}

fn parallel(around: Loop) -> Loop {
    Loop {
        mode: Mode::Parallel,
        ..around
    }
}

#[test]
fn right_plans_pass() {
    let (program, rows, columns, leaf) = recurrence();
    let backwards = parallel(columns.map(|_, column| column.neg()).unwrap());
    program
        .schedule(Tree::nest([rows, backwards], leaf), Reordering::Exact)
        .unwrap();
}

#[test]
fn a_dropped_or_repeated_instance() {
    let (program, ..) = recurrence();
    let order = &program.scop().order;
    let fewer = order
        .filter(&mut |leaf| Ok(Some(leaf.instances.subtract(&"{ S0[2, 1] }".parse()?)?)))
        .unwrap();
    let dropped = violation(program.schedule(fewer, Reordering::Exact));
    assert!(
        matches!(&dropped, Violation::Dropped { instance, .. } if instance == "S0[2, 1]"),
        "{dropped}"
    );
    let twice = violation(program.schedule(
        Tree::sequence([order.clone(), order.clone()]),
        Reordering::Exact,
    ));
    assert!(matches!(twice, Violation::Repeated { .. }));
}

#[test]
fn a_reversed_dependence() {
    let (program, rows, columns, leaf) = recurrence();
    let reversed =
        violation(program.schedule(Tree::nest([columns, rows], leaf), Reordering::Exact));
    let Violation::Reversed { first, link, .. } = &reversed else {
        panic!("{reversed}")
    };
    assert_eq!(*link, first.replace("S0", "both use A"));
}

#[test]
fn a_falsely_parallel_loop() {
    let (program, rows, columns, leaf) = recurrence();
    let raced = violation(program.schedule(
        Tree::nest([parallel(rows), columns], leaf),
        Reordering::Exact,
    ));
    assert!(matches!(raced, Violation::Raced { .. }), "{raced}");
}

#[test]
fn a_reordered_or_shared_floating_point_sum() {
    let program = Program::original(model("for (int i = 0; i < n; i++) s += A[i][i];"));
    let Tree::Loop(around, leaf) = program.scop().order.clone() else {
        panic!()
    };
    let backwards = around.map(|_, i| i.neg()).unwrap().around(*leaf.clone());
    assert!(matches!(
        violation(program.schedule(backwards.clone(), Reordering::Exact)),
        Violation::Reversed { .. }
    ));
    program.schedule(backwards, Reordering::All).unwrap();
    assert!(matches!(
        violation(program.schedule(
            parallel(around.clone()).around(*leaf.clone()),
            Reordering::All
        )),
        Violation::Raced { .. }
    ));
    program
        .schedule(
            Loop {
                reduced: vec![ArrayId(0)],
                ..parallel(around)
            }
            .around(*leaf),
            Reordering::All,
        )
        .unwrap();
}

#[test]
fn storage_that_loses_a_value() {
    let original = model(
        "for (int i = 0; i < n; i++) { s = 0; for (int j = 0; j < n; j++) s += A[i][j]; B[i][0] = s; }",
    );
    let expanded = tilewright_tiling::privatise(&original, &Default::default())
        .unwrap()
        .0
        .scop()
        .clone();
    let mut stale = expanded.clone();
    stale[StatementId(2)].accesses = original[StatementId(2)].accesses.clone();
    assert!(matches!(
        violation(Program::rewritten(&original, stale)),
        Violation::WrongValue { .. }
    ));
    let mut forgetful = expanded;
    forgetful.statements.truncate(3);
    forgetful.order = original.order.clone();
    assert!(matches!(
        violation(Program::rewritten(&original, forgetful)),
        Violation::WrongResult { .. }
    ));
}

#[test]
fn a_register_tile_whose_cells_feed_each_other() {
    let nest =
        "for (int i = 0; i < n; i++) for (int k = 0; k < i; k++) for (int j = 0; j < n; j++)";
    for (operand, is_right) in [("B", true), ("A", false)] {
        let program = Program::original(model(&format!(
            "{nest} A[i][j] -= B[i][k] * {operand}[k][j];"
        )));
        let block = Block {
            rows: 1,
            steps: 1,
            columns: 1,
            ..Block::default()
        };
        let tree = Tree::Mark(
            Mark::Registers(block),
            Box::new(program.scop().order.clone()),
        );
        assert_eq!(program.schedule(tree, Reordering::Exact).is_ok(), is_right);
    }
}

#[test]
fn copies_that_lose_a_value() {
    let private_to_rows = |region: &str, is_read_later: bool| {
        let mut scop = model(region);
        let array = scop.array_named("B").unwrap();
        scop[array].live_out = is_read_later;
        let Tree::Loop(rows, body) = scop.order.clone() else {
            panic!()
        };
        let tree = parallel(rows).around(Tree::Mark(Mark::Private(vec![array]), body));
        Program::original(scop).schedule(tree, Reordering::Exact)
    };
    let scratch = "for (int i = 0; i < n; i++) { for (int j = 0; j < n; j++) B[0][j] = A[i][j]; \
                   for (int j = 1; j < n; j++) A[i][j] = B[0][j - 1]; }";
    private_to_rows(scratch, false).unwrap();
    let left_behind = violation(private_to_rows(scratch, true));
    assert!(matches!(left_behind, Violation::WrongResult { .. }));
    for written in ["j = 1; j < n", "j = i; j < n"] {
        let partly_written = scratch.replace("j = 0; j < n", written);
        let from_outside = violation(private_to_rows(&partly_written, false));
        assert!(matches!(from_outside, Violation::WrongValue { .. }));
    }
}

#[test]
fn wavefronts_that_overlap_too_freely() {
    let (program, rows, columns, leaf) = recurrence();
    let in_wavefronts = |overlaps| {
        let wavefronts = Loop {
            overlaps,
            ..rows.clone()
        };
        let tree = Tree::nest([wavefronts, parallel(columns.clone())], leaf.clone());
        program.schedule(tree, Reordering::Exact)
    };
    in_wavefronts(false).unwrap();
    assert!(matches!(
        violation(in_wavefronts(true)),
        Violation::Raced { .. }
    ));
}

#[test]
fn a_tile_that_recomputes_too_little() {
    let mut original = model(
        "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) B[i][j] = 2; \
         for (int i = 1; i < n; i++) for (int j = 0; j < n; j++) A[i][j] = B[i - 1][j] + B[i][j];",
    );
    let temporary = original.array_named("B").unwrap();
    original[temporary].live_out = false;
    let program = Program::original(original);
    let fused = tilewright_tiling::fuse_pipelines(&program, &Default::default()).unwrap();

    let mut scop = fused.scop().clone();
    let kept = "{ S0[i, j, row, column] : i > 0 }".parse().unwrap();
    scop.statements[0].restrict(&kept).unwrap();
    scop.order = scop
        .order
        .filter(&mut |leaf| Ok(Some(scop[leaf.statement].domain.clone())))
        .unwrap();
    assert!(matches!(
        violation(program.recomputed(scop)),
        Violation::WrongValue { .. }
    ));
}

#[test]
fn a_snapshot_that_is_taken_too_late() {
    let program = Program::original(model(
        "for (int k = 0; k < n; k++) for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) \
         A[i][j] += A[i][k] * A[k][j];",
    ));
    let rationale = &mut Default::default();
    let blocked = tilewright_tiling::tile_with_snapshots(&program, &Default::default(), rationale);
    let mut scop = blocked.unwrap().unwrap().0.scop().clone();
    let Tree::Loop(steps, body) = scop.order.clone() else {
        panic!()
    };
    scop.order = steps.around(Tree::sequence(body.children().iter().rev().cloned()));
    assert!(matches!(
        violation(program.with_snapshots(scop)),
        Violation::WrongValue { .. }
    ));
}
