//! The elements that one rank sends, as formulas in the sizes and the block sizes.

use itertools::Itertools;
use serde::Serialize;
use tilewright_comm::{BlockSize, Distributed};
use tilewright_count::{self as count, Piecewise};
use tilewright_isl::plain::expression;
use tilewright_isl::{PwAff, Set, with_share};
use tilewright_model as model;

use crate::formulas::{self, Formula};

/// If all the cases at small sizes take too long, only sizes from this one on are counted.
const LARGE_SIZE: i64 = 256;

#[derive(Serialize)]
pub struct SentFormulas {
    rank: usize,
    /// Such as "B0 = ceil((n - 2)/4)".
    block_sizes: Vec<String>,
    /// The elements of each array, in one call of the region.
    pub sent: Vec<Formula>,
}

impl SentFormulas {
    pub fn of(distributed: &Distributed, rank: usize, ranks: usize) -> model::Result<Self> {
        let scop = distributed.plan().scop();
        let sent = distributed.sent_by(rank, ranks)?;
        let arrays = sent
            .elements
            .iter()
            .map(|(array, sets)| (scop[*array].name.clone(), sets));
        let formulas = formulas::for_each(&arrays.collect_vec(), |sets| {
            let at_all_sizes = with_share(0.4, || total(sets, &sent.context));
            let sum = at_all_sizes.or_else(|_| total(sets, &large_sizes(&sent.context)?))?;
            sum.gist(&sent.context)?.at_large_values()
        })?;
        Ok(SentFormulas {
            rank,
            block_sizes: sent.block_sizes.iter().map(definition).try_collect()?,
            sent: formulas,
        })
    }

    pub fn heading(&self) -> String {
        let heading = format!("Elements that rank {} sends, at large sizes", self.rank);
        if self.block_sizes.is_empty() {
            return heading;
        }
        format!("{heading}, with {}", self.block_sizes.join(", "))
    }
}

fn total(sets: &[Set], context: &Set) -> count::Result<Piecewise> {
    let mut sum = Piecewise::default();
    for set in sets {
        sum = sum.add(&count::count(&set.intersect_params(context)?)?)?;
    }
    Ok(sum)
}

/// The values in `context` at which each of its parameters is large.
fn large_sizes(context: &Set) -> count::Result<Set> {
    let space = context.space()?;
    let mut large = context.clone();
    for name in space.parameter_names()? {
        let excess = PwAff::parameter(&space, &name)?.plus(-LARGE_SIZE)?;
        large = large.intersect(&excess.non_negative_set()?)?;
    }
    Ok(large)
}

fn definition(block: &BlockSize) -> model::Result<String> {
    let BlockSize { name, cells, ranks } = block;
    let cells = match expression(cells, &[])? {
        Some(text) if text.contains(' ') => format!("({text})"),
        Some(text) => text,
        None => cells.to_string(),
    };
    Ok(format!("{name} = ceil({cells}/{ranks})"))
}
