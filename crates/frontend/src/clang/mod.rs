//! The part of libclang that the front end uses, made safe.
//!
//! A [`Unit`] is a parsed file. A [`Cursor`] is a node of its syntax tree, and a [`CType`] the type
//! of one. All positions are those of a macro's use, never of its definition.
#![allow(unsafe_code)]

mod classes;
mod cursor;
mod library;
mod types;

use std::ffi::{CStr, CString, c_uint};
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use clang_sys::*;
use tilewright_model::{Source, Span};

pub use classes::TemplateArgument;
pub use library::Standard;

/// A parsed file.
pub struct Unit {
    index: CXIndex,
    unit: CXTranslationUnit,
    file: CXFile,
    pub is_cpp: bool,
    /// The value of `-std`, if it was given one.
    pub standard: Option<String>,
}

/// The parsed file, or one that it includes.
#[derive(Clone, Copy)]
pub struct File<'a> {
    raw: CXFile,
    unit: &'a Unit,
}

/// A declaration, a statement, an expression or a directive.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    raw: CXCursor,
    unit: &'a Unit,
}

/// A type. Its methods look through typedefs, unless they say otherwise.
#[derive(Clone, Copy)]
pub struct CType<'a> {
    raw: CXType,
    unit: &'a Unit,
}

#[derive(Clone)]
pub struct Token {
    pub text: String,
    pub span: Span,
    pub is_comment: bool,
}

pub struct Diagnostic {
    pub message: String,
    pub location: Location,
}

pub enum Location {
    MainFile { offset: usize },
    Elsewhere { file: String, line: u32 },
}

pub enum Constant {
    Integer(i128),
    Real(f64),
}

/// Loads libclang for this thread.
fn load() -> Result<(), String> {
    static LIBRARY: OnceLock<Result<Arc<SharedLibrary>, String>> = OnceLock::new();
    let library = LIBRARY.get_or_init(|| load_manually().map(Arc::new));
    set_library(Some(library.clone()?));
    // Older versions load without complaint and cannot tell operators apart.
    if !clang_getCursorBinaryOperatorKind::is_loaded() {
        return Err("it is older than version 17".to_owned());
    }
    Ok(())
}

// SAFETY, throughout: cursors and types borrow their unit, which is not `Send`, so libclang is
// loaded on this thread and everything that they point at is alive.

/// Takes over one of libclang's strings.
fn string(raw: CXString) -> String {
    unsafe {
        let text = clang_getCString(raw);
        let owned = if text.is_null() {
            String::new()
        } else {
            CStr::from_ptr(text).to_string_lossy().into_owned()
        };
        clang_disposeString(raw);
        owned
    }
}

/// Where some text stands once macros are traced back to their use.
struct Position {
    /// Null for what the compiler or its command line defines.
    file: CXFile,
    line: c_uint,
    offset: usize,
}

fn position(location: CXSourceLocation) -> Position {
    let mut file = null_mut();
    let mut line = 0;
    let mut offset = 0;
    unsafe { clang_getExpansionLocation(location, &mut file, &mut line, null_mut(), &mut offset) };
    Position {
        file,
        line,
        offset: offset as usize,
    }
}

/// Never empty, though what a macro writes may start and end at one offset.
fn span_of(range: CXSourceRange) -> Span {
    let start = position(unsafe { clang_getRangeStart(range) }).offset;
    let end = position(unsafe { clang_getRangeEnd(range) }).offset;
    Span {
        start,
        end: end.max(start + 1),
    }
}

impl Unit {
    pub fn parse(source: &Source, arguments: &[String]) -> Result<Unit, String> {
        load()?;
        let c_string = |text: &str| CString::new(text).map_err(|error| error.to_string());
        let name = c_string(&source.name)?;
        let is_cpp = arguments.iter().any(|argument| argument == "-xc++");
        let mut standards = arguments.iter().filter_map(|one| one.strip_prefix("-std="));
        let standard = standards.next_back().map(String::from);
        let arguments = arguments
            .iter()
            .map(|argument| c_string(argument))
            .collect::<Result<Vec<_>, _>>()?;
        let pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).collect();
        let mut contents = CXUnsavedFile {
            Filename: name.as_ptr(),
            Contents: source.bytes.as_ptr().cast(),
            Length: source.bytes.len() as _,
        };
        unsafe {
            let index = clang_createIndex(0, 0);
            let count = pointers.len() as _;
            let flags = CXTranslationUnit_DetailedPreprocessingRecord;
            let unit = clang_parseTranslationUnit(
                index,
                name.as_ptr(),
                pointers.as_ptr(),
                count,
                &mut contents,
                1,
                flags,
            );
            if unit.is_null() {
                clang_disposeIndex(index);
                return Err("it could not parse the file".to_owned());
            }
            Ok(Unit {
                index,
                unit,
                file: clang_getFile(unit, name.as_ptr()),
                is_cpp,
                standard,
            })
        }
    }

    pub fn root(&self) -> Cursor<'_> {
        Cursor {
            raw: unsafe { clang_getTranslationUnitCursor(self.unit) },
            unit: self,
        }
    }

    fn is_main(&self, file: CXFile) -> bool {
        unsafe { clang_File_isEqual(file, self.file) != 0 }
    }

    /// The errors, less those that system headers written for another compiler cause.
    pub fn errors(&self) -> Vec<Diagnostic> {
        let count = unsafe { clang_getNumDiagnostics(self.unit) };
        (0..count).filter_map(|number| self.error(number)).collect()
    }

    fn error(&self, number: c_uint) -> Option<Diagnostic> {
        unsafe {
            let diagnostic = clang_getDiagnostic(self.unit, number);
            let severity = clang_getDiagnosticSeverity(diagnostic);
            let location = clang_getDiagnosticLocation(diagnostic);
            let message = string(clang_getDiagnosticSpelling(diagnostic));
            clang_disposeDiagnostic(diagnostic);

            let is_users_error =
                severity == CXDiagnostic_Error && clang_Location_isInSystemHeader(location) == 0;
            if !is_users_error && severity != CXDiagnostic_Fatal {
                return None;
            }
            let Position { file, line, offset } = position(location);
            let location = if self.is_main(file) {
                Location::MainFile { offset }
            } else {
                Location::Elsewhere {
                    file: string(clang_getFileName(file)),
                    line,
                }
            };
            Some(Diagnostic { message, location })
        }
    }

    fn file(&self, raw: CXFile) -> Option<File<'_>> {
        if raw.is_null() {
            None
        } else {
            Some(File { raw, unit: self })
        }
    }

    pub fn main_file(&self) -> File<'_> {
        File {
            raw: self.file,
            unit: self,
        }
    }

    fn tokens_in(&self, range: CXSourceRange) -> Vec<Token> {
        let mut tokens = null_mut();
        let mut count = 0;
        unsafe {
            clang_tokenize(self.unit, range, &mut tokens, &mut count);
            let read = |token: CXToken| Token {
                text: string(clang_getTokenSpelling(self.unit, token)),
                span: span_of(clang_getTokenExtent(self.unit, token)),
                is_comment: clang_getTokenKind(token) == CXToken_Comment,
            };
            let owned = (0..count as usize)
                .map(|number| read(*tokens.add(number)))
                .collect();
            clang_disposeTokens(self.unit, tokens, count);
            owned
        }
    }
}

impl PartialEq for File<'_> {
    fn eq(&self, other: &Self) -> bool {
        unsafe { clang_File_isEqual(self.raw, other.raw) != 0 }
    }
}

impl<'a> File<'a> {
    pub fn name(self) -> String {
        string(unsafe { clang_getFileName(self.raw) })
    }

    pub fn bytes(self) -> &'a [u8] {
        let mut size = 0;
        let start = unsafe { clang_getFileContents(self.unit.unit, self.raw, &mut size) };
        if start.is_null() {
            &[]
        } else {
            unsafe { std::slice::from_raw_parts(start.cast(), size) }
        }
    }

    fn location(self, offset: usize) -> CXSourceLocation {
        unsafe { clang_getLocationForOffset(self.unit.unit, self.raw, offset as c_uint) }
    }

    pub fn is_system_header(self) -> bool {
        unsafe { clang_Location_isInSystemHeader(self.location(0)) != 0 }
    }

    /// Whether `#ifndef` or `#pragma once` keeps it from being included twice.
    pub fn is_guarded(self) -> bool {
        unsafe { clang_isFileMultipleIncludeGuarded(self.unit.unit, self.raw) != 0 }
    }

    /// All tokens of the file, before preprocessing.
    pub fn tokens(self) -> Vec<Token> {
        let start = self.location(0);
        let end = self.location(self.bytes().len());
        self.unit.tokens_in(unsafe { clang_getRange(start, end) })
    }

    /// What `#if` left out, with the directives around it.
    pub fn skipped(self) -> Vec<Span> {
        unsafe {
            let list = clang_getSkippedRanges(self.unit.unit, self.raw);
            let spans = (0..(*list).count as usize)
                .map(|number| span_of(*(*list).ranges.add(number)))
                .collect();
            clang_disposeSourceRangeList(list);
            spans
        }
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        unsafe {
            clang_disposeTranslationUnit(self.unit);
            clang_disposeIndex(self.index);
        }
    }
}
