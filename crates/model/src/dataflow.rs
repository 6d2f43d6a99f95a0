//! Exact dataflow: which write each read sees.

use tilewright_isl::{self as isl, Dim, LoopShape, Map, Schedule, UnionMap};

use crate::{Access, ArrayId, Error, Result, Scop, StatementId, Tree};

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

/// The accesses to one array within a subtree of the original order.
pub(crate) struct Accesses<'a> {
    scop: &'a Scop,
    pub reads: UnionMap,
    pub writes: UnionMap,
    order: Schedule,
}

impl<'a> Accesses<'a> {
    pub fn new(scop: &'a Scop, order: &Tree, array: ArrayId) -> Result<Self> {
        let inside = order.statements();
        let accesses: Vec<_> = scop
            .accesses_to(array)
            .filter(|(id, _)| inside.contains(id))
            .collect();
        let union = |wanted: fn(&Access) -> bool| {
            let relations = accesses
                .iter()
                .filter(|(_, access)| wanted(access))
                .map(|(_, access)| &access.relation);
            UnionMap::from_maps(relations)?.coalesce()
        };
        let order = order.only(&accesses.iter().map(|(id, _)| *id).collect::<Vec<_>>())?;
        let order = order.to_isl(&|_, leaf| Ok(scop[leaf.statement].name.clone()), &|_, _| {
            LoopShape::Default
        })?;
        Ok(Accesses {
            scop,
            reads: union(Access::reads)?,
            writes: union(Access::writes)?,
            order,
        })
    }

    /// Relates each of `sinks` to the last write before it, and to all of `between` since.
    pub fn sources(&self, sinks: &UnionMap, between: &UnionMap) -> Result<(Vec<Flow>, UnionMap)> {
        let found = isl::Flow::compute(sinks, &self.writes, between, &self.order)?;
        let mut flows = Vec::new();
        for relation in found.dependences.maps()? {
            let sink = relation.space()?.range()?.universe()?.unwrap()?;
            let source = self.statement(&relation)?;
            let sink = self.statement(&sink)?;
            flows.push(Flow {
                source,
                sink,
                relation: relation.coalesce()?,
            });
        }
        flows.sort_by_key(|flow| (flow.source, flow.sink));
        Ok((flows, found.without_source))
    }

    fn statement(&self, relation: &Map) -> Result<StatementId> {
        let found = relation
            .name(Dim::In)?
            .and_then(|name| self.scop.statement_named(&name));
        found.ok_or_else(|| Error::Internal("a relation starts at no statement".to_owned()))
    }

    fn touches(&self, union: &UnionMap) -> Result<Vec<Touch>> {
        let mut touches = Vec::new();
        for relation in union.maps()? {
            if !relation.is_empty()? {
                touches.push(Touch {
                    statement: self.statement(&relation)?,
                    relation: relation.coalesce()?,
                });
            }
        }
        touches.sort_by_key(|touch| touch.statement);
        Ok(touches)
    }
}

impl Dataflow {
    /// With `W` the writes and `R` the reads of `array`, the flows are
    /// `{ w -> [r -> e] : r -> e in R and w = lexmax { w' before r : w' -> e in W } }`.
    pub fn of(scop: &Scop, array: ArrayId) -> Result<Dataflow> {
        let accesses = Accesses::new(scop, &scop.order, array)?;
        let none = UnionMap::from_maps([])?;
        let (flows, live_in) = accesses.sources(&accesses.reads, &none)?;
        let mut live_out = none.clone();
        if scop[array].live_out {
            live_out = accesses.writes.clone();
            for overwritten in accesses.sources(&accesses.writes, &none)?.0 {
                live_out = live_out.subtract(&overwritten.written()?.to_union()?)?;
            }
        }
        Ok(Dataflow {
            flows,
            live_in: accesses.touches(&live_in)?,
            live_out: accesses.touches(&live_out)?,
        })
    }
}
