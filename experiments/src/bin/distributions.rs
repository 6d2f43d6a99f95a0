//! Layouts and stationary matrices of a matrix product, over numbers of ranks, against the lower bound.

use std::process::ExitCode;

use clap::Parser;
use itertools::Itertools;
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

fn experiment(Arguments { n, common }: &Arguments) -> Result<()> {
    let counts: &[usize] = if common.quick {
        &[4]
    } else {
        &[4, 16, 64, 256]
    };
    let results = Results::new(common, "distributions", LAYOUTS.len() * counts.len())?;
    let source = file("data/datasets/matmul.toml");
    let mut rows = Vec::new();
    let mut series = Vec::new();
    let mut bounds = Vec::new();
    for (name, layout, stationary) in LAYOUTS {
        let layouts = "ABC"
            .chars()
            .map(|array| format!("--distribute '{array}[{layout}]'"))
            .join(" ");
        let mut volumes = Vec::new();
        bounds.clear();
        for ranks in counts {
            results.step(&format!("{name} on {ranks} ranks"));
            let answer = json(
                "comm",
                &source,
                &format!(
                    "{layouts} --stationary {stationary} --reassociate --ranks {ranks} --param N={n}"
                ),
            )?;
            let (sent, memory): (Vec<Vec<f64>>, Vec<f64>) = (
                serde_json::from_value(answer["sent"].clone())?,
                serde_json::from_value(answer["memory"].clone())?,
            );
            let through = |rank: usize| {
                sent[rank].iter().sum::<f64>() + sent.iter().map(|row| row[rank]).sum::<f64>()
            };
            let busiest = (0..*ranks).map(through).fold(0.0, f64::max);
            let bound = answer["regions"][0]["lower_bound"].as_f64();
            let figures = [
                figure(busiest, 0),
                figure(bound, 0),
                figure(bound.map(|it| busiest / it), 2),
                figure(memory.into_iter().fold(0.0, f64::max) / 1e6, 1),
            ];
            rows.push(
                [name.to_owned(), ranks.to_string()]
                    .into_iter()
                    .chain(figures)
                    .collect(),
            );
            volumes.push(Some(busiest));
            bounds.push(bound);
        }
        series.push((name.to_owned(), volumes));
    }
    results.table(
        "distributions",
        &[
            "Layout",
            "Ranks",
            "Elements",
            "Lower bound",
            "Ratio",
            "Peak MB",
        ],
        &rows,
    )?;
    series.push(("lower bound".to_owned(), bounds));
    let title = format!("Traffic of a matrix product, N = {n} (counted)");
    let labels = counts.iter().map(ToString::to_string).collect();
    Chart {
        title: &title,
        axes: ["ranks", "elements through the busiest rank"],
        labels,
        series,
    }
    .lines(&results.path("distributions.svg"))
}

fn main() -> ExitCode {
    finish(experiment(&Arguments::parse()))
}
