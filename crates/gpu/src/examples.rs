//! Tiny programs for the unit tests, and ways to look at their mappings.

use std::collections::BTreeMap;
use std::fmt::Write;

use itertools::Itertools;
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
        Example::read(kernel_file(statements))
    }

    /// The statements in the order of `times`, a map from instances to times.
    pub fn ordered(times: &str, statements: &[(String, String)]) -> Example {
        let rest = kernel_file(statements);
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

/// A kernel file that declares each array that the bodies name, which start with a capital.
fn kernel_file(statements: &[(impl AsRef<str>, impl AsRef<str>)]) -> String {
    let mut text = "params = { N = 16 }\n".to_owned();
    let mut ranks = BTreeMap::<String, usize>::new();
    for (domain, body) in statements {
        let domain = domain.as_ref();
        let body = body.as_ref();
        writeln!(text, "[[statements]]\ndomain = \"[N] -> {{ {domain} }}\"").unwrap();
        writeln!(text, "body = \"{body}\"").unwrap();
        ranks.extend(references(body));
    }
    for (name, rank) in ranks {
        let subscripts = (0..rank).map(|number| format!("e{number}")).collect_vec();
        let bounds = subscripts
            .iter()
            .map(|name| format!("0 <= {name} <= N"))
            .join(" and ");
        let bounds = if rank == 0 { "true" } else { &bounds };
        let extent = format!("[N] -> {{ {name}[{}] : {bounds} }}", subscripts.join(", "));
        writeln!(text, "[arrays.{name}]\nextent = \"{extent}\"").unwrap();
    }
    text
}

/// The name and the number of subscripts of each reference to an array.
fn references(body: &str) -> Vec<(String, usize)> {
    // With its subscripts emptied, a reference is one word, such as `A[][]`.
    let mut emptied = String::new();
    let mut is_in_subscript = false;
    for character in body.chars() {
        is_in_subscript &= character != ']';
        if !is_in_subscript {
            emptied.push(character);
        }
        is_in_subscript |= character == '[';
    }
    let mut references = Vec::new();
    for word in emptied.split([' ', '(', ')', ',', ';']) {
        if word.starts_with(char::is_uppercase) {
            references.push((word.replace("[]", ""), word.matches('[').count()));
        }
    }
    references
}

#[track_caller]
pub fn assert_same_set(found: &Set, expected: &str) {
    let expected: Set = expected.parse().unwrap();
    assert!(
        found.is_equal(&expected).unwrap(),
        "{found} is not {expected}"
    );
}
