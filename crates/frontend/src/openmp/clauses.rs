//! The words of an OpenMP directive, as its name and its clauses.
//!
//! `omp parallel for private(s, t) nowait` has the name `parallel for`, a clause `private` with
//! arguments, and a clause `nowait` without.

use crate::text::Pragma;

/// The words that may name a construct which the model honours. The name of any other construct
/// is taken for a clause.
const NAMES: [&str; 7] = [
    "parallel", "for", "simd", "loop", "single", "master", "barrier",
];

pub(super) struct Clause<'p> {
    pub name: &'p str,
    /// The words between its parentheses, commas included.
    pub arguments: Vec<&'p str>,
}

impl Pragma {
    /// The words after `omp` that name the construct, such as `parallel for`.
    pub(super) fn name(&self) -> Vec<&str> {
        let after_omp = self.words.iter().skip(1).map(String::as_str);
        after_omp.take_while(|word| NAMES.contains(word)).collect()
    }

    pub(super) fn clauses(&self) -> Vec<Clause<'_>> {
        let mut clauses: Vec<Clause> = Vec::new();
        let mut depth = 0;
        for word in self.words.iter().skip(1 + self.name().len()) {
            match (word.as_str(), clauses.last_mut()) {
                ("(", _) => depth += 1,
                (")", _) => depth -= 1,
                (argument, Some(clause)) if depth > 0 => clause.arguments.push(argument),
                (",", _) => {}
                (name, _) => clauses.push(Clause {
                    name,
                    arguments: Vec::new(),
                }),
            }
        }
        clauses
    }

    /// The arguments of all clauses of this name.
    pub(super) fn arguments(&self, name: &str) -> Vec<&str> {
        let named = self
            .clauses()
            .into_iter()
            .filter(|clause| clause.name == name);
        named.flat_map(|clause| clause.arguments).collect()
    }

    /// Whether a clause of this name has the word among its arguments.
    pub(super) fn lists(&self, clause: &str, word: &str) -> bool {
        self.arguments(clause).contains(&word)
    }

    /// How many nested loops it governs, or `None` if a macro says so.
    pub(super) fn loop_count(&self) -> Option<usize> {
        let mut count = 1;
        for clause in ["collapse", "ordered"] {
            let argument = self.arguments(clause).concat();
            if !argument.is_empty() {
                count = count.max(argument.parse().ok()?);
            }
        }
        Some(count)
    }

    pub(super) fn shares_out_a_loop(&self) -> bool {
        self.name()
            .iter()
            .any(|word| matches!(*word, "for" | "loop" | "simd"))
    }

    /// Whether inside the construct the variable may be forbidden, or a copy without its value.
    pub fn may_hide(&self, variable: &str) -> bool {
        if self.lists("private", variable) || self.lists("lastprivate", variable) {
            return true;
        }
        let is_hidden_by_default =
            self.lists("default", "none") || self.lists("default", "private");
        is_hidden_by_default
            && !self.lists("shared", variable)
            && !self.lists("firstprivate", variable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::words_of;

    fn pragma(text: &str) -> Pragma {
        Pragma {
            words: words_of(text),
            span: Default::default(),
            is_skipped: false,
            is_among_code: false,
        }
    }

    #[test]
    fn clauses_follow_the_name_and_may_repeat() {
        let directive = pragma("omp parallel for private(s), collapse(2) private(t) if((n) > 8)");
        assert_eq!(directive.name(), ["parallel", "for"]);
        assert_eq!(directive.arguments("private"), ["s", "t"]);
        assert_eq!(directive.loop_count(), Some(2));
        assert_eq!(pragma("omp for collapse(DEPTH)").loop_count(), None);
    }

    #[test]
    fn default_none_hides_what_is_not_listed() {
        let directive = pragma("omp parallel default(none) shared(n)");
        assert!(directive.may_hide("m"));
        assert!(!directive.may_hide("n"));
    }
}
