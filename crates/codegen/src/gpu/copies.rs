//! Functions that list the elements to copy, in runs along the last dimension.

use itertools::Itertools;
use tilewright_isl::ast::{Expr, Node};
use tilewright_isl::{LoopShape, Set};
use tilewright_model::{Result, Scop, StatementId, Tree};

use crate::code::Code;
use crate::index;
use crate::layout::with_sizes;
use crate::loops::{counter, structure};

/// Defines the `tw_gpu_lister` of this name.
pub fn lister(scop: &Scop, name: &str, elements: &Set, code: &mut Code) -> Result<()> {
    let tree = Tree::alone(StatementId(0), elements)?;
    let schedule = tree.to_isl(&|_, _| Ok("Element".to_owned()), &|_, _| LoopShape::Default)?;
    let loops = Node::scan(
        &schedule,
        &Set::always()?,
        &(0..tree.depth()).map(counter).collect_vec(),
    )?;
    let signature = format!("static void {name}(const long *tw_size, tw_gpu_copying *tw_copying)");
    code.function(&signature, &with_sizes(scop, &[], &runs(&loops)));
    Ok(())
}

fn run(start: &[Expr], count: &Expr) -> Code {
    Code::of(format!(
        "tw_gpu_run(tw_copying, {}, {});",
        index::list(start.iter().map(index::to_c)),
        index::to_c(count)
    ))
}

fn runs(node: &Node) -> Code {
    if let Node::Instance { coordinates, .. } = node {
        return run(coordinates, &Expr::Integer(1));
    }
    if let Node::For {
        iterator,
        first,
        condition,
        step: 1,
        body,
    } = node
        && let Node::Instance { coordinates, .. } = &**body
        && let Some((column, rows)) = coordinates.split_last()
        && *column == index::name(iterator)
        && !rows.iter().any(|row| index::mentions(row, iterator))
        && let Some(last) = condition.last_value(iterator)
    {
        let count = index::sum([
            last,
            index::times(Expr::Integer(-1), first.clone()),
            Expr::Integer(1),
        ]);
        return run(&[rows, std::slice::from_ref(first)].concat(), &count);
    }
    let mut code = Code::default();
    structure(
        node,
        &node.children().into_iter().map(runs).collect_vec(),
        &mut code,
    );
    code
}
