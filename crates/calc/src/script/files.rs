//! The statements and values that read or write files.

use super::{MAX_DEPTH, Result, Script, fail};
use crate::Error;
use crate::cursor::Token;
use crate::value::Value;

/// A file inside a file counts as this many levels of nesting.
const DEPTH_OF_FILE: usize = 10;

/// A message about a file becomes an error at the word that asked for it.
fn at<T>(keyword: &Token, result: std::result::Result<T, String>) -> Result<T> {
    result.or_else(|message| fail(keyword.range.clone(), message))
}

impl Script<'_> {
    /// The rest of `source "file"`, which runs the file's statements.
    pub(super) fn source(&mut self, keyword: Token) -> Result<()> {
        self.in_file(keyword, |script| script.run())
    }

    /// The rest of `write "file" value`.
    pub(super) fn write(&mut self, keyword: Token) -> Result<()> {
        let name = self.file_name()?;
        let value = self.rest_of_statement()?.operand();
        at(&keyword, self.files.write(&name, &format!("{value}\n")))
    }

    /// `read "file"`, `parse_file "file"` or `R_CYCLE("file", 4, 4)`, if one comes next.
    pub(super) fn value_from_file(&mut self) -> Result<Option<Value>> {
        if let Some(keyword) = self.accept_unreserved(&["read"]) {
            return self
                .in_file(keyword, |script| script.only_value())
                .map(Some);
        }
        if let Some(keyword) = self.accept_unreserved(&["parse_file"]) {
            return self.program(keyword).map(Some);
        }
        // Only the file tells `R("file")` from the image under a map that has no value yet.
        let mut ahead = self.cursor;
        let name = ahead.next().text;
        ahead.accept("(");
        if ahead.next().text.starts_with('"')
            && self
                .files
                .tile_relations()
                .iter()
                .any(|known| known == name)
        {
            return self.tile_relation().map(Some);
        }
        Ok(None)
    }

    fn file_name(&mut self) -> Result<String> {
        let range = self.cursor.peek().range;
        match self.primary()? {
            Value::Text(name) => Ok(name),
            _ => fail(range, "expected the name of a file, in quotes"),
        }
    }

    /// Does `work` on the text of the file whose name comes next. An error there is shown here,
    /// with its line.
    fn in_file<T>(&mut self, keyword: Token, work: fn(&mut Script) -> Result<T>) -> Result<T> {
        let name = self.file_name()?;
        let text = at(&keyword, self.files.read(&name))?;
        if self.depth + DEPTH_OF_FILE >= MAX_DEPTH {
            return fail(keyword.range, "files are nested too deeply");
        }
        let mut inner = Script::new(&text, self.variables, self.files, self.print);
        inner.depth = self.depth + DEPTH_OF_FILE;
        work(&mut inner).or_else(|Error { message, range }| {
            let before = text.bytes().take(range.start);
            let line = 1 + before.filter(|byte| *byte == b'\n').count();
            fail(keyword.range, format!("{name}:{line}: {message}"))
        })
    }

    fn only_value(&mut self) -> Result<Value> {
        let value = self.rest_of_statement()?;
        if !self.is_over() {
            let message = "`read` takes a file of one value, and `source` runs a script";
            return fail(self.cursor.peek().range, message);
        }
        Ok(value)
    }

    /// The parts of a program, in iscc's order.
    fn program(&mut self, keyword: Token) -> Result<Value> {
        let name = self.file_name()?;
        let program = at(&keyword, self.files.program(&name))?;
        Ok(Value::List(vec![
            Value::Set(program.instances),
            Value::Map(program.must_writes),
            Value::Map(program.may_writes),
            Value::Map(program.reads),
            Value::Tree(program.order),
        ]))
    }

    fn tile_relation(&mut self) -> Result<Value> {
        let keyword = self.cursor.next();
        let is_enclosed = self.cursor.accept("(");
        let name = self.file_name()?;
        let mut sizes = Vec::new();
        while is_enclosed && !self.cursor.accept(")") {
            self.expect(",")?;
            let range = self.cursor.peek().range;
            match self.comparison()?.operand() {
                Value::Integer(size @ 1..=0x100_0000) => sizes.push(size as u32),
                _ => return fail(range, "a tile size is an integer from 1 to 2^24"),
            }
        }
        let relation = self.files.tile_relation(keyword.text, &name, &sizes);
        Ok(Value::Closure(at(&keyword, relation)?))
    }
}
