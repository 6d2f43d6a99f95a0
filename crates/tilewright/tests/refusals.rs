//! Every refusal names its line and its cause.

mod common;

use common::*;

/// The line of `text` that ends in `// !! words`, or `# !! words`, is refused with those words.
fn expect(name: &str, text: &str, command: &str) {
    let (number, line) = (1..)
        .zip(text.lines())
        .find(|(_, line)| line.contains("!! "))
        .unwrap();
    let message = refusal(command, &scratch(name, text).path);
    let words = line.split("!! ").nth(1).unwrap();
    assert!(
        message.contains(&format!("{name}:{number}:"))
            && message.lines().next().unwrap().contains(words),
        "{text}\n{message}"
    );
    assert!(message.contains("hint: "), "{message}");
}

#[test]
fn c_that_cannot_be_modelled() {
    let regions = [
        "for (i = 0; i < n; i++)\n for (j = 0; j < i * i; j++) // !! not affine\n x[i] += j;",
        "for (i = 0; i < n; i++) {\n x[i] = 0;\n i += 2; // !! changes the counter\n }",
        "for (i = 0; i < n; i++) {\n x[i] = 0;\n n--; // !! changes a bound\n }",
        "for (i = 0; i < n; i += m) // !! step is not a constant\n x[i] = 0;",
        "m = 1;\n for (i = 0; i < n; i += m) { // !! step is not a constant\n x[i] = 0;\n m += 2;\n }",
        "for (i = 1; i < n; i += i) // !! step is not a constant\n x[i] = 0;",
        "for (i = 0; i < n; i++)\n x[i] = both.low; // !! unions",
        "{\n float *halves = (float *)x; // !! pointer\n halves[1] = 1;\n }",
        "{\n double cube[256][256][256] = {0}; // !! not a small struct or array\n x[0] = cube[1][2][3];\n }",
        "for (i = 1; i < n; i *= 2) // !! does not add a constant\n x[i] = 0;",
        "for (i = 0; i < n;) // !! trip count\n x[i++] = 0;",
        "for (unsigned u = n; u >= 0; u--) // !! wrapping around\n x[0] += u;",
        "for (i = 0; i < n; i++)\n if (x[i] < 0)\n break; // !! jump",
        "for (i = 0; i < n; i++)\n if (x[i] < 0)\n return; // !! jump",
        "for (i = 0; i < n; i++)\n while (x[i] > 1) // !! trip count\n x[i] /= 2;",
        "for (i = 0; i < n; i++)\n switch (i) { case 1: x[i] = 0; } // !! kind of statement",
        "for (i = 0; i < n; i++)\n x[i] = rand(); // !! body of `rand` is not in this file",
        "for (i = 0; i < n; i++)\n x[i] = counted(); // !! `counted` cannot be inlined",
        "for (i = 0; i < n; i++)\n x[i] = port; // !! volatile",
        "for (i = 0; i < n; i++)\n x[i] = both.real; // !! unions",
        "for (i = 0; i < n; i++)\n x[i] = (long)p; // !! only numbers are modelled",
        "for (i = 0; i < n; i++)\n x[i] = x[i] + p[(int)x[i]]; // !! may overlap",
        "for (i = 0; i <= n; i++)\n x[i] = 0; // !! writes x[",
        "for (i = 0; i < n; i++)\n x[i] = y[i]; // !! undeclared identifier",
        "for (i = 0; i < n; i++)\n#pragma scop // !! starts inside another\n x[i] = 0;",
    ];
    let head = "#include <stdlib.h>\nvolatile int port;\nunion { double real; long bits; struct { int low, high; }; } both;\n\
        static int counted(void) { static int calls; return calls++; }\n\
        void f(int n, int m, double x[n], double *p, void *raw) {\nint i, j;\n#pragma scop\n";
    for region in regions {
        expect(
            "bad.c",
            &format!("{head}{region}\n#pragma endscop\n}}\n"),
            "compile",
        );
    }
    expect(
        "bad.c",
        "void f(double *x) {\n#pragma scop // !! never ends\nx[0] = 1;\n}\n",
        "compile",
    );
    expect(
        "bad.c",
        "void f(double *x) { // !! no marked region\n}\n",
        "compile",
    );
    expect(
        "bad.c",
        "void f(double *x) {\n#pragma scop\nif (x[0]) { // !! cuts this statement\n#pragma endscop\n}}",
        "compile",
    );
    expect(
        "bad.c",
        "#include <mpi.h> // !! uses MPI already\nvoid f(double *x) {\n#pragma scop\nx[0] = 1;\n#pragma endscop\n}",
        "compile --target mpi",
    );
}

#[test]
fn input_past_the_limits() {
    let wrap = |region: String| {
        format!("void f(int n, double *x) {{\n#pragma scop\n{region}\n#pragma endscop\n}}\n")
    };
    let loops: String = (0..12)
        .map(|depth| format!("for (int i{depth} = 0; i{depth} < n; i{depth}++)\n"))
        .collect();
    expect(
        "deep.c",
        &wrap(format!(
            "{loops}for (int k = 0; k < n; k++) // !! more than 12 deep\nx[k] = 1;"
        )),
        "compile",
    );
    let nest = "for (int i = 0; i < n; i++) x[i] += 1;";
    expect(
        "long.c",
        &wrap(format!(
            "{}{nest} // !! more than 1000 statements",
            format!("{nest}\n").repeat(1000)
        )),
        "compile",
    );
    expect(
        "large.c",
        &format!("// !! larger than 16 MiB\n{}", " ".repeat(16 << 20)),
        "compile",
    );
}

#[test]
fn kernel_files_that_are_wrong() {
    let good = "params = { N = 8 }\n[arrays.A]\nextent = \"[N] -> { A[i] : 0 <= i < N }\"\ndistribute = \"[block]\"\n\
        [[statements]]\ndomain = \"[N] -> { S[i] : 0 <= i < N }\"\nbody = \"A[i] += i;\"\n";
    let faults = [
        ("params = { N = 8 }", "params = { N = }", ""),
        (
            "params = { N = 8 }",
            "parms = { N = 8 }",
            "unknown field `parms`",
        ),
        (
            "0 <= i < N }\"\nbody",
            "0 <= i < N * N }\"",
            "not a set in isl notation",
        ),
        ("0 <= i < N }\"\nbody", "0 <= i }\"", "infinitely many"),
        (
            "A[i] += i;\"",
            "A[i + 1] += i;\"",
            "S[7] writes A[8], which is outside the array when N = 8",
        ),
        ("A[i] += i;\"", "A[i] += B[i];\"", "`B` is no iterator"),
        ("A[i] += i;\"", "A[i][i] += 1;\"", "has 1 dimensions"),
        (
            "A[i] += i;\"",
            &format!("A[i] = {}i{};\"", "max(1, ".repeat(40), ")".repeat(40)),
            "nested too deeply",
        ),
        ("A[i] += i;\"", "A[i] += (i;\"", "expected `)`"),
        (
            "A[i] += i;\"",
            "A[i] += i;\"\nreads = \"{ S[i] -> A[0] }\"",
            "but not in its body",
        ),
        ("\"[block]\"", "\"[block, *]\"", "its distribution names 2"),
        ("\"[block]\"", "\"[blok]\"", "`blok` is not `block`"),
        ("\"[block]\"", "\"[block] onto 2x2\"", "its grid has 2 axes"),
        (
            "params = { N = 8 }",
            "grid = \"2x3\"\nranks = 4",
            "does not have 4 ranks",
        ),
        (
            "params = { N = 8 }",
            "schedule = \"{ S[i] -> [i] }\"",
            "fixed number of ranks",
        ),
        (
            "params = { N = 8 }",
            "order = \"{ T[i] -> [i] }\"",
            "no statement is named `T`",
        ),
        (
            "params = { N = 8 }",
            "params = { N = 8 }\ncontext = \"[N] -> { : N > 10 }\"",
            "do not satisfy",
        ),
    ];
    for (old, new, words) in faults {
        let tail = if old.ends_with("\nbody") {
            "\nbody"
        } else {
            ""
        };
        expect(
            "bad.toml",
            &good.replace(old, &format!("{new} # !! {words}{tail}")),
            "compile --target mpi",
        );
    }
}

#[test]
fn wrong_data_sets_get_an_example() {
    let late = refusal("compile --target mpi", &data("datasets/late_receive.toml"));
    assert!(
        late.contains("late_receive.toml:4:")
            && late.contains("reads B[")
            && late.contains("received only afterwards"),
        "{late}"
    );
    let outside = refusal("compile", &data("datasets/out_of_bounds.toml"));
    assert!(
        outside.contains("S0[16]") && outside.contains("N = 16"),
        "{outside}"
    );
}

#[test]
fn options_that_do_not_fit() {
    let matmul = data("kernels/matmul.c");
    assert!(refusal("comm --grid 2x2 --ranks 3", &matmul).contains("4 ranks"));
    assert!(refusal("compile --distribute Z[block]", &matmul).contains("it has C, A, B"));
    assert!(refusal("compile --param q=3", &matmul).contains("it has n, m, p"));
    assert!(refusal("compile", &data("absent.c")).contains("absent.c"));
    assert!(
        refusal("compile --tiling affine --shape parallelogram", &matmul)
            .contains("only tiling by closure")
    );
    assert!(
        text(&tilewright("compile --grid 2x2", &matmul).stderr).contains("--grid has no effect")
    );
    for wrong_call in [
        "compile --emit library -o out.h",
        "tiles --tiling diamond",
        "tune --tuning old.toml",
        "convert --to c --region 1",
        "compile --tile-size 0",
        "compile --grid 2y2",
        "compile --target gpu",
        "run --ranks 2 --target c",
    ] {
        assert_eq!(
            tilewright(wrong_call, &matmul).status.code(),
            Some(2),
            "{wrong_call}"
        );
    }
}

#[test]
fn a_failure_leaves_the_output_alone() {
    let output = scratch("out.c", "precious");
    refusal(
        &format!("compile -o {}", output.path.display()),
        &data("guard/break_in_loop.c"),
    );
    assert_eq!(std::fs::read_to_string(&output.path).unwrap(), "precious");
    let original = std::fs::read(data("accept/triangular.c")).unwrap();
    let input = scratch("in.c", &original);
    refusal(&format!("compile -o {}", input.path.display()), &input.path);
    assert_eq!(std::fs::read(&input.path).unwrap(), original);
    let tuning = scratch("tuning.toml", "version = 1\ntiling = 'affine'\n");
    let twice = format!("compile --tuning {0} -o {0}", tuning.path.display());
    assert!(refusal(&twice, &input.path).contains("it is an input file"));
}
