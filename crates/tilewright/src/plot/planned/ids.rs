//! The tile of each instance, read off a plan's tree.
//!
//! A tile's id is the way from the root down to the tile: the iteration of each loop, and the child
//! of each sequence. These are the counters that the generated code passes to the tile's function.
//!
//! ```text
//! for t:                          S[t, i] -> [t, 0, floor(i/32)]
//!   for i/32 parallel: for i: S   T[t, i] -> [t, 1, 0]
//!   for i parallel: T
//! ```
//!
//! The way ends where the tile loops end. Smaller tiles inside a tile are not part of it. A nest
//! without tiles counts as one tile for each time that threads are started on it.

use itertools::Itertools;
use tilewright_isl::plain::as_floor;
use tilewright_isl::{Dim, PwAff};
use tilewright_model::{Leaf, Loop, Mark, Mode, OpenTiles, Result, Role, Threads, Tree};

/// One turn on the way down a tree.
#[derive(Clone)]
pub enum Turn {
    Child(usize),
    Loop(Loop),
}

/// Instances of one statement, and the way to their tiles.
pub struct Way<'a> {
    pub leaf: &'a Leaf,
    pub turns: Vec<Turn>,
}

/// A way for each leaf of the tree.
pub fn ways(tree: &Tree) -> Result<Vec<Way<'_>>> {
    let mut found = Vec::new();
    descend(tree, Vec::new(), &mut found)?;
    Ok(found)
}

fn descend<'a>(tree: &'a Tree, mut turns: Vec<Turn>, found: &mut Vec<Way<'a>>) -> Result<()> {
    if let Tree::Mark(Mark::OpenTiles(tiles), _) = tree {
        turns.extend(with_default_sides(tiles)?.into_iter().map(Turn::Loop));
    } else if leads_to_tiles(tree, &turns)? {
        for (position, child) in tree.children().iter().enumerate() {
            let turn = Turn::at(tree, position);
            descend(child, turns.iter().cloned().chain(turn).collect(), found)?;
        }
        return Ok(());
    }
    for leaf in tree.leaves() {
        let turns = turns.clone();
        found.push(Way { leaf, turns });
    }
    Ok(())
}

impl Turn {
    /// The turn into a child of `tree`. A mark takes none.
    pub fn at(tree: &Tree, child: usize) -> Option<Turn> {
        match tree {
            Tree::Loop(around, _) => Some(Turn::Loop(around.clone())),
            Tree::Sequence(_) => Some(Turn::Child(child)),
            Tree::Mark(..) | Tree::Leaf(_) => None,
        }
    }

    pub fn as_loop(&self) -> Option<&Loop> {
        match self {
            Turn::Loop(around) => Some(around),
            Turn::Child(_) => None,
        }
    }

    pub fn is_parallel(&self) -> bool {
        self.as_loop()
            .is_some_and(|around| around.mode == Mode::Parallel)
    }

    /// The value of this turn's coordinate, where it is the same for all instances.
    pub fn constant(&self) -> Option<usize> {
        match self {
            Turn::Child(position) => Some(*position),
            Turn::Loop(_) => None,
        }
    }
}

pub fn counts_tiles(around: &Loop) -> bool {
    matches!(around.role, Role::Tiles(_) | Role::Wavefronts)
}

/// Whether the tiles lie further down than the root of `tree`, to which `turns` lead.
fn leads_to_tiles(tree: &Tree, turns: &[Turn]) -> Result<bool> {
    let above = turns.iter().filter_map(Turn::as_loop).collect_vec();
    let is_in_tile = above.iter().any(|around| counts_tiles(around));
    let follows_a_loop = matches!(turns.last(), Some(Turn::Loop(_)));
    Ok(match tree {
        Tree::Leaf(_) | Tree::Mark(Mark::Registers(_), _) => false,
        Tree::Loop(around, _) if counts_tiles(around) && (follows_a_loop || !is_in_tile) => true,
        _ if is_in_tile => cuts_another_loop(tree, &above)?,
        Tree::Loop(around, body) if around.mode == Mode::Parallel => has_tiles(body),
        Tree::Loop(_, body) => has_tiles(body) || has_threads(body),
        Tree::Sequence(_) | Tree::Mark(..) => true,
    })
}

fn has_tiles(tree: &Tree) -> bool {
    tree.tiled_depth() > 0
}

fn has_threads(tree: &Tree) -> bool {
    let is_parallel = matches!(tree, Tree::Loop(around, _) if around.mode == Mode::Parallel);
    is_parallel || tree.children().iter().any(has_threads)
}

/// Whether `tree` starts with tiles of an iterator that no loop `above` has cut. Corrected tiles
/// have such loops after a sequence.
fn cuts_another_loop(tree: &Tree, above: &[&Loop]) -> Result<bool> {
    if let Tree::Loop(around, body) = tree {
        if !counts_tiles(around) {
            return Ok(false);
        }
        for leaf in body.leaves() {
            let mut uncut = iterators_in(around.of(leaf.statement))?;
            for outer in above {
                let cut = iterators_in(outer.of(leaf.statement))?;
                uncut.retain(|iterator| !cut.contains(iterator));
            }
            if !uncut.is_empty() {
                return Ok(true);
            }
        }
    }
    for child in tree.children() {
        if cuts_another_loop(child, above)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The positions of the iterators that a function depends on.
pub fn iterators_in(function: &PwAff) -> Result<Vec<usize>> {
    let mut found = Vec::new();
    for position in 0..function.domain()?.rank()? {
        if function.involves(Dim::In, position, 1)? {
            found.push(position);
        }
    }
    Ok(found)
}

/// The tile loops of a program that is given no sizes when it runs.
fn with_default_sides(tiles: &OpenTiles) -> Result<Vec<Loop>> {
    let mut loops = Vec::new();
    for (member, side) in tiles.members.iter().zip(&tiles.default_sides) {
        loops.push(member.tiles(*side)?);
    }
    match tiles.threads {
        Threads::None => {}
        Threads::OnFirstLoop => loops[0].mode = Mode::Parallel,
        Threads::Wavefronts => {
            let sum = loops[0].map(|statement, first| first.add(loops[1].of(statement)))?;
            loops[1] = Loop {
                mode: Mode::Parallel,
                ..loops[0].clone()
            };
            loops[0] = Loop {
                role: Role::Wavefronts,
                ..sum
            };
        }
    }
    Ok(loops)
}

/// For each iterator that the turns cut, its position and about how many of its values a tile has.
/// The tiles of `floor((2t + i)/64)` have 32 values of `t` and 64 of `i`.
pub fn extents(turns: &[Turn], leaf: &Leaf) -> Result<Vec<(usize, i64)>> {
    let loops = turns.iter().filter_map(Turn::as_loop).collect_vec();
    let mut extents = Vec::new();
    for (position, around) in loops.iter().enumerate() {
        let mut function = around.of(leaf.statement).clone();
        let mut role = around.role;
        // A wavefront is the sum of two tile numbers, of which the next loop has the first.
        if let (Role::Wavefronts, Some(next)) = (role, loops.get(position + 1)) {
            function = function.sub(next.of(leaf.statement))?;
            role = next.role;
        }
        if let Some((dividend, side)) = as_floor(&function)?
            && let Some(linear) = dividend.linear()?
        {
            let factors = linear.coefficients.into_iter().enumerate();
            let factors = factors.filter(|(_, factor)| *factor != 0);
            extents.extend(factors.map(|(iterator, factor)| (iterator, side / factor.abs())));
            continue;
        }
        let side = if let Role::Tiles(side) = role {
            side
        } else {
            1
        };
        extents.extend(
            iterators_in(&function)?
                .into_iter()
                .map(|iterator| (iterator, side)),
        );
    }
    Ok(extents)
}
