//! The rectangles behind a plan's loops over tiles, and other ways to run them.
//!
//! ```text
//! i/32 + j/32, i/32 parallel    is the band i, j in tiles of 32 x 32, run by wavefronts
//! ```
//!
//! Such a band can get a second level of tiles around the first, or sides that the program chooses
//! when it runs.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::plain::as_floor;
use tilewright_model::{Loop, Mark, Mode, OpenTiles, Result, Role, Scop, Threads, Tree};

use crate::options::Options;
use crate::rationale::Rationale;
use crate::sequence::map_children;
use crate::tile_loops::sum;

pub struct TileBand<'a> {
    /// The loops that are cut.
    pub members: Vec<Loop>,
    pub sides: Vec<i64>,
    pub threads: Threads,
    /// The loops over tiles, as they stand in the tree.
    pub loops: Vec<&'a Loop>,
    /// What runs in one tile.
    pub body: &'a Tree,
}

impl<'a> TileBand<'a> {
    /// The band of the loops over tiles with which `tree` starts, if they cut affine loops.
    pub fn of(tree: &'a Tree) -> Result<Option<TileBand<'a>>> {
        let mut loops = Vec::new();
        let mut body = tree;
        while let Tree::Loop(around, inner) = body
            && matches!(around.role, Role::Tiles(_) | Role::Wavefronts)
        {
            loops.push(around);
            body = inner;
        }
        let mut tiles = loops.iter().copied().cloned().collect_vec();
        let threads = match &loops[..] {
            [] => return Ok(None),
            [wavefronts, first, ..] if wavefronts.role == Role::Wavefronts => {
                tiles[0] = (*first).clone();
                tiles[1] = sum(wavefronts, &first.map(|_, tile| tile.neg())?)?;
                Threads::Wavefronts
            }
            [first, ..] if first.mode == Mode::Parallel => Threads::OnFirstLoop,
            _ => Threads::None,
        };
        let mut members = Vec::new();
        let mut sides = Vec::new();
        for tile in &tiles {
            let Some((member, side)) = uncut(tile, body)? else {
                return Ok(None);
            };
            members.push(member);
            sides.push(side);
        }
        Ok(Some(TileBand {
            members,
            sides,
            threads,
            loops,
            body,
        }))
    }

    /// The tiles inside larger ones, which hold `factors` of them along each loop. Threads share
    /// the larger ones.
    fn in_two_levels(&self, factors: &[i64]) -> Result<Tree> {
        let mut outer = Vec::new();
        let mut inner = Vec::new();
        for ((member, side), factor) in self.members.iter().zip(&self.sides).zip(factors) {
            outer.push(member.tiles(side * factor)?);
            inner.push(member.tiles(*side)?);
        }
        if self.threads == Threads::Wavefronts {
            let wavefronts = sum(&outer[1], &outer[0])?;
            outer[1] = outer[0].clone();
            outer[0] = Loop {
                role: Role::Wavefronts,
                ..wavefronts
            };
        }
        for (new, old) in outer.iter_mut().zip(&self.loops) {
            new.mode = old.mode;
            new.reduced.clone_from(&old.reduced);
            new.overlaps = old.overlaps;
        }
        Ok(Tree::nest([outer, inner].concat(), self.body.clone()))
    }

    fn with_open_sides(&self) -> Tree {
        // Partial results are kept only by the loops of a tree.
        let has_reduction = self.loops.iter().any(|around| !around.reduced.is_empty());
        let tiles = OpenTiles {
            members: self.members.clone(),
            default_sides: self.sides.clone(),
            threads: if has_reduction {
                Threads::None
            } else {
                self.threads
            },
        };
        Tree::Mark(Mark::OpenTiles(tiles), Box::new(self.body.clone()))
    }
}

/// The loop `g` and the side `d`, if `tiles` is `floor(g / d)` for each statement of `body`.
pub(crate) fn uncut(tiles: &Loop, body: &Tree) -> Result<Option<(Loop, i64)>> {
    let mut floors = BTreeMap::new();
    for statement in body.statements() {
        let tile = tiles.of(statement);
        let floor = match tile.linear()? {
            Some(_) => Some((tile.clone(), 1)),
            None => as_floor(tile)?,
        };
        let Some(floor) = floor else {
            return Ok(None);
        };
        floors.insert(statement, floor);
    }
    // isl cancels a common factor, as in `floor(2t/32) = floor(t/16)`.
    let side = match tiles.role {
        Role::Tiles(side) | Role::Interleaved(side) => side,
        _ => floors.values().map(|floor| floor.1).max().unwrap_or(1),
    };
    let mut iteration = BTreeMap::new();
    for (statement, (dividend, divisor)) in floors {
        if side % divisor != 0 {
            return Ok(None);
        }
        iteration.insert(statement, dividend.scale(side / divisor)?);
    }
    Ok(Some((Loop::sequential(iteration), side)))
}

/// The tree with each loop that divides marked as one over tiles, which is quicker to generate.
pub fn with_roles(tree: &Tree) -> Result<Tree> {
    let Tree::Loop(around, body) = tree else {
        return map_children(tree, with_roles);
    };
    let role = match uncut(around, body)? {
        Some((_, 1)) => Role::Points,
        Some((_, side)) => Role::Tiles(side),
        None => Role::Wavefronts,
    };
    Ok(Loop {
        role,
        ..around.clone()
    }
    .around(with_roles(body)?))
}

/// The tree with a second level of tiles, or with open sides, if the options ask for that.
pub fn with_wanted_levels(
    scop: &Scop,
    options: &Options,
    tree: &Tree,
    rationale: &mut Rationale,
) -> Result<Tree> {
    if options.outer_tiles.is_empty() && !options.has_open_sides {
        return Ok(tree.clone());
    }
    let Some(band) = TileBand::of(tree)? else {
        return match tree {
            Tree::Leaf(_) | Tree::Mark(..) => Ok(tree.clone()),
            Tree::Loop(around, body) => {
                let body = with_wanted_levels(scop, options, body, rationale)?;
                Ok(around.clone().around(body))
            }
            Tree::Sequence(_) => map_children(tree, |child| {
                with_wanted_levels(scop, options, child, rationale)
            }),
        };
    };
    if options.has_open_sides {
        rationale.note(
            scop,
            tree,
            "TILEWRIGHT_TILE_SIZES can give the tiles other sides",
        );
        return Ok(band.with_open_sides());
    }
    let mut factors = options.outer_tiles.clone();
    factors.resize(band.sides.len(), factors[factors.len() - 1]);
    let reason = format!(
        "a second level of tiles holds {} of those",
        factors.iter().join(" x ")
    );
    rationale.note(scop, tree, &reason);
    band.in_two_levels(&factors)
}
