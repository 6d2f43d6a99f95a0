//! Drawing a picture, and reading its groups back.

use std::path::Path;
use std::process::{Command, Output};

use itertools::Itertools;
use roxmltree::{Document, Node};

use crate::common::{scratch, text};

/// `plot KIND FILE -o OUTPUT OPTIONS`, where `command` is the kind and the options.
pub fn plot_to(command: &str, file: &Path, output: &Path) -> Output {
    let words = shlex::split(command).unwrap();
    let mut program = Command::new(env!("CARGO_BIN_EXE_tilewright"));
    program
        .env("OMPI_MCA_pml", "ob1")
        .env("CFLAGS", "-O1 -DTILEWRIGHT_STRICT");
    program
        .args(["plot", &words[0]])
        .arg(file)
        .arg("-o")
        .arg(output)
        .args(&words[1..])
        .output()
        .unwrap()
}

pub fn written(command: &str, file: &Path, name: &str) -> Vec<u8> {
    let output = scratch(name, "");
    let result = plot_to(command, file, &output.path);
    assert!(
        result.status.success(),
        "{command} {}: {}",
        file.display(),
        text(&result.stderr)
    );
    std::fs::read(&output.path).unwrap()
}

pub fn svg(command: &str, file: impl AsRef<Path>) -> String {
    text(&written(command, file.as_ref(), "out.svg"))
}

/// The groups under `node` that have all of these classes.
pub fn all<'a>(node: Node<'a, 'a>, classes: &str) -> Vec<Node<'a, 'a>> {
    let has = |it: &Node, class: &str| {
        it.attribute("class")
            .is_some_and(|own| own.split(' ').contains(&class))
    };
    node.descendants()
        .filter(|it| classes.split(' ').all(|class| has(it, class)))
        .collect()
}

pub fn field<'a>(node: Node<'a, 'a>, name: &str) -> &'a str {
    node.ancestors()
        .find_map(|it| it.attribute(format!("data-{name}").as_str()))
        .unwrap()
}

pub fn fields(node: Node, classes: &str, name: &str) -> Vec<String> {
    all(node, classes)
        .into_iter()
        .map(|it| field(it, name).to_owned())
        .sorted()
        .collect()
}

pub fn arrows(node: Node, classes: &str) -> Vec<String> {
    all(node, classes)
        .into_iter()
        .map(|it| format!("{} -> {}", field(it, "from"), field(it, "to")))
        .sorted()
        .collect()
}

pub fn words(node: Node) -> Vec<String> {
    node.descendants()
        .filter(|it| it.has_tag_name("text"))
        .map(|it| it.text().unwrap().trim().to_owned())
        .collect()
}

pub fn paint<'a>(group: Node<'a, 'a>) -> &'a str {
    group
        .children()
        .find(|it| it.has_tag_name("polygon"))
        .unwrap()
        .attribute("fill")
        .unwrap()
}

pub fn corners(shape: Node) -> Vec<(f64, f64)> {
    let numbers = shape
        .attribute("points")
        .unwrap()
        .split([' ', ','])
        .filter_map(|number| number.parse().ok());
    numbers.tuples().collect()
}

pub fn id(value: &serde_json::Value) -> String {
    value.as_array().unwrap().iter().join(",")
}

/// The blocks of one array under a class, as `rows columns: rank`.
pub fn blocks(picture: &Document, class: &str, array: &str) -> Vec<String> {
    let panels = all(picture.root(), class)
        .into_iter()
        .filter(|panel| field(*panel, "array") == array);
    let blocks = panels.flat_map(|panel| all(panel, "block"));
    blocks
        .map(|block| format!("{}: {}", field(block, "cells"), field(block, "rank")))
        .sorted()
        .collect()
}

pub const PROFILE: &str = r#"{"ranks": [
  {"rank": 1, "compute": 3.0, "pack": 0.0, "wait": 1.0, "bytes": 0, "messages": 0, "events": [["wait", 0.0, 1.0]]},
  {"rank": 0, "compute": 1.0, "pack": 0.5, "wait": 0.5, "bytes": 4096, "messages": 12,
   "events": [["compute", 0.0, 1.0], ["pack", 1.0, 1.5], ["wait", 1.5, 2.0]]}]}"#;
