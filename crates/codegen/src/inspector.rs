//! A dry run that finds the range of the subscripts that are computed from data.
//!
//! The run-time test for overlapping arrays must know which elements a region uses. For
//! `y[i] += x[column[i]]` it learns that from the *inspector* (Saltz, Mirchandaney and Crowley,
//! "Run-time parallelization and scheduling of loops", 1991), which here runs
//! `tw_see(&tw_seen0, column[i])` for each `i`.
//!
//! The inspector is the slice of the program on which those subscripts depend. There is none if
//! that slice would have to write an array of the user's.

use std::collections::BTreeSet;

use tilewright_c::{self as c, Function, FunctionKind, Item, call, name};
use tilewright_isl::Set;
use tilewright_isl::ast::Expr as Index;
use tilewright_model::{
    ArrayId, BinaryOp, Body, Expr, ExprKind, Leaf, Operand, Result, Scop, Statement, Stmt, Storage,
    Subscript, Type, UnaryOp,
};

use crate::body;
use crate::layout::{Layouts, descriptor, longs_parameter};
use crate::loops::Scan;

type Term = Expr<Operand>;

/// In a slice, `tw_see(n, subscript)` notes a subscript of the watched dimension of number `n`.
const SEE: &str = "tw_see";

/// One dimension of an array.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Dimension {
    pub array: ArrayId,
    pub position: usize,
}

pub struct Inspector {
    watched: Vec<Dimension>,
    /// The slice of each statement.
    bodies: Vec<Body>,
}

struct Slicer<'a> {
    statement: &'a Statement,
    watched: &'a [Dimension],
    /// The arrays whose values the slice reads.
    needed: &'a mut BTreeSet<ArrayId>,
}

fn seen(number: impl std::fmt::Display) -> String {
    format!("tw_seen{number}")
}

impl Inspector {
    /// Slices until the arrays that the slice reads grow no more.
    pub fn new(scop: &Scop, watched: Vec<Dimension>) -> Option<Inspector> {
        let mut needed = BTreeSet::new();
        let bodies = loop {
            let known = needed.len();
            let mut bodies = Vec::new();
            for statement in &scop.statements {
                let mut slicer = Slicer {
                    statement,
                    watched: &watched,
                    needed: &mut needed,
                };
                bodies.push(slicer.block(&statement.body)?);
            }
            if needed.len() == known {
                break bodies;
            }
        };
        for array in needed {
            let is_scratch = scop[array].rank() == 0 || scop[array].storage == Storage::Temporary;
            if scop.is_written(array) && !is_scratch {
                return None;
            }
        }
        Some(Inspector { watched, bodies })
    }

    /// `tw_inspect<tag>(tw_size, tw_arrays)`. It works on copies of the scalars.
    pub fn function(&self, scop: &Scop, tag: &str) -> Result<Item> {
        let layouts = Layouts::new(scop);
        let order = scop.order.filter(&mut |leaf| {
            let has_slice = !self.bodies[leaf.statement.0].is_empty();
            Ok(has_slice.then(|| leaf.instances.clone()))
        })?;
        let mut slice = |leaf: &Leaf, coordinates: &[Index]| {
            body::instance(
                scop,
                &layouts,
                leaf,
                &self.bodies[leaf.statement.0],
                coordinates,
            )
        };
        let mut body = Scan::of(scop).tree(&order, &Set::always()?, &mut slice)?;
        c::rewrite_expressions(&mut body, &mut |expr| {
            if let c::Expr::Call(function, arguments) = expr
                && function == SEE
                && let c::Expr::Integer(number, _) = arguments[0]
            {
                arguments[0] = name(seen(number)).address();
            }
        });
        for (number, dimension) in self.watched.iter().enumerate() {
            let range = c::Type::named("tw_range");
            body.insert(number, c::variable(range, seen(number), "TW_NO_RANGE"));
            let used = descriptor(scop, dimension.array).member("used");
            let [first, last] = ["first", "last"].map(|end| name(seen(number)).member(end));
            body.push(
                call!(
                    "tw_reach",
                    used.at(dimension.position).address(),
                    first,
                    last
                )
                .into(),
            );
        }
        let arrays = c::declare(c::Type::named("tw_array").pointer(), "tw_arrays");
        let function = Function::new(
            FunctionKind::Inspector,
            format!("tw_inspect{tag}"),
            vec![longs_parameter("tw_size"), arrays],
            layouts.with_loads(&[], body),
        );
        Ok(function.described("Finds the subscripts that are computed from data."))
    }
}

impl Slicer<'_> {
    /// The expression and all below it, subscripts included.
    fn parts<'e>(&'e self, expr: &'e Term) -> Vec<&'e Term> {
        let mut parts: Vec<_> = expr.walk().collect();
        for leaf in expr.leaves() {
            let Operand::Access(position) = leaf else {
                continue;
            };
            for subscript in &self.statement.accesses[*position].subscripts {
                if let Subscript::Dynamic(index) = subscript {
                    parts.extend(self.parts(index));
                }
            }
        }
        parts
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

    /// The slice of some statements.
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
            ExprKind::Leaf(Operand::Access(position)) => self.subscripts(*position),
            _ => self.operands(expr),
        }
    }

    /// The same for the subscripts of one access.
    fn subscripts(&mut self, access: usize) -> Option<Body> {
        let access = &self.statement.accesses[access];
        let mut slice = Body::new();
        for (position, subscript) in access.subscripts.iter().enumerate() {
            let Subscript::Dynamic(index) = subscript else {
                continue;
            };
            slice.extend(self.visit(index)?);
            let dimension = Dimension {
                array: access.array,
                position,
            };
            if let Some(number) = self.watched.iter().position(|known| *known == dimension) {
                let number = Term::new(ExprKind::Integer(number as i128), Type::Int, index.span);
                let see = ExprKind::Call(SEE.to_owned(), vec![number, self.keep(index, false)?]);
                slice.push(Stmt::Expr(Term::new(see, Type::Int, index.span)));
            }
        }
        Some(slice)
    }
}
