//! Indices of 32 bits, at the sizes that allow them.
//!
//! A GPU takes several instructions and two registers for each operation on a `long`. So a kernel
//! counts in `tw_index`, and is built once with `int` for that and once with `long`. A launch takes
//! the first if all sizes and counters that it passes are below the kernel's *limit*.
//!
//! The limit comes from a bound on the magnitude of each integer expression. With `|n| < m`:
//!
//! ```text
//! for (i = 1; i < 2 * n; i++) A[i + 3]        |2 * n| <= 2m,  |i| <= 2m + 1,  |i + 3| <= 2m + 4
//! ```
//!
//! Origins and strides count as 0 here, since the run-time tests the offsets of elements itself.

use std::collections::BTreeMap;

use tilewright_c::{self as c, Declaration, Expr, For, Meaning, Prefix, Stmt, Type};
use tilewright_model::BinaryOp;

/// The most threads of a block.
const MOST_THREADS: f64 = 1024.0;
/// The run-time's `TW_GPU_MOST_NARROW_BLOCKS` and `TW_GPU_MOST_PARTIALS`.
const MOST_BLOCKS: f64 = 65535.0;
const MOST_REDUCING_BLOCKS: f64 = 1024.0;

pub fn index_type() -> Type {
    Type::named("tw_index")
}

/// Gives every counter and subscript the type `tw_index`. The user's own arithmetic keeps its types.
pub fn use_index_type(body: &mut [Stmt]) {
    c::rewrite_statements(&mut *body, &mut |statement| {
        if let Stmt::Declare(variable) = statement {
            if variable.ty == Type::LONG {
                variable.ty = index_type();
            } else if variable.ty == Type::LONG.constant() {
                variable.ty = index_type().constant();
            }
        }
    });
    c::rewrite_expressions(body, &mut |expr| {
        if let Expr::Marked(Meaning::Affine, value) = expr
            && !matches!(**value, Expr::Cast(..))
        {
            value.replace_with(|index| index.cast(Type::LONG));
        }
    });
}

/// The greatest power of two below which `indices` keep all of `body` within an `int`, or else 0.
pub fn limit(body: &[Stmt], indices: &[Declaration], leaves_partials: bool) -> i64 {
    let blocks = if leaves_partials {
        MOST_REDUCING_BLOCKS
    } else {
        MOST_BLOCKS
    };
    let fits = |limit: &i64| {
        let mut bounds = Bounds::default();
        for axis in ["X", "Y", "Z"] {
            bounds.set(&format!("TW_THREAD_{axis}"), MOST_THREADS);
            bounds.set(&format!("TW_BLOCK_{axis}"), blocks);
            bounds.set(&format!("TW_BLOCKS_{axis}"), blocks);
        }
        for index in indices {
            bounds.set(&index.name, *limit as f64);
        }
        bounds.block(body);
        bounds.greatest <= f64::from(i32::MAX)
    };
    let mut limits = (0..31).rev().map(|power| 1 << power);
    limits.find(fits).unwrap_or(0)
}

/// Bounds on magnitudes. A variable that has none holds the user's data, or is part of a layout.
#[derive(Default)]
struct Bounds {
    of_variables: BTreeMap<String, f64>,
    /// Of all expressions so far.
    greatest: f64,
}

impl Bounds {
    fn set(&mut self, variable: &str, bound: f64) {
        self.of_variables.insert(variable.to_owned(), bound);
        self.greatest = self.greatest.max(bound);
    }

    fn block(&mut self, body: &[Stmt]) {
        let outside = self.of_variables.clone();
        for statement in body {
            self.statement(statement);
        }
        self.of_variables = outside;
    }

    fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Declare(variable) => {
                let bound = variable.value.as_ref().map_or(0.0, |value| self.of(value));
                self.set(&variable.name, bound);
            }
            Stmt::For(whole_loop) => self.for_loop(whole_loop),
            Stmt::If {
                condition,
                then,
                otherwise,
            } => {
                self.of(condition);
                self.block(then);
                self.block(otherwise);
            }
            Stmt::Block(body) | Stmt::Instance { body, .. } => self.block(body),
            _ => {
                for expr in statement.expressions() {
                    self.of(expr);
                }
            }
        }
    }

    fn for_loop(&mut self, whole_loop: &For) {
        let outside = self.of_variables.clone();
        self.statement(&whole_loop.start);
        if let Stmt::Declare(counter) = &whole_loop.start {
            let first = self.of_variables[&counter.name];
            let last = self.last_value(&counter.name, &whole_loop.condition);
            let step = match &whole_loop.step {
                Expr::Increment(_) => 1.0,
                Expr::Assign(Some(BinaryOp::Add), pair) => self.of(&pair[1]),
                _ => f64::INFINITY,
            };
            self.set(&counter.name, first.max(last) + step);
        } else {
            self.of(&whole_loop.step);
        }
        self.of(&whole_loop.condition);
        self.block(&whole_loop.body);
        self.of_variables = outside;
    }

    /// A bound on the greatest value of a rising counter for which the condition holds.
    fn last_value(&mut self, counter: &str, condition: &Expr) -> f64 {
        match condition {
            Expr::Binary(BinaryOp::Less | BinaryOp::LessOrEqual, pair)
                if pair[0] == c::name(counter) && !pair[1].mentions(counter) =>
            {
                self.of(&pair[1])
            }
            _ => f64::INFINITY,
        }
    }

    fn of(&mut self, expr: &Expr) -> f64 {
        if let Expr::Marked(Meaning::Computation | Meaning::Identity, term) = expr {
            self.leaves_of(term);
            return 0.0;
        }
        let operands: Vec<f64> = expr.operands().into_iter().map(|it| self.of(it)).collect();
        let greatest = operands.iter().copied().fold(0.0, f64::max);
        let bound = match expr {
            Expr::Integer(value, _) => value.unsigned_abs() as f64,
            Expr::Name(variable) => self.of_variables.get(variable).copied().unwrap_or(0.0),
            Expr::Binary(operator, pair) => of_operation(*operator, &pair[1], &operands),
            Expr::Call(function, arguments) if function == "tw_floor_div" => {
                // On its way it subtracts the divisor.
                self.greatest = self.greatest.max(operands[0] + operands[1]);
                of_operation(BinaryOp::Divide, &arguments[1], &operands) + 1.0
            }
            Expr::Index(_) | Expr::Assign(..) | Expr::Prefix(Prefix::Not, _) => 0.0,
            _ => greatest,
        };
        self.greatest = self.greatest.max(bound);
        bound
    }

    /// Looks at the subscripts and affine values within the user's arithmetic.
    fn leaves_of(&mut self, term: &Expr) {
        if let Expr::Marked(..) = term {
            self.of(term);
            return;
        }
        for operand in term.operands() {
            self.leaves_of(operand);
        }
    }
}

/// `bounds` are those of the two operands, of which `right` is the second.
fn of_operation(operator: BinaryOp, right: &Expr, bounds: &[f64]) -> f64 {
    let is_constant = matches!(right, Expr::Integer(..));
    match operator {
        BinaryOp::Add | BinaryOp::Subtract => bounds[0] + bounds[1],
        BinaryOp::Multiply => bounds[0] * bounds[1],
        BinaryOp::Divide if is_constant => bounds[0] / bounds[1],
        BinaryOp::Remainder if is_constant => bounds[1],
        BinaryOp::Divide | BinaryOp::Remainder | BinaryOp::ShiftRight => bounds[0],
        BinaryOp::ShiftLeft => f64::INFINITY,
        _ => 1.0,
    }
}

#[cfg(test)]
mod tests {
    use tilewright_c::{declare, name};

    use super::*;

    fn limit_for(end: Expr, subscript: Expr) -> i64 {
        let body = vec![name("A").at(subscript).assign(0).into()];
        let whole_loop = For::below("i", end, body).into();
        limit(&[whole_loop], &[declare(Type::LONG, "n")], false)
    }

    #[test]
    fn the_limit_leaves_room_for_every_intermediate_value() {
        assert_eq!(limit_for(name("n"), name("i")), 1 << 30);
        assert_eq!(limit_for(name("n") * 2, name("i") * 1000), 1 << 20);
        assert_eq!(limit_for(name("n"), name("i") * "stride"), 1 << 30);
        assert_eq!(limit_for(name("n"), name("i") + (1_i64 << 31)), 0);
    }

    #[test]
    fn a_loop_without_a_plain_bound_is_never_narrow() {
        assert_eq!(limit_for(name("n") - "i", name("i")), 0);
    }
}
