//! Which nests form a pipeline, and which of their instances each tile needs.
//!
//! The arrays that outlive a pipeline are its *results*, and tiles are boxes of their elements. The
//! needs are found from the last stage to the first. A tile needs the instances that write its box
//! of a result, and those that write what its later instances read of a temporary.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Dim, Map, PwAff, Space};
use tilewright_model::{Access, ArrayId, Result, Scop, StatementId, Storage, Tree};

/// The sides of a tile, for temporaries of one, two and three dimensions.
const SIDES: [&[i64]; 3] = [&[4096], &[32, 512], &[16, 16, 256]];
/// A tile may need this many times its own side of a temporary, as after a stage that halves it.
const MOST_GROWTH: i64 = 3;
/// A loop with no more iterations than this runs over the window of a filter.
const WIDEST_WINDOW: i64 = 64;

pub struct Pipeline<'a> {
    pub stages: &'a [Tree],
    /// How many loops are around it.
    pub depth: usize,
    pub sides: &'static [i64],
    /// For each statement, `{ instance -> a tile that needs it }`.
    pub needed_by: BTreeMap<StatementId, Map>,
}

/// The arrays that only `statements` use, and that are dead after the region.
pub fn temporaries(scop: &Scop, statements: &[StatementId]) -> Vec<ArrayId> {
    let is_temporary = |array: &ArrayId| {
        let declared = &scop[*array];
        let has_row_pointers = declared
            .binding
            .as_ref()
            .is_some_and(|binding| binding.pointers > 0);
        let is_dead = !declared.live_out && declared.storage != Storage::Private;
        let is_local = scop
            .accesses_to(*array)
            .all(|(user, _)| statements.contains(&user));
        is_dead && is_local && declared.rank() > 0 && !has_row_pointers && scop.is_written(*array)
    };
    scop.array_ids().filter(is_temporary).collect()
}

/// Cuts a sequence wherever no temporary is in use both before and after.
pub fn connected_runs<'a>(scop: &Scop, children: &'a [Tree]) -> Vec<&'a [Tree]> {
    let statements = children.iter().map(Tree::statements).collect_vec();
    let mut is_joined_to_next = vec![false; children.len()];
    for array in temporaries(scop, &statements.concat()) {
        let is_user =
            |own: &Vec<StatementId>| scop.accesses_to(array).any(|(user, _)| own.contains(&user));
        if let Some((first, last)) = statements.iter().positions(is_user).minmax().into_option() {
            is_joined_to_next[first..last].fill(true);
        }
    }
    let mut runs = Vec::new();
    let mut start = 0;
    for end in is_joined_to_next.iter().positions(|is_joined| !is_joined) {
        runs.push(&children[start..=end]);
        start = end + 1;
    }
    runs
}

impl<'a> Pipeline<'a> {
    /// `None` unless each tile needs only a little more than its own share of the `stages`.
    pub fn of(scop: &Scop, stages: &'a [Tree], depth: usize) -> Result<Option<Self>> {
        if stages.len() < 2 {
            return Ok(None);
        }
        let statements = stages.iter().flat_map(Tree::statements).collect_vec();
        let temporaries = temporaries(scop, &statements);
        let accesses = statements
            .iter()
            .flat_map(|id| scop.shared_accesses(*id))
            .collect_vec();
        let is_result = |access: &&&Access| access.writes() && !temporaries.contains(&access.array);
        let results = accesses.iter().filter(is_result).copied().collect_vec();
        let Ok(rank) = temporaries
            .iter()
            .map(|array| scop[*array].rank())
            .all_equal_value()
        else {
            return Ok(None);
        };
        if results.iter().any(|result| result.subscripts.len() < rank) {
            return Ok(None);
        }
        // One row of a larger result fits the cache. The threads gain more from a row each.
        if rank == 1 && results.iter().any(|result| result.subscripts.len() > 1) {
            return Ok(None);
        }
        let Some(sides) = rank.checked_sub(1).and_then(|position| SIDES.get(position)) else {
            return Ok(None);
        };
        for statement in &statements {
            if !is_filter(scop, *statement, depth + rank, &results, &temporaries)? {
                return Ok(None);
            }
        }

        let mut pipeline = Pipeline {
            stages,
            depth,
            sides,
            needed_by: BTreeMap::new(),
        };
        // `{ element -> a tile that needs it }`, for the stages that have been seen.
        let mut needed = BTreeMap::new();
        for result in results {
            needed.insert(
                result.array,
                tile_of_element(&scop[result.array].space()?, sides)?,
            );
        }
        for statement in statements.into_iter().rev() {
            if !pipeline.add_needs(scop, statement, &temporaries, &mut needed)? {
                return Ok(None);
            }
        }
        Ok(Some(pipeline))
    }

    /// Finds the tiles that need the statement's instances, and adds what those read to `needed`.
    /// False if no tile needs any, if one needs too many, or if two would write one result.
    fn add_needs(
        &mut self,
        scop: &Scop,
        statement: StatementId,
        temporaries: &[ArrayId],
        needed: &mut BTreeMap<ArrayId, Map>,
    ) -> Result<bool> {
        let domain = &scop[statement].domain;
        let no_tiles = Space::anonymous(self.sides.len())?.empty()?;
        let mut needed_by = domain.to(&no_tiles)?;
        for write in scop
            .shared_accesses(statement)
            .filter(|access| access.writes())
        {
            if let Some(tiles) = needed.get(&write.array) {
                needed_by = needed_by.union(&write.relation.apply_range(tiles)?)?;
            }
        }
        if needed_by.is_empty()? {
            return Ok(false);
        }
        // One box for all neighbours gives plain loops, at the price of a few corners.
        let needed_by = needed_by
            .wrap()?
            .remove_divs()?
            .hull()?
            .unwrap()?
            .intersect_domain(domain)?;

        let mut writes = scop
            .shared_accesses(statement)
            .filter(|access| access.writes());
        let writes_result = writes.any(|write| !temporaries.contains(&write.array));
        if writes_result && !needed_by.is_single_valued()? {
            return Ok(false);
        }

        for read in scop
            .shared_accesses(statement)
            .filter(|access| access.reads())
        {
            if !temporaries.contains(&read.array) {
                continue;
            }
            let mut tiles = read.relation.reverse()?.apply_range(&needed_by)?;
            if !self.is_local(&tiles)? {
                return Ok(false);
            }
            if let Some(known) = needed.get(&read.array) {
                tiles = tiles.union(known)?.coalesce()?;
            }
            needed.insert(read.array, tiles);
        }
        self.needed_by.insert(statement, needed_by);
        Ok(true)
    }

    /// Whether the elements that one tile needs, by `{ element -> tile }`, lie close together.
    fn is_local(&self, tiles: &Map) -> Result<bool> {
        let rank = tiles.dim(Dim::In)?;
        if rank != self.sides.len() {
            return Ok(false);
        }
        let distances = tiles.meets(tiles)?.deltas()?;
        for (dimension, side) in self.sides.iter().enumerate() {
            if distances
                .greatest(dimension)?
                .is_none_or(|length| length > MOST_GROWTH * side)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// `{ element -> tile : side tile <= element < side (tile + 1) }` along the last dimensions.
fn tile_of_element(elements: &Space, sides: &[i64]) -> Result<Map> {
    let mut numbers = Vec::new();
    let leading = elements.dim(Dim::Set)? - sides.len();
    for (dimension, side) in (leading..).zip(sides) {
        numbers.push(PwAff::coordinate(elements, dimension)?.floor_div(*side)?);
    }
    Ok(Map::from_functions(&elements.universe()?, &numbers)?)
}

/// Whether the statement has `long_loops` loops besides those over a window, and keeps to
/// its own element of each result.
fn is_filter(
    scop: &Scop,
    id: StatementId,
    long_loops: usize,
    results: &[&Access],
    temporaries: &[ArrayId],
) -> Result<bool> {
    let statement = &scop[id];
    if statement.iterators.len() < long_loops {
        return Ok(false);
    }
    for position in long_loops..statement.iterators.len() {
        let ends = statement
            .domain
            .least(position)?
            .zip(statement.domain.greatest(position)?);
        if ends.is_none_or(|(least, greatest)| greatest - least >= WIDEST_WINDOW) {
            return Ok(false);
        }
    }
    let is_result = |access: &&Access| results.iter().any(|result| result.array == access.array);
    let of_results = scop.shared_accesses(id).filter(is_result).collect_vec();
    let keeps_to_own_element = of_results.iter().all(|access| access.writes())
        && of_results
            .iter()
            .map(|access| &access.subscripts)
            .all_equal();
    let is_exact = |access: &Access| {
        access.is_affine() || !(access.writes() || temporaries.contains(&access.array))
    };
    Ok(keeps_to_own_element && statement.accesses.iter().all(is_exact))
}
