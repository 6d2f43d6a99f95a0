//! A static control part: its arrays, statements and accesses.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};
use tilewright_isl::{Dim, Map, PwAff, Set, UnionMap};

use crate::{
    Binding, Expr, Names, Range, Reduction, Reordering, Result, Span, Stmt, Tree, Type, effects,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StatementId(pub usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ArrayId(pub usize);

/// One of a statement's accesses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AccessId {
    pub statement: StatementId,
    /// Its place in the statement's `accesses`.
    pub position: usize,
}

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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Assumption {
    /// The parameter values that break it.
    pub broken: Set,
    pub claim: String,
}

/// An array of numbers. A scalar is an array of no dimensions.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Array {
    pub name: String,
    pub element: Type,
    /// The declared subscripts of each dimension, where they are known.
    pub extents: Vec<Option<Range>>,
    pub storage: Storage,
    /// Whether the values left in it are read after the region.
    pub live_out: bool,
    /// Where the user's C keeps it.
    pub binding: Option<Binding>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Storage {
    /// It has values before the region.
    External,
    /// The region allocates it.
    Temporary,
    /// A scalar of which each statement instance has its own.
    Private,
}

pub type Body = Vec<Stmt<Operand>>;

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

/// A leaf of a statement's body.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Operand {
    /// The element that the statement's access of this number names.
    Access(usize),
    /// A function of the iterators and parameters.
    Affine(PwAff),
}

impl PartialEq for Operand {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Operand::Access(left), Operand::Access(right)) => left == right,
            (Operand::Affine(left), Operand::Affine(right)) => {
                left.is_obviously_equal(right).unwrap_or(false)
            }
            _ => false,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Subscript {
    Affine(PwAff),
    /// Computed from data: the model takes it to be anywhere.
    Dynamic(Expr<Operand>),
}

impl PartialEq for Subscript {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Subscript::Affine(left), Subscript::Affine(right)) => {
                left.is_obviously_equal(right).unwrap_or(false)
            }
            (Subscript::Dynamic(left), Subscript::Dynamic(right)) => left == right,
            _ => false,
        }
    }
}

impl Subscript {
    pub fn affine(&self) -> Option<&PwAff> {
        if let Subscript::Affine(function) = self {
            Some(function)
        } else {
            None
        }
    }
}

/// All of a statement's references to one element.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Access {
    pub array: ArrayId,
    pub subscripts: Vec<Subscript>,
    /// `{ instance -> element }`.
    pub relation: Map,
    /// Whether it reads a value from before the instance.
    pub exposed: bool,
    pub write: Write,
    /// Whether data decide if it happens at all.
    pub conditional: bool,
    pub span: Span,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Write {
    No,
    May,
    Must,
}

impl Access {
    /// A reference by the instances in `domain`. [`Statement::new`] finds its effect.
    pub fn new(
        array: ArrayId,
        name: &str,
        domain: &Set,
        subscripts: Vec<Subscript>,
        span: Span,
    ) -> Result<Access> {
        let mut relation = domain.to_nothing()?;
        for subscript in &subscripts {
            relation = match subscript {
                Subscript::Affine(function) => relation.flat_range_product(&function.to_map()?)?,
                Subscript::Dynamic(_) => relation.add_dims(Dim::Out, 1)?,
            };
        }
        let relation = relation.with_name(Dim::Out, name)?.coalesce()?;
        Ok(Access {
            array,
            subscripts,
            relation,
            exposed: false,
            write: Write::No,
            conditional: false,
            span,
        })
    }

    /// A write that may not happen counts as reading the old value and writing it back.
    /// That keeps the dataflow exact: every element has one last writer.
    pub fn reads(&self) -> bool {
        self.exposed || self.write == Write::May
    }

    pub fn writes(&self) -> bool {
        self.write != Write::No
    }

    pub fn is_affine(&self) -> bool {
        self.subscripts
            .iter()
            .all(|subscript| subscript.affine().is_some())
    }

    /// The position of this reference in `accesses`, to which it is added if it is new.
    pub fn enter(self, accesses: &mut Vec<Access>) -> Result<usize> {
        for (position, known) in accesses.iter_mut().enumerate() {
            if known.array == self.array
                && known.subscripts == self.subscripts
                && known.relation.is_equal(&self.relation)?
            {
                known.conditional &= self.conditional;
                return Ok(position);
            }
        }
        accesses.push(self);
        Ok(accesses.len() - 1)
    }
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

    /// The statement with only some of its instances.
    pub fn restrict(&mut self, instances: &Set) -> Result<()> {
        self.domain = self.domain.intersect(instances)?.coalesce()?;
        for access in &mut self.accesses {
            access.relation = access.relation.intersect_domain(&self.domain)?;
        }
        Ok(())
    }
}

impl Array {
    pub fn rank(&self) -> usize {
        self.extents.len()
    }
}

impl Scop {
    pub fn require_bodies(&self) -> Result<()> {
        self.statements
            .iter()
            .find(|statement| statement.body.is_empty())
            .map_or(Ok(()), |it| {
                let hint = "give it a `body`; without one a kernel can only be analysed";
                Err(crate::Error::invalid(
                    it.span,
                    format!("{} has no body to compile", it.name),
                    hint,
                ))
            })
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

    /// A statement's accesses to memory that other instances can see.
    pub fn shared_accesses(&self, statement: StatementId) -> impl Iterator<Item = &Access> {
        self[statement]
            .accesses
            .iter()
            .filter(|access| self[access.array].storage != Storage::Private)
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

    /// The access that the statement's reduction updates, if `reordering` lets its updates change places.
    pub fn reorderable_accumulator(
        &self,
        statement: StatementId,
        reordering: Reordering,
    ) -> Option<AccessId> {
        let reduction = self[statement].reduction?;
        if !reduction.is_reorderable(reordering) {
            return None;
        }
        Some(AccessId {
            statement,
            position: reduction.accumulator,
        })
    }

    pub fn is_written(&self, array: ArrayId) -> bool {
        self.accesses_to(array).any(|(_, access)| access.writes())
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
