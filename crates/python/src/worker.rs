//! The threads on which isl and the compiler run.
//!
//! A Python thread hands its work to a *worker*, and waits without the interpreter lock. Now and
//! then it lets Python handle signals. If a handler raises, as that of Ctrl-C does, the worker is
//! cancelled and left to end by itself, and the next call starts another.
//!
//! Each Python thread keeps one idle worker, so threads share nothing and calculate side by side.
//! A child of `fork` finds that its worker belongs to another process, and starts its own.

use std::cell::Cell;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use pyo3::prelude::*;
use tilewright_driver::barrier::catch_panics;
use tilewright_driver::{internal_error, system_error};
use tilewright_isl::Job;

use crate::failure::{Failure, Result};

/// Long expressions are deep trees, and isl and the compiler walk them recursively.
const STACK_BYTES: usize = 256 << 20;
/// How long a signal may have to wait.
const TICK: Duration = Duration::from_millis(20);

type Task = Box<dyn FnOnce() + Send>;

/// Something that a worker wants done on the Python thread that waits for it.
pub type Errand = Box<dyn FnOnce(Python<'_>) -> PyResult<()> + Send>;

enum Message<T> {
    Errand(Errand),
    Done(Result<T>),
}

struct Worker {
    /// The thread ends when this is dropped.
    tasks: Option<Sender<Task>>,
    job: Job,
    process: u32,
}

thread_local! {
    static IDLE: Cell<Option<Worker>> = const { Cell::new(None) };
}

/// Runs `work` on this thread's worker.
pub fn calculate<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> PyResult<T> {
    calculate_with_errands(py, |_| work())
}

/// Like [`calculate`], for work that calls back. An errand that raises ends the call. It may
/// calculate too, and then gets a second worker.
pub fn calculate_with_errands<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(&dyn Fn(Errand)) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let worker = match IDLE.take() {
        Some(worker) if !worker.is_inherited() => worker,
        _ => Worker::start()?,
    };
    let result = worker.run(py, work)?;
    IDLE.set(Some(worker));
    Ok(result?)
}

/// Runs `work` on a new worker. Budgets count the same in every fresh isl context, so the compiler
/// gives the same result whatever was calculated before.
pub fn run_afresh<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> PyResult<T> {
    Ok(Worker::start()?.run(py, |_| work())??)
}

/// Waits for a message without the interpreter lock. `None` if its sender is gone.
pub fn receive<T: Send>(py: Python<'_>, receiver: &mut Receiver<T>) -> PyResult<Option<T>> {
    loop {
        let receiver = &mut *receiver;
        match py.detach(move || receiver.recv_timeout(TICK)) {
            Ok(message) => return Ok(Some(message)),
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
        }
    }
}

impl Worker {
    fn start() -> Result<Worker> {
        let (tasks, inbox) = mpsc::channel::<Task>();
        let job = Job::default();
        let its_job = job.clone();
        let serve = move || its_job.adopt_thread(|| inbox.into_iter().for_each(|task| task()));
        std::thread::Builder::new()
            .name("tilewright".to_owned())
            .stack_size(STACK_BYTES)
            .spawn(serve)
            .map_err(|error| system_error("cannot start a thread", &error))?;
        Ok(Worker {
            tasks: Some(tasks),
            job,
            process: std::process::id(),
        })
    }

    fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    /// The outer error is Python's, and means that the worker may still be busy.
    fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&dyn Fn(Errand)) -> Result<T> + Send + 'static,
    ) -> PyResult<Result<T>> {
        let (outbox, mut messages) = mpsc::channel();
        // Sending fails only if Python has stopped waiting, and nobody needs to hear of that.
        let task = move || {
            let send_errand = |errand| drop(outbox.send(Message::Errand(errand)));
            let result = catch_panics(|| Ok(work(&send_errand)));
            let result = result.unwrap_or_else(|panic| Err(panic.into()));
            outbox.send(Message::Done(result)).ok();
        };
        if let Some(tasks) = &self.tasks {
            tasks.send(Box::new(task)).ok();
        }
        loop {
            match receive(py, &mut messages)? {
                Some(Message::Errand(errand)) => errand(py)?,
                Some(Message::Done(result)) => return Ok(result),
                None => return Err(Failure::from(internal_error("a worker has ended")).into()),
            }
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if self.is_inherited() {
            // The parent's thread may have held the channel's lock at the fork.
            std::mem::forget(self.tasks.take());
        } else {
            self.job.cancel();
        }
    }
}
