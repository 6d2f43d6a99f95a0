//! JSCoP, the JSON in which Polly exports and imports a region.

mod read;
mod write;

use serde_json::Value;
use tilewright_isl::{Map, PwAff, Set, UnionMap};
use tilewright_model::{Array, Error, Range, Result, Span, Storage, Type, Write};

pub use write::write_jscop;

use crate::{KernelFile, Order, outline, statements};

pub struct Jscop {
    /// All of the file, with the keys that mean nothing here.
    document: Value,
    context: Set,
    arrays: Vec<Declaration>,
    statements: Vec<Statement>,
    span: Span,
}

struct Declaration {
    name: String,
    element: Type,
    /// `None` for `*`, and for an expression over LLVM's values.
    sizes: Vec<Option<PwAff>>,
    span: Span,
}

struct Statement {
    domain: Set,
    schedule: Map,
    /// Each with whether it writes.
    accesses: Vec<(Map, bool, Span)>,
    span: Span,
}

/// LLVM's names of element types. Only the size matters to an analysis.
const TYPES: [(&str, Type); 9] = [
    ("double", Type::Double),
    ("float", Type::Float),
    ("i8", Type::SignedChar),
    ("i16", Type::Short),
    ("i32", Type::Int),
    ("i64", Type::Long),
    ("i128", Type::Int128),
    ("x86_fp80", Type::LongDouble),
    ("half", Type::Short),
];

impl Jscop {
    fn schedule(&self) -> Result<UnionMap> {
        let times = self
            .statements
            .iter()
            .map(|statement| statement.schedule.intersect_domain(&statement.domain));
        Ok(UnionMap::from_maps(&times.collect::<tilewright_isl::Result<Vec<_>>>()?)?.padded()?)
    }

    pub(crate) fn order(&self) -> Result<(Order, Set)> {
        Ok((Order::map(self.schedule()?)?, self.context.clone()))
    }

    /// The model, with the file's statements in the file's order. They have no bodies.
    pub fn to_kernel(&self) -> Result<KernelFile> {
        let mut scop = outline::empty_scop(
            self.statements
                .first()
                .map_or(self.span, |first| first.span),
        );
        outline::add_parameters(&mut scop, self.context.space()?.parameter_names()?);
        for Declaration {
            name,
            element,
            sizes,
            span,
        } in &self.arrays
        {
            if scop.names.contains(name) {
                return Err(Error::invalid(
                    *span,
                    format!("`{name}` names something else already"),
                    "rename the array",
                ));
            }
            scop.names.reserve(name);
            let extents = sizes
                .iter()
                .map(|size| size.as_ref().map(Range::of_size).transpose())
                .collect::<Result<_>>()?;
            let name = name.clone();
            let element = *element;
            scop.arrays.push(Array {
                name,
                element,
                extents,
                storage: Storage::External,
                live_out: true,
                binding: None,
            });
        }
        for Statement {
            domain,
            accesses,
            span,
            ..
        } in &self.statements
        {
            outline::add_parameters(&mut scop, domain.space()?.parameter_names()?);
            let mut statement = outline::new_statement(&mut scop, domain, *span)?;
            for (relation, writes, span) in accesses {
                outline::add_parameters(&mut scop, relation.space()?.parameter_names()?);
                let relation = relation.intersect_domain(domain)?;
                // Polly exports a write under a condition on data just as one that always happens.
                let write = if *writes { Write::May } else { Write::No };
                statement.accesses.extend(statements::stated_accesses(
                    &mut scop, *span, &relation, write,
                )?);
            }
            scop.statements.push(statement);
        }
        outline::kernel(scop, &self.schedule()?, &self.context)
    }

    /// The file with these times in place of its statements' own, if any, and nothing else changed.
    pub fn to_json(&self, times: &[Map]) -> String {
        let mut document = self.document.clone();
        let statements = document
            .get_mut("statements")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for (statement, time) in statements.filter_map(Value::as_object_mut).zip(times) {
            statement.insert("schedule".to_owned(), time.to_string().into());
        }
        format!("{document:#}\n")
    }
}
