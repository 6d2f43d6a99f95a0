//! The result of planning one region. Code, reports and pictures are all made from it.

use tilewright_codegen::Work;
use tilewright_comm::Candidate;
use tilewright_model::{self as model, Refusal, Scop, Span};
use tilewright_tiling::Rationale;

/// What became of one region, and why.
pub struct Decision {
    /// The model as it was read, before privatisation.
    pub original: Scop,
    /// The verified plan, and where it runs.
    pub work: Work,
    pub method: Method,
    pub rationale: Rationale,
    /// The distributions that the cost model looked at, best first.
    pub distributions: Vec<Candidate>,
    pub warnings: Vec<Refusal>,
}

/// A region that stays as it is, and why.
#[derive(Debug, Clone)]
pub struct Declined {
    /// Among the file's regions. The instantiations of a template share one span.
    pub position: usize,
    pub span: Span,
    pub reason: Refusal,
}

/// A way to order a region.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// The strategy that was asked for, or the cost model's choice.
    Wanted,
    /// Rectangular tiles of loops that isl's scheduler has made permutable.
    Affine,
    /// Tiles of the loops as they stand, where those are permutable.
    InPlace,
    /// The loops as they stand, on threads and in vector lanes where they can be.
    InOrder,
    /// The loops as they stand. This cannot fail.
    Original,
    /// The `schedule` of a kernel file, with its Sends and Receives.
    ByHand,
    /// The steps of `--script`.
    Script,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Method::Wanted => "chosen",
            Method::Affine => "affine",
            Method::InPlace => "in-place",
            Method::InOrder => "in-order",
            Method::Original => "none",
            Method::ByHand => "by-hand",
            Method::Script => "script",
        }
    }
}

impl Decision {
    /// The method as `explain` names it. Where the parts of a region got different strategies, that
    /// is the most ambitious one.
    pub fn method_name(&self) -> &'static str {
        if self.method != Method::Wanted {
            return self.method.name();
        }
        match self.rationale.strategies.iter().max() {
            Some(strategy) => strategy.name(),
            None => Method::Original.name(),
        }
    }
}

/// A decision together with its code.
pub(crate) struct Printed<Code> {
    pub decision: Decision,
    pub code: Code,
}

/// Makes the code of a plan. isl may give up on that too, so it is part of each attempt at a plan.
pub(crate) type Print<'a, Code> = &'a dyn Fn(&Work) -> model::Result<Code>;
