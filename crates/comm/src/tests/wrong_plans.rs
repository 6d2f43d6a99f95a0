//! The verifier catches plans that are wrong on purpose.

use tilewright_model::verify::Violation;
use tilewright_model::{Error, Mark, Reordering, Result, StatementId, Tree};
use tilewright_partition::Grid;

use super::{Case, JACOBI, RECURRENCE};
use crate::phase::BlockOrder;
use crate::verify::check_deliveries;
use crate::{Direction, ExchangePoint, HandSchedule, Scheme, ViewKind, routes};

#[track_caller]
fn violation<T>(result: Result<T>) -> Violation {
    match result {
        Err(Error::Unverified(violation)) => violation,
        other => panic!("expected a violation, got {:?}", other.map(drop)),
    }
}

fn recurrence() -> Case {
    Case::new(RECURRENCE, &["A[block, *]"]).with_plain_phases()
}

/// The whole program as one execution of one phase.
fn single_phase(case: &Case, block_order: BlockOrder) -> Scheme {
    let order = case.program.scop().order.clone();
    let mut scheme = case.scheme();
    scheme.phases[0].loops.clear();
    scheme.phases[0].body = order.clone();
    scheme.phases[0].block_order = block_order;
    scheme.tree = Tree::Mark(Mark::Phase(0), Box::new(order));
    scheme
}

#[test]
fn a_missing_or_needless_transfer() {
    let case = recurrence();
    let scop = case.program.scop();
    let scheme = case.scheme();
    let routes = scheme.routes(scop, &scheme.windows(scop).unwrap()).unwrap();
    let right = routes::transfers(&routes).unwrap();
    check_deliveries(scop, &routes, &right).unwrap();
    let channel = *right
        .keys()
        .find(|channel| channel.point == ExchangePoint::After(0))
        .unwrap();
    let check_with = |values| {
        let mut transfers = right.clone();
        transfers.insert(channel, values);
        violation(check_deliveries(scop, &routes, &transfers))
    };

    let element = "{ [iteration, from, to, 2, 1] }".parse().unwrap();
    let missing = check_with(right[&channel].subtract(&element).unwrap());
    let Violation::NotReceived {
        reader, element, ..
    } = missing
    else {
        panic!("{missing}")
    };
    assert_eq!([reader, element], ["S0[3, 0]", "A[2, 1]"]);

    let backwards = "{ [2, 2, 1, 2, 1] }".parse().unwrap();
    let needless = check_with(right[&channel].union(&backwards).unwrap());
    assert!(matches!(needless, Violation::Unasked { .. }), "{needless}");
}

#[test]
fn a_value_that_arrives_after_its_reader_ran() {
    let case = recurrence();
    let late = violation(case.verify(single_phase(&case, BlockOrder::Concurrent)));
    assert!(matches!(late, Violation::NotReceived { .. }), "{late}");
}

#[test]
fn a_pipeline_in_the_wrong_direction() {
    let case = recurrence();
    let pipeline = |direction| single_phase(&case, BlockOrder::Pipelined(vec![direction]));
    case.verify(pipeline(Direction::Up)).unwrap();
    let late = violation(case.verify(pipeline(Direction::Down)));
    assert!(matches!(late, Violation::NotReceived { .. }), "{late}");
}

#[test]
fn a_view_that_misses_a_newer_value() {
    let case = recurrence();
    let scop = case.program.scop();
    let read = scop
        .access_ids(StatementId(0))
        .find(|id| !scop[*id].writes())
        .unwrap();
    let mut scheme = single_phase(&case, BlockOrder::Concurrent);
    scheme.phases[0].views.insert(read, ViewKind::ReadOnly);
    let stale = violation(case.verify(scheme));
    assert!(matches!(stale, Violation::WrongValue { .. }), "{stale}");
}

#[test]
fn a_halo_that_is_too_shallow() {
    let mut case = Case::new(JACOBI, &["x[block]"]);
    case.setting.network.latency = 1e-2;
    let mut scheme = case.scheme();
    let phase = &mut scheme.phases[0];
    let BlockOrder::Overlapped(executors) = &mut phase.block_order else {
        panic!("{:?}", phase.notes)
    };
    executors.insert(StatementId(0), phase.cells[&StatementId(0)].clone());
    let shallow = violation(case.verify(scheme));
    assert!(
        matches!(shallow, Violation::NotReceived { .. }),
        "{shallow}"
    );
}

#[test]
fn a_schedule_by_hand_in_the_wrong_order() {
    let verify = |send: i64, receive: i64| {
        let text = format!(
            r#"
            schedule = "{{ Send_x[p, i] -> [{send}]; Receive_x[p, i] -> [{receive}]; S0[i] -> [2] }}"
            [[statements]]
            domain = "[N] -> {{ S0[i] : 1 <= i < N - 1 }}"
            body = "y[i] = x[i - 1] + x[i + 1];"
            "#
        );
        let case = Case::new(&text, &["x[block]", "y[block]"]);
        let (schedule, span) = case.kernel.schedule.as_ref().unwrap();
        let hand = HandSchedule::read(case.program.scop(), schedule, *span, Grid::fixed(vec![2]))?;
        hand.verify(&case.program, case.analysis(), Reordering::Exact)
    };
    verify(0, 1).unwrap();
    let refusal = |send, receive| verify(send, receive).unwrap_err().to_string();
    assert!(refusal(0, 3).contains("is received only afterwards"));
    assert!(refusal(1, 0).contains("deadlock"));
}
