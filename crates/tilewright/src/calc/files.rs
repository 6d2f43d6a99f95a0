//! The files that a script of the calculator names, relative to the working directory.

use std::path::Path;

use clap::ValueEnum;
use tilewright_calc::{Files, Program};
use tilewright_driver::{Compilation, Input, Options, located_error, source};
use tilewright_formats::{self as formats, Text};
use tilewright_isl::{Closure, UnionMap, UnionSet};
use tilewright_model::{self as model, Access, Scop, Write};

use crate::output;
use crate::tiles::{Nest, Relation, Selection};

pub(super) struct OnDisk;

/// An error as a part of another's message.
fn message(error: tilewright_driver::Error) -> String {
    error.to_string().trim_end().to_owned()
}

impl Files for OnDisk {
    fn read(&self, name: &str) -> Result<String, String> {
        let file = source::read(Path::new(name)).map_err(message)?;
        let text =
            Text::plain(&file).map_err(|error| message(located_error(error, &file, None)))?;
        Ok(String::from_utf8_lossy(&text.in_place(&file).bytes).into_owned())
    }

    fn write(&self, name: &str, text: &str) -> Result<(), String> {
        output::write(Some(Path::new(name)), &[], text.as_bytes()).map_err(message)
    }

    fn program(&self, name: &str) -> Result<Program, String> {
        let read = |compilation: &Compilation| {
            let input = Input::read(Path::new(name), &compilation.about_nests())?;
            output::warn(&input.notes);
            let scop = input.region(0)?;
            program(scop).map_err(|error| input.error(error, Some(scop.span)))
        };
        Compilation::new(Options::default())
            .run(read)
            .map_err(message)
    }

    fn tile_relations(&self) -> Vec<String> {
        let relations = Relation::value_variants().iter();
        relations.map(|relation| relation.name()).collect()
    }

    fn tile_relation(&self, relation: &str, name: &str, sizes: &[u32]) -> Result<Closure, String> {
        let relation = Relation::from_str(&relation.replace('_', "-"), true)?;
        let mut options = Options::default();
        options.tile_sizes = sizes.to_vec();
        let nest = Nest::read(name, &options, &Selection::default()).map_err(message)?;
        let answer = nest.relation(relation).map_err(message)?;
        Ok(Closure {
            relation: answer.relation,
            is_exact: answer.is_exact,
        })
    }
}

fn program(scop: &Scop) -> model::Result<Program> {
    let mut domains = Vec::new();
    for id in scop.statement_ids() {
        domains.push(formats::spelled_domain(scop, id)?);
    }
    Ok(Program {
        instances: UnionSet::from_sets(&domains)?,
        must_writes: accesses(scop, |access| access.write == Write::Must)?,
        may_writes: accesses(scop, Access::writes)?,
        reads: accesses(scop, |access| access.exposed)?,
        order: formats::schedule_tree(&scop.order)?,
    })
}

/// `{ instance -> element }` for the wanted accesses of all statements.
fn accesses(scop: &Scop, is_wanted: fn(&Access) -> bool) -> model::Result<UnionMap> {
    let mut relations = Vec::new();
    for id in scop.statement_ids() {
        for access in scop.shared_accesses(id).filter(|access| is_wanted(access)) {
            relations.push(formats::spelled(scop, id, &access.relation)?);
        }
    }
    Ok(UnionMap::from_maps(&relations)?.coalesce()?)
}
