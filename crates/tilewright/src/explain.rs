//! `explain`: the model of each region, the schedule that it got, and why.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;
use tilewright_codegen::{Work, phase_loops, plan_loops, statement_text};
use tilewright_isl::{fair_share, with_share};
use tilewright_model::{self as model, Access, Scop, Source, dependences};

use tilewright_tiling::Candidate;

use crate::input::Input;
use crate::pipeline::{self, Decision};
use crate::{Error, Options, progress};

#[derive(Serialize)]
pub struct Explanation {
    regions: Vec<Region>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
struct Region {
    line: usize,
    parameters: Vec<String>,
    assumptions: Vec<String>,
    statements: Vec<Statement>,
    /// `None` if there are too many to list within the budget.
    dependences: Option<Vec<Dependence>>,
    distributions: Vec<String>,
    mapping: Option<tilewright_gpu::Summary>,
    method: &'static str,
    reasons: Vec<String>,
    candidates: Vec<Candidate>,
    tiled_loops: usize,
    budget_exceeded: bool,
    loops: String,
}

#[derive(Serialize)]
struct Statement {
    name: String,
    line: usize,
    body: String,
    domain: String,
    reads: Vec<String>,
    writes: Vec<String>,
    may_writes: Vec<String>,
    reduction: Option<String>,
}

#[derive(Serialize)]
struct Dependence {
    kind: &'static str,
    array: Option<String>,
    source: String,
    sink: String,
    relation: String,
}

pub fn explain(input: &Input, options: &Options) -> Result<Explanation, Error> {
    let (decisions, compiled) = pipeline::analyse(input, options)?;
    let warnings = compiled.map_or_else(|_| input.notes.clone(), |compiled| compiled.warnings);
    of_decisions(input, &decisions, warnings)
}

pub fn of_decisions(
    input: &Input,
    decisions: &[Decision],
    warnings: Vec<String>,
) -> Result<Explanation, Error> {
    progress::stage("listing the dependences and the loops");
    let mut regions = Vec::new();
    for (position, decision) in decisions.iter().enumerate() {
        let explained = with_share(fair_share(decisions.len() - position), || {
            region(&input.source, decision)
        });
        regions.push(explained.map_err(|error| input.error(error, Some(decision.original.span)))?);
    }
    Ok(Explanation { regions, warnings })
}

fn region(source: &Source, decision: &Decision) -> model::Result<Region> {
    let scop = &decision.original;
    let plan = decision.work.plan();
    let dependence = |it: &model::Dependence| {
        let relation = it
            .relation
            .gist_domain(&scop[it.source].domain)?
            .gist_range(&scop[it.sink].domain)?
            .coalesce()?;
        Ok(Dependence {
            kind: it.kind.noun(),
            array: it.array.map(|array| scop[array].name.clone()),
            source: scop[it.source].name.clone(),
            sink: scop[it.sink].name.clone(),
            relation: relation
                .wrap()?
                .drop_unused_params()?
                .unwrap()?
                .with_dim_names(&scop[it.source].iterators)?
                .to_string(),
        })
    };
    let mut distributions = Vec::new();
    let mut loops = plan_loops(plan.scop(), plan.tree())?;
    if let Work::Ranks(distributed) = &decision.work {
        let arrays = plan
            .scop()
            .array_ids()
            .filter(|array| plan.scop()[*array].rank() > 0);
        distributions.extend(
            arrays.map(|array| distributed.partition().describe(array, &plan.scop()[array])),
        );
        if distributed.by_hand().is_none() {
            loops = phase_loops(distributed)?;
        }
        for (number, (phase, local)) in distributed.phases().iter().enumerate() {
            let names = local
                .plan
                .scop()
                .statements
                .iter()
                .map(|it| &it.name)
                .join(", ");
            let views = local.views.iter().map(|view| view.describe(plan.scop()));
            let overlap = (!local.margins.is_empty())
                .then(|| "the interior runs while the halo is on its way".to_owned());
            let notes = phase
                .notes
                .iter()
                .cloned()
                .chain(views)
                .chain(overlap)
                .map(|note| format!("; {note}"))
                .join("");
            distributions.push(format!("phase {number}: {names}{notes}"));
        }
    }
    let statements = scop
        .statements
        .iter()
        .map(|it| statement(source, scop, it))
        .try_collect()?;
    let list = || {
        dependences(scop, &scop.order)?
            .iter()
            .map(dependence)
            .collect::<model::Result<Vec<_>>>()
    };
    let dependences = match with_share(0.5, list) {
        Err(error) if error.is_out_of_budget() => None,
        listed => Some(listed?),
    };
    Ok(Region {
        line: source.position(scop.span.start).0,
        parameters: scop.parameters.clone(),
        assumptions: scop
            .assumptions
            .iter()
            .map(|assumption| assumption.claim.clone())
            .collect(),
        statements,
        dependences,
        distributions,
        mapping: if let Work::Device(offload) = &decision.work {
            Some(offload.mapping().summary()?)
        } else {
            None
        },
        method: decision.method_name(),
        reasons: decision.rationale.reasons.clone(),
        candidates: decision.rationale.candidates.clone(),
        tiled_loops: decision
            .work
            .inner_plans()
            .iter()
            .map(|it| it.tree().tiled_depth())
            .max()
            .unwrap_or(0),
        budget_exceeded: decision.rationale.budget_exceeded,
        loops,
    })
}

fn statement(
    source: &Source,
    scop: &Scop,
    statement: &model::Statement,
) -> model::Result<Statement> {
    let relations = |wanted: fn(&Access) -> bool| {
        let simple = |access: &Access| {
            let relation = access
                .relation
                .gist_domain(&statement.domain)?
                .wrap()?
                .drop_unused_params()?
                .unwrap()?;
            Ok(relation.with_dim_names(&statement.iterators)?.to_string())
        };
        statement
            .accesses
            .iter()
            .filter(|access| wanted(access))
            .map(simple)
            .collect::<model::Result<Vec<_>>>()
    };
    let reduction = statement.reduction.map(|it| {
        format!(
            "{} into {}",
            it.operator.noun(),
            scop[statement.accesses[it.accumulator].array].name
        )
    });
    Ok(Statement {
        name: statement.name.clone(),
        line: source.position(statement.span.start).0,
        body: statement_text(scop, statement)?,
        domain: statement
            .domain
            .to_nothing()?
            .with_dim_names(&statement.iterators)?
            .domain()?
            .drop_unused_params()?
            .to_string(),
        reads: relations(|access| access.exposed)?,
        writes: relations(|access| access.write == model::Write::Must)?,
        may_writes: relations(|access| access.write == model::Write::May)?,
        reduction,
    })
}

/// A heading and its indented lines, or nothing if there are none.
pub fn section(
    out: &mut fmt::Formatter<'_>,
    heading: &str,
    items: impl IntoIterator<Item = impl AsRef<str>>,
) -> fmt::Result {
    let lines = items
        .into_iter()
        .map(|item| {
            item.as_ref()
                .lines()
                .map(|line| format!("  {line}\n"))
                .join("")
        })
        .join("");
    if lines.is_empty() {
        Ok(())
    } else {
        write!(out, "\n{heading}\n{lines}")
    }
}

impl fmt::Display for Statement {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            out,
            "{}, line {}: {}",
            self.name,
            self.line,
            self.body.replace('\n', "\n    ")
        )?;
        let facts = [
            ("domain", std::slice::from_ref(&self.domain)),
            ("reads", &self.reads),
            ("writes", &self.writes),
            ("may write", &self.may_writes),
            ("reduction", self.reduction.as_slice()),
        ];
        facts.iter().try_for_each(|(label, values)| {
            values
                .iter()
                .try_for_each(|value| writeln!(out, "  {label:<10} {value}"))
        })
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, region) in self.regions.iter().enumerate() {
            writeln!(
                out,
                "{}Region at line {}",
                if position > 0 { "\n" } else { "" },
                region.line
            )?;
            section(
                out,
                "Statements",
                region.statements.iter().map(Statement::to_string),
            )?;
            let line = |it: &Dependence| {
                format!(
                    "{:<6} {}{}",
                    it.kind,
                    it.array
                        .iter()
                        .map(|array| format!("on {array}: "))
                        .join(""),
                    it.relation
                )
            };
            let dependences = match &region.dependences {
                None => vec!["too many to list".to_owned()],
                Some(none) if none.is_empty() => vec!["none".to_owned()],
                Some(listed) => listed.iter().map(line).collect(),
            };
            section(out, "Dependences", dependences)?;
            section(out, "Tested at run time", &region.assumptions)?;
            section(out, "Distribution", &region.distributions)?;
            section(
                out,
                "Mapping to the GPU",
                region.mapping.iter().map(ToString::to_string),
            )?;
            let summary = format!(
                "method {}, {} loops tiled, verified",
                region.method, region.tiled_loops
            );
            section(
                out,
                "Schedule",
                [&summary].into_iter().chain(&region.reasons),
            )?;
            let candidate = |it: &Candidate| {
                let cost = it
                    .cost
                    .map_or("isl gave up".to_owned(), |cycles| format!("{cycles:.2e}"));
                format!(
                    "{}: {:<8} {cost}{}",
                    it.statements,
                    it.strategy.name(),
                    if it.chosen {
                        "  chosen, as the cheapest"
                    } else {
                        ""
                    }
                )
            };
            section(
                out,
                "Candidates, with their estimated cycles",
                region.candidates.iter().map(candidate),
            )?;
            section(out, "Loops", [&region.loops])?;
        }
        Ok(())
    }
}
