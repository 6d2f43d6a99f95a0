//! Building expressions with the types that C gives them.

use tilewright_model::{
    BinaryOp, Error, Expr, ExprKind, Operand, Result, Span, Type, UnaryOp, is_mathematical,
};

pub type Term = Expr<Operand>;

/// The most tokens that a body may have, and the most nodes that a call may expand to.
pub const MAX_TOKENS: usize = 20_000;

pub fn fail<T>(span: Span, message: impl Into<String>) -> Result<T> {
    let hint =
        "write C over the arrays, iterators and parameters, as in `C[i][j] += A[i][k] * B[k][j];`";
    Err(Error::invalid(span, message, hint))
}

pub fn int(value: i32, span: Span) -> Term {
    Term::new(ExprKind::Integer(value.into()), Type::Int, span)
}

pub fn unary(operator: UnaryOp, operand: Term, span: Span) -> Result<Term> {
    if operator == UnaryOp::Complement && !operand.ty.is_integer() {
        return fail(span, "`~` needs an integer");
    }
    let ty = match operator {
        UnaryOp::Not => Type::Int,
        _ => operand.ty.common(Type::Int),
    };
    let kind = ExprKind::Unary(operator, Box::new(operand));
    Ok(Term::new(kind, ty, span))
}

/// The type of `left operator right`, or an error if C does not allow it.
pub fn binary_type(operator: BinaryOp, left: &Term, right: &Term) -> Result<Type> {
    use BinaryOp::*;
    let common = left.ty.common(right.ty);
    match operator {
        Remainder | ShiftLeft | ShiftRight | BitAnd | BitXor | BitOr if !common.is_integer() => {
            let message = format!("`{}` needs integers", operator.spelling());
            fail(left.span, message)
        }
        ShiftLeft | ShiftRight => Ok(left.ty.common(Type::Int)),
        _ if operator.is_comparison() || operator.short_circuits() => Ok(Type::Int),
        _ => Ok(common),
    }
}

pub fn binary(operator: BinaryOp, left: Term, right: Term) -> Result<Term> {
    let ty = binary_type(operator, &left, &right)?;
    Ok(Term::binary(operator, left, right, ty))
}

/// `condition ? then : otherwise`.
pub fn conditional(condition: Term, then: Term, otherwise: Term) -> Term {
    let ty = then.ty.common(otherwise.ty);
    let span = condition.span;
    let kind = ExprKind::Conditional(Box::new([condition, then, otherwise]));
    Term::new(kind, ty, span)
}

/// Whether a cast may make the term's value differ from that over the integers.
pub fn may_wrap(term: &Term) -> bool {
    term.walk()
        .any(|part| part.ty != Type::Bool && (part.ty.is_unsigned() || part.ty < Type::Int))
}

/// A literal such as `42`, `0x2a`, `052`, `42L`, `4.2e1` or `42.f`.
pub fn number(token: &str, span: Span) -> Result<Term> {
    if let Some(digits) = token.strip_suffix(['l', 'L'])
        && digits.bytes().all(|digit| digit.is_ascii_digit())
    {
        let mut long = number(digits, span)?;
        long.ty = Type::Long;
        return Ok(long);
    }
    if let Some(value) = integer_value(token) {
        let fits_int = i32::try_from(value).is_ok();
        let ty = if fits_int { Type::Int } else { Type::Long };
        return Ok(Term::new(ExprKind::Integer(value.into()), ty, span));
    }
    let (digits, ty) = match token.strip_suffix(['f', 'F']) {
        Some(digits) => (digits, Type::Float),
        None => (token, Type::Double),
    };
    let is_finite = digits.parse().is_ok_and(f64::is_finite);
    if !is_finite || !digits.contains(['.', 'e', 'E']) {
        return fail(span, format!("`{token}` is not a number"));
    }
    Ok(Term::new(ExprKind::Real(token.to_owned()), ty, span))
}

fn integer_value(token: &str) -> Option<i64> {
    let (digits, radix) = match token.strip_prefix("0x") {
        Some(digits) => (digits, 16),
        None if token.len() > 1 && token.starts_with('0') => (token, 8),
        None => (token, 10),
    };
    i64::from_str_radix(digits, radix).ok()
}

/// Whether `name(..)` is read as a call.
pub fn is_function(name: &str) -> bool {
    is_mathematical(name) || ["min", "max", "floord"].contains(&name)
}

/// How many arguments a function takes, if a kernel file may call it.
fn arity(name: &str) -> Option<usize> {
    match name {
        "fma" => Some(3),
        "min" | "max" | "floord" | "atan2" | "copysign" | "fdim" | "fmax" | "fmin" | "fmod"
        | "hypot" | "pow" | "remainder" => Some(2),
        "abs" | "labs" | "acos" | "acosh" | "asin" | "asinh" | "atan" | "atanh" | "cbrt"
        | "ceil" | "cos" | "cosh" | "erf" | "erfc" | "exp" | "exp2" | "expm1" | "fabs"
        | "floor" | "log" | "log10" | "log1p" | "log2" | "rint" | "round" | "sin" | "sinh"
        | "sqrt" | "tan" | "tanh" | "tgamma" | "trunc" => Some(1),
        _ => None,
    }
}

/// A call. `min`, `max`, `floord` and the `abs` of an integer are spelled out with operators, so
/// that they stay affine in a subscript.
pub fn call(name: &str, arguments: Vec<Term>, span: Span) -> Result<Term> {
    // `sqrtf` is `sqrt` in single precision.
    let (stem, ty) = match name.strip_suffix('f') {
        Some(stem) if is_mathematical(stem) => (stem, Type::Float),
        _ => (name, Type::Double),
    };
    let Some(arity) = arity(stem) else {
        return fail(span, format!("`{name}` is not available in a kernel file"));
    };
    if arguments.len() != arity {
        return fail(span, format!("`{name}` takes {arity} arguments"));
    }
    // These repeat their operands, which doubles the term at each level.
    if matches!(name, "min" | "max" | "floord")
        && arguments.iter().flat_map(Term::walk).count() > MAX_TOKENS
    {
        return fail(span, format!("`{name}` is nested too deeply"));
    }
    match (name, &arguments[..]) {
        ("min", [left, right]) => extreme(BinaryOp::Less, left, right),
        ("max", [left, right]) => extreme(BinaryOp::Greater, left, right),
        ("floord", [dividend, divisor]) => floor_division(dividend, divisor, span),
        ("abs" | "labs", [value]) if value.ty.is_integer() => {
            let negated = unary(UnaryOp::Negate, value.clone(), span)?;
            call("max", vec![value.clone(), negated], span)
        }
        ("abs" | "labs", _) => call("fabs", arguments, span),
        _ => {
            let kind = ExprKind::Call(name.to_owned(), arguments);
            Ok(Term::new(kind, ty, span))
        }
    }
}

/// `left < right ? left : right`, with `comparison` in place of `<`.
fn extreme(comparison: BinaryOp, left: &Term, right: &Term) -> Result<Term> {
    let left_wins = binary(comparison, left.clone(), right.clone())?;
    Ok(conditional(left_wins, left.clone(), right.clone()))
}

/// `a / b - (a % b < 0)`, which rounds down for a positive `b`.
fn floor_division(dividend: &Term, divisor: &Term, span: Span) -> Result<Term> {
    let remainder = binary(BinaryOp::Remainder, dividend.clone(), divisor.clone())?;
    let was_rounded_up = binary(BinaryOp::Less, remainder, int(0, span))?;
    let quotient = binary(BinaryOp::Divide, dividend.clone(), divisor.clone())?;
    binary(BinaryOp::Subtract, quotient, was_rounded_up)
}
