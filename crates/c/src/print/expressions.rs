//! Expressions and types as documents, which know where their lines may break.
//!
//! The layout is Wadler's ("A prettier printer", 2003), through the `pretty` crate. A line breaks
//! before an operator or after a comma, and only if the next operand does not fit whole:
//!
//! ```c
//! B[i * B_stride0 + j] = 0.2 * (A[i * A_stride0 + j] + A[i * A_stride0 + (j - 1)]
//!     + A[(i + 1) * A_stride0 + j]);
//! ```

use pretty::RcDoc;
use tilewright_model::{self as model, BinaryOp};

use crate::expr::{Expr, Initializer, Prefix, Type};

pub type Doc = RcDoc<'static>;

// How tightly the operators bind that are not binary. Those that are lie in between.
const POSTFIX: u8 = 15;
const UNARY: u8 = 14;
const CONDITIONAL: u8 = 3;
const ASSIGNMENT: u8 = 2;

/// How far a continued line is indented.
const CONTINUATION: isize = 4;

/// A longer string constant is written as several, which the compiler joins.
const LONGEST_STRING: usize = 72;

pub fn word(text: impl Into<String>) -> Doc {
    RcDoc::text(text.into())
}

/// A space and the document, or the document on a new line if it does not fit on this one.
fn spaced(doc: Doc) -> Doc {
    RcDoc::line().append(doc).group()
}

/// `open a, b, c close`, with as many on each line as fit.
pub fn enclosed(open: &str, docs: impl IntoIterator<Item = Doc>, close: &str) -> Doc {
    let mut inside = RcDoc::nil();
    for (position, doc) in docs.into_iter().enumerate() {
        inside = if position == 0 {
            doc
        } else {
            inside.append(",").append(spaced(doc).nest(CONTINUATION))
        };
    }
    word(open).append(inside).append(word(close))
}

pub fn expression(expr: &Expr) -> Doc {
    bound(expr, 0)
}

/// The expression where a comma would end it: as an argument or an initializer.
pub fn argument(expr: &Expr) -> Doc {
    bound(expr, ASSIGNMENT)
}

/// The expression so that it is safe as the operand of a cast or of any binary operator.
pub fn operand(expr: &Expr) -> Doc {
    bound(expr, UNARY)
}

/// The test of an `if` or a loop. An assignment gets the parentheses that `-Wall` asks for.
pub fn condition(expr: &Expr) -> Doc {
    match expr.unmarked() {
        Expr::Assign(..) => bound(expr, UNARY),
        _ => expression(expr),
    }
}

/// The expression, in parentheses unless it binds at least as tightly as `least`.
fn bound(expr: &Expr, least: u8) -> Doc {
    let expr = expr.unmarked();
    if precedence(expr) < least {
        word("(").append(bare(expr)).append(")")
    } else {
        bare(expr)
    }
}

fn precedence(expr: &Expr) -> u8 {
    match expr {
        Expr::Marked(_, inner) => precedence(inner),
        Expr::Binary(operator, _) => operator.precedence(),
        Expr::Assign(..) => ASSIGNMENT,
        Expr::Conditional(_) => CONDITIONAL,
        Expr::Prefix(..) | Expr::Cast(..) | Expr::Integer(..) | Expr::Real(_) => UNARY,
        _ => POSTFIX,
    }
}

fn bare(expr: &Expr) -> Doc {
    match expr {
        Expr::Marked(_, inner) => bare(inner),
        Expr::Integer(value, ty) => word(integer(*value, *ty)),
        Expr::Real(text) | Expr::Name(text) | Expr::Verbatim(text) => word(text),
        Expr::Character(letter) => word(format!("'{letter}'")),
        Expr::Text(text) => string(text),
        Expr::Prefix(operator, inner) => prefix(*operator, inner),
        Expr::Increment(inner) => bound(inner, POSTFIX).append("++"),
        Expr::Decrement(inner) => bound(inner, POSTFIX).append("--"),
        Expr::Binary(operator, pair) => binary(*operator, &pair[0], &pair[1]),
        Expr::Assign(operator, pair) => {
            let symbol = format!(" {}=", operator.map_or("", BinaryOp::spelling));
            operand(&pair[0])
                .append(word(symbol))
                .append(assigned(&pair[1]))
        }
        Expr::Conditional(parts) => {
            let [test, then, otherwise] = parts.each_ref().map(|part| bound(part, CONDITIONAL + 1));
            let branches = spaced(word("? ").append(then))
                .append(spaced(word(": ").append(otherwise)))
                .nest(CONTINUATION);
            test.append(branches)
        }
        Expr::Call(function, arguments) => {
            word(function).append(enclosed("(", arguments.iter().map(argument), ")"))
        }
        Expr::Index(pair) => {
            bound(&pair[0], POSTFIX).append(enclosed("[", [expression(&pair[1])], "]"))
        }
        Expr::Member(value, member) => bound(value, POSTFIX).append(word(format!(".{member}"))),
        Expr::Arrow(pointer, member) => bound(pointer, POSTFIX).append(word(format!("->{member}"))),
        Expr::Cast(ty, inner) => word(format!("({})", declarator(ty, ""))).append(operand(inner)),
        Expr::Type(ty) => word(declarator(ty, "")),
        Expr::List(initializers) => braces(initializers, "."),
        Expr::Compound(ty, initializers) => {
            word(format!("({})", declarator(ty, ""))).append(braces(initializers, "."))
        }
    }
}

/// What follows an `=`. A list or a call starts on its line; anything else moves down unless it fits.
pub fn assigned(value: &Expr) -> Doc {
    match value {
        Expr::List(_) | Expr::Call(..) => word(" ").append(argument(value)),
        _ => spaced(argument(value)).nest(CONTINUATION),
    }
}

fn prefix(operator: Prefix, inner: &Expr) -> Doc {
    let symbol = match operator {
        Prefix::Negate => "-",
        Prefix::Not => "!",
        Prefix::Complement => "~",
        Prefix::AddressOf => "&",
        Prefix::Dereference => "*",
    };
    // Two minus signs in a row would be a decrement.
    if operator == Prefix::Negate && starts_with_minus(inner) {
        return word("-(").append(expression(inner)).append(")");
    }
    word(symbol).append(operand(inner))
}

fn starts_with_minus(expr: &Expr) -> bool {
    match expr.unmarked() {
        Expr::Prefix(operator, _) => *operator == Prefix::Negate,
        Expr::Integer(value, _) => *value < 0,
        Expr::Real(text) | Expr::Verbatim(text) => text.starts_with('-'),
        _ => false,
    }
}

fn binary(operator: BinaryOp, left: &Expr, right: &Expr) -> Doc {
    let (least_left, least_right) = operand_precedences(operator, left.unmarked());
    let left = bound(left, least_left);
    let right = bound(right, least_right);
    if operator == BinaryOp::Comma {
        return left.append(",").append(spaced(right).nest(CONTINUATION));
    }
    let rest = word(format!("{} ", operator.spelling())).append(right);
    // The two sides of a comparison read best together, so the line breaks inside one of them.
    if operator.is_comparison() {
        return left.append(" ").append(rest);
    }
    left.append(spaced(rest).nest(CONTINUATION))
}

/// How tightly the left and the right operand must bind to go without parentheses. That is more
/// than C needs where `-Wall` asks for them, as in `(a && b) || c` and `(a + b) << c`.
fn operand_precedences(operator: BinaryOp, left: &Expr) -> (u8, u8) {
    use BinaryOp::*;
    if operator.is_comparison() {
        let above_comparisons = Less.precedence() + 1;
        if matches!(left, Expr::Prefix(Prefix::Not, _)) {
            return (POSTFIX, above_comparisons);
        }
        return (above_comparisons, above_comparisons);
    }
    let unambiguous = match operator {
        ShiftLeft | ShiftRight | BitAnd | BitXor | BitOr => UNARY,
        Or => And.precedence() + 1,
        _ => return (operator.precedence(), operator.precedence() + 1),
    };
    if matches!(left, Expr::Binary(inner, _) if *inner == operator) {
        return (operator.precedence(), unambiguous);
    }
    (unambiguous, unambiguous)
}

/// `{a, .b = c}`. `designator` goes before a member's name: a point, or nothing in an `enum`.
pub fn braces(initializers: &[Initializer], designator: &str) -> Doc {
    let one = |initializer: &Initializer| match &initializer.member {
        Some(member) => {
            word(format!("{designator}{member} = ")).append(argument(&initializer.value))
        }
        None => argument(&initializer.value),
    };
    let is_table = initializers.iter().any(|row| row.comment.is_some());
    if !is_table {
        return enclosed("{", initializers.iter().map(one), "}");
    }
    let mut rows = RcDoc::nil();
    for row in initializers {
        if let Some(text) = &row.comment {
            rows = rows.append(RcDoc::hardline()).append(comment(text));
        }
        rows = rows.append(RcDoc::hardline()).append(one(row)).append(",");
    }
    word("{")
        .append(rows.nest(2))
        .append(RcDoc::hardline())
        .append("}")
}

/// A comment with as many words on each line as fit. Users' text cannot end it or start another.
pub fn comment(text: &str) -> Doc {
    let safe = text
        .replace("*/", "* /")
        .replace("/*", "/ *")
        .replace("??", "? ?")
        .replace(char::is_control, " ");
    let mut doc = word("/*");
    for next in safe.split_whitespace() {
        // A backslash at the end of a line would join it to the next.
        let may_break = !safe.contains('\\');
        doc = if may_break {
            doc.append(spaced(word(next)).nest(3))
        } else {
            doc.append(word(format!(" {next}")))
        };
    }
    doc.append(" */")
}

fn string(text: &str) -> Doc {
    let mut pieces = vec![String::new()];
    for next in text.split_inclusive(' ') {
        match pieces.last_mut() {
            Some(last) if last.is_empty() || last.len() + next.len() <= LONGEST_STRING => {
                last.push_str(next);
            }
            _ => pieces.push(next.to_owned()),
        }
    }
    let literals = pieces.iter().map(|piece| word(string_literal(piece)));
    RcDoc::intersperse(literals, RcDoc::line()).group()
}

/// Users' text as a C string. A question mark is escaped where it could start a trigraph.
pub fn string_literal(text: &str) -> String {
    let escaped = text
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n")
        .replace("??", "?\\?");
    format!("\"{escaped}\"")
}

fn integer(value: i128, ty: model::Type) -> String {
    let suffix = match ty {
        model::Type::UnsignedInt => "U",
        model::Type::Long => "L",
        model::Type::UnsignedLong => "UL",
        model::Type::LongLong => "LL",
        model::Type::UnsignedLongLong => "ULL",
        _ => "",
    };
    // The most negative number of a type has no literal.
    if value < 0 && value == i128::from(ty.range().0) {
        return format!("({}{suffix} - 1)", value + 1);
    }
    format!("{value}{suffix}")
}

/// A declaration of `inner` with this type, as C writes it inside out: `double (*rows)[8]`.
/// With an empty `inner` it is the type's name.
pub fn declarator(ty: &Type, inner: &str) -> String {
    let around = |specifier: &str| {
        let space = if inner.is_empty() || inner.starts_with('[') {
            ""
        } else {
            " "
        };
        format!("{specifier}{space}{inner}")
    };
    let pointer = |target: &Type, qualifier: &str| {
        let starred = format!("*{qualifier}{inner}");
        match target {
            Type::Array(..) => declarator(target, &format!("({})", starred.trim_end())),
            _ => declarator(target, starred.trim_end()),
        }
    };
    match ty {
        Type::Void => around("void"),
        Type::Number(number) | Type::Data(number) => around(number.spelling()),
        Type::Named(name) => around(name),
        Type::Const(qualified) => match &**qualified {
            Type::Pointer(target) if inner.starts_with('[') => pointer(target, "const"),
            Type::Pointer(target) => pointer(target, "const "),
            other => format!("const {}", declarator(other, inner)),
        },
        Type::Pointer(target) => pointer(target, ""),
        Type::Restrict(target) => pointer(target, "restrict "),
        Type::DevicePointer(target) => format!("TW_GLOBAL {}", pointer(target, "TW_RESTRICT ")),
        Type::Array(element, length) => {
            let length = length.as_deref().map(on_one_line).unwrap_or_default();
            declarator(element, &format!("{inner}[{length}]"))
        }
        Type::Vector(element, lanes) => format!(
            "{} TW_VECTOR({}, {})",
            declarator(element, inner),
            declarator(element, ""),
            on_one_line(lanes)
        ),
    }
}

pub fn on_one_line(expr: &Expr) -> String {
    expression(expr).pretty(super::UNLIMITED).to_string()
}
