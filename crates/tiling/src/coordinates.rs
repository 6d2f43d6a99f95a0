//! A statement in other coordinates. With `t = 2 r + 1`, `S[t, i]: A[i] = x[t]` becomes
//! `S[r, i]: A[i] = x[2 r + 1]`.

use tilewright_isl::{Map, Set};
use tilewright_model::{Expr, ExprKind, Operand, Result, Statement, Stmt, Subscript};

/// The statement on `domain`, each instance of which does what its image under `to_old` did.
pub fn renumbered(old: &Statement, domain: Set, to_old: &Map) -> Result<Statement> {
    let mut new = old.clone();
    for access in &mut new.accesses {
        access.relation = to_old
            .intersect_domain(&domain)?
            .apply_range(&access.relation)?;
        for subscript in &mut access.subscripts {
            *subscript = match subscript {
                Subscript::Affine(function) => Subscript::Affine(function.after(to_old)?),
                Subscript::Dynamic(term) => Subscript::Dynamic(term_after(term, to_old)?),
            };
        }
    }
    new.body = body_after(&old.body, to_old)?;
    new.name = domain.name()?.unwrap_or_default();
    new.domain = domain;
    Ok(new)
}

fn body_after(body: &[Stmt<Operand>], to_old: &Map) -> Result<Vec<Stmt<Operand>>> {
    let term = |term| term_after(term, to_old);
    let mut changed = Vec::new();
    for statement in body {
        changed.push(match statement {
            Stmt::Expr(expr) => Stmt::Expr(term(expr)?),
            Stmt::When(chosen, expr) => {
                Stmt::When(to_old.intersect_range(chosen)?.domain()?, term(expr)?)
            }
            Stmt::If {
                condition,
                then,
                otherwise,
            } => Stmt::If {
                condition: term(condition)?,
                then: body_after(then, to_old)?,
                otherwise: body_after(otherwise, to_old)?,
            },
            Stmt::For {
                start,
                condition,
                step,
                body,
            } => Stmt::For {
                start: term(start)?,
                condition: term(condition)?,
                step: term(step)?,
                body: body_after(body, to_old)?,
            },
        });
    }
    Ok(changed)
}

fn term_after(term: &Expr<Operand>, to_old: &Map) -> Result<Expr<Operand>> {
    match term.leaf() {
        Some(Operand::Affine(function)) => {
            let operand = Operand::Affine(function.after(to_old)?);
            Ok(Expr::new(ExprKind::Leaf(operand), term.ty, term.span))
        }
        Some(Operand::Access(_)) => Ok(term.clone()),
        None => term.with_operands(|operand| term_after(operand, to_old)),
    }
}
