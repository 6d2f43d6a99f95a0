//! `codegen`, `convert` and `--schedule`, on each format.

#[path = "../common/mod.rs"]
mod common;
mod conversions;
mod loops;
mod reading;
mod schedules;

use std::path::Path;
use std::process::Command;

use common::{data, json, refusal, scratch, succeed, text, tilewright};
use itertools::Itertools;
use serde_json::Value;

fn sample(name: &str) -> String {
    std::fs::read_to_string(data("formats").join(name)).unwrap()
}

fn loops(options: &str, contents: &str) -> String {
    succeed(
        &format!("codegen {options}"),
        &scratch("input", contents).path,
    )
}

fn build_and_run(program: &str, arguments: &[&str]) -> String {
    let source = scratch("program.c", program);
    let binary = source.folder.path().join("program");
    let built = Command::new("gcc")
        .args(["-w", "-fopenmp", "-o"])
        .args([&binary, &source.path])
        .arg("-lm")
        .output()
        .unwrap();
    assert!(built.status.success(), "{program}\n{}", text(&built.stderr));
    let run = Command::new(binary).args(arguments).output().unwrap();
    assert!(run.status.success(), "{}", text(&run.stderr));
    text(&run.stdout)
}

/// The instances that each of the loops runs, in their order, at N = 5.
fn traces(all: &[String], statements: &[&str]) -> Vec<String> {
    let head = "#include <stdio.h>\n#define min(a, b) ((a) < (b) ? (a) : (b))\n#define max(a, b) ((a) > (b) ? (a) : (b))\n\
                #define floord(a, b) ((a) / (b) - ((a) % (b) < 0))\n\
                #define SHOW(name, ...) do { int at[] = {__VA_ARGS__}; printf(name); \
                for (int x = 0; x < sizeof at / sizeof *at; x++) printf(\"%d\", at[x]); printf(\" \"); } while (0)\n\
                int N = 5, n = 5, row[] = {0, 2, 2, 3, 6, 7}, turn[] = {3, 0, 4, 1, 2, 1, 0};\n";
    let macros = statements
        .iter()
        .map(|name| format!("#define {name}(...) SHOW(\"{name}\", __VA_ARGS__)\n"))
        .join("");
    let bodies = all
        .iter()
        .map(|loops| format!("{{ {loops} }} puts(\"\");\n"))
        .join("");
    let printed = build_and_run(&format!("{head}{macros}int main(void) {{ {bodies} }}"), &[]);
    printed
        .lines()
        .map(|line| line.trim_end().to_owned())
        .collect()
}
