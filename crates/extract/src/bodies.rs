//! Statements of the model: their bodies and accesses.

use itertools::Itertools;
use tilewright_isl::{PwAff, Set};
use tilewright_model::{
    self as model, Access, BinaryOp, Body, ExprKind, Operand, Result, Span, Statement, StatementId,
    Subscript, Tree,
};

use super::Extractor;
use crate::syntax::{Expr, Place, Stmt};

type Term = model::Expr<Operand>;

/// The accesses of the statement that is being built.
struct Accesses {
    domain: Set,
    list: Vec<Access>,
}

impl Extractor {
    pub(super) fn statement(&mut self, statements: &[Stmt], domain: &Set) -> Result<Tree> {
        let span = statements[0]
            .span()
            .to(statements[statements.len() - 1].span());
        self.build(span, domain, |extractor, domain, accesses| {
            extractor.body(statements, domain, accesses)
        })
    }

    /// `counter = value`, which a loop leaves behind.
    pub(super) fn exit(&mut self, counter: &Expr, value: PwAff, domain: &Set) -> Result<Tree> {
        let tree = self.build(counter.span, domain, |extractor, domain, accesses| {
            let value =
                Operand::Affine(value.with_domain_name(&domain.name()?.unwrap_or_default())?);
            let value = Term::new(ExprKind::Leaf(value), counter.ty, counter.span);
            Ok(vec![model::Stmt::Expr(Term::assign(
                extractor.term(counter, domain, accesses)?,
                value,
            ))])
        })?;
        self.exits.push(StatementId(self.statements.len() - 1));
        Ok(tree)
    }

    fn build(
        &mut self,
        span: Span,
        domain: &Set,
        body: impl FnOnce(&mut Self, &Set, &mut Accesses) -> Result<Body>,
    ) -> Result<Tree> {
        let domain = domain.with_name(&self.names.fresh(&format!("S{}", self.statements.len())))?;
        let mut accesses = Accesses {
            domain: domain.clone(),
            list: Vec::new(),
        };
        let body = match self.guard.clone() {
            None => body(self, &domain, &mut accesses)?,
            Some(guard) => {
                let condition = self.term(&guard, &domain, &mut accesses)?;
                let then =
                    self.conditionally(|extractor| body(extractor, &domain, &mut accesses))?;
                vec![model::Stmt::If {
                    condition,
                    then,
                    otherwise: Vec::new(),
                }]
            }
        };
        let iterators = self
            .counters
            .iter()
            .map(|counter| self.variables[counter.0].name.clone())
            .collect();
        self.push(Statement::new(
            span,
            iterators,
            domain,
            accesses.list,
            body,
        )?)
    }

    fn conditionally<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let was_conditional = std::mem::replace(&mut self.is_conditional, true);
        let result = work(self);
        self.is_conditional = was_conditional;
        result
    }

    /// Does `work` for the instances in which `condition` has the given outcome.
    fn when<T>(
        &mut self,
        condition: &Expr,
        outcome: bool,
        domain: &Set,
        work: impl FnOnce(&mut Self, &Set) -> Result<T>,
    ) -> Result<T> {
        let substituted = self.substitute(condition)?;
        let is_affine =
            self.is_static(&substituted) && substituted.walk().all(|part| part.ty.is_integer());
        match is_affine
            .then(|| self.condition(condition, domain))
            .transpose()?
            .flatten()
        {
            Some(holds) => work(
                self,
                &if outcome {
                    domain.intersect(&holds)
                } else {
                    domain.subtract(&holds)
                }?
                .coalesce()?,
            ),
            // `a && b` is true only where `a` is, and `a || b` is false only where `a` is.
            None => match &condition.without_implicit_casts().kind {
                ExprKind::Binary(operator, pair)
                    if operator.short_circuits() && outcome == (*operator == BinaryOp::And) =>
                {
                    let narrowed = self.narrow(&pair[0], outcome, domain)?;
                    self.conditionally(|extractor| work(extractor, &narrowed))
                }
                _ => self.conditionally(|extractor| work(extractor, domain)),
            },
        }
    }

    fn narrow(&mut self, condition: &Expr, outcome: bool, domain: &Set) -> Result<Set> {
        self.when(condition, outcome, domain, |_, narrowed| {
            Ok(narrowed.clone())
        })
    }

    fn body(&mut self, statements: &[Stmt], domain: &Set, accesses: &mut Accesses) -> Result<Body> {
        let mut body = Body::new();
        for statement in statements {
            // An assignment inside an expression may come before a subscript that uses the variable.
            let is_plain =
                |expr: &Expr| statement.targets().len() == usize::from(expr.target().is_some());
            if !matches!(statement, Stmt::Expr(expr) if is_plain(expr)) {
                self.forget(statement);
            }
            body.push(self.lower(statement, domain, accesses)?);
            self.learn(statement)?;
        }
        Ok(body)
    }

    fn lower(
        &mut self,
        statement: &Stmt,
        domain: &Set,
        accesses: &mut Accesses,
    ) -> Result<model::Stmt<Operand>> {
        Ok(match statement {
            Stmt::Expr(expr) => model::Stmt::Expr(self.term(expr, domain, accesses)?),
            Stmt::If {
                condition,
                then,
                otherwise,
                ..
            } => {
                let test = self.term(condition, domain, accesses)?;
                let then = self.when(condition, true, domain, |extractor, domain| {
                    extractor.body(then, domain, accesses)
                })?;
                self.forget(statement);
                let otherwise = self.when(condition, false, domain, |extractor, domain| {
                    extractor.body(otherwise, domain, accesses)
                })?;
                model::Stmt::If {
                    condition: test,
                    then,
                    otherwise,
                }
            }
            Stmt::For(header) => {
                let step = crate::syntax::integer(self.step(header, domain)?.into(), header.span);
                let advance = ExprKind::Assign(
                    Some(BinaryOp::Add),
                    Box::new([header.counter.clone(), step]),
                );
                model::Stmt::For {
                    start: self.term(
                        &Expr::assign(header.counter.clone(), header.first.clone()),
                        domain,
                        accesses,
                    )?,
                    condition: self.term(&header.condition, domain, accesses)?,
                    step: self.term(
                        &Expr::new(advance, header.counter.ty, header.span),
                        domain,
                        accesses,
                    )?,
                    body: self.conditionally(|extractor| {
                        extractor.body(&header.body, domain, accesses)
                    })?,
                }
            }
        })
    }

    fn term(&mut self, expr: &Expr, domain: &Set, accesses: &mut Accesses) -> Result<Term> {
        let operands = expr.operands();
        let has_effects = || {
            crate::syntax::subexpressions(&operands[0])
                .iter()
                .any(|part| part.target().is_some())
        };
        let outcomes: &[bool] = match &expr.kind {
            ExprKind::Leaf(place) => {
                return Ok(Term::new(
                    ExprKind::Leaf(self.operand(expr, place, domain, accesses)?),
                    expr.ty,
                    expr.span,
                ));
            }
            ExprKind::Conditional(_) => &[true, false],
            ExprKind::Binary(BinaryOp::And, _) => &[true],
            ExprKind::Binary(BinaryOp::Or, _) => &[false],
            _ => &[],
        };
        let mut position = 0usize..;
        expr.with_operands(|operand| {
            match position
                .next()
                .and_then(|position| outcomes.get(position.checked_sub(1)?))
            {
                Some(_) if has_effects() => {
                    self.conditionally(|extractor| extractor.term(operand, domain, accesses))
                }
                Some(outcome) => self.when(&operands[0], *outcome, domain, |extractor, domain| {
                    extractor.term(operand, domain, accesses)
                }),
                None => self.term(operand, domain, accesses),
            }
        })
    }

    fn operand(
        &mut self,
        expr: &Expr,
        place: &Place,
        domain: &Set,
        accesses: &mut Accesses,
    ) -> Result<Operand> {
        let is_parameter = self
            .parameters
            .iter()
            .any(|(parameter, _)| parameter == expr);
        if (is_parameter || self.counter_position(expr).is_some())
            && let Some(value) = self.value(expr, domain)?
        {
            return Ok(Operand::Affine(value));
        }
        let array = self.array(place, expr)?;
        let mut subscripts = Vec::new();
        let indices = place.indices().collect_vec();
        for (position, index) in indices.iter().enumerate() {
            if position + 1 == indices.len()
                && let Some(parts) = self.delinearise(place, index, domain)?
            {
                subscripts.extend(parts.into_iter().map(Subscript::Affine));
                continue;
            }
            subscripts.push(match self.value(index, domain)? {
                Some(function) => Subscript::Affine(function),
                None => Subscript::Dynamic(self.term(index, domain, accesses)?),
            });
        }
        // An attempt that misjudged the rows is thrown away, and must only stay consistent.
        let rank = self.arrays[array.0].rank();
        subscripts.resize(
            rank,
            Subscript::Affine(PwAff::constant(&domain.space()?, 0)?),
        );
        // A scalar is in bounds everywhere, so all its references are one access.
        let domain = if rank == 0 { &accesses.domain } else { domain };
        let mut access = Access::new(
            array,
            &self.arrays[array.0].name,
            domain,
            subscripts,
            expr.span,
        )?;
        access.conditional = self.is_conditional;
        Ok(Operand::Access(access.enter(&mut accesses.list)?))
    }
}
