//! The numbers of C++: its constants, `<cmath>`, `<complex>`, and `std::min` and its like.
//!
//! Each becomes what C has for it, with the same bits:
//!
//! ```text
//! std::sqrt(x)       sqrtf(x), if x is a float
//! std::min(a, b)     b < a ? b : a, which is not fmin for a NaN or a zero
//! std::norm(z)       creal(z) * creal(z) + cimag(z) * cimag(z)
//! ```

use clang_sys::*;
use tilewright_extract::syntax::{Expr, Place, converted, first_assignment, integer, unary};
use tilewright_model::{BinaryOp, ExprKind, Result, Type, UnaryOp, is_mathematical};

use super::containers::is_default_argument;
use super::refuse_call;
use crate::ast::{Call, arithmetic, users_callee};
use crate::clang::{Constant, Cursor};
use crate::read::open_calls::{Outcome, spelled_out};
use crate::read::{Reader, refuse};

/// The functions of `<complex>` that are those of C with a `c` in front.
const COMPLEX_FUNCTIONS: [&str; 11] = [
    "real", "imag", "abs", "arg", "exp", "log", "sqrt", "sin", "cos", "tan", "conj",
];

/// The type of the parts of a complex type.
pub(in crate::read) fn part_type(ty: Type) -> Option<Type> {
    match ty {
        Type::ComplexFloat => Some(Type::Float),
        Type::ComplexDouble => Some(Type::Double),
        Type::ComplexLongDouble => Some(Type::LongDouble),
        _ => None,
    }
}

/// What ends the name of C's function for this real type.
fn suffix(ty: Type) -> &'static str {
    match ty {
        Type::Float => "f",
        Type::LongDouble => "l",
        _ => "",
    }
}

/// Whether it is a comparison or a logical operation. That is a `bool` in C++, and an `int` in the model.
pub(in crate::read) fn is_test(expression: Cursor) -> bool {
    let bare = expression.bare();
    let is_operation = match bare.kind() {
        CXCursor_BinaryOperator => !matches!(bare.binary_operator().as_str(), "=" | ","),
        CXCursor_UnaryOperator => bare.unary_operator() == CXUnaryOperator_LNot,
        _ => false,
    };
    expression.is_cpp()
        && is_operation
        && [expression, bare]
            .iter()
            .all(|part| part.ty().kind() == CXType_Bool)
}

/// The value without the conversion to `bool` that C++ gives each condition.
pub(in crate::read) fn as_test(value: Expr) -> Expr {
    match value.kind {
        ExprKind::Cast {
            implicit: true,
            operand,
        } if value.ty == Type::Bool => *operand,
        _ => value,
    }
}

/// Whether the cast is like `(long &)x`. A cast of a value has that value loaded first.
pub(super) fn is_cast_to_reference(cast: Cursor) -> bool {
    let Some(mut operand) = cast.operands().pop() else {
        return false;
    };
    // Parentheses and an added `const` leave a place a place.
    while let Some(inner) = operand.wrapped()
        && (operand.is(CXCursor_ParenExpr) || operand.ty().is_const())
    {
        operand = inner;
    }
    match operand.kind() {
        CXCursor_DeclRefExpr => operand.referenced().is_some_and(Cursor::declares_variable),
        CXCursor_MemberRefExpr => operand
            .referenced()
            .is_some_and(|member| !member.is(CXCursor_EnumConstantDecl)),
        CXCursor_ArraySubscriptExpr => true,
        CXCursor_UnaryOperator => operand.unary_operator() == CXUnaryOperator_Deref,
        CXCursor_CallExpr => {
            Call::of(operand).is_some_and(|call| call.function.result_type().is_reference())
        }
        _ => false,
    }
}

/// `left operator right`, in the type that C's usual conversions give.
pub(super) fn arithmetic_operation(operator: BinaryOp, left: Expr, right: Expr) -> Expr {
    let ty = left.ty.common(right.ty);
    // A real operand stays real, as it does in the library.
    let wanted = |operand: &Expr| {
        part_type(ty)
            .filter(|_| part_type(operand.ty).is_none())
            .unwrap_or(ty)
    };
    let [left, right] =
        [left, right].map(|operand| converted(spelled_out(operand.clone()), wanted(&operand)));
    Expr::binary(operator, left, right, ty)
}

/// The constant as a literal, if libclang knows its exact value.
fn constant(cursor: Cursor, ty: Type) -> Option<ExprKind<Place>> {
    if ty.bytes() > 8 {
        return None;
    }
    let suffix = suffix(ty);
    Some(match cursor.evaluate()? {
        Constant::Integer(value) => ExprKind::Integer(value),
        Constant::Real(value) if value.is_nan() => return None,
        Constant::Real(value) if value.is_infinite() => {
            let sign = if value < 0.0 { "-" } else { "" };
            ExprKind::Real(format!("{sign}__builtin_inf{suffix}()"))
        }
        Constant::Real(value) if ty == Type::Float => {
            ExprKind::Real(format!("{:?}f", value as f32))
        }
        Constant::Real(value) => ExprKind::Real(format!("{value:?}")),
    })
}

impl<'a> Reader<'a> {
    /// The value of an expression that C does not have, or reads differently.
    pub(in crate::read) fn cpp_value(
        &mut self,
        cursor: Cursor<'a>,
        ty: Type,
    ) -> Result<Option<Expr>> {
        let span = cursor.span();
        let operands = cursor.operands();
        let is_constant = match (cursor.kind(), cursor.referenced()) {
            // The argument of a template.
            (CXCursor_DeclRefExpr, None) => true,
            (CXCursor_DeclRefExpr | CXCursor_MemberRefExpr, Some(named)) => {
                let has_plain_object = operands
                    .iter()
                    .all(|object| object.named_variable().is_some());
                has_plain_object && !named.is(CXCursor_ParmDecl) && !named.is(CXCursor_FieldDecl)
            }
            // `T()`, or a default argument.
            (CXCursor_UnexposedExpr, _) => operands.is_empty(),
            _ => false,
        };
        if is_constant && let Some(value) = constant(cursor, ty) {
            return Ok(Some(Expr::new(value, ty, span)));
        }
        match (cursor.kind(), &operands[..]) {
            (CXCursor_CallExpr, _) if cursor.wrapped().is_none() => {
                self.called_value(cursor, ty).map(Some)
            }
            (CXCursor_InitListExpr, []) => Ok(Some(converted(integer(0, span), ty))),
            (CXCursor_InitListExpr, &[only]) => {
                Ok(Some(converted(spelled_out(self.expression(only)?), ty)))
            }
            (CXCursor_CStyleCastExpr, &[.., operand])
                if arithmetic(operand.ty()) != Some(ty) && is_cast_to_reference(cursor) =>
            {
                refuse(
                    cursor,
                    "this reads a number as one of another type",
                    "convert its value",
                )
            }
            (CXCursor_BinaryOperator, &[left, right])
                if cursor.binary_operator() == "-" && part_type(ty).is_some() =>
            {
                let [left, right] =
                    [self.expression(left)?, self.expression(right)?].map(spelled_out);
                if part_type(left.ty).is_some() {
                    return Ok(Some(Expr::binary(BinaryOp::Subtract, left, right, ty)));
                }
                // The library negates both parts, and so gives an imaginary 0 the other sign.
                let negated = unary(UnaryOp::Negate, right, ty, span);
                Ok(Some(Expr::binary(BinaryOp::Add, negated, left, ty)))
            }
            _ => Ok(None),
        }
    }

    fn called_value(&mut self, cursor: Cursor<'a>, ty: Type) -> Result<Expr> {
        if let Some(call) = Call::to_library(cursor) {
            if let Some(value) = self.library_value(cursor, &call, ty)? {
                return Ok(value);
            }
            return Ok(self.place(cursor)?.into_expr(ty, cursor.span()));
        }
        let Some(function) = users_callee(cursor) else {
            return refuse_call(cursor);
        };
        match self.inline(cursor, function)? {
            Outcome::Value(value) => Ok(value),
            Outcome::Variable(place) => Ok(place.into_expr(ty, cursor.span())),
            _ => refuse_call(cursor),
        }
    }

    fn library_value(
        &mut self,
        cursor: Cursor<'a>,
        call: &Call<'a>,
        ty: Type,
    ) -> Result<Option<Expr>> {
        let span = cursor.span();
        let name = call.function.name();
        if call
            .function
            .parent()
            .is_some_and(|class| class.name() == "numeric_limits")
        {
            return Ok(constant(cursor, ty).map(|value| Expr::new(value, ty, span)));
        }
        if let Some(value) = self.library_size(cursor, ty)? {
            return Ok(Some(value));
        }
        if let Some(value) = self.accumulated(cursor, call, ty)? {
            return Ok(Some(value));
        }
        let mut operands = call.operands();
        // `std::min({a, b, c})`.
        if let [list] = operands[..]
            && list.bare().is(CXCursor_InitListExpr)
            && matches!(name.as_str(), "min" | "max")
        {
            operands = list.bare().operands();
        }
        let is_known = is_mathematical(&name)
            || COMPLEX_FUNCTIONS.contains(&name.as_str())
            || matches!(
                name.as_str(),
                "min" | "max" | "clamp" | "complex" | "norm" | "polar"
            );
        if !is_known
            || operands
                .iter()
                .any(|operand| arithmetic(operand.ty()).is_none())
        {
            return Ok(None);
        }
        let mut values = Vec::new();
        for operand in operands {
            values.push(match part_type(ty) {
                Some(part) if is_default_argument(operand) => integer(0, span).cast(part),
                _ => spelled_out(self.expression(operand)?),
            });
        }
        let is_repeated = matches!(name.as_str(), "min" | "max" | "clamp" | "norm" | "polar");
        if is_repeated && values.iter().any(|value| first_assignment(value).is_some()) {
            let hint = "make the assignment a statement of its own";
            return refuse(cursor, "an argument of this call has an assignment", hint);
        }
        let is_complex =
            part_type(ty).is_some() || values.iter().any(|value| part_type(value.ty).is_some());
        Ok(match name.as_str() {
            "min" | "max" | "clamp" => extreme(&name, values, ty),
            _ if is_complex => complex_function(&name, &values, ty),
            _ => real_function(&name, values, ty, call.function),
        }
        .map(|value| Expr { span, ..value }))
    }
}

fn call(name: String, arguments: Vec<Expr>, ty: Type) -> Expr {
    let span = arguments
        .first()
        .map(|first| first.span)
        .unwrap_or_default();
    Expr::new(ExprKind::Call(name, arguments), ty, span)
}

fn extreme(name: &str, values: Vec<Expr>, ty: Type) -> Option<Expr> {
    // `left < right ? then : otherwise`.
    let select = |left: &Expr, right: &Expr, then: &Expr, otherwise: &Expr| {
        let test = Expr::binary(BinaryOp::Less, left.clone(), right.clone(), Type::Int);
        let parts = Box::new([test, then.clone(), otherwise.clone()]);
        Expr::new(ExprKind::Conditional(parts), ty, left.span)
    };
    let values: Vec<_> = values
        .into_iter()
        .map(|value| converted(value, ty))
        .collect();
    match (name, &values[..]) {
        ("clamp", [value, low, high]) => {
            Some(select(value, low, low, &select(high, value, high, value)))
        }
        // Each further operand doubles the expression.
        (_, many) if many.len() > 6 => None,
        ("min", _) => values.into_iter().reduce(|a, b| select(&b, &a, &b, &a)),
        ("max", _) => values.into_iter().reduce(|a, b| select(&a, &b, &b, &a)),
        _ => None,
    }
}

/// A function of `<cmath>` or `<cstdlib>`, by the name of the one that this overload calls.
fn real_function(name: &str, values: Vec<Expr>, ty: Type, function: Cursor) -> Option<Expr> {
    // C's own functions have their types in their names.
    if !function.is_in_std() {
        return is_mathematical(name).then(|| call(name.to_owned(), values, ty));
    }
    let first = values.first()?.ty;
    let real = [ty, first]
        .into_iter()
        .find(|ty| !ty.is_integer())
        .unwrap_or(Type::Double);
    let name = match (name, ty) {
        ("abs", Type::Long) => return Some(call("labs".to_owned(), values, ty)),
        ("abs", Type::LongLong) => return Some(call("llabs".to_owned(), values, ty)),
        ("abs", _) if ty.is_integer() => return None,
        ("abs", _) => "fabs",
        ("hypot", _) if values.len() == 3 => return None,
        _ if !is_mathematical(name) || name == "conj" => return None,
        _ => name,
    };
    let has_exponent = matches!(name, "ldexp" | "scalbn");
    let mut arguments = Vec::new();
    for (position, value) in values.into_iter().enumerate() {
        let is_exponent = has_exponent && position == 1;
        arguments.push(if is_exponent {
            value
        } else {
            converted(value, real)
        });
    }
    if ty == Type::Bool {
        let class = call(format!("__builtin_{name}"), arguments, Type::Int);
        let zero = integer(0, class.span);
        return Some(Expr::binary(BinaryOp::NotEqual, class, zero, Type::Int));
    }
    Some(call(format!("{name}{}", suffix(real)), arguments, ty))
}

fn complex_function(name: &str, values: &[Expr], ty: Type) -> Option<Expr> {
    let real = part_type(ty).unwrap_or(ty);
    let of = |name: &str, value: &Expr, ty: Type| {
        call(
            format!("__builtin_{name}{}", suffix(real)),
            vec![value.clone()],
            ty,
        )
    };
    let from_parts = |parts: [Expr; 2]| {
        let parts = parts.map(|part| converted(part, real));
        call(format!("tw_complex{}", suffix(real)), parts.into(), ty)
    };
    let times = |left: Expr, right: Expr| Expr::binary(BinaryOp::Multiply, left, right, real);
    Some(match (name, values) {
        ("complex", []) => integer(0, Default::default()).cast(ty),
        ("complex", [x, y]) => from_parts([x.clone(), y.clone()]),
        ("polar", [length, angle]) => {
            from_parts(["cos", "sin"].map(|name| times(length.clone(), of(name, angle, real))))
        }
        (_, [z]) if part_type(z.ty) != Some(real) => return None,
        ("norm", [z]) => {
            let [x, y] = ["creal", "cimag"].map(|name| times(of(name, z, real), of(name, z, real)));
            Expr::binary(BinaryOp::Add, x, y, real)
        }
        ("conj", [z]) => of(name, z, ty),
        (_, [z]) if COMPLEX_FUNCTIONS.contains(&name) => of(&format!("c{name}"), z, ty),
        _ => return None,
    })
}
