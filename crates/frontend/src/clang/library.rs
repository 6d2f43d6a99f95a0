//! The types of C++'s standard library, known by their specification.
//!
//! Two of them are shown as what C has in their place. An iterator of a vector is a pointer, and a
//! `std::complex<double>` is a `double _Complex`. Their operators, which libclang shows as calls,
//! get the kinds and children of the built-in ones. So `*it++` and `z * w` need no reading of their own.

use clang_sys::*;

use super::{CType, Cursor};

#[derive(Clone, Copy, PartialEq)]
pub enum Standard {
    /// `std::vector` or `std::string`.
    Vector,
    Array,
    /// `std::span` or `std::string_view`.
    Span,
    /// `std::unique_ptr` or `std::shared_ptr`.
    SmartPointer,
    /// That of a vector or a span.
    Iterator,
    Complex,
}

impl<'a> CType<'a> {
    /// Which of the library's types it is.
    pub fn standard(self) -> Option<Standard> {
        if !self.unit.is_cpp || self.kind() != CXType_Record {
            return None;
        }
        let class = self.declaration();
        let first = *self.type_arguments().first()?;
        let standard = match class.name().as_str() {
            // This one packs its bits.
            "vector" if first.kind() == CXType_Bool => return None,
            "vector" | "basic_string" => Standard::Vector,
            "array" => Standard::Array,
            "span" | "basic_string_view" => Standard::Span,
            "unique_ptr" | "shared_ptr" => Standard::SmartPointer,
            "__normal_iterator" | "__wrap_iter" if first.is_pointer() => Standard::Iterator,
            "complex" if matches!(first.kind(), CXType_Float..=CXType_LongDouble) => {
                Standard::Complex
            }
            _ => return None,
        };
        class.is_in_std().then_some(standard)
    }

    pub fn is(self, standard: Standard) -> bool {
        self.standard() == Some(standard)
    }

    /// Whether it is shown as one of C's own types.
    pub fn passes_for_built_in(self) -> bool {
        matches!(
            self.standard(),
            Some(Standard::Iterator | Standard::Complex)
        )
    }

    /// What one of the library's types holds or points at.
    pub(super) fn standard_element(self) -> Option<Self> {
        let standard = self.standard()?;
        let first = *self.type_arguments().first()?;
        let is_wrapped = standard == Standard::Iterator
            || (standard == Standard::SmartPointer && first.kind() == CXType_IncompleteArray);
        Some(if is_wrapped { first.element() } else { first })
    }

    /// The `N` of a `std::array<T, N>`.
    pub(super) fn standard_length(self) -> Option<i64> {
        if !self.is(Standard::Array) {
            return None;
        }
        Some(self.size()? / self.element().size()?)
    }
}

impl Cursor<'_> {
    /// Whether the standard library declares it.
    pub fn is_in_std(self) -> bool {
        let scopes = std::iter::successors(self.parent(), |scope| scope.parent());
        let outermost = scopes
            .filter(|scope| scope.kind() == CXCursor_Namespace)
            .last();
        !self.is_users()
            && outermost.is_some_and(|scope| matches!(scope.name().as_str(), "std" | "__gnu_cxx"))
    }

    /// For a call of the library's operator on iterators or complex numbers, its symbol.
    pub(super) fn library_operator(self) -> Option<String> {
        if self.negated_equality().is_some() {
            return Some("!=".to_owned());
        }
        if !self.unit.is_cpp || self.raw.kind != CXCursor_CallExpr {
            return None;
        }
        let symbol = self.name().strip_prefix("operator")?.to_owned();
        let arguments = self.arguments();
        let is_simple = |argument: &Self| {
            argument.ty().passes_for_built_in() || argument.ty().kind() != CXType_Record
        };
        let is_built_in = arguments.iter().any(|one| one.ty().passes_for_built_in())
            && arguments.iter().all(is_simple)
            && self.referenced()?.is_in_std();
        // `z.operator+=(w)` has its object elsewhere.
        let first = *self.raw_children().first()?;
        let is_spelled_out =
            first.raw.kind == CXCursor_MemberRefExpr && !arguments.contains(&first);
        (is_built_in && !is_spelled_out && symbol != "()").then_some(symbol)
    }

    /// Since C++20, `a != b` on these types is `!(a == b)`. This is the call of `==` in it.
    fn negated_equality(self) -> Option<Self> {
        if !self.unit.is_cpp
            || self.raw.kind != CXCursor_UnexposedExpr
            || self.ty().kind() != CXType_Bool
        {
            return None;
        }
        let negation = self.raw_children().pop()?;
        if negation.raw.kind != CXCursor_UnaryOperator
            || negation.unary_operator() != CXUnaryOperator_LNot
        {
            return None;
        }
        let equality = negation.raw_children().pop()?;
        (equality.library_operator()? == "==").then_some(equality)
    }

    /// The kind that C has for the same expression.
    pub(super) fn kind_in_c(self) -> CXCursorKind {
        match self.raw.kind {
            CXCursor_CXXStaticCastExpr
            | CXCursor_CXXConstCastExpr
            | CXCursor_CXXReinterpretCastExpr
            | CXCursor_CXXFunctionalCastExpr => return CXCursor_CStyleCastExpr,
            CXCursor_CallExpr => {}
            _ if self.negated_equality().is_some() => return CXCursor_BinaryOperator,
            other => return other,
        }
        let Some(symbol) = self.library_operator() else {
            return CXCursor_CallExpr;
        };
        match (symbol.as_str(), self.arguments().len()) {
            ("->", _) => CXCursor_ParenExpr,
            ("[]", _) => CXCursor_ArraySubscriptExpr,
            ("++" | "--", _) | (_, 1) => CXCursor_UnaryOperator,
            ("+=" | "-=" | "*=" | "/=", _) => CXCursor_CompoundAssignOperator,
            _ => CXCursor_BinaryOperator,
        }
    }

    /// The operands of such an operator.
    pub(super) fn library_operands(self) -> Option<Vec<Self>> {
        if let Some(equality) = self.negated_equality() {
            return equality.library_operands();
        }
        let symbol = self.library_operator()?;
        let mut operands = self.arguments();
        if symbol == "++" || symbol == "--" {
            // The postfix ones have a second argument, only to tell them apart.
            operands.truncate(1);
        }
        Some(operands)
    }

    pub(super) fn library_unary_operator(self) -> Option<CXUnaryOperatorKind> {
        let is_postfix = self.arguments().len() == 2;
        Some(match self.library_operator()?.as_str() {
            "++" if is_postfix => CXUnaryOperator_PostInc,
            "--" if is_postfix => CXUnaryOperator_PostDec,
            "++" => CXUnaryOperator_PreInc,
            "--" => CXUnaryOperator_PreDec,
            "*" => CXUnaryOperator_Deref,
            "+" => CXUnaryOperator_Plus,
            "-" => CXUnaryOperator_Minus,
            _ => return None,
        })
    }
}
