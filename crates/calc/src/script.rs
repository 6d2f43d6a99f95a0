//! Statements and expressions, evaluated as they are read.
//!
//! As in iscc, the binary operators bind alike and group to the left. Comparisons bind least.

use std::collections::BTreeMap;
use std::ops::Range;

use tilewright_isl::{self as isl, Object, PwAff, Sparse};

use crate::cursor::Cursor;
use crate::value::{Fault, Outcome, Value};
use crate::{Error, binary, unary};

type Result<T> = std::result::Result<T, Error>;

const DEEPEST: usize = 200;
const KEYWORDS: [&str; 5] = ["print", "assert", "subst", "True", "False"];

pub struct Script<'a> {
    cursor: Cursor<'a>,
    variables: &'a mut BTreeMap<String, Value>,
    depth: usize,
}

fn fail<T>(range: Range<usize>, message: impl Into<String>) -> Result<T> {
    Err(Error {
        message: message.into(),
        range,
    })
}

/// The outcome of the operator at `range`.
fn located(
    outcome: Outcome,
    (name, range): (&str, Range<usize>),
    operands: &[&Value],
) -> Result<Value> {
    let kinds: Vec<_> = operands.iter().map(|operand| operand.kind()).collect();
    outcome.or_else(|fault| match fault {
        Fault::Kinds if name == "(" => fail(
            range,
            format!("{} cannot be applied to {}", kinds[0], kinds[1]),
        ),
        Fault::Kinds => fail(
            range,
            format!("`{name}` is not defined for {}", kinds.join(" and ")),
        ),
        Fault::Other(message) => fail(range, message),
    })
}

fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
}

impl<'a> Script<'a> {
    pub fn new(text: &'a str, variables: &'a mut BTreeMap<String, Value>) -> Self {
        Script {
            cursor: Cursor { text, at: 0 },
            variables,
            depth: 0,
        }
    }

    pub fn is_over(&mut self) -> bool {
        while self.cursor.accept(";") {}
        self.cursor.peek().0.is_empty()
    }

    /// Runs one statement, and gives what it prints.
    pub fn statement(&mut self) -> Result<Option<String>> {
        let mut ahead = self.cursor;
        let (first, range) = ahead.next();
        let is_assignment = is_name(first) && ahead.accept(":=");
        if is_assignment
            && [&KEYWORDS[..], &unary::NAMES, &binary::NAMES]
                .iter()
                .any(|words| words.contains(&first))
        {
            return fail(
                range,
                format!("`{first}` is an operator, and cannot name a variable"),
            );
        } else if is_assignment || ["print", "assert"].contains(&first) {
            self.cursor = ahead;
        }
        let value = self.comparison()?;
        if !self.cursor.peek().0.is_empty() {
            self.expect(";")?;
        }
        match (first, value) {
            (name, value) if is_assignment => drop(self.variables.insert(name.to_owned(), value)),
            ("assert", Value::Truth(true)) => {}
            ("assert", Value::Truth(false)) => return fail(range, "this assertion does not hold"),
            ("assert", other) => {
                return fail(
                    range,
                    format!("`assert` is not defined for {}", other.kind()),
                );
            }
            (_, value) => return Ok(Some(value.to_string())),
        }
        Ok(None)
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.cursor.accept(token) {
            Ok(())
        } else {
            fail(self.cursor.peek().1, format!("expected `{token}` here"))
        }
    }

    fn comparison(&mut self) -> Result<Value> {
        self.chain(
            &binary::COMPARISONS,
            |script| script.chain(&binary::NAMES, Self::unary, binary::apply),
            binary::compare,
        )
    }

    fn chain(
        &mut self,
        names: &[&str],
        operand: fn(&mut Self) -> Result<Value>,
        apply: fn(&str, &Value, &Value) -> Outcome,
    ) -> Result<Value> {
        let mut value = operand(self)?;
        while names.contains(&self.cursor.peek().0) {
            let operator = self.cursor.next();
            let left = value.operand();
            let right = operand(self)?.operand();
            value = located(apply(operator.0, &left, &right), operator, &[&left, &right])?;
        }
        Ok(value)
    }

    fn unary(&mut self) -> Result<Value> {
        if self.depth == DEEPEST {
            return fail(
                self.cursor.peek().1,
                format!("this is nested more than {DEEPEST} deep"),
            );
        }
        self.depth += 1;
        let value = if unary::NAMES.contains(&self.cursor.peek().0) {
            let operator = self.cursor.next();
            let operand = self.unary()?.operand();
            located(unary::apply(operator.0, &operand), operator, &[&operand])?
        } else {
            let primary = self.primary()?;
            self.suffixes(primary)?
        };
        self.depth -= 1;
        Ok(value)
    }

    /// `R^+`, `R^-1`, `R^3`, `R(S)` and `closure[0]`.
    fn suffixes(&mut self, mut value: Value) -> Result<Value> {
        while ["^", "(", "["].contains(&self.cursor.peek().0) {
            let operator = self.cursor.next();
            value = match (operator.0, value) {
                ("[", Value::Closure(closure)) => {
                    let part = match self.cursor.next() {
                        ("0", _) => Value::Map(closure.relation),
                        ("1", _) => Value::Truth(closure.is_exact),
                        (_, range) => {
                            return fail(range, "`[0]` is the relation and `[1]` its exactness");
                        }
                    };
                    self.expect("]").map(|()| part)?
                }
                ("[", _) => return fail(operator.1, "expected `;` or an operator here"),
                ("(", function) => {
                    let function = function.operand();
                    let argument = self.comparison()?.operand();
                    self.expect(")")?;
                    located(
                        binary::apply("(", &function, &argument),
                        operator,
                        &[&function, &argument],
                    )?
                }
                (_, base) => {
                    let base = base.operand();
                    let outcome = match (self.cursor.accept("+"), &base) {
                        (true, Value::Map(map)) => {
                            map.closure().map(Value::Closure).map_err(Fault::from)
                        }
                        (true, _) => Err(Fault::Kinds),
                        (false, _) => binary::power(&base, self.exponent()?),
                    };
                    located(outcome, operator, &[&base])?
                }
            };
        }
        Ok(value)
    }

    fn exponent(&mut self) -> Result<i64> {
        let is_enclosed = self.cursor.accept("(");
        let sign = if self.cursor.accept("-") { -1 } else { 1 };
        let (digits, range) = self.cursor.next();
        let size: i64 = digits
            .parse()
            .or_else(|_| fail(range, "an exponent is `+` or an integer"))?;
        if is_enclosed {
            self.expect(")")?;
        }
        Ok(sign * size)
    }

    fn primary(&mut self) -> Result<Value> {
        if ["{", "["].contains(&self.cursor.peek().0) {
            let range = self.cursor.until(|last, next| last == "}" || next == ";");
            return self.read(range, literal);
        }
        let (token, range) = self.cursor.next();
        match token {
            "(" => self
                .comparison()
                .and_then(|inner| self.expect(")").map(|()| inner)),
            "True" | "False" => Ok(Value::Truth(token == "True")),
            "subst" => self.substitution(range),
            _ if token.len() > 1 && token.starts_with('"') => {
                Ok(Value::Text(token[1..token.len() - 1].to_owned()))
            }
            _ if token.starts_with(|first: char| first.is_ascii_digit()) => token
                .parse()
                .map(Value::Integer)
                .or_else(|_| fail(range, isl::Error::Overflow.to_string())),
            _ if is_name(token) => match self.variables.get(token) {
                Some(value) => Ok(value.clone()),
                None => fail(
                    range,
                    format!(
                        "`{token}` is no operator, and has no value: `{token} := ..` gives it one"
                    ),
                ),
            },
            _ => fail(range, "expected a value here"),
        }
    }

    /// `subst(value, m = 3x, n = 2y + 4)`.
    fn substitution(&mut self, range: Range<usize>) -> Result<Value> {
        self.expect("(")?;
        let value = self.comparison()?.operand();
        let mut values = Vec::new();
        while self.cursor.accept(",") {
            let (name, range) = self.cursor.next();
            if !is_name(name) || values.iter().any(|(earlier, _)| earlier == name) {
                return fail(range, "expected a parameter that has no replacement yet");
            }
            self.expect("=")?;
            let range = self.cursor.until(|_, next| [",", ")", ";"].contains(&next));
            values.push((name.to_owned(), self.read(range, PwAff::from_expression)?));
        }
        self.expect(")")?;
        located(
            binary::substitute(&value, &values),
            ("subst", range),
            &[&value],
        )
    }

    fn read<T>(&self, range: Range<usize>, read: fn(&str) -> isl::Result<T>) -> Result<T> {
        // A no-break space from a web page has two bytes, so offsets stay as they are.
        read(&self.cursor.text[range.clone()].replace('\u{a0}', "  ")).or_else(
            |error| match error {
                isl::Error::Syntax { offset, .. } => {
                    let at = range.start + offset.saturating_sub(1);
                    fail(
                        at..at + 1,
                        format!("{error}; the fault is at or just before the mark"),
                    )
                }
                _ => fail(range, error.to_string()),
            },
        )
    }
}

fn literal(text: &str) -> isl::Result<Value> {
    let mut cursor = Cursor { text, at: 0 };
    if ["{", "domain", ":"]
        .iter()
        .all(|token| cursor.accept(token))
    {
        return text.parse().map(Value::Tree);
    } else if Sparse::occurs_in(text) {
        return Ok(Value::Spelled(
            Box::new(Value::Sparse(text.parse()?)),
            text.to_owned(),
        ));
    }
    Ok(match text.parse()? {
        Object::Set(set) => Value::Set(set),
        Object::Map(map) => Value::Map(map),
        Object::Polynomial(polynomial) => Value::Polynomial(polynomial),
    })
}
