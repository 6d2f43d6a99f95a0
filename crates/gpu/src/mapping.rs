//! The passes in order, from a program to a verified mapping.

use itertools::Itertools;
use tilewright_isl::with_budget;
use tilewright_model::verify::{Plan, Program};
use tilewright_model::{ArrayId, Error, Loop, Mark, Result, Scop, Span, Tree};
use tilewright_tiling::{Constraints, Rationale, Strategy};

use crate::attempt::BUDGET_OPERATIONS;
use crate::copies::{Resident, find_residents};
use crate::host_loops::find_stages;
use crate::kernel::Kernel;
use crate::loops::{common_loops, inside};
use crate::options::{Input, Options};
use crate::points::map_points;
use crate::stage::Stage;

/// A verified plan, and how each of its kernels runs.
#[derive(Debug, Clone)]
pub struct Mapping {
    plan: Plan,
    kernels: Vec<Kernel>,
    residents: Vec<Resident>,
}

impl Mapping {
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// By the numbers in their marks.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The arrays that live on the device while the region runs.
    pub fn residents(&self) -> &[Resident] {
        &self.residents
    }
}

/// Maps a program whose accesses are all confined to known elements. Fails if no loop is parallel.
pub fn map(program: &Program, options: &Options, rationale: &mut Rationale) -> Result<Mapping> {
    let scop = program.scop();
    let input = Input { scop, options };
    if let Some(strategy) = options.tiling.strategy
        && strategy > Strategy::Affine
    {
        let name = strategy.name();
        rationale.add_reason(format!(
            "{name} tiling is for CPUs, so the tiles are those of the parallel loops"
        ));
    }
    let constraints = dependences(input)?;
    let stages = find_stages(input, &constraints, rationale)?;
    if !options.is_phase && !stages.iter().any(Stage::is_parallel) {
        return Err(unsupported(
            scop,
            "no loop of this region can run in parallel on a GPU",
            "`tilewright explain` lists the dependences that order its loops",
        ));
    }
    let mut kernels = Vec::new();
    let tree = build_tree(input, &[], stages, &mut kernels, rationale)?;
    let is_split = tree.leaves().len() > tree.statements().len();
    let plan = program.schedule(tree, options.tiling.reordering)?;
    rationale.strategies.push(if is_split {
        Strategy::Split
    } else {
        Strategy::InPlace
    });
    let residents = find_residents(input, rationale)?;
    Ok(Mapping {
        plan,
        kernels,
        residents,
    })
}

/// A refusal that points at the start of the region.
fn unsupported(scop: &Scop, message: &str, hint: &str) -> Error {
    let start = scop.span.start;
    Error::unsupported(Span::from(start..start + 1), message, hint)
}

/// Every mapping needs the dependences, so without them there is no simpler one to try.
fn dependences(input: Input) -> Result<Constraints> {
    let scop = input.scop;
    let reordering = input.options.tiling.reordering;
    let budget = BUDGET_OPERATIONS * (2 + scop.statements.len() as u64 / 4);
    let is_scalar = |array: ArrayId| scop[array].rank() == 0;
    let analyse = || Constraints::of(scop, &[], &scop.order, reordering, &is_scalar);
    match with_budget(budget, analyse) {
        Err(Error::GaveUp(failure)) => Err(unsupported(
            scop,
            &format!("the dependences of this region are not known ({failure})"),
            "split it into several regions, or simplify its bounds and conditions",
        )),
        result => result,
    }
}

/// The schedule of the `stages` inside the `host` loops. Their kernels are added to `kernels`.
fn build_tree(
    input: Input,
    host: &[Loop],
    stages: Vec<Stage>,
    kernels: &mut Vec<Kernel>,
    rationale: &mut Rationale,
) -> Result<Tree> {
    let mut children = Vec::new();
    for stage in stages {
        let mapped = match stage {
            Stage::Host(around, inner) => {
                let body = build_tree(input, &inside(host, &around), inner, kernels, rationale)?;
                note_if_new(input.scop, &around, &body, rationale)?;
                children.push(around.around(body));
                continue;
            }
            Stage::Threads(threads) => {
                for around in &threads.loops {
                    note_if_new(input.scop, around, &threads.body, rationale)?;
                }
                map_points(input, host, threads, rationale)?
            }
            Stage::Product(product) => *product,
        };
        children.push(Tree::Mark(
            Mark::Kernel(kernels.len()),
            Box::new(mapped.tree),
        ));
        kernels.push(mapped.kernel);
    }
    Ok(Tree::sequence(children))
}

/// Gives a reason if the loop around `body` is none of the original's.
fn note_if_new(scop: &Scop, around: &Loop, body: &Tree, rationale: &mut Rationale) -> Result<()> {
    let statements = body.statements();
    // A loop over panels has a reason of its own.
    if around.of(statements[0]).linear()?.is_none() {
        return Ok(());
    }
    let is_same = |original: &Loop| {
        let agrees = |id| original.of(id).is_obviously_equal(around.of(id)) == Ok(true);
        statements.iter().copied().all(agrees)
    };
    if common_loops(&scop.order.only(&statements)?)
        .iter()
        .any(is_same)
    {
        return Ok(());
    }
    let names = statements.iter().map(|id| &scop[*id].name).join(", ");
    rationale.add_reason(format!(
        "{names}: the loops are skewed or fused, which gives more parallel ones"
    ));
    rationale.strategies.push(Strategy::Affine);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{Example, LINE};

    #[test]
    fn a_region_without_a_parallel_loop_is_unsupported() {
        let result = Example::new(&[(LINE, "A[i] = A[i - 1];")]).map();
        assert!(matches!(result, Err(Error::Unsupported(_))));
    }

    #[test]
    fn a_sequential_part_beside_a_parallel_one_gets_one_thread() -> Result<()> {
        let statements = [
            (LINE, "A[i] = B[i];"),
            ("T[i] : 1 <= i < N", "A[i] += A[i - 1];"),
        ];
        let mapping = Example::new(&statements).map()?;
        let threads = mapping.kernels().iter().map(|kernel| kernel.threads);
        assert_eq!(threads.collect_vec(), [[256, 1, 1], [1, 1, 1]]);
        Ok(())
    }
}
