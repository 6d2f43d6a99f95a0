//! One instance of a statement, with the variables that are private to it.

use itertools::Itertools;
use tilewright_c::lower::{Instance, Place};
use tilewright_c::{self as c, Declaration, Stmt, Type};
use tilewright_isl::ast::Expr as Index;
use tilewright_model::{
    self as model, Access, ArrayId, Leaf, Operand, Result, Scop, Statement, Storage,
};

use crate::layout::Layouts;

/// A variable that a back end has added to a statement's body.
pub struct Variable {
    pub name: String,
    pub ty: model::Type,
}

/// The instance of `leaf` at `coordinates`. `body` is its statement's, or a part of that.
pub fn instance(
    scop: &Scop,
    layouts: &Layouts,
    leaf: &Leaf,
    body: &[model::Stmt<Operand>],
    coordinates: &[Index],
) -> Result<Vec<Stmt>> {
    instance_with_variables(scop, layouts, leaf, body, &[], coordinates)
}

/// The same for a body that names `variables` as further accesses, after the statement's own.
pub fn instance_with_variables(
    scop: &Scop,
    layouts: &Layouts,
    leaf: &Leaf,
    body: &[model::Stmt<Operand>],
    variables: &[Variable],
    coordinates: &[Index],
) -> Result<Vec<Stmt>> {
    let statement = &scop[leaf.statement];
    let body = match statement.reduction {
        Some(reduction) => reduction.without_overflow(body),
        None => body.to_vec(),
    };
    let mut accesses = statement.accesses.clone();
    for variable in variables {
        let no_array = ArrayId(usize::MAX);
        let (name, span) = (&variable.name, statement.span);
        accesses.push(Access::new(
            no_array,
            name,
            &leaf.instances,
            Vec::new(),
            span,
        )?);
    }
    let locate = |place: &Place| match place.access.checked_sub(statement.accesses.len()) {
        Some(number) => c::name(&variables[number].name).memory(),
        None => layouts.element(place.array, &place.subscripts),
    };
    let instance = Instance {
        domain: &leaf.instances,
        accesses: &accesses,
        coordinates,
        locate: &locate,
    };

    let declare = |ty: model::Type, name: &str| {
        c::declare(Type::Data(ty), name).stored(c::Storage::MaybeUnused)
    };
    let mut privates = Vec::new();
    for array in private_arrays(scop, statement) {
        privates.push(declare(scop[array].element, layouts.variable(array)));
    }
    for variable in variables {
        privates.push(declare(variable.ty, &variable.name));
    }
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
