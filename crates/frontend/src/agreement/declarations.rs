//! Tests that the names which a region uses have the types and constant values that libclang saw.
//!
//! A typedef, an array's length or an enumerator may depend on macros that the region never names.
//! The C compiler knows the outcome, so it is asked directly: is `grid` a `double (*)[64]`, and is
//! `ORDER == 4`? A struct has no name that is sure to mean the same, so it is tested member by
//! member.

use clang_sys::*;
use itertools::Itertools;
use tilewright_c::Guard;

use crate::ast::arithmetic;
use crate::clang::{CType, Constant, Cursor};
use crate::regions::Run;

/// Collects the guards of one region.
struct Guards<'a> {
    /// The members that the region names.
    named_members: Vec<Cursor<'a>>,
    /// The structs of which it relies on all members.
    whole_structs: Vec<Cursor<'a>>,
    /// The structs around the member that is being tested. One may point at itself.
    open_structs: Vec<Cursor<'a>>,
    found: Vec<Guard>,
}

pub fn guards(run: &Run) -> Vec<Guard> {
    // In C++ the reader tests the type of each number that it reaches.
    if run.function.is_cpp() {
        return Vec::new();
    }
    let parts = run.parts();
    let member_accesses = parts.iter().filter(|part| part.is(CXCursor_MemberRefExpr));
    let mut guards = Guards {
        named_members: member_accesses
            .filter_map(|access| access.referenced())
            .collect(),
        whole_structs: whole_structs(run),
        open_structs: Vec::new(),
        found: Vec::new(),
    };
    let mut tested = Vec::new();
    for part in parts {
        if matches!(part.kind(), CXCursor_DeclRefExpr | CXCursor_TypeRef)
            && let Some(declaration) = part.referenced()
            && run.declarations.contains(&declaration)
            && !run.inlined.contains(&declaration)
            && !tested.contains(&declaration)
        {
            tested.push(declaration);
            guards.test_declaration(part, declaration);
        }
    }
    guards.found.into_iter().unique().collect()
}

/// Whether the declaration gives an array a size that `__typeof__` does not show.
pub fn has_sizes_beyond_its_type(declaration: Cursor) -> bool {
    let ty = declaration.ty();
    let is_array_parameter = declaration.is(CXCursor_ParmDecl) && ty.is_array();
    let has_variable_length = levels(ty).any(|level| level.kind() == CXType_VariableArray);
    is_array_parameter || (declaration.declares_variable() && has_variable_length)
}

/// The structs that the region copies, declares a variable of or measures, and those inside them.
pub fn whole_structs<'a>(run: &Run<'a>) -> Vec<Cursor<'a>> {
    let mut pending = Vec::new();
    for part in run.parts() {
        match part.kind() {
            CXCursor_VarDecl | CXCursor_BinaryOperator | CXCursor_CompoundLiteralExpr => {
                pending.push(part.ty())
            }
            CXCursor_ParmDecl if part.ty().is_record() => pending.push(part.ty()),
            // This is libclang's kind for `sizeof`.
            CXCursor_UnaryExpr => pending.extend(part.children().into_iter().map(Cursor::ty)),
            _ => {}
        }
    }
    let mut found = Vec::new();
    while let Some(ty) = pending.pop() {
        if ty.is_array() {
            pending.push(ty.element());
        } else if ty.is_record() && !found.contains(&ty.declaration()) {
            found.push(ty.declaration());
            pending.extend(members(ty.declaration()).into_iter().map(Cursor::ty));
        }
    }
    found
}

/// The named members of a struct, with those of the anonymous structs in it.
fn members(record: Cursor) -> Vec<Cursor> {
    let mut found = Vec::new();
    for child in record.children() {
        if child.is(CXCursor_FieldDecl) && !child.is_bit_field() {
            found.push(child);
        } else if child.is_anonymous_member() {
            found.extend(members(child));
        }
    }
    found
}

/// The type, and what it is an array of or points at, and so on.
fn levels(ty: CType) -> impl Iterator<Item = CType> {
    std::iter::successors(Some(ty), |level| {
        let has_elements = level.is_array() || level.is_pointer();
        if has_elements {
            Some(level.element())
        } else {
            None
        }
    })
}

/// A type, taken apart as C writes it: `const double (*)[64]` is a constant `double` and the
/// declarator `(*)[64]`.
struct Spelling<'a> {
    innermost: CType<'a>,
    is_const: bool,
    declarator: String,
    /// How many subscripts lead to the innermost type.
    depth: usize,
}

impl<'a> Spelling<'a> {
    fn of(ty: CType<'a>) -> Self {
        Spelling {
            innermost: ty,
            is_const: ty.is_const(),
            declarator: String::new(),
            depth: 0,
        }
        .descend()
    }

    /// A parameter that is declared as an array is a pointer.
    fn of_parameter(ty: CType<'a>) -> Self {
        if !ty.is_array() {
            return Self::of(ty);
        }
        let is_const = ty.is_const() || ty.element().is_const();
        Spelling {
            innermost: ty.element(),
            is_const,
            declarator: "*".to_owned(),
            depth: 1,
        }
        .descend()
    }

    /// Moves all further arrays and pointers from `innermost` into the declarator.
    fn descend(mut self) -> Self {
        while self.innermost.is_array() || self.innermost.is_pointer() {
            let level = self.innermost;
            if level.is_pointer() {
                self.declarator = format!("*{}{}", self.pointer_qualifiers(), self.declarator);
                // An array's qualifiers are those of its elements, and a pointer's are its own.
                self.is_const = false;
            } else if self.declarator.starts_with('*') {
                self.declarator = format!("({}){}", self.declarator, brackets(level));
            } else {
                self.declarator += &brackets(level);
            }
            self.innermost = level.element();
            self.is_const |= self.innermost.is_const();
            self.depth += 1;
        }
        self
    }

    /// Those of `innermost`. The qualifiers of the whole type play no part in comparing types.
    fn pointer_qualifiers(&self) -> String {
        let mut qualifiers = String::new();
        if self.depth > 0 && self.is_const {
            qualifiers += "const ";
        }
        if self.depth > 0 && self.innermost.is_restrict() {
            qualifiers += "__restrict ";
        }
        qualifiers
    }
}

/// The brackets of an array type that is compatible with this one.
///
/// To libclang the `3` of `double a[3][n]` is a variable length, and to a C compiler it is not. An
/// array of variable length is compatible with either, and a compound literal is the shortest
/// length that is no constant.
fn brackets(array: CType) -> String {
    match array.length() {
        Some(length) => format!("[{length}]"),
        None if array.kind() == CXType_VariableArray => "[(int){1}]".to_owned(),
        None => "[]".to_owned(),
    }
}

fn has_volatile_level(ty: CType) -> bool {
    levels(ty).any(CType::is_volatile)
}

impl<'a> Guards<'a> {
    fn test_declaration(&mut self, mention: Cursor<'a>, declaration: Cursor<'a>) {
        let name = declaration.name();
        match declaration.kind() {
            CXCursor_VarDecl | CXCursor_ParmDecl => self.test_variable(mention, declaration),
            CXCursor_EnumConstantDecl => self.test_value(mention, &name),
            CXCursor_FunctionDecl if declaration.is_users() => {
                let parameters = declaration
                    .children()
                    .into_iter()
                    .filter(|child| child.is(CXCursor_ParmDecl));
                let call = format!("{name}({})", parameters.map(|_| "0").join(", "));
                self.test_type(&call, declaration.result_type());
            }
            _ if mention.is(CXCursor_TypeRef) => {
                let ty = mention.ty();
                match arithmetic(ty) {
                    Some(_) => self.test_type(&ty.spelling(), ty),
                    None => self.test_type(&format!("(*({} *)0)", ty.spelling()), ty),
                }
            }
            _ => {}
        }
    }

    fn test_variable(&mut self, mention: Cursor<'a>, declaration: Cursor<'a>) {
        let name = declaration.name();
        let ty = declaration.ty();
        let is_parameter = declaration.is(CXCursor_ParmDecl);
        if !is_parameter {
            self.test_type(&name, ty);
        } else if !has_volatile_level(ty) {
            self.test_spelling(&name, Spelling::of_parameter(ty));
        }
        if ty.is_const() {
            self.test_value(mention, &name);
        }
        if is_parameter && ty.is_restrict() {
            self.found.push(Guard::Restrict(name));
        }
    }

    fn test_value(&mut self, mention: Cursor, name: &str) {
        if let Some(Constant::Integer(value)) = mention.evaluate() {
            self.found.push(Guard::equal(name, value));
        }
    }

    /// Tests that `expression` has the type. No model rests on a volatile one.
    fn test_type(&mut self, expression: &str, ty: CType<'a>) {
        if !has_volatile_level(ty) {
            self.test_spelling(expression, Spelling::of(ty));
        }
    }

    fn test_spelling(&mut self, expression: &str, spelling: Spelling<'a>) {
        let Spelling {
            innermost,
            is_const,
            declarator,
            depth,
        } = spelling;
        let number = arithmetic(innermost);
        if let Some(number) = number
            && innermost.kind() != CXType_Enum
        {
            let qualifier = if is_const && depth > 0 { "const " } else { "" };
            let ty = format!("{qualifier}{} {declarator}", number.spelling());
            self.require_type(expression, &ty);
            return;
        }
        let is_complete_struct = innermost.is_record() && innermost.size().is_some();
        if number.is_none() && !is_complete_struct {
            return;
        }
        // For an enumeration or a struct, the arrays around it and its contents are tested apart.
        let element = format!("{expression}{}", "[0]".repeat(depth));
        if depth > 0 {
            self.require_type(expression, &format!("__typeof__({element}) {declarator}"));
        }
        match number {
            Some(number) => self.require_type(&element, number.spelling()),
            None => self.test_members(&element, innermost),
        }
    }

    fn require_type(&mut self, expression: &str, ty: &str) {
        self.found.push(Guard::Type {
            expression: expression.to_owned(),
            ty: ty.trim_end().to_owned(),
        });
    }

    /// Tests the members that the region relies on, of a struct whose type is `ty`.
    fn test_members(&mut self, expression: &str, ty: CType<'a>) {
        let record = ty.declaration();
        if self.open_structs.contains(&record) {
            return;
        }
        let is_whole = self.whole_structs.contains(&record);
        if is_whole && let Some(size) = ty.size() {
            self.found
                .push(Guard::equal(&format!("sizeof({expression})"), size.into()));
        }
        self.open_structs.push(record);
        for member in members(record) {
            if is_whole || self.named_members.contains(&member) {
                self.test_type(&format!("{expression}.{}", member.name()), member.ty());
            }
        }
        self.open_structs.pop();
    }
}
