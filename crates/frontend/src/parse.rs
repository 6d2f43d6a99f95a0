//! Running libclang on a file, under options that make it read what the C compiler will read.
//!
//! The user's options are not always enough. The compiler finds `omp.h` by itself, may take C23 or
//! C++20 for granted, and has macros of its own. So the file is parsed again for as long as the last attempt
//! shows that an option is missing.

use std::process::Command;

use tilewright_c::Language;
use tilewright_model::{Error, Result, Source, Span};

use crate::clang::{Diagnostic, Location, Unit};
use crate::preprocessing::{Predefined, Preprocessing};
use crate::text::Texts;

/// What gcc accepts with a warning, clang must accept too.
const LENIENT: [&str; 7] = [
    "-w",
    "-ferror-limit=0",
    "-Wno-implicit-function-declaration",
    "-Wno-implicit-int",
    "-Wno-int-conversion",
    "-Wno-incompatible-function-pointer-types",
    "-Wno-return-type",
];

/// Keywords of C23, the default of newer compilers, as libclang quotes them when it misses them.
const C23_WORDS: [&str; 3] = ["'bool'", "'true'", "'false'"];

/// libclang with the options under which it reads one file.
pub struct Parser {
    arguments: Vec<String>,
}

impl Parser {
    /// With the user's options alone.
    pub fn lenient(preprocessing: &Preprocessing) -> Parser {
        Parser::in_language(Language::C, preprocessing)
    }

    fn in_language(language: Language, preprocessing: &Preprocessing) -> Parser {
        let mut arguments = vec![language.option().to_owned()];
        arguments.extend(LENIENT.map(String::from));
        arguments.extend(preprocessing.arguments_for_libclang());
        Parser { arguments }
    }

    /// Finds the options under which libclang reads the file as the C compiler will, and parses it.
    pub fn for_file(source: &Source, preprocessing: &Preprocessing) -> Result<(Parser, Unit)> {
        let language = Language::of(&source.name, preprocessing.standard.as_deref());
        let mut parser = Parser::in_language(language, preprocessing);
        let mut predefined = Predefined::new(preprocessing, language);
        let mut has_compilers_folders = false;
        let mut has_standard = preprocessing.standard.is_some();
        loop {
            let unit = parser.parse(source)?;
            let errors = unit.errors();
            let complains_of =
                |words: &str| errors.iter().any(|error| error.message.contains(words));

            let mut missing = Vec::new();
            if !has_compilers_folders && complains_of("file not found") {
                has_compilers_folders = true;
                for folder in compilers_folders() {
                    missing.extend(["-idirafter".to_owned(), folder]);
                }
            } else if !has_standard && language == Language::Cpp && !errors.is_empty() {
                has_standard = true;
                missing.push("-std=gnu++20".to_owned());
            } else if !has_standard && C23_WORDS.into_iter().any(complains_of) {
                has_standard = true;
                missing.push("-std=gnu2x".to_owned());
            }
            // Other macros may bring in other headers, which may test further macros.
            missing.extend(predefined.options_for(&Texts::new(&unit, &preprocessing.definitions)));

            if missing.is_empty() {
                return match errors.into_iter().next() {
                    Some(error) => Err(not_valid(error, language)),
                    None => Ok((parser, unit)),
                };
            }
            parser.arguments.extend(missing);
        }
    }

    pub fn parse(&self, source: &Source) -> Result<Unit> {
        Unit::parse(source, &self.arguments).map_err(|reason| {
            let hint = "install libclang 17 or later (Debian: libclang-19-dev), or name its folder \
                in LIBCLANG_PATH";
            Error::unsupported(
                None,
                format!("reading C needs libclang, and {reason}"),
                hint,
            )
        })
    }
}

fn not_valid(error: Diagnostic, language: Language) -> Error {
    let hint = &format!(
        "the file must be valid {language}: pass the -I, -D and -std options that its build uses"
    );
    match error.location {
        Location::MainFile { offset } => {
            Error::invalid(Span::from(offset..offset + 1), error.message, hint)
        }
        Location::Elsewhere { file, line } => {
            Error::invalid(None, format!("{} (in {file}:{line})", error.message), hint)
        }
    }
}

/// Where the installed compilers keep `omp.h` and `mpi.h`.
fn compilers_folders() -> Vec<String> {
    let mut folders: Vec<_> = output_of("cc", "-print-file-name=include")
        .lines()
        .map(String::from)
        .collect();
    for option in output_of("mpicc", "-show").split_whitespace() {
        if let Some(folder) = option.strip_prefix("-I") {
            folders.push(folder.to_owned());
        }
    }
    folders
}

/// Empty if the program cannot be run.
fn output_of(program: &str, argument: &str) -> String {
    match Command::new(program).arg(argument).output() {
        Ok(output) => String::from_utf8_lossy(&output.stdout).into_owned(),
        Err(_) => String::new(),
    }
}
