//! What libclang knows of C++: classes, their members, and templates.
//!
//! libclang visits no instantiation of a template by itself. But a call refers to the function that
//! it runs, and that cursor has the instantiated body, with all its types resolved.

use clang_sys::*;

use super::{CType, Cursor, string};

/// What a template was instantiated with, in one position.
pub enum TemplateArgument<'a> {
    Type(CType<'a>),
    Integer(i64),
    /// A pack, a template or an address.
    Other,
}

impl<'a> Cursor<'a> {
    pub fn is_cpp(self) -> bool {
        self.unit.is_cpp
    }

    /// The arguments of a call. Those of an operator include its object.
    pub fn arguments(self) -> Vec<Self> {
        let count = unsafe { clang_Cursor_getNumArguments(self.raw) };
        let positions = 0..u32::try_from(count).unwrap_or(0);
        positions
            .filter_map(|at| self.other(unsafe { clang_Cursor_getArgument(self.raw, at) }))
            .collect()
    }

    /// Whether the class, or class template, is declared with `struct`.
    pub fn is_struct(self) -> bool {
        let templated = unsafe { clang_getTemplateCursorKind(self.raw) };
        self.raw.kind == CXCursor_StructDecl || templated == CXCursor_StructDecl
    }

    pub fn is_virtual(self) -> bool {
        unsafe { clang_CXXMethod_isVirtual(self.raw) != 0 }
    }

    /// Whether the compiler writes this constructor, destructor or assignment.
    pub fn is_defaulted(self) -> bool {
        unsafe { clang_CXXMethod_isDefaulted(self.raw) != 0 }
    }

    pub fn is_static_method(self) -> bool {
        unsafe { clang_CXXMethod_isStatic(self.raw) != 0 }
    }

    pub fn is_const_method(self) -> bool {
        unsafe { clang_CXXMethod_isConst(self.raw) != 0 }
    }

    pub fn is_mutable_member(self) -> bool {
        unsafe { clang_CXXField_isMutable(self.raw) != 0 }
    }

    /// Whether it is a constructor or an assignment that copies or moves an object of its class.
    pub fn copies_its_class(self) -> bool {
        unsafe {
            clang_CXXConstructor_isCopyConstructor(self.raw) != 0
                || clang_CXXConstructor_isMoveConstructor(self.raw) != 0
                || clang_CXXMethod_isCopyAssignmentOperator(self.raw) != 0
                || clang_CXXMethod_isMoveAssignmentOperator(self.raw) != 0
        }
    }

    /// Whether the member or base is `private` or `protected`.
    pub fn is_private(self) -> bool {
        let access = unsafe { clang_getCXXAccessSpecifier(self.raw) };
        access == CX_CXXPrivate || access == CX_CXXProtected
    }

    /// The template, or the member of one, that it was instantiated from.
    pub fn template(self) -> Option<Self> {
        self.other(unsafe { clang_getSpecializedCursorTemplate(self.raw) })
    }

    /// Those of an instantiated function.
    pub fn template_arguments(self) -> Vec<TemplateArgument<'a>> {
        // libclang answers only for this kind, of which a member function is a special case.
        let raw = CXCursor {
            kind: CXCursor_FunctionDecl,
            ..self.raw
        };
        let count = unsafe { clang_Cursor_getNumTemplateArguments(raw) };
        let argument = |position| unsafe {
            match clang_Cursor_getTemplateArgumentKind(raw, position) {
                CXTemplateArgumentKind_Type => TemplateArgument::Type(CType {
                    raw: clang_Cursor_getTemplateArgumentType(raw, position),
                    unit: self.unit,
                }),
                CXTemplateArgumentKind_Integral => {
                    TemplateArgument::Integer(clang_Cursor_getTemplateArgumentValue(raw, position))
                }
                _ => TemplateArgument::Other,
            }
        };
        (0..u32::try_from(count).unwrap_or(0))
            .map(argument)
            .collect()
    }
}

impl<'a> CType<'a> {
    pub fn is_reference(self) -> bool {
        matches!(self.kind(), CXType_LValueReference | CXType_RValueReference)
    }

    /// What a reference refers to. Any other type is its own.
    pub fn referent(self) -> Self {
        if !self.is_reference() {
            return self;
        }
        self.with_raw(unsafe { clang_getPointeeType(self.canonical()) })
    }

    /// Whether the two are one type, `const` aside.
    pub fn is_same(self, other: Self) -> bool {
        unsafe {
            let [one, other] = [self, other].map(|ty| clang_getUnqualifiedType(ty.canonical()));
            clang_equalTypes(one, other) != 0
        }
    }

    /// With all namespaces, and without typedefs.
    pub fn full_spelling(self) -> String {
        string(unsafe { clang_getTypeSpelling(self.canonical()) })
    }

    /// The types among the arguments of an instantiated class.
    pub fn type_arguments(self) -> Vec<Self> {
        let count = unsafe { clang_Type_getNumTemplateArguments(self.canonical()) };
        (0..u32::try_from(count).unwrap_or(0))
            .map(|at| unsafe { clang_Type_getTemplateArgumentAsType(self.canonical(), at) })
            .filter(|raw| raw.kind != CXType_Invalid)
            .map(|raw| self.with_raw(raw))
            .collect()
    }

    /// The data members of a class, without those of its bases. A closure's are its captures.
    pub fn fields(self) -> Vec<Cursor<'a>> {
        extern "C" fn collect(field: CXCursor, found: CXClientData) -> CXVisitorResult {
            unsafe { &mut *found.cast::<Vec<CXCursor>>() }.push(field);
            CXVisit_Continue
        }

        let mut found: Vec<CXCursor> = Vec::new();
        unsafe { clang_Type_visitFields(self.canonical(), collect, (&raw mut found).cast()) };
        let unit = self.unit;
        found.into_iter().map(|raw| Cursor { raw, unit }).collect()
    }
}
