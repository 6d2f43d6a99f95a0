//! Which way the generated program took.
//!
//! A program that is built with `TILEWRIGHT_TRACE` writes a line at each choice that it makes:
//!
//! ```text
//! generated 3                     the region at line 3 ran its generated code
//! original 9 its arrays overlap   the region at line 9 ran its original loops, for this reason
//! shortcut 0 threads              the sizes were too small for threads
//! ```

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

pub struct Trace {
    /// By their lines. `None` for a kernel file, which has no other loops than the generated ones.
    regions: Option<BTreeMap<usize, RegionTrace>>,
    /// What small sizes did without.
    pub shortcuts: BTreeSet<String>,
}

/// What happened in all calls of one region.
#[derive(Default)]
struct RegionTrace {
    ran_generated: bool,
    /// Why the original loops ran, at some calls or at all.
    fallbacks: BTreeSet<String>,
}

impl Trace {
    /// `lines` are those of the regions of a C file that were compiled.
    pub fn parse(text: &str, lines: Option<&[usize]>) -> Trace {
        let unreached = |line: &usize| (*line, RegionTrace::default());
        let mut trace = Trace {
            regions: lines.map(|lines| lines.iter().map(unreached).collect()),
            shortcuts: BTreeSet::new(),
        };
        for entry in text.lines() {
            if let Some((choice, line, detail)) = entry.splitn(3, ' ').collect_tuple() {
                trace.record(choice, line, detail);
            }
        }
        trace
    }

    fn record(&mut self, choice: &str, line: &str, detail: &str) {
        match (choice, self.region_at(line)) {
            ("generated", Some(region)) => region.ran_generated = true,
            ("original", Some(region)) => {
                region.fallbacks.insert(detail.to_owned());
            }
            ("shortcut", _) => {
                self.shortcuts.insert(detail.to_owned());
            }
            _ => {}
        }
    }

    fn region_at(&mut self, line: &str) -> Option<&mut RegionTrace> {
        let line: usize = line.parse().ok()?;
        self.regions.as_mut()?.get_mut(&line)
    }

    /// Takes from a run without shortcuts the regions that this one skipped as too short.
    pub fn add_second_run(&mut self, second: Trace) {
        for (line, later) in second.regions.into_iter().flatten() {
            if let Some(region) = self.regions.as_mut().and_then(|all| all.get_mut(&line))
                && !region.ran_generated
                && region.fallbacks.is_empty()
            {
                *region = later;
            }
        }
    }

    pub fn ran_generated_code(&self) -> bool {
        match &self.regions {
            Some(regions) => regions.values().any(|region| region.ran_generated),
            None => true,
        }
    }

    /// A sentence for each region.
    pub fn sentences(&self) -> Vec<String> {
        let Some(regions) = &self.regions else {
            return vec!["the generated code ran".to_owned()];
        };
        if regions.is_empty() {
            return vec!["no region was compiled, so the original loops ran".to_owned()];
        }
        regions
            .iter()
            .map(|(line, region)| format!("the region at line {line} {}", region.fate()))
            .collect()
    }
}

impl RegionTrace {
    fn fate(&self) -> String {
        let ran_original = !self.fallbacks.is_empty();
        let reasons = self.fallbacks.iter().join("; ");
        if self.ran_generated && ran_original {
            format!("ran the generated code, and at some calls the original loops: {reasons}")
        } else if self.ran_generated {
            "ran the generated code".to_owned()
        } else if ran_original {
            format!("ran the original loops: {reasons}")
        } else {
            "was never reached".to_owned()
        }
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
