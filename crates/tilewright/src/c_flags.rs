//! The flags that say how C is read.
//!
//! They are spelled as a C compiler spells them, so that the flags of a build can be pasted in:
//! `tilewright compile lu.c -std=c11 -I include -DN=100`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use tilewright_driver::Options;

#[derive(Debug, Clone, Args)]
pub(crate) struct CFlags {
    /// Look for headers in DIR
    #[arg(short = 'I', value_name = "DIR")]
    include_folders: Vec<PathBuf>,
    #[command(flatten)]
    macros: Macros,
    /// Look for system headers in DIR; also as -isystem
    #[arg(long = "isystem", value_name = "DIR")]
    system_folders: Vec<PathBuf>,
    /// Read FILE first; also as -include
    #[arg(long = "include", value_name = "FILE")]
    forced_includes: Vec<PathBuf>,
    /// The standard of C, such as c11 or gnu23; also as -std=
    #[arg(long = "std", value_name = "STANDARD", value_parser = standard, overrides_with = "standard")]
    standard: Option<String>,
    /// The output will be built with OpenMP, as that for openmp and mpi always is; also as -fopenmp
    #[arg(long = "fopenmp", overrides_with = "openmp")]
    openmp: bool,
}

impl CFlags {
    /// The default options, with these flags.
    pub fn options(self) -> Options {
        let mut options = Options::default();
        options.include_folders = self.include_folders;
        options.system_folders = self.system_folders;
        options.forced_includes = self.forced_includes;
        options.definitions = self.macros.definitions;
        options.undefinitions = self.macros.undefinitions;
        options.standard = self.standard;
        options.openmp = self.openmp;
        options
    }
}

fn standard(text: &str) -> Result<String, &'static str> {
    const FAMILIES: [&str; 3] = ["c", "gnu", "iso9899:"];
    const YEARS: [&str; 12] = [
        "89", "90", "9x", "99", "1x", "11", "17", "18", "2x", "23", "1999", "2011",
    ];
    const CPP_YEARS: [&str; 8] = ["11", "14", "1z", "17", "2a", "20", "2b", "23"];
    let cpp_year = text.strip_prefix("c++").or(text.strip_prefix("gnu++"));
    if cpp_year.is_some_and(|year| CPP_YEARS.contains(&year)) {
        return Ok(text.to_owned());
    }
    let year = FAMILIES.iter().find_map(|family| text.strip_prefix(family));
    match year {
        Some(year) if YEARS.contains(&year) => Ok(text.to_owned()),
        _ => Err("write a standard of C, such as c99, c11, gnu17 or c23, or of C++ from c++11 on"),
    }
}

/// The command line as clap can read it. Compilers write some long options with one dash, and clap
/// needs two. What follows `--` is for the user's program, and stays as it is.
pub(crate) fn with_long_options(mut arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut respelled = Vec::new();
    for argument in arguments.by_ref() {
        if argument == "--" {
            respelled.push(argument);
            break;
        }
        match argument.to_str().and_then(as_long_option) {
            Some(long_option) => respelled.push(long_option.into()),
            None => respelled.push(argument),
        }
    }
    respelled.extend(arguments);
    respelled
}

/// `-std=c11` as `--std=c11`, and `-isystem/opt/include` as `--isystem=/opt/include`.
fn as_long_option(argument: &str) -> Option<String> {
    if argument.starts_with("-std=") || ["-fopenmp", "-include", "-isystem"].contains(&argument) {
        return Some(format!("-{argument}"));
    }
    for option in ["-include", "-isystem"] {
        if let Some(path) = argument.strip_prefix(option) {
            return Some(format!("-{option}={path}"));
        }
    }
    None
}

/// `-D` and `-U`, of which the later one for a name counts. clap's derive keeps no order between
/// two flags, so these are declared by hand.
#[derive(Debug, Clone)]
struct Macros {
    definitions: Vec<String>,
    undefinitions: Vec<String>,
}

impl Args for Macros {
    fn augment_args(command: Command) -> Command {
        let define = Arg::new("define")
            .short('D')
            .action(ArgAction::Append)
            .value_name("NAME=VALUE")
            .help("Define a macro");
        let undefine = Arg::new("undefine")
            .short('U')
            .action(ArgAction::Append)
            .value_name("NAME")
            .help("Undefine a macro");
        command.arg(define).arg(undefine)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Macros::augment_args(command)
    }
}

impl FromArgMatches for Macros {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let undefinitions = occurrences(matches, "undefine");
        let mut definitions = Vec::new();
        for definition in occurrences(matches, "define") {
            let name = definition
                .value
                .split(['=', '('])
                .next()
                .unwrap_or_default();
            let is_undone = undefinitions.iter().any(|undefinition| {
                undefinition.position > definition.position && undefinition.value == name
            });
            if !is_undone {
                definitions.push(definition.value);
            }
        }
        Ok(Macros {
            definitions,
            undefinitions: undefinitions
                .into_iter()
                .map(|undefinition| undefinition.value)
                .collect(),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Macros::from_arg_matches(matches)?;
        Ok(())
    }
}

/// One use of a flag.
struct Occurrence {
    /// Its place on the command line.
    position: usize,
    value: String,
}

fn occurrences(matches: &ArgMatches, flag: &str) -> Vec<Occurrence> {
    let positions = matches.indices_of(flag).into_iter().flatten();
    let values = matches.get_many::<String>(flag).into_iter().flatten();
    positions
        .zip(values.cloned())
        .map(|(position, value)| Occurrence { position, value })
        .collect()
}
