//! The elements and bytes that travel, in all and exchange by exchange.
//!
//! What a rank *needs* follows from the partition alone. What is *sent* follows from the rank's
//! program, and may be more: a deep halo is a whole box, corners included.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tilewright_isl::Map;
use tilewright_model::{Mark, Result, Tree};

use super::Job;
use super::pairs::Pairs;
use crate::distributed::Distributed;
use crate::exchange::ExchangePoint;
use crate::relations::tuples;
use crate::routes::{self, Route};

/// `matrix[s][r]` counts elements that go from rank `s` to rank `r`.
pub type Matrix = Vec<Vec<i64>>;

#[derive(Debug, Clone)]
pub struct Volume {
    /// The distinct values that each rank needs from each other under the partition's placement,
    /// scatter and gather aside.
    pub needed: Matrix,
    /// What the program sends for that: more with deep halos or whole boxes, and less where rank 0
    /// has the inputs.
    pub sent: Matrix,
    pub scattered: i64,
    pub gathered: i64,
    /// All that the program sends, scatter and gather included.
    pub bytes: i64,
}

/// The messages of one exchange, each as sender, receiver and bytes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Round(pub Vec<(usize, usize, i64)>);

/// When an exchange takes place in a run. The fields are compared in their order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Moment {
    /// The exchange point, where all the points inside loops count as one.
    section: ExchangePoint,
    /// The child of each sequence and the iteration of each loop on the way to the phase.
    path: Vec<i64>,
    point: ExchangePoint,
}

impl Moment {
    fn new(order: &Tree, point: ExchangePoint, iteration: &[i64]) -> Moment {
        let Some(phase) = point.phase() else {
            return Moment {
                section: point,
                path: Vec::new(),
                point,
            };
        };
        Moment {
            section: ExchangePoint::Before(0),
            path: path_to(order, phase, iteration).unwrap_or_default(),
            point,
        }
    }
}

/// `None` if the tree does not hold the phase.
fn path_to(tree: &Tree, phase: usize, iteration: &[i64]) -> Option<Vec<i64>> {
    let (step, mut rest) = match tree {
        Tree::Mark(mark, _) if *mark == Mark::Phase(phase) => return Some(Vec::new()),
        Tree::Mark(..) | Tree::Leaf(_) => return None,
        Tree::Loop(_, body) => {
            let (outermost, inner) = iteration.split_first()?;
            (*outermost, path_to(body, phase, inner)?)
        }
        Tree::Sequence(children) => (0..)
            .zip(children)
            .find_map(|(position, child)| Some((position, path_to(child, phase, iteration)?)))?,
    };
    rest.insert(0, step);
    Some(rest)
}

impl Distributed {
    /// `sizes` must give every parameter a value.
    pub fn volume(&self, ranks: usize, sizes: &[(String, i64)]) -> Result<Volume> {
        let job = Job::new(self, ranks, sizes);
        let mut volume = Volume {
            needed: job.needed()?,
            sent: vec![vec![0; ranks]; ranks],
            scattered: 0,
            gathered: 0,
            bytes: 0,
        };
        for shipment in job.shipments()? {
            for count in shipment.counts(ranks, 0)? {
                let bytes = count
                    .tuples
                    .saturating_mul(job.element_bytes(shipment.array));
                volume.bytes = volume.bytes.saturating_add(bytes);
                match shipment.point {
                    ExchangePoint::Scatter => volume.scattered += count.tuples,
                    ExchangePoint::Gather => volume.gathered += count.tuples,
                    _ => volume.sent[count.sender][count.receiver] += count.tuples,
                }
            }
        }
        Ok(volume)
    }

    /// Every exchange in the program's order. A collective counts as a message to each of its
    /// ranks.
    pub fn rounds(&self, ranks: usize, sizes: &[(String, i64)]) -> Result<Vec<Round>> {
        let job = Job::new(self, ranks, sizes);
        let mut bytes_at = BTreeMap::<Moment, BTreeMap<(usize, usize), i64>>::new();
        for shipment in job.shipments()? {
            for count in shipment.counts(ranks, shipment.depth)? {
                let moment = Moment::new(self.plan().tree(), shipment.point, &count.iteration);
                let messages = bytes_at.entry(moment).or_default();
                let bytes = messages.entry((count.sender, count.receiver)).or_default();
                *bytes += count.tuples * job.element_bytes(shipment.array);
            }
        }
        let mut rounds = Vec::new();
        for messages in bytes_at.into_values() {
            let flat = |((sender, receiver), bytes)| (sender, receiver, bytes);
            rounds.push(Round(messages.into_iter().map(flat).collect()));
        }
        Ok(rounds)
    }
}

impl Job<'_> {
    fn needed(&self) -> Result<Matrix> {
        // Several readers on a rank need a value once, so one writer's routes are united first.
        let mut by_writer = BTreeMap::new();
        for route in routes::without_phases(self.scop(), &self.distributed.analysis)? {
            if route.channel.point != ExchangePoint::Inputs {
                continue;
            }
            for piece in route.values.at(self.sizes)?.pieces()? {
                let key = (route.channel.array, route.writer);
                self.values_between_ranks(&route, &piece)?.add_to(
                    &mut by_writer,
                    key,
                    self.ranks,
                )?;
            }
        }
        let mut matrix = vec![vec![0; self.ranks]; self.ranks];
        for pairs in by_writer.into_values() {
            for count in pairs.count(self.ranks, 0)? {
                matrix[count.sender][count.receiver] += count.tuples;
            }
        }
        Ok(matrix)
    }

    /// `{ [sender, receiver, writing instance, element] }` for some of a route's values.
    fn values_between_ranks(&self, route: &Route, values: &Map) -> Result<Pairs> {
        let ends = route.ends_of(values, self.sizes)?;
        let sender = ends
            .sender
            .apply_range(&self.positions(route.channel.from)?)?;
        let receiver = ends
            .receiver
            .apply_range(&self.positions(route.channel.to)?)?;
        let writer = match route.writer {
            Some(_) => ends.source,
            None => ends.source.domain()?.to_nothing()?,
        };
        let set = tuples(&[&sender, &receiver, &writer, &ends.element])?;
        Ok(Pairs {
            senders: self.grid(route.channel.from).clone(),
            receivers: self.grid(route.channel.to).clone(),
            set: set.detect_equalities()?.coalesce()?,
        })
    }
}
