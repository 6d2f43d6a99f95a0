//! `doctor`: tries each tool that Tilewright can use, and says how to get those that are missing.

use std::path::Path;
use std::process::{Command, ExitCode};

use tilewright_frontend::{self as frontend, Preprocessing};
use tilewright_model::Source;

use crate::run::workshop::{launcher, program, store, temporary_folder, timed};
use crate::{Error, output};

const THREADS: &str = "#include <omp.h>\n#include <stdio.h>\nint main(void) { printf(\"OpenMP with %d threads\", omp_get_max_threads()); }";
const RANKS: &str = "#include <mpi.h>\n#include <stdio.h>\nint main(void) { char text[MPI_MAX_LIBRARY_VERSION_STRING]; int length, rank;\n\
    MPI_Init(0, 0); MPI_Comm_rank(MPI_COMM_WORLD, &rank); MPI_Get_library_version(text, &length);\n\
    if (!rank) puts(text); return MPI_Finalize(); }";
const DEVICE: &str = "#define CL_TARGET_OPENCL_VERSION 120\n#include <CL/cl.h>\n#include <stdio.h>\n\
    int main(void) { cl_platform_id all[16]; cl_uint count = 0; cl_device_id device; char name[256];\n\
    clGetPlatformIDs(16, all, &count); for (cl_uint next = 0; next < count && next < 16; next++)\n\
    if (!clGetDeviceIDs(all[next], CL_DEVICE_TYPE_ALL, 1, &device, 0) && !clGetDeviceInfo(device, CL_DEVICE_NAME, 256, name, 0))\n\
    return puts(name) < 0; fputs(\"there is no device\", stderr); return 1; }";

/// What was found, or why it does not work.
type Finding = Result<String, String>;

/// The exit status is 0 if C files can be compiled and run for the default target.
pub fn execute() -> Result<ExitCode, Error> {
    let folder = temporary_folder()?;
    let built =
        |compiler: [&str; 2], text: &str, flag: &str| build(folder.path(), compiler, text, flag);
    let findings = [
        (
            "libclang",
            "reading C",
            libclang(),
            "apt install libclang-19-dev, or set LIBCLANG_PATH",
        ),
        (
            "C compiler",
            "`run` and `tune`",
            built(["CC", "cc"], THREADS, "-fopenmp")
                .and_then(|it| first_line(Ok(Command::new(it)))),
            "apt install build-essential, or set CC",
        ),
        (
            "MPI",
            "--target mpi",
            built(["MPICC", "mpicc"], RANKS, "-fopenmp")
                .and_then(|it| first_line(launcher(2, &it))),
            "apt install openmpi-bin libopenmpi-dev, or set MPICC and MPIRUN",
        ),
        (
            "OpenCL",
            "--target opencl",
            built(["CC", "cc"], DEVICE, "-lOpenCL").and_then(|it| first_line(Ok(Command::new(it)))),
            "apt install ocl-icd-opencl-dev, and your GPU's driver or pocl-opencl-icd",
        ),
        (
            "nvcc",
            "--target cuda",
            first_line(program("NVCC", "nvcc").map(|it| with(it, "--version"))),
            "install NVIDIA's CUDA toolkit, or set NVCC",
        ),
    ];
    for (tool, purpose, finding, remedy) in &findings {
        let line = match finding {
            Ok(found) => format!("found    {tool:<11} {found}\n"),
            Err(why) => format!(
                "missing  {tool:<11} {why}\n{:21}It is needed for {purpose}: {remedy}\n",
                ""
            ),
        };
        output::print(line.as_bytes())?;
    }
    Ok(if findings[..2].iter().all(|it| it.2.is_ok()) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn with(mut command: Command, argument: impl AsRef<std::ffi::OsStr>) -> Command {
    command.arg(argument);
    command
}

fn libclang() -> Finding {
    let text = "#include <stddef.h>\nvoid f(size_t n, int *a) {\n#pragma scop\nfor (size_t i = 0; i < n; i++) a[i] = 0;\n#pragma endscop\n}\n";
    let source = Source {
        name: "probe.c".to_owned(),
        bytes: text.into(),
    };
    let file = frontend::read(&source, &Preprocessing::default());
    file.map(|_| "version 17 or later, with its headers".to_owned())
        .map_err(|error| error.to_string())
}

fn build(
    folder: &Path,
    [variable, default]: [&str; 2],
    text: &str,
    flag: &str,
) -> Result<std::path::PathBuf, String> {
    let binary = folder.join("probe");
    let command = store(folder.join("probe.c"), text.as_bytes()).and_then(|source| {
        let mut command = program(variable, default)?;
        command.arg(source).arg("-o").arg(&binary).arg(flag);
        Ok(command)
    });
    first_line(command).map(|_| binary)
}

fn first_line(command: Result<Command, Error>) -> Finding {
    let ran = command.and_then(|mut command| timed(&mut command));
    let (output, _) =
        ran.map_err(|error| error.to_string().trim_start_matches("error: ").to_owned())?;
    let line = |bytes: &[u8]| {
        let text = String::from_utf8_lossy(bytes).into_owned();
        let telling = text
            .lines()
            .find(|line| line.contains("error") || line.contains("release"));
        format!(
            "{:.90}",
            telling.or(text.lines().next()).unwrap_or_default()
        )
    };
    if output.status.success() {
        Ok(line(&output.stdout))
    } else {
        Err(line(&output.stderr))
    }
}
