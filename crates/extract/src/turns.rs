//! A loop whose iterations take turns among several bodies, as a loop over whole rounds.
//!
//! When two buffers swap, the even steps read `u` and the odd ones `v`. Unrolled by two, the loop
//! is the textbook stencil, in which each statement has arrays of its own:
//!
//! ```c
//! for (t = 0; t < steps; t++) { sweep(u, v); swap(u, v); }
//!
//! for (round = 0; 2 * round < steps; round++) {
//!   sweep(u, v);
//!   if (2 * round + 1 < steps) sweep(v, u);
//! }
//! ```

use tilewright_model::{BinaryOp, Type};

use crate::syntax::{
    Expr, For, Stmt, Variable, add_variable, compare, converted, first_change, integer, long,
};
use crate::trips::Trips;

/// What stands in place of a loop.
pub struct Rounds {
    /// The loop over rounds, and then the assignment of the old counter's final value.
    pub statements: Vec<Stmt>,
    /// How many iterations the old loop had. It holds before `statements`.
    pub turns: Expr,
}

/// The loop with `bodies` in turn for its body. `None` if its iterations cannot be counted.
pub fn in_rounds(
    header: &For,
    bodies: Vec<Vec<Stmt>>,
    variables: &mut Vec<Variable>,
) -> Option<Rounds> {
    let trips = Trips::of(header)?;
    let changes_count = |body: &Vec<Stmt>| first_change(&trips.all, body).is_some();
    if bodies.iter().any(changes_count) {
        return None;
    }
    let span = header.span;
    let name = variables[header.variable()?.0].name.clone();
    let round = add_variable(variables, Variable::temporary(name), Type::Long, span);
    let period = integer(bodies.len() as i128, span);
    let earlier_turns = long(BinaryOp::Multiply, round.clone(), period);
    let counter_after = |turns: Expr| {
        let distance = long(BinaryOp::Multiply, turns, header.step.clone());
        let value = long(BinaryOp::Add, trips.first.clone(), distance);
        converted(value, header.counter.ty)
    };
    let exists = |turn: Expr| compare(BinaryOp::Less, turn, trips.unclamped.clone());

    let mut whole_round = Vec::new();
    for (position, mut body) in (0..).zip(bodies) {
        let turn = long(
            BinaryOp::Add,
            earlier_turns.clone(),
            integer(position, span),
        );
        let counter = counter_after(turn.clone());
        for statement in &mut body {
            statement.replace(&header.counter, &counter);
        }
        if position == 0 {
            whole_round.extend(body);
        } else {
            whole_round.push(Stmt::when(exists(turn), body));
        }
    }
    let mut rounds = For::counting(round, integer(0, span), whole_round, span);
    rounds.condition = exists(earlier_turns);
    rounds.requires = header.requires.clone();
    rounds.requires.extend(trips.requires.clone());
    let final_value = Expr::assign(header.counter.clone(), counter_after(trips.all.clone()));
    Some(Rounds {
        statements: vec![rounds.into(), Stmt::Expr(final_value)],
        turns: trips.all,
    })
}
