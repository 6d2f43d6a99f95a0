//! The C of a kernel file's `body` and `init`: assignments, `if`, `for`, and arithmetic.
//!
//! This is a recursive-descent parser that records each array access as it meets it, with the
//! instances that perform it. An affine condition narrows those instances. In
//!
//! ```text
//! if (i > 0) A[i] = B[i - 1];
//! ```
//!
//! `B` is read by `{ S[i] -> B[i - 1] : i > 0 }`. Under a condition on data, such as `x[i] > 0`, an
//! access keeps all instances and is marked as conditional.

mod terms;
mod tokens;
mod type_name;

use tilewright_isl::{PwAff, Set};
use tilewright_model::affine::{Converter, Scope};
use tilewright_model::{
    Access, Array, ArrayId, BinaryOp, Body, ExprKind, Operand, Result, Span, Stmt, Subscript, Type,
    UnaryOp,
};

use crate::spelling::iterator_names;
use terms::{MAX_TOKENS, Term, fail, may_wrap};
use tokens::{END, Token, tokenize};

/// How deep statements and expressions may be nested, so that the stack cannot overflow.
const MAX_DEPTH: usize = 200;
/// How many words after a `(` may be the name of a type, as in `unsigned long long int`.
const MAX_TYPE_WORDS: usize = 4;

/// A piece of C in a file.
pub struct Code<'a> {
    pub text: &'a str,
    /// The offset of the text in its file.
    pub start: usize,
    /// The text with its quotes.
    pub span: Span,
}

/// An iterator of a statement that its body reads from a private variable.
pub struct Local {
    pub iterator: String,
    pub variable: String,
}

pub struct Parser<'a> {
    /// The last one is `END`.
    tokens: Vec<Token<'a>>,
    position: usize,
    parameters: &'a [String],
    arrays: &'a [Array],
    iterators: Vec<String>,
    /// The instances that reach the current token.
    domain: Set,
    /// Whether data decides if the current token is reached.
    is_conditional: bool,
    accesses: Vec<Access>,
    depth: usize,
}

/// The scope in which only iterators and parameters are affine.
struct AffineLeaves;

impl Scope<Operand> for AffineLeaves {
    fn opaque(&mut self, term: &Term, _: &Set) -> Result<Option<PwAff>> {
        match term.leaf() {
            Some(Operand::Affine(function)) => Ok(Some(function.clone())),
            _ => Ok(None),
        }
    }
}

/// The two sides of a condition.
#[derive(Clone, Copy)]
enum Branch {
    Then,
    Else,
}

impl<'a> Parser<'a> {
    pub fn new(
        code: Code<'a>,
        parameters: &'a [String],
        arrays: &'a [Array],
        domain: &Set,
    ) -> Result<Self> {
        let tokens = tokenize(code.text, code.start);
        let iterators = iterator_names(domain)?;
        if tokens.len() > MAX_TOKENS {
            return fail(code.span, format!("this has more than {MAX_TOKENS} tokens"));
        }
        Ok(Parser {
            tokens,
            position: 0,
            parameters,
            arrays,
            iterators,
            domain: domain.clone(),
            is_conditional: false,
            accesses: Vec::new(),
            depth: 0,
        })
    }

    /// The parser of `loops`, with this parser's code in place of each `@` and its `locals`
    /// renamed. A fault in the loops themselves is reported at `span`.
    pub fn inside(mut self, loops: &'a str, span: Span, locals: &'a [Local]) -> Result<Self> {
        let mut body = std::mem::take(&mut self.tokens);
        let end = body.split_off(body.len() - 1);
        for token in &mut body {
            if let Some(local) = locals.iter().find(|local| local.iterator == token.text) {
                token.text = &local.variable;
            }
        }
        // The last semicolon of a body is optional.
        if let Some(&last) = body.last()
            && ![";", "}"].contains(&last.text)
        {
            body.push(Token { text: ";", ..last });
        }
        for token in tokenize(loops, 0) {
            match token.text {
                // The counters are declared already.
                "int" => {}
                "@" => self.tokens.extend(&body),
                END => self.tokens.extend(&end),
                text => self.tokens.push(Token { text, span }),
            }
        }
        if self.tokens.len() > MAX_TOKENS {
            let message = format!("with its loops this has more than {MAX_TOKENS} tokens");
            return fail(span, message);
        }
        Ok(self)
    }

    pub fn whole_expression(mut self) -> Result<Term> {
        let term = self.expression()?;
        self.expect(END)?;
        Ok(term)
    }

    pub fn whole_body(mut self) -> Result<(Body, Vec<Access>)> {
        let mut body = self.statement()?;
        while !self.accept(END) {
            body.extend(self.statement()?);
        }
        Ok((body, self.accesses))
    }

    fn peek(&self) -> Token<'a> {
        self.tokens[self.position]
    }

    /// Moves on by `count` tokens, but never past `END`.
    fn skip(&mut self, count: usize) {
        self.position = (self.position + count).min(self.tokens.len() - 1);
    }

    fn next(&mut self) -> Token<'a> {
        let token = self.peek();
        self.skip(1);
        token
    }

    /// Takes the next token if it is `text`.
    fn accept(&mut self, text: &str) -> bool {
        let is_next = self.peek().text == text;
        if is_next {
            self.skip(1);
        }
        is_next
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.accept(text) {
            Ok(())
        } else if text == END {
            fail(self.peek().span, "expected the end here")
        } else {
            fail(self.peek().span, format!("expected `{text}` here"))
        }
    }

    /// Parses something one level deeper.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            let message = format!("this is nested more than {MAX_DEPTH} deep");
            return fail(self.peek().span, message);
        }
        self.depth += 1;
        let parsed = parse(self)?;
        self.depth -= 1;
        Ok(parsed)
    }

    /// Parses what runs only on one side of `condition`.
    fn in_branch<T>(
        &mut self,
        condition: &Term,
        branch: Branch,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer_domain = self.domain.clone();
        let was_conditional = self.is_conditional;
        match Converter::new(&mut AffineLeaves).condition(condition, &self.domain)? {
            Some(holds) if !may_wrap(condition) => {
                self.domain = match branch {
                    Branch::Then => self.domain.intersect(&holds)?,
                    Branch::Else => self.domain.subtract(&holds)?,
                };
            }
            _ => self.is_conditional = true,
        }
        let parsed = self.nested(parse)?;
        self.domain = outer_domain;
        self.is_conditional = was_conditional;
        Ok(parsed)
    }

    fn statement(&mut self) -> Result<Body> {
        if self.accept("{") {
            return self.block();
        }
        if self.accept("if") {
            return self.if_statement();
        }
        if self.accept("for") {
            return self.nested(Self::for_statement);
        }
        let assignment = self.assignment()?;
        if !self.accept(END) {
            self.expect(";")?;
        }
        Ok(vec![Stmt::Expr(assignment)])
    }

    /// What follows `{`.
    fn block(&mut self) -> Result<Body> {
        let mut body = Body::new();
        while !self.accept("}") {
            body.extend(self.nested(Self::statement)?);
        }
        Ok(body)
    }

    /// What follows `if`.
    fn if_statement(&mut self) -> Result<Body> {
        self.expect("(")?;
        let condition = self.expression()?;
        self.expect(")")?;
        let then = self.in_branch(&condition, Branch::Then, Self::statement)?;
        let mut otherwise = Body::new();
        if self.accept("else") {
            otherwise = self.in_branch(&condition, Branch::Else, Self::statement)?;
        }
        Ok(vec![Stmt::If {
            condition,
            then,
            otherwise,
        }])
    }

    /// What follows `for`.
    fn for_statement(&mut self) -> Result<Body> {
        self.expect("(")?;
        let start = self.assignment()?;
        self.expect(";")?;
        let condition = self.expression()?;
        self.expect(";")?;
        // The step and the body may not run at all.
        let was_conditional = std::mem::replace(&mut self.is_conditional, true);
        let step = self.assignment()?;
        self.expect(")")?;
        let body = self.statement()?;
        self.is_conditional = was_conditional;
        Ok(vec![Stmt::For {
            start,
            condition,
            step,
            body,
        }])
    }

    fn assignment(&mut self) -> Result<Term> {
        let target = self.operand()?;
        if !matches!(target.leaf(), Some(Operand::Access(_))) {
            return fail(target.span, "only an array's element can be assigned");
        }
        let symbol = self.next();
        let (operator, value) = match symbol.text {
            "=" => (None, self.expression()?),
            "++" => (Some(BinaryOp::Add), terms::int(1, symbol.span)),
            "--" => (Some(BinaryOp::Subtract), terms::int(1, symbol.span)),
            other => match other.strip_suffix('=').and_then(binary_operator) {
                Some(operator) if !operator.is_comparison() => (Some(operator), self.expression()?),
                _ => return fail(symbol.span, "expected an assignment here"),
            },
        };
        if let Some(operator) = operator {
            // `x %= y` is allowed only where `x % y` is.
            terms::binary_type(operator, &target, &value)?;
        }
        let ty = target.ty;
        let span = target.span;
        let kind = ExprKind::Assign(operator, Box::new([target, value]));
        Ok(Term::new(kind, ty, span))
    }

    fn expression(&mut self) -> Result<Term> {
        let condition = self.operators(BinaryOp::Or.precedence())?;
        if !self.accept("?") {
            return Ok(condition);
        }
        let then = self.in_branch(&condition, Branch::Then, Self::expression)?;
        self.expect(":")?;
        let otherwise = self.in_branch(&condition, Branch::Else, Self::expression)?;
        Ok(terms::conditional(condition, then, otherwise))
    }

    /// An expression whose operators have at least the precedence `least`, by precedence climbing.
    fn operators(&mut self, least: u8) -> Result<Term> {
        let mut left = self.nested(Self::operand)?;
        while let Some(operator) = binary_operator(self.peek().text)
            && operator.precedence() >= least
        {
            self.skip(1);
            let right_side = |parser: &mut Self| parser.operators(operator.precedence() + 1);
            let right = match operator {
                BinaryOp::And => self.in_branch(&left, Branch::Then, right_side)?,
                BinaryOp::Or => self.in_branch(&left, Branch::Else, right_side)?,
                _ => right_side(self)?,
            };
            left = terms::binary(operator, left, right)?;
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Term> {
        let Token { text, span } = self.next();
        let is_number = text.starts_with(|first: char| first.is_ascii_digit() || first == '.');
        match text {
            "+" => self.nested(Self::operand),
            "-" => terms::unary(UnaryOp::Negate, self.nested(Self::operand)?, span),
            "!" => terms::unary(UnaryOp::Not, self.nested(Self::operand)?, span),
            "~" => terms::unary(UnaryOp::Complement, self.nested(Self::operand)?, span),
            "(" => self.cast_or_parenthesised(),
            _ if is_number => terms::number(text, span),
            _ => self.name(text, span),
        }
    }

    /// What follows `(`.
    fn cast_or_parenthesised(&mut self) -> Result<Term> {
        let words: Vec<_> = self.tokens[self.position..]
            .iter()
            .map(|token| token.text)
            .take_while(|word| *word != ")")
            .take(MAX_TYPE_WORDS)
            .collect();
        if let Some(ty) = type_name::parse(&words) {
            self.skip(words.len());
            self.expect(")")?;
            return Ok(self.nested(Self::operand)?.cast(ty));
        }
        let inner = self.expression()?;
        self.expect(")")?;
        Ok(inner)
    }

    /// An iterator, a parameter, an array's element or a call, of which `name` is read already.
    fn name(&mut self, name: &str, span: Span) -> Result<Term> {
        let space = self.domain.space()?;
        let affine =
            |function| Term::new(ExprKind::Leaf(Operand::Affine(function)), Type::Long, span);
        if let Some(position) = self.iterators.iter().position(|iterator| iterator == name) {
            return Ok(affine(PwAff::coordinate(&space, position)?));
        }
        if self.parameters.iter().any(|parameter| parameter == name) {
            return Ok(affine(PwAff::parameter(&space, name)?));
        }
        if let Some(position) = self.arrays.iter().position(|array| array.name == name) {
            return self.element(ArrayId(position), span);
        }
        if terms::is_function(name) && self.accept("(") {
            return terms::call(name, self.list(")")?, span);
        }
        if !name.starts_with(|first: char| first.is_alphabetic() || first == '_') {
            return fail(span, "expected a value here");
        }
        let message =
            format!("`{name}` is no iterator, parameter, array or mathematical function here");
        fail(span, message)
    }

    /// Expressions between commas, up to and with `closing`.
    fn list(&mut self, closing: &str) -> Result<Vec<Term>> {
        let mut terms = vec![self.expression()?];
        while self.accept(",") {
            terms.push(self.expression()?);
        }
        self.expect(closing)?;
        Ok(terms)
    }

    /// What follows an array's name: `[i][j]`, or `[i, j]` as in isl.
    fn element(&mut self, id: ArrayId, span: Span) -> Result<Term> {
        let array = &self.arrays[id.0];
        let mut subscripts = Vec::new();
        while self.accept("[") {
            for index in self.list("]")? {
                subscripts.push(self.subscript(index)?);
            }
        }
        if subscripts.len() != array.rank() {
            let message = format!(
                "{} has {} dimensions, and {} subscripts here",
                array.name,
                array.rank(),
                subscripts.len()
            );
            return fail(span, message);
        }
        let mut access = Access::new(id, &array.name, &self.domain, subscripts, span)?;
        access.conditional = self.is_conditional;
        let operand = Operand::Access(access.enter(&mut self.accesses)?);
        Ok(Term::new(ExprKind::Leaf(operand), array.element, span))
    }

    fn subscript(&self, index: Term) -> Result<Subscript> {
        match Converter::new(&mut AffineLeaves).value(&index, &self.domain)? {
            Some(function) if !may_wrap(&index) => Ok(Subscript::Affine(function)),
            _ if index.ty.is_integer() => Ok(Subscript::Dynamic(index)),
            _ => fail(index.span, "a subscript must be an integer"),
        }
    }
}

fn binary_operator(symbol: &str) -> Option<BinaryOp> {
    let mut operators = BinaryOp::ALL.iter().map(|(operator, ..)| *operator);
    operators.find(|operator| operator.spelling() == symbol)
}
