//! What the file as a whole declares, which the generated code has to keep clear of.
//!
//! Our code is added to the user's file. If that has `#define size 8` or a function `index`, our
//! own `size` and the `index` of `<string.h>` would clash with them.

use std::collections::BTreeSet;

use clang_sys::*;
use tilewright_c::{Host, Language};
use tilewright_model::{Source, Span};

use crate::clang::{Cursor, Unit};
use crate::text::Texts;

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

/// All of the host but what concerns single regions.
pub fn describe(unit: &Unit, texts: &Texts) -> Host {
    let macros = texts.macros.names().chain(texts.tested_macros());
    let mut host = Host {
        macros: macros
            .filter(|name| !texts.macros.is_systems(name))
            .map(String::from)
            .collect(),
        headers: texts.headers(),
        counts_lines: texts.identifiers().contains("__LINE__"),
        language: if unit.is_cpp {
            Language::Cpp
        } else {
            Language::C
        },
        standard: unit.standard.clone(),
        ..Host::default()
    };
    for cursor in unit.root().children() {
        if !cursor.is_users() {
            continue;
        }
        host.names.extend(declared_names(cursor));
        if cursor.is(CXCursor_InclusionDirective) && cursor.name() == "mpi.h" {
            let place = if cursor.is_in_main_file() {
                cursor.span()
            } else {
                Span::default()
            };
            host.mpi_use.get_or_insert(place);
        }
    }
    host.library_names = &library_names() & &host.names;
    host
}

/// The names that a declaration at file scope makes the user's own. A mere prototype makes none.
fn declared_names(declaration: Cursor) -> Vec<String> {
    match declaration.kind() {
        CXCursor_EnumDecl => declaration
            .children()
            .into_iter()
            .map(Cursor::name)
            .collect(),
        CXCursor_FunctionDecl if declaration.definition().is_some_and(Cursor::is_users) => {
            vec![declaration.name()]
        }
        CXCursor_VarDecl | CXCursor_TypedefDecl | CXCursor_StructDecl => vec![declaration.name()],
        CXCursor_FunctionTemplate
        | CXCursor_ClassTemplate
        | CXCursor_ClassDecl
        | CXCursor_Namespace
        | CXCursor_TypeAliasDecl => vec![declaration.name()],
        _ => Vec::new(),
    }
}

/// What the run-time's headers declare.
fn library_names() -> BTreeSet<String> {
    let mut text = "#define _GNU_SOURCE\n".to_owned();
    for header in RUNTIME_HEADERS {
        text += &format!("#include <{header}>\n");
    }
    let source = Source::new("library.c".to_owned(), text.into());
    match Unit::parse(&source, &[]) {
        Ok(library) => library
            .root()
            .children()
            .into_iter()
            .map(Cursor::name)
            .collect(),
        Err(_) => BTreeSet::new(),
    }
}
