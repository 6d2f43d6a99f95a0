//! Running libclang on a file, and what the file as a whole declares.
#![allow(non_upper_case_globals)]

use std::process::Command;

use clang_sys::*;
use tilewright_c::Host;
use tilewright_model::{Error, Result, Source, Span};

use crate::clang::Unit;
use crate::preprocessing::{Predefined, Preprocessing};
use crate::text::Texts;

/// What gcc accepts with a warning, clang must accept too.
const LENIENT: [&str; 8] = [
    "-xc",
    "-w",
    "-ferror-limit=0",
    "-Wno-implicit-function-declaration",
    "-Wno-implicit-int",
    "-Wno-int-conversion",
    "-Wno-incompatible-function-pointer-types",
    "-Wno-return-type",
];

/// Keywords of C23, which is the default of newer compilers, as libclang quotes them when it misses them.
const C23_WORDS: [&str; 3] = ["'bool'", "'true'", "'false'"];

/// The headers whose names our run-time brings into the user's file.
const RUNTIME_HEADERS: [&str; 7] = [
    "stdio.h",
    "stdlib.h",
    "string.h",
    "sys/mman.h",
    "unistd.h",
    "pthread.h",
    "dlfcn.h",
];

/// libclang with the options under which it reads one file.
pub struct Parser {
    arguments: Vec<String>,
}

impl Parser {
    /// Finds the options under which libclang reads the file as the C compiler will, and parses it.
    pub fn for_file(source: &Source, preprocessing: &Preprocessing) -> Result<(Parser, Unit)> {
        let mut parser = Parser {
            arguments: LENIENT.map(String::from).to_vec(),
        };
        parser
            .arguments
            .extend(preprocessing.arguments_for_libclang());
        let mut predefined = Predefined::new(preprocessing);
        let mut has_more_folders = false;
        let mut has_standard = preprocessing.standard.is_some();
        loop {
            let unit = parser.parse(source)?;
            let errors = unit.errors();
            let complains_of =
                |words: &str| errors.iter().any(|error| error.message.contains(words));
            let known = parser.arguments.len();
            if complains_of("file not found") && !std::mem::replace(&mut has_more_folders, true) {
                parser.arguments.extend(
                    compilers_folders()
                        .into_iter()
                        .flat_map(|it| ["-idirafter".to_owned(), it]),
                );
            } else if C23_WORDS.iter().any(|word| complains_of(word))
                && !std::mem::replace(&mut has_standard, true)
            {
                parser.arguments.push("-std=gnu2x".to_owned());
            }
            // Other macros may bring in other headers, which may test further macros.
            parser
                .arguments
                .extend(predefined.options_for(&Texts::new(&unit, &preprocessing.definitions)));
            if parser.arguments.len() > known {
                continue;
            }
            let Some(error) = errors.into_iter().next() else {
                return Ok((parser, unit));
            };
            let hint =
                "the file must be valid C: pass the -I, -D and -std options that its build uses";
            return Err(match error.place {
                Ok(offset) => Error::invalid(Span::from(offset..offset + 1), error.message, hint),
                Err(place) => Error::invalid(None, format!("{} (in {place})", error.message), hint),
            });
        }
    }

    pub fn parse(&self, source: &Source) -> Result<Unit> {
        Unit::parse(source, &self.arguments).map_err(|reason| {
            let hint = "install libclang 17 or later (Debian: libclang-19-dev), or name its folder in LIBCLANG_PATH";
            Error::unsupported(None, format!("reading C needs libclang, and {reason}"), hint)
        })
    }
}

/// Where the installed compilers keep `omp.h` and `mpi.h`.
fn compilers_folders() -> Vec<String> {
    let ask = |program: &str, question: &str| {
        let answer = Command::new(program).arg(question).output();
        answer
            .map(|answer| String::from_utf8_lossy(&answer.stdout).into_owned())
            .unwrap_or_default()
    };
    let mpi = ask("mpicc", "-show");
    let mpi = mpi
        .split_whitespace()
        .filter_map(|word| word.strip_prefix("-I"));
    ask("cc", "-print-file-name=include")
        .lines()
        .chain(mpi)
        .map(String::from)
        .collect()
}

pub fn host(unit: &Unit, texts: &Texts) -> Host {
    let macros = texts.macros.names().chain(texts.tested_macros());
    let mut host = Host {
        macros: macros
            .filter(|name| !texts.macros.is_systems(name))
            .map(String::from)
            .collect(),
        headers: texts.headers(),
        counts_lines: texts.identifiers().contains("__LINE__"),
        ..Host::default()
    };
    for cursor in unit
        .root()
        .children()
        .into_iter()
        .filter(|cursor| cursor.is_users())
    {
        match cursor.kind() {
            CXCursor_InclusionDirective if cursor.name() == "mpi.h" => {
                host.mpi_use.get_or_insert(if cursor.is_in_main_file() {
                    cursor.span()
                } else {
                    Span::default()
                });
            }
            CXCursor_EnumDecl => host.names.extend(
                cursor
                    .children()
                    .into_iter()
                    .map(|constant| constant.name()),
            ),
            CXCursor_FunctionDecl
                if cursor
                    .definition()
                    .is_none_or(|definition| !definition.is_users()) => {}
            CXCursor_FunctionDecl
            | CXCursor_VarDecl
            | CXCursor_TypedefDecl
            | CXCursor_StructDecl => {
                host.names.insert(cursor.name());
            }
            _ => {}
        }
    }
    let includes: String = RUNTIME_HEADERS
        .iter()
        .map(|header| format!("#include <{header}>\n"))
        .collect();
    let headers = format!("#define _GNU_SOURCE\n{includes}");
    if let Ok(library) = Unit::parse(
        &Source {
            name: "library.c".to_owned(),
            bytes: headers.into(),
        },
        &[],
    ) {
        let declared = library
            .root()
            .children()
            .into_iter()
            .map(|declaration| declaration.name());
        host.library_names = declared.filter(|name| host.names.contains(name)).collect();
    }
    host
}
