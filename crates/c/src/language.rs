//! The language of the user's file, which is that of the output too.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// The extensions by which gcc knows C++.
const CPP_EXTENSIONS: [&str; 11] = [
    "cpp", "cc", "cxx", "c++", "cp", "C", "CPP", "hpp", "hh", "hxx", "h++",
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    #[default]
    C,
    Cpp,
}

impl Language {
    /// The file's name decides. For a header such as `grid.h`, a `standard` such as `c++17` does.
    pub fn of(file_name: &str, standard: Option<&str>) -> Language {
        let extension = Path::new(file_name).extension().unwrap_or_default();
        let has_cpp_standard = standard.is_some_and(|standard| standard.contains("++"));
        if CPP_EXTENSIONS.iter().any(|known| extension == *known)
            || (extension != "c" && has_cpp_standard)
        {
            return Language::Cpp;
        }
        Language::C
    }

    /// The option that tells a compiler.
    pub fn option(self) -> &'static str {
        match self {
            Language::C => "-xc",
            Language::Cpp => "-xc++",
        }
    }

    /// The extension of a file that we write.
    pub fn extension(self) -> &'static str {
        match self {
            Language::C => "c",
            Language::Cpp => "cpp",
        }
    }
}

impl fmt::Display for Language {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Language::C => "C",
            Language::Cpp => "C++",
        })
    }
}
