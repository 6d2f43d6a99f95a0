//! Random simulations: time loops with boundaries, wrap-around, sources, conditions on data, scratch
//! rows, pipelines and pivots.
//!
//! These get time tiles, private copies and selects, whose tiles are hundreds of rows wide. So the
//! grids are large enough for several. Each has `n` by `m` cells inside a border of two.

use fastrand::Rng;

const FIELDS: [&str; 3] = ["u", "v", "w"];

/// The row and the column of a neighbour of the cell `(i, j)`.
const ROWS: [&str; 7] = [
    "i",
    "i",
    "i - 1",
    "i + 1",
    "i + 2",
    "(i + 1) % n",
    "i == 0 ? n - 1 : i - 1",
];
const COLUMNS: [&str; 7] = [
    "j",
    "j",
    "j - 1",
    "j + 1",
    "j - 2",
    "(j + m - 1) % m",
    "j < m - 1 ? j + 1 : j",
];

/// `@` is the field that is written, and `$` a random cell of another one.
const CELLS: [&str; 9] = [
    "@[i][j] = 0.5 * $ + 0.25 * $ + 0.125 * $;",
    "@[i][j] = 0.75 * @[i][j] + 0.125 * ($ + $);",
    "@[i][j] = fmax(0.9 * $, fmin($, 0.3));",
    "double a = $; if (a > 0.4) @[i][j] = 0.2 / a; else { a += $; @[i][j] = 0.5 * a; }",
    "double a = $, b = 0.1; if (wall[i][j]) { b = a * a; if (b > 0.2) a = 0.3; } @[i][j] = 0.5 * (a + b);",
    "@[i][j] = wall[i][j] && $ > 0.3 ? 0.5 * $ : 0.1 + 0.5 * $;",
    "if ($ < 0.3 || wall[i][j]) @[i][j] = 0.1 + 0.8 * $;",
    "double a = $; if (a > 0.8) { a = 0.8; is_clipped = 1; } @[i][j] = a;",
    "last = 0.9 * $; @[i][j] = last + 0.01;",
];

/// `@` and `#` are two different fields.
const SMALL: [&str; 8] = [
    "for (int j = 0; j < m; j++) { @[-1][j] = @[n - 1][j]; @[n][j] = @[0][j]; }",
    "for (int i = -1; i <= n; i++) { @[i][-1] = @[i][m - 1]; @[i][m] = @[i][0]; }",
    "for (int j = 0; j < m; j++) @[0][j] = 0.5 * #[1][j];",
    "for (int i = 0; i < n; i++) @[i][m - 1] = 0.01 * t;",
    "@[n / 2][m / 3] += 0.1 * signal[t];",
    "signal[t + 40] = @[n - 1][m / 2];",
    "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) @[i][j] = #[i][j];",
    "{ double *held = @; @ = #; # = held; }",
];

const OTHERS: [&str; 6] = [
    "for (int i = 0; i < n; i++) { for (int j = -1; j <= m; j++) row[j + 1] = #[i - 1][j] + #[i + 1][j]; for (int j = 0; j < m; j++) @[i][j] = 0.25 * (row[j] + row[j + 2]); }",
    "for (int i = 0; i < n; i++) { double own[STRIDE]; own[0] = #[i][0]; for (int j = 1; j < m; j++) own[j] = 0.5 * own[j - 1] + #[i][j]; for (int j = 0; j < m; j++) @[i][j] = 0.3 * own[m - 1 - j]; }",
    "{ double *a = malloc((n + 2) * m * sizeof *a), *b = malloc(n * m * sizeof *b); for (int i = 0; i < n + 2; i++) for (int j = 0; j < m; j++) a[i * m + j] = #[i - 1][j - 1] + #[i - 1][j + 1]; for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) b[i * m + j] = a[i * m + j] * a[(i + 2) * m + j]; for (int i = 1; i < n; i++) for (int j = 1; j < m; j++) @[i][j] = 0.1 * (b[(i - 1) * m + j] + b[i * m + j - 1]); free(a); free(b); }",
    "{ double *a = calloc(n * m, sizeof *a); for (int i = 1; i < n; i++) for (int j = 0; j < m; j++) a[i * m + j] = 0.5 * #[i][j]; for (int i = 0; i < n - 1; i++) for (int j = 0; j < m; j++) @[i][j] = a[i * m + j] + 0.5 * a[(i + 1) * m + j]; free(a); }",
    "for (int k = 0; k < side; k++) for (int i = 0; i < side; i++) for (int j = 0; j < side; j++) @[i][j] = 0.7 * @[i][j] + 0.2 * @[i][k] * @[k][j];",
    "for (int span = 1; span < side; span++) for (int i = 0; i + span < side; i++) { int j = i + span, best = cost[i][j - 1] + 3; for (int k = i; k < j; k++) if (cost[i][k] + cost[k + 1][j] + wall[i][j] < best) best = cost[i][k] + cost[k + 1][j] + wall[i][j]; cost[i][j] = best; }",
];

const TEMPLATE: &str = include_str!("simulation.c");

pub fn text(seed: u64) -> String {
    let mut generator = Generator(Rng::with_seed(seed));
    let mut region = String::new();
    if generator.0.u8(0..4) > 0 {
        region += &generator.time_loop();
    }
    if region.is_empty() || generator.0.u8(0..3) == 0 {
        region += &format!("  {}\n", generator.filled(&OTHERS));
    }
    around(&region, &mut generator.0)
}

/// The program that runs `region` on a tall grid, a wide one and a tiny one.
pub fn around(region: &str, random: &mut Rng) -> String {
    let mut calls = String::new();
    for (rows, columns) in [(300..600, 20..90), (1..40, 500..700), (1..6, 1..6)] {
        let (steps, rows, columns) = (random.u32(0..40), random.u32(rows), random.u32(columns));
        calls +=
            &format!("  simulate({steps}, {rows}, {columns}, grids[0], grids[1], grids[2]);\n");
    }
    TEMPLATE
        .replace("REGION\n", &with_flat_fields(region))
        .replace("CALLS\n", &calls)
}

/// The text with `u[(i) * stride + (j)]` for `u[i][j]`, since a column may be negative.
fn with_flat_fields(text: &str) -> String {
    let mut flat = text.to_owned();
    for field in FIELDS {
        let opening = format!(" {field}[");
        let spaced = flat.replace(&format!("({field}["), &format!("({opening}"));
        let mut pieces = spaced.split(&opening);
        flat = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let piece = piece
                .replacen("][", ") * stride + (", 1)
                .replacen(']', ")]", 1);
            flat += &format!("{opening}({piece}");
        }
    }
    flat
}

struct Generator(Rng);

impl Generator {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.0.usize(..choices.len())]
    }

    fn time_loop(&mut self) -> String {
        let mut body = Vec::new();
        for _ in 0..self.0.usize(1..=2) {
            let cell = self.filled(&CELLS);
            body.push(format!(
                "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) {{ {cell} }}"
            ));
        }
        for _ in 0..self.0.usize(0..=3) {
            body.push(self.filled(&SMALL));
        }
        if self.0.u8(0..8) == 0 {
            body.push(self.filled(&OTHERS[..4]));
        }
        self.0.shuffle(&mut body);
        format!(
            "  for (int t = 0; t < steps; t++) {{\n    {}\n  }}\n",
            body.join("\n    ")
        )
    }

    /// One of the patterns, with its fields and cells filled in.
    fn filled(&mut self, patterns: &[&str]) -> String {
        let mut fields = FIELDS;
        // With two fields, each sweep mostly reads what the other wrote.
        let in_use = if self.0.u8(0..4) == 0 { 3 } else { 2 };
        self.0.shuffle(&mut fields[..in_use]);
        let mut text = self
            .pick(patterns)
            .replace('@', fields[0])
            .replace('#', fields[1]);
        let forms = if self.0.bool() {
            ROWS.len()
        } else {
            ROWS.len() - 2
        };
        while text.contains('$') {
            let (row, column) = (self.pick(&ROWS[..forms]), self.pick(&COLUMNS[..forms]));
            text = text.replacen('$', &format!("{}[{row}][{column}]", fields[1]), 1);
        }
        text
    }
}
