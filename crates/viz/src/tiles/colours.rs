//! The colour of the ground under each instance.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use plotters::style::RGBColor;

use super::Colouring;
use super::lattice::Cell;
use crate::figure::Legend;
use crate::nest::{Nest, Tiling};
use crate::palette::{AREAS, PALE, RULE, Scale, TILE_COLOURS_IN_PRINT};
use crate::{Error, Palette, Rank, Result};

pub struct Colours<'a> {
    nest: &'a Nest,
    colouring: Colouring,
    scale: Scale,
    /// For colouring by tile: a tile keeps its colour when it is repaired.
    colour_of_tile: BTreeMap<&'a [i64], usize>,
}

impl<'a> Colours<'a> {
    pub fn new(
        nest: &'a Nest,
        colouring: Colouring,
        palette: Palette,
        cells: &HashMap<Cell, usize>,
    ) -> Result<Colours<'a>> {
        let levels = nest.tilings.iter().filter_map(Tiling::levels).max();
        let scale = match (colouring, levels, &nest.placement) {
            (Colouring::Tile, ..) if palette == Palette::Screen => {
                Scale::unordered(AREAS.len(), palette)
            }
            (Colouring::Tile, ..) => Scale::unordered(TILE_COLOURS_IN_PRINT, palette),
            (Colouring::Statement, ..) => Scale::unordered(nest.statements.len(), palette),
            (Colouring::Level, Some(levels), _) => Scale::ordered(levels),
            (Colouring::Rank, _, Some(placement)) => Scale::unordered(placement.ranks, palette),
            (Colouring::Level, None, _) if !nest.tilings.is_empty() => {
                let hint = "add --repair correct or --repair merge";
                return Err(Error::refused(
                    "the tiles form a cycle, so they have no levels",
                    hint,
                ));
            }
            _ => {
                return Err(Error::refused(
                    "there are no levels or ranks to colour by",
                    "leave --colour out",
                ));
            }
        };
        let colour_of_tile = if colouring == Colouring::Tile {
            colour_tiles(nest, cells, scale.count)
        } else {
            BTreeMap::new()
        };
        Ok(Colours {
            nest,
            colouring,
            scale,
            colour_of_tile,
        })
    }

    pub fn are_ranks(&self) -> bool {
        self.colouring == Colouring::Rank
    }

    pub fn of(&self, tiling: &Tiling, instance: usize) -> RGBColor {
        let tile = tiling.tile(instance);
        match (self.colouring, &self.nest.placement) {
            (Colouring::Statement, _) => self.scale.colour(self.nest.instances[instance].statement),
            (Colouring::Level, _) => tile.level.map_or(PALE, |level| self.scale.colour(level)),
            (Colouring::Rank, Some(placement)) => self.scale.of_rank(placement.rank_of[instance]),
            _ => {
                // A tile without neighbours has no entry.
                let number = self.colour_of_tile.get(&tile.id[..]).unwrap_or(&0);
                self.scale.colour(*number)
            }
        }
    }

    pub fn explain(&self, legend: &mut Legend, tilings: &[&Tiling]) {
        match (self.colouring, &self.nest.placement) {
            (Colouring::Statement, _) => {
                for (number, statement) in self.nest.statements.iter().enumerate() {
                    legend.swatch(self.scale.colour(number), &statement.name);
                }
            }
            (Colouring::Level, _) => {
                legend.scale(self.scale, tilings[0].level_noun());
                if tilings.iter().any(|tiling| tiling.levels().is_none()) {
                    legend.swatch(PALE, "no level: the tiles form a cycle");
                }
            }
            (Colouring::Rank, Some(placement)) => {
                legend.scale(self.scale, "rank");
                if placement.rank_of.contains(&Rank::Several) {
                    legend.swatch(RULE, "computed by several ranks");
                }
            }
            _ => legend.swatch(self.scale.colour(0), "tile"),
        }
    }
}

/// The colours from this one on are close to that of an illegal arrow.
const FIRST_REDDISH: usize = 6;

/// A colour for each tile that its neighbours do not have, as far as the colours go. This is greedy
/// graph colouring, which takes the least used of the colours that are free.
fn colour_tiles<'a>(
    nest: &'a Nest,
    cells: &HashMap<Cell, usize>,
    colours: usize,
) -> BTreeMap<&'a [i64], usize> {
    let neighbours = neighbouring_tiles(nest, cells);
    let has_many_tiles = neighbours.len() > AREAS.len();
    let mut colour_of = BTreeMap::<&[i64], usize>::new();
    let mut uses = [0; AREAS.len()];
    for (&id, others) in &neighbours {
        let mut clashes = [0; AREAS.len()];
        for &colour in others.iter().filter_map(|other| colour_of.get(other)) {
            clashes[colour] += 1;
        }
        let badness = |&colour: &usize| {
            let is_last_resort = has_many_tiles && colour >= FIRST_REDDISH;
            (clashes[colour], is_last_resort, uses[colour])
        };
        let colour = (0..colours).min_by_key(badness).unwrap_or(0);
        uses[colour] += 1;
        colour_of.insert(id, colour);
    }
    colour_of
}

/// For each tile's id, those of the tiles that touch it in some tiling.
fn neighbouring_tiles<'a>(
    nest: &'a Nest,
    cells: &HashMap<Cell, usize>,
) -> BTreeMap<&'a [i64], BTreeSet<&'a [i64]>> {
    // Of two opposite directions only one is needed.
    const DIRECTIONS: [Cell; 5] = [[0, 0, 1], [0, 1, 0], [0, 1, 1], [0, 1, -1], [1, 0, 0]];
    let mut touching = BTreeSet::new();
    for ([floor, row, column], &instance) in cells {
        for [up, back, right] in DIRECTIONS {
            let Some(&other) = cells.get(&[floor + up, row + back, column + right]) else {
                continue;
            };
            for (number, tiling) in nest.tilings.iter().enumerate() {
                if tiling.tile_of[instance] != tiling.tile_of[other] {
                    touching.insert((number, tiling.tile_of[instance], tiling.tile_of[other]));
                }
            }
        }
    }
    let mut neighbours = BTreeMap::<&[i64], BTreeSet<&[i64]>>::new();
    for (tiling, first, second) in touching {
        let first = &nest.tilings[tiling].tiles[first].id;
        let second = &nest.tilings[tiling].tiles[second].id;
        neighbours.entry(first).or_default().insert(second);
        neighbours.entry(second).or_default().insert(first);
    }
    neighbours
}
