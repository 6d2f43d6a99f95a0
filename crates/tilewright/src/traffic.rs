//! `comm`: the Send and Receive sets of each region, and how much they hold.
//!
//! The command plans each region for ranks, as `compile` does, and then counts at fixed sizes. The
//! counts are sums over the file's regions, each of which runs as often as `--calls` says. The
//! structs here are the result in both forms: their fields are the keys of `--json`, and [`text`]
//! prints them for people.

mod text;
mod volume;

use std::collections::BTreeMap;
use std::path::PathBuf;

use itertools::Itertools;
use serde::Serialize;
use tilewright_codegen::{Work, set_loops};
use tilewright_comm::{
    Candidate, Distributed, ExchangePoint, ResidentArray, Round, all_ranks, lower_bound,
};
use tilewright_driver::{Compilation, Error, Input, Options, Target, Tiling, pipeline};
use tilewright_isl::{Set, fair_share, with_share};
use tilewright_model::{self as model, Refusal, Scop};
use tilewright_partition::Grid;

use crate::flags::{Flags, count};
use crate::{explain, formulas, output, progress, supervisor};

use volume::SentFormulas;

pub const DEFAULT_RANKS: usize = 4;
/// The value of a size that was given none.
pub const DEFAULT_SIZE: i64 = 16;
/// The matrices have a number for each pair of ranks, and must fit in memory.
const MOST_RANKS: usize = 4096;
/// A kernel file's context may name the rank's coordinates `r0`, `r1`, .. along so many axes.
const MOST_AXES: usize = 12;
/// The part of a region's remaining budget that finding its Send and Receive sets may spend.
const SETS_SHARE: f64 = 0.6;
/// The same for its formulas, which come before those.
const FORMULAS_SHARE: f64 = 0.8;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tilewright comm jacobi_2d.c --grid 2x2 --param n=64 --param steps=10"
)]
pub struct Arguments {
    file: PathBuf,
    /// Print JSON that also lists every message, for `replay`
    #[arg(long)]
    messages: bool,
    /// Count for N ranks [default: those of the grid, or 4]
    #[arg(long, value_name = "N", value_parser = count())]
    ranks: Option<usize>,
    /// How often the program runs each region: one number for all, or one for each in turn
    #[arg(long, value_name = "N,..", value_delimiter = ',', value_parser = count())]
    calls: Vec<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    counts: formulas::Wanted,
    /// Give the formulas for this rank [default: one in the middle of the grid]
    #[arg(long, value_name = "RANK")]
    sender: Option<usize>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Serialize)]
pub struct Traffic {
    ranks: usize,
    sizes: BTreeMap<String, i64>,
    /// `matrix[s][r]` counts the distinct values that rank `r` needs from rank `s`.
    matrix: Vec<Vec<i64>>,
    /// The elements that the program sends for those.
    sent: Vec<Vec<i64>>,
    scattered: i64,
    gathered: i64,
    bytes: i64,
    /// For each rank, the peak bytes of its arrays and views.
    memory: Vec<i64>,
    /// Every exchange in order, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    rounds: Option<Vec<Round>>,
    regions: Vec<RegionTraffic>,
    warnings: Vec<String>,
    /// The arrays that stay on their ranks, by name.
    #[serde(skip)]
    residents: BTreeMap<String, ResidentArray>,
}

#[derive(Serialize)]
struct RegionTraffic {
    line: usize,
    /// How often it is taken to run.
    calls: usize,
    /// Whether its arrays stay on their ranks from call to call.
    is_resident: bool,
    /// What travels each time. That leaves out the scatter and gather of resident arrays.
    bytes_per_call: i64,
    grid: String,
    distributions: Vec<String>,
    candidates: Vec<Candidate>,
    /// For a matrix product, the elements that some rank must send or receive.
    lower_bound: Option<f64>,
    exchanges: Vec<Exchange>,
    #[serde(skip_serializing_if = "Option::is_none")]
    formulas: Option<SentFormulas>,
}

/// What is wanted beyond the counts.
#[derive(Default)]
pub struct Extras<'a> {
    messages: bool,
    /// How often each region runs. The last number repeats.
    calls: &'a [usize],
    formulas: bool,
    sender: Option<usize>,
}

impl Extras<'_> {
    /// The formulas for what `sender` sends, or a rank in the middle of the grid.
    pub fn formulas_for(sender: Option<usize>) -> Self {
        Extras {
            formulas: true,
            sender,
            ..Extras::default()
        }
    }
}

/// What travels of one array at one point of the program.
#[derive(Serialize)]
struct Exchange {
    /// That point, such as "before S0".
    when: String,
    array: String,
    send: String,
    receive: String,
    send_loops: String,
    receive_loops: String,
}

pub fn execute(arguments: Arguments) -> Result<(), Error> {
    let mut options = arguments.flags.options(Target::Mpi);
    options.ranks = arguments.ranks;
    supervisor::run(options, |compilation| {
        let input = Input::read(&arguments.file, compilation)?;
        let extras = Extras {
            messages: arguments.messages,
            calls: &arguments.calls,
            formulas: arguments.counts.any() || arguments.sender.is_some(),
            sender: arguments.sender,
        };
        let traffic = traffic(&input, compilation, &extras)?;
        output::warn(&traffic.warnings);
        if arguments.counts.latex {
            return output::print(traffic.latex().as_bytes());
        }
        output::report(&traffic, arguments.json || arguments.messages)
    })
}

pub fn traffic(
    input: &Input,
    compilation: &Compilation,
    extras: &Extras,
) -> Result<Traffic, Error> {
    let mut options = compilation.options().clone();
    let ranks = input.ranks(options.ranks, DEFAULT_RANKS)?;
    if ranks > MOST_RANKS {
        let message = format!("`comm` counts for at most {MOST_RANKS} ranks");
        let error = model::Error::unsupported(None, message, "ask for fewer");
        return Err(input.error(error, None));
    }
    if extras.sender.is_some_and(|sender| sender >= ranks) {
        let message = format!("there are only {ranks} ranks");
        let error = model::Error::invalid(None, message, "--sender counts them from 0");
        return Err(input.error(error, None));
    }
    input.require_models(&options)?;
    compilation.budget().grow_for_ranks(ranks);

    let mut traffic = Traffic::none(input, ranks, extras.messages);
    traffic.fill_in_sizes(input);
    for reason in input.reasons_to_leave_alone() {
        traffic.warn(input, reason);
    }
    // The order inside a phase does not change what travels, so nothing is tiled.
    options.target = Target::Mpi;
    options.tiling = Tiling::None;
    options.tile_sizes.clear();

    let mut scops = input.scops();
    scops.retain(|scop| !input.is_left_alone(scop.span));
    for (position, scop) in scops.iter().enumerate() {
        let share = fair_share(scops.len() - position);
        let calls = *extras
            .calls
            .get(position)
            .or(extras.calls.last())
            .unwrap_or(&1);
        with_share(share, || {
            traffic.add_region(input, scop, &options, calls, extras)
        })
        .map_err(|error| input.error(error, Some(scop.span)))?;
    }
    traffic.add_residents();
    Ok(traffic)
}

impl Traffic {
    /// The traffic before any region is added.
    fn none(input: &Input, ranks: usize, lists_messages: bool) -> Traffic {
        Traffic {
            ranks,
            sizes: input.sizes.iter().cloned().collect(),
            matrix: vec![vec![0; ranks]; ranks],
            sent: vec![vec![0; ranks]; ranks],
            scattered: 0,
            gathered: 0,
            bytes: 0,
            memory: vec![0; ranks],
            rounds: if lists_messages {
                Some(Vec::new())
            } else {
                None
            },
            regions: Vec::new(),
            warnings: input.notes.clone(),
            residents: BTreeMap::new(),
        }
    }

    /// Gives the default to each size that has no value, and says so.
    fn fill_in_sizes(&mut self, input: &Input) {
        let mut missing = Vec::new();
        for name in input.scops().into_iter().flat_map(|scop| &scop.parameters) {
            if !self.sizes.contains_key(name) {
                self.sizes.insert(name.clone(), DEFAULT_SIZE);
                missing.push(name.as_str());
            }
        }
        if !missing.is_empty() {
            self.warnings.push(format!(
                "note: counting with {DEFAULT_SIZE} for {}; --param sets other sizes",
                missing.join(", ")
            ));
        }
    }

    fn warn(&mut self, input: &Input, warning: &Refusal) {
        self.warnings.push(warning.render(&input.source, "warning"));
    }

    fn add_region(
        &mut self,
        input: &Input,
        scop: &Scop,
        options: &Options,
        calls: usize,
        extras: &Extras,
    ) -> model::Result<()> {
        let decision = pipeline::plan_only(input, scop, options)?;
        for warning in &decision.warnings {
            self.warn(input, warning);
        }
        // A region that runs on rank 0 alone moves nothing.
        let Work::Ranks(distributed, _) = &decision.work else {
            return Ok(());
        };
        let sizes = self.sizes.clone().into_iter().collect_vec();
        let grid = grid_to_show(input, distributed, self.ranks);

        progress::stage("counting the values that travel");
        let bytes_per_call = self.add_counts(distributed, &sizes, calls as i64)?;
        let lower_bound = lower_bound(distributed.plan().scop(), self.ranks, &sizes)?;
        let mut formulas = None;
        if extras.formulas {
            let sender = extras.sender.unwrap_or(middle_rank(&grid, self.ranks));
            formulas = self.formulas(distributed, sender)?;
        }
        progress::stage("finding the Send and Receive sets");
        let exchanges = self.exchanges(input, distributed, &grid, &sizes)?;

        self.regions.push(RegionTraffic {
            line: input.line_of(scop.span),
            calls,
            is_resident: decision.work.is_resident(),
            bytes_per_call,
            grid: grid.to_string(),
            distributions: explain::array_lines(distributed),
            candidates: decision.distributions,
            lower_bound,
            exchanges,
            formulas,
        });
        Ok(())
    }

    /// Adds what so many calls of a region move, and returns the bytes of one.
    fn add_counts(
        &mut self,
        distributed: &Distributed,
        sizes: &[(String, i64)],
        calls: i64,
    ) -> model::Result<i64> {
        let volume = distributed.volume(self.ranks, sizes)?;
        add_matrix(&mut self.matrix, &volume.needed, calls);
        add_matrix(&mut self.sent, &volume.sent, calls);
        self.scattered = self
            .scattered
            .saturating_add(volume.scattered.saturating_mul(calls));
        self.gathered = self
            .gathered
            .saturating_add(volume.gathered.saturating_mul(calls));
        self.bytes = self
            .bytes
            .saturating_add(volume.bytes.saturating_mul(calls));
        for array in distributed.residents(self.ranks, sizes)? {
            let known = self
                .residents
                .entry(array.name.clone())
                .or_insert(array.clone());
            known.elements = known.elements.max(array.elements);
            known.is_written |= array.is_written;
        }
        // Regions run one after another, so the peak is that of the largest.
        let memory = distributed.memory(self.ranks, sizes)?;
        for (peak, bytes) in self.memory.iter_mut().zip(memory) {
            *peak = bytes.max(*peak);
        }
        if let Some(rounds) = &mut self.rounds {
            rounds.extend(distributed.rounds(self.ranks, sizes)?);
        }
        Ok(volume.bytes)
    }

    /// Adds one scatter and one gather for each array that stays on its ranks.
    fn add_residents(&mut self) {
        for array in self.residents.values() {
            let scattered = i64::from(array.is_scattered) * array.elements;
            let gathered = i64::from(array.is_written) * array.elements;
            self.scattered += scattered;
            self.gathered += gathered;
            let bytes = (scattered + gathered).saturating_mul(array.element_bytes);
            self.bytes = self.bytes.saturating_add(bytes);
        }
    }

    /// What `sender` sends in a region. If isl gives up on that, the counts stand without it.
    fn formulas(
        &mut self,
        distributed: &Distributed,
        sender: usize,
    ) -> model::Result<Option<SentFormulas>> {
        progress::stage("finding the formulas");
        match with_share(FORMULAS_SHARE, || {
            SentFormulas::of(distributed, sender, self.ranks)
        }) {
            Err(model::Error::GaveUp(reason)) => {
                self.warnings
                    .push(format!("note: the formulas are left out, since {reason}"));
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    fn latex(&self) -> String {
        let mut text = String::new();
        for region in &self.regions {
            if let Some(formulas) = &region.formulas {
                let remark = format!("The region at line {}. {}", region.line, formulas.heading());
                text += &formulas::latex(&remark, "sent", &formulas.sent);
            }
        }
        text
    }

    /// A region's Send and Receive sets. If isl gives up on them, the counts stand without them.
    fn exchanges(
        &mut self,
        input: &Input,
        distributed: &Distributed,
        grid: &Grid,
        sizes: &[(String, i64)],
    ) -> model::Result<Vec<Exchange>> {
        let context = context(input, grid, self.ranks, sizes)?;
        let found = with_share(SETS_SHARE, || distributed.traffic(grid, self.ranks, sizes));
        if let Err(model::Error::GaveUp(reason)) = &found {
            let note = format!("note: the Send and Receive sets are left out, since {reason}");
            self.warnings.push(note);
            return Ok(Vec::new());
        }
        let all_sets = found?;
        let mut exchanges = Vec::new();
        for (position, sets) in all_sets.iter().enumerate() {
            let send = sets.send.intersect_params(&context)?.coalesce()?;
            let receive = sets.receive.intersect_params(&context)?.coalesce()?;
            let share_of_each = 0.5 * fair_share(all_sets.len() - position);
            exchanges.push(Exchange {
                when: describe_point(distributed, sets.point),
                array: distributed.plan().scop()[sets.array].name.clone(),
                send_loops: with_share(share_of_each, || loops_over(&send, &context))?,
                receive_loops: with_share(share_of_each, || loops_over(&receive, &context))?,
                send: send.gist_params(&context)?.to_string(),
                receive: receive.gist_params(&context)?.to_string(),
            });
        }
        Ok(exchanges)
    }
}

fn add_matrix(sum: &mut [Vec<i64>], matrix: &[Vec<i64>], times: i64) {
    for (total, count) in sum.iter_mut().flatten().zip(matrix.iter().flatten()) {
        *total = total.saturating_add(count.saturating_mul(times));
    }
}

/// A rank that has neighbours on all sides, if any has.
fn middle_rank(grid: &Grid, ranks: usize) -> usize {
    let axes = grid.shape_on(ranks).into_iter().zip(grid.strides_on(ranks));
    axes.map(|(length, stride)| (length - 1) / 2 * stride).sum()
}

/// The grid in whose coordinates the sets are printed: the user's, or else the one with the most
/// axes that the plan uses.
fn grid_to_show(input: &Input, distributed: &Distributed, ranks: usize) -> Grid {
    if let Some(grid) = &input.request.grid {
        return grid.clone();
    }
    let templates = &distributed.partition().templates;
    let grids = templates.iter().map(|template| &template.grid);
    match grids.max_by_key(|grid| grid.axes) {
        Some(grid) => Grid {
            shape: Some(grid.shape_on(ranks)),
            ..grid.clone()
        },
        None => Grid::fixed(vec![ranks]),
    }
}

/// What is known of the rank's coordinates: they lie in the grid, and meet a kernel file's context.
fn context(
    input: &Input,
    grid: &Grid,
    ranks: usize,
    sizes: &[(String, i64)],
) -> model::Result<Set> {
    let of_file = match input.kernel() {
        Some(kernel) => {
            let mut values = sizes.to_vec();
            for absent_axis in grid.axes..MOST_AXES {
                values.push((format!("r{absent_axis}"), 0));
            }
            kernel.context.at(&values)?
        }
        None => Set::always()?,
    };
    Ok(of_file.intersect(&all_ranks(grid, ranks)?)?)
}

/// The loops that scan a set. If isl gives up on them, a comment takes their place.
fn loops_over(set: &Set, context: &Set) -> model::Result<String> {
    match set_loops(set, context) {
        Err(model::Error::GaveUp(reason)) => Ok(format!("/* No loops, since {reason}. */")),
        loops => loops,
    }
}

/// The point of the program at which an exchange happens, as in "before S0, S1".
fn describe_point(distributed: &Distributed, point: ExchangePoint) -> String {
    match point {
        ExchangePoint::Before(phase) => {
            format!("before {}", statements_of_phase(distributed, phase))
        }
        ExchangePoint::After(phase) => format!("after {}", statements_of_phase(distributed, phase)),
        _ if distributed.by_hand().is_some() => "as the schedule says".to_owned(),
        _ => "before the loops".to_owned(),
    }
}

fn statements_of_phase(distributed: &Distributed, phase: usize) -> String {
    let plan = distributed.plan();
    let (_, _, subtree) = &plan.tree().marks()[phase];
    let statements = subtree.statements();
    statements
        .iter()
        .map(|&id| &plan.scop()[id].name)
        .join(", ")
}
