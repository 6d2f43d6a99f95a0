//! Statements of a kernel file whose domains call uninterpreted functions.
//!
//! The model keeps the loops outside the first call. Those inside become part of the statement's
//! body, where a call reads the integer array of its name. So the domain
//! `{ S[i, k] : 0 <= i < N and row(i) <= k < row(i + 1) }` with the body `y[i] += v[k]` becomes the
//! domain `{ S[i] : 0 <= i < N }` with the body
//!
//! ```text
//! for (S_c1 = row[i]; S_c1 < row[i + 1]; S_c1 += 1) { S_k = S_c1; y[i] += v[S_k]; }
//! ```

use itertools::Itertools;
use tilewright_isl::loops::{Node, Shapes, Style};
use tilewright_isl::{Dim, Map, PwAff, Set, Sparse, UnionMap};
use tilewright_model::{Array, Error, Result, Scop, Source, Span, Statement, Storage, Type};

use super::fields::{self, Field, StatementFields, invalid, notation, span_of};
use crate::body::{Local, Parser};
use crate::kernel;
use crate::scan::{Order, Scan};
use crate::spelling::iterator_names;

/// The instances that a domain has for some values of its calls.
pub fn possible_instances(source: &Source, domain: &Field) -> Result<Set> {
    if !Sparse::occurs_in(domain.get_ref()) {
        return notation(source, domain);
    }
    let sparse: Sparse = notation(source, domain)?;
    let sets = sparse.possible()?.domain()?.sets()?;
    sets.into_iter().exactly_one().map_err(|_| {
        let hint = "give each statement a table of its own";
        invalid(domain, "this is not the domain of one statement", hint)
    })
}

/// The loops of a kernel file in which some domain calls a function. They need no arrays.
pub fn scan_sparse_kernel(source: &Source) -> Result<Option<Scan>> {
    let file = fields::parse(source)?;
    let is_sparse = |statement: &&StatementFields| Sparse::occurs_in(statement.domain.get_ref());
    let Some(first_sparse) = file.statements.iter().find(is_sparse) else {
        return Ok(None);
    };
    let mut domains = Vec::new();
    for statement in &file.statements {
        domains.push(notation(source, &statement.domain)?);
    }
    let mut sparse = Sparse::sequence(&domains)?;
    if let Some(field) = &file.order {
        let order: UnionMap = notation(source, field)?;
        if !sparse.possible()?.domain()?.is_subset(&order.domain()?)? {
            let message = "this does not give each instance a time";
            return Err(invalid(field, message, "map every statement to a tuple"));
        }
        sparse = sparse.ordered_by(&order)?;
    }
    let context = match &file.context {
        Some(field) => notation(source, field)?,
        None => Set::always()?,
    };
    Ok(Some(Scan {
        order: Order::Sparse(sparse),
        context: context.params()?,
        span: span_of(&first_sparse.domain),
    }))
}

/// Declares the statement. The file's `order` is changed to time its outer instances.
pub fn declare(
    scop: &mut Scop,
    source: &Source,
    fields: &StatementFields,
    order: &mut Option<UnionMap>,
) -> Result<()> {
    let mut sparse: Sparse = notation(source, &fields.domain)?;
    let span = span_of(&fields.domain);
    let (Some(body), None, None) = (&fields.body, &fields.reads, &fields.writes) else {
        let message =
            "a statement whose domain calls a function needs a `body`, and no `reads` or `writes`";
        let hint = "`tilewright codegen` prints its loops as it is";
        return Err(Error::unsupported(span, message, hint));
    };
    require_arrays(scop, &sparse, span)?;

    let instances = possible_instances(source, &fields.domain)?;
    let depth = sparse.affine_depth()?.min(instances.rank()?);
    let iterators = iterator_names(&instances)?;
    let (outer_iterators, inner_iterators) = iterators.split_at(depth);
    let to_outer = keeping_first(&instances, depth)?;
    let outer_instances = instances
        .apply(&to_outer)?
        .coalesce()?
        .to_nothing()?
        .with_dim_names(outer_iterators)?
        .domain()?;
    let name = kernel::new_statement(scop, &outer_instances, span)?.name;
    if let Some(order) = order {
        sparse = sparse.ordered_by(order)?;
        *order = order_of_outer(order, &instances, &to_outer, span)?;
    }

    let counters = declare_counters(scop, &name, &sparse)?;
    let mut locals = Vec::new();
    for iterator in inner_iterators {
        locals.push(Local {
            iterator: iterator.clone(),
            variable: declare_private(scop, &format!("{name}_{iterator}")),
        });
    }
    let context = outer_instances.bind_leading(outer_iterators)?.params()?;
    let loops = sparse
        .restricted(&one_outer_iteration(&instances, outer_iterators)?)?
        .loops(&context, &counters, &Shapes::default())
        .map_err(|error| {
            let message = format!("there are no loops for this: {error}");
            Error::invalid(span, message, "bound every iterator from both sides")
        })?;
    let loops = print_with_holes(&loops, depth, &locals)?;

    let code = fields::code(source, body);
    let parser = Parser::new(code, &scop.parameters, &scop.arrays, &outer_instances)?;
    let (whole_body, accesses) = parser.inside(&loops, span, &locals)?.whole_body()?;
    scop.statements.push(Statement::new(
        span_of(body),
        outer_iterators.to_vec(),
        outer_instances,
        accesses,
        whole_body,
    )?);
    Ok(())
}

/// Refuses a function that is not an array of integers with a dimension for each argument.
fn require_arrays(scop: &Scop, sparse: &Sparse, span: Span) -> Result<()> {
    for (name, arity) in sparse.functions() {
        let array = scop.array_named(name).map(|id| &scop[id]);
        if array.is_some_and(|array| array.rank() == arity && array.element.is_integer()) {
            continue;
        }
        let message = format!("`{name}` is no array of integers with {arity} dimensions");
        let hint = format!(
            "add a table `[arrays.{name}]` with `type = \"int\"`, whose elements are its values"
        );
        return Err(Error::invalid(span, message, hint));
    }
    Ok(())
}

/// The map that keeps the first `depth` coordinates, such as `{ S[i, k] -> S[i] }`.
fn keeping_first(instances: &Set, depth: usize) -> Result<Map> {
    let identity = instances.space()?.universe()?.identity()?;
    let projection = identity.project_out(Dim::Out, depth, instances.rank()? - depth)?;
    match instances.name()? {
        Some(name) => Ok(projection.with_name(Dim::Out, &name)?),
        None => Ok(projection),
    }
}

/// The points whose outer coordinates equal parameters, such as `[i] -> { S[i, k] }`.
fn one_outer_iteration(instances: &Set, outer_iterators: &[String]) -> Result<Set> {
    let space = instances.space()?;
    let mut points = space.universe()?;
    for (position, iterator) in outer_iterators.iter().enumerate() {
        let coordinate = PwAff::coordinate(&space, position)?;
        points = points.intersect(&coordinate.eq_set(&PwAff::parameter(&space, iterator)?)?)?;
    }
    Ok(points)
}

/// Declares a counter for each coordinate of the statement's time.
fn declare_counters(scop: &mut Scop, statement: &str, sparse: &Sparse) -> Result<Vec<String>> {
    let count = match sparse.possible()?.maps()?.first() {
        Some(time) => time.dim(Dim::Out)?,
        None => 0,
    };
    let names = (0..count).map(|depth| format!("{statement}_c{depth}"));
    Ok(names.map(|name| declare_private(scop, &name)).collect())
}

/// Declares an integer of which each instance has its own, and returns its name.
fn declare_private(scop: &mut Scop, preferred_name: &str) -> String {
    let name = scop.names.fresh(preferred_name);
    scop.arrays.push(Array {
        name: name.clone(),
        element: Type::Long,
        extents: Vec::new(),
        storage: Storage::Private,
        live_out: false,
        is_reduced_by_user: false,
        binding: None,
    });
    name
}

/// The loops as C in which each instance sets the `locals` and then has a `@` for the body.
fn print_with_holes(loops: &Node, outer_depth: usize, locals: &[Local]) -> Result<String> {
    let style = Style::new().user_nodes(|instance, out| {
        let mut assignments = String::new();
        for (position, local) in locals.iter().enumerate() {
            // Operand 0 of the call is the statement's name.
            let value = instance.expr()?.operand(1 + outer_depth + position)?;
            assignments += &format!("{} = {};", local.variable, value.to_c()?);
        }
        out.line(&format!("{{ {assignments} @ }}"))
    });
    Ok(format!("{{ {} }}", style.print(loops)?))
}

fn first_coordinates(time: &Map, length: usize) -> Result<Map> {
    Ok(time.project_out(Dim::Out, length, time.dim(Dim::Out)? - length)?)
}

/// `order` with the statement's time cut off where it starts to depend on the inner loops. No other
/// instance may share what is left, or it would have to run in the middle of those loops.
fn order_of_outer(
    order: &UnionMap,
    instances: &Set,
    to_outer: &Map,
    span: Span,
) -> Result<UnionMap> {
    let order = order.padded()?;
    let of_statement = order.intersect_domain(&instances.space()?.universe()?.to_union()?)?;
    let of_others = order.subtract(&of_statement)?;
    let [time] = &of_statement.maps()?[..] else {
        // `ordered_by` refuses this later, with an example.
        return Ok(order);
    };
    let all_times = time.intersect_domain(instances)?.apply_domain(to_outer)?;
    let full_length = time.dim(Dim::Out)?;
    let mut length = full_length;
    while !first_coordinates(&all_times, length)?.is_single_valued()? {
        length -= 1;
    }
    let outer_time = first_coordinates(&all_times, length)?;
    let mut is_shared = !outer_time.is_injective()?;
    for other in of_others.maps()? {
        let other_time = first_coordinates(&other, length)?;
        is_shared |= !outer_time.meets(&other_time)?.is_empty()?;
    }
    if length < full_length && is_shared {
        let message =
            "the order runs other instances inside the loops that this domain's functions bound";
        let hint = "join the statements in one body, or use `tilewright codegen`";
        return Err(Error::unsupported(span, message, hint));
    }
    Ok(of_others.union(&outer_time.to_union()?)?)
}
