//! A model without bodies, from domains and a schedule.

use tilewright_isl::{Set, UnionMap};
use tilewright_model::{
    Assumption, Error, Names, Result, Scop, Span, Statement, Tree, WholeProgram,
};

use crate::body::iterator_names;
use crate::kernel::{KernelFile, is_identifier};
use crate::{Scan, order};

pub fn empty_scop(span: Span) -> Scop {
    Scop {
        span,
        parameters: Vec::new(),
        assumptions: Vec::new(),
        arrays: Vec::new(),
        statements: Vec::new(),
        order: Tree::sequence([]),
        given_dependences: None,
        names: Names::default(),
    }
}

pub fn add_parameters(scop: &mut Scop, names: Vec<String>) {
    for name in names {
        if !scop.parameters.contains(&name) {
            scop.names.reserve(&name);
            scop.parameters.push(name);
        }
    }
}

/// A statement without accesses, whose name is now taken. `span` is that of the domain.
pub fn new_statement(scop: &mut Scop, domain: &Set, span: Span) -> Result<Statement> {
    let name = if domain.space()?.is_params()? {
        None
    } else {
        domain.name()?
    };
    let Some(name) = name.filter(|name| is_identifier(name) && !scop.names.contains(name)) else {
        let hint = "name its tuple, as in `{ S0[i] : 0 <= i < 8 }`";
        return Err(Error::invalid(
            span,
            "this domain needs a name of its own",
            hint,
        ));
    };
    if !domain.is_bounded()? {
        let message = format!("{name} has infinitely many instances");
        return Err(Error::invalid(
            span,
            message,
            "bound every iterator from both sides",
        ));
    }
    scop.names.reserve(&name);
    Statement::new(
        span,
        iterator_names(domain)?,
        domain.clone(),
        Vec::new(),
        Vec::new(),
    )
}

/// The statements one after another.
pub fn in_sequence(scop: &Scop) -> Result<Tree> {
    Ok(Tree::sequence(
        scop.statement_ids()
            .map(|id| Tree::alone(id, &scop[id].domain))
            .collect::<Result<Vec<_>>>()?,
    ))
}

pub fn assume(scop: &mut Scop, context: &Set) -> Result<()> {
    let broken = context.complement()?;
    let claim = "the sizes satisfy the context".to_owned();
    scop.assumptions
        .extend((!broken.is_empty()?).then_some(Assumption { broken, claim }));
    Ok(())
}

/// The statements of `scop` in the order of `schedule`, as a kernel that can be analysed.
pub fn kernel(mut scop: Scop, schedule: &UnionMap, context: &Set) -> Result<KernelFile> {
    if scop.statements.is_empty() {
        return Err(Error::invalid(
            scop.span,
            "there is no statement",
            "a program needs at least one domain",
        ));
    }
    add_parameters(&mut scop, schedule.space()?.parameter_names()?);
    scop.order = in_sequence(&scop)?;
    scop.order = order::ordered_by(&scop, schedule, scop.span)?;
    assume(&mut scop, context)?;
    Ok(KernelFile {
        scop,
        program: WholeProgram {
            sizes: Vec::new(),
            contents: Vec::new(),
        },
        grid: None,
        ranks: None,
        distributions: Vec::new(),
        schedule: None,
        context: context.clone(),
    })
}

impl Scan {
    /// The instances and their order, as a kernel without accesses.
    pub fn to_kernel(&self) -> Result<KernelFile> {
        let mut scop = empty_scop(self.span);
        let schedule = self.schedule()?;
        add_parameters(&mut scop, self.parameters()?);
        for domain in schedule.domain()?.sets()? {
            let statement = new_statement(&mut scop, &domain.coalesce()?, self.span)?;
            scop.statements.push(statement);
        }
        kernel(scop, &schedule, &self.context)
    }
}
