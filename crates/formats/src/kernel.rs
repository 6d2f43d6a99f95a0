//! A kernel file as a model.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Dim, Set, Sparse, UnionMap, UnionSet};
use tilewright_model::{
    Array, ArrayId, Assumption, Contents, Error, Expr, ExprKind, Names, Range, Result, Scop,
    Source, Span, Storage, Type, WholeProgram, check_bounds,
};

use crate::body::Parser;
use crate::fields::{self, ArrayFields, StatementFields, Text, notation, wrong};
use crate::{ordered_by, outline, sparse, statements};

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

/// Reads a kernel file. `sizes` override its `params`.
pub fn read_kernel(source: &Source, sizes: &[(String, i64)]) -> Result<KernelFile> {
    let file = fields::parse(source)?;
    let whole = Span::from(0..source.bytes.len());
    let mut scop = outline::empty_scop(
        file.statements
            .first()
            .map_or(whole, |first| first.domain.span().into()),
    );
    let arrays = file
        .arrays
        .iter()
        .sorted_by_key(|(name, _)| name.span().start)
        .collect_vec();
    for (_, ArrayFields { extent, .. }) in &arrays {
        declare_parameters(
            &mut scop,
            extent,
            notation::<Set>(source, extent)?
                .space()?
                .parameter_names()?,
        )?;
    }
    for StatementFields { domain, .. } in &file.statements {
        declare_parameters(
            &mut scop,
            domain,
            sparse::possible(source, domain)?
                .space()?
                .parameter_names()?,
        )?;
    }
    for name in file.params.keys() {
        declare_parameters(&mut scop, name, vec![name.get_ref().clone()])?;
    }
    let contents: Vec<_> = arrays
        .iter()
        .map(|(name, array)| declare_array(&mut scop, source, name, array))
        .try_collect()?;
    if file.statements.is_empty() {
        return Err(Error::invalid(
            Span::default(),
            "the kernel has no statement",
            "add a `[[statements]]` table with a `domain`",
        ));
    }
    let mut order = file
        .order
        .as_ref()
        .map(|text| notation::<UnionMap>(source, text))
        .transpose()?;
    for statement in &file.statements {
        match Sparse::occurs_in(statement.domain.get_ref()) {
            true => sparse::declare(&mut scop, source, statement, &mut order)?,
            false => statements::declare(&mut scop, source, statement)?,
        }
    }
    scop.order = outline::in_sequence(&scop)?;
    if let Some((text, order)) = file.order.as_ref().zip(order) {
        scop.order = ordered_by(
            &scop,
            &statement_map(&scop, text, order, &[Dim::In])?,
            text.span().into(),
        )?;
    }
    if let Some(text) = &file.dependences {
        let instances =
            UnionSet::from_sets(scop.statements.iter().map(|statement| &statement.domain))?;
        let given = statement_map(&scop, text, notation(source, text)?, &[Dim::In, Dim::Out])?;
        scop.given_dependences = Some(
            given
                .intersect_domain(&instances)?
                .intersect_range(&instances)?,
        );
    }

    let mut values: BTreeMap<_, _> = file
        .params
        .iter()
        .map(|(name, value)| (name.get_ref().clone(), *value))
        .collect();
    values.extend(sizes.iter().cloned());
    let sizes = values.into_iter().collect_vec();
    let context = context(&mut scop, source, file.context.as_ref(), &sizes)?;
    for (array, Contents { elements, .. }) in contents.iter().enumerate() {
        require_inside(&mut scop, ArrayId(array), elements, &sizes)?;
    }
    let located = |text: &Text, value: String| (value, Span::from(text.span()));
    let ranks = file
        .ranks
        .map(|ranks| (ranks.get_ref().get() as usize, Span::from(ranks.span())));
    let distribution = |(name, array): &(&Text, &ArrayFields)| {
        array
            .distribute
            .as_ref()
            .map(|text| located(text, format!("{name}{text}")))
    };
    Ok(KernelFile {
        grid: file
            .grid
            .as_ref()
            .map(|text| located(text, text.to_string()))
            .or(ranks.map(|(ranks, span)| (ranks.to_string(), span))),
        ranks,
        distributions: arrays.iter().filter_map(distribution).collect(),
        schedule: file
            .schedule
            .as_ref()
            .map(|text| {
                Ok::<_, Error>((
                    ranked(&scop, text, notation(source, text)?)?,
                    text.span().into(),
                ))
            })
            .transpose()?,
        scop,
        program: WholeProgram { sizes, contents },
        context,
    })
}

fn is_rank(name: &str) -> bool {
    name.strip_prefix('r')
        .is_some_and(|digit| digit.parse::<u8>().is_ok())
}

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || it == '_')
}

fn declare_parameters(scop: &mut Scop, text: &Text, names: Vec<String>) -> Result<()> {
    for name in names {
        if Names::is_reserved(&name) || is_rank(&name) || !is_identifier(&name) {
            return Err(wrong(
                text,
                format!("`{name}` cannot name a parameter in the generated C"),
                "choose another name",
            ));
        } else if !scop.parameters.contains(&name) {
            scop.names.reserve(&name);
            scop.parameters.push(name);
        }
    }
    Ok(())
}

pub fn require_known(scop: &Scop, text: &Text, mut names: Vec<String>) -> Result<()> {
    names.retain(|name| !scop.parameters.contains(name));
    names.first().map_or(Ok(()), |name| {
        Err(wrong(
            text,
            format!("`{name}` is not a parameter of the kernel"),
            "add it to `params`",
        ))
    })
}

/// A schedule may use the rank's coordinates beside the parameters.
fn ranked(scop: &Scop, text: &Text, schedule: UnionMap) -> Result<UnionMap> {
    require_known(
        scop,
        text,
        schedule
            .space()?
            .parameter_names()?
            .into_iter()
            .filter(|name| !is_rank(name))
            .collect(),
    )?;
    Ok(schedule)
}

fn declare_array(
    scop: &mut Scop,
    source: &Source,
    name: &Text,
    fields: &ArrayFields,
) -> Result<Contents> {
    let elements: Set = notation(source, &fields.extent)?;
    if !is_identifier(name.get_ref()) || scop.names.contains(name.get_ref()) {
        return Err(wrong(
            name,
            format!("`{name}` cannot name an array"),
            "use a C identifier that nothing else has",
        ));
    } else if elements.name()?.as_ref() != Some(name.get_ref())
        || !elements.is_bounded()?
        || elements.rank()? > 12
    {
        let hint = "bound every subscript, of 12 at most, as in `[N] -> { A[i] : 0 <= i < N }`";
        return Err(wrong(
            &fields.extent,
            format!("this is not a bounded set of elements of {name}"),
            hint,
        ));
    }
    let element = match &fields.r#type {
        None => Type::Double,
        Some(text) => Type::from_spelling(
            &text
                .get_ref()
                .to_ascii_lowercase()
                .split_whitespace()
                .join(" "),
        )
        .filter(|ty| ty.bytes() <= 8 && *ty <= Type::Double)
        .ok_or_else(|| {
            wrong(
                text,
                format!("`{text}` is not an element type"),
                "use `double`, `float`, `int`, `long` or another integer type",
            )
        })?,
    };
    let extents =
        (0..elements.rank()?).map(|position| Ok(Some(Range::of_coordinate(&elements, position)?)));
    let initial = match &fields.init {
        Some(text) => {
            Parser::new(source, text, &scop.parameters, &[], &elements)?.whole_expression()?
        }
        None => Expr::new(ExprKind::Integer(0), Type::Int, name.span().into()),
    };
    scop.names.reserve(name.get_ref());
    let name = name.get_ref().clone();
    let extents = extents.collect::<Result<_>>()?;
    scop.arrays.push(Array {
        name,
        element,
        extents,
        storage: Storage::External,
        live_out: true,
        binding: None,
    });
    Ok(Contents { elements, initial })
}

/// A map whose given sides are the kernel's statements.
fn statement_map(scop: &Scop, text: &Text, union: UnionMap, sides: &[Dim]) -> Result<UnionMap> {
    require_known(scop, text, union.space()?.parameter_names()?)?;
    for (map, side) in union.maps()?.iter().cartesian_product(sides) {
        let name = map.name(*side)?.unwrap_or_default();
        let rank = map.dim(*side)?;
        if scop
            .statement_named(&name)
            .is_none_or(|id| scop[id].iterators.len() != rank)
        {
            return Err(wrong(
                text,
                format!("no statement is named `{name}` and has {rank} iterators"),
                "name the tuples as the domains do",
            ));
        }
    }
    Ok(union)
}

fn context(
    scop: &mut Scop,
    source: &Source,
    text: Option<&Text>,
    sizes: &[(String, i64)],
) -> Result<Set> {
    let Some(text) = text else {
        return Ok(Set::always()?);
    };
    let context = notation::<Set>(source, text)?.params()?;
    let (ranks, others): (Vec<_>, Vec<_>) = context
        .space()?
        .parameter_names()?
        .into_iter()
        .partition(|name| is_rank(name));
    require_known(scop, text, others)?;
    if context.at(sizes)?.is_empty()? {
        return Err(wrong(
            text,
            "the sizes do not satisfy this context",
            "change `params` or the context",
        ));
    }
    outline::assume(
        scop,
        &ranks
            .iter()
            .try_fold(context.clone(), |rest, name| rest.project_out_param(name))?,
    )?;
    Ok(context)
}

/// Refuses accesses that are outside the array now, and has the program refuse other such sizes.
fn require_inside(
    scop: &mut Scop,
    array: ArrayId,
    elements: &Set,
    sizes: &[(String, i64)],
) -> Result<()> {
    check_bounds(scop, array, elements, sizes)?;
    let sure = scop
        .accesses_to(array)
        .map(|(_, access)| access)
        .filter(|access| access.is_affine() && !access.conditional);
    let used = sure
        .into_iter()
        .try_fold(elements.space()?.empty()?, |used, access| {
            used.union(&access.relation.range()?)
        })?;
    let broken = used.subtract(elements)?.params()?.coalesce()?;
    let claim = format!("every access to {} is inside it", scop[array].name);
    scop.assumptions
        .extend((!broken.is_empty()?).then_some(Assumption { broken, claim }));
    Ok(())
}
