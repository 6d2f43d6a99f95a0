//! One instance of a statement.

use itertools::Itertools;
use tilewright_c::ToC;
use tilewright_isl::Set;
use tilewright_isl::ast;
use tilewright_model::{
    Access, ArrayId, Expr, Leaf, Operand, Result, Scop, Statement, Stmt, Storage, Subscript, Type,
};

use crate::code::Code;
use crate::index;
use crate::layout::Layouts;

/// Prints the instance of `domain` with the given coordinates.
pub struct Instance<'a> {
    pub domain: &'a Set,
    pub accesses: &'a [Access],
    pub coordinates: &'a [ast::Expr],
    pub element: &'a dyn Fn(ArrayId, &[ast::Expr]) -> String,
}

impl Instance<'_> {
    pub fn expression(&self, expr: &Expr<Operand>) -> Result<String> {
        expr.to_c(&|operand, ty| self.operand(operand, ty))
    }

    pub fn operand(&self, operand: &Operand, ty: Type) -> Result<String> {
        match operand {
            Operand::Affine(function) => {
                let value = index::evaluate(function, self.domain, self.coordinates)?;
                let text = index::to_c_operand(&value);
                let is_long =
                    ty == Type::Long && text.starts_with(|first: char| first.is_alphabetic());
                Ok(if is_long {
                    text
                } else {
                    format!("({}){text}", ty.spelling())
                })
            }
            Operand::Access(position) => {
                let access = &self.accesses[*position];
                let subscript = |subscript: &Subscript| match subscript {
                    Subscript::Affine(function) => index::evaluate(
                        function,
                        &access.relation.domain()?.intersect(self.domain)?,
                        self.coordinates,
                    ),
                    Subscript::Dynamic(index) => Ok(index::name(format!(
                        "(long){}",
                        index.to_c_operand(&|operand, ty| self.operand(operand, ty))?
                    ))),
                };
                Ok((self.element)(
                    access.array,
                    &access
                        .subscripts
                        .iter()
                        .map(subscript)
                        .collect::<Result<Vec<_>>>()?,
                ))
            }
        }
    }

    pub fn block(&self, body: &[Stmt<Operand>]) -> Result<Code> {
        Code::build(|code| {
            body.iter()
                .try_for_each(|statement| self.statement(statement, code))
        })
    }

    fn statement(&self, statement: &Stmt<Operand>, code: &mut Code) -> Result<()> {
        let test = |condition: &Expr<Operand>| {
            let text = self.expression(condition)?;
            Ok::<_, tilewright_model::Error>(
                if condition.without_implicit_casts().target().is_some() {
                    format!("({text})")
                } else {
                    text
                },
            )
        };
        match statement {
            Stmt::Expr(expr) => code.line(self.expression(expr)? + ";"),
            Stmt::If {
                condition,
                then,
                otherwise,
            } => code.if_else(
                &test(condition)?,
                &self.block(then)?,
                &self.block(otherwise)?,
            ),
            Stmt::For {
                start,
                condition,
                step,
                body,
            } => {
                let head = format!(
                    "for ({}; {}; {})",
                    self.expression(start)?,
                    test(condition)?,
                    self.expression(step)?
                );
                code.governed(&head, &self.block(body)?);
            }
            Stmt::When(instances, expr) => {
                let chosen = index::to_c(&index::membership(
                    instances,
                    self.domain,
                    self.coordinates,
                )?);
                code.governed(
                    &format!("if ({chosen})"),
                    &Code::of(self.expression(expr)? + ";"),
                );
            }
        }
        Ok(())
    }
}

/// Prints `body`, which is the statement's or a part of it, with the private variables that it uses.
pub fn print(
    scop: &Scop,
    layouts: &Layouts,
    leaf: &Leaf,
    body: &[Stmt<Operand>],
    coordinates: &[ast::Expr],
    code: &mut Code,
) -> Result<()> {
    let statement = &scop[leaf.statement];
    let element = |array, subscripts: &[ast::Expr]| layouts.element(array, subscripts);
    let body = statement.reduction.map_or_else(
        || body.to_vec(),
        |reduction| reduction.without_overflow(body),
    );
    let body = Instance {
        domain: &leaf.instances,
        accesses: &statement.accesses,
        coordinates,
        element: &element,
    }
    .block(&body)?;
    let declare = |array: ArrayId| {
        let ty = scop[array].element.spelling();
        let name = layouts.variable(array);
        Ok(body
            .identifiers()
            .contains(name)
            .then(|| format!("TW_PRIVATE {ty} {name} = 0;")))
    };
    with_private_variables(scop, statement, declare, &body, code)
}

/// Prints `body` after what `declare` gives for each of the statement's private variables.
pub fn with_private_variables(
    scop: &Scop,
    statement: &Statement,
    declare: impl Fn(ArrayId) -> Result<Option<String>>,
    body: &Code,
    code: &mut Code,
) -> Result<()> {
    let arrays = statement.accesses.iter().map(|access| access.array);
    let mut block = Code::default();
    for array in arrays
        .filter(|array| scop[*array].storage == Storage::Private)
        .unique()
    {
        declare(array)?
            .into_iter()
            .for_each(|declaration| block.line(declaration));
    }
    if block.is_empty() {
        code.append(body);
    } else {
        block.append(body);
        code.block("", &block);
    }
    Ok(())
}

/// The statement in terms of its own iterators, with one subscript per dimension.
pub fn statement_text(scop: &Scop, statement: &Statement) -> Result<String> {
    let coordinates = statement.iterators.iter().map(index::name).collect_vec();
    let element = |array: ArrayId, subscripts: &[ast::Expr]| {
        scop[array].name.clone()
            + &subscripts
                .iter()
                .map(|subscript| format!("[{}]", index::to_c(subscript)))
                .join("")
    };
    let instance = Instance {
        domain: &statement.domain,
        accesses: &statement.accesses,
        coordinates: &coordinates,
        element: &element,
    };
    Ok(instance
        .block(&statement.body)?
        .to_string()
        .trim_end()
        .to_owned())
}
