//! The hand-written C that generated code calls. Its files are in `runtime/`.
//!
//! An output gets only the parts that it uses, in two sections. The *declarations* come before the
//! generated functions and include no header, whose names could clash with the user's. The
//! *definitions* come after them, with the system's headers.

use std::collections::BTreeSet;

use itertools::Itertools;
use tilewright_c::{self as c, DeviceLanguage, FunctionKind, Item};

/// Each comes after those that it builds on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Arrays,
    Paths,
    Site,
    Lanes,
    Complex,
    Rows,
    Sides,
    Rounding,
    Threads,
    Teams,
    Buffers,
    Registers,
    Intervals,
    OpenCl,
    Cuda,
    /// Copies and launches, the same for each driver of a GPU.
    Gpu,
    Mirrors,
    Scopes,
    Record,
    Transport,
    Context,
    Messages,
    Phases,
    Interiors,
    Queue,
    Batch,
    Relay,
    Halos,
    Expiry,
    Whole,
    Mailboxes,
    Library,
    DropIn,
    Resident,
    DeviceHooks,
    Program,
    Files,
}

/// The text of the named files of the run-time, one after another.
macro_rules! files {
    ($($name:literal),*) => {
        concat!($(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/runtime/", $name))),*)
    };
}

pub(crate) use files;

impl Part {
    /// What every program on ranks needs.
    pub(crate) const RANKS: [Part; 8] = [
        Part::Intervals,
        Part::Rounding,
        Part::Threads,
        Part::Record,
        Part::Transport,
        Part::Context,
        Part::Messages,
        Part::Phases,
    ];

    fn header(self) -> &'static str {
        match self {
            Part::Arrays => files!("arrays.h"),
            Part::Paths => files!("paths.h"),
            Part::Lanes => files!("lanes.h"),
            Part::Complex => files!("complex_parts.h"),
            Part::Rows => files!("rows.h"),
            Part::Sides => files!("sides.h"),
            Part::Rounding => files!("rounding.h"),
            Part::Threads => files!("threads.h"),
            Part::Teams => files!("teams.h"),
            Part::Buffers => files!("buffers.h"),
            Part::Registers => files!("registers.h"),
            Part::Context => files!("context.h"),
            Part::Messages => files!("messages.h"),
            Part::Phases => files!("phases.h"),
            Part::Interiors => files!("interiors.h"),
            Part::Queue => files!("queue.h"),
            Part::Batch => files!("batch.h"),
            Part::Relay => files!("relay.h"),
            Part::Halos => files!("halos.h"),
            Part::Expiry => files!("expiry.h"),
            Part::Whole => files!("whole.h"),
            Part::Mailboxes => files!("mailboxes.h"),
            Part::Library => files!("library.h"),
            Part::DropIn => files!("drop_in.h"),
            Part::Resident => files!("resident.h"),
            Part::Intervals => files!("intervals.h"),
            Part::Mirrors => files!("mirrors.h"),
            Part::Scopes => files!("scopes.h"),
            Part::DeviceHooks => files!("device_hooks.h"),
            Part::Gpu => files!("driver.h", "gpu.h"),
            Part::OpenCl => files!("opencl.h"),
            Part::Cuda => files!("cuda.h"),
            Part::Program => files!("program.h"),
            Part::Files => files!("files.h"),
            Part::Site | Part::Record | Part::Transport => "",
        }
    }

    fn source(self) -> &'static str {
        match self {
            Part::Arrays => files!("arrays.c"),
            Part::Paths => files!("paths.c"),
            Part::Site => files!("site.c"),
            Part::Sides => files!("sides.c"),
            Part::Rounding => files!("rounding.c"),
            Part::Threads => files!("threads.c"),
            Part::Teams => files!("teams.c"),
            Part::Buffers => files!("buffers.c"),
            Part::Registers => files!("registers.c"),
            Part::Record => files!("record.c", "cores.c"),
            Part::Transport => files!("transport.c"),
            Part::Context => files!("blocks.c", "windows.c", "context.c"),
            Part::Messages => files!("parcels.c", "messages.c"),
            Part::Phases => files!("views.c", "reductions.c", "work.c", "phases.c"),
            Part::Interiors => files!("interiors.c"),
            Part::Queue => files!("queue.c"),
            Part::Batch => files!("batch.c"),
            Part::Relay => files!("relay.c"),
            Part::Halos => files!("halos.c"),
            Part::Expiry => files!("expiry.c"),
            Part::Whole => files!("whole.c"),
            Part::Mailboxes => files!("mailboxes.c"),
            Part::Library => files!("library.c"),
            Part::DropIn => files!("drop_in.c"),
            Part::Resident => files!("moves.c", "resident.c", "hooks.c"),
            Part::Gpu => files!("gpu.c"),
            Part::Mirrors => files!("byte_sets.c", "mirrors.c"),
            Part::Scopes => files!("scopes.c"),
            Part::DeviceHooks => files!("device_hooks.c"),
            Part::OpenCl => files!("opencl.c"),
            Part::Program => files!("program.c"),
            Part::Files => files!("files.c"),
            Part::Lanes | Part::Complex | Part::Rows | Part::Intervals => "",
            // CUDA's driver is in the file of kernels.
            Part::Cuda => "",
        }
    }
}

/// What the tests in front of a region need. It goes before the user's text.
pub(crate) const SITE_HEADER: &str = files!("site.h", "site_types.h");

/// The same for C++.
pub(crate) const CPP_SITE_HEADER: &str = files!("quiet.hpp", "site.h", "site.hpp");

/// What lets a C++ compiler read the run-time and the generated functions.
pub(crate) const CPP_DIALECT: &str = files!("dialect.hpp");

/// What the hooks in the user's statements need. It too goes before the user's text.
pub(crate) const HOOKS_HEADER: &str = files!("hooks.h");

/// The run-time of one output.
#[derive(Debug, Clone)]
pub struct Runtime {
    pub parts: BTreeSet<Part>,
    /// Names of the user's that the system's headers declare too. Theirs are moved out of the way.
    pub hidden: Vec<String>,
}

impl Runtime {
    /// The parts that any program with these items needs.
    pub(crate) fn for_items<'a>(items: impl IntoIterator<Item = &'a Item>) -> Runtime {
        let mut runtime = Runtime {
            parts: BTreeSet::from([Part::Arrays, Part::Paths]),
            hidden: Vec::new(),
        };
        for item in items {
            runtime.add_parts_for(item);
        }
        runtime
    }

    fn add_parts_for(&mut self, item: &Item) {
        match item {
            Item::IfDefined(_, inner) => inner.iter().for_each(|item| self.add_parts_for(item)),
            Item::Device(device) => {
                self.parts.insert(Part::Gpu);
                self.parts.insert(match device.language {
                    DeviceLanguage::OpenCl => Part::OpenCl,
                    DeviceLanguage::Cuda => Part::Cuda,
                });
            }
            Item::Function(function) => {
                let used = c::names_in(&function.body);
                if used.iter().any(|name| is_of_lanes(name)) {
                    self.parts.insert(Part::Lanes);
                }
                if used.contains("tw_next_piece") || used.contains("tw_gather_row") {
                    self.parts.insert(Part::Rows);
                }
                if used.iter().any(|name| name.starts_with("tw_complex")) {
                    self.parts.insert(Part::Complex);
                }
                if used.contains("tw_tile_side") {
                    self.parts.insert(Part::Sides);
                }
                if used.contains("tw_rounding") {
                    self.parts.insert(Part::Rounding);
                }
                if used.contains("TW_WORTH_THREADS") {
                    self.parts.insert(Part::Threads);
                }
                if function.kind == FunctionKind::RegisterTile {
                    self.parts.extend([Part::Buffers, Part::Registers]);
                }
                if used.contains("tw_claim") || used.contains("TW_WAIT_FOR_TEAM") {
                    self.parts.insert(Part::Teams);
                }
                if used.contains("tw_compute_rim") {
                    self.parts.insert(Part::Interiors);
                }
                if used.contains("tw_queue_blocks") {
                    self.parts.insert(Part::Queue);
                }
                if used.contains("tw_add_to_batch") {
                    self.parts.insert(Part::Batch);
                }
                if used.contains("tw_start_round") {
                    self.parts.insert(Part::Relay);
                }
                if used.contains("tw_compute_core") {
                    self.parts.insert(Part::Halos);
                }
                if used.contains("tw_expire_window") {
                    self.parts.insert(Part::Expiry);
                }
                if used.contains("tw_gpu_enter_mirrors") {
                    self.parts.extend([Part::Intervals, Part::Mirrors]);
                }
                if used.contains("tw_allocate_copies") {
                    self.parts.insert(Part::Buffers);
                }
            }
            _ => {}
        }
    }

    pub fn declarations(&self) -> String {
        let headers = self.parts.iter().map(|part| part.header());
        headers.map(without_includes).join("")
    }

    /// The declarations, after those that an output has before the user's text.
    pub fn declarations_with_hooks(&self) -> String {
        if self.parts.contains(&Part::Scopes) {
            return HOOKS_HEADER.to_owned() + &self.declarations();
        }
        self.declarations()
    }

    pub fn definitions(&self) -> String {
        let sources = self.parts.iter().map(|part| part.source());
        let lines = sources.clone().flat_map(str::lines);
        let includes = lines.filter(|line| line.starts_with("#include <")).unique();
        let mut text = String::new();
        for name in &self.hidden {
            text += &format!("#define {name} tw_hidden_{name}\n");
        }
        for line in includes {
            text += &format!("{line}\n");
        }
        for name in &self.hidden {
            text += &format!("#undef {name}\n");
        }
        let code = sources.map(without_includes).join("");
        format!("{text}\n{}\n", code.trim_end())
    }
}

/// Whether `lanes.h` defines the name.
pub(crate) fn is_of_lanes(name: &str) -> bool {
    let starts = [
        "tw_select_",
        "tw_fmin",
        "tw_fmax",
        "TW_SPECULATE",
        "TW_BOTH",
        "TW_EITHER",
    ];
    starts.iter().any(|start| name.starts_with(start))
}

fn without_includes(file: &str) -> String {
    let lines = file.lines().filter(|line| !line.starts_with("#include"));
    lines.map(|line| format!("{line}\n")).join("") + "\n"
}

/// Puts the run-time's sections into an output, or else into a header that it includes for each.
pub(crate) struct Sections<'a> {
    header_name: Option<&'a str>,
    header: String,
}

impl<'a> Sections<'a> {
    pub fn new(header_name: Option<&'a str>) -> Self {
        let introduction = "/* Made by Tilewright: the run-time of the C file that includes it, \
                            once for each section. */\n";
        Sections {
            header_name,
            header: introduction.to_owned(),
        }
    }

    /// What stands in the output for the section that has this name and text.
    pub fn place(&mut self, section: &str, text: &str) -> String {
        let Some(header_name) = self.header_name else {
            return text.to_owned();
        };
        let selector = format!("TILEWRIGHT_{section}");
        self.header += &format!("\n#ifdef {selector}\n#undef {selector}\n\n{text}\n#endif\n");
        format!("#define {selector}\n#include \"{header_name}\"\n\n")
    }

    pub fn into_header(self) -> Option<String> {
        self.header_name.map(|_| self.header)
    }
}
