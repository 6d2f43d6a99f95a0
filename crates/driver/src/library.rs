//! `--emit library`: a file's one region as a function over blocks that are distributed already.

use tilewright_codegen::{self as codegen, SourceFile, Work};
use tilewright_comm::Residence;
use tilewright_model::{self as model, Scop, Storage};

use crate::decision::Printed;
use crate::error::Error;
use crate::input::{Contents, Input};
use crate::options::{self, Options};
use crate::planner::Planner;
use crate::{search, source};

pub fn plan_and_print(input: &Input, options: &Options) -> Result<Printed<SourceFile>, Error> {
    let scop = with_callers_blocks(only_region(input, options)?);
    let name = source::stem(&input.source);
    let print = |work: &Work| {
        let Work::Ranks(distributed) = work else {
            return Err(options::library_needs_mpi());
        };
        codegen::library(&input.source, distributed, &name)
    };
    Planner::new(input, &scop, options, Residence::Owners)
        .and_then(|planner| search::best_plan(&planner, None, &print))
        .map_err(|error| input.error(error, Some(scop.span)))
}

fn only_region<'a>(input: &'a Input, options: &Options) -> Result<&'a Scop, Error> {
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
    if let [scop] = scops[..] {
        return Ok(scop);
    }
    let error = model::Error::unsupported(
        None,
        format!(
            "a library is made from one region, and this file has {}",
            scops.len()
        ),
        "give each region a file of its own",
    );
    Err(input.error(error, None))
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
