//! What the pictures show, read back from the groups of their SVG.

mod common;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::{Command, Output};

use common::{data, json, scratch, text};
use itertools::Itertools;
use roxmltree::{Document, Node};

/// `plot KIND FILE -o OUTPUT OPTIONS`, where `command` is the kind and the options.
fn plot_to(command: &str, file: &Path, output: &Path) -> Output {
    let words = shlex::split(command).unwrap();
    let mut program = Command::new(env!("CARGO_BIN_EXE_tilewright"));
    program
        .env("OMPI_MCA_pml", "ob1")
        .env("CFLAGS", "-O1 -DTILEWRIGHT_STRICT");
    program
        .args(["plot", &words[0]])
        .arg(file)
        .arg("-o")
        .arg(output)
        .args(&words[1..])
        .output()
        .unwrap()
}

fn written(command: &str, file: &Path, name: &str) -> Vec<u8> {
    let output = scratch(name, "");
    let result = plot_to(command, file, &output.path);
    assert!(
        result.status.success(),
        "{command} {}: {}",
        file.display(),
        text(&result.stderr)
    );
    std::fs::read(&output.path).unwrap()
}

fn svg(command: &str, file: impl AsRef<Path>) -> String {
    text(&written(command, file.as_ref(), "out.svg"))
}

/// The groups under `node` that have all of these classes.
fn all<'a>(node: Node<'a, 'a>, classes: &str) -> Vec<Node<'a, 'a>> {
    let has = |it: &Node, class: &str| {
        it.attribute("class")
            .is_some_and(|own| own.split(' ').contains(&class))
    };
    node.descendants()
        .filter(|it| classes.split(' ').all(|class| has(it, class)))
        .collect()
}

fn field<'a>(node: Node<'a, 'a>, name: &str) -> &'a str {
    node.ancestors()
        .find_map(|it| it.attribute(format!("data-{name}").as_str()))
        .unwrap()
}

fn fields(node: Node, classes: &str, name: &str) -> Vec<String> {
    all(node, classes)
        .into_iter()
        .map(|it| field(it, name).to_owned())
        .sorted()
        .collect()
}

fn arrows(node: Node, classes: &str) -> Vec<String> {
    all(node, classes)
        .into_iter()
        .map(|it| format!("{} -> {}", field(it, "from"), field(it, "to")))
        .sorted()
        .collect()
}

fn words(node: Node) -> Vec<String> {
    node.descendants()
        .filter(|it| it.has_tag_name("text"))
        .map(|it| it.text().unwrap().trim().to_owned())
        .collect()
}

fn paint<'a>(group: Node<'a, 'a>) -> &'a str {
    group
        .children()
        .find(|it| it.has_tag_name("polygon"))
        .unwrap()
        .attribute("fill")
        .unwrap()
}

fn corners(shape: Node) -> Vec<(f64, f64)> {
    let numbers = shape
        .attribute("points")
        .unwrap()
        .split([' ', ','])
        .filter_map(|number| number.parse().ok());
    numbers.tuples().collect()
}

fn id(value: &serde_json::Value) -> String {
    value.as_array().unwrap().iter().join(",")
}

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
        let svg = svg(&format!("tiles {options}"), data(file));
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
            &format!("tiles {options} --colour {colour}"),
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

    let far = svg("tiles --slice k=20", data("kernels/matmul.c"));
    assert!(
        fields(Document::parse(&far).unwrap().root(), "instance", "name")
            .iter()
            .all(|it| it.ends_with(" 20]"))
    );
}

#[test]
fn the_tiles_of_a_schedule_are_legal() {
    let svg = svg(
        "tiles --tiling diamond --tile-size 4 --param n=18 --param steps=8",
        data("kernels/jacobi_1d.c"),
    );
    let picture = Document::parse(&svg).unwrap();
    assert_eq!(all(picture.root(), "instance").len(), 2 * 8 * 16);
    assert!(
        all(picture.root(), "illegal").is_empty() && !all(picture.root(), "dependence").is_empty()
    );
    // Diamonds start side by side.
    assert!(
        fields(picture.root(), "tile", "level")
            .iter()
            .filter(|level| *level == "0")
            .count()
            > 1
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
        "tiles --param n=300 --param m=200 --tile-size 100",
        data("kernels/normal_matvec.c"),
    );
    let picture = Document::parse(&svg).unwrap();
    assert_eq!(
        ["tile", "instance"].map(|class| all(picture.root(), class).len()),
        [2 * 3 * 2, 0]
    );

    // A cube shows three faces.
    let solid = self::svg("tiles --param N=20", data("datasets/matmul.toml"));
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

/// The blocks of one array under a class, as `rows columns: rank`.
fn blocks(picture: &Document, class: &str, array: &str) -> Vec<String> {
    let panels = all(picture.root(), class)
        .into_iter()
        .filter(|panel| field(*panel, "array") == array);
    let blocks = panels.flat_map(|panel| all(panel, "block"));
    blocks
        .map(|block| format!("{}: {}", field(block, "cells"), field(block, "rank")))
        .sorted()
        .collect()
}

#[test]
fn owners_follow_each_arrays_grid() {
    let svg = svg("owners", data("datasets/data_5.toml"));
    let picture = Document::parse(&svg).unwrap();
    let grid = |rows: usize, columns: usize, rank: fn(usize, usize) -> usize| {
        let span = |block: usize, count: usize| {
            format!("{}..{}", block * 12 / count, (block + 1) * 12 / count - 1)
        };
        let cells = (0..rows).cartesian_product(0..columns);
        cells
            .map(|(i, j)| format!("{} {}: {}", span(i, rows), span(j, columns), rank(i, j)))
            .sorted()
            .collect_vec()
    };
    assert_eq!(
        blocks(&picture, "owners", "A"),
        grid(4, 3, |i, j| i + 4 * j)
    );
    assert_eq!(
        blocks(&picture, "owners", "C"),
        grid(3, 4, |i, j| 4 * i + j)
    );
}

#[test]
fn a_rank_sends_its_edges_and_receives_its_halo() {
    // One sweep, since the depth of a halo over several is the cost model's choice.
    let sweep = "void smooth(int n, double U[n], double V[n]) {\n#pragma scop\n  for (int i = 1; i < n - 1; i++)\n    \
                 V[i] = U[i - 1] + U[i] + U[i + 1];\n#pragma endscop\n}\n";
    let svg = svg(
        "owners --rank 1 --distribute 'U[block]' --distribute 'V[block]'",
        &scratch("smooth.c", sweep).path,
    );
    let picture = Document::parse(&svg).unwrap();
    assert_eq!(blocks(&picture, "has", "U"), ["0..0 4..7: 1"]);
    assert_eq!(blocks(&picture, "needs", "U"), ["0..0 3..8: 1"]);
    assert_eq!(
        blocks(&picture, "sends", "U"),
        ["0..0 4..4: 0", "0..0 7..7: 2"]
    );
    assert_eq!(
        blocks(&picture, "receives", "U"),
        ["0..0 3..3: 0", "0..0 8..8: 2"]
    );
}

#[test]
fn messages_are_the_matrix_of_comm() {
    let svg = svg("messages", data("datasets/data_5.toml"));
    let traffic = json("comm", &data("datasets/data_5.toml"));
    let picture = Document::parse(&svg).unwrap();
    let mut matrix = vec![vec![0; 12]; 12];
    for cell in all(all(picture.root(), "panel")[0], "volume") {
        let [from, to] = ["from", "to"].map(|name| field(cell, name).parse::<usize>().unwrap());
        matrix[from][to] = words(cell)[0].parse().unwrap();
    }
    assert_eq!(serde_json::json!(matrix), traffic["matrix"]);
}

const PROFILE: &str = r#"{"ranks": [
  {"rank": 1, "compute": 3.0, "pack": 0.0, "wait": 1.0, "bytes": 0, "messages": 0, "events": [["wait", 0.0, 1.0]]},
  {"rank": 0, "compute": 1.0, "pack": 0.5, "wait": 0.5, "bytes": 4096, "messages": 12,
   "events": [["compute", 0.0, 1.0], ["pack", 1.0, 1.5], ["wait", 1.5, 2.0]]}]}"#;

#[test]
fn a_timeline_has_each_event_at_its_time() {
    let svg = svg(
        "timeline",
        &scratch("run.json", format!("\u{feff}{PROFILE}")).path,
    );
    let picture = Document::parse(&svg).unwrap();
    // Each bar in eighths of the longest row.
    let bars = |class: &str| {
        let bars = all(picture.root(), class)
            .into_iter()
            .flat_map(|row| row.children().filter(|it| it.has_tag_name("g")));
        let bars = bars
            .map(|bar| (bar, corners(bar.first_element_child().unwrap())))
            .collect_vec();
        let (left, right) = bars
            .iter()
            .flat_map(|it| &it.1)
            .map(|corner| corner.0)
            .minmax()
            .into_option()
            .unwrap();
        let eighth = |corner: (f64, f64)| (8.0 * (corner.0 - left) / (right - left)).round();
        let describe = |(bar, at): &(Node, Vec<_>)| {
            format!(
                "{} {} {}-{}",
                field(*bar, "rank"),
                bar.attribute("class").unwrap(),
                eighth(at[0]),
                eighth(at[1])
            )
        };
        bars.iter().map(describe).join(", ")
    };
    assert_eq!(
        bars("events"),
        "0 compute 0-4, 0 pack 4-6, 0 wait 6-8, 1 wait 0-4"
    );
    assert_eq!(
        bars("totals"),
        "0 compute 0-2, 0 pack 2-3, 0 wait 3-4, 1 compute 0-6, 1 pack 6-6, 1 wait 6-8"
    );
    assert!(svg.contains("4.1 kB in 12 messages") && svg.contains("lacks the later events"));
}

#[test]
fn a_program_is_run_for_its_timeline() {
    let svg = svg("timeline --ranks 2", data("kernels/jacobi_1d.c"));
    let picture = Document::parse(&svg).unwrap();
    assert_eq!(fields(picture.root(), "events", "rank"), ["0", "1"]);
    for rank in all(picture.root(), "events") {
        assert!(
            ["compute", "pack", "wait"]
                .iter()
                .all(|activity| !all(rank, activity).is_empty())
        );
    }
}

#[test]
fn a_cyclic_layout_deals_blocks_in_turn() {
    let svg = svg(
        "owners --ranks 2 --param n=10 --distribute 'A[cyclic(3)]'",
        data("kernels/vecadd.c"),
    );
    let expected = [
        "0..0 0..2: 0",
        "0..0 3..5: 1",
        "0..0 6..8: 0",
        "0..0 9..9: 1",
    ];
    assert_eq!(
        blocks(&Document::parse(&svg).unwrap(), "owners", "A"),
        expected
    );

    // By default each of the four ranks gets two blocks.
    let long = self::svg(
        "owners --distribute 'A[cyclic(50)]'",
        data("kernels/vecadd.c"),
    );
    assert_eq!(
        blocks(&Document::parse(&long).unwrap(), "owners", "A").len(),
        8
    );
}

#[test]
fn every_rank_has_a_replicated_array() {
    for (options, class, holder) in [("", "owners", "several"), ("--rank 2", "has", "2")] {
        let svg = svg(
            &format!("owners --distribute 'B[*]' {options}"),
            data("kernels/vecadd.c"),
        );
        assert_eq!(
            blocks(&Document::parse(&svg).unwrap(), class, "B"),
            [format!("0..0 0..15: {holder}")]
        );
    }
}

#[test]
fn a_png_is_the_svg_at_twice_the_size_with_its_words() {
    let file = data("tiles/backward.toml");
    let command = |title: &str| format!("tiles --title {title}");
    let svg = svg(&command("one"), &file);
    let png = written(&command("one"), &file, "out.PNG");
    let picture = Document::parse(&svg).unwrap();
    let size = ["width", "height"].map(|name| {
        2 * picture
            .root_element()
            .attribute(name)
            .unwrap()
            .parse::<u32>()
            .unwrap()
    });
    assert_eq!(
        (&png[1..4], &png[16..24]),
        (&b"PNG"[..], &size.map(u32::to_be_bytes).concat()[..])
    );
    assert!(
        png == written(&command("one"), &file, "out.png")
            && png != written(&command("eon"), &file, "out.png")
    );
}

#[test]
fn a_users_words_stay_words() {
    let file = scratch(
        "<b>&\"'\u{1}.toml",
        std::fs::read(data("tiles/backward.toml")).unwrap(),
    );
    let svg = svg("tiles", &file.path);
    assert_eq!(
        words(Document::parse(&svg).unwrap().root())[0],
        "Tiles of <b>&\"'\u{fffd}.toml"
    );
}

#[test]
fn every_kernel_of_a_folder_gets_a_picture_of_several_tiles() {
    for (folder, refused) in [
        ("kernels", None),
        ("tiles", None),
        ("datasets", Some("out_of_bounds.toml")),
    ] {
        let output = tempfile::tempdir().unwrap();
        let result = plot_to("tiles", &data(folder), output.path());
        assert_eq!(
            result.status.code(),
            Some(i32::from(refused.is_some())),
            "{}",
            text(&result.stderr)
        );
        assert!(refused.is_none_or(|name| text(&result.stderr).contains(&format!("{name}:26:"))));
        let kernels = data(folder)
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let kernels = kernels.filter(|it| {
            it.extension().unwrap() != "h" && refused.is_none_or(|name| !it.ends_with(name))
        });
        let pictures = kernels
            .sorted()
            .map(|it| {
                output
                    .path()
                    .join(it.with_extension("svg").file_name().unwrap())
            })
            .collect_vec();
        assert_eq!(
            text(&result.stdout).lines().map(Path::new).collect_vec(),
            pictures
        );
        for path in pictures {
            let svg = std::fs::read_to_string(&path).unwrap();
            let picture = Document::parse(&svg).unwrap();
            let count = |class| all(all(picture.root(), "panel")[0], class).len();
            let is_legible =
                count("solid") == 1 || count("tile") > 1 && (12..=400).contains(&count("instance"));
            assert!(is_legible && count("axis") > 0, "{}", path.display());
            let spots = all(picture.root(), "instance")
                .into_iter()
                .map(|it| &svg[it.first_element_child().unwrap().range()]);
            assert!(spots.into_iter().all_unique(), "{}", path.display());
        }
    }
}

#[test]
fn a_refusal_has_a_hint_and_leaves_the_output_alone() {
    let matmul = data("kernels/matmul.c");
    let backwards = PROFILE.replace("1.0, 1.5]", "1.5, 1.0]");
    let profiles = BTreeMap::from([
        ("cut", &PROFILE[..40]),
        ("backwards", &backwards),
        ("empty", r#"{"ranks": []}"#),
    ]);
    let profiles: BTreeMap<_, _> = profiles
        .into_iter()
        .map(|(name, text)| (name, scratch("run.json", text)))
        .collect();
    let cases = [
        (
            "tiles --param n=100000 --param m=100000",
            matmul.as_path(),
            "a picture takes at most 1,000,000",
        ),
        (
            "tiles --param n=30 --param m=30 --param p=30 --tile-size 1",
            &matmul,
            "27,000 tiles are more than",
        ),
        (
            "graph --param n=30 --param m=30 --param p=30 --tile-size 2",
            &matmul,
            "Graphviz",
        ),
        ("tiles --param n=0", &matmul, "no instance"),
        ("tiles --axes i,z", &matmul, "no iterator named `z`"),
        (
            "tiles --axes i,j --slice j=0",
            &matmul,
            "`j` is named twice",
        ),
        (
            "tiles --slice k=9 --param p=4",
            &matmul,
            "k runs from 0 to 3",
        ),
        (
            "tiles --colour level --repair none",
            &data("tiles/two_cycles.toml"),
            "form a cycle",
        ),
        (
            "tiles",
            Path::new("{ [i] : i < }"),
            ":1:13: error: this is not a set or map",
        ),
        (
            "tiles",
            Path::new("{ [i] : 0 <= i < 100000000000000000000 }"),
            "64 bits",
        ),
        ("owners --rank 4", &matmul, "there is no rank 4"),
        ("owners --param n=5000 --param m=5000", &matmul, "elements"),
        ("messages --ranks 257", &matmul, "at most 256 ranks"),
        ("timeline", &profiles["cut"].path, "run.json:2:"),
        ("timeline", &profiles["backwards"].path, "rank 0 has a time"),
        ("timeline", &profiles["empty"].path, "no rank"),
    ];
    let output = scratch("out.svg", "as it was");
    for (command, file, expected) in cases {
        let result = plot_to(command, file, &output.path);
        let message = text(&result.stderr);
        assert!(
            result.status.code() == Some(1)
                && message.contains(expected)
                && message.contains("hint"),
            "{command}: {message}"
        );
    }
    for name in ["out.jpg", "out.dot"] {
        assert_eq!(
            plot_to("tiles", &matmul, &output.folder.path().join(name))
                .status
                .code(),
            Some(2)
        );
    }
    assert_eq!(std::fs::read_to_string(&output.path).unwrap(), "as it was");
    assert_eq!(output.folder.path().read_dir().unwrap().count(), 1);
}
