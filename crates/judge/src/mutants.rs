//! Shows that the checker can fail, by giving it code with a fault.
//!
//! A seed puts one fault into a program's final tree. That mutant is printed, built and run for
//! real, and so the original program judges whether the fault changes the result. The checker
//! never learns of that run: it gets the same tree, and has caught the mutant if it calls it wrong.

use std::path::Path;

use tilewright::ErrorKind;
pub use tilewright_checker::mutation::Fault;
use tilewright_checker::mutation::mutate;
use tilewright_driver::barrier::with_deep_stack;
use tilewright_driver::{Code, Compilation, Decision, Input, pipeline, verification};

use crate::differential::{Trial, original_output};
use crate::programs::Failure;

/// After this long a mutant is taken to hang. The programs need about a second.
const MOST_SECONDS: u32 = 20;

/// A mutant that changes the program's result.
#[derive(Debug, Clone)]
pub struct Mutant {
    pub fault: Fault,
    pub seed: u64,
    /// The generated function that has the fault.
    pub function: String,
    /// What the checker says is wrong, or `None` if it has missed the fault.
    pub complaint: Option<String>,
}

/// Which mutants to make of one program.
#[derive(Debug, Clone)]
pub struct Search<'a> {
    /// Each seed takes one of these for which the code has a place.
    pub faults: &'a [Fault],
    pub seeds: std::ops::Range<u64>,
    /// The search ends once so many mutants have changed the result.
    pub wanted: usize,
}

/// The mutants that change the result, and how many were made to find them.
#[derive(Debug, Default)]
pub struct Found {
    pub mutants: Vec<Mutant>,
    pub tried: usize,
}

/// A program with its right code.
struct Specimen<'a> {
    source: &'a Path,
    trial: &'a Trial,
    expected: String,
    input: &'a Input,
    compilation: &'a Compilation,
    decisions: Vec<Decision>,
    code: Code<'a>,
}

/// Fails if the code without a fault is wrong, or if the checker calls it so.
pub fn find(source: &Path, trial: &Trial, search: &Search) -> Result<Found, Failure> {
    with_deep_stack(|| {
        let compilation = Compilation::new(trial.options.clone());
        let input = compilation.run(|compilation| Input::read(source, compilation));
        Ok(input.map_err(Failure::from).and_then(|input| {
            let (decisions, code) =
                compilation.run(|_| pipeline::generate(&input, &compilation))?;
            let specimen = Specimen {
                source,
                trial,
                expected: original_output(source)?,
                input: &input,
                compilation: &compilation,
                decisions,
                code,
            };
            specimen.search(search)
        }))
    })?
}

impl<'a> Specimen<'a> {
    fn search(&self, search: &Search) -> Result<Found, Failure> {
        if self.changes_result(&self.code)? {
            return Err(Failure::Different("the code is wrong as it is".to_owned()));
        }
        if let Some(complaint) = self.complaint(&self.code)? {
            return Err(Failure::Different(format!("a false alarm: {complaint}")));
        }
        let mut found = Found::default();
        for seed in search.seeds.clone() {
            if found.mutants.len() == search.wanted {
                break;
            }
            let Some((code, mut mutant)) = self.mutate(search.faults, seed) else {
                break;
            };
            found.tried += 1;
            if self.changes_result(&code)? {
                mutant.complaint = self.complaint(&code)?;
                found.mutants.push(mutant);
            }
        }
        Ok(found)
    }

    fn mutate(&self, faults: &[Fault], seed: u64) -> Option<(Code<'a>, Mutant)> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut faults = faults.to_vec();
        random.shuffle(&mut faults);
        let mut code = self.code.clone();
        let tree = random.choice(code.trees_mut())?;
        let mutant = faults.into_iter().find_map(|fault| {
            Some(Mutant {
                fault,
                seed,
                function: mutate(tree, fault, random.u64(..))?,
                complaint: None,
            })
        })?;
        Some((code, mutant))
    }

    /// Whether the real program prints something else than the original, crashes or hangs.
    fn changes_result(&self, code: &Code) -> Result<bool, Failure> {
        let compiled = pipeline::assemble(self.input, self.compilation, &self.decisions, code);
        let built = self.trial.build_compiled(compiled, self.source)?;
        Ok(self
            .trial
            .run(&built, &self.expected, MOST_SECONDS)
            .is_err())
    }

    fn complaint(&self, code: &Code) -> Result<Option<String>, Failure> {
        let options = self.compilation.options();
        match verification::verify(self.input, options, &self.decisions, code) {
            Ok(_) => Ok(None),
            Err(error) if error.kind() == ErrorKind::Internal => Ok(Some(error.to_string())),
            Err(error) => Err(error.into()),
        }
    }
}
