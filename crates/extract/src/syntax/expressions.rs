//! Variables, the places in them, and expressions over places.

use std::convert::Infallible;

use itertools::Itertools;
use tilewright_c::{Guard, ToC};
use tilewright_model::{self as model, ExprKind, Result, Span, Type, UnaryOp};

pub type Expr = model::Expr<Place>;

/// A position in a region's `variables`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct VariableId(pub usize);

#[derive(Debug, Clone, Default)]
pub struct Variable {
    pub name: String,
    /// The C expression that it stands for, if that is not its name.
    pub spelling: Option<String>,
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
    /// For a constant table of integers, each element after its subscripts.
    pub table: Vec<(Vec<i128>, i128)>,
    /// What its declaration gives it. That is only a guess at its value, which has to be tested.
    pub initial_value: Option<Expr>,
    /// Whether each update of it stands under a `reduction` clause of the user's that names it.
    pub is_reduced_by_user: bool,
}

/// A variable, or something inside or behind it.
#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    pub root: VariableId,
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone)]
pub enum Step {
    /// To a member of a struct.
    Member(String),
    /// To a part of a C++ object that has no plain name.
    Accessor(Accessor),
    /// To the struct or array that a pointer points at.
    Follow,
    /// To what a reference of C++ refers to. It is like a pointer that is never null.
    Referent,
    /// To an element.
    Index {
        index: Expr,
        /// Whether a pointer is subscripted, and not an array.
        through_pointer: bool,
        /// The number of elements, if it is declared as a constant.
        length: Option<i64>,
    },
}

/// A part of a C++ object. The names that start with `tilewright_` are those of the site's run-time.
#[derive(Debug, Clone, PartialEq)]
pub enum Accessor {
    /// A private member, which a friend of its class names.
    Private(String),
    /// The pointer to the elements of a container.
    Data,
    /// The pointer in a smart pointer.
    Get,
    /// For containers that are nested so many times, a table of pointers to their rows.
    Rows(usize),
    /// The size of a container, or the one that all containers so many levels inside it have.
    Size(usize),
}

impl Accessor {
    fn applied_to(&self, object: &str) -> String {
        match self {
            Accessor::Private(name) => format!("tilewright_access::{name}({object})"),
            Accessor::Data => format!("{object}.data()"),
            Accessor::Get => format!("{object}.get()"),
            Accessor::Rows(levels) => format!("tilewright_rows<{levels}>({object}).first"),
            Accessor::Size(0) => format!("{object}.size()"),
            Accessor::Size(level) => format!("tilewright_level<{level}>::size({object})"),
        }
    }
}

impl Variable {
    /// The name of the object whose member function a region stands in.
    pub const THIS: &str = "this";

    /// A stand-in for the value that this C expression has when the region starts.
    pub fn computed(expression: String) -> Variable {
        Variable {
            name: expression,
            // Like a variable in a register, it has no address.
            is_register: true,
            ..Variable::default()
        }
    }

    /// C text for the variable that is valid at the region.
    pub fn to_c(&self) -> &str {
        self.spelling.as_deref().unwrap_or(&self.name)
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

/// Adds the variable to the list, and gives an expression that names it.
pub(crate) fn add_variable(
    variables: &mut Vec<Variable>,
    variable: Variable,
    ty: Type,
    span: Span,
) -> Expr {
    variables.push(variable);
    Place::variable(VariableId(variables.len() - 1)).into_expr(ty, span)
}

/// A step leads to the same place whether or not the type at hand shows the array's length.
impl PartialEq for Step {
    fn eq(&self, other: &Step) -> bool {
        match (self, other) {
            (Step::Member(left), Step::Member(right)) => left == right,
            (Step::Accessor(left), Step::Accessor(right)) => left == right,
            (Step::Follow, Step::Follow) | (Step::Referent, Step::Referent) => true,
            (Step::Index { index: left, .. }, Step::Index { index: right, .. }) => {
                left == right && self.follows_pointer() == other.follows_pointer()
            }
            _ => false,
        }
    }
}

impl Step {
    pub(crate) fn is_index(&self) -> bool {
        matches!(self, Step::Index { .. })
    }

    pub fn is_member(&self) -> bool {
        matches!(self, Step::Member(_) | Step::Accessor(_))
    }

    pub fn follows_pointer(&self) -> bool {
        matches!(
            self,
            Step::Follow
                | Step::Referent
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

    /// Whether the way to the place follows a pointer.
    pub fn is_behind_pointer(&self) -> bool {
        self.steps.iter().any(Step::follows_pointer)
    }

    /// Whether a subscript may lie outside its array. That of `shape[1]` cannot after `int shape[3]`.
    pub fn may_not_exist(&self) -> bool {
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
    pub fn origin(&self) -> Place {
        let mut origin = self.clone();
        for step in &mut origin.steps {
            if let Step::Index { index, .. } = step {
                *index = integer(0, index.span);
            }
        }
        origin
    }

    /// The place with its subscripts at this position of the text.
    pub fn moved_to(mut self, span: Span) -> Place {
        for step in &mut self.steps {
            if let Step::Index { index, .. } = step {
                *index = moved_to(index, span);
            }
        }
        self
    }

    /// The place that the first so many steps lead to.
    pub fn prefix(&self, steps: usize) -> Place {
        Place {
            root: self.root,
            steps: self.steps[..steps].to_vec(),
        }
    }

    /// Whether a function gives its value, so that it has no address.
    pub fn is_computed(&self) -> bool {
        let last = self.steps.last();
        matches!(last, Some(Step::Accessor(accessor)) if !matches!(accessor, Accessor::Private(_)))
    }

    /// The names on the way to the place, such as `grid_u`.
    pub fn label(&self, variables: &[Variable]) -> String {
        let mut names = vec![variables[self.root.0].name.as_str()];
        for step in &self.steps {
            match step {
                Step::Member(name) => names.push(name),
                Step::Accessor(Accessor::Private(name)) => names.push(name),
                Step::Accessor(Accessor::Size(0)) => names.push("size"),
                Step::Accessor(Accessor::Size(_)) => names.push("row_size"),
                _ => {}
            }
        }
        if names.len() > 1 && names[0] == Variable::THIS && self.steps[0] == Step::Referent {
            names.remove(0);
        }
        names.join("_")
    }

    /// Whether its text in C++ would make a poor name.
    pub(crate) fn has_accessors(&self) -> bool {
        let mut steps = self.steps.iter();
        steps.any(|step| matches!(step, Step::Accessor(_) | Step::Referent))
    }

    /// That no pointer on the way to the place is null.
    pub fn guards_against_null(&self, variables: &[Variable]) -> Result<Vec<Guard>> {
        let mut guards = Vec::new();
        for position in self.steps.iter().positions(|step| *step == Step::Follow) {
            let pointer = self.prefix(position).to_c(variables)?;
            guards.push(Guard::Holds(format!("{pointer} != 0")));
        }
        Ok(guards)
    }

    pub fn to_c(&self, variables: &[Variable]) -> Result<String> {
        let mut text = variables[self.root.0].to_c().to_owned();
        let mut steps = self.steps.iter().peekable();
        while let Some(step) = steps.next() {
            text = match step {
                Step::Member(name) => format!("{text}.{name}"),
                Step::Accessor(accessor) => accessor.applied_to(&text),
                Step::Referent => text,
                Step::Follow => match steps.next_if(|next| matches!(next, Step::Member(_))) {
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
pub fn to_c(expr: &Expr, variables: &[Variable]) -> Result<String> {
    expr.to_c(&|place, _| place.to_c(variables))
}

/// The same, safe as an operand of any operator.
pub fn to_c_operand(expr: &Expr, variables: &[Variable]) -> Result<String> {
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
pub(crate) fn with_parts(expr: &Expr, change: impl Fn(&Expr) -> Expr) -> Expr {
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
pub fn places(expr: &Expr) -> impl Iterator<Item = &Place> {
    subexpressions(expr).into_iter().filter_map(Expr::leaf)
}

/// Whether `part` occurs in the expression or its subscripts.
pub fn mentions(expr: &Expr, part: &Expr) -> bool {
    subexpressions(expr).contains(&part)
}

/// The first assignment, increment or decrement in the expression or its subscripts.
pub fn first_assignment(expr: &Expr) -> Option<&Expr> {
    subexpressions(expr)
        .into_iter()
        .find(|part| part.target().is_some())
}
