//! Small texts of C, and the models or the refusals that they earn.

use tilewright_c::{Guard, TextCheck};
use tilewright_isl::{Map, Set};

use super::*;

/// The line of `function`'s text on which the marked code starts.
const FIRST_LINE: usize = 6;

/// A file whose one function has the `marked` code between markers, and `after` behind them.
fn function(declarations: &str, marked: &str, after: &str) -> Source {
    let text = format!(
        "{declarations}\n\
         void f(int n, double A[n][n], double *x, double *y, int *start) {{\n\
         int i, j;\n\
         double t;\n\
         #pragma scop\n{marked}\n#pragma endscop\n{after}\n}}\n"
    );
    Source::new("test.c".to_owned(), text.into())
}

fn read_file(source: &Source) -> File {
    let preprocessing = Preprocessing {
        has_openmp: true,
        ..Preprocessing::default()
    };
    read(source, &preprocessing).unwrap()
}

fn only_model(source: &Source) -> (Scop, Site) {
    let mut regions = read_file(source).regions;
    assert_eq!(regions.len(), 1);
    regions.remove(0).model.unwrap()
}

fn scop(marked: &str) -> Scop {
    only_model(&function("", marked, "")).0
}

#[test]
fn loops_and_conditions_become_domains() {
    let cases = [
        (
            "for (i = 0; i < n; i++) for (j = 0; j <= i; ++j) x[j] = 0;",
            "S0[i, j] : 0 <= j <= i < n",
        ),
        (
            "for (i = 1; i < n && i < 9; i = 2 + i) x[i] = 0;",
            "S0[i] : 0 < i < n and i < 9 and i mod 2 = 1",
        ),
        ("for (i = n; i-- > 0;) x[i] = 0;", "S0[i] : 0 <= i < n"),
        (
            "for (unsigned k = 7; k != -1; k--) x[k] = 0;",
            "S0[k] : 0 <= k <= 7",
        ),
        (
            "for (i = 0; i < n; i++) { if (i == 3) continue; x[i] = 0; }",
            "S0[i] : 0 <= i < n and i != 3",
        ),
        (
            "for (i = 0; i < n; i++) for (j = start[i]; j < start[i + 1]; j++) y[i] += x[j];",
            "S0[i] : 0 <= i < n",
        ),
    ];
    for (code, expected) in cases {
        let expected: Set = format!("[n] -> {{ {expected} }}").parse().unwrap();
        let domain = &scop(code).statements[0].domain;
        assert!(domain.is_equal(&expected).unwrap(), "{code}: {domain}");
    }
}

#[test]
fn every_way_to_name_an_element_becomes_an_access() {
    let cases = [
        ("*(x + i + 1) = 0;", "x", "x[i + 1]"),
        ("(&x[2])[i] = 0;", "x", "x[i + 2]"),
        ("{ double *row = A[i]; row[0] = 0; }", "A", "A[i, 0]"),
        ("x[i * n + 1] = 0;", "x", "x[i, 1]"),
        ("x[start[i]] = 0;", "x", "x[k]"),
        ("y[i] = i > 0 ? x[i - 1] : 0;", "x", "x[i - 1] : i > 0"),
        ("points[i] = points[0];", "points_v", "points_v[i]"),
    ];
    for (statement, array, expected) in cases {
        let code = format!("for (i = 0; i < n; i++) {statement}");
        let (scop, _) = only_model(&function("struct { float v, w; } *points;", &code, ""));
        let (owner, access) = scop
            .accesses_to(scop.array_named(array).unwrap())
            .next()
            .unwrap();
        let expected: Map = format!("[n] -> {{ S0[i] -> {expected} }}").parse().unwrap();
        let expected = expected.intersect_domain(&scop[owner].domain).unwrap();
        assert!(
            access.relation.is_equal(&expected).unwrap(),
            "{code}: {}",
            access.relation
        );
    }
}

#[test]
fn a_refusal_points_at_its_cause() {
    let cases = [
        (
            "for (j = 0; j * j < n; j++) x[j] = 0;",
            "j * j < n",
            "not affine",
        ),
        (
            "for (j = 1; j < n; j *= 2) x[j] = 0;",
            "j *= 2",
            "does not add a constant",
        ),
        (
            "for (j = 0; j < n; j += i) x[j] = 0;",
            "i",
            "step is not a constant",
        ),
        ("x[i++] = 0;", "i", "changes the counter"),
        ("x[i] = n--;", "n", "changes a bound"),
        (
            "while (x[i] > 1) x[i] /= 2;",
            "while (x[i] > 1) x[i] /= 2",
            "trip count",
        ),
        ("if (x[i] < 0) return;", "return", "a jump"),
        (
            "x[i] = next();",
            "next()",
            "`next` cannot be inlined: it has side effects",
        ),
        ("x[i] = port;", "port", "volatile"),
        ("x[i] = either.real;", "either.real", "unions"),
        ("{ static int k; x[k] = 0; }", "static int k", "static"),
        ("A[i][i + 1] = 0;", "A[i][i + 1]", "outside the array"),
    ];
    let declarations = "int seed; int next(void) { return seed++; } volatile int port; \
        union { int bits; float real; } either;";
    for (statement, cause, complaint) in cases {
        let source = function(
            declarations,
            &format!("for (i = 0; i < n; i++)\n{statement}"),
            "",
        );
        let error = read_file(&source).regions.remove(0).model.unwrap_err();
        let refusal = error.into_refusal(None);
        assert!(
            refusal.message.contains(complaint),
            "{statement}: {refusal}"
        );
        let span = refusal.span.unwrap();
        assert_eq!(source.text(span), cause);
        assert_eq!(source.position(span.start).0, FIRST_LINE + 1);
    }
}

#[test]
fn markers_have_to_pair_up() {
    let complaint = |marked| {
        let file = read(&function("", marked, ""), &Preprocessing::default());
        file.err().unwrap().to_string()
    };
    assert_eq!(
        complaint("#pragma scop"),
        "this region starts inside another"
    );
    assert_eq!(complaint("#pragma endscop"), "no region has started here");
}

#[test]
fn a_scalar_keeps_its_value_if_any_build_reads_it() {
    let is_live_out = |after| {
        let code = "for (i = 0; i < n; i++) { t = x[i]; y[i] = t * t; }";
        let (scop, _) = only_model(&function("", code, after));
        scop[scop.array_named("t").unwrap()].live_out
    };
    assert!(!is_live_out("x[0] = 0;"));
    assert!(is_live_out("x[0] = t;"));
    assert!(is_live_out("#ifdef VERBOSE\nx[0] = t;\n#endif"));
}

#[test]
fn the_nests_in_a_driver_loop_become_the_region() {
    let nest = "for (i = 0; i < n; i++) t += x[i];";
    let closed = function("", &format!("while (t < 1) {{ t = 0; {nest} }}"), "");
    let file = read_file(&closed);
    assert_eq!(closed.text(file.regions[0].span), nest);
    assert!(file.host.residency.repeats);
}

#[test]
fn only_a_directive_with_threads_of_its_own_is_honoured() {
    let obstacle = |directive| {
        let code = format!("{directive}\nfor (i = 0; i < n; i++) x[i] = 0;");
        let macros = "#define PRAGMA(words) _Pragma(#words)";
        let host = read_file(&function(macros, &code, "")).host;
        host.left_alone
            .first()
            .map(|(_, refusal)| refusal.message.clone())
    };
    assert_eq!(obstacle("#pragma omp parallel for schedule(static)"), None);
    assert!(
        obstacle("#pragma omp for")
            .unwrap()
            .contains("started outside")
    );
    assert!(
        obstacle("PRAGMA(omp for)")
            .unwrap()
            .contains("started outside")
    );
    assert!(
        obstacle("#pragma omp parallel for ordered")
            .unwrap()
            .contains("has `ordered`")
    );
    assert!(
        obstacle("#pragma omp parallel")
            .unwrap()
            .contains("every thread")
    );
}

#[test]
fn the_build_is_held_to_the_macros_and_types_that_were_read() {
    let declarations = "#define RADIUS 3\n#define WIDTH (2 * RADIUS + 1)\nconst float (*table)[8];";
    let code = "for (i = 0; i < WIDTH; i++) x[i] = table[0][i];";
    let (_, site) = only_model(&function(declarations, code, ""));
    let expansion = TextCheck::Expansion {
        written: "WIDTH".to_owned(),
        expanded: "(2 * 3 + 1)".to_owned(),
    };
    assert!(
        site.text_checks.contains(&expansion),
        "{:?}",
        site.text_checks
    );
    let ty = Guard::Type {
        expression: "table".to_owned(),
        ty: "const float (*)[8]".to_owned(),
    };
    assert!(site.guards.contains(&ty), "{:?}", site.guards);
}
