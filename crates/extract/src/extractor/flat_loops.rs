//! One loop through a whole array that has rows, as a nest with a loop for each dimension.
//!
//! If other code subscripts `A` as `A[i * m + j]`, then
//!
//! ```c
//! for (k = 0; k < n * m; k++) A[k] = 0;
//! for (i = 0; i < n; i++) for (j = 0; j < m; j++) A[i * m + j] = 0;
//! ```
//!
//! are the same loop, but only the second shows which element of which row it writes.

use tilewright_model::{BinaryOp, ExprKind, Result, Type};

use super::Extractor;
use crate::syntax::{
    Expr, For, Place, Product, Requirement, Stmt, Variable, add_variable, compare, computed_in,
    converted, integer, mentions, small_constant, with_parts, without_widening,
};

/// Whether `term` is one of the expressions that `sum` adds up.
fn has_term(sum: &Expr, term: &Expr) -> bool {
    let sum = without_widening(sum);
    match &sum.kind {
        ExprKind::Binary(BinaryOp::Add, pair) => pair.iter().any(|part| has_term(part, term)),
        ExprKind::Binary(BinaryOp::Subtract, pair) => has_term(&pair[0], term),
        _ => sum == term,
    }
}

impl Extractor {
    /// The loop as a nest, if it runs through whole rows of an array.
    pub(super) fn in_rows(&mut self, header: &For) -> Result<Option<For>> {
        let Some(bound) = self.plain_bound(header) else {
            return Ok(None);
        };
        let count = self.with_known_values(bound)?;
        if !self.is_invariant(&count) {
            return Ok(None);
        }
        let mut lengths = self.lengths(header, Product::of(&count));
        let mut requires = header.requires.clone();
        if lengths.len() < 2 {
            let guess = self.with_initial_values(&count);
            lengths = self.lengths(header, Product::of(&guess));
            requires.push(Requirement {
                condition: compare(BinaryOp::Equal, count, guess),
                claim: "a count of elements is the product that it was declared as",
            });
        }
        if lengths.len() < 2 {
            return Ok(None);
        }
        for length in &lengths {
            let length = length.to_expr(Type::Long, header.span);
            requires.push(Requirement {
                condition: compare(BinaryOp::GreaterOrEqual, length, integer(0, header.span)),
                claim: "no size is negative",
            });
        }
        let mut nest = self.nest(header, &lengths);
        nest.requires = requires;
        Ok(Some(nest))
    }

    /// The expression with each variable that was declared as a product replaced by that product.
    fn with_initial_values(&self, expr: &Expr) -> Expr {
        if let Some(variable) = expr.leaf().and_then(Place::as_variable)
            && let Some(value) = &self.variables[variable.0].initial_value
            && Product::of(value).factors.len() > 1
            && self.is_invariant(value)
        {
            return converted(value.clone(), expr.ty);
        }
        with_parts(expr, |part| self.with_initial_values(part))
    }

    /// `n`, if the loop is an innermost `for (k = 0; k < n; k++)` whose last `k` is not needed.
    fn plain_bound<'a>(&self, header: &'a For) -> Option<&'a Expr> {
        let ExprKind::Binary(BinaryOp::Less, pair) = &header.condition.kind else {
            return None;
        };
        let [tested, bound] = &**pair;
        let counter = header.variable()?;
        let is_plain = small_constant(&header.first) == Some(0)
            && small_constant(&header.step) == Some(1)
            && *tested.without_implicit_casts() == header.counter
            && tested.ty.is_integer()
            && header.counter.ty.bytes() >= Type::Int.bytes()
            && !mentions(bound, &header.counter);
        let is_needed =
            self.variables[counter.0].is_read_later || self.free_variables.contains(&counter);
        let is_innermost = !header.body.iter().any(Stmt::has_loop);
        (is_plain && is_innermost && !is_needed && header.strips.is_none()).then_some(bound)
    }

    /// The lengths of the loops that run through `count` elements in the rows of some array which
    /// the counter subscripts, outermost first.
    fn lengths(&self, header: &For, count: Product) -> Vec<Product> {
        let parts = header.body.iter().flat_map(Stmt::subexpressions);
        for place in parts.filter_map(Expr::leaf) {
            let last_index = place.indices().last();
            if !last_index.is_some_and(|index| has_term(index, &header.counter)) {
                continue;
            }
            let mut lengths = Vec::new();
            let mut whole = count.clone();
            for stride in self.earlier_shapes.strides(&place.origin()) {
                if let Some(rows) = whole.over(stride) {
                    lengths.push(rows);
                    whole = stride.clone();
                }
            }
            lengths.push(whole);
            lengths.retain(|length| !length.is_one());
            if lengths.len() > 1 {
                return lengths;
            }
        }
        Vec::new()
    }

    /// Loops of these lengths around the body of `header`.
    fn nest(&mut self, header: &For, lengths: &[Product]) -> For {
        let span = header.span;
        let ty = header.counter.ty;
        let signed = if ty.bytes() > Type::Int.bytes() {
            Type::Long
        } else {
            Type::Int
        };
        let name = header
            .variable()
            .map(|id| self.variables[id.0].name.clone());
        let mut loops = Vec::new();
        let mut position: Option<Expr> = None;
        for (depth, length) in lengths.iter().enumerate() {
            let variable = Variable::temporary(format!("{}{depth}", name.as_deref().unwrap_or("")));
            let counter = add_variable(&mut self.variables, variable, signed, span);
            let length = length.to_expr(signed, span);
            position = Some(match position {
                None => counter.clone(),
                Some(row) => {
                    let start = computed_in(signed, BinaryOp::Multiply, row, length.clone());
                    computed_in(signed, BinaryOp::Add, start, counter.clone())
                }
            });
            loops.push(For::counting(counter, length, Vec::new(), span));
        }
        let mut body = header.body.clone();
        if let Some(position) = position {
            let position = converted(position, ty);
            for statement in &mut body {
                statement.replace(&header.counter, &position);
            }
        }
        let mut outermost = loops.remove(0);
        for inner in loops.into_iter().rev() {
            body = vec![For { body, ..inner }.into()];
        }
        outermost.body = body;
        outermost
    }
}
