//! C to the model, through libclang.
//!
//! `regions` finds the marked statements, `read` turns them into a small typed syntax, and
//! `extract` turns that into domains and accesses. `agreement` adds the tests that hold the C compiler to
//! what libclang saw.

mod agreement;
mod clang;
mod closed;
mod hidden;
mod openmp;
mod parse;
mod preprocessing;
mod read;
mod regions;
mod text;
mod usage;

use tilewright_c::{Host, Site};
use tilewright_extract::syntax::RegionSyntax;
use tilewright_model::{Error, Result, Scop, Source, Span};

pub use preprocessing::Preprocessing;

/// The largest C file that is read.
const MOST_BYTES: usize = 16 << 20;

pub struct File {
    pub host: Host,
    pub regions: Vec<Region>,
}

/// A run of marked statements, and its model or why it has none. One that the host leaves alone is for analysis only.
pub struct Region {
    pub span: Span,
    pub model: Result<(Scop, Site)>,
}

/// Models every region between `#pragma scop` and `#pragma endscop`.
pub fn read(source: &Source, preprocessing: &Preprocessing) -> Result<File> {
    if source.bytes.len() > MOST_BYTES {
        let message = format!("the file is larger than {} MiB", MOST_BYTES >> 20);
        return Err(Error::unsupported(
            Span::default(),
            message,
            "move the marked functions to a file of their own",
        ));
    }
    let (parser, unit) = parse::Parser::for_file(source, preprocessing)?;
    let texts = text::Texts::new(&unit, &preprocessing.definitions);
    let markers = texts.main().markers()?;
    let mut host = parse::host(&unit, &texts);
    let mut regions = Vec::new();
    let mut runs = Vec::new();
    for &(opening, closing) in &markers {
        host.markers.extend([opening, closing]);
        match regions::find(&unit, &texts, opening, closing) {
            Ok(found) => {
                host.closed_loops
                    .extend(closed::find(&found, opening.to(closing), &texts));
                runs.extend(found);
            }
            Err(error) => regions.push(Region {
                span: opening.to(closing),
                model: Err(error),
            }),
        }
    }
    for (run, agreement) in runs
        .iter()
        .zip(agreement::find(&runs, &texts, source, &parser))
    {
        host.left_alone
            .extend(run.obstacle.clone().map(|obstacle| (run.span, obstacle)));
        let model = read::region(run, &texts, preprocessing.has_openmp)
            .and_then(|region| model(region, agreement?));
        regions.push(Region {
            span: run.span,
            model,
        });
    }
    regions.sort_by_key(|region| region.span.start);
    Ok(File { host, regions })
}

fn model(mut region: RegionSyntax, agreement: agreement::Agreement) -> Result<(Scop, Site)> {
    region.guards.splice(0..0, agreement.guards);
    let (scop, site) = tilewright_extract::extract(region)?;
    Ok((
        scop,
        Site {
            text_checks: agreement.text_checks,
            ..site
        },
    ))
}
