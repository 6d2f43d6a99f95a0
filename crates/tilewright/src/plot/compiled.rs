//! `plot tiles` and `plot graph` for the plan that `compile` makes with the same options.

use itertools::Itertools;
use tilewright_driver::{Compilation, Input, pipeline};
use tilewright_model as model;
use tilewright_viz::graph::Graph;
use tilewright_viz::nest::{Nest, Placement};
use tilewright_viz::tiles::{Colouring, Style};
use tilewright_viz::{Heading, Rank, counted};

use super::defaults::Sizes;
use super::planned::{Frame, Link, Planned, PlannedTiles, Wishes, decision_for};
use super::{Request, ranks, region_heading};
use crate::tiles::Selection;
use crate::{Error, progress};

/// A graph as Graphviz text may be larger than one that is drawn.
const MOST_LISTED_TILES: usize = 200_000;

/// A plan at the sizes of a picture.
struct Framed<'a> {
    planned: Planned<'a>,
    sizes: Sizes,
    frame: Frame,
    tiles: PlannedTiles,
    links: Vec<Link<'a>>,
}

impl Request<'_> {
    /// The instances in their tiles, and how they are to be drawn.
    pub(super) fn compiled_tiles(
        &self,
        input: &Input,
        selection: &Selection,
        wishes: &Wishes,
        mut style: Style,
    ) -> Result<(Nest, Style, Heading), Error> {
        self.with_plan(input, selection, wishes, "Tiles", |framed, mut heading| {
            let Framed {
                planned,
                sizes,
                frame,
                tiles,
                links,
            } = framed;
            style.selection.axes.clone_from(&frame.axes);
            let mut nest = match planned.list(tiles, links, sizes, frame)? {
                Some(nest) => {
                    heading
                        .notes
                        .push(counted(nest.instances.len(), "instance"));
                    nest
                }
                None => {
                    let (nest, distances) =
                        planned.sample(tiles, sizes, frame, &style.selection)?;
                    if distances.iter().any(|&distance| distance > 1) {
                        let cell = distances.iter().join(" × ");
                        heading
                            .notes
                            .push(format!("one sample for each {cell} iterations"));
                    }
                    nest
                }
            };
            if style.colouring == Colouring::Rank && nest.placement.is_none() {
                nest.placement = Some(Placement {
                    ranks: planned.ranks,
                    rank_of: vec![Rank::One(0); nest.instances.len()],
                });
            }
            heading.notes.extend(planned.remarks());
            Ok((nest, style, heading))
        })
    }

    pub(super) fn compiled_graph(
        &self,
        input: &Input,
        selection: &Selection,
        wishes: &Wishes,
    ) -> Result<(Graph, Heading), Error> {
        self.with_plan(input, selection, wishes, "Tile graph", |framed, heading| {
            let Framed {
                planned,
                sizes,
                frame,
                tiles,
                links,
            } = framed;
            let graph = planned
                .graph(tiles, links, sizes, frame, MOST_LISTED_TILES)
                .map_err(|error| {
                    if !error.is_out_of_budget() {
                        return error;
                    }
                    let message = "isl gave up on the graph of so large tiles";
                    model::Error::unsupported(
                        None,
                        message,
                        "give a small --tile-size, or a --window",
                    )
                })?;
            Ok((graph, heading))
        })
    }

    /// Compiles the file, and gives `draw` the chosen region's plan with a heading for it.
    fn with_plan<T>(
        &self,
        input: &Input,
        selection: &Selection,
        wishes: &Wishes,
        what: &str,
        draw: impl FnOnce(&Framed, Heading) -> model::Result<T>,
    ) -> Result<T, Error> {
        let options = self.options;
        input.require_models(options)?;
        let span = input.region(selection.position())?.span;
        let located = |error| input.error(error, Some(span));
        let ranks = ranks::count(input, options)?;
        let analysed = pipeline::analyse(input, &Compilation::new(options.clone()))?;
        let decision = decision_for(input, &analysed, selection.position())?;
        self.warn_of(input, decision);
        progress::stage("drawing");

        let given = self.given_sizes(input)?;
        let frame_it = || -> model::Result<Framed> {
            let planned = Planned::new(decision, options, ranks, &selection.statements)?;
            let sizes = match planned.distributed() {
                Some(_) => ranks::sizes(&analysed.decisions, ranks, &given),
                None => planned.sizes(&given, &wishes.selection)?,
            };
            let all = (0..planned.statements.len()).collect_vec();
            Ok(Framed {
                frame: planned.frame(&all, &sizes, wishes)?,
                tiles: planned.tiles(&sizes)?,
                links: planned.links()?,
                planned,
                sizes,
            })
        };
        let framed = frame_it().map_err(located)?;
        let mut heading = region_heading(what, input, &decision.original, &framed.sizes);
        heading.notes.push(framed.planned.describe(options.target));
        for (name, [first, last]) in &framed.frame.window {
            heading.notes.push(format!("only {name} = {first}..{last}"));
        }
        draw(&framed, heading).map_err(located)
    }
}
