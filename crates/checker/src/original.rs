//! The program in its original order, to compare with.
//!
//! It has the plainest form there is: isl's loops for the original schedule, and for each element
//! a call that finds it by its subscripts. No layout, tile or temporary comes into it.

use itertools::Itertools;
use tilewright_c::lower::{self, Instance, Place};
use tilewright_c::{self as c, Expr, Function, FunctionKind, Stmt, Type, call, declare, name};
use tilewright_isl::ast::{Expr as Index, Node};
use tilewright_isl::{LoopShape, Set};
use tilewright_model::{ArrayId, Error, Result, Scop, Statement, Storage};

/// `tw_check_original_order(sizes)`. Its statements work on numbers, like the generated ones.
pub fn function(scop: &Scop) -> Result<Function> {
    let schedule = scop
        .order
        .to_isl(&|_, leaf| Ok(scop[leaf.statement].name.clone()), &|_, _| {
            LoopShape::Atomic
        })?;
    let counters = (0..scop.order.depth()).map(|depth| format!("c{depth}"));
    let loops = Node::scan(&schedule, &Set::always()?, &counters.collect_vec())?;
    let sizes = scop.parameters.iter().enumerate();
    let mut body = sizes
        .map(|(position, size)| c::constant(size, name("tw_size").at(position)))
        .collect_vec();
    body.extend(lower_node(scop, &loops)?);
    let parameters = vec![declare(Type::LONG.constant().pointer(), "tw_size")];
    Ok(Function::new(
        FunctionKind::Static,
        "tw_check_original_order",
        parameters,
        body,
    ))
}

fn lower_node(scop: &Scop, node: &Node) -> Result<Vec<Stmt>> {
    let Node::Instance { name, coordinates } = node else {
        let children = node.children().into_iter();
        let children = children
            .map(|child| lower_node(scop, child))
            .try_collect()?;
        return Ok(lower::loop_node(node, children));
    };
    let id = scop.statement_named(name);
    let id = id.ok_or_else(|| Error::Internal(format!("isl's loops run the unknown {name}")))?;
    instance(scop, &scop[id], coordinates)
}

fn instance(scop: &Scop, statement: &Statement, coordinates: &[Index]) -> Result<Vec<Stmt>> {
    let is_private = |array: &ArrayId| scop[*array].storage == Storage::Private;
    let private = |array: ArrayId| format!("tw_private{}", array.0);
    let locate = |place: &Place| -> Expr {
        if is_private(&place.array) {
            return name(private(place.array));
        }
        call!(
            "tw_check_original",
            place.array.0,
            c::longs(&place.subscripts)
        )
        .dereference()
    };
    let instance = Instance {
        domain: &statement.domain,
        accesses: &statement.accesses,
        coordinates,
        locate: &locate,
    };
    let arrays = statement.accesses.iter().map(|access| access.array);
    let mut body = Vec::new();
    for array in arrays.filter(is_private).unique() {
        body.push(c::variable(
            Type::Data(scop[array].element),
            private(array),
            0,
        ));
    }
    body.extend(instance.block(&statement.body)?);
    Ok(vec![
        call!("tw_check_at", coordinates.len(), c::longs(coordinates)).into(),
        Stmt::Instance {
            statement: statement.name.clone(),
            body,
        },
    ])
}
