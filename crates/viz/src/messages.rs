//! How much each rank needs from each other, as a matrix.

use crate::drawing::{Drawing, at, flow, rectangle, text};
use crate::figure::{Legend, TICK_FONT_SIZE, TableSide, caption, figure, table_axes};
use crate::palette::{PALE, PAPER, legible_on, ramp};
use crate::{Error, Heading, Picture, Result, counted, grouped};

pub const MOST_RANKS: usize = 256;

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

/// The matrices side by side, on one scale.
pub fn picture(heading: &Heading, matrices: &[Matrix]) -> Picture {
    let counts = matrices
        .iter()
        .flat_map(|matrix| matrix.counts.iter().flatten());
    let most = counts.copied().max().unwrap_or(0);
    let mut legend = Legend::default();
    if most > 0 {
        let colours = (0..32).map(|step| shade(f64::from(step) / 31.0)).collect();
        legend.bar(colours, "0", &grouped(most));
    }
    legend.swatch(PALE, "nothing");
    let panels = matrices.iter().map(|matrix| panel(matrix, most));
    figure(heading, flow(panels, f64::INFINITY, at(40.0, 0.0)), legend)
}

fn shade(share: f64) -> plotters::style::RGBColor {
    ramp(0.95 - 0.85 * share)
}

fn panel(matrix: &Matrix, most: u64) -> Drawing {
    let ranks = matrix.counts.len();
    let room = text(grouped(most), TICK_FONT_SIZE).width() + 8.0;
    let has_numbers = ranks as f64 * room <= 900.0;
    let side = if has_numbers {
        (300.0 / ranks as f64).clamp(24.0, 72.0).max(room)
    } else {
        640.0 / ranks as f64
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
    if side >= 8.0 {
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

/// `96 elements over 6 links`.
fn summary(matrix: &Matrix) -> String {
    let counts = matrix.counts.concat();
    let links = counts.iter().filter(|&&count| count > 0).count();
    if links == 0 {
        return "none".to_owned();
    }
    let total = counted(counts.iter().sum::<u64>() as usize, matrix.unit);
    format!("{total} over {}", counted(links, "link"))
}
