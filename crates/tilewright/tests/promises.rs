//! The two promises to users: what worked with a release keeps working, and what a release stored
//! can still be read. `data/released` holds the evidence.

mod common;
mod released {
    pub mod signatures;
    pub mod user;
}

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;

use common::{data, json, succeed, text};
use serde::Deserialize;
use serde_json::Value;
use tilewright::Options;
use tilewright::stages::Program;

/// `data/released/interface.toml`.
#[derive(Deserialize)]
struct Interface {
    flags: BTreeMap<String, Vec<String>>,
    values: BTreeMap<String, Vec<String>>,
    json_keys: BTreeMap<String, BTreeSet<String>>,
    checksums: BTreeMap<String, String>,
}

fn released(name: &str) -> PathBuf {
    data("released").join(name)
}

fn interface() -> Interface {
    toml::from_slice(&std::fs::read(released("interface.toml")).unwrap()).unwrap()
}

/// Whether clap knows every word of a command line that lacks its file or a value.
fn is_understood(line: &str) -> bool {
    let output = Command::new(env!("CARGO_BIN_EXE_tilewright"))
        .args(line.split(' '))
        .output()
        .unwrap();
    let complaint = text(&output.stderr);
    complaint.contains("required arguments were not provided")
        || complaint.contains("a value is required")
}

#[test]
fn a_program_that_was_written_against_the_released_library_still_works() {
    released::user::main().unwrap();
}

#[test]
fn every_released_flag_is_accepted() {
    assert!(!is_understood("compile --no-such-flag"));
    for (command, flags) in interface().flags {
        for flag in flags {
            assert!(
                is_understood(&format!("{command} {flag}")),
                "{command} {flag}"
            );
        }
    }
}

#[test]
fn every_released_value_of_a_flag_is_accepted() {
    assert!(!is_understood("compile --target abacus"));
    for (flag, values) in interface().values {
        for value in values {
            assert!(
                is_understood(&format!("compile {flag} {value}")),
                "{flag} {value}"
            );
        }
    }
}

/// Adds the keys in `value` and below it, with a dot between the levels.
fn collect_keys(value: &Value, prefix: &str, keys: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                keys.insert(format!("{prefix}{name}"));
                collect_keys(field, &format!("{prefix}{name}."), keys);
            }
        }
        Value::Array(items) => {
            for item in items {
                collect_keys(item, prefix, keys);
            }
        }
        _ => {}
    }
}

#[test]
fn every_released_json_key_is_printed() {
    let promised = interface().json_keys;
    let runs = [
        ("explain", "matmul.toml"),
        ("tiles", "two_cycles.toml"),
        ("comm", "data_3.toml"),
    ];
    for (command, file) in runs {
        let mut keys = BTreeSet::new();
        collect_keys(&json(command, &released(file)), "", &mut keys);
        let lost: Vec<_> = promised[command].difference(&keys).collect();
        assert!(lost.is_empty(), "`{command} --json` lacks {lost:?}");
    }
}

/// The checksum covers the sizes, the arrays with their first values, the bodies and the order.
#[test]
fn released_kernel_files_compute_what_they_did() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("kernel.c");
    let binary = folder.path().join("kernel");
    for (file, checksum) in interface().checksums {
        let code = succeed("compile --target c --tiling none", &released(&file));
        std::fs::write(&source, code).unwrap();
        let mut compiler = Command::new("cc");
        compiler.arg(&source).arg("-o").arg(&binary).arg("-lm");
        assert!(compiler.status().unwrap().success(), "{file}");
        let printed = text(&Command::new(&binary).output().unwrap().stdout);
        assert_eq!(printed, format!("checksum {checksum}\n"), "{file}");
    }
}

#[test]
fn a_released_kernel_file_keeps_its_grid_distributions_and_schedule() {
    let traffic = json("comm", &released("data_5.toml"));
    let region = &traffic["regions"][0];
    assert_eq!(traffic["ranks"], 12);
    assert_eq!(region["grid"], "3x4");
    assert_eq!(region["distributions"][0], "A[block, block] onto 4x3 col");
    assert_eq!(region["exchanges"][0]["when"], "as the schedule says");
}

#[test]
fn a_released_kernel_file_keeps_the_dependences_that_it_gives() {
    let program = Program::read(released("two_cycles.toml"), &Options::default()).unwrap();
    let expected = "{ S[i, j] -> S[i, j + 1] : 0 <= i < 4 and 0 <= j < 3; \
                      S[i, j] -> S[i + 1, j - 1] : 0 <= i < 3 and 0 < j < 4 }";
    let dependences = program.regions()[0].dependences().unwrap();
    assert!(dependences.is_equal(&expected.parse().unwrap()).unwrap());
}

#[test]
fn a_released_kernel_file_keeps_the_bounds_that_arrays_give() {
    let loops = succeed("codegen", &released("spmv.toml"));
    assert!(loops.contains("c1 = row[c0]; c1 < row[c0 + 1]"), "{loops}");
}

#[test]
fn a_released_tuning_gives_its_method_and_its_sizes() {
    let kernel = data("kernels/lu.c");
    let tuning = released("lu.tuning.toml");
    let tuned = succeed(&format!("explain --tuning '{}'", tuning.display()), &kernel);
    assert!(tuned.contains("method cells"), "{tuned}");
    assert_eq!(
        tuned,
        succeed("explain --tiling cells --tile-size 96", &kernel)
    );
}

#[test]
fn a_released_calibration_gives_its_latency_and_its_bandwidth() {
    let estimated_seconds = |calibration: &str| {
        let file = common::scratch("network.toml", calibration);
        let command = format!("comm --calibration '{}'", file.path.display());
        let traffic = json(&command, &data("kernels/matmul.c"));
        traffic["regions"][0]["candidates"][0]["seconds"]
            .as_f64()
            .unwrap()
    };
    let calibration = std::fs::read_to_string(released("network.toml")).unwrap();
    let as_stored = estimated_seconds(&calibration);
    assert!(as_stored < estimated_seconds(&calibration.replace("0.0000005", "0.005")));
    assert!(as_stored < estimated_seconds(&calibration.replace("5000000000.0", "500000.0")));
}
