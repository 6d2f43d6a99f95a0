//! OpenCL programs run on the machine's device and under Oclgrind. CUDA programs are built with
//! `nvcc`, and run where there is a GPU.

mod applications;
#[path = "../common/mod.rs"]
mod common;
mod cuda;
mod driver;
mod mapping;
mod results;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use common::*;
use serde_json::Value;
use tilewright::{Options, Target};
use tilewright_judge::differential::{Trial, compare, original_output};
use tilewright_judge::programs::{build, execute};

const STRICT: [&str; 4] = [
    "-DTILEWRIGHT_STRICT",
    "-Wall",
    "-Werror",
    "-Wno-builtin-declaration-mismatch",
];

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
