//! The picture of the tiles with its controls, and the facts that the script shows about an
//! instance.

use itertools::Itertools;
use maud::{Markup, PreEscaped, html};
use serde_json::{Value, json};

use crate::nest::{Nest, Tiling};
use crate::tiles::{Scene, Style};
use crate::{Heading, Picture, Result};

pub struct Explorer {
    views: Vec<View>,
    facts: Value,
}

struct View {
    name: String,
    levels: Option<usize>,
    picture: Picture,
}

/// A solid has nothing to point at, so a plane through it stands in, unless the solid was asked
/// for.
fn scene<'a>(nest: &'a Nest, style: &Style) -> Result<Scene<'a>> {
    let whole = Scene::new(nest, style)?;
    let mut axes = style.selection.axes_of(&nest.statements)?;
    let was_asked_for = style.tiles_only || !style.selection.axes.is_empty();
    if whole.has_points() || was_asked_for || axes.len() < 3 {
        return Ok(whole);
    }
    let least_preferred = axes
        .iter()
        .rposition(|axis| !style.selection.preferred.contains(axis));
    axes.remove(least_preferred.unwrap_or(2));
    let mut plane_style = style.clone();
    plane_style.selection.axes = axes;
    match Scene::new(nest, &plane_style) {
        Ok(plane) if plane.has_points() => Ok(plane),
        _ => Ok(whole),
    }
}

/// What `report.js` knows of the instances that can be pointed at, and of their neighbours outside
/// the slice. It names an instance by its position among those.
fn facts(nest: &Nest, scene: &Scene) -> Value {
    let mut links = nest.dependences.clone();
    links.retain(|&[source, sink]| scene.shows(source) || scene.shows(sink));
    let mut known = (0..nest.instances.len())
        .filter(|&instance| scene.shows(instance))
        .collect_vec();
    known.extend(links.iter().flatten());
    known.sort();
    known.dedup();
    let position = |instance: usize| known.partition_point(|&other| other < instance);

    let mut tilings = Vec::new();
    for tiling in &nest.tilings {
        let tiles = known.iter().map(|&instance| tiling.tile(instance));
        tilings.push(json!({
            "tiles": tiles.map(|tile| (tile.name(), tile.level)).collect_vec(),
            "illegal": links.iter().positions(|&link| tiling.is_illegal(link)).collect_vec(),
        }));
    }
    let ranks = nest.placement.as_ref().map(|placement| {
        let ranks = known.iter().map(|&instance| placement.rank_of[instance]);
        ranks.map(|rank| rank.to_string()).collect_vec()
    });
    json!({
        "names": known.iter().map(|&instance| nest.name(instance)).collect_vec(),
        "ranks": ranks,
        "links": links.iter().map(|link| link.map(position)).collect_vec(),
        "tilings": tilings,
    })
}

impl Explorer {
    pub fn new(nest: &Nest, style: &Style, heading: &Heading) -> Result<Explorer> {
        let scene = scene(nest, style)?;
        let view = |tiling: &Tiling| View {
            name: tiling.name.clone(),
            levels: tiling.levels(),
            picture: scene.picture_of(heading, &[tiling]),
        };
        Ok(Explorer {
            views: nest.tilings.iter().map(view).collect(),
            facts: facts(nest, &scene),
        })
    }

    pub(super) fn html(&self) -> Result<Markup> {
        Ok(html! {
            form.explorer data-facts=(self.facts) autocomplete="off" {
                (self.controls())
                div.stage {
                    @for (number, view) in self.views.iter().enumerate() {
                        figure data-levels=[view.levels] hidden[number > 0] {
                            (PreEscaped(view.picture.svg()?))
                        }
                    }
                    aside aria-live="polite" {}
                }
            }
        })
    }

    /// The switch between the tilings, and the player of the wavefronts.
    fn controls(&self) -> Markup {
        html! {
            div.controls {
                div.switch role="radiogroup" aria-label="Tiles" {
                    @for (number, view) in self.views.iter().enumerate() {
                        label {
                            input type="radio" name="tiling" value=(number) checked[number == 0];
                            (view.name)
                        }
                    }
                }
                button type="button" name="play" { "Play" }
                input type="range" name="level" min="-1" value="-1" aria-label="Wavefront";
                output name="status" {}
            }
        }
    }
}
