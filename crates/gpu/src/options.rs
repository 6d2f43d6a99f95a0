//! What the caller asks for, and what every device promises.

use tilewright_model::Scop;
use tilewright_tiling as tiling;

/// The shared memory of a block. OpenCL promises this much of every device, and CUDA more.
pub const SHARED_BYTES: i64 = 32 << 10;

/// The most threads of a block along x, y and z.
const MOST_ALONG_AXIS: [u32; 3] = [1024, 1024, 64];
const MOST_THREADS: u32 = 1024;

#[derive(Debug, Clone)]
pub struct Options<'a> {
    /// The tile sizes in it apply to a kernel's parallel loops, and then to its sequential loop.
    pub tiling: &'a tiling::Options,
    /// The threads of a block along x, y and z. Empty to choose them.
    pub block: &'a [u32],
    /// Whether loops may be skewed and index sets split, to find parallelism.
    pub may_reorder: bool,
    /// Whether data may move to shared memory and registers.
    pub may_stage: bool,
    /// Whether the program is one phase of a larger one. Its temporaries then outlive it, and it
    /// runs on the device even if no loop is parallel.
    pub is_phase: bool,
}

/// What the passes read and never change.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub scop: &'a Scop,
    pub options: &'a Options<'a>,
}

impl Options<'_> {
    /// The threads of a block along x, y and z, for a kernel with `axes` parallel loops.
    ///
    /// The user's block wins over `default`. If the block has more axes than the kernel, their
    /// threads join the kernel's last axis: 32 x 8 becomes 256 for a kernel with one axis.
    pub(crate) fn block_threads(&self, axes: usize, default: &[u32]) -> [i64; 3] {
        let mut threads = [1; 3];
        if axes == 0 {
            return threads;
        }
        let wanted = if self.block.is_empty() {
            default
        } else {
            self.block
        };
        for (axis, count) in wanted.iter().enumerate() {
            threads[axis.min(axes - 1)] *= i64::from(*count);
        }
        threads
    }
}

/// Whether CUDA allows a block with these numbers of threads along x, y and z.
pub fn is_block(threads: &[u32]) -> bool {
    let mut axes = threads.iter().zip(MOST_ALONG_AXIS);
    threads.len() <= MOST_ALONG_AXIS.len()
        && axes.all(|(count, most)| (1..=most).contains(count))
        && threads.iter().product::<u32>() <= MOST_THREADS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_bounded_along_each_axis_and_in_all() {
        assert!(is_block(&[32, 32]));
        for threads in [&[0][..], &[32, 33], &[1, 1, 65], &[1, 1, 1, 1]] {
            assert!(!is_block(threads), "{threads:?}");
        }
    }
}
