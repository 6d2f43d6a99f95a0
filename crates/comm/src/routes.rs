//! The values that may have to pass between ranks, for arrays that are accessed *in place*, which
//! means without a view.
//!
//! Routes come straight from the exact dataflow. If `S[t, i]` writes `A[i]`, `S[t + 1, i + 1]`
//! reads that value, and an instance runs on cell `i`, then the value leaves cell `i` after step
//! `t` for cell `i + 1`. An initial value starts at its element's owner. A final value goes to the
//! owner, or to rank 0 if the arrays live there.

use std::collections::BTreeSet;

use tilewright_isl::{Map, PwAff, Set, Space};
use tilewright_model::{ArrayId, Dataflow, Flow, Result, Scop, StatementId, Storage};
use tilewright_partition::Location;

use crate::analysis::{Analysis, Residence, is_copied};
use crate::boxes::{bounding_box, used_elements};
use crate::exchange::{Channel, ExchangePoint, Transfers};
use crate::phase::{BlockOrder, Direction, Phase};
use crate::relations::{simplified, unite_at};

/// Values that go from one statement or home to another.
pub struct Route {
    pub channel: Channel,
    /// The statement that writes the values, or `None` for values from before the region.
    pub writer: Option<StatementId>,
    /// The statement that reads them, unless they go to a home.
    pub reader: Option<StatementId>,
    /// `{ source -> [reader -> element] }`, where the two may lie on different ranks. A source is
    /// an instance or the element's first home, and a reader an instance or its next home.
    pub values: Map,
    /// `{ source -> [iteration, cell] }`: the execution after which a value leaves, and from where.
    pub departure: Map,
    /// `{ reader -> cell }`.
    pub arrival: Map,
    /// The part of `values` that would arrive after its reader has run. Empty in a correct plan.
    pub late: Option<Map>,
    /// `{ reader's iteration - writer's }` for the values that go upstream in a pipeline.
    pub lags: Option<Set>,
}

/// Maps from each `[source -> [reader -> element]]` of a route to its parts.
pub struct Ends {
    pub source: Map,
    pub reader: Map,
    pub element: Map,
    /// The source's cell.
    pub sender: Map,
    /// The reader's cell.
    pub receiver: Map,
}

impl Route {
    /// The maps to the parts of `values`, a subset of this route's values. The route must come from
    /// [`without_phases`].
    pub fn ends_of(&self, values: &Map, sizes: &[(String, i64)]) -> Result<Ends> {
        let source = values.domain_map()?;
        let reads = values.range_map()?;
        let reader = reads.range_factor_domain()?;
        Ok(Ends {
            sender: source.apply_range(&self.departure.at(sizes)?)?,
            receiver: reader.apply_range(&self.arrival.at(sizes)?)?,
            element: reads.range_factor_range()?,
            source,
            reader,
        })
    }

    /// `{ [departure(s), to, e] : s -> [r -> e] in values and to in arrival(r) }`.
    fn transferred(&self) -> Result<Set> {
        // `destination` is built on every possible read, and not only on this route's reads.
        // Otherwise both maps that are joined below would have `p` pieces, and the result `p^2`.
        let reads = self.values.space()?.range()?.universe()?.unwrap()?;
        let destination = reads
            .domain_map()?
            .apply_range(&self.arrival)?
            .flat_range_product(&reads.range_map()?)?;
        let trips = self
            .values
            .apply_domain(&self.departure)?
            .apply_range(&destination)?;
        simplified(&trips.wrap()?.flatten()?)
    }
}

/// What the routes send on each channel.
pub fn transfers(routes: &[Route]) -> Result<Transfers> {
    let mut transfers = Transfers::new();
    for route in routes {
        let united = unite_at(&mut transfers, route.channel, route.transferred()?)?;
        *united = united.coalesce()?;
    }
    Ok(transfers)
}

/// The arrays whose values need routes of each kind.
pub struct RoutedArrays {
    /// Ranks access these arrays in place beyond their own elements.
    pub windowed: BTreeSet<ArrayId>,
    /// The final values of these arrays may be written on other ranks than their owners.
    pub written_remotely: BTreeSet<ArrayId>,
    /// Some phase fetches whole boxes of these arrays in place.
    pub with_deep_halos: BTreeSet<ArrayId>,
}

/// Where some instances of a statement run. Several phases may each have a piece of a statement.
struct Piece<'a> {
    statement: StatementId,
    /// The phase that the instances lie in, with the phase's number.
    phase: Option<(usize, &'a Phase)>,
    /// The cell that sends an instance's results.
    placement: Location,
    /// Every cell that runs an instance. There are several where neighbours recompute it.
    executors: Location,
}

/// One end of a route of initial or final values: the instances of a statement, or else a home.
#[derive(Clone, Copy)]
struct Terminal<'a> {
    statement: Option<StatementId>,
    location: &'a Location,
}

struct Router<'a> {
    scop: &'a Scop,
    analysis: &'a Analysis,
    arrays: RoutedArrays,
    pieces: Vec<Piece<'a>>,
}

/// The routes under the partition's placement, without phases or views.
pub fn without_phases(scop: &Scop, analysis: &Analysis) -> Result<Vec<Route>> {
    let whole = |statement| {
        let placement = analysis.partition.placement(statement);
        Piece {
            statement,
            phase: None,
            placement: placement.clone(),
            executors: placement.clone(),
        }
    };
    let pieces = scop.statement_ids().map(whole).collect();
    let arrays = RoutedArrays {
        windowed: scop.array_ids().collect(),
        written_remotely: scop.array_ids().collect(),
        with_deep_halos: BTreeSet::new(),
    };
    Router {
        scop,
        analysis,
        arrays,
        pieces,
    }
    .routes()
}

pub fn of_phases(
    scop: &Scop,
    analysis: &Analysis,
    phases: &[Phase],
    arrays: RoutedArrays,
) -> Result<Vec<Route>> {
    let mut pieces = Vec::new();
    for (number, phase) in phases.iter().enumerate() {
        for &statement in phase.cells.keys() {
            pieces.push(Piece {
                statement,
                phase: Some((number, phase)),
                placement: phase.placement(statement),
                executors: phase.executors(statement),
            });
        }
    }
    Router {
        scop,
        analysis,
        arrays,
        pieces,
    }
    .routes()
}

impl Piece<'_> {
    /// `{ instance -> element }` for this piece's reads of the array in place.
    fn reads_in_place(&self, scop: &Scop, array: ArrayId) -> Result<Map> {
        let instances = self.placement.cell.domain()?;
        let mut reads = instances.to(&scop[array].space()?.empty()?)?;
        for id in scop.access_ids(self.statement) {
            let access = &scop[id];
            let has_view = self
                .phase
                .is_some_and(|(_, phase)| phase.views.contains_key(&id));
            if access.array == array && access.reads() && !has_view {
                reads = reads.union(&access.relation.intersect_domain(&instances)?)?;
            }
        }
        Ok(reads)
    }

    fn fetches_deep_halos(&self) -> bool {
        self.phase.is_some_and(|(_, phase)| phase.is_overlapped())
    }

    /// The phase that both pieces lie in, if they lie in the same phase.
    fn common_phase(&self, other: &Piece) -> Option<&Phase> {
        let (number, phase) = self.phase?;
        let (other_number, _) = other.phase?;
        (number == other_number).then_some(phase)
    }

    /// `{ instance -> its iteration of the loops around the phase }`.
    fn iteration(&self) -> Result<Map> {
        let loops = self.phase.iter().flat_map(|(_, phase)| &phase.loops);
        let functions = loops.map(|around| around.of(self.statement));
        Ok(Map::from_functions(
            &self.placement.cell.domain()?,
            functions,
        )?)
    }
}

impl<'a> Terminal<'a> {
    fn home(location: &'a Location) -> Self {
        Terminal {
            statement: None,
            location,
        }
    }

    fn instances(statement: StatementId, location: &'a Location) -> Self {
        Terminal {
            statement: Some(statement),
            location,
        }
    }
}

impl Router<'_> {
    fn routes(&self) -> Result<Vec<Route>> {
        let mut routes = Vec::new();
        for (array, dataflow) in &self.analysis.dataflows {
            if self.arrays.windowed.contains(array) {
                for flow in &dataflow.flows {
                    routes.extend(self.produced_values(*array, flow)?);
                }
            }
            if self.scop[*array].storage == Storage::External {
                routes.extend(self.initial_values(*array, dataflow)?);
                routes.extend(self.final_values(*array, dataflow)?);
            }
        }
        Ok(routes)
    }

    fn pieces_of(&self, statement: StatementId) -> impl Iterator<Item = &Piece<'_>> {
        self.pieces
            .iter()
            .filter(move |piece| piece.statement == statement)
    }

    /// The routes of the array's initial values, from the owners to the readers in place. If the
    /// arrays start on rank 0, another route first takes the values from there to the owners.
    fn initial_values(&self, array: ArrayId, dataflow: &Dataflow) -> Result<Vec<Route>> {
        let scop = self.scop;
        let partition = &self.analysis.partition;
        let owners = partition.owner(scop, array)?;
        let starts_on_root = self.analysis.residence == Residence::RankZero;
        let is_replicated = partition.home(array).is_replicated;
        let has_remote_readers =
            self.arrays.windowed.contains(&array) && (starts_on_root || !is_replicated);
        let point = if is_replicated {
            ExchangePoint::Scatter
        } else {
            ExchangePoint::Inputs
        };

        let mut routes = Vec::new();
        let mut needed = scop[array].space()?.empty()?;
        for touch in &dataflow.live_in {
            needed = needed.union(&touch.relation.range()?)?.coalesce()?;
            for piece in self.pieces_of(touch.statement) {
                let is_in_halo = piece.fetches_deep_halos() && !is_copied(scop, partition, array);
                if !has_remote_readers || is_in_halo {
                    continue;
                }
                let reads = touch
                    .relation
                    .intersect(&piece.reads_in_place(scop, array)?)?;
                let values = from_element(&reads.coalesce()?)?;
                let readers = Terminal::instances(touch.statement, &piece.executors);
                routes.extend(outer_route(
                    point,
                    array,
                    &values,
                    Terminal::home(&owners),
                    readers,
                )?);
            }
        }
        if !starts_on_root {
            return Ok(routes);
        }
        if self.arrays.with_deep_halos.contains(&array) {
            // Rank 0 keeps halos in the user's array. So whatever they hold that is never written
            // must be the user's own value.
            needed = needed.union(&never_written(scop, array)?)?.coalesce()?;
        }
        let root = Location::root(&scop[array].space()?.universe()?)?;
        routes.extend(outer_route(
            ExchangePoint::Scatter,
            array,
            &from_element(&needed.identity()?)?,
            Terminal::home(&root),
            Terminal::home(&owners),
        )?);
        Ok(routes)
    }

    /// The routes of the array's final values, from the last writers to the owners, or to rank 0 if
    /// the arrays live there.
    fn final_values(&self, array: ArrayId, dataflow: &Dataflow) -> Result<Vec<Route>> {
        let owners = self.analysis.partition.owner(self.scop, array)?;
        let destination = match self.analysis.residence {
            Residence::RankZero => Location::root(&self.scop[array].space()?.universe()?)?,
            Residence::Owners | Residence::Resident => owners.clone(),
        };
        let gather = |values: &Map, from: Terminal| {
            outer_route(
                ExchangePoint::Gather,
                array,
                values,
                from,
                Terminal::home(&destination),
            )
        };
        let mut routes = Vec::new();
        for touch in &dataflow.live_out {
            let results = from_element(&touch.relation.range()?.identity()?)?;
            if !self.arrays.written_remotely.contains(&array) {
                routes.extend(gather(&results, Terminal::home(&owners))?);
                continue;
            }
            for piece in self.pieces_of(touch.statement) {
                let writers = Terminal::instances(touch.statement, &piece.placement);
                routes.extend(gather(&touch.relation.apply_range(&results)?, writers)?);
            }
        }
        Ok(routes)
    }

    /// The routes for one flow of values. A value leaves at the end of the execution that wrote it.
    fn produced_values(&self, array: ArrayId, flow: &Flow) -> Result<Vec<Route>> {
        let mut routes = Vec::new();
        for from in self.pieces_of(flow.source) {
            for to in self.pieces_of(flow.sink) {
                let common_phase = from.common_phase(to);
                if to.fetches_deep_halos() && common_phase.is_none() {
                    continue;
                }
                let reads = to.reads_in_place(self.scop, array)?.coalesce()?;
                let values = flow.relation.intersect_range(&reads.wrap()?)?;
                let Some(values) = remote(&values, &from.placement, &to.executors)? else {
                    continue;
                };
                let route = Route {
                    channel: Channel {
                        point: match from.phase {
                            Some((number, _)) => ExchangePoint::After(number),
                            None => ExchangePoint::Inputs,
                        },
                        array,
                        from: from.placement.template,
                        to: to.placement.template,
                    },
                    writer: Some(flow.source),
                    reader: Some(flow.sink),
                    values,
                    departure: from.iteration()?.flat_range_product(&from.placement.cell)?,
                    arrival: to.executors.cell.clone(),
                    late: None,
                    lags: None,
                };
                match common_phase {
                    Some(phase) => routes.extend(within_phase(route, phase, from, to)?),
                    None => routes.push(route),
                }
            }
        }
        Ok(routes)
    }
}

/// Completes a route whose writer and reader lie in one phase. A value that is read in the
/// execution that writes it is late, unless it flows down a pipeline or the reader recomputes it.
fn within_phase(
    mut route: Route,
    phase: &Phase,
    from: &Piece,
    to: &Piece,
) -> Result<Option<Route>> {
    let reads = reads_in(&route.values)?;
    // `{ reader -> [reader -> element] }`
    let reads_of = reads.domain_map()?.reverse()?;
    // `{ writer -> reader }`
    let pairs = route.values.range_factor_domain()?;
    let mut late = pairs.intersect(&from.iteration()?.meets(&to.iteration()?)?)?;
    match &phase.block_order {
        BlockOrder::Independent | BlockOrder::Concurrent | BlockOrder::Relayed { .. } => {}
        BlockOrder::Overlapped(_) => {
            // Values from earlier executions are in the halo. A value from this execution is on
            // time only if its writer runs on every cell on which its reader runs.
            let needed_on = late.range_map()?.apply_range(&to.executors.cell)?;
            let written_on = late.domain_map()?.apply_range(&from.executors.cell)?;
            late = needed_on.subtract(&written_on)?.domain()?.unwrap()?;
            if late.is_empty()? {
                return Ok(None);
            }
        }
        BlockOrder::Pipelined(directions) => {
            let reached = from
                .placement
                .cell
                .apply_range(&downstream_cells(directions)?)?;
            let downstream = reached.meets(&to.placement.cell)?;
            let upstream = pairs.subtract(&downstream)?;
            let iterations = upstream
                .apply_domain(&from.iteration()?)?
                .apply_range(&to.iteration()?)?;
            route.lags = Some(iterations.deltas()?);
            late = late.subtract(&downstream)?;
        }
    }
    route.late = Some(route.values.intersect(&late.apply_range(&reads_of)?)?);
    if let BlockOrder::Pipelined(_) = phase.block_order
        && let Some(tile) = phase.loops.first()
    {
        // This splits the values into those read in the writer's tile and the rest. The set stays
        // the same, but isl can only work out the reader's tile within each of the two cases.
        let same_tile = tile.of(from.statement).eq_map(tile.of(to.statement))?;
        let within = same_tile.apply_range(&reads_of)?;
        let inside = route.values.intersect(&within)?;
        route.values = inside.union(&route.values.subtract(&within)?)?;
    }
    Ok(Some(route))
}

/// The route for values that travel before or after all phases, unless all stay on their rank.
fn outer_route(
    point: ExchangePoint,
    array: ArrayId,
    values: &Map,
    from: Terminal,
    to: Terminal,
) -> Result<Option<Route>> {
    let Some(values) = remote(values, from.location, to.location)? else {
        return Ok(None);
    };
    Ok(Some(Route {
        channel: Channel {
            point,
            array,
            from: from.location.template,
            to: to.location.template,
        },
        writer: from.statement,
        reader: to.statement,
        values,
        departure: from.location.cell.clone(),
        arrival: to.location.cell.clone(),
        late: None,
        lags: None,
    }))
}

/// The part of `values`, which is `{ source -> [reader -> element] }`, whose source and reader may
/// lie on different ranks. `None` if that part is empty.
fn remote(values: &Map, from: &Location, to: &Location) -> Result<Option<Map>> {
    let mut values = values.intersect_domain(&from.cell.domain()?)?;
    if from.template == to.template && to.cell.is_single_valued()? {
        let reads = reads_in(&values)?;
        let readers_cell = reads.domain_map()?.apply_range(&to.cell)?;
        values = values
            .subtract(&from.cell.meets(&readers_cell)?)?
            .coalesce()?;
    }
    if values.is_empty()? {
        return Ok(None);
    }
    Ok(Some(values))
}

/// `{ r -> e : s -> [r -> e] in values }`. isl's `unwrap` turns a set of pairs into a map.
fn reads_in(values: &Map) -> Result<Map> {
    Ok(values.range()?.unwrap()?)
}

/// `{ e -> [r -> e] : r -> e in reads }`.
fn from_element(reads: &Map) -> Result<Map> {
    Ok(reads.range_map()?.reverse()?)
}

/// `{ a -> b : cell b comes no earlier than cell a along any axis }`.
fn downstream_cells(directions: &[Direction]) -> Result<Map> {
    let space = Space::anonymous(directions.len())?;
    let mut ahead = space.universe()?;
    for (axis, direction) in directions.iter().enumerate() {
        let progress = PwAff::coordinate(&space, axis)?.scale(direction.sign())?;
        ahead = ahead.intersect(&progress.non_negative_set()?)?;
    }
    Ok(ahead.translation()?)
}

/// The elements in the box around all accesses to the array that no instance writes.
fn never_written(scop: &Scop, array: ArrayId) -> Result<Set> {
    let mut rest = bounding_box(&used_elements(scop, array)?)?;
    for (_, access) in scop.accesses_to(array) {
        if access.writes() {
            rest = rest.subtract(&access.relation.range()?)?.coalesce()?;
        }
    }
    Ok(rest)
}
