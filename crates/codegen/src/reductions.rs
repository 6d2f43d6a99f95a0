//! Partial results of a reduction, which ranks and a GPU's threads both keep.
//!
//! Each starts as the operator's identity, such as `-0.0` for a sum, and two are joined by the
//! operator itself.

use tilewright_c::{Expr, Meaning, Type, call};
use tilewright_model::{self as model, BinaryOp, ReductionOp};

/// The function that gives infinity, without any header.
pub const INFINITY: &str = "__builtin_inf";

/// `total = total op part`, for two places that hold values of the type.
pub fn join(operator: ReductionOp, ty: model::Type, total: Expr, part: Expr) -> Expr {
    let arithmetic = |binary: BinaryOp| {
        let partial_type = Type::Data(operator.partial_type(ty));
        total.clone().cast(partial_type).binary(binary, &part)
    };
    let joined = match operator {
        ReductionOp::Min => part.clone().less(&total).select(&part, &total),
        ReductionOp::Max => part.clone().greater(&total).select(&part, &total),
        ReductionOp::Sum => arithmetic(BinaryOp::Add),
        ReductionOp::Product => arithmetic(BinaryOp::Multiply),
        ReductionOp::BitAnd => arithmetic(BinaryOp::BitAnd),
        ReductionOp::BitOr => arithmetic(BinaryOp::BitOr),
        ReductionOp::BitXor => arithmetic(BinaryOp::BitXor),
    };
    total.assign(joined.marked(Meaning::Join))
}

/// The value that leaves every other as it is, when the operator joins the two.
pub fn identity(operator: ReductionOp, ty: model::Type) -> Expr {
    let is_signed = ty.is_integer() && !ty.is_unsigned();
    let greatest = || Expr::from(ty.range().1);
    let value = match operator {
        ReductionOp::Sum if !ty.is_integer() => Expr::Real("-0.0".to_owned()),
        ReductionOp::Product => Expr::from(1),
        ReductionOp::Min if !ty.is_integer() => call!(INFINITY),
        ReductionOp::Max if !ty.is_integer() => -call!(INFINITY),
        ReductionOp::Min if is_signed => greatest(),
        ReductionOp::Max if is_signed => -greatest() - 1,
        ReductionOp::Min | ReductionOp::BitAnd => Expr::from(-1).cast(Type::Data(ty)),
        _ => Expr::from(0),
    };
    value.marked(Meaning::Identity)
}
