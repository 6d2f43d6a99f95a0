//! Types and expressions.
//!
//! Rust's operators build the C operators of the same spelling, and a `&str` converts to the
//! variable of that name. So `name("row").at("j") + 1` is the tree of `row[j] + 1`. A tree has no
//! parentheses: the printer adds those that its shape needs.

use tilewright_model::{self as model, BinaryOp};

#[derive(Debug, Clone, PartialEq)]
pub enum Type {
    Void,
    /// A number of the generated code's own, such as a loop counter.
    Number(model::Type),
    /// A value of the user's program, such as an element of one of its arrays.
    Data(model::Type),
    /// A type that the run-time or a `typedef` declares.
    Named(String),
    Const(Box<Type>),
    Pointer(Box<Type>),
    /// A pointer through which alone its target is reached.
    Restrict(Box<Type>),
    /// A GPU kernel's `restrict` pointer to the device's memory.
    DevicePointer(Box<Type>),
    /// Without a length, the initializer gives it.
    Array(Box<Type>, Option<Box<Expr>>),
    /// So many lanes of the element type, in GCC's vector extension.
    Vector(Box<Type>, Box<Expr>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Expr {
    /// An integer constant. Its type gives the suffix.
    Integer(i128, model::Type),
    /// A floating-point constant, spelled so that it has its exact value.
    Real(String),
    Character(char),
    /// A string constant. The printer escapes it.
    Text(String),
    Name(String),
    /// Text from the user's file that binds as tightly as a cast.
    Verbatim(String),
    Prefix(Prefix, Box<Expr>),
    Increment(Box<Expr>),
    Decrement(Box<Expr>),
    Binary(BinaryOp, Box<[Expr; 2]>),
    /// `target = value`, or with an operator `target op= value`.
    Assign(Option<BinaryOp>, Box<[Expr; 2]>),
    /// `condition ? then : otherwise`.
    Conditional(Box<[Expr; 3]>),
    Call(String, Vec<Expr>),
    /// `array[index]`.
    Index(Box<[Expr; 2]>),
    /// `value.member`.
    Member(Box<Expr>, String),
    /// `pointer->member`.
    Arrow(Box<Expr>, String),
    Cast(Type, Box<Expr>),
    /// A type as the argument of `sizeof` or of a macro.
    Type(Type),
    /// `{a, .member = b}`.
    List(Vec<Initializer>),
    /// The compound literal `(type){a, b}`.
    Compound(Type, Vec<Initializer>),
    /// An expression and what it stands for. It prints as the expression alone.
    Marked(Meaning, Box<Expr>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Prefix {
    Negate,
    Not,
    Complement,
    AddressOf,
    Dereference,
}

/// What an expression has to do with the user's program. Passes and the checker go by this.
///
/// The statement `y[i] += 2 * x[i]` is a `Computation` whose two leaves are each an `Access`, and
/// below each of those lies the `Memory` that holds the element.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Meaning {
    /// The user's own arithmetic, down to the marked leaves below it.
    Computation,
    /// The leaf that makes the statement's access of this position.
    Access(usize),
    /// A leaf that is an affine function of the iterators.
    Affine,
    /// A leaf that was computed ahead of time, such as a packed operand of a product.
    Prepared,
    /// The leaf for the value so far of the cell that the named statement updates.
    Accumulator(String),
    /// A variable or an element that holds one of the user's values.
    Memory,
    /// Several of the user's values, in the lanes of a vector.
    Vector,
    /// A subscript that is computed from data, in one dimension of an access.
    DataSubscript { access: usize, dimension: usize },
    /// The value that a partial result of a reduction starts as.
    Identity,
    /// Two partial results of a reduction, joined. They are the first two `Memory` below it.
    Join,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Initializer {
    /// The member that it names, if it is designated.
    pub member: Option<String>,
    pub value: Expr,
    /// A comment above it. A list that has one prints an initializer a line.
    pub comment: Option<String>,
}

impl Type {
    pub const CHAR: Type = Type::Number(model::Type::Char);
    pub const INT: Type = Type::Number(model::Type::Int);
    pub const UNSIGNED: Type = Type::Number(model::Type::UnsignedInt);
    pub const LONG: Type = Type::Number(model::Type::Long);
    pub const UNSIGNED_LONG: Type = Type::Number(model::Type::UnsignedLong);

    pub fn named(name: impl Into<String>) -> Type {
        Type::Named(name.into())
    }

    pub fn constant(self) -> Type {
        Type::Const(Box::new(self))
    }

    pub fn constant_if(self, is_constant: bool) -> Type {
        if is_constant { self.constant() } else { self }
    }

    pub fn pointer(self) -> Type {
        Type::Pointer(Box::new(self))
    }

    pub fn restrict_pointer(self) -> Type {
        Type::Restrict(Box::new(self))
    }

    /// `type name[]`.
    pub fn array(self) -> Type {
        Type::Array(Box::new(self), None)
    }

    /// `type name[length]`. The last call gives the first dimension.
    pub fn array_of(self, length: impl Into<Expr>) -> Type {
        Type::Array(Box::new(self), Some(Box::new(length.into())))
    }

    pub fn size(self) -> Expr {
        Expr::Call("sizeof".to_owned(), vec![Expr::Type(self)])
    }

    /// The type that this one qualifies, points to or is made of.
    pub fn inner_mut(&mut self) -> Option<&mut Type> {
        match self {
            Type::Void | Type::Number(_) | Type::Data(_) | Type::Named(_) => None,
            Type::Const(inner)
            | Type::Pointer(inner)
            | Type::Restrict(inner)
            | Type::DevicePointer(inner)
            | Type::Array(inner, _)
            | Type::Vector(inner, _) => Some(inner),
        }
    }
}

/// A call whose arguments are anything that converts to an [`Expr`].
#[macro_export]
macro_rules! call {
    ($function:expr $(, $argument:expr)* $(,)?) => {
        $crate::Expr::Call($function.to_string(), vec![$($crate::Expr::from($argument)),*])
    };
}

pub fn name(name: impl Into<String>) -> Expr {
    Expr::Name(name.into())
}

/// A string constant.
pub fn text(text: impl Into<String>) -> Expr {
    Expr::Text(text.into())
}

/// `.member = value`.
pub fn field(member: &str, value: impl Into<Expr>) -> Initializer {
    Initializer {
        member: Some(member.to_owned()),
        value: value.into(),
        comment: None,
    }
}

/// `{a, b, c}`.
pub fn list(values: impl IntoIterator<Item = impl Into<Expr>>) -> Expr {
    Expr::List(initializers(values))
}

/// `{.a = x, .b = y}`.
pub fn record(fields: impl IntoIterator<Item = Initializer>) -> Expr {
    Expr::List(fields.into_iter().collect())
}

/// `(element[]){a, b}`, or a null pointer if there are no values.
pub fn array_literal(element: Type, values: impl IntoIterator<Item = impl Into<Expr>>) -> Expr {
    let values = initializers(values);
    if values.is_empty() {
        return Expr::from(0);
    }
    Expr::Compound(element.array(), values)
}

/// `(const long[]){a, b}`, or a null pointer if there are no values.
pub fn longs(values: impl IntoIterator<Item = impl Into<Expr>>) -> Expr {
    array_literal(Type::LONG.constant(), values)
}

fn initializers(values: impl IntoIterator<Item = impl Into<Expr>>) -> Vec<Initializer> {
    values
        .into_iter()
        .map(|value| Initializer::from(value.into()))
        .collect()
}

/// `a && b && c`, or `None` if there are no tests.
pub fn all_of(tests: impl IntoIterator<Item = Expr>) -> Option<Expr> {
    tests.into_iter().reduce(Expr::and)
}

impl Initializer {
    pub fn with_comment(self, comment: impl Into<String>) -> Initializer {
        Initializer {
            comment: Some(comment.into()),
            ..self
        }
    }
}

impl Expr {
    pub fn binary(self, operator: BinaryOp, right: impl Into<Expr>) -> Expr {
        Expr::Binary(operator, Box::new([self, right.into()]))
    }

    pub fn less(self, right: impl Into<Expr>) -> Expr {
        self.binary(BinaryOp::Less, right)
    }

    pub fn at_most(self, right: impl Into<Expr>) -> Expr {
        self.binary(BinaryOp::LessOrEqual, right)
    }

    pub fn greater(self, right: impl Into<Expr>) -> Expr {
        self.binary(BinaryOp::Greater, right)
    }

    pub fn equals(self, right: impl Into<Expr>) -> Expr {
        self.binary(BinaryOp::Equal, right)
    }

    pub fn differs(self, right: impl Into<Expr>) -> Expr {
        self.binary(BinaryOp::NotEqual, right)
    }

    /// `self && right`, as one chain even if `right` is a chain already.
    pub fn and(self, right: Expr) -> Expr {
        self.chain(BinaryOp::And, right)
    }

    /// `self || right`, as one chain even if `right` is a chain already.
    pub fn or(self, right: Expr) -> Expr {
        self.chain(BinaryOp::Or, right)
    }

    fn chain(self, operator: BinaryOp, right: Expr) -> Expr {
        match right {
            Expr::Binary(inner, operands) if inner == operator => {
                let [first, last] = *operands;
                self.chain(operator, first).binary(operator, last)
            }
            _ => self.binary(operator, right),
        }
    }

    /// `self ? then : otherwise`.
    pub fn select(self, then: impl Into<Expr>, otherwise: impl Into<Expr>) -> Expr {
        Expr::Conditional(Box::new([self, then.into(), otherwise.into()]))
    }

    /// `self = value`.
    pub fn assign(self, value: impl Into<Expr>) -> Expr {
        Expr::Assign(None, Box::new([self, value.into()]))
    }

    /// `self op= value`.
    pub fn update(self, operator: BinaryOp, value: impl Into<Expr>) -> Expr {
        Expr::Assign(Some(operator), Box::new([self, value.into()]))
    }

    /// `self[index]`.
    pub fn at(self, index: impl Into<Expr>) -> Expr {
        Expr::Index(Box::new([self, index.into()]))
    }

    /// `self.member`.
    pub fn member(self, member: &str) -> Expr {
        Expr::Member(Box::new(self), member.to_owned())
    }

    /// `self->member`.
    pub fn arrow(self, member: &str) -> Expr {
        Expr::Arrow(Box::new(self), member.to_owned())
    }

    /// `&self`.
    pub fn address(self) -> Expr {
        Expr::Prefix(Prefix::AddressOf, Box::new(self))
    }

    /// `*self`.
    pub fn dereference(self) -> Expr {
        Expr::Prefix(Prefix::Dereference, Box::new(self))
    }

    pub fn cast(self, ty: Type) -> Expr {
        Expr::Cast(ty, Box::new(self))
    }

    pub fn marked(self, meaning: Meaning) -> Expr {
        Expr::Marked(meaning, Box::new(self))
    }

    /// The expression as a place that holds one of the user's values.
    pub fn memory(self) -> Expr {
        self.marked(Meaning::Memory)
    }

    /// The expression below its outermost marks.
    pub fn unmarked(&self) -> &Expr {
        match self {
            Expr::Marked(_, inner) => inner.unmarked(),
            _ => self,
        }
    }

    pub fn is_integer(&self, wanted: i64) -> bool {
        matches!(self, Expr::Integer(value, _) if *value == i128::from(wanted))
    }
}

impl From<&str> for Expr {
    fn from(variable: &str) -> Expr {
        name(variable)
    }
}

impl From<&String> for Expr {
    fn from(variable: &String) -> Expr {
        name(variable)
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Expr {
        expr.clone()
    }
}

impl From<bool> for Expr {
    fn from(truth: bool) -> Expr {
        Expr::from(i32::from(truth))
    }
}

impl From<Expr> for Initializer {
    fn from(value: Expr) -> Initializer {
        Initializer {
            member: None,
            value,
            comment: None,
        }
    }
}

macro_rules! integers {
    ($($rust_type:ty),*) => {$(
        impl From<$rust_type> for Expr {
            fn from(value: $rust_type) -> Expr {
                Expr::Integer(value as i128, model::Type::Int)
            }
        }
    )*};
}

integers!(i32, i64, usize);

macro_rules! operators {
    ($($rust_trait:ident $method:ident $operator:ident),*) => {$(
        impl<Right: Into<Expr>> std::ops::$rust_trait<Right> for Expr {
            type Output = Expr;

            fn $method(self, right: Right) -> Expr {
                self.binary(BinaryOp::$operator, right)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder);

impl std::ops::Not for Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        Expr::Prefix(Prefix::Not, Box::new(self))
    }
}

impl std::ops::Neg for Expr {
    type Output = Expr;

    fn neg(self) -> Expr {
        Expr::Prefix(Prefix::Negate, Box::new(self))
    }
}
