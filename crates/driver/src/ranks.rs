//! What the `mpi` target is asked for, and the case for which it compares distributions.
//!
//! The cost model needs a number of ranks and a value for every size, although the generated
//! program usually works for all of them. Small sizes are a poor guide: someone who tries a matrix
//! product with `--param n=20` on 2 ranks wants to test the program that will later run at a large
//! size on many. So small sizes give way to *nominal* ones, which are large.

use tilewright_comm::{Residence, Setting, nominal_sizes};
use tilewright_model::{self as model, ArrayId, Dataflow, Scop};
use tilewright_partition::Request;

use crate::input::Input;
use crate::options::{Emit, Options, Target};
use crate::{request, settings};

/// The ranks that a program is planned for when the run chooses their number.
const NOMINAL_RANKS: usize = 16;
/// Sizes that give fewer instances than this are taken for those of a test.
const FEWEST_INSTANCES: f64 = 1e7;

/// The input's request, with the options that only planning reads.
pub fn request(input: &Input, options: &Options) -> model::Result<Request> {
    let stationary = match &options.stationary {
        Some(name) => Some(request::array_name(name, &input.scops())?),
        None => None,
    };
    Ok(Request {
        ranks: input.request.ranks.or(options.ranks),
        stationary,
        ..input.request.clone()
    })
}

/// Where the arrays are before and after a region. A kernel file and a library start with them
/// distributed. A C program has them on rank 0, unless it pays to leave them on the ranks or on
/// the device.
pub fn residence(input: &Input, scop: &Scop, options: &Options) -> model::Result<Residence> {
    let Some(host) = input.host() else {
        return Ok(Residence::Owners);
    };
    if options.emit == Emit::Library {
        return Ok(Residence::Owners);
    }
    let residency = &host.residency;
    let has_ranks = options.target == Target::Mpi;
    let has_other_memory = has_ranks || settings::gpu_api(options).is_some();
    let may_stay = has_other_memory && residency.regions.contains(&scop.span);
    let is_one_of_many = residency.repeats || residency.regions.len() > 1;
    if may_stay && (is_one_of_many || has_ranks && initialises_its_arrays(scop)?) {
        return Ok(Residence::Resident);
    }
    Ok(Residence::RankZero)
}

/// Whether the region reads no value that one of the user's arrays had before. Rank 0 may then
/// never need those arrays whole.
fn initialises_its_arrays(scop: &Scop) -> model::Result<bool> {
    let mut arrays: Vec<ArrayId> = scop.array_ids().collect();
    arrays.retain(|array| scop[*array].binding.is_some() && scop[*array].rank() > 0);
    if !arrays.iter().all(|array| scop.is_written(*array)) {
        return Ok(false);
    }
    for array in arrays {
        if !Dataflow::of(scop, array)?.live_in.is_empty() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The ranks, the sizes and the network for which distributions are compared.
pub fn setting(
    input: &Input,
    scop: &Scop,
    request: &Request,
    options: &Options,
) -> model::Result<Setting> {
    let nominal = nominal_sizes(scop)?;
    let mut given = nominal.clone();
    for (name, value) in &mut given {
        if let Some((_, given_value)) = input.sizes.iter().find(|(known, _)| known == name) {
            *value = *given_value;
        }
    }
    let has_real_sizes = given != nominal && count_instances(scop, &given)? >= FEWEST_INSTANCES;
    let ranks = match request.fixed_ranks() {
        Some(ranks) if has_real_sizes || has_shaped_grid(request) => ranks,
        _ => NOMINAL_RANKS,
    };
    Ok(Setting {
        ranks,
        sizes: if has_real_sizes { given } else { nominal },
        network: input.network,
        reordering: settings::reordering(options),
        is_ambitious: true,
        has_devices: options.device.is_some(),
    })
}

/// About how many instances the region has at these sizes.
fn count_instances(scop: &Scop, sizes: &[(String, i64)]) -> model::Result<f64> {
    let mut instances = 0.0;
    for statement in &scop.statements {
        instances += statement.domain.at(sizes)?.estimate_count()?;
    }
    Ok(instances)
}

/// Whether the user gave the extents of a grid, as in `3x2`.
fn has_shaped_grid(request: &Request) -> bool {
    let grids_of_arrays = request
        .distributions
        .iter()
        .flat_map(|distribution| &distribution.grid);
    let mut grids = request.grid.iter().chain(grids_of_arrays);
    grids.any(|grid| grid.shape.is_some())
}
