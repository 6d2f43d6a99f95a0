//! OpenCL and CUDA. Both get the same kernels and the same host code, in words that each defines
//! as macros. They differ in where the kernels' text goes, and in the driver behind the run-time.

mod device;
mod host;
mod launch;
mod narrow;
mod numbering;
mod partials;
mod points;
mod portable;
mod products;

use itertools::Itertools;
use tilewright_c::{self as c, DeviceCode, DeviceLanguage, Function, Item, Stmt, Type, print};
use tilewright_gpu::Mapping;
use tilewright_model::Result;

pub use portable::check_portable;

use crate::runtime::files;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    OpenCl,
    Cuda,
}

/// How long a region's arrays stay on the device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stay {
    OneCall,
    /// Until one of the user's statements needs them.
    UntilHooksAsk,
    /// Until the rank sends them, or its region ends.
    UntilSent,
}

/// A region for a device: its kernels, and the host's loops that launch them.
#[derive(Debug, Clone)]
pub struct Offload {
    mapping: Mapping,
    api: Api,
    stay: Stay,
    kernels: Vec<launch::Entry>,
    launches: Vec<Stmt>,
}

impl Offload {
    pub fn new(mapping: Mapping, api: Api, stay: Stay) -> Result<Offload> {
        let launch::Launches { kernels, loops } = launch::launches(&mapping)?;
        Ok(Offload {
            mapping,
            api,
            stay,
            kernels,
            launches: loops,
        })
    }

    pub fn mapping(&self) -> &Mapping {
        &self.mapping
    }

    pub fn stay(&self) -> Stay {
        self.stay
    }

    fn functions(&self) -> impl Iterator<Item = Function> {
        self.kernels.iter().map(|kernel| kernel.function.clone())
    }

    fn kernel_text(&self) -> String {
        print::items(&self.functions().map(Item::Function).collect_vec())
    }

    /// Names the kernels by their FNV-1a hash, so that those of two files do not clash in a program.
    fn cuda_name(&self) -> String {
        let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
        for byte in self.kernel_text().bytes() {
            hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
        format!("tw_cuda_kernels_{hash:016x}")
    }

    /// `tw_compute<tag>(tw_size, tw_arrays)`, after all that it needs.
    pub(crate) fn items(&self, tag: &str) -> Result<Vec<Item>> {
        let (language, name) = match self.api {
            Api::OpenCl => (DeviceLanguage::OpenCl, format!("tw_opencl_source{tag}")),
            Api::Cuda => (DeviceLanguage::Cuda, self.cuda_name()),
        };
        let host = host::items(self, &name, tag)?;
        let kernels = Item::Device(DeviceCode {
            language,
            name,
            kernels: self.functions().collect(),
        });
        Ok([kernels].into_iter().chain(host).collect())
    }
}

/// The second file of the CUDA target: the kernels of all regions, and the driver.
pub fn cuda_kernels<'a>(offloads: impl IntoIterator<Item = &'a Offload>) -> String {
    let mut text = "/* Tilewright made these kernels. \
                    nvcc builds them together with the C file of the same name. */\n"
        .to_owned();
    text += &[files!("cuda_dialect.cuh"), files!("driver.h"), ""].join("\n");
    let distinct = offloads
        .into_iter()
        .unique_by(|offload| offload.cuda_name());
    for (number, offload) in (1..).zip(distinct) {
        let namespace = format!("tw_region{number}");
        text += &format!(
            "namespace {namespace} {{\n\n{}}}\n\n",
            offload.kernel_text()
        );
        let address = Type::Void.constant().pointer();
        let mut addresses = Vec::new();
        for kernel in &offload.kernels {
            // A kernel that is never narrow may have constants that no `int` holds.
            let narrow = if kernel.narrow_limit > 0 {
                "int"
            } else {
                "long"
            };
            for index_type in [narrow, "long"] {
                let function = format!("{namespace}::{}<{index_type}>", kernel.function.name);
                addresses.push(c::name(function).cast(address.clone()));
            }
        }
        let table = c::declare(address.clone().constant().array(), offload.cuda_name());
        text += "TW_DRIVER ";
        text += &print::items(&[Item::Variable(table.with_value(c::list(addresses)))]);
    }
    text + files!("cuda.cu")
}
