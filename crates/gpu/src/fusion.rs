//! Joins neighbouring kernels, which saves launches.
//!
//! Two kernels of one thread each always can be joined. Two others can if they came from the same
//! loop nest, have no loops inside their threads, and pass no value from one thread to another:
//!
//! ```text
//! for i { A[i] = ..;  B[i] = A[i] }          one kernel
//! for i { A[i] = ..;  B[i] = A[i - 1] }      two kernels
//! ```

use itertools::Itertools;
use tilewright_isl::with_budget;
use tilewright_model::{Error, Loop, Result, Scop, StatementId, Tree};
use tilewright_tiling::{Constraints, Rationale};

use crate::attempt::BUDGET_OPERATIONS;
use crate::copies::strided_dimensions;
use crate::loops::is_independent;
use crate::stage::{Stage, Threads};

/// The most arguments of a kernel. OpenCL promises room for 1024 bytes of them.
const MOST_ARGUMENTS: usize = 128;

/// The `stages` within one iteration of the `host` loops, with as many neighbours joined as can be.
/// All tests share one budget, and the kernels that it does not reach stay as they are.
pub fn fuse_neighbours(
    scop: &Scop,
    host: &[Loop],
    stages: Vec<Stage>,
    constraints: &Constraints,
    rationale: &mut Rationale,
) -> Result<Vec<Stage>> {
    with_budget(BUDGET_OPERATIONS, || {
        let mut fused = Vec::new();
        for stage in stages {
            if let (Some(Stage::Threads(first)), Stage::Threads(second)) =
                (fused.last_mut(), &stage)
            {
                match joint_body(scop, host, first, second, constraints) {
                    Ok(Some(body)) => {
                        first.body = body;
                        continue;
                    }
                    Ok(None) => {}
                    Err(Error::GaveUp(failure)) => {
                        rationale.add_reason(format!("joining kernels was given up: {failure}"));
                    }
                    Err(error) => return Err(error),
                }
            }
            fused.push(stage);
        }
        Ok(fused)
    })
}

/// Both bodies in sequence, if the threads of `first` may run them.
fn joint_body(
    scop: &Scop,
    host: &[Loop],
    first: &Threads,
    second: &Threads,
    constraints: &Constraints,
) -> Result<Option<Tree>> {
    if first.loops.len() != second.loops.len() {
        return Ok(None);
    }
    let both = Tree::sequence([first.body.clone(), second.body.clone()]);
    let statements = both.statements();
    let is_straight_line = both.depth() == 0 && statements.len() == both.leaves().len();
    if !first.loops.is_empty() && !is_straight_line {
        return Ok(None);
    }
    if most_arguments(scop, host, &first.loops, &statements) > MOST_ARGUMENTS {
        return Ok(None);
    }
    for (around, other) in first.loops.iter().zip(&second.loops) {
        if !are_same_loop(around, other, &statements)?
            || !is_independent(scop, around, &constraints.among(&statements))?
        {
            return Ok(None);
        }
    }
    Ok(Some(both))
}

/// Whether both loops are around all of the statements, and count their iterations alike.
fn are_same_loop(first: &Loop, second: &Loop, statements: &[StatementId]) -> Result<bool> {
    for id in statements {
        let (Some(in_first), Some(in_second)) = (first.iteration.get(id), second.iteration.get(id))
        else {
            return Ok(false);
        };
        if !in_first.is_obviously_equal(in_second)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A bound on the arguments of a kernel. It gets the sizes, the iteration of each host loop, both
/// ends of each parallel loop, and for each array a buffer, an origin and its strides.
fn most_arguments(
    scop: &Scop,
    host: &[Loop],
    parallel: &[Loop],
    statements: &[StatementId],
) -> usize {
    let accesses = statements.iter().flat_map(|id| scop.shared_accesses(*id));
    let arrays = accesses.map(|access| access.array).unique();
    let for_arrays: usize = arrays
        .map(|array| 2 + strided_dimensions(&scop[array]))
        .sum();
    scop.parameters.len() + host.len() + 2 * parallel.len() + for_arrays
}

#[cfg(test)]
mod tests {
    use crate::examples::Example;

    /// The number of kernels for one loop around these statements.
    fn kernels_for(bodies: impl IntoIterator<Item = String>) -> usize {
        let mut statements = Vec::new();
        let mut times = Vec::new();
        for (number, body) in bodies.into_iter().enumerate() {
            statements.push((format!("S{number}[i] : 1 <= i < N"), body));
            times.push(format!("S{number}[i] -> [i, {number}]"));
        }
        Example::ordered(&times.join("; "), &statements)
            .kernels()
            .len()
    }

    #[test]
    fn a_value_that_changes_threads_needs_a_second_kernel() {
        assert_eq!(
            kernels_for(["A[i] = 1;", "B[i] = A[i];"].map(String::from)),
            1
        );
        assert_eq!(
            kernels_for(["A[i] = 1;", "B[i] = A[i - 1];"].map(String::from)),
            2
        );
    }

    #[test]
    fn twelve_and_thirteen_statements_are_treated_alike() {
        for count in [12, 13] {
            assert_eq!(
                kernels_for((0..count).map(|number| format!("A{number}[i] = 1;"))),
                1
            );
        }
    }

    #[test]
    fn a_kernel_does_not_outgrow_its_arguments() {
        // Each statement has eight arrays of its own, which take 16 arguments.
        let body = |number| {
            let operands =
                ["B", "C", "D", "E", "F", "G", "H"].map(|name| format!("{name}{number}[i]"));
            format!("A{number}[i] = {};", operands.join(" + "))
        };
        assert_eq!(kernels_for((0..7).map(body)), 1);
        assert_eq!(kernels_for((0..8).map(body)), 2);
    }
}
