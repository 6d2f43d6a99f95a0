//! Candidate distributions and grids.
//!
//! For a matrix that the user left open, the candidates are blocks of rows, blocks of columns, and
//! blocks on a plane of ranks. Where the instances do not form a box, as in LU, cyclic rows and a
//! cyclic plane are added. Many ranks also get a grid of three axes.

use itertools::Itertools;
use tilewright_model::{ArrayId, Result, Scop, StatementId};
use tilewright_partition::{Cut, Cutting, Grid, Partition, Request, align, open_dimensions};

use crate::analysis::{Analysis, Residence};
use crate::boxes::is_box;
use crate::distance::{Distance, distance};
use crate::policy::{Policy, ViewsOf};
use crate::setting::Setting;

/// The subscripts in one cell of a cyclic distribution. This is a whole number of register tiles,
/// with enough steps to pay for packing.
const CYCLIC_CELL_SUBSCRIPTS: i64 = 192;
/// How many shapes of a plane are tried beside the shape that is closest to a square.
const OTHER_SHAPES: usize = 4;

/// With fewer ranks, a grid of three axes would shorten the rows and save next to no traffic.
const FEWEST_RANKS_IN_CUBE: usize = 64;
/// The most memory that a rank may spend on the views of a product in layers.
const MOST_BYTES_IN_LAYERS: f64 = 256e6;
/// Resident matrices lie in rows on up to so many ranks, and otherwise on a plane.
const MOST_RANKS_IN_LINE: usize = 64;
/// How many choices of dimensions are tried for a grid that the user gave.
const MAX_DIMENSION_CHOICES: usize = 3;

/// A partition to try.
pub struct Layout {
    pub partition: Partition,
    pub views_of: ViewsOf,
}

impl Analysis {
    /// The layouts that are worth trying, the plainest first.
    pub(crate) fn layouts(
        &self,
        scop: &Scop,
        request: &Request,
        setting: &Setting,
    ) -> Result<Vec<Layout>> {
        let mut cuttings = cuttings(scop, request, setting.ranks)?;
        if self.residence == Residence::Resident && self.does_little_with_its_data(scop)? {
            // Regions are planned alone, and must agree on a layout all the same.
            let dimensions = open_dimensions(scop, request)?.len();
            let is_plane = dimensions > 2 || setting.ranks > MOST_RANKS_IN_LINE;
            let plane = cuttings.iter().position(|cutting| cutting.grid.axes == 2);
            let usual = match plane {
                Some(position) if is_plane => cuttings.swap_remove(position),
                _ => cuttings.swap_remove(0),
            };
            let partition = align(scop, request, &usual)?;
            let views_of = ViewsOf::AllArrays;
            return Ok(vec![Layout {
                partition,
                views_of,
            }]);
        }
        if request.ranks == Some(setting.ranks)
            && let Some(plane) = cuttings
                .iter()
                .find(|cutting| cutting.grid == Grid::open(2))
        {
            cuttings.extend(other_shapes(plane, setting.ranks));
        }
        let is_open = request.stationary.is_none() && request.distributions.is_empty();
        let mut layouts = Vec::new();
        for (position, cutting) in cuttings.iter().enumerate() {
            let mut partition = align(scop, request, cutting)?;
            let mut add = |partition: &Partition, views_of| {
                layouts.push(Layout {
                    partition: partition.clone(),
                    views_of,
                });
            };
            add(&partition, ViewsOf::AllArrays);
            let is_line_of_blocks = cutting.grid.axes == 1 && cutting.cut == Cut::Block;
            if is_line_of_blocks && self.has_views_of_results(scop, &partition, setting)? {
                add(&partition, ViewsOf::Inputs);
            }
            if position == 0
                && is_open
                && let Some(array) = best_stationary(scop)
            {
                partition.place(scop, Some(array))?;
                add(&partition, ViewsOf::AllArrays);
            }
            if request.stationary.is_some() && writes_remote_matrix(scop, &partition, setting)? {
                add(&partition, ViewsOf::OrderedSums);
            }
        }
        if let Some(layers) = in_layers(scop, request, setting, &cuttings)? {
            if request.grid.is_some() {
                return Ok(vec![layers]);
            }
            layouts.push(layers);
        }
        Ok(layouts)
    }

    /// Whether the region is a few passes over its arrays, or a stencil. A product or a
    /// factorisation has so much more work that it pays to move the arrays to a layout of its own.
    fn does_little_with_its_data(&self, scop: &Scop) -> Result<bool> {
        let most_dimensions = scop
            .arrays
            .iter()
            .map(|array| array.rank())
            .max()
            .unwrap_or(0);
        for statement in scop.statement_ids() {
            if scop[statement].iterators.len() <= most_dimensions {
                continue;
            }
            for access in scop.shared_accesses(statement) {
                let placement = self.partition.placement(statement);
                if access.subscripts.len() > 1
                    && distance(scop, &self.partition, placement, access)? == Distance::Far
                {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Whether values that the region produces in a matrix, or a larger array, go through views.
    fn has_views_of_results(
        &self,
        scop: &Scop,
        partition: &Partition,
        setting: &Setting,
    ) -> Result<bool> {
        let policy = Policy::new(scop, partition, setting.reordering, ViewsOf::AllArrays)?;
        let mut produced = self.flows().map(|(array, _)| array).dedup();
        Ok(produced.any(|array| scop[array].rank() > 1 && policy.has_views(scop, array)))
    }
}

impl Layout {
    pub fn describe(&self, scop: &Scop) -> String {
        let distributions = scop
            .array_ids()
            .filter(|array| scop[*array].rank() > 0)
            .map(|array| self.partition.describe(array, &scop[array]))
            .join("; ");
        let is_in_layers = |id| self.partition.is_spread_sum(id);
        match self.views_of {
            _ if scop.statement_ids().any(is_in_layers) => distributions + "; sums cut into layers",
            ViewsOf::AllArrays => distributions,
            ViewsOf::Inputs => distributions + "; produced values kept in place",
            ViewsOf::OrderedSums => distributions + "; sums relayed",
        }
    }
}

/// Whether ranks would keep in place what they write of a matrix that others own.
fn writes_remote_matrix(scop: &Scop, partition: &Partition, setting: &Setting) -> Result<bool> {
    let policy = Policy::new(scop, partition, setting.reordering, ViewsOf::AllArrays)?;
    let mut matrices = scop.array_ids().filter(|array| scop[*array].rank() > 1);
    Ok(matrices.any(|array| policy.is_written_remotely(scop, array)))
}

/// The "2.5D" layout for a product of matrices whose sums may be reordered: the matrices lie on a
/// plane, and each layer of a grid of three axes adds up a part of the steps. That sends less, and
/// takes more memory (Solomonik and Demmel, 2011). `None` unless the user gave such a grid, or there
/// are many ranks and the memory allows it.
fn in_layers(
    scop: &Scop,
    request: &Request,
    setting: &Setting,
    cuttings: &[Cutting],
) -> Result<Option<Layout>> {
    let grid = match &request.grid {
        Some(grid) => grid.clone(),
        None if setting.ranks >= FEWEST_RANKS_IN_CUBE => Grid::open(3),
        None => return Ok(None),
    };
    let is_plane = |cutting: &&Cutting| cutting.grid.axes == 2 && cutting.cut == Cut::Block;
    let Some(plane) = cuttings.iter().find(is_plane) else {
        return Ok(None);
    };
    if grid.axes != 3 || request.stationary.is_some() {
        return Ok(None);
    }
    let mut partition = align(scop, request, plane)?;
    let mut has_product = false;
    for id in scop.statement_ids() {
        let Some(sum) = scop.reorderable_accumulator(id, setting.reordering) else {
            continue;
        };
        let mut operands = scop.shared_accesses(id).filter(|access| !access.writes());
        let is_product = scop[sum].subscripts.len() == 2
            && operands.all(|operand| operand.array != scop[sum].array);
        let is_allowed = request.grid.is_some() || fits_in_layers(scop, id, &grid, setting)?;
        if is_product && is_allowed {
            has_product |= partition.spread_sum(scop, id, &grid)?;
        }
    }
    let views_of = ViewsOf::AllArrays;
    Ok(has_product.then_some(Layout {
        partition,
        views_of,
    }))
}

/// Whether the blocks of the product's matrices, of which each layer has its own, are small enough.
fn fits_in_layers(scop: &Scop, sum: StatementId, grid: &Grid, setting: &Setting) -> Result<bool> {
    let copies = grid.shape_on(setting.ranks)[0];
    let mut bytes = 0.0;
    for access in scop.shared_accesses(sum) {
        let elements = access.relation.range()?.at(&setting.sizes)?;
        bytes += elements.estimate_count()? * scop[access.array].element.bytes() as f64;
    }
    Ok(bytes * copies as f64 / setting.ranks as f64 <= MOST_BYTES_IN_LAYERS)
}

/// Other shapes for a plane of ranks, nearest to the squarest shape first. For 16 ranks, whose
/// squarest shape is 4 x 4, they are 2 x 8 and 8 x 2.
fn other_shapes(plane: &Cutting, ranks: usize) -> Vec<Cutting> {
    let even_rows = plane.grid.shape_on(ranks)[0];
    (2..ranks)
        .filter(|rows| ranks.is_multiple_of(*rows) && *rows != even_rows)
        .sorted_by_key(|rows| (rows.ilog2().abs_diff(even_rows.ilog2()), *rows))
        .take(OTHER_SHAPES)
        .map(|rows| Cutting {
            grid: Grid::fixed(vec![rows, ranks / rows]),
            ..plane.clone()
        })
        .collect()
}

/// The array with the most dimensions that some statement reads while writing only arrays with
/// fewer, as `A` in `y[j] += A[i][j] * x[i]`. It may be cheaper to leave that array where it is and
/// to move the results.
fn best_stationary(scop: &Scop) -> Option<ArrayId> {
    let writes_less = |statement: StatementId, array: ArrayId| {
        let mut writes = scop
            .shared_accesses(statement)
            .filter(|access| access.writes());
        writes.all(|write| write.subscripts.len() < scop[array].rank())
    };
    scop.array_ids()
        .filter(|&array| {
            let mut accesses = scop.accesses_to(array);
            accesses.any(|(statement, access)| access.is_affine() && writes_less(statement, array))
        })
        .max_by_key(|array| scop[*array].rank())
}

/// Ways to cut the first open array, the plainest first.
pub fn cuttings(scop: &Scop, request: &Request, ranks: usize) -> Result<Vec<Cutting>> {
    let open = open_dimensions(scop, request)?;
    let choices = dimensions_to_cut(&open, request, ranks);
    let cutting = |dimensions: &[usize], cut| Cutting {
        grid: request.grid_for(dimensions.len()),
        dimensions: dimensions.to_vec(),
        cut,
    };
    let mut cuttings = Vec::new();
    for dimensions in &choices {
        cuttings.push(cutting(dimensions, Cut::Block));
    }
    // Blocks balance the work only if the instances form a box. Other shapes get cyclic cuts too.
    let deepest = scop
        .statements
        .iter()
        .max_by_key(|statement| statement.iterators.len());
    if let Some(&outermost) = open.first()
        && let Some(deepest) = deepest
        && !is_box(&deepest.domain.remove_divs()?)?
    {
        for dimensions in &choices {
            if dimensions[0] == outermost && dimensions.len() <= 2 {
                cuttings.push(cutting(dimensions, Cut::Cyclic(CYCLIC_CELL_SUBSCRIPTS)));
            }
        }
    }
    Ok(cuttings)
}

/// The choices of which `open` dimensions to cut. With a grid from the user, each choice has one
/// dimension for each axis. Otherwise the choices are the first dimension, the second, and both, and
/// on many ranks the first three.
fn dimensions_to_cut(open: &[usize], request: &Request, ranks: usize) -> Vec<Vec<usize>> {
    if let Some(grid) = &request.grid
        && grid.axes <= open.len()
    {
        return open
            .iter()
            .copied()
            .combinations(grid.axes)
            .take(MAX_DIMENSION_CHOICES)
            .collect();
    }
    match *open {
        [] => vec![vec![0]],
        [only] => vec![vec![only]],
        [first, second, third, ..] if ranks >= FEWEST_RANKS_IN_CUBE => {
            vec![vec![first], vec![first, second], vec![first, second, third]]
        }
        [first, second, ..] => vec![vec![first], vec![second], vec![first, second]],
    }
}
