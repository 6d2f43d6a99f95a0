//! Which loops stay on the host, and which become the threads of a kernel.
//!
//! Each strongly connected group of statements is a kernel if it has a loop that no dependence
//! crosses. Otherwise one loop goes to the host, and the groups inside it are tried again. Of the
//! ways to do that, the one with the fewest sequential loops wins.
//!
//! ```text
//! A[i][j] = A[i - 1][j + 1] + A[i - 1][j]        i on the host, j threads
//! A[i][j] = A[i - 1][j] + A[i][j - 1]            i + j on the host, i threads
//! ```

use tilewright_model::{Loop, Result, Scop, Tree};
use tilewright_tiling::{Constraints, Rationale, outer_band, pivot_pieces};

use crate::attempt::attempt;
use crate::fusion::fuse_neighbours;
use crate::loops::{common_loops, determines, inside, prune};
use crate::options::Input;
use crate::panels::{self, PANEL_STEPS, in_convex_pieces};
use crate::products::map_product;
use crate::stage::{Stage, Threads};
use crate::threads::find_threads;

/// Whether a search may skew loops. Skewing is tried at one depth only, to keep the search small.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Skewing {
    Allowed,
    Forbidden,
}

/// Some statements within one iteration of the loops on the host.
#[derive(Clone, Copy)]
struct Group<'a> {
    host: &'a [Loop],
    /// The statements in their original order.
    part: &'a Tree,
    constraints: &'a Constraints,
}

/// The stages of the whole region, whose dependences are `constraints`.
pub fn find_stages(
    input: Input,
    constraints: &Constraints,
    rationale: &mut Rationale,
) -> Result<Vec<Stage>> {
    let region = Group {
        host: &[],
        part: &input.scop.order,
        constraints,
    };
    let skewing = if input.options.may_reorder {
        Skewing::Allowed
    } else {
        Skewing::Forbidden
    };
    distribute(input, region, skewing, rationale)
}

/// The stages of each strongly connected component of `whole`, in order.
fn distribute(
    input: Input,
    whole: Group,
    skewing: Skewing,
    rationale: &mut Rationale,
) -> Result<Vec<Stage>> {
    let mut stages = Vec::new();
    for component in whole.constraints.components(&whole.part.statements()) {
        let group = Group {
            host: whole.host,
            part: &prune(whole.host, &whole.part.only(&component)?)?,
            constraints: &whole.constraints.among(&component),
        };
        stages.extend(map_component(input, group, skewing, rationale)?);
    }
    fuse_neighbours(input.scop, whole.host, stages, whole.constraints, rationale)
}

/// The stages of one strongly connected group.
fn map_component(
    input: Input,
    group: Group,
    skewing: Skewing,
    rationale: &mut Rationale,
) -> Result<Vec<Stage>> {
    let Input { scop, options } = input;
    if options.may_stage {
        let search = || map_product(input, group.host, group.part);
        if let Some(product) = attempt("a register tile", rationale, search)?.flatten() {
            return Ok(vec![Stage::Product(Box::new(product))]);
        }
    }
    let threads = group.threads_among(scop, &common_loops(group.part))?;
    let has_enough_threads = has_enough(&threads);
    let plain = Stage::Threads(threads);
    let Tree::Loop(outer, _) = group.part else {
        return Ok(vec![plain]);
    };
    if has_enough_threads {
        return Ok(vec![plain]);
    }
    if options.may_reorder && !plain.is_parallel() && !group.host.is_empty() {
        let pieces = split_at_pivots(scop, group, rationale)?;
        if pieces.iter().any(Stage::is_parallel) {
            return Ok(pieces);
        }
    }
    if group.part.depth() == 1 {
        return Ok(vec![plain]);
    }
    let mut best = plain;
    for way in other_ways(input, group, outer, skewing, rationale)? {
        if is_better(&way, &best) {
            best = way;
        }
    }
    if let Stage::Host(steps, _) = &best
        && options.may_reorder
        && options.may_stage
        && group.part.depth() > 2
    {
        let mut reasons = Rationale::default();
        let search = || in_panels(input, group, steps, &mut reasons);
        if let Some(panels) = attempt("cutting panels", rationale, search)?.flatten() {
            rationale.absorb(reasons);
            best = panels;
        }
    }
    Ok(vec![best])
}

/// The group with the loop `steps` on the host, cut into panels that each end with a product.
fn in_panels(
    input: Input,
    group: Group,
    steps: &Loop,
    rationale: &mut Rationale,
) -> Result<Option<Stage>> {
    let scop = input.scop;
    let Some(panels) = panels::divide(scop, group.host, steps, group.part, group.constraints)?
    else {
        return Ok(None);
    };
    let host = inside(group.host, &panels.around);
    let Some(product) = map_product(input, &host, &panels.late)? else {
        return Ok(None);
    };
    let early = Group {
        host: &host,
        part: &panels.early,
        constraints: &group.constraints.restricted_to(&panels.early)?,
    };
    let step_by_step = on_host(input, early, steps, Skewing::Forbidden, rationale)?;
    let mut stages = in_convex_pieces(step_by_step)?;
    stages.push(Stage::Product(Box::new(product)));
    let update = &scop[panels.late.statements()[0]].name;
    rationale.add_reason(format!(
        "{update}: outside a panel of {PANEL_STEPS} steps, the updates are made as one product"
    ));
    Ok(Some(Stage::Host(panels.around, stages)))
}

/// Whether a kernel has enough threads to end the search. A single parallel loop around two or more
/// sequential loops is not enough, because another mapping may have more threads.
fn has_enough(threads: &Threads) -> bool {
    match threads.loops.len() {
        0 => false,
        1 => threads.body.depth() < 2,
        _ => true,
    }
}

fn is_better(way: &Stage, other: &Stage) -> bool {
    way.is_parallel() && (!other.is_parallel() || way.sequential_loops() < other.sequential_loops())
}

/// Other mappings of the group that may have more threads, the simplest first. The search ends as
/// soon as a mapping has at most one sequential loop.
fn other_ways(
    input: Input,
    group: Group,
    outer: &Loop,
    skewing: Skewing,
    rationale: &mut Rationale,
) -> Result<Vec<Stage>> {
    let can_improve = |ways: &[Stage]| ways.iter().all(|way| way.sequential_loops().all > 1);
    let mut ways = vec![on_host(input, group, outer, Skewing::Forbidden, rationale)?];
    if skewing == Skewing::Forbidden || !can_improve(&ways) {
        return Ok(ways);
    }
    let search = || outer_band(group.host, group.part, group.constraints);
    let band = attempt("skewing", rationale, search)?.unwrap_or_default();
    ways.push(Stage::Threads(group.threads_among(input.scop, &band)?));
    for around in band.iter().chain(&wavefronts(&band, group.part)?) {
        if can_improve(&ways) && !determines(group.host, around, group.part)? {
            ways.push(on_host(
                input,
                group,
                around,
                Skewing::Forbidden,
                rationale,
            )?);
        }
    }
    if can_improve(&ways) && group.part.depth() > 2 {
        ways.push(on_host(input, group, outer, Skewing::Allowed, rationale)?);
    }
    Ok(ways)
}

/// The group with the loop `around` on the host.
fn on_host(
    input: Input,
    group: Group,
    around: &Loop,
    skewing: Skewing,
    rationale: &mut Rationale,
) -> Result<Stage> {
    let in_iteration = Group {
        host: &inside(group.host, around),
        part: group.part,
        constraints: &group.constraints.within(around)?,
    };
    let inner = distribute(input, in_iteration, skewing, rationale)?;
    Ok(Stage::Host(around.clone(), inner))
}

/// A kernel for each piece of a nest whose loops are independent on either side of a pivot. There
/// are none for any other nest.
fn split_at_pivots(scop: &Scop, group: Group, rationale: &mut Rationale) -> Result<Vec<Stage>> {
    let search = || pivot_pieces(scop, group.host, group.part, group.constraints);
    let mut stages = Vec::new();
    for piece in attempt("splitting", rationale, search)?.unwrap_or_default() {
        if piece.instances.is_empty()? {
            continue;
        }
        let nest = group
            .part
            .filter(&mut |_| Ok(Some(piece.instances.clone())))?;
        let nest = prune(group.host, &nest)?;
        let constraints = group.constraints.restricted_to(&nest)?;
        let threads = find_threads(scop, group.host, &common_loops(&nest), &nest, &constraints)?;
        stages.push(Stage::Threads(threads));
    }
    Ok(stages)
}

/// The wavefront loops of a permutable band: `i + j` and `i + j + k` for the band `i, j, k`.
fn wavefronts(band: &[Loop], part: &Tree) -> Result<Vec<Loop>> {
    let Some((first, others)) = band.split_first() else {
        return Ok(Vec::new());
    };
    let statements = part.statements();
    let mut sum = first.clone();
    sum.iteration.retain(|id, _| statements.contains(id));
    let mut sums = Vec::new();
    for member in others {
        sum = sum.map(|id, function| function.add(member.of(id)))?;
        sums.push(sum.clone());
    }
    Ok(sums)
}

impl Group<'_> {
    fn threads_among(self, scop: &Scop, candidates: &[Loop]) -> Result<Threads> {
        find_threads(scop, self.host, candidates, self.part, self.constraints)
    }
}

#[cfg(test)]
mod tests {
    use crate::examples::{Example, SQUARE};

    #[test]
    fn a_loop_that_carries_all_dependences_runs_on_the_host() {
        let kernels =
            Example::new(&[(SQUARE, "A[i][j] = A[i - 1][j + 1] + A[i - 1][j];")]).kernels();
        assert_eq!(kernels[0].host_loops, ["i"]);
        assert_eq!(kernels[0].axes, ["j"]);
    }

    #[test]
    fn a_recurrence_along_both_loops_runs_in_wavefronts() {
        let kernels = Example::new(&[(SQUARE, "A[i][j] = A[i - 1][j] + A[i][j - 1];")]).kernels();
        assert_eq!(kernels[0].host_loops, ["i + j"]);
        assert_eq!(kernels[0].axes.len(), 1);
    }

    #[test]
    fn each_side_of_a_pivot_gets_a_kernel() {
        let domain = "S[k, i] : 0 <= k < N and 0 <= i < N";
        let kernels = Example::new(&[(domain, "A[i] = A[i] + A[k];")]).kernels();
        let axes: Vec<_> = kernels.iter().map(|kernel| kernel.axes.len()).collect();
        assert_eq!(axes, [1, 0, 1]);
    }

    #[test]
    fn twenty_four_and_twenty_five_statements_are_skewed_alike() {
        for count in [24, 25] {
            let mut statements = Vec::new();
            let mut times = Vec::new();
            for number in 0..count {
                let previous = (number + count - 1) % count;
                let domain = format!("S{number}[i, j] : 1 <= i < N and 1 <= j < N");
                let body =
                    format!("A{number}[i][j] = A{number}[i][j - 1] + A{previous}[i - 1][j];");
                statements.push((domain, body));
                times.push(format!("S{number}[i, j] -> [i, j, {number}]"));
            }
            let kernels = Example::ordered(&times.join("; "), &statements).kernels();
            assert_eq!(kernels[0].host_loops, ["i + j"]);
        }
    }
}
