//! MPI programs over numbers of ranks: measured on this machine, beside ScaLAPACK and beside MPI by
//! hand, and simulated by SimGrid.

mod simulation;

use std::process::ExitCode;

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
const APPLICATIONS: [&str; 7] = [
    "heat_swap",
    "shallow_water",
    "life",
    "lattice_boltzmann",
    "chip_temperature",
    "conjugate_gradient",
    "multigrid",
];
/// Each application with the file that does the same in MPI by hand.
const BY_HAND: [[&str; 2]; 2] = [
    ["heat_swap", "heat_by_hand"],
    ["conjugate_gradient", "conjugate_gradient_by_hand"],
];
const MPICC: [&str; 2] = ["mpicc", "-fopenmp"];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Drop-in programs at their huge sizes against one thread, scatter and gather included
    Kernels,
    /// The same for the applications
    Applications,
    /// Two applications against MPI programs that were written by hand
    ByHand,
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
    /// The programs of these names in a folder of `data`, compiled with `options`.
    fn against_one_thread(&self, folder: &str, names: &[&str], options: &str) -> Result<()> {
        let names = self.common.cases(names);
        let size = self.common.size(Size::Huge);
        let results = Results::new(&self.common, "scaling", names.len())?;
        let mut rows = Vec::new();
        let mut gains = Vec::new();
        for name in names {
            results.step(name);
            let source = file(&format!("data/{folder}/{name}.c"));
            let single = Program::translate(&["gcc", "-fopenmp"], &source, options, &[])?;
            let spread =
                Program::translate(&MPICC, &source, &format!("--target mpi {options}"), &[])?;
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

    fn by_hand(&self) -> Result<()> {
        let size = self.common.size(Size::Huge);
        let results = Results::new(&self.common, "by_hand", BY_HAND.len())?;
        let mut rows = Vec::new();
        for [name, peers_name] in BY_HAND {
            results.step(name);
            let source = file(&format!("data/programs/{name}.c"));
            let peer = file(&format!("experiments/peers/{peers_name}.c"));
            let ours = Program::translate(&MPICC, &source, "--target mpi --reassociate", &[])?;
            let peer = Program::build(&MPICC, &peer, &peer, &[])?;
            let command = |program: &Program| at_size(mpirun(self.ranks, &program.binary), size);
            let [by_hand, ours] = best_alternating(&mut command(&peer), &mut command(&ours), 3)?;
            let ours = ours.like(&by_hand)?;
            rows.push(vec![
                name.to_owned(),
                figure(by_hand.seconds, 3),
                figure(ours.seconds, 3),
                figure(by_hand.seconds / ours.seconds, 2),
            ]);
        }
        let heading = ["Application", "By hand, s", "Tilewright, s", "Lead"];
        results.table("by_hand", &heading, &rows)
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
            seconds = seconds.min(simulation::profiled_seconds(&profile)?);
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
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    finish(match arguments.part {
        Part::Kernels => arguments.against_one_thread("kernels", &KERNELS, ""),
        Part::Applications => {
            arguments.against_one_thread("programs", &APPLICATIONS, "--reassociate")
        }
        Part::ByHand => arguments.by_hand(),
        Part::Pdgemm => arguments.pdgemm(),
        Part::Simulation => simulation::run_all(&arguments.common),
    })
}
