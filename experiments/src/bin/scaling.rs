//! MPI programs over numbers of ranks: measured on this machine, beside ScaLAPACK, and simulated by SimGrid.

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
        let (names, bench) = if self.common.quick {
            (&KERNELS[..1], 0)
        } else {
            (&KERNELS[..], 2)
        };
        let results = Results::new(&self.common, "scaling", names.len())?;
        let mut rows = Vec::new();
        let mut gains = Vec::new();
        for name in names {
            results.step(name);
            let source = file(&format!("data/kernels/{name}.c"));
            let single = Program::translate(&["gcc", "-fopenmp"], &source, "", &[])?;
            let spread = Program::translate(&MPICC, &source, "--target mpi", &[])?;
            let alone = best(&mut single.command(1, bench))?;
            let together =
                best(&mut at_size(mpirun(self.ranks, &spread.binary), bench))?.like(&alone)?;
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
            axes: ["kernel", "speed-up"],
            labels,
            series: vec![(ranks, gains)],
        }
        .dots(&results.path("scaling.svg"))
    }

    /// Ours is timed from the end of its initialisation to its last phase, as its profile shows them.
    fn pdgemm(&self) -> Result<()> {
        let n = if self.common.quick { 200 } else { 4000 };
        let results = Results::new(&self.common, "pdgemm", 7)?;
        let source = file("data/datasets/matmul.toml");
        let own = Program::translate(&MPICC, &source, "--target mpi", &[])?;
        let peer = file("experiments/peers/pdgemm.c");
        let peer = Program::build(
            &["mpicc"],
            &peer,
            &peer,
            &["-lscalapack-openmpi", "-lopenblas"],
        )?;
        let profile = own.folder.path().join("profile.json");
        let mut seconds = f64::INFINITY;
        let mut rows = Vec::new();
        results.step("Tilewright");
        for _ in 0..3 {
            run(mpirun(self.ranks, &own.binary)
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
        let (sides, scale): (&[i64], _) = if self.common.quick {
            (&[1, 2], 16)
        } else {
            (&[1, 2, 4, 8, 16], 1)
        };
        let results = Results::new(&self.common, "simulation", 4 * sides.len())?;
        let mut rows = Vec::new();
        let mut series = [Vec::new(), Vec::new()];
        // Each with its size for strong scaling, its size on one rank for weak scaling, and its work's power of N.
        for (name, whole, own, power, rest) in [
            ("matmul", 3072, 384, 3, None),
            ("jacobi_2d", 4096, 384, 2, Some("T=64")),
        ] {
            let source = file(&format!("data/datasets/{name}.toml"));
            let simulated = Program::translate(&["smpicc"], &source, "--target mpi", &[])?;
            let plain = Program::translate(&["gcc", "-fopenmp"], &source, "", &[])?;
            for (kind, series) in ["strong", "weak"].into_iter().zip(&mut series) {
                let mut rates = Vec::new();
                for side in sides {
                    let ranks = side * side;
                    let n = if kind == "strong" { whole } else { own * side } / scale;
                    results.step(&format!("{name}, {kind}, {ranks} ranks"));
                    let arguments = [format!("N={n}")].into_iter().chain(rest.map(String::from));
                    let profile = plain.folder.path().join("profile.json");
                    let mut command = Command::new("smpirun");
                    command
                        .args([
                            "-np",
                            &ranks.to_string(),
                            "--cfg=smpi/host-speed:1Gf",
                            "-platform",
                        ])
                        .arg(file("experiments/peers/cluster.xml"));
                    command
                        .arg(&simulated.binary)
                        .args(arguments.clone())
                        .env("TILEWRIGHT_PROFILE", &profile)
                        .current_dir(&simulated.folder);
                    // Computation is timed on the host, and so has its noise.
                    let expected = run(Command::new(&plain.binary).args(arguments))?;
                    let mut seconds = f64::INFINITY;
                    for _ in 0..3 {
                        run(&mut command)?.like(&expected)?;
                        seconds = seconds.min(span(&profile)?);
                    }
                    rates.push((n as f64).powi(power) / seconds);
                    let gain = rates[rates.len() - 1] / rates[0];
                    rows.push(vec![
                        name.to_owned(),
                        kind.to_owned(),
                        ranks.to_string(),
                        n.to_string(),
                        figure(seconds, 4),
                        figure(gain, 1),
                    ]);
                }
                series.push((
                    name.to_owned(),
                    rates.iter().map(|rate| Some(rate / rates[0])).collect(),
                ));
            }
        }
        results.table(
            "simulation",
            &[
                "Kernel",
                "Scaling",
                "Ranks",
                "N",
                "Simulated seconds",
                "Rate over one rank's",
            ],
            &rows,
        )?;
        for (kind, mut series) in ["strong", "weak"].into_iter().zip(series) {
            series.push((
                "ideal".to_owned(),
                sides
                    .iter()
                    .map(|side| Some((side * side) as f64))
                    .collect(),
            ));
            let title = format!("Simulation (SimGrid): {kind} scaling");
            let labels = sides.iter().map(|side| (side * side).to_string()).collect();
            Chart {
                title: &title,
                axes: ["simulated ranks", "rate of work over one rank's"],
                labels,
                series,
            }
            .lines(&results.path(&format!("{kind}.svg")))?;
        }
        Ok(())
    }
}

/// The seconds from the first rank's first event to the last rank's last.
fn span(profile: &std::path::Path) -> Result<f64> {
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
