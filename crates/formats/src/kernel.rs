//! The program that a file describes, and the steps by which every reader builds it.
//!
//! A reader starts from `empty_scop`, then adds parameters, arrays and statements. Each name is
//! reserved as it is added, so that a later use of it for something else can be refused.

use tilewright_isl::{Dim, Map, Set, UnionMap};
use tilewright_model::{
    Access, Array, Assumption, Error, Expr, ExprKind, Names, Range, Result, Scop, Span, Statement,
    Storage, Subscript, Tree, Type, WholeProgram, Write,
};

use crate::order::ordered_by;
use crate::spelling::{is_identifier, iterator_names, tuple_name};

/// The model that a file describes, and what else the file says about running it.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct KernelFile {
    pub scop: Scop,
    pub program: WholeProgram,
    /// The `grid`, or else the line of `ranks`, as text for `--grid`.
    pub grid: Option<(String, Span)>,
    pub ranks: Option<(usize, Span)>,
    /// Each as text for `--distribute`.
    pub distributions: Vec<(String, Span)>,
    /// The order of one rank's Send, Receive and compute statements.
    pub schedule: Option<(UnionMap, Span)>,
    /// Conditions on the parameters and on the rank's coordinates `r0`, `r1`, ..
    pub context: Set,
}

impl KernelFile {
    /// The statements of `scop` in the order of `schedule`. It can be analysed, but not compiled.
    pub(crate) fn without_bodies(
        mut scop: Scop,
        schedule: &UnionMap,
        context: &Set,
    ) -> Result<KernelFile> {
        if scop.statements.is_empty() {
            let hint = "a program needs at least one domain";
            return Err(Error::invalid(scop.span, "there is no statement", hint));
        }
        add_parameters(&mut scop, schedule.space()?.parameter_names()?);
        scop.order = in_sequence(&scop)?;
        scop.order = ordered_by(&scop, schedule, scop.span)?;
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
}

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

/// Adds those of `names` that are not parameters yet.
pub fn add_parameters(scop: &mut Scop, names: Vec<String>) {
    for name in names {
        if !scop.parameters.contains(&name) {
            scop.names.reserve(&name);
            scop.parameters.push(name);
        }
    }
}

/// Adds an array whose values matter after the kernel. An extent is `None` if it is not known.
pub fn add_array(scop: &mut Scop, name: &str, element: Type, extents: Vec<Option<Range>>) {
    scop.names.reserve(name);
    scop.arrays.push(Array {
        name: name.to_owned(),
        element,
        extents,
        storage: Storage::External,
        live_out: true,
        is_reduced_by_user: false,
        binding: None,
    });
}

/// A statement without accesses, whose name is reserved in `scop`. `span` is that of the domain.
pub fn new_statement(scop: &mut Scop, domain: &Set, span: Span) -> Result<Statement> {
    let name = tuple_name(domain)?.unwrap_or_default();
    if !is_identifier(&name) || scop.names.contains(&name) {
        let message = "this domain needs a name of its own";
        let hint = "name its tuple, as in `{ S0[i] : 0 <= i < 8 }`";
        return Err(Error::invalid(span, message, hint));
    }
    if !domain.is_bounded()? {
        let message = format!("{name} has infinitely many instances");
        let hint = "bound every iterator from both sides";
        return Err(Error::invalid(span, message, hint));
    }
    scop.names.reserve(&name);
    let iterators = iterator_names(domain)?;
    Statement::new(span, iterators, domain.clone(), Vec::new(), Vec::new())
}

/// The accesses that a file states as `relation`, one for each of its convex pieces. An array that
/// the file has not declared is added, with doubles and no known size.
pub fn stated_accesses(
    scop: &mut Scop,
    span: Span,
    relation: &Map,
    write: Write,
) -> Result<Vec<Access>> {
    let name = relation.name(Dim::Out)?.unwrap_or_default();
    let rank = relation.dim(Dim::Out)?;
    if is_identifier(&name) && !scop.names.contains(&name) {
        add_array(scop, &name, Type::Double, vec![None; rank]);
    }
    let array = match scop.array_named(&name) {
        Some(array) if scop[array].rank() == rank => array,
        _ => {
            let message = format!("no array is named `{name}` and has {rank} dimensions");
            let hint = "subscript it as its extent does";
            return Err(Error::invalid(span, message, hint));
        }
    };
    let mut accesses = Vec::new();
    for piece in relation.pieces()? {
        let subscripts = if piece.is_single_valued()? {
            let functions = piece.functions()?;
            functions.into_iter().map(Subscript::Affine).collect()
        } else {
            // No subscript names several elements. This one is never printed, as there is no body.
            let placeholder = Expr::new(ExprKind::Integer(0), Type::Int, span);
            vec![Subscript::Dynamic(placeholder); rank]
        };
        accesses.push(Access {
            array,
            subscripts,
            relation: piece,
            exposed: write == Write::No,
            write,
            conditional: false,
            span,
        });
    }
    Ok(accesses)
}

/// The order in which each statement runs all of its instances before the next one starts.
pub fn in_sequence(scop: &Scop) -> Result<Tree> {
    let mut nests = Vec::new();
    for id in scop.statement_ids() {
        nests.push(Tree::alone(id, &scop[id].domain)?);
    }
    Ok(Tree::sequence(nests))
}

/// Records that the program is right only for parameters that satisfy `context`.
pub fn assume(scop: &mut Scop, context: &Set) -> Result<()> {
    let broken = context.complement()?;
    if !broken.is_empty()? {
        let claim = "the sizes satisfy the context".to_owned();
        scop.assumptions.push(Assumption { broken, claim });
    }
    Ok(())
}
