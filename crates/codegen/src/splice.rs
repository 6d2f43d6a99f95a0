//! The user's file with its regions replaced.
//!
//! Only prototypes go before the user's text, so that a feature-test macro still comes first.
//! The rest follows it, once the user's macros are undefined.

use std::collections::BTreeSet;

use itertools::Itertools;
use tilewright_c::{ClosedLoop, Host};
use tilewright_model::{Source, Span};

use crate::Region;
use crate::code::identifiers;
use crate::runtime::{self, Part};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
const RESIDENT_PROTOTYPES: &str = "static void tilewright_gather(void) __attribute__((__unused__));\n\
    static void tilewright_watch(int, const void *const *) __attribute__((__unused__));\n";

/// With `ranks` the program starts MPI and runs on rank 0, whether or not a region is distributed.
/// It lists the loops through which arrays stay on their ranks.
pub fn splice(
    source: &Source,
    host: &Host,
    regions: &[Region],
    ranks: Option<&[ClosedLoop]>,
) -> Vec<u8> {
    let has_ranks = ranks.is_some();
    let kept = ranks.unwrap_or_default();
    let hidden = host.library_names.iter().map(String::as_str).collect_vec();
    let functions = regions
        .iter()
        .map(|region| region.functions.to_string())
        .join("");
    let mut parts = runtime::parts_for(&functions);
    parts.insert(Part::Site);
    if has_ranks {
        parts.extend(
            Part::RANKS
                .into_iter()
                .chain([Part::Rounding, Part::Threads, Part::DropIn]),
        );
    }
    parts.extend((!kept.is_empty()).then_some(Part::Resident));
    let ours = format!(
        "{}{functions}{}",
        runtime::declarations(&parts),
        runtime::definitions(&parts, &hidden)
    );
    let renamed = clashes(host, &ours, has_ranks);

    let mut head =
        "/* Tilewright compiled the marked regions of this file. Their code is at its end. */\n"
            .to_owned();
    head.extend(
        regions
            .iter()
            .map(|region| format!("{}\n", region.prototype)),
    );
    head.extend((!kept.is_empty()).then_some(RESIDENT_PROTOTYPES));
    head += runtime::SITE_HEADER;
    head.extend(
        renamed
            .iter()
            .map(|(name, new)| format!("#define {name} {new}\n")),
    );
    let resume = |offset: usize| {
        if host.counts_lines {
            format!("\n#line {}\n", source.position(offset).0)
        } else {
            String::new()
        }
    };
    let start = if source.bytes.starts_with(BYTE_ORDER_MARK) {
        BYTE_ORDER_MARK.len()
    } else {
        0
    };

    // At one offset, what closes a region comes before what opens the next.
    let at = |offset: usize| Span::from(offset..offset);
    let mut edits = vec![(at(start), 0, head + resume(start).trim_start())];
    for Region { span, opening, .. } in regions {
        let gather = if kept.iter().any(|it| it.span.contains(*span)) {
            "  tilewright_gather();\n"
        } else {
            ""
        };
        edits.push((
            at(span.start),
            2,
            format!("{opening}{gather}{}", resume(span.start)),
        ));
        edits.push((at(span.end), 0, format!("\n  }}}}{}", resume(span.end))));
    }
    for ClosedLoop {
        span,
        reachable_variables,
    } in kept
    {
        let bounds = reachable_variables
            .iter()
            .map(|name| format!("&{name}, &{name} + 1, "))
            .join("");
        let watch = format!(
            "tilewright_watch({}, (const void *const[]){{{bounds}0}});",
            reachable_variables.len()
        );
        edits.push((
            at(span.start),
            2,
            format!("{{ /* The arrays stay on their ranks until this loop ends. */ {watch} "),
        ));
        edits.push((at(span.end), 1, " tilewright_gather(); }".to_owned()));
    }
    edits.extend(
        host.markers
            .iter()
            .map(|marker| (*marker, 3, String::new())),
    );
    let mut output = Vec::new();
    let mut done = 0;
    for (span, _, text) in edits
        .into_iter()
        .sorted_by_key(|(span, order, _)| (span.start, *order))
    {
        output.extend(&source.bytes[done..span.start]);
        output.extend(text.bytes());
        done = span.end;
    }
    output.extend(&source.bytes[done..]);

    let macros = host
        .macros
        .iter()
        .map(String::as_str)
        .filter(|name| !name.starts_with('_') && !name.starts_with("TILEWRIGHT_"));
    let undefined = macros
        .chain(renamed.iter().map(|(name, _)| *name))
        .map(|name| format!("#undef {name}\n"))
        .join("");
    output.extend(
        format!("\n\n/* All that follows is Tilewright's. */\n{undefined}\n{ours}").bytes(),
    );
    output
}

/// The user's file-scope names that must make way, each with its substitute.
fn clashes<'a>(host: &'a Host, ours: &str, has_ranks: bool) -> Vec<(&'a str, String)> {
    let ours: BTreeSet<_> = identifiers(ours).collect();
    let is_mpis = |name: &str| has_ranks && name.to_ascii_uppercase().contains("MPI_");
    let substitutes = host
        .names
        .iter()
        .filter_map(|name| Some((name.as_str(), Host::substitute(name)?)));
    substitutes
        .filter(|(name, new)| ours.contains(name) || ours.contains(new.as_str()) || is_mpis(name))
        .collect()
}
