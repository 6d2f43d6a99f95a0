//! The round trip through the real clang: export, tile here, import, build and run.

mod common;

use std::path::{Path, PathBuf};
use std::process::Command;

use common::{json, scratch, succeed, text};
use itertools::Itertools;
use serde_json::Value;
use tilewright::isl::UnionMap;

const PROGRAM: &str = r#"
#include <stdio.h>
#define MOST 40
double A[MOST][MOST], B[MOST][MOST], C[MOST][MOST];

__attribute__((noinline)) void product(int n, int m) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      C[i][j] *= 0.5;
      for (int k = 0; k < n; k++)
        C[i][j] += A[i][k] * B[k][j];
    }
}

__attribute__((noinline)) void smooth(int steps, int n) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        A[i][j] = 0.5 * C[i - 1][j] + 0.25 * C[i + 1][j];
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        C[i][j] = 0.25 * A[i - 1][j] + 0.5 * A[i + 1][j];
  }
}

__attribute__((optnone, noinline)) int main(int count, char **arguments) {
  for (int i = 0; i < MOST; i++)
    for (int j = 0; j < MOST; j++)
      A[i][j] = (i * 3 + j) % 7 / 3.0, B[i][j] = (i + 5 * j) % 11 / 7.0, C[i][j] = i - j;
  product(36 + count, 22 + count);
  smooth(9 + count, 34 + count);
  for (int i = 0; i < MOST; i++)
    for (int j = 0; j < MOST; j++)
      printf("%a\n", C[i][j]);
}
"#;

/// Builds the program with these options of Polly's, and gives what the compiler and the program print.
fn build_and_run(source: &Path, polly: &[&str]) -> (String, String) {
    let folder = source.parent().unwrap();
    let mut clang = Command::new(std::env::var("CLANG").unwrap_or("clang-19".to_owned()));
    clang
        .current_dir(folder)
        .args(["-O2", "-ffp-contract=off", "-o", "program"])
        .arg(source);
    let built = clang
        .args(polly.iter().flat_map(|option| ["-mllvm", option]))
        .output()
        .expect("clang-19 with Polly");
    assert!(built.status.success(), "{}", text(&built.stderr));
    let run = Command::new(folder.join("program")).output().unwrap();
    assert!(run.status.success());
    (
        text(&built.stdout) + &text(&built.stderr),
        text(&run.stdout),
    )
}

fn document(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Takes the schedules out of a document, and gives the order in which they run its instances.
fn take_order(document: &mut Value) -> UnionMap {
    let mut all = UnionMap::from_maps([]).unwrap();
    for statement in document["statements"].as_array_mut().unwrap() {
        let time: UnionMap = statement["schedule"]
            .take()
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        all = all
            .union(
                &time
                    .intersect_domain(&statement["domain"].as_str().unwrap().parse().unwrap())
                    .unwrap(),
            )
            .unwrap();
    }
    all.lex_lt(&all).unwrap()
}

#[test]
fn polly_builds_a_correct_program_from_our_tiled_schedule() {
    let source = scratch("loops.c", PROGRAM);
    let (_, expected) = build_and_run(&source.path, &[]);
    let polly = [
        "-polly",
        "-polly-process-unprofitable",
        "-polly-optimizer=none",
    ];
    build_and_run(&source.path, &[&polly[..], &["-polly-export"]].concat());
    let files = source
        .folder
        .path()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let exported: Vec<PathBuf> = files
        .filter(|path| path.extension().is_some_and(|it| it == "jscop"))
        .collect();
    assert_eq!(exported.len(), 2, "{exported:?}");

    for file in &exported {
        let tiled = file.with_extension("jscop.tiled");
        std::fs::write(
            &tiled,
            succeed("convert --to jscop --tiling affine --tile-size 7", file),
        )
        .unwrap();
        let mut before = document(file);
        let mut after = document(&tiled);
        assert!(
            !take_order(&mut before)
                .is_equal(&take_order(&mut after))
                .unwrap(),
            "{file:?} keeps its order"
        );
        assert_eq!(before, after, "only the schedules change");
        assert!(
            json("explain --tiling affine --tile-size 7", file)["regions"][0]["tiled_loops"]
                .as_u64()
                >= Some(2)
        );
    }

    let import = ["-polly-import", "-polly-import-jscop-postfix=tiled"];
    let (messages, printed) = build_and_run(&source.path, &[&polly[..], &import].concat());
    assert_eq!(messages.matches("Reading JScop").count(), 2, "{messages}");
    assert_eq!(printed, expected);

    // Polly keeps the original loops as a fallback, so show that the tiled ones are those that run.
    let trace = |more: &[&str]| {
        build_and_run(
            &source.path,
            &[&polly[..], &["-polly-codegen-trace-stmts"], more].concat(),
        )
        .1
    };
    let plain = trace(&[]);
    let tiled = trace(&import);
    assert!(tiled != plain && tiled.lines().sorted().eq(plain.lines().sorted()));
}
