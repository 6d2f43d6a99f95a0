//! The timeline of a run.

use itertools::Itertools;
use roxmltree::{Document, Node};

use crate::common::{data, scratch};
use crate::reading::{PROFILE, all, corners, field, fields, svg};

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
