//! A `[[statements]]` table as a statement.

use tilewright_isl::{Dim, Map, Set, UnionMap};
use tilewright_model::{
    Access, Array, Error, Expr, ExprKind, Result, Scop, Source, Span, Statement, Storage,
    Subscript, Type, Witness, Write,
};

use crate::body::Parser;
use crate::fields::{StatementFields, Text, notation, wrong};
use crate::kernel::{is_identifier, require_known};
use crate::outline;

pub fn declare(scop: &mut Scop, source: &Source, fields: &StatementFields) -> Result<()> {
    let domain: Set = notation(source, &fields.domain)?;
    let mut statement = outline::new_statement(scop, &domain, fields.domain.span().into())?;
    let name = statement.name.clone();
    if let Some(text) = &fields.body {
        let (body, accesses) =
            Parser::new(source, text, &scop.parameters, &scop.arrays, &domain)?.whole_body()?;
        statement = Statement::new(
            text.span().into(),
            statement.iterators,
            domain.clone(),
            accesses,
            body,
        )?;
    }
    for (text, writes) in [(&fields.reads, false), (&fields.writes, true)] {
        let Some(text) = text else { continue };
        let stated: UnionMap = notation(source, text)?;
        require_known(scop, text, stated.space()?.parameter_names()?)?;
        let mut relations = Vec::new();
        for map in stated.maps()? {
            if map.name(Dim::In)?.as_ref() != Some(&name) || map.dim(Dim::In)? != domain.rank()? {
                return Err(wrong(
                    text,
                    format!("this does not start at the instances of {name}"),
                    "name the tuple as the domain does",
                ));
            }
            relations.push(map.intersect_domain(&domain)?);
        }
        if fields.body.is_some() {
            require_agreement(&statement, text, &UnionMap::from_maps(&relations)?, writes)?;
            continue;
        }
        for relation in relations {
            let write = if writes { Write::Must } else { Write::No };
            statement
                .accesses
                .extend(stated_accesses(scop, text.span().into(), &relation, write)?);
        }
    }
    scop.statements.push(statement);
    Ok(())
}

fn require_agreement(
    statement: &Statement,
    text: &Text,
    stated: &UnionMap,
    writes: bool,
) -> Result<()> {
    let actual = statement.accesses.iter().filter(|access| {
        if writes {
            access.writes()
        } else {
            access.exposed
        }
    });
    let actual = UnionMap::from_maps(actual.map(|access| &access.relation))?;
    let verb = if writes { "writes" } else { "reads" };
    for (extra, only) in [
        (stated.subtract(&actual)?, "here, but not in its body"),
        (actual.subtract(stated)?, "in its body, but not here"),
    ] {
        for map in extra.maps()? {
            if let Some(mut witness) = Witness::of(&map.wrap()?)? {
                let instance = witness.take(&map.domain()?)?;
                let element = witness.take(&map.range()?)?;
                return Err(wrong(
                    text,
                    format!("{instance} {verb} {element} {only}{witness}"),
                    "make the two agree, or leave this key out",
                ));
            }
        }
    }
    Ok(())
}

/// The accesses of a statement without a body, whose arrays need no table.
pub fn stated_accesses(
    scop: &mut Scop,
    span: Span,
    relation: &Map,
    write: Write,
) -> Result<Vec<Access>> {
    let name = relation.name(Dim::Out)?.unwrap_or_default();
    let rank = relation.dim(Dim::Out)?;
    if is_identifier(&name) && !scop.names.contains(&name) {
        scop.names.reserve(&name);
        let name = name.clone();
        let extents = vec![None; rank];
        scop.arrays.push(Array {
            name,
            element: Type::Double,
            extents,
            storage: Storage::External,
            live_out: true,
            binding: None,
        });
    }
    let array = scop
        .array_named(&name)
        .filter(|array| scop[*array].rank() == rank);
    let array = array.ok_or_else(|| {
        Error::invalid(
            span,
            format!("no array is named `{name}` and has {rank} dimensions"),
            "subscript it as its extent does",
        )
    })?;
    let access = |relation: Map| {
        let subscripts = match relation.is_single_valued()? {
            true => relation
                .functions()?
                .into_iter()
                .map(Subscript::Affine)
                .collect(),
            false => {
                vec![Subscript::Dynamic(Expr::new(ExprKind::Integer(0), Type::Int, span)); rank]
            }
        };
        Ok(Access {
            array,
            subscripts,
            relation,
            exposed: write == Write::No,
            write,
            conditional: false,
            span,
        })
    };
    relation.pieces()?.into_iter().map(access).collect()
}
