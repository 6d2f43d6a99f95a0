//! The options that say how C is read. They are spelled as a C compiler's, so that a build's own can be pasted in.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use tilewright_frontend::Preprocessing;

use crate::{Options, Target};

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

/// `-D` and `-U`, of which the later one for a name counts.
#[derive(Debug, Clone)]
struct Macros {
    definitions: Vec<String>,
    undefinitions: Vec<String>,
}

fn standard(text: &str) -> Result<String, String> {
    const YEARS: [&str; 12] = [
        "89", "90", "9x", "99", "1x", "11", "17", "18", "2x", "23", "1999", "2011",
    ];
    let year = ["c", "gnu", "iso9899:"]
        .iter()
        .find_map(|family| text.strip_prefix(family));
    match year {
        Some(year) if YEARS.contains(&year) => Ok(text.to_owned()),
        _ => Err("write a standard of C, such as c99, c11, gnu17 or c23".to_owned()),
    }
}

/// The command line with a second dash on the options that compilers write with one: `-std=c11` as `--std=c11`.
pub(crate) fn with_long_options(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut is_for_program = false;
    let respell = |argument: OsString| {
        is_for_program |= argument == "--";
        let Some(text) = argument.to_str().filter(|_| !is_for_program) else {
            return argument;
        };
        if text.starts_with("-std=") || ["-fopenmp", "-include", "-isystem"].contains(&text) {
            return format!("-{text}").into();
        }
        match ["-include", "-isystem"]
            .iter()
            .find_map(|option| Some((option, text.strip_prefix(option)?)))
        {
            Some((option, path)) => format!("-{option}={path}").into(),
            None => argument,
        }
    };
    arguments.map(respell).collect()
}

impl Args for Macros {
    fn augment_args(command: Command) -> Command {
        let option =
            |id: &'static str, letter: char| Arg::new(id).short(letter).action(ArgAction::Append);
        command
            .arg(
                option("define", 'D')
                    .value_name("NAME=VALUE")
                    .help("Define a macro"),
            )
            .arg(
                option("undefine", 'U')
                    .value_name("NAME")
                    .help("Undefine a macro"),
            )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Macros::augment_args(command)
    }
}

impl FromArgMatches for Macros {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |id: &str| -> Vec<(usize, String)> {
            let values = matches
                .get_many::<String>(id)
                .into_iter()
                .flatten()
                .cloned();
            matches
                .indices_of(id)
                .into_iter()
                .flatten()
                .zip(values)
                .collect()
        };
        let undefined = given("undefine");
        let is_undone = |(position, definition): &(usize, String)| {
            let name = definition.split(['=', '(']).next().unwrap_or_default();
            undefined
                .iter()
                .any(|(later, other)| later > position && other == name)
        };
        let definitions = given("define")
            .into_iter()
            .filter(|it| !is_undone(it))
            .map(|(_, text)| text)
            .collect();
        Ok(Macros {
            definitions,
            undefinitions: undefined.into_iter().map(|(_, name)| name).collect(),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Macros::from_arg_matches(matches)?;
        Ok(())
    }
}

impl CFlags {
    /// The default options, with these.
    pub fn options(self) -> Options {
        Options {
            include_folders: self.include_folders,
            system_folders: self.system_folders,
            forced_includes: self.forced_includes,
            definitions: self.macros.definitions,
            undefinitions: self.macros.undefinitions,
            standard: self.standard,
            openmp: self.openmp,
            ..Options::default()
        }
    }
}

/// The words of an environment variable, split as a shell would. `None` if a quote is not closed.
pub(crate) fn words_of_variable(variable: &str, default: &str) -> Option<Vec<String>> {
    let text = std::env::var(variable)
        .ok()
        .filter(|text| !text.trim().is_empty());
    shlex::split(text.as_deref().unwrap_or(default))
}

impl Options {
    /// The variable that names the target's C compiler, and its default.
    pub(crate) fn compiler(&self) -> [&'static str; 2] {
        if self.target == Target::Mpi {
            ["MPICC", "mpicc"]
        } else {
            ["CC", "cc"]
        }
    }

    pub(crate) fn preprocessing(&self) -> Preprocessing {
        let [variable, default] = self.compiler();
        let compiler = [
            words_of_variable(variable, default),
            words_of_variable("CFLAGS", self.default_c_flags),
        ];
        Preprocessing {
            include_folders: self.include_folders.clone(),
            system_folders: self.system_folders.clone(),
            forced_includes: self.forced_includes.clone(),
            definitions: self.definitions.clone(),
            undefinitions: self.undefinitions.clone(),
            standard: self.standard.clone(),
            has_openmp: self.openmp || self.target.has_threads(),
            compiler: compiler.into_iter().flatten().flatten().collect(),
        }
    }
}
