//! What all stages of one command, or of one call of the library, have in common.

use std::cell::RefCell;

use tilewright_model::{Refusal, Source};

use crate::barrier::catch_panics;
use crate::budget::CommandBudget;
use crate::error::Error;
use crate::options::{Emit, Options};

/// The options, the budget, the warnings so far, and the panic barrier.
#[derive(Debug)]
pub struct Compilation {
    options: Options,
    /// What the C compiler will be given unless `CFLAGS` is set.
    default_c_flags: &'static str,
    /// The command that builds the output, if the file is one of a project that is being built.
    build_command: Option<Vec<String>>,
    is_about_nests: bool,
    warnings: RefCell<Vec<Refusal>>,
}

impl Compilation {
    pub fn new(options: Options) -> Self {
        Compilation {
            options,
            default_c_flags: "",
            build_command: None,
            is_about_nests: false,
            warnings: RefCell::default(),
        }
    }

    /// The same compilation, for a client that builds the output itself and so knows the flags.
    pub fn with_default_c_flags(self, default_c_flags: &'static str) -> Self {
        Compilation {
            default_c_flags,
            ..self
        }
    }

    /// The same compilation, for one file of a project that this compiler builds with these flags.
    /// The file need have no regions, and the output keeps its name and its line numbers.
    pub fn in_build(self, compiler: Vec<String>) -> Self {
        Compilation {
            build_command: Some(compiler),
            ..self
        }
    }

    /// The same compilation, for a command that studies the nests of a marked time loop themselves.
    pub fn about_nests(&self) -> Self {
        Compilation {
            is_about_nests: true,
            ..self.varied(|_| {})
        }
    }

    /// Whether each nest in a marked loop that swaps pointers is a region, and not the whole loop.
    /// It is for the options that name a nest's statements or take its arrays from a caller.
    pub(crate) fn keeps_nests(&self) -> bool {
        let options = &self.options;
        self.is_about_nests
            || options.schedule.is_some()
            || options.tile_map.is_some()
            || options.emit == Emit::Library
    }

    pub(crate) fn build_command(&self) -> Option<&[String]> {
        self.build_command.as_deref()
    }

    /// A compilation like this one, with some options changed and without its warnings.
    pub fn varied(&self, change: impl FnOnce(&mut Options)) -> Self {
        let mut options = self.options.clone();
        change(&mut options);
        Compilation::new(options).with_default_c_flags(self.default_c_flags)
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub(crate) fn default_c_flags(&self) -> &'static str {
        self.default_c_flags
    }

    pub fn budget(&self) -> CommandBudget {
        CommandBudget::new(self.options.time_limit)
    }

    /// Runs `work` on this thread under the budget. A panic in it comes back as an error.
    pub fn run<T>(&self, work: impl FnOnce(&Self) -> Result<T, Error>) -> Result<T, Error> {
        catch_panics(|| self.budget().for_command(|| work(self)))
    }

    pub(crate) fn warn(&self, warning: Refusal) {
        self.warnings.borrow_mut().push(warning);
    }

    /// Takes the warnings so far, in the order of the file, each as a compiler would print it.
    pub(crate) fn take_warnings(&self, source: &Source) -> Vec<String> {
        let mut warnings = self.warnings.take();
        warnings.sort_by_key(|warning| warning.span.map(|span| span.start));
        warnings
            .iter()
            .map(|warning| warning.render(source, "warning"))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use tilewright_isl::Budget;

    use super::*;
    use crate::ErrorKind;

    #[test]
    fn a_panic_is_an_internal_error_and_leaves_no_budget_open() {
        let result = Compilation::new(Options::default()).run::<()>(|_| {
            assert!(Budget::left().is_some());
            panic!("on purpose")
        });
        let error = result.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Internal);
        assert!(error.to_string().contains("on purpose"));
        assert_eq!(Budget::left(), None);
    }
}
