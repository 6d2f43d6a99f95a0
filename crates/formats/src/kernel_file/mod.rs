//! Kernel files, which describe a program in TOML and isl notation.
//!
//! ```toml
//! params = { N = 16 }
//!
//! [arrays.A]
//! extent = "[N] -> { A[i] : 0 <= i < N }"
//!
//! [[statements]]
//! domain = "[N] -> { S[i] : 1 <= i < N }"
//! body = "A[i] += A[i - 1];"
//! ```
//!
//! [`read_kernel`] declares the parameters, then the arrays, then the statements, since each may
//! use the names of those before. `docs/kernel-files.md` lists the keys.

mod fields;
mod sparse;
mod statements;
mod write;

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Dim, Set, Sparse, UnionMap, UnionSet};
use tilewright_model::{
    ArrayId, Assumption, Contents, Error, Expr, ExprKind, Names, Range, Result, Scop, Source, Span,
    Type, WholeProgram, check_bounds,
};

use crate::body::Parser;
use crate::kernel::{self, KernelFile};
use crate::order::ordered_by;
use crate::spelling::is_identifier;
use fields::{ArrayFields, Field, File, invalid, notation, require_parameters, span_of};

pub use sparse::scan_sparse_kernel;
pub use write::{Draft, with_order};

const MAX_ARRAY_RANK: usize = 12;

/// Reads a kernel file. `sizes` override its `params`.
pub fn read_kernel(source: &Source, sizes: &[(String, i64)]) -> Result<KernelFile> {
    let file = fields::parse(source)?;
    let span = match file.statements.first() {
        Some(first) => span_of(&first.domain),
        None => Span::from(0..source.bytes.len()),
    };
    let mut scop = kernel::empty_scop(span);
    declare_all_parameters(&mut scop, source, &file)?;
    let mut contents = Vec::new();
    for (name, array) in arrays_in_order(&file) {
        contents.push(declare_array(&mut scop, source, name, array)?);
    }
    declare_statements(&mut scop, source, &file)?;
    if let Some(field) = &file.dependences {
        scop.given_dependences = Some(given_dependences(&scop, source, field)?);
    }

    let sizes = default_sizes(&file, sizes);
    let context = match &file.context {
        Some(field) => read_context(&mut scop, source, field, &sizes)?,
        None => Set::always()?,
    };
    for (position, array) in contents.iter().enumerate() {
        require_inside(&mut scop, ArrayId(position), &array.elements, &sizes)?;
    }
    let schedule = match &file.schedule {
        Some(field) => Some((rank_schedule(&scop, source, field)?, span_of(field))),
        None => None,
    };
    let ranks = file.ranks.as_ref();
    let ranks = ranks.map(|ranks| (ranks.get_ref().get() as usize, Span::from(ranks.span())));
    let grid = match &file.grid {
        Some(field) => Some((field.to_string(), span_of(field))),
        None => ranks.map(|(count, span)| (count.to_string(), span)),
    };
    Ok(KernelFile {
        scop,
        program: WholeProgram { sizes, contents },
        grid,
        ranks,
        distributions: distributions(&file),
        schedule,
        context,
    })
}

/// The arrays' tables in the order in which the file has them.
fn arrays_in_order(file: &File) -> impl Iterator<Item = (&Field, &ArrayFields)> {
    let arrays = file.arrays.iter();
    arrays.sorted_by_key(|(name, _)| name.span().start)
}

/// Whether `name` is one of a rank's coordinates `r0`, `r1`, ..
fn is_rank_coordinate(name: &str) -> bool {
    name.strip_prefix('r')
        .is_some_and(|axis| axis.parse::<u8>().is_ok())
}

/// Declares the parameters of the extents, of the domains and of `params`, in this order.
fn declare_all_parameters(scop: &mut Scop, source: &Source, file: &File) -> Result<()> {
    for (_, array) in arrays_in_order(file) {
        let extent: Set = notation(source, &array.extent)?;
        declare_parameters(scop, &array.extent, extent.space()?.parameter_names()?)?;
    }
    for statement in &file.statements {
        let domain = sparse::possible_instances(source, &statement.domain)?;
        declare_parameters(scop, &statement.domain, domain.space()?.parameter_names()?)?;
    }
    for name in file.params.keys() {
        declare_parameters(scop, name, vec![name.get_ref().clone()])?;
    }
    Ok(())
}

fn declare_parameters(scop: &mut Scop, field: &Field, names: Vec<String>) -> Result<()> {
    for name in &names {
        if Names::is_reserved(name) || is_rank_coordinate(name) || !is_identifier(name) {
            let message = format!("`{name}` cannot name a parameter in the generated C");
            return Err(invalid(field, message, "choose another name"));
        }
    }
    kernel::add_parameters(scop, names);
    Ok(())
}

/// Adds an array, and returns its elements with their initial value.
fn declare_array(
    scop: &mut Scop,
    source: &Source,
    name: &Field,
    fields: &ArrayFields,
) -> Result<Contents> {
    let elements: Set = notation(source, &fields.extent)?;
    if !is_identifier(name.get_ref()) || scop.names.contains(name.get_ref()) {
        let message = format!("`{name}` cannot name an array");
        let hint = "use a C identifier that nothing else has";
        return Err(invalid(name, message, hint));
    }
    let has_its_name = elements.name()?.as_ref() == Some(name.get_ref());
    if !has_its_name || !elements.is_bounded()? || elements.rank()? > MAX_ARRAY_RANK {
        let message = format!("this is not a bounded set of elements of {name}");
        let hint = "bound every subscript, of 12 at most, as in `[N] -> { A[i] : 0 <= i < N }`";
        return Err(invalid(&fields.extent, message, hint));
    }
    let element = match &fields.r#type {
        Some(field) => element_type(field)?,
        None => Type::Double,
    };
    let initial = match &fields.init {
        Some(field) => {
            let code = fields::code(source, field);
            Parser::new(code, &scop.parameters, &[], &elements)?.whole_expression()?
        }
        None => Expr::new(ExprKind::Integer(0), Type::Int, span_of(name)),
    };
    let mut extents = Vec::new();
    for dimension in 0..elements.rank()? {
        extents.push(Some(Range::of_coordinate(&elements, dimension)?));
    }
    kernel::add_array(scop, name.get_ref(), element, extents);
    Ok(Contents { elements, initial })
}

fn element_type(field: &Field) -> Result<Type> {
    let lowercase = field.get_ref().to_ascii_lowercase();
    match Type::from_spelling(&lowercase.split_whitespace().join(" ")) {
        Some(ty) if ty.bytes() <= 8 && ty <= Type::Double => Ok(ty),
        _ => {
            let message = format!("`{field}` is not an element type");
            let hint = "use `double`, `float`, `int`, `long` or another integer type";
            Err(invalid(field, message, hint))
        }
    }
}

/// Adds the statements, and puts them in the file's `order` or else one after another.
fn declare_statements(scop: &mut Scop, source: &Source, file: &File) -> Result<()> {
    if file.statements.is_empty() {
        let message = "the kernel has no statement";
        let hint = "add a `[[statements]]` table with a `domain`";
        return Err(Error::invalid(Span::default(), message, hint));
    }
    let mut order: Option<UnionMap> = match &file.order {
        Some(field) => Some(notation(source, field)?),
        None => None,
    };
    for statement in &file.statements {
        if Sparse::occurs_in(statement.domain.get_ref()) {
            sparse::declare(scop, source, statement, &mut order)?;
        } else {
            statements::declare(scop, source, statement)?;
        }
    }
    scop.order = kernel::in_sequence(scop)?;
    if let (Some(field), Some(order)) = (&file.order, order) {
        require_statements(scop, field, &order, &[Dim::In])?;
        scop.order = ordered_by(scop, &order, span_of(field))?;
    }
    Ok(())
}

/// The file's own dependences, restricted to the instances that exist.
fn given_dependences(scop: &Scop, source: &Source, field: &Field) -> Result<UnionMap> {
    let domains = scop.statements.iter().map(|statement| &statement.domain);
    let instances = UnionSet::from_sets(domains)?;
    let given: UnionMap = notation(source, field)?;
    require_statements(scop, field, &given, &[Dim::In, Dim::Out])?;
    let from_instances = given.intersect_domain(&instances)?;
    Ok(from_instances.intersect_range(&instances)?)
}

/// Refuses a relation unless each tuple on the given `sides` is one of the kernel's statements.
fn require_statements(
    scop: &Scop,
    field: &Field,
    relation: &UnionMap,
    sides: &[Dim],
) -> Result<()> {
    require_parameters(scop, field, &relation.space()?.parameter_names()?)?;
    for map in relation.maps()? {
        for &side in sides {
            let name = map.name(side)?.unwrap_or_default();
            let rank = map.dim(side)?;
            let statement = scop.statement_named(&name);
            if statement.is_none_or(|id| scop[id].iterators.len() != rank) {
                let message = format!("no statement is named `{name}` and has {rank} iterators");
                return Err(invalid(field, message, "name the tuples as the domains do"));
            }
        }
    }
    Ok(())
}

/// The file's `params`, with `overrides` in their place, sorted by name.
fn default_sizes(file: &File, overrides: &[(String, i64)]) -> Vec<(String, i64)> {
    let mut sizes = BTreeMap::new();
    for (name, value) in &file.params {
        sizes.insert(name.get_ref().clone(), *value);
    }
    sizes.extend(overrides.iter().cloned());
    sizes.into_iter().collect()
}

/// Reads `context`. What it says of the sizes alone becomes an assumption of the program.
fn read_context(
    scop: &mut Scop,
    source: &Source,
    field: &Field,
    sizes: &[(String, i64)],
) -> Result<Set> {
    let context = notation::<Set>(source, field)?.params()?;
    let names = context.space()?.parameter_names()?;
    let (coordinates, parameters): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|name| is_rank_coordinate(name));
    require_parameters(scop, field, &parameters)?;
    if context.at(sizes)?.is_empty()? {
        let message = "the sizes do not satisfy this context";
        return Err(invalid(field, message, "change `params` or the context"));
    }
    let mut on_sizes = context.clone();
    for coordinate in &coordinates {
        on_sizes = on_sizes.project_out_param(coordinate)?;
    }
    kernel::assume(scop, &on_sizes)?;
    Ok(context)
}

/// Refuses an access that leaves the array at the default `sizes`. If it does so at other sizes,
/// the program gets an assumption that excludes those.
fn require_inside(
    scop: &mut Scop,
    array: ArrayId,
    elements: &Set,
    sizes: &[(String, i64)],
) -> Result<()> {
    check_bounds(scop, array, elements, sizes)?;
    let mut surely_used = elements.space()?.empty()?;
    for (_, access) in scop.accesses_to(array) {
        if access.is_affine() && !access.conditional {
            surely_used = surely_used.union(&access.relation.range()?)?;
        }
    }
    let broken = surely_used.subtract(elements)?.params()?.coalesce()?;
    if !broken.is_empty()? {
        let claim = format!("every access to {} is inside it", scop[array].name);
        scop.assumptions.push(Assumption { broken, claim });
    }
    Ok(())
}

/// Reads `schedule`, which may use the rank's coordinates beside the parameters.
fn rank_schedule(scop: &Scop, source: &Source, field: &Field) -> Result<UnionMap> {
    let schedule: UnionMap = notation(source, field)?;
    let mut names = schedule.space()?.parameter_names()?;
    names.retain(|name| !is_rank_coordinate(name));
    require_parameters(scop, field, &names)?;
    Ok(schedule)
}

/// Each array's `distribute` with the array's name in front, as in `A[block]`.
fn distributions(file: &File) -> Vec<(String, Span)> {
    let mut distributions = Vec::new();
    for (name, array) in arrays_in_order(file) {
        if let Some(field) = &array.distribute {
            distributions.push((format!("{name}{field}"), span_of(field)));
        }
    }
    distributions
}
