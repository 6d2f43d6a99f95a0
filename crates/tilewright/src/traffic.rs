//! `comm`: the Send and Receive sets of each region, and how much they hold.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;
use tilewright_codegen::{Work, set_loops};
use tilewright_comm::{Candidate, Distributed, Round, Stage, lower_bound};
use tilewright_isl::{Set, fair_share, with_share};
use tilewright_model as model;
use tilewright_partition::Grid;

use crate::explain::section;
use crate::input::Input;
use crate::pipeline::Decision;
use crate::{Error, Options, Target, Tiling, budget, pipeline, progress};

pub const DEFAULT_RANKS: usize = 4;
pub const DEFAULT_SIZE: i64 = 16;
/// The matrix has a number for each pair of ranks.
const MOST_RANKS: usize = 4096;
/// The most ranks whose matrices are printed as tables.
const MOST_IN_TABLE: usize = 32;

#[derive(Serialize)]
pub struct Traffic {
    ranks: usize,
    sizes: std::collections::BTreeMap<String, i64>,
    /// `matrix[s][r]`: the distinct values that rank `r` needs from rank `s`.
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
    regions: Vec<Region>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
struct Region {
    line: usize,
    grid: String,
    distributions: Vec<String>,
    candidates: Vec<Candidate>,
    /// For a matrix product, the elements that some rank must send or receive.
    lower_bound: Option<f64>,
    exchanges: Vec<Exchange>,
}

#[derive(Serialize)]
struct Exchange {
    when: String,
    array: String,
    send: String,
    receive: String,
    send_loops: String,
    receive_loops: String,
}

pub fn traffic(input: &Input, options: &Options, lists_messages: bool) -> Result<Traffic, Error> {
    let ranks = input.ranks(options.ranks, DEFAULT_RANKS)?;
    if ranks > MOST_RANKS {
        return Err(input.error(
            model::Error::unsupported(
                None,
                format!("`comm` counts for at most {MOST_RANKS} ranks"),
                "ask for fewer",
            ),
            None,
        ));
    }
    pipeline::require_models(input, options)?;
    budget::allowance_for_ranks(options.time_limit, ranks).grant();
    let zeros = vec![vec![0; ranks]; ranks];
    let sizes = input.sizes.iter().cloned().collect();
    let mut traffic = Traffic {
        ranks,
        sizes,
        matrix: zeros.clone(),
        sent: zeros,
        scattered: 0,
        gathered: 0,
        bytes: 0,
        memory: vec![0; ranks],
        rounds: lists_messages.then(Vec::new),
        regions: Vec::new(),
        warnings: input.notes.clone(),
    };
    let missing = input
        .scops()
        .into_iter()
        .flat_map(|scop| &scop.parameters)
        .filter(|name| !traffic.sizes.contains_key(*name))
        .unique()
        .collect_vec();
    if !missing.is_empty() {
        traffic.warnings.push(format!(
            "note: counting with {DEFAULT_SIZE} for {}; --param sets other sizes",
            missing.iter().join(", ")
        ));
        traffic
            .sizes
            .extend(missing.into_iter().map(|name| (name.clone(), DEFAULT_SIZE)));
    }
    // The order inside a phase does not change what travels.
    let options = Options {
        target: Target::Mpi,
        tiling: Tiling::None,
        tile_sizes: Vec::new(),
        ..options.clone()
    };
    traffic
        .warnings
        .extend(pipeline::left_alone(input).map(|reason| reason.render(&input.source, "warning")));
    let scops = input
        .scops()
        .into_iter()
        .filter(|scop| !input.is_left_alone(scop.span))
        .collect_vec();
    for (position, scop) in scops.iter().enumerate() {
        let add = || -> model::Result<()> {
            let decision = pipeline::plan_only(input, scop, &options)?;
            progress::stage("counting the values that travel");
            traffic.warnings.extend(
                decision
                    .warnings
                    .iter()
                    .map(|warning| warning.render(&input.source, "warning")),
            );
            match &decision.work {
                Work::Ranks(distributed) => traffic.add(input, &decision, distributed),
                _ => Ok(()),
            }
        };
        with_share(fair_share(scops.len() - position), add)
            .map_err(|error| input.error(error, Some(scop.span)))?;
    }
    Ok(traffic)
}

impl Traffic {
    fn add(
        &mut self,
        input: &Input,
        decision: &Decision,
        distributed: &Distributed,
    ) -> model::Result<()> {
        let scop = distributed.plan().scop();
        let sizes = self.sizes.clone().into_iter().collect_vec();
        let widest = distributed
            .partition()
            .templates
            .iter()
            .map(|it| &it.grid)
            .max_by_key(|grid| grid.axes);
        let chosen = widest.map(|grid| Grid {
            shape: Some(grid.shape_on(self.ranks)),
            ..grid.clone()
        });
        let grid = input
            .request
            .grid
            .clone()
            .or(chosen)
            .unwrap_or_else(|| Grid::fixed(vec![self.ranks]));
        let volume = distributed.volume(self.ranks, &sizes)?;
        for (total, part) in [
            (&mut self.matrix, &volume.needed),
            (&mut self.sent, &volume.sent),
        ] {
            total
                .iter_mut()
                .flatten()
                .zip(part.iter().flatten())
                .for_each(|(total, part)| *total += part);
        }
        let lower_bound = lower_bound(scop, self.ranks, &sizes)?;
        self.scattered += volume.scattered;
        self.gathered += volume.gathered;
        self.bytes += volume.bytes;
        self.memory
            .iter_mut()
            .zip(distributed.memory(self.ranks, &sizes)?)
            .for_each(|(most, own)| *most = own.max(*most));
        if let Some(rounds) = &mut self.rounds {
            rounds.extend(distributed.rounds(self.ranks, &sizes)?);
        }

        let absent = (grid.axes..12).map(|axis| (format!("r{axis}"), 0));
        let context = input.kernel().map_or_else(Set::always, |kernel| {
            kernel
                .context
                .at(&sizes.iter().cloned().chain(absent).collect_vec())
        })?;
        let context = context.intersect(&tilewright_comm::all_ranks(&grid, self.ranks)?)?;
        let phases = distributed.plan().tree().marks();
        let mut exchanges = Vec::new();
        progress::stage("finding the Send and Receive sets");
        // The counts stand without the sets, and the sets without their loops.
        let parts = match with_share(0.6, || distributed.traffic(&grid, self.ranks, &sizes)) {
            Err(model::Error::GaveUp(failure)) => {
                self.warnings.push(format!(
                    "note: the Send and Receive sets are left out, since {failure}"
                ));
                Vec::new()
            }
            parts => parts?,
        };
        for (position, part) in parts.iter().enumerate() {
            let loops =
                |set: &Set| match with_share(0.5 * fair_share(parts.len() - position), || {
                    set_loops(set, &context)
                }) {
                    Err(model::Error::GaveUp(failure)) => {
                        Ok(format!("/* No loops, since {failure}. */"))
                    }
                    loops => loops,
                };
            let when = match part.stage {
                Stage::Before(phase) | Stage::After(phase) => {
                    let side = if part.stage == Stage::Before(phase) {
                        "before"
                    } else {
                        "after"
                    };
                    format!(
                        "{side} {}",
                        phases[phase]
                            .2
                            .statements()
                            .iter()
                            .map(|id| &scop[*id].name)
                            .join(", ")
                    )
                }
                _ if distributed.by_hand().is_some() => "as the schedule says".to_owned(),
                _ => "before the loops".to_owned(),
            };
            let [send, receive] =
                [&part.send, &part.receive].map(|set| set.intersect_params(&context)?.coalesce());
            let send = send?;
            let receive = receive?;
            exchanges.push(Exchange {
                when,
                array: scop[part.array].name.clone(),
                send_loops: loops(&send)?,
                receive_loops: loops(&receive)?,
                send: send.gist_params(&context)?.to_string(),
                receive: receive.gist_params(&context)?.to_string(),
            });
        }
        let arrays = scop.array_ids().filter(|array| scop[*array].rank() > 0);
        let distributions = arrays
            .map(|array| distributed.partition().describe(array, &scop[array]))
            .collect();
        self.regions.push(Region {
            line: input.source.position(decision.original.span.start).0,
            grid: grid.to_string(),
            candidates: decision.distributions.clone(),
            lower_bound,
            distributions,
            exchanges,
        });
        Ok(())
    }
}

fn table(matrix: &[Vec<i64>]) -> Vec<String> {
    if matrix.len() > MOST_IN_TABLE {
        let received = (0..matrix.len())
            .map(|receiver| matrix.iter().map(|row| row[receiver]).sum::<i64>())
            .collect_vec();
        let all = received.iter().sum::<i64>();
        let most = received.iter().max().unwrap_or(&0);
        return vec![format!(
            "{all} in all, and at most {most} to one rank; --json has the matrix"
        )];
    }
    let width = matrix
        .iter()
        .flatten()
        .map(|count| count.to_string().len())
        .chain([matrix.len().to_string().len()])
        .max()
        .unwrap_or(1)
        + 2;
    let row = |label: String, cells: &mut dyn Iterator<Item = i64>| {
        format!(
            "{label:>7}{}",
            cells.map(|cell| format!("{cell:>width$}")).join("")
        )
    };
    let rows = matrix
        .iter()
        .enumerate()
        .map(|(sender, counts)| row(format!("from {sender}"), &mut counts.iter().copied()));
    [row("to".to_owned(), &mut (0..matrix.len() as i64))]
        .into_iter()
        .chain(rows)
        .collect()
}

impl fmt::Display for Traffic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            out,
            "{} ranks{}",
            self.ranks,
            self.sizes
                .iter()
                .map(|(name, value)| format!(", {name} = {value}"))
                .join("")
        )?;
        for region in &self.regions {
            let heading = format!(
                "Region at line {}. On the grid {}, r is this rank and p its peer.",
                region.line, region.grid
            );
            section(out, &heading, &region.distributions)?;
            let candidate = |it: &Candidate| {
                let seconds = it
                    .seconds
                    .map_or("gave up".to_owned(), |seconds| format!("{seconds:.2e}"));
                format!(
                    "{seconds:<8} {}{}",
                    it.distributions,
                    if it.chosen { "  (chosen)" } else { "" }
                )
            };
            section(
                out,
                "Candidates, with their estimated seconds",
                region.candidates.iter().map(candidate),
            )?;
            let bound = region.lower_bound.map(|it| {
                format!("some rank must send or receive {it:.0} elements of a matrix product")
            });
            section(out, "Lower bound", bound)?;
            for it in &region.exchanges {
                section(
                    out,
                    &format!("Send {}, {}", it.array, it.when),
                    [&it.send, &it.send_loops],
                )?;
                section(
                    out,
                    &format!("Receive {}, {}", it.array, it.when),
                    [&it.receive, &it.receive_loops],
                )?;
            }
        }
        section(
            out,
            "Values that one rank needs from another",
            table(&self.matrix),
        )?;
        if self.sent != self.matrix {
            section(
                out,
                "Elements that the program sends for them",
                table(&self.sent),
            )?;
        }
        let runs = self
            .memory
            .iter()
            .enumerate()
            .chunk_by(|(_, bytes)| **bytes);
        let runs = runs.into_iter().map(|(bytes, ranks)| {
            match ranks.map(|(rank, _)| rank).minmax().into_option() {
                Some((first, last)) if first < last => {
                    format!("{bytes} on each of ranks {first} to {last}")
                }
                only => format!("{bytes} on rank {}", only.unwrap_or_default().0),
            }
        });
        let most = format!(
            "at most {} on any other; --json has all",
            self.memory.iter().skip(1).max().unwrap_or(&0)
        );
        section(
            out,
            "Peak bytes of arrays and views",
            if self.ranks > MOST_IN_TABLE {
                vec![format!("{} on rank 0", self.memory[0]), most]
            } else {
                runs.collect()
            },
        )?;
        writeln!(
            out,
            "\nScattered {} elements, gathered {}. In all {} bytes move.",
            self.scattered, self.gathered, self.bytes
        )
    }
}
