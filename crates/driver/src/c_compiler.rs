//! The C compiler that will build the output.
//!
//! The front end must read a file as that compiler will. For example, with `CFLAGS=-mavx2` the
//! compiler defines `__AVX2__`, and the file may choose its loops by that macro.

pub use tilewright_c::Language;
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
pub const CXX: EnvWords = EnvWords::new("CXX", "c++");
pub const MPICXX: EnvWords = EnvWords::new("MPICXX", "mpicxx");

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

/// The compiler for the target's output.
pub fn compiler(target: Target, language: Language) -> EnvWords {
    match (language, target == Target::Mpi) {
        (Language::C, false) => CC,
        (Language::C, true) => MPICC,
        (Language::Cpp, false) => CXX,
        (Language::Cpp, true) => MPICXX,
    }
}

/// The flags that the compiler is given.
pub fn c_flags(compilation: &Compilation, language: Language) -> EnvWords {
    let variable = match language {
        Language::C => "CFLAGS",
        Language::Cpp => "CXXFLAGS",
    };
    EnvWords::new(variable, compilation.default_c_flags())
}

/// How the front end is to read the file.
pub fn preprocessing(compilation: &Compilation, language: Language) -> Preprocessing {
    let options = compilation.options();
    let mut command = compiler(options.target, language)
        .words()
        .unwrap_or_default();
    command.extend(c_flags(compilation, language).words().unwrap_or_default());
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
