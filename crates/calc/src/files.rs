//! What a script may ask of the files around it.

use tilewright_isl::{Closure, Schedule, UnionMap, UnionSet};

/// Files by the names that a script gives. Each error is a message for the user.
pub trait Files {
    fn read(&self, name: &str) -> Result<String, String>;
    fn write(&self, name: &str, text: &str) -> Result<(), String>;
    /// The model of a program's first region.
    fn program(&self, name: &str) -> Result<Program, String>;
    /// The names of the relations of tiling, such as `R_CYCLE`.
    fn tile_relations(&self) -> Vec<String>;
    /// One of those for a program, with these tile sizes or else the default.
    fn tile_relation(&self, relation: &str, name: &str, sizes: &[u32]) -> Result<Closure, String>;
}

pub struct Program {
    pub instances: UnionSet,
    pub must_writes: UnionMap,
    /// With the must-writes.
    pub may_writes: UnionMap,
    pub reads: UnionMap,
    pub order: Schedule,
}

/// For scripts that stand alone.
pub struct NoFiles;

fn refused<T>() -> Result<T, String> {
    Err("this calculator has no files".to_owned())
}

impl Files for NoFiles {
    fn read(&self, _: &str) -> Result<String, String> {
        refused()
    }

    fn write(&self, _: &str, _: &str) -> Result<(), String> {
        refused()
    }

    fn program(&self, _: &str) -> Result<Program, String> {
        refused()
    }

    fn tile_relations(&self) -> Vec<String> {
        Vec::new()
    }

    fn tile_relation(&self, _: &str, _: &str, _: &[u32]) -> Result<Closure, String> {
        refused()
    }
}
