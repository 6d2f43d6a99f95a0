//! The legend of a picture of tiles, which explains just what its panels show.

use itertools::Itertools;

use super::stage::View;
use super::{MOVED_SHADE, Scene, arrows, mark};
use crate::counted;
use crate::figure::Legend;
use crate::nest::Tiling;
use crate::palette::{ARROW, INK, RULE, WARNING, mix};

/// The most statements that the legend names.
const MOST_NAMED: usize = 12;

/// What the panels have shown, for the legend.
#[derive(Default)]
pub struct Shown {
    pub legal_arrow: bool,
    pub illegal_arrow: bool,
    pub moved_instance: bool,
    pub repeated_instance: bool,
    pub only_some_arrows: bool,
}

impl Scene<'_> {
    pub(super) fn legend(&self, tilings: &[&Tiling], shown: &Shown) -> Legend {
        let mut legend = Legend::default();
        self.explain_instances(&mut legend, shown);
        let has_tiles = !tilings.is_empty();
        if has_tiles {
            self.colours.explain(&mut legend, tilings);
        }
        if shown.legal_arrow {
            let meaning = if has_tiles {
                "dependence that leaves its tile"
            } else {
                "pair of the map"
            };
            legend.arrow(ARROW, arrows::LEGAL_WIDTH, false, meaning);
        }
        if shown.illegal_arrow {
            legend.arrow(
                WARNING,
                arrows::ILLEGAL_WIDTH,
                self.dashes_illegal(),
                "illegal: into an earlier tile",
            );
        }
        if shown.only_some_arrows && has_tiles {
            legend.remark("at most one arrow is drawn from one tile to another");
        } else if shown.only_some_arrows {
            let most = counted(arrows::MOST_ARROWS, "pair");
            legend.remark(&format!("only the first {most} are drawn"));
        }
        legend
    }

    fn explain_instances(&self, legend: &mut Legend, shown: &Shown) {
        if !self.stage.has_points {
            legend.remark(match self.stage.view {
                View::Solid => "surface only",
                _ => "points are not drawn",
            });
            if shown.moved_instance {
                legend.swatch(mix(RULE, INK, MOVED_SHADE), "darker: moved to another tile");
            }
            if shown.repeated_instance && !self.colours.are_ranks() {
                legend.swatch(
                    mix(RULE, INK, MOVED_SHADE),
                    "darker: computed in several tiles",
                );
            }
            return;
        }
        let radius = 3.8;
        let statements = self.lattice.placed.iter().map(|placed| placed.statement);
        let statements = statements.dedup().collect_vec();
        if statements.len() > MOST_NAMED {
            let meaning = format!("instances of {}", counted(statements.len(), "statement"));
            legend.key(mark::solid(0, radius), &meaning);
        } else {
            for number in statements {
                let statement = &self.nest.statements[number];
                let meaning = format!("{}[{}]", statement.name, statement.iterators.join(", "));
                legend.key(mark::solid(number, radius), &meaning);
            }
        }
        if shown.moved_instance {
            legend.key(mark::hollow(0, radius), "moved to another tile");
        }
        if shown.repeated_instance {
            legend.key(mark::hollow(0, radius), "computed in several tiles");
        }
    }
}
