//! What libclang knows of a node of the syntax tree.

use std::hash::{Hash, Hasher};

use clang_sys::*;
use tilewright_model::Span;

use super::{CType, Constant, Cursor, File, Token, position, span_of, string};

impl PartialEq for Cursor<'_> {
    fn eq(&self, other: &Self) -> bool {
        // libclang would also compare the declaration from which the visit reached a statement.
        // The second field is the statement itself.
        if self.is_expression() || unsafe { clang_isStatement(self.raw.kind) != 0 } {
            return self.raw.kind == other.raw.kind && self.raw.data[1] == other.raw.data[1];
        }
        unsafe { clang_equalCursors(self.raw, other.raw) != 0 }
    }
}

impl Eq for Cursor<'_> {}

impl Hash for Cursor<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // libclang hashes the kind and the node alone, so equal cursors agree.
        state.write_u32(unsafe { clang_hashCursor(self.raw) });
    }
}

impl<'a> Cursor<'a> {
    /// Another cursor of the same unit, unless it is null.
    pub(super) fn other(self, raw: CXCursor) -> Option<Self> {
        let is_null = unsafe { clang_Cursor_isNull(raw) != 0 };
        if is_null {
            None
        } else {
            Some(Cursor { raw, ..self })
        }
    }

    fn location(self) -> CXSourceLocation {
        unsafe { clang_getCursorLocation(self.raw) }
    }

    fn extent(self) -> CXSourceRange {
        unsafe { clang_getCursorExtent(self.raw) }
    }

    pub fn kind(self) -> CXCursorKind {
        if self.unit.is_cpp {
            return self.kind_in_c();
        }
        self.raw.kind
    }

    pub fn is_expression(self) -> bool {
        unsafe { clang_isExpression(self.raw.kind) != 0 }
    }

    pub fn name(self) -> String {
        string(unsafe { clang_getCursorSpelling(self.raw) })
    }

    pub fn span(self) -> Span {
        span_of(self.extent())
    }

    /// Whether both cover the same text, inside macros too.
    pub fn has_same_extent(self, other: Self) -> bool {
        unsafe { clang_equalRanges(self.extent(), other.extent()) != 0 }
    }

    pub fn is_in_main_file(self) -> bool {
        self.unit.is_main(position(self.location()).file)
    }

    /// `None` for what the compiler or its command line defines.
    pub fn file(self) -> Option<File<'a>> {
        self.unit.file(position(self.location()).file)
    }

    /// The file that an `#include` names.
    pub fn included_file(self) -> Option<File<'a>> {
        self.unit.file(unsafe { clang_getIncludedFile(self.raw) })
    }

    /// Whether it stands in the file or in one of the user's own headers.
    pub fn is_users(self) -> bool {
        self.file().is_some() && unsafe { clang_Location_isInSystemHeader(self.location()) == 0 }
    }

    pub fn children(self) -> Vec<Self> {
        self.library_operands()
            .unwrap_or_else(|| self.raw_children())
    }

    pub(super) fn raw_children(self) -> Vec<Self> {
        self.visit(CXChildVisit_Continue)
    }

    /// Everything below, parents first.
    pub fn descendants(self) -> Vec<Self> {
        self.visit(CXChildVisit_Recurse)
    }

    fn visit(self, after_each: CXChildVisitResult) -> Vec<Self> {
        struct Visit {
            found: Vec<CXCursor>,
            after_each: CXChildVisitResult,
        }

        extern "C" fn collect(
            child: CXCursor,
            _parent: CXCursor,
            visit: CXClientData,
        ) -> CXChildVisitResult {
            // A hint such as `#pragma unroll` wraps its loop in a statement of no other meaning.
            if child.kind == CXCursor_UnexposedStmt {
                return CXChildVisit_Recurse;
            }
            let visit = unsafe { &mut *visit.cast::<Visit>() };
            visit.found.push(child);
            visit.after_each
        }

        let mut visit = Visit {
            found: Vec::new(),
            after_each,
        };
        unsafe { clang_visitChildren(self.raw, collect, (&raw mut visit).cast()) };
        visit
            .found
            .into_iter()
            .map(|raw| Cursor { raw, ..self })
            .collect()
    }

    pub fn ty(self) -> CType<'a> {
        CType {
            raw: unsafe { clang_getCursorType(self.raw) },
            unit: self.unit,
        }
    }

    /// The declaration that a name refers to. It is the same one for all mentions of a variable.
    pub fn referenced(self) -> Option<Self> {
        let declaration = self.other(unsafe { clang_getCursorReferenced(self.raw) })?;
        declaration
            .definition()
            .or_else(|| self.other(unsafe { clang_getCanonicalCursor(declaration.raw) }))
    }

    /// The translation unit.
    pub fn root(self) -> Self {
        self.unit.root()
    }

    pub fn definition(self) -> Option<Self> {
        self.other(unsafe { clang_getCursorDefinition(self.raw) })
    }

    /// The declaration that this one belongs to, such as the struct of a member.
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

    /// Whether other files can name what it declares.
    pub fn has_external_linkage(self) -> bool {
        unsafe { clang_getCursorLinkage(self.raw) == CXLinkage_External }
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

    pub fn is_bit_field(self) -> bool {
        unsafe { clang_Cursor_isBitField(self.raw) != 0 }
    }

    pub fn binary_operator(self) -> String {
        if let Some(symbol) = self.library_operator() {
            return symbol;
        }
        string(unsafe {
            clang_getBinaryOperatorKindSpelling(clang_getCursorBinaryOperatorKind(self.raw))
        })
    }

    pub fn unary_operator(self) -> CXUnaryOperatorKind {
        self.library_unary_operator()
            .unwrap_or_else(|| unsafe { clang_getCursorUnaryOperatorKind(self.raw) })
    }

    /// The value of a constant expression.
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
        let start = unsafe { clang_getRange(self.location(), self.location()) };
        let first = self.unit.tokens_in(start).into_iter().next()?;
        Some(first.text)
    }

    pub fn tokens(self) -> Vec<Token> {
        self.unit.tokens_in(self.extent())
    }
}
