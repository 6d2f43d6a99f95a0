//! Statements, and what they read and assign.

use tilewright_model::{BinaryOp, ExprKind, Span, Type};

use super::expressions::{
    Expr, Place, VariableId, integer, moved_to, places, replaced, subexpressions,
};

#[derive(Debug, Clone)]
pub enum Stmt {
    Expr(Expr),
    If {
        condition: Expr,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
        span: Span,
    },
    For(Box<For>),
}

/// `for (counter = first; condition; counter += step) body`.
#[derive(Debug, Clone)]
pub struct For {
    pub counter: Expr,
    pub first: Expr,
    pub condition: Expr,
    pub step: Expr,
    /// Whether the last step may wrap around without harm. It may in `for (i = n; i-- > 0;)`, whose
    /// test looks at the value before the step.
    pub may_end_outside_type: bool,
    pub body: Vec<Stmt>,
    pub span: Span,
    /// What must hold when the loop starts, for it to do what the user's code does.
    pub requires: Vec<Requirement>,
    /// The user's loop over strips that has been merged into this one.
    pub strips: Option<Strips>,
}

/// A condition that the generated code tests before it runs.
#[derive(Debug, Clone)]
pub struct Requirement {
    pub condition: Expr,
    /// The same in words, such as "the block size is positive".
    pub claim: &'static str,
}

/// Where a loop over strips stood, as seen from a loop that ran through one strip.
#[derive(Debug, Clone, Copy)]
pub struct Strips {
    /// Tells the loops over strips apart.
    pub number: usize,
    /// How many loops of the model lay between the two.
    pub loops_between: usize,
    pub span: Span,
}

/// The first target of an assignment in `statements` that is an array or scalar which `expr` reads.
pub fn first_change<'a>(expr: &Expr, statements: &'a [Stmt]) -> Option<&'a Expr> {
    let read: Vec<_> = places(expr).map(Place::origin).collect();
    let is_read = |target: &&Expr| {
        target
            .leaf()
            .is_some_and(|place| read.contains(&place.origin()))
    };
    statements.iter().flat_map(Stmt::targets).find(is_read)
}

/// The variables that the statements use other than as the counter of a loop around the use.
/// If a counter is one of them, the value that its loop leaves in it may matter.
pub(crate) fn free_variables<'a>(
    statements: impl IntoIterator<Item = &'a Stmt>,
) -> Vec<VariableId> {
    let variables = |expr| places(expr).filter_map(Place::as_variable);
    let mut free = Vec::new();
    for statement in statements {
        let mut used: Vec<_> = statement
            .expressions()
            .into_iter()
            .flat_map(variables)
            .collect();
        used.extend(free_variables(statement.children()));
        if let Stmt::For(header) = statement {
            used.retain(|variable| Some(*variable) != header.variable());
            // The first value is computed before the counter is set.
            used.extend(variables(&header.first));
        }
        free.extend(used);
    }
    free
}

/// How often the statements name the variable, or something in or behind it.
pub(crate) fn count_uses(variable: VariableId, block: &[Stmt]) -> usize {
    let parts = block.iter().flat_map(Stmt::subexpressions);
    let places = parts.filter_map(Expr::leaf);
    places.filter(|place| place.root == variable).count()
}

impl For {
    /// `for (counter = 0; counter < count; counter++) body`.
    pub fn counting(counter: Expr, count: Expr, body: Vec<Stmt>, span: Span) -> For {
        For {
            first: integer(0, span),
            condition: Expr::binary(BinaryOp::Less, counter.clone(), count, Type::Int),
            step: integer(1, span),
            counter,
            may_end_outside_type: false,
            body,
            span,
            requires: Vec::new(),
            strips: None,
        }
    }

    /// The counter, if it is a plain variable.
    pub(crate) fn variable(&self) -> Option<VariableId> {
        self.counter.leaf()?.as_variable()
    }
}

impl From<For> for Stmt {
    fn from(header: For) -> Stmt {
        Stmt::For(Box::new(header))
    }
}

impl Stmt {
    /// `if (condition) then`.
    pub fn when(condition: Expr, then: Vec<Stmt>) -> Stmt {
        Stmt::If {
            span: condition.span,
            condition,
            then,
            otherwise: Vec::new(),
        }
    }

    /// `[variable, value]`, if the statement is `variable = value` for an integer variable.
    pub(crate) fn integer_assignment(&self) -> Option<&[Expr; 2]> {
        let Stmt::Expr(expr) = self else {
            return None;
        };
        let ExprKind::Assign(None, pair) = &expr.kind else {
            return None;
        };
        expr.target()?.as_variable()?;
        expr.ty.is_integer().then_some(pair)
    }

    pub(crate) fn span(&self) -> Span {
        match self {
            Stmt::Expr(expr) => expr.span,
            Stmt::If { span, .. } => *span,
            Stmt::For(header) => header.span,
        }
    }

    /// The statement's own expressions, without those of the statements inside it.
    pub(crate) fn expressions(&self) -> Vec<&Expr> {
        match self {
            Stmt::Expr(expr) => vec![expr],
            Stmt::If { condition, .. } => vec![condition],
            Stmt::For(header) => {
                let mut found = vec![&header.first, &header.condition, &header.step];
                found.extend(header.requires.iter().map(|required| &required.condition));
                found
            }
        }
    }

    /// The statements directly inside it.
    pub(crate) fn children(&self) -> Vec<&Stmt> {
        match self {
            Stmt::Expr(_) => Vec::new(),
            Stmt::If {
                then, otherwise, ..
            } => then.iter().chain(otherwise).collect(),
            Stmt::For(header) => header.body.iter().collect(),
        }
    }

    /// All expressions in the statement, at any depth.
    pub fn subexpressions(&self) -> Vec<&Expr> {
        let mut found: Vec<_> = self
            .expressions()
            .into_iter()
            .flat_map(subexpressions)
            .collect();
        found.extend(self.children().into_iter().flat_map(Stmt::subexpressions));
        found
    }

    /// Every place that the statement assigns, as an expression. Loop counters are among them.
    pub(crate) fn targets(&self) -> Vec<&Expr> {
        let mut targets = Vec::new();
        for part in self.expressions().into_iter().flat_map(subexpressions) {
            if part.target().is_some() {
                targets.push(&part.operands()[0]);
            }
        }
        if let Stmt::For(header) = self {
            targets.push(&header.counter);
        }
        targets.extend(self.children().into_iter().flat_map(Stmt::targets));
        targets
    }

    pub fn assigned_places(&self) -> impl Iterator<Item = &Place> {
        self.targets().into_iter().filter_map(Expr::leaf)
    }

    /// Replaces each whole expression in the statement, at any depth.
    pub(crate) fn replace_expressions(&mut self, replace: &impl Fn(&Expr) -> Expr) {
        self.change_each(&mut |statement| {
            let expressions = match statement {
                Stmt::Expr(expr) => vec![expr],
                Stmt::If { condition, .. } => vec![condition],
                Stmt::For(header) => {
                    let mut found = vec![
                        &mut header.counter,
                        &mut header.first,
                        &mut header.condition,
                        &mut header.step,
                    ];
                    let requirements = header.requires.iter_mut();
                    found.extend(requirements.map(|required| &mut required.condition));
                    found
                }
            };
            for expr in expressions {
                *expr = replace(expr);
            }
        });
    }

    /// Puts `new` in place of `old`, at any depth.
    pub fn replace(&mut self, old: &Expr, new: &Expr) {
        self.replace_expressions(&|expr| replaced(expr, old, new));
    }

    /// The lists of statements directly inside it.
    pub(crate) fn blocks_mut(&mut self) -> Vec<&mut Vec<Stmt>> {
        match self {
            Stmt::Expr(_) => Vec::new(),
            Stmt::If {
                then, otherwise, ..
            } => vec![then, otherwise],
            Stmt::For(header) => vec![&mut header.body],
        }
    }

    /// Gives the statement and all in it this position of the text.
    pub fn move_to(&mut self, position: Span) {
        self.replace_expressions(&|expr| moved_to(expr, position));
        self.change_each(&mut |statement| match statement {
            Stmt::Expr(_) => {}
            Stmt::If { span, .. } => *span = position,
            Stmt::For(header) => header.span = position,
        });
    }

    /// Calls `change` on the statement and on all statements in it.
    fn change_each(&mut self, change: &mut impl FnMut(&mut Stmt)) {
        change(self);
        for child in self.blocks_mut().into_iter().flatten() {
            child.change_each(change);
        }
    }

    /// Adds the text of each loop in the statement to `loops`.
    pub(crate) fn list_loops(&self, loops: &mut Vec<Span>) {
        if let Stmt::For(header) = self {
            loops.push(header.span);
        }
        for child in self.children() {
            child.list_loops(loops);
        }
    }

    pub(crate) fn has_loop(&self) -> bool {
        matches!(self, Stmt::For(_)) || self.children().into_iter().any(Stmt::has_loop)
    }
}
