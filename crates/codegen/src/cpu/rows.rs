//! Vector loops whose stores are aligned to cache lines.
//!
//! A row rarely starts at the start of a line, so each wide vector would straddle two. The row
//! therefore runs in pieces, of which the first ends with a line. All use one loop:
//!
//! ```c
//! for (tw_piece tw_row = tw_first_piece(&B[1], sizeof(double), 1, n); tw_row.first <= tw_row.last;
//!      tw_row = tw_next_piece(tw_row))
//!   for (long j = tw_row.first; j <= tw_row.last; j++) B[j] += A[j - 1] + A[j + 1];
//! ```
//!
//! If the loop reads nothing that it writes, an iteration may as well run twice. The pieces then
//! overlap, so that each is a whole number of vectors.

use itertools::Itertools;
use tilewright_c::lower::{Subscript, index};
use tilewright_c::{self as c, Execution, Expr, Stmt, Type, call, name};
use tilewright_isl::ast::{Expr as Index, Node};
use tilewright_model::{Access, ArrayId, Result, Scop, Write};

use super::Processor;
use crate::loops::LoopSite;

const PIECE: &str = "tw_row";
/// With smaller elements, a first piece that must not overlap has too many iterations.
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
    let Some((address, array)) = first_store(processor, site, iterator, first, body)? else {
        return Ok(row.into());
    };
    let element = processor.scop[array].element;
    // The C compiler unrolls a loop of known length well by itself.
    if matches!(length, Expr::Integer(..)) {
        return Ok(row.into());
    }

    let first_piece = if is_idempotent(processor.scop, site) {
        "tw_first_whole_piece"
    } else if element.bytes() >= SMALLEST_ELEMENT_BYTES {
        "tw_first_piece"
    } else {
        return Ok(row.into());
    };

    let [from, to] = ["first", "last"].map(|end| name(PIECE).member(end));
    if let Stmt::Declare(counter) = &mut row.start {
        counter.value = Some(from.clone());
    }
    row.condition = name(iterator).at_most(&to);
    let first_piece = call!(
        first_piece,
        address,
        Type::Data(element).size(),
        first,
        &last
    );
    let pieces = c::For {
        start: c::variable(Type::named("tw_piece"), PIECE, first_piece),
        condition: from.at_most(to),
        step: name(PIECE).assign(call!("tw_next_piece", PIECE)),
        body: vec![row.into()],
        execution: Execution::InOrder,
    };
    // The address follows a row's pointer, which an empty row need not have.
    let binding = processor.scop[array].binding.as_ref();
    if binding.is_some_and(|binding| binding.pointers > 0) {
        let has_iterations = Expr::from(first).at_most(&last);
        return Ok(c::if_then(has_iterations, vec![pieces.into()]));
    }
    Ok(pieces.into())
}

/// Whether the loop's statements read no array that one of them writes.
fn is_idempotent(scop: &Scop, site: &LoopSite) -> bool {
    let statements = site.statements.iter();
    let accesses: Vec<_> = statements
        .flat_map(|id| scop.shared_accesses(*id))
        .collect();
    let is_written = |array| {
        accesses
            .iter()
            .any(|access| access.array == array && access.writes())
    };
    !accesses
        .iter()
        .any(|access| access.reads() && is_written(access.array))
}

/// The address and the array of what the loop's first statement stores in the iteration `first`.
/// `None` unless the next iteration stores the next element, and all run that statement.
fn first_store(
    processor: &Processor,
    site: &LoopSite,
    iterator: &str,
    first: &Index,
    body: &Node,
) -> Result<Option<(Expr, ArrayId)>> {
    let Processor { scop, layouts, .. } = processor;
    let first_node = match body {
        Node::Block(nodes) => nodes.first().unwrap_or(body),
        _ => body,
    };
    let Node::Instance { coordinates, .. } = first_node else {
        return Ok(None);
    };
    let statement = &scop[site.leaf.statement];
    let accesses = &statement.accesses;
    let is_store = |access: &Access| access.write == Write::Must && !access.subscripts.is_empty();
    let Some(position) = accesses.iter().position(is_store) else {
        return Ok(None);
    };
    let store = &accesses[position];
    let element = scop[store.array].element;
    // The copies of a statement in jammed rows lie alike, if the rows are whole cache lines.
    let statements = site.statements.iter().unique();
    let all_accesses = statements.flat_map(|id| &scop[*id].accesses);
    let stores = all_accesses.filter(|access| is_store(access)).count();
    // The leaf of a full group of rows has no bounds of its own.
    let instances = site.leaf.instances.intersect(&statement.domain)?;
    let is_made_by_all = instances.is_subset(&store.relation.domain()?)?;
    if element.bytes() > 8 || stores > MOST_STORES || !is_made_by_all {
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
    let at_first = |subscript| {
        index::substitute(
            subscript,
            &[iterator.to_owned()],
            std::slice::from_ref(first),
        )
    };
    let subscripts: Vec<_> = subscripts.iter().map(at_first).collect();
    let place = layouts.element(store.array, &Subscript::all_affine(&subscripts));
    Ok(Some((place.address(), store.array)))
}

fn runs_along_row(subscripts: &[Index], iterator: &str) -> bool {
    let Some((column, row)) = subscripts.split_last() else {
        return false;
    };
    let offset = Expr::from(index::difference(column, &index::name(iterator)));
    !offset.mentions(iterator) && !row.iter().any(|part| Expr::from(part).mentions(iterator))
}
