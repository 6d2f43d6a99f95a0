//! JSCoP, the JSON in which Polly exports and imports a region.
//!
//! ```json
//! { "context": "[n] -> { : n >= 0 }",
//!   "statements": [{
//!     "domain": "[n] -> { Stmt0[i0] : 0 <= i0 < n }",
//!     "schedule": "[n] -> { Stmt0[i0] -> [i0] }",
//!     "accesses": [{ "kind": "write", "relation": "[n] -> { Stmt0[i0] -> MemRef0[i0] }" }]
//!   }] }
//! ```
//!
//! Polly imports only a file that matches what it exported. So a [`Jscop`] keeps the whole
//! document, and writing it back changes nothing but the schedules.

mod read;
mod write;

use serde_json::Value;
use tilewright_isl::{Map, PwAff, Set, UnionMap};
use tilewright_model::{Error, Range, Result, Scop, Span, Type, Write};

pub use write::write_jscop;

use crate::kernel::{self, KernelFile};

pub struct Jscop {
    /// All of the file, with the keys that mean nothing here.
    document: Value,
    pub(crate) context: Set,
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
    accesses: Vec<Access>,
    span: Span,
}

struct Access {
    relation: Map,
    write: Write,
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
    /// `{ instance -> time }`, with all times of one length.
    pub(crate) fn schedule(&self) -> Result<UnionMap> {
        let mut times = Vec::new();
        for statement in &self.statements {
            times.push(statement.schedule.intersect_domain(&statement.domain)?);
        }
        Ok(UnionMap::from_maps(&times)?.padded()?)
    }

    /// The model, with the file's statements in the file's order. They have no bodies.
    pub fn to_kernel(&self) -> Result<KernelFile> {
        let span = self
            .statements
            .first()
            .map_or(self.span, |first| first.span);
        let mut scop = kernel::empty_scop(span);
        kernel::add_parameters(&mut scop, self.context.space()?.parameter_names()?);
        for array in &self.arrays {
            array.add_to(&mut scop)?;
        }
        for statement in &self.statements {
            statement.add_to(&mut scop)?;
        }
        KernelFile::without_bodies(scop, &self.schedule()?, &self.context)
    }

    /// The file with these times in place of its statements' own, if any, and nothing else changed.
    pub fn to_json(&self, times: &[Map]) -> String {
        let mut document = self.document.clone();
        if let Some(Value::Array(statements)) = document.get_mut("statements") {
            let statements = statements.iter_mut().filter_map(Value::as_object_mut);
            for (statement, time) in statements.zip(times) {
                statement.insert("schedule".to_owned(), time.to_string().into());
            }
        }
        format!("{document:#}\n")
    }
}

impl Declaration {
    fn add_to(&self, scop: &mut Scop) -> Result<()> {
        if scop.names.contains(&self.name) {
            let message = format!("`{}` names something else already", self.name);
            return Err(Error::invalid(self.span, message, "rename the array"));
        }
        let mut extents = Vec::new();
        for size in &self.sizes {
            extents.push(size.as_ref().map(Range::of_size).transpose()?);
        }
        kernel::add_array(scop, &self.name, self.element, extents);
        Ok(())
    }
}

impl Statement {
    fn add_to(&self, scop: &mut Scop) -> Result<()> {
        kernel::add_parameters(scop, self.domain.space()?.parameter_names()?);
        let mut statement = kernel::new_statement(scop, &self.domain, self.span)?;
        for access in &self.accesses {
            kernel::add_parameters(scop, access.relation.space()?.parameter_names()?);
            let relation = access.relation.intersect_domain(&self.domain)?;
            let pieces = kernel::stated_accesses(scop, access.span, &relation, access.write)?;
            statement.accesses.extend(pieces);
        }
        scop.statements.push(statement);
        Ok(())
    }
}
