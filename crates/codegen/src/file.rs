//! A C file that is all ours: a kernel as a whole program, or a library.

use tilewright_c::{Item, print};
use tilewright_model::Source;

use crate::runtime::{Runtime, Sections};

/// The parts of such a file, in the order in which they stand.
#[derive(Debug, Clone)]
pub struct SourceFile {
    /// The comments at its top.
    pub(crate) introduction: Vec<Item>,
    /// The system's headers that the user's statements may need.
    pub(crate) includes: &'static [&'static str],
    pub runtime: Runtime,
    /// For each region, `tw_compute` and all that it needs.
    pub computations: Vec<Vec<Item>>,
    /// What sets the computation up and reports on it.
    pub(crate) support: Vec<Item>,
    /// What comes after the run-time's definitions, since it needs their headers.
    pub(crate) interface: Vec<Item>,
    /// The text of a library's header.
    pub(crate) header: Option<String>,
}

/// The text of an output.
#[derive(Debug, Clone)]
pub struct Printed {
    pub code: Vec<u8>,
    /// A library's header.
    pub header: Option<String>,
    /// The run-time, if it is in a header of its own.
    pub runtime: Option<String>,
}

/// The comment that says where a file came from.
pub fn made_from(source: &Source) -> Item {
    let file_name = source.name.rsplit('/').next().unwrap_or_default();
    Item::Comment(format!("Made by Tilewright from {file_name}."))
}

impl SourceFile {
    /// With `runtime_header` the run-time goes into a header of that name.
    pub fn print(&self, runtime_header: Option<&str>) -> Printed {
        let mut sections = Sections::new(runtime_header);
        let mut code = print::items(&self.introduction);
        for header in self.includes {
            code += &format!("#include <{header}>\n");
        }
        code += "\n";
        code += &sections.place("DECLARATIONS", &self.runtime.declarations());
        for computation in &self.computations {
            code += &print::items(computation);
        }
        code += &print::items(&self.support);
        code += &sections.place("DEFINITIONS", &self.runtime.definitions());
        if !self.interface.is_empty() {
            code += "\n";
            code += &print::items(&self.interface);
        }
        Printed {
            code: code.into_bytes(),
            header: self.header.clone(),
            runtime: sections.into_header(),
        }
    }
}
