//! Loop generation with Python's functions as callbacks.
//!
//! isl calls back on the worker, and a Python function must run on the thread that passed it. So
//! the worker sends an errand, and until that has ended it answers the questions that the function
//! asks of its `Site`.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use tilewright_isl::loops::{self, Builder, Expr, Node, Printer, Style};
use tilewright_isl::{self as isl, Dim, Map, Schedule, Set, UnionMap, UnionSet};

use super::crossing::Crossing;
use crate::failure::{Failure, Result};
use crate::worker::{self, Errand};

type Callback = Arc<Py<PyAny>>;
type Question = Box<dyn FnOnce(&loops::Site, &str) -> Result<String> + Send>;

/// What reaches a worker while a callback runs.
enum Reply {
    Question(Question, Sender<Result<String>>),
    /// The text that the callback returned.
    Returned(Option<String>),
}

/// The place of one statement in the loops, for as long as its callback runs.
#[pyclass(frozen, module = "tilewright._native")]
struct Site {
    worker: Sender<Reply>,
}

#[pymethods]
impl Site {
    /// `{ instance -> iteration of the loops around }`, for the instances that run here.
    fn schedule(&self, py: Python<'_>) -> PyResult<String> {
        self.ask(py, Box::new(|site, _| site.schedule()?.into_plain()))
    }

    /// The element that `{ instance -> element }` names here, as C.
    fn access(&self, py: Python<'_>, relation: String) -> PyResult<String> {
        let question = move |site: &loops::Site, statement: &str| {
            Ok(site.access(&part_for(statement, relation)?)?.to_c()?)
        };
        self.ask(py, Box::new(question))
    }

    /// The number that `{ instance -> [number] }` gives here, as C.
    fn value(&self, py: Python<'_>, relation: String) -> PyResult<String> {
        let question = move |site: &loops::Site, statement: &str| {
            let [function] = &part_for(statement, relation)?.functions()?[..] else {
                let hint = "write one as in `{ S[i] -> [2i + 1] }`";
                return Err(Failure::invalid("this map gives no single number", hint));
            };
            Ok(site.value(function)?.to_c()?)
        };
        self.ask(py, Box::new(question))
    }
}

impl Site {
    fn ask(&self, py: Python<'_>, question: Question) -> PyResult<String> {
        let (sender, mut receiver) = mpsc::channel();
        // If the worker has gone on, the question is dropped with its sender.
        self.worker.send(Reply::Question(question, sender)).ok();
        match worker::receive(py, &mut receiver)? {
            Some(answer) => Ok(answer?),
            None => Err(PyRuntimeError::new_err(
                "a statement can be asked only while its callback runs",
            )),
        }
    }
}

/// The one part of a map that starts at the statement's instances.
fn part_for(statement: &str, relation: String) -> Result<Map> {
    let mut parts = Vec::new();
    for part in UnionMap::from_plain(relation)?.maps()? {
        if part.name(Dim::In)?.unwrap_or_default() == statement {
            parts.push(part);
        }
    }
    let count = parts.len();
    let [only] = <[Map; 1]>::try_from(parts).map_err(|_| {
        let message = format!("the map has {count} parts that start at `{statement}`, and not one");
        Failure::invalid(&message, "give one access at a time")
    })?;
    Ok(only)
}

/// What is asked of `generate_loops`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Request {
    schedule: String,
    is_tree: bool,
    context: String,
    iterators: Vec<String>,
    options: Option<String>,
}

/// The loops that run a schedule, as C.
///
/// `at_statement(site, name, arguments)` and `at_loop(iterator, first, condition, step, body)` each
/// return the text to print. For the first, `None` keeps the statement.
#[pyfunction]
fn generate_loops(
    py: Python<'_>,
    request: Request,
    at_statement: Option<Py<PyAny>>,
    at_loop: Option<Py<PyAny>>,
) -> PyResult<String> {
    worker::calculate_with_errands(py, move |send_errand| {
        let generator = Generator {
            send_errand,
            at_statement: at_statement.map(Arc::new),
            at_loop: at_loop.map(Arc::new),
            statements: RefCell::default(),
        };
        // Only loops without callbacks are checked against the schedule, so these always come first.
        let mut loops = request.scan(Builder::new())?;
        if let Some(callback) = &generator.at_statement {
            let replace = |node, site: &loops::Site| generator.statement(callback, node, site);
            loops = request.scan(Builder::new().at_statement(replace))?;
        }
        Ok(generator.print(&loops)?)
    })
}

impl Request {
    fn scan(&self, builder: Builder) -> Result<Node> {
        let context: Set = UnionSet::from_plain(self.context.clone())?.params()?;
        let mut builder = builder.context(&context).iterators(&self.iterators);
        if let Some(options) = &self.options {
            builder = builder.options(&UnionMap::from_plain(options.clone())?);
        }
        if self.is_tree {
            return Ok(builder.scan_tree(&Schedule::from_plain(self.schedule.clone())?)?);
        }
        let mut times = UnionMap::from_plain(self.schedule.clone())?;
        // isl would run the times of each space apart from the others, in any order.
        if times.range()?.sets()?.len() > 1 {
            times = times.padded()?;
        }
        Ok(builder.scan_map(&times)?)
    }
}

struct Generator<'a> {
    send_errand: &'a dyn Fn(Errand),
    at_statement: Option<Callback>,
    at_loop: Option<Callback>,
    /// The texts that `at_statement` has given. A statement's node holds its position here.
    statements: RefCell<Vec<String>>,
}

impl Generator<'_> {
    fn statement(&self, callback: &Callback, node: Node, site: &loops::Site) -> isl::Result<Node> {
        let call = node.expr()?;
        let name = call.operand(0)?.to_c()?;
        let mut arguments = Vec::new();
        for position in 1..call.operand_count()? {
            arguments.push(call.operand(position)?.to_c()?);
        }
        let (worker, replies) = mpsc::channel();
        let (callback, statement) = (callback.clone(), name.clone());
        (self.send_errand)(Box::new(move |py| {
            let site = Site {
                worker: worker.clone(),
            };
            let returned = callback.call1(py, (site, statement, arguments));
            let text = returned.and_then(|text| text.extract(py));
            // The traceback of an exception may keep the site alive, so the worker is always told.
            let told = text.as_ref().ok().cloned().flatten();
            worker.send(Reply::Returned(told)).ok();
            text.map(drop)
        }));
        for reply in replies {
            match reply {
                Reply::Question(question, asker) => drop(asker.send(question(site, &name))),
                Reply::Returned(text) => {
                    let mut statements = self.statements.borrow_mut();
                    statements.push(text.unwrap_or(call.to_c()? + ";"));
                    return Node::user(&Expr::integer(statements.len() as i64 - 1)?);
                }
            }
        }
        Err(nobody_waits())
    }

    fn print(&self, node: &Node) -> isl::Result<String> {
        let mut style = Style::new();
        if self.at_statement.is_some() {
            style = style.with_all_braces().user_nodes(|node, out| {
                let position: usize = node.expr()?.to_c()?.parse().unwrap_or_default();
                print_lines(&self.statements.borrow()[position], out)
            });
        }
        if let Some(callback) = &self.at_loop {
            let print_loop =
                |node: &Node, out: &mut Printer| print_lines(&self.loop_text(callback, node)?, out);
            style = style.with_all_braces().for_nodes(print_loop);
        }
        style.print(node)
    }

    fn loop_text(&self, callback: &Callback, node: &Node) -> isl::Result<String> {
        let parts = (
            node.iterator()?.to_c()?,
            node.first()?.to_c()?,
            node.condition()?.to_c()?,
            node.step()?.to_c()?,
            self.print(&node.body()?)?,
        );
        let (sender, receiver) = mpsc::channel::<String>();
        let callback = callback.clone();
        (self.send_errand)(Box::new(move |py| {
            sender.send(callback.call1(py, parts)?.extract(py)?).ok();
            Ok(())
        }));
        receiver.recv().map_err(|_| nobody_waits())
    }
}

fn print_lines(text: &str, out: &mut Printer) -> isl::Result<()> {
    text.lines().try_for_each(|line| out.line(line))
}

/// Ends the generation after Python has raised, and so is never seen.
fn nobody_waits() -> isl::Error {
    isl::Error::Failed("a callback has raised".to_owned())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Site>()?;
    module.add_function(wrap_pyfunction!(generate_loops, module)?)
}
