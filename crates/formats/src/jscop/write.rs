//! A model as JSCoP.

use serde_json::{Value, json};
use tilewright_isl::{Map, Set};
use tilewright_model::{Array, Range, Result, Scop, StatementId, Tree, Type};

use super::TYPES;
use crate::order::times;
use crate::spelling::{aligned, spelled_access, spelled_domain};

pub fn write_jscop(name: &str, scop: &Scop, order: &Tree, context: &Set) -> Result<String> {
    let times = times(scop, order)?;
    let mut arrays = Vec::new();
    // Polly does not list scalars.
    for array in scop.arrays.iter().filter(|array| array.rank() > 0) {
        arrays.push(array_json(array)?);
    }
    let context = aligned(scop, context)?;
    let mut statements = Vec::new();
    for (id, time) in scop.statement_ids().zip(&times) {
        statements.push(statement_json(scop, id, time)?);
    }
    let document = json!({
        "arrays": arrays,
        "context": context.to_string(),
        "name": name,
        "statements": statements,
    });
    Ok(format!("{document:#}\n"))
}

fn statement_json(scop: &Scop, id: StatementId, time: &Map) -> Result<Value> {
    let mut accesses = Vec::new();
    for access in scop.shared_accesses(id) {
        let relation = spelled_access(scop, id, access)?.to_string();
        if access.reads() {
            accesses.push(json!({ "kind": "read", "relation": relation }));
        }
        if access.writes() {
            accesses.push(json!({ "kind": "write", "relation": relation }));
        }
    }
    Ok(json!({
        "accesses": accesses,
        "domain": spelled_domain(scop, id)?.to_string(),
        "name": scop[id].name,
        "schedule": time.to_string(),
    }))
}

fn array_json(array: &Array) -> Result<Value> {
    let mut sizes = Vec::new();
    for extent in &array.extents {
        let size = match extent {
            Some(extent) => size_expression(extent)?,
            None => None,
        };
        sizes.push(size.unwrap_or("*".to_owned()));
    }
    Ok(json!({ "name": array.name, "sizes": sizes, "type": llvm_name(array.element) }))
}

/// LLVM's name for a type of the same size and kind, or else C's own.
fn llvm_name(element: Type) -> &'static str {
    for (name, ty) in TYPES {
        if ty.bytes() == element.bytes() && ty.is_integer() == element.is_integer() {
            return name;
        }
    }
    element.spelling()
}

/// The size of a dimension that starts at 0, if it is one affine expression such as `2*n - 1`.
fn size_expression(extent: &Range) -> Result<Option<String>> {
    let Some(size) = extent.last.plus(1)?.linear()? else {
        return Ok(None);
    };
    let is_empty = size.parameters.is_empty() && size.constant <= 0;
    if is_empty || extent.first.as_constant() != Ok(Some(0)) {
        return Ok(None);
    }
    let mut terms = Vec::new();
    for (name, factor) in &size.parameters {
        if *factor == 1 {
            terms.push(name.clone());
        } else {
            terms.push(format!("{factor}*{name}"));
        }
    }
    if size.constant != 0 {
        terms.push(size.constant.to_string());
    }
    Ok(Some(terms.join(" + ").replace("+ -", "- ")))
}
