//! The operators of several words.
//!
//! ```text
//! phrase = ("last" unary ["any" unary] | "any" unary ["last" unary]) "before" unary "under" unary
//!        | "schedule" unary ["respecting" unary] ["minimizing" unary]
//! ```

use super::{Result, Script, located};
use crate::analysis::{self, Dataflow};
use crate::cursor::Token;
use crate::value::Value;

impl Script<'_> {
    /// The value of the phrase that comes next, if one does.
    pub(super) fn phrase(&mut self) -> Result<Option<Value>> {
        let Some(keyword) = self.accept_unreserved(&["last", "any", "schedule"]) else {
            return Ok(None);
        };
        let first = self.unary()?.operand();
        let value = match keyword.text {
            "schedule" => self.schedule(keyword, first)?,
            _ => self.dataflow(keyword, first)?,
        };
        Ok(Some(value))
    }

    /// The operand after `word`, if that comes next.
    pub(super) fn clause(&mut self, word: &str) -> Result<Option<Value>> {
        if !self.cursor.accept(word) {
            return Ok(None);
        }
        Ok(Some(self.unary()?.operand()))
    }

    fn required_clause(&mut self, word: &str) -> Result<Value> {
        self.expect(word)?;
        Ok(self.unary()?.operand())
    }

    fn schedule(&mut self, keyword: Token, instances: Value) -> Result<Value> {
        let respecting = self.clause("respecting")?;
        let minimizing = self.clause("minimizing")?;
        let mut operands = vec![&instances];
        operands.extend(respecting.iter().chain(&minimizing));
        let outcome = analysis::schedule(&instances, &respecting, &minimizing);
        located(outcome, keyword, &operands)
    }

    fn dataflow(&mut self, keyword: Token, sources: Value) -> Result<Value> {
        let (last, any) = match keyword.text {
            "last" => (Some(sources), self.clause("any")?),
            _ => (self.clause("last")?, Some(sources)),
        };
        let problem = Dataflow {
            last,
            any,
            sinks: self.required_clause("before")?,
            order: self.required_clause("under")?,
        };
        let mut operands: Vec<&Value> = problem.last.iter().chain(&problem.any).collect();
        operands.extend([&problem.sinks, &problem.order]);
        located(problem.solve(), keyword, &operands)
    }
}
