//! Small kernels, and what the crate makes of them.

mod counts;
mod programs;
mod wrong_plans;

use tilewright_formats::{KernelFile, read_kernel};
use tilewright_model::verify::Program;
use tilewright_model::{Reordering, Result, Source};
use tilewright_partition::Request;

use crate::{Analysis, Distributed, Network, Residence, Scheme, Setting, nominal_sizes};

/// Two sweeps in a time loop.
const JACOBI: &str = r#"
order = "{ S0[t, i] -> [t, 0, i]; S1[t, i] -> [t, 1, i] }"
[[statements]]
domain = "[N, T] -> { S0[t, i] : 0 <= t < T and 1 <= i < N - 1 }"
body = "y[i] = x[i - 1] + x[i + 1];"
[[statements]]
domain = "[N, T] -> { S1[t, i] : 0 <= t < T and 1 <= i < N - 1 }"
body = "x[i] = y[i - 1] + y[i + 1];"
"#;

/// Row i needs row i - 1, one column further right.
const RECURRENCE: &str = r#"
[[statements]]
domain = "[N] -> { S0[i, j] : 1 <= i < N and 0 <= j < N - 1 }"
body = "A[i][j] = A[i - 1][j + 1];"
"#;

const PRODUCT: &str = r#"
[[statements]]
domain = "[N] -> { S0[i, j, k] : 0 <= i, j, k < N }"
body = "C[i][j] += A[i][k] * B[k][j];"
"#;

/// A kernel over the vectors `x`, `y` and the matrices `A`, `B`, `C` of side `N`, to be planned for
/// 16 ranks and large sizes.
struct Case {
    kernel: KernelFile,
    program: Program,
    request: Request,
    setting: Setting,
    residence: Residence,
}

impl Case {
    fn new(statements: &str, distributions: &[&str]) -> Case {
        let mut text = "params = { N = 16, T = 4 }\n".to_owned();
        for name in ["x", "y", "A", "B", "C"] {
            let is_vector = name == "x" || name == "y";
            let subscripts = if is_vector { "i" } else { "i, j" };
            if statements.contains(&format!("{name}[")) {
                text += &format!(
                    "arrays.{name}.extent = '[N] -> {{ {name}[{subscripts}] : 0 <= {subscripts} < N }}'\n"
                );
            }
        }
        let source = Source::new("test.toml".to_owned(), (text + statements).into());
        let kernel = read_kernel(&source, &[]).unwrap();
        Case {
            program: Program::original(kernel.scop.clone()),
            request: Request {
                distributions: distributions
                    .iter()
                    .map(|text| text.parse().unwrap())
                    .collect(),
                ..Request::default()
            },
            setting: Setting {
                sizes: nominal_sizes(&kernel.scop).unwrap(),
                ranks: 16,
                network: Network::default(),
                reordering: Reordering::Exact,
                is_ambitious: true,
                has_devices: false,
            },
            residence: Residence::Owners,
            kernel,
        }
    }

    fn with_plain_phases(mut self) -> Case {
        self.setting.is_ambitious = false;
        self
    }

    fn analysis(&self) -> Analysis {
        Analysis::new(self.program.scop(), &self.request, self.residence).unwrap()
    }

    fn scheme(&self) -> Scheme {
        let chosen = self
            .analysis()
            .choose(self.program.scop(), &self.request, &self.setting);
        chosen.unwrap().0
    }

    /// Each phase keeps its original order.
    fn verify(&self, scheme: Scheme) -> Result<Distributed> {
        scheme.verify(&self.program, &self.setting, &mut |phase| {
            Ok(phase.part.clone())
        })
    }

    fn distributed(&self) -> Distributed {
        self.verify(self.scheme()).unwrap()
    }
}
