//! MPI programs over numbers of ranks: measured on this machine, beside ScaLAPACK, and simulated by
//! SimGrid.

use std::path::Path;
use std::process::{Command, ExitCode};

use clap::{Parser, ValueEnum};
use itertools::Itertools;
use tilewright_experiments::*;
use tilewright_judge::programs::mpirun;

const KERNELS: [&str; 9] = [
    "matmul",
    "lu",
    "cholesky",
    "jacobi_1d",
    "jacobi_2d",
    "jacobi_3d",
    "acoustic_2d",
    "gauss_seidel",
    "shortest_paths",
];
const MPICC: [&str; 2] = ["mpicc", "-fopenmp"];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Drop-in programs at their huge sizes against one thread, scatter and gather included
    Kernels,
    /// The whole-program matrix product against ScaLAPACK's pdgemm
    Pdgemm,
    /// Weak and strong scaling on a simulated cluster
    Simulation,
}

/// Times MPI programs over numbers of ranks.
#[derive(Parser)]
struct Arguments {
    #[arg(value_enum, default_value = "kernels")]
    part: Part,
    /// Real ranks
    #[arg(long, default_value_t = 2)]
    ranks: usize,
    #[command(flatten)]
    common: Common,
}

impl Arguments {
    fn kernels(&self) -> Result<()> {
        let names = self.common.cases(&KERNELS);
        let size = self.common.size(Size::Huge);
        let results = Results::new(&self.common, "scaling", names.len())?;
        let mut rows = Vec::new();
        let mut gains = Vec::new();
        for name in names {
            results.step(name);
            let source = file(&format!("data/kernels/{name}.c"));
            let single = Program::translate(&["gcc", "-fopenmp"], &source, "", &[])?;
            let spread = Program::translate(&MPICC, &source, "--target mpi", &[])?;
            let alone = best(&mut single.command(1, size))?;
            let together =
                best(&mut at_size(mpirun(self.ranks, &spread.binary), size))?.like(&alone)?;
            gains.push(Some(alone.seconds / together.seconds));
            rows.push(vec![
                name.to_string(),
                figure(alone.seconds, 3),
                figure(together.seconds, 3),
                figure(alone.seconds / together.seconds, 2),
            ]);
        }
        rows.push(vec![
            "geometric mean".to_owned(),
            String::new(),
            String::new(),
            figure(geometric_mean(gains.iter().flatten().copied()), 2),
        ]);
        let ranks = format!("{} ranks", self.ranks);
        results.table(
            "scaling",
            &["Kernel", "1 thread, s", &format!("{ranks}, s"), "Speed-up"],
            &rows,
        )?;
        let labels = names.iter().map(ToString::to_string).collect();
        Chart {
            title: "Speed-up over one thread",
            label_axis: "kernel",
            value_axis: "speed-up",
            labels,
            series: vec![Series {
                name: ranks,
                values: gains,
            }],
        }
        .dots(&results.path("scaling.svg"))
    }

    /// Ours is timed from the end of its initialisation to its last phase, as its profile shows
    /// them.
    fn pdgemm(&self) -> Result<()> {
        let n = if self.common.quick { 200 } else { 4000 };
        let results = Results::new(&self.common, "pdgemm", 7)?;
        let source = file("data/datasets/matmul.toml");
        let ours = Program::translate(&MPICC, &source, "--target mpi", &[])?;
        let peer = file("experiments/peers/pdgemm.c");
        let peer = Program::build(
            &["mpicc"],
            &peer,
            &peer,
            &["-lscalapack-openmpi", "-lopenblas"],
        )?;
        let profile = ours.folder.path().join("profile.json");
        let mut seconds = f64::INFINITY;
        let mut rows = Vec::new();
        results.step("Tilewright");
        for _ in 0..3 {
            run(mpirun(self.ranks, &ours.binary)
                .arg(format!("N={n}"))
                .env("TILEWRIGHT_PROFILE", &profile))?;
            seconds = seconds.min(span(&profile)?);
        }
        for (kernel, block) in ["SkylakeX", "Haswell"]
            .into_iter()
            .cartesian_product(["128", "256", "512"])
        {
            results.step(kernel);
            let mut command = mpirun(self.ranks, &peer.binary);
            command
                .args([&n.to_string(), block])
                .envs([("OPENBLAS_CORETYPE", kernel), ("OPENBLAS_NUM_THREADS", "1")]);
            let Ok(run) = best(&mut command) else {
                continue;
            };
            rows.push(vec![
                kernel.to_owned(),
                block.to_owned(),
                figure(run.seconds, 3),
                figure(seconds, 3),
                figure(run.seconds / seconds, 2),
            ]);
        }
        results.table(
            "pdgemm",
            &[
                "OpenBLAS kernel",
                "Block",
                "pdgemm, s",
                "Tilewright, s",
                "Share of its speed",
            ],
            &rows,
        )
    }

    fn simulation(&self) -> Result<()> {
        // The sides of square grids of ranks.
        let sides: &[i64] = if self.common.quick {
            &[1, 2]
        } else {
            &[1, 2, 4, 8, 16]
        };
        let shrinking = if self.common.quick { 16 } else { 1 };
        let results = Results::new(&self.common, "simulation", 4 * sides.len())?;
        let mut rows = Vec::new();
        let mut strong = Vec::new();
        let mut weak = Vec::new();
        for kernel in &SIMULATED {
            let name = kernel.name;
            let source = file(&format!("data/datasets/{name}.toml"));
            let simulated = Program::translate(&["smpicc"], &source, "--target mpi", &[])?;
            let plain = Program::translate(&["gcc", "-fopenmp"], &source, "", &[])?;
            for (scaling, series) in [(Scaling::Strong, &mut strong), (Scaling::Weak, &mut weak)] {
                let mut gains = Series::new(name);
                let mut rate_of_one = None;
                for &side in sides {
                    let ranks = side * side;
                    let n = kernel.size(scaling, side) / shrinking;
                    results.step(&format!("{name}, {}, {ranks} ranks", scaling.name()));
                    let seconds = simulate(&simulated, &plain, ranks, &kernel.arguments(n))?;
                    let rate = (n as f64).powi(kernel.work_power) / seconds;
                    let gain = rate / *rate_of_one.get_or_insert(rate);
                    gains.values.push(Some(gain));
                    rows.push(vec![
                        name.to_owned(),
                        scaling.name().to_owned(),
                        ranks.to_string(),
                        n.to_string(),
                        figure(seconds, 4),
                        figure(gain, 1),
                    ]);
                }
                series.push(gains);
            }
        }
        let heading = [
            "Kernel",
            "Scaling",
            "Ranks",
            "N",
            "Simulated seconds",
            "Rate over one rank's",
        ];
        results.table("simulation", &heading, &rows)?;
        plot_scaling(&results, Scaling::Strong, sides, strong)?;
        plot_scaling(&results, Scaling::Weak, sides, weak)
    }
}

#[derive(Clone, Copy)]
enum Scaling {
    /// The whole problem keeps its size.
    Strong,
    /// Each rank's block keeps its size.
    Weak,
}

impl Scaling {
    fn name(self) -> &'static str {
        match self {
            Scaling::Strong => "strong",
            Scaling::Weak => "weak",
        }
    }
}

/// A data set that runs on the simulated cluster.
struct Simulated {
    name: &'static str,
    /// `N` for strong scaling.
    whole_size: i64,
    /// `N` on one rank for weak scaling.
    block_size: i64,
    /// Its work grows as this power of `N`.
    work_power: i32,
    other_arguments: &'static [&'static str],
}

const SIMULATED: [Simulated; 2] = [
    Simulated {
        name: "matmul",
        whole_size: 3072,
        block_size: 384,
        work_power: 3,
        other_arguments: &[],
    },
    Simulated {
        name: "jacobi_2d",
        whole_size: 4096,
        block_size: 384,
        work_power: 2,
        other_arguments: &["T=64"],
    },
];

impl Simulated {
    /// `N` on a square grid of ranks.
    fn size(&self, scaling: Scaling, grid_side: i64) -> i64 {
        match scaling {
            Scaling::Strong => self.whole_size,
            Scaling::Weak => self.block_size * grid_side,
        }
    }

    fn arguments(&self, n: i64) -> Vec<String> {
        let mut arguments = vec![format!("N={n}")];
        arguments.extend(self.other_arguments.iter().map(ToString::to_string));
        arguments
    }
}

/// The simulated seconds of a program, whose result must be that of the `plain` one.
fn simulate(simulated: &Program, plain: &Program, ranks: i64, arguments: &[String]) -> Result<f64> {
    let expected = run(Command::new(&plain.binary).args(arguments))?;
    let profile = plain.folder.path().join("profile.json");
    let mut command = Command::new("smpirun");
    command
        .args(["-np", &ranks.to_string(), "--cfg=smpi/host-speed:1Gf"])
        .arg("-platform")
        .arg(file("experiments/peers/cluster.xml"))
        .arg(&simulated.binary)
        .args(arguments)
        .env("TILEWRIGHT_PROFILE", &profile)
        .current_dir(&simulated.folder);
    // Computation is timed on the host, and so has its noise.
    let mut seconds = f64::INFINITY;
    for _ in 0..3 {
        run(&mut command)?.like(&expected)?;
        seconds = seconds.min(span(&profile)?);
    }
    Ok(seconds)
}

fn plot_scaling(
    results: &Results,
    scaling: Scaling,
    sides: &[i64],
    mut series: Vec<Series>,
) -> Result<()> {
    let rank_counts = sides.iter().map(|side| side * side).collect_vec();
    series.push(Series {
        name: "ideal".to_owned(),
        values: rank_counts
            .iter()
            .map(|&ranks| Some(ranks as f64))
            .collect(),
    });
    let chart = Chart {
        title: &format!("Simulation (SimGrid): {} scaling", scaling.name()),
        label_axis: "simulated ranks",
        value_axis: "rate of work over one rank's",
        labels: rank_counts.iter().map(ToString::to_string).collect(),
        series,
    };
    chart.lines(&results.path(&format!("{}.svg", scaling.name())))
}

/// The seconds from the first rank's first event to the last rank's last.
fn span(profile: &Path) -> Result<f64> {
    let profile: serde_json::Value = serde_json::from_slice(&std::fs::read(profile)?)?;
    let events = profile["ranks"]
        .as_array()
        .into_iter()
        .flatten()
        .flat_map(|rank| rank["events"].as_array().into_iter().flatten());
    let (first, last) = events
        .flat_map(|event| [1, 2].map(|end| event[end].as_f64()))
        .flatten()
        .minmax()
        .into_option()
        .ok_or("the profile is empty")?;
    Ok(last - first)
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    finish(match arguments.part {
        Part::Kernels => arguments.kernels(),
        Part::Pdgemm => arguments.pdgemm(),
        Part::Simulation => arguments.simulation(),
    })
}
