//! Expressions on tags.
//!
//! Equal computations must give equal tags, however a back end has spelled them. So conversions
//! are dropped, `x += y` is `x = x + y`, `x != 0` is `x`, and all functions are one. What the
//! operations mean on numbers is left to the tests that run real programs.

use std::hash::{DefaultHasher, Hash, Hasher};

use tilewright_c::{Expr, Meaning, Prefix, Type, call, name};
use tilewright_model::{self as model, BinaryOp};

use super::{Tagger, history_of, tag_type};

/// The variable that stands for the accumulator while an update that may be reordered runs.
pub const UPDATE: &str = "tw_update";

/// How many threads the code is told that it has.
const THREADS: i32 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    Write,
}

pub fn holds(tag: Expr) -> Expr {
    call!("tw_check_holds", tag)
}

fn apply(operation: &str, left: impl Into<Expr>, right: impl Into<Expr>) -> Expr {
    let operation = name(format!("TW_CHECK_{operation}"));
    call!("tw_check_apply", operation, left.into(), right.into())
}

fn binary(operator: BinaryOp, left: Expr, right: Expr) -> Expr {
    let operation = match operator {
        BinaryOp::And | BinaryOp::Or => return holds(left).binary(operator, holds(right)),
        BinaryOp::Comma => return left.binary(operator, right),
        BinaryOp::Add => "ADD",
        BinaryOp::Subtract => "SUBTRACT",
        BinaryOp::Multiply => "MULTIPLY",
        BinaryOp::Divide => "DIVIDE",
        BinaryOp::Remainder => "REMAINDER",
        BinaryOp::ShiftLeft => "SHIFT_LEFT",
        BinaryOp::ShiftRight => "SHIFT_RIGHT",
        BinaryOp::Less => "LESS",
        BinaryOp::Greater => "GREATER",
        BinaryOp::LessOrEqual => "LESS_OR_EQUAL",
        BinaryOp::GreaterOrEqual => "GREATER_OR_EQUAL",
        BinaryOp::Equal => "EQUAL",
        BinaryOp::NotEqual => "NOT_EQUAL",
        BinaryOp::BitAnd => "BIT_AND",
        BinaryOp::BitXor => "BIT_XOR",
        BinaryOp::BitOr => "BIT_OR",
    };
    apply(operation, left, right)
}

fn real_constant(text: &str) -> Expr {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    Expr::Integer(hasher.finish().into(), model::Type::UnsignedLong)
}

/// The first part of `expr` that has the wanted mark.
pub fn find(expr: &Expr, is_wanted: impl Fn(&Meaning) -> bool) -> Option<&Expr> {
    let mut found = None;
    expr.visit(&mut |part| {
        if matches!(part, Expr::Marked(meaning, _) if is_wanted(meaning)) {
            found.get_or_insert(part);
        }
    });
    found
}

impl Tagger<'_> {
    /// Rewrites an expression of the generated code's own, for the data that it touches.
    pub(super) fn expression(&self, expr: &mut Expr) {
        match expr {
            Expr::Marked(Meaning::Computation, term) => *expr = self.computation(term),
            Expr::Marked(Meaning::Memory | Meaning::Vector, _) => {
                *expr = self.place(expr, Use::Read)
            }
            Expr::Marked(Meaning::Identity, _) => *expr = Expr::from(0),
            Expr::Marked(Meaning::Join, joined) => *expr = self.join(joined),
            Expr::Marked(Meaning::DataSubscript { access, dimension }, term) => {
                self.expression(term);
                if let Some(statement) = self.statement {
                    let array = self.original[statement].accesses[*access].array;
                    *expr = call!("tw_check_subscript", array.0, *dimension, &**term);
                }
            }
            // Taking an address is no access.
            Expr::Prefix(Prefix::AddressOf, place) if **place != *place.unmarked() => {
                **place = place.unmarked().clone();
            }
            Expr::Assign(_, pair) => {
                pair[0] = self.place(&pair[0], Use::Write);
                self.expression(&mut pair[1]);
            }
            Expr::Call(function, _) if function == "tw_threads" => *expr = Expr::from(THREADS),
            _ => {
                for operand in expr.operands_mut() {
                    self.expression(operand);
                }
            }
        }
    }

    /// A place that may hold the user's data, with the test that comes before its use.
    pub(super) fn place(&self, place: &Expr, how: Use) -> Expr {
        let is_write = how == Use::Write;
        let mut bare = match place {
            Expr::Marked(Meaning::Memory | Meaning::Vector, inner) => (**inner).clone(),
            _ => place.clone(),
        };
        self.expression(&mut bare);
        match (place, &bare) {
            (Expr::Marked(Meaning::Vector, _), _) => bare.at("tw_lane"),
            (Expr::Marked(Meaning::Memory, _), Expr::Name(scalar))
                if self.scalars.contains(scalar) =>
            {
                call!(
                    "TW_CHECK_VARIABLE",
                    &bare,
                    name(history_of(scalar)),
                    is_write
                )
            }
            (Expr::Marked(Meaning::Memory, _), _) => call!("TW_CHECK_MEMORY", bare, is_write),
            _ => bare,
        }
    }

    /// The sum of the two partial results in `joined`.
    fn join(&self, joined: &Expr) -> Expr {
        let mut parts: Vec<&Expr> = Vec::new();
        joined.visit(&mut |part| {
            if matches!(part, Expr::Marked(Meaning::Memory, _)) && !parts.contains(&part) {
                parts.push(part);
            }
        });
        let tags = parts.into_iter().map(|part| self.place(part, Use::Read));
        tags.reduce(|sum, tag| sum + tag).unwrap_or(Expr::from(0))
    }

    /// The tag of the user's arithmetic. In a product it is the new value of a cell.
    fn computation(&self, term: &Expr) -> Expr {
        let cell = find(term, |meaning| matches!(meaning, Meaning::Accumulator(_)));
        match cell {
            Some(Expr::Marked(Meaning::Accumulator(statement), cell))
                if self.may_reorder(statement) =>
            {
                call!(
                    "tw_check_accumulate",
                    self.place(cell, Use::Read),
                    self.tag(term)
                )
            }
            _ => self.tag(term),
        }
    }

    fn may_reorder(&self, statement: &str) -> bool {
        let id = self.original.statement_named(statement);
        id.is_some_and(|id| self.accumulator_of(id).is_some())
    }

    fn tag(&self, term: &Expr) -> Expr {
        let tag = |operand: &Expr| self.tag(operand);
        let update = |target: &Expr, operator, operand| {
            self.target(target)
                .assign(binary(operator, tag(target), operand))
        };
        match term {
            Expr::Marked(meaning, leaf) => self.leaf(meaning, leaf),
            Expr::Integer(..) => term.clone().cast(tag_type()),
            Expr::Real(text) => real_constant(text),
            Expr::Cast(_, operand) => tag(operand),
            Expr::Prefix(Prefix::Not, operand) => !holds(tag(operand)),
            Expr::Prefix(Prefix::Negate, operand) => apply("SUBTRACT", 0, tag(operand)),
            Expr::Prefix(_, operand) => apply("BIT_XOR", -1, tag(operand)),
            Expr::Increment(target) => update(target, BinaryOp::Add, 1.into()),
            Expr::Decrement(target) => update(target, BinaryOp::Subtract, 1.into()),
            Expr::Assign(Some(operator), pair) => update(&pair[0], *operator, tag(&pair[1])),
            Expr::Assign(None, pair) => self.target(&pair[0]).assign(tag(&pair[1])),
            Expr::Binary(BinaryOp::NotEqual, pair) if pair[1].is_integer(0) => tag(&pair[0]),
            Expr::Binary(operator, pair) => binary(*operator, tag(&pair[0]), tag(&pair[1])),
            Expr::Conditional(parts) => {
                holds(tag(&parts[0])).select(tag(&parts[1]), tag(&parts[2]))
            }
            // These compute all their operands, but the value is that of the lazy operator.
            Expr::Call(function, parts) if function.starts_with("tw_select_") => {
                holds(tag(&parts[0])).select(tag(&parts[1]), tag(&parts[2]))
            }
            Expr::Call(function, pair) if function == "TW_BOTH" => {
                binary(BinaryOp::And, tag(&pair[0]), tag(&pair[1]))
            }
            Expr::Call(function, pair) if function == "TW_EITHER" => {
                binary(BinaryOp::Or, tag(&pair[0]), tag(&pair[1]))
            }
            Expr::Call(function, condition) if function == "TW_SPECULATE" => tag(&condition[0]),
            Expr::Call(function, arguments) => {
                // The model takes `abs` of integers for affine, so it may guard an access.
                let plain = function.trim_start_matches("__builtin_");
                let is_absolute = ["abs", "labs", "llabs"].contains(&plain);
                let operation = if is_absolute { "ABSOLUTE" } else { "CALL" };
                let tags = arguments.iter().map(tag);
                tags.fold(Expr::from(0), |so_far, next| apply(operation, so_far, next))
            }
            _ => term.clone(),
        }
    }

    fn leaf(&self, meaning: &Meaning, leaf: &Expr) -> Expr {
        match meaning {
            Meaning::Access(position) if self.is_accumulator(*position) => name(UPDATE),
            Meaning::Access(position) if self.is_exposed(*position) => {
                call!("tw_check_note", *position, self.place(leaf, Use::Read))
            }
            Meaning::Accumulator(statement) if self.may_reorder(statement) => {
                name("TW_CHECK_ACCUMULATOR")
            }
            Meaning::Affine => {
                let index = match leaf {
                    Expr::Cast(_, index) => index,
                    _ => leaf,
                };
                index.clone().cast(Type::LONG).cast(tag_type())
            }
            _ => self.place(leaf, Use::Read),
        }
    }

    /// The leaf that an assignment writes.
    fn target(&self, leaf: &Expr) -> Expr {
        match leaf {
            Expr::Marked(Meaning::Access(position), _) if self.is_accumulator(*position) => {
                name(UPDATE)
            }
            Expr::Marked(Meaning::Access(_), place) => self.place(place, Use::Write),
            _ => self.place(leaf, Use::Write),
        }
    }

    fn is_accumulator(&self, access: usize) -> bool {
        self.statement.and_then(|id| self.accumulator_of(id)) == Some(access)
    }

    /// Whether the access may read, in the original, a value from before its instance.
    fn is_exposed(&self, access: usize) -> bool {
        let statement = self.statement.map(|id| &self.original[id]);
        let access = statement.and_then(|statement| statement.accesses.get(access));
        access.is_some_and(|access| access.exposed)
    }
}
