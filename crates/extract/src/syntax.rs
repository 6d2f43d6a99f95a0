//! The C of a region, with macros, typedefs and pointer arithmetic resolved.
//!
//! There are three kinds of statement: an expression, an `if`, and a `for` with one counter. The
//! leaves of expressions are [`Place`]s, each a variable and some steps from it. `grid->u[i + 1]`
//! and `*(grid->u + (i + 1))` are both
//!
//! ```text
//! grid, Follow, Member(u), Index(i + 1)
//! ```

use std::convert::Infallible;

use tilewright_c::{Guard, ToC};
use tilewright_model::{self as model, ExprKind, Result, Span, Type, UnaryOp};

pub type Expr = model::Expr<Place>;

/// The statements of a region, and what the code around them does with their variables.
pub struct RegionSyntax {
    pub span: Span,
    pub variables: Vec<Variable>,
    pub statements: Vec<Stmt>,
    /// Conditions under which the syntax means what the compiler will see.
    pub guards: Vec<Guard>,
    /// Whether the region can run again within one call of its function.
    pub may_run_again: bool,
}

/// A position in a region's `variables`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct VariableId(pub usize);

#[derive(Debug, Clone, Default)]
pub struct Variable {
    pub name: String,
    /// Whether the region declares it.
    pub is_inside: bool,
    /// Whether the value that the region leaves in it may be read.
    pub is_read_later: bool,
    /// Whether a pointer to it may exist.
    pub escapes: bool,
    /// Whether it is declared `register`, and so has no address.
    pub is_register: bool,
    /// Whether it is a parameter that is declared `restrict`.
    pub is_restricted: bool,
    /// The declared sizes of an array, outermost first, where they still hold at the region.
    pub sizes: Vec<Option<Expr>>,
    /// For a pointer that the region tests for null, the variable that stands for `p != 0`.
    pub is_not_null: Option<VariableId>,
}

/// A variable, or something inside or behind it.
#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    pub root: VariableId,
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    /// To a member of a struct.
    Member(String),
    /// To the struct or array that a pointer points at.
    Follow,
    /// To an element.
    Index {
        index: Expr,
        /// Whether a pointer is subscripted, and not an array.
        through_pointer: bool,
        /// The number of elements, if it is declared as a constant.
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
    /// Whether the last step may wrap around without harm. It may in `for (i = n; i-- > 0;)`, whose
    /// test looks at the value before the step.
    pub may_end_outside_type: bool,
    pub body: Vec<Stmt>,
    pub span: Span,
}

impl Variable {
    /// A stand-in for the value that this C expression has when the region starts.
    pub fn computed(expression: String) -> Variable {
        Variable {
            name: expression,
            // Like a variable in a register, it has no address.
            is_register: true,
            ..Variable::default()
        }
    }

    /// A variable that exists only inside the region.
    pub fn temporary(name: String) -> Variable {
        Variable {
            name,
            is_inside: true,
            ..Variable::default()
        }
    }
}

impl Step {
    pub(crate) fn is_index(&self) -> bool {
        matches!(self, Step::Index { .. })
    }

    pub(crate) fn is_member(&self) -> bool {
        matches!(self, Step::Member(_))
    }

    pub(crate) fn follows_pointer(&self) -> bool {
        matches!(
            self,
            Step::Follow
                | Step::Index {
                    through_pointer: true,
                    ..
                }
        )
    }
}

impl Place {
    pub fn variable(root: VariableId) -> Place {
        Place {
            root,
            steps: Vec::new(),
        }
    }

    /// The variable, if the place is all of one.
    pub fn as_variable(&self) -> Option<VariableId> {
        self.steps.is_empty().then_some(self.root)
    }

    /// The place one step further.
    pub fn then(mut self, step: Step) -> Place {
        self.steps.push(step);
        self
    }

    pub fn into_expr(self, ty: Type, span: Span) -> Expr {
        Expr::new(ExprKind::Leaf(self), ty, span)
    }

    pub fn indices(&self) -> impl Iterator<Item = &Expr> {
        self.steps.iter().filter_map(|step| match step {
            Step::Index { index, .. } => Some(index),
            _ => None,
        })
    }

    /// Whether the place is, or lies in, an element of an array.
    pub fn is_indexed(&self) -> bool {
        self.steps.iter().any(Step::is_index)
    }

    /// Whether a subscript may lie outside its array. That of `shape[1]` cannot after `int shape[3]`.
    pub(crate) fn may_not_exist(&self) -> bool {
        self.steps.iter().enumerate().any(|(position, step)| {
            let Step::Index {
                index,
                length,
                through_pointer,
            } = step
            else {
                return false;
            };
            let is_declared = match (&index.without_implicit_casts().kind, length) {
                (ExprKind::Integer(index), Some(length)) => {
                    (0..i128::from(*length)).contains(index)
                }
                _ => false,
            };
            !is_declared || (*through_pointer && position > 0)
        })
    }

    /// Whether `inner` may be a part of this place, for some values of their subscripts.
    pub fn may_contain(&self, inner: &Place) -> bool {
        let Some(further) = inner.steps.get(self.steps.len()..) else {
            return false;
        };
        inner.prefix(self.steps.len()).origin() == self.origin()
            && !further.iter().any(Step::follows_pointer)
    }

    /// The place with every index 0, which stands for the whole array: `p[0].x` for `p[i].x`.
    pub(crate) fn origin(&self) -> Place {
        let mut origin = self.clone();
        for step in &mut origin.steps {
            if let Step::Index { index, .. } = step {
                *index = integer(0, index.span);
            }
        }
        origin
    }

    /// The place that the first so many steps lead to.
    pub(crate) fn prefix(&self, steps: usize) -> Place {
        Place {
            root: self.root,
            steps: self.steps[..steps].to_vec(),
        }
    }

    pub(crate) fn to_c(&self, variables: &[Variable]) -> Result<String> {
        let mut text = variables[self.root.0].name.clone();
        let mut steps = self.steps.iter().peekable();
        while let Some(step) = steps.next() {
            text = match step {
                Step::Member(name) => format!("{text}.{name}"),
                Step::Follow => match steps.next_if(|next| next.is_member()) {
                    Some(Step::Member(name)) => format!("{text}->{name}"),
                    _ => format!("(*{text})"),
                },
                Step::Index { index, .. } => format!("{text}[{}]", to_c(index, variables)?),
            };
        }
        Ok(text)
    }
}

/// The expression as C text that is valid at the region.
pub(crate) fn to_c(expr: &Expr, variables: &[Variable]) -> Result<String> {
    expr.to_c(&|place, _| place.to_c(variables))
}

/// The same, safe as an operand of any operator.
pub(crate) fn to_c_operand(expr: &Expr, variables: &[Variable]) -> Result<String> {
    expr.to_c_operand(&|place, _| place.to_c(variables))
}

/// A literal of the type `int`.
pub fn integer(value: i128, span: Span) -> Expr {
    Expr::new(ExprKind::Integer(value), Type::Int, span)
}

pub fn unary(operator: UnaryOp, operand: Expr, ty: Type, span: Span) -> Expr {
    Expr::new(ExprKind::Unary(operator, Box::new(operand)), ty, span)
}

/// The same operation, with `change` applied to each of its operands or subscripts.
fn with_parts(expr: &Expr, change: impl Fn(&Expr) -> Expr) -> Expr {
    let Some(place) = expr.leaf() else {
        let Ok(changed) = expr.with_operands(|operand| Ok::<_, Infallible>(change(operand)));
        return changed;
    };
    let mut place = place.clone();
    for step in &mut place.steps {
        if let Step::Index { index, .. } = step {
            *index = change(index);
        }
    }
    place.into_expr(expr.ty, expr.span)
}

/// The expression with every part of it at this position of the text.
pub fn moved_to(expr: &Expr, span: Span) -> Expr {
    let moved = with_parts(expr, |part| moved_to(part, span));
    Expr { span, ..moved }
}

/// The expression with `new` in place of `old`, in its subscripts too.
pub fn replaced(expr: &Expr, old: &Expr, new: &Expr) -> Expr {
    if expr == old {
        return new.clone();
    }
    with_parts(expr, |part| replaced(part, old, new))
}

/// The expression and all below it, subscripts included.
pub fn subexpressions(expr: &Expr) -> Vec<&Expr> {
    let in_subscripts = expr
        .leaves()
        .flat_map(Place::indices)
        .flat_map(subexpressions);
    expr.walk().chain(in_subscripts).collect()
}

/// Every place that the expression names, those in subscripts included.
pub(crate) fn places(expr: &Expr) -> impl Iterator<Item = &Place> {
    subexpressions(expr).into_iter().filter_map(Expr::leaf)
}

/// The first assignment, increment or decrement in the expression or its subscripts.
pub fn first_assignment(expr: &Expr) -> Option<&Expr> {
    subexpressions(expr)
        .into_iter()
        .find(|part| part.target().is_some())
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

impl For {
    /// The counter, if it is a plain variable.
    pub(crate) fn variable(&self) -> Option<VariableId> {
        self.counter.leaf()?.as_variable()
    }
}

impl Stmt {
    pub(crate) fn span(&self) -> Span {
        match self {
            Stmt::Expr(expr) => expr.span,
            Stmt::If { span, .. } => *span,
            Stmt::For(header) => header.span,
        }
    }

    /// The statement's own expressions, without those of the statements inside it.
    fn expressions(&self) -> Vec<&Expr> {
        match self {
            Stmt::Expr(expr) => vec![expr],
            Stmt::If { condition, .. } => vec![condition],
            Stmt::For(header) => vec![&header.first, &header.condition, &header.step],
        }
    }

    /// The statements directly inside it.
    fn children(&self) -> Vec<&Stmt> {
        match self {
            Stmt::Expr(_) => Vec::new(),
            Stmt::If {
                then, otherwise, ..
            } => then.iter().chain(otherwise).collect(),
            Stmt::For(header) => header.body.iter().collect(),
        }
    }

    /// All expressions in the statement, at any depth.
    pub(crate) fn subexpressions(&self) -> Vec<&Expr> {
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
                    vec![
                        &mut header.counter,
                        &mut header.first,
                        &mut header.condition,
                        &mut header.step,
                    ]
                }
            };
            for expr in expressions {
                *expr = replace(expr);
            }
        });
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
        let children: Vec<&mut Stmt> = match self {
            Stmt::Expr(_) => Vec::new(),
            Stmt::If {
                then, otherwise, ..
            } => then.iter_mut().chain(otherwise).collect(),
            Stmt::For(header) => header.body.iter_mut().collect(),
        };
        for child in children {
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
