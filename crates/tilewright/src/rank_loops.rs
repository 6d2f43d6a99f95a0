//! One rank's Send, Receive and compute statements, in the order of a kernel file's `schedule`.

use tilewright_codegen::Work;
use tilewright_comm::{Distributed, HandSchedule, all_ranks};
use tilewright_formats::{KernelFile, Order, Scan};
use tilewright_isl::{Affine, Dim, Set, UnionMap, UnionSet};
use tilewright_model::{self as model, Span};

use crate::input::Input;
use crate::{Error, Options, Target, pipeline};

/// `None` for a file without a `schedule`. The sizes are the file's, and `r0`, `r1` stay parameters.
pub fn scan(input: &Input) -> Result<Option<Scan>, Error> {
    let Some((kernel, (schedule, span))) = input
        .kernel()
        .and_then(|it| Some((it, it.schedule.as_ref()?)))
    else {
        return Ok(None);
    };
    let scan = || {
        let options = Options {
            target: Target::Mpi,
            ..Options::default()
        };
        let Work::Ranks(distributed) = pipeline::plan_only(input, &kernel.scop, &options)?.work
        else {
            return Ok(None);
        };
        let Some(hand) = distributed.by_hand() else {
            return Ok(None);
        };
        on_rank(kernel, &distributed, hand, schedule, *span).map(Some)
    };
    scan().map_err(|error| input.error(error, Some(*span)))
}

fn on_rank(
    kernel: &KernelFile,
    distributed: &Distributed,
    hand: &HandSchedule,
    schedule: &UnionMap,
    span: Span,
) -> model::Result<Scan> {
    let scop = distributed.plan().scop();
    let grid = &hand.grid;
    let sizes = &kernel.program.sizes;
    if let Some(name) = scop
        .parameters
        .iter()
        .find(|name| sizes.iter().all(|(known, _)| known != *name))
    {
        let message = format!("Send and Receive sets need a value of {name}");
        return Err(model::Error::invalid(
            span,
            message,
            "give it one in `params`",
        ));
    }
    let absent = (grid.axes..hand.axes).map(|axis| (format!("r{axis}"), 0));
    let values: Vec<_> = sizes.iter().cloned().chain(absent).collect();

    let [rank] = Affine::variables("", ["rank"]);
    let terms = grid.strides_on(hand.ranks).into_iter().enumerate();
    let me = terms.fold(Affine::from(0), |sum, (axis, stride)| {
        sum + Affine::parameter(&format!("r{axis}")) * stride as i64
    });
    let mut instances: Vec<Set> = Vec::new();
    for id in scop.statement_ids() {
        let partition = distributed.partition();
        let place = distributed.partition().placement(id);
        let ranks = place.cell.at(sizes)?.apply_range(
            &partition
                .template(place.template)
                .owner(hand.ranks, sizes)?,
        )?;
        instances.push(ranks.intersect_range(&rank.equals(&me).set()?)?.domain()?);
    }
    for part in distributed.traffic(grid, hand.ranks, sizes)? {
        for endpoint in hand
            .endpoints
            .iter()
            .filter(|endpoint| endpoint.array == part.array)
        {
            let set = if endpoint.is_send {
                &part.send
            } else {
                &part.receive
            };
            // `[peer, element]`, with a 0 for each axis that the schedule has and the grid lacks.
            let end = set.rank()? - scop[part.array].rank();
            let element = scop[part.array].rank();
            let all = set.space()?.universe()?.identity()?;
            let mut peer = all.project_out(Dim::Out, end, element)?.project_out(
                Dim::Out,
                0,
                end - grid.axes,
            )?;
            for axis in grid.axes..endpoint.axes {
                let longer = peer.add_dims(Dim::Out, 1)?;
                peer = longer.intersect_range(&longer.space()?.range()?.universe()?.fix(
                    Dim::Set,
                    axis,
                    0,
                )?)?;
            }
            let tuples =
                set.apply(&peer.flat_range_product(&all.project_out(Dim::Out, 0, end)?)?)?;
            instances.push(tuples.with_name(&set.name()?.unwrap_or_default())?);
        }
    }
    let mut times = Vec::new();
    for time in schedule.padded()?.maps()? {
        // At equal times Sends come first, then Receives, then the computation in its original order.
        let name = time.name(Dim::In)?.unwrap_or_default();
        let all = time.space()?.domain()?.universe()?;
        let tie = match scop.statement_named(&name) {
            Some(id) => tilewright_formats::times(scop, &scop.order)?.swap_remove(id.0),
            None => all.identity()?,
        };
        let turn = if scop.statement_named(&name).is_some() {
            2
        } else {
            i64::from(!name.starts_with("Send"))
        };
        let turn = tilewright_isl::PwAff::constant(&all.space()?, turn)?.to_map()?;
        times.push(
            time.flat_range_product(&turn)?
                .flat_range_product(&tie)?
                .at(&values)?,
        );
    }
    let schedule = UnionMap::from_maps(&times)?
        .padded()?
        .intersect_domain(&UnionSet::from_sets(&instances)?)?;
    let context = kernel
        .context
        .at(&values)?
        .intersect(&all_ranks(grid, hand.ranks)?)?;
    Ok(Scan {
        order: Order::map(schedule.intersect_params(&context)?.coalesce()?)?,
        context,
        span,
    })
}
