//! Expressions that mean in OpenCL C and in CUDA's C++ what the original means in C.

use std::collections::BTreeSet;

use tilewright_model::{
    Access, BinaryOp, Body, Error, Expr, ExprKind, Operand, Result, Scop, Span, Statement, Stmt,
    Subscript, Type,
};

/// Both languages overload these for `float` and `double`, in all their arguments.
const OVERLOADED: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 \
    expm1 fabs fdim floor fma fmax fmin fmod hypot ilogb isfinite isnan log log10 log1p log2 logb nextafter pow \
    remainder rint round sin sinh sqrt tan tanh tgamma trunc";

/// Functions that one of the languages lacks, and those that give the same value.
const SUBSTITUTES: [(&str, &str); 7] = [
    ("nearbyint", "rint"),
    ("lrint", "rint"),
    ("llrint", "rint"),
    ("lround", "round"),
    ("llround", "round"),
    ("ldexp", "ldexp"),
    ("scalbn", "ldexp"),
];

/// Every expression of the statement, those in subscripts included.
pub fn terms(statement: &Statement) -> impl Iterator<Item = &Expr<Operand>> {
    let subscripts = statement
        .accesses
        .iter()
        .flat_map(|access| &access.subscripts);
    let indices = subscripts.filter_map(|it| {
        if let Subscript::Dynamic(index) = it {
            Some(index)
        } else {
            None
        }
    });
    statement
        .body
        .iter()
        .flat_map(Stmt::expressions)
        .chain(indices)
        .flat_map(Expr::walk)
}

/// Fails at the first thing that a kernel cannot express. `defined` are the user's file-scope names.
pub fn check_portable(scop: &Scop, defined: Option<&BTreeSet<String>>) -> Result<()> {
    for statement in &scop.statements {
        for term in terms(statement) {
            if let ExprKind::Call(name, _) = &term.kind
                && defined.is_some_and(|defined| defined.contains(name))
            {
                return Err(no_function(name, term.span));
            }
        }
        accesses(&statement.accesses)?;
        body(&statement.body)?;
    }
    Ok(())
}

fn no_function(name: &str, span: Span) -> Error {
    let hint =
        "a kernel may call the usual real functions of <math.h>; write others out, or as macros";
    Error::unsupported(
        span,
        format!("this function `{name}` does not exist on a GPU"),
        hint,
    )
}

/// The device's type with the same size and values.
pub fn device_type(ty: Type, span: Span) -> Result<Type> {
    Ok(match ty {
        Type::Bool => Type::UnsignedChar,
        Type::Char if std::ffi::c_char::MIN == 0 => Type::UnsignedChar,
        Type::Char => Type::SignedChar,
        Type::LongLong => Type::Long,
        Type::UnsignedLongLong => Type::UnsignedLong,
        _ if ty.bytes() <= 8 && ty <= Type::Double => ty,
        _ => {
            let hint = "use float, double or an integer type of up to 64 bits";
            return Err(Error::unsupported(
                span,
                format!("a GPU has no type `{}`", ty.spelling()),
                hint,
            ));
        }
    })
}

/// `value != 0`.
fn truth<L>(value: Expr<L>) -> Expr<L> {
    let zero = Expr::new(ExprKind::Integer(0), Type::Int, value.span);
    Expr::binary(BinaryOp::NotEqual, value, zero, Type::Int)
}

/// The value with a type that chooses among overloads.
fn exactly<L: Clone>(value: &Expr<L>, ty: Type) -> Expr<L> {
    match &value.kind {
        ExprKind::Cast {
            implicit: true,
            operand,
        } if value.ty == ty => exactly(operand, ty),
        ExprKind::Leaf(_)
        | ExprKind::Real(_)
        | ExprKind::Cast {
            implicit: false, ..
        } if value.ty == ty => value.clone(),
        ExprKind::Binary(..) | ExprKind::Unary(..) | ExprKind::Call(..)
            if value.ty == ty && !ty.is_integer() =>
        {
            value.clone()
        }
        _ => value.clone().cast(ty),
    }
}

fn call<L: Clone>(name: &str, arguments: &[Expr<L>], ty: Type, span: Span) -> Result<Expr<L>> {
    let plain = name.strip_prefix("__builtin_").unwrap_or(name);
    let known = |name: &str| {
        let substitute = SUBSTITUTES
            .iter()
            .find(|(old, _)| *old == name)
            .map(|(_, new)| *new);
        substitute.or(OVERLOADED.split_whitespace().find(|known| *known == name))
    };
    let (function, operand) = match (known(plain), plain.strip_suffix('f').and_then(known)) {
        (Some(function), _) => (function, Type::Double),
        (_, Some(function)) => (function, Type::Float),
        _ if ["abs", "labs", "llabs"].contains(&plain) => ("abs", ty),
        _ => return Err(no_function(name, span)),
    };
    let argument = |(position, argument): (usize, &Expr<L>)| match function {
        "ldexp" if position == 1 => exactly(argument, Type::Int),
        "isnan" | "isfinite" if argument.ty == Type::Float => exactly(argument, Type::Float),
        _ => exactly(argument, operand),
    };
    let call = Expr::new(
        ExprKind::Call(
            function.to_owned(),
            arguments.iter().enumerate().map(argument).collect(),
        ),
        ty,
        span,
    );
    // OpenCL's `abs` is unsigned, and the substitutes for rounding give reals.
    Ok(if ty.is_integer() { call.cast(ty) } else { call })
}

pub fn expression<L: Clone>(original: &Expr<L>) -> Result<Expr<L>> {
    let ty = device_type(original.ty, original.span)?;
    let span = original.span;
    let mut lowered = if original.leaf().is_some() {
        original.clone()
    } else {
        original.with_operands(expression)?
    };
    lowered.ty = ty;
    let is_bool = original.ty == Type::Bool;
    match &mut lowered.kind {
        ExprKind::Call(name, arguments) => return call(name, arguments, ty, span),
        ExprKind::Cast { operand, .. } if is_bool => **operand = truth((**operand).clone()),
        ExprKind::Assign(None, pair) if is_bool && original.operands()[1].ty != Type::Bool => {
            pair[1] = truth(pair[1].clone());
        }
        // OpenCL takes no real number as the condition.
        ExprKind::Conditional(parts) if !parts[0].without_implicit_casts().ty.is_integer() => {
            parts[0] = truth(parts[0].clone());
        }
        ExprKind::Assign(None, _) => {}
        _ if is_bool && original.target().is_some() => {
            return Err(Error::unsupported(
                span,
                "a GPU cannot update a `_Bool` in place",
                "write `x = x | y`",
            ));
        }
        _ => {}
    }
    Ok(lowered)
}

pub fn body(statements: &[Stmt<Operand>]) -> Result<Body> {
    let lower = |statement: &Stmt<Operand>| {
        Ok(match statement {
            Stmt::Expr(expr) => Stmt::Expr(expression(expr)?),
            Stmt::When(instances, expr) => Stmt::When(instances.clone(), expression(expr)?),
            Stmt::If {
                condition,
                then,
                otherwise,
            } => Stmt::If {
                condition: expression(condition)?,
                then: body(then)?,
                otherwise: body(otherwise)?,
            },
            Stmt::For {
                start,
                condition,
                step,
                body: inner,
            } => Stmt::For {
                start: expression(start)?,
                condition: expression(condition)?,
                step: expression(step)?,
                body: body(inner)?,
            },
        })
    };
    statements.iter().map(lower).collect()
}

pub fn accesses(originals: &[Access]) -> Result<Vec<Access>> {
    let mut accesses = originals.to_vec();
    for subscript in accesses
        .iter_mut()
        .flat_map(|access| &mut access.subscripts)
    {
        if let Subscript::Dynamic(index) = subscript {
            *index = expression(index)?;
        }
    }
    Ok(accesses)
}
