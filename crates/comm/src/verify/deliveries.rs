//! Checks that the transfers bring every value in place to its reader in time, and nothing else.
//!
//! Sender and receiver both scan a channel's set, so each receive matches a send. What remains is
//! that the set is the right one: each value of each route must map into it, and each of its tuples
//! must be the image of some value.

use std::collections::BTreeSet;

use tilewright_isl::{Map, Set};
use tilewright_model::verify::Violation;
use tilewright_model::{Result, Scop, Witness};

use crate::exchange::{Channel, Transfers};
use crate::routes::Route;

pub fn check_deliveries(scop: &Scop, routes: &[Route], transfers: &Transfers) -> Result<()> {
    let mut channels: BTreeSet<Channel> = transfers.keys().copied().collect();
    channels.extend(routes.iter().map(|route| route.channel));
    for channel in channels {
        let elements = scop[channel.array].space()?.universe()?;
        let sent = transfers.get(&channel);
        let mut unasked = sent.cloned();
        for route in routes.iter().filter(|route| route.channel == channel) {
            let needed = needed_transfer(route)?;
            check_received(route, &needed, sent, &elements)?;
            if let Some(rest) = &mut unasked {
                *rest = rest.subtract(&needed.range()?)?;
            }
        }
        if let Some(unasked) = unasked {
            check_empty(&unasked, &elements)?;
        }
    }
    Ok(())
}

/// `{ [source -> [reader -> element]] -> [iteration, from, to, element] }`.
fn needed_transfer(route: &Route) -> Result<Map> {
    // The parts hold for all tuples. Three that each had the values' `p` pieces would give `p^3`.
    let values = route.values.wrap()?;
    let all = values.space()?.universe()?.unwrap()?;
    let reads = all.range_map()?;
    let departure = all.domain_map()?.apply_range(&route.departure)?;
    let arrival = reads.range_factor_domain()?.apply_range(&route.arrival)?;
    Ok(departure
        .flat_range_product(&arrival)?
        .flat_range_product(&reads.range_factor_range()?)?
        .intersect_domain(&values)?)
}

fn check_received(route: &Route, needed: &Map, sent: Option<&Set>, elements: &Set) -> Result<()> {
    let mut missing = match sent {
        Some(sent) => needed.subtract(&needed.intersect_range(sent)?)?.domain()?,
        None => route.values.wrap()?,
    };
    if let Some(late) = &route.late {
        missing = missing.union(&late.wrap()?)?;
    }
    if !missing.is_empty()?
        && let Some(mut witness) = Witness::of(&missing)?
    {
        let source_of = witness.take(&route.values.domain()?)?;
        let reader = witness.take(&route.arrival.domain()?)?;
        let element = witness.take(elements)?;
        let sizes = witness.to_string();
        return Err(Violation::NotReceived {
            reader,
            element,
            source_of,
            sizes,
        }
        .into());
    }
    Ok(())
}

/// A value that nobody asked for could overwrite a newer one.
fn check_empty(unasked: &Set, elements: &Set) -> Result<()> {
    if !unasked.is_empty()?
        && let Some(mut witness) = Witness::of(unasked)?
    {
        witness
            .coordinates
            .drain(..unasked.rank()? - elements.rank()?);
        let element = witness.take(elements)?;
        let sizes = witness.to_string();
        return Err(Violation::Unasked { element, sizes }.into());
    }
    Ok(())
}
