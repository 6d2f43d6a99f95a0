use tilewright_isl::ast::{Expr, Node};
use tilewright_isl::{
    Dim, Error, Fusion, Map, PwAff, ScheduleConstraints, ScheduleNode, Set, UnionMap, with_budget,
};

fn set(text: &str) -> Set {
    text.parse().unwrap()
}

fn stencil() -> ScheduleConstraints {
    let instances = set("[T, N] -> { S[t, i] : 0 <= t < T and 0 <= i < N }")
        .to_union()
        .unwrap();
    let pairs: UnionMap = "{ S[t, i] -> S[t + 1, j] : i - 1 <= j <= i + 1 }"
        .parse()
        .unwrap();
    ScheduleConstraints {
        instances,
        validity: pairs.clone(),
        proximity: pairs,
        fusion: Fusion::Minimal,
    }
}

#[test]
fn operations_leave_their_operands_alone() {
    let a = set("{ [i] : 0 <= i < 10 }");
    let b = set("{ [i] : 5 <= i < 20 }");
    assert!(
        a.intersect(&b)
            .unwrap()
            .is_equal(&set("{ [i] : 5 <= i < 10 }"))
            .unwrap()
    );
    assert_eq!((a.count().unwrap(), b.count().unwrap()), (10, 15));
}

#[test]
fn a_syntax_error_has_a_position() {
    let text = "{ [i] : 0 <= i < M and i > 2 }";
    let Err(Error::Syntax { offset, .. }) = text.parse::<Set>() else {
        panic!("M is unknown")
    };
    // isl looks one token ahead.
    assert!(
        (text.find('M').unwrap()..text.find("i > 2").unwrap()).contains(&offset),
        "{offset}"
    );
    assert!("{ [i] } trailing".parse::<Set>().is_err());
    assert!("{ [i] -> }".parse::<Map>().is_err());
}

#[test]
fn misuse_is_an_error_and_leaves_the_context_usable() {
    let line = set("{ [i] : 0 <= i < 3 }");
    assert!(line.project_out(Dim::Set, 4, 1).is_err());
    assert!(line.intersect(&set("{ [i, j] }")).is_err());
    assert_eq!(line.points().unwrap().len(), 3);
}

#[test]
fn a_budget_stops_the_scheduler_and_then_lifts() {
    let problem = stencil();
    assert_eq!(
        with_budget(50, || problem.solve()).unwrap_err(),
        Error::Budget
    );
    let tree = problem.solve().unwrap().tree().unwrap();
    assert!(matches!(tree.node, ScheduleNode::Band(members, _) if members.len() == 2));
}

#[test]
fn loops_come_back_as_values() {
    let names = ["x".to_owned(), "y".to_owned()];
    let loops = Node::scan(&stencil().solve().unwrap(), &Set::always().unwrap(), &names).unwrap();
    assert_eq!(loops.first_instance(), Some("S"));
    let Node::For {
        iterator,
        first,
        step,
        ..
    } = loops
    else {
        panic!("{loops:?}")
    };
    assert_eq!((iterator.as_str(), first, step), ("x", Expr::Integer(0), 1));
}

#[test]
fn coefficients_are_read_only_from_affine_functions() {
    let space = set("{ S[i, j] }").space().unwrap();
    let function = PwAff::coordinate(&space, 1)
        .unwrap()
        .scale(3)
        .unwrap()
        .plus(-2)
        .unwrap();
    let linear = function.linear().unwrap().unwrap();
    assert_eq!((linear.coefficients, linear.constant), (vec![0, 3], -2));
    assert_eq!(function.floor_div(2).unwrap().linear().unwrap(), None);
}

#[test]
fn dataflow_over_a_stride_names_the_last_write() {
    use tilewright_isl::{Flow, LoopShape, Schedule, UnionMap, UnionSet};

    let instances: UnionSet =
        "[m, n] -> { S[i, j, k] : j mod 2 = 0 and m - 1 <= 2i < 2m and 0 <= j <= 4 and j < k < n }"
            .parse()
            .unwrap();
    let mut order = Schedule::leaf(&instances).unwrap();
    for iteration in ["-k", "j", "i"] {
        let iteration = format!("[m, n] -> {{ S[i, j, k] -> [({iteration})] }}")
            .parse()
            .unwrap();
        order = order.inside_loop(&[iteration], LoopShape::Default).unwrap();
    }
    let writes = "{ S[i, j, k] -> t[] }"
        .parse::<UnionMap>()
        .unwrap()
        .intersect_domain(&instances)
        .unwrap();
    let flow = Flow::compute(&writes, &writes, &"{ }".parse().unwrap(), &order).unwrap();
    let sink: UnionSet = "[m, n] -> { [S[0, 4, 5] -> t[]] : m = 1 and n = 6 }"
        .parse()
        .unwrap();
    let source = flow
        .dependences
        .intersect_range(&sink)
        .unwrap()
        .domain()
        .unwrap();
    assert!(
        source
            .is_equal(
                &"[m, n] -> { S[0, 2, 3] : m = 1 and n = 6 }"
                    .parse()
                    .unwrap()
            )
            .unwrap(),
        "{source}"
    );
}

#[test]
fn counts_by_leading_coordinates_agree_with_the_listed_points() {
    for text in [
        "{ [s, r, t, i, j] : 0 <= s < r < 6 and 4t <= i <= 4t + 3 and i < 30 and 5s <= j < 5s + 5 and j < i }",
        "{ [s, r, i, j] : 0 <= s, r < 7 and r mod 2 = 1 and 0 <= j <= i < 20 and (i mod 3 = 0 or j < s) }",
        "{ [s, r, i] : 0 <= s <= r < 5 and 3s <= i < 3s + 3 and i < 3r + 2 }",
    ] {
        for leading in 0..=3 {
            let mut listed = std::collections::BTreeMap::<_, i64>::new();
            set(text)
                .for_each_point(|point| *listed.entry(point[..leading].to_vec()).or_default() += 1)
                .unwrap();
            assert_eq!(
                set(text).count_by_leading(leading).unwrap(),
                Vec::from_iter(listed),
                "{text} by {leading}"
            );
        }
    }
}
