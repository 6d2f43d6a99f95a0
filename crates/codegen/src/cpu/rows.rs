//! Vector loops whose stores are aligned to cache lines.
//!
//! A row rarely starts at the start of a line, so each wide vector would straddle two. The row
//! therefore runs in two pieces, of which the first ends with a line. Both use one loop:
//!
//! ```c
//! long tw_last;
//! for (long tw_first = 1; tw_first <= n; tw_first = tw_last + 1) {
//!   tw_last = tw_piece_end(&B[tw_first], sizeof(double), tw_first, n);
//!   for (long j = tw_first; j <= tw_last; j++) B[j] = A[j - 1] + A[j + 1];
//! }
//! ```

use tilewright_c::lower::{Subscript, index};
use tilewright_c::{self as c, Execution, Expr, Stmt, Type, call, declare, name};
use tilewright_isl::ast::{Expr as Index, Node};
use tilewright_model::{Access, Result, Write};

use super::Processor;
use crate::loops::LoopSite;

const FIRST: &str = "tw_first";
const LAST: &str = "tw_last";
/// With smaller elements, the first piece has too many iterations that fill no vector.
const SMALLEST_ELEMENT_BYTES: usize = 4;
/// With more stores than this, which may each lie otherwise, aligning one gains little.
const MOST_STORES: usize = 3;

/// The independent innermost loop in aligned pieces, if it stores along a row, and else as it is.
pub fn aligned(processor: &Processor, site: &LoopSite, mut row: c::For) -> Result<Stmt> {
    let Node::For {
        iterator,
        first,
        condition,
        step: 1,
        body,
    } = site.node
    else {
        return Ok(row.into());
    };
    let Some(last) = condition.last_value(iterator) else {
        return Ok(row.into());
    };
    let length = Expr::from(index::difference(&last, first));
    let Some((address, ty)) = first_store(processor, site, iterator, body)? else {
        return Ok(row.into());
    };
    // The C compiler unrolls a loop of known length well by itself.
    if matches!(length, Expr::Integer(..)) {
        return Ok(row.into());
    }

    if let Stmt::Declare(counter) = &mut row.start {
        counter.value = Some(name(FIRST));
    }
    row.condition = name(iterator).at_most(LAST);
    let piece_end = call!("tw_piece_end", address, ty.size(), FIRST, &last);
    let pieces = c::For {
        start: c::variable(Type::LONG, FIRST, first),
        condition: name(FIRST).at_most(&last),
        step: name(FIRST).assign(name(LAST) + 1),
        body: vec![name(LAST).assign(piece_end).into(), row.into()],
        execution: Execution::InOrder,
    };
    Ok(Stmt::Block(vec![
        declare(Type::LONG, LAST).into(),
        pieces.into(),
    ]))
}

/// The address and the type of what the loop's first statement stores in the iteration `FIRST`.
/// `None` unless the next iteration stores the next element, and all run that statement.
fn first_store(
    processor: &Processor,
    site: &LoopSite,
    iterator: &str,
    body: &Node,
) -> Result<Option<(Expr, Type)>> {
    let Processor { scop, layouts, .. } = processor;
    let first_node = match body {
        Node::Block(nodes) => nodes.first().unwrap_or(body),
        _ => body,
    };
    let Node::Instance { coordinates, .. } = first_node else {
        return Ok(None);
    };
    let accesses = &scop[site.leaf.statement].accesses;
    let is_store = |access: &Access| access.write == Write::Must && !access.subscripts.is_empty();
    let Some(position) = accesses.iter().position(is_store) else {
        return Ok(None);
    };
    let store = &accesses[position];
    let element = scop[store.array].element;
    let stores = accesses.iter().filter(|access| is_store(access)).count();
    let is_made_by_all = site.leaf.instances.is_subset(&store.relation.domain()?)?;
    if element.bytes() < SMALLEST_ELEMENT_BYTES || stores > MOST_STORES || !is_made_by_all {
        return Ok(None);
    }

    let mut subscripts = Vec::new();
    for function in store
        .subscripts
        .iter()
        .filter_map(|subscript| subscript.affine())
    {
        subscripts.push(index::evaluate(
            function,
            &site.leaf.instances,
            coordinates,
        )?);
    }
    if !runs_along_row(&subscripts, iterator) {
        return Ok(None);
    }
    let at_first =
        |subscript| index::substitute(subscript, &[iterator.to_owned()], &[index::name(FIRST)]);
    let subscripts: Vec<_> = subscripts.iter().map(at_first).collect();
    let place = layouts.element(store.array, &Subscript::all_affine(&subscripts));
    Ok(Some((place.address(), Type::Data(element))))
}

fn runs_along_row(subscripts: &[Index], iterator: &str) -> bool {
    let Some((column, row)) = subscripts.split_last() else {
        return false;
    };
    let offset = Expr::from(index::difference(column, &index::name(iterator)));
    !offset.mentions(iterator) && !row.iter().any(|part| Expr::from(part).mentions(iterator))
}
