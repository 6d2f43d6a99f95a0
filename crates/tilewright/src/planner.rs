//! One region from its model to a verified plan: privatise, distribute or map, tile, verify.
//!
//! A cheap plan comes first: the original order, parallel where it can be. The search for a better one then has a
//! share of the budget, and whenever it fails there is something to fall back on.

use tilewright_codegen::{self as codegen, Work};
use tilewright_comm::{Analysis, Candidate, HandSchedule, Residence, Setting};
use tilewright_gpu as gpu;
use tilewright_isl::with_share;
use tilewright_model::verify::Program;
use tilewright_model::{self as model, Refusal, Scop, Span};
use tilewright_partition::{Grid, Request};
use tilewright_tiling::{self as tiling, Rationale, Strategy};

use crate::input::{Contents, Input};
use crate::{Emit, Options, Target, Tiling, progress, ranks};

/// What became of one region, and why.
pub struct Decision {
    pub original: Scop,
    pub work: Work,
    pub method: Method,
    pub rationale: Rationale,
    /// The distributions that the cost model looked at, best first.
    pub distributions: Vec<Candidate>,
    pub warnings: Vec<Refusal>,
}

/// The ways to order a region, from the most ambitious to the one that cannot fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    /// The strategy that was asked for, or the cost model's choice.
    Wanted,
    Affine,
    /// Tiles of the loops as they stand, where those are permutable.
    InPlace,
    /// The loops as they stand, on threads and in vector lanes where they can be.
    InOrder,
    Original,
    ByHand,
}

impl Method {
    pub fn name(self) -> &'static str {
        [
            "chosen", "affine", "in-place", "in-order", "none", "by-hand",
        ][self as usize]
    }
}

impl Decision {
    /// The most ambitious strategy that a part of the region got.
    pub fn method_name(&self) -> &'static str {
        let strategy = self
            .rationale
            .strategies
            .iter()
            .max()
            .filter(|_| self.method == Method::Wanted);
        strategy.map_or(
            if self.method == Method::Wanted {
                "none"
            } else {
                self.method.name()
            },
            |strategy| strategy.name(),
        )
    }
}

/// Makes the text of a plan. That may fail too, so it is part of each attempt.
pub type Print<'p, T> = &'p dyn Fn(&Work) -> model::Result<T>;

/// One way to plan, and the part of the remaining budget that it may have.
#[derive(Clone, Copy)]
struct Attempt {
    method: Method,
    /// Whether phases on ranks may span several steps of the outer loops.
    is_ambitious: bool,
    share: f64,
}

impl Attempt {
    fn name(self) -> String {
        if self.is_ambitious {
            "plan with large phases".to_owned()
        } else {
            format!("{} schedule", self.method.name())
        }
    }
}

pub struct Planner<'a> {
    original: &'a Scop,
    line: usize,
    options: Options,
    tiling: tiling::Options,
    program: Program,
    ranks: Option<(Analysis, Request, Setting)>,
    by_hand: Option<HandSchedule>,
    reasons: Vec<String>,
}

impl<'a> Planner<'a> {
    pub fn new(input: &Input, original: &'a Scop, options: &Options) -> model::Result<Self> {
        let options = &input.tuned(options);
        let mut scop = original.clone();
        let has_ranks = options.target == Target::Mpi;
        if options.target.api().is_some() {
            let defined = if let Contents::C(file) = &input.contents {
                Some(&file.host.names)
            } else {
                None
            };
            codegen::check_portable(&scop, defined)?;
        }
        if has_ranks || options.target.api().is_some() {
            scop.confine()?;
        }
        let (program, reasons) = match input.kernel() {
            Some(_) => (Program::original(scop), Vec::new()),
            None => match with_share(0.3, || tiling::privatise(&scop)) {
                Err(model::Error::GaveUp(failure)) => (
                    Program::original(scop),
                    vec![format!("nothing is privatised: {failure}")],
                ),
                privatised => privatised?,
            },
        };
        let scop = program.scop();
        let residence = if options.is_resident {
            Residence::OwnersInLoop
        } else if input.kernel().is_some() || options.emit == Emit::Library {
            Residence::Owners
        } else {
            Residence::RankZero
        };
        let tiling = options.for_tiler(&input.sizes);
        let analyse = || -> model::Result<_> {
            let request = ranks::request(input, options)?;
            let setting = ranks::setting(input, scop, &request, input.network, tiling.reordering)?;
            Ok((Analysis::new(scop, &request, residence)?, request, setting))
        };
        let ranks = has_ranks.then(analyse).transpose()?;
        let schedule = input
            .kernel()
            .and_then(|kernel| kernel.schedule.as_ref())
            .filter(|_| has_ranks);
        let grid = input.request.grid.clone().unwrap_or(Grid::open(1));
        let by_hand = schedule
            .map(|(schedule, span)| HandSchedule::read(scop, schedule, *span, grid))
            .transpose()?;
        let line = input.source.position(original.span.start).0;
        Ok(Planner {
            original,
            line,
            options: options.clone(),
            tiling,
            program,
            ranks,
            by_hand,
            reasons,
        })
    }

    /// The method that the options ask for.
    fn wanted(&self) -> Method {
        match self.options.tiling {
            _ if self.by_hand.is_some() => Method::ByHand,
            _ if self.options.keeps_schedule() => Method::InOrder,
            Tiling::None if self.options.tile_sizes.is_empty() => Method::Original,
            Tiling::None => Method::InPlace,
            Tiling::Affine => Method::Affine,
            _ => Method::Wanted,
        }
    }

    /// The plan to start from on one process, or `None` if the options ask for no more than that.
    pub fn cheap_plan<T>(&self, print: Print<T>) -> Option<model::Result<(Decision, T)>> {
        let is_all_there_is = match self.wanted() {
            Method::InOrder => self.options.tile_sizes.is_empty(),
            wanted => wanted == Method::Original,
        };
        if is_all_there_is {
            return None;
        }
        let untiled = tiling::Options {
            tile_sizes: Vec::new(),
            ..self.tiling.clone()
        };
        let attempt = |method, share| {
            self.attempt(
                Attempt {
                    method,
                    is_ambitious: false,
                    share,
                },
                &untiled,
                print,
            )
        };
        Some(attempt(Method::InOrder, 0.9).or_else(|_| attempt(Method::Original, 1.0)))
    }

    /// From what was asked for down to what is surest. With a cheap plan in hand, the simplest are not needed.
    fn attempts(&self, has_cheap_plan: bool) -> Vec<Attempt> {
        let wanted = self.wanted();
        let mut attempts = Vec::new();
        if self.ranks.is_some() && wanted != Method::ByHand {
            attempts.push(Attempt {
                method: wanted,
                is_ambitious: true,
                share: 0.75,
            });
        }
        let simpler = [Method::Affine, Method::InPlace, Method::Original]
            .into_iter()
            .filter(|method| *method > wanted);
        let simpler = simpler.filter(|method| *method != Method::Original || !has_cheap_plan);
        for method in [wanted].into_iter().chain(simpler) {
            attempts.push(Attempt {
                method,
                is_ambitious: false,
                share: if method == wanted { 0.8 } else { 0.6 },
            });
        }
        if let Some(last) = attempts.last_mut() {
            last.share = 1.0;
        }
        attempts
    }

    /// The best plan that can be had. When isl gives up or the verifier refuses, it takes a simpler one and says so.
    pub fn search<T>(
        &self,
        cheap: Option<model::Result<(Decision, T)>>,
        print: Print<T>,
    ) -> model::Result<(Decision, T)> {
        let mut setbacks = Vec::new();
        let mut has_given_up = false;
        let mut outcome = Err(tilewright_isl::Error::Budget.into());
        for attempt in self.attempts(cheap.as_ref().is_some_and(Result::is_ok)) {
            // The scheduler that ran out would run out again.
            if attempt.method == Method::Affine && self.wanted() != Method::Affine && has_given_up {
                continue;
            }
            outcome = self.attempt(attempt, &self.tiling, print);
            match &outcome {
                Err(error @ model::Error::GaveUp(_)) => {
                    has_given_up = true;
                    setbacks.push(format!("the {} was given up: {error}", attempt.name()));
                }
                Err(error @ model::Error::Unverified(_)) => {
                    setbacks.push(format!(
                        "the {} was refused by the verifier: {error}",
                        attempt.name()
                    ));
                }
                Err(_) => return outcome,
                Ok(_) => break,
            }
        }
        let (mut decision, text) = match (outcome, cheap) {
            (Err(_), Some(Ok(cheap))) => cheap,
            (outcome, _) => outcome?,
        };
        decision.warnings = setbacks
            .iter()
            .map(|message| self.warning(message.clone()))
            .collect();
        if decision.rationale.budget_exceeded {
            let message = "isl gave up on a part of this region, which has a simpler schedule";
            decision.warnings.push(self.warning(message.to_owned()));
        }
        decision.rationale.budget_exceeded |= has_given_up;
        decision
            .rationale
            .reasons
            .splice(self.reasons.len()..self.reasons.len(), setbacks);
        Ok((decision, text))
    }

    fn attempt<T>(
        &self,
        attempt: Attempt,
        tiling: &tiling::Options,
        print: Print<T>,
    ) -> model::Result<(Decision, T)> {
        progress::stage(format!(
            "the region at line {}: trying the {}",
            self.line,
            attempt.name()
        ));
        with_share(attempt.share, || {
            let decision = with_share(
                if attempt.method == Method::InOrder {
                    0.4
                } else {
                    0.85
                },
                || self.plan(attempt, tiling),
            )?;
            let text = print(&decision.work)?;
            Ok((decision, text))
        })
    }

    fn warning(&self, message: String) -> Refusal {
        let start = self.original.span.start;
        Refusal::new(
            Span::from(start..start + 1),
            message,
            "the result is still right; `tilewright explain` shows the schedule",
        )
    }

    fn plan(
        &self,
        Attempt {
            method,
            is_ambitious,
            ..
        }: Attempt,
        tiling: &tiling::Options,
    ) -> model::Result<Decision> {
        let scop = self.program.scop();
        let options = &self.options;
        let strategy = match method {
            Method::Wanted => self.tiling.strategy,
            Method::Affine => Some(Strategy::Affine),
            _ => Some(Strategy::InPlace),
        };
        let (tiling, reordering) = (
            tiling::Options {
                strategy,
                ..tiling.clone()
            },
            tiling.reordering,
        );
        let mut rationale = Rationale {
            reasons: self.reasons.clone(),
            ..Rationale::default()
        };
        let mut distributions = Vec::new();
        let mut arrange =
            |scop: &Scop, outer: &[_], part: &model::Tree, sizes: &[(String, i64)]| {
                let tiling = tiling::Options {
                    sizes: sizes.to_vec(),
                    ..tiling.clone()
                };
                with_share(0.85, || match method {
                    Method::Original => Ok(part.clone()),
                    Method::InOrder => tiling::in_order(scop, &tiling, outer, part, &mut rationale),
                    _ => tiling::tile(scop, &tiling, outer, part, &mut rationale),
                })
            };
        let mut of_device = Rationale::default();
        let mut find_work = || -> model::Result<Work> {
            if let Some(api) = options.target.api() {
                let may_reorder = strategy != Some(Strategy::InPlace);
                let may_stage = method < Method::InOrder;
                let wishes = gpu::Options {
                    tiling: &tiling,
                    block: &options.block_size,
                    may_reorder,
                    may_stage,
                };
                let mapping = gpu::map(&self.program, &wishes, &mut of_device)?;
                return Ok(Work::Device(Box::new(codegen::Offload::new(mapping, api)?)));
            }
            Ok(match (&self.ranks, self.by_hand.clone()) {
                (Some((analysis, ..)), Some(schedule)) => Work::Ranks(Box::new(schedule.verify(
                    &self.program,
                    analysis.clone(),
                    reordering,
                )?)),
                (Some((analysis, request, setting)), None) => {
                    let setting = Setting {
                        is_ambitious,
                        ..setting.clone()
                    };
                    let scheme;
                    (scheme, distributions) = analysis.choose(scop, request, &setting)?;
                    Work::Ranks(Box::new(scheme.verify(
                        &self.program,
                        None,
                        &setting,
                        &mut arrange,
                    )?))
                }
                (None, _) => {
                    let plan = self
                        .program
                        .schedule(arrange(scop, &[], &scop.order, &tiling.sizes)?, reordering)?;
                    if options.target == Target::C {
                        Work::Serial(plan)
                    } else {
                        Work::Threads(plan)
                    }
                }
            })
        };
        let work = find_work()?;
        rationale.absorb(of_device);
        Ok(Decision {
            original: self.original.clone(),
            work,
            method,
            rationale,
            distributions,
            warnings: Vec::new(),
        })
    }
}
