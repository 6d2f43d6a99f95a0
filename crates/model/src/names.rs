//! Names that are safe in isl notation and in generated C.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

const C_WORDS: &str = "auto bool break case char const continue default do double else enum extern float for goto if \
    inline int long register restrict return short signed sizeof static struct switch typedef typeof union unsigned \
    void volatile while asm linux unix";

/// Hands out distinct identifiers that stay as close as they can to the user's own.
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
        let words = wish.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        let mut name = words
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join("_");
        let lower = name.to_ascii_lowercase();
        if lower.starts_with("tw_") || !name.starts_with(|first: char| first.is_ascii_alphabetic())
        {
            name.insert(0, 'v');
        }
        if Self::is_reserved(&name) {
            name.push('_');
        }
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        let name = [name.clone()]
            .into_iter()
            .chain(numbered)
            .find(|name| !self.contains(name))
            .unwrap_or_default();
        self.reserve(&name);
        name
    }

    pub fn is_counter(name: &str) -> bool {
        name.strip_prefix('c')
            .is_some_and(|digits| digits.parse::<u32>().is_ok())
    }

    /// Whether generated C cannot declare the name as it is.
    pub fn is_reserved(name: &str) -> bool {
        Self::is_counter(name)
            || name.to_ascii_lowercase().starts_with("tw_")
            || tilewright_isl::is_keyword(name)
            || C_WORDS.split_whitespace().any(|word| word == name)
    }
}
