//! Questions about libclang's syntax tree that several modules ask.
//!
//! libclang gives each node a kind and a plain list of children. Those of `if (c) a; else b;` are
//! `c`, `a` and `b`, and the functions here know which child is what.

use clang_sys::*;
use tilewright_model::{Span, Type};

use crate::clang::{CType, Constant, Cursor};

/// The model's type for a type of numbers. An enumeration is the integer type behind it.
pub fn arithmetic(ty: CType) -> Option<Type> {
    Some(match ty.kind() {
        CXType_Bool => Type::Bool,
        CXType_Char_S | CXType_Char_U => Type::Char,
        CXType_SChar => Type::SignedChar,
        CXType_UChar => Type::UnsignedChar,
        CXType_Short => Type::Short,
        CXType_UShort => Type::UnsignedShort,
        CXType_Int => Type::Int,
        CXType_UInt => Type::UnsignedInt,
        CXType_Long => Type::Long,
        CXType_ULong => Type::UnsignedLong,
        CXType_LongLong => Type::LongLong,
        CXType_ULongLong => Type::UnsignedLongLong,
        CXType_Int128 => Type::Int128,
        CXType_UInt128 => Type::UnsignedInt128,
        CXType_Float => Type::Float,
        CXType_Double => Type::Double,
        CXType_LongDouble => Type::LongDouble,
        CXType_Enum => arithmetic(ty.underlying())?,
        CXType_Complex => match arithmetic(ty.element())? {
            Type::Float => Type::ComplexFloat,
            Type::Double => Type::ComplexDouble,
            Type::LongDouble => Type::ComplexLongDouble,
            _ => return None,
        },
        _ => return None,
    })
}

/// The statements and all below them, parents first.
pub fn parts_of<'a>(statements: &[Cursor<'a>]) -> Vec<Cursor<'a>> {
    let mut parts = Vec::new();
    for statement in statements {
        parts.push(*statement);
        parts.extend(statement.descendants());
    }
    parts
}

/// The statements directly inside a statement.
pub fn bodies(statement: Cursor) -> Vec<Cursor> {
    let children = statement.children();
    match statement.kind() {
        CXCursor_CompoundStmt => children,
        CXCursor_IfStmt => children.into_iter().skip(1).collect(),
        CXCursor_DoStmt => children.into_iter().take(1).collect(),
        CXCursor_ForStmt | CXCursor_WhileStmt | CXCursor_LabelStmt | CXCursor_CaseStmt
        | CXCursor_DefaultStmt => children.last().copied().into_iter().collect(),
        _ => Vec::new(),
    }
}

/// The statements of a block, or else the statement itself.
pub fn without_braces(statement: Cursor) -> Vec<Cursor> {
    if statement.is(CXCursor_CompoundStmt) {
        statement.children()
    } else {
        vec![statement]
    }
}

pub fn is_loop(statement: Cursor) -> bool {
    matches!(
        statement.kind(),
        CXCursor_ForStmt | CXCursor_WhileStmt | CXCursor_DoStmt
    )
}

/// Whether a `do` statement ends in `while (0)`, as macros write a block.
pub fn is_do_while_zero(statement: Cursor) -> bool {
    let Some(condition) = statement.children().pop().map(Cursor::bare) else {
        return false;
    };
    condition.is(CXCursor_IntegerLiteral)
        && matches!(condition.evaluate(), Some(Constant::Integer(0)))
}

/// The declarations outside the statements that they name, also through the user's functions
/// that they call.
pub fn declarations_used_by<'a>(statements: &[Cursor<'a>]) -> Vec<Cursor<'a>> {
    let mut found = Vec::new();
    let mut pending = vec![statements.to_vec()];
    while let Some(code) = pending.pop() {
        for part in parts_of(&code) {
            if !matches!(
                part.kind(),
                CXCursor_DeclRefExpr | CXCursor_MemberRefExpr | CXCursor_TypeRef
            ) {
                continue;
            }
            let Some(declaration) = part.referenced() else {
                continue;
            };
            let holds_declaration = |statement: &Cursor| {
                statement.file() == declaration.file()
                    && statement.span().overlaps(declaration.span())
            };
            if found.contains(&declaration) || code.iter().any(holds_declaration) {
                continue;
            }
            found.push(declaration);
            if declaration.is(CXCursor_FunctionDecl) && declaration.is_users() {
                pending.push(vec![declaration]);
            }
        }
    }
    found
}

/// The definition of the function that a call names, if it is the user's.
pub fn users_callee(call: Cursor) -> Option<Cursor> {
    if !call.is(CXCursor_CallExpr) {
        return None;
    }
    let callee = call.operands().first()?.bare().referenced()?;
    let definition = callee.definition()?;
    (definition.is(CXCursor_FunctionDecl) && definition.is_users()).then_some(definition)
}

/// The name of the function that a call names, if that is not the user's.
pub fn library_function(call: Cursor) -> Option<String> {
    if !call.is(CXCursor_CallExpr) || users_callee(call).is_some() {
        return None;
    }
    let callee = call.operands().first()?.bare().referenced()?;
    let name = callee.name();
    let name = name.strip_prefix("__builtin_").unwrap_or(&name);
    callee.is(CXCursor_FunctionDecl).then(|| name.to_owned())
}

/// The operands of an operator that may be repeated, as in `a, b, c` and `a && b && c`.
pub fn chained<'a>(expression: Cursor<'a>, operator: &str) -> Vec<Cursor<'a>> {
    let bare = expression.bare();
    if !bare.is(CXCursor_BinaryOperator) || bare.binary_operator() != operator {
        return vec![expression];
    }
    let operands = bare.operands().into_iter();
    operands
        .flat_map(|operand| chained(operand, operator))
        .collect()
}

/// Whether the code names the variable.
pub fn names_variable<'a>(code: Cursor<'a>, variable: Cursor<'a>) -> bool {
    let mut parts = parts_of(&[code]).into_iter();
    parts.any(|part| part.is(CXCursor_DeclRefExpr) && part.referenced() == Some(variable))
}

/// The user's functions that the code calls itself.
pub fn called_functions<'a>(code: &[Cursor<'a>]) -> Vec<Cursor<'a>> {
    parts_of(code)
        .into_iter()
        .filter_map(users_callee)
        .collect()
}

impl Cursor<'_> {
    pub fn is(self, kind: CXCursorKind) -> bool {
        self.kind() == kind
    }

    /// Whether it declares a variable or a function's parameter.
    pub fn declares_variable(self) -> bool {
        matches!(self.kind(), CXCursor_VarDecl | CXCursor_ParmDecl)
    }

    /// The declaration of the variable that it declares, or is the name of.
    pub fn named_variable(self) -> Option<Self> {
        match self.bare() {
            name if name.is(CXCursor_DeclRefExpr) => name.referenced(),
            _ => self.declares_variable().then_some(self),
        }
    }

    /// Whether it stands in this part of the file that is compiled.
    pub fn lies_in(self, span: Span) -> bool {
        self.is_in_main_file() && span.contains(self.span())
    }

    /// The children that are expressions.
    pub fn operands(self) -> Vec<Self> {
        let mut children = self.children();
        children.retain(|child| child.is_expression());
        children
    }

    /// The operand of parentheses, of `__extension__` or of an implicit conversion.
    pub fn wrapped(self) -> Option<Self> {
        let [inner] = self.children()[..] else {
            return None;
        };
        let only_wraps = match self.kind() {
            CXCursor_ParenExpr => true,
            CXCursor_UnaryOperator => self.unary_operator() == CXUnaryOperator_Extension,
            // libclang has no kind for an implicit conversion, which has no text of its own.
            CXCursor_UnexposedExpr => self.has_same_extent(inner),
            _ => false,
        };
        only_wraps.then_some(inner)
    }

    /// The expression without parentheses and implicit conversions.
    pub fn bare(self) -> Self {
        self.wrapped().map_or(self, Self::bare)
    }

    /// Whether the expression is a pointer or an array.
    pub fn is_address(self) -> bool {
        self.ty().is_pointer() || self.ty().is_array()
    }

    /// Whether the place or declaration is a pointer. A parameter that is declared as an array is.
    pub fn holds_pointer(self) -> bool {
        let is_parameter = self
            .named_variable()
            .is_some_and(|variable| variable.is(CXCursor_ParmDecl));
        self.ty().is_pointer() || (self.ty().is_array() && is_parameter)
    }

    /// What an assignment, an increment or a decrement changes.
    pub fn assigned(self) -> Option<Self> {
        let assigns = match self.kind() {
            CXCursor_CompoundAssignOperator => true,
            CXCursor_BinaryOperator => self.binary_operator() == "=",
            CXCursor_UnaryOperator => matches!(
                self.unary_operator(),
                CXUnaryOperator_PostInc
                    | CXUnaryOperator_PostDec
                    | CXUnaryOperator_PreInc
                    | CXUnaryOperator_PreDec
            ),
            _ => false,
        };
        if !assigns {
            return None;
        }
        Some(self.operands().first()?.bare())
    }

    /// The variable with which a place starts: `p` for both `p.x[i]` and `p->x[i]`.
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

    /// The variable whose own memory holds a place: `p` for `p.x`, and none for `p->x`.
    pub fn containing_variable(self) -> Option<Self> {
        let place = self.bare();
        if place.is(CXCursor_DeclRefExpr) {
            return place.referenced();
        }
        let whole = place.operands().first()?.bare();
        // A parameter that is declared as an array is a pointer.
        let is_parameter = whole
            .referenced()
            .is_some_and(|declaration| declaration.is(CXCursor_ParmDecl));
        if whole.ty().is_pointer() || (whole.ty().is_array() && is_parameter) {
            return None;
        }
        whole.containing_variable()
    }
}
