//! Reading JSCoP, with the position of each fault.
//!
//! Values are kept as `RawValue`s, which are slices of the text and so know their place in it.

use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;
use tilewright_isl::{Dim, Map, PwAff, Set, Space};
use tilewright_model::{Error, Result, Type, Write};

use super::{Access, Declaration, Jscop, Statement, TYPES};
use crate::spelling::tuple_name;
use crate::text::Text;

const HINT: &str = "docs/jscop.md lists the keys";

#[derive(Deserialize)]
struct File<'a> {
    #[serde(borrow)]
    context: &'a RawValue,
    #[serde(default)]
    arrays: Vec<ArrayFields<'a>>,
    statements: Vec<StatementFields<'a>>,
}

#[derive(Deserialize)]
struct ArrayFields<'a> {
    #[serde(borrow)]
    name: &'a RawValue,
    sizes: Vec<&'a RawValue>,
    r#type: String,
}

#[derive(Deserialize)]
struct StatementFields<'a> {
    #[serde(borrow)]
    domain: &'a RawValue,
    schedule: &'a RawValue,
    /// Older versions of Polly write `null` for none. The key itself must be there.
    #[serde(deserialize_with = "Option::deserialize")]
    accesses: Option<Vec<AccessFields<'a>>>,
}

#[derive(Deserialize)]
struct AccessFields<'a> {
    kind: Kind,
    #[serde(borrow)]
    relation: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Read,
    Write,
}

impl Jscop {
    pub fn read(text: &Text) -> Result<Jscop> {
        let file: File =
            serde_json::from_str(&text.text).map_err(|error| malformed(text, &error))?;
        let document = serde_json::from_str(&text.text).map_err(|error| malformed(text, &error))?;
        let (context, context_range) = string(text, file.context)?;
        let context = text.parse_context(&context, context_range.start)?;
        let mut arrays = Vec::new();
        for fields in &file.arrays {
            arrays.push(declaration(text, fields, &context)?);
        }
        let mut statements = Vec::new();
        let mut names = Vec::new();
        for fields in &file.statements {
            let statement = statement(text, fields)?;
            let name = statement.domain.name()?;
            if names.contains(&name) {
                let message = "an earlier statement has this name";
                let hint = "give each domain's tuple a name of its own";
                return Err(Error::invalid(statement.span, message, hint));
            }
            names.push(name);
            statements.push(statement);
        }
        Ok(Jscop {
            document,
            context,
            arrays,
            statements,
            span: text.span(context_range),
        })
    }
}

/// serde's error, with its line and column turned into a span.
fn malformed(text: &Text, error: &serde_json::Error) -> Error {
    let line_start = match text.lines().get(error.line().saturating_sub(1)) {
        Some(line) => line.start,
        None => text.text.len(),
    };
    let fault = line_start + error.column().saturating_sub(1);
    let mut message = error.to_string();
    if let Some(position) = message.rfind(" at line ") {
        message.truncate(position);
    }
    text.invalid(
        fault..fault + 1,
        format!("this is not JSCoP: {message}"),
        HINT,
    )
}

/// A string's contents, and their range.
fn string(text: &Text, value: &RawValue) -> Result<(String, Range<usize>)> {
    let range = text.range_of(value.get());
    match serde_json::from_str(value.get()) {
        Ok(contents) => Ok((contents, range.start + 1..range.end - 1)),
        Err(_) => Err(text.invalid(range, "this must be a string", HINT)),
    }
}

fn declaration(text: &Text, fields: &ArrayFields, context: &Set) -> Result<Declaration> {
    let parameters = context.space()?.parameter_names()?;
    let (name, range) = string(text, fields.name)?;
    let element = match TYPES.iter().find(|(name, _)| *name == fields.r#type) {
        Some((_, element)) => *element,
        // Such as a pointer.
        None => Type::Long,
    };
    let mut sizes = Vec::new();
    for value in &fields.sizes {
        sizes.push(size(text, value, &parameters)?);
    }
    Ok(Declaration {
        name,
        element,
        sizes,
        span: text.span(range),
    })
}

/// The size of a dimension, if it is a number or an affine expression in the `parameters`.
fn size(text: &Text, value: &RawValue, parameters: &[String]) -> Result<Option<PwAff>> {
    let expression = if value.get().parse::<i64>().is_ok() {
        value.get().to_owned()
    } else {
        string(text, value)?.0
    };
    let Ok(function) = PwAff::from_expression(&expression) else {
        return Ok(None);
    };
    if let Some(constant) = function.as_constant()? {
        if constant <= 0 {
            let message = "an array's size must be positive";
            let hint = "write `*` for one that is unknown";
            return Err(text.invalid(text.range_of(value.get()), message, hint));
        }
        return Ok(Some(PwAff::constant(&Space::unit()?, constant)?));
    }
    let names = function.domain_space()?.parameter_names()?;
    let is_known = !names.is_empty() && names.iter().all(|name| parameters.contains(name));
    Ok(is_known.then_some(function))
}

fn statement(text: &Text, fields: &StatementFields) -> Result<Statement> {
    let (domain, range) = string(text, fields.domain)?;
    let domain: Set = text.parse(&domain, range.start)?;
    let Some(name) = tuple_name(&domain)? else {
        let hint = "name its tuple, as in `{ Stmt0[i0] : 0 <= i0 < 8 }`";
        return Err(text.invalid(range, "this domain has no name", hint));
    };
    let map_from_instances = |value: &RawValue| {
        let (notation, range) = string(text, value)?;
        let map: Map = text.parse(&notation, range.start)?;
        // isl reads a set as a map too, but cannot wrap it.
        let is_map = map.wrap().is_ok();
        if !is_map
            || map.name(Dim::In)?.as_ref() != Some(&name)
            || map.dim(Dim::In)? != domain.rank()?
        {
            let message = format!("this does not start at the instances of {name}");
            return Err(text.invalid(range, message, "name the tuple as the domain does"));
        }
        Ok((map, text.span(range)))
    };
    let mut accesses = Vec::new();
    for access in fields.accesses.iter().flatten() {
        let (relation, span) = map_from_instances(access.relation)?;
        let write = match access.kind {
            Kind::Read => Write::No,
            // Polly exports a write under a condition on data just as one that always happens.
            Kind::Write => Write::May,
        };
        accesses.push(Access {
            relation,
            write,
            span,
        });
    }
    let (schedule, _) = map_from_instances(fields.schedule)?;
    Ok(Statement {
        domain,
        schedule,
        accesses,
        span: text.span(range),
    })
}
