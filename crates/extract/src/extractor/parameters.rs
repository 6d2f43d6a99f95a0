//! Counters and invariant expressions as the variables of affine functions, and what that assumes.
//!
//! An expression is *invariant* if the region changes nothing that it reads. One that is not affine
//! in its operands becomes a parameter as a whole, as `n`, `grid->rows` and `n * m` do.
//!
//! The walk also remembers what plain assignments leave in integer variables. After `k = i + 1`,
//! the element `A[k]` is the affine `A[i + 1]`.

use tilewright_c::ToC;
use tilewright_isl::{PwAff, Set, Space};
use tilewright_model::affine::{Converter, Scope, outside_type};
use tilewright_model::{Assumption, BinaryOp, ExprKind, Result, Type};

use super::{Extractor, Parameter};
use crate::syntax::{
    Expr, Place, Stmt, VariableId, compare, integer, places, subexpressions, without_widening,
};

/// Generated bounds add and scale parameters, so these stay well short of overflowing.
const LARGEST_SIZE: i64 = 1 << 48;
/// A parameter is named after so many letters of its expression.
const LONGEST_NAME: usize = 24;
/// A chain such as `k = k + k` doubles the size of a known value each time. This many nodes end it.
const LARGEST_KNOWN_VALUE: usize = 200;
pub(super) const NO_WRAPPING: &str = "no integer wraps around";

impl Scope<Place> for Extractor {
    fn opaque(&mut self, expr: &Expr, domain: &Set) -> Result<Option<PwAff>> {
        if let Some(position) = self.counter_position(expr) {
            return Ok(Some(PwAff::coordinate(&domain.space()?, position)?));
        }
        if !self.is_invariant(expr) || expr.ty.bytes() > 8 {
            return Ok(None);
        }
        let name = match self.parameter_name(expr) {
            Some(name) => name.to_owned(),
            // A parameter is evaluated before the region, even if the original never gets to it.
            None if may_trap(expr) && !self.is_always_reached(domain)? => return Ok(None),
            None => self.new_parameter(expr)?,
        };
        Ok(Some(PwAff::parameter(&domain.space()?, &name)?))
    }
}

/// Whether evaluating the expression may divide by zero, leave an array, or call a function.
fn may_trap(expr: &Expr) -> bool {
    subexpressions(expr)
        .into_iter()
        .any(|part| match &part.kind {
            ExprKind::Binary(BinaryOp::Divide | BinaryOp::Remainder, pair)
                if part.ty.is_integer() =>
            {
                !is_surely_positive(&pair[1])
            }
            ExprKind::Leaf(place) => place.may_not_exist(),
            ExprKind::Call(..) => true,
            _ => false,
        })
}

/// Whether the expression is a positive literal, or `x > 0 ? x : ` one.
fn is_surely_positive(expr: &Expr) -> bool {
    match (
        &without_widening(expr).kind,
        without_widening(expr).operands(),
    ) {
        (ExprKind::Integer(value), _) => *value > 0,
        (ExprKind::Conditional(_), [test, then, otherwise]) => {
            let is_positive = compare(BinaryOp::Greater, then.clone(), integer(0, then.span));
            *test == is_positive && is_surely_positive(otherwise)
        }
        _ => false,
    }
}

impl Extractor {
    /// The depth of the loop that the expression counts, if it is a counter.
    pub(super) fn counter_position(&self, expr: &Expr) -> Option<usize> {
        let variable = expr.leaf()?.as_variable()?;
        self.counters
            .iter()
            .rposition(|counter| *counter == variable)
    }

    pub(super) fn parameter_name(&self, expr: &Expr) -> Option<&str> {
        let parameter = self
            .parameters
            .iter()
            .find(|parameter| parameter.value == *expr)?;
        Some(&parameter.name)
    }

    fn new_parameter(&mut self, expr: &Expr) -> Result<String> {
        let text = expr.to_c(&|place, _| {
            if place.has_accessors() {
                return Ok(place.label(&self.variables));
            }
            place.to_c(&self.variables)
        })?;
        let wish: String = text.chars().take(LONGEST_NAME).collect();
        let name = self.names.fresh(&wish);
        self.parameters.push(Parameter {
            name: name.clone(),
            value: expr.clone(),
        });
        Ok(name)
    }

    /// Whether the expression has one value throughout the region.
    pub(super) fn is_invariant(&self, expr: &Expr) -> bool {
        places(expr).all(|place| {
            !self.variables[place.root.0].is_inside && !self.written.contains(&place.origin())
        })
    }

    /// Whether the expression reads nothing but counters and invariants, and assigns nothing.
    pub(super) fn is_static(&self, expr: &Expr) -> bool {
        expr.walk().all(|part| {
            let touches_memory = part.leaf().is_some() || part.target().is_some();
            !touches_memory || self.counter_position(part).is_some() || self.is_invariant(part)
        })
    }

    /// Whether the original evaluates the current expression at all sizes and on all data.
    fn is_always_reached(&self, domain: &Set) -> Result<bool> {
        if self.predicate.is_some() || self.is_conditional {
            return Ok(false);
        }
        Ok(domain.params()?.complement()?.is_empty()?)
    }

    /// The expression with each variable of known value replaced by that value.
    pub(super) fn with_known_values(&self, expr: &Expr) -> Result<Expr> {
        if let Some(place) = expr.leaf() {
            let known = place
                .as_variable()
                .and_then(|variable| self.known_values.get(&variable));
            return Ok(known.unwrap_or(expr).clone());
        }
        if expr.target().is_some() {
            return Ok(expr.clone());
        }
        expr.with_operands(|operand| self.with_known_values(operand))
    }

    /// Takes note of what `statement` leaves in integer variables.
    pub(super) fn learn(&mut self, statement: &Stmt) -> Result<()> {
        let learned = self.static_assignment(statement)?;
        self.forget(statement);
        if let Some((variable, value)) = learned {
            self.known_values.insert(variable, value);
        }
        Ok(())
    }

    /// The variable and its new value, if the statement gives an integer variable a static one.
    fn static_assignment(&self, statement: &Stmt) -> Result<Option<(VariableId, Expr)>> {
        let Stmt::Expr(assignment) = statement else {
            return Ok(None);
        };
        let ExprKind::Assign(operator, pair) = &assignment.kind else {
            return Ok(None);
        };
        let Some(variable) = assignment.target().and_then(Place::as_variable) else {
            return Ok(None);
        };
        if !assignment.ty.is_integer() {
            return Ok(None);
        }
        let value = match operator {
            None => pair[1].clone(),
            // This is what a loop leaves of a running counter.
            Some(BinaryOp::Add) if pair[1].ty == Type::Long && assignment.ty.bytes() <= 8 => {
                let before = pair[0].clone().cast(Type::Long);
                Expr::binary(BinaryOp::Add, before, pair[1].clone(), Type::Long)
            }
            Some(_) => return Ok(None),
        };
        let value = self.with_known_values(&value)?;
        if !self.is_static(&value) || value.walk().count() >= LARGEST_KNOWN_VALUE {
            return Ok(None);
        }
        Ok(Some((variable, value.cast(assignment.ty))))
    }

    /// Drops the known values of the variables that `statement` assigns.
    pub(super) fn forget(&mut self, statement: &Stmt) {
        for place in statement.assigned_places() {
            self.known_values.remove(&place.root);
        }
    }

    /// The expression as a function on `domain`, if it is affine.
    pub(super) fn value(&mut self, expr: &Expr, domain: &Set) -> Result<Option<PwAff>> {
        self.convert(expr, domain, |converter, expr| {
            converter.value(expr, domain)
        })
    }

    /// A set that agrees inside `domain` with the points at which `expr` holds, if it is affine.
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
        conversion: impl FnOnce(&mut Converter<Self>, &Expr) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let expr = self.with_known_values(expr)?;
        let parameters_before = self.parameters.len();
        let names_before = self.names.clone();

        let mut converter = Converter::new(self);
        let converted = conversion(&mut converter, &expr)?;
        let wrapped = converter.wrapped;
        if converted.is_some() && self.assume_none(&wrapped, domain, NO_WRAPPING)? {
            return Ok(converted);
        }
        self.parameters.truncate(parameters_before);
        self.names = names_before;
        Ok(None)
    }

    /// Assumes that the parameters have values for which the sets are empty. Gives false, and
    /// assumes nothing, if that would leave `domain` no instance.
    pub(super) fn assume_none(&mut self, sets: &[Set], domain: &Set, claim: &str) -> Result<bool> {
        if sets.is_empty() {
            return Ok(true);
        }
        let usual = self.usual_values()?;
        let mut broken = Space::unit()?.empty()?;
        for set in sets {
            broken = broken.union(&set.params()?)?;
        }
        let broken = broken.intersect(&usual)?.coalesce()?;
        if broken.is_empty()? {
            return Ok(true);
        }
        if domain.params()?.intersect(&usual)?.is_subset(&broken)? {
            return Ok(false);
        }
        let broken = broken.gist(&usual)?;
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
    fn usual_values(&self) -> Result<Set> {
        let mut usual = Set::always()?;
        for parameter in &self.parameters {
            usual = usual.subtract(&parameter.unusual_values()?)?;
        }
        Ok(usual)
    }

    /// All that was assumed, after the assumptions that each parameter has a usual value.
    pub(super) fn take_assumptions(&mut self) -> Result<Vec<Assumption>> {
        let mut assumptions = Vec::new();
        for parameter in &self.parameters {
            // The other types have no unusual values. A plain `char` has, outside 0 to 127.
            let ty = parameter.value.ty;
            if ty.bytes() == 8 || ty == Type::Char {
                assumptions.push(Assumption {
                    broken: parameter.unusual_values()?,
                    claim: format!("{} is of a usual size", parameter.name),
                });
            }
        }
        assumptions.append(&mut self.assumptions);
        Ok(assumptions)
    }
}

impl Parameter {
    /// `{ : p is outside its type or |p| >= LARGEST_SIZE }`.
    fn unusual_values(&self) -> Result<Set> {
        let value = PwAff::parameter(&Space::unit()?, &self.name)?;
        let magnitude = value.max(&value.neg()?)?;
        let huge = magnitude.plus(-LARGEST_SIZE)?.non_negative_set()?;
        Ok(outside_type(&value, self.value.ty)?
            .union(&huge)?
            .coalesce()?)
    }
}
