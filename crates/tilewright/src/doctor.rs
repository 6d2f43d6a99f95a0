//! `doctor`: tries each tool that Tilewright can use, and says how to get those that are missing.
//!
//! A tool counts as found only if a tiny program can be built and run with it.

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use tilewright_driver::Error;
use tilewright_driver::c_compiler::{CC, EnvWords, MPICC};
use tilewright_frontend::{self as frontend, Preprocessing};
use tilewright_model::Source;

use crate::output;
use crate::run::process::{self, NVCC, TemporaryFolder};

const REGION_PROBE: &str = "
#include <stddef.h>
void f(size_t n, int *a) {
#pragma scop
    for (size_t i = 0; i < n; i++) a[i] = 0;
#pragma endscop
}
";

const OPENMP_PROBE: &str = r#"
#include <omp.h>
#include <stdio.h>
int main(void) {
    printf("OpenMP with %d threads", omp_get_max_threads());
}
"#;

const MPI_PROBE: &str = "
#include <mpi.h>
#include <stdio.h>
int main(void) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length, rank;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Get_library_version(version, &length);
    if (rank == 0) puts(version);
    return MPI_Finalize();
}
";

const OPENCL_PROBE: &str = r#"
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
int main(void) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    clGetPlatformIDs(16, platforms, &count);
    for (cl_uint next = 0; next < count && next < 16; next++) {
        cl_device_id device;
        char name[256];
        if (clGetDeviceIDs(platforms[next], CL_DEVICE_TYPE_ALL, 1, &device, 0) == CL_SUCCESS
            && clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, 0) == CL_SUCCESS)
            return puts(name) < 0;
    }
    fputs("there is no device", stderr);
    return 1;
}
"#;

/// What was found, or why it does not work.
type Finding = Result<String, String>;

struct Tool {
    name: &'static str,
    purpose: &'static str,
    remedy: &'static str,
    /// Whether it is needed to compile and run a C file for the default target.
    is_essential: bool,
    probe: fn(&TemporaryFolder) -> Finding,
}

const TOOLS: [Tool; 6] = [
    Tool {
        name: "fast isl",
        purpose: "planning in good time",
        remedy: "clone the repository, and there run `cargo install --locked --path crates/tilewright`",
        is_essential: false,
        probe: probe_isl,
    },
    Tool {
        name: "libclang",
        purpose: "reading C",
        remedy: "apt install libclang-19-dev, or set LIBCLANG_PATH",
        is_essential: true,
        probe: probe_libclang,
    },
    Tool {
        name: "C compiler",
        purpose: "`run` and `tune`",
        remedy: "apt install build-essential, or set CC",
        is_essential: true,
        probe: probe_c_compiler,
    },
    Tool {
        name: "MPI",
        purpose: "--target mpi",
        remedy: "apt install openmpi-bin libopenmpi-dev, or set MPICC and MPIRUN",
        is_essential: false,
        probe: probe_mpi,
    },
    Tool {
        name: "OpenCL",
        purpose: "--target opencl",
        remedy: "apt install ocl-icd-opencl-dev, and your GPU's driver or pocl-opencl-icd",
        is_essential: false,
        probe: probe_opencl,
    },
    Tool {
        name: "nvcc",
        purpose: "--target cuda",
        remedy: "install NVIDIA's CUDA toolkit, or set NVCC",
        is_essential: false,
        probe: probe_nvcc,
    },
];

/// The exit status is 0 if the essential tools work.
pub fn execute() -> Result<ExitCode, Error> {
    let folder = TemporaryFolder::new()?;
    let mut status = ExitCode::SUCCESS;
    for tool in TOOLS {
        let name = tool.name;
        let text = match (tool.probe)(&folder) {
            Ok(found) => format!("found    {name:<11} {found}\n"),
            Err(why) => {
                if tool.is_essential {
                    status = ExitCode::FAILURE;
                }
                let advice = format!("It is needed for {}: {}", tool.purpose, tool.remedy);
                format!("missing  {name:<11} {why}\n{:21}{advice}\n", "")
            }
        };
        output::print(text.as_bytes())?;
    }
    Ok(status)
}

/// Cargo reads the repository's settings for isl only if it is run in a checkout.
fn probe_isl(_: &TemporaryFolder) -> Finding {
    if tilewright_isl::has_fast_integers() {
        Ok("built in, with small integers in machine words".to_owned())
    } else {
        Err("this build has slow integers, as one by `cargo install --git` does".to_owned())
    }
}

fn probe_libclang(_: &TemporaryFolder) -> Finding {
    let source = Source::new("probe.c".to_owned(), REGION_PROBE.trim_start().into());
    match frontend::read(&source, &Preprocessing::default()) {
        Ok(_) => Ok("version 17 or later, with its headers".to_owned()),
        Err(error) => Err(error.to_string()),
    }
}

fn probe_c_compiler(folder: &TemporaryFolder) -> Finding {
    let binary = build(folder, CC, OPENMP_PROBE, "-fopenmp")?;
    run(&mut Command::new(binary))
}

fn probe_mpi(folder: &TemporaryFolder) -> Finding {
    let binary = build(folder, MPICC, MPI_PROBE, "-fopenmp")?;
    run(&mut process::on_ranks(2, &binary).map_err(reason)?)
}

fn probe_opencl(folder: &TemporaryFolder) -> Finding {
    let binary = build(folder, CC, OPENCL_PROBE, "-lOpenCL")?;
    run(&mut Command::new(binary))
}

fn probe_nvcc(_: &TemporaryFolder) -> Finding {
    run(process::tool(NVCC).map_err(reason)?.arg("--version"))
}

fn build(
    folder: &TemporaryFolder,
    compiler: EnvWords,
    code: &str,
    flag: &str,
) -> Result<PathBuf, String> {
    let source = folder
        .store("probe.c", code.trim_start().as_bytes())
        .map_err(reason)?;
    let binary = folder.path().join("probe");
    let mut command = process::tool(compiler).map_err(reason)?;
    run(command.arg(source).arg("-o").arg(&binary).arg(flag))?;
    Ok(binary)
}

/// One line of what the command prints, or of its complaint if it fails.
fn run(command: &mut Command) -> Finding {
    let output = process::run(command).map_err(reason)?.output;
    if output.status.success() {
        Ok(telling_line(&output.stdout))
    } else {
        Err(telling_line(&output.stderr))
    }
}

/// The line with a compiler's error or with nvcc's release, or else the first.
fn telling_line(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let line = text
        .lines()
        .find(|line| line.contains("error") || line.contains("release"))
        .or(text.lines().next());
    format!("{:.90}", line.unwrap_or_default())
}

fn reason(error: Error) -> String {
    error.to_string().trim_start_matches("error: ").to_owned()
}
