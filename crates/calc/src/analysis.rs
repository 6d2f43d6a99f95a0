//! The operators of several operands: dataflow, scheduling, and loops with options.

use tilewright_isl::loops::Builder;
use tilewright_isl::{Flow, Fusion, ScheduleConstraints, UnionMap, iscc};

use crate::value::{Fault, Outcome, Value};

/// The operands of `last W any M before R under S`. One of the first two may be absent.
pub struct Dataflow {
    /// Accesses that surely write, and so hide earlier ones.
    pub last: Option<Value>,
    /// Accesses that hide nothing.
    pub any: Option<Value>,
    pub sinks: Value,
    pub order: Value,
}

impl Dataflow {
    /// `{ source -> sink }`. With `last` alone, also the accesses that have no source.
    pub fn solve(&self) -> Outcome {
        let order = match &self.order {
            Value::Tree(tree) => tree.clone(),
            times => iscc::tree_of(&times.to_map()?)?,
        };
        let sinks = self.sinks.to_map()?;
        let flow = Flow::compute(&sinks, &or_none(&self.last)?, &or_none(&self.any)?, &order)?;
        let mut pairs = Vec::new();
        for through_element in flow.dependences.maps()? {
            pairs.push(through_element.range_factor_domain()?);
        }
        let dependences = Value::Map(UnionMap::from_maps(&pairs)?.coalesce()?);
        if self.any.is_some() {
            return Ok(dependences);
        }
        let without_source = Value::Map(flow.without_source.coalesce()?);
        Ok(Value::List(vec![dependences, without_source]))
    }
}

fn or_none(pairs: &Option<Value>) -> Result<UnionMap, Fault> {
    match pairs {
        Some(value) => value.to_map(),
        None => Ok(UnionMap::from_maps([])?),
    }
}

/// `schedule S respecting R minimizing Q`.
pub fn schedule(
    instances: &Value,
    respecting: &Option<Value>,
    minimizing: &Option<Value>,
) -> Outcome {
    let Value::Set(instances) = instances else {
        return Err(Fault::Kinds);
    };
    let within = |pairs: UnionMap| {
        pairs
            .intersect_domain(instances)?
            .intersect_range(instances)
    };
    let problem = ScheduleConstraints {
        instances: instances.clone(),
        validity: within(or_none(respecting)?)?,
        proximity: within(or_none(minimizing)?)?,
        fusion: Fusion::Greedy,
    };
    Ok(Value::Tree(problem.solve()?))
}

/// `codegen R using Q`, where `Q` has options such as `{ [i, j] -> unroll[1] }`.
pub fn loops_with_options(schedule: &Value, options: &Value) -> Outcome {
    let builder = Builder::new().options(&options.to_map()?);
    let loops = builder.scan_map(&schedule.to_map()?)?.to_c()?;
    Ok(Value::Text(loops.trim_end().to_owned()))
}
