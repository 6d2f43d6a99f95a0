//! isl's dataflow analysis, held to its definition.
//!
//! Exact dataflow finds, for each read, the last write of the same element before it (Feautrier,
//! "Dataflow analysis of array and scalar references", 1991). isl computes that as a lexicographic
//! maximum, and where there are strides it sometimes names a write that was overwritten. The same
//! relation is `earlier writes - overwritten ones`. That difference is slow to compute but quick to
//! compare with, so it checks isl's answer, and replaces it only if the check fails.

use crate::{Result, Schedule, UnionMap, UnionSet};

object!(
    AccessInfo,
    isl_union_access_info_free,
    isl_union_access_info_copy
);
object!(UnionFlow, isl_union_flow_free, isl_union_flow_copy);

/// For each sink access, the source accesses that reach it.
///
/// ```
/// use tilewright_isl::{Flow, LoopShape, Schedule};
///
/// let leaf = Schedule::leaf(&"{ S[i] : 0 <= i < 4 }".parse()?)?;
/// let order = leaf.inside_loop(&["{ S[i] -> [(i)] }".parse()?], LoopShape::Default)?;
/// let (reads, writes) = ("{ S[i] -> A[i - 1] }".parse()?, "{ S[i] -> A[i] }".parse()?);
/// let flow = Flow::compute(&reads, &writes, &"{ }".parse()?, &order)?;
/// assert!(flow.without_source.is_equal(&"{ S[0] -> A[-1] }".parse()?)?);
/// # Ok::<(), tilewright_isl::Error>(())
/// ```
#[non_exhaustive]
pub struct Flow {
    /// `{ source -> [sink -> element] }`.
    pub dependences: UnionMap,
    /// `{ sink -> element }` where no exact source comes before.
    pub without_source: UnionMap,
}

methods!(AccessInfo {
    fn must_source(take self, take accesses: &UnionMap) -> AccessInfo = isl_union_access_info_set_must_source;
    fn may_source(take self, take accesses: &UnionMap) -> AccessInfo = isl_union_access_info_set_may_source;
    fn schedule(take self, take schedule: &Schedule) -> AccessInfo = isl_union_access_info_set_schedule;
    fn solve(take self) -> UnionFlow = isl_union_access_info_compute_flow;
});

methods!(UnionFlow {
    fn dependences(keep self) -> UnionMap = isl_union_flow_get_full_may_dependence;
    fn without_source(keep self) -> UnionMap = isl_union_flow_get_may_no_source;
});

impl Flow {
    /// Relates each of `sinks` to the last of `exact` before it that touches the same element,
    /// and to all of `between` that touch it since.
    pub fn compute(
        sinks: &UnionMap,
        exact: &UnionMap,
        between: &UnionMap,
        order: &Schedule,
    ) -> Result<Flow> {
        let flow = call!(isl_union_access_info_from_sink(take sinks: &UnionMap) -> AccessInfo)?
            .must_source(exact)?
            .may_source(between)?
            .schedule(order)?
            .solve()?;
        let flow = Flow {
            dependences: flow.dependences()?,
            without_source: flow.without_source()?,
        };
        // isl sometimes names an overwritten source where loops or subscripts have strides.
        if between.is_empty()? && (has_floors(sinks)? || has_floors(exact)?) {
            let definition = Definition::new(sinks, exact, order)?;
            if !definition.fits(&flow)? {
                return definition.flow();
            }
        }
        Ok(flow)
    }
}

/// Whether some access needs a floor or an existential variable, as a stride does.
fn has_floors(accesses: &UnionMap) -> Result<bool> {
    for map in accesses.maps()? {
        if !map.remove_divs()?.is_subset(&map)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Exact dataflow without a maximum: slow to compute, and quick to compare with.
struct Definition {
    /// `{ [r -> e] }`.
    sinks: UnionSet,
    /// `{ w -> [r -> e] : w writes e before r }`.
    earlier: UnionMap,
    /// `{ w -> [r -> e] : another instance writes e after w and before r }`.
    overwritten: UnionMap,
}

impl Definition {
    fn new(sinks: &UnionMap, writes: &UnionMap, order: &Schedule) -> Result<Definition> {
        let instances = order.instances()?;
        let time = order.to_map()?;
        let sinks = sinks.intersect_domain(&instances)?;
        let writes = writes.intersect_domain(&instances)?;
        let mut earlier = UnionMap::from_maps([])?;
        let write_time = time.intersect_domain(&writes.domain()?.universe()?)?;
        for sink in sinks.maps()? {
            let same_element = writes.apply_range(&sink.range_map()?.reverse()?.to_union()?)?;
            let sink_time = sink.domain_map()?.to_union()?.apply_range(&time)?;
            earlier = earlier.union(&same_element.intersect(&write_time.lex_lt(&sink_time)?)?)?;
        }
        let overwritten = write_time.lex_lt(&write_time)?.apply_range(&earlier)?;
        Ok(Definition {
            sinks: sinks.wrap()?,
            earlier,
            overwritten,
        })
    }

    /// Whether each source of `flow` is a last write, and each sink has one unless there is none.
    fn fits(&self, flow: &Flow) -> Result<bool> {
        let unwritten = flow.without_source.wrap()?;
        Ok(flow.dependences.intersect(&self.overwritten)?.is_empty()?
            && self.earlier.intersect_range(&unwritten)?.is_empty()?
            && flow.dependences.is_subset(&self.earlier)?
            && self
                .sinks
                .is_subset(&flow.dependences.range()?.union(&unwritten)?)?)
    }

    fn flow(&self) -> Result<Flow> {
        let without_source = self.sinks.subtract(&self.earlier.range()?)?.unwrap()?;
        Ok(Flow {
            dependences: self.earlier.subtract(&self.overwritten)?,
            without_source,
        })
    }
}
