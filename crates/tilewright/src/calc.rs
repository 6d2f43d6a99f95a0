//! `calc`: the calculator, on a script or at a prompt.

mod files;

use std::io::{IsTerminal, Read};
use std::path::PathBuf;

use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use tilewright_calc::{Calculator, is_complete};
use tilewright_driver::{Error, located_error, source, system_error};
use tilewright_formats::Text;
use tilewright_model::{self as model, Source, Span};

use crate::flags::TimeLimit;
use crate::{output, supervisor};

#[derive(clap::Args)]
#[command(
    after_help = "Without a script it reads standard input, at a prompt if that is a terminal.\n\n\
                        Example:\n  tilewright calc -e '{ [i] -> [i + 2] : 0 <= i < 9 }^+'"
)]
pub(crate) struct Arguments {
    /// A script
    file: Option<PathBuf>,
    /// Run these statements
    #[arg(short, long, conflicts_with = "file", allow_hyphen_values = true)]
    expression: Option<String>,
    #[command(flatten)]
    limit: TimeLimit,
}

/// The file in the user's home folder that keeps what was typed at the prompt.
const HISTORY: &str = ".tilewright_history";

pub(crate) fn execute(arguments: Arguments) -> Result<(), Error> {
    let script = if let Some(file) = &arguments.file {
        source::read(file)?
    } else if let Some(text) = arguments.expression {
        script_named("-e", text.into_bytes())
    } else if std::io::stdin().is_terminal() {
        return prompt().map_err(|error| system_error("cannot read a line", &error));
    } else {
        let mut bytes = Vec::new();
        std::io::stdin()
            .read_to_end(&mut bytes)
            .map_err(|error| system_error("cannot read the script", &error))?;
        script_named("<stdin>", bytes)
    };
    supervisor::watch(arguments.limit.time_limit, || {
        run(&mut Calculator::default(), &script)
    })
}

/// A script that is in no file. The name stands in messages.
fn script_named(name: &str, bytes: Vec<u8>) -> Source {
    Source::new(name.to_owned(), bytes)
}

/// Runs the statements, and prints each result as soon as there is one.
fn run(calculator: &mut Calculator, script: &Source) -> Result<(), Error> {
    let text = Text::plain(script)
        .map_err(|error| located_error(error, script, None))?
        .in_place(script);
    let text = String::from_utf8_lossy(&text.bytes);
    let mut printing = Ok(());
    let outcome = calculator.run(&text, &files::OnDisk, &mut |line| {
        if printing.is_ok() {
            printing = output::print(format!("{line}\n").as_bytes());
        }
    });
    printing?;
    outcome.map_err(|fault| {
        let hint = "docs/calc.md lists the operators";
        let error = model::Error::invalid(Span::from(fault.range), fault.message, hint);
        located_error(error, script, None)
    })
}

/// Reads statements from the terminal until `quit` or Ctrl-D. An error ends only its statement.
fn prompt() -> rustyline::Result<()> {
    let mut editor = DefaultEditor::new()?;
    let mut calculator = Calculator::default();
    // The calculator works without a history, so a file that is missing or read-only is no fault.
    let history = std::env::home_dir().map(|home| home.join(HISTORY));
    if let Some(file) = &history {
        editor.load_history(file).ok();
    }
    while let Some(statement) = read_statement(&mut editor)? {
        editor.add_history_entry(&statement)?;
        if let Some(file) = &history {
            editor.append_history(file).ok();
        }
        let script = script_named("<prompt>", statement.into_bytes());
        if let Err(error) = run(&mut calculator, &script) {
            eprintln!("{error}");
        }
    }
    Ok(())
}

/// Reads lines until all brackets are closed. `None` if the user wants to leave.
fn read_statement(editor: &mut DefaultEditor) -> rustyline::Result<Option<String>> {
    let mut statement = String::new();
    loop {
        let is_first_line = statement.is_empty();
        match editor.readline(if is_first_line { "> " } else { "  " }) {
            Ok(line) if is_first_line && is_farewell(&line) => return Ok(None),
            Ok(line) => statement += &(line + "\n"),
            Err(ReadlineError::Interrupted) => statement.clear(),
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(error),
        }
        if is_complete(&statement) {
            return Ok(Some(statement.trim_end().to_owned()));
        }
    }
}

fn is_farewell(line: &str) -> bool {
    matches!(line.trim().trim_end_matches(';'), "quit" | "exit")
}
