//! What libclang knows of a type.

use clang_sys::*;

use super::{CType, Cursor, Standard, string};

impl<'a> CType<'a> {
    pub(super) fn with_raw(self, raw: CXType) -> Self {
        CType { raw, ..self }
    }

    /// The kind as written, before typedefs are resolved.
    pub fn written_kind(self) -> CXTypeKind {
        self.raw.kind
    }

    pub(super) fn canonical(self) -> CXType {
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
        self.kind() == CXType_Pointer || self.is(Standard::Iterator)
    }

    pub fn is_void(self) -> bool {
        self.kind() == CXType_Void
    }

    /// Whether it is a struct, a class or a union.
    pub fn is_record(self) -> bool {
        self.kind() == CXType_Record && !self.passes_for_built_in()
    }

    /// What a pointer points at, or what an array, a container or a complex number consists of.
    pub fn element(self) -> Self {
        if let Some(element) = self.standard_element() {
            return element;
        }
        // The type as written keeps the typedefs of its elements, which the canonical one loses.
        let raw = if self.raw.kind == self.kind() {
            self.raw
        } else {
            self.canonical()
        };
        self.with_raw(unsafe {
            if self.is_pointer() {
                clang_getPointeeType(raw)
            } else {
                clang_getElementType(raw)
            }
        })
    }

    /// The number of elements of an array of constant size.
    pub fn length(self) -> Option<i64> {
        let length = unsafe { clang_getArraySize(self.canonical()) };
        (length >= 0)
            .then_some(length)
            .or_else(|| self.standard_length())
    }

    pub fn is_const(self) -> bool {
        unsafe { clang_isConstQualifiedType(self.canonical()) != 0 }
    }

    pub fn is_volatile(self) -> bool {
        unsafe { clang_isVolatileQualifiedType(self.canonical()) != 0 }
    }

    /// Whether the pointer, or the array parameter, is declared `restrict`.
    pub fn is_restrict(self) -> bool {
        // Only the spelling shows the qualifier of `double x[restrict n]`.
        if self.is_array()
            && let Some((_, in_brackets)) = self.spelling().split_once('[')
            && in_brackets.starts_with("restrict")
        {
            return true;
        }
        unsafe { clang_isRestrictQualifiedType(self.canonical()) != 0 }
    }

    pub fn declaration(self) -> Cursor<'a> {
        Cursor {
            raw: unsafe { clang_getTypeDeclaration(self.canonical()) },
            unit: self.unit,
        }
    }

    /// The type's `sizeof`, if that is a constant.
    pub fn size(self) -> Option<i64> {
        let size = unsafe { clang_Type_getSizeOf(self.canonical()) };
        (size >= 0).then_some(size)
    }

    /// The integer type behind an enumeration.
    pub fn underlying(self) -> Self {
        self.with_raw(unsafe { clang_getEnumDeclIntegerType(self.declaration().raw) })
    }

    pub fn spelling(self) -> String {
        string(unsafe { clang_getTypeSpelling(self.raw) })
    }
}
