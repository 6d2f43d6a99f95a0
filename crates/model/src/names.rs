//! Names for statements, arrays and parameters that are safe in isl notation and in any output.
//!
//! A name stays as close as it can to the user's own: `grid->n` becomes `grid_n`, a second `t`
//! becomes `t_2`, and `min`, which is a keyword of isl, becomes `min_`.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// The words that a statement's body could not use as a variable.
const KEYWORDS: &str = "auto bool break case char const continue default do double else enum \
    extern float for goto if inline int long register restrict return short signed sizeof static \
    struct switch typedef typeof union unsigned void volatile while asm linux unix";

/// Hands out distinct identifiers.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Names {
    taken: BTreeSet<String>,
}

impl Names {
    /// Keeps `name` from being handed out.
    pub fn reserve(&mut self, name: &str) {
        self.taken.insert(name.to_owned());
    }

    pub fn contains(&self, name: &str) -> bool {
        self.taken.contains(name)
    }

    /// An identifier like `wish` that is no keyword and none of the generated code's own, which
    /// are `c0`, `c1`, .. and all that start with `tw_`.
    pub fn fresh(&mut self, wish: &str) -> String {
        let mut stem = wish
            .split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
            .filter(|word| !word.is_empty())
            .join("_");
        let starts_with_letter = stem.starts_with(|first: char| first.is_ascii_alphabetic());
        if has_our_prefix(&stem) || !starts_with_letter {
            stem.insert(0, 'v');
        }
        if Self::is_reserved(&stem) {
            stem.push('_');
        }
        let mut name = stem.clone();
        let mut number = 1;
        while self.contains(&name) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        self.reserve(&name);
        name
    }

    /// Whether generated loops may count with this name.
    pub fn is_counter(name: &str) -> bool {
        name.strip_prefix('c')
            .is_some_and(|digits| digits.parse::<u32>().is_ok())
    }

    /// Whether generated code cannot declare the name as it is.
    pub fn is_reserved(name: &str) -> bool {
        Self::is_counter(name)
            || has_our_prefix(name)
            || tilewright_isl::is_keyword(name)
            || KEYWORDS.split_whitespace().any(|word| word == name)
    }
}

fn has_our_prefix(name: &str) -> bool {
    name.to_ascii_lowercase().starts_with("tw_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_changes_only_as_far_as_it_must() {
        let mut names = Names::default();
        let cases = [
            ("t", "t"),
            ("t", "t_2"),
            ("t", "t_3"),
            ("grid->n", "grid_n"),
            ("2 * n", "v2_n"),
            ("min", "min_"),
            ("int", "int_"),
            ("c0", "c0_"),
            ("TW_size", "vTW_size"),
        ];
        for (wish, expected) in cases {
            assert_eq!(names.fresh(wish), expected);
        }
    }
}
