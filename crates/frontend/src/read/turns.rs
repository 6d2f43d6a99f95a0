//! Loops in which pointers swap or rotate.
//!
//! The body is read again and again, each time with the pointers as the last reading left them,
//! until they are back where they were. Two buffers give two bodies, and three that rotate give
//! three. The loop is then unrolled, so that each body has arrays of its own.

use tilewright_extract::syntax::{Expr, For, Place, Stmt};
use tilewright_extract::turns::in_rounds;
use tilewright_model::{Error, Result, Type};

use super::held::{Held, Moment, Value};
use super::{Reader, refuse};
use crate::clang::Cursor;

/// Three buffers that rotate beside two that swap need this many.
const MOST_TURNS: usize = 6;

/// The readings of a loop's body.
pub(super) struct Turns<'a> {
    pub bodies: Vec<Vec<Stmt>>,
    /// The pointers before the loop, and then as they are if it ends with each of the bodies.
    tables: Vec<Vec<Held<'a>>>,
    start: Moment,
}

impl<'a> Reader<'a> {
    /// `read_body` also gives the pointers as they are if the loop ends with that iteration.
    pub(super) fn read_turns(
        &mut self,
        cursor: Cursor<'a>,
        mut read_body: impl FnMut(&mut Self) -> Result<(Vec<Stmt>, Vec<Held<'a>>)>,
    ) -> Result<Turns<'a>> {
        let mut turns = Turns {
            bodies: Vec::new(),
            tables: vec![self.pointers.held.clone()],
            start: self.pointers.now(),
        };
        // The pointers whose values an iteration takes over from the one before.
        let mut carried: Vec<Place> = Vec::new();
        while turns.bodies.len() < MOST_TURNS {
            let turn_start = self.pointers.now();
            let (body, table) = read_body(self)?;
            turns.bodies.push(body);
            turns.tables.push(table);
            carried.extend(self.pointers.used_since(turn_start).cloned());
            let is_back = |held: &Held| {
                !carried.contains(&held.holder) || held.value == *held.value_in(&turns.tables[0])
            };
            if self.pointers.held.iter().all(is_back) {
                return Ok(turns);
            }
        }
        let message = "the pointers that this loop changes do not come back to their first values";
        let hint = "swap or rotate them, or compute them from the loop's counter";
        refuse(cursor, message, hint)
    }

    /// The statements that stand for the loop. The pointers get the values that it leaves.
    pub(super) fn loop_in_turns(
        &mut self,
        mut header: For,
        mut turns: Turns<'a>,
        is_stretch: bool,
    ) -> Result<Vec<Stmt>> {
        let mut statements = Vec::new();
        let mut count = None;
        if turns.bodies.len() == 1 {
            header.body = turns.bodies.remove(0);
            statements.push(header.into());
        } else {
            let Some(rounds) = in_rounds(&header, turns.bodies, &mut self.variables) else {
                let message = "this loop swaps pointers, and its iterations cannot be counted";
                let hint = "count by ones, up to a bound that the loop does not change";
                return Err(Error::unsupported(header.span, message, hint));
            };
            self.identities.resize_with(self.variables.len(), || None);
            if !is_stretch {
                let variable = self.new_temporary("turns".to_owned());
                count = Some(variable.root);
                let variable = variable.into_expr(Type::Long, header.span);
                statements.push(Stmt::Expr(Expr::assign(variable, rounds.turns)));
            }
            statements.extend(rounds.statements);
        }

        for held in &mut self.pointers.held {
            if held.assignment <= turns.start.assignments {
                continue;
            }
            let mut values: Vec<&Value> = turns
                .tables
                .iter()
                .map(|table| held.value_in(table))
                .collect();
            if values.iter().all(|value| *value == values[0]) {
                held.value = values[0].clone();
                // The loop may not run, so a later use may see the earlier assignment.
                let earlier = turns.tables[0]
                    .iter()
                    .find(|earlier| earlier.holder == held.holder);
                held.assignment = earlier.map_or(0, |earlier| earlier.assignment);
                continue;
            }
            let known = values.drain(..).map(|value| match value {
                Value::Known(pointer) => Some(pointer.clone()),
                _ => None,
            });
            held.value = match known.collect() {
                Some(values) if is_stretch || count.is_some() => Value::ByTurn {
                    turns: count,
                    values,
                },
                _ => Value::Unknown,
            };
        }
        Ok(statements)
    }
}
