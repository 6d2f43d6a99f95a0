//! One rank's Send, Receive and compute statements, in the order of a kernel file's `schedule`.
//!
//! `codegen` prints their loops. The sizes are the file's, and the rank's coordinates
//! `r0`, `r1`, .. stay parameters. For example, the schedule
//!
//! ```text
//! { Send_B[p, i] -> [0]; Receive_B[p, i] -> [1]; S[i] -> [2] }
//! ```
//!
//! gives a nest over the elements `i` of `B` that go to each peer `p`, a nest over those that
//! arrive, and a loop over the rank's own instances of `S`.

use tilewright_codegen::Work;
use tilewright_comm::{Distributed, HandSchedule, all_ranks};
use tilewright_driver::{Error, Input, Options, Target, pipeline};
use tilewright_formats::{self as formats, KernelFile, Order, Scan};
use tilewright_isl::{Affine, Dim, Map, PwAff, Set, UnionMap, UnionSet};
use tilewright_model::{self as model, Scop, Span};

/// What runs first among statements to which the schedule gives the same time.
#[derive(Clone, Copy)]
enum Priority {
    Send = 0,
    Receive = 1,
    Compute = 2,
}

/// `None` for a file without a `schedule`.
pub fn scan(input: &Input) -> Result<Option<Scan>, Error> {
    let Some(kernel) = input.kernel() else {
        return Ok(None);
    };
    let Some((schedule, span)) = &kernel.schedule else {
        return Ok(None);
    };
    let located = |error| input.error(error, Some(*span));
    let mut options = Options::default();
    options.target = Target::Mpi;
    let decision = pipeline::plan_only(input, &kernel.scop, &options).map_err(located)?;
    if let Work::Ranks(distributed, _) = &decision.work
        && let Some(by_hand) = distributed.by_hand()
    {
        let scan = scan_of_rank(kernel, distributed, by_hand, schedule, *span);
        return Ok(Some(scan.map_err(located)?));
    }
    Ok(None)
}

fn scan_of_rank(
    kernel: &KernelFile,
    distributed: &Distributed,
    by_hand: &HandSchedule,
    schedule: &UnionMap,
    span: Span,
) -> model::Result<Scan> {
    let scop = distributed.plan().scop();
    let sizes = &kernel.program.sizes;
    for name in &scop.parameters {
        if sizes.iter().all(|(known, _)| known != name) {
            let message = format!("Send and Receive sets need a value of {name}");
            return Err(model::Error::invalid(
                span,
                message,
                "give it one in `params`",
            ));
        }
    }
    // The schedule may speak of more axes than the grid has. A rank's coordinate on those is 0.
    let mut values = sizes.clone();
    for absent_axis in by_hand.grid.axes..by_hand.axes {
        values.push((format!("r{absent_axis}"), 0));
    }

    let mut instances = computed_instances(distributed, by_hand, sizes)?;
    instances.extend(message_instances(distributed, by_hand, sizes)?);
    let mut times = Vec::new();
    for time in schedule.padded()?.maps()? {
        times.push(without_ties(scop, &time)?.at(&values)?);
    }
    let schedule = UnionMap::from_maps(&times)?
        .padded()?
        .intersect_domain(&UnionSet::from_sets(&instances)?)?;
    let context = kernel
        .context
        .at(&values)?
        .intersect(&all_ranks(&by_hand.grid, by_hand.ranks)?)?;
    Ok(Scan {
        order: Order::map(schedule.intersect_params(&context)?.coalesce()?)?,
        context,
        span,
    })
}

/// For each statement, the instances that the rank at `r0`, `r1`, .. computes.
fn computed_instances(
    distributed: &Distributed,
    by_hand: &HandSchedule,
    sizes: &[(String, i64)],
) -> model::Result<Vec<Set>> {
    let mut own_number = Affine::from(0);
    for (axis, stride) in by_hand
        .grid
        .strides_on(by_hand.ranks)
        .into_iter()
        .enumerate()
    {
        own_number = own_number + Affine::parameter(&format!("r{axis}")) * stride as i64;
    }
    let [rank] = Affine::variables("", ["rank"]);
    let this_rank = rank.equals(&own_number).set()?;

    let partition = distributed.partition();
    let mut instances = Vec::new();
    for statement in distributed.plan().scop().statement_ids() {
        let placement = partition.placement(statement);
        let cell_of = placement.cell.at(sizes)?;
        let owner_of = partition
            .template(placement.template)
            .owner(by_hand.ranks, sizes)?;
        let rank_of = cell_of.apply_range(&owner_of)?;
        instances.push(rank_of.intersect_range(&this_rank)?.domain()?);
    }
    Ok(instances)
}

/// The rank's Send and Receive sets, as instances of the schedule's `Send_A` and `Receive_A`.
fn message_instances(
    distributed: &Distributed,
    by_hand: &HandSchedule,
    sizes: &[(String, i64)],
) -> model::Result<Vec<Set>> {
    let scop = distributed.plan().scop();
    let mut instances = Vec::new();
    for sets in distributed.traffic(&by_hand.grid, by_hand.ranks, sizes)? {
        for endpoint in &by_hand.endpoints {
            if endpoint.array != sets.array {
                continue;
            }
            let set = if endpoint.is_send {
                &sets.send
            } else {
                &sets.receive
            };
            let subscripts = scop[sets.array].rank();
            instances.push(peer_and_element(
                set,
                subscripts,
                by_hand.grid.axes,
                endpoint.axes,
            )?);
        }
    }
    Ok(instances)
}

/// `{ [peer, 0, .., element] : [.., peer, element] in set }`.
///
/// In `set` the peer has `grid_axes` coordinates, and zeros fill those up to `schedule_axes`.
fn peer_and_element(
    set: &Set,
    subscripts: usize,
    grid_axes: usize,
    schedule_axes: usize,
) -> model::Result<Set> {
    let element_start = set.rank()? - subscripts;
    let peer_start = element_start - grid_axes;
    let identity = set.space()?.universe()?.identity()?;
    let mut peer_of = identity
        .project_out(Dim::Out, element_start, subscripts)?
        .project_out(Dim::Out, 0, peer_start)?;
    for absent_axis in grid_axes..schedule_axes {
        peer_of = peer_of.add_dims(Dim::Out, 1)?;
        let peers = peer_of.space()?.range()?.universe()?;
        peer_of = peer_of.intersect_range(&peers.fix(Dim::Set, absent_axis, 0)?)?;
    }
    let element_of = identity.project_out(Dim::Out, 0, element_start)?;
    let tuples = set.apply(&peer_of.flat_range_product(&element_of)?)?;
    Ok(tuples.with_name(&set.name()?.unwrap_or_default())?)
}

/// `{ x -> [time(x), priority, order(x)] }`, which gives no two instances the same time. The order
/// is the original one for a statement of the kernel, and lexicographic for a Send or a Receive.
fn without_ties(scop: &Scop, time: &Map) -> model::Result<Map> {
    let name = time.name(Dim::In)?.unwrap_or_default();
    let instances = time.space()?.domain()?.universe()?;
    let (priority, order) = match scop.statement_named(&name) {
        Some(statement) => {
            let original = formats::times(scop, &scop.order)?.swap_remove(statement.0);
            (Priority::Compute, original)
        }
        None if name.starts_with("Send") => (Priority::Send, instances.identity()?),
        None => (Priority::Receive, instances.identity()?),
    };
    let priority = PwAff::constant(&instances.space()?, priority as i64)?.to_map()?;
    Ok(time
        .flat_range_product(&priority)?
        .flat_range_product(&order)?)
}
