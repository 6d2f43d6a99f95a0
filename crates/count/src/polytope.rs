//! A convex set of isl becomes a polytope `{ x : A x + c(p) >= 0 }` with the same number of points.
//!
//! The variables `x` are summed over, and `p` are the parameters. Two things are in the way:
//!
//! - A floor of a variable. `floor(i/4)` becomes a new variable `q`, with `4q <= i <= 4q + 3`. Each
//!   point has exactly one `q`, so the count stays.
//! - An equality. It is solved for one variable. In `2i = n`, that gives `i = floor(n/2)`, and
//!   leaves the condition `2 * floor(n/2) = n` on the parameters.

use std::collections::{BTreeMap, BTreeSet};

use dashu_int::ops::Abs;
use dashu_ratio::RBig;
use itertools::Itertools;

use crate::constraint::Constraint;
use crate::formula::{Atom, Formula};
use crate::numbers::{Matrix, Vector};

pub struct Polytope {
    pub variables: Vec<Atom>,
    /// The matrix `A`, with a row for each inequality.
    pub normals: Matrix,
    /// `c(p)`, which is an integer for each inequality.
    pub offsets: Vec<Formula>,
    /// What the parameters must satisfy for there to be any point.
    pub conditions: BTreeSet<Constraint>,
    /// What is summed: a polynomial in the variables, with none of them inside a floor.
    pub weight: Formula,
}

/// The name of a variable that is summed over. No parameter can have it.
pub fn variable_name(position: usize) -> String {
    format!("#{position}")
}

impl Polytope {
    /// The constraints and the weight use the first `rank` names of [`variable_name`].
    pub fn new(rank: usize, constraints: &[Constraint], weight: &Formula) -> Polytope {
        let names = (0..rank).map(variable_name);
        let mut system = System {
            variables: names.map(|name| Atom::variable(&name)).collect(),
            ..System::default()
        };
        for constraint in constraints {
            let formula = system.without_floors(&constraint.formula);
            system.constraints.push(constraint.on(&formula));
        }
        system.weight = system.without_floors(weight);
        while let Some(equality) = system.next_equality() {
            system.shrink(&equality);
        }
        system.into_polytope()
    }
}

#[derive(Default)]
struct System {
    variables: Vec<Atom>,
    constraints: Vec<Constraint>,
    weight: Formula,
    /// The variable that stands for each floor.
    floors: BTreeMap<Atom, Atom>,
}

impl System {
    fn has_variable(&self, formula: &Formula) -> bool {
        formula.involves(&|atom| self.variables.contains(atom))
    }

    fn without_floors(&mut self, formula: &Formula) -> Formula {
        formula.map_atoms(|atom| match atom.quotient() {
            Some(quotient) if self.has_variable(quotient) => {
                Formula::atom(&self.variable_for(atom, quotient))
            }
            _ => Formula::atom(atom),
        })
    }

    fn variable_for(&mut self, floor: &Atom, quotient: &Formula) -> Atom {
        if let Some(known) = self.floors.get(floor) {
            return known.clone();
        }
        let quotient = self.without_floors(quotient);
        let variable = Atom::variable(&variable_name(self.variables.len()));
        let fraction = &quotient - &Formula::atom(&variable);
        self.constraints.push(Constraint::non_negative(&fraction));
        self.constraints
            .push(Constraint::positive(&(-&fraction).plus(1)));
        self.variables.push(variable.clone());
        self.floors.insert(floor.clone(), variable.clone());
        variable
    }

    /// A formula with a variable that is 0, by an equality or by two opposite inequalities.
    fn next_equality(&self) -> Option<Formula> {
        let is_zero = |constraint: &&Constraint| {
            let opposite = Constraint::non_negative(&-&constraint.formula);
            constraint.is_equality || self.constraints.contains(&opposite)
        };
        let mut zeros = self.constraints.iter().filter(is_zero);
        let found = zeros.find(|constraint| self.has_variable(&constraint.formula))?;
        Some(found.formula.clone())
    }

    /// One step of Euclid's algorithm on the coefficients of an equality, or its solution.
    fn shrink(&mut self, equality: &Formula) {
        let terms = equality
            .linear_terms()
            .filter(|(atom, _)| self.variables.contains(atom))
            .sorted_by_key(|(_, coefficient)| (*coefficient).clone().abs())
            .collect_vec();
        let (variable, least) = terms[0];
        let mut replacement = Formula::atom(variable);
        if terms.len() == 1 {
            replacement.add_multiple(&(RBig::NEG_ONE / least), equality);
            replacement = replacement.floor();
            self.variables.retain(|other| other != variable);
        }
        // A shear maps integer points to integer points, and leaves only remainders.
        for &(other, coefficient) in &terms[1..] {
            let multiple = RBig::from((coefficient / least).round());
            replacement.add_term(vec![other.clone()], -multiple);
        }
        let values = BTreeMap::from([(variable.clone(), replacement)]);
        self.weight = self.weight.substitute(&values);
        for constraint in &mut self.constraints {
            *constraint = constraint.on(&constraint.formula.substitute(&values));
        }
    }

    fn into_polytope(self) -> Polytope {
        let mut conditions = BTreeSet::new();
        // Of inequalities that differ only in their constants, the tightest is enough.
        let mut least_constants = BTreeMap::<Formula, RBig>::new();
        for constraint in &self.constraints {
            if !self.has_variable(&constraint.formula) {
                conditions.insert(constraint.clone());
                continue;
            }
            let constant = constraint.formula.coefficient(&[]);
            let linear_part = constraint.formula.plus(-&constant);
            let least = least_constants.entry(linear_part);
            let least = least.or_insert(constant.clone());
            *least = constant.min(least.clone());
        }
        let mut normals = Vec::new();
        let mut offsets = Vec::new();
        for (linear_part, constant) in least_constants {
            let mut normal = Vector::new();
            let mut offset = linear_part.plus(constant);
            for variable in &self.variables {
                let monomial = vec![variable.clone()];
                let coefficient = offset.coefficient(&monomial);
                offset.add_term(monomial, -&coefficient);
                normal.push(coefficient);
            }
            normals.push(normal);
            offsets.push(offset);
        }
        Polytope {
            variables: self.variables,
            normals,
            offsets,
            conditions,
            weight: self.weight,
        }
    }
}
