//! Tests that the names which a region uses have the types and constant values that libclang saw.
//!
//! A typedef, an array's length or an enumerator may depend on macros that the region never names. The C compiler
//! knows the outcome, so it is asked directly: is `grid` a `double (*)[64]`, and is `ORDER == 4`?
#![allow(non_upper_case_globals)]

use clang_sys::*;
use itertools::Itertools;
use tilewright_c::Guard;

use crate::clang::{CType, Constant, Cursor};
use crate::read::arithmetic;
use crate::regions::Run;

struct Guards<'a> {
    /// The members that the region names.
    members: Vec<Cursor<'a>>,
    /// The structs of which it relies on all members.
    whole_structs: Vec<Cursor<'a>>,
    /// The structs around the member that is being tested. One may point at itself.
    open_structs: Vec<Cursor<'a>>,
    found: Vec<Guard>,
}

pub fn guards(run: &Run) -> Vec<Guard> {
    let parts = run.parts();
    let members = parts
        .iter()
        .filter(|part| part.kind() == CXCursor_MemberRefExpr)
        .filter_map(|part| part.referenced());
    let mut guards = Guards {
        members: members.collect(),
        whole_structs: whole_structs(run),
        open_structs: Vec::new(),
        found: Vec::new(),
    };
    let mut seen = Vec::new();
    for part in parts {
        let is_name = [CXCursor_DeclRefExpr, CXCursor_TypeRef].contains(&part.kind());
        let Some(declaration) = part
            .referenced()
            .filter(|it| is_name && run.declarations.contains(it))
        else {
            continue;
        };
        if !seen.contains(&declaration) {
            seen.push(declaration);
            guards.declaration(part, declaration);
        }
    }
    guards.found.into_iter().unique().collect()
}

/// Whether the declaration gives an array a size that `__typeof__` does not show.
pub fn has_sizes_beyond_its_type(declaration: Cursor) -> bool {
    let is_variable = [CXCursor_VarDecl, CXCursor_ParmDecl].contains(&declaration.kind());
    let has_variable_length =
        levels(declaration.ty()).any(|level| level.kind() == CXType_VariableArray);
    is_variable && has_variable_length
        || declaration.kind() == CXCursor_ParmDecl && declaration.ty().is_array()
}

/// The type, and what it is an array of or points at, and so on.
fn levels(ty: CType) -> impl Iterator<Item = CType> {
    std::iter::successors(Some(ty), |level| {
        (level.is_array() || level.is_pointer()).then(|| level.element())
    })
}

/// The brackets of an array type that is compatible with this one.
///
/// To libclang the `3` of `double a[3][n]` is a variable length, and to a C compiler it is not. An array of variable
/// length is compatible with either, and a compound literal is the shortest length that is no constant.
fn brackets(array: CType) -> String {
    match array.length() {
        Some(length) => format!("[{length}]"),
        None if array.kind() == CXType_VariableArray => "[(int){1}]".to_owned(),
        None => "[]".to_owned(),
    }
}

/// The structs that the region copies, declares a variable of or measures, and those inside them.
pub fn whole_structs<'a>(run: &Run<'a>) -> Vec<Cursor<'a>> {
    let mut pending = Vec::new();
    for part in run.parts() {
        match part.kind() {
            CXCursor_VarDecl | CXCursor_BinaryOperator => pending.push(part.ty()),
            CXCursor_UnaryExpr => pending.extend(part.children().into_iter().map(Cursor::ty)),
            _ => {}
        }
    }
    let mut found = Vec::new();
    while let Some(ty) = pending.pop() {
        if ty.is_array() {
            pending.push(ty.element());
        } else if ty.kind() == CXType_Record && !found.contains(&ty.declaration()) {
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
        if child.kind() == CXCursor_FieldDecl && !child.is_bit_field() {
            found.push(child);
        } else if child.is_anonymous_member() {
            found.extend(members(child));
        }
    }
    found
}

impl<'a> Guards<'a> {
    fn declaration(&mut self, mention: Cursor<'a>, declaration: Cursor<'a>) {
        let name = declaration.name();
        match declaration.kind() {
            CXCursor_VarDecl | CXCursor_ParmDecl => {
                self.object(
                    &name,
                    declaration.ty(),
                    declaration.kind() == CXCursor_ParmDecl,
                );
                if declaration.ty().is_const() {
                    self.constant(mention, &name);
                }
                if declaration.kind() == CXCursor_ParmDecl && declaration.ty().is_restrict() {
                    self.found.push(Guard::Restrict(name));
                }
            }
            CXCursor_EnumConstantDecl => self.constant(mention, &name),
            CXCursor_FunctionDecl if declaration.is_users() => {
                let parameters = declaration
                    .children()
                    .into_iter()
                    .filter(|child| child.kind() == CXCursor_ParmDecl);
                let call = format!("{name}({})", parameters.map(|_| "0").join(", "));
                self.object(&call, declaration.result_type(), false);
            }
            _ if mention.kind() == CXCursor_TypeRef && arithmetic(mention.ty()).is_some() => {
                self.object(&mention.ty().spelling(), mention.ty(), false);
            }
            _ if mention.kind() == CXCursor_TypeRef => {
                self.object(
                    &format!("(*({} *)0)", mention.ty().spelling()),
                    mention.ty(),
                    false,
                );
            }
            _ => {}
        }
    }

    fn constant(&mut self, mention: Cursor, name: &str) {
        if let Some(Constant::Integer(value)) = mention.evaluate() {
            self.found.push(Guard::equal(name, value));
        }
    }

    /// Tests the type of `expression`. A parameter that is declared as an array is a pointer.
    fn object(&mut self, expression: &str, ty: CType<'a>, is_parameter: bool) {
        let mut declarator = String::new();
        let mut element = expression.to_owned();
        let mut innermost = ty;
        // An array's qualifiers are those of its elements.
        let mut is_const = false;
        for (depth, level) in levels(ty).enumerate() {
            if level.is_volatile() {
                return;
            }
            innermost = level;
            is_const |= level.is_const();
            if level.is_pointer() {
                let qualifiers = [(is_const, "const "), (level.is_restrict(), "__restrict ")];
                let qualifiers = qualifiers
                    .iter()
                    .filter(|(applies, _)| *applies && depth > 0);
                declarator = format!("*{}{declarator}", qualifiers.map(|(_, word)| word).join(""));
                is_const = false;
            } else if level.is_array() && depth == 0 && is_parameter {
                declarator = "*".to_owned();
            } else if level.is_array() {
                if declarator.starts_with('*') {
                    declarator = format!("({declarator})");
                }
                declarator += &brackets(level);
            } else {
                break;
            }
            element += "[0]";
        }

        let number = arithmetic(innermost);
        if number.is_none() && (innermost.kind() != CXType_Record || innermost.size().is_none()) {
            return;
        }
        if let Some(number) = number.filter(|_| innermost.kind() != CXType_Enum) {
            let constness = if is_const && !declarator.is_empty() {
                "const "
            } else {
                ""
            };
            self.has_type(
                expression,
                format!("{constness}{} {declarator}", number.spelling()),
            );
            return;
        }
        if !declarator.is_empty() {
            self.has_type(expression, format!("__typeof__({element}) {declarator}"));
        }
        match number {
            Some(number) => self.has_type(&element, number.spelling().to_owned()),
            None => self.record(&element, innermost),
        }
    }

    fn has_type(&mut self, expression: &str, ty: String) {
        self.found.push(Guard::Type {
            expression: expression.to_owned(),
            ty: ty.trim_end().to_owned(),
        });
    }

    fn record(&mut self, expression: &str, ty: CType<'a>) {
        let record = ty.declaration();
        if self.open_structs.contains(&record) {
            return;
        }
        let is_whole = self.whole_structs.contains(&record);
        if let Some(size) = ty.size().filter(|_| is_whole) {
            self.found
                .push(Guard::equal(&format!("sizeof({expression})"), size.into()));
        }
        self.open_structs.push(record);
        for member in members(record) {
            if is_whole || self.members.contains(&member) {
                self.object(
                    &format!("{expression}.{}", member.name()),
                    member.ty(),
                    false,
                );
            }
        }
        self.open_structs.pop();
    }
}
