//! `explain`: the model of each region, the schedule that it got, and why.
//!
//! The structs here are the result in both forms. Their fields are the keys of `--json`, which
//! users rely on, and their `Display` is the text. These are some of the lines for a stencil:
//!
//! ```text
//! Statements
//!   S0, line 10: V[i] = 0.5 * U[i] + 0.25 * (U[i - 1] + U[i + 1]);
//!     reads      { S0[t, i] -> U[-1 + i] }
//!     writes     { S0[t, i] -> V[i] }
//!
//! Dependences
//!   flow   on V: { S0[t, i] -> S1[t, o1] : -1 + i <= o1 <= 1 + i }
//!
//! Schedule
//!   method diamond, 2 loops tiled, verified
//! ```

mod counts;
mod phases;
mod script;

use std::fmt;
use std::path::PathBuf;

use itertools::Itertools;
use serde::Serialize;
use tilewright_codegen::{Work, phase_loops, plan_loops, statement_text};
use tilewright_comm::Distributed;
use tilewright_driver::{Decision, Error, Input, Target, pipeline};
use tilewright_isl::{Map, Set, fair_share, with_share};
use tilewright_model::{self as model, Access, Scop, dependences};
use tilewright_tiling::Candidate;

use crate::flags::{Flags, count};
use crate::formulas::{self, Formula};
use crate::loop_list::{self, ListedLoop};
use crate::output::{self, section};
use crate::{progress, supervisor};

/// The part of a region's remaining budget that listing its dependences may spend.
const DEPENDENCES_SHARE: f64 = 0.5;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  tilewright explain jacobi_2d.c --tile-size 32")]
pub struct Arguments {
    file: PathBuf,
    /// Fix the number of ranks, as `compile` does; implies --target mpi
    #[arg(long, value_name = "N", value_parser = count())]
    ranks: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print only the plan, as steps that --script takes
    #[arg(long, conflicts_with_all = ["json", "formulas", "latex", "ranks"])]
    as_script: bool,
    #[command(flatten)]
    counts: formulas::Wanted,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Serialize)]
pub struct Explanation {
    regions: Vec<ExplainedRegion>,
    /// For a C file, what became of each loop.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    source_loops: Vec<ListedLoop>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct ExplainedRegion {
    line: usize,
    parameters: Vec<String>,
    /// What the generated code tests before it runs.
    assumptions: Vec<String>,
    statements: Vec<Statement>,
    /// `None` if there are too many to list within the budget.
    dependences: Option<Vec<Dependence>>,
    /// For the MPI target, a line for each array and then one for each phase.
    distributions: Vec<String>,
    /// For the MPI target, the listing of the program that every rank runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    rank_program: Option<String>,
    /// For a GPU target, the kernels and how their loops map to blocks and threads.
    mapping: Option<tilewright_gpu::Summary>,
    /// For ranks with devices, the same for each phase.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    phase_mappings: Vec<tilewright_gpu::Summary>,
    /// Whether the arrays stay on the ranks or on the device after the region.
    is_resident: bool,
    /// The name of the tiling strategy or the fallback that made the plan, such as `diamond`.
    method: &'static str,
    /// For the MPI target, how each phase runs on a rank and its threads.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    phases: Vec<String>,
    reasons: Vec<String>,
    candidates: Vec<Candidate>,
    /// The greatest number of tiled loops around any one statement: a depth, not a count of all.
    tiled_loops: usize,
    budget_exceeded: bool,
    /// The planned loops, as text.
    loops: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    formulas: Option<counts::Counts>,
}

#[derive(Serialize)]
struct Statement {
    name: String,
    line: usize,
    body: String,
    domain: String,
    /// Only the exposed reads, which see a value from before their own instance. The read of `t`
    /// in the body `t = 1; x = t;` is not listed.
    reads: Vec<String>,
    writes: Vec<String>,
    may_writes: Vec<String>,
    reduction: Option<String>,
}

#[derive(Serialize)]
struct Dependence {
    kind: &'static str,
    /// `None` for a dependence that a kernel file gives.
    array: Option<String>,
    source: String,
    sink: String,
    relation: String,
}

pub fn execute(arguments: Arguments) -> Result<(), Error> {
    let options = arguments
        .flags
        .options_on_ranks(arguments.ranks, Target::OpenMp);
    if arguments.as_script && !matches!(options.target, Target::C | Target::OpenMp) {
        output::wrong_call("a script orders the loops of one process: use --target c or openmp");
    }
    supervisor::run(options, |compilation| {
        let input = Input::read(&arguments.file, compilation)?;
        let analysed = pipeline::analyse(&input, compilation)?;
        let warnings = match analysed.compiled {
            Ok(compiled) => compiled.warnings,
            // This error only says that a kernel's statements have no bodies. Such a kernel has a
            // plan and no C, and the plan is all that is explained.
            Err(_) => input.notes.clone(),
        };
        if arguments.as_script {
            let text = script::of_decisions(&input, &analysed.decisions, compilation.options())?;
            output::warn(&warnings);
            return output::print(text.as_bytes());
        }
        let source_loops = loop_list::list(&input, &analysed.decisions, &analysed.declined)?;
        let mut explanation = Explanation {
            source_loops,
            ..of_decisions(&input, &analysed.decisions, warnings)?
        };
        if arguments.counts.any() {
            explanation.add_formulas(&input, &analysed.decisions)?;
        }
        output::warn(&explanation.warnings);
        if arguments.counts.latex {
            return output::print(explanation.latex().as_bytes());
        }
        output::report(&explanation, arguments.json)
    })
}

impl Explanation {
    fn add_formulas(&mut self, input: &Input, decisions: &[Decision]) -> Result<(), Error> {
        progress::stage("counting");
        for (region, decision) in self.regions.iter_mut().zip(decisions) {
            let counts = counts::count(&decision.original, decision.work.plan());
            region.formulas =
                Some(counts.map_err(|error| input.error(error, Some(decision.original.span)))?);
        }
        Ok(())
    }

    fn latex(&self) -> String {
        let mut text = String::new();
        for region in &self.regions {
            let Some(counts) = &region.formulas else {
                continue;
            };
            let remark = format!("The instances of the region at line {}", region.line);
            text += &formulas::latex(&remark, "work", &counts.work);
            for tile in &counts.tiles {
                let remark = format!("The elements in a full tile of {}", tile.describe());
                text += &formulas::latex(&remark, "footprint", &tile.footprint);
            }
        }
        text
    }
}

/// Explains decisions that are already made. The regions share the budget that is left.
pub fn of_decisions(
    input: &Input,
    decisions: &[Decision],
    warnings: Vec<String>,
) -> Result<Explanation, Error> {
    progress::stage("listing the dependences and the loops");
    let mut regions = Vec::new();
    for (position, decision) in decisions.iter().enumerate() {
        let regions_left = decisions.len() - position;
        let share = fair_share(regions_left);
        let region = with_share(share, || explain_region(input, decision))
            .map_err(|error| input.error(error, Some(decision.original.span)))?;
        regions.push(region);
    }
    Ok(Explanation {
        regions,
        source_loops: Vec::new(),
        warnings,
    })
}

fn explain_region(input: &Input, decision: &Decision) -> model::Result<ExplainedRegion> {
    let scop = &decision.original;
    let work = &decision.work;
    let loops = loops(work)?;
    let distributions = match work {
        Work::Ranks(distributed, _) => {
            [array_lines(distributed), phase_lines(distributed)].concat()
        }
        _ => Vec::new(),
    };
    let rank_program = match work {
        Work::Ranks(distributed, _) => Some(distributed.listing()?),
        _ => None,
    };
    let mut statements = Vec::new();
    for statement in &scop.statements {
        statements.push(explain_statement(input, scop, statement)?);
    }
    let dependences = match with_share(DEPENDENCES_SHARE, || list_dependences(scop)) {
        Ok(dependences) => Some(dependences),
        Err(error) if error.is_out_of_budget() => None,
        Err(error) => return Err(error),
    };
    let mapping = match work {
        Work::Device(offload) => Some(offload.mapping().summary()?),
        _ => None,
    };
    let mut phase_mappings = Vec::new();
    let mut phases = Vec::new();
    if let Work::Ranks(distributed, offloads) = work {
        phases = phases::sentences(distributed, !offloads.is_empty());
        for offload in offloads {
            phase_mappings.push(offload.mapping().summary()?);
        }
    }
    let plans = work.inner_plans();
    let in_plans = plans.iter().map(|plan| plan.tree().tiled_depth());
    let in_strips = work.distributed().map(Distributed::loops_in_strips);
    let tiled_loops = in_plans.chain(in_strips).max();
    Ok(ExplainedRegion {
        line: input.line_of(scop.span),
        parameters: scop.parameters.clone(),
        assumptions: scop
            .assumptions
            .iter()
            .map(|assumption| assumption.claim.clone())
            .collect(),
        statements,
        dependences,
        distributions,
        rank_program,
        mapping,
        phase_mappings,
        is_resident: work.is_resident(),
        method: decision.method_name(),
        phases,
        reasons: decision.rationale.reasons.clone(),
        candidates: decision.rationale.candidates.clone(),
        tiled_loops: tiled_loops.unwrap_or(0),
        budget_exceeded: decision.rationale.budget_exceeded,
        loops,
        formulas: None,
    })
}

/// The planned loops as text.
///
/// For the MPI target, these are the loops that a rank runs in each phase. A user may instead
/// order the sends, receives and computation by hand. That order replaces the phases, so the
/// loops of the whole plan are shown, as for the other targets.
fn loops(work: &Work) -> model::Result<String> {
    match work {
        Work::Ranks(distributed, offloads) if distributed.by_hand().is_none() => {
            phase_loops(distributed, offloads)
        }
        _ => plan_loops(work.plan().scop(), work.plan().tree()),
    }
}

/// How each array is dealt to the ranks. Scalars are left out.
pub fn array_lines(distributed: &Distributed) -> Vec<String> {
    let scop = distributed.plan().scop();
    scop.array_ids()
        .filter(|&array| scop[array].rank() > 0)
        .map(|array| distributed.partition().describe(array, &scop[array]))
        .collect()
}

/// For each phase, its statements and how it gets its data.
fn phase_lines(distributed: &Distributed) -> Vec<String> {
    let mut lines = Vec::new();
    for (number, phase) in distributed.phases().iter().enumerate() {
        let summary = phase.summary(distributed.plan().scop());
        lines.push(format!("phase {number}: {summary}"));
    }
    lines
}

fn explain_statement(
    input: &Input,
    scop: &Scop,
    statement: &model::Statement,
) -> model::Result<Statement> {
    let body = statement_text(scop, statement)?;
    let domain = with_iterator_names(&statement.domain, &statement.iterators)?;
    let domain = domain.drop_unused_params()?;
    let reduction = statement.reduction.map(|reduction| {
        let accumulator = statement.accesses[reduction.accumulator].array;
        format!(
            "{} into {}",
            reduction.operator.noun(),
            scop[accumulator].name
        )
    });
    Ok(Statement {
        name: statement.name.clone(),
        line: input.line_of(statement.span),
        body,
        domain: domain.to_string(),
        reads: list_accesses(statement, |access| access.exposed)?,
        writes: list_accesses(statement, |access| access.write == model::Write::Must)?,
        may_writes: list_accesses(statement, |access| access.write == model::Write::May)?,
        reduction,
    })
}

/// The wanted accesses, each without the constraints that the statement's domain has already.
fn list_accesses(
    statement: &model::Statement,
    is_wanted: fn(&Access) -> bool,
) -> model::Result<Vec<String>> {
    let mut relations = Vec::new();
    for access in statement.accesses.iter().filter(|access| is_wanted(access)) {
        let relation = access.relation.gist_domain(&statement.domain)?;
        relations.push(readable(&relation, &statement.iterators)?);
    }
    Ok(relations)
}

/// The dependences, each without the constraints that the two domains have already.
fn list_dependences(scop: &Scop) -> model::Result<Vec<Dependence>> {
    let mut listed = Vec::new();
    for dependence in dependences(scop, &scop.order)? {
        let source = &scop[dependence.source];
        let sink = &scop[dependence.sink];
        let relation = dependence
            .relation
            .gist_domain(&source.domain)?
            .gist_range(&sink.domain)?
            .coalesce()?;
        listed.push(Dependence {
            kind: dependence.kind.noun(),
            array: dependence.array.map(|array| scop[array].name.clone()),
            source: source.name.clone(),
            sink: sink.name.clone(),
            relation: readable(&relation, &source.iterators)?,
        });
    }
    Ok(listed)
}

/// A relation from a statement, with the user's iterators and only the parameters that it uses.
fn readable(relation: &Map, iterators: &[String]) -> model::Result<String> {
    let trimmed = without_unused_parameters(relation)?;
    Ok(trimmed.with_dim_names(iterators)?.to_string())
}

/// Names the dimensions of a set: `{ S[i0, i1] }` becomes `{ S[t, i] }`.
fn with_iterator_names(instances: &Set, iterators: &[String]) -> model::Result<Set> {
    // Only maps have `with_dim_names`, so the names are given to `{ instance -> [] }`.
    let as_map = instances.to_nothing()?;
    Ok(as_map.with_dim_names(iterators)?.domain()?)
}

/// `[n] -> { S[i] -> A[i] }` becomes `{ S[i] -> A[i] }`.
fn without_unused_parameters(relation: &Map) -> model::Result<Map> {
    // Only sets have `drop_unused_params`. isl's `wrap` turns a map into the set of its pairs, and
    // isl's `unwrap`, which is unrelated to Rust's, turns that set back into a map.
    let pairs = relation.wrap()?.drop_unused_params()?;
    Ok(Set::unwrap(&pairs)?)
}

impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.regions.iter().format("\n"))?;
        section(
            out,
            "Your loops",
            self.source_loops.iter().map(ListedLoop::to_string),
        )
    }
}

impl fmt::Display for ExplainedRegion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let statements = self.statements.iter().map(Statement::to_string);
        let dependences = match self.dependences.as_deref() {
            None => vec!["too many to list".to_owned()],
            Some([]) => vec!["none".to_owned()],
            Some(listed) => listed.iter().map(Dependence::to_string).collect(),
        };
        let mut mapping = self.mapping.as_ref().map(ToString::to_string);
        if let Some(text) = &mut mapping
            && self.is_resident
        {
            *text += "the arrays stay on the device: a copy is made only of what one side lacks\n";
        }
        let mut schedule = vec![format!(
            "method {}, {} loops tiled, verified",
            self.method, self.tiled_loops
        )];
        schedule.extend(self.phases.iter().chain(&self.reasons).cloned());
        let candidates = self.candidates.iter().map(candidate_line);

        writeln!(out, "Region at line {}", self.line)?;
        section(out, "Statements", statements)?;
        section(out, "Dependences", dependences)?;
        section(out, "Tested at run time", &self.assumptions)?;
        section(out, "Distribution", &self.distributions)?;
        section(out, "A rank's program", &self.rank_program)?;
        section(out, "Mapping to the GPU", mapping)?;
        for (number, mapping) in self.phase_mappings.iter().enumerate() {
            let heading = format!("Phase {number} on a rank's GPU, which keeps its arrays");
            section(out, &heading, [mapping.to_string()])?;
        }
        section(out, "Schedule", schedule)?;
        section(out, "Candidates, with their estimated cycles", candidates)?;
        if let Some(counts) = &self.formulas {
            section(out, "Instances", counts.work.iter().map(Formula::to_string))?;
            for tile in &counts.tiles {
                let heading = format!("Elements in a full tile of {}", tile.describe());
                section(out, &heading, tile.footprint.iter().map(Formula::to_string))?;
            }
        }
        section(out, "Loops", [&self.loops])
    }
}

impl fmt::Display for Statement {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let body = self.body.replace('\n', "\n    ");
        writeln!(out, "{}, line {}: {body}", self.name, self.line)?;
        let facts = [
            ("domain", std::slice::from_ref(&self.domain)),
            ("reads", &self.reads),
            ("writes", &self.writes),
            ("may write", &self.may_writes),
            ("reduction", self.reduction.as_slice()),
        ];
        for (label, values) in facts {
            for value in values {
                writeln!(out, "  {label:<10} {value}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Dependence {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:<6} ", self.kind)?;
        if let Some(array) = &self.array {
            write!(out, "on {array}: ")?;
        }
        write!(out, "{}", self.relation)
    }
}

fn candidate_line(candidate: &Candidate) -> String {
    let cost = match candidate.cost {
        Some(cycles) => format!("{cycles:.2e}"),
        None => "isl gave up".to_owned(),
    };
    let strategy = candidate.strategy.name();
    let mut line = format!("{}: {strategy:<8} {cost}", candidate.statements);
    if candidate.chosen {
        line += "  chosen, as the cheapest";
    }
    line
}
