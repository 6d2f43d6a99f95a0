//! `sweep` writes a row for each run, draws them, and goes on where it was.

mod common;

use common::*;

fn rows(file: &Scratch) -> Vec<String> {
    let table = std::fs::read_to_string(file.path.with_file_name("times.csv")).unwrap();
    table.lines().map(String::from).collect()
}

fn call(file: &Scratch, options: &str) -> String {
    format!(
        "sweep -o {} {options}",
        file.path.with_file_name("times.csv").display()
    )
}

const PROGRAM: &str = r#"
#include <stdio.h>
double a[40][40];
int main(void) {
  int n = 40;
#pragma scop
  for (int i = 1; i < n; i++)
    for (int j = 1; j < n; j++)
      a[i][j] = 0.5 * (a[i - 1][j] + a[i][j - 1]) + 1;
#pragma endscop
  printf("%a\n", a[39][39]);
}
"#;

#[test]
fn a_sweep_is_resumed_and_drawn() {
    let file = scratch("wave.c", PROGRAM);
    let axes =
        "--vary tiling affine closure --vary shape rectangle parallelogram --vary tile-size 4,8";
    succeed(&call(&file, &format!("{axes} --repeats 2")), &file.path);
    let first = rows(&file);
    assert_eq!(
        first[0],
        "program,tiling,shape,tile-size,seconds,outcome,setup"
    );
    let count = |rows: &[String], text: &str| rows.iter().filter(|row| row.contains(text)).count();
    assert_eq!(
        [
            count(&first, "original"),
            count(&first, ",ok,"),
            count(&first, "refused")
        ],
        [2, 8, 1]
    );

    // As a spreadsheet would save it, after a stop before the last run.
    let saved = format!("\u{feff}{}\r\n", first[..first.len() - 1].join("\r\n"));
    std::fs::write(file.path.with_file_name("times.csv"), saved).unwrap();
    succeed(&call(&file, &format!("{axes} --repeats 3")), &file.path);
    let second = rows(&file);
    assert_eq!(second[..first.len() - 1], first[..first.len() - 1]);
    assert_eq!([count(&second, ",ok,"), count(&second, "refused")], [12, 1]);

    let plot = std::fs::read_to_string(file.path.with_file_name("times.svg")).unwrap();
    let plot = roxmltree::Document::parse(&plot).unwrap();
    let whiskers = plot
        .descendants()
        .filter(|node| node.attribute("class") == Some("whisker"));
    assert_eq!(whiskers.count(), 3);

    std::fs::write(&file.path, PROGRAM.replace("0.5", "0.25")).unwrap();
    assert!(refusal(&call(&file, axes), &file.path).contains("of another program"));
    assert!(refusal(&call(&file, "--vary ranks 2"), &file.path).contains("its columns"));
    assert_eq!(rows(&file), second);
}

#[test]
fn layouts_and_ranks_vary_and_a_wrong_result_fails() {
    let file = scratch("wave.c", PROGRAM);
    let axes = "--vary distribute 'a[block,*]' 'a[*,cyclic(8)]' --vary ranks 1 2 --repeats 1";
    succeed(&call(&file, axes), &file.path);
    assert_eq!(
        rows(&file)
            .iter()
            .filter(|row| row.contains(",ok,"))
            .count(),
        5
    );

    let fickle = scratch(
        "fickle.c",
        PROGRAM
            .replace("a[39][39])", "(double)getpid())")
            .replace("stdio.h>", "stdio.h>\n#include <unistd.h>"),
    );
    let output = tilewright(
        &call(&fickle, "--vary tile-size 4 --repeats 1"),
        &fickle.path,
    );
    assert_eq!(output.status.code(), Some(1));
    assert!(rows(&fickle)[2].contains("wrong output"));
}
