//! Listing and counting the points of a set without parameters, by running the loops that scan it.
//! That is a hundred times faster than isl's own enumeration.

use std::collections::BTreeMap;

use crate::ast::{Expr, Node, Operator};
use crate::{Error, LoopShape, PwAff, Result, Schedule, Set, context};

/// An expression whose names are positions in a list of counters.
#[derive(Clone)]
enum Term {
    Integer(i64),
    Counter(usize),
    Apply(Operator, Vec<Term>),
}

enum Scan {
    Block(Vec<Scan>),
    /// The next counter runs from `first` to `last`. `is_uniform` if it does not matter to the number of points inside.
    For {
        first: Term,
        last: Term,
        step: i64,
        body: Box<Scan>,
        is_uniform: bool,
        /// The first coordinate that changes with the counter.
        leads: usize,
        /// Whether the body is a loop with straight ends, whose iterations all have as many points.
        is_trapezoid: bool,
    },
    If(Term, Box<[Scan; 2]>),
    Point(Vec<Term>),
}

/// Takes the leading coordinates of some points, the counters that give them values, and the number of those points.
type Sink<'a, 'f> = dyn FnMut(&'a [Term], &[i64], i128) + 'f;

/// What each name stands for, the innermost last.
type Scope<'a> = [(&'a str, Term)];

impl Term {
    fn new(expr: &Expr, scope: &Scope) -> Result<Term> {
        Ok(match expr {
            Expr::Integer(value) => Term::Integer(*value),
            Expr::Name(name) => {
                let found = scope.iter().rfind(|(known, _)| known == name);
                found
                    .ok_or_else(|| Error::Failed(format!("{name} has no value")))?
                    .1
                    .clone()
            }
            Expr::Apply(operator, operands) => Term::Apply(
                *operator,
                operands
                    .iter()
                    .map(|it| Term::new(it, scope))
                    .collect::<Result<_>>()?,
            ),
        })
    }

    fn value(&self, counters: &[i64]) -> i64 {
        use Operator::*;
        let (operator, operands) = match self {
            Term::Integer(value) => return *value,
            Term::Counter(position) => return counters[*position],
            Term::Apply(operator, operands) => (operator, operands),
        };
        let mut values = operands.iter().map(|operand| operand.value(counters));
        let first = values.next().unwrap_or_default();
        match operator {
            Negate => -first,
            Select => operands[if first != 0 { 1 } else { 2 }].value(counters),
            _ => values.fold(first, |a, b| match operator {
                Add => a + b,
                Subtract => a - b,
                Multiply => a * b,
                Divide | FloorDivide => a.div_euclid(b),
                Remainder => a % b,
                Max => a.max(b),
                Min => a.min(b),
                And => i64::from(a != 0 && b != 0),
                Or => i64::from(a != 0 || b != 0),
                Equal => i64::from(a == b),
                LessOrEqual => i64::from(a <= b),
                Less => i64::from(a < b),
                GreaterOrEqual => i64::from(a >= b),
                Greater | Negate | Select => i64::from(a > b),
            }),
        }
    }

    /// Whether the term is affine in the counter, or else `outermost` of such terms.
    fn is_envelope(&self, counter: usize, outermost: Option<Operator>) -> bool {
        use Operator::*;
        match self {
            Term::Apply(operator, operands) if self.uses(counter) => match operator {
                _ if Some(*operator) == outermost => {
                    operands.iter().all(|it| it.is_envelope(counter, outermost))
                }
                Add => operands.iter().all(|it| it.is_envelope(counter, outermost)),
                Subtract | Negate | Multiply => {
                    operands.iter().all(|it| it.is_envelope(counter, None))
                }
                _ => false,
            },
            _ => true,
        }
    }

    fn uses(&self, counter: usize) -> bool {
        match self {
            Term::Integer(_) => false,
            Term::Counter(position) => *position == counter,
            Term::Apply(_, operands) => operands.iter().any(|operand| operand.uses(counter)),
        }
    }
}

impl Scan {
    /// The points of a convex set, in lexicographic order.
    fn of(set: &Set) -> Result<Scan> {
        let set = set.flatten()?.with_name("Point")?;
        if !set.is_bounded()? {
            return Err(Error::Failed("a set has infinitely many points".to_owned()));
        }
        let mut schedule = Schedule::leaf(&set.to_union()?)?;
        for position in (0..set.rank()?).rev() {
            schedule = schedule.inside_loop(
                &[PwAff::coordinate(&set.space()?, position)?],
                LoopShape::Default,
            )?;
        }
        let names: Vec<_> = (0..set.rank()?).map(|depth| format!("c{depth}")).collect();
        Scan::new(&Node::scan(&schedule, &Set::always()?, &names)?, &[], 0)
    }

    /// `depth` counters are in use.
    fn new(node: &Node, scope: &Scope, depth: usize) -> Result<Scan> {
        let inner = |node: &Node| Scan::new(node, scope, depth);
        Ok(match node {
            Node::Block(nodes) => Scan::Block(nodes.iter().map(inner).collect::<Result<_>>()?),
            Node::Let {
                iterator,
                value,
                body,
            } => Scan::new(
                body,
                &[scope, &[(iterator, Term::new(value, scope)?)]].concat(),
                depth,
            )?,
            Node::For {
                iterator,
                first,
                condition,
                step,
                body,
            } => {
                let last = condition
                    .last_value(iterator)
                    .ok_or_else(|| Error::Failed("a loop has no plain bound".to_owned()))?;
                let body = Box::new(Scan::new(
                    body,
                    &[scope, &[(iterator, Term::Counter(depth))]].concat(),
                    depth + 1,
                )?);
                let first = Term::new(first, scope)?;
                let last = Term::new(&last, scope)?;
                let is_trapezoid = matches!(&*body, Scan::For { first, last, step: 1, body: row, is_uniform: true, .. }
    if first.is_envelope(depth, Some(Operator::Max)) && last.is_envelope(depth, Some(Operator::Min)) && !row.size_depends_on(depth));
                Scan::For {
                    first,
                    last,
                    step: *step,
                    is_uniform: !body.size_depends_on(depth),
                    leads: body.first_to_use(depth),
                    is_trapezoid,
                    body,
                }
            }
            Node::If {
                condition,
                then,
                otherwise,
            } => {
                let otherwise = otherwise
                    .as_deref()
                    .map_or(Ok(Scan::Block(Vec::new())), inner)?;
                Scan::If(
                    Term::new(condition, scope)?,
                    Box::new([inner(then)?, otherwise]),
                )
            }
            Node::Instance { coordinates, .. } => Scan::Point(
                coordinates
                    .iter()
                    .map(|it| Term::new(it, scope))
                    .collect::<Result<_>>()?,
            ),
        })
    }

    fn size_depends_on(&self, counter: usize) -> bool {
        match self {
            Scan::Block(parts) => parts.iter().any(|part| part.size_depends_on(counter)),
            Scan::For {
                first, last, body, ..
            } => first.uses(counter) || last.uses(counter) || body.size_depends_on(counter),
            Scan::If(test, branches) => {
                test.uses(counter) || branches.iter().any(|it| it.size_depends_on(counter))
            }
            Scan::Point(_) => false,
        }
    }

    fn visit(&self, counters: &mut Vec<i64>, point: &mut Vec<i64>, each: &mut dyn FnMut(&[i64])) {
        match self {
            Scan::Block(parts) => parts
                .iter()
                .for_each(|part| part.visit(counters, point, each)),
            Scan::If(test, branches) => {
                branches[usize::from(test.value(counters) == 0)].visit(counters, point, each)
            }
            Scan::For {
                first,
                last,
                step,
                body,
                ..
            } => {
                for value in (first.value(counters)..=last.value(counters)).step_by(*step as usize)
                {
                    counters.push(value);
                    body.visit(counters, point, each);
                    counters.pop();
                }
            }
            Scan::Point(coordinates) => {
                point.clear();
                point.extend(coordinates.iter().map(|it| it.value(counters)));
                each(point);
            }
        }
    }

    /// About how many iterations an exact `count` runs.
    fn effort(&self, counters: &mut Vec<i64>) -> f64 {
        match self {
            Scan::Block(parts) => parts.iter().map(|part| part.effort(counters)).sum(),
            Scan::If(_, branches) => branches.iter().map(|branch| branch.effort(counters)).sum(),
            Scan::Point(_) => 1.0,
            Scan::For {
                first,
                last,
                step,
                body,
                is_uniform,
                ..
            } => {
                let first = first.value(counters);
                let last = last.value(counters);
                counters.push(first.midpoint(last));
                let inner = body.effort(counters).max(1.0);
                counters.pop();
                if *is_uniform {
                    inner
                } else {
                    inner * ((last as f64 - first as f64) / *step as f64 + 1.0).max(1.0)
                }
            }
        }
    }

    fn first_to_use(&self, counter: usize) -> usize {
        match self {
            Scan::Block(parts) => parts.iter().map(|part| part.first_to_use(counter)).min(),
            Scan::If(_, branches) => branches
                .iter()
                .map(|branch| branch.first_to_use(counter))
                .min(),
            Scan::For { body, .. } => Some(body.first_to_use(counter)),
            Scan::Point(coordinates) => coordinates.iter().position(|it| it.uses(counter)),
        }
        .unwrap_or(usize::MAX)
    }

    /// Whether one of the first `count` coordinates changes with one of these loops.
    fn moves(&self, count: usize) -> bool {
        match self {
            Scan::Block(parts) => parts.iter().any(|part| part.moves(count)),
            Scan::If(_, branches) => branches.iter().any(|branch| branch.moves(count)),
            Scan::For { leads, body, .. } => *leads < count || body.moves(count),
            Scan::Point(_) => false,
        }
    }

    /// Adds `weight` for each point under its first `count` coordinates. Rectangles and trapezoids are not entered.
    fn tally<'a>(
        &'a self,
        counters: &mut Vec<i64>,
        weight: i128,
        count: usize,
        add: &mut Sink<'a, '_>,
    ) {
        let (first, last, step, body, is_uniform, is_hidden, is_trapezoid) = match self {
            _ if weight == 0 => return,
            Scan::Block(parts) => {
                return parts
                    .iter()
                    .for_each(|part| part.tally(counters, weight, count, add));
            }
            Scan::If(test, branches) => {
                return branches[usize::from(test.value(counters) == 0)]
                    .tally(counters, weight, count, add);
            }
            Scan::Point(coordinates) => return add(&coordinates[..count], counters, weight),
            Scan::For {
                first,
                last,
                step,
                body,
                is_uniform,
                leads,
                is_trapezoid,
            } => (
                first.value(counters),
                last.value(counters),
                *step,
                body,
                *is_uniform,
                *leads >= count,
                *is_trapezoid,
            ),
        };
        let own = counters.len();
        let length = ((last - first).div_euclid(step) + 1).max(0);
        counters.push(first);
        match &**body {
            _ if is_hidden && is_uniform => {
                body.tally(counters, weight.saturating_mul(length.into()), count, add)
            }
            Scan::For {
                first: left,
                last: right,
                body: row,
                leads,
                ..
            } if is_hidden && is_trapezoid && *leads >= count => {
                let width = &mut |number: i64| {
                    counters[own] = first + step * number;
                    i128::from(right.value(counters) - left.value(counters) + 1)
                };
                let area = sum_of_concave(width, 0, length - 1);
                counters.push(0);
                row.tally(counters, weight.saturating_mul(area), count, add);
            }
            // All iterations have as many points, as the receivers of a broadcast do, so one is counted for all.
            _ if is_uniform && length > 1 && !body.moves(count) => {
                let mut shares: Vec<(&[Term], i128)> = Vec::new();
                body.tally(counters, weight, count, &mut |key, _, share| match shares
                    .iter_mut()
                    .find(|(known, _)| std::ptr::eq(*known, key))
                {
                    Some((_, sum)) => *sum = sum.saturating_add(share),
                    None => shares.push((key, share)),
                });
                for number in 0..length {
                    counters[own] = first + step * number;
                    shares
                        .iter()
                        .for_each(|(key, share)| add(key, counters, *share));
                }
            }
            _ => {
                for number in
                    (0..length).take_while(|number| number % 16 != 15 || !context::is_out_of_time())
                {
                    counters[own] = first + step * number;
                    body.tally(counters, weight, count, add);
                }
            }
        }
        counters.truncate(own);
    }

    /// Exact if no loop is longer than `samples`. Longer ones are judged by so many of their iterations.
    fn count(&self, counters: &mut Vec<i64>, samples: i64) -> i128 {
        match self {
            Scan::Block(parts) => parts.iter().fold(0, |sum, part| {
                sum.saturating_add(part.count(counters, samples))
            }),
            Scan::If(test, branches) => {
                branches[usize::from(test.value(counters) == 0)].count(counters, samples)
            }
            Scan::Point(_) => 1,
            Scan::For {
                first,
                last,
                step,
                body,
                is_uniform,
                ..
            } => {
                let first = first.value(counters);
                let length = ((last.value(counters) - first).div_euclid(*step) + 1).max(0);
                let tried = length.min(if *is_uniform { 1 } else { samples });
                let mut sum = 0i128;
                for sample in 0..tried {
                    let middle =
                        (2 * i128::from(sample) + 1) * i128::from(length) / (2 * i128::from(tried));
                    counters.push(first + step * middle as i64);
                    sum = sum.saturating_add(body.count(counters, samples));
                    counters.pop();
                }
                if tried == length {
                    sum
                } else {
                    sum.saturating_mul(length.into()) / i128::from(tried)
                }
            }
        }
    }
}

/// The sum of the positive values of a concave function, which is affine between two points if it meets their chord.
fn sum_of_concave(function: &mut dyn FnMut(i64) -> i128, first: i64, last: i64) -> i128 {
    if last - first < 3 {
        return (first..=last).map(|at| function(at).max(0)).sum();
    }
    let middle = first.midpoint(last);
    let [low, centre, high] = [first, middle, last].map(&mut *function);
    if low * high >= 0
        && (centre - low) * i128::from(last - first) == (high - low) * i128::from(middle - first)
    {
        return ((low + high) * i128::from(last - first + 1) / 2).max(0);
    }
    sum_of_concave(function, first, middle) + sum_of_concave(function, middle + 1, last)
}

impl Set {
    fn scans(&self) -> Result<Vec<Scan>> {
        self.compute_divs()?
            .make_disjoint()?
            .pieces()?
            .iter()
            .map(Scan::of)
            .collect()
    }

    /// Calls `each` once with every point of a bounded set without parameters, in no stated order.
    /// Nested tuples are flattened.
    pub fn for_each_point(&self, mut each: impl FnMut(&[i64])) -> Result<()> {
        self.scans()?
            .iter()
            .for_each(|scan| scan.visit(&mut Vec::new(), &mut Vec::new(), &mut each));
        Ok(())
    }

    /// The points of a bounded set without parameters, in lexicographic order.
    pub fn points(&self) -> Result<Vec<Vec<i64>>> {
        let mut points = Vec::new();
        self.for_each_point(|point| points.push(point.to_vec()))?;
        points.sort();
        Ok(points)
    }

    /// The number of points of a bounded set without parameters.
    pub fn count(&self) -> Result<i64> {
        Ok(self
            .count_by_leading(0)?
            .pop()
            .map_or(0, |(_, count)| count))
    }

    /// The number of points for each value of the first `count` coordinates that has any, in lexicographic order.
    pub fn count_by_leading(&self, count: usize) -> Result<Vec<(Vec<i64>, i64)>> {
        if count > self.flatten()?.rank()? {
            return Err(Error::Failed(format!(
                "the set has fewer than {count} coordinates"
            )));
        }
        let (mut parts, mut sums) = (Vec::<(Vec<i64>, i128)>::new(), BTreeMap::<_, i128>::new());
        for scan in self.scans()? {
            scan.tally(
                &mut Vec::new(),
                1,
                count,
                &mut |coordinates, counters, weight| {
                    let key = || coordinates.iter().map(|it| it.value(counters));
                    match parts
                        .last_mut()
                        .filter(|(known, _)| key().eq(known.iter().copied()))
                    {
                        Some((_, sum)) => *sum = sum.saturating_add(weight),
                        None => parts.push((key().collect(), weight)),
                    }
                },
            );
        }
        if context::is_out_of_time() {
            return Err(Error::Budget);
        }
        for (key, part) in parts {
            let sum = sums.entry(key).or_default();
            *sum = sum.saturating_add(part);
        }
        sums.into_iter()
            .map(|(key, sum)| Ok((key, sum.try_into().map_err(|_| Error::Overflow)?)))
            .collect()
    }

    /// Like [`Set::count`], and fails with [`Error::Budget`] if that takes more than about so many steps.
    pub fn count_within(&self, steps: f64) -> Result<i64> {
        for position in 0..self.rank()? {
            let ends = [self.least(position)?, self.greatest(position)?];
            if ends
                .into_iter()
                .flatten()
                .any(|end| end.unsigned_abs() > 1 << 48)
            {
                return Err(Error::Overflow);
            }
        }
        let effort: f64 = self
            .scans()?
            .iter()
            .map(|scan| scan.effort(&mut Vec::new()))
            .sum();
        if effort > steps {
            Err(Error::Budget)
        } else {
            self.count()
        }
    }

    /// About the number of points, in a time that does not grow with it.
    pub fn estimate_count(&self) -> Result<f64> {
        let samples = if self.flatten()?.rank()? <= 4 { 13 } else { 3 };
        Ok(self
            .scans()?
            .iter()
            .map(|scan| scan.count(&mut Vec::new(), samples) as f64)
            .sum())
    }
}
