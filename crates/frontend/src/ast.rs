//! Questions about libclang's syntax tree that several modules ask.
//!
//! libclang gives each node a kind and a plain list of children. Those of `if (c) a; else b;` are
//! `c`, `a` and `b`, and the functions here know which child is what.

mod calls;
pub mod classes;
pub mod functions;
pub mod mentions;
pub mod templates;

use clang_sys::*;
use itertools::Itertools;
use tilewright_model::{Span, Type};

use crate::clang::{CType, Constant, Cursor, Standard};
pub use calls::{Call, Object};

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
        kind if kind == CXType_Complex || ty.is(Standard::Complex) => {
            match arithmetic(ty.element())? {
                Type::Float => Type::ComplexFloat,
                Type::Double => Type::ComplexDouble,
                Type::LongDouble => Type::ComplexLongDouble,
                _ => return None,
            }
        }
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
        CXCursor_CompoundStmt | CXCursor_CXXTryStmt => children,
        CXCursor_IfStmt => children
            .into_iter()
            .skip(header_length(statement))
            .collect(),
        CXCursor_DoStmt => children.into_iter().take(1).collect(),
        CXCursor_ForStmt
        | CXCursor_WhileStmt
        | CXCursor_LabelStmt
        | CXCursor_CaseStmt
        | CXCursor_DefaultStmt
        | CXCursor_CXXForRangeStmt
        | CXCursor_CXXCatchStmt => children.last().copied().into_iter().collect(),
        _ => Vec::new(),
    }
}

/// How many children of an `if` stand in its parentheses. In C++ a statement or a declaration may
/// come before the condition.
pub fn header_length(statement: Cursor) -> usize {
    let children = statement.children();
    let is_condition = |child: &Cursor| child.is_expression() && child.ty().kind() == CXType_Bool;
    if !statement.is_cpp() {
        return 1;
    }
    let skipped = usize::from(has_leading_statement(statement));
    let position = children.iter().skip(skipped).position(is_condition);
    skipped + position.unwrap_or(0) + 1
}

/// Whether the parentheses of an `if` or a range-based loop hold a `;`.
pub fn has_leading_statement(statement: Cursor) -> bool {
    let mut depth = 0;
    for token in statement.tokens() {
        match token.text.as_str() {
            "(" | "{" => depth += 1,
            ")" if depth == 1 => break,
            ")" | "}" => depth -= 1,
            ";" if depth == 1 => return true,
            _ => {}
        }
    }
    false
}

/// Whether it is a `for` loop, with a counter or over a range.
pub fn is_for(statement: Cursor) -> bool {
    statement.is(CXCursor_ForStmt) || statement.is(CXCursor_CXXForRangeStmt)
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
    is_for(statement) || matches!(statement.kind(), CXCursor_WhileStmt | CXCursor_DoStmt)
}

/// Whether a `do` statement ends in `while (0)`, as macros write a block.
pub fn is_do_while_zero(statement: Cursor) -> bool {
    let Some(condition) = statement.children().pop().map(Cursor::bare) else {
        return false;
    };
    matches!(
        condition.kind(),
        CXCursor_IntegerLiteral | CXCursor_CXXBoolLiteralExpr
    ) && matches!(condition.evaluate(), Some(Constant::Integer(0)))
}

/// The declarations outside the statements that they name, also through the user's functions
/// that they call.
pub fn declarations_used_by<'a>(statements: &[Cursor<'a>]) -> Vec<Cursor<'a>> {
    let mut found = Vec::new();
    let mut pending = vec![statements.to_vec()];
    while let Some(code) = pending.pop() {
        // Asking libclang anew for each name would take seconds in a long region.
        let extent_of = |statement: &Cursor<'a>| (statement.file(), statement.span());
        let extents: Vec<_> = code.iter().map(extent_of).collect();
        let names = parts_of(&code).into_iter().filter(|part| is_name(*part));
        for declaration in names.filter_map(Cursor::referenced).unique() {
            let declared_in = declaration.file();
            let declared_at = declaration.span();
            let is_inside = extents
                .iter()
                .any(|(file, span)| span.overlaps(declared_at) && *file == declared_in);
            // The instantiations of a generic lambda lie in its text, and not in its tree.
            let is_instantiated = declaration.is_cpp() && declaration.is_function();
            let is_held = is_inside && !is_instantiated;
            if is_held || found.contains(&declaration) {
                continue;
            }
            found.push(declaration);
            if declaration.is_function() && declaration.is_users() {
                pending.push(vec![declaration]);
            } else if declaration.is_cpp() && declaration.is_users() && !declaration.is_class() {
                pending.push(deciding_parts(declaration));
            }
        }
    }
    found
}

/// Whether the node mentions a declaration.
fn is_name(part: Cursor) -> bool {
    match part.kind() {
        CXCursor_DeclRefExpr | CXCursor_MemberRefExpr | CXCursor_TypeRef => true,
        // A constructor has no other mention.
        CXCursor_CallExpr | CXCursor_MemberRef => part.is_cpp(),
        _ => false,
    }
}

/// What decides the type of a declaration, and its value if that is a constant.
fn deciding_parts(declaration: Cursor) -> Vec<Cursor> {
    let value = declaration.initialiser();
    let mut parts = declaration.children();
    parts.retain(|part| Some(*part) != value || declaration.is_known_constant());
    parts
}

/// The definition of the function that a call names, if it is the user's.
pub fn users_callee(call: Cursor) -> Option<Cursor> {
    if !call.is(CXCursor_CallExpr) {
        return None;
    }
    if call.is_cpp() {
        let function = Call::of(call)?.function;
        return function.is_users_function().then_some(function);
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
    if call.is_cpp() {
        Call::to_library(call)?;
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

    /// Whether it declares a constant number whose value the compiler works out.
    pub fn is_known_constant(self) -> bool {
        let is_constant = self.ty().is_const() && !self.is(CXCursor_ParmDecl);
        let is_number = arithmetic(self.ty()).is_some() && !self.ty().is_volatile();
        is_constant
            && is_number
            && self
                .initialiser()
                .is_some_and(|value| value.evaluate().is_some())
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
        if self.is_cpp() && self.is(CXCursor_CallExpr) {
            return self.copied_operand();
        }
        let [inner] = self.children()[..] else {
            return None;
        };
        let only_wraps = match self.kind() {
            CXCursor_ParenExpr => true,
            CXCursor_UnaryOperator => self.unary_operator() == CXUnaryOperator_Extension,
            // libclang has no kind for an implicit conversion, which has no text of its own.
            CXCursor_UnexposedExpr => inner.is_expression() && self.has_same_extent(inner),
            _ => false,
        };
        only_wraps.then_some(inner)
    }

    /// The operand of a constructor that only passes its value on.
    fn copied_operand(self) -> Option<Self> {
        let [operand] = self.operands()[..] else {
            return None;
        };
        let only_copies = match self.referenced() {
            // libclang does not name a constructor that the compiler may leave out.
            None => self.ty().kind() == CXType_Record && self.ty().is_same(operand.ty()),
            Some(function) => {
                function.is(CXCursor_Constructor)
                    && self.ty().passes_for_built_in()
                    && self.ty().standard() == operand.ty().standard()
            }
        };
        only_copies.then_some(operand)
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
        let is_parameter = self.named_variable().is_some_and(|variable| {
            variable.is(CXCursor_ParmDecl) && !variable.ty().is_reference()
        });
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
