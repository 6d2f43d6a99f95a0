//! Building the original and the generated program in a temporary folder.
//!
//! Both get the same compiler flags, so that a difference in their outputs is one that we made.

use std::path::{Path, PathBuf};
use std::process::Command;

use tilewright_driver::c_compiler::{self, EnvWords, Language};
use tilewright_driver::settings::{self, Api};
use tilewright_driver::{
    Compilation, Compiled, Decision, Error, Input, Options, Target, Tiling, pipeline, system_error,
};

use super::Job;
use super::process::{self, NVCC, TemporaryFolder};
use super::trace::Trace;
use crate::output::folder_of;

const DEFAULT_RANKS: usize = 2;
const NVCC_FLAGS: EnvWords = EnvWords::new("NVCCFLAGS", "-O3");
const LIBRARIES: EnvWords = EnvWords::new("LDLIBS", "");
const TRACE_FILE: &str = "trace";

pub struct Testbed<'a> {
    job: &'a Job,
    input: &'a Input,
    compilation: &'a Compilation,
    pub folder: TemporaryFolder,
    /// For the `mpi` target.
    pub ranks: Option<usize>,
    /// `None` for as many as OpenMP likes.
    pub threads: Option<usize>,
}

/// Whether small sizes may do without threads and register tiles, as they do in the user's build.
#[derive(Clone, Copy)]
pub enum Shortcuts {
    Taken,
    Off,
}

impl<'a> Testbed<'a> {
    pub fn new(
        job: &'a Job,
        input: &'a Input,
        compilation: &'a Compilation,
    ) -> Result<Self, Error> {
        if input.is_fragment() {
            let why = "a fragment has no `main`; `convert --to toml` makes a kernel file of it, \
                       which runs once its arrays have an `init`";
            return Err(system_error(
                &format!("cannot run {}", input.source.name),
                &why,
            ));
        }
        let mut ranks = None;
        let mut threads = job.threads;
        if compilation.options().target == Target::Mpi {
            ranks = Some(input.ranks(job.ranks, DEFAULT_RANKS)?);
            threads = threads.or(Some(1));
        }
        Ok(Testbed {
            job,
            input,
            compilation,
            folder: TemporaryFolder::new()?,
            ranks,
            threads,
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Builds the untouched program, and returns the command that starts it.
    pub fn build_original(&self) -> Result<Command, Error> {
        let source = if self.input.kernel().is_some() {
            self.folder
                .store("original.c", &self.plain_kernel()?.code)?
        } else {
            self.job.file.clone()
        };
        let as_written = self
            .compilation
            .varied(|options| (options.target, options.device) = (Target::C, None));
        let binary = self.path("original");
        self.build_c(&as_written, &source, &binary)?;
        let mut command = Command::new(binary);
        command.args(&self.job.arguments);
        Ok(command)
    }

    /// What counts as a kernel file's original: its statements in their order, on one thread.
    fn plain_kernel(&self) -> Result<Compiled, Error> {
        let mut options = Options::default();
        options.target = Target::C;
        options.tiling = Tiling::None;
        options.sizes = self.compilation.options().sizes.clone();
        let plain = Compilation::new(options);
        let input = Input::read(&self.job.file, &plain)?;
        Ok(pipeline::translate(&input, &plain)?.compiled)
    }

    /// Builds a generated program in place of the last one, and returns the command that starts it.
    pub fn build_generated(
        &self,
        compiled: &Compiled,
        shortcuts: Shortcuts,
    ) -> Result<Command, Error> {
        let compilation = self.compilation.varied(|options| {
            let switch = match shortcuts {
                Shortcuts::Taken => "TILEWRIGHT_TRACE",
                Shortcuts::Off => "TILEWRIGHT_NO_SHORTCUTS",
            };
            options.definitions.push(switch.to_owned());
            // The generated code is C99.
            if options.standard.as_deref().is_some_and(is_before_c99) {
                options.standard = Some("gnu99".to_owned());
            }
        });
        let name = format!("generated.{}", self.input.language().extension());
        let source = self.folder.store(&name, &compiled.code)?;
        let binary = self.path("generated");
        if let Some(kernels) = &compiled.kernels {
            let kernels = self
                .folder
                .store("generated_kernels.cu", kernels.as_bytes())?;
            self.build_cuda(&compilation, &source, &kernels, &binary)?;
        } else {
            self.build_c(&compilation, &source, &binary)?;
        }

        let mut command = match self.ranks {
            Some(ranks) => process::on_ranks(ranks, &binary)?,
            None => Command::new(&binary),
        };
        command.args(&self.job.arguments);
        if let Some(threads) = self.threads {
            command.env("OMP_NUM_THREADS", threads.to_string());
        }
        command.env("TILEWRIGHT_TRACE", self.folder.store(TRACE_FILE, b"")?);
        Ok(command)
    }

    /// The way that the last generated program took. `decisions` are those that it was made from.
    pub fn read_trace(&self, decisions: &[Decision]) -> Trace {
        let bytes = std::fs::read(self.path(TRACE_FILE)).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        if self.input.kernel().is_some() {
            return Trace::parse(&text, None);
        }
        let lines: Vec<usize> = decisions
            .iter()
            .map(|decision| self.input.line_of(decision.original.span))
            .collect();
        Trace::parse(&text, Some(&lines))
    }

    fn build_c(
        &self,
        compilation: &Compilation,
        source: &Path,
        binary: &Path,
    ) -> Result<(), Error> {
        let mut compiler = self.c_compiler(compilation, source)?;
        add_link_arguments(&mut compiler, compilation.options(), binary)?;
        require_success(&mut compiler, source)
    }

    /// The C compiler makes one object of the C files, and `nvcc` links that with the kernels.
    fn build_cuda(
        &self,
        compilation: &Compilation,
        source: &Path,
        kernels: &Path,
        binary: &Path,
    ) -> Result<(), Error> {
        let object = binary.with_extension("o");
        let mut compiler = self.c_compiler(compilation, source)?;
        compiler.args(["-r", "-nostdlib", "-o"]).arg(&object);
        require_success(&mut compiler, source)?;

        let mut nvcc = process::tool(NVCC)?;
        nvcc.arg("--fmad=false").args(process::words(NVCC_FLAGS)?);
        nvcc.arg(object).arg(kernels);
        let options = compilation.options();
        if options.target == Target::Mpi {
            let wrapper = c_compiler::compiler(Target::Mpi, Language::Cpp);
            nvcc.arg("-ccbin")
                .arg(process::tool(wrapper)?.get_program());
        }
        if options.openmp || settings::has_threads(options.target) {
            nvcc.arg("-Xcompiler=-fopenmp");
        }
        add_link_arguments(&mut nvcc, options, binary)?;
        require_success(&mut nvcc, kernels)
    }

    /// The C compiler with its flags and all C files, but without an output.
    fn c_compiler(&self, compilation: &Compilation, source: &Path) -> Result<Command, Error> {
        let language = self.input.language();
        let mut preprocessing = c_compiler::preprocessing(compilation, language);
        // A file with `std::span` is read as C++20, which need not be the compiler's default.
        if language == Language::Cpp {
            preprocessing.standard = self.input.host().and_then(|host| host.standard.clone());
        }
        let mut command =
            process::tool(c_compiler::compiler(compilation.options().target, language))?;
        // A fused multiply-add rounds once, and the two programs would be fused differently.
        command.arg("-ffp-contract=off");
        command.args(process::words(c_compiler::c_flags(compilation, language))?);
        if preprocessing.has_openmp {
            command.arg("-fopenmp");
        }
        command.args(preprocessing.standard_option());
        // The generated file is elsewhere, and still includes the headers beside the original.
        command.arg("-iquote").arg(folder_of(&self.job.file));
        command.args(preprocessing.arguments());
        // With `./` in front, a file whose name starts with a dash is not taken for an option.
        let here = Path::new(".");
        command.arg(here.join(source));
        command.args(self.job.others.iter().map(|file| here.join(file)));
        Ok(command)
    }
}

fn is_before_c99(standard: &str) -> bool {
    standard.ends_with("89") || standard.ends_with("90")
}

fn add_link_arguments(
    command: &mut Command,
    options: &Options,
    binary: &Path,
) -> Result<(), Error> {
    command.arg("-o").arg(binary);
    command.args(process::words(LIBRARIES)?);
    if settings::gpu_api(options) == Some(Api::OpenCl) {
        command.arg("-lOpenCL");
    }
    command.arg("-lm");
    Ok(())
}

/// Runs a compiler on `source`. Its messages are part of the error if it fails.
fn require_success(compiler: &mut Command, source: &Path) -> Result<(), Error> {
    let output = process::run(compiler)?.output;
    if output.status.success() {
        return Ok(());
    }
    let what = format!(
        "{} failed on {}",
        compiler.get_program().display(),
        source.display()
    );
    let messages = format!("\n{}", String::from_utf8_lossy(&output.stderr).trim_end());
    Err(system_error(&what, &messages))
}
