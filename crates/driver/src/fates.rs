//! What became of each loop that the user wrote.
//!
//! A plan's loops are not the user's, but each is a function of the user's counters. In a plan with
//! the loops `floor(i / 32)`, `floor((i + j) / 32)`, `i` and `j`, the user's `i` and `j` are both
//! tiled. If the second runs on threads, both count as parallel, since it depends on both.

use serde::Serialize;
use tilewright_c::{Site, SourceLoop};
use tilewright_codegen::Work;
use tilewright_isl::Dim;
use tilewright_model::verify::Plan;
use tilewright_model::{
    Loop, Mark, Mode, Refusal, Result, Role, Scop, Span, Statement, StatementId, Threads, Tree,
};

use crate::decision::{Decision, Declined};
use crate::input::{Contents, Input};

/// One thing that a plan does with a loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Treatment {
    /// Its statements run on ranks.
    Distributed,
    /// Its statements run on a GPU.
    Offloaded,
    Tiled,
    Parallel,
    Vectorised,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Fate {
    /// It is in a region. With no treatment it runs in order.
    Compiled(Vec<Treatment>),
    /// It is in a region, within one statement of the model or unrolled, or it computes nothing.
    InsideStatement,
    /// It stays in the user's text.
    LeftAlone(Refusal),
}

/// Each loop with its fate, in the order of the text. A loop of a function that is inlined several
/// times may have several.
pub fn list(
    input: &Input,
    decisions: &[Decision],
    declined: &[Declined],
) -> Result<Vec<(Span, Fate)>> {
    let Contents::C(file) = &input.contents else {
        return Ok(Vec::new());
    };
    let mut fates = Vec::new();
    for left in &file.host.left_loops {
        fates.push((left.span, Fate::LeftAlone(left.reason.clone())));
    }
    for (span, reason) in &file.host.left_alone {
        fates.push((*span, Fate::LeftAlone(reason.clone())));
    }
    // The instantiations of a template share their span, and have their decisions in order.
    let mut unclaimed: Vec<_> = decisions.iter().collect();
    for (position, region) in file.regions.iter().enumerate() {
        if input.is_left_alone(region.span) {
            continue;
        }
        let reason = declined
            .iter()
            .find(|declined| declined.position == position);
        let mut spans = unclaimed.iter().map(|decision| decision.original.span);
        let own = spans
            .position(|span| span == region.span)
            .filter(|_| reason.is_none());
        let decision = own.map(|own| unclaimed.remove(own));
        let left_alone = reason.map(|declined| Fate::LeftAlone(declined.reason.clone()));
        let Ok((_, site)) = &region.model else {
            if let Some(fate) = left_alone {
                fates.push((region.span, fate));
            }
            continue;
        };
        for source_loop in &site.loops {
            if let Some(decision) = decision {
                fates.push((source_loop.span, fate_in(decision, source_loop)?));
            } else if let Some(fate) = &left_alone {
                fates.push((source_loop.span, fate.clone()));
            }
        }
    }
    fates.sort_by_key(|(span, _)| span.start);
    Ok(fates)
}

fn statements_in(plan: &Plan, source_loop: &SourceLoop) -> Vec<StatementId> {
    let names = source_loop.statements.iter();
    names
        .filter_map(|name| plan.scop().statement_named(name))
        .collect()
}

fn fate_in(decision: &Decision, source_loop: &SourceLoop) -> Result<Fate> {
    let work = &decision.work;
    let statements = statements_in(work.plan(), source_loop);
    if statements.is_empty() {
        return Ok(Fate::InsideStatement);
    }
    let has_threads = match work {
        Work::Ranks(..) => return Ok(Fate::Compiled(vec![Treatment::Distributed])),
        Work::Device(_) => return Ok(Fate::Compiled(vec![Treatment::Offloaded])),
        Work::Serial(_) => false,
        Work::Threads(_) => true,
    };
    let mut treatments = Vec::new();
    for statement in statements {
        let planned = &work.plan().scop()[statement];
        for coordinate in coordinates_of(planned, &decision.original, source_loop) {
            let tree = work.plan().tree();
            collect_treatments(tree, &[statement], Some(coordinate), &mut treatments)?;
        }
    }
    treatments.retain(|treatment| has_threads || *treatment != Treatment::Parallel);
    treatments.sort();
    treatments.dedup();
    Ok(Fate::Compiled(treatments))
}

/// The coordinates of the statement's instances that stand for the loop. In overlapped tiles the
/// number of the tile is a further one, with the name of the loop that it cuts.
fn coordinates_of(planned: &Statement, original: &Scop, source_loop: &SourceLoop) -> Vec<usize> {
    let own = source_loop.coordinate;
    let mut coordinates = vec![own];
    if let Some(written) = original.statement_named(&planned.name) {
        let names = &planned.iterators;
        let further = original[written].iterators.len()..names.len();
        coordinates.extend(further.filter(|position| names[*position] == names[own]));
    }
    coordinates
}

/// What the loops of `tree` do with the statements. With a `coordinate`, only the loops that depend
/// on it count.
fn collect_treatments(
    tree: &Tree,
    statements: &[StatementId],
    coordinate: Option<usize>,
    found: &mut Vec<Treatment>,
) -> Result<()> {
    let concerns = |around: &Loop| -> Result<bool> {
        for iteration in statements
            .iter()
            .filter_map(|statement| around.iteration.get(statement))
        {
            let depends = match coordinate {
                Some(coordinate) => iteration.involves(Dim::In, coordinate, 1)?,
                None => true,
            };
            if depends {
                return Ok(true);
            }
        }
        Ok(false)
    };
    match tree {
        Tree::Loop(around, _) if concerns(around)? => {
            if let Role::Tiles(_) | Role::Interleaved(_) = around.role {
                found.push(Treatment::Tiled);
            }
            match around.mode {
                Mode::Parallel => found.push(Treatment::Parallel),
                Mode::Vector => found.push(Treatment::Vectorised),
                Mode::Sequential => {}
            }
        }
        Tree::Mark(Mark::OpenTiles(tiles), _) => {
            let shared = match tiles.threads {
                Threads::None => 0,
                Threads::OnFirstLoop => 1,
                Threads::Wavefronts => 2,
            };
            for (position, member) in tiles.members.iter().enumerate() {
                if !concerns(member)? {
                    continue;
                }
                found.push(Treatment::Tiled);
                if position < shared {
                    found.push(Treatment::Parallel);
                }
            }
        }
        // A register tile cuts its rows, steps and columns itself. Threads share the cells.
        Tree::Mark(Mark::Registers(block), nest) => {
            for path in nest.paths() {
                for (position, around) in (block.fixed..).zip(path.loops()) {
                    if !concerns(around)? {
                        continue;
                    }
                    found.push(Treatment::Tiled);
                    if block.is_threaded && !block.step_range().contains(&position) {
                        found.push(Treatment::Parallel);
                    }
                    if block.column_range().contains(&position) {
                        found.push(Treatment::Vectorised);
                    }
                }
            }
        }
        _ => {}
    }
    for child in tree.children() {
        collect_treatments(child, statements, coordinate, found)?;
    }
    Ok(())
}

/// Whether the plan does anything that the C compiler would not do with the original.
pub(crate) fn gains_anything(work: &Work) -> Result<bool> {
    let (Work::Serial(plan) | Work::Threads(plan)) = work else {
        return Ok(true);
    };
    let mut treatments = Vec::new();
    collect_treatments(
        plan.tree(),
        &plan.tree().statements(),
        None,
        &mut treatments,
    )?;
    Ok(!treatments.is_empty())
}

/// A loop that the user's OpenMP shares among threads, and of which the plan runs a deepest
/// statement on one thread.
pub(crate) fn loop_that_loses_threads(work: &Work, site: &Site) -> Result<Option<Span>> {
    let (Work::Serial(plan) | Work::Threads(plan)) = work else {
        return Ok(None);
    };
    let depth = |statement: &StatementId| plan.scop()[*statement].iterators.len();
    for source_loop in site.loops.iter().filter(|found| found.has_users_threads) {
        let statements = statements_in(plan, source_loop);
        let deepest = statements.iter().map(depth).max();
        // Without a statement of its own, the loop runs in order inside one.
        let mut is_lost = source_loop.statements.is_empty();
        for statement in statements
            .iter()
            .filter(|statement| Some(depth(statement)) == deepest)
        {
            let mut treatments = Vec::new();
            collect_treatments(plan.tree(), &[*statement], None, &mut treatments)?;
            is_lost |=
                matches!(work, Work::Serial(_)) || !treatments.contains(&Treatment::Parallel);
        }
        if is_lost {
            return Ok(Some(source_loop.span));
        }
    }
    Ok(None)
}
