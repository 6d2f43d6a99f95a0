//! What the ranks need from each other, what the program sends, and why the two differ.

use itertools::Itertools;
use tilewright_comm::{Distributed, ExchangePoint, ViewKind};
use tilewright_driver::Decision;
use tilewright_model::{Result, Source};
use tilewright_viz::messages::{self, Matrix};
use tilewright_viz::{Canvas, Heading, Picture, counted};

use super::convert::refused;
use super::defaults::Sizes;
use super::{heading, ranks};

/// The sums over one run of each of some regions.
#[derive(Default)]
pub struct Volumes {
    needed: Vec<Vec<u64>>,
    pub sent: Vec<Vec<u64>>,
    /// Why what is sent is not what is needed.
    reasons: Vec<String>,
}

impl Volumes {
    /// Those of one region. One that runs on rank 0 alone moves nothing.
    pub fn of(decision: &Decision, ranks: usize, sizes: &Sizes) -> Result<Volumes> {
        let Some(distributed) = decision.work.distributed() else {
            return Ok(Volumes::default());
        };
        messages::check_rank_count(ranks).map_err(refused)?;
        let volume = distributed.volume(ranks, sizes)?;
        let unsigned = |matrix: &[Vec<i64>]| {
            let rows = matrix.iter();
            rows.map(|row| row.iter().map(|&count| count as u64).collect())
                .collect()
        };
        Ok(Volumes {
            needed: unsigned(&volume.needed),
            sent: unsigned(&volume.sent),
            reasons: if volume.sent == volume.needed {
                Vec::new()
            } else {
                reasons(distributed)?
            },
        })
    }

    pub fn sum(all: Vec<Volumes>, ranks: usize) -> Volumes {
        let mut needed = vec![vec![0; ranks]; ranks];
        let mut sent = needed.clone();
        for volumes in &all {
            add(&mut needed, &volumes.needed);
            add(&mut sent, &volumes.sent);
        }
        let reasons = all
            .into_iter()
            .flat_map(|volumes| volumes.reasons)
            .unique()
            .collect();
        Volumes {
            needed,
            sent,
            reasons,
        }
    }

    pub fn heading(&self, source: &Source, sizes: &Sizes) -> Heading {
        let mut heading = heading("Messages", source, sizes);
        heading.notes.extend([
            counted(self.sent.len(), "rank"),
            "without the first scatter and the last gather".into(),
        ]);
        heading
    }

    /// What is needed, and beside it what is sent where that differs.
    pub fn picture(&self, canvas: &Canvas, heading: &Heading) -> Picture {
        let mut matrices = vec![Matrix {
            name: "Needed".to_owned(),
            unit: "value",
            counts: self.needed.clone(),
        }];
        if self.sent != self.needed {
            matrices.push(Matrix {
                name: "Sent".to_owned(),
                unit: "element",
                counts: self.sent.clone(),
            });
        }
        messages::picture(canvas, heading, &matrices, &self.reasons)
    }
}

fn add(sum: &mut [Vec<u64>], matrix: &[Vec<u64>]) {
    for (total, count) in sum.iter_mut().flatten().zip(matrix.iter().flatten()) {
        *total = total.saturating_add(*count);
    }
}

/// What in this plan makes it send more or less than each needed value once.
fn reasons(distributed: &Distributed) -> Result<Vec<String>> {
    let mut reasons =
        vec!["Needed counts each value once, as if every instance ran in its owner's block."];
    if ranks::skips_rank_zero(distributed, ExchangePoint::Inputs) {
        reasons.push("Rank 0 is sent less: it has the initial values in your own arrays.");
    }
    for phase in distributed.phases() {
        for view in &phase.views {
            reasons.push(match view.kind {
                ViewKind::Halo => {
                    "With deep halos a rank computes values that it would else be sent, and fetches whole boxes to start from."
                }
                ViewKind::ReadOnly => "Operands travel as whole boxes, anew for each step that reads them.",
                ViewKind::Reduced(_) => "Ranks send partial results, and not each value that is added up.",
                ViewKind::Redistributed => "An array moves to another layout and back.",
            });
        }
        let scop = distributed.plan().scop();
        for (statement, executors) in phase
            .plan
            .scop()
            .statements
            .iter()
            .zip(&phase.all_executors)
        {
            let placement = scop
                .statement_named(&statement.name)
                .map(|id| distributed.partition().placement(id));
            let is_in_place = match placement {
                Some(placement) => {
                    placement.template == phase.template && executors.is_subset(&placement.cell)?
                }
                None => true,
            };
            if !is_in_place {
                reasons
                    .push("Some instances run outside their owner's block, so other values cross.");
            }
        }
    }
    Ok(reasons.into_iter().map(String::from).collect())
}
