//! A user's own transformations: a script of named steps over loops by name.
//!
//! ```text
//! skew i by t            t, i           =>    t, t + i
//! tile t 32 i 64                        =>    t/32, (t + i)/64, t, t + i
//! skew i_tile by t_tile
//! interchange t_tile i_tile
//! parallel t_tile                       =>    wavefronts of tiles
//! ```
//!
//! The verifier checks the order after each step, so an error names the first step that breaks a
//! dependence. `step` reads the steps, `apply` carries them out on the `nest` of named loops, and
//! `lower` makes a schedule tree of that. `derive` goes the other way, from a tree to steps.

mod apply;
mod derive;
mod lower;
mod nest;
mod step;
#[cfg(test)]
mod tests;

use tilewright_model::verify::{Plan, Program};
use tilewright_model::{Error, Reordering, Result, Span, Tree};

use nest::Nest;
use step::Step;

/// The steps for each region.
pub struct Script {
    pub parts: Vec<Part>,
}

pub struct Part {
    /// How many regions of the file come before the one that it is for.
    pub region: usize,
    pub span: Span,
    steps: Vec<(Step, Span)>,
}

impl Script {
    /// Reads a step from each line. `region 2` starts the steps for the file's second region.
    pub fn parse(text: &str) -> Result<Script> {
        let mut parts: Vec<Part> = Vec::new();
        for (line, span) in step::lines(text) {
            let region = step::region_number(&line, span)?;
            if region.is_some() || parts.is_empty() {
                let region = region.map_or(0, |number| number - 1);
                if parts.iter().any(|part| part.region == region) {
                    let message = "this region has steps further up";
                    return Err(Error::invalid(span, message, "put its steps together"));
                }
                let steps = Vec::new();
                parts.push(Part {
                    region,
                    span,
                    steps,
                });
            }
            if let (None, Some(part)) = (region, parts.last_mut()) {
                part.steps.push((Step::parse(&line, span)?, span));
            }
        }
        if parts.is_empty() {
            let hint = "`tilewright explain --as-script` writes one to start from";
            return Err(Error::invalid(
                Span::from(0..0),
                "this script is empty",
                hint,
            ));
        }
        Ok(Script { parts })
    }
}

impl Part {
    /// The order that the steps give. An error points at the step that is at fault.
    pub fn run(&self, program: &Program, reordering: Reordering) -> Result<Plan> {
        let mut nest = Nest::of(
            program.scop(),
            &program.scop().order,
            nest::Naming::Iterators,
        )?;
        let mut plan = program.schedule(program.scop().order.clone(), reordering)?;
        for (step, span) in &self.steps {
            let outcome = apply::apply(&mut nest, step)
                .and_then(|()| program.schedule(lower::to_tree(&nest, reordering)?, reordering));
            plan = outcome.map_err(|error| at_step(error, *span))?;
        }
        Ok(plan)
    }
}

fn at_step(error: Error, span: Span) -> Error {
    match error {
        Error::Unverified(violation) => Error::invalid(
            span,
            format!("after this step {violation}"),
            "keep the dependent instances in their order; `tilewright explain` lists the dependences",
        ),
        other => {
            let refusal = other.into_refusal(Some(span));
            Error::invalid(span, refusal.message, refusal.hint)
        }
    }
}

/// Verified steps that give the program the order of `tree`, one on each line. `None` if the tree
/// splits a statement, or is legal only with storage that a script cannot ask for.
pub fn steps_for(program: &Program, tree: &Tree, reordering: Reordering) -> Result<Option<String>> {
    let scop = program.scop();
    let leaves = tree.leaves().len();
    if leaves != scop.order.leaves().len() || leaves != tree.statements().len() {
        return Ok(None);
    }
    for derive in [derive::by_named_steps, derive::by_one_order] {
        let text = match derive(scop, tree) {
            Ok(text) => text,
            Err(error) if error.is_out_of_budget() => return Err(error),
            Err(_) => continue,
        };
        let script = Script::parse(&text)?;
        let mut parts = script.parts.iter();
        if parts.all(|part| part.run(program, reordering).is_ok()) {
            return Ok(Some(text));
        }
    }
    Ok(None)
}
