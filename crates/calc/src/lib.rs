//! A calculator for sets, relations and quasi-polynomials, in the spelling of iscc.
//!
//! ```
//! use tilewright_calc::{Calculator, NoFiles};
//!
//! let mut printed = Vec::new();
//! let script = "S := { [i] : 0 <= i < 10 }; card (S - { [i] : i % 2 = 0 });";
//! Calculator::default().run(script, &NoFiles, &mut |line| printed.push(line.to_owned()))?;
//! assert_eq!(printed, ["{ 5 }"]);
//! # Ok::<(), tilewright_calc::Error>(())
//! ```

mod analysis;
mod binary;
mod cursor;
mod files;
mod geometry;
mod points;
mod script;
mod unary;
mod value;

use std::collections::BTreeMap;
use std::ops::Range;

pub use cursor::is_complete;
pub use files::{Files, NoFiles, Program};

/// The variables that the statements so far have set.
#[derive(Default)]
pub struct Calculator {
    variables: BTreeMap<String, value::Value>,
}

/// Why a statement has no result.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    /// The bytes of the script that are at fault.
    pub range: Range<usize>,
}

impl Calculator {
    /// Runs the statements up to the first that fails. `print` gets each result, without a final
    /// newline.
    pub fn run(
        &mut self,
        script: &str,
        files: &dyn Files,
        print: &mut dyn FnMut(&str),
    ) -> Result<(), Error> {
        script::Script::new(script, &mut self.variables, files, print).run()
    }
}
