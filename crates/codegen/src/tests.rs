//! The trees that small kernels become. Tests that build and run such code are in `tilewright`.

use tilewright_c::lower::Subscript;
use tilewright_c::{self as c, Execution, Item, Stmt, call, print};
use tilewright_isl::Set;
use tilewright_isl::ast::Expr as Index;
use tilewright_model::verify::{Plan, Program};
use tilewright_model::{ArrayId, Loop, Mode, Reordering, Scop, Source, Tree};

use crate::layout::{Layouts, described};
use crate::loops::Scan;
use crate::{Part, Runtime, SourceFile, Work, whole_program};

const SCALE: &str = r#"
params = { N = 8 }

[arrays.A]
type = "double"
extent = "[N] -> { A[i, j] : 0 <= i < N and 0 <= j < N }"

[arrays.B]
type = "double"
extent = "[N] -> { B[i, j] : 0 <= i < N and 0 <= j < N }"

[[statements]]
domain = "[N] -> { S[row, column] : 0 <= row < N and 0 <= column <= row }"
body = "A[row][column] = 2 * B[column][row];"
"#;

fn source() -> Source {
    Source::new("scale.toml".to_owned(), SCALE.into())
}

fn scop() -> Scop {
    tilewright_formats::read_kernel(&source(), &[])
        .unwrap()
        .scop
}

/// The original order, with its outer loop in this mode.
fn plan(mode: Mode) -> Plan {
    let scop = scop();
    let Tree::Loop(rows, inner) = scop.order.clone() else {
        panic!("the order starts with a loop");
    };
    let order = Tree::Loop(Loop { mode, ..rows }, inner);
    Program::original(scop)
        .schedule(order, Reordering::Exact)
        .unwrap()
}

fn program(work: &Work) -> SourceFile {
    let kernel = tilewright_formats::read_kernel(&source(), &[]).unwrap();
    whole_program(&source(), &kernel.program, work).unwrap()
}

fn loops_on_threads(items: &[Item]) -> usize {
    let mut count = 0;
    for function in c::functions_mut(&mut items.to_vec()) {
        c::visit_statements(&function.body, &mut |statement| {
            if let Stmt::For(found) = statement {
                count += usize::from(matches!(found.execution, Execution::Threads { .. }));
            }
        });
    }
    count
}

fn array_named(scop: &Scop, name: &str) -> ArrayId {
    described(scop)
        .find(|array| scop[*array].name == name)
        .unwrap()
}

#[test]
fn an_element_is_reached_through_a_base_and_strides() {
    let scop = scop();
    let layouts = Layouts::new(&scop);
    let set: Set = "{ [i, j] : 0 <= i < 2 and 0 <= j < 3 }".parse().unwrap();
    let visit = |point: &[Index]| {
        let element = layouts.element(array_named(&scop, "A"), &Subscript::all_affine(point));
        Ok(vec![element.assign(0).into()])
    };
    let loops = Scan::default().points(&set, &Set::always().unwrap(), visit);
    assert!(print::statements(&loops.unwrap()).contains("A[c0 * A_stride0 + c1] = 0;"));
}

#[test]
fn a_scan_leaves_out_what_its_context_says() {
    let set: Set = "[N, M] -> { [i] : 0 <= i < N and i < M }".parse().unwrap();
    let context: Set = "[N, M] -> { : N <= M }".parse().unwrap();
    let visit = |point: &[Index]| Ok(vec![call!("visit", &point[0]).into()]);
    let loops = Scan::default().points(&set, &context, visit).unwrap();
    assert_eq!(
        print::statements(&loops),
        "for (long c0 = 0; c0 < N; c0++)\n  visit(c0);\n"
    );
}

#[test]
fn a_function_loads_only_what_it_uses() {
    let scop = scop();
    let body = Layouts::new(&scop).around(&[], vec![call!("visit", "B").into()]);
    let text = print::statements(&body);
    assert!(text.contains("const double *restrict B = "), "{text}");
    assert!(
        !text.contains("A = ") && !text.contains("tw_size"),
        "{text}"
    );
}

#[test]
fn loop_counters_keep_the_users_names() {
    let text = print::items(&program(&Work::Serial(plan(Mode::Sequential))).computations[0]);
    assert!(
        text.contains("for (long column = 0; column <= row; column++)"),
        "{text}"
    );
}

#[test]
fn only_a_parallel_loop_of_a_target_with_threads_gets_them() {
    let threaded_loops = |work: Work| loops_on_threads(&work.items("").unwrap());
    assert_eq!(threaded_loops(Work::Threads(plan(Mode::Parallel))), 1);
    assert_eq!(threaded_loops(Work::Threads(plan(Mode::Sequential))), 0);
    assert_eq!(threaded_loops(Work::Serial(plan(Mode::Parallel))), 0);
}

#[test]
fn the_runtime_has_only_the_parts_that_the_code_calls() {
    let parts = |work: Work| Runtime::for_items(&work.items("").unwrap()).parts;
    assert!(parts(Work::Threads(plan(Mode::Parallel))).contains(&Part::Threads));
    assert_eq!(
        parts(Work::Serial(plan(Mode::Parallel))),
        [Part::Arrays, Part::Paths].into()
    );
}

#[test]
fn a_separate_header_takes_the_whole_runtime() {
    let file = program(&Work::Threads(plan(Mode::Parallel)));
    let printed = file.print(Some("scale_runtime.h"));
    let code = String::from_utf8(printed.code).unwrap();
    let header = printed.runtime.unwrap();
    assert_eq!(code.matches("#include \"scale_runtime.h\"").count(), 2);
    for section in [file.runtime.declarations(), file.runtime.definitions()] {
        assert!(header.contains(&section) && !code.contains(&section));
    }
}
