//! Quasi-polynomials: polynomials with rational coefficients in integer variables, and in floors of
//! affine formulas. An example is `1/2 * n^2 + floor((n + m)/3)`.
//!
//! Variables and floors are both *atoms*. A floor is kept in a normal form, so that equal floors
//! are mostly the same atom and their terms cancel: `floor((5n + 7)/4)` is kept as
//! `n + 1 + floor((n + 3)/4)`.

use std::cmp::Ordering;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Add, AddAssign, Mul, Neg, Sub};
use std::rc::Rc;

use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;
use itertools::Itertools;

use crate::numbers::common_denominator;

/// A variable, or the floor of an affine formula. Its value is always an integer.
#[derive(Debug, Clone)]
pub struct Atom {
    /// A variable's name, or a text that identifies the floor. Texts are quicker to compare than
    /// nested formulas.
    key: Rc<str>,
    quotient: Option<Rc<Formula>>,
}

/// A product of atoms, in order. A power lists its base several times.
pub type Monomial = Vec<Atom>;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Formula {
    /// No coefficient is 0.
    terms: BTreeMap<Monomial, RBig>,
}

impl Atom {
    pub fn variable(name: &str) -> Atom {
        Atom {
            key: name.into(),
            quotient: None,
        }
    }

    fn floor(quotient: Formula) -> Atom {
        let terms = quotient.terms().map(|(monomial, coefficient)| {
            let keys = monomial.iter().map(|atom| &atom.key).format(" ");
            format!("{keys} {coefficient}")
        });
        // The tilde puts floors after variables.
        let key = format!("~({})", terms.format(","));
        Atom {
            key: key.into(),
            quotient: Some(Rc::new(quotient)),
        }
    }

    /// The name of a variable.
    pub fn name(&self) -> &str {
        &self.key
    }

    /// What a floor rounds down.
    pub fn quotient(&self) -> Option<&Formula> {
        self.quotient.as_deref()
    }
}

impl Ord for Atom {
    fn cmp(&self, other: &Atom) -> Ordering {
        self.key.cmp(&other.key)
    }
}

impl PartialOrd for Atom {
    fn partial_cmp(&self, other: &Atom) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Atom {
    fn eq(&self, other: &Atom) -> bool {
        self.key == other.key
    }
}

impl Eq for Atom {}

impl Formula {
    pub fn constant(value: impl Into<RBig>) -> Formula {
        Formula::term(Vec::new(), value.into())
    }

    pub fn atom(atom: &Atom) -> Formula {
        Formula::term(vec![atom.clone()], RBig::ONE)
    }

    pub fn term(monomial: Monomial, coefficient: RBig) -> Formula {
        let mut formula = Formula::default();
        formula.add_term(monomial, coefficient);
        formula
    }

    pub fn add_term(&mut self, monomial: Monomial, coefficient: RBig) {
        if coefficient.is_zero() {
            return;
        }
        match self.terms.entry(monomial) {
            Entry::Vacant(place) => drop(place.insert(coefficient)),
            Entry::Occupied(mut term) => {
                *term.get_mut() += coefficient;
                if term.get().is_zero() {
                    term.remove();
                }
            }
        }
    }

    /// Adds `factor * other`.
    pub fn add_multiple(&mut self, factor: &RBig, other: &Formula) {
        for (monomial, coefficient) in other.terms() {
            self.add_term(monomial.clone(), factor * coefficient);
        }
    }

    pub fn terms(&self) -> impl ExactSizeIterator<Item = (&Monomial, &RBig)> {
        self.terms.iter()
    }

    /// The terms of degree 1.
    pub fn linear_terms(&self) -> impl Iterator<Item = (&Atom, &RBig)> {
        self.terms()
            .filter(|(monomial, _)| monomial.len() == 1)
            .map(|(monomial, coefficient)| (&monomial[0], coefficient))
    }

    /// The coefficient of a monomial. That of the empty one is the constant term.
    pub fn coefficient(&self, monomial: &[Atom]) -> RBig {
        self.terms.get(monomial).cloned().unwrap_or_default()
    }

    pub fn is_zero(&self) -> bool {
        self.terms.is_empty()
    }

    pub fn as_constant(&self) -> Option<RBig> {
        let is_constant = self.terms.keys().all(Vec::is_empty);
        is_constant.then(|| self.coefficient(&[]))
    }

    /// The atoms of the terms, without those inside floors.
    pub fn atoms(&self) -> BTreeSet<&Atom> {
        self.terms.keys().flatten().collect()
    }

    /// Whether some variable passes the test, inside a floor or outside.
    pub fn involves(&self, is_wanted: &impl Fn(&Atom) -> bool) -> bool {
        self.atoms().into_iter().any(|atom| match atom.quotient() {
            Some(quotient) => quotient.involves(is_wanted),
            None => is_wanted(atom),
        })
    }

    /// The least positive integer that makes all coefficients integers.
    pub fn denominator(&self) -> UBig {
        common_denominator(self.terms.values())
    }

    pub fn times(&self, factor: impl Into<RBig>) -> Formula {
        let mut product = Formula::default();
        product.add_multiple(&factor.into(), self);
        product
    }

    pub fn plus(&self, constant: impl Into<RBig>) -> Formula {
        let mut sum = self.clone();
        sum.add_term(Vec::new(), constant.into());
        sum
    }

    /// The floor of an affine formula.
    ///
    /// Whole multiples of atoms move out of the floor, which leaves coefficients in `(-1/2, 1/2]`.
    pub fn floor(&self) -> Formula {
        let mut whole = Formula::default();
        let mut fraction = Formula::default();
        for (atom, coefficient) in self.linear_terms() {
            let nearest = RBig::from((coefficient - one_half()).ceil());
            fraction.add_term(vec![atom.clone()], coefficient - &nearest);
            whole.add_term(vec![atom.clone()], nearest);
        }
        let constant = self.coefficient(&[]);
        whole = whole.plus(constant.floor());
        if fraction.is_zero() {
            return whole;
        }
        // The rest moves in steps of 1/d, so a finer part of the constant has no effect.
        let steps = fraction.denominator();
        let offset = ((&constant - constant.floor()) * &steps).floor();
        let fraction = fraction.plus(RBig::from_parts(offset, steps.clone()));
        if fraction.is_mirror_image() {
            // floor(x) = -floor(-x + (d - 1)/d), if x is a multiple of 1/d.
            let almost_one = RBig::ONE - RBig::from_parts(IBig::ONE, steps);
            return &whole - &(-&fraction).plus(almost_one).floor();
        }
        &whole + &Formula::atom(&Atom::floor(fraction))
    }

    /// Of `floor(x)` and `floor(-x + ..)`, only one is an atom. It is the one whose first
    /// coefficient other than 1/2 is positive. Among pure halves it is the one without a constant.
    fn is_mirror_image(&self) -> bool {
        let mut coefficients = self.linear_terms().map(|(_, coefficient)| coefficient);
        match coefficients.find(|coefficient| **coefficient != one_half()) {
            Some(first) => *first < RBig::ZERO,
            None => !self.coefficient(&[]).is_zero(),
        }
    }

    pub fn ceiling(&self) -> Formula {
        -&(-self).floor()
    }

    /// The formula with `image(atom)` in place of each atom of its terms.
    pub fn map_atoms(&self, mut image: impl FnMut(&Atom) -> Formula) -> Formula {
        let images: BTreeMap<&Atom, Formula> = self
            .atoms()
            .into_iter()
            .map(|atom| (atom, image(atom)))
            .collect();
        let mut sum = Formula::default();
        for (monomial, coefficient) in self.terms() {
            let mut product = Formula::constant(coefficient.clone());
            for atom in monomial {
                product = &product * &images[atom];
            }
            sum += &product;
        }
        sum
    }

    /// The formula with affine `values` in place of some atoms, inside floors too.
    pub fn substitute(&self, values: &BTreeMap<Atom, Formula>) -> Formula {
        self.map_atoms(|atom| match (values.get(atom), atom.quotient()) {
            (Some(value), _) => value.clone(),
            (None, Some(quotient)) => quotient.substitute(values).floor(),
            (None, None) => Formula::atom(atom),
        })
    }

    /// The value at a point. A variable that the point lacks is 0.
    pub fn value_at(&self, point: &[(String, i64)]) -> RBig {
        let value_of = |atom: &Atom| match atom.quotient() {
            Some(quotient) => quotient.value_at(point).floor(),
            None => {
                let given = point.iter().find(|(name, _)| name == atom.name());
                given.map_or(IBig::ZERO, |(_, value)| IBig::from(*value))
            }
        };
        let constant = self.map_atoms(|atom| Formula::constant(value_of(atom)));
        constant.coefficient(&[])
    }

    /// The formula as a polynomial in some atoms: for each list of their exponents, the factor of
    /// that power.
    pub fn by_powers_of(&self, atoms: &[Atom]) -> BTreeMap<Vec<usize>, Formula> {
        let mut factors = BTreeMap::<_, Formula>::new();
        for (monomial, coefficient) in self.terms() {
            let mut exponents = vec![0; atoms.len()];
            let mut others = Vec::new();
            for factor in monomial {
                match atoms.iter().position(|atom| atom == factor) {
                    Some(position) => exponents[position] += 1,
                    None => others.push(factor.clone()),
                }
            }
            let factor = factors.entry(exponents).or_default();
            factor.add_term(others, coefficient.clone());
        }
        factors
    }
}

fn one_half() -> RBig {
    RBig::from_parts(IBig::ONE, UBig::from(2u8))
}

impl AddAssign<&Formula> for Formula {
    fn add_assign(&mut self, other: &Formula) {
        for (monomial, coefficient) in other.terms() {
            self.add_term(monomial.clone(), coefficient.clone());
        }
    }
}

impl Add for &Formula {
    type Output = Formula;

    fn add(self, other: &Formula) -> Formula {
        let mut sum = self.clone();
        sum += other;
        sum
    }
}

impl Neg for &Formula {
    type Output = Formula;

    fn neg(self) -> Formula {
        self.times(-1)
    }
}

impl Sub for &Formula {
    type Output = Formula;

    fn sub(self, other: &Formula) -> Formula {
        let mut difference = self.clone();
        difference.add_multiple(&RBig::NEG_ONE, other);
        difference
    }
}

impl Mul for &Formula {
    type Output = Formula;

    fn mul(self, other: &Formula) -> Formula {
        let mut product = Formula::default();
        for (left, left_coefficient) in self.terms() {
            for (right, right_coefficient) in other.terms() {
                let monomial = left.iter().merge(right).cloned().collect();
                product.add_term(monomial, left_coefficient * right_coefficient);
            }
        }
        product
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `(a * n + b)/d`.
    fn quotient(a: i64, b: i64, d: i64) -> Formula {
        let n = Formula::atom(&Atom::variable("n"));
        n.times(a).plus(b).times(RBig::ONE / RBig::from(d))
    }

    #[test]
    fn a_floor_keeps_its_value_in_the_normal_form() {
        for (a, b, d, n) in itertools::iproduct!(-7..8, -7..8, 1..7, -6..7) {
            let value = quotient(a, b, d).floor().value_at(&[("n".to_owned(), n)]);
            assert_eq!(value, RBig::from((a * n + b).div_euclid(d)));
        }
    }

    #[test]
    fn equal_floors_cancel() {
        assert_eq!(quotient(1, 0, 8).ceiling(), quotient(1, 7, 8).floor());
        let halves = &quotient(1, 0, 2).floor() + &quotient(1, 1, 2).floor();
        assert_eq!(halves, quotient(1, 0, 1));
    }
}
