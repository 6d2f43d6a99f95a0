//! The colour of the ground under each instance.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use plotters::style::RGBColor;

use super::Colouring;
use super::lattice::Cell;
use crate::figure::Legend;
use crate::nest::{Nest, Tiling};
use crate::palette::{AREAS, PALE, RULE, Scale};
use crate::{Error, Rank, Result};

pub struct Colours<'a> {
    nest: &'a Nest,
    colouring: Colouring,
    scale: Scale,
    /// For colouring by tile: a tile keeps its colour when it is repaired.
    of_id: BTreeMap<&'a [i64], usize>,
}

impl<'a> Colours<'a> {
    pub fn new(
        nest: &'a Nest,
        colouring: Colouring,
        cells: &HashMap<Cell, usize>,
    ) -> Result<Colours<'a>> {
        let levels = nest.tilings.iter().filter_map(Tiling::levels).max();
        let scale = match (colouring, levels, &nest.placement) {
            (Colouring::Tile, ..) => Scale::unordered(AREAS.len()),
            (Colouring::Statement, ..) => Scale::unordered(nest.statements.len()),
            (Colouring::Level, Some(levels), _) => Scale::ordered(levels),
            (Colouring::Rank, _, Some(placement)) => Scale::unordered(placement.ranks),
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
        let of_id = if colouring == Colouring::Tile {
            tell_apart(nest, cells)
        } else {
            BTreeMap::new()
        };
        Ok(Colours {
            nest,
            colouring,
            scale,
            of_id,
        })
    }

    pub fn of(&self, tiling: &Tiling, instance: usize) -> RGBColor {
        match (self.colouring, &self.nest.placement) {
            (Colouring::Statement, _) => self.scale.colour(self.nest.instances[instance].statement),
            (Colouring::Level, _) => tiling
                .tile(instance)
                .level
                .map_or(PALE, |level| self.scale.colour(level)),
            (Colouring::Rank, Some(placement)) => self.scale.of_rank(placement.rank_of[instance]),
            _ => self.scale.colour(
                self.of_id
                    .get(&tiling.tile(instance).id[..])
                    .copied()
                    .unwrap_or(0),
            ),
        }
    }

    pub fn explain(&self, legend: &mut Legend, tilings: &[&Tiling]) {
        match (self.colouring, &self.nest.placement) {
            (Colouring::Statement, _) => {
                let statements = self.nest.statements.iter().enumerate();
                statements
                    .for_each(|(number, it)| legend.swatch(self.scale.colour(number), &it.name));
            }
            (Colouring::Level, _) => {
                self.scale.explain(legend, "level");
                if tilings.iter().any(|tiling| tiling.levels().is_none()) {
                    legend.swatch(PALE, "no level: the tiles form a cycle");
                }
            }
            (Colouring::Rank, Some(placement)) => {
                self.scale.explain(legend, "rank");
                if placement.rank_of.contains(&Rank::Several) {
                    legend.swatch(RULE, "several ranks");
                }
            }
            _ => legend.swatch(self.scale.colour(0), "tile"),
        }
    }
}

/// A colour for each tile that its neighbours do not have, as far as the colours go.
fn tell_apart<'a>(nest: &'a Nest, cells: &HashMap<Cell, usize>) -> BTreeMap<&'a [i64], usize> {
    let mut neighbours = BTreeMap::<&[i64], BTreeSet<&[i64]>>::new();
    let mut touching = vec![BTreeSet::new(); nest.tilings.len()];
    for ([floor, row, column], instance) in cells {
        let near = [[0, 0, 1], [0, 1, 0], [0, 1, 1], [0, 1, -1], [1, 0, 0]];
        let near = near
            .iter()
            .filter_map(|[up, back, right]| cells.get(&[floor + up, row + back, column + right]));
        for other in near {
            for (tiling, touching) in nest.tilings.iter().zip(&mut touching) {
                let pair = [tiling.tile_of[*instance], tiling.tile_of[*other]];
                if pair[0] != pair[1] {
                    touching.insert(pair);
                }
            }
        }
    }
    for (tiling, touching) in nest.tilings.iter().zip(touching) {
        for [first, second] in touching
            .into_iter()
            .map(|pair| pair.map(|tile| &tiling.tiles[tile].id[..]))
        {
            neighbours.entry(first).or_default().insert(second);
            neighbours.entry(second).or_default().insert(first);
        }
    }
    let mut colours = BTreeMap::new();
    let mut uses = [0; AREAS.len()];
    for (id, others) in &neighbours {
        let taken = others
            .iter()
            .filter_map(|other| colours.get(other))
            .copied()
            .counts();
        // While there are many tiles, the two colours nearest to the warning's are the last resort.
        let badness = |colour: &usize| {
            (
                taken.get(colour).copied(),
                *colour >= 6 && neighbours.len() > AREAS.len(),
                uses[*colour],
            )
        };
        let colour = (0..AREAS.len()).min_by_key(badness).unwrap_or(0);
        uses[colour] += 1;
        colours.insert(*id, colour);
    }
    colours
}
