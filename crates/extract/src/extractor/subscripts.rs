//! A flat index such as `i * n + j`, split into one subscript per dimension.
//!
//! The index is multiplied out into terms: `(i + 1) * n + j` is `i + 1` times `n`, plus `j`.
//! The module `flat` says what becomes of the terms.

use tilewright_isl::{Dim, PwAff, Set};
use tilewright_model::affine::outside_type;
use tilewright_model::{BinaryOp, ExprKind, Result, Type};

use super::Extractor;
use super::parameters::NO_WRAPPING;
use crate::flat::{self, Stride, Term};
use crate::syntax::{Expr, Place, Product, quotient, without_widening};

impl Extractor {
    /// The subscripts that the last index of `place` stands for, if the array has hidden rows.
    pub(super) fn delinearise(
        &mut self,
        place: &Place,
        index: &Expr,
        domain: &Set,
    ) -> Result<Option<Vec<PwAff>>> {
        let index = self.with_known_values(index)?;
        let shape = self.shapes.entry(place.origin()).clone();
        let multiplies = index
            .walk()
            .any(|part| matches!(part.kind, ExprKind::Binary(BinaryOp::Multiply, _)));
        if shape.strides.is_empty() && (shape.is_settled || !multiplies) {
            self.shapes.entry(place.origin()).observe(&[])?;
            return Ok(None);
        }
        if let ExprKind::Conditional(parts) = &without_widening(&index).kind
            && let Some(holds) = self.condition(&parts[0], domain)?
        {
            return self.delinearise_choice(place, &holds, [&parts[1], &parts[2]], domain);
        }
        if let Some(terms) = self.terms(&index, &shape.strides, domain)? {
            if !shape.is_settled {
                self.shapes.entry(place.origin()).observe(&terms)?;
                return Ok(None);
            }
            if let Some(mut subscripts) = flat::distribute(terms, &shape.strides, &domain.space()?)?
            {
                self.carry_whole_rows(&mut subscripts, &shape.strides, domain)?;
                if self.written.contains(&place.origin()) {
                    self.has_mixed_shapes |=
                        self.may_cross_rows(&subscripts, &shape.strides, domain)?;
                }
                return Ok(Some(subscripts));
            }
        }
        self.shapes.entry(place.origin()).is_irregular = true;
        Ok(None)
    }

    /// A fixed subscript such as `n / 2` has a second case for negative sizes, which would double
    /// the pieces of each of its dependences. So those sizes are left to the original loops.
    pub(super) fn for_usual_sizes(&mut self, subscript: &PwAff, domain: &Set) -> Result<PwAff> {
        if subscript.piece_count()? < 2 || subscript.involves(Dim::In, 0, domain.rank()?)? {
            return Ok(subscript.clone());
        }
        let space = domain.space()?;
        let mut usual = space.universe()?;
        for name in subscript.domain_space()?.parameter_names()? {
            usual = usual.intersect(&PwAff::parameter(&space, &name)?.non_negative_set()?)?;
        }
        for (case, formula) in subscript.pieces()? {
            let other_cases = [domain.subtract(&case)?];
            let claim = "no size in a fixed subscript is negative";
            if usual.is_subset(&case)? && self.assume_none(&other_cases, domain, claim)? {
                return Ok(formula);
            }
        }
        Ok(subscript.clone())
    }

    /// The subscripts of `then` where the condition `holds`, and elsewhere those of `otherwise`.
    fn delinearise_choice(
        &mut self,
        place: &Place,
        holds: &Set,
        [then, otherwise]: [&Expr; 2],
        domain: &Set,
    ) -> Result<Option<Vec<PwAff>>> {
        let then = self.delinearise(place, then, &domain.intersect(holds)?)?;
        let otherwise = self.delinearise(place, otherwise, &domain.subtract(holds)?)?;
        let Some((then, otherwise)) = then.zip(otherwise) else {
            return Ok(None);
        };
        let mut subscripts = Vec::new();
        for (then, otherwise) in then.iter().zip(&otherwise) {
            if then.is_obviously_equal(otherwise)? {
                subscripts.push(then.clone());
            } else {
                subscripts.push(then.select(holds, otherwise)?);
            }
        }
        Ok(Some(subscripts))
    }

    /// The index as a sum of terms with different factors.
    fn terms(
        &mut self,
        index: &Expr,
        strides: &[Stride],
        domain: &Set,
    ) -> Result<Option<Vec<Term>>> {
        let index = without_widening(index);
        match (&index.kind, index.operands()) {
            (
                ExprKind::Binary(operator @ (BinaryOp::Add | BinaryOp::Subtract), _),
                [left, right],
            ) => {
                let left = self.terms(left, strides, domain)?;
                let right = self.terms(right, strides, domain)?;
                let (Some(left), Some(right)) = (left, right) else {
                    return Ok(None);
                };
                return Ok(Some(sum(*operator, left, right)?));
            }
            (ExprKind::Binary(BinaryOp::Multiply, _), [left, right]) => {
                // `nx * ny` is one plane, and no number of rows of either length.
                let Product { factors, scale } = Product::of(index);
                let is_stride = |stride: &Stride| flat::is_same_product(&stride.factors, &factors);
                if factors.len() > 1 && strides.iter().any(is_stride) {
                    let value = PwAff::constant(&domain.space()?, scale)?;
                    return Ok(Some(vec![Term { factors, value }]));
                }
                // With rows of `3 * width`, `2 * width` is a column.
                let is_part_of_row = |stride: &Stride| {
                    flat::is_same_product(&stride.factors, &factors) && scale % stride.scale != 0
                };
                if strides.iter().any(is_part_of_row) {
                    return self.as_column(index, domain);
                }
                for (factor, multiplied) in [(right, left), (left, right)] {
                    if let Some(stride) = self.as_stride(factor, multiplied, strides, domain)? {
                        let terms = self.terms(multiplied, strides, domain)?;
                        return terms.map(|terms| scaled(terms, &stride)).transpose();
                    }
                }
            }
            _ => {}
        }
        self.as_column(index, domain)
    }

    /// The index as one term without factors.
    fn as_column(&mut self, index: &Expr, domain: &Set) -> Result<Option<Vec<Term>>> {
        let Some(value) = self.signed_value(index, domain)? else {
            return Ok(None);
        };
        Ok(Some(vec![Term {
            factors: Vec::new(),
            value,
        }]))
    }

    /// The value of a term or factor. Subscripts are summed without wrapping around, so an unsigned
    /// one must not stand for a negative number.
    fn signed_value(&mut self, expr: &Expr, domain: &Set) -> Result<Option<PwAff>> {
        let Some(value) = self.value(expr, domain)? else {
            return Ok(None);
        };
        if expr.ty == Type::UnsignedInt {
            let negative_in_disguise = outside_type(&value, Type::Int)?.intersect(domain)?;
            if !self.assume_none(&[negative_in_disguise], domain, NO_WRAPPING)? {
                return Ok(None);
            }
        }
        Ok(Some(value))
    }

    /// `factor` as a stride, if it is a constant, or an invariant that multiplies a row number.
    fn as_stride(
        &mut self,
        factor: &Expr,
        multiplied: &Expr,
        strides: &[Stride],
        domain: &Set,
    ) -> Result<Option<Stride>> {
        let factor = without_widening(factor);
        if let ExprKind::Binary(BinaryOp::Multiply, pair) = &factor.kind {
            let left = self.as_stride(&pair[0], multiplied, strides, domain)?;
            let right = self.as_stride(&pair[1], multiplied, strides, domain)?;
            return Ok(left.zip(right).and_then(|(left, right)| left.times(right)));
        }
        if !self.is_invariant(factor) {
            return Ok(None);
        }
        let Some(value) = self.signed_value(factor, domain)? else {
            return Ok(None);
        };
        if let Some(scale) = value.as_constant()? {
            return Ok(Some(Stride::constant(scale)));
        }
        // In `(m - 1) * n` either factor could be the stride, so other indices have to tell.
        let is_known_stride = strides.iter().any(|stride| stride.factors.contains(factor));
        if self.is_invariant(multiplied) && !is_known_stride {
            return Ok(None);
        }
        Ok(Some(Stride {
            factors: vec![factor.clone()],
            scale: 1,
        }))
    }

    /// Moves whole rows from each subscript into the one before: `[i][j + n]` is `[i + 1][j]`.
    fn carry_whole_rows(
        &mut self,
        subscripts: &mut [PwAff],
        strides: &[Stride],
        domain: &Set,
    ) -> Result<()> {
        let unit = Stride::constant(1);
        for outer in (0..strides.len()).rev() {
            let inner = outer + 1;
            let inner_stride = strides.get(inner).unwrap_or(&unit);
            if let Some(length) = self.row_length(&strides[outer], inner_stride, domain)? {
                let rows = flat::carry(&subscripts[inner], &length, domain)?;
                subscripts[inner] = subscripts[inner].sub(&length.scale(rows)?)?;
                subscripts[outer] = subscripts[outer].plus(rows)?;
            }
        }
        Ok(())
    }

    /// Whether the subscripts stay in one row by their form, and may run past its end. That is how
    /// `A[k]` for `k < n * m` looks in an array with rows of `m`.
    fn may_cross_rows(
        &mut self,
        subscripts: &[PwAff],
        strides: &[Stride],
        domain: &Set,
    ) -> Result<bool> {
        let (Some((column, rows)), Some(row)) = (subscripts.split_last(), strides.last()) else {
            return Ok(false);
        };
        let depth = domain.rank()?;
        for subscript in rows {
            if subscript.involves(Dim::In, 0, depth)? {
                return Ok(false);
            }
        }
        if !column.involves(Dim::In, 0, depth)? {
            return Ok(false);
        }
        let Some(length) = self.row_length(row, &Stride::constant(1), domain)? else {
            return Ok(true);
        };
        let past_the_end = column.sub(&length)?.non_negative_set()?;
        Ok(!past_the_end.intersect(domain)?.is_empty()?)
    }

    /// `outer / inner`, if that is affine.
    fn row_length(
        &mut self,
        outer: &Stride,
        inner: &Stride,
        domain: &Set,
    ) -> Result<Option<PwAff>> {
        if outer.scale % inner.scale != 0 {
            return Ok(None);
        }
        let unscaled = match quotient(&outer.factors, &inner.factors).as_deref() {
            Some([]) => Some(PwAff::constant(&domain.space()?, 1)?),
            Some([factor]) => self.value(factor, domain)?,
            _ => None,
        };
        match unscaled {
            Some(unscaled) => Ok(Some(unscaled.scale(outer.scale / inner.scale)?)),
            None => Ok(None),
        }
    }
}

/// `left + right` or `left - right`, with the terms of equal factors joined.
fn sum(operator: BinaryOp, left: Vec<Term>, right: Vec<Term>) -> Result<Vec<Term>> {
    let mut sum = left;
    for mut term in right {
        if operator == BinaryOp::Subtract {
            term.value = term.value.neg()?;
        }
        match sum
            .iter_mut()
            .find(|known| flat::is_same_product(&known.factors, &term.factors))
        {
            Some(known) => known.value = known.value.add(&term.value)?,
            None => sum.push(term),
        }
    }
    Ok(sum)
}

fn scaled(mut terms: Vec<Term>, stride: &Stride) -> Result<Vec<Term>> {
    for term in &mut terms {
        term.factors.extend_from_slice(&stride.factors);
        term.value = term.value.scale(stride.scale)?;
    }
    Ok(terms)
}
