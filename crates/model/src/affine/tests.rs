use super::BinaryOp::*;
use super::*;
use crate::source::Span;
use crate::testing::{assert_map, assert_set, binary, function, set};

/// Expressions over the iterator `i` and the parameter `n`, whose leaves are those names.
type Named = Expr<&'static str>;

struct Variables;

impl Scope<&'static str> for Variables {
    fn opaque(&mut self, expr: &Named, _: &Set) -> Result<Option<PwAff>> {
        Ok(expr
            .leaf()
            .map(|name| function(&format!("[i] -> [{name}]"))))
    }
}

fn variable(name: &'static str, ty: Type) -> Named {
    Expr::new(ExprKind::Leaf(name), ty, Span::default())
}

fn number(value: i128) -> Named {
    Expr::new(ExprKind::Integer(value), Type::Int, Span::default())
}

fn value_on(expr: &Named, domain: &Set) -> Option<PwAff> {
    Converter::new(&mut Variables).value(expr, domain).unwrap()
}

#[test]
fn operators_with_a_constant_compute_what_the_machine_does() {
    type Native = fn(i64, i64) -> i64;
    let cases: [(BinaryOp, i64, Native); 8] = [
        (Divide, 3, |left, right| left / right),
        (Divide, -3, |left, right| left / right),
        (Remainder, 3, |left, right| left % right),
        (Remainder, -3, |left, right| left % right),
        (ShiftRight, 2, |left, right| left >> right),
        (BitAnd, 3, |left, right| left & right),
        (BitXor, 1, |left, right| left ^ right),
        (Less, 2, |left, right| (left < right).into()),
    ];
    let domain = set("[i] : -7 <= i <= 7");
    for (operator, constant, native) in cases {
        let expr = binary(
            operator,
            &variable("i", Type::Int),
            &number(constant.into()),
        );
        let table = value_on(&expr, &domain).unwrap().to_map().unwrap();
        let expected = (-7..=7)
            .map(|i| format!("[{i}] -> [{}]", native(i, constant)))
            .join("; ");
        assert_map(&table.intersect_domain(&domain).unwrap(), &expected);
    }
}

#[test]
fn products_and_far_remainders_are_not_affine() {
    let [i, n] = ["i", "n"].map(|name| variable(name, Type::Int));
    let domain = set("[i] : i >= 0 and n > 0");
    for expr in [
        binary(Multiply, &i, &n),
        binary(Remainder, &i, &n),
        binary(Divide, &i, &number(0)),
    ] {
        assert!(value_on(&expr, &domain).is_none(), "{expr:?}");
    }
}

#[test]
fn a_periodic_neighbour_has_two_cases() {
    let [i, n] = ["i", "n"].map(|name| variable(name, Type::Int));
    let domain = set("[i] : 0 <= i < n");
    let next = binary(Remainder, &binary(Add, &i, &number(1)), &n);
    let table = value_on(&next, &domain).unwrap().to_map().unwrap();
    assert_map(
        &table.intersect_domain(&domain).unwrap(),
        "[i] -> [i + 1] : 0 <= i < n - 1; [n - 1] -> [0] : n > 0",
    );
}

#[test]
fn an_unsigned_difference_records_where_it_wraps_around() {
    let previous = binary(Subtract, &variable("i", Type::UnsignedInt), &number(1));
    let mut scope = Variables;
    let mut converter = Converter::new(&mut scope);
    converter
        .value(&previous, &set("[i] : 0 <= i < 10"))
        .unwrap();
    assert_eq!(converter.wrapped.len(), 1);
    assert_set(&converter.wrapped[0], "[0]");
}

#[test]
fn a_minimum_is_taken_apart_into_its_operands() {
    let [i, n] = ["i", "n"].map(|name| variable(name, Type::Int));
    let parts = Box::new([binary(Less, &n, &number(8)), n, number(8)]);
    let minimum = Expr::new(ExprKind::Conditional(parts), Type::Int, Span::default());
    let domain = set("[i]");
    let mut scope = Variables;
    let mut converter = Converter::new(&mut scope);

    let mut count = |wanted| {
        converter
            .candidates(&minimum, wanted, &domain)
            .unwrap()
            .unwrap()
            .len()
    };
    assert_eq!(count(Extremum::Min), 2);
    assert_eq!(count(Extremum::Max), 1);
    let holds = converter.condition(&binary(Less, &i, &minimum), &domain);
    assert_set(&holds.unwrap().unwrap(), "[i] : i < n and i < 8");
}
