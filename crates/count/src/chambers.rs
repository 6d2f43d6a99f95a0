//! The vertices of a polytope, and the *chambers*: the sets of parameter values at which it has the
//! same vertices.
//!
//! `{ i : 0 <= i <= n and i <= m }` has the vertices `0` and `n` where `0 <= n <= m`, and `0` and
//! `m` where `0 <= m < n`.
//!
//! Inequality number `k` is loosened by `e^(k + 1)`, for a tiny `e`. That adds no integer point.
//! But in `d` dimensions each vertex then lies on exactly `d` inequalities, its *basis*, and no
//! two chambers share a border. The vertices at one value of the parameters are found by the
//! pivots of the simplex method. Their chamber is where all of them satisfy the other
//! inequalities. The search then goes on with a value outside the chambers so far.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use dashu_ratio::RBig;
use tilewright_isl::{self as isl, Set};

use crate::constraint::{self, Constraint};
use crate::error::{Error, Result};
use crate::formula::Formula;
use crate::numbers::{Matrix, Vector, combination, independent_rows, inverse};
use crate::polytope::Polytope;

/// The numbers of the inequalities that meet in a vertex, in order.
pub type Basis = Vec<usize>;

pub struct Chamber {
    pub domain: Set,
    pub vertices: Vec<Rc<Vertex>>,
}

/// The point in which the inequalities of a basis meet. It may lie outside the polytope.
pub struct Vertex {
    pub basis: Basis,
    /// The point, without the loosening.
    pub position: Vec<Formula>,
    /// The inequalities outside the basis.
    slacks: Vec<Slack>,
}

/// The value of an inequality's left side near a vertex.
struct Slack {
    inequality: usize,
    /// Its value at the vertex, without the loosening.
    value: Formula,
    /// What the loosening adds: the factors of `e`, `e^2` and so on.
    loosening: Vector,
    /// For each inequality of the basis, how fast it grows on the edge that leaves that one.
    rates: Vector,
}

impl Slack {
    /// The value with its tiny parts. Such lists compare as the values do.
    fn at(&self, parameters: &[(String, i64)]) -> Vector {
        let mut parts = vec![self.value.value_at(parameters)];
        parts.extend_from_slice(&self.loosening);
        parts
    }

    /// The parameter values at which the vertex satisfies the inequality.
    fn satisfied(&self) -> Constraint {
        if is_negative(&self.loosening) {
            Constraint::positive(&self.value)
        } else {
            Constraint::non_negative(&self.value)
        }
    }

    fn violated(&self) -> Constraint {
        Constraint::positive(&-&self.satisfied().formula)
    }
}

fn is_negative(parts: &[RBig]) -> bool {
    let leading = parts.iter().find(|part| !part.is_zero());
    leading.is_some_and(|part| *part < RBig::ZERO)
}

pub struct Found {
    /// The chambers in which the polytope is not empty. They are disjoint.
    pub chambers: Vec<Chamber>,
    /// The parameter values that lie in one of them, or at which the polytope is known to be empty.
    pub settled: Set,
}

/// The chambers that meet the `wanted` values of the parameters.
pub fn chambers(polytope: &Polytope, wanted: &Set) -> Result<Found> {
    let parameters = wanted.space()?.parameter_names()?;
    let possible = constraint::to_set(&parameters, &polytope.conditions)?;
    let mut settled = wanted.space()?.universe()?.subtract(&possible)?;
    let mut search = Search {
        polytope,
        known: BTreeMap::new(),
    };
    let mut chambers = Vec::new();
    let mut remaining = wanted.intersect(&possible)?;
    while let Some(sample) = remaining.sample()? {
        let values = sample.parameters()?;
        let (conditions, vertices) = match search.first_vertex(&values)? {
            Start::Empty(condition) => (BTreeSet::from([condition]), Vec::new()),
            Start::Vertex(first) => {
                let vertices = search.all_vertices(first, &values)?;
                let slacks = vertices.iter().flat_map(|vertex| &vertex.slacks);
                (slacks.map(Slack::satisfied).collect(), vertices)
            }
        };
        let chamber = constraint::to_set(&parameters, &conditions)?;
        let chamber = isl::plain::without_redundancies(&chamber)?;
        remaining = remaining.subtract(&chamber)?;
        settled = settled.union(&chamber)?;
        if !vertices.is_empty() {
            let domain = chamber.intersect(&possible)?;
            chambers.push(Chamber { domain, vertices });
        }
    }
    Ok(Found { chambers, settled })
}

enum Start {
    Vertex(Rc<Vertex>),
    /// The polytope is empty here, and wherever else the condition holds.
    Empty(Constraint),
}

struct Search<'a> {
    polytope: &'a Polytope,
    known: BTreeMap<Basis, Rc<Vertex>>,
}

impl Search<'_> {
    /// Pivots towards the polytope. Always taking the least index avoids cycles (Bland's rule).
    fn first_vertex(&mut self, parameters: &[(String, i64)]) -> Result<Start> {
        let mut vertex = self.vertex(independent_rows(&self.polytope.normals))?;
        loop {
            let mut slacks = vertex.slacks.iter();
            let Some(violated) = slacks.find(|slack| is_negative(&slack.at(parameters))) else {
                return Ok(Start::Vertex(vertex));
            };
            let Some(edge) = violated.rates.iter().position(|rate| *rate > RBig::ZERO) else {
                // No direction that keeps the basis satisfied brings the inequality nearer.
                return Ok(Start::Empty(violated.violated()));
            };
            vertex = self.pivot(&vertex, edge, violated)?;
        }
    }

    /// Walks along all edges. Each ends at the inequality whose slack is used up first.
    fn all_vertices(
        &mut self,
        first: Rc<Vertex>,
        parameters: &[(String, i64)],
    ) -> Result<Vec<Rc<Vertex>>> {
        let mut found = BTreeMap::from([(first.basis.clone(), first.clone())]);
        let mut waiting = vec![first];
        while let Some(vertex) = waiting.pop() {
            for edge in 0..vertex.basis.len() {
                let distance = |slack: &&Slack| -> Vector {
                    let speed = -&slack.rates[edge];
                    let parts = slack.at(parameters);
                    parts.into_iter().map(|part| part / &speed).collect()
                };
                let slacks = vertex.slacks.iter();
                let shrinking = slacks.filter(|slack| slack.rates[edge] < RBig::ZERO);
                let nearest = shrinking.min_by_key(distance).ok_or(Error::Unbounded)?;
                let neighbour = self.pivot(&vertex, edge, nearest)?;
                let earlier = found.insert(neighbour.basis.clone(), neighbour.clone());
                if earlier.is_none() {
                    waiting.push(neighbour);
                }
            }
        }
        Ok(found.into_values().collect())
    }

    /// The vertex at which an edge meets the inequality of `slack`.
    fn pivot(&mut self, from: &Vertex, edge: usize, slack: &Slack) -> Result<Rc<Vertex>> {
        isl::spend(10 * from.slacks.len())?;
        let mut basis = from.basis.clone();
        basis[edge] = slack.inequality;
        basis.sort();
        self.vertex(basis)
    }

    fn vertex(&mut self, basis: Basis) -> Result<Rc<Vertex>> {
        if let Some(known) = self.known.get(&basis) {
            return Ok(known.clone());
        }
        let vertex = Rc::new(Vertex::new(self.polytope, basis.clone())?);
        self.known.insert(basis, vertex.clone());
        Ok(vertex)
    }
}

impl Vertex {
    fn new(polytope: &Polytope, basis: Basis) -> Result<Vertex> {
        let Polytope {
            normals, offsets, ..
        } = polytope;
        if basis.len() < polytope.variables.len() {
            return Err(Error::Unbounded);
        }
        let inverse = inverse(&normals_of(polytope, &basis)).ok_or(Error::Unbounded)?;
        // `-(weights[0] * c[basis[0]] + weights[1] * c[basis[1]] + ..)`.
        let negated_offsets = |weights: &Vector| {
            let mut sum = Formula::default();
            for (weight, &inequality) in weights.iter().zip(&basis) {
                sum.add_multiple(&-weight, &offsets[inequality]);
            }
            sum
        };
        let mut slacks = Vec::new();
        for inequality in (0..normals.len()).filter(|row| !basis.contains(row)) {
            let rates = combination(&normals[inequality], &inverse);
            let mut loosening = vec![RBig::ZERO; normals.len()];
            loosening[inequality] = RBig::ONE;
            for (rate, &tight) in rates.iter().zip(&basis) {
                loosening[tight] = -rate;
            }
            slacks.push(Slack {
                inequality,
                value: &offsets[inequality] + &negated_offsets(&rates),
                loosening,
                rates,
            });
        }
        Ok(Vertex {
            position: inverse.iter().map(negated_offsets).collect(),
            basis,
            slacks,
        })
    }
}

pub fn normals_of(polytope: &Polytope, basis: &Basis) -> Matrix {
    let normal = |&inequality: &usize| polytope.normals[inequality].clone();
    basis.iter().map(normal).collect()
}
