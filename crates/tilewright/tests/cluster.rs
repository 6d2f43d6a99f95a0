//! Distributed storage, large phases, libraries, files and faults.

mod common;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use common::*;
use tilewright_judge::differential::original_output;
use tilewright_judge::programs::{build, execute, mpirun};

fn start(program: &Built, ranks: usize, arguments: &[&str]) -> Output {
    mpirun(ranks, &program.binary)
        .args(arguments)
        .current_dir(program.source.folder.path())
        .output()
        .unwrap()
}

/// Sizes at which the latency of messages calls for deep halos.
const SMALL_BLOCKS: &str = "--param n=200 --param steps=1000 --ranks 6";

fn kernel(name: &str) -> PathBuf {
    data(&format!("kernels/{name}.c"))
}

fn all(arrays: &str, layout: &str) -> String {
    arrays
        .chars()
        .map(|array| format!(" --distribute '{array}[{layout}]'"))
        .collect()
}

#[test]
fn the_wire_carries_what_comm_predicts() {
    let product = "--param n=67 --param m=53 --param p=71";
    let wire = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/wire.c");
    let cases = [
        ("matmul", product.to_owned(), "some"),
        (
            "matmul",
            format!("{product}{}", all("ABC", "cyclic(5),cyclic(3)")),
            "some",
        ),
        (
            "matmul",
            format!("{product} --stationary A --distribute 'B[*,*]'"),
            "no",
        ),
        (
            "matmul",
            format!("{product} --stationary A --distribute 'A[*,block]'"),
            "no",
        ),
        (
            "lu",
            format!("--param n=67{}", all("A", "cyclic(8),cyclic(8)")),
            "some",
        ),
        (
            "jacobi_2d",
            "--param steps=9 --param n=61 --grid 2x2".to_owned(),
            "no",
        ),
        (
            "gauss_seidel",
            "--param steps=9 --param n=61".to_owned(),
            "no",
        ),
    ];
    for (name, options, collectives) in cases {
        let predicted = json(
            &format!("comm --ranks 4 --messages {options}"),
            &kernel(name),
        );
        let messages = predicted["rounds"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|round| round.as_array().unwrap());
        assert_eq!(
            messages
                .map(|message| message[2].as_i64().unwrap())
                .sum::<i64>(),
            predicted["bytes"]
        );
        let output = start(
            &built_with(&kernel(name), &options, &["mpicc", wire.to_str().unwrap()]),
            4,
            &[],
        );
        let expected = format!(
            "wire: {} bytes, 2 scatters and gathers, {collectives} other collectives",
            predicted["bytes"]
        );
        assert!(
            text(&output.stderr).contains(&expected),
            "{name} {options}: {expected}\n{}",
            text(&output.stderr)
        );
        assert_eq!(
            text(&output.stdout),
            original_output(&kernel(name)).unwrap(),
            "{name} {options}"
        );
    }
}

#[test]
fn every_kind_of_phase_finishes_with_synchronous_sends_in_small_parts() {
    let cases = [
        ("cholesky", all("A", "cyclic(8),cyclic(8)"), 6, "each pivot"),
        ("lu", all("A", "cyclic,*"), 3, "each pivot"),
        ("shortest_paths", all("D", "block,block"), 4, "each pivot"),
        (
            "jacobi_2d",
            all("UV", "cyclic(2),*"),
            3,
            "fetched from its owners",
        ),
        (
            "acoustic_2d",
            String::new(),
            6,
            "interiors of several steps",
        ),
        ("jacobi_2d", SMALL_BLOCKS.to_owned(), 6, "deep halos"),
        ("gauss_seidel", String::new(), 3, "pipeline"),
        ("line_sweeps", all("U", "cyclic(4),*"), 4, "redistributed"),
        ("normal_matvec", "--stationary A".to_owned(), 3, "pipeline"),
    ];
    for (name, options, ranks, words) in cases {
        let plan = succeed(
            &format!("explain --target mpi --tiling none {options}"),
            &kernel(name),
        );
        assert!(plan.contains(words), "{name}: {plan}");
        let built = built_with(
            &kernel(name),
            &options,
            &[
                "mpicc",
                "-DTILEWRIGHT_SYNCHRONOUS",
                "-DTILEWRIGHT_MESSAGE_LIMIT=200",
            ],
        );
        assert_eq!(
            text(&start(&built, ranks, &[]).stdout),
            original_output(&kernel(name)).unwrap(),
            "{name}"
        );
    }
}

const SUMS: &str = r#"#include <stdio.h>
#include <stdlib.h>
int A[40][30], column[30], most = -5000;
int main(int count, char **arguments) {
  int n = 39 + count, m = 30;
  for (int i = 0; i < n * m; i++) A[i / m][i % m] = i * 7919 % 1009 - 2000;
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      column[j] += A[i][j];
      most = A[i][j] > most ? A[i][j] : most;
    }
#pragma endscop
  printf("%d %d %d\n", column[0], column[29], most);
  if (getenv("LEAVE")) exit(7);
  return arguments == 0;
}
"#;

#[test]
fn reductions_become_collectives_and_an_early_exit_keeps_its_status() {
    let file = scratch("sums.c", SUMS);
    let options = "--stationary A --distribute A[block,block]";
    assert_eq!(
        succeed(&format!("explain --target mpi {options}"), &file.path)
            .matches("is reduced")
            .count(),
        2
    );
    let built = built_with(&file.path, options, &["mpicc"]);
    assert_eq!(
        text(&start(&built, 6, &[]).stdout),
        original_output(&file.path).unwrap()
    );
    assert_eq!(
        mpirun(3, &built.binary)
            .env("LEAVE", "1")
            .output()
            .unwrap()
            .status
            .code(),
        Some(7)
    );
}

#[test]
fn programs_run_on_mpich() {
    for (name, options) in [
        ("lu", all("A", "cyclic(8),cyclic(8)")),
        ("jacobi_2d", String::new()),
    ] {
        let built = built_with(&kernel(name), &options, &["mpicc.mpich"]);
        let output = execute(
            Command::new("mpirun.mpich")
                .args(["-n", "4"])
                .arg(&built.binary)
                .env("OMP_NUM_THREADS", "1"),
        );
        assert_eq!(
            text(&output.unwrap().stdout),
            original_output(&kernel(name)).unwrap(),
            "{name}"
        );
    }
}

#[test]
fn an_application_calls_a_library_on_its_own_blocks() {
    for options in [
        String::new(),
        all("ABC", "cyclic(4),cyclic(3)"),
        "--stationary B --distribute A[*,*]".to_owned(),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let library = folder.path().join("matmul.c").display().to_string();
        succeed(
            &format!("compile --emit library -o '{library}' {options}"),
            &data("datasets/matmul.toml"),
        );
        let compiler = ["mpicc", "-O1", "-fopenmp", "-Wall", "-Werror", &library];
        let binary = build(
            &compiler,
            &data("library/application.c"),
            folder.path(),
            &[],
            folder.path(),
        )
        .unwrap();
        assert_eq!(
            text(&execute(&mut mpirun(6, &binary)).unwrap().stdout),
            "1369 of 1369 elements are right\n"
        );
    }
}

#[test]
fn a_library_of_two_regions_works_in_the_callers_ghost_cells() {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("smoother.c").display().to_string();
    let options = "--emit library --verify --distribute u[block,block]";
    succeed(
        &format!("compile {options} -o '{library}'"),
        &data("library/smoother.c"),
    );
    let compiler = ["mpicc", "-O1", "-fopenmp", "-Wall", "-Werror", &library];
    let caller = data("library/ghost_cells.c");
    let binary = build(&compiler, &caller, folder.path(), &[], folder.path()).unwrap();

    let start = |i: usize, j: usize| ((7 * i + 3 * j) % 17) as f64;
    let mut u: Vec<Vec<f64>> = (0..50)
        .map(|i| (0..50).map(|j| start(i, j)).collect())
        .collect();
    for _ in 0..7 {
        let old = u.clone();
        for (i, j) in itertools::iproduct!(1..49, 1..49) {
            u[i][j] = 0.25 * (old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1]);
        }
    }
    let count = u.iter().flatten().filter(|value| **value > 8.01).count();
    for (ghosts, state) in [("0", "idle"), ("2", "in use")] {
        let printed = text(&execute(mpirun(6, &binary).arg(ghosts)).unwrap().stdout);
        let expected =
            format!("{count} elements are above 8.01, and the ghost cells are {state}\n");
        assert_eq!(printed, expected);
    }
}

fn npy(rows: usize, values: impl Iterator<Item = f64>) -> Vec<u8> {
    let header = format!(
        "{:<117}\n",
        format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({rows}, {rows}), }}")
    );
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes()]
        .concat()
        .into_iter()
        .chain(values.flat_map(f64::to_le_bytes))
        .collect()
}

#[test]
fn whole_programs_use_npy_files_write_a_profile_and_stop_cleanly() {
    let built = built_with(
        &data("datasets/matmul.toml"),
        &all("AC", "cyclic(2),block"),
        &["mpicc"],
    );
    let path = |name: &str| built.source.folder.path().join(name);
    std::fs::write(path("a.npy"), npy(7, (0..49).map(f64::from))).unwrap();
    std::fs::write(
        path("b.npy"),
        npy(7, (0..49).map(|at| if at % 8 == 0 { 2.0 } else { 0.0 })),
    )
    .unwrap();
    let mut command = mpirun(4, &built.binary);
    command.args([
        "N=7", "--read", "A=a.npy", "--read", "B=b.npy", "--write", "C=c.npy",
    ]);
    execute(
        command
            .current_dir(path(""))
            .env("TILEWRIGHT_PROFILE", "profile.json"),
    )
    .unwrap();
    let written = std::fs::read(path("c.npy")).unwrap();
    let doubled = npy(7, (0..49).map(|at| f64::from(2 * at)));
    let (header, values) = written.split_at(10 + usize::from(written[8]));
    assert!(
        header.len() % 64 == 0 && header.starts_with(&doubled[..8]) && values == &doubled[128..]
    );
    assert!(
        start(&built, 3, &["N=7", "--read", "A=c.npy"])
            .status
            .success()
    );

    let profile: serde_json::Value =
        serde_json::from_slice(&std::fs::read(path("profile.json")).unwrap()).unwrap();
    let ranks = profile["ranks"].as_array().unwrap();
    assert_eq!(ranks.len(), 4);
    assert!(
        ranks
            .iter()
            .all(|rank| rank["compute"].as_f64() > Some(0.0) && rank["bytes"].as_i64() > Some(0)),
        "{profile}"
    );

    std::fs::write(path("short.npy"), npy(7, (0..40).map(f64::from))).unwrap();
    let faults: [(&[&str], &str); 5] = [
        (&["N=8", "--read", "A=a.npy"], "'shape':(8,8), unlike a.npy"),
        (&["N=7", "--read", "A=short.npy"], "a whole .npy file"),
        (&["--read", "A=missing.npy"], "cannot open missing.npy"),
        (&["--write", "Q=q.npy"], "not Q=q.npy"),
        (&["N=40000000"], "has no memory"),
    ];
    for (arguments, words) in faults {
        let output = start(&built, 3, arguments);
        assert!(
            !output.status.success() && text(&output.stderr).matches(words).count() == 1,
            "{}",
            text(&output.stderr)
        );
    }
}

#[test]
fn comm_ranks_candidates_and_counts_at_scale() {
    let sizes = "--param n=100000 --param m=100000 --param p=100000";
    let answer = json(&format!("comm --ranks 1024 {sizes}"), &kernel("matmul"));
    let block = 3125i64 * 3125;
    let region = &answer["regions"][0];
    assert_eq!(answer["matrix"][1][0], block);
    assert_eq!(answer["memory"][1], 8 * (3 * block + 4 * 256 * 3125));
    assert!(
        region["candidates"][0]["chosen"] == true
            && region["distributions"][0]
                .as_str()
                .unwrap()
                .contains("[block, block]")
    );
    assert!((0.0..62.0 * block as f64).contains(&region["lower_bound"].as_f64().unwrap()));

    let tall = json(
        "comm --ranks 16 --param n=4000000 --param m=64 --param p=64",
        &kernel("matmul"),
    );
    assert!(
        tall["regions"][0]["distributions"][0]
            .as_str()
            .unwrap()
            .starts_with("C[block, *]"),
        "{tall}"
    );
}

#[test]
fn a_calibration_changes_the_plan_and_a_wrong_one_is_refused() {
    let steps = |calibration: &str| {
        let file = scratch("network.toml", calibration);
        tilewright(
            &format!(
                "explain --target mpi --tiling none --calibration '{}'",
                file.path.display()
            ),
            &kernel("jacobi_2d"),
        )
    };
    assert!(
        text(&steps("\u{feff}version = 1\r\nlatency = 5e-6\r\nbandwidth = 5e9\r\n").stdout)
            .contains("interiors of several steps")
    );
    assert!(
        text(&steps("version = 1\nlatency = 0.1\nbandwidth = 5000000000").stdout)
            .contains("once in 256 steps")
    );
    assert!(
        text(&steps("version = 1\nlatency = -1.0\nbandwidth = 5e9").stderr)
            .contains("network.toml:2:11")
    );
    assert!(text(&steps("version = 9\nlatency = 1.0\nbandwidth = 5e9").stderr).contains("not 9"));
}
