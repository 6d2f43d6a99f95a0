//! Formulas as text, for isl and for LaTeX.
//!
//! A reader recognises `steps * (n - 2)^2` sooner than its six terms. So factors such as `n - 2`
//! are split off where there are any.

use std::cmp::Reverse;

use dashu_int::UBig;
use dashu_int::ops::Abs;
use dashu_ratio::RBig;
use itertools::Itertools;

use crate::formula::{Atom, Formula};
use crate::numbers::common_factor;

/// Factors `x + k` are looked for up to this size of `k`.
const LARGEST_ROOT: i64 = 8;
/// A formula with more terms is not factored.
const MOST_TERMS: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    Isl,
    Latex,
}

impl Notation {
    pub(crate) fn at_most(self) -> &'static str {
        self.choose("<=", r"\le")
    }

    pub(crate) fn at_least(self) -> &'static str {
        self.choose(">=", r"\ge")
    }

    pub(crate) fn choose<T>(self, isl: T, latex: T) -> T {
        match self {
            Notation::Isl => isl,
            Notation::Latex => latex,
        }
    }

    /// The formula as a product, such as `1/2 * n * (n + 1)`, or else as a sum.
    pub(crate) fn product(self, formula: &Formula) -> String {
        let (mut factors, rest) = linear_factors(formula);
        if factors.is_empty() {
            return self.sum(formula);
        }
        let coefficient = match rest.as_constant() {
            Some(constant) => constant,
            None => {
                let common = common_factor(rest.terms().map(|(_, coefficient)| coefficient));
                factors.push(rest.times(RBig::ONE / &common));
                common
            }
        };
        factors.sort_by_key(|factor| factor.terms().len());
        if factors.len() == 1 && coefficient.is_one() {
            return self.sum(formula);
        }
        let bases = factors.iter().map(|factor| match factor.terms().len() {
            1 => self.sum(factor),
            _ => format!("({})", self.sum(factor)),
        });
        let sign = if coefficient < RBig::ZERO { "-" } else { "" };
        format!("{sign}{}", self.term(&coefficient.abs(), bases))
    }

    /// The terms, those of the highest degree first.
    pub(crate) fn sum(self, formula: &Formula) -> String {
        let terms = formula.terms().sorted_by_key(|(monomial, coefficient)| {
            (Reverse(monomial.len()), **coefficient < RBig::ZERO)
        });
        let mut text = String::new();
        for (monomial, coefficient) in terms {
            text += match (text.is_empty(), *coefficient < RBig::ZERO) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            };
            let bases = monomial.iter().map(|atom| self.atom(atom));
            text += &self.term(&coefficient.clone().abs(), bases);
        }
        if text.is_empty() {
            text.push('0');
        }
        text
    }

    /// The product of a positive number and some bases, in which equal neighbours form a power.
    fn term(self, coefficient: &RBig, bases: impl Iterator<Item = String>) -> String {
        let mut factors = Vec::new();
        for (exponent, base) in bases.dedup_with_count() {
            factors.push(match (exponent, self) {
                (1, _) => base,
                (_, Notation::Isl) => format!("{base}^{exponent}"),
                (_, Notation::Latex) => format!("{base}^{{{exponent}}}"),
            });
        }
        if factors.is_empty() || !coefficient.is_one() {
            factors.insert(0, self.number(coefficient));
        }
        factors.join(self.choose(" * ", r" \, "))
    }

    fn number(self, number: &RBig) -> String {
        if self == Notation::Isl || *number.denominator() == UBig::ONE {
            return number.to_string();
        }
        let (numerator, denominator) = (number.numerator(), number.denominator());
        format!(r"\tfrac{{{numerator}}}{{{denominator}}}")
    }

    fn atom(self, atom: &Atom) -> String {
        let Some(quotient) = atom.quotient() else {
            return self.name(atom.name());
        };
        let denominator = quotient.denominator();
        let numerator = self.sum(&quotient.times(denominator.clone()));
        match self {
            Notation::Isl if quotient.terms().len() == 1 => {
                format!("floor({numerator}/{denominator})")
            }
            Notation::Isl => format!("floor(({numerator})/{denominator})"),
            Notation::Latex => {
                format!(r"\left\lfloor \frac{{{numerator}}}{{{denominator}}} \right\rfloor")
            }
        }
    }

    fn name(self, name: &str) -> String {
        if self == Notation::Isl || (name.len() == 1 && name != "_") {
            return name.to_owned();
        }
        // isl's names have no other character that is special to TeX.
        format!(r"\mathit{{{}}}", name.replace('_', r"\_"))
    }
}

/// Factors of the form `atom + k`, and the formula divided by all of them.
fn linear_factors(formula: &Formula) -> (Vec<Formula>, Formula) {
    let mut factors = Vec::new();
    let mut rest = formula.clone();
    if formula.terms().len() > MOST_TERMS {
        return (factors, rest);
    }
    for atom in formula.atoms() {
        for root in (-LARGEST_ROOT..=LARGEST_ROOT).rev() {
            while let Some(quotient) = divided(&rest, atom, root) {
                factors.push(Formula::atom(atom).plus(-root));
                rest = quotient;
            }
        }
    }
    (factors, rest)
}

/// `formula / (atom - root)` by Horner's rule, if that leaves no remainder.
fn divided(formula: &Formula, atom: &Atom, root: i64) -> Option<Formula> {
    let powers = formula.by_powers_of(std::slice::from_ref(atom));
    let degree = powers.keys().next_back()?[0];
    let mut quotient = Formula::default();
    let mut remainder = Formula::default();
    for exponent in (0..=degree).rev() {
        quotient = &(&quotient * &Formula::atom(atom)) + &remainder;
        remainder = remainder.times(root);
        if let Some(factor) = powers.get([exponent].as_slice()) {
            remainder += factor;
        }
    }
    remainder.is_zero().then_some(quotient)
}
