//! Tiny programs for the unit tests, and ways to look at what a pass makes of them.

use itertools::Itertools;
use tilewright_formats::examples::kernel_file;
use tilewright_isl::{Map, Set};
use tilewright_model::verify::Program;
use tilewright_model::{ArrayId, Loop, Mode, Reordering, Role, Scop, Source, Tree};

use crate::constraints::Constraints;
use crate::options::{Input, Options};
use crate::place::Place;

pub const LINE: &str = "S[i] : 1 <= i < N";
pub const SQUARE: &str = "S[i, j] : 1 <= i < N and 1 <= j < N";
pub const CUBE: &str = "S[i, j, k] : 0 <= i < N and 0 <= j < N and 0 <= k < N";

/// A program with options that a test may change.
pub struct Example {
    pub scop: Scop,
    pub options: Options,
}

/// Both loops carry a dependence, and they are permutable.
pub fn recurrence() -> Example {
    Example::new(&[(SQUARE, "A[i][j] = A[i - 1][j] + A[i][j - 1];")])
}

/// A stencil with `i` as its time. Its loops are permutable only after skewing.
pub fn stencil() -> Example {
    Example::new(&[(SQUARE, "A[i][j] = A[i - 1][j - 1] + A[i - 1][j + 1];")])
}

/// No dependences at all.
pub fn copy() -> Example {
    Example::new(&[(SQUARE, "A[i][j] = B[i][j];")])
}

pub fn matrix_product() -> Example {
    Example::new(&[(CUBE, "C[i][j] += A[i][k] * B[k][j];")])
}

pub fn floyd_warshall() -> Example {
    let domain = "S[k, i, j] : 0 <= k < N and 0 <= i < N and 0 <= j < N";
    Example::new(&[(domain, "A[i][j] = min(A[i][j], A[i][k] + A[k][j]);")])
}

/// A time loop around `count` loops, each of which reads what the one before it wrote.
pub fn chain_of_stencils(count: usize) -> Example {
    let mut statements = Vec::new();
    let mut times = Vec::new();
    for number in 0..count {
        let next = (number + 1) % count;
        let domain = format!("S{number}[t, i] : 0 <= t < N and 1 <= i < N");
        let body = format!("A{next}[i] = A{number}[i - 1] + A{number}[i + 1];");
        statements.push((domain, body));
        times.push(format!("S{number}[t, i] -> [t, {number}, i]"));
    }
    Example::ordered(&times.join("; "), &statements)
}

impl Example {
    /// The statements, each a domain and a body, one after the other. The only size is `N`.
    pub fn new(statements: &[(&str, &str)]) -> Example {
        Example::of_type("double", statements)
    }

    pub fn of_type(element: &str, statements: &[(&str, &str)]) -> Example {
        Example::read(&kernel_file(element, statements))
    }

    /// The statements in the order of `times`, a map from instances to times.
    pub fn ordered(times: &str, statements: &[(impl AsRef<str>, impl AsRef<str>)]) -> Example {
        let rest = kernel_file("double", statements);
        Example::read(&format!("order = \"[N] -> {{ {times} }}\"\n{rest}"))
    }

    pub fn read(kernel_file: &str) -> Example {
        let source = Source::new("example.toml".to_owned(), kernel_file.into());
        let scop = tilewright_formats::read_kernel(&source, &[]).unwrap().scop;
        let options = Options::default();
        Example { scop, options }
    }

    pub fn with_tile_sizes(mut self, sizes: &[i64]) -> Example {
        self.options.tile_sizes = sizes.to_vec();
        self
    }

    pub fn input(&self) -> Input<'_> {
        Input {
            scop: &self.scop,
            options: &self.options,
        }
    }

    pub fn order(&self) -> &Tree {
        &self.scop.order
    }

    pub fn root(&self) -> Place {
        Place::new(&self.options, &[])
    }

    /// The loops around the first statement.
    pub fn loops(&self) -> Vec<Loop> {
        self.order().paths()[0].loops().cloned().collect()
    }

    pub fn constraints(&self) -> Constraints {
        let is_scalar = |array: ArrayId| self.scop[array].rank() == 0;
        Constraints::of(&self.scop, &[], self.order(), Reordering::Exact, &is_scalar).unwrap()
    }

    /// Has the verifier check the tree, and returns its [`outline`].
    pub fn verified(&self, tree: &Tree) -> String {
        let program = Program::original(self.scop.clone());
        program.schedule(tree.clone(), Reordering::Exact).unwrap();
        outline(tree)
    }
}

/// The tree on one line, such as `parallel tiles(8) tiles(8) loop vector loop S`.
pub fn outline(tree: &Tree) -> String {
    match tree {
        Tree::Leaf(leaf) => leaf.instances.name().unwrap().unwrap(),
        Tree::Sequence(children) => format!("{{ {} }}", children.iter().map(outline).join("; ")),
        Tree::Mark(_, body) => format!("registers {}", outline(body)),
        Tree::Loop(around, body) => {
            let mode = match around.mode {
                Mode::Sequential => "",
                Mode::Parallel => "parallel ",
                Mode::Vector => "vector ",
            };
            let role = match around.role {
                Role::Points => "loop".to_owned(),
                role => format!("{role:?}").to_lowercase(),
            };
            format!("{mode}{role} {}", outline(body))
        }
    }
}

#[track_caller]
pub fn assert_same_map(found: &Map, expected: &str) {
    let expected: Map = expected.parse().unwrap();
    assert!(
        found.is_equal(&expected).unwrap(),
        "{found} is not {expected}"
    );
}

#[track_caller]
pub fn assert_same_set(found: &Set, expected: &str) {
    let expected: Set = expected.parse().unwrap();
    assert!(
        found.is_equal(&expected).unwrap(),
        "{found} is not {expected}"
    );
}
