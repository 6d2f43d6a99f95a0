//! The tutorial's commands run, and print what it says.

mod common;

use std::path::Path;
use std::process::Command;

use common::*;

/// The contents of each block that is fenced as `language`.
fn blocks<'a>(page: &'a str, language: &str) -> impl Iterator<Item = &'a str> {
    let opening = format!("{language}\n");
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(&opening))
}

#[test]
fn the_tutorial_runs() {
    let page = std::fs::read_to_string(data("../docs/tutorial.md")).unwrap();
    let mut sources = blocks(&page, "c");
    let file = scratch("plate.c", sources.next().unwrap());
    std::fs::write(file.folder.path().join("heat.c"), sources.next().unwrap()).unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_tilewright"))
        .parent()
        .unwrap();
    let steps: Vec<_> = blocks(&page, "console")
        .flat_map(|block| block.split("$ ").skip(1))
        .collect();
    assert!(steps.len() >= 8);
    for step in steps {
        let (command, expected) = step.split_once('\n').unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-ec", command]).current_dir(file.folder.path());
        shell.env(
            "PATH",
            format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()),
        );
        shell.envs([
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ("OMPI_MCA_pml", "ob1"),
        ]);
        shell.envs([
            ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
            ("OMP_WAIT_POLICY", "passive"),
        ]);
        let output = shell.output().unwrap();
        let printed = text(&output.stdout);
        assert!(
            output.status.success(),
            "{command}: {printed}{}",
            text(&output.stderr)
        );
        for line in expected
            .lines()
            .map(|line| line.trim_end_matches("...").trim())
        {
            assert!(
                printed.contains(line),
                "{command} does not print `{line}`:\n{printed}"
            );
        }
    }
}
