//! The hidden rows of flat arrays.
//!
//! `A[(i * m + j) * n + k]` is not affine. But if `A` has the *strides* `m * n` and `n`, it is the
//! affine `A[i][j][k]`. Recovering these subscripts is called *delinearisation*.
//!
//! An index is first written as a sum of [`Term`]s, here `i` times `m * n`, `j` times `n`, and `k`.
//! One attempt at the region only observes the factors of all terms. They are the array's strides
//! if each divides the one before, or if every index has them all. The next attempt gives each term to the subscript of its stride.
//! If some index does not fit, a last attempt leaves the array flat.
//!
//! Any split names the right address. The model also takes different subscripts to be different
//! addresses, which the generated code tests for each array that it writes.

use std::cmp::Reverse;

use itertools::Itertools;
use tilewright_isl::{Dim, Linear, PwAff, Set, Space};
use tilewright_model::Result;

use crate::syntax::{Expr, Place, Product, quotient};

/// A smaller constant factor is taken for a step or an interleaving, not for a row.
const SHORTEST_CONSTANT_ROW: i64 = 16;

/// The distance between two rows, in elements.
pub type Stride = Product;

/// `value` times a product of invariants.
pub struct Term {
    pub factors: Vec<Expr>,
    pub value: PwAff,
}

/// What is known of one array's rows.
#[derive(Debug, Clone, Default)]
pub struct Shape {
    /// The strides above 1, longest first.
    pub strides: Vec<Stride>,
    /// Whether `strides` is the conclusion of an earlier attempt.
    pub is_settled: bool,
    /// Whether some index does not fit any rows.
    pub is_irregular: bool,
    /// The strides that this attempt has come across.
    observed: Vec<Stride>,
    /// How many different products each index of this attempt has.
    product_counts: Vec<usize>,
}

/// The shape of each array, by its origin.
#[derive(Debug, Clone, Default)]
pub struct Shapes(Vec<(Place, Shape)>);

/// Whether two products have the same factors, in any order.
pub fn is_same_product(left: &[Expr], right: &[Expr]) -> bool {
    quotient(left, right).is_some_and(|remaining| remaining.is_empty())
}

fn gcd(left: i64, right: i64) -> i64 {
    if right == 0 {
        left.abs()
    } else {
        gcd(right, left % right)
    }
}

impl Shapes {
    /// The strides above 1 of the array with this origin. Each adds a dimension to it.
    pub fn strides(&self, origin: &Place) -> &[Stride] {
        match self.0.iter().find(|(known, _)| known == origin) {
            Some((_, shape)) => &shape.strides,
            None => &[],
        }
    }

    pub fn entry(&mut self, origin: Place) -> &mut Shape {
        let position = match self.0.iter().position(|(known, _)| *known == origin) {
            Some(position) => position,
            None => {
                self.0.push((origin, Shape::default()));
                self.0.len() - 1
            }
        };
        let (_, shape) = &mut self.0[position];
        shape
    }

    /// Draws the conclusions of an attempt. True if it had every array's rows right.
    pub fn settle(&mut self) -> bool {
        let mut was_right = true;
        for (_, shape) in &mut self.0 {
            let strides = shape.concluded_strides();
            was_right &= strides == shape.strides;
            shape.strides = strides;
            shape.is_settled = true;
        }
        was_right
    }
}

impl Shape {
    fn concluded_strides(&self) -> Vec<Stride> {
        if self.is_irregular {
            return Vec::new();
        }
        let mut strides = if self.is_settled {
            self.strides.clone()
        } else {
            self.observed.clone()
        };
        strides.sort_by_key(|stride| Reverse((stride.factors.len(), stride.scale)));
        let divide_each_other = strides
            .iter()
            .tuple_windows()
            .all(|(longer, shorter)| quotient(&longer.factors, &shorter.factors).is_some());
        // `t * width + h * size + c` has three subscripts too, unless other indices disagree.
        let are_always_together = self
            .product_counts
            .iter()
            .all(|count| *count == strides.len());
        if self.is_settled || divide_each_other || are_always_together {
            strides
        } else {
            Vec::new()
        }
    }

    /// Takes note of the strides that the terms of one index suggest.
    pub fn observe(&mut self, terms: &[Term]) -> Result<()> {
        let products = terms.iter().filter(|term| !term.factors.is_empty());
        self.product_counts.push(products.count());
        for term in terms {
            let linear = term.value.linear()?;
            if !term.factors.is_empty() {
                let scale = linear.as_ref().map_or(1, common_divisor).max(1);
                self.observe_product(&term.factors, scale);
            } else if let Some(linear) = linear {
                self.observe_constants(&linear);
            }
        }
        Ok(())
    }

    /// `4 * i * n` in one index and `6 * j * n` in another suggest the stride `2 * n`.
    fn observe_product(&mut self, factors: &[Expr], scale: i64) {
        match self
            .observed
            .iter_mut()
            .find(|stride| is_same_product(&stride.factors, factors))
        {
            Some(stride) => stride.scale = gcd(stride.scale, scale),
            None => self.observed.push(Stride {
                factors: factors.to_vec(),
                scale,
            }),
        }
    }

    /// `100 * i + j` suggests the stride 100. The smallest coefficient moves along a row.
    fn observe_constants(&mut self, index: &Linear) {
        let magnitudes = index
            .coefficients
            .iter()
            .map(|coefficient| coefficient.abs());
        for scale in magnitudes
            .filter(|magnitude| *magnitude > 0)
            .sorted()
            .dedup()
            .skip(1)
        {
            let stride = Stride::constant(scale);
            if scale >= SHORTEST_CONSTANT_ROW && !self.observed.contains(&stride) {
                self.observed.push(stride);
            }
        }
    }
}

/// The greatest number that divides all coefficients of the function, and its constant.
fn common_divisor(function: &Linear) -> i64 {
    let of_parameters = function
        .parameters
        .iter()
        .map(|(_, coefficient)| coefficient);
    function
        .coefficients
        .iter()
        .chain(of_parameters)
        .copied()
        .fold(function.constant, gcd)
}

/// Gives each term to the subscript of its stride. There is one subscript for each stride, and a
/// last one for the position in a row. `None` if a product is no multiple of any stride.
pub fn distribute(
    terms: Vec<Term>,
    strides: &[Stride],
    space: &Space,
) -> Result<Option<Vec<PwAff>>> {
    let mut subscripts = vec![PwAff::constant(space, 0)?; strides.len() + 1];
    for term in terms {
        let mut remainder = term.value;
        for (position, stride) in strides.iter().enumerate() {
            if is_same_product(&stride.factors, &term.factors)
                && let Some(rows) = whole_multiples(&remainder, stride.scale, space)?
            {
                // isl would leave the difference of a function with several cases in pieces.
                remainder = if stride.scale == 1 {
                    PwAff::constant(space, 0)?
                } else {
                    remainder.sub(&rows.scale(stride.scale)?)?
                };
                subscripts[position] = rows;
            }
        }
        if term.factors.is_empty() {
            subscripts[strides.len()] = remainder;
        } else if remainder.as_constant()? != Some(0) {
            return Ok(None);
        }
    }
    Ok(Some(subscripts))
}

/// The function with each coefficient divided by `scale`: `i + 1` for `100 * i + j + 101` and 100.
fn whole_multiples(function: &PwAff, scale: i64, space: &Space) -> Result<Option<PwAff>> {
    let linear = function.linear()?;
    if scale == 1 {
        return Ok(Some(function.clone()));
    }
    let Some(mut linear) = linear else {
        return Ok(None);
    };
    for coefficient in &mut linear.coefficients {
        *coefficient /= scale;
    }
    for (_, coefficient) in &mut linear.parameters {
        *coefficient /= scale;
    }
    linear.constant /= scale;
    Ok(Some(linear.to_function(space)?))
}

/// How many whole rows of this `length` the subscript `column` holds. In `i * n + j + n` it holds
/// one, and the element is `[i + 1][j]`. It is the count for which, at some sizes, all columns lie
/// inside a row.
pub fn carry(column: &PwAff, length: &PwAff, domain: &Set) -> Result<i64> {
    // Short rows, and loops that hardly move along them, would fit a wrong count by accident.
    let with_long_rows = domain.intersect(&length.plus(-8)?.non_negative_set()?)?;
    let mut telling_sizes = with_long_rows.params()?;
    if column.involves(Dim::In, 0, domain.rank()?)? {
        let columns = with_long_rows.apply(&column.to_map()?)?;
        let distances = columns.to(&columns)?.deltas()?;
        let distance = PwAff::coordinate(&distances.space()?, 0)?;
        telling_sizes = distances
            .intersect(&distance.plus(-2)?.non_negative_set()?)?
            .params()?;
    }
    for rows in [0, 1, -1, 2, -2, 3, -3, 4, -4] {
        let in_row = column.sub(&length.scale(rows)?)?;
        let inside = in_row
            .non_negative_set()?
            .intersect(&in_row.lt_set(length)?)?;
        let outside = with_long_rows.subtract(&inside)?;
        if !telling_sizes.is_subset(&outside.params()?)? {
            return Ok(rows);
        }
    }
    Ok(0)
}
