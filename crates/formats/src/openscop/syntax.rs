//! An OpenScop file as plain values.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use tilewright_model::{Error, Result};

use crate::text::Text;

/// No relation may have more columns, and no list more items.
const LARGEST_COUNT: usize = 10_000;

pub struct File<'a> {
    pub context: Relation<'a>,
    pub parameters: Vec<&'a str>,
    pub statements: Vec<Statement<'a>>,
    pub array_names: BTreeMap<i64, &'a str>,
    /// The tags of the extensions that were skipped.
    pub skipped: Vec<&'a str>,
}

pub struct Statement<'a> {
    pub relations: Vec<Relation<'a>>,
    pub iterators: Vec<&'a str>,
    pub body: Option<&'a str>,
    pub range: Range<usize>,
}

/// A union of polyhedra.
pub struct Relation<'a> {
    /// Such as `DOMAIN` or `MAY_WRITE`.
    pub kind: &'a str,
    pub parts: Vec<Matrix>,
}

/// A row is 0 for `= 0` or 1 for `>= 0`, the factors of the four kinds of variables, and a constant.
pub struct Matrix {
    pub outputs: usize,
    pub inputs: usize,
    pub locals: usize,
    pub parameters: usize,
    pub rows: Vec<Vec<i64>>,
}

struct Reader<'a> {
    text: &'a Text,
    /// The lines that are left, last first, without comments and never blank.
    lines: Vec<&'a str>,
    /// The one that was taken last.
    current: &'a str,
}

pub fn parse(text: &Text) -> Result<File<'_>> {
    let uncommented = text.text.lines().filter_map(|line| line.split('#').next());
    let mut reader = Reader {
        text,
        lines: uncommented
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .rev()
            .collect(),
        current: &text.text[..0],
    };
    while reader.line()? != "<OpenScop>" {}
    if !reader.line()?.eq_ignore_ascii_case("c") {
        return Err(reader.fault("the language is not C"));
    }
    let mut file = File {
        context: reader.relation()?,
        parameters: Vec::new(),
        statements: Vec::new(),
        array_names: BTreeMap::new(),
        skipped: Vec::new(),
    };
    if reader.count()? > 0 {
        let (_, lines) = reader.extension()?;
        file.parameters = lines
            .iter()
            .flat_map(|line| line.split_whitespace())
            .collect();
    }
    for _ in 0..reader.count()? {
        file.statements.push(reader.statement(&mut file.skipped)?);
    }
    while reader.lines.last() != Some(&"</OpenScop>") {
        match reader.extension()? {
            ("arrays", lines) => file.array_names = reader.array_names(&lines)?,
            (tag, _) => file.skipped.push(tag),
        }
    }
    reader.line()?;
    if !reader.lines.is_empty() {
        reader.line()?;
        return Err(reader.fault("a file can hold only one region"));
    }
    Ok(file)
}

impl<'a> Reader<'a> {
    fn fault(&self, message: &str) -> Error {
        let hint = "docs/openscop.md says what is read";
        self.text
            .invalid(self.text.range_of(self.current), message, hint)
    }

    fn line(&mut self) -> Result<&'a str> {
        self.current = self
            .lines
            .pop()
            .ok_or_else(|| self.fault("the file ends too early"))?;
        Ok(self.current)
    }

    fn numbers(&mut self) -> Result<Vec<i64>> {
        let numbers = self
            .line()?
            .split_whitespace()
            .map(str::parse)
            .try_collect();
        numbers.map_err(|_| self.fault("expected integers of at most 64 bits"))
    }

    fn counts(&mut self) -> Result<Vec<usize>> {
        let counts = self.numbers()?.into_iter().map(usize::try_from);
        let counts: Option<Vec<_>> = counts
            .map(|count| count.ok().filter(|n| *n <= LARGEST_COUNT))
            .collect();
        counts.ok_or_else(|| self.fault(&format!("expected counts from 0 to {LARGEST_COUNT}")))
    }

    fn count(&mut self) -> Result<usize> {
        match self.counts()?[..] {
            [count] => Ok(count),
            _ => Err(self.fault("expected one count")),
        }
    }

    fn relation(&mut self) -> Result<Relation<'a>> {
        let kind = self.line()?;
        let is_union = self
            .lines
            .last()
            .is_some_and(|next| !next.contains(char::is_whitespace));
        let count = if is_union { self.count()? } else { 1 };
        let parts = (0..count).map(|_| self.matrix()).try_collect()?;
        Ok(Relation { kind, parts })
    }

    fn matrix(&mut self) -> Result<Matrix> {
        let [count, columns, outputs, inputs, locals, parameters] = self.counts()?[..] else {
            return Err(self.fault("expected the six numbers of a relation's header"));
        };
        if columns != outputs + inputs + locals + parameters + 2 {
            return Err(self.fault("the columns are not two more than the variables"));
        }
        let mut rows = Vec::new();
        for _ in 0..count {
            let row = self.numbers()?;
            if row.len() != columns || !(0..=1).contains(&row[0]) {
                return Err(self.fault(&format!("expected {columns} numbers, the first 0 or 1")));
            }
            rows.push(row);
        }
        Ok(Matrix {
            outputs,
            inputs,
            locals,
            parameters,
            rows,
        })
    }

    /// The name in `<name>`, and the lines up to `</name>`.
    fn extension(&mut self) -> Result<(&'a str, Vec<&'a str>)> {
        let tag = self
            .line()?
            .strip_prefix('<')
            .and_then(|rest| rest.strip_suffix('>'));
        let tag = tag.ok_or_else(|| self.fault("expected a tag, such as `<body>`"))?;
        let mut lines = Vec::new();
        while self.line()? != format!("</{tag}>") {
            lines.push(self.current);
        }
        Ok((tag, lines))
    }

    fn statement(&mut self, skipped: &mut Vec<&'a str>) -> Result<Statement<'a>> {
        let count = self.count()?;
        let mut statement = Statement {
            range: self.text.range_of(self.current),
            relations: (0..count).map(|_| self.relation()).try_collect()?,
            iterators: Vec::new(),
            body: None,
        };
        for _ in 0..self.count()? {
            match self.extension()? {
                ("body", lines) => self.fill_in_body(&mut statement, &lines)?,
                // This kind starts with the places of the accesses in the text.
                ("extbody", lines) => {
                    let accesses = lines.first().and_then(|count| count.parse::<u16>().ok());
                    let rest = accesses.and_then(|count| lines.get(usize::from(count) + 1..));
                    self.fill_in_body(&mut statement, rest.unwrap_or_default())?;
                }
                (tag, _) => skipped.push(tag),
            }
        }
        Ok(statement)
    }

    fn fill_in_body(&self, statement: &mut Statement<'a>, lines: &[&'a str]) -> Result<()> {
        let code = match lines {
            ["0", code @ ..] => code,
            [_, iterators, code @ ..] => {
                statement.iterators = iterators.split_whitespace().collect();
                code
            }
            _ => return Err(self.fault("this body lacks its iterators")),
        };
        if let (Some(first), Some(last)) = (code.first(), code.last()) {
            let range = self.text.range_of(first).start..self.text.range_of(last).end;
            statement.body = Some(&self.text.text[range]);
        }
        Ok(())
    }

    fn array_names(&self, lines: &[&'a str]) -> Result<BTreeMap<i64, &'a str>> {
        let mut names = BTreeMap::new();
        for line in lines.iter().skip(1) {
            let pair = line.split_whitespace().collect_tuple();
            let Some((Ok(number), name)) = pair.map(|(number, name)| (number.parse(), name)) else {
                return Err(self.fault("each line of `<arrays>` has a number and a name"));
            };
            names.insert(number, name);
        }
        Ok(names)
    }
}
