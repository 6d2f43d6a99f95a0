//! Functions over the elements of an array of which no rank holds all.

use tilewright_comm::{Distributed, is_broadcast, when_name};
use tilewright_isl::{PwAff, Set, Space};
use tilewright_model::{ArrayId, Range, Result};
use tilewright_partition::{Location, TemplateId};

use super::{WORK, block_constants, when_constants};
use crate::code::Code;
use crate::layout::{Layouts, slot};

/// Which of an array's elements a rank visits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visit {
    /// Those that it starts with, copies included.
    Held,
    Owned,
    /// On rank 0 all, in row-major order.
    All,
}

/// Defines the function `name` around `each` of the visited elements, and returns the statement that runs it.
pub fn visit(
    (distributed, layouts): (&Distributed, &Layouts),
    (array, elements, visit): (ArrayId, &Set, Visit),
    name: &str,
    each: &dyn Fn(&Set) -> Result<Code>,
    code: &mut Code,
) -> Result<String> {
    let scop = distributed.plan().scop();
    let partition = distributed.partition();
    let owner = if visit == Visit::All {
        Location::root(elements)?
    } else {
        partition.owner(scop, array)?
    };
    let template = partition.template(owner.template);
    let mut own = elements.intersect(
        &owner
            .cell
            .intersect_range(&template.block("my")?)?
            .domain()?,
    )?;
    if visit == Visit::Held && (is_broadcast(scop, array) || partition.home(array).is_replicated) {
        debug_assert_eq!(owner.template, TemplateId::ROOT);
        own = elements.clone();
    } else if visit == Visit::All && elements.rank()? > 0 {
        let [first, last] =
            [0, 1].map(|position| PwAff::parameter(&Space::unit()?, &when_name(position)));
        own = own.intersect(
            &Range {
                first: first?,
                last: last?,
            }
            .constrain(&own.space()?, 0)?,
        )?;
    }
    let constants = [
        when_constants(2),
        block_constants(template, "my", "tw_mine"),
    ]
    .concat();
    layouts.function(
        &format!("TW_LOOPS void {name}({WORK})"),
        &constants,
        &each(&own)?,
        code,
    );
    Ok(format!(
        "tw_for_{}(&tw_all, {}, {name});",
        if visit == Visit::All { "rows" } else { "own" },
        slot(scop, array)
    ))
}
