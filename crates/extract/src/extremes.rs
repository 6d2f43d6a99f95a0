//! The first candidate of a minimum or maximum, moved behind the others.
//!
//! A dynamic program often starts from a neighbouring cell, which is the last to be ready. All
//! other candidates would have to wait for it. On integers their order does not matter:
//!
//! ```c
//! best = W[i][j - 1];  for (k ..) best = MIN(best, W[i][k] + W[k + 1][j]);
//! best = INT_MAX;      for (k ..) best = MIN(best, W[i][k] + W[k + 1][j]);  best = MIN(best, W[i][j - 1]);
//! ```

use tilewright_model::{BinaryOp, ExprKind, ReductionOp, Type};

use crate::syntax::{
    Expr, RegionSyntax, Stmt, converted, first_assignment, first_change, integer, mentions, places,
};

pub fn defer_first_candidates(region: &mut RegionSyntax) {
    let whole = region.statements.clone();
    rewrite_block(&mut region.statements, &whole);
}

fn rewrite_block(block: &mut Vec<Stmt>, whole: &[Stmt]) {
    for position in (1..block.len()).rev() {
        if let Some([start, end]) = deferred(&block[position - 1], &block[position], whole) {
            block[position - 1] = Stmt::Expr(start);
            block.insert(position + 1, Stmt::Expr(end));
        }
    }
    for inner in block.iter_mut().flat_map(Stmt::blocks_mut) {
        rewrite_block(inner, whole);
    }
}

/// What replaces the assignment `first`, and what follows the loop `search`.
fn deferred(first: &Stmt, search: &Stmt, whole: &[Stmt]) -> Option<[Expr; 2]> {
    let [best, candidate] = first.integer_assignment()?;
    let Stmt::For(header) = search else {
        return None;
    };
    let [update] = &header.body[..] else {
        return None;
    };
    let operator = extremum(update, best)?;
    let written: Vec<_> = whole
        .iter()
        .flat_map(Stmt::assigned_places)
        .map(|place| place.origin())
        .collect();
    let reads_table =
        places(candidate).any(|place| place.is_indexed() && written.contains(&place.origin()));
    let is_in_header = search.expressions().iter().any(|part| mentions(part, best));
    let can_wait = first_assignment(candidate).is_none()
        && first_change(candidate, std::slice::from_ref(search)).is_none();
    if best.ty != Type::Int || !reads_table || is_in_header || !can_wait {
        return None;
    }

    let span = best.span;
    let (identity, keeps) = match operator {
        ReductionOp::Min => (i32::MAX, BinaryOp::Less),
        _ => (i32::MIN, BinaryOp::Greater),
    };
    let start = Expr::assign(best.clone(), integer(identity.into(), span));
    let candidate = converted(candidate.clone(), best.ty);
    let is_better = Expr::binary(keeps, best.clone(), candidate.clone(), Type::Int);
    let choice = ExprKind::Conditional(Box::new([is_better, best.clone(), candidate]));
    Some([
        start,
        Expr::assign(best.clone(), Expr::new(choice, best.ty, span)),
    ])
}

/// The operator, if the statement is `best = a < b ? a : b` or the like, with `best` as `a` or `b`.
fn extremum(update: &Stmt, best: &Expr) -> Option<ReductionOp> {
    let (condition, then, otherwise) = match update {
        Stmt::If {
            condition,
            then,
            otherwise,
            ..
        } if otherwise.is_empty() && then.len() == 1 => {
            let [target, value] = then[0].integer_assignment()?;
            (target == best).then_some((condition, value, best))?
        }
        _ => {
            let [target, value] = update.integer_assignment()?;
            let ExprKind::Conditional(parts) = &value.kind else {
                return None;
            };
            (target == best).then_some((&parts[0], &parts[1], &parts[2]))?
        }
    };
    let other = if then == best { otherwise } else { then };
    let has_best = then == best || otherwise == best;
    if !has_best
        || other.ty != best.ty
        || mentions(other, best)
        || first_assignment(other).is_some()
    {
        return None;
    }
    let [smaller, larger] = condition.ordered_operands()?;
    if [then, otherwise] == [smaller, larger] {
        return Some(ReductionOp::Min);
    }
    ([then, otherwise] == [larger, smaller]).then_some(ReductionOp::Max)
}
