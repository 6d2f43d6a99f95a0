//! Rectangles, parallelograms, corrected and affine tiles, over tile sizes.

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use serde_json::Value;
use tilewright_experiments::*;

/// Each with the sizes at which its tile graph is listed.
const KERNELS: [(&str, &str); 3] = [
    ("jacobi_1d", "--param steps=256 --param n=1024"),
    ("gauss_seidel", "--param steps=64 --param n=130"),
    ("rna_folding", "--param n=192"),
];

struct Shape {
    name: &'static str,
    /// The options for `tiles`, unless these tiles are not those of the original loops.
    for_listing: Option<&'static str>,
    for_compiling: &'static str,
}

const SHAPES: [Shape; 4] = [
    Shape {
        name: "rectangles",
        for_listing: Some("--repair none"),
        for_compiling: "--tiling closure",
    },
    Shape {
        name: "parallelograms",
        for_listing: Some("--shape parallelogram --repair none"),
        for_compiling: "--shape parallelogram",
    },
    Shape {
        name: "corrected",
        for_listing: Some("--repair correct"),
        for_compiling: "--tiling closure",
    },
    Shape {
        name: "affine",
        for_listing: None,
        for_compiling: "--tiling affine",
    },
];

impl Shape {
    /// The tile graph as `tiles` prints it, or null for a shape that it cannot list.
    fn graph(&self, source: &Path, sizes: &str, tile_size: u32) -> Result<Value> {
        match self.for_listing {
            Some(options) => json(
                "tiles",
                source,
                &format!("{options} {sizes} --tile-size {tile_size}"),
            ),
            None => Ok(Value::Null),
        }
    }

    fn build(&self, source: &Path, tile_size: u32) -> Result<Program> {
        let options = format!("{} --tile-size {tile_size}", self.for_compiling);
        Program::translate(&["gcc", "-fopenmp"], source, &options, &[])
    }

    fn draw(&self, source: &Path, results: &Results) -> Result<()> {
        let options = self.for_listing.unwrap_or(self.for_compiling);
        let picture = results.path(&format!("{}_{}.svg", stem(source), self.name));
        tilewright(
            "plot tiles",
            source,
            &format!("{options} {}", output_option(&picture)?),
        )?;
        Ok(())
    }
}

/// For each shape and size of tile: legality, R_CYCLE, parallelism, the speed of legal ones, and a
/// picture.
#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 2)]
    threads: usize,
    #[command(flatten)]
    common: Common,
}

fn experiment(Arguments { threads, common }: &Arguments) -> Result<()> {
    let kernels = common.cases(&KERNELS);
    let tile_sizes = common.cases(&[16, 32, 64]);
    let size = common.size(Size::Large);
    let steps = kernels.len() * SHAPES.len() * tile_sizes.len();
    let results = Results::new(common, "tilings", steps)?;
    let mut rows = Vec::new();
    for &(name, listed_sizes) in kernels {
        let source = file(&format!("data/kernels/{name}.c"));
        let original = Program::build(&["gcc"], &source, &source, &[])?;
        let original = best(&mut original.command(1, size))?;
        let mut series = Vec::new();
        for shape in &SHAPES {
            let mut gains = Series::new(shape.name);
            for &tile_size in tile_sizes {
                results.step(&format!("{name}, {} of {tile_size}", shape.name));
                let graph = shape.graph(&source, listed_sizes, tile_size)?;
                let is_legal = graph.is_null() || graph["legal"] == true;
                let mut gain = None;
                if is_legal {
                    let program = shape.build(&source, tile_size)?;
                    let run = best(&mut program.command(*threads, size))?.like(&original)?;
                    gain = Some(original.seconds / run.seconds);
                }
                gains.values.push(gain);
                rows.push(vec![
                    name.to_owned(),
                    shape.name.to_owned(),
                    tile_size.to_string(),
                    if is_legal { "yes" } else { "no" }.to_owned(),
                    figure(
                        graph["r_cycle"].as_array().map(|pairs| pairs.len() as f64),
                        0,
                    ),
                    figure(graph["staying"].as_f64().map(|share| 100.0 * share), 0),
                    figure(graph["average_parallelism"].as_f64(), 2),
                    figure(gain, 2),
                ]);
            }
            shape.draw(&source, &results)?;
            if gains.values.iter().any(Option::is_some) {
                series.push(gains);
            }
        }
        let chart = Chart {
            title: &format!("{name} on {threads} threads"),
            label_axis: "tile size",
            value_axis: "speed-up over gcc -O3",
            labels: tile_sizes.iter().map(ToString::to_string).collect(),
            series,
        };
        chart.lines(&results.path(&format!("{name}.svg")))?;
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
