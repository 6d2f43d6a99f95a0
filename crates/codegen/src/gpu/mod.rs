//! OpenCL and CUDA. Both get the same kernels and the same host code, in words that each defines
//! as macros. They differ in where the kernels' text goes, and in the driver behind the run-time.

mod copies;
mod device;
mod host;
mod points;
mod portable;
mod products;

use itertools::Itertools;
use tilewright_gpu::Mapping;
use tilewright_model::{Result, Type};

pub use portable::check_portable;

use crate::Work;
use crate::code::Code;

macro_rules! runtime {
    ($($name:literal),*) => { concat!($(include_str!(concat!("../../runtime/", $name))),*) };
}

/// The declarations and definitions of each target's run-time in the C file.
pub(crate) const OPENCL: (&str, &str) = (
    runtime!("opencl.h", "driver.h", "gpu.h"),
    runtime!("gpu.c", "opencl.c"),
);
pub(crate) const CUDA: (&str, &str) = (runtime!("cuda.h", "driver.h", "gpu.h"), runtime!("gpu.c"));

/// What generated functions mention if they need that run-time.
pub(crate) const OPENCL_SIGN: &str = "tw_opencl_source";
pub(crate) const CUDA_SIGN: &str = "tw_cuda_kernels";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    OpenCl,
    Cuda,
}

/// A region for a device, with the text of its kernels and of the loops that launch them.
#[derive(Debug, Clone)]
pub struct Offload {
    mapping: Mapping,
    api: Api,
    kernels: Code,
    launches: Code,
}

fn kernel_name(number: usize) -> String {
    format!("tw_kernel{number}")
}

impl Offload {
    pub fn new(mapping: Mapping, api: Api) -> Result<Offload> {
        let (kernels, launches) = host::launches(&mapping)?;
        Ok(Offload {
            mapping,
            api,
            kernels,
            launches,
        })
    }

    pub fn mapping(&self) -> &Mapping {
        &self.mapping
    }

    /// Names the kernels by their text, so that those of different files do not clash in one program.
    fn cuda_name(&self) -> String {
        let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        format!(
            "{CUDA_SIGN}_{:016x}",
            self.kernels
                .to_string()
                .bytes()
                .fold(0xcbf2_9ce4_8422_2325, mix)
        )
    }

    /// Defines `tw_compute<tag>(tw_size, tw_arrays)` and what it needs.
    pub(crate) fn functions(&self, tag: &str, code: &mut Code) -> Result<()> {
        let text = match self.api {
            Api::OpenCl => {
                let name = format!("{OPENCL_SIGN}{tag}");
                let source = self.kernels.to_string();
                code.line(format!("static const char {name}[] ="));
                for line in source.trim_end().lines() {
                    code.line(format!(
                        "  \"{}\\n\"",
                        line.replace('\\', "\\\\").replace('"', "\\\"")
                    ));
                }
                code.line("  ;");
                name
            }
            Api::Cuda => {
                code.line(format!("extern const void *const {}[];", self.cuda_name()));
                self.cuda_name()
            }
        };
        code.blank();
        let scop = self.mapping.plan().scop();
        let needs_double = scop
            .statements
            .iter()
            .flat_map(portable::terms)
            .any(|term| term.ty == Type::Double);
        host::functions(
            &self.mapping,
            &text,
            needs_double,
            &self.launches,
            tag,
            code,
        )
    }
}

/// The second file of the CUDA target: the kernels of all regions, and the driver.
pub fn cuda_kernels<'a>(regions: impl IntoIterator<Item = &'a Work>) -> String {
    let mut code = Code::default();
    let offloads = regions.into_iter().filter_map(|work| {
        if let Work::Device(it) = work {
            Some(it)
        } else {
            None
        }
    });
    for (number, offload) in (1..).zip(offloads.unique_by(|offload| offload.cuda_name())) {
        code.line(format!("namespace tw_region{number} {{"));
        code.blank();
        code.append(&offload.kernels);
        code.line("}");
        code.blank();
        let mut table = Code::default();
        for kernel in 0..offload.mapping.kernels().len() {
            table.line(format!(
                "(const void *)tw_region{number}::{},",
                kernel_name(kernel)
            ));
        }
        code.line(format!(
            "TW_DRIVER const void *const {}[] = {{",
            offload.cuda_name()
        ));
        code.indented(&table);
        code.line("};");
        code.blank();
    }
    let head = "/* Tilewright made these kernels. nvcc builds them together with the C file of the same name. */";
    format!(
        "{head}\n{}\n{}\n{code}{}",
        runtime!("cuda_dialect.cuh"),
        runtime!("driver.h"),
        runtime!("cuda.cu")
    )
}
