//! Reading JSCoP, with the position of each fault.

use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;
use tilewright_isl::{Dim, Map, PwAff, Set, Space};
use tilewright_model::{Error, Result, Type};

use super::{Declaration, Jscop, Statement, TYPES};
use crate::scan::parameter_set;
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

#[derive(Deserialize, PartialEq)]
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
        let (context, range) = string(text, file.context)?;
        let context = parameter_set(text, &context, range.start)?;
        let arrays = file
            .arrays
            .iter()
            .map(|array| declaration(text, array, &context))
            .collect::<Result<_>>()?;
        let mut statements: Vec<Statement> = Vec::new();
        for fields in &file.statements {
            let statement = statement(text, fields)?;
            let name = statement.domain.name()?;
            if statements
                .iter()
                .any(|earlier| earlier.domain.name().as_ref() == Ok(&name))
            {
                let message = "an earlier statement has this name";
                return Err(Error::invalid(
                    statement.span,
                    message,
                    "give each domain's tuple a name of its own",
                ));
            }
            statements.push(statement);
        }
        Ok(Jscop {
            document,
            context,
            arrays,
            statements,
            span: text.span(range),
        })
    }
}

fn malformed(text: &Text, error: &serde_json::Error) -> Error {
    let line = text
        .lines()
        .get(error.line().saturating_sub(1))
        .map_or(text.text.len(), |line| line.start);
    let at = line + error.column().saturating_sub(1);
    let message = error.to_string();
    let message = message
        .rsplit_once(" at line ")
        .map_or(message.as_str(), |(message, _)| message);
    text.wrong(at..at + 1, format!("this is not JSCoP: {message}"), HINT)
}

/// A string's contents, and their range.
fn string(text: &Text, value: &RawValue) -> Result<(String, Range<usize>)> {
    let range = text.range_of(value.get());
    match serde_json::from_str(value.get()) {
        Ok(contents) => Ok((contents, range.start + 1..range.end - 1)),
        Err(_) => Err(text.wrong(range, "this must be a string", HINT)),
    }
}

fn declaration(text: &Text, fields: &ArrayFields, context: &Set) -> Result<Declaration> {
    let parameters = context.space()?.parameter_names()?;
    let size = |value: &&RawValue| {
        let range = text.range_of(value.get());
        let size = if value.get().parse::<i64>().is_ok() {
            value.get().to_owned()
        } else {
            string(text, value)?.0
        };
        let Ok(function) = PwAff::from_expression(&size) else {
            return Ok(None);
        };
        match function.as_constant()? {
            Some(..=0) => Err(text.wrong(
                range,
                "an array's size must be positive",
                "write `*` for one that is unknown",
            )),
            Some(constant) => Ok(Some(PwAff::constant(&Space::unit()?, constant)?)),
            None => {
                let names = function.domain_space()?.parameter_names()?;
                Ok(
                    (!names.is_empty() && names.iter().all(|name| parameters.contains(name)))
                        .then_some(function),
                )
            }
        }
    };
    let (name, range) = string(text, fields.name)?;
    let element = TYPES
        .iter()
        .find(|(name, _)| *name == fields.r#type)
        .map_or(Type::Long, |(_, element)| *element);
    Ok(Declaration {
        name,
        element,
        sizes: fields.sizes.iter().map(size).collect::<Result<_>>()?,
        span: text.span(range),
    })
}

fn statement(text: &Text, fields: &StatementFields) -> Result<Statement> {
    let (domain, range) = string(text, fields.domain)?;
    let domain: Set = text.parse(&domain, range.start)?;
    let Some(name) = (if domain.space()?.is_params()? {
        None
    } else {
        domain.name()?
    }) else {
        return Err(text.wrong(
            range,
            "this domain has no name",
            "name its tuple, as in `{ Stmt0[i0] : 0 <= i0 < 8 }`",
        ));
    };
    let relation = |value: &RawValue| {
        let (notation, range) = string(text, value)?;
        let map: Map = text.parse(&notation, range.start)?;
        if map.wrap().is_err()
            || map.name(Dim::In)?.as_ref() != Some(&name)
            || map.dim(Dim::In)? != domain.rank()?
        {
            let message = format!("this does not start at the instances of {name}");
            return Err(text.wrong(range, message, "name the tuple as the domain does"));
        }
        Ok((map, text.span(range)))
    };
    let access = |access: &AccessFields| {
        relation(access.relation).map(|(map, span)| (map, access.kind == Kind::Write, span))
    };
    let accesses = fields
        .accesses
        .iter()
        .flatten()
        .map(access)
        .collect::<Result<_>>()?;
    Ok(Statement {
        schedule: relation(fields.schedule)?.0,
        accesses,
        domain,
        span: text.span(range),
    })
}
