//! Which way the generated program took, from the lines that it writes when built with `TILEWRIGHT_TRACE`.
//!
//! A line is `generated LINE`, `original LINE REASON` or `shortcut 0 WHAT`.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

#[derive(Default)]
struct Region {
    ran_generated: bool,
    /// Why the original loops ran, at some calls or at all.
    fallbacks: BTreeSet<String>,
}

pub struct Trace {
    /// By their lines. `None` for a kernel file, which has no other loops than the generated ones.
    regions: Option<BTreeMap<usize, Region>>,
    /// What small sizes did without.
    pub shortcuts: BTreeSet<String>,
}

impl Trace {
    /// `lines` are those of the regions of a C file that were compiled.
    pub fn parse(text: &str, lines: Option<&[usize]>) -> Trace {
        let mut regions = lines
            .map(|lines| BTreeMap::from_iter(lines.iter().map(|line| (*line, Region::default()))));
        let mut shortcuts = BTreeSet::new();
        for (path, line, detail) in text
            .lines()
            .filter_map(|entry| entry.splitn(3, ' ').collect_tuple())
        {
            let region = line
                .parse()
                .ok()
                .and_then(|line| regions.as_mut()?.get_mut(&line));
            match (path, region) {
                ("generated", Some(region)) => region.ran_generated = true,
                ("original", Some(region)) => _ = region.fallbacks.insert(detail.to_owned()),
                ("shortcut", _) => _ = shortcuts.insert(detail.to_owned()),
                _ => {}
            }
        }
        Trace { regions, shortcuts }
    }

    pub fn ran_generated_code(&self) -> bool {
        self.regions
            .as_ref()
            .is_none_or(|regions| regions.values().any(|region| region.ran_generated))
    }

    /// A sentence for each region.
    pub fn sentences(&self) -> Vec<String> {
        let Some(regions) = &self.regions else {
            return vec!["the generated code ran".to_owned()];
        };
        if regions.is_empty() {
            return vec!["no region was compiled, so the original loops ran".to_owned()];
        }
        let sentence = |(line, region): (&usize, &Region)| {
            let reasons = region.fallbacks.iter().join("; ");
            let fate = match (region.ran_generated, region.fallbacks.is_empty()) {
                (true, true) => "ran the generated code".to_owned(),
                (true, false) => format!(
                    "ran the generated code, and at some calls the original loops: {reasons}"
                ),
                (false, false) => format!("ran the original loops: {reasons}"),
                (false, true) => "was never reached".to_owned(),
            };
            format!("the region at line {line} {fate}")
        };
        regions.iter().map(sentence).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_region_gets_the_paths_that_it_took() {
        let text = "generated 3 \noriginal 9 its arrays overlap\nshortcut 0 threads\noriginal 3 a b\ngenerated 3 \n";
        let trace = Trace::parse(text, Some(&[3, 9, 20]));
        let expected = [
            "the region at line 3 ran the generated code, and at some calls the original loops: a b",
            "the region at line 9 ran the original loops: its arrays overlap",
            "the region at line 20 was never reached",
        ];
        assert_eq!(trace.sentences(), expected);
        assert!(trace.ran_generated_code() && trace.shortcuts.contains("threads"));
        assert!(!Trace::parse(text, Some(&[9, 20])).ran_generated_code());
    }
}
