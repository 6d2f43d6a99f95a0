//! A model as a kernel file.

use std::fmt::Write as _;

use itertools::Itertools;
use tilewright_isl::{Dim, Set, UnionMap};
use tilewright_model::{Access, ArrayId, Result, Scop, Source, StatementId, Tree, Type};

use crate::order::{aligned, spelled, spelled_domain, times};
use crate::{Text, fields, read_kernel};

/// What a kernel file is written from.
pub struct Draft<'a> {
    pub scop: &'a Scop,
    pub order: &'a Tree,
    pub context: &'a Set,
    pub sizes: &'a [(String, i64)],
    /// The C text of each statement, or none at all.
    pub bodies: Vec<String>,
}

fn quoted(text: impl ToString) -> toml::Value {
    toml::Value::String(text.to_string())
}

fn order_value(scop: &Scop, order: &Tree) -> Result<toml::Value> {
    Ok(quoted(
        UnionMap::from_maps(&times(scop, order)?)?
            .to_string()
            .replace("; ", ";\n  "),
    ))
}

/// The user's own kernel file with another `order`.
pub fn with_order(file: &Text, scop: &Scop, order: &Tree) -> Result<String> {
    let mut text = file.to_string();
    let value = order_value(scop, order)?;
    match fields::parse(&Source {
        name: String::new(),
        bytes: text.clone().into(),
    })?
    .order
    {
        Some(old) => text.replace_range(old.span(), &value.to_string()),
        None => text.insert_str(0, &format!("order = {value}\n")),
    }
    Ok(text)
}

impl Draft<'_> {
    /// The file, and what it could not hold. It is read back, so it is one that Tilewright accepts.
    pub fn write(&self) -> Result<(String, Vec<String>)> {
        let check = |text: &str| {
            read_kernel(
                &Source {
                    name: String::new(),
                    bytes: text.into(),
                },
                &[],
            )
            .map(drop)
        };
        let mut lost = Vec::new();
        for (has_tables, has_bodies, what) in [
            (true, true, "the statements' bodies"),
            (true, false, "the arrays' types and extents"),
        ] {
            if has_bodies && self.bodies.is_empty() {
                continue;
            }
            let (text, unbounded) = self.text(has_tables, has_bodies)?;
            match check(&text) {
                Ok(()) => {
                    lost.extend(
                        unbounded
                            .iter()
                            .map(|name| format!("the type of {name}, whose extent is not known")),
                    );
                    return Ok((text, lost));
                }
                Err(error) => lost.push(format!("{what}, since in a kernel file {error}")),
            }
        }
        let (text, _) = self.text(false, false)?;
        match check(&text) {
            Ok(()) => Ok((text, lost)),
            Err(error) => {
                let message = format!("a kernel file cannot hold this: {error}");
                Err(tilewright_model::Error::unsupported(
                    self.scop.span,
                    message,
                    "convert it to JSCoP instead",
                ))
            }
        }
    }

    /// The declared elements, where the unknown dimensions reach as far as they are used.
    fn extent(&self, id: ArrayId) -> Result<Option<Set>> {
        let scop = self.scop;
        let mut elements = self.scop[id].elements()?;
        for (dimension, _) in scop[id]
            .extents
            .iter()
            .enumerate()
            .filter(|(_, extent)| extent.is_none())
        {
            let mut used = tilewright_isl::Space::anonymous(1)?.empty()?;
            for (_, access) in scop.accesses_to(id) {
                let range = access.relation.range()?.project_out(
                    Dim::Set,
                    dimension + 1,
                    scop[id].rank() - dimension - 1,
                )?;
                used = used.union(&range.project_out(Dim::Set, 0, dimension)?.without_name()?)?;
            }
            if !used.is_bounded()? || used.is_empty()? {
                return Ok(None);
            }
            let range = tilewright_model::Range::of_coordinate(&used, 0)?;
            elements = elements.intersect(&range.constrain(&elements.space()?, dimension)?)?;
        }
        Ok(Some(aligned(scop, &elements.coalesce()?)?))
    }

    /// The file, and the arrays that have no table.
    fn text(&self, has_tables: bool, has_bodies: bool) -> Result<(String, Vec<String>)> {
        let scop = self.scop;
        let mut text = String::new();
        let mut unbounded = Vec::new();
        let mut line = |line: String| writeln!(text, "{line}").unwrap_or_default();
        if !self.sizes.is_empty() {
            line(format!(
                "params = {{ {} }}",
                self.sizes
                    .iter()
                    .map(|(name, value)| format!("{name} = {value}"))
                    .join(", ")
            ));
        }
        if !self.context.is_obviously_universe()? {
            line(format!("context = {}", quoted(self.context)));
        }
        line(format!("order = {}", order_value(scop, self.order)?));
        for id in scop
            .array_ids()
            .filter(|id| has_tables && scop.accesses_to(*id).next().is_some())
        {
            let Some(extent) = self.extent(id)? else {
                unbounded.push(scop[id].name.clone());
                continue;
            };
            line(format!(
                "\n[arrays.{}]\nextent = {}",
                scop[id].name,
                quoted(extent)
            ));
            if scop[id].element != Type::Double {
                line(format!("type = {}", quoted(scop[id].element.spelling())));
            }
        }
        for id in scop.statement_ids() {
            line(format!(
                "\n[[statements]]\ndomain = {}",
                quoted(spelled_domain(scop, id)?)
            ));
            if has_bodies {
                line(format!("body = {}", quoted(&self.bodies[id.0])));
                continue;
            }
            for (key, wanted) in [
                ("reads", Access::reads as fn(&Access) -> bool),
                ("writes", Access::writes),
            ] {
                let relations = self.relations(id, wanted)?;
                if !relations.is_empty()? {
                    line(format!("{key} = {}", quoted(relations)));
                }
            }
        }
        Ok((text, unbounded))
    }

    fn relations(&self, id: StatementId, wanted: fn(&Access) -> bool) -> Result<UnionMap> {
        let plain = |access: &Access| {
            spelled(
                self.scop,
                id,
                &access.relation.gist_domain(&self.scop[id].domain)?,
            )
        };
        let maps: Vec<_> = self
            .scop
            .shared_accesses(id)
            .filter(|access| wanted(access))
            .map(plain)
            .try_collect()?;
        Ok(UnionMap::from_maps(&maps)?)
    }
}
