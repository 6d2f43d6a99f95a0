//! Checks a schedule that the user wrote.
//!
//! For every value that changes rank, the times on the two ranks must lie in this order:
//!
//! ```text
//! sender:    written < sent <= overwritten
//! receiver:  received <= read
//! ```
//!
//! And no message may wait for itself, through Receives that come before Sends.

use itertools::Itertools;
use petgraph::algo::toposort;
use petgraph::graphmap::DiGraphMap;
use tilewright_isl::{Dim, Map, Set};
use tilewright_model::verify::Program;
use tilewright_model::{Access, ArrayId, Error, Reordering, Result, Scop, StatementId, Witness};
use tilewright_partition::{Partition, Template};

use crate::analysis::Analysis;
use crate::distributed::Distributed;
use crate::exchange::ExchangePoint;
use crate::hand_schedule::HandSchedule;
use crate::lower;
use crate::program::{Body, RankProgram};
use crate::relations::{rank_coordinates, rank_parameters, tuples};
use crate::routes::{self, Ends, Route};
use crate::windows::{Window, widen};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Send,
    Receive,
}

/// The values of a route that change rank, with the time of each one's Send and Receive.
struct TimedValues {
    values: Ends,
    sent: Map,
    received: Map,
}

impl HandSchedule {
    /// Verifies the order of the computation, and of each value's write, Send, Receive and read.
    pub fn verify(
        self,
        program: &Program,
        analysis: Analysis,
        reordering: Reordering,
    ) -> Result<Distributed> {
        let scop = program.scop();
        let partition = &analysis.partition;
        let plan = match program.schedule(scop.order.ordered_by(&self.times)?, reordering) {
            Err(Error::Unverified(violation)) => {
                let hint = "keep the dependent instances in their order";
                return Err(self.refusal(violation.to_string(), hint));
            }
            outcome => outcome?,
        };
        if partition.templates.iter().any(Template::is_cyclic) {
            return Err(Error::unsupported(
                self.span,
                "a schedule by hand cannot order a cyclic layout",
                "distribute the arrays in blocks, or leave the schedule out",
            ));
        }
        let routes = routes::without_phases(scop, &analysis)?;
        self.check_routes(scop, partition, &routes)?;
        let program = RankProgram {
            storage: lower::storage(scop, &windows(scop, partition)?),
            transfers: routes::transfers(&routes)?,
            before: Vec::new(),
            body: Body::ByHand(self),
            after: Vec::new(),
        };
        Ok(Distributed {
            plan,
            analysis,
            program,
        })
    }

    fn refusal(&self, problem: String, hint: &str) -> Error {
        Error::invalid(self.span, format!("under this schedule {problem}"), hint)
    }

    fn check_routes(&self, scop: &Scop, partition: &Partition, routes: &[Route]) -> Result<()> {
        let templates = partition.templates.iter();
        let rank_of_cell: Vec<Map> = templates
            .map(|template| template.owner(self.ranks, &[]))
            .try_collect()?;
        let mut timed = Vec::new();
        for route in routes {
            let values = between_ranks(route, &rank_of_cell)?;
            if values.sender.is_empty()? {
                continue;
            }
            if route.channel.point == ExchangePoint::Gather {
                let array = &scop[route.channel.array].name;
                return Err(self.refusal(
                    format!("a statement writes elements of {array} that another rank owns"),
                    "split it into statements that write one element each",
                ));
            }
            timed.push(self.check_route(scop, route, values)?);
        }
        self.check_progress(&timed)
    }

    fn check_route(&self, scop: &Scop, route: &Route, values: Ends) -> Result<TimedValues> {
        let array = route.channel.array;
        let all = values.sender.domain()?;
        let sent = self.endpoint_time(array, Side::Send, &values)?;
        let received = self.endpoint_time(array, Side::Receive, &values)?;
        if let Some(reader) = route.reader {
            let time = values.reader.apply_range(&self.time_of(scop, reader)?)?;
            let read = self.on_rank(&time, &values.receiver)?;
            self.refuse_any(
                &values,
                &earlier(&read, &received)?,
                "is received only afterwards",
            )?;
        }
        if let Some(writer) = route.writer {
            let time = values.source.apply_range(&self.time_of(scop, writer)?)?;
            let written = self.on_rank(&time, &values.sender)?;
            let too_soon = all.subtract(&earlier(&written, &sent)?)?;
            self.refuse_any(&values, &too_soon, "is sent before it is written")?;
        }
        for (statement, access) in scop.accesses_to(array) {
            if !access.writes() {
                continue;
            }
            for overwriters in overwriters(scop, route, &values, statement, access)? {
                let time = overwriters.apply_range(&self.time_of(scop, statement)?)?;
                let overwritten = self.on_rank(&time, &values.sender)?;
                let too_late = earlier(&overwritten, &sent)?;
                self.refuse_any(&values, &too_late, "is overwritten before it is sent")?;
            }
        }
        Ok(TimedValues {
            values,
            sent,
            received,
        })
    }

    /// Fails with one of the `wrong` values as an example, if there is any.
    fn refuse_any(&self, values: &Ends, wrong: &Set, problem: &str) -> Result<()> {
        let senders = values.sender.intersect_domain(wrong)?;
        let examples = tuples(&[&senders, &values.receiver, &values.reader, &values.element])?;
        let Some(mut witness) = Witness::of(&examples)? else {
            return Ok(());
        };
        let sender = witness.coordinates.remove(0);
        let receiver = witness.coordinates.remove(0);
        let reader = witness.take(&values.reader.range()?)?;
        let element = witness.take(&values.element.range()?)?;
        Err(self.refusal(
            format!("{reader} on rank {receiver} reads {element} from rank {sender}, which {problem}{witness}"),
            "send each element between its write and the next, and receive it before its first use",
        ))
    }

    /// `time` with `r0`, `r1` standing for the coordinates of `rank`. Both start from the same set.
    fn on_rank(&self, time: &Map, rank: &Map) -> Result<Map> {
        let names = rank_parameters(self.axes);
        let coordinates =
            rank.apply_range(&rank_coordinates(&self.grid, self.ranks, self.axes)?)?;
        let me = coordinates
            .space()?
            .range()?
            .universe()?
            .equate_leading(&names)?;
        let mut time = time.intersect_domain(&coordinates.intersect_range(&me)?.domain()?)?;
        for name in &names {
            time = time.project_out_param(name)?;
        }
        Ok(time)
    }

    fn time_of(&self, scop: &Scop, statement: StatementId) -> Result<Map> {
        Ok(Map::from_functions(
            &scop[statement].domain,
            &self.times[&statement],
        )?)
    }

    /// The time of each value's Send or Receive. It refuses the schedule if a value has none.
    fn endpoint_time(&self, array: ArrayId, side: Side, values: &Ends) -> Result<Map> {
        let (me, peer, problem) = match side {
            Side::Send => (&values.sender, &values.receiver, "is never sent"),
            Side::Receive => (&values.receiver, &values.sender, "is never received"),
        };
        let all = values.sender.domain()?;
        let is_send = side == Side::Send;
        let mut endpoints = self.endpoints.iter();
        let found =
            endpoints.find(|endpoint| endpoint.array == array && endpoint.is_send == is_send);
        let Some(endpoint) = found else {
            self.refuse_any(values, &all, problem)?;
            return Err(Error::Internal(
                "a route between ranks has no value".to_owned(),
            ));
        };
        let peer = peer.apply_range(&rank_coordinates(&self.grid, self.ranks, endpoint.axes)?)?;
        let name = endpoint.time.name(Dim::In)?.unwrap_or_default();
        let instance = peer
            .flat_range_product(&values.element)?
            .with_name(Dim::Out, &name)?;
        let time = self.on_rank(&instance.apply_range(&endpoint.time)?, me)?;
        self.refuse_any(values, &all.subtract(&time.domain()?)?, problem)?;
        Ok(time)
    }

    /// A message, named by its sender and receiver, waits for each that its sender receives first.
    /// That graph must have no cycle.
    fn check_progress(&self, timed: &[TimedValues]) -> Result<()> {
        let mut waits = DiGraphMap::<(i64, i64), ()>::new();
        for (incoming, outgoing) in timed.iter().cartesian_product(timed) {
            for ranks in relays(incoming, outgoing)? {
                waits.add_edge((ranks[0], ranks[1]), (ranks[1], ranks[2]), ());
            }
        }
        let Err(cycle) = toposort(&waits, None) else {
            return Ok(());
        };
        let (from, to) = cycle.node_id();
        Err(self.refusal(
            format!(
                "the ranks deadlock: the message from rank {from} to rank {to} waits for itself"
            ),
            "put a rank's Sends before its Receives",
        ))
    }
}

fn windows(scop: &Scop, partition: &Partition) -> Result<Vec<Window>> {
    let mut windows = Vec::new();
    for statement in scop.statement_ids() {
        for access in scop.shared_accesses(statement) {
            widen(
                &mut windows,
                scop,
                partition,
                partition.placement(statement),
                access,
            )?;
        }
    }
    Ok(windows)
}

/// `{ value -> an instance of the write that replaces it later }`, in pieces.
fn overwriters(
    scop: &Scop,
    route: &Route,
    values: &Ends,
    statement: StatementId,
    write: &Access,
) -> Result<Vec<Map>> {
    let same_element = values.element.meets(&write.relation)?;
    let paths = scop.order.paths();
    let path_of = |id: StatementId| paths.iter().find(|path| path.leaf.statement == id);
    let (Some(from), Some(to)) = (route.writer.and_then(path_of), path_of(statement)) else {
        // Every write comes after an initial value.
        return Ok(vec![same_element]);
    };
    let mut pieces = Vec::new();
    for later in from.before(to, &from.leaf.instances.to(&to.leaf.instances)?)? {
        pieces.push(
            values
                .source
                .apply_range(&later)?
                .intersect(&same_element)?,
        );
    }
    Ok(pieces)
}

/// Each `[a, b, c]` for which rank `b` receives an incoming value from rank `a` before it sends an
/// outgoing one to rank `c`.
fn relays(incoming: &TimedValues, outgoing: &TimedValues) -> Result<Vec<Vec<i64>>> {
    // The hulls settle the usual case cheaply, in which all Sends come first.
    let received = incoming.received.range()?.hull()?;
    let sent = outgoing.sent.range()?.hull()?;
    if received.identity()?.lex_lt(&sent.identity()?)?.is_empty()? {
        return Ok(Vec::new());
    }
    let on_one_rank = incoming.values.receiver.meets(&outgoing.values.sender)?;
    let pairs = incoming
        .received
        .lex_lt(&outgoing.sent)?
        .intersect(&on_one_rank)?;
    let first = pairs.domain_map()?;
    let from = first.apply_range(&incoming.values.sender)?;
    let through = first.apply_range(&incoming.values.receiver)?;
    let to = pairs.range_map()?.apply_range(&outgoing.values.receiver)?;
    Ok(tuples(&[&from, &through, &to])?
        .without_params()?
        .points()?)
}

/// `{ v : some first(v) is lexicographically before second(v) }`.
fn earlier(first: &Map, second: &Map) -> Result<Set> {
    let before = first.space()?.range()?.lex_lt()?;
    let both = first.range_product(second)?;
    Ok(both.intersect_range(&before.wrap()?)?.domain()?)
}

/// The values of a route that change rank, with ranks in place of cells.
fn between_ranks(route: &Route, rank_of_cell: &[Map]) -> Result<Ends> {
    let ends = route.ends_of(&route.values.at(&[])?, &[])?;
    let sender = ends
        .sender
        .apply_range(&rank_of_cell[route.channel.from.0])?;
    let receiver = ends
        .receiver
        .apply_range(&rank_of_cell[route.channel.to.0])?;
    let staying = sender.intersect(&receiver)?.domain()?;
    Ok(Ends {
        source: ends.source.subtract_domain(&staying)?.coalesce()?,
        sender: sender.subtract_domain(&staying)?.coalesce()?,
        receiver,
        ..ends
    })
}
