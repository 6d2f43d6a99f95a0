//! What a kernel takes, as a plain value that is stored beside its library.
//!
//! For `void smooth(int n, double A[n + 2], double *B)` with a loop over `B[0]` to `B[n - 1]`:
//!
//! | Array | Its lengths | Its reaches |
//! | --- | --- | --- |
//! | `A` | `n + 2`, declared | whatever the loops touch of it |
//! | `B` | `n`, usual | `0` to `n - 1`, if `n >= 1` |
//!
//! A call finds `n` from a length, and is refused if a length differs or a reach leaves its array.

use serde::{Deserialize, Serialize};
use tilewright_isl::ast::Expr;
use tilewright_model::Type;

use super::formula;

#[derive(Debug, Serialize, Deserialize)]
pub struct Interface {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// `None` for `void`.
    pub result: Option<Type>,
    pub is_for_ranks: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub element: Type,
    /// `None` for a number.
    pub array: Option<Array>,
    /// A kernel file's default for a size.
    pub default: Option<i64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Array {
    pub dimensions: usize,
    /// Whether it is one run of elements to the function, so that it may have any other number of
    /// dimensions too.
    pub is_flat: bool,
    pub is_written: bool,
    pub lengths: Vec<Length>,
    pub reaches: Vec<Reach>,
}

/// What is measured of an array.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Along {
    Dimension(usize),
    /// All of its elements, in row-major order.
    Memory,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Length {
    pub along: Along,
    pub formula: Expr,
    /// If not, it is only what the loops suggest. It then binds the sizes that the caller leaves out.
    pub is_declared: bool,
}

/// Under `condition`, the function surely touches the subscripts `first` and `last`.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    pub along: Along,
    pub condition: Expr,
    pub first: Expr,
    pub last: Expr,
}

/// An affine length, which gives one of its sizes once the others are known.
pub struct Equation {
    /// The position of the array among the parameters, and of the length among the array's.
    pub array: usize,
    pub length: usize,
    /// The positions of its sizes among the parameters.
    pub sizes: Vec<usize>,
}

impl Array {
    /// The length along something of an array of this shape, if it has such a thing.
    pub fn measure(&self, shape: &[usize], along: Along) -> Option<usize> {
        match along {
            Along::Memory => Some(shape.iter().product()),
            Along::Dimension(dimension) => {
                (shape.len() == self.dimensions).then(|| shape[dimension])
            }
        }
    }
}

impl Interface {
    pub fn position(&self, name: &str) -> Option<usize> {
        let mut names = self.parameters.iter().map(|parameter| &parameter.name);
        names.position(|known| known == name)
    }

    /// Each parameter that is an array, after its position.
    pub fn arrays(&self) -> impl Iterator<Item = (usize, &Array)> {
        let numbered = self.parameters.iter().enumerate();
        numbered.filter_map(|(position, parameter)| Some((position, parameter.array.as_ref()?)))
    }

    /// Those of the declared lengths come first.
    pub fn equations(&self) -> Vec<Equation> {
        let mut equations = Vec::new();
        for is_declared in [true, false] {
            for (position, array) in self.arrays() {
                for (number, length) in array.lengths.iter().enumerate() {
                    if length.is_declared != is_declared || !formula::is_affine(&length.formula) {
                        continue;
                    }
                    let names = formula::names(&length.formula).into_iter();
                    equations.push(Equation {
                        array: position,
                        length: number,
                        sizes: names.filter_map(|name| self.position(name)).collect(),
                    });
                }
            }
        }
        equations
    }

    /// For each parameter, whether it is a size that the shapes alone can give.
    pub fn follows_from_shapes(&self) -> Vec<bool> {
        let equations = self.equations();
        let mut follows = vec![false; self.parameters.len()];
        loop {
            let mut solvable = equations.iter();
            match solvable.find_map(|equation| equation.only_unknown(|size| follows[size])) {
                Some(size) => follows[size] = true,
                None => return follows,
            }
        }
    }
}

impl Equation {
    /// The size that it can be solved for.
    pub fn only_unknown(&self, is_known: impl Fn(usize) -> bool) -> Option<usize> {
        let mut unknown = self.sizes.iter().copied().filter(|size| !is_known(*size));
        let first = unknown.next()?;
        unknown.next().is_none().then_some(first)
    }
}
