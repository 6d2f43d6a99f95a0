//! A user's script of transformations.
//!
//! A script works on the region after privatisation, so `parallel i` need not mind a scalar that
//! each iteration uses for itself.

use std::path::Path;

use tilewright_formats::Text;
use tilewright_model::verify::{Plan, Program};
use tilewright_model::{self as model, Scop, Span};
use tilewright_tiling as tiling;
use tilewright_tiling::script::Script;

use crate::error::{Error, located_error};
use crate::source;

/// What a script made of one region.
#[derive(Clone)]
pub struct Scripted {
    pub region: Span,
    pub plan: Plan,
}

/// Runs the script in `file` on the regions that it names. An error points into that file.
pub(crate) fn run(
    file: &Path,
    regions: &[Option<&Scop>],
    privatise: &dyn Fn(&Scop) -> model::Result<Program>,
    options: &tiling::Options,
) -> Result<Vec<Scripted>, Error> {
    let file = source::read(file)?;
    let in_file = |error| located_error(error, &file, None);
    let text = Text::plain(&file).map_err(in_file)?.in_place(&file);
    let script = Script::parse(&String::from_utf8_lossy(&text.bytes)).map_err(in_file)?;
    let mut plans = Vec::new();
    for part in &script.parts {
        let Some(Some(scop)) = regions.get(part.region) else {
            let message = format!("the program has no model of a region {}", part.region + 1);
            let hint = "`tilewright explain --as-script` shows its regions";
            return Err(in_file(model::Error::invalid(part.span, message, hint)));
        };
        let program = privatise(scop).map_err(in_file)?;
        plans.push(Scripted {
            region: scop.span,
            plan: part.run(&program, options.reordering).map_err(in_file)?,
        });
    }
    Ok(plans)
}
