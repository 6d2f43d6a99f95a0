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
use tilewright_c::passes::as_cpp;
use tilewright_c::{Friend, Host, Language, print, text};
use tilewright_model::{Source, Span};

use crate::edits::{self, Edit};
use crate::file::Printed;
use crate::hooks;
use crate::region::RegionCode;
use crate::runtime::{self, Part, Runtime, Sections};
use crate::site;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// A user's file, and what replaces its regions.
pub struct Splice<'a> {
    pub source: &'a Source,
    pub host: &'a Host,
    pub regions: &'a [RegionCode],
    /// Whether the program starts MPI and runs on rank 0, whether or not a region is distributed.
    pub has_ranks: bool,
}

/// A file-scope name of the user's that must make way for one of ours.
struct Renaming<'a> {
    name: &'a str,
    substitute: String,
}

impl Splice<'_> {
    pub fn runtime(&self) -> Runtime {
        let items = self.regions.iter().flat_map(|region| &region.items);
        let mut runtime = Runtime::for_items(items);
        runtime.hidden = self.host.library_names.iter().cloned().collect();
        runtime.parts.insert(Part::Site);
        if self.has_ranks {
            runtime.parts.extend(Part::RANKS);
            runtime.parts.insert(Part::DropIn);
        }
        if self.has_residents() {
            let hooks = if self.has_ranks {
                Part::Resident
            } else {
                Part::DeviceHooks
            };
            runtime.parts.extend([Part::Scopes, hooks]);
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
        if self.is_cpp() {
            tail += &sections.place("DIALECT", runtime::CPP_DIALECT);
        }
        tail += &sections.place("DECLARATIONS", &declarations);
        for region in self.regions {
            tail += &match self.host.language {
                Language::C => print::items(&region.items),
                Language::Cpp => print::items(&as_cpp(&region.items)),
            };
        }
        tail += &sections.place("DEFINITIONS", &definitions);
        if self.is_cpp() {
            tail += "TILEWRIGHT_LOUD\n";
        }
        code.extend(tail.bytes());
        Printed {
            code,
            header: None,
            runtime: sections.into_header(),
        }
    }

    fn is_cpp(&self) -> bool {
        self.host.language == Language::Cpp
    }

    fn friends(&self) -> Vec<&Friend> {
        self.regions
            .iter()
            .flat_map(|region| &region.friends)
            .collect()
    }

    fn has_residents(&self) -> bool {
        self.regions.iter().any(|region| region.is_resident)
    }

    fn head(&self, renamings: &[Renaming], sections: &mut Sections) -> String {
        let mut head = "/* Tilewright compiled the marked regions of this file. \
                        Their code is at its end. */\n"
            .to_owned();
        for region in self.regions {
            head += &region.prototype;
        }
        if self.has_residents() {
            head += &sections.place("HOOKS", runtime::HOOKS_HEADER);
        }
        if self.is_cpp() {
            head += &sections.place("TESTS", runtime::CPP_SITE_HEADER);
            head += &site::cpp::friend_class(&self.friends());
            let declarations = self.regions.iter().flat_map(|region| &region.declarations);
            for declaration in declarations.unique() {
                head += &format!("{declaration}\n");
            }
            head += "TILEWRIGHT_LOUD\n";
        } else {
            head += &sections.place("TESTS", runtime::SITE_HEADER);
        }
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
        let whole = Span::from(start..bytes.len());
        let mut edits = vec![Edit::around(whole, head, String::new())];
        for region in self.regions {
            edits.push(self.around_region(region));
        }
        edits.extend(site::cpp::friend_declarations(&self.friends()));
        if self.has_residents() {
            let residency = &self.host.residency;
            // A directive has to start its line.
            let separator = |offset: usize| match bytes[offset] {
                b'#' => format!("\n{}", self.resume(offset)),
                _ => " ".to_owned(),
            };
            edits.extend(
                residency
                    .hooks
                    .iter()
                    .map(|hook| hooks::edit(hook, &separator)),
            );
            // A region that has stayed as it was is host code without hooks.
            let is_compiled = |span: &Span| self.regions.iter().any(|region| region.span == *span);
            for span in residency.regions.iter().filter(|span| !is_compiled(span)) {
                let opening = format!("{{ {}\n{}", hooks::gather(), self.resume(span.start));
                edits.push(Edit::around(
                    *span,
                    opening,
                    format!("\n}}{}", self.resume(span.end)),
                ));
            }
        }
        edits.extend(
            self.host
                .markers
                .iter()
                .map(|marker| Edit::removal(*marker)),
        );
        edits::apply(bytes, &edits)
    }

    fn around_region(&self, region: &RegionCode) -> Edit {
        let Span { start, end } = region.span;
        let mut opening = region.opening.clone();
        let mut closing = region.closing.clone();
        if self.has_residents() {
            // The tests in front of the region run on rank 0, and so do the original loops.
            if let Some(request) = hooks::request(region.need) {
                opening = format!("{{ {request};\n{opening}");
                closing += "}";
            }
            if region.is_resident {
                opening += &format!("  {}\n", hooks::gather());
            }
        }
        Edit::around(
            region.span,
            opening + &self.resume(start),
            closing + &self.resume(end),
        )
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
                || may_be_mpis && self.has_ranks
            {
                renamings.push(Renaming { name, substitute });
            }
        }
        renamings
    }
}

/// The words of the hand-written run-time, among which are all its identifiers.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}
