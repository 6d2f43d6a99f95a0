//! The vecadd, matmul and matrix-sum data sets: their partitions, messages and real runs.

use std::process::ExitCode;

use clap::Parser;
use tilewright_experiments::*;
use tilewright_judge::programs::mpirun;

/// Each with the number of ranks that it runs on.
const DATA_SETS: [(&str, usize); 6] = [
    ("data_3", 3),
    ("data_1", 4),
    ("data_5", 12),
    ("data_6", 9),
    ("matmul", 6),
    ("jacobi_2d", 4),
];

/// Saves each data set's partition, Send and Receive sets, loops and program, runs that under
/// mpirun, and compares the predicted traffic with the measured.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    common: Common,
}

fn experiment(common: &Common) -> Result<()> {
    let sets = &DATA_SETS[..if common.quick { 1 } else { DATA_SETS.len() }];
    let results = Results::new(common, "datasets", sets.len())?;
    let mut rows = Vec::new();
    let mut bytes = [Vec::new(), Vec::new()];
    for (name, ranks) in sets {
        results.step(name);
        let source = file(&format!("data/datasets/{name}.toml"));
        let on = format!("--ranks {ranks}");
        let saved = |suffix: &str| results.path(&format!("{name}{suffix}"));
        std::fs::write(saved("_sets.txt"), tilewright("comm", &source, &on)?)?;
        std::fs::write(saved("_loops.txt"), tilewright("codegen", &source, "")?)?;
        for kind in ["owners", "messages"] {
            tilewright(
                &format!("plot {kind}"),
                &source,
                &format!("{on} {}", into(&saved(&format!("_{kind}.svg")))?),
            )?;
        }
        tilewright("compile", &source, &format!("{on} {}", into(&saved(".c"))?))?;

        let program = Program::build(&["mpicc", "-fopenmp"], &saved(".c"), &source, &[])?;
        let plain = Program::translate(&["gcc"], &source, "--target c --tiling none", &[])?;
        let report = program.folder.path().join("traffic.json");
        run(mpirun(*ranks, &program.binary).env("TILEWRIGHT_TRAFFIC", &report))?
            .like(&run(&mut plain.command(1, 0))?)?;
        let predicted = json("comm", &source, &on)?;
        let measured = serde_json::from_slice::<serde_json::Value>(&std::fs::read(report)?)?;
        let figures = [
            &predicted["bytes"],
            &measured["bytes"],
            &measured["messages"],
        ];
        bytes
            .iter_mut()
            .zip(figures)
            .for_each(|(all, figure)| all.push(figure.as_f64()));
        rows.push(
            [name.to_string(), ranks.to_string()]
                .into_iter()
                .chain(figures.map(ToString::to_string))
                .collect(),
        );
    }
    results.table(
        "datasets",
        &[
            "Data set",
            "Ranks",
            "Predicted bytes",
            "Measured bytes",
            "Messages",
        ],
        &rows,
    )?;
    let series = ["predicted", "measured"]
        .map(String::from)
        .into_iter()
        .zip(bytes)
        .collect();
    let labels = sets.iter().map(|(name, _)| name.to_string()).collect();
    Chart {
        title: "Traffic of the data sets",
        axes: ["data set", "bytes"],
        labels,
        series,
    }
    .dots(&results.path("traffic.svg"))
}

fn main() -> ExitCode {
    finish(experiment(&Arguments::parse().common))
}
