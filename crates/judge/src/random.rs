//! Random affine programs: imperfect nests with strides, conditions, scalars and reductions.
//!
//! Every loop stays within `-REACH ..= REACH` and every subscript within its array, and no signed
//! arithmetic overflows, so a program has one right output.

use fastrand::Rng;
use itertools::Itertools;
use tilewright::{Options, Target};

use crate::differential::Trial;
use crate::programs::Failure;

const COUNTERS: [&str; 3] = ["i", "j", "k"];
const REACH: usize = 24;
/// Added to every subscript, each of which is at most two counters and a small constant.
const MARGIN: usize = 2 * REACH + 4;

struct Generator {
    random: Rng,
    /// The counters of the loops around the current statement.
    counters: Vec<&'static str>,
    /// Variables that the current block has declared.
    temporaries: Vec<String>,
    statements_left: usize,
    text: String,
}

pub fn program(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let statements_left = random.usize(1..=6);
    let mut generator =
        Generator { random, counters: Vec::new(), temporaries: Vec::new(), statements_left, text: String::new() };
    while generator.statements_left > 0 {
        generator.nest(1);
    }
    let Generator { text, mut random, .. } = generator;
    let live = ["s", "t", "total", "best", "i", "j", "k"].iter().filter(|_| random.bool());
    let shown = live.map(|name| format!("  printf(\"%a\\n\", (double){name});\n")).join("");
    let sizes = [(random.usize(9..=19), random.usize(9..=19)), (random.usize(0..4), random.usize(0..12))];
    let calls = sizes.iter().map(|(n, m)| format!("  kernel({n}, {m}, A, B, &F[0][0], K, x, y);\n")).join("");
    include_str!("random.c")
        .replace("SIDE_VALUE", &(2 * MARGIN + 1).to_string())
        .replace("  REGION\n", &text)
        .replace("  SHOWN\n", &shown)
        .replace("  CALLS\n", &calls)
}

/// Compares the program of this seed with its translation for each target. Returns the warnings.
pub fn check(seed: u64, targets: &[Target]) -> Result<Vec<String>, Failure> {
    let (folder, mut random) = (tempfile::tempdir()?, Rng::with_seed(!seed));
    let source = folder.path().join(format!("random_{seed}.c"));
    std::fs::write(&source, program(seed))?;
    let (expected, mut warnings) = (crate::differential::original_output(&source)?, Vec::new());
    for target in targets {
        let mut options = Options::default();
        options.target = *target;
        options.tile_sizes = (0..random.usize(0..3)).map(|_| random.u32(2..=7)).collect();
        options.grid = (*target == Target::Mpi && random.u8(0..4) == 0).then(|| "2x2".to_owned());
        if *target == Target::Mpi && options.grid.is_none() && random.bool() {
            const CUTS: [&str; 5] = ["block", "block", "*", "cyclic", "cyclic(3)"];
            let layout = [(); 2].map(|()| CUTS[random.usize(..CUTS.len())]).join(",");
            let arrays = ["A", "B"].into_iter().filter(|array| is_modelled(&source, array));
            options.distributions = arrays.map(|array| format!("{array}[{layout}]")).collect();
            options.stationary =
                options.distributions.first().filter(|_| random.u8(0..4) == 0).map(|it| it[..1].to_owned());
        }
        let ranks = vec![if options.grid.is_some() { 4 } else { random.usize(2..=5) }];
        let described = format!(
            "{target:?}, tiles {:?}, grid {:?}, {:?}, stationary {:?}, ranks {ranks:?}",
            options.tile_sizes, options.grid, options.distributions, options.stationary
        );
        let trial = Trial {
            options,
            ranks,
            flags: vec!["-DTILEWRIGHT_STRICT", if seed.is_multiple_of(4) { "-O2" } else { "-O0" }],
        };
        let found =
            trial.check(&source, &expected).map_err(|failure| Failure::Different(format!("{described}: {failure}")))?;
        warnings.extend(found.into_iter().map(|warning| format!("{described}: {warning}")));
    }
    Ok(warnings)
}

/// Whether the array is left once the front end has dropped dead code.
fn is_modelled(source: &std::path::Path, array: &str) -> bool {
    let mut options = Options::default();
    options.distributions.push(format!("{array}[*,*]"));
    tilewright::stages::Program::read(source, &options).is_ok()
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    fn line(&mut self, depth: usize, text: &str) {
        self.text += &format!("{}{text}\n", "  ".repeat(depth));
    }

    fn counter(&mut self) -> &'static str {
        if self.counters.is_empty() { "m" } else { self.pick(&self.counters.clone()) }
    }

    fn nest(&mut self, depth: usize) {
        let (counter, outer, size) = (COUNTERS[self.counters.len()], self.counter(), self.pick(&["n", "m"]));
        let odd_first = [
            outer.to_owned(),
            format!("{outer} + 1"),
            "-3".to_owned(),
            format!("{outer} / 2"),
            format!("MAX(0, {outer} - 3)"),
        ];
        let odd_last = [outer.to_owned(), format!("MIN({size}, {outer} + 4)"), "4".to_owned(), format!("{size} / 2")];
        let first = if self.chance(25) { self.pick(&odd_first) } else { self.random.u8(0..3).to_string() };
        let last = if self.chance(25) { self.pick(&odd_last) } else { format!("{size} - {}", self.random.u8(0..3)) };
        let (step, equal) = (if self.chance(20) { self.random.u8(2..=3) } else { 1 }, self.pick(&["", "="]));
        let declared = self.pick(&["", "", "int ", "long "]);
        let header = match self.chance(20) {
            true => format!("{counter} = {last}; {counter} >{equal} {first}; {counter} -= {step}"),
            false => format!("{counter} = {first}; {counter} <{equal} {last}; {counter} += {step}"),
        };
        self.line(depth, &format!("for ({declared}{header}) {{"));
        self.counters.push(counter);
        self.block(depth + 1);
        self.counters.pop();
        self.line(depth, "}");
    }

    fn block(&mut self, depth: usize) {
        let outer_temporaries = self.temporaries.len();
        loop {
            match self.random.u8(..100) {
                roll if usize::from(roll) < [90, 65, 40, 0][self.counters.len()] => self.nest(depth),
                _ if self.chance(20) && depth < 6 => self.branch(depth),
                _ => self.assignment(depth),
            }
            if self.statements_left == 0 || self.chance(55) {
                break;
            }
        }
        self.temporaries.truncate(outer_temporaries);
    }

    fn branch(&mut self, depth: usize) {
        let condition = self.condition();
        self.line(depth, &format!("if ({condition}) {{"));
        self.block(depth + 1);
        if self.chance(40) {
            self.line(depth, "} else {");
            self.block(depth + 1);
        }
        self.line(depth, "}");
    }

    fn condition(&mut self) -> String {
        let (a, b, constant) = (self.counter(), self.counter(), self.random.u8(0..6));
        match self.random.u8(..7) {
            0 => format!("{a} % 2 == {}", constant % 2),
            1 => format!("{a} != {b} + {}", constant % 2),
            2 => format!("{a} + {b} < n"),
            3 => format!("{a} > {constant} && {} > 0.4", self.element()),
            4 => format!("{a} < {constant} || {b} == m - 1"),
            5 => format!("{} % 3", self.cell("K")),
            _ => format!("{} > 0.5", self.value()),
        }
    }

    fn subscript(&mut self, position: usize) -> String {
        let inner = self.counters.len().saturating_sub(2) + position;
        let usual = self.counters.get(inner).copied().filter(|_| self.chance(60));
        let (a, b) = (usual.unwrap_or_else(|| self.counter()), self.counter());
        let odd = [
            format!("{a} + {b}"),
            format!("{a} - {b}"),
            format!("2 * {a}"),
            format!("n - {a}"),
            format!("{a} / 2"),
            format!("{a} % 2"),
            "0".to_owned(),
        ];
        let base = if self.chance(12) { self.pick(&odd) } else { a.to_owned() };
        let offset = if self.chance(35) { self.random.usize(0..=4) } else { 2 };
        format!("{base} + {}", MARGIN - 2 + offset)
    }

    fn cell(&mut self, array: &str) -> String {
        match array {
            "x" | "y" => format!("{array}[{}]", {
                let position = self.random.usize(..2);
                self.subscript(position)
            }),
            "F" => format!("F[({}) * side + {}]", self.subscript(0), self.subscript(1)),
            _ => format!("{array}[{}][{}]", self.subscript(0), self.subscript(1)),
        }
    }

    fn element(&mut self) -> String {
        let array = self.pick(&["A", "A", "B", "B", "F", "x", "y"]);
        self.cell(array)
    }

    fn value(&mut self) -> String {
        match self.random.u8(..20) {
            0..=2 => self.pick(&["s", "t"]).to_owned(),
            3..=6 if !self.temporaries.is_empty() => self.pick(&self.temporaries.clone()),
            7 => format!("0.01 * {}", self.counter()),
            8 => format!("y[{} % SIDE]", self.cell("K")),
            9 => format!("({} ? {} : {})", self.condition(), self.element(), self.element()),
            _ => self.element(),
        }
    }

    fn assignment(&mut self, depth: usize) {
        self.statements_left = self.statements_left.saturating_sub(1);
        let sum = (0..self.random.usize(1..=3)).map(|_| format!("0.3 * {}", self.value())).join(" + ");
        let (scalar, count) = (self.pick(&["s", "t"]), self.cell("K"));
        let statement = match self.random.u8(..20) {
            0 | 1 => format!("{scalar} = {sum};"),
            2 => format!("{scalar} += 0.001 * ({sum});"),
            3 => format!("total += {count};"),
            4 => format!("best = MAX(best, {count});"),
            5 => format!("{count} += {} ^ 5;", self.cell("K")),
            6 => format!("{count} = MIN({count}, {} + {});", self.cell("K"), self.cell("K")),
            7 | 8 => {
                self.temporaries.push(format!("v{}", self.text.len()));
                format!("double v{} = {sum};", self.text.len())
            }
            9..=11 => format!("{} -= 0.001 * {} * {};", self.element(), self.element(), self.element()),
            _ => format!("{} = {sum};", self.element()),
        };
        self.line(depth, &statement);
    }
}
