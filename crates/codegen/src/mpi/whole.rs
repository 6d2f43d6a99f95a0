//! Functions over the elements of an array of which no rank holds all.

use tilewright_c::{Expr, Function, FunctionKind, Stmt, call, name};
use tilewright_comm::{Distributed, is_broadcast, iteration_parameter};
use tilewright_isl::{PwAff, Set, Space};
use tilewright_model::{ArrayId, Range, Result};
use tilewright_partition::{Location, TemplateId};

use super::{block_constants, context, iteration_constants, work_parameters};
use crate::layout::{Layouts, slot};

/// Which of an array's elements a rank visits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visit {
    /// Those that it starts with, copies included.
    Held,
    Owned,
    /// On rank 0 all, a few rows at a time.
    All,
}

/// The part of an array that one call of a function visits.
pub struct Part<'a> {
    pub distributed: &'a Distributed,
    pub array: ArrayId,
    pub visit: Visit,
}

impl Part<'_> {
    /// Those of `elements` that are visited, in terms of the function's constants.
    pub fn of(&self, elements: &Set) -> Result<Set> {
        let scop = self.distributed.plan().scop();
        let partition = self.distributed.partition();
        let is_on_every_rank =
            is_broadcast(scop, self.array) || partition.home(self.array).is_replicated;
        if self.visit == Visit::Held && is_on_every_rank {
            return Ok(elements.clone());
        }
        let owner = match self.visit {
            Visit::All => Location::root(elements)?,
            Visit::Held | Visit::Owned => partition.owner(scop, self.array)?,
        };
        let block = partition.template(owner.template).block("my")?;
        let owned = elements.intersect(&owner.cell.intersect_range(&block)?.domain()?)?;
        if self.visit != Visit::All || elements.rank()? == 0 {
            return Ok(owned);
        }
        let rows = Range {
            first: PwAff::parameter(&Space::unit()?, &iteration_parameter(0))?,
            last: PwAff::parameter(&Space::unit()?, &iteration_parameter(1))?,
        };
        Ok(owned.intersect(&rows.constrain(&owned.space()?, 0)?)?)
    }

    /// The function around loops over [`Part::of`].
    pub fn function(&self, layouts: &Layouts, function: &str, body: Vec<Stmt>) -> Result<Function> {
        let partition = self.distributed.partition();
        let template = match self.visit {
            Visit::All => TemplateId::ROOT,
            Visit::Held | Visit::Owned => {
                let scop = self.distributed.plan().scop();
                partition.owner(scop, self.array)?.template
            }
        };
        let mut constants = iteration_constants(2);
        constants.extend(block_constants(
            partition.template(template),
            "my",
            name("tw_mine"),
        ));
        let body = layouts.around(&constants, body);
        Ok(Function::new(
            FunctionKind::Loops,
            function,
            work_parameters(),
            body,
        ))
    }

    /// The call that has the run-time run that function.
    pub fn call(&self, function: &str) -> Expr {
        let runner = match self.visit {
            Visit::All => "tw_for_rows",
            Visit::Held | Visit::Owned => "tw_for_own",
        };
        let slot = slot(self.distributed.plan().scop(), self.array);
        call!(runner, context().address(), slot, function)
    }
}
