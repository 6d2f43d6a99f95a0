#![allow(dead_code)]

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;
use tilewright_judge::programs::{build, execute, mpirun};

pub fn data(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../data")
        .join(relative)
}

pub fn programs(folder: &str) -> Vec<PathBuf> {
    let mut found: Vec<_> = data(folder)
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    found.retain(|path| path.extension().unwrap() == "c");
    found.sort();
    assert!(!found.is_empty());
    found
}

/// Whether this is `make test-all`.
pub fn tests_all() -> bool {
    std::env::var_os("TILEWRIGHT_TEST_ALL").is_some()
}

/// Every third of the cases, from the one at `first` on. `make test-all` takes them all.
pub fn a_third<T>(cases: impl IntoIterator<Item = T>, first: usize) -> Vec<T> {
    if tests_all() {
        return cases.into_iter().collect();
    }
    cases.into_iter().skip(first).step_by(3).collect()
}

/// A file in a folder of its own.
pub struct Scratch {
    pub folder: TempDir,
    pub path: PathBuf,
}

pub fn scratch(name: &str, contents: impl AsRef<[u8]>) -> Scratch {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, contents).unwrap();
    Scratch { folder, path }
}

/// `command` with the file after its first word. Words are split as a shell would.
pub fn tilewright(command: &str, file: &Path) -> Output {
    let words = shlex::split(command).unwrap();
    let mut program = Command::new(env!("CARGO_BIN_EXE_tilewright"));
    program
        .env("OMPI_MCA_pml", "ob1")
        .env("OMP_WAIT_POLICY", "passive")
        .env("CFLAGS", "-O1 -DTILEWRIGHT_STRICT");
    program
        .arg(&words[0])
        .arg(file)
        .args(&words[1..])
        .output()
        .unwrap()
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn succeed(command: &str, file: &Path) -> String {
    let output = tilewright(command, file);
    assert!(
        output.status.success(),
        "{command} {}:\n{}{}",
        file.display(),
        text(&output.stdout),
        text(&output.stderr)
    );
    text(&output.stdout)
}

pub fn refusal(command: &str, file: &Path) -> String {
    let output = tilewright(command, file);
    assert_eq!(
        output.status.code(),
        Some(1),
        "{command} of\n{}\n{}",
        text(&std::fs::read(file).unwrap_or_default()),
        text(&output.stderr)
    );
    text(&output.stderr)
}

pub fn json(command: &str, file: &Path) -> Value {
    serde_json::from_str(&succeed(&format!("{command} --json"), file)).unwrap()
}

pub struct Built {
    pub source: Scratch,
    pub binary: PathBuf,
}

/// The source, compiled for MPI with these options, and built strictly with these further flags.
pub fn built_for_ranks(source: &Path, options: &str, flags: &[&str]) -> Built {
    built_with(source, options, &[&["mpicc"], flags].concat())
}

/// The same with another compiler, which is given with its flags.
pub fn built_with(file: &Path, options: &str, compiler: &[&str]) -> Built {
    let source = scratch(
        "out.c",
        succeed(&format!("compile --target mpi {options}"), file),
    );
    let usual = [
        "-O1",
        "-ffp-contract=off",
        "-fopenmp",
        "-Wall",
        "-Werror",
        "-DTILEWRIGHT_STRICT",
    ];
    let (name, flags) = compiler.split_at(1);
    let binary = build(
        &[name, &usual, flags].concat(),
        &source.path,
        file.parent().unwrap(),
        &[],
        source.folder.path(),
    );
    Built {
        binary: binary.unwrap(),
        source,
    }
}

impl Built {
    /// What it prints, and the bytes that its ranks send.
    pub fn run(&self, ranks: usize, arguments: &[&str]) -> (String, i64) {
        let traffic = self.source.folder.path().join("traffic.json");
        let mut command = mpirun(ranks, &self.binary);
        command.args(arguments).env("TILEWRIGHT_TRAFFIC", &traffic);
        let printed = text(&execute(&mut command).unwrap().stdout);
        let traffic: serde_json::Value =
            serde_json::from_slice(&std::fs::read(traffic).unwrap()).unwrap();
        (printed, traffic["bytes"].as_i64().unwrap())
    }
}
