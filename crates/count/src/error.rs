//! Why there is no formula.

use tilewright_isl as isl;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("this has infinitely many points")]
    Unbounded,
    #[error("a polynomial with the value {0} cannot be summed")]
    NotANumber(String),
    #[error(transparent)]
    Isl(#[from] isl::Error),
}

pub type Result<T> = std::result::Result<T, Error>;
