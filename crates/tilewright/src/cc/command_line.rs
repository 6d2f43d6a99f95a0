//! A command of gcc or clang, taken apart as far as `cc` needs.
//!
//! `gcc -O2 -I lib -MD -c a.c` has the compiler `gcc`, four flags, of which `-I` has the value
//! `lib`, and one source.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use tilewright_driver::Options;

/// The flags whose value may be the next word.
const WITH_VALUE: [&str; 23] = [
    "-o",
    "-I",
    "-D",
    "-U",
    "-L",
    "-l",
    "-x",
    "-T",
    "-u",
    "-z",
    "-MF",
    "-MT",
    "-MQ",
    "-include",
    "-imacros",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-isysroot",
    "-Xlinker",
    "-Xclang",
    "--param",
    "-target",
];

/// With these the command makes no code, or C means something else than our model takes it to.
const NOT_TRANSLATED: [&str; 16] = [
    "-E",
    "-M",
    "-MM",
    "-x",
    "-fsyntax-only",
    "-imacros",
    "-Xclang",
    "-m32",
    "-mx32",
    "-m16",
    "-fwrapv",
    "-ftrapv",
    "-fno-strict-overflow",
    "-fsingle-precision-constant",
    "-ffreestanding",
    "-nostdlib",
];

/// The extensions of the files that are translated.
const SOURCES: [&str; 7] = ["c", "cpp", "cc", "cxx", "c++", "cp", "C"];

/// These write the dependency file, which the first run has done.
const FOR_DEPENDENCIES: [&str; 6] = ["-MD", "-MMD", "-MP", "-MF", "-MT", "-MQ"];

pub struct CommandLine {
    compiler: OsString,
    words: Vec<Word>,
}

/// A flag with its value, or a file.
struct Word {
    /// As it was given: one word, or two.
    spelled: Vec<OsString>,
    /// Empty for a file.
    flag: String,
    value: String,
}

impl Word {
    fn is_source(&self) -> bool {
        let extension = Path::new(&self.spelled[0]).extension().unwrap_or_default();
        self.flag.is_empty() && SOURCES.iter().any(|known| extension == *known)
    }

    fn is_for_dependencies(&self) -> bool {
        FOR_DEPENDENCIES.contains(&self.flag.as_str()) || self.flag.starts_with("-Wp,-M")
    }
}

impl CommandLine {
    pub fn read(command: Vec<OsString>) -> CommandLine {
        let mut arguments = command.into_iter();
        let compiler = arguments.next().unwrap_or_default();
        let mut words = Vec::new();
        while let Some(argument) = arguments.next() {
            let text = argument.to_string_lossy().into_owned();
            let mut spelled = vec![argument];
            let (flag, value) = match WITH_VALUE.into_iter().find(|flag| text.starts_with(flag)) {
                Some(flag) if flag == text => {
                    spelled.extend(arguments.next());
                    (
                        flag,
                        spelled[spelled.len() - 1].to_string_lossy().into_owned(),
                    )
                }
                Some(flag) => (flag, text[flag.len()..].to_owned()),
                None if text.starts_with(['-', '@']) => (text.as_str(), String::new()),
                None => ("", String::new()),
            };
            let flag = flag.to_owned();
            words.push(Word {
                spelled,
                flag,
                value,
            });
        }
        CommandLine { compiler, words }
    }

    pub fn has(&self, flag: &str) -> bool {
        self.words.iter().any(|word| word.flag == flag)
    }

    /// Adds the flag unless it is there.
    pub fn require(&mut self, flag: &str) {
        if !self.has(flag) {
            self.words.push(Word {
                spelled: vec![flag.into()],
                flag: flag.to_owned(),
                value: String::new(),
            });
        }
    }

    /// A file of further arguments, or standard input, may hold anything.
    pub fn may_be_translated(&self) -> bool {
        let is_in_the_way = |word: &Word| {
            NOT_TRANSLATED.contains(&word.flag.as_str())
                || word.flag.starts_with('@')
                || word.flag == "-"
        };
        let prints_its_result = self
            .words
            .iter()
            .any(|word| word.flag == "-o" && ["-", "/dev/stdout"].contains(&word.value.as_str()));
        !self.words.iter().any(is_in_the_way) && !prints_its_result
    }

    pub fn sources(&self) -> Vec<PathBuf> {
        let sources = self.words.iter().filter(|word| word.is_source());
        sources
            .map(|word| PathBuf::from(&word.spelled[0]))
            .collect()
    }

    /// Has Tilewright read C as this command does.
    pub fn add_preprocessing(&self, options: &mut Options) {
        options.openmp |= self.has("-fopenmp");
        for Word { flag, value, .. } in &self.words {
            match flag.as_str() {
                "-I" | "-iquote" => options.include_folders.push(value.into()),
                "-isystem" | "-idirafter" => options.system_folders.push(value.into()),
                "-include" => options.forced_includes.push(value.into()),
                "-D" => options.definitions.push(value.clone()),
                "-U" => {
                    options
                        .definitions
                        .retain(|definition| definition.split(['=', '(']).next() != Some(value));
                    options.undefinitions.push(value.clone());
                }
                _ => {
                    if let Some(standard) = flag.strip_prefix("-std=") {
                        options.standard = Some(standard.to_owned());
                    }
                }
            }
        }
    }

    /// The compiler with the flags that decide which macros it defines by itself.
    pub fn for_predefined_macros(&self) -> Vec<String> {
        let matters = |flag: &&String| {
            ["-O", "-m", "-f", "-pthread"]
                .iter()
                .any(|start| flag.starts_with(start))
        };
        let mut command = vec![self.compiler.to_string_lossy().into_owned()];
        command.extend(
            self.words
                .iter()
                .map(|word| &word.flag)
                .filter(matters)
                .cloned(),
        );
        command
    }

    pub fn as_given(&self) -> Command {
        let mut command = Command::new(&self.compiler);
        command.args(self.words.iter().flat_map(|word| &word.spelled));
        command
    }

    /// The commands that make the same files, from the second of each pair in place of the first.
    pub fn with_substitutes(&self, substitutes: &[(&Path, &Path)]) -> Vec<Command> {
        let extension = if self.has("-S") { "s" } else { "o" };
        let is_named_after_source = (self.has("-c") || self.has("-S")) && !self.has("-o");
        if !is_named_after_source {
            return vec![self.again(substitutes, true)];
        }
        let mut commands = Vec::new();
        for pair in substitutes {
            let (source, _) = pair;
            let mut command = self.again(&[*pair], false);
            let result =
                Path::new(source.file_name().unwrap_or_default()).with_extension(extension);
            command.arg("-o").arg(result);
            commands.push(command);
        }
        commands
    }

    /// The command without what the first run has done: its warnings and its dependency file.
    fn again(&self, substitutes: &[(&Path, &Path)], keeps_other_files: bool) -> Command {
        let mut command = Command::new(&self.compiler);
        for word in self.words.iter().filter(|word| !word.is_for_dependencies()) {
            let substitute = substitutes
                .iter()
                .find(|(source, _)| word.is_source() && *source == word.spelled[0]);
            if let Some((source, translation)) = substitute {
                // Debugging information names the source, and is the same in every build.
                let mut renaming = OsString::from("-fdebug-prefix-map=");
                renaming.extend([translation.as_os_str(), "=".as_ref(), source.as_os_str()]);
                command.arg(renaming).arg(translation);
            } else if keeps_other_files || !word.flag.is_empty() {
                command.args(&word.spelled);
            }
        }
        command.arg("-w");
        command
    }
}
