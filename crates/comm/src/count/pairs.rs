//! Sets of tuples that start with a sender and a receiver, each as coordinates on its own grid.
//!
//! Coordinates keep the sets simple. On a 4 by 4 grid the owner of `A[i, j]` is `[i/b, j/b]`, and
//! its rank number `4 (i/b) + j/b` would tie the two subscripts together.

use std::collections::BTreeMap;

use tilewright_isl::{Map, Set};
use tilewright_model::Result;
use tilewright_partition::Grid;

use crate::relations::{split, tuples_of};

/// `{ [sender's coordinates, receiver's coordinates, rest] }`. The two may be one rank.
#[derive(Clone)]
pub struct Pairs {
    pub senders: Grid,
    pub receivers: Grid,
    pub set: Set,
}

/// How many tuples go from one rank to another.
pub struct Count {
    pub sender: usize,
    pub receiver: usize,
    /// The leading coordinates of the rest.
    pub iteration: Vec<i64>,
    pub tuples: i64,
}

/// The rank whose coordinates lead the tuple.
pub fn rank_number(coordinates: &[i64], strides: &[usize]) -> usize {
    let terms = coordinates.iter().zip(strides);
    terms
        .map(|(coordinate, stride)| *coordinate as usize * stride)
        .sum()
}

/// The map with the coordinates in its range translated from one grid to another.
pub fn regridded(coordinates: Map, from: &Grid, to: &Grid, ranks: usize) -> Result<Map> {
    if from.shape_on(ranks) == to.shape_on(ranks) && from.numbering == to.numbering {
        return Ok(coordinates);
    }
    let numbers = coordinates.apply_range(&from.numbers(ranks)?)?;
    Ok(numbers.apply_range(&to.numbers(ranks)?.reverse()?)?)
}

impl Pairs {
    /// The set with both ranks on `grid`.
    pub fn on(&self, grid: &Grid, ranks: usize) -> Result<Set> {
        let ([sender, receiver], rest) =
            split(&self.set, [self.senders.axes, self.receivers.axes])?;
        let sender = regridded(sender, &self.senders, grid, ranks)?;
        let receiver = regridded(receiver, &self.receivers, grid, ranks)?;
        tuples_of(&self.set, &[&sender, &receiver, &rest])
    }

    /// Adds these to the pairs under a key.
    pub fn add_to<K: Ord>(self, all: &mut BTreeMap<K, Pairs>, key: K, ranks: usize) -> Result<()> {
        let Some(known) = all.get_mut(&key) else {
            all.insert(key, self);
            return Ok(());
        };
        if known.senders == self.senders && known.receivers == self.receivers {
            known.set = known.set.union(&self.set)?.coalesce()?;
        } else {
            let grid = known.senders.clone();
            known.set = known
                .on(&grid, ranks)?
                .union(&self.on(&grid, ranks)?)?
                .coalesce()?;
            known.receivers = grid;
        }
        Ok(())
    }

    /// A count for each sender, other receiver, and value of the next `depth` coordinates.
    pub fn count(&self, ranks: usize, depth: usize) -> Result<Vec<Count>> {
        let sender_strides = self.senders.strides_on(ranks);
        let receiver_strides = self.receivers.strides_on(ranks);
        let mut set = self.set.clone();
        // Without a rank's own share, bounds that involve the receiver often fall away.
        if self.senders == self.receivers {
            let ([sender, receiver], _) = split(&set, [self.senders.axes, self.receivers.axes])?;
            set = set.subtract(&sender.intersect(&receiver)?.domain()?)?;
        }
        let mut counts = Vec::new();
        for (key, tuples) in
            set.count_by_leading(self.senders.axes + self.receivers.axes + depth)?
        {
            let (sender, rest) = key.split_at(self.senders.axes);
            let (receiver, iteration) = rest.split_at(self.receivers.axes);
            let sender = rank_number(sender, &sender_strides);
            let receiver = rank_number(receiver, &receiver_strides);
            if sender != receiver {
                counts.push(Count {
                    sender,
                    receiver,
                    iteration: iteration.to_vec(),
                    tuples,
                });
            }
        }
        Ok(counts)
    }
}
