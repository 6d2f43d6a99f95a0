//! Damaged copies of each sample are read or refused at a position, and never crash a reader.

use tilewright_formats::{Format, Jscop, Scan, Text, read_kernel, read_openscop};
use tilewright_isl::with_budget;
use tilewright_model::{Error, Result, Source};

const SAMPLES: [&str; 5] = [
    include_str!("../../../data/formats/solve.st"),
    include_str!("../../../data/formats/smooth.jscop"),
    include_str!("../../../data/formats/sweep.in"),
    include_str!("../../../data/formats/spmv.toml"),
    include_str!("../../../data/formats/smooth.scop"),
];
const SPLINTERS: [&str; 16] = [
    "{", "}", "[", "]", "(", ")", ":", ";", "\"", "\n", "-", "#", "1", "é", "f(", "child:",
];

fn read(source: &Source) -> Result<()> {
    let mut text = Text::read(source)?;
    match text.format() {
        Format::Kernel => read_kernel(&text.in_place(source), &[]).map(drop),
        Format::Jscop => Jscop::read(&text)?.to_kernel().map(drop),
        Format::OpenScop => read_openscop(&mut text, &[]).map(drop),
        _ => Scan::read(&mut text)?
            .to_c(&[], &Default::default())
            .map(drop),
    }
}

#[test]
fn damaged_files_are_read_or_refused() {
    let mut random = fastrand::Rng::with_seed(8);
    let mut refused = 0;
    for round in 0..2000 {
        let lines = SAMPLES[round % SAMPLES.len()].lines().map(|line| {
            if round % 2 == 0 {
                line
            } else {
                line.trim_start()
            }
        });
        let mut text = lines.collect::<Vec<_>>().join("\n");
        let start = random.usize(..text.len());
        let splinter = if random.bool() {
            SPLINTERS[random.usize(..SPLINTERS.len())]
        } else {
            ""
        };
        text.replace_range(start..text.len().min(start + random.usize(..6)), splinter);
        let source = Source::new("damaged".to_owned(), text.clone().into());
        match with_budget(10_000_000, || read(&source)) {
            Ok(()) => {}
            Err(Error::Invalid(refusal) | Error::Unsupported(refusal)) => {
                assert!(
                    refusal.span.is_some_and(|span| span.start <= text.len()),
                    "{refusal}:\n{text}"
                );
                refused += 1;
            }
            Err(other) => panic!("{other}:\n{text}"),
        }
    }
    assert!((1000..1900).contains(&refused), "{refused}");
}
