//! The values in place that may have to pass between ranks, straight from the dataflow and the placement.

use std::collections::BTreeSet;

use tilewright_isl::{Map, PwAff, Set, Space};
use tilewright_model::{ArrayId, Dataflow, Flow, Result, Scop, StatementId, Storage};
use tilewright_partition::Location;

use crate::boxes::used_box;
use crate::deliveries::Delivery;
use crate::phase::{Phase, simplified};
use crate::{Analysis, Channel, Residence, Stage};

pub struct Route {
    pub channel: Channel,
    /// The statement that writes the values, unless they are initial ones.
    pub writer: Option<StatementId>,
    pub reader: Option<StatementId>,
    pub delivery: Delivery,
    /// `{ later execution - earlier one }` for values that go against the turns of their own phase.
    pub lags: Option<Set>,
}

/// Maps from each value and reader to its parts. The sender and the receiver are cells.
pub struct Ends {
    pub source: Map,
    pub reader: Map,
    pub element: Map,
    pub sender: Map,
    pub receiver: Map,
}

impl Route {
    /// For a route without phases.
    pub fn ends(&self, sizes: &[(String, i64)]) -> Result<Ends> {
        self.ends_of(&self.delivery.values.at(sizes)?, sizes)
    }

    /// The same for some of its values.
    pub fn ends_of(&self, values: &Map, sizes: &[(String, i64)]) -> Result<Ends> {
        let source = values.domain_map()?;
        let reads = values.range_map()?;
        let sender = source.apply_range(&self.delivery.departure.at(sizes)?)?;
        let reader = reads.range_factor_domain()?;
        let receiver = reader.apply_range(&self.delivery.arrival.at(sizes)?)?;
        Ok(Ends {
            source,
            reader,
            element: reads.range_factor_range()?,
            sender,
            receiver,
        })
    }

    /// `{ [when, from, to, e] : s -> [r -> e] in values, [when, from] = departure(s), to in arrival(r) }`.
    pub fn message(&self) -> Result<Set> {
        let Delivery {
            values,
            departure,
            arrival,
            ..
        } = &self.delivery;
        let reads = values.range()?.unwrap()?;
        let destination = reads
            .domain_map()?
            .apply_range(arrival)?
            .flat_range_product(&reads.range_map()?)?;
        simplified(
            &values
                .apply_domain(departure)?
                .apply_range(&destination)?
                .wrap()?
                .flatten()?,
        )
    }
}

/// Where some instances of a statement run.
struct Share<'a> {
    statement: StatementId,
    phase: Option<(usize, &'a Phase)>,
    answers: Location,
    executors: Location,
}

/// How the arrays' values travel.
pub struct Arrays {
    /// Those that ranks access in place beyond their own elements.
    pub pushed: BTreeSet<ArrayId>,
    /// Those whose final values may lie elsewhere than with their owners.
    pub scattered: BTreeSet<ArrayId>,
    /// Those of which some phase fetches whole boxes in place.
    pub halos: BTreeSet<ArrayId>,
}

struct Router<'a> {
    arrays: Arrays,
    scop: &'a Scop,
    analysis: &'a Analysis,
    shares: Vec<Share<'a>>,
    routes: Vec<Route>,
}

/// Under the partition's placement, without phases or views.
pub fn plain(scop: &Scop, analysis: &Analysis) -> Result<Vec<Route>> {
    let share = |statement| {
        let placement = analysis.partition.placement(statement);
        Share {
            statement,
            phase: None,
            answers: placement.clone(),
            executors: placement.clone(),
        }
    };
    let arrays = Arrays {
        pushed: scop.array_ids().collect(),
        scattered: scop.array_ids().collect(),
        halos: BTreeSet::new(),
    };
    Router {
        arrays,
        scop,
        analysis,
        shares: scop.statement_ids().map(share).collect(),
        routes: Vec::new(),
    }
    .all()
}

pub fn of_phases(
    scop: &Scop,
    analysis: &Analysis,
    phases: &[Phase],
    arrays: Arrays,
) -> Result<Vec<Route>> {
    let shares = phases.iter().enumerate().flat_map(|(number, phase)| {
        phase.cells.iter().map(move |(statement, cell)| Share {
            statement: *statement,
            phase: Some((number, phase)),
            answers: Location {
                template: phase.template,
                cell: cell.clone(),
            },
            executors: phase.executors(*statement),
        })
    });
    Router {
        arrays,
        scop,
        analysis,
        shares: shares.collect(),
        routes: Vec::new(),
    }
    .all()
}

/// Those of `{ source -> [reader -> element] }` whose two ends may lie on different ranks.
fn remote(values: &Map, from: &Location, to: &Location) -> Result<Option<Map>> {
    let mut values = values.intersect_domain(&from.cell.domain()?)?;
    if from.template == to.template && to.cell.is_single_valued()? {
        let reader = values
            .range()?
            .unwrap()?
            .domain_map()?
            .apply_range(&to.cell)?;
        values = values.subtract(&from.cell.meets(&reader)?)?.coalesce()?;
    }
    Ok((!values.is_empty()?).then_some(values))
}

/// `{ e -> [r -> e] : r -> e in reads }`.
fn from_element(reads: &Map) -> Result<Map> {
    Ok(reads.range_map()?.reverse()?)
}

impl Share<'_> {
    /// `{ instance -> element }` for its reads of the array in place.
    fn reads(&self, scop: &Scop, array: ArrayId) -> Result<Map> {
        let instances = self.answers.cell.domain()?;
        let mut reads = instances.to(&scop[array].space()?.empty()?)?;
        for (position, access) in scop[self.statement].accesses.iter().enumerate() {
            let is_in_view = self
                .phase
                .is_some_and(|(_, phase)| phase.views.contains_key(&(self.statement, position)));
            if access.array == array && access.reads() && !is_in_view {
                reads = reads.union(&access.relation.intersect_domain(&instances)?)?;
            }
        }
        Ok(reads)
    }

    fn fetches_halos(&self) -> bool {
        self.phase
            .is_some_and(|(_, phase)| !phase.recomputed.is_empty())
    }

    /// `{ instance -> its execution }`.
    fn when(&self) -> Result<Map> {
        let loops = self.phase.iter().flat_map(|(_, phase)| &phase.loops);
        Ok(Map::from_functions(
            &self.answers.cell.domain()?,
            loops.map(|around| around.of(self.statement)),
        )?)
    }
}

impl Router<'_> {
    fn all(mut self) -> Result<Vec<Route>> {
        for (array, dataflow) in &self.analysis.dataflows {
            let is_pushed = self.arrays.pushed.contains(array);
            for flow in dataflow.flows.iter().filter(|_| is_pushed) {
                self.produced(*array, flow)?;
            }
            if self.scop[*array].storage == Storage::External {
                self.initial_and_final(*array, dataflow)?;
            }
        }
        Ok(self.routes)
    }

    fn initial_and_final(&mut self, array: ArrayId, dataflow: &Dataflow) -> Result<()> {
        let Router {
            arrays,
            scop,
            analysis,
            shares,
            routes,
        } = self;
        let owner = analysis.partition.owner(scop, array)?;
        let root = Location::root(&scop[array].space()?.universe()?)?;
        let is_drop_in = analysis.residence == Residence::RankZero;
        let is_replicated = analysis.partition.home(array).is_replicated;
        let mut add = |stage,
                       values: Map,
                       (writer, from): (_, &Location),
                       (reader, to): (_, &Location)|
         -> Result<()> {
            let channel = Channel {
                stage,
                array,
                from: from.template,
                to: to.template,
            };
            let delivery = |values| Delivery {
                values,
                departure: from.cell.clone(),
                arrival: to.cell.clone(),
                late: None,
            };
            routes.extend(remote(&values, from, to)?.map(|values| Route {
                channel,
                writer,
                reader,
                delivery: delivery(values),
                lags: None,
            }));
            Ok(())
        };
        let of = |statement: StatementId| {
            shares
                .iter()
                .filter(move |share| share.statement == statement)
        };
        let is_pushed = arrays.pushed.contains(&array);
        let is_scattered = arrays.scattered.contains(&array);
        let is_copied = crate::is_copied(scop, &analysis.partition, array);
        let mut read = scop[array].space()?.empty()?;
        for touch in &dataflow.live_in {
            read = read.union(&touch.relation.range()?)?.coalesce()?;
            for share in of(touch.statement).filter(|it| {
                is_pushed && (is_drop_in || !is_replicated) && (is_copied || !it.fetches_halos())
            }) {
                let reads = from_element(
                    &touch
                        .relation
                        .intersect(&share.reads(scop, array)?)?
                        .coalesce()?,
                )?;
                let stage = if is_replicated {
                    Stage::Scatter
                } else {
                    Stage::Inputs
                };
                add(
                    stage,
                    reads,
                    (None, &owner),
                    (Some(touch.statement), &share.executors),
                )?;
            }
        }
        if is_drop_in && arrays.halos.contains(&array) {
            // Rank 0 keeps halos in the user's array, so all in them that is never written must be the user's.
            read = read.union(&unwritten(scop, array)?)?.coalesce()?;
        }
        if is_drop_in {
            add(
                Stage::Scatter,
                from_element(&read.identity()?)?,
                (None, &root),
                (None, &owner),
            )?;
        }
        let home = if is_drop_in { &root } else { &owner };
        for touch in &dataflow.live_out {
            let results = from_element(&touch.relation.range()?.identity()?)?;
            for share in of(touch.statement).filter(|_| is_scattered) {
                add(
                    Stage::Gather,
                    touch.relation.apply_range(&results)?,
                    (Some(touch.statement), &share.answers),
                    (None, home),
                )?;
            }
            if !is_scattered {
                add(Stage::Gather, results, (None, &owner), (None, home))?;
            }
        }
        Ok(())
    }

    /// A value leaves at the end of the execution that wrote it.
    fn produced(&mut self, array: ArrayId, flow: &Flow) -> Result<()> {
        for from in self
            .shares
            .iter()
            .filter(|share| share.statement == flow.source)
        {
            let is_same = |to: &Share| {
                from.phase
                    .zip(to.phase)
                    .is_some_and(|(from, to)| from.0 == to.0)
            };
            for to in self
                .shares
                .iter()
                .filter(|to| to.statement == flow.sink && (is_same(to) || !to.fetches_halos()))
            {
                let values = flow
                    .relation
                    .intersect_range(&to.reads(self.scop, array)?.coalesce()?.wrap()?)?;
                let Some(values) = remote(&values, &from.answers, &to.executors)? else {
                    continue;
                };
                let mut late = None;
                let mut lags = None;
                let mut values = values;
                if let Some((_, phase)) = from.phase.filter(|_| is_same(to)) {
                    let readers = values.range()?.unwrap()?.domain_map()?.reverse()?;
                    let mut tied = values
                        .range_factor_domain()?
                        .intersect(&from.when()?.meets(&to.when()?)?)?;
                    if !phase.recomputed.is_empty() {
                        // The halo has the older values, and a newer one's writer must run wherever its reader does.
                        let needed = tied.range_map()?.apply_range(&to.executors.cell)?;
                        tied = needed
                            .subtract(&tied.domain_map()?.apply_range(&from.executors.cell)?)?
                            .domain()?
                            .unwrap()?;
                        if tied.is_empty()? {
                            continue;
                        }
                    } else if !phase.turns.is_empty() {
                        let forwards = from
                            .answers
                            .cell
                            .apply_range(&in_turn(&phase.turns)?)?
                            .meets(&to.answers.cell)?;
                        let backwards = values.range_factor_domain()?.subtract(&forwards)?;
                        lags = Some(
                            backwards
                                .apply_domain(&from.when()?)?
                                .apply_range(&to.when()?)?
                                .deltas()?,
                        );
                        tied = tied.subtract(&forwards)?;
                    }
                    late = Some(values.intersect(&tied.apply_range(&readers)?)?);
                    if let Some(tile) = phase.loops.first().filter(|_| !phase.turns.is_empty()) {
                        // isl resolves the reader's tile only once it is known to be the writer's, or not.
                        let within = tile
                            .of(flow.source)
                            .eq_map(tile.of(flow.sink))?
                            .apply_range(&readers)?;
                        values = values
                            .intersect(&within)?
                            .union(&values.subtract(&within)?)?;
                    }
                }
                let stage = from
                    .phase
                    .map_or(Stage::Inputs, |(number, _)| Stage::After(number));
                let departure = from.when()?.flat_range_product(&from.answers.cell)?;
                self.routes.push(Route {
                    channel: Channel {
                        stage,
                        array,
                        from: from.answers.template,
                        to: to.answers.template,
                    },
                    writer: Some(flow.source),
                    reader: Some(flow.sink),
                    delivery: Delivery {
                        values,
                        departure,
                        arrival: to.executors.cell.clone(),
                        late,
                    },
                    lags,
                });
            }
        }
        Ok(())
    }
}

/// `{ a -> b : b comes no earlier than a along any axis }`.
fn in_turn(signs: &[i64]) -> Result<Map> {
    let space = Space::anonymous(signs.len())?;
    let mut ahead = space.universe()?;
    for (axis, sign) in signs.iter().enumerate() {
        ahead = ahead.intersect(
            &PwAff::coordinate(&space, axis)?
                .scale(*sign)?
                .non_negative_set()?,
        )?;
    }
    Ok(ahead.translation()?)
}

/// The elements in the box around all accesses to the array that no instance writes.
fn unwritten(scop: &Scop, array: ArrayId) -> Result<Set> {
    let mut accesses = scop
        .accesses_to(array)
        .filter(|(_, access)| access.writes());
    accesses.try_fold(used_box(scop, array)?, |rest, (_, access)| {
        Ok(rest.subtract(&access.relation.range()?)?.coalesce()?)
    })
}
