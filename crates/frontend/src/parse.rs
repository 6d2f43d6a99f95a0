//! Running libclang on a file, and what the file as a whole declares.
#![allow(non_upper_case_globals)]

use std::process::Command;

use clang_sys::*;
use tilewright_model::{Error, Host, Result, Source, Span};

use crate::Preprocessing;
use crate::clang::Unit;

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

pub fn parse(source: &Source, preprocessing: &Preprocessing) -> Result<Unit> {
    let mut arguments = LENIENT.map(String::from).to_vec();
    arguments.extend(preprocessing.include_folders.iter().map(|folder| format!("-I{}", folder.display())));
    arguments.extend(preprocessing.definitions.iter().map(|definition| format!("-D{definition}")));
    let attempt = |arguments: &[String]| {
        Unit::parse(source, arguments).map_err(|reason| {
            let hint = "install libclang 17 or later (Debian: libclang-19-dev), or name its folder in LIBCLANG_PATH";
            Error::unsupported(None, format!("reading C needs libclang, and {reason}"), hint)
        })
    };
    let mut unit = attempt(&arguments)?;
    if unit.errors().iter().any(|error| error.message.contains("file not found")) {
        arguments.extend(compilers_folders().into_iter().flat_map(|folder| ["-idirafter".to_owned(), folder]));
        unit = attempt(&arguments)?;
    }
    let Some(error) = unit.errors().into_iter().next() else { return Ok(unit) };
    let hint = "the file must be valid C: pass the -I and -D options that its build uses";
    Err(match error.place {
        Ok(offset) => Error::invalid(Span::from(offset..offset + 1), error.message, hint),
        Err(place) => Error::invalid(None, format!("{} (in {place})", error.message), hint),
    })
}

/// Where the installed compilers keep `omp.h` and `mpi.h`.
fn compilers_folders() -> Vec<String> {
    let ask = |program: &str, question: &str| {
        let answer = Command::new(program).arg(question).output();
        answer.map(|answer| String::from_utf8_lossy(&answer.stdout).into_owned()).unwrap_or_default()
    };
    let mpi = ask("mpicc", "-show");
    let mpi = mpi.split_whitespace().filter_map(|word| word.strip_prefix("-I"));
    ask("cc", "-print-file-name=include").lines().chain(mpi).map(String::from).collect()
}

pub fn host(unit: &Unit, preprocessing: &Preprocessing, markers: Vec<Span>) -> Host {
    let mut host = Host { markers, ..Host::default() };
    let defined = preprocessing.definitions.iter().filter_map(|definition| definition.split(['=', '(']).next());
    host.macros.extend(defined.map(String::from));
    for cursor in unit.root().children().into_iter().filter(|cursor| cursor.is_users()) {
        match cursor.kind() {
            CXCursor_MacroDefinition => drop(host.macros.insert(cursor.name())),
            CXCursor_InclusionDirective if cursor.name() == "mpi.h" => {
                host.mpi_use.get_or_insert(if cursor.is_in_main_file() { cursor.span() } else { Span::default() });
            }
            CXCursor_EnumDecl => host.names.extend(cursor.children().into_iter().map(|constant| constant.name())),
            CXCursor_FunctionDecl if cursor.definition().is_none_or(|definition| !definition.is_users()) => {}
            CXCursor_FunctionDecl | CXCursor_VarDecl | CXCursor_TypedefDecl | CXCursor_StructDecl => {
                host.names.insert(cursor.name());
            }
            _ => {}
        }
    }
    let headers =
        "#define _GNU_SOURCE\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n#include <sys/mman.h>\n";
    if let Ok(library) = Unit::parse(&Source { name: "library.c".to_owned(), bytes: headers.into() }, &[]) {
        let declared = library.root().children().into_iter().map(|declaration| declaration.name());
        host.library_names = declared.filter(|name| host.names.contains(name)).collect();
    }
    host
}
