//! Sets written in Rust, with operators on affine variables.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Rem, Sub};

use crate::{Dim, Error, PwAff, Result, Set, Space};

/// A quasi-affine expression. `/` rounds down and `%` is never negative, as in isl.
///
/// An operator cannot return an error, so a fault such as a product of two variables travels along
/// and comes out of [`Affine::function`] or [`Condition::set`].
///
/// ```
/// use tilewright_isl::Affine;
///
/// let ([i, j], n) = (&Affine::variables("S", ["i", "j"]), Affine::parameter("N"));
/// let triangle = j.ge(0) & j.le(i) & (2 * i + 1).lt(&n) & !(j % 2).equals(0);
/// let expected = "[N] -> { S[i, j] : 0 <= j <= i and 2i + 1 < N and j % 2 = 1 }".parse()?;
/// assert!(triangle.set()?.is_equal(&expected)?);
/// assert!((i * j).function().is_err());
/// # Ok::<(), tilewright_isl::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Affine(Result<PwAff>);

/// Comparisons of [`Affine`] expressions, joined by `&`, `|` and `!`.
#[derive(Debug, Clone)]
pub struct Condition(Result<Set>);

impl Affine {
    /// The coordinates of the tuple `name[dimensions]`. An empty name leaves it unnamed.
    pub fn variables<const RANK: usize>(name: &str, dimensions: [&str; RANK]) -> [Affine; RANK] {
        let space = || {
            let space = if name.is_empty() {
                Space::anonymous(RANK)
            } else {
                Space::named(name, RANK)
            };
            let mut names = dimensions.iter().enumerate();
            names
                .try_fold(space?.universe()?, |set, (position, name)| {
                    set.with_dim_name(Dim::Set, position, name)
                })?
                .space()
        };
        std::array::from_fn(|position| {
            Affine(space().and_then(|space| PwAff::coordinate(&space, position)))
        })
    }

    /// A parameter. It goes with the variables of any tuple.
    pub fn parameter(name: &str) -> Affine {
        Affine(Space::unit().and_then(|space| PwAff::parameter(&space, name)))
    }

    /// The expression as isl's function, or the first fault in it.
    pub fn function(&self) -> Result<PwAff> {
        self.0.clone()
    }

    /// Combines the two on their common tuple.
    fn with<T>(
        &self,
        other: impl Into<Affine>,
        combine: fn(&PwAff, &PwAff) -> Result<T>,
    ) -> Result<T> {
        let left = self.function()?;
        let right = other.into().0?;
        let left_space = left.domain_space()?;
        let right_space = right.domain_space()?;
        match (left_space.is_params()?, right_space.is_params()?) {
            (true, false) => combine(&left.on(&right_space)?, &right),
            (false, true) => combine(&left, &right.on(&left_space)?),
            _ => combine(&left, &right),
        }
    }

    /// `self < other`.
    pub fn lt(&self, other: impl Into<Affine>) -> Condition {
        Condition(self.with(other, PwAff::lt_set))
    }

    /// `self <= other`.
    pub fn le(&self, other: impl Into<Affine>) -> Condition {
        Condition(self.with(other, PwAff::le_set))
    }

    /// `self > other`.
    pub fn gt(&self, other: impl Into<Affine>) -> Condition {
        other.into().lt(self)
    }

    /// `self >= other`.
    pub fn ge(&self, other: impl Into<Affine>) -> Condition {
        other.into().le(self)
    }

    /// `self = other`.
    pub fn equals(&self, other: impl Into<Affine>) -> Condition {
        Condition(self.with(other, PwAff::eq_set))
    }

    /// The lesser of the two.
    pub fn min(&self, other: impl Into<Affine>) -> Affine {
        Affine(self.with(other, PwAff::min))
    }

    /// The greater of the two.
    pub fn max(&self, other: impl Into<Affine>) -> Affine {
        Affine(self.with(other, PwAff::max))
    }
}

impl From<i64> for Affine {
    fn from(value: i64) -> Affine {
        Affine(Space::unit().and_then(|space| PwAff::constant(&space, value)))
    }
}

impl From<&Affine> for Affine {
    fn from(value: &Affine) -> Affine {
        value.clone()
    }
}

impl From<PwAff> for Affine {
    fn from(function: PwAff) -> Affine {
        Affine(Ok(function))
    }
}

methods!(PwAff {
    fn product(take self, take other: &PwAff) -> PwAff = isl_pw_aff_mul;
});

fn divisor(function: &PwAff) -> Result<i64> {
    let positive = function.as_constant()?.filter(|constant| *constant > 0);
    positive.ok_or_else(|| Error::Failed("a divisor must be a positive constant".to_owned()))
}

macro_rules! operators {
    ($($operator:ident, $method:ident, $combine:expr;)*) => { $(
        operators!(@one $operator, $method, $combine, Affine, T, T: Into<Affine>);
        operators!(@one $operator, $method, $combine, &Affine, T, T: Into<Affine>);
        operators!(@one $operator, $method, $combine, i64, Affine,);
        operators!(@one $operator, $method, $combine, i64, &Affine,);
    )* };
    (@one $operator:ident, $method:ident, $combine:expr, $left:ty, $right:ty, $($generics:tt)*) => {
        impl<$($generics)*> $operator<$right> for $left {
            type Output = Affine;

            fn $method(self, other: $right) -> Affine {
                Affine(Affine::from(self).with(other, $combine))
            }
        }
    };
}

operators! {
    Add, add, PwAff::add;
    Sub, sub, PwAff::sub;
    Mul, mul, PwAff::product;
    Div, div, |left, right| left.floor_div(divisor(right)?);
    Rem, rem, |left, right| left.modulo(divisor(right)?);
}

impl Neg for &Affine {
    type Output = Affine;

    fn neg(self) -> Affine {
        0 - self
    }
}

impl Neg for Affine {
    type Output = Affine;

    fn neg(self) -> Affine {
        -&self
    }
}

impl Condition {
    /// The tuples that satisfy the condition, or the first fault in it.
    pub fn set(&self) -> Result<Set> {
        self.0.as_ref().map_err(Clone::clone)?.coalesce()
    }

    fn with(self, other: Condition, combine: fn(&Set, &Set) -> Result<Set>) -> Result<Set> {
        // A condition on the parameters alone takes the tuple of the other.
        let lifted = |set: &Set, like: &Set| {
            if set.space()?.is_params()? {
                like.space()?.universe()?.intersect_params(set)
            } else {
                Ok(set.clone())
            }
        };
        let left = self.0?;
        let right = other.0?;
        combine(&lifted(&left, &right)?, &lifted(&right, &left)?)
    }
}

impl BitAnd for Condition {
    type Output = Condition;

    fn bitand(self, other: Condition) -> Condition {
        Condition(self.with(other, Set::intersect))
    }
}

impl BitOr for Condition {
    type Output = Condition;

    fn bitor(self, other: Condition) -> Condition {
        Condition(self.with(other, Set::union))
    }
}

impl Not for Condition {
    type Output = Condition;

    fn not(self) -> Condition {
        Condition(self.0.and_then(|set| set.complement()))
    }
}
