//! A calculator for sets, relations and quasi-polynomials, in the spelling of iscc.
//!
//! ```
//! let mut printed = Vec::new();
//! let script = "S := { [i] : 0 <= i < 10 }; card (S - { [i] : i % 2 = 0 });";
//! tilewright_calc::Calculator::default().run(script, &mut |line| printed.push(line.to_owned()))?;
//! assert_eq!(printed, ["{ 5 }"]);
//! # Ok::<(), tilewright_calc::Error>(())
//! ```

mod binary;
mod cursor;
mod script;
mod unary;
mod value;

use std::collections::BTreeMap;
use std::ops::Range;

pub use cursor::is_complete;

/// isl operations for one statement.
const BUDGET: u64 = 30_000_000;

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
    pub fn run(&mut self, script: &str, print: &mut dyn FnMut(&str)) -> Result<(), Error> {
        let mut script = script::Script::new(script, &mut self.variables);
        while !script.is_over() {
            if let Some(result) = tilewright_isl::with_budget(BUDGET, || script.statement())? {
                print(&result);
            }
        }
        Ok(())
    }
}
