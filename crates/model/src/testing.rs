//! Small programs for the tests. isl notation is written without its `[n] -> { .. }`.

use tilewright_isl::{Dim, Map, PwAff, Set};

use crate::access::Term;
use crate::*;

pub fn set(text: &str) -> Set {
    format!("[n] -> {{ {text} }}").parse().unwrap()
}

pub fn map(text: &str) -> Map {
    format!("[n] -> {{ {text} }}").parse().unwrap()
}

pub fn function(text: &str) -> PwAff {
    map(text).functions().unwrap().remove(0)
}

#[track_caller]
pub fn assert_set(found: &Set, expected: &str) {
    assert!(
        found.is_equal(&set(expected)).unwrap(),
        "{found} is not {expected}"
    );
}

#[track_caller]
pub fn assert_map(found: &Map, expected: &str) {
    assert!(
        found.is_equal(&map(expected)).unwrap(),
        "{found} is not {expected}"
    );
}

/// The element that the access at `position` names.
pub fn element(position: usize, ty: Type) -> Term {
    Expr::new(
        ExprKind::Leaf(Operand::Access(position)),
        ty,
        Span::default(),
    )
}

pub fn binary<L: Clone>(operator: BinaryOp, left: &Expr<L>, right: &Expr<L>) -> Expr<L> {
    Expr::binary(
        operator,
        left.clone(),
        right.clone(),
        left.ty.common(right.ty),
    )
}

/// `target operator= value`.
pub fn compound(operator: BinaryOp, target: &Term, value: &Term) -> Term {
    let pair = Box::new([target.clone(), value.clone()]);
    Expr::new(
        ExprKind::Assign(Some(operator), pair),
        target.ty,
        target.span,
    )
}

/// `target = f(arguments..)`, all given by the positions of their accesses.
pub fn assign(target: usize, arguments: &[usize]) -> Body {
    let arguments = arguments
        .iter()
        .map(|position| element(*position, Type::Double));
    let call = ExprKind::Call("f".to_owned(), arguments.collect());
    let value = Expr::new(call, Type::Double, Span::default());
    vec![Stmt::Expr(Expr::assign(
        element(target, Type::Double),
        value,
    ))]
}

/// Accesses to `count` different scalars.
pub fn scalars(count: usize) -> Vec<Access> {
    let domain = set("S[]");
    let scalar = |number| Access::new(ArrayId(number), "x", &domain, Vec::new(), Span::default());
    (0..count).map(|number| scalar(number).unwrap()).collect()
}

/// One loop nest after another, each given by its domain, its accesses and its body.
/// The arrays are numbered as they appear.
pub fn scop(nests: &[(&str, &[&str], Body)]) -> Scop {
    let mut scop = Scop {
        span: Span::default(),
        parameters: vec!["n".to_owned()],
        assumptions: Vec::new(),
        arrays: Vec::new(),
        statements: Vec::new(),
        order: Tree::sequence([]),
        given_dependences: None,
        names: Names::default(),
    };
    for (domain, relations, body) in nests {
        let domain = set(domain);
        let accesses = relations
            .iter()
            .map(|relation| access(&mut scop, &domain, relation))
            .collect();
        let nest = Tree::alone(StatementId(scop.statements.len()), &domain).unwrap();
        scop.order = Tree::sequence([scop.order, nest]);
        let statement = Statement::new(Span::default(), Vec::new(), domain, accesses, body.clone());
        scop.statements.push(statement.unwrap());
    }
    scop
}

/// An access of the instances in `domain`. Its array is added to the scop if it is new.
pub fn access(scop: &mut Scop, domain: &Set, relation: &str) -> Access {
    let relation = map(relation);
    let name = relation.name(Dim::Out).unwrap().unwrap();
    let subscripts = relation.functions().unwrap();
    if scop.array_named(&name).is_none() {
        scop.arrays.push(Array {
            name: name.clone(),
            element: Type::Double,
            extents: vec![None; subscripts.len()],
            storage: Storage::External,
            live_out: true,
            is_reduced_by_user: false,
            binding: None,
        });
    }
    let array = scop.array_named(&name).unwrap();
    let subscripts = subscripts.into_iter().map(Subscript::Affine).collect();
    Access::new(array, &name, domain, subscripts, Span::default()).unwrap()
}

/// `for (i = 1; i < n; i++) A[i] = f(A[i - 1]);`
pub fn recurrence() -> Scop {
    scop(&[(
        "S[i] : 0 < i < n",
        &["S[i] -> A[i]", "S[i] -> A[i - 1]"],
        assign(0, &[1]),
    )])
}

/// `for (i = 0; i < n; i++) s += A[i];` in floating point.
pub fn sum() -> Scop {
    let update = compound(
        BinaryOp::Add,
        &element(0, Type::Double),
        &element(1, Type::Double),
    );
    let accesses = ["S[i] -> s[]", "S[i] -> A[i]"];
    scop(&[("S[i] : 0 <= i < n", &accesses, vec![Stmt::Expr(update)])])
}

/// `C[i][j] += A[i][k] * B[k][j]`, with the loops in the order `i`, `k`, `j`.
pub fn matrix_product() -> Scop {
    let [c, a, b] = [0, 1, 2].map(|position| element(position, Type::Double));
    let update = compound(BinaryOp::Add, &c, &binary(BinaryOp::Multiply, &a, &b));
    let accesses = [
        "S[i, k, j] -> C[i, j]",
        "S[i, k, j] -> A[i, k]",
        "S[i, k, j] -> B[k, j]",
    ];
    scop(&[(
        "S[i, k, j] : 0 <= i, k, j < n",
        &accesses,
        vec![Stmt::Expr(update)],
    )])
}
