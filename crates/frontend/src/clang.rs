//! The part of libclang that the front end uses, made safe.
#![allow(unsafe_code, non_upper_case_globals)]

use std::ffi::{CStr, CString, c_uint};
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use clang_sys::*;
use tilewright_model::{Source, Span};

/// A parsed file.
pub struct Unit {
    index: CXIndex,
    unit: CXTranslationUnit,
    file: CXFile,
}

/// The parsed file, or one that it includes.
#[derive(Clone, Copy)]
pub struct File<'a> {
    raw: CXFile,
    unit: &'a Unit,
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    raw: CXCursor,
    unit: &'a Unit,
}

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
    /// The offset in the parsed file, or else the position in another.
    pub place: Result<usize, String>,
}

pub enum Constant {
    Integer(i128),
    Real(f64),
}

/// Loads libclang for this thread.
fn load() -> Result<(), String> {
    static LIBRARY: OnceLock<Result<Arc<SharedLibrary>, String>> = OnceLock::new();
    set_library(Some(
        LIBRARY
            .get_or_init(|| load_manually().map(Arc::new))
            .clone()?,
    ));
    // Older versions load without complaint and cannot tell operators apart.
    clang_getCursorBinaryOperatorKind::is_loaded()
        .then_some(())
        .ok_or_else(|| "it is older than version 17".to_owned())
}

// SAFETY, throughout: cursors and types borrow their unit, which is not `Send`, so libclang is
// loaded on this thread and everything that they point at is alive.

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

/// Where the text at `location` stands once macros are traced back to their use.
fn expansion(location: CXSourceLocation) -> (CXFile, c_uint, usize) {
    let mut file = null_mut();
    let mut line = 0;
    let mut offset = 0;
    unsafe { clang_getExpansionLocation(location, &mut file, &mut line, null_mut(), &mut offset) };
    (file, line, offset as usize)
}

fn span_of(range: CXSourceRange) -> Span {
    let (start, end) = unsafe {
        (
            expansion(clang_getRangeStart(range)).2,
            expansion(clang_getRangeEnd(range)).2,
        )
    };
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
        let read = |number| unsafe {
            let diagnostic = clang_getDiagnostic(self.unit, number);
            let severity = clang_getDiagnosticSeverity(diagnostic);
            let location = clang_getDiagnosticLocation(diagnostic);
            let message = string(clang_getDiagnosticSpelling(diagnostic));
            clang_disposeDiagnostic(diagnostic);
            let (file, line, offset) = expansion(location);
            let place = if self.is_main(file) {
                Ok(offset)
            } else {
                Err(format!("{}:{line}", string(clang_getFileName(file))))
            };
            let is_ours =
                severity == CXDiagnostic_Error && clang_Location_isInSystemHeader(location) == 0;
            (is_ours || severity == CXDiagnostic_Fatal).then_some(Diagnostic { message, place })
        };
        (0..unsafe { clang_getNumDiagnostics(self.unit) })
            .filter_map(read)
            .collect()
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
                .map(|position| read(*tokens.add(position)))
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
        self.unit.tokens_in(unsafe {
            clang_getRange(self.location(0), self.location(self.bytes().len()))
        })
    }

    /// What `#if` left out, with the directives around it.
    pub fn skipped(self) -> Vec<Span> {
        unsafe {
            let list = clang_getSkippedRanges(self.unit.unit, self.raw);
            let spans = (0..(*list).count as usize)
                .map(|position| span_of(*(*list).ranges.add(position)))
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

impl PartialEq for Cursor<'_> {
    fn eq(&self, other: &Self) -> bool {
        // The first field of a statement is the declaration that the visit came from, which libclang compares too.
        if self.is_expression() || unsafe { clang_isStatement(self.kind()) != 0 } {
            return self.kind() == other.kind() && self.raw.data[1] == other.raw.data[1];
        }
        unsafe { clang_equalCursors(self.raw, other.raw) != 0 }
    }
}

impl<'a> Cursor<'a> {
    fn other(self, raw: CXCursor) -> Option<Self> {
        (unsafe { clang_Cursor_isNull(raw) } == 0).then_some(Cursor {
            raw,
            unit: self.unit,
        })
    }

    pub fn kind(self) -> CXCursorKind {
        unsafe { clang_getCursorKind(self.raw) }
    }

    pub fn is_expression(self) -> bool {
        unsafe { clang_isExpression(self.kind()) != 0 }
    }

    pub fn name(self) -> String {
        string(unsafe { clang_getCursorSpelling(self.raw) })
    }

    pub fn span(self) -> Span {
        span_of(unsafe { clang_getCursorExtent(self.raw) })
    }

    pub fn is_in_main_file(self) -> bool {
        self.unit
            .is_main(expansion(unsafe { clang_getCursorLocation(self.raw) }).0)
    }

    /// `None` for what the compiler or its command line defines.
    pub fn file(self) -> Option<File<'a>> {
        let raw = expansion(unsafe { clang_getCursorLocation(self.raw) }).0;
        (!raw.is_null()).then_some(File {
            raw,
            unit: self.unit,
        })
    }

    /// The file that an `#include` names.
    pub fn included_file(self) -> Option<File<'a>> {
        let raw = unsafe { clang_getIncludedFile(self.raw) };
        (!raw.is_null()).then_some(File {
            raw,
            unit: self.unit,
        })
    }

    /// Whether it stands in the file or in one of the user's own headers.
    pub fn is_users(self) -> bool {
        let location = unsafe { clang_getCursorLocation(self.raw) };
        !expansion(location).0.is_null()
            && unsafe { clang_Location_isInSystemHeader(location) } == 0
    }

    pub fn children(self) -> Vec<Self> {
        self.visit(CXChildVisit_Continue)
    }

    /// Everything below, parents first.
    pub fn descendants(self) -> Vec<Self> {
        self.visit(CXChildVisit_Recurse)
    }

    fn visit(self, how: CXChildVisitResult) -> Vec<Self> {
        extern "C" fn push(
            child: CXCursor,
            _parent: CXCursor,
            state: CXClientData,
        ) -> CXChildVisitResult {
            let (found, how) = unsafe { &mut *state.cast::<(Vec<CXCursor>, CXChildVisitResult)>() };
            // A hint such as `#pragma unroll` wraps its loop in a statement of no other meaning.
            if child.kind == CXCursor_UnexposedStmt {
                return CXChildVisit_Recurse;
            }
            found.push(child);
            *how
        }
        let mut state: (Vec<CXCursor>, CXChildVisitResult) = (Vec::new(), how);
        unsafe { clang_visitChildren(self.raw, push, (&raw mut state).cast()) };
        state
            .0
            .into_iter()
            .map(|raw| Cursor {
                raw,
                unit: self.unit,
            })
            .collect()
    }

    /// The children that are expressions.
    pub fn operands(self) -> Vec<Self> {
        self.children()
            .into_iter()
            .filter(|child| child.is_expression())
            .collect()
    }

    /// The operand of parentheses or of an implicit conversion.
    pub fn wrapped(self) -> Option<Self> {
        let kind = self.kind();
        let [inner] = self.children()[..] else {
            return None;
        };
        let same_extent = || unsafe {
            clang_equalRanges(
                clang_getCursorExtent(self.raw),
                clang_getCursorExtent(inner.raw),
            ) != 0
        };
        let is_extension =
            kind == CXCursor_UnaryOperator && self.unary_operator() == CXUnaryOperator_Extension;
        (kind == CXCursor_ParenExpr
            || is_extension
            || kind == CXCursor_UnexposedExpr && same_extent())
        .then_some(inner)
    }

    /// The expression without parentheses and implicit conversions.
    pub fn bare(self) -> Self {
        self.wrapped().map_or(self, Self::bare)
    }

    pub fn ty(self) -> CType<'a> {
        CType {
            raw: unsafe { clang_getCursorType(self.raw) },
            unit: self.unit,
        }
    }

    /// The declaration that a name refers to; one and the same for all declarations of a variable.
    pub fn referenced(self) -> Option<Self> {
        let declaration = self.other(unsafe { clang_getCursorReferenced(self.raw) })?;
        declaration
            .definition()
            .or_else(|| self.other(unsafe { clang_getCanonicalCursor(declaration.raw) }))
    }

    pub fn definition(self) -> Option<Self> {
        self.other(unsafe { clang_getCursorDefinition(self.raw) })
    }

    pub fn is_address(self) -> bool {
        self.ty().is_pointer() || self.ty().is_array()
    }

    pub fn parent(self) -> Option<Self> {
        self.other(unsafe { clang_getCursorSemanticParent(self.raw) })
    }

    pub fn initialiser(self) -> Option<Self> {
        self.other(unsafe { clang_Cursor_getVarDeclInitializer(self.raw) })
    }

    /// Whether a variable outlives a call of its function.
    pub fn is_static(self) -> bool {
        unsafe { clang_Cursor_hasVarDeclGlobalStorage(self.raw) == 1 }
    }

    pub fn is_thread_local(self) -> bool {
        unsafe { clang_getCursorTLSKind(self.raw) != CXTLS_None }
    }

    pub fn is_register(self) -> bool {
        unsafe { clang_Cursor_getStorageClass(self.raw) == CX_SC_Register }
    }

    /// Whether it declares a struct or union whose members count as those of the one around it.
    pub fn is_anonymous_member(self) -> bool {
        unsafe { clang_Cursor_isAnonymousRecordDecl(self.raw) != 0 }
    }

    /// What a function returns.
    pub fn result_type(self) -> CType<'a> {
        CType {
            raw: unsafe { clang_getCursorResultType(self.raw) },
            unit: self.unit,
        }
    }

    /// The variable that a member or an element lies in, or that the pointer to it is read from.
    pub fn root_variable(self) -> Option<Self> {
        let place = self.bare();
        match place.kind() {
            CXCursor_DeclRefExpr => place.referenced(),
            CXCursor_MemberRefExpr | CXCursor_ArraySubscriptExpr => {
                place.operands().first()?.root_variable()
            }
            _ => None,
        }
    }

    /// The variable that a place is, or lies in without a pointer between them.
    pub fn own_variable(self) -> Option<Self> {
        let place = self.bare();
        if place.kind() == CXCursor_DeclRefExpr {
            return place.referenced();
        }
        let whole = place.operands().first()?.bare();
        // A parameter that is declared as an array is a pointer.
        let is_parameter = whole
            .referenced()
            .is_some_and(|it| it.kind() == CXCursor_ParmDecl);
        let is_pointer = whole.ty().is_pointer() || whole.ty().is_array() && is_parameter;
        if is_pointer {
            None
        } else {
            whole.own_variable()
        }
    }

    pub fn is_bit_field(self) -> bool {
        unsafe { clang_Cursor_isBitField(self.raw) != 0 }
    }

    pub fn binary_operator(self) -> String {
        string(unsafe {
            clang_getBinaryOperatorKindSpelling(clang_getCursorBinaryOperatorKind(self.raw))
        })
    }

    pub fn unary_operator(self) -> CXUnaryOperatorKind {
        unsafe { clang_getCursorUnaryOperatorKind(self.raw) }
    }

    /// What an assignment, an increment or a decrement changes.
    pub fn assigned(self) -> Option<Self> {
        let assigns = match self.kind() {
            CXCursor_CompoundAssignOperator => true,
            CXCursor_BinaryOperator => self.binary_operator() == "=",
            CXCursor_UnaryOperator => {
                (CXUnaryOperator_PostInc..=CXUnaryOperator_PreDec).contains(&self.unary_operator())
            }
            _ => false,
        };
        assigns.then(|| self.operands().first().map(|target| target.bare()))?
    }

    pub fn evaluate(self) -> Option<Constant> {
        unsafe {
            let result = clang_Cursor_Evaluate(self.raw);
            if result.is_null() {
                return None;
            }
            let constant = match clang_EvalResult_getKind(result) {
                CXEval_Int if clang_EvalResult_isUnsignedInt(result) != 0 => Some(
                    Constant::Integer(clang_EvalResult_getAsUnsigned(result).into()),
                ),
                CXEval_Int => Some(Constant::Integer(
                    clang_EvalResult_getAsLongLong(result).into(),
                )),
                CXEval_Float => Some(Constant::Real(clang_EvalResult_getAsDouble(result))),
                _ => None,
            };
            clang_EvalResult_dispose(result);
            constant
        }
    }

    /// The token that a literal is spelled with, inside a macro too.
    pub fn token(self) -> Option<String> {
        let location = unsafe { clang_getCursorLocation(self.raw) };
        self.unit
            .tokens_in(unsafe { clang_getRange(location, location) })
            .into_iter()
            .next()
            .map(|token| token.text)
    }

    pub fn tokens(self) -> Vec<Token> {
        self.unit
            .tokens_in(unsafe { clang_getCursorExtent(self.raw) })
    }
}

impl<'a> CType<'a> {
    fn other(self, raw: CXType) -> Self {
        CType { raw, ..self }
    }

    /// The kind as written, before typedefs are resolved.
    pub fn written_kind(self) -> CXTypeKind {
        self.raw.kind
    }

    fn canonical(self) -> CXType {
        unsafe { clang_getCanonicalType(self.raw) }
    }

    pub fn kind(self) -> CXTypeKind {
        self.canonical().kind
    }

    pub fn is_array(self) -> bool {
        matches!(
            self.kind(),
            CXType_ConstantArray | CXType_VariableArray | CXType_IncompleteArray
        )
    }

    pub fn is_pointer(self) -> bool {
        self.kind() == CXType_Pointer
    }

    /// What a pointer points at, or what an array or a complex number consists of.
    pub fn element(self) -> Self {
        let raw = if self.raw.kind == self.kind() {
            self.raw
        } else {
            self.canonical()
        };
        self.other(unsafe {
            if self.is_pointer() {
                clang_getPointeeType(raw)
            } else {
                clang_getElementType(raw)
            }
        })
    }

    /// The number of elements of an array of constant size.
    pub fn length(self) -> Option<i64> {
        Some(unsafe { clang_getArraySize(self.canonical()) }).filter(|length| *length >= 0)
    }

    pub fn is_const(self) -> bool {
        unsafe { clang_isConstQualifiedType(self.canonical()) != 0 }
    }

    pub fn is_volatile(self) -> bool {
        unsafe { clang_isVolatileQualifiedType(self.canonical()) != 0 }
    }

    /// Whether the pointer, or the array parameter, is declared `restrict`.
    pub fn is_restrict(self) -> bool {
        let brackets = self
            .spelling()
            .split('[')
            .nth(1)
            .is_some_and(|first| first.starts_with("restrict"));
        self.is_array() && brackets
            || unsafe { clang_isRestrictQualifiedType(self.canonical()) != 0 }
    }

    pub fn declaration(self) -> Cursor<'a> {
        Cursor {
            raw: unsafe { clang_getTypeDeclaration(self.canonical()) },
            unit: self.unit,
        }
    }

    /// The type's `sizeof`, if that is a constant.
    pub fn size(self) -> Option<i64> {
        Some(unsafe { clang_Type_getSizeOf(self.canonical()) }).filter(|size| *size >= 0)
    }

    /// The integer type behind an enumeration.
    pub fn underlying(self) -> Self {
        self.other(unsafe { clang_getEnumDeclIntegerType(self.declaration().raw) })
    }

    pub fn spelling(self) -> String {
        string(unsafe { clang_getTypeSpelling(self.raw) })
    }
}
