//! A lower bound on the traffic of a matrix product.
//!
//! By the Loomis-Whitney inequality, a rank that computes `W` of the products `A[i][k] * B[k][j]`
//! touches at least `3 W^(2/3)` elements of the three matrices. Those that it does not own must
//! travel. The argument goes back to Irony, Toledo and Tiskin, "Communication lower bounds for
//! distributed-memory matrix multiplication", 2004.

use itertools::Itertools;
use tilewright_isl::Dim;
use tilewright_model::{Access, Result, Scop, Statement, Update};

/// For a matrix product, the elements that some rank must send or receive under any balanced plan
/// that starts and ends with one copy of the data: `3 (work / P)^(2/3) - data / P`.
pub fn lower_bound(scop: &Scop, ranks: usize, sizes: &[(String, i64)]) -> Result<Option<f64>> {
    let deep = scop
        .statements
        .iter()
        .filter(|statement| statement.iterators.len() >= 3);
    let Ok(statement) = deep.exactly_one() else {
        return Ok(None);
    };
    let matrices = statement
        .accesses
        .iter()
        .filter(|access| access.subscripts.len() == 2 && access.is_affine())
        .collect_vec();
    if !is_product(scop, statement, &matrices)? {
        return Ok(None);
    }
    let mut data = 0.0;
    for matrix in matrices {
        data += matrix.relation.range()?.at(sizes)?.estimate_count()?;
    }
    let work = statement.domain.at(sizes)?.estimate_count()?;
    let ranks = ranks as f64;
    let touched = 3.0 * (work / ranks).powf(2.0 / 3.0);
    Ok(Some((touched - data / ranks).max(0.0)))
}

/// Whether it is an update in three loops, each of which is the only one that some matrix ignores.
fn is_product(scop: &Scop, statement: &Statement, matrices: &[&Access]) -> Result<bool> {
    if statement.iterators.len() != 3 || !matrices.iter().map(|matrix| matrix.array).all_unique() {
        return Ok(false);
    }
    let mut is_ignored = [false; 3];
    for matrix in matrices {
        if let [only] = ignored_loops(matrix)?[..] {
            is_ignored[only] = true;
        }
    }
    Ok(is_ignored == [true; 3] && Update::of(scop, statement).is_some())
}

fn ignored_loops(matrix: &Access) -> Result<Vec<usize>> {
    let mut ignored = Vec::new();
    for depth in 0..3 {
        let mut is_used = false;
        for subscript in matrix
            .subscripts
            .iter()
            .filter_map(|subscript| subscript.affine())
        {
            is_used |= subscript.involves(Dim::In, depth, 1)?;
        }
        if !is_used {
            ignored.push(depth);
        }
    }
    Ok(ignored)
}
