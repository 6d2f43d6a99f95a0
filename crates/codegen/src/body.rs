//! One instance of a statement, with the variables that are private to it.

use itertools::Itertools;
use tilewright_c::lower::{Instance, Place};
use tilewright_c::{self as c, Declaration, Stmt, Type};
use tilewright_isl::ast::Expr as Index;
use tilewright_model::{self as model, ArrayId, Leaf, Operand, Result, Scop, Statement, Storage};

use crate::layout::Layouts;

/// The instance of `leaf` at `coordinates`. `body` is its statement's, or a part of that.
pub fn instance(
    scop: &Scop,
    layouts: &Layouts,
    leaf: &Leaf,
    body: &[model::Stmt<Operand>],
    coordinates: &[Index],
) -> Result<Vec<Stmt>> {
    let statement = &scop[leaf.statement];
    let body = match statement.reduction {
        Some(reduction) => reduction.without_overflow(body),
        None => body.to_vec(),
    };
    let instance = Instance {
        domain: &leaf.instances,
        accesses: &statement.accesses,
        coordinates,
        locate: &|place: &Place| layouts.element(place.array, &place.subscripts),
    };
    let declare = |array: ArrayId| {
        let variable = c::declare(Type::Data(scop[array].element), layouts.variable(array));
        variable.stored(c::Storage::MaybeUnused)
    };
    let privates = private_arrays(scop, statement).map(declare).collect();
    Ok(with_privates(statement, privates, instance.block(&body)?))
}

pub fn private_arrays<'a>(
    scop: &'a Scop,
    statement: &'a Statement,
) -> impl Iterator<Item = ArrayId> + 'a {
    let arrays = statement.accesses.iter().map(|access| access.array);
    arrays
        .filter(|array| scop[*array].storage == Storage::Private)
        .unique()
}

/// `body` as an instance of the statement, in a block with those of `privates` that it uses.
pub fn with_privates(
    statement: &Statement,
    privates: Vec<Declaration>,
    body: Vec<Stmt>,
) -> Vec<Stmt> {
    let length = body.len();
    let privates = privates.into_iter().map(|private| private.with_value(0));
    let mut body = c::passes::declare_if_used(privates.collect(), body);
    if body.len() > length {
        body = vec![Stmt::Block(body)];
    }
    vec![Stmt::Instance {
        statement: statement.name.clone(),
        body,
    }]
}
