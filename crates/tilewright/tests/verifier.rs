//! The verifier catches plans that are wrong on purpose.

use tilewright_comm::{Analysis, Network, Residence, Scheme, Setting, Stage, Transfers, ViewKind};
use tilewright_frontend::Preprocessing;
use tilewright_model::verify::{Program, Violation};
use tilewright_model::{
    ArrayId, Block, Error, Loop, Mark, Mode, Reordering, Scop, Source, StatementId, Tree,
};
use tilewright_partition::Request;

fn model(region: &str) -> Scop {
    let text = format!(
        "double s;\nvoid f(int n, double A[n][n], double B[n][n]) {{\n#pragma scop\n{region}\n#pragma endscop\n}}"
    );
    let file = tilewright_frontend::read(
        &Source {
            name: "test.c".to_owned(),
            bytes: text.into(),
        },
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
    let expanded = tilewright_tiling::privatise(&original)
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

fn scheme(program: &Program, is_ambitious: bool) -> (Scheme, Setting) {
    let request = Request {
        distributions: vec!["A[block, *]".parse().unwrap()],
        ..Request::default()
    };
    let sizes = vec![("n".to_owned(), 4000)];
    let network = Network::default();
    let setting = Setting {
        sizes,
        ranks: 16,
        network,
        reordering: Reordering::Exact,
        is_ambitious,
    };
    let analysis = Analysis::new(program.scop(), &request, Residence::RankZero).unwrap();
    (
        analysis
            .choose(program.scop(), &request, &setting)
            .unwrap()
            .0,
        setting,
    )
}

fn verify(
    program: &Program,
    (scheme, setting): (Scheme, Setting),
    transfers: Option<Transfers>,
) -> Result<(), Error> {
    scheme
        .verify(program, transfers, &setting, &mut |_, _, part, _| {
            Ok(part.clone())
        })
        .map(drop)
}

/// The whole program as one execution of the scheme's first phase.
fn merged(program: &Program, (mut scheme, setting): (Scheme, Setting)) -> (Scheme, Setting) {
    scheme.phases.truncate(1);
    (scheme.phases[0].loops, scheme.phases[0].body) = (Vec::new(), program.scop().order.clone());
    scheme.tree = Tree::Mark(Mark::Phase(0), Box::new(program.scop().order.clone()));
    (scheme, setting)
}

#[test]
fn a_missing_or_late_receive() {
    let (program, ..) = recurrence();
    let right = scheme(&program, false);
    let mut fewer = right.0.transfers(program.scop()).unwrap();
    verify(&program, right.clone(), Some(fewer.clone())).unwrap();

    let (_, values) = fewer
        .iter_mut()
        .find(|(channel, _)| channel.stage == Stage::After(0))
        .unwrap();
    *values = values
        .subtract(&"{ [when, from, to, 2, 1] }".parse().unwrap())
        .unwrap();
    let missing = violation(verify(&program, right.clone(), Some(fewer)));
    assert!(
        matches!(&missing, Violation::NotReceived { reader, element, .. } if reader == "S0[3, 0]" && element == "A[2, 1]"),
        "{missing}"
    );
    assert!(matches!(
        violation(verify(&program, merged(&program, right), None)),
        Violation::NotReceived { .. }
    ));
}

#[test]
fn turns_in_the_wrong_direction() {
    let (program, ..) = recurrence();
    let mut turns = merged(&program, scheme(&program, false));
    (turns.0.phases[0].turns, turns.0.phases[0].is_apart) = (vec![1], false);
    verify(&program, turns.clone(), None).unwrap();
    turns.0.phases[0].turns = vec![-1];
    assert!(matches!(
        violation(verify(&program, turns, None)),
        Violation::NotReceived { .. }
    ));
}

#[test]
fn a_view_that_misses_a_newer_value() {
    let (program, ..) = recurrence();
    let mut stale = merged(&program, scheme(&program, false));
    let read = program.scop()[StatementId(0)]
        .accesses
        .iter()
        .position(|access| !access.writes())
        .unwrap();
    stale.0.phases[0]
        .views
        .insert((StatementId(0), read), ViewKind::Staged);
    assert!(matches!(
        violation(verify(&program, stale, None)),
        Violation::WrongValue { .. }
    ));
}

#[test]
fn a_halo_that_is_too_shallow() {
    let sweep = |to, from| {
        format!("for (int i = 1; i < n - 1; i++) {to}[i][0] = {from}[i - 1][0] + {from}[i + 1][0];")
    };
    let program = Program::original(model(&format!(
        "for (int t = 0; t < n; t++) {{ {} {} }}",
        sweep("A", "B"),
        sweep("B", "A")
    )));
    let mut deep = scheme(&program, true);
    verify(&program, deep.clone(), None).unwrap();
    let phase = &mut deep.0.phases[0];
    assert!(
        phase
            .recomputed
            .insert(StatementId(0), phase.cells[&StatementId(0)].clone())
            .is_some()
    );
    assert!(matches!(
        violation(verify(&program, deep, None)),
        Violation::NotReceived { .. }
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
