//! The region's syntax as domains, accesses and a schedule tree.

mod arrays;
mod bodies;
mod flat;
mod loops;
mod parameters;
mod prune;
pub mod syntax;
mod windows;

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_c::{Address, Guard, Site, ToC};
use tilewright_isl::{Set, Space};
use tilewright_model::{
    Array, ArrayId, Assumption, BinaryOp, Error, ExprKind, Leaf, Names, Result, Scop, Span,
    Statement, StatementId, Tree, Type, UnaryOp, check_bounds,
};

use crate::syntax::{Expr, Place, RegionSyntax, Stmt, Variable, VariableId};

const MOST_STATEMENTS: usize = 1000;

struct Extractor {
    variables: Vec<Variable>,
    /// The origins of all arrays and scalars that the region assigns.
    written: Vec<Place>,
    /// The variables that are read anywhere but inside a loop that they count.
    read_freely: Vec<VariableId>,
    flat: flat::Shapes,

    /// The counters of the loops around the current statement.
    counters: Vec<VariableId>,
    /// Integer variables that now equal an expression of counters and parameters.
    known: BTreeMap<VariableId, Expr>,
    /// The data-dependent condition around the current statement.
    guard: Option<Expr>,
    /// Whether data decide if the current expression is evaluated.
    is_conditional: bool,

    names: Names,
    parameters: Vec<(Expr, String)>,
    assumptions: Vec<Assumption>,
    origins: Vec<Place>,
    objects: Vec<Place>,
    arrays: Vec<Array>,
    statements: Vec<Statement>,
    /// The statements that leave a counter's final value in its variable.
    exits: Vec<StatementId>,
    guards: Vec<Guard>,
    addresses: BTreeMap<ArrayId, Address>,
}

pub fn extract(mut region: RegionSyntax) -> Result<(Scop, Site)> {
    let read = region
        .statements
        .iter()
        .flat_map(loops::read_freely)
        .collect_vec();
    let is_needed = |id: VariableId| region.variables[id.0].is_read_later || read.contains(&id);
    region.statements = windows::unroll(&region.statements, false, &is_needed);
    let mut flat = flat::Shapes::default();
    // The rows of a flat array are known only once all its subscripts have been seen.
    loop {
        let mut extractor = Extractor::new(&region, flat);
        let order = extractor.block(&region.statements, &Space::anonymous(0)?.universe()?)?;
        if extractor.flat.settle() {
            return extractor.finish(&region, order);
        }
        flat = extractor.flat;
    }
}

impl Extractor {
    fn new(region: &RegionSyntax, flat: flat::Shapes) -> Self {
        let mut names = Names::default();
        for expr in region.statements.iter().flat_map(Stmt::subexpressions) {
            if let ExprKind::Call(function, _) = &expr.kind {
                names.reserve(function);
            }
        }
        let targets = region.statements.iter().flat_map(Stmt::targets);
        Extractor {
            variables: region.variables.clone(),
            written: targets
                .filter_map(Expr::leaf)
                .map(Place::origin)
                .dedup()
                .collect(),
            read_freely: region
                .statements
                .iter()
                .flat_map(loops::read_freely)
                .unique_by(|id| id.0)
                .collect(),
            flat,
            counters: Vec::new(),
            known: BTreeMap::new(),
            guard: None,
            is_conditional: false,
            names,
            parameters: Vec::new(),
            assumptions: Vec::new(),
            origins: Vec::new(),
            objects: Vec::new(),
            arrays: Vec::new(),
            statements: Vec::new(),
            exits: Vec::new(),
            guards: region.guards.clone(),
            addresses: BTreeMap::new(),
        }
    }

    fn block(&mut self, statements: &[Stmt], domain: &Set) -> Result<Tree> {
        let mut children = Vec::new();
        let mut rest = statements;
        while let Some(first) = rest.first() {
            let group;
            (group, rest) = rest.split_at(self.group_length(rest));
            children.push(match first {
                _ if group.len() > 1 => self.statement(group, domain)?,
                Stmt::For(header) if !self.has_data_bounds(header) => {
                    self.for_loop(header, domain)?
                }
                Stmt::If {
                    condition,
                    then,
                    otherwise,
                    ..
                } => self.branch(first, condition, [then, otherwise], domain)?,
                _ => self.statement(group, domain)?,
            });
        }
        Ok(Tree::sequence(children))
    }

    /// How many statements become one: those that pass a scalar to each other with no loop of the
    /// model between them, so that the scalar needs no storage. Outside all loops, any do.
    fn group_length(&self, statements: &[Stmt]) -> usize {
        let is_plain = |statement: &&Stmt| match statement {
            Stmt::For(header) => self.has_data_bounds(header),
            _ => !statement.has_loop(),
        };
        let plain = statements.iter().take_while(is_plain).collect_vec();
        if self.counters.is_empty() {
            return plain.len().max(1);
        }
        let mut length = 1;
        let mut position = 0;
        while position < length.min(plain.len()) {
            let scalars = plain[position].targets().into_iter().filter_map(Expr::leaf);
            let scalars = scalars
                .filter(|place| place.indices().next().is_none())
                .collect_vec();
            let uses = |later: &&Stmt| {
                later
                    .subexpressions()
                    .into_iter()
                    .filter_map(Expr::leaf)
                    .any(|place| scalars.contains(&place))
            };
            // Updates of one accumulator pass nothing on, and apart they stay reductions.
            let updates = matches!(
                plain[position],
                Stmt::Expr(Expr {
                    kind: ExprKind::Assign(Some(_), _),
                    ..
                })
            );
            if !scalars.is_empty() && (!updates || position > 0) {
                length = length.max(plain.iter().rposition(uses).map_or(0, |last| last + 1));
            }
            position += 1;
        }
        length
    }

    fn branch(
        &mut self,
        whole: &Stmt,
        condition: &Expr,
        branches: [&[Stmt]; 2],
        domain: &Set,
    ) -> Result<Tree> {
        let mut children = Vec::new();
        let outer_guard = self.guard.clone();
        let (domains, guards) = if let Some(holds) = self.condition(condition, domain)? {
            (
                [
                    domain.intersect(&holds)?.coalesce()?,
                    domain.subtract(&holds)?.coalesce()?,
                ],
                [outer_guard.clone(), outer_guard.clone()],
            )
        } else if whole.has_loop() {
            // The loops stay in the model, and each statement in them tests a flag.
            let and = |test: Expr| {
                outer_guard.iter().fold(test, |test, outer| {
                    Expr::binary(BinaryOp::And, outer.clone(), test, Type::Int)
                })
            };
            let not = |test: Expr| {
                Expr::new(
                    ExprKind::Unary(UnaryOp::Not, Box::new(test)),
                    Type::Int,
                    condition.span,
                )
            };
            let flag = self.new_flag(condition.span);
            self.guard = None;
            children.push(self.statement(
                &[Stmt::Expr(Expr::assign(
                    flag.clone(),
                    and(condition.clone()),
                ))],
                domain,
            )?);
            (
                [domain.clone(), domain.clone()],
                [Some(flag.clone()), Some(and(not(flag)))],
            )
        } else {
            return self.statement(std::slice::from_ref(whole), domain);
        };
        let known = self.known.clone();
        for ((statements, domain), guard) in branches.into_iter().zip(domains).zip(guards) {
            self.guard = guard;
            if !domain.is_empty()? {
                children.push(self.block(statements, &domain)?);
            }
            self.known = known.clone();
        }
        self.guard = outer_guard;
        self.forget(whole);
        Ok(Tree::sequence(children))
    }

    fn new_flag(&mut self, span: Span) -> Expr {
        let flag = Place::variable(VariableId(self.variables.len()));
        self.variables.push(Variable {
            name: "taken".to_owned(),
            is_inside: true,
            ..Variable::default()
        });
        self.written.push(flag.clone());
        flag.into_expr(Type::Bool, span)
    }

    fn push(&mut self, statement: Statement) -> Result<Tree> {
        if self.statements.len() - self.exits.len() == MOST_STATEMENTS {
            let message = format!("the region has more than {MOST_STATEMENTS} statements");
            return Err(Error::unsupported(
                statement.span,
                message,
                "split it into several regions",
            ));
        }
        let leaf = Leaf {
            statement: StatementId(self.statements.len()),
            instances: statement.domain.clone(),
        };
        self.statements.push(statement);
        Ok(Tree::Leaf(leaf))
    }

    fn finish(mut self, region: &RegionSyntax, order: Tree) -> Result<(Scop, Site)> {
        self.declare_extents()?;
        self.watch_parameters()?;
        let mut scop = Scop {
            span: region.span,
            parameters: self
                .parameters
                .iter()
                .map(|(_, name)| name.clone())
                .collect(),
            assumptions: self.assumptions()?,
            arrays: std::mem::take(&mut self.arrays),
            statements: std::mem::take(&mut self.statements),
            order,
            given_dependences: None,
            names: std::mem::take(&mut self.names),
        };
        prune::keep_values_for_next_run(&mut scop, region.repeats)?;
        prune::remove_dead(&mut scop, &self.exits)?;
        if scop.statements.is_empty() {
            let hint = "mark loops that assign something which the program uses afterwards";
            return Err(Error::unsupported(
                region.span,
                "this region computes nothing",
                hint,
            ));
        }
        for array in (0..scop.arrays.len()).map(ArrayId) {
            check_bounds(&scop, array, &scop[array].elements()?, &[])?;
        }
        self.bind(&mut scop)?;
        let text = |expr: &Expr| expr.to_c_operand(&|place, _| place.to_c(&self.variables));
        let parameters = self
            .parameters
            .iter()
            .map(|(expr, _)| text(expr))
            .try_collect()?;
        let guards = self.guards.into_iter().unique().collect();
        Ok((
            scop,
            Site {
                span: region.span,
                text_checks: Vec::new(),
                guards,
                parameters,
                addresses: self.addresses,
            },
        ))
    }
}
