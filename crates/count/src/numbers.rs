//! Exact vectors and matrices.

use dashu_int::ops::{Gcd, UnsignedAbs};
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;

pub type Vector = Vec<RBig>;
/// A list of rows.
pub type Matrix = Vec<Vector>;

/// The least positive integer whose product with each number is an integer.
pub fn common_denominator<'a>(numbers: impl IntoIterator<Item = &'a RBig>) -> UBig {
    let mut multiple = UBig::ONE;
    for number in numbers {
        let denominator = number.denominator();
        multiple = &multiple / (&multiple).gcd(denominator) * denominator;
    }
    multiple
}

/// The greatest number of which all are whole multiples. It is 1 if all are 0.
pub fn common_factor<'a>(numbers: impl IntoIterator<Item = &'a RBig>) -> RBig {
    let numbers: Vec<&RBig> = numbers.into_iter().filter(|x| !x.is_zero()).collect();
    let numerators = numbers.iter().map(|x| x.numerator().unsigned_abs());
    let divisor = numerators.reduce(|a, b| a.gcd(b)).unwrap_or(UBig::ONE);
    RBig::from_parts(IBig::from(divisor), common_denominator(numbers))
}

/// The shortest integer vector of the same direction.
pub fn primitive(vector: &[RBig]) -> Vector {
    let factor = common_factor(vector);
    vector.iter().map(|entry| entry / &factor).collect()
}

pub fn dot(left: &[RBig], right: &[RBig]) -> RBig {
    let products = left.iter().zip(right).map(|(x, y)| x * y);
    products.fold(RBig::ZERO, |sum, product| sum + product)
}

/// `weights[0] * rows[0] + weights[1] * rows[1] + ..`, for a square matrix.
pub fn combination(weights: &[RBig], rows: &Matrix) -> Vector {
    let mut sum = vec![RBig::ZERO; rows.len()];
    for (weight, row) in weights.iter().zip(rows) {
        add_multiple(&mut sum, weight, row);
    }
    sum
}

fn add_multiple(sum: &mut Vector, factor: &RBig, other: &[RBig]) {
    if factor.is_zero() {
        return;
    }
    for (entry, addend) in sum.iter_mut().zip(other) {
        *entry += factor * addend;
    }
}

pub fn transpose(square: &Matrix) -> Matrix {
    let column = |position: usize| square.iter().map(|row| row[position].clone()).collect();
    (0..square.len()).map(column).collect()
}

/// The inverse of a square matrix, by Gauss-Jordan elimination.
pub fn inverse(square: &Matrix) -> Option<Matrix> {
    let size = square.len();
    let mut rows = square.clone();
    for (position, row) in rows.iter_mut().enumerate() {
        row.resize(2 * size, RBig::ZERO);
        row[size + position] = RBig::ONE;
    }
    for column in 0..size {
        let pivot = (column..size).find(|&row| !rows[row][column].is_zero())?;
        rows.swap(column, pivot);
        let divisor = &rows[column][column];
        let unit_row: Vector = rows[column].iter().map(|x| x / divisor).collect();
        for row in &mut rows {
            let factor = -&row[column];
            add_multiple(row, &factor, &unit_row);
        }
        rows[column] = unit_row;
    }
    Some(rows.iter().map(|row| row[size..].to_vec()).collect())
}

/// The positions of the rows that are no combination of earlier ones.
pub fn independent_rows(rows: &Matrix) -> Vec<usize> {
    let mut positions = Vec::new();
    let mut echelon: Vec<(usize, Vector)> = Vec::new();
    for (position, row) in rows.iter().enumerate() {
        let mut rest = row.clone();
        for (column, earlier) in &echelon {
            let factor = -(&rest[*column] / &earlier[*column]);
            add_multiple(&mut rest, &factor, earlier);
        }
        if let Some(column) = rest.iter().position(|entry| !entry.is_zero()) {
            echelon.push((column, rest));
            positions.push(position);
        }
    }
    positions
}
