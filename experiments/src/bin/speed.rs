//! A folder of kernels beside gcc, Polly, Pluto and OpenBLAS.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::Parser;
use itertools::Itertools;
use tilewright_experiments::*;
use tilewright_judge::programs::execute;

/// Times every C file with a `#pragma scop` under FOLDER, beside gcc and whichever peers are installed.
///
/// A program's time is what it prints after `kernel_seconds`, or as its only output, or else that of the whole run.
/// One that does not build and run with gcc is left out, with a message.
#[derive(Parser)]
struct Arguments {
    /// [default: data/kernels]
    folder: Option<PathBuf>,
    #[arg(long, default_value_t = 2)]
    threads: usize,
    /// Further options for Tilewright
    #[arg(long, default_value = "", allow_hyphen_values = true)]
    options: String,
    /// -I and -D options for all compilers
    #[arg(long, default_value = "", allow_hyphen_values = true)]
    preprocess: String,
    /// A further C file of every program
    #[arg(long)]
    with: Option<String>,
    /// Only compare the matrix product with OpenBLAS
    #[arg(long)]
    blas_only: bool,
    #[command(flatten)]
    common: Common,
}

fn is_installed(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok()
}

impl Arguments {
    fn build(&self, compiler: &str, source: &Path) -> Result<Program> {
        let preprocess = words(&self.preprocess)?;
        let rest = preprocess
            .iter()
            .chain(&self.with)
            .map(String::as_str)
            .collect_vec();
        match compiler {
            "gcc" => Program::build(&["gcc"], source, source, &rest),
            "Polly" => {
                let parallel: &[&str] = if self.threads > 1 {
                    &["-mllvm", "-polly-parallel"]
                } else {
                    &[]
                };
                Program::build(
                    &[&["clang-19", "-mllvm", "-polly"], parallel].concat(),
                    source,
                    source,
                    &[&rest[..], &["-lgomp"]].concat(),
                )
            }
            "Pluto" => {
                let folder = tempfile::tempdir()?;
                std::fs::copy(source, folder.path().join("in.c"))?;
                let parallel = if self.threads > 1 {
                    "--parallel"
                } else {
                    "--noparallel"
                };
                execute(
                    Command::new("polycc")
                        .args(["in.c", "--tile", "--nounrolljam", parallel, "-o", "out.c"])
                        .current_dir(&folder),
                )?;
                Program::build(
                    &["gcc", "-fopenmp"],
                    &folder.path().join("out.c"),
                    source,
                    &rest,
                )
            }
            _ => Program::translate(
                &["gcc", "-fopenmp"],
                source,
                &format!("{} {}", self.preprocess, self.options),
                &rest,
            ),
        }
    }

    fn kernels(&self, results: &Results, sources: &[PathBuf]) -> Result<()> {
        let peers = [("Polly", "clang-19"), ("Pluto", "polycc")]
            .into_iter()
            .filter(|(_, program)| is_installed(program));
        let names = ["Tilewright"]
            .into_iter()
            .chain(peers.map(|(name, _)| name));
        let mut series = names
            .map(|name| (name.to_owned(), Vec::new()))
            .collect_vec();
        let mut rows = Vec::new();
        for source in sources {
            results.step(&stem(source));
            let time = |compiler: &str| {
                let program = self.build(compiler, source)?;
                best(&mut program.command(self.threads, u8::from(!self.common.quick)))
            };
            let original = match time("gcc") {
                Ok(run) => run,
                Err(error) => {
                    results.progress.suspend(|| {
                        eprintln!(
                            "{} is left out: {:.200}",
                            source.display(),
                            error.to_string()
                        )
                    });
                    continue;
                }
            };
            let mut row = vec![stem(source), figure(original.seconds, 3)];
            for (name, gains) in &mut series {
                let gain = time(name)
                    .and_then(|run| run.like(&original))
                    .map(|run| original.seconds / run.seconds);
                if let Err(error) = &gain {
                    let error = format!("{name} on {}: {error}", stem(source));
                    if name == "Tilewright" {
                        Err(error)?
                    } else {
                        results.progress.suspend(|| eprintln!("{error:.200}"))
                    }
                }
                row.push(figure(gain.as_ref().ok().copied(), 2));
                gains.push(gain.ok());
            }
            rows.push(row);
        }
        if rows.is_empty() {
            return Err("none of the programs builds and runs with gcc".into());
        }
        let labels = rows.iter().map(|row| row[0].clone()).collect();
        let means = series
            .iter()
            .map(|(_, gains)| figure(geometric_mean(gains.iter().flatten().copied()), 2));
        rows.push(
            ["geometric mean".to_owned(), String::new()]
                .into_iter()
                .chain(means)
                .collect(),
        );
        results.table(
            "speed",
            &["Kernel", "gcc, s"]
                .into_iter()
                .chain(series.iter().map(|it| &*it.0))
                .collect_vec(),
            &rows,
        )?;
        let title = format!("Speed-up over gcc -O3, on {} threads", self.threads);
        Chart {
            title: &title,
            axes: ["kernel", "speed-up"],
            labels,
            series,
        }
        .dots(&results.path("speed.svg"))
    }

    /// On one thread, with the best of OpenBLAS's kernels that run here.
    fn blas(&self, results: &Results) -> Result<()> {
        results.step("OpenBLAS");
        let source = file("data/kernels/matmul.c");
        let bench = u8::from(!self.common.quick);
        let Ok(library) = Program::build(
            &["gcc"],
            &file("experiments/peers/dgemm.c"),
            &source,
            &["-lopenblas"],
        ) else {
            results
                .progress
                .suspend(|| eprintln!("OpenBLAS is not installed."));
            return Ok(());
        };
        let own = Program::translate(&["gcc", "-fopenmp"], &source, &self.options, &[])?;
        let expected = run(&mut own.command(1, bench))?;
        let turns = if self.common.quick { 1 } else { 10 };
        let mut rows = Vec::new();
        for kernel in ["its own choice", "SkylakeX", "Haswell"] {
            let mut command = library.command(1, bench);
            command
                .env("OPENBLAS_NUM_THREADS", "1")
                .envs((!kernel.contains(' ')).then_some(("OPENBLAS_CORETYPE", kernel)));
            // A kernel that the processor cannot run gets no row.
            if run(&mut command)
                .and_then(|run| run.like(&expected))
                .is_err()
            {
                continue;
            }
            let [dgemm, own] = best_in_turns(&mut command, &mut own.command(1, bench), turns)?;
            rows.push(vec![
                kernel.to_owned(),
                figure(dgemm.seconds, 4),
                figure(own.seconds, 4),
                figure(dgemm.seconds / own.seconds, 2),
            ]);
        }
        results.table(
            "dgemm",
            &[
                "OpenBLAS kernel",
                "dgemm, s",
                "Tilewright, s",
                "Share of its speed",
            ],
            &rows,
        )
    }

    fn run(&self) -> Result<()> {
        let folder = self.folder.clone().unwrap_or_else(|| file("data/kernels"));
        let is_kernel = |path: &PathBuf| {
            path.extension().is_some_and(|it| it == "c")
                && std::fs::read(path)
                    .is_ok_and(|text| String::from_utf8_lossy(&text).contains("#pragma scop"))
        };
        let paths: Vec<_> = walkdir::WalkDir::new(&folder)
            .into_iter()
            .map_ok(|entry| entry.into_path())
            .try_collect()?;
        let sources = paths
            .into_iter()
            .filter(is_kernel)
            .sorted_by_key(|path| stem(path));
        let sources = sources
            .take(if self.common.quick { 2 } else { usize::MAX })
            .collect_vec();
        if sources.is_empty() {
            return Err(format!("{} has no C file with #pragma scop", folder.display()).into());
        }
        let results = Results::new(&self.common, "speed", sources.len() + 1)?;
        if !self.blas_only {
            self.kernels(&results, &sources)?;
        }
        self.blas(&results)
    }
}

fn main() -> ExitCode {
    finish(Arguments::parse().run())
}
