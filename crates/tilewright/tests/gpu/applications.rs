//! Time loops on a device, with and without ranks: their results, and what they copy.

use std::path::Path;
use std::process::Command;

use tilewright::{Device, Options, Target};
use tilewright_judge::differential::{Built, Trial, compare, original_output};
use tilewright_judge::programs::{execute, mpirun};

use crate::common::*;

/// Each step is a region, with host statements that read and write the grid between them.
const HOST_STATEMENTS: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { long count; double weight; } Cell;

static long squashed(long value)
{
  if (value > 500)
    return value / 2;
  return value % 7 + value;
}

static long sweep(int n, long (*in)[n], long (*out)[n], Cell *cells)
{
  long greatest = 0;
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++) {
      out[i][j] = squashed((in[i - 1][j] + in[i + 1][j] + in[i][j - 1] + in[i][j + 1]) / 4);
      greatest = out[i][j] > greatest ? out[i][j] : greatest;
    }
  for (int i = 0; i < n; i++)
    cells[i].count += in[i][i];
  return greatest;
}

int main(int argc, char **argv)
{
  const int n = argc > 1 ? atoi(argv[1]) : 70, steps = argc > 2 ? atoi(argv[2]) : 12;
  long (*u)[n] = calloc(n, sizeof *u), (*v)[n] = calloc(n, sizeof *v);
  Cell *cells = calloc(n, sizeof *cells);
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      u[i][j] = rand() % 1000;
#pragma scop
  for (int t = 0; t < steps; t++) {
    const long greatest = sweep(n, u, v, cells);
    printf("%ld %ld\n", greatest, cells[t].count);
    long (*old)[n] = u;
    u = v;
    v = old;
    u[n / 2][t] += rand() % 100;
    cells[t].weight = rand();
    printf("%ld\n", u[n - 2][t + 1]);
    if (t == 3)
      memset(u[5], 0, sizeof *u);
    if (t == 5)
      memcpy(v[1], u[n - 3], sizeof *u);
  }
#pragma endscop
  for (int i = 0; i < n; i++)
    printf("%ld %ld %ld %g\n", u[i][i], v[i][n - 1 - i], cells[i].count, cells[i].weight);
  free(u), free(v), free(cells);
  return 0;
}
"#;

/// The subscripts need 64 bits, and so does the affine value that is stored.
const FAR_SUBSCRIPTS: &str = r#"
#include <stdio.h>

static void number(long first, long n, long *x)
{
#pragma scop
  for (long i = first; i < first + n; i++)
    x[i - first] = i * i % 1000003 + 3 * i;
#pragma endscop
}

int main(void)
{
  static long x[300];
  const long firsts[] = {70000, 2147483600, -2147483700};
  for (int k = 0; k < 3; k++) {
    number(firsts[k], 300, x);
    printf("%ld %ld\n", x[0], x[299]);
  }
  return 0;
}
"#;

fn trial(target: Target) -> Trial {
    let mut options = Options::default();
    options.target = target;
    options.device = (target == Target::Mpi).then_some(Device::OpenCl);
    Trial {
        options,
        ranks: vec![3],
        flags: vec!["-DTILEWRIGHT_STRICT", "-Wall", "-Werror"],
    }
}

/// Builds the program, and compares its output with the original's.
fn checked(trial: &Trial, source: &Path) -> Built {
    let built = trial.build(source).unwrap();
    assert_eq!(built.warnings, [""; 0]);
    let expected = original_output(source).unwrap();
    trial.run(&built, &expected, 120).unwrap();
    built
}

/// The bytes that a run copies to and from the device.
fn copied_bytes(command: &mut Command) -> i64 {
    let log = scratch("log", "");
    execute(command.env("TILEWRIGHT_DEVICE_LOG", &log.path)).unwrap();
    let lines = std::fs::read_to_string(&log.path).unwrap();
    let events = lines.lines().map(|line| line.split_once(' ').unwrap());
    let copies = events.filter(|(event, _)| *event != "kernels");
    copies.map(|(_, bytes)| bytes.parse::<i64>().unwrap()).sum()
}

/// The bytes for 10 more steps on a grid of `n` by `n`.
fn bytes_of_later_steps(command: impl Fn() -> Command, n: i64) -> i64 {
    let in_all = |steps: i64| copied_bytes(command().args([n, steps].map(|it| it.to_string())));
    in_all(20) - in_all(10)
}

#[test]
fn a_host_statement_copies_only_what_it_touches() {
    let file = scratch("steps.c", HOST_STATEMENTS);
    let built = checked(&trial(Target::OpenCl), &file.path);
    let [small, large] = [70, 280].map(|n| bytes_of_later_steps(|| Command::new(&built.binary), n));
    // The counts of the cells come back in each step, and neither grid does.
    assert!(0 < small && small < 70 * 70 * 8, "{small}");
    assert!(large <= 4 * small, "{large}");
    let explained = succeed("explain --target opencl", &file.path);
    assert!(explained.contains("a maximum into greatest, by all threads"));
    assert!(explained.contains("the arrays stay on the device"));
}

#[test]
fn only_halos_cross_between_a_rank_and_its_device() {
    let heat = std::fs::read_to_string(data("programs/heat_swap.c")).unwrap();
    let header = data("programs/app.h").display().to_string();
    let sizes = heat.lines().find(|line| line.contains("steps = sized("));
    let given = "int n = atoi(argv[1]), steps = atoi(argv[2]);";
    let program = heat
        .replace("app.h", &header)
        .replace("main(void)", "main(int argc, char **argv)")
        .replace(sizes.unwrap(), given);
    let file = scratch("heat.c", program);
    let built = trial(Target::Mpi).build(&file.path).unwrap();
    for n in [100, 400] {
        let bytes = bytes_of_later_steps(|| mpirun(3, &built.binary), n);
        // In each step four rows leave a device, and enter another.
        assert_eq!(bytes, 10 * 8 * (n - 2) * 8);
    }
    checked(&trial(Target::Mpi), &data("programs/heat_swap.c"));
}

#[test]
fn host_statements_reach_the_devices_of_all_ranks() {
    let file = scratch("steps.c", HOST_STATEMENTS);
    checked(&trial(Target::Mpi), &file.path);
}

#[test]
fn applications_keep_their_results() {
    for name in ["multigrid", "lu_pivoting"] {
        let source = data(&format!("programs/{name}.c"));
        checked(&trial(Target::OpenCl), &source);
    }
    let solver = data("programs/conjugate_gradient.c");
    assert!(succeed("run --target opencl --reassociate", &solver).contains("PASS"));
}

#[test]
fn mirrors_views_and_reductions_pass_the_checker() {
    let cases = [
        ("kernels/matmul", "--device opencl"),
        ("programs/conjugate_gradient", "--device opencl"),
        ("programs/conjugate_gradient", "--target opencl"),
    ];
    for (name, place) in a_third(cases, 1) {
        let options = format!("compile {place} --reassociate --verify");
        let output = tilewright(&options, &data(&format!("{name}.c")));
        let messages = text(&output.stderr);
        assert!(messages.contains("verified on tags"), "{messages}");
        assert!(!messages.contains("warning"), "{messages}");
    }
}

#[test]
fn a_device_needs_ranks_and_a_program() {
    let source = data("kernels/matmul.c");
    let without_ranks = refusal("compile --target openmp --device opencl", &source);
    assert!(without_ranks.contains("add --target mpi"));
    let output = scratch("library.c", "");
    let command = format!(
        "compile --emit library --device opencl -o '{}'",
        output.path.display()
    );
    let library = refusal(&command, &source);
    assert!(library.contains("a library computes on processors"));
}

#[test]
fn large_sizes_get_wide_indices() {
    let file = scratch("far.c", FAR_SUBSCRIPTS);
    checked(&trial(Target::OpenCl), &file.path);
    let mut wide = trial(Target::OpenCl);
    wide.flags.push("-DTILEWRIGHT_WIDE_INDICES");
    let source = data("kernels/contraction.c");
    let built = wide.build(&source).unwrap();
    let printed = text(&execute(&mut Command::new(&built.binary)).unwrap().stdout);
    compare(&printed, &original_output(&source).unwrap()).unwrap();
}
