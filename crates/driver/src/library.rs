//! `--emit library`: each region of a file as a function over blocks that are distributed already.

use tilewright_codegen::{self as codegen, SourceFile, Work};
use tilewright_comm::Residence;
use tilewright_isl::{fair_share, with_share};
use tilewright_model::{self as model, Scop, Storage};

use crate::decision::Decision;
use crate::error::Error;
use crate::input::{Contents, Input};
use crate::options::{self, Options};
use crate::planner::Planner;
use crate::{search, source};

pub fn plan_and_print(
    input: &Input,
    options: &Options,
) -> Result<(Vec<Decision>, SourceFile), Error> {
    let scops = regions(input, options)?;
    let name = source::stem(&input.source);
    let mut decisions = Vec::new();
    let mut code = Vec::new();
    for (position, original) in scops.iter().enumerate() {
        let scop = with_callers_blocks(original);
        let number = (scops.len() > 1).then_some(position + 1);
        let print = |work: &Work| {
            let Work::Ranks(distributed, _) = work else {
                return Err(options::library_needs_mpi());
            };
            codegen::library_region(distributed, &name, number)
        };
        let printed = with_share(fair_share(scops.len() - position), || {
            let planner = Planner::new(input, &scop, options, Residence::Owners)?;
            search::best_plan(&planner, None, &print)
        });
        let printed = printed.map_err(|error| input.error(error, Some(scop.span)))?;
        decisions.push(printed.decision);
        code.push(printed.code);
    }
    Ok((decisions, codegen::library(&input.source, code, &name)))
}

fn regions<'a>(input: &'a Input, options: &Options) -> Result<Vec<&'a Scop>, Error> {
    input.require_models(options)?;
    if let Some(&reason) = input.reasons_to_leave_alone().first() {
        return Err(input.error(model::Error::Unsupported(reason.clone()), None));
    }
    if let Contents::C(file) = &input.contents {
        let sites = file.regions.iter().flat_map(|region| &region.model);
        for (_, site) in sites {
            if site.stretch.is_some() || !site.endings.is_empty() {
                let message = "a library cannot move its caller's pointers or loop counter";
                let error = model::Error::unsupported(site.span, message, "mark only the sweep");
                return Err(input.error(error, None));
            }
        }
    }
    let scops = input.scops();
    if scops.is_empty() {
        let hint = "put `#pragma scop` and `#pragma endscop` around its loops";
        let error = model::Error::unsupported(None, "a library needs a region", hint);
        return Err(input.error(error, None));
    }
    Ok(scops)
}

/// The model with the caller's blocks for its arrays. Those are dense, however the file's own
/// arrays lie, and the caller passes none for an array that the region never touches.
fn with_callers_blocks(original: &Scop) -> Scop {
    let mut scop = original.clone();
    for array in original.array_ids() {
        scop[array].binding = None;
        let is_untouched = original.accesses_to(array).next().is_none();
        if is_untouched && original[array].storage == Storage::External {
            scop[array].storage = Storage::Temporary;
        }
    }
    scop
}
