//! The steps of a script, from their text.

use itertools::Itertools;
use tilewright_model::{Error, Mode, Result, Span};

const LARGEST_SIDE: i64 = 1 << 24;
const MOST_COPIES: i64 = 64;

/// How each step is written.
const FORMS: [&str; 13] = [
    "interchange i j",
    "skew j by 2*i",
    "shift S1.i by 1",
    "reverse i",
    "fuse S0.i S1.i",
    "distribute i before S1",
    "sink S0 into j at k",
    "tile i 32 j 64",
    "unroll j 4",
    "jam i 4",
    "parallel i",
    "vectorise j",
    "order { S0[i, j] -> [j, i] }",
];

/// `i` is every loop of that name, and `S0,S1.i` those around these statements.
#[derive(Debug, Clone)]
pub struct Selector {
    pub statements: Vec<String>,
    pub name: String,
}

#[derive(Debug, Clone)]
pub enum Step {
    Interchange(Selector, Selector),
    /// `skew` and `shift`: adds an affine expression in other loops and in the sizes.
    Add(Selector, String),
    Reverse(Selector),
    Fuse(Vec<Selector>),
    /// Cuts the loop before one statement, or else between all parts of its body.
    Distribute(Selector, Option<String>),
    Sink {
        statement: String,
        into: String,
        iteration: String,
    },
    Tile(Vec<(Selector, i64)>),
    Unroll(Selector, i64),
    Jam(Selector, i64),
    Run(Selector, Mode),
    /// A schedule map in isl notation.
    Order(String),
}

/// The lines that have a step, without their comments. A step goes on while a brace is open.
pub fn lines(text: &str) -> Vec<(String, Span)> {
    let mut steps: Vec<(String, Span)> = Vec::new();
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let code = line.split('#').next().unwrap_or_default();
        let start = offset + code.len() - code.trim_start().len();
        let span = Span::from(start..start + code.trim().len());
        offset += line.len();
        match steps.last_mut() {
            _ if code.trim().is_empty() => {}
            Some((open, _)) if open.contains('{') && !open.contains('}') => {
                open.push(' ');
                open.push_str(code.trim());
            }
            _ => steps.push((code.trim().to_owned(), span)),
        }
    }
    steps
}

/// The number in a line such as `region 2`.
pub fn region_number(line: &str, span: Span) -> Result<Option<usize>> {
    let words = line.split_whitespace().collect_vec();
    if !words[0].eq_ignore_ascii_case("region") {
        return Ok(None);
    }
    match words[1..].join(" ").parse() {
        Ok(number @ 1..) => Ok(Some(number)),
        _ => Err(Error::invalid(
            span,
            "expected a region's number",
            "they count from 1",
        )),
    }
}

impl Step {
    pub fn parse(line: &str, span: Span) -> Result<Step> {
        let words = line.split_whitespace().collect_vec();
        let verb = words[0]
            .to_ascii_lowercase()
            .replace("vectorize", "vectorise");
        let is_its_form = |form: &&&str| form.split(' ').next() == Some(&verb);
        let Some(form) = FORMS.iter().find(is_its_form) else {
            let verbs = FORMS.iter().filter_map(|form| form.split(' ').next());
            let hint = format!("the steps are {}", verbs.format(", "));
            return Err(Error::invalid(span, format!("`{verb}` is no step"), hint));
        };
        Step::of_words(&verb, &words[1..]).ok_or_else(|| {
            let limit = match verb.as_str() {
                "tile" => format!(", with sizes from 1 to {LARGEST_SIDE}"),
                "unroll" | "jam" => format!(", with a factor from 2 to {MOST_COPIES}"),
                _ => String::new(),
            };
            let hint = format!("write it as in `{form}`{limit}");
            Error::invalid(span, format!("this is not how `{verb}` is used"), hint)
        })
    }

    fn of_words(verb: &str, words: &[&str]) -> Option<Step> {
        let number = |word: &str, least: i64, most: i64| {
            word.parse()
                .ok()
                .filter(|value| (least..=most).contains(value))
        };
        Some(match (verb, words) {
            ("interchange", [first, second]) => {
                Step::Interchange(selector(first), selector(second))
            }
            ("skew" | "shift", [target, "by", amount @ ..]) if !amount.is_empty() => {
                Step::Add(selector(target), amount.join(" "))
            }
            ("reverse", [target]) => Step::Reverse(selector(target)),
            ("fuse", [_, ..]) => Step::Fuse(words.iter().map(|word| selector(word)).collect()),
            ("distribute", [target]) => Step::Distribute(selector(target), None),
            ("distribute", [target, "before", statement]) => {
                Step::Distribute(selector(target), Some((*statement).to_owned()))
            }
            ("sink", [statement, "into", into, "at", iteration @ ..]) if !iteration.is_empty() => {
                Step::Sink {
                    statement: (*statement).to_owned(),
                    into: (*into).to_owned(),
                    iteration: iteration.join(" "),
                }
            }
            ("tile", [_, ..]) if words.len().is_multiple_of(2) => {
                let mut sides = Vec::new();
                for (target, side) in words.iter().tuples() {
                    sides.push((selector(target), number(side, 1, LARGEST_SIDE)?));
                }
                Step::Tile(sides)
            }
            ("unroll", [target, copies]) => {
                Step::Unroll(selector(target), number(copies, 2, MOST_COPIES)?)
            }
            ("jam", [target, copies]) => {
                Step::Jam(selector(target), number(copies, 2, MOST_COPIES)?)
            }
            ("parallel", [target]) => Step::Run(selector(target), Mode::Parallel),
            ("vectorise", [target]) => Step::Run(selector(target), Mode::Vector),
            ("order", [_, ..]) => Step::Order(words.join(" ")),
            _ => return None,
        })
    }
}

fn selector(word: &str) -> Selector {
    let (statements, name) = word.split_once('.').unwrap_or(("", word));
    let statements = statements.split(',').filter(|name| !name.is_empty());
    Selector {
        statements: statements.map(String::from).collect(),
        name: name.to_owned(),
    }
}
