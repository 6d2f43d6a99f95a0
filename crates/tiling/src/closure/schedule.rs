//! A schedule tree that runs tiles in the order of their ids, and corrects them where it must.
//!
//! Each coordinate of the ids becomes a loop over tiles, or a sequence if it is a position in the
//! text. A coordinate that a dependence runs against is corrected by one of the ways in `bounds`.
//!
//! ```text
//! S -> [i/32, 0, j/32], T -> [i/32, 1, 0]    =>    i/32 { j/32 { S };  T }
//! ```

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use tilewright_isl::PwAff;
use tilewright_model::{Leaf, Loop, Result, Role, StatementId, Tree};

use super::bounds::{Division, divide_by_cells, keep_nonempty, slanted_tiles};
use super::phases;
use super::shapes::Tiles;
use super::threads::share_tile_loops;
use crate::bands::tile_bands;
use crate::cells::order_tile_by_rows;
use crate::constraints::Constraints;
use crate::options::{DEFAULT_SIZE, Input, Shape};
use crate::place::Place;
use crate::rationale::Rationale;

/// What was done to make the tiles legal.
#[derive(Default)]
pub struct Corrections {
    /// The instances that have left their tile.
    pub moved: Vec<Leaf>,
    /// What they were moved by, in words. There may be repeats.
    pub methods: Vec<String>,
}

/// The schedule of `part` in these `tiles`, inside the loops `outer`, which stand at `start`.
pub fn schedule_tiles(
    input: Input,
    start: &Place,
    outer: &[Loop],
    tiles: &Tiles,
    part: &Tree,
    constraints: &Constraints,
    rationale: &mut Rationale,
) -> Result<(Tree, Corrections)> {
    let mut ids = BTreeMap::new();
    for (statement, tile_of) in &tiles.of {
        let functions = match input.options.closure.shape {
            Shape::Map(_) => phases::functions(tile_of)?,
            _ => tile_of.functions()?,
        };
        ids.insert(*statement, functions);
    }
    // Phases run one after the other, as the parts of a sequence do.
    let mut sides = tiles.sides.clone();
    if let Shape::Map(_) = input.options.closure.shape {
        for (position, side) in sides.iter_mut().enumerate() {
            let all = tiles
                .of
                .values()
                .map(|tile_of| phases::phases(tile_of, position));
            if !all.collect::<Result<Vec<_>>>()?.contains(&None) {
                *side = None;
            }
        }
    }
    let mut builder = Builder {
        input,
        start,
        ids,
        sides: &sides,
        corrections: Corrections::default(),
        rationale,
    };
    let constraints = constraints.within_all(outer)?;
    let inner = builder.order_from(0, &start.inside_all(outer), part, &constraints)?;
    Ok((Tree::nest(outer.to_vec(), inner), builder.corrections))
}

/// Builds the tree from the first coordinate of the ids to the last.
struct Builder<'a> {
    input: Input<'a>,
    /// The place of the whole nest.
    start: &'a Place,
    /// The coordinates of each statement's tile id.
    ids: BTreeMap<StatementId, Vec<PwAff>>,
    /// As in [`Tiles::sides`].
    sides: &'a [Option<i64>],
    corrections: Corrections,
    rationale: &'a mut Rationale,
}

impl Builder<'_> {
    /// Loops and sequences for the coordinates of the ids from `first` on.
    fn order_from(
        &mut self,
        first: usize,
        place: &Place,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Tree> {
        let mut loops = Vec::new();
        let mut remaining = constraints.clone();
        let mut next = first;
        while let Some(around) = self.legal_tile_loop(next, part, &remaining)? {
            if !has_one_iteration(&around)? {
                remaining = remaining.within(&around)?;
                loops.push(around);
            }
            next += 1;
        }
        let scop = self.input.scop;
        let loops = share_tile_loops(scop, place, part, loops, constraints, self.rationale)?;
        let place = place.inside_all(&loops);
        let inner = if next == self.sides.len() {
            self.order_tile(&place, part, &remaining)?
        } else if self.is_position(next) && remaining.allow(&self.coordinate(next, part)?)? {
            self.order_by_position(next, &place, part, &remaining)?
        } else {
            self.move_late(next, &place, part, &remaining)?
        };
        Ok(Tree::nest(loops, inner))
    }

    fn is_position(&self, index: usize) -> bool {
        self.sides[index].is_none()
    }

    /// The loop over one coordinate of the ids.
    fn coordinate(&self, index: usize, part: &Tree) -> Result<Loop> {
        let mut iteration = BTreeMap::new();
        for leaf in part.leaves() {
            let coordinate = &self.ids[&leaf.statement][index];
            iteration.insert(
                leaf.statement,
                coordinate.gist(&leaf.instances)?.coalesce()?,
            );
        }
        Ok(Loop {
            role: self.sides[index].map_or(Role::Points, Role::Tiles),
            ..Loop::sequential(iteration)
        })
    }

    /// The loop over the coordinate at `index`, slanted if need be. `None` if there is no such
    /// coordinate, if it is a position in the text, or if it cannot be made legal.
    fn legal_tile_loop(
        &mut self,
        index: usize,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Option<Loop>> {
        if index == self.sides.len() || self.is_position(index) {
            return Ok(None);
        }
        let upright = self.coordinate(index, part)?;
        if constraints.allow(&upright)? {
            return Ok(Some(upright));
        }
        if !matches!(self.input.options.closure.shape, Shape::Rectangle) {
            return Ok(None);
        }
        let sides = self.sides[..=index].iter().flatten().copied().collect_vec();
        let Some(mut slanted) = slanted_tiles(part, &sides, constraints)? else {
            return Ok(None);
        };
        slanted.role = upright.role;
        for leaf in part.leaves() {
            let statement = leaf.statement;
            let differs = slanted.of(statement).ne_set(upright.of(statement))?;
            let instances = leaf.instances.intersect(&differs)?;
            self.corrections.moved.push(Leaf {
                statement,
                instances,
            });
        }
        self.corrections
            .methods
            .push("the longest paths along each axis".to_owned());
        Ok(Some(slanted))
    }

    /// A sequence with a child for each value of the position at `index`.
    fn order_by_position(
        &mut self,
        index: usize,
        place: &Place,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Tree> {
        let position = self.coordinate(index, part)?;
        let mut values = BTreeSet::new();
        for leaf in part.leaves() {
            let used = leaf.iterations([&position])?.range()?.without_params()?;
            values.extend(used.points()?.concat());
        }
        let mut children = Vec::new();
        for value in values {
            let child = keep_nonempty(part, |leaf| {
                let at_value = position.of(leaf.statement).plus(-value)?.zero_set()?;
                Ok(leaf.instances.intersect(&at_value)?)
            })?;
            let constraints = constraints.restricted_to(&child)?;
            children.push(self.order_from(index + 1, place, &child, &constraints)?);
        }
        Ok(Tree::sequence(children))
    }

    /// For an illegal coordinate at `index`: the instances that keep their tile, then the others.
    fn move_late(
        &mut self,
        index: usize,
        place: &Place,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Tree> {
        let mut division = divide_by_cells(self.input, place, part, constraints)?;
        let mut children = Vec::new();
        if !division.staying.is_empty() {
            let staying = &division.staying;
            let constraints = constraints.restricted_to(staying)?;
            if constraints.allow(&self.coordinate(index, staying)?)? {
                children.push(self.order_from(index, place, staying, &constraints)?);
            } else {
                division = Division::all_late(part);
            }
        }
        let late = &division.late;
        self.record_late(index, part, late);
        if !late.is_empty() {
            let constraints = constraints.restricted_to(late)?;
            // If the statements only lose their separate positions, they can share inner tiles.
            let are_equally_deep = late
                .paths()
                .iter()
                .map(|path| path.loops().count())
                .all_equal();
            if self.is_position(index) && are_equally_deep && division.staying.is_empty() {
                children.push(self.order_from(index + 1, place, late, &constraints)?);
            } else {
                children.push(self.order_tile(place, late, &constraints)?);
            }
        }
        Ok(Tree::sequence(children))
    }

    /// Records that the `late` instances of `part` move to the end of the enclosing tile.
    fn record_late(&mut self, index: usize, part: &Tree, late: &Tree) {
        // The last statement is at that end already, unless it has tiles of its own there.
        let enclosing_loops = self.sides[..index].iter().flatten().count();
        let mut already_last = None;
        if self.is_position(index)
            && let Some(last) = part.paths().last()
            && last.loops().count() <= enclosing_loops
        {
            already_last = Some(last.leaf.statement);
        }
        for leaf in late.leaves() {
            if Some(leaf.statement) != already_last {
                self.corrections.moved.push(leaf.clone());
            }
        }
        self.corrections
            .methods
            .push("the closure over cells".to_owned());
    }

    /// Inside a tile, updates run a row of cells at a time, and other statements band by band.
    fn order_tile(
        &mut self,
        place: &Place,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Tree> {
        let input = self.input;
        let place = place.in_tile();
        let columns = input
            .options
            .tile_sizes
            .last()
            .copied()
            .unwrap_or(DEFAULT_SIZE);
        let rationale = &mut *self.rationale;
        match order_tile_by_rows(
            input,
            self.start,
            &place,
            columns,
            part,
            constraints,
            rationale,
        )? {
            Some(tree) => Ok(tree),
            None => tile_bands(input, &place, part, constraints, rationale),
        }
    }
}

/// Whether the loop's iteration is the same constant for all statements.
fn has_one_iteration(around: &Loop) -> Result<bool> {
    let constants: Vec<_> = around
        .iteration
        .values()
        .map(PwAff::as_constant)
        .try_collect()?;
    Ok(!constants.contains(&None) && constants.iter().all_equal())
}
