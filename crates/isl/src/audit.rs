//! Generated loops and expressions read back as sets, and compared with what they were made from.
//!
//! isl's generator is not always right. For `[m] -> { S[i] : 0 <= i <= 1 and (m + 2i) mod 4 >= 2 }` it leaves out `S[1]`.

use std::collections::BTreeMap;

use crate::ast::{Expr, Node, Operator};
use crate::{Dim, Error, Map, PwAff, Result, Set, Space, UnionSet};

/// The counters of the loops around a place, outermost first. Other names are parameters.
struct Scope<'a> {
    counters: Vec<&'a str>,
    space: Space,
}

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
    let mut run = BTreeMap::new();
    outside.run(
        node,
        &outside.space.universe()?.intersect_params(context)?,
        &mut run,
    )?;
    let mut wanted = BTreeMap::new();
    for set in instances.intersect_params(context)?.sets()? {
        add(
            &mut wanted,
            set.name()?.unwrap_or_default(),
            &set.flatten()?.without_name()?,
        )?;
    }
    for (some, all) in [(&run, &wanted), (&wanted, &run)] {
        for (key, set) in some {
            let is_covered = all
                .get(key)
                .map_or_else(|| set.is_empty(), |all| set.is_subset(all))?;
            verdict(
                is_covered,
                "loops that run other instances than it was given",
            )?;
        }
    }
    Ok(())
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
type Instances = BTreeMap<(String, usize), Set>;

fn add(all: &mut Instances, name: String, set: &Set) -> Result<()> {
    let key = (name, set.rank()?);
    let united = all
        .get(&key)
        .map_or(Ok(set.clone()), |known| known.union(set))?;
    all.insert(key, united);
    Ok(())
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
            Node::Block(nodes) => nodes
                .iter()
                .try_for_each(|node| self.run(node, reached, run)),
            Node::If {
                condition,
                then,
                otherwise,
            } => {
                let holds = self.holds(condition)?;
                self.run(then, &reached.intersect(&holds)?, run)?;
                otherwise
                    .iter()
                    .try_for_each(|node| self.run(node, &reached.subtract(&holds)?, run))
            }
            Node::Let {
                iterator,
                value,
                body,
            } => {
                let inner = self.inside(iterator)?;
                let now = inner
                    .value(&Expr::Name(iterator.clone()))?
                    .eq_set(&inner.value(value)?)?;
                inner.run(body, &reached.add_dims(Dim::Set, 1)?.intersect(&now)?, run)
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
                let mut iterations = inner
                    .ordered(first, 0, &counter)?
                    .intersect(&inner.holds(condition)?)?;
                if *step > 1 {
                    let progress = inner.value(&counter)?.sub(&inner.value(first)?)?;
                    iterations = iterations.intersect(&progress.modulo(*step)?.zero_set()?)?;
                }
                inner.run(
                    body,
                    &reached.add_dims(Dim::Set, 1)?.intersect(&iterations)?,
                    run,
                )
            }
            Node::Instance { name, coordinates } => {
                let coordinates = coordinates
                    .iter()
                    .map(|it| self.value(it))
                    .collect::<Result<Vec<_>>>()?;
                add(
                    run,
                    name.clone(),
                    &Map::from_functions(reached, &coordinates)?.range()?,
                )
            }
        }
    }

    /// `{ low + gap <= high }`, in one piece for a maximum below a minimum.
    fn ordered(&self, low: &Expr, gap: i64, high: &Expr) -> Result<Set> {
        let all = self.space.universe()?;
        match (low, high) {
            (Expr::Apply(Operator::Max, lows), _) => lows.iter().try_fold(all, |all, low| {
                all.intersect(&self.ordered(low, gap, high)?)
            }),
            (_, Expr::Apply(Operator::Min, highs)) => highs.iter().try_fold(all, |all, high| {
                all.intersect(&self.ordered(low, gap, high)?)
            }),
            _ => self.value(low)?.plus(gap)?.le_set(&self.value(high)?),
        }
    }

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
