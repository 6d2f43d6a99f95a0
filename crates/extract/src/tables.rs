//! Constant tables and small local arrays, once their subscripts are constants.
//!
//! ```c
//! f[1] = from[y - cy[1]];      f_1 = from[y - 0];
//! ```
//!
//! The table's value makes the subscript affine, and the scalar needs no storage. It is `windows`
//! that unrolls the short loops around such code.

use std::cell::RefCell;
use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_c::Guard;

use crate::selects::steering_variables;
use crate::syntax::{
    Expr, Place, RegionSyntax, Step, Stmt, Variable, VariableId, literal, small_constant,
    with_parts,
};

/// The most elements of a local array that becomes scalars. It is enough for D3Q27 lattices.
const LONGEST_LOCAL_ARRAY: i64 = 27;

fn all_places(statements: &[Stmt]) -> impl Iterator<Item = &Place> {
    let parts = statements.iter().flat_map(Stmt::subexpressions);
    parts.filter_map(Expr::leaf)
}

fn constant_subscripts(place: &Place) -> Option<Vec<i128>> {
    place.indices().map(small_constant).collect()
}

/// The constant tables on which a subscript or a bound depends.
pub fn in_subscripts(region: &RegionSyntax) -> Vec<VariableId> {
    let mut tables = steering_variables(&region.statements);
    tables.retain(|root| !region.variables[root.0].table.is_empty());
    tables
}

/// The short arrays of one dimension that the region declares.
pub fn local_arrays(region: &RegionSyntax) -> Vec<VariableId> {
    let is_in_short_array = |place: &Place| match place.steps[..] {
        [
            Step::Index {
                length: Some(length),
                through_pointer: false,
                ..
            },
        ] => length <= LONGEST_LOCAL_ARRAY,
        _ => false,
    };
    all_places(&region.statements)
        .filter(|place| region.variables[place.root.0].is_inside && is_in_short_array(place))
        .map(|place| place.root)
        .sorted()
        .dedup()
        .collect()
}

/// Whether every subscript of the array is a constant.
pub fn has_constant_subscripts(array: VariableId, statements: &[Stmt]) -> bool {
    all_places(statements)
        .filter(|place| place.root == array)
        .all(|place| constant_subscripts(place).is_some())
}

/// Puts their values in place of the elements of constant tables. Gives the tests that the tables
/// hold those values in the build too.
pub fn fold(statements: &mut [Stmt], variables: &[Variable]) -> Vec<Guard> {
    let folded = RefCell::new(BTreeMap::new());
    for statement in statements {
        statement.replace_expressions(&|expr| fold_in(expr, variables, &folded));
    }
    let mut guards = Vec::new();
    for (table, elements) in &folded
        .into_inner()
        .into_iter()
        .chunk_by(|((table, _), _)| *table)
    {
        let name = variables[table.0].to_c();
        let mut tests = elements.map(|((_, subscripts), value)| {
            format!("{name}[{}] == {value}", subscripts.iter().join("]["))
        });
        guards.push(Guard::Holds(tests.join(" && ")));
    }
    guards
}

/// The value of each element that has been folded, by its table and its subscripts.
type Folded = RefCell<BTreeMap<(VariableId, Vec<i128>), i128>>;

fn fold_in(expr: &Expr, variables: &[Variable], folded: &Folded) -> Expr {
    let expr = with_parts(expr, |part| fold_in(part, variables, folded));
    let Some(place) = expr.leaf() else {
        return expr;
    };
    let Some(subscripts) = constant_subscripts(place) else {
        return expr;
    };
    let table = &variables[place.root.0].table;
    let Some((_, value)) = table.iter().find(|(known, _)| *known == subscripts) else {
        return expr;
    };
    folded.borrow_mut().insert((place.root, subscripts), *value);
    literal(*value, expr.ty, expr.span)
}

/// Gives each element of the array a variable of its own. All its subscripts must be constants.
pub fn split_into_scalars(region: &mut RegionSyntax, array: VariableId) {
    let of_array = all_places(&region.statements).filter(|place| place.root == array);
    let elements = of_array.filter_map(constant_subscripts).sorted().dedup();
    let mut scalars = BTreeMap::new();
    for subscripts in elements.collect_vec() {
        let name = format!("{}_{}", region.variables[array.0].name, subscripts[0]);
        scalars.insert(subscripts, VariableId(region.variables.len()));
        region.variables.push(Variable::temporary(name));
    }
    for statement in &mut region.statements {
        statement.replace_expressions(&|expr| with_scalars(expr, array, &scalars));
    }
}

fn with_scalars(expr: &Expr, array: VariableId, scalars: &BTreeMap<Vec<i128>, VariableId>) -> Expr {
    if let Some(place) = expr.leaf()
        && place.root == array
        && let Some(subscripts) = constant_subscripts(place)
    {
        return Place::variable(scalars[&subscripts]).into_expr(expr.ty, expr.span);
    }
    with_parts(expr, |part| with_scalars(part, array, scalars))
}
