//! The applications beside their own OpenMP, and under the machine's roofline.
//!
//! A program states its operations and bytes with `WORK`. The *roofline* is the least time that
//! these allow: `max(operations / peak rate, bytes / bandwidth)` (Williams, Waterman and Patterson,
//! "Roofline", 2009). A share above 100 % means that tiles saved a part of those bytes.

use std::path::{Path, PathBuf};

use tilewright_experiments::*;

const NO_ERRNO: &str = "-fno-math-errno";

/// What the machine does in a second.
struct Roofs {
    operations_on_doubles: f64,
    bytes: f64,
}

/// What a program says that it did.
struct Work {
    operations: f64,
    operand_bytes: f64,
    bytes: f64,
}

impl Roofs {
    fn measure(threads: usize, size: Size) -> Result<Roofs> {
        let source = file("experiments/peers/roofs.c");
        let program = Program::build(&["gcc", "-fopenmp"], &source, &source, &[])?;
        let printed = run(&mut program.command(threads, size))?.printed;
        let roof = |name| number_after(&printed, name).ok_or("the roofs were not measured");
        Ok(Roofs {
            operations_on_doubles: roof("operations ")?,
            bytes: roof("bytes ")?,
        })
    }

    /// The least seconds for the work, and which roof that is.
    fn bound(&self, work: &Work) -> (f64, &'static str) {
        let lanes_per_double = size_of::<f64>() as f64 / work.operand_bytes;
        let computing = work.operations / (self.operations_on_doubles * lanes_per_double);
        let moving = work.bytes / self.bytes;
        if computing > moving {
            (computing, "arithmetic")
        } else {
            (moving, "memory")
        }
    }
}

impl Work {
    fn of(run: &Run) -> Result<Work> {
        let stated = |name| number_after(&run.messages, name).ok_or("a program states no work");
        Ok(Work {
            operations: stated("kernel_operations ")?,
            operand_bytes: stated("operand_bytes ")?,
            bytes: stated("kernel_bytes ")?,
        })
    }
}

/// Whether the program states its work.
pub fn is_application(source: &Path) -> bool {
    std::fs::read_to_string(source).is_ok_and(|text| text.contains("WORK("))
}

/// Their own OpenMP reorders sums, so Tilewright gets `--reassociate` beside the `options`.
pub fn compare(
    results: &Results,
    sources: &[PathBuf],
    options: &str,
    threads: usize,
    size: Size,
) -> Result<()> {
    let roofs = Roofs::measure(threads, size)?;
    let rates = vec![
        figure(roofs.operations_on_doubles / 1e9, 1),
        figure(roofs.bytes / 1e9, 1),
    ];
    results.table(
        "roofs",
        &["Operations on doubles, G/s", "Memory, GB/s"],
        &[rates],
    )?;

    let mut series = [Series::new("Tilewright"), Series::new("By hand")];
    let mut leads = Vec::new();
    let mut rows = Vec::new();
    for source in sources {
        results.step(&stem(source));
        let serial = Program::build(&["gcc", NO_ERRNO], source, source, &[])?;
        let by_hand = Program::build(
            &["gcc", NO_ERRNO, "-fopenmp", "-DBY_HAND"],
            source,
            source,
            &[],
        )?;
        let options = format!("--reassociate {options}");
        let ours = Program::translate(&["gcc", NO_ERRNO, "-fopenmp"], source, &options, &[])?;

        let original = best(&mut serial.command(1, size))?;
        let [by_hand, ours] = best_alternating(
            &mut by_hand.command(threads, size),
            &mut ours.command(threads, size),
            3,
        )?;
        let ours = ours.like(&original)?;
        let (least_seconds, roof) = roofs.bound(&Work::of(&original)?);
        let gains = [&ours, &by_hand].map(|run| original.seconds / run.seconds);
        let lead = by_hand.seconds / ours.seconds;
        rows.push(vec![
            stem(source),
            figure(original.seconds, 3),
            figure(gains[1], 2),
            figure(gains[0], 2),
            figure(lead, 2),
            roof.to_owned(),
            figure(100.0 * least_seconds / by_hand.seconds, 0),
            figure(100.0 * least_seconds / ours.seconds, 0),
        ]);
        leads.push(lead);
        for (gain, series) in gains.into_iter().zip(&mut series) {
            series.values.push(Some(gain));
        }
    }
    let mean_of =
        |series: &Series| figure(geometric_mean(series.values.iter().flatten().copied()), 2);
    let mut means = vec![
        "geometric mean".to_owned(),
        String::new(),
        mean_of(&series[1]),
        mean_of(&series[0]),
    ];
    means.push(figure(geometric_mean(leads), 2));
    let heading = [
        "Application",
        "gcc, s",
        "By hand",
        "Tilewright",
        "Lead",
        "Roof",
        "By hand, %",
        "Tilewright, %",
    ];
    means.resize(heading.len(), String::new());
    rows.push(means);
    results.table("applications", &heading, &rows)?;
    let chart = Chart {
        title: &format!("Speed-up over gcc -O3, on {threads} threads"),
        label_axis: "application",
        value_axis: "speed-up",
        labels: sources.iter().map(|source| stem(source)).collect(),
        series: series.into(),
    };
    chart.dots(&results.path("applications.svg"))
}
