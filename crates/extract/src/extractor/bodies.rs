//! Statements of the model: their bodies and accesses.
//!
//! A body is the user's code with an access or an affine function in place of each variable and
//! element. An access belongs only to the instances that can evaluate it. In
//!
//! ```c
//! B[i] = i > 0 ? A[i - 1] : 0;
//! ```
//!
//! the read is `{ S[i] -> A[i - 1] : i > 0 }`, which stays inside the array. Under a condition on
//! data, the access belongs to all instances and is marked as conditional.

use itertools::Itertools;
use tilewright_isl::{PwAff, Set};
use tilewright_model::{
    self as model, Access, BinaryOp, Body, Error, ExprKind, Leaf, Operand, Result, Span, Statement,
    StatementId, Subscript, Tree,
};

use super::Extractor;
use crate::syntax::{Expr, For, Place, Stmt, first_assignment, integer};

const MOST_STATEMENTS: usize = 1000;

/// An expression in a statement's body.
type Term = model::Expr<Operand>;

/// The statement that is being built.
struct Draft {
    /// All its instances.
    domain: Set,
    accesses: Vec<Access>,
}

impl Extractor {
    /// Makes one statement of the model from these of the user's.
    pub(super) fn statement(&mut self, statements: &[Stmt], domain: &Set) -> Result<Tree> {
        let span = statements[0]
            .span()
            .to(statements[statements.len() - 1].span());
        self.add_statement(span, domain, |extractor, domain, draft| {
            extractor.body(statements, domain, draft)
        })
    }

    /// Makes the statement `counter = value`, which stands for what a loop leaves in its counter.
    pub(super) fn exit(&mut self, counter: &Expr, value: PwAff, domain: &Set) -> Result<Tree> {
        let leaf = self.add_statement(counter.span, domain, |extractor, domain, draft| {
            let name = domain.name()?.unwrap_or_default();
            let value = Operand::Affine(value.with_domain_name(&name)?);
            let value = Term::new(ExprKind::Leaf(value), counter.ty, counter.span);
            let target = extractor.term(counter, domain, draft)?;
            Ok(vec![model::Stmt::Expr(Term::assign(target, value))])
        })?;
        self.exits.push(StatementId(self.statements.len() - 1));
        Ok(leaf)
    }

    fn add_statement(
        &mut self,
        span: Span,
        domain: &Set,
        make_body: impl FnOnce(&mut Self, &Set, &mut Draft) -> Result<Body>,
    ) -> Result<Tree> {
        let id = StatementId(self.statements.len());
        let domain = domain.with_name(&self.names.fresh(&format!("S{}", id.0)))?;
        let mut draft = Draft {
            domain: domain.clone(),
            accesses: Vec::new(),
        };
        let body = match self.predicate.clone() {
            None => make_body(self, &domain, &mut draft)?,
            Some(predicate) => {
                let condition = self.term(&predicate, &domain, &mut draft)?;
                let then =
                    self.conditionally(|extractor| make_body(extractor, &domain, &mut draft))?;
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
        let statement = Statement::new(span, iterators, domain.clone(), draft.accesses, body)?;
        if self.statements.len() - self.exits.len() == MOST_STATEMENTS {
            let message = format!("the region has more than {MOST_STATEMENTS} statements");
            return Err(Error::unsupported(
                span,
                message,
                "split it into several regions",
            ));
        }
        self.statements.push(statement);
        Ok(Tree::Leaf(Leaf {
            statement: id,
            instances: domain,
        }))
    }

    /// Does `work` on code that runs only if data say so.
    fn conditionally<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let was_conditional = std::mem::replace(&mut self.is_conditional, true);
        let result = work(self);
        self.is_conditional = was_conditional;
        result
    }

    /// Does `work` on code that runs only if `condition` has the given outcome. It gets the
    /// instances in `domain` for which that can be so.
    fn under_condition<T>(
        &mut self,
        condition: &Expr,
        outcome: bool,
        domain: &Set,
        work: impl FnOnce(&mut Self, &Set) -> Result<T>,
    ) -> Result<T> {
        if let Some(exactly) = self.instances_with_outcome(condition, outcome, domain)? {
            return work(self, &exactly);
        }
        // `a && b` is true only where `a` is, and `a || b` is false only where `a` is.
        let mut leftmost = condition;
        let mut at_most = domain.clone();
        while let ExprKind::Binary(operator, pair) = &leftmost.without_implicit_casts().kind
            && *operator == if outcome { BinaryOp::And } else { BinaryOp::Or }
        {
            leftmost = &pair[0];
            if let Some(narrowed) = self.instances_with_outcome(leftmost, outcome, domain)? {
                at_most = narrowed;
                break;
            }
        }
        self.conditionally(|extractor| work(extractor, &at_most))
    }

    /// `{ x in domain : condition(x) = outcome }`, if the condition is affine.
    fn instances_with_outcome(
        &mut self,
        condition: &Expr,
        outcome: bool,
        domain: &Set,
    ) -> Result<Option<Set>> {
        let resolved = self.with_known_values(condition)?;
        if !self.is_static(&resolved) || !resolved.walk().all(|part| part.ty.is_integer()) {
            return Ok(None);
        }
        let Some(holds) = self.condition(condition, domain)? else {
            return Ok(None);
        };
        let instances = if outcome {
            domain.intersect(&holds)?
        } else {
            domain.subtract(&holds)?
        };
        Ok(Some(instances.coalesce()?))
    }

    fn body(&mut self, statements: &[Stmt], domain: &Set, draft: &mut Draft) -> Result<Body> {
        let mut body = Body::new();
        for statement in statements {
            // An inner assignment may come before a subscript that uses its variable.
            if has_inner_assignment(statement) {
                self.forget(statement);
            }
            body.push(self.body_statement(statement, domain, draft)?);
            self.learn(statement)?;
        }
        Ok(body)
    }

    fn body_statement(
        &mut self,
        statement: &Stmt,
        domain: &Set,
        draft: &mut Draft,
    ) -> Result<model::Stmt<Operand>> {
        match statement {
            Stmt::Expr(expr) => Ok(model::Stmt::Expr(self.term(expr, domain, draft)?)),
            Stmt::If {
                condition,
                then,
                otherwise,
                ..
            } => {
                let test = self.term(condition, domain, draft)?;
                let then = self.under_condition(condition, true, domain, |extractor, domain| {
                    extractor.body(then, domain, draft)
                })?;
                self.forget(statement);
                let otherwise =
                    self.under_condition(condition, false, domain, |extractor, domain| {
                        extractor.body(otherwise, domain, draft)
                    })?;
                Ok(model::Stmt::If {
                    condition: test,
                    then,
                    otherwise,
                })
            }
            Stmt::For(header) => self.loop_in_body(header, domain, draft),
        }
    }

    /// A loop whose bounds come from data, or that lies in one. Its counter is a plain scalar.
    fn loop_in_body(
        &mut self,
        header: &For,
        domain: &Set,
        draft: &mut Draft,
    ) -> Result<model::Stmt<Operand>> {
        if let Some(strips) = header.strips {
            let message = "the bounds of these blocks come from data";
            return Err(Error::unsupported(
                strips.span,
                message,
                "make their size a constant",
            ));
        }
        self.require(header, domain)?;
        let counter = &header.counter;
        let step = integer(self.step(header, domain)?.into(), header.span);
        let start = Expr::assign(counter.clone(), header.first.clone());
        let advance = ExprKind::Assign(Some(BinaryOp::Add), Box::new([counter.clone(), step]));
        let advance = Expr::new(advance, counter.ty, header.span);
        Ok(model::Stmt::For {
            start: self.term(&start, domain, draft)?,
            condition: self.term(&header.condition, domain, draft)?,
            step: self.term(&advance, domain, draft)?,
            body: self.conditionally(|extractor| extractor.body(&header.body, domain, draft))?,
        })
    }

    /// The expression as the instances in `domain` evaluate it.
    fn term(&mut self, expr: &Expr, domain: &Set, draft: &mut Draft) -> Result<Term> {
        if let Some(place) = expr.leaf() {
            let operand = self.operand(expr, place, domain, draft)?;
            return Ok(Term::new(ExprKind::Leaf(operand), expr.ty, expr.span));
        }
        let mut position = 0;
        expr.with_operands(|operand| {
            let needed_outcome = outcome_that_evaluates(expr, position);
            position += 1;
            let Some(outcome) = needed_outcome else {
                return self.term(operand, domain, draft);
            };
            let condition = &expr.operands()[0];
            if first_assignment(condition).is_some() {
                return self.conditionally(|extractor| extractor.term(operand, domain, draft));
            }
            self.under_condition(condition, outcome, domain, |extractor, domain| {
                extractor.term(operand, domain, draft)
            })
        })
    }

    /// What stands in the body for `mention`, which names `place`.
    fn operand(
        &mut self,
        mention: &Expr,
        place: &Place,
        domain: &Set,
        draft: &mut Draft,
    ) -> Result<Operand> {
        let is_affine =
            self.parameter_name(mention).is_some() || self.counter_position(mention).is_some();
        if is_affine && let Some(value) = self.value(mention, domain)? {
            return Ok(Operand::Affine(value));
        }
        let array = self.array(place, mention)?;
        let mut subscripts = self.subscripts(place, domain, draft)?;
        // An attempt that misjudged the rows is thrown away, and must only stay consistent.
        let rank = self.arrays[array.0].rank();
        subscripts.resize(
            rank,
            Subscript::Affine(PwAff::constant(&domain.space()?, 0)?),
        );
        // A scalar is in bounds everywhere, so all its references are one access.
        let instances = if rank == 0 { &draft.domain } else { domain };
        let mut access = Access::new(
            array,
            &self.arrays[array.0].name,
            instances,
            subscripts,
            mention.span,
        )?;
        access.conditional = self.is_conditional;
        Ok(Operand::Access(access.enter(&mut draft.accesses)?))
    }

    fn subscripts(
        &mut self,
        place: &Place,
        domain: &Set,
        draft: &mut Draft,
    ) -> Result<Vec<Subscript>> {
        let mut subscripts = Vec::new();
        let indices = place.indices().collect_vec();
        for (position, index) in indices.iter().enumerate() {
            let is_last = position + 1 == indices.len();
            if is_last && let Some(several) = self.delinearise(place, index, domain)? {
                subscripts.extend(several.into_iter().map(Subscript::Affine));
            } else if let Some(function) = self.value(index, domain)? {
                subscripts.push(Subscript::Affine(function));
            } else {
                subscripts.push(Subscript::Dynamic(self.term(index, domain, draft)?));
            }
        }
        for subscript in &mut subscripts {
            if let Subscript::Affine(function) = subscript {
                *function = self.for_usual_sizes(function, domain)?;
            }
        }
        Ok(subscripts)
    }
}

/// The outcome of the first operand of `?:`, `&&` or `||` on which the operand at `position` is
/// evaluated. `None` for an operand that always is.
fn outcome_that_evaluates(expr: &Expr, position: usize) -> Option<bool> {
    match (&expr.kind, position) {
        (ExprKind::Conditional(_) | ExprKind::Binary(BinaryOp::And, _), 1) => Some(true),
        (ExprKind::Conditional(_), 2) | (ExprKind::Binary(BinaryOp::Or, _), 1) => Some(false),
        _ => None,
    }
}

/// Whether the statement assigns anything other than by its outermost operation.
fn has_inner_assignment(statement: &Stmt) -> bool {
    let is_assignment = matches!(statement, Stmt::Expr(expr) if expr.target().is_some());
    statement.targets().len() > usize::from(is_assignment)
}
