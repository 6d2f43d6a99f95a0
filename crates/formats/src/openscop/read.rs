//! An OpenScop file as a kernel.
//!
//! The format has no types and no extents. Each array is taken to hold `double`s, and to be the box
//! around the elements in use. If each body is C that a kernel file could have, and touches what the
//! file says, the kernel can be compiled. Otherwise it can be analysed and reordered.

use itertools::Itertools;
use tilewright_isl::{Dim, Map, Set, UnionMap, is_keyword};
use tilewright_model::{Contents, Error, Range, Result, Scop, Span, Statement, Write};

use super::syntax::{self, File, Matrix, Relation};
use crate::body::{Code, Parser};
use crate::kernel::{self, KernelFile};
use crate::spelling::is_identifier;
use crate::text::Text;

const HINT: &str = "docs/openscop.md says what is read";

/// Reads the file. `sizes` become the defaults of its parameters.
pub fn read_openscop(text: &mut Text, sizes: &[(String, i64)]) -> Result<KernelFile> {
    let file = syntax::parse(text)?;
    let mut reader = Reader {
        text,
        parameters: names(
            &file.parameters,
            file.context.parts.first().map_or(0, |part| part.parameters),
            "P",
        ),
        scop: kernel::empty_scop(text.span(text.range_of(file.context.kind))),
        file: &file,
    };
    reader.require_names(&file.parameters)?;
    kernel::add_parameters(&mut reader.scop, reader.parameters.clone());
    let context = reader
        .relation(&file.context, "", &[])?
        .domain()?
        .params()?;
    let mut times = Vec::new();
    for (number, statement) in (1..).zip(&file.statements) {
        times.push(reader.add_statement(&format!("S{number}"), statement)?);
    }
    let schedule = UnionMap::from_maps(&times)?.padded()?;
    let mut kernel = KernelFile::without_bodies(reader.scop, &schedule, &context)?;
    kernel.program.sizes = sizes.to_vec();

    let mut notes = Vec::new();
    if !file.skipped.is_empty() {
        notes.push(format!(
            "these extensions are skipped: {}",
            file.skipped.iter().unique().join(", ")
        ));
    }
    match with_bodies(&kernel, &file, text) {
        Ok(complete) => {
            kernel = complete;
            notes.push("OpenScop has no types, so all arrays hold doubles".to_owned());
        }
        Err(error) => notes.push(format!(
            "this can be analysed and not compiled, since {error}"
        )),
    }
    text.notes.extend(notes);
    Ok(kernel)
}

/// The given names, or `prefix0`, `prefix1`, .. if there are not `count` of them.
fn names(given: &[&str], count: usize, prefix: &str) -> Vec<String> {
    if given.len() == count {
        return given.iter().map(|name| (*name).to_owned()).collect();
    }
    (0..count)
        .map(|position| format!("{prefix}{position}"))
        .collect()
}

struct Reader<'a> {
    text: &'a Text,
    file: &'a File<'a>,
    parameters: Vec<String>,
    scop: Scop,
}

impl Reader<'_> {
    fn fault(&self, place: &str, message: &str) -> Error {
        self.text.invalid(self.text.range_of(place), message, HINT)
    }

    fn require_names(&self, names: &[&str]) -> Result<()> {
        let is_faulty = |name: &&&str| !is_identifier(name) || is_keyword(name);
        match names
            .iter()
            .find(is_faulty)
            .or(names.iter().duplicates().next())
        {
            Some(name) => Err(self.fault(name, &format!("`{name}` cannot be used as a name here"))),
            None => Ok(()),
        }
    }

    /// `{ tuple[iterators] -> outputs }`. A domain's outputs are the iterators, and it gets none.
    fn relation(&self, relation: &Relation, tuple: &str, iterators: &[String]) -> Result<Map> {
        let is_set = ["DOMAIN", "CONTEXT"].contains(&relation.kind);
        let mut pieces = Vec::new();
        for part in &relation.parts {
            let (inputs, outputs) = if is_set {
                (part.outputs, part.inputs)
            } else {
                (part.inputs, part.outputs)
            };
            if inputs != iterators.len()
                || part.parameters != self.parameters.len()
                || (is_set && outputs > 0)
            {
                let message = "this has other numbers of iterators or parameters than it should";
                return Err(self.fault(relation.kind, message));
            }
            // No name of C has a prime.
            let outputs = (0..outputs)
                .map(|position| format!("o{position}'"))
                .collect_vec();
            let locals = (0..part.locals)
                .map(|position| format!("e{position}'"))
                .collect_vec();
            let mut condition = constraints(
                part,
                &[&outputs, iterators, &locals, &self.parameters].concat(),
            );
            if !locals.is_empty() {
                condition = format!("exists {} : {condition}", locals.join(", "));
            }
            pieces.push(format!(
                "{tuple}[{}] -> [{}] : {condition}",
                iterators.join(", "),
                outputs.join(", ")
            ));
        }
        let notation = format!(
            "[{}] -> {{ {} }}",
            self.parameters.join(", "),
            pieces.join("; ")
        );
        notation
            .parse()
            .map_err(|_| self.fault(relation.kind, "the parts of this union do not fit together"))
    }

    /// Adds the statement with its accesses, and returns `{ instance -> time }`.
    fn add_statement(&mut self, name: &str, given: &syntax::Statement) -> Result<Map> {
        let only = |kind: &str| {
            let found = given
                .relations
                .iter()
                .filter(|relation| relation.kind == kind);
            let message = format!("a statement needs exactly one {kind}");
            found
                .exactly_one()
                .map_err(|_| self.text.invalid(given.range.clone(), message, HINT))
        };
        let (domain, scattering) = (only("DOMAIN")?, only("SCATTERING")?);
        self.require_names(&[&self.file.parameters[..], &given.iterators].concat())?;
        let iterators = names(
            &given.iterators,
            domain.parts.first().map_or(0, |part| part.outputs),
            "i",
        );
        let instances = self.relation(domain, name, &iterators)?.domain()?;
        let span = self.text.span(self.text.range_of(domain.kind));
        let name = &self.scop.names.clone().fresh(name);
        let instances = instances.with_name(name)?;
        let mut statement = kernel::new_statement(&mut self.scop, &instances, span)?;
        for relation in &given.relations {
            let write = match relation.kind {
                "DOMAIN" | "SCATTERING" => continue,
                "READ" => Write::No,
                "WRITE" => Write::Must,
                "MAY_WRITE" => Write::May,
                other => return Err(self.fault(other, "this is no kind of relation")),
            };
            let (array, elements) = self.access(relation, name, &iterators)?;
            // Clan lists an iterator or a parameter that the body reads.
            if !iterators.contains(&array) && !self.parameters.contains(&array) {
                let elements = elements
                    .intersect_domain(&instances)?
                    .with_name(Dim::Out, &array)?;
                let span = self.text.span(self.text.range_of(relation.kind));
                statement.accesses.extend(kernel::stated_accesses(
                    &mut self.scop,
                    span,
                    &elements,
                    write,
                )?);
            }
        }
        self.scop.statements.push(statement);
        self.relation(scattering, name, &iterators)
    }

    /// The array's name, and `{ instance -> subscripts }`. The first output is the array's number.
    fn access(
        &self,
        relation: &Relation,
        tuple: &str,
        iterators: &[String],
    ) -> Result<(String, Map)> {
        let map = self.relation(relation, tuple, iterators)?;
        let outputs = map.range()?;
        let number = match outputs.rank()? {
            0 => None,
            _ => outputs
                .least(0)?
                .filter(|least| outputs.greatest(0) == Ok(Some(*least))),
        };
        let number =
            number.ok_or_else(|| self.fault(relation.kind, "this does not name one array"))?;
        let name = match self.file.array_names.get(&number) {
            Some(name) => (*name).to_owned(),
            None => format!("A{}", number.unsigned_abs()),
        };
        Ok((name, map.project_out(Dim::Out, 0, 1)?))
    }
}

/// The rows in isl notation, given the name of each column.
fn constraints(matrix: &Matrix, variables: &[String]) -> String {
    let mut all = vec!["true".to_owned()];
    for row in &matrix.rows {
        let terms = row[1..]
            .iter()
            .zip(variables)
            .filter(|(factor, _)| **factor != 0);
        let terms = terms
            .map(|(factor, name)| format!("{factor} * {name} + "))
            .join("");
        let sign = if row[0] == 0 { "=" } else { ">=" };
        all.push(format!("{terms}{} {sign} 0", row[row.len() - 1]));
    }
    all.join(" and ")
}

/// The kernel with the statements' bodies, and with extents and first values for its arrays.
fn with_bodies(kernel: &KernelFile, file: &File, text: &Text) -> Result<KernelFile> {
    let mut complete = kernel.clone();
    let scop = &kernel.scop;
    for array in scop.array_ids() {
        let mut used = scop[array].space()?.empty()?;
        for (_, access) in scop.accesses_to(array) {
            used = used.union(&access.relation.range()?)?;
        }
        if !used.is_bounded()? {
            return Err(Error::no_method(format!(
                "{} has no bounds",
                scop[array].name
            )));
        }
        for dimension in 0..used.rank()? {
            complete.scop[array].extents[dimension] = Some(Range::of_coordinate(&used, dimension)?);
        }
        let contents = pattern(&complete.scop[array].elements()?, array.0, scop.span)?;
        complete.program.contents.push(contents);
    }
    for (id, given) in scop.statement_ids().zip(&file.statements) {
        let stated = &scop[id];
        let name = &stated.name;
        let body = given
            .body
            .ok_or_else(|| Error::no_method(format!("{name} has no body")))?;
        let span = text.span(text.range_of(body));
        let code = Code {
            text: body,
            start: span.start,
            span,
        };
        let parsed = Parser::new(
            code,
            &scop.parameters,
            &complete.scop.arrays,
            &stated.domain,
        )
        .and_then(Parser::whole_body);
        let (body, accesses) =
            parsed.map_err(|error| Error::no_method(format!("in {name}, {error}")))?;
        let statement = Statement::new(
            span,
            stated.iterators.clone(),
            stated.domain.clone(),
            accesses,
            body,
        )?;
        if !touched(&statement)?.is_subset(&touched(stated)?)? {
            return Err(Error::no_method(format!(
                "{name} touches more than its relations say"
            )));
        }
        complete.scop[id] = statement;
    }
    Ok(complete)
}

fn touched(statement: &Statement) -> Result<UnionMap> {
    Ok(UnionMap::from_maps(
        statement.accesses.iter().map(|access| &access.relation),
    )?)
}

/// First values that differ between neighbours and between arrays, so that a wrong order shows.
fn pattern(elements: &Set, number: usize, span: Span) -> Result<Contents> {
    let mut elements = elements.clone();
    let mut sum = number.to_string();
    for dimension in 0..elements.rank()? {
        let name = format!("subscript{dimension}");
        elements = elements.with_dim_name(Dim::Set, dimension, &name)?;
        sum += &format!(" + {} * {name}", 2 * dimension + 1);
    }
    let code = Code {
        text: &format!("1 + ({sum}) % 17 / 32.0"),
        start: span.start,
        span,
    };
    let initial = Parser::new(code, &[], &[], &elements)?.whole_expression()?;
    Ok(Contents { elements, initial })
}
