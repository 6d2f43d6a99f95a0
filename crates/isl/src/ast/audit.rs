//! Generated loops and expressions read back as sets, and compared with what they were made from.
//!
//! isl's generator is not always right. For `[m] -> { S[i] : 0 <= i <= 1 and (m + 2i) mod 4 >= 2 }`
//! it leaves out `S[1]`.
//!
//! So the loops are run on sets. Going down the tree, the audit keeps the set of counter values at
//! which a node is reached: a loop adds a coordinate with its bounds and its stride, and an `if`
//! intersects with its condition. At a statement, the image of that set under the statement's
//! coordinates is what the loops run there. The union over all statements must be the instances.

use std::collections::BTreeMap;

use super::{Expr, Node, Operator};
use crate::{Dim, Error, Map, PwAff, Result, Set, Space, UnionSet};

/// The counters of the loops around a place, outermost first. Other names are parameters.
struct Scope<'a> {
    counters: Vec<&'a str>,
    space: Space,
}

/// `what` is what isl generated if it is not right.
fn verdict(is_right: bool, what: &str) -> Result<()> {
    if is_right {
        Ok(())
    } else {
        Err(Error::Failed(format!("it generated {what}")))
    }
}

/// Fails unless `node` runs just the `instances`, for all parameter values in `context`.
pub(crate) fn loops(node: &Node, instances: &UnionSet, context: &Set) -> Result<()> {
    let outside = Scope::outside()?;
    let everywhere = outside.space.universe()?.intersect_params(context)?;
    let mut run = Instances::default();
    outside.run(node, &everywhere, &mut run)?;
    let mut wanted = Instances::default();
    for set in instances.intersect_params(context)?.sets()? {
        wanted.add(
            set.name()?.unwrap_or_default(),
            set.flatten()?.without_name()?,
        )?;
    }
    let is_right = run.is_subset(&wanted)? && wanted.is_subset(&run)?;
    verdict(is_right, "loops that run other instances than it was given")
}

/// Fails unless `test` holds just in `set`, within `context`.
pub(crate) fn condition(test: &Expr, set: &Set, context: &Set) -> Result<()> {
    let holds = Scope::outside()?
        .holds(test)?
        .params()?
        .intersect(context)?;
    verdict(
        holds.is_equal(&set.params()?.intersect(context)?)?,
        "a wrong condition",
    )
}

/// Fails unless `expr` has the value of `function` wherever that is defined in `context`.
pub(crate) fn function(expr: &Expr, function: &PwAff, context: &Set) -> Result<()> {
    let outside = Scope::outside()?;
    let differs = outside
        .value(expr)?
        .ne_set(&function.of_params()?.on(&outside.space)?)?;
    verdict(
        differs.intersect_params(context)?.is_empty()?,
        "a wrong expression",
    )
}

/// Sets by their tuple's name and length.
#[derive(Default)]
struct Instances(BTreeMap<(String, usize), Set>);

impl Instances {
    fn add(&mut self, name: String, mut set: Set) -> Result<()> {
        let key = (name, set.rank()?);
        if let Some(known) = self.0.get(&key) {
            set = known.union(&set)?;
        }
        self.0.insert(key, set);
        Ok(())
    }

    fn is_subset(&self, other: &Instances) -> Result<bool> {
        for (key, set) in &self.0 {
            let is_covered = match other.0.get(key) {
                Some(cover) => set.is_subset(cover)?,
                None => set.is_empty()?,
            };
            if !is_covered {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl<'a> Scope<'a> {
    fn outside() -> Result<Self> {
        Ok(Scope {
            counters: Vec::new(),
            space: Space::anonymous(0)?,
        })
    }

    fn inside(&self, counter: &'a str) -> Result<Self> {
        let counters = [&self.counters[..], &[counter]].concat();
        Ok(Scope {
            space: Space::anonymous(counters.len())?,
            counters,
        })
    }

    /// Adds the instances that `node` runs when the counters have the values in `reached`.
    fn run(&self, node: &'a Node, reached: &Set, run: &mut Instances) -> Result<()> {
        match node {
            Node::Block(nodes) => {
                for node in nodes {
                    self.run(node, reached, run)?;
                }
            }
            Node::If {
                condition,
                then,
                otherwise,
            } => {
                let holds = self.holds(condition)?;
                self.run(then, &reached.intersect(&holds)?, run)?;
                if let Some(otherwise) = otherwise {
                    self.run(otherwise, &reached.subtract(&holds)?, run)?;
                }
            }
            Node::Let {
                iterator,
                value,
                body,
            } => {
                let inner = self.inside(iterator)?;
                let counter = inner.value(&Expr::Name(iterator.clone()))?;
                let iteration = counter.eq_set(&inner.value(value)?)?;
                let reached = reached.add_dims(Dim::Set, 1)?.intersect(&iteration)?;
                inner.run(body, &reached, run)?;
            }
            Node::For {
                iterator,
                first,
                condition,
                step,
                body,
            } => {
                let inner = self.inside(iterator)?;
                let counter = Expr::Name(iterator.clone());
                let from_first = inner.ordered(first, 0, &counter)?;
                let mut iterations = from_first.intersect(&inner.holds(condition)?)?;
                if *step > 1 {
                    let progress = inner.value(&counter)?.sub(&inner.value(first)?)?;
                    iterations = iterations.intersect(&progress.modulo(*step)?.zero_set()?)?;
                }
                let reached = reached.add_dims(Dim::Set, 1)?.intersect(&iterations)?;
                inner.run(body, &reached, run)?;
            }
            Node::Instance { name, coordinates } => {
                let mut functions = Vec::new();
                for coordinate in coordinates {
                    functions.push(self.value(coordinate)?);
                }
                run.add(
                    name.clone(),
                    Map::from_functions(reached, &functions)?.range()?,
                )?;
            }
        }
        Ok(())
    }

    /// `{ low + gap <= high }`, in one piece for a maximum below a minimum.
    fn ordered(&self, low: &Expr, gap: i64, high: &Expr) -> Result<Set> {
        let mut all_hold = self.space.universe()?;
        match (low, high) {
            (Expr::Apply(Operator::Max, lows), _) => {
                for low in lows {
                    all_hold = all_hold.intersect(&self.ordered(low, gap, high)?)?;
                }
            }
            (_, Expr::Apply(Operator::Min, highs)) => {
                for high in highs {
                    all_hold = all_hold.intersect(&self.ordered(low, gap, high)?)?;
                }
            }
            _ => return self.value(low)?.plus(gap)?.le_set(&self.value(high)?),
        }
        Ok(all_hold)
    }

    /// The values of the counters at which `test` is true.
    fn holds(&self, test: &Expr) -> Result<Set> {
        let Expr::Apply(operator, operands) = test else {
            return self.value(test)?.non_zero_set();
        };
        match (operator, &operands[..]) {
            (Operator::And, [left, right]) => self.holds(left)?.intersect(&self.holds(right)?),
            (Operator::Or, [left, right]) => self.holds(left)?.union(&self.holds(right)?),
            (Operator::Equal, [left, right]) => self.value(left)?.eq_set(&self.value(right)?),
            (Operator::LessOrEqual, [low, high]) | (Operator::GreaterOrEqual, [high, low]) => {
                self.ordered(low, 0, high)
            }
            (Operator::Less, [low, high]) | (Operator::Greater, [high, low]) => {
                self.ordered(low, 1, high)
            }
            _ => self.value(test)?.non_zero_set(),
        }
    }

    /// The expression as a function of the counters.
    fn value(&self, expr: &Expr) -> Result<PwAff> {
        let (operator, operands) = match expr {
            Expr::Integer(value) => return PwAff::constant(&self.space, *value),
            Expr::Name(name) => {
                return match self.counters.iter().rposition(|counter| counter == name) {
                    Some(position) => PwAff::coordinate(&self.space, position),
                    None => PwAff::parameter(&self.space, name),
                };
            }
            Expr::Apply(operator, operands) => (operator, &operands[..]),
        };
        let fold = |combine: fn(&PwAff, &PwAff) -> Result<PwAff>| {
            operands[1..]
                .iter()
                .try_fold(self.value(&operands[0])?, |all, next| {
                    combine(&all, &self.value(next)?)
                })
        };
        match (operator, operands) {
            (Operator::Max, _) => fold(PwAff::max),
            (Operator::Min, _) => fold(PwAff::min),
            (Operator::Add, _) => fold(PwAff::add),
            (Operator::Subtract, _) => fold(PwAff::sub),
            (Operator::Negate, [operand]) => self.value(operand)?.neg(),
            (
                Operator::Multiply,
                [Expr::Integer(factor), operand] | [operand, Expr::Integer(factor)],
            ) => self.value(operand)?.scale(*factor),
            (Operator::Divide | Operator::FloorDivide, [operand, Expr::Integer(divisor)]) => {
                self.value(operand)?.floor_div(*divisor)
            }
            (Operator::Remainder, [operand, Expr::Integer(divisor)]) => {
                self.value(operand)?.modulo(*divisor)
            }
            (Operator::Select, [test, then, otherwise]) => self
                .value(then)?
                .select(&self.holds(test)?, &self.value(otherwise)?),
            _ => Err(Error::Failed(
                "it generated an expression that is not affine".to_owned(),
            )),
        }
    }
}
