//! Random affine programs: imperfect nests with strides, conditions, scalars and reductions.
//!
//! Every loop stays within `-REACH ..= REACH` and every subscript within its array, and no signed
//! arithmetic overflows, so a program has one right output.
//!
//! A varied program also has macros, integers of other types and OpenMP of its own, which is free
//! of races. The generator writes a region and fills it into the template `random.c`.

use fastrand::Rng;
use itertools::Itertools;

const COUNTERS: [&str; 3] = ["i", "j", "k"];
const REACH: usize = 24;
/// Added to every subscript, each of which is at most two counters and a small constant.
const MARGIN: usize = 2 * REACH + 4;

/// Macros whose values depend on the compiler, or on `-DOTHER`, within what keeps every subscript
/// in its array.
const DEFINITIONS: &str = "#ifdef OTHER
#define ONE (3 - 1)
#define LOG(value) printf(\"%a\\n\", (double)value)
#elif defined __clang__
#define ONE 0
#define LOG(value)
#else
#define ONE (2 - 1)
#define LOG(value)
#endif
#define BACK -ONE
#define TWO (2 * ONE)
#define AT(row, column) F[(row) * side + column]
#define OMP(...) _Pragma(#__VA_ARGS__)
";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Variety {
    /// Loops in `int` and `long`, with no directives.
    Plain,
    Varied,
    /// A time loop with calls, swaps, structs and host statements.
    Application,
    /// A time loop on a large grid, with boundaries, wrap-around and conditions on data.
    Simulation,
}

pub struct Program {
    pub text: String,
    /// What the C compiler is given, and Tilewright is not.
    pub build_flags: Vec<&'static str>,
    /// Whether it may be right that a test at run time fails: for other macros, or an unsigned
    /// number that wraps around.
    pub may_fall_back: bool,
}

struct Generator {
    random: Rng,
    /// Makes the choices that only a varied program has. A plain one has none, and so the same
    /// loops.
    variety: Option<Rng>,
    /// Whether the function is called inside `omp parallel`, by all of its threads.
    is_called_in_parallel: bool,
    has_unsigned_counter: bool,
    /// The counters of the loops around the current statement.
    counters: Vec<&'static str>,
    /// Variables that the current block has declared.
    temporaries: Vec<String>,
    statements_left: usize,
    text: String,
}

pub fn program(seed: u64, variety: Variety) -> Program {
    let whole_program = |text| Program {
        text,
        build_flags: Vec::new(),
        may_fall_back: true,
    };
    match variety {
        Variety::Application => return whole_program(crate::application::text(seed)),
        Variety::Simulation => return whole_program(crate::simulation::text(seed)),
        Variety::Plain | Variety::Varied => {}
    }
    let mut random = Rng::with_seed(seed);
    let mut generator = Generator {
        statements_left: random.usize(1..=6),
        random,
        variety: match variety {
            Variety::Varied => Some(Rng::with_seed(seed.rotate_left(32) ^ 1)),
            _ => None,
        },
        is_called_in_parallel: false,
        has_unsigned_counter: false,
        counters: Vec::new(),
        temporaries: Vec::new(),
        text: String::new(),
    };
    generator.is_called_in_parallel = generator.varies(10);
    generator.region();
    let shown = generator.last_values();
    let calls = generator.calls();
    let build_flags = if generator.varies(25) {
        vec!["-DOTHER"]
    } else {
        Vec::new()
    };
    let definitions = match variety {
        Variety::Varied => DEFINITIONS,
        _ => "",
    };
    let size_type = generator.variant(&["int", "long", "short", "signed char"]);
    let count_type = generator.variant(&[
        "unsigned",
        "unsigned char",
        "unsigned short",
        "unsigned long",
    ]);
    let total_type =
        generator.variant(&["unsigned", "long", "unsigned char", "unsigned long long"]);
    let text = include_str!("random.c")
        .replace("SIDE_VALUE", &(2 * MARGIN + 1).to_string())
        .replace("DEFINITIONS\n", definitions)
        .replace("SIZE_TYPE", size_type)
        .replace("COUNT_TYPE", count_type)
        .replace("TOTAL_TYPE", total_type)
        .replace("  REGION\n", &generator.text)
        .replace("  SHOWN\n", &shown)
        .replace("  CALLS\n", &calls);
    Program {
        text,
        may_fall_back: !build_flags.is_empty() || generator.has_unsigned_counter,
        build_flags,
    }
}

impl Generator {
    /// True with this chance in a varied program, and never in a plain one.
    fn varies(&mut self, percent: u8) -> bool {
        self.variety
            .as_mut()
            .is_some_and(|random| random.u8(..100) < percent)
    }

    /// The first choice in a plain program, and any in a varied one.
    fn variant<T: Clone>(&mut self, choices: &[T]) -> T {
        let position = match &mut self.variety {
            Some(random) => random.usize(..choices.len()),
            None => 0,
        };
        choices[position].clone()
    }

    fn region(&mut self) {
        if self.is_called_in_parallel {
            self.line(0, "#pragma omp atomic");
        }
        self.line(1, "x[0] += 1;");
        while self.statements_left > 0 {
            // One thread runs the random nests, so that they do not race.
            if self.is_called_in_parallel {
                self.line(0, "#pragma omp barrier\n#pragma omp master");
            }
            self.nest(1);
            if self.is_called_in_parallel {
                self.line(0, "#pragma omp barrier");
            }
            if self.is_called_in_parallel || self.varies(30) {
                self.shared_nest();
            }
        }
    }

    /// A nest whose iterations are independent, under a directive of OpenMP.
    fn shared_nest(&mut self) {
        let own_threads = [
            "#pragma omp parallel for private(j, t)",
            "#pragma omp parallel for collapse(2) private(t) schedule(static, 1) num_threads(2)",
            "#pragma omp parallel private(j, t)\n#pragma omp for",
            "#ifdef _OPENMP\n#pragma omp parallel for private(j, t)\n#endif",
            "OMP(omp parallel for private(j, t) lastprivate(i))",
            "#pragma omp for",
        ];
        let directive = if self.is_called_in_parallel {
            "#pragma omp for private(j, t)"
        } else {
            self.variant(&own_threads)
        };
        let [target, source] = self.variant(&[["A", "B"], ["B", "A"]]);
        self.line(0, directive);
        self.line(1, "for (i = 0; i < n + 1; i++)");
        self.line(2, "for (j = 0; j < m; j++) {");
        self.line(
            3,
            &format!("t = {source}[j + {MARGIN}][i + {MARGIN} + BACK];"),
        );
        self.line(
            3,
            &format!("{target}[i + {MARGIN}][j + {MARGIN}] += 0.25 * t;"),
        );
        if self.varies(25) {
            self.line(0, "#pragma omp atomic");
            self.line(3, &format!("K[{MARGIN}][j + {MARGIN}] += 3;"));
        }
        self.line(2, "}");
    }

    /// Statements that print some of the variables, in all builds or only in some.
    fn last_values(&mut self) -> String {
        let mut shown = String::new();
        for name in ["s", "t", "total", "best", "i", "j", "k"] {
            let print = format!("  printf(\"%a\\n\", (double){name});\n");
            if self.random.bool() {
                shown += &print;
            } else if self.varies(50) {
                shown += &self.variant(&[
                    format!("  LOG({name});\n"),
                    format!("#ifdef OTHER\n{print}#endif\n"),
                ]);
            }
        }
        if self.is_called_in_parallel {
            format!("#pragma omp master\n  {{\n{shown}  }}\n")
        } else {
            shown
        }
    }

    fn calls(&mut self) -> String {
        let random = &mut self.random;
        let sizes = [
            (random.usize(9..=19), random.usize(9..=19)),
            (random.usize(0..4), random.usize(0..12)),
        ];
        let directive = if self.is_called_in_parallel {
            "#pragma omp parallel num_threads(3)\n"
        } else {
            ""
        };
        sizes
            .iter()
            .map(|(n, m)| format!("{directive}  kernel({n}, {m}, A, B, &F[0][0], K, x, y);\n"))
            .join("")
    }

    /// The header of a loop over all values below `size`, in an unsigned type.
    fn unsigned_header(&mut self, counter: &str, size: &str) -> String {
        self.has_unsigned_counter = true;
        let declared = format!("{} {counter}", self.variant(&["unsigned", "size_t"]));
        self.variant(&[
            format!("{declared} = 0; {counter} < {size}; {counter}++"),
            format!("{declared} = {size}; {counter}-- > 0;"),
            format!("{declared} = {size}; {counter}--;"),
            format!("size_t {counter} = {size} - 1; {counter} < {size}; {counter}--"),
        ])
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    fn line(&mut self, depth: usize, text: &str) {
        self.text += &format!("{}{text}\n", "  ".repeat(depth));
    }

    /// The counter of some loop around the statement, or a size if there is none.
    fn counter(&mut self) -> &'static str {
        if self.counters.is_empty() {
            "m"
        } else {
            self.pick(&self.counters.clone())
        }
    }

    fn nest(&mut self, depth: usize) {
        let counter = COUNTERS[self.counters.len()];
        let header = self.header(counter);
        self.line(depth, &format!("for ({header}) {{"));
        self.counters.push(counter);
        self.block(depth + 1);
        self.counters.pop();
        self.line(depth, "}");
    }

    /// What stands between the parentheses of a `for`.
    fn header(&mut self, counter: &str) -> String {
        let mut outer = self.counter().to_owned();
        // A bound that is computed in an unsigned type could be huge.
        if self.has_unsigned_counter {
            outer = format!("(int){outer}");
        }
        let size = self.pick(&["n", "m"]);
        let first = self.lower_bound(&outer);
        let mut last = self.upper_bound(&outer, size);
        let step = if self.chance(20) {
            self.random.u8(2..=3)
        } else {
            1
        };
        let or_equal = self.pick(&["", "="]);
        let mut ty = self.pick(&["", "", "int ", "long "]);
        if self.varies(25) {
            ty = self.variant(&["short ", "signed char ", "long long "]);
        }
        if self.varies(15) {
            last += " + BACK";
        }
        let counts_down = self.chance(20);
        if self.varies(15) {
            self.unsigned_header(counter, size)
        } else if counts_down {
            format!("{ty}{counter} = {last}; {counter} >{or_equal} {first}; {counter} -= {step}")
        } else {
            format!("{ty}{counter} = {first}; {counter} <{or_equal} {last}; {counter} += {step}")
        }
    }

    fn lower_bound(&mut self, outer: &str) -> String {
        if !self.chance(25) {
            return self.random.u8(0..3).to_string();
        }
        self.pick(&[
            outer.to_owned(),
            format!("{outer} + 1"),
            "-3".to_owned(),
            format!("{outer} / 2"),
            format!("MAX(0, {outer} - 3)"),
        ])
    }

    fn upper_bound(&mut self, outer: &str, size: &str) -> String {
        if !self.chance(25) {
            return format!("{size} - {}", self.random.u8(0..3));
        }
        self.pick(&[
            outer.to_owned(),
            format!("MIN({size}, {outer} + 4)"),
            "4".to_owned(),
            format!("{size} / 2"),
        ])
    }

    fn block(&mut self, depth: usize) {
        /// The chance of another loop in percent, by the number of loops around it.
        const LOOP_CHANCES: [u8; 4] = [90, 65, 40, 0];
        let outer_temporaries = self.temporaries.len();
        loop {
            if self.chance(LOOP_CHANCES[self.counters.len()]) {
                self.nest(depth);
            } else if self.chance(20) && depth < 6 {
                self.branch(depth);
            } else {
                self.assignment(depth);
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
        let counter = self.counter();
        let other = self.counter();
        let constant = self.random.u8(0..6);
        match self.random.u8(..7) {
            0 => format!("{counter} % 2 == {}", constant % 2),
            1 => format!("{counter} != {other} + {}", constant % 2),
            2 => format!("{counter} + {other} < n"),
            3 => format!("{counter} > {constant} && {} > 0.4", self.element()),
            4 => format!("{counter} < {constant} || {other} == m - 1"),
            5 => format!("{} % 3", self.cell("K")),
            _ => format!("{} > 0.5", self.value()),
        }
    }

    /// A subscript for the first or second `position`, which mostly follows the two innermost
    /// loops.
    fn subscript(&mut self, position: usize) -> String {
        let inner = self.counters.len().saturating_sub(2) + position;
        let counter = if inner < self.counters.len() && self.chance(60) {
            self.counters[inner]
        } else {
            self.counter()
        };
        let other = self.counter();
        let unusual = [
            format!("{counter} + {other}"),
            format!("{counter} - {other}"),
            format!("2 * {counter}"),
            format!("n - {counter}"),
            format!("{counter} / 2"),
            format!("{counter} % 2"),
            "0".to_owned(),
        ];
        let base = if self.chance(12) {
            self.pick(&unusual)
        } else {
            counter.to_owned()
        };
        let offset = if self.chance(35) {
            self.random.usize(0..=4)
        } else {
            2
        };
        if offset == 2 && self.varies(10) {
            return format!(
                "{base} + {MARGIN} + {}",
                self.variant(&["ONE", "BACK", "TWO - 2"])
            );
        }
        format!("{base} + {}", MARGIN - 2 + offset)
    }

    /// An element of this array.
    fn cell(&mut self, array: &str) -> String {
        match array {
            "x" | "y" => {
                let position = self.random.usize(..2);
                format!("{array}[{}]", self.subscript(position))
            }
            "F" if self.varies(50) => format!("AT({}, {})", self.subscript(0), self.subscript(1)),
            "F" => format!("F[({}) * side + {}]", self.subscript(0), self.subscript(1)),
            _ => format!("{array}[{}][{}]", self.subscript(0), self.subscript(1)),
        }
    }

    /// An element of any array of doubles.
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
            9 => format!(
                "({} ? {} : {})",
                self.condition(),
                self.element(),
                self.element()
            ),
            _ => self.element(),
        }
    }

    fn assignment(&mut self, depth: usize) {
        self.statements_left = self.statements_left.saturating_sub(1);
        let sum = (0..self.random.usize(1..=3))
            .map(|_| format!("0.3 * {}", self.value()))
            .join(" + ");
        let scalar = self.pick(&["s", "t"]);
        let count = self.cell("K");
        let statement = match self.random.u8(..20) {
            0 | 1 => format!("{scalar} = {sum};"),
            2 => format!("{scalar} += 0.001 * ({sum});"),
            3 => format!("total += {count};"),
            4 => format!("best = MAX(best, {count});"),
            5 => format!("{count} += {} ^ 5;", self.cell("K")),
            6 => format!(
                "{count} = MIN({count}, {} + {});",
                self.cell("K"),
                self.cell("K")
            ),
            7 | 8 => {
                self.temporaries.push(format!("v{}", self.text.len()));
                format!("double v{} = {sum};", self.text.len())
            }
            9..=11 => format!(
                "{} -= 0.001 * {} * {};",
                self.element(),
                self.element(),
                self.element()
            ),
            _ => format!("{} = {sum};", self.element()),
        };
        if !statement.starts_with("double") && self.varies(10) {
            let directive = self.variant(&[
                "#ifndef OTHER",
                "#if TWO == 2",
                "#if defined __GNUC__ && !defined __clang__",
            ]);
            self.line(0, directive);
            self.line(depth, &statement);
            self.line(0, "#endif");
        } else {
            self.line(depth, &statement);
        }
    }
}
