//! The statements of a program in their loops, with each tile as a function of its own.
//!
//! C compilers trust `restrict` on parameters alone, and lose it inside an OpenMP region.

use std::cell::{Cell, RefCell};

use itertools::Itertools;
use tilewright_isl::Set;
use tilewright_isl::ast::Expr;
use tilewright_model::{Leaf, Mark, Result, Scop, Storage, Tree};

use crate::code::Code;
use crate::fold::Folded;
use crate::layout::Layouts;
use crate::loops::{Scan, counter};
use crate::{body, registers};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    C,
    OpenMp,
    /// Comments in place of pragmas, for people to read.
    Sketch,
}

pub struct Printer<'a> {
    pub scop: &'a Scop,
    pub layouts: Layouts<'a>,
    pub dialect: Dialect,
    /// Integers beside the sizes that are in scope there.
    pub constants: Vec<String>,
    /// Functions that the printed loops call.
    pub helpers: RefCell<Code>,
    tag: String,
    units: Cell<usize>,
}

impl<'a> Printer<'a> {
    pub fn new(scop: &'a Scop, tag: &str, dialect: Dialect) -> Self {
        let layouts = Layouts::new(scop);
        let tag = tag.to_owned();
        Printer {
            scop,
            layouts,
            dialect,
            constants: Vec::new(),
            helpers: RefCell::default(),
            tag,
            units: Cell::new(0),
        }
    }

    pub fn tree(&self, tree: &Tree, context: &Set, code: &mut Code) -> Result<()> {
        let print = &mut |leaf: &Leaf, coordinates: &[Expr], code: &mut Code| {
            body::print(
                self.scop,
                &self.layouts,
                leaf,
                &self.scop[leaf.statement].body,
                coordinates,
                code,
            )
        };
        Scan {
            printer: Some(self),
            ..Scan::PLAIN
        }
        .print(tree, context, print, code)
    }

    /// What stands for a tile or marked subtree whose plain `loops` have `counters` loops around them.
    pub fn unit(
        &self,
        folded: &Folded,
        context: &Set,
        counters: usize,
        loops: Code,
    ) -> Result<Code> {
        let block = if let Some(Mark::Registers(block)) = &folded.mark {
            Some(block)
        } else {
            None
        };
        if self.dialect == Dialect::Sketch {
            let mut sketch = Code::default();
            if let Some(block) = block {
                sketch.comment(&format!(
                    "vectorised in register tiles{}",
                    if block.is_threaded { ", parallel" } else { "" }
                ));
            }
            sketch.append(&loops);
            return Ok(sketch);
        }
        let accesses = folded
            .body
            .statements()
            .into_iter()
            .flat_map(|id| &self.scop[id].accesses);
        let mut written = accesses
            .filter(|access| access.writes())
            .map(|access| &self.scop[access.array]);
        if loops.is_empty()
            || written.any(|array| array.rank() == 0 && array.storage != Storage::Private)
        {
            return Ok(loops);
        }
        let number = format!("{}{}", self.units.replace(self.units.get() + 1), self.tag);
        let fast = block
            .map(|block| registers::print(self, block, folded, context, counters, &number, &loops));
        let (kind, body) = fast
            .transpose()?
            .flatten()
            .map_or(("tile", loops), |fast| ("block", fast));
        let used = body.identifiers();
        let integers = self
            .scop
            .parameters
            .iter()
            .chain(&self.constants)
            .cloned()
            .chain((0..counters).map(counter));
        let integers = integers.map(|name| (format!("const long {name}"), name));
        let (parameters, arguments): (Vec<_>, Vec<_>) = integers
            .chain(self.layouts.parameters())
            .filter(|(_, name)| used.contains(name.as_str()))
            .unzip();
        let parameters = if parameters.is_empty() {
            "void".to_owned()
        } else {
            parameters.chunks(4).map(|it| it.join(", ")).join(",\n    ")
        };
        self.helpers.borrow_mut().function(
            &format!("TW_LOOPS void tw_{kind}{number}({parameters})"),
            &body,
        );
        Ok(Code::of(format!(
            "tw_{kind}{number}({});",
            arguments.join(", ")
        )))
    }
}
