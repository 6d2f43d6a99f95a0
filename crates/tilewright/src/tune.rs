//! `tune`: measures methods of tiling and tile sizes on the user's own program, and saves the
//! fastest.
//!
//! The search has two rounds. The first tries each method with the sizes that it chooses itself.
//! The second takes the fastest method, tries a few shapes of tiles, and climbs from there:
//! whenever a candidate is the fastest so far, its neighbours are queued. Those have one size
//! doubled or halved, so the neighbours of `32,512` are `64,512`, `16,512`, `32,1024` and
//! `32,256`.
//!
//! A candidate counts only if it prints what the original prints.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use indicatif::{ProgressBar, ProgressStyle};
use tilewright_driver::pipeline::{self, Translation};
use tilewright_driver::tuning::Tuning;
use tilewright_driver::{Compilation, Error, Input, Target, Tiling, system_error};

use crate::flags::{Flags, count};
use crate::output;
use crate::run::compare::{Criteria, NOTHING_PRINTED, compare};
use crate::run::process::{self, Finished};
use crate::run::testbed::{Shortcuts, Testbed};
use crate::run::{Job, Program};

/// A challenger may take at most this part of the best time, so that noise does not replace the
/// default.
const MARGIN: f64 = 0.97;
/// A short program is run again until it has taken `ENOUGH_TIME`, or has run `MOST_RUNS` times.
const ENOUGH_TIME: Duration = Duration::from_secs(2);
const MOST_RUNS: usize = 3;
/// A run is stopped at twice the best time, and this much more for a slow start.
const SLOW_START: Duration = Duration::from_millis(500);
/// Where the search for sizes starts: squares, and tiles with long rows.
const SHAPES: [&[u32]; 5] = [&[96], &[32], &[32, 32, 512], &[64, 1024], &[8, 8, 8, 512]];
/// The sizes that the search may climb to.
const SIZES: RangeInclusive<u32> = 4..=1 << 16;

#[derive(clap::Args)]
#[command(
    after_help = "Builds and runs as `run` does.\n\nExample:\n  tilewright tune lu.c --seconds 120 -o lu.tuning.toml\n  tilewright compile lu.c --tuning lu.tuning.toml"
)]
pub struct Arguments {
    #[command(flatten)]
    program: Program,
    /// Save the winner in OUT [default: FILE's name with .tuning.toml, in this folder]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Start no candidate after so many seconds, and stop the one that is running
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = count())]
    seconds: usize,
    /// Run on N ranks; implies --target mpi
    #[arg(long, value_name = "N", value_parser = count())]
    ranks: Option<usize>,
    #[command(flatten)]
    flags: Flags,
}

pub fn execute(arguments: Arguments) -> Result<(), Error> {
    let options = arguments
        .flags
        .options_on_ranks(arguments.ranks, Target::OpenMp);
    if options.tuning.is_some() {
        output::wrong_call("--tuning reads a tuning; `tune` writes one to the file that -o names");
    }
    let job = arguments.program.into_job(arguments.ranks);
    let output = arguments
        .output
        .unwrap_or_else(|| default_output(&job.file));
    // Each candidate gets a budget of its own for planning, so only reading runs under this one.
    let compilation = job.as_built(&Compilation::new(options));
    let input = compilation.run(|compilation| Input::read(&job.file, compilation))?;

    let limit = Duration::from_secs(arguments.seconds as u64);
    let deadline = Instant::now() + limit;
    let progress = progress_bar(limit);
    let testbed = Testbed::new(&job, &input, &compilation)?;
    let original = run_original(&testbed, limit)?;
    let mut search = Search {
        job: &job,
        input: &input,
        compilation: &compilation,
        testbed,
        expected: original.output,
        deadline,
        progress,
        times: BTreeMap::new(),
        best: None,
        table: table_row("the original", &in_seconds(original.time)),
    };
    let outcome = search.run();
    search.progress.finish_and_clear();
    outcome?;

    output::print(search.table.as_bytes())?;
    let Some(best) = search.best else {
        return Err(out_of_time(
            "no candidate gave the original's output",
            limit,
        ));
    };
    let text = format!(
        "# It took {}, and the original {}.\n{}",
        in_seconds(best.time),
        in_seconds(original.time),
        best.tuning.to_toml()
    );
    output::replace(&output, &job.inputs(&input, &compilation), text.as_bytes())?;
    let farewell = format!(
        "\n{} wins, and is saved in {}\n",
        best.tuning,
        output.display()
    );
    output::print(farewell.as_bytes())
}

/// `lu.tuning.toml` for `src/lu.c`.
fn default_output(file: &Path) -> PathBuf {
    Path::new(file.file_name().unwrap_or_default()).with_extension("tuning.toml")
}

fn progress_bar(limit: Duration) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} s  {msg}")
        .unwrap_or(ProgressStyle::default_bar());
    let bar = ProgressBar::new(limit.as_secs())
        .with_style(style)
        .with_message("the original");
    bar.enable_steady_tick(Duration::from_millis(500));
    bar
}

fn run_original(testbed: &Testbed, limit: Duration) -> Result<Finished, Error> {
    let mut program = testbed.build_original()?;
    let Some(original) = process::run_within(&mut program, limit, &testbed.folder)? else {
        return Err(out_of_time("the original did not finish", limit));
    };
    // Even against itself, a program that crashes or prints nothing does not pass.
    let same = compare(&original.output, &original.output, &Criteria::default());
    same.map_err(|why| cannot_tune(&why))?
        .ok_or_else(|| cannot_tune(NOTHING_PRINTED))?;
    Ok(original)
}

fn cannot_tune(why: &str) -> Error {
    system_error("cannot tune", &why)
}

fn out_of_time(what: &str, limit: Duration) -> Error {
    let seconds = limit.as_secs();
    cannot_tune(&format!(
        "{what} within {seconds} s; allow more with --seconds"
    ))
}

fn in_seconds(time: Duration) -> String {
    format!("{:.3} s", time.as_secs_f64())
}

fn table_row(candidate: &str, outcome: &str) -> String {
    format!("{candidate:<44} {outcome}\n")
}

struct Search<'a> {
    job: &'a Job,
    input: &'a Input,
    compilation: &'a Compilation,
    testbed: Testbed<'a>,
    /// What the original printed.
    expected: Output,
    deadline: Instant,
    progress: ProgressBar,
    /// The time of each program that was tried, by its code. Several candidates may give the same.
    times: BTreeMap<Vec<u8>, Option<Duration>>,
    best: Option<Measured>,
    /// A row for each program that was tried.
    table: String,
}

struct Measured {
    tuning: Tuning,
    time: Duration,
}

/// What came of running one program.
enum Outcome {
    /// The time of its fastest run.
    Took(Duration),
    /// It fell far behind the best, or the search ran out of time.
    Stopped,
    /// It printed something other than the original, with this as the first difference.
    Wrong(String),
}

impl Search<'_> {
    fn run(&mut self) -> Result<(), Error> {
        let options = self.compilation.options();
        let mut methods = VecDeque::new();
        for &tiling in Tiling::value_variants() {
            if options.tiling == Tiling::Auto || options.tiling == tiling {
                let tile_sizes = options.tile_sizes.clone();
                methods.push_back(Tuning { tiling, tile_sizes });
            }
        }
        let fastest = self.climb(methods)?;
        if let Some(Measured { tuning, .. }) = fastest
            && options.tile_sizes.is_empty()
        {
            let shapes = SHAPES.map(|sizes| Tuning {
                tiling: tuning.tiling,
                tile_sizes: sizes.to_vec(),
            });
            self.climb(shapes.into())?;
        }
        Ok(())
    }

    /// Measures the candidates, and the neighbours of each that is the fastest so far. Returns the
    /// fastest among those that name a method with tiles.
    fn climb(&mut self, mut waiting: VecDeque<Tuning>) -> Result<Option<Measured>, Error> {
        let may_change_sizes = self.compilation.options().tile_sizes.is_empty();
        let mut tried = Vec::new();
        let mut fastest: Option<Measured> = None;
        while Instant::now() < self.deadline
            && let Some(candidate) = waiting.pop_front()
        {
            let time = self.measure(&candidate)?;
            tried.push(candidate.clone());
            let Some(time) = time else { continue };
            let is_fastest = fastest.as_ref().is_none_or(|fastest| time < fastest.time);
            if !is_fastest || matches!(candidate.tiling, Tiling::Auto | Tiling::None) {
                continue;
            }
            if may_change_sizes {
                let neighbours = neighbours(&candidate).into_iter();
                waiting.extend(neighbours.filter(|neighbour| !tried.contains(neighbour)));
            }
            fastest = Some(Measured {
                tuning: candidate,
                time,
            });
        }
        Ok(fastest)
    }

    /// The candidate's time, if it is right and not far behind the best.
    fn measure(&mut self, candidate: &Tuning) -> Result<Option<Duration>, Error> {
        self.progress.set_message(candidate.to_string());
        self.progress
            .set_position(self.progress.elapsed().as_secs());
        let compilation = self.compilation.varied(|options| {
            options.tiling = candidate.tiling;
            options.tile_sizes = candidate.tile_sizes.clone();
        });
        let translation = pipeline::translate(self.input, &compilation)?;
        if let Some(&time) = self.times.get(&translation.compiled.code) {
            return Ok(time);
        }

        let (time, text) = match self.build_and_run(&translation)? {
            Outcome::Took(time) => (Some(time), in_seconds(time)),
            Outcome::Stopped => (None, "stopped".to_owned()),
            Outcome::Wrong(difference) => {
                let summary = difference.lines().next().unwrap_or_default();
                (None, format!("discarded: {summary}"))
            }
        };
        self.table += &table_row(&candidate.to_string(), &text);
        self.times.insert(translation.compiled.code, time);
        if let Some(time) = time
            && self
                .best
                .as_ref()
                .is_none_or(|best| time < best.time.mul_f64(MARGIN))
        {
            let tuning = candidate.clone();
            self.best = Some(Measured { tuning, time });
        }
        Ok(time)
    }

    fn build_and_run(&self, translation: &Translation) -> Result<Outcome, Error> {
        let testbed = &self.testbed;
        let criteria = self
            .job
            .criteria(self.input, self.compilation, &translation.decisions);
        let mut program = testbed.build_generated(&translation.compiled, Shortcuts::Taken)?;
        let mut times = Vec::new();
        while times.len() < MOST_RUNS && times.iter().sum::<Duration>() < ENOUGH_TIME {
            let limit = self.limit_for_a_run();
            let Some(run) = process::run_within(&mut program, limit, &testbed.folder)? else {
                break;
            };
            if let Err(difference) = compare(&self.expected, &run.output, &criteria) {
                return Ok(Outcome::Wrong(difference));
            }
            let trace = testbed.read_trace(&translation.decisions);
            if !trace.ran_generated_code() {
                return Err(cannot_tune(&trace.sentences().join("; ")));
            }
            times.push(run.time);
        }
        Ok(times
            .into_iter()
            .min()
            .map_or(Outcome::Stopped, Outcome::Took))
    }

    fn limit_for_a_run(&self) -> Duration {
        let left = self.deadline.saturating_duration_since(Instant::now());
        match &self.best {
            Some(best) => left.min(2 * best.time + SLOW_START),
            None => left,
        }
    }
}

/// The tunings that have one size doubled or halved.
fn neighbours(tuning: &Tuning) -> Vec<Tuning> {
    let mut neighbours = Vec::new();
    for (position, size) in tuning.tile_sizes.iter().enumerate() {
        for new_size in [size * 2, size / 2] {
            if SIZES.contains(&new_size) {
                let mut neighbour = tuning.clone();
                neighbour.tile_sizes[position] = new_size;
                neighbours.push(neighbour);
            }
        }
    }
    neighbours
}
