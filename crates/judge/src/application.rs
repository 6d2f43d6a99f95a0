//! Random applications: a time loop with calls, swaps, structs, walking pointers and printing.
//!
//! The template `application.c` has the arrays and some small functions. The generator adds sweeps
//! over a grid of `n` rows and `m` columns, and a region that uses them. Both sizes are at most
//! `LARGEST_SIZE`, so every subscript is inside its array. Some calls pass one array twice.

use fastrand::Rng;

const LARGEST_SIZE: usize = 30;
const GRIDS: [&str; 3] = ["u", "v", "w"];

/// Statements for the cell `(i, j)` of a sweep from `in` to `out`. `$` stands for a random term.
const CELL_STATEMENTS: [&str; 9] = [
    "out[AT(i, j)] = 0.5 * $ + 0.25 * $;",
    "out[at(i, j, side)] += 0.125 * $;",
    "double low, high; split($, &low, &high); out[AT(i, j)] = low * high;",
    "double low; split($, &low, &out[AT(i, j)]); out[AT(i, j)] -= 0.5 * low;",
    "if ($ > 0.5) continue; out[AT(i, j)] = 0.9 * $;",
    "if (j % 3 == 1) { if (i > 2) continue; out[AT(i, j)] = 0.1; continue; } out[AT(i, j)] = $;",
    "double *row = out + i * side; row[j] = clamped(&in[AT(i, j)], 0.4 + 0.2 * $);",
    "Pair pair = {$, 0.5}; pair = swapped(halved(pair)); out[AT(i, j)] = pair.x * pair.y;",
    "double value = $; if (clamped(&value, 0.7) > 0.3) out[AT(i, j)] = value;",
];

const TERMS: [&str; 7] = [
    "in[AT(i, j)]",
    "in[AT(i - 1, j)]",
    "in[AT(i, j + 1)]",
    "peek(in, i + 1, j - 1)",
    "peek(out, i, j - 1)",
    "rate",
    "gain",
];

/// Statements of the region that the model can hold. `@` stands for a random grid.
const MODELLED: [&str; 28] = [
    "{ double *held = u; u = v; v = held; }",
    "exchange(&u, &v);",
    "spare = u, u = v, v = w, w = spare;",
    "{ void *held = field->cells; field->cells = v; v = held; }",
    "memcpy(line, @, m * sizeof *line);",
    "memset(@ + side, 0, m * sizeof(double));",
    "memcpy(@, line, sizeof(double) * n * side);",
    "memmove(line + n, line + m, 9 * sizeof *line);",
    "for (int i = 0; i < n; i++) fill_row(m / 2, @ + i * side, t);",
    "for (int i = 0; i < n; i++) { spare = @ + i * side; for (int j = 0; j < m; j++) *spare++ *= 0.75; }",
    "for (Pair *pair = pairs; pair < pairs + n; pair++) pair->y += 0.5 * pair->x;",
    "{ double *sums = calloc(m + 1, sizeof *sums); for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) sums[j] += @[AT(i, j)]; memcpy(line, sums, m * sizeof *sums); free(sums); }",
    "for (int b = 0; b < m; b += width) for (int i = 1; i < n; i++) for (int j = b; j < b + width && j < m; j++) @[AT(i, j)] += 0.25 * @[AT(i - 1, j + 1)];",
    "for (int b = 0; b < n; b += width) { int end = b + width; if (end > n) end = n; for (int j = 0; j < m; j++) for (int i = b; i < end; i++) @[AT(i, j)] = 0.5 * @[AT(j, i)]; }",
    "for (int i = 1; i < n; i++) for (int j = 1; j < m; j++) for (int d = 0; d < 4; d++) @[AT(i, j)] += 0.0625 * @[AT(i + down[d], j + right[d])];",
    "relax(n, side, (void *)@, (void *)@);",
    "for (int i = 0; i < n; i++) copy_row(m, @ + i * side, @ + (i + 1) * side);",
    "for (int i = 0; i < n; i++) scale_row(m, &@[i * side], line + i);",
    "for (int i = 0; i < n; i++) line[i] = row_sum(m, @ + i * side, weights);",
    "for (int i = 0; i < n; i++) line[i] += row_sum(i, @, NULL) * row_sum(m, line + 40, weights);",
    "for (int i = 0; i < n; i++) pairs[i] = swapped(pairs[n - i]);",
    "for (int i = 0; i < n; i++) split(@[i], &pairs[i].x, &pairs[i + 1].y);",
    "for (int i = 0; i < n; i++) split(s, &s, &t);",
    "next = 1; for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) line[next++] = @[AT(i, j)];",
    "next %= 50; for (int i = 0; i < n; i++) for (int j = i; j >= 0; j--) line[++next] += @[j];",
    "for (int i = 0; i < m; i++) { double *to = line + 3 * i; *to++ = @[i]; *++to = gain; }",
    "s = 0.5 * s + 0.25 * row_sum(m, @, weights);",
    "if (weights) for (int i = 0; i < m; i++) @[i] *= weights[i];",
];

/// Statements that stay in the user's text.
const HOST: [&str; 8] = [
    "{ double *held = u; u = v; v = w; w = held; field->cells = w; }",
    "printf(\"%a\\n\", @[AT(1, 1)]);",
    "if (calls % 2 == 1) printf(\"%a %a\\n\", s, line[2]);",
    "if (step % 3 == 1) printf(\"%d %a\\n\", step, @[AT(1, 1)]);",
    "if (step % width == 0 && s > 0.1) { printf(\"%a\\n\", @[AT(2, 1)]); exchange(&u, &w); }",
    "if (step == 5) break;",
    "if (step > 3) { puts(\"late\"); u[AT(1, 1)] = 1; }",
    "gain = 0.5 + 0.01 * (calls % 7);",
];

struct Generator {
    random: Rng,
    /// The definitions of the sweeps so far.
    functions: String,
    sweeps: usize,
}

/// The text of the application with this seed.
pub fn text(seed: u64) -> String {
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        functions: String::new(),
        sweeps: 0,
    };
    let region = generator.region();
    let calls = generator.calls();
    include_str!("application.c")
        .replace("FUNCTIONS\n", &generator.functions)
        .replace("REGION\n", &region)
        .replace("CALLS\n", &calls)
}

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    /// The pattern with a random choice in place of each `mark`.
    fn filled(&mut self, pattern: &str, mark: char, choices: &[&'static str]) -> String {
        let mut text = String::new();
        for letter in pattern.chars() {
            if letter == mark {
                text += self.pick(choices);
            } else {
                text.push(letter);
            }
        }
        text
    }

    fn region(&mut self) -> String {
        let header = self.pick(&[
            "for (int step = 0; step < steps; step++)",
            "for (step = steps; step > 0; step--)",
            "for (step = 1; step <= steps; step++, exchange(&u, &v))",
            "while (steps-- > 0)",
            "while (step++ < steps)",
            "do",
        ]);
        let has_host_statements = self.random.bool();
        let mut region = format!("  {header} {{\n");
        region +=
            "    for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) u[AT(i, j)] *= 0.9;\n";
        for _ in 0..self.random.usize(1..=4) {
            let pattern = match self.random.u8(0..5) {
                0 | 1 if has_host_statements => self.pick(&HOST).to_owned(),
                0..=2 => self.call_of_new_sweep(),
                _ => self.pick(&MODELLED).to_owned(),
            };
            region += &format!("    {}\n", self.filled(&pattern, '@', &GRIDS));
        }
        let ending = if header == "do" { " while (0);" } else { "" };
        format!("{region}  }}{ending}\n")
    }

    fn call_of_new_sweep(&mut self) -> String {
        self.sweeps += 1;
        let name = format!("sweep{}", self.sweeps);
        let cell = self.pick(&CELL_STATEMENTS);
        let cell = self.filled(cell, '$', &TERMS);
        let start = self.pick(&[
            "",
            "",
            "calls++;",
            "if (n < 4) return;",
            "m -= 1;",
            "rate *= 0.5;",
        ]);
        let nest = format!(
            "  {start}\n  for (int i = 1; i < n; i++)\n    for (int j = 1; j < m; j++) {{\n      {cell}\n    }}\n}}\n\n"
        );
        let unpacked =
            "int n = FIELDrows, m = FIELDcolumns;\n  double rate = FIELDrate, *out = FIELDcells;";
        let (parameters, prelude, arguments) = match self.random.u8(0..4) {
            0 => (
                "Field *field",
                unpacked.replace("FIELD", "field->"),
                "field",
            ),
            1 => ("Field field", unpacked.replace("FIELD", "field."), "whole"),
            _ => {
                let arguments =
                    self.pick(&["n, m, s, @", "m, n, 0.3, @", "n - 1, m, line[1], @ + side"]);
                (
                    "int n, int m, double rate, double *out",
                    String::new(),
                    arguments,
                )
            }
        };
        self.functions +=
            &format!("static void {name}({parameters}, const double *in)\n{{\n  {prelude}\n{nest}");
        format!("{name}({arguments}, @);")
    }

    /// Several calls of `simulate`, at small sizes too.
    fn calls(&mut self) -> String {
        let mut calls = String::new();
        for (fewest, most) in [(8, LARGEST_SIZE), (0, 5), (4, LARGEST_SIZE)] {
            let steps = self.random.usize(fewest.min(1)..=8);
            let rows = self.random.usize(fewest..=most);
            let columns = self.random.usize(fewest..=most);
            let weights = self.pick(&["weights", "NULL"]);
            calls += &format!(
                "  simulate({steps}, {rows}, {columns}, first, second, third, {weights});\n"
            );
        }
        calls
    }
}
