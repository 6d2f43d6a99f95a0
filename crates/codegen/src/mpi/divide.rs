//! The tables from which the run-time deals cells to ranks and sizes their storage.

use std::collections::BTreeMap;

use tilewright_c::{
    self as c, Expr, Function, FunctionKind, Initializer, Item, Stmt, Type, call, declare, field,
    name,
};
use tilewright_comm::{Distributed, Residence, coordinate, has_open_rows, used_elements};
use tilewright_isl::{Dim, Map, Space};
use tilewright_model::{ArrayId, Result};
use tilewright_partition::{Cut, Numbering, Template, TemplateId};

use super::{block_constants, block_parameter, context};
use crate::descriptors::Widenings;
use crate::hooks;
use crate::layout::{described, longs_parameter, slot, with_sizes};

/// Widens `ranges[0]`, `ranges[1]`, .. to the elements of this rank's block, given
/// `{ cell -> element }`. A scalar has the one subscript 0.
pub fn widen(
    template: &Template,
    elements: &Map,
    ranges: Expr,
    widenings: &mut Widenings,
) -> Result<()> {
    let of_block = elements.intersect_domain(&template.block("my")?)?;
    let rank = of_block.dim(Dim::Out)?;
    if rank == 0 {
        let origin = Space::anonymous(1)?.universe()?.fix(Dim::Set, 0, 0)?;
        let is_used = of_block.range()?.params()?;
        return widenings.add(ranges.at(0), &origin.intersect_params(&is_used)?);
    }
    for dimension in 0..rank {
        let subscripts = coordinate(&of_block, dimension)?.range()?.coalesce()?;
        widenings.add(ranges.clone().at(dimension), &subscripts)?;
    }
    Ok(())
}

/// `tw_divide<tag>(communicator, sizes, arrays)`, after the functions that it needs.
pub fn items(distributed: &Distributed, tag: &str) -> Result<Vec<Item>> {
    let scop = distributed.plan().scop();
    let templates = &distributed.partition().templates;
    let homes: Vec<_> = described(scop)
        .map(|array| home(distributed, array))
        .collect::<Result<_>>()?;
    let form = call!(
        "tw_create_context",
        "tw_ranks",
        "tw_size",
        "tw_arrays",
        "tw_homes",
        homes.len(),
        "tw_templates",
        templates.len()
    );
    let template_table = c::list(templates.iter().map(template_fields));
    let home_table = declare(Type::named("tw_home").constant().array(), "tw_homes");
    let mut body = vec![
        c::variable(
            Type::named("tw_template").array(),
            "tw_templates",
            template_table,
        ),
        home_table
            .stored(c::Storage::Static)
            .with_value(Expr::List(homes))
            .into(),
    ];
    body.extend(find_cells(distributed)?);
    body.push(c::variable(Type::named("tw_context"), "tw_all", form));
    if distributed.residence() == Residence::Resident {
        body.extend(find_ends_of_open_rows(distributed)?);
        body.push(call!("tw_follow_residents", context().address()).into());
    }

    let mut items = Vec::new();
    let mut windows = Vec::new();
    for (template, function) in window_functions(distributed, tag)? {
        windows.push(c::list([template.0.into(), name(&function.name)]));
        items.push(
            function.described("The elements that a block has in place, remote ones included."),
        );
    }
    if !windows.is_empty() {
        let count = windows.len();
        let windows = c::array_literal(Type::named("tw_window").constant(), windows);
        let sizes = scop.parameters.len();
        let find = call!(
            "tw_find_windows",
            context().address(),
            windows,
            count,
            sizes
        );
        body.push(find.into());
    }
    body.push(Stmt::Return(Some(context())));

    let parameters = vec![
        declare(Type::Void.constant().pointer(), "tw_ranks"),
        longs_parameter("tw_size"),
        declare(Type::named("tw_array").pointer(), "tw_arrays"),
    ];
    let body = with_sizes(scop, &[], body);
    let divide = Function::new(
        FunctionKind::Static,
        format!("tw_divide{tag}"),
        parameters,
        body,
    );
    let purpose = "Deals the arrays and the work to the ranks.";
    items.push(
        divide
            .returning(Type::named("tw_context"))
            .described(purpose),
    );
    Ok(items)
}

/// Statements that find, along each axis, the cells that are dealt and those that have work.
fn find_cells(distributed: &Distributed) -> Result<Vec<Stmt>> {
    let mut widenings = Widenings::default();
    for (number, template) in distributed.partition().templates.iter().enumerate() {
        for (position, axis) in template.axes.iter().enumerate() {
            let range = |member| name("tw_templates").at(number).member(member).at(position);
            if axis.cut == Cut::Block {
                widenings.add(range("span"), &axis.span)?;
            }
            widenings.add(
                range("reach"),
                &distributed.busy_cells(TemplateId(number), position)?,
            )?;
        }
    }
    Ok(widenings.into_statements())
}

/// Statements that find the first and last element in use of each array with open rows.
fn find_ends_of_open_rows(distributed: &Distributed) -> Result<Vec<Stmt>> {
    let scop = distributed.plan().scop();
    let mut statements = Vec::new();
    let mut widenings = Widenings::default();
    for array in described(scop).filter(|array| has_open_rows(scop, *array)) {
        let home = context().member("homes").at(slot(scop, array));
        let used = used_elements(scop, array)?;
        for (member, end) in [("first", used.lexmin()?), ("last", used.lexmax()?)] {
            let subscripts = end.to_nothing()?.reverse()?;
            for dimension in 0..scop[array].rank() {
                let range = home.clone().member(member).at(dimension);
                statements.push(range.clone().assign("TW_NO_RANGE").into());
                widenings.add(
                    range,
                    &coordinate(&subscripts, dimension)?.range()?.coalesce()?,
                )?;
            }
        }
    }
    statements.extend(widenings.into_statements());
    Ok(statements)
}

/// The array's row of `tw_homes`.
fn home(distributed: &Distributed, array: ArrayId) -> Result<Initializer> {
    let scop = distributed.plan().scop();
    let partition = distributed.partition();
    let home = partition.home(array);
    let mut fields = vec![field("template_id", home.template.0)];
    if home.is_replicated {
        fields.push(field("replicated", 1));
    }
    if !home.dimensions.is_empty() {
        // Axes count from 1, and 0 is a dimension that stays whole.
        let mut axes = vec![0; scop[array].rank()];
        for (axis, dimension) in home.dimensions.iter().enumerate() {
            axes[*dimension] = axis + 1;
        }
        fields.push(field("axis", c::list(axes)));
    }
    let mut windows = distributed.program().windows();
    if windows.any(|window| window.array == array) {
        fields.push(field("windowed", 1));
    }
    if distributed.residence() == Residence::Resident {
        if has_open_rows(scop, array) {
            fields.push(field("has_open_rows", 1));
        }
        fields.push(field("kind", hooks::kind_of(&scop[array])));
    }
    if distributed.residence() == Residence::Resident && distributed.overwrites(array)? {
        fields.push(field("is_overwritten", 1));
    }
    Ok(Initializer::from(c::record(fields)).with_comment(partition.describe(array, &scop[array])))
}

/// For each template, a function that widens the homes to what a block accesses in place.
fn window_functions(distributed: &Distributed, tag: &str) -> Result<Vec<(TemplateId, Function)>> {
    let scop = distributed.plan().scop();
    let partition = distributed.partition();
    let mut by_template = BTreeMap::<TemplateId, Widenings>::new();
    for window in distributed.program().windows() {
        let widenings = by_template.entry(window.template).or_default();
        if scop[window.array].rank() > 0 {
            let held = name("tw_homes").at(slot(scop, window.array)).member("held");
            widen(
                partition.template(window.template),
                &window.elements,
                held,
                widenings,
            )?;
        }
    }
    let mut functions = Vec::new();
    for (template, widenings) in by_template {
        let bounds = block_constants(partition.template(template), "my", name("tw_mine"));
        let body = with_sizes(scop, &bounds, widenings.into_statements());
        let parameters = vec![
            longs_parameter("tw_size"),
            block_parameter("tw_mine"),
            declare(Type::named("tw_home").pointer(), "tw_homes"),
        ];
        let function_name = format!("tw_window{}{tag}", template.0);
        functions.push((
            template,
            Function::new(FunctionKind::Static, function_name, parameters, body),
        ));
    }
    Ok(functions)
}

/// The statements that form the context of all ranks and give it storage, or else end the job.
pub fn start(distributed: &Distributed, tag: &str) -> Vec<Stmt> {
    let divide = call!(format!("tw_divide{tag}"), 0, "tw_size", "tw_arrays");
    let mut body = vec![c::variable(Type::named("tw_context"), "tw_all", divide)];
    if let Some(ranks) = distributed.partition().ranks {
        body.push(call!("tw_need_ranks", context().address(), ranks).into());
    }
    let get_storage = if distributed.residence() == Residence::Resident {
        "tw_need_resident_storage"
    } else {
        "tw_need_storage"
    };
    body.push(call!(get_storage, context().address()).into());
    body
}

fn template_fields(template: &Template) -> Expr {
    let Template { grid, axes } = template;
    let mut fields = vec![field("axes", grid.axes)];
    if grid.numbering == Numbering::Column {
        fields.push(field("column_major", 1));
    }
    if let Some(shape) = &grid.shape {
        fields.push(field("shape", c::list(shape.clone())));
    }
    if template.is_cyclic() {
        let cycles = axes.iter().map(|axis| match axis.cut {
            Cut::Cyclic(size) => size,
            Cut::Block => 0,
        });
        fields.push(field("cycle", c::list(cycles)));
        fields.push(field(
            "origin",
            c::list(axes.iter().map(|axis| axis.origin)),
        ));
    }
    let empty_ranges = c::list(vec!["TW_NO_RANGE"; grid.axes]);
    fields.push(field("span", &empty_ranges));
    fields.push(field("reach", empty_ranges));
    c::record(fields)
}
