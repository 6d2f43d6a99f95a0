//! Faults that are put into a tree on purpose, to measure how many the checker finds.
//!
//! A *mutant* has one fault, at a place that a seed chooses. Many mutants still give the right
//! result, as when a bound that is never the tightest gets looser. Only running one tells.

use tilewright_c::{self as c, Execution, Expr, For, FunctionKind, Item, Meaning, Stmt};
use tilewright_model::BinaryOp;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// Some elements are left out of a message.
    LostMessage,
    /// A range of stored or fetched elements, such as a halo, is one short at one end.
    ShortRange,
    /// A rank does not wait for its messages.
    MissingWait,
    /// Some elements are not copied to the device, or not back.
    LostCopy,
    MissingBarrier,
    /// A stride of packed operands is one too small.
    PackingStride,
    /// A loop starts an iteration late or ends one early.
    ShortLoop,
    /// A loop makes one iteration too many.
    LongLoop,
    /// A subscript is off by one.
    ShiftedSubscript,
    /// A statement is left out.
    LostStatement,
    /// Two neighbouring statements or nests change places.
    SwappedStatements,
    /// An innermost loop that must run in order is declared independent.
    FalseIndependence,
    /// A reduction's clause is left out, so threads share its variable.
    MissingReduction,
}

impl Fault {
    pub const ALL: [Fault; 13] = [
        Fault::LostMessage,
        Fault::ShortRange,
        Fault::MissingWait,
        Fault::LostCopy,
        Fault::MissingBarrier,
        Fault::PackingStride,
        Fault::ShortLoop,
        Fault::LongLoop,
        Fault::ShiftedSubscript,
        Fault::LostStatement,
        Fault::SwappedStatements,
        Fault::FalseIndependence,
        Fault::MissingReduction,
    ];
}

/// Puts the fault into one of the places where it can be. Returns the name of the function that
/// it is in, or `None` if there is no such place.
pub fn mutate(items: &mut [Item], fault: Fault, seed: u64) -> Option<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let at_start = random.bool();
    let mut places = 0;
    for_each_statement(items, &mut |_, statement| {
        places += usize::from(with_fault(statement, fault, at_start).is_some());
    });
    let chosen = random.choice(0..places)?;
    let mut passed = 0;
    let mut mutated_function = None;
    for_each_statement(items, &mut |function, statement| {
        if mutated_function.is_none()
            && let Some(faulty) = with_fault(statement, fault, at_start)
        {
            if passed == chosen {
                *statement = faulty;
                mutated_function = Some(function.to_owned());
            }
            passed += 1;
        }
    });
    mutated_function
}

fn for_each_statement(items: &mut [Item], visit: &mut impl FnMut(&str, &mut Stmt)) {
    for function in c::functions_mut(items) {
        if function.kind != FunctionKind::Inspector {
            c::rewrite_statements(&mut function.body, &mut |statement| {
                visit(&function.name, statement);
            });
        }
    }
}

/// The statement with the fault, if it is a place for that. Where a fault can be at either of two
/// ends, `at_start` chooses.
fn with_fault(statement: &Stmt, fault: Fault, at_start: bool) -> Option<Stmt> {
    let nothing = Stmt::Block(Vec::new());
    match (fault, statement) {
        (_, Stmt::For(whole_loop)) => loop_with_fault(whole_loop, fault, at_start).map(Stmt::from),
        (Fault::MissingBarrier, Stmt::Barrier) => Some(nothing),
        (Fault::LostStatement, Stmt::Instance { .. }) => Some(nothing),
        (
            Fault::LostMessage | Fault::LostCopy | Fault::MissingWait,
            Stmt::Expr(Expr::Call(function, _)),
        ) => {
            let is_lost = match fault {
                Fault::LostMessage => function == "tw_add_run",
                Fault::LostCopy => function == "tw_gpu_run",
                _ => function.starts_with("tw_wait"),
            };
            is_lost.then_some(nothing)
        }
        (Fault::ShortRange, Stmt::Expr(Expr::Call(function, arguments)))
            if function == "tw_reach" =>
        {
            let [range, first, last] = <[Expr; 3]>::try_from(arguments.clone()).ok()?;
            let arguments = if at_start {
                vec![range, first + 1, last]
            } else {
                vec![range, first, last - 1]
            };
            Some(Expr::Call(function.clone(), arguments).into())
        }
        (Fault::PackingStride, Stmt::Expr(expr @ Expr::Assign(..))) => {
            with_short_stride(expr).map(Stmt::from)
        }
        (Fault::ShiftedSubscript, Stmt::Expr(expr)) => {
            with_shifted_subscript(expr, at_start).map(Stmt::from)
        }
        _ => None,
    }
}

fn loop_with_fault(original: &For, fault: Fault, at_start: bool) -> Option<For> {
    let is_place = match fault {
        Fault::ShortLoop | Fault::LongLoop => matches!(original.start, Stmt::Declare(_)),
        Fault::SwappedStatements => is_two_actions(&original.body),
        Fault::FalseIndependence => {
            let is_innermost = matches!(original.body[..], [Stmt::Instance { .. }]);
            is_innermost && original.execution == Execution::InOrder
        }
        Fault::MissingReduction => {
            matches!(&original.execution, Execution::Threads { reductions, .. } if !reductions.is_empty())
        }
        _ => false,
    };
    if !is_place {
        return None;
    }
    let mut faulty = original.clone();
    match (
        fault,
        &mut faulty.start,
        &mut faulty.condition,
        &mut faulty.execution,
    ) {
        (Fault::ShortLoop, Stmt::Declare(counter), ..) if at_start => {
            counter.value.as_mut()?.replace_with(|first| first + 1);
        }
        (
            Fault::ShortLoop | Fault::LongLoop,
            _,
            Expr::Binary(BinaryOp::Less | BinaryOp::LessOrEqual, pair),
            _,
        ) => {
            let change = if fault == Fault::LongLoop { 1 } else { -1 };
            pair[1].replace_with(|end| end + change);
        }
        (Fault::SwappedStatements, ..) => faulty.body.swap(0, 1),
        (Fault::FalseIndependence, .., execution) => *execution = Execution::Independent,
        (Fault::MissingReduction, .., Execution::Threads { reductions, .. }) => reductions.clear(),
        _ => return None,
    }
    Some(faulty)
}

/// Whether the body starts with two statements that do something, and declare nothing.
fn is_two_actions(body: &[Stmt]) -> bool {
    let is_action = |statement: &Stmt| !matches!(statement, Stmt::Declare(_) | Stmt::Comment(_));
    body.len() >= 2 && body[..2].iter().all(is_action)
}

/// An assignment to packed operands, with the stride between their steps one too small.
fn with_short_stride(assignment: &Expr) -> Option<Expr> {
    let mut faulty = assignment.clone();
    let Expr::Assign(_, pair) = &mut faulty else {
        return None;
    };
    pair[0].rewrite(&mut |part| {
        if matches!(part, Expr::Name(stride) if stride.starts_with("tw_width")) {
            part.replace_with(|stride| stride - 1);
        }
    });
    (faulty != *assignment).then_some(faulty)
}

/// The expression with the offset of its first or its last element in memory one greater.
fn with_shifted_subscript(expr: &Expr, is_first: bool) -> Option<Expr> {
    let is_element = |part: &Expr| matches!(part, Expr::Marked(Meaning::Memory, place) if matches!(**place, Expr::Index(_)));
    let mut elements: usize = 0;
    expr.visit(&mut |part| elements += usize::from(is_element(part)));
    let last = elements.checked_sub(1)?;
    let chosen = if is_first { 0 } else { last };
    let mut faulty = expr.clone();
    let mut passed = 0;
    faulty.rewrite(&mut |part| {
        if let Expr::Marked(Meaning::Memory, place) = part
            && let Expr::Index(pair) = &mut **place
        {
            if passed == chosen {
                pair[1].replace_with(|offset| offset + 1);
            }
            passed += 1;
        }
    });
    Some(faulty)
}
