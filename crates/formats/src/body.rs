//! The C of `body` and `init`: assignments, `if`, `for`, and arithmetic expressions.

use tilewright_isl::{Dim, PwAff, Set};
use tilewright_model::affine::{Converter, Scope};
use tilewright_model::{
    Access, Array, ArrayId, BinaryOp, Body, Error, Expr, ExprKind, Operand, Result, Source, Span,
    Stmt, Subscript, Type, UnaryOp, is_mathematical,
};

use crate::fields::{Text, contents_start};

type Term = Expr<Operand>;

const DEEPEST: usize = 200;
const MOST_TOKENS: usize = 20_000;
const SYMBOLS: [&str; 20] = [
    "<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=", "-=", "*=", "/=", "%=",
    "&=", "^=", "|=", "++", "--",
];

pub fn iterator_names(set: &Set) -> Result<Vec<String>> {
    (0..set.rank()?)
        .map(|position| {
            Ok(set
                .dim_name(Dim::Set, position)?
                .unwrap_or_else(|| format!("i{position}")))
        })
        .collect()
}

pub struct Parser<'a> {
    /// In reverse, so that the next one is last. The first is empty and marks the end.
    tokens: Vec<(&'a str, Span)>,
    parameters: &'a [String],
    arrays: &'a [Array],
    iterators: Vec<String>,
    domain: Set,
    accesses: Vec<Access>,
    is_conditional: bool,
    depth: usize,
}

/// Only iterators and parameters are affine.
struct Leaves;

impl Scope<Operand> for Leaves {
    fn opaque(&mut self, expr: &Term, _: &Set) -> Result<Option<PwAff>> {
        Ok(if let Some(Operand::Affine(function)) = expr.leaf() {
            Some(function.clone())
        } else {
            None
        })
    }
}

fn tokens(text: &str, start: usize) -> Vec<(&str, Span)> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let is_number = rest
            .trim_start_matches('.')
            .starts_with(|digit: char| digit.is_ascii_digit());
        let mut previous = first;
        let mut continues = |letter: char| {
            let is_exponent =
                "eE".contains(std::mem::replace(&mut previous, letter)) && "+-".contains(letter);
            letter.is_ascii_alphanumeric()
                || letter == '_'
                || is_number && (letter == '.' || is_exponent)
        };
        let length = match () {
            () if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            () if rest.starts_with("/*") => rest.find("*/").map_or(rest.len(), |end| end + 2),
            () if continues(first) => rest.find(|letter| !continues(letter)).unwrap_or(rest.len()),
            () => SYMBOLS
                .iter()
                .find(|symbol| rest.starts_with(*symbol))
                .map_or(first.len_utf8(), |symbol| symbol.len()),
        };
        let offset = start + text.len() - rest.len();
        if !rest.starts_with("//") && !rest.starts_with("/*") {
            tokens.push((&rest[..length], (offset..offset + length).into()));
        }
        rest = rest[length..].trim_start();
    }
    tokens.push(("", (start + text.len()..start + text.len() + 1).into()));
    tokens.reverse();
    tokens
}

fn fail<T>(span: Span, message: impl Into<String>) -> Result<T> {
    Err(Error::invalid(
        span,
        message,
        "write C over the arrays, iterators and parameters, as in `C[i][j] += A[i][k] * B[k][j];`",
    ))
}

fn binary(operator: BinaryOp, left: Term, right: Term) -> Result<Term> {
    use BinaryOp::*;
    let common = left.ty.common(right.ty);
    let span = left.span;
    let ty = match operator {
        Remainder | ShiftLeft | ShiftRight | BitAnd | BitXor | BitOr if !common.is_integer() => {
            return fail(span, format!("`{}` needs integers", operator.spelling()));
        }
        ShiftLeft | ShiftRight => left.ty.common(Type::Int),
        _ if operator.is_comparison() || operator.short_circuits() => Type::Int,
        _ => common,
    };
    Ok(Term::binary(operator, left, right, ty))
}

fn choice(condition: Term, then: Term, otherwise: Term) -> Term {
    let ty = then.ty.common(otherwise.ty);
    let span = condition.span;
    Term::new(
        ExprKind::Conditional(Box::new([condition, then, otherwise])),
        ty,
        span,
    )
}

impl<'a> Parser<'a> {
    pub fn new(
        source: &Source,
        text: &'a Text,
        parameters: &'a [String],
        arrays: &'a [Array],
        domain: &Set,
    ) -> Result<Self> {
        let tokens = tokens(text.get_ref(), contents_start(source, text));
        let iterators = iterator_names(domain)?;
        if tokens.len() > MOST_TOKENS {
            return fail(
                text.span().into(),
                format!("this has more than {MOST_TOKENS} tokens"),
            );
        }
        Ok(Parser {
            tokens,
            parameters,
            arrays,
            iterators,
            domain: domain.clone(),
            accesses: Vec::new(),
            is_conditional: false,
            depth: 0,
        })
    }

    /// The parser of `loops`, with the body in place of each `@` and its `locals` renamed.
    pub fn inside(
        mut self,
        loops: &'a str,
        span: Span,
        locals: &'a [(String, String)],
    ) -> Result<Self> {
        let mut body = self.tokens.split_off(1);
        for (token, _) in &mut body {
            *token = locals
                .iter()
                .find(|(own, _)| own == token)
                .map_or(token, |(_, local)| local);
        }
        if let Some(&(_, last)) = body.first().filter(|(last, _)| ![";", "}"].contains(last)) {
            body.insert(0, (";", last));
        }
        for (token, _) in tokens(loops, 0).into_iter().skip(1) {
            match token {
                // The counters are declared already.
                "int" => {}
                "@" => self.tokens.extend(&body),
                _ => self.tokens.push((token, span)),
            }
        }
        if self.tokens.len() > MOST_TOKENS {
            return fail(
                span,
                format!("with its loops this has more than {MOST_TOKENS} tokens"),
            );
        }
        Ok(self)
    }

    pub fn whole_expression(mut self) -> Result<Term> {
        let term = self.expression()?;
        self.expect("").map(|()| term)
    }

    pub fn whole_body(mut self) -> Result<(Body, Vec<Access>)> {
        let mut body = self.statement()?;
        while !self.accept("") {
            body.extend(self.statement()?);
        }
        Ok((body, self.accesses))
    }

    fn peek(&self) -> (&'a str, Span) {
        self.tokens[self.tokens.len() - 1]
    }

    fn next(&mut self) -> (&'a str, Span) {
        let token = self.peek();
        self.tokens.truncate((self.tokens.len() - 1).max(1));
        token
    }

    fn accept(&mut self, token: &str) -> bool {
        self.peek().0 == token && self.next().0 == token
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        let wanted = if token.is_empty() {
            "the end".to_owned()
        } else {
            format!("`{token}`")
        };
        if self.accept(token) {
            Ok(())
        } else {
            fail(self.peek().1, format!("expected {wanted} here"))
        }
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == DEEPEST {
            return fail(
                self.peek().1,
                format!("this is nested more than {DEEPEST} deep"),
            );
        }
        self.depth += 1;
        parse(self).inspect(|_| self.depth -= 1)
    }

    /// Parses what runs only where `condition` has the given outcome.
    fn when<T>(
        &mut self,
        condition: &Term,
        outcome: bool,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = (self.domain.clone(), self.is_conditional);
        match Converter::new(&mut Leaves)
            .condition(condition, &self.domain)?
            .filter(|_| !may_wrap(condition))
        {
            Some(holds) if outcome => self.domain = self.domain.intersect(&holds)?,
            Some(holds) => self.domain = self.domain.subtract(&holds)?,
            None => self.is_conditional = true,
        }
        self.nested(parse)
            .inspect(|_| (self.domain, self.is_conditional) = outer)
    }

    fn statement(&mut self) -> Result<Body> {
        if self.accept("{") {
            let mut body = Body::new();
            while !self.accept("}") {
                body.extend(self.nested(Self::statement)?);
            }
            return Ok(body);
        } else if self.accept("if") {
            self.expect("(")?;
            let condition = self.expression()?;
            self.expect(")")?;
            let then = self.when(&condition, true, Self::statement)?;
            let otherwise = if self.accept("else") {
                self.when(&condition, false, Self::statement)?
            } else {
                Body::new()
            };
            return Ok(vec![Stmt::If {
                condition,
                then,
                otherwise,
            }]);
        } else if self.accept("for") {
            return self.nested(Self::repetition);
        }
        let assignment = self.assignment()?;
        if !self.accept("") {
            self.expect(";")?;
        }
        Ok(vec![Stmt::Expr(assignment)])
    }

    /// What follows `for`.
    fn repetition(&mut self) -> Result<Body> {
        self.expect("(")?;
        let start = self.assignment()?;
        self.expect(";")?;
        let condition = self.expression()?;
        self.expect(";")?;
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
        let (symbol, span) = self.next();
        let one = Term::new(ExprKind::Integer(1), Type::Int, span);
        let compound = BinaryOp::ALL
            .iter()
            .find(|(it, name, _)| !it.is_comparison() && symbol.strip_suffix('=') == Some(name));
        let (operator, value) = match (symbol, compound) {
            _ if !matches!(target.leaf(), Some(Operand::Access(_))) => {
                return fail(target.span, "only an array's element can be assigned");
            }
            ("=", _) => (None, self.expression()?),
            ("++", _) => (Some(BinaryOp::Add), one),
            ("--", _) => (Some(BinaryOp::Subtract), one),
            (_, Some((operator, ..))) => (Some(*operator), self.expression()?),
            _ => return fail(span, "expected an assignment here"),
        };
        operator
            .map(|operator| binary(operator, target.clone(), value.clone()))
            .transpose()?;
        let ty = target.ty;
        let span = target.span;
        Ok(Term::new(
            ExprKind::Assign(operator, Box::new([target, value])),
            ty,
            span,
        ))
    }

    fn expression(&mut self) -> Result<Term> {
        let condition = self.operators(BinaryOp::Or.precedence())?;
        if !self.accept("?") {
            return Ok(condition);
        }
        let then = self.when(&condition, true, Self::expression)?;
        self.expect(":")?;
        let otherwise = self.when(&condition, false, Self::expression)?;
        Ok(choice(condition, then, otherwise))
    }

    /// An expression whose operators bind at least as tightly as `least`.
    fn operators(&mut self, least: u8) -> Result<Term> {
        let mut left = self.nested(Self::operand)?;
        while let Some(&(operator, _, own)) = BinaryOp::ALL
            .iter()
            .find(|(_, name, own)| *name == self.peek().0 && *own >= least)
        {
            self.next();
            let right = match operator {
                BinaryOp::And | BinaryOp::Or => {
                    self.when(&left, operator == BinaryOp::And, |parser| {
                        parser.operators(own + 1)
                    })?
                }
                _ => self.operators(own + 1)?,
            };
            left = binary(operator, left, right)?;
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Term> {
        let (token, span) = self.next();
        let operator = match token {
            "+" => return self.nested(Self::operand),
            "-" => UnaryOp::Negate,
            "!" => UnaryOp::Not,
            "~" => UnaryOp::Complement,
            "(" => {
                let words = self
                    .tokens
                    .iter()
                    .rev()
                    .map(|(word, _)| *word)
                    .take_while(|word| *word != ")")
                    .take(4);
                let words: Vec<_> = words.collect();
                if let Some(ty) = Type::from_spelling(&words.join(" ")) {
                    self.tokens
                        .truncate((self.tokens.len() - words.len()).max(1));
                    self.expect(")")?;
                    return Ok(self.nested(Self::operand)?.cast(ty));
                }
                let inner = self.expression()?;
                return self.expect(")").map(|()| inner);
            }
            _ if token.starts_with(|first: char| first.is_ascii_digit() || first == '.') => {
                return number(token, span);
            }
            _ => return self.name(token, span),
        };
        let operand = self.nested(Self::operand)?;
        if operator == UnaryOp::Complement && !operand.ty.is_integer() {
            return fail(span, "`~` needs an integer");
        }
        let ty = if operator == UnaryOp::Not {
            Type::Int
        } else {
            operand.ty.common(Type::Int)
        };
        Ok(Term::new(
            ExprKind::Unary(operator, Box::new(operand)),
            ty,
            span,
        ))
    }

    fn name(&mut self, name: &str, span: Span) -> Result<Term> {
        let space = self.domain.space()?;
        let affine = |function| {
            Ok(Term::new(
                ExprKind::Leaf(Operand::Affine(function)),
                Type::Long,
                span,
            ))
        };
        if let Some(position) = self.iterators.iter().position(|iterator| iterator == name) {
            affine(PwAff::coordinate(&space, position)?)
        } else if self.parameters.iter().any(|parameter| parameter == name) {
            affine(PwAff::parameter(&space, name)?)
        } else if let Some(array) = self.arrays.iter().position(|array| array.name == name) {
            self.element(ArrayId(array), span)
        } else if (is_mathematical(name) || ["min", "max", "floord"].contains(&name))
            && self.accept("(")
        {
            let arguments = self.list(")")?;
            call(name, arguments, span)
        } else if name.starts_with(|first: char| first.is_alphabetic() || first == '_') {
            fail(
                span,
                format!("`{name}` is no iterator, parameter, array or mathematical function here"),
            )
        } else {
            fail(span, "expected a value here")
        }
    }

    fn list(&mut self, closing: &str) -> Result<Vec<Term>> {
        let mut terms = vec![self.expression()?];
        while self.accept(",") {
            terms.push(self.expression()?);
        }
        self.expect(closing).map(|()| terms)
    }

    /// `A[i][j]`, or `A[i, j]` as in isl.
    fn element(&mut self, id: ArrayId, span: Span) -> Result<Term> {
        let array = &self.arrays[id.0];
        let mut subscripts = Vec::new();
        while self.accept("[") {
            for index in self.list("]")? {
                let function = Converter::new(&mut Leaves).value(&index, &self.domain)?;
                subscripts.push(match function.filter(|_| !may_wrap(&index)) {
                    Some(function) => Subscript::Affine(function),
                    None if index.ty.is_integer() => Subscript::Dynamic(index),
                    None => return fail(index.span, "a subscript must be an integer"),
                });
            }
        }
        if subscripts.len() != array.rank() {
            return fail(
                span,
                format!(
                    "{} has {} dimensions, and {} subscripts here",
                    array.name,
                    array.rank(),
                    subscripts.len()
                ),
            );
        }
        let access = Access {
            conditional: self.is_conditional,
            ..Access::new(id, &array.name, &self.domain, subscripts, span)?
        };
        Ok(Term::new(
            ExprKind::Leaf(Operand::Access(access.enter(&mut self.accesses)?)),
            array.element,
            span,
        ))
    }
}

/// Whether a cast may make the term's value differ from that over the integers.
fn may_wrap(term: &Term) -> bool {
    term.walk()
        .any(|part| part.ty != Type::Bool && (part.ty.is_unsigned() || part.ty < Type::Int))
}

fn number(token: &str, span: Span) -> Result<Term> {
    if let Some(digits) = token
        .strip_suffix(['l', 'L'])
        .filter(|digits| digits.bytes().all(|it| it.is_ascii_digit()))
    {
        return number(digits, span).map(|term| Term {
            ty: Type::Long,
            ..term
        });
    }
    let radix = if token.len() > 1 && token.starts_with('0') {
        8
    } else {
        10
    };
    if let Ok(value) = token.strip_prefix("0x").map_or_else(
        || i64::from_str_radix(token, radix),
        |digits| i64::from_str_radix(digits, 16),
    ) {
        return Ok(Term::new(
            ExprKind::Integer(value.into()),
            if i32::try_from(value).is_ok() {
                Type::Int
            } else {
                Type::Long
            },
            span,
        ));
    }
    let (digits, ty) = token
        .strip_suffix(['f', 'F'])
        .map_or((token, Type::Double), |digits| (digits, Type::Float));
    match digits.parse::<f64>() {
        Ok(value) if value.is_finite() && digits.contains(['.', 'e', 'E']) => {
            Ok(Term::new(ExprKind::Real(token.to_owned()), ty, span))
        }
        _ => fail(span, format!("`{token}` is not a number")),
    }
}

fn call(name: &str, arguments: Vec<Term>, span: Span) -> Result<Term> {
    let single = name.strip_suffix('f').filter(|stem| is_mathematical(stem));
    let (wanted, ty) = match single.unwrap_or(name) {
        "abs" | "labs" => (1, Type::Long),
        "fma" => (3, Type::Double),
        "min" | "max" | "floord" | "atan2" | "copysign" | "fdim" | "fmax" | "fmin" | "fmod"
        | "hypot" | "pow" | "remainder" => (2, Type::Double),
        "acos" | "acosh" | "asin" | "asinh" | "atan" | "atanh" | "cbrt" | "ceil" | "cos"
        | "cosh" | "erf" | "erfc" | "exp" | "exp2" | "expm1" | "fabs" | "floor" | "log"
        | "log10" | "log1p" | "log2" | "rint" | "round" | "sin" | "sinh" | "sqrt" | "tan"
        | "tanh" | "tgamma" | "trunc" => (1, Type::Double),
        _ => return fail(span, format!("`{name}` is not available in a kernel file")),
    };
    match (name, &arguments[..]) {
        _ if arguments.len() != wanted => fail(span, format!("`{name}` takes {wanted} arguments")),
        // These repeat their operands, which doubles the term at each level.
        ("min" | "max" | "floord", _)
            if arguments.iter().flat_map(Term::walk).count() > MOST_TOKENS =>
        {
            fail(span, format!("`{name}` is nested too deeply"))
        }
        ("min" | "max", [left, right]) => {
            let comparison = if name == "min" {
                BinaryOp::Less
            } else {
                BinaryOp::Greater
            };
            Ok(choice(
                binary(comparison, left.clone(), right.clone())?,
                left.clone(),
                right.clone(),
            ))
        }
        ("floord", [dividend, divisor]) => {
            let zero = Term::new(ExprKind::Integer(0), Type::Int, span);
            let is_short = binary(
                BinaryOp::Less,
                binary(BinaryOp::Remainder, dividend.clone(), divisor.clone())?,
                zero,
            )?;
            binary(
                BinaryOp::Subtract,
                binary(BinaryOp::Divide, dividend.clone(), divisor.clone())?,
                is_short,
            )
        }
        ("abs" | "labs", [value]) if value.ty.is_integer() => {
            let negated = Term::new(
                ExprKind::Unary(UnaryOp::Negate, Box::new(value.clone())),
                value.ty.common(Type::Int),
                span,
            );
            call("max", vec![value.clone(), negated], span)
        }
        ("abs" | "labs", _) => call("fabs", arguments, span),
        _ => Ok(Term::new(
            ExprKind::Call(name.to_owned(), arguments),
            single.map_or(ty, |_| Type::Float),
            span,
        )),
    }
}
