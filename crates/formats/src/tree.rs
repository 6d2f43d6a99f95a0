//! isl's schedule trees in YAML, with or without their indentation.
//!
//! isl parses the tree. This module first removes what isl's YAML lacks, such as comments, and
//! finds the faults that isl would report at the wrong place.
//!
//! A tree that was copied from a web page may have lost its indentation. Each `child` goes one
//! level in, so the only open question is which sequence a `- filter` continues. The filters
//! themselves answer it, since the children of a sequence divide up the instances that reach it:
//!
//! ```text
//! sequence:                           sequence:
//! - filter: "{ A[i]; B[i] }"          - filter: "{ A[i]; B[i] }"
//! child:                                child:
//! sequence:                     ->        sequence:
//! - filter: "{ A[i] }"                    - filter: "{ A[i] }"
//! - filter: "{ B[i] }"                    - filter: "{ B[i] }"
//! - filter: "{ C[i] }"                - filter: "{ C[i] }"
//! ```

use std::ops::Range;

use itertools::Itertools;
use tilewright_isl::{self as isl, Band, Schedule, Set, UnionMap, UnionSet};
use tilewright_model::Result;

use crate::text::Text;

const HINT: &str = "a tree starts with `domain:`, and each node's keys are indented under \
    `child:`; see docs/schedule-trees.md";
const KEYS: [&str; 16] = [
    "domain",
    "child",
    "context",
    "schedule",
    "permutable",
    "coincident",
    "options",
    "sequence",
    "set",
    "filter",
    "mark",
    "guard",
    "extension",
    "contraction",
    "expansion",
    "leaf",
];

/// Reads a tree. `text` gains a note if its nesting had to be restored.
pub fn read_tree(text: &mut Text) -> Result<Schedule> {
    let mut yaml = without_comments(text);
    check_keys_and_values(&yaml)?;
    if has_lost_indentation(&yaml) {
        yaml = with_indentation(&yaml)?;
        let note = "the tree has no indentation, so its nesting is restored from its filters";
        text.notes.push(note.to_owned());
    }
    yaml.text.parse().map_err(|error| match error {
        isl::Error::Syntax { offset, .. } => {
            let read_so_far = yaml.text.as_bytes()[..offset].trim_ascii_end();
            let fault = read_so_far.len().saturating_sub(1);
            let message = "the schedule tree goes wrong at or just before this";
            yaml.invalid(fault..fault + 1, message, HINT)
        }
        other => yaml.invalid(0..1, other.to_string(), HINT),
    })
}

/// The text without comments, blank lines and document markers, and with continued lines joined.
fn without_comments(text: &Text) -> Text {
    let mut yaml = text.emptied();
    let mut in_string = false;
    for range in text.lines() {
        let mut code = &text.text[range.clone()];
        for (offset, letter) in code.char_indices() {
            if letter == '"' {
                in_string = !in_string;
            } else if letter == '#' && !in_string {
                code = &code[..offset];
                break;
            }
        }
        let code = code.trim_end();
        if ["", "---", "..."].contains(&code.trim_start()) {
            continue;
        }
        yaml.extend(text, text.range_of(code.strip_suffix('\\').unwrap_or(code)));
        let is_continued = in_string || code.ends_with('\\');
        let line_end = text.span(range.start + code.len()..range.end).start;
        yaml.add(if is_continued { " " } else { "\n" }, line_end);
    }
    yaml
}

/// Parses each value by itself. Given the whole tree, isl reports a fault inside a string at the
/// string's end, and ignores text that is left over in it.
fn check_keys_and_values(text: &Text) -> Result<()> {
    // The parts lie outside and inside quotes by turns.
    let parts = text.text.split('"').collect_vec();
    if parts.len().is_multiple_of(2) {
        let start = text.range_of(parts[parts.len() - 1]).start;
        let hint = "each value stands between two `\"`";
        return Err(text.invalid(start - 1..start, "this string never ends", hint));
    }
    let mut previous_string = "";
    for pair in parts.chunks(2) {
        let unquoted = pair[0];
        let keys = keys_in(unquoted, previous_string);
        for key in &keys {
            if !key.is_empty() && !KEYS.contains(key) {
                let message = format!("`{key}` is no key of a schedule tree");
                let hint = format!("the keys are {}", KEYS.join(", "));
                return Err(text.invalid(text.range_of(key), message, &hint));
            }
        }
        let Some(string) = pair.get(1) else { break };
        if let Some(key) = keys.last()
            && unquoted.trim_end().ends_with(':')
        {
            check_value(text, key, string)?;
        }
        previous_string = string;
    }
    Ok(())
}

/// The word before each colon of `unquoted`. Where there is none, the key is the string before.
fn keys_in<'a>(unquoted: &'a str, previous_string: &'a str) -> Vec<&'a str> {
    let is_separator = |letter: char| !letter.is_alphanumeric() && letter != '_';
    let mut keys = Vec::new();
    for before_colon in unquoted.split(':').dropping_back(1) {
        match before_colon.trim_end().rsplit(is_separator).next() {
            Some(word) if !word.is_empty() => keys.push(word),
            _ => keys.push(previous_string),
        }
    }
    keys
}

fn check_value(text: &Text, key: &str, value: &str) -> Result<()> {
    let start = text.range_of(value).start;
    match key {
        "domain" | "filter" | "options" => text.parse::<UnionSet>(value, start).map(drop),
        "context" | "guard" => text.parse::<Set>(value, start).map(drop),
        "extension" | "expansion" => text.parse::<UnionMap>(value, start).map(drop),
        "schedule" => text.parse::<Band>(value, start).map(drop),
        _ => Ok(()),
    }
}

fn has_lost_indentation(text: &Text) -> bool {
    let indentation = |line: &str| line.len() - line.trim_start().len();
    let is_level = text.text.lines().map(indentation).all_equal();
    let is_in_braces = text.text.trim_start().starts_with('{');
    let has_child = text.text.lines().any(|line| line.trim() == "child:");
    (is_level || text.was_numbered) && has_child && !is_in_braces
}

/// What is known at one place in a tree.
#[derive(Clone)]
struct Place {
    indentation: usize,
    /// The instances that reach it.
    instances: UnionSet,
    /// The whole spaces of the statements that the nodes above it name.
    statements: UnionSet,
}

impl Place {
    fn add_instances(&mut self, added: &UnionSet) -> Result<()> {
        self.instances = self.instances.union(added)?;
        self.statements = self.statements.union(&added.universe()?)?;
        Ok(())
    }
}

/// A `sequence` or `set` that may get further filters.
struct OpenSequence {
    place: Place,
    /// The instances that its filters have taken so far.
    taken: UnionSet,
    has_filter: bool,
}

/// The tree with each `child` one level in, and each filter under the sequence that it belongs to.
fn with_indentation(text: &Text) -> Result<Text> {
    let mut indented = text.emptied();
    let mut open = Vec::<OpenSequence>::new();
    let nothing = UnionSet::from_sets([])?;
    let mut place = Place {
        indentation: 0,
        instances: nothing.clone(),
        statements: nothing.clone(),
    };
    for range in text.lines() {
        let line = text.text[range].trim_start();
        let entry = line.strip_prefix('-').map_or(line, str::trim_start);
        let (key, value) = match entry.split_once(':') {
            Some((key, value)) => (key.trim(), value.trim().trim_matches('"')),
            None => (entry, ""),
        };
        let value_as_set = || text.parse::<UnionSet>(value, text.range_of(value).start);
        let value_as_map = || text.parse::<UnionMap>(value, text.range_of(value).start);

        let mut margin = " ".repeat(place.indentation);
        if line.starts_with('-') {
            if key != "filter" {
                let message = "each child of a sequence must start with a filter";
                return Err(text.invalid(text.range_of(line), message, HINT));
            }
            let filter = value_as_set()?;
            let position = parent_sequence(text, text.range_of(line), &open, &filter)?;
            open.truncate(position + 1);
            let parent = &mut open[position];
            parent.taken = parent.taken.union(&filter)?;
            parent.has_filter = true;
            margin = format!("{}- ", " ".repeat(parent.place.indentation));
            place = parent.place.clone();
            place.indentation += 2;
        }
        indented.add(&margin, text.span(text.range_of(line)).start);
        indented.extend(text, text.range_of(entry));

        match key {
            "child" => place.indentation += 2,
            "domain" => place.add_instances(&value_as_set()?)?,
            "extension" => place.add_instances(&value_as_map()?.range()?)?,
            "expansion" => place.add_instances(&place.instances.apply(&value_as_map()?)?)?,
            "filter" => {
                let filter = value_as_set()?;
                place.instances = place.instances.intersect(&filter)?;
                place.statements = filter.universe()?;
            }
            "sequence" | "set" => open.push(OpenSequence {
                place: place.clone(),
                taken: nothing.clone(),
                has_filter: false,
            }),
            _ => {}
        }
    }
    Ok(indented)
}

/// The position of the open sequence that `filter` continues. That is the innermost one which some
/// of the filter's instances reach, if none of those is taken yet. Failing that, it is the only one
/// that has the filter's statements.
fn parent_sequence(
    text: &Text,
    line: Range<usize>,
    open: &[OpenSequence],
    filter: &UnionSet,
) -> Result<usize> {
    let mut candidates = Vec::new();
    for (position, sequence) in open.iter().enumerate().rev() {
        if !sequence.has_filter {
            return Ok(position);
        }
        if !filter.universe()?.is_subset(&sequence.place.statements)? {
            continue;
        }
        let reaching = filter.intersect(&sequence.place.instances)?;
        if !reaching.is_empty()? && reaching.intersect(&sequence.taken)?.is_empty()? {
            return Ok(position);
        }
        candidates.push(position);
    }
    let message = match candidates[..] {
        [only] => return Ok(only),
        [] => "no open sequence holds the statements of this filter".to_owned(),
        _ => format!(
            "the nesting is ambiguous: this filter may belong to any of {} open sequences",
            candidates.len()
        ),
    };
    let hint = "copy the tree again with its indentation, or indent it yourself";
    Err(text.invalid(line, message, hint))
}
