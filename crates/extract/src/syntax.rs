//! The C of a region, with macros, typedefs and pointer arithmetic resolved.

use tilewright_c::{Guard, ToC};
use tilewright_model::{self as model, ExprKind, Result, Span, Type};

pub type Expr = model::Expr<Place>;

pub struct RegionSyntax {
    pub span: Span,
    pub variables: Vec<Variable>,
    pub statements: Vec<Stmt>,
    /// Conditions under which the syntax means what the compiler will see.
    pub guards: Vec<Guard>,
    /// Whether the region can run again within one call of its function.
    pub repeats: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct VariableId(pub usize);

#[derive(Debug, Clone, Default)]
pub struct Variable {
    pub name: String,
    /// Whether the region declares it.
    pub is_inside: bool,
    pub is_read_later: bool,
    pub escapes: bool,
    pub is_register: bool,
    pub is_restricted: bool,
    /// The declared sizes of a variable-length array, where they still hold.
    pub sizes: Vec<Option<Expr>>,
}

/// A variable, or something inside or behind it.
#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    pub root: VariableId,
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Member(String),
    /// To the struct or array that a pointer points at.
    Follow,
    Index {
        index: Expr,
        through_pointer: bool,
        length: Option<i64>,
    },
}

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
    /// Whether the test looks at the value before the last step, so that this step may wrap around.
    pub may_end_outside_type: bool,
    pub body: Vec<Stmt>,
    pub span: Span,
}

impl Place {
    pub fn variable(root: VariableId) -> Place {
        Place {
            root,
            steps: Vec::new(),
        }
    }

    pub fn as_variable(&self) -> Option<VariableId> {
        self.steps.is_empty().then_some(self.root)
    }

    pub fn then(mut self, step: Step) -> Place {
        self.steps.push(step);
        self
    }

    pub fn into_expr(self, ty: Type, span: Span) -> Expr {
        Expr::new(ExprKind::Leaf(self), ty, span)
    }

    pub fn indices(&self) -> impl Iterator<Item = &Expr> {
        self.steps.iter().filter_map(|step| {
            if let Step::Index { index, .. } = step {
                Some(index)
            } else {
                None
            }
        })
    }

    /// The place with every index 0, which stands for the whole array.
    pub fn origin(&self) -> Place {
        let mut origin = self.clone();
        for step in &mut origin.steps {
            if let Step::Index { index, .. } = step {
                *index = integer(0, index.span);
            }
        }
        origin
    }

    pub fn prefix(&self, steps: usize) -> Place {
        Place {
            root: self.root,
            steps: self.steps[..steps].to_vec(),
        }
    }

    pub fn to_c(&self, variables: &[Variable]) -> Result<String> {
        let mut text = variables[self.root.0].name.clone();
        let mut steps = self.steps.iter().peekable();
        while let Some(step) = steps.next() {
            text = match step {
                Step::Member(name) => format!("{text}.{name}"),
                Step::Follow => match steps.next_if(|next| matches!(next, Step::Member(_))) {
                    Some(Step::Member(name)) => format!("{text}->{name}"),
                    _ => format!("(*{text})"),
                },
                Step::Index { index, .. } => {
                    format!("{text}[{}]", index.to_c(&|place, _| place.to_c(variables))?)
                }
            };
        }
        Ok(text)
    }
}

pub fn integer(value: i128, span: Span) -> Expr {
    Expr::new(ExprKind::Integer(value), Type::Int, span)
}

/// The expression and all below it, subscripts included.
pub fn subexpressions(expr: &Expr) -> Vec<&Expr> {
    let indices = expr
        .leaves()
        .flat_map(Place::indices)
        .flat_map(subexpressions);
    expr.walk().chain(indices).collect()
}

impl For {
    pub fn variable(&self) -> Option<VariableId> {
        self.counter.leaf()?.as_variable()
    }
}

impl Stmt {
    pub fn span(&self) -> Span {
        match self {
            Stmt::Expr(expr) => expr.span,
            Stmt::If { span, .. } => *span,
            Stmt::For(header) => header.span,
        }
    }

    /// The statement's own expressions, and the statements inside it.
    pub fn parts(&self) -> (Vec<&Expr>, Vec<&Stmt>) {
        match self {
            Stmt::Expr(expr) => (vec![expr], Vec::new()),
            Stmt::If {
                condition,
                then,
                otherwise,
                ..
            } => (vec![condition], then.iter().chain(otherwise).collect()),
            Stmt::For(header) => (
                vec![&header.first, &header.condition, &header.step],
                header.body.iter().collect(),
            ),
        }
    }

    pub fn subexpressions(&self) -> Vec<&Expr> {
        let (own, inner) = self.parts();
        own.into_iter()
            .flat_map(subexpressions)
            .chain(inner.into_iter().flat_map(Stmt::subexpressions))
            .collect()
    }

    /// Every place that the statement assigns, as an expression.
    pub fn targets(&self) -> Vec<&Expr> {
        let (own, inner) = self.parts();
        let assignments = own
            .into_iter()
            .flat_map(subexpressions)
            .filter(|expr| expr.target().is_some());
        let counter = if let Stmt::For(header) = self {
            Some(&header.counter)
        } else {
            None
        };
        assignments
            .map(|expr| &expr.operands()[0])
            .chain(counter)
            .chain(inner.into_iter().flat_map(Stmt::targets))
            .collect()
    }

    pub fn has_loop(&self) -> bool {
        matches!(self, Stmt::For(_)) || self.parts().1.into_iter().any(Stmt::has_loop)
    }
}

/// The first assignment in `statements` to an array or scalar that `expr` reads.
pub fn first_change<'a>(expr: &Expr, statements: &'a [Stmt]) -> Option<&'a Expr> {
    let read: Vec<_> = subexpressions(expr)
        .into_iter()
        .filter_map(Expr::leaf)
        .map(Place::origin)
        .collect();
    statements.iter().flat_map(Stmt::targets).find(|target| {
        target
            .leaf()
            .is_some_and(|place| read.contains(&place.origin()))
    })
}
