//! `sweep`: times a program for each combination of some options.
//!
//! `--vary tiling affine diamond --vary tile-size 16 32 64` gives six *variants*. Each is compiled,
//! built and run several times, and counts only if it prints what the original prints. Every run
//! goes into the CSV file at once, and a later call does only the runs that are missing there.

mod axes;
mod table;

use std::path::{Path, PathBuf};
use std::process::{ExitCode, Output};
use std::time::Duration;

use itertools::Itertools;
use tilewright_driver::{Compilation, Error, Input, Target, c_compiler, pipeline, system_error};
use tilewright_viz::{Heading, timings};

use crate::flags::{Flags, count};
use crate::output;
use crate::run::compare::{Criteria, NOTHING_PRINTED, compare};
use crate::run::process;
use crate::run::testbed::{Shortcuts, Testbed};
use crate::run::{Job, Program};
use axes::{Axes, Variant};
use table::Table;

/// The outcome of a variant that prints something else than the original starts with this.
const WRONG: &str = "wrong output";

#[derive(clap::Args)]
#[command(
    after_help = "Builds and runs as `run` does. Stop it at any time: the same command goes on where it was.\n\n\
                  Example:\n  tilewright sweep jacobi_2d.c --vary tiling affine diamond --vary tile-size 16 32 64 -o jacobi.csv"
)]
pub struct Arguments {
    #[command(flatten)]
    program: Program,
    #[command(flatten)]
    axes: Axes,
    /// Write a row for each run to OUT
    #[arg(short, long, value_name = "OUT.csv")]
    output: PathBuf,
    /// Draw the times in this SVG or PNG file [default: OUT with .svg]
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Run each variant N times
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = count())]
    repeats: usize,
    /// Run on N ranks; implies --target mpi
    #[arg(long, value_name = "N", value_parser = count())]
    ranks: Option<usize>,
    #[command(flatten)]
    flags: Flags,
}

/// The exit status is 1 if some variant gives a wrong result.
pub fn execute(arguments: Arguments) -> Result<ExitCode, Error> {
    let job = arguments.program.into_job(None);
    let base = Variant {
        values: Vec::new(),
        options: arguments
            .flags
            .options_on_ranks(arguments.ranks, Target::OpenMp),
        threads: job.threads,
    };
    let Axes(axes) = arguments.axes;
    let variants = axes::variants(&axes, &base).unwrap_or_else(|why| output::wrong_call(&why));
    let plot = arguments
        .plot
        .unwrap_or(arguments.output.with_extension("svg"));
    if plot == arguments.output {
        output::wrong_call("the table and the plot need two files");
    }
    let compilation = job.as_built(&Compilation::new(base.options.clone()));
    let input = compilation.run(|compilation| Input::read(&job.file, compilation))?;
    let inputs = job.inputs(&input, &compilation);
    let names = axes.iter().map(|axis| axis.name.as_str()).collect_vec();
    let setup = setup(&job, &base, &inputs, input.language(), &compilation);
    let mut sweep = Sweep {
        table: Table::open(&arguments.output, &names, &setup, inputs.clone())?,
        job: &job,
        repeats: arguments.repeats,
    };

    let mut expected = None;
    for variant in &variants {
        if sweep.runs_to_do(&variant.values) > 0 {
            let original = match &expected {
                Some(output) => output,
                None => expected.insert(sweep.run_original(&input, &compilation)?),
            };
            sweep.measure(variant, original)?;
        }
        output::print(sweep.summary(&names, variant).as_bytes())?;
    }
    sweep.draw(&plot, &inputs, &names, &variants)?;
    let mut outcomes = variants
        .iter()
        .map(|variant| sweep.table.times(&variant.values));
    let has_wrong = outcomes.any(|times| times.is_err_and(|why| why.starts_with(WRONG)));
    Ok(if has_wrong {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

/// What must be the same for the runs of two calls to belong together.
fn setup(
    job: &Job,
    base: &Variant,
    inputs: &[PathBuf],
    language: c_compiler::Language,
    compilation: &Compilation,
) -> Vec<u8> {
    let options = &base.options;
    let mut bytes = inputs.iter().flat_map(std::fs::read).concat();
    let settings = format!(
        "{:?}",
        (
            (
                &job.arguments,
                &options.sizes,
                &options.definitions,
                options.reassociate
            ),
            (
                options.target,
                options.tiling,
                options.shape,
                &options.tile_sizes,
                &options.tile_map
            ),
            (
                &options.distributions,
                &options.grid,
                options.ranks,
                base.threads
            ),
            (
                &options.outer_tiles,
                options.parallelism,
                options.caches,
                options.vector_bits
            ),
            c_compiler::c_flags(compilation, language).words(),
        )
    );
    bytes.extend(settings.bytes());
    bytes
}

struct Sweep<'a> {
    job: &'a Job,
    table: Table,
    repeats: usize,
}

impl Sweep<'_> {
    /// A variant that has failed is not tried again.
    fn runs_to_do(&self, values: &[String]) -> usize {
        let times = self.table.times(values);
        times.map_or(0, |times| self.repeats.saturating_sub(times.len()))
    }

    /// What the original prints. It runs at least once.
    fn run_original(&mut self, input: &Input, compilation: &Compilation) -> Result<Output, Error> {
        let testbed = Testbed::new(self.job, input, compilation)?;
        let mut program = testbed.build_original()?;
        loop {
            let run = process::run(&mut program)?;
            // Even against itself, a program that crashes or prints nothing does not pass.
            let same = compare(&run.output, &run.output, &Criteria::default());
            let same = same.and_then(|same| same.ok_or(NOTHING_PRINTED.to_owned()));
            same.map_err(|why| system_error("cannot sweep", &why))?;
            if self.runs_to_do(&[]) > 0 {
                self.table.add(&[], Ok(run.time))?;
            }
            if self.runs_to_do(&[]) == 0 {
                return Ok(run.output);
            }
        }
    }

    fn measure(&mut self, variant: &Variant, expected: &Output) -> Result<(), Error> {
        let job = Job {
            ranks: variant.options.ranks,
            threads: variant.threads,
            ..self.job.clone()
        };
        let compilation = job.as_built(&Compilation::new(variant.options.clone()));
        let compiled = compilation.run(|compilation| {
            let input = Input::read(&job.file, compilation)?;
            let translation = pipeline::translate(&input, compilation)?;
            Ok((input, translation))
        });
        let (input, translation) = match compiled {
            Ok(both) => both,
            Err(error) => return self.fail(variant, "refused", &error.to_string()),
        };
        output::warn(&translation.compiled.warnings);
        let testbed = Testbed::new(&job, &input, &compilation)?;
        let criteria = job.criteria(&input, &compilation, &translation.decisions);
        let mut program = testbed.build_generated(&translation.compiled, Shortcuts::Taken)?;
        while self.runs_to_do(&variant.values) > 0 {
            let run = process::run(&mut program)?;
            if let Err(difference) = compare(expected, &run.output, &criteria) {
                return self.fail(variant, WRONG, &difference);
            }
            let trace = testbed.read_trace(&translation.decisions);
            if !trace.ran_generated_code() {
                return self.fail(variant, "untested", &trace.sentences().join("; "));
            }
            self.table.add(&variant.values, Ok(run.time))?;
        }
        Ok(())
    }

    fn fail(&mut self, variant: &Variant, kind: &str, why: &str) -> Result<(), Error> {
        let first_line = why.lines().next().unwrap_or_default();
        self.table
            .add(&variant.values, Err(format!("{kind}: {first_line}")))
    }

    fn seconds(&self, values: &[String]) -> Result<Vec<f64>, String> {
        Ok(self
            .table
            .times(values)?
            .iter()
            .map(Duration::as_secs_f64)
            .collect())
    }

    fn summary(&self, names: &[&str], variant: &Variant) -> String {
        let settings = names
            .iter()
            .zip(&variant.values)
            .map(|(name, value)| format!("{name} {value}"));
        let outcome = match self
            .seconds(&variant.values)
            .map(|times| timings::Spread::of(&times))
        {
            Ok(Some(spread)) => format!(
                "{:.3} s, from {:.3} to {:.3}",
                spread.median, spread.least, spread.most
            ),
            Ok(None) => "no runs".to_owned(),
            Err(why) => why,
        };
        format!("{:<44} {outcome}\n", settings.format(", ").to_string())
    }

    fn draw(
        &self,
        file: &Path,
        inputs: &[PathBuf],
        names: &[&str],
        variants: &[Variant],
    ) -> Result<(), Error> {
        let bars = variants.iter().map(|variant| timings::Bar {
            values: variant.values.clone(),
            seconds: self
                .seconds(&variant.values)
                .map_err(|why| kind_of_failure(&why)),
        });
        let name = self.job.file.file_name().unwrap_or_default().display();
        let heading = Heading {
            title: format!("Run times of {name}"),
            notes: Vec::new(),
        };
        let original = self.seconds(&[]).unwrap_or_default();
        let picture = timings::picture(&heading, names, &bars.collect_vec(), &original);
        let is_png = file
            .extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("png"));
        let bytes = if is_png {
            picture.png()
        } else {
            picture.svg().map(String::into_bytes)
        };
        output::replace(
            file,
            inputs,
            &bytes.map_err(|error| output::cannot_write(file, &error))?,
        )
    }
}

fn kind_of_failure(why: &str) -> String {
    why.split(':').next().unwrap_or_default().to_owned()
}
