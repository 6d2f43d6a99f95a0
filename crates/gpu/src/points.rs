//! A kernel in which each block takes a tile of the parallel loops, and each thread its points.

use itertools::Itertools;
use tilewright_isl::Space;
use tilewright_model::{Leaf, Loop, Mark, Mode, Result, Role, Tree, Update};

use crate::shared::Tile;
use crate::stages::inside;
use crate::{Kernel, Mapper, Shape, Staged, in_iteration};

/// A warp along x, and enough warps to hide the latency of memory.
const BLOCK: [u32; 2] = [32, 8];

/// Few long-running threads are better spread over many blocks.
const NARROW_BLOCK: [u32; 1] = [64];

/// The lengths to which a sequential loop is cut, for what it reads to fit in shared memory.
const STEP_TILES: [i64; 2] = [32, 8];

#[derive(Debug, Clone)]
pub struct Points {
    /// The sides of a tile. The last is along x.
    pub sizes: Vec<i64>,
    /// The length of the tiles of the sequential loop, if they stand between tiles and points.
    pub steps: Option<i64>,
    pub staged: Vec<Staged>,
}

fn tiles_of(around: &Loop, size: i64) -> Result<Loop> {
    Ok(Loop {
        role: Role::Tiles(size),
        ..around.map(|_, point| point.floor_div(size))?
    })
}

impl Mapper<'_> {
    /// The kernel and its tree, for the independent `loops` around `body`.
    pub(crate) fn points(
        &mut self,
        host: &[Loop],
        loops: Vec<Loop>,
        body: &Tree,
    ) -> Result<(Kernel, Tree)> {
        let axes = loops.len();
        let loops = loops
            .into_iter()
            .map(|it| Loop {
                mode: Mode::Parallel,
                ..it
            })
            .collect_vec();
        let threads = self.block(
            axes,
            if axes == 1 && body.depth() > 0 {
                &NARROW_BLOCK
            } else {
                &BLOCK
            },
        );
        let sizes = (0..axes)
            .map(|it| self.given_size(it).unwrap_or(threads[axes - 1 - it]))
            .collect_vec();
        let mut tiles: Vec<_> = loops
            .iter()
            .zip(&sizes)
            .map(|(around, size)| tiles_of(around, *size))
            .try_collect()?;

        let mut choices = vec![None];
        if let Tree::Loop(first, _) = body {
            let lengths = self
                .given_size(axes)
                .map_or(STEP_TILES.to_vec(), |given| vec![given]);
            choices.extend(lengths.into_iter().map(|length| Some((first, length))));
        }
        let mut points = Points {
            sizes,
            steps: None,
            staged: Vec::new(),
        };
        let mut step_tiles = None;
        for choice in choices
            .into_iter()
            .filter(|_| axes > 0 && self.options.may_stage)
        {
            let cut = choice
                .map(|(first, length)| tiles_of(first, length))
                .transpose()?;
            let around = tiles.iter().chain(&cut).cloned().collect_vec();
            let tile = Tile {
                host,
                tiles: &around,
                points: &loops,
                body,
            };
            let staged = self
                .attempt("shared memory", |mapper| tile.stage(mapper.scop))?
                .unwrap_or_default();
            let served =
                |staged: &[Staged]| staged.iter().map(|it| it.accesses.len()).sum::<usize>();
            if served(&staged) > served(&points.staged) {
                (points.staged, points.steps, step_tiles) =
                    (staged, choice.map(|(_, length)| length), cut);
            }
        }
        tiles.extend(step_tiles);

        let mut ranges = vec![Space::anonymous(1)?.empty()?; axes];
        for leaf in body.leaves() {
            let launch = in_iteration(leaf, host, 0)?;
            for (range, around) in ranges.iter_mut().zip(&loops) {
                *range = range
                    .union(&launch.iterations([around])?.range()?.remove_divs()?)?
                    .coalesce()?;
            }
        }
        let body = self.with_accumulators(&[host, &loops].concat(), body)?;
        Ok((
            Kernel {
                threads,
                ranges,
                shape: Shape::Points(points),
            },
            Tree::nest([tiles, loops].concat(), body),
        ))
    }

    /// Marks each outermost nest that does nothing but update one cell.
    fn with_accumulators(&self, known: &[Loop], tree: &Tree) -> Result<Tree> {
        Ok(match tree {
            _ if !self.options.may_stage => tree.clone(),
            Tree::Loop(around, body) => match tree.leaves()[..] {
                [only] if self.keeps_one_cell(known, only)? => {
                    Tree::Mark(Mark::Accumulator, Box::new(tree.clone()))
                }
                _ => around
                    .clone()
                    .around(self.with_accumulators(&inside(known, around), body)?),
            },
            Tree::Sequence(children) => Tree::Sequence(
                children
                    .iter()
                    .map(|child| self.with_accumulators(known, child))
                    .try_collect()?,
            ),
            Tree::Leaf(_) | Tree::Mark(..) => tree.clone(),
        })
    }

    fn keeps_one_cell(&self, known: &[Loop], leaf: &Leaf) -> Result<bool> {
        let Some(update) = Update::of(self.scop, &self.scop[leaf.statement]) else {
            return Ok(false);
        };
        let cell = &self.scop[leaf.statement].accesses[update.accumulator];
        Ok(leaf
            .iterations(known)?
            .reverse()?
            .apply_range(&cell.relation)?
            .is_single_valued()?
            && self.is_only_way(known, leaf, update.accumulator)?)
    }

    /// Whether every instance makes the access, and no other access reaches its elements in the
    /// same iteration of `known`.
    pub(crate) fn is_only_way(&self, known: &[Loop], leaf: &Leaf, position: usize) -> Result<bool> {
        let accesses = &self.scop[leaf.statement].accesses;
        let instances = leaf.iterations(known)?.reverse()?;
        let own = &accesses[position];
        for (_, other) in accesses
            .iter()
            .enumerate()
            .filter(|(at, it)| *at != position && it.array == own.array)
        {
            let both = instances
                .apply_range(&own.relation)?
                .intersect(&instances.apply_range(&other.relation)?)?;
            if !both.is_empty()? {
                return Ok(false);
            }
        }
        Ok(leaf.instances.is_subset(&own.relation.domain()?)?)
    }
}
