//! Generated programs print what their originals print.

mod common;

use common::*;
use tilewright::{Options, Target};
use tilewright_judge::differential::{Trial, original_output};
use tilewright_judge::random::{self, Variety};

const STRICT: [&str; 4] = [
    "-DTILEWRIGHT_STRICT",
    "-Wall",
    "-Werror",
    "-Wno-builtin-declaration-mismatch",
];

fn trial(target: Target, tile_sizes: &[u32], ranks: &[usize]) -> Trial {
    let mut options = Options::default();
    (options.target, options.tile_sizes) = (target, tile_sizes.to_vec());
    Trial {
        options,
        ranks: ranks.to_vec(),
        flags: STRICT.to_vec(),
    }
}

fn check_folder(folder: &str, first: usize, trials: &[Trial]) {
    for source in a_third(programs(folder), first) {
        let expected = original_output(&source).unwrap();
        for trial in trials {
            let context = format!("{} for {:?}", source.display(), trial.options.target);
            let warnings = trial
                .check(&source, &expected)
                .unwrap_or_else(|failure| panic!("{context}: {failure}"));
            let may_run_alone = trial.options.target == Target::Mpi && folder != "kernels";
            assert!(
                warnings
                    .iter()
                    .all(|it| may_run_alone && it.contains("size is not declared")),
                "{context}: {warnings:?}"
            );
        }
    }
}

#[test]
fn kernels_on_one_process() {
    check_folder(
        "kernels",
        0,
        &[
            trial(Target::OpenMp, &[], &[]),
            trial(Target::C, &[8, 5], &[]),
        ],
    );
}

#[test]
fn kernels_on_ranks() {
    check_folder("kernels", 1, &[trial(Target::Mpi, &[], &[3])]);
}

#[test]
fn ordinary_c_on_one_process() {
    check_folder("accept", 0, &[trial(Target::OpenMp, &[8], &[])]);
}

#[test]
fn ordinary_c_on_ranks() {
    check_folder("accept", 1, &[trial(Target::Mpi, &[], &[4])]);
}

#[test]
fn programs_that_once_went_wrong() {
    for source in programs("faults") {
        let expected = original_output(&source).unwrap();
        for target in [Target::C, Target::OpenMp, Target::Mpi] {
            let mut trial = trial(target, &[], &[3]);
            trial
                .flags
                .extend(["-Wno-unknown-pragmas", "-Wno-unused-but-set-variable"]);
            trial
                .check(&source, &expected)
                .unwrap_or_else(|failure| panic!("{} for {target:?}: {failure}", source.display()));
        }
    }
}

#[test]
fn loops_that_once_stalled_the_compiler() {
    for source in a_third(programs("hard"), 0) {
        let expected = original_output(&source).unwrap();
        for target in [Target::OpenMp, Target::Mpi] {
            let context = format!("{} for {target:?}", source.display());
            let warnings = trial(target, &[], &[3])
                .check(&source, &expected)
                .unwrap_or_else(|why| panic!("{context}: {why}"));
            assert!(
                warnings
                    .iter()
                    .all(|warning| !warning.contains("stays as it is")),
                "{context}: {warnings:?}"
            );
        }
    }
}

#[test]
fn look_alikes_get_no_reduction_clause_or_register_tile() {
    let source = data("accept/mixed_reductions.c");
    trial(Target::OpenMp, &[], &[])
        .check(&source, &original_output(&source).unwrap())
        .unwrap();
}

#[test]
fn a_cast_in_a_kernel_files_subscript_wraps() {
    let kernel = "params = { N = 300 }\n[arrays.A]\nextent = '[N] -> { A[i] : 0 <= i < N }'\n\
        [[statements]]\ndomain = '[N] -> { S[i] : 0 <= i < N }'\nbody = 'A[(unsigned char)i] = i;'\n";
    let explained = succeed("explain", &scratch("wrap.toml", kernel).path);
    assert!(!explained.contains("parallel"), "{explained}");
}

#[test]
fn awkward_c_keeps_its_result() {
    for name in [
        "broken_assumptions",
        "hidden_overlaps",
        "indirect_write",
        "overlapping_args",
        "while_loop",
    ] {
        let source = data(&format!("guard/{name}.c"));
        for target in [Target::OpenMp, Target::Mpi] {
            let lenient = Trial {
                flags: Vec::new(),
                ..trial(target, &[4], &[3])
            };
            lenient
                .check(&source, &original_output(&source).unwrap())
                .unwrap_or_else(|failure| panic!("{name}: {failure}"));
        }
    }
}

#[test]
fn strict_builds_make_a_fallback_fatal() {
    let failure = trial(Target::OpenMp, &[], &[])
        .check(&data("guard/overlapping_args.c"), "")
        .unwrap_err();
    assert!(
        failure.to_string().contains("its arrays overlap"),
        "{failure}"
    );
}

#[test]
fn regions_that_are_refused_stay_with_keep_going() {
    for target in [Target::OpenMp, Target::Mpi] {
        let source = data("guard/call_side_effect.c");
        let mut trial = trial(target, &[], &[2]);
        (trial.options.keep_going, trial.flags) = (true, Vec::new());
        let warnings = trial
            .check(&source, &original_output(&source).unwrap())
            .unwrap();
        assert!(
            matches!(&warnings[..], [only] if only.contains("stays as it is")),
            "{warnings:?}"
        );
    }
}

#[test]
fn grids_of_any_shape_and_order() {
    type Case<'a> = (&'a str, &'a [&'a str], Option<&'a str>, &'a [usize]);
    let cases: [Case; 4] = [
        (
            "matmul",
            &[
                "C[block,block]",
                "A[block,block] onto 2x3 col",
                "B[*,block]",
            ],
            Some("3x2"),
            &[6],
        ),
        (
            "jacobi_3d",
            &["U[block,block,block]", "V[block,block,block]"],
            None,
            &[1, 8],
        ),
        ("gauss_seidel", &["U[block,block]"], None, &[4]),
        ("contraction", &["R[*,block,*,*]"], None, &[9]),
    ];
    for (name, distributions, grid, ranks) in cases {
        let source = data(&format!("kernels/{name}.c"));
        let mut trial = trial(Target::Mpi, &[], ranks);
        trial.options.distributions = distributions.iter().map(|text| text.to_string()).collect();
        trial.options.grid = grid.map(String::from);
        trial.flags.push("-DTILEWRIGHT_MESSAGE_LIMIT=1000");
        let warnings = trial
            .check(&source, &original_output(&source).unwrap())
            .unwrap_or_else(|failure| panic!("{name}: {failure}"));
        assert!(warnings.is_empty(), "{warnings:?}");
    }
}

#[test]
fn random_programs() {
    // On 996 GCC 12 would drop a tile's function, and on 1041 isl leaves a value out of a message.
    let plain = [a_third(0..4, 0), vec![996, 1041]].concat().into_iter();
    let varied = a_third(4..16, 0).into_iter();
    let plain = plain.map(|seed| (seed, Variety::Plain));
    for (seed, variety) in plain.chain(varied.map(|seed| (seed, Variety::Varied))) {
        let outcome = random::check(seed, variety, &[Target::OpenMp, Target::Mpi]);
        let warnings = outcome
            .unwrap_or_else(|failure| panic!("seed {seed}: {failure}"))
            .warnings;
        assert!(
            warnings.iter().all(|warning| !warning.contains("verifier")),
            "{warnings:?}"
        );
    }
}
