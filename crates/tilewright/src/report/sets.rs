//! isl's sets as rows of integers, which the report's script can search.
//!
//! isl writes a stride or a tile with a floor. Each floor becomes a further variable `q`, with the
//! two rows that say `q = floor(e / d)`:
//!
//! ```text
//! { [i] : i = 4 floor(i/4) }      i - 4q >= 0,  4q + 3 - i >= 0,  i - 4q = 0
//! ```

use tilewright_isl::plain::{self, Factor, Sum};
use tilewright_isl::{self as isl, Set};
use tilewright_model::{Error, Result};
use tilewright_viz::report::facts::IntegerSet;

/// The script counts in doubles, which must hold a coefficient times a coordinate exactly.
const GREATEST_NUMBER: i64 = 1 << 48;

/// The rows of one convex piece. A row may be shorter than the last, and then lacks only zeros.
struct Piece<'a> {
    /// For each parameter of the set, its variable.
    parameters: &'a [Option<usize>],
    /// The variable of the set's first coordinate, and that of the first floor.
    first_coordinate: usize,
    first_floor: usize,
    /// Each floor's dividend and divisor.
    floors: Vec<(Vec<i64>, i64)>,
    rows: Vec<Vec<i64>>,
}

/// The set, with the parameters of these names as its first coordinates. It may use no others.
pub fn integer_set(set: &Set, parameters: &[String]) -> Result<IntegerSet> {
    let set = set.flatten()?;
    let names = set.space()?.parameter_names()?;
    let variables: Vec<_> = names
        .iter()
        .map(|name| parameters.iter().position(|known| known == name))
        .collect();
    let coordinates = parameters.len() + set.rank()?;
    let mut pieces = Vec::new();
    for constraints in plain::constraints(&set)? {
        let mut piece = Piece {
            parameters: &variables,
            first_coordinate: parameters.len(),
            first_floor: coordinates,
            floors: Vec::new(),
            rows: Vec::new(),
        };
        for constraint in constraints {
            let (row, _) = piece.row(&constraint.sum)?;
            if constraint.is_equality {
                piece.rows.push(negated(&row));
            }
            piece.rows.push(row);
        }
        for row in &mut piece.rows {
            row.resize(1 + coordinates + piece.floors.len(), 0);
        }
        pieces.push(piece.rows);
    }
    Ok(IntegerSet {
        coordinates,
        pieces,
    })
}

/// The same in pieces that share no point, so that their sizes add up.
pub fn in_disjoint_pieces(set: &Set, parameters: &[String]) -> Result<IntegerSet> {
    integer_set(&set.compute_divs()?.make_disjoint()?, parameters)
}

impl Piece<'_> {
    /// The sum as a row over a common denominator.
    fn row(&mut self, sum: &Sum) -> Result<(Vec<i64>, i64)> {
        let mut row = vec![0];
        let mut common = 1;
        for term in sum {
            let (numerator, denominator) = fraction(&term.coefficient)?;
            let column = match term.factors.first() {
                None => 0,
                Some(factor) => 1 + self.variable(factor)?,
            };
            let widening = denominator / gcd(common, denominator);
            common = times(common, widening)?;
            row.resize(row.len().max(column + 1), 0);
            for entry in &mut row {
                *entry = times(*entry, widening)?;
            }
            row[column] += times(numerator, common / denominator)?;
        }
        Ok((row, common))
    }

    fn variable(&mut self, factor: &Factor) -> Result<usize> {
        match factor {
            Factor::Coordinate(position) => Ok(self.first_coordinate + position),
            Factor::Parameter(position) => self.parameters[*position].ok_or_else(|| {
                Error::Internal("a set of the report has a size without a value".to_owned())
            }),
            Factor::Floor(quotient) => {
                let floor = self.row(quotient)?;
                Ok(self.floor_variable(floor))
            }
        }
    }

    /// The variable for `floor(dividend / divisor)`, which is defined when it is first used.
    fn floor_variable(&mut self, floor: (Vec<i64>, i64)) -> usize {
        if let Some(known) = self.floors.iter().position(|other| *other == floor) {
            return self.first_floor + known;
        }
        let variable = self.first_floor + self.floors.len();
        let (dividend, divisor) = &floor;
        let mut remainder = dividend.clone();
        remainder.resize(variable + 2, 0);
        remainder[variable + 1] = -divisor;
        let mut below_divisor = negated(&remainder);
        below_divisor[0] += divisor - 1;
        self.rows.extend([remainder, below_divisor]);
        self.floors.push(floor);
        variable
    }
}

fn negated(row: &[i64]) -> Vec<i64> {
    row.iter().map(|entry| -entry).collect()
}

/// Reads `3` or `-3/4`.
fn fraction(text: &str) -> isl::Result<(i64, i64)> {
    let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
    let parts = numerator.parse().ok().zip(denominator.parse().ok());
    parts.ok_or(isl::Error::Overflow)
}

fn times(first: i64, second: i64) -> isl::Result<i64> {
    let product = first.checked_mul(second);
    product
        .filter(|product| product.unsigned_abs() <= GREATEST_NUMBER as u64)
        .ok_or(isl::Error::Overflow)
}

fn gcd(first: i64, second: i64) -> i64 {
    if second == 0 {
        first
    } else {
        gcd(second, first % second)
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    /// The points from -12 to 12 for which some values of the further variables meet all rows.
    fn points(set: &IntegerSet) -> Vec<Vec<i64>> {
        let mut points = Vec::new();
        for rows in &set.pieces {
            for point in (1..rows[0].len())
                .map(|_| -12..=12)
                .multi_cartesian_product()
            {
                let value = |row: &Vec<i64>| {
                    row[0] + row[1..].iter().zip(&point).map(|(a, x)| a * x).sum::<i64>()
                };
                if rows.iter().all(|row| value(row) >= 0) {
                    points.push(point[..set.coordinates].to_vec());
                }
            }
        }
        points.into_iter().sorted().collect()
    }

    #[test]
    fn the_rows_have_the_points_of_the_set() -> Result<()> {
        for text in [
            "{ [i] : -9 <= i <= 9 and i mod 4 = 1 }",
            "{ [i] : -9 <= i <= 9 and floor((i + floor(i/3))/2) mod 2 = 0 }",
            "{ [i, j] : -5 <= i <= j <= 5 and (2i + 3j) mod 5 < 2; [i, j] : j = 1 and 0 <= i < 8 }",
        ] {
            let set: Set = text.parse()?;
            assert_eq!(
                points(&in_disjoint_pieces(&set, &[])?),
                set.points()?,
                "{text}"
            );
        }
        Ok(())
    }

    #[test]
    fn sizes_become_the_first_coordinates() -> Result<()> {
        let set = "[m, n] -> { [i] : m = 1 and 0 <= i < n <= 2 }".parse()?;
        let rows = integer_set(&set, &["n".to_owned(), "m".to_owned()])?;
        assert_eq!(points(&rows), [[1, 1, 0], [2, 1, 0], [2, 1, 1]]);
        Ok(())
    }
}
