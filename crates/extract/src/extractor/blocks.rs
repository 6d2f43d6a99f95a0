//! Sequences of statements, and `if`.
//!
//! Neighbours that pass a scalar to each other become one statement of the model. In
//! `t = A[i]; B[i] = t * t;` the scalar `t` then lives inside one instance, and needs no storage.
//!
//! An `if` is modelled in one of three ways.
//!
//! - An affine condition splits the domain between the branches.
//! - A condition on data, with no loop below it, stays inside one statement.
//! - A condition on data around loops is stored in a flag, which each statement below tests. So
//!   `if (x[i] > 0) for (j ..) S;` becomes `taken = x[i] > 0; for (j ..) if (taken) S;`.

use itertools::Itertools;
use tilewright_isl::Set;
use tilewright_model::{BinaryOp, ExprKind, Result, Span, Tree, Type, UnaryOp};

use super::Extractor;
use crate::syntax::{Expr, Place, Stmt, Variable, VariableId, unary};

/// One side of an `if`.
struct Branch<'a> {
    statements: &'a [Stmt],
    domain: Set,
    predicate: Option<Expr>,
}

impl Extractor {
    pub(super) fn block(&mut self, statements: &[Stmt], domain: &Set) -> Result<Tree> {
        let mut children = Vec::new();
        let mut remaining = statements;
        while !remaining.is_empty() {
            let (group, later) = remaining.split_at(self.group_length(remaining)?);
            children.push(self.group(group, domain)?);
            remaining = later;
        }
        Ok(Tree::sequence(children))
    }

    fn group(&mut self, group: &[Stmt], domain: &Set) -> Result<Tree> {
        match group {
            [Stmt::For(header)] if !self.has_data_bounds(header) => self.for_loop(header, domain),
            [
                whole @ Stmt::If {
                    condition,
                    then,
                    otherwise,
                    ..
                },
            ] => self.conditional(whole, condition, then, otherwise, domain),
            _ => self.statement(group, domain),
        }
    }

    /// How many of the leading statements become one: those that pass a scalar to each other with
    /// no loop of the model between them. Outside all loops, any do.
    fn group_length(&mut self, statements: &[Stmt]) -> Result<usize> {
        let count = self.count_fitting_in_body(statements)?;
        let candidates = &statements[..count];
        if self.counters.is_empty() {
            return Ok(count.max(1));
        }
        // Updates of one accumulator pass nothing on, and they stay reductions only if apart.
        if let Some(Stmt::Expr(first)) = candidates.first()
            && matches!(first.kind, ExprKind::Assign(Some(_), _))
        {
            return Ok(1);
        }
        let mut length = 1;
        for (position, member) in candidates.iter().enumerate() {
            if position == length {
                break;
            }
            if let Some(last_use) = last_use_of_scalars(member, candidates) {
                length = length.max(last_use + 1);
            }
        }
        Ok(length)
    }

    /// How many of the leading statements hold no loop of the model. After `j = i + span`, a loop up
    /// to `j` is one.
    fn count_fitting_in_body(&mut self, statements: &[Stmt]) -> Result<usize> {
        let known_before = self.known_values.clone();
        let mut count = 0;
        while count < statements.len() && self.fits_in_body(&statements[count]) {
            self.learn(&statements[count])?;
            count += 1;
        }
        self.known_values = known_before;
        Ok(count)
    }

    /// Whether the statement can be part of a body, since it holds no loop of the model.
    fn fits_in_body(&self, statement: &Stmt) -> bool {
        match statement {
            Stmt::For(header) => self.has_data_bounds(header),
            _ => !statement.has_loop(),
        }
    }

    /// `whole` is `if (condition) then else otherwise`.
    fn conditional(
        &mut self,
        whole: &Stmt,
        condition: &Expr,
        then: &[Stmt],
        otherwise: &[Stmt],
        domain: &Set,
    ) -> Result<Tree> {
        let outer_predicate = self.predicate.clone();
        let branch = |statements| Branch {
            statements,
            domain: domain.clone(),
            predicate: outer_predicate.clone(),
        };
        let mut then = branch(then);
        let mut otherwise = branch(otherwise);
        let mut children = Vec::new();

        if let Some(holds) = self.condition(condition, domain)? {
            then.domain = domain.intersect(&holds)?.coalesce()?;
            otherwise.domain = domain.subtract(&holds)?.coalesce()?;
        } else if whole.has_loop() {
            let flag = self.new_flag(condition.span);
            // The flag is always assigned, and takes the outer predicate in.
            self.predicate = None;
            let set_flag = Expr::assign(flag.clone(), both(&outer_predicate, condition.clone()));
            children.push(self.statement(&[Stmt::Expr(set_flag)], domain)?);
            let not_taken = unary(UnaryOp::Not, flag.clone(), Type::Int, condition.span);
            then.predicate = Some(flag);
            otherwise.predicate = Some(both(&outer_predicate, not_taken));
        } else {
            return self.statement(std::slice::from_ref(whole), domain);
        }

        let known_before = self.known_values.clone();
        for branch in [then, otherwise] {
            self.predicate = branch.predicate;
            if !branch.domain.is_empty()? {
                children.push(self.block(branch.statements, &branch.domain)?);
            }
            self.known_values = known_before.clone();
        }
        self.predicate = outer_predicate;
        self.forget(whole);
        Ok(Tree::sequence(children))
    }

    fn new_flag(&mut self, span: Span) -> Expr {
        let flag = Place::variable(VariableId(self.variables.len()));
        self.variables.push(Variable::temporary("taken".to_owned()));
        self.written.push(flag.clone());
        flag.into_expr(Type::Bool, span)
    }
}

/// The position of the last of `statements` that names a scalar which `writer` assigns.
fn last_use_of_scalars(writer: &Stmt, statements: &[Stmt]) -> Option<usize> {
    let scalars = writer
        .assigned_places()
        .filter(|place| !place.is_indexed())
        .collect_vec();
    if scalars.is_empty() {
        return None;
    }
    statements.iter().rposition(|statement| {
        let mut places = statement
            .subexpressions()
            .into_iter()
            .filter_map(Expr::leaf);
        places.any(|place| scalars.contains(&place))
    })
}

/// `outer && test`, or just `test`.
fn both(outer: &Option<Expr>, test: Expr) -> Expr {
    match outer {
        Some(outer) => Expr::binary(BinaryOp::And, outer.clone(), test, Type::Int),
        None => test,
    }
}
