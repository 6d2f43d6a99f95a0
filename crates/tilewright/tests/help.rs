//! A command's `--help` lists the flags that it uses. It accepts the others and ignores them.

mod common;

use std::collections::BTreeSet;
use std::process::Command;

use common::{data, text};

/// The flags that most commands share, each with a value that is not its default.
const SHARED_FLAGS: [(&str, &str); 17] = [
    ("--target", "opencl"),
    ("--fopenmp", ""),
    ("--tiling", "closure"),
    ("--tile-size", "3"),
    ("--block-size", "4,4"),
    ("--shape", "parallelogram"),
    ("--tile-map", "{ S0[t, i] -> [t]; S1[t, i] -> [t] }"),
    ("--parallelism", "free"),
    ("--cache", "1K,2K"),
    ("--vector-bits", "128"),
    ("--tuning", "released/lu.tuning.toml"),
    ("--distribute", "U[cyclic(2)]"),
    ("--grid", "3"),
    ("--stationary", "U"),
    ("--calibration", "released/network.toml"),
    ("--schedule", ""),
    ("--reassociate", ""),
];

/// What the program prints when it runs in `data`.
fn run(command: &str, arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_tilewright"))
        .current_dir(data(""))
        .args(command.split(' '))
        .args(arguments)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{command} {arguments:?}: {}",
        text(&output.stderr)
    );
    text(&output.stdout)
}

/// The shared flags that the command's help does not list.
fn hidden_flags(command: &str) -> Vec<&'static str> {
    let help = run(command, &["--help"]);
    let listed: BTreeSet<&str> = help
        .lines()
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    let shared = SHARED_FLAGS.iter().map(|(flag, _)| *flag);
    shared.filter(|flag| !listed.contains(flag)).collect()
}

#[test]
fn help_leaves_out_only_what_a_command_does_not_use() {
    for command in [
        "compile",
        "run",
        "explain",
        "convert",
        "report",
        "plot tiles",
        "plot graph",
    ] {
        assert_eq!(hidden_flags(command), [""; 0], "{command}");
    }
    assert_eq!(hidden_flags("tune"), ["--tuning"]);
    assert_eq!(hidden_flags("plot timeline"), ["--target", "--block-size"]);
    for command in ["comm", "plot owners", "plot messages"] {
        let hidden = hidden_flags(command);
        assert!(
            hidden.contains(&"--tile-size") && !hidden.contains(&"--grid"),
            "{command}"
        );
    }
    let hidden = hidden_flags("tiles");
    assert!(hidden.contains(&"--grid") && !hidden.contains(&"--tile-size"));
}

#[test]
fn the_flags_that_help_leaves_out_are_accepted_and_change_nothing() {
    let commands = [
        "comm",
        "tiles",
        "plot owners --format svg -o /dev/stdout",
        "plot messages --format svg -o /dev/stdout",
    ];
    for command in commands {
        let hidden = hidden_flags(command);
        let plain = [
            "kernels/jacobi_1d.c",
            "--param",
            "n=12",
            "--param",
            "steps=3",
        ];
        let mut with_hidden = plain.to_vec();
        for (flag, value) in SHARED_FLAGS {
            // It cannot be given together with --shape.
            if flag == "--tile-map" || !hidden.contains(&flag) {
                continue;
            }
            with_hidden.push(flag);
            if !value.is_empty() {
                with_hidden.push(value);
            }
        }
        assert!(with_hidden.len() > plain.len(), "{command} hides nothing");
        assert_eq!(
            run(command, &with_hidden),
            run(command, &plain),
            "{command}"
        );
    }
}
