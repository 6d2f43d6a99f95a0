//! The code of a file after planning: trees of C that are not printed yet.

use tilewright_c::Item;
use tilewright_codegen::{self as codegen, RegionCode, Runtime, SourceFile, Splice};

use crate::c_file::Replacements;
use crate::decision::Declined;
use crate::input::Input;
use crate::options::{Options, Target};

#[derive(Clone)]
pub struct Code<'a>(pub(crate) Parts<'a>);

#[derive(Clone)]
pub(crate) enum Parts<'a> {
    /// A library, or a kernel file's program with its `main`.
    Standalone(SourceFile),
    Regions(&'a tilewright_frontend::File, Replacements),
}

impl Code<'_> {
    /// For each decision in turn, the functions that compute its region.
    pub fn trees(&self) -> Vec<&[Item]> {
        match &self.0 {
            Parts::Standalone(file) => file.computations.iter().map(Vec::as_slice).collect(),
            Parts::Regions(..) => self.regions().iter().map(|code| &code.items[..]).collect(),
        }
    }

    /// The same trees, for a test that breaks them on purpose.
    pub fn trees_mut(&mut self) -> Vec<&mut [Item]> {
        match &mut self.0 {
            Parts::Standalone(file) => file
                .computations
                .iter_mut()
                .map(Vec::as_mut_slice)
                .collect(),
            Parts::Regions(_, replacements) => {
                let regions = replacements.regions.iter_mut();
                regions.map(|code| &mut code.items[..]).collect()
            }
        }
    }

    /// The regions that have a model or were marked, and stay as they are.
    pub fn declined(&self) -> &[Declined] {
        match &self.0 {
            Parts::Standalone(_) => &[],
            Parts::Regions(_, replacements) => &replacements.declined,
        }
    }

    /// What replaces each region of a C file. Other code has none.
    pub(crate) fn regions(&self) -> &[RegionCode] {
        match &self.0 {
            Parts::Standalone(_) => &[],
            Parts::Regions(_, replacements) => &replacements.regions,
        }
    }

    pub(crate) fn runtime(&self, input: &Input, options: &Options) -> Runtime {
        match &self.0 {
            Parts::Standalone(file) => file.runtime.clone(),
            Parts::Regions(file, replacements) => {
                splice(input, file, replacements, options).runtime()
            }
        }
    }

    pub(crate) fn print(&self, input: &Input, options: &Options) -> codegen::Printed {
        let runtime_header = options.runtime_header.as_deref();
        match &self.0 {
            Parts::Standalone(file) => file.print(runtime_header),
            Parts::Regions(file, replacements) => {
                splice(input, file, replacements, options).print(runtime_header)
            }
        }
    }
}

fn splice<'a>(
    input: &'a Input,
    file: &'a tilewright_frontend::File,
    replacements: &'a Replacements,
    options: &Options,
) -> Splice<'a> {
    let has_ranks = options.target == Target::Mpi;
    Splice {
        source: &input.source,
        host: &file.host,
        regions: &replacements.regions,
        has_ranks,
    }
}
