//! One instance of a statement, given expressions for its coordinates.
//!
//! At the coordinates `c0 + 1, c1`, the statement `B[i][j] = A[i - 1][j]` has the subscripts
//! `c0 + 1, c1` and `c0, c1`. The caller says where the element with such subscripts lies.

use tilewright_isl::Set;
use tilewright_isl::ast::Expr as Index;
use tilewright_model::{self as model, Access, ArrayId, Operand, Result};

use super::index;
use super::terms::computation;
use crate::expr::{Expr, Meaning, Type};
use crate::stmt::{Execution, For, Stmt, if_else, if_then};

/// The instance of `domain` that has the given coordinates.
pub struct Instance<'a> {
    pub domain: &'a Set,
    pub accesses: &'a [Access],
    pub coordinates: &'a [Index],
    /// The C for an element.
    pub locate: &'a dyn Fn(&Place) -> Expr,
}

/// The element that one access of an instance names.
pub struct Place {
    /// The position of the access in its statement.
    pub access: usize,
    pub array: ArrayId,
    pub subscripts: Vec<Subscript>,
}

#[derive(Debug, Clone)]
pub enum Subscript {
    Affine(Index),
    /// Computed from data.
    Data(Expr),
}

impl Subscript {
    pub fn all_affine(indices: &[Index]) -> Vec<Subscript> {
        indices.iter().cloned().map(Subscript::Affine).collect()
    }
}

impl From<&Subscript> for Expr {
    fn from(subscript: &Subscript) -> Expr {
        match subscript {
            Subscript::Affine(index) => index.into(),
            Subscript::Data(value) => value.clone(),
        }
    }
}

impl Instance<'_> {
    pub fn expression(&self, term: &model::Expr<Operand>) -> Result<Expr> {
        computation(term, &|operand, ty| match operand {
            Operand::Access(position) => {
                Ok(self.element(*position)?.marked(Meaning::Access(*position)))
            }
            Operand::Affine(function) => {
                let value = index::evaluate(function, self.domain, self.coordinates)?;
                Ok(with_type(value.into(), ty).marked(Meaning::Affine))
            }
        })
    }

    /// The element that the access of this position names.
    pub fn element(&self, position: usize) -> Result<Expr> {
        let access = &self.accesses[position];
        let mut subscripts = Vec::new();
        for (dimension, subscript) in access.subscripts.iter().enumerate() {
            subscripts.push(match subscript {
                model::Subscript::Affine(function) => {
                    let domain = access.relation.domain()?.intersect(self.domain)?;
                    Subscript::Affine(index::evaluate(function, &domain, self.coordinates)?)
                }
                model::Subscript::Dynamic(term) => {
                    let meaning = Meaning::DataSubscript {
                        access: position,
                        dimension,
                    };
                    Subscript::Data(self.expression(term)?.marked(meaning).cast(Type::LONG))
                }
            });
        }
        Ok((self.locate)(&Place {
            access: position,
            array: access.array,
            subscripts,
        }))
    }

    pub fn block(&self, body: &[model::Stmt<Operand>]) -> Result<Vec<Stmt>> {
        body.iter().map(|part| self.statement(part)).collect()
    }

    fn statement(&self, statement: &model::Stmt<Operand>) -> Result<Stmt> {
        Ok(match statement {
            model::Stmt::Expr(term) => self.expression(term)?.into(),
            model::Stmt::If {
                condition,
                then,
                otherwise,
            } => if_else(
                self.expression(condition)?,
                self.block(then)?,
                self.block(otherwise)?,
            ),
            model::Stmt::For {
                start,
                condition,
                step,
                body,
            } => Stmt::from(For {
                start: self.expression(start)?.into(),
                condition: self.expression(condition)?,
                step: self.expression(step)?,
                body: self.block(body)?,
                execution: Execution::InOrder,
            }),
            model::Stmt::When(instances, term) => {
                let is_chosen = index::membership(instances, self.domain, self.coordinates)?;
                if_then(is_chosen.into(), vec![self.expression(term)?.into()])
            }
        })
    }
}

/// An index with the type that the user's expression had. A variable or a call is a `long` already.
fn with_type(index: Expr, ty: model::Type) -> Expr {
    if ty == model::Type::Long && matches!(index, Expr::Name(_) | Expr::Call(..)) {
        return index;
    }
    index.cast(Type::Number(ty))
}
