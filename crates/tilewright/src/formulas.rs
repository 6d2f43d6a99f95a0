//! Counts as formulas, in the form in which `explain` and `comm` print them.
//!
//! ```text
//! S0  steps * (n - 2)^2  if n >= 3 and steps >= 1
//! ```

use std::fmt;

use serde::Serialize;
use tilewright_count::{self as count, Notation, Piecewise};
use tilewright_isl::{fair_share, with_share};
use tilewright_model as model;

/// The flags that ask for formulas.
#[derive(clap::Args, Clone, Copy, Default)]
pub struct Wanted {
    /// Also give the counts as formulas in the sizes
    #[arg(long)]
    formulas: bool,
    /// Print only those formulas, as LaTeX
    #[arg(long, conflicts_with = "json")]
    pub latex: bool,
}

impl Wanted {
    pub fn any(self) -> bool {
        self.formulas || self.latex
    }
}

#[derive(Serialize)]
pub struct Formula {
    /// The statement or the array that is counted.
    pub of: String,
    /// The count is 0 where no condition holds. `None` if counting ran out of its budget.
    cases: Option<Vec<Case>>,
    latex: Option<String>,
}

#[derive(Serialize)]
struct Case {
    formula: String,
    condition: String,
}

/// A formula for each item. They share what is left of the budget.
pub fn for_each<T>(
    items: &[(String, T)],
    count: impl Fn(&T) -> count::Result<Piecewise>,
) -> model::Result<Vec<Formula>> {
    let mut formulas = Vec::new();
    for (position, (name, item)) in items.iter().enumerate() {
        let share = 0.8 * fair_share(items.len() - position);
        formulas.push(
            match with_share(share, || Formula::new(name, &count(item)?)) {
                Ok(formula) => formula,
                Err(count::Error::Isl(_)) => Formula {
                    of: name.clone(),
                    cases: None,
                    latex: None,
                },
                Err(error) => return Err(model::Error::Internal(format!("{name}: {error}"))),
            },
        );
    }
    Ok(formulas)
}

impl Formula {
    fn new(name: &str, count: &Piecewise) -> count::Result<Formula> {
        let cases = count.cases(Notation::Isl)?.into_iter();
        let cases = cases.map(|count::Case { formula, condition }| Case { formula, condition });
        Ok(Formula {
            of: name.to_owned(),
            cases: Some(cases.collect()),
            latex: Some(count.latex()?),
        })
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.of;
        let cases = match self.cases.as_deref() {
            None => return write!(out, "{name}  has no formula within the budget"),
            Some([]) => return write!(out, "{name}  0"),
            Some(cases) => cases,
        };
        for (number, Case { formula, condition }) in cases.iter().enumerate() {
            let label = if number == 0 { name.as_str() } else { "" };
            let word = if condition.is_empty() { "" } else { "  if " };
            writeln!(out, "{label:<0$}  {formula}{word}{condition}", name.len())?;
        }
        Ok(())
    }
}

/// An equation `function(name) = ..` for each formula, after `remark` as a comment.
pub fn latex(remark: &str, function: &str, formulas: &[Formula]) -> String {
    let mut text = format!("% {remark}\n");
    for formula in formulas {
        // The names are identifiers of C or of isl, and the model spells them without `$`.
        let name = formula.of.replace('_', r"\_");
        text += &match &formula.latex {
            Some(value) => {
                format!("\\[ \\mathrm{{{function}}}(\\mathtt{{{name}}}) = {value} \\]\n")
            }
            None => format!("% {formula}\n"),
        };
    }
    text
}
