//! Rectangles, parallelograms, corrected and affine tiles, over tile sizes.

use std::process::ExitCode;

use clap::Parser;
use itertools::iproduct;
use tilewright_experiments::*;

/// Each with the sizes at which its tile graph is listed.
const KERNELS: [(&str, &str); 3] = [
    ("jacobi_1d", "--param steps=256 --param n=1024"),
    ("gauss_seidel", "--param steps=64 --param n=130"),
    ("rna_folding", "--param n=192"),
];
/// A name, the options for `tiles` if it applies, and those for `compile` and `plot`.
const SHAPES: [(&str, Option<&str>, &str); 4] = [
    ("rectangles", Some("--repair none"), "--tiling closure"),
    (
        "parallelograms",
        Some("--shape parallelogram --repair none"),
        "--shape parallelogram",
    ),
    ("corrected", Some("--repair correct"), "--tiling closure"),
    ("affine", None, "--tiling affine"),
];

/// For each shape and size of tile: legality, R_CYCLE, parallelism, the speed of legal ones, and a picture.
#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 2)]
    threads: usize,
    #[command(flatten)]
    common: Common,
}

fn experiment(Arguments { threads, common }: &Arguments) -> Result<()> {
    let (kernels, sizes, bench): (_, &[u32], _) = if common.quick {
        (&KERNELS[..1], &[16], 0)
    } else {
        (&KERNELS[..], &[16, 32, 64], 1)
    };
    let results = Results::new(
        common,
        "tilings",
        kernels.len() * SHAPES.len() * sizes.len(),
    )?;
    let mut rows = Vec::new();
    for (name, listed) in kernels {
        let source = file(&format!("data/kernels/{name}.c"));
        let original = Program::build(&["gcc"], &source, &source, &[])?;
        let original = best(&mut original.command(1, bench))?;
        let mut series = SHAPES.map(|(shape, ..)| (shape.to_owned(), Vec::new()));
        for ((number, (shape, cut, compiled)), size) in iproduct!(SHAPES.iter().enumerate(), sizes)
        {
            results.step(&format!("{name}, {shape} of {size}"));
            let graph = cut
                .map(|cut| {
                    json(
                        "tiles",
                        &source,
                        &format!("{cut} {listed} --tile-size {size}"),
                    )
                })
                .transpose()?;
            let is_legal = graph.as_ref().is_none_or(|graph| graph["legal"] == true);
            let time = || {
                let program = Program::translate(
                    &["gcc", "-fopenmp"],
                    &source,
                    &format!("{compiled} --tile-size {size}"),
                    &[],
                )?;
                best(&mut program.command(*threads, bench))?
                    .like(&original)
                    .map(|run| original.seconds / run.seconds)
            };
            let gain = is_legal.then(time).transpose()?;
            series[number].1.push(gain);
            let of = |key: &str| {
                graph.as_ref().and_then(|graph| {
                    graph[key]
                        .as_f64()
                        .or(graph[key].as_array().map(|all| all.len() as f64))
                })
            };
            let figures = [
                figure(of("r_cycle"), 0),
                figure(of("staying").map(|it| 100.0 * it), 0),
                figure(of("average_parallelism"), 2),
                figure(gain, 2),
            ];
            rows.push(
                [
                    *name,
                    *shape,
                    &*size.to_string(),
                    if is_legal { "yes" } else { "no" },
                ]
                .map(String::from)
                .into_iter()
                .chain(figures)
                .collect(),
            );
            if *size == sizes[0] {
                tilewright(
                    "plot tiles",
                    &source,
                    &format!(
                        "{} {}",
                        cut.unwrap_or(compiled),
                        into(&results.path(&format!("{name}_{shape}.svg")))?
                    ),
                )?;
            }
        }
        let title = format!("{name} on {threads} threads");
        let labels = sizes.iter().map(ToString::to_string).collect();
        let series = series
            .into_iter()
            .filter(|(_, gains)| gains.iter().any(Option::is_some))
            .collect();
        Chart {
            title: &title,
            axes: ["tile size", "speed-up over gcc -O3"],
            labels,
            series,
        }
        .lines(&results.path(&format!("{name}.svg")))?;
    }
    let heading = [
        "Kernel",
        "Tiles",
        "Size",
        "Legal",
        "R_CYCLE",
        "Staying, %",
        "Average parallelism",
        "Speed-up",
    ];
    results.table("tilings", &heading, &rows)
}

fn main() -> ExitCode {
    finish(experiment(&Arguments::parse()))
}
