//! Tiling by closure: the tile graph and its repairs against brute force, and code for corrected tiles.

mod common;

use std::collections::{BTreeMap, BTreeSet};

use common::*;
use itertools::{Itertools, iproduct};
use tilewright::Options;
use tilewright::tiles::{Graph, Nest, Relation, Repair, Selection};
use tilewright_isl::UnionMap;

type Id = Vec<i64>;
type Pairs = BTreeSet<(usize, usize)>;

/// `for i { for j S[i, j]; T[i] }`, perhaps without `T`, and its instances one by one.
struct Example {
    text: String,
    sides: [i64; 2],
    names: Vec<String>,
    tile_of: Vec<Id>,
    r: Pairs,
}

fn example(seed: u64) -> Example {
    let mut random = fastrand::Rng::with_seed(seed);
    let rows = random.i64(3..7);
    let columns = random.i64(3..7);
    let slope = random.i64(0..2);
    let is_imperfect = random.bool();
    let sides = [random.i64(1..4), random.i64(2..4)];
    let mut points = iproduct!(0..rows, 0..columns)
        .filter(|(i, j)| *j >= slope * (i - 1))
        .map(|(i, j)| (i, Some(j)))
        .collect_vec();
    points.extend((0..rows).filter(|_| is_imperfect).map(|i| (i, None)));

    let mut maps = Vec::new();
    let mut pairs = Vec::new();
    for _ in 0..random.usize(1..4) {
        let down = random.i64(0..3);
        let across = random.i64(if down == 0 { 1..3 } else { -2..3 });
        maps.push(format!("S[i, j] -> S[i + {down}, j + {across}]"));
        pairs.extend(
            iproduct!(0..rows, 0..columns)
                .map(|(i, j)| ((i, Some(j)), (i + down, Some(j + across)))),
        );
    }
    if is_imperfect {
        let from = random.i64(0..columns);
        let to = random.i64(0..columns);
        maps.push(format!("S[i, {from}] -> T[i]; T[i] -> S[i + 1, {to}]"));
        pairs.extend(
            (0..rows).flat_map(|i| [((i, Some(from)), (i, None)), ((i, None), (i + 1, Some(to)))]),
        );
    }

    let mut text = format!("dependences = \"{{ {} }}\"\n", maps.join("; "));
    text += if is_imperfect {
        "order = \"{ S[i, j] -> [i, 0, j]; T[i] -> [i, 1, 0] }\"\n"
    } else {
        ""
    };
    text += &format!(
        "[[statements]]\ndomain = \"{{ S[i, j] : 0 <= i < {rows} and 0 <= j < {columns} and j >= {slope} * (i - 1) }}\"\n"
    );
    if is_imperfect {
        text += &format!("[[statements]]\ndomain = \"{{ T[i] : 0 <= i < {rows} }}\"\n");
    }
    let tile = |(i, j): &(i64, Option<i64>)| match j {
        Some(j) if is_imperfect => vec![i / sides[0], 0, j / sides[1]],
        Some(j) => vec![i / sides[0], j / sides[1]],
        None => vec![i / sides[0], 1, 0],
    };
    let number = |point| points.iter().position(|known| *known == point);
    Example {
        text,
        sides,
        names: points
            .iter()
            .map(|(i, j)| j.map_or(format!("T[{i}]"), |j| format!("S[{i}, {j}]")))
            .collect(),
        tile_of: points.iter().map(tile).collect(),
        r: pairs
            .into_iter()
            .filter_map(|(from, to)| number(from).zip(number(to)))
            .collect(),
    }
}

fn closure<T: Ord + Clone>(pairs: &BTreeSet<(T, T)>) -> BTreeSet<(T, T)> {
    let mut closed = pairs.clone();
    loop {
        let longer = iproduct!(&closed, pairs)
            .filter(|(a, b)| a.1 == b.0)
            .map(|(a, b)| (a.0.clone(), b.1.clone()));
        let longer = longer.filter(|pair| !closed.contains(pair)).collect_vec();
        if longer.is_empty() {
            return closed;
        }
        closed.extend(longer);
    }
}

fn r_tile(r: &Pairs, tile_of: &[Id]) -> BTreeSet<(Id, Id)> {
    r.iter()
        .map(|(x, y)| (tile_of[*x].clone(), tile_of[*y].clone()))
        .filter(|(a, b)| a != b)
        .collect()
}

fn r_cycle(edges: &BTreeSet<(Id, Id)>) -> Vec<(Id, Id)> {
    closure(edges)
        .into_iter()
        .filter(|(a, b)| a < b && edges.contains(&(b.clone(), a.clone())))
        .collect()
}

fn assert_graph(graph: &Graph, r: &Pairs, tile_of: &[Id]) {
    let edges = r_tile(r, tile_of);
    let points: BTreeMap<_, _> = tile_of.iter().counts().into_iter().collect();
    assert_eq!(
        graph
            .tiles
            .iter()
            .map(|tile| (&tile.id, tile.points))
            .collect_vec(),
        points.into_iter().collect_vec()
    );
    assert_eq!(graph.r_tile, edges.iter().cloned().collect_vec());
    assert_eq!(graph.r_cycle, r_cycle(&edges));
    assert_eq!(
        graph.on_cycle,
        closure(&edges)
            .into_iter()
            .filter(|(a, b)| a == b)
            .map(|(a, _)| a)
            .collect_vec()
    );
    assert_eq!(graph.legal, edges.iter().all(|(a, b)| a < b));
    assert_eq!(graph.legal, graph.fault.is_empty());
    for tile in graph.tiles.iter().filter(|_| graph.on_cycle.is_empty()) {
        let before = graph
            .tiles
            .iter()
            .filter(|other| edges.contains(&(other.id.clone(), tile.id.clone())));
        assert_eq!(
            tile.level,
            Some(
                before
                    .map(|other| other.level.unwrap() + 1)
                    .max()
                    .unwrap_or(0)
            )
        );
    }
}

fn union(pairs: impl IntoIterator<Item = String>) -> UnionMap {
    format!("{{ {} }}", pairs.into_iter().join("; "))
        .parse()
        .unwrap()
}

#[test]
fn graphs_and_repairs_are_those_of_brute_force() {
    let mut illegal = 0;
    let mut exact = 0;
    for seed in 0..40 {
        let Example {
            text,
            sides,
            names,
            tile_of,
            r,
        } = example(seed);
        println!("seed {seed}, tiles of {sides:?}:\n{text}");
        let file = scratch("nest.toml", text);
        let mut options = Options::default();
        options.tile_sizes = sides.map(|side| side as u32).to_vec();
        let nest = Nest::read(&file.path, &options, &Selection::default()).unwrap();

        let edges = r_tile(&r, &tile_of);
        let paths = closure(&r);
        let latest = |x: usize| {
            paths
                .iter()
                .filter(|path| path.1 == x)
                .map(|path| path.0)
                .chain([x])
                .map(|y| &tile_of[y])
                .max()
        };
        let corrected = (0..tile_of.len())
            .map(|x| latest(x).unwrap().clone())
            .collect_vec();
        let reach = closure(&edges);
        let mutual = |a: &Id| {
            reach
                .iter()
                .filter(|(x, y)| x == a && reach.contains(&(y.clone(), x.clone())))
                .map(|it| it.1.clone())
                .min()
        };
        let merged = tile_of
            .iter()
            .map(|tile| mutual(tile).unwrap_or(tile.clone()))
            .collect_vec();
        for (repair, tiles) in [
            (Repair::None, &tile_of),
            (Repair::Correct, &corrected),
            (Repair::Merge, &merged),
        ] {
            let graph = nest.graph(repair).unwrap();
            assert_graph(&graph, &r, tiles);
            let staying = tiles
                .iter()
                .zip(&tile_of)
                .filter(|(new, old)| new == old)
                .count();
            assert_eq!(graph.staying, staying as f64 / tiles.len() as f64);
        }
        assert!(nest.graph(Repair::Correct).unwrap().legal);
        assert_eq!(nest.is_always_legal().unwrap(), corrected == tile_of);
        illegal += usize::from(corrected != tile_of);

        let between =
            |pairs: Vec<(Id, Id)>| union(pairs.iter().map(|(a, b)| format!("{a:?} -> {b:?}")));
        let expected = [
            (Relation::RTile, between(edges.iter().cloned().collect())),
            (Relation::RCycle, between(r_cycle(&edges))),
            (
                Relation::RPlus,
                union(
                    paths
                        .iter()
                        .map(|(x, y)| format!("{} -> {}", names[*x], names[*y])),
                ),
            ),
            (
                Relation::TileVld,
                union(
                    corrected
                        .iter()
                        .zip(&names)
                        .map(|(id, name)| format!("{id:?} -> {name}")),
                ),
            ),
        ];
        for (relation, expected) in expected.into_iter().filter(|_| seed < 12) {
            let Ok(answer) = nest.relation(relation) else {
                continue;
            };
            exact += usize::from(answer.is_exact);
            assert!(
                !answer.is_exact || answer.relation.is_equal(&expected).unwrap(),
                "{relation:?}"
            );
            assert!(
                relation == Relation::TileVld || expected.is_subset(&answer.relation).unwrap(),
                "{relation:?}"
            );
        }
    }
    assert!(
        illegal >= 15 && exact >= 30,
        "{illegal} illegal tilings, {exact} exact relations"
    );
}

fn printed(options: &str, file: &str, expected: &str) {
    let answer = json(&format!("tiles {options}"), &data(file))["relations"][0].clone();
    let relation: UnionMap = answer["relation"].as_str().unwrap().parse().unwrap();
    assert!(
        answer["exact"] == true && relation.is_equal(&expected.parse().unwrap()).unwrap(),
        "{answer}"
    );
}

#[test]
fn relations_are_printed_with_symbolic_sizes() {
    let inside = "0 <= i < n and 0 <= j < m and 0 <= k";
    printed(
        "--power 3",
        "kernels/matmul.c",
        &format!("[n, m, p] -> {{ S0[i, j, k] -> S0[i, j, k + 3] : {inside} < p - 3 }}"),
    );
    printed(
        "--print r-plus",
        "kernels/matmul.c",
        &format!("[n, m, p] -> {{ S0[i, j, k] -> S0[i, j, l] : {inside} < l < p }}"),
    );
    let counts_down = "[n] -> { S1[i, j] -> [-i, j, 1] : 0 <= i < j < n }";
    printed(
        "--print common-space --statement S1",
        "kernels/rna_folding.c",
        counts_down,
    );
}

#[test]
fn an_illegal_tiling_is_shown_with_its_dependence() {
    let report = succeed("tiles --tile-size 2", &data("tiles/backward.toml"));
    assert!(
        report.contains("[0, 1] -> [0, 0], by the given dependence S[0, 2] -> S[1, 1]"),
        "{report}"
    );
    let skewed = json(
        "tiles --tile-map '{ S[i, j] -> [floor(i/2), floor((i + j)/2)] }'",
        &data("tiles/backward.toml"),
    );
    assert!(
        skewed["legal"] == true && skewed["slices"] == 7 && skewed["critical_path"] == 2,
        "{skewed}"
    );
    assert!(
        refusal("tiles --statement Q", &data("tiles/backward.toml"))
            .contains("no statement named `Q`")
    );
    assert!(
        refusal(
            "tiles --tile-map '{ S[i, j] -> [i] : j > 0 }'",
            &data("tiles/backward.toml")
        )
        .contains("no tile")
    );
}

#[test]
fn corrected_tiles_give_the_originals_bits() {
    for name in [
        "rna_folding",
        "matrix_chain",
        "local_alignment",
        "gauss_seidel",
        "jacobi_1d",
        "jacobi_2d",
    ] {
        let file = data(&format!("kernels/{name}.c"));
        let options = "--tiling closure --tile-size 8";
        let region = json(&format!("explain {options}"), &file)["regions"][0].clone();
        assert!(
            region["method"] == "closure" && region["budget_exceeded"] == false,
            "{name}: {region}"
        );
        succeed(&format!("run --threads 3 {options}"), &file);
    }
}

#[test]
fn threads_share_levels_slices_and_other_shapes() {
    let kernel = |body: &str| {
        let array = "[arrays.A]\nextent = \"{ A[i, j] : 0 <= i, j < 20 }\"\ninit = \"i + 3 * j\"";
        scratch(
            "nest.toml",
            format!(
                "{array}\n[[statements]]\ndomain = \"{{ S[i, j] : 1 <= i, j < 19 }}\"\nbody = \"{body}\""
            ),
        )
    };
    let cases = [
        (
            "A[i][j] += 0.5 * A[i - 1][j + 1] + A[i][j - 1];",
            "--tile-size 4 --parallelism free",
            "levels of the free schedule",
        ),
        (
            "A[i][j] += 0.5 * A[i - 1][j + 1];",
            "--tile-size 4 --parallelism slices",
            "threads share slices",
        ),
        (
            "A[i][j] += 0.5 * A[i - 1][j - 1] + A[i][j - 1];",
            "--tile-size 4 --shape parallelogram",
            "legal as they are",
        ),
        (
            "A[i][j] += A[i - 1][j + 1];",
            "--tile-map '{ S[i, j] -> [floor(i/3), floor(j/5)] }'",
            "the given tiles, corrected",
        ),
    ];
    for (body, options, words) in cases {
        let file = kernel(body);
        let region = json(&format!("explain {options}"), &file.path)["regions"][0].clone();
        let reasons = region["reasons"].to_string();
        assert!(
            reasons.contains(words) && !reasons.contains("no closed form"),
            "{options}: {reasons}"
        );
        assert!(
            region["loops"].to_string().contains("parallel"),
            "{options}: {region}"
        );
        succeed(&format!("run --threads 3 {options} -- --print"), &file.path);
    }
}
