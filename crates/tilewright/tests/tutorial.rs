//! The commands of the tutorial, the lesson and some other pages run, and print what they say.

mod common;

use std::path::Path;
use std::process::Command;

use common::*;

/// The first line and the contents of each fenced block.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.split_once('\n'))
}

#[test]
fn the_tutorial_runs() {
    run_page("tutorial.md", 8);
}

#[test]
fn the_lesson_runs() {
    let folder = run_page("lesson.md", 9);
    let figure = std::fs::read_to_string(folder.path.with_file_name("tiles.svg")).unwrap();
    assert!(figure.contains("moved"));
}

#[test]
fn the_pages_for_researchers_run() {
    let pages = [
        "calc",
        "closure",
        "formulas",
        "fragments",
        "from-pluto",
        "from-traco",
        "openscop",
        "scripts",
    ];
    for page in pages {
        run_page(&format!("{page}.md"), 1);
    }
}

/// Saves each block that has `file=NAME` in a new folder, and runs each `console` block there.
fn run_page(name: &str, least_steps: usize) -> Scratch {
    let page = std::fs::read_to_string(data("../docs").join(name)).unwrap();
    let file = scratch(name, &page);
    std::os::unix::fs::symlink(data(""), file.folder.path().join("data")).unwrap();
    let mut steps = Vec::new();
    for (opening, contents) in blocks(&page) {
        if let Some((_, name)) = opening.split_once("file=") {
            std::fs::write(file.folder.path().join(name), contents).unwrap();
        } else if opening == "console" {
            steps.extend(contents.split("$ ").skip(1));
        }
    }
    assert!(steps.len() >= least_steps, "{name}");
    let programs = Path::new(env!("CARGO_BIN_EXE_tilewright"))
        .parent()
        .unwrap();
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
        let printed = text(&output.stdout) + &text(&output.stderr);
        assert!(output.status.success(), "{command}: {printed}");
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
    file
}
