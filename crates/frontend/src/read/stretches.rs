//! Reading a [`Stretch`]: the model of its iterations, and the test by which the site counts them.
//!
//! With `replaced` for the region's own statements and `between` for the others, the model is
//!
//! ```c
//! for (s = 0; s < tilewright_steps; s++) {
//!   replaced;                                   /* with t + s for t */
//!   if (s + 1 < tilewright_steps) between;
//! }
//! ```

use tilewright_c as c;
use tilewright_extract::syntax::{
    Expr, For, Place, Stmt, Variable, compare, first_assignment, first_change, integer, long,
    places, replaced, small_constant, to_c, unary,
};
use tilewright_model::{BinaryOp, Result, Type, UnaryOp};

use super::loops::{next_value, require_unchanged};
use super::{Reader, refuse};
use crate::ast::chained;
use crate::clang::Cursor;
use crate::loop_clauses::PLAIN_FORM;
use crate::stretch::Stretch;

impl<'a> Reader<'a> {
    /// The model's statements. What the site's test reads goes to `watched`.
    pub(super) fn stretch(
        &mut self,
        stretch: &Stretch<'a>,
        watched: &mut Vec<Expr>,
    ) -> Result<(Vec<Stmt>, c::Stretch)> {
        let Stretch {
            around, clauses, ..
        } = stretch;
        let span = around.span();
        let users = self.header(*around, clauses, |_, counter| counter.clone())?;
        let in_header: Vec<Place> = self
            .pointers
            .uses
            .iter()
            .map(|used| used.holder.clone())
            .collect();
        let variable = users
            .counter
            .leaf()
            .map(|place| &self.variables[place.root.0]);
        let name = match (variable, small_constant(&users.step)) {
            (Some(counter), Some(_)) if !counter.is_inside && !counter.escapes => {
                counter.name.clone()
            }
            _ => return refuse(*around, "this loop has no plain counter", PLAIN_FORM),
        };
        let done = self.new_temporary(name.clone()).into_expr(Type::Long, span);
        let steps = self.site_variable(c::Stretch::STEPS, Type::Long, *around);
        let distance = long(BinaryOp::Multiply, done.clone(), users.step.clone());
        let now = next_value(&users.counter, &distance);
        let has_next = long(BinaryOp::Add, done.clone(), integer(1, span));
        let has_next = compare(BinaryOp::Less, has_next, steps.clone());

        self.loop_depth += 1;
        let turns = self.read_turns(*around, |reader| {
            let mut body = reader.block(&stretch.replaced)?;
            let pointers = reader.pointers.held.clone();
            let mut between = reader.block(&stretch.before_step.modelled)?;
            between.extend(reader.after_step(&users, &stretch.after_step.modelled)?);
            if !between.is_empty() {
                body.push(Stmt::when(has_next.clone(), between));
            }
            require_unchanged(&users.counter, "the counter", &body)?;
            for statement in &mut body {
                statement.replace(&users.counter, &now);
            }
            Ok((body, pointers))
        })?;
        self.loop_depth -= 1;
        let statements =
            self.loop_in_turns(For::counting(done, steps, Vec::new(), span), turns, true)?;

        let moves_bound = in_header
            .iter()
            .any(|holder| self.pointers.find(holder).is_some());
        if moves_bound || !self.is_steady(&users.condition, &statements) {
            let message = "this loop's test depends on what the loop computes";
            return refuse(clauses.test, message, PLAIN_FORM);
        }
        let ahead = self.site_variable(c::Stretch::AHEAD, users.counter.ty, *around);
        let next = next_value(&ahead, &users.step);
        // The tests come in the order in which the loop makes them.
        let mut tests = Vec::new();
        for (piece, counter) in [(&stretch.before_step, &ahead), (&stretch.after_step, &next)] {
            if *counter == next {
                tests.push(replaced(&users.condition, &users.counter, counter));
            }
            for condition in &piece.conditions {
                let is_due = self.steady_part(*condition, &statements)?;
                let is_due = replaced(&is_due, &users.counter, counter);
                tests.push(unary(UnaryOp::Not, is_due, Type::Int, span));
            }
        }
        let goes_on = tests.into_iter().reduce(both).unwrap_or(integer(0, span));
        let site = c::Stretch {
            counter: name,
            step: small_constant(&users.step).unwrap_or_default() as i64,
            goes_on: to_c(&goes_on, &self.variables)?,
        };
        watched.push(goes_on);
        self.is_rewritten = true;
        Ok((statements, site))
    }

    fn site_variable(&mut self, name: &str, ty: Type, at: Cursor<'a>) -> Expr {
        let variable = self.add_variable(None, Variable::computed(name.to_owned()));
        Place::variable(variable).into_expr(ty, at.span())
    }

    /// Whether the site can evaluate the expression for later iterations, before `statements` run.
    fn is_steady(&self, expr: &Expr, statements: &[Stmt]) -> bool {
        let is_there =
            |place: &Place| !self.variables[place.root.0].is_inside && !place.is_indexed();
        places(expr).all(is_there)
            && first_assignment(expr).is_none()
            && first_change(expr, statements).is_none()
    }

    /// As many of the leading operands of `a && b && ..` as are steady. There must be one.
    fn steady_part(&mut self, condition: Cursor<'a>, statements: &[Stmt]) -> Result<Expr> {
        let mut steady = Vec::new();
        for operand in chained(condition, "&&") {
            let earlier_uses = self.pointers.uses.len();
            let Ok(test) = self.in_place(|reader| reader.condition(operand)) else {
                break;
            };
            let mut uses = self.pointers.uses[earlier_uses..].iter();
            let reads_moved_pointer = uses.any(|used| self.pointers.find(&used.holder).is_some());
            if reads_moved_pointer || !self.is_steady(&test, statements) {
                break;
            }
            steady.push(test);
        }
        match steady.into_iter().reduce(both) {
            Some(test) => Ok(test),
            None => {
                let message = "this condition depends on what the loop computes";
                refuse(condition, message, "test it only every so many steps")
            }
        }
    }
}

fn both(left: Expr, right: Expr) -> Expr {
    Expr::binary(BinaryOp::And, left, right, Type::Int)
}
