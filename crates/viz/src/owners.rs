//! Arrays coloured by rank, and what one rank has, needs, sends and receives.
//!
//! An array is drawn as tables of rows and columns. An array with more than two dimensions is cut
//! into planes, and planes that look the same are drawn once, under a title such as
//! `A[i, j, 0..3]`. Lengths are in pixels.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use itertools::Itertools;
use plotters::style::{Color, RGBColor};

use crate::drawing::{Drawing, Point, at, flow, rectangle, text};
use crate::figure::{Legend, TICK_FONT_SIZE, TableSide, caption, figure, table_axes};
use crate::palette::{PALE, PAPER, QUIET, RULE, Scale, legible_on};
use crate::{Canvas, Error, Heading, Picture, Rank, Result, counted};

/// The most planes of one array that are drawn.
const MOST_PLANES: usize = 32;

/// About how long the longer side of a table is, in a picture of owners and of one rank's share.
const OWNERS_TABLE_LENGTH: f64 = 250.0;
const SHARE_TABLE_LENGTH: f64 = 176.0;
/// The four panels of a rank's share each get at least this width, and this gap.
const MIN_SHARE_PANEL_WIDTH: f64 = 222.0;
const SHARE_PANEL_GAP: f64 = 18.0;
/// The panels of owners wrap at this width.
const OWNERS_LINE_WIDTH: f64 = 1000.0;
/// Grid lines would hide smaller cells, and an outline would hide a thinner block.
const MIN_CELL_SIDE_FOR_GRID: f64 = 5.0;
const MIN_BLOCK_SIDE_FOR_OUTLINE: f64 = 3.0;

/// The subscripts of some elements, each with the MPI rank whose colour the element gets.
pub type Elements = BTreeMap<Vec<i64>, Rank>;

#[derive(Debug, Clone)]
pub struct Array {
    pub name: String,
    /// A name for each dimension.
    pub subscripts: Vec<String>,
    /// How the array is dealt to the ranks, in words.
    pub distribution: String,
    pub owners: Elements,
    pub share: Share,
}

/// What one rank has to do with an array.
#[derive(Debug, Clone, Default)]
pub struct Share {
    /// The elements that the rank owns. They all map to this rank.
    pub has: Elements,
    /// The elements that the rank reads. They all map to this rank.
    pub needs: Elements,
    /// Each element with the rank that it goes to.
    pub sends: Elements,
    /// Each element with the rank that it comes from.
    pub receives: Elements,
}

/// The MPI rank of each cell `[row, column]` of a table.
type Plane = BTreeMap<[i64; 2], Rank>;

/// Planes of an array that look the same in every layer.
struct LikePlanes {
    /// For each of the planes, the subscripts that are neither its row nor its column.
    fixed_subscripts: Vec<Vec<i64>>,
    /// The owners, and then the four parts of a rank's share if that is drawn.
    layers: Vec<Plane>,
}

impl Array {
    /// The dimensions of a plane's rows and columns. Dimensions along which the owner changes are
    /// preferred.
    fn drawn_dimensions(&self) -> Vec<usize> {
        let mut dimensions = (0..self.subscripts.len()).collect_vec();
        if dimensions.len() > 2 {
            dimensions.sort_by_cached_key(|&dimension| !self.owner_changes_along(dimension));
            dimensions.truncate(2);
            dimensions.sort();
        }
        dimensions
    }

    fn owner_changes_along(&self, dimension: usize) -> bool {
        self.owners.iter().any(|(element, owner)| {
            let mut next = element.clone();
            next[dimension] += 1;
            self.owners.get(&next).is_some_and(|other| other != owner)
        })
    }

    /// Cuts `layers` into planes along the `drawn` dimensions, and groups those that look the same.
    fn planes(&self, drawn: &[usize], layers: &[&Elements]) -> Result<Vec<LikePlanes>> {
        let mut planes = BTreeMap::<Vec<i64>, Vec<Plane>>::new();
        for (layer, elements) in layers.iter().enumerate() {
            for (element, &rank) in *elements {
                let fixed = (0..element.len()).filter(|dimension| !drawn.contains(dimension));
                let fixed = fixed.map(|dimension| element[dimension]).collect();
                let cell = match *drawn {
                    [row, column] => [element[row], element[column]],
                    _ => [0, element[drawn[0]]],
                };
                let plane = planes
                    .entry(fixed)
                    .or_insert_with(|| vec![Plane::new(); layers.len()]);
                plane[layer].insert(cell, rank);
            }
        }
        let mut groups: Vec<LikePlanes> = Vec::new();
        for (fixed, layers) in planes {
            if let Some(group) = groups.iter_mut().find(|group| group.layers == layers) {
                group.fixed_subscripts.push(fixed);
            } else if groups.len() < MOST_PLANES {
                groups.push(LikePlanes {
                    fixed_subscripts: vec![fixed],
                    layers,
                });
            } else {
                let message = format!("{} has more than {MOST_PLANES} different planes", self.name);
                let hint = "give fewer ranks, or smaller sizes with --param";
                return Err(Error::refused(message, hint));
            }
        }
        Ok(groups)
    }

    /// The title of a group of planes, such as `A[i, j, 0..3]`.
    fn title(&self, drawn: &[usize], planes: &LikePlanes) -> String {
        let mut subscripts = Vec::new();
        let mut next_fixed = 0;
        for (dimension, name) in self.subscripts.iter().enumerate() {
            if drawn.contains(&dimension) {
                subscripts.push(name.clone());
                continue;
            }
            let values = planes
                .fixed_subscripts
                .iter()
                .map(|fixed| fixed[next_fixed]);
            subscripts.push(abbreviated(&values.sorted().dedup().collect_vec()));
            next_fixed += 1;
        }
        format!("{}[{}]", self.name, subscripts.join(", "))
    }

    /// The table of a plane, whose longer side is about `length` pixels.
    fn table<'a>(
        &'a self,
        drawn: &[usize],
        planes: &LikePlanes,
        length: f64,
        zoom: f64,
        scale: Scale,
    ) -> Table<'a> {
        let side = |position: usize, name| {
            let cells = planes.layers.iter().flat_map(Plane::keys);
            let range = cells.map(|cell| cell[position]).minmax().into_option();
            let (first, last) = range.unwrap_or_default();
            TableSide { name, first, last }
        };
        let (rows, columns) = match *drawn {
            [row, column] => (
                side(0, &self.subscripts[row]),
                side(1, &self.subscripts[column]),
            ),
            _ => (side(0, ""), side(1, &self.subscripts[drawn[0]])),
        };
        let even_pitch = length / rows.count().max(columns.count());
        let pitch = |side: TableSide| even_pitch.clamp((64.0 / side.count()).min(22.0), 30.0);
        Table {
            owned_blocks: blocks(&planes.layers[0]),
            rows,
            columns,
            pitch: at(pitch(columns), pitch(rows)) * zoom,
            scale,
        }
    }

    /// A panel for each plane, coloured by owner.
    fn owner_panels(&self, zoom: f64, scale: Scale) -> Result<Vec<Drawing>> {
        let drawn = self.drawn_dimensions();
        let mut panels = Vec::new();
        for planes in self.planes(&drawn, &[&self.owners])? {
            let table = self.table(&drawn, &planes, OWNERS_TABLE_LENGTH, zoom, scale);
            let mut panel = Drawing::named("owners").with("data-array", &self.name);
            table.draw(&mut panel, &planes.layers[0], QUIET, true);
            let facts = std::slice::from_ref(&self.distribution);
            caption(&mut panel, 0.0, &self.title(&drawn, &planes), facts);
            panels.push(panel);
        }
        Ok(panels)
    }

    /// A row of four panels for each plane: what the rank has, needs, sends and receives.
    fn share_panels(&self, zoom: f64, scale: Scale) -> Result<Vec<Drawing>> {
        let drawn = self.drawn_dimensions();
        let [has, needs, sends, receives] = self.share.parts();
        let mut rows = Vec::new();
        for planes in self.planes(&drawn, &[&self.owners, has, needs, sends, receives])? {
            let table = self.table(&drawn, &planes, SHARE_TABLE_LENGTH, zoom, scale);
            let title = self.title(&drawn, &planes);
            let mut panels = Vec::new();
            for (verb, layer) in Share::VERBS.into_iter().zip(&planes.layers[1..]) {
                let count = layer.len() * planes.fixed_subscripts.len();
                let mut panel = Drawing::named(verb)
                    .with("data-array", &self.name)
                    .with("data-count", count);
                let has_peers = matches!(verb, "sends" | "receives");
                table.draw(&mut panel, layer, RULE, has_peers);
                let fact = match count {
                    0 => "nothing".to_owned(),
                    _ => counted(count, "element"),
                };
                caption(&mut panel, 0.0, &format!("{verb} {title}"), &[fact]);
                panels.push(panel);
            }
            rows.push(evenly_spaced(panels, zoom));
        }
        Ok(rows)
    }
}

impl Share {
    const VERBS: [&str; 4] = ["has", "needs", "sends", "receives"];

    /// In the order of `VERBS`.
    fn parts(&self) -> [&Elements; 4] {
        [&self.has, &self.needs, &self.sends, &self.receives]
    }
}

/// Ascending values as `3`, `0..3`, `{0, 2}` or `{0, 2, .., 8}`.
fn abbreviated(values: &[i64]) -> String {
    match *values {
        [only] => only.to_string(),
        [first, .., last] if last - first + 1 == values.len() as i64 => format!("{first}..{last}"),
        [first, second, _, .., last] => format!("{{{first}, {second}, .., {last}}}"),
        _ => format!("{{{}}}", values.iter().join(", ")),
    }
}

fn evenly_spaced(panels: Vec<Drawing>, zoom: f64) -> Drawing {
    let widest = panels
        .iter()
        .map(|panel| panel.size().x)
        .fold(MIN_SHARE_PANEL_WIDTH * zoom, f64::max);
    let mut row = Drawing::default();
    for (place, panel) in panels.into_iter().enumerate() {
        row.place(at((widest + SHARE_PANEL_GAP) * place as f64, 0.0), panel);
    }
    row
}

/// Draws every array coloured by owner. With a `rank`, it draws that rank's share instead.
pub fn picture(
    canvas: &Canvas,
    heading: &Heading,
    arrays: &[Array],
    ranks: usize,
    rank: Option<usize>,
) -> Result<Picture> {
    let scale = Scale::unordered(ranks, canvas.page.palette).strong();
    let mut panels = Vec::new();
    let mut shown = BTreeSet::<Rank>::new();
    for array in arrays.iter().filter(|array| !array.owners.is_empty()) {
        if rank.is_some() {
            panels.extend(array.share_panels(canvas.zoom, scale)?);
            shown.extend(array.share.parts().into_iter().flat_map(Elements::values));
        } else {
            panels.extend(array.owner_panels(canvas.zoom, scale)?);
            shown.extend(array.owners.values());
        }
    }
    if panels.is_empty() {
        let hint = "declare an array, or give other sizes";
        return Err(Error::refused("there is no array element to draw", hint));
    }
    let mut legend = Legend::default();
    legend.scale(scale, "rank");
    if shown.contains(&Rank::Several) {
        legend.swatch(RULE, "several ranks");
    }
    if rank.is_some() {
        legend.remark("what is sent has its receiver's colour, and what is received its sender's");
    }
    // Each row of a share's panels takes a line of its own.
    let line_width = if rank.is_some() {
        0.0
    } else {
        OWNERS_LINE_WIDTH * canvas.zoom
    };
    Ok(figure(
        canvas,
        heading,
        flow(panels, line_width, at(30.0, 24.0)),
        legend,
    ))
}

/// The cells of a plane on the page.
struct Table<'a> {
    owned_blocks: Vec<Block>,
    rows: TableSide<'a>,
    columns: TableSide<'a>,
    pitch: Point,
    scale: Scale,
}

impl Table<'_> {
    /// The top left corner of a cell.
    fn corner(&self, row: i64, column: i64) -> Point {
        at(
            (column - self.columns.first) as f64 * self.pitch.x,
            (row - self.rows.first) as f64 * self.pitch.y,
        )
    }

    /// The top left and the bottom right of a block.
    fn corners(&self, block: &Block) -> [Point; 2] {
        [
            self.corner(block.rows.start, block.columns.start),
            self.corner(block.rows.end, block.columns.end),
        ]
    }

    fn outline(&self, block: &Block) -> Vec<Point> {
        let [low, high] = self.corners(block);
        rectangle(low, high)
    }

    /// Draws `plane` over the owners' blocks, whose outlines get the colour `rim`.
    fn draw(&self, panel: &mut Drawing, plane: &Plane, rim: RGBColor, names_ranks: bool) {
        for block in &self.owned_blocks {
            panel.area(self.outline(block), PALE);
        }
        let blocks = blocks(plane);
        for block in &blocks {
            let Block {
                rows,
                columns,
                rank,
            } = block;
            let cells = format!(
                "{}..{} {}..{}",
                rows.start,
                rows.end - 1,
                columns.start,
                columns.end - 1
            );
            let mut group = Drawing::named("block")
                .with("data-rank", rank)
                .with("data-cells", cells);
            group.area(self.outline(block), self.scale.of_rank(*rank));
            panel.add(group);
        }
        if self.pitch.x.min(self.pitch.y) >= MIN_CELL_SIDE_FOR_GRID {
            self.draw_grid(panel);
        }
        for block in &self.owned_blocks {
            let [low, high] = self.corners(block);
            if (high.x - low.x).min(high.y - low.y) >= MIN_BLOCK_SIDE_FOR_OUTLINE {
                panel.ring(self.outline(block), rim, 0.8);
            }
        }
        if names_ranks {
            for block in &blocks {
                self.write_rank(panel, block);
            }
        }
        panel.add(table_axes(self.rows, self.columns, self.pitch));
    }

    fn draw_grid(&self, panel: &mut Drawing) {
        let Table { rows, columns, .. } = self;
        for row in rows.first + 1..=rows.last {
            let ends = vec![
                self.corner(row, columns.first),
                self.corner(row, columns.last + 1),
            ];
            panel.line(ends, PAPER.mix(0.6), 0.6);
        }
        for column in columns.first + 1..=columns.last {
            let ends = vec![
                self.corner(rows.first, column),
                self.corner(rows.last + 1, column),
            ];
            panel.line(ends, PAPER.mix(0.6), 0.6);
        }
    }

    /// Writes the block's rank in its middle, if there is room.
    fn write_rank(&self, panel: &mut Drawing, block: &Block) {
        let [low, high] = self.corners(block);
        let label =
            text(block.rank, TICK_FONT_SIZE).coloured(legible_on(self.scale.of_rank(block.rank)));
        if high.x - low.x >= label.width() + 2.0 && high.y - low.y >= TICK_FONT_SIZE - 0.5 {
            panel.write((low + high) * 0.5, label);
        }
    }
}

/// A rectangle of cells of one rank.
struct Block {
    rows: Range<i64>,
    columns: Range<i64>,
    rank: Rank,
}

/// Covers the plane with few rectangles. Neighbouring cells of one rank in a row are joined into a
/// run, and then runs with the same columns and rank are joined from top to bottom.
fn blocks(plane: &Plane) -> Vec<Block> {
    let mut runs: Vec<Block> = Vec::new();
    for (&[row, column], &rank) in plane {
        match runs.last_mut() {
            Some(run) if run.rows.start == row && run.columns.end == column && run.rank == rank => {
                run.columns.end += 1;
            }
            _ => runs.push(Block {
                rows: row..row + 1,
                columns: column..column + 1,
                rank,
            }),
        }
    }
    runs.sort_by_key(|run| (run.columns.start, run.columns.end, run.rows.start));
    let mut blocks: Vec<Block> = Vec::new();
    for run in runs {
        if let Some(above) = blocks.last_mut()
            && above.rows.end == run.rows.start
            && above.columns == run.columns
            && above.rank == run.rank
        {
            above.rows.end = run.rows.end;
        } else {
            blocks.push(run);
        }
    }
    blocks
}
