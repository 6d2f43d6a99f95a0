//! The sets behind the report's view of the tiles: those of the plan, and those of the user's loops.

use itertools::Itertools;
use tilewright_driver::Decision;
use tilewright_isl::{Map, with_share};
use tilewright_model::{self as model, Dependence, DependenceKind, Result, Scop, dependences};
use tilewright_tiling::closure::{Shape, Tiles};
use tilewright_viz::nest::Statement;
use tilewright_viz::report::facts::{Compiled, Link, NestView, Original, TileGraph, TiledPart};
use tilewright_viz::tiles::Selection;

use super::Reporter;
use super::sets::integer_set;
use crate::plot::convert::{self, refused};
use crate::plot::defaults::{self, Sizes, Subject};
use crate::plot::listing::{carriers, sides_by_name};
use crate::plot::planned::{self, Planned, PlannedTiles, Wishes, ranges};

/// A given size that is larger than this gives too many instances to cut by hand.
const LARGEST_LISTED_SIZE: i64 = 64;
/// The largest graph that the page holds. It takes about half a megabyte.
const MOST_TILES: usize = 6000;
const MOST_EDGES: usize = 40_000;
/// The part of what is left that a plan's dependences may take.
const DEPENDENCES_SHARE: f64 = 0.7;
/// The part of the rest that the tile graph may take. Its operations are slower than most.
const GRAPH_SHARE: f64 = 0.5;

/// The positions of the statements of each outermost nest.
fn nests(statements: &[Statement]) -> Vec<Vec<usize>> {
    let groups = statements.iter().map(|statement| statement.group).unique();
    groups
        .map(|group| {
            statements
                .iter()
                .positions(|statement| statement.group == group)
                .collect()
        })
        .collect()
}

/// Such as `flow on A`.
fn kind(scop: &Scop, dependence: &Dependence) -> String {
    match dependence.array {
        Some(array) => format!("{} on {}", dependence.kind.noun(), scop[array].name),
        None => dependence.kind.noun().to_owned(),
    }
}

impl Reporter<'_> {
    /// The user's wishes, as far as they name iterators of these statements.
    fn wishes_for<'a>(&self, statements: impl Iterator<Item = &'a Statement>) -> Wishes {
        let known = statements
            .flat_map(|statement| &statement.iterators)
            .collect_vec();
        let mut wishes = self.wishes.clone();
        wishes.selection.axes.retain(|name| known.contains(&name));
        wishes
            .selection
            .slice
            .retain(|(name, _)| known.contains(&name));
        wishes.window.retain(|(name, _)| known.contains(&name));
        wishes
    }

    pub(super) fn compiled(&self, decision: &Decision) -> Result<Compiled> {
        let planned = Planned::new(decision, self.options, self.ranks, &[])?;
        let wishes = self.wishes_for(planned.statements.iter());
        let mut sizes = match planned.distributed() {
            Some(_) => self.sizes_on_ranks.clone(),
            None => planned.sizes(&self.given, &wishes.selection)?,
        };
        sizes.retain(|(name, _)| planned.scop.parameters.contains(name));
        let tiles = planned.tiles(&sizes)?;
        let mut parts = Vec::new();
        for part in &tiles.parts {
            parts.push(TiledPart {
                statement: part.statement,
                tiles: integer_set(&part.tiles.wrap()?, &[])?,
                timing: part.timing.clone(),
            });
        }
        let mut views = Vec::new();
        for members in nests(&planned.statements) {
            let wishes = self.wishes_for(members.iter().map(|&member| &planned.statements[member]));
            let frame = planned.frame(&members, &sizes, &wishes)?;
            views.push(NestView {
                group: planned.statements[members[0]].group,
                axes: frame.axes,
                ranges: frame.ranges,
                window: frame.window,
                slice: frame.slice,
            });
        }

        let links = with_share(DEPENDENCES_SHARE, || planned.links());
        let listed = links
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|links| listed_links(links, &sizes));
        let graph = with_share(GRAPH_SHARE, || {
            tile_graph(&planned, &tiles, &links?, &sizes, &wishes)
        });
        Ok(Compiled {
            description: planned.describe(self.options.target),
            remarks: planned.remarks(),
            statements: planned.statements,
            nests: views,
            parts,
            rank_at: tiles.rank_at,
            links: self.part("the plan's dependences", decision, listed),
            graph: self.part("the tile graph", decision, graph),
            sizes,
        })
    }

    pub(super) fn original(&self, decision: &Decision) -> Result<Original> {
        let scop = &decision.original;
        let (ids, statements): (Vec<_>, Vec<_>) =
            convert::statements(scop, &scop.order).into_iter().unzip();
        let mut all_dependences = dependences(scop, &scop.order)?;
        all_dependences.retain(|dependence| dependence.kind != DependenceKind::Reduction);
        let preferred = carriers(scop, &all_dependences)?;
        let plane_of = |statements: &[Statement]| -> Result<Vec<String>> {
            let wanted = self.wishes_for(statements.iter()).selection;
            let preferred = preferred.clone();
            let mut axes = Selection {
                preferred,
                ..wanted.clone()
            }
            .axes_of(statements)
            .map_err(refused)?;
            if wanted.axes.is_empty() {
                axes.truncate(2);
            }
            Ok(axes)
        };

        let mut sides = self
            .options
            .tile_sizes
            .iter()
            .copied()
            .map(i64::from)
            .collect_vec();
        if sides.iter().any(|&side| side > LARGEST_LISTED_SIZE / 4) {
            sides.clear();
        }
        let mut given = self.given.clone();
        given.retain(|(_, value)| *value <= LARGEST_LISTED_SIZE);
        let subject = Subject {
            statements: statements
                .iter()
                .zip(ids.iter().map(|&id| &scop[id].domain))
                .collect(),
            axes: &plane_of(&statements)?,
            sides: &sides_by_name(&statements, &sides),
            slice: &[],
        };
        let sizes = subject.sizes(&scop.parameters, &given)?;
        match sides.last() {
            Some(&last) => sides.resize(scop.order.depth(), last),
            None => {
                sides = defaults::tile_sizes(&scop.order, &sizes)?
                    .into_iter()
                    .map(|side| if side > 8 { 4 } else { side })
                    .collect()
            }
        }

        let mut views = Vec::new();
        for members in nests(&statements) {
            let own = members
                .iter()
                .map(|&member| statements[member].clone())
                .collect_vec();
            let domains: Vec<_> = members
                .iter()
                .map(|&member| scop[ids[member]].domain.at(&sizes))
                .try_collect()?;
            views.push(NestView {
                group: own[0].group,
                axes: plane_of(&own)?,
                ranges: ranges(&own.iter().zip(domains).collect_vec())?,
                window: Default::default(),
                slice: self.wishes.selection.slice.iter().cloned().collect(),
            });
        }
        let with_open_sizes = |map: &Map| integer_set(&map.wrap()?, &scop.parameters);
        let position = |id| {
            ids.iter()
                .position(|&known| known == id)
                .unwrap_or_default()
        };
        let mut links = Vec::new();
        for dependence in &all_dependences {
            links.push(Link {
                source: position(dependence.source),
                sink: position(dependence.sink),
                kind: kind(scop, dependence),
                pairs: with_open_sizes(&dependence.relation)?,
            });
        }
        let places = Tiles::cut(&scop.order, &Shape::Rectangle, &[1])?;
        Ok(Original {
            places: ids
                .iter()
                .map(|id| with_open_sizes(&places.of[id]))
                .try_collect()?,
            depths: scop
                .order
                .paths()
                .iter()
                .map(|path| path.loops().count())
                .collect(),
            is_loop: places.sides.iter().map(Option::is_some).collect(),
            nests: views,
            statements,
            sizes,
            sides,
            links,
        })
    }
}

fn listed_links(links: &[planned::Link], sizes: &Sizes) -> Result<Vec<Link>> {
    let mut listed = Vec::new();
    for link in links {
        listed.push(Link {
            source: link.source,
            sink: link.sink,
            kind: kind(link.scop, &link.dependence),
            pairs: integer_set(&link.dependence.relation.at(sizes)?.wrap()?, &[])?,
        });
    }
    Ok(listed)
}

fn tile_graph(
    planned: &Planned,
    tiles: &PlannedTiles,
    links: &[planned::Link],
    sizes: &Sizes,
    wishes: &Wishes,
) -> Result<TileGraph> {
    let all = (0..planned.statements.len()).collect_vec();
    let frame = planned.frame(&all, sizes, wishes)?;
    let graph = planned.graph(tiles, links, sizes, &frame, MOST_TILES)?;
    if graph.r_tile.len() > MOST_EDGES {
        let message = format!("the graph has more than {MOST_EDGES} edges");
        return Err(model::Error::unsupported(
            None,
            message,
            "give smaller sizes with --at",
        ));
    }
    Ok(TileGraph {
        ids: graph.tiles.into_iter().map(|tile| tile.id).collect(),
        edges: graph.r_tile,
    })
}
