//! The counts agree with what can be worked out on paper.

use super::{Case, JACOBI, PRODUCT};
use crate::{Residence, lower_bound};

fn sizes(side: i64) -> Vec<(String, i64)> {
    vec![("N".to_owned(), side), ("T".to_owned(), 4)]
}

#[test]
fn a_stencil_sends_one_element_to_each_neighbour_in_each_sweep() {
    let distributed = Case::new(JACOBI, &["x[block]"])
        .with_plain_phases()
        .distributed();
    let volume = distributed.volume(3, &sizes(12)).unwrap();
    assert_eq!(volume.needed, [[0, 8, 0], [8, 0, 8], [0, 8, 0]]);
    assert_eq!(volume.sent, volume.needed);
    assert_eq!(volume.bytes, 32 * 8);

    let rounds = distributed.rounds(3, &sizes(12)).unwrap();
    assert_eq!(rounds.len(), 8);
    for round in rounds {
        assert_eq!(round.0, [(0, 1, 8), (1, 0, 8), (1, 2, 8), (2, 1, 8)]);
    }
    // Four elements of each vector, and one of each neighbour's.
    assert_eq!(distributed.memory(3, &sizes(12)).unwrap(), [80, 96, 80]);
}

#[test]
fn rank_zero_is_not_sent_the_inputs_that_it_has() {
    let mut case = Case::new(JACOBI, &["x[block]"]).with_plain_phases();
    case.residence = Residence::RankZero;
    let volume = case.distributed().volume(2, &sizes(12)).unwrap();
    assert_eq!(volume.sent, [[0, 8], [7, 0]]);
    assert_eq!(volume.gathered, 10);
}

#[test]
fn a_product_on_a_plane_moves_each_block_along_its_row_or_column() {
    let case = Case::new(
        PRODUCT,
        &["C[block, block]", "A[block, block]", "B[block, block]"],
    );
    let distributed = case.distributed();
    let block = 512 * 512;
    let volume = distributed.volume(4, &sizes(1024)).unwrap();
    assert_eq!(volume.sent[0], [0, block, block, 0]);
    let memory = distributed.memory(4, &sizes(1024)).unwrap();
    assert_eq!(memory, [8 * (3 * block + 4 * 512 * 256); 4]);

    // Each of 8 ranks has a cube of side 512, and owns an eighth of the three matrices.
    let bound = lower_bound(case.program.scop(), 8, &sizes(1024))
        .unwrap()
        .unwrap();
    assert_eq!(bound.round() as i64, 3 * block - 3 * block / 2);
}
