//! The values that may have to pass between ranks, straight from the dataflow and the placement.

use tilewright_isl::{Map, Set};
use tilewright_model::verify::{Delivery, Plan};
use tilewright_model::{ArrayId, Flow, Mark, Result, StatementId, Storage, Tree};
use tilewright_partition::Location;

use crate::{Analysis, Channel, Driver, Stage};

pub struct Route {
    pub channel: Channel,
    /// The statement that writes the values, unless they are initial ones.
    pub writer: Option<StatementId>,
    pub reader: Option<StatementId>,
    pub delivery: Delivery,
}

impl Route {
    /// `{ [when, from, to, e] : s -> [r -> e] in values, [when, from] = departure(s), to = arrival(r) }`.
    pub fn message(&self) -> Result<Set> {
        let Delivery { values, departure, arrival, .. } = &self.delivery;
        let reads = values.range()?.unwrap()?;
        let destination = reads.domain_map()?.apply_range(arrival)?.flat_range_product(&reads.range_map()?)?;
        Ok(values.apply_domain(departure)?.apply_range(&destination)?.wrap()?.flatten()?)
    }
}

/// Those of `{ source -> [reader -> element] }` whose two ends may lie on different ranks.
fn remote(values: &Map, from: &Location, to: &Location) -> Result<Option<Map>> {
    let mut values = values.clone();
    if from.template == to.template {
        let reader = values.range()?.unwrap()?.domain_map()?.apply_range(&to.cell)?;
        values = values.subtract(&from.cell.meets(&reader)?)?.coalesce()?;
    }
    Ok((!values.is_empty()?).then_some(values))
}

pub fn remote_flows(analysis: &Analysis) -> Result<Vec<(ArrayId, Flow)>> {
    let mut found = Vec::new();
    for (array, dataflow) in &analysis.dataflows {
        for flow in &dataflow.flows {
            let (from, to) = (analysis.partition.placement(flow.source), analysis.partition.placement(flow.sink));
            found.extend(remote(&flow.relation, from, to)?.map(|relation| (*array, Flow { relation, ..flow.clone() })));
        }
    }
    Ok(found)
}

/// `{ e -> [r -> e] : r -> e in reads }`.
fn from_element(reads: &Map) -> Result<Map> {
    Ok(reads.range_map()?.reverse()?)
}

pub fn all(analysis: &Analysis, plan: &Plan) -> Result<Vec<Route>> {
    let (scop, partition, mut routes) = (plan.scop(), &analysis.partition, produced(analysis, plan.tree())?);
    for (array, dataflow) in analysis.dataflows.iter().filter(|(array, _)| scop[*array].storage == Storage::External) {
        let (owner, root) = (partition.owner(scop, *array)?, Location::root(&scop[*array].space()?.universe()?)?);
        let mut add =
            |stage, values: Map, (writer, from): (_, &Location), (reader, to): (_, &Location)| -> Result<()> {
                let channel = Channel { stage, array: *array, from: from.template, to: to.template };
                let delivery =
                    |values| Delivery { values, departure: from.cell.clone(), arrival: to.cell.clone(), late: None };
                routes.extend(remote(&values, from, to)?.map(|values| Route {
                    channel,
                    writer,
                    reader,
                    delivery: delivery(values),
                }));
                Ok(())
            };
        let mut read = scop[*array].space()?.empty()?;
        for touch in &dataflow.live_in {
            read = read.union(&touch.relation.range()?)?.coalesce()?;
            add(
                Stage::Inputs,
                from_element(&touch.relation)?,
                (None, &owner),
                (Some(touch.statement), partition.placement(touch.statement)),
            )?;
        }
        if analysis.driver == Driver::DropIn {
            add(Stage::Scatter, from_element(&read.identity()?)?, (None, &root), (None, &owner))?;
        }
        for touch in &dataflow.live_out {
            let values = touch.relation.apply_range(&from_element(&touch.relation.range()?.identity()?)?)?;
            let home = if analysis.driver == Driver::DropIn { &root } else { &owner };
            add(Stage::Gather, values, (Some(touch.statement), partition.placement(touch.statement)), (None, home))?;
        }
    }
    Ok(routes)
}

/// A value leaves at the end of the phase that wrote it, which is late for a reader in that phase.
fn produced(analysis: &Analysis, tree: &Tree) -> Result<Vec<Route>> {
    let mut phases = tree.marks();
    phases.retain(|(mark, ..)| matches!(mark, Mark::Phase(_)));
    let members: Vec<_> = phases.iter().map(|(_, _, body)| body.statements()).collect();
    let mut routes = Vec::new();
    for (array, Flow { source, sink, relation: values }) in remote_flows(analysis)? {
        let (from, to) = (analysis.partition.placement(source), analysis.partition.placement(sink));
        let phase = members.iter().position(|statements| statements.contains(&source));
        let loops = phase.map_or(&[][..], |phase| &phases[phase].1);
        let when = |id: StatementId, cell: &Map| {
            Map::from_functions(&cell.domain()?, loops.iter().map(|around| around.of(id)))
        };
        let mut late = None;
        if phase.is_none_or(|phase| members[phase].contains(&sink)) {
            let reader = values.range()?.unwrap()?.domain_map()?.apply_range(&when(sink, &to.cell)?)?;
            late = Some(values.intersect(&when(source, &from.cell)?.meets(&reader)?)?);
        }
        let departure = when(source, &from.cell)?.flat_range_product(&from.cell)?;
        routes.push(Route {
            channel: Channel {
                stage: phase.map_or(Stage::Inputs, Stage::After),
                array,
                from: from.template,
                to: to.template,
            },
            writer: Some(source),
            reader: Some(sink),
            delivery: Delivery { values, departure, arrival: to.cell.clone(), late },
        });
    }
    Ok(routes)
}
