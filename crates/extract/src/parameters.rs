//! Counters and invariant expressions as the variables of affine functions, and what that assumes.

use itertools::Itertools;
use tilewright_c::ToC;
use tilewright_isl::{PwAff, Set, Space};
use tilewright_model::affine::{Converter, Scope, outside_type};
use tilewright_model::{Assumption, BinaryOp, ExprKind, Result, Type};

use super::Extractor;
use crate::syntax::{Expr, Place, Stmt, subexpressions};

/// Generated bounds add and scale parameters, so these stay well short of overflowing.
const LARGEST_SIZE: i64 = 1 << 48;
pub const NO_WRAPPING: &str = "no integer wraps around";

impl Scope<Place> for Extractor {
    fn opaque(&mut self, expr: &Expr, domain: &Set) -> Result<Option<PwAff>> {
        if let Some(position) = self.counter_position(expr) {
            return Ok(Some(PwAff::coordinate(&domain.space()?, position)?));
        }
        if !self.is_invariant(expr) || expr.ty.bytes() > 8 {
            return Ok(None);
        }
        let known = self
            .parameters
            .iter()
            .find(|(known, _)| known == expr)
            .map(|(_, name)| name.clone());
        let name = match known {
            Some(name) => name,
            // A parameter is evaluated before the region, even if the original never gets to it.
            None if may_trap(expr) && !self.is_always_reached(domain)? => return Ok(None),
            None => {
                let wish = expr.to_c(&|place, _| place.to_c(&self.variables))?;
                let name = self.names.fresh(&wish.chars().take(24).collect::<String>());
                self.parameters.push((expr.clone(), name.clone()));
                name
            }
        };
        Ok(Some(PwAff::parameter(&domain.space()?, &name)?))
    }
}

fn may_trap(expr: &Expr) -> bool {
    subexpressions(expr)
        .into_iter()
        .any(|part| match &part.kind {
            ExprKind::Binary(BinaryOp::Divide | BinaryOp::Remainder, pair) => {
                part.ty.is_integer()
                    && !matches!(
                        pair[1].without_implicit_casts().kind,
                        ExprKind::Integer(1..)
                    )
            }
            ExprKind::Leaf(place) => place.indices().next().is_some(),
            ExprKind::Call(..) => true,
            _ => false,
        })
}

impl Extractor {
    pub(super) fn counter_position(&self, expr: &Expr) -> Option<usize> {
        let variable = expr.leaf()?.as_variable()?;
        self.counters
            .iter()
            .rposition(|counter| *counter == variable)
    }

    /// Whether the expression has one value throughout the region.
    pub(super) fn is_invariant(&self, expr: &Expr) -> bool {
        subexpressions(expr)
            .into_iter()
            .filter_map(Expr::leaf)
            .all(|place| self.is_untouched(place))
    }

    fn is_untouched(&self, place: &Place) -> bool {
        !self.variables[place.root.0].is_inside && !self.written.contains(&place.origin())
    }

    /// Whether the expression reads nothing but counters and invariants.
    pub(super) fn is_static(&self, expr: &Expr) -> bool {
        expr.walk().all(|part| {
            part.leaf().is_none() && part.target().is_none()
                || self.counter_position(part).is_some()
                || self.is_invariant(part)
        })
    }

    fn is_always_reached(&self, domain: &Set) -> Result<bool> {
        Ok(self.guard.is_none()
            && !self.is_conditional
            && domain.params()?.complement()?.is_empty()?)
    }

    /// The expression with each variable of known value replaced by that value.
    pub(super) fn substitute(&self, expr: &Expr) -> Result<Expr> {
        match expr.leaf() {
            Some(place) => Ok(place
                .as_variable()
                .and_then(|variable| self.known.get(&variable))
                .unwrap_or(expr)
                .clone()),
            None if expr.target().is_some() => Ok(expr.clone()),
            None => expr.with_operands(|operand| self.substitute(operand)),
        }
    }

    /// Takes note of what `statement` leaves in integer variables.
    pub(super) fn learn(&mut self, statement: &Stmt) -> Result<()> {
        let mut learned = None;
        if let Stmt::Expr(
            expr @ Expr {
                kind: ExprKind::Assign(None, pair),
                ..
            },
        ) = statement
            && let Some(variable) = expr
                .target()
                .and_then(Place::as_variable)
                .filter(|_| expr.ty.is_integer())
        {
            let value = self.substitute(&pair[1])?;
            learned = (self.is_static(&value) && value.walk().count() < 200)
                .then(|| (variable, value.cast(expr.ty)));
        }
        self.forget(statement);
        self.known.extend(learned);
        Ok(())
    }

    pub(super) fn forget(&mut self, statement: &Stmt) {
        for target in statement.targets().into_iter().filter_map(Expr::leaf) {
            self.known.remove(&target.root);
        }
    }

    pub(super) fn value(&mut self, expr: &Expr, domain: &Set) -> Result<Option<PwAff>> {
        self.convert(expr, domain, |converter, expr| {
            converter.value(expr, domain)
        })
    }

    pub(super) fn condition(&mut self, expr: &Expr, domain: &Set) -> Result<Option<Set>> {
        self.convert(expr, domain, |converter, expr| {
            converter.condition(expr, domain)
        })
    }

    /// Converts, and assumes that nothing wraps around. A failure leaves no parameter behind.
    fn convert<T>(
        &mut self,
        expr: &Expr,
        domain: &Set,
        how: impl FnOnce(&mut Converter<Self>, &Expr) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let expr = self.substitute(expr)?;
        let parameters = self.parameters.len();
        let names = self.names.clone();
        let mut converter = Converter::new(self);
        let converted = how(&mut converter, &expr)?;
        let wrapped = converter.wrapped;
        if converted.is_some() && self.assume_none(&wrapped, domain, NO_WRAPPING)? {
            return Ok(converted);
        }
        self.parameters.truncate(parameters);
        self.names = names;
        Ok(None)
    }

    /// Assumes that the sets are empty. False if they never are when `domain` has instances.
    pub(super) fn assume_none(&mut self, sets: &[Set], domain: &Set, claim: &str) -> Result<bool> {
        if sets.is_empty() {
            return Ok(true);
        }
        let possible = self.possible_values()?;
        let broken = sets
            .iter()
            .try_fold(Space::unit()?.empty()?, |broken, set| {
                broken.union(&set.params()?)
            })?;
        let broken = broken.intersect(&possible)?.coalesce()?;
        if broken.is_empty()? {
            return Ok(true);
        } else if domain.params()?.intersect(&possible)?.is_subset(&broken)? {
            return Ok(false);
        }
        let broken = broken.gist(&possible)?;
        match self
            .assumptions
            .iter_mut()
            .find(|known| known.claim == claim)
        {
            Some(known) => known.broken = known.broken.union(&broken)?.coalesce()?,
            None => self.assumptions.push(Assumption {
                broken,
                claim: claim.to_owned(),
            }),
        }
        Ok(true)
    }

    /// The values that the parameters' types allow and that are not huge.
    fn possible_values(&self) -> Result<Set> {
        self.parameters
            .iter()
            .try_fold(Set::always()?, |possible, (expr, name)| {
                Ok(possible.subtract(&impossible(name, expr.ty)?)?)
            })
    }

    pub(super) fn assumptions(&mut self) -> Result<Vec<Assumption>> {
        let wide = self
            .parameters
            .iter()
            .filter(|(expr, _)| expr.ty.bytes() == 8 || expr.ty == Type::Char);
        let sizes = wide.map(|(expr, name)| {
            Ok(Assumption {
                broken: impossible(name, expr.ty)?,
                claim: format!("{name} is of a usual size"),
            })
        });
        sizes
            .chain(self.assumptions.drain(..).map(Ok))
            .try_collect()
    }
}

fn impossible(name: &str, ty: Type) -> Result<Set> {
    let value = PwAff::parameter(&Space::unit()?, name)?;
    let huge = value
        .max(&value.neg()?)?
        .plus(-LARGEST_SIZE)?
        .non_negative_set()?;
    Ok(outside_type(&value, ty)?.union(&huge)?.coalesce()?)
}
