//! A model as a kernel file.
//!
//! A kernel file cannot spell every program: its C is smaller than a compiler's, and its arrays
//! need bounded extents. Instead of listing what it can spell, the writer reads its own text back.
//! If that fails, it tries again with less detail and reports what was lost.

use itertools::Itertools;
use tilewright_isl::{Dim, Set, Space, UnionMap};
use tilewright_model::{
    Access, ArrayId, Error, Range, Result, Scop, Source, StatementId, Tree, Type,
};

use super::{fields, read_kernel};
use crate::order::times;
use crate::spelling::{aligned, spelled_access, spelled_domain};
use crate::text::Text;

/// What a kernel file is written from.
pub struct Draft<'a> {
    pub scop: &'a Scop,
    pub order: &'a Tree,
    pub context: &'a Set,
    pub sizes: &'a [(String, i64)],
    /// The C text of each statement, or none at all.
    pub bodies: Vec<String>,
}

/// How much of the model a file holds.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    /// The arrays' tables and the statements' bodies.
    Bodies,
    /// The arrays' tables, and each statement's `reads` and `writes`.
    Arrays,
    /// Only `reads` and `writes`.
    Accesses,
}

/// The text of a kernel file.
struct Written {
    text: String,
    /// The arrays that got no table because their extent is not known.
    unbounded: Vec<String>,
}

fn quoted(text: impl ToString) -> toml::Value {
    toml::Value::String(text.to_string())
}

fn unnamed_source(text: &str) -> Source {
    Source::new(String::new(), text.into())
}

/// The value of the key `order`, with a line for each statement.
fn order_value(scop: &Scop, order: &Tree) -> Result<toml::Value> {
    let schedule = UnionMap::from_maps(&times(scop, order)?)?;
    Ok(quoted(schedule.to_string().replace("; ", ";\n  ")))
}

/// The user's own kernel file with another `order`.
pub fn with_order(file: &Text, scop: &Scop, order: &Tree) -> Result<String> {
    let mut text = file.to_string();
    let value = order_value(scop, order)?;
    match fields::parse(&unnamed_source(&text))?.order {
        Some(old) => text.replace_range(old.span(), &value.to_string()),
        None => text.insert_str(0, &format!("order = {value}\n")),
    }
    Ok(text)
}

impl Draft<'_> {
    /// The file, and what it could not hold. It is read back, so it is one that Tilewright accepts.
    pub fn write(&self) -> Result<(String, Vec<String>)> {
        let mut lost = Vec::new();
        let mut detail = if self.bodies.is_empty() {
            Detail::Arrays
        } else {
            Detail::Bodies
        };
        loop {
            let written = self.text(detail)?;
            let Err(error) = read_kernel(&unnamed_source(&written.text), &[]) else {
                for name in written.unbounded {
                    lost.push(format!("the type of {name}, whose extent is not known"));
                }
                return Ok((written.text, lost));
            };
            let (dropped, less_detail) = match detail {
                Detail::Bodies => ("the statements' bodies", Detail::Arrays),
                Detail::Arrays => ("the arrays' types and extents", Detail::Accesses),
                Detail::Accesses => {
                    let message = format!("a kernel file cannot hold this: {error}");
                    let hint = "convert it to JSCoP instead";
                    return Err(Error::unsupported(self.scop.span, message, hint));
                }
            };
            lost.push(format!("{dropped}, since in a kernel file {error}"));
            detail = less_detail;
        }
    }

    fn text(&self, detail: Detail) -> Result<Written> {
        let scop = self.scop;
        let mut text = self.header()?;
        let mut unbounded = Vec::new();
        for id in scop.array_ids() {
            let is_used = scop.accesses_to(id).next().is_some();
            if detail == Detail::Accesses || !is_used {
                continue;
            }
            match self.array_table(id)? {
                Some(table) => text += &table,
                None => unbounded.push(scop[id].name.clone()),
            }
        }
        for id in scop.statement_ids() {
            text += &self.statement_table(id, detail)?;
        }
        Ok(Written { text, unbounded })
    }

    /// The keys before the first table.
    fn header(&self) -> Result<String> {
        let mut text = String::new();
        if !self.sizes.is_empty() {
            let sizes = self.sizes.iter();
            let sizes = sizes
                .map(|(name, value)| format!("{name} = {value}"))
                .join(", ");
            text += &format!("params = {{ {sizes} }}\n");
        }
        if !self.context.is_obviously_universe()? {
            text += &format!("context = {}\n", quoted(self.context));
        }
        text += &format!("order = {}\n", order_value(self.scop, self.order)?);
        Ok(text)
    }

    /// An array's table, unless its extent is not known.
    fn array_table(&self, id: ArrayId) -> Result<Option<String>> {
        let array = &self.scop[id];
        let Some(extent) = self.extent(id)? else {
            return Ok(None);
        };
        let mut text = format!("\n[arrays.{}]\nextent = {}\n", array.name, quoted(extent));
        if array.element != Type::Double {
            text += &format!("type = {}\n", quoted(array.element.spelling()));
        }
        Ok(Some(text))
    }

    /// The declared elements, where the unknown dimensions reach as far as they are used.
    fn extent(&self, id: ArrayId) -> Result<Option<Set>> {
        let array = &self.scop[id];
        let mut elements = array.elements()?;
        for dimension in array.extents.iter().positions(Option::is_none) {
            let used = self.used_subscripts(id, dimension)?;
            if !used.is_bounded()? || used.is_empty()? {
                return Ok(None);
            }
            let range = Range::of_coordinate(&used, 0)?;
            elements = elements.intersect(&range.constrain(&elements.space()?, dimension)?)?;
        }
        Ok(Some(aligned(self.scop, &elements.coalesce()?)?))
    }

    /// `{ [x] : some access to the array has the subscript x in this dimension }`.
    fn used_subscripts(&self, id: ArrayId, dimension: usize) -> Result<Set> {
        let later_dimensions = self.scop[id].rank() - dimension - 1;
        let mut used = Space::anonymous(1)?.empty()?;
        for (_, access) in self.scop.accesses_to(id) {
            let subscripts = access
                .relation
                .range()?
                .project_out(Dim::Set, dimension + 1, later_dimensions)?
                .project_out(Dim::Set, 0, dimension)?;
            used = used.union(&subscripts.without_name()?)?;
        }
        Ok(used)
    }

    fn statement_table(&self, id: StatementId, detail: Detail) -> Result<String> {
        let domain = spelled_domain(self.scop, id)?;
        let mut text = format!("\n[[statements]]\ndomain = {}\n", quoted(domain));
        if detail == Detail::Bodies {
            text += &format!("body = {}\n", quoted(&self.bodies[id.0]));
        } else {
            text += &self.access_line(id, "reads", Access::reads)?;
            text += &self.access_line(id, "writes", Access::writes)?;
        }
        Ok(text)
    }

    /// The line for a statement's accesses of one kind. It is empty if there are none.
    fn access_line(
        &self,
        id: StatementId,
        key: &str,
        is_of_kind: fn(&Access) -> bool,
    ) -> Result<String> {
        let mut relations = Vec::new();
        for access in self.scop.shared_accesses(id) {
            if is_of_kind(access) {
                relations.push(spelled_access(self.scop, id, access)?);
            }
        }
        let relations = UnionMap::from_maps(&relations)?;
        if relations.is_empty()? {
            return Ok(String::new());
        }
        Ok(format!("{key} = {}\n", quoted(relations)))
    }
}
