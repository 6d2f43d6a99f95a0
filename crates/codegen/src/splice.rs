//! The user's file with its regions replaced.
//!
//! Only prototypes go before the user's text, so that a feature-test macro still comes first.
//! The rest follows that text, once the user's macros are undefined:
//!
//! ```text
//! prototypes, and the macros for the tests in front of a region
//! the user's text, in which each region has become    if (!(tests && call)) { the region }
//! #undef of the user's macros
//! the run-time's declarations, the generated functions, the run-time's definitions
//! ```

use std::collections::BTreeSet;

use itertools::Itertools;
use tilewright_c::{ClosedLoop, Host, print, text};
use tilewright_model::{Source, Span};

use crate::file::Printed;
use crate::region::RegionCode;
use crate::runtime::{self, Part, Runtime, Sections};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

const RESIDENT_PROTOTYPES: &str = "\
static void tilewright_gather(void) __attribute__((__unused__));
static void tilewright_watch(int, const void *const *) __attribute__((__unused__));
";

/// A user's file, and what replaces its regions.
pub struct Splice<'a> {
    pub source: &'a Source,
    pub host: &'a Host,
    pub regions: &'a [RegionCode],
    /// `Some` if the program starts MPI and runs on rank 0, whether or not a region is
    /// distributed. It lists the loops through which arrays stay on their ranks.
    pub resident_loops: Option<&'a [ClosedLoop]>,
}

/// Text in place of a span of the user's file.
struct Edit {
    span: Span,
    order: Order,
    text: String,
}

/// The order of edits at one offset: what closes comes before what opens.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    HeadOrEndOfRegion,
    EndOfLoop,
    Opening,
    Marker,
}

/// A file-scope name of the user's that must make way for one of ours.
struct Renaming<'a> {
    name: &'a str,
    substitute: String,
}

impl Edit {
    fn insert(offset: usize, order: Order, text: String) -> Edit {
        let span = Span::from(offset..offset);
        Edit { span, order, text }
    }
}

impl Splice<'_> {
    pub fn runtime(&self) -> Runtime {
        let items = self.regions.iter().flat_map(|region| &region.items);
        let mut runtime = Runtime::for_items(items);
        runtime.hidden = self.host.library_names.iter().cloned().collect();
        runtime.parts.insert(Part::Site);
        if self.resident_loops.is_some() {
            runtime.parts.extend(Part::RANKS);
            runtime.parts.insert(Part::DropIn);
        }
        if !self.loops().is_empty() {
            runtime.parts.insert(Part::Resident);
        }
        runtime
    }

    /// With `runtime_header` the run-time goes into a header of that name.
    pub fn print(&self, runtime_header: Option<&str>) -> Printed {
        let runtime = self.runtime();
        let declarations = runtime.declarations();
        let definitions = runtime.definitions();
        let renamings = self.renamings(&[&declarations, &definitions]);
        let mut sections = Sections::new(runtime_header);
        let head = self.head(&renamings, &mut sections);
        let mut code = self.users_text(head);

        let mut tail = "\n\n/* All that follows is Tilewright's. */\n".to_owned();
        if self.host.keeps_file_name {
            tail += "#line 1 \"<tilewright>\"\n";
        }
        for name in &self.host.macros {
            if !name.starts_with('_') && !name.starts_with("TILEWRIGHT_") {
                tail += &format!("#undef {name}\n");
            }
        }
        for renaming in &renamings {
            tail += &format!("#undef {}\n", renaming.name);
        }
        tail += "\n";
        tail += &sections.place("DECLARATIONS", &declarations);
        for region in self.regions {
            tail += &print::items(&region.items);
        }
        tail += &sections.place("DEFINITIONS", &definitions);
        code.extend(tail.bytes());
        Printed {
            code,
            header: None,
            runtime: sections.into_header(),
        }
    }

    fn loops(&self) -> &[ClosedLoop] {
        self.resident_loops.unwrap_or_default()
    }

    fn head(&self, renamings: &[Renaming], sections: &mut Sections) -> String {
        let mut head = "/* Tilewright compiled the marked regions of this file. \
                        Their code is at its end. */\n"
            .to_owned();
        for region in self.regions {
            head += &region.prototype;
        }
        if !self.loops().is_empty() {
            head += RESIDENT_PROTOTYPES;
        }
        head += &sections.place("TESTS", runtime::SITE_HEADER);
        for Renaming { name, substitute } in renamings {
            head += &format!("#define {name} {substitute}\n");
        }
        head
    }

    /// A directive that gives the line at `offset` its old number, if the program can tell.
    fn resume(&self, offset: usize) -> String {
        let (file, line) = self.source.location(offset);
        if self.host.keeps_file_name {
            let file_name = print::expression(&text(file));
            format!("\n#line {line} {file_name}\n")
        } else if self.host.counts_lines {
            format!("\n#line {line}\n")
        } else {
            String::new()
        }
    }

    fn users_text(&self, head: String) -> Vec<u8> {
        let bytes = &self.source.bytes;
        let start = if bytes.starts_with(BYTE_ORDER_MARK) {
            BYTE_ORDER_MARK.len()
        } else {
            0
        };
        let head = head + self.resume(start).trim_start();
        let mut edits = vec![Edit::insert(start, Order::HeadOrEndOfRegion, head)];
        edits.extend(
            self.regions
                .iter()
                .flat_map(|region| self.around_region(region)),
        );
        edits.extend(self.loops().iter().flat_map(around_resident_loop));
        edits.extend(self.host.markers.iter().map(|marker| Edit {
            span: *marker,
            order: Order::Marker,
            text: String::new(),
        }));
        edits.sort_by_key(|edit| (edit.span.start, edit.order));

        let mut output = Vec::new();
        let mut copied = 0;
        for edit in edits {
            output.extend(&bytes[copied..edit.span.start]);
            output.extend(edit.text.bytes());
            copied = edit.span.end;
        }
        output.extend(&bytes[copied..]);
        output
    }

    fn around_region(&self, region: &RegionCode) -> [Edit; 2] {
        let Span { start, end } = region.span;
        let mut opening = region.opening.clone();
        // The original loops need their arrays on rank 0.
        if self
            .loops()
            .iter()
            .any(|around| around.span.contains(region.span))
        {
            opening += "  tilewright_gather();\n";
        }
        let closing = region.closing.clone() + &self.resume(end);
        [
            Edit::insert(start, Order::Opening, opening + &self.resume(start)),
            Edit::insert(end, Order::HeadOrEndOfRegion, closing),
        ]
    }

    /// The user's names that the run-time, the generated functions or MPI use too.
    fn renamings(&self, runtime_texts: &[&str]) -> Vec<Renaming<'_>> {
        let mut ours: BTreeSet<&str> = runtime_texts.iter().flat_map(|text| words(text)).collect();
        for item in self.regions.iter().flat_map(|region| &region.items) {
            ours.extend(item.names());
        }
        let mut renamings = Vec::new();
        for name in &self.host.names {
            let Some(substitute) = Host::substitute(name) else {
                continue;
            };
            let may_be_mpis = name.to_ascii_uppercase().contains("MPI_");
            if ours.contains(name.as_str())
                || ours.contains(substitute.as_str())
                || may_be_mpis && self.resident_loops.is_some()
            {
                renamings.push(Renaming { name, substitute });
            }
        }
        renamings
    }
}

/// Both stay on the loop's own lines, so that no line changes its number.
fn around_resident_loop(resident: &ClosedLoop) -> [Edit; 2] {
    let variables = &resident.reachable_variables;
    let bounds = variables
        .iter()
        .map(|name| format!("&{name}, &{name} + 1, "));
    let opening = format!(
        "{{ /* The arrays stay on their ranks until this loop ends. */ \
         tilewright_watch({}, (const void *const[]){{{}0}}); ",
        variables.len(),
        bounds.format("")
    );
    let closing = " tilewright_gather(); }".to_owned();
    [
        Edit::insert(resident.span.start, Order::Opening, opening),
        Edit::insert(resident.span.end, Order::EndOfLoop, closing),
    ]
}

/// The words of the hand-written run-time, among which are all its identifiers.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}
