//! `tune`: measures strategies and tile sizes on the user's own program, and saves the fastest.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use serde::Deserialize;
use toml::Spanned;

use crate::input::Input;
use crate::options::Flags;
use crate::run::workshop::{Shortcuts, Workshop};
use crate::{Error, Options, Tiling, budget, cli, output, pipeline, run, stored};

const VERSION: u32 = 1;
/// A challenger must be this much faster, so that noise does not replace the default.
const MARGIN: f64 = 0.97;
/// A short program is run again until it has taken so long, three times at most.
const ENOUGH: Duration = Duration::from_secs(2);
/// Where the search for sizes starts: squares, and tiles with long rows.
const SHAPES: [&[u32]; 5] = [&[96], &[32], &[32, 32, 512], &[64, 1024], &[8, 8, 8, 512]];

#[derive(clap::Args)]
#[command(
    after_help = "Builds and runs as `run` does.\n\nExample:\n  tilewright tune lu.c --seconds 120 -o lu.tuning.toml\n  tilewright compile lu.c --tuning lu.tuning.toml"
)]
pub struct Arguments {
    file: PathBuf,
    /// Further C files of the program, which are built as they are
    #[arg(value_name = "MORE.c")]
    others: Vec<PathBuf>,
    /// Save the winner in OUT [default: FILE's name with .tuning.toml, in this folder]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Start no candidate after so many seconds, and stop the one that is running
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = cli::count())]
    seconds: usize,
    /// Run on N ranks; implies --target mpi
    #[arg(long, value_name = "N", value_parser = cli::count())]
    ranks: Option<usize>,
    /// Run N threads in each process [default: all cores, or 1 per rank]
    #[arg(long, value_name = "N", value_parser = cli::count())]
    threads: Option<usize>,
    #[command(flatten)]
    flags: Flags,
    /// The program's own arguments
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tuning {
    tiling: Tiling,
    tile_sizes: Vec<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    version: Spanned<u32>,
    tiling: Spanned<String>,
    #[serde(default)]
    tile_sizes: Vec<Spanned<u32>>,
}

impl Tuning {
    pub fn read(path: &Path) -> Result<Tuning, Error> {
        stored::read(
            path,
            "tilewright tune",
            |Saved {
                 version,
                 tiling,
                 tile_sizes,
             }| {
                stored::require_version(&version, VERSION)?;
                if let Some(wrong) = tile_sizes
                    .iter()
                    .find(|size| !(1..=1 << 24).contains(size.get_ref()))
                {
                    return Err((wrong.span(), "a tile size is from 1 to 2^24".to_owned()));
                }
                let known = Tiling::from_str(tiling.get_ref().trim(), true);
                let tiling = known
                    .map_err(|_| (tiling.span(), format!("`{tiling}` is no value of --tiling")))?;
                Ok(Tuning {
                    tiling,
                    tile_sizes: tile_sizes.into_iter().map(Spanned::into_inner).collect(),
                })
            },
        )
    }

    /// The options with the tuning in place of what they leave open. Its sizes belong to its own strategy.
    pub fn apply(&self, options: &Options) -> Options {
        let mut options = options.clone();
        if options.tiling == Tiling::Auto {
            options.tiling = self.tiling;
        }
        if options.tile_sizes.is_empty() && options.tiling == self.tiling {
            options.tile_sizes.clone_from(&self.tile_sizes);
        }
        options
    }

    fn name(&self) -> String {
        self.tiling
            .to_possible_value()
            .map(|value| value.get_name().to_owned())
            .unwrap_or_default()
    }

    fn describe(&self) -> String {
        let sizes = (!self.tile_sizes.is_empty())
            .then(|| format!(" --tile-size {}", self.tile_sizes.iter().join(",")));
        format!("--tiling {}{}", self.name(), sizes.unwrap_or_default())
    }

    /// The same with one size doubled or halved.
    fn neighbours(&self) -> impl Iterator<Item = Tuning> {
        let changes = self
            .tile_sizes
            .iter()
            .enumerate()
            .flat_map(|(at, size)| [(at, size * 2), (at, size / 2)]);
        changes
            .filter(|(_, size)| (4..=1 << 16).contains(size))
            .map(|(at, size)| {
                let mut other = self.clone();
                other.tile_sizes[at] = size;
                other
            })
    }
}

struct Search<'a> {
    input: &'a Input,
    options: &'a Options,
    workshop: Workshop<'a>,
    expected: Output,
    deadline: Instant,
    /// The time of each program that was measured. Several candidates may give the same.
    seen: BTreeMap<Vec<u8>, Option<Duration>>,
    best: Option<(Tuning, Duration)>,
    lines: Vec<String>,
}

impl Search<'_> {
    /// The candidate's time, if it is right and not far behind the best.
    fn measure(&mut self, candidate: &Tuning) -> Result<Option<Duration>, Error> {
        let options = Options {
            tiling: candidate.tiling,
            tile_sizes: candidate.tile_sizes.clone(),
            ..self.options.clone()
        };
        let translation = pipeline::translate(self.input, &options)?;
        let compiled = &translation.compiled;
        if let Some(time) = self.seen.get(&compiled.code) {
            return Ok(*time);
        }
        let mut command = self
            .workshop
            .generated(compiled, &options, Shortcuts::Taken)?;
        let mut times = Vec::new();
        let mut outcome = "stopped".to_owned();
        while times.len() < 3 && times.iter().sum::<Duration>() < ENOUGH {
            let left = self.deadline.saturating_duration_since(Instant::now());
            let limit = self
                .best
                .as_ref()
                .map_or(left, |(_, best)| left.min(2 * *best + ENOUGH / 4));
            let Some((output, time)) = self.workshop.timed_within(&mut command, limit)? else {
                break;
            };
            if let Err(difference) = run::verdict(&self.expected, &output, &options) {
                (outcome, times) = (
                    format!(
                        "discarded: {}",
                        difference.lines().next().unwrap_or_default()
                    ),
                    Vec::new(),
                );
                break;
            }
            let trace = self.workshop.trace(self.input, &translation);
            if !trace.ran_generated_code() {
                return Err(Error::system("cannot tune", &trace.sentences().join("; ")));
            }
            times.push(time);
        }
        let time = *self
            .seen
            .entry(translation.compiled.code)
            .or_insert(times.into_iter().min());
        let outcome = time.map_or(outcome, |time| format!("{:.3} s", time.as_secs_f64()));
        self.lines
            .push(format!("{:<44} {outcome}", candidate.describe()));
        if let Some(time) = time.filter(|time| {
            self.best
                .as_ref()
                .is_none_or(|(_, best)| *time < best.mul_f64(MARGIN))
        }) {
            self.best = Some((candidate.clone(), time));
        }
        Ok(time)
    }

    /// All strategies with their own sizes, then sizes for the fastest, climbing from the best so far.
    fn run(&mut self, progress: &ProgressBar) -> Result<(), Error> {
        let wanted = self.options.tiling;
        let given = &self.options.tile_sizes;
        let strategies = Tiling::value_variants()
            .iter()
            .filter(|it| wanted == Tiling::Auto || **it == wanted);
        let mut waiting: VecDeque<_> = strategies
            .map(|it| Tuning {
                tiling: *it,
                tile_sizes: given.clone(),
            })
            .collect();
        let mut tried = Vec::new();
        let mut fastest = None::<(Duration, Tuning)>;
        let mut has_shapes = !given.is_empty();
        while let Some(candidate) = waiting
            .pop_front()
            .filter(|_| Instant::now() < self.deadline)
        {
            progress.set_message(candidate.describe());
            let time = self.measure(&candidate)?;
            progress.set_position(progress.elapsed().as_secs());
            if let Some(time) =
                time.filter(|time| fastest.as_ref().is_none_or(|(least, _)| time < least))
                && !matches!(candidate.tiling, Tiling::Auto | Tiling::None)
            {
                waiting.extend(
                    candidate
                        .neighbours()
                        .filter(|it| given.is_empty() && !tried.contains(it)),
                );
                fastest = Some((time, candidate.clone()));
            }
            tried.push(candidate);
            if let Some((_, Tuning { tiling, .. })) = fastest
                .as_ref()
                .filter(|_| waiting.is_empty() && !has_shapes)
            {
                waiting.extend(SHAPES.map(|sizes| Tuning {
                    tiling: *tiling,
                    tile_sizes: sizes.to_vec(),
                }));
                (fastest, has_shapes) = (None, true);
            }
        }
        Ok(())
    }
}

pub fn execute(arguments: Arguments) -> Result<(), Error> {
    let Arguments {
        file,
        others,
        output,
        seconds,
        ranks,
        threads,
        flags,
        arguments,
    } = arguments;
    let options = cli::on_ranks(flags, ranks, false);
    if options.tuning.is_some() {
        output::wrong_call("--tuning reads a tuning; `tune` writes one to the file that -o names");
    }
    let output = output.unwrap_or_else(|| {
        Path::new(file.file_name().unwrap_or_default()).with_extension("tuning.toml")
    });
    let job = run::Job {
        file,
        others,
        ranks,
        threads,
        arguments,
        profile: None,
    };
    let options = job.as_built(&options);
    let input = budget::for_command(options.time_limit, || Input::read(&job.file, &options))?;
    let limit = Duration::from_secs(seconds as u64);
    let deadline = Instant::now() + limit;
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} s  {msg}")
        .unwrap_or(ProgressStyle::default_bar());
    let progress = ProgressBar::new(seconds as u64)
        .with_style(style)
        .with_message("the original");
    progress.enable_steady_tick(Duration::from_millis(500));

    let workshop = Workshop::new(&job, &input, &options)?;
    let too_short = |what: &str| {
        Error::system(
            "cannot tune",
            &format!("{what} within {seconds} s; allow more with --seconds"),
        )
    };
    let original = workshop.timed_within(&mut workshop.original(&input, &options)?, limit)?;
    let (expected, original) = original.ok_or_else(|| too_short("the original did not finish"))?;
    run::verdict(&expected, &expected, &options)
        .map_err(|why| Error::system("cannot tune", &why))?;
    let lines = vec![format!(
        "{:<44} {:.3} s",
        "the original",
        original.as_secs_f64()
    )];
    let mut search = Search {
        input: &input,
        options: &options,
        workshop,
        expected,
        deadline,
        seen: BTreeMap::new(),
        best: None,
        lines,
    };
    let outcome = search.run(&progress);
    progress.finish_and_clear();
    outcome?;

    output::print((search.lines.join("\n") + "\n").as_bytes())?;
    let (best, time) = search
        .best
        .ok_or_else(|| too_short("no candidate gave the original's output"))?;
    let text = format!(
        "# It took {:.3} s, and the original {:.3} s.\nversion = {VERSION}\ntiling = \"{}\"\ntile_sizes = {:?}\n",
        time.as_secs_f64(),
        original.as_secs_f64(),
        best.name(),
        best.tile_sizes
    );
    let mut inputs = input.files(&options);
    inputs.extend(job.others.iter().cloned());
    output::replace(&output, &inputs, text.as_bytes())?;
    output::print(
        format!(
            "\n{} wins, and is saved in {}\n",
            best.describe(),
            output.display()
        )
        .as_bytes(),
    )
}
