//! Arrays coloured by rank, and what one rank has, needs, sends and receives.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use plotters::style::{Color, RGBColor};

use crate::drawing::{Drawing, Point, at, flow, rectangle, text};
use crate::figure::{Legend, TICK, caption, figure, table_axes};
use crate::palette::{PALE, PAPER, QUIET, RULE, Scale, legible_on};
use crate::{Error, Heading, Picture, Rank, Result, counted};

/// The most planes of one array that are drawn.
const MOST_PLANES: usize = 32;

/// Elements, each with a rank.
pub type Elements = BTreeMap<Vec<i64>, Rank>;

#[derive(Debug, Clone)]
pub struct Array {
    pub name: String,
    /// A name for each dimension.
    pub subscripts: Vec<String>,
    /// How it is laid out, in words.
    pub distribution: String,
    pub owners: Elements,
    pub share: Share,
}

/// One rank's dealings in an array.
#[derive(Debug, Clone, Default)]
pub struct Share {
    /// The elements that it owns, each with itself.
    pub has: Elements,
    /// The elements that it reads, each with itself.
    pub needs: Elements,
    /// Each element with the rank that it goes to.
    pub sends: Elements,
    /// Each element with the rank that it comes from.
    pub receives: Elements,
}

/// Row and column to rank.
type Plane = BTreeMap<[i64; 2], Rank>;

/// Planes of an array that look the same in every layer, by their other subscripts.
struct Planes {
    others: Vec<Vec<i64>>,
    layers: Vec<Plane>,
}

impl Array {
    /// The dimensions of a plane's rows and columns: those along which the owner changes, if there are any.
    fn axes(&self) -> Vec<usize> {
        let is_cut = |dimension: usize| {
            self.owners.iter().any(|(element, owner)| {
                let mut next = element.clone();
                next[dimension] += 1;
                self.owners.get(&next).is_some_and(|other| other != owner)
            })
        };
        let dimensions = 0..self.subscripts.len();
        dimensions
            .sorted_by_cached_key(|it| self.subscripts.len() > 2 && !is_cut(*it))
            .take(2)
            .sorted()
            .collect()
    }

    fn planes(&self, axes: &[usize], layers: &[&Elements]) -> Result<Vec<Planes>> {
        let mut planes = BTreeMap::<Vec<i64>, Vec<Plane>>::new();
        for (layer, elements) in layers.iter().enumerate() {
            for (element, rank) in *elements {
                let others = (0..element.len())
                    .filter(|it| !axes.contains(it))
                    .map(|it| element[it])
                    .collect();
                let spot = [
                    if axes.len() == 2 { element[axes[0]] } else { 0 },
                    element[axes[axes.len() - 1]],
                ];
                planes
                    .entry(others)
                    .or_insert_with(|| vec![Plane::new(); layers.len()])[layer]
                    .insert(spot, *rank);
            }
        }
        let mut groups: Vec<Planes> = Vec::new();
        for (others, layers) in planes {
            match groups.iter().position(|group| group.layers == layers) {
                Some(group) => groups[group].others.push(others),
                None if groups.len() < MOST_PLANES => groups.push(Planes {
                    others: vec![others],
                    layers,
                }),
                None => {
                    let message =
                        format!("{} has more than {MOST_PLANES} different planes", self.name);
                    return Err(Error::refused(
                        message,
                        "give fewer ranks, or smaller sizes with --param",
                    ));
                }
            }
        }
        Ok(groups)
    }

    /// `A[i, j, 0..3]`.
    fn title(&self, axes: &[usize], planes: &Planes) -> String {
        let mut hidden = 0..;
        let subscript = |dimension: usize| {
            if axes.contains(&dimension) {
                return self.subscripts[dimension].clone();
            }
            let position = hidden.next().unwrap_or_default();
            match planes
                .others
                .iter()
                .map(|others| others[position])
                .sorted()
                .dedup()
                .collect_vec()[..]
            {
                [only] => only.to_string(),
                ref all @ [first, .., last] if last - first + 1 == all.len() as i64 => {
                    format!("{first}..{last}")
                }
                [first, second, _, .., last] => format!("{{{first}, {second}, .., {last}}}"),
                ref few => format!("{{{}}}", few.iter().join(", ")),
            }
        };
        format!(
            "{}[{}]",
            self.name,
            (0..self.subscripts.len()).map(subscript).join(", ")
        )
    }
}

/// Every array by owner, or else the share of `rank`.
pub fn picture(
    heading: &Heading,
    arrays: &[Array],
    ranks: usize,
    rank: Option<usize>,
) -> Result<Picture> {
    let scale = Scale::unordered(ranks).strong();
    let mut panels = Vec::new();
    let mut seen = BTreeSet::<Rank>::new();
    for array in arrays.iter().filter(|array| !array.owners.is_empty()) {
        let axes = array.axes();
        let Share {
            has,
            needs,
            sends,
            receives,
        } = &array.share;
        let mut layers = vec![&array.owners];
        layers.extend(rank.iter().flat_map(|_| [has, needs, sends, receives]));
        seen.extend(
            layers
                .iter()
                .skip(layers.len().min(2) - 1)
                .flat_map(|layer| layer.values()),
        );
        for planes in array.planes(&axes, &layers)? {
            let names = [0, 1].map(|side| {
                (side + axes.len())
                    .checked_sub(2)
                    .map_or("", |it| &array.subscripts[axes[it]])
            });
            let table = Table::new(
                &planes.layers,
                names,
                if rank.is_some() { 176.0 } else { 250.0 },
                scale,
            );
            let title = array.title(&axes, &planes);
            let group = |class| Drawing::named(class).with("data-array", &array.name);
            if rank.is_none() {
                let mut panel = table.draw(group("owners"), &planes.layers[0], true);
                caption(
                    &mut panel,
                    0.0,
                    &title,
                    std::slice::from_ref(&array.distribution),
                );
                panels.push(panel);
                continue;
            }
            let part = |(verb, layer): (&'static str, &Plane)| {
                let count = layer.len() * planes.others.len();
                let has_peers = matches!(verb, "sends" | "receives");
                let mut panel = table.draw(group(verb), layer, has_peers);
                let fact = if count == 0 {
                    "nothing".to_owned()
                } else {
                    counted(count, "element")
                };
                caption(&mut panel, 0.0, &format!("{verb} {title}"), &[fact]);
                panel.with("data-count", count)
            };
            let mut row = Drawing::default();
            let parts = ["has", "needs", "sends", "receives"]
                .into_iter()
                .zip(&planes.layers[1..])
                .map(part)
                .collect_vec();
            let step = parts.iter().map(|part| part.size().x).fold(222.0, f64::max) + 18.0;
            parts
                .into_iter()
                .zip(0..)
                .for_each(|(part, place)| row.place(at(step * f64::from(place), 0.0), part));
            panels.push(row);
        }
    }
    if panels.is_empty() {
        return Err(Error::refused(
            "there is no array element to draw",
            "declare an array, or give other sizes",
        ));
    }
    let mut legend = Legend::default();
    scale.explain(&mut legend, "rank");
    if seen.contains(&Rank::Several) {
        legend.swatch(RULE, "several ranks");
    }
    if rank.is_some() {
        legend.remark("what is sent has its receiver's colour, and what is received its sender's");
    }
    Ok(figure(
        heading,
        flow(
            panels,
            if rank.is_some() { 0.0 } else { 1000.0 },
            at(30.0, 24.0),
        ),
        legend,
    ))
}

/// The cells of a plane on the page.
struct Table<'a> {
    owners: &'a Plane,
    names: [&'a str; 2],
    ranges: [[i64; 2]; 2],
    pitch: Point,
    scale: Scale,
}

impl<'a> Table<'a> {
    fn new(layers: &'a [Plane], names: [&'a str; 2], longest: f64, scale: Scale) -> Table<'a> {
        let range = |side: usize| {
            layers
                .iter()
                .flat_map(Plane::keys)
                .map(|spot| spot[side])
                .minmax()
                .into_option()
        };
        let ranges = [0, 1].map(|side| range(side).unwrap_or_default().into());
        let [rows, columns] = ranges.map(|[first, last]: [i64; 2]| (last - first + 1) as f64);
        let side =
            |length: f64| (longest / rows.max(columns)).clamp((64.0 / length).min(22.0), 30.0);
        Table {
            owners: &layers[0],
            names,
            ranges,
            pitch: at(side(columns), side(rows)),
            scale,
        }
    }

    fn corner(&self, [row, column]: [i64; 2]) -> Point {
        at(
            (column - self.ranges[1][0]) as f64 * self.pitch.x,
            (row - self.ranges[0][0]) as f64 * self.pitch.y,
        )
    }

    fn draw(&self, mut panel: Drawing, plane: &Plane, names_ranks: bool) -> Drawing {
        let [[top, bottom], [left, right]] = self.ranges;
        let all = blocks(self.owners);
        let blocks = blocks(plane);
        let outline = |(first, end, _): &Block| rectangle(self.corner(*first), self.corner(*end));
        all.iter()
            .for_each(|block| panel.area(outline(block), PALE));
        for block @ (first, end, rank) in &blocks {
            let mut drawing = Drawing::named("block").with("data-rank", rank);
            drawing.area(outline(block), self.scale.of_rank(*rank));
            let extent = format!("{}..{} {}..{}", first[0], end[0] - 1, first[1], end[1] - 1);
            panel.add(drawing.with("data-cells", extent));
        }
        let mut rule = |from, to, colour: RGBColor| {
            panel.line(
                vec![self.corner(from), self.corner(to)],
                colour.mix(0.6),
                0.6,
            );
        };
        if self.pitch.x.min(self.pitch.y) >= 5.0 {
            (top + 1..=bottom).for_each(|row| rule([row, left], [row, right + 1], PAPER));
            (left + 1..=right).for_each(|column| rule([top, column], [bottom + 1, column], PAPER));
        }
        let is_fine = |(first, end, _): &Block| {
            let size = self.corner(*end) - self.corner(*first);
            size.x.min(size.y) < 3.0
        };
        let rim = if std::ptr::eq(plane, self.owners) {
            QUIET
        } else {
            RULE
        };
        all.iter()
            .filter(|block| !is_fine(block))
            .for_each(|block| panel.ring(outline(block), rim, 0.8));
        for (first, end, rank) in blocks.iter().filter(|_| names_ranks) {
            let low = self.corner(*first);
            let high = self.corner(*end);
            let label = text(rank, TICK);
            if high.x - low.x >= label.width() + 2.0 && high.y - low.y >= TICK - 0.5 {
                panel.write(
                    (low + high) * 0.5,
                    label.coloured(legible_on(self.scale.of_rank(*rank))),
                );
            }
        }
        panel.add(table_axes(self.names, self.ranges, self.pitch));
        panel
    }
}

/// A rectangle of one rank, from its first cell to just past its last.
type Block = ([i64; 2], [i64; 2], Rank);

/// Runs of one rank along the rows, joined with like runs below them.
fn blocks(plane: &Plane) -> Vec<Block> {
    let cells = plane
        .iter()
        .map(|([row, column], rank)| ([*row, *column], [row + 1, column + 1], *rank));
    let runs = cells.coalesce(|run: Block, next: Block| {
        let continues = next.0 == [run.0[0], run.1[1]] && next.2 == run.2;
        if continues {
            Ok((run.0, next.1, run.2))
        } else {
            Err((run, next))
        }
    });
    let stacked = runs
        .sorted_by_key(|(first, end, _)| (first[1], end[1], first[0]))
        .coalesce(|block, next| {
            let continues =
                next.0 == [block.1[0], block.0[1]] && next.1[1] == block.1[1] && next.2 == block.2;
            if continues {
                Ok((block.0, next.1, block.2))
            } else {
                Err((block, next))
            }
        });
    stacked.collect()
}
