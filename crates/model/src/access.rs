//! Accesses: which element each instance of a statement touches, and how.
//!
//! `A[i] += x[col[i]]` has three accesses. The body names them by position, as `#0 += #2`.
//!
//! ```text
//! #0  { S[i] -> A[i] }    read and written
//! #1  { S[i] -> col[i] }  read
//! #2  { S[i] -> x[k] }    read, for any k, since the subscript #1 comes from data
//! ```

use serde::{Deserialize, Serialize};
use tilewright_isl::{Dim, Map, PwAff, Set};

use crate::error::Result;
use crate::expr::{Expr, Stmt};
use crate::ids::ArrayId;
use crate::source::Span;

/// What one instance of a statement does.
pub type Body = Vec<Stmt<Operand>>;

/// An expression in a statement's body.
pub(crate) type Term = Expr<Operand>;

/// A leaf of a statement's body.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Operand {
    /// The element that the statement's access at this position names.
    Access(usize),
    /// A function of the iterators and parameters.
    Affine(PwAff),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Subscript {
    Affine(PwAff),
    /// Computed from data: the model takes it to be anywhere.
    Dynamic(Expr<Operand>),
}

/// All of a statement's references to one element.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Access {
    pub array: ArrayId,
    pub subscripts: Vec<Subscript>,
    /// `{ instance -> element }`.
    pub relation: Map,
    /// Whether it reads a value from before the instance. `t` in `t = 1; x = t;` does not.
    pub exposed: bool,
    pub write: Write,
    /// Whether data decide if it happens at all, so that making it regardless might do harm.
    pub conditional: bool,
    pub span: Span,
}

/// Whether an instance overwrites the element of an access.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Write {
    No,
    /// Data decide whether it writes, or which element.
    May,
    Must,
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
        match self {
            Subscript::Affine(function) => Some(function),
            Subscript::Dynamic(_) => None,
        }
    }
}

impl Access {
    /// A reference by the instances in `domain`. `Statement::new` finds whether it reads or writes.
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
        self.affine_subscripts().count() == self.subscripts.len()
    }

    /// Whether data have no say in the access, so that it touches just what its relation lists.
    pub(crate) fn is_exact(&self) -> bool {
        self.is_affine() && !self.conditional
    }

    pub fn affine_subscripts(&self) -> impl Iterator<Item = &PwAff> {
        self.subscripts.iter().filter_map(Subscript::affine)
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
