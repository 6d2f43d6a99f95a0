use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tilewright_isl::loops::{Builder, Expr, Node, Style};
use tilewright_isl::{
    Affine, Dim, Error, Map, Polynomial, PwAff, Schedule, Set, UnionMap, UnionSet,
};

fn square() -> UnionMap {
    "{ S[i, j] -> [i, j] : 0 <= i, j < 4 }".parse().unwrap()
}

fn own_error<T>() -> Result<T, Error> {
    Err(Error::Failed("mine".to_owned()))
}

/// Each of the four kinds of closure runs `fault`.
fn with_each_closure(fault: fn() -> Result<(), Error>) -> [Box<dyn Fn() -> Result<(), Error>>; 4] {
    let loops = || Builder::new().scan_map(&square()).unwrap();
    [
        Box::new(move || {
            Builder::new()
                .at_statement(|node, _| fault().map(|()| node))
                .scan_map(&square())
                .map(drop)
        }),
        Box::new(move || {
            Builder::new()
                .create_leaf(|_| fault().and_then(|()| Node::block(&[])))
                .scan_map(&square())
                .map(drop)
        }),
        Box::new(move || {
            Style::new()
                .for_nodes(|_, _| fault())
                .print(&loops())
                .map(drop)
        }),
        Box::new(move || {
            Style::new()
                .for_nodes(|node, out| out.plain_for(node))
                .user_nodes(|_, _| fault())
                .print(&loops())
                .map(drop)
        }),
    ]
}

#[test]
fn a_closures_error_is_the_result() {
    for call in with_each_closure(own_error) {
        assert_eq!(call(), own_error());
    }
}

#[test]
fn a_closures_panic_reaches_the_caller_and_isl_stays_usable() {
    for call in with_each_closure(|| panic!("mine")) {
        let panic = catch_unwind(AssertUnwindSafe(call)).unwrap_err();
        assert_eq!(panic.downcast_ref::<&str>(), Some(&"mine"));
        assert!(
            Builder::new()
                .scan_map(&square())
                .unwrap()
                .to_c()
                .unwrap()
                .contains("S(c0, c1);")
        );
    }
}

#[test]
fn statements_that_share_a_time_share_a_leaf() {
    let schedule = "{ A[i] -> [i] : 0 <= i < 4; B[i] -> [i] : 0 <= i < 4 }"
        .parse()
        .unwrap();
    let leaves = Cell::new(0);
    let builder = Builder::new().create_leaf(|site| {
        leaves.set(leaves.get() + 1);
        Node::user(&Expr::call(
            "leaf",
            &[Expr::integer(site.schedule()?.maps()?.len() as i64)?],
        )?)
    });
    assert!(
        builder
            .scan_map(&schedule)
            .unwrap()
            .to_c()
            .unwrap()
            .contains("leaf(2);")
    );
    assert_eq!(leaves.get(), 1);
}

#[test]
fn closures_work_on_a_tree() {
    let tree: Schedule =
        r#"{ domain: "{ S[i, j] : 0 <= i, j < 4 }", child: { schedule: "[{ S[i, j] -> [(i)] }]" } }"#.parse().unwrap();
    let access: Map = "{ S[i, j] -> A[j, i + 1] }".parse().unwrap();
    let rewritten = Builder::new()
        .at_statement(|_, site| Node::user(&site.access(&access)?))
        .scan_tree(&tree);
    assert!(
        rewritten
            .unwrap()
            .to_c()
            .unwrap()
            .contains("A[c2][c0 + 1];")
    );
    let inner = "{ S[i, j] -> [-j] }".parse().unwrap();
    let nested = Builder::new()
        .create_leaf(|site| Builder::inside(site).scan_map(&inner))
        .scan_tree(&tree);
    assert!(nested.unwrap().to_c().unwrap().contains("S(c0, -c1);"));
}

#[test]
fn an_index_out_of_range_is_an_error() {
    let set: Set = "[N] -> { S[i] : 0 <= i < N }".parse().unwrap();
    let map = set.identity().unwrap();
    let space = set.space().unwrap();
    let call = Expr::call("f", &[]).unwrap();
    for index in [1, 7, i32::MAX as usize, usize::MAX] {
        let results = [
            set.dim_name(Dim::Set, index).map(drop),
            set.dim_name(Dim::Param, index).map(drop),
            set.with_dim_name(Dim::Set, index, "x").map(drop),
            set.dim_min(index).map(drop),
            set.dim_max(index).map(drop),
            set.least(index).map(drop),
            set.greatest(index).map(drop),
            set.fix(Dim::Set, index, 0).map(drop),
            set.involves(Dim::Set, index, 1).map(drop),
            set.project_out(Dim::Set, index, 1).map(drop),
            map.project_out(Dim::Out, index, 1).map(drop),
            map.equate(Dim::In, 0, Dim::Out, index).map(drop),
            space.dim_name(Dim::Set, index).map(drop),
            PwAff::coordinate(&space, index).map(drop),
            call.operand(index).map(drop),
        ];
        assert_eq!(results.iter().position(Result::is_ok), None, "at {index}");
    }
    assert!(set.dims_to_params(&["j"]).is_err());
}

#[test]
fn operators_build_the_set_that_notation_gives() {
    let [i, j] = &Affine::variables("", ["i", "j"]);
    let n = &Affine::parameter("n");
    let built = n.gt(3) & (i.ge(-n) & (i / 2).lt(n.min(j)) | (7 - j * 2).equals(i.max(0) % 3));
    let written = "[n] -> { [i, j] : n > 3 and ((i >= -n and floor(i/2) < min(n, j)) or 7 - 2j = max(i, 0) % 3) }";
    assert!(
        built
            .set()
            .unwrap()
            .is_equal(&written.parse().unwrap())
            .unwrap()
    );
    let [other] = &Affine::variables("T", ["k"]);
    assert!(
        [(i / 0).ge(0), (i % j).ge(0), i.le(other)]
            .iter()
            .all(|wrong| wrong.set().is_err())
    );
}

#[test]
fn substitution_is_simultaneous_and_keeps_nested_tuples() {
    let values = [("a", "b"), ("b", "a + 1")]
        .map(|(name, value)| (name.to_owned(), PwAff::from_expression(value).unwrap()));
    let set: UnionSet = "[a, b] -> { P[S[i] -> [j]] : a <= i < b and j = a; Q[] : a > 0 }"
        .parse()
        .unwrap();
    let expected = "[a, b] -> { P[S[i] -> [j]] : b <= i <= a and j = b; Q[] : b > 0 }"
        .parse()
        .unwrap();
    assert!(
        set.substitute(&values)
            .unwrap()
            .is_equal(&expected)
            .unwrap()
    );
    let polynomial: Polynomial = "[a, b] -> { [i] -> i * a * floor((b + i)/3) : i < b }"
        .parse()
        .unwrap();
    let expected = "[a, b] -> { [i] -> i * b * floor((a + 1 + i)/3) : i <= a }"
        .parse()
        .unwrap();
    assert!(
        polynomial
            .substitute(&values)
            .unwrap()
            .is_obviously_equal(&expected)
            .unwrap()
    );
    assert!(!polynomial.is_obviously_equal(&expected).unwrap());
}

#[test]
fn loops_that_lose_an_instance_are_refused() {
    let schedule = "[m] -> { S[i] -> [i] : 0 <= i <= 1 and (m + 2i) mod 4 >= 2 }"
        .parse()
        .unwrap();
    let error = Builder::new().scan_map(&schedule).err().unwrap();
    assert!(error.to_string().contains("other instances"), "{error}");
}
