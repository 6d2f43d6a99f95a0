//! The library functions that have no side effects, `errno` aside.

/// Each also with the suffixes `f` and `l`, and as a built-in.
const MATHEMATICAL: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf \
    erfc exp exp10 exp2 expm1 fabs fdim floor fma fmax fmin fmod hypot ilogb ldexp llrint llround \
    log log10 log1p log2 logb lrint lround nearbyint nextafter pow remainder rint round scalbn sin \
    sinh sqrt tan tanh tgamma trunc j0 j1 jn y0 y1 yn abs labs llabs cabs carg cimag creal conj \
    cexp clog cpow csqrt csin ccos ctan isnan isinf isinf_sign isfinite isnormal signbit inf \
    huge_val popcount popcountl clz clzl ctz ctzl bswap32 bswap64 expect";

/// Whether the function is one of them, as `sqrt`, `sqrtf` and `__builtin_sqrtl` are.
pub fn is_mathematical(name: &str) -> bool {
    let name = name.strip_prefix("__builtin_").unwrap_or(name);
    MATHEMATICAL
        .split_whitespace()
        .any(|known| name == known || name.strip_suffix(['f', 'l']) == Some(known))
}

/// Whether `name` is one of the functions, for `double`, `float` or `long double`.
pub fn is_variant_of(name: &str, functions: &[&str]) -> bool {
    functions
        .iter()
        .any(|function| matches!(name.strip_prefix(function), Some("" | "f" | "l")))
}
