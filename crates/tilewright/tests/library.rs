mod common;

use common::data;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tilewright::isl::{Map, Polynomial, PwAff, Schedule, Set, UnionMap};
use tilewright::stages::Program;
use tilewright::{ErrorKind, Options, Target, Tiling};

fn through_json<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

#[test]
fn isl_objects_round_trip() {
    let set: Set = "[N] -> { S[i] : exists k : i = 3k and 0 <= i < N }"
        .parse()
        .unwrap();
    assert!(through_json(&set).is_equal(&set).unwrap());
    let map: Map = "{ S[i] -> [T[i % 2] -> [floor(i/4)]] }".parse().unwrap();
    assert!(through_json(&map).is_equal(&map).unwrap());
    let function: PwAff = "[m] -> { [i] -> [(max(i, m) % 5)] }".parse().unwrap();
    assert!(through_json(&function).is_equal(&function).unwrap());
    let polynomial: Polynomial = "[n] -> { [i] -> 1/2 * i * n : i > 0 }".parse().unwrap();
    assert!(
        through_json(&polynomial)
            .is_obviously_equal(&polynomial)
            .unwrap()
    );
    let tree: Schedule =
        "domain: \"{ S[i] : 0 <= i < 4 }\"\nchild:\n  schedule: \"[{ S[i] -> [(-i)] }]\""
            .parse()
            .unwrap();
    assert!(
        through_json(&tree)
            .to_map()
            .unwrap()
            .is_equal(&tree.to_map().unwrap())
            .unwrap()
    );
    assert!(serde_json::from_str::<Set>("\"{ [i] : }}\"").is_err());
}

#[test]
fn a_program_that_went_through_serde_compiles_to_the_same_c() {
    let files = [
        "kernels/lu.c",
        "accept/two_regions.c",
        "accept/names_reserved.c",
        "accept/sparse_rows.c",
        "datasets/data_5.toml",
    ];
    for (file, target) in files.into_iter().zip([
        Target::OpenMp,
        Target::Mpi,
        Target::C,
        Target::OpenMp,
        Target::Mpi,
    ]) {
        let mut options = Options::default();
        (options.target, options.tiling) = (target, Tiling::None);
        let copy = through_json(&Program::read(data(file), &options).unwrap());
        let staged = copy.plan(&options).unwrap().emit().unwrap();
        let direct = tilewright::compile(data(file), &options).unwrap();
        assert_eq!(
            common::text(&staged.code),
            common::text(&direct.code),
            "{file}"
        );
    }
}

#[test]
fn a_plans_schedule_keeps_every_dependence_and_can_be_applied_again() {
    let mut options = Options::default();
    (options.tiling, options.tile_sizes) = (Tiling::Affine, vec![8]);
    let program = Program::read(data("kernels/jacobi_1d.c"), &options).unwrap();
    let region = program.regions()[0];
    let schedule = program
        .plan(&options)
        .unwrap()
        .schedules()
        .unwrap()
        .remove(0);
    assert!(
        schedule
            .domain()
            .unwrap()
            .is_equal(&region.instances().unwrap())
            .unwrap()
    );
    assert!(
        region
            .dependences()
            .unwrap()
            .is_subset(&schedule.lex_lt(&schedule).unwrap())
            .unwrap()
    );

    let before = |order: &UnionMap| order.lex_lt(order).unwrap();
    let reordered = program.reorder(0, &schedule).unwrap().regions()[0]
        .order()
        .unwrap();
    assert!(before(&reordered).is_equal(&before(&schedule)).unwrap());
    assert!(
        !before(&reordered)
            .is_equal(&before(&region.order().unwrap()))
            .unwrap()
    );
    assert_eq!(
        program.reorder(1, &schedule).unwrap_err().kind(),
        ErrorKind::Invalid
    );
}
