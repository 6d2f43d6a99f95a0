//! The file in which `calibrate` stores what it measured of a network:
//!
//! ```toml
//! version = 1
//! latency = 2e-6   # seconds for an empty message
//! bandwidth = 1e10 # bytes a second
//! ```

use std::path::Path;

use serde::Deserialize;
use tilewright_comm::Network;
use toml::Spanned;

use crate::error::Error;
use crate::stored::{self, Fault};

const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Calibration {
    version: Spanned<u32>,
    latency: Spanned<f64>,
    bandwidth: Spanned<f64>,
}

pub fn read(path: &Path) -> Result<Network, Error> {
    stored::read(path, "calibrate", |calibration: Calibration| {
        stored::require_version(&calibration.version, VERSION)?;
        Ok(Network {
            latency: positive(&calibration.latency)?,
            bandwidth: positive(&calibration.bandwidth)?,
        })
    })
}

fn positive(field: &Spanned<f64>) -> Result<f64, Fault> {
    let number = *field.get_ref();
    if number.is_normal() && number > 0.0 {
        Ok(number)
    } else {
        Err(Fault::at(field, "this is not a positive number"))
    }
}
