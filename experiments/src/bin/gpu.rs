//! Every kernel and application on a GPU: checked against the original, and timed beside a plain
//! version that has a thread for each element and neither shared memory nor register tiles.
//!
//! The times are those of the kernels alone, from the run-time's log. Copies are counted apart.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::Parser;
use itertools::Itertools;
use rayon::prelude::*;
use tilewright_experiments::*;
use tilewright_judge::differential::nvcc;
use tilewright_judge::programs::build;

/// A plain version may run a whole nest on one thread. It is stopped after so many seconds.
const MOST_PLAIN_SECONDS: &str = "3";
const MOST_SECONDS: &str = "60";

/// Checks and times every kernel and application on a GPU.
#[derive(Parser)]
struct Arguments {
    /// Only the programs of these names
    names: Vec<String>,
    /// Use OpenCL in place of CUDA, and so no cuBLAS
    #[arg(long)]
    opencl: bool,
    #[command(flatten)]
    common: Common,
}

/// A program's three builds, and what the original prints.
struct Built {
    name: String,
    original: Run,
    ours: Program,
    plain: Program,
}

/// The sums of a run's log.
#[derive(Default)]
struct Logged {
    kernel_seconds: f64,
    copied_bytes: f64,
}

/// What NVIDIA's own code does on the device.
struct Vendor {
    product_seconds: f64,
    bytes_a_second: f64,
}

impl Arguments {
    fn sources(&self) -> Result<Vec<PathBuf>> {
        let mut sources = Vec::new();
        for folder in ["data/kernels", "data/programs"] {
            let entries: Vec<_> = std::fs::read_dir(file(folder))?.try_collect()?;
            sources.extend(entries.iter().map(|entry| entry.path()).sorted());
        }
        sources.retain(|source| source.extension().is_some_and(|ending| ending == "c"));
        sources.retain(|source| self.names.is_empty() || self.names.contains(&stem(source)));
        if sources.is_empty() {
            return Err("no program has one of these names".into());
        }
        Ok(self.common.cases(&sources).to_vec())
    }

    fn translate(&self, source: &Path, options: &str) -> Result<Program> {
        if self.opencl {
            let options = format!("--target opencl {options}");
            let compiler = ["gcc", "-DTILEWRIGHT_CONTRACT"];
            return Program::translate(&compiler, source, &options, &["-lOpenCL"]);
        }
        let folder = tempfile::tempdir()?;
        let output = folder.path().join("out.c");
        let options = format!("--target cuda {options} {}", output_option(&output)?);
        tilewright("compile", source, &options)?;
        let kernels = folder.path().join("out_kernels.cu");
        build_with_nvcc(&output, source, &kernels.to_string_lossy())
    }

    fn build(&self, source: &Path) -> Result<Built> {
        let original = Program::build(&["gcc"], source, source, &[])?;
        Ok(Built {
            name: stem(source),
            original: run(&mut original.command(1, self.common.size(Size::Large)))?,
            ours: self.translate(source, "--reassociate")?,
            plain: self.translate(source, "--reassociate --tiling none")?,
        })
    }

    /// The faster of two runs, whose results must be the original's.
    fn time(&self, program: &Program, original: &Run, most_seconds: &str) -> Result<Logged> {
        let log = program.folder.path().join("log");
        let mut runs = Vec::new();
        for _ in 0..2 {
            std::fs::write(&log, "")?;
            let mut command = Command::new("timeout");
            command.arg(most_seconds).arg(&program.binary);
            command.env("TILEWRIGHT_DEVICE_LOG", &log);
            // Or else the first launch of each kernel would load it.
            command.env("CUDA_MODULE_LOADING", "EAGER");
            run(&mut at_size(command, self.common.size(Size::Large)))?.like(original)?;
            runs.push(Logged::read(&log)?);
        }
        runs.sort_by(|one, other| one.kernel_seconds.total_cmp(&other.kernel_seconds));
        Ok(runs.remove(0))
    }

    fn measure(&self) -> Result<()> {
        let sources = self.sources()?;
        let results = Results::new(&self.common, "gpu", sources.len())?;
        let build_one = |source: &PathBuf| self.build(source).map_err(|error| error.to_string());
        let all: std::result::Result<Vec<Built>, String> =
            sources.par_iter().map(build_one).collect();
        let mut vendor = None;
        if !self.opencl {
            let warn = |error: &_| results.warn(&format!("cuBLAS is left out: {error}"));
            vendor = Vendor::measure().inspect_err(warn).ok();
        }

        let mut rows = Vec::new();
        let mut series = [Series::new("Tilewright"), Series::new("Plain")];
        for built in all? {
            results.step(&built.name);
            let ours = self.time(&built.ours, &built.original, MOST_SECONDS);
            let ours = ours.map_err(|error| format!("{}: {error}", built.name))?;
            let plain = self.time(&built.plain, &built.original, MOST_PLAIN_SECONDS);
            let warn = |error: &_| results.warn(&format!("{}, plain: {error}", built.name));
            let plain = plain.inspect_err(warn).ok().and_then(|it| it.seconds());
            for (one, seconds) in series.iter_mut().zip([ours.seconds(), plain]) {
                one.values
                    .push(seconds.map(|seconds| built.original.seconds / seconds));
            }
            rows.push(row(&built, &ours, plain, vendor.as_ref()));
        }
        let heading = [
            "Program",
            "gcc, s",
            "Kernels, s",
            "Plain kernels, s",
            "Copied, MB",
            "Of cuBLAS, %",
            "Of the bandwidth, %",
        ];
        results.table("gpu", &heading, &rows)?;
        let chart = Chart {
            title: "Speed-up of the kernels over one core",
            label_axis: "program",
            value_axis: "speed-up",
            labels: sources.iter().map(|source| stem(source)).collect(),
            series: series.into(),
        };
        chart.dots(&results.path("gpu.svg"))
    }
}

/// `headers` is where the original lies.
fn build_with_nvcc(source: &Path, headers: &Path, linked: &str) -> Result<Program> {
    let folder = tempfile::tempdir()?;
    let nvcc = nvcc();
    let compiler = [&nvcc.to_string_lossy(), "-O3", "-arch=native"];
    let headers = headers.parent().unwrap_or(headers);
    let binary = build(&compiler, source, headers, &[linked], folder.path())?;
    Ok(Program { binary, folder })
}

fn row(built: &Built, ours: &Logged, plain: Option<f64>, vendor: Option<&Vendor>) -> Vec<String> {
    let share = |least: Option<f64>| Some(100.0 * least? / ours.seconds()?);
    let of_product = vendor.filter(|_| built.name == "matmul");
    let stated_bytes = number_after(&built.original.messages, "kernel_bytes ");
    let streaming = vendor.and_then(|vendor| Some(stated_bytes? / vendor.bytes_a_second));
    vec![
        built.name.clone(),
        figure(built.original.seconds, 3),
        figure(ours.seconds(), 5),
        figure(plain, 5),
        figure(ours.copied_bytes / 1e6, 2),
        figure(share(of_product.map(|vendor| vendor.product_seconds)), 0),
        figure(share(streaming), 0),
    ]
}

impl Logged {
    fn read(log: &Path) -> Result<Logged> {
        let mut sums = Logged::default();
        for line in std::fs::read_to_string(log)?.lines() {
            let (event, amount) = line.split_once(' ').ok_or("the log is cut short")?;
            match event {
                "kernels" => sums.kernel_seconds += amount.parse::<f64>()? / 1e9,
                _ => sums.copied_bytes += amount.parse::<f64>()?,
            }
        }
        Ok(sums)
    }

    /// `None` if nothing ran on the device.
    fn seconds(&self) -> Option<f64> {
        (self.kernel_seconds > 0.0).then_some(self.kernel_seconds)
    }
}

impl Vendor {
    fn measure() -> Result<Vendor> {
        let source = file("experiments/peers/cublas.cu");
        let program = build_with_nvcc(&source, &source, "-lcublas")?;
        let printed = run(&mut Command::new(&program.binary))?.printed;
        let stated = |name| number_after(&printed, name).ok_or("it gave no figure");
        Ok(Vendor {
            product_seconds: stated("product ")?,
            bytes_a_second: stated("bandwidth ")?,
        })
    }
}

fn main() -> ExitCode {
    finish(Arguments::parse().measure())
}
