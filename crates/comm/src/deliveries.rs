//! Checks that a program whose instances run in separate memories moves the values it needs.

use tilewright_isl::{Map, Set};
use tilewright_model::verify::Violation;
use tilewright_model::{Result, Witness};

/// Values that must travel, and the form in which a plan has to list them.
pub struct Delivery {
    /// `{ source -> [reader -> element] }`, where the two may lie in different memories.
    /// A source is an instance or the element's first home; a reader, an instance or its last home.
    pub values: Map,
    /// `{ source -> [when, where] }`: the exchange that follows the source, and its place.
    pub departure: Map,
    /// `{ reader -> where }`.
    pub arrival: Map,
    /// Those of `values` whose reader does not run after that exchange.
    pub late: Option<Map>,
}

/// Checks that `sent`, a set of `[when, from, to, element]`, holds just what `deliveries` need.
/// Sender and receiver both scan `sent`, so each receive matches a send.
pub fn check_deliveries(deliveries: &[Delivery], sent: Option<&Set>, element: &Set) -> Result<()> {
    let mut unasked = sent.cloned();
    for delivery in deliveries {
        let values = &delivery.values;
        let reads = values.range_map()?;
        let from = values.domain_map()?.apply_range(&delivery.departure)?;
        let to = reads
            .range_factor_domain()?
            .apply_range(&delivery.arrival)?;
        let message = from
            .flat_range_product(&to)?
            .flat_range_product(&reads.range_factor_range()?)?;
        let mut missing = values.wrap()?;
        if let Some(sent) = sent {
            missing = message
                .subtract(&message.intersect_range(sent)?)?
                .domain()?;
        }
        if let Some(late) = &delivery.late {
            missing = missing.union(&late.wrap()?)?;
        }
        if !missing.is_empty()?
            && let Some(mut witness) = Witness::of(&missing)?
        {
            let source_of = witness.take(&values.domain()?)?;
            let reader = witness.take(&delivery.arrival.domain()?)?;
            let element = witness.take(element)?;
            return Err(Violation::NotReceived {
                reader,
                element,
                source_of,
                sizes: witness.to_string(),
            }
            .into());
        }
        unasked = unasked
            .map(|rest| rest.subtract(&message.range()?))
            .transpose()?;
    }
    // A value that nobody asked for could overwrite a newer one.
    if let Some(rest) = unasked
        && !rest.is_empty()?
        && let Some(mut witness) = Witness::of(&rest)?
    {
        witness.coordinates.drain(..rest.rank()? - element.rank()?);
        return Err(Violation::Unasked {
            element: witness.take(element)?,
            sizes: witness.to_string(),
        }
        .into());
    }
    Ok(())
}
