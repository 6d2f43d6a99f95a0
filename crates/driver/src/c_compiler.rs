//! The C compiler that will build the output.
//!
//! The front end must read a file as that compiler will. For example, with `CFLAGS=-mavx2` the
//! compiler defines `__AVX2__`, and the file may choose its loops by that macro.

use tilewright_frontend::Preprocessing;

use crate::compilation::Compilation;
use crate::options::Target;
use crate::settings;

/// Words of a command line that an environment variable may replace, as `CC` replaces `cc`.
#[derive(Debug, Clone, Copy)]
pub struct EnvWords {
    pub variable: &'static str,
    pub default: &'static str,
}

pub const CC: EnvWords = EnvWords::new("CC", "cc");
pub const MPICC: EnvWords = EnvWords::new("MPICC", "mpicc");

impl EnvWords {
    pub const fn new(variable: &'static str, default: &'static str) -> Self {
        EnvWords { variable, default }
    }

    /// The words, split as a shell would split them. `None` if a quote is not closed.
    pub fn words(self) -> Option<Vec<String>> {
        match std::env::var(self.variable) {
            Ok(text) if !text.trim().is_empty() => shlex::split(&text),
            _ => shlex::split(self.default),
        }
    }
}

/// The compiler for the target's C.
pub fn compiler(target: Target) -> EnvWords {
    if target == Target::Mpi { MPICC } else { CC }
}

/// The flags that the compiler is given.
pub fn c_flags(compilation: &Compilation) -> EnvWords {
    EnvWords::new("CFLAGS", compilation.default_c_flags())
}

/// How the front end is to read C.
pub fn preprocessing(compilation: &Compilation) -> Preprocessing {
    let options = compilation.options();
    let mut command = compiler(options.target).words().unwrap_or_default();
    command.extend(c_flags(compilation).words().unwrap_or_default());
    if let Some(build_command) = compilation.build_command() {
        command = build_command.to_vec();
    }
    Preprocessing {
        include_folders: options.include_folders.clone(),
        system_folders: options.system_folders.clone(),
        forced_includes: options.forced_includes.clone(),
        definitions: options.definitions.clone(),
        undefinitions: options.undefinitions.clone(),
        standard: options.standard.clone(),
        has_openmp: options.openmp || settings::has_threads(options.target),
        compiler: command,
    }
}
