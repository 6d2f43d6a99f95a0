//! libclang's cursors as the region's syntax. Whatever has no model is refused here, at its line.
#![allow(non_upper_case_globals)]

mod calls;
mod expressions;
mod loops;
mod places;
mod statements;

use clang_sys::*;
use tilewright_c::Guard;
use tilewright_model::{Error, Result, Type};

pub use statements::runs_once;

use crate::clang::{CType, Cursor};
use crate::openmp::Private;
use crate::regions::Run;
use crate::text::Texts;
use crate::usage::Usage;
use tilewright_extract::syntax::{Expr, RegionSyntax, Variable, VariableId};

struct Reader<'a> {
    usage: Usage<'a>,
    /// The statements that work on private copies of variables, and those of them that are being read.
    privates: &'a [Private<'a>],
    open_privates: Vec<&'a Private<'a>>,
    /// For each variable its declaration, and for a private copy the statement that has it.
    declarations: Vec<(Cursor<'a>, Option<Cursor<'a>>)>,
    variables: Vec<Variable>,
    /// Pointers that the region declares, each with what it points at.
    aliases: Vec<(Cursor<'a>, places::Pointer)>,
    guards: Vec<Guard>,
    loop_depth: usize,
    expression_depth: usize,
}

/// Without `has_openmp` the directives make nothing private.
pub fn region<'a>(
    run: &'a Run<'a>,
    texts: &'a Texts<'a>,
    has_openmp: bool,
) -> Result<RegionSyntax> {
    let mut reader = Reader {
        usage: Usage::of(run, texts),
        privates: if has_openmp { &run.privates } else { &[] },
        open_privates: Vec::new(),
        declarations: Vec::new(),
        variables: Vec::new(),
        aliases: Vec::new(),
        guards: Vec::new(),
        loop_depth: 0,
        expression_depth: 0,
    };
    let statements = reader.block(&run.statements, false)?;
    let repeats = reader.usage.repeats;
    Ok(RegionSyntax {
        span: run.span,
        variables: reader.variables,
        statements,
        guards: reader.guards,
        repeats,
    })
}

fn refuse<T>(cursor: Cursor, message: impl Into<String>, hint: &str) -> Result<T> {
    Err(Error::unsupported(cursor.span(), message, hint))
}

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
        CXType_Enum => return arithmetic(ty.underlying()),
        CXType_Complex => {
            return Type::from_spelling(&format!(
                "{} _Complex",
                arithmetic(ty.element())?.spelling()
            ));
        }
        _ => return None,
    })
}

impl<'a> Reader<'a> {
    fn variable(&mut self, declaration: Cursor<'a>) -> VariableId {
        let name = declaration.name();
        let has_copy = |private: &&&Private| {
            let is_own = declaration.is_in_main_file()
                && private.statement.span().contains(declaration.span());
            private.names.contains(&name) && !is_own
        };
        let owner = self
            .open_privates
            .iter()
            .rfind(has_copy)
            .map(|private| private.statement);
        if let Some(known) = self
            .declarations
            .iter()
            .position(|known| *known == (declaration, owner))
        {
            return VariableId(known);
        }
        let id = VariableId(self.variables.len());
        self.declarations.push((declaration, owner));
        self.variables.push(match owner {
            Some(_) => Variable {
                name,
                is_inside: true,
                ..Variable::default()
            },
            None => Variable {
                name,
                is_inside: self.usage.is_inside(declaration),
                is_read_later: self.usage.is_read_later(declaration),
                escapes: self.usage.escapes(declaration),
                is_register: declaration.is_register(),
                is_restricted: declaration.kind() == CXCursor_ParmDecl
                    && declaration.ty().is_restrict(),
                sizes: Vec::new(),
            },
        });
        self.variables[id.0].sizes = self.sizes(declaration);
        id
    }

    /// A declaration lists the sizes that it spells out, innermost first.
    fn sizes(&mut self, declaration: Cursor<'a>) -> Vec<Option<Expr>> {
        let mut written = declaration.operands();
        written.truncate(
            written.len() - usize::from(declaration.initialiser().is_some()).min(written.len()),
        );
        let mut ty = declaration.ty();
        let mut sizes = Vec::new();
        loop {
            sizes.push(match ty.written_kind() {
                CXType_ConstantArray | CXType_VariableArray => {
                    written.pop().and_then(|size| self.fixed_size(size))
                }
                CXType_Pointer | CXType_IncompleteArray => None,
                _ => {
                    return if written.is_empty() {
                        sizes
                    } else {
                        Vec::new()
                    };
                }
            });
            ty = ty.element();
        }
    }

    fn fixed_size(&mut self, size: Cursor<'a>) -> Option<Expr> {
        let is_fixed = |part: Cursor<'a>| match part.kind() {
            CXCursor_DeclRefExpr => part.referenced().is_some_and(|name| {
                name.ty().kind() != CXType_Pointer && self.usage.is_fixed(name)
            }),
            CXCursor_CallExpr | CXCursor_MemberRefExpr | CXCursor_ArraySubscriptExpr => false,
            _ => true,
        };
        size.descendants()
            .into_iter()
            .chain([size])
            .all(is_fixed)
            .then(|| self.expression(size).ok())?
    }
}
