//! Statements of a kernel file whose domains call uninterpreted functions.
//!
//! The model keeps the loops outside the first call. Those inside become part of the statement's
//! body, where a call reads the integer array of its name.

use itertools::Itertools;
use tilewright_isl::loops::{Shapes, Style};
use tilewright_isl::{Dim, Map, PwAff, Set, Sparse, UnionMap};
use tilewright_model::{Array, Error, Result, Scop, Source, Span, Statement, Storage, Type};

use crate::body::{Parser, iterator_names};
use crate::fields::{self, StatementFields, Text, notation, wrong};
use crate::{Order, Scan, outline};

/// The instances that a domain has for some values of its calls.
pub fn possible(source: &Source, domain: &Text) -> Result<Set> {
    if !Sparse::occurs_in(domain.get_ref()) {
        return notation(source, domain);
    }
    let sets = notation::<Sparse>(source, domain)?
        .possible()?
        .domain()?
        .sets()?;
    let hint = "give each statement a table of its own";
    sets.into_iter()
        .exactly_one()
        .map_err(|_| wrong(domain, "this is not the domain of one statement", hint))
}

/// The loops of a kernel file in which some domain calls a function. They need no arrays.
pub fn scan_sparse_kernel(source: &Source) -> Result<Option<Scan>> {
    let file = fields::parse(source)?;
    let domains = file
        .statements
        .iter()
        .map(|statement| &statement.domain)
        .collect_vec();
    let Some(first) = domains
        .iter()
        .find(|domain| Sparse::occurs_in(domain.get_ref()))
    else {
        return Ok(None);
    };
    let mut sparse = Sparse::sequence(
        &domains
            .iter()
            .map(|domain| notation(source, domain))
            .collect::<Result<Vec<_>>>()?,
    )?;
    if let Some(text) = &file.order {
        let order: UnionMap = notation(source, text)?;
        if !sparse.possible()?.domain()?.is_subset(&order.domain()?)? {
            return Err(wrong(
                text,
                "this does not give each instance a time",
                "map every statement to a tuple",
            ));
        }
        sparse = sparse.ordered_by(&order)?;
    }
    let context = file
        .context
        .map_or_else(|| Ok(Set::always()?), |text| notation::<Set>(source, &text))?
        .params()?;
    Ok(Some(Scan {
        order: Order::Sparse(sparse),
        context,
        span: first.span().into(),
    }))
}

/// Declares the statement. `order`, the file's own, is left with a time for each of its new instances.
pub fn declare(
    scop: &mut Scop,
    source: &Source,
    fields: &StatementFields,
    order: &mut Option<UnionMap>,
) -> Result<()> {
    let (mut sparse, span): (Sparse, Span) = (
        notation(source, &fields.domain)?,
        fields.domain.span().into(),
    );
    let Some(body) = fields
        .body
        .as_ref()
        .filter(|_| fields.reads.is_none() && fields.writes.is_none())
    else {
        let message =
            "a statement whose domain calls a function needs a `body`, and no `reads` or `writes`";
        return Err(Error::unsupported(
            span,
            message,
            "`tilewright codegen` prints its loops as it is",
        ));
    };
    for (name, count) in sparse.functions() {
        if scop
            .array_named(name)
            .is_none_or(|id| scop[id].rank() != count || !scop[id].element.is_integer())
        {
            let hint = format!(
                "add a table `[arrays.{name}]` with `type = \"int\"`, whose elements are its values"
            );
            return Err(Error::invalid(
                span,
                format!("`{name}` is no array of integers with {count} dimensions"),
                hint,
            ));
        }
    }
    let all = possible(source, &fields.domain)?;
    let depth = sparse.affine_depth()?.min(all.rank()?);
    let names = iterator_names(&all)?;
    let to_outer =
        all.space()?
            .universe()?
            .identity()?
            .project_out(Dim::Out, depth, all.rank()? - depth)?;
    let to_outer = all
        .name()?
        .iter()
        .try_fold(to_outer, |map, name| map.with_name(Dim::Out, name))?;
    let outer = all
        .apply(&to_outer)?
        .coalesce()?
        .to_nothing()?
        .with_dim_names(&names[..depth])?
        .domain()?;
    let name = outline::new_statement(scop, &outer, span)?.name;
    if let Some(order) = order {
        sparse = sparse.ordered_by(order)?;
        *order = narrowed(order, &all, &to_outer, span)?;
    }

    let mut one_iteration = all.space()?.universe()?;
    for (position, iterator) in names[..depth].iter().enumerate() {
        let space = all.space()?;
        one_iteration = one_iteration.intersect(
            &PwAff::coordinate(&space, position)?.eq_set(&PwAff::parameter(&space, iterator)?)?,
        )?;
    }
    let length = sparse
        .possible()?
        .maps()?
        .first()
        .map_or(Ok(0), |time| time.dim(Dim::Out))?;
    let counters = (0..length)
        .map(|depth| private(scop, &format!("{name}_c{depth}")))
        .collect_vec();
    let locals = names[depth..]
        .iter()
        .map(|own| (own.clone(), private(scop, &format!("{name}_{own}"))))
        .collect_vec();
    let context = outer.bind_leading(&names[..depth])?.params()?;
    let loops = sparse
        .restricted(&one_iteration)?
        .loops(&context, &counters, &Shapes::default())
        .map_err(|error| {
            Error::invalid(
                span,
                format!("there are no loops for this: {error}"),
                "bound every iterator from both sides",
            )
        })?;
    let style = Style::new().user_nodes(|node, out| {
        let assign = |(position, (_, local)): (usize, &(String, String))| {
            Ok(format!(
                "{local} = {};",
                node.expr()?.operand(1 + depth + position)?.to_c()?
            ))
        };
        let assignments = locals
            .iter()
            .enumerate()
            .map(assign)
            .collect::<tilewright_isl::Result<String>>()?;
        out.line(&format!("{{ {assignments} @ }}"))
    });
    let loops = format!("{{ {} }}", style.print(&loops)?);
    let parser = Parser::new(source, body, &scop.parameters, &scop.arrays, &outer)?;
    let (code, accesses) = parser.inside(&loops, span, &locals)?.whole_body()?;
    scop.statements.push(Statement::new(
        body.span().into(),
        names[..depth].to_vec(),
        outer,
        accesses,
        code,
    )?);
    Ok(())
}

/// Declares a counter of which each instance has its own.
fn private(scop: &mut Scop, wish: &str) -> String {
    let name = scop.names.fresh(wish);
    let element = Type::Long;
    let storage = Storage::Private;
    scop.arrays.push(Array {
        name: name.clone(),
        element,
        extents: Vec::new(),
        storage,
        live_out: false,
        binding: None,
    });
    name
}

/// `order` with the statement's time cut off where it starts to depend on the inner loops. No other
/// instance may share what is left, or it would have to run in the middle of those loops.
fn narrowed(order: &UnionMap, all: &Set, to_outer: &Map, span: Span) -> Result<UnionMap> {
    let order = order.padded()?;
    let universe = all.space()?.universe()?.to_union()?;
    let own = order.intersect_domain(&universe)?;
    let others = order.subtract(&own)?;
    let maps = own.maps()?;
    let [time] = &maps[..] else { return Ok(order) };
    let first = |time: &Map, length: usize| {
        time.project_out(Dim::Out, length, time.dim(Dim::Out)? - length)
    };
    let (time, mut length) = (
        time.intersect_domain(all)?.apply_domain(to_outer)?,
        time.dim(Dim::Out)?,
    );
    while !first(&time, length)?.is_single_valued()? {
        length -= 1;
    }
    let is_cut = length < time.dim(Dim::Out)?;
    let time = first(&time, length)?;
    let mut is_shared = !time.is_injective()?;
    for other in others.maps()? {
        is_shared |= !time.meets(&first(&other, length)?)?.is_empty()?;
    }
    if is_cut && is_shared {
        let message =
            "the order runs other instances inside the loops that this domain's functions bound";
        return Err(Error::unsupported(
            span,
            message,
            "join the statements in one body, or use `tilewright codegen`",
        ));
    }
    Ok(others.union(&time.to_union()?)?)
}
