//! What the report's first screen says of the regions and of the user's loops.

use itertools::Itertools;
use tilewright_driver::fates::{self, Fate, Treatment};
use tilewright_model::Span;
use tilewright_viz::report::{
    Explanation, IN_A_STATEMENT, IN_ORDER, Loop, Obstacle, Overview, RegionSummary,
};

use super::Reporter;
use crate::plot::convert::spelling;
use crate::{Error, Target};

/// The most letters of a loop's text that stand for it.
const LONGEST_HEAD: usize = 60;

fn word(treatment: &Treatment) -> &'static str {
    match treatment {
        Treatment::Distributed => "on ranks",
        Treatment::Offloaded => "on the GPU",
        Treatment::Tiled => "tiled",
        Treatment::Parallel => "on threads",
        Treatment::Vectorised => "in vectors",
    }
}

impl Reporter<'_> {
    pub(super) fn overview(
        &self,
        plans: &[Explanation],
        warnings: &[String],
    ) -> Result<Overview, Error> {
        let decisions = &self.analysed.decisions;
        let loops_of = |decisions, declined| -> Result<Vec<Loop>, Error> {
            let fates = fates::list(self.input, decisions, declined)
                .map_err(|error| self.input.error(error, None))?;
            Ok(fates
                .into_iter()
                .map(|(span, fate)| self.users_loop(span, fate))
                .unique()
                .collect())
        };
        let mut regions = Vec::new();
        for (decision, plan) in decisions.iter().zip(plans) {
            regions.push(RegionSummary {
                place: self.place(decision.original.span),
                statements: decision.original.statements.len(),
                method: decision.method_name().to_owned(),
                loops: loops_of(std::slice::from_ref(decision), &[])?,
                reasons: [&plan.phases[..], &plan.reasons].concat(),
            });
        }
        let machine = match self.options.target {
            Target::C => "one thread",
            Target::OpenMp => "OpenMP threads",
            Target::Mpi => "MPI ranks",
            _ => "a GPU",
        };
        Ok(Overview {
            target: format!("{machine} (--target {})", spelling(&self.options.target)),
            regions,
            loops: loops_of(decisions, &self.analysed.declined)?,
            warnings: warnings
                .iter()
                .map(|warning| self.without_folders(warning))
                .collect(),
        })
    }

    fn users_loop(&self, span: Span, fate: Fate) -> Loop {
        let text = self.input.source.text(span);
        let first_line = text.lines().next().unwrap_or_default();
        let mut found = Loop {
            place: self.place(span),
            head: first_line
                .trim_end_matches(['{', ' '])
                .chars()
                .take(LONGEST_HEAD)
                .collect(),
            treatments: Vec::new(),
            obstacle: None,
        };
        match fate {
            Fate::Compiled(treatments) if treatments.is_empty() => found.treatments.push(IN_ORDER),
            Fate::Compiled(treatments) => found.treatments.extend(treatments.iter().map(word)),
            Fate::InsideStatement => found.treatments.push(IN_A_STATEMENT),
            Fate::LeftAlone(refusal) => {
                found.obstacle = Some(Obstacle {
                    place: self.place(refusal.span.unwrap_or(span)),
                    reason: self.without_folders(&refusal.message),
                    hint: self.without_folders(&refusal.hint),
                });
            }
        }
        found
    }
}
