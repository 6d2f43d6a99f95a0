//! Regions that are built by hand, since this crate cannot read C.

use tilewright_isl::{Map, Set};
use tilewright_model::BinaryOp::{self, Add, GreaterOrEqual, Less, Multiply, NotEqual, Subtract};
use tilewright_model::{ExprKind, Span, StatementId, Type, Write};

use super::*;
use crate::syntax::{Expr, For, Place, Step, Stmt, Variable, VariableId, integer};

/// The variables of every region. `A` and `B` point to `double`s, and the others are `int`s.
const NAMES: [&str; 7] = ["i", "j", "n", "m", "t", "A", "B"];

fn place(name: &str) -> Place {
    Place::variable(VariableId(
        NAMES.iter().position(|known| *known == name).unwrap(),
    ))
}

fn variable(name: &str) -> Expr {
    place(name).into_expr(Type::Int, Span::default())
}

fn number(value: i128) -> Expr {
    integer(value, Span::default())
}

fn binary(left: Expr, operator: BinaryOp, right: Expr) -> Expr {
    Expr::binary(operator, left, right, Type::Int)
}

fn element(array: &str, index: Expr) -> Expr {
    let step = Step::Index {
        index,
        through_pointer: true,
        length: None,
    };
    place(array)
        .then(step)
        .into_expr(Type::Double, Span::default())
}

fn assign(target: Expr, value: Expr) -> Stmt {
    Stmt::Expr(Expr::assign(target, value))
}

/// `A[index] = 0;`
fn clear(index: Expr) -> Stmt {
    assign(element("A", index), number(0))
}

fn for_loop(counter: &str, first: Expr, condition: Expr, step: i128, body: Vec<Stmt>) -> Stmt {
    Stmt::For(Box::new(For {
        counter: variable(counter),
        first,
        condition,
        step: number(step),
        may_end_outside_type: false,
        requires: Vec::new(),
        strips: None,
        body,
        span: Span::default(),
    }))
}

/// `for (counter = 0; counter < bound; counter++) body`
fn count(counter: &str, bound: Expr, body: Vec<Stmt>) -> Stmt {
    for_loop(
        counter,
        number(0),
        binary(variable(counter), Less, bound),
        1,
        body,
    )
}

fn try_model(nest: Stmt, read_later: &[&str]) -> Result<(Scop, Site)> {
    let declare = |name: &str| Variable {
        name: name.to_owned(),
        is_read_later: read_later.contains(&name),
        ..Variable::default()
    };
    extract(RegionSyntax {
        span: Span::default(),
        variables: NAMES.map(declare).to_vec(),
        statements: vec![nest],
        guards: Vec::new(),
        may_run_again: false,
        watched: Vec::new(),
    })
}

fn model(nest: Stmt) -> Scop {
    try_model(nest, &[]).unwrap().0
}

#[track_caller]
fn assert_set(found: &Set, expected: &str) {
    let expected: Set = format!("[n, m] -> {{ {expected} }}").parse().unwrap();
    assert!(
        found.is_equal(&expected).unwrap(),
        "{found} is not {expected}"
    );
}

/// Compares a statement's accesses to an array, on its whole domain.
#[track_caller]
fn assert_accesses(scop: &Scop, array: &str, expected: &[&str]) {
    let accesses: Vec<_> = scop.accesses_to(scop.array_named(array).unwrap()).collect();
    assert_eq!(accesses.len(), expected.len());
    for ((statement, access), expected) in accesses.into_iter().zip(expected) {
        let expected: Map = format!("[n, m] -> {{ {expected} }}").parse().unwrap();
        let expected = expected.intersect_domain(&scop[statement].domain).unwrap();
        let found = &access.relation;
        assert!(
            found.is_equal(&expected).unwrap(),
            "{found} is not {expected}"
        );
    }
}

#[test]
fn a_loop_that_counts_down_runs_its_greatest_value_first() {
    let condition = binary(variable("i"), GreaterOrEqual, number(0));
    let scop = model(for_loop(
        "i",
        variable("n"),
        condition,
        -3,
        vec![clear(variable("i"))],
    ));
    assert_set(
        &scop.statements[0].domain,
        "S0[i] : 0 <= i <= n and (n - i) mod 3 = 0",
    );

    let paths = scop.order.paths();
    let times = paths[0]
        .leaf
        .iterations(paths[0].loops())
        .unwrap()
        .range()
        .unwrap();
    assert_set(&times, "[t] : -n <= t <= 0 and (n + t) mod 3 = 0");
}

#[test]
fn a_loop_is_assumed_to_meet_the_bound_that_ends_it() {
    let up_to = |bound| {
        let condition = binary(variable("i"), NotEqual, bound);
        try_model(
            for_loop("i", number(0), condition, 2, vec![clear(variable("i"))]),
            &[],
        )
    };
    let (scop, _) = up_to(variable("n")).unwrap();
    assert_set(
        &scop.statements[0].domain,
        "S0[i] : 0 <= i < n and i mod 2 = 0 and n mod 2 = 0",
    );
    assert_set(&scop.assumptions[0].broken, ": n < 0 or n mod 2 = 1");

    let refusal = up_to(number(7)).unwrap_err().to_string();
    assert_eq!(refusal, "this loop ends only by wrapping around, or never");
}

#[test]
fn an_invariant_product_is_a_parameter_and_one_of_counters_is_refused() {
    let area = binary(variable("n"), Multiply, variable("m"));
    let (scop, site) = try_model(count("i", area, vec![clear(variable("i"))]), &[]).unwrap();
    assert!(scop.parameters.contains(&"n_m".to_owned()));
    assert!(site.parameters.contains(&"(n * m)".to_owned()));

    let square = binary(variable("i"), Multiply, variable("i"));
    let nest = count(
        "i",
        variable("n"),
        vec![count("j", square, vec![clear(variable("j"))])],
    );
    assert_eq!(
        try_model(nest, &[]).unwrap_err().to_string(),
        "this loop bound is not affine"
    );
}

#[test]
fn a_known_value_makes_a_subscript_affine_within_one_statement() {
    let next = assign(variable("t"), binary(variable("i"), Add, number(1)));
    let scop = model(count("i", variable("n"), vec![next, clear(variable("t"))]));
    assert_eq!(scop.statements.len(), 1);
    assert_accesses(&scop, "A", &["S0[i] -> A[i + 1]"]);
}

#[test]
fn a_condition_on_data_around_a_loop_becomes_a_flag() {
    let guarded = Stmt::If {
        condition: binary(element("B", variable("i")), Less, number(0)),
        then: vec![count("j", variable("m"), vec![clear(variable("j"))])],
        otherwise: Vec::new(),
        span: Span::default(),
    };
    let scop = model(count("i", variable("n"), vec![guarded]));
    assert_accesses(&scop, "taken", &["S0[i] -> taken[]", "S1[i, j] -> taken[]"]);
    let (_, write) = scop
        .accesses_to(scop.array_named("A").unwrap())
        .next()
        .unwrap();
    assert_eq!(write.write, Write::May);
}

#[test]
fn a_flat_array_gets_rows_and_carries_whole_ones() {
    let flat = || {
        binary(
            binary(variable("i"), Multiply, variable("m")),
            Add,
            variable("j"),
        )
    };
    let above = element("A", binary(flat(), Subtract, variable("m")));
    let row = count(
        "j",
        variable("m"),
        vec![assign(element("A", flat()), above)],
    );
    let (scop, site) = try_model(count("i", variable("n"), vec![row]), &[]).unwrap();
    assert_accesses(
        &scop,
        "A",
        &["S0[i, j] -> A[i, j]", "S0[i, j] -> A[i - 1, j]"],
    );
    assert_eq!(
        site.addresses[&scop.array_named("A").unwrap()].strides,
        ["(long)m"]
    );
}

#[test]
fn only_a_short_window_is_unrolled() {
    let filter = |width| {
        let pair = [
            variable("t"),
            element("B", binary(variable("i"), Add, variable("j"))),
        ];
        let gather = Expr::new(
            ExprKind::Assign(Some(Add), Box::new(pair)),
            Type::Int,
            Span::default(),
        );
        let body = vec![
            assign(variable("t"), number(0)),
            count("j", number(width), vec![Stmt::Expr(gather)]),
            assign(element("A", variable("i")), variable("t")),
        ];
        model(count("i", variable("n"), body))
    };
    assert_accesses(&filter(2), "B", &["S0[i] -> B[i]", "S0[i] -> B[i + 1]"]);
    assert_accesses(&filter(28), "B", &["S1[i, j] -> B[i + j]"]);
}

#[test]
fn only_the_last_value_of_a_counter_is_kept_and_it_comes_last() {
    let row = count("j", variable("m"), vec![clear(variable("j"))]);
    let (scop, _) = try_model(count("i", variable("n"), vec![row]), &["j"]).unwrap();
    assert_set(&scop.statements[1].domain, "S1[n - 1] : n > 0");
    assert_eq!(scop.order.children()[1].statements(), [StatementId(1)]);
}

#[test]
fn a_region_whose_results_nothing_reads_is_refused() {
    let nest = count(
        "i",
        variable("n"),
        vec![assign(variable("t"), variable("i"))],
    );
    assert!(try_model(nest.clone(), &["t"]).is_ok());
    assert_eq!(
        try_model(nest, &[]).unwrap_err().to_string(),
        "this region computes nothing"
    );
}
