//! The picture of the tiles with its controls, and the facts that the script shows about an instance.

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

/// A solid has nothing to point at, so a plane through it stands in, unless the solid was asked for.
fn scene<'a>(nest: &'a Nest, style: &Style) -> Result<Scene<'a>> {
    let whole = Scene::new(nest, style)?;
    let mut plane = style.clone();
    let axes = style.selection.axes_of(&nest.statements)?;
    if whole.has_points() || style.tiles_only || !style.selection.axes.is_empty() || axes.len() < 3
    {
        return Ok(whole);
    }
    let dullest = axes
        .iter()
        .rposition(|axis| !style.selection.preferred.contains(axis))
        .unwrap_or(2);
    plane.selection.axes = axes;
    plane.selection.axes.remove(dullest);
    Ok(Scene::new(nest, &plane)
        .ok()
        .filter(Scene::has_points)
        .unwrap_or(whole))
}

impl Explorer {
    pub fn new(nest: &Nest, style: &Style, heading: &Heading) -> Result<Explorer> {
        let scene = scene(nest, style)?;
        let view = |tiling: &Tiling| View {
            name: tiling.name.clone(),
            levels: tiling.levels(),
            picture: scene.picture_of(heading, &[tiling]),
        };
        // The facts are about the instances that can be pointed at, and their neighbours outside the slice.
        let links = nest
            .dependences
            .iter()
            .filter(|ends| ends.iter().any(|end| scene.shows(*end)))
            .collect_vec();
        let shown = (0..nest.instances.len()).filter(|instance| scene.shows(*instance));
        let known = shown
            .chain(links.iter().copied().flatten().copied())
            .sorted()
            .dedup()
            .collect_vec();
        let tiling = |tiling: &Tiling| {
            let tiles = known.iter().map(|instance| tiling.tile(*instance));
            json!({
                "tiles": tiles.map(|tile| (tile.name(), tile.level)).collect_vec(),
                "illegal": links.iter().positions(|ends| tiling.is_illegal(**ends)).collect_vec(),
            })
        };
        let ranks = nest.placement.as_ref().map(|it| {
            known
                .iter()
                .map(|at| it.rank_of[*at].to_string())
                .collect_vec()
        });
        let facts = json!({
            "names": known.iter().map(|instance| nest.name(*instance)).collect_vec(),
            "ranks": ranks,
            "links": links.iter().map(|ends| ends.map(|end| known.partition_point(|other| *other < end))).collect_vec(),
            "tilings": nest.tilings.iter().map(tiling).collect_vec(),
        });
        Ok(Explorer {
            views: nest.tilings.iter().map(view).collect(),
            facts,
        })
    }

    pub(super) fn html(&self) -> Result<Markup> {
        Ok(html! {
            form.explorer data-facts=(self.facts) autocomplete="off" {
                div.controls {
                    div.switch role="radiogroup" aria-label="Tiles" {
                        @for (number, view) in self.views.iter().enumerate() {
                            label { input type="radio" name="tiling" value=(number) checked[number == 0]; (view.name) }
                        }
                    }
                    button type="button" name="play" { "Play" }
                    input type="range" name="level" min="-1" value="-1" aria-label="Wavefront";
                    output name="status" {}
                }
                div.stage {
                    @for (number, view) in self.views.iter().enumerate() {
                        figure data-levels=[view.levels] hidden[number > 0] { (PreEscaped(view.picture.svg()?)) }
                    }
                    aside aria-live="polite" {}
                }
            }
        })
    }
}
