use super::*;
use crate::testing::{assert_map, assert_set, function, map, set};

const S: StatementId = StatementId(0);
const T: StatementId = StatementId(1);

/// All of `S[i]`, and then all of `T[i]`.
fn two_nests() -> Tree {
    let first = Tree::alone(S, &set("S[i] : 0 <= i < n")).unwrap();
    let second = Tree::alone(T, &set("T[i] : 0 <= i < n")).unwrap();
    Tree::sequence([first, second])
}

fn two_nests_ordered_by(time_of_s: &str, time_of_t: &str) -> Tree {
    let times = [
        (S, vec![function(time_of_s)]),
        (T, vec![function(time_of_t)]),
    ];
    two_nests().ordered_by(&times.into()).unwrap()
}

#[test]
fn sequences_do_not_nest() {
    let tree = Tree::sequence([two_nests(), Tree::sequence([]), two_nests()]);
    assert_eq!(tree.children().len(), 4);
    assert_eq!(tree.statements(), [S, T]);
}

#[test]
fn a_loop_goes_with_its_last_leaf() {
    assert!(matches!(two_nests().only(&[T]).unwrap(), Tree::Loop(..)));
    let nothing = two_nests().only(&[]).unwrap();
    assert!(nothing.is_empty());
    assert_eq!(nothing.depth(), 0);
}

#[test]
fn constant_times_make_a_sequence() {
    let tree = two_nests_ordered_by("S[i] -> [1]", "T[i] -> [0]");
    assert_eq!(tree.statements(), [T, S]);
    assert_eq!(tree.depth(), 1);
}

#[test]
fn the_shared_loop_decides_first_and_the_sequence_breaks_ties() {
    let fused = two_nests_ordered_by("S[i] -> [i]", "T[i] -> [i]");
    let paths = fused.paths();

    let forward = paths[0].before(&paths[1], &map("S[i] -> T[j]")).unwrap();
    assert_eq!(forward.len(), 2);
    assert_map(&forward[0], "S[i] -> T[j] : i < j");
    assert_map(&forward[1], "S[i] -> T[i]");

    let backward = paths[1].before(&paths[0], &map("T[j] -> S[i]")).unwrap();
    assert_eq!(backward.len(), 1);
    assert_map(&backward[0], "T[j] -> S[i] : j < i");
}

#[test]
fn a_loop_that_is_tiled_twice_counts_once() {
    let nest = two_nests().only(&[S]).unwrap();
    let points = nest.paths()[0].loops().next().unwrap().clone();
    let tiles = [points.tiles(64).unwrap(), points.tiles(8).unwrap()];
    let tile_numbers = nest.leaves()[0]
        .iterations(&tiles[1..])
        .unwrap()
        .range()
        .unwrap();
    assert_set(&tile_numbers, "[t] : 0 <= 8t < n");
    let tiled = Tree::nest(tiles, nest);
    assert_eq!((tiled.depth(), tiled.tiled_depth()), (3, 1));
}
