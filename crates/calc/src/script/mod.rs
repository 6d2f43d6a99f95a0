//! Statements and expressions, evaluated as they are read.
//!
//! As in iscc, the binary operators bind alike and group to the left. Comparisons bind least.
//!
//! ```text
//! statement  = [name ":=" | "print" | "assert"] comparison ";" | "source" string ";" | "write" string comparison ";"
//! comparison = operation {("=" | "<=" | ..) operation}
//! operation  = unary {("+" | "*" | "." | ..) unary}
//! unary      = ("dom" | "card" | ..) unary | phrase | primary {"^" exponent | "(" comparison ")" | "[" number "]"}
//! primary    = isl notation | number | string | variable | "(" comparison ")" | "subst(" .. ")"
//! ```
//!
//! `phrases` has the operators of several words, and `files` those that read or write.

mod files;
mod phrases;

use std::collections::BTreeMap;
use std::ops::Range;

use tilewright_isl::{self as isl, Object, PwAff, Sparse};

use crate::cursor::{Cursor, Token};
use crate::files::Files;
use crate::value::{Fault, Outcome, Value};
use crate::{Error, analysis, binary, unary};

type Result<T> = std::result::Result<T, Error>;

/// isl operations for one statement.
const BUDGET: u64 = 30_000_000;
/// How deep an expression may be nested, so that the stack cannot overflow.
const MAX_DEPTH: usize = 200;
const KEYWORDS: [&str; 5] = ["print", "assert", "subst", "True", "False"];

pub struct Script<'a> {
    cursor: Cursor<'a>,
    variables: &'a mut BTreeMap<String, Value>,
    files: &'a dyn Files,
    print: &'a mut dyn FnMut(&str),
    depth: usize,
}

fn fail<T>(range: Range<usize>, message: impl Into<String>) -> Result<T> {
    Err(Error {
        message: message.into(),
        range,
    })
}

/// The result of an operator, or an error that points at it.
fn located(outcome: Outcome, operator: Token, operands: &[&Value]) -> Result<Value> {
    let kinds: Vec<_> = operands.iter().map(|operand| operand.kind()).collect();
    let message = match outcome {
        Ok(value) => return Ok(value),
        Err(Fault::Kinds) if operator.text == "(" => {
            format!("{} cannot be applied to {}", kinds[0], kinds[1])
        }
        Err(Fault::Kinds) => {
            format!(
                "`{}` is not defined for {}",
                operator.text,
                kinds.join(" and ")
            )
        }
        Err(Fault::Other(message)) => message,
    };
    fail(operator.range, message)
}

fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
}

fn is_reserved(name: &str) -> bool {
    let is_binary = binary::NAMES.contains(&name) && name != "cross_range";
    KEYWORDS.contains(&name) || unary::NAMES.contains(&name) || is_binary
}

impl<'a> Script<'a> {
    pub fn new(
        text: &'a str,
        variables: &'a mut BTreeMap<String, Value>,
        files: &'a dyn Files,
        print: &'a mut dyn FnMut(&str),
    ) -> Self {
        Script {
            cursor: Cursor::new(text),
            variables,
            files,
            print,
            depth: 0,
        }
    }

    pub fn run(&mut self) -> Result<()> {
        while !self.is_over() {
            if let Some(keyword) = self.accept_unreserved(&["source"]) {
                self.source(keyword)?;
            } else if let Some(result) = isl::with_budget(BUDGET, || self.statement())? {
                (self.print)(&result);
            }
        }
        Ok(())
    }

    /// Skips empty statements, and tells whether that was all.
    fn is_over(&mut self) -> bool {
        while self.cursor.accept(";") {}
        self.cursor.is_at_end()
    }

    /// Takes one of `words`, unless it names a variable or is about to.
    fn accept_unreserved(&mut self, words: &[&str]) -> Option<Token<'a>> {
        let mut ahead = self.cursor;
        let word = ahead.accept_any(words)?;
        if self.variables.contains_key(word.text) || ahead.accept(":=") {
            return None;
        }
        self.cursor = ahead;
        Some(word)
    }

    /// Runs one statement, and gives what it prints.
    fn statement(&mut self) -> Result<Option<String>> {
        let mut ahead = self.cursor;
        let first = ahead.next();
        if is_name(first.text) && ahead.accept(":=") {
            self.cursor = ahead;
            self.assignment(first)?;
            return Ok(None);
        }
        if self.cursor.accept("assert") {
            self.assertion(first.range)?;
            return Ok(None);
        }
        if let Some(keyword) = self.accept_unreserved(&["write"]) {
            self.write(keyword)?;
            return Ok(None);
        }
        // The word is optional.
        self.cursor.accept("print");
        Ok(Some(self.rest_of_statement()?.to_string()))
    }

    fn assignment(&mut self, variable: Token) -> Result<()> {
        let name = variable.text;
        if is_reserved(name) {
            let message = format!("`{name}` is an operator, and cannot name a variable");
            return fail(variable.range, message);
        }
        let value = self.rest_of_statement()?;
        self.variables.insert(name.to_owned(), value);
        Ok(())
    }

    fn assertion(&mut self, keyword: Range<usize>) -> Result<()> {
        match self.rest_of_statement()? {
            Value::Truth(true) => Ok(()),
            Value::Truth(false) => fail(keyword, "this assertion does not hold"),
            other => fail(
                keyword,
                format!("`assert` is not defined for {}", other.kind()),
            ),
        }
    }

    /// An expression and its semicolon, which the last statement may lack.
    fn rest_of_statement(&mut self) -> Result<Value> {
        let value = self.comparison()?;
        if !self.cursor.is_at_end() {
            self.expect(";")?;
        }
        Ok(value)
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if !self.cursor.accept(token) {
            return fail(self.cursor.peek().range, format!("expected `{token}` here"));
        }
        Ok(())
    }

    fn comparison(&mut self) -> Result<Value> {
        self.left_to_right(&binary::COMPARISONS, Self::operation, binary::compare)
    }

    fn operation(&mut self) -> Result<Value> {
        self.left_to_right(&binary::NAMES, Self::unary, binary::apply)
    }

    /// Operands with any of the `operators` between them.
    fn left_to_right(
        &mut self,
        operators: &[&str],
        operand: fn(&mut Self) -> Result<Value>,
        apply: fn(&str, &Value, &Value) -> Outcome,
    ) -> Result<Value> {
        let mut value = operand(self)?;
        while let Some(operator) = self.cursor.accept_any(operators) {
            let left = value.operand();
            let right = operand(self)?.operand();
            let outcome = apply(operator.text, &left, &right);
            value = located(outcome, operator, &[&left, &right])?;
        }
        Ok(value)
    }

    fn unary(&mut self) -> Result<Value> {
        if self.depth == MAX_DEPTH {
            let message = format!("this is nested more than {MAX_DEPTH} deep");
            return fail(self.cursor.peek().range, message);
        }
        self.depth += 1;
        let reserved = self.cursor.accept_any(&unary::NAMES);
        let operator = reserved.or_else(|| self.accept_unreserved(&unary::UNRESERVED_NAMES));
        let value = if let Some(operator) = operator {
            self.prefixed(operator)?
        } else if let Some(value) = self.phrase()? {
            value
        } else {
            self.with_suffixes()?
        };
        self.depth -= 1;
        Ok(value)
    }

    /// The rest of `dom R`, or of `codegen R using Q`.
    fn prefixed(&mut self, operator: Token) -> Result<Value> {
        let operand = self.unary()?.operand();
        if operator.text == "codegen"
            && let Some(options) = self.clause("using")?
        {
            let outcome = analysis::loops_with_options(&operand, &options);
            return located(outcome, operator, &[&operand, &options]);
        }
        located(unary::apply(operator.text, &operand), operator, &[&operand])
    }

    fn with_suffixes(&mut self) -> Result<Value> {
        let mut value = self.primary()?;
        while let Some(operator) = self.cursor.accept_any(&["^", "(", "["]) {
            value = match operator.text {
                "^" => self.power(value.operand(), operator)?,
                "(" => self.application(value.operand(), operator)?,
                _ => self.item(value, operator)?,
            };
        }
        Ok(value)
    }

    /// The rest of `R^+`, `R^-1` or `R^3`.
    fn power(&mut self, base: Value, operator: Token) -> Result<Value> {
        let outcome = if self.cursor.accept("+") {
            binary::closure(&base)
        } else {
            binary::power(&base, self.exponent()?)
        };
        located(outcome, operator, &[&base])
    }

    fn exponent(&mut self) -> Result<i64> {
        let is_enclosed = self.cursor.accept("(");
        let sign = if self.cursor.accept("-") { -1 } else { 1 };
        let digits = self.cursor.next();
        let Ok(size) = digits.text.parse::<i64>() else {
            return fail(digits.range, "an exponent is `+` or an integer");
        };
        if is_enclosed {
            self.expect(")")?;
        }
        Ok(sign * size)
    }

    /// The rest of `R(S)`.
    fn application(&mut self, function: Value, operator: Token) -> Result<Value> {
        let argument = self.comparison()?.operand();
        self.expect(")")?;
        let outcome = binary::apply("(", &function, &argument);
        located(outcome, operator, &[&function, &argument])
    }

    /// The rest of `list[2]`.
    fn item(&mut self, value: Value, operator: Token) -> Result<Value> {
        let Some(items) = value.items() else {
            return fail(operator.range, "expected `;` or an operator here");
        };
        let index = self.cursor.next();
        let position = index.text.parse::<usize>().ok();
        let Some(item) = position.and_then(|position| items.get(position)) else {
            let message = format!("this has {} items, which count from 0", items.len());
            return fail(index.range, message);
        };
        self.expect("]")?;
        Ok(item.clone())
    }

    fn primary(&mut self) -> Result<Value> {
        if matches!(self.cursor.peek().text, "{" | "[") {
            let range = self.cursor.until(|last, next| last == "}" || next == ";");
            return self.notation(range, literal);
        }
        if let Some(value) = self.value_from_file()? {
            return Ok(value);
        }
        let token = self.cursor.next();
        match token.text {
            "(" => {
                let inner = self.comparison()?;
                self.expect(")")?;
                Ok(inner)
            }
            "True" => Ok(Value::Truth(true)),
            "False" => Ok(Value::Truth(false)),
            "subst" => self.substitution(token),
            string if string.len() > 1 && string.starts_with('"') => {
                Ok(Value::Text(string[1..string.len() - 1].to_owned()))
            }
            digits if digits.starts_with(|first: char| first.is_ascii_digit()) => {
                match digits.parse() {
                    Ok(number) => Ok(Value::Integer(number)),
                    Err(_) => fail(token.range, isl::Error::Overflow.to_string()),
                }
            }
            name if is_name(name) => self.variable(token),
            _ => fail(token.range, "expected a value here"),
        }
    }

    fn variable(&self, token: Token) -> Result<Value> {
        let name = token.text;
        let Some(value) = self.variables.get(name) else {
            let message =
                format!("`{name}` is no operator, and has no value: `{name} := ..` gives it one");
            return fail(token.range, message);
        };
        Ok(value.clone())
    }

    /// The rest of `subst(value, m = 3x, n = 2y + 4)`.
    fn substitution(&mut self, keyword: Token) -> Result<Value> {
        self.expect("(")?;
        let value = self.comparison()?.operand();
        let mut replacements = Vec::new();
        while self.cursor.accept(",") {
            let Token { text: name, range } = self.cursor.next();
            if !is_name(name) || replacements.iter().any(|(earlier, _)| earlier == name) {
                return fail(range, "expected a parameter that has no replacement yet");
            }
            self.expect("=")?;
            let range = self.cursor.until(|_, next| matches!(next, "," | ")" | ";"));
            replacements.push((
                name.to_owned(),
                self.notation(range, PwAff::from_expression)?,
            ));
        }
        self.expect(")")?;
        located(
            binary::substitute(&value, &replacements),
            keyword,
            &[&value],
        )
    }

    /// Has isl `read` a part of the script.
    fn notation<T>(&self, range: Range<usize>, read: fn(&str) -> isl::Result<T>) -> Result<T> {
        // A no-break space from a web page has two bytes, so offsets stay as they are.
        let text = self.cursor.text[range.clone()].replace('\u{a0}', "  ");
        match read(&text) {
            Ok(object) => Ok(object),
            Err(error @ isl::Error::Syntax { offset, .. }) => {
                let fault = range.start + offset.saturating_sub(1);
                let message = format!("{error}; the fault is at or just before the mark");
                fail(fault..fault + 1, message)
            }
            Err(error) => fail(range, error.to_string()),
        }
    }
}

/// A set, a map, a polynomial, a bound or a schedule tree.
fn literal(text: &str) -> isl::Result<Value> {
    let mut cursor = Cursor::new(text);
    if cursor.accept("{") && cursor.accept("domain") && cursor.accept(":") {
        return Ok(Value::Tree(text.parse()?));
    }
    if Sparse::occurs_in(text) {
        return Ok(Value::Sparse(text.parse()?).printed_as(text.to_owned()));
    }
    let object = match text.parse() {
        Ok(object) => object,
        Err(error) => return text.parse().map(Value::Fold).or(Err(error)),
    };
    Ok(match object {
        Object::Set(set) => Value::Set(set),
        Object::Map(map) => Value::Map(map),
        Object::Polynomial(polynomial) => Value::Polynomial(polynomial),
    })
}
