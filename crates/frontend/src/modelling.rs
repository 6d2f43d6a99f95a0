//! From a run of statements to its model: reading, and then extraction.

use tilewright_c::{Choice, Site, SourceLoop};
use tilewright_extract::extract;
use tilewright_model::{ArrayId, Refusal, Result, Scop, Statement, Stmt};

use crate::agreement;
use crate::clang::Unit;
use crate::openmp::Constructs;
use crate::preprocessing::Preprocessing;
use crate::read::{self, Formulas, is_pure};
use crate::regions::Run;
use crate::text::Texts;

/// Models runs of one file.
pub struct Modeller<'a> {
    pub unit: &'a Unit,
    pub texts: &'a Texts<'a>,
    pub preprocessing: &'a Preprocessing,
    /// What becomes of calls, unless there is no model then.
    pub formulas: Formulas,
}

/// A run, and its model or why it has none. The site lacks the tests of `agreement` so far.
pub struct Modelled<'a> {
    pub run: Run<'a>,
    pub model: Result<(Scop, Site)>,
}

impl<'a> Modeller<'a> {
    pub fn model(&self, mut run: Run<'a>, choice: Choice) -> Modelled<'a> {
        let mut model = self.read_and_extract(&mut run, choice, self.formulas);
        if model.is_err() && run.inlined.iter().any(|function| is_pure(*function)) {
            model = self.read_and_extract(&mut run, choice, Formulas::Called);
        }
        Modelled { run, model }
    }

    /// Whether the run has a syntax at all, which is quicker to find out than its model.
    pub fn can_read(&self, run: &Run<'a>) -> bool {
        read::region(
            self.unit,
            run,
            self.texts,
            self.preprocessing,
            Formulas::Called,
        )
        .is_ok()
    }

    fn read_and_extract(
        &self,
        run: &mut Run<'a>,
        choice: Choice,
        formulas: Formulas,
    ) -> Result<(Scop, Site)> {
        let reading = read::region(self.unit, run, self.texts, self.preprocessing, formulas)?;
        run.inlined = reading.inlined;
        agreement::require_testable(run, self.texts)?;
        let (scop, extracted) = extract(reading.syntax)?;
        run.depends_on_openmp = reading.has_privates || scop.has_users_inexact_reduction();
        let mut site = Site {
            choice,
            is_rewritten: extracted.is_rewritten || reading.site.is_rewritten,
            stretch: reading.site.stretch,
            locals: reading.site.locals,
            endings: reading.site.endings,
            language: reading.site.language,
            instantiation: reading.site.instantiation,
            friends: reading.site.friends,
            ..extracted
        };
        if self.preprocessing.has_openmp {
            let functions = run
                .inlined
                .iter()
                .filter(|function| function.is_in_main_file());
            for function in functions.chain([&run.function]) {
                let threaded = Constructs::of(*function, self.texts).threaded_loops();
                for source_loop in &mut site.loops {
                    source_loop.has_users_threads |= threaded.contains(&source_loop.span);
                }
            }
        }
        Ok((scop, site))
    }
}

impl Modelled<'_> {
    /// Why the run is no region.
    pub fn refusal(self) -> Refusal {
        match self.model {
            Err(error) => error.into_refusal(Some(self.run.span)),
            Ok(_) => Refusal::new(
                self.run.span,
                "a part of it is a region already",
                "mark it as a whole",
            ),
        }
    }

    /// Whether the model writes an array of the user's through subscripts that are not affine, or
    /// not in one shape. Smaller parts of the code may each have an exact model.
    pub fn is_inexact(&self) -> bool {
        let Ok((scop, site)) = &self.model else {
            return false;
        };
        let is_inexact = |array: ArrayId| {
            // A local array is all right if it is known how large it has to be.
            let is_open =
                scop[array].binding.is_some() || scop[array].extents.iter().any(Option::is_none);
            let is_written = is_open && scop.is_written(array);
            is_written
                && scop
                    .accesses_to(array)
                    .any(|(_, access)| !access.is_affine())
        };
        // With bounds from data, all that a time loop does would lie inside one statement.
        let hides_nest = |statement: &Statement| {
            statement.iterators.len() == 1 && statement.body.iter().any(Stmt::has_loop)
        };
        let is_time_loop = site.stretch.is_some() || !site.endings.is_empty();
        site.has_mixed_shapes
            || (is_time_loop && scop.statements.iter().any(hides_nest))
            || scop.array_ids().any(is_inexact)
    }

    /// Whether the model has other loops or counters than the run's own text.
    pub fn is_rewritten(&self) -> bool {
        let Ok((_, site)) = &self.model else {
            return false;
        };
        let is_inlined = |found: &SourceLoop| !self.run.span.contains(found.span);
        site.is_rewritten || site.loops.iter().any(is_inlined)
    }
}
