//! How much each rank sends to each other rank, as a matrix.
//!
//! A row is a sender and a column is a receiver. The cell's colour shows the amount. Lengths are in
//! pixels.

use crate::drawing::{Drawing, at, flow, rectangle, text};
use crate::figure::{
    COLOUR_BAR_STEPS, Legend, TICK_FONT_SIZE, TableSide, caption, figure, table_axes,
};
use crate::palette::{PALE, PAPER, legible_on, ramp};
use crate::{Canvas, Error, Heading, Picture, Result, counted, grouped};

pub const MOST_RANKS: usize = 256;

/// The cells show their numbers if the matrix is then no wider than this.
const MAX_NUMBERED_WIDTH: f64 = 900.0;
/// The width that a matrix with numbers aims at, within the limits on the side of a cell.
const PREFERRED_NUMBERED_WIDTH: f64 = 300.0;
const MIN_NUMBERED_CELL_SIDE: f64 = 24.0;
const MAX_NUMBERED_CELL_SIDE: f64 = 72.0;
const NUMBER_PADDING: f64 = 8.0;
const UNNUMBERED_WIDTH: f64 = 640.0;
/// Grid lines would hide cells that are smaller than this.
const MIN_CELL_SIDE_FOR_GRID: f64 = 8.0;
const PANEL_GAP: f64 = 40.0;

#[derive(Debug, Clone)]
pub struct Matrix {
    pub name: String,
    /// What is counted, in the singular.
    pub unit: &'static str,
    /// `counts[s][r]` go from rank `s` to rank `r`.
    pub counts: Vec<Vec<u64>>,
}

/// Refuses more ranks than a picture can show.
pub fn check_rank_count(ranks: usize) -> Result<()> {
    if ranks > MOST_RANKS {
        let message = format!("at most {MOST_RANKS} ranks are drawn, not {ranks}");
        return Err(Error::refused(message, "ask for fewer"));
    }
    Ok(())
}

/// The matrices side by side, on one scale. The `remarks` say why they differ.
pub fn picture(
    canvas: &Canvas,
    heading: &Heading,
    matrices: &[Matrix],
    remarks: &[String],
) -> Picture {
    let counts = matrices
        .iter()
        .flat_map(|matrix| matrix.counts.iter().flatten());
    let most = counts.copied().max().unwrap_or(0);
    let mut legend = Legend::default();
    if most > 0 {
        let last_step = COLOUR_BAR_STEPS - 1;
        let colours = (0..=last_step)
            .map(|step| shade(step as f64 / last_step as f64))
            .collect();
        legend.bar(colours, "0", &grouped(most));
    }
    legend.swatch(PALE, "nothing");
    for remark in remarks {
        legend.remark(remark);
    }
    let panels = matrices
        .iter()
        .map(|matrix| panel(matrix, most, canvas.zoom));
    figure(
        canvas,
        heading,
        flow(panels, f64::INFINITY, at(PANEL_GAP, 0.0)),
        legend,
    )
}

/// The colour for a `share` of the greatest count. The two ends of the ramp are left unused.
fn shade(share: f64) -> plotters::style::RGBColor {
    ramp(0.95 - 0.85 * share)
}

fn panel(matrix: &Matrix, most: u64, zoom: f64) -> Drawing {
    let ranks = matrix.counts.len();
    let room = text(grouped(most), TICK_FONT_SIZE).width() + NUMBER_PADDING;
    let has_numbers = ranks as f64 * room <= MAX_NUMBERED_WIDTH * zoom;
    let side = if has_numbers {
        let preferred = PREFERRED_NUMBERED_WIDTH / ranks as f64;
        let side = preferred.clamp(MIN_NUMBERED_CELL_SIDE, MAX_NUMBERED_CELL_SIDE);
        (side * zoom).max(room)
    } else {
        UNNUMBERED_WIDTH * zoom / ranks as f64
    };
    let mut panel = Drawing::named("panel");
    let whole = side * ranks as f64;
    panel.area(rectangle(at(0.0, 0.0), at(whole, whole)), PALE);
    for (sender, counts) in matrix.counts.iter().enumerate() {
        for (receiver, count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            let cell = Drawing::named("volume")
                .with("data-from", sender)
                .with("data-to", receiver);
            let mut cell = cell.with("data-count", count);
            let colour = shade(*count as f64 / most as f64);
            cell.area(rectangle(at(0.0, 0.0), at(side, side)), colour);
            if has_numbers {
                cell.write(
                    at(side, side) * 0.5,
                    text(grouped(*count), TICK_FONT_SIZE).coloured(legible_on(colour)),
                );
            }
            panel.place(at(receiver as f64, sender as f64) * side, cell);
        }
    }
    if side >= MIN_CELL_SIDE_FOR_GRID {
        for line in 1..ranks {
            let offset = side * line as f64;
            panel.line(vec![at(offset, 0.0), at(offset, whole)], PAPER, 1.2);
            panel.line(vec![at(0.0, offset), at(whole, offset)], PAPER, 1.2);
        }
    }
    let all_ranks = |name| TableSide {
        name,
        first: 0,
        last: ranks as i64 - 1,
    };
    panel.add(table_axes(
        all_ranks("from rank"),
        all_ranks("to rank"),
        at(side, side),
    ));
    caption(&mut panel, 0.0, &matrix.name, &[summary(matrix)]);
    panel
}

/// The line under a panel's name, such as `96 elements over 6 links`.
fn summary(matrix: &Matrix) -> String {
    let counts = matrix.counts.concat();
    let links = counts.iter().filter(|&&count| count > 0).count();
    if links == 0 {
        return "none".to_owned();
    }
    let total = counted(counts.iter().sum::<u64>() as usize, matrix.unit);
    format!("{total} over {}", counted(links, "link"))
}
