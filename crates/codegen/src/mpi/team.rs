//! The tables from which the run-time deals cells to ranks and sizes their storage.

use itertools::Itertools;
use tilewright_comm::{Distributed, Residence, coordinate};
use tilewright_isl::{Dim, Map, Set, Space};
use tilewright_model::Result;
use tilewright_partition::{Cut, Numbering, Template, TemplateId};

use super::block_constants;
use crate::code::Code;
use crate::descriptors::Reaches;
use crate::layout::{described, slot, with_sizes};

/// Widens the ranges `target[0]`, `target[1]`, .. to the elements of this rank's block, given `{ cell -> element }`.
pub fn widen(
    template: &Template,
    elements: &Map,
    target: &str,
    reaches: &mut Reaches,
) -> Result<()> {
    let own = elements.intersect_domain(&template.block("my")?)?;
    if own.dim(Dim::Out)? == 0 {
        let origin = Space::anonymous(1)?.universe()?.fix(Dim::Set, 0, 0)?;
        return reaches.add(
            &format!("{target}[0]"),
            &origin.intersect_params(&own.range()?.params()?)?,
        );
    }
    (0..own.dim(Dim::Out)?).try_for_each(|it| {
        reaches.add(
            &format!("{target}[{it}]"),
            &coordinate(&own, it)?.range()?.coalesce()?,
        )
    })
}

/// Defines `tw_divide<tag>(communicator, sizes, arrays)`.
pub fn define(distributed: &Distributed, tag: &str, code: &mut Code) -> Result<()> {
    let scop = distributed.plan().scop();
    let partition = distributed.partition();
    let mut body = Code::default();
    let mut templates = Code::default();
    let mut reaches = Reaches::default();
    for (number, template) in partition.templates.iter().enumerate() {
        templates.line(format!("{{{}}},", fields(template)));
        for (position, axis) in template.axes.iter().enumerate() {
            if axis.cut == Cut::Block {
                reaches.add(
                    &format!("tw_templates[{number}].span[{position}]"),
                    &axis.span,
                )?;
            }
            reaches.add(
                &format!("tw_templates[{number}].reach[{position}]"),
                &busy_cells(distributed, TemplateId(number), position)?,
            )?;
        }
    }
    let mut homes = Code::default();
    for array in described(scop) {
        let home = partition.home(array);
        let axis = |dimension| {
            home.dimensions
                .iter()
                .position(|it| *it == dimension)
                .map_or(0, |axis| axis + 1)
        };
        let axes = (!home.dimensions.is_empty()).then(|| {
            format!(
                ".axis = {{{}}}",
                (0..scop[array].rank()).map(axis).join(", ")
            )
        });
        let flags = [
            (home.is_replicated, "replicated"),
            (
                distributed.windows().iter().any(|it| it.array == array),
                "windowed",
            ),
        ];
        let flags = flags
            .into_iter()
            .filter(|flag| flag.0)
            .map(|(_, name)| format!(".{name} = 1"));
        homes.comment(&partition.describe(array, &scop[array]));
        homes.line(format!(
            "{{{}}},",
            [format!(".on = {}", home.template.0)]
                .into_iter()
                .chain(axes)
                .chain(flags)
                .join(", ")
        ));
    }
    for (declaration, rows) in [
        ("tw_template tw_templates", &templates),
        ("static const tw_home tw_homes", &homes),
    ] {
        body.line(format!("{declaration}[] = {{"));
        body.indented(rows);
        body.line("};");
    }
    reaches.print(&mut body);
    let counts = (described(scop).count(), partition.templates.len());
    body.line(format!(
        "tw_team tw_all = tw_form_team(tw_ranks, tw_size, tw_arrays, tw_homes, {}, tw_templates, {});",
        counts.0, counts.1
    ));

    let mut windows = Vec::new();
    for (template, all) in distributed
        .windows()
        .iter()
        .into_group_map_by(|it| it.template)
        .into_iter()
        .sorted_by_key(|it| it.0)
    {
        let name = format!("tw_window{}{tag}", template.0);
        let mut reaches = Reaches::default();
        let mut lines = Code::default();
        for window in all
            .into_iter()
            .filter(|window| scop[window.array].rank() > 0)
        {
            let target = format!("tw_homes[{}].held", slot(scop, window.array));
            widen(
                partition.template(template),
                &window.elements,
                &target,
                &mut reaches,
            )?;
        }
        reaches.print(&mut lines);
        code.comment("The elements that a block has in place, remote ones included.");
        let whole = with_sizes(
            scop,
            &block_constants(partition.template(template), "my", "tw_mine"),
            &lines,
        );
        code.function(
            &format!("static void {name}(const long *tw_size, const tw_range *tw_mine, tw_home *tw_homes)"),
            &whole,
        );
        windows.push(format!("{{{}, {name}}}", template.0));
    }
    if distributed.residence() == Residence::OwnersInLoop {
        body.line("tw_follow_residents(&tw_all);");
    }
    if !windows.is_empty() {
        body.line(format!(
            "tw_find_windows(&tw_all, (const tw_window[]){{{}}}, {});",
            windows.join(", "),
            windows.len()
        ));
    }
    body.line("return tw_all;");
    let signature = format!(
        "static tw_team tw_divide{tag}(const void *tw_ranks, const long *tw_size, tw_array *tw_arrays)"
    );
    code.function(&signature, &with_sizes(scop, &[], &body));
    Ok(())
}

/// The statements that form the team `tw_all` of all ranks and give it storage, or else end the job.
pub fn start(distributed: &Distributed, tag: &str, code: &mut Code) {
    code.line(format!(
        "tw_team tw_all = tw_divide{tag}(0, tw_size, tw_arrays);"
    ));
    distributed
        .partition()
        .ranks
        .iter()
        .for_each(|ranks| code.line(format!("tw_need_ranks(&tw_all, {ranks});")));
    code.line(if distributed.residence() == Residence::OwnersInLoop {
        "tw_move_in(&tw_all);"
    } else {
        "tw_need_storage(&tw_all);"
    });
}

fn fields(template: &Template) -> String {
    let grid = &template.grid;
    let axes = &template.axes;
    let mut fields = vec![format!(".axes = {}", grid.axes)];
    fields.extend(
        grid.shape
            .iter()
            .map(|shape| format!(".shape = {{{}}}", shape.iter().join(", "))),
    );
    fields.extend((grid.numbering == Numbering::Column).then(|| ".column_major = 1".to_owned()));
    if template.is_cyclic() {
        let cycles = axes
            .iter()
            .map(|axis| {
                if let Cut::Cyclic(size) = axis.cut {
                    size
                } else {
                    0
                }
            })
            .join(", ");
        fields.push(format!(
            ".cycle = {{{cycles}}}, .origin = {{{}}}",
            axes.iter().map(|axis| axis.origin).join(", ")
        ));
    }
    fields.push(format!(
        ".span = {{{0}}}, .reach = {{{0}}}",
        vec!["TW_NO_RANGE"; grid.axes].join(", ")
    ));
    fields.join(", ")
}

/// A superset of the cells along one axis that run an instance.
fn busy_cells(distributed: &Distributed, template: TemplateId, axis: usize) -> Result<Set> {
    let scop = distributed.plan().scop();
    let mut cells = Space::anonymous(1)?.empty()?;
    let placed = scop
        .statement_ids()
        .map(|id| distributed.partition().placement(id).clone())
        .filter(|_| distributed.by_hand().is_some());
    let phases = distributed
        .phases()
        .iter()
        .flat_map(|(phase, _)| phase.cells.keys().map(|id| phase.executors(*id)));
    for executors in placed.chain(phases).filter(|it| it.template == template) {
        let own = coordinate(&executors.cell, axis)?.range()?.remove_divs()?;
        if !own.is_subset(&cells)? {
            cells = cells.union(&own)?.coalesce()?;
        }
    }
    Ok(cells)
}
