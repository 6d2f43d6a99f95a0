//! OpenCL programs run on the machine's device and under Oclgrind. CUDA programs are built with
//! `nvcc`, and run where there is a GPU.

mod common;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use common::*;
use serde_json::{Value, json};
use tilewright::{Options, Target};
use tilewright_judge::differential::{Trial, compare, nvcc, original_output};
use tilewright_judge::programs::{build, execute};
use tilewright_judge::random;
use tilewright_model::verify::{Program, Violation};
use tilewright_model::{Error, Mark, Reordering, Source, Tree};

const STRICT: [&str; 4] = [
    "-DTILEWRIGHT_STRICT",
    "-Wall",
    "-Werror",
    "-Wno-builtin-declaration-mismatch",
];

/// A line after the headers and before all calls, where a macro can stand in for an OpenCL function.
const DRIVER: &str = "/* The driver for OpenCL. */";

/// Names, types and calls that mean something else in OpenCL C or in C++.
const AWKWARD: &str = r#"
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
typedef float half;
typedef struct { double x, y; } float4;
struct dim3 { long long class; bool this; char template; };

static void kernel(int new, int local, float4 global[new], struct dim3 *threadIdx, half barrier[new][local], int round)
{
#pragma scop
  for (int private = 0; private < new; private++) {
    const half delete = barrier[private][0];
    global[private].y = sqrt(delete) + fmin(delete, 2) + ldexpf(delete, round) + (delete ? 1 : 2);
    threadIdx[private].class = (abs(private - 7) - 9LL) * 3000000000LL + lround(global[private].x);
    threadIdx[private].this = private * 256 % 768;
    threadIdx[private].template -= 100;
  }
#pragma endscop
}

int main(void)
{
  float4 *points = calloc(40, sizeof *points);
  struct dim3 *flags = calloc(40, sizeof *flags);
  static half table[40][3];
  for (int i = 0; i < 40; i++)
    points[i].x = 0.7 * i, table[i][0] = i % 5 * 0.3f;
  kernel(40, 3, points, flags, table, 2);
  for (int i = 0; i < 40; i++)
    printf("%a %a %lld %d %d\n", points[i].x, points[i].y, flags[i].class, flags[i].this, flags[i].template);
  return 0;
}
"#;

/// Rows of a triangle that end at unmapped pages, a read-only input, and sizes with no instances.
const TIGHT: &str = r#"
#include <stdio.h>
#include <sys/mman.h>

static void scale(int n, double **rows, const double *by)
{
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++)
      rows[i][j] = rows[i][j] * by[j] + i;
#pragma endscop
}

int main(void)
{
  static const double by[9] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  double *rows[9];
  for (int i = 0; i < 9; i++) {
    char *pages = mmap(0, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + (1 << 16), 1 << 16, PROT_NONE);
    rows[i] = (double *)(pages + (1 << 16)) - (i + 1);
  }
  scale(0, 0, 0);
  for (int n = -1; n <= 9; n++)
    scale(n, rows, by);
  for (int i = 0; i < 9; i++)
    printf("%a %a\n", rows[i][0], rows[i][i]);
  return 0;
}
"#;

/// Products with batches, strides, mixed types, conditions and loops on the host.
const PRODUCTS: &str = r#"
#include <math.h>
#include <stdio.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
static double A[90][90], B[90][90], C[90][90], T[3][20][70];
static int D[90][90], E[90][90];
static short S[90][90];
static float F[90][90];

static void products(int n, int m)
{
#pragma scop
  for (int b = 0; b < 3; b++)
    for (int i = 0; i < 20; i++)
      for (int j = 0; j < n; j++)
        for (int k = 0; k < m; k++)
          T[b][i][j] += A[i + b][k] * B[k + 2 * b][j];
  for (int i = n - 1; i >= 3; i--)
    for (int j = -2; j < m; j += 2)
      for (int k = m; k > 1; k--)
        D[i][j + 2] = MIN(D[i][j + 2], E[i][k] + S[j + 2][k] - k);
  for (int i = 0; i < n; i++)
    for (int j = i; j < n; j++)
      for (int k = 0; k < m; k++)
        if (A[i][k] * B[j][k] > F[i][j])
          F[i][j] = A[i][k] * B[j][k];
  for (int t = 1; t < 3; t++)
    for (int i = 0; i < 9; i++)
      for (int j = 0; j < n; j++)
        for (int k = 0; k < 9; k++)
          C[9 * t + i][j] -= A[i][k] * C[9 * t - 9 + k][j];
  for (int i = 0; i < 9; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < m; k++)
        C[i + 40][j] += (i > j ? A[i - 1][k] : 2) * B[k][j];
  for (int i = 0; i < 9; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < m; k += 3)
        S[i][j] += E[k][i] * (E[k][j] + 300);
#pragma endscop
}

int main(void)
{
  for (int i = 0; i < 90; i++)
    for (int j = 0; j < 90; j++) {
      A[i][j] = sin(i + 3 * j), B[i][j] = cos(i * j), C[i][j] = i - j;
      D[i][j] = 50, E[i][j] = i * j % 97, S[i][j] = (i + 7 * j) % 31;
    }
  products(0, 5), products(5, 0), products(1, 1), products(70, 11);
  for (int i = 0; i < 90; i++)
    for (int j = 0; j < 90; j++)
      printf("%a %a %d %d %a\n", T[i % 3][i % 20][j % 70], C[i][j], D[i][j], S[i][j], F[i][j]);
  return 0;
}
"#;

fn trial(target: Target) -> Trial {
    let mut options = Options::default();
    options.target = target;
    Trial {
        options,
        ranks: Vec::new(),
        flags: STRICT.to_vec(),
    }
}

fn kernel(name: &str) -> PathBuf {
    data(&format!("kernels/{name}.c"))
}

/// What the program prints under Oclgrind, and Oclgrind's complaints.
fn grind(binary: &Path) -> (String, String) {
    let log = binary.with_extension("log");
    let mut command = Command::new("oclgrind");
    command
        .args([
            "--data-races",
            "--uniform-writes",
            "--check-api",
            "--max-errors",
            "3",
            "--log",
        ])
        .arg(&log);
    let output = execute(command.arg(binary).env_remove("TILEWRIGHT_DEVICE")).unwrap();
    (text(&output.stdout), std::fs::read_to_string(log).unwrap())
}

fn assert_same(printed: &str, source: &Path) {
    compare(printed, &original_output(source).unwrap())
        .unwrap_or_else(|it| panic!("{}: {it}", source.display()));
}

fn assert_clean(binary: &Path, source: &Path) {
    let (printed, complaints) = grind(binary);
    assert_eq!(complaints, "", "{}", source.display());
    assert_same(&printed, source);
}

/// Builds the OpenCL program of a kernel after `change` has edited its text.
fn edited(name: &str, change: impl Fn(String) -> String) -> (Scratch, PathBuf) {
    let file = scratch(
        "edited.c",
        change(succeed("compile --target opencl", &kernel(name))),
    );
    let binary = build(
        &["gcc"],
        &file.path,
        &data("kernels"),
        &["-lOpenCL"],
        file.folder.path(),
    )
    .unwrap();
    (file, binary)
}

/// The one line with which the program gave up.
fn last_words(output: &Output) -> String {
    let message = text(&output.stderr);
    assert_eq!(
        (output.status.code(), message.lines().count()),
        (Some(1), 1),
        "{message}"
    );
    assert!(message.starts_with("tilewright: "), "{message}");
    message
}

fn mapping(source: &Path, options: &str) -> Value {
    json(&format!("explain --target opencl {options}"), source)["regions"][0]["mapping"].clone()
}

#[test]
fn kernels_give_the_same_bits_and_have_no_races() {
    for source in a_third(programs("kernels"), 2) {
        let built = trial(Target::OpenCl).build(&source).unwrap();
        assert_eq!(built.warnings, [""; 0]);
        let printed = text(&execute(&mut Command::new(&built.binary)).unwrap().stdout);
        assert_same(&printed, &source);
        assert_clean(&built.binary, &source);
    }
}

#[test]
fn oclgrind_notices_a_missing_barrier() {
    let (_file, binary) = edited("jacobi_1d", |code| code.replace("TW_BARRIER();", ""));
    assert!(grind(&binary).1.contains("data race"));
}

#[test]
fn ordinary_c_keeps_its_result() {
    let on_the_cpu = ["macro_bodies", "pointers_and_helpers", "sparse_rows"];
    // Oclgrind cannot run the 33-bit integers that its optimiser makes of the first, and is slow on the others.
    let not_simulated = ["struct_members", "long_sequence", "triangular"];
    // The device's own mathematical library rounds differently, so `run` compares this one.
    for source in a_third(programs("accept"), 2)
        .into_iter()
        .filter(|source| !source.ends_with("math_calls.c"))
    {
        let built = trial(Target::OpenCl)
            .build(&source)
            .unwrap_or_else(|it| panic!("{}: {it}", source.display()));
        let is_among = |names: &[&str]| {
            names
                .iter()
                .any(|name| source.ends_with(format!("{name}.c")))
        };
        let stays = built
            .warnings
            .iter()
            .map(|it| it.contains("stays on the CPU"))
            .collect::<Vec<_>>();
        assert_eq!(
            stays,
            vec![true; usize::from(is_among(&on_the_cpu))],
            "{}: {:?}",
            source.display(),
            built.warnings
        );
        if is_among(&on_the_cpu) || is_among(&not_simulated) {
            assert_same(
                &text(&execute(&mut Command::new(&built.binary)).unwrap().stdout),
                &source,
            );
        } else {
            assert_clean(&built.binary, &source);
        }
    }
    assert!(succeed("run --target opencl", &data("accept/math_calls.c")).contains("PASS"));
}

#[test]
fn odd_tiles_on_odd_blocks_in_a_small_grid() {
    let cases: [(&str, &[u32], &[u32]); 6] = [
        ("gram", &[7, 10, 3], &[3, 2]),
        ("contraction", &[], &[5]),
        ("jacobi_3d", &[2, 3, 9], &[4, 2, 3]),
        ("normal_matvec", &[11, 5], &[4]),
        ("lu", &[1], &[2, 2]),
        ("rna_folding", &[6], &[]),
    ];
    for (name, tiles, block) in cases {
        let mut trial = trial(Target::OpenCl);
        (trial.options.tile_sizes, trial.options.block_size) = (tiles.to_vec(), block.to_vec());
        trial.flags.push("-DTILEWRIGHT_GRID_LIMIT=2");
        assert_clean(&trial.build(&kernel(name)).unwrap().binary, &kernel(name));
    }
}

#[test]
fn random_programs() {
    for seed in a_third(0..6, 0) {
        let warnings = random::check(seed, random::Variety::Plain, &[Target::OpenCl])
            .unwrap_or_else(|it| panic!("seed {seed}: {it}"))
            .warnings;
        assert!(
            warnings.iter().all(|warning| !warning.contains("verifier")),
            "{warnings:?}"
        );
    }
}

#[test]
fn awkward_names_types_and_layouts() {
    for program in [AWKWARD, TIGHT] {
        let file = scratch("program.c", program);
        assert_eq!(
            trial(Target::OpenCl)
                .check(&file.path, &original_output(&file.path).unwrap())
                .unwrap(),
            [""; 0]
        );
    }
}

#[test]
fn products_of_any_kind() {
    let file = scratch("products.c", PRODUCTS);
    assert_clean(
        &trial(Target::OpenCl).build(&file.path).unwrap().binary,
        &file.path,
    );
    let kernels = mapping(&file.path, "")["kernels"].clone();
    let registers = [0, 1, 2, 3].map(|number| kernels[number]["registers"][0].as_str().unwrap());
    assert_eq!(
        registers,
        [
            "4 x 4 cells of T",
            "8 x 8 cells of D",
            "4 x 4 cells of F",
            "4 x 4 cells of C"
        ]
    );
}

#[test]
fn kernel_files_run() {
    for (name, arguments) in [("matmul", "--print N=37"), ("data_6", "")] {
        let report = succeed(
            &format!("run --target opencl -- {arguments}"),
            &data(&format!("datasets/{name}.toml")),
        );
        assert!(report.contains("PASS: the same output"), "{report}");
    }
}

#[test]
fn what_a_gpu_cannot_run_stays_on_the_cpu() {
    let cases = [
        (
            "x[i] = x[i - 1] + 1",
            "no loop of this region can run in parallel",
        ),
        (
            "x[i] = j0(x[i])",
            "this function `j0` does not exist on a GPU",
        ),
        ("x[i] = x[i] / 3.0L", "a GPU has no type `long double`"),
    ];
    for (statement, reason) in cases {
        let program = format!(
            "int printf(const char *, ...);\ndouble j0(double);\nint main(void) {{\n\
             double x[9] = {{6, 2}};\n#pragma scop\nfor (int i = 1; i < 9; i++) {statement};\n#pragma endscop\n\
             printf(\"%a %a\\n\", x[1], x[8]);\n}}\n"
        );
        let file = scratch("serial.c", program);
        let warnings = trial(Target::OpenCl)
            .check(&file.path, &original_output(&file.path).unwrap())
            .unwrap();
        let is_expected = |it: &String| {
            it.contains("serial.c:") && it.contains(reason) && it.contains("stays on the CPU")
        };
        assert!(
            matches!(&warnings[..], [only] if is_expected(only)),
            "{warnings:?}"
        );
    }
}

#[test]
fn the_verifier_refuses_a_wrong_accumulator() {
    let verdict = |statement: &str| {
        let text = format!(
            "void f(int n, double *x) {{\n#pragma scop\nfor (int i = 0; i < n; i++) {statement};\n#pragma endscop\n}}"
        );
        let file = tilewright_frontend::read(
            &Source::new("sum.c".to_owned(), text.into()),
            &Default::default(),
        );
        let scop = file.unwrap().regions.remove(0).model.unwrap().0;
        let marked = Tree::Mark(Mark::Accumulator, Box::new(scop.order.clone()));
        Program::original(scop)
            .schedule(marked, Reordering::Exact)
            .map(drop)
    };
    verdict("x[0] += x[i + 1]").unwrap();
    assert!(matches!(
        verdict("x[i] += 1"),
        Err(Error::Unverified(Violation::WrongValue { .. }))
    ));
    assert!(matches!(
        verdict("x[0] += x[i]"),
        Err(Error::Unverified(Violation::Raced { .. }))
    ));
}

#[test]
fn the_unit_stride_loop_is_along_x() {
    let nest = "void f(int n, float A[n][n], float B[n][n]) {\n#pragma scop\n\
        for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) A[i][j] = 2 * B[i][j];\n#pragma endscop\n}\n";
    let file = scratch("columns.c", nest);
    let opencl = mapping(&file.path, "--block-size 64,2");
    assert_eq!(
        (
            &opencl["kernels"][0]["axes"],
            &opencl["kernels"][0]["threads"]
        ),
        (&json!(["j", "i"]), &json!([64, 2, 1]))
    );
    assert_eq!(
        json("explain --target cuda --block-size 64,2", &file.path)["regions"][0]["mapping"],
        opencl
    );
    for block in ["0", "64,32", "1,1,128", "2,2,2,2", "many"] {
        assert_eq!(
            tilewright(
                &format!("explain --target cuda --block-size {block}"),
                &file.path
            )
            .status
            .code(),
            Some(2)
        );
    }
}

#[test]
fn explain_shows_host_loops_shared_memory_and_registers() {
    let product = mapping(&kernel("gram"), "");
    let stencil = mapping(&kernel("jacobi_2d"), "");
    assert_eq!(
        product["kernels"][1]["registers"],
        json!(["4 x 4 cells of G"])
    );
    assert_eq!(
        (&product["copied_in"], &product["copied_out"]),
        (&json!(["X"]), &json!(["G"]))
    );
    assert_eq!(
        (
            &stencil["kernels"][0]["host_loops"],
            &stencil["kernels"][0]["shared"]
        ),
        (&json!(["t"]), &json!(["U[10][34]"]))
    );
    assert_eq!(
        mapping(&kernel("local_alignment"), "")["kernels"][0]["host_loops"],
        json!(["i + j"])
    );
    assert!(
        succeed("explain --target cuda", &kernel("matmul"))
            .contains("Mapping to the GPU\n  kernel 0: S0")
    );
    assert_eq!(
        mapping(&data("accept/linearised.c"), "")["copied_out"],
        json!(["C", "Z"])
    );
    for name in ["matmul", "jacobi_2d"] {
        let large = mapping(&kernel(name), "--tile-size 512 --block-size 1024");
        assert!(
            large["kernels"][0]["shared_bytes"].as_i64().unwrap() <= 32 << 10,
            "{large}"
        );
    }
}

#[test]
fn arrays_stay_on_the_device_between_launches() {
    let count = |name: &str| {
        let noted = [
            "clEnqueueWriteBuffer",
            "clEnqueueReadBuffer",
            "clEnqueueNDRangeKernel",
        ];
        let spy = |call: &str| {
            format!("#define {call}(...) (fputs(\"{call}\\n\", stderr), {call}(__VA_ARGS__))\n")
        };
        let (_file, binary) = edited(name, |code| code.replace(DRIVER, &noted.map(spy).concat()));
        let calls = text(&execute(&mut Command::new(binary)).unwrap().stderr);
        noted.map(|call| calls.matches(call).count())
    };
    assert_eq!(count("vecadd"), [2, 1, 1]);
    assert_eq!(count("jacobi_2d"), [2, 2, 18]);
}

#[test]
fn a_device_that_will_not_do_gives_one_message() {
    let (file, binary) = edited("matmul", |code| code);
    let run = |variable, value: &Path| Command::new(&binary).env(variable, value).output().unwrap();
    let no_drivers = file.folder.path().join("no_drivers");
    std::fs::create_dir(&no_drivers).unwrap();
    assert!(last_words(&run("OCL_ICD_VENDORS", &no_drivers)).contains("there is no OpenCL device"));
    assert!(
        last_words(&run("TILEWRIGHT_DEVICE", Path::new("abacus"))).contains("the devices are 0 (")
    );
    assert!(run("TILEWRIGHT_DEVICE", Path::new("0")).status.success());
    let limits = [
        ("--local-mem-size", "too little local memory"),
        ("--max-wgsize", "smaller --block-size"),
    ];
    for (limit, message) in limits {
        let output = Command::new("oclgrind")
            .args([limit, "100"])
            .arg(&binary)
            .output()
            .unwrap();
        assert!(
            last_words(&output).contains(message),
            "{limit}: {}",
            text(&output.stderr)
        );
    }

    let huge = "#define clCreateBuffer(context, flags, size, ...) clCreateBuffer(context, flags, 1L << 50, __VA_ARGS__)";
    let (_file, binary) = edited("matmul", |code| code.replace(DRIVER, huge));
    assert!(
        last_words(&Command::new(binary).output().unwrap())
            .contains("too little memory for the 28408 bytes of C")
    );

    let single_only = "#define clGetDeviceInfo(device, what, ...) \\\n\
        (what == CL_DEVICE_DOUBLE_FP_CONFIG ? CL_SUCCESS : clGetDeviceInfo(device, what, __VA_ARGS__))";
    let (_file, binary) = edited("matmul", |code| code.replace(DRIVER, single_only));
    assert!(
        last_words(&Command::new(binary).output().unwrap()).contains("has no double precision")
    );

    let (_file, binary) = edited("matmul", |code| {
        code.replace("TW_BARRIER();", "no_such_name;")
    });
    let output = Command::new(binary).output().unwrap();
    let message = text(&output.stderr);
    let log = message
        .split_once("cannot build the kernels:")
        .map(|(_, log)| log);
    assert!(
        output.status.code() == Some(1) && log.is_some_and(|log| log.contains("no_such_name")),
        "{message}"
    );
}

#[test]
fn every_opencl_call_is_checked() {
    let by_status = "clGetPlatformIDs clGetDeviceIDs clGetDeviceInfo clBuildProgram clGetKernelWorkGroupInfo \
        clReleaseProgram clEnqueueWriteBuffer clSetKernelArg clEnqueueNDRangeKernel clEnqueueReadBuffer clFinish \
        clReleaseMemObject";
    let by_pointer = "clCreateContext clCreateCommandQueue clCreateProgramWithSource clCreateKernel clCreateBuffer";
    let faulty = |calls: &str, failure: &str| {
        let define = |call| {
            format!(
                "#define {call}(...) (strcmp(getenv(\"FAIL\"), \"{call}\") ? {call}(__VA_ARGS__) : {failure})\n"
            )
        };
        calls.split_whitespace().map(define).collect::<String>()
    };
    let macros = faulty(by_status, "-30") + &faulty(by_pointer, "(status = -30, NULL)");
    let (_file, binary) = edited("vecadd", |code| code.replace(DRIVER, &macros));
    for call in by_status
        .split_whitespace()
        .chain(by_pointer.split_whitespace())
    {
        let message = last_words(&Command::new(&binary).env("FAIL", call).output().unwrap());
        assert_eq!(
            message,
            format!("tilewright: {call} failed with OpenCL error -30\n")
        );
    }
}

/// Without a GPU the program must say so; with one it must print what the original does.
fn assert_runs_on_cuda(output: &Output, source: &Path) {
    if text(&output.stderr).contains("there is no CUDA device") {
        last_words(output);
    } else {
        assert_same(&text(&output.stdout), source);
    }
}

#[test]
fn nvcc_builds_the_kernels() {
    let awkward = scratch("awkward.c", AWKWARD);
    for source in a_third(programs("kernels"), 0)
        .into_iter()
        .chain([awkward.path.clone(), data("accept/two_regions.c")])
    {
        let built = trial(Target::Cuda)
            .build(&source)
            .unwrap_or_else(|it| panic!("{}: {it}", source.display()));
        assert_eq!(built.warnings, [""; 0]);
        assert_runs_on_cuda(&Command::new(&built.binary).output().unwrap(), &source);
    }
}

#[test]
fn narrow_kernels_have_no_division_and_none_spills() {
    let folder = tempfile::tempdir().unwrap();
    for source in a_third(programs("kernels"), 0) {
        let name = source.display();
        let compiled = tilewright::compile(&source, &trial(Target::Cuda).options).unwrap();
        std::fs::write(folder.path().join("all.cu"), compiled.kernels.unwrap()).unwrap();
        let mut command = Command::new(nvcc());
        command.args([
            "-O3",
            "-arch=sm_90",
            "-cubin",
            "-keep",
            "-Xptxas=--warn-on-spills",
        ]);
        let output = execute(command.arg("all.cu").current_dir(&folder)).unwrap();
        assert_eq!(text(&output.stderr), "", "{name}");

        let ptx = std::fs::read_to_string(folder.path().join("all.ptx")).unwrap();
        // In a mangled name, `IiE` is the template argument `int`.
        let is_narrow = |entry: &&str| entry.lines().next().unwrap().contains("IiE");
        let narrow: Vec<_> = ptx.split(".entry").filter(is_narrow).collect();
        assert!(!narrow.is_empty());
        for division in ["div.s", "div.u", "rem.s", "rem.u"] {
            assert!(!narrow.concat().contains(division), "{name}: {division}");
        }
    }
}

#[test]
fn cuda_is_a_pair_of_files_that_builds_as_advised() {
    let source = data("datasets/matmul.toml");
    let old = scratch("my out.c", "old");
    let command = format!("compile --target cuda -o '{}'", old.path.display());
    let kernels = old.path.with_file_name("my out_kernels.cu");
    assert_eq!(
        tilewright("compile --target cuda", &source).status.code(),
        Some(2)
    );
    std::fs::create_dir(&kernels).unwrap();
    assert!(refusal(&command, &source).contains("cannot write"));
    assert_eq!(std::fs::read_to_string(&old.path).unwrap(), "old");
    std::fs::remove_dir(&kernels).unwrap();

    let advice = text(&tilewright(&command, &source).stderr);
    let arguments = shlex::split(advice.split_once("with: nvcc").unwrap().1).unwrap();
    assert!(
        arguments.contains(&kernels.display().to_string()),
        "{advice}"
    );
    execute(
        Command::new(nvcc())
            .args(arguments)
            .current_dir(old.folder.path()),
    )
    .unwrap();

    let mut run = Command::new(env!("CARGO_BIN_EXE_tilewright"));
    let report = text(
        &run.args(["run", "--target", "cuda"])
            .arg(&source)
            .env("NVCC", nvcc())
            .output()
            .unwrap()
            .stdout,
    );
    assert!(
        report.contains("PASS")
            || report.contains("FAIL") && report.contains("there is no CUDA device"),
        "{report}"
    );
}
