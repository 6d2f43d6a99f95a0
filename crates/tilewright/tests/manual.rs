//! The commands of the manual run, and print what it says.
//!
//! A block with `file=NAME` is saved under that name. In a `console` block, a line with `$` is run,
//! and must print the lines after it. It must fail if they show an error. An `sh` block is about the
//! reader's own files, so only its options are tried.

mod common;

use std::path::Path;
use std::process::{Command, Output};

use common::*;

/// A command of a `console` block, with the lines that follow it.
struct Step<'a> {
    command: &'a str,
    expected: &'a str,
}

/// The name and the text of each page.
fn pages() -> Vec<(String, String)> {
    let docs = data("../docs").read_dir().unwrap();
    let mut paths: Vec<_> = docs.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "md"));
    paths.push(data("../README.md"));
    paths.sort();
    let name = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();
    let read = |path: &Path| std::fs::read_to_string(path).unwrap();
    paths.iter().map(|path| (name(path), read(path))).collect()
}

/// The first line and the contents of each fenced block.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.split_once('\n'))
}

fn steps(block: &str) -> impl Iterator<Item = Step<'_>> {
    let commands = block.strip_prefix("$ ").unwrap().split("\n$ ");
    commands.map(|step| {
        let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
        Step { command, expected }
    })
}

fn shell(command: &str, folder: &Path) -> Output {
    let program = Path::new(env!("CARGO_BIN_EXE_tilewright"));
    let programs = program.parent().unwrap().display();
    let path = std::env::var("PATH").unwrap();
    Command::new("sh")
        .args(["-ec", command])
        .current_dir(folder)
        .env("PATH", format!("{programs}:{path}"))
        .envs([
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ("OMPI_MCA_pml", "ob1"),
            ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
            ("OMP_WAIT_POLICY", "passive"),
        ])
        .output()
        .unwrap()
}

/// Runs the page's steps in a new folder, and returns their number.
fn run_page(name: &str, page: &str) -> usize {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(data(""), folder.path().join("data")).unwrap();
    let mut all_steps = Vec::new();
    for (opening, contents) in blocks(page) {
        if let Some((_, name)) = opening.split_once("file=") {
            std::fs::write(folder.path().join(name), contents).unwrap();
        } else if opening == "console" {
            all_steps.extend(steps(contents));
        }
    }
    for Step { command, expected } in &all_steps {
        let output = shell(command, folder.path());
        let printed = text(&output.stdout) + &text(&output.stderr);
        let succeeds = !expected.contains(": error: ");
        assert_eq!(
            output.status.success(),
            succeeds,
            "{name}: {command}: {printed}"
        );
        for line in expected.lines() {
            let start = line.trim_end_matches("...").trim();
            assert!(
                printed.contains(start),
                "{name}: {command} does not print `{start}`:\n{printed}"
            );
        }
    }
    all_steps.len()
}

/// The pages are shared among three tests, which run side by side.
fn run_every_third_page(first: usize) {
    let mut count = 0;
    for (name, page) in pages().iter().skip(first).step_by(3) {
        count += run_page(name, page);
    }
    assert!(count >= 10, "{count}");
}

#[test]
fn the_first_third_of_the_pages_runs() {
    run_every_third_page(0);
}

#[test]
fn the_second_third_of_the_pages_runs() {
    run_every_third_page(1);
}

#[test]
fn the_last_third_of_the_pages_runs() {
    run_every_third_page(2);
}

#[test]
fn the_options_of_the_other_commands_exist() {
    let mut count = 0;
    for (name, page) in pages() {
        let scripts = blocks(&page).filter(|(opening, _)| *opening == "sh");
        for line in scripts.flat_map(|(_, script)| script.lines()) {
            let words = shlex::split(line).unwrap_or_default();
            let Some(start) = words.iter().position(|word| word == "tilewright") else {
                continue;
            };
            let is_command = words[..start].iter().all(|word| word.contains('='));
            if !is_command {
                continue;
            }
            let arguments = words[start + 1..].iter().take_while(|word| *word != ">");
            // The parser stops at a wrong option before it reaches `--help`.
            let mut program = Command::new(env!("CARGO_BIN_EXE_tilewright"));
            let output = program.args(arguments).arg("--help").output().unwrap();
            let complaint = text(&output.stderr);
            assert!(output.status.success(), "{name}: {line}: {complaint}");
            count += 1;
        }
    }
    assert!(count >= 10, "{count}");
}

#[test]
fn links_lead_to_files_and_headings() {
    let anchor = |heading: &str| -> String {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        let is_kept = |letter: &char| letter.is_alphanumeric() || " -_".contains(*letter);
        words
            .chars()
            .filter(is_kept)
            .collect::<String>()
            .replace(' ', "-")
    };
    for (name, page) in pages() {
        let folder = data(if name == "README.md" { ".." } else { "../docs" });
        // Every other piece between backticks is code.
        let prose: String = page.replace("```", "`").split('`').step_by(2).collect();
        for rest in prose.split("](").skip(1) {
            let (link, _) = rest.split_once(')').unwrap();
            if link.starts_with("https://") {
                continue;
            }
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = folder.join(if file.is_empty() { &name } else { file });
            assert!(target.exists(), "{name}: {link}");
            if !wanted.is_empty() {
                let text = std::fs::read_to_string(target).unwrap();
                let mut headings = text.lines().filter(|line| line.starts_with('#'));
                assert!(headings.any(|it| anchor(it) == wanted), "{name}: {link}");
            }
        }
    }
}
