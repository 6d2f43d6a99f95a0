//! The binary operators whose results are quasi-affine.
//!
//! Sums always are. Most other operators need one constant operand: `i << 2` is `4 * i`, `i & 7` is
//! `i mod 8`, and `i ^ 1` is `i + 1 - 2 * (i mod 2)`.

use tilewright_isl::{PwAff, Set};

use crate::error::Result;
use crate::expr::BinaryOp;

/// `left operator right` for the instances in `domain`, if that is quasi-affine.
pub(super) fn apply(
    operator: BinaryOp,
    left: &PwAff,
    right: &PwAff,
    domain: &Set,
) -> Result<Option<PwAff>> {
    let value = match (operator, left.as_constant()?, right.as_constant()?) {
        (BinaryOp::Add, ..) => left.add(right)?,
        (BinaryOp::Subtract, ..) => left.sub(right)?,
        (BinaryOp::Multiply, _, Some(factor)) => left.scale(factor)?,
        (BinaryOp::Multiply, Some(factor), _) => right.scale(factor)?,
        (BinaryOp::Divide | BinaryOp::Remainder, _, Some(0 | i64::MIN)) => return Ok(None),
        (BinaryOp::Divide, _, Some(divisor)) => {
            truncated_quotient(left, divisor.abs(), domain)?.scale(divisor.signum())?
        }
        (BinaryOp::Remainder, _, Some(divisor)) => {
            let quotient = truncated_quotient(left, divisor.abs(), domain)?;
            left.sub(&quotient.scale(divisor.abs())?)?
        }
        (BinaryOp::Remainder, _, None) => return periodic(left, right, domain),
        (BinaryOp::ShiftLeft, _, Some(bits @ 0..62)) => left.scale(1 << bits)?,
        (BinaryOp::ShiftRight, _, Some(bits @ 0..62)) => left.floor_div(1 << bits)?,
        (BinaryOp::BitAnd, _, Some(mask)) if is_low_bits(mask) => left.modulo(mask + 1)?,
        (BinaryOp::BitAnd, Some(mask), _) if is_low_bits(mask) => right.modulo(mask + 1)?,
        (BinaryOp::BitXor, _, Some(1)) => left.plus(1)?.sub(&left.modulo(2)?.scale(2)?)?,
        _ => return Ok(None),
    };
    Ok(Some(value))
}

/// Whether the number is one less than a power of two, and fits an `int`.
fn is_low_bits(mask: i64) -> bool {
    (0..1 << 31).contains(&mask) && (mask + 1).count_ones() == 1
}

/// The quotient by a positive divisor, rounded towards zero.
fn truncated_quotient(dividend: &PwAff, divisor: i64, domain: &Set) -> Result<PwAff> {
    let rounded_down = dividend.floor_div(divisor)?;
    let non_negative = dividend.non_negative_set()?;
    if domain.is_subset(&non_negative)? {
        return Ok(rounded_down);
    }
    let rounded_up = dividend.neg()?.floor_div(divisor)?.neg()?;
    Ok(rounded_down.select(&non_negative, &rounded_up)?)
}

/// `value % period` for a period that is no constant, as in `(i + 1) % n`. If the value lies
/// between `-period` and `3 * period`, that is the value less none, one or two periods.
fn periodic(value: &PwAff, period: &PwAff, domain: &Set) -> Result<Option<PwAff>> {
    let less_one = value.sub(period)?;
    let less_two = value.sub(&period.scale(2)?)?;
    let not_too_small = period.neg()?.lt_set(value)?;
    let not_too_large = less_two.lt_set(period)?;
    if !domain.is_subset(&not_too_small.intersect(&not_too_large)?)? {
        return Ok(None);
    }
    let reduced = less_one.select(&less_one.lt_set(period)?, &less_two)?;
    let remainder = value.select(&value.lt_set(period)?, &reduced)?;
    Ok(Some(remainder.gist(domain)?))
}
