//! The planes of one array that variables choose, as arrays of their own.
//!
//! In `u[next][i] = u[now][i - 1] + u[now][i + 1]`, the model would have to allow for
//! `next == now`, and the loop over `i` could not run in parallel. With `u[next]` and `u[now]` as
//! two arrays it can, and the usual test that arrays lie apart covers the case that they are one.

use itertools::Itertools;
use tilewright_model::Result;

use crate::syntax::{
    Expr, Place, RegionSyntax, Step, Stmt, Variable, VariableId, first_change, places, with_parts,
};

/// Splits each array of which a stencil writes one such plane and reads another.
pub fn separate(region: &mut RegionSyntax) -> Result<()> {
    let written = region.statements.iter().flat_map(Stmt::assigned_places);
    // Each candidate costs a walk through the whole region, so most are ruled out here.
    let in_planes = written.filter(|place| plane_index(region, place).is_some());
    let arrays = in_planes.map(|place| place.root).sorted().dedup();
    for array in arrays.collect_vec() {
        for plane in planes_of(region, array) {
            let whole = &region.variables[array.0];
            let spelling = plane.to_c(&region.variables)?;
            let variable = Variable {
                name: spelling.clone(),
                spelling: Some(spelling),
                sizes: whole.sizes.iter().skip(1).cloned().collect(),
                ..Variable::default()
            };
            let root = VariableId(region.variables.len());
            region.variables.push(variable);
            for statement in &mut region.statements {
                statement.replace_expressions(&|expr| with_plane(expr, &plane, root));
            }
        }
    }
    Ok(())
}

/// The planes of the array, or none if it is better left whole.
fn planes_of(region: &RegionSyntax, array: VariableId) -> Vec<Place> {
    let parts = region.statements.iter().flat_map(Stmt::subexpressions);
    let mut elements = parts.filter_map(Expr::leaf).collect_vec();
    elements.retain(|place| place.root == array);
    let mut planes = Vec::new();
    let mut choosers = Vec::new();
    for element in &elements {
        let Some(index) = plane_index(region, element) else {
            return Vec::new();
        };
        choosers.extend(places(index).map(|place| place.root));
        if !planes.contains(&element.prefix(1)) {
            planes.push(element.prefix(1));
        }
    }
    let is_written = |plane: &&Place| {
        let mut targets = region.statements.iter().flat_map(Stmt::assigned_places);
        targets.any(|target| target.root == array && target.prefix(1) == **plane)
    };
    // Rows that are combined element by element, as when one is added to another, may well be one.
    let has_neighbours_read = |plane: &Place| {
        let mut in_plane = elements.iter().filter(|place| place.prefix(1) == *plane);
        !is_written(&plane) && !in_plane.all_equal()
    };
    let is_stencil = planes.iter().any(has_neighbours_read);
    let has_one_target = planes.iter().filter(is_written).count() == 1;
    let is_own = region.variables[array.0].is_inside;
    let may_change = choosers
        .iter()
        .any(|chooser| region.variables[chooser.0].escapes);
    if is_own || may_change || !is_stencil || !has_one_target || choosers.iter().all_equal() {
        return Vec::new();
    }
    planes
}

/// The element's first subscript, if that names the same plane throughout the region.
fn plane_index<'a>(region: &RegionSyntax, element: &'a Place) -> Option<&'a Expr> {
    let [
        first @ Step::Index { index, .. },
        second @ Step::Index { .. },
        ..,
    ] = &element.steps[..]
    else {
        return None;
    };
    // The site reads the plane's pointer, which a table of unknown length may not have.
    if first.follows_pointer() && second.follows_pointer() {
        return None;
    }
    let is_outside =
        |place: &Place| place.steps.is_empty() && !region.variables[place.root.0].is_inside;
    let is_fixed =
        places(index).all(is_outside) && first_change(index, &region.statements).is_none();
    is_fixed.then_some(index)
}

/// The expression with the variable `root` for the plane.
fn with_plane(expr: &Expr, plane: &Place, root: VariableId) -> Expr {
    let expr = with_parts(expr, |part| with_plane(part, plane, root));
    let Some(place) = expr.leaf() else {
        return expr;
    };
    if place.root != plane.root || place.prefix(1) != *plane {
        return expr;
    }
    let mut steps = place.steps[1..].to_vec();
    // As a pointer it may reach what another plane does, which is then tested.
    if let Step::Index {
        through_pointer, ..
    } = &mut steps[0]
    {
        *through_pointer = true;
    }
    Place { root, steps }.into_expr(expr.ty, expr.span)
}
