//! C++: the programs in `data/cpp` under three compilers, what is refused, and the other commands.

mod common;

use std::path::Path;
use std::process::{Command, Output};

use common::{data, json, refusal, scratch, succeed, text};

const STRICT: &str = "-DTILEWRIGHT_STRICT";

/// Builds with `compiler`, which has its flags, and runs the program after `launcher`.
fn build_and_run(source: &Path, compiler: &str, launcher: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "{compiler} -ffp-contract=off -Wall -Wextra -Wpedantic -Werror -Wno-unknown-pragmas \
         -I \"$1\" \"$2\" -o program && {launcher} ./program"
    );
    Command::new("sh")
        .args(["-c", &script, "sh"])
        .args([&data("cpp"), source])
        .current_dir(folder.path())
        .env("OMP_NUM_THREADS", "3")
        .env("OMP_WAIT_POLICY", "passive")
        .env("OMPI_MCA_pml", "ob1")
        .env("OMPI_ALLOW_RUN_AS_ROOT", "1")
        .env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
        .output()
        .unwrap()
}

fn printed(source: &Path, compiler: &str, launcher: &str) -> String {
    let output = build_and_run(source, compiler, launcher);
    assert!(
        output.status.success(),
        "{compiler}: {}",
        text(&output.stderr)
    );
    text(&output.stdout)
}

/// The file has so many regions, and prints the original's bits in each of the builds.
fn runs_as_original(source: &Path, regions: usize, builds: &[(&str, String)]) {
    let expected = printed(source, "g++ -std=c++20", "");
    for (target, compiler) in builds {
        let code = succeed(&format!("compile --target {target}"), source);
        assert_eq!(
            code.matches("The region at line").count(),
            regions,
            "{target}"
        );
        let output = scratch("out.cpp", code);
        let launcher = if *target == "mpi" {
            "mpirun --oversubscribe -n 3"
        } else {
            ""
        };
        assert_eq!(
            printed(&output.path, compiler, launcher),
            expected,
            "{compiler}"
        );
    }
}

fn clang(standard: &str) -> String {
    let clang = std::env::var("CLANG").unwrap_or("clang-19".to_owned());
    format!("{clang} --driver-mode=g++ -std={standard} {STRICT}")
}

#[test]
fn the_users_own_classes_are_compiled() {
    let builds = [
        ("openmp", format!("g++ -std=c++17 -O1 -fopenmp {STRICT}")),
        ("c", clang("c++20")),
        ("mpi", format!("mpicxx -std=c++20 -fopenmp {STRICT}")),
    ];
    runs_as_original(&data("cpp/classes.cpp"), 7, &builds);
}

#[test]
fn the_standard_library_is_compiled() {
    let builds = [
        ("openmp", format!("g++ -std=c++20 -fopenmp {STRICT}")),
        ("mpi", format!("mpicxx -std=c++17 -fopenmp {STRICT}")),
    ];
    runs_as_original(&data("cpp/library.cpp"), 8, &builds);
}

#[test]
fn a_file_with_spans_is_read_as_cpp20() {
    runs_as_original(&data("cpp/spans.cpp"), 3, &[("c", clang("c++20"))]);
}

#[test]
fn what_allocates_throws_or_aliases_runs_as_written() {
    let source = data("cpp/hosts.cpp");
    let output = scratch("out.cpp", succeed("compile", &source));
    let compiler = "g++ -fopenmp -DTILEWRIGHT_TRACE -DTILEWRIGHT_NO_SHORTCUTS";
    let trace = output.folder.path().join("trace");
    let launcher = format!("TILEWRIGHT_TRACE='{}'", trace.display());
    assert_eq!(
        printed(&output.path, compiler, &launcher),
        printed(&source, "g++", "")
    );
    let trace = std::fs::read_to_string(trace).unwrap();
    for path in [
        "generated",
        "its arrays overlap",
        "tilewright_has_even_rows",
        "tilewright_are_equal",
    ] {
        assert!(trace.contains(path), "{path} is not in\n{trace}");
    }
}

#[test]
fn nothing_is_guessed() {
    // Each row has a declaration, the body of a loop, and the reason why that has no model.
    let cases = [
        ("", "v.push_back(i);", "`push_back` may allocate"),
        ("", "v.at(i) = 1;", "`at` may throw"),
        ("", "v[i] = *new double(1);", "this allocates memory"),
        ("", "if (v[i] < 0) throw i;", "this throws an exception"),
        ("", "std::vector<int> w(3);", "allocates and frees memory"),
        (
            "struct G { ~G() {} };",
            "G g; v[i] = 1;",
            "has a destructor",
        ),
        (
            "struct B { virtual int f() { return 1; } } b;",
            "v[i] = b.f();",
            "`f` is virtual",
        ),
        (
            "int k = 2; auto f = [k] { return k; }; k = 3;",
            "v[i] = f();",
            "may change afterwards",
        ),
        (
            "int k = 2; auto f = [k = k + 1] { return k; };",
            "v[i] = f();",
            "with an initialiser",
        ),
        (
            "auto f = [k = 0]() mutable { return k++; };",
            "v[i] = f();",
            "it is `mutable`",
        ),
        (
            "auto f = [&n] { return n; };",
            "v[i] = f();",
            "the name of another variable",
        ),
        (
            "",
            "(i % 2 ? v[i] : v[0]) += 1;",
            "assigns to the result of an operation",
        ),
        (
            "",
            "double &x = i % 2 ? v[i] : v[0]; x = 1;",
            "is chosen at run time",
        ),
        ("int k = 0;", "v[k] = v[k++ + 1];", "changes the other"),
        (
            "",
            "if (v[i] = 2; i > 3) v[i] = 1;",
            "has a statement or a declaration",
        ),
        (
            "",
            "v[i] = reinterpret_cast<long &>(v[i]);",
            "as one of another type",
        ),
        (
            "struct B { int k; int f() { return k; } }; struct D : B { int k; } d{};",
            "v[i] = d.f();",
            "a derived class",
        ),
    ];
    let mut program = "#include <vector>\n".to_owned();
    for (number, (declaration, body, _)) in cases.iter().enumerate() {
        let (global, local) = match declaration.starts_with("struct") {
            true => (*declaration, ""),
            false => ("", *declaration),
        };
        program += &format!(
            "namespace n{number} {{ {global} void run(std::vector<double> &v, int n) {{ {local} {{ int n = 9;\n\
             #pragma scop\nfor (int i = 0; i < n; i++) {{ {body} }}\n#pragma endscop\n}} }} }}\n"
        );
    }
    let file = scratch("guesses.cpp", program);
    let output = common::tilewright("compile --keep-going", &file.path);
    assert!(!text(&output.stdout).contains("The region at line"));
    let warnings = text(&output.stderr);
    for (number, (_, body, reason)) in cases.iter().enumerate() {
        let place = format!("guesses.cpp:{}:", 4 + 5 * number);
        let mut lines = warnings.lines();
        assert!(
            lines.any(|line| line.contains(&place) && line.contains(reason)),
            "{body}\n{warnings}"
        );
    }
}

/// A class with a private member whose type a macro chooses, in a template with two instantiations.
const SCALING: &str = "#include <cstdio>
#ifndef REAL
#define REAL double
#endif
class Row {
  REAL values[64] = {1, 2, 3};
public:
  REAL &operator[](int i) { return values[i]; }
};
template <int Factor> void scale(Row &row) {
#pragma scop
  for (int i = 0; i < 64; i++)
    row[i] = row[i] * Factor + i;
#pragma endscop
}
int main() {
  Row row;
  scale<2>(row);
  scale<5>(row);
  std::printf(\"%g\\n\", static_cast<double>(row[2]));
}
";

#[test]
fn a_build_with_other_types_runs_the_original() {
    let file = scratch("scaling.cpp", SCALING);
    let output = scratch("out.cpp", succeed("compile --target c", &file.path));
    assert_eq!(printed(&output.path, "g++ -DREAL=long", ""), "42\n");
    let strict = build_and_run(&output.path, &format!("g++ -DREAL=long {STRICT}"), "");
    assert!(text(&strict.stderr).contains("`REAL` expands to `long`"));
}

#[test]
fn the_other_commands_take_cpp() {
    let file = scratch("scaling.cpp", SCALING);
    let folder = file.folder.path();
    assert_eq!(
        json("explain", &file.path)["regions"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    succeed("compile --verify", &file.path);
    assert!(succeed("run", &file.path).contains("PASS"));
    let page = folder.join("report.html");
    succeed(&format!("report -o '{}'", page.display()), &file.path);
    assert!(
        std::fs::read_to_string(page)
            .unwrap()
            .contains("row_values")
    );

    let wrapper = format!(
        "'{}' cc --verbose g++ {STRICT}",
        env!("CARGO_BIN_EXE_tilewright")
    );
    let built = build_and_run(&file.path, &wrapper, "");
    assert_eq!(text(&built.stdout), "42\n");
    let notes = text(&built.stderr);
    assert_eq!(notes.matches("note: compiled").count(), 2, "{notes}");
    assert!(!notes.contains("does not build"), "{notes}");
}

#[test]
fn fortran_and_gpus_get_a_way_out() {
    let fortran = scratch("heat.F90", "program heat\nend program\n");
    let message = refusal("compile", &fortran.path);
    assert!(
        message.contains("heat.F90:1:1") && message.contains("bind(C)"),
        "{message}"
    );
    let file = scratch("scaling.cpp", SCALING);
    assert!(refusal("compile --target opencl", &file.path).contains("--target openmp"));
}

#[test]
fn an_inlined_argument_is_converted_in_c_too() {
    let program = "#include <stdio.h>\ndouble bias = 1, A[9];\n\
        static double half(double x) { return x / 2 + bias; }\n\
        int main(void) {\n#pragma scop\nfor (int i = 0; i < 9; i++) A[i] = half(i);\n#pragma endscop\n\
        printf(\"%g\\n\", A[3]); }\n";
    assert!(succeed("run", &scratch("half.c", program).path).contains("PASS"));
}
