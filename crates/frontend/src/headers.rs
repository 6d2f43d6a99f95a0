//! Regions that stand in a header.
//!
//! The output is one C file, and the user's headers stay as they are. So a header that has a region
//! is pasted in place of its `#include`, and the file is read again:
//!
//! ```c
//! #line 1 "solver.h"
//! ..the header..
//! #line 3 "main.c"
//! ```
//!
//! So is each header that includes a pasted one, or that a pasted one finds in its own folder. And
//! so is one with a class whose private members a region may use, since the class needs a friend.

use std::path::{Path, PathBuf};

use clang_sys::*;
use tilewright_c::{print, text};
use tilewright_model::{Origin, Source, Span};

use crate::ast::functions::defined_functions;
use crate::ast::{declarations_used_by, is_loop};
use crate::clang::{Cursor, File, Unit};
use crate::search::depth_of_loops;
use crate::selection::Selection;
use crate::text::{Text, Texts};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// An `#include` of one of the user's files by another.
struct Inclusion<'a> {
    includer: File<'a>,
    span: Span,
    header: File<'a>,
}

struct Paster<'t, 'a> {
    texts: &'t Texts<'a>,
    inclusions: Vec<Inclusion<'a>>,
    /// The headers to paste.
    chosen: Vec<File<'a>>,
    /// Those that have been, or are being, pasted and must not be again.
    done: Vec<File<'a>>,
    result: Source,
}

/// The source with its headers pasted in, if any has a region.
pub fn paste<'a>(
    unit: &'a Unit,
    texts: &Texts<'a>,
    source: &Source,
    selection: &Selection,
) -> Option<Source> {
    let declarations = unit.root().children();
    let functions = defined_functions(unit);
    let private_members = private_members_in_use(&functions, texts, selection);
    let mut chosen = Vec::new();
    for header in texts.header_texts() {
        let has_markers = !header.markers().is_ok_and(|markers| markers.is_empty());
        let is_selected = |function: &Cursor| {
            function.file() == Some(header.file) && is_searched(*function, selection)
        };
        let is_here = |member: &Cursor| member.file() == Some(header.file);
        if has_markers || functions.iter().any(is_selected) || private_members.iter().any(is_here) {
            chosen.push(header.file);
        }
    }
    if chosen.is_empty() {
        return None;
    }
    let mut paster = Paster {
        texts,
        inclusions: declarations.into_iter().filter_map(as_inclusion).collect(),
        chosen,
        done: Vec::new(),
        result: Source::new(source.name.clone(), Vec::new()),
    };
    paster.choose_neighbours(unit.main_file());
    paster.copy(texts.main(), &source.name);
    // A header that only the command line includes has no place to be pasted at.
    (!paster.result.origins.is_empty()).then_some(paster.result)
}

/// A whole file is searched only for nests, since every header has some single loop.
fn is_searched(function: Cursor, selection: &Selection) -> bool {
    let is_nest = |part: Cursor| is_loop(part) && depth_of_loops(part) > 1;
    selection
        .functions
        .iter()
        .any(|name| function.is_called(name))
        || (selection.is_automatic && function.descendants().into_iter().any(is_nest))
}

/// The private data members that the functions with regions may reach.
fn private_members_in_use<'a>(
    functions: &[Cursor<'a>],
    texts: &Texts<'a>,
    selection: &Selection,
) -> Vec<Cursor<'a>> {
    let may_have_region = |function: &&Cursor<'a>| {
        let markers = texts.of(**function).and_then(|text| text.markers().ok());
        let mut markers = markers.into_iter().flatten();
        markers.any(|markers| function.span().overlaps(markers.span()))
            || is_searched(**function, selection)
            || (selection.is_automatic && function.is_in_main_file())
    };
    let mut code = Vec::new();
    for function in functions
        .iter()
        .filter(|function| function.is_cpp())
        .filter(may_have_region)
    {
        code.push(*function);
    }
    let mut members = declarations_used_by(&code);
    members.retain(|member| member.is(CXCursor_FieldDecl) && member.is_private());
    members
}

fn as_inclusion(directive: Cursor) -> Option<Inclusion> {
    if !directive.is(CXCursor_InclusionDirective) || !directive.is_users() {
        return None;
    }
    let header = directive.included_file()?;
    (!header.is_system_header()).then_some(Inclusion {
        includer: directive.file()?,
        span: directive.span(),
        header,
    })
}

fn folder_of(file: File) -> Option<PathBuf> {
    let path = std::fs::canonicalize(file.name()).ok()?;
    path.parent().map(Path::to_owned)
}

impl<'t, 'a> Paster<'t, 'a> {
    /// Adds the headers that would otherwise bring a pasted one in again, or no longer be found.
    fn choose_neighbours(&mut self, main: File<'a>) {
        let mut position = 0;
        while let Some(&pasted) = self.chosen.get(position) {
            position += 1;
            let own_folder =
                folder_of(pasted).filter(|folder| Some(folder) != folder_of(main).as_ref());
            for Inclusion {
                includer, header, ..
            } in &self.inclusions
            {
                let is_found_from_there = own_folder.as_ref().is_some_and(|folder| {
                    let from_here = Path::new(&pasted.name()).with_file_name("");
                    Path::new(&header.name()).starts_with(from_here)
                        || folder_of(*header).as_ref() == Some(folder)
                });
                let neighbour = if *header == pasted {
                    *includer
                } else if *includer == pasted && is_found_from_there {
                    *header
                } else {
                    continue;
                };
                if neighbour != main && !self.chosen.contains(&neighbour) {
                    self.chosen.push(neighbour);
                }
            }
        }
    }

    /// Appends the text of the file with this name, and of the chosen headers that it includes.
    fn copy(&mut self, file: &Text<'a>, name: &str) {
        let bytes = file.file.bytes();
        let has_mark = bytes.starts_with(BYTE_ORDER_MARK);
        let mut copied = if has_mark { BYTE_ORDER_MARK.len() } else { 0 };
        for directive in file
            .directives
            .iter()
            .filter(|directive| !directive.is_skipped)
        {
            let is_once = directive.keyword() == "pragma" && directive.word(1) == Some("once");
            let header = self.chosen_header(file, directive.span);
            if !is_once && header.is_none() {
                continue;
            }
            self.result
                .bytes
                .extend(&bytes[copied..directive.span.start]);
            copied = directive.span.end;
            if let Some(header) = header
                && !self.done.contains(&header.file)
            {
                self.done.push(header.file);
                let path = header.file.name();
                let path = path.strip_prefix("./").unwrap_or(&path);
                self.continue_at(path, 1);
                self.copy(header, path);
                self.continue_at(name, file.line(copied));
                self.done
                    .retain(|done| *done != header.file || done.is_guarded());
            }
        }
        self.result.bytes.extend(&bytes[copied..]);
    }

    /// The header to paste for the directive of `file` at `span`, if there is one.
    fn chosen_header(&self, file: &Text<'a>, span: Span) -> Option<&'t Text<'a>> {
        let mut inclusions = self.inclusions.iter();
        let inclusion =
            inclusions.find(|found| found.includer == file.file && found.span.overlaps(span))?;
        let mut headers = self.texts.header_texts().iter();
        headers.find(|header| header.file == inclusion.header && self.chosen.contains(&header.file))
    }

    /// Tells the C compiler, and our own messages, where the text that follows was written.
    fn continue_at(&mut self, name: &str, line: usize) {
        let directive = format!("\n#line {line} {}\n", print::expression(&text(name)));
        self.result.bytes.extend(directive.bytes());
        self.result.origins.push(Origin {
            offset: self.result.bytes.len(),
            name: name.to_owned(),
            line,
        });
    }
}
