//! `calc`: the calculator, on a script or at a prompt.

use std::io::{IsTerminal, Read};
use std::path::PathBuf;

use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use tilewright_calc::{Calculator, is_complete};
use tilewright_formats::Text;
use tilewright_model::{self as model, Source, Span};

use crate::options::TimeLimit;
use crate::{Error, input, interrupt, output, progress};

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

/// In the user's home folder.
const HISTORY: &str = ".tilewright_history";

pub(crate) fn execute(arguments: Arguments) -> Result<(), Error> {
    let source = match (arguments.file, arguments.expression) {
        (Some(file), _) => input::source(&file)?,
        (_, Some(text)) => Source {
            name: "-e".to_owned(),
            bytes: text.into_bytes(),
        },
        _ if std::io::stdin().is_terminal() => {
            return prompt().map_err(|error| Error::system("cannot read a line", &error));
        }
        _ => {
            let mut bytes = Vec::new();
            std::io::stdin()
                .read_to_end(&mut bytes)
                .map_err(|error| Error::system("cannot read the script", &error))?;
            Source {
                name: "<stdin>".to_owned(),
                bytes,
            }
        }
    };
    if let Some(limit) = arguments.limit.time_limit {
        interrupt::stop_after(limit);
    }
    progress::shown(|| run(&mut Calculator::default(), &source))
}

fn run(calculator: &mut Calculator, source: &Source) -> Result<(), Error> {
    let text = Text::plain(source)
        .map_err(|error| Error::located(error, source, None))?
        .in_place(source);
    let mut printed = Ok(());
    let result = calculator.run(&String::from_utf8_lossy(&text.bytes), &mut |line| {
        printed = printed
            .clone()
            .and_then(|()| output::print(format!("{line}\n").as_bytes()));
    });
    printed.and(result.map_err(|error| {
        let error = model::Error::invalid(
            Span::from(error.range),
            error.message,
            "docs/calc.md lists the operators",
        );
        Error::located(error, source, None)
    }))
}

/// A statement ends with its line once its brackets are closed. A fault ends only the statement.
fn prompt() -> rustyline::Result<()> {
    let mut editor = DefaultEditor::new()?;
    let mut calculator = Calculator::default();
    let mut pending = String::new();
    let history = std::env::home_dir().map(|home| home.join(HISTORY));
    // The calculator works without a history, so a file that is missing or read-only is no fault.
    history
        .iter()
        .for_each(|file| drop(editor.load_history(file)));
    loop {
        match editor.readline(if pending.is_empty() { "> " } else { "  " }) {
            Ok(line)
                if pending.is_empty()
                    && ["quit", "exit"].contains(&line.trim().trim_end_matches(';')) =>
            {
                return Ok(());
            }
            Ok(line) => pending += &(line + "\n"),
            Err(ReadlineError::Interrupted) => pending.clear(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error),
        }
        if is_complete(&pending) {
            let text = std::mem::take(&mut pending).trim_end().to_owned();
            editor.add_history_entry(&text)?;
            history
                .iter()
                .for_each(|file| drop(editor.append_history(file)));
            if let Err(error) = run(
                &mut calculator,
                &Source {
                    name: "<prompt>".to_owned(),
                    bytes: text.into_bytes(),
                },
            ) {
                eprintln!("{error}");
            }
        }
    }
}
