//! A user's own order of one rank's Send, Receive and compute statements.
//!
//! At equal times Sends come first, then Receives, then the computation in its original order.
//! A message leaves with the last Send to its peer, and the first Receive from that peer waits for it.

use std::collections::BTreeMap;

use itertools::Itertools;
use petgraph::graphmap::DiGraphMap;
use tilewright_isl::{Dim, Map, PwAff, Set, UnionMap};
use tilewright_model::verify::Program;
use tilewright_model::{ArrayId, Error, Reordering, Result, Scop, Span, StatementId, Witness};
use tilewright_partition::Grid;

use crate::routes::{self, Ends, Route};
use crate::scheme::{unite, widen};
use crate::shipments::{coordinates, rank_names, tuples};
use crate::{Analysis, Distributed, Stage};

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
    span: Span,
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

/// The rank-to-rank messages of a route, with the times at both ends.
struct Timed {
    values: Ends,
    sent: Map,
    received: Map,
}

impl HandSchedule {
    pub fn read(scop: &Scop, schedule: &UnionMap, span: Span, grid: Grid) -> Result<HandSchedule> {
        let wrong = |message: String| {
            Error::invalid(
                span,
                message,
                "give one time to each statement, `Send_A[p0, i1]` and `Receive_A[p0, i1]`, whose peer comes first",
            )
        };
        let ranks = grid.ranks().ok_or_else(|| {
            Error::invalid(
                span,
                "a schedule needs a fixed number of ranks",
                "add `ranks = 4` or `grid = \"2x2\"`",
            )
        })?;
        let maps = schedule.maps()?;
        let length = maps
            .iter()
            .map(|map| map.dim(Dim::Out))
            .fold_ok(0, usize::max)?;
        let mut hand = HandSchedule {
            axes: grid.axes.max(2),
            grid,
            ranks,
            times: BTreeMap::new(),
            endpoints: Vec::new(),
            span,
        };
        for map in maps {
            let name = map.name(Dim::In)?.unwrap_or_default();
            let rank = map.dim(Dim::In)?;
            let space = map.space()?.domain()?;
            if !map.is_single_valued()? {
                return Err(wrong(format!("{name} has several times")));
            }
            let mut time = map.functions()?;
            time.resize(length, PwAff::constant(&space, 0)?);
            let endpoint = name
                .split_once('_')
                .filter(|(verb, _)| ["Send", "Receive"].contains(verb));
            match (
                scop.statement_named(&name),
                endpoint.and_then(|(verb, array)| Some((verb == "Send", scop.array_named(array)?))),
            ) {
                (Some(id), _) if scop[id].iterators.len() == rank => {
                    drop(hand.times.insert(id, time))
                }
                (None, Some((is_send, array))) if rank >= scop[array].rank() + hand.grid.axes => {
                    let time = Map::from_functions(&space.universe()?, &time)?;
                    hand.endpoints.push(Endpoint {
                        array,
                        is_send,
                        axes: rank - scop[array].rank(),
                        time,
                    });
                }
                (None, None) => {
                    return Err(wrong(format!(
                        "`{name}` is no statement, and sends or receives no array"
                    )));
                }
                _ => return Err(wrong(format!("{name} has the wrong number of coordinates"))),
            }
        }
        hand.endpoints
            .sort_by_key(|endpoint| (!endpoint.is_send, endpoint.array));
        match scop.statement_ids().find(|id| !hand.times.contains_key(id)) {
            Some(missing) => Err(wrong(format!("{} has no time", scop[missing].name))),
            None => Ok(hand),
        }
    }

    /// Verifies the order of the computation, and of each value's write, Send, Receive and read.
    pub fn verify(
        self,
        program: &Program,
        analysis: Analysis,
        reordering: Reordering,
    ) -> Result<Distributed> {
        let scop = program.scop();
        let plan = program
            .schedule(scop.order.ordered_by(&self.times)?, reordering)
            .map_err(|error| match error {
                Error::Unverified(violation) => self.refusal(
                    violation.to_string(),
                    "keep the dependent instances in their order",
                ),
                other => other,
            })?;
        let owners = analysis
            .partition
            .templates
            .iter()
            .map(|it| it.owner(self.ranks, &[]))
            .collect::<Result<Vec<_>>>()?;
        let mut timed = Vec::new();
        if analysis
            .partition
            .templates
            .iter()
            .any(|template| template.is_cyclic())
        {
            let hint = "distribute the arrays in blocks, or leave the schedule out";
            return Err(Error::unsupported(
                self.span,
                "a schedule by hand cannot order a cyclic layout",
                hint,
            ));
        }
        let routes = routes::plain(scop, &analysis)?;
        let mut windows = Vec::new();
        for (id, access) in scop
            .statement_ids()
            .flat_map(|id| scop.shared_accesses(id).map(move |it| (id, it)))
        {
            widen(
                &mut windows,
                scop,
                &analysis.partition,
                analysis.partition.placement(id),
                access,
            )?;
        }
        for route in &routes {
            let values = between_ranks(route, &owners)?;
            if values.sender.is_empty()? {
                continue;
            } else if route.channel.stage == Stage::Gather {
                let message = format!(
                    "a statement writes elements of {} that another rank owns",
                    scop[route.channel.array].name
                );
                return Err(self.refusal(
                    message,
                    "split it into statements that write one element each",
                ));
            }
            timed.push(self.check_route(scop, route, values)?);
        }
        self.check_progress(&timed)?;
        let phases = Vec::new();
        let transfers = unite(&routes)?;
        let lags = BTreeMap::new();
        Ok(Distributed {
            plan,
            analysis,
            phases,
            transfers,
            windows,
            lags,
            by_hand: Some(self),
        })
    }

    fn refusal(&self, problem: String, hint: &str) -> Error {
        Error::invalid(self.span, format!("under this schedule {problem}"), hint)
    }

    /// `time` with `r0`, `r1` standing for the coordinates of `rank`. Both start from the same set.
    fn on_rank(&self, time: &Map, rank: &Map) -> Result<Map> {
        let names = rank_names(self.axes);
        let place = rank.apply_range(&coordinates(&self.grid, self.ranks, self.axes)?)?;
        let me = place.space()?.range()?.universe()?.equate_leading(&names)?;
        let time = time.intersect_domain(&place.intersect_range(&me)?.domain()?)?;
        Ok(names
            .iter()
            .try_fold(time, |time, name| time.project_out_param(name))?)
    }

    fn time_of(&self, scop: &Scop, statement: StatementId) -> Result<Map> {
        Ok(Map::from_functions(
            &scop[statement].domain,
            &self.times[&statement],
        )?)
    }

    /// The time of each value's Send or Receive. Empty if the schedule has none for the array.
    fn endpoint_time(&self, array: ArrayId, is_send: bool, values: &Ends) -> Result<Option<Map>> {
        let Some(endpoint) = self
            .endpoints
            .iter()
            .find(|it| it.array == array && it.is_send == is_send)
        else {
            return Ok(None);
        };
        let (me, peer) = if is_send {
            (&values.sender, &values.receiver)
        } else {
            (&values.receiver, &values.sender)
        };
        let peer = peer.apply_range(&coordinates(&self.grid, self.ranks, endpoint.axes)?)?;
        let instance = peer
            .flat_range_product(&values.element)?
            .with_name(Dim::Out, &endpoint.time.name(Dim::In)?.unwrap_or_default())?;
        Ok(Some(
            self.on_rank(&instance.apply_range(&endpoint.time)?, me)?,
        ))
    }

    fn check_route(&self, scop: &Scop, route: &Route, values: Ends) -> Result<Timed> {
        let array = route.channel.array;
        let all = values.sender.domain()?;
        let refuse = |wrong: &Set, problem: &str| -> Result<()> {
            let wrong = wrong.intersect(&all)?;
            let parts = [
                &values.sender.intersect_domain(&wrong)?,
                &values.receiver,
                &values.reader,
                &values.element,
            ];
            let Some(mut witness) = Witness::of(&tuples(&parts)?)? else {
                return Ok(());
            };
            let ranks = witness.coordinates.drain(..2).collect_vec();
            let reader = witness.take(&values.reader.range()?)?;
            let element = witness.take(&values.element.range()?)?;
            let story = format!(
                "{reader} on rank {} reads {element} from rank {}, which {problem}{witness}",
                ranks[1], ranks[0]
            );
            Err(self.refusal(
                story,
                "send each element between its write and the next, and receive it before its first use",
            ))
        };
        let ends = [
            self.endpoint_time(array, true, &values)?,
            self.endpoint_time(array, false, &values)?,
        ];
        for (end, problem) in ends.iter().zip(["is never sent", "is never received"]) {
            refuse(
                &end.as_ref()
                    .map_or(Ok(all.clone()), |time| all.subtract(&time.domain()?))?,
                problem,
            )?;
        }
        let [sent, received] = ends.map(|end| end.unwrap_or_else(|| values.sender.clone()));
        if let Some(reader) = route.reader {
            let read = self.on_rank(
                &values.reader.apply_range(&self.time_of(scop, reader)?)?,
                &values.receiver,
            )?;
            refuse(&earlier(&read, &received)?, "is received only afterwards")?;
        }
        if let Some(writer) = route.writer {
            let written = self.on_rank(
                &values.source.apply_range(&self.time_of(scop, writer)?)?,
                &values.sender,
            )?;
            refuse(
                &all.subtract(&earlier(&written, &sent)?)?,
                "is sent before it is written",
            )?;
        }
        let paths = scop.order.paths();
        let path = |id: StatementId| paths.iter().find(|path| path.leaf.statement == id);
        for (id, access) in scop
            .accesses_to(array)
            .filter(|(_, access)| access.writes())
        {
            let mut overwrites = vec![values.element.meets(&access.relation)?];
            if let Some((from, to)) = route.writer.and_then(path).zip(path(id)) {
                let later = from.before(to, &from.leaf.instances.to(&to.leaf.instances)?)?;
                overwrites = later
                    .iter()
                    .map(|later| values.source.apply_range(later)?.intersect(&overwrites[0]))
                    .try_collect()?;
            }
            for overwrite in overwrites {
                let time = self.on_rank(
                    &overwrite.apply_range(&self.time_of(scop, id)?)?,
                    &values.sender,
                )?;
                refuse(&earlier(&time, &sent)?, "is overwritten before it is sent")?;
            }
        }
        Ok(Timed {
            values,
            sent,
            received,
        })
    }

    /// No message may wait, through Receives that come before Sends, for itself.
    fn check_progress(&self, timed: &[Timed]) -> Result<()> {
        let mut waits = DiGraphMap::<(i64, i64), ()>::new();
        for (incoming, outgoing) in timed.iter().cartesian_product(timed) {
            let received = incoming.received.range()?.hull()?;
            let sent = outgoing.sent.range()?.hull()?;
            if received.identity()?.lex_lt(&sent.identity()?)?.is_empty()? {
                continue;
            }
            let pairs = incoming
                .received
                .lex_lt(&outgoing.sent)?
                .intersect(&incoming.values.receiver.meets(&outgoing.values.sender)?)?;
            let first = pairs.domain_map()?;
            let second = pairs.range_map()?;
            let from = first.apply_range(&incoming.values.sender)?;
            let through = first.apply_range(&incoming.values.receiver)?;
            for ranks in tuples(&[
                &from,
                &through,
                &second.apply_range(&outgoing.values.receiver)?,
            ])?
            .without_params()?
            .points()?
            {
                waits.add_edge((ranks[0], ranks[1]), (ranks[1], ranks[2]), ());
            }
        }
        petgraph::algo::toposort(&waits, None)
            .map(drop)
            .map_err(|cycle| {
                let (from, to) = cycle.node_id();
                let problem = format!(
                    "the ranks deadlock: the message from rank {from} to rank {to} waits for itself"
                );
                self.refusal(problem, "put a rank's Sends before its Receives")
            })
    }
}

/// `{ v : some first(v) is lexicographically before second(v) }`.
fn earlier(first: &Map, second: &Map) -> Result<Set> {
    let before = first.space()?.range()?.lex_lt()?;
    Ok(first
        .range_product(second)?
        .intersect_range(&before.wrap()?)?
        .domain()?)
}

/// The values of a route that change rank, with ranks in place of cells.
fn between_ranks(route: &Route, owners: &[Map]) -> Result<Ends> {
    let ends = route.ends(&[])?;
    let sender = ends.sender.apply_range(&owners[route.channel.from.0])?;
    let receiver = ends.receiver.apply_range(&owners[route.channel.to.0])?;
    let staying = sender.intersect(&receiver)?.domain()?;
    let source = ends.source.subtract_domain(&staying)?.coalesce()?;
    let sender = sender.subtract_domain(&staying)?.coalesce()?;
    Ok(Ends {
        source,
        sender,
        receiver,
        ..ends
    })
}
