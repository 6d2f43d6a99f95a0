//! The file in which `tune` stores the fastest tiling that it measured:
//!
//! ```toml
//! version = 1
//! tiling = "affine"
//! tile_sizes = [32, 32, 512]
//! ```

use std::fmt;
use std::path::Path;

use clap::ValueEnum;
use itertools::Itertools;
use serde::Deserialize;
use toml::Spanned;

use crate::error::Error;
use crate::options::{LARGEST_TILE_SIZE, Options, Tiling};
use crate::stored::{self, Fault};

const VERSION: u32 = 1;

/// A method of tiling with its sizes. It prints as the flags that ask for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tuning {
    pub tiling: Tiling,
    /// Empty if the method chooses them.
    pub tile_sizes: Vec<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    version: Spanned<u32>,
    tiling: Spanned<String>,
    #[serde(default)]
    tile_sizes: Vec<Spanned<u32>>,
}

impl Tuning {
    pub fn read(path: &Path) -> Result<Tuning, Error> {
        stored::read(path, "tilewright tune", Tuning::from_fields)
    }

    fn from_fields(fields: Fields) -> Result<Tuning, Fault> {
        stored::require_version(&fields.version, VERSION)?;
        let mut tile_sizes = Vec::new();
        for size in &fields.tile_sizes {
            if !(1..=LARGEST_TILE_SIZE).contains(size.get_ref()) {
                return Err(Fault::at(size, "a tile size is from 1 to 2^24"));
            }
            tile_sizes.push(*size.get_ref());
        }
        let name = fields.tiling.get_ref();
        let ignore_case = true;
        let Ok(tiling) = Tiling::from_str(name.trim(), ignore_case) else {
            let message = format!("`{name}` is no value of --tiling");
            return Err(Fault::at(&fields.tiling, message));
        };
        Ok(Tuning { tiling, tile_sizes })
    }

    /// The text of the file, which [`Tuning::read`] reads back.
    pub fn to_toml(&self) -> String {
        format!(
            "version = {VERSION}\ntiling = \"{}\"\ntile_sizes = {:?}\n",
            self.tiling_name(),
            self.tile_sizes
        )
    }

    /// The options, with the tuning in place of what they leave open. Its sizes were measured with
    /// its own method, so another method does not get them.
    pub fn apply(&self, options: &Options) -> Options {
        let mut options = options.clone();
        if options.tiling == Tiling::Auto {
            options.tiling = self.tiling;
        }
        if options.tile_sizes.is_empty() && options.tiling == self.tiling {
            options.tile_sizes.clone_from(&self.tile_sizes);
        }
        options
    }

    fn tiling_name(&self) -> String {
        self.tiling
            .to_possible_value()
            .map(|value| value.get_name().to_owned())
            .unwrap_or_default()
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut flags = format!("--tiling {}", self.tiling_name());
        if !self.tile_sizes.is_empty() {
            flags += &format!(" --tile-size {}", self.tile_sizes.iter().join(","));
        }
        out.pad(&flags)
    }
}
