//! The Send and Receive sets of one rank, for people and pictures.
//!
//! If each rank passes the last of its four elements on to the next, in every step `t0`:
//!
//! ```text
//! [r0] -> { Send_A[t0, p0, i1] : p0 = r0 + 1 and i1 = 4r0 + 3 and .. }
//! ```

use tilewright_isl::Set;
use tilewright_model::{ArrayId, Result};
use tilewright_partition::Grid;

use super::Job;
use super::shipments::Shipment;
use crate::distributed::Distributed;
use crate::exchange::ExchangePoint;
use crate::relations::{rank_parameters, split, tuples_of};

/// One array's part in one exchange, seen from the rank whose coordinates are `r0`, `r1`, ..
#[derive(Debug, Clone)]
pub struct Traffic {
    pub point: ExchangePoint,
    pub array: ArrayId,
    /// `{ Send_A[iteration of the loops around the phase, peer's coordinates, element] }`.
    pub send: Set,
    pub receive: Set,
}

impl Distributed {
    /// The Send and Receive sets of each exchange, scatter and gather aside. Coordinates are those
    /// on `grid`.
    pub fn traffic(
        &self,
        grid: &Grid,
        ranks: usize,
        sizes: &[(String, i64)],
    ) -> Result<Vec<Traffic>> {
        let job = Job::new(self, ranks, sizes);
        let mut traffic = Vec::new();
        for shipment in job.shipments()? {
            if !matches!(
                shipment.point,
                ExchangePoint::Scatter | ExchangePoint::Gather
            ) {
                traffic.extend(job.traffic(&shipment, grid)?);
            }
        }
        Ok(traffic)
    }
}

impl Job<'_> {
    /// `None` if the shipment stays within ranks.
    fn traffic(&self, shipment: &Shipment, grid: &Grid) -> Result<Option<Traffic>> {
        let array = &self.scop()[shipment.array];
        let all = shipment.pairs.on(grid, self.ranks)?;
        let blocks = all.rank()? - 2 * grid.axes - shipment.depth - array.rank();
        let lengths = [grid.axes, grid.axes, shipment.depth, blocks];
        let ([sender, receiver, iteration, _], element) = split(&all, lengths)?;
        let staying = sender.intersect(&receiver)?.domain()?;
        let travelling = all.subtract(&staying)?.coalesce()?;
        if travelling.is_empty()? {
            return Ok(None);
        }

        let mut labels = Vec::new();
        labels.extend((0..shipment.depth).map(|depth| format!("t{depth}")));
        labels.extend((0..grid.axes).map(|axis| format!("p{axis}")));
        labels.extend((1..=array.rank()).map(|dimension| format!("i{dimension}")));
        let seen_from = |me, peer, verb: &str| -> Result<Set> {
            let set = tuples_of(&travelling, &[me, &iteration, peer, &element])?
                .bind_leading(&rank_parameters(grid.axes))?
                .with_name(&format!("{verb}_{}", array.name))?
                .detect_equalities()?
                .coalesce()?;
            Ok(set.to_nothing()?.with_dim_names(&labels)?.domain()?)
        };
        Ok(Some(Traffic {
            point: shipment.point,
            array: shipment.array,
            send: seen_from(&sender, &receiver, "Send")?,
            receive: seen_from(&receiver, &sender, "Receive")?,
        }))
    }
}
