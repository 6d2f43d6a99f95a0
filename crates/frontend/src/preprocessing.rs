//! The options under which a C file is read, and the macros that its compiler defines by itself.
//!
//! A file that tests `#ifdef __AVX2__` has to be read as the build's compiler will read it. So that
//! compiler is asked for its macros with `-dM -E`, and libclang gets those that the file names.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tilewright_c::Language;

use crate::text::Texts;

/// The version of OpenMP that the generated code needs, for when there is no compiler to ask.
const OPENMP: &str = "_OPENMP=201511";

/// The preprocessor's options.
#[derive(Debug, Clone, Default)]
pub struct Preprocessing {
    pub include_folders: Vec<PathBuf>,
    pub system_folders: Vec<PathBuf>,
    /// Read before the file itself.
    pub forced_includes: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub definitions: Vec<String>,
    /// Undefined before the `definitions` are made.
    pub undefinitions: Vec<String>,
    /// Such as `c11`.
    pub standard: Option<String>,
    pub has_openmp: bool,
    /// The compiler that will build the output, and its options. If this is empty, the macros are
    /// those of libclang.
    pub compiler: Vec<String>,
}

impl Preprocessing {
    /// The options that find headers and set macros, as any C compiler takes them.
    pub fn arguments(&self) -> Vec<String> {
        let mut arguments = Vec::new();
        let path_options = [
            ("-I", &self.include_folders),
            ("-isystem", &self.system_folders),
            ("-include", &self.forced_includes),
        ];
        for (option, paths) in path_options {
            for path in paths {
                arguments.extend([option.to_owned(), path.display().to_string()]);
            }
        }
        for name in &self.undefinitions {
            arguments.push(format!("-U{name}"));
        }
        for definition in &self.definitions {
            arguments.push(format!("-D{definition}"));
        }
        arguments
    }

    /// `-std`, in the spelling of C23 that older compilers know too.
    pub fn standard_option(&self) -> Option<String> {
        let standard = self.standard.as_ref()?;
        let spelling = standard
            .replace("c23", "c2x")
            .replace("gnu23", "gnu2x")
            .replace("++23", "++2b");
        Some(format!("-std={spelling}"))
    }

    pub(crate) fn arguments_for_libclang(&self) -> Vec<String> {
        let mut arguments = Vec::new();
        // Under `-fopenmp` libclang would hide the statements below each directive.
        if self.has_openmp {
            arguments.push(format!("-D{OPENMP}"));
        }
        arguments.extend(self.standard_option());
        arguments.extend(self.arguments());
        arguments
    }

    /// The macros that the compiler defines by itself, or `None` if it cannot be asked.
    fn ask_compiler(&self, language: Language) -> Option<BTreeMap<String, String>> {
        let (program, options) = self.compiler.split_first()?;
        let mut command = Command::new(program);
        command.args(options).args(self.standard_option());
        if self.has_openmp {
            command.arg("-fopenmp");
        }
        command.args(["-dM", "-E", language.option(), "/dev/null"]);
        let output = command.stdin(Stdio::null()).output().ok()?;
        if !output.status.success() {
            return None;
        }
        let mut macros = BTreeMap::new();
        for line in String::from_utf8_lossy(&output.stdout).lines() {
            if let Some(definition) = line.strip_prefix("#define ")
                && let Some((name, value)) = definition.split_once(' ')
            {
                macros.insert(name.to_owned(), value.to_owned());
            }
        }
        Some(macros)
    }
}

/// Gives libclang the C compiler's own macros, as far as the user's files name them.
///
/// The system's headers would not parse if libclang passed for that compiler in everything.
pub(crate) struct Predefined<'p> {
    preprocessing: &'p Preprocessing,
    language: Language,
    /// The compiler is asked when the first name needs it.
    of_compiler: OnceCell<Option<BTreeMap<String, String>>>,
    /// The names that have their options already.
    settled: BTreeSet<String>,
}

impl<'p> Predefined<'p> {
    pub fn new(preprocessing: &'p Preprocessing, language: Language) -> Self {
        let mut settled = BTreeSet::from_iter(preprocessing.undefinitions.iter().cloned());
        for definition in &preprocessing.definitions {
            let name = definition.split(['=', '(']).next().unwrap_or_default();
            settled.insert(name.to_owned());
        }
        Predefined {
            preprocessing,
            language,
            of_compiler: OnceCell::new(),
            settled,
        }
    }

    /// `-U` and `-D` for the names that these files have and no earlier ones had.
    pub fn options_for(&mut self, texts: &Texts) -> Vec<String> {
        let mut options = Vec::new();
        for name in texts.identifiers() {
            // These say what libclang itself can parse.
            let is_of_standard = name == "__cplusplus" || name.starts_with("__cpp_");
            if !name.starts_with('_') || is_of_standard || self.settled.contains(name) {
                continue;
            }
            self.settled.insert(name.to_owned());
            let Some(of_compiler) = self
                .of_compiler
                .get_or_init(|| self.preprocessing.ask_compiler(self.language))
            else {
                break;
            };
            let wanted = of_compiler.get(name).map(String::as_str);
            if wanted == texts.macros.built_in(name) {
                continue;
            }
            options.push(format!("-U{name}"));
            if let Some(value) = wanted {
                options.push(format!("-D{name}={value}"));
            }
        }
        options
    }
}
