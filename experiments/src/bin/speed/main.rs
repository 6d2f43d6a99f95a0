//! A folder of kernels beside gcc, Polly, Pluto and OpenBLAS.

mod applications;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::Parser;
use itertools::Itertools;
use tilewright_experiments::*;
use tilewright_judge::programs::execute;

/// Times every C file with a `#pragma scop` under FOLDER, beside gcc and whichever peers are
/// installed.
///
/// A program's time is what it prints after `kernel_seconds`, or as its only output, or else that
/// of the whole run. One that does not build and run with gcc is left out, with a message.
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
    /// Time the applications beside their own OpenMP and the roofline [default folder: data/programs]
    #[arg(long, conflicts_with_all = ["blas_only", "preprocess", "with"])]
    applications: bool,
    /// Only compare the matrix product with OpenBLAS
    #[arg(long)]
    blas_only: bool,
    #[command(flatten)]
    common: Common,
}

fn is_installed(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok()
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Compiler {
    Gcc,
    Tilewright,
    Polly,
    Pluto,
}

fn is_kernel(path: &Path) -> bool {
    let marks_region = |text: Vec<u8>| String::from_utf8_lossy(&text).contains("#pragma scop");
    path.extension().is_some_and(|ending| ending == "c")
        && std::fs::read(path).is_ok_and(marks_region)
}

impl Arguments {
    fn build(&self, compiler: Compiler, source: &Path) -> Result<Program> {
        let preprocess = words(&self.preprocess)?;
        let mut further = preprocess
            .iter()
            .chain(&self.with)
            .map(String::as_str)
            .collect_vec();
        match compiler {
            Compiler::Gcc => Program::build(&["gcc"], source, source, &further),
            Compiler::Tilewright => {
                let options = format!("{} {}", self.preprocess, self.options);
                Program::translate(&["gcc", "-fopenmp"], source, &options, &further)
            }
            Compiler::Polly => {
                let mut clang = vec!["clang-19", "-mllvm", "-polly"];
                if self.threads > 1 {
                    clang.extend(["-mllvm", "-polly-parallel"]);
                }
                further.push("-lgomp");
                Program::build(&clang, source, source, &further)
            }
            Compiler::Pluto => {
                let folder = tempfile::tempdir()?;
                std::fs::copy(source, folder.path().join("in.c"))?;
                let parallel = if self.threads > 1 {
                    "--parallel"
                } else {
                    "--noparallel"
                };
                let arguments = ["in.c", "--tile", "--nounrolljam", parallel, "-o", "out.c"];
                execute(Command::new("polycc").args(arguments).current_dir(&folder))?;
                let generated = folder.path().join("out.c");
                Program::build(&["gcc", "-fopenmp"], &generated, source, &further)
            }
        }
    }

    fn time(&self, compiler: Compiler, source: &Path) -> Result<Run> {
        let program = self.build(compiler, source)?;
        best(&mut program.command(self.threads, self.common.size(Size::Large)))
    }

    /// The speed-up over `original`. A peer that fails has none, and our own failure is an error.
    fn gain(
        &self,
        results: &Results,
        compiler: Compiler,
        source: &Path,
        original: &Run,
    ) -> Result<Option<f64>> {
        let error = match self
            .time(compiler, source)
            .and_then(|run| run.like(original))
        {
            Ok(run) => return Ok(Some(original.seconds / run.seconds)),
            Err(error) => format!("{compiler:?} on {}: {error}", stem(source)),
        };
        if compiler == Compiler::Tilewright {
            return Err(error.into());
        }
        results.warn(&format!("{error:.200}"));
        Ok(None)
    }

    fn kernels(&self, results: &Results, sources: &[PathBuf]) -> Result<()> {
        let mut compilers = vec![Compiler::Tilewright];
        for (peer, program) in [(Compiler::Polly, "clang-19"), (Compiler::Pluto, "polycc")] {
            if is_installed(program) {
                compilers.push(peer);
            }
        }
        let mut series = compilers
            .iter()
            .map(|compiler| Series::new(&format!("{compiler:?}")))
            .collect_vec();
        let mut labels = Vec::new();
        let mut rows = Vec::new();
        for source in sources {
            results.step(&stem(source));
            let original = match self.time(Compiler::Gcc, source) {
                Ok(run) => run,
                Err(error) => {
                    let error = error.to_string();
                    results.warn(&format!("{} is left out: {error:.200}", source.display()));
                    continue;
                }
            };
            let mut row = vec![stem(source), figure(original.seconds, 3)];
            for (&compiler, gains) in compilers.iter().zip(&mut series) {
                let gain = self.gain(results, compiler, source, &original)?;
                row.push(figure(gain, 2));
                gains.values.push(gain);
            }
            labels.push(stem(source));
            rows.push(row);
        }
        if rows.is_empty() {
            return Err("none of the programs builds and runs with gcc".into());
        }
        let mut heading = vec!["Kernel", "gcc, s"];
        let mut means = vec!["geometric mean".to_owned(), String::new()];
        for gains in &series {
            heading.push(&gains.name);
            means.push(figure(
                geometric_mean(gains.values.iter().flatten().copied()),
                2,
            ));
        }
        rows.push(means);
        results.table("speed", &heading, &rows)?;
        let chart = Chart {
            title: &format!("Speed-up over gcc -O3, on {} threads", self.threads),
            label_axis: "kernel",
            value_axis: "speed-up",
            labels,
            series,
        };
        chart.dots(&results.path("speed.svg"))
    }

    /// On one thread, with the best of OpenBLAS's kernels that run here.
    fn blas(&self, results: &Results) -> Result<()> {
        results.step("OpenBLAS");
        let source = file("data/kernels/matmul.c");
        let size = self.common.size(Size::Large);
        let Ok(library) = Program::build(
            &["gcc"],
            &file("experiments/peers/dgemm.c"),
            &source,
            &["-lopenblas"],
        ) else {
            results.warn("OpenBLAS is not installed.");
            return Ok(());
        };
        let ours = Program::translate(&["gcc", "-fopenmp"], &source, &self.options, &[])?;
        let expected = run(&mut ours.command(1, size))?;
        let rounds = if self.common.quick { 1 } else { 10 };
        let mut rows = Vec::new();
        for kernel in [None, Some("SkylakeX"), Some("Haswell")] {
            let mut command = library.command(1, size);
            command.env("OPENBLAS_NUM_THREADS", "1");
            if let Some(kernel) = kernel {
                command.env("OPENBLAS_CORETYPE", kernel);
            }
            // A kernel that the processor cannot run gets no row.
            if run(&mut command)
                .and_then(|run| run.like(&expected))
                .is_err()
            {
                continue;
            }
            let [dgemm, ours] = best_alternating(&mut command, &mut ours.command(1, size), rounds)?;
            rows.push(vec![
                kernel.unwrap_or("its own choice").to_owned(),
                figure(dgemm.seconds, 4),
                figure(ours.seconds, 4),
                figure(dgemm.seconds / ours.seconds, 2),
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
        let usual_folder = if self.applications {
            "data/programs"
        } else {
            "data/kernels"
        };
        let folder = self.folder.clone().unwrap_or_else(|| file(usual_folder));
        let mut sources = Vec::new();
        for entry in walkdir::WalkDir::new(&folder) {
            let path = entry?.into_path();
            if is_kernel(&path) && (!self.applications || applications::is_application(&path)) {
                sources.push(path);
            }
        }
        sources.sort_by_key(|path| stem(path));
        if self.common.quick {
            sources.truncate(2);
        }
        if sources.is_empty() {
            return Err(format!("{} has no C file with #pragma scop", folder.display()).into());
        }
        if self.applications {
            let results = Results::new(&self.common, "applications", sources.len())?;
            let size = self.common.size(Size::Large);
            return applications::compare(&results, &sources, &self.options, self.threads, size);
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
