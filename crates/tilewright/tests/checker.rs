//! `--verify` passes right code, and fails code with a fault.

mod common;

use common::*;
use tilewright::{Options, Target};
use tilewright_judge::differential::Trial;
use tilewright_judge::mutants::{self, Fault, Search};

fn verified(options: &str, file: &str) -> String {
    let output = tilewright(
        &format!("compile --verify {options} -o /dev/null"),
        &data(file),
    );
    let said = text(&output.stderr);
    assert!(output.status.success(), "{file} {options}: {said}");
    assert!(said.contains("note: verified on tags"), "{said}");
    said
}

/// The checker's complaint about a mutant with this fault that changes the real program's result.
fn complaint(kernel: &str, target: Target, fault: Fault) -> String {
    let mut options = Options::default();
    options.target = target;
    let trial = Trial {
        options,
        ranks: vec![4],
        flags: vec!["-DTILEWRIGHT_STRICT"],
    };
    let search = Search {
        faults: &[fault],
        seeds: 0..12,
        wanted: 1,
    };
    let mut found = mutants::find(&data(kernel), &trial, &search).unwrap();
    let mutant = found.mutants.pop().expect("no mutant changes the result");
    mutant.complaint.expect("the checker misses the fault")
}

#[test]
fn a_lost_message_is_caught() {
    let said = complaint("kernels/jacobi_1d.c", Target::Mpi, Fault::LostMessage);
    assert!(
        said.contains("the generated code is wrong: on rank"),
        "{said}"
    );
}

#[test]
fn a_halo_one_short_is_caught() {
    let said = complaint("kernels/jacobi_1d.c", Target::Mpi, Fault::ShortRange);
    assert!(
        said.contains("the generated code is wrong: on rank"),
        "{said}"
    );
}

#[test]
fn a_missing_barrier_is_caught() {
    let said = complaint("kernels/matmul.c", Target::OpenCl, Fault::MissingBarrier);
    assert!(said.contains("the generated code is wrong"), "{said}");
}

#[test]
fn a_wrong_packing_stride_is_caught() {
    let said = complaint("kernels/matmul.c", Target::OpenMp, Fault::PackingStride);
    assert!(said.contains("the generated code is wrong"), "{said}");
}

#[test]
fn a_maximum_that_reads_another_element_than_it_writes_is_caught() {
    let mut options = Options::default();
    options.target = Target::Mpi;
    let trial = Trial {
        options,
        ranks: vec![4],
        flags: vec!["-DTILEWRIGHT_STRICT"],
    };
    let search = Search {
        faults: &Fault::ALL,
        seeds: 816..817,
        wanted: 1,
    };
    let found = mutants::find(&data("kernels/local_alignment.c"), &trial, &search).unwrap();
    let said = found.mutants[0].complaint.clone().unwrap_or_default();
    assert!(
        said.contains("updates one element from the value of another"),
        "{said}"
    );
}

#[test]
fn right_code_passes_on_each_target() {
    for target in ["c", "openmp", "mpi", "opencl"] {
        verified(&format!("--target {target}"), "kernels/lu.c");
    }
}

#[test]
fn reordered_sums_pass() {
    for target in ["openmp", "mpi", "opencl"] {
        verified(
            &format!("--target {target} --reassociate"),
            "accept/reductions.c",
        );
    }
}

#[test]
fn the_note_names_each_region_and_what_was_run() {
    let said = verified("--target mpi", "accept/two_regions.c");
    assert_eq!(said.matches("verified on tags").count(), 2, "{said}");
    let said = verified("--ranks 3 --param N=30", "datasets/matmul.toml");
    assert!(
        said.contains("N = 30, 3 ranks") && !said.contains("2 ranks"),
        "{said}"
    );
}

#[test]
fn cyclic_layouts_and_schedules_by_hand_pass() {
    verified(
        "--target mpi --distribute 'A[cyclic(2),cyclic]'",
        "kernels/lu.c",
    );
    verified("--target mpi", "datasets/data_6.toml");
}

#[test]
fn a_region_that_is_too_large_is_refused() {
    let file = scratch(
        "large.c",
        "double A[9000][9000];\nvoid f(void) {\n#pragma scop\n\
         for (int i = 0; i < 9000; i++) for (int j = 0; j < 9000; j++) A[i][j] += 1;\n\
         #pragma endscop\n}\n",
    );
    let said = refusal("compile --verify", &file.path);
    assert!(said.contains("--verify cannot check this region"), "{said}");
}
