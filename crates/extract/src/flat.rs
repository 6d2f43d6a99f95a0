//! Flat subscripts such as `i * n + j`, split into one subscript per dimension.
//!
//! Any split names the right address. The model also takes different subscripts to be different
//! addresses, which the generated code tests for each array that it writes.

use itertools::Itertools;
use tilewright_c::ToC;
use tilewright_isl::{Dim, Linear, PwAff, Set};
use tilewright_model::affine::outside_type;
use tilewright_model::{BinaryOp, ExprKind, Result, Type};

use super::Extractor;
use super::parameters::NO_WRAPPING;
use crate::syntax::{Expr, Place, Variable};

/// A smaller constant factor is taken for a step or an interleaving, not for a row.
const SHORTEST_CONSTANT_ROW: i64 = 16;

/// `scale` times a product of invariants.
#[derive(Debug, Clone, PartialEq)]
struct Stride {
    factors: Vec<Expr>,
    scale: i64,
}

/// `value` times a product of invariants.
struct Term {
    factors: Vec<Expr>,
    value: PwAff,
}

#[derive(Debug, Clone, Default)]
struct Shape {
    /// The strides above 1, longest first.
    strides: Vec<Stride>,
    /// The strides that this attempt has come across.
    seen: Vec<Stride>,
    is_irregular: bool,
    is_settled: bool,
}

/// The rows of each array, by its origin.
#[derive(Debug, Default)]
pub struct Shapes(Vec<(Place, Shape)>);

/// `whole` without `part`, if it has all of it.
fn without(whole: &[Expr], part: &[Expr]) -> Option<Vec<Expr>> {
    part.iter().try_fold(whole.to_vec(), |mut rest, factor| {
        rest.remove(rest.iter().position(|other| other == factor)?);
        Some(rest)
    })
}

fn same(left: &[Expr], right: &[Expr]) -> bool {
    without(left, right).is_some_and(|rest| rest.is_empty())
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

/// The expression without conversions that keep an index's value.
fn bare(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Cast { operand, .. }
            if operand.ty.is_integer()
                && expr.ty.bytes() >= operand.ty.bytes().max(Type::Int.bytes()) =>
        {
            bare(operand)
        }
        _ => expr,
    }
}

impl Shapes {
    fn get(&self, origin: &Place) -> &[Stride] {
        self.0
            .iter()
            .find(|(known, _)| known == origin)
            .map_or(&[], |(_, shape)| &shape.strides)
    }

    fn entry(&mut self, origin: Place) -> &mut Shape {
        let position = self
            .0
            .iter()
            .position(|(known, _)| *known == origin)
            .unwrap_or_else(|| {
                self.0.push((origin, Shape::default()));
                self.0.len() - 1
            });
        &mut self.0[position].1
    }

    pub fn extra_dimensions(&self, origin: &Place) -> usize {
        self.get(origin).len()
    }

    /// C text for each stride above 1.
    pub fn strides(&self, origin: &Place, variables: &[Variable]) -> Result<Vec<String>> {
        let text = |stride: &Stride| {
            let factors = stride
                .factors
                .iter()
                .map(|factor| factor.to_c_operand(&|place, _| place.to_c(variables)));
            let scale = (stride.scale != 1).then(|| Ok(stride.scale.to_string()));
            Ok(format!(
                "(long){}",
                factors
                    .chain(scale)
                    .collect::<Result<Vec<_>>>()?
                    .join(" * ")
            ))
        };
        self.get(origin).iter().map(text).collect()
    }

    /// Draws the conclusions of an attempt. True if it had every array's rows right.
    pub fn settle(&mut self) -> bool {
        let mut was_right = true;
        for (_, shape) in &mut self.0 {
            let mut strides = if shape.is_settled {
                shape.strides.clone()
            } else {
                std::mem::take(&mut shape.seen)
            };
            strides.sort_by_key(|stride| std::cmp::Reverse((stride.factors.len(), stride.scale)));
            let nests = |(long, short): (&Stride, &Stride)| {
                without(&long.factors, &short.factors).is_some()
            };
            if shape.is_irregular || !strides.iter().tuple_windows().all(nests) {
                strides.clear();
            }
            was_right &= strides == shape.strides;
            (shape.strides, shape.is_settled) = (strides, true);
        }
        was_right
    }
}

impl Shape {
    fn observe(&mut self, terms: &[Term]) -> Result<()> {
        for term in terms {
            let linear = term.value.linear()?;
            if term.factors.is_empty() {
                let steps = linear
                    .iter()
                    .flat_map(|linear| &linear.coefficients)
                    .map(|step| step.abs())
                    .filter(|step| *step > 0);
                for scale in steps
                    .sorted()
                    .dedup()
                    .skip(1)
                    .filter(|step| *step >= SHORTEST_CONSTANT_ROW)
                {
                    let stride = Stride {
                        factors: Vec::new(),
                        scale,
                    };
                    self.seen
                        .extend((!self.seen.contains(&stride)).then_some(stride));
                }
                continue;
            }
            let numbers = |linear: Linear| {
                linear
                    .coefficients
                    .into_iter()
                    .chain(linear.parameters.into_iter().map(|(_, c)| c))
                    .fold(linear.constant, gcd)
            };
            let scale = linear.map_or(1, numbers).max(1);
            match self
                .seen
                .iter_mut()
                .find(|stride| same(&stride.factors, &term.factors))
            {
                Some(stride) => stride.scale = gcd(stride.scale, scale),
                None => self.seen.push(Stride {
                    factors: term.factors.clone(),
                    scale,
                }),
            }
        }
        Ok(())
    }
}

impl Extractor {
    /// The subscripts that the last index of `place` stands for, if the array has hidden rows.
    pub(super) fn delinearise(
        &mut self,
        place: &Place,
        index: &Expr,
        domain: &Set,
    ) -> Result<Option<Vec<PwAff>>> {
        let index = self.substitute(index)?;
        let shape = self.flat.entry(place.origin()).clone();
        let multiplies = index
            .walk()
            .any(|part| matches!(part.kind, ExprKind::Binary(BinaryOp::Multiply, _)));
        if shape.strides.is_empty() && (shape.is_settled || !multiplies) {
            return Ok(None);
        }
        let mut subscripts = None;
        if let Some(terms) = self.terms(&index, &shape.strides, domain)? {
            if !shape.is_settled {
                self.flat.entry(place.origin()).observe(&terms)?;
                return Ok(None);
            }
            subscripts = self.split(terms, &shape.strides, domain)?;
        }
        self.flat.entry(place.origin()).is_irregular |= subscripts.is_none();
        Ok(subscripts)
    }

    /// The index as a sum of terms with different factors.
    fn terms(
        &mut self,
        index: &Expr,
        strides: &[Stride],
        domain: &Set,
    ) -> Result<Option<Vec<Term>>> {
        let index = bare(index);
        if let ExprKind::Binary(operator @ (BinaryOp::Add | BinaryOp::Subtract), pair) = &index.kind
        {
            let (Some(mut sum), Some(others)) = (
                self.terms(&pair[0], strides, domain)?,
                self.terms(&pair[1], strides, domain)?,
            ) else {
                return Ok(None);
            };
            for Term { factors, value } in others {
                let value = if *operator == BinaryOp::Add {
                    value
                } else {
                    value.neg()?
                };
                match sum.iter_mut().find(|term| same(&term.factors, &factors)) {
                    Some(term) => term.value = term.value.add(&value)?,
                    None => sum.push(Term { factors, value }),
                }
            }
            return Ok(Some(sum));
        }
        if let ExprKind::Binary(BinaryOp::Multiply, pair) = &index.kind {
            for (factor, rest) in [(&pair[1], &pair[0]), (&pair[0], &pair[1])] {
                if let Some(stride) = self.factor(factor, rest, strides, domain)? {
                    let scaled = |term: Term| {
                        Ok(Term {
                            factors: [term.factors, stride.factors.clone()].concat(),
                            value: term.value.scale(stride.scale)?,
                        })
                    };
                    return self
                        .terms(rest, strides, domain)?
                        .map(|terms| terms.into_iter().map(scaled).collect())
                        .transpose();
                }
            }
        }
        Ok(self.flat_operand(index, domain)?.map(|value| {
            vec![Term {
                factors: Vec::new(),
                value,
            }]
        }))
    }

    /// The value of a term or factor. Subscripts are summed without wrapping around, so an unsigned
    /// one must not stand for a negative number.
    fn flat_operand(&mut self, expr: &Expr, domain: &Set) -> Result<Option<PwAff>> {
        let Some(value) = self.value(expr, domain)? else {
            return Ok(None);
        };
        let is_exact = expr.ty != Type::UnsignedInt
            || self.assume_none(
                &[outside_type(&value, Type::Int)?.intersect(domain)?],
                domain,
                NO_WRAPPING,
            )?;
        Ok(is_exact.then_some(value))
    }

    /// `factor` as a stride, if it is a constant, or an invariant that multiplies a row number.
    fn factor(
        &mut self,
        factor: &Expr,
        rest: &Expr,
        strides: &[Stride],
        domain: &Set,
    ) -> Result<Option<Stride>> {
        let factor = bare(factor);
        if let ExprKind::Binary(BinaryOp::Multiply, pair) = &factor.kind {
            let left = self.factor(&pair[0], rest, strides, domain)?;
            let right = self.factor(&pair[1], rest, strides, domain)?;
            return Ok(left.zip(right).and_then(|(left, right)| {
                Some(Stride {
                    factors: [left.factors, right.factors].concat(),
                    scale: left.scale.checked_mul(right.scale)?,
                })
            }));
        }
        let Some(value) = self
            .is_invariant(factor)
            .then(|| self.flat_operand(factor, domain))
            .transpose()?
            .flatten()
        else {
            return Ok(None);
        };
        if let Some(scale) = value.as_constant()? {
            return Ok(Some(Stride {
                factors: Vec::new(),
                scale,
            }));
        }
        let is_stride = !self.is_invariant(rest)
            || strides.iter().any(|stride| stride.factors.contains(factor));
        Ok(is_stride.then(|| Stride {
            factors: vec![factor.clone()],
            scale: 1,
        }))
    }

    fn split(
        &mut self,
        terms: Vec<Term>,
        strides: &[Stride],
        domain: &Set,
    ) -> Result<Option<Vec<PwAff>>> {
        let space = domain.space()?;
        let mut subscripts = vec![PwAff::constant(&space, 0)?; strides.len() + 1];
        for Term { factors, mut value } in terms {
            for (position, stride) in strides
                .iter()
                .enumerate()
                .filter(|(_, stride)| same(&stride.factors, &factors))
            {
                let rows = match value.linear()? {
                    _ if stride.scale == 1 => value.clone(),
                    Some(linear) => Linear {
                        coefficients: linear
                            .coefficients
                            .iter()
                            .map(|step| step / stride.scale)
                            .collect(),
                        parameters: linear
                            .parameters
                            .into_iter()
                            .map(|(name, step)| (name, step / stride.scale))
                            .collect(),
                        constant: linear.constant / stride.scale,
                    }
                    .to_function(&space)?,
                    None => continue,
                };
                value = value.sub(&rows.scale(stride.scale)?)?;
                subscripts[position] = rows;
            }
            if factors.is_empty() {
                subscripts[strides.len()] = value;
            } else if value.as_constant()? != Some(0) {
                return Ok(None);
            }
        }
        let unit = Stride {
            factors: Vec::new(),
            scale: 1,
        };
        for (outer, long) in strides.iter().enumerate().rev() {
            if let Some(length) =
                self.row_length(long, strides.get(outer + 1).unwrap_or(&unit), domain)?
            {
                let carry = carry(&subscripts[outer + 1], &length, domain)?;
                subscripts[outer + 1] = subscripts[outer + 1].sub(&length.scale(carry)?)?;
                subscripts[outer] = subscripts[outer].plus(carry)?;
            }
        }
        Ok(Some(subscripts))
    }

    /// `long / short`, if that is affine.
    fn row_length(&mut self, long: &Stride, short: &Stride, domain: &Set) -> Result<Option<PwAff>> {
        let length = match without(&long.factors, &short.factors).as_deref() {
            _ if long.scale % short.scale != 0 => None,
            Some([]) => Some(PwAff::constant(&domain.space()?, 1)?),
            Some([factor]) => self.value(factor, domain)?,
            _ => None,
        };
        Ok(length
            .map(|length| length.scale(long.scale / short.scale))
            .transpose()?)
    }
}

/// How many whole rows `column` holds, as in `i * n + j + n`: the count at which some sizes keep
/// all columns inside a row.
fn carry(column: &PwAff, length: &PwAff, domain: &Set) -> Result<i64> {
    let busy = domain.intersect(&length.plus(-8)?.non_negative_set()?)?;
    let varies = column.involves(Dim::In, 0, domain.rank()?)?;
    for rows in [0, 1, -1, 2, -2, 3, -3, 4, -4] {
        let rest = column.sub(&length.scale(rows)?)?;
        let outside = busy.subtract(&rest.non_negative_set()?.intersect(&rest.lt_set(length)?)?)?;
        let several = if varies {
            busy.intersect(&rest.plus(-2)?.non_negative_set()?)?
        } else {
            busy.clone()
        };
        if !several.params()?.is_subset(&outside.params()?)? {
            return Ok(rows);
        }
    }
    Ok(0)
}
