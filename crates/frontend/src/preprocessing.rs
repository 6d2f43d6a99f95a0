//! The options under which a C file is read, and the macros that its compiler defines by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::{Command, Stdio};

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
    /// The compiler that will build the output, and its options. If empty, the macros are libclang's.
    pub compiler: Vec<String>,
}

impl Preprocessing {
    /// The options that find headers and set macros, as any C compiler takes them.
    pub fn arguments(&self) -> Vec<String> {
        let mut arguments = Vec::new();
        let paths = [
            ("-I", &self.include_folders),
            ("-isystem", &self.system_folders),
            ("-include", &self.forced_includes),
        ];
        for (option, paths) in paths {
            arguments.extend(
                paths
                    .iter()
                    .flat_map(|path| [option.to_owned(), path.display().to_string()]),
            );
        }
        arguments.extend(self.undefinitions.iter().map(|name| format!("-U{name}")));
        arguments.extend(
            self.definitions
                .iter()
                .map(|definition| format!("-D{definition}")),
        );
        arguments
    }

    /// `-std`, in the spelling of C23 that older compilers know too.
    pub fn standard_option(&self) -> Option<String> {
        self.standard.as_ref().map(|standard| {
            format!(
                "-std={}",
                standard.replace("c23", "c2x").replace("gnu23", "gnu2x")
            )
        })
    }

    /// Under `-fopenmp` libclang would hide the statements below each directive, so it gets only the macro.
    pub(crate) fn arguments_for_libclang(&self) -> Vec<String> {
        let openmp = self.has_openmp.then(|| format!("-D{OPENMP}"));
        openmp
            .into_iter()
            .chain(self.standard_option())
            .chain(self.arguments())
            .collect()
    }

    /// The macros that the compiler defines by itself, or `None` if it cannot be asked.
    fn ask_compiler(&self) -> Option<BTreeMap<String, String>> {
        let (program, options) = self.compiler.split_first()?;
        let mut command = Command::new(program);
        command
            .args(options)
            .args(self.standard_option())
            .args(self.has_openmp.then_some("-fopenmp"));
        let output = command
            .args(["-dM", "-E", "-xc", "/dev/null"])
            .stdin(Stdio::null())
            .output()
            .ok()?;
        let listing = String::from_utf8_lossy(&output.stdout);
        let definitions = listing
            .lines()
            .filter_map(|line| line.strip_prefix("#define ")?.split_once(' '));
        output.status.success().then(|| {
            definitions
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect()
        })
    }
}

/// Gives libclang the C compiler's own macros, such as `__GNUC__` or `__AVX2__`, as far as the user's files name them.
///
/// The system's headers would not parse if libclang passed for that compiler in everything.
pub(crate) struct Predefined<'p> {
    preprocessing: &'p Preprocessing,
    /// The compiler is asked when the first name needs it.
    of_compiler: std::cell::OnceCell<Option<BTreeMap<String, String>>>,
    /// The names that have their options already.
    settled: BTreeSet<String>,
}

impl<'p> Predefined<'p> {
    pub fn new(preprocessing: &'p Preprocessing) -> Self {
        let defined = preprocessing
            .definitions
            .iter()
            .filter_map(|definition| definition.split(['=', '(']).next());
        let settled = defined
            .map(String::from)
            .chain(preprocessing.undefinitions.iter().cloned())
            .collect();
        Predefined {
            preprocessing,
            of_compiler: Default::default(),
            settled,
        }
    }

    /// `-U` and `-D` for the names that these files have and no earlier ones had.
    pub fn options_for(&mut self, texts: &Texts) -> Vec<String> {
        let mut options = Vec::new();
        for name in texts
            .identifiers()
            .into_iter()
            .filter(|name| name.starts_with('_'))
        {
            if !self.settled.insert(name.to_owned()) {
                continue;
            }
            let Some(of_compiler) = self
                .of_compiler
                .get_or_init(|| self.preprocessing.ask_compiler())
            else {
                break;
            };
            let wanted = of_compiler.get(name).map(String::as_str);
            if wanted != texts.macros.built_in(name) {
                options.push(format!("-U{name}"));
                options.extend(wanted.map(|value| format!("-D{name}={value}")));
            }
        }
        options
    }
}
