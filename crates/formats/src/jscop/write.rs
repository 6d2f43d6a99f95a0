//! A model as JSCoP.

use itertools::Itertools;
use serde_json::{Value, json};
use tilewright_isl::Set;
use tilewright_model::{Array, Range, Result, Scop, StatementId, Tree, Type};

use super::TYPES;
use crate::order::{aligned, spelled, spelled_domain, times};

pub fn write_jscop(name: &str, scop: &Scop, order: &Tree, context: &Set) -> Result<String> {
    let times = times(scop, order)?;
    let statement = |id: StatementId| -> Result<Value> {
        let mut accesses = Vec::new();
        for access in scop.shared_accesses(id) {
            let relation =
                spelled(scop, id, &access.relation.gist_domain(&scop[id].domain)?)?.to_string();
            let kinds = [
                access.reads().then_some("read"),
                access.writes().then_some("write"),
            ];
            accesses.extend(
                kinds
                    .into_iter()
                    .flatten()
                    .map(|kind| json!({ "kind": kind, "relation": relation })),
            );
        }
        let domain = spelled_domain(scop, id)?.to_string();
        let schedule = times[id.0].to_string();
        Ok(
            json!({ "accesses": accesses, "domain": domain, "name": scop[id].name, "schedule": schedule }),
        )
    };
    let document = json!({
        "arrays": scop.arrays.iter().filter(|array| array.rank() > 0).map(array).collect::<Result<Vec<_>>>()?,
        "context": aligned(scop, context)?.to_string(),
        "name": name,
        "statements": scop.statement_ids().map(statement).collect::<Result<Vec<_>>>()?,
    });
    Ok(format!("{document:#}\n"))
}

fn array(array: &Array) -> Result<Value> {
    let is_like = |(_, ty): &&(&str, Type)| {
        (ty.bytes(), ty.is_integer()) == (array.element.bytes(), array.element.is_integer())
    };
    let ty = TYPES
        .iter()
        .find(is_like)
        .map_or(array.element.spelling(), |(name, _)| name);
    let sizes = array.extents.iter().map(|extent| {
        Ok(extent
            .as_ref()
            .map(size)
            .transpose()?
            .flatten()
            .unwrap_or("*".to_owned()))
    });
    Ok(json!({ "name": array.name, "sizes": sizes.collect::<Result<Vec<_>>>()?, "type": ty }))
}

/// The size of a dimension that starts at 0, if it is one affine expression.
fn size(extent: &Range) -> Result<Option<String>> {
    let Some(size) = extent
        .last
        .plus(1)?
        .linear()?
        .filter(|_| extent.first.as_constant() == Ok(Some(0)))
    else {
        return Ok(None);
    };
    let terms = size.parameters.iter().map(|(name, factor)| {
        if *factor == 1 {
            name.clone()
        } else {
            format!("{factor}*{name}")
        }
    });
    let text = terms
        .chain((size.constant != 0).then(|| size.constant.to_string()))
        .join(" + ")
        .replace("+ -", "- ");
    Ok((!size.parameters.is_empty() || size.constant > 0).then_some(text))
}
