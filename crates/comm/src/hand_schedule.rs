//! A user's own order of one rank's Send, Receive and compute statements.
//!
//! ```text
//! { Send_A[p0, i1] -> [0, p0, i1]; Receive_A[p0, i1] -> [1, p0, i1]; S[i] -> [2, i] }
//! ```
//!
//! At equal times Sends come first, then Receives, then the computation in its original order.
//! A message leaves with the last Send to its peer, and the first Receive from that peer waits for
//! it.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Dim, Map, PwAff, UnionMap};
use tilewright_model::{ArrayId, Error, Result, Scop, Span, StatementId};
use tilewright_partition::Grid;

#[derive(Debug, Clone)]
pub struct HandSchedule {
    /// The grid on which `r0`, `r1` and the peers' coordinates count.
    pub grid: Grid,
    pub ranks: usize,
    /// How many coordinates a rank has in the schedule.
    pub axes: usize,
    pub times: BTreeMap<StatementId, Vec<PwAff>>,
    /// Sends first.
    pub endpoints: Vec<Endpoint>,
    pub(crate) span: Span,
}

/// `Send_A[peer, element]` or `Receive_A[peer, element]`.
#[derive(Debug, Clone)]
pub struct Endpoint {
    pub array: ArrayId,
    pub is_send: bool,
    /// The number of the peer's coordinates.
    pub axes: usize,
    pub time: Map,
}

impl HandSchedule {
    pub fn read(scop: &Scop, schedule: &UnionMap, span: Span, grid: Grid) -> Result<HandSchedule> {
        let Some(ranks) = grid.ranks() else {
            return Err(Error::invalid(
                span,
                "a schedule needs a fixed number of ranks",
                "add `ranks = 4` or `grid = \"2x2\"`",
            ));
        };
        let mut hand = HandSchedule {
            axes: grid.axes.max(2),
            grid,
            ranks,
            times: BTreeMap::new(),
            endpoints: Vec::new(),
            span,
        };
        let maps = schedule.maps()?;
        let longest = maps
            .iter()
            .map(|map| map.dim(Dim::Out))
            .fold_ok(0, usize::max)?;
        for map in maps {
            hand.add(scop, &map, longest)?;
        }
        hand.endpoints
            .sort_by_key(|endpoint| (!endpoint.is_send, endpoint.array));
        match scop.statement_ids().find(|id| !hand.times.contains_key(id)) {
            Some(missing) => Err(hand.malformed(format!("{} has no time", scop[missing].name))),
            None => Ok(hand),
        }
    }

    /// Adds the times of one statement, Send or Receive, padded with zeros to `length`.
    fn add(&mut self, scop: &Scop, map: &Map, length: usize) -> Result<()> {
        let name = map.name(Dim::In)?.unwrap_or_default();
        let coordinates = map.dim(Dim::In)?;
        let space = map.space()?.domain()?;
        if !map.is_single_valued()? {
            return Err(self.malformed(format!("{name} has several times")));
        }
        let mut time = map.functions()?;
        time.resize(length, PwAff::constant(&space, 0)?);
        let wrong_length = self.malformed(format!("{name} has the wrong number of coordinates"));

        if let Some(statement) = scop.statement_named(&name) {
            if scop[statement].iterators.len() != coordinates {
                return Err(wrong_length);
            }
            self.times.insert(statement, time);
        } else if let Some((verb @ ("Send" | "Receive"), array)) = name.split_once('_')
            && let Some(array) = scop.array_named(array)
        {
            if coordinates < scop[array].rank() + self.grid.axes {
                return Err(wrong_length);
            }
            self.endpoints.push(Endpoint {
                array,
                is_send: verb == "Send",
                axes: coordinates - scop[array].rank(),
                time: Map::from_functions(&space.universe()?, &time)?,
            });
        } else {
            let problem = format!("`{name}` is no statement, and sends or receives no array");
            return Err(self.malformed(problem));
        }
        Ok(())
    }

    fn malformed(&self, problem: String) -> Error {
        let hint = "give one time to each statement, `Send_A[p0, i1]` and `Receive_A[p0, i1]`, whose peer comes first";
        Error::invalid(self.span, problem, hint)
    }
}
