//! A dry run that finds the range of the subscripts that are computed from data.
//!
//! It is the slice of the program on which those subscripts depend. There is none if that slice
//! would have to write an array of the user's.

use std::collections::BTreeSet;

use tilewright_isl::Set;
use tilewright_model::{
    ArrayId, BinaryOp, Body, Expr, ExprKind, Operand, Result, Scop, Statement, Stmt, Storage,
    Subscript, Type, UnaryOp,
};

use crate::body;
use crate::code::Code;
use crate::layout::{Layouts, slot};
use crate::loops::Scan;

type Term = Expr<Operand>;

pub struct Inspector {
    /// The dimensions that it watches.
    watched: Vec<(ArrayId, usize)>,
    /// The slice of each statement.
    bodies: Vec<Body>,
}

struct Slicer<'a> {
    statement: &'a Statement,
    watched: &'a [(ArrayId, usize)],
    /// The arrays whose values the slice reads.
    needed: &'a mut BTreeSet<ArrayId>,
}

impl Inspector {
    pub fn new(scop: &Scop, watched: Vec<(ArrayId, usize)>) -> Option<Inspector> {
        let mut needed = BTreeSet::new();
        loop {
            let known = needed.len();
            let slice = |statement: &Statement| {
                Slicer {
                    statement,
                    watched: &watched,
                    needed: &mut needed,
                }
                .block(&statement.body)
            };
            let bodies = scop
                .statements
                .iter()
                .map(slice)
                .collect::<Option<Vec<_>>>()?;
            if needed.len() == known {
                let is_scratch = |array: &ArrayId| {
                    scop[*array].rank() == 0 || scop[*array].storage == Storage::Temporary
                };
                return needed
                    .iter()
                    .all(|array| is_scratch(array) || !scop.is_written(*array))
                    .then_some(Inspector { watched, bodies });
            }
        }
    }

    /// Defines `tw_inspect<tag>(tw_size, tw_arrays)`. It works on copies of the scalars.
    pub fn function(&self, scop: &Scop, tag: &str, code: &mut Code) -> Result<()> {
        let layouts = Layouts::new(scop);
        let mut body = Code::default();
        (0..self.watched.len())
            .for_each(|number| body.line(format!("tw_range tw_seen{number} = TW_NO_RANGE;")));
        let order = scop.order.filter(&mut |leaf| {
            Ok((!self.bodies[leaf.statement.0].is_empty()).then(|| leaf.instances.clone()))
        })?;
        Scan::PLAIN.print(
            &order,
            &Set::always()?,
            &mut |leaf, coordinates, code| {
                body::print(
                    scop,
                    &layouts,
                    leaf,
                    &self.bodies[leaf.statement.0],
                    coordinates,
                    code,
                )
            },
            &mut body,
        )?;
        for (number, (array, dimension)) in self.watched.iter().enumerate() {
            body.line(format!(
                "tw_reach(&tw_arrays[{}].used[{dimension}], tw_seen{number}.first, tw_seen{number}.last);",
                slot(scop, *array)
            ));
        }
        let (mut whole, _) = layouts.declarations(&[], &body);
        whole.append(&body);
        code.comment("Finds the subscripts that are computed from data.");
        code.function(
            &format!("TW_LOOPS void tw_inspect{tag}(const long *tw_size, tw_array *tw_arrays)"),
            &whole,
        );
        Ok(())
    }
}

impl Slicer<'_> {
    /// The expression and all below it, subscripts included.
    fn parts<'e>(&'e self, expr: &'e Term) -> Vec<&'e Term> {
        let accesses = expr.leaves().filter_map(|leaf| {
            if let Operand::Access(it) = leaf {
                Some(&self.statement.accesses[*it])
            } else {
                None
            }
        });
        let indices = accesses
            .flat_map(|access| &access.subscripts)
            .filter_map(|it| {
                if let Subscript::Dynamic(index) = it {
                    Some(index)
                } else {
                    None
                }
            });
        expr.walk()
            .chain(indices.flat_map(|index| self.parts(index)))
            .collect()
    }

    fn array(&self, operand: Option<&Operand>) -> Option<ArrayId> {
        if let Operand::Access(position) = operand? {
            Some(self.statement.accesses[*position].array)
        } else {
            None
        }
    }

    fn assigns_needed(&self, expr: &Term) -> bool {
        self.array(expr.target())
            .is_some_and(|array| self.needed.contains(&array))
    }

    /// The expression for the slice to evaluate. It may have no effect but its outermost assignment.
    fn keep(&mut self, expr: &Term, may_assign: bool) -> Option<Term> {
        let parts = self.parts(expr);
        let is_pure = parts
            .iter()
            .skip(usize::from(may_assign))
            .all(|part| part.target().is_none());
        let read: Vec<_> = parts
            .iter()
            .filter_map(|part| self.array(part.leaf()))
            .collect();
        self.needed.extend(read);
        is_pure.then(|| expr.clone())
    }

    fn block(&mut self, body: &[Stmt<Operand>]) -> Option<Body> {
        let mut slice = Body::new();
        for statement in body {
            match statement {
                Stmt::Expr(expr) | Stmt::When(_, expr) if self.assigns_needed(expr) => {
                    slice.extend(self.operands(expr)?);
                    self.keep(expr, true)?;
                    slice.push(statement.clone());
                }
                Stmt::Expr(expr) | Stmt::When(_, expr) => slice.extend(self.visit(expr)?),
                Stmt::If {
                    condition,
                    then,
                    otherwise,
                } => {
                    let then = self.block(then)?;
                    let otherwise = self.block(otherwise)?;
                    slice.extend(self.branch(condition, then, otherwise)?);
                }
                Stmt::For {
                    start,
                    condition,
                    step,
                    body,
                } => {
                    let test = self.visit(condition)?;
                    let mut body = self.block(body)?;
                    slice.extend(self.operands(start)?);
                    if !test.is_empty() || !body.is_empty() || self.assigns_needed(start) {
                        body.splice(0..0, test.clone());
                        let start = self.keep(start, true)?;
                        let step = self.keep(step, true)?;
                        slice.push(Stmt::For {
                            start,
                            condition: self.keep(condition, false)?,
                            step,
                            body,
                        });
                        slice.extend(test);
                    }
                }
            }
        }
        Some(slice)
    }

    fn branch(&mut self, condition: &Term, then: Body, otherwise: Body) -> Option<Body> {
        let mut slice = self.visit(condition)?;
        if !then.is_empty() || !otherwise.is_empty() {
            slice.push(Stmt::If {
                condition: self.keep(condition, false)?,
                then,
                otherwise,
            });
        }
        Some(slice)
    }

    fn operands(&mut self, expr: &Term) -> Option<Body> {
        Some(
            expr.operands()
                .iter()
                .map(|operand| self.visit(operand))
                .collect::<Option<Vec<_>>>()?
                .concat(),
        )
    }

    /// Statements that note each watched subscript that evaluating `expr` would use.
    fn visit(&mut self, expr: &Term) -> Option<Body> {
        let operands = expr.operands();
        match &expr.kind {
            _ if self.assigns_needed(expr) => None,
            ExprKind::Conditional(_) => {
                let then = self.visit(&operands[1])?;
                let otherwise = self.visit(&operands[2])?;
                self.branch(&operands[0], then, otherwise)
            }
            ExprKind::Binary(operator, _) if operator.short_circuits() => {
                let rest = self.visit(&operands[1])?;
                let mut test = operands[0].clone();
                if *operator == BinaryOp::Or {
                    test = Term::new(
                        ExprKind::Unary(UnaryOp::Not, Box::new(test)),
                        Type::Int,
                        expr.span,
                    );
                }
                self.branch(&test, rest, Body::new())
            }
            ExprKind::Leaf(Operand::Access(position)) => {
                let access = &self.statement.accesses[*position];
                let mut slice = Body::new();
                for (dimension, subscript) in access.subscripts.iter().enumerate() {
                    let Subscript::Dynamic(index) = subscript else {
                        continue;
                    };
                    slice.extend(self.visit(index)?);
                    if let Some(number) = self
                        .watched
                        .iter()
                        .position(|it| *it == (access.array, dimension))
                    {
                        let range = Term::new(
                            ExprKind::Real(format!("&tw_seen{number}")),
                            Type::Long,
                            expr.span,
                        );
                        slice.push(Stmt::Expr(Term::new(
                            ExprKind::Call(
                                "tw_see".to_owned(),
                                vec![range, self.keep(index, false)?],
                            ),
                            Type::Int,
                            expr.span,
                        )));
                    }
                }
                Some(slice)
            }
            _ => self.operands(expr),
        }
    }
}
