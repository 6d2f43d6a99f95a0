//! The C run-time, which every output carries with it.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::gpu;

/// Each comes after those that it builds on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Arrays,
    Paths,
    Site,
    Rounding,
    Threads,
    Registers,
    Record,
    Transport,
    Team,
    Messages,
    Views,
    Phases,
    Whole,
    Mailboxes,
    Library,
    DropIn,
    Resident,
    OpenCl,
    Cuda,
    Program,
    Files,
}

impl Part {
    /// What every program on ranks needs.
    pub const RANKS: [Part; 6] = [
        Part::Record,
        Part::Transport,
        Part::Team,
        Part::Messages,
        Part::Views,
        Part::Phases,
    ];

    fn files(self) -> (&'static str, &'static str) {
        macro_rules! files {
            ($name:literal) => {
                (
                    include_str!(concat!("../runtime/", $name, ".h")),
                    include_str!(concat!("../runtime/", $name, ".c")),
                )
            };
        }
        match self {
            Part::Arrays => files!("arrays"),
            Part::Paths => files!("paths"),
            Part::Site => ("", include_str!("../runtime/site.c")),
            Part::Rounding => files!("rounding"),
            Part::Threads => files!("threads"),
            Part::Registers => files!("registers"),
            Part::Record => ("", include_str!("../runtime/record.c")),
            Part::Transport => ("", include_str!("../runtime/transport.c")),
            Part::Team => files!("team"),
            Part::Messages => files!("messages"),
            Part::Views => files!("views"),
            Part::Phases => files!("phases"),
            Part::Whole => files!("whole"),
            Part::Library => files!("library"),
            Part::Files => files!("files"),
            Part::Mailboxes => files!("mailboxes"),
            Part::DropIn => files!("drop_in"),
            Part::Resident => files!("resident"),
            Part::Program => files!("program"),
            Part::OpenCl => gpu::OPENCL,
            Part::Cuda => gpu::CUDA,
        }
    }
}

/// What the tests in front of a region need. It goes before the user's text.
pub const SITE_HEADER: &str = include_str!("../runtime/site.h");

/// The parts that any program with these generated functions needs.
pub fn parts_for(functions: &str) -> BTreeSet<Part> {
    let signs = [
        ("tw_rounding", Part::Rounding),
        ("TW_WORTH_THREADS", Part::Threads),
        ("TW_KERNEL", Part::Registers),
        (gpu::OPENCL_SIGN, Part::OpenCl),
        (gpu::CUDA_SIGN, Part::Cuda),
    ];
    let needed = signs
        .into_iter()
        .filter(|(sign, _)| functions.contains(sign))
        .map(|(_, part)| part);
    [Part::Arrays, Part::Paths]
        .into_iter()
        .chain(needed)
        .collect()
}

fn without_includes(file: &str) -> String {
    file.lines()
        .filter(|line| !line.starts_with("#include"))
        .map(|line| format!("{line}\n"))
        .join("")
        + "\n"
}

/// What the generated functions need. It includes no header, whose names could clash with theirs.
pub fn declarations(parts: &BTreeSet<Part>) -> String {
    parts
        .iter()
        .map(|part| without_includes(part.files().0))
        .join("")
}

/// The rest. The headers' own declarations of `hidden` names are moved out of the user's way.
pub fn definitions(parts: &BTreeSet<Part>, hidden: &[&str]) -> String {
    let files = parts.iter().map(|part| part.files().1);
    let includes = files
        .clone()
        .flat_map(str::lines)
        .filter(|line| line.starts_with("#include <"))
        .unique();
    let hide = hidden
        .iter()
        .map(|name| format!("#define {name} tw_hidden_{name}"));
    let reveal = hidden.iter().map(|name| format!("#undef {name}"));
    let head = hide
        .chain(includes.map(String::from))
        .chain(reveal)
        .join("\n");
    format!(
        "{head}\n\n{}",
        files.map(without_includes).join("").trim_end()
    ) + "\n"
}
