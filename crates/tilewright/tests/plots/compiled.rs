//! Pictures of a plan, beside the program that is generated from it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use roxmltree::Document;

use crate::common::{data, json, scratch};
use crate::reading::{all, arrows, blocks, corners, field, fields, svg, words};
use crate::spy::{self, CLOSURE, Case, DEEP_HALOS, DIAMONDS, Run, Tile};

/// Each tile of the picture with its step. An instance that is computed twice is in both its tiles.
fn drawn_tiles(picture: &Document, rank_at: Option<usize>) -> BTreeMap<Tile, usize> {
    let mut members = BTreeMap::<&str, BTreeSet<String>>::new();
    let mut steps = BTreeMap::new();
    for instance in all(picture.root(), "instance") {
        let home = field(instance, "tile");
        steps.insert(home, field(instance, "level").parse().unwrap());
        let others = instance
            .attribute("data-also-in")
            .into_iter()
            .flat_map(|tiles| tiles.split(' '));
        for tile in others.chain([home]) {
            members
                .entry(tile)
                .or_default()
                .insert(field(instance, "name").to_owned());
        }
    }
    let rank = |tile: &str| {
        rank_at.map_or(0, |place| {
            tile.split(',').nth(place).unwrap().parse().unwrap()
        })
    };
    let tiles = members.into_iter().map(|(tile, instances)| {
        (
            (rank(tile), instances),
            steps.get(tile).copied().unwrap_or(usize::MAX),
        )
    });
    tiles.collect()
}

fn assert_drawn_as_run(case: &Case) -> Run {
    let source = spy::program();
    let run = case.run(&source.path);
    let svg = svg(&format!("tiles {}", case.drawn_in_window()), &source.path);
    let drawn = drawn_tiles(
        &Document::parse(&svg).unwrap(),
        (case.ranks > 1).then_some(1),
    );
    assert!(run.tiles.len() > 8, "{}", run.tiles.len());
    assert_eq!(
        drawn.keys().collect_vec(),
        run.tiles.iter().sorted().collect_vec()
    );
    for rank in 0..case.ranks {
        let steps = run
            .tiles
            .iter()
            .filter(|tile| tile.0 == rank)
            .map(|tile| drawn[tile]);
        assert!(steps.filter(|&step| step != usize::MAX).is_sorted());
    }
    run
}

#[test]
fn diamonds_are_those_that_run() {
    assert_drawn_as_run(&DIAMONDS);
}

#[test]
fn corrected_tiles_are_those_that_run() {
    assert_drawn_as_run(&CLOSURE);
}

#[test]
fn deep_halos_and_owners_are_those_that_run() {
    let run = assert_drawn_as_run(&DEEP_HALOS);
    let times_computed = run.tiles.iter().flat_map(|tile| &tile.1).counts();
    assert_eq!(
        times_computed.into_values().sorted().dedup().collect_vec(),
        [1, 2, 3]
    );

    let svg = svg(
        &format!("owners {}", DEEP_HALOS.drawn()),
        &spy::program().path,
    );
    let mut kept = Vec::new();
    for (rank, elements) in &(1..).zip(&run.owners).chunk_by(|(_, rank)| **rank) {
        let (first, last) = elements.map(|(i, _)| i).minmax().into_option().unwrap();
        // The two ends are never written, and lie with their neighbours.
        let first = if first == 1 { 0 } else { first };
        let last = if last == DEEP_HALOS.n - 2 {
            last + 1
        } else {
            last
        };
        kept.push(format!("0..0 {first}..{last}: {rank}"));
    }
    assert_eq!(blocks(&Document::parse(&svg).unwrap(), "owners", "U"), kept);
}

#[test]
fn the_chosen_plan_is_drawn_at_its_real_size() {
    let file = data("kernels/jacobi_1d.c");
    let reason = json("explain", &file)["regions"][0]["reasons"][0].to_string();
    assert!(reason.contains("diamonds of 2048 x 2048"), "{reason}");
    let svg = svg("tiles --at n=8192,steps=4096", &file);
    let picture = Document::parse(&svg).unwrap();
    assert!(svg.contains("method diamond, for openmp") && svg.contains("one sample for each"));

    let outlines = all(picture.root(), "tile")
        .into_iter()
        .map(|tile| corners(tile.first_element_child().unwrap()))
        .collect_vec();
    let width = |outline: &[(f64, f64)]| {
        let (left, right) = outline
            .iter()
            .map(|corner| corner.0)
            .minmax()
            .into_option()
            .unwrap();
        right - left
    };
    let widest = outlines
        .iter()
        .map(|outline| width(outline))
        .fold(0.0, f64::max);
    let iterations = 8192.0 * widest / width(&outlines.concat());
    assert!((1900.0..2200.0).contains(&iterations), "{iterations}");
    // A whole row of diamonds starts at once.
    let levels = fields(picture.root(), "tile", "level");
    assert!(levels.iter().filter(|level| *level == "0").count() >= 4);
}

#[test]
fn the_graph_of_large_tiles_is_that_of_small_ones() {
    let source = "void f(int n, int H[n][n]) {\n#pragma scop\n  for (int i = 1; i < n; i++)\n    for (int j = 1; j < n; j++)\n      \
                  H[i][j] = H[i - 1][j] + H[i][j - 1] + H[i - 1][j - 1];\n#pragma endscop\n}\n";
    let file = scratch("table.c", source);
    let edges = |side: i64| {
        let svg = svg(
            &format!("graph --tile-size {side} --at n={}", 3 * side),
            &file.path,
        );
        arrows(Document::parse(&svg).unwrap().root(), "edge")
    };
    // The first is found from the instances, and the second from the sets.
    assert_eq!(edges(4).len(), 6 + 6 + 4);
    assert_eq!(edges(4), edges(4000));
}

#[test]
fn constant_sizes_get_a_window() {
    let source = "double A[9000][9000];\nvoid f(void) {\n#pragma scop\n  for (int i = 1; i < 9000; i++)\n    for (int j = 1; j < 9000; j++)\n      \
                  A[i][j] += A[i - 1][j] + A[i][j - 1];\n#pragma endscop\n}\n";
    let file = scratch("fixed.c", source);
    let whole = svg("tiles --tile-size 8", &file.path);
    let picture = Document::parse(&whole).unwrap();
    assert_eq!(all(picture.root(), "instance").len(), 24 * 24);
    assert!(words(picture.root()).join(" ").contains("only i = 1..24"));

    let part = svg(
        "tiles --tile-size 8 --window i=4000..4001,j=7..8",
        &file.path,
    );
    let picture = Document::parse(&part).unwrap();
    assert_eq!(
        fields(picture.root(), "instance", "tile"),
        ["500,500", "500,500", "501,500", "501,500"]
    );
}

#[test]
fn overlapped_tiles_show_what_they_compute_twice() {
    let source = "void blur(int n, double in[n][n], double out[n][n]) {\n  double rows[n][n];\n#pragma scop\n  \
                  for (int i = 0; i < n; i++)\n    for (int j = 1; j < n - 1; j++)\n      rows[i][j] = in[i][j - 1] + in[i][j + 1];\n  \
                  for (int i = 1; i < n - 1; i++)\n    for (int j = 1; j < n - 1; j++)\n      out[i][j] = rows[i - 1][j] + rows[i + 1][j];\n\
                  #pragma endscop\n}\n";
    let file = scratch("blur.c", source);
    let svg = svg(
        "tiles --statement S0 --at n=2000 --window i=0..127,j=1..2",
        &file.path,
    );
    let picture = Document::parse(&svg).unwrap();
    assert_eq!(all(picture.root(), "instance").len(), 128 * 2);
    assert!(!all(picture.root(), "repeated").is_empty());
}

#[test]
fn each_tile_has_a_later_step_than_those_that_it_waits_for() {
    for (kernel, options) in [
        ("gauss_seidel", "--ranks 3 --at n=14,steps=10 --axes t,i"),
        (
            "rna_folding",
            "--ranks 3 --at n=70 --window i=15..32,j=56..69 --axes i,j",
        ),
        ("lu", "--tile-size 3 --run-time-sizes --at n=9 --axes i,j"),
    ] {
        let svg = svg(
            &format!("tiles {options} --arrows all"),
            data(&format!("kernels/{kernel}.c")),
        );
        let picture = Document::parse(&svg).unwrap();
        let instances = all(picture.root(), "instance").into_iter();
        let step_of: BTreeMap<&str, usize> = instances
            .map(|it| (field(it, "name"), field(it, "level").parse().unwrap()))
            .collect();
        let dependences = all(picture.root(), "dependence");
        assert!(dependences.len() > 10, "{kernel}");
        for arrow in dependences {
            assert!(
                step_of[field(arrow, "from")] < step_of[field(arrow, "to")],
                "{kernel}"
            );
        }
    }
}
