//! The view of the tiles.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde_json::Value;

use crate::SWEEP;
use crate::browser::{Page, WIDTHS};
use crate::common::{data, json, scratch};
use crate::spy::{self, CLOSURE, DEEP_HALOS, DIAMONDS};

fn mark(instance: &str) -> String {
    format!("#space [data-name='{instance}']")
}

fn tiles(page: &mut Page, state: &str) -> String {
    page.each(&format!(".tile.{state}"), "it.dataset.tile")
        .into_iter()
        .sorted()
        .join(" ")
}

#[test]
fn the_pointer_pins_and_the_player_steps() {
    let file = scratch("sweep.c", SWEEP);
    let mut page = Page::report(&file.path, "--tile-size 2,4 --param steps=4 --param n=12");
    for width in WIDTHS {
        page.open(width, "");
        page.click("nav a[href='#view=tiles']");
        assert!(page.texts("#space .heading")[0].contains("for openmp"));
        page.select("tiles", "original");
        assert_eq!(page.texts("#space .instance").len(), 40);
        assert_eq!(
            page.each("[name=step], [name=play]", "it.disabled"),
            ["true", "true"]
        );

        page.hover(&mark("S0[1, 3]"));
        assert_eq!(
            page.texts("#card h3, #card dt, #card dd"),
            ["S0[1, 3]", "tile", "0,0"]
        );
        page.click(&mark("S0[1, 3]"));
        page.hover(&mark("S0[2, 9]"));
        assert_eq!(
            page.sorted("#card .before a"),
            ["S0[0, 3]", "S0[0, 4]", "S0[1, 2]"]
        );
        assert_eq!(
            page.sorted("#card .after a"),
            ["S0[1, 4]", "S0[2, 2]", "S0[2, 3]"]
        );
        assert_eq!(
            page.each("#card .illegal", "it.parentNode.firstChild.textContent"),
            ["S0[0, 4]"]
        );
        assert_eq!(
            [".overlay g", ".overlay .illegal"].map(|arrows| page.texts(arrows).len()),
            [6, 1]
        );

        page.select("repair", "correct");
        let moved = page
            .each("#space .moved", "it.dataset.name")
            .into_iter()
            .sorted();
        assert_eq!(
            moved.collect_vec(),
            ["S0[1, 3]", "S0[1, 7]", "S0[3, 3]", "S0[3, 7]"]
        );
        assert_eq!(
            page.texts("#card dt, #card dd"),
            ["tile", "0,1", "moved from", "0,0", "level", "1"]
        );
        assert!(page.texts("#tiles .illegal").is_empty());

        page.click("#card dd a");
        assert_eq!(
            [tiles(&mut page, "before"), tiles(&mut page, "pinned")],
            ["0,0", "0,1"]
        );
        page.click("#graph [data-tile='1,1']");
        assert_eq!(
            page.texts("#card .before a"),
            ["tile 0,1", "tile 0,2", "tile 1,0"]
        );

        for running in ["0,0", "0,1", "0,2 1,0"] {
            page.click("[name=forward]");
            assert_eq!(tiles(&mut page, "running"), running);
        }
        assert_eq!(
            [tiles(&mut page, "done"), tiles(&mut page, "waiting")],
            ["0,0 0,1", "1,1 1,2"]
        );
        page.click("[name=back]");
        assert_eq!(tiles(&mut page, "running"), "0,1");
        page.click("[name=play]");
        page.wait_until("document.querySelector('[name=play]').textContent === 'Play'");
        assert_eq!(
            [tiles(&mut page, "running"), tiles(&mut page, "waiting")],
            ["1,2", ""]
        );
        page.assert_restored_by_its_address("#space > svg, #card, #graph > svg");
    }
    page.assert_quiet();
}

#[test]
fn the_keyboard_does_all_that_the_pointer_does() {
    let file = scratch("sweep.c", SWEEP);
    let mut page = Page::report(
        &file.path,
        "--tile-size 2,4 --param steps=4 --param n=12 --repair correct",
    );
    for width in WIDTHS {
        page.open(width, "");
        page.tab_to("nav a[href='#view=tiles']");
        page.press("Enter");
        page.tab_to("[name='side.0']");
        page.press("ArrowUp");
        assert!(page.texts("#space .heading")[0].contains("3 × 4"));
        page.press("ArrowDown");
        page.tab_to("[name=step]");
        page.press("ArrowRight");
        assert_eq!(tiles(&mut page, "running"), "0,0");
        page.press("ArrowLeft");
        page.tab_to("#space > svg");
        for key in ["ArrowUp", "ArrowUp", "ArrowRight", "Enter"] {
            page.press(key);
        }
        assert_eq!(page.texts("#card h3"), ["S0[1, 2]"]);
        assert_eq!(page.texts(".overlay circle").len(), 1);
        page.tab_to("#card dd a");
        page.press("Enter");
        assert_eq!(tiles(&mut page, "pinned"), "0,0");
        page.press("Escape");
        assert_eq!(tiles(&mut page, "pinned"), "");
    }
    page.assert_quiet();
}

#[test]
fn chosen_tiles_are_those_of_the_tiles_command() {
    let file = data("kernels/rna_folding.c");
    let mut page = Page::report(&file, "--param n=8 --tiling none");
    page.open(WIDTHS[0], "view=tiles&tiles=original");
    let id = |value: &Value| value.as_array().unwrap().iter().join(",");
    for (sides, shape, repair) in [
        ("3,3,3", "rectangle", "none"),
        ("2,4,3", "rectangle", "correct"),
        ("2,3,2", "from-bound", "merge"),
        ("3,2,4", "parallelogram", "none"),
        ("3,2,4", "parallelogram", "correct"),
    ] {
        for (depth, side) in sides.split(',').enumerate() {
            page.select(&format!("side.{depth}"), side);
        }
        page.select("shape", shape);
        page.select("repair", repair);
        let expected = json(
            &format!("tiles --param n=8 --tile-size {sides} --shape {shape} --repair {repair}"),
            &file,
        );
        let list = |key: &str| expected[key].as_array().unwrap().iter();
        let pairs = |key, from: usize| {
            list(key)
                .map(|it| format!("{} {}", id(&it[from]), id(&it[1 - from])))
                .sorted()
                .collect_vec()
        };
        let mut edges = |class: &str| {
            page.each(class, "it.dataset.from + ' ' + it.dataset.to")
                .into_iter()
                .sorted()
                .collect_vec()
        };
        assert_eq!(edges("#graph .edge"), pairs("r_tile", 0));
        assert_eq!(edges("#graph .edge.cycle"), pairs("r_cycle", 1));
        let levels = page.each("#graph .node", "it.dataset.level");
        for (level, tile) in levels.iter().zip_eq(list("tiles")) {
            assert!(tile["level"].is_null() || level.parse::<u64>().ok() == tile["level"].as_u64());
        }
    }
    page.assert_quiet();
}

#[test]
fn any_loops_are_the_axes_and_the_others_are_sliced() {
    let mut page = Page::report(
        &data("kernels/jacobi_3d.c"),
        "--tiling none --original --at n=6,steps=2",
    );
    let names = |page: &mut Page| {
        page.each("#space .instance", "it.dataset.name")
            .into_iter()
            .sorted()
            .collect_vec()
    };
    for width in WIDTHS {
        page.open(width, "view=tiles");
        for (control, value) in [
            ("statement", "S1"),
            ("across", "k"),
            ("up", "i"),
            ("slice.t", "1"),
            ("slice.j", "3"),
            ("window.k", "2..3"),
        ] {
            page.select(control, value);
        }
        let plane = (1..=4).cartesian_product(2..=3);
        assert_eq!(
            names(&mut page),
            plane
                .map(|(i, k)| format!("S1[1, {i}, 3, {k}]"))
                .collect_vec()
        );
        page.select("floors", "j");
        assert_eq!(names(&mut page).len(), 4 * 4 * 2);
        page.select("size.n", "5");
        assert_eq!(names(&mut page).len(), 3 * 3 * 2);
        page.select("colour", "statement");
        page.select("arrows", "none");
        assert!(page.texts("#space .dependence").is_empty());
        page.assert_restored_by_its_address("#space > svg");
        page.select("points", "no");
        assert!(names(&mut page).is_empty());
    }
    page.open(
        WIDTHS[0],
        "view=tiles&region=9&up=z&slice.t=x&window.k=9..-9&pin=S0[1]&step=1e9&size.n=0&side.0=-1",
    );
    assert_eq!(page.texts("[name=status]"), ["nothing in view"]);
    page.assert_quiet();
}

#[test]
fn the_tiles_and_ranks_on_the_page_are_those_that_run() {
    let source = spy::program();
    for case in [DIAMONDS, CLOSURE, DEEP_HALOS] {
        let run = case.run(&source.path);
        let mut page = Page::report(&source.path, &case.drawn_in_window());
        page.open(WIDTHS[0], "view=tiles");
        let mut drawn = BTreeMap::<(usize, String), BTreeSet<String>>::new();
        for line in page.each("#space .instance", "[it.dataset.name, it.parentNode.dataset.tile, it.parentNode.dataset.rank ?? 0].join('|')") {
            let (name, tiles, ranks) = line.split('|').collect_tuple().unwrap();
            for (tile, rank) in tiles.split(' ').zip_eq(ranks.split(' ')) {
                drawn.entry((rank.parse().unwrap(), tile.to_owned())).or_default().insert(name.to_owned());
            }
        }
        let drawn = drawn
            .into_iter()
            .map(|((rank, _), instances)| (rank, instances));
        assert_eq!(
            drawn.sorted().collect_vec(),
            run.tiles.into_iter().sorted().collect_vec()
        );
        if case.ranks > 1 {
            page.click("nav a[href='#view=ranks']");
            let mut owners = BTreeMap::new();
            for block in page.each(
                "#owners [data-array=U] .block",
                "it.dataset.cells + '..' + it.dataset.rank",
            ) {
                let (first, last, rank) = block
                    .split("..")
                    .map(|number| number.parse::<usize>().unwrap())
                    .collect_tuple()
                    .unwrap();
                owners.extend((first..=last).map(|i| (i, rank)));
            }
            assert_eq!(
                (1..case.n - 1).map(|i| owners[&i]).collect_vec(),
                run.owners
            );
            page.click("nav a[href='#view=plan']");
            assert!(page.texts(".schedule")[0].contains("deep halos"));
        }
        page.assert_quiet();
    }
}

#[test]
fn large_tiles_are_sampled_and_can_be_zoomed_into() {
    let mut page = Page::report(&data("kernels/jacobi_1d.c"), "");
    for width in WIDTHS {
        page.open(width, "view=tiles");
        assert!(page.texts("#space .heading")[0].contains("method diamond"));
        assert!(page.texts("#space .instance").is_empty() && page.texts("#space .tile").len() > 9);
        page.click("#space .body");
        let pinned = page.texts("#card h3");
        assert_eq!(page.texts("#card .before a").len(), 4);
        page.click("#card a[href*='window']");
        assert_eq!(page.texts("#card h3"), pinned);
        assert_eq!(page.texts("#space .instance").len(), 2 * 17 * 17);
        assert_eq!(page.texts(".overlay .before").len(), 4);
        page.click("#about a");
        page.click("#card dd a");
        // A diamond waits for the two beside it, and for the one below.
        assert_eq!(page.texts("#card .before a").len(), 3);

        let svg = String::from_utf8(page.download("#space [name=svg]")).unwrap();
        let saved = roxmltree::Document::parse(&svg).unwrap();
        assert_eq!(
            saved
                .descendants()
                .filter(|it| it.attribute("class") == Some("tile pinned"))
                .count(),
            1
        );
        assert_eq!(&page.download("#graph [name=png]")[1..4], b"PNG");
    }
    page.run_commands(&data("kernels"), "");
    page.assert_quiet();
}
