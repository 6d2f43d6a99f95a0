//! Bare loops, with no function around them and no declarations, as Clan and TRACO take them.
//!
//! ```c
//! for (i = 1; i < N; i++)                  void sums_loops(int N, double a[N])
//!   a[i] += a[i - 1];              =>      { int i;  for (i = 1; i < N; i++) a[i] += a[i - 1]; }
//! ```
//!
//! The fragment is completed to valid C, which is then read like any other file. `layout` finds the
//! loops, libclang names what is undeclared, `uses` gives each name a type, and `sizes` takes the
//! arrays' extents from the model.

mod layout;
mod sizes;
mod uses;

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use tilewright_c::{print, text};
use tilewright_model::{Origin, Result, Scop, Source, Span, is_mathematical};

use crate::clang::Unit;
use crate::parse::Parser;
use crate::preprocessing::Preprocessing;
use crate::text::Texts;
use layout::Layout;
use uses::{Kind, Uses};

/// libclang may report a name only once the others in its statement are declared.
const MOST_ROUNDS: usize = 100;

/// What generated loops take for granted.
const MACROS: [(&str, &str); 6] = [
    ("min", "((a) < (b) ? (a) : (b))"),
    ("max", "((a) > (b) ? (a) : (b))"),
    ("MIN", "((a) < (b) ? (a) : (b))"),
    ("MAX", "((a) > (b) ? (a) : (b))"),
    (
        "floord",
        "((a) < 0 ? -((-(a) + (b) - 1) / (b)) : (a) / (b))",
    ),
    ("ceild", "((a) < 0 ? -(-(a) / (b)) : ((a) + (b) - 1) / (b))"),
];

/// A fragment as a function.
pub struct Completed {
    pub source: Source,
    /// What was inferred, for the user.
    pub note: String,
}

/// The file with a function around its loops. `None` if it is no fragment.
///
/// `models` reads a completed file.
pub fn complete(
    source: &Source,
    preprocessing: &Preprocessing,
    models: &dyn Fn(&Source) -> Result<Vec<Scop>>,
) -> Result<Option<Completed>> {
    let parser = Parser::lenient(preprocessing);
    let unit = parser.parse(source)?;
    let texts = Texts::new(&unit, &preprocessing.definitions);
    let Some(layout) = Layout::of(texts.main()) else {
        return Ok(None);
    };
    let mut draft = Draft {
        original: source,
        uses: Uses::of(texts.main(), layout.loops),
        layout,
        names: Vec::new(),
        extents: BTreeMap::new(),
        macros: Vec::new(),
    };
    let lacks = |name: &str| !texts.macros.is_users(name) && !draft.layout.mentions(name);
    draft.macros = MACROS.into_iter().filter(|(name, _)| lacks(name)).collect();
    for _ in 0..MOST_ROUNDS {
        let mut more = undeclared(&parser.parse(&draft.source(false))?);
        more.retain(|name| !draft.names.contains(name));
        if more.is_empty() {
            break;
        }
        draft.names.extend(more);
        draft.names.sort_by_key(|name| draft.uses.position(name));
    }
    if let Ok(scops) = models(&draft.source(true)) {
        let integers = draft.names_of(|kind| kind == Kind::Size);
        draft.extents = sizes::extents(&scops, &integers).unwrap_or_default();
    }
    Ok(Some(Completed {
        source: draft.source(true),
        note: draft.note(),
    }))
}

fn undeclared(unit: &Unit) -> Vec<String> {
    let errors = unit.errors();
    let names = errors.iter().filter_map(|error| {
        let quoted = error
            .message
            .strip_prefix("use of undeclared identifier '")?;
        Some(quoted.split_once('\'')?.0.to_owned())
    });
    names.unique().collect()
}

struct Draft<'a> {
    original: &'a Source,
    layout: Layout,
    uses: Uses,
    /// The names that are declared here, in the order of their first use.
    names: Vec<String>,
    /// For the arrays whose sizes are known, C's brackets.
    extents: BTreeMap<String, sizes::Extents>,
    macros: Vec<(&'static str, &'static str)>,
}

impl Draft<'_> {
    fn names_of(&self, is_wanted: impl Fn(Kind) -> bool) -> Vec<&str> {
        let names = self.names.iter().map(String::as_str);
        names
            .filter(|name| is_wanted(self.uses.kind(name)))
            .collect()
    }

    fn declaration(&self, name: &str) -> String {
        let element = if self.uses.is_integer(name) {
            "int"
        } else {
            "double"
        };
        let Kind::Array(rank) = self.uses.kind(name) else {
            return format!("{element} {name}");
        };
        // The model may see rows in a subscript such as `16 * i + j`.
        match self
            .extents
            .get(name)
            .filter(|extents| extents.rank() == rank)
        {
            Some(extents) => format!("{element} {}", extents.declarator(name)),
            // Pointers to rows need no sizes, and allow subscripts below 0.
            None => format!("{element} {}{name}", "*".repeat(rank)),
        }
    }

    fn declarations(&self, is_wanted: impl Fn(Kind) -> bool) -> Vec<String> {
        let names = self.names_of(is_wanted).into_iter();
        names.map(|name| self.declaration(name)).collect()
    }

    /// The sizes come first, since the arrays' declarations use them.
    fn signature(&self) -> String {
        let mut parameters = self.declarations(|kind| kind == Kind::Size);
        parameters.extend(self.declarations(|kind| kind == Kind::Input));
        parameters.extend(self.declarations(|kind| matches!(kind, Kind::Array(_))));
        if parameters.is_empty() {
            parameters.push("void".to_owned());
        }
        let stem = Path::new(&self.original.name)
            .file_stem()
            .unwrap_or_default();
        let stem = stem
            .to_string_lossy()
            .replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let stem = stem.trim_start_matches(|letter: char| !letter.is_ascii_alphabetic());
        let name = if stem.is_empty() {
            "loops".to_owned()
        } else {
            format!("{stem}_loops")
        };
        format!("void {name}({})", parameters.join(", "))
    }

    fn note(&self) -> String {
        let mut note = format!(
            "this is a fragment, so it is read as `{}`",
            self.signature()
        );
        for (kind, role) in [(Kind::Counter, "local"), (Kind::Result, "global")] {
            let declarations = self.declarations(|other| other == kind);
            if !declarations.is_empty() {
                note += &format!(", with the {role} `{};`", declarations.join("; "));
            }
        }
        if self.layout.drops_code {
            note += ". The code outside the markers is left out";
        }
        note
    }

    /// `math.h` declares names such as `y1`, so it is left out while the undeclared ones are sought.
    fn source(&self, has_headers: bool) -> Source {
        let mut file = Source::new(self.original.name.clone(), Vec::new());
        for &span in &self.layout.before {
            self.copy(&mut file, span);
        }
        let mut head = "\n".to_owned();
        if has_headers && self.uses.functions().any(is_mathematical) {
            head += "#include <math.h>\n";
        }
        let is_in_a_size = self.extents.values().any(sizes::Extents::has_maximum);
        for (name, value) in &self.macros {
            if self.uses.functions().contains(name) || (*name == "max" && is_in_a_size) {
                head += &format!("#define {name}(a, b) {value}\n");
            }
        }
        for result in self.declarations(|kind| kind == Kind::Result) {
            head += &format!("{result};\n");
        }
        head += &format!("{}\n{{\n", self.signature());
        for counter in self.declarations(|kind| kind == Kind::Counter) {
            head += &format!("  {counter};\n");
        }
        file.bytes.extend(head.bytes());
        if !self.layout.has_markers {
            // A message about the whole region then names its first line.
            self.continue_at(&mut file, self.layout.loops.start);
            file.bytes.extend(b"#pragma scop");
        }
        self.copy(&mut file, self.layout.loops);
        if !self.layout.has_markers {
            file.bytes.extend(b"\n#pragma endscop");
        }
        file.bytes.extend(b"\n}\n");
        for &span in &self.layout.after {
            self.copy(&mut file, span);
        }
        file
    }

    fn copy(&self, file: &mut Source, span: Span) {
        self.continue_at(file, span.start);
        file.bytes
            .extend(&self.original.bytes[span.start..span.end]);
    }

    /// Tells the C compiler, and our own messages, that the original's text from `offset` follows.
    fn continue_at(&self, file: &mut Source, offset: usize) {
        let name = &self.original.name;
        let (line, _) = self.original.position(offset);
        let directive = format!("\n#line {line} {}\n", print::expression(&text(name)));
        file.bytes.extend(directive.bytes());
        file.origins.push(Origin {
            offset: file.bytes.len(),
            name: name.clone(),
            line,
        });
    }
}
