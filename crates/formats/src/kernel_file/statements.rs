//! A `[[statements]]` table as a statement.
//!
//! The accesses come from the `body` if there is one, and then `reads` and `writes` are only
//! checked against it. Without a body they come from `reads` and `writes`.

use tilewright_isl::{Dim, Map, Set, UnionMap};
use tilewright_model::{Result, Scop, Source, Statement, Witness, Write};

use super::fields::{self, Field, StatementFields, invalid, notation, require_parameters, span_of};
use crate::body::Parser;
use crate::kernel;

pub fn declare(scop: &mut Scop, source: &Source, fields: &StatementFields) -> Result<()> {
    let domain: Set = notation(source, &fields.domain)?;
    let mut statement = kernel::new_statement(scop, &domain, span_of(&fields.domain))?;
    if let Some(field) = &fields.body {
        let code = fields::code(source, field);
        let parser = Parser::new(code, &scop.parameters, &scop.arrays, &domain)?;
        let (body, accesses) = parser.whole_body()?;
        statement = Statement::new(span_of(field), statement.iterators, domain, accesses, body)?;
    }
    for (field, write) in [(&fields.reads, Write::No), (&fields.writes, Write::Must)] {
        let Some(field) = field else { continue };
        let relations = stated_relations(scop, source, field, &statement)?;
        if fields.body.is_some() {
            require_agreement(&statement, field, &UnionMap::from_maps(&relations)?, write)?;
            continue;
        }
        for relation in relations {
            let accesses = kernel::stated_accesses(scop, span_of(field), &relation, write)?;
            statement.accesses.extend(accesses);
        }
    }
    scop.statements.push(statement);
    Ok(())
}

/// The relations in `reads` or `writes`, restricted to the statement's instances.
fn stated_relations(
    scop: &Scop,
    source: &Source,
    field: &Field,
    statement: &Statement,
) -> Result<Vec<Map>> {
    let Statement { name, domain, .. } = statement;
    let stated: UnionMap = notation(source, field)?;
    require_parameters(scop, field, &stated.space()?.parameter_names()?)?;
    let mut relations = Vec::new();
    for map in stated.maps()? {
        if map.name(Dim::In)?.as_ref() != Some(name) || map.dim(Dim::In)? != domain.rank()? {
            let message = format!("this does not start at the instances of {name}");
            return Err(invalid(field, message, "name the tuple as the domain does"));
        }
        relations.push(map.intersect_domain(domain)?);
    }
    Ok(relations)
}

/// Refuses `stated` reads or writes that differ from those of the body, with an example.
fn require_agreement(
    statement: &Statement,
    field: &Field,
    stated: &UnionMap,
    write: Write,
) -> Result<()> {
    let mut accesses: Vec<_> = statement.accesses.iter().collect();
    let verb = if write == Write::No {
        accesses.retain(|access| access.exposed);
        "reads"
    } else {
        accesses.retain(|access| access.writes());
        "writes"
    };
    let actual = UnionMap::from_maps(accesses.iter().map(|access| &access.relation))?;
    let differences = [
        (stated.subtract(&actual)?, "here, but not in its body"),
        (actual.subtract(stated)?, "in its body, but not here"),
    ];
    for (difference, place) in differences {
        for map in difference.maps()? {
            let Some(mut witness) = Witness::of(&map.wrap()?)? else {
                continue;
            };
            let instance = witness.take(&map.domain()?)?;
            let element = witness.take(&map.range()?)?;
            let message = format!("{instance} {verb} {element} {place}{witness}");
            let hint = "make the two agree, or leave this key out";
            return Err(invalid(field, message, hint));
        }
    }
    Ok(())
}
