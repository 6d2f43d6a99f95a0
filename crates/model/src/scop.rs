//! A static control part, or *scop*: statements whose instances are known before they run.
//!
//! Loop bounds and conditions are affine in the iterators and in *parameters*, integers such as `n`
//! that do not change meanwhile. So each statement has a set of instances, its *domain*, such as
//! `{ S[i, j] : 0 <= j <= i < n }`. Whatever depends on data lies inside a statement's body.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};
use tilewright_isl::{Set, UnionMap};

use crate::access::{Access, Body, Operand};
use crate::array::{Array, Storage};
use crate::effects;
use crate::error::{Error, Result};
use crate::expr::{ExprKind, Stmt};
use crate::ids::{AccessId, ArrayId, StatementId};
use crate::names::Names;
use crate::reduction::{Reduction, Reordering};
use crate::source::Span;
use crate::tree::Tree;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Scop {
    pub span: Span,
    /// Integers that are fixed while the region runs.
    pub parameters: Vec<String>,
    /// What must hold at run time for the model to be the program.
    pub assumptions: Vec<Assumption>,
    pub arrays: Vec<Array>,
    pub statements: Vec<Statement>,
    /// The original order, with one leaf per statement.
    pub order: Tree,
    /// Dependences that the user gave in place of the analysis.
    pub given_dependences: Option<UnionMap>,
    /// The identifiers in use.
    pub names: Names,
}

/// A condition on the parameters.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Assumption {
    /// The parameter values that break it.
    pub broken: Set,
    /// What is assumed, such as "no integer wraps around".
    pub claim: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Statement {
    /// Also the name of the domain's tuple.
    pub name: String,
    pub span: Span,
    pub iterators: Vec<String>,
    pub domain: Set,
    pub accesses: Vec<Access>,
    /// Empty when the statement can only be analysed.
    pub body: Body,
    pub reduction: Option<Reduction>,
}

impl Statement {
    /// A statement whose accesses read and write as `body` says.
    pub fn new(
        span: Span,
        iterators: Vec<String>,
        domain: Set,
        mut accesses: Vec<Access>,
        body: Body,
    ) -> Result<Self> {
        effects::derive(&body, &mut accesses);
        let reduction = Reduction::recognise(&body, &accesses);
        Ok(Statement {
            name: domain.name()?.unwrap_or_default(),
            span,
            iterators,
            domain,
            accesses,
            body,
            reduction,
        })
    }

    /// The target and the source, if the statement only copies one element to another of its type.
    pub fn as_copy(&self) -> Option<(&Access, &Access)> {
        let [Stmt::Expr(assignment)] = &self.body[..] else {
            return None;
        };
        let ExprKind::Assign(None, sides) = &assignment.kind else {
            return None;
        };
        let [Some(Operand::Access(target)), Some(Operand::Access(source))] =
            sides.each_ref().map(|side| side.leaf())
        else {
            return None;
        };
        let (target, source) = (&self.accesses[*target], &self.accesses[*source]);
        let is_plain = sides[0].ty == sides[1].ty && target.is_exact() && source.is_exact();
        is_plain.then_some((target, source))
    }

    /// Drops the instances that are not in `instances`.
    pub fn restrict(&mut self, instances: &Set) -> Result<()> {
        self.domain = self.domain.intersect(instances)?.coalesce()?;
        for access in &mut self.accesses {
            access.relation = access.relation.intersect_domain(&self.domain)?;
        }
        Ok(())
    }
}

impl Scop {
    /// Refuses a program that can only be analysed.
    pub fn require_bodies(&self) -> Result<()> {
        for statement in &self.statements {
            if statement.body.is_empty() {
                let message = format!("{} has no body to compile", statement.name);
                let hint = "give it a `body`; without one a kernel can only be analysed";
                return Err(Error::invalid(statement.span, message, hint));
            }
        }
        Ok(())
    }

    pub fn statement_ids(&self) -> impl Iterator<Item = StatementId> + use<> {
        (0..self.statements.len()).map(StatementId)
    }

    pub fn array_ids(&self) -> impl Iterator<Item = ArrayId> + use<> {
        (0..self.arrays.len()).map(ArrayId)
    }

    pub fn statement_named(&self, name: &str) -> Option<StatementId> {
        self.statement_ids().find(|id| self[*id].name == name)
    }

    pub fn array_named(&self, name: &str) -> Option<ArrayId> {
        self.array_ids().find(|id| self[*id].name == name)
    }

    /// Whether different instances see the same memory under the array's name.
    pub(crate) fn is_shared(&self, array: ArrayId) -> bool {
        self[array].storage != Storage::Private
    }

    /// A statement's accesses to memory that other instances can see.
    pub fn shared_accesses(&self, statement: StatementId) -> impl Iterator<Item = &Access> {
        self[statement]
            .accesses
            .iter()
            .filter(|access| self.is_shared(access.array))
    }

    pub fn accesses_to(&self, array: ArrayId) -> impl Iterator<Item = (StatementId, &Access)> {
        let all = self
            .statement_ids()
            .flat_map(|id| self[id].accesses.iter().map(move |access| (id, access)));
        all.filter(move |(_, access)| access.array == array)
    }

    /// All accesses of a statement, those to its private scalars included.
    pub fn access_ids(&self, statement: StatementId) -> impl Iterator<Item = AccessId> + use<> {
        let count = self[statement].accesses.len();
        (0..count).map(move |position| AccessId {
            statement,
            position,
        })
    }

    /// The access that the statement's reduction updates, if `reordering` lets the updates swap.
    pub fn reorderable_accumulator(
        &self,
        statement: StatementId,
        reordering: Reordering,
    ) -> Option<AccessId> {
        let reduction = self[statement].reduction?;
        let array = self[statement].accesses[reduction.accumulator].array;
        let reordering = if self[array].is_reduced_by_user {
            Reordering::All
        } else {
            reordering
        };
        if !reduction.is_reorderable(reordering) {
            return None;
        }
        Some(AccessId {
            statement,
            position: reduction.accumulator,
        })
    }

    /// Whether a clause of the user's lets some reduction round otherwise than in its order.
    pub fn has_users_inexact_reduction(&self) -> bool {
        self.statement_ids().any(|id| {
            let is_inexact = |reduction: Reduction| !reduction.is_reorderable(Reordering::Exact);
            self[id].reduction.is_some_and(is_inexact)
                && self
                    .reorderable_accumulator(id, Reordering::Exact)
                    .is_some()
        })
    }

    /// Whether all elements that the access may name exist, whatever the data are: they lie in a
    /// variable of constant size or in a temporary, or the region also touches them unconditionally.
    pub fn surely_has(&self, access: &Access) -> Result<bool> {
        let array = &self[access.array];
        if !access.is_affine() {
            return Ok(false);
        }
        if array.storage == Storage::Temporary {
            return Ok(true);
        }
        let mut doubtful = access.relation.range()?;
        if array.is_variable_of_constant_size()? {
            doubtful = doubtful.subtract(&array.elements()?)?;
        }
        for (_, other) in self.accesses_to(access.array) {
            if other.is_exact() {
                doubtful = doubtful.subtract(&other.relation.range()?)?;
            }
        }
        Ok(doubtful.is_empty()?)
    }

    /// Whether a statement of `part` writes a scalar that other instances can see.
    pub fn writes_shared_scalar(&self, part: &Tree) -> bool {
        let statements = part.statements().into_iter();
        let mut accesses = statements.flat_map(|id| self.shared_accesses(id));
        accesses.any(|access| access.writes() && access.subscripts.is_empty())
    }

    pub fn is_written(&self, array: ArrayId) -> bool {
        self.accesses_to(array).any(|(_, access)| access.writes())
    }

    /// Whether the region never reads the array, and writes each element at most once, as it does
    /// with the values that a receiver records in each time step.
    pub fn is_record_of_results(&self, array: ArrayId) -> Result<bool> {
        let accesses: Vec<_> = self.accesses_to(array).collect();
        let [(_, only)] = accesses[..] else {
            return Ok(false);
        };
        let is_plain_write = !only.reads() && only.is_affine() && self[array].rank() > 0;
        Ok(is_plain_write && only.relation.reverse()?.is_single_valued()?)
    }
}

macro_rules! index_by {
    ($id:ty, $output:ty, $field:ident) => {
        impl Index<$id> for Scop {
            type Output = $output;
            fn index(&self, id: $id) -> &$output {
                &self.$field[id.0]
            }
        }

        impl IndexMut<$id> for Scop {
            fn index_mut(&mut self, id: $id) -> &mut $output {
                &mut self.$field[id.0]
            }
        }
    };
}

index_by!(StatementId, Statement, statements);
index_by!(ArrayId, Array, arrays);

impl Index<AccessId> for Scop {
    type Output = Access;

    fn index(&self, id: AccessId) -> &Access {
        &self[id.statement].accesses[id.position]
    }
}
