//! The loops that scan a set, with what is known about the number of points inside each.

use super::term::{Scope, Term};
use crate::ast::{Node, Operator};
use crate::{Error, LoopShape, PwAff, Result, Schedule, Set};

pub enum Scan {
    Block(Vec<Scan>),
    Loop(Box<Loop>),
    If {
        condition: Term,
        then: Box<Scan>,
        otherwise: Box<Scan>,
    },
    /// The coordinates of one point.
    Point(Vec<Term>),
}

/// A loop of the next counter, from `first` to `last`.
pub struct Loop {
    pub first: Term,
    pub last: Term,
    pub step: i64,
    pub body: Scan,
    /// Whether all iterations have the same number of points.
    pub is_uniform: bool,
    /// Whether the body is a uniform loop whose length is concave in this counter, so that the two
    /// loops scan a convex polygon.
    pub is_polygon: bool,
    /// The first of the points' coordinates that changes with the counter.
    first_moved: Option<usize>,
}

/// The values of a loop's counter at one place.
#[derive(Clone, Copy)]
pub struct Iterations {
    first: i64,
    step: i64,
    pub count: i64,
}

impl Iterations {
    pub fn value(self, number: i64) -> i64 {
        self.first + self.step * number
    }
}

impl Loop {
    /// `counter` is the position of its counter, which is the number of loops around it.
    fn new(first: Term, last: Term, step: i64, body: Scan, counter: usize) -> Loop {
        let is_polygon = match &body {
            Scan::Loop(row) => {
                row.step == 1
                    && row.is_uniform
                    && row.first.is_envelope(counter, Operator::Max)
                    && row.last.is_envelope(counter, Operator::Min)
                    && !row.body.size_depends_on(counter)
            }
            _ => false,
        };
        Loop {
            first,
            last,
            step,
            is_uniform: !body.size_depends_on(counter),
            is_polygon,
            first_moved: body.first_coordinate_using(counter),
            body,
        }
    }

    pub fn iterations(&self, counters: &[i64]) -> Iterations {
        let first = self.first.value(counters);
        let last = self.last.value(counters);
        Iterations {
            first,
            step: self.step,
            count: ((last - first).div_euclid(self.step) + 1).max(0),
        }
    }

    /// Whether one of the points' first `leading` coordinates changes with the counter.
    pub fn moves(&self, leading: usize) -> bool {
        self.first_moved
            .is_some_and(|coordinate| coordinate < leading)
    }
}

/// isl's loops over the points of the set, in lexicographic order.
fn loops_over(set: &Set) -> Result<Node> {
    let mut schedule = Schedule::leaf(&set.to_union()?)?;
    for position in (0..set.rank()?).rev() {
        let coordinate = PwAff::coordinate(&set.space()?, position)?;
        schedule = schedule.inside_loop(&[coordinate], LoopShape::Default)?;
    }
    Node::scan(&schedule, &Set::always()?, &counters(set)?)
}

fn counters(set: &Set) -> Result<Vec<String>> {
    Ok((0..set.rank()?).map(|depth| format!("c{depth}")).collect())
}

impl Scan {
    /// The points of a convex set, in lexicographic order.
    pub fn of(set: &Set) -> Result<Scan> {
        let set = set.flatten()?.with_name("Point")?;
        if !set.is_bounded()? {
            return Err(Error::Failed("a set has infinitely many points".to_owned()));
        }
        let rank = set.rank()?;
        let loops = match loops_over(&set) {
            // isl loses points at some strides. Loops straight from the constraints are only slower.
            Err(failure @ Error::Failed(_)) => {
                let polyhedron = set.lift()?.flatten()?;
                Node::scan_polyhedron(&polyhedron, &counters(&polyhedron)?)?.ok_or(failure)?
            }
            loops => loops?,
        };
        let mut scan = Scan::new(&loops, &[], 0)?;
        scan.keep_coordinates(rank);
        Ok(scan)
    }

    /// Drops all coordinates of the points but the first `rank`.
    fn keep_coordinates(&mut self, rank: usize) {
        match self {
            Scan::Block(parts) => parts.iter_mut().for_each(|it| it.keep_coordinates(rank)),
            Scan::Loop(whole_loop) => whole_loop.body.keep_coordinates(rank),
            Scan::If {
                then, otherwise, ..
            } => {
                then.keep_coordinates(rank);
                otherwise.keep_coordinates(rank);
            }
            Scan::Point(coordinates) => coordinates.truncate(rank),
        }
    }

    /// `node` inside `depth` loops.
    fn new(node: &Node, scope: &Scope, depth: usize) -> Result<Scan> {
        let child = |node: &Node| Scan::new(node, scope, depth);
        match node {
            Node::Block(nodes) => Ok(Scan::Block(nodes.iter().map(child).collect::<Result<_>>()?)),
            Node::Let {
                iterator,
                value,
                body,
            } => {
                let inner = [scope, &[(iterator, Term::new(value, scope)?)]].concat();
                Scan::new(body, &inner, depth)
            }
            Node::For {
                iterator,
                first,
                condition,
                step,
                body,
            } => {
                let Some(last) = condition.last_value(iterator) else {
                    return Err(Error::Failed("a loop has no plain bound".to_owned()));
                };
                let inner = [scope, &[(iterator, Term::Counter(depth))]].concat();
                let body = Scan::new(body, &inner, depth + 1)?;
                let first = Term::new(first, scope)?;
                let last = Term::new(&last, scope)?;
                Ok(Scan::Loop(Box::new(Loop::new(
                    first, last, *step, body, depth,
                ))))
            }
            Node::If {
                condition,
                then,
                otherwise,
            } => Ok(Scan::If {
                condition: Term::new(condition, scope)?,
                then: Box::new(child(then)?),
                otherwise: Box::new(match otherwise {
                    Some(node) => child(node)?,
                    None => Scan::Block(Vec::new()),
                }),
            }),
            Node::Instance { coordinates, .. } => Ok(Scan::Point(Term::all(coordinates, scope)?)),
        }
    }

    /// Whether the number of points may change with a counter.
    fn size_depends_on(&self, counter: usize) -> bool {
        match self {
            Scan::Block(parts) => parts.iter().any(|part| part.size_depends_on(counter)),
            Scan::Loop(inner) => {
                inner.first.uses(counter)
                    || inner.last.uses(counter)
                    || inner.body.size_depends_on(counter)
            }
            Scan::If {
                condition,
                then,
                otherwise,
            } => {
                condition.uses(counter)
                    || then.size_depends_on(counter)
                    || otherwise.size_depends_on(counter)
            }
            Scan::Point(_) => false,
        }
    }

    fn first_coordinate_using(&self, counter: usize) -> Option<usize> {
        let in_part = |part: &Scan| part.first_coordinate_using(counter);
        match self {
            Scan::Block(parts) => parts.iter().filter_map(in_part).min(),
            Scan::If {
                then, otherwise, ..
            } => in_part(then).into_iter().chain(in_part(otherwise)).min(),
            Scan::Loop(inner) => in_part(&inner.body),
            Scan::Point(coordinates) => coordinates.iter().position(|term| term.uses(counter)),
        }
    }

    /// Whether one of the points' first `leading` coordinates changes with one of these loops.
    pub fn moves(&self, leading: usize) -> bool {
        match self {
            Scan::Block(parts) => parts.iter().any(|part| part.moves(leading)),
            Scan::If {
                then, otherwise, ..
            } => then.moves(leading) || otherwise.moves(leading),
            Scan::Loop(inner) => inner.moves(leading) || inner.body.moves(leading),
            Scan::Point(_) => false,
        }
    }

    /// Calls `each` with every point. `point` is a buffer for its coordinates.
    pub fn visit(
        &self,
        counters: &mut Vec<i64>,
        point: &mut Vec<i64>,
        each: &mut dyn FnMut(&[i64]),
    ) {
        match self {
            Scan::Block(parts) => {
                for part in parts {
                    part.visit(counters, point, each);
                }
            }
            Scan::If {
                condition, then, ..
            } if condition.holds(counters) => then.visit(counters, point, each),
            Scan::If { otherwise, .. } => otherwise.visit(counters, point, each),
            Scan::Loop(inner) => {
                let values = inner.first.value(counters)..=inner.last.value(counters);
                for value in values.step_by(inner.step as usize) {
                    counters.push(value);
                    inner.body.visit(counters, point, each);
                    counters.pop();
                }
            }
            Scan::Point(coordinates) => {
                point.clear();
                point.extend(coordinates.iter().map(|term| term.value(counters)));
                each(point);
            }
        }
    }
}
