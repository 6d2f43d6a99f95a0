//! Functions that list the values which go from one rank's blocks to another's.

use tilewright_isl::ast::{Expr, Node};
use tilewright_isl::{Dim, LoopShape, PwAff, Set, Space};
use tilewright_model::{ArrayId, Range, Result, Scop, StatementId, Tree};
use tilewright_partition::{Partition, TemplateId};

use crate::code::Code;
use crate::index;
use crate::layout::{slot, with_sizes};
use crate::loops::counter;

/// The blocks of one rank, as parameters.
pub struct Blocks<'a> {
    pub partition: &'a Partition,
    /// `from`, `to` or `my`.
    pub role: &'a str,
}

impl Blocks<'_> {
    fn name(&self, end: &str, axis: usize) -> String {
        format!("tw_{}_{end}{axis}", self.role)
    }

    /// The parameters and their values, given the rank's row of the table of blocks.
    pub fn constants(&self, row: &str) -> Vec<(String, String)> {
        let axes = 0..self.partition.templates.iter().map(|template| template.spans.len()).sum();
        axes.flat_map(|axis| ["first", "last"].map(|end| (self.name(end, axis), format!("{row}[{axis}].{end}"))))
            .collect()
    }

    /// The tuples of `space` whose coordinates from `start` on are a cell that the rank owns.
    pub fn own(&self, template: TemplateId, space: &Space, start: usize) -> Result<Set> {
        let before: usize = self.partition.templates[..template.0].iter().map(|earlier| earlier.spans.len()).sum();
        let mut owned = space.universe()?;
        for axis in 0..self.partition.template(template).spans.len() {
            let end = |end| PwAff::parameter(&Space::unit()?, &self.name(end, before + axis));
            owned =
                owned.intersect(&Range { first: end("first")?, last: end("last")? }.constrain(space, start + axis)?)?;
        }
        Ok(owned)
    }
}

/// The parameter for the iteration of a loop around a phase.
pub fn when_name(position: usize) -> String {
    format!("tw_when{position}")
}

pub fn when_constants(depth: usize) -> Vec<(String, String)> {
    (0..depth).map(|position| (when_name(position), format!("tw_when[{position}]"))).collect()
}

/// `{ [when, from cell, to cell, element] }` for one array.
pub struct Transfer<'a> {
    pub array: ArrayId,
    pub from: TemplateId,
    pub to: TemplateId,
    pub values: &'a Set,
}

impl Transfer<'_> {
    /// The elements that go between the given ranks. A rank that is not given may be any.
    pub fn elements(
        &self,
        scop: &Scop,
        partition: &Partition,
        from: Option<&Blocks>,
        to: Option<&Blocks>,
    ) -> Result<Set> {
        let (senders, receivers) = (partition.template(self.from).spans.len(), partition.template(self.to).spans.len());
        let depth = self.values.rank()? - senders - receivers - scop[self.array].rank();
        let mut values = self.values.bind_leading(&(0..depth).map(when_name).collect::<Vec<_>>())?;
        for (blocks, template, start) in [(from, self.from, 0), (to, self.to, senders)] {
            if let Some(blocks) = blocks {
                values = values.intersect(&blocks.own(template, &values.space()?, start)?)?;
            }
        }
        Ok(values.project_out(Dim::Set, 0, senders + receivers)?)
    }
}

/// Defines a `tw_lister`. Its pieces may overlap, since the run-time sorts and merges the runs.
pub fn lister(
    scop: &Scop,
    partition: &Partition,
    name: &str,
    depth: usize,
    transfers: &[Transfer],
    code: &mut Code,
) -> Result<()> {
    let (from, to) = (Blocks { partition, role: "from" }, Blocks { partition, role: "to" });
    let mut body = Code::default();
    for transfer in transfers {
        body.comment(&scop[transfer.array].name);
        for piece in transfer.elements(scop, partition, Some(&from), Some(&to))?.pieces()? {
            let schedule = Tree::alone(StatementId(0), &piece)?
                .to_isl(&|_, _| Ok("Element".to_owned()), &|_, _| LoopShape::Default)?;
            runs(
                &Node::scan(&schedule, &Set::always()?, &(0..piece.rank()?).map(counter).collect::<Vec<_>>())?,
                slot(scop, transfer.array),
                &mut body,
            );
        }
    }
    let constants = [when_constants(depth), from.constants("tw_from"), to.constants("tw_to")].concat();
    let whole = with_sizes(scop, &constants, &body);
    let parameters =
        "const long *tw_size, const long *tw_when, const tw_range *tw_from, const tw_range *tw_to, tw_message *tw_out";
    code.function(&format!("static void {name}({parameters})"), &whole);
    Ok(())
}

/// Prints the loops with one call in place of each loop along the last dimension.
fn runs(node: &Node, slot: usize, code: &mut Code) {
    let add = |first: &[Expr], last: &Expr, code: &mut Code| {
        code.line(format!(
            "tw_add(tw_out, {slot}, {}, {});",
            index::list(first.iter().map(index::to_c)),
            index::to_c(last)
        ));
    };
    if let Node::For { iterator, first, condition, step: 1, body } = node
        && let Node::Instance { coordinates, .. } = &**body
        && let [row @ .., column] = &coordinates[..]
        && *column == index::name(iterator)
        && !row.iter().any(|subscript| index::mentions(subscript, iterator))
        && let Some(last) = condition.last_value(iterator)
    {
        return add(&[row, std::slice::from_ref(first)].concat(), &last, code);
    }
    match node {
        Node::Instance { coordinates, .. } => add(coordinates, coordinates.last().unwrap_or(&Expr::Integer(0)), code),
        _ => {
            let mut bodies = vec![Code::default(); node.children().len()];
            node.children().into_iter().zip(&mut bodies).for_each(|(child, body)| runs(child, slot, body));
            crate::loops::structure(node, &bodies, code);
        }
    }
}
