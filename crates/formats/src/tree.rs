//! isl's schedule trees in YAML, with or without their indentation.

use std::ops::Range;

use itertools::Itertools;
use tilewright_isl::{self as isl, Band, Schedule, Set, UnionMap, UnionSet};
use tilewright_model::Result;

use crate::text::Text;

const HINT: &str = "a tree starts with `domain:`, and each node's keys are indented under `child:`; see docs/schedule-trees.md";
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
    let mut plain = without_comments(text);
    check_values(&plain)?;
    if is_flat(&plain) {
        plain = nested(&plain)?;
        text.notes.push(
            "the tree has no indentation, so its nesting is restored from its filters".to_owned(),
        );
    }
    plain.text.parse().map_err(|error| match error {
        isl::Error::Syntax { offset, .. } => {
            let at = plain.text.as_bytes()[..offset]
                .trim_ascii_end()
                .len()
                .saturating_sub(1);
            plain.wrong(
                at..at + 1,
                "the schedule tree goes wrong at or just before this",
                HINT,
            )
        }
        other => plain.wrong(0..1, other.to_string(), HINT),
    })
}

/// The text without comments, blank lines and document markers, and with continued lines joined.
fn without_comments(text: &Text) -> Text {
    let mut plain = text.emptied();
    let mut is_quoted = false;
    for range in text.lines() {
        let line = &text.text[range.clone()];
        let comment = line.bytes().position(|byte| {
            is_quoted ^= byte == b'"';
            byte == b'#' && !is_quoted
        });
        let code = line[..comment.unwrap_or(line.len())].trim_end();
        if !["", "---", "..."].contains(&code.trim_start()) {
            plain.extend(text, text.range_of(code.strip_suffix('\\').unwrap_or(code)));
            let ending = if is_quoted || code.ends_with('\\') {
                " "
            } else {
                "\n"
            };
            plain.add(ending, text.span(range.start + code.len()..range.end).start);
        }
    }
    plain
}

/// isl reports a fault inside a string at the string's end, and ignores text left over in it.
fn check_values(text: &Text) -> Result<()> {
    let parts = text.text.split('"').collect_vec();
    if let (0, [.., last]) = (parts.len() % 2, &parts[..]) {
        let start = text.range_of(last).start;
        return Err(text.wrong(
            start - 1..start,
            "this string never ends",
            "each value stands between two `\"`",
        ));
    }
    let mut previous = "";
    for (between, value) in parts.iter().copied().chain([""]).tuples() {
        let keys = between.split(':').dropping_back(1).map(|before| {
            let word = before
                .trim_end()
                .rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_')
                .next();
            word.filter(|word| !word.is_empty()).unwrap_or(previous)
        });
        let keys = keys.collect_vec();
        if let Some(key) = keys
            .iter()
            .find(|key| !key.is_empty() && !KEYS.contains(key))
        {
            let hint = format!("the keys are {}", KEYS.join(", "));
            return Err(text.wrong(
                text.range_of(key),
                format!("`{key}` is no key of a schedule tree"),
                &hint,
            ));
        }
        previous = value;
        if text.range_of(between).end == text.text.len() || !between.trim_end().ends_with(':') {
            continue;
        }
        let start = text.range_of(value).start;
        match keys.last().copied().unwrap_or_default() {
            "domain" | "filter" | "options" => drop(text.parse::<UnionSet>(value, start)?),
            "context" | "guard" => drop(text.parse::<Set>(value, start)?),
            "extension" | "expansion" => drop(text.parse::<UnionMap>(value, start)?),
            "schedule" => drop(text.parse::<Band>(value, start)?),
            _ => {}
        }
    }
    Ok(())
}

fn is_flat(text: &Text) -> bool {
    let is_level = text
        .text
        .lines()
        .map(|line| line.len() - line.trim_start().len())
        .all_equal();
    let is_block = !text.text.trim_start().starts_with('{');
    (is_level || text.was_numbered)
        && is_block
        && text.text.lines().any(|line| line.trim() == "child:")
}

/// A `sequence` or `set` that may get further filters.
struct Open {
    indentation: usize,
    /// The instances that reach it.
    instances: UnionSet,
    /// The spaces of the statements that its surroundings name.
    statements: UnionSet,
    /// The instances that its filters have taken so far.
    taken: UnionSet,
    is_new: bool,
}

/// The tree with each `child` one level in, and each filter under the sequence that it belongs to.
fn nested(text: &Text) -> Result<Text> {
    let mut out = text.emptied();
    let mut open = Vec::<Open>::new();
    let mut indentation = 0;
    let mut instances = UnionSet::from_sets([])?;
    let mut statements = instances.clone();
    for range in text.lines() {
        let line = text.text[range.clone()].trim_start();
        let entry = line.strip_prefix('-').map_or(line, str::trim_start);
        let (key, value) = entry
            .split_once(':')
            .map_or((entry, ""), |(key, value)| (key.trim(), value));
        let value = value.trim().trim_matches('"');
        let set = || text.parse::<UnionSet>(value, text.range_of(value).start);
        let map = || text.parse::<UnionMap>(value, text.range_of(value).start);
        let origin = text.span(text.range_of(line)).start;
        if line.starts_with('-') {
            if key != "filter" {
                return Err(text.wrong(
                    text.range_of(line),
                    "each child of a sequence must start with a filter",
                    HINT,
                ));
            }
            open.truncate(home(text, text.range_of(line), &open, &set()?)? + 1);
            let Some(home) = open.last_mut() else {
                continue;
            };
            (indentation, instances) = (home.indentation + 2, home.instances.clone());
            (home.taken, home.is_new) = (home.taken.union(&set()?)?, false);
            out.add(&format!("{}- ", " ".repeat(home.indentation)), origin);
        } else {
            out.add(&" ".repeat(indentation), origin);
        }
        out.extend(text, text.range_of(entry));
        let added = match key {
            "domain" => set()?,
            "extension" => map()?.range()?,
            "expansion" => instances.apply(&map()?)?,
            _ => UnionSet::from_sets([])?,
        };
        (instances, statements) = (
            instances.union(&added)?,
            statements.union(&added.universe()?)?,
        );
        match key {
            "child" => indentation += 2,
            "filter" => {
                (instances, statements) = (instances.intersect(&set()?)?, set()?.universe()?)
            }
            "sequence" | "set" => {
                let instances = instances.clone();
                let statements = statements.clone();
                open.push(Open {
                    indentation,
                    instances,
                    statements,
                    taken: UnionSet::from_sets([])?,
                    is_new: true,
                });
            }
            _ => {}
        }
    }
    Ok(out)
}

/// The innermost open sequence that has instances of the filter, of which none is taken yet.
fn home(text: &Text, line: Range<usize>, open: &[Open], filter: &UnionSet) -> Result<usize> {
    let mut holders = Vec::new();
    for (position, sequence) in open.iter().enumerate().rev() {
        if sequence.is_new {
            return Ok(position);
        } else if filter.universe()?.is_subset(&sequence.statements)? {
            let own = filter.intersect(&sequence.instances)?;
            if !own.is_empty()? && own.intersect(&sequence.taken)?.is_empty()? {
                return Ok(position);
            }
            holders.push(position);
        }
    }
    let message = match holders[..] {
        [only] => return Ok(only),
        [] => "no open sequence holds the statements of this filter".to_owned(),
        _ => format!(
            "the nesting is ambiguous: this filter may belong to any of {} open sequences",
            holders.len()
        ),
    };
    Err(text.wrong(
        line,
        message,
        "copy the tree again with its indentation, or indent it yourself",
    ))
}
