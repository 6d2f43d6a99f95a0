//! What the `mpi` target is asked for, and what it plans for.

use std::path::Path;

use serde::Deserialize;
use tilewright_comm::{Network, Setting, nominal_sizes};
use tilewright_model::{self as model, Reordering, Scop};
use tilewright_partition::Request;

use crate::input::Input;
use crate::{Error, Options};

/// The ranks that a program is planned for when the run chooses their number.
const NOMINAL_RANKS: usize = 16;
/// Sizes that give fewer instances than this are taken for a test's, and the plan is that for large ones.
const FEWEST_INSTANCES: f64 = 1e7;

/// What `calibrate` measured.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Calibration {
    version: toml::Spanned<u32>,
    latency: toml::Spanned<f64>,
    bandwidth: toml::Spanned<f64>,
}

pub fn network(calibration: Option<&Path>) -> Result<Network, Error> {
    let Some(path) = calibration else {
        return Ok(Network::default());
    };
    crate::stored::read(
        path,
        "calibrate",
        |Calibration {
             version,
             latency,
             bandwidth,
         }| {
            crate::stored::require_version(&version, 1)?;
            match [&latency, &bandwidth]
                .into_iter()
                .find(|it| !it.get_ref().is_normal() || *it.get_ref() < 0.0)
            {
                Some(wrong) => Err((wrong.span(), "this is not a positive number".to_owned())),
                None => Ok(Network {
                    latency: *latency.get_ref(),
                    bandwidth: *bandwidth.get_ref(),
                }),
            }
        },
    )
}

pub fn request(input: &Input, options: &Options) -> model::Result<Request> {
    let arrays = input
        .scops()
        .into_iter()
        .flat_map(|scop| &scop.arrays)
        .filter(|array| array.rank() > 0);
    let stationary = options
        .stationary
        .as_ref()
        .map(|name| crate::input::known(name, "array", arrays.map(|it| &it.name)));
    Ok(Request {
        ranks: input.request.ranks.or(options.ranks),
        stationary: stationary.transpose()?,
        ..input.request.clone()
    })
}

pub fn setting(
    input: &Input,
    scop: &Scop,
    request: &Request,
    network: Network,
    reordering: Reordering,
) -> model::Result<Setting> {
    let nominal = nominal_sizes(scop)?;
    let value = |it: &(String, i64)| {
        input
            .sizes
            .iter()
            .find(|(name, _)| *name == it.0)
            .unwrap_or(it)
            .clone()
    };
    let (given, mut instances): (Vec<_>, _) = (nominal.iter().map(value).collect(), 0.0);
    for statement in scop.statements.iter().filter(|_| given != nominal) {
        instances += statement.domain.at(&given)?.estimate_count()?;
    }
    let is_test = given != nominal && instances < FEWEST_INSTANCES;
    let is_fixed = request
        .grid
        .iter()
        .chain(request.distributions.iter().flat_map(|it| &it.grid))
        .any(|it| it.shape.is_some());
    Ok(Setting {
        ranks: request
            .fixed_ranks()
            .filter(|_| is_fixed || !is_test && given != nominal)
            .unwrap_or(NOMINAL_RANKS),
        sizes: if is_test { nominal } else { given },
        network,
        reordering,
        is_ambitious: true,
    })
}
