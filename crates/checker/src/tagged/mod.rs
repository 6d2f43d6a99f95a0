//! The pass that makes code work on tags.
//!
//! It leaves alone all that decides *where* a value goes: loops, bounds, subscripts, packing and
//! calls of the run-time. It changes only these:
//!
//! | In the printed code | In the checked code |
//! | --- | --- |
//! | The type of the user's data | `tw_tag` |
//! | `a * b` in one of the user's statements | `tw_check_apply(TW_CHECK_MULTIPLY, a, b)` |
//! | An element in memory | The same, after a test of its bounds and for races |
//! | A parallel or vector loop | A loop in order, which says when each iteration starts |
//! | A GPU kernel | A function that the simulated device calls for each thread |

mod expressions;
mod kernels;
mod statements;

use std::collections::BTreeSet;

use tilewright_c::{self as c, Expr, Function, FunctionKind, Item, Stmt, Type};
use tilewright_model::{Reordering, Scop, StatementId};

/// Rewrites the functions of one program.
pub struct Tagger<'a> {
    original: &'a Scop,
    reordering: Reordering,
    /// The statement of the original whose instance is being rewritten.
    statement: Option<StatementId>,
    /// The variables of the current function that hold one tag. Each has a history beside it.
    scalars: BTreeSet<String>,
    /// The names of the kernels' tables so far.
    device_codes: BTreeSet<String>,
}

fn tag_type() -> Type {
    Type::named("tw_tag")
}

/// The variable with the history of a scalar's reads and writes.
fn history_of(scalar: &str) -> String {
    format!("tw_history_of_{scalar}")
}

fn is_scalar_data(ty: &Type) -> bool {
    match ty {
        Type::Const(inner) => is_scalar_data(inner),
        _ => matches!(ty, Type::Data(_)),
    }
}

fn retype(ty: &mut Type) {
    match ty {
        Type::Data(_) => *ty = tag_type(),
        Type::DevicePointer(target) => *ty = target.clone().pointer(),
        _ => {}
    }
    if let Some(inner) = ty.inner_mut() {
        retype(inner);
    }
}

fn retype_expression(expr: &mut Expr) {
    if let Expr::Cast(ty, _) | Expr::Type(ty) | Expr::Compound(ty, _) = expr {
        retype(ty);
    }
}

impl<'a> Tagger<'a> {
    pub fn new(original: &'a Scop, reordering: Reordering) -> Self {
        Tagger {
            original,
            reordering,
            statement: None,
            scalars: BTreeSet::new(),
            device_codes: BTreeSet::new(),
        }
    }

    pub fn items(&mut self, items: &[Item]) -> Vec<Item> {
        let mut tagged = Vec::new();
        for item in items.iter().cloned() {
            match item {
                Item::Function(function) => tagged.push(Item::Function(self.function(function))),
                // The checker has no macros of the user's that could differ.
                Item::IfDefined(_, inner) => tagged.extend(self.items(&inner)),
                Item::Device(device) => tagged.extend(self.device_code(device)),
                Item::Variable(mut variable) => {
                    retype(&mut variable.ty);
                    if let Some(value) = &mut variable.value {
                        self.expression(value);
                        value.rewrite(&mut retype_expression);
                    }
                    tagged.push(Item::Variable(variable));
                }
                other => tagged.push(other),
            }
        }
        tagged
    }

    pub fn function(&mut self, mut function: Function) -> Function {
        // It serves only the test for overlapping arrays, and those of the checker never overlap.
        if function.kind == FunctionKind::Inspector {
            function.body.clear();
        }
        self.scalars.clear();
        c::visit_statements(&function.body, &mut |statement| {
            if let Stmt::Declare(variable) = statement
                && is_scalar_data(&variable.ty)
            {
                self.scalars.insert(variable.name.clone());
            }
        });
        function.body = self.block(function.body);

        for parameter in &mut function.parameters {
            retype(&mut parameter.ty);
        }
        c::rewrite_expressions(&mut function.body, &mut retype_expression);
        c::rewrite_statements(&mut function.body, &mut |statement| {
            if let Stmt::Declare(variable) = statement {
                retype(&mut variable.ty);
            }
        });
        function
    }

    /// The position of the access that the statement updates, if its updates may be reordered.
    fn accumulator_of(&self, statement: StatementId) -> Option<usize> {
        let access = self
            .original
            .reorderable_accumulator(statement, self.reordering);
        access.map(|access| access.position)
    }
}
