//! Tiny programs for the unit tests, and ways to look at their mappings.

use tilewright_formats::examples::kernel_file;
use tilewright_isl::Set;
use tilewright_model::verify::Program;
use tilewright_model::{Result, Scop, Source};
use tilewright_tiling::{self as tiling, Rationale};

use crate::summary::KernelSummary;
use crate::{Kernel, Mapping, Options, Points, Shape};

pub const LINE: &str = "S[i] : 1 <= i < N";
pub const SQUARE: &str = "S[i, j] : 1 <= i < N and 1 <= j < N";

/// A program on doubles, with options that a test may change.
pub struct Example {
    pub scop: Scop,
    pub tiling: tiling::Options,
}

impl Example {
    /// The statements, each a domain and a body, one after the other. The only size is `N`.
    pub fn new(statements: &[(&str, &str)]) -> Example {
        Example::read(kernel_file("double", statements))
    }

    /// The statements in the order of `times`, a map from instances to times.
    pub fn ordered(times: &str, statements: &[(String, String)]) -> Example {
        let rest = kernel_file("double", statements);
        Example::read(format!("order = \"[N] -> {{ {times} }}\"\n{rest}"))
    }

    fn read(kernel_file: String) -> Example {
        let source = Source::new("example.toml".to_owned(), kernel_file.into());
        let scop = tilewright_formats::read_kernel(&source, &[]).unwrap().scop;
        let tiling = tiling::Options {
            is_one_process: false,
            ..tiling::Options::default()
        };
        Example { scop, tiling }
    }

    /// The mapping, which the verifier has passed.
    pub fn map(&self) -> Result<Mapping> {
        let options = Options {
            tiling: &self.tiling,
            block: &[],
            may_reorder: true,
            may_stage: true,
            is_phase: false,
        };
        let program = Program::original(self.scop.clone());
        crate::map(&program, &options, &mut Rationale::default())
    }

    pub fn kernels(&self) -> Vec<KernelSummary> {
        self.map().unwrap().summary().unwrap().kernels
    }

    pub fn first_kernel(&self) -> Kernel {
        self.map().unwrap().kernels()[0].clone()
    }

    /// The first kernel, which must be a kernel of points.
    pub fn points(&self) -> Points {
        match self.first_kernel().shape {
            Shape::Points(points) => points,
            Shape::Product(_) => panic!("the kernel is a product"),
        }
    }
}

#[track_caller]
pub fn assert_same_set(found: &Set, expected: &str) {
    let expected: Set = expected.parse().unwrap();
    assert!(
        found.is_equal(&expected).unwrap(),
        "{found} is not {expected}"
    );
}
