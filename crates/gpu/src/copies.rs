//! What travels between host and device: each array at most once each way, around all launches.

use tilewright_isl::Set;
use tilewright_model::{Access, ArrayId, Dataflow, Result, Storage};

use crate::Mapper;

/// An array on the device, which holds the bounding box of `elements`.
#[derive(Debug, Clone)]
pub struct Resident {
    pub array: ArrayId,
    pub elements: Set,
    /// The elements that are read, unless every read sees a value that the region wrote.
    pub copied_in: Option<Set>,
    /// The elements that are written.
    pub copied_out: Option<Set>,
}

impl Mapper<'_> {
    pub(crate) fn residents(&mut self) -> Result<Vec<Resident>> {
        let scop = self.scop;
        let mut residents = Vec::new();
        for array in scop
            .array_ids()
            .filter(|array| scop[*array].storage != Storage::Private)
        {
            let touched = |wanted: fn(&Access) -> bool| -> Result<Option<Set>> {
                let mut elements = scop[array].space()?.empty()?;
                let mut is_touched = false;
                for (_, access) in scop.accesses_to(array).filter(|(_, access)| wanted(access)) {
                    let more = access.relation.range()?;
                    is_touched = true;
                    if !more.is_subset(&elements)? {
                        elements = elements.union(&more)?.coalesce()?;
                    }
                }
                Ok(is_touched.then_some(elements))
            };
            let Some(elements) = touched(|_| true)? else {
                continue;
            };
            let mut copied_in = None;
            let mut copied_out = None;
            if scop[array].storage == Storage::External {
                (copied_in, copied_out) = (touched(Access::reads)?, touched(Access::writes)?);
            }
            if copied_in.is_some() && copied_out.is_some() {
                let dataflow = self.attempt("finding the values to copy in", |_| {
                    Dataflow::of(scop, array)
                })?;
                copied_in = copied_in.filter(|_| dataflow.is_none_or(|it| !it.live_in.is_empty()));
            }
            residents.push(Resident {
                array,
                elements,
                copied_in,
                copied_out,
            });
        }
        Ok(residents)
    }
}
