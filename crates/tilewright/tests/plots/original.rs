//! Tiles of the original loops, their graph, and bare sets.

use std::collections::BTreeSet;

use itertools::Itertools;
use roxmltree::{Document, Node};

use crate::common::{data, json, scratch, text};
use crate::reading::{all, arrows, corners, field, fields, id, paint, svg, words, written};

#[test]
fn original_and_repaired_tiles_stand_side_by_side() {
    let svg = svg("tiles --tile-size 2", data("tiles/two_cycles.toml"));
    let picture = Document::parse(&svg).unwrap();
    let [original, repaired] = all(picture.root(), "panel")[..] else {
        panic!("not two panels")
    };
    assert_eq!(
        [original, repaired].map(|panel| all(panel, "instance").len()),
        [16, 16]
    );
    assert_eq!(fields(original, "axis", "name"), ["i", "j"]);
    assert_eq!(
        arrows(original, "illegal"),
        ["S[0, 2] -> S[1, 1]", "S[2, 2] -> S[3, 1]"]
    );
    // Four along j, and of the nine diagonal ones all but the four inside a tile.
    assert_eq!(all(original, "dependence").len(), 4 + 5);
    assert!(all(original, "moved").is_empty() && all(repaired, "illegal").is_empty());
    assert_eq!(fields(repaired, "moved", "name"), ["S[1, 1]", "S[3, 1]"]);
    assert_eq!(fields(repaired, "moved", "tile"), ["0,1", "1,1"]);
    let colours = |classes| {
        all(original, classes)
            .into_iter()
            .map(paint)
            .unique()
            .count()
    };
    assert_eq!(
        (colours("illegal"), colours("dependence"), colours("tile")),
        (1, 2, 4)
    );
    let legend = words(all(picture.root(), "legend")[0]);
    assert!(
        legend.contains(&"S[i, j]".to_owned())
            && legend.iter().any(|key| key.starts_with("illegal"))
    );
}

#[test]
fn each_point_lies_in_the_outline_of_its_own_tile_alone() {
    for (file, options) in [
        ("tiles/slanted_uneven.toml", "--shape parallelogram"),
        ("kernels/gauss_seidel.c", ""),
    ] {
        let svg = svg(&format!("tiles --original {options}"), data(file));
        let picture = Document::parse(&svg).unwrap();
        let panel = all(picture.root(), "panel").pop().unwrap();
        for instance in all(panel, "instance") {
            let [x, y] = ["cx", "cy"].map(|name| {
                instance
                    .first_element_child()
                    .unwrap()
                    .attribute(name)
                    .unwrap()
            });
            let (x, y): (f64, f64) = (x.parse().unwrap(), y.parse::<f64>().unwrap() + 0.5);
            let surrounds = |shape: Node| {
                let crosses = |(a, b): &((f64, f64), (f64, f64))| {
                    (a.1 < y) != (b.1 < y) && x < a.0 + (b.0 - a.0) * (y - a.1) / (b.1 - a.1)
                };
                shape.has_tag_name("polygon")
                    && corners(shape)
                        .into_iter()
                        .circular_tuple_windows()
                        .filter(crosses)
                        .count()
                        % 2
                        == 1
            };
            let around = all(panel, "tile")
                .into_iter()
                .filter(|tile| tile.children().any(surrounds));
            assert_eq!(
                around.map(|tile| field(tile, "tile")).collect_vec(),
                [field(instance, "tile")],
                "{file}"
            );
        }
    }
}

#[test]
fn pictures_agree_with_the_tiles_command() {
    for (file, options) in [
        ("kernels/rna_folding.c", "--tile-size 3 --param n=7"),
        (
            "kernels/jacobi_1d.c",
            "--tile-size 2,4 --param n=12 --param steps=4",
        ),
        ("tiles/three_cycle.toml", "--tile-size 2"),
    ] {
        for repair in ["none", "correct", "merge"] {
            let options = format!("{options} --repair {repair}");
            let expected = json(&format!("tiles {options}"), &data(file));
            let list = |key: &str| expected[key].as_array().unwrap().iter();
            let pairs = |key, from: usize| {
                list(key)
                    .map(|it| format!("{} -> {}", id(&it[from]), id(&it[1 - from])))
                    .sorted()
                    .collect_vec()
            };

            let tiles = svg(&format!("tiles {options}"), data(file));
            let tiles = Document::parse(&tiles).unwrap();
            let points = fields(
                all(tiles.root(), "panel").pop().unwrap(),
                "instance",
                "tile",
            )
            .into_iter()
            .counts();
            assert_eq!(
                points,
                list("tiles")
                    .map(|it| (id(&it["id"]), it["points"].as_u64().unwrap() as usize))
                    .collect()
            );

            let graph = svg(&format!("graph {options}"), data(file));
            let graph = Document::parse(&graph).unwrap();
            assert_eq!(arrows(graph.root(), "edge"), pairs("r_tile", 0));
            assert_eq!(arrows(graph.root(), "edge cycle"), pairs("r_cycle", 1));
            assert_eq!(
                fields(graph.root(), "node cycle", "tile"),
                list("on_cycle").map(id).sorted().collect_vec()
            );
            for (node, tile) in all(graph.root(), "node").into_iter().zip_eq(list("tiles")) {
                assert!(
                    tile["level"].is_null()
                        || field(node, "row").parse::<u64>().ok() == tile["level"].as_u64()
                );
            }
        }
    }
}

#[test]
fn graphviz_text_has_every_edge_and_quotes_the_title() {
    let dot = text(&written(
        r#"graph --tile-size 2 --title 'a "b" \N'"#,
        &data("tiles/three_cycle.toml"),
        "out.dot",
    ));
    assert_eq!(dot.matches(" -> ").count(), 3);
    assert!(
        dot.contains(r#""0,2" -> "0,0" [class=cycle"#) && dot.contains(r#""0,0" -> "0,1";"#),
        "{dot}"
    );
    assert!(dot.contains(r#"label="a \"b\" \\N, "#), "{dot}");
}

#[test]
fn colours_follow_statements_levels_and_ranks() {
    let classes = |colour: &str, key: &dyn Fn(Node) -> String| {
        let options = "--param n=8 --param m=8 --tile-size 2 --ranks 2 --distribute 'w[block]' --distribute 'y[block]'";
        let svg = svg(
            &format!("tiles --original {options} --colour {colour}"),
            data("kernels/normal_matvec.c"),
        );
        let picture = Document::parse(&svg).unwrap();
        let pairs: BTreeSet<_> = all(picture.root(), "tile")
            .into_iter()
            .map(|tile| (key(tile), paint(tile)))
            .collect();
        assert!(
            pairs.iter().map(|it| &it.0).all_unique() && pairs.iter().map(|it| it.1).all_unique(),
            "{pairs:?}"
        );
        pairs.len()
    };
    let coordinate = |tile: Node, position: usize| {
        field(tile, "tile")
            .split(',')
            .nth(position)
            .unwrap()
            .parse::<i64>()
            .unwrap()
    };
    assert_eq!(
        classes("statement", &|tile| coordinate(tile, 0).to_string()),
        2
    );
    assert_eq!(classes("level", &|tile| field(tile, "level").to_owned()), 8);
    // The outer loop of each nest runs over the array that it writes, of which a rank owns two tiles.
    assert_eq!(
        classes("rank", &|tile| (coordinate(tile, 1) / 2).to_string()),
        2
    );
}

#[test]
fn a_deep_nest_is_sliced() {
    let chosen = svg(
        "tiles --axes e,f --slice a=1,b=2 --param n=4 --repair none",
        data("kernels/contraction.c"),
    );
    let picture = Document::parse(&chosen).unwrap();
    let expected = (0..4)
        .cartesian_product(0..4)
        .map(|(e, f)| format!("S0[1, 2, 0, 0, {e}, {f}]"));
    assert_eq!(
        fields(picture.root(), "instance", "name"),
        expected.collect_vec()
    );
    assert!(chosen.contains("slice at a = 1, b = 2, c = 0, d = 0"));

    let far = svg("tiles --original --slice k=20", data("kernels/matmul.c"));
    assert!(
        fields(Document::parse(&far).unwrap().root(), "instance", "name")
            .iter()
            .all(|it| it.ends_with(" 20]"))
    );
}

#[test]
fn arrows_are_thinned_unless_all_are_asked_for() {
    let count = |arrows: &str| {
        let options = format!(
            "tiles --param n=12 --param steps=4 --tile-size 2,4 --repair none --arrows {arrows}"
        );
        let svg = svg(&options, data("kernels/jacobi_1d.c"));
        let picture = Document::parse(&svg).unwrap();
        ["dependence", "illegal"].map(|class| all(picture.root(), class).len())
    };
    // 28 pairs join each of the 8 rows to the next. 2 of those steps go back to the first statement's
    // tiles, and each statement overwrites its own row once across the edge of a tile.
    assert_eq!(count("all"), [7 * 28 + 2 * 10, 2 * 28]);
    assert_eq!((count("illegal"), count("none")), ([56, 56], [0, 0]));
    let graph = json(
        "tiles --param n=12 --param steps=4 --tile-size 2,4",
        &data("kernels/jacobi_1d.c"),
    );
    assert_eq!(count("auto")[0], graph["r_tile"].as_array().unwrap().len());
}

#[test]
fn a_large_space_is_drawn_as_tiles_alone() {
    let svg = svg(
        "tiles --original --param n=300 --param m=200 --tile-size 100",
        data("kernels/normal_matvec.c"),
    );
    let picture = Document::parse(&svg).unwrap();
    assert_eq!(
        ["tile", "instance"].map(|class| all(picture.root(), class).len()),
        [2 * 3 * 2, 0]
    );

    // A cube shows three faces.
    let solid = self::svg(
        "tiles --original --param N=20",
        data("datasets/matmul.toml"),
    );
    assert_eq!(
        all(Document::parse(&solid).unwrap().root(), "solid")[0]
            .descendants()
            .filter(|it| it.has_tag_name("polygon"))
            .count(),
        3 * 400
    );
}

#[test]
fn bare_sets_and_maps_are_drawn() {
    let triangle = svg(
        "tiles --param n=5",
        "[n] -> { [row, column] : 0 <= column <= row < n }",
    );
    let picture = Document::parse(&triangle).unwrap();
    assert_eq!(all(picture.root(), "instance").len(), 15);
    assert_eq!(fields(picture.root(), "axis", "name"), ["column", "row"]);

    let file = scratch(
        "doubling.isl",
        "\u{feff}# Without end.\r\n{ S[i] -> S[2i] :\r\n i > 0 }\r\n",
    );
    let doubling = svg("tiles", &file.path);
    let expected = (1..=4)
        .map(|i| format!("S[{i}] -> S[{}]", 2 * i))
        .collect_vec();
    assert_eq!(
        arrows(Document::parse(&doubling).unwrap().root(), "dependence"),
        expected
    );
    assert!(doubling.contains("infinitely many"));
}
