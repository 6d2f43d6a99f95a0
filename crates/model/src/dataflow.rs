//! Exact dataflow: which write each read sees.
//!
//! The source of a read is the last write of the same element that runs before it. In
//!
//! ```text
//! for (i = 1; i < n; i++) S: A[i] = A[i - 1];
//! ```
//!
//! values flow along `{ S[i] -> S[i + 1] }`. No write comes before the read of `A[0]`, so that read
//! is *live-in*. No write is overwritten, so all of them are *live-out*.
//!
//! The analysis is Feautrier's ("Dataflow analysis of array and scalar references", 1991), as isl
//! implements it.

use tilewright_isl::{self as isl, Dim, LoopShape, Map, Schedule, UnionMap};

use crate::error::{Error, Result};
use crate::ids::{ArrayId, StatementId};
use crate::scop::Scop;
use crate::tree::Tree;

/// The values that pass from one statement to another through an array.
#[derive(Debug, Clone)]
pub struct Flow {
    pub source: StatementId,
    pub sink: StatementId,
    /// `{ source instance -> [sink instance -> element] }`.
    pub relation: Map,
}

/// Some of a statement's accesses to an array.
#[derive(Debug, Clone)]
pub struct Touch {
    pub statement: StatementId,
    /// `{ instance -> element }`.
    pub relation: Map,
}

/// Where the values of one array come from and go to.
#[derive(Debug, Clone)]
pub struct Dataflow {
    pub flows: Vec<Flow>,
    /// The reads that no write comes before.
    pub live_in: Vec<Touch>,
    /// The writes that no write comes after. Empty if the array is dead after the region.
    pub live_out: Vec<Touch>,
}

impl Flow {
    /// `{ source instance -> sink instance }`.
    pub fn instances(&self) -> Result<Map> {
        Ok(self.relation.range_factor_domain()?)
    }

    /// `{ source instance -> element }`.
    pub fn written(&self) -> Result<Map> {
        Ok(self.relation.range_factor_range()?)
    }
}

impl Dataflow {
    /// With `W` the writes and `R` the reads of `array`, the flows are
    /// `{ w -> [r -> e] : r -> e in R and w = lexmax { w' before r : w' -> e in W } }`.
    pub fn of(scop: &Scop, array: ArrayId) -> Result<Dataflow> {
        let accesses = ArrayAccesses::new(scop, &scop.order, array)?;
        let nothing = UnionMap::from_maps([])?;
        let of_reads = accesses.sources(&accesses.reads, &nothing)?;
        let mut live_out = nothing.clone();
        if scop[array].live_out {
            live_out = accesses.writes.clone();
            for overwritten in accesses.sources(&accesses.writes, &nothing)?.flows {
                live_out = live_out.subtract(&overwritten.written()?.to_union()?)?;
            }
        }
        Ok(Dataflow {
            flows: of_reads.flows,
            live_in: accesses.by_statement(&of_reads.without_source)?,
            live_out: accesses.by_statement(&live_out)?,
        })
    }
}

/// The accesses to one array within a subtree of the original order.
pub(crate) struct ArrayAccesses<'a> {
    scop: &'a Scop,
    pub reads: UnionMap,
    pub writes: UnionMap,
    order: Schedule,
}

/// What comes before some accesses.
pub(crate) struct Sources {
    pub flows: Vec<Flow>,
    /// The accesses that no write comes before.
    pub without_source: UnionMap,
}

impl<'a> ArrayAccesses<'a> {
    pub fn new(scop: &'a Scop, subtree: &Tree, array: ArrayId) -> Result<Self> {
        let in_subtree = subtree.statements();
        let mut statements = Vec::new();
        let mut reads = Vec::new();
        let mut writes = Vec::new();
        for (statement, access) in scop.accesses_to(array) {
            if !in_subtree.contains(&statement) {
                continue;
            }
            statements.push(statement);
            if access.reads() {
                reads.push(&access.relation);
            }
            if access.writes() {
                writes.push(&access.relation);
            }
        }
        let order = subtree
            .only(&statements)?
            .to_isl(&|_, leaf| Ok(scop[leaf.statement].name.clone()), &|_, _| {
                LoopShape::Default
            })?;
        Ok(ArrayAccesses {
            scop,
            reads: UnionMap::from_maps(reads)?.coalesce()?,
            writes: UnionMap::from_maps(writes)?.coalesce()?,
            order,
        })
    }

    /// Relates each of `sinks` to the last write before it, and to all of `between` since.
    pub fn sources(&self, sinks: &UnionMap, between: &UnionMap) -> Result<Sources> {
        let found = isl::Flow::compute(sinks, &self.writes, between, &self.order)?;
        let mut flows = Vec::new();
        for relation in found.dependences.maps()? {
            let sink_to_element = relation.space()?.range()?.universe()?.unwrap()?;
            flows.push(Flow {
                source: self.statement_at_start(&relation)?,
                sink: self.statement_at_start(&sink_to_element)?,
                relation: relation.coalesce()?,
            });
        }
        flows.sort_by_key(|flow| (flow.source, flow.sink));
        Ok(Sources {
            flows,
            without_source: found.without_source,
        })
    }

    fn statement_at_start(&self, relation: &Map) -> Result<StatementId> {
        let name = relation.name(Dim::In)?;
        name.and_then(|name| self.scop.statement_named(&name))
            .ok_or_else(|| Error::Internal("a relation starts at no statement".to_owned()))
    }

    fn by_statement(&self, accesses: &UnionMap) -> Result<Vec<Touch>> {
        let mut touches = Vec::new();
        for relation in accesses.maps()? {
            if !relation.is_empty()? {
                touches.push(Touch {
                    statement: self.statement_at_start(&relation)?,
                    relation: relation.coalesce()?,
                });
            }
        }
        touches.sort_by_key(|touch| touch.statement);
        Ok(touches)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_map, assign, recurrence, scop};

    #[test]
    fn a_recurrence_reads_one_value_from_before_the_region() {
        let dataflow = Dataflow::of(&recurrence(), ArrayId(0)).unwrap();
        assert_eq!(dataflow.flows.len(), 1);
        assert_map(
            &dataflow.flows[0].relation,
            "S[i] -> [S[i + 1] -> A[i]] : 0 < i < n - 1",
        );
        assert_map(&dataflow.live_in[0].relation, "S[1] -> A[0] : n > 1");
        assert_map(&dataflow.live_out[0].relation, "S[i] -> A[i] : 0 < i < n");
    }

    #[test]
    fn only_the_last_write_is_a_source_and_is_left_behind() {
        let mut scop = scop(&[
            ("S[i] : 0 <= i < n", &["S[i] -> t[]"], assign(0, &[])),
            (
                "T[] : n > 0",
                &["T[] -> x[]", "T[] -> t[]"],
                assign(0, &[1]),
            ),
        ]);
        let dataflow = Dataflow::of(&scop, ArrayId(0)).unwrap();
        assert_map(
            &dataflow.flows[0].instances().unwrap(),
            "S[n - 1] -> T[] : n > 0",
        );
        assert!(dataflow.live_in.is_empty());
        assert_map(&dataflow.live_out[0].relation, "S[n - 1] -> t[] : n > 0");

        scop[ArrayId(0)].live_out = false;
        assert!(Dataflow::of(&scop, ArrayId(0)).unwrap().live_out.is_empty());
    }
}
