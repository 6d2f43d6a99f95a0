//! Whole programs on a cluster that SimGrid simulates.
//!
//! Each simulated rank really computes, and the time that this takes on the host is its simulated
//! time. So a large run takes as long as it would on one core. The *efficiency* of a run is its rate
//! of work for each rank, over that of the same program on one rank at a size that suits one.

use std::path::Path;
use std::process::Command;

use tilewright_experiments::*;

/// A data set that runs on the simulated cluster.
struct Simulated {
    name: &'static str,
    folder: &'static str,
    options: &'static str,
    /// `N` on one rank.
    base_size: i64,
    /// `N` on 256 ranks.
    large_size: i64,
    /// For weak scaling, `N` over the `dimensions`-th root of the ranks.
    block_size: Option<i64>,
    dimensions: i32,
    /// Its work grows as this power of `N`.
    work_power: i32,
    other_arguments: &'static [&'static str],
}

const SIMULATED: [Simulated; 4] = [
    Simulated {
        name: "jacobi_2d",
        folder: "data/datasets",
        options: "--distribute U[block,*] --distribute V[block,*]",
        base_size: 4000,
        large_size: 32000,
        block_size: Some(768),
        dimensions: 2,
        work_power: 2,
        other_arguments: &["T=32"],
    },
    Simulated {
        name: "jacobi_3d",
        folder: "experiments/kernels",
        options: "",
        base_size: 250,
        large_size: 1000,
        block_size: None,
        dimensions: 3,
        work_power: 3,
        other_arguments: &["T=16"],
    },
    Simulated {
        name: "matmul",
        folder: "data/datasets",
        options: "",
        base_size: 3072,
        large_size: 12288,
        block_size: Some(256),
        dimensions: 2,
        work_power: 3,
        other_arguments: &[],
    },
    Simulated {
        name: "lu",
        folder: "experiments/kernels",
        options: "",
        base_size: 3072,
        large_size: 16384,
        block_size: None,
        dimensions: 2,
        work_power: 3,
        other_arguments: &[],
    },
];

const WEAK_RANKS: [i64; 4] = [16, 64, 256, 1024];
/// A quick run divides each size by this, and has 4 ranks.
const QUICK_DIVISOR: i64 = 128;

/// A data set, built for the cluster and for one process.
struct Built {
    kernel: &'static Simulated,
    simulated: Program,
    plain: Program,
}

pub fn run_all(common: &Common) -> Result<()> {
    let kernels = common.cases(&SIMULATED);
    let results = Results::new(common, "simulation", kernels.len())?;
    let (divisor, many_ranks, weak_ranks) = if common.quick {
        (QUICK_DIVISOR, 4, &[4][..])
    } else {
        (1, 256, &WEAK_RANKS[..])
    };
    let mut rows = Vec::new();
    let mut series = Vec::new();
    for kernel in kernels {
        results.step(kernel.name);
        let built = Built::new(kernel)?;
        // One slow run on one rank would flatter every efficiency.
        let runs = if common.quick { 1 } else { 3 };
        let mut rate_of_one = 0.0;
        for _ in 0..runs {
            rate_of_one = f64::max(rate_of_one, built.rate(1, kernel.base_size / divisor)?);
        }
        let mut measure = |scaling: &str, ranks: i64, n: i64| -> Result<f64> {
            let rate = built.rate(ranks, n)?;
            let percent = 100.0 * rate / ranks as f64 / rate_of_one;
            rows.push(vec![
                kernel.name.to_owned(),
                scaling.to_owned(),
                ranks.to_string(),
                n.to_string(),
                figure(kernel.work(n) / rate, 4),
                figure(percent, 0),
            ]);
            Ok(percent)
        };
        measure("large", many_ranks, kernel.large_size / divisor)?;
        let Some(block_size) = kernel.block_size else {
            continue;
        };
        let mut weak = Series::new(kernel.name);
        for &ranks in weak_ranks {
            let side = (ranks as f64).powf(1.0 / f64::from(kernel.dimensions));
            let n = (side * block_size as f64).round() as i64 / divisor;
            weak.values.push(Some(measure("weak", ranks, n)?));
        }
        series.push(weak);
    }
    let heading = [
        "Kernel",
        "Size",
        "Ranks",
        "N",
        "Simulated seconds",
        "Efficiency, %",
    ];
    results.table("simulation", &heading, &rows)?;
    let chart = Chart {
        title: "Simulation (SimGrid): weak scaling",
        label_axis: "simulated ranks",
        value_axis: "efficiency, %",
        labels: weak_ranks.iter().map(ToString::to_string).collect(),
        series,
    };
    chart.lines(&results.path("weak.svg"))
}

impl Simulated {
    fn work(&self, n: i64) -> f64 {
        (n as f64).powi(self.work_power)
    }
}

impl Built {
    fn new(kernel: &'static Simulated) -> Result<Built> {
        let source = file(&format!("{}/{}.toml", kernel.folder, kernel.name));
        let options = format!("--target mpi {}", kernel.options);
        Ok(Built {
            kernel,
            simulated: Program::translate(&["smpicc"], &source, &options, &[])?,
            plain: Program::translate(&["gcc", "-fopenmp"], &source, "", &[])?,
        })
    }

    /// The work in a simulated second. The result must be that of the plain program.
    fn rate(&self, ranks: i64, n: i64) -> Result<f64> {
        let mut arguments = vec![format!("N={n}")];
        arguments.extend(self.kernel.other_arguments.iter().map(ToString::to_string));
        let expected = run(Command::new(&self.plain.binary).args(&arguments))?;
        let profile = self.plain.folder.path().join("profile.json");
        let mut command = Command::new("smpirun");
        command
            .args(["-np", &ranks.to_string(), "--cfg=smpi/host-speed:1Gf"])
            // The collectives of MPICH, and no penalty for asking whether a message has left.
            .args(["--cfg=smpi/coll-selector:mpich", "--cfg=smpi/test:0"])
            .arg("-platform")
            .arg(file("experiments/peers/cluster.xml"))
            .arg(&self.simulated.binary)
            .args(&arguments)
            .env("TILEWRIGHT_PROFILE", &profile)
            .current_dir(&self.simulated.folder);
        run(&mut command)?.like(&expected)?;
        Ok(self.kernel.work(n) / profiled_seconds(&profile)?)
    }
}

/// The seconds that the slowest rank has spent in the kernel.
pub fn profiled_seconds(profile: &Path) -> Result<f64> {
    let profile: serde_json::Value = serde_json::from_slice(&std::fs::read(profile)?)?;
    let mut slowest = 0.0;
    for rank in profile["ranks"].as_array().ok_or("the profile is empty")? {
        let parts = ["compute", "pack", "wait"].map(|part| rank[part].as_f64().unwrap_or(0.0));
        slowest = f64::max(slowest, parts.iter().sum());
    }
    Ok(slowest)
}
