//! Loops and statements for people to read, as `explain` and `comm` show them.
//!
//! A sketch has the loops that are compiled, with a call in place of each statement and a comment
//! in place of each pragma:
//!
//! ```c
//! /* tiles of 32, parallel */
//! for (long c0 = 0; c0 <= floor_div(n - 1, 32); c0++) {
//!   for (long c1 = 32 * c0; c1 <= min(n - 1, 32 * c0 + 31); c1++)
//!     S0(c1);
//! }
//! ```

use itertools::Itertools;
use tilewright_c::lower::{Instance, Place, index};
use tilewright_c::{self as c, Expr, Stmt, print};
use tilewright_isl::Set;
use tilewright_isl::ast::Expr as Index;
use tilewright_model::{Leaf, Mark, Mode, Result, Role, Scop, Statement, Tree};

use crate::fold::Folded;
use crate::loops::{Emitter, LoopSite, Scan};
use crate::open_tiles;

struct Sketcher<'a> {
    scop: &'a Scop,
}

impl Emitter for Sketcher<'_> {
    fn instance(&mut self, leaf: &Leaf, coordinates: &[Index]) -> Result<Vec<Stmt>> {
        Ok(call_with(&self.scop[leaf.statement].name, coordinates))
    }

    fn plan_loop(&mut self, site: &LoopSite, in_order: c::For) -> Result<Vec<Stmt>> {
        let mut facts = Vec::new();
        match site.around.role {
            Role::Points | Role::Unrolled => {}
            Role::Tiles(0) => facts.push("given tiles".to_owned()),
            Role::Tiles(size) => facts.push(format!("tiles of {size}")),
            Role::Wavefronts => facts.push("wavefronts of tiles".to_owned()),
            Role::Interleaved(rows) => facts.push(format!("groups of {rows} interleaved rows")),
        }
        match site.around.mode {
            Mode::Sequential => {}
            Mode::Parallel => facts.push("parallel".to_owned()),
            Mode::Vector => facts.push("vectorised".to_owned()),
        }
        if facts.is_empty() {
            return Ok(vec![in_order.into()]);
        }
        Ok(vec![c::comment(facts.join(", ")), in_order.into()])
    }

    fn folded(&mut self, folded: &Folded, scan: &Scan, context: &Set) -> Result<Vec<Stmt>> {
        if let Some(Mark::OpenTiles(tiles)) = &folded.mark {
            let share = |tiles: c::For| Stmt::Block(vec![c::comment("parallel"), tiles.into()]);
            return open_tiles::loops(tiles, folded, scan, context, self, share);
        }
        let mut loops = scan.inside(folded, context, self)?;
        if let Some(Mark::Registers(block)) = &folded.mark {
            let threads = if block.is_threaded { ", parallel" } else { "" };
            loops.insert(
                0,
                c::comment(format!("vectorised in register tiles{threads}")),
            );
        }
        Ok(loops)
    }
}

/// `function(coordinates);`.
pub fn call_with(function: &str, coordinates: &[Index]) -> Vec<Stmt> {
    let arguments = coordinates.iter().map(Expr::from).collect();
    vec![Expr::Call(function.to_owned(), arguments).into()]
}

/// The text of a sketch, in which the run-time's names go without their prefix.
pub fn text(mut body: Vec<Stmt>) -> String {
    c::passes::rename(&mut body, &|name| {
        name.strip_prefix("tw_").map(String::from)
    });
    print::statements(&body)
}

/// The loops of a tree.
pub fn plan_loops(scop: &Scop, tree: &Tree) -> Result<String> {
    let loops = Scan::default().tree(tree, &Set::always()?, &mut Sketcher { scop })?;
    Ok(text(loops))
}

/// Loops that call the set's name for each of its points, in lexicographic order.
pub fn set_loops(set: &Set, context: &Set) -> Result<String> {
    let name = set.name()?.unwrap_or_default();
    let loops = Scan::default().points(set, context, |point| Ok(call_with(&name, point)))?;
    Ok(text(loops))
}

/// The statement in terms of its own iterators, with one subscript for each dimension.
pub fn statement_text(scop: &Scop, statement: &Statement) -> Result<String> {
    let coordinates = statement.iterators.iter().map(index::name).collect_vec();
    let locate = |place: &Place| {
        let array = c::name(&scop[place.array].name);
        place.subscripts.iter().fold(array, Expr::at)
    };
    let instance = Instance {
        domain: &statement.domain,
        accesses: &statement.accesses,
        coordinates: &coordinates,
        locate: &locate,
    };
    let body = instance.block(&statement.body)?;
    Ok(print::statements(&body).trim_end().to_owned())
}

/// An integer expression, spelled as in a sketch.
pub fn formula(index: &Index) -> String {
    let statement = text(vec![Expr::from(index).into()]);
    statement.trim_end_matches([';', '\n']).to_owned()
}
