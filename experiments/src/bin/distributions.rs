//! Layouts and stationary matrices of a matrix product, over numbers of ranks, against the lower
//! bound.

use std::process::ExitCode;

use clap::Parser;
use tilewright_experiments::*;

/// A name, the layout of all three matrices, and the stationary one.
const LAYOUTS: [(&str, &str, &str); 5] = [
    ("1-D", "block,*", "C"),
    ("2-D", "block,block", "C"),
    ("block-cyclic", "cyclic(64),cyclic(64)", "C"),
    ("2-D, A stationary", "block,block", "A"),
    ("2-D, B stationary", "block,block", "B"),
];

/// Counts the elements that the busiest rank of a matrix product sends and receives.
#[derive(Parser)]
struct Arguments {
    /// The side of the matrices
    #[arg(long, default_value_t = 4096)]
    n: u32,
    #[command(flatten)]
    common: Common,
}

/// What `comm` counts for one layout on one number of ranks.
struct Count {
    /// The elements that the busiest rank sends and receives.
    busiest: f64,
    lower_bound: Option<f64>,
    peak_bytes: f64,
}

fn count(layout: &str, stationary: &str, ranks: usize, n: u32) -> Result<Count> {
    let mut options =
        format!("--stationary {stationary} --reassociate --ranks {ranks} --param N={n}");
    for array in ["A", "B", "C"] {
        options += &format!(" --distribute '{array}[{layout}]'");
    }
    let answer = json("comm", &file("data/datasets/matmul.toml"), &options)?;
    let sent: Vec<Vec<f64>> = serde_json::from_value(answer["sent"].clone())?;
    let memory: Vec<f64> = serde_json::from_value(answer["memory"].clone())?;
    let mut busiest = 0.0f64;
    for rank in 0..ranks {
        let outgoing: f64 = sent[rank].iter().sum();
        let incoming: f64 = sent.iter().map(|row| row[rank]).sum();
        busiest = busiest.max(outgoing + incoming);
    }
    Ok(Count {
        busiest,
        lower_bound: answer["regions"][0]["lower_bound"].as_f64(),
        peak_bytes: memory.into_iter().fold(0.0, f64::max),
    })
}

fn experiment(Arguments { n, common }: &Arguments) -> Result<()> {
    let rank_counts = common.cases(&[4, 16, 64, 256]);
    let results = Results::new(common, "distributions", LAYOUTS.len() * rank_counts.len())?;
    let mut rows = Vec::new();
    let mut series = Vec::new();
    let mut bounds = Series::new("lower bound");
    for (name, layout, stationary) in LAYOUTS {
        let mut volumes = Series::new(name);
        // The bound is the same for every layout.
        bounds.values.clear();
        for &ranks in rank_counts {
            results.step(&format!("{name} on {ranks} ranks"));
            let count = count(layout, stationary, ranks, *n)?;
            rows.push(vec![
                name.to_owned(),
                ranks.to_string(),
                figure(count.busiest, 0),
                figure(count.lower_bound, 0),
                figure(count.lower_bound.map(|bound| count.busiest / bound), 2),
                figure(count.peak_bytes / 1e6, 1),
            ]);
            volumes.values.push(Some(count.busiest));
            bounds.values.push(count.lower_bound);
        }
        series.push(volumes);
    }
    let heading = [
        "Layout",
        "Ranks",
        "Elements",
        "Lower bound",
        "Ratio",
        "Peak MB",
    ];
    results.table("distributions", &heading, &rows)?;
    series.push(bounds);
    let chart = Chart {
        title: &format!("Traffic of a matrix product, N = {n} (counted)"),
        label_axis: "ranks",
        value_axis: "elements through the busiest rank",
        labels: rank_counts.iter().map(ToString::to_string).collect(),
        series,
    };
    chart.lines(&results.path("distributions.svg"))
}

fn main() -> ExitCode {
    finish(experiment(&Arguments::parse()))
}
