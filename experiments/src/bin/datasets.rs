//! The vecadd, matmul and matrix-sum data sets: their partitions, messages and real runs.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use serde_json::Value;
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

/// Saves what Tilewright says of a data set. Returns the path of its MPI program.
fn save_outputs(results: &Results, source: &Path, on_ranks: &str) -> Result<PathBuf> {
    let saved = |suffix: &str| results.path(&format!("{}{suffix}", stem(source)));
    std::fs::write(saved("_sets.txt"), tilewright("comm", source, on_ranks)?)?;
    std::fs::write(saved("_loops.txt"), tilewright("codegen", source, "")?)?;
    let outputs = [
        ("plot owners", "_owners.svg"),
        ("plot messages", "_messages.svg"),
        ("compile", ".c"),
    ];
    for (command, suffix) in outputs {
        let output = output_option(&saved(suffix))?;
        tilewright(command, source, &format!("{on_ranks} {output}"))?;
    }
    Ok(saved(".c"))
}

/// Runs the MPI program, checks its result, and returns the traffic that it counted.
fn measure(source: &Path, generated: &Path, ranks: usize) -> Result<Value> {
    let program = Program::build(&["mpicc", "-fopenmp"], generated, source, &[])?;
    let plain = Program::translate(&["gcc"], source, "--target c --tiling none", &[])?;
    let expected = run(&mut plain.command(1, Size::Small))?;
    let report = program.folder.path().join("traffic.json");
    run(mpirun(ranks, &program.binary).env("TILEWRIGHT_TRAFFIC", &report))?.like(&expected)?;
    Ok(serde_json::from_slice(&std::fs::read(report)?)?)
}

fn experiment(common: &Common) -> Result<()> {
    let sets = common.cases(&DATA_SETS);
    let results = Results::new(common, "datasets", sets.len())?;
    let mut rows = Vec::new();
    let mut predicted_bytes = Series::new("predicted");
    let mut measured_bytes = Series::new("measured");
    for &(name, ranks) in sets {
        results.step(name);
        let source = file(&format!("data/datasets/{name}.toml"));
        let on_ranks = format!("--ranks {ranks}");
        let generated = save_outputs(&results, &source, &on_ranks)?;
        let measured = measure(&source, &generated, ranks)?;
        let predicted = json("comm", &source, &on_ranks)?;
        predicted_bytes.values.push(predicted["bytes"].as_f64());
        measured_bytes.values.push(measured["bytes"].as_f64());
        rows.push(vec![
            name.to_owned(),
            ranks.to_string(),
            predicted["bytes"].to_string(),
            measured["bytes"].to_string(),
            measured["messages"].to_string(),
        ]);
    }
    let heading = [
        "Data set",
        "Ranks",
        "Predicted bytes",
        "Measured bytes",
        "Messages",
    ];
    results.table("datasets", &heading, &rows)?;
    let chart = Chart {
        title: "Traffic of the data sets",
        label_axis: "data set",
        value_axis: "bytes",
        labels: sets.iter().map(|(name, _)| name.to_string()).collect(),
        series: vec![predicted_bytes, measured_bytes],
    };
    chart.dots(&results.path("traffic.svg"))
}

fn main() -> ExitCode {
    finish(experiment(&Arguments::parse().common))
}
